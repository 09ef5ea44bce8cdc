"""Each directory in `released/` is a study as that release wrote it, with the scores that the release gave."""

import json
import math
import shutil

import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from support import ROOT, read_results
from transformers import pipeline

import hf_pasttense
from hf_pasttense.studies.plan import plan_study

pytestmark = pytest.mark.usefixtures("in_process_tasks")

RELEASED = ROOT / "tests" / "released"
SCORES_0_2 = json.loads((RELEASED / "0.2.0" / "scores.json").read_bytes())
SCORES_0_4 = json.loads((RELEASED / "0.4.0" / "scores.json").read_bytes())
USER_LEARNERS = ["own_learners.py:Suffixer", "own_learners.py:SavedSuffixer"]


@pytest.fixture
def study_0_1(tmp_path):
    """Copy the 0.1.0 study, and generate the weights for which its weights.json has the shapes and a score."""
    shutil.copytree(RELEASED / "0.1.0", tmp_path, dirs_exist_ok=True)
    shapes = json.loads((tmp_path / "weights.json").read_bytes())["shapes"]
    weights = {name: torch.arange(math.prod(shape)).add(len(name)).sin().view(shape) for name, shape in shapes.items()}
    save_file(weights, next(tmp_path.glob("runs/*")) / "model.safetensors")
    return tmp_path


@pytest.fixture
def study_0_2(tmp_path):
    return shutil.copytree(RELEASED / "0.2.0", tmp_path / "study")


@pytest.fixture
def study_0_4(tmp_path, monkeypatch):
    """Copy the 0.4.0 study and make it the working directory, against which `model: tiny_gpt2` is resolved."""
    study_dir = shutil.copytree(RELEASED / "0.4.0", tmp_path / "study")
    monkeypatch.chdir(study_dir)
    return study_dir


def test_0_1_run_reproduces_its_probability(study_0_1):
    run = next(study_0_1.glob("runs/*"))
    expected = pytest.approx(json.loads((study_0_1 / "weights.json").read_bytes())["log_probability"], abs=1e-3)
    assert pipeline("past-tense", str(run))({"lemma": "sɪt", "form": "sæt"})["log_probability"] == expected
    assert hf_pasttense.evaluate(run)["counts"]["all"] == 3


def test_0_1_study_is_reused_and_reported_with_all_columns(study_0_1):
    assert len(hf_pasttense.run_study(study_0_1 / "study.yaml", study_0_1)["reused"]) == 1
    items = pd.read_csv(study_0_1 / "report/items.csv").set_index("lemma")
    assert items["with_relative"].to_dict() == {"pɪk": False, "riθɪŋk": True, "sɪt": False}
    assert not items["correct_when_forced"].any()


@pytest.mark.parametrize("run", SCORES_0_2)
def test_0_2_run_reproduces_scores_locally_and_from_the_hub(study_0_2, run, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "may-write")
    hf_pasttense.push(study_0_2 / run, "released", with_lexicon=True)
    for model in (study_0_2 / run, "lab/released"):
        scores = [row["probability"] for row in hf_pasttense.score(model, SCORES_0_2[run]["pairs"])]
        assert scores == pytest.approx(SCORES_0_2[run]["probabilities"], rel=1e-3)
    stored = json.loads((study_0_2 / run / "results.json").read_bytes())
    assert hf_pasttense.evaluate(study_0_2 / run)["accuracy"] == stored["accuracy"]


def test_0_2_study_is_reused_except_for_mgl(study_0_2):
    result = hf_pasttense.run_study(study_0_2 / "study.yaml", study_0_2)
    assert (len(result["reused"]), [name[:3] for name in result["trained"]], result["failed"]) == (3, ["mgl"], {})
    assert len(pd.read_csv(study_0_2 / "report/nonce_forms.csv")) == 4 * 7


def test_0_3_study_reproduces_scores_and_is_reused(tmp_path):
    study_dir = shutil.copytree(RELEASED / "0.3.0", tmp_path / "study")
    for run, stored in json.loads((study_dir / "scores.json").read_bytes()).items():
        scores = [row["probability"] for row in hf_pasttense.score(study_dir / run, stored["pairs"])]
        assert scores == pytest.approx(stored["probabilities"], rel=1e-3)
    result = hf_pasttense.run_study(study_dir / "study.yaml", study_dir, recipes=["label2_typeirr_copy", "mgl"])
    assert (len(result["reused"]), [name[:3] for name in result["trained"]], result["failed"]) == (1, ["mgl"], {})
    assert set(pd.read_csv(study_dir / "report/runs.csv")["experiment"]) == {"ratings.csv"}
    assert set(pd.read_csv(study_dir / "report/nonce_forms.csv")["recipe"]) == {
        "label2_typeirr_copy",
        "humanlike",
        "mgl",
    }


@pytest.mark.parametrize("run", SCORES_0_4, ids=lambda run: run.removeprefix("runs/").partition("-")[0])
def test_0_4_run_reproduces_scores_and_accuracy(study_0_4, run):
    rows = hf_pasttense.score(run, SCORES_0_4[run]["pairs"], learner=USER_LEARNERS)
    assert [row["probability"] for row in rows] == pytest.approx(SCORES_0_4[run]["probabilities"], rel=1e-3, abs=0)
    assert hf_pasttense.evaluate(run, learner=USER_LEARNERS)["accuracy"] == read_results(run)["accuracy"]


def test_0_4_study_retrains_only_revised_learners(study_0_4):
    revised_recipes = {run.spec.recipe.name for run in plan_study("study.yaml", {}) if run.spec.list_revisions()}
    revised_recipes.add("gcm")  # whose new settings change its hash
    unchanged_runs = {run for run in SCORES_0_4 if read_results(run)["recipe"]["name"] not in revised_recipes}
    assert "mixture" in revised_recipes
    assert not revised_recipes & {"base_typeirr", "label2_typeirr_copy", "bilstm", "population", "staged"}
    expected_rho = {run: read_results(run)["human_fit"]["rho"] for run in unchanged_runs}
    result = hf_pasttense.run_study("study.yaml", study_0_4)
    assert ({name.partition("-")[0] for name in result["trained"]}, result["failed"]) == (revised_recipes, {})
    assert {f"runs/{name}" for name in result["reused"]} == unchanged_runs
    assert {run: read_results(run)["human_fit"]["rho"] for run in unchanged_runs} == pytest.approx(expected_rho)
    assert len(pd.read_csv("report/nonce_forms.csv")) == len(SCORES_0_4) * 9


def test_0_4_comparison_is_reproduced_in_its_output_directory(study_0_4):
    expected = json.loads((study_0_4 / "comparison/comparison.json").read_bytes())
    actual = hf_pasttense.compare([f"runs/{name}" for name in expected["learners"]], "ratings.csv", "comparison")
    assert actual["ceiling"] == pytest.approx(expected["ceiling"])
    for name, learner in expected["learners"].items():
        assert actual["learners"][name]["rho"] == pytest.approx(learner["rho"])
