"""A study's directory: study.json, the directories of its runs, and the error files of those that failed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hf_pasttense.errors import InputError
from hf_pasttense.io.output_directory import OutputDirectory
from hf_pasttense.io.stored import DamagedFileError
from hf_pasttense.io.text import write_atomically
from hf_pasttense.runs.directory import RunDirectory
from hf_pasttense.runs.migrations import find_legacy_study_files
from hf_pasttense.runs.record import FAILURES_DIRECTORY, RUNS_DIRECTORY, STUDY_FILE, StudyManifest, load_stored


@dataclass(frozen=True)
class StudyDirectory:
    """The directory `path` of one study, which need not exist yet."""

    path: Path
    inputs: Sequence[object] = field(default=(), compare=False)  # of the command; never replaced or removed

    @cached_property
    def output(self) -> OutputDirectory:
        """The writer of study.json and the failure files. Each run and the report have separate writers."""
        return OutputDirectory(self.path, "study", self.inputs, find_legacy_study_files)

    @property
    def has_manifest(self) -> bool:
        """True if study.json exists, after any interrupted commit is recovered."""
        self.output.recover()
        return (self.path / STUDY_FILE).is_file()

    def get_run_dir(self, run_name: str) -> RunDirectory:
        """Return the directory of the run `run_name`."""
        return RunDirectory(self.path / RUNS_DIRECTORY / run_name)

    def get_failure_path(self, run_name: str) -> Path:
        """Return the file that holds the error of the run `run_name` if it failed."""
        return self.path / _get_failure_name(run_name)

    def read_manifest(self) -> StudyManifest:
        """Return the content of study.json, or an empty manifest if there is none."""
        if not self.has_manifest:
            return StudyManifest(lexicons={}, runs=[])
        try:
            return load_stored(StudyManifest, self.path / STUDY_FILE)
        except DamagedFileError as error:
            raise InputError(
                f"{error}\nDelete it and repeat the study's commands, which find their runs again."
            ) from None

    def save_manifest(self, manifest: StudyManifest) -> None:
        """Write `manifest` to study.json."""
        self._commit_file(STUDY_FILE, manifest.model_dump_json(indent=1, exclude_unset=True) + "\n")

    def check_conflicts(self, run_names: Iterable[str]) -> None:
        """Raise if study.json, or the failure file of one of `run_names`, cannot be written."""
        self.output.check_conflicts({STUDY_FILE, *map(_get_failure_name, run_names)}, append=True)

    def save_failure(self, run_name: str, text: str) -> None:
        """Write `text` to the failure file of `run_name`."""
        self._commit_file(_get_failure_name(run_name), text)

    def remove_failure(self, run_name: str) -> None:
        """Remove the failure file of `run_name`, if it exists."""
        if self.get_failure_path(run_name).exists():
            self.output.remove_files([_get_failure_name(run_name)])

    def _commit_file(self, name: str, text: str) -> None:
        with self.output.stage(append=True) as staging_directory:
            (staging_directory / name).parent.mkdir(exist_ok=True)
            write_atomically(staging_directory / name, text)


def _get_failure_name(run_name: str) -> str:
    return f"{FAILURES_DIRECTORY}/{run_name}.txt"
