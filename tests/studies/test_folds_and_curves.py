import json
import re
import shutil

import pandas as pd
import pytest
import yaml
from safetensors.torch import load_file
from support import TINY, run_tasks_in_process, write_file

from hf_pasttense import Inflector, InputError, report, run_study, train
from hf_pasttense.data.lexicons.lexicon import select_fold
from hf_pasttense.evaluation.development import LearningProbe
from hf_pasttense.learners.base import Learner
from hf_pasttense.learners.hypotheses import Hypothesis
from hf_pasttense.morphology.structure import assign_families
from hf_pasttense.studies.plan import plan_study


@pytest.fixture(scope="module")
def fold_study(create_shared_dir, small_lexicon):
    """Return the directory of a study with two recipes, two folds and two vocabulary sizes."""

    def create_study(study_dir):
        keys = {"recipes": ["mgl", "bilstm"], "data": str(small_lexicon), "folds": 2, "seeds": [1, 2], "max_steps": 21}
        write_file(
            study_dir / "study.yaml",
            yaml.safe_dump(keys | TINY | {"learning_curve": True, "vocabulary_size": [10, 20]}),
        )
        assert len(plan_study(study_dir / "study.yaml", {})) == 16
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("hf_pasttense.learners.workers.run_in_processes", run_tasks_in_process)
            assert run_study(study_dir / "study.yaml", study_dir, seeds=1)["failed"] == {}

    return create_shared_dir("folds", create_study)


@pytest.mark.parametrize("fold_by", ["lemma", "family"])
def test_every_word_is_tested_once_and_irregulars_are_spread_evenly(lexicon, fold_by):
    folds = [select_fold(lexicon, 4, fold, fold_by) for fold in range(1, 5)]
    assert sorted(row for fold in folds for row in fold.split("test").index) == list(lexicon.verbs.index)
    irregular_counts = [(fold.split("test")["regularity"] == "irregular").sum() for fold in folds]
    assert max(irregular_counts) - min(irregular_counts) <= 1
    families = assign_families(zip(lexicon.verbs["lemma"], lexicon.verbs["form"], strict=True))
    for fold in folds:
        test_lemmas = fold.split("test")["lemma"]
        other_lemmas = fold.split("train", "validation")["lemma"]
        assert set(test_lemmas).isdisjoint(other_lemmas)
        assert set(test_lemmas.map(families)).isdisjoint(other_lemmas.map(families)) == (fold_by == "family")


def test_dev_folds_leave_the_test_words_out(lexicon):
    assert set(select_fold(lexicon, 3, 1, folds_over="training").verbs["lemma"]).isdisjoint(
        lexicon.split("test")["lemma"]
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": 3}, "One run takes one fold"),
        ({"folds": 3, "fold": 4}, "no fold 4 of 3"),
        ({"folds": 99, "fold": 1}, "too few words"),
        ({"vocabulary_size": 99}, "training lemmas"),
    ],
)
def test_impossible_settings_are_rejected(small_lexicon, settings, message):
    with pytest.raises(InputError, match=message):
        train("mgl", small_lexicon, **settings)


def test_irregulars_with_a_relative_are_reported_separately(base_run):
    results = json.loads((base_run / "results.json").read_bytes())
    items = pd.read_csv(base_run / "predictions.csv").query("regularity == 'irregular'")
    assert [group["count"] for group in results["accuracy_by_relative"].values()] == [
        items["relative_in_training"].sum(),
        (~items["relative_in_training"]).sum(),
    ]
    has_relative = items.set_index("spelling")["relative_in_training"]
    assert (has_relative["underbid"], has_relative["typecast"], has_relative["burst"]) == (True, True, False)


def test_the_report_joins_the_folds_and_counts_each_seed_once(fold_study, tmp_path):
    items = pd.read_csv(fold_study / "report/items.csv").merge(
        pd.read_csv(fold_study / "report/runs.csv")[["run", "vocabulary_size"]]
    )
    rule_items = items.query("recipe == 'mgl' and vocabulary_size == 20")
    assert (rule_items["spelling"].is_unique, set(rule_items["fold"])) == (True, {1, 2})
    regular_accuracy = f"{100 * rule_items.loc[rule_items['regular'], 'correct'].mean():.1f}"
    table = (fold_study / "report/tables/accuracy.tex").read_text("utf-8")
    assert rf"mgl vocabulary\_size=20 & {regular_accuracy} " in table
    assert "Each condition has 1 seed." in table

    shutil.copytree(fold_study, tmp_path, dirs_exist_ok=True)
    for run_dir in tmp_path.glob("runs/bilstm*fold2*"):
        shutil.rmtree(run_dir)
    assert re.search(
        r"bilstm vocabulary_size=10 \(1 of 2 folds\)", report(tmp_path).read_text("utf-8").replace("<wbr>", "")
    )


def test_a_study_draws_curves_by_epoch_and_by_vocabulary(fold_study):
    assert {"comparison", "curves_by_epoch", "curves_by_vocabulary"} <= {
        path.stem for path in fold_study.glob("report/figures/*")
    }
    points = pd.read_csv(fold_study / "report/curves.csv")
    assert set(points.query("recipe == 'bilstm'")["epoch"].dropna()) == {20, 21}
    assert set(points["vocabulary_size"]) == {10, 20}


def test_a_vocabulary_has_the_most_frequent_words_and_probing_does_not_affect_training(small_lexicon, tmp_path):
    settings = TINY | {"max_steps": 24, "vocabulary_size": 10, "dev_split": None, "warmup_steps": 1}
    for name, has_curve in {"probed": True, "plain": False}.items():
        results = train("base_typeirr", small_lexicon, tmp_path / name, learning_curve=has_curve, **settings)
        assert bool(results["learning"]["by_epoch"]) == has_curve
    probed, plain = (load_file(tmp_path / name / "model.safetensors") for name in ("probed", "plain"))
    assert probed["output.weight"].equal(plain["output.weight"])
    snapshot = Inflector.load(tmp_path / "plain").snapshot
    frequency = (
        pd.read_csv(small_lexicon).groupby("lemma")["frequency"].max().drop(list(snapshot.get_split_lemmas("test")))
    )
    assert snapshot.training_lemmas == set(frequency.nlargest(10).index)


@pytest.mark.parametrize(
    ("answer_template", "expected_accuracy", "expected_rate"),
    [("{lemma}d", 0, 1), ("{form}ɪd", 0, 1), ("{form}", 1, 0), ("m{lemma}", 0, 0)],
)
def test_goed_and_wented_are_over_regularisations(base_run, answer_template, expected_accuracy, expected_rate):
    snapshot = Inflector.load(base_run).snapshot
    forms = dict(pd.DataFrame(snapshot.columns).sort_values("regularity", ascending=False)[["lemma", "form"]].values)

    class TemplateLearner(Learner):
        def predict_hypotheses(self, stems, count):
            return [
                [Hypothesis(answer_template.format(lemma=stem.lemma, form=forms[stem.lemma]), {}, 0)] for stem in stems
            ]

        fit = score = None

    figures = LearningProbe(snapshot)(TemplateLearner())
    assert figures["train_irregular"] == pytest.approx(expected_accuracy, abs=0.15)  # "dreamed" is also correct
    assert figures["over_regularised"] == pytest.approx(expected_rate, abs=0.15)
