"""From the trials of one task to `Responses`, in an order that does not depend on the input's."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import FORM_GROUP, FORM_INDEX, RATING, Responses
from hf_pasttense.data.experiments.layout import COUNTS, detect_unit
from hf_pasttense.data.experiments.stimuli import STIMULUS_INDEX
from hf_pasttense.io.tables import Table

SORT_KEYS = ["lemma", "features", FORM_GROUP, "is_listed", "form", "type"]


def collect_responses(table: Table, trials: pd.DataFrame, stimuli: pd.DataFrame, task: str, notes: Record) -> Responses:
    """Return the responses to `task`, with counts expanded to single answers. Record the values' unit in `notes`."""
    columns = ["row", "value", "is_answer", "participant", "item", FORM_INDEX, STIMULUS_INDEX]
    trials = trials.loc[(trials["task"] == task) & trials["value"].notna(), trials.columns.intersection(columns)]
    item_by_form = stimuli[stimuli["is_listed"]].drop_duplicates(FORM_INDEX)["item"].to_numpy()
    form_indices = trials[FORM_INDEX].to_numpy()
    participants = trials["participant"].to_numpy() if "participant" in trials else None
    responses = Responses(
        form_indices, trials["value"].to_numpy(), trials["item"].to_numpy(), item_by_form, participants, True
    )
    trial_indices = np.arange(len(trials))

    if not trials["is_answer"].any():
        unit = None if task == RATING else detect_unit(table, trials)
        if unit:
            notes["values"] = unit
        if unit == COUNTS:
            trial_indices = np.repeat(trial_indices, responses.value.astype(int))
            responses = replace(responses.select_trials(trial_indices), value=np.ones(len(trial_indices)))
        else:
            form_groups = np.arange(len(item_by_form))
            responses = replace(responses, group=form_indices, form_groups=form_groups, are_answers=False)

    stimulus_ranks = stimuli.groupby(SORT_KEYS).ngroup().to_numpy()[trials[STIMULUS_INDEX]][trial_indices]
    if responses.participant is None:
        return responses.select_trials(np.lexsort([responses.value, stimulus_ranks]))
    return _renumber_participants(responses, stimulus_ranks, table, trials["row"].to_numpy()[trial_indices])


def _renumber_participants(
    responses: Responses, stimulus_ranks: np.ndarray, table: Table, row_indices: np.ndarray
) -> Responses:
    """Number the participants by a hash of their responses, so that neither names nor order affect random splits."""
    assert responses.participant is not None
    _, first_trials, participants = np.unique(responses.participant, return_index=True, return_inverse=True)
    trial_contents = pd.DataFrame({"stimulus": stimulus_ranks, "value": responses.value})
    hashes = np.zeros(len(first_trials), np.uint64)
    np.add.at(hashes, participants, pd.util.hash_pandas_object(trial_contents, index=False).to_numpy())
    order = np.argsort(hashes, kind="stable")
    cells = table.columns[table.positions["participant"][0]]
    names = [cells[row_index].strip() for row_index in row_indices[first_trials[order]]]
    return replace(responses, participant=np.argsort(order)[participants], participant_names=names)
