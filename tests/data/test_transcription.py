import itertools
import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from support import write_file

import hf_pasttense
from hf_pasttense import Inflector, InputError
from hf_pasttense.data.lexicons import espeak, pronunciation
from hf_pasttense.data.lexicons.reading import WordReader
from hf_pasttense.data.transcription import transcribe

pytestmark = pytest.mark.skipif(not shutil.which(espeak.PROGRAM), reason="needs the program espeak-ng")


@pytest.fixture(scope="module")
def dutch_model(tmp_path_factory):
    """A model of made-up verbs whose transcriptions, unlike eSpeak's, omit the n of -en."""
    rows = [
        (
            f"{onset}{vowel}ː{coda}ə",
            f"{onset}{vowel}ː{coda}tə",
            f"{onset}{vowel}{coda}en",
            f"{onset}{vowel * 2}{coda}te",
        )
        for onset, vowel, coda in itertools.product("btmlsp", "ao", "kpf")
        if onset + vowel + coda != "taf"
    ]
    lexicon = pd.DataFrame(rows, columns=["lemma", "form", "spelling", "form_spelling"]).assign(split="train")
    run_dir = tmp_path_factory.mktemp("dutch")
    hf_pasttense.train("gcm", lexicon, run_dir, language="nl")
    return Inflector.load(run_dir)


def read_file_pairs(snapshot, pairs, notation=None):
    reader = WordReader(snapshot, dictionary=pronunciation, stated_notation=notation)
    reader = reader.adapt_to_words(*zip(*pairs, strict=True))
    return [reader.read_pair(*pair)[:2] for pair in pairs]


def test_a_table_keeps_its_spellings_and_other_columns_and_is_never_replaced(tmp_path, caplog):
    source = write_file(tmp_path / "verbs.csv", "verb,past,note\ntafen,taafte,007\npfft,pfte,b\n/xa/,-,c\n")
    output = tmp_path / "sounds.csv"
    transcribe(source, "nl", output)
    assert output.read_text(encoding="utf-8-sig").splitlines()[:2] == [
        "lemma,form,note,spelling,form_spelling,pronunciation_source",
        "taːfən,taːftə,007,tafen,taafte,guess",
    ]
    refused, given = transcribe(source, "nl")[1:]
    assert (refused["lemma"], refused["spelling"], refused["pronunciation_source"]) == ("", "pfft", "refused")
    assert (given["lemma"], given["form"], given["pronunciation_source"]) == ("xa", "-", "given")
    assert "'pfft'" in caplog.text
    content = output.read_bytes()
    with pytest.raises(InputError, match="exists"):
        transcribe(source, "de", output)
    assert output.read_bytes() == content


def test_options_and_answers_are_transcribed_alike_and_english_uses_the_dictionary(tmp_path):
    source = write_file(tmp_path / "choices.csv", "lemma,option_1,option_2,response\nwug,wugged,wag,wugged\n")
    (row,) = transcribe(source, "en")
    assert [row[key] for key in ("lemma", "option_1", "option_2", "response")] == ["wʌg", "wʌgd", "wæg", "wʌgd"]
    assert (row["option_2_spelling"], row["pronunciation_source"]) == ("wag", "guess")
    words = write_file(tmp_path / "words.txt", "walk\n")
    assert transcribe(words, "en") == [{"lemma": "wɔk", "spelling": "walk", "pronunciation_source": "dictionary"}]


@pytest.mark.parametrize(
    ("text", "language", "message"),
    [("pfft\n123\n", "de", "letter by letter"), ("tafen\n", "zzz", "no voice"), ("tafen\n", "-w", "no language code")],
)
def test_nothing_is_written_if_nothing_can_be_transcribed(tmp_path, text, language, message):
    with pytest.raises(InputError, match=message):
        transcribe(write_file(tmp_path / "words.txt", text), language, tmp_path / "sounds.csv")
    assert not (tmp_path / "sounds.csv").exists()


def test_only_words_that_are_spelled_out_are_omitted():
    assert list(espeak.transcribe_words(["pfft", "ptlack", "abc", "beak", "okay", "a1"], "en-us")) == ["beak", "okay"]
    assert list(espeak.transcribe_words(["яма", "бббр"], "ru")) == ["яма"]


def test_a_model_of_sounds_never_reads_spelling_as_ipa(dutch_model):
    results = dutch_model.inflect(["tafen", "Baken", "/tafə/", "pfft"])
    readings = [(result["lemma"], result["pronunciation_source"]) for result in results[:3]]
    assert readings == [("taːfə", "guess"), ("baːkə", "lexicon"), ("tafə", "typed")]
    assert "cannot be guessed" in results[3]["error"]
    with pytest.raises(InputError, match="data transcribe"):
        dutch_model.score([("tafen", "taafte")])


def test_without_espeak_the_lexicon_is_used_or_the_word_is_refused(dutch_model, monkeypatch):
    monkeypatch.setattr(espeak, "PROGRAM", "missing-program")
    assert dutch_model.inflect("tafen")[0]["lemma"] == "taːfə"
    with pytest.raises(InputError, match="not installed"):
        pronunciation.guess_foreign_words(["tafen"], dutch_model.snapshot.without_words())


def test_sounds_that_a_lexicon_lacks_become_its_nearest_ones(dutch_model):
    snapshot = replace(dutch_model.snapshot.without_words(), symbols="abrlə")
    assert pronunciation.guess_foreign_words(["brale"], replace(snapshot, language="de")) == {"brale": "bralə"}


def test_a_spelled_file_is_pronounced_and_its_guesses_are_reported(dutch_model, rule_run, caplog):
    snapshot = dutch_model.snapshot
    spelled_pairs = [("tafen", "taafte"), ("baken", "baakte")]
    assert read_file_pairs(snapshot, spelled_pairs) == [("taːfə", "taːftə"), ("baːkə", "baːktə")]
    assert "GUESSED, as in tafen /taːfə/" in caplog.text
    assert read_file_pairs(snapshot, spelled_pairs, "ipa") == spelled_pairs
    assert read_file_pairs(snapshot, [("ta:f@", "ta:ft@")], "xsampa") == [("taːfə", "taːftə")]
    with pytest.raises(InputError, match="stems are in IPA"):
        read_file_pairs(snapshot, [("taːfə", "taafte"), ("taːfə", "toof")])

    english = Inflector.load(rule_run).snapshot
    pairs = [("spling", "splinged"), ("spling", "splung"), ("gleed", "gleeded")]
    assert read_file_pairs(english, pairs) == [("splɪŋ", "splɪŋd"), ("splɪŋ", "splʌŋ"), ("glid", "glidɪd")]
    assert read_file_pairs(english, [("sip", "sipt")]) == [("sip", "sipt")]


def test_compare_takes_a_spelled_experiment_as_it_takes_its_transcription(rule_run, pasttense, tmp_path):
    stems = ["spling", "shing", "fring", "gling", "skring"]
    rows = [f"{stem},{stem}ed,{index}\n{stem},{stem[:-3]}ung,{index % 3}\n" for index, stem in enumerate(stems)]
    spelled = write_file(tmp_path / "spelled.csv", "lemma,form,rating\n" + "".join(rows))
    transcribed = tmp_path / "transcribed.csv"
    assert pasttense("data", "transcribe", spelled, "--language", "en", "--output", transcribed)[0] == 0
    status, output, notices = pasttense(
        "compare", rule_run, "--experiment", spelled, "--notation", "spelling", "--json"
    )
    assert (status, notices.count("GUESSED")) == (0, 1)
    (actual,) = json.loads(output)["learners"].values()
    (expected,) = hf_pasttense.compare([rule_run], transcribed)["learners"].values()
    assert actual["rho"] == pytest.approx(expected["rho"])

    words = write_file(tmp_path / "words.txt", "wug\npfft\n")
    status, _, notices = pasttense("data", "transcribe", words, "--language", "en", "--output", tmp_path / "words.csv")
    assert status == 1
    assert "'pfft'" in notices
