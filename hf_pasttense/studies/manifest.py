"""Merging a study's plan with the runs that its manifest already lists."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hf_pasttense.data.lexicons.axes import CONDITIONS, RESAMPLERS
from hf_pasttense.data.lexicons.lexicon import Lexicon
from hf_pasttense.data.lexicons.training_data import (
    TrainingData,
    get_irregular_mask,
    resample_indices,
    select_condition_rows,
)
from hf_pasttense.errors import InputError
from hf_pasttense.evaluation.accuracy import evaluate_test
from hf_pasttense.evaluation.run import load_test_words
from hf_pasttense.io.sources import get_source_name
from hf_pasttense.io.stored import FORMAT_VERSION
from hf_pasttense.morphology.english import IRREGULAR
from hf_pasttense.runs.directory import RunDirectory
from hf_pasttense.runs.loading import load_learner
from hf_pasttense.runs.migrations import list_experiment_entries, migrate_versions
from hf_pasttense.runs.recipes import is_paper_recipe
from hf_pasttense.runs.record import ExperimentEntry, LexiconSizes, RunEntry, SourcePaths, StudyManifest
from hf_pasttense.runs.study_directory import StudyDirectory
from hf_pasttense.studies.plan import FILE_KEYS, PlannedExperiment, PlannedRun


def match_stored_runs(
    study_dir: StudyDirectory, manifest: StudyManifest, runs: Sequence[PlannedRun]
) -> list[PlannedRun]:
    """Return `runs`, each with the directory name of the same run in `manifest`, whose versions are migrated."""
    stored_runs = [(entry, study_dir.get_run_dir(entry.name)) for entry in manifest.runs]
    migrate_versions(stored_runs, [run.spec for run in runs], _predict_test_forms)
    names = {entry.identity: entry.name for entry, _ in stored_runs}
    names |= {entry.identity: entry.name for entry, run_dir in stored_runs if run_dir.is_finished}
    return [replace(run, name=names.get(run.spec.identity, run.name)) for run in runs]


def record_plan(study_dir: StudyDirectory, runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Add `runs` to the manifest of `study_dir`, and return them under the names of their directories.

    Earlier runs stay listed unless their recipe or their data has since been edited.
    """
    lexicons = {run.spec.lexicon.sha256: run.spec.lexicon for run in runs}
    sizes = {sha256: _count_lexicon_sizes(lexicon) for sha256, lexicon in lexicons.items()}
    with study_dir.output.lock():
        manifest = study_dir.read_manifest()
        runs = match_stored_runs(study_dir, manifest, runs)
        study_dir.check_conflicts(run.name for run in runs)
        new_entries = [_create_run_entry(run, study_dir.path) for run in runs]
        by_version = {entry.version: entry for entry in new_entries}
        entries = {
            old.name: old
            for old in manifest.runs
            if old.version in by_version or not any(_is_superseded(old, new, lexicons) for new in by_version.values())
        }
        for entry in new_entries:
            if entry.name in entries:
                with suppress(InputError):  # a damaged run of format 1 keeps no experiment
                    old_experiments = list_experiment_entries(entries[entry.name], study_dir.get_run_dir(entry.name))
                    entry.experiments = _merge_experiments(old_experiments, entry.experiments or [])
            entries[entry.name] = entry
        study_dir.save_manifest(
            StudyManifest(format_version=FORMAT_VERSION, lexicons=manifest.lexicons | sizes, runs=[*entries.values()])
        )
    return runs


def _predict_test_forms(run_dir: RunDirectory) -> list[str]:
    snapshot = run_dir.snapshot
    _, items = evaluate_test(load_learner(run_dir), snapshot, snapshot.test_data, load_test_words(snapshot))
    return items["prediction"].tolist()


def _is_superseded(old: RunEntry, new: RunEntry, planned_lexicon_hashes: Collection[str]) -> bool:
    """Return True if `new` comes from an edited version of the lexicon or the recipe that `old` came from."""
    if old.places and new.places:
        has_same_data = old.places.data == new.places.data
        has_same_recipe = old.places.recipe == new.places.recipe
    else:
        has_same_data = old.data_sha256 == new.data_sha256
        has_same_recipe = old.recipe == new.recipe
    is_data_edited = old.data_sha256 not in planned_lexicon_hashes
    return has_same_data and (is_data_edited or (has_same_recipe and old.settings == new.settings))


def _merge_experiments(
    old_entries: Sequence[ExperimentEntry], new_entries: Sequence[ExperimentEntry]
) -> list[ExperimentEntry]:
    """Return `new_entries`, after those of `old_entries` that have neither the content nor the source of one."""

    def is_replaced(old: ExperimentEntry, new: ExperimentEntry) -> bool:
        has_same_source = old.place == new.place if old.place else old.name == new.name
        return has_same_source or old.sha256 == new.sha256

    kept_entries = [old for old in old_entries if not any(is_replaced(old, new) for new in new_entries)]
    return [*kept_entries, *new_entries]


def _create_run_entry(run: PlannedRun, study_path: Path) -> RunEntry:
    spec = run.spec
    recipe = spec.recipe
    sources = {key: str(value) for key, value in spec.lexicon_arguments.items() if key in FILE_KEYS}
    named_arguments = spec.lexicon_arguments | {key: get_source_name(source) for key, source in sources.items()}
    relative_paths = {key: _make_relative(source, study_path) for key, source in sources.items()}
    return RunEntry(
        name=run.name,
        version=spec.version,
        recipe=recipe.name,
        data=named_arguments.pop("data"),
        data_sha256=spec.lexicon.sha256,
        material=named_arguments,
        settings=run.settings,
        resampling=recipe.resampling,
        is_paper_recipe=is_paper_recipe(recipe) and spec.lexicon.is_paper_source and spec.lexicon.notation.is_ipa,
        seed=spec.seed,
        fold=spec.options.fold,
        folds=spec.options.folds,
        experiments=[_create_experiment_entry(experiment, study_path) for experiment in run.experiments],
        places=SourcePaths(
            recipe=_make_relative(str(recipe.path or recipe.name), study_path),
            data=spec.lexicon_arguments | relative_paths,
        ),
    )


def _create_experiment_entry(experiment: PlannedExperiment, study_path: Path) -> ExperimentEntry:
    path = _make_relative(str(experiment.arguments["wugs"]), study_path)
    options = [f"{key}={value}" for key, value in experiment.arguments.items() if key != "wugs"]
    return ExperimentEntry(name=experiment.name, sha256=experiment.fit_sha256, place=" ".join([path, *options]))


def _make_relative(source: str, study_path: Path) -> str:
    if Path(source).is_absolute():
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            return Path(os.path.relpath(source, study_path)).as_posix()
    return source


def _count_lexicon_sizes(lexicon: Lexicon) -> LexiconSizes:
    """Return the counts of the paper's Tables 1, 2 and 4, as far as `lexicon` has the columns for them."""
    verbs = select_condition_rows(lexicon, "typeirr", "train", "validation", "test")
    sizes = LexiconSizes(classes=verbs["verb_class"].value_counts().to_dict(), training_sets={})
    if lexicon.has_column("regularity"):
        for training_set in (*CONDITIONS, *RESAMPLERS):
            with suppress(InputError):  # no frequencies, or no irregulars
                sizes.training_sets[training_set] = _count_training_rows(lexicon, training_set)
    return sizes


def _count_training_rows(lexicon: Lexicon, training_set: str) -> list[int]:
    """Return the numbers of regular and irregular rows under the condition or the resampler `training_set`."""
    if training_set in CONDITIONS:
        is_irregular = select_condition_rows(lexicon, training_set, "train", "validation")["regularity"] == IRREGULAR
    else:
        dev_split = "paper" if lexicon.is_paper_source else "lemma"
        data = TrainingData.from_lexicon(lexicon, "typeirr", dev_split, 0, resampled=True)
        is_irregular = get_irregular_mask(data.words)
        is_irregular = is_irregular[resample_indices(is_irregular, training_set, seed=0, epoch=0)]
    return [int((~is_irregular).sum()), int(is_irregular.sum())]
