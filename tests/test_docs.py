import inspect
import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, TINY, create_run_spec, write_file

import hf_pasttense
from hf_pasttense.studies.plan import plan_study

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("data_cards/*/README.md")]


def extract_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


pytestmark = pytest.mark.usefixtures("in_process_tasks", "few_resamples")


def run_commands(page, pasttense, *training_flags):
    """Run the `pasttense` commands of `page` with shortened training, and return their stdout."""
    output = ""
    for command in "".join(extract_blocks(page, "sh")).replace("\\\n", "").splitlines():
        program, *words = shlex.split(command, comments=True)
        if program == "pasttense":
            size_flags = [
                f"--{key}={value}" for key, value in (TINY | {"max_steps": 3, "generation_num_beams": 1}).items()
            ]
            trains_network = words[0] in ("train", "study") and not any(
                re.search("mgl|suffixer|gcm|tolerance|maxent", word) for word in words
            )
            words += training_flags if words[0] in ("train", "study") and "benchmark" not in words else []
            status, out, err = pasttense(*words, *(size_flags if trains_network else []))
            assert status == 0, err
            output += out
    return output


@pytest.fixture
def quickstart(base_run, tmp_path, monkeypatch):
    shutil.copytree(base_run, tmp_path / "runs" / "quickstart")
    monkeypatch.chdir(tmp_path)


def test_the_tutorials_commands_run(third_party, pasttense, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "deu_600.train",
        "deu.dev",
        "german_plural_wugs.csv",
        "Type_parent.csv",
        "eng.train",
        "eng.judgements.dev",
    ):
        shutil.copy(next(third_party.rglob(name)), tmp_path)
    write_file(Path("eng.train"), "\n".join(Path("eng.train").read_text(encoding="utf-8").splitlines()[:5000]))
    Path("german.yaml").write_text(*extract_blocks("german-plurals.md", "yaml"))

    output = run_commands("german-plurals.md", pasttense)
    for expected in ("not in train  Ü", "umlaut_er ", "Bral  (as typed; NEUT;", "6 trained", "PST;V.PTCP"):
        assert expected in output


def test_the_examples_of_python_and_the_hub_run(quickstart, small_lexicon, pasttense, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "may-write")
    shutil.copy(small_lexicon, "my_verbs.csv")
    assert run_commands("python.md", pasttense).count("Pushed to") == 3
    examples = extract_blocks("python.md", "python") + extract_blocks("data.md", "python")
    assert len(examples) == 5
    for example in examples:
        exec(example, {})


def test_the_first_tutorials_commands_run(quickstart, third_party, pasttense):
    Path("frequency.yaml").write_text(*extract_blocks("tutorial.md", "yaml"))
    output = run_commands("tutorial.md", pasttense) + run_commands("evaluation.md", pasttense)
    for expected in ("/splɪŋ/", "mgl on open", "4 trained", "albright-hayes-2003-dev", "fits people best"):
        assert expected in output


def test_the_example_of_a_learner_runs(small_lexicon, pasttense, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    learner, *examples = extract_blocks("own-learner.md", "python")
    assert len(write_file(tmp_path / "suffixer.py", learner).read_text().splitlines()) <= 15
    output = run_commands("own-learner.md", pasttense, "--data", small_lexicon)
    assert "splɪŋd" in output
    assert "2 trained" in output
    exec("\n".join([learner, *examples]), {"__name__": "example"})


def test_the_yaml_examples_are_valid(lexicon, small_lexicon, tmp_path):
    (tmp_path / "my_recipe.yaml").write_text(*extract_blocks("recipes.md", "yaml"))
    assert create_run_spec(tmp_path / "my_recipe.yaml", lexicon).settings.trainer["learning_rate"] == 0.002
    for example in extract_blocks("learners.md", "yaml"):
        assert create_run_spec(write_file(tmp_path / "learner.yaml", example), lexicon).learner.name in (
            "language_model",
            "mixture",
        )
    shutil.copy(small_lexicon, tmp_path / "my_verbs.csv")
    (study,) = extract_blocks("studies.md", "yaml")
    (tmp_path / "study.yaml").write_text(study)
    assert len(plan_study(tmp_path / "study.yaml", {})) == 4 * 2 * 3 * 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_link_targets_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_path_from_a_raw_file_to_a_figure_runs(real_figures, pasttense, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    monkeypatch.chdir(tmp_path)
    output = run_commands("own-experiment.md", pasttense)
    assert "from jsPsych" in output
    assert "59 participants" in output
    assert set(json.loads(Path("runs/plurals/comparison.json").read_bytes())["groups"]) == {"2", "3"}
    assert "subject!=2001" in Path("runs/plurals/methods.md").read_text(encoding="utf-8")
    assert Path("runs/plurals/figures/rho.pdf").stat().st_size > 1000
    assert pd.read_csv("next_experiment.csv")["lemma"].nunique() == 20


def test_the_notebook_runs(real_figures, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / "notebooks/first_comparison.ipynb").read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    exec(code.replace('"max_steps": 1000', '"max_steps": 5, "hidden_size": 8, "generation_num_beams": 1'), {})
    assert "fits people best" in capsys.readouterr().out


def test_the_reference_has_every_public_name_with_its_actual_parameters():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in hf_pasttense.__all__ if f"`{name}" not in text] == []
    for name, arguments in re.findall(r"`(\w+)\((.+?)\)`", text):
        parameters = list(inspect.signature(getattr(hf_pasttense, name)).parameters)
        assert set(arguments.replace("*", "").split(", ")) <= set(parameters), name
