import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.spelling import Speller
from hf_pasttense.morphology.notation import Notation
from hf_pasttense.morphology.pairs import NO_FEATURES


def build_snapshot(rows, language, notation="ipa"):
    names = ["lemma", "form", "spelling", "form_spelling"]
    columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=False))
    return LexiconSnapshot("", "", language, False, Notation({}, False, name=notation), NO_FEATURES, None, columns)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("splɪŋ",), "spling"),
        (("splɪŋ", "splʌŋ"), "splung"),
        (("wʌg", "wʌgd"), "wugged"),
        (("kaɪv", "keɪv", "kive"), "kave"),
        (("frɑbnɪk", "frɑbnʌk", "phrobnick"), "phrobnuck"),
        (("bɜːn", "bɜːnt"), "burnt"),
        (("zɪbəl", "zɪbəld"), "zibbled"),
        (("θɪŋk", "θɔt"), "thought"),
        (("goʊ", "wɛnt"), "went"),
        (("pft",), None),
        (("ʁuʒ", "ʁuʒd"), None),
    ],
)
def test_english_words_are_spelled_by_the_open_lexicon_or_by_rule(arguments, expected):
    assert Speller().spell(*arguments) == expected


@given(st.text("ptkslŋʤɪæaʊəɜːɒˈ ", max_size=6), st.text("ptkslŋʤɪæaʊəɜːɒˈ ", max_size=6))
def test_an_english_spelling_has_no_ipa(lemma, form):
    spelling = Speller().spell(lemma, form)
    assert spelling is None or spelling.isascii()


def test_the_lexicon_precedes_the_rules_and_a_spelled_model_needs_none():
    rows = [("lɜːn", "lɜːnt", "learn", "learned")]
    assert Speller(build_snapshot(rows, "en")).spell("lɜːn", "lɜːnt") == "learned"
    assert Speller(build_snapshot([rows[0][:3]], "en")).spell("lɜːn", "lɜːnt") == "learnt"  # an older run
    assert Speller(build_snapshot([("Hund", "Hunde", None)], "de", "spelling")).spell("Bral", "Brale") == "Brale"


def test_another_language_is_spelled_by_its_own_correspondences():
    onsets = {"b": "b", "t": "t", "ʋ": "w", "sx": "sch", "m": "m", "f": "f"}
    vowels = {"aː": "a", "oː": "o", "eː": "e"}
    rows = [
        (f"{onset}{vowel}{coda}ə", f"{onset}{vowel}{coda}tə", f"{head}{letter}{coda}en", f"{head}{letter * 2}{coda}ten")
        for (onset, head), (vowel, letter), coda in itertools.product(onsets.items(), vowels.items(), "kpfs")
        if (onset, vowel) != ("sx", "aː")
    ]
    speller = Speller(build_snapshot(rows, "nl"))
    assert (speller.spell("sxaːfə"), speller.spell("sxaːfə", "sxaːftə")) == ("schafen", "schaaften")
    assert speller.spell("faːkə", "faːktə", "phaken") == "phaakten"
    assert speller.spell("ʘaːfə") is None
    assert Speller(build_snapshot(rows[:5], "nl")).spell("sxaːfə") is None
