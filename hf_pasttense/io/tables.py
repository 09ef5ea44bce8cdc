"""`read_table`: source -> rows of text (`sources`) -> column roles (`headings`) -> parsed cells (`cells`).

A `Table` stores columns of strings, and needs no pandas, so that `inflect --file` and `score` start quickly.
"""

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress
from operator import itemgetter
from os import PathLike
from typing import Any, TypeVar

from hf_pasttense import Record
from hf_pasttense.errors import InputError
from hf_pasttense.io.cells import (
    create_number_parser,
    has_variant_separator,
    is_missing,
    parse_word,
    split_variant_pairs,
    split_variants,
)
from hf_pasttense.io.headings import (
    MULTI_COLUMN_ROLES,
    SPELLING_ROLES,
    ColumnNames,
    HeaderFinder,
    Overrides,
    Positions,
    count_columns,
    normalize_heading,
    parse_column_names,
    parse_settings,
)
from hf_pasttense.io.sources import NumberedRows, Source, get_source_name, read_rows
from hf_pasttense.morphology.notation import IPA_LETTER, is_bracketed
from hf_pasttense.morphology.pairs import Pair, PairReader

logger = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class Table:
    """The cells of a table as text. `role in table` is True if that role has a column with a non-blank cell."""

    name: str
    header: list[str]
    columns: list[list[str]]  # a list of unstripped cells for each heading
    lines: list[int]  # the line number of each row
    positions: Positions  # of the columns that have a role
    overrides: Overrides = field(default_factory=dict)
    flag: str = "--columns"  # the option that sets `overrides`, for messages
    dropped_lines: tuple[int, ...] = ()  # removed by `drop_missing_forms`
    notices: tuple[str, ...] = ()  # warnings about how the roles were assigned
    settings: Overrides = field(default_factory=dict)  # the result of `parse_settings`
    export: str | None = None  # the experiment software that wrote the source

    @classmethod
    def from_rows(cls, name: str, header: list[str], rows: NumberedRows, positions: Positions) -> "Table":
        """Transpose `rows`, padding short rows in place. Raise InputError for a row that is wider than `header`."""
        width = len(header)
        for line, cells in rows:
            if len(cells) != width:
                if count_columns(cells) > width:
                    raise InputError(f"{name}, line {line}: {len(cells)} cells, but the header has {width}.")
                cells[width:] = [""] * (width - len(cells))
        cell_rows = list(map(itemgetter(1), rows))
        columns = [list(map(itemgetter(position), cell_rows)) for position in range(width)]
        return cls(name, header, columns, list(map(itemgetter(0), rows)), positions)

    def __contains__(self, role: str) -> bool:
        return any(any(map(str.strip, self.columns[position])) for position in self.positions.get(role, ()))

    @property
    def other_positions(self) -> list[int]:
        """The positions of the columns that have no role."""
        assigned = {position for positions in self.positions.values() for position in positions}
        return [position for position in range(len(self.header)) if position not in assigned]

    @property
    def heading_keys(self) -> list[str]:
        """The normalized headings."""
        return list(map(normalize_heading, self.header))

    @property
    def distinct_header(self) -> list[str]:
        """The headings, with the 1-based column number appended to each repeated one."""
        return [
            f"{heading}_{position + 1}" if heading in self.header[:position] else heading
            for position, heading in enumerate(self.header)
        ]

    def get_heading_key(self, role: str) -> str:
        """Return the normalized heading of `role`, or "" if it has no column."""
        return self.heading_keys[self.positions[role][0]] if self.positions.get(role) else ""

    def get_cells(self, position: int) -> list[str]:
        """Return the stripped cells of the column at `position`."""
        return list(map(str.strip, self.columns[position]))

    def get_column(self, role: str) -> list[str]:
        """Return the stripped cells of `role`, or empty strings if it has no column."""
        return self.get_cells(self.positions[role][0]) if self.positions.get(role) else [""] * len(self.lines)

    def find_position(self, *headings: str) -> int | None:
        """Return the position of the first of `headings` that the table has. Case and punctuation are ignored."""
        keys = self.heading_keys
        return next((keys.index(key) for key in map(normalize_heading, headings) if key in keys), None)

    def get_named_column(self, *headings: str) -> list[str]:
        """Return the stripped cells under the first of `headings` that the table has, or else empty strings."""
        position = self.find_position(*headings)
        return [""] * len(self.lines) if position is None else self.get_cells(position)

    def get_features(self) -> list[str]:
        """Return each row's tags. Tags from several columns become heading=tag, because a bare "1" is ambiguous."""
        positions = self.positions.get("features", [])
        if len(positions) < 2:
            return self.get_column("features")
        keys = [normalize_heading(self.header[position]) for position in positions]

        def join_tags(*cells: str) -> str:
            tags = [(key, tag.strip()) for key, cell in zip(keys, cells, strict=True) for tag in cell.split(";")]
            return ";".join(f"{key}={tag}" for key, tag in tags if tag not in ("", "NA"))

        return list(map(cache(join_tags), *map(self.get_cells, positions)))

    def map_rows(self, function: Callable[[Any], T], values: Iterable[Any]) -> list[T]:
        """Apply `function` to `values`, which has one element per row. An InputError gets that row's line."""
        return map_lines(function, values, self.name, self.lines)

    def parse_column(self, role: str, parse: Callable[[str], T]) -> list[T]:
        """Apply `parse` to the stripped cells of `role`, once per distinct value."""
        (position,) = self.positions[role]
        return self._parse_cells(position, parse)

    def parse_numbers(self, position: int) -> list[float]:
        """Parse the column at `position`, with one decimal mark for all its ambiguous cells."""
        return self._parse_cells(position, create_number_parser(map(str.strip, set(self.columns[position]))))

    def _parse_cells(self, position: int, parse: Callable[[str], T]) -> list[T]:
        cells, parse = self.get_cells(position), cache(parse)
        with suppress(InputError):
            return list(map(parse, cells))
        return map_lines(parse, cells, self.name, self.lines, self.header[position])  # raises, and names the line

    def read_pairs(self, reader: PairReader | None = None) -> list[Pair]:
        """Return a Pair for each row: as written, or in the notation of the model that `reader` belongs to."""
        if reader is None:
            lemmas, forms = (self.parse_column(role, parse_word) for role in SPELLING_ROLES)
            return list(map(Pair, lemmas, forms, self.get_features()))
        words = {role: self.get_column(role) for role in (*SPELLING_ROLES, *SPELLING_ROLES.values())}
        return convert_pairs(words | {"features": self.get_features()}, reader, self.name, self.lines, self.flag)

    def match_headings(self, pattern: str | re.Pattern[str]) -> list[int]:
        """Return the positions of the unassigned columns whose normalized heading matches `pattern`, by heading."""
        keys = self.heading_keys
        matches = [position for position in self.other_positions if re.fullmatch(pattern, keys[position])]
        return sorted(matches, key=lambda position: _get_natural_sort_key(keys[position]))

    def detect_role(self, role: str, pattern: str | re.Pattern[str]) -> "Table":
        """Assign `role`, if it is unassigned, to the columns that `match_headings` finds for `pattern`."""
        matches = self.match_headings(pattern)
        if role in self.positions or not matches:
            return self
        return replace(self, positions=self.positions | {role: matches if role in MULTI_COLUMN_ROLES else matches[:1]})

    def assign_role(self, role: str, *positions: int) -> "Table":
        """Return the table with the columns at `positions` as `role`."""
        return replace(self, positions=self.positions | {role: list(positions)})

    def add_column(self, heading: str, cells: list[str], role: str | None = None) -> "Table":
        """Return the table with `cells` as its last column. A `heading` that is in use gets the column's number."""
        if self.find_position(heading) is not None:
            heading = f"{heading}_{len(self.header) + 1}"
        table = replace(self, header=[*self.header, heading], columns=[*self.columns, cells])
        return table.assign_role(role, len(self.header)) if role else table

    def replace_column(self, position: int, cells: list[str]) -> "Table":
        """Return the table with `cells` as the column at `position`."""
        return replace(self, columns=[*self.columns[:position], cells, *self.columns[position + 1 :]])

    def map_column(self, position: int, function: Callable[[str], str]) -> "Table":
        """Return the table with `function` applied to the column at `position`, once per distinct cell.

        Equal cells become one object, which makes later passes over a large column several times faster.
        """
        return self.replace_column(position, list(map(cache(function), self.columns[position])))

    def remove_columns(self, removed: Iterable[int]) -> "Table":
        """Return the table without the columns at the positions `removed`, and without their roles."""
        kept = sorted(set(range(len(self.header))) - set(removed))
        positions = {role: list(map(kept.index, old)) for role, old in self.positions.items() if set(old) <= set(kept)}
        header, columns = ([values[position] for position in kept] for values in (self.header, self.columns))
        return replace(self, header=header, columns=columns, positions=positions)  # type: ignore[arg-type]

    def add_notice(self, message: str) -> "Table":
        """Return the table with `message`, prefixed with its name, among its notices."""
        return replace(self, notices=(*self.notices, f"{self.name}: {message}"))

    def filter_rows(self, is_kept: Iterable[object], reason: str) -> "Table":
        """Return the rows for which `is_kept` is true. A notice says that the others `reason`, as in "have no word"."""
        indices = list(compress(range(len(self.lines)), is_kept))
        if not indices:
            raise InputError(f"{self.name}: all {len(self.lines):,} rows {reason}.")
        if len(indices) == len(self.lines):
            return self
        return self.select_rows(indices).add_notice(
            f"{len(self.lines) - len(indices):,} rows {reason}, and are left out."
        )

    def remove_role(self, role: str) -> "Table":
        """Return the table with the columns of `role` unassigned."""
        return replace(self, positions={name: positions for name, positions in self.positions.items() if name != role})

    def use_spellings(self) -> "Table":
        """Return the table with the spelling columns as `lemma` and `form`, if it has both."""
        if not all(role in self for role in SPELLING_ROLES.values()):
            return self
        positions = {role: self.positions[spelling_role] for role, spelling_role in SPELLING_ROLES.items()}
        return replace(self, positions=self.positions | positions)

    def select_rows(self, indices: Sequence[int]) -> "Table":
        """Return a copy with the rows at `indices`."""
        columns = [list(map(column.__getitem__, indices)) for column in self.columns]
        return replace(self, columns=columns, lines=[self.lines[index] for index in indices])

    def drop_missing_forms(self) -> "Table":
        """Return the table without the rows that have no form, and log their count."""
        mask = list(map(is_missing, self.get_column("form"), self.get_column("lemma")))
        dropped_lines = tuple(compress(self.lines, mask))
        if not dropped_lines:
            return self
        report_missing_forms(self.name, dropped_lines, len(self.lines))
        kept_indices = [index for index, is_dropped in enumerate(mask) if not is_dropped]
        return replace(self.select_rows(kept_indices), dropped_lines=dropped_lines)

    def expand_variants(self) -> "Table":
        """Return a row for each variant in a form cell such as spilt/spilled. The rows share their line number."""
        forms = self.get_column("form")
        if "variants" in self.settings or not has_variant_separator(forms):
            return self
        cell_pairs = zip(self.get_column("lemma"), forms, strict=True)
        pairs_by_row = self.map_rows(lambda cells: split_variant_pairs(*cells), cell_pairs)
        table = self.select_rows([index for index, pairs in enumerate(pairs_by_row) for _ in pairs])
        for position in self.positions.get("form_spelling", ()):
            table.columns[position] = []
            for cell, pairs in zip(self.columns[position], pairs_by_row, strict=True):
                spellings = split_variants(cell.strip()) if len(pairs) > 1 else [cell]
                table.columns[position] += spellings if len(spellings) == len(pairs) else [""] * len(pairs)
        for side, role in enumerate(SPELLING_ROLES):
            table.columns[self.positions[role][0]] = [pair[side] for pairs in pairs_by_row for pair in pairs]
        return table

    def describe(self) -> Record:
        """Return the name, the row count and the headings by role, as `data check` reports them."""
        headings = {
            role: "+".join(self.header[position] for position in positions)
            for role, positions in self.positions.items()
            if positions
        }
        ignored_headings = [self.header[position] for position in self.other_positions]
        description = {"name": self.name, "rows": len(self.lines), "columns": headings, "ignored": ignored_headings}
        return description | ({"export": self.export} if self.export else {})

    def to_records(self) -> list[Record]:
        """Return a dict for each row, keyed by `distinct_header`."""
        header = self.distinct_header
        return [dict(zip(header, cells, strict=True)) for cells in zip(*self.columns, strict=True)]


def _get_natural_sort_key(key: str) -> str:
    """Return a key under which option_2 precedes option_10."""
    return re.sub(r"_?(\d+)", lambda match: match[1].zfill(9), key)


def read_table(
    source: Source,
    columns: ColumnNames = None,
    required: Sequence[str] = ("lemma", "form"),
    flag: str = "--columns",
    has_sibling_files: bool = False,
) -> Table:
    """Read `source`, assign roles to its columns, and log the notices about that.

    Args:
        source: A path, a Hub ID, a DataFrame, a Dataset or a DatasetDict.
        columns: The user's headings or column numbers, by role.
        required: The roles that the header row must have.
        flag: The option that sets `columns`, for messages.
        has_sibling_files: True if `columns` applies to several files, so that this one may have standard headings.
    """
    finder = HeaderFinder(parse_column_names(columns), required, flag, has_sibling_files)
    table = build_table(source, read_rows(source, finder.is_header), finder)
    return log_notices(replace(table, settings=parse_settings(columns)))


def read_word_list(source: Source, columns: ColumnNames = None) -> list[dict[str, str]]:
    """Return a dict with `lemma` and any `features` for each row of `source`, which may be a list with no header."""
    finder = HeaderFinder(parse_column_names(columns), ["lemma"], "--columns")
    rows = read_rows(source, finder.is_header)
    if not columns and all(count_columns(cells) == 1 for _, cells in rows):
        lemmas = [cells[0].strip() for _, cells in rows]
        has_header = bool(lemmas) and lemmas[0].lower() == "lemma"  # aliases such as "stem" are also verbs
        words = {"lemma": lemmas[1:] if has_header else lemmas}
    else:
        table = log_notices(build_table(source, rows, finder))
        words = {"lemma": table.get_column("lemma")}
        if "features" in table:
            words["features"] = table.get_features()

    # In a list that is mostly unbracketed IPA, "slip" is the transcription of "sleep".
    bare_lemmas = [lemma for lemma in words["lemma"] if not is_bracketed(lemma)]
    if sum(bool(IPA_LETTER.search(lemma)) for lemma in bare_lemmas) > len(bare_lemmas) / 2:
        words["lemma"] = [lemma if is_bracketed(lemma) else f"/{lemma}/" for lemma in words["lemma"]]
    return [dict(zip(words, row, strict=True)) for row in zip(*words.values(), strict=True)]


def get_table_name(source: Source) -> str:
    """Return the name of `source` in messages."""
    return str(source) if isinstance(source, str | PathLike) else get_source_name(source)


def build_table(source: Source, rows: NumberedRows, finder: HeaderFinder) -> Table:
    """Return the `rows` of `source` that are under the header that `finder` finds. Nothing is logged."""
    name = get_table_name(source)
    if not rows:
        raise InputError(f"{name}: the file is empty.")
    header_cells, positions, body_start, notices = finder.find_header(rows, name)
    assigned = [position for role_positions in positions.values() for position in role_positions]
    width = max(count_columns(header_cells), max(assigned) + 1)
    header = [heading.strip() for heading in header_cells[:width]]
    keys = list(map(normalize_heading, header))
    for position in assigned:
        if keys[position] and keys.count(keys[position]) > 1:
            raise InputError(f"{name}: two columns are called {header[position]!r}.")
    body = [row for row in rows[body_start:] if row[1] != header_cells]  # concatenated files repeat the header
    if not body:
        raise InputError(f"{name}: there are no rows under the header.")
    table = Table.from_rows(name, header, body, positions)
    return replace(table, overrides=finder.overrides, flag=finder.flag, notices=notices)


def log_notices(table: Table) -> Table:
    """Log the notices of `table` as warnings, and return it."""
    for notice in table.notices:
        logger.warning(notice)
    return table


def report_missing_forms(name: str, lines: Sequence[int], row_count: int) -> None:
    """Warn that `lines` of the table `name` have no form. Raise InputError if they are all `row_count` rows."""
    if len(lines) == row_count:
        raise InputError(f"{name}: no row has a form.")
    if lines:
        logger.warning(f"{name}: {len(lines):,} rows have no form and are left out, the first in line {lines[0]}.")


def map_lines(
    function: Callable[[Any], T], values: Iterable[Any], name: str, lines: Iterable[int], heading: str | None = None
) -> list[T]:
    """Apply `function` to `values`. An InputError is prefixed with `name`, the value's line and any `heading`."""
    results = []
    for line, value in zip(lines, values, strict=True):
        try:
            results.append(function(value))
        except InputError as error:
            location = f"line {line}" if heading is None else f"line {line}, {heading}"
            raise InputError(f"{name}, {location}: {error}") from None
    return results


def convert_pairs(
    words: Mapping[str, list[str]], reader: PairReader, name: str, lines: Iterable[int], flag: str
) -> list[Pair]:
    """Convert the columns `words` to the notation of `reader`. `name`, `lines` and `flag` are for error messages.

    `words` has the keys lemma, form, features, spelling and form_spelling.
    """
    if len(set(words["features"])) > 1 and not reader.has_features:
        raise InputError(
            f"{name} has several values of 'features', but the model was trained without any. To ignore them, add "
            f"{flag} features=none."
        )
    lemmas, forms = words["lemma"], words["form"]
    if reader.reads_spelling and any(words["spelling"]) and any(words["form_spelling"]):
        lemmas, forms = words["spelling"], words["form_spelling"]
    read_pair = reader.adapt_to_words(lemmas, forms).read_pair
    return map_lines(lambda row: read_pair(*row), zip(lemmas, forms, words["features"], strict=True), name, lines)
