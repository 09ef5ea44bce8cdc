import math

import pandas as pd
import pytest
from support import SUFFIXER, create_run_spec, write_file

from hf_pasttense import Learner, check_learner, inflect, score, train
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.runs.recipes import EMPTY_RECIPE

LEMMAS = [first + vowel + last for first in "ptkm" for vowel in "aiu" for last in "lnsr"]
WORDS = pd.DataFrame({"lemma": LEMMAS, "form": [lemma[::-1] for lemma in LEMMAS]})


class Reverser(Learner):
    """Is right for any stem, with a form that no attested change gives."""

    def fit(self, words):
        pass

    def inflect(self, stems, count):
        return [[stem.lemma[::-1]] for stem in stems]

    def score(self, pairs):
        return [math.log(0.6 if pair.form == pair.lemma[::-1] else 0.4) for pair in pairs]


class Memorizer(Learner):
    """Is right for its training words, and confidently wrong for others."""

    def fit(self, words):
        self.forms = dict(zip(words["lemma"], words["form"], strict=True))

    def inflect(self, stems, count):
        return [[self.forms.get(stem.lemma, stem.lemma + "a")] for stem in stems]

    def score(self, pairs):
        return [0 if pair.form == self.forms.get(pair.lemma, pair.lemma + "a") else -math.inf for pair in pairs]


def test_weights_come_from_held_out_words_and_members_from_all_words(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    parts = [Memorizer, Reverser]
    recipe = EMPTY_RECIPE.with_settings({"learner": "product", "parts": parts})
    results = train(recipe, WORDS, tmp_path / "run", language="und")
    memorizer_weight, reverser_weight = results["training"]["weights"]
    assert (memorizer_weight, results["accuracy"]["all"]) == (0, 1)
    assert reverser_weight > 1
    stored_words = pd.read_parquet(tmp_path / "run/member-1/words.parquet")
    assert len(stored_words) == len(WORDS) - results["counts"]["all"]
    assert results["training"]["held_out_lemmas"] == len(stored_words) // 5

    forms = inflect(tmp_path / "run", "mukl", learner=parts)[0]["forms"]
    expected_odds = 1.5**reverser_weight
    assert [form["form"] for form in forms] == ["lkum", "mukla"]
    assert forms[0]["probability"] == pytest.approx(expected_odds / (expected_odds + 1), rel=1e-4)
    assert score(tmp_path / "run", [("mukl", "lkum")], learner=parts)[0]["probability"] == forms[0]["probability"]


def test_a_part_without_inflect_gets_candidates_from_its_training_words(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    learner = f"{write_file(tmp_path / 'suffixer.py', SUFFIXER)}:Suffixer"
    assert check_learner("product", parts=[{"learner": learner}, {"learner": "maxent"}]) is None


def test_best_mixture_has_the_network_of_best(small_lexicon):
    lexicon = load_lexicon(small_lexicon)
    network = create_run_spec("best_mixture", lexicon).list_member_specs()[0]
    assert network.settings == create_run_spec("best", lexicon).settings
