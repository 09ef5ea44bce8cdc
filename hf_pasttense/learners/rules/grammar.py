"""Rules of the form A → B / C _ D, and the forms that they generate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from hf_pasttense.learners.rules.phonology import NO_PHONOLOGY, Phonology, find_minimal_operation
from hf_pasttense.learners.rules.words import (
    WITH_SEGMENT,
    Alphabet,
    FeatureMasks,
    StressPlacement,
    Word,
    apply_change,
    get_mask_at,
    render_form,
)
from hf_pasttense.morphology.change_table import to_tuples
from hf_pasttense.morphology.changes import SUFFIX_ONLY, Change, ChangeContext, Operation, Replacement
from hf_pasttense.morphology.pairs import Stem
from hf_pasttense.morphology.segments import BOUNDARY, Segments, remove_stress, split_segments

CONSONANT_SLOT = "<C>"  # has no features

Sides = tuple[Segments, Segments]  # the marked segments to the left and to the right of a change, read outwards


class RuleContext(NamedTuple):
    """One side of a rule, read outwards from the change: `segments`, then a segment with the features in `mask`."""

    segments: Segments
    mask: int

    def matches(self, side: Segments, feature_masks: FeatureMasks) -> bool:
        """Return True if `side`, the segments of a word read outwards from the change, has this context."""
        length = len(self.segments)
        if side[:length] != self.segments:
            return False
        return get_mask_at(side, length, feature_masks) & self.mask == self.mask


class RuleChange(NamedTuple):
    """What a rule does: either `old` → `new`, or the pattern at `pattern_index` in the grammar's context."""

    old: Segments = ()
    new: Segments = ()
    is_prefix: bool = False
    pattern_index: int | None = None


class Rule(NamedTuple):
    """`old` → `new` / `left` _ `right`. The field order is part of the stored format."""

    features: str  # the feature bundle that it applies to
    old: Segments
    new: Segments
    left: RuleContext
    right: RuleContext
    hits: float  # a word with variant forms contributes the share of the matching variant
    scope: int
    confidence: float
    is_prefix: bool = False  # whether it gives the first part of a circumfix, which may be empty
    pattern_index: int | None = None  # of its infix, reduplication or template; `old` and `new` are then empty

    @property
    def change(self) -> RuleChange:
        """What it does, without its context."""
        return RuleChange(self.old, self.new, self.is_prefix, self.pattern_index)

    def matches(self, sides: Sides, feature_masks: FeatureMasks) -> bool:
        """Return True if a site with `sides` has its context."""
        left, right = sides
        return self.right.matches(right, feature_masks) and self.left.matches(left, feature_masks)


class Combination(NamedTuple):
    """Replacements that occur together under `features`, and the stress placement of their forms."""

    features: str
    replacements: tuple[Replacement, ...] | int  # or the index of a pattern
    placement: StressPlacement


class Derivation(NamedTuple):
    """An indexed change of a lemma, and the rule for each of its operations."""

    change: Change
    rules: tuple[Rule, ...]
    confidence: float  # the product of the rules' confidences


def iterate_sites(word: Word, old: Segments, is_prefix: bool, is_final: bool = False) -> Iterator[tuple[int, Sides]]:
    """Yield the index and the sides of each occurrence of `old` in `word`, or only of one at its end if `is_final`.

    A prefix rule after a particle depends only on the particle, so its right side is empty.
    """
    segments, marked_segments, _ = word
    stop = len(segments) - len(old)
    for start in range(max(stop - 1, 1) if is_final else 1, stop):
        if segments[start : start + len(old)] == old:
            right = (BOUNDARY,) if is_prefix and start > 1 else marked_segments[start + len(old) :]
            yield start, (marked_segments[start - 1 :: -1], right)


def locate_pattern(lemma: Word, pattern: Change, context: ChangeContext) -> tuple[Sides, Segments] | None:
    """Return the sides of the one site of `pattern` in `lemma` and the segments of its form, if it applies.

    The site is that of the pattern's affix, whose variants depend on the adjacent segments, or else that of its last
    operation. A template has two tiers for sides, both read from the end: the lemma with CONSONANT_SLOT for each
    consonant, and those consonants.
    """
    source = context.split_word(lemma.text)
    form = pattern.apply_to_segments(source, context)
    if not form:
        return None
    form_segments = (BOUNDARY, *split_segments("".join(form[::-1] if context.is_mirrored else form)), BOUNDARY)
    if pattern.kind == "template":
        segments = lemma.marked_segments[-2:0:-1]
        is_vowel = [remove_stress(segment) in context.vowels for segment in segments]
        skeleton = [segment if flag else CONSONANT_SLOT for segment, flag in zip(segments, is_vowel, strict=True)]
        root = [segment for segment, flag in zip(segments, is_vowel, strict=True) if not flag]
        return ((*skeleton, BOUNDARY), (*root, BOUNDARY)), form_segments
    operation = max(reversed(pattern.operations), key=lambda operation: operation.kind is None)
    _, index = operation.find_span(source, len(source), context.vowels) or (0, len(source))
    index = min(len(source) - index if context.is_mirrored else index, len(lemma.segments) - 2)
    return (lemma.marked_segments[index::-1], lemma.marked_segments[index + 1 :]), form_segments


@dataclass
class Grammar:
    """The rules of a lexicon. `context` holds its non-concatenative patterns, and `phonologies` is by features."""

    alphabet: Alphabet
    rules: list[Rule]
    combinations: list[Combination]
    phonologies: dict[str, Phonology]
    context: ChangeContext

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Grammar":
        """Invert `to_stored`. Format 1 has no combinations, and older files have no phonologies or context."""
        rules = [
            Rule(features, old, new, RuleContext(*left), RuleContext(*right), *other_fields)
            for features, old, new, left, right, *other_fields in to_tuples(stored["rules"])
        ]
        combinations = [Combination(*fields) for fields in to_tuples(stored.get("patterns", []))]
        phonologies = {
            features: Phonology.from_stored(to_tuples(phonology))
            for features, phonology in stored.get("phonologies", {}).items()
        }
        context = ChangeContext.from_stored(stored["context"]) if "context" in stored else SUFFIX_ONLY
        alphabet = Alphabet(stored["feature_sets"], "patterns" not in stored, context.splits_hangul)
        return cls(alphabet, rules, combinations, phonologies, context)

    def to_stored(self) -> dict[str, Any]:
        """Return the JSON representation."""
        return {
            "feature_sets": self.alphabet.feature_masks,
            "rules": self.rules,
            "patterns": self.combinations,
            "phonologies": {features: phonology.to_stored() for features, phonology in self.phonologies.items()},
            "context": self.context.to_stored(),
        }

    def get_phonology(self, features: str) -> Phonology:
        """Return the phonology for the bundle `features`, which may be empty."""
        return self.phonologies.get(features, NO_PHONOLOGY)

    def generate_forms(self, stem: Stem) -> dict[str, tuple[float, str]]:
        """Map each form of `stem`, without stress, to its highest confidence and its spelling with stress."""
        lemma = self.alphabet.parse_word(stem.lemma)
        forms = {}
        for form, (change, rules, confidence) in self.find_best_derivations(lemma, stem.features).items():
            stressed_form = form
            if lemma.stress_marks:
                pattern_index = rules[-1].pattern_index
                key = stem.features, change.replacements if pattern_index is None else pattern_index
                stressed_form = render_form(lemma, change, self._placements.get(key, WITH_SEGMENT))
            forms[form] = confidence, self.alphabet.join_segments(stressed_form)
        return forms

    def find_best_derivations(self, lemma: Word, features: str) -> dict[str, Derivation]:
        """Map each form of `lemma` under `features`, without stress, to its most confident derivation."""
        best: dict[str, Derivation] = {}
        for derivation in (*self._derive_by_affixes(lemma, features), *self._derive_by_patterns(lemma, features)):
            form = self.alphabet.join_segments(apply_change(lemma, derivation.change)[1:-1])
            if form and (form not in best or derivation.confidence > best[form].confidence):
                best[form] = derivation
        return best

    def _derive_by_affixes(self, lemma: Word, features: str) -> Iterator[Derivation]:
        """Yield the derivations by replacements. A circumfix needs two rules, in an attested combination."""
        phonology = self.get_phonology(features)
        stem_rules = [
            (repaired, rule)
            for operation, rule in self._find_best_rules(lemma, features, is_prefix=False).items()
            if (repaired := phonology.repair_operation(lemma.segments, operation))
        ]
        if (features, True) not in self._rule_index:
            yield from (Derivation(Change((operation,)), (rule,), rule.confidence) for operation, rule in stem_rules)
            return
        for prefix, prefix_rule in self._find_best_rules(lemma, features, is_prefix=True).items():
            for operation, rule in stem_rules:
                replacements = (prefix.old, prefix.new), (operation.old, operation.new)
                if prefix.offset + len(prefix.old) <= operation.offset and (features, replacements) in self._placements:
                    confidence = prefix_rule.confidence * rule.confidence
                    yield Derivation(Change((prefix, operation)), (prefix_rule, rule), confidence)

    def _derive_by_patterns(self, lemma: Word, features: str) -> Iterator[Derivation]:
        """Yield the best derivation by each infix, reduplication or template."""
        for pattern_index, rules in self._pattern_rules.get(features, {}).items():
            if site := locate_pattern(lemma, self.context.patterns[pattern_index], self.context):
                sides, form = site
                rule = next((rule for rule in rules if rule.matches(sides, self.alphabet.feature_masks)), None)
                operation = find_minimal_operation(lemma.segments, form)
                if rule and (repaired := self.get_phonology(features).repair_operation(lemma.segments, operation)):
                    yield Derivation(Change((repaired,)), (rule,), rule.confidence)

    def _find_best_rules(self, lemma: Word, features: str, is_prefix: bool) -> dict[Operation, Rule]:
        """Map each operation that a rule performs on `lemma` to the most confident such rule."""
        feature_masks = self.alphabet.feature_masks
        best_rules: dict[Operation, Rule] = {}
        for old, rules_by_left in self._rule_index.get((features, is_prefix), {}).items():
            for start, sides in iterate_sites(lemma, old, is_prefix):
                left, _ = sides
                for length in range(len(left) + 1):
                    for rule in rules_by_left.get(left[:length], ()):
                        if rule.matches(sides, feature_masks):
                            operation = Operation("index", old, rule.new, start)
                            if operation not in best_rules or rule.confidence > best_rules[operation].confidence:
                                best_rules[operation] = rule
        return best_rules

    @cached_property
    def _rule_index(self) -> dict[tuple[str, bool], dict[Segments, dict[Segments, list[Rule]]]]:
        """(features, is_prefix) -> old -> left segments -> rules."""
        index: dict = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        for rule in self.rules:
            if rule.pattern_index is None:
                index[rule.features, rule.is_prefix][rule.old][rule.left.segments].append(rule)
        return index

    @cached_property
    def _pattern_rules(self) -> dict[str, dict[int, list[Rule]]]:
        """features -> pattern index -> rules, most confident first."""
        index: dict = defaultdict(lambda: defaultdict(list))
        for rule in sorted(self.rules, key=lambda rule: -rule.confidence):
            if rule.pattern_index is not None:
                index[rule.features][rule.pattern_index].append(rule)
        return index

    @cached_property
    def _placements(self) -> dict[tuple[str, tuple[Replacement, ...] | int], StressPlacement]:
        return {(features, replacements): placement for features, replacements, placement in self.combinations}
