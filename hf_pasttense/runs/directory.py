"""A run's directory: reading and writing its files, locking it, and replacing an old run by a new one."""

import io
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from hf_pasttense.data.lexicons.snapshot import LEXICON_FILE, LexiconSnapshot
from hf_pasttense.errors import InputError
from hf_pasttense.io.output_directory import OutputDirectory, list_files
from hf_pasttense.io.sources import FilePath, is_hub_id, translate_hub_errors
from hf_pasttense.io.stored import DamagedFileError, read_json, read_json_object
from hf_pasttense.io.text import save_table, translate_write_errors, unescape_formula, write_atomically
from hf_pasttense.learners.base import Learner
from hf_pasttense.learners.ensemble.refitting import read_words, write_words
from hf_pasttense.learners.ensemble.store import has_unmodified_files
from hf_pasttense.learners.registry import LearnerFacts, list_built_in_files, load_built_in_learners
from hf_pasttense.runs import migrations
from hf_pasttense.runs.record import (
    CARD_FILE,
    DEVELOPMENT_FILE,
    FITS_DIRECTORY,
    NONCE_FILE,
    PREDICTIONS_FILE,
    RESULTS_FILE,
    WORDS_FILE,
    HumanFit,
    RunRecord,
    StoredFit,
    load_stored,
)

if TYPE_CHECKING:
    import pandas as pd
    from datasets import Dataset

REQUIRED_FILES = (RESULTS_FILE, CARD_FILE, LEXICON_FILE, PREDICTIONS_FILE)
RESERVED_NAMES = (*REQUIRED_FILES, NONCE_FILE, DEVELOPMENT_FILE, FITS_DIRECTORY)
UNFINISHED_MARKER = ".unfinished"  # holds the fingerprint of the run that is being trained
CHECKPOINT_PREFIX = "checkpoint-"
CHECKPOINT_PATTERN = re.compile(r"checkpoint-\d+")
CHECKPOINT_FILE_PATTERN = re.compile(
    r"(model|best)\.safetensors|best\.partial|(optimizer|scheduler|scaler|stack_member)\.pt"
    r"|rng_state(_\d+)?\.pth|training_args\.bin"
    r"|(config|generation_config|tokenizer|tokenizer_config|trainer_state|outcome)\.json|\.tmp\w+|\..+\.partial"
)


@dataclass(frozen=True)
class RunDirectory:
    """The directory `path` of one run, which need not exist yet."""

    path: Path
    inputs: Sequence[object] = field(default=(), compare=False)  # of the command; never replaced or removed
    is_damaged: bool = field(default=False, compare=False)  # permits replacing files that differ from the manifest

    @classmethod
    def open(cls, model: FilePath) -> "RunDirectory":
        """Return the finished run `model`, a local directory or a Hub id. No code is downloaded."""
        if is_hub_id(model):
            from huggingface_hub import snapshot_download

            with translate_hub_errors(f"{model} is no directory here, and cannot be fetched from the Hub"):
                download = partial(snapshot_download, str(model), ignore_patterns="*.py")
                path = Path(download(allow_patterns=[RESULTS_FILE, LEXICON_FILE]))
                files = cls(path).learner.files if (path / RESULTS_FILE).exists() else list_built_in_files()
                return cls(Path(download(allow_patterns=[*files, *(f"{name}/*" for name in files)])))
        run_dir = cls(Path(model))
        run_dir._recover_commit()
        run_dir._require_file(LEXICON_FILE)
        return run_dir

    # Reading.

    @property
    def is_finished(self) -> bool:
        """True if the run's files are present, or will be once an interrupted commit is recovered."""
        has_files = (self.path / RESULTS_FILE).is_file() and (self.path / LEXICON_FILE).is_file()
        return has_files or self._has_pending_commit

    @property
    def unfinished_fingerprint(self) -> str | None:
        """The fingerprint of the run whose training has started here and not finished, if any."""
        with suppress(OSError):
            return (self.path / UNFINISHED_MARKER).read_text(encoding="utf-8")
        return None

    @cached_property
    def results(self) -> RunRecord:
        """The content of results.json."""
        self._recover_commit()
        return load_stored(RunRecord, self._require_file(RESULTS_FILE), migrations.migrate_run_record)

    @cached_property
    def snapshot(self) -> LexiconSnapshot:
        """The content of lexicon.json."""
        return LexiconSnapshot.load(self._require_file(LEXICON_FILE))

    @cached_property
    def learner(self) -> LearnerFacts:
        """The recorded learner. A saved pipeline has no results.json, so its learner is identified by its files."""
        if not (self.path / RESULTS_FILE).exists():
            for entry in load_built_in_learners():
                files = entry.learner_class.files
                if files and all((self.path / name).is_file() for name in files):
                    return entry.to_facts(files)
        return self.results.learner

    def check_integrity(self) -> None:
        """Raise if a table or a JSON file is damaged. Weights are too large to check, and may have been deleted."""
        self.read_predictions()
        self.read_development()
        for name in (LEXICON_FILE, *self.learner.files):
            if name.endswith(".json") and (self.path / name).exists():
                read_json(self.path / name)

    def check_learner_files(self) -> None:
        """Raise an error that names the learner's missing or truncated file, which a library's message may not."""
        for name in self.learner.files:
            if not (self.path / name).exists():
                raise InputError(f"{self.path} lacks its {name}.")
            if name.endswith(".json"):
                read_json(self.path / name)

    def check_unmodified(self, names: Collection[str]) -> None:
        """Raise unless the files `names` have the content that the run wrote."""
        if not has_unmodified_files(self._output, names):
            raise InputError(f"{self.path} has files that are missing or were modified after training.")

    def read_training_words(self) -> "Dataset":
        """Return the words that were stored for a learner that cannot save."""
        return read_words(self._require_file(WORDS_FILE))

    def read_predictions(self) -> "pd.DataFrame":
        """Return the test items and their predictions, as text."""
        items = _read_table(self.path / PREDICTIONS_FILE, self.results.counts["all"] or 0, "correct")
        # A spreadsheet saves booleans in upper case.
        boolean_columns = [name for name in items if items[name].isin(["TRUE", "FALSE"]).all()]
        return items.assign(**{name: items[name].str.title() for name in boolean_columns})

    def read_development(self) -> "pd.DataFrame | None":
        """Return each irregular's trajectory through the stages, as text, or None for a run without stages."""
        summary = self.results.development
        return _read_table(self.path / DEVELOPMENT_FILE, summary.irregulars, "path") if summary else None

    def read_fit(self, sha256: str | None = None) -> StoredFit | None:
        """Return the fit to the experiment with hash `sha256`, by default the one given at training, or None."""
        if sha256:
            path = self._get_fit_path(sha256)
            if path.is_file():
                return _read_fit_table(load_stored(HumanFit, path), path.with_suffix(".csv"))
        figures = self.results.human_fit
        if figures is None or (sha256 and figures.sha256 not in (None, sha256)):
            return None
        fit = _read_fit_table(figures, self.path / NONCE_FILE)
        return fit if sha256 in (None, fit.figures.sha256) else None

    # Writing.

    def save_learner(self, learner: Learner, words: "Dataset") -> list[str]:
        """Save `learner`, or its training `words` if it cannot save, and return the names of the files."""
        if learner.can_save():
            with translate_write_errors(self.path):
                learner.save(self.path)
        else:
            write_words(self.path / WORDS_FILE, words)
        names = [path.name for path in self.path.iterdir()]
        for name in names:
            if name in RESERVED_NAMES or name.startswith((".", CHECKPOINT_PREFIX)):
                raise InputError(f"A learner cannot save a file as {name}: that name is the run's own.")
        return names

    def save(self, record: RunRecord, snapshot: LexiconSnapshot, card: str) -> None:
        """Write `snapshot`, the model `card` and, last, `record`."""
        write_atomically(self.path / LEXICON_FILE, snapshot.to_json())
        write_atomically(self.path / CARD_FILE, card)
        write_atomically(self.path / RESULTS_FILE, record.model_dump_json(indent=2) + "\n")

    def save_predictions(
        self, items: "pd.DataFrame", fit: StoredFit | None, trajectories: "pd.DataFrame | None" = None
    ) -> None:
        """Write the tables of the test `items`, of the forms of `fit` and of the irregulars' `trajectories`."""
        if trajectories is not None:
            save_table(self.path / DEVELOPMENT_FILE, trajectories)
        save_table(self.path / PREDICTIONS_FILE, items)
        if fit:
            save_table(self.path / NONCE_FILE, fit.forms)

    def add_fit(self, fit: StoredFit) -> None:
        """Add `fit` to a finished run, replacing any damaged files of that experiment."""
        relative_path = self._get_fit_path(str(fit.figures.sha256)).relative_to(self.path)
        output = OutputDirectory(self.path, "run", self.inputs, migrations.find_legacy_run_files, replace_modified=True)
        with output.stage(append=True) as staging_directory:
            staged_path = staging_directory / relative_path
            staged_path.parent.mkdir()
            save_table(staged_path.with_suffix(".csv"), fit.forms)
            write_atomically(staged_path, fit.figures.model_dump_json(indent=2) + "\n")

    def check_available(self, fingerprint: str, overwrite: bool) -> None:
        """Raise if the run with `fingerprint` would replace other files, or another run without `overwrite`."""
        advice = "Choose another --output_dir, or add --overwrite_output_dir."
        if self.is_finished:
            if not overwrite:
                raise InputError(f"{self.path} holds a finished run. {advice}")
        elif (self.path / UNFINISHED_MARKER).exists():
            if not overwrite and self.list_checkpoints() and self.unfinished_fingerprint != fingerprint:
                raise InputError(f"{self.path} holds an unfinished run with other settings or data. {advice}")
        elif self.path.is_file() or self._has_visible_files:
            raise InputError(f"{self.path} holds files that are not a run's. Choose an empty or new --output_dir.")

    @contextmanager
    def claim(
        self, fingerprint: str, overwrite: bool, resuming: bool, file_names: Collection[str] = ()
    ) -> Iterator[None]:
        """Lock the directory for the run with `fingerprint`, and raise any conflict before the training starts.

        Checkpoints are removed unless it is `resuming`. `file_names` are the relative paths that the run will write
        in addition to `REQUIRED_FILES`.
        """
        with self._output.lock(timeout=0):
            self._recover_commit()
            self.check_available(fingerprint, overwrite)  # another process may have finished in the meantime
            self._output.check_conflicts([*REQUIRED_FILES, *file_names])
            # Training overwrites and rotates checkpoint directories, so all their files must be replaceable.
            self._checkpoint_output.check_conflicts(_list_checkpoint_contents(self.path))
            if not resuming:
                self.remove_checkpoints()
            marker = self.path / UNFINISHED_MARKER
            try:
                write_atomically(marker, fingerprint)
                with self._checkpoint_output.track_external_writes():
                    yield
            finally:
                if not self._has_visible_files and not self.is_finished:
                    marker.unlink(missing_ok=True)
                    self._output.discard_empty_manifest()

    def mark_finished(self) -> None:
        """Remove the marker that `claim` wrote. While it exists, the same run resumes from its checkpoints."""
        (self.path / UNFINISHED_MARKER).unlink()

    @contextmanager
    def stage_run(self) -> Iterator["RunDirectory"]:
        """Yield an empty directory for the new run, which replaces the previous run if the block succeeds."""
        with self._output.stage(keep_on_conflict=True) as staging_directory:
            yield RunDirectory(staging_directory)

    def list_checkpoints(self) -> list[Path]:
        """Return the checkpoint directories, oldest first."""
        paths = [path for path in self.path.glob("checkpoint-*") if CHECKPOINT_PATTERN.fullmatch(path.name)]
        return sorted(paths, key=lambda path: int(path.name.removeprefix(CHECKPOINT_PREFIX)))

    def remove_checkpoints(self, keep: Path | None = None) -> None:
        """Remove the files that training wrote, and the checkpoint directories that are then empty, except `keep`."""
        names = set(_list_checkpoint_contents(self.path))
        if keep and keep.resolve().parent == self.path.resolve():
            names = {name for name in names if not name.startswith(f"{keep.name}/")}
        self._checkpoint_output.remove_files(names)
        for checkpoint in self.list_checkpoints():
            if checkpoint.is_symlink():
                continue
            for directory, _, _ in os.walk(checkpoint, topdown=False):
                with suppress(OSError):
                    Path(directory).rmdir()

    def list_owned_files(self) -> set[str]:
        """Return the relative paths that the manifest records or, for an older run, that its layout shows."""
        return set(self._output.read_owned_files())

    @cached_property
    def _output(self) -> OutputDirectory:
        return OutputDirectory(self.path, "run", self.inputs, migrations.find_legacy_run_files, self.is_damaged)

    @cached_property
    def _checkpoint_output(self) -> OutputDirectory:
        return self._output.for_owner("checkpoints", _find_checkpoint_files)

    @property
    def _has_visible_files(self) -> bool:
        return self.path.is_dir() and any(not path.name.startswith(".") for path in self.path.iterdir())

    @property
    def _has_pending_commit(self) -> bool:
        return self._output.has_pending_commit or migrations.has_legacy_commit(self.path)

    def _recover_commit(self) -> None:
        if self._has_pending_commit:
            with (
                self._output.lock(),
                translate_write_errors(self.path),
            ):  # taking the lock finishes a commit of the current format
                migrations.finish_legacy_commit(self._output)

    def _require_file(self, name: str) -> Path:
        if not (self.path / name).is_file():
            raise InputError(f"{self.path} is not the directory of a finished run: it has no {name}.")
        return self.path / name

    def _get_fit_path(self, sha256: str) -> Path:
        return self.path / FITS_DIRECTORY / f"{sha256[:16]}.json"


def _list_checkpoint_contents(run_path: Path) -> list[str]:
    """Return every file in a directory that the Trainer would take for a checkpoint, such as checkpoint-10-copy."""
    directories = [path for path in run_path.glob("checkpoint-[0-9]*") if path.is_dir()]
    return [f"{directory.name}/{name}" for directory in directories for name in list_files(directory)]


def _find_checkpoint_files(run_path: Path) -> Iterator[str]:
    """Yield the files that training wrote, by name and content, since a killed process records none."""
    if not (run_path / UNFINISHED_MARKER).exists() and not (run_path / RESULTS_FILE).exists():
        return
    for checkpoint in run_path.glob("checkpoint-*"):
        if CHECKPOINT_PATTERN.fullmatch(checkpoint.name) and _is_learner_checkpoint(checkpoint):
            for name in list_files(checkpoint):
                if "learner" in Path(name).parts[:-1] or CHECKPOINT_FILE_PATTERN.fullmatch(Path(name).name):
                    yield f"{checkpoint.name}/{name}"


def _is_learner_checkpoint(checkpoint: Path) -> bool:
    """Return True for a member's directory or a network's checkpoint, even if it is incomplete."""
    if (checkpoint / "learner").is_dir() or (checkpoint / "best.safetensors").is_file():
        return True
    config = checkpoint / "config.json"  # the first file that the Trainer writes
    return config.is_file() and (config.stat().st_size == 0 or "label_token_ids" in read_json_object(config))


def _read_table(path: Path, row_count: int, required_column: str) -> "pd.DataFrame":
    import pandas as pd

    try:
        text = path.read_text(encoding="utf-8-sig")
        table = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    except (OSError, ValueError) as error:
        raise DamagedFileError(path, getattr(error, "strerror", None) or error) from None
    if len(table) != row_count or required_column not in table or not text.endswith("\n"):
        raise DamagedFileError(path, f"it should have {row_count:,} complete rows, with commas between their cells.")
    return table.map(unescape_formula)


def _read_fit_table(figures: HumanFit, path: Path) -> StoredFit:
    from hf_pasttense.data.experiments.experiment import RESPONSES

    form_count = sum(correlations.count for correlations in figures.by_type.values())
    forms = _read_table(path, form_count, "form")
    numeric_columns = forms.columns.intersection([*RESPONSES, *figures.by_estimator, "log_score", "item"])
    forms[numeric_columns] = forms[numeric_columns].replace("", "nan").astype(float)
    return StoredFit(migrations.add_missing_hash(figures, forms), forms)
