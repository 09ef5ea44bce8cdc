"""Finds an experiment's ratings in its `response` column, and converts the labels of a scale to numbers."""

import re
from dataclasses import replace

from hf_pasttense.data.experiments.experiment import RATING
from hf_pasttense.data.experiments.prompts import are_related, strip_html
from hf_pasttense.io.cells import format_values, is_missing, is_number
from hf_pasttense.io.statistics_files import CODE_SUFFIX
from hf_pasttense.io.tables import Table

NUMBERED_LABEL = re.compile(r"([+−-]?\d+)\s*[-–=:.(]?\s*[^\W\d].*|[^\W\d]\D*\(([+−-]?\d+)\)")
MAX_SCALE_SIZE = 15  # distinct labels


def find_ratings(table: Table) -> Table:
    """Assign `rating` to a `response` column that judges the `form`, or to its rows whose `task` is a rating."""
    has_own_ratings = RATING in table and ("response" not in table.overrides or RATING in table.overrides)
    if "response" not in table or "form" not in table or (RATING in table.positions and RATING not in table):
        return table
    responses = table.get_column("response")
    tasks = list(map(str.lower, table.get_column("task")))
    if RATING not in table and RATING in tasks and len(set(tasks)) > 1:
        ratings = [cell if task == RATING else "" for task, cell in zip(tasks, responses, strict=True)]
        table = table.add_column(RATING, ratings, RATING)
        if (code_position := _find_codes(table, "response")) is not None:
            table = table.add_column(table.header[-1] + CODE_SUFFIX, table.columns[code_position])
        return table
    if "options" in table or not _are_judgements(table, responses):
        return table
    if has_own_ratings:
        return table.remove_role("response")
    return replace(table, positions=table.remove_role("response").positions | {RATING: table.positions["response"]})


def _are_judgements(table: Table, responses: list[str]) -> bool:
    """Return True if most `responses` to a form are numbers, or are a few labels that resemble no stem."""
    rows = zip(table.get_column("lemma"), table.get_column("form"), responses, strict=True)
    pairs = {(lemma, response) for lemma, form, response in set(rows) if form and not is_missing(response, lemma)}
    if sum(is_number(response) for _, response in pairs) > len(pairs) / 2:
        return True
    labels = {response for _, response in pairs}
    is_shared = len(labels) <= MAX_SCALE_SIZE and len(labels) < len(pairs)
    return is_shared and sum(are_related(*pair) for pair in pairs) < len(pairs) / 2


def convert_rating_labels(table: Table) -> Table:
    """Replace a label with its rank in the `labels` setting, the number that it contains, or its code in R or SPSS."""
    (position,) = table.positions[RATING]
    if labels := table.settings.get("labels"):
        rank_by_label = {label.casefold(): str(rank) for rank, label in enumerate(labels, start=1)}
        table = table.map_column(position, lambda cell: rank_by_label.get(cell.casefold(), cell))
    cells = table.get_cells(position)
    code_position = _find_codes(table, RATING)
    if code_position is not None and not all(is_number(cell) for cell in set(cells) if cell):
        codes = table.get_cells(code_position)
        pairs = sorted({f"{code} = {cell}" for cell, code in zip(cells, codes, strict=True) if cell})
        table = table.add_notice(f"the ratings are the codes of their labels: {format_values(pairs, MAX_SCALE_SIZE)}.")
        return table.replace_column(position, [cell and code for cell, code in zip(cells, codes, strict=True)])
    return table.map_column(position, _parse_label)


def _find_codes(table: Table, role: str) -> int | None:
    return table.find_position(table.header[table.positions[role][0]] + CODE_SUFFIX)


def _parse_label(cell: str) -> str:
    """Return the number in a `cell` such as "7 = very good", "" for a placeholder, and any other cell unchanged."""
    if is_number(cell):
        return cell
    match = NUMBERED_LABEL.fullmatch(strip_html(cell))
    if match:
        return match[1] or match[2]
    return "" if is_missing(cell.upper(), "") or cell.upper() in ("NAN", "NONE") else cell
