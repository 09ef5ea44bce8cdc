"""The encoder-decoder of Ma & Gao (2022), with and without copying.

A row of a batch holds one word and padding, or several packed words. The attention masks hold word ids: 0 marks
padding, and 1, 2, 3 … mark the words of the row. A token attends only to tokens with its own word id. The decoder also
accepts a boolean (rows, queries, keys) mask.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init
from transformers.cache_utils import EncoderDecoderCache

from hf_pasttense.learners.neural.models.base import DecoderOutput, EncoderOutput, InflectionModel, get_word_ids
from hf_pasttense.learners.neural.models.configuration import PastTenseConfig, PastTenseCopyConfig
from hf_pasttense.learners.neural.models.layers import (
    DecoderLayer,
    Dropout,
    EncoderLayer,
    HeadProjection,
    Linear,
    SourceStates,
    build_attention_bias,
    build_sinusoids,
)

MIN_COPY_PROBABILITY = 1e-30


class Embedding(nn.Module):
    """Scaled token embeddings plus sinusoidal positions, flattened to (tokens, hidden size)."""

    def __init__(self, config: PastTenseConfig) -> None:
        super().__init__()
        self.output_dtype = torch.float32  # the dtype of the layers' weights
        self.tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        sinusoids = build_sinusoids(config.max_position_embeddings, config.hidden_size)
        self.positions = nn.Buffer(sinusoids, persistent=False)

    def forward(self, input_ids: Tensor, position_ids: Tensor) -> Tensor:
        tokens = self.tokens(input_ids.flatten())
        positions = self.positions.index_select(0, position_ids.flatten())
        return positions.add(tokens, alpha=tokens.shape[-1] ** 0.5).to(self.output_dtype)


class Encoder(nn.Module):
    """The encoder layers, and the embedding that the decoder shares."""

    main_input_name = "input_ids"

    def __init__(self, config: PastTenseConfig) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        self.dropout = config.dropout
        self.embedding = Embedding(config)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.num_hidden_layers))

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        output_attentions: bool = False,
        output_hidden_states: bool = False,
        **_: Any,
    ) -> EncoderOutput:
        row_count, length = input_ids.shape
        word_ids = get_word_ids(input_ids, attention_mask)
        if position_ids is None:
            position_ids = (word_ids.cumsum(-1) - 1).clamp_min(0)
        hidden = self.embedding(input_ids, position_ids)
        bias = build_attention_bias(word_ids[:, :, None] == word_ids[:, None, :], self.heads)
        dropout = Dropout(hidden, self.dropout if self.training else 0, call_count=1 + 2 * len(self.layers))
        states, attentions = [dropout(hidden)], []
        for layer in self.layers:
            hidden, weights = layer(states[-1], row_count, bias, dropout)
            states.append(hidden)
            attentions.append(weights)
        output = EncoderOutput(last_hidden_state=hidden.view(row_count, length, -1), input_ids=input_ids)
        if output_hidden_states:
            output["hidden_states"] = tuple(state.view(row_count, length, -1) for state in states)
        if output_attentions:
            output["attentions"] = tuple(weights.unflatten(0, (row_count, -1)) for weights in attentions)
        return output


class PastTenseModel(InflectionModel):
    """The paper's post-norm transformer."""

    config_class = PastTenseConfig
    takes_packed_rows = True

    def __init__(self, config: PastTenseConfig) -> None:
        super().__init__(config)
        self.encoder = Encoder(config)
        self.source_keys_values = HeadProjection(config, 2 * config.num_hidden_layers)  # for every decoder layer
        self.decoder_layers = nn.ModuleList(DecoderLayer(config, index) for index in range(config.num_hidden_layers))
        self.output = Linear(config.hidden_size, config.vocab_size)
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, Linear):
            init.uniform_(module.weight, -module.glorot_bound, module.glorot_bound)
            init.zeros_(module.bias)
        elif isinstance(module, nn.LayerNorm):
            init.ones_(module.weight)
            init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            init.uniform_(module.weight, -0.05, 0.05)
        elif isinstance(module, Embedding):
            init.copy_(module.positions, build_sinusoids(*module.positions.shape))

    def get_input_embeddings(self) -> nn.Embedding:
        return self.encoder.embedding.tokens

    def _decode(
        self,
        input_ids: Tensor,
        mask: Tensor | None,
        position_ids: Tensor | None,
        encoder_outputs: EncoderOutput,
        source_word_ids: Tensor,
        cache: EncoderDecoderCache | None,
    ) -> DecoderOutput:
        row_count, length = input_ids.shape
        cached_length = cache.get_seq_length() if cache is not None else 0
        key_positions = torch.arange(cached_length + length, device=input_ids.device)
        query_positions = key_positions[cached_length:]
        if position_ids is None:
            position_ids = query_positions.expand(row_count, -1)
        hidden = self.encoder.embedding(input_ids, position_ids)

        heads = self.config.num_attention_heads
        is_causal = key_positions <= query_positions[:, None]  # (queries, keys)
        if mask is None or mask.ndim == 3:
            self_bias = build_attention_bias(is_causal[None], 1) if mask is None else build_attention_bias(mask, heads)
            cross_bias = build_attention_bias(source_word_ids[:, None, :] != 0, heads)
        else:
            query_word_ids = mask[:, cached_length:, None]
            self_bias = build_attention_bias(is_causal & (query_word_ids == mask[:, None, :]), heads)
            is_same_word = query_word_ids.reshape(len(source_word_ids), -1, 1) == source_word_ids[:, None, :]
            cross_bias = build_attention_bias(is_same_word, heads)

        rate = self.config.dropout if self.training else 0
        dropout = Dropout(hidden, rate, call_count=1 + 3 * len(self.decoder_layers))
        output = DecoderOutput([dropout(hidden)], [], [])
        self_cache = cache.self_attention_cache if cache is not None else None
        for layer, (key, value) in zip(self.decoder_layers, self._project_source(encoder_outputs, cache), strict=True):
            source = SourceStates(len(source_word_ids), key, value, cross_bias)
            hidden, self_weights, cross_weights = layer(
                output.states[-1], row_count, self_bias, source, dropout, self_cache
            )
            output.states.append(hidden)
            output.self_weights.append(self_weights)
            output.cross_weights.append(cross_weights)
        return output

    def _project_source(
        self, encoder_outputs: EncoderOutput, cache: EncoderDecoderCache | None
    ) -> list[tuple[Tensor, Tensor]]:
        """Return each decoder layer's keys and values for the stems."""
        if cache is not None and cache.cross_attention_cache.get_seq_length():
            return [(layer.keys[0], layer.values[0]) for layer in cache.cross_attention_cache.layers]
        source = encoder_outputs["last_hidden_state"]
        projections = self.source_keys_values.project(source.flatten(0, 1), len(source)).unbind()
        keys_and_values = list(zip(projections[::2], projections[1::2], strict=True))
        if cache is not None:
            for index, (key, value) in enumerate(keys_and_values):
                cache.cross_attention_cache.update(key[None], value[None], index)
        return keys_and_values


class PastTenseCopyModel(PastTenseModel):
    """The pointer-generator: at each step, a gate mixes generating a symbol with copying one from the stem."""

    config_class = PastTenseCopyConfig

    def __init__(self, config: PastTenseCopyConfig) -> None:
        super().__init__(config)
        self.gate = Linear(2 * config.hidden_size, 1)
        self.post_init()

    def _compute_log_probs(self, hidden: Tensor, cross_weights: Tensor, encoder_outputs: EncoderOutput) -> Tensor:
        generated = super()._compute_log_probs(hidden, cross_weights, encoder_outputs)

        # As in the authors' code, the pointer is the last head of the last layer's cross-attention.
        heads = self.config.num_attention_heads
        pointer = cross_weights[heads - 1 :: heads].float()  # (source rows, queries, source length)
        source_symbols = functional.one_hot(encoder_outputs["input_ids"], self.config.vocab_size).float()
        copied = torch.bmm(pointer, source_symbols).flatten(0, 1).clamp_min(MIN_COPY_PROBABILITY).log()
        context = torch.bmm(pointer, encoder_outputs["last_hidden_state"].float()).flatten(0, 1)

        # Mixed as logarithms, which stay finite when the gate saturates.
        gate = self.gate(torch.cat([context, hidden], dim=-1))  # (tokens, 1)
        return torch.logaddexp(functional.logsigmoid(gate) + generated, functional.logsigmoid(-gate) + copied)
