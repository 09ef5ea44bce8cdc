import csv
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, TINY_FLAGS

import hf_pasttense
from hf_pasttense.cli.main import parse_flags


def test_accelerate_launch_trains_and_says_what_it_left_out(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    accelerate = Path(sys.executable).with_name("accelerate")
    flags = ["--recipe", "base_tokenirr", "--max_steps", "3", "--generation_num_beams", "1", *TINY_FLAGS]
    process = subprocess.run(
        [accelerate, "launch", ROOT / "recipes" / "train.py", *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.startswith("base_tokenirr on open, seed 42")
    assert sum("comparison with people was left out" in line for line in process.stderr.splitlines()) == 1
    assert "dev stems are also trained on" in process.stderr
    assert "3/3" in process.stderr
    results = json.loads((tmp_path / "runs/base_tokenirr-open-seed42/results.json").read_text(encoding="utf-8"))
    assert results["human_fit"] is None
    assert results["training"]["threads"] == 1


def test_inflect(pasttense, labelled_run, tmp_path):
    status, out, _ = pasttense("inflect", labelled_run, "walk", "--top", 2, "/splɪŋ/")
    assert status == 0
    assert re.match(
        r"walk  /wɔk/  \(from the model's lexicon; in the training data\)\n  wɔkt +0\.\d{4}  regular, t\n", out
    )
    assert "/splɪŋ/  (as typed; not in the training data)" in out

    (tmp_path / "verbs.txt").write_text("go\n")
    _, out, _ = pasttense("inflect", labelled_run, "walk", "--file", tmp_path / "verbs.txt", "--json")
    assert json.loads(out) == hf_pasttense.inflect(labelled_run, ["walk", "go"])


def test_score_keeps_the_inputs_columns(pasttense, base_run, tmp_path):
    (tmp_path / "forms.csv").write_text("Note;lemma;form;probability\n=1+1;/splɪŋ/;splʌŋ;0,5\n", encoding="utf-8")
    (row,) = csv.DictReader(io.StringIO(pasttense("score", base_run, tmp_path / "forms.csv")[1]))
    (expected,) = hf_pasttense.score(base_run, [("splɪŋ", "splʌŋ")])
    assert row == {"Note": "'=1+1", "lemma": "/splɪŋ/", "form": "splʌŋ", "probability": "0,5"} | {
        "probability_new": str(expected["probability"]),
        "log_probability": str(expected["log_probability"]),
    }


def test_evaluate_prints_the_runs_accuracy(pasttense, base_run):
    stored = json.loads((base_run / "results.json").read_text(encoding="utf-8"))
    assert json.loads(pasttense("evaluate", base_run, "--json")[1])["accuracy"] == stored["accuracy"]
    assert f"{stored['accuracy']['regular']:.1%}" in pasttense("evaluate", base_run)[1]


def test_recipes(pasttense):
    assert [line.split()[0] for line in pasttense("recipes")[1].splitlines()[1:]] == list(hf_pasttense.list_recipes())


def test_flags_become_settings():
    words = shlex.split(
        "--seed 1 --max-steps=2 --copy --no_bf16 --report_to a b --columns features=a --columns features=b"
    )
    assert parse_flags(words) == {
        "seed": "1",
        "max_steps": "2",
        "copy": True,
        "bf16": False,
        "report_to": ["a", "b"],
        "columns": "features=a,features=b",
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --recipe base_tokenir", "Did you mean 'base_tokenirr'"),
        ("train --recipe missing.yaml", "Cannot read missing.yaml"),
        ("train --recipe base_typeirr --data ma-gao", "Did you mean 'ma-gao-2022'"),
        ("train --recipe base_typeirr --data ma-gao-2022", "Train_type_irr.csv"),
        ("train --recipe base_typeirr --wugs albright-hayes-2003", "Wug_ipa.tsv"),
        ("train --recipe base_typeirr --learnig_rate 1", "Did you mean 'learning_rate'"),
        ("train --recipe base_typeirr --seed x", "seed cannot be 'x'"),
        ("train --recipe base_typeirr --max_steps", "max_steps cannot be"),
        ("train --recipe base_typeirr --dropout 1", "less than 1"),
        ("train --recipe base_typeirr --optim adamm", "adamm"),
        ("train --recipe base_typeirr --report_to nowhere", "nowhere"),
        ("train --recipe base_typeirr --push_to_hub", "needs a token"),
        ("train --recipe base_typeirr --resume_from_checkpoint", "no complete checkpoint"),
        ("inflect nowhere walk", "not the directory of a finished run"),
        ("inflect MODEL", "Give a verb"),
        ("inflect MODEL walk --top 0", "top must be"),
        ("inflect MODEL /xɪŋ/", "'x' (U+0078)"),
        ("score MODEL missing.csv", "Cannot read missing.csv"),
        ("evaluate MODEL --estimator topk", "Did you mean 'top_k'"),
    ],
)
def test_invalid_input_gives_a_message_and_writes_nothing(pasttense, base_run, command, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = pasttense(*command.replace("MODEL", str(base_run)).split())
    assert (status, out) == (1, "")
    assert message in err
    assert not list(tmp_path.iterdir())


def test_train_prints_the_summary_of_a_staged_run(pasttense, tmp_path):
    status, out, err = pasttense("train", "--recipe", "tolerance", "--stages", 20, 80, "--output_dir", tmp_path)
    assert status == 0, err
    assert out.endswith(f"Saved in {tmp_path}\n")
