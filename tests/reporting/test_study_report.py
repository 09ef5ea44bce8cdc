import html
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT, write_file

from hf_pasttense import report
from hf_pasttense.reporting.study import PAPER_VALUES

PAPER_FIGURES = ROOT / "results" / "paper" / "figures.json"


@pytest.fixture(autouse=True)
def stub_figures(monkeypatch):
    """Skip drawing, which is most of a report's time. The session's study is set up before this, with real files."""
    monkeypatch.setattr("hf_pasttense.reporting.figure.Plot.save", lambda *_: [])


def read_latex_table(study_dir, key):
    return (study_dir / "report" / "tables" / f"{key}.tex").read_text(encoding="utf-8")


def test_the_page_is_self_contained_and_escapes_user_text(finished):
    study_dir = finished[1]
    report_dir = study_dir / "report"
    page = (report_dir / "index.html").read_text(encoding="utf-8")
    assert "&lt;script&gt; r" in page
    assert page.count("<script") == 1
    targets = re.findall(r'(?:src|href)="([^#].*?)"', page)
    files = [path for path in report_dir.rglob("[!.]*.*") if path.name != "index.html"]
    assert sorted(targets) == sorted(path.relative_to(report_dir).as_posix() for path in files)
    assert "<h1>How do the training set and the model affect accuracy?</h1>" in page
    assert "top-k" not in page
    assert "@inproceedings{ma2022," in (report_dir / "references.bib").read_text(encoding="utf-8")
    visible_text = html.unescape(
        re.sub("<[^>]*>", " ", page.partition("<script")[0])
    )  # the template escapes markup, so decode it first
    assert set(re.findall(r"</?[a-z]+>|\b(?:nan|None)\b", visible_text)) == {"<script>"}
    effects_table = page.partition("<summary>Effects")[2].partition("</table>")[0]
    assert re.findall(r"<tr><td[^>]*>(.*?) \(", effects_table) == ["Irregulars by token", "Labels", "True labels"]
    assert r"\textless{}script" in read_latex_table(study_dir, "fit_exact")
    assert r"label2\_typeirr" in read_latex_table(study_dir, "forced")
    assert "'=ɪk" in set(pd.read_csv(report_dir / "nonce_forms.csv")["lemma"])


def test_the_reported_statistics_match_the_runs(finished):
    study_dir = finished[1]
    runs, items, forms = (pd.read_csv(study_dir / f"report/{name}.csv") for name in ("runs", "items", "nonce_forms"))
    expected_accuracy = items.groupby("run")["correct"].mean().to_dict()
    assert runs.set_index("run")["accuracy_all"].to_dict() == pytest.approx(expected_accuracy)
    pooled = forms[forms["recipe"] == "base_typeirr"].groupby("form")[["exact", "production"]].mean()
    expected_r = f"{stats.pearsonr(pooled['exact'], pooled['production'])[0]:.2f}".replace("-", "$-$")
    assert rf"base\_typeirr & {expected_r} " in read_latex_table(study_dir, "fit_exact")


def test_an_unfinished_study_reports_its_actual_seed_counts(finished, tmp_path):
    shutil.copytree(finished[1], tmp_path, dirs_exist_ok=True)
    for run_dir in [*tmp_path.glob("runs/base_typeirr*seed2"), *tmp_path.glob("runs/base_tokenirr*")]:
        shutil.rmtree(run_dir)
    assert "3 of 6 runs" in report(tmp_path).read_text(encoding="utf-8")
    rows = read_latex_table(tmp_path, "accuracy").splitlines()
    seed_counts = {row.split()[0]: row.rpartition("&")[2].strip(" \\") for row in rows if r"\_" in row}
    assert seed_counts == {r"base\_typeirr": "1", r"label2\_typeirr": "2", r"base\_tokenirr": ""}


def test_figures_json_reproduces_the_tables_and_contains_no_words(finished, tmp_path):
    study_dir = finished[1]
    shutil.copy(study_dir / "report/figures.json", tmp_path)
    report(tmp_path)
    for key in ("accuracy", "effects", "forced", "errors"):
        assert read_latex_table(tmp_path, key) == read_latex_table(study_dir, key)
    figures_text = (tmp_path / "figures.json").read_text(encoding="utf-8")
    assert not any(f'"{lemma}"' in figures_text for lemma in pd.read_csv(study_dir / "report/items.csv")["lemma"])
    assert str(study_dir.parent) not in figures_text


def test_only_the_papers_conditions_show_the_papers_values(third_party, tmp_path):
    figures = json.loads(PAPER_FIGURES.read_text(encoding="utf-8"))
    figures["runs"] = [run for run in figures["runs"] if run["recipe"] in ("base_balance", "base_typeirr")]
    (tmp_path / "figures.json").write_text(json.dumps(figures))
    report(tmp_path)
    accuracy_table = read_latex_table(tmp_path, "accuracy_resampled")
    assert re.search(r"\nbase\\_balance & .*\\textit\{72\.7\} & .*\\textit\{23\.0\}", accuracy_table)
    assert re.search(r"\nTable 6 & replicates & 2 of 2 & ", read_latex_table(tmp_path, "replication"))
    fit_table = re.sub(r" \{\\footnotesize .*?\]\}\}", "", read_latex_table(tmp_path, "fit_exact"))
    assert "Hayes, rules & 0.62 & 0.53 & 0.42 & 0.66" in fit_table

    figures["runs"] = [run | {"is_paper_recipe": False} for run in figures["runs"]]
    (tmp_path / "figures.json").write_text(json.dumps(figures))
    report(tmp_path)
    assert "textit" not in read_latex_table(tmp_path, "accuracy_resampled")


@pytest.mark.parametrize("title", PAPER_VALUES["frequency_effects"])
def test_the_papers_table_8_is_consistent_with_its_table_5(title):
    treatment, control = (
        np.array([values for name, values in sorted(PAPER_VALUES["accuracy"].items()) if training_set in name])
        for training_set in title.lower().split(" − ")
    )
    expected_means = [mean for mean, _, _ in PAPER_VALUES["frequency_effects"][title]]
    assert (treatment - control).mean(axis=0) == pytest.approx(expected_means, abs=0.1)


def test_predictions_resaved_by_a_spreadsheet_give_the_same_report(finished, tmp_path):
    shutil.copytree(finished[1], tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob("runs/*/predictions.csv"):
        write_file(path, path.read_text(encoding="utf-8").replace("True", "TRUE").replace("False", "FALSE"))
    report(tmp_path)
    assert (tmp_path / "report/items.csv").read_bytes() == (finished[1] / "report/items.csv").read_bytes()
