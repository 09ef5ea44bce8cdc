import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_pasttense.morphology.change_table import ChangeTable
from hf_pasttense.morphology.changes import (
    ANY_AFFIX,
    SUFFIX_ONLY,
    Change,
    ChangeContext,
    Copy,
    Operation,
    analyze_inflections,
)
from hf_pasttense.morphology.pairs import Pair, Stem

VOWELS = frozenset("aeiouä")
CONTEXT = ChangeContext(VOWELS, prefix_changes=(((), ("g", "e")),))
MIRRORED_CONTEXT = ChangeContext(VOWELS, is_mirrored=True)
GERMAN_PARTICIPLES = [(f"{stem}en", f"ge{stem}t") for stem in ("mach", "sag", "hol", "kauf", "lach")]
C1, C2, C3 = (Copy("consonant", position) for position in range(3))

words = st.text("aeɪbtʃː", min_size=1, max_size=7)
contexts = st.builds(
    ChangeContext,
    vowels=st.sampled_from([frozenset(), frozenset(["a", "e", "ɪ", "aɪ"])]),
    prefix_changes=st.sampled_from([None, (), (((), ("b", "e")),), ((("t",), ("b", "a")), (("a",), ()))]),
    is_mirrored=st.booleans(),
)


@settings(derandomize=True, max_examples=300)
@given(words, words, st.sampled_from(["", "be", "ba"]), contexts)
def test_an_extracted_change_gives_the_form_and_survives_storage(lemma, word, prefix, context):
    for form in (word, prefix + lemma[1:] + word, prefix + lemma):
        change = Change.extract(lemma, form, context)
        assert change.apply(lemma, context) == form
        assert Change.from_stored(*json.loads(json.dumps(change.to_stored()))) == change


@settings(derandomize=True)
@given(words, words)
def test_an_edit_script_gives_the_form(lemma, form):
    assert Change.from_edit_script(lemma, form).apply(lemma, SUFFIX_ONLY) == form


def test_the_replacements_of_an_edit_script_ignore_positions():
    first, second = Change.from_edit_script("Kach", "Kaecher"), Change.from_edit_script("Spand", "Spaender")
    assert first != second
    assert first.replacements == second.replacements == (((), ("e",)), ((), ("e", "r")))


@pytest.mark.parametrize(
    ("context", "lemma", "form", "description", "other_lemma", "other_form"),
    [
        (CONTEXT, "cut", "cut", "no change", "hit", "hit"),
        (CONTEXT, "walk", "walked", "-ed", "jump", "jumped"),
        (CONTEXT, "sing", "sang", "i → a", "begin", "began"),
        (CONTEXT, "Hand", "Hände", "a → ä, -e", "Gast", "Gäste"),
        (CONTEXT, "machen", "gemacht", "ge-, -en → -t", "sagen", "gesagt"),
        (CONTEXT, "aufmachen", "aufgemacht", "ge- after auf, -en → -t", "aufsagen", "aufgesagt"),
        (MIRRORED_CONTEXT, "mtoto", "watoto", "m- → wa-", "mgeni", "wageni"),
        (SUFFIX_ONLY, "sing", "sang", "-ing → -ang", "begin", None),
        (ANY_AFFIX, "mtoto", "watoto", "m- → wa-", "kitabu", None),
        (ANY_AFFIX, "gerben", "gegerbt", "ge-, -en → -t", "sagen", "gesagt"),
        (ANY_AFFIX, "fliegen", "flogen", "-iegen → -ogen", "biegen", "bogen"),
    ],
)
def test_an_extracted_change_applies_to_other_lemmas(context, lemma, form, description, other_lemma, other_form):
    change = Change.extract(lemma, form, context)
    assert change.describe(context) == description
    assert change.apply(other_lemma, context) == other_form
    assert other_form is None or change in {Change.extract(other_lemma, other_form, context)}


@pytest.mark.parametrize(
    ("operation", "description", "forms"),
    [
        (
            Operation("before_vowel", new=("u", "m")),
            "-um- before the first vowel",
            {"sulat": "sumulat", "gradwet": "grumadwet", "pst": None},
        ),
        (Operation("index", new=("i", "n"), offset=2), "-in- after segment 2", {"gradwet": "grinadwet", "a": None}),
        (Operation("start", new=(C1, Copy("vowel", 0))), "<C1><V1>-", {"trabaho": "tatrabaho", "ai": None}),
        (
            Operation("end", new=(Copy("segment", -2), Copy("segment", -1))),
            "-<S-2><S-1>",
            {"nalo": "nalolo", "a": None},
        ),
        (Operation("end", new=("-", Copy())), "--<stem>", {"buku": "buku-buku", "orang": "orang-orang"}),
        (
            Operation("word", new=(C1, "u", C2, "i", C3), offset=3),
            "template <C1>u<C2>i<C3>",
            {"katab": "kutib", "daras": "duris", "tarjam": None},
        ),
    ],
)
def test_infixes_reduplication_and_templates(operation, description, forms):
    change = Change((operation,))
    assert change.describe(CONTEXT) == description
    assert {lemma: change.apply(lemma, CONTEXT) for lemma in forms} == forms
    assert Change.from_stored(*json.loads(json.dumps(change.to_stored()))) == change


def test_a_copy_reads_the_lemma_and_not_the_result_of_other_operations():
    change = Change((Operation("start", new=(Copy(),)), Operation("end", new=("a", "n"))))
    assert change.apply("buah", CONTEXT) == "buahbuahan"


@pytest.mark.parametrize(
    ("inflections", "lemma", "expected"),
    [
        ([("sɪŋ", "sæŋ"), ("wɔk", "wɔkt")], "bɪgɪn", "bɪgæn"),
        ([("kip", "kɛpt"), ("wɔk", "wɔkt")], "fil", "fɛlt"),
        ([("Hand", "Hände"), ("Tag", "Tage")], "Gast", "Gäste"),
        (GERMAN_PARTICIPLES, "blicken", "geblickt"),
        ([("mtoto", "watoto"), ("mtu", "watu")], "mgeni", "wageni"),
    ],
)
def test_a_table_applies_attested_changes_also_after_storage(inflections, lemma, expected):
    table = ChangeTable.from_weights({Pair(*inflection): 1 for inflection in inflections}, is_ipa=False)
    restored_table = ChangeTable.from_stored(json.loads(json.dumps(table.to_stored())))
    assert expected in table.count_forms(Stem(lemma))
    assert restored_table.count_forms(Stem(lemma)) == table.count_forms(Stem(lemma))


STEMS = ["sidis", "kutap", "dakul", "nigas"]
INFIXED = [(stem, f"{stem[0]}um{stem[1:]}") for stem in STEMS]


def build_template_pairs(first_vowel, second_vowel):
    return [(stem, f"{stem[0]}{first_vowel}{stem[2]}{second_vowel}{stem[4]}") for stem in STEMS]


@pytest.mark.parametrize(
    ("first_group", "second_group", "expected"),
    [
        (INFIXED, [(stem, f"um{stem}") for stem in STEMS], ["-um- before the first vowel", None]),
        ([(stem, stem[:2] + stem) for stem in STEMS], [(stem, f"{stem}an") for stem in STEMS], ["<C1><V1>-", None]),
        (
            build_template_pairs("o", "e"),
            build_template_pairs("e", "o"),
            ["template <C1>o<C2>e<C3>", "template <C1>e<C2>o<C3>"],
        ),
        (
            [(f"{onset}ing", f"{onset}ang") for onset in ("spl", "spr", "skr", "str")],
            [(stem, f"{stem}{stem[-1]}ed") for stem in ("blig", "plim", "glip", "drit")],
            [None, None],
        ),
        (
            [("Bral", "Bräle"), ("Kach", "Kächer"), ("Mur", "Müre"), ("Nuhl", "Nühle")],
            [(f"{onset}ent", f"{onset}jento") for onset in ("b", "fr", "tr", "l")],
            [None, None],
        ),
    ],
)
def test_an_experiment_with_four_stems_is_analyzed_in_any_order(first_group, second_group, expected):
    inflections = first_group + second_group
    analyses = analyze_inflections(inflections)
    assert [analysis and analysis.description for analysis in analyses] == [name for name in expected for _ in STEMS]
    assert analyze_inflections(inflections[::-1] * 2) == analyses[::-1] * 2


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(words, words), max_size=8), st.lists(words, min_size=8, max_size=12))
def test_a_learned_context_reproduces_its_pairs_and_survives_storage(noise, lemmas):
    inflections = noise + INFIXED + [(lemma, form) for lemma in lemmas for form in (lemma * 2, lemma[:2] + lemma)]
    context = ChangeContext.from_inflections(inflections, is_ipa=True)
    assert ChangeContext.from_stored(json.loads(json.dumps(context.to_stored()))) == context
    changes = [Change.extract(lemma, form, context) for lemma, form in inflections]
    assert [
        (lemma, change.apply(lemma, context)) for (lemma, _), change in zip(inflections, changes, strict=True)
    ] == inflections
    assert len(set(changes)) == len(sorted({change.to_stored() for change in changes}))


def test_english_has_no_patterns_and_keeps_the_earlier_stored_keys(lexicon):
    rows = lexicon.split("train")
    context = ChangeContext.from_inflections(zip(rows["spelling"], rows["form_spelling"], strict=True), is_ipa=False)
    assert set(context.to_stored()) == {"vowels", "fronts", "is_mirrored"}


def test_hangul_is_split_into_jamo_unless_the_stored_context_predates_that():
    context = ChangeContext.from_inflections([("가다", "간다"), ("오다", "온다")], is_ipa=False)
    assert Change.extract("가다", "간다", context).apply("보다", context) == "본다"
    earlier_context = ChangeContext.from_stored({"vowels": [], "fronts": [], "is_mirrored": False})
    assert earlier_context.split_word("간다") == ("간", "다")


def test_candidates_come_from_both_ends_and_from_the_stems_features():
    pairs = [Pair("tie", "untie", "REV"), Pair("walk", "walked", "PST"), Pair("try", "tried", "PST")]
    table = ChangeTable.from_affixes(pairs)
    assert table.list_candidates(Stem("lock", "REV")) == ["unlock"]
    assert table.list_candidates(Stem("cry", "PST")) == ["cried", "cryed"]
