"""The Trainer's callbacks: the best weights, recovery checkpoints, probes of the model, and progress."""

import logging
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor, nn
from tqdm.auto import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_pasttense.io.stored import DamagedFileError, read_json

logger = logging.getLogger(__name__)

BEST_WEIGHTS_FILE = "best.safetensors"  # written last, so a checkpoint that has it was written in full
# Denser early on, because a model learns most of its words within the first epoch of a token condition.
PROBED_STEPS = {round(20 * 1.3**power) for power in range(50)}
RECOVERY_INTERVAL_STEPS = 3000  # about half a minute on a CPU


def get_checkpoint_dir(args: TrainingArguments, state: TrainerState) -> Path:
    """Return the directory of the checkpoint of the current step."""
    return Path(args.output_dir, f"checkpoint-{state.global_step}")


def is_complete_checkpoint(checkpoint: Path) -> bool:
    """Return True if `checkpoint` was written in full and none of its files is truncated."""
    if not (checkpoint / BEST_WEIGHTS_FILE).is_file():
        return False
    for path in checkpoint.iterdir():
        try:
            if path.suffix == ".json":
                read_json(path)
            elif path.suffix == ".safetensors":
                with safe_open(path, "pt"):
                    pass
            elif path.suffix in (".pt", ".pth"):
                zipfile.ZipFile(path).close()
        except (DamagedFileError, SafetensorError, zipfile.BadZipFile):
            logger.warning(f"{path} is damaged or cut short, so this checkpoint is skipped.")
            return False
    return True


def find_best_evaluation(state: TrainerState) -> dict[str, float] | None:
    """Return the log entry of `state` with the highest dev accuracy; among equals, the latest."""
    evaluations = [entry for entry in reversed(state.log_history) if "eval_accuracy" in entry]
    return max(evaluations, key=lambda entry: entry["eval_accuracy"], default=None)


class BestWeightsCallback(TrainerCallback):
    """`load_best_model_at_end` without checkpoints, which take longer to write than a short epoch takes to train.

    It also measures the training time, because the Trainer's own clock restarts when a run resumes.
    """

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.weights: dict[str, Tensor] = {}
        self.start_time = time.perf_counter()
        self.resumed_seconds = 0.0

    @property
    def seconds(self) -> float:
        """The training time, including that before the checkpoint."""
        return self.resumed_seconds + time.perf_counter() - self.start_time

    def resume(self, checkpoint: Path) -> None:
        """Load the best weights and the training time from `checkpoint`."""
        path = checkpoint / BEST_WEIGHTS_FILE
        self.weights = load(path.read_bytes())  # not memory-mapped, because Windows cannot delete a mapped file
        with safe_open(path, "pt") as file:
            self.resumed_seconds = float((file.metadata() or {}).get("seconds", 0))

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.start_time = time.perf_counter()

    def on_evaluate(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        best = find_best_evaluation(state)
        if best and best["step"] == state.global_step:
            self.weights = {name: weight.detach().clone() for name, weight in self.model.named_parameters()}

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if args.should_save:
            partial_path = get_checkpoint_dir(args, state) / "best.partial"
            partial_path.write_bytes(save(self.weights, {"seconds": str(self.seconds)}))
            partial_path.replace(partial_path.with_name(BEST_WEIGHTS_FILE))

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self.weights:
            self.model.load_state_dict(self.weights)


class RecoveryCallback(TrainerCallback):
    """If the user asks for no checkpoints, keeps a recent one from which an interrupted run resumes."""

    def __init__(self, interval_factor: int = 1) -> None:
        self.interval = interval_factor * RECOVERY_INTERVAL_STEPS
        self.saved_files: list[Path] = []

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.saved_step = state.global_step

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if args.save_strategy == "no" and self.saved_step + self.interval <= state.global_step < state.max_steps:
            control.should_save = True
            self.saved_step = state.global_step

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if args.should_save and args.save_strategy == "no":
            for path in self.saved_files:  # only those that it wrote itself
                path.unlink(missing_ok=True)
                with suppress(OSError):
                    path.parent.rmdir()
            self.saved_files = list(get_checkpoint_dir(args, state).iterdir())


class LearningCurveCallback(TrainerCallback):
    """Logs `probe()` at each of `PROBED_STEPS`. A resumed run finds the earlier points in its history."""

    def __init__(self, probe: Callable[[], dict[str, float | None]]) -> None:
        self.probe = probe

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if state.global_step in PROBED_STEPS or state.global_step == state.max_steps:
            state.log_history.append({"curve": {"epoch": state.epoch, "step": state.global_step, **self.probe()}})
            kwargs["model"].train()


class StageCallback(TrainerCallback):
    """Logs `observe(stage)` at the end of each stage. A resumed run finds the earlier answers in its history."""

    def __init__(self, observe: Callable[[int], list[str]], stage_count: int) -> None:
        self.observe, self.stage_count = observe, stage_count

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        finished_count, remainder = divmod(state.global_step, state.max_steps // self.stage_count)
        if not remainder:
            state.log_history.append({"stage": self.observe(finished_count - 1)})
            kwargs["model"].train()


class ProgressBar(TrainerCallback):
    """One line on stderr. The Trainer's own bar prints every log entry on stdout."""

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.postfix: dict[str, str] = {}
        self.bar = tqdm(
            desc="Training",
            total=state.max_steps,
            initial=state.global_step,
            unit="step",
            dynamic_ncols=True,
            mininterval=0.2 if sys.stderr.isatty() else 10,
            disable=bool(args.disable_tqdm) or not state.is_world_process_zero,
        )

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        for key, name in {"loss": "loss", "eval_accuracy": "dev"}.items():
            if key in kwargs["logs"]:
                self.postfix[name] = f"{kwargs['logs'][key]:.3f}"
        self.bar.set_postfix(self.postfix, refresh=False)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar.close()
