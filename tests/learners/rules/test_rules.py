from functools import reduce
from itertools import combinations, product
from operator import and_

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLES, train_on_whole_sample

from benchmarks.fidelity import measure_agreement
from hf_pasttense import evaluate, inflect, score, train
from hf_pasttense.io.tables import read_table
from hf_pasttense.learners.rules.cell import Site
from hf_pasttense.learners.rules.confidence import compute_confidence_limit
from hf_pasttense.learners.rules.grammar import RuleContext
from hf_pasttense.learners.rules.induction import generalize_sites, induce_rules
from hf_pasttense.learners.rules.settings import RuleSettings
from hf_pasttense.learners.rules.words import EDGE_BIT
from hf_pasttense.morphology.changes import SUFFIX_ONLY
from hf_pasttense.morphology.pairs import Pair, Stem
from hf_pasttense.morphology.segments import BOUNDARY, count_common_prefix

FEATURE_MASKS = {BOUNDARY: 0, "a": 0b00011, "i": 0b00111, "k": 0b01001, "t": 0b11001, "s": 0b10101}
site_sides = st.lists(st.sampled_from("aikts"), max_size=3).map(lambda side: (*side, BOUNDARY))


def learn_grammar(weights, is_ipa=True, **values):
    settings = RuleSettings(**values)
    return induce_rules(weights, is_ipa, SUFFIX_ONLY, settings).build_grammar(settings)


def fit_grammar(pairs, **values):
    return learn_grammar({Pair(*pair): 1 for pair in pairs}, **values)


def rank_forms(grammar, lemma, features=""):
    return [form for _, form in sorted(grammar.generate_forms(Stem(lemma, features)).values(), reverse=True)]


def read_sample_pairs(name):
    return [pair[:2] for pair in read_table(SAMPLES / name).read_pairs()]


def find_narrowest_context(sides):
    length = min(count_common_prefix(sides[0], side) for side in sides)
    if length == len(sides[0]):
        return RuleContext(sides[0], 0)
    mask = reduce(and_, (FEATURE_MASKS[side[length]] for side in sides))
    is_at_edge = all(len(side) == length + 2 for side in sides)
    return RuleContext(sides[0][:length], mask | EDGE_BIT if is_at_edge else mask)


@given(st.dictionaries(st.tuples(site_sides, site_sides), st.booleans(), max_size=8))
def test_the_trie_finds_the_same_rules_as_generalising_over_every_subset(is_hit_by_sides):
    hits = [sides for sides, is_hit in is_hit_by_sides.items() if is_hit]
    expected = {
        tuple(map(find_narrowest_context, zip(*subset, strict=True)))
        for size in range(2, len(hits) + 1)
        for subset in combinations(hits, size)
    }
    rules = list(generalize_sites([Site(*item) for item in is_hit_by_sides.items()], FEATURE_MASKS))
    assert sorted(rule[:2] for rule in rules) == sorted(expected)
    for left, right, hit_count, scope in rules:
        outcomes = [
            is_hit
            for (left_side, right_side), is_hit in is_hit_by_sides.items()
            if left.matches(left_side, FEATURE_MASKS) and right.matches(right_side, FEATURE_MASKS)
        ]
        assert (hit_count, scope) == (sum(outcomes), len(outcomes))


def test_confidence_is_a_lower_limit_of_the_reliability():
    # 5.5 / 6, minus Student's t of 0.741 times the standard error of 0.1236
    assert compute_confidence_limit(5, 5, 0.25) == pytest.approx(0.825, abs=0.001)
    assert compute_confidence_limit(1000, 1000, 0.25) == pytest.approx(0.999, abs=0.001)


def test_rules_depend_on_features_and_preserve_stress():
    grammar = fit_grammar(
        (f"{onset}ˈɪŋ", f"{onset}ˈɪŋ{suffix}", tag) for onset in "bdg" for suffix, tag in [("a", "F"), ("o", "M")]
    )
    assert rank_forms(grammar, "dˈɪŋ", "F") == ["dˈɪŋa"]
    assert rank_forms(grammar, "dɪŋ", "M") == ["dɪŋo"]


def test_the_rule_learner_has_islands_of_reliability(rule_run, pasttense):
    (result,) = inflect(rule_run, "/splɪŋ/", top=3)
    regular, *irregulars = (row["form"] for row in result["forms"])
    assert (regular, set(irregulars)) == ("splɪŋd", {"splʌŋ", "splæŋ"})
    rows = score(rule_run, [("bleɪf", "bleɪft"), ("ʧeɪk", "ʧeɪkt"), ("mu", "p")])
    inside_island, outside_island, ruled_out = (row["probability"] for row in rows)
    assert inside_island > outside_island > ruled_out == 0
    assert evaluate(rule_run)["accuracy"]["regular"] > 0.97
    assert "splʌŋ" in pasttense("inflect", rule_run, "/splɪŋ/")[1]


def test_scores_agree_with_the_published_predictions(third_party):
    agreement = measure_agreement("albright-hayes-2003", next(third_party.rglob("racz_2020_predictions.csv"), None))
    assert len(agreement) >= 4
    assert {name: rho for name, rho in agreement.items() if not rho >= 0.85} == {}


@pytest.mark.parametrize("name", ["circumfix.csv", "stress_prefix.csv", "tie_bar.csv"])
def test_saved_rules_reproduce_their_training_forms(name, tmp_path):
    run_dir = train_on_whole_sample(name, tmp_path)
    pairs = read_sample_pairs(name)
    results = inflect(run_dir, [lemma for lemma, _ in pairs])
    assert [result["forms"][0]["form"] for result in results] == [form for _, form in pairs]


def test_a_circumfix_follows_a_particle_and_skips_a_prefixed_verb():
    simple_verbs = read_sample_pairs("circumfix.csv")
    prefixed_verbs = [(f"bə{lemma}", f"bə{form[2:]}") for lemma, form in simple_verbs[:7]]
    particle_verbs = [(f"aʊf{lemma}", f"aʊf{form}") for lemma, form in simple_verbs[7:]]
    grammar = fit_grammar(simple_verbs + prefixed_verbs + particle_verbs)
    best_forms = [rank_forms(grammar, lemma)[0] for lemma in ("loːkən", "bəloːkən", "aʊfloːkən")]
    assert best_forms == ["ɡəloːkt", "bəloːkt", "aʊfɡəloːkt"]


def test_german_participles(third_party, tmp_path):
    verbs = pd.read_csv(next(third_party.rglob("deu_dat_train.tsv")), sep="\t")
    verbs[::2].to_csv(tmp_path / "verbs.csv", index=False)
    train("mgl", tmp_path / "verbs.csv", tmp_path / "run", columns="lemma=wordform1,form=wordform2")
    predictions = pd.read_csv(tmp_path / "run" / "predictions.csv")
    assert predictions.loc[predictions["form"].str.startswith("gə"), "correct"].mean() > 0.6


def test_no_rule_splits_a_tied_segment():
    inventory = fit_grammar(read_sample_pairs("tie_bar.csv")).alphabet.feature_masks.keys()
    assert {"t͡s", "p͡f", "aː"} <= inventory
    assert not any(segment.endswith("\u0361") for segment in inventory)


def test_a_rule_can_shift_stress():
    syllables = [("pi", "ɡa"), ("so", "ma"), ("li", "pa")]
    grammar = fit_grammar((f"ˈ{first}{second}", f"{first}ˈ{second}na") for first, second in syllables)
    assert rank_forms(grammar, "ˈsipa") == ["siˈpana"]


def test_stress_can_select_the_rule():
    syllables = list(product(("ka", "lo", "mi"), ("nɛl", "tɛl")))
    trochees = [(f"ˈ{first}{second}", f"ˈ{first}{second}s") for first, second in syllables]
    iambs = [(f"{first}ˈ{second}", f"{first}ˈ{second}ən") for first, second in syllables]
    grammar = fit_grammar(trochees + iambs)
    assert rank_forms(grammar, "ˈtonɛl")[0] == "ˈtonɛls"
    assert rank_forms(grammar, "toˈnɛl")[0] == "toˈnɛlən"


def test_a_rare_variant_gives_a_weak_rule():
    lemmas = ("lərn", "bərn", "tərn", "ərn")
    weights = {Pair(lemma, lemma + suffix): share for lemma in lemmas for suffix, share in [("d", 0.9), ("t", 0.1)]}
    forms = learn_grammar(weights, is_ipa=True).generate_forms(Stem("mərn"))
    confidences = {form: confidence for confidence, form in forms.values()}
    assert confidences["mərnd"] > 0.7 > 0.2 > confidences.get("mərnt", 0)


def test_a_class_stays_at_the_edge_if_all_its_words_have_it_there():
    grammar = fit_grammar([("rɪŋ", "ræŋ"), ("sɪŋ", "sæŋ"), ("lɪk", "lɪkt")])
    assert (rank_forms(grammar, "lɪŋ"), rank_forms(grammar, "klɪŋ")) == (["læŋ"], [])


def test_a_class_is_a_range_of_sonority():
    grammar = fit_grammar([("as", "asi"), ("an", "ani"), ("azatal", "o")])
    assert [lemma for lemma in ("at", "as", "az", "an", "al") if rank_forms(grammar, lemma)] == ["as", "az", "an"]
