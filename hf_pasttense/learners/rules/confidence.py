"""The confidence of a rule: a lower limit of its reliability, capped by impugnment (Albright & Hayes 2002)."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from hf_pasttense.learners.rules.grammar import Rule
from hf_pasttense.learners.rules.words import FeatureMasks, get_mask_at

MAX_DEGREES_OF_FREEDOM = 20_000  # beyond this, Student's t is constant to four digits


def compute_confidence_limit(hits: Any, scope: Any, level: float) -> Any:
    """Return the quantile `level` of the rate `hits / scope`, after Mikheev (1997). Accepts arrays."""
    rate = (hits + 0.5) / (scope + 1)
    t_quantile = _compute_t_quantiles(level)[np.minimum(scope - 1, MAX_DEGREES_OF_FREEDOM)]
    return rate + t_quantile * (rate * (1 - rate) / scope) ** 0.5


@cache
def _compute_t_quantiles(level: float) -> np.ndarray:
    return special.stdtrit(np.arange(MAX_DEGREES_OF_FREEDOM + 1), level)


class RuleFamily:
    """The `rules` of one change, without confidences, and which of them include which."""

    def __init__(self, rules: list[Rule], feature_masks: FeatureMasks) -> None:
        self.rules = rules
        self._hits = np.array([rule.hits for rule in rules])
        self._scope = np.array([rule.scope for rule in rules], dtype=int)
        self._inclusions = list(_iterate_inclusions(rules, feature_masks)) if rules else []
        self._caps_by_level: dict[float, np.ndarray] = {}

    def select_rules(self, lower_level: float, upper_level: float) -> list[Rule]:
        """Return the rules with their confidences, without each one that a wider rule is at least as confident as."""
        if upper_level not in self._caps_by_level:
            self._caps_by_level[upper_level] = self._compute_caps(upper_level)
        lower_limits = compute_confidence_limit(self._hits, self._scope, 1 - lower_level)
        confidence = np.minimum(lower_limits, self._caps_by_level[upper_level])
        is_kept = np.zeros(len(self.rules), dtype=bool)
        for narrow, wide, includes in self._inclusions:
            is_kept[narrow] = confidence[narrow] > (confidence[wide] * includes).max(axis=1, initial=0)
        return [self.rules[index]._replace(confidence=float(confidence[index])) for index in np.flatnonzero(is_kept)]

    def _compute_caps(self, level: float) -> np.ndarray:
        """Return each rule's lowest upper limit for its sites outside a narrower, more reliable rule."""
        hits, scope = self._hits, self._scope
        caps = np.ones(len(self.rules))
        for narrow, wide, includes in self._inclusions:
            extra_scope = scope[wide] - scope[narrow, None]
            is_less_reliable = hits[narrow, None] / scope[narrow, None] > hits[wide] / scope[wide]
            rows, columns = np.nonzero(includes & (extra_scope > 1) & is_less_reliable)
            extra_hits = hits[wide[columns]] - hits[narrow[rows]]
            np.minimum.at(caps, wide[columns], compute_confidence_limit(extra_hits, extra_scope[rows, columns], level))
        return caps


def _iterate_inclusions(rules: list[Rule], feature_masks: FeatureMasks) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield (narrow, wide, includes) for each group of `rules` with the same context segments.

    `narrow` holds the group's indices, and `wide` those of wider rules. `includes[i, j]` is True if rule `wide[j]`
    applies wherever rule `narrow[i]` does.
    """
    index_lists = defaultdict(list)
    for index, rule in enumerate(rules):
        index_lists[rule.left.segments, rule.right.segments].append(index)
    groups = {sides: np.array(indices) for sides, indices in index_lists.items()}
    masks = np.array([(rule.left.mask, rule.right.mask) for rule in rules]).T  # (side, rule)
    lengths = np.array([(len(rule.left.segments), len(rule.right.segments)) for rule in rules]).T
    for sides, narrow in groups.items():
        side_prefixes = [[segments[:length] for length in range(len(segments) + 1)] for segments in sides]
        wide = np.concatenate([groups[key] for key in product(*side_prefixes) if key in groups])
        includes = narrow[:, None] != wide
        for side, segments in enumerate(sides):
            # A wider rule's mask is compared with the narrow rule's next segment or, after the last, with its mask.
            next_masks = np.empty((len(narrow), len(segments) + 1), dtype=masks.dtype)
            next_masks[:, :-1] = [get_mask_at(segments, index, feature_masks) for index in range(len(segments))]
            next_masks[:, -1] = masks[side, narrow]
            includes &= (masks[side, wide] & ~next_masks[:, lengths[side, wide]]) == 0
        is_wider = includes.any(axis=0)
        yield narrow, wide[is_wider], includes[:, is_wider]
