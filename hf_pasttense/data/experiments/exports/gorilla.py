"""Gorilla's long-form data, from Task Builder 1 or 2: a row for each event, and a last row END OF FILE."""

import re

from hf_pasttense.data.experiments.exports.base import Export, build_raw_table
from hf_pasttense.io.sources import NumberedRows

END_OF_FILE = "END OF FILE"
EVENT_TYPE_HEADINGS = ("Zone Type", "Response Type", "Question Key")
EVENT_TYPE = re.compile(
    r"|(content|continue|timelimit|feedback|progress)(_.*)?|fixation|info|action|timedout"
    r"|.*_changevalue|.*-quantised|(begin|end) questionnaire",
    re.IGNORECASE,
)


def has_signature(keys: set[str]) -> bool:
    """Return True if the normalized headings `keys` are Gorilla's."""
    has_identifiers = not keys.isdisjoint(("event_index", "participant_private_id", "participant_public_id"))
    has_event_types = not keys.isdisjoint(("response_type", "question_key"))
    return "response" in keys and ("zone_type" in keys or (has_event_types and has_identifiers))


def read_export(name: str, rows: NumberedRows) -> Export:
    """Drop the rows of events, and sort the others by their index."""
    table = build_raw_table(name, [row for row in rows if row[1][0].strip() != END_OF_FILE])
    event_types = table.get_named_column(*EVENT_TYPE_HEADINGS)
    table = table.filter_rows(
        (not EVENT_TYPE.fullmatch(kind) for kind in event_types), "log an event that is no response"
    )
    event_indices = table.get_named_column("Event Index")
    if all(map(str.isdecimal, event_indices)):
        table = table.select_rows(sorted(range(len(table.lines)), key=lambda index: int(event_indices[index])))

    element_types = table.get_named_column("Zone Type") + table.get_named_column("Component Name")
    has_buttons = any(word in kind.lower() for kind in set(element_types) for word in ("button", "click"))
    element_headings = ["Task Name", "Screen Name", "Screen", "Screen Number", "Zone Type", "Component Name"]
    element_headings += [] if has_buttons else ["Zone Name", "Object Name"]  # each button has a name of its own
    trial_headings = ["Trial Number", "Tree Node Key", "Repeat Key", "Spreadsheet Row", "Display", *element_headings]
    return Export(
        "Gorilla",
        table,
        participant_headings=["Participant Private ID", "Participant Public ID"],
        response_headings=["Response"],
        element_headings=element_headings,
        trial_headings=trial_headings if table.find_position("Trial Number") is not None else (),
        prompt_headings=["Question Key", "Question"],
        heading_prefix="Spreadsheet:",
    )
