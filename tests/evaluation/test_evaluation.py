import json
import math

import evaluate
import pandas as pd
import pytest
from scipy import stats

import hf_pasttense
from hf_pasttense.evaluation.error_types import ErrorClassifier
from hf_pasttense.evaluation.metrics import human_fit, inflection_accuracy
from hf_pasttense.evaluation.run import estimate_probabilities
from hf_pasttense.morphology.pairs import Pair
from hf_pasttense.reporting.summary import format_summary
from hf_pasttense.runs.record import EvaluationRecord


def test_accuracy_metric_loads_offline_and_accepts_any_reference():
    metric = evaluate.load(inflection_accuracy.__file__, keep_in_memory=True)
    figures = metric.compute(
        predictions=["a", "b", "c"], references=[["x", "a"], ["bb"], ["c"]], groups=["g", "g", "h"]
    )
    assert figures == {"accuracy": 2 / 3, "by_group": {"g": 0.5, "h": 1.0}}


def test_fit_metric_separates_types_and_returns_none_if_undefined():
    metric = evaluate.load(human_fit.__file__, keep_in_memory=True)
    fit = metric.compute(
        predictions=[1 - 3e-9, 1 - 2e-9, 1 - 1e-9, 0.5, 0, 0, 0, 0.1, 0.2],
        productions=[0.3, 0.2, 0.1, math.nan, 0.1, 0.2, 0.3, 0.1, 0.2],
        ratings=[1, 2, 7, math.nan, 1, 2, 3, 1, 2],
        types=["close"] * 4 + ["constant"] * 3 + ["few"] * 2,
    )
    assert [fit["close"][key] for key in ("count", "pearson_production", "spearman_rating")] == pytest.approx(
        [4, -1, 1]
    )
    for name in ("constant", "few"):
        assert fit[name]["pearson_production"] is fit[name]["spearman_rating"] is None


def test_results_are_the_means_of_the_predictions(labelled_run):
    results = json.loads((labelled_run / "results.json").read_text(encoding="utf-8"))
    rows = pd.read_csv(labelled_run / "predictions.csv", keep_default_na=False)

    def compute_expected(is_correct):
        return pytest.approx({"all": is_correct.mean(), **is_correct.groupby(rows["regularity"]).mean()})

    assert results["accuracy"] == compute_expected(rows["prediction"] == rows["form"])
    assert results["accuracy_by_class"] == pytest.approx(rows.groupby("verb_class")["correct"].mean().to_dict())
    for label in ("regularity", "verb_class"):
        assert results["label_accuracy"][label] == compute_expected(rows[f"predicted_{label}"] == rows[label])
    for forced in ("regularity", "all_labels"):
        assert results["forced_accuracy"][forced] == compute_expected(rows[f"forced_{forced}"] == rows["form"])
    assert results["forced_accuracy"]["all_labels"]["irregular"] > results["accuracy"]["irregular"]
    assert sum(count for counts in results["errors"].values() for count in counts.values()) == (~rows["correct"]).sum()
    assert hf_pasttense.evaluate(labelled_run)["accuracy"] == results["accuracy"]


def test_test_file_is_labelled_and_any_variant_is_correct(labelled_run, tmp_path):
    rows = "lemma,form\nblɪg,blʌg\nblɪg,blɪgd\nwɔk,wɔkt\nflɪp,wɛnt\n"
    (tmp_path / "test.csv").write_text(rows, encoding="utf-8")
    figures = hf_pasttense.evaluate(labelled_run, test=tmp_path / "test.csv")
    assert figures["accuracy"] == {"all": 2 / 3, "regular": 1.0, "irregular": 0.5}
    assert figures["counts"]["in_training"] == 2
    assert figures["test_data"] == "test.csv"


def test_estimators_match_scores_samples_and_best_forms(inflector):
    best_form = inflector.inflect("/splɪŋ/", top=1)[0]["forms"][0]["form"]
    pairs = [Pair("splɪŋ", best_form), Pair("splɪŋ", "wɛnt")]
    _, estimates = estimate_probabilities(inflector.learner, pairs)
    assert estimates["exact"] == pytest.approx([row["probability"] for row in inflector.score(pairs)])
    assert estimates["top_k"][0] in (0.2, 0.4, 0.6, 0.8, 1.0)
    assert estimates["top_k"][1] == 0
    assert estimates["n_best"].tolist() == [0.2, 0]


def test_fit_to_albright_and_hayes(third_party, base_run):
    figures = hf_pasttense.evaluate(base_run)
    forms = pd.DataFrame(hf_pasttense.score(base_run, hf_pasttense.load_nonce_verbs()))
    for name, rows in forms.groupby("type"):
        fit = figures["human_fit"]["by_type"][name]
        pearson = stats.pearsonr(rows["probability"], rows["production"])
        assert (fit["count"], fit["pearson_production"]) == (len(rows), pytest.approx(pearson.statistic))
        assert fit["pearson_production_interval"] == pytest.approx(pearson.confidence_interval())
        assert fit["spearman_rating"] == pytest.approx(stats.spearmanr(rows["probability"], rows["rating"])[0])
        assert fit["spearman_rating_interval"][0] < fit["spearman_rating"] < fit["spearman_rating_interval"][1]


def test_dev_and_test_halves_partition_the_nonce_verbs(third_party):
    dev, test, whole = (hf_pasttense.load_nonce_verbs(f"albright-hayes-2003{half}") for half in ("-dev", "-test", ""))
    assert len(set(dev["lemma"])) == len(set(test["lemma"])) == 29
    assert sorted([*dev["form"], *test["form"]]) == sorted(whole["form"])


def test_an_undefined_correlation_is_printed_as_undefined(base_run, tmp_path):
    (tmp_path / "wugs.csv").write_text("lemma,form,rating\nblɪg,wɛnt,1\nflɪg,wɛnt,2\nglɪg,wɛnt,3\n", encoding="utf-8")
    figures = hf_pasttense.evaluate(base_run, wugs=tmp_path / "wugs.csv", estimator="n_best")
    assert format_summary(EvaluationRecord(**figures)).count("undefined") == 1
    assert figures["human_fit"]["by_estimator"]["exact"]["irregular"]["spearman_rating"] is not None


@pytest.mark.parametrize(
    ("lemma", "wrong_form", "regularity", "error_type"),
    [
        ("faɪn", "faʊn", "regular", "classification"),
        ("koʊʧ", "koʊʧd", "regular", "inflection"),
        ("ənliʃ", "əniʃt", "regular", "copy"),
        ("traɪəmf", "traɪmft", "regular", "copy"),
        ("hɪʧhaɪk", "hɪʧaɪkt", "regular", "copy"),
        ("sik", "sikt", "irregular", "classification"),
        ("riθɪŋk", "rɪθɪŋkt", "irregular", "classification"),
        ("əbaɪd", "əbaʊd", "irregular", "inflection"),
        ("fɔrgoʊ", "fɔrgru", "irregular", "creative"),
    ],
)
def test_error_types(lexicon, lemma, wrong_form, regularity, error_type):
    irregulars = lexicon.split("train").query("regularity == 'irregular'")
    assert (
        ErrorClassifier(zip(irregulars["lemma"], irregulars["form"], strict=True))(lemma, wrong_form, regularity)
        == error_type
    )
