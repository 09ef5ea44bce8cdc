"""Phonological rules, which repair the illegal sequences that a morphological rule creates (Albright & Hayes 2002)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, cast

from hf_pasttense.morphology.operations import Operation
from hf_pasttense.morphology.segments import (
    BOUNDARY,
    Segments,
    compose_hangul,
    count_common_prefix,
    decompose_hangul,
    remove_stress,
    split_segments,
)

EDGE_SYMBOL = "#"

Span = tuple[int, int]


class PhonologicalRule(NamedTuple):
    """The rewriting of `sequence` as `replacement`. Both may begin or end with BOUNDARY."""

    sequence: Segments
    replacement: Segments

    @classmethod
    def from_text(cls, text: str) -> "PhonologicalRule":
        """Parse `text` such as "pd# > pt#". Raise `ValueError` if it is not a rule."""
        sides = text.replace("→", ">").replace("->", ">").split(">")
        if len(sides) != 2:
            raise ValueError(f"{text!r} must be a sequence and its replacement, as in 'pd# > pt#'")
        sequence, replacement = map(parse_sequence, sides)
        if any((sequence[index] == BOUNDARY) != (replacement[index] == BOUNDARY) for index in (0, -1)):
            raise ValueError(f"both sides of {text!r} must have {EDGE_SYMBOL} at the same edges")
        return cls(sequence, replacement)

    def __str__(self) -> str:
        return f"{format_sequence(self.sequence)} → {format_sequence(self.replacement)}"


def parse_sequence(text: str) -> Segments:
    """Return the segments of `text`, in which # is the edge of a word. Raise `ValueError` if it is not a sequence."""
    symbols = split_segments(decompose_hangul(remove_stress("".join(text.split()))))
    if not set(symbols) - {EDGE_SYMBOL} or EDGE_SYMBOL in symbols[1:-1]:
        raise ValueError(f"{text.strip()!r} must have at least one segment, and {EDGE_SYMBOL} only at its edges")
    return tuple(BOUNDARY if symbol == EDGE_SYMBOL else symbol for symbol in symbols)


def format_sequence(sequence: Segments) -> str:
    """Invert `parse_sequence`."""
    return compose_hangul("".join(sequence)).replace(BOUNDARY, EDGE_SYMBOL)


def find_minimal_operation(lemma: Segments, form: Segments) -> Operation:
    """Return the rightmost shortest replacement that turns `lemma` into `form`. Both have their boundaries."""
    start = count_common_prefix(lemma[:-1], form[:-1])
    kept_length = count_common_prefix(lemma[start:][::-1], form[start:][::-1])
    return Operation("index", lemma[start:-kept_length], form[start:-kept_length], offset=start)


@dataclass(frozen=True)
class Phonology:
    """Ordered `rules`, and the `illegal_sequences` that rule a form out if the rules leave them.

    Both apply only to sequences that a change creates, never inside the unchanged part of a stem.
    """

    rules: tuple[PhonologicalRule, ...] = ()
    illegal_sequences: tuple[Segments, ...] = ()

    @classmethod
    def from_stored(cls, stored: Sequence[Any]) -> "Phonology":
        """Invert `to_stored`, given tuples."""
        rules, illegal_sequences = stored
        return cls(tuple(PhonologicalRule(*rule) for rule in rules), illegal_sequences)

    def to_stored(self) -> tuple[Any, ...]:
        """Return the JSON representation."""
        return self.rules, self.illegal_sequences

    def find_illegal_spans(self, form: Segments, span: Span) -> list[Span]:
        """Return the spans of the `illegal_sequences` in `form` that overlap the changed `span`."""
        windows = _iterate_windows(form, span, set(map(len, self.illegal_sequences)))
        return [(start, end) for start, end in windows if form[start:end] in self.illegal_sequences]

    def repair_operation(self, lemma: Segments, operation: Operation) -> Operation | None:
        """Return the indexed `operation` on `lemma` as the rules leave it, or None if its form is illegal."""
        if not (self.rules or self.illegal_sequences) or not (operation.old or operation.new):
            return operation
        form, span = splice_operation(lemma, operation)
        neighbourhood = form[span[0] - 1 : span[1] + 1]
        if self._trigger_pairs and self._trigger_pairs.isdisjoint(pairwise(neighbourhood)):
            return operation
        last_index = -1
        while matches := [match for match in self._iterate_matches(form, span) if match[0] > last_index]:
            last_index, (start, end) = min(matches)
            replacement = self.rules[last_index].replacement
            form = form[:start] + replacement + form[end:]
            span = min(span[0], start), max(span[1], end) + len(replacement) - (end - start)
        if self.illegal_sequences and self.find_illegal_spans(form, span):
            return None
        return operation if last_index < 0 else find_minimal_operation(lemma, form)

    def _iterate_matches(self, form: Segments, span: Span) -> Iterator[tuple[int, Span]]:
        """Yield the index of each rule that matches `form` at the changed `span`, and the span that it matches."""
        for start, end in _iterate_windows(form, span, self._sequence_lengths):
            for index in self._indices_by_sequence.get(form[start:end], ()):
                yield index, (start, end)

    @cached_property
    def _trigger_pairs(self) -> set[tuple[str, str]]:
        """The adjacent segments in all sequences, of which any match has one. Empty if one is a single segment."""
        sequences = [*self.illegal_sequences, *(rule.sequence for rule in self.rules)]
        return set() if min(map(len, sequences)) == 1 else set().union(*map(pairwise, sequences))

    @cached_property
    def _indices_by_sequence(self) -> dict[Segments, list[int]]:
        indices = defaultdict(list)
        for index, rule in enumerate(self.rules):
            indices[rule.sequence].append(index)
        return indices

    @cached_property
    def _sequence_lengths(self) -> set[int]:
        return {len(rule.sequence) for rule in self.rules}


NO_PHONOLOGY = Phonology()


def _iterate_windows(form: Segments, span: Span, lengths: Iterable[int]) -> Iterator[Span]:
    """Yield each span of `form` with one of `lengths` that overlaps `span` or, if `span` is empty, crosses it."""
    for length in lengths:
        for start in range(max(span[0] - length + 1, 0), min(span[1], len(form) - length + 1)):
            yield start, start + length


def get_new_segments(operation: Operation) -> Segments:
    """Return the material of the indexed `operation`, which holds no copies."""
    return cast(Segments, operation.new)


def splice_operation(lemma: Segments, operation: Operation) -> tuple[Segments, Span]:
    """Return `lemma` after the indexed `operation`, and the span of the new material."""
    start = operation.offset
    form = lemma[:start] + get_new_segments(operation) + lemma[start + len(operation.old) :]
    return form, (start, start + len(operation.new))
