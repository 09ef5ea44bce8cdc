"""The training words of one feature bundle, analysed into the changes that rules make."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hf_pasttense.learners.rules.grammar import RuleChange, Sides, iterate_sites, locate_pattern
from hf_pasttense.learners.rules.phonology import Phonology, find_minimal_operation, get_new_segments
from hf_pasttense.learners.rules.words import Alphabet, Word
from hf_pasttense.morphology.changes import Change, ChangeContext, Operation, learn_prefix_changes
from hf_pasttense.morphology.pairs import Pair
from hf_pasttense.morphology.segments import Segments, count_common_prefix

MIN_LEMMA_COUNT = 2  # for a change to be generalised


class Example(NamedTuple):
    """A training pair and its indexed `change`, which is an instance of a pattern if it has a `pattern_index`."""

    pair: Pair
    weight: float
    lemma: Word
    form: Word
    change: Change
    pattern_index: int | None = None

    @property
    def rule_changes(self) -> list[RuleChange]:
        """The change of the rule for each operation of `change`."""
        if self.pattern_index is not None:
            return [RuleChange(pattern_index=self.pattern_index)]
        *prefixes, operation = self.change.operations
        prefix_changes = [RuleChange(prefix.old, get_new_segments(prefix), is_prefix=True) for prefix in prefixes]
        return [*prefix_changes, RuleChange(operation.old, get_new_segments(operation))]


class Site(NamedTuple):
    """A position in a lemma where a change could apply."""

    sides: Sides
    hit_share: float  # of the lemma's forms in which it does apply
    hits: tuple[Example, ...] = ()
    examples: tuple[Example, ...] = ()  # all of the lemma's


class Cell:
    """The `examples` for `weights`, which are pairs of one feature bundle, and the `changes` that several share."""

    def __init__(self, weights: Mapping[Pair, float], alphabet: Alphabet, context: ChangeContext) -> None:
        self._context = context
        self.examples = _analyze_pairs(weights, alphabet, context)
        examples_by_lemma: dict[Segments, tuple[Example, ...]] = defaultdict(tuple)
        lemmas_by_change = defaultdict(set)
        self._internal_changes = set()  # those that some word makes before its end
        for example in self.examples:
            examples_by_lemma[example.lemma.marked_segments] += (example,)
            for change, operation in zip(example.rule_changes, example.change.operations, strict=True):
                lemmas_by_change[change].add(example.lemma.marked_segments)
                if change.is_prefix or not _is_final(example.lemma, operation):
                    self._internal_changes.add(change)
        self._lemma_groups = [examples for _, examples in sorted(examples_by_lemma.items())]
        self.changes = [change for change, lemmas in lemmas_by_change.items() if len(lemmas) >= MIN_LEMMA_COUNT]

    def iterate_sites(self, change: RuleChange, phonology: Phonology) -> Iterator[Site]:
        """Yield the sites of `change`. A word is also a hit if `phonology` turns the change into the word's own."""
        is_final = change not in self._internal_changes
        for examples in self._lemma_groups:
            lemma = examples[0].lemma
            if change.old and change.old[0] not in lemma.segments:
                continue
            if change.pattern_index is not None:
                if site := locate_pattern(lemma, self._context.patterns[change.pattern_index], self._context):
                    sides, form = site
                    yield _create_site(sides, [item for item in examples if item.form.segments == form], examples)
                continue
            for start, sides in iterate_sites(lemma, change.old, change.is_prefix, is_final):
                operation = Operation("index", change.old, change.new, start)
                if change.is_prefix:
                    hits = [item for item in examples if item.change.operations[:-1] == (operation,)]
                else:
                    expected = _repair_in_place(lemma, operation, phonology)
                    hits = [item for item in examples if item.change.operations[-1] == expected]
                yield _create_site(sides, hits, examples)


def group_by_features(weights: Mapping[Pair, float]) -> dict[str, dict[Pair, float]]:
    """Return the `weights` of each feature bundle."""
    groups: dict[str, dict[Pair, float]] = defaultdict(dict)
    for pair, weight in sorted(weights.items()):
        groups[pair.features][pair] = weight
    return dict(groups)


def _create_site(sides: Sides, hits: list[Example], examples: tuple[Example, ...]) -> Site:
    return Site(sides, min(sum(hit.weight for hit in hits), 1) if hits else 0, tuple(hits), examples)


def _repair_in_place(lemma: Word, operation: Operation, phonology: Phonology) -> Operation | None:
    """Return `operation` after `phonology`, unless that turns it into a suffix, as in wan-t-t → want-ɪd."""
    repaired = phonology.repair_operation(lemma.segments, operation)
    if repaired is operation or repaired is None:
        return repaired
    return repaired if _is_final(lemma, operation) or not _is_final(lemma, repaired) else None


def _is_final(lemma: Word, operation: Operation) -> bool:
    return operation.offset + len(operation.old) == len(lemma.segments) - 1


def _analyze_pairs(weights: Mapping[Pair, float], alphabet: Alphabet, context: ChangeContext) -> list[Example]:
    """Return the examples for `weights`. A non-concatenative pattern of `context` takes precedence over affixes."""
    examples = []
    affixed_words = []
    for pair, weight in sorted(weights.items()):
        lemma, form = alphabet.parse_word(pair.lemma), alphabet.parse_word(pair.form)
        pattern = None
        if context.patterns:
            pattern = context.find_pattern(context.split_word(lemma.text), context.split_word(form.text))
        if pattern and pattern.kind:
            change = Change((find_minimal_operation(lemma.segments, form.segments),))
            examples.append(Example(pair, weight, lemma, form, change, context.patterns.index(pattern)))
        else:
            affixed_words.append((pair, weight, lemma, form))
    segmented_pairs = [(lemma.segments[1:-1], form.segments[1:-1]) for _, _, lemma, form in affixed_words]
    affix_context = ChangeContext(prefix_changes=learn_prefix_changes(segmented_pairs))
    for pair, weight, lemma, form in affixed_words:
        examples.append(Example(pair, weight, lemma, form, _extract_indexed_change(lemma, form, affix_context)))
    return examples


def _extract_indexed_change(lemma: Word, form: Word, context: ChangeContext) -> Change:
    """Return the change from `lemma` to `form` as rules express it: minimal operations with "index" anchors.

    It has one operation, preceded by a prefix operation if `context` has prefix changes. Either may be empty.
    """
    change = Change.from_segments(lemma.segments[1:-1], form.segments[1:-1], context)
    prefix, ending = change.prefix, change.ending
    kept_length = count_common_prefix(ending.old[::-1], ending.new[::-1])
    old = ending.old[: len(ending.old) - kept_length]
    new = ending.new[: len(ending.new) - kept_length]
    operation = Operation("index", old, new, offset=len(lemma.segments) - 1 - len(ending.old))
    if not context.prefix_changes:
        return Change((operation,))
    return Change((Operation("index", prefix.old, prefix.new, offset=1 + len(prefix.particle)), operation))
