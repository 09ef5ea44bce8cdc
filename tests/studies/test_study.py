import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch
from safetensors.torch import load_file
from support import SUFFIXER, write_file, write_study

from hf_pasttense import InputError, run_study, train
from hf_pasttense.studies.plan import plan_study

TIMEOUT_SECONDS = 90
# Identical weights are promised only on a CPU, because CUDA kernels need not be deterministic.
WEIGHT_TOLERANCE = {"rtol": 0, "atol": 1e-2 if torch.cuda.is_available() else 0}


def load_weights(study_dir):
    return {path.parent.name: load_file(path) for path in study_dir.glob("runs/*/model.safetensors")}


def restore_sigint_handler():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore SIGINT


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_papers_study_has_280_runs_and_flags_narrow_it():
    assert len({run.name for run in plan_study("paper", {"data": "open"})}) == 280
    runs = plan_study("quick", {"recipes": "*_typeirr", "seeds": "7", "dropout": ["0.1", "0.2"]})
    assert [(run.spec.recipe.name, run.spec.seed, run.settings["dropout"]) for run in runs] == [
        (recipe, 7, dropout) for dropout in (0.1, 0.2) for recipe in ("base_typeirr", "label2_typeirr")
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"recipes": ["base_typeir"]}, "Did you mean 'base_typeirr'"),
        ({"recipes": "base_typeirr", "dropuot": [0.1]}, "Did you mean 'dropout'"),
        ({"recipes": "base_typeirr", "seeds": []}, "no value for 'seeds'"),
        ({"recipes": "base_typeirr", "wugs": "missing.csv"}, "Cannot read"),
        ({}, "needs a line such as"),
    ],
)
def test_an_invalid_study_is_rejected_before_any_run(small_lexicon, tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        run_study(write_study(tmp_path, small_lexicon, **keys), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_dry_run_lists_the_runs_and_trains_none(pasttense, finished, tmp_path):
    study_file, study_dir = finished
    status, stdout, _ = pasttense("study", study_file, "--output_dir", study_dir, "--seeds", 2, 3, "--dry_run")
    assert (status, stdout.count("4 steps"), stdout.count("finished")) == (0, 6, 3)
    assert "3 of 6 runs to do: about" in stdout
    assert len(list(study_dir.glob("runs/*"))) == 6


def test_a_run_is_reused_only_if_recipe_seed_and_data_match(in_process_tasks, finished, tmp_path):
    study_file, study_dir = finished
    names = {path.name for path in study_dir.glob("runs/*")}
    shutil.copytree(study_file.parent, tmp_path, dirs_exist_ok=True)
    assert len(run_study(tmp_path / "study.yaml", tmp_path / "out")["reused"]) == 6
    assert {run.name for run in plan_study(tmp_path / "study.yaml", {})} == names
    for change in ({"seeds": 3}, {"dropout": 0.3}):
        assert not {run.name for run in plan_study(study_file, change)} & names

    # An edited file gives new runs, and the report drops the old ones.
    pd.read_csv(tmp_path / "verbs.csv")[1:].to_csv(tmp_path / "verbs.csv", index=False)
    result = run_study(tmp_path / "study.yaml", tmp_path / "out", recipes="mgl", seeds=1)
    assert (len(result["trained"]), result["reused"]) == (1, [])
    assert list(pd.read_csv(tmp_path / "out/report/runs.csv")["run"]) == result["trained"]


def test_submitit_gives_the_same_weights(finished, tmp_path):
    study_file, study_dir = finished
    result = run_study(study_file, tmp_path, executor="local", recipes="label2_typeirr", seeds=2)
    (name,) = result["trained"]
    torch.testing.assert_close(load_weights(tmp_path)[name], load_weights(study_dir)[name], **WEIGHT_TOLERANCE)


def test_a_failed_run_is_recorded_and_the_others_continue(in_process_tasks, pasttense, small_lexicon, tmp_path):
    study_file = write_study(
        tmp_path, small_lexicon, recipes="base_typeirr", learning_rate=[1e30, 1e-3], warmup_steps=1
    )
    status, stdout, stderr = pasttense("study", study_file, "--output_dir", tmp_path / "out", "--jobs", 1)
    assert (status, stdout.splitlines()[0]) == (1, "1 trained, 0 reused, 1 failed")
    assert "diverged" in Path(stderr.split()[-1]).read_text(encoding="utf-8")
    assert list(pd.read_csv(tmp_path / "out/report/runs.csv")["status"]) == ["failed", "finished"]
    assert "1 of 2 runs are finished, and 1 failed" in (tmp_path / "out/report/index.html").read_text(encoding="utf-8")


def interrupt_study(study_file, output_dir, signal_number, trigger_pattern):
    """Signal the command once a file matches `trigger_pattern`, wait for its workers to end, and return its stderr."""
    command = [Path(sys.executable).with_name("pasttense"), "study", study_file, "--output_dir", output_dir]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=restore_sigint_handler) as process:
        wait_until(lambda: any(study_file.parent.glob(trigger_pattern)))
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal_number)
        stderr = process.communicate(timeout=60)[1]
    wait_until(lambda: all(map(has_ended, workers)))
    assert "Traceback" not in stderr
    assert not any(output_dir.glob("runs/*/results.json"))
    return stderr


def test_a_study_stops_cleanly_and_continues_after_sigint(in_process_tasks, small_lexicon, tmp_path):
    blocking_method = f"""
    def train(self, data, context):
        import pathlib, time
        marker = pathlib.Path({str(tmp_path / "started")!r})
        if not marker.exists():
            marker.touch()
            time.sleep({TIMEOUT_SECONDS})
        return super().train(data, context)
"""
    write_file(tmp_path / "suffixer.py", SUFFIXER + blocking_method)
    shutil.copy(small_lexicon, tmp_path / "verbs.csv")
    study_file = write_file(tmp_path / "study.yaml", "data: verbs.csv\nrecipes: suffixer.py:Suffixer")
    assert "leaked" not in interrupt_study(study_file, tmp_path / "out", signal.SIGINT, "started")
    assert len(run_study(study_file, tmp_path / "out")["trained"]) == 1


def test_a_study_resumes_from_its_checkpoint_after_sigkill(in_process_tasks, small_lexicon, tmp_path):
    settings = {"max_steps": 160, "save_strategy": "steps", "save_steps": 20}
    study_file = write_study(tmp_path, small_lexicon, recipes="base_balance", **settings)
    checkpoint_pattern = "interrupted/runs/*/checkpoint-20/best.safetensors"
    interrupt_study(study_file, tmp_path / "interrupted", signal.SIGKILL, checkpoint_pattern)

    (first_checkpoint,) = tmp_path.glob("interrupted/runs/*/checkpoint-20/model.safetensors")
    modified_time = first_checkpoint.stat().st_mtime_ns
    run_study(study_file, tmp_path / "interrupted")
    (planned,) = plan_study(study_file, {})
    train(planned.spec.recipe, tmp_path / "verbs.csv", tmp_path / "uninterrupted/runs" / planned.name)
    assert first_checkpoint.stat().st_mtime_ns == modified_time
    torch.testing.assert_close(
        load_weights(tmp_path / "interrupted"), load_weights(tmp_path / "uninterrupted"), **WEIGHT_TOLERANCE
    )
