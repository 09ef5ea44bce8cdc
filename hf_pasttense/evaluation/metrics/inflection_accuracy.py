"""Exact-match accuracy where an item may have several correct forms."""

from collections.abc import Sequence

import datasets
import evaluate

from hf_pasttense import Record
from hf_pasttense.evaluation.accuracy import compute_accuracy


class InflectionAccuracy(evaluate.Metric):
    """The share of `predictions` that equal one of their `references`, overall and in each of `groups`."""

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="The share of predictions that equal one of their references, overall and in each group.",
            citation="",
            inputs_description="predictions: a string each; references: a list each; groups: a name each, optional.",
            features=datasets.Features(
                {
                    "predictions": datasets.Value("string"),
                    "references": datasets.List(datasets.Value("string")),
                }
            ),
        )

    def _compute(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]], groups: Sequence[str | None] = ()
    ) -> Record:
        accuracy, by_group = compute_accuracy(predictions, references, groups or [None] * len(predictions))
        return {"accuracy": accuracy, "by_group": by_group}
