"""The stimuli of an experiment: its distinct trials, each with its type and the item within which it competes.

Words are converted and typed once for each stimulus, however many trials it has.
"""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import (
    CHOICE,
    FORM_GROUP,
    FORM_KEYS,
    IS_ADDED,
    OPTION_NUMBER,
    OTHER,
    PRODUCTION,
    RATING,
)
from hf_pasttense.data.experiments.form_types import POOLED, add_rival_types, assign_types, describes_forms, join_labels
from hf_pasttense.data.experiments.layout import FORM_SET
from hf_pasttense.data.experiments.missing_forms import build_missing_forms
from hf_pasttense.data.experiments.named import get_named_experiment
from hf_pasttense.data.experiments.rare_answers import find_rare_productions
from hf_pasttense.errors import InputError
from hf_pasttense.io.tables import Table
from hf_pasttense.morphology.notation import ENGLISH

logger = logging.getLogger(__name__)

STIMULUS_INDEX = "stimulus_index"  # a column of the trials
ITEM_KEYS = ["lemma", "features", "question", FORM_GROUP]  # forms compete if they agree in these
MIN_LISTED_SHARE = 0.8  # of the median item's answers, for a table of shares to be a list of all common answers


def collect_stimuli(
    table: Table, trials: pd.DataFrame, tasks: Sequence[str], notes: Record
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `trials` with their STIMULUS_INDEX, and the first trial of each stimulus. Count rare answers in `notes`.

    A stimulus `is_listed` unless it stands for its stem's rare answers. It `is_attested` unless it is a production
    that is rare or has a share of 0.
    """
    is_production = (trials["task"] == PRODUCTION).to_numpy()
    is_answer = trials["is_answer"].to_numpy(bool)
    is_rare = is_production & is_answer & (trials["type"] == OTHER).to_numpy()
    if is_production.any() and FORM_SET not in table and (is_answer.any() or RATING not in tasks):
        is_rare[is_production] |= find_rare_productions(trials[is_production]).to_numpy(bool)
    is_unlisted = is_rare & is_answer
    if is_unlisted.all():
        raise InputError(
            f"{table.name}: every answer is rare, as it is given once and its change occurs with fewer than 3 stems. "
            "A comparison needs more participants or more stems."
        )
    if is_unlisted.any():
        notes["rare"] = int(is_unlisted.sum())
        notes["rare_answers"] = trials.loc[is_unlisted, "form"].value_counts().to_dict()
        counts = f"{notes['rare']:,} of {is_production.sum():,}"
        logger.info(f"{table.name}: {counts} answers are rare, and are grouped as 'other'.")
    trials = trials.assign(form=trials["form"].mask(is_unlisted, ""), **{IS_ADDED: False})

    indices = trials.groupby([*FORM_KEYS, "question", OPTION_NUMBER, "group"], sort=False).ngroup().to_numpy()
    trials[STIMULUS_INDEX] = indices
    stimuli = trials.iloc[np.unique(indices, return_index=True)[1]].reset_index(drop=True)
    stimuli["is_listed"] = stimuli["form"] != ""
    stimuli["is_rare"] = np.bincount(indices, is_rare) > 0
    stimuli["is_attested"] = np.bincount(indices, ~is_production | (~is_rare & (trials["value"] > 0))) > 0
    stimuli["form"] = stimuli["form"].where(stimuli["is_listed"], stimuli["lemma"])  # the stem is still converted
    return trials, stimuli


def classify_stimuli(
    table: Table, trials: pd.DataFrame, stimuli: pd.DataFrame, name: str, language: str | None, is_english_past: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give `stimuli` their `type`, FORM_GROUP and `item`. Append the forms that nobody gave, and their `trials`."""
    named = get_named_experiment(name)
    is_normalized = FORM_SET in table
    is_choice = (trials["task"] == CHOICE).any()
    if named and named.option_types:
        stimuli["type"] = np.array(["", *named.option_types], dtype=object)[stimuli[OPTION_NUMBER]]

    conditions = pd.Series("", index=stimuli.index)
    if is_normalized:
        conditions = _read_form_groups(table, stimuli)
        stimuli["type"] = list(map(str.removesuffix, stimuli["type"], ", " + conditions))
    elif not named and not describes_forms(stimuli[stimuli["is_listed"]]):
        conditions, stimuli["type"] = _get_conditions(stimuli), ""
    stimuli[FORM_GROUP] = join_labels(conditions, stimuli["group"])
    stimuli["item"] = stimuli.groupby(ITEM_KEYS, sort=False).ngroup()
    if not is_normalized:
        is_typed = stimuli["is_listed"] & ~(stimuli["is_rare"] & (stimuli["type"] == ""))
        types = assign_types(stimuli[is_typed], name, language, is_english_past)
        stimuli["type"] = types.reindex(stimuli.index, fill_value=POOLED)

    if _may_omit_forms(trials, stimuli, is_declared=is_normalized or bool(named)):
        trials, stimuli = _append_missing_forms(
            trials, stimuli, build_missing_forms(stimuli, language == ENGLISH), name
        )
    if is_choice and not is_normalized:
        stimuli["type"] = add_rival_types(stimuli["type"], stimuli["item"])

    # A condition whose forms are all of one type names that type.
    listed_types = stimuli["type"].where(stimuli["is_listed"])
    has_condition = stimuli[FORM_GROUP] != stimuli["group"]
    is_named_by_condition = listed_types.groupby(stimuli[FORM_GROUP]).transform("nunique") == 1
    is_named_by_condition &= has_condition & (stimuli["type"] != POOLED) & (not is_normalized)
    has_suffix = is_normalized & (stimuli["type"] == conditions.reindex(stimuli.index))
    types = stimuli["type"].mask(is_named_by_condition | has_suffix, "")
    stimuli["type"] = join_labels(types, stimuli[FORM_GROUP])
    return trials, stimuli


def _get_conditions(stimuli: pd.DataFrame) -> pd.Series:
    """Return the `type` that describes each stimulus's stem or trial. An answer typed as OTHER has its stem's."""
    stated_types = stimuli["type"].mask(~stimuli["is_listed"] & (stimuli["type"] == OTHER))
    return stated_types.fillna(stated_types.groupby(stimuli["lemma"]).transform("min")).fillna("")


def _read_form_groups(table: Table, stimuli: pd.DataFrame) -> pd.Series:
    if FORM_GROUP not in table.heading_keys:
        return pd.Series("", index=stimuli.index)
    cells = table.columns[table.heading_keys.index(FORM_GROUP)]
    return pd.Series([cells[row_index] for row_index in stimuli["row"]], index=stimuli.index)


def _may_omit_forms(trials: pd.DataFrame, stimuli: pd.DataFrame, is_declared: bool) -> bool:
    """Return True if a form that an item does not list is one that nobody gave."""
    responses = trials[trials["task"] != RATING]
    if responses.empty or stimuli[OPTION_NUMBER].any():
        return False
    has_several_option_sets = stimuli["type"].nunique() > stimuli.groupby("item")["type"].nunique().max()
    if responses["task"].iloc[0] == CHOICE and has_several_option_sets:  # so an item's other options are unknown
        return False
    if responses["is_answer"].any():
        return True
    if is_declared or "participant" in responses:
        return False
    values = responses["value"]
    totals = values.groupby(stimuli["item"].to_numpy()[responses[STIMULUS_INDEX]]).sum()
    has_rivals = stimuli.groupby("item").size().median() > 1
    return bool(has_rivals if values.max() > 1 else totals.median() >= MIN_LISTED_SHARE)


def _append_missing_forms(
    trials: pd.DataFrame, stimuli: pd.DataFrame, missing: pd.DataFrame, name: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Append the stimuli `missing` and a trial for each: a share of 0 or, among answers, an option without a value."""
    responses = trials[(trials["task"] != RATING) & trials["value"].notna()]
    items = pd.Series(stimuli["item"].to_numpy()[responses[STIMULUS_INDEX]], index=responses.index).drop_duplicates()
    first_trial_by_item = pd.Series(items.index, index=items)
    missing = missing[missing["item"].isin(items)]  # an item may have only ratings
    if missing.empty:
        return trials, stimuli
    added_trials = trials.loc[first_trial_by_item[missing["item"]]].assign(
        form=missing["written_form"].to_numpy(),
        value=np.nan if responses["is_answer"].any() else 0.0,
        **{IS_ADDED: True, STIMULUS_INDEX: len(stimuli) + np.arange(len(missing))},
    )
    lemma, form = missing.iloc[0][["written_lemma", "written_form"]]
    logger.info(f"{name}: {len(missing):,} forms that nobody gave have a share of 0, such as {lemma} → {form}.")
    return pd.concat([trials, added_trials], ignore_index=True), pd.concat([stimuli, missing], ignore_index=True)
