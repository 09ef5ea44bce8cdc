"""From a table with column roles to one long DataFrame of normalized trials, for any task."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hf_pasttense import Record
from hf_pasttense.data.experiments.choices import resolve_choices
from hf_pasttense.data.experiments.experiment import (
    CHOICE,
    FORM_KEYS,
    OPTION_NUMBER,
    PRODUCTION,
    RATING,
    TASKS,
    get_response_column,
)
from hf_pasttense.data.experiments.layout import FORM_SET
from hf_pasttense.data.experiments.normalization import normalize_answers, normalize_text
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.cells import (
    NO_VARIANTS_ADVICE,
    format_values,
    has_variant_separator,
    is_missing,
    parse_word,
    split_variant_pairs,
)
from hf_pasttense.io.headings import normalize_heading
from hf_pasttense.io.tables import Table, map_lines, report_missing_forms

logger = logging.getLogger(__name__)

TRIAL_COLUMNS = ["row", *FORM_KEYS, "question", "group", OPTION_NUMBER, "task", "value", "is_answer"]


def build_trials(table: Table, tasks: Sequence[str], by: str | None) -> tuple[pd.DataFrame, Record]:
    """Return the trials of `tasks` in `table`, and the count of blank answers.

    The trials have TRIAL_COLUMNS and any `participant` index. `row` is the index in `table`, `question` distinguishes
    the option sets of one stem, and `group` is the cell in the column `by`. Each distinct set of options also
    contributes a row for each option, with NaN as its `value`.
    """
    cells = _normalize_cells(table, by)
    is_rating = np.array(table.parse_column("task", str.lower), dtype=object) == RATING if "task" in table else None
    notes: Record = {}
    trials_by_task = []
    for task in sorted(tasks, key=TASKS.index, reverse=True):
        rows = cells if is_rating is None else cells[is_rating == (task == RATING)]
        if task == CHOICE and "options" in table:
            rows = _build_choice_trials(table, rows, notes)
        elif get_response_column(task) in table:
            rows = _build_numeric_trials(table, rows, get_response_column(task), notes)
        else:
            rows = _build_answer_trials(table, rows, notes)
        trials_by_task.append(rows.assign(task=task)[TRIAL_COLUMNS])
    trials = pd.concat(trials_by_task, ignore_index=True).sort_values("row", kind="stable", ignore_index=True)
    if "participant" in table:
        participants = pd.Series(table.get_column("participant")).iloc[trials["row"]]
        if (participants == "").to_numpy()[trials["value"].notna()].any():
            logger.warning(f"{table.name}: some rows name no participant, so the noise ceiling comes from the trials.")
        else:
            trials["participant"] = participants.factorize()[0]
    return trials, notes


def _normalize_cells(table: Table, by: str | None) -> pd.DataFrame:
    """Return the text columns that all tasks share, with a row for each row of `table`."""
    cells = pd.DataFrame({"row": range(len(table.lines)), "lemma": table.parse_column("lemma", _validate_word)})
    cells["features"] = table.get_features()
    for column, role in {"form": "form", "response": "response", "question": FORM_SET}.items():
        cells[column] = table.get_column(role) if role in table else ""
    normalize_type = str if FORM_SET in table else str.lower
    cells["type"] = table.parse_column("type", normalize_type) if "type" in table else ""
    cells["group"] = "" if by is None else _get_cells_by_heading(table, by)
    return cells.assign(**{OPTION_NUMBER: 0}, value=1.0, is_answer=False)


def _validate_word(cell: str) -> str:
    """Return `cell` unchanged, because its brackets tell a model that it is a transcription."""
    parse_word(cell)
    return cell


def _get_cells_by_heading(table: Table, heading: str) -> np.ndarray:
    key = normalize_heading(heading)
    if key not in table.heading_keys:
        raise build_unknown_name_error("column", heading, table.header)
    position = table.heading_keys.index(key)
    return np.array(table.map_column(position, normalize_text).columns[position], dtype=object)


def _get_lines(table: Table, rows: pd.DataFrame) -> list[int]:
    return [table.lines[index] for index in rows["row"].tolist()]


def _factorize_pairs(first: pd.Series, second: pd.Series) -> tuple[list[tuple[Any, Any]], np.ndarray]:
    """Return the distinct pairs of values in order of appearance, and each row's index among them."""
    (first_codes, first_values), (second_codes, second_values) = first.factorize(), second.factorize()
    indices, pair_codes = pd.factorize(first_codes * len(second_values) + second_codes)
    first_indices, second_indices = np.divmod(pair_codes, max(len(second_values), 1))
    return list(zip(first_values[first_indices].tolist(), second_values[second_indices].tolist(), strict=True)), indices


def _find_missing(forms: pd.Series, lemmas: pd.Series) -> np.ndarray:
    pairs, indices = _factorize_pairs(forms, lemmas)
    return np.array([is_missing(*pair) for pair in pairs], dtype=bool)[indices]


def _drop_blanks(table: Table, rows: pd.DataFrame, is_blank: np.ndarray, notes: Record) -> pd.DataFrame:
    report_missing_forms(table.name, _get_lines(table, rows[is_blank]), len(rows))
    if is_blank.any():
        notes["blank"] = int(is_blank.sum())
    return rows[~is_blank] if is_blank.any() else rows


def _build_numeric_trials(table: Table, rows: pd.DataFrame, role: str, notes: Record) -> pd.DataFrame:
    """Each of `rows` has a form, and a rating, a share or a count in the column of `role`."""
    values = np.array(table.parse_numbers(table.positions[role][0]))
    rows = rows.assign(value=values[rows["row"]])
    rows = _drop_blanks(table, rows, _find_missing(rows["form"], rows["lemma"]), notes)
    forms = rows.drop_duplicates(["lemma", "form"])
    if FORM_SET not in table and "variants" not in table.settings and has_variant_separator(forms["form"].tolist()):
        map_lines(
            _check_single_form, zip(forms["lemma"], forms["form"], strict=True), table.name, _get_lines(table, forms)
        )
    negative_lines = _get_lines(table, rows[rows["value"] < 0]) if role == PRODUCTION else []
    if negative_lines:
        raise InputError(f"{table.name}, line {negative_lines[0]}: a share cannot be negative.")
    return rows


def _check_single_form(inflection: tuple[str, str]) -> None:
    if len(split_variant_pairs(*inflection)) > 1:
        raise InputError(f"one response is for several forms. Give each form its own row. {NO_VARIANTS_ADVICE}")


def _build_answer_trials(table: Table, rows: pd.DataFrame, notes: Record) -> pd.DataFrame:
    """Each of `rows` has the form that one participant gave."""
    pairs, indices = _factorize_pairs(rows["lemma"], rows["response" if "response" in table else "form"])
    forms = [answer for _, answer in pairs] if FORM_SET in table else normalize_answers(pairs)
    rows = rows.assign(form=np.array(forms, dtype=object)[indices], is_answer=True)
    if phrases := sorted(
        {form for (lemma, _), form in zip(pairs, forms, strict=True) if " " in form and " " not in lemma}
    ):
        logger.info(f"{table.name}: answers of several words are kept whole: {format_values(phrases)}.")
    return _drop_blanks(table, rows, (rows["form"] == "").to_numpy(), notes)


def _build_choice_trials(table: Table, rows: pd.DataFrame, notes: Record) -> pd.DataFrame:
    """Each of `rows` has a set of options, and a response that is an option's text or number."""
    rows = _drop_blanks(table, rows, _find_missing(rows["response"], rows["lemma"]), notes)
    option_sets, set_indices = _factorize_option_sets(table)
    set_indices = set_indices[rows["row"]]

    pairs, choice_indices = _factorize_pairs(pd.Series(set_indices), rows["response"])
    choices = [(option_sets[set_index], response) for set_index, response in pairs]
    first_rows = rows["row"].to_numpy()[~pd.Series(choice_indices).duplicated().to_numpy()]
    index_by_choice = resolve_choices(table, dict(zip(choices, first_rows.tolist(), strict=True)))
    chosen_indices = np.array([index_by_choice[choice] for choice in choices])[choice_indices]

    options = np.array(option_sets, dtype=object)  # (option sets, options)
    questions = np.array(["\n".join(sorted(filter(None, option_set))) for option_set in option_sets], dtype=object)
    rows = rows.drop(columns="response").assign(question=rows["question"] + questions[set_indices], is_answer=True)
    presentation_keys = ["lemma", "features", "type", "question", "group", "option_set"]
    is_first = ~rows.assign(option_set=set_indices).duplicated(presentation_keys).to_numpy()
    option_rows = [
        rows[is_first].assign(form=options[set_indices[is_first], index], value=np.nan, **{OPTION_NUMBER: index + 1})
        for index in range(options.shape[1])
    ]
    answer_rows = rows.assign(form=options[set_indices, chosen_indices], **{OPTION_NUMBER: chosen_indices + 1})
    trials = pd.concat([*option_rows, answer_rows])
    if FORM_SET in table:
        headings = [f"option_{index + 1}_type" for index in range(options.shape[1])]
        types = np.array([_get_cells_by_heading(table, heading) for heading in headings])
        trials["type"] = types[trials[OPTION_NUMBER] - 1, trials["row"]]
    return trials[trials["form"] != ""]


def _factorize_option_sets(table: Table) -> tuple[list[tuple[str, ...]], np.ndarray]:
    """Return the distinct tuples of options, with "" for a missing option, and the index of each row's tuple."""
    index_by_cells: dict[tuple[str, ...], int] = {}
    rows = zip(*map(table.get_cells, table.positions["options"]), strict=True)
    indices = np.array([index_by_cells.setdefault(cells, len(index_by_cells)) for cells in rows])
    return [tuple("" if is_missing(cell, "") else cell for cell in cells) for cells in index_by_cells], indices
