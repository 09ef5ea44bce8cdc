"""From an adapter's `Export` to a table with roles and one row for each response."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from hf_pasttense.data.experiments.experiment import RATING, RESPONSES
from hf_pasttense.data.experiments.exports.base import Export
from hf_pasttense.data.experiments.invariants import check_single_element, list_trial_keys
from hf_pasttense.data.experiments.prompts import are_related, find_forms, split_words, strip_html
from hf_pasttense.data.experiments.ratings import find_ratings
from hf_pasttense.data.experiments.roles import detect_options, detect_participant, detect_response
from hf_pasttense.data.experiments.wide import extract_items, melt_items, split_option_cell
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.cells import format_values, is_number
from hf_pasttense.io.headings import find_columns
from hf_pasttense.io.tables import Table

MIN_STEM_COUNT = 3  # with one response, for an element to count as a "continue" button
SAMPLE_SIZE = 2000  # distinct rows from which a column is recognized by its words
CONTINUE_KEYS = {"", "space", "return", "enter"}
UNSCORED_TRIALS = {"practice", "training", "example", "filler", "catch", "attention", "attention_check"}


def assign_roles(export: Export) -> Table:
    """Return the rows of `export` that show a stem, with roles. The user's overrides are in `export.table`."""
    table = replace(export.table, export=export.program)
    headings = [heading.removeprefix(export.heading_prefix).strip() for heading in table.header]
    overrides = {
        role: [name.removeprefix(export.heading_prefix) for name in names] for role, names in table.overrides.items()
    }
    stated_names = {name for names in overrides.values() for name in names}
    reserved = [position for position, heading in enumerate(table.header) if heading in export.reserved_headings]
    for position, heading in enumerate(headings):
        if heading in headings[:position] or (position in reserved and heading not in stated_names):
            headings[position] = f"{heading} {position + 1}"
    positions = find_columns(headings, overrides)
    for role in overrides.keys() - positions.keys():
        raise build_unknown_name_error("column", "+".join(overrides[role]), table.header)
    table = replace(table, header=headings, positions=positions)
    table = replace(detect_options(table), header=export.table.header)
    table = detect_participant(table, export.participant_headings)

    if "lemma" not in table and not export.response_headings:
        table = melt_items(table, export.prompts, reserved)
    if "lemma" in table:
        table = _drop_rows_without_stem(table)
    table = _select_response_column(table, export)
    if "lemma" not in table:
        table = _drop_rows_without_stem(_find_stems(split_option_cell(table), export))
    for position in [position for role in ("lemma", "form", "options") for position in table.positions.get(role, ())]:
        table = table.map_column(position, strip_html)
    prompt_positions = _find_positions(table, export.prompt_headings)
    if table.positions["lemma"][0] in prompt_positions:  # the column also has the instructions
        is_word = [len(split_words(lemma)) == 1 for lemma in table.get_column("lemma")]
        table = table.filter_rows(is_word, "show no single word") if any(is_word) else table
    for position in prompt_positions:
        if "form" not in table.positions and "response" in table:
            table = _find_rated_forms(table, position)
    return table


def _find_rated_forms(table: Table, prompt_position: int) -> Table:
    """Add `form` if the responses are ratings, and each prompt names one form of the stem or one of its options."""
    lemmas, prompts = table.get_column("lemma"), table.get_cells(prompt_position)
    options = list(map(table.get_cells, table.positions.get("options", ())))
    question_names = [f"Q{index}" for index in range(len(options))]
    are_numbers = all(map(is_number, set(table.get_column("response")) - {""}))
    if len(options) > 1 and are_numbers and set(prompts) - {""} == set(question_names):
        forms = [options[int(prompt[1:])][index] if prompt else "" for index, prompt in enumerate(prompts)]
    elif not options:
        pairs = list(zip(lemmas, prompts, strict=True))
        forms = list(map(find_forms(set(pairs)).__getitem__, pairs))
    else:
        return table
    answered_forms = [form for form, response in zip(forms, table.get_column("response"), strict=True) if response]
    candidate = table.remove_role("options").add_column("form", forms, "form")
    if answered_forms.count("") > len(answered_forms) / 2 or RATING not in find_ratings(candidate):
        return table
    examples = format_values(
        sorted({f"{prompt} → {form}" for prompt, form in zip(prompts, forms, strict=True) if form}), 3
    )
    notice = f"the rated forms follow from {table.header[prompt_position]!r}, as in {examples}."
    return candidate.assign_role("options").add_notice(notice)


def select_responses(table: Table, export: Export) -> Table:
    """Drop the rows of `table` that repeat a trial without answering it. Raise InputError for rival responses."""
    if "response" not in table:
        return table
    for position in _find_positions(table, export.element_headings):
        table = _drop_constant_elements(table, position)
    if export.trial_headings:
        keys = list(zip(list_trial_keys(table), *map(table.get_named_column, export.trial_headings), strict=True))
        last_indices = {key: index for index, key in enumerate(keys)}
        is_last = (last_indices[key] == index for index, key in enumerate(keys))
        table = table.filter_rows(is_last, "hold a response that was changed later in its trial")
    for position in _find_positions(table, export.element_headings):
        check_single_element(table, position)
    for position in sorted(set(range(len(table.header))) - {*table.positions["lemma"], *table.positions["response"]}):
        values = set(table.get_cells(position))
        if len(values) > 1 and (unscored := sorted(value for value in values if value.lower() in UNSCORED_TRIALS)):
            condition = shlex.quote(f"{table.header[position]}!={','.join(unscored)}")
            table = table.add_notice(
                f"its {' and '.join(unscored)} trials count. To leave them out: --where {condition}"
            )
    return table


def _find_positions(table: Table, headings: Iterable[str]) -> list[int]:
    return [position for position in map(table.find_position, headings) if position is not None]


def _drop_rows_without_stem(table: Table) -> Table:
    return table.filter_rows((lemma not in ("", "NA") for lemma in table.get_column("lemma")), "have no stem")


def _select_response_column(table: Table, export: Export) -> Table:
    """Assign `response` to the program's only response column that varies, unless the table states its own."""
    if "response" in table.positions:
        return table
    candidates = [
        position for position in _find_positions(table, export.response_headings) if position in table.other_positions
    ]
    if any(role in table for role in RESPONSES):
        return table
    if table.find_position("response") is not None or not candidates:
        return detect_response(table)
    value_counts = {
        position: len(set(map(str.lower, table.get_cells(position))) - CONTINUE_KEYS) for position in candidates
    }
    varying = [position for position in candidates if value_counts[position] > 1]
    if len(varying) > 1:
        headings = sorted(table.header[position] for position in varying)
        raise InputError(
            f"{table.name}: the response may be in {format_values(headings)}. Choose one, as in {table.flag} "
            f"{shlex.quote(f'response={headings[0]}')}."
        )
    return table.assign_role("response", max(candidates, key=value_counts.__getitem__))


def _find_stems(table: Table, export: Export) -> Table:
    """Assign `lemma` to the only column whose words the forms inflect, or else take the stems from a prompt."""
    role = next((role for role in ("form", "options", "response") if role in table), None)
    if role and "lemma" not in table.overrides:
        forms = table.get_column(role)
        prompt_positions = _find_positions(table, export.prompt_headings)
        positions = [position for position in table.other_positions if position not in prompt_positions]
        positions = [position for position in positions if _has_related_words(table, position, forms)]
        if len(positions) == 1:
            notice = f"the stems are taken from {table.header[positions[0]]!r}. If not, add {table.flag} lemma=HEADING."
            return table.assign_role("lemma", *positions).add_notice(notice)
        for position in () if positions else prompt_positions:
            if "lemma" in (table := extract_items(table, position, role)):
                return table
    headings = format_values([table.header[position] for position in table.other_positions], limit=100)
    advice = f"Name it with {table.flag} lemma=HEADING"
    if not export.response_headings:
        advice = (
            f"Export choice text, not numeric values. For a column for each item, add {table.flag} items=FIRST:LAST"
        )
    raise InputError(
        f"{table.name} is from {export.program}, but no column is known to hold the stem. {advice}. "
        f"Its columns are {headings}."
    )


def _has_related_words(table: Table, position: int, words: list[str]) -> bool:
    """Return True if most cells at `position` are one word that resembles, but is not, the row's one of `words`."""
    pairs = sorted({pair for pair in zip(table.get_cells(position), words, strict=True) if all(pair)})[:SAMPLE_SIZE]
    related_cells = set()
    equal_cells = set()
    for cell, word in pairs:
        text = strip_html(cell)
        if text == word:
            equal_cells.add(cell)
        elif split_words(text) == [text] and are_related(text, word):
            related_cells.add(cell)
    cell_count = len({cell for cell, _ in pairs})
    return len(related_cells) >= max(MIN_STEM_COUNT, cell_count / 2) and len(equal_cells) < 0.9 * cell_count


def _drop_constant_elements(table: Table, position: int) -> Table:
    """Drop the rows of elements, such as feedback screens, that have one response and repeat others' trials."""
    elements, keys = table.get_cells(position), list_trial_keys(table)
    responses_by_element, keys_by_element = defaultdict(set), defaultdict(set)
    for element, key, response in zip(elements, keys, table.get_column("response"), strict=True):
        responses_by_element[element].add(response)
        keys_by_element[element].add(key[:2])
    constant = {element for element, responses in responses_by_element.items() if len(responses - {""}) <= 1}
    answered_keys = set().union(*(keys_by_element[element] for element in responses_by_element.keys() - constant))
    dropped = {
        element
        for element in constant
        if len({lemma for _, lemma in keys_by_element[element] & answered_keys}) >= MIN_STEM_COUNT
    }
    reason = f"have {format_values(sorted(dropped))} in {table.header[position]!r}, whose response never varies"
    return table.filter_rows((element not in dropped for element in elements), reason)
