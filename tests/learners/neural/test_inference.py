import math
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline

import hf_pasttense
from hf_pasttense import InputError
from hf_pasttense.data.lexicons import pronunciation
from hf_pasttense.learners.neural.inference.network import Network
from hf_pasttense.morphology.pairs import Pair, Stem

stems = st.text("ptksbdgmlrɪæʌu", min_size=1, max_size=10)


@torch.no_grad()
def compute_direct_score(inflector, lemma, label_tokens, form):
    batch = inflector.learner.network.tokenizer(
        [lemma], text_target=["".join(label_tokens) + form], return_tensors="pt"
    )
    return -inflector.learner.network.model(**batch).loss.item() * batch["labels"].numel()


def test_a_trained_model_inflects_regular_verbs(inflector):
    results = inflector.inflect(["walk", "/blɪg/", "/fæt/"])
    assert [result["forms"][0]["form"] for result in results] == ["wɔkt", "blɪgd", "fætɪd"]


def test_beam_scores_equal_compute_direct_scores(inflector):
    lemmas = ["splɪŋ", "goʊ", "riθɪŋk", "blɪŋk"]
    for lemma, hypotheses in zip(
        lemmas,
        inflector.learner.network.search_beams(list(map(Stem, lemmas))),
        strict=True,
    ):
        assert len(hypotheses) == 5
        for form, labels, score in hypotheses:
            tokens = [f"<{kind}:{label}>" for kind, label in labels.items()]
            assert score == pytest.approx(compute_direct_score(inflector, lemma, tokens, form), abs=1e-4)


def test_the_exact_probability_sums_over_label_sequences(inflector):
    slots = map(
        inflector.learner.network.tokenizer.convert_ids_to_tokens,
        inflector.learner.network.model.config.label_token_ids.values(),
    )
    total = sum(math.exp(compute_direct_score(inflector, "splɪŋ", labels, "splʌŋ")) for labels in product(*slots))
    assert inflector.score([("splɪŋ", "splʌŋ")])[0]["probability"] == pytest.approx(total, rel=1e-3)


@given(stems, st.integers(1, 12))
def test_a_stems_forms_are_distinct_ranked_and_sum_to_at_most_one(inflector, stem, top):
    (result,) = inflector.inflect([f"/{stem}/"], top)
    forms, probabilities = ([form[key] for form in result["forms"]] for key in ("form", "probability"))
    assert len(set(forms)) == top
    assert probabilities == sorted(probabilities, reverse=True)
    assert sum(probabilities) <= 1 + 1e-6
    exact = inflector.learner.compute_scores([Pair(stem, form) for form in forms])
    for probability, log_probability in zip(probabilities, exact, strict=True):
        assert math.exp(log_probability) - 0.001 <= probability <= math.exp(log_probability + 1e-3)


@given(st.lists(st.tuples(stems, stems), min_size=1, max_size=6))
def test_a_score_does_not_depend_on_the_other_pairs(inflector, pairs):
    alone = [inflector.score([pair])[0]["log_probability"] for pair in pairs]
    assert [row["log_probability"] for row in inflector.score(pairs * 2)] == pytest.approx(alone * 2, abs=1e-3)


def test_long_words_are_not_cut_off(untrained):
    model, tokenizer = untrained("label2_typeirr")
    model.output.bias.data[tokenizer.eos_token_id] = -100
    ((best, *_),) = Network(model, tokenizer).search_beams([Stem("tɪ" * 64)])
    assert len(best.form) == 128 + model.config.max_growth


def test_words_past_the_limit_are_refused(inflector):
    assert math.isfinite(inflector.score([("tɪ" * 64, "tɪ" * 64)])[0]["log_probability"])
    assert inflector.inflect(f"/{'tɪ' * 64}/")[0]["forms"]
    with pytest.raises(InputError, match="limit is 128"):
        inflector.inflect(f"/{'tɪ' * 65}/")


def test_labels_are_forced_row_by_row(labelled_run):
    inflector = hf_pasttense.Inflector.load(labelled_run)
    forced = [{"regularity": name} for name in ("irregular", "regular")]
    beams = inflector.learner.network.search_beams([Stem("splɪŋ")] * 2, forced_labels=forced)
    assert [{hypothesis.labels["regularity"] for hypothesis in hypotheses} for hypotheses in beams] == [
        {"irregular"},
        {"regular"},
    ]


def test_samples_follow_the_exact_probability_and_their_seed(inflector):
    def draw_samples(seed):
        return inflector.learner.network.sample_forms([Stem("splɪŋ")], count=500, top_k=100, seed=seed)[0]

    assert draw_samples(1) == draw_samples(1) != draw_samples(2)
    (exact,) = inflector.score([("splɪŋ", "splɪŋd")])
    assert draw_samples(1).count("splɪŋd") / 500 == pytest.approx(exact["probability"], abs=0.07)


@pytest.mark.parametrize(
    ("text", "lemma", "source", "in_training"),
    [
        ("Go", "goʊ", "lexicon", True),
        ("read", "rid", "lexicon", True),
        ("abort", "əbɔrt", "lexicon", False),
        ("stung", "stʌŋ", "dictionary", False),
        ("nutshell", "nʌtʃɛl", "dictionary", False),
        ("café", "kəfeɪ", "dictionary", False),
        ("/ˈɡɹ ɪ l/", "grɪl", "typed", True),
        ("[t͡ʃeɪk]", "ʧeɪk", "typed", False),
        ("tʃeɪk", "ʧeɪk", "typed", False),
        ("/aʊtʃaɪn/", "aʊtʃaɪn", "typed", None),
        ("/aʊt.ʃu/", "aʊtʃu", "typed", False),
    ],
)
def test_what_users_type(base_run, text, lemma, source, in_training):
    (result,) = hf_pasttense.inflect(base_run, text)
    assert (result["lemma"], result["pronunciation_source"]) == (lemma, source)
    assert in_training in (None, result["in_training"])


def test_the_dictionary_gives_the_verbs_reading_first():
    assert pronunciation.look_up_verbs(["read", "wug"]) == {"read": ["rid", "rɛd"]}


@pytest.mark.skipif(not pronunciation.guess_words(["wug"]), reason="needs the program espeak-ng")
def test_unknown_words_are_guessed_and_marked(base_run):
    results = hf_pasttense.inflect(base_run, ["wug", "spling", "murn"])
    assert [result["lemma"] for result in results] == ["wʌg", "splɪŋ", "mərn"]
    assert {result["pronunciation_source"] for result in results} == {"guess"}


def test_spellings_are_guessed_without_espeak_too(base_run, monkeypatch):
    monkeypatch.setattr("hf_pasttense.data.lexicons.espeak.PROGRAM", "missing-program")
    (result,) = hf_pasttense.inflect(base_run, "spling")
    assert (result["lemma"], result["pronunciation_source"]) == ("splɪŋ", "guess")


@pytest.mark.parametrize("text", ["spling*", "/spling*/", "123", "/walk/", "/xɪŋ/", "//", "", "/<s>/", "/splɪŋ"])
def test_what_is_neither_spelling_nor_ipa_is_refused(base_run, text):
    with pytest.raises(InputError):
        hf_pasttense.inflect(base_run, text)


@pytest.mark.parametrize("pair", [("walk", "walked"), ("sing", "sang"), ("wɔk", "walked")])
def test_spelling_is_not_scored_as_ipa(inflector, pair):
    with pytest.raises(InputError, match="not in the model's IPA"):
        inflector.score([pair])


def test_the_pipeline_gives_what_the_functions_give(labelled_run):
    inflect = pipeline("past-tense", model=str(labelled_run))
    assert inflect("walk") == hf_pasttense.inflect(labelled_run, "walk")[0]
    assert inflect(["go", "/splɪŋ/"], top=2) == hf_pasttense.inflect(labelled_run, ["go", "/splɪŋ/"], top=2)
    pairs = [{"lemma": "splɪŋ", "form": "splʌŋ"}]
    assert inflect(pairs) == hf_pasttense.score(labelled_run, pairs)
    assert inflect([]) == []


def test_a_saved_pipeline_opens_again(base_run, tmp_path):
    pipeline("past-tense", model=str(base_run)).save_pretrained(tmp_path)
    assert pipeline("past-tense", model=str(tmp_path))("walk") == hf_pasttense.inflect(base_run, "walk")[0]
    assert not any(str(base_run).encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("recipe", ["base_typeirr", "label2_typeirr_copy"])
@given(st.lists(st.tuples(*[st.text("abt", min_size=1, max_size=size) for size in (2, 4)]), min_size=1))
def test_forms_that_share_a_prefix_score_as_they_do_alone(untrained, recipe, words):
    network, pairs = Network(*untrained(recipe, hidden_size=8, intermediate_size=8)), [Pair(*pair) for pair in words]
    assert network.compute_scores(pairs) == pytest.approx(
        [network.compute_scores([pair])[0] for pair in pairs], abs=1e-4
    )
