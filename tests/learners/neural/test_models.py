import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_pasttense import PastTenseTokenizer
from hf_pasttense.learners.neural.models.layers import Dropout
from hf_pasttense.learners.neural.training.batching import pack_examples

LEMMAS, FORMS = ["goʊ", "ʌndərstænd", "splɪŋ"], ["wɛnt", "ʌndərstʊd", "splʌŋ"]
for_both_models = pytest.mark.parametrize("recipe", ["base_typeirr", "base_typeirr_copy"])


def pad_batch(tokenizer, lemmas, forms, **options):
    batch = tokenizer(lemmas, return_tensors="pt", padding=True, **options)
    labels = tokenizer(text_target=forms, return_tensors="pt", padding=True)["input_ids"]
    return {**batch, "labels": labels.masked_fill(labels == tokenizer.pad_token_id, -100)}


@torch.no_grad()
def compute_scores(model, batch):
    labels = batch["labels"]
    return (model(**batch).logits.gather(-1, labels.clamp_min(0)[..., None])[..., 0] * (labels >= 0)).sum(1)


def test_labels_never_collide_with_phonemes():
    tokenizer = PastTenseTokenizer.build(["dt<s>"], {"verb_class": ["d", "vowel change", "<b>"]})
    ids = tokenizer(text_target="<verb_class:d><verb_class:vowel change>d")["input_ids"]
    assert tokenizer.convert_ids_to_tokens(ids) == ["<verb_class:d>", "<verb_class:vowel change>", "d", "</s>"]
    assert tokenizer.decode(ids, skip_special_tokens=True) == "<verb_class:d><verb_class:vowel change>d"
    assert tokenizer.convert_ids_to_tokens(tokenizer.encode_symbols("<s>")) == ["<", "s", ">"]


@given(st.text("oʊʧ gə", min_size=1))
def test_each_code_point_is_a_token(word):
    tokenizer = PastTenseTokenizer.build(["oʊʧ gə"], {})
    ids = tokenizer(word)["input_ids"]
    assert ids == [tokenizer.bos_token_id, *tokenizer.encode_symbols(word), tokenizer.eos_token_id]
    assert tokenizer.decode(ids, skip_special_tokens=True) == word


def test_an_unknown_symbol_is_named_also_after_loading(base_run):
    tokenizer = AutoTokenizer.from_pretrained(base_run)
    for encode in (tokenizer, tokenizer.encode, lambda word: tokenizer(text_target=[word])):
        with pytest.raises(ValueError, match=r"'\*' \(U\+002A\) in 'spling\*'"):
            encode("spling*")


def test_the_default_size_is_the_papers(untrained):
    model, tokenizer = untrained("base_typeirr", hidden_size=128, intermediate_size=512)
    attention, feed_forward, norm = 4 * (128 * 128 + 128), 2 * 128 * 512 + 512 + 128, 2 * 128
    layers = 6 * attention + 4 * feed_forward + 10 * norm
    assert type(model)(type(model.config)(vocab_size=len(tokenizer))).num_parameters() == layers + 257 * len(tokenizer)


@for_both_models
@pytest.mark.parametrize("side", ["right", "left"])
def test_a_score_is_the_same_alone_and_in_a_padded_batch(untrained, recipe, side):
    model, tokenizer = untrained(recipe)
    alone = torch.cat(
        [
            compute_scores(model, pad_batch(tokenizer, [lemma], [form]))
            for lemma, form in zip(LEMMAS, FORMS, strict=True)
        ]
    )
    torch.testing.assert_close(compute_scores(model, pad_batch(tokenizer, LEMMAS, FORMS, padding_side=side)), alone)
    # Enough rows for the kernels of large batches.
    torch.testing.assert_close(compute_scores(model, pad_batch(tokenizer, LEMMAS * 50, FORMS * 50)), alone.repeat(50))


@for_both_models
def test_saving_and_loading_changes_nothing(untrained, recipe, tmp_path):
    model, tokenizer = untrained(recipe)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    assert type(loaded) is type(model)
    batch = pad_batch(AutoTokenizer.from_pretrained(tmp_path), LEMMAS, FORMS)
    assert torch.equal(compute_scores(loaded, batch), compute_scores(model, pad_batch(tokenizer, LEMMAS, FORMS)))


@for_both_models
@given(st.lists(st.tuples(*[st.text("ptkaɪs", min_size=1, max_size=40)] * 2), min_size=1, max_size=12))
def test_packed_and_padded_batches_give_the_same_loss_and_gradients(untrained, recipe, pairs):
    model, tokenizer = untrained(recipe)
    lemmas, forms = map(list, zip(*pairs, strict=True))
    packed, _ = pack_examples(tokenizer(lemmas)["input_ids"], tokenizer(text_target=forms)["input_ids"])
    losses = [model(**batch).loss for batch in (packed, pad_batch(tokenizer, lemmas, forms))]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, list(model.parameters())) for loss in losses), atol=1e-4, rtol=1e-3
    )


@pytest.mark.parametrize("gate", [-1e4, 1e4])
def test_the_loss_stays_finite_when_the_copy_gate_saturates(untrained, gate):
    model, tokenizer = untrained("base_typeirr_copy")
    torch.nn.init.constant_(model.gate.bias, gate)
    output = model(**pad_batch(tokenizer, LEMMAS, FORMS))
    output.loss.backward()
    assert output.loss.isfinite()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    torch.testing.assert_close(output.logits.exp().sum(-1), torch.ones(output.logits.shape[:2]))


def test_a_closed_gate_copies_only_from_the_stem(untrained):
    model, tokenizer = untrained("base_typeirr_copy")
    torch.nn.init.constant_(model.gate.bias, -1e4)
    batch = pad_batch(tokenizer, LEMMAS, FORMS)
    probable_ids = (model(**batch).logits[0, 0].exp() > 1e-20).nonzero().flatten()
    assert set(tokenizer.convert_ids_to_tokens(probable_ids)) == {"<s>", "g", "o", "ʊ", "</s>"}


@for_both_models
@pytest.mark.parametrize(
    "strategy", [{}, {"num_beams": 5, "num_return_sequences": 3}, {"do_sample": True, "num_return_sequences": 2}]
)
def test_the_cache_does_not_change_generation(untrained, recipe, strategy):
    model, tokenizer = untrained(recipe)
    batch = tokenizer(LEMMAS, return_tensors="pt", padding=True)
    outputs = []
    for use_cache in (True, False):
        torch.manual_seed(0)
        outputs.append(model.generate(**batch, max_new_tokens=8, use_cache=use_cache, **strategy))
    assert torch.equal(*outputs)


def test_plain_generate_ranks_beams_by_their_probability(base_run):
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(base_run), AutoTokenizer.from_pretrained(base_run)
    batch = tokenizer(LEMMAS, return_tensors="pt", padding=True)
    output = model.generate(**batch, num_beams=5, return_dict_in_generate=True, output_scores=True)
    forms = tokenizer.batch_decode(output.sequences, skip_special_tokens=True)
    torch.testing.assert_close(output.sequences_scores, compute_scores(model, pad_batch(tokenizer, LEMMAS, forms)))


def test_plain_generate_does_not_stop_after_twenty_tokens(untrained):
    model, tokenizer = untrained("base_typeirr")
    model.output.bias.data[tokenizer.eos_token_id] = -1e4
    assert model.generate(**tokenizer("goʊ", return_tensors="pt")).shape[1] > 128


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_drops_its_share_of_every_unit(dtype):
    torch.manual_seed(0)
    ones = torch.ones(100_000, 8, dtype=dtype)
    dropout = Dropout(ones, 0.1, call_count=2)
    first, second = dropout(ones).float(), dropout(ones).float()
    torch.testing.assert_close((first == 0).float().mean(0), torch.full((8,), 0.1), atol=0.004, rtol=0)
    assert (first * second).mean() == pytest.approx(1, abs=0.01)  # scaled up, and independent
