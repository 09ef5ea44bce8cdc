import json
import subprocess
import sys

import pandas as pd
import pytest
from support import SAMPLES, SUFFIXER, predict_best_form, write_file

from hf_pasttense import InputError, check_learner, evaluate, inflect, push, report, run_study, score, train

SAVING_LEARNER_SOURCE = """
import json
from pathlib import Path

import hf_pasttense

Path(__file__).with_name("imported").touch()


class Ending(hf_pasttense.Learner):
    class Settings(hf_pasttense.Learner.Settings):
        ending: str = "d"

    reads = "spelling"
    stores_words = False

    def fit(self, words):
        self.seen = {"lemma": words["lemma"][0], "columns": words.column_names, "age": words[0].get("age")}

    def score(self, pairs):
        return [3.0 if pair.form == pair.lemma + self.settings.ending else -3.0 for pair in pairs]

    def save(self, directory):
        (directory / "seen.json").write_text(json.dumps(self.seen))

    @classmethod
    def load(cls, directory):
        return cls()
"""


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab").mkdir()
    write_file(tmp_path / "lab/suffixer.py", SUFFIXER)
    return write_file(tmp_path / "lab/mine.yaml", "learner: suffixer.py:Suffixer")


def test_fit_and_score_are_enough(recipe, pasttense):
    assert check_learner("lab/suffixer.py:Suffixer") is None
    results = train(recipe, output_dir="run", wugs=SAMPLES / "mostly_irregular_wugs.csv")
    assert results["accuracy"]["regular"] > 0.95
    assert results["human_fit"]["by_type"]["regular"]["count"] == 6
    assert results["recipe"]["learner"] == "suffixer.py:Suffixer"
    assert "--learner" in pasttense("inflect", "run", "walk")[2]
    assert "wɔkt" in pasttense("inflect", "run", "walk", "--learner", "lab/suffixer.py:Suffixer")[1]
    assert evaluate("run", learner="lab/suffixer.py:Suffixer")["accuracy"] == results["accuracy"]


def test_it_works_in_a_studys_workers_and_report_and_an_edit_trains_it_anew(recipe, small_lexicon, tmp_path):
    study = write_file(tmp_path / "study.yaml", f"recipes: [lab/mine.yaml, mgl]\ndata: {small_lexicon}")
    assert len(run_study(study, "out", jobs=1)["trained"]) == 2
    assert "mine &" in (tmp_path / "out/report/tables/accuracy.tex").read_text(encoding="utf-8")
    write_file(tmp_path / "lab/suffixer.py", SUFFIXER.replace("0.1", "0.2"))
    result = run_study(study, "out", jobs=1, wugs=SAMPLES / "per_participant_ratings.csv")
    assert (len(result["trained"]), len(result["evaluated"]), result["failed"]) == (1, 1, {})
    assert len(pd.read_csv("out/report/runs.csv")) == 2


def test_it_has_its_own_settings_reads_spelling_and_gets_the_other_columns(small_lexicon, tmp_path):
    pd.read_csv(small_lexicon).assign(age=2.5).to_csv(tmp_path / "verbs.csv", index=False)
    learner = f"{write_file(tmp_path / 'ending.py', SAVING_LEARNER_SOURCE)}:Ending"
    train(learner, tmp_path / "verbs.csv", tmp_path / "run", ending="ed")
    seen = json.loads((tmp_path / "run/seen.json").read_bytes())
    assert seen["lemma"] in set(pd.read_csv(small_lexicon)["spelling"])
    assert (seen["age"], {"weight", "features", "frequency"} <= set(seen["columns"])) == (2.5, True)
    assert score(tmp_path / "run", [("wug", "wuged")], learner=learner)[0]["log_probability"] == 3
    with pytest.raises(InputError, match="Did you mean 'ending'"):
        train(learner, tmp_path / "verbs.csv", tmp_path / "other", endin="ed")


def test_opening_reporting_and_pushing_never_import_its_file(
    in_process_tasks, small_lexicon, tmp_path, hub, monkeypatch
):
    monkeypatch.setenv("HF_TOKEN", "may-write")
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / "ending.py", SAVING_LEARNER_SOURCE)
    run_study(write_file(tmp_path / "study.yaml", f"recipes: ending.py:Ending\ndata: {small_lexicon}"), "out")
    (tmp_path / "imported").unlink()
    write_file(tmp_path / "ending.py", SAVING_LEARNER_SOURCE + "\n")  # or it would not be run a second time anyway
    (run,) = tmp_path.glob("out/runs/*")
    with pytest.raises(InputError, match="run only when you name it"):
        inflect(run, "walk")
    report("out")
    push(run, "ending")
    assert "seen.json" in hub.repos["lab/ending"].files
    assert not (tmp_path / "imported").exists()


def test_learner_that_stores_words_needs_with_lexicon(recipe, small_lexicon, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "may-write")
    results = train(recipe, small_lexicon, "run")
    with pytest.raises(InputError, match="stores the words"):
        push("run", "suffixer")
    push("run", "suffixer", with_lexicon=True)
    learner = f"{recipe.with_name('suffixer.py')}:Suffixer"
    monkeypatch.chdir("run")  # where lab/ is no directory
    assert evaluate("lab/suffixer", learner=learner)["accuracy"] == results["accuracy"]


def test_an_entry_point_needs_no_naming(small_lexicon, tmp_path, monkeypatch):
    write_file(tmp_path / "installed_suffixer.py", SUFFIXER)
    (info := tmp_path / "suffixer-1.dist-info").mkdir()
    write_file(info / "METADATA", "Name: suffixer\nVersion: 1\n")
    write_file(info / "entry_points.txt", "[hf_pasttense.learners]\nsuffixer = installed_suffixer:Suffixer\n")
    monkeypatch.syspath_prepend(tmp_path)
    train("mgl", small_lexicon, tmp_path / "run", learner="suffixer")
    assert predict_best_form(tmp_path / "run", "/blɪk/") == "blɪkt"


def test_a_class_from_a_script_reaches_a_studys_workers(small_lexicon, tmp_path):
    study = write_file(tmp_path / "study.yaml", f"recipes: mgl\ndata: {small_lexicon}")
    call = f"print(hf_pasttense.run_study({str(study)!r}, {str(tmp_path / 'out')!r}, recipes=Suffixer)['failed'])"
    script = write_file(tmp_path / "script.py", f"{SUFFIXER}\n\n{call}\n")
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "{}\n"
