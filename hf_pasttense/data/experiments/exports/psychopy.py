"""PsychoPy's and Pavlovia's trial-by-trial file: a column COMPONENT.ATTRIBUTE for each thing that is logged."""

import re

from hf_pasttense.data.experiments.exports.base import Export, blank_null_cells, build_raw_table
from hf_pasttense.io.cells import parse_list
from hf_pasttense.io.sources import NumberedRows

SIGNATURE = re.compile(r"psychopyversion|.*_this(rep|trial)n|key_?resp.*_keys|(slider|textbox)(_\d+)?_(response|text)")
RESPONSE_HEADING = re.compile(r".+(\.(keys|response|text|rating|clicked_text|clicked_name)|_keys)", re.IGNORECASE)


def has_signature(keys: set[str]) -> bool:
    """Return True if the normalized headings `keys` are PsychoPy's."""
    has_timed_keys = any(key.endswith("_keys") and key.removesuffix("keys") + "rt" in keys for key in keys)
    return has_timed_keys or any(map(SIGNATURE.fullmatch, keys))


def read_export(name: str, rows: NumberedRows) -> Export:
    """Find the columns of keyboards, sliders, text boxes and mice, and keep the last of several presses or clicks."""
    table = blank_null_cells(build_raw_table(name, rows), "None", "[]")
    redundant_headings = [heading.replace("_text", "_name") for heading in table.header if ".clicked_text" in heading]
    headings = [
        heading for heading in filter(RESPONSE_HEADING.fullmatch, table.header) if heading not in redundant_headings
    ]
    for heading in headings:
        table = table.map_column(table.header.index(heading), _parse_response)
    return Export("PsychoPy", table, response_headings=headings)


def _parse_response(cell: str) -> str:
    values = parse_list(cell)
    return values[-1] if values else cell.strip().removesuffix("\\n")  # the Return key that ends a text box
