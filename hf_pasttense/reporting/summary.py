"""The summary of one evaluation, for the terminal and the model card.

Importing this module must not import pandas or matplotlib.
"""

from collections.abc import Sequence

from hf_pasttense.reporting.table import INDENT, ResultTable, format_rho
from hf_pasttense.runs.record import DevelopmentSummary, EvaluationRecord, HumanFit, UnseenSymbols

ITEM_GROUPS = ("all", "regular", "irregular")
CORRELATION_HEADINGS = {"pearson_production": "r production", "spearman_rating": "ρ rating"}
STAGE_HEADINGS = {
    "irregular_right": "irregulars right",
    "over_regularisation": "over-regularised",
    "unseen_right": "unseen regulars right",
}


def format_summary(results: EvaluationRecord) -> str:
    """Return the accuracy, the development and the fit to people in `results` as plain text."""
    sections = [_format_accuracy(results)]
    breakdowns = {"By class": results.accuracy_by_class, "By features": results.accuracy_by_features}
    for title, accuracies in breakdowns.items():
        if accuracies:
            rows = [(name, _format_percent(accuracy)) for name, accuracy in accuracies.items()]
            sections.append(_format_section(title, [""], rows))
    if development := getattr(results, "development", None):
        sections.append(_format_development(development))
    if results.human_fit:
        sections.append(_format_human_fit(results.human_fit))
    return "\n\n".join(sections)


def _format_accuracy(results: EvaluationRecord) -> str:
    counts = results.counts
    if not counts["all"]:
        return f"There are no test words: every row of {results.data.name} is a training row."
    accuracies = {"right form": results.accuracy}
    accuracies |= {f"right {label} label": by_group for label, by_group in results.label_accuracy.items()}
    accuracies |= {f"right form, {label} forced": by_group for label, by_group in results.forced_accuracy.items()}
    groups = ITEM_GROUPS if counts["regular"] or counts["irregular"] else ("all",)
    rows = [["items", *(counts[group] for group in groups)]]
    for name, by_group in accuracies.items():
        rows.append([name.replace("_", " "), *(_format_percent(by_group[group]) for group in groups)])
    beam = f", beam {results.beam_size}" if results.beam_size else ""
    return _format_section(f"Test ({results.test_data}{beam})", groups, rows, _list_accuracy_notes(results))


def _list_accuracy_notes(results: EvaluationRecord) -> list[str]:
    subsets = {
        f"Irregulars {name.replace('_', ' a ')} in training": subset
        for name, subset in (results.accuracy_by_relative or {}).items()
    }
    by_lemma = results.accuracy_by_lemma
    if by_lemma and by_lemma["seen"].count:
        subsets |= {f"Items whose lemma was {name} in training": subset for name, subset in by_lemma.items()}
    notes = [
        f"{title}: {_format_percent(subset.accuracy)} of {subset.count}"
        for title, subset in subsets.items()
        if subset.count
    ]
    augmented = results.made_by_augmentation
    if augmented and augmented.stems:
        irregular = f", {augmented.irregular_items} of them irregular" if results.counts["irregular"] else ""
        notes.append(
            f"Items that augmentation made during training, with their right form: {augmented.items}{irregular}"
        )
    return notes + _list_unseen_symbol_notes(results.unseen_symbols)


def _format_human_fit(fit: HumanFit) -> str:
    from hf_pasttense.data.experiments.form_types import POOLED  # imports pandas

    headings = {
        measure: heading
        for measure, heading in CORRELATION_HEADINGS.items()
        if any(getattr(correlations, measure) is not None for correlations in fit.by_type.values())
    }
    headings = headings or {"spearman_rating": "correlation"}
    rows = []
    for form_type, correlations in fit.by_type.items():
        cells = [
            _format_correlation(getattr(correlations, measure), getattr(correlations, f"{measure}_interval"))
            for measure in headings
        ]
        rows.append([form_type, correlations.count, *cells])

    notes = []
    if fit.rho is not None:
        ceiling = f"; the noise ceiling is {fit.ceiling:.2f}" if fit.ceiling else ""
        notes.append(f"rho within types ({fit.task}): {_format_correlation(fit.rho, fit.rho_interval)}{ceiling}")
    if fit.rho_controlled is not None:
        notes.append(f"rho_controlled: {_format_correlation(fit.rho_controlled, fit.rho_controlled_interval)}")
    if (fit.trials or 0) > sum(correlations.count for correlations in fit.by_type.values()):
        notes.append(f"The responses are the means of {fit.trials:,} trials.")
    if any(form_type.endswith(POOLED) for form_type in fit.by_type):
        notes.append("A pooled figure mixes kinds of change, and is no measure of fit. A 'type' column sorts them.")
    if fit.stems_made_by_augmentation:
        notes.append(
            f"Nonce stems that augmentation made during training: {fit.stems_made_by_augmentation} of {fit.stems}"
        )
    notes += _list_unseen_symbol_notes(fit.unseen_symbols)
    return _format_section(f"Fit to people ({fit.data}, {fit.estimator})", ["forms", *headings.values()], rows, notes)


def _format_development(development: DevelopmentSummary) -> str:
    rows = [
        [f"{stage['words']:,} words", *(_format_percent(stage[measure]) for measure in STAGE_HEADINGS)]
        for stage in development.stages
    ]
    note = (
        f"Of {development.irregulars} irregulars, {development.right_wrong_right} went right, wrong, right; "
        f"{development.u_shaped} by way of a regular form."
    )
    return _format_section("Development", list(STAGE_HEADINGS.values()), rows, [note])


def _list_unseen_symbol_notes(unseen: UnseenSymbols | None) -> list[str]:
    if not unseen or not unseen.forms:
        return []
    return [f"Forms with a symbol that training never showed ({' '.join(unseen.symbols)}): {unseen.forms}"]


def _format_section(
    title: str, headings: Sequence[str], rows: Sequence[Sequence[object]], notes: Sequence[str] = ()
) -> str:
    """Return a table followed by one line per note. `headings` excludes the column of row labels."""
    table = ResultTable(title, "", ["", *headings], rows)
    return "\n".join([table.to_text(), *(INDENT + note for note in notes)])


def _format_percent(proportion: float | None) -> str:
    return "-" if proportion is None else f"{proportion:.1%}"


def _format_correlation(value: float | None, interval: Sequence[float] | None) -> str:
    return "undefined" if value is None else str(format_rho(value, interval))
