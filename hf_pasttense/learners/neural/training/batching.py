"""An epoch's batches: the paper's random batches, with several words packed into each row.

The attention masks keep the words of a row apart, so the gradient is that of the padded batch.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_pasttense.learners.neural.models.base import IGNORED_LABEL
from hf_pasttense.learners.neural.models.configuration import PAD_TOKEN_ID, START_TOKEN_ID
from hf_pasttense.learners.neural.training.examples import Examples

SHUFFLE_STREAM = 1  # separates this random stream from the others of the same seed and epoch
ROW_WIDTH = 32  # wider rows spend less on padding and more on attention


class BatchLoader(IterableDataset, TrainerCallback):
    """Replaces the Trainer's data loader, and learns the epoch as a callback. An epoch has `row_count` examples."""

    # A `DataLoader`'s attributes. To resume in mid-epoch, the Trainer builds another loader around `dataset`.
    batch_size, prefetch_factor, drop_last = None, None, False

    def __init__(self, row_count: int) -> None:
        self.dataset = self
        self.row_count = row_count


class EpochBatches(BatchLoader):
    """The batches of one network. An epoch depends only on `seed` and the epoch's index.

    Args:
        encode_epoch: Returns the examples of an epoch.
        seed: Seeds the shuffling.
        args: Gives the batch size, the accumulation steps and this process's rank.
        shares_rows: Whether several words may be packed into a row.
        tracks_inflections: Whether to record the words of each epoch, which augmentation changes.
    """

    def __init__(
        self,
        encode_epoch: Callable[[int], Examples],
        seed: int,
        args: TrainingArguments,
        shares_rows: bool,
        tracks_inflections: bool,
    ) -> None:
        self.encode_epoch = lru_cache(maxsize=1)(encode_epoch)
        super().__init__(len(self.encode_epoch(0).order))
        self.seed = seed
        self.shares_rows = shares_rows
        self.tracks_inflections = tracks_inflections
        self.rank, self.process_count = args.process_index, args.world_size
        self.accumulation_steps = args.gradient_accumulation_steps
        self.step_size = args.per_device_train_batch_size * self.process_count * self.accumulation_steps
        self.epoch = 0
        self.is_done = False
        self._inflections: set[tuple[str, str]] = set()
        self._recorded_epochs: set[int] = set()

    def on_epoch_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        epoch = int(state.epoch or 0)
        if self.tracks_inflections and epoch == self.epoch + 1:  # while the previous epoch is still cached
            self._record_inflections(self.epoch)
        self.epoch = epoch
        # The Trainer checks `max_steps` only after a step, so it would take another one from a final checkpoint.
        self.is_done = state.global_step >= state.max_steps

    def __len__(self) -> int:
        return math.ceil(self.row_count / self.step_size) * self.accumulation_steps

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        examples = self.shuffle_examples(self.epoch)
        target_lengths = np.fromiter(map(len, examples.targets), dtype=int)
        for batch_index in range(0 if self.is_done else len(self)):
            step, substep = divmod(batch_index, self.accumulation_steps)
            step_rows = examples.order[step * self.step_size :][: self.step_size]
            # An example that recurs is computed once, with its count as the weight.
            indices, counts = np.unique(step_rows, return_counts=True)
            # The loss is the mean over the whole step's tokens, and the processes' gradients are averaged.
            weights = counts * self.process_count / target_lengths[step_rows].sum()
            shard = slice(substep * self.process_count + self.rank, None, self.accumulation_steps * self.process_count)
            if len(indices[shard]):
                yield build_weighted_batch(examples, indices[shard], weights[shard], self.shares_rows)
            else:  # every process has to take part in every step
                yield build_weighted_batch(examples, indices[:1], np.zeros(1), self.shares_rows)

    def shuffle_examples(self, epoch: int) -> Examples:
        """Return the examples of `epoch` in their training order."""
        examples = self.encode_epoch(epoch)
        rng = np.random.default_rng([self.seed, epoch, SHUFFLE_STREAM])
        return replace(examples, order=rng.permutation(examples.order))

    def collect_inflections(self, step_count: int) -> set[tuple[str, str]]:
        """Return the lemmas and forms of the first `step_count` steps, including those before a checkpoint."""
        epoch_count, remaining_steps = divmod(step_count, len(self) // self.accumulation_steps)
        for epoch in range(epoch_count):
            self._record_inflections(epoch)
        if not remaining_steps:
            return self._inflections
        last_examples = self.shuffle_examples(epoch_count)
        return self._inflections | last_examples.collect_inflections(remaining_steps * self.step_size)

    def _record_inflections(self, epoch: int) -> None:
        if epoch not in self._recorded_epochs:
            self._inflections |= self.encode_epoch(epoch).collect_inflections()
            self._recorded_epochs.add(epoch)


def build_weighted_batch(
    examples: Examples, indices: np.ndarray, weights: np.ndarray, shares_rows: bool = True
) -> dict[str, Tensor]:
    """Return the model's inputs for the `examples` at `indices`, whose tokens' losses have the `weights`."""
    sources = [examples.sources[index] for index in indices.tolist()]
    targets = [examples.targets[index] for index in indices.tolist()]
    batch, example_indices = pack_examples(sources, targets, shares_rows)
    # Padding gets the last example's weight, and has no loss to multiply it by.
    return batch | {"loss_weights": torch.from_numpy(weights.astype(np.float32)[example_indices])}


def pack_examples(
    sources: Sequence[list[int]], targets: Sequence[list[int]], shares_rows: bool = True
) -> tuple[dict[str, Tensor], np.ndarray]:
    """Return the model's inputs, and for each target position the index of its example, or -1 for padding."""
    rows = _assign_rows(sources, targets) if shares_rows else [[index] for index in range(len(sources))]
    source_layout = _build_layout(sources, rows, PAD_TOKEN_ID)
    target_layout = _build_layout(targets, rows, IGNORED_LABEL)
    return build_model_inputs(torch.from_numpy(source_layout), torch.from_numpy(target_layout)), target_layout[1] - 1


def build_model_inputs(source_layout: Tensor, target_layout: Tensor) -> dict[str, Tensor]:
    """Return the model's arguments. Each layout stacks the token ids, the word ids and the positions in the words."""
    input_ids, source_word_ids, source_positions = source_layout.unbind()
    labels, target_word_ids, target_positions = target_layout.unbind()
    return {
        "input_ids": input_ids,
        "attention_mask": source_word_ids,
        "position_ids": source_positions,
        "decoder_input_ids": labels.roll(1, dims=-1).masked_fill_(target_positions == 0, START_TOKEN_ID),
        "decoder_attention_mask": target_word_ids,
        "decoder_position_ids": target_positions,
        "labels": labels,
    }


def _assign_rows(sources: Sequence[list[int]], targets: Sequence[list[int]]) -> list[list[int]]:
    """Return the example indices of each row. The longest example goes first, each into the emptiest row."""
    row_count = max(1, min(len(sources), round(sum(map(len, sources)) / ROW_WIDTH)))
    heap: list[tuple[int, list[int]]] = [(0, []) for _ in range(row_count)]
    lengths = [len(source) + len(target) for source, target in zip(sources, targets, strict=True)]
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        token_count, row = heap[0]
        heapq.heapreplace(heap, (token_count + lengths[index], [*row, index]))
    return [row for _, row in heap]


def _build_layout(sequences: Sequence[list[int]], rows: list[list[int]], padding_id: int) -> np.ndarray:
    """Return (3, rows, width): the token ids, the word ids and the positions in the words."""
    width = max(sum(len(sequences[index]) for index in row) for row in rows)
    width += width % 2  # halves the number of shapes, so that their kernels stay cached
    token_ids: list[int] = []
    word_ids: list[int] = []
    positions: list[int] = []
    for row in rows:
        for index in row:
            token_ids += sequences[index]
            word_ids += [index + 1] * len(sequences[index])
            positions += range(len(sequences[index]))
        padding_length = -len(token_ids) % width
        token_ids += [padding_id] * padding_length
        word_ids += [0] * padding_length
        positions += [0] * padding_length
    return np.array([token_ids, word_ids, positions], dtype=np.int64).reshape(3, len(rows), width)
