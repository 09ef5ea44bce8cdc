import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from support import TINY, read_results, write_file

import hf_pasttense
from hf_pasttense import Inflector, InputError, inflect, train
from hf_pasttense.io.output_directory import MANIFEST_FILE
from hf_pasttense.learners.neural.training.arguments import has_native_bf16
from hf_pasttense.runs.directory import RunDirectory


def test_overwriting_with_another_learner_replaces_every_file(small_lexicon, tmp_path):
    train("mgl", small_lexicon, tmp_path)
    train("base_typeirr", small_lexicon, tmp_path, overwrite_output_dir=True, max_steps=1, **TINY)
    assert isinstance(Inflector.load(tmp_path).learner.network.model, hf_pasttense.PastTenseModel)


def test_the_record_identifies_data_recipe_and_environment(base_run, lexicon):
    results = json.loads((base_run / "results.json").read_text(encoding="utf-8"))
    assert results["format_version"] == 2
    assert results["data"] == {"name": "open", "sha256": lexicon.sha256}
    assert (results["seed"], results["recipe"]["name"], results["recipe"]["max_steps"]) == (42, "base_typeirr", 600)
    assert results["precision"] == ("bf16" if has_native_bf16(not torch.cuda.is_available()) else "fp32")
    assert torch.__version__.startswith(results["versions"]["torch"])
    assert results["accuracy"]["regular"] > 0.5
    assert not any(str(base_run).encode() in path.read_bytes() for path in base_run.iterdir())


def test_weights_have_the_same_permissions_as_the_record(base_run):
    assert (base_run / "model.safetensors").stat().st_mode == (base_run / "results.json").stat().st_mode


def test_overwriting_needs_the_flag_and_a_run(small_lexicon, tmp_path):
    (tmp_path / "README.md").write_text("user content")
    with pytest.raises(InputError, match="not a run's"):
        train("base_typeirr", small_lexicon, tmp_path, overwrite_output_dir=True)

    train("base_typeirr", small_lexicon, tmp_path / "run", max_steps=1, **TINY)
    with pytest.raises(InputError, match="finished run"):
        train("base_typeirr", small_lexicon, tmp_path / "run")
    assert train("base_typeirr", small_lexicon, tmp_path / "run", overwrite_output_dir=True, max_steps=2, **TINY)


def test_two_processes_cannot_write_one_run(small_lexicon, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another process"):
        train("base_typeirr", small_lexicon, tmp_path, max_steps=1, **TINY)


@pytest.fixture
def run_dir(small_lexicon, tmp_path):
    """Return a finished run that also holds a user's file."""
    train("mgl", small_lexicon, tmp_path / "run")
    write_file(tmp_path / "run/notes.txt", "user content")
    return tmp_path / "run"


def read_visible_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if not path.name.startswith(".")}


@pytest.mark.parametrize("max_file_size", [500, 20_000])
def test_a_full_disk_names_the_file_and_keeps_the_old_run(run_dir, small_lexicon, max_file_size):
    resource = pytest.importorskip("resource")
    expected_files = read_visible_files(run_dir)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, limits[1]))
    try:
        with pytest.raises(InputError, match=f"Cannot write .*{re.escape(str(run_dir))}"):
            train(
                "base_typeirr",
                small_lexicon,
                run_dir,
                overwrite_output_dir=True,
                max_steps=1,
                disable_tqdm=True,
                **TINY,
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_visible_files(run_dir) == expected_files


def test_an_interrupt_at_any_rename_leaves_the_old_or_the_new_run(run_dir, small_lexicon, tmp_path, monkeypatch):
    original_replace = Path.replace
    seeds = []
    for step in range(50):
        copy_dir = shutil.copytree(run_dir, tmp_path / str(step))
        call_indices = iter(range(100))

        def replace_or_interrupt(path, target, step=step, call_indices=call_indices):
            if next(call_indices) == step:
                raise KeyboardInterrupt
            return original_replace(path, target)

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Path, "replace", replace_or_interrupt)
            train("mgl", small_lexicon, copy_dir, overwrite_output_dir=True, seed=1, vocabulary_size=20)
            break
        recovered_run = RunDirectory.open(copy_dir)
        recovered_run.check_integrity()
        seeds.append(recovered_run.results.seed)
        assert (len(recovered_run.snapshot.training_lemmas) == 20) == (seeds[-1] == 1)
        assert (copy_dir / "notes.txt").exists()
    assert seeds == sorted(seeds, reverse=True)
    assert set(seeds) == {42, 1}


@pytest.mark.parametrize("name", ["results.json", "lexicon.json", "config.json", "tokenizer.json", "model.safetensors"])
def test_a_truncated_file_is_named(base_run, pasttense, tmp_path, name):
    path = shutil.copytree(base_run, tmp_path / "run") / name
    path.write_bytes(path.read_bytes()[:200])
    status, _, message = pasttense("inflect", tmp_path / "run", "walk")
    assert (status, f"{path} is damaged" in message) == (1, True)


def test_a_later_format_is_refused(run_dir):
    write_file(run_dir / "results.json", json.dumps(read_results(run_dir) | {"format_version": 99}))
    with pytest.raises(InputError, match=r"results.json has format version 99.*upgrade"):
        inflect(run_dir, "/bɪk/")


def test_a_record_cannot_name_a_file_outside_the_run(run_dir, small_lexicon, tmp_path):
    results = read_results(run_dir)
    results["learner"]["files"] = ["../outside.txt"]
    write_file(run_dir / "results.json", json.dumps(results))
    outside_file = write_file(tmp_path / "outside.txt", "user content")
    (run_dir / MANIFEST_FILE).unlink()
    train("mgl", small_lexicon, run_dir, overwrite_output_dir=True)
    assert outside_file.exists()


def test_a_directory_that_cannot_be_created_is_named(small_lexicon, tmp_path):
    with pytest.raises(InputError, match=r"Cannot write .*file"):
        train("mgl", small_lexicon, write_file(tmp_path / "file", "") / "run")
