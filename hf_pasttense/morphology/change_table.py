"""The changes that a lexicon attests, with counts: the frequency baseline, and the source of candidate forms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from hf_pasttense.morphology.changes import ANY_AFFIX, Change, ChangeContext
from hf_pasttense.morphology.pairs import Pair, Stem
from hf_pasttense.morphology.segments import Segments


class ChangeTable:
    """The `counts` of each change under each feature bundle, and the `context` in which the changes apply."""

    def __init__(self, context: ChangeContext, counts: Mapping[str, Mapping[Change, float]]) -> None:
        self.context = context
        self.counts = counts
        # (features, replaced ending) -> (index in `counts`, change)
        self._by_ending: dict[tuple[str, Segments], list[tuple[int, Change]]] = defaultdict(list)
        for features, changes in counts.items():
            for index, change in enumerate(changes):
                self._by_ending[features, change.ending.old].append((index, change))

    @classmethod
    def from_weights(cls, weights: Mapping[Pair, float], is_ipa: bool) -> "ChangeTable":
        """Sum the `weights` of pairs by change, in the context that they show. `is_ipa` is False for spelling."""
        context = ChangeContext.from_inflections(((pair.lemma, pair.form) for pair in weights), is_ipa)
        return cls(context, _count_changes(weights, context))

    @classmethod
    def from_affixes(cls, pairs: Iterable[Pair], is_ipa: bool = False) -> "ChangeTable":
        """Count the changes that `pairs` make at either end, however rare, and the patterns that they support."""
        weights = dict.fromkeys(pairs, 1.0)
        learned_context = ChangeContext.from_inflections(((pair.lemma, pair.form) for pair in weights), is_ipa)
        context = replace(learned_context, prefix_changes=None) if learned_context.patterns else ANY_AFFIX
        return cls(context, _count_changes(weights, context))

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "ChangeTable":
        """Invert `to_stored`."""
        counts = {
            features: {Change.from_stored(prefix, remainder): count for prefix, remainder, count in rows}
            for features, rows in stored["counts"].items()
        }
        return cls(ChangeContext.from_stored(stored), counts)

    def to_stored(self) -> dict[str, Any]:
        """Return the JSON representation of a table from `from_weights`."""
        rows = {
            features: [[*change.to_stored(), count] for change, count in counts.items()]
            for features, counts in self.counts.items()
        }
        return self.context.to_stored() | {"counts": rows}

    def count_forms(self, stem: Stem) -> dict[str, float]:
        """Return each form that the changes give for `stem`, with the sum of their counts, in descending order."""
        form_counts: dict[str, float] = defaultdict(float)
        for _, change, form in sorted(self.apply_changes(stem)):
            form_counts[form] += self.counts[stem.features][change]
        return dict(sorted(form_counts.items(), key=lambda item: -item[1]))

    def list_candidates(self, stem: Stem) -> list[str]:
        """Return the forms that the changes give for `stem`, by shortest replaced start, then longest ending."""
        results = sorted(self.apply_changes(stem), key=lambda result: len(result[1].prefix.old))
        return list(dict.fromkeys(form for _, _, form in results))

    def apply_changes(self, stem: Stem) -> Iterator[tuple[int, Change, str]]:
        """Yield (index, change, form) for each change that applies to `stem`, longest replaced ending first."""
        lemma = self.context.split_word(stem.lemma)
        for start in range(len(lemma) + 1):
            for index, change in self._by_ending.get((stem.features, lemma[start:]), ()):
                if form := change.apply_to_segments(lemma, self.context):
                    yield index, change, self.context.join_segments(form)


def _count_changes(weights: Mapping[Pair, float], context: ChangeContext) -> dict[str, dict[Change, float]]:
    counts: dict[str, dict[Change, float]] = {}
    for (lemma, form, features), weight in weights.items():
        change_counts = counts.setdefault(features, {})
        change = Change.extract(lemma, form, context)
        change_counts[change] = change_counts.get(change, 0) + weight
    return counts


def to_tuples(value: Any) -> Any:
    """Return the JSON `value` with its nested lists converted to tuples."""
    return tuple(map(to_tuples, value)) if isinstance(value, list) else value
