"""`rho`: Spearman's correlation with people within each type of form, with a bootstrap over stems."""

import zlib
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hf_pasttense.data.experiments.experiment import (
    CHOICE,
    CLUSTER,
    DECIMALS,
    MIN_FORM_COUNT,
    get_response_column,
    select_rankable_types,
)
from hf_pasttense.evaluation.controls import Controls
from hf_pasttense.evaluation.intervals import Rho

MIN_RESAMPLES, MAX_RESAMPLES = 100, 2000
MAX_RESAMPLED_FORM_COUNT = 10_000_000  # resamples times forms, so a large experiment gets fewer resamples
CHUNK_SIZE = 1_000_000  # resamples times forms that are ranked in one array
FOLD_COUNT = 10
FOLD_SEED = 0
MIN_NORM = 1e-6  # of ranks that are not constant


class Stratum(NamedTuple):
    """The correlation in one type of form."""

    rows: np.ndarray
    values: np.ndarray  # in the original sample, and in each resample
    predictor: np.ndarray  # centered ranks or their residuals, with a norm of 1, or 0 if they are constant
    response: np.ndarray
    degrees_of_freedom: int


class TypedRho(NamedTuple):
    """The `rho` of each type, and their mean. A type with a constant predictor has None, and counts as 0."""

    mean: Rho | None
    by_type: dict[str, Rho | None]
    strata: list[Stratum]


class RankCorrelator:
    """Correlates predictors with the mean responses to `task` in `forms`, all on the same resamples.

    The resampled units are the values of the column CLUSTER if `forms` has it, and otherwise the stems. They are
    numbered in sorted order, so that no figure depends on the order of `forms`.
    """

    def __init__(self, forms: pd.DataFrame, task: str, resample_count: int | None = None) -> None:
        self.forms = forms
        self.task = task
        self.human_means = forms[get_response_column(task)].to_numpy(float).round(DECIMALS)
        self.rows_by_type = select_rankable_types(self.human_means, forms["type"])
        self.stem_indices, stems = pd.factorize(forms[CLUSTER if CLUSTER in forms else "lemma"], sort=True)
        self.stem_count = len(stems)
        default_count = int(np.clip(MAX_RESAMPLED_FORM_COUNT // len(forms), MIN_RESAMPLES, MAX_RESAMPLES))
        self.resample_count = resample_count or default_count
        nonzero_means = np.sort(self.human_means[np.abs(self.human_means) > 0])
        self.seed = zlib.crc32(nonzero_means.tobytes())  # so that experiments are resampled independently
        self._cache: dict[tuple[bytes, Controls | None], TypedRho] = {}

    def to_predictor(self, log_scores: np.ndarray) -> np.ndarray:
        """Return the values to rank: `log_scores` or, for a choice, their log odds."""
        if self.task == CHOICE:
            return compute_log_odds(log_scores, self.forms["item"].to_numpy())
        return np.array(log_scores, float)

    def assign_folds(self) -> np.ndarray:
        """Return each form's fold for cross-validation. The forms of a stem or of a cluster share one."""
        return (np.random.default_rng(FOLD_SEED).permutation(self.stem_count) % FOLD_COUNT)[self.stem_indices]

    def correlate_types(self, predictor: np.ndarray, controls: Controls | None = None) -> TypedRho:
        """Return the `rho` of `predictor` in each type, and the mean weighted by forms. NaN excludes a form.

        With `controls`, it is the partial correlation given these.
        """
        key = predictor.tobytes(), controls
        if key not in self._cache:
            self._cache[key] = self._correlate_types(predictor, controls)
        return self._cache[key]

    def correlate_rows(self, predictor: np.ndarray, rows: np.ndarray) -> Rho:
        """Return Spearman's correlation of `predictor` with people on the forms at the indices `rows`."""
        return self._average_strata([self._correlate_ranks(predictor, rows)])

    def compute_difference(self, first: np.ndarray, second: np.ndarray) -> Rho | None:
        """Return the `rho` of the predictor `first` minus that of `second`, on the forms that both score."""
        predictors = np.array([first, second])
        predictors[:, np.isnan(predictors).any(axis=0)] = np.nan
        differences = []
        for left, right in zip(*(self.correlate_types(predictor).strata for predictor in predictors), strict=True):
            # Only the part of the responses that the predictors leave unexplained is noise.
            residual_sd = np.sqrt(max(1 - max(left.values[0] ** 2, right.values[0] ** 2), 0))
            contrast = (left.predictor - right.predictor) * residual_sd
            differences.append(left._replace(values=left.values - right.values, predictor=contrast))
        return self._average_strata(differences, is_difference=True) if differences else None

    def correlate_subsets(self, predictor: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the value of `rho` on each of `masks` (subsets, forms), without an interval."""
        sums, form_counts = np.zeros(len(masks)), np.zeros(len(masks))
        for rows in self.list_scored_rows(predictor).values():
            weights = masks[:, rows].astype(float)
            sums += weights.sum(axis=1) * _compute_spearman(predictor[rows], self.human_means[rows], weights)
            form_counts += weights.sum(axis=1)
        return sums / np.maximum(form_counts, 1)

    def list_scored_rows(self, predictor: np.ndarray) -> dict[str, np.ndarray]:
        """Return the indices at which `predictor` is not NaN, in each type that has enough of them."""
        scored_rows = {form_type: rows[~np.isnan(predictor[rows])] for form_type, rows in self.rows_by_type.items()}
        return {form_type: rows for form_type, rows in scored_rows.items() if len(rows) >= MIN_FORM_COUNT}

    def _correlate_types(self, predictor: np.ndarray, controls: Controls | None) -> TypedRho:
        by_type: dict[str, Rho | None] = dict.fromkeys(self.rows_by_type)
        scored_rows = self.list_scored_rows(predictor)
        strata = []
        for form_type, rows in scored_rows.items():
            if controls is None:
                stratum: Stratum | None = self._correlate_ranks(predictor, rows)
            else:
                stratum = self._correlate_residuals(predictor, rows, controls)
            if stratum:
                strata.append(stratum)
                by_type[form_type] = self._average_strata([stratum]) if stratum.predictor.any() else None
        if scored_rows and not strata:  # the controls leave nothing to explain
            return TypedRho(Rho(0.0, np.zeros(self.resample_count), self.stem_count), by_type, strata)
        return TypedRho(self._average_strata(strata) if strata else None, by_type, strata)

    def _correlate_ranks(self, predictor: np.ndarray, rows: np.ndarray) -> Stratum:
        variables = predictor[rows], self.human_means[rows]
        values = self._resample(rows, partial(_compute_spearman, *variables))
        ranks = [_normalize(_compute_centered_ranks(variable, np.ones((1, len(rows))))[0]) for variable in variables]
        return Stratum(rows, values, ranks[0], ranks[1], len(rows) - 1)

    def _correlate_residuals(self, predictor: np.ndarray, rows: np.ndarray, controls: Controls) -> Stratum | None:
        residuals = controls.residualize_ranks(np.column_stack([predictor, self.human_means]), rows)
        if residuals is None:
            return None
        first, second = map(_normalize, residuals.values.T)
        values = self._resample(residuals.rows, partial(_compute_pearson, first, second))
        return Stratum(residuals.rows, values, first, second, residuals.degrees_of_freedom)

    def _resample(self, rows: np.ndarray, compute_statistic: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `compute_statistic` to the weights (samples, forms) of `rows` in the sample and in its resamples."""
        stem_weights = _draw_stem_weights(self.seed, self.stem_count, self.resample_count)
        chunks = np.array_split(stem_weights, 1 + len(stem_weights) * len(rows) // CHUNK_SIZE)
        return np.concatenate([compute_statistic(chunk[:, self.stem_indices[rows]]) for chunk in chunks])

    def _average_strata(self, strata: Sequence[Stratum], is_difference: bool = False) -> Rho:
        """Return the mean of `strata`, weighted by their numbers of forms, with its standard error under the null."""
        weights = np.array([len(stratum.rows) for stratum in strata], float)
        weights /= weights.sum()
        means = weights @ np.array([stratum.values for stratum in strata])

        sums = np.zeros((3, len(strata), self.stem_count))  # by stem: of the predictor, of the response, and of 1
        independent_variance = 0.0
        for index, stratum in enumerate(strata):
            predictor = stratum.predictor * weights[index] * np.sqrt(len(stratum.rows) / stratum.degrees_of_freedom)
            independent_variance += predictor @ predictor / len(stratum.rows)
            stems = self.stem_indices[stratum.rows]
            sums[:, index] = [np.bincount(stems, term, self.stem_count) for term in (predictor, stratum.response, None)]
        # Forms of one stem covary, as the two options of a choice do, to the extent that both variables show.
        predictor_products, response_products, pair_counts = sums @ sums.transpose(0, 2, 1)
        variance = (predictor_products * response_products / np.maximum(pair_counts, 1)).sum()
        null_error = float(np.sqrt(max(variance, independent_variance)))
        return Rho(float(means[0]), means[1:], int(sums[2].any(axis=0).sum()), null_error, is_difference)


def compute_log_odds(log_scores: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Return the log odds of each form against the other options with its value in `items`.

    If all options of an item are ruled out, they count as equally likely.
    """
    _, item_indices, option_counts = np.unique(items, return_inverse=True, return_counts=True)
    positions = (
        np.argsort(np.argsort(item_indices, kind="stable")) - (option_counts.cumsum() - option_counts)[item_indices]
    )
    is_tied = np.bincount(item_indices, log_scores != -np.inf)[item_indices] == 0
    option_scores = np.where(is_tied, 0, log_scores)

    table = np.full((len(option_counts), option_counts.max()), -np.inf)  # (items, options)
    table[item_indices, positions] = option_scores
    rival_scores = table[item_indices]  # (forms, options)
    rival_scores[np.arange(len(item_indices)), positions] = -np.inf
    with np.errstate(invalid="ignore"):
        log_odds = option_scores - np.logaddexp.reduce(rival_scores, axis=1)
    return log_odds.round(DECIMALS)  # equal shares must tie, whatever scores they came from


@lru_cache(maxsize=1)  # consecutive correlators are usually of one experiment
def _draw_stem_weights(seed: int, stem_count: int, resample_count: int) -> np.ndarray:
    """Return (1 + resamples, stems): how often each stem occurs in the original sample, and in each resample."""
    probabilities = np.full(stem_count, 1 / stem_count)
    draws = np.random.default_rng(seed).multinomial(stem_count, probabilities, resample_count)
    return np.vstack([np.ones(stem_count), draws])


def _normalize(values: np.ndarray) -> np.ndarray:
    norm = np.linalg.norm(values)
    return values / norm if norm > MIN_NORM else np.zeros(len(values))


def _compute_spearman(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Spearman's correlation for each row of `weights` (samples, forms), or 0 where a variable is constant."""
    return correlate_centered(
        _compute_centered_ranks(first, weights), _compute_centered_ranks(second, weights), weights
    )


def _compute_pearson(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Like `_compute_spearman`, for the values themselves."""
    totals = np.maximum(weights.sum(axis=1), 1)
    first, second = (values - (weights @ values / totals)[:, None] for values in (first, second))
    return correlate_centered(first, second, weights)


def correlate_centered(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted correlation in each row of the centered (samples, forms), or 0 where one is constant."""
    covariance = np.einsum("sf,sf,sf->s", weights, first, second)
    first_variance = np.einsum("sf,sf,sf->s", weights, first, first)
    second_variance = np.einsum("sf,sf,sf->s", weights, second, second)
    return covariance / np.maximum(np.sqrt(first_variance * second_variance), MIN_NORM)


def _compute_centered_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (samples, forms): the average ranks of `values`, each repeated by its weight, minus the mean rank."""
    order = np.argsort(values, kind="stable")
    _, tie_starts, tie_indices = np.unique(values[order], return_index=True, return_inverse=True)
    tie_sizes = np.add.reduceat(weights[:, order], tie_starts, axis=1)
    tie_ends = tie_sizes.cumsum(axis=1)
    tie_ranks = tie_ends - (tie_sizes + tie_ends[:, -1:]) / 2
    return tie_ranks[:, tie_indices[np.argsort(order)]]
