"""Phonological rules, confidence limits and the table of rules, through the learner's public methods."""

import math
from itertools import product

import pytest
from datasets import Dataset

from hf_pasttense import InputError, Pair, Stem
from hf_pasttense.learners.rules.learner import RuleLearner
from hf_pasttense.learners.rules.settings import RuleSettings
from hf_pasttense.learners.settings import parse_settings

SUFFIXES = {"p": "t", "k": "t", "s": "t", "b": "d", "z": "d", "n": "d", "l": "d", "t": "ɪd", "d": "ɪd"}
REGULARS = [
    Pair(onset + vowel + coda, onset + vowel + coda + suffix)
    for onset, vowel, (coda, suffix) in product(["m", "f", "w", "fl", "sn", "pl"], "æɛʌɪ", SUFFIXES.items())
]
PAIRS = [*REGULARS, Pair("bʊn", "bʊnt"), Pair("lʊn", "lʊnt")]


def fit_learner(pairs=PAIRS, notation="ipa", **values):
    learner = RuleLearner.create(parse_settings(RuleSettings, values), notation=notation)
    learner.fit(Dataset.from_list([pair._asdict() | {"weight": 1.0} for pair in pairs]))
    learner.set_training_pairs(pairs)
    return learner


def list_forms(learner, lemma):
    return [hypothesis.form for hypothesis in learner.predict_hypotheses([Stem(lemma)], 9)[0]]


def list_entries(learner, kind):
    return [row[1] for row in learner.grammar().rows if row[0] == kind]


@pytest.fixture(scope="module")
def learner():
    return fit_learner()


def test_illegal_sequences_and_their_repairs_are_learned(learner):
    rules = list_entries(learner, "phonological")
    assert {"pd# → pt#", "bt# → bd#", "dd# → dɪd#", "td# → tɪd#"} <= set(rules)
    assert not [rule for rule in rules if rule.startswith(("nt#", "nd#")) or "ɪd# →" in rule]
    assert list_forms(learner, "wʊp") == ["wʊpt"]
    assert list_forms(learner, "wʊn") == ["wʊnd", "wʊnt"]


def test_the_variants_of_a_suffix_support_one_rule(learner):
    def get_max_hits(model):
        return max(row[3] for row in model.grammar().rows if row[1].startswith("∅ → d "))

    assert get_max_hits(learner) == len(REGULARS)
    assert get_max_hits(fit_learner(phonological_rules="[]")) < len(REGULARS) / 2


def test_only_the_given_illegal_sequences_are_repaired_or_ruled_out():
    learner = fit_learner(illegal_sequences="pd#, ʊnt#")
    assert list_entries(learner, "phonological") == ["pd# → pt#"]
    assert list_entries(learner, "illegal") == ["*pd#", "*ʊnt#"]
    assert list_forms(learner, "wʊn") == ["wʊnd"]


def test_given_rules_apply_in_order_to_spelling_and_are_saved(tmp_path):
    pairs = [Pair(lemma, lemma + "s") for lemma in ("cat", "dog", "pin", "sea", "tax", "lid")] + [
        Pair("city", "cities")
    ]
    learner = fit_learner(pairs, "spelling", phonological_rules=["ys# > is#", "tis# → ties#", "ca > ka"])
    learner.save(tmp_path)
    restored = RuleLearner.create(RuleSettings()).restore_from(tmp_path)
    assert list_forms(restored, "catty") == ["catties"]  # "ca" is not at the change
    assert "city → cities" in learner.explain(Stem("catty"), ["catties"])[1].rows[0][2]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"phonological_rules": "pd#"}, "sequence and its replacement"),
        ({"phonological_rules": "pd# > pt"}, "same edges"),
        ({"illegal_sequences": "p#d"}, "only at its edges"),
        ({"illegal_sequences": ["#"]}, "at least one segment"),
        ({"illegal_sequences": "ʧd#"}, "no training word has the segment 'ʧ'"),
        ({"lower_confidence": 55}, "lower_confidence cannot be 55"),
    ],
)
def test_invalid_settings_are_rejected(values, message):
    with pytest.raises(InputError, match=message):
        fit_learner(PAIRS[::10], **values)


def test_reconfiguring_equals_training_and_leaves_the_original(learner):
    values = {"lower_confidence": 0.85, "upper_confidence": 0.55}
    pairs = [Pair("wʊn", "wʊnd"), Pair("wʊn", "wʊnt"), Pair("wʊp", "wʊpt")]
    original_scores = learner.score(pairs)
    reconfigured = learner.reconfigure(values)
    assert reconfigured.score(pairs) == fit_learner(**values).score(pairs) != original_scores
    assert reconfigured.settings == RuleSettings(**values)
    assert learner.score(pairs) == original_scores
    assert learner.reconfigure({"illegal_sequences": []}) is None


def test_the_search_space_is_small_and_has_the_defaults():
    space = RuleLearner.search_space
    assert math.prod(map(len, space.values())) <= 24
    assert all(getattr(RuleSettings(), key) in values for key, values in space.items())


def test_explanations_list_the_words_that_the_counts_include(learner):
    rules, words = learner.explain(Stem("mʊn"), ["mʊnt"])
    ((_, notation, _, hits, scope),) = rules.rows
    assert (hits, scope) == ("2", 2)
    assert [row[2] for row in words.rows] == ["bʊn → bʊnt, lʊn → lʊnt", "none"]
    (row,) = (row for row in learner.collect_grammar().rows if row[1] == notation)
    assert row[2:] == (2, 2, pytest.approx(0.79, abs=0.01), "bʊn → bʊnt, lʊn → lʊnt", "")
