"""Maps log scores to the scale of people's responses, with a temperature and a bias per type, cross-validated."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hf_pasttense.data.experiments.experiment import CHOICE, MIN_FORM_COUNT, RATING, Responses
from hf_pasttense.evaluation.intervals import MIN_STEM_COUNT
from hf_pasttense.evaluation.rho import RankCorrelator

RULED_OUT_MARGIN = np.log(10)  # a form that is ruled out gets a tenth of the learner's lowest probability
L2_PENALTY = 1e-3  # keeps a parameter finite where the responses are constant
MIN_INVERSE_TEMPERATURE = 1e-6  # below it, the scores do not improve the predictions


class Calibration(NamedTuple):
    """The result of `calibrate_scores`."""

    predictions: np.ndarray  # each form's share or rating, from the folds without its stem
    r: float | None
    r_by_type: dict[str, float | None]
    log_likelihood: float | None  # per trial
    temperature: float | None  # fitted on all stems; None if the scores do not improve the predictions


def calibrate_scores(correlator: RankCorrelator, log_scores: np.ndarray, responses: Responses) -> Calibration | None:
    """Predict `responses` from `log_scores`, by a softmax of score / temperature + bias over the forms of each item.

    If people could give unlisted answers, an outside option with the logit 0 stands for these. A rating is an item of
    one form and the outside option, scaled to the range of the ratings. Return None if there is too little data.
    """
    forms, human_means = correlator.forms, correlator.human_means
    predictor = correlator.to_predictor(log_scores)
    is_used = np.isfinite(human_means) & ~np.isnan(predictor)
    means = human_means[is_used]
    finite_scores = log_scores[is_used & np.isfinite(log_scores)]
    if len(set(correlator.stem_indices[is_used])) < MIN_STEM_COUNT or not len(finite_scores) or not np.ptp(means):
        return None

    is_rating = correlator.task == RATING
    if is_rating:
        items = np.arange(len(means))
        low, high = responses.value.min(), responses.value.max()
    else:
        items = pd.factorize(forms["item"][is_used])[0]
        low, high = 0.0, max(np.bincount(items, means).max(), 1.0)  # percentages sum to more than 1
    shares = (means - low) / (high - low)
    if correlator.task == CHOICE:
        shares = shares / np.maximum(np.bincount(items, shares), 1e-12)[items]
    scores = np.maximum(log_scores[is_used], finite_scores.min() - RULED_OUT_MARGIN)
    score_sd = scores.std() or 1.0
    type_indices = pd.factorize(forms["type"][is_used], sort=True)[0]
    model = _SoftmaxModel((scores - scores.mean()) / score_sd, type_indices, items, shares)

    trial_counts = responses.compute_totals()[1][is_used]
    folds = correlator.assign_folds()
    response_range = 1 if responses.are_answers else high - low
    predictions = np.full(len(forms), np.nan)
    predictions[is_used] = model.cross_validate(trial_counts, folds[is_used]) * response_range + low

    inverse_temperature = model.fit(trial_counts)[0]
    temperature = float(score_sd / inverse_temperature) if inverse_temperature > MIN_INVERSE_TEMPERATURE else None
    r_by_type: dict[str, float | None] = dict.fromkeys(correlator.rows_by_type)
    form_counts = []
    for form_type, type_rows in correlator.rows_by_type.items():
        rows = type_rows[is_used[type_rows]]
        form_counts.append(len(rows))
        # With a constant predictor, only the biases of the folds would vary.
        is_varied = all(len(set(values[rows])) > 1 for values in (human_means, predictor, predictions))
        if temperature and len(rows) >= MIN_FORM_COUNT and is_varied:
            r_by_type[form_type] = float(np.corrcoef(predictions[rows], human_means[rows])[0, 1])
    r_values = [value or 0 for value in r_by_type.values()]
    r = float(np.average(r_values, weights=form_counts)) if any(r_values) else None

    log_likelihood = None
    if responses.are_answers:
        log_likelihood = _compute_answer_likelihood(responses, predictions)
    elif is_rating and len(np.unique(responses.form)) < len(responses.form):  # means alone have no likelihood
        log_likelihood = _compute_rating_likelihood(responses, predictions, folds)
    return Calibration(predictions, r, r_by_type, log_likelihood, temperature)


@dataclass(frozen=True)
class _SoftmaxModel:
    """A conditional logit model. Its parameters are the inverse temperature, followed by the bias of each type."""

    scores: np.ndarray
    types: np.ndarray
    items: np.ndarray
    shares: np.ndarray

    @cached_property
    def outside_logit(self) -> float:
        """0 if the shares of any item sum to less than 1, and otherwise minus infinity."""
        return 0.0 if (np.bincount(self.items, self.shares) < 1 - 1e-6).any() else -np.inf

    def cross_validate(self, trial_counts: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Return each form's predicted share, with the parameters that were fitted on the other `folds`."""
        predictions = np.empty(len(self.shares))
        for fold in np.unique(folds):
            is_held_out = folds == fold
            logits, log_normalizers = self._compute_logits(self.fit(trial_counts * ~is_held_out))
            predictions[is_held_out] = np.exp(logits - log_normalizers)[is_held_out]
        return predictions

    def fit(self, trial_counts: np.ndarray) -> np.ndarray:
        """Return the parameters that minimize the cross-entropy. The inverse temperature cannot be negative."""
        from scipy.optimize import minimize  # slow to import

        trials_per_form = trial_counts / np.bincount(self.items)[self.items]

        def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits, log_normalizers = self._compute_logits(parameters)
            errors = trial_counts * (np.exp(logits - log_normalizers) - self.shares)
            gradient = np.append(errors @ self.scores, np.bincount(self.types, errors)) + L2_PENALTY * parameters
            cross_entropy = trials_per_form @ log_normalizers - (trial_counts * self.shares) @ logits
            loss = cross_entropy + L2_PENALTY * parameters @ parameters / 2
            return loss / trial_counts.sum(), gradient / trial_counts.sum()

        bounds = [(0, None), *[(None, None)] * (self.types.max() + 1)]
        return minimize(compute_loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x

    def _compute_logits(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each form's logit, and the log-sum-exp of the logits of its item."""
        logits = parameters[0] * self.scores + parameters[1:][self.types]
        maxima = np.full(self.items.max() + 1, self.outside_logit)
        np.maximum.at(maxima, self.items, logits)
        sums = np.bincount(self.items, np.exp(logits - maxima[self.items])) + np.exp(self.outside_logit - maxima)
        return logits, (maxima + np.log(sums))[self.items]


def _compute_answer_likelihood(responses: Responses, predictions: np.ndarray) -> float:
    """Return the mean log of each answer's predicted share. An unlisted answer has the share that is left over."""
    is_scored = np.isfinite(predictions)
    group_count = max(responses.group.max(), responses.form_groups.max()) + 1
    listed_shares = np.bincount(responses.form_groups[is_scored], predictions[is_scored], group_count)
    listed_shares = listed_shares[responses.group]
    answer_shares = np.append(predictions, np.nan)[responses.form]
    probabilities = np.where(np.isnan(answer_shares), 1 - listed_shares, answer_shares)
    return float(np.log(probabilities[listed_shares > 0].clip(1e-12)).mean())


def _compute_rating_likelihood(responses: Responses, predictions: np.ndarray, folds: np.ndarray) -> float:
    """Return the mean log density of the ratings, as normal around `predictions` with the other folds' variance."""
    errors = responses.value - predictions[responses.form]
    is_scored = np.isfinite(errors)
    squared_errors = errors[is_scored] ** 2
    trial_folds = folds[responses.form][is_scored]
    other_sums = squared_errors.sum() - np.bincount(trial_folds, squared_errors)
    other_counts = len(trial_folds) - np.bincount(trial_folds)
    variances = (other_sums / other_counts)[trial_folds]
    return float(-(np.log(2 * np.pi * variances) + squared_errors / variances).mean() / 2)
