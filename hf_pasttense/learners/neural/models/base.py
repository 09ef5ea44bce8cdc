"""What the networks share: padding, the forward pass around their layers, the loss and the defaults of `generate`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import GenerationConfig, GenerationMixin, PreTrainedModel
from transformers.cache_utils import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput, Seq2SeqLMOutput

from hf_pasttense.learners.neural.models.configuration import PAD_TOKEN_ID

IGNORED_LABEL = -100
# `generate` renamed its cache within the releases of transformers that this runs on.
CACHE_NAME = "cache" if "cache" in {field.name for field in fields(Seq2SeqLMOutput)} else "past_key_values"


@dataclass
class EncoderOutput(BaseModelOutput):
    """The encoder's states, with the `input_ids` that the pointer needs at every decoding step."""

    input_ids: Tensor | None = None


class DecoderOutput(NamedTuple):
    """The states and attention weights of each decoder layer, in order."""

    states: list[Tensor]  # (tokens, width), beginning with the embeddings
    self_weights: list[Tensor]  # (rows * heads, queries, keys)
    cross_weights: list[Tensor]  # (source rows * heads, the queries that share a source, source length)


class InflectionModel(PreTrainedModel, GenerationMixin):
    """Its logits are normalised log-probabilities, in fp32 whatever the precision of the layers.

    A subclass has an `encoder`, an `output` layer, and `_decode`.
    """

    accepts_loss_kwargs = False  # otherwise the Trainer takes the loss for a sum over the whole step
    takes_packed_rows = False

    def get_encoder(self, modality: str | None = None) -> nn.Module:
        return self.encoder

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        decoder_position_ids: Tensor | None = None,
        encoder_outputs: EncoderOutput | None = None,
        labels: Tensor | None = None,
        loss_weights: Tensor | None = None,
        label_smoothing: float = 0.0,
        cache: EncoderDecoderCache | None = None,
        past_key_values: EncoderDecoderCache | None = None,
        use_cache: bool = False,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool = True,
    ) -> Seq2SeqLMOutput:
        """Return the log-probabilities of the next tokens and, with `labels`, the loss.

        The decoder may have k times the source's rows: each source is then shared by k consecutive rows.
        The loss is the mean over target tokens or, with `loss_weights`, their weighted sum.
        """
        config = self.config
        attentions = config.output_attentions if output_attentions is None else output_attentions
        hidden_states = config.output_hidden_states if output_hidden_states is None else output_hidden_states
        if encoder_outputs is None:
            encoder_outputs = self.encoder(
                input_ids,
                attention_mask,
                position_ids,
                output_attentions=attentions,
                output_hidden_states=hidden_states,
            )
        if decoder_input_ids is None:
            if labels is None:
                raise ValueError("Pass decoder_input_ids or labels.")
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        cache = past_key_values if cache is None else cache
        if use_cache and cache is None:
            cache = EncoderDecoderCache(DynamicCache(), DynamicCache())

        source_word_ids = get_word_ids(encoder_outputs["input_ids"], attention_mask)
        decoded = self._decode(
            decoder_input_ids,
            decoder_attention_mask,
            decoder_position_ids,
            encoder_outputs,
            source_word_ids,
            cache,
        )
        hidden, cross_weights = decoded.states[-1], decoded.cross_weights[-1]
        with torch.autocast(hidden.device.type, enabled=False):
            log_probs = self._compute_log_probs(hidden.float(), cross_weights, encoder_outputs)

        loss = None
        if labels is not None:
            reduction = "mean" if loss_weights is None else "none"
            loss = functional.cross_entropy(
                log_probs, labels.flatten(), reduction=reduction, label_smoothing=label_smoothing
            )
            if loss_weights is not None:
                loss = (loss * loss_weights.flatten()).sum()
        row_count, length = decoder_input_ids.shape
        outputs = {CACHE_NAME: cache}
        if attentions:
            outputs["encoder_attentions"] = encoder_outputs.attentions
            outputs["decoder_attentions"] = tuple(
                weights.unflatten(0, (row_count, -1)) for weights in decoded.self_weights
            )
            by_source = (  # (source rows, heads, rows per source, length, source length)
                weights.unflatten(0, (len(source_word_ids), -1)).unflatten(2, (-1, length))
                for weights in decoded.cross_weights
            )
            outputs["cross_attentions"] = tuple(weights.transpose(1, 2).flatten(0, 1) for weights in by_source)
        if hidden_states:
            outputs["encoder_hidden_states"] = encoder_outputs.hidden_states
            outputs["decoder_hidden_states"] = tuple(state.view(row_count, length, -1) for state in decoded.states)
        if attentions or hidden_states:
            outputs["encoder_last_hidden_state"] = encoder_outputs.last_hidden_state
        return Seq2SeqLMOutput(loss=loss, logits=log_probs.view(row_count, length, -1), **outputs)

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        shifted = functional.pad(labels[:, :-1], (1, 0), value=self.config.decoder_start_token_id)
        return shifted.masked_fill(shifted == IGNORED_LABEL, self.config.pad_token_id)

    def _compute_log_probs(self, hidden: Tensor, cross_weights: Tensor, encoder_outputs: EncoderOutput) -> Tensor:
        return self.output(hidden).log_softmax(-1)  # (tokens, vocabulary)

    def generate(
        self, inputs: Tensor | None = None, generation_config: GenerationConfig | None = None, **kwargs: Any
    ) -> Any:
        """Decode from the model's own distribution, unless the arguments say otherwise.

        transformers would stop after 20 tokens, rank beams by mean log-probability, and sample from the top 50.
        """
        options = (generation_config or self.generation_config).to_diff_dict()
        options |= {name: value for name, value in kwargs.items() if value is not None}
        defaults: dict[str, Any] = {}
        if "max_new_tokens" not in options:
            defaults["max_length"] = self.config.max_position_embeddings
        if options.get("num_beams", 1) > 1:
            defaults["length_penalty"] = 0.0
        if options.get("do_sample"):
            defaults["top_k"] = 0
        kwargs |= {name: value for name, value in defaults.items() if name not in options}
        return super().generate(inputs, generation_config, **kwargs)

    # Beams share their source, so generate() has only the decoder's side to repeat and to reorder.

    def _expand_inputs_for_generation(
        self,
        expand_size: int = 1,
        is_encoder_decoder: bool = True,
        input_ids: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Tensor, dict[str, Any]]:
        source = {name: kwargs.pop(name) for name in ("encoder_outputs", "attention_mask") if name in kwargs}
        input_ids, kwargs = super()._expand_inputs_for_generation(expand_size, False, input_ids, **kwargs)
        return input_ids, kwargs | source

    def _reorder_cache(self, cache: EncoderDecoderCache, beam_indices: Tensor) -> EncoderDecoderCache:
        cache.self_attention_cache.reorder_cache(beam_indices)
        return cache


def get_word_ids(input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
    """Return `attention_mask` or, if it is None, 1 for each token of `input_ids` and 0 for padding."""
    return (input_ids != PAD_TOKEN_ID).long() if attention_mask is None else attention_mask


def pad_sequences(sequences: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    """Return the token id `sequences` as one right-padded tensor on `device`."""
    lengths = np.fromiter(map(len, sequences), dtype=np.int64)
    padded = np.full((len(sequences), lengths.max()), PAD_TOKEN_ID)
    padded[np.arange(lengths.max()) < lengths[:, None]] = np.fromiter(chain.from_iterable(sequences), dtype=np.int64)
    return torch.from_numpy(padded).to(device)


def iterate_slices(count: int, size: int) -> Iterator[slice]:
    """Yield the slices that cover `count` items in batches of `size`, or of 1 if `size` is smaller."""
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))
