"""Recall of training words, for learners whose model alone would regularise them."""

from collections.abc import Mapping

from hf_pasttense.learners.exemplars import normalize_counts
from hf_pasttense.learners.hypotheses import Evidence
from hf_pasttense.morphology.pairs import Pair, Stem

STORED_FORM_SHARE = 0.99  # of a training word's probability; the model ranks the other forms with the remainder


class StoredForms:
    """The forms of each stem in `weights`. Variants of one stem share its probability in proportion to their weight."""

    def __init__(self, weights: Mapping[Pair, float]) -> None:
        self._weights: dict[Stem, dict[str, float]] = {}
        for pair, weight in weights.items():
            self._weights.setdefault(pair.stem, {})[pair.form] = weight

    def mix_probabilities(self, stem: Stem, probabilities: dict[str, float]) -> dict[str, float]:
        """Return a model's `probabilities` for `stem`, mixed with its stored forms if it has any."""
        shares = normalize_counts(self._weights.get(stem, {}))
        if not shares:
            return probabilities
        return {
            form: STORED_FORM_SHARE * shares.get(form, 0) + (1 - STORED_FORM_SHARE) * probabilities.get(form, 0)
            for form in shares | probabilities
        }

    def explain(self, stem: Stem) -> list[Evidence]:
        """Return the table of the stored forms of `stem`, or no table if it has none."""
        shares = normalize_counts(self._weights.get(stem, {}))
        note = f"This is a training word, so its stored forms have {STORED_FORM_SHARE:.0%} of the probability."
        return [Evidence("Stored forms", note, ["form", "share"], list(shares.items()))] if shares else []
