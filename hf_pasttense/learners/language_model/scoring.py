"""The probability of a whole word after a context, under a causal or a sequence-to-sequence model."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import nn
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from hf_pasttense.errors import InputError
from hf_pasttense.io.sources import translate_hub_errors
from hf_pasttense.learners.runtime import NO_REMOTE_CODE, configure_inference, hide_progress_bars, select_device

BATCH_SIZE = 64
SENTINEL_TOKEN = "<extra_id_0>"  # the mask that T5 and related models are trained to fill
WORD_START_MARKERS = ("Ġ", "▁", "Ċ")  # the tokenizers' encodings of a leading space or a line break
PUNCTUATION = '.,;:!?")]'
Query = tuple[str, str]  # a context, and the word that follows it after a space


class WordScorer:
    """Scores words with the language model `name` on `device`, and caches the scores."""

    def __init__(self, name: str, device: str | None) -> None:
        with translate_hub_errors(f"Cannot load the language model {name}"), hide_progress_bars():
            self.is_encoder_decoder = AutoConfig.from_pretrained(name, trust_remote_code=False).is_encoder_decoder
            model_class = AutoModelForSeq2SeqLM if self.is_encoder_decoder else AutoModelForCausalLM
            model = model_class.from_pretrained(name, dtype=torch.float32, **NO_REMOTE_CODE)
            self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self.model = model.to(select_device(device)).eval()
        self.boundary_ids = self._to_tensor(self._list_boundary_ids())
        self.scores: dict[Query, float] = {}

    def score_words(self, queries: Sequence[Query]) -> list[float]:
        """Return the log probability of each query's word: its tokens, and then any token that ends a word.

        Without the last factor, "wug" would include the probability of "wugged" (Pimentel & Meister 2024).
        """
        examples_by_length = defaultdict(list)
        for query in sorted(set(queries) - self.scores.keys()):
            context_ids, word_ids = self._encode_query(*query)
            examples_by_length[len(context_ids)].append((query, context_ids, word_ids))
        for examples in examples_by_length.values():
            for start in range(0, len(examples), BATCH_SIZE):
                batch_queries, contexts, words = zip(*examples[start : start + BATCH_SIZE], strict=True)
                with configure_inference(self.model.base_model):
                    self.scores.update(zip(batch_queries, self._score_batch(contexts, words), strict=True))
        return [self.scores[query] for query in queries]

    def _encode_query(self, context: str, word: str) -> tuple[tuple[int, ...], list[int]]:
        """Return the token ids of the model's input for `context`, and those of `word` with its leading space."""
        context_ids = self.tokenizer.encode(context, add_special_tokens=False)
        sentence_ids = self.tokenizer.encode(f"{context} {word}", add_special_tokens=False)
        if sentence_ids[: len(context_ids)] != context_ids:
            raise InputError(f"The model's tokenizer joins {word!r} to the words before it, so it cannot be scored.")
        word_ids = sentence_ids[len(context_ids) :]
        if self.is_encoder_decoder:
            context_ids = self.tokenizer.encode(f"{context} {SENTINEL_TOKEN}." if self._sentinel_ids else context)
        elif self.tokenizer.bos_token_id is not None:
            context_ids = [self.tokenizer.bos_token_id, *context_ids]
        return tuple(context_ids), word_ids

    def _score_batch(self, contexts: Sequence[tuple[int, ...]], words: Sequence[list[int]]) -> list[float]:
        lengths = self._to_tensor(list(map(len, words)))
        targets = nn.utils.rnn.pad_sequence(list(map(self._to_tensor, words)), batch_first=True)
        log_probs = self._compute_logits(contexts, targets).log_softmax(-1)  # (words, tokens + 1, vocabulary)
        token_mask = torch.arange(targets.shape[1], device=lengths.device) < lengths[:, None]
        token_scores = (log_probs[:, :-1].gather(-1, targets[..., None])[..., 0] * token_mask).sum(1)
        end_scores = log_probs[range(len(words)), lengths][:, self.boundary_ids].logsumexp(-1)
        # The leading space also ends the previous word, which is conditioned on.
        start_scores = log_probs[:, 0][:, self.boundary_ids].logsumexp(-1)
        return (token_scores + end_scores - start_scores).tolist()

    def _compute_logits(self, contexts: Sequence[tuple[int, ...]], targets: torch.Tensor) -> torch.Tensor:
        """Return the logits for each token of `targets` and the next. Each distinct context is encoded once."""
        unique_contexts = list(dict.fromkeys(contexts))
        input_ids = self._to_tensor(unique_contexts)
        context_indices = self._to_tensor(list(map(unique_contexts.index, contexts)))
        if self.is_encoder_decoder:
            hidden_states = self.model.get_encoder()(input_ids).last_hidden_state[context_indices]
            prefix = self._to_tensor([[self.model.config.decoder_start_token_id, *self._sentinel_ids]] * len(contexts))
            output = self.model(encoder_outputs=(hidden_states,), decoder_input_ids=torch.cat([prefix, targets], 1))
            return output.logits[:, len(self._sentinel_ids) :]
        output = self.model.base_model(input_ids[:, :-1], use_cache=True)
        cache_key = "cache" if "cache" in output else "past_key_values"  # depends on the version of transformers
        cache = output[cache_key]
        cache.batch_select_indices(context_indices)
        return self.model(torch.cat([input_ids[context_indices, -1:], targets], 1), **{cache_key: cache}).logits

    def _to_tensor(self, values: Sequence[object]) -> torch.Tensor:
        return torch.tensor(values, device=self.model.device)

    @cached_property
    def _sentinel_ids(self) -> list[int]:
        vocabulary = self.tokenizer.get_vocab()
        return [vocabulary[SENTINEL_TOKEN]] if SENTINEL_TOKEN in vocabulary else []

    def _list_boundary_ids(self) -> list[int]:
        """Return the ids of the tokens that cannot continue a word."""
        special_ids = set(self.tokenizer.all_special_ids) - {self.tokenizer.unk_token_id}
        special_ids.add(self.tokenizer.eos_token_id)
        return [
            token_id
            for token, token_id in self.tokenizer.get_vocab().items()
            if token_id in special_ids or token.startswith(WORD_START_MARKERS) or token[:1] in PUNCTUATION
        ]
