"""Selects a learner's settings on some stems, so that they can be judged on others."""

import random
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import JsonValue
from tqdm.auto import tqdm

from hf_pasttense.data.experiments.experiment import CLUSTER
from hf_pasttense.data.experiments.named import HALVES
from hf_pasttense.evaluation.rho import RankCorrelator
from hf_pasttense.learners.base import Learner
from hf_pasttense.morphology.pairs import Pair

MAX_CANDIDATE_COUNT = 24  # the budget of every learner
SAMPLING_SEED = 0
TUNED_SUFFIX = " (tuned)"
TUNED_LOG_SCORE = "tuned_log_score"  # a column of a stored fit

Settings = dict[str, JsonValue]
Trainer = Callable[[Settings], Learner]  # trains a learner like the given one, with other settings


class Candidates(NamedTuple):
    """The `settings` that were tried, of which the first are the learner's own, and the `log_scores` under each."""

    settings: list[Settings]
    log_scores: list[np.ndarray]


def list_candidate_settings(learner: Learner, fixed_keys: Sequence[str] = ()) -> list[Settings]:
    """Return the values of `learner` for the keys of its search space other than `fixed_keys`, and then the rest."""
    space = {key: values for key, values in learner.get_search_space().items() if key not in fixed_keys}
    own_values = learner.settings.to_recipe()
    own_settings = {key: own_values[key] for key in space if key in own_values}
    grid = [dict(zip(space, values, strict=True)) for values in product(*space.values())]
    others = [settings for settings in grid if settings != own_settings]
    if len(others) > MAX_CANDIDATE_COUNT:
        others = random.Random(SAMPLING_SEED).sample(others, MAX_CANDIDATE_COUNT)
    return [own_settings, *others]


def score_candidates(
    learner: Learner, pairs: Sequence[Pair], train: Trainer | None, fixed_keys: Sequence[str] = (), label: str = ""
) -> Candidates | None:
    """Score `pairs` under each candidate setting, with a progress bar if there is a `label`.

    Return None if `learner` has nothing to tune, or needs training and `train` is None.
    """
    settings = list_candidate_settings(learner, fixed_keys)
    if len(settings) == 1:
        return None
    log_scores = [np.array(learner.compute_scores(pairs))]
    for values in tqdm(settings[1:], label, leave=False, unit="setting", disable=None if label else True):
        candidate = learner.reconfigure(values) or (train(values) if train else None)
        if candidate is None:
            return None
        log_scores.append(np.array(candidate.compute_scores(pairs)))
    return Candidates(settings, log_scores)


def select_candidates(correlator: RankCorrelator, log_scores: Sequence[np.ndarray], masks: np.ndarray) -> np.ndarray:
    """Return, for each of `masks` (subsets, forms), the index of the first of `log_scores` with the highest `rho`."""
    rhos = [correlator.correlate_subsets(correlator.to_predictor(scores), masks) for scores in log_scores]
    return np.round(rhos, 9).argmax(axis=0)


def cross_validate(correlator: RankCorrelator, candidates: Candidates) -> tuple[np.ndarray, list[Settings]]:
    """Return each form's log score under the settings that the other folds select, and the settings of each fold.

    Scores under different settings are on different scales. So if the folds disagree, a form's score is the log of its
    quantile among the forms of its type under its fold's settings.
    """
    folds = correlator.assign_folds()
    indices = select_candidates(correlator, candidates.log_scores, folds != np.unique(folds)[:, None])
    settings = [candidates.settings[index] for index in indices]
    if len(set(indices)) == 1:
        return candidates.log_scores[indices[0]], settings
    predictors = pd.DataFrame(dict(enumerate(map(correlator.to_predictor, candidates.log_scores))))
    by_type = predictors.groupby(correlator.forms["type"].to_numpy())
    quantiles = ((by_type.rank() - 0.5) / by_type.transform("count")).to_numpy()
    return np.log(quantiles[np.arange(len(folds)), indices[folds]]), settings


def get_dev_mask(forms: pd.DataFrame) -> np.ndarray:
    """Return a mask of the `forms` in the dev half: by their `half`, or else every other stem or cluster."""
    if "half" in forms and set(forms["half"]) <= set(HALVES):
        return (forms["half"] == HALVES[0]).to_numpy()
    return pd.factorize(forms[CLUSTER if CLUSTER in forms else "lemma"], sort=True)[0] % 2 == 0
