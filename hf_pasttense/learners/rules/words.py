"""Words as the rules see them: segments with feature masks, and stress that is placed after a change."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hf_pasttense.learners.rules.features import get_rule_features
from hf_pasttense.morphology.changes import NO_CHANGE, SUFFIX_ONLY, Change
from hf_pasttense.morphology.segments import (
    BOUNDARY,
    HANGUL_VOWELS,
    STRESS_MARKS,
    Segments,
    compose_hangul,
    decompose_hangul,
    remove_stress,
    split_segments,
)
from hf_pasttense.morphology.structure import learn_vowels

PRIMARY_STRESS = STRESS_MARKS[0]
# The rules of format 1 were learned with ties treated as diacritics.
FORMAT_1_SEGMENT = re.compile("(?:[aeoɑɔə][ɪʊ]|t͡?ʃ|d͡?ʒ|.)[\u02b0-\u02c7\u02d0-\u02ff\u0300-\u036f]*")
SEGMENT_BIT = 1  # set in the feature mask of every segment except BOUNDARY
EDGE_BIT = 1 << 62  # set in the mask of a context if the word ends after the segment that the mask describes

FeatureMasks = dict[str, int]  # segment -> bit set of its feature values; `&` gives the values that segments share

# The position of a form's primary stress, as (mode, index). The mode strings are part of the stored format.
StressPlacement = tuple[str, int]
WITH_SEGMENT: StressPlacement = ("with its segment", 0)
FROM_START: StressPlacement = ("from the start", 0)
FROM_END: StressPlacement = ("from the end", 0)
FIXED_INDEX_MODE = "at"


class Word(NamedTuple):
    """A word between two BOUNDARY segments."""

    segments: Segments  # without stress; changes apply to these
    marked_segments: Segments  # with the stressed vowel marked; contexts match these
    stress_marks: tuple[tuple[int, str], ...]  # (index of the following segment, mark)

    @property
    def text(self) -> str:
        """The segments without boundaries. Hangul remains in jamo."""
        return "".join(self.segments[1:-1])


@dataclass
class Alphabet:
    """The segments of a lexicon, with their feature masks."""

    feature_masks: FeatureMasks
    is_format_1: bool = False
    splits_hangul: bool = False

    @classmethod
    def from_words(cls, words: Iterable[str], is_ipa: bool) -> "Alphabet":
        """Return the alphabet of `words`. Unless `is_ipa`, the only feature is whether a letter is a vowel."""
        words = set(map(decompose_hangul, words))
        inventory = sorted({segment for word in words for segment in split_segments(remove_stress(word))})
        has_hangul = not HANGUL_VOWELS.isdisjoint(inventory)
        if is_ipa:
            features = {segment: get_rule_features(segment) for segment in inventory}
        else:
            vowels = HANGUL_VOWELS if has_hangul else learn_vowels(words)
            features = {segment: ["+syl" if segment[0] in vowels else "-syl"] for segment in inventory}
        if any(PRIMARY_STRESS in word for word in words):
            for segment, values in list(features.items()):
                if "+syl" in values:
                    features[segment] = [*values, "-stress"]
                    features[PRIMARY_STRESS + segment] = [*values, "+stress"]
        all_values = sorted({value for values in features.values() for value in values})
        bits = {value: SEGMENT_BIT << shift for shift, value in enumerate(all_values, start=1)}
        masks = {segment: SEGMENT_BIT + sum(bits[value] for value in values) for segment, values in features.items()}
        return cls({BOUNDARY: 0} | masks, splits_hangul=has_hangul)

    def parse_word(self, text: str) -> Word:
        """Return `text` as a Word. A word without a stress mark is stressed on its first vowel."""
        text = decompose_hangul(text) if self.splits_hangul else text
        segments = [BOUNDARY]
        stress_marks = []
        for segment in FORMAT_1_SEGMENT.findall(text) if self.is_format_1 else split_segments(text):
            if segment in STRESS_MARKS:
                stress_marks.append((len(segments), segment))
            else:
                segments.append(segment)
        marked_segments = [*segments, BOUNDARY]
        stress_indices = [index for index, mark in stress_marks if mark == PRIMARY_STRESS]
        for start in stress_indices or [0]:
            for index in range(start, len(segments)):
                if PRIMARY_STRESS + segments[index] in self.feature_masks:
                    marked_segments[index] = PRIMARY_STRESS + segments[index]
                    break
        return Word((*segments, BOUNDARY), tuple(marked_segments), tuple(stress_marks))

    def join_segments(self, segments: Iterable[str]) -> str:
        """Return `segments` as text, with jamo composed into syllables."""
        text = "".join(segments)
        return compose_hangul(text) if self.splits_hangul else text


def get_mask_at(side: Segments, index: int, feature_masks: FeatureMasks) -> int:
    """Return the feature mask of `side[index]`, with EDGE_BIT if BOUNDARY follows it, or 0 beyond the end."""
    if index >= len(side):
        return 0
    is_at_edge = index == len(side) - 2 and side[-1] == BOUNDARY
    return feature_masks.get(side[index], 0) | (EDGE_BIT if is_at_edge else 0)


def apply_change(lemma: Word, change: Change) -> Segments:
    """Return the segments of `lemma` after the indexed `change`, with boundaries, or () if it does not apply."""
    return change.apply_to_segments(lemma.segments, SUFFIX_ONLY) or ()


def render_form(lemma: Word, change: Change, placement: StressPlacement = WITH_SEGMENT) -> str:
    """Return the form that the indexed `change` gives for `lemma`, with primary stress according to `placement`."""
    form = apply_change(lemma, change)
    mode, fixed_index = placement
    marks = {}
    for lemma_index, mark in lemma.stress_marks:
        index = lemma_index
        if mark != PRIMARY_STRESS or placement == WITH_SEGMENT:
            for operation in change.operations:
                if operation.offset + len(operation.old) <= lemma_index:
                    index += len(operation.new) - len(operation.old)
        elif placement == FROM_END:
            index += len(form) - len(lemma.segments)
        elif mode == FIXED_INDEX_MODE:
            index = fixed_index % len(form)
        marks[min(max(index, 1), len(form) - 2)] = mark
    return "".join(marks.get(index, "") + segment for index, segment in enumerate(form)).strip(BOUNDARY)


def select_placement(examples: Sequence[tuple[Word, Word, Change]]) -> StressPlacement:
    """Return the stress placement that reproduces the most forms of the (lemma, form, change) `examples`."""
    if not any(lemma.stress_marks or form.stress_marks for lemma, form, _ in examples):
        return WITH_SEGMENT
    placements = [WITH_SEGMENT, FROM_START, FROM_END]
    for _, form, _ in examples:
        for index, mark in form.stress_marks:
            if mark == PRIMARY_STRESS:
                placements += [(FIXED_INDEX_MODE, index - len(form.segments)), (FIXED_INDEX_MODE, index)]
    targets = [(lemma, change, render_form(form, NO_CHANGE)) for lemma, form, change in examples]

    def count_correct(placement: StressPlacement) -> int:
        return sum(render_form(lemma, change, placement) == expected for lemma, change, expected in targets)

    return max(dict.fromkeys(placements), key=count_correct)
