"""Replaying a training step as a CUDA graph, which removes the cost of launching its kernels."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

Batch = Mapping[str, Tensor]

CHECKED_REPLAY_COUNT = 2  # per graph; the second has another batch, and so reveals a stale input
MAX_RELATIVE_ERROR = 1e-2


@dataclass
class _Capture:
    graph: torch.cuda.CUDAGraph
    inputs: dict[str, Tensor]
    losses: Tensor
    replay_count: int = 0


class CapturedStep:
    """Calls `step` through one CUDA graph per batch shape, or eagerly on a CPU and after any failure.

    Args:
        step: Computes the losses of a batch and overwrites `gradient`, without reading a tensor on the host.
        gradient: The tensor that `step` writes. It is compared between the first replays and eager calls.
    """

    def __init__(self, step: Callable[[Batch], Tensor], gradient: Tensor) -> None:
        self.step = step
        self.gradient = gradient
        self.is_enabled = gradient.is_cuda
        self.captures: dict[tuple[torch.Size, ...], _Capture] = {}

    def __call__(self, batch: Batch) -> Tensor:
        """Return the losses of `batch`. The next call may overwrite the returned tensor."""
        if self.is_enabled:
            try:
                return self._replay(batch)
            except RuntimeError as error:
                logger.warning(f"The step cannot run as a CUDA graph, so training continues eagerly: {error}")
                self.is_enabled = False
                self.captures.clear()
                # A failed capture leaves the generator in capture mode, in which it refuses eager calls.
                generator = torch.cuda.default_generators[self.gradient.device.index]
                generator.graphsafe_set_state(generator.clone_state())
        return self.step(batch)

    def _replay(self, batch: Batch) -> Tensor:
        shapes = tuple(tensor.shape for tensor in batch.values())
        capture = self.captures.get(shapes)
        expected = None
        if capture is None or capture.replay_count < CHECKED_REPLAY_COUNT:
            # The eager call is also the warm-up. With the generator restored, the replay draws the same dropout.
            with torch.random.fork_rng([self.gradient.device]):
                expected = self.step(batch), self.gradient.clone()
            self.gradient.zero_()
        if capture is None:
            capture = self.captures[shapes] = self._capture(batch)

        torch._foreach_copy_(list(capture.inputs.values()), list(batch.values()))
        capture.graph.replay()
        capture.replay_count += 1
        if expected is not None:
            _check_agreement("losses", capture.losses, expected[0])
            _check_agreement("gradients", self.gradient, expected[1])
        return capture.losses

    def _capture(self, batch: Batch) -> _Capture:
        inputs = {name: tensor.clone() for name, tensor in batch.items()}
        graph = torch.cuda.CUDAGraph()
        pool = next((capture.graph.pool() for capture in self.captures.values()), None)
        # The outer context restores the current stream, which a failed capture does not.
        with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph, pool=pool):
            losses = self.step(inputs)
        return _Capture(graph, inputs, losses)


def _check_agreement(name: str, replayed: Tensor, eager: Tensor) -> None:
    # A diverged member has non-finite values in both tensors.
    replayed, eager = (tensor.nan_to_num(0, 0, 0) for tensor in (replayed, eager))
    if (replayed - eager).norm() > MAX_RELATIVE_ERROR * eager.norm():
        raise RuntimeError(f"the replayed {name} differ from the eager ones by more than {MAX_RELATIVE_ERROR:.0%}.")
