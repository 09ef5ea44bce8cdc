"""A network's evidence for an answer: token probabilities, attention, the copy gate and similar training words."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from hf_pasttense.learners.hypotheses import Evidence
from hf_pasttense.learners.neural.inference.network import Network
from hf_pasttense.learners.neural.models.base import iterate_slices, pad_sequences
from hf_pasttense.learners.neural.models.configuration import PAD_TOKEN_ID
from hf_pasttense.learners.neural.models.tokenizer import parse_label_token
from hf_pasttense.learners.runtime import configure_inference
from hf_pasttense.morphology.pairs import Pair, Stem

NEIGHBOR_COUNT = 8
STEMS_PER_BATCH = 512
SPECIAL_TOKEN_NAMES = {"<s>": "(start)", "</s>": "(end)"}


class NetworkExplainer:
    """Explains the answers of `network`, whose training words are `training_pairs`."""

    def __init__(self, network: Network, training_pairs: Sequence[Pair]) -> None:
        self.model, self.tokenizer = network.model, network.tokenizer
        self.forms_by_stem: dict[Stem, list[str]] = defaultdict(list)
        for pair in sorted(training_pairs, key=lambda pair: len(pair.lemma)):
            self.forms_by_stem[pair.stem].append(pair.form)

    def explain(self, stem: Stem, form: str) -> list[Evidence]:
        """Return the decoding steps from `stem` to `form` and, if it has training words, the most similar ones."""
        with configure_inference(self.model):
            tables = [self._describe_steps(stem, form)]
            if self.forms_by_stem:
                tables.append(self._describe_neighbors(stem))
        return tables

    def _describe_steps(self, stem: Stem, form: str) -> Evidence:
        model, tokenizer = self.model, self.tokenizer
        source, form_ids = tokenizer.encode_stem(stem), tokenizer.encode_form(form)
        label_sequences = product(*model.config.label_token_ids.values())
        targets = pad_sequences([[*label_ids, *form_ids] for label_ids in label_sequences], model.device)
        gate_outputs: list[Tensor] = []
        with ExitStack() as hooks:
            if hasattr(model, "gate"):
                hooks.enter_context(model.gate.register_forward_hook(lambda *call: gate_outputs.append(call[-1])))
            inputs = model.prepare_decoder_input_ids_from_labels(targets)
            output = model(pad_sequences([source], model.device), decoder_input_ids=inputs, output_attentions=True)
        log_probs = output.logits.gather(-1, targets[..., None])[..., 0]
        best_row = int(log_probs.sum(1).argmax())  # the most probable sequence of labels
        head_weights = output.cross_attentions[-1][best_row]

        columns = {"probability": log_probs[best_row].exp()}
        notes = ["Each symbol's probability after those above it."]
        attention, attention_name = head_weights.mean(0), "all heads"
        if gate_outputs:
            columns["copy"] = (-gate_outputs[0].view(targets.shape)[best_row]).sigmoid()
            notes.append("copy is the weight of copying from the stem.")
            attention, attention_name = head_weights[-1], "its copying head"
        notes.append(f"The other columns are the attention of the last layer ({attention_name}).")
        notes.append("Attention shows where a network looks, which need not be why it answers.")

        values = torch.cat([torch.stack(list(columns.values()), 1), attention], dim=1).tolist()
        rows = [(name, *row) for name, row in zip(self._format_tokens(targets[best_row].tolist()), values, strict=True)]
        header = ["symbol", *columns, *self._format_tokens(source)]
        return Evidence(f"How it writes {form}", " ".join(notes), header, rows, "probability", 1 + len(columns))

    def _describe_neighbors(self, stem: Stem) -> Evidence:
        stems, states = list(self.forms_by_stem), self._training_states
        mean_state = states.mean(0)
        similarities = functional.cosine_similarity(states - mean_state, self._encode_stems([stem]) - mean_state)
        values, indices = similarities.topk(min(NEIGHBOR_COUNT, len(stems)))
        rows = [
            (stems[index].lemma, ", ".join(self.forms_by_stem[stems[index]]), similarity)
            for index, similarity in zip(indices.tolist(), values.tolist(), strict=True)
        ]
        note = "By the cosine between the encoder's states, averaged over each stem."
        return Evidence("Nearest training words", note, ["lemma", "form", "similarity"], rows, "similarity")

    @cached_property
    def _training_states(self) -> Tensor:
        stems = list(self.forms_by_stem)
        return torch.cat([self._encode_stems(stems[part]) for part in iterate_slices(len(stems), STEMS_PER_BATCH)])

    def _encode_stems(self, stems: Sequence[Stem]) -> Tensor:
        """Return the (stems, hidden size) mean of the encoder's states."""
        input_ids = pad_sequences(list(map(self.tokenizer.encode_stem, stems)), self.model.device)
        is_token = (input_ids != PAD_TOKEN_ID)[..., None]
        return (self.model.encoder(input_ids).last_hidden_state * is_token).sum(1) / is_token.sum(1)

    def _format_tokens(self, token_ids: list[int]) -> list[str]:
        return [
            token if len(token) == 1 else SPECIAL_TOKEN_NAMES.get(token, f"({parse_label_token(token)})")
            for token in self.tokenizer.convert_ids_to_tokens(token_ids)
        ]
