"""The batches of a stack: each member's own batches, packed on the device into tensors of few distinct shapes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import TrainerControl, TrainerState, TrainingArguments

from hf_pasttense.learners.neural.models.base import IGNORED_LABEL, pad_sequences
from hf_pasttense.learners.neural.training.batching import ROW_WIDTH, BatchLoader, EpochBatches, build_model_inputs
from hf_pasttense.learners.neural.training.examples import Examples

EXAMPLES_PER_CHUNK = 500_000  # over all steps and members; bounds the memory of the packed batches
WIDTH_MULTIPLE = 4
PADDING_EXAMPLE = 0  # has no tokens; fills an epoch's last batch


class TokenTable(NamedTuple):
    """The source or target tokens of all members' examples."""

    token_ids: Tensor  # (examples, longest length)
    lengths: Tensor  # (examples,)


class StackedBatches(BatchLoader):
    """Yields batches of shape (members, rows, width), in which each member has the examples that it would have alone.

    Args:
        members: The members' loaders. They must have the same `step_size` and the same length.
        device: Where the batches are packed.
    """

    def __init__(self, members: Sequence[EpochBatches], device: torch.device) -> None:
        super().__init__(members[0].row_count)
        self.members = members
        self.device = device
        self._encoded: list[Examples] = []  # the examples that the tables were built from

    def on_epoch_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        for member in self.members:
            member.on_epoch_begin(args, state, control)

    def __len__(self) -> int:
        return len(self.members[0])

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        if self.members[0].is_done:
            return
        member_count, step_size = len(self.members), self.members[0].step_size
        examples = [member.shuffle_examples(member.epoch) for member in self.members]
        self._update_tables(examples)

        example_ids = np.full((member_count, len(self) * step_size), PADDING_EXAMPLE)
        offset = PADDING_EXAMPLE + 1
        for index, member_examples in enumerate(examples):
            example_ids[index, : len(member_examples.order)] = offset + member_examples.order
            offset += len(member_examples.sources)
        steps = torch.from_numpy(example_ids).to(self.device).view(member_count, -1, step_size).transpose(0, 1)

        for chunk in steps.split(max(1, EXAMPLES_PER_CHUNK // (member_count * step_size))):
            packed = pack_batches(chunk.flatten(0, 1), self._sources, self._targets)
            by_step = [tensor.unflatten(0, (len(chunk), member_count)).unbind() for tensor in packed.values()]
            for tensors in zip(*by_step, strict=True):
                yield dict(zip(packed, tensors, strict=True))

    def _update_tables(self, examples: list[Examples]) -> None:
        """Build the token tables, unless the examples are those of the previous epoch, as without augmentation."""
        if self._encoded and all(new.sources is old.sources for new, old in zip(examples, self._encoded, strict=True)):
            return
        self._encoded = examples
        self._sources = self._build_table([sequence for member in examples for sequence in member.sources])
        self._targets = self._build_table([sequence for member in examples for sequence in member.targets])

    def _build_table(self, sequences: list[list[int]]) -> TokenTable:
        sequences = [[], *sequences]  # PADDING_EXAMPLE comes first
        return TokenTable(
            pad_sequences(sequences, self.device), torch.tensor(list(map(len, sequences)), device=self.device)
        )


def pack_batches(example_ids: Tensor, sources: TokenTable, targets: TokenTable) -> dict[str, Tensor]:
    """Pack many batches at once into one shape.

    Args:
        example_ids: (batches, batch size) indices into the tables.
        sources: The source tokens.
        targets: The target tokens.

    Returns:
        The model's inputs with `loss_weights`, each of shape (batches, rows, width).
    """
    # An example that recurs in a batch is computed once, with its count as the weight.
    example_ids = example_ids.sort(dim=1).values.contiguous()
    first_positions = torch.searchsorted(example_ids, example_ids)
    counts = torch.searchsorted(example_ids, example_ids, right=True) - first_positions
    weights = counts / targets.lengths[example_ids].sum(1, keepdim=True)
    is_first = first_positions == torch.arange(example_ids.shape[1], device=example_ids.device)
    example_ids = example_ids.where(is_first, PADDING_EXAMPLE)

    order = (sources.lengths + targets.lengths)[example_ids].argsort(dim=1, descending=True, stable=True)
    example_ids, weights = example_ids.gather(1, order), weights.gather(1, order)
    lengths = torch.stack([sources.lengths[example_ids], targets.lengths[example_ids]], dim=-1)
    row_count = math.ceil(int(lengths[..., 0].sum(1).max()) / (ROW_WIDTH - WIDTH_MULTIPLE))
    rows, starts = _assign_rows(lengths, row_count)

    source_layout = _scatter_tokens(sources, example_ids, rows, starts[..., 0], row_count)
    target_layout = _scatter_tokens(targets, example_ids, rows, starts[..., 1], row_count)
    word_ids = target_layout[1]
    target_layout[0].masked_fill_(word_ids == 0, IGNORED_LABEL)
    loss_weights = weights.gather(1, (word_ids - 1).clamp_min(0).flatten(1)).view_as(word_ids)
    return build_model_inputs(source_layout, target_layout) | {"loss_weights": loss_weights}


def _assign_rows(lengths: Tensor, row_count: int) -> tuple[Tensor, Tensor]:
    """Put each example into the emptiest row. `lengths` is (batches, examples, 2), for sources and targets.

    Returns:
        The (batches, examples) row indices, and the (batches, examples, 2) start positions within those rows.
    """
    batch_indices = torch.arange(len(lengths), device=lengths.device)
    filled = lengths.new_zeros(len(lengths), row_count, 2)
    rows, starts = [], []
    for example_lengths in lengths.unbind(1):
        rows.append(filled.sum(2).argmin(1))
        starts.append(filled[batch_indices, rows[-1]])
        filled[batch_indices, rows[-1]] = starts[-1] + example_lengths
    return torch.stack(rows, dim=1), torch.stack(starts, dim=1)


def _scatter_tokens(table: TokenTable, example_ids: Tensor, rows: Tensor, starts: Tensor, row_count: int) -> Tensor:
    """Return (3, batches, rows, width): the token ids, word ids and positions in the word, all 0 for padding."""
    lengths = table.lengths[example_ids]
    width = math.ceil(int((starts + lengths).max()) / WIDTH_MULTIPLE) * WIDTH_MULTIPLE
    is_token = torch.arange(table.token_ids.shape[1], device=lengths.device) < lengths[..., None]
    batch, example, position = is_token.nonzero(as_tuple=True)
    values = torch.stack([table.token_ids[example_ids[batch, example], position], example + 1, position])
    layout = values.new_zeros(3, len(example_ids), row_count, width)
    layout[:, batch, rows[batch, example], starts[batch, example] + position] = values
    return layout
