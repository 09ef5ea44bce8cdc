"""A product of experts, whose exponents are fitted to held-out training words. It is made for accuracy."""

import copy
import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import JsonValue

from hf_pasttense.io.stored import read_json
from hf_pasttense.io.text import write_atomically
from hf_pasttense.learners.base import Learner, TrainingContext, TrainingResult, sum_pair_weights
from hf_pasttense.learners.ensemble.learner import train_members
from hf_pasttense.learners.ensemble.parts import CandidateScores, CompositeLearner
from hf_pasttense.learners.hypotheses import BEAM_SIZE
from hf_pasttense.morphology.english import IRREGULAR
from hf_pasttense.morphology.pairs import Pair, Stem

if TYPE_CHECKING:
    import pandas as pd

    from hf_pasttense.data.lexicons.training_data import TrainingData

WEIGHTS_FILE = "part_weights.json"
FOLD_COUNT = 5  # the last fold is held out
MIN_LOG_SHARE = math.log(1e-6)  # so that no part can rule a form out
PRIOR_PRECISION = 1.0  # of the Gaussian prior on each weight


class ProductMixture(CompositeLearner):
    """A form's score is the product of its parts' shares, each to the power of its weight, normalized over candidates.

    The candidates are every member's best forms. A second set of members is trained without a fifth of the training
    lemmas, and the weights maximize the likelihood of those. The parts' own `weight` is only the mean of the prior.
    """

    description = "A product of learners, weighted on held-out words"

    weights: np.ndarray

    @property
    def part_weights(self) -> np.ndarray:
        return self.weights

    def get_search_space(self) -> Mapping[str, Sequence[JsonValue]]:
        return {}

    def set_members(self, members: Sequence[Learner]) -> None:
        super().set_members(members)
        self._cached_candidates: dict[Stem, Collection[str]] = {}

    def assign_data(self, data: "TrainingData") -> list[tuple[Learner, "TrainingData"]]:
        """Return the members with `data`, followed by a second set without its held-out words, if there are any."""
        remaining_data, held_out_rows = hold_out_words(data)
        return [*super().assign_data(data), *(super().assign_data(remaining_data) if len(held_out_rows) else ())]

    def train(self, data: "TrainingData", context: TrainingContext) -> TrainingResult:
        trained_members = train_members(self.assign_data(data), context, self.member_store)
        member_count = len(self.member_specs)
        prior_weights = np.array([part.weight for part in self.settings.parts], dtype=float)
        self.weights = prior_weights / prior_weights.sum()
        remaining_data, held_out_rows = hold_out_words(data)
        if len(held_out_rows):
            held_out_mixture = copy.copy(self)
            held_out_mixture.set_members([member for member, _ in trained_members[member_count:]])
            held_out_mixture.set_training_pairs(sum_pair_weights(remaining_data.words))  # for default candidates
            self.weights = held_out_mixture.fit_weights(held_out_rows)
        result = self.adopt_members(trained_members[:member_count])
        self.set_training_pairs(sum_pair_weights(data.words))
        details = {"weights": self.weights.tolist(), "held_out_lemmas": held_out_rows["lemma"].nunique()}
        return replace(result, details=result.details | details)

    def fit_weights(self, rows: "pd.DataFrame") -> np.ndarray:
        """Return the nonnegative weights under which the forms of `rows` are most probable, with `weights` as prior."""
        from scipy.optimize import minimize

        pairs = list(dict.fromkeys(map(Pair, rows["lemma"], rows["form"], rows["features"])))
        scores = self.score_candidates(pairs)
        features = self._compute_log_part_shares(scores)
        # No weights can produce a form that is not a candidate.
        indices = np.array([index for index in scores.requested_indices if index < scores.candidate_count], dtype=int)
        stem_ids, stem_positions = np.unique(scores.stem_ids[indices], return_inverse=True)

        def compute_loss(weights: np.ndarray) -> float:
            stem_scores = np.full(len(stem_ids), -np.inf)  # any of a stem's variants is correct
            np.logaddexp.at(stem_scores, stem_positions, scores.compute_log_shares(weights @ features)[indices])
            return PRIOR_PRECISION / 2 * np.square(weights - self.weights).sum() - stem_scores.sum()

        return minimize(compute_loss, self.weights, bounds=[(0, None)] * len(self.weights)).x.round(3)

    def save(self, directory: Path) -> None:
        super().save(directory)
        write_atomically(directory / WEIGHTS_FILE, json.dumps(self.weights.tolist()))

    def load(self, directory: Path) -> None:
        super().load(directory)
        self.weights = np.array(read_json(directory / WEIGHTS_FILE))

    def list_saved_files(self) -> list[str]:
        return [*super().list_saved_files(), WEIGHTS_FILE]

    def list_candidates(self, stems: Sequence[Stem]) -> Iterable[Collection[str]]:
        candidates = {stem: self._cached_candidates[stem] for stem in stems if stem in self._cached_candidates}
        new_stems = [stem for stem in stems if stem not in candidates]
        new_candidates = map(dict.fromkeys, super().inflect(new_stems, BEAM_SIZE))
        self._cached_candidates = candidates | dict(zip(new_stems, new_candidates, strict=True))
        return [self._cached_candidates[stem] for stem in stems]

    def inflect(self, stems: Sequence[Stem], count: int) -> Iterable[Collection[str]]:
        return super().inflect(stems, count) if count > BEAM_SIZE else self.list_candidates(stems)

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        scores = self.score_candidates(pairs)
        log_shares = scores.compute_log_shares(self.weights @ self._compute_log_part_shares(scores))
        return log_shares[scores.requested_indices].tolist()

    def compute_part_shares(self, scores: CandidateScores) -> np.ndarray:
        return np.exp(self._compute_log_part_shares(scores))

    def _compute_log_part_shares(self, scores: CandidateScores) -> np.ndarray:
        log_shares = [
            scores.compute_log_shares(np.logaddexp.reduce(member_scores / part.temperature, axis=0))
            for part, member_scores in zip(self.settings.parts, scores.by_part, strict=True)
        ]
        return np.logaddexp(log_shares, MIN_LOG_SHARE)


def hold_out_words(data: "TrainingData") -> tuple["TrainingData", "pd.DataFrame"]:
    """Return `data` without a fifth of its training lemmas, and their rows. Irregular words are divided evenly."""
    from hf_pasttense.data.lexicons.splits import assign_folds

    rows = data.training
    is_held_out = assign_folds(rows["lemma"], rows["regularity"] == IRREGULAR, FOLD_COUNT) == FOLD_COUNT - 1
    return replace(data, training=rows[~is_held_out].reset_index(drop=True)), rows[is_held_out]
