"""Maximum-likelihood weights of a log-linear model with a Gaussian prior."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import optimize, sparse

MAX_ITERATIONS = 200
RELATIVE_TOLERANCE = 1e-6  # of the loss, between two iterations


class IndicatorRows:
    """A sparse matrix of zeros and ones, which is built one row at a time."""

    def __init__(self) -> None:
        self._columns = array("i")
        self._row_starts = array("i", [0])

    def add_row(self, columns: Iterable[int]) -> int:
        """Append a row with ones in `columns`, and return its index."""
        self._columns.extend(columns)
        self._row_starts.append(len(self._columns))
        return len(self._row_starts) - 2

    def to_matrix(self, column_count: int) -> sparse.csr_array:
        """Return the rows as a matrix with `column_count` columns."""
        data = (np.ones(len(self._columns)), np.asarray(self._columns), np.asarray(self._row_starts))
        return sparse.csr_array(data, shape=(len(self._row_starts) - 1, column_count))


def fit_weights(
    candidate_groups: sparse.csr_array,
    group_constraints: sparse.csr_array,
    candidate_counts: Sequence[int],
    observed_counts: Sequence[float],
    l2_penalty: float,
) -> np.ndarray:
    """Return the weights that minimise the negative log likelihood plus `l2_penalty` / 2 times their sum of squares.

    Args:
        candidate_groups: (candidates, groups). Candidates of one stem share groups of constraints, so the two factors
            are smaller than their product, which is the tableau.
        group_constraints: (groups, constraints).
        candidate_counts: The positive number of consecutive candidates that belong to each stem.
        observed_counts: The training weight of each candidate.
        l2_penalty: The inverse of the prior's variance.
    """
    observed = np.asarray(observed_counts)
    stem_starts = np.cumsum([0, *candidate_counts[:-1]])
    stem_indices = np.repeat(np.arange(len(candidate_counts)), candidate_counts)
    stem_totals = np.add.reduceat(observed, stem_starts)[stem_indices]

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        harmonies = candidate_groups @ (group_constraints @ weights)
        log_probabilities = harmonies - np.logaddexp.reduceat(harmonies, stem_starts)[stem_indices]
        residuals = stem_totals * np.exp(log_probabilities) - observed
        loss = l2_penalty / 2 * weights @ weights - observed @ log_probabilities
        return loss, (residuals @ candidate_groups) @ group_constraints + l2_penalty * weights

    initial_weights = np.zeros(group_constraints.shape[1])
    options = {"maxiter": MAX_ITERATIONS, "ftol": RELATIVE_TOLERANCE}
    result = optimize.minimize(compute_loss_and_gradient, initial_weights, jac=True, method="L-BFGS-B", options=options)
    return result.x
