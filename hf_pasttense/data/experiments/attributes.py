"""The input's other columns, as attributes of an experiment's forms: covariates, and clusters of stems."""

import logging

import numpy as np
import pandas as pd

from hf_pasttense.data.experiments.experiment import CLUSTER, FORM_INDEX, IS_ADDED, UNLISTED
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.headings import normalize_heading
from hf_pasttense.io.tables import Table

logger = logging.getLogger(__name__)

MIN_CLUSTER_COUNT = 5  # for a column to be taken for clusters by its heading alone


def select_form_attributes(rows: pd.DataFrame, trials: pd.DataFrame, items: pd.Series) -> pd.DataFrame:
    """Return a row for each form, with the columns of `rows` that are constant across each form's `trials`.

    A form that the input does not list has the value of its item in `items`, if the column is constant within items.
    """
    is_listed = trials[FORM_INDEX].to_numpy() != UNLISTED
    is_added = trials[IS_ADDED].to_numpy()[is_listed]
    row_indices = trials["row"].to_numpy()[is_listed]
    form_indices = trials[FORM_INDEX].to_numpy()[is_listed]
    first_trials = np.unique(form_indices, return_index=True)[1]
    first_rows, is_added_form = row_indices[first_trials], is_added[first_trials]
    attributes = {}
    for heading, column in rows.items():
        codes, _ = column.factorize()
        if (codes[row_indices] == codes[first_rows][form_indices]).all():
            values = column.iloc[first_rows].set_axis(items.index)
            varies_within_items = is_added_form.any() and (values.groupby(items).nunique() > 1).any()
            attributes[heading] = values.mask(is_added_form & varies_within_items, "")
    return pd.DataFrame(attributes, index=items.index)


def find_attribute(forms: pd.DataFrame, heading: str) -> str | None:
    """Return the column of `forms` that has `heading`, apart from case and punctuation, or None."""
    columns = {normalize_heading(column): column for column in forms.columns}
    return heading if heading in forms else columns.get(normalize_heading(heading))


def assign_clusters(forms: pd.DataFrame, heading: str | None, table: Table) -> pd.DataFrame:
    """Return `forms` with CLUSTER from the column `heading`, or by default from a suitable column of that name."""
    if heading and normalize_heading(heading) not in table.heading_keys:
        raise build_unknown_name_error("column", heading, table.header)
    column = find_attribute(forms, heading or CLUSTER)
    clusters = forms[column].astype(str).str.strip() if column else None
    forms = forms.rename(columns={CLUSTER: f"input_{CLUSTER}"})
    is_valid = clusters is not None and (clusters != "").all() and clusters.groupby(forms["lemma"]).nunique().max() == 1
    if heading and not is_valid:
        raise InputError(f"{table.name}: the clusters in {heading!r} must have exactly one value for each stem.")
    if clusters is None or not is_valid or (not heading and clusters.nunique() < MIN_CLUSTER_COUNT):
        return forms
    logger.info(f"{table.name}: intervals resample the {clusters.nunique()} values of {column!r} in place of stems.")
    if column == CLUSTER:
        forms = forms.drop(columns=f"input_{CLUSTER}")
    return forms.assign(**{CLUSTER: clusters})
