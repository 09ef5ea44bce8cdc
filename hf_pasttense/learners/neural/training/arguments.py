"""From a recipe and this machine to the arguments of the Trainer. The defaults are the paper's."""

import math
import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import psutil
import torch
from pydantic import Field, NonNegativeInt
from transformers import Seq2SeqTrainingArguments

from hf_pasttense.data.lexicons.augmentation import AUGMENTATIONS, validate_shares
from hf_pasttense.data.lexicons.axes import get_paper_batch_size, get_paper_epoch_count
from hf_pasttense.errors import InputError
from hf_pasttense.learners.base import ConfigurationContext
from hf_pasttense.learners.hypotheses import BEAM_SIZE, MAX_BEAM_SIZE
from hf_pasttense.learners.neural.settings import NetworkSettings, get_process_count
from hf_pasttense.learners.neural.training.examples import EpochSampler
from hf_pasttense.learners.settings import Count, Rate, parse_settings, parse_value

# Narrower than the types that transformers declares.
BOUNDED_ARGUMENTS: dict[str, object] = {
    "per_device_train_batch_size": Count,
    "gradient_accumulation_steps": Count,
    "max_steps": Annotated[int, Field(ge=-1)],
    "num_train_epochs": Annotated[float, Field(gt=0)],
    "learning_rate": Annotated[float, Field(ge=0)],
    "adam_beta1": Rate,
    "adam_beta2": Rate,
    "label_smoothing_factor": Rate,
    "generation_num_beams": Annotated[int, Field(gt=0, le=MAX_BEAM_SIZE)],
}
# Refused with their reason, because they would have no effect.
UNSUPPORTED_ARGUMENTS = {
    "uploading is asked for with the command `train` or `push`, never in a recipe or a study": ("push_to_hub",),
    "batches are shuffled and packed by the recipe": (
        "dataloader_drop_last",
        "train_sampling_strategy",
        "sortish_sampler",
        "auto_find_batch_size",
    ),
    "the best epoch is always restored, by its mean dev accuracy": (
        "load_best_model_at_end",
        "metric_for_best_model",
        "greater_is_better",
    ),
    "decoding takes only generation_num_beams": ("generation_config", "generation_max_length"),
    "the model is too small to need it": (
        "activation_checkpointing",
        "gradient_checkpointing",
        "fsdp",
        "deepspeed",
    ),
}

TRAINER_ARGUMENTS = {
    field.name: field.type
    for field in fields(Seq2SeqTrainingArguments)
    if field.name not in ("output_dir", "seed", "data_seed", "resume_from_checkpoint")
}
PLAIN_TYPES = [int, float, bool, str, int | None, float | None, bool | None, str | None]
BYTES_PER_WEIGHT = 26  # itself, its gradient, Adam's two moments, and the working and the best copies
MIN_STEP_COUNT = 3360  # that of the paper's type conditions
NATIVE_BF16_FEATURES = ("avx512_bf16", "amx_bf16")
STACK_SIZE_VARIABLE = "PASTTENSE_STACK_SIZE"
MAX_STACK_SIZE = 128  # a larger stack is no faster per member
STACK_MEMORY_SHARE = 0.3  # two stacks and the evaluation of finished runs share a GPU
STACK_BYTES_PER_WEIGHT = 48  # the weight, two gradients, Adam's moments, and the bf16, best and checked copies
STACK_TOKENS_PER_EXAMPLE = 48  # source and target, with padding; twice the usual number
WARMUP_STEPS = 4000
PAPER_ARGUMENTS = {
    # With this peak, inverse_sqrt is the schedule of Vaswani et al. (2017).
    "learning_rate": (128 * WARMUP_STEPS) ** -0.5,
    "lr_scheduler_type": "inverse_sqrt",
    "warmup_steps": WARMUP_STEPS,
    "adam_beta1": 0.9,
    "adam_beta2": 0.98,
    "adam_epsilon": 1e-9,
    "weight_decay": 0.0,
    "max_grad_norm": 0.0,
    "eval_strategy": "epoch",
    "generation_num_beams": BEAM_SIZE,
}
RUNTIME_ARGUMENTS = {
    "logging_strategy": "epoch",
    "save_strategy": "no",
    "report_to": "none",
    "disable_tqdm": False,
    "logging_nan_inf_filter": False,
    "ddp_find_unused_parameters": False,
    "ddp_broadcast_buffers": False,
}


class SingleDeviceArguments(Seq2SeqTrainingArguments):
    """Uses at most one GPU per process, because DataParallel would split a packed batch."""

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)


def resolve_network_settings(
    settings_class: type[NetworkSettings], values: Mapping[str, object], context: ConfigurationContext
) -> NetworkSettings:
    """Validate a recipe's `values`, and complete the Trainer's arguments with the paper's for `context`."""
    arguments = {name: _parse_argument(name, value) for name, value in values.items() if name in TRAINER_ARGUMENTS}
    settings = parse_settings(settings_class, {name: value for name, value in values.items() if name not in arguments})
    validate_shares({name: getattr(settings, name) for name in AUGMENTATIONS if getattr(settings, name)})
    if settings.irregular_share and settings.resampling:
        raise InputError("Choose either irregular_share or resampling.")
    if arguments.get("max_steps") == 0:
        raise InputError("max_steps must be at least 1.")
    memory_bytes = psutil.virtual_memory().total
    if settings.weight_count * BYTES_PER_WEIGHT > memory_bytes:
        raise InputError(
            f"A model of about {settings.weight_count:,} weights cannot be trained in this machine's "
            f"{memory_bytes // 2**30} GB. Lower hidden_size, intermediate_size or num_hidden_layers."
        )

    process_count = get_process_count()
    if "per_device_train_batch_size" not in arguments:
        # The paper's batch is divided among the processes, not multiplied by them.
        batch_size = get_paper_batch_size(context.condition, settings.resampling)
        arguments["per_device_train_batch_size"], remainder = divmod(batch_size, process_count)
        if remainder:
            raise InputError(f"A batch of {batch_size} cannot be split over {process_count} processes.")
    if context.stage_count:
        return _resolve_stages(settings, arguments, context.stage_count)
    epoch_count = get_paper_epoch_count(settings.resampling)
    if context.may_be_small and not arguments.keys() & {"num_train_epochs", "max_steps"}:
        # The paper's epochs would end a small lexicon's run while the learning rate is still near zero.
        row_count = len(EpochSampler(context.get_training_data(), settings).sample_rows(0))
        steps_per_epoch = math.ceil(row_count / (arguments["per_device_train_batch_size"] * process_count))
        epoch_count = max(epoch_count, math.ceil(MIN_STEP_COUNT / steps_per_epoch))
    return settings.model_copy(update={"trainer": PAPER_ARGUMENTS | {"num_train_epochs": epoch_count} | arguments})


def build_training_arguments(
    arguments: dict[str, object], output_dir: Path, is_recurrent: bool
) -> Seq2SeqTrainingArguments:
    """Return `arguments` for the Trainer, with this machine's device and precision as the defaults."""
    use_cpu = _uses_cpu(arguments)
    # Under CUDA's autocast, cuDNN may run an LSTM in fp16 instead of bf16, and that needs a gradient scaler.
    supports_bf16 = has_native_bf16(use_cpu) and (use_cpu or not is_recurrent)
    machine_defaults = {"use_cpu": use_cpu, "bf16": supports_bf16 and not arguments.get("fp16")}
    try:
        return SingleDeviceArguments(str(output_dir), **(RUNTIME_ARGUMENTS | machine_defaults | arguments))
    except ValueError as error:
        raise InputError(str(error)) from None


def get_stack_capacity(settings: NetworkSettings) -> int:
    """Return how many networks with `settings` may train as one stack, or 0 if they train with the ordinary step.

    `PASTTENSE_STACK_SIZE` sets the number. Otherwise it is 0 on a CPU, where stacking gains nothing, and on a GPU it
    is what fits into `STACK_MEMORY_SHARE` of the memory.
    """
    if STACK_SIZE_VARIABLE in os.environ:
        return parse_value(STACK_SIZE_VARIABLE, os.environ[STACK_SIZE_VARIABLE], NonNegativeInt)
    if _uses_cpu(settings.trainer):
        return 0
    token_count = settings.trainer["per_device_train_batch_size"] * STACK_TOKENS_PER_EXAMPLE
    floats_per_token = settings.num_hidden_layers * (30 * settings.hidden_size + 3 * settings.intermediate_size)
    member_bytes = settings.weight_count * STACK_BYTES_PER_WEIGHT + 4 * token_count * floats_per_token
    memory = min(torch.cuda.get_device_properties(index).total_memory for index in range(torch.cuda.device_count()))
    return max(1, min(MAX_STACK_SIZE, int(STACK_MEMORY_SHARE * memory / member_bytes)))


def _resolve_stages(settings: NetworkSettings, arguments: dict[str, Any], stage_count: int) -> NetworkSettings:
    """Make each of `stage_count` stages an epoch with an equal share of the steps."""
    if settings.resampling or settings.irregular_share or any(getattr(settings, name) for name in AUGMENTATIONS):
        raise InputError("A vocabulary that grows in stages cannot be resampled or augmented.")
    if "num_train_epochs" in arguments:
        raise InputError("With stages, give max_steps instead of num_train_epochs: the stages share the steps equally.")
    max_steps = math.ceil(arguments.get("max_steps", MIN_STEP_COUNT) / stage_count) * stage_count
    return settings.model_copy(update={"trainer": PAPER_ARGUMENTS | arguments | {"max_steps": max_steps}})


def _parse_argument(name: str, value: object) -> Any:
    if name in BOUNDED_ARGUMENTS or TRAINER_ARGUMENTS[name] in PLAIN_TYPES:
        value = parse_value(name, value, BOUNDED_ARGUMENTS.get(name) or TRAINER_ARGUMENTS[name])
    for reason, names in UNSUPPORTED_ARGUMENTS.items():
        if name in names and value:
            raise InputError(f"{name} is not supported: {reason}.")
    return value


def _uses_cpu(arguments: Mapping[str, object]) -> bool:
    return bool(arguments.get("use_cpu")) or not torch.cuda.is_available()


def has_native_bf16(use_cpu: bool) -> bool:
    """Return False where bf16 is emulated, which is many times slower than fp32."""
    if not use_cpu:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(features.get(name) for name in NATIVE_BF16_FEATURES)
