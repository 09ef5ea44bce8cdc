"""Linzen, Kasyanenko & Gouskova (2013): the preposition s or so before 87 Russian nonce nouns. BSD-3-Clause."""

import pandas as pd

from hf_pasttense.data.experiments.named import NamedExperiment, assign_halves
from hf_pasttense.data.lexicons.named_sources import ACUTE_ACCENT, LINZEN_DIRECTORY, RUSSIAN_PREPOSITIONS
from hf_pasttense.io.downloads import RemoteFile, fetch_files

NAME = "linzen-2013"
TRIALS = RemoteFile(
    f"{LINZEN_DIRECTORY}/responses.csv",
    "a4515d2f36246b56ff6bf89c4b475a103e74a899f673904d699cae4fa5180394",
)
# These corrections follow the authors' analysis script.
INVERTED_WORDS = ("xsin", "xsUm", "kup")
EXCLUDED_WORD = "xrix"
EXCLUDED_ONSET = "k"
CYRILLIC_LETTERS = str.maketrans(
    dict(zip("bdfgikmnprstuvxzS", "бдфгикмнпрстувхзш", strict=True))
    | {"I": f"и{ACUTE_ACCENT}", "U": f"у{ACUTE_ACCENT}"}
)


def read_linzen_2013() -> pd.DataFrame:
    """Return the choice trials, with the stems in Cyrillic. Each onset cluster is in one half."""
    (path,) = fetch_files("the experiment of Linzen et al.", TRIALS)
    trials = pd.read_csv(path)
    trials = trials[(trials["word"] != EXCLUDED_WORD) & (trials["cluster"] != EXCLUDED_ONSET)].reset_index(drop=True)
    stems = trials["word"].str.replace("sh", "S").str.translate(CYRILLIC_LETTERS)
    rows = pd.DataFrame(
        {"participant": trials["subject"], "lemma": stems, "onset": trials["cluster"], "stress": trials["stress"]}
    )
    for option_number, preposition in enumerate(RUSSIAN_PREPOSITIONS, start=1):
        rows[f"option_{option_number}"] = f"{preposition} " + stems
    chose_s = trials["s_better"] != trials["word"].isin(INVERTED_WORDS)
    rows["response"] = rows["option_1"].where(chose_s, rows["option_2"])
    return assign_halves(rows, column="onset")


EXPERIMENTS = {
    NAME: NamedExperiment(
        read_linzen_2013,
        "ru",
        task="choice",
        option_types=("s", "so"),
        lexicon=NAME,
        design_factors=["stress"],
        cluster="onset",
        references=["linzen2013"],
        licence="BSD-3-Clause",
        stems=87,
        people=90,
        ceiling=0.94,
    )
}
