import numpy as np
import pytest
from support import fit_learner

from hf_pasttense.learners.tolerance.tree import Example, find_productive_change
from hf_pasttense.morphology.pairs import Pair, Stem


def test_english_has_three_productive_suffixes_and_stored_exceptions(lexicon):
    learner = fit_learner("tolerance", lexicon)
    assert set(learner.rules) == {"-d", "-t", "-ɪd"}
    stems = [Stem(lemma) for lemma in ("splɪŋ", "blɪk", "flit", "goʊ")]
    assert learner.inflect(stems, 1) == [["splɪŋd"], ["blɪkt"], ["flitɪd"], ["wɛnt"]]
    assert np.exp(learner.score([Pair("goʊ", "wɛnt")])) == 1


def test_the_grammar_states_the_condition_of_each_rule(lexicon):
    table = fit_learner("tolerance", lexicon).collect_grammar()
    rules = {row[2]: dict(zip(table.columns, row, strict=True)) for row in table.rows}
    assert rules["-ɪd"]["condition"] == "last segment is d or t"
    assert rules["-d"]["condition"].startswith("last segment is not d or f")
    assert all(rule["exceptions"] <= rule["tolerated"] for rule in rules.values())


def build_examples(word_count, exception_count):
    return [Example(None, (), "exception" if index < exception_count else "rule") for index in range(word_count)]


@pytest.mark.parametrize(("word_count", "threshold"), [(10, 4), (100, 21), (1000, 144)])
def test_the_threshold_is_n_over_ln_n(word_count, threshold):
    assert find_productive_change(build_examples(word_count, threshold)) == "rule"
    assert find_productive_change(build_examples(word_count, threshold + 1)) is None
