import pytest

from hf_pasttense.morphology.notation import Notation


@pytest.mark.parametrize(
    ("words", "text", "expected"),
    [
        (["tʃɪɹ", "ɡɪ"], "ˈʧ ɪ r g", "tʃɪɹɡ"),
        (["ʧɪ"], "t͡ʃɪtʃ", "ʧɪʧ"),
        (["gɪg", "ɡɪ"], "ɡɪg", "gɪg"),
        (["b aɪ z", "b ɪ z"], "b aɪ z", "baɪz"),
        # Contrasts of the lexicon are preserved.
        (["ʧar", "tʃaɹ", "ˈa"], "ˈʧrtʃɹ", "ˈʧrtʃɹ"),
        (["tʃ ɪ n", "aʊ t ʃ aɪ n"], "tʃ ɪ t ʃ", "tʃɪt.ʃ"),
        (["gɪv ʌp", "teɪk ɔf"], "gɪv ɪn", "gɪv ɪn"),
        (["walk"], "a.m. b", "a.m. b"),
    ],
)
def test_rewrite_uses_the_conventions_of_the_lexicon(words, text, expected):
    assert Notation.from_words(words, is_english_ipa=False).rewrite(text) == expected
