"""McCurdy et al. (2020, and two later studies): plurals of Marcus et al.'s 24 German nonce nouns. CC0."""

from pathlib import Path

import pandas as pd

from hf_pasttense.data.experiments.experiment import OTHER, RATING
from hf_pasttense.data.experiments.named import NamedExperiment, assign_halves
from hf_pasttense.data.lexicons.open_lexicon import OPEN_GERMAN

TRIALS_FILE = Path(__file__).with_name("mccurdy_2020.parquet")


def read_mccurdy() -> pd.DataFrame:
    """Return the production and rating trials of all three studies."""
    trials = pd.read_parquet(TRIALS_FILE).replace({"type": {"umlaut_zero": "umlaut", "umlaut_s": OTHER}})
    trials = trials[(trials["task"] != RATING) | (trials["type"] != OTHER)]
    # Each rated plural is listed under every gender, so that a plural that was never produced has a share of 0.
    rated = trials.loc[trials["task"] == RATING, ["lemma", "form", "type", "task"]].drop_duplicates()
    unrated = rated.merge(trials[["features"]].drop_duplicates(), how="cross")
    return assign_halves(pd.concat([trials.astype({"study": str, "participant": str}), unrated], ignore_index=True))


EXPERIMENTS = {
    "mccurdy-2020": NamedExperiment(
        read_mccurdy,
        "de",
        task="production",
        lexicon=OPEN_GERMAN,
        design_factors=["features"],
        rating_scale=(1, 5),
        references=["mccurdy2020a", "mccurdy2020b", "mccurdy2020c"],
        licence="CC0",
        stems=24,
        people=342,
        ceiling=0.80,
    )
}
