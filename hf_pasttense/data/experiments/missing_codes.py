"""Codes such as -99 that stand for a missing response."""

from collections.abc import Sequence
from typing import TypeAlias

from hf_pasttense.data.experiments.experiment import RESPONSES
from hf_pasttense.errors import InputError
from hf_pasttense.io.cells import parse_number
from hf_pasttense.io.tables import Table

MissingCodes: TypeAlias = str | float | Sequence[str | float] | None  # a string is split at its commas
NO_CODES = "none"  # declares that every number is a response, however far outside the scale


def parse_missing_codes(missing: MissingCodes) -> set[str]:
    """Return the normalized codes in `missing`."""
    if missing is None:
        return set()
    codes = missing if isinstance(missing, Sequence) and not isinstance(missing, str) else str(missing).split(",")
    return {_normalize_code(str(code)) for code in codes}


def blank_missing_codes(table: Table, missing: MissingCodes) -> Table:
    """Return `table` with a blank for each response that is one of `missing`. The code -99 also matches -99.0."""
    codes = parse_missing_codes(missing)
    for role in (*RESPONSES, "response") if codes else ():
        for position in table.positions.get(role, ()):
            table = table.map_column(position, lambda cell: "" if _normalize_code(cell) in codes else cell)
    return table


def _normalize_code(text: str) -> str:
    try:
        return str(parse_number(text.strip(), decimal_mark="."))
    except InputError:
        return text.strip().casefold()
