"""The exact probability of a form: with its end token, and summed over every sequence of labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, product
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hf_pasttense.learners.hypotheses import Hypothesis
from hf_pasttense.learners.neural.models.base import InflectionModel, iterate_slices, pad_sequences
from hf_pasttense.learners.neural.models.configuration import PAD_TOKEN_ID, START_TOKEN_ID
from hf_pasttense.learners.neural.models.tokenizer import PastTenseTokenizer
from hf_pasttense.morphology.pairs import Pair, Stem
from hf_pasttense.morphology.segments import count_common_prefix

TOKENS_PER_BATCH = 3000
TOKENS_PER_TRIE = 96  # before sharing; beyond this, attention costs more than sharing saves
MAX_OMITTED_PROBABILITY = 0.001

LabelIds = tuple[int, ...]  # one token id for each kind of label


class Trie(NamedTuple):
    """Sorted `forms` of one stem, which share the computation of their common prefixes, under `label_sequences`."""

    stem: Stem
    forms: list[str]
    label_sequences: Sequence[LabelIds]


def compute_log_probabilities(
    model: InflectionModel, tokenizer: PastTenseTokenizer, pairs: Sequence[Pair]
) -> list[float]:
    """Return the natural logarithm of P(form | lemma, features) under `model` for each of `pairs`."""
    label_sequences = list(product(*model.config.label_token_ids.values()))
    tries = (
        Trie(stem, [pair.form for pair in stem_pairs], label_sequences)
        for stem, stem_pairs in groupby(sorted(set(pairs), key=itemgetter(0, 2, 1)), attrgetter("stem"))
    )
    scores = dict(_iterate_scores(model, tokenizer, tries))
    return [scores[pair] for pair in pairs]


def estimate_log_probabilities(
    model: InflectionModel,
    tokenizer: PastTenseTokenizer,
    pairs: Sequence[Pair],
    beams: Mapping[Stem, Sequence[Hypothesis]],
) -> list[float]:
    """Return lower bounds of `compute_log_probabilities`, whose probabilities are within `MAX_OMITTED_PROBABILITY`.

    Each of `pairs` is in the beam of its stem, which gives its probability under some label sequences. Under the
    others it can have at most their probability outside the beam, so only those where that is large are scored.
    """
    label_sequences = list(product(*model.config.label_token_ids.values()))
    sequence_indices = {label_ids: index for index, label_ids in enumerate(label_sequences)}
    forms_by_stem = defaultdict(set)
    for pair in pairs:
        forms_by_stem[pair.stem].add(pair.form)
    label_probabilities = _compute_label_probabilities(model, tokenizer, list(forms_by_stem))

    terms: list[tuple[Pair, float]] = []
    tries = []
    for (stem, forms), outside_beam in zip(forms_by_stem.items(), label_probabilities, strict=True):
        beam = beams[stem]
        beam_indices = [sequence_indices[tuple(tokenizer.encode_labels(hypothesis.labels))] for hypothesis in beam]
        np.subtract.at(outside_beam, beam_indices, np.exp([hypothesis.log_probability for hypothesis in beam]))
        ascending_indices = outside_beam.argsort()
        scored_indices = ascending_indices[outside_beam[ascending_indices].cumsum() > MAX_OMITTED_PROBABILITY].tolist()
        tries += [Trie(stem, sorted(forms), [label_sequences[index]]) for index in scored_indices]
        terms += [
            (Pair(stem.lemma, hypothesis.form, stem.features), hypothesis.log_probability)
            for hypothesis, index in zip(beam, beam_indices, strict=True)
            if index not in scored_indices
        ]
    scores: dict[Pair, float] = {}
    for pair, score in chain(terms, _iterate_scores(model, tokenizer, tries)):
        scores[pair] = float(np.logaddexp(scores.get(pair, -np.inf), score))
    return [scores[pair] for pair in pairs]


def _compute_label_probabilities(
    model: InflectionModel, tokenizer: PastTenseTokenizer, stems: Sequence[Stem]
) -> Iterator[np.ndarray]:
    """Yield the probability of each label sequence, for each of `stems`."""
    *leading_ids, last_ids = model.config.label_token_ids.values()
    inputs = torch.tensor([[START_TOKEN_ID, *prefix] for prefix in product(*leading_ids)], device=model.device)
    max_length = max((len(stem.lemma) for stem in stems), default=0) + inputs.numel()
    for part in iterate_slices(len(stems), TOKENS_PER_BATCH // max_length):
        sources = pad_sequences(list(map(tokenizer.encode_stem, stems[part])), model.device)
        log_probs = model(sources, decoder_input_ids=inputs.repeat(len(sources), 1)).logits
        prefix_ids = inputs[:, 1:, None].repeat(len(sources), 1, 1)
        prefix_scores = log_probs[:, :-1].gather(2, prefix_ids).sum(1)  # (stems * prefixes, 1)
        yield from (prefix_scores + log_probs[:, -1, last_ids]).view(len(sources), -1).double().exp().cpu().numpy()


def _iterate_scores(
    model: InflectionModel, tokenizer: PastTenseTokenizer, tries: Iterable[Trie]
) -> Iterator[tuple[Pair, float]]:
    """Yield each form of `tries` with its log-probability, summed over its trie's label sequences."""
    label_count = len(model.config.label_token_ids)
    tries_by_shape: dict[tuple[int, int, int], list[Trie]] = defaultdict(list)  # tries of one shape need no padding
    for stem, stem_forms, label_sequences in tries:
        forms_per_trie = TOKENS_PER_TRIE // (len(stem.lemma) + 4) if model.takes_packed_rows else 1
        for part in iterate_slices(len(stem_forms), forms_per_trie):
            forms = stem_forms[part]
            symbol_count = sum(map(len, forms)) - sum(map(count_common_prefix, forms, forms[1:]))
            shape = len(stem.lemma), symbol_count + label_count + 1, len(label_sequences)
            tries_by_shape[shape].append(Trie(stem, forms, label_sequences))

    for (stem_length, node_count, sequence_count), equal_tries in tries_by_shape.items():
        batch_size = TOKENS_PER_BATCH // max(sequence_count * node_count, stem_length)
        for part in iterate_slices(len(equal_tries), batch_size):
            batch = equal_tries[part]
            batch_pairs = (Pair(trie.stem.lemma, form, trie.stem.features) for trie in batch for form in trie.forms)
            yield from zip(batch_pairs, _score_tries(model, tokenizer, batch).tolist(), strict=True)


def _score_tries(model: InflectionModel, tokenizer: PastTenseTokenizer, tries: Sequence[Trie]) -> Tensor:
    """Return the (forms,) log-probabilities. Each of `tries` takes one decoder row for each of its label sequences."""
    device = model.device
    label_ids = torch.tensor([trie.label_sequences for trie in tries], dtype=torch.long, device=device)
    _, sequence_count, label_count = label_ids.shape
    placeholders = [START_TOKEN_ID] * label_count  # replaced by each sequence of labels below
    targets = pad_sequences(
        [placeholders + tokenizer.encode_form(form) for trie in tries for form in trie.forms], device
    )
    trie_ids = torch.tensor([index for index, trie in enumerate(tries) for _ in trie.forms], device=device)[:, None]
    inputs = model.prepare_decoder_input_ids_from_labels(targets)  # (forms, length)
    is_token = targets != PAD_TOKEN_ID
    node_ids = torch.arange(targets.shape[1], device=device).expand_as(targets)
    layout: dict[str, Tensor] = {}
    if len(targets) > len(tries):
        inputs, node_ids, layout = _merge_prefixes(inputs, is_token, trie_ids, len(tries))

    inputs = inputs[:, None].repeat(1, sequence_count, 1)
    targets = targets[:, None].repeat(1, sequence_count, 1)
    inputs[:, :, 1 : 1 + label_count] = label_ids
    targets[:, :, :label_count] = label_ids[trie_ids[:, 0]]
    log_probs = model(
        pad_sequences([tokenizer.encode_stem(trie.stem) for trie in tries], device),
        decoder_input_ids=inputs.flatten(0, 1),
        **{name: tensor.repeat_interleave(sequence_count, dim=0) for name, tensor in layout.items()},
    ).logits.unflatten(0, (len(tries), sequence_count))
    sequence_ids = torch.arange(sequence_count, device=device)[:, None]
    token_scores = log_probs[trie_ids[:, :, None], sequence_ids, node_ids[:, None], targets]
    return (token_scores * is_token[:, None]).sum(2).logsumexp(1)


def _merge_prefixes(
    inputs: Tensor, is_token: Tensor, trie_ids: Tensor, trie_count: int
) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    """Merge the (forms, length) decoder `inputs` of each trie into one row, in which a node sees only its ancestors.

    Returns:
        The (tries, nodes) inputs, the (forms, length) node of each token, and the decoder's mask and positions.
    """
    positions = torch.arange(inputs.shape[1], device=inputs.device).expand_as(inputs)
    has_diverged = (inputs != inputs.roll(1, 0)).cumsum(1).bool() | (trie_ids != trie_ids.roll(1, 0))
    is_new_node = is_token & has_diverged
    is_new_node[0] = is_token[0]
    node_count = int(is_new_node.sum()) // trie_count
    running_ids = is_new_node.flatten().cumsum(0).view_as(inputs) * is_new_node
    # A token that is no new node takes the node of the form above it.
    node_ids = running_ids.cummax(0).values.sub(1).remainder(node_count) * is_token

    is_ancestor = (positions[:, None, :] <= positions[:, :, None]) * is_token[:, :, None]
    mask = torch.zeros(trie_count, node_count, node_count, dtype=torch.bool, device=inputs.device)
    mask[trie_ids[:, :, None], node_ids[:, :, None], node_ids[:, None, :] * is_ancestor] = True
    merged = inputs[is_new_node].view(trie_count, node_count)
    layout = {"decoder_attention_mask": mask, "decoder_position_ids": positions[is_new_node].view_as(merged)}
    return merged, node_ids, layout
