"""The figures of accuracy and of fit to people, in which each row is a learner, a training set or a stem."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hf_pasttense.evaluation.leaderboard import Leaderboard
from hf_pasttense.reporting.accuracy_tables import average_paper_accuracy, get_overlap_groups, group_by_training_set
from hf_pasttense.reporting.correlation_tables import PAPER_EXAMPLE_TABLES
from hf_pasttense.reporting.estimates import estimate_accuracy, list_item_groups
from hf_pasttense.reporting.figure import COLORS, GRAY, GRID, INK, Panel, Plot, Point
from hf_pasttense.reporting.study import TRAINING_SET_TITLES, Condition, PooledFit
from hf_pasttense.reporting.table import format_interval, format_number

MAX_LEMMA_COUNT = 80
OTHER_FORMS = "any other form"


class Row(NamedTuple):
    """An estimate in a panel. `value` is None if it is undefined."""

    label: str
    value: float | None
    interval: Sequence[float] | None = None
    color: str = COLORS[0]
    member_values: Sequence[float] = ()  # of which `value` is the mean
    paper_value: float | None = None


def _build_interval_panel(
    title: str,
    rows: Sequence[Row],
    x_label: str,
    x_limits: tuple[float | None, float],
    number_format: str,
    ceiling: float | None = None,
) -> Panel:
    """Return a panel with a point, an interval and the printed value for each of `rows`."""
    points = []
    for index, row in enumerate(rows):
        if row.value is not None:
            text = f"{format_number(row.value, number_format)} {format_interval(row.interval, number_format)}"
            points.append(Point(row.value, index, f"{row.label}\n{text}"))

    def draw(axes: Axes) -> None:
        for index, row in enumerate(rows):
            if row.member_values:
                offsets = [index + 0.28] * len(row.member_values)
                axes.plot(row.member_values, offsets, ".", color=GRAY, markersize=4, clip_on=False, label="one model")
            if row.paper_value is not None:
                style: dict[str, Any] = {
                    "color": COLORS[1],
                    "markersize": 4,
                    "clip_on": False,
                    "label": "the paper's mean",
                }
                axes.plot(row.paper_value, index - 0.28, "D", **style)
            if row.value is not None:
                axes.plot(row.interval or [row.value] * 2, [index] * 2, color=row.color)
                axes.plot(row.value, index, "o", color=row.color, markersize=4.5, clip_on=False)
                text = format_number(row.value, number_format)
                axes.text(1.04, index, text, va="center", transform=axes.get_yaxis_transform())
        if ceiling:
            axes.axvline(ceiling, color=INK, linestyle="--", linewidth=1)
        axes.set(xlabel=x_label, xlim=x_limits)
        if axes.get_xlim()[0] < 0:
            axes.axvline(0, color=GRAY, linewidth=0.8)
        axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
        axes.grid(axis="x")

    spacing = 13 if any(row.member_values for row in rows) else 5
    return Panel(title, draw, row_labels=[row.label for row in rows], row_spacing=spacing, points=points)


def plot_training_sets(conditions: Sequence[Condition]) -> Plot | None:
    """Plot accuracy on each of the paper's training sets, or return None if `conditions` use fewer than two."""
    by_training_set = group_by_training_set(conditions)
    if len(by_training_set) < 2:
        return None
    panels = []
    for group_index, group in enumerate(list_item_groups(conditions)):
        rows = []
        for name, subset in by_training_set.items():
            estimates = [estimate_accuracy([condition], group) for condition in subset] if len(subset) > 1 else []
            row = _build_accuracy_row(TRAINING_SET_TITLES[name], subset, group)
            member_values = [estimate.value for estimate in estimates if estimate]
            rows.append(
                row._replace(member_values=member_values, paper_value=average_paper_accuracy(subset, group_index))
            )
        panels.append(_build_interval_panel(f"{group} items", rows, "% right", (0, 100), ".1f"))
    caption = "Mean accuracy by training set. Bars are 95% intervals over seeds and items."
    return Plot("frequency_effects", caption, panels)


def plot_accuracy(conditions: Sequence[Condition]) -> Plot:
    """Plot the accuracy of each of the finished `conditions`, with a panel for each group of items."""
    titles = {group: f"{group} items" for group in list_item_groups(conditions)} | get_overlap_groups(conditions)
    panels = []
    for group, title in titles.items():
        rows = [_build_accuracy_row(condition.label, [condition], group) for condition in conditions]
        panels.append(_build_interval_panel(title, rows, "% right", (None if group == "regular" else 0, 100), ".1f"))
    return Plot("comparison", "Accuracy on unseen words. Bars are 95% intervals over seeds and items.", panels)


def _build_accuracy_row(label: str, conditions: Sequence[Condition], group: str) -> Row:
    estimate = estimate_accuracy(conditions, group)
    return Row(label, estimate.value, estimate.interval) if estimate else Row(label, None)


def plot_leaderboard(leaderboard: Leaderboard, scope: str = "") -> Plot | None:
    """Plot each model's mean `rho` and `rho_controlled`, or return None if no learner is ranked.

    `scope` follows "Fit to people" in the caption.
    """
    if not leaderboard.ranking:
        return None
    references = next(iter(leaderboard.fits.values())).references
    names = [*leaderboard.ranking, *filter(leaderboard.compute_mean_rho, references)]
    count = len(leaderboard.averaged_fits)
    suffix = f", mean of {count} experiments" if count > 1 else ""
    rows = _build_rho_rows(leaderboard, names, is_controlled=False)
    controlled_rows = _build_rho_rows(leaderboard, names, is_controlled=True)
    limits = _compute_rho_limits([*rows, *controlled_rows])
    panels = [
        _build_interval_panel(f"Fit{suffix}", rows, "rho", limits, ".2f", leaderboard.ceiling),
        _build_interval_panel("Fit beyond the controls", controlled_rows, "rho_controlled", limits, ".2f"),
    ]
    return Plot("rho", _build_rho_caption(f"Fit to people{scope}", bool(leaderboard.ceiling)), panels)


def plot_experiments(leaderboard: Leaderboard, scope: str) -> Plot | None:
    """Plot each model's `rho` with a panel for each experiment, or return None if no learner is ranked."""
    if not leaderboard.ranking:
        return None
    names = leaderboard.names
    fits = leaderboard.fits
    rows_by_title = {title: _build_rho_rows(Leaderboard({title: fit}), names, False) for title, fit in fits.items()}
    limits = _compute_rho_limits([row for rows in rows_by_title.values() for row in rows])
    panels = [
        _build_interval_panel(title, rows, "rho", limits, ".2f", fits[title].ceiling)
        for title, rows in rows_by_title.items()
    ]
    caption = _build_rho_caption(f"Fit to each experiment{scope}", any(fit.ceiling for fit in fits.values()))
    return Plot("rho_by_experiment", caption, panels)


def _build_rho_rows(leaderboard: Leaderboard, names: Sequence[str], is_controlled: bool) -> list[Row]:
    compute_mean = leaderboard.compute_mean_rho_controlled if is_controlled else leaderboard.compute_mean_rho
    learners = next(iter(leaderboard.fits.values())).learners
    rows = []
    for name in names:
        rho = compute_mean(name)
        rows.append(
            Row(name, rho.value, rho.interval, COLORS[0] if name in learners else GRAY) if rho else Row(name, None)
        )
    return rows


def _compute_rho_limits(rows: Sequence[Row]) -> tuple[float, float]:
    values = [value for row in rows for value in (row.value, *(row.interval or ())) if value is not None]
    return min([0, *values]) - 0.04, 1


def _build_rho_caption(subject: str, has_ceiling: bool) -> str:
    caption = f"{subject}. Bars are 95% intervals over stems."
    return f"{caption} The dashed line is the noise ceiling." if has_ceiling else caption


def plot_responses(pooled_fits: Sequence[PooledFit], spellings: Mapping[str, str]) -> Plot | None:
    """Plot the proportion of each form type for each lemma, for people and for up to two of `pooled_fits`.

    `spellings` maps a lemma to its label. The result is None without production data or with too many lemmas.
    """
    # A bar is a proportion of the answers, which a rule's confidence is not.
    candidates = [
        (fit.condition.label, fit.forms)
        for fit in pooled_fits
        if fit.forms is not None and fit.condition.results[0].learner.gives_probabilities
    ]
    selected = [(label, forms) for label, forms in candidates if label in PAPER_EXAMPLE_TABLES] or candidates[:2]
    if not selected:
        return None
    human_forms = selected[0][1]
    if human_forms["production"].isna().all() or human_forms["lemma"].nunique() > MAX_LEMMA_COUNT:
        return None
    human_shares = _sum_by_lemma_and_type(human_forms, "production")
    form_types = human_shares.sum().nlargest(len(COLORS)).index  # the other types count as OTHER_FORMS
    lemmas = human_shares.sort_values(form_types[0], ascending=False).index
    shares_by_title = {"People": human_shares}
    for label, forms in selected:
        if forms["form"].equals(human_forms["form"]):
            shares_by_title[label] = _sum_by_lemma_and_type(forms, "exact")

    labels = [spellings.get(lemma, lemma) for lemma in lemmas]
    panels = []
    for title, shares in shares_by_title.items():
        percentages = 100 * shares.loc[lemmas, form_types]
        percentages[OTHER_FORMS] = (100 - percentages.sum(axis=1)).clip(lower=0)
        panels.append(Panel(title, partial(_draw_stacked_bars, percentages), row_labels=labels, row_spacing=-1))
    return Plot("responses", "What people produce for each nonce word, beside the models' probabilities.", panels)


def _sum_by_lemma_and_type(forms: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return a (lemmas, form types) table of the sums of `column`, averaged over each lemma's feature bundles."""
    grouped = forms.assign(features=forms.get("features", "")).groupby(["lemma", "features", "type"], sort=False)
    return grouped[column].sum().unstack(fill_value=0).groupby("lemma").mean()


def _draw_stacked_bars(percentages: pd.DataFrame, axes: Axes) -> None:
    ends = percentages.cumsum(axis=1)
    colors = [*COLORS[: len(percentages.columns) - 1], GRID]
    for form_type, color in zip(percentages, colors, strict=True):
        starts = ends[form_type] - percentages[form_type]
        axes.hlines(np.arange(len(ends)), starts, ends[form_type], color=color, linewidth=8, label=form_type)
    axes.set(xlim=(0, 100), xlabel="% of the answers")
