import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import SUFFIXER, write_file

from hf_pasttense import InputError, Learner, compare, evaluate, load_nonce_verbs, score

pytestmark = pytest.mark.usefixtures("few_resamples")

STEMS = [onset + rhyme for onset in ("spl", "fr", "gl", "θ", "skw") for rhyme in ("ɪŋ", "ɪm", "ɪg", "ɪn")]
FORMS = pd.DataFrame(
    [(stem, form) for stem in STEMS for form in (stem + "d", stem.replace("ɪ", "ʌ"))], columns=["lemma", "form"]
)


@pytest.fixture
def choices(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        (participant, stem, stem + "d", stem.replace("ɪ", "ʌ"), 1 + (rng.random() < index / 20), "=1+1")
        for participant in range(25)
        for index, stem in enumerate(STEMS)
    ]
    table = pd.DataFrame(rows, columns=["participant", "lemma", "option_1", "option_2", "response", "note"])
    table.to_csv(tmp_path / "choices.csv", index=False)
    return tmp_path / "choices.csv"


def build_predictions(first_shares):
    return FORMS.assign(probability=np.column_stack([first_shares, 1 - first_shares]).ravel())


def test_compare_and_evaluate_rank_a_choice_by_shares(base_run, choices):
    probabilities = np.array([row["probability"] for row in score(base_run, FORMS.to_numpy().tolist())]).reshape(-1, 2)
    human_shares = load_nonce_verbs(choices)["production"][::2]
    expected = pytest.approx(stats.spearmanr(probabilities[:, 0] / probabilities[:, 1], human_shares)[0])
    result = compare([base_run], choices)
    assert (result["stems"], result["forms"], result["participants"]) == (20, 40, 25)
    assert result["learners"]["base"]["rho"] == expected
    assert result["baseline"]["rho"] is not None
    assert evaluate(base_run, wugs=choices)["human_fit"]["rho"] == expected


def test_verdict_reports_clear_and_unclear_differences(choices):
    good = np.linspace(0.99, 0.01, 20)
    result = compare(
        {"good": build_predictions(good), "twin": build_predictions(good**2), "bad": build_predictions(1 - good)},
        choices,
    )
    assert [pair["is_clear"] for pair in result["differences"]] == [False, True, True]
    assert "It is clearly ahead of bad, but cannot be told apart from twin on these stems." in result["verdict"]
    assert (result["verdict"].endswith("The fit of bad is clearly negative."), result["winner"]) == (True, None)
    assert result["learners"]["bad"]["worst"][0]["lemma"] in (STEMS[:2] + STEMS[-2:])


def test_missing_scores_are_counted_and_learners_are_ranked_on_the_shared_forms(choices):
    whole = build_predictions(np.random.default_rng(1).random(20))
    zeros = whole.assign(probability=[0, *whole["probability"][1:]])
    result = compare({"whole": whole, "part": whole[:30], "zeros": zeros}, choices)
    counts = {name: (fit["unscored"], fit["ruled_out"]) for name, fit in result["learners"].items()}
    assert counts == {"whole": (0, 0), "part": (10, 0), "zeros": (0, 1)}
    assert result["learners"]["whole"]["rho"] == result["learners"]["part"]["rho"]
    assert result["shared_forms"] == 30
    assert [pair["difference"] for pair in result["differences"] if "zeros" not in pair.values()] == [0]


@pytest.mark.parametrize("column", ["log_probability", "score"])
def test_every_score_column_gives_the_same_fit(column, choices):
    table = build_predictions(np.random.default_rng(1).random(20))
    other = FORMS.assign(**{column: np.log(table["probability"]) if column != "score" else 7 * table["probability"]})
    first, second = compare([table, other], choices)["learners"].values()
    assert first["calibrated"] == pytest.approx(second["calibrated"], rel=1e-4)
    assert first["rho"] == second["rho"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FORMS, "needs a column 'probability'"),
        (FORMS.assign(probability=3), "is not a probability"),
        (FORMS.assign(log_probability=0.3), "For a surprisal, change its sign"),
        (FORMS.assign(form="x", score=1), "none of the forms"),
        (pd.concat([FORMS.assign(score=1), FORMS.assign(score=2)]), "has another score above"),
    ],
)
def test_invalid_predictions_are_rejected(table, message, choices):
    with pytest.raises(InputError, match=message):
        compare(table, choices)


def test_learner_classes_and_instances_are_fitted_if_there_is_a_lexicon(choices, small_lexicon, tmp_path):
    class Short(Learner):
        def fit(self, words):
            self.word_count = len(words)

        def score(self, pairs):
            return [-len(pair.form) * STEMS.index(pair.lemma) for pair in pairs]

    assert compare(Short(), choices)["learners"]["Short"]["rho"] > 0.8
    unfitted = Short()
    class_path = f"{write_file(tmp_path / 'suffixer.py', SUFFIXER)}:Suffixer"
    result = compare([Short, unfitted, class_path], choices, data=small_lexicon)
    assert list(result["learners"]) == ["Short_1", "Short_2", "Suffixer"]
    assert unfitted.word_count > 40
    with pytest.raises(InputError, match="not trained yet"):
        compare(Short, choices)


def test_output_has_a_row_for_each_trial_and_escapes_text(rule_run, choices, pasttense, tmp_path):
    table = tmp_path / "<b>lab.csv"
    build_predictions(np.linspace(0.9, 0.1, 20)).to_csv(table, index=False)
    status, stdout, _ = pasttense("compare", rule_run, table, "--experiment", choices, "--output_dir", tmp_path / "out")
    assert (status, "<b>lab fits people best" in stdout) == (0, True)
    trials = pd.read_csv(tmp_path / "out/trials.csv")
    assert (len(trials), set(trials["note"])) == (500, {"'=1+1"})
    assert (trials["chose_first"] == (trials["response"] == 1)).all()
    assert trials["<b>lab"][0] == pytest.approx(np.log(9))
    page = (tmp_path / "out/index.html").read_text(encoding="utf-8")
    assert ("<b>" in page, page.count("<figure")) == (False, 3)
    assert json.loads((tmp_path / "out/comparison.json").read_bytes())["ceiling"] > 0.9
    write_file(tmp_path / "trials.csv", "mine")
    assert pasttense("compare", table, "--experiment", choices, "--output_dir", tmp_path)[0] == 1
    assert (tmp_path / "trials.csv").read_text() == "mine"


def test_bundled_experiment_is_compared_offline(pasttense):
    result = json.loads(pasttense("compare", "gcm", "--experiment", "mccurdy-2020-dev", "--json")[1])
    assert result["learners"]["gcm"]["by_type"]["e"]["rho"] > 0.2
    assert list(result["other_tasks"]) == ["rating"]
