"""Reshapes tables that have several responses or several options in a cell or a row to the standard layout."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from hf_pasttense.data.experiments.experiment import CHOICE, PRODUCTION, RATING
from hf_pasttense.data.experiments.prompts import Item, find_items, strip_html
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.cells import format_values, split_list
from hf_pasttense.io.headings import resolve_overrides
from hf_pasttense.io.sources import check_row_count
from hf_pasttense.io.statistics_files import CODE_SUFFIX
from hf_pasttense.io.tables import Table

PARTICIPANT_ID = re.compile(r"(p|pp|s|vp|vpn|sub|subj|subject|participant|rater|speaker|informant)_?\d+")
RATING_HEADING = re.compile(r"rating_?(.+)|(.+)_rating")
MIN_COLUMN_COUNT = 3  # of participants or items, for a table to be recognized as wide
MAX_OPTION_COUNT = 50
ITEM_ADVICE = "Its heading or question must contain the stem, and for a rating also the form, as in wug_wugs."


def melt_participants(table: Table) -> Table:
    """Reshape a `table` with a column for each participant. Any other table is returned unchanged."""
    positions = _resolve_columns(table, "participants")
    if positions is None:
        positions = table.match_headings(PARTICIPANT_ID)
        positions = positions if len(positions) >= MIN_COLUMN_COUNT else []
    if not positions:
        return table
    headings = [table.header[position] for position in positions]
    table = _melt_columns(table, positions, "response", {"participant": headings})
    return table.add_notice(f"the {len(headings)} columns {format_values(headings)} are read as participants.")


def melt_items(table: Table, prompts: Mapping[str, str], reserved_positions: Collection[int]) -> Table:
    """Reshape a `table` with a row for each participant and a column for each item, or return it unchanged.

    `prompts` has the text of the questions by heading. The columns at `reserved_positions` are no items.
    """
    stated_positions = _resolve_columns(table, "items")
    positions = table.other_positions if stated_positions is None else stated_positions
    prompt_by_position = {
        position: prompts.get(table.header[position], table.header[position])
        for position in positions
        if position not in reserved_positions and not table.header[position].endswith(CODE_SUFFIX)
        if any(table.get_cells(position))
    }
    item_by_prompt = find_items({prompt: table.get_cells(position) for position, prompt in prompt_by_position.items()})
    items = {
        position: item_by_prompt[prompt] for position, prompt in prompt_by_position.items() if prompt in item_by_prompt
    }
    skipped = [position for position in prompt_by_position if position not in items]
    if stated_positions and skipped:
        raise InputError(f"{table.name}: the column {table.header[skipped[0]]!r} names no item. {ITEM_ADVICE}")
    if len(items) < (1 if stated_positions else MIN_COLUMN_COUNT):
        return table

    table = table.add_notice(
        f"{len(items)} columns are read as the items {_format_items(items.values())}. To choose them, add "
        f"{table.flag} items=FIRST:LAST."
    )
    if inner_headings := [table.header[position] for position in skipped if min(items) < position < max(items)]:
        table = table.add_notice(f"{format_values(inner_headings)} lie between items, but name none. {ITEM_ADVICE}")
    if "participant" not in table:
        table = table.add_column("participant", [f"line {line}" for line in table.lines], "participant")
    return _melt_columns(table, list(items), "response", _list_item_words(list(items.values())))


def extract_items(table: Table, prompt_position: int, form_role: str) -> Table:
    """Add the stems that the column at `prompt_position` names for the cells of `form_role`, and any rated forms."""
    prompts = table.get_cells(prompt_position)
    answers_by_prompt = defaultdict(set)
    for prompt, answer in zip(prompts, table.get_column(form_role), strict=True):
        answers_by_prompt[prompt].add(answer)
    items = find_items(answers_by_prompt)
    if form_role != "response":
        items = {prompt: Item(item.lemma) for prompt, item in items.items()}
    if len(items) < MIN_COLUMN_COUNT:
        return table
    for role, words in _list_item_words([items.get(prompt, Item("")) for prompt in prompts]).items():
        table = table.add_column(role, words, role)
    heading = table.header[prompt_position]
    return table.add_notice(f"the items are taken from the text in {heading!r}: {_format_items(items.values())}.")


def _list_item_words(items: Sequence[Item]) -> dict[str, list[str]]:
    """Return the cells of the `lemma` column for `items`, and those of `form` and `task` if they are needed."""
    columns = {"lemma": [item.lemma for item in items]}
    if any(item.form for item in items):
        columns["form"] = [item.form for item in items]
        if any(item.lemma and not item.form for item in items):
            columns["task"] = [RATING if item.form else PRODUCTION for item in items]
    return columns


def _format_items(items: Collection[Item]) -> str:
    return format_values([" → ".join(filter(None, item)) for item in items])


def melt_ratings(table: Table) -> Table:
    """Reshape a `table` that rates several forms in a row, as in option_1, option_2, rating_1, rating_2."""
    form_by_rating = {}
    for position in table.match_headings(RATING_HEADING):
        name = RATING_HEADING.sub(r"\1\2", table.heading_keys[position])
        stems = ("option", "form", "variant", "alternative", "choice")
        headings = [heading for stem in stems for heading in (f"{stem}_{name}", f"{stem}{name}", f"{name}_{stem}")]
        form_position = table.find_position(*headings, name)
        if form_position is not None:
            form_by_rating[position] = form_position
    if len(form_by_rating) < 2 or RATING in table.positions:
        return table

    row_count, rating_count = len(table.lines), len(form_by_rating)
    forms = _interleave([table.columns[position] for position in form_by_rating.values()])
    headings = [table.header[position] for position in form_by_rating]
    has_choices = "response" in table and "options" in table
    table = _melt_columns(table, list(form_by_rating), RATING, {}).add_column("form", forms, "form")
    if has_choices:  # each row's choice must count once
        tasks = [RATING] * len(forms) + [CHOICE] * row_count
        table = table.select_rows([*range(len(forms)), *range(0, len(forms), rating_count)])
        table = table.add_column("task", tasks, "task")
    else:
        table = table.remove_role("options")
    return table.add_notice(f"each of {format_values(headings)} is read as the rating of the form with its name.")


def split_option_cell(table: Table) -> Table:
    """Give each option its own column, if one column lists each trial's options, as in ["wugs", "wuggen"]."""
    positions = table.positions.get("options", table.match_headings("choices|options|alternatives"))
    if len(positions) != 1:
        return table
    cells = table.get_cells(positions[0])
    options_by_cell = {cell: list(map(strip_html, split_list(cell))) for cell in set(cells)}
    option_count = max(map(len, options_by_cell.values()))
    option_sets = {frozenset(options) for options in options_by_cell.values() if len(options) > 1}
    is_scale = len(option_sets) == 1 and len(set(table.get_column("lemma"))) > 1  # or the keys that are permitted
    if is_scale or not 2 <= option_count <= MAX_OPTION_COUNT:
        return table
    first_position = len(table.header)
    for index in range(option_count):
        column = ["".join(options_by_cell[cell][index : index + 1]) for cell in cells]
        table = table.add_column(f"option_{index + 1}", column)
    return table.assign_role("options", *range(first_position, len(table.header)))


def _resolve_columns(table: Table, setting: str) -> list[int] | None:
    """Return the positions that `setting` names by heading, number or FIRST:LAST, or None if it is not set."""
    if setting not in table.settings:
        return None
    positions: list[int] = []
    for name in table.settings[setting]:
        ends = [name] if table.find_position(name) is not None else name.split(":", 1)
        end_positions = resolve_overrides(table.header, {setting: ends}).get(setting)
        if not end_positions:
            raise build_unknown_name_error("column", name, table.header)
        positions += range(min(end_positions), max(end_positions) + 1)
    other_positions = table.other_positions
    return [position for position in dict.fromkeys(positions) if position in other_positions]


def _melt_columns(table: Table, positions: Sequence[int], role: str, labels: Mapping[str, list[str]]) -> Table:
    """Return a row for each cell of the columns at `positions`, which become one column of `role`.

    `labels` has further columns by role, with a value for each of `positions`.
    """
    row_count = len(table.lines)
    check_row_count(f"{table.name}, with a row for each response,", row_count * len(positions))
    code_positions = [table.find_position(table.header[position] + CODE_SUFFIX) for position in positions]
    melted = table.remove_columns([*positions, *filter(None, code_positions)])
    melted = melted.select_rows([index for index in range(row_count) for _ in positions])
    for label_role, values in labels.items():
        melted = melted.add_column(label_role, values * row_count, label_role)
    melted = melted.add_column(role, _interleave([table.columns[position] for position in positions]), role)
    if any(code_positions):
        codes = [table.columns[code or position] for code, position in zip(code_positions, positions, strict=True)]
        melted = melted.add_column(melted.header[-1] + CODE_SUFFIX, _interleave(codes))
    return melted


def _interleave(columns: Sequence[list[str]]) -> list[str]:
    return [cell for row in zip(*columns, strict=True) for cell in row]
