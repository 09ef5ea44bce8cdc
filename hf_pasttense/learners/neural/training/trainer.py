"""`Seq2SeqTrainer` with packed batches, a cheap dev evaluation, and a step trimmed for a small model."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer
from transformers import (
    PrinterCallback,
    ProgressCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
    TrainerControl,
    TrainerState,
)

from hf_pasttense.errors import InputError
from hf_pasttense.learners.neural.models.base import InflectionModel
from hf_pasttense.learners.neural.models.tokenizer import PastTenseTokenizer
from hf_pasttense.learners.neural.models.transformer import PastTenseModel
from hf_pasttense.learners.neural.training.batching import BatchLoader, EpochBatches
from hf_pasttense.learners.neural.training.callbacks import BestWeightsCallback, ProgressBar, RecoveryCallback
from hf_pasttense.learners.neural.training.dev import DevAccuracy, compute_dev_metrics, predict_tokens
from hf_pasttense.learners.neural.training.examples import EpochSampler
from hf_pasttense.learners.neural.training.flat_weights import FlatModel, FlatWeights, can_flatten


@contextmanager
def report_checkpoint_errors(args: Seq2SeqTrainingArguments) -> Iterator[None]:
    """Raise `InputError` if a checkpoint cannot be written. Each library has its own exception for a full disk."""
    try:
        yield
    except Exception as error:
        raise InputError(f"Cannot write a checkpoint in {args.output_dir}. Is the disk full? {error}") from error


class PackedTrainer(Seq2SeqTrainer):
    """The base of the single and the stacked trainer: a `BatchLoader` as the data loader, and Adam on one buffer."""

    model_wrapped: nn.Module
    optimizer: Optimizer
    control: TrainerControl
    state: TrainerState

    def __init__(
        self,
        model: InflectionModel,
        args: Seq2SeqTrainingArguments,
        batches: BatchLoader,
        callbacks: list[TrainerCallback],
        **options: Any,
    ) -> None:
        super().__init__(model, args, callbacks=[*callbacks, batches], **options)
        self.remove_callback(ProgressCallback)
        self.remove_callback(PrinterCallback)
        self.batches = batches
        self.flat_weights: FlatWeights | None = None

    def create_flat_weights(self) -> FlatWeights | None:
        """Return the module that computes the gradient of one buffer, or None for the Trainer's general path."""
        raise NotImplementedError

    def get_train_dataloader(self) -> BatchLoader:
        return self.batches

    def num_examples(self, dataloader: BatchLoader) -> int:
        return dataloader.row_count

    def create_optimizer(self, model: nn.Module | None = None) -> Optimizer:
        flat_weights = self.create_flat_weights() if self.optimizer is None else None
        if flat_weights is not None:
            self.model_wrapped = self.flat_weights = flat_weights
            optimizer_class, options = self.get_optimizer_cls_and_kwargs(self.args)
            self.optimizer = optimizer_class([flat_weights.flat], weight_decay=0, **options)
            self.optimizer.register_step_post_hook(flat_weights.refresh_working_weights)
            # accelerate's wrapper has nothing to do here, and searches the disk for a package at every step.
            vars(self.optimizer).update(_is_accelerate_prepared=True, step_was_skipped=False)
        return super().create_optimizer(model)

    def log_evaluation(self, accuracies: Mapping[str, float], seconds: float) -> dict[str, float]:
        """Log dev `accuracies`, which took `seconds` to compute, notify the callbacks, and return the metrics."""
        metrics = {f"eval_{name}": value for name, value in accuracies.items()} | {"eval_runtime": seconds}
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def floating_point_ops(self, inputs: dict[str, Tensor]) -> int:
        return 0  # the estimate walks every module at every step

    def _get_grad_norm(self, model: nn.Module, grad_norm: Tensor | None = None) -> Tensor | None:
        return grad_norm  # without clipping, the norm would be computed only to be logged


class PastTenseTrainer(PackedTrainer):
    """Trains one network on the examples of `sampler`, and restores the weights with the best dev accuracy."""

    batches: EpochBatches

    def __init__(
        self,
        model: InflectionModel,
        args: Seq2SeqTrainingArguments,
        tokenizer: PastTenseTokenizer,
        sampler: EpochSampler,
    ) -> None:
        self.best_weights = BestWeightsCallback(model)
        data, is_augmented = sampler.data, bool(sampler.augmentation_shares)
        super().__init__(
            model,
            args,
            EpochBatches(sampler.create_encoder(tokenizer), data.seed, args, model.takes_packed_rows, is_augmented),
            [self.best_weights, RecoveryCallback(), ProgressBar()],
            train_dataset=data.words,
            eval_dataset=data.dev_words,
            processing_class=tokenizer,
        )
        self.model_device = args.device
        self.dev_accuracy = DevAccuracy(data.dev_words, tokenizer, model)

    @property
    def supports_flat_weights(self) -> bool:
        """True for a transformer with a plain Adam step, which can also be stacked."""
        return isinstance(self.model, PastTenseModel) and can_flatten(self.args)

    def create_flat_weights(self) -> FlatModel | None:
        return FlatModel(self.model, self.args.bf16) if self.supports_flat_weights else None

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        with report_checkpoint_errors(self.args):
            super()._save_checkpoint(model, trial)

    def training_step(self, model: nn.Module, inputs: dict[str, Tensor], num_items_in_batch: Any = None) -> Tensor:
        if not model.training:
            model.train()
        inputs = {name: tensor.to(self.model_device) for name, tensor in inputs.items()}
        # The batch's loss weights already account for accumulation and for the other processes.
        loss = model(**inputs, label_smoothing=self.args.label_smoothing_factor).loss
        (self.flat_weights or self.accelerator).backward(loss)
        return loss.detach()

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        start_time = time.perf_counter()
        self.model_wrapped.eval()
        predict = partial(predict_tokens, self.flat_weights or self.model)
        (accuracies,) = compute_dev_metrics([self.dev_accuracy], predict)
        return self.log_evaluation(accuracies, time.perf_counter() - start_time)
