"""The names of constraints. A constraint is a `target` that a candidate has, in a `condition` that holds.

A target is a part of the candidate's change, such as "-ed", and its conditions are properties of the stem, such as
"ends in t". The target `OUTPUT` instead has properties of the candidate form as its conditions. Stored weights are
keyed by these names, so renaming one changes the scores of stored runs.
"""

from functools import cache
from itertools import pairwise

from hf_pasttense.morphology.changes import Change, ChangeContext
from hf_pasttense.morphology.pairs import Stem, split_tags
from hf_pasttense.morphology.segments import STRESS_MARKS, Segments, get_sound_features

OUTPUT = "form"
ALWAYS = "always"
VOWEL, CONSONANT = "vowel", "consonant"
PRIMARY_STRESS = STRESS_MARKS[0]
# Lengths in segments. The "ending" is at the edge where the lexicon's changes are, and the "start" at the other.
STEM_ENDING_LENGTHS = (1, 2, 3, 4, 5, 6)
STEM_START_LENGTHS = (1, 2, 3)
SHAPE_LENGTHS = (2, 3, 4)
OUTPUT_ENDING_LENGTHS = (2, 3, 4)
OUTPUT_BIGRAM_WINDOW = 5
MAX_BUNDLE_ENDING_LENGTH = 3  # in a condition that also names the feature bundle
DESCRIBED_SEGMENT_COUNT = DESCRIBED_SYLLABLE_COUNT = 3  # from the ending
MAX_SYLLABLE_COUNT = 4  # longer stems have the same condition


class ConstraintNamer:
    """Names targets and conditions in a lexicon with `context`. Only if `is_ipa` do segments have sound features."""

    def __init__(self, context: ChangeContext, is_ipa: bool) -> None:
        self.context = context
        self.is_ipa = is_ipa
        self._join = context.join_segments
        edges = ("ends in", "starts with")
        self._near_edge, self._far_edge = edges[::-1] if context.is_mirrored else edges
        self._list_features = cache(self._compute_features)
        self._list_change_parts = cache(self._compute_change_parts)
        self._list_agreements = cache(self._compute_agreements)

    def list_targets(self, lemma: Segments, change: Change) -> tuple[str, ...]:
        """Return the distinct parts of `change`. Whether it doubles a segment depends on `lemma`."""
        parts = self._list_change_parts(change)
        ending = change.ending
        return (*parts, "doubles a segment") if not ending.old and ending.new[:1] == lemma[-1:] else parts

    def list_stem_conditions(self, stem: Stem) -> list[str]:
        """Return the distinct properties of `stem`."""
        lemma = self.context.split_word(stem.lemma)
        segments = tuple(segment for segment in lemma if segment not in STRESS_MARKS)
        endings = [f"{self._near_edge} {self._join(segments[-length:])}" for length in STEM_ENDING_LENGTHS]
        last_syllable, other_syllables = self._list_syllable_conditions(segments)
        conditions = [ALWAYS, *endings, *last_syllable, *other_syllables, *self._list_segment_conditions(segments)]
        conditions += [f"{self._far_edge} {self._join(segments[:length])}" for length in STEM_START_LENGTHS]
        if PRIMARY_STRESS in lemma:
            vowel_count = sum(segment in self.context.vowels for segment in lemma[lemma.index(PRIMARY_STRESS) :])
            distance = vowel_count if self.context.is_mirrored else vowel_count - 1  # the mark precedes its vowel
            conditions.append(f"stress on vowel {self._format_position(distance)}")
        if stem.features:
            conditions += [f"has the tag {tag}" for tag in split_tags(stem.features)]
            bundle_conditions = [ALWAYS, *endings[:MAX_BUNDLE_ENDING_LENGTH], *last_syllable]
            conditions += [f"{stem.features}: {condition}" for condition in bundle_conditions]
        return list(dict.fromkeys(conditions))

    def list_output_conditions(self, form: str) -> list[str]:
        """Return the distinct properties of the candidate `form`."""
        segments = self.context.split_word(form)
        conditions = [f"{self._near_edge} {self._join(segments[-length:])}" for length in OUTPUT_ENDING_LENGTHS]
        conditions += [f"contains {self._join(bigram)}" for bigram in pairwise(segments[-OUTPUT_BIGRAM_WINDOW:])]
        return [*dict.fromkeys(conditions), *self._list_agreements(segments[-2:])]

    def _compute_change_parts(self, change: Change) -> tuple[str, ...]:
        parts = [change.describe(self.context)]
        ending = change.ending
        parts += [f"includes {operation.describe(self.context)}" for operation in (*change.operations, ending)]
        if ending.new and isinstance(ending.new[-1], str):
            parts.append(f"affix {self._near_edge} {ending.new[-1]}")
        for operation in change.operations:
            if operation.anchor == "inner":
                parts.append("any inner change")
                parts += [f"inner change across {operation.offset} vowels"] * bool(operation.offset)
        return tuple(dict.fromkeys(parts))

    def _get_major_class(self, segment: str) -> str:
        return VOWEL if segment in self.context.vowels else CONSONANT

    def _compute_features(self, segment: str) -> list[str]:
        """Return the signed sound features of `segment`, such as "+voi"."""
        return [value for value in get_sound_features(segment) if value[0] in "+-"] if self.is_ipa else []

    def _compute_agreements(self, segments: Segments) -> list[str]:
        """Describe two adjacent `segments` that are both vowels or both consonants."""
        if len(segments) < 2 or self._get_major_class(segments[0]) != self._get_major_class(segments[1]):
            return []
        first, second = segments
        subject = f"{self._near_edge} two {self._get_major_class(first)}s"
        if first == second:
            return [subject, f"{subject} that are the same"]
        differences = {value[1:] for value in set(self._list_features(first)) ^ set(self._list_features(second))}
        return [subject, *(f"{subject} that differ in [{name}]" for name in sorted(differences))]

    def _list_segment_conditions(self, segments: Segments) -> list[str]:
        """Describe the classes of the `segments` at the edges."""
        classes = list(map(self._get_major_class, segments))
        shape = tuple(name[0].upper() for name in classes)
        conditions = [f"{self._near_edge} the shape {self._join(shape[-length:])}" for length in SHAPE_LENGTHS]
        conditions += [f"{self._far_edge} a {name}" for name in classes[:1]]
        for distance, segment in enumerate(segments[::-1][:DESCRIBED_SEGMENT_COUNT]):
            subject = f"segment {self._format_position(distance)} is"
            conditions.append(f"{subject} a {self._get_major_class(segment)}")
            conditions += [f"{subject} [{value}]" for value in self._list_features(segment)]
        return conditions

    def _list_syllable_conditions(self, segments: Segments) -> tuple[list[str], list[str]]:
        """Return the syllable count with the last syllable's vowel and rime, and then the other conditions.

        A syllable is a run of vowels. The consonants between two runs count with both.
        """
        is_vowel = [False, *(segment in self.context.vowels for segment in segments), False]
        changes = [index for index, (left, right) in enumerate(pairwise(is_vowel)) if left != right]
        runs = [segments[start:end] for start, end in pairwise([0, *changes, len(segments)])]  # consonants, vowels, …
        syllables = [runs[start : start + 3] for start in range(len(runs) - 3, -1, -2)]  # from the ending
        count = min(len(syllables), MAX_SYLLABLE_COUNT)
        count_condition = f"syllables: {count}" + " or more" * (count == MAX_SYLLABLE_COUNT)
        if not syllables:
            return [count_condition], []
        last, *others = [
            self._describe_syllable(distance, *syllable)
            for distance, syllable in enumerate(syllables[:DESCRIBED_SYLLABLE_COUNT])
        ]
        conditions = [condition for syllable in (last, *others) for condition in syllable]
        conditions += [f"{'several syllables' if others else 'one syllable'}, {condition}" for condition in last]
        nucleus = syllables[0][1]
        position = self._format_position(0)
        conditions += [f"syllable {position} has a [{value}] vowel" for value in self._list_features(nucleus[-1])]
        if others:
            conditions.append(f"{self._near_edge} the vowels {self._join((*syllables[1][1], '…', *nucleus))}")
        return [count_condition, *last[:2]], conditions

    def _describe_syllable(self, distance: int, before: Segments, nucleus: Segments, after: Segments) -> list[str]:
        subject = f"syllable {self._format_position(distance)} has"
        return [
            f"{subject} the vowel {self._join(nucleus)}",
            f"{subject} the sequence {self._join(nucleus + after)}",
            f"{subject} the shape {self._join((*before, 'V'))}",
            f"{subject} the shape {self._join(('V', *after))}",
        ]

    def _format_position(self, distance: int) -> str:
        """Return the position that is `distance` from the changing edge: -1 is the last and 1 the first."""
        return str(distance + 1 if self.context.is_mirrored else -distance - 1)
