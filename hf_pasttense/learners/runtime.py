"""How torch and transformers run: threads, fp32 precision, progress bars and remote code.

torch's threads spin while they wait for each other, so two are far slower than one when another process takes a core.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

LOAD_CHECK_INTERVAL_SECONDS = 0.05
MIN_CPU_SHARE = 0.75
MAX_INFERENCE_THREADS = 4  # the networks' matrix products are too small for more
# Arguments of `from_pretrained`. A config can name an attention kernel on the Hub, which is remote code too.
NO_REMOTE_CODE = {"use_safetensors": True, "trust_remote_code": False, "attn_implementation": "eager"}


def select_device(device: str | None) -> str:
    """Return `device` or, if it is None, the GPU where there is one."""
    return device or ("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def limit_threads(max_count: int) -> Iterator[None]:
    """Use at most `max_count` threads, unless the user's environment sets their number."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(previous_count if _has_thread_variable() else min(max_count, previous_count))
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


@contextmanager
def use_float32_precision(precision: str) -> Iterator[None]:
    """Compute fp32 matrix products and LSTMs with `precision`: "ieee" is exact, and "tf32" keeps 10 mantissa bits."""
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.cudnn.rnn]
    previous = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = precision
    try:
        yield
    finally:
        for backend, previous_precision in zip(backends, previous, strict=True):
            backend.fp32_precision = previous_precision


@contextmanager
def configure_inference(model: nn.Module) -> Iterator[None]:
    """Run `model` without gradients, in exact fp32 on every device, and on the threads that the load allows."""
    with torch.inference_mode(), use_float32_precision("ieee"), _adapt_threads(model):
        yield


@contextmanager
def hide_progress_bars() -> Iterator[None]:
    """Disable the progress bars of transformers."""
    import transformers  # its first import loads the networks, which import this module

    previous_hook = transformers.logging.set_tqdm_hook(
        lambda create_bar, args, kwargs: create_bar(*args, **kwargs | {"disable": True})
    )
    try:
        yield
    finally:
        transformers.logging.set_tqdm_hook(previous_hook)


@contextmanager
def _adapt_threads(model: nn.Module) -> Iterator[None]:
    """Drop to one thread as soon as this thread has to wait for a core. That changes only the rounding."""
    if _has_thread_variable() or torch.get_num_threads() == 1:
        yield
        return
    wall_start, cpu_start = time.perf_counter(), time.thread_time()

    def check_load(*_: object) -> None:
        nonlocal wall_start, cpu_start
        wall_seconds = time.perf_counter() - wall_start
        if wall_seconds > LOAD_CHECK_INTERVAL_SECONDS:
            if time.thread_time() - cpu_start < MIN_CPU_SHARE * wall_seconds:
                torch.set_num_threads(1)
            wall_start, cpu_start = time.perf_counter(), time.thread_time()

    with limit_threads(MAX_INFERENCE_THREADS), model.register_forward_hook(check_load):
        yield


def _has_thread_variable() -> bool:
    return "OMP_NUM_THREADS" in os.environ or "MKL_NUM_THREADS" in os.environ
