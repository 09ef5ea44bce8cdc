"""Reading the runs of studies, from their directories or from a report's figures.json, and writing that file."""

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pydantic import Field

from hf_pasttense.data.experiments.experiment import CHOICE, CLUSTER, FORM_KEYS, RESPONSES, Experiment
from hf_pasttense.data.experiments.named import get_named_experiments
from hf_pasttense.data.experiments.reader import load_experiment
from hf_pasttense.errors import DataUnavailableError, InputError
from hf_pasttense.evaluation.accuracy import LEMMA_GROUPS, RELATIVE_GROUPS, find_lemmas_with_relatives
from hf_pasttense.evaluation.fit import BASELINE, correlate_by_type
from hf_pasttense.evaluation.run import ESTIMATORS
from hf_pasttense.evaluation.tuning import TUNED_LOG_SCORE
from hf_pasttense.io.stored import FORMAT_VERSION
from hf_pasttense.morphology.english import IRREGULAR, REGULARITIES
from hf_pasttense.reporting.study import Run, Study
from hf_pasttense.runs import migrations
from hf_pasttense.runs.directory import RunDirectory
from hf_pasttense.runs.record import (
    STUDY_FILE,
    Correlations,
    HumanFit,
    LexiconSizes,
    RunEntry,
    RunRecord,
    StoredFit,
    StoredModel,
    load_stored,
    redact_paths,
)
from hf_pasttense.runs.study_directory import StudyDirectory

logger = logging.getLogger(__name__)

FIGURES_FILE = "figures.json"
ITEM_FLAGS = (*REGULARITIES, *RELATIVE_GROUPS, *LEMMA_GROUPS, "correct", "correct_when_forced")
ERROR_CODES = {"": "0", "classification": "1", "inflection": "2", "copy": "3", "creative": "4"}
ERROR_TYPES_BY_CODE = {code: error_type for error_type, code in ERROR_CODES.items()}

Probabilities = dict[str, list[float]]  # by estimator


class FitFigures(StoredModel):
    """A fit in figures.json: its statistics, and the probabilities of its forms without the forms."""

    figures: HumanFit
    nonce: Probabilities | None = None


class RunFigures(RunEntry):
    """A run in figures.json. It has no word of any lexicon: each flag of `items` is one digit per test item."""

    results: RunRecord | None = None
    items: dict[str, str] = Field(default={})
    error_types: str | None = None
    nonce: Probabilities | None = None  # for `results.human_fit`
    later_fits: list[FitFigures] = Field(default=[])


class StudyFigures(StoredModel):
    """The content of figures.json."""

    lexicons: dict[str, LexiconSizes]
    runs: list[RunFigures]


def load_study(study_paths: Sequence[Path]) -> Study:
    """Return the runs of all `study_paths` as one study, in which equal runs are merged and no path is absolute."""
    lexicons: dict[str, LexiconSizes] = {}
    runs: dict[object, Run] = {}
    for study_path in study_paths:
        study_lexicons, study_runs = _read_study(StudyDirectory(study_path))
        lexicons |= study_lexicons
        for run in study_runs:
            if run.results:
                run.results.recipe = redact_paths(run.results.recipe)
            if earlier_run := runs.get(run.entry.identity):
                run = replace(run if run.results else earlier_run, fits=earlier_run.fits | run.fits)
            runs[run.entry.identity] = run
    fits_by_run = [run.fits for run in runs.values()]
    migrations.rekey_fits(fits_by_run)

    experiments = {}
    unavailable_names = []
    for name in sorted(get_named_experiments().keys() & {key for fits in fits_by_run for key in fits}):
        try:
            experiments[name] = load_experiment(name)
        except DataUnavailableError as error:
            logger.warning(f"The report lacks the parts that need {name}. {error}")
            unavailable_names.append(name)
    for fits in fits_by_run:
        fits.update({key: _restore_forms(fit, experiments.get(key)) for key, fit in fits.items()})
    return Study(lexicons, list(runs.values()), experiments, unavailable_names)


def _read_study(study_dir: StudyDirectory) -> tuple[dict[str, LexiconSizes], list[Run]]:
    if study_dir.has_manifest:
        manifest = study_dir.read_manifest()
        return manifest.lexicons, [_read_run(study_dir, entry) for entry in manifest.runs]
    if (study_dir.path / FIGURES_FILE).is_file():
        figures = load_stored(StudyFigures, study_dir.path / FIGURES_FILE, migrations.migrate_figures)
        return figures.lexicons, [_decode_run(run_figures) for run_figures in figures.runs]
    raise InputError(f"{study_dir.path} is not a study's directory: it has neither {STUDY_FILE} nor {FIGURES_FILE}.")


def _index_fits(fits: Iterable[StoredFit]) -> dict[str, StoredFit]:
    """Return `fits` by the name of a named experiment, and otherwise by the experiment's hash."""
    fits_by_key = {}
    for fit in fits:
        name = fit.figures.data
        fits_by_key[name if name in get_named_experiments() else fit.figures.sha256 or name] = fit
    return fits_by_key


# A run's directory.


def _read_run(study_dir: StudyDirectory, entry: RunEntry) -> Run:
    run_dir = study_dir.get_run_dir(entry.name)
    if not run_dir.is_finished:
        return Run(entry, failed=study_dir.get_failure_path(entry.name).exists())
    try:
        items = _read_items(run_dir)
        trajectories = run_dir.read_development()
        fits = []
        for experiment in migrations.list_experiment_entries(entry, run_dir):
            if fit := run_dir.read_fit(experiment.sha256):
                figures = fit.figures.model_copy(update={"data": experiment.name})  # its file may have been renamed
                fits.append(migrations.average_trials(StoredFit(figures, fit.forms), _correlate_forms))
    except InputError as error:
        logger.warning(f"{error}\nThe report leaves that run out.")
        return Run(entry, failed=True)
    return Run(entry, run_dir.results, items, _index_fits(fits), False, trajectories)


def _correlate_forms(forms: pd.DataFrame) -> dict[str, dict[str, Correlations]]:
    return {estimator: correlate_by_type(forms, estimator) for estimator in ESTIMATORS}


def _read_items(run_dir: RunDirectory) -> pd.DataFrame:
    """Return the predictions of `run_dir`, with a boolean column for each of the `ITEM_FLAGS` that applies."""
    items = migrations.add_missing_columns(
        run_dir.read_predictions(), lambda: find_lemmas_with_relatives(run_dir.snapshot)
    )
    flags = {regularity: items["regularity"] == regularity for regularity in REGULARITIES}
    flags["correct"] = items["correct"] == "True"
    # For a learner without labels, forcing them changes nothing.
    flags["correct_when_forced"] = items.get("forced_all_labels_correct", items["correct"]) == "True"
    for group, value in zip(RELATIVE_GROUPS, ("True", "False"), strict=True):
        flags[group] = flags[IRREGULAR] & (items["relative_in_training"] == value)
    is_seen = items.get("lemma_seen", items["in_training"]) == "True"
    if is_seen.any():
        flags |= {"seen": is_seen, "unseen": ~is_seen}
    return items.assign(**flags)


# figures.json


def format_figures_json(study: Study) -> str:
    """Return the text of figures.json for `study`: one line per run, with every figure and no word or path."""
    lexicons = {sha256: sizes.to_dict() for sha256, sizes in study.lexicons.items()}
    header = json.dumps({"format_version": FORMAT_VERSION, "lexicons": lexicons}, ensure_ascii=False)
    lines = [_encode_run(run).model_dump_json(exclude_defaults=True) for run in study.runs]
    return header.removesuffix("}") + ', "runs": [\n' + ",\n".join(lines) + "\n]}\n"


def _encode_run(run: Run) -> RunFigures:
    encoded = RunFigures(**run.entry.model_dump(include=set(RunEntry.model_fields) - {"places", "experiments"}))
    if run.results is None or run.items is None:
        return encoded
    fits = [_encode_fit(fit) for fit in run.fits.values()]
    training = run.results.training.model_copy(update={"history": []})
    human_fit = fits[0].figures if fits else None
    encoded.results = run.results.model_copy(update={"training": training, "human_fit": human_fit})
    encoded.items = {
        flag: "".join(str(int(value)) for value in run.items[flag]) for flag in ITEM_FLAGS if flag in run.items
    }
    if "error_type" in run.items:
        encoded.error_types = "".join(ERROR_CODES[error_type] for error_type in run.items["error_type"])
    encoded.nonce = fits[0].nonce if fits else None
    encoded.later_fits = fits[1:]
    return encoded


def _encode_fit(fit: StoredFit) -> FitFigures:
    probabilities = (
        None
        if fit.forms is None
        else fit.forms.filter([*ESTIMATORS, "log_score", TUNED_LOG_SCORE, BASELINE]).astype(float).to_dict("list")
    )
    return FitFigures(figures=fit.figures, nonce=probabilities)


def _decode_run(encoded: RunFigures) -> Run:
    if encoded.results is None:
        return Run(encoded)
    items = pd.DataFrame({flag: [digit == "1" for digit in digits] for flag, digits in encoded.items.items()})
    if encoded.error_types:
        items["error_type"] = pd.Series(list(encoded.error_types)).map(ERROR_TYPES_BY_CODE)
    encoded_fits = list(encoded.later_fits)
    if encoded.results.human_fit:
        encoded_fits.insert(0, FitFigures(figures=encoded.results.human_fit, nonce=encoded.nonce))
    fits = [StoredFit(fit.figures, pd.DataFrame(fit.nonce) if fit.nonce else None) for fit in encoded_fits]
    return Run(encoded, encoded.results, items, _index_fits(fits))


def _restore_forms(fit: StoredFit, experiment: Experiment | None) -> StoredFit:
    """Join the bare probabilities of a `fit` from figures.json to the forms and the responses of `experiment`."""
    if fit.forms is None or "type" in fit.forms:
        return fit
    if experiment is None or len(experiment.forms) != len(fit.forms):
        return StoredFit(fit.figures, None)
    columns = [*FORM_KEYS, *RESPONSES, *experiment.forms.columns.intersection([CLUSTER])]
    if CHOICE in experiment.responses:
        columns.append("item")
    return StoredFit(fit.figures, pd.concat([experiment.forms[columns], fit.forms], axis=1))
