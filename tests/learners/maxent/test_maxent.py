import math
from itertools import product

import numpy as np
import pytest
from datasets import Dataset
from scipy import sparse
from support import fit_learner

from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.learners.maxent.learner import MaxentLearner
from hf_pasttense.learners.maxent.optimization import fit_weights
from hf_pasttense.morphology.english import build_regular_past
from hf_pasttense.morphology.pairs import Pair, Stem

LEMMAS = ["".join(parts) for parts in product(["b", "fl", "s", "kr"], "ɪæʌ", "pkfstdgmvn")]
ENGLISH = [*(Pair(lemma, build_regular_past(lemma)) for lemma in LEMMAS), Pair("goʊ", "wɛnt")]


def fit_pairs(pairs, weights=None, **settings):
    learner = MaxentLearner.create(MaxentLearner.Settings(**settings))
    words = Dataset.from_list([Pair(*pair)._asdict() for pair in pairs])
    learner.fit(words.add_column("weight", weights or [1.0] * len(pairs)))
    return learner


def predict_forms(learner, *stems):
    return [answer.form for answer in learner.predict_answers(stems, 1)]


@pytest.fixture(scope="module")
def learner():
    return fit_pairs(ENGLISH)


def test_weights_match_the_observed_odds_and_shrink_with_the_penalty():
    candidate_groups, group_constraints = sparse.csr_array(np.eye(2)), sparse.csr_array([[1.0], [0.0]])
    (unpenalized,), (penalized,) = (
        fit_weights(candidate_groups, group_constraints, [2], [30, 10], penalty) for penalty in (0, 5)
    )
    assert unpenalized == pytest.approx(math.log(3), abs=1e-3)
    assert 30 - 40 / (1 + math.exp(-penalized)) == pytest.approx(5 * penalized, abs=1e-2)


def test_allomorphy_generalizes_to_an_unseen_segment(learner):
    stems = map(Stem, ["nɪd", "nɪt", "nɪθ", "nɪb"])
    assert predict_forms(learner, *stems) == ["nɪdɪd", "nɪtɪd", "nɪθt", "nɪbd"]


def test_known_word_gets_its_stored_form(learner):
    assert learner.score([Pair("goʊ", "wɛnt")])[0] > math.log(0.99)
    assert fit_pairs(ENGLISH, recall_known_words=False).score([Pair("goʊ", "wɛnt")])[0] < math.log(0.98)


def test_unattested_change_is_penalized_by_its_distance_from_the_candidates(learner):
    scores = learner.score([Pair("nɪk", form) for form in ("nɪkt", "nɪkɪd", "nukt", "zuzt")])
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] > -math.inf
    assert learner.score([Pair("nɪk", "nɪkt", "UNKNOWN")]) == [-math.inf]


def test_tableau_shows_the_grammars_weights_and_gives_the_scores(learner):
    forms = ["nɪkt", "nɪkd"]
    (tableau,) = learner.explain(Stem("nɪk"), [*forms, "nuk"])
    *constraints, others, harmony = tableau.rows
    first_score, second_score = learner.score([Pair("nɪk", form) for form in forms])
    assert harmony[2] - harmony[3] == pytest.approx(first_score - second_score, abs=1e-2)
    assert sum(row[2] for row in (*constraints, others)) == pytest.approx(harmony[2], abs=1e-2)
    grammar = set(learner.grammar().rows)
    assert all((*row[:2], max(row[2:], key=abs)) in grammar for row in constraints)
    assert "gives nuk" in tableau.note


def test_variants_are_matched_in_proportion_to_their_weights():
    pairs = [(lemma, lemma + suffix) for lemma in LEMMAS for suffix in ("a", "o")]
    scores = fit_pairs(pairs, [0.75, 0.25] * len(LEMMAS)).score([Pair("bɪb", "bɪba")])
    assert math.exp(scores[0]) == pytest.approx(0.75, abs=0.04)


def test_prefixes_and_endings_recombine():
    pairs = [(f"{stem}en", f"ge{stem}t") for stem in ("mach", "sag", "lob", "kauf", "hol", "lach", "such", "dreh")]
    pairs += [(f"auf{stem}en", f"aufge{stem}t") for stem in ("mach", "hol", "dreh")]
    pairs += [(f"{stem}en", f"ge{stem}et") for stem in ("red", "bad", "meld")]
    assert "aufgeredet" in fit_pairs(pairs).list_best_forms([Stem("aufreden")], 3)[0]


def test_candidates_are_bounded_if_every_change_is_unique(monkeypatch):
    monkeypatch.setattr("hf_pasttense.learners.maxent.candidates.MAX_CHANGES_PER_ENDING", 5)
    pairs = [Pair(lemma, f"{lemma}{index}") for index, lemma in enumerate(LEMMAS[:20])]
    learner = fit_pairs(pairs)
    assert len(learner.list_best_forms([Stem("nɪk")], 20)[0]) == 5
    assert predict_forms(learner, *(pair.stem for pair in pairs)) == [pair.form for pair in pairs]


def test_fit_does_not_depend_on_the_order_of_the_rows(learner):
    assert fit_pairs(ENGLISH[::-1]).constraint_weights == learner.constraint_weights


@pytest.mark.parametrize(("name", "size", "min_accuracy"), [("eng", 1000, 0.927), ("deu", 600, 0.85)])
def test_accuracy_on_sigmorphon_2022(third_party, name, size, min_accuracy):
    train_path = next(third_party.rglob(f"{name}_{size}.train"))
    lexicon = load_lexicon(train_path, test=train_path.with_name(f"{name}.dev"))
    rows = lexicon.split("test")
    forms = predict_forms(fit_learner("maxent", lexicon), *map(Stem, rows["lemma"], rows["features"]))
    assert (rows["form"] == forms).mean() >= min_accuracy
