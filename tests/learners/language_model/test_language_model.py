import os

import pandas as pd
import pytest
import torch
from support import download_model

from hf_pasttense import InputError, check_learner, explain, score, train
from hf_pasttense.learners.language_model.scoring import WordScorer
from hf_pasttense.learners.runtime import use_float32_precision

CAUSAL, ENCODER_DECODER = "distilbert/distilgpt2", "google-t5/t5-small"
CONTEXT = "They like to spling. Yesterday they"


def list_boundary_ids(tokenizer):
    texts = [
        tokenizer.convert_tokens_to_string(["a", token])[1:]
        for token in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    ]
    return [
        token_id
        for token_id, text in enumerate(texts)
        if text[:1] in ' \n.,;:!?")]' or text.startswith(("<|", "</s", "<extra", "<pad"))
    ]


@pytest.mark.parametrize("name", [CAUSAL, ENCODER_DECODER])
@torch.inference_mode()
def test_a_batch_of_words_scores_as_a_direct_computation_does(name, pretrained):
    scorer, words = WordScorer(pretrained(name), "cpu"), ["splinged", "splung", "spling", "walked"]
    model, tokenizer, boundary_ids = scorer.model, scorer.tokenizer, list_boundary_ids(scorer.tokenizer)
    scores = scorer.score_words([("They walk. Then they", "ran"), *((CONTEXT, word) for word in words)])[1:]
    for word, value in zip(words, scores, strict=True):
        ids = tokenizer.encode(" " * (name == CAUSAL) + word, add_special_tokens=False)
        if name == CAUSAL:
            logits = model(torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(CONTEXT), *ids]])).logits
        else:
            start = [0, tokenizer.convert_tokens_to_ids("<extra_id_0>")]
            source = tokenizer(f"{CONTEXT} <extra_id_0>.", return_tensors="pt")
            logits = model(**source, decoder_input_ids=torch.tensor([start + ids])).logits
        steps = logits[0, -len(ids) - 1 :].log_softmax(-1)
        expected = (
            steps[range(len(ids)), ids].sum()
            + steps[-1, boundary_ids].logsumexp(0)
            - steps[0, boundary_ids].logsumexp(0)
        )
        assert value == pytest.approx(float(expected), abs=0.01)


def test_words_are_scored_in_exact_fp32_although_tf32_is_on(pretrained):
    matmul, precisions = torch.backends.cuda.matmul, []
    scorer = WordScorer(pretrained(CAUSAL), "cpu")
    hook = scorer.model.base_model.register_forward_pre_hook(lambda *_: precisions.append(matmul.fp32_precision))
    with hook, use_float32_precision("tf32"):
        scorer.score_words([(CONTEXT, "splung")])
        assert matmul.fp32_precision == "tf32"
    assert set(precisions) == {"ieee"}


def test_a_run_reads_spelling_in_the_users_frames(pretrained, tmp_path):
    verbs = pd.DataFrame({"lemma": ["walk", "jump", "sing", "ring"], "form": ["walked", "jumped", "sang", "rang"]})
    settings = {"model": pretrained(CAUSAL), "frames": "I {lemma} today, and yesterday I {form}."}
    train("gpt2", verbs, tmp_path, **settings)
    correct, incorrect = score(tmp_path, [("sing", "sang"), ("sing", "singed")])
    assert correct["probability"] > 100 * incorrect["probability"]
    assert explain(tmp_path, "sing")["evidence"][0]["rows"][0][0] == "I sing today, and yesterday I …"
    check_learner("language_model", **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frames": "{form} is the past of {lemma}"}, "ends in a space and"),
        ({"data": "open-german"}, "give frames"),
        ({"model": "nobody/nothing"}, "Cannot load the language model"),
    ],
)
def test_invalid_settings_are_reported(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("gpt2", output_dir=tmp_path, **settings)


def test_download_skips_only_if_the_hub_is_unreachable():
    closed_port_url = os.environ["PASTTENSE_DATA_URL"]
    outcomes = (pytest.skip.Exception, pytest.fail.Exception)
    with pytest.raises(outcomes, match="unreachable") as unreachable:
        download_model("lab/missing", os.environ | {"HF_ENDPOINT": closed_port_url})
    with pytest.raises(outcomes, match="RepositoryNotFoundError") as not_found:
        download_model("lab/missing", os.environ)
    assert (unreachable.type, not_found.type) == outcomes
