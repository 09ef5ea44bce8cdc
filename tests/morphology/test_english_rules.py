import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_pasttense.data.lexicons.pronunciation import guess_by_analogy
from hf_pasttense.morphology.english import build_regular_past, derive_verb_class, get_regularity, spell_inflection


@pytest.mark.parametrize(
    ("lemma", "form", "verb_class"),
    [
        ("kɔl", "kɔld", "d"),
        ("wərk", "wərkt", "t"),
        ("wɑnt", "wɑntɪd", "ɪd"),
        ("haɪd", "hɪd", "vowel_change"),
        ("faɪt", "fɔt", "vowel_change"),
        ("fil", "fɛlt", "vowel_change_t"),
        ("tɛl", "toʊld", "vowel_change_d"),
        ("baɪ", "bɔt", "ruckumlaut"),
        ("sɛnd", "sɛnt", "weak"),
        ("kwɪt", "kwɪt", "level"),
        ("goʊ", "wɛnt", "other"),
    ],
)
def test_derive_verb_class(lemma, form, verb_class):
    assert derive_verb_class(lemma, form) == verb_class


@given(st.text("ptdksʧbmɪæər", min_size=1), st.text("ptdksʧbmɪæ", min_size=1))
def test_only_the_suffixed_stem_is_regular(lemma, form):
    regular_form = build_regular_past(lemma)
    assert get_regularity(derive_verb_class(lemma, regular_form)) == "regular"
    assert (get_regularity(derive_verb_class(lemma, form)) == "regular") == (form == regular_form)


def test_nonce_words_convert_between_sounds_and_spelling():
    pairs = [("baɪz", "baɪzd"), ("baɪz", "boʊz"), ("glɪp", "glɪpt"), ("snaɪ", "snaɪd"), ("kwid", "kwɛd")]
    assert [spell_inflection(*pair)[1] for pair in pairs] == ["bized", "boze", "glipped", "snied", "qued"]
    assert list(map(guess_by_analogy, ["wug", "spling", "quife", "zibble"])) == ["wʌg", "splɪŋ", "kwaɪf", "zɪbəl"]
