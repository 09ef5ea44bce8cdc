"""The covariates of `rho_controlled`, and the residuals of ranks given these."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from hf_pasttense.data.experiments.experiment import CHOICE
from hf_pasttense.data.experiments.form_changes import label_changes
from hf_pasttense.morphology.segments import remove_stress, split_segments

CHANGE = "change"
LENGTH = "length"
MIN_DEGREES_OF_FREEDOM = 2
MIN_SINGULAR_VALUE = 1e-6  # of a direction that the controls span


class Residuals(NamedTuple):
    """The `values` (forms, variables) that remain for the forms at the indices `rows`."""

    rows: np.ndarray
    values: np.ndarray
    degrees_of_freedom: int


@dataclass(frozen=True, eq=False)
class Controls:
    """What `rho_controlled` holds constant for `forms`: their change, their length in segments, and `covariates`.

    In a choice, a form's share depends on its rivals, so their changes and lengths are controlled too.

    Attributes:
        covariates: A row for each form. Numeric columns are ranked, the others are categories, and NaN excludes a form.
    """

    forms: pd.DataFrame
    task: str
    covariates: pd.DataFrame

    @property
    def names(self) -> list[str]:
        return [CHANGE, LENGTH, *self.covariates]

    def residualize_ranks(self, variables: np.ndarray, rows: np.ndarray) -> Residuals | None:
        """Return the ranks of `variables` (forms, variables) at `rows`, less what the controls predict linearly.

        A form that is alone with its change is left out. Return None if too few degrees of freedom remain.
        """
        changes, covariates = self._design
        rows = rows[self._is_complete[rows]]
        _, change_indices, form_counts = np.unique(changes[rows], return_inverse=True, return_counts=True)
        is_shared = form_counts[change_indices] > 1
        rows, change_indices = rows[is_shared], change_indices[is_shared]
        if len(rows) <= MIN_DEGREES_OF_FREEDOM:
            return None
        columns = [stats.rankdata(variables[rows], axis=0)]
        for values in covariates:
            is_numeric = values.dtype == float
            columns.append(
                stats.rankdata(values[rows]) if is_numeric else values[rows, None] == np.unique(values[rows])
            )
        table = np.column_stack(columns)
        sums = np.zeros((len(form_counts), table.shape[1]))  # by change
        np.add.at(sums, change_indices, table)
        centered = table - (sums / form_counts[:, None])[change_indices]
        ranks, design = np.split(centered, [variables.shape[1]], axis=1)

        basis, singular_values, _ = np.linalg.svd(design, full_matrices=False)
        basis = basis[:, singular_values > MIN_SINGULAR_VALUE]
        degrees_of_freedom = len(rows) - int((form_counts > 1).sum()) - basis.shape[1]
        if degrees_of_freedom < MIN_DEGREES_OF_FREEDOM:
            return None
        return Residuals(rows, ranks - basis @ (basis.T @ ranks), degrees_of_freedom)

    @cached_property
    def _is_complete(self) -> np.ndarray:
        return self.covariates.notna().all(axis=1).to_numpy()

    @cached_property
    def _design(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The index of each form's change, and each other control as floats or as the integer codes of categories."""
        forms = self.forms
        changes, _ = label_changes(forms).factorize()
        lengths = np.array([len(split_segments(remove_stress(form))) for form in forms["form"].tolist()], float)
        covariates = [lengths]
        if self.task == CHOICE:
            items, _ = forms["item"].factorize()
            option_sets = np.bincount(items, pd.util.hash_array(changes) >> 24)  # the sum ignores the options' order
            changes = np.unique(option_sets, return_inverse=True)[1][items] * len(changes) + changes
            covariates.append(np.bincount(items, lengths)[items] - lengths)
        for _, column in self.covariates.items():
            covariates.append(column.to_numpy(float) if column.dtype.kind in "fiu" else column.factorize()[0])
        return changes, covariates
