"""Training networks from their settings and their data: alone, in stacks, or briefly for an estimate of the time."""

import atexit
import ctypes
import gc
import logging
import platform
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments, set_seed
from transformers.trainer import TRAINER_STATE_NAME

from hf_pasttense.data.lexicons.lexicon import Lexicon, list_label_names
from hf_pasttense.data.lexicons.training_data import TrainingData
from hf_pasttense.errors import InputError
from hf_pasttense.io.stored import read_json
from hf_pasttense.learners.base import Learner, TrainingContext, TrainingResult
from hf_pasttense.learners.neural.inference.network import Network
from hf_pasttense.learners.neural.inference.storage import MODEL_CLASSES
from hf_pasttense.learners.neural.models.base import InflectionModel
from hf_pasttense.learners.neural.models.tokenizer import PastTenseTokenizer, format_label_token
from hf_pasttense.learners.neural.settings import MODEL_SETTINGS, LstmSettings, NetworkSettings, get_process_count
from hf_pasttense.learners.neural.training.arguments import build_training_arguments, get_stack_capacity
from hf_pasttense.learners.neural.training.callbacks import (
    LearningCurveCallback,
    StageCallback,
    find_best_evaluation,
    is_complete_checkpoint,
)
from hf_pasttense.learners.neural.training.examples import EpochSampler
from hf_pasttense.learners.neural.training.stacked_trainer import MEMBER_STATE_FILE, StackedTrainer, restore_member
from hf_pasttense.learners.neural.training.trainer import PastTenseTrainer
from hf_pasttense.learners.runtime import hide_progress_bars, limit_threads

logger = logging.getLogger(__name__)

GROWTH_MARGIN = 8  # symbols that a decoded form may add beyond the largest growth in training
# A network of the paper's size gains little from a second thread, and on one its weights do not depend on the machine.
WEIGHTS_PER_THREAD = 2_000_000
TIMED_STEP_COUNT = 40
EVALUATION_TIME_SHARE = 0.08
M_MXFAST = 1  # a parameter of glibc's `mallopt`


class NetworkJob(NamedTuple):
    """What decides a network's training. `to_learner` wraps the network for the probes of `context`."""

    settings: NetworkSettings
    seed: int
    data: TrainingData
    context: TrainingContext
    to_learner: Callable[[Network], Learner]


@dataclass(frozen=True)
class _PreparedJob:
    """A network's trainer, with the latest complete checkpoint that it may resume from."""

    settings: NetworkSettings
    trainer: PastTenseTrainer
    checkpoint: Path | None

    @property
    def is_trained(self) -> bool:
        """True if the checkpoint was written after the last step and the last evaluation."""
        if self.checkpoint is None:
            return False
        history = read_json(self.checkpoint / TRAINER_STATE_NAME)["log_history"]
        return any("train_runtime" in entry for entry in history)

    @property
    def trains_in_stack(self) -> bool:
        """True if it takes the stacked step. A run resumes with the kind of step that wrote its checkpoint."""
        if self.checkpoint:
            return (self.checkpoint / MEMBER_STATE_FILE).exists()
        return self.trainer.supports_flat_weights and get_stack_capacity(self.settings) > 0

    @property
    def stack_key(self) -> tuple[object, ...]:
        """What runs of equal settings must also share to be stacked."""
        trainer = self.trainer
        # Label smoothing would spread probability over the tokens that pad a smaller vocabulary.
        vocab_size = trainer.model.config.vocab_size if trainer.args.label_smoothing_factor else None
        return len(trainer.batches), trainer.args.eval_strategy, vocab_size, self.checkpoint and self.checkpoint.name


def train_network(job: NetworkJob) -> tuple[Network, TrainingResult]:
    """Train the network of `job`, or finish it from its latest checkpoint."""
    prepared = _prepare_job(job)
    trainer, checkpoint = prepared.trainer, prepared.checkpoint
    if trainer.args.should_log:
        resumption = f", resumed from {checkpoint.name}" if checkpoint else ""
        logger.info(f"{_get_precision(trainer.args)} on {trainer.args.device}{resumption}")
    with hide_progress_bars(), limit_threads(max(1, job.settings.weight_count // WEIGHTS_PER_THREAD)):
        if checkpoint and prepared.is_trained:
            restore_member(trainer, checkpoint)
        elif prepared.trains_in_stack:
            trainer = _train_stack_of_one(job, prepared)
        else:
            if checkpoint:
                trainer.best_weights.resume(checkpoint)
            trainer.train(checkpoint and str(checkpoint))
        if not all(weight.isfinite().all() for weight in trainer.model.parameters()):
            raise InputError("Training diverged. Try a lower learning_rate.")
        return Network(trainer.model, trainer.processing_class), _summarize_training(trainer, job.data)


def train_stacks(jobs: Iterable[NetworkJob]) -> None:
    """Train `jobs` of one architecture in stacks, and leave a final checkpoint in the directory of each.

    `train_network` then only has to load that checkpoint. A job that cannot be stacked is left for it to train.
    """
    stacks: dict[tuple[object, ...], list[_PreparedJob]] = defaultdict(list)
    for prepared in map(_prepare_job, jobs):
        if prepared.trains_in_stack and not prepared.is_trained:
            stacks[prepared.stack_key].append(prepared)
    for stack in stacks.values():
        checkpoints = [member.checkpoint for member in stack if member.checkpoint]
        trainer = StackedTrainer([member.trainer for member in stack], checkpoints)
        with hide_progress_bars():
            trainer.train_members()
            trainer.save_checkpoints(includes_optimizer=False)


class _StepTimer(TrainerCallback):
    def __init__(self) -> None:
        self.times = [time.perf_counter()]

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.times.append(time.perf_counter())
        control.should_training_stop |= state.global_step >= TIMED_STEP_COUNT


def estimate_training(settings: NetworkSettings, seed: int, data: TrainingData) -> tuple[int, float]:
    """Return the number of steps, and the seconds on one thread without stacking, from a few real steps."""
    arguments = settings.trainer | {"eval_strategy": "no", "save_strategy": "no", "report_to": "none"}
    timer, thread_count = _StepTimer(), torch.get_num_threads()
    torch.set_num_threads(1)  # as in a study's workers, whatever the user's environment says
    try:
        with tempfile.TemporaryDirectory() as directory:
            context = TrainingContext(Path(directory), is_quiet=True)
            trainer = build_trainer(settings.model_copy(update={"trainer": arguments}), seed, data, context)
            trainer.add_callback(timer)
            trainer.train()
    finally:
        torch.set_num_threads(thread_count)
    step_seconds = statistics.median(end - start for start, end in pairwise(timer.times))
    return trainer.state.max_steps, trainer.state.max_steps * step_seconds * (1 + EVALUATION_TIME_SHARE)


def build_trainer(
    settings: NetworkSettings, seed: int, data: TrainingData, context: TrainingContext
) -> PastTenseTrainer:
    """Return a trainer for a new network, which `seed` initializes, on `data`."""
    sampler = EpochSampler(data, settings)
    arguments = settings.trainer | {"seed": seed}
    if not len(data.dev):
        arguments["eval_strategy"] = "no"
    if context.is_quiet:
        arguments["disable_tqdm"] = True
    args = build_training_arguments(arguments, context.checkpoint_dir, is_recurrent=isinstance(settings, LstmSettings))
    set_seed(seed)
    model, tokenizer = build_model(settings, data.lexicon)
    try:
        return PastTenseTrainer(model, args, tokenizer, sampler)
    except (ValueError, RuntimeError, OSError) as error:  # such as --report_to without its package
        raise InputError(str(error)) from error


def build_model(settings: NetworkSettings, lexicon: Lexicon) -> tuple[InflectionModel, PastTenseTokenizer]:
    """Return an untrained network with `settings`, and a tokenizer for the symbols and labels of `lexicon`."""
    labels = {kind: list_label_names(lexicon, kind) for kind in settings.label_kinds}
    words = lexicon.verbs["lemma"].tolist() + lexicon.verbs["form"].tolist()
    tokenizer = PastTenseTokenizer.build(words, labels | {"feature": lexicon.features.tags})
    training_rows = lexicon.split("train", "validation")
    max_growth = int((training_rows["form"].str.len() - training_rows["lemma"].str.len()).max())
    model_class = MODEL_CLASSES[settings.model_type]
    config = model_class.config_class(
        vocab_size=len(tokenizer),
        label_token_ids={
            kind: [tokenizer.token_ids[format_label_token(kind, name)] for name in names]
            for kind, names in labels.items()
        },
        max_growth=GROWTH_MARGIN + max(0, max_growth),
        **settings.model_dump(include=MODEL_SETTINGS),
    )
    return model_class(config), tokenizer


def _prepare_job(job: NetworkJob) -> _PreparedJob:
    context = job.context
    checkpoint = next(filter(is_complete_checkpoint, reversed(context.checkpoints)), None)
    if context.must_resume and not checkpoint:
        directory = context.checkpoints[-1] if context.checkpoints else context.checkpoint_dir
        raise InputError(f"There is no complete checkpoint to resume from in {directory}.")
    _configure_process()
    trainer = build_trainer(job.settings, job.seed, job.data, context)

    def wrap_model() -> Learner:
        return job.to_learner(Network(trainer.model, trainer.processing_class))

    if probe := context.probe:
        trainer.add_callback(LearningCurveCallback(lambda: probe(wrap_model())))
    if observe := context.observe:
        trainer.add_callback(StageCallback(lambda stage: observe(wrap_model(), stage), len(job.data.stages)))
    return _PreparedJob(job.settings, trainer, checkpoint)


def _train_stack_of_one(job: NetworkJob, prepared: _PreparedJob) -> PastTenseTrainer:
    """Return the trainer after the stacked step or, if the device cannot run that, after the ordinary one."""
    try:
        StackedTrainer([prepared.trainer], [prepared.checkpoint] if prepared.checkpoint else []).train_members()
    except RuntimeError as error:
        if prepared.checkpoint or any(job.context.checkpoint_dir.glob(f"*/{MEMBER_STATE_FILE}")):
            raise  # repeating the command resumes from the checkpoint
        logger.warning(f"The stacked step failed, so training restarts with the ordinary step: {error}")
    else:
        return prepared.trainer
    trainer = _prepare_job(job).trainer
    trainer.train()
    return trainer


def _summarize_training(trainer: PastTenseTrainer, data: TrainingData) -> TrainingResult:
    args, log_history, step_count = trainer.args, trainer.state.log_history, trainer.state.global_step
    *history, summary = (entry for entry in log_history if not entry.keys() & {"curve", "stage", "elapsed"})
    details = {
        "steps": step_count,
        "seconds": trainer.best_weights.seconds,
        "verbs_per_second": summary["train_samples_per_second"],
        "dev_seconds": sum(entry.get("eval_runtime", 0) for entry in history),
        "processes": args.world_size,
        "threads": torch.get_num_threads(),
        **{key: summary[key] for key in ("stack_size", "cuda_graph") if key in summary},
        "history": history,
    }
    augmented = []
    if trainer.batches.tracks_inflections:
        lemmas = set(data.training["lemma"])
        augmented = [pair for pair in trainer.batches.collect_inflections(step_count) if pair[0] not in lemmas]
    return TrainingResult(
        details,
        _get_precision(args),
        args.device.type,
        best_evaluation=find_best_evaluation(trainer.state),
        curve=[entry["curve"] for entry in log_history if "curve" in entry],
        augmented=augmented,
        observed=[entry["stage"] for entry in log_history if "stage" in entry],
        beam_size=args.generation_num_beams,
        keeps_checkpoints=args.save_strategy != "no",
    )


def _get_precision(args: TrainingArguments) -> str:
    if args.bf16:
        return "bf16"
    return "fp16" if args.fp16 else "fp32"


def _configure_process() -> None:
    if get_process_count() > 1:
        atexit.register(_destroy_process_group)
    if platform.libc_ver()[0] == "glibc":
        # A step makes thousands of tiny allocations, and glibc spends about 3% of it on merging their fast bins.
        ctypes.CDLL(None).mallopt(M_MXFAST, 0)


def _destroy_process_group() -> None:
    """The group's threads abort the process if they still exist when Python shuts down."""
    if torch.distributed.is_initialized():
        gc.unfreeze()
        gc.collect()
        torch.distributed.destroy_process_group()
