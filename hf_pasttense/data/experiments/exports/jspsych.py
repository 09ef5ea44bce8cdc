"""jsPsych's data, as CSV or JSON: a row for each screen, with a survey's answers and a trial's choices in one cell."""

import json
import re

from hf_pasttense.data.experiments.exports.base import Export, blank_null_cells, build_raw_table
from hf_pasttense.data.experiments.prompts import strip_html
from hf_pasttense.io.cells import parse_literal, split_list
from hf_pasttense.io.headings import normalize_heading
from hf_pasttense.io.sources import MAX_HEADER_LINE, NumberedRows, check_row_count
from hf_pasttense.io.tables import Table

PLUGIN_NAME = re.compile(r"survey(-.+)?|.+-(button|keyboard|slider)-response|cloze")
RESPONSE_HEADINGS = ("response", "responses", "button_pressed", "key_press")  # all but the first are from version 6
QUESTION = "question"


def has_signature(keys: set[str]) -> bool:
    """Return True if the normalized headings `keys` may be jsPsych's."""
    return not keys.isdisjoint(("trial_type", *RESPONSE_HEADINGS))


def read_export(name: str, rows: NumberedRows) -> Export | None:
    """Give each answer of a survey its own row, and replace the index of a button with its text."""
    if not _has_jspsych_cells(rows):
        return None
    table = build_raw_table(name, rows)
    plugins = table.get_named_column("trial_type")
    table = blank_null_cells(table, "null", "undefined")
    cells = [next(filter(None, row), "") for row in zip(*map(table.get_named_column, RESPONSE_HEADINGS), strict=True)]
    cells = list(map(_resolve_response, plugins, cells, table.get_named_column("choices")))
    table = table.remove_columns(table.match_headings("|".join(RESPONSE_HEADINGS[:2])))
    table = _expand_answers(table, cells)
    return Export(
        "jsPsych",
        table,
        participant_headings=["run_id", "session_id"],
        response_headings=["response"],
        element_headings=["trial_type", table.header[-2], "task"],
        prompt_headings=[table.header[-2], "stimulus"],
    )


def _has_jspsych_cells(rows: NumberedRows) -> bool:
    """Return True if `rows` have jsPsych's timing columns or plugin names, or start with a survey's responses."""
    keys = list(map(normalize_heading, rows[0][1]))

    def list_cells(key: str, sample: NumberedRows) -> set[str]:
        return {"".join(cells[keys.index(key) :][:1]).strip() for _, cells in sample} if key in keys else set()

    responses = list_cells("response", rows[:MAX_HEADER_LINE]) | list_cells("responses", rows[:MAX_HEADER_LINE])
    return (
        {"trial_index", "time_elapsed"} <= set(keys)
        or any(map(PLUGIN_NAME.fullmatch, list_cells("trial_type", rows)))
        or any(isinstance(parse_literal(response), dict) for response in responses)
    )


def _resolve_response(plugin: str, response: str, choices: str) -> str:
    if plugin == "cloze":  # a list with the text of each blank
        return json.dumps({f"Q{index}": text for index, text in enumerate(split_list(response))})
    labels = split_list(choices) if "button" in plugin and response.isdecimal() else []
    if not labels or int(response) >= len(labels):
        return response
    return strip_html(labels[int(response)]) or response


def _expand_answers(table: Table, responses: list[str]) -> Table:
    """Return a row for each answer in `responses`, with the columns QUESTION and `response` at the end."""
    answers = [(index, *answer) for index, cell in enumerate(responses) for answer in _parse_answers(cell).items()]
    check_row_count(table.name, len(answers))
    indices, questions, values = map(list, zip(*answers, strict=True))
    return table.select_rows(indices).add_column(QUESTION, questions).add_column("response", values)


def _parse_answers(cell: str) -> dict[str, str]:
    """Return the answers by question name. A response that is no JSON object has the name ""."""
    answers = parse_literal(cell)
    if not isinstance(answers, dict):
        return {"": cell}
    return {str(question): _format_answer(answer) for question, answer in answers.items()} or {"": ""}


def _format_answer(answer: object) -> str:
    if isinstance(answer, list):  # from survey-multi-select
        return "; ".join(map(str, answer))
    return "" if answer is None else str(answer)
