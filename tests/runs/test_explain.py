import json
import math

import pytest
import torch
from support import fit_learner

from hf_pasttense import explain, inflect
from hf_pasttense.morphology.pairs import Stem


def test_a_rule_comes_with_exactly_the_words_in_its_scope(rule_run, pasttense):
    result = json.loads(pasttense("explain", rule_run, "/flip/", "--json")[1])
    rules, words = result["evidence"]
    assert [row[2] for row in rules["rows"]] == pytest.approx([row["probability"] for row in result["forms"]])
    form, rule, _, hits, scope = next(row for row in rules["rows"] if row[0] == "flɛpt")
    supporting, exceptions = (row[2] for row in words["rows"] if row[0] == form)
    assert rule.startswith("ip → ɛpt / ")
    assert "kip → kɛpt" in supporting
    assert (supporting.count("→"), (supporting + exceptions).count("→")) == (int(hits), scope)
    assert rule in pasttense("explain", rule_run, "/flip/")[1]


def test_analogy_and_tolerance_name_their_words(lexicon):
    (nearest,) = fit_learner("gcm", lexicon, vocabulary_size=800).explain(Stem("splɪŋ"), ["splʌŋ"])
    assert nearest.rows[0][0].endswith("ɪŋ")
    assert 0 < sum(row[-1] for row in nearest.rows) < 1
    steps, _ = fit_learner("tolerance", lexicon).explain(Stem("splɪŋ"), ["splɪŋd"])
    assert [exceptions <= tolerated for _, _, exceptions, tolerated, _ in steps.rows] == [False, False, True]


@pytest.mark.parametrize("run", ["base_run", "labelled_run", "lstm_run"])
def test_a_networks_symbols_multiply_to_its_probability(run, request):
    result = explain(request.getfixturevalue(run), "walk")
    steps, nearest = result["evidence"]
    assert ("copy" in steps["columns"]) == (run == "labelled_run")
    product, probability = math.prod(row[1] for row in steps["rows"]), result["forms"][0]["probability"]
    assert (
        probability / 20 < product <= probability
        if run == "labelled_run"
        else product == pytest.approx(probability, rel=1e-3)
    )
    assert [sum(row[steps["shaded_from"] :]) for row in steps["rows"]] == pytest.approx([1] * len(steps["rows"]))
    assert nearest["rows"][0][0] == "wɔk"


def test_attentions_and_hidden_states_are_as_in_transformers(untrained):
    model, tokenizer = untrained("base_typeirr_copy")
    batch = tokenizer(["wɔk", "splɪŋ"], text_target=["wɔkt", "splʌŋ"], padding=True, return_tensors="pt")
    output = model(**batch, output_attentions=True, output_hidden_states=True)
    shapes = {
        name: [tuple(tensor.shape) for tensor in output[name]] for name in output if name.endswith(("ions", "states"))
    }
    assert shapes == {
        "encoder_attentions": [(2, 4, 7, 7)] * 2,
        "decoder_attentions": [(2, 4, 6, 6)] * 2,
        "cross_attentions": [(2, 4, 6, 7)] * 2,
        "encoder_hidden_states": [(2, 7, 32)] * 3,
        "decoder_hidden_states": [(2, 6, 32)] * 3,
    }
    assert not output.cross_attentions[0][0, :, :, 5:].any()
    assert torch.equal(output.logits, model(**batch).logits)
    output_options = {"output_attentions": True, "output_hidden_states": True, "return_dict_in_generate": True}
    generated = model.generate(batch["input_ids"], num_beams=3, max_new_tokens=2, **output_options)
    assert generated.cross_attentions[1][0].shape == (6, 4, 1, 7)


def test_one_bad_word_leaves_the_others_their_answers(rule_run, pasttense):
    results = inflect(rule_run, ["walk", "w4lk", "/splɪŋ/"])
    assert [(bool(row["forms"]), "error" in row) for row in results] == [(True, False), (False, True), (True, False)]
    status, out, error = pasttense("inflect", rule_run, "walk", "w4lk")
    assert (status, "wɔkt" in out, "w4lk" in error) == (1, True, True)
