"""The columns of a lexicon's rows, and the assignment of rows to splits and folds."""

import hashlib
import math

import numpy as np
import pandas as pd

from hf_pasttense.morphology.english import IRREGULAR, REGULAR

COLUMNS = ("lemma", "form", "features", "frequency", "regularity", "verb_class", "spelling", "form_spelling", "split")
ITEM_COLUMNS = ["lemma", "spelling", "features"]  # rows that agree in these are variants of one item

SPLITS = ("train", "validation", "test")
NO_TEST_WORDS = "no test words"  # the `test_data` of a lexicon whose rows are all declared as training rows
HELD_OUT_SHARE = 0.1
SPLIT_SEED = 0  # a lexicon's splits and folds are the same in every run
RESAMPLING_DEV_SHARES = {IRREGULAR: 0.2, REGULAR: 0.01}


def assign_item_ids(rows: pd.DataFrame) -> pd.Series:
    """Return an ID for each of `rows`, which the variants of one item share: dreamed and dreamt."""
    return rows.groupby(ITEM_COLUMNS, dropna=False, sort=False).ngroup()


def hash_rows(rows: pd.DataFrame, float_format: str | None = None) -> str:
    """Return the SHA-256 of `rows` as CSV, with floats in `float_format`."""
    return hashlib.sha256(rows.to_csv(index=False, lineterminator="\n", float_format=float_format).encode()).hexdigest()


def is_also_held_out(rows: pd.DataFrame) -> pd.Series:
    """Return a mask of the training `rows` that have the lemma, form and features of a dev or test row."""
    is_training = rows["split"] == "train"
    if is_training.all():
        return ~is_training
    pair_columns = [rows[name] for name in ("lemma", "form", "features")]
    return is_training & ~is_training.groupby(pair_columns).transform("all")


def has_trained_lemma(rows: pd.DataFrame) -> pd.Series:
    """Return a mask of the `rows` whose lemma occurs in the train split."""
    return (rows["split"] == "train").groupby(rows["lemma"], sort=False).transform("any")


def sample_stratified(strata: pd.Series, count: int, rng: np.random.Generator) -> pd.Index:
    """Draw `count` index labels of `strata`, such that each stratum is within one label of its proportional share."""
    shuffled = strata.iloc[rng.permutation(len(strata))].sort_values(kind="stable")
    positions = (np.arange(count) + rng.random()) * len(strata) / max(count, 1)
    return shuffled.index[positions.astype(int)]


def sample_lemmas(rows: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.Index:
    """Draw `count` lemmas of `rows`, stratified by label. A lemma with any irregular form counts as irregular."""
    lemmas = rows.sort_values("regularity", kind="stable").drop_duplicates("lemma").set_index("lemma").sort_index()
    return sample_stratified(lemmas["regularity"].fillna("") + lemmas["verb_class"].fillna(""), count, rng)


def assign_splits(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with an empty test or validation split filled with a tenth of the training lemmas."""
    rows = rows.copy()
    rng = np.random.default_rng(SPLIT_SEED)
    for split in ("test", "validation"):
        if not (rows["split"] == split).any():
            is_training = rows["split"] == "train"
            count = math.ceil(HELD_OUT_SHARE * rows.loc[is_training, "lemma"].nunique())
            lemmas = sample_lemmas(rows[is_training], count, rng)
            rows.loc[is_training & rows["lemma"].isin(lemmas), "split"] = split
    return rows


def draw_paper_dev_split(rows: pd.DataFrame, resampled: bool, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split `rows` into training and dev by row, as the paper does, so that a repeated verb can be in both."""
    rng = np.random.default_rng(seed)
    if resampled:
        dev_index = pd.Index([], dtype=int)
        for regularity, share in RESAMPLING_DEV_SHARES.items():
            classes = rows.loc[rows["regularity"] == regularity, "verb_class"]
            dev_index = dev_index.append(sample_stratified(classes, math.ceil(share * len(classes)), rng))
    else:
        dev_index = sample_stratified(rows["regularity"] == IRREGULAR, math.ceil(HELD_OUT_SHARE * len(rows)), rng)
    return rows.drop(index=dev_index), rows.loc[dev_index]


def assign_folds(groups: pd.Series, is_irregular: pd.Series, fold_count: int) -> pd.Series:
    """Return a fold index for each row, such that rows with the same value of `groups` share a fold.

    The largest groups are assigned first. A group with irregular rows goes to the fold with the fewest irregular
    rows, and any other group to the fold with the fewest rows.
    """
    counts = is_irregular.groupby(groups).agg(["sum", "size"])
    counts = counts.iloc[np.random.default_rng(SPLIT_SEED).permutation(len(counts))]
    counts = counts.sort_values(["sum", "size"], ascending=False, kind="stable")
    irregular_totals = [0] * fold_count
    row_totals = [0] * fold_count
    fold_by_group = {}
    for group, irregular_count, row_count in counts.itertuples():
        totals = irregular_totals if irregular_count else row_totals
        fold_index = totals.index(min(totals))
        fold_by_group[group] = fold_index
        irregular_totals[fold_index] += irregular_count
        row_totals[fold_index] += row_count
    return groups.map(fold_by_group)
