import json
import shutil
import subprocess
import sys
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
import yaml
from datasets import Dataset
from safetensors.torch import load_file, save_file
from support import ROOT, TINY, create_run_spec

import hf_pasttense
from hf_pasttense import InputError, resample, train
from hf_pasttense.data.lexicons.training_data import get_column_values
from hf_pasttense.learners.base import TrainingContext
from hf_pasttense.learners.neural.training import callbacks
from hf_pasttense.learners.neural.training.batching import build_weighted_batch
from hf_pasttense.learners.neural.training.dev import DevAccuracy, compute_dev_metrics, predict_tokens
from hf_pasttense.learners.neural.training.fitting import build_trainer
from hf_pasttense.learners.neural.training.flat_weights import FlatModel
from hf_pasttense.runs.directory import RunDirectory

SCRIPT = ROOT / "recipes" / "train.py"
# Plain gradient descent shows a gradient of the wrong size, which Adam would hide.
ONE_STEP = TINY | {"dropout": 0, "bf16": False, "use_cpu": True, "max_steps": 1, "optim": "sgd", "learning_rate": 1}
ONE_STEP |= {"lr_scheduler_type": "constant"}


@pytest.fixture
def train_weights(small_lexicon, tmp_path_factory):
    def run(recipe, **settings):
        run_dir = tmp_path_factory.mktemp("run")
        train(recipe, small_lexicon, run_dir, **settings)
        return load_file(run_dir / "model.safetensors")

    return run


@pytest.fixture
def create_trainer(lexicon, tmp_path):
    def build(name, **settings):
        spec = create_run_spec(
            name, lexicon, **{"hidden_size": 32, "intermediate_size": 64, "use_cpu": True} | settings
        )
        trainer = build_trainer(spec.settings, spec.seed, spec.get_training_data(), TrainingContext(tmp_path))
        trainer.model.eval()
        return trainer

    return build


def compute_accuracy(dataset, tokenizer, model):
    return compute_dev_metrics([DevAccuracy(dataset, tokenizer, model)], partial(predict_tokens, model))[0]


def test_the_optimizer_and_the_schedule_are_the_papers(create_trainer):
    trainer = create_trainer("base_typeirr")
    trainer.create_optimizer_and_scheduler(10_000)
    (group,) = trainer.optimizer.param_groups
    assert (group["betas"], group["eps"], group["weight_decay"], trainer.args.max_grad_norm) == (
        (0.9, 0.98),
        1e-9,
        0,
        0,
    )
    for step in (1, 100, 4000, 9000):
        rate = group["initial_lr"] * trainer.lr_scheduler.lr_lambdas[0](step)
        assert rate == pytest.approx(128**-0.5 * min(step**-0.5, step * 4000**-1.5))


# Every value of every axis, and each scheme of labels with and without copying.
AXES = ("base_typereg", "base_regds_copy", "labelreg_typeirr", "labelreg_tokenirr_copy", "labelvc_tokenboth")
AXES += ("labelvc_balance_copy", "label2_irregds", "label2_typeirr_copy")


@pytest.mark.parametrize("recipe", AXES)
def test_every_kind_of_recipe_takes_a_few_steps(recipe, small_lexicon, tmp_path):
    results = train(recipe, small_lexicon, tmp_path, max_steps=3, **TINY)
    assert results["training"]["steps"] == 3
    assert all(0 < entry["loss"] < 10 for entry in results["training"]["history"] if "loss" in entry)
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["model_type"].endswith("copy") == recipe.endswith("copy")
    assert len(config["label_token_ids"]) == {"base": 0, "label2": 2}.get(recipe.split("_")[0], 1)


def test_a_seed_gives_the_same_result_twice(train_weights):
    first, again, other = (train_weights("label2_balance_copy", seed=seed, max_steps=20, **TINY) for seed in (1, 1, 2))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    assert not torch.equal(first["output.weight"], other["output.weight"])


def test_the_recorded_recipe_repeats_the_run(small_lexicon, train_weights, tmp_path):
    results = train("labelvc_regds", small_lexicon, tmp_path / "run", seed=7, max_steps=9, **TINY)
    (tmp_path / "again.yaml").write_text(yaml.safe_dump(results["recipe"]))
    expected = load_file(tmp_path / "run" / "model.safetensors")
    torch.testing.assert_close(train_weights(tmp_path / "again.yaml"), expected, rtol=0, atol=0)


def test_the_flat_buffer_trains_as_the_trainers_own_step_does(train_weights):
    # A larger epsilon keeps Adam from magnifying the rounding of gradients that are zero in theory.
    settings = TINY | {"bf16": False, "max_steps": 12, "warmup_steps": 4, "adam_epsilon": 1e-4, "eval_strategy": "no"}
    flat, plain = (
        train_weights("label2_typeirr_copy", optim=name, **settings) for name in ("adamw_torch_fused", "adamw_torch")
    )
    torch.testing.assert_close(flat, plain)


def test_bf16_gradients_are_close_to_fp32_ones(untrained):
    gradients = []
    for bf16 in (True, False):
        model, tokenizer = untrained("base_typeirr_copy", dropout=0.0)
        weights = FlatModel(model, bf16)
        weights.backward(weights(**tokenizer(["splɪŋ"], text_target=["splʌŋ"], return_tensors="pt")).loss)
        assert {weight.dtype for weight in model.parameters()} == {torch.float32}
        gradients.append(torch.cat([weights.gradients[name].flatten() for name, _ in model.named_parameters()]))
    assert 0 < (gradients[0] - gradients[1]).norm() / gradients[1].norm() < 0.1


def test_recurring_verbs_are_weighted_as_if_repeated(create_trainer):
    trainer = create_trainer("base_tokenirr")
    batches = trainer.get_train_dataloader()
    batch = next(iter(batches))
    examples = batches.shuffle_examples(0)
    assert batch["attention_mask"].max() < 64
    repeated = build_weighted_batch(examples, examples.order[:64], np.ones(64))
    del repeated["loss_weights"]
    torch.testing.assert_close(trainer.model(**batch).loss, trainer.model(**repeated).loss)


def test_each_epoch_trains_on_what_the_public_resampler_gives(create_trainer):
    trainer = create_trainer("base_regds")
    batches = trainer.get_train_dataloader()
    for epoch in (0, 3):
        examples = batches.shuffle_examples(epoch)
        lemmas = trainer.processing_class.batch_decode([examples.sources[row] for row in examples.order], True)
        assert Counter(lemmas) == Counter(
            get_column_values(resample(trainer.train_dataset, "regds", epoch=epoch), "lemma")
        )


def test_accumulation_gives_the_gradient_of_the_whole_batch(train_weights):
    whole = train_weights("base_tokenirr", **ONE_STEP)
    in_parts = train_weights("base_tokenirr", per_device_train_batch_size=16, gradient_accumulation_steps=4, **ONE_STEP)
    torch.testing.assert_close(in_parts, whole)


def test_two_cpu_ranks_give_the_gradient_of_the_whole_batch(train_weights, small_lexicon, tmp_path):
    # torchrun's store listens on every interface, so the ranks get a network with loopback alone.
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && GLOO_SOCKET_IFNAME=lo "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare and ip, for a network namespace")
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc_per_node=2",
        "--master_addr=127.0.0.1",
        "--master_port=29555",
    ]
    flags = {"recipe": "base_tokenirr", "data": small_lexicon, "output_dir": tmp_path, **ONE_STEP}
    subprocess.run(
        [*isolated, *launch, SCRIPT, *(f"--{name}={value}" for name, value in flags.items())], check=True, timeout=120
    )
    assert json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))["training"]["processes"] == 2
    torch.testing.assert_close(load_file(tmp_path / "model.safetensors"), train_weights("base_tokenirr", **ONE_STEP))


def test_dev_accuracy_equals_that_of_greedy_decoding(inflector):
    model, tokenizer = inflector.learner.network.model, inflector.learner.network.tokenizer
    kinds = tuple(model.config.label_token_ids)
    verbs = hf_pasttense.load_verbs()["validation"]
    verbs = Dataset.from_dict({name: get_column_values(verbs, name) for name in ("lemma", "form", "regularity")})
    ids = model.generate(**tokenizer(verbs["lemma"][:], return_tensors="pt", padding=True), max_new_tokens=30)
    is_correct = (
        np.array(tokenizer.batch_decode(ids[:, 1 + len(kinds) :], skip_special_tokens=True)) == verbs["form"][:]
    )
    regular = get_column_values(verbs, "regularity") == "regular"
    metrics = compute_accuracy(verbs, tokenizer, model)
    assert 0 < metrics["accuracy_regular"] == is_correct[regular].mean()
    assert metrics["accuracy"] == pytest.approx((is_correct[regular].mean() + is_correct[~regular].mean()) / 2)


def test_the_best_epoch_is_restored(create_trainer):
    trainer = create_trainer("base_regds", max_steps=4, eval_strategy="steps", eval_steps=1, warmup_steps=1)
    accuracies, snapshots = [0.1, 0.5, 0.5, 0.2], []

    def get_scripted_accuracy():
        snapshots.append(trainer.model.output.weight.detach().clone())
        return {"accuracy": accuracies[len(snapshots) - 1]}

    trainer.dev_accuracy.summarize = get_scripted_accuracy
    trainer.train()
    assert [torch.equal(trainer.model.output.weight, weight) for weight in snapshots] == [False, False, True, False]


def test_a_run_resumed_in_mid_epoch_ends_as_an_uninterrupted_one(small_lexicon, train_weights, tmp_path):
    settings = TINY | {"max_steps": 25, "warmup_steps": 5, "save_strategy": "steps", "save_steps": 10}
    train("base_balance", small_lexicon, tmp_path, **settings)
    resumed = train_weights("base_balance", resume_from_checkpoint=str(tmp_path / "checkpoint-10"), **settings)
    torch.testing.assert_close(resumed, load_file(tmp_path / "model.safetensors"), rtol=0, atol=0)


def test_a_resumed_run_counts_the_time_before_its_checkpoint(small_lexicon, tmp_path):
    settings = TINY | {"max_steps": 3, "save_strategy": "steps", "save_steps": 2}
    train("base_typeirr", small_lexicon, tmp_path / "first", **settings)
    best_file = tmp_path / "first/checkpoint-2/best.safetensors"
    save_file({name: weight.clone() for name, weight in load_file(best_file).items()}, best_file, {"seconds": "10000"})
    settings["resume_from_checkpoint"] = str(best_file.parent)
    training = train("base_typeirr", small_lexicon, tmp_path / "second", **settings)["training"]
    assert training["seconds"] > 10_000


def test_tensorboard_gets_the_history_only_when_asked(small_lexicon, base_run, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train("base_typeirr", small_lexicon, tmp_path, report_to="tensorboard", max_steps=4, **TINY)
    (events,) = tmp_path.rglob("*tfevents*")
    assert [point.step for point in EventAccumulator(str(events)).Reload().Scalars("eval/accuracy")] == [2, 4]
    assert not any(base_run.rglob("*tfevents*"))


def test_a_run_keeps_one_checkpoint_to_resume_from_and_none_at_the_end(small_lexicon, tmp_path, monkeypatch):
    settings = TINY | {"max_steps": 40, "warmup_steps": 5}
    train("base_balance", small_lexicon, tmp_path / "whole", **settings)

    def interrupt(self, args, state, control, **_):
        if state.global_step == 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(callbacks, "RECOVERY_INTERVAL_STEPS", 5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(callbacks.ProgressBar, "on_step_end", interrupt)
        train("base_balance", small_lexicon, tmp_path / "run", **settings)
    assert len(list(tmp_path.glob("run/checkpoint-*"))) == 1
    (tmp_path / "run" / "checkpoint-35").mkdir()  # as a kill in the middle of saving leaves it

    with pytest.raises(InputError, match="unfinished run with other settings"):
        train("base_balance", small_lexicon, tmp_path / "run", seed=1, **settings)
    train("base_balance", small_lexicon, tmp_path / "run", **settings)
    assert (tmp_path / "run/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()
    assert not any(tmp_path.glob("run/checkpoint-*"))


def test_resuming_from_the_last_step_takes_no_other_and_maps_no_file(small_lexicon, tmp_path, monkeypatch):
    settings = TINY | {"max_steps": 25, "warmup_steps": 5, "save_strategy": "steps", "save_steps": 25}
    train("base_balance", small_lexicon, tmp_path / "whole", **settings)
    mapped = []

    def record_mapped_files(*_):
        mapped.extend(region.path for region in psutil.Process().memory_maps() if str(tmp_path) in region.path)

    monkeypatch.setattr(RunDirectory, "save_predictions", record_mapped_files)  # the last step before files are moved
    checkpoint = tmp_path / "whole/checkpoint-25"
    results = train("base_balance", small_lexicon, tmp_path / "again", resume_from_checkpoint=checkpoint, **settings)
    assert (results["training"]["steps"], mapped) == (25, [])
    assert (tmp_path / "again/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_two_visible_gpus_do_not_split_a_batch(create_trainer):
    trainer = create_trainer("base_typeirr", max_steps=1, eval_strategy="no")
    trainer.args._n_gpu = 2  # what the library finds on such a machine
    trainer.train()
    assert (trainer.args.train_batch_size, type(trainer.model_wrapped)) == (32, FlatModel)


def test_one_irregular_dev_word_does_not_choose_the_checkpoint(inflector):
    verbs = hf_pasttense.load_verbs()["validation"]
    rows = pd.DataFrame({name: get_column_values(verbs, name) for name in ("lemma", "form", "regularity")})
    dev_rows = pd.concat([rows.query("regularity == 'regular'")[:99], rows.query("regularity == 'irregular'")[:1]])
    model = inflector.learner.network.model
    metrics = compute_accuracy(Dataset.from_dict(dev_rows.to_dict("list")), inflector.learner.network.tokenizer, model)
    assert metrics["accuracy"] == pytest.approx(
        0.99 * metrics["accuracy_regular"] + 0.01 * metrics["accuracy_irregular"]
    )
