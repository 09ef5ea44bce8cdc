"""What a learner returns: scored forms and evidence. A pushed network carries a copy of this module."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hf_pasttense.morphology.pairs import Pair, Stem

BEAM_SIZE = 5
MAX_BEAM_SIZE = 1000


class Hypothesis(NamedTuple):
    """A form, the labels that a network predicts with it, and its log score."""

    form: str
    labels: dict[str, str]
    log_probability: float


NO_ANSWER = Hypothesis("", {}, -math.inf)


class Evidence(NamedTuple):
    """A table that explains a learner's answer, or lists its grammar. Its cells are text or numbers."""

    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    bars: str | None = None  # the name of a column of shares to draw as bars
    shaded_from: int | None = None  # the index of the first column of a heat map, such as attention weights

    def to_record(self) -> dict[str, Any]:
        """Return the fields as a dictionary, with NumPy and torch scalars converted to Python numbers."""
        rows = [[cell.item() if hasattr(cell, "item") else cell for cell in row] for row in self.rows]
        return self._asdict() | {"columns": list(self.columns), "rows": rows}


def rank_hypotheses(
    stems: Sequence[Stem],
    candidates: Sequence[Sequence[Hypothesis]],
    compute_scores: Callable[[Sequence[Pair]], Sequence[float]],
) -> list[list[Hypothesis]]:
    """Return the `candidates` of each of `stems` with their scores from `compute_scores`, highest first."""
    pairs = [
        Pair(stem.lemma, hypothesis.form, stem.features)
        for stem, hypotheses in zip(stems, candidates, strict=True)
        for hypothesis in hypotheses
    ]
    scores = iter(compute_scores(pairs))
    ranked = []
    for hypotheses in candidates:
        scored = [hypothesis._replace(log_probability=next(scores)) for hypothesis in hypotheses]
        ranked.append(sorted(scored, key=lambda hypothesis: -hypothesis.log_probability))
    return ranked
