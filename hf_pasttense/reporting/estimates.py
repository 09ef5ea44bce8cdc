"""Bootstrap estimates of accuracy over seeds and test items, and the effects that are their paired differences."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from hf_pasttense.morphology.english import REGULARITIES
from hf_pasttense.reporting.replication import compare_with_paper
from hf_pasttense.reporting.study import PAPER_VALUES, Condition
from hf_pasttense.reporting.table import MISSING, Cell, ResultTable, format_interval, format_number

RESAMPLE_COUNT = 2000
ConditionPair = tuple[Condition, Condition]  # treatment, control


@dataclass(frozen=True)
class Estimate:
    """A percentage, its value in each bootstrap resample, and the seed count of each of its conditions."""

    value: float
    resampled_values: np.ndarray
    seed_counts: tuple[int, ...]

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% percentile interval."""
        low, high = np.nanpercentile(self.resampled_values, [2.5, 97.5])
        return float(low), float(high)

    def __sub__(self, other: "Estimate") -> "Estimate":
        resampled_values = self.resampled_values - other.resampled_values
        return Estimate(self.value - other.value, resampled_values, self.seed_counts + other.seed_counts)


class Contrast(NamedTuple):
    """A comparison between conditions that differ only in `setting`."""

    setting: str
    treatment_values: tuple[object, ...]
    control_value: object


EFFECT_CONTRASTS = {
    "More regular types (IRREGds − REGds)": Contrast("resampling", ("irregds",), "regds"),
    "Irregulars by token (TOKENirr − TYPEirr)": Contrast("condition", ("tokenirr",), "typeirr"),
    "All verbs by token (TOKENboth − TYPEirr)": Contrast("condition", ("tokenboth",), "typeirr"),
    "Copying (with − without)": Contrast("copy", (True,), False),
    "Labels (with − without)": Contrast("labels", ("labelreg", "labelvc", "label2"), "base"),
}
FREQUENCY_CONTRASTS = {
    "TYPEreg − TYPEirr": Contrast("condition", ("typereg",), "typeirr"),
    "TYPEirr − TOKENirr": Contrast("condition", ("typeirr",), "tokenirr"),
    "TYPEirr − TOKENboth": Contrast("condition", ("typeirr",), "tokenboth"),
}
_accuracy_cache: WeakKeyDictionary[Condition, dict[tuple[str, str], Estimate | None]] = WeakKeyDictionary()


def list_item_groups(conditions: Sequence[Condition]) -> list[str]:
    """Return the regularities that the test items of `conditions` have, or ["all"] if they have none."""
    counts = [results.counts for condition in conditions for results in condition.results]
    return [group for group in REGULARITIES if any(by_group[group] for by_group in counts)] or ["all"]


def estimate_accuracy(conditions: Sequence[Condition], group: str, column: str = "correct") -> Estimate | None:
    """Return the mean over `conditions` of the percentage of items in `group` whose boolean `column` is true.

    `group` is "all" or a boolean column of the items, such as "regular". The result is None if it has no items.
    Seeds and items are each resampled with replacement. Every condition uses the same resamples, so that item and
    seed effects cancel in a difference between conditions.
    """
    estimates = []
    for condition in conditions:
        cache = _accuracy_cache.setdefault(condition, {})
        if (group, column) not in cache:
            hits, mask = _tabulate_hits(condition, group, itemgetter(column))
            cache[group, column] = _estimate_percentage([hits], [mask], [condition]) if hits.size else None
        estimates.append(cache[group, column])
    return _average_estimates(list(filter(None, estimates)))


def estimate_error_share(conditions: Sequence[Condition], group: str, error_type: str) -> Estimate | None:
    """Return the percentage of all errors in `group` that are of `error_type`, or None without classified errors."""
    if any(run.items is None or "error_type" not in run.items for condition in conditions for run in condition.runs):
        return None
    matching_errors, all_errors = [], []
    for condition in conditions:
        matching_errors.append(_tabulate_hits(condition, group, lambda items: items["error_type"] == error_type)[0])
        all_errors.append(_tabulate_hits(condition, group, lambda items: ~items["correct"])[0])
    if not any(map(np.any, all_errors)):
        return None
    return _estimate_percentage(matching_errors, all_errors, conditions)


def format_estimate(estimate: Estimate | None, paper_value: float | None = None, number_format: str = ".1f") -> Cell:
    """Return a cell with `estimate`, its interval and `paper_value`."""
    if estimate is None:
        return compare_with_paper(Cell(MISSING), None, paper_value, None, number_format)
    interval = format_interval(estimate.interval, number_format.removeprefix("+"))
    low, high = estimate.interval
    cell = Cell(format_number(estimate.value, number_format), interval, estimate.seed_counts, is_clear=low * high > 0)
    return compare_with_paper(cell, estimate.value, paper_value, estimate.interval, number_format)


def _average_estimates(estimates: Sequence[Estimate]) -> Estimate | None:
    if not estimates:
        return None
    return Estimate(
        float(np.mean([estimate.value for estimate in estimates])),
        np.mean([estimate.resampled_values for estimate in estimates], axis=0),
        tuple(count for estimate in estimates for count in estimate.seed_counts),
    )


def _estimate_percentage(
    numerators: Sequence[np.ndarray], denominators: Sequence[np.ndarray], conditions: Sequence[Condition]
) -> Estimate:
    with np.errstate(invalid="ignore"):  # a resample of very few items may have a denominator of 0
        percentages = 100 * _sum_resamples(numerators) / _sum_resamples(denominators)
    return Estimate(float(percentages[0]), percentages[1:], tuple(condition.seed_count for condition in conditions))


def _sum_resamples(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Return the total of the (seeds, items) `matrices`, followed by their total in each resample."""
    totals = []
    for matrix in matrices:
        if matrix.size:
            seed_weights, item_weights = (_draw_weights(size, axis) for axis, size in enumerate(matrix.shape))
            totals.append(np.append(matrix.sum(), matrix.size * ((seed_weights @ matrix) * item_weights).sum(axis=1)))
    return np.sum(totals, axis=0)


@lru_cache(maxsize=16)
def _draw_weights(size: int, random_seed: int) -> np.ndarray:
    """Return each of `size` elements' proportion of each resample, with shape (RESAMPLE_COUNT, size)."""
    return np.random.default_rng(random_seed).multinomial(size, np.full(size, 1 / size), RESAMPLE_COUNT) / size


def _tabulate_hits(
    condition: Condition, group: str, is_hit: Callable[[pd.DataFrame], pd.Series]
) -> tuple[np.ndarray, np.ndarray]:
    """Return two (seeds, items) matrices: the hits in `group`, and a mask of the predictions that are in `group`.

    The mask varies by seed, because a fold may lack a seed, and an item's relative may be in one seed's dev split.
    """
    seeds = sorted({run.entry.seed for run in condition.runs})
    folds = [np.zeros((2, len(seeds), 0))]
    for runs in condition.runs_by_fold:
        items_by_row = {seeds.index(run.entry.seed): run.items for run in runs if run.items is not None}
        fold = np.zeros((2, len(seeds), len(next(iter(items_by_row.values())))))
        for row_index, items in items_by_row.items():
            fold[:, row_index] = [is_hit(items), np.ones(len(items))]
            fold[:, row_index] *= np.asarray(items.get(group, group == "all"))
        folds.append(fold)
    hits, mask = np.concatenate(folds, axis=2)
    is_in_group = mask.any(axis=0)
    return hits[:, is_in_group], mask[:, is_in_group]


def build_effect_table(conditions: Sequence[Condition]) -> ResultTable:
    """Return the effect on accuracy of each of `EFFECT_CONTRASTS` among `conditions`, and that of forcing labels."""
    groups = list_item_groups(conditions)
    # The paper's conclusions about copying and labels rest on the conditions without resampling.
    unresampled = [condition for condition in conditions if not condition.entry.resampling]
    rows = []
    for title, contrast in EFFECT_CONTRASTS.items():
        if pairs := _match_pairs(conditions if contrast.setting == "resampling" else unresampled, contrast):
            row: list[object] = [title, len(pairs)]
            for index, group in enumerate(groups):
                effect = _average_estimates(_estimate_differences(pairs, group))
                row.append(format_estimate(effect, _compute_paper_difference(pairs, index), "+.1f"))
            rows.append(row)
    labelled = [
        condition
        for condition in unresampled
        if condition.results and "all_labels" in condition.results[0].forced_accuracy
    ]
    if labelled:
        cells = [format_estimate(_estimate_forcing_gain(labelled, group), None, "+.1f") for group in groups]
        rows.append(["True labels (forced − predicted)", len(labelled), *cells])
    note = "Points of accuracy, as a mean over pairs of conditions that differ in nothing else, with 95% intervals."
    return ResultTable("Effects", note, ["effect", "pairs", *groups], rows, "effects", "Tables 5 and 6")


def describe_effects(effect_table: ResultTable) -> str:
    """Return the effects in `effect_table`, the result of `build_effect_table`, whose intervals exclude 0."""
    sentences, unclear_names = [], []
    for title, _, *cells in effect_table.cells:
        name = title.text.partition(" (")[0]
        effects = [
            f"{cell.text} points on {group} items"
            for group, cell in zip(effect_table.columns[2:], cells, strict=True)
            if cell.is_clear
        ]
        if effects:
            sentences.append(f"{name}: {' and '.join(effects)}.")
        else:
            unclear_names.append(name.lower())
    if unclear_names:
        sentences.append(f"No clear effect: {', '.join(unclear_names)}.")
    return " ".join(sentences)


def build_frequency_table(conditions: Sequence[Condition]) -> ResultTable:
    """Return the mean, standard deviation and largest effect of each of `FREQUENCY_CONTRASTS` among `conditions`."""
    rows = []
    for title, contrast in FREQUENCY_CONTRASTS.items():
        pairs = _match_pairs(conditions, contrast)
        is_in_paper = all(condition.is_in_paper for pair in pairs for condition in pair)
        paper_rows = PAPER_VALUES["frequency_effects"].get(title) if is_in_paper else None
        for index, group in enumerate(list_item_groups(conditions)):
            if differences := _estimate_differences(pairs, group):
                values = [difference.value for difference in differences]
                paper_mean, paper_sd, paper_largest = paper_rows[index] if paper_rows else (None, None, None)
                sd = float(np.std(values, ddof=1)) if len(values) > 1 else np.nan
                cells = [
                    format_estimate(_average_estimates(differences), paper_mean, "+.1f"),
                    Cell(format_number(sd), paper_text=format_number(paper_sd)),
                    Cell(format_number(max(values, key=abs), "+.1f"), paper_text=format_number(paper_largest, "+.1f")),
                ]
                rows.append([f"{title}, {group}", *cells])
    note = "Points of accuracy."
    if any(condition.is_in_paper for condition in conditions):
        note += " The paper's are over its eight models. It prints its TOKENboth figures under the name TOKENirr."
    columns = ["change", "mean", "sd over models", "largest"]
    return ResultTable("Type and token frequency", note, columns, rows, "frequency_effects", "Table 8")


def _match_pairs(conditions: Sequence[Condition], contrast: Contrast) -> list[ConditionPair]:
    """Return the pairs of finished `conditions` that differ only by `contrast`."""
    setting = contrast.setting
    keys = {condition: _build_matching_key(condition, setting) for condition in conditions if condition.runs}
    controls = {key: control for control, key in keys.items() if control.recipe[setting] == contrast.control_value}
    return [
        (treatment, controls[key])
        for treatment, key in keys.items()
        if treatment.recipe[setting] in contrast.treatment_values and key in controls
    ]


def _build_matching_key(condition: Condition, setting: str) -> str:
    """Serialize everything that identifies `condition`, except `setting` and the settings that depend on it."""
    ignored_keys = [setting, "name", "seed", "fold"]
    if setting in ("condition", "resampling"):
        ignored_keys += ["per_device_train_batch_size", "num_train_epochs"]
    recipe = condition.recipe | dict.fromkeys(ignored_keys)
    overrides = {key: value for key, value in condition.entry.settings.items() if key != setting}
    folds = [runs[0].entry.fold for runs in condition.runs_by_fold]
    return json.dumps([recipe, overrides, condition.results[0].learner.sha256, folds], sort_keys=True)


def _estimate_differences(pairs: Sequence[ConditionPair], group: str) -> list[Estimate]:
    estimates = [[estimate_accuracy([condition], group) for condition in pair] for pair in pairs]
    return [treatment - control for treatment, control in estimates if treatment and control]


def _estimate_forcing_gain(conditions: Sequence[Condition], group: str) -> Estimate | None:
    estimates = [
        (estimate_accuracy([condition], group, "correct_when_forced"), estimate_accuracy([condition], group))
        for condition in conditions
    ]
    return _average_estimates([forced - unforced for forced, unforced in estimates if forced and unforced])


def _compute_paper_difference(pairs: Sequence[ConditionPair], column_index: int) -> float | None:
    differences = []
    for pair in pairs:
        treatment, control = (condition.get_paper_value("accuracy", column_index) for condition in pair)
        if treatment is None or control is None:
            return None
        differences.append(treatment - control)
    return float(np.mean(differences))
