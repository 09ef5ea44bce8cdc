"""The `Learner` interface, and one subpackage for each built-in learner."""

import re
from collections.abc import Mapping

DEFAULT_LEARNER = "transformer"
LEARNER_FILE_PATTERN = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")  # as in suffixer.py:Suffixer


def merge_settings(inherited: Mapping[str, object], overrides: Mapping[str, object]) -> dict[str, object]:
    """Return the `inherited` settings updated with `overrides`."""
    merged = dict(inherited)
    if "num_train_epochs" in overrides:
        merged.pop("max_steps", None)  # the Trainer would give it precedence
    return merged | dict(overrides)
