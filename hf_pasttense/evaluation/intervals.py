"""`Rho`: an estimate of a rank correlation, with its interval, its p-value and Holm's correction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import special

KeyT = TypeVar("KeyT")

ALPHA = 0.05
MIN_STEM_COUNT = 5  # for an interval
MAX_CORRELATION = 1 - 1e-9  # keeps Fisher's z finite
ONE_SD_PERCENTILES = [15.87, 84.13]
RULE_OF_THREE = 3  # a sample of n stems can miss a behaviour that 3 in n stems have


@dataclass(frozen=True)
class Rho:
    """A rank correlation, or a difference of two.

    Attributes:
        value: The estimate.
        resampled: Its value in each resample of the stems.
        stem_count: The number of stems, or of clusters if those are resampled.
        null_error: Its standard error if the predictor were unrelated to the responses. The resamples of a predictor
            with few distinct values vary less than this, so it is a lower limit.
        adjusted_p_value: `p_value` after `correct_holm`.
    """

    value: float
    resampled: np.ndarray
    stem_count: int
    null_error: float = 0.0
    is_difference: bool = False
    adjusted_p_value: float | None = None

    @property
    def interval(self) -> list[float] | None:
        """The 95% interval: Student's t times the standard error, on Fisher's z scale for a correlation."""
        if self.stem_count < MIN_STEM_COUNT:
            return None
        bounds = self._scale(self.value) + np.array([-1, 1]) * self._critical_t * self._standard_error
        if self.is_difference:
            return bounds.tolist()
        low, high = np.tanh(bounds).tolist()
        max_certain = 1 - RULE_OF_THREE / self.stem_count
        return [min(low, max_certain, self.value), max(high, -max_certain, self.value)]

    @property
    def p_value(self) -> float | None:
        """The two-sided p-value for 0. It is below ALPHA exactly where `interval` excludes 0."""
        if self.stem_count < MIN_STEM_COUNT:
            return None
        t_value = abs(self._scale(self.value)) / self._standard_error
        return float(2 * special.stdtr(self.stem_count - 1, -t_value))

    @property
    def is_clear(self) -> bool:
        """True if the p-value, as adjusted if it was, is below ALPHA."""
        p_value = self.p_value if self.adjusted_p_value is None else self.adjusted_p_value
        return p_value is not None and p_value < ALPHA

    @property
    def is_clearly_positive(self) -> bool:
        return self.is_clear and self.value > 0

    @property
    def _critical_t(self) -> float:
        return special.stdtrit(self.stem_count - 1, 1 - ALPHA / 2)

    @cached_property
    def _standard_error(self) -> float:
        if self.is_difference:
            spread = self.resampled.std()
        else:  # unlike the standard deviation, the percentiles are robust to resamples that reach 1
            spread = np.ptp(np.percentile(self._scale(self.resampled), ONE_SD_PERCENTILES)) / 2
        return max(spread, self.null_error, RULE_OF_THREE / self.stem_count / self._critical_t)

    def _scale(self, values: np.ndarray | float) -> np.ndarray:
        if self.is_difference:
            return np.asarray(values)
        return np.arctanh(np.clip(values, -MAX_CORRELATION, MAX_CORRELATION))


def average_rhos(rhos: Sequence[Rho | None]) -> Rho | None:
    """Return the mean of `rhos`, which are from independently resampled experiments, or None if any is None."""
    defined = [rho for rho in rhos if rho is not None]
    if not defined or len(defined) < len(rhos):
        return None
    if len(defined) == 1:
        return defined[0]
    resample_count = min(len(rho.resampled) for rho in defined)
    min_errors = [max(rho.null_error, RULE_OF_THREE / rho.stem_count / 2) for rho in defined]
    return Rho(
        value=float(np.mean([rho.value for rho in defined])),
        resampled=np.mean([rho.resampled[:resample_count] for rho in defined], axis=0),
        stem_count=sum(rho.stem_count for rho in defined),
        null_error=float(np.linalg.norm(min_errors)) / len(defined),
        is_difference=defined[0].is_difference,
    )


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` after Holm's correction for their number."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def correct_holm(rhos: Mapping[KeyT, Rho | None]) -> dict[KeyT, Rho | None]:
    """Return `rhos`, which are one family of tests, with their `adjusted_p_value`."""
    tested = {key: rho for key, rho in rhos.items() if rho and rho.p_value is not None}
    p_values = adjust_p_values([rho.p_value or 0.0 for rho in tested.values()])
    adjusted = {key: replace(tested[key], adjusted_p_value=p) for key, p in zip(tested, p_values, strict=True)}
    return {**rhos, **adjusted}
