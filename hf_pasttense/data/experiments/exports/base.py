"""`Export`, which an adapter returns, and the parsing that adapters share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from hf_pasttense.errors import InputError
from hf_pasttense.io.headings import count_columns
from hf_pasttense.io.sources import NumberedRows
from hf_pasttense.io.tables import Table

MIN_HEADER_OVERLAP = 0.5  # of a row's cells that are known headings, for it to start a concatenated file


@dataclass(frozen=True)
class Export:
    """A program's table without the rows that are certainly events, and what the program's headings mean.

    Attributes:
        program: The program's name.
        table: The cells. Only the roles that the adapter created are assigned.
        participant_headings: The columns that identify a participant, in order of preference.
        response_headings: The columns that may hold the response. Exactly one of them must vary.
        element_headings: The columns that tell a trial's questions or screen elements apart.
        trial_headings: The columns that identify one response, if the program also logs its earlier versions.
        prompt_headings: The columns with text that was shown, which may contain the stem.
        prompts: The text that was shown, by heading, if each question has a column.
        reserved_headings: The program's columns that never have a role unless the user gives them one.
        heading_prefix: What the program puts before the experimenter's own headings.
    """

    program: str
    table: Table
    participant_headings: Sequence[str] = ()
    response_headings: Sequence[str] = ()
    element_headings: Sequence[str] = ()
    trial_headings: Sequence[str] = ()
    prompt_headings: Sequence[str] = ()
    prompts: Mapping[str, str] = field(default_factory=dict)
    reserved_headings: Sequence[str] = ()
    heading_prefix: str = ""


def build_raw_table(name: str, rows: NumberedRows) -> Table:
    """Return a table without roles whose header is the first of `rows`.

    A later header starts a concatenated file, whose columns may differ.
    """
    header = _parse_header(rows[0][1])
    known_headings = set(header) - {""}
    records = []
    for line, cells in rows[1:]:
        if len(known_headings.intersection(cells)) > max(1, MIN_HEADER_OVERLAP * len(known_headings)):
            header = _parse_header(cells)
        elif count_columns(cells) > len(header):
            raise InputError(f"{name}, line {line}: {len(cells)} cells, but the header has {len(header)}.")
        else:
            records.append((line, dict(zip(header, cells, strict=False))))
    return convert_records(name, records, _parse_header(rows[0][1]))


def _parse_header(cells: list[str]) -> list[str]:
    headings = [cell.strip() for cell in cells[: count_columns(cells)]]
    return Table("", headings, [], [], {}).distinct_header


def convert_records(name: str, records: Sequence[tuple[int, Mapping[str, str]]], headings: Iterable[str] = ()) -> Table:
    """Return a table without roles from (line, cells by heading) tuples. Its header starts with `headings`."""
    if not records:
        raise InputError(f"{name}: there are no rows under the header.")
    header = list(dict.fromkeys([*headings, *(heading for _, record in records for heading in record)]))
    columns = [[record.get(heading, "") for _, record in records] for heading in header]
    return Table(name, header, columns, [line for line, _ in records], {})


def blank_null_cells(table: Table, *nulls: str) -> Table:
    """Return `table` with a blank for each cell that is one of `nulls`, which a program writes for no value."""
    for position in range(len(table.header)):
        table = table.map_column(position, lambda cell: "" if cell.strip() in nulls else cell)
    return table
