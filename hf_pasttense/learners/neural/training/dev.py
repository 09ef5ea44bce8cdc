"""Greedy accuracy on the dev words, without decoding them.

Greedy decoding gives a form exactly when each of its tokens is the most probable after the preceding ones, which one
teacher-forced pass shows. Accuracy ignores the labels: where the model prefers other labels, they replace those in the
target and the example is passed again. They are kept for the next epoch, in which the model mostly agrees.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor, nn

from hf_pasttense.learners.neural.models.base import InflectionModel, iterate_slices
from hf_pasttense.learners.neural.models.tokenizer import PastTenseTokenizer
from hf_pasttense.learners.neural.training.batching import pack_examples
from hf_pasttense.learners.neural.training.examples import Examples, extract_rows

EXAMPLES_PER_BATCH = 256
MIN_GROUP_SIZE = 10  # with fewer stems, a single word would select the checkpoint

# From one batch per model to each model's most probable token at every target position.
TokenPredictor = Callable[[Sequence[Mapping[str, Tensor]]], Sequence[Tensor]]


class DevAccuracy:
    """The dev examples of one model, with the labels that it last preferred and the examples that it got right."""

    def __init__(self, dataset: Dataset, tokenizer: PastTenseTokenizer, model: InflectionModel) -> None:
        self.examples = Examples.from_rows(extract_rows(dataset, ()), tokenizer, ())
        # Any labels can be the initial ones, so a dev file needs none.
        initial_labels = [token_ids[0] for token_ids in model.config.label_token_ids.values()]
        self.label_count = len(initial_labels)
        self.shares_rows = model.takes_packed_rows
        self.targets = [initial_labels + target for target in self.examples.targets]
        self.is_correct = np.zeros(len(self.targets), dtype=bool)
        self._batches: dict[tuple[int, ...], tuple[dict[str, Tensor], np.ndarray]] = {}

        regularities = dataset["regularity"][:] if "regularity" in dataset.column_names else [None] * len(dataset)
        groups = np.array([regularity or "all" for regularity in regularities])
        self.group_masks = {str(group): groups == group for group in sorted(set(groups))}
        stem_ids: dict[tuple[int, ...], int] = {}
        self.example_stems = np.array(
            [stem_ids.setdefault(tuple(source), len(stem_ids)) for source in self.examples.sources], dtype=int
        )
        self.row_stems = self.example_stems[self.examples.order]
        self.averages_groups = all(
            len(set(self.row_stems[mask])) >= MIN_GROUP_SIZE for mask in self.group_masks.values()
        )

    def get_batch(self, indices: Sequence[int]) -> tuple[dict[str, Tensor], np.ndarray]:
        """Return the packed examples `indices`, and the position in `indices` of each target token's example."""
        key = tuple(indices)
        if key not in self._batches:
            sources = [self.examples.sources[index] for index in indices]
            self._batches[key] = pack_examples(sources, [self.targets[index] for index in indices], self.shares_rows)
        return self._batches[key]

    def record_predictions(self, indices: Sequence[int], tokens: Tensor) -> list[int]:
        """Record the predicted `tokens` of the batch `indices`, and return the examples whose labels changed."""
        batch, example_indices = self.get_batch(indices)
        is_wrong = (tokens != batch["labels"]).numpy() & (example_indices >= 0)
        self.is_correct[list(indices)] = np.bincount(example_indices[is_wrong], minlength=len(indices)) == 0

        positions = batch["decoder_position_ids"].numpy()
        is_wrong_label = is_wrong & (positions < self.label_count)
        relabelled = np.array(indices)[example_indices[is_wrong_label]].tolist()
        labels = tokens.numpy()[is_wrong_label].tolist()
        for index, position, label in zip(relabelled, positions[is_wrong_label].tolist(), labels, strict=True):
            self.targets[index][position] = label
        if relabelled:
            self._batches.clear()
        changed = set(relabelled)
        return [index for index in indices if index in changed]

    def summarize(self) -> dict[str, float]:
        """Return the accuracy of each regularity, and as `accuracy` their mean if each has enough stems."""
        # Any of a stem's forms counts as correct.
        is_correct = (np.bincount(self.example_stems, weights=self.is_correct) > 0)[self.row_stems]
        by_group = {f"accuracy_{group}": float(is_correct[mask].mean()) for group, mask in self.group_masks.items()}
        mean = np.mean(list(by_group.values())) if self.averages_groups else is_correct.mean()
        return {"accuracy": float(mean)} | by_group


def compute_dev_metrics(dev_sets: Sequence[DevAccuracy], predict: TokenPredictor) -> list[dict[str, float]]:
    """Return the dev accuracies of several models. `predict` runs all of them, each on a batch of its own dev set."""
    pending = [list(range(len(dev_set.targets))) for dev_set in dev_sets]
    for _ in range(max(dev_set.label_count for dev_set in dev_sets) + 1):  # each pass fixes at least one more label
        relabelled: list[list[int]] = [[] for _ in dev_sets]
        for part in iterate_slices(max(map(len, pending)), EXAMPLES_PER_BATCH):
            # A model with no pending example gets a placeholder batch, whose prediction is ignored.
            batches = [
                dev_set.get_batch(indices[part] or [0])[0] for dev_set, indices in zip(dev_sets, pending, strict=True)
            ]
            inputs = [{name: tensor for name, tensor in batch.items() if name != "labels"} for batch in batches]
            for index, tokens in enumerate(predict(inputs)):
                if pending[index][part]:
                    relabelled[index] += dev_sets[index].record_predictions(pending[index][part], tokens)
        pending = relabelled
    return [dev_set.summarize() for dev_set in dev_sets]


@torch.no_grad()
def predict_tokens(model: nn.Module, batches: Sequence[Mapping[str, Tensor]]) -> list[Tensor]:
    """Return the most probable token of one `model` at each target position of each of `batches`."""
    device = next(model.parameters()).device
    outputs = (model(**{name: tensor.to(device) for name, tensor in batch.items()}) for batch in batches)
    return [output.logits.argmax(-1).cpu() for output in outputs]
