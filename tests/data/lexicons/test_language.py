"""Detection of the language and the notation, and derived English labels."""

import pandas as pd
import pytest
from support import SAMPLES, TINY, get_rows, predict_best_form, read_results, train_on_whole_sample, write_file

from hf_pasttense import InputError, evaluate, inflect, score, train
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.user_words import read_user_words


def get_irregular_lemmas(lexicon):
    return set(lexicon.verbs.query("regularity == 'irregular'")["lemma"])


def test_suffix_d_does_not_make_a_language_english(tmp_path):
    lexicon = load_lexicon(SAMPLES / "estonian_plurals.csv")
    assert (lexicon.language, lexicon.has_column("regularity")) == (None, False)
    run_dir = train_on_whole_sample("estonian_plurals.csv", tmp_path)
    assert [(result["lemma"], result["forms"][0]["form"]) for result in inflect(run_dir, ["maja", "tee"])] == [
        ("maja", "majad"),
        ("tee", "teed"),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        "wɛrk,wɛrkt stɔp,stɔpt maːk,maːkt hoːr,hoːrd leːr,leːrd kɔk,kɔkt",
        "kasta,kastad måla,målad laga,lagad baka,bakad",
        "table,tables page,pages image,images place,places",
    ],
)
def test_words_that_only_resemble_english_get_no_labels(tmp_path, rows):
    lexicon = load_lexicon(write_file(tmp_path / "words.csv", "\n".join(["lemma,form", *rows.split()])))
    assert (lexicon.language, lexicon.has_column("regularity")) == (None, False)


def test_detected_language_is_reported_and_stored_and_never_overrides_a_stated_one(pasttense, tmp_path):
    status, _, notices = pasttense(
        "train", "--recipe", "mgl", "--data", SAMPLES / "mixed_ipa.csv", "--output_dir", tmp_path
    )
    assert status == 0
    assert "taken to be English past tense in IPA" in notices
    assert (read_results(tmp_path)["language"], read_results(tmp_path)["notation"]) == ("en", "ipa")
    assert not load_lexicon(SAMPLES / "mixed_ipa.csv", language="sco").has_column("regularity")

    nonce_file = write_file(tmp_path / "invented.csv", "lemma,form\nblɪk,blɪkt\nfrɪb,frɪbd\nglæp,glæpt\nsplɪŋ,splʌŋ\n")
    assert not load_lexicon(nonce_file).has_column("regularity")
    assert get_irregular_lemmas(load_lexicon(nonce_file, language="en-GB")) == {"splɪŋ"}


def test_english_plurals_get_no_labels(tmp_path):
    nouns = write_file(tmp_path / "nouns.csv", "lemma,form\ncat,cats\ndog,dogs\nbook,books\nfoot,feet\n")
    assert not load_lexicon(nouns, language="en").has_column("regularity")


def test_xsampa_is_detected_and_converted_with_its_flag(caplog, tmp_path):
    assert not load_lexicon(SAMPLES / "sampa_english.csv").has_column("regularity")
    assert "--notation xsampa" in caplog.text
    assert get_irregular_lemmas(load_lexicon(SAMPLES / "sampa_english.csv", notation="xsampa")) == {"swɪm", "brɪŋ"}

    results = train("mgl", SAMPLES / "sampa_english.csv", tmp_path, notation="xsampa", language="en")
    assert (results["language"], results["notation"]) == ("en", "xsampa")
    assert predict_best_form(tmp_path, "flIp") == predict_best_form(tmp_path, "/flɪp/") == "flɪpt"
    sampa, ipa = score(tmp_path, [("flIp", "flIpt"), ("flɪp", "flɪpt")])
    assert sampa["probability"] == ipa["probability"] > 0.5


@pytest.mark.parametrize(
    ("notation", "rows", "expected"),
    [
        ("disc", "wQJ,wQJt|Qf@R,Qf@d|_Qg,_Qgd|w1t,w1tId|sIN,s{N", "wɒtʃt ɒfəd dʒɒɡd weɪtɪd sæŋ"),
        (
            "arpabet",
            "W AA1 CH,W AA1 CH T|JH AA1 G,JH AA1 G D|W EY1 T,W EY1 T IH0 D|S IH1 NG,S AE1 NG",
            "wˈɑtʃt dʒˈɑɡd wˈeɪtɪd sˈæŋ",
        ),
    ],
)
def test_disc_and_arpabet_are_detected_and_converted(tmp_path, caplog, notation, rows, expected):
    path = write_file(tmp_path / "verbs.csv", "\n".join(["lemma,form", *rows.split("|")]))
    assert not load_lexicon(path).has_column("regularity")
    assert f"--notation {notation}" in caplog.text
    lexicon = load_lexicon(path, notation=notation)
    assert list(lexicon.verbs["form"]) == expected.split()
    assert len(get_irregular_lemmas(lexicon)) == 1


def test_invalid_notation_or_language_is_rejected():
    with pytest.raises(InputError, match=r"line 2: .* is not in ARPAbet"):
        load_lexicon(SAMPLES / "sampa_english.csv", notation="arpabet")
    with pytest.raises(InputError, match="no language code"):
        load_lexicon(SAMPLES / "sampa_english.csv", language="German nouns")


def test_derived_labels_agree_with_a_lexicon_in_disc(third_party):
    path = next(third_party.rglob("celex_verbs_*"))
    derived = read_user_words({"train": path}, None, None, "disc").rows["regularity"]
    assert (derived == pd.read_csv(path)["class"]).mean() > 0.99


def test_user_lexicon_in_english_ipa_behaves_like_the_open_lexicon(third_party, lexicon, tmp_path):
    verbs = lexicon.verbs[["lemma", "form"]][::12].replace({"r": "ɹ", "ʧ": "tʃ"}, regex=True)
    verbs.to_csv(tmp_path / "verbs.csv", index=False)
    assert train("mgl", tmp_path / "verbs.csv", tmp_path / "run")["human_fit"]["by_type"]["regular"]["count"] == 58
    assert inflect(tmp_path / "run", "rock")[0]["lemma"] == "ɹɑk"


def test_model_of_user_ipa_pronounces_a_spelled_experiment_and_scores_no_spelling(tmp_path, caplog):
    train("mgl", SAMPLES / "mixed_ipa.csv", tmp_path)
    assert evaluate(tmp_path, wugs=SAMPLES / "spelled_wugs.csv")["human_fit"]["trials"] == 8
    assert "GUESSED, as in spling /spl" in caplog.text
    with pytest.raises(InputError, match="not in the model's IPA"):
        score(tmp_path, [("rife", "rofe")])


def test_length_marks_and_optional_sounds():
    assert {("baːn", "baːnən"), ("taːk", "taːɡə")} <= get_rows(load_lexicon(SAMPLES / "length_marks.csv"))
    lexicon = load_lexicon(SAMPLES / "optional_sounds.csv")
    assert ("kjʊə", "kjʊəd") in get_rows(lexicon)
    assert get_irregular_lemmas(lexicon) == {"swɪm"}


def test_symbols_that_occur_only_in_test_words_are_reported(pasttense, tmp_path):
    train("base_typeirr", SAMPLES / "test_only_symbol.csv", tmp_path, max_steps=1, **TINY)
    _, stdout, notices = pasttense("inflect", tmp_path, "xuzi", "mira")
    assert stdout.count("NEVER SHOWED x z") == 1
    assert "Training never showed x z" in notices


def test_heteronyms_have_both_readings(rule_run):
    alternatives = {
        result["input"]: result["other_readings"]
        for result in inflect(rule_run, ["wind", "tear", "bow", "sow", "walk"])
    }
    assert alternatives == {"wind": ["wɪnd"], "tear": ["tɪr"], "bow": ["boʊ"], "sow": ["saʊ"], "walk": []}


@pytest.mark.parametrize(
    "rows", ["look up,looked up|give up,gave up|walk,walked|hop,hopped", "weɪt,weɪɾᵻd|gɪv,geɪv|æd,æɾᵻd|wɔk,wɔkt"]
)
def test_particles_and_flaps_make_no_verb_irregular(tmp_path, rows):
    lexicon = load_lexicon(
        write_file(tmp_path / "verbs.csv", "\n".join(["lemma,form", *rows.split("|")])), language="en"
    )
    assert list(lexicon.verbs["regularity"]) == ["regular", "irregular", "regular", "regular"]
