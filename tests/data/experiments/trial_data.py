"""One made-up experiment, which the tests write in each layout and expect to read back."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from hf_pasttense import InputError
from hf_pasttense.data.experiments.filters import RowFilter
from hf_pasttense.data.experiments.layout import detect_tasks, read_experiment_table
from hf_pasttense.data.experiments.trials import build_trials

STEMS = ["Glump", "Trasch", "Wölk", "Frenz", "Plauk", "Nurt"]
PARTICIPANTS = ["P1", "P2", "P3", "P4", "P5"]
RNG = np.random.default_rng(0)
TRIALS = pd.DataFrame(
    [
        (participant, stem, stem + "e", stem + "en", int(index < stem_index % 4 + 1))
        for index, participant in enumerate(PARTICIPANTS)
        for stem_index, stem in enumerate(STEMS)
    ],
    columns=["participant", "lemma", "option_1", "option_2", "chosen_index"],
)
TRIALS["response"] = TRIALS["option_1"].mask(TRIALS["chosen_index"] == 1, TRIALS["option_2"])
CHOICES = TRIALS.drop(columns="chosen_index")
ANSWERS = TRIALS[["participant", "lemma", "response"]]
RATINGS = TRIALS.melt(["participant", "lemma"], ["option_1", "option_2"], value_name="form").drop(columns="variable")
RATINGS["rating"] = RNG.integers(1, 6, len(RATINGS))
LABELS = ["very bad", "bad", "neutral", "good", "very good"]


def summarize(source, columns=None, missing=None, where=None, task=None):
    """Return the main task, its participant count, and the (lemma, form, value) of each of its responses."""
    table = read_experiment_table(source, columns, "--columns", missing, RowFilter(where))
    task = detect_tasks(table, task)[0]
    trials = build_trials(table, [task], None)[0].dropna(subset="value")
    responses = sorted(zip(trials["lemma"], trials["form"], trials["value"], strict=True))
    return task, trials["participant"].nunique() if "participant" in trials else None, responses


def summarize_with_suggested_flag(source, message, **options):
    """Expect an error that matches `message`, and return the summary under the first flag that it suggests."""
    with pytest.raises(InputError, match=message) as error:
        summarize(source, **options)
    flag, value = re.search(r"--(where|missing|columns)[ =]('[^']*'|\S+?)\.(?: |$)", str(error.value)).groups()
    return summarize(source, **options | {flag: shlex.split(value)[0]})
