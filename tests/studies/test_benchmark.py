import json

import numpy as np
import pandas as pd
import pytest
from support import SUFFIXER, write_file

from hf_pasttense import InputError, compare, report, run_study, score, train

pytestmark = pytest.mark.usefixtures("in_process_tasks")
HUNGARIAN_EXPERIMENTS = ["racz-2024-levelling", "racz-2024-harmony"]


def test_the_leaderboard_has_the_figures_of_compare_and_takes_a_users_learner(third_party, tmp_path):
    user_learner = f"{write_file(tmp_path / 'suffixer.py', SUFFIXER)}:Suffixer"
    study_dir = tmp_path / "benchmark"
    result = run_study(
        "benchmark", study_dir, recipes="tolerance", add=[user_learner, "gpt2"], experiments=HUNGARIAN_EXPERIMENTS
    )
    assert (len(result["trained"]), result["failed"]) == (4, {})
    leaderboard = json.loads((study_dir / "report/leaderboard.json").read_bytes())
    run_dir = next(study_dir.glob("runs/tolerance*levelling*"))
    for section, name in {
        "all_stems": HUNGARIAN_EXPERIMENTS[0],
        "test_halves": f"{HUNGARIAN_EXPERIMENTS[0]}-test",
    }.items():
        expected = compare({"tolerance": run_dir}, name)
        actual = leaderboard[section][HUNGARIAN_EXPERIMENTS[0]]
        assert actual["learners"]["tolerance"]["rho"] == pytest.approx(expected["learners"]["tolerance"]["rho"])
        controlled = actual["learners"]["tolerance"]["rho_controlled"]
        assert controlled == pytest.approx(expected["learners"]["tolerance"]["rho_controlled"])
        assert actual["ceiling"] == pytest.approx(expected["ceiling"], abs=0.01)
    halves = leaderboard["test_halves"]
    rho_values = [halves[name]["learners"]["Suffixer"]["rho"] for name in HUNGARIAN_EXPERIMENTS]
    assert halves["mean"]["learners"]["Suffixer"]["rho"] == pytest.approx(sum(rho_values) / 2)
    published = leaderboard["all_stems"][HUNGARIAN_EXPERIMENTS[0]]["published"]
    assert max(published.values()) == pytest.approx(0.71, abs=0.01)
    assert "smoothing" in halves[HUNGARIAN_EXPERIMENTS[0]]["learners"]["tolerance (tuned)"]["settings"]

    figures = (study_dir / "report/figures.json").read_text(encoding="utf-8")
    assert "aglik" not in figures
    write_file(tmp_path / "figures.json", figures)
    assert "mean rho = " in report(tmp_path).read_text(encoding="utf-8")
    assert json.loads((tmp_path / "report/leaderboard.json").read_bytes()) == leaderboard


def test_a_sweep_is_selected_on_the_dev_half_and_reported_on_the_test_half(small_lexicon, tmp_path):
    stems = sorted(onset + rhyme for onset in ("spl", "fr", "gl", "sk") for rhyme in ("ɪŋ", "ɪm", "ɪg", "ɪn"))
    forms = pd.DataFrame({"lemma": stems, "form": [stem + "d" for stem in stems]})
    scores = {}
    for sensitivity in (1, 30):
        train("gcm", small_lexicon, tmp_path / str(sensitivity), sensitivity=sensitivity, wugs=None)
        scores[sensitivity] = [row["probability"] for row in score(tmp_path / str(sensitivity), forms)]
    ratings = np.where(np.arange(len(stems)) % 2, scores[1], scores[30])  # the dev half follows 30
    forms.assign(rating=ratings).to_csv(tmp_path / "wugs.csv", index=False)
    study = write_file(tmp_path / "sweep.yaml", "recipes: gcm\nsensitivity: [1, 30]\nwugs: wugs.csv\ntune: true\n")
    run_study(study, tmp_path / "out", data=str(small_lexicon))
    learners = json.loads((tmp_path / "out/report/leaderboard.json").read_bytes())["test_halves"]["wugs.csv"][
        "learners"
    ]
    assert learners["gcm sensitivity=1.0"]["rho"] == pytest.approx(1)
    assert learners["gcm (tuned)"]["rho"] == learners["gcm sensitivity=30.0"]["rho"] < 1


def test_stored_figures_give_the_same_controls_for_a_lexicon_in_another_dialect(third_party, few_resamples, tmp_path):
    run_study("benchmark", tmp_path / "study", recipes="tolerance", experiments="racz-2020", tune=False)
    write_file(tmp_path / "figures.json", (tmp_path / "study/report/figures.json").read_text(encoding="utf-8"))
    report(tmp_path)
    expected, actual = (directory / "report/leaderboard.json" for directory in (tmp_path / "study", tmp_path))
    assert json.loads(actual.read_bytes()) == json.loads(expected.read_bytes())


def test_an_unknown_experiment_is_named(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'racz-2020'"):
        run_study("benchmark", tmp_path, experiments="racz2020")
