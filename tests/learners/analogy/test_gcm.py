from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import fit_learner

from hf_pasttense.data.experiments.reader import load_experiment
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.training_data import TrainingData
from hf_pasttense.errors import InputError
from hf_pasttense.learners.analogy.distances import DistanceTrie
from hf_pasttense.learners.analogy.learner import GcmLearner
from hf_pasttense.morphology.pairs import Pair, Stem

word_lists = st.lists(st.text("abc", min_size=1, max_size=5).map(tuple), min_size=1, max_size=6)


def fit_rows(rows, frequencies=None, **settings):
    learner = GcmLearner.create(GcmLearner.Settings(**settings))
    table = pd.DataFrame([Pair(*row) for row in rows]).assign(weight=1.0)
    learner.fit(Dataset.from_pandas(table if frequencies is None else table.assign(frequency=frequencies)))
    return learner


@pytest.fixture(scope="module")
def english_learner(lexicon):
    return fit_learner("gcm", lexicon, vocabulary_size=1500)


def compute_reference_distance(stem, word, gap_cost, decay):
    @cache
    def compute_cost(stem_length, word_length):
        costs = []
        if stem_length:
            costs.append(compute_cost(stem_length - 1, word_length) + gap_cost * decay ** (stem_length - 1))
        if word_length:
            costs.append(compute_cost(stem_length, word_length - 1) + gap_cost * decay ** (word_length - 1))
        if stem_length and word_length:
            is_mismatch = stem[stem_length - 1] != word[word_length - 1]
            substitution_cost = decay ** (min(stem_length, word_length) - 1) if is_mismatch else 0
            costs.append(compute_cost(stem_length - 1, word_length - 1) + substitution_cost)
        return min(costs, default=0)

    return compute_cost(len(stem), len(word))


@given(word_lists, word_lists)
def test_the_trie_gives_the_reference_edit_distance(stems, words):
    for indices, distances in DistanceTrie(words, frozenset, 0.6, 0.8).iterate_distances(stems):
        expected = [[compute_reference_distance(stems[index], word, 0.6, 0.8) for index in indices] for word in words]
        assert distances == pytest.approx(np.array(expected), abs=1e-5)


def test_scores_correlate_with_the_published_model_on_racz_2020(third_party):
    lexicon = load_lexicon("racz-2020")
    experiment = load_experiment("racz-2020", TrainingData.from_lexicon(lexicon, "typeboth", None, 0).create_snapshot())
    published = pd.read_csv(next(third_party.rglob("racz_2020_predictions.csv")), index_col="word")
    regular_scores, irregular_scores = np.reshape(fit_learner("gcm", lexicon).score(experiment.pairs), (-1, 2)).T
    published_shares = published["gcm_regular_share"][experiment.forms["spelling"][::2]]
    assert stats.spearmanr(regular_scores - irregular_scores, published_shares)[0] > 0.83


def test_genders_can_vote_together_but_cases_cannot():
    def compute_share(rows):
        return np.exp(fit_rows(rows, across_classes=True).score([Pair("bok", "boks", "A")])[0])

    rows = [("tal", "tale", "A"), ("mur", "mure", "A"), ("fin", "fins", "A")]
    other_gender = [("dok", "doks", "B"), ("pok", "poks", "B"), ("lim", "lime", "B")]
    other_case = [(lemma, lemma + "s", "B") for lemma in ("tal", "mur", "dok")]
    assert compute_share(rows + other_gender) > 0.8 > compute_share(rows) == compute_share(rows + other_case)


def test_illegal_forms_get_no_vote(english_learner):
    pairs = [Pair("nɪd", "nɪdd"), Pair("blʌmpt", "blʌmptt")]
    assert english_learner.score(pairs) == [-np.inf, -np.inf]
    assert min(english_learner.reconfigure({"use_phonotactics": False}).score(pairs)) > -np.inf
    assert english_learner.list_best_forms([pair.stem for pair in pairs], 1) == [["nɪdɪd"], ["blʌmptɪd"]]
    nearest, illegal = english_learner.explain(Stem("nɪd"), ["nɪdɪd"])
    assert ("nɪdd",) in illegal.rows
    assert "-d" not in [change for _, _, change, _ in nearest.rows]


def test_known_words_get_their_stored_forms(english_learner):
    pairs = list(english_learner.weights)[::10]
    answers = english_learner.predict_answers([pair.stem for pair in pairs], 1)
    assert all(
        Pair(pair.lemma, answer.form) in english_learner.weights for pair, answer in zip(pairs, answers, strict=True)
    )
    forms = english_learner.compute_probabilities([Stem("goʊ")])[0]
    assert forms["wɛnt"] > 0.98 > forms["goʊd"] > 0
    assert sum(forms.values()) == pytest.approx(1)


def test_recipe_of_an_earlier_release_keeps_its_behaviour():
    settings = GcmLearner.Settings.from_recipe({"sensitivity": 4.5})
    assert not settings.use_phonotactics
    assert not settings.recall_known_words
    assert not settings.selective_attention
    assert GcmLearner.Settings.from_recipe(GcmLearner.Settings().to_recipe()) == GcmLearner.Settings()


def test_frequency_exponent_multiplies_the_votes():
    rows = [("tak", "take"), ("pak", "paks")]
    for exponent, expected_odds in [(0, 1), (0.5, 3), (1, 9)]:
        scores = fit_rows(rows, [9, 0], frequency_exponent=exponent).score([Pair("bak", "bake"), Pair("bak", "baks")])
        assert np.exp(scores[0] - scores[1]) == pytest.approx(expected_odds)
    with pytest.raises(InputError, match="'frequency' column"):
        fit_rows(rows, frequency_exponent=1)


def test_reconfigure_equals_a_refit_and_leaves_the_original():
    rows = [("tal", "tale"), ("mur", "mure"), ("fin", "fins"), ("dok", "doks")]
    pairs = [Pair("bon", "bons"), Pair("bon", "bone")]
    learner = fit_rows(rows)
    scores = learner.score(pairs)
    values = {key: choices[0] for key, choices in GcmLearner.search_space.items()}
    assert learner.reconfigure(values).score(pairs) == fit_rows(rows, **values).score(pairs) != scores
    assert learner.score(pairs) == scores


def test_attention_goes_to_a_property_that_determines_the_change():
    bases = ["".join(parts) for parts in product("ptkms", "aiu", ["", "n", "l", "r"])]
    rows = [(base + "da", base + ("ni" if base[-1] in "aiu" else "sumni")) for base in bases]
    pair = Pair("tanuda", "tanuni")
    learner = fit_rows(rows)
    assert np.exp(learner.score([pair])[0]) > 0.99
    assert "whether the last segment is a vowel" in learner.explain(pair.stem, [pair.form])[0].note
    assert np.exp(fit_rows(rows, selective_attention=False).score([pair])[0]) < 0.7
    rows_with_exceptions = [*rows, ("banda", "banni"), ("bilda", "bilni")]
    assert np.exp(fit_rows(rows_with_exceptions).score([pair])[0]) < 0.7


def test_grammar_lists_each_change_with_its_share():
    table = fit_rows([("tal", "tale"), ("mur", "mure"), ("gast", "gäste"), ("dok", "doke")]).grammar()
    assert table.columns == ["change", "condition", "words", "share", "examples"]
    assert table.rows == [
        ("-e", "", 3, 0.75, "tal → tale, mur → mure, dok → doke"),
        ("a → ä, -e", "", 1, 0.25, "gast → gäste"),
    ]
