"""Rácz & Lukács (2024): choices between two forms of Hungarian nonce words, as counts."""

from functools import partial

import pandas as pd

from hf_pasttense.data.experiments.named import NamedExperiment, assign_halves
from hf_pasttense.data.lexicons.named_sources import DELETION_VARIATION, RACZ_2024_REPOSITORY
from hf_pasttense.io.downloads import RemoteFile, fetch_files

MODEL_DIRECTORY = "petyaracz/Racz2024b/02c72984538ff384b5e238a5d73c6cf4a4c34ddf/dat"
COUNTS = RemoteFile(
    f"{RACZ_2024_REPOSITORY}/exp_data/baseline/baseline_tidy_proc.tsv",
    "48bfc2d1a41a4017cd73d27aee34b63ec495cf46084f8c779cd4a9f2b7034f62",
)
RULE_PREDICTIONS = RemoteFile(
    f"{MODEL_DIRECTORY}/mgl/best_mgl_predictions.tsv",
    "b6855a0aabb5cd860909e353ef71995a3115d6166a5ffccb433f15256c8422c8",
)
ANALOGY_PREDICTIONS = RemoteFile(
    f"{MODEL_DIRECTORY}/gcm/best_gcm.tsv",
    "e8c79de7b3051ff065fcd4943f75ed18c8eb95e6da3659405daf0f7efddeee04",
)
FILES = COUNTS, RULE_PREDICTIONS, ANALOGY_PREDICTIONS
SUFFIX_FEATURES = {"ban": "INE", "nak": "DAT", "nál": "ADE", "ünk": "PRS;1PL", "tek": "PRS;2PL", "nek": "PRS;3PL"}
MODELS = {"rule_model": "Rácz, rules", "analogy_model": "Rácz, analogy"}
# The transcription that indexes ANALOGY_PREDICTIONS, as regular expressions in order of application.
ANALOGY_TRANSCRIPTION = {"cs": "č", "zs": "ž", "s(?!z)": "š", "sz": "s", "ny": "ṉ", "gy": "ḏ", "ly": "j"}


def read_counts(variation: str, types: tuple[str, str], design_factors: list[str]) -> pd.DataFrame:
    """Return the count of each option of the stems in `variation`. `types` names the first and second option."""
    stems, rule_predictions, analogy_predictions = (
        pd.read_csv(path, sep="\t") for path in fetch_files("the experiment of Rácz & Lukács (2024)", *FILES)
    )
    rule_scores = rule_predictions[rule_predictions["variation"] == variation].set_index("base")["mgl_score"]
    stems = stems[stems["variation"] == variation]
    lemmas = stems["base"].str.split(" / ").str[0]  # a deletion trial showed two bases
    items = stems[design_factors].assign(lemma=lemmas, features=stems["suffix"].map(SUFFIX_FEATURES))
    first_shares = pd.DataFrame(
        {
            "rule_model": stems["base"].map(rule_scores),
            "analogy_model": _find_analogy_scores(lemmas, analogy_predictions),
        }
    )
    options = (
        items.join(shares).assign(form=stems[f"variant{number}"], type=form_type, production=stems[f"resp{number}"])
        for number, form_type, shares in zip((1, 2), types, (first_shares, 1 - first_shares), strict=True)
    )
    return assign_halves(pd.concat(options).sort_index(kind="stable", ignore_index=True))


def _find_analogy_scores(lemmas: pd.Series, predictions: pd.DataFrame) -> pd.Series:
    # The source removes a verb's first "ik", which is not always its suffix.
    keys = lemmas.mask(lemmas.str.endswith("ik"), lemmas.str.replace("ik", "", n=1))
    for pattern, symbol in ANALOGY_TRANSCRIPTION.items():
        keys = keys.str.replace(pattern, symbol, regex=True)
    return keys.map(predictions.set_index("string").squeeze("columns"))


EXPERIMENTS = {
    f"racz-2024-{name}": NamedExperiment(
        partial(read_counts, variation, types, design_factors),
        "hu",
        FILES,
        MODELS,
        task="choice",
        lexicon=f"racz-2024-{name}",
        design_factors=design_factors,
        references=["racz2024", "racz2024b"],
        stems=162,
        ceiling=ceiling,
    )
    for name, variation, types, design_factors, ceiling in [
        ("harmony", "hotelban/hotelben", ("back", "front"), ["vowel", "suffix"], 0.94),
        ("levelling", "lakok/lakom", ("k", "m"), ["derivational", "nsyl"], 0.86),
        ("deletion", DELETION_VARIATION, ("deleted", "kept"), ["derivational", "nsyl", "suffix"], 0.63),
    ]
}
