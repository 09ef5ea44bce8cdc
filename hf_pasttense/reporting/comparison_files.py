"""The data files of a comparison: comparison.json, and two CSV files that `compare` can read back."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import (
    CHOICE,
    CLUSTER,
    FORM_GROUP,
    FORM_INDEX,
    FORM_KEYS,
    IS_ADDED,
    OPTION_NUMBER,
    OTHER,
    PRODUCTION,
    RATING,
    RESPONSES,
    SPELLING_COLUMNS,
    UNLISTED,
    WRITTEN_COLUMNS,
    Experiment,
)
from hf_pasttense.data.experiments.layout import COUNTS, FORM_SET, PERCENTAGES, is_reserved_heading
from hf_pasttense.evaluation.calibration import RULED_OUT_MARGIN
from hf_pasttense.evaluation.fit import ExperimentFit
from hf_pasttense.evaluation.participants import fit_participants
from hf_pasttense.io.text import save_table, write_atomically
from hf_pasttense.references import format_bibtex

RESULT_FILE = "comparison.json"
TRIALS_FILE = "trials.csv"
FORMS_FILE = "forms.csv"
PARTICIPANTS_FILE = "participants.csv"
METHODS_FILE = "methods.md"
REFERENCES_FILE = "references.bib"
LICENSE_FILE = "LICENSE.txt"
PRODUCTION_HEADINGS = {COUNTS: "production_count", PERCENTAGES: "production_percent", None: PRODUCTION}
REPLACED_COLUMNS = (*RESPONSES, "participant", "task", FORM_SET)  # input columns whose content the output has
DATA_FILES = (RESULT_FILE, TRIALS_FILE, FORMS_FILE, PARTICIPANTS_FILE, METHODS_FILE, REFERENCES_FILE)


def write_data_files(directory: Path, result: Record, fit: ExperimentFit) -> None:
    """Write every file but the page to the staging `directory`. `fit` is the fit to the main task of `result`."""
    if notice := result.get("licence_notice"):
        write_atomically(directory / LICENSE_FILE, f"{notice}\n")
    write_atomically(directory / RESULT_FILE, json.dumps(result, ensure_ascii=False, indent=2) + "\n")
    save_table(directory / TRIALS_FILE, build_trials_table(fit))
    save_table(directory / FORMS_FILE, build_forms_table(fit))
    if (participants := fit_participants(fit)) is not None:
        save_table(directory / PARTICIPANTS_FILE, participants)
    write_atomically(directory / METHODS_FILE, result["methods"] + "\n")
    write_atomically(directory / REFERENCES_FILE, format_bibtex(result["provenance"]["references"]))


def build_forms_table(fit: ExperimentFit) -> pd.DataFrame:
    """Return a row for each form, with the mean responses, the log scores and the calibrated predictions."""
    experiment = fit.experiment
    assert experiment is not None
    forms = _get_scored_forms(experiment)
    is_percent = experiment.reading.get("values") == PERCENTAGES
    if CHOICE in experiment.responses:
        heading = "choice_percent" if is_percent else "choice_share"
    else:
        heading = PRODUCTION_HEADINGS[PERCENTAGES if is_percent else None]
    columns = [*FORM_KEYS, *RESPONSES, "item", FORM_GROUP, *SPELLING_COLUMNS]
    table = _drop_blank_columns(forms[columns].rename(columns={PRODUCTION: heading, "item": FORM_SET}))
    table = _append_columns(
        table, _drop_blank_columns(forms.drop(columns=[*columns, "line", *WRITTEN_COLUMNS])), "input"
    )
    scores = {name: model.log_scores for name, model in fit.models.items()}
    for name, model in (fit.references | fit.learners).items():
        if model.calibration:
            scores[f"{name}_calibrated"] = model.calibration.predictions
    return _append_columns(table, scores, "model")


def build_trials_table(fit: ExperimentFit) -> pd.DataFrame:
    """Return a row for each response, with the scored words under the standard headings and then the input's columns.

    A learner's column has what its rho ranks, for the form that the row is about. Where a row is a choice, that form
    is the option of the first type, so that `chose_first` can be regressed on it.
    """
    experiment = fit.experiment
    assert experiment is not None and experiment.rows is not None and experiment.long_trials is not None
    is_option = experiment.long_trials["is_answer"] & experiment.long_trials["value"].isna()
    trials = experiment.long_trials[~is_option].reset_index(drop=True)
    inputs = experiment.rows.iloc[trials["row"]].reset_index(drop=True)
    table = _build_standard_columns(experiment, trials, inputs)
    inputs.loc[trials[IS_ADDED].to_numpy(bool)] = ""

    positions = experiment.column_positions
    replaced = [inputs.columns[position] for role in REPLACED_COLUMNS for position in positions.get(role, ())]
    unchanged = [name for name in inputs if name in table and (inputs[name] == table[name].astype(str)).all()]
    table = _append_columns(table, inputs.drop(columns=[*replaced, *unchanged]), "input")

    forms = experiment.forms
    form_indices = trials[FORM_INDEX].to_numpy()
    choice_columns: dict[str, np.ndarray] = {}
    if fit.task == CHOICE and trials["is_answer"].any():
        type_codes, _ = forms["type"].factorize()
        first_index_by_form = pd.Series(type_codes).groupby(forms["item"]).transform("idxmin").to_numpy()
        first_indices = np.where(trials["is_answer"], first_index_by_form[form_indices], UNLISTED)
        choice_columns["first_option"] = _select_values(forms["form"], first_indices)
        chose_first = (form_indices == first_indices).astype(int).astype(object)
        chose_first[~trials["is_answer"].to_numpy(bool)] = None
        choice_columns["chose_first"] = chose_first
        form_indices = first_indices
    predictors = {}
    for name, model in fit.models.items():
        predictors[name] = np.append(_replace_infinities(model.predictor), np.nan)[form_indices]
        if np.isinf(model.predictor).any():
            predictors[f"{name}_ruled_out"] = np.append(np.isinf(model.predictor), False)[form_indices].astype(int)
    return _append_columns(_append_columns(table, choice_columns, "new"), predictors, "model")


def _replace_infinities(predictor: np.ndarray) -> np.ndarray:
    """Return `predictor` with infinities just beyond its finite range, which keeps its ranks, for regression."""
    finite_values = predictor[np.isfinite(predictor)] if np.isfinite(predictor).any() else np.zeros(1)
    return predictor.clip(finite_values.min() - RULED_OUT_MARGIN, finite_values.max() + RULED_OUT_MARGIN)


def _build_standard_columns(experiment: Experiment, trials: pd.DataFrame, inputs: pd.DataFrame) -> pd.DataFrame:
    """`trials` has no rows for options that were not chosen, and `inputs` has the input row of each trial."""
    forms = _get_scored_forms(experiment)
    positions = experiment.column_positions
    form_indices = trials[FORM_INDEX].to_numpy()
    is_rare = trials[FORM_INDEX] == UNLISTED
    table = pd.DataFrame({"task": trials["task"], "lemma": trials["lemma"]})
    if positions.get("participant"):
        table.insert(0, "participant", inputs.iloc[:, positions["participant"][0]])
    for column in ("form", "type", *SPELLING_COLUMNS):
        table[column] = _select_values(forms[column], form_indices)
    items = forms.drop_duplicates("item").set_index("item")
    table["features"] = trials["item"].map(items["features"]).fillna(trials["features"])
    for column in items.columns.intersection([FORM_GROUP, CLUSTER]):
        table[column] = trials["item"].map(items[column])
    table[FORM_SET] = trials["item"]
    table.loc[is_rare, "type"] = OTHER

    is_rating = trials["task"] == RATING
    is_answer = trials["is_answer"].astype(bool)
    table[RATING] = trials["value"].where(is_rating)
    table[PRODUCTION_HEADINGS[experiment.reading.get("values")]] = trials["value"].where(~is_rating & ~is_answer)
    if trials[OPTION_NUMBER].any():
        table["response"] = trials[OPTION_NUMBER].astype(object).where(is_answer)
        table = table.join(_build_option_columns(experiment, forms, trials, inputs))
    elif is_answer.any():
        answers = inputs.iloc[:, (positions.get("response") or positions["form"])[0]]
        table["response"] = table["form"].mask(is_rare, answers).where(is_answer)
    return _drop_blank_columns(table)


def _build_option_columns(
    experiment: Experiment, forms: pd.DataFrame, trials: pd.DataFrame, inputs: pd.DataFrame
) -> pd.DataFrame:
    assert experiment.long_trials is not None
    # The options are listed once for each arrangement, so they are looked up by their item and their input text.
    options = experiment.long_trials[experiment.long_trials[OPTION_NUMBER] > 0].drop_duplicates(["item", "form"])
    index_by_option = options.set_index(["item", "form"])[FORM_INDEX]
    columns = {}
    for option_number, position in enumerate(experiment.column_positions["options"], start=1):
        keys = pd.MultiIndex.from_arrays([trials["item"], inputs.iloc[:, position].str.strip()])
        form_indices = index_by_option.reindex(keys, fill_value=UNLISTED).to_numpy()
        for suffix, column in {"": "form", "_type": "type", "_spelling": "form_spelling"}.items():
            columns[f"option_{option_number}{suffix}"] = _select_values(forms[column], form_indices)
    return pd.DataFrame(columns)


def _get_scored_forms(experiment: Experiment) -> pd.DataFrame:
    """Return the forms, with the input's features where the first model ignores them, as other models may not."""
    forms = experiment.forms
    return forms.assign(features=forms["features"].mask(forms["features"] == "", forms["written_features"]))


def _select_values(column: pd.Series, form_indices: np.ndarray) -> np.ndarray:
    """Return the value of each form, and None for UNLISTED."""
    return np.array([*column, None], dtype=object)[form_indices]


def _drop_blank_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table.notna() & (table != "")).any()]


def _append_columns(table: pd.DataFrame, columns: pd.DataFrame | Mapping[str, np.ndarray], prefix: str) -> pd.DataFrame:
    """Append `columns` to `table`, adding `prefix` to a heading that is a duplicate or that the reader reserves."""
    names = list(table.columns)
    for heading in columns:
        name = f"{prefix}_{heading}" if is_reserved_heading(heading) else heading
        while name in names:
            name = f"{prefix}_{name}"
        names.append(name)
    return pd.concat([table, pd.DataFrame(columns, index=table.index)], axis=1).set_axis(names, axis=1)
