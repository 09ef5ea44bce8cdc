"""Resolves the responses of a choice task to its options."""

import logging
import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from hf_pasttense.data.experiments.invariants import suggest_exclusion
from hf_pasttense.errors import InputError
from hf_pasttense.io.cells import format_values, is_number
from hf_pasttense.io.headings import normalize_heading
from hf_pasttense.io.tables import Table
from hf_pasttense.morphology.notation import clean_word

logger = logging.getLogger(__name__)

Choice = tuple[tuple[str, ...], str]  # the options, with "" for a missing one, and the response
NUMBERED_OPTION = re.compile(r"(?:option[ _]?)?(\d{1,3})(?:\.0+)?")
SIDE = re.compile(r"(?:^|_|arrow)(left|right|top|bottom|middle)(?:$|_|arrow)")


def resolve_choices(table: Table, row_by_choice: dict[Choice, int]) -> dict[Choice, int]:
    """Return the index of the chosen option for each distinct choice. `row_by_choice` has its first row in `table`.

    A response is an option's text. The others must all follow one convention, because mixing two would hide errors.
    """
    indices = {choice: _find_by_text(*choice) for choice in row_by_choice}
    coded_choices = [choice for choice, index in indices.items() if index is None]
    unresolved = coded_choices
    for description, find_index in _list_conventions(table, {response for _, response in coded_choices}):
        candidates = {choice: find_index(*choice) for choice in coded_choices}
        failures = [choice for choice, index in candidates.items() if not _is_offered(choice[0], index)]
        if not failures:
            if coded_choices and description:
                logger.info(f"{table.name}: {description}.")
            return {choice: index for choice, index in (indices | candidates).items() if index is not None}
        unresolved = min(unresolved, failures, key=len)

    options, response = first_choice = min(unresolved, key=row_by_choice.__getitem__)
    responses = sorted({response for _, response in unresolved})
    labels = responses if len(responses) == len(options) else ["FIRST", "SECOND"]
    response_set = set(responses)
    exclusion = suggest_exclusion(table, "response", [cell in response_set for cell in table.get_column("response")])
    message = (
        f"{table.name}, line {table.lines[row_by_choice[first_choice]]}: the response {response!r} is none of the "
        f"options {', '.join(filter(None, options))}. If {format_values(responses)} stand for options, list all codes "
        f"in the options' order, as in {table.flag} {shlex.quote('labels=' + '+'.join(labels))}. To leave them out, "
        f"add {exclusion}."
    )
    if all(map(is_number, responses)):
        message += f" If they are ratings, add {table.flag} options=none,form=HEADING."
    raise InputError(message)


def _list_conventions(table: Table, responses: set[str]) -> Iterator[tuple[str, Callable[..., int | None]]]:
    """Yield the ways in which `responses` may identify an option, each with a notice, in order of preference."""
    if labels := table.settings.get("labels"):
        index_by_label = {label.casefold(): index for index, label in enumerate(labels)}
        yield "", lambda _, response: index_by_label.get(response.casefold())
        return

    numbers = set(map(_parse_number, responses))
    option_keys = [table.heading_keys[position] for position in table.positions["options"]]
    has_button_indices = any("button" in plugin for plugin in set(table.get_named_column("trial_type")))
    is_zero_based = 0 in numbers or (bool(table.export) and has_button_indices and len(option_keys) not in numbers)
    names = list(map(_get_option_name, option_keys))
    if len(set(names)) == len(names) and (numbers == {None} or not (is_zero_based or "options" in table.overrides)):
        index_by_name = {name: index for index, name in enumerate(names)}
        index_by_name |= {key: index for index, key in enumerate(option_keys)}
        yield "", lambda _, response: index_by_name.get(_get_response_name(response))

    def find_by_number(_: Sequence[str], response: str) -> int | None:
        number = _parse_number(response)
        return None if number is None else number - (not is_zero_based)

    yield "the options are counted from 0" if is_zero_based else "", find_by_number
    yield "each response is read as the ending of the chosen option", _find_by_ending


def _is_offered(options: Sequence[str], index: int | None) -> bool:
    return index is not None and 0 <= index < len(options) and bool(options[index])


def _find_by_text(options: Sequence[str], response: str) -> int | None:
    for normalize in (str, lambda text: clean_word(text).casefold()):
        for index, option in enumerate(options):
            if option and normalize(option) == normalize(response):
                return index
    return None


def _find_by_ending(options: Sequence[str], response: str) -> int | None:
    ending = response.removeprefix("-").casefold()
    indices = [index for index, option in enumerate(options) if clean_word(option).casefold().endswith(ending)]
    return indices[0] if len(indices) == 1 else None


def _get_option_name(key: str) -> str:
    """Return "left" for the heading `left_word`, "b" for `option_b` and "2" for `option2`."""
    match = SIDE.search(key) or re.search(r"(\d+|(?<=_)[a-z]|(?<=option)[a-z])$", key)
    return match[1] if match else key


def _get_response_name(response: str) -> str:
    """Return "left" for the key ArrowLeft, "2" for option_2, and otherwise the normalized `response`."""
    key = normalize_heading(response)
    side, number = SIDE.search(key), _parse_number(response)
    if side:
        return side[1]
    return response.casefold() if response.startswith("-") else key if number is None else str(number)


def _parse_number(response: str) -> int | None:
    match = NUMBERED_OPTION.fullmatch(response.lower())
    return int(match[1]) if match else None
