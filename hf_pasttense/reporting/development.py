"""Learning over time: curves by epoch and by vocabulary size, and development as the vocabulary grows in stages."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from hf_pasttense.evaluation.development import CORRECT, OVER_REGULARISED, WRONG
from hf_pasttense.evaluation.leaderboard import join_names
from hf_pasttense.reporting.figure import COLORS, FAINT, GRAY, HIGHLIGHT, Panel, Plot, Point
from hf_pasttense.reporting.study import Condition, Run
from hf_pasttense.reporting.table import Cell, ResultTable, format_number

CURVE_TITLES = {
    "train_irregular": "Trained irregulars right",
    "over_regularised": "Trained irregulars made regular",
    "test_regular": "Unseen regulars right",
    "test_irregular": "Unseen irregulars right",
}
STAGE_TITLES = {
    "irregular_right": "Known irregulars right",
    "over_regularisation": "Over-regularisation rate",
    "unseen_right": "Unseen regulars right",
}
CURVE_NOTE = "Lines are means over the runs, and bands their range. Decoding is greedy."
LINE_STYLES = ("-", "--", ":", "-.")
OUTCOME_STYLES = {
    CORRECT: ("right", FAINT),
    OVER_REGULARISED: ("over-regularised", HIGHLIGHT),
    WRONG: ("otherwise wrong", GRAY),
}
MAX_PATH_COUNT = 20
MAX_PATH_PANEL_COUNT = 8
MAX_TICK_COUNT = 6
MIN_FALL = 0.1
MIN_RECOVERED_FRACTION = 0.75


class Dip(NamedTuple):
    """The largest fall of a series of proportions, from `peak` to `trough`, and the series' `last` value."""

    peak: float
    trough: float
    last: float

    @property
    def is_deep(self) -> bool:
        return round(abs(self.peak - self.trough), 9) >= MIN_FALL

    @property
    def is_u_shaped(self) -> bool:
        return self.is_deep and (self.last - self.trough) / (self.peak - self.trough) >= MIN_RECOVERED_FRACTION

    def __str__(self) -> str:
        return " → ".join(f"{abs(proportion):.0%}" for proportion in self)


def get_curve_points(run: Run) -> pd.DataFrame | None:
    """Return a row for each probe during `run`, and one without an epoch for the saved model. None without probes."""
    if not run.results or not run.results.learning:
        return None
    points = pd.DataFrame([*run.results.learning.by_epoch, run.results.learning.final])
    return points.assign(epoch=points.get("epoch"), vocabulary_size=run.results.recipe.get("vocabulary_size"))


def get_stage_points(run: Run) -> pd.DataFrame | None:
    """Return a row for each stage of `run`, numbered from 1. None without stages."""
    if not run.results or not run.results.development:
        return None
    points = pd.DataFrame(run.results.development.stages).astype(float)
    points.insert(0, "stage", points.index + 1)
    return points


def plot_learning_curves(conditions: Sequence[Condition]) -> Iterator[Plot]:
    """Yield the learning curves of `conditions` by epoch and by vocabulary size, where they were recorded."""
    points = _collect_curve_points(conditions)
    if points is None:
        return
    by_epoch = points.dropna(subset="epoch")
    if len(by_epoch):
        caption = "Learning by epoch. A U-shaped curve would be a dip in the first panel and a hump in the second."
        epochs = by_epoch.groupby(["label", "step"])["epoch"].transform("mean")  # folds differ slightly in size
        panels = _build_panels(by_epoch.assign(epoch=epochs), CURVE_TITLES, "epoch", "epoch")
        yield Plot("curves_by_epoch", f"{caption} {CURVE_NOTE}", panels)
    by_size = _select_saved_models(points)
    if by_size["vocabulary_size"].nunique() > 1:
        caption = "The saved models, by the number of commonest lemmas that they were trained on."
        ticks = {size: size for size in sorted(by_size["vocabulary_size"].unique())}
        panels = _build_panels(by_size, CURVE_TITLES, "vocabulary_size", "vocabulary size", ticks)
        yield Plot("curves_by_vocabulary", f"{caption} {CURVE_NOTE}", panels)


def describe_growth(conditions: Sequence[Condition]) -> str:
    """Return each learner's accuracy on unseen regulars at its smallest and largest vocabulary, if it has several."""
    points = _collect_curve_points(conditions)
    clauses = []
    for label, rows in _select_saved_models(points).groupby("label", sort=False) if points is not None else ():
        means = rows["test_regular"].astype(float).groupby(rows["vocabulary_size"]).mean().dropna()
        if len(means) > 1:
            first, last = (f"{means.iloc[index]:.0%} with {means.index[index]:,.0f} words" for index in (0, -1))
            clauses.append(f"{label} gets {first}, and {last}")
    return f"On a sample of unseen regulars, {'; '.join(clauses)}." if clauses else ""


def plot_development(conditions: Sequence[Condition]) -> Plot | None:
    """Plot each of `STAGE_TITLES` by stage, or return None if none of `conditions` has stages."""
    stage_points = _collect_stage_points(conditions)
    if not stage_points:
        return None
    word_counts = next(iter(stage_points.values())).groupby("stage")["words"].first()
    has_same_stages = len({tuple(points["words"].unique()) for points in stage_points.values()}) == 1
    points = pd.concat([points.assign(label=condition.label) for condition, points in stage_points.items()])
    ticks = word_counts.to_dict() if has_same_stages else {stage: stage for stage in sorted(points["stage"].unique())}
    x_label = "words known, stage by stage" if has_same_stages else "stage"
    caption = "A U is a dip in the first panel with a hump in the second. Bands span the runs, and lines are means."
    return Plot("development", caption, _build_panels(points, STAGE_TITLES, "stage", x_label, ticks))


def plot_paths(conditions: Sequence[Condition]) -> Plot | None:
    """Plot each irregular's outcome by stage in the first run of `conditions`. None for no panel or too many."""
    tables = {}
    for condition in conditions:
        paths = condition.runs[0].paths if condition.runs else None
        if paths is not None and len(paths):
            tables[condition.label] = paths.head(MAX_PATH_COUNT)
    if not 0 < len(tables) <= MAX_PATH_PANEL_COUNT:
        return None
    panels = []
    for label, paths in tables.items():
        words = paths["spelling"].where(paths["spelling"] != "", paths["lemma"])
        panels.append(Panel(label, partial(_draw_paths, list(paths["path"])), row_labels=list(words), row_spacing=0))
    caption = "The first irregulars of each learner's first run. A blank is a stage before the word was met."
    return Plot("paths", caption, panels)


def build_development_table(conditions: Sequence[Condition]) -> ResultTable:
    """Return the dips, the over-regularisation rates and the counts of U-shaped paths of `conditions` with stages."""
    rows = []
    for condition, points in _collect_stage_points(conditions).items():
        means = points.groupby("stage").mean()
        rates = means["over_regularisation"]
        row: list[object] = [condition.label]
        for proportion in (*find_dip(means["irregular_right"]), rates.max(), rates.iloc[-1]):
            row.append(Cell(format_number(100 * proportion), seed_counts=(condition.seed_count,)))
        summaries = [results.development for results in condition.results if results.development]
        for count_name in ("irregulars", "right_wrong_right", "u_shaped"):
            row.append(format_number(np.mean([getattr(summary, count_name) for summary in summaries]), ".0f"))
        rows.append(row)
    note = (
        "The first three columns give the percentage of known irregulars that are right before and after its largest "
        "fall, and at the last stage. The next two give the over-regularisation rate. The last three count verbs."
    )
    columns = ["learner", "before the fall", "after it", "last stage", "highest rate", "last rate", "irregulars"]
    columns += ["right, wrong, right", "right, regular, right"]
    return ResultTable("Irregulars by stage", note, columns, rows, "development")


def describe_development(conditions: Sequence[Condition]) -> str:
    """Return a verdict on which `conditions` have a U in accuracy, and an inverted U in over-regularisation."""
    means = {
        condition.label: points.groupby("stage").mean()
        for condition, points in _collect_stage_points(conditions).items()
    }
    dips = {label: find_dip(table["irregular_right"]) for label, table in means.items()}
    humps = {label: find_dip(-table["over_regularisation"].fillna(0)) for label, table in means.items()}

    def list_learners(series: Mapping[str, Dip], is_u_shaped: bool) -> list[str]:
        return [f"{label} ({dip})" for label, dip in series.items() if dip.is_deep and dip.is_u_shaped == is_u_shaped]

    recovered = join_names(list_learners(dips, True) or ["no learner"])
    humped = join_names(list_learners(humps, True) or ["no learner"])
    sentences = [f"Accuracy on known irregulars falls and recovers in {recovered}."]
    if unrecovered := list_learners(dips, False):
        sentences.append(f"It falls and ends lower in {join_names(unrecovered)}.")
    sentences += [
        f"The over-regularisation rate rises and falls again in {humped}.",
        f"A change counts from {100 * MIN_FALL:.0f} points, and as reversed if {MIN_RECOVERED_FRACTION:.0%} of it is "
        "undone by the last stage.",
    ]
    return " ".join(sentences)


def find_dip(series: pd.Series) -> Dip:
    """Return the largest fall in `series`, ignoring NaN. Without one, peak and trough are its first value."""
    values = series.dropna().to_numpy()
    if not len(values):
        return Dip(math.nan, math.nan, math.nan)
    peaks = np.maximum.accumulate(values)
    index = np.argmax(peaks - values)
    return Dip(float(peaks[index]), float(values[index]), float(values[-1]))


def _collect_curve_points(conditions: Sequence[Condition]) -> pd.DataFrame | None:
    tables = []
    for condition in conditions:
        run_points = map(get_curve_points, condition.runs)
        tables += [points.assign(label=condition.label) for points in run_points if points is not None]
    return pd.concat(tables, ignore_index=True) if tables else None


def _select_saved_models(points: pd.DataFrame) -> pd.DataFrame:
    """Return the final probes of the runs that have a vocabulary size, with that size removed from their labels."""
    final_points = points[points["epoch"].isna()].dropna(subset="vocabulary_size")
    return final_points.assign(label=[re.sub(r" vocabulary_size=\d+", "", label) for label in final_points["label"]])


def _collect_stage_points(conditions: Sequence[Condition]) -> dict[Condition, pd.DataFrame]:
    stage_points = {}
    for condition in conditions:
        if tables := [points for points in map(get_stage_points, condition.runs) if points is not None]:
            stage_points[condition] = pd.concat(tables)
    return stage_points


def _build_panels(
    points: pd.DataFrame,
    titles: Mapping[str, str],
    x_column: str,
    x_label: str,
    ticks: Mapping[float, float] | None = None,
) -> list[Panel]:
    """Return a panel for each column in `titles`, with a line for each `label`. `ticks` maps positions to labels."""
    panels = []
    for y_column, title in titles.items():
        lines = {
            str(label): 100
            * rows[y_column].astype(float).groupby(rows[x_column].astype(float)).agg(["mean", "min", "max"])
            for label, rows in points.groupby("label", sort=False)
        }
        tooltips = [
            Point(x, y, f"{label}\n{y:.1f}% at {(ticks or {}).get(x, x):,.5g} ({x_label})")
            for label, line in lines.items()
            for x, y in zip(line.index, line["mean"], strict=True)
        ]
        panels.append(Panel(title, partial(_draw_lines, lines, x_label, x_column != "stage", ticks), points=tooltips))
    return panels


def _draw_lines(
    lines: Mapping[str, pd.DataFrame], x_label: str, is_log_scale: bool, ticks: Mapping[float, float] | None, axes: Axes
) -> None:
    for index, (label, line) in enumerate(lines.items()):
        style_index, color_index = divmod(index, len(COLORS))
        color = COLORS[color_index]
        axes.fill_between(line.index, line["min"], line["max"], color=color, alpha=0.15, linewidth=0)
        axes.plot(line["mean"], LINE_STYLES[style_index % len(LINE_STYLES)], marker=".", color=color, label=label)
    axes.set(xlabel=x_label, ylabel="%", xscale="log" if is_log_scale else "linear", ylim=(-3, 103))
    axes.xaxis.set_minor_locator(NullLocator())
    if ticks:
        positions = list(ticks)[:: math.ceil(len(ticks) / MAX_TICK_COUNT)]
        axes.set_xticks(positions, [f"{ticks[position]:,.0f}" for position in positions])
    else:
        low, high = axes.get_xlim()
        multiples = (1,) if high / low > 1000 else (1, 3) if high / low > 50 else (1, 2, 5)
        axes.xaxis.set(major_locator=LogLocator(subs=multiples), major_formatter=StrMethodFormatter("{x:g}"))


def _draw_paths(paths: Sequence[str], axes: Axes) -> None:
    outcomes = np.array([list(path) for path in paths])  # (words, stages)
    for outcome, (label, color) in OUTCOME_STYLES.items():
        word_indices, stage_indices = np.nonzero(outcomes == outcome)
        if len(word_indices):
            starts = stage_indices + 0.55
            axes.hlines(word_indices, starts, starts + 0.9, color=color, linewidth=9, label=label)
    axes.set(xlabel="stage", xlim=(0.5, outcomes.shape[1] + 0.5))
    axes.locator_params(axis="x", integer=True, nbins=MAX_TICK_COUNT)
