"""Every migration of runs, studies and figures.json from earlier releases.

That of lexicon.json is in `LexiconSnapshot`, which is uploaded with a network. A migration that has to evaluate takes
the evaluation as a function, because `evaluation` imports this package.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from hf_pasttense import Record
from hf_pasttense.data.lexicons.snapshot import LEXICON_FILE, LexiconSnapshot
from hf_pasttense.errors import InputError
from hf_pasttense.io.output_directory import OutputConflictError, OutputDirectory, list_files
from hf_pasttense.io.stored import is_written_with, read_bytes_or_empty, read_json_object
from hf_pasttense.learners import DEFAULT_LEARNER
from hf_pasttense.learners.base import Learner
from hf_pasttense.learners.ensemble.mixture import CHANGES_FILE
from hf_pasttense.learners.registry import find_installed_learner, list_built_in_files, load_built_in_learners
from hf_pasttense.runs.record import (
    CARD_FILE,
    DEVELOPMENT_FILE,
    FAILURES_DIRECTORY,
    FITS_DIRECTORY,
    JOBS_FILE,
    NONCE_FILE,
    PREDICTIONS_FILE,
    RESULTS_FILE,
    RUNS_DIRECTORY,
    STUDY_FILE,
    WORDS_FILE,
    Correlations,
    ExperimentEntry,
    HumanFit,
    RunEntry,
    RunRecord,
    StoredFit,
    compute_fingerprint,
    load_stored,
)

if TYPE_CHECKING:
    import pandas as pd

    from hf_pasttense.runs.spec import RunSpec

# Earlier releases renamed a complete new run to the first name, and to the second once the old run was removed.
STAGED_DIRECTORY = ".staged"
MOVING_DIRECTORY = ".moving"
FIT_FILE_PATTERN = re.compile(r"[0-9a-f]{16}\.(json|csv)")
FAILURE_FILE_PATTERN = re.compile(r"[\w-]+-seed\d+\.txt")
JOB_ID_PATTERN = re.compile(r"[\d_]+")


# A run's record, snapshot and tables.


def migrate_run_record(stored: Record) -> Record:
    """Add `learner` to a `stored` record of format 1, which had only built-in learners and named them in its recipe."""
    if "learner" in stored or not isinstance(stored.get("recipe"), dict):
        return stored
    entry = find_installed_learner(str(stored["recipe"].get("learner", DEFAULT_LEARNER)))
    return stored | {"learner": entry and entry.to_facts(entry.learner_class.files)}


def migrate_figures(stored: Record) -> Record:
    """Apply `migrate_run_record` to each run of a `stored` figures.json."""
    if isinstance(stored.get("runs"), list):
        for run in stored["runs"]:
            if isinstance(run, dict) and isinstance(run.get("results"), dict):
                run["results"] = migrate_run_record(run["results"])
    return stored


def add_missing_symbols(snapshot: LexiconSnapshot, learner: Learner) -> LexiconSnapshot:
    """Return `snapshot` with the symbols of `learner`, if it was pushed in format 1 without its words."""
    if snapshot.symbols is None and learner.symbols:
        return replace(snapshot, symbols="".join(sorted(learner.symbols)))
    return snapshot


def add_missing_columns(items: "pd.DataFrame", find_related_lemmas: Callable[[], Collection[str]]) -> "pd.DataFrame":
    """Return the predictions `items` with the columns that release 0.1 lacked, as text."""
    if "relative_in_training" in items:
        return items
    items = items.assign(relative_in_training=items["lemma"].isin(find_related_lemmas()).astype(str))
    if "forced_all_labels" in items:
        items["forced_all_labels_correct"] = [
            str(prediction in forms.split(" | "))
            for prediction, forms in zip(items["forced_all_labels"], items["form"], strict=True)
        ]
    return items


# Fits to experiments.


def add_missing_hash(figures: HumanFit, forms: "pd.DataFrame") -> HumanFit:
    """Return `figures` with the hash of the experiment's `forms`, which format 1 did not store."""
    from hf_pasttense.data.experiments.experiment import Experiment

    if figures.sha256 is not None:
        return figures
    return figures.model_copy(update={"sha256": Experiment(figures.data, forms, len(forms)).sha256})


def average_trials(
    fit: StoredFit, correlate_forms: Callable[["pd.DataFrame"], dict[str, dict[str, Correlations]]]
) -> StoredFit:
    """Return `fit` with one row per form. Format 1 stored each trial as a form, and pooled the forms without a type.

    `correlate_forms` recomputes the correlations, by estimator and type.
    """
    from hf_pasttense.data.experiments.experiment import FORM_KEYS

    if fit.forms is None or fit.figures.trials is not None:
        return fit
    trials = fit.forms.replace({"type": {"all": "all (pooled)"}})
    forms = trials.groupby(FORM_KEYS, sort=False, as_index=False).mean(numeric_only=True)
    by_estimator = correlate_forms(forms)
    updates = {"trials": len(trials), "by_estimator": by_estimator, "by_type": by_estimator[fit.figures.estimator]}
    return StoredFit(fit.figures.model_copy(update=updates), forms)


def rekey_fits(fits_by_run: Sequence[dict[str, StoredFit]]) -> None:
    """Move each fit that is keyed by its means alone to the current key of its experiment, if their figures agree."""
    current_figures = {
        key: fit.figures for fits in fits_by_run for key, fit in fits.items() if fit.figures.means_sha256
    }
    for fits in fits_by_run:
        for key, figures in current_figures.items():
            legacy_key = str(figures.means_sha256)
            if legacy_key not in fits:
                continue
            legacy_figures, forms = fits[legacy_key]
            has_same_ceiling = legacy_figures.ceiling is None or isclose(legacy_figures.ceiling, figures.ceiling or 0)
            if legacy_figures.trials == figures.trials and has_same_ceiling:
                del fits[legacy_key]
                fits.setdefault(key, StoredFit(legacy_figures.model_copy(update={"ceiling": figures.ceiling}), forms))


# A study's manifest.


class StoredRun(Protocol):
    """The part of `RunDirectory` that these migrations read."""

    @property
    def is_finished(self) -> bool: ...

    @property
    def unfinished_fingerprint(self) -> str | None: ...

    @property
    def results(self) -> RunRecord: ...

    @property
    def snapshot(self) -> LexiconSnapshot: ...

    def read_fit(self) -> StoredFit | None: ...

    def read_predictions(self) -> "pd.DataFrame": ...


def list_experiment_entries(entry: RunEntry, run_dir: StoredRun) -> list[ExperimentEntry]:
    """Return the experiments of `entry`. Format 1 listed none, and `run_dir` then has the only one."""
    if entry.experiments is not None:
        return entry.experiments
    fit = run_dir.read_fit()
    return [ExperimentEntry(name=fit.figures.data, sha256=str(fit.figures.sha256))] if fit else []


def migrate_versions(
    stored_runs: Sequence[tuple[RunEntry, StoredRun]],
    specs: Sequence["RunSpec"],
    predict_test_forms: Callable[..., list[str]],
) -> None:
    """Update the `version` of each of `stored_runs` that an earlier release trained as one of `specs` would be.

    `predict_test_forms` returns what a run's learner now predicts for its test items.
    """
    _migrate_format_1_versions(stored_runs, specs)
    specs_by_version = {spec.version: spec for spec in specs}
    for version, spec in specs_by_version.items():
        version_0_4 = spec.compute_legacy_version()
        if version_0_4 in specs_by_version:
            continue
        for entry, run_dir in stored_runs:
            with suppress(InputError):
                if entry.version == version_0_4 and _is_up_to_date(run_dir, spec, predict_test_forms):
                    entry.version = version


def _migrate_format_1_versions(stored_runs: Sequence[tuple[RunEntry, StoredRun]], specs: Sequence["RunSpec"]) -> None:
    """In format 1, a version also hashed the nonce words, so runs are matched by fingerprint and training words."""
    versions = {spec.version for spec in specs}
    legacy_runs = [
        (entry, run_dir) for entry, run_dir in stored_runs if entry.places is None and entry.version not in versions
    ]
    specs_by_fingerprint = {
        compute_fingerprint(spec.resolve_recipe() | {"seed": seed}, spec.lexicon.sha256): spec
        for seed in {entry.seed for entry, _ in legacy_runs}
        for spec in specs
        if not spec.list_revisions()
    }
    new_versions: dict[str, str] = {}
    for entry, run_dir in legacy_runs:
        with suppress(InputError):
            if run_dir.is_finished:
                fingerprint = compute_fingerprint(run_dir.results.recipe, entry.data_sha256)
            else:
                fingerprint = str(run_dir.unfinished_fingerprint)
            spec = specs_by_fingerprint.get(fingerprint)
            if spec and entry.version not in new_versions:
                is_reusable = not run_dir.is_finished or _has_same_words(run_dir, spec.with_seed(entry.seed))
                new_versions[entry.version] = spec.version if is_reusable else entry.version
    for entry, _ in legacy_runs:
        entry.version = new_versions.get(entry.version, entry.version)


def _has_same_words(run_dir: StoredRun, spec: "RunSpec") -> bool:
    return run_dir.snapshot.training_lemmas == set(spec.get_training_data().training["lemma"])


def _is_up_to_date(run_dir: StoredRun, spec: "RunSpec", predict_test_forms: Callable[..., list[str]]) -> bool:
    """Return True if the run has the language of `spec`, and any local model still gives the stored predictions."""
    if not run_dir.is_finished or run_dir.results.language != spec.lexicon.language:
        return False
    if not spec.list_model_files():
        return True
    if spec.learner.sha256:  # a user's learner may have been trained from the model's files
        return False
    return predict_test_forms(run_dir) == run_dir.read_predictions()["prediction"].tolist()


# Directories that were written before `OutputDirectory` and its manifest of files.


def has_legacy_commit(run_path: Path) -> bool:
    """Return True if an earlier release was interrupted while it replaced the run in `run_path`."""
    directories = (run_path / STAGED_DIRECTORY, run_path / MOVING_DIRECTORY)
    return any(directory.is_dir() and not directory.is_symlink() for directory in directories)


def finish_legacy_commit(output: OutputDirectory) -> None:
    """Finish the commit that `has_legacy_commit` detects in `output`, if any. The caller holds the lock."""
    if not has_legacy_commit(output.path):
        return
    if (output.path / STAGED_DIRECTORY).is_dir():
        output.commit(output.path / STAGED_DIRECTORY)
        return
    moving_directory = output.path / MOVING_DIRECTORY
    for path in sorted(moving_directory.iterdir(), key=lambda path: path.name == RESULTS_FILE):
        target = output.path / path.name
        if os.path.lexists(target):
            raise OutputConflictError(f"Cannot finish saving the run: {target} would be replaced. Move it.")
        path.replace(target)
    moving_directory.rmdir()


def find_legacy_run_files(run_path: Path) -> Iterator[str]:
    """Yield the relative paths of the files of the run in `run_path`, and nothing if it holds no run."""
    try:
        record = load_stored(RunRecord, run_path / RESULTS_FILE, migrate_run_record)
    except InputError:  # a damaged run is identified by its other files
        if not (run_path / RESULTS_FILE).is_file() or not _is_snapshot_file(run_path / LEXICON_FILE):
            return
        learner_files = [path.name for path in run_path.glob("member-*")]
        for entry in load_built_in_learners():
            if all((run_path / name).is_file() for name in entry.learner_class.files):
                learner_files += entry.learner_class.files
        yield from (NONCE_FILE, DEVELOPMENT_FILE, WORDS_FILE, CHANGES_FILE)
    else:
        learner_files = record.learner.files
        if record.human_fit:
            yield NONCE_FILE
        if record.development:
            yield DEVELOPMENT_FILE
    yield from (RESULTS_FILE, LEXICON_FILE, PREDICTIONS_FILE)

    card_path = run_path / CARD_FILE
    card = read_bytes_or_empty(card_path)
    if card.startswith(b"---") and b"pasttense" in card and is_written_with(card_path, run_path / RESULTS_FILE):
        yield CARD_FILE
    for name in learner_files:
        if (run_path / name).is_dir():
            member_files = {*list_built_in_files(), CHANGES_FILE}
            yield from (f"{name}/{file}" for file in list_files(run_path / name) if Path(file).name in member_files)
        else:
            yield name
    for name in filter(FIT_FILE_PATTERN.fullmatch, list_files(run_path / FITS_DIRECTORY)):
        yield f"{FITS_DIRECTORY}/{name}"


def _is_snapshot_file(path: Path) -> bool:
    with suppress(InputError):
        LexiconSnapshot.load(path)
        return True
    return False


def find_legacy_study_files(study_path: Path) -> Iterator[str]:
    """Yield the relative paths of study.json and the failure files in `study_path`, if it holds a study."""
    if read_json_object(study_path / STUDY_FILE).keys() >= {"lexicons", "runs"}:
        yield STUDY_FILE
    elif not (study_path / RUNS_DIRECTORY).is_dir():
        return
    for name in filter(FAILURE_FILE_PATTERN.fullmatch, list_files(study_path / FAILURES_DIRECTORY)):
        yield f"{FAILURES_DIRECTORY}/{name}"


def find_legacy_job_files(log_dir: Path) -> Iterator[str]:
    """Yield the name of jobs.json if the file of that name in `log_dir` holds only Slurm job ids."""
    job_ids = read_json_object(log_dir / JOBS_FILE).values()
    if job_ids and all(JOB_ID_PATTERN.fullmatch(str(job_id)) for job_id in job_ids):
        yield JOBS_FILE
