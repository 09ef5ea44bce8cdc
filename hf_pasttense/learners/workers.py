"""Running the tasks of a study or an ensemble in single-threaded worker processes, stacked where that is faster."""

import gc
import logging
import math
import os
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import loky
import psutil
from tqdm import tqdm

from hf_pasttense import GC_THRESHOLD
from hf_pasttense.errors import InputError
from hf_pasttense.learners.base import StackSpec, TrainingJob

logger = logging.getLogger(__name__)

POLL_INTERVAL_SECONDS = 0.5
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
BYTES_PER_WORKER = 1_600_000_000  # the libraries, and a full cache of kernels
GPU_BYTES_PER_WORKER = 8_000_000_000  # leaves most of the memory to the stacks
MIN_WORKERS_PER_GPU = 4  # evaluating one small model leaves a GPU mostly idle
STACKS_PER_GPU = 2  # one can prepare its data while the other trains


class Task(Protocol):
    """A picklable unit of work that trains at most one learner."""

    @property
    def stack_spec(self) -> StackSpec | None: ...

    def __call__(self) -> None: ...

    def open_job(self) -> AbstractContextManager[TrainingJob]:
        """Return the training job, and hold its directory while a stack writes checkpoints there."""


TaskT = TypeVar("TaskT", bound=Task)
# Each task as it ends, with its error if it failed; None at each poll.
TaskEvents = Generator[tuple[TaskT, BaseException | None] | None, None, None]


@dataclass
class Stack(Generic[TaskT]):
    """Tasks whose learners train together. Each task runs afterwards, and resumes from the final checkpoint."""

    tasks: list[TaskT]

    def __call__(self) -> None:
        with ExitStack() as open_jobs:
            jobs = []
            for task in self.tasks:
                with suppress(InputError):  # the task raises it again when it runs
                    jobs.append(open_jobs.enter_context(task.open_job()))
            if jobs:
                jobs[0].learner.train_stack(jobs)

    def release_tasks(self, error: BaseException | None) -> list[TaskT]:
        """Return the tasks, after a warning if the stack ended with `error`."""
        if error is not None:
            logger.warning(f"A stack of {len(self.tasks)} networks failed, so each continues alone: {error}")
        return self.tasks


def group_tasks(tasks: Sequence[TaskT], gpu_count: int) -> tuple[list[Stack[TaskT]], list[TaskT]]:
    """Return the stacks among `tasks`, split so that each of `gpu_count` GPUs gets one, and the remaining tasks."""
    groups: dict[StackSpec, list[TaskT]] = defaultdict(list)
    single_tasks: list[TaskT] = []
    for task in tasks:
        spec = task.stack_spec
        (groups[spec] if spec else single_tasks).append(task)
    stacks = []
    for spec, group in groups.items():
        stack_count = max(math.ceil(len(group) / spec.capacity), math.ceil(gpu_count / len(groups)))
        for index in range(stack_count):
            members = group[index * len(group) // stack_count : (index + 1) * len(group) // stack_count]
            if len(members) > 1:
                stacks.append(Stack(members))
            else:
                single_tasks += members
    return stacks, single_tasks


def run_in_this_process(tasks: Sequence[TaskT]) -> TaskEvents[TaskT]:
    """Run `tasks` one after another, and yield each with its `InputError` or None."""
    stacks, ready_tasks = group_tasks(tasks, gpu_count=0)
    for stack in stacks:
        try:
            stack()
            ready_tasks += stack.release_tasks(None)
        except (InputError, RuntimeError) as error:  # such as running out of GPU memory
            ready_tasks += stack.release_tasks(error)
    for task in ready_tasks:
        try:
            task()
        except InputError as error:
            yield task, error
        else:
            yield task, None


def run_in_processes(tasks: Sequence[TaskT], worker_count: int) -> TaskEvents[TaskT]:
    """Run `tasks` in `worker_count` processes, which take the visible GPUs in turn.

    Each process has its own executor, so that one that dies fails no other task.
    """
    gpu_count = _count_gpus()
    stacks, ready_tasks = group_tasks(tasks, min(gpu_count, worker_count))
    executors = [_start_worker(slot) for slot in range(min(worker_count, len(tasks)))]
    stack_slot_count = STACKS_PER_GPU * gpu_count or worker_count
    running: dict[Future, tuple[int, TaskT | Stack[TaskT]]] = {}
    try:
        while stacks or ready_tasks or running:
            busy_slots = {slot for slot, _ in running.values()}
            for slot, executor in enumerate(executors):
                queue = stacks if stacks and slot < stack_slot_count else ready_tasks
                if queue and slot not in busy_slots:
                    work = queue.pop(0)
                    running[executor.submit(work)] = slot, work
            for future in wait(running, POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                slot, work = running.pop(future)
                if isinstance(future.exception(), loky.BrokenProcessPool):
                    executors[slot] = _start_worker(slot)
                if isinstance(work, Stack):
                    ready_tasks += work.release_tasks(future.exception())
                else:
                    yield work, future.exception()
            yield None
    finally:
        for executor in executors:
            executor.shutdown(kill_workers=True)


def get_default_worker_count() -> int:
    """Return the number of physical cores, or fewer if the memory of the machine or of its GPUs is the limit."""
    limits = [loky.cpu_count(only_physical_cores=True), psutil.virtual_memory().available // BYTES_PER_WORKER]
    if gpu_count := _count_gpus():
        gpu_bytes = sys.modules["torch"].cuda.get_device_properties(0).total_memory
        limits.append(gpu_count * max(MIN_WORKERS_PER_GPU, gpu_bytes // GPU_BYTES_PER_WORKER))
    return max(1, min(limits))


def configure_worker() -> None:
    """Collect garbage rarely, and log only problems: the parent process has logged every notice about the data."""
    gc.set_threshold(GC_THRESHOLD)
    logging.getLogger("hf_pasttense").setLevel(logging.ERROR)
    logging.getLogger("hf_pasttense.learners").setLevel(logging.WARNING)


def _count_gpus() -> int:
    torch = sys.modules.get("torch")  # imported only if there is a network to train
    return torch.cuda.device_count() if torch else 0


def _start_worker(slot: int) -> loky.ProcessPoolExecutor:
    # One thread is the most efficient, and makes the weights independent of the number of workers.
    # loky would take the growing kernel cache for a memory leak, and restart the process every few tasks.
    environment = SINGLE_THREAD_ENVIRONMENT | {"LOKY_MAX_MEMORY_LEAK_SIZE": str(BYTES_PER_WORKER)}
    if gpu_count := _count_gpus():
        device_ids = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpu_count)))).split(",")
        environment["CUDA_VISIBLE_DEVICES"] = device_ids[slot % gpu_count]
    return loky.ProcessPoolExecutor(1, initializer=_initialize_worker, initargs=(os.getpid(),), env=environment)


def _initialize_worker(parent_pid: int) -> None:
    """Leave Ctrl-C to the parent process, and exit when it does, even if it is killed."""
    configure_worker()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # the default is a semaphore, which a killed process would leak

    def exit_when_orphaned() -> None:
        while parent_pid in (process.pid for process in psutil.Process().parents()):
            time.sleep(POLL_INTERVAL_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_when_orphaned, daemon=True).start()
