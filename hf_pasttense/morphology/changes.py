"""`Change`: how a lemma becomes a form, in terms that apply to other lemmas.

A change is a sequence of operations. Affixes and stem-vowel changes are extracted from a single pair. An infix, a
reduplication or a template is extracted only if it is among the `patterns` that a set of pairs supports.
"""

import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import product
from operator import eq
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from hf_pasttense.morphology.operations import (
    Copy,
    Material,
    Operation,
    PatternKind,
    Replacement,
    apply_operations,
    drop_empty_operations,
)
from hf_pasttense.morphology.pairs import Inflection
from hf_pasttense.morphology.patterns import SegmentedPair, select_patterns
from hf_pasttense.morphology.segments import (
    HANGUL_VOWELS,
    Segments,
    compose_hangul,
    count_common_prefix,
    decompose_hangul,
    get_sound_features,
    remove_stress,
    split_segments,
    strip_common_prefix,
)
from hf_pasttense.morphology.structure import is_prefixing, learn_vowels

__all__ = [
    "ANY_AFFIX", "NO_CHANGE", "SUFFIX_ONLY", "Change", "ChangeContext", "Copy", "Material", "NonconcatenativeAnalysis",
    "Operation", "PrefixChange", "Replacement", "analyze_inflections", "learn_prefix_changes",
]  # fmt: skip

MIN_CIRCUMFIX_SHARE = 0.1  # of a lexicon's words, for it to have prefix changes at all
MIN_PREFIX_CHANGE_SHARE = 0.02  # of a lexicon's words, for each prefix change
INNER_CHANGE_LENGTHS = (1, 2)  # in segments
MIN_PATTERN_SHARE = 0.02  # of a lexicon's words, for it to have patterns at all
# The numbers of pairs from which patterns are learned. The large sample is only for a lexicon whose small sample has
# patterns, because it may have several for each feature bundle.
SMALL_SAMPLE_SIZE = 800
LARGE_SAMPLE_SIZE = 5000
AMBIGUOUS_VOWEL_LETTERS = frozenset("yY")  # a vowel in IPA, but a consonant in many orthographies

PrefixChange = tuple[Segments, Segments]  # (old, new)


@dataclass(frozen=True)
class ChangeContext:
    """The properties of a lexicon that determine how its changes are extracted and applied.

    Attributes:
        vowels: The segments that are vowels. If empty, no inner change is extracted.
        prefix_changes: The first parts of the lexicon's circumfixes, most frequent first. None allows any.
        is_mirrored: Whether words are read backwards, so that a prefixing lexicon also changes at the "end".
            Operations and `prefix_changes` hold their segments in reading order.
        patterns: Changes that take precedence over the extraction from a single pair, most widely shared first:
            infixes, reduplications, templates, and affixes at the start of the reading order.
        splits_hangul: Whether a Hangul syllable is segmented into jamo.
    """

    vowels: frozenset[str] = frozenset()
    prefix_changes: tuple[PrefixChange, ...] | None = ()
    is_mirrored: bool = False
    patterns: tuple["Change", ...] = ()
    splits_hangul: bool = False

    @classmethod
    def from_inflections(cls, inflections: Iterable[Inflection], is_ipa: bool) -> "ChangeContext":
        """Learn the context of `inflections`, which are transcribed in IPA if `is_ipa` and otherwise spelled."""
        distinct_pairs = sorted({(decompose_hangul(lemma), decompose_hangul(form)) for lemma, form in inflections})
        vowels = _find_vowels({word for pair in distinct_pairs for word in pair}, is_ipa)
        has_hangul = not vowels.isdisjoint(HANGUL_VOWELS)
        context = cls(vowels, is_mirrored=is_prefixing(distinct_pairs), splits_hangul=has_hangul)
        pairs = [(context.split_word(lemma), context.split_word(form)) for lemma, form in distinct_pairs]
        context = replace(context, prefix_changes=learn_prefix_changes(pairs))

        sample = _sample_pairs(pairs, SMALL_SAMPLE_SIZE)
        pattern_context, matches = _learn_patterns(sample, context, is_lexicon=True)
        if matches and len(sample) < len(pairs):
            sample = _sample_pairs(pairs, LARGE_SAMPLE_SIZE)
            pattern_context, matches = _learn_patterns(sample, context, is_lexicon=True)
        if not matches or len(matches) < MIN_PATTERN_SHARE * len(sample):
            return context
        unmatched_pairs = [pair for pair in sample if pair not in matches]
        return replace(pattern_context, prefix_changes=learn_prefix_changes(unmatched_pairs))

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "ChangeContext":
        """Invert `to_stored`."""
        return cls(
            frozenset(stored["vowels"]),
            tuple((tuple(old), tuple(new)) for old, new in stored["fronts"]),
            stored["is_mirrored"],
            tuple(Change.from_stored(*pattern) for pattern in stored.get("patterns", ())),
            stored.get("splits_hangul", False),
        )

    def to_stored(self) -> dict[str, Any]:
        """Return the JSON representation of a context that was learned from a lexicon."""
        stored = {"vowels": sorted(self.vowels), "fronts": self.prefix_changes, "is_mirrored": self.is_mirrored}
        optional = {"patterns": [pattern.to_stored() for pattern in self.patterns], "splits_hangul": self.splits_hangul}
        return stored | {key: value for key, value in optional.items() if value}

    def find_pattern(self, lemma: Segments, form: Segments) -> "Change | None":
        """Return the first of `patterns` that maps `lemma` to `form`, or None."""
        return next((pattern for pattern in self.patterns if pattern.apply_to_segments(lemma, self) == form), None)

    def split_word(self, word: str) -> Segments:
        """Return the segments of `word` in reading order."""
        segments = tuple(split_segments(decompose_hangul(word) if self.splits_hangul else word))
        return segments[::-1] if self.is_mirrored else segments

    def join_segments(self, segments: Segments) -> str:
        """Invert `split_word`."""
        word = "".join(segments[::-1] if self.is_mirrored else segments)
        return compose_hangul(word) if self.splits_hangul else word


# Contexts for words without a lexicon.
SUFFIX_ONLY = ChangeContext()
ANY_AFFIX = ChangeContext(prefix_changes=None, splits_hangul=True)


class Change(NamedTuple):
    """A hashable sequence of operations in reading order. "Sing, sang" and "begin, began" have the same change."""

    operations: tuple[Operation, ...] = ()

    @classmethod
    def extract(cls, lemma: str, form: str, context: ChangeContext) -> "Change":
        """Return the change from `lemma` to `form`, such that `apply(lemma, context)` returns `form`."""
        return cls.from_segments(context.split_word(lemma), context.split_word(form), context)

    @classmethod
    def from_segments(cls, lemma: Segments, form: Segments, context: ChangeContext) -> "Change":
        """Like `extract`, for a `lemma` and `form` that are already segmented in reading order."""
        if pattern := context.find_pattern(lemma, form):
            return pattern
        if context.prefix_changes is None:
            prefix = _find_any_prefix(lemma, form)
        else:
            prefix = _find_known_prefix(lemma, form, context.prefix_changes)
        if prefix is None:
            return cls(_extract_stem_operations(lemma, form, context))
        return cls((prefix, *_extract_stem_operations(lemma, _undo_prefix(form, prefix), context)))

    @classmethod
    def from_edit_script(cls, lemma: str, form: str) -> "Change":
        """Return the fewest edits from `lemma` to `form`, with "index" anchors. There may be any number of them."""
        source, target = SUFFIX_ONLY.split_word(lemma), SUFFIX_ONLY.split_word(form)
        operations = [
            Operation("index", source[source_start:source_end], target[target_start:target_end], offset=source_start)
            for tag, source_start, source_end, target_start, target_end in Levenshtein.opcodes(source, target).as_list()
            if tag != "equal"
        ]
        return cls(tuple(operations))

    def apply(self, lemma: str, context: ChangeContext) -> str | None:
        """Return the form that this change gives for `lemma`, or None if it does not apply."""
        form = self.apply_to_segments(context.split_word(lemma), context)
        return None if form is None else context.join_segments(form)

    def apply_to_segments(self, lemma: Segments, context: ChangeContext) -> Segments | None:
        """Like `apply`, for a segmented `lemma`. Operations are applied from last to first."""
        return apply_operations(self.operations, lemma, context.vowels)

    def describe(self, context: ChangeContext) -> str:
        """Return a description such as "ɪ → æ", "a → ä, -er" or "no change"."""
        return ", ".join(operation.describe(context) for operation in self.operations) or "no change"

    @property
    def kind(self) -> PatternKind | None:
        """One of "infix", "reduplication" or "template", or None for affixes and stem-vowel changes."""
        return next(filter(None, (operation.kind for operation in self.operations)), None)

    @property
    def prefix(self) -> Operation:
        """The operation at the start, or an empty one."""
        has_prefix = self.operations and self.operations[0].anchor == "start"
        return self.operations[0] if has_prefix else Operation("start")

    @property
    def ending(self) -> Operation:
        """The operation at the end, or an empty one."""
        has_ending = self.operations and self.operations[-1].anchor == "end"
        return self.operations[-1] if has_ending else Operation("end")

    @property
    def replacements(self) -> tuple[Replacement, ...]:
        """The operations without their anchors."""
        return tuple((operation.old, operation.new) for operation in self.operations)

    def split_prefix(self, context: ChangeContext = SUFFIX_ONLY) -> tuple["Change", "Change"]:
        """Return the change at the start of the word, and the remainder. Either may be empty.

        A non-concatenative change, or any of `context.patterns`, is indivisible and is returned as the remainder.
        """
        if self.operations and self.operations[0].anchor == "start" and not self.kind and self not in context.patterns:
            return Change(self.operations[:1]), Change(self.operations[1:])
        return NO_CHANGE, self

    @classmethod
    def from_stored(cls, prefix: Sequence[Any], remainder: Sequence[Any]) -> "Change":
        """Invert `to_stored`."""
        if not prefix:
            return cls(tuple(map(Operation.from_stored, remainder)))
        particle, prefix_old, prefix_new = map(tuple, prefix)
        old, new, inner_old, inner_new = map(tuple, remainder[:4])
        operations = [
            Operation("start", prefix_old, prefix_new, particle=particle),
            Operation("inner", inner_old, inner_new, offset=remainder[4]),
            Operation("end", old, new),
        ]
        return cls(drop_empty_operations(operations))

    def to_stored(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Return the JSON representation, which is also a sort key: the prefix, and the ending with the inner change.

        Any other change is stored as an empty prefix and the list of its operations.
        """
        prefix, ending = self.prefix, self.ending
        inner = next((operation for operation in self.operations if operation.anchor == "inner"), Operation("inner"))
        if self.kind or drop_empty_operations([prefix, inner, ending]) != self.operations:
            return (), tuple(operation.to_stored() for operation in self.operations)
        return (prefix.particle, prefix.old, prefix.new), (ending.old, ending.new, inner.old, inner.new, inner.offset)


NO_CHANGE = Change()


class NonconcatenativeAnalysis(NamedTuple):
    """A `change` that several pairs share, with its `kind` and a `description` such as "<C1><V1>-"."""

    change: Change
    kind: PatternKind
    description: str


def analyze_inflections(inflections: Sequence[Inflection]) -> list[NonconcatenativeAnalysis | None]:
    """Return the infix, reduplication or template that each of `inflections` shares with at least three others.

    The result is None for a pair that affixes or a stem-vowel change explain as well. It does not depend on the order
    or repetition of `inflections`, on letter case or on stress marks.
    """
    words = {word for inflection in inflections for word in inflection}
    segments = {word: ANY_AFFIX.split_word(remove_stress(word).lower()) for word in words}
    pairs = [(segments[lemma], segments[form]) for lemma, form in inflections]
    vowels = _find_vowels(set(map("".join, segments.values())), is_ipa=False)
    sample = _sample_pairs(pairs, SMALL_SAMPLE_SIZE)
    context, _ = _learn_patterns(sample, replace(ANY_AFFIX, vowels=vowels), is_lexicon=False)
    analyses: dict[Change | None, NonconcatenativeAnalysis] = {
        pattern: NonconcatenativeAnalysis(pattern, pattern.kind, pattern.describe(context))
        for pattern in context.patterns
        if pattern.kind
    }
    return [analyses.get(context.find_pattern(*pair)) for pair in pairs]


def learn_prefix_changes(pairs: Sequence[tuple[Segments, Segments]]) -> tuple[PrefixChange, ...]:
    """Return the frequent first parts of circumfixes among the (lemma, form) `pairs`, most frequent first."""
    counts: Counter[PrefixChange] = Counter()
    for lemma, form in pairs:
        if lemma[:1] != form[:1]:
            lemma_start, form_start, length = SequenceMatcher(None, lemma, form).get_matching_blocks()[0]
            if length and lemma[lemma_start:] != form[form_start:]:
                counts[lemma[:lemma_start], form[:form_start]] += 1
    min_count = max(2, MIN_PREFIX_CHANGE_SHARE * len(pairs))
    frequent_counts = {change: count for change, count in counts.most_common() if count >= min_count}
    return tuple(frequent_counts) if sum(frequent_counts.values()) >= MIN_CIRCUMFIX_SHARE * len(pairs) else ()


def _sample_pairs(pairs: Iterable[SegmentedPair], max_count: int) -> list[SegmentedPair]:
    """Return at most `max_count` distinct `pairs`, sorted. The sample does not depend on their order."""
    distinct_pairs = sorted(set(pairs))
    return sorted(random.Random(0).sample(distinct_pairs, min(len(distinct_pairs), max_count)))


def _learn_patterns(
    pairs: Sequence[SegmentedPair], context: ChangeContext, is_lexicon: bool
) -> tuple[ChangeContext, set[SegmentedPair]]:
    """Return `context` with the patterns of the distinct `pairs`, and the pairs that they match."""
    default_analyses = {pair: Change.from_segments(*pair, context).operations for pair in pairs}
    vowels = context.vowels
    selection = select_patterns(default_analyses, vowels, is_lexicon)
    # A template counts consonants, so it is sensitive to a misclassified letter: y, or one of an abjad.
    certain_vowels = frozenset(vowel for vowel in vowels - AMBIGUOUS_VOWEL_LETTERS if _is_known_vowel(vowel))
    if selection.patterns and certain_vowels != vowels:
        alternative = select_patterns(default_analyses, certain_vowels, is_lexicon)
        if len(alternative.matches) - len(alternative.patterns) > len(selection.matches) - len(selection.patterns):
            selection, vowels = alternative, certain_vowels
    return replace(context, vowels=vowels, patterns=tuple(map(Change, selection.patterns))), selection.matches


def _is_known_vowel(segment: str) -> bool:
    return segment in HANGUL_VOWELS or "+syl" in get_sound_features(segment.lower())


def _find_vowels(words: set[str], is_ipa: bool) -> frozenset[str]:
    """Return the vowel segments of `words`: by their IPA values, or by distribution for letters that IPA lacks."""
    inventory = {segment for word in words for segment in split_segments(word)}
    vowels = set(filter(_is_known_vowel, inventory))
    unknown_segments = [segment for segment in inventory if len(get_sound_features(segment.lower())) == 1]
    if unknown_segments and not is_ipa and vowels.isdisjoint(HANGUL_VOWELS):
        learned_vowels = learn_vowels({word.lower() for word in words})
        vowels.update(segment for segment in unknown_segments if segment[0].lower() in learned_vowels)
    return frozenset(vowels)


def _find_known_prefix(lemma: Segments, form: Segments, prefix_changes: Sequence[PrefixChange]) -> Operation | None:
    """Return the first of `prefix_changes` that accounts for part of the edit distance from `lemma` to `form`."""
    for old, new in prefix_changes:
        # An insertion may follow a particle, as ge- does in aufgemacht.
        start_count = 1 if old else min(count_common_prefix(lemma, form) + 1, len(lemma) - 1)
        distances = {}
        for start in range(start_count):
            if lemma[start : start + len(old)] == old and form[start : start + len(new)] == new:
                prefix = Operation("start", old, new, particle=lemma[:start])
                distances[prefix] = Levenshtein.distance(lemma, _undo_prefix(form, prefix))
        min_reduction = max(len(new) - len(old), 1)
        if distances and min(distances.values()) <= Levenshtein.distance(lemma, form) - min_reduction:
            return min(distances, key=distances.__getitem__)
    return None


def _find_any_prefix(lemma: Segments, form: Segments) -> Operation | None:
    """Shift `lemma` along `form` until the most segments match, and return the change before the first match."""
    common_length = count_common_prefix(lemma, form)
    # (start in lemma, start in form). A larger shift leaves no more than `common_length` segments to match.
    shifts = [(0, start) for start in range(len(form) - common_length)]
    if not common_length:
        shifts += [(start, 0) for start in range(1, len(lemma))]
    best_matches: list[bool] = []
    best_shift = (0, 0)
    for lemma_start, form_start in shifts:
        matches = list(map(eq, lemma[lemma_start:], form[form_start:]))
        if sum(matches) > sum(best_matches):
            best_matches, best_shift = matches, (lemma_start, form_start)
    if not best_matches:
        return None
    old_length, new_length = (start + best_matches.index(True) for start in best_shift)
    return Operation("start", lemma[:old_length], form[:new_length]) if old_length or new_length else None


def _undo_prefix(form: Segments, prefix: Operation) -> Segments:
    return prefix.particle + prefix.old + form[len(prefix.particle) + len(prefix.new) :]


def _extract_stem_operations(lemma: Segments, form: Segments, context: ChangeContext) -> tuple[Operation, ...]:
    """Return the change of ending from `lemma` to `form`, with an initial vowel change split off where possible."""
    old, new = strip_common_prefix(lemma, form)
    if not context.vowels.isdisjoint(old):
        for old_length, new_length in product(INNER_CHANGE_LENGTHS, repeat=2):
            kept_length = count_common_prefix(old[old_length:], new[new_length:])
            if not kept_length or context.vowels.isdisjoint(old[:old_length]):
                continue
            vowel_count = sum(segment in context.vowels for segment in old[old_length : old_length + kept_length])
            inner = Operation("inner", old[:old_length], new[:new_length], offset=vowel_count)
            ending = Operation("end", old[old_length + kept_length :], new[new_length + kept_length :])
            change = Change(drop_empty_operations([inner, ending]))
            if change.apply_to_segments(lemma, context) == form:
                return change.operations
    return (Operation("end", old, new),) if old or new else ()
