"""A trained network with its tokenizer: beam search and sampling through `generate`, and exact scores."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessor, LogitsProcessorList

from hf_pasttense.learners.hypotheses import BEAM_SIZE, MAX_BEAM_SIZE, Hypothesis, rank_hypotheses
from hf_pasttense.learners.neural.inference.scoring import compute_log_probabilities, estimate_log_probabilities
from hf_pasttense.learners.neural.models.base import InflectionModel, iterate_slices, pad_sequences
from hf_pasttense.learners.neural.models.configuration import END_TOKEN_ID, START_TOKEN_ID
from hf_pasttense.learners.neural.models.tokenizer import PastTenseTokenizer, parse_label_token
from hf_pasttense.learners.runtime import configure_inference
from hf_pasttense.morphology.pairs import Pair, Stem

TOKENS_PER_BATCH = 24_000
EMPTY_BEAM_SCORE = -1e8  # `generate` gives unused beams a score of -1e9


class TargetConstraint(LogitsProcessor):
    """Allows each label at its position, then symbols, then the end token. Allowed scores are unchanged."""

    def __init__(self, model: InflectionModel, tokenizer: PastTenseTokenizer, stem_length: int) -> None:
        config = model.config
        label_ids, symbol_ids = list(config.label_token_ids.values()), list(tokenizer.symbols.values())
        max_form_length = min(stem_length + config.max_growth, config.max_position_embeddings - len(label_ids) - 2)
        allowed_ids = [*label_ids, symbol_ids, *[[*symbol_ids, END_TOKEN_ID]] * (max_form_length - 1), [END_TOKEN_ID]]
        penalties = torch.full((len(allowed_ids), config.vocab_size), -torch.inf)
        for step, token_ids in enumerate(allowed_ids):
            penalties[step, token_ids] = 0
        self.penalties = penalties.to(model.device)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        return scores + self.penalties[input_ids.shape[1] - 1]


class Network:
    """Decodes and scores with `model` and `tokenizer`. The methods that `Learner` also has are documented there."""

    gives_probabilities = True

    def __init__(self, model: InflectionModel, tokenizer: PastTenseTokenizer) -> None:
        self.model = model.eval()
        self.tokenizer = tokenizer
        self.symbols = tokenizer.symbols.keys()

    def get_label_values(self) -> dict[str, list[str]]:
        return {
            kind: list(map(parse_label_token, self.tokenizer.convert_ids_to_tokens(token_ids)))
            for kind, token_ids in self.model.config.label_token_ids.items()
        }

    def compute_scores(self, pairs: Sequence[Pair]) -> list[float]:
        with configure_inference(self.model):
            return compute_log_probabilities(self.model, self.tokenizer, pairs)

    def predict_hypotheses(self, stems: Sequence[Stem], count: int) -> list[list[Hypothesis]]:
        candidate_count = max(count, BEAM_SIZE)
        has_labels = bool(self.model.config.label_token_ids)
        # With labels most beams repeat a form, so one wide search costs less than a narrow one and its widening.
        beam_size = min(2 * candidate_count, MAX_BEAM_SIZE) if has_labels else candidate_count
        beams = self._search_enough_forms(stems, candidate_count, beam_size)
        candidates = [_select_distinct_forms(beams[stem], candidate_count) for stem in stems]
        if has_labels:  # a beam's score covers only one of its form's label sequences
            estimate_scores = partial(estimate_log_probabilities, self.model, self.tokenizer, beams=beams)
            with configure_inference(self.model):
                candidates = rank_hypotheses(stems, candidates, estimate_scores)
        return [hypotheses[:count] for hypotheses in candidates]

    def list_best_forms(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        if count < BEAM_SIZE:  # summed scores are needed only to choose among more than `count` candidates
            candidates = self.predict_hypotheses(stems, count)
        else:
            beams = self._search_enough_forms(stems, count, beam_size=count)
            candidates = [_select_distinct_forms(beams[stem], count) for stem in stems]
        return [[hypothesis.form for hypothesis in hypotheses] for hypotheses in candidates]

    def predict_answers(
        self, stems: Sequence[Stem], beam_size: int, forced_labels: Sequence[Mapping[str, str]] = ()
    ) -> list[Hypothesis]:
        return [hypotheses[0] for hypotheses in self.search_beams(stems, beam_size, forced_labels)]

    def sample_top_forms(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        # Seeded by the weights, so that two models give independent samples.
        seed = zlib.crc32(self.model.output.bias.detach().cpu().numpy().tobytes())
        return self.sample_forms(stems, count, top_k=count, seed=seed)

    def search_beams(
        self, stems: Sequence[Stem], beam_size: int = BEAM_SIZE, forced_labels: Sequence[Mapping[str, str]] = ()
    ) -> list[list[Hypothesis]]:
        """Return `beam_size` hypotheses for each of `stems`, best first.

        `forced_labels` holds each stem's first labels by kind. A score is that of the other labels and the form.
        """
        return self._generate(stems, beam_size, forced_labels, num_beams=beam_size)

    def sample_forms(self, stems: Sequence[Stem], count: int, top_k: int, seed: int) -> list[list[str]]:
        """Return `count` forms for each of `stems`, drawn with `seed` from the `top_k` tokens of each step."""
        device = self.model.device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(seed)
            samples = self._generate(stems, count, (), do_sample=True, top_k=top_k)
        return [[hypothesis.form for hypothesis in hypotheses] for hypotheses in samples]

    def _search_enough_forms(self, stems: Sequence[Stem], count: int, beam_size: int) -> dict[Stem, list[Hypothesis]]:
        """Return each stem's beam, widened until it has `count` forms, since one form may have several labels."""
        beams: dict[Stem, list[Hypothesis]] = {}
        pending = list(dict.fromkeys(stems))
        while pending and beam_size <= MAX_BEAM_SIZE:
            beams.update(zip(pending, self.search_beams(pending, beam_size), strict=True))
            pending = [stem for stem in pending if len({hypothesis.form for hypothesis in beams[stem]}) < count]
            beam_size *= 3
        return beams

    def _generate(
        self, stems: Sequence[Stem], count: int, forced_labels: Sequence[Mapping[str, str]], **strategy: Any
    ) -> list[list[Hypothesis]]:
        model, tokenizer = self.model, self.tokenizer
        prompts = [[START_TOKEN_ID, *tokenizer.encode_labels(labels)] for labels in forced_labels or [{}] * len(stems)]
        # Stems of one length finish together, and a result then does not depend on its batch.
        indices_by_length = defaultdict(list)
        for index, stem in enumerate(stems):
            indices_by_length[len(stem.lemma)].append(index)

        results: list[list[Hypothesis]] = [[] for _ in stems]
        with configure_inference(model):
            for length, indices in indices_by_length.items():
                constraint = TargetConstraint(model, tokenizer, length)
                for part in iterate_slices(len(indices), TOKENS_PER_BATCH // (count * len(constraint.penalties))):
                    batch = indices[part]
                    output = model.generate(
                        pad_sequences([tokenizer.encode_stem(stems[index]) for index in batch], model.device),
                        decoder_input_ids=pad_sequences([prompts[index] for index in batch], model.device),
                        logits_processor=LogitsProcessorList([constraint]),
                        max_length=1 + len(constraint.penalties),
                        num_return_sequences=count,
                        return_dict_in_generate=True,
                        output_scores=True,
                        **strategy,
                    )
                    for row, hypothesis in self._parse_sequences(output).items():
                        results[batch[row // count]].append(hypothesis)
        return results

    def _parse_sequences(self, output: Any) -> dict[int, Hypothesis]:
        """Return the hypotheses in the `output` of `generate` by row, without the unused beams."""
        tokens = self.tokenizer.convert_ids_to_tokens(list(range(len(self.tokenizer))))
        label_kinds = list(self.model.config.label_token_ids)
        # Only beam search reports scores.
        scores = output.get("sequences_scores", torch.full((len(output.sequences),), torch.nan)).tolist()
        hypotheses = {}
        for row, (token_ids, score) in enumerate(zip(output.sequences[:, 1:].tolist(), scores, strict=True)):
            if not score < EMPTY_BEAM_SCORE:
                form = "".join(map(tokens.__getitem__, token_ids[len(label_kinds) : token_ids.index(END_TOKEN_ID)]))
                labels = {kind: parse_label_token(tokens[token_ids[index]]) for index, kind in enumerate(label_kinds)}
                hypotheses[row] = Hypothesis(form, labels, score)
        return hypotheses


def _select_distinct_forms(beam: Sequence[Hypothesis], count: int) -> list[Hypothesis]:
    """Return the first hypothesis of each of the first `count` forms of `beam`."""
    best_by_form: dict[str, Hypothesis] = {}
    for hypothesis in beam:
        best_by_form.setdefault(hypothesis.form, hypothesis)
    return list(best_by_form.values())[:count]
