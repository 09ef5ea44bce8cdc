"""The parts of a post-norm transformer (Vaswani et al. 2017), written for many tiny batches on a CPU."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers.cache_utils import Cache

from hf_pasttense.learners.neural.models.configuration import PastTenseConfig

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in (
    "AVX2",
    "AVX512",
)
MASKED_SCORE = -1e9  # finite, so that a fully masked padding token does not give NaN
MIN_ONEDNN_ROWS = 256  # below this, building a kernel for a new shape costs more than it saves


class Linear(nn.Module):
    """`projection_count` projections of one input, as a single matrix product."""

    def __init__(self, in_features: int, out_features: int, projection_count: int = 1, relu: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(in_features, out_features * projection_count))
        self.bias = nn.Parameter(torch.empty(out_features * projection_count))
        self.glorot_bound = (6 / (in_features + out_features)) ** 0.5
        self.relu = relu

    def forward(self, hidden: Tensor) -> Tensor:
        if not self.training and _is_large_fp32_inference(hidden):
            # torch would call MKL, which runs at half of oneDNN's speed on AMD processors.
            activation = "relu" if self.relu else "none"
            return torch.ops.mkldnn._linear_pointwise(hidden, self.weight.T, self.bias, activation, [], "")
        output = torch.addmm(self.bias, hidden, self.weight)
        return output.relu_() if self.relu else output


def _is_large_fp32_inference(hidden: Tensor) -> bool:
    plain_fp32 = hidden.is_cpu and hidden.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return HAS_ONEDNN and plain_fp32 and len(hidden) >= MIN_ONEDNN_ROWS and not torch.is_grad_enabled()


class Dropout:
    """Dropout for `call_count` tensors of the shape of `like`. A CPU draws all the masks at once, which is faster."""

    def __init__(self, like: Tensor, rate: float, call_count: int) -> None:
        self.rate = rate
        self.masks = []
        if rate and like.is_cpu:
            # Each 64-bit random number is split into four.
            draws = like.new_empty((call_count, len(like), like.shape[1] // 4), dtype=torch.int64).random_(
                -(2**63), None
            )
            is_kept = draws.view(torch.int16) >= round(rate * 2**16) - 2**15
            self.masks = list(is_kept.view(torch.uint8).to(like.dtype).mul_(1 / (1 - rate)))

    def __call__(self, hidden: Tensor) -> Tensor:
        if not self.rate:
            return hidden
        return hidden * self.masks.pop() if self.masks else nn.functional.dropout(hidden, self.rate)


def build_sinusoids(length: int, width: int) -> Tensor:
    """Return the (length, width) sinusoidal position encodings."""
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


def build_attention_bias(is_visible: Tensor, heads: int) -> Tensor:
    """Return the (rows * heads, queries, keys) terms that mask the scores where `is_visible` is False."""
    return torch.where(is_visible, 0.0, MASKED_SCORE).repeat_interleave(heads, dim=0)


def _to_contiguous(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype, memory_format=torch.contiguous_format, copy=True)


class HeadProjection(Linear):
    """Queries, keys or values. Attention runs in fp32, which for such small matrices is also the faster."""

    def __init__(self, config: PastTenseConfig, projection_count: int) -> None:
        super().__init__(config.hidden_size, config.hidden_size, projection_count)
        self.shape = projection_count, config.num_attention_heads, config.hidden_size // config.num_attention_heads

    def project(self, hidden: Tensor, row_count: int) -> Tensor:
        """Map (tokens, width) `hidden` to (projections, rows * heads, length, head size)."""
        by_head = self(hidden).view(row_count, -1, *self.shape).permute(2, 0, 3, 1, 4)
        return _to_contiguous(by_head, torch.float32).flatten(1, 2)


class Attention(nn.Module):
    """An attention sublayer with its residual connection and norm. Hidden states are flat: (tokens, width)."""

    def __init__(self, config: PastTenseConfig) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        self.output = Linear(config.hidden_size, config.hidden_size)
        self.norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def forward(
        self, hidden: Tensor, query: Tensor, key: Tensor, value: Tensor, bias: Tensor, dropout: Dropout
    ) -> tuple[Tensor, Tensor]:
        # The pointer needs the weights, and at these sizes scaled_dot_product_attention is no faster.
        _, length, head_size = query.shape
        weights = torch.baddbmm(bias, query, key.mT, alpha=head_size**-0.5).softmax(-1)
        context = torch.bmm(weights, value).view(-1, self.heads, length, head_size).transpose(1, 2)
        context = _to_contiguous(context, hidden.dtype).view(hidden.shape)
        return self.norm(hidden + dropout(self.output(context))), weights


class FeedForward(nn.Module):
    """A feed-forward sublayer with its residual connection and norm."""

    def __init__(self, config: PastTenseConfig) -> None:
        super().__init__()
        self.expand = Linear(config.hidden_size, config.intermediate_size, relu=True)
        self.contract = Linear(config.intermediate_size, config.hidden_size)
        self.norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def forward(self, hidden: Tensor, dropout: Dropout) -> Tensor:
        return self.norm(hidden + dropout(self.contract(self.expand(hidden))))


class EncoderLayer(nn.Module):
    """Returns the hidden states and the attention weights."""

    def __init__(self, config: PastTenseConfig) -> None:
        super().__init__()
        self.query_key_value = HeadProjection(config, projection_count=3)
        self.self_attention = Attention(config)
        self.feed_forward = FeedForward(config)

    def forward(self, hidden: Tensor, row_count: int, bias: Tensor, dropout: Dropout) -> tuple[Tensor, Tensor]:
        hidden, weights = self.self_attention(
            hidden, *self.query_key_value.project(hidden, row_count).unbind(), bias, dropout
        )
        return self.feed_forward(hidden, dropout), weights


class SourceStates(NamedTuple):
    """One decoder layer's keys and values of the stems, shared by all rows of a stem, such as its beams."""

    row_count: int
    key: Tensor
    value: Tensor
    bias: Tensor


class DecoderLayer(nn.Module):
    """Returns the hidden states, the self-attention weights and the cross-attention weights."""

    def __init__(self, config: PastTenseConfig, index: int) -> None:
        super().__init__()
        self.index = index
        self.query_key_value = HeadProjection(config, projection_count=3)
        self.self_attention = Attention(config)
        self.cross_query = HeadProjection(config, projection_count=1)
        self.cross_attention = Attention(config)
        self.feed_forward = FeedForward(config)

    def forward(
        self, hidden: Tensor, row_count: int, bias: Tensor, source: SourceStates, dropout: Dropout, cache: Cache | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = self.query_key_value.project(hidden, row_count).unbind()
        if cache is not None:  # it keeps rows and heads as separate dimensions, so that beams can be reordered
            key, value = cache.update(
                key.unflatten(0, (row_count, -1)), value.unflatten(0, (row_count, -1)), self.index
            )
            key, value = key.flatten(0, 1), value.flatten(0, 1)
        hidden, self_weights = self.self_attention(hidden, query, key, value, bias, dropout)
        query = self.cross_query.project(hidden, source.row_count).squeeze(0)
        hidden, weights = self.cross_attention(hidden, query, source.key, source.value, source.bias, dropout)
        return self.feed_forward(hidden, dropout), self_weights, weights
