"""The layout of an experiment's table: the roles of its columns, its tasks, and the unit of its productions."""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from hf_pasttense.data.experiments.experiment import CHOICE, PRODUCTION, RATING, RESPONSES, SPELLING_COLUMNS, TASKS
from hf_pasttense.data.experiments.exports import is_export_header, read_export
from hf_pasttense.data.experiments.exports.base import build_raw_table
from hf_pasttense.data.experiments.exports.responses import assign_roles, select_responses
from hf_pasttense.data.experiments.invariants import (
    check_answers,
    check_ratings,
    check_row_identity,
    check_shares,
    report_repeated_trials,
)
from hf_pasttense.data.experiments.missing_codes import NO_CODES, MissingCodes, blank_missing_codes, parse_missing_codes
from hf_pasttense.data.experiments.normalization import normalize_words
from hf_pasttense.data.experiments.ratings import convert_rating_labels, find_ratings
from hf_pasttense.data.experiments.roles import (
    OPTION_HEADING,
    PARTICIPANT_HEADING,
    RESPONSE_HEADING,
    check_rating_aliases,
    detect_options,
    detect_participant,
    detect_response,
    resolve_gender,
)
from hf_pasttense.data.experiments.wide import (
    ITEM_ADVICE,
    melt_items,
    melt_participants,
    melt_ratings,
    split_option_cell,
)
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.cells import format_values
from hf_pasttense.io.headings import (
    HEADING_ALIASES,
    ColumnNames,
    HeaderFinder,
    HeaderNotFoundError,
    Overrides,
    count_columns,
    normalize_heading,
    parse_column_names,
    parse_settings,
    resolve_overrides,
)
from hf_pasttense.io.sources import MAX_HEADER_LINE, NumberedRows, Source, read_directory_rows, read_rows
from hf_pasttense.io.tables import Table, build_table, get_table_name
from hf_pasttense.io.text import unescape_formula

logger = logging.getLogger(__name__)

# In the tables that `compare` writes, this column numbers the items. Their types and answers are already normalized.
FORM_SET = "form_set"
LEXICON_ROLES = ("frequency", "regularity", "verb_class", "split")  # an experiment carries these columns along
AGGREGATE_HEADING = re.compile(r"n|counts|responses|share|proportion|percent(age)?")
WORD_VARIANT_HEADING = re.compile(r"ipa_.*|.*ipa|form_orth|option_\d+_(spelling|type)")
# The headings with which a named experiment declares its roles.
DECLARED_HEADINGS = {
    **{role: role for role in ("lemma", "form", "features", *SPELLING_COLUMNS, "type", *RESPONSES, "participant")},
    "options": r"option_\d+",
    "response": "response",
    "task": "task",
}

COUNTS = "counts"
PERCENTAGES = "percentages"
COUNT_HEADING = re.compile(r"(^|_)(n|counts?|responses)($|_)")
PERCENT_HEADING = re.compile(r"percent|%|(^|_)(pct|share|proportion|prob|probability)($|_)")
MAX_ANSWER_COUNT = 5_000_000
MIN_PERCENT_TOTAL = 80  # of the stem with the largest total; percentages may omit rare answers
RENAME_ADVICE = "Rename the column to 'production_count' or 'production_percent'"


class NoResponsesError(InputError):
    """A table has no responses, and may be a lexicon."""


def read_experiment_table(
    source: Source,
    columns: ColumnNames,
    flag: str,
    missing: MissingCodes = None,
    row_filter: Callable[[Table], Table] | None = None,
) -> Table:
    """Read a user's experiment, and detect the roles that `columns` omits. Nothing is logged.

    Args:
        source: A file, a directory with a file for each participant, a Hub ID, a DataFrame or a Dataset.
        columns: The user's headings or column numbers, by role.
        flag: The option that sets `columns`, for messages.
        missing: The responses that stand for a missing one, as in "-99,999".
        row_filter: Selects rows, before anything is detected from the values of cells.
    """
    finder = HeaderFinder(parse_column_names(columns), ["lemma"], flag, suggested=["form"])
    settings = parse_settings(columns)
    rows = _read_experiment_rows(source, finder)
    if export := read_export(get_table_name(source), rows, excluded_key=FORM_SET):
        table = replace(export.table, overrides=finder.overrides, flag=flag, settings=settings)
        table = assign_roles(replace(export, table=table))
    else:
        table = _build_plain_table(source, rows, finder, settings)
    table = table.detect_role("task", "task").detect_role(FORM_SET, FORM_SET)
    if FORM_SET in table:  # `compare` wrote the table, so it is normalized and checked
        table = replace(table, columns=[list(map(unescape_formula, column)) for column in table.columns])
        return _detect_aggregates(blank_missing_codes(row_filter(table) if row_filter else table, missing))

    if "participants" in settings or not (_has_responses(table) or "participant" in table):
        table = melt_participants(table)
    table = _detect_aggregates(melt_ratings(table))
    table = normalize_words(table)
    table = blank_missing_codes(row_filter(table) if row_filter else table, missing)
    table = select_responses(table, export) if export else _drop_instruction_rows(table)
    if "task" in table and not _get_stated_tasks(table) <= set(TASKS):
        table = table.remove_role("task")
    if "response" in table and len(table.positions.get("options", ())) < 2:
        table = normalize_words(split_option_cell(table))
    if _has_responses(table) or "participant" in table:  # otherwise it may be a lexicon
        table = resolve_gender(table)
    return _check_responses(find_ratings(table), missing)


def _read_experiment_rows(source: Source, finder: HeaderFinder) -> NumberedRows:
    def is_header(cells: list[str]) -> bool:
        return finder.is_header(cells) or is_export_header(cells)

    if isinstance(source, str | PathLike) and os.path.isdir(source):  # noqa: PTH112  # Path raises for a long name
        return read_directory_rows(Path(source), is_header)
    return read_rows(source, is_header)


def _build_plain_table(source: Source, rows: NumberedRows, finder: HeaderFinder, settings: Overrides) -> Table:
    """Return the table in `rows`, which no experiment software wrote. Without stems, its columns may be the items."""
    try:
        if settings.get("items"):
            raise HeaderNotFoundError(f"{get_table_name(source)}: 'items' names no column with responses.")
        table = replace(build_table(source, rows, finder), settings=settings)
        return detect_response(detect_options(detect_participant(check_rating_aliases(table))))
    except HeaderNotFoundError as error:
        message = str(error)
    widths = [count_columns(cells) for _, cells in rows[:MAX_HEADER_LINE]]
    header_index = next((index for index, width in enumerate(widths) if 2 * width > max(widths)), 0)
    error_type: type[InputError] = NoResponsesError
    if len(rows) > header_index + 1 and max(widths) <= widths[header_index]:
        table = build_raw_table(get_table_name(source), rows[header_index:])
        positions = resolve_overrides(table.header, finder.overrides)
        table = replace(table, positions=positions, overrides=finder.overrides, flag=finder.flag, settings=settings)
        table = detect_participant(table)
        if positions.keys() == finder.overrides.keys() and "lemma" in (table := melt_items(table, {}, ())):
            return table
        error_type = InputError if "participant" in table else NoResponsesError
    raise error_type(f"{message}\nIf each item has a column, add {finder.flag} items=FIRST:LAST. {ITEM_ADVICE}")


def _has_responses(table: Table) -> bool:
    return any(role in table for role in (*RESPONSES, "response"))


def _detect_aggregates(table: Table) -> Table:
    """Assign `production` to a column of counts or shares if `table` has no other responses. Unassign LEXICON_ROLES."""
    if not _has_responses(table):
        table = table.detect_role(PRODUCTION, AGGREGATE_HEADING)
        if "frequency" in table and table.get_heading_key("frequency") == "count":
            table = table.assign_role(PRODUCTION, *table.positions["frequency"])
    for role in LEXICON_ROLES:
        table = table.remove_role(role)
    return table


def _check_responses(table: Table, missing: MissingCodes) -> Table:
    check_range = NO_CODES not in parse_missing_codes(missing)
    if _has_responses(table):
        check_row_identity(table)
    if PRODUCTION in table and check_range:
        check_shares(table)
    if RATING in table and "form" in table:
        table = blank_missing_codes(convert_rating_labels(table), missing)
        check_ratings(table, check_range)
    if "response" in table and "options" not in table:
        table = check_answers(table)
    return report_repeated_trials(table)


def build_declared_table(frame: pd.DataFrame, name: str, columns: ColumnNames, flag: str) -> Table:
    """Convert the `frame` of the named experiment `name`, whose roles are in DECLARED_HEADINGS or in `columns`."""
    (_, header), *rows = read_rows(frame)
    overrides = parse_column_names(columns)
    positions = resolve_overrides(header, overrides)
    for role, headings in overrides.items():
        if role not in positions:
            raise build_unknown_name_error("column", "+".join(headings), header)
    if positions.get("lemma") == []:
        raise InputError(f"{name} needs a 'lemma' column, and {flag} names none.")
    table = replace(Table.from_rows(name, header, rows, positions), overrides=overrides, flag=flag)
    table = replace(table, settings=parse_settings(columns))
    for role, pattern in DECLARED_HEADINGS.items():
        table = table.detect_role(role, pattern)
    return table


def _drop_instruction_rows(table: Table) -> Table:
    """Drop the rows that show no word. Experiment software logs its instruction screens as such rows."""
    lemmas = table.get_column("lemma")
    if all(lemmas) or not any(lemmas):
        return table
    positions = table.positions.get("options") or table.positions.get("form") or table.positions.get("response", [])
    return table.filter_rows(map(any, zip(lemmas, *map(table.get_cells, positions), strict=True)), "have no word")


def _get_stated_tasks(table: Table) -> set[str]:
    return set(map(str.lower, set(table.get_column("task")))) if "task" in table else set()


def is_reserved_heading(heading: str) -> bool:
    """Return True if a column with `heading` could affect how a table with a `lemma` and a `form` column is read."""
    key = normalize_heading(heading)
    aliases = [alias for role in ("features", *SPELLING_COLUMNS, "type", *RESPONSES) for alias in HEADING_ALIASES[role]]
    patterns = (PARTICIPANT_HEADING, OPTION_HEADING, RESPONSE_HEADING, AGGREGATE_HEADING, WORD_VARIANT_HEADING)
    is_alias = key in ("lemma", "form", "task", "count", FORM_SET, "form_group", *aliases)
    return is_alias or any(pattern.fullmatch(key) for pattern in patterns)


def detect_tasks(table: Table, main_task: str | None) -> list[str]:
    """Return the tasks that `table` has columns for: `main_task` first, and otherwise ratings first."""
    if main_task not in (None, *TASKS):
        raise build_unknown_name_error("task", main_task, TASKS)
    stated_tasks = _get_stated_tasks(table)
    states_choice = CHOICE in stated_tasks or table.get_heading_key(PRODUCTION).startswith(f"{CHOICE}_")
    is_choice = main_task == CHOICE or (states_choice and main_task != PRODUCTION)

    tasks = [RATING] if "form" in table and RATING in table else []
    has_productions = PRODUCTION in table or PRODUCTION in stated_tasks or (main_task == PRODUCTION and not tasks)
    if "options" in table and "response" in table:
        tasks.append(CHOICE)
    elif "response" in table or ("form" in table and has_productions):
        tasks.append(CHOICE if is_choice else PRODUCTION)
    if not tasks:
        error_type = InputError if "participant" in table and "form" not in table else NoResponsesError
        raise error_type(
            f"{table.name}: a comparison with people needs a 'form' with a 'rating' or a 'production' column, or a "
            f"'response'. If one has another name, give it as in {table.flag} rating=Urteil or response=Antwort. If "
            f"each participant has a column, add {table.flag} participants=FIRST:LAST. "
            f"The columns are {format_values(table.header, limit=100)}."
        )
    if main_task and main_task not in tasks:
        raise InputError(
            f"{table.name} has the columns of a {' and a '.join(tasks)} task, and not of a {main_task} task."
        )
    return sorted(tasks, key=lambda task: task != main_task)


def detect_unit(table: Table, trials: pd.DataFrame) -> str | None:
    """Return COUNTS, PERCENTAGES, or None for shares. Raise InputError if the unit is ambiguous and affects the ranks.

    `trials` has a `value`, an `item`, the `row` of `table` and any `participant`.
    """
    values = trials["value"]
    heading = table.get_heading_key(PRODUCTION)
    can_be_counts = (values % 1 == 0).all() and values.groupby(trials["item"]).size().median() > 1
    is_percent_heading = bool(PERCENT_HEADING.search(heading))
    is_count_heading = bool(COUNT_HEADING.search(heading)) and not is_percent_heading
    if not (values.max() > 1 or (can_be_counts and is_count_heading)):
        return None

    values_by_item = values.groupby([trials[key] for key in ("item", "participant") if key in trials])
    totals = values_by_item.sum()
    rounding_errors = values_by_item.size() / 2
    if not can_be_counts:
        unit, reason = PERCENTAGES, "they are not integers with several for each stem"
    elif is_count_heading or is_percent_heading:
        unit, reason = COUNTS if is_count_heading else PERCENTAGES, f"its heading is {heading!r}"
    elif ((totals - 100).abs() <= rounding_errors).all():
        unit, reason = PERCENTAGES, f"each stem's total is 100, within rounding. {RENAME_ADVICE} to state the unit"
    elif (totals > 100 + rounding_errors).any():
        unit, reason = COUNTS, f"a stem's total is {totals.max():.0f}"
    elif totals.max() < MIN_PERCENT_TOTAL or totals.nunique() == 1:
        unit, reason = COUNTS, f"no stem's total exceeds {totals.max():.0f}. {RENAME_ADVICE} to state the unit"
    else:
        line = table.lines[trials["row"][values_by_item.transform("sum").idxmin()]]
        raise InputError(
            f"{table.name}: the column {heading!r} may hold counts or percentages, which give different shares: the "
            f"stems' totals range from {totals.min():.0f} (line {line}) to {totals.max():.0f}. {RENAME_ADVICE}."
        )
    if unit == COUNTS and values.sum() > MAX_ANSWER_COUNT:
        raise InputError(f"The counts add up to more than {MAX_ANSWER_COUNT:,}, which is the limit. Give shares.")
    logger.info(f"{table.name}: its productions are read as {unit}, because {reason}.")
    return unit
