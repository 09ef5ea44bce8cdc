"""A study's correlations with people by type of form, as in the paper's Tables 11 to 13 and 17."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from hf_pasttense.data.experiments.experiment import Experiment
from hf_pasttense.data.experiments.named.albright_hayes import ALBRIGHT_HAYES
from hf_pasttense.evaluation.fit import correlate_by_type, read_published_scores
from hf_pasttense.evaluation.run import ESTIMATORS
from hf_pasttense.reporting.replication import CORRELATION_MARGIN, compare_with_paper
from hf_pasttense.reporting.study import PAPER_RECIPES, PAPER_VALUES, PooledFit
from hf_pasttense.reporting.table import MISSING, Cell, ResultTable, format_interval, format_number, format_rho
from hf_pasttense.runs.record import Correlations

PAPER_ESTIMATOR = "top_k"  # the one that the paper describes
MEASURES_NOTE = "Pearson's r with production and Spearman's ρ with ratings."
MEASURE_SYMBOLS = {"pearson_production": "r", "spearman_rating": "ρ"}
ESTIMATOR_TITLES = {"exact": "exact probability", "top_k": "top-k sampling", "n_best": "share of the 5-best list"}
PAPER_EXAMPLE_TABLES = {"labelvc_tokenboth": "Table 12", "base_balance": "Table 13"}
Column = tuple[str, str]  # a form type and a key of MEASURE_SYMBOLS


def build_correlation_tables(
    fits: Sequence[PooledFit], experiment_key: str, experiment: Experiment | None
) -> list[ResultTable]:
    """Return the correlations of `fits` with one experiment. A named `experiment` adds its published models.

    Only a replication, which has the paper's conditions and its experiment, has estimators other than the exact one.
    """
    form_types = dict.fromkeys(name for fit in fits for run_fit in fit.run_fits for name in run_fit.figures.by_type)
    columns = list(product(form_types, MEASURE_SYMBOLS))
    headings = [f"{form_type} {MEASURE_SYMBOLS[measure]}" for form_type, measure in columns]
    published_rows = _build_published_rows(experiment, columns) if experiment else []
    is_replication = experiment_key == ALBRIGHT_HAYES and any(fit.condition.is_in_paper for fit in fits)
    tables = []

    paper_fits = [fit for fit in fits if fit.condition.is_in_paper and fit.forms is not None]
    if is_replication and len(paper_fits) > 1:
        rows = _build_summary_rows(paper_fits, columns) + published_rows
        note = f"{MEASURES_NOTE} Mean ± sd and range over {len(paper_fits)} conditions, each with its seeds pooled."
        tables.append(
            ResultTable("Fit to people, overall", note, ["estimator", *headings], rows, "fit_summary", "Table 11")
        )

    note = f"{MEASURES_NOTE} The seeds are pooled as participants. "
    note += "Brackets hold 95% intervals, over forms for r and over stems for ρ"
    has_several_runs = any(len(fit.run_fits) > 1 for fit in fits)
    note += ", and parentheses the mean ± sd of the single seeds." if has_several_runs else "."
    for fit in fits:
        recipe = fit.condition.entry.recipe
        if is_replication and fit.condition.is_in_paper and recipe in PAPER_EXAMPLE_TABLES:
            rows = [
                [title, *_format_pooled_fit(fit, estimator, columns, is_replication)]
                for estimator, title in ESTIMATOR_TITLES.items()
            ]
            source = PAPER_EXAMPLE_TABLES[recipe]
            tables.append(
                ResultTable(
                    f"Fit of {recipe}", note, ["estimator", *headings], rows, f"fit_{recipe}", source, is_collapsed=True
                )
            )
    for estimator in ESTIMATORS if is_replication else ["exact"]:
        rows = [[fit.condition.label, *_format_pooled_fit(fit, estimator, columns, is_replication)] for fit in fits]
        table = ResultTable(
            f"Fit to people by {ESTIMATOR_TITLES[estimator]}" if is_replication else "Correlations by type of form",
            note,
            ["condition", *headings],
            rows + published_rows,
            key=f"fit_{estimator}",
            paper_source="Table 17",
            is_collapsed=True,
        )
        tables.append(table)
    return [table.drop_empty_columns() for table in tables]


def _build_published_rows(experiment: Experiment, columns: Sequence[Column]) -> list[list[object]]:
    rows: list[list[object]] = []
    for title, log_scores in read_published_scores(experiment).items():
        correlations = correlate_by_type(experiment.forms.assign(published=np.exp(log_scores)), "published")
        rows.append([title, *(format_rho(*_get_correlation(correlations, column)) for column in columns)])
    return rows


def _build_summary_rows(fits: Sequence[PooledFit], columns: Sequence[Column]) -> list[list[object]]:
    """Return the mean, standard deviation and range over `fits` for each estimator, and the paper's if it has all."""
    rows: list[list[object]] = []
    for estimator, title in ESTIMATOR_TITLES.items():
        has_paper_values = estimator == PAPER_ESTIMATOR and len(fits) == len(PAPER_RECIPES)
        paper_rows = PAPER_VALUES["fit_summary"] if has_paper_values else [None] * len(columns)
        cells = [_format_distribution(fits, estimator, *pair) for pair in zip(columns, paper_rows, strict=True)]
        rows.append([title, *cells])
    return rows


def _format_distribution(
    fits: Sequence[PooledFit], estimator: str, column: Column, paper_row: Sequence[float] | None
) -> Cell:
    values = _collect_correlations([fit.correlate(estimator) for fit in fits], column)
    if not values:
        return Cell(MISSING)
    spread = format_interval([min(values), max(values)])
    if len(values) < len(fits):
        spread += f" in {len(values)}"
    cell = Cell(_format_mean_and_sd(values), spread, tuple(fit.seed_count for fit in fits))
    if paper_row is None:
        return cell
    paper_mean, paper_sd, *_ = paper_row
    cell = compare_with_paper(cell, float(np.mean(values)), paper_mean, None, ".2f", CORRELATION_MARGIN)
    return cell._replace(paper_text=f"{cell.paper_text} ± {paper_sd:.2f}")


def _format_pooled_fit(
    fit: PooledFit, estimator: str, columns: Sequence[Column], is_replication: bool
) -> Iterator[Cell]:
    """Yield the pooled correlation in each of `columns`, annotated with the distribution over the single runs."""
    run_count = len(fit.run_fits)
    for index, column in enumerate(columns):
        run_values = _collect_correlations([run.figures.by_estimator[estimator] for run in fit.run_fits], column)
        value, interval = _get_correlation(fit.correlate(estimator), column)
        text, spread, *_ = format_rho(value, interval)
        if run_values and run_count == 1:
            text = _format_mean_and_sd(run_values)
        elif run_values:
            defined_count = f"; defined in {len(run_values)}" if len(run_values) < run_count else ""
            spread += f" ({_format_mean_and_sd(run_values)}{defined_count})"
        cell = Cell(text, spread.strip(), (fit.seed_count,))
        has_paper_value = is_replication and estimator == PAPER_ESTIMATOR
        paper_value = fit.condition.get_paper_value("fit", index) if has_paper_value else None
        yield compare_with_paper(cell, value, paper_value, interval, ".2f", CORRELATION_MARGIN)


def _collect_correlations(correlations: Sequence[Mapping[str, Correlations]], column: Column) -> list[float]:
    form_type, measure = column
    values = [getattr(by_type.get(form_type), measure, None) for by_type in correlations]
    return [value for value in values if value is not None]


def _get_correlation(by_type: Mapping[str, Correlations], column: Column) -> tuple[float | None, list[float] | None]:
    form_type, measure = column
    return getattr(by_type.get(form_type), measure, None), getattr(by_type.get(form_type), f"{measure}_interval", None)


def _format_mean_and_sd(values: Sequence[float]) -> str:
    mean = format_number(float(np.mean(values)), ".2f")
    return f"{mean} ± {np.std(values, ddof=1):.2f}" if len(values) > 1 else mean
