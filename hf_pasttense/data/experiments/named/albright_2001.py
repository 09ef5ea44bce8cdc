"""Albright, Andrade & Hayes (2001): whether speakers diphthongize 33 Spanish nonce verb stems under stress."""

import re

import pandas as pd

from hf_pasttense.data.experiments.named import NamedExperiment, assign_halves
from hf_pasttense.data.lexicons.named_sources import SUBLEXICAL_EXAMPLES, convert_spanish_segments
from hf_pasttense.io.downloads import RemoteFile, fetch_files

NAME = "albright-2001"
SHARES = RemoteFile(
    f"{SUBLEXICAL_EXAMPLES}/spanish/old/spanish_test.txt",
    "1c813f3c74a68a04aa0820594fa7cc2439a540a3f6776b2feb860f8cbb920270",
)
PREDICTIONS = RemoteFile(
    f"{SUBLEXICAL_EXAMPLES}/spanish/spanish_MGL_predictions.txt",
    "415253b127e4e571112fdd1e5328968ee38f34d58a7ca617fd3eb2e614d6ccf5",
)
LAST_MID_VOWEL = re.compile(r"[eo](?=[^eo]*$)")
DIPHTHONGS = {"e": "je", "o": "we"}


def read_albright_2001() -> pd.DataFrame:
    """Return the unchanged and the diphthongized form of each stem, with people's and the rule model's shares."""
    paths = fetch_files("the experiment of Albright, Andrade & Hayes", SHARES, PREDICTIONS)
    diphthong_shares, unchanged_predictions = (
        pd.read_csv(path, sep="\t", header=None, index_col=0)[1] for path in paths
    )
    rows = []
    for segments, share in diphthong_shares.items():
        lemma = convert_spanish_segments(segments)
        (vowel,) = LAST_MID_VOWEL.findall(lemma)
        prediction = unchanged_predictions[segments]
        rows += [
            (lemma, lemma, "unchanged", vowel, 1 - share, prediction),
            (lemma, LAST_MID_VOWEL.sub(DIPHTHONGS[vowel], lemma), "diphthong", vowel, share, 1 - prediction),
        ]
    return assign_halves(pd.DataFrame(rows, columns=["lemma", "form", "type", "vowel", "production", "rule_model"]))


EXPERIMENTS = {
    NAME: NamedExperiment(
        read_albright_2001,
        "es",
        (SHARES, PREDICTIONS),
        {"rule_model": "Albright et al., rules"},
        task="choice",
        lexicon=NAME,
        design_factors=["vowel"],
        references=["albright2001"],
        stems=33,
    )
}
