"""`run_study` trains a study's missing runs and writes its report. `estimate_study` estimates how long that takes."""

import logging
import sys
import traceback
from contextlib import closing
from pathlib import Path

from tqdm.auto import tqdm

from hf_pasttense import Record
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.output_directory import OutputConflictError
from hf_pasttense.io.sources import FilePath
from hf_pasttense.learners import workers
from hf_pasttense.reporting.study_report import check_report_directory, write_report
from hf_pasttense.runs.record import compute_fingerprint
from hf_pasttense.runs.study_directory import StudyDirectory
from hf_pasttense.studies.cluster import build_slurm_parameters, run_through_submitit
from hf_pasttense.studies.manifest import match_stored_runs, record_plan
from hf_pasttense.studies.members import assign_member_stores
from hf_pasttense.studies.plan import plan_study
from hf_pasttense.studies.task import Task, create_task

logger = logging.getLogger(__name__)

EXECUTORS = ("processes", "slurm", "local")
TIME_INDEPENDENT_KEYS = ("name", "seed", "labels", "copy", "fold")  # runs that differ only in these share an estimate


def run_study(
    study: FilePath, output_dir: FilePath, jobs: int | None = None, executor: str = "processes", **overrides: object
) -> Record:
    """Train the runs of a study that its directory lacks, and write the report.

    Args:
        study: A study's name or YAML file.
        output_dir: The study's directory. Finished runs in it are reused.
        jobs: The number of runs to train at once. The default depends on the cores and the memory.
        executor: `processes`, or `slurm` or `local` through submitit.
        **overrides: Keys that replace the study's. With `executor="slurm"`, those named `slurm_*` go to submitit.

    Returns:
        The names of the `trained` and the `reused` runs, those of the reused runs that were `evaluated` on a new
        experiment, the error file of each `failed` run by name, and the path of the `report`.
    """
    if executor not in EXECUTORS:
        raise build_unknown_name_error("executor", executor, EXECUTORS)
    if jobs is not None and jobs < 1:
        raise InputError("jobs must be at least 1.")
    uses_slurm = executor == "slurm"
    slurm_options = {key: overrides.pop(key) for key in list(overrides) if uses_slurm and key.startswith("slurm_")}
    slurm_parameters = build_slurm_parameters(slurm_options, jobs if uses_slurm else None)
    runs = plan_study(study, overrides)
    inputs = list({study, *(path for run in runs for path in run.list_input_paths())})
    study_dir = StudyDirectory(Path(output_dir).absolute(), inputs)
    check_report_directory(study_dir.path, inputs)
    runs = record_plan(study_dir, runs)

    stores = assign_member_stores(study_dir, runs)
    tasks_by_name = {run.name: create_task(run, study_dir.get_run_dir(run.name), stores.get(run.name)) for run in runs}
    tasks = [task for task in tasks_by_name.values() if task]
    if executor == "processes" or not tasks:
        events = workers.run_in_processes(tasks, jobs or workers.get_default_worker_count())
    else:
        events = run_through_submitit(tasks, executor, study_dir.path / "submitit", slurm_parameters)
    completed_tasks, failure_paths = _wait_for_tasks(events, study_dir, len(runs), len(tasks))

    evaluated_names = [task.run.name for task in completed_tasks if not task.needs_training]
    return {
        "trained": [task.run.name for task in completed_tasks if task.needs_training],
        "reused": [name for name, task in tasks_by_name.items() if task is None or name in evaluated_names],
        "evaluated": evaluated_names,
        "failed": failure_paths,
        "report": str(write_report([Path(output_dir)], inputs)),
    }


def _wait_for_tasks(
    events: workers.TaskEvents[Task], study_dir: StudyDirectory, run_count: int, task_count: int
) -> tuple[list[Task], dict[str, str]]:
    """Show the progress of `events`, and return the completed tasks and the error file of each failed run."""
    completed_tasks = []
    failure_paths = {}
    progress_bar = tqdm(
        desc="Runs", total=run_count, initial=run_count - task_count, unit="run", smoothing=0, dynamic_ncols=True
    )
    with progress_bar, closing(events):
        for event in events:
            if event is None:
                if sys.stderr.isatty():
                    progress_bar.refresh()
                continue
            task, error = event
            if error is None:
                completed_tasks.append(task)
                study_dir.remove_failure(task.run.name)
            else:
                _save_failure(study_dir, task.run.name, error)
                failure_paths[task.run.name] = str(study_dir.get_failure_path(task.run.name))
                progress_bar.set_postfix(failed=len(failure_paths), refresh=False)
            progress_bar.update()
    return completed_tasks, failure_paths


def _save_failure(study_dir: StudyDirectory, run_name: str, error: BaseException) -> None:
    text = f"{error}\n" if isinstance(error, InputError) else "".join(traceback.format_exception(error))
    try:
        study_dir.save_failure(run_name, text)
    except OutputConflictError as conflict:  # the other runs continue
        logger.warning(f"{run_name} failed: {text}{conflict}")


def estimate_study(
    study: FilePath, output_dir: FilePath | None = None, jobs: int | None = None, **overrides: object
) -> Record:
    """Estimate how long `run_study` takes with the same `study`, `output_dir`, `jobs` and `overrides`.

    Returns:
        The `runs`, each with its `name`, `settings`, `finished`, `steps` and `seconds`; the number of `jobs`; and the
        `seconds` that the unfinished runs take together.
    """
    runs = plan_study(study, overrides)
    study_dir = StudyDirectory(Path(output_dir)) if output_dir else None
    if study_dir:
        runs = match_stored_runs(study_dir, study_dir.read_manifest(), runs)
    estimates: dict[str, tuple[int, float]] = {}
    rows: list[Record] = []
    for run in runs:
        spec = run.spec
        key = compute_fingerprint(spec.resolve_recipe() | dict.fromkeys(TIME_INDEPENDENT_KEYS), spec.lexicon.sha256)
        if key not in estimates:
            data = spec.get_training_data()
            estimates[key] = spec.create_learner(data).estimate_training(data)
        steps, seconds = estimates[key]
        is_finished = study_dir is not None and study_dir.get_run_dir(run.name).is_finished
        rows.append(
            {"name": run.name, "settings": run.settings, "finished": is_finished, "steps": steps, "seconds": seconds}
        )
    jobs = max(jobs or workers.get_default_worker_count(), 1)
    remaining_seconds = [row["seconds"] for row in rows if not row["finished"]]
    return {"runs": rows, "jobs": jobs, "seconds": max(sum(remaining_seconds) / jobs, *remaining_seconds, 0.0)}
