"""Selective attention: the one property of the stems, if there is any, that determines a lexicon's changes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

from hf_pasttense.morphology.segments import STRESS_MARKS, Segments, count_common_prefix

MAX_EXCEPTION_SHARE = 0.01  # of the words; the irregular words of a natural lexicon exceed it
MIN_MINORITY_SHARE = 0.05  # of the words, for there to be an alternation to explain
MIN_WORDS_PER_VALUE = 4  # on average, so that a property does not merely identify the words


class StemProperty(NamedTuple):
    """A stem's segment, its class or its vowel at `position` in reading order, or its shape or number of vowels.

    The last `skipped_count` segments, an ending that all lemmas share, are ignored.
    """

    unit: Literal["class", "segment", "vowel", "vowel count", "shape"]
    position: int = 0
    skipped_count: int = 0

    def get_value(self, lemma: Segments, vowels: frozenset[str]) -> str:
        """Return the value for `lemma`, or "" if it has no such unit."""
        segments = [segment for segment in lemma[: len(lemma) - self.skipped_count] if segment not in STRESS_MARKS]
        if self.unit == "shape":
            return "".join("V" if segment in vowels else "C" for segment in segments)
        if self.unit in ("vowel", "vowel count"):
            segments = [segment for segment in segments if segment in vowels]
        if self.unit == "vowel count":
            return str(len(segments))
        if not segments:
            return ""
        segment = segments[self.position]
        return str(segment in vowels) if self.unit == "class" else segment

    def describe(self, is_mirrored: bool) -> str:
        """Return a description such as "the last vowel"."""
        if self.unit == "vowel count":
            return "the number of vowels"
        if self.unit == "shape":
            return "the sequence of consonants and vowels"
        edge = "last" if (self.position < 0) != is_mirrored else "first"
        return f"whether the {edge} segment is a vowel" if self.unit == "class" else f"the {edge} {self.unit}"


# The coarsest come first.
STEM_PROPERTIES = (
    StemProperty("class", -1), StemProperty("class", 0), StemProperty("vowel count"),
    StemProperty("vowel", -1), StemProperty("vowel", 0), StemProperty("segment", -1), StemProperty("segment", 0),
    StemProperty("shape"),
)  # fmt: skip


def find_diagnostic_property(
    lemmas: Sequence[Segments], changes: Sequence[Hashable], vowels: frozenset[str]
) -> StemProperty | None:
    """Return the first property of `lemmas` that determines their `changes` almost without exception, or None."""
    if max(Counter(changes).values()) > (1 - MIN_MINORITY_SHARE) * len(changes):
        return None
    shared_length = min(count_common_prefix(lemma[::-1], lemmas[0][::-1]) for lemma in lemmas)
    for stem_property in (item._replace(skipped_count=shared_length) for item in STEM_PROPERTIES):
        counts_by_value: dict[str, Counter[Hashable]] = defaultdict(Counter)
        for lemma, change in zip(lemmas, changes, strict=True):
            counts_by_value[stem_property.get_value(lemma, vowels)][change] += 1
        exception_count = len(changes) - sum(max(counts.values()) for counts in counts_by_value.values())
        has_enough_words = len(changes) >= MIN_WORDS_PER_VALUE * len(counts_by_value)
        if has_enough_words and exception_count <= MAX_EXCEPTION_SHARE * len(changes):
            return stem_property
    return None
