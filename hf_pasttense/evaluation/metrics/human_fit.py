"""How well a model's probabilities follow people's responses."""

from collections.abc import Sequence

import datasets
import evaluate
import pandas as pd

from hf_pasttense import Record
from hf_pasttense.evaluation.fit import correlate_by_type


class HumanFit(evaluate.Metric):
    """The paper's correlations of `predictions` with `productions` and `ratings`, within each of `types`."""

    def _info(self) -> evaluate.MetricInfo:
        float_feature = datasets.Value("float64")
        return evaluate.MetricInfo(
            description=(
                "Pearson's r with production and Spearman's ρ with ratings, for each type of form. Types are never "
                "pooled, which would mostly measure that regulars are preferred. An undefined correlation is None."
            ),
            citation="",
            inputs_description="predictions: probabilities; productions, ratings: NaN if missing; types: names.",
            features=datasets.Features(
                {
                    "predictions": float_feature,
                    "productions": float_feature,
                    "ratings": float_feature,
                    "types": datasets.Value("string"),
                }
            ),
        )

    def _compute(
        self, predictions: Sequence[float], productions: Sequence[float], ratings: Sequence[float], types: Sequence[str]
    ) -> dict[str, Record]:
        forms = pd.DataFrame({"model": predictions, "production": productions, "rating": ratings, "type": types})
        forms["lemma"] = forms.index  # the inputs have no stems, so the bootstrap resamples single forms
        return {name: correlations.to_dict() for name, correlations in correlate_by_type(forms, "model").items()}
