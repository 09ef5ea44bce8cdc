"""Learns which sequences are illegal, and the phonological rules that repair them (Albright & Hayes 2002)."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from hf_pasttense.learners.rules.features import get_major_class
from hf_pasttense.learners.rules.phonology import PhonologicalRule, Span, get_new_segments, splice_operation
from hf_pasttense.morphology.operations import Operation
from hf_pasttense.morphology.phonotactics import Phonotactics
from hf_pasttense.morphology.segments import BOUNDARY, Segments

SYLLABIC_MARK = re.compile("[\u0329\u030d]")
MIN_REPAIR_SHARE = 0.75  # of the words in which the illegal sequence would arise
MAX_FEATURE_DISTANCE = 3  # between two segments that alternate, in feature values that only one of them has

# Returns the spans of the illegal sequences of a form that overlap its changed span.
IllegalSpanFinder = Callable[[Segments, Span], list[Span]]


class LexicalGaps:
    """The pairs of segments, anywhere or at an edge, that the IPA `words` systematically lack.

    A gap is systematic if it is too large for chance, or if all segments of the same manner and voicing share it. So
    English lacks a final /θd/, as it lacks /sd/ and /fd/, but the absence of /ŋt/ beside /nt/ is accidental.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self._phonotactics = Phonotactics.from_words(map(_normalize_sounds, words))
        inventory = {segment for ngram in self._phonotactics.counts for segment in ngram} - {BOUNDARY}
        self._major_classes = {segment: get_major_class(segment) for segment in inventory}
        self._is_gap = cache(self._test_gap)

    def find_illegal_spans(self, form: Segments, span: Span) -> list[Span]:
        """Return the spans of the gaps that `form` has where the non-empty changed `span` meets the stem."""
        start, end = span
        junctures = []  # (index of the first segment of a pair, index of its stem segment)
        if form[start - 1] != BOUNDARY:
            junctures.append((start - 1, start - 1))
        if form[end] != BOUNDARY:
            junctures.append((end - 1, end))
        spans = []
        for index, stem_index in junctures:
            candidates = [(index, index + 2)]
            if stem_index == index and form[index + 2] == BOUNDARY:
                candidates.append((index, index + 3))
            elif stem_index > index and form[index - 1] == BOUNDARY:
                candidates.append((index - 1, index + 2))
            spans += [(first, stop) for first, stop in candidates if self._is_gap(form[first:stop], stem_index - first)]
        return spans

    def _test_gap(self, sequence: Segments, stem_index: int) -> bool:
        sequence = tuple(map(_normalize_sounds, sequence))
        stem_class = self._major_classes.get(sequence[stem_index])
        similar_sequences = (
            (*sequence[:stem_index], segment, *sequence[stem_index + 1 :])
            for segment, major_class in self._major_classes.items()
            if major_class == stem_class
        )
        return self._phonotactics.is_avoided(sequence) or self._phonotactics.counts.keys().isdisjoint(similar_sequences)


def learn_phonological_rules(
    examples: Sequence[tuple[Segments, Operation, float]],
    find_illegal_spans: IllegalSpanFinder,
    feature_masks: Mapping[str, int],
) -> tuple[PhonologicalRule, ...]:
    """Return the rules that explain why the (lemma, indexed operation, weight) `examples` lack variants of an affix.

    If /d/ would give "jump" an illegal sequence, and the words with that sequence have the similar /t/ instead, then
    pd# → pt# is a rule.
    """
    counts = Counter((operation.old, get_new_segments(operation)) for _, operation, _ in examples)
    materials_by_old = defaultdict(list)
    for (old, new), count in counts.items():
        if count > 1:
            materials_by_old[old].append(new)
    variants_by_old = {
        old: [new for new in materials if any(_are_variants(new, other, feature_masks) for other in materials)]
        for old, materials in materials_by_old.items()
    }

    # (left context, illegal variant, right context) -> the material that words have instead -> their weight
    outcomes: dict[tuple[Segments, ...], dict[Segments, float]] = defaultdict(lambda: defaultdict(float))
    for lemma, operation, weight in examples:
        for variant in variants_by_old.get(operation.old, ()):
            form, (start, end) = splice_operation(lemma, operation._replace(new=variant))
            if spans := find_illegal_spans(form, (start, end)):
                left = form[min(start - 1, *(first for first, _ in spans)) : start]
                right = form[end : max(end + 1, *(stop for _, stop in spans))]
                outcomes[left, variant, right][get_new_segments(operation)] += weight

    rules = []
    for (left, variant, right), weights in sorted(outcomes.items()):
        material = max(weights, key=weights.__getitem__)
        is_reliable = weights[material] >= MIN_REPAIR_SHARE * sum(weights.values())
        if is_reliable and _are_variants(variant, material, feature_masks):
            rules.append(PhonologicalRule(left + variant + right, left + material + right))
    return tuple(rules)


def _normalize_sounds(text: str) -> str:
    """Return `text` in lower case, as `Phonotactics` counts it, and with syllabic consonants as plain ones."""
    return SYLLABIC_MARK.sub("", text.lower())


def _are_variants(first: Segments, second: Segments, feature_masks: Mapping[str, int]) -> bool:
    """Return True if `first` and `second` differ, but only in similar segments and at most one insertion."""
    shorter, longer = sorted((first, second), key=len)
    if first == second or not shorter or len(longer) > len(shorter) + 1:
        return False
    alignments = [longer]
    if len(longer) > len(shorter):
        alignments = [longer[:index] + longer[index + 1 :] for index in range(len(longer))]
    return any(
        all(
            (feature_masks[segment] ^ feature_masks[other]).bit_count() <= MAX_FEATURE_DISTANCE
            for segment, other in zip(shorter, aligned, strict=True)
        )
        for aligned in alignments
    )
