"""Third-party files that state no licence: downloaded from pinned URLs and verified by hash."""

import errno
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pooch

from hf_pasttense.errors import DataUnavailableError, InputError

DEFAULT_URL = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 4


@dataclass(frozen=True)
class RemoteFile:
    """A pinned file. `path` is owner/repository/commit/file, under both the base URL and a local directory."""

    path: str
    sha256: str

    @property
    def url(self) -> str:
        return f"{os.environ.get('PASTTENSE_DATA_URL', DEFAULT_URL).rstrip('/')}/{self.path}"


def is_local_copy(source: object, *files: RemoteFile) -> bool:
    """Return True if `source` is the path of a file that has the hash of any of `files`."""
    is_file = isinstance(source, str | os.PathLike) and Path(source).is_file()
    return is_file and pooch.file_hash(str(source)) in {file.sha256 for file in files}


def fetch_files(name: str, *files: RemoteFile) -> list[Path]:
    """Return the paths of `files` in PASTTENSE_DATA_DIR if it is set, or else in the download cache.

    `name` describes the files in error messages.
    """
    if data_directory := os.environ.get("PASTTENSE_DATA_DIR"):
        return _find_local_files(Path(data_directory), name, files)

    cache_directory = Path(os.environ.get("PASTTENSE_CACHE_DIR") or pooch.os_cache("hf-pasttense"))
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    for file in files:
        target = cache_directory / file.path
        try:
            pooch.retrieve(file.url, file.sha256, target.name, target.parent, downloader=downloader)
        except OSError as error:
            cause = f"the download failed ({type(error).__name__})"
            if isinstance(error, PermissionError) or error.errno in (errno.EROFS, errno.ENOSPC):
                cause = f"{target} cannot be written. PASTTENSE_CACHE_DIR can name another directory"
            raise _create_unavailable_error(name, cause, cache_directory, files) from None
        except ValueError:
            cause = f"the downloaded {target.name} has the wrong SHA-256"
            raise _create_unavailable_error(name, cause, cache_directory, files) from None
    return [cache_directory / file.path for file in files]


def _find_local_files(directory: Path, name: str, files: Sequence[RemoteFile]) -> list[Path]:
    if missing_files := [file for file in files if not (directory / file.path).is_file()]:
        raise _create_unavailable_error(name, "files are missing from PASTTENSE_DATA_DIR", directory, missing_files)
    for file in files:
        if pooch.file_hash(str(directory / file.path)) != file.sha256:
            raise InputError(
                f"{directory / file.path} is not the published file: its SHA-256 differs. Replace it with {file.url}"
            )
    return [directory / file.path for file in files]


def _create_unavailable_error(name: str, cause: str, directory: Path, files: Sequence[RemoteFile]) -> InputError:
    steps = "".join(f"\n  save {file.url}\n    as {directory / file.path}" for file in files)
    return DataUnavailableError(f"Cannot get {name}: {cause}. To supply the files yourself,{steps}")
