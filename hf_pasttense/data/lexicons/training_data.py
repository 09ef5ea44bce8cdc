"""The words of one run: frequency conditions, the dev split, vocabulary growth and per-epoch resampling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow
from datasets import ClassLabel, Dataset

from hf_pasttense.data.lexicons.axes import ALL_CONDITIONS, RESAMPLERS, TYPEBOTH
from hf_pasttense.data.lexicons.lexicon import Lexicon
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.splits import COLUMNS, ITEM_COLUMNS, assign_item_ids, draw_paper_dev_split
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.morphology.english import IRREGULAR, REGULARITIES
from hf_pasttense.morphology.pairs import FeatureSystem

SNAPSHOT_COLUMNS = ["lemma", "form", "features", "regularity", "verb_class", "spelling", "form_spelling"]
REQUIRED_COLUMNS = {"tokenboth": ("frequency",), "tokenirr": ("frequency", "regularity")}
MAX_EPOCH_ROWS = 2_000_000


@dataclass(frozen=True)
class TrainingData:
    """The rows that a run trains on, and those that select its best epoch."""

    lexicon: Lexicon  # with the splits of this run
    training: pd.DataFrame  # from `select_condition_rows`
    dev: pd.DataFrame
    seed: int  # for every random draw from the words
    stages: Sequence[Sequence[str]] = ()  # the lemmas of each stage, if the vocabulary grows

    @classmethod
    def from_lexicon(
        cls,
        lexicon: Lexicon,
        condition: str,
        dev_split: str | None,
        seed: int,
        resampled: bool = False,
        vocabulary_size: int | None = None,
        order_by: str | None = None,
    ) -> "TrainingData":
        """Select the training and dev rows of `lexicon`.

        Args:
            condition: One of ALL_CONDITIONS.
            dev_split: "lemma" for the lexicon's validation split, "paper" to draw rows with `seed`, or None for no dev.
            resampled: Whether the recipe resamples, which changes the paper's dev shares.
            vocabulary_size: If set, train on only this many lemmas.
            order_by: The numeric column that orders those lemmas, ascending. By default, descending frequency.
        """
        dev = lexicon.split("validation")
        if vocabulary_size:
            # The vocabulary is selected before dev, so that all learners of one size train on the same words.
            rows = _select_vocabulary(lexicon.trainable_rows, vocabulary_size, order_by)
            dev = dev.drop(index=rows.index, errors="ignore")
        else:
            rows = lexicon.split("train") if dev_split == "lemma" else lexicon.trainable_rows
        training = _apply_condition(lexicon, condition, rows)
        if dev_split == "paper":
            all_rows = training
            training, dev = draw_paper_dev_split(all_rows, resampled, seed)
            if condition == TYPEBOTH:  # a verb's variants stay together
                is_dev = all_rows["lemma"].isin(dev["lemma"])
                training, dev = all_rows[~is_dev], all_rows[is_dev]
        return cls(lexicon, training, dev if dev_split else dev[:0], seed)

    @classmethod
    def from_dataset(cls, words: Dataset, seed: int) -> "TrainingData":
        """Use every row of `words` for training, unchanged, without dev words."""
        columns = {name: get_column_values(words, name) for name in words.column_names}
        rows = pd.DataFrame(dict.fromkeys(COLUMNS) | {"features": ""} | columns | {"split": "train"})
        lexicon = Lexicon("words", rows, features=FeatureSystem([], sorted(set(rows["features"]))))
        return cls(lexicon, rows, rows[:0], seed)

    def with_stages(self, sizes: Sequence[int], order_by: str | None) -> "TrainingData":
        """Return a copy whose vocabulary grows through `sizes`, in the order of the column `order_by`."""
        training_lemmas = set(self.training["lemma"])
        lemmas = [lemma for lemma in _sort_lemmas(self.lexicon.trainable_rows, order_by) if lemma in training_lemmas]
        return replace(self, stages=[lemmas[:size] for size in sizes])

    def select_stage(self, index: int) -> "TrainingData":
        """Return a copy with only the training words of the stage at `index`."""
        return replace(self, training=self.training[self.training["lemma"].isin(self.stages[index])], stages=())

    def with_condition(self, condition: str) -> "TrainingData":
        """Return a copy with the same training lemmas under another frequency `condition`."""
        rows = self.lexicon.trainable_rows
        rows = rows[rows["lemma"].isin(self.training["lemma"])].assign(split="train")
        return replace(self, training=_apply_condition(self.lexicon, condition, rows))

    @cached_property
    def words(self) -> Dataset:
        """The training rows, as `Learner.fit` receives them."""
        return self._to_dataset(self.training)

    @cached_property
    def dev_words(self) -> Dataset:
        return self._to_dataset(self.dev)

    def create_snapshot(self) -> LexiconSnapshot:
        """Return the lexicon as the run stores it: trainable rows that are not trained on count as validation."""
        lexicon = self.lexicon
        rows = lexicon.verbs
        run_splits = rows["lemma"].isin(self.training["lemma"]).map({True: "train", False: "validation"})
        is_trainable = rows.index.isin(lexicon.trainable_rows.index)
        table = rows[SNAPSHOT_COLUMNS].assign(split=run_splits.where(is_trainable, rows["split"]))
        training_text = "".join([*self.training["lemma"].unique(), *self.training["form"].unique()])
        return LexiconSnapshot(
            data=lexicon.name,
            test_data=lexicon.test_name or lexicon.name,
            language=lexicon.language,
            is_english_past=lexicon.is_english_past,
            notation=lexicon.notation,
            features=lexicon.features,
            symbols="".join(sorted(set(training_text))),
            columns=table.astype(object).where(table.notna(), None).to_dict("list"),
        )

    def _to_dataset(self, rows: pd.DataFrame) -> Dataset:
        missing_columns = {name for name in COLUMNS if not self.lexicon.has_column(name)} - {"features"}
        rows = rows.drop(columns=[*missing_columns, "split"]).assign(weight=rows.get("weight", 1.0))
        return Dataset(pyarrow.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata())


def select_condition_rows(lexicon: Lexicon, condition: str, *splits: str) -> pd.DataFrame:
    """Return the rows of `splits` in one epoch of `condition`. Under `typeboth`, they have a `weight` column."""
    return _apply_condition(lexicon, condition, lexicon.split(*splits))


def expand_by_frequency(dataset: Dataset, only: str | None = None) -> Dataset:
    """Repeat each row as often as its `frequency` says.

    Args:
        dataset: Words with a `frequency` column.
        only: "regular" or "irregular", to repeat only those rows and keep the others once.

    Returns:
        The repeated rows, in their original order.
    """
    if only not in (None, *REGULARITIES):
        raise build_unknown_name_error("regularity", only, REGULARITIES)
    is_repeated = get_column_values(dataset, "regularity") == only if only else np.ones(len(dataset), dtype=bool)
    return dataset.select(_repeat_indices(get_column_values(dataset, "frequency"), is_repeated), keep_in_memory=True)


def resample(dataset: Dataset, method: str, *, seed: int = 42, epoch: int = 0) -> Dataset:
    """Draw one epoch of a resampler.

    Args:
        dataset: Words with a `regularity` or a `verb_class` column.
        method: "balance", "regds" or "irregds", which determines the share of irregular rows.
        seed: The random seed.
        epoch: The index of the epoch. Each epoch has another draw.

    Returns:
        Every irregular row, followed by regular rows drawn with replacement.
    """
    return dataset.select(resample_indices(get_irregular_mask(dataset), method, seed, epoch), keep_in_memory=True)


def resample_indices(is_irregular: np.ndarray, method: str, seed: int, epoch: int) -> np.ndarray:
    """Return the row indices that `resample` selects, given the mask `is_irregular`."""
    if method not in RESAMPLERS:
        raise build_unknown_name_error("resampler", method, RESAMPLERS)
    irregular_indices = np.flatnonzero(is_irregular)
    regular_indices = np.flatnonzero(~is_irregular)
    if not len(irregular_indices) or not len(regular_indices):
        raise InputError(f"The {method} resampler needs regular and irregular words, or words of two classes.")
    regular_count = max(int(len(irregular_indices) * (1 - RESAMPLERS[method]) / RESAMPLERS[method]), 1)
    rng = np.random.default_rng([seed, epoch])
    return np.concatenate([irregular_indices, rng.choice(regular_indices, regular_count)])


def oversample_irregulars(is_irregular: np.ndarray, share: float) -> np.ndarray:
    """Return every row index, with those in the mask `is_irregular` repeated until they are about `share` or more."""
    repeat_count = round(share / (1 - share) * (~is_irregular).sum() / max(is_irregular.sum(), 1))
    return _repeat_indices(np.full(len(is_irregular), max(repeat_count, 1)), is_irregular)


def get_irregular_mask(dataset: Dataset) -> np.ndarray:
    """Return a mask of the irregular rows of `dataset`. Without `regularity`, all classes but the largest count."""
    if "regularity" in dataset.column_names or "verb_class" not in dataset.column_names:
        return get_column_values(dataset, "regularity") == IRREGULAR
    _, class_ids, sizes = np.unique(get_column_values(dataset, "verb_class"), return_inverse=True, return_counts=True)
    return class_ids != sizes.argmax()


def get_column_values(dataset: Dataset, name: str) -> np.ndarray:
    """Return the column `name` of `dataset` as an array, with class labels as their names."""
    if name not in dataset.column_names:
        raise InputError(f"The dataset has no {name!r} column.")
    values = dataset.with_format("arrow")[name].to_numpy()
    feature = dataset.features[name]
    return np.array(feature.names)[values] if isinstance(feature, ClassLabel) else values


def _apply_condition(lexicon: Lexicon, condition: str, rows: pd.DataFrame) -> pd.DataFrame:
    if condition not in ALL_CONDITIONS:
        raise build_unknown_name_error("condition", condition, ALL_CONDITIONS)
    for column in REQUIRED_COLUMNS.get(condition, ()):
        lexicon.require_column(column, f"The {condition} condition")
    if condition == TYPEBOTH:
        frequencies = rows["frequency"].astype(float).fillna(1)
        rows = rows.assign(weight=frequencies / frequencies.groupby(assign_item_ids(rows)).transform("sum"))
    elif condition != "tokenboth":
        # One form for each item: the first of the preferred regularity, or else the first.
        by_preference = rows.sort_values("regularity", ascending=condition != "typereg", kind="stable")
        rows = by_preference.drop_duplicates(ITEM_COLUMNS).sort_index()
    if condition.startswith("token"):
        is_repeated = ((rows["regularity"] == IRREGULAR) | (condition == "tokenboth")).to_numpy()
        rows = rows.iloc[_repeat_indices(rows["frequency"].to_numpy(int), is_repeated)]
    return rows.reset_index(drop=True)


def _repeat_indices(frequencies: np.ndarray, is_repeated: np.ndarray) -> np.ndarray:
    counts = np.where(is_repeated, frequencies, 1)
    if counts.dtype.kind not in "iu" or (counts < 1).any():
        raise InputError("Frequencies must be whole numbers from 1 up.")
    if counts.sum() > MAX_EPOCH_ROWS:
        raise InputError(
            f"The frequencies add up to {counts.sum():,} rows an epoch; the limit is {MAX_EPOCH_ROWS:,}. "
            "Scale them down, for example to counts per million."
        )
    return np.repeat(np.arange(len(counts)), counts)


def _sort_lemmas(rows: pd.DataFrame, order_by: str | None) -> list[str]:
    """Return the lemmas in ascending order of the column `order_by`, or by default in descending frequency."""
    if order_by in (None, "frequency"):
        ranks = -rows["frequency"].astype(float).fillna(0)
    elif order_by not in rows or rows[order_by].dtype.kind not in "fi":
        raise InputError(f"order_by needs a column of numbers, and the lexicon has none that is called {order_by!r}.")
    else:
        ranks = rows[order_by]
    return ranks.groupby(rows["lemma"], sort=False).min().sort_values(kind="stable").index.tolist()


def _select_vocabulary(rows: pd.DataFrame, size: int, order_by: str | None) -> pd.DataFrame:
    lemmas = _sort_lemmas(rows, order_by)
    if size > len(lemmas):
        raise InputError(f"The vocabulary is to have {size:,} words, but there are {len(lemmas):,} training lemmas.")
    return rows[rows["lemma"].isin(lemmas[:size])]
