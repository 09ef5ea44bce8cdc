"""The one writer of output directories: a manifest of owned files, a lock, and an all-or-nothing commit.

A command writes its files to a staging directory. Renaming that directory is the commit point: before it, the
previous output is intact, and after it, whoever opens the output directory next can finish moving the files.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath, PureWindowsPath
from threading import Event

from filelock import FileLock, Timeout

from hf_pasttense.errors import InputError, RunBusyError
from hf_pasttense.io.stored import DamagedFileError, read_json, read_versioned_json
from hf_pasttense.io.text import translate_write_errors, write_atomically

LOCK_FILE = ".lock"
INTERNAL_PREFIX = ".pasttense-"
MANIFEST_FILE = f"{INTERNAL_PREFIX}manifest.json"
JOURNAL_FILE = f"{INTERNAL_PREFIX}journal.json"
STAGING_DIRECTORY = f"{INTERNAL_PREFIX}staging"
COMMIT_PREFIX = f"{INTERNAL_PREFIX}commit-"
MANIFEST_VERSION = 1
LOCK_TIMEOUT_SECONDS = 600
NO_TIMEOUT = -1
MAX_LISTED_CONFLICTS = 10

FileHashes = dict[str, str]  # relative POSIX path -> SHA-256 of the content


class OutputConflictError(InputError):
    """Writing would replace or remove an input, a modified file, or a file that the manifest does not list."""


class OutputDirectory:
    """The files in `path` that belong to `owner`, such as "run" or "comparison". Several owners can share a directory.

    `inputs` are the command's arguments; those that are paths are never replaced or removed.
    `find_unrecorded_files` returns the owner's relative paths where the manifest has no entry for the owner.
    `replace_modified` permits replacing owned files whose content differs from the recorded hash.
    """

    def __init__(
        self,
        path: Path,
        owner: str,
        inputs: Iterable[object] = (),
        find_unrecorded_files: Callable[[Path], Iterable[str]] | None = None,
        replace_modified: bool = False,
    ) -> None:
        self.path, self.owner = path, owner
        input_paths = [Path(value) for value in inputs if isinstance(value, str | os.PathLike)]
        self.inputs = {Path(os.path.realpath(path)) for path in input_paths if os.path.lexists(path)}
        self.find_unrecorded_files = find_unrecorded_files
        self.replace_modified = replace_modified
        self._lock_held = Event()

    def for_owner(self, owner: str, find_unrecorded_files: Callable[[Path], Iterable[str]]) -> "OutputDirectory":
        """Return the same directory for another `owner`. The two instances share one reentrant lock."""
        output = OutputDirectory(self.path, owner, self.inputs, find_unrecorded_files, self.replace_modified)
        output._lock_held = self._lock_held
        return output

    @property
    def has_pending_commit(self) -> bool:
        return self._commit_directory.is_dir()

    @property
    def is_empty(self) -> bool:
        return not self.path.is_dir() or all(_is_internal(path.name) for path in self.path.iterdir())

    def recover(self) -> None:
        """Finish an interrupted commit. Without one, nothing is written, so `path` may be read-only."""
        if self._list_pending_commits():
            with self.lock():
                pass

    @contextmanager
    def lock(self, timeout: float = LOCK_TIMEOUT_SECONDS) -> Iterator[None]:
        """Exclude other writers, and finish any interrupted commit. Reentrant for this instance.

        Directories that this call creates are removed again if they receive no output.
        """
        if self._lock_held.is_set():
            yield
            return
        created_directories = [path for path in (self.path, *self.path.parents) if not os.path.lexists(path)]
        file_lock = self._acquire_lock(timeout)
        self._lock_held.set()
        try:
            for commit_directory in self._list_pending_commits():
                self._apply_commit(commit_directory)
            yield
        finally:
            self._lock_held.clear()
            with suppress(OSError):
                if created_directories and all(path.name == LOCK_FILE for path in self.path.iterdir()):
                    (self.path / LOCK_FILE).unlink()
            file_lock.release()
            with suppress(OSError):
                for directory in created_directories:
                    directory.rmdir()

    def check_conflicts(self, names: Collection[str], append: bool = False) -> None:
        """Raise the error that a commit of `names` would raise. Call this before a long computation."""
        with self.lock():
            self._verify_previous_files(self.read_owned_files(), names, append)

    @contextmanager
    def stage(self, append: bool = False, keep_on_conflict: bool = False) -> Iterator[Path]:
        """Yield an empty directory, and commit its files if the block succeeds.

        With `keep_on_conflict`, output that cannot be committed is kept in a subdirectory that the error names.
        """
        staging_directory = self.path / STAGING_DIRECTORY
        with self.lock(), translate_write_errors(self.path):
            shutil.rmtree(staging_directory, ignore_errors=True)  # left by a killed process
            staging_directory.mkdir()
            try:
                yield staging_directory
                self.commit(staging_directory, append)
            except OutputConflictError as error:
                if not (keep_on_conflict and staging_directory.is_dir()):
                    raise
                candidates = (self.path / f"uncommitted-{index}" for index in count(1))
                kept_directory = next(path for path in candidates if not os.path.lexists(path))
                staging_directory.replace(kept_directory)
                raise OutputConflictError(f"{error}\nThe new output is saved in {kept_directory}.") from None
            finally:
                shutil.rmtree(staging_directory, ignore_errors=True)

    def commit(self, staging_directory: Path, append: bool = False) -> None:
        """Replace the owner's files with those in `staging_directory`. With `append`, the owner's other files stay."""
        with self.lock(), translate_write_errors(self.path):
            new_files = {name: _compute_sha256(staging_directory / name) for name in list_files(staging_directory)}
            owned_files = self.read_owned_files()
            previous_files = self._verify_previous_files(owned_files, new_files, append)
            journal = {"previous_files": previous_files, "new_files": new_files}
            write_atomically(staging_directory / JOURNAL_FILE, json.dumps(journal))
            self._write_manifest(staging_directory, owned_files | new_files if append else new_files)
            for name in (*new_files, JOURNAL_FILE, MANIFEST_FILE):
                _sync_file(staging_directory / name)
            staging_directory.replace(self._commit_directory)
            self._apply_commit(self._commit_directory)

    def remove_files(self, names: Collection[str] | None = None) -> None:
        """Remove the owned files among `names` (default: all). Inputs and modified files are left in place."""
        with self.lock(), translate_write_errors(self.path):
            owned_files = self.read_owned_files()
            removable_names = {
                name
                for name, sha256 in owned_files.items()
                if (names is None or name in names)
                and not self._is_input(name)
                and (self.replace_modified or self._has_content(name, sha256))
            }
            for name in removable_names:
                self._remove_file(name)
            if removable_names:
                self._write_manifest(
                    self.path, {name: sha256 for name, sha256 in owned_files.items() if name not in removable_names}
                )

    @contextmanager
    def track_external_writes(self) -> Iterator[None]:
        """For a library that writes in place. `find_unrecorded_files` identifies its files until the block ends."""
        with self.lock():
            self._write_manifest(self.path, None)
            try:
                yield
            finally:
                with suppress(InputError, OSError):  # on a full disk, the files stay unrecorded, as after a kill
                    self._write_manifest(self.path, self.read_owned_files())

    def discard_empty_manifest(self) -> None:
        """Remove a manifest that lists no file, from a directory that has no other content."""
        with self.lock(), translate_write_errors(self.path):
            if self.is_empty:
                (self.path / MANIFEST_FILE).unlink(missing_ok=True)

    @property
    def _commit_directory(self) -> Path:
        return self.path / f"{COMMIT_PREFIX}{self.owner}"

    def _list_pending_commits(self) -> list[Path]:
        return [path for path in self.path.glob(f"{COMMIT_PREFIX}*") if path.is_dir() and not path.is_symlink()]

    def _acquire_lock(self, timeout: float) -> FileLock:
        """The operating system releases the lock when its process ends."""
        with translate_write_errors(self.path):
            while True:
                self.path.mkdir(parents=True, exist_ok=True)
                file_lock = FileLock(self.path / LOCK_FILE, timeout=timeout, thread_local=False)
                try:
                    file_lock.acquire()
                except Timeout:
                    raise RunBusyError(f"Another process is writing {self.path}.") from None
                if (self.path / LOCK_FILE).exists():
                    return file_lock
                file_lock.release()  # the previous holder removed the empty directory

    def _read_manifest(self) -> dict[str, FileHashes]:
        path = self.path / MANIFEST_FILE
        if not path.exists():
            return {}
        try:
            owners = read_versioned_json(path).get("owners")
            if not isinstance(owners, dict) or not all(isinstance(files, dict) for files in owners.values()):
                raise DamagedFileError(path, "'owners' must map each owner to its files.")
        except DamagedFileError as error:
            raise InputError(f"{error}\nDelete it, and repeat the command.") from None
        return owners

    def _write_manifest(self, directory: Path, files: FileHashes | None) -> None:
        """Write the manifest to `directory`, with `files` as the owner's entry, or with no entry if it is None."""
        owners = {owner: entry for owner, entry in self._read_manifest().items() if owner != self.owner}
        if files is not None:
            owners[self.owner] = files
        manifest = {"format_version": MANIFEST_VERSION, "owners": owners}
        write_atomically(directory / MANIFEST_FILE, json.dumps(manifest, indent=1, sort_keys=True) + "\n")

    def read_owned_files(self) -> FileHashes:
        """Return the owner's entries that exist as regular files inside `path`."""
        owners = self._read_manifest()
        if self.owner in owners:
            return {name: sha256 for name, sha256 in owners[self.owner].items() if self._is_regular_file(name)}
        names = set(self.find_unrecorded_files(self.path)) if self.find_unrecorded_files else set()
        names = names.difference(*owners.values())
        return {name: _compute_sha256(self.path / name) for name in names if self._is_regular_file(name)}

    def _verify_previous_files(self, owned_files: FileHashes, names: Collection[str], append: bool) -> FileHashes:
        """Return the current hashes of the files that a commit of `names` replaces or removes."""
        with translate_write_errors(self.path):
            previous_files = {
                name: _compute_sha256(self.path / name) for name in owned_files if not append or name in names
            }
        conflicts = self._find_obstructions(names, previous_files)
        for name, sha256 in previous_files.items():
            if sha256 != owned_files[name] and not self.replace_modified:
                conflicts[name] = "was modified after it was written"
        for name in {*previous_files, *conflicts}:
            if self._is_input(name):
                conflicts[name] = "is an input of this command"
        self._raise_conflicts(conflicts)
        return previous_files

    def _find_obstructions(self, names: Iterable[str], replaceable_names: Collection[str]) -> dict[str, str]:
        """Return the reason for each existing path that prevents the creation of one of `names`."""
        obstructions = {}
        for name in names:
            for part in [*reversed(PurePosixPath(name).parents[:-1]), PurePosixPath(name)]:
                path, part_name = self.path / part, part.as_posix()
                if path.is_symlink():
                    obstructions[part_name] = "is a symbolic link"
                    break
                is_parent_directory = part_name != name and path.is_dir()
                if path.exists() and not is_parent_directory and part_name not in replaceable_names:
                    obstructions[part_name] = "was not written by this command"
                    break
        return obstructions

    def _raise_conflicts(self, conflicts: Mapping[str, str]) -> None:
        if not conflicts:
            return
        lines = [f"  {self.path / name} {reason}" for name, reason in sorted(conflicts.items())]
        if len(lines) > MAX_LISTED_CONFLICTS:
            lines[MAX_LISTED_CONFLICTS:] = [f"  and {len(lines) - MAX_LISTED_CONFLICTS} more"]
        header = f"Cannot write to {self.path}, because that would replace or remove these files:"
        raise OutputConflictError("\n".join([header, *lines, "Move them, or choose another output directory."]))

    def _apply_commit(self, commit_directory: Path) -> None:
        """Idempotent. Previous files are removed before new files appear, so the two are never present together."""
        with translate_write_errors(self.path):
            if (commit_directory / MANIFEST_FILE).exists():
                journal = read_json(commit_directory / JOURNAL_FILE)
                remaining_names = list_files(commit_directory)
                moved_names = journal["new_files"].keys() - set(remaining_names)
                obsolete_names = {
                    name
                    for name, sha256 in journal["previous_files"].items()
                    if name not in moved_names and self._has_content(name, sha256)
                }
                self._raise_conflicts(self._find_obstructions(remaining_names, obsolete_names))
                # The first file is replaced by its rename, so a commit of one file is atomic for readers too.
                for name in obsolete_names.difference(remaining_names[:1]):
                    self._remove_file(name)
                for directory, _, _ in os.walk(commit_directory):
                    with suppress(FileExistsError):
                        (self.path / Path(directory).relative_to(commit_directory)).mkdir()
                for name in (*remaining_names, MANIFEST_FILE):
                    (commit_directory / name).replace(self.path / name)
            shutil.rmtree(commit_directory)

    def _remove_file(self, name: str) -> None:
        (self.path / name).unlink()
        with suppress(OSError):  # rmdir fails at the first directory that is not empty
            for parent in PurePosixPath(name).parents[:-1]:
                (self.path / parent).rmdir()

    def _is_regular_file(self, name: str) -> bool:
        """Return False also if `name` is absolute, contains "..", or passes through a symbolic link."""
        relative_path = PureWindowsPath(name)  # recognizes both separators, and drives
        if relative_path.anchor or ".." in relative_path.parts or _is_internal(name):
            return False
        path = self.path / name
        return path.is_file() and path.resolve() == self.path.resolve() / name

    def _has_content(self, name: str, sha256: str) -> bool:
        return self._is_regular_file(name) and _compute_sha256(self.path / name) == sha256

    def _is_input(self, name: str) -> bool:
        """Return True if `name` is an input, or is inside an input that is a subdirectory of `path`."""
        root = self.path.resolve()
        return any(root / part in self.inputs for part in (PurePosixPath(name), *PurePosixPath(name).parents[:-1]))


@contextmanager
def stage_new_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and publish it as `path`, which must not exist.

    A file that is never replaced needs no manifest and no lock, so nothing else is left in its directory.
    """
    with (
        translate_write_errors(path),
        tempfile.TemporaryDirectory(prefix=STAGING_DIRECTORY, dir=path.parent) as staging_directory,
    ):
        staged_path = Path(staging_directory, path.name)
        yield staged_path
        _sync_file(staged_path)
        try:
            os.link(staged_path, path)  # unlike a rename, this fails if `path` exists
        except OSError:
            check_file_is_new(path)
            staged_path.replace(path)  # the file system has no hard links


def check_file_is_new(path: Path) -> None:
    if os.path.lexists(path):
        raise OutputConflictError(f"{path} exists, and may hold responses or other edits by now. Name another file.")


def list_files(directory: Path) -> list[str]:
    """Return the sorted relative paths of the files and symbolic links in `directory`, without bookkeeping files."""
    paths = (Path(parent, name) for parent, subdirs, files in os.walk(directory) for name in (*subdirs, *files))
    names = (path.relative_to(directory).as_posix() for path in paths if path.is_symlink() or not path.is_dir())
    return sorted(name for name in names if not _is_internal(name))


def _is_internal(name: str) -> bool:
    return name == LOCK_FILE or name.startswith(INTERNAL_PREFIX)


def _compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sync_file(path: Path) -> None:
    with suppress(PermissionError), path.open("r+b") as file:  # a learner may save a read-only file
        os.fsync(file.fileno())
