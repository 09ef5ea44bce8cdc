"""An ensemble of different learners on one scale: each one's share among the forms that attested changes give."""

import copy
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import JsonValue, PositiveFloat

from hf_pasttense.io.stored import read_json
from hf_pasttense.io.text import write_atomically
from hf_pasttense.learners.base import (
    TrainingContext,
    TrainingResult,
    sum_pair_weights,
    to_log_score,
)
from hf_pasttense.learners.ensemble.parts import CandidateScores, CompositeLearner
from hf_pasttense.learners.settings import parse_value
from hf_pasttense.morphology.change_table import ChangeTable
from hf_pasttense.morphology.pairs import Pair, Stem

if TYPE_CHECKING:
    from hf_pasttense.data.lexicons.training_data import TrainingData

CHANGES_FILE = "changes.json"
# The search space has at most 8 * 3 combinations.
MAX_WEIGHTING_COUNT = 8
WEIGHT_FACTORS = (3, 1 / 3)  # applied to one part at a time
TEMPERATURE_FACTORS = (1, 0.5, 2)  # applied to all parts


class Mixture(CompositeLearner):
    """A part's share is the mean of its members' shares, and a form's score is the weighted mean over the parts.

    A form that no attested change gives competes with the attested ones only when it is scored.
    """

    description = "A mixture of learners"
    revision = 1

    def get_search_space(self) -> Mapping[str, Sequence[JsonValue]]:
        """Return lists of `weights` and of `temperatures`, each with one value for each part. The first are its own."""
        parts = self.settings.parts
        weightings = [tuple(part.weight for part in parts)]
        # With two parts, lowering one weight is the same as raising the other.
        for factor, changed_index in product(WEIGHT_FACTORS[: len(parts) - 1], range(len(parts))):
            factors = [factor if index == changed_index else 1 for index in range(len(parts))]
            weightings.append(tuple(float(f"{value:.3g}") for value in np.multiply(weightings[0], factors)))
        return {
            "weights": [list(weights) for weights in weightings[:MAX_WEIGHTING_COUNT]],
            "temperatures": [[factor * part.temperature for part in parts] for factor in TEMPERATURE_FACTORS],
        }

    def reconfigure(self, values: Mapping[str, JsonValue]) -> Self:
        """Return a copy with other `weights` and `temperatures`, which shares the members and their cached scores."""
        parts = self.settings.parts
        for key, field_name in {"weights": "weight", "temperatures": "temperature"}.items():
            if key in values:
                part_values = zip(parts, parse_value(key, values[key], list[PositiveFloat]), strict=True)
                parts = [part.model_copy(update={field_name: value}) for part, value in part_values]
        mixture = copy.copy(self)
        mixture.settings = self.settings.model_copy(update={"parts": parts})
        return mixture

    def train(self, data: "TrainingData", context: TrainingContext) -> TrainingResult:
        weights = sum_pair_weights(data.words)
        self._set_changes(ChangeTable.from_weights(weights, self.reads_ipa(weights)))
        return super().train(data, context)

    def save(self, directory: Path) -> None:
        super().save(directory)
        write_atomically(directory / CHANGES_FILE, json.dumps(self.changes.to_stored(), ensure_ascii=False))

    def load(self, directory: Path) -> None:
        super().load(directory)
        self._set_changes(ChangeTable.from_stored(read_json(directory / CHANGES_FILE)))

    def list_candidates(self, stems: Sequence[Stem]) -> Iterable[Collection[str]]:
        return map(self._list_attested_forms, stems)

    def inflect(self, stems: Sequence[Stem], count: int) -> Iterable[Collection[str]]:
        return self.list_candidates(stems)

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        scores = self.score_candidates(pairs)
        shares = self.part_weights @ self.compute_part_shares(scores)[:, scores.requested_indices]
        return list(map(to_log_score, shares.tolist()))

    def compute_part_shares(self, scores: CandidateScores) -> np.ndarray:
        part_shares = []
        for part, member_scores in zip(self.settings.parts, scores.by_part, strict=True):
            log_shares = list(map(scores.compute_log_shares, member_scores / part.temperature))
            part_shares.append(np.exp(log_shares).mean(axis=0))
        return np.array(part_shares)

    @property
    def part_weights(self) -> np.ndarray:
        weights = [part.weight for part in self.settings.parts]
        return np.array(weights) / sum(weights)

    def _set_changes(self, changes: ChangeTable) -> None:
        self.changes = changes
        self._list_attested_forms: Callable[[Stem], Collection[str]] = lru_cache(maxsize=100_000)(changes.count_forms)
