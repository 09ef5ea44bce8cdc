"""Reading the stored files of runs and studies. Standard library only, because a pushed network imports it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from hf_pasttense.errors import InputError

FORMAT_VERSION = 2
MAX_WRITE_SECONDS = 60  # between the files of one output, also when its directory is copied


class DamagedFileError(InputError):
    """The stored file at `path` cannot be parsed."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(path, cause)

    def __str__(self) -> str:
        return "{} is damaged or cut short: {}".format(*self.args)


def read_json(path: Path) -> Any:
    """Parse the JSON file at `path`. Raise DamagedFileError if it is invalid."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise DamagedFileError(path, error) from None


def read_versioned_json(path: Path) -> Any:
    """Return the JSON object at `path`, whose `format_version` (default: 1) must not exceed FORMAT_VERSION."""
    content = read_json(path)
    version = content.get("format_version", 1) if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise DamagedFileError(path, "it has no format version.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. It was written by a "
            "later release: upgrade hf-pasttense."
        )
    return content


# The next three functions identify the output of releases that wrote no manifest, and never raise.


def read_bytes_or_empty(path: Path) -> bytes:
    """Return the content of `path`, or b"" if it cannot be read."""
    with suppress(OSError):
        return path.read_bytes()
    return b""


def read_json_object(path: Path) -> dict[str, Any]:
    """Return the JSON object at `path`, or an empty dict if the file is missing or holds anything else."""
    with suppress(InputError):
        content = read_json(path)
        if isinstance(content, dict):
            return content
    return {}


def is_written_with(path: Path, reference: Path) -> bool:
    """Return True if both files exist, and `path` was not modified after the command that wrote `reference`."""
    with suppress(OSError):
        return path.stat().st_mtime <= reference.stat().st_mtime + MAX_WRITE_SECONDS
    return False
