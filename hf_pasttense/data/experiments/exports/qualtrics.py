"""Qualtrics' export: a row for each participant, under rows of export tags, question texts and import IDs."""

import re

from hf_pasttense.data.experiments.exports.base import Export
from hf_pasttense.errors import InputError
from hf_pasttense.io.headings import count_columns
from hf_pasttense.io.sources import NumberedRows
from hf_pasttense.io.tables import Table

METADATA_HEADING = re.compile(
    r"startdate|enddate|status|ipaddress|progress|duration_in_seconds|finished|recordeddate|response_?id|recipient.*"
    r"|externalreference|location(lat|long)itude|distributionchannel|userlanguage"
    r"|.*_(first_click|last_click|page_submit|click_count|do|do_.*|nps_group)"
)
TEST_STATUSES = ("survey preview", "survey test", "spam", "survey preview spam", "1", "2", "8", "9")


def has_signature(keys: set[str]) -> bool:
    """Return True if the normalized headings `keys` may be Qualtrics'."""
    return not keys.isdisjoint(("responseid", "response_id", "recordeddate", "q1", "q2"))


def read_export(name: str, rows: NumberedRows) -> Export | None:
    """Keep the real responses, and attach each question's text to its column."""
    (_, header), *body = rows
    header = [heading.strip() for heading in header[: count_columns(header)]]
    is_import_row = [any(cell.startswith('{"ImportId"') for cell in cells) for _, cells in body[:2]]
    has_text_row = is_import_row == [False, True] or (bool(body) and "Response ID" in body[0][1])
    if not has_text_row and not any(is_import_row) and "ResponseId" not in header:
        return None
    texts = [*(body[0][1] if has_text_row else ()), *[""] * len(header)][: len(header)]
    body = body[has_text_row + any(is_import_row) :]
    if not body:
        raise InputError(f"{name}: there are no rows under the header.")
    table = Table.from_rows(name, header, body, {})
    is_real = (status.lower() not in TEST_STATUSES for status in table.get_named_column("Status"))
    if table.find_position("StartDate") is not None:
        table = table.filter_rows(is_real, "are previews, tests or spam")
    metadata = [header[position] for position in table.match_headings(METADATA_HEADING)]
    prompts = {heading: f"{text} {heading}" for heading, text in zip(header, texts, strict=True)}
    return Export(
        "Qualtrics",
        table,
        participant_headings=["ResponseId", "Response ID"],
        prompts=prompts,
        reserved_headings=metadata,
    )
