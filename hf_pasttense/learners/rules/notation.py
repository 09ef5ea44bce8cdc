"""Rules in the notation A → B / C _ D."""

from hf_pasttense.learners.rules.features import find_defining_features
from hf_pasttense.learners.rules.grammar import Grammar, Rule, RuleContext
from hf_pasttense.learners.rules.phonology import EDGE_SYMBOL
from hf_pasttense.learners.rules.words import EDGE_BIT, FeatureMasks
from hf_pasttense.morphology.notation import IPA_LETTER
from hf_pasttense.morphology.segments import BOUNDARY, remove_stress

MAX_LISTED_SEGMENTS = 12


def format_rule(rule: Rule, grammar: Grammar) -> str:
    """Return `rule`, which belongs to `grammar`, in the notation A → B / C _ D."""
    left, right = (_format_context(side, grammar.alphabet.feature_masks) for side in (rule.left, rule.right))
    if rule.pattern_index is None:
        old, new = (grammar.alphabet.join_segments(segments) or "∅" for segments in (rule.old, rule.new))
        change = f"{old} → {new}"
    else:
        pattern = grammar.context.patterns[rule.pattern_index]
        change = pattern.describe(grammar.context)
        if pattern.kind == "template":
            skeleton, root = (" ".join([*reversed(terms), EDGE_SYMBOL]) for terms in (left, right))
            return f"{change} / shape {skeleton}, consonants {root}"
    return f"{change} / {' '.join([*reversed(left), '_', *right])}"


def _format_context(context: RuleContext, feature_masks: FeatureMasks) -> list[str]:
    """Return the terms of `context`, read outwards."""
    terms = [EDGE_SYMBOL if segment == BOUNDARY else segment for segment in context.segments]
    if context.mask:
        terms.append(_format_class(context.mask & ~EDGE_BIT, feature_masks))
    return [*terms, EDGE_SYMBOL] if context.mask & EDGE_BIT else terms


def _format_class(class_mask: int, feature_masks: FeatureMasks) -> str:
    """Return the segments with `class_mask` as a list or, if they are many sounds, as their features."""
    members = [segment for segment, mask in feature_masks.items() if mask & class_mask == class_mask]
    inventory = feature_masks.keys() - {BOUNDARY}
    if len(members) >= len(inventory):
        return "X"
    if len(members) > MAX_LISTED_SEGMENTS and IPA_LETTER.search("".join(inventory)):
        sounds = {segment: remove_stress(segment) for segment in inventory}
        member_sounds = {sounds[segment] for segment in members}
        values = find_defining_features(member_sounds, set(sounds.values()))
        ignores_stress = len(members) == sum(sound in member_sounds for sound in sounds.values())
        if values and ignores_stress:
            return f"[{', '.join(values)}]"
    return f"{{{', '.join(members)}}}"
