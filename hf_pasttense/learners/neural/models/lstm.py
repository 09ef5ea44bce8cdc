"""The attentional BiLSTM of Kirov & Cotterell (2018), with one word in each row."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from transformers import initialization as init

from hf_pasttense.learners.neural.models.base import DecoderOutput, EncoderOutput, InflectionModel, get_word_ids
from hf_pasttense.learners.neural.models.configuration import PastTenseLstmConfig
from hf_pasttense.learners.neural.models.layers import MASKED_SCORE

INITIAL_BOUND = 0.1


def _build_lstm(config: PastTenseLstmConfig, bidirectional: bool) -> nn.LSTM:
    layer_dropout = config.dropout if config.num_hidden_layers > 1 else 0
    sizes = config.intermediate_size, config.hidden_size, config.num_hidden_layers
    return nn.LSTM(*sizes, batch_first=True, dropout=layer_dropout, bidirectional=bidirectional)


class LstmEncoder(nn.Module):
    """An embedding and a bidirectional LSTM."""

    main_input_name = "input_ids"

    def __init__(self, config: PastTenseLstmConfig) -> None:
        super().__init__()
        self.embedding = nn.Embedding(config.vocab_size, config.intermediate_size)
        self.lstm = _build_lstm(config, bidirectional=True)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, *_: Any, **options: Any
    ) -> EncoderOutput:
        lengths = get_word_ids(input_ids, attention_mask).count_nonzero(dim=1).cpu()
        embedded = self.embedding(input_ids)
        states = self.lstm(pack_padded_sequence(embedded, lengths, True, enforce_sorted=False))[0]
        padded = pad_packed_sequence(states, batch_first=True, total_length=input_ids.shape[1])[0]
        hidden_states = (embedded, padded) if options.get("output_hidden_states") else None
        return EncoderOutput(last_hidden_state=padded, hidden_states=hidden_states, input_ids=input_ids)


class PastTenseLstmModel(InflectionModel):
    """The decoder attends after its recurrence (Luong et al. 2015), so a whole target takes one call."""

    config_class = PastTenseLstmConfig

    def __init__(self, config: PastTenseLstmConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.encoder = LstmEncoder(config)
        self.embedding = nn.Embedding(config.vocab_size, config.intermediate_size)
        self.bridge = nn.Linear(2 * width, config.num_hidden_layers * width)
        self.decoder = _build_lstm(config, bidirectional=False)
        self.query = nn.Linear(width, 2 * width, bias=False)
        self.combine = nn.Linear(3 * width, width)
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(width, config.vocab_size)
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        for weight in module.parameters(recurse=False):
            init.uniform_(weight, -INITIAL_BOUND, INITIAL_BOUND)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.encoder.embedding

    def _decode(
        self, input_ids: Tensor, _: Any, __: Any, encoder_outputs: EncoderOutput, source_word_ids: Tensor, cache: Any
    ) -> DecoderOutput:
        source, width = encoder_outputs["last_hidden_state"], self.config.hidden_size
        # At the start token, the backward direction has read the whole stem.
        initial_state = self.bridge(source[:, 0]).tanh().repeat_interleave(len(input_ids) // len(source), dim=0)
        initial_state = initial_state.view(len(input_ids), -1, width).transpose(0, 1).contiguous()
        embedded = self.embedding(input_ids)
        states, _ = self.decoder(embedded, (initial_state, torch.zeros_like(initial_state)))

        states = states.reshape(len(source), -1, width)  # the rows that share a stem, concatenated
        scores = (self.query(states) @ source.mT).masked_fill(source_word_ids[:, None, :] == 0, MASKED_SCORE)
        weights = scores.softmax(-1)
        hidden = self.combine(torch.cat([weights @ source, states], dim=-1)).tanh()
        return DecoderOutput([embedded.flatten(0, 1), self.dropout(hidden).flatten(0, 1)], [], [weights])

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        # The library's caches hold keys and values. Words are short enough to be read again at each step.
        kwargs["use_cache"] = False
        return super().generate(*args, **kwargs)
