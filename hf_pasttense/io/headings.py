"""Step 2 of reading a table: find its header row, and assign roles such as `lemma` or `rating` to its columns."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.sources import MAX_HEADER_LINE, NumberedRows
from hf_pasttense.morphology.segments import count_common_prefix

# {"lemma": "Stamm", "features": ["person", "number"]}, or "lemma=Stamm,form=2,features=person+number" as in the flag.
ColumnNames: TypeAlias = Mapping[str, str | int | Sequence[str | int]] | str | None
Overrides: TypeAlias = dict[str, list[str]]  # role -> the headings or 1-based column numbers that the user specified
Positions: TypeAlias = dict[str, list[int]]  # role -> 0-based column positions

# The normalized headings that identify each role, in order of preference.
HEADING_ALIASES = {
    "lemma": ["lemma", "stem", "root", "base", "verb", "infinitive", "present", "singular", "word", "noun"],
    "form": ["form", "past", "past_tense", "plural", "inflected", "inflection", "word"],
    "features": ["features", "tags", "msd", "gender", "cell"],
    "frequency": ["frequency", "freq", "count", "celex_freq", "size"],
    "regularity": ["regularity", "reg"],
    "verb_class": ["verb_class", "class", "inflection_class", "noun_class"],
    "spelling": ["spelling", "lemma_orth"],
    "form_spelling": ["form_spelling", "past_orth"],
    "split": ["split"],
    "type": ["type"],
    "rating": ["rating", "mean_rating", "judgement", "judgment", "acceptability", "past_rating"],
    "production": [
        "production",
        "production_prob",
        "production_probability",
        "production_count",
        "production_percent",
        "choice_share",
        "choice_percent",
    ],
    # Only experiments have these roles, and `data.experiments.layout` detects them.
    "participant": [],
    "response": [],
    "options": [],
}
MULTI_COLUMN_ROLES = ("features", "options")
# The keys of the `columns` option that name no role: the columns of a wide table, the responses in order, and "none"
# for cells that list no variants.
SETTINGS = ("participants", "items", "labels", "variants")
LIST_KEYS = (*MULTI_COLUMN_ROLES, *SETTINGS)
SPELLING_ROLES = {"lemma": "spelling", "form": "form_spelling"}
IPA_ALIASES = {
    role: [heading for alias in HEADING_ALIASES[role] for heading in (f"{alias}_ipa", f"ipa_{alias}", f"{alias}ipa")]
    for role in SPELLING_ROLES
}
TRANSCRIPTION_HEADING = re.compile("ipa|phon|pron|transcr|disc|sampa|arpa")
GENERATED_HEADING = re.compile(r"(v|x|col|column_?)?\d+")
UNIMORPH_TAGS = re.compile(r"[A-Z0-9][A-Z0-9.+()/,_{}]*(;[^;]*)*|\w+=[^,=]+(,\w+=[^,=]+)*")
UNIMORPH_HEADERS = [
    ["lemma", "features"],
    *(
        [*words, *extra_headings]
        for extra_headings in ([], ["rating"], ["spelling", "form_spelling"])  # as in SIGMORPHON 2021
        for words in (["lemma", "form", "features"], ["lemma", "features", "form"])
    ),
]
MIN_OVERLAP = 0.7  # of the characters of two cells, for one to count as an inflection of the other


def normalize_heading(heading: str) -> str:
    """Return `heading` in lower case, with one underscore for each run of spaces and punctuation."""
    return re.sub(r"[\s_.()-]+", "_", unicodedata.normalize("NFC", heading).lower()).strip("_")


def parse_column_names(columns: ColumnNames) -> Overrides:
    """Return the roles in the `columns` option. A role set to "none" has an empty list, which disables detection."""
    return {role: headings for role, headings in _parse_assignments(columns).items() if role not in SETTINGS}


def parse_settings(columns: ColumnNames) -> Overrides:
    """Return the SETTINGS in the `columns` option."""
    settings = {key: values for key, values in _parse_assignments(columns).items() if key in SETTINGS}
    if settings.get("variants"):
        raise InputError(f"'variants' can only be 'none', not {'+'.join(settings['variants'])!r}.")
    return settings


def _parse_assignments(columns: ColumnNames) -> Overrides:
    assignments = _split_assignments(columns) if isinstance(columns, str) else (columns or {}).items()
    overrides: Overrides = {}
    for role, value in assignments:
        if role not in HEADING_ALIASES and role not in SETTINGS:
            raise build_unknown_name_error("column", role, [*HEADING_ALIASES, *SETTINGS])
        if isinstance(value, list | tuple):
            headings = list(map(str, value))
        else:
            headings = str(value).split("+") if role in LIST_KEYS else [str(value)]
        blanks = ("",) if role == "labels" else ("", "none")
        overrides.setdefault(role, [])
        overrides[role] += [heading for heading in map(str.strip, headings) if heading.lower() not in blanks]
        if role not in LIST_KEYS and len(overrides[role]) > 1:
            raise InputError(f"Two columns are named as {role!r}. Only features and options can come from several.")
    return overrides


def _split_assignments(text: str) -> list[tuple[str, str]]:
    assignments: list[tuple[str, str]] = []
    for assignment in text.split(",") if text else ():
        role, separator, heading = assignment.partition("=")
        if separator:
            assignments.append((role.strip(), heading))
        elif assignments and assignments[-1][0] in LIST_KEYS:  # as in features=person,number
            assignments.append((assignments[-1][0], assignment))
        else:
            raise InputError(f"Write columns as in lemma=Stamm,form=Plural, not {text!r}.")
    return assignments


def resolve_overrides(header: Sequence[str], overrides: Overrides) -> Positions:
    """Return the positions in `header` of each role in `overrides` whose columns all exist."""
    keys = list(map(normalize_heading, header))

    def find_position(heading: str) -> int:
        if heading.isdecimal():
            return int(heading) - 1
        key = normalize_heading(heading)
        return keys.index(key) if key in keys else -1

    positions = {role: list(map(find_position, headings)) for role, headings in overrides.items()}
    return {role: indices for role, indices in positions.items() if all(0 <= index < len(keys) for index in indices)}


def find_columns(header: Sequence[str], overrides: Overrides) -> Positions:
    """Return the positions of the roles in `header`: from `overrides`, and for all other roles from their aliases."""
    keys = list(map(normalize_heading, header))
    positions = resolve_overrides(header, overrides)
    unassigned = {key: position for position, key in reversed(list(enumerate(keys)))}  # the first of equal headings
    assigned = {position for role_positions in positions.values() for position in role_positions}
    unassigned = {key: position for key, position in unassigned.items() if position not in assigned}

    def assign_role(role: str, aliases: Iterable[str]) -> None:
        key = next((alias for alias in aliases if alias in unassigned), None)
        if key and role not in overrides and role not in positions:
            positions[role] = [unassigned.pop(key)]

    ipa_aliases = dict(IPA_ALIASES)
    if unassigned.keys() & set(IPA_ALIASES["form"]) <= {"ipa_word"}:  # the form has no other candidate
        ipa_aliases["lemma"] = [alias for alias in IPA_ALIASES["lemma"] if alias != "ipa_word"]
    # IPA precedes spelling only if both words have it, because a model would otherwise learn to transcribe.
    if all(role in overrides or unassigned.keys() & set(aliases) for role, aliases in ipa_aliases.items()):
        for role, aliases in ipa_aliases.items():
            assign_role(role, aliases)
    for role, aliases in HEADING_ALIASES.items():
        assign_role(role, aliases + ipa_aliases.get(role, []))
    for role, spelling_role in SPELLING_ROLES.items():
        key = keys[positions[role][0]] if positions.get(role) else ""
        assign_role(spelling_role, [f"{key}_orth"])
        if TRANSCRIPTION_HEADING.search(key):  # `verb` is the spelling of `verb_ipa`, but `root` never is
            plain_aliases = [alias for alias in HEADING_ALIASES[role] if alias != "root"]
            assign_role(spelling_role, [re.sub("_?ipa_?", "", key), *plain_aliases])
    return positions


class HeaderNotFoundError(InputError):
    """No row of a table has the required headings."""


class Header(NamedTuple):
    """The header of a table, with the index of the first row under it."""

    cells: list[str]
    positions: Positions
    body_start: int
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class HeaderFinder:
    """Finds the first row that has the `required` roles and the columns in `overrides`.

    Attributes:
        flag: The option that sets `overrides`, for messages.
        has_sibling_files: True if `overrides` applies to several files, so that this one may have standard headings.
        suggested: Optional roles that a usage example in a message includes.
    """

    overrides: Overrides
    required: Sequence[str]
    flag: str
    has_sibling_files: bool = False
    suggested: Sequence[str] = ()

    def is_header(self, cells: list[str]) -> bool:
        """Return True if the text of `cells` identifies the required columns. Column numbers are no such evidence."""
        return any(self._match_row(cells, overrides) for overrides in self._list_overrides())

    def find_header(self, rows: NumberedRows, name: str) -> Header:
        """Return the header of the table `name`, which is generated for UniMorph `rows` and for numbered columns."""
        sample = rows[:MAX_HEADER_LINE]
        first_line, first_cells = rows[0]
        has_standard_header = self.has_sibling_files and self._match_row(first_cells, {})
        is_numbered = self._has_numbered_columns and not has_standard_header
        generated_header = _find_unimorph_header(sample)
        notices: tuple[str, ...] = ()
        if not generated_header and is_numbered and first_line and not _is_probable_header(sample):
            generated_header = [f"column {index + 1}" for index in range(max(len(cells) for _, cells in rows))]
            notices = (
                f"{name}: its first line ({_format_row(first_cells)}) is read as a word. If it is a header, give "
                f"{self.flag} its headings.",
            )
        candidates = [(0, generated_header), *sample] if generated_header else sample

        for overrides in [self.overrides] if is_numbered else self._list_overrides():
            if match := self._search_rows(candidates, overrides):
                index, positions = match
                line, cells = candidates[index]
                if self.overrides and line and _is_probable_data(candidates[index:], positions):
                    raise InputError(
                        f"{name}, line {line} seems to be a word and no header. Name the columns by number, as in "
                        f"{self._format_usage('1', '2')}."
                    )
                return Header(cells, positions, index if generated_header else index + 1, notices)

        roles = dict.fromkeys([*self.required, *self.overrides])
        headings = ", ".join(heading for role in roles for heading in self.overrides.get(role, [role]))
        raise HeaderNotFoundError(
            f"{name}: no header row has the columns {headings}. The file begins: {_format_row(first_cells)}\n"
            f"Name them by heading, as in {self._format_usage('HEADING', 'HEADING')}. "
            f"Without a header: {self._format_usage('1', '2')}"
        )

    @property
    def _has_numbered_columns(self) -> bool:
        return all(any(map(str.isdecimal, self.overrides.get(role, ()))) for role in self.required)

    def _list_overrides(self) -> list[Overrides]:
        """Return the sets of overrides under which a row can be recognized as the header, in order of preference."""
        overrides = self.overrides
        if self._has_numbered_columns:
            overrides = {role: names for role, names in overrides.items() if not any(map(str.isdecimal, names))}
        return [overrides, {}] if self.has_sibling_files else [overrides]

    def _match_row(self, cells: list[str], overrides: Overrides) -> Positions | None:
        if self.has_sibling_files:  # an optional column may be in another file only
            roles = {*self.required, *resolve_overrides(cells, overrides)}
            overrides = {role: headings for role, headings in overrides.items() if role in roles}
        positions = find_columns(cells, overrides)
        return positions if overrides.keys() <= positions.keys() and all(map(positions.get, self.required)) else None

    def _search_rows(self, rows: NumberedRows, overrides: Overrides) -> tuple[int, Positions] | None:
        """Return the index and the positions of the first matching row that is not a title, such as "Verb"."""
        matches = [(index, self._match_row(cells, overrides)) for index, (_, cells) in enumerate(rows)]
        headers = [(index, positions) for index, positions in matches if positions]
        if not headers:
            return None
        first_index, first_positions = headers[0]
        if "form" not in first_positions and not self._has_numbered_columns:
            for index, positions in headers:
                if "form" in positions and count_columns(rows[index][1]) > count_columns(rows[first_index][1]):
                    return index, positions
        return headers[0]

    def _format_usage(self, *values: str) -> str:
        assignments = zip([*self.required, *self.suggested], values, strict=False)
        return f"{self.flag} {','.join(map('='.join, assignments))}"


def count_columns(cells: Sequence[str]) -> int:
    """Return the length of `cells` without trailing blanks."""
    return max((position + 1 for position, cell in enumerate(cells) if cell.strip()), default=0)


def _find_unimorph_header(rows: NumberedRows) -> list[str] | None:
    for header in UNIMORPH_HEADERS:
        if len(header) == len(rows[0][1]):
            position = header.index("features")
            tags = [cells[position].strip() if position < len(cells) else "" for _, cells in rows]
            if all(map(UNIMORPH_TAGS.fullmatch, tags)) and re.search("[;=]", "".join(tags)):
                return header
    return None


def _is_probable_header(rows: NumberedRows) -> bool:
    """Return True if the first row has two known headings, only generated ones, or text above a numeric column."""
    keys = list(map(normalize_heading, rows[0][1]))
    known_keys = {alias for aliases in HEADING_ALIASES.values() for alias in aliases if alias in keys}
    if len(known_keys) > 1 or all(map(GENERATED_HEADING.fullmatch, keys)):
        return True
    columns = zip(*(cells for _, cells in rows), strict=False)
    return any(not _is_number(heading) and cells and all(map(_is_number, cells)) for heading, *cells in columns)


def _is_probable_data(rows: NumberedRows, positions: Positions) -> bool:
    """Return True if the first row holds a lemma with its form, and a number or a value that recurs below."""
    if not all(map(positions.get, SPELLING_ROLES)):
        return False
    lemma, form = (rows[0][1][positions[role][0]].strip() for role in SPELLING_ROLES)
    if not (lemma.isalpha() and form.isalpha()):
        return False
    shared_length = count_common_prefix(lemma, form) + count_common_prefix(lemma[::-1], form[::-1])
    is_inflection = 2 * min(shared_length, len(lemma), len(form)) > MIN_OVERLAP * len(lemma + form)
    columns = zip(*(cells for _, cells in rows), strict=False)
    resembles_body = any(_is_number(heading) or heading in cells for heading, *cells in columns if heading)
    return is_inflection and resembles_body and not _is_probable_header(rows)


def _is_number(text: str) -> bool:
    return text.strip().replace(".", "").replace(",", "").isdecimal()


def _format_row(cells: list[str]) -> str:
    return " | ".join(cells)[:200]
