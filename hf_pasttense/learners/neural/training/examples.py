"""The examples of each epoch: the training words as token ids, possibly resampled, reweighted and augmented."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from datasets import Dataset

from hf_pasttense.data.experiments.named import get_named_experiments
from hf_pasttense.data.experiments.reader import load_experiment
from hf_pasttense.data.lexicons.augmentation import AUGMENTATIONS, Augmenter
from hf_pasttense.data.lexicons.splits import assign_item_ids
from hf_pasttense.data.lexicons.training_data import (
    TrainingData,
    get_column_values,
    get_irregular_mask,
    oversample_irregulars,
    resample_indices,
)
from hf_pasttense.errors import build_unknown_name_error
from hf_pasttense.learners.neural.models.tokenizer import PastTenseTokenizer
from hf_pasttense.learners.neural.settings import NetworkSettings, get_process_count
from hf_pasttense.morphology.pairs import Stem

VARIANT_STREAM = 2  # separates this random stream from the others of the same seed and epoch

Row = tuple[str, ...]  # lemma, form, features and labels


@dataclass(frozen=True)
class Examples:
    """The distinct `rows` of a dataset with their token ids, and in `order` the index of each original row."""

    rows: list[Row]
    sources: list[list[int]]
    targets: list[list[int]]
    order: np.ndarray

    @classmethod
    def from_rows(cls, rows: Sequence[Row], tokenizer: PastTenseTokenizer, label_kinds: Sequence[str]) -> "Examples":
        """Encode `rows`, whose labels are of the `label_kinds`, with `tokenizer`."""
        indices: dict[Row, int] = {}
        order = np.array([indices.setdefault(row, len(indices)) for row in rows], dtype=int)
        sources, targets = [], []
        for lemma, form, features, *labels in indices:
            label_ids = tokenizer.encode_labels(dict(zip(label_kinds, labels, strict=True))) if labels else []
            sources.append(tokenizer.encode_stem(Stem(lemma, features)))
            targets.append(label_ids + tokenizer.encode_form(form))
        return cls(list(indices), sources, targets, order)

    def collect_inflections(self, count: int | None = None) -> set[tuple[str, str]]:
        """Return the lemmas and forms of the first `count` rows in `order`, or of all."""
        return {(row[0], row[1]) for row in map(self.rows.__getitem__, self.order[:count].tolist())}


def extract_rows(dataset: Dataset, label_kinds: Sequence[str]) -> list[Row]:
    """Return the lemma, the form, the features and the `label_kinds` of each row of `dataset`."""
    lemmas, forms, *labels = (get_column_values(dataset, name).tolist() for name in ("lemma", "form", *label_kinds))
    has_features = "features" in dataset.column_names
    features = get_column_values(dataset, "features").tolist() if has_features else [""] * len(dataset)
    return list(zip(lemmas, forms, features, *labels, strict=True))


class EpochSampler:
    """Selects the rows of `data` that each epoch trains on, under `settings`."""

    def __init__(self, data: TrainingData, settings: NetworkSettings) -> None:
        resampling_columns = ["regularity"] if settings.resampling and not data.lexicon.has_column("verb_class") else []
        for column in (*settings.label_kinds, *resampling_columns):
            data.lexicon.require_column(column, "This recipe")
        self.data = data
        self.settings = settings
        self.augmentation_shares = {name: getattr(settings, name) for name in AUGMENTATIONS if getattr(settings, name)}
        self.blocked_lemmas = self._find_blocked_lemmas()

        # An item with variants is represented by its most frequent row, until one of the variants is drawn.
        self.weights = get_column_values(data.words, "weight")
        item_ids = assign_item_ids(data.training.reset_index(drop=True))[self.weights < 1]
        variant_groups = (group.index.to_numpy() for _, group in item_ids.groupby(item_ids))
        self.variants = {int(rows[self.weights[rows].argmax()]): rows for rows in variant_groups}
        self.item_rows = np.sort(np.array([*np.flatnonzero(self.weights == 1), *self.variants], dtype=int))

    def sample_rows(self, epoch: int) -> np.ndarray:
        """Return the indices of the training rows of `epoch`, before shuffling."""
        settings, rows = self.settings, self.item_rows.copy()
        if self.data.stages:
            rows = self._sample_stage_rows(epoch)
        elif settings.resampling:
            rows = rows[resample_indices(self._is_irregular, settings.resampling, self.data.seed, epoch)]
        elif settings.irregular_share and "regularity" in self.data.words.column_names:
            rows = rows[oversample_irregulars(self._is_irregular, settings.irregular_share)]
        positions = np.flatnonzero(self.weights[rows] < 1)
        draws = np.random.default_rng([self.data.seed, epoch, VARIANT_STREAM]).random(len(positions))
        for position, draw in zip(positions, draws, strict=True):
            variants = self.variants[rows[position]]
            rows[position] = variants[self.weights[variants[:-1]].cumsum().searchsorted(draw)]
        return rows

    def create_encoder(self, tokenizer: PastTenseTokenizer) -> Callable[[int], Examples]:
        """Return a function from the index of an epoch to its examples under `tokenizer`."""
        label_kinds = self.settings.label_kinds
        rows = extract_rows(self.data.words, label_kinds)
        if not self.augmentation_shares:
            examples = Examples.from_rows(rows, tokenizer, label_kinds)
            return lambda epoch: replace(examples, order=examples.order[self.sample_rows(epoch)])

        augmenter = Augmenter([(row[0], row[1]) for row in rows], self.augmentation_shares, self.blocked_lemmas)

        def encode_augmented(epoch: int) -> Examples:
            epoch_rows = [rows[index] for index in self.sample_rows(epoch).tolist()]
            inflections = augmenter([(row[0], row[1]) for row in epoch_rows], self.data.seed, epoch)
            augmented = [(*inflection, *row[2:]) for inflection, row in zip(inflections, epoch_rows, strict=True)]
            return Examples.from_rows(augmented, tokenizer, label_kinds)

        return encode_augmented

    def _sample_stage_rows(self, stage: int) -> np.ndarray:
        """Return the rows of the vocabulary of `stage`, repeated to fill the stage's steps."""
        stages, arguments = self.data.stages, self.settings.trainer
        is_in_vocabulary = self.data.training["lemma"].isin(stages[min(stage, len(stages) - 1)]).to_numpy()
        batch_size = arguments["per_device_train_batch_size"] * arguments.get("gradient_accumulation_steps", 1)
        rng = np.random.default_rng([self.data.seed, stage])
        rows = rng.permutation(self.item_rows[is_in_vocabulary[self.item_rows]])
        return np.resize(rows, arguments["max_steps"] // len(stages) * batch_size * get_process_count())

    @cached_property
    def _is_irregular(self) -> np.ndarray:
        return get_irregular_mask(self.data.words)[self.item_rows]

    def _find_blocked_lemmas(self) -> set[str]:
        """Return the lemmas that augmentation must not produce."""
        lemmas = set(self.data.lexicon.split("test")["lemma"]) if self.settings.block_test_words else set()
        if name := self.settings.block_experiment:
            if name not in get_named_experiments():
                raise build_unknown_name_error("experiment", name, get_named_experiments())
            lemmas.update(load_experiment(name, self.data.create_snapshot()).forms["lemma"])
        return lemmas
