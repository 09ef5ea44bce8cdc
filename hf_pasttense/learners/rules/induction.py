"""Minimal generalisation: for each set of words that share a change, the narrowest rule that covers the set.

Pairwise generalisation, iterated over its results, converges to the same rules. Here they are read from a trie of the
contexts, in one pass instead of one per pair.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from itertools import chain
from operator import and_
from typing import NamedTuple

from hf_pasttense.errors import InputError
from hf_pasttense.learners.rules.cell import Cell, Site, group_by_features
from hf_pasttense.learners.rules.confidence import RuleFamily
from hf_pasttense.learners.rules.grammar import Combination, Grammar, Rule, RuleContext
from hf_pasttense.learners.rules.phonology import PhonologicalRule, Phonology, format_sequence, parse_sequence
from hf_pasttense.learners.rules.phonology_induction import LexicalGaps, learn_phonological_rules
from hf_pasttense.learners.rules.settings import RuleSettings
from hf_pasttense.learners.rules.words import Alphabet, FeatureMasks, get_mask_at, select_placement
from hf_pasttense.morphology.changes import ChangeContext
from hf_pasttense.morphology.pairs import Pair
from hf_pasttense.morphology.segments import BOUNDARY, Segments, remove_stress

LEFT = 0
RIGHT = 1


class Induction(NamedTuple):
    """All that is learned from a lexicon before the confidence limits are chosen."""

    grammar: Grammar  # without rules
    families: list[RuleFamily]

    def build_grammar(self, settings: RuleSettings) -> Grammar:
        """Return the grammar with the rules that are useful under the confidence limits of `settings`."""
        limits = settings.lower_confidence, settings.upper_confidence
        return replace(self.grammar, rules=[rule for family in self.families for rule in family.select_rules(*limits)])


def induce_rules(
    weights: Mapping[Pair, float], is_ipa: bool, context: ChangeContext, settings: RuleSettings
) -> Induction:
    """Generalise over `weights`, each form's share among its lemma's variants.

    `is_ipa` is False for spelling, and `context` is that of the words without their stress marks.
    """
    texts = {word for pair in weights for word in (pair.lemma, pair.form)}
    alphabet = Alphabet.from_words(texts, is_ipa)
    feature_masks = alphabet.feature_masks
    grammar = Grammar(alphabet, [], [], {}, context)
    given_phonology = _parse_phonology(settings, alphabet)
    find_illegal_spans = given_phonology.find_illegal_spans
    uses_gaps = is_ipa and settings.illegal_sequences is None and settings.phonological_rules is None
    if uses_gaps:
        find_illegal_spans = LexicalGaps(texts).find_illegal_spans

    families = []
    for features, cell_weights in group_by_features(weights).items():
        cell = Cell(cell_weights, alphabet, grammar.context)
        phonology = given_phonology
        if settings.phonological_rules is None:
            examples = [
                (example.lemma.segments, example.change.operations[-1], example.weight)
                for example in cell.examples
                if example.pattern_index is None
            ]
            repairs = learn_phonological_rules(examples, find_illegal_spans, feature_masks)
            if uses_gaps:  # insertion explains the same alternation, and deletion would let /ɪd/ spread to any stem
                repairs = tuple(rule for rule in repairs if len(rule.replacement) >= len(rule.sequence))
            phonology = replace(phonology, rules=repairs)
        grammar.phonologies[features] = phonology
        grammar.combinations += _list_combinations(features, cell)
        for change in cell.changes:
            contexts = generalize_sites(list(cell.iterate_sites(change, phonology)), feature_masks)
            rules = [
                Rule(features, change.old, change.new, *context, 0.0, change.is_prefix, change.pattern_index)
                for context in contexts
            ]
            families.append(RuleFamily(rules, feature_masks))
    return Induction(grammar, families)


def _parse_phonology(settings: RuleSettings, alphabet: Alphabet) -> Phonology:
    """Return the phonology in `settings`. Raise `InputError` for a sequence that no word of `alphabet` can have."""
    rules = tuple(map(PhonologicalRule.from_text, settings.phonological_rules or ()))
    illegal_sequences = tuple(map(parse_sequence, settings.illegal_sequences or ()))
    known_segments = set(alphabet.feature_masks).union(*(rule.replacement for rule in rules))
    sequences_by_key = {"illegal_sequences": illegal_sequences, "phonological_rules": [rule.sequence for rule in rules]}
    for key, sequences in sequences_by_key.items():
        for sequence in sequences:
            if unknown_segments := sorted(set(sequence) - known_segments):
                inventory = " ".join(sorted(set(map(remove_stress, alphabet.feature_masks)) - {BOUNDARY}))
                raise InputError(
                    f"{key} has {format_sequence(sequence)!r}, but no training word has the segment "
                    f"{unknown_segments[0]!r}. Their segments are: {inventory}"
                )
    return Phonology(rules, illegal_sequences)


def _list_combinations(features: str, cell: Cell) -> list[Combination]:
    """Return the combinations of generalised changes that the words of `cell` make."""
    generalized_changes = set(cell.changes)
    words_by_key = defaultdict(list)
    for example in cell.examples:
        if generalized_changes.issuperset(example.rule_changes):
            key = example.change.replacements if example.pattern_index is None else example.pattern_index
            words_by_key[key].append((example.lemma, example.form, example.change))
    return [Combination(features, key, select_placement(words)) for key, words in words_by_key.items()]


def generalize_sites(
    sites: list[Site], feature_masks: FeatureMasks
) -> Iterator[tuple[RuleContext, RuleContext, float, int]]:
    """Yield (left, right, hits, scope) for the narrowest context of each set of two or more hits among `sites`."""
    for right, right_matches in _iterate_contexts(sites, RIGHT, (), feature_masks):
        for left, scope in _iterate_contexts(right_matches, LEFT, (), feature_masks):
            hits = [site for site in scope if site.hit_share]
            # The hits that also match `left` may share more on the right.
            if _is_narrowest(right, [site.sides[RIGHT] for site in hits], feature_masks):
                yield left, right, sum(site.hit_share for site in hits), len(scope)


def _iterate_contexts(
    sites: list[Site], side: int, prefix: Segments, feature_masks: FeatureMasks
) -> Iterator[tuple[RuleContext, list[Site]]]:
    """Yield each context on `side` that extends `prefix` and is the narrowest for some hits, with its `sites`."""
    depth = len(prefix)
    sites_by_next = defaultdict(list)
    for site in sites:
        sites_by_next[site.sides[side][depth]].append(site)
    sites_by_mask = defaultdict(list)
    segment_masks: set[int] = set()
    class_masks: set[int] = set()  # the intersections of the masks of two or more segments
    for segment, group in sites_by_next.items():
        hit_count = 0
        hit_masks = set()
        for site in group:
            mask = get_mask_at(site.sides[side], depth, feature_masks)
            sites_by_mask[mask].append(site)
            if site.hit_share:
                hit_count += 1
                hit_masks.add(mask)
        if hit_count > 1 and segment == BOUNDARY:
            yield RuleContext((*prefix, segment), 0), group
        elif hit_count > 1:
            yield from _iterate_contexts(group, side, (*prefix, segment), feature_masks)
        class_masks |= {hit_mask & mask for hit_mask in hit_masks for mask in (*segment_masks, *class_masks)}
        segment_masks |= hit_masks
    for class_mask in sorted(class_masks):
        groups = (group for mask, group in sites_by_mask.items() if mask & class_mask == class_mask)
        yield RuleContext(prefix, class_mask), list(chain.from_iterable(groups))


def _is_narrowest(context: RuleContext, sides: list[Segments], feature_masks: FeatureMasks) -> bool:
    if BOUNDARY in context.segments:
        return True
    depth = len(context.segments)
    tails = {side[depth : depth + 2] for side in sides}
    masks = (get_mask_at(tail, 0, feature_masks) for tail in tails)
    return len({tail[0] for tail in tails}) > 1 and reduce(and_, masks) == context.mask
