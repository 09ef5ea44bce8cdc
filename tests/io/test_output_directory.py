import errno
import html
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from support import SUFFIXER, TINY, WUGS, read_results, write_file, write_study

from hf_pasttense import InputError, compare, inflect, run_study, train
from hf_pasttense.data.experiments.named import NamedExperiment, get_named_experiments
from hf_pasttense.io.downloads import RemoteFile
from hf_pasttense.io.output_directory import (
    MANIFEST_FILE,
    OutputConflictError,
    OutputDirectory,
    list_files,
    stage_new_file,
)
from hf_pasttense.runs.directory import RunDirectory

USER_TEXT = "the user's data\n"
USER_FILES = ["notes.txt", "figures/user.png", "tables/notes.tex", "experiments/raw.csv", "failures/notes.txt"]
PREDICTIONS = "lemma,form,probability\nbɪk,bɪkt,0.1\nlɪk,lɪkt,0.3\ndɪk,dɪkt,0.2\n=ɪk,=ɪkt,0.4\n"
BOOKKEEPING_FILES = (".lock", ".unfinished", MANIFEST_FILE)
OLD_FILES = {"index.html": "old", "tables/old.tex": "old", "tables/shared.tex": "old"}
NEW_FILES = {"index.html": "new", "figures/new.svg": "new", "tables/shared.tex": "new"}
FAILING_LEARNER = SUFFIXER + '\n    def fit(self, words):\n        raise hf_pasttense.InputError("fit failed")\n'


class Command(NamedTuple):
    arguments: list
    output_file: str  # one file that the command writes, relative to the output directory
    can_repeat: bool = True


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        write_file(directory / name, text)


def read_files(directory):
    names = [name for name in list_files(directory) if Path(name).name not in BOOKKEEPING_FILES]
    return {name: (directory / name).read_bytes() for name in names}


def read_texts(directory):
    return {name: content.decode() for name, content in read_files(directory).items()}


def commit_files(directory, files, owner="test"):
    with OutputDirectory(directory, owner).stage() as staging_directory:
        write_files(staging_directory, files)


def remove_manifests(directory):
    """Leave the layout of a release that wrote no manifest."""
    for path in list(directory.rglob(MANIFEST_FILE)):
        path.unlink()


def fail_if_trained(*_):
    raise AssertionError("training started")


@pytest.fixture
def output_dir(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def experiment(tmp_path):
    return write_file(tmp_path / "wugs.csv", WUGS)


@pytest.fixture
def predictions(tmp_path):
    return write_file(tmp_path / "model.csv", PREDICTIONS)


@pytest.fixture
def study_file(in_process_tasks, small_lexicon, experiment, tmp_path):
    shutil.copy(small_lexicon, tmp_path / "verbs.csv")
    return write_file(tmp_path / "study.yaml", "data: verbs.csv\nrecipes: mgl\nseeds: 1\nwugs: wugs.csv\n")


@pytest.fixture
def command(request, real_figures, small_lexicon, study_file, experiment, predictions, output_dir, tmp_path):
    option = ["--output_dir", output_dir]
    if request.param == "report":
        run_study(study_file, tmp_path / "study")
        output_dir.mkdir()
        shutil.copy(tmp_path / "study/report/figures.json", output_dir)
    if request.param == "stimuli":
        output_dir.mkdir()
        for recipe in ("mgl", "gcm"):
            train(recipe, small_lexicon, tmp_path / recipe)
    stimuli_arguments = [tmp_path / "mgl", tmp_path / "gcm", "--count", 2, "--output", output_dir / "stimuli.csv"]
    train_arguments = ["--recipe", "mgl", "--data", small_lexicon, "--overwrite_output_dir"]
    return {
        "train": Command(["train", *train_arguments, *option], "README.md"),
        "study": Command(["study", study_file, *option], "report/runs.csv"),
        "report": Command(["report", output_dir], "report/index.html"),
        "compare": Command(["compare", predictions, "--experiment", experiment, *option], "forms.csv"),
        "export": Command(["data", "export", small_lexicon, *option], "README.md", can_repeat=False),
        "stimuli": Command(["stimuli", *stimuli_arguments], "stimuli.csv", can_repeat=False),
    }[request.param]


@pytest.mark.parametrize("command", ["train", "study", "report", "compare", "export", "stimuli"], indirect=True)
def test_no_command_replaces_a_users_file(command, pasttense, output_dir, tmp_path):
    def assert_is_rejected():
        files_before = read_files(output_dir)
        status, _, message = pasttense(*command.arguments)
        assert (status, str(output_dir) in message) == (1, True)
        assert read_files(output_dir) == files_before
        return message

    output_file = output_dir / command.output_file
    write_files(output_dir, {command.output_file: USER_TEXT})
    assert_is_rejected()
    output_file.unlink()
    status, _, message = pasttense(*command.arguments)
    assert status == 0, message
    assert not any(str(tmp_path) in path.read_text() for path in output_dir.rglob(MANIFEST_FILE))

    directories = [output_dir, *output_dir.glob("report"), *output_dir.glob("runs/*")]
    for directory in directories:
        write_files(directory, dict.fromkeys(USER_FILES, USER_TEXT))
    expected_names = read_files(output_dir).keys()
    for has_manifest in (True, False):
        if not has_manifest:
            remove_manifests(output_dir)
        status, _, message = pasttense(*command.arguments)
        assert (status == 0) == command.can_repeat, message
        assert read_files(output_dir).keys() == expected_names
        assert {(directory / name).read_text() for directory in directories for name in USER_FILES} == {USER_TEXT}

    write_file(output_file, USER_TEXT)
    message = assert_is_rejected()
    assert not command.can_repeat or f"{output_file} was modified" in message


def test_a_commit_removes_only_its_owners_obsolete_files(output_dir):
    commit_files(output_dir, {"a/old.txt": "old", "b/old.txt": "old"})
    commit_files(output_dir, {"other.txt": "other"}, owner="other")
    write_file(output_dir / "b/user.txt", USER_TEXT)
    commit_files(output_dir, {"new.txt": "new"})
    assert read_texts(output_dir) == {"b/user.txt": USER_TEXT, "new.txt": "new", "other.txt": "other"}
    assert not (output_dir / "a").exists()
    with pytest.raises(OutputConflictError, match=r"other\.txt was not written by this command"):
        commit_files(output_dir, {"other.txt": "new"})


def test_paths_outside_the_directory_are_never_followed(output_dir, tmp_path):
    commit_files(output_dir, {"old.txt": USER_TEXT})
    write_files(tmp_path, {"outside/user.txt": USER_TEXT})
    (output_dir / "link").symlink_to(tmp_path / "outside")
    (output_dir / "link.txt").symlink_to(tmp_path / "outside/user.txt")
    manifest = json.loads((output_dir / MANIFEST_FILE).read_text())
    names = ["../outside/user.txt", str(tmp_path / "outside/user.txt"), "link/user.txt", "link.txt"]
    manifest["owners"]["test"] |= dict.fromkeys(names, manifest["owners"]["test"]["old.txt"])
    write_file(output_dir / MANIFEST_FILE, json.dumps(manifest))
    commit_files(output_dir, {"new.txt": "new"})
    with pytest.raises(OutputConflictError, match="link is a symbolic link"):
        commit_files(output_dir, {"link/new.txt": "new"})
    assert list_files(output_dir) == ["link", "link.txt", "new.txt"]
    assert read_texts(tmp_path / "outside") == {"user.txt": USER_TEXT}


@pytest.mark.parametrize("operation", ["replace", "unlink"])
def test_an_interruption_at_any_step_leaves_one_complete_output(operation, tmp_path, monkeypatch):
    original_operation, results = getattr(Path, operation), []
    for step in range(50):
        directory, call_indices = tmp_path / str(step), iter(range(100))
        commit_files(directory, OLD_FILES)

        def interrupt(*arguments, step=step, call_indices=call_indices, **options):
            if next(call_indices) == step:
                raise KeyboardInterrupt
            return original_operation(*arguments, **options)

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Path, operation, interrupt)
            commit_files(directory, NEW_FILES)
            break
        assert len(set(read_texts(directory).values())) <= 1
        OutputDirectory(directory, "test").recover()
        assert read_texts(directory) in (OLD_FILES, NEW_FILES)
        results.append(read_texts(directory) == NEW_FILES)
        commit_files(directory, {"last.txt": "last"})
        assert list_files(directory) == ["last.txt"]
    assert results == sorted(results)
    assert set(results) == {False, True}


def test_recovery_after_a_kill_keeps_a_file_that_the_user_added_meanwhile(output_dir):
    commit_files(output_dir, {"old.txt": "old"})
    code = f"""
import os, pathlib
from hf_pasttense.io.output_directory import OutputDirectory
with OutputDirectory(pathlib.Path({str(output_dir)!r}), "test").stage() as staging_directory:
    (staging_directory / "new.txt").write_text("new")
    OutputDirectory._remove_file = lambda *_: os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 9
    user_file = write_file(output_dir / "new.txt", USER_TEXT)
    with pytest.raises(OutputConflictError, match=r"new\.txt"):
        OutputDirectory(output_dir, "test").recover()
    user_file.rename(output_dir / "user.txt")
    OutputDirectory(output_dir, "test").recover()
    assert read_texts(output_dir) == {"user.txt": USER_TEXT, "new.txt": "new"}


def test_concurrent_writers_never_mix_their_files(output_dir):
    barrier = threading.Barrier(4)

    def commit_version(index):
        barrier.wait()
        commit_files(output_dir, dict.fromkeys(["index.html", "tables/shared.tex", f"tables/{index}.tex"], str(index)))

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(commit_version, range(4)))
    files = read_texts(output_dir)
    assert (len(files), len(set(files.values()))) == (3, 1)


def test_a_new_file_is_not_published_over_one_that_appeared_meanwhile(tmp_path):
    with pytest.raises(OutputConflictError, match="exists"), stage_new_file(tmp_path / "new.csv") as staged_path:
        write_file(staged_path, "new")
        write_file(tmp_path / "new.csv", USER_TEXT)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"new.csv": USER_TEXT}


def test_a_full_disk_keeps_the_previous_comparison(in_process_tasks, predictions, experiment, output_dir, monkeypatch):
    compare({"first": predictions}, experiment, output_dir)
    expected_files = read_files(output_dir)

    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", raise_disk_full)
    with pytest.raises(InputError, match="Cannot write"):
        compare({"second": predictions}, experiment, output_dir)
    assert read_files(output_dir) == expected_files


def test_compare_never_replaces_its_input(in_process_tasks, predictions, experiment, output_dir, tmp_path):
    compare(predictions, experiment, output_dir)
    with pytest.raises(OutputConflictError, match=r"trials\.csv is an input"):
        compare(predictions, output_dir / "trials.csv", output_dir)

    user_files = {"comparison.json": "{}", "trials.csv": WUGS}
    write_files(tmp_path / "user", user_files)
    with pytest.raises(OutputConflictError, match=r"comparison\.json was not written"):
        compare(predictions, experiment, tmp_path / "user")
    assert read_texts(tmp_path / "user") == user_files


def test_a_licence_notice_is_shown_and_saved(
    in_process_tasks, pasttense, predictions, experiment, output_dir, monkeypatch
):
    unlicensed = NamedExperiment(lambda: pd.read_csv(experiment), "en", [RemoteFile("pilot.csv", sha256="")])
    monkeypatch.setitem(get_named_experiments(), "pilot", unlicensed)
    _, output, notices = pasttense(
        "compare", predictions, "--experiment", "pilot", "--output_dir", output_dir, "--json"
    )
    notice = json.loads(output)["licence_notice"]
    assert "pilot" in notice
    for text in (notices, read_texts(output_dir)["LICENSE.txt"], html.unescape(read_texts(output_dir)["index.html"])):
        assert notice in " ".join(text.split())
    compare(predictions, experiment, output_dir)
    assert not (output_dir / "LICENSE.txt").exists()


def test_a_comparison_without_a_manifest_loses_only_its_own_files(predictions, experiment, output_dir, tmp_path):
    compare({"first": predictions}, experiment, output_dir)
    remove_manifests(output_dir)
    table = next(output_dir.glob("tables/*.tex")).read_text(encoding="utf-8")
    user_files = {"tables/user.tex": table.replace(r"\caption{", r"\caption{My "), "figures/user.svg": "<svg/>"}
    write_files(output_dir, user_files)
    for directory in (output_dir, tmp_path / "fresh"):
        compare({"second": predictions}, experiment, directory)
    assert list_files(output_dir) == sorted([*list_files(tmp_path / "fresh"), *user_files])


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_failed_run_gives_no_ownership_of_later_files(was_killed, small_lexicon, output_dir, tmp_path, monkeypatch):
    learner_file = write_file(tmp_path / "failing.py", FAILING_LEARNER)
    output_dir.mkdir()
    with pytest.raises(InputError, match="fit failed"):
        train(f"{learner_file}:Suffixer", small_lexicon, output_dir)
    if was_killed:
        write_file(output_dir / ".unfinished", "fingerprint")
    user_files = dict.fromkeys(["experiments/raw.csv", "README.md", "config.json"], USER_TEXT)
    write_files(output_dir, user_files)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="README.md" if was_killed else "not a run's"):
        patch.setattr("hf_pasttense.learners.base.Learner.train", fail_if_trained)
        train("gcm", small_lexicon, output_dir)
    assert read_texts(output_dir) == user_files


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("config.json", {}),
        ("member-2/config.json", {"members": 2}),
        ("checkpoint-500/model.safetensors", {}),
        ("checkpoint-5-copy/best.safetensors", {}),
    ],
)
def test_a_conflict_is_raised_before_training(name, settings, small_lexicon, output_dir, monkeypatch):
    train("mgl", small_lexicon, output_dir)
    write_files(output_dir, {name: USER_TEXT})
    expected_files = read_files(output_dir)
    monkeypatch.setattr("hf_pasttense.learners.neural.training.trainer.PastTenseTrainer.train", fail_if_trained)
    monkeypatch.setattr("hf_pasttense.learners.workers.run_in_processes", fail_if_trained)
    with pytest.raises(OutputConflictError, match=Path(name).name):
        train("base_typeirr", small_lexicon, output_dir, overwrite_output_dir=True, **settings)
    assert read_files(output_dir) == expected_files


def test_a_conflict_after_training_keeps_both_outputs(small_lexicon, output_dir, tmp_path):
    source = SUFFIXER.replace("self.counts =", f"open({str(output_dir / 'README.md')!r}, 'x').close(); self.counts =")
    with pytest.raises(OutputConflictError, match="uncommitted-1"):
        train(f"{write_file(tmp_path / 'learner.py', source)}:Suffixer", small_lexicon, output_dir)
    assert (output_dir / "README.md").read_text() == ""
    RunDirectory.open(output_dir / "uncommitted-1").check_integrity()
    assert read_results(output_dir / "uncommitted-1")["seed"] == 42


@pytest.mark.parametrize("has_manifest", [True, False])
def test_overwriting_removes_members_and_checkpoints_only(has_manifest, small_lexicon, output_dir, tmp_path):
    train("mgl", small_lexicon, output_dir, members=2)
    write_file(output_dir / "member-1/notes.txt", USER_TEXT)
    checkpointing = TINY | {"max_steps": 2, "save_strategy": "steps", "save_steps": 1}
    for recipe, settings in (("base_typeirr", checkpointing), ("gcm", {})):
        if not has_manifest:
            remove_manifests(output_dir)
        train(recipe, small_lexicon, output_dir, overwrite_output_dir=True, **settings)
        assert len(RunDirectory(output_dir).list_checkpoints()) == settings.get("max_steps", 0)
    train("gcm", small_lexicon, tmp_path / "fresh")
    assert list_files(output_dir) == sorted([*list_files(tmp_path / "fresh"), "member-1/notes.txt"])


def test_the_checkpoint_that_a_run_resumes_from_is_kept(small_lexicon, output_dir):
    train("base_typeirr", small_lexicon, output_dir, max_steps=2, save_strategy="steps", save_steps=1, **TINY)
    options = {"overwrite_output_dir": True, "resume_from_checkpoint": output_dir / "checkpoint-1"}
    train("base_typeirr", small_lexicon, output_dir, max_steps=2, **options, **TINY)
    assert (output_dir / "checkpoint-1/model.safetensors").exists()


@pytest.mark.parametrize("stale_directory", [".staged", ".moving"])
def test_an_interrupted_commit_of_an_earlier_release_is_finished(stale_directory, small_lexicon, output_dir, tmp_path):
    if stale_directory == ".staged":
        train("mgl", small_lexicon, output_dir)
    train("gcm", small_lexicon, tmp_path / "new")
    expected_files = read_files(tmp_path / "new") | {"experiments/raw.csv": USER_TEXT.encode()}
    shutil.copytree(tmp_path / "new", output_dir / stale_directory, ignore=shutil.ignore_patterns(".*"))
    if stale_directory == ".moving":
        (output_dir / stale_directory / "lexicon.json").rename(output_dir / "lexicon.json")
    remove_manifests(output_dir)
    write_files(output_dir, {"experiments/raw.csv": USER_TEXT})
    RunDirectory.open(output_dir).check_integrity()
    assert read_files(output_dir) == expected_files


def test_reading_a_run_writes_nothing(small_lexicon, output_dir):
    train("mgl", small_lexicon, output_dir)
    (output_dir / ".lock").unlink(missing_ok=True)
    expected_mtime = output_dir.stat().st_mtime_ns
    assert inflect(output_dir, "/bɪk/")[0]["forms"]
    assert output_dir.stat().st_mtime_ns == expected_mtime


def test_one_process_can_claim_several_runs(tmp_path):
    first, second = RunDirectory(tmp_path / "runs/first"), RunDirectory(tmp_path / "runs/second")
    with first.claim("a", False, False), second.claim("b", False, False):
        assert (first.unfinished_fingerprint, second.unfinished_fingerprint) == ("a", "b")
        with pytest.raises(InputError, match="Another process"), RunDirectory(first.path).claim("a", False, False):
            pass
    assert not first.path.exists()


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_study_retrains_a_damaged_run_and_keeps_user_files(has_manifest, study_file, output_dir, tmp_path):
    run_study(study_file, output_dir)
    run_study(study_file, output_dir, wugs=str(write_file(tmp_path / "other.csv", WUGS.replace("dɪk", "fɪk"))))
    (run_dir,) = output_dir.glob("runs/*")
    assert len(list_files(run_dir / "experiments")) == 2
    if not has_manifest:
        remove_manifests(run_dir)
    write_files(run_dir, {"results.json": "{", "experiments/raw.csv": USER_TEXT, "config.json": USER_TEXT})
    assert run_study(study_file, output_dir)["trained"] == [run_dir.name]
    assert list_files(run_dir / "experiments") == ["raw.csv"]
    assert (run_dir / "config.json").read_text() == USER_TEXT


def test_a_failure_file_is_removed_once_its_run_succeeds(in_process_tasks, small_lexicon, output_dir, tmp_path):
    study_file = write_study(tmp_path, small_lexicon, recipes="base_typeirr", seeds=1)
    (name,) = run_study(study_file, tmp_path / "reference")["trained"]
    user_file = f"runs/{name}/notes.txt"
    write_files(output_dir, {user_file: USER_TEXT, "failures/notes.txt": USER_TEXT})
    assert "not a run's" in Path(run_study(study_file, output_dir)["failed"][name]).read_text()
    (output_dir / user_file).unlink()
    assert run_study(study_file, output_dir)["trained"] == [name]
    assert list_files(output_dir / "failures") == ["notes.txt"]
