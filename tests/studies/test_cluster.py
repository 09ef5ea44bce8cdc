"""Slurm's commands are mocked by scripts that accept jobs without running them."""

import os

import pytest
from submitit.core.utils import DelayedSubmission
from support import write_file

from hf_pasttense.runs.recipes import load_recipe
from hf_pasttense.runs.spec import RunSpec
from hf_pasttense.studies.cluster import build_slurm_parameters, run_through_submitit
from hf_pasttense.studies.plan import PlannedRun
from hf_pasttense.studies.task import Task

MOCK_COMMANDS = {
    "sbatch": 'cat "$1" >> scripts; echo >> submissions; echo "Submitted batch job $(wc -l < submissions)"',
    "squeue": "cat queue",
    "sacct": "echo 'JobID|State|NodeList'; cat states",
    "scancel": 'echo "$@" >> cancelled',
    "srun": "",
}


@pytest.fixture
def submit_tasks(lexicon, tmp_path, monkeypatch):
    """Return a function that submits `task_count` tasks to the mocked Slurm, and returns their open event stream."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for name, script in MOCK_COMMANDS.items():
        write_file(tmp_path / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    for name in ("queue", "states"):
        write_file(tmp_path / name, "")
    spec = RunSpec(load_recipe("mgl"), lexicon, {"data": "open"})

    def submit_tasks(task_count, jobs=None, **slurm_options):
        names = [f"run{index}" for index in range(task_count)]
        tasks = [Task(PlannedRun(spec, name), tmp_path / name, needs_training=True) for name in names]
        events = run_through_submitit(tasks, "slurm", tmp_path / "logs", build_slurm_parameters(slurm_options, jobs))
        assert next(events) is None
        return events

    return submit_tasks


def test_flags_reach_sbatch_in_slurms_format(submit_tasks, tmp_path):
    submit_tasks(2, slurm_mem_per_cpu="2G", slurm_time="04:00:00", slurm_setup="module load python").close()
    lines = (tmp_path / "scripts").read_text().splitlines()
    assert {"#SBATCH --mem-per-cpu=2G", "#SBATCH --time=240", "module load python"} <= set(lines)
    assert not any(line.startswith("#SBATCH --mem=") for line in lines)
    assert (tmp_path / "cancelled").read_text() == "1_0 1_1\n"


@pytest.mark.parametrize(
    ("duration", "expected_minutes"), [(90, 90), ("30:30", 31), ("1-12", 2160), ("1-0:30", 1470), ("1-1:1:0", 1501)]
)
def test_slurm_durations_are_converted_to_minutes(duration, expected_minutes):
    assert build_slurm_parameters({"slurm_time": duration}, None)["slurm_time"] == expected_minutes


def test_a_large_study_is_submitted_as_chained_arrays(submit_tasks, tmp_path):
    submit_tasks(1002, jobs=50).close()
    lines = [line for line in (tmp_path / "scripts").read_text().splitlines() if "--array" in line or "--dep" in line]
    assert lines == ["#SBATCH --array=0-999%50", "#SBATCH --array=0-1%2", "#SBATCH --dependency=afterany:1"]


def test_a_repeated_command_submits_only_the_tasks_that_are_not_queued(submit_tasks, tmp_path):
    first_events = submit_tasks(4)
    write_file(tmp_path / "queue", "1_0\n1_1\n")
    submit_tasks(4).close()
    first_events.close()
    assert (tmp_path / "cancelled").read_text().splitlines()[0] == "1_0 1_1 2_0 2_1"


def test_a_job_that_times_out_is_requeued_with_the_same_task(submit_tasks, tmp_path):
    submit_tasks(1).close()
    submission = DelayedSubmission.load(next(tmp_path.glob("logs/*submitted.pkl")))
    assert submission.function.checkpoint().function.task.run_path == tmp_path / "run0"
