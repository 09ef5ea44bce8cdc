import ast
import re
import shutil
from graphlib import TopologicalSorter

import pytest
from support import ROOT, SAMPLES, SUFFIXER, run_python, write_file

PACKAGE = ROOT / "hf_pasttense"


def test_listing_recipes_and_loading_data_import_no_torch():
    code = "import sys, hf_pasttense; from hf_pasttense.cli.main import main; main(['recipes']);"
    code += "print('pandas' in sys.modules); hf_pasttense.load_verbs(); print('torch' in sys.modules)"
    assert run_python(code).split()[-2:] == ["False", "False"]


@pytest.mark.parametrize(
    "imports",
    [
        "import transformers, hf_pasttense",
        "import hf_pasttense.learners.neural.training.dev, transformers",
    ],
)
def test_the_pipeline_is_registered_whatever_the_order_of_imports(base_run, imports):
    assert (
        run_python(f"{imports}; print(transformers.pipeline('past-tense', {str(base_run)!r})('/mu/')['lemma'])")
        == "mu\n"
    )


def test_rules_a_users_learner_and_a_report_load_no_torch(small_lexicon, finished, tmp_path):
    shutil.copytree(finished[1], tmp_path / "study")
    code = f"""
import sys
from hf_pasttense import Learner, inflect, report, train
train("mgl", {str(small_lexicon)!r}, {str(tmp_path / "run")!r})
inflect({str(tmp_path / "run")!r}, "/bɪk/")
report({str(tmp_path / "study")!r})
print(sorted({{"torch", "transformers"}} & sys.modules.keys()))
"""
    assert run_python(code) == "[]\n"


def test_imports_point_one_way():
    order = ["morphology", "io", "data", "learners", "runs", "evaluation", "reporting", "publishing"]
    order += ["training", "comparison", "studies", "demo_app", "cli"]
    assert set(order) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    for rank, package in enumerate(order):
        for path in (PACKAGE / package).rglob("*.py"):
            imported = re.findall(r"(?:from|import) hf_pasttense\.(\w+)", path.read_text(encoding="utf-8"))
            assert set(imported) <= {"errors", "references", "records", *order[: rank + 1]}, path


def test_no_modules_import_each_other_in_a_cycle():
    """Imports within functions and those for type checking count too."""
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    imports = {}
    for module, path in paths.items():
        nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        names = {node.module for node in nodes} | {
            f"{node.module}.{name.name}" for node in nodes for name in node.names
        }
        imports[module] = names & paths.keys()
    assert len(list(TopologicalSorter(imports).static_order())) == len(paths)  # raises CycleError


def test_nothing_outside_a_learners_package_names_it():
    for path in PACKAGE.rglob("*.py"):
        others = "|".join({"neural", "rules", "analogy", "tolerance", "language_model"} - set(path.parts))
        names = f"{others}|gcm" if "analogy" not in path.parts else others
        names += "|lstm" * ("neural" not in path.parts)
        if path != PACKAGE / "__init__.py":
            assert not re.search(rf'learners\.({others})|"({names})"', path.read_text(encoding="utf-8")), path


def test_a_package_adds_a_learner_and_a_file_adds_an_experiment(small_lexicon, tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "hf_pasttense")
    (package / "learners/suffixer").mkdir()
    write_file(package / "learners/suffixer/__init__.py", 'LEARNERS = {"suffixer": "learner:Suffixer"}')
    write_file(package / "learners/suffixer/learner.py", SUFFIXER)
    write_file(
        package / "data/experiments/named/pilot.py",
        f"""
import pandas as pd
from hf_pasttense.data.experiments.named import NamedExperiment
EXPERIMENTS = {{"pilot": NamedExperiment(lambda: pd.read_csv({str(SAMPLES / "per_participant_ratings.csv")!r}), "en")}}
""",
    )
    code = f"""
import sys; sys.path.insert(0, {str(tmp_path)!r})
import hf_pasttense
hf_pasttense.train("mgl", {str(small_lexicon)!r}, {str(tmp_path / "run")!r}, learner="suffixer")
print(hf_pasttense.evaluate({str(tmp_path / "run")!r}, wugs="pilot")["human_fit"]["trials"])
"""
    assert run_python(code) == "30\n"
