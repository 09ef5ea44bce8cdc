import math
import random
from itertools import product

import pytest

from hf_pasttense.morphology.phonotactics import Phonotactics

SUFFIXES = {"k": "t", "p": "t", "g": "d", "m": "d", "d": "ɪd", "t": "ɪd"}
LEMMAS = ["".join(parts) for parts in product([*"bfsnlrvzhw", "bl", "br", "sn", "fl", "fr", "sl"], "ɪæʌɛiu", SUFFIXES)]


def build_phonotactics(lemmas):
    return Phonotactics.from_words([*lemmas, *(lemma + SUFFIXES[lemma[-1]] for lemma in lemmas)])


@pytest.fixture(scope="module")
def phonotactics():
    return build_phonotactics(LEMMAS)


def test_violation_is_an_avoided_sequence_that_the_change_creates(phonotactics):
    assert ("d", "d") in phonotactics.find_violations("ˈnɪd", "ˈnɪdd")
    assert ("t", "t") in phonotactics.find_violations("blʌmpt", "blʌmptt")
    assert not phonotactics.find_violations("blʌmpt", "blʌmptɪd")
    assert not phonotactics.find_violations("ddɪk", "ddɪkt")


def test_rare_segments_and_small_lexicons_give_no_violation(phonotactics):
    assert not phonotactics.find_violations("buʒ", "buʒd")
    assert not build_phonotactics(LEMMAS[:30]).find_violations("nɪd", "nɪdd")
    assert not Phonotactics.from_words([]).find_violations("nɪd", "nɪdd")


def test_legal_words_have_only_attested_trigrams(phonotactics):
    rng = random.Random(0)
    assert all(phonotactics.is_legal(phonotactics.sample_word(rng)) for _ in range(50))
    assert phonotactics.is_legal("ˈSnɪkt")
    assert not any(map(phonotactics.is_legal, ["nɪdd", "lbɪk", "buʒ", ""]))


def test_score_is_a_finite_log_probability(phonotactics):
    assert 0 > phonotactics.score("nɪkt") > phonotactics.score("nɪkd") > phonotactics.score("ʒɪkd") > -math.inf
    model = Phonotactics.from_words(["a", "ab", "b"])
    words = ["".join(symbols) for length in range(8) for symbols in product("abx", repeat=length)]
    assert 0.98 < sum(math.exp(model.score(word)) for word in words) <= 1
