"""Detects the columns that only experiments have. An exact heading beats an alias, and rival aliases are an error."""

import re
import shlex
from collections.abc import Sequence

from hf_pasttense.data.experiments.experiment import RATING
from hf_pasttense.errors import InputError
from hf_pasttense.io.cells import format_values
from hf_pasttense.io.headings import HEADING_ALIASES
from hf_pasttense.io.sources import FILE_HEADING
from hf_pasttense.io.tables import Table

PARTICIPANT_HEADING = re.compile(
    r"(participant|subject|subj|speaker|worker|respondent|informant)_?(id|no|nr|num|number|code)?"
    r"|(prolific_)?pid|prolific_?id|pp|vpn?"
)
OPTION_HEADING = re.compile(
    r"(option|choice|alternative|variant)_?(\d+|[a-f]|left|right)|(left|right)_?(option|choice|alternative|variant)"
)
RESPONSE_HEADING = re.compile(r"response|resp|answer|choice|chosen")
PERSON_GENDER = re.compile(r"(fe)?male|(wo)?man|non.?binary|diverse?|other|prefer.*|weiblich|männlich")
NOUN_GENDER = re.compile(r"masc.*|fem(inin.*)?|neut.*|com(mon)?|utrum|der|die|das|de|het")


def detect_participant(table: Table, fallback_headings: Sequence[str] = ()) -> Table:
    """Assign `participant`. The first of `fallback_headings` applies if no known heading tells two people apart."""
    if "participant" in table.positions:
        return table
    positions = [position for position in table.match_headings(PARTICIPANT_HEADING) if _count_values(table, position)]
    fallback_position = table.find_position(*fallback_headings, FILE_HEADING)
    if fallback_position is not None and all(_count_values(table, position) == 1 for position in positions):
        return table.assign_role("participant", fallback_position)
    if positions:
        return table.assign_role("participant", _choose_column(table, "participant", positions))
    for position in table.match_headings("id"):  # which may also number the rows or the items
        trial_count = len(set(zip(table.get_cells(position), table.get_column("lemma"), strict=True)))
        if trial_count >= 2 * max(_count_values(table, position), len(set(table.get_column("lemma")))):
            notice = f"'id' is read as the participant. If it is not, add {table.flag} participant=none."
            return table.assign_role("participant", position).add_notice(notice)
    return table


def detect_response(table: Table) -> Table:
    """Assign `response`."""
    positions = table.match_headings(RESPONSE_HEADING)
    if "response" in table.positions or not positions:
        return table
    return table.assign_role("response", _choose_column(table, "response", positions))


def check_rating_aliases(table: Table) -> Table:
    """Raise InputError if several columns with different ratings have an alias of `rating`, and none that heading."""
    if RATING in table.overrides or RATING not in table.positions:
        return table
    positions = [*table.positions[RATING], *table.match_headings("|".join(HEADING_ALIASES[RATING]))]
    return table.assign_role(RATING, _choose_column(table, RATING, positions))


def detect_options(table: Table) -> Table:
    """Assign `options` in the order of their names. Columns called `option` beat those with an alias."""
    keys = table.heading_keys
    positions = table.match_headings(OPTION_HEADING)
    positions = [position for position in positions if "option" in keys[position]] or positions
    if "options" in table.positions or not positions:
        return table
    if len({OPTION_HEADING.sub(r"\1\4", keys[position]) for position in positions}) > 1:
        headings = [table.header[position] for position in positions]
        raise InputError(
            f"{table.name}: {format_values(headings)} may all be options. Name them, as in {table.flag} "
            f"options=HEADING+HEADING."
        )
    return table.assign_role("options", *positions)


def _count_values(table: Table, position: int) -> int:
    return len(set(map(str.strip, set(table.columns[position]))) - {"", "NA"})


def _choose_column(table: Table, role: str, positions: list[int]) -> int:
    """Return the one of `positions` whose heading is `role`, or else one that is equivalent to all that vary."""
    if len(positions) == 1:
        return positions[0]
    exact_positions = [position for position in positions if table.heading_keys[position] == role]
    if len(exact_positions) == 1 and _count_values(table, exact_positions[0]):
        return exact_positions[0]
    positions = [position for position in positions if _count_values(table, position) > 1] or positions[:1]
    rows = set(zip(*map(table.get_cells, positions), strict=True))
    if role == "participant":
        are_equivalent = all(len(set(values)) == len(rows) for values in zip(*rows, strict=True))
    else:
        are_equivalent = all(len(set(row)) == 1 for row in rows)
    if not are_equivalent:
        headings = [table.header[position] for position in positions]
        raise InputError(
            f"{table.name}: the {role} may be in {format_values(headings)}, which disagree. Choose one, as in "
            f"{table.flag} {shlex.quote(f'{role}={headings[0]}')}."
        )
    return positions[0]


def resolve_gender(table: Table) -> Table:
    """Unassign a `gender` column that describes the participants. Raise InputError if it may describe either."""
    if "features" in table.overrides or table.get_heading_key("features") != "gender" or "features" not in table:
        return table
    genders = list(map(str.lower, table.get_column("features")))
    values = set(genders) - {"", "na"}
    if any(map(NOUN_GENDER.fullmatch, values)) or values == {"n"}:
        return table

    def is_constant_within(role: str) -> bool:
        pairs = {(key, gender) for key, gender in zip(table.get_column(role), genders, strict=True) if gender in values}
        return len(pairs) == len({key for key, _ in pairs})

    fits_stems = is_constant_within("lemma")
    fits_participants = "participant" in table and is_constant_within("participant")
    if any(map(PERSON_GENDER.fullmatch, values)) or (fits_participants and not fits_stems):
        notice = f"'gender' is read as the participants'. For the words', add {table.flag} features=gender."
        return table.remove_role("features").add_notice(notice)
    if not fits_participants and (fits_stems or "participant" in table):
        return table
    raise InputError(
        f"{table.name}: 'gender' ({format_values(sorted(values))}) may be the participants' or the words'. For the "
        f"participants', add {table.flag} features=none. For the words', add {table.flag} features=gender."
    )
