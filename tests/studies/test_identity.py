import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SAMPLES, SUFFIXER, create_run_spec, read_results, write_file

from hf_pasttense import InputError, compare, report, run_study
from hf_pasttense.reporting.fit_tables import build_study_fits
from hf_pasttense.reporting.stored import load_study
from hf_pasttense.studies.plan import plan_study


@pytest.fixture
def project_dir(in_process_tasks, small_lexicon, tmp_path, monkeypatch):
    """Return a working directory with two subdirectories whose files have equal names and different contents."""
    monkeypatch.chdir(tmp_path)
    ratings = pd.read_csv(SAMPLES / "per_participant_ratings.csv")
    for index, sign in {1: 1, 2: -1}.items():
        directory = tmp_path / f"exp{index}"
        directory.mkdir()
        ratings.assign(rating=sign * ratings["rating"]).to_csv(directory / "ratings.csv", index=False)
        pd.read_csv(small_lexicon)[index:].to_csv(directory / "verbs.csv", index=False)
        write_file(directory / "custom.yaml", f"extends: mgl\nvocabulary_size: {20 * index}")
    write_file(tmp_path / "study.yaml", "recipes: mgl\ndata: exp1/verbs.csv")
    return tmp_path


def test_experiments_of_one_name_stay_separate_and_train_nothing(project_dir):
    assert len(run_study("study.yaml", "out", wugs="exp1/ratings.csv")["trained"]) == 1
    (rules_file,) = project_dir.glob("out/runs/*/rules.json")
    modified_time = rules_file.stat().st_mtime_ns
    result = run_study("study.yaml", "out", wugs="exp2/ratings.csv")
    assert (result["trained"], len(result["evaluated"]), rules_file.stat().st_mtime_ns) == ([], 1, modified_time)
    rho = pd.read_csv("out/report/runs.csv").set_index("experiment")["fit_exact_regular_spearman_rating"]
    assert rho["exp1/ratings.csv"] == pytest.approx(-rho["exp2/ratings.csv"]) != 0
    study = load_study([project_dir / "out"])
    assert [board.seeds for board in build_study_fits(study).values()] == [{"mgl": 1}, {"mgl": 1}]

    pd.read_csv("exp2/ratings.csv")[1:].to_csv("exp2/ratings.csv", index=False)
    assert run_study("study.yaml", "out", wugs="exp2/ratings.csv")["trained"] == []
    assert len(pd.read_csv("out/report/runs.csv")) == 2
    assert "exp1" not in (project_dir / "out/report/figures.json").read_text(encoding="utf-8")


def test_data_of_one_name_stay_separate_and_a_renamed_copy_is_reused(project_dir):
    for data in ("exp1/verbs.csv", "exp2/verbs.csv"):
        run_study("study.yaml", "out", data=data)
    assert list(pd.read_csv("out/report/runs.csv")["data"]) == ["exp1/verbs.csv", "exp2/verbs.csv"]
    assert run_study("study.yaml", "out", data=shutil.copy("exp1/verbs.csv", "renamed.csv"))["trained"] == []


def test_recipes_of_one_name_stay_separate(project_dir):
    for index in (1, 2):
        run_study("study.yaml", f"out{index}", recipes=f"exp{index}/custom.yaml")
    report("out1", "out2")
    labels = ["custom vocabulary_size=20", "custom vocabulary_size=40"]
    assert list(pd.read_csv("out1/report/runs.csv")["label"]) == labels


def test_a_damaged_run_blocks_neither_the_report_nor_the_study(project_dir, caplog):
    run_study("study.yaml", "out", seeds=[1, 2, 3, 4], jobs=1)
    runs = sorted(project_dir.glob("out/runs/*"))
    damaged_paths = [runs[0] / "results.json", runs[1] / "predictions.csv"]
    for path in damaged_paths:
        path.write_bytes(path.read_bytes()[:-9])
    future_record = write_file(
        runs[2] / "results.json", json.dumps(read_results(runs[2]) | {"format_version": 99})
    ).read_bytes()
    assert "1 of 4 runs are finished, and 3 failed" in report("out").read_text(encoding="utf-8")
    assert all(str(path.relative_to(project_dir)) in caplog.text for path in damaged_paths)
    result = run_study("study.yaml", "out", seeds=[1, 2, 3, 4], jobs=1)
    assert [len(result[key]) for key in ("trained", "reused", "failed")] == [2, 1, 1]
    assert (runs[2] / "results.json").read_bytes() == future_record


def create_ratings():
    """Return ratings of 12 forms by 6 participants, whose biases make the ceiling depend on their ids."""
    rng = np.random.default_rng(0)
    stems = [onset + rhyme for onset in ("spl", "fr", "gl") for rhyme in ("ɪŋ", "ɪm", "ɪg", "ɪn")]
    rows = [
        (participant, stem, stem + "d", index // 3 + int(rng.integers(4)))
        for participant in range(6)
        for index, stem in enumerate(stems)
    ]
    return pd.DataFrame(rows, columns=["participant", "lemma", "form", "rating"])


def read_leaderboard():
    return json.loads(Path("out/report/leaderboard.json").read_bytes())["all_stems"]["ratings.csv"]


@pytest.mark.parametrize("fault", ["duplicated rows", "participant ids"])
def test_a_correction_that_keeps_the_means_updates_the_ceiling(project_dir, fault):
    corrected = create_ratings()
    if fault == "duplicated rows":
        corrected = corrected.drop(columns="participant")
        faulty = pd.concat([corrected, corrected])
    else:
        faulty = corrected.assign(participant=corrected["participant"] // 3)
    faulty.to_csv("ratings.csv", index=False)
    (run_name,) = run_study("study.yaml", "out", wugs="ratings.csv")["trained"]
    faulty_ceiling = read_leaderboard()["ceiling"]
    corrected.to_csv("ratings.csv", index=False)
    result = run_study("study.yaml", "out", wugs="ratings.csv")
    assert (result["trained"], result["evaluated"]) == ([], [run_name])
    assert read_leaderboard()["ceiling"] == compare("mgl", "ratings.csv", data="exp1/verbs.csv")["ceiling"]
    assert read_leaderboard()["ceiling"] != faulty_ceiling
    assert run_study("study.yaml", "out", wugs="ratings.csv")["evaluated"] == []


def test_very_negative_scores_keep_their_ranks_in_the_report(project_dir):
    create_ratings().to_csv("ratings.csv", index=False)
    figures = []
    for offset in (0, -5000):
        source = SUFFIXER.replace("return [math.log(", f"return [{offset} + len(pair.lemma) + math.log(")
        write_file(project_dir / "suffixer.py", source)
        run_study("study.yaml", "out", recipes="suffixer.py:Suffixer", wugs="ratings.csv", seeds=[1, 2], jobs=1)
        spearman = pd.read_csv("out/report/runs.csv")["fit_exact_regular_spearman_rating"].tolist()
        figures.append([read_leaderboard()["learners"]["Suffixer"]["rho"], *spearman])
    assert figures[0][0] < -0.3
    assert figures[1] == pytest.approx(figures[0])


def test_a_users_learner_is_trained_for_each_stated_language(project_dir):
    write_file(project_dir / "suffixer.py", SUFFIXER)
    result = run_study("study.yaml", "out", recipes="suffixer.py:Suffixer", language=["de", "nl"], jobs=1)
    assert len(result["trained"]) == 2


def test_a_local_language_model_is_identified_by_its_content(lexicon, tmp_path):
    versions = []
    for weights in ("first", "other", "first"):
        write_file(tmp_path / "model.safetensors", weights)
        versions.append(create_run_spec("gpt2", lexicon, model=str(tmp_path)).version)
    assert versions[0] == versions[2] != versions[1]


def test_pickled_specs_omit_the_lexicon_and_share_one_reloaded_copy(project_dir):
    specs = [run.spec for run in plan_study("study.yaml", {"seeds": [1, 2]})]
    assert b"DataFrame" not in pickle.dumps(specs[0])
    first, second = (pickle.loads(pickle.dumps(spec)) for spec in specs)
    first.check_unchanged()
    assert (first.identity, first.resolve_recipe()) == (specs[0].identity, specs[0].resolve_recipe())
    assert first.lexicon is second.lexicon


def test_a_pickled_spec_detects_a_lexicon_that_was_edited_after_planning(project_dir):
    (run,) = plan_study("study.yaml", {})
    shutil.copy("exp2/verbs.csv", "exp1/verbs.csv")
    with pytest.raises(InputError, match="changed since the study began"):
        pickle.loads(pickle.dumps(run.spec)).check_unchanged()
