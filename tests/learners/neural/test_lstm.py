import json

import pytest
import torch

from hf_pasttense import Inflector, inflect, score


def test_the_lstm_learns_and_its_beams_have_exact_scores(lstm_run):
    assert json.loads((lstm_run / "results.json").read_bytes())["accuracy"]["regular"] > 0.5
    for result in inflect(lstm_run, ["walk", "/splɪŋ/", "understand"]):
        exact = score(lstm_run, [(result["lemma"], f"/{form['form']}/") for form in result["forms"]])
        assert [row["log_probability"] for row in exact] == pytest.approx(
            [form["log_probability"] for form in result["forms"]], abs=1e-4
        )


def test_padding_does_not_change_the_lstms_output(lstm_run):
    network = Inflector.load(lstm_run, "cpu").learner.network
    alone, padded = (
        network.model(**network.tokenizer(words, text_target=words, padding=True, return_tensors="pt")).logits[0, :3]
        for words in (["mu"], ["mu", "splɪŋ"])
    )
    torch.testing.assert_close(alone, padded)
