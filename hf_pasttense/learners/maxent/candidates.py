"""The candidate forms of a stem: every prefix of its feature bundle, combined with every change of the remainder."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from hf_pasttense.morphology.change_table import ChangeTable
from hf_pasttense.morphology.changes import NO_CHANGE, Change, ChangeContext
from hf_pasttense.morphology.inflection_classes import are_inflection_classes
from hf_pasttense.morphology.pairs import Pair, Stem
from hf_pasttense.morphology.segments import Segments

MAX_CHANGES_PER_ENDING = 100  # bounds a stem's candidates, so that the time stays linear if most changes are unique


class CandidateGenerator:
    """Applies the changes that the pairs in `weights` make in `context`. Inflection classes share their changes."""

    def __init__(self, weights: Mapping[Pair, float], context: ChangeContext) -> None:
        self.context = context
        changes: dict[str, dict[Pair, tuple[Change, Change]]] = defaultdict(dict)  # (prefix, remainder), by bundle
        for pair in weights:
            changes[pair.features][pair] = Change.extract(pair.lemma, pair.form, context).split_prefix(context)
        self._prefixes: dict[str, list[Change]] = {}
        remainder_counts = {}
        for features, bundle in changes.items():
            classes = [other for other in changes.values() if other is bundle or are_inflection_classes(bundle, other)]
            prefixes, remainders = zip(*(parts for other in classes for parts in other.values()), strict=True)
            self._prefixes[features] = list(_count_changes(prefixes))
            remainder_counts[features] = _drop_rarest_changes(_count_changes(remainders))
        self._remainders = ChangeTable(context, remainder_counts)

    def generate_candidates(self, stem: Stem) -> dict[str, Change]:
        """Return each candidate form of `stem`, with the most frequent of the changes that give it."""
        context = self.context
        lemma = context.split_word(stem.lemma)
        prefixes = [
            prefix
            for prefix in self._prefixes.get(stem.features, ())
            if prefix != NO_CHANGE and prefix.apply_to_segments(lemma, context)
        ]
        allows_no_prefix = not prefixes or NO_CHANGE in self._prefixes[stem.features]
        candidates: dict[str, Change] = {}
        for _, remainder, unprefixed_form in sorted(self._remainders.apply_changes(stem)):
            if allows_no_prefix:
                candidates.setdefault(unprefixed_form, remainder)
            if not prefixes or remainder in context.patterns:
                continue
            segments = context.split_word(unprefixed_form)
            for prefix in prefixes:
                if form := prefix.apply_to_segments(segments, context):
                    candidates.setdefault(context.join_segments(form), Change(prefix.operations + remainder.operations))
        return candidates


def _drop_rarest_changes(counts: dict[Change, int]) -> dict[Change, int]:
    """Return the first `MAX_CHANGES_PER_ENDING` of `counts` for each replaced ending."""
    changes_by_ending: dict[Segments, list[Change]] = defaultdict(list)
    for change in counts:
        changes_by_ending[change.ending.old].append(change)
    dropped = {change for changes in changes_by_ending.values() for change in changes[MAX_CHANGES_PER_ENDING:]}
    return {change: count for change, count in counts.items() if change not in dropped}


def _count_changes(changes: Iterable[Change]) -> dict[Change, int]:
    """Return the counts of `changes` in descending order. The order of ties is independent of that of `changes`."""
    return dict(sorted(Counter(changes).items(), key=lambda item: (-item[1], item[0].to_stored())))
