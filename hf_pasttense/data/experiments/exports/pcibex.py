"""The results file of PCIbex and Ibex: comments name the columns, and each controller has columns of its own."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from hf_pasttense.data.experiments.exports.base import Export, blank_null_cells, build_raw_table, convert_records
from hf_pasttense.errors import InputError
from hf_pasttense.io.headings import count_columns, normalize_heading
from hf_pasttense.io.sources import NumberedRows

SIGNATURE = re.compile(r"#_(results_on_|columns_below_this_comment|the_lines_below_this_comment|1_results_rec).*")
COLUMN_COMMENT = re.compile(r"#\s*(?:Col\.\s*)?(\d+)[.:]\s+(.*?)[.\s]*")
LINE_COMMENT = re.compile(r"#\s*Line (\d+):\s*")
VALUE_HEADINGS = ("Value", "Answer", "Field value")  # of PennController, of Question and its kin, and of Form
RESPONSE_ELEMENTS = re.compile(
    "TextInput|Scale|Selector|Key|DropDown|Var|Controller-(Question|AcceptabilityJudgment|Form).*|", re.IGNORECASE
)
TIMER_NAME = re.compile(r"rt|(reaction|response|reading)_?time", re.IGNORECASE)
EVENTS = ("First", "Print")  # parameters; the first is a text's first keystroke
HEADER_KEYS = {"pennelementtype", "parameter", "value"}
SUBMISSION = "submission"
SUBMISSION_HEADING = re.compile(r"time_results_were_received|results_reception_time|md5_hash.*")


def has_signature(keys: set[str]) -> bool:
    """Return True if the normalized cells `keys` are a results file's first comment, or the header that R gives it."""
    return keys >= HEADER_KEYS or any(map(SIGNATURE.fullmatch, keys))


def read_export(name: str, rows: NumberedRows) -> Export | None:
    """Keep the rows of elements that take a response. A submission is a reception time with an address hash."""
    if set(map(normalize_heading, rows[0][1])) >= HEADER_KEYS:
        table = build_raw_table(name, rows)
    elif any(COLUMN_COMMENT.fullmatch(cells[0]) for _, cells in rows):
        table = convert_records(name, list(_parse_records(name, rows)))
    else:
        return None
    table = blank_null_cells(table, "NULL", "undefined")
    columns = map(table.get_named_column, ("PennElementType", "PennElementName", "Parameter", "Value"))
    is_response = (
        value and RESPONSE_ELEMENTS.fullmatch(kind) and not TIMER_NAME.fullmatch(element) and parameter not in EVENTS
        for kind, element, parameter, value in zip(*columns, strict=True)
    )
    table = table.filter_rows(is_response, "log an event that is no response")
    if positions := table.match_headings(SUBMISSION_HEADING):
        table = table.add_column(SUBMISSION, list(map(" ".join, zip(*map(table.get_cells, positions), strict=True))))
    element_headings = ["PennElementName", "PennElementType", "Field name"]
    item_headings = [SUBMISSION, "Order number of item", "Item number", "Inner element number", "Element number"]
    return Export(
        "PCIbex",
        table,
        participant_headings=[SUBMISSION],
        response_headings=["Value"],
        element_headings=[*element_headings, "Label", "Type"],
        trial_headings=[*item_headings, *element_headings],
        prompt_headings=[heading for heading in table.header if heading.startswith(("Question", "Sentence"))],
        reserved_headings=["Type", "Word"],
    )


def _parse_records(name: str, rows: NumberedRows) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line and cells by heading. A comment redefines only the columns that it numbers.

    The rows of some controllers cycle through several formats. Those rows are merged into one record.
    """
    formats: list[dict[int, str]] = [{}]
    format_index = 0
    record: dict[str, str] = {}
    for line, cells in rows:
        if not cells[0].startswith("#"):
            headings = [heading for _, heading in sorted(formats[format_index].items())]
            if count_columns(cells) > len(headings) or len(cells) < 2:
                raise InputError(f"{name}, line {line}: {len(cells)} cells, but the comments name {len(headings)}.")
            record |= dict(zip(headings, map(unquote, cells), strict=False))
            format_index = (format_index + 1) % len(formats)
            if format_index == 0:
                value_heading = next((heading for heading in VALUE_HEADINGS if heading in record), "Value")
                yield line, {"Value" if heading == value_heading else heading: cell for heading, cell in record.items()}
                record = {}
            continue
        comment = ", ".join(cells[: count_columns(cells)])
        format_index = 0
        if "below this comment" in comment:
            formats = [{} if len(formats) > 1 else formats[0]]
        elif match := LINE_COMMENT.fullmatch(comment):
            formats = [{}] if match[1] == "1" else [*formats, {}]
        elif match := COLUMN_COMMENT.fullmatch(comment):
            formats[-1][int(match[1])] = match[2]
            if match[2] == "Comments":  # always the last column
                formats[-1] = {number: heading for number, heading in formats[-1].items() if number <= int(match[1])}
