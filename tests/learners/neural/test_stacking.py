"""Stacked training. Without a GPU, PASTTENSE_STACK_SIZE forces it on the CPU."""

import json
from types import SimpleNamespace

import pytest
import torch
from support import TINY, create_run_spec, read_results, write_study

from hf_pasttense import run_study, score, train
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.learners.base import StackSpec, TrainingContext, TrainingJob
from hf_pasttense.learners.neural.learner import Transformer
from hf_pasttense.learners.neural.training import callbacks
from hf_pasttense.learners.neural.training.flat_weights import StackedModel
from hf_pasttense.learners.workers import group_tasks

# A larger epsilon keeps Adam from amplifying the rounding error of gradients that are zero in theory.
DETERMINISTIC = TINY | {"dropout": 0, "bf16": False, "adam_epsilon": 1e-4}
DETERMINISTIC |= {"max_steps": 14, "warmup_steps": 4, "learning_rate": 0.01}


def build_jobs(lexicon_file, directory, recipes, **settings):
    lexicon = load_lexicon(lexicon_file)
    jobs = []
    for seed, recipe in enumerate(recipes):
        spec = create_run_spec(recipe, lexicon, seed=seed, **DETERMINISTIC | settings)
        run_dir = directory / str(seed)
        checkpoints = sorted(run_dir.glob("checkpoint-*"), key=lambda path: (len(path.name), path.name))
        context = TrainingContext(run_dir, checkpoints, is_quiet=True)
        jobs.append(TrainingJob(spec.create_learner(spec.get_training_data()), spec.get_training_data(), context))
    return jobs


def train_job(job):
    result = job.learner.train(job.data, job.context)
    return job.learner.network, result


def assert_same_training(actual, expected):
    (actual_network, actual_result), (expected_network, expected_result) = actual, expected
    actual_weights, expected_weights = actual_network.model.state_dict(), expected_network.model.state_dict()
    torch.testing.assert_close(actual_weights, expected_weights, atol=1e-4, rtol=1e-3)
    assert set(actual_result.augmented) == set(expected_result.augmented)
    for entry, expected_entry in zip(actual_result.details["history"], expected_result.details["history"], strict=True):
        assert entry | {"eval_runtime": 0} == pytest.approx(expected_entry | {"eval_runtime": 0}, rel=1e-3)


@pytest.mark.parametrize(
    ("recipes", "settings", "stack_sizes"),
    [
        (["base_balance", "label2_balance", "labelreg_balance", "base_regds"], {}, [3, 3, 3, 1]),
        (["base_tokenirr_copy", "label2_tokenirr_copy"], {}, [2, 2]),
        (["best", "best"], {"label_smoothing_factor": 0.1, "logging_steps": 5}, [2, 2]),
    ],
)
def test_a_stacked_member_equals_the_same_run_alone(
    recipes, settings, stack_sizes, small_lexicon, tmp_path, monkeypatch
):
    monkeypatch.setenv("PASTTENSE_STACK_SIZE", "0")
    expected = [train_job(job) for job in build_jobs(small_lexicon, tmp_path / "alone", recipes, **settings)]
    assert not any("stack_size" in result.details for _, result in expected)

    monkeypatch.setenv("PASTTENSE_STACK_SIZE", "8")
    Transformer.train_stack(build_jobs(small_lexicon, tmp_path / "stack", recipes, **settings))
    actual = [train_job(job) for job in build_jobs(small_lexicon, tmp_path / "stack", recipes, **settings)]
    assert [result.details["stack_size"] for _, result in actual] == stack_sizes
    assert {result.details["cuda_graph"] for _, result in actual} == {torch.cuda.is_available()}
    for actual_run, expected_run in zip(actual, expected, strict=True):
        assert_same_training(actual_run, expected_run)


def test_an_interrupted_stack_resumes_in_another_grouping(small_lexicon, tmp_path, monkeypatch):
    recipes = ["base_balance", "label2_balance", "base_balance"]
    monkeypatch.setenv("PASTTENSE_STACK_SIZE", "0")
    expected = [train_job(job) for job in build_jobs(small_lexicon, tmp_path / "alone", recipes)]

    def interrupt(self, args, state, control, **_):
        if state.global_step == 13:
            raise KeyboardInterrupt

    monkeypatch.setenv("PASTTENSE_STACK_SIZE", "8")
    monkeypatch.setattr(callbacks, "RECOVERY_INTERVAL_STEPS", 1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(callbacks.ProgressBar, "on_step_end", interrupt)
        Transformer.train_stack(build_jobs(small_lexicon, tmp_path, recipes))
    states = [json.loads(path.read_bytes()) for path in tmp_path.glob("?/checkpoint-*/trainer_state.json")]
    assert [0 < state["global_step"] < 13 for state in states] == [True] * 3

    Transformer.train_stack(build_jobs(small_lexicon, tmp_path, recipes)[1:])
    actual = [train_job(job) for job in build_jobs(small_lexicon, tmp_path, recipes)]
    assert [result.details["stack_size"] for _, result in actual] == [1, 2, 2]
    for actual_run, expected_run in zip(actual, expected, strict=True):
        assert_same_training(actual_run, expected_run)


@pytest.mark.parametrize("method", ["compute_gradients", "predict_tokens"])
def test_a_run_restarts_with_the_ordinary_step_if_the_stacked_one_fails(
    method, small_lexicon, tmp_path, monkeypatch, caplog
):
    def reject_operator(*_, **__):
        raise NotImplementedError("no batching rule")

    monkeypatch.setenv("PASTTENSE_STACK_SIZE", "0")
    expected = train_job(*build_jobs(small_lexicon, tmp_path / "ordinary", ["base_balance"]))
    monkeypatch.setenv("PASTTENSE_STACK_SIZE", "1")
    monkeypatch.setattr(StackedModel, method, reject_operator)
    assert_same_training(train_job(*build_jobs(small_lexicon, tmp_path / "stack", ["base_balance"])), expected)
    assert "ordinary step: no batching rule" in caplog.text


@pytest.mark.parametrize("bf16", [False, True])
def test_members_draw_their_own_dropout(bf16, small_lexicon, tmp_path, monkeypatch):
    monkeypatch.setenv("PASTTENSE_STACK_SIZE", "8")

    def build_twins():
        return [build_jobs(small_lexicon, tmp_path / name, ["base_typeirr_copy"], **settings)[0] for name in "ab"]

    settings = {"dropout": 0.3, "bf16": bf16, "max_steps": 4}
    Transformer.train_stack(build_twins())
    first, second = (train_job(job)[0].model.output.weight for job in build_twins())
    assert first.dtype == torch.float32
    assert 0 < (first - second).abs().max() < 0.1


def test_a_study_stacks_compatible_runs_and_stores_ordinary_ones(
    in_process_tasks, small_lexicon, tmp_path, monkeypatch
):
    recipes = ["base_typeirr", "label2_typeirr", "base_typeirr_copy", "mgl"]
    study = write_study(tmp_path, small_lexicon, recipes=recipes, learning_curve=True, **DETERMINISTIC)
    for stack_size in ("0", "8"):
        monkeypatch.setenv("PASTTENSE_STACK_SIZE", stack_size)
        assert len(run_study(study, tmp_path / stack_size)["trained"]) == 4
    stack_sizes = {}
    for run_dir in tmp_path.glob("8/runs/*"):
        unstacked_dir = tmp_path / "0/runs" / run_dir.name
        results, expected = read_results(run_dir), read_results(unstacked_dir)
        stack_sizes[results["recipe"]["name"]] = results["training"].get("stack_size")
        assert {path.name for path in run_dir.iterdir()} == {path.name for path in unstacked_dir.iterdir()}
        assert results["learning"] == expected["learning"]
        (row,), (expected_row,) = (score(directory, [("/sɪt/", "/sɪtɪd/")]) for directory in (run_dir, unstacked_dir))
        assert row["probability"] == pytest.approx(expected_row["probability"], rel=1e-2)
    assert stack_sizes == dict(zip(recipes, [2, 2, 1, None], strict=True))
    assert len(run_study(study, tmp_path / "8")["reused"]) == 4


def test_a_population_is_stacked_and_its_members_keep_their_seeds(small_lexicon, tmp_path, monkeypatch):
    scores = []
    for stack_size in ("0", "2"):
        monkeypatch.setenv("PASTTENSE_STACK_SIZE", stack_size)
        results = train("base_balance", small_lexicon, tmp_path / stack_size, members=3, **DETERMINISTIC)
        scores.append(score(tmp_path / stack_size, [("/sɪt/", "/sɪtɪd/")])[0]["log_probability"])
    assert sorted(member["stack_size"] for member in results["training"]["members"]) == [1, 2, 2]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_runs_of_a_failed_stack_train_alone(in_process_tasks, small_lexicon, tmp_path, monkeypatch, caplog):
    def exhaust_memory(jobs):
        raise torch.OutOfMemoryError("out of memory")

    monkeypatch.setenv("PASTTENSE_STACK_SIZE", "8")
    monkeypatch.setattr(Transformer, "train_stack", staticmethod(exhaust_memory))
    study = write_study(tmp_path, small_lexicon, recipes="base_typeirr", seeds=[1, 2])
    assert len(run_study(study, tmp_path / "out")["trained"]) == 2
    assert "each continues alone: out of memory" in caplog.text


@pytest.mark.parametrize(
    ("gpu_count", "capacity", "sizes"), [(1, 128, [40]), (1, 16, [13, 13, 14]), (4, 128, [10] * 4)]
)
def test_stacks_fit_the_memory_and_occupy_every_gpu(gpu_count, capacity, sizes):
    tasks = [SimpleNamespace(stack_spec=StackSpec("key", capacity)) for _ in range(40)]
    stacks, single_tasks = group_tasks([*tasks, SimpleNamespace(stack_spec=None)], gpu_count)
    assert ([len(stack.tasks) for stack in stacks], len(single_tasks)) == (sizes, 1)
