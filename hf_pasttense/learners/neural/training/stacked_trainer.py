"""Training several runs of one architecture as one model, with a checkpoint and a history for each."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load
from torch import Tensor, nn
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer import TRAINER_STATE_NAME
from transformers.trainer_utils import rotate_checkpoints
from transformers.utils import SAFE_WEIGHTS_NAME

from hf_pasttense.learners.neural.training.callbacks import (
    LearningCurveCallback,
    ProgressBar,
    RecoveryCallback,
    StageCallback,
    get_checkpoint_dir,
)
from hf_pasttense.learners.neural.training.cuda_graph import CapturedStep
from hf_pasttense.learners.neural.training.dev import compute_dev_metrics
from hf_pasttense.learners.neural.training.flat_weights import StackedModel
from hf_pasttense.learners.neural.training.stacked_batches import StackedBatches
from hf_pasttense.learners.neural.training.trainer import PackedTrainer, PastTenseTrainer, report_checkpoint_errors

MEMBER_STATE_FILE = "stack_member.pt"  # a member's part of the optimizer state; marks a checkpoint of a stack
ADAM_MOMENTS = ("exp_avg", "exp_avg_sq")
RECOVERY_INTERVAL_FACTOR = 4  # a stack's steps are shorter and its checkpoints larger than those on a CPU


class StackedTrainer(PackedTrainer):
    """Takes the steps of several `PastTenseTrainer`s at once, and passes the events on to their callbacks.

    Afterwards each member has the weights and the history that its own `train` would have left. Only the dropout
    masks differ: they come from one generator, seeded by the first member.

    Args:
        members: Trainers with the same architecture, training arguments and number of steps per epoch.
        checkpoints: One checkpoint of a stack per member, all of the same step, or none.
    """

    flat_weights: StackedModel

    def __init__(self, members: Sequence[PastTenseTrainer], checkpoints: Sequence[Path] = ()) -> None:
        first = members[0]
        super().__init__(
            first.model,
            replace(first.args, report_to="none"),
            StackedBatches([member.batches for member in members], first.args.device),
            [RecoveryCallback(RECOVERY_INTERVAL_FACTOR), ProgressBar(), _MemberEvents(members)],
            train_dataset=first.train_dataset,
            eval_dataset=first.eval_dataset,
        )
        self.members = members
        self.checkpoints = checkpoints
        self.loss_sums = torch.zeros(len(members), device=self.args.device)
        self.summed_step_count = 0
        for member in members:
            member.remove_callback(ProgressBar)

    def train_members(self) -> None:
        """Train to the last step, from `checkpoints` if there are any."""
        self.train(str(self.checkpoints[0]) if self.checkpoints else None)
        for member in self.members:
            for weight in member.model.parameters():
                weight.data = weight.data.clone(memory_format=torch.contiguous_format)  # releases the stack's buffer

    def create_flat_weights(self) -> StackedModel:
        model = StackedModel([member.model for member in self.members], self.args.bf16)
        step = partial(model.compute_gradients, label_smoothing=self.args.label_smoothing_factor)
        assert model.flat.grad is not None
        self.captured_step = CapturedStep(step, model.flat.grad)
        return model

    def training_step(self, model: nn.Module, inputs: dict[str, Tensor], num_items_in_batch: Any = None) -> Tensor:
        if not model.training:
            model.train()
        losses = self.captured_step(inputs)
        self.loss_sums += losses
        self.summed_step_count += 1
        return losses.mean()

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        start_time = time.perf_counter()
        self.flat_weights.eval()
        dev_sets = [member.dev_accuracy for member in self.members]
        accuracies = compute_dev_metrics(dev_sets, self.flat_weights.predict_tokens)
        seconds = time.perf_counter() - start_time
        for member, accuracy in zip(self.members, accuracies, strict=True):
            _copy_progress(self.state, member)
            member.log_evaluation(accuracy, seconds)
        mean_accuracy = sum(accuracy["accuracy"] for accuracy in accuracies) / len(accuracies)
        return self.log_evaluation({"accuracy": mean_accuracy}, seconds)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        member_logs: list[dict[str, float]] = []
        if "loss" in logs:
            member_logs = [logs | {"loss": loss} for loss in (self.loss_sums / self.summed_step_count).tolist()]
            self.loss_sums.zero_()
            self.summed_step_count = 0
        elif "train_runtime" in logs:
            is_captured = bool(self.captured_step.captures)
            member_logs = [logs | {"stack_size": len(self.members), "cuda_graph": is_captured} for _ in self.members]
        for member, entry in zip(self.members, member_logs, strict=False):
            _copy_progress(self.state, member)
            member.log(entry)
        super().log(logs, start_time)

    def save_checkpoints(self, includes_optimizer: bool = True) -> None:
        """Write a checkpoint of the current step in each member's own output directory."""
        for index, member in enumerate(self.members):
            directory = get_checkpoint_dir(member.args, self.state)
            weights = {name: weight.clone() for name, weight in member.model.state_dict().items()}
            _copy_progress(self.state, member)
            with report_checkpoint_errors(member.args):
                member.model.save_pretrained(directory, state_dict=weights)
                member.processing_class.save_pretrained(directory)
                torch.save(self._get_member_state(index) if includes_optimizer else {}, directory / MEMBER_STATE_FILE)
                self._save_rng_state(str(directory))
                member.state.save_to_json(str(directory / TRAINER_STATE_NAME))
                member.callback_handler.on_save(member.args, member.state, member.control)
            rotate_checkpoints(member.args.output_dir, save_total_limit=member.args.save_total_limit)

    def _get_member_state(self, index: int) -> dict[str, Any]:
        adam_state = self.optimizer.state[self.flat_weights.flat]
        member_state = {
            "step": adam_state["step"],
            "learning_rate": self.optimizer.param_groups[0]["lr"],
            "scheduler": self.lr_scheduler.state_dict(),
        }
        for moment in ADAM_MOMENTS:
            views = self.flat_weights.select_member(adam_state[moment], index)
            member_state[moment] = {name: view.clone() for name, view in views.items()}
        return member_state

    # The Trainer's hooks for one checkpoint directory, extended to one directory per member.

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        self.save_checkpoints()

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: nn.Module | None = None) -> None:
        for member, checkpoint in zip(self.members, self.checkpoints, strict=True):
            restore_member(member, checkpoint)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        flat = self.flat_weights.flat
        adam_state = {moment: torch.zeros_like(flat) for moment in ADAM_MOMENTS}
        for index, directory in enumerate(self.checkpoints):
            member_state = torch.load(directory / MEMBER_STATE_FILE, map_location=flat.device, weights_only=True)
            for moment in ADAM_MOMENTS:
                for name, view in self.flat_weights.select_member(adam_state[moment], index).items():
                    view.copy_(member_state[moment][name])
        self.optimizer.state[flat] = adam_state | {"step": member_state["step"]}
        self.optimizer.param_groups[0]["lr"] = member_state["learning_rate"]
        self.lr_scheduler.load_state_dict(member_state["scheduler"])


class _MemberEvents(TrainerCallback):
    """Passes the start, the end and, for probes, the steps of the stack's training on to the members' callbacks."""

    def __init__(self, members: Sequence[PastTenseTrainer]) -> None:
        self.members = members
        self.probed_members = [
            member
            for member in members
            if any(
                isinstance(callback, LearningCurveCallback | StageCallback)
                for callback in member.callback_handler.callbacks
            )
        ]

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._dispatch("on_train_begin", self.members, state)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._dispatch("on_step_end", self.probed_members, state)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._dispatch("on_train_end", self.members, state)

    def _dispatch(self, event: str, members: Sequence[PastTenseTrainer], state: TrainerState) -> None:
        for member in members:
            _copy_progress(state, member)
            member.callback_handler.call_event(event, member.args, member.state, member.control)


def restore_member(member: PastTenseTrainer, checkpoint: Path) -> None:
    """Load the weights, the best weights and the history of a stack's `checkpoint` into `member`."""
    member.model.load_state_dict(load((checkpoint / SAFE_WEIGHTS_NAME).read_bytes()))
    member.state = TrainerState.load_from_json(str(checkpoint / TRAINER_STATE_NAME))
    member.best_weights.resume(checkpoint)


def _copy_progress(state: TrainerState, member: PastTenseTrainer) -> None:
    member.state = replace(state, log_history=member.state.log_history)
