"""The base class of learners that store their training words and derive their model from them."""

import heapq
import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from hf_pasttense.io.stored import read_json
from hf_pasttense.io.text import write_atomically
from hf_pasttense.learners.base import Learner, sum_pair_weights, to_log_score
from hf_pasttense.morphology.changes import ChangeContext
from hf_pasttense.morphology.pairs import Pair, Stem

if TYPE_CHECKING:
    from datasets import Dataset

Key = TypeVar("Key")


class ExemplarLearner(Learner):
    """Stores `weights`, `is_ipa` and `context` in its only file. Subclasses turn them into probabilities of forms."""

    gives_probabilities = True
    counts_tokens = False

    @abstractmethod
    def build_model(self) -> None:
        """Derive the model from `weights`, `is_ipa` and `context`. Called after fitting and after loading."""

    @abstractmethod
    def compute_probabilities(self, stems: Sequence[Stem]) -> list[dict[str, float]]:
        """Return the probability of each possible form, for each of `stems`."""

    def fit(self, words: "Dataset") -> None:
        self.weights = sum_pair_weights(words)
        self.is_ipa = self.reads_ipa(self.weights)
        self.context = self.learn_change_context(self.weights)
        self.build_model()

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        distributions = self.compute_probabilities([pair.stem for pair in pairs])
        return [to_log_score(forms.get(pair.form, 0)) for pair, forms in zip(pairs, distributions, strict=True)]

    def inflect(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        return [heapq.nlargest(count, forms, key=forms.__getitem__) for forms in self.compute_probabilities(stems)]

    def save(self, directory: Path) -> None:
        rows = [[*pair, weight] for pair, weight in self.weights.items()]
        stored = self.context.to_stored() | {"words": rows, "is_ipa": self.is_ipa}
        write_atomically(directory / self.files[0], json.dumps(stored, ensure_ascii=False))

    def load(self, directory: Path) -> None:
        stored = read_json(directory / self.files[0])
        self.weights = {Pair(*fields): weight for *fields, weight in stored["words"]}
        self.is_ipa = stored.get("is_ipa", False)  # absent from older files of learners that do not use it
        self.context = ChangeContext.from_stored(stored)
        self.build_model()


def normalize_counts(counts: Mapping[Key, float]) -> dict[Key, float]:
    """Return the nonzero `counts` divided by their sum."""
    total = sum(counts.values())
    return {key: count / total for key, count in counts.items() if count}
