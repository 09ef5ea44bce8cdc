"""The exceptions for invalid user input. A pushed network carries a copy of this module."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MAX_LISTED_CHOICES = 8
MIN_SUGGESTION_SIMILARITY = 0.4


class InputError(ValueError):
    """An invalid name, setting or file. The command prints the message without a traceback."""


class DataUnavailableError(InputError):
    """Named data is not on this machine and cannot be downloaded."""


class UnsuitableError(InputError):
    """A learner does not support the lexicon. A benchmark continues without that learner."""


class RunBusyError(InputError):
    """Another process holds the lock of the run directory."""


class UnknownSymbolError(InputError):
    """`text` contains a `symbol` that is outside the model's vocabulary."""

    def __init__(self, symbol: str, text: str) -> None:
        code_point = f" (U+{ord(symbol):04X})" if len(symbol) == 1 else ""
        super().__init__(f"The symbol {symbol!r}{code_point} in {text!r} is not in the model's vocabulary.")


def build_unknown_name_error(category: str, name: object, choices: Iterable[str]) -> InputError:
    """Return an error for a `name` of `category` that suggests the closest of `choices`, and lists them if few."""
    valid_names = list(choices)
    message = f"Unknown {category} {name!r}."
    if matches := get_close_matches(str(name).lower(), valid_names, n=1, cutoff=MIN_SUGGESTION_SIMILARITY):
        message += f" Did you mean {matches[0]!r}?"
    if len(valid_names) <= MAX_LISTED_CHOICES:
        message += f" Choose from: {', '.join(valid_names)}."
    return InputError(message)


@contextmanager
def suppress_notices() -> Iterator[None]:
    """Discard the package's log messages below the level ERROR within the block."""
    logger = logging.getLogger(__package__)
    previous_level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(previous_level)
