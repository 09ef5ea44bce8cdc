import inspect

import numpy as np
import pandas as pd
import pytest

from hf_pasttense import Learner, compare, train
from hf_pasttense.data.experiments.named import get_whole_experiments
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.io.text import save_table
from hf_pasttense.reporting.comparison_files import build_forms_table, build_trials_table
from hf_pasttense.reporting.comparison_report import write_comparison

pytestmark = pytest.mark.usefixtures("few_resamples")

STEMS = [onset + rhyme for onset in ("spl", "fr", "gl") for rhyme in ("ɪŋ", "ɪm", "ɪg", "ɪn")]
RNG = np.random.default_rng(0)
CHOICES = pd.DataFrame(
    [
        (f"p{participant}", stem, stem + "d", stem.replace("ɪ", "ʌ"), 1 + (RNG.random() < (index + 1) / 13))
        for participant in range(12)
        for index, stem in enumerate(STEMS)
    ],
    columns=["subject", "verb", "option_1", "option_2", "response"],
).assign(list=lambda table: np.where(table.index < 72, "A", "a"), gender="female")
ANSWERS = CHOICES.assign(response=CHOICES["option_1"].where(CHOICES["response"] == 1, CHOICES["option_2"]))
PRODUCTIONS = ANSWERS.drop(columns=["option_1", "option_2"])
PRODUCTIONS.loc[:2, "response"] = ["bɪ", "", "=bɪd"]
RATINGS = PRODUCTIONS[3:].rename(columns={"response": "past"}).assign(judgement=RNG.integers(1, 8, 141))
COUNTS = RATINGS.value_counts(["verb", "past"], sort=False).rename("n").reset_index()
SWAPPED = ANSWERS.copy()
SWAPPED.loc[::5, ["option_1", "option_2"]] = ANSWERS.loc[::5, ["option_2", "option_1"]].to_numpy()
EXPERIMENTS = {
    "choice": (CHOICES, {}),
    "choice by group": (CHOICES, {"by": "list"}),
    "swapped options": (SWAPPED, {}),
    "choice without options": (PRODUCTIONS[3:], {"task": "choice"}),
    "production": (PRODUCTIONS, {}),
    "production by group": (
        PRODUCTIONS.rename(columns={"response": "typed"}),
        {"by": "list", "columns": "response=typed"},
    ),
    "rating": (RATINGS, {}),
    "rating and production": (RATINGS.assign(response=RATINGS["verb"] + RNG.choice(["d", "t"], 141)), {}),
    "rating and choice": (CHOICES.assign(form=CHOICES["option_1"], rating=RNG.integers(1, 8, 144)), {}),
    "counts": (COUNTS, {}),
    "counted choice": (COUNTS, {"task": "choice"}),
    "percentages": (COUNTS.rename(columns={"n": "percent"}), {"task": "choice"}),
    "means": (COUNTS.assign(production=COUNTS["n"] / 13, rating=RNG.random(len(COUNTS))), {}),
}
PAGE_EXPERIMENTS = ("choice by group", "production", "means")  # one of each task also renders its page


@pytest.fixture
def skip_page(monkeypatch):
    """Write only the two CSV tables, because the figures take most of a comparison's time."""

    def write_tables(output_dir, result, fit, *_):
        output_dir.mkdir(exist_ok=True)
        save_table(output_dir / "trials.csv", build_trials_table(fit))
        save_table(output_dir / "forms.csv", build_forms_table(fit))

    monkeypatch.setattr(inspect.getmodule(write_comparison), write_comparison.__name__, write_tables)


def select_figures(result, has_trials):
    """Return the figures of each task. Means alone give neither a ceiling nor the calibration's weights."""
    figures = {}
    for task in (result, *result["other_tasks"].values()):
        sizes = ["stems", "forms", "types", *(["participants", "trials", "ceiling"] if has_trials else [])]
        measures = ["rho", "rho_interval", "worst", *(["calibrated"] if has_trials else [])]
        learners = [*task["learners"].values(), task["baseline"]]
        figures[task["task"]] = [task[key] for key in sizes], [[fit[key] for key in measures] for fit in learners]
    return figures


def check_round_trip(model, experiment, output_dir, **options):
    expected = compare([model], experiment, output_dir, **options)
    assert all(fit["rho"] is not None for fit in expected["learners"].values())
    for name, has_trials in {"trials.csv": True, "forms.csv": False}.items():
        actual = compare([model], output_dir / name)
        assert select_figures(actual, has_trials) == select_figures(expected, has_trials)
        assert actual["licence_notice"] is None
    return expected


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_tables_of_every_task_read_back_to_the_same_figures(name, rule_run, request, monkeypatch, tmp_path):
    if name in PAGE_EXPERIMENTS:
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.write_bytes(b""))
    else:
        request.getfixturevalue("skip_page")
    table, options = EXPERIMENTS[name]
    check_round_trip(rule_run, table, tmp_path, **options)


def test_an_option_that_nobody_in_a_group_chose_is_scored(rule_run):
    assert compare([rule_run], CHOICES, by="list")["forms"] == 2 * 2 * len(STEMS)


@pytest.mark.parametrize("name", ["albright-hayes-2003", "mccurdy-2020", "racz-2020"])
def test_the_tables_of_named_experiments_read_back_to_the_same_figures(name, skip_page, request, tmp_path):
    named = get_whole_experiments()[name]
    if named.unlicensed_files:
        request.getfixturevalue("third_party")
    train("gcm", named.lexicon, tmp_path / "run", wugs=name)
    result = check_round_trip(tmp_path / "run", name, tmp_path / "out")
    assert (name in (result["licence_notice"] or "")) == (named.licence == "none stated")
    trials, forms = (pd.read_csv(tmp_path / "out" / file) for file in ("trials.csv", "forms.csv"))
    assert set(trials["form"].dropna()) <= set(forms["form"])
    if name == "racz-2020":  # whose lexicon is British
        assert "θəʊd" in set(trials["option_2"])


@pytest.mark.parametrize("data", ["open-german", None])
def test_compare_trains_on_the_whole_lexicon(data, small_lexicon):
    trained_lemmas = set()

    class Recorder(Learner):
        def fit(self, words):
            trained_lemmas.update(words["lemma"])

        def score(self, pairs):
            return [-len(pair.form) for pair in pairs]

    compare(Recorder, "mccurdy-2020-dev" if data else CHOICES, data=None if data else small_lexicon)
    assert trained_lemmas == set(load_lexicon(data or small_lexicon).verbs["lemma"])
