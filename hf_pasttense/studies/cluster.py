"""Running a study's tasks as cluster jobs, through submitit."""

import json
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hf_pasttense.errors import InputError
from hf_pasttense.io.output_directory import NO_TIMEOUT, OutputDirectory
from hf_pasttense.io.stored import read_json
from hf_pasttense.io.text import write_atomically
from hf_pasttense.learners.workers import SINGLE_THREAD_ENVIRONMENT, TaskEvents, configure_worker
from hf_pasttense.runs.migrations import find_legacy_job_files
from hf_pasttense.runs.recipes import FLAG_LITERALS
from hf_pasttense.runs.record import JOBS_FILE
from hf_pasttense.studies.task import Task

if TYPE_CHECKING:
    import submitit

MAX_ARRAY_SIZE = 1000  # Slurm's default limit is 1,001
MAX_POLL_INTERVAL_SECONDS = 30
ACTIVE_STATES = ("PENDING", "CONFIGURING", "RUNNING", "REQUEUED", "SUSPENDED", "PREEMPTED", "COMPLETING")
MEMORY_KEYS = {"slurm_mem", "slurm_mem_gb", "slurm_mem_per_cpu", "slurm_mem_per_gpu"}
LIST_KEYS = ("slurm_setup", "slurm_teardown", "slurm_srun_args")
DURATION_PATTERN = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


@dataclass(frozen=True)
class ClusterJob:
    """The callable that submitit runs: `task`, on one thread."""

    task: Task

    def __call__(self) -> None:
        configure_worker()
        os.environ.update(SINGLE_THREAD_ENVIRONMENT)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        self.task()

    def checkpoint(self) -> "submitit.helpers.DelayedSubmission":
        """Make submitit requeue the job at its time limit. The run then resumes from its last checkpoint."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


def build_slurm_parameters(options: Mapping[str, object], max_parallel_jobs: int | None) -> dict[str, object]:
    """Return submitit's parameters: the defaults, `max_parallel_jobs`, and the `slurm_*` `options` in their types."""
    parameters: dict[str, object] = {"name": "pasttense", "timeout_min": 120, "cpus_per_task": 1}
    if not options.keys() & MEMORY_KEYS:
        parameters["slurm_mem"] = "3G"
    if max_parallel_jobs:
        parameters["slurm_array_parallelism"] = max_parallel_jobs
    for key, value in options.items():
        if key == "slurm_time":
            value = _parse_minutes(value)
        elif key in LIST_KEYS:
            value = list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
        elif isinstance(value, str):
            value = int(value) if value.isdigit() else FLAG_LITERALS.get(value.lower(), value)
        parameters[key] = value
    return parameters


def run_through_submitit(
    tasks: Sequence[Task], cluster: str, log_dir: Path, parameters: Mapping[str, object]
) -> TaskEvents[Task]:
    """Submit `tasks` to `cluster` with `parameters`, and yield each as it ends. Closing this cancels the rest."""
    running: dict[submitit.Job, Task] = {}
    start_time = time.monotonic()
    try:
        running.update(_submit_tasks(tasks, cluster, log_dir, parameters))
        while running:
            # One listing of the shared disk serves all the jobs, whereas each job's `done` accesses it three times.
            log_files = set(os.listdir(log_dir))  # noqa: PTH208
            for job in list(running):
                has_ended = job.state not in (*ACTIVE_STATES, "UNKNOWN") if cluster == "slurm" else job.done()
                if has_ended or job.paths.result_pickle.name in log_files:
                    yield running.pop(job), job.exception()
            yield None
            if running:
                time.sleep(min(MAX_POLL_INTERVAL_SECONDS, 0.5 + (time.monotonic() - start_time) / 20))
    finally:
        if cluster == "slurm" and running:
            subprocess.run(["scancel", *(job.job_id for job in running)], check=False)
        else:
            for job in running:
                job.cancel(check=False)


def _submit_tasks(
    tasks: Sequence[Task], cluster: str, log_dir: Path, parameters: Mapping[str, object]
) -> Iterator[tuple["submitit.Job", Task]]:
    """Yield a job for each of `tasks`: the one that an earlier command left in the queue, or a new one."""
    import submitit  # it requires POSIX, and only clusters need it

    output = OutputDirectory(log_dir, "jobs", find_unrecorded_files=find_legacy_job_files)
    with output.lock(NO_TIMEOUT):
        output.check_conflicts([JOBS_FILE])
        job_ids = read_json(log_dir / JOBS_FILE) if cluster == "slurm" and (log_dir / JOBS_FILE).exists() else {}
        earlier_jobs: dict[str, submitit.Job] = {
            key: submitit.SlurmJob(log_dir, job_ids[key]) for key in map(_get_task_key, tasks) if key in job_ids
        }
        queued_ids = _list_queued_job_ids() if earlier_jobs else set()
        new_tasks = []
        for task in tasks:
            job = earlier_jobs.get(_get_task_key(task))
            if job and (job.job_id in queued_ids or job.state in ACTIVE_STATES):
                yield job, task
            else:
                new_tasks.append(task)

        try:
            executor = submitit.AutoExecutor(log_dir, cluster=cluster)
            executor.update_parameters(**parameters)
            for start in range(0, len(new_tasks), MAX_ARRAY_SIZE):
                array_tasks = new_tasks[start : start + MAX_ARRAY_SIZE]
                jobs = executor.submit_array(list(map(ClusterJob, array_tasks)))
                yield from zip(jobs, array_tasks, strict=True)
                job_ids |= {_get_task_key(task): job.job_id for task, job in zip(array_tasks, jobs, strict=True)}
                with output.stage() as staging_directory:
                    write_atomically(staging_directory / JOBS_FILE, json.dumps(job_ids))
                if (
                    "slurm_array_parallelism" in parameters
                ):  # it limits each array separately, so the arrays are chained
                    executor.update_parameters(slurm_dependency=f"afterany:{jobs[0].job_id.partition('_')[0]}")
        except InputError:
            raise
        except (RuntimeError, NameError, ValueError, TypeError, AssertionError) as error:  # no Slurm, or a bad setting
            raise InputError(f"Cannot submit the jobs: {error}") from error


def _get_task_key(task: Task) -> str:
    return " ".join([task.run.name, *(experiment.sha256[:8] for experiment in task.run.experiments)])


def _list_queued_job_ids() -> set[str]:
    """Return the ids of the user's jobs. Unlike their states, these are available without Slurm's accounting."""
    with suppress(OSError):
        command = ["squeue", "--me", "--noheader", "--array", "--format=%i"]
        return set(subprocess.run(command, capture_output=True, text=True, check=False).stdout.split())
    return set()


def _parse_minutes(duration: object) -> int:
    """Return `duration` in whole minutes. As for sbatch, it is M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    match = DURATION_PATTERN.fullmatch(str(duration))
    if not match:
        raise InputError(f"slurm_time cannot be {duration!r}. Give minutes, or a time such as 04:00:00 or 2-12.")
    days, *groups = match.groups()
    fields = [int(group) for group in groups if group]
    if not days and len(fields) < 3:  # the first field is minutes
        fields.insert(0, 0)
    hours, minutes, seconds = [*fields, 0, 0][:3]
    return math.ceil((int(days or 0) * 24 + hours) * 60 + minutes + seconds / 60)
