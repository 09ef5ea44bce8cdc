"""`--where`: selects the rows of an experiment's table, and counts what each condition excludes."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

from hf_pasttense import Record
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.headings import normalize_heading
from hf_pasttense.io.tables import Table
from hf_pasttense.morphology.notation import clean_word

CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", re.DOTALL)
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COUNTED_ROLES = {"participants": "participant", "stems": "lemma"}
MAX_LISTED_VALUES = 10

Conditions = str | Sequence[str] | None


@dataclass
class RowFilter:
    """Applies `conditions` such as "task=wug" or "rt>200" to a table, and records the `exclusions` of each."""

    conditions: Conditions
    exclusions: list[Record] = field(default_factory=list)

    def __call__(self, table: Table) -> Table:
        self.exclusions = []
        for condition in [self.conditions] if isinstance(self.conditions, str) else self.conditions or ():
            kept = table.select_rows(_select_row_indices(table, condition))
            record: Record = {"filter": condition, "trials": len(table.lines) - len(kept.lines)}
            for name, role in COUNTED_ROLES.items():
                values, kept_values = (set(rows.get_column(role)) - {""} for rows in (table, kept))
                record[name] = len(values - kept_values) if values else None
            self.exclusions.append(record)
            table = kept
        return table


def _select_row_indices(table: Table, condition: str) -> list[int]:
    match = CONDITION.fullmatch(condition.strip())
    if not match:
        raise InputError(f'--where needs a condition such as task=wug or "rt>200", in quotes, but got {condition!r}.')
    heading, comparison, value = match[1], match[2], match[3].strip("\"'")
    position = _find_position(table, heading)
    cells = table.get_cells(position)
    if comparison in ORDERINGS:
        if math.isnan(limit := _to_number(value)):
            raise InputError(f"--where {condition}: {comparison} needs a number, not {value!r}.")
        is_kept = [ORDERINGS[comparison](number, limit) for number in table.parse_numbers(position)]
    else:
        is_match = _create_matcher(cells, value, condition)
        is_kept = [is_match(cell) != (comparison == "!=") for cell in cells]
    indices = [index for index, keep in enumerate(is_kept) if keep]
    if not indices:
        raise InputError(f"--where {condition} leaves no row of {table.name}.")
    return indices


def _find_position(table: Table, heading: str) -> int:
    """Return the position of the column that has `heading`, or else the role of that name."""
    key = normalize_heading(heading)
    if key in table.heading_keys:
        return table.heading_keys.index(key)
    if len(table.positions.get(key, ())) == 1:
        return table.positions[key][0]
    raise build_unknown_name_error("column", heading, table.header)


def _create_matcher(cells: Sequence[str], value: str, condition: str) -> Callable[[str], bool]:
    """Return a test for `value` or, if no cell has it, for its comma-separated parts. Each must occur in `cells`."""

    @cache
    def to_key(text: str) -> float | str:
        number = _to_number(text)
        is_exact = abs(number) < 2**53  # a float would merge long participant IDs
        return number if is_exact else clean_word(text).casefold()

    distinct_cells = set(cells)
    if value in distinct_cells and math.isnan(_to_number(value)):  # case may distinguish two transcriptions
        return value.__eq__
    keys = set(map(to_key, distinct_cells))
    values = [value] if to_key(value) in keys else [part.strip() for part in value.split(",")]
    if unknown := [part for part in values if to_key(part) not in keys]:
        examples = ", ".join(map(repr, sorted(distinct_cells)[:MAX_LISTED_VALUES]))
        raise InputError(f"--where {condition}: no row has {unknown[0]!r}. The column's values include {examples}.")
    matching_keys = set(map(to_key, values))
    return lambda cell: to_key(cell) in matching_keys


def _to_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
