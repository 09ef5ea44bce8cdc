"""The tables and notes of a comparison's record, for the terminal and the page. This module imports no matplotlib."""

import math
from collections.abc import Iterator, Mapping, Sequence

from hf_pasttense import Record
from hf_pasttense.evaluation.leaderboard import join_names
from hf_pasttense.reporting.table import MISSING, Cell, ResultTable, format_number, format_rho

MIN_SHOWN_P_VALUE = 0.001


def describe_comparison(result: Record) -> str:
    """Return the experiment's name, task, size and noise ceiling from `result`, the record that `compare` returns."""
    sizes = _list_counts(result, ["stems", "forms", "participants"])
    ceiling = "unknown" if result["ceiling"] is None else f"{result['ceiling']:.2f}"
    return f"{result['experiment']}, {result['task']}: {', '.join(sizes)}. The noise ceiling is {ceiling}."


def list_comparison_notes(result: Record) -> list[str]:
    """Return a paragraph on each other task of the experiment, and on what each filter removed."""
    notes = []
    for task, record in result["other_tasks"].items():
        note = f"The experiment also has a {task} task (--task {task})."
        if best := _find_best_learner(record):
            rho = _get_rho_cell(record["learners"][best])
            if len(record["learners"]) == 1:
                note += f" There, {best} has rho = {rho}."
            else:
                other = "" if best == _find_best_learner(result) else "another learner, "
                lead = "a clear lead" if record["winner"] else "no clear lead"
                note += f" There the highest rho is that of {other}{best}: {rho}, with {lead}."
        notes.append(note)
    for exclusion in result["exclusions"]:
        counts = _list_counts(exclusion, ["trials", "participants", "stems"])
        notes.append(f"The filter {exclusion['filter']} removed {join_names(counts)}.")
    return notes


def build_comparison_tables(result: Record) -> Iterator[ResultTable]:
    """Yield the table of overall fit, followed by those of types, differences, groups and tuning that apply."""
    learners = _sort_learners(result)
    yield _build_overall_table(result, learners)
    tables = [
        _build_type_table(result, learners),
        _build_difference_table(result),
        _build_group_table(result),
        _build_group_difference_table(result),
        _build_tuning_table(learners),
    ]
    yield from (table for table in tables if table.rows)


def build_calibration_table(result: Record) -> ResultTable:
    """Return how well each learner's scores predict the responses themselves, once they are mapped to that scale."""
    rows = []
    for name, fit in _sort_learners(result).items():
        if calibration := fit["calibrated"]:
            formats = {"r": ".2f", "log_likelihood": ".3f", "temperature": ".3g"}
            rows.append([name, *(format_number(calibration[key], formats[key]) or MISSING for key in formats)])
    note = (
        "The scores are mapped to the scale of the responses with a temperature and a bias for each type, fitted on "
        "other stems. r is the correlation of these predictions with people's means, within types."
    )
    columns = ["learner", "calibrated r", "log-likelihood per trial", "temperature"]
    return ResultTable("Calibration", note, columns, rows, "calibration", is_collapsed=True).drop_empty_columns()


def format_settings(settings: Mapping[str, object]) -> str:
    """Return `settings` as "key=value, ..."."""
    return ", ".join(f"{key}={value}" for key, value in settings.items()) or "the defaults"


def format_p_value(p_value: float | None) -> str:
    """Format `p_value` with three decimals, or as an upper bound if it is smaller."""
    if p_value is None:
        return MISSING
    return f"< {MIN_SHOWN_P_VALUE}" if p_value < MIN_SHOWN_P_VALUE else f"{p_value:.3f}"


def _build_overall_table(result: Record, learners: Mapping[str, Record]) -> ResultTable:
    fits = {**learners, **{f"({name})": fit for name, fit in result["published"].items()}}
    if result["baseline"]:
        fits["(baseline)"] = result["baseline"]
    grouping_column = next(iter(learners.values())).get("within", {}).get("column")
    statistics = {name: _format_optional_statistics(fit, grouping_column) for name, fit in fits.items()}
    headings = [
        heading
        for heading in next(iter(statistics.values()))
        if any(texts[heading] != MISSING for texts in statistics.values())
    ]
    rows = [
        [name, *_get_rho_cells(fit), *(statistics[name][heading] for heading in headings)] for name, fit in fits.items()
    ]

    notes = [
        "Brackets hold 95% intervals over stems.",
        f"rho_controlled holds constant: {', '.join(result['controls'])}.",
    ]
    if result["baseline"]:
        notes.append("The baseline knows only how common each change is.")
    if any(fit["unscored"] for fit in learners.values()):
        notes.append(f"All figures are on the {result['shared_forms']:,} forms that every learner scores.")
    if "ruled out" in headings:
        notes.append("Forms that are ruled out have a probability of 0, and rank last.")
    for name, fit in learners.items():
        unseen = fit.get("unseen_symbols")
        if unseen and unseen["forms"]:
            notes.append(f"{name} was never shown {' '.join(unseen['symbols'])}, which {unseen['forms']:,} forms have.")
    if result["types_left_out"]:
        notes.append(f"These types have no correlation, and are left out: {'; '.join(result['types_left_out'])}.")
    columns = ["learner", "rho", "rho_controlled", *headings]
    return ResultTable("Fit to people", " ".join(notes), columns, rows, "fit_to_people")


def _format_optional_statistics(fit: Record, grouping_column: str | None) -> dict[str, str]:
    """Return the text under each heading that is omitted if no model has a value for it."""
    statistics = {
        "of ceiling": (fit.get("share_of_ceiling"), ".0%"),
        f"within {grouping_column}": (fit.get("within", {}).get("rho"), ".2f"),
        "unscored": (fit.get("unscored") or None, ","),
        "ruled out": (fit.get("ruled_out") or None, ","),
    }
    return {heading: format_number(value, spec) or MISSING for heading, (value, spec) in statistics.items()}


def _build_type_table(result: Record, learners: Mapping[str, Record]) -> ResultTable:
    titles = result["type_titles"] if len(result["type_titles"]) > 1 else {}
    rows = [
        [title, name, *_get_rho_cells(fit["by_type"][form_type])]
        for form_type, title in titles.items()
        for name, fit in learners.items()
    ]
    has_undefined_rho = any(Cell(MISSING) in row for row in rows)
    note = (
        f"{MISSING} means that the scores do not vary, or not beyond the controls. It counts as 0." * has_undefined_rho
    )
    return ResultTable("rho in each type", note, ["type", "learner", "rho", "rho_controlled"], rows, "rho_in_each_type")


def _build_difference_table(result: Record) -> ResultTable:
    rows = [
        [f"{pair['first']} − {pair['second']}", format_rho(pair["difference"], pair["interval"]), *_format_test(pair)]
        for pair in result["differences"]
    ]
    note = "Paired over stems. The p-values, and so 'clear', have Holm's correction; the 95% intervals have none."
    return ResultTable("Differences", note, ["learners", "difference in rho", "p", "clear"], rows, "differences")


def _build_group_table(result: Record) -> ResultTable:
    rows = [
        [
            group_name,
            name,
            *_get_rho_cells(fit),
            format_number(group["ceiling"], ".2f") or MISSING,
            group["participants"],
        ]
        for group_name, group in result["groups"].items()
        for name, fit in group["learners"].items()
    ]
    columns = ["group", "learner", "rho", "rho_controlled", "ceiling", "participants"]
    note = "A group that is smaller or noisier has a lower ceiling, and tends to have a lower rho."
    return ResultTable("Groups of participants", note, columns, rows, "groups")


def _build_group_difference_table(result: Record) -> ResultTable:
    rows = [
        [
            f"{pair['first']} − {pair['second']}",
            pair["learner"],
            format_number(pair["difference"], ".2f"),
            *_format_test(pair),
        ]
        for pair in result["group_differences"]
    ]
    note = "On the forms that both groups had. The p-values are from permuting participants, with Holm's correction."
    columns = ["groups", "learner", "difference in rho", "p", "clear"]
    return ResultTable("Differences between groups", note, columns, rows, "group_differences")


def _build_tuning_table(learners: Mapping[str, Record]) -> ResultTable:
    rows = []
    for name, fit in learners.items():
        if tuning := fit.get("tuning"):
            settings, by_fold = tuning["settings"], tuning["settings_by_fold"]
            rows.append(
                [name, format_settings(settings), f"{by_fold.count(settings)} of {len(by_fold)}", tuning["candidates"]]
            )
    note = "Each stem is scored with the settings that were chosen on the other folds of stems."
    columns = ["learner", "settings chosen most often", "folds", "settings tried"]
    return ResultTable("Tuning", note, columns, rows, "tuning")


def _list_counts(record: Record, plural_nouns: Sequence[str]) -> list[str]:
    """Return a phrase such as "3 stems" for each of `plural_nouns` whose count in `record` is known."""
    counts = {noun: record[noun] for noun in plural_nouns if record[noun] is not None}
    return [f"{count:,} {noun.removesuffix('s') if count == 1 else noun}" for noun, count in counts.items()]


def _sort_learners(result: Record) -> dict[str, Record]:
    """Order by descending `rho`, with an undefined value last."""
    items = result["learners"].items()
    return dict(sorted(items, key=lambda item: math.inf if item[1]["rho"] is None else -item[1]["rho"]))


def _find_best_learner(result: Record) -> str | None:
    name, fit = next(iter(_sort_learners(result).items()))
    return None if fit["rho"] is None else name


def _get_rho_cell(fit: Record, key: str = "rho") -> Cell:
    return format_rho(fit.get(key), fit.get(f"{key}_interval"))


def _get_rho_cells(fit: Record) -> list[Cell]:
    return [_get_rho_cell(fit), _get_rho_cell(fit, "rho_controlled")]


def _format_test(test: Record) -> list[str]:
    return [format_p_value(test["adjusted_p_value"]), "yes" if test["is_clear"] else "no"]
