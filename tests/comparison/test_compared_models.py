import math
import re
from collections import Counter
from pathlib import Path

import cloudpickle
import pandas as pd
import pytest
from support import ROOT

from hf_pasttense import Learner, compare
from hf_pasttense.comparison.models import name_models
from hf_pasttense.learners.registry import find_learner

LEXICON = ROOT / "tests/released/0.4.0/verbs.csv"
RATINGS = ROOT / "tests/released/0.4.0/ratings.csv"


class SuffixCounter(Learner):
    def __init__(self):
        self.counts = Counter()
        self.fit_count = 0

    def fit(self, words):
        self.fit_count += 1
        self.counts.update((word["lemma"][-1], word["form"].removeprefix(word["lemma"])) for word in words)

    def score(self, pairs):
        return [math.log(0.1 + self.counts[pair.lemma[-1], pair.form.removeprefix(pair.lemma)]) for pair in pairs]


def compute_rho(model):
    return compare({"model": model}, RATINGS, data=LEXICON)["learners"]["model"]["rho"]


def test_instance_with_attributes_is_trained_like_its_class():
    expected = compute_rho(SuffixCounter)
    assert expected > 0.3
    assert compute_rho(SuffixCounter()) == expected


def test_instance_fitted_by_the_user_is_not_refitted():
    learner = SuffixCounter()
    learner.fit([{"lemma": "blɪk", "form": "blɪkt"}])
    compute_rho(learner)
    assert (learner.fit_count, learner.counts) == (1, {("k", "t"): 1})


def test_repeated_comparison_passes_the_same_forms_without_refitting():
    class SpellingCounter(SuffixCounter):
        reads = "spelling"

        def score(self, pairs):
            self.scored_forms = {pair.form for pair in pairs}
            return super().score(pairs)

    learner = SpellingCounter()
    assert compute_rho(learner) == compute_rho(learner)
    assert learner.fit_count == 1
    assert "blicked" in learner.scored_forms


def test_instance_keeps_its_constructor_arguments_and_settings():
    class ConfiguredCounter(SuffixCounter):
        class Settings(Learner.Settings):
            order: int
            smoothing: float = 0.1

        def __init__(self, seed):
            super().__init__()
            self.seed, self.settings = seed, self.Settings(order=2, smoothing=0.5)

    learner = ConfiguredCounter(7)
    compute_rho(learner)
    assert (learner.fit_count, learner.seed, learner.settings.order, learner.settings.smoothing) == (1, 7, 2, 0.5)


def test_load_sets_the_fitted_state_and_a_failed_fit_does_not(tmp_path):
    class InstanceLoader(SuffixCounter):
        def load(self, directory):
            self.counts["k", "t"] = 1

    class ClassLoader(SuffixCounter):
        @classmethod
        def load(cls, directory):
            return cls()

    learner = cloudpickle.loads(cloudpickle.dumps(InstanceLoader))()
    with pytest.raises(KeyError):
        learner.fit([{}])
    assert not learner.is_fit_complete
    learner.load(tmp_path)
    assert learner.is_fit_complete
    assert ClassLoader.load(tmp_path).is_fit_complete


def test_hash_of_a_class_without_a_source_file_covers_fit():
    def compute_hash(fit):
        return find_learner(type("NotebookLearner", (SuffixCounter,), {"__module__": "notebook", "fit": fit})).sha256

    assert compute_hash(lambda self, words: 1) != compute_hash(lambda self, words: 2)


def test_unfitted_instance_without_a_lexicon_causes_a_warning(caplog):
    compare(SuffixCounter(), RATINGS)
    assert "SuffixCounter is scored without being fitted" in caplog.text


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["a/run", "b/run", "b/other"], ["a/run", "b/run", "other"]),
        (["a/x/run", "b/x/run", "y/run"], ["a/x/run", "b/x/run", "y/run"]),
        (["a/own.py:Suffixer", "a/new.py:Suffixer"], ["own.py:Suffixer", "new.py:Suffixer"]),
        (["a/run", "a/b/../run"], ["run_1", "run_2"]),
    ],
)
def test_models_of_one_name_get_the_shortest_unique_suffix(paths, expected, tmp_path):
    assert list(name_models([tmp_path / path for path in paths])) == expected


def test_recipe_keeps_its_name_beside_a_run_of_that_name():
    assert list(name_models(["mgl", Path("runs/mgl").absolute()])) == ["mgl", "runs/mgl"]


def test_zero_rho_is_listed_above_negative_rho(pasttense, tmp_path):
    forms = pd.read_csv(RATINGS).groupby(["lemma", "form"], as_index=False)["rating"].mean()
    forms.assign(probability=0.1 / forms.pop("rating")).to_csv(tmp_path / "negative.csv", index=False)
    forms.assign(probability=0.1).to_csv(tmp_path / "zero.csv", index=False)
    _, stdout, _ = pasttense("compare", tmp_path / "negative.csv", tmp_path / "zero.csv", "--experiment", RATINGS)
    rows = re.findall(r"^ *(zero|negative) +([-−]?\d\.\d\d)", stdout, re.MULTILINE)
    assert [name for name, _ in rows] == ["zero", "negative"]
    assert float(rows[0][1]) == 0
