"""Adapters for the files of experiment software. Each recognizes its program by a signature in the first rows."""

from hf_pasttense.data.experiments.exports import gorilla, jspsych, pcibex, psychopy, qualtrics
from hf_pasttense.data.experiments.exports.base import Export
from hf_pasttense.io.headings import normalize_heading
from hf_pasttense.io.sources import MAX_HEADER_LINE, NumberedRows

ADAPTERS = (pcibex, gorilla, qualtrics, psychopy, jspsych)


def is_export_header(cells: list[str]) -> bool:
    """Return True if `cells` have the signature of any program."""
    keys = set(map(normalize_heading, cells))
    return any(adapter.has_signature(keys) for adapter in ADAPTERS)


def read_export(name: str, rows: NumberedRows, excluded_key: str) -> Export | None:
    """Convert the `rows` of the file `name` if an adapter recognizes them. A header with `excluded_key` is skipped."""
    for index, (_, cells) in enumerate(rows[:MAX_HEADER_LINE]):
        keys = set(map(normalize_heading, cells))
        if excluded_key in keys:
            break
        for adapter in ADAPTERS:
            export = adapter.read_export(name, rows[index:]) if adapter.has_signature(keys) else None
            if export is not None:
                return export
    return None
