"""Hayes, Zuraw, Siptár & Londe (2009): the dative suffix -nak or -nek for 1,602 Hungarian nonce nouns."""

import pandas as pd

from hf_pasttense.data.experiments.named import NamedExperiment, assign_halves
from hf_pasttense.data.lexicons.named_sources import HAYES_DIRECTORY, build_hungarian_dative
from hf_pasttense.io.downloads import RemoteFile, fetch_files

NAME = "hayes-2009"
TRIALS = RemoteFile(
    f"{HAYES_DIRECTORY}/HayesZurawSiptarLonde_webSurveyData.xls",
    "ec0db2a0b528cf863ae7135d42202c8618a35b2b0c8724d2811ee491f244b667",
)
SUFFIXES = {"back": "nak", "front": "nek"}
AGREEMENT_COLUMNS = {
    "AGREE(back,nonlocal)": "agree_back",
    "AGREE(nonhigh_front,local)": "agree_nonhigh_front",
    "AGREE(low_front,local)": "agree_low_front",
    "AGREE(double_front,local)": "agree_double_front",
}


def read_hayes_2009() -> pd.DataFrame:
    """Return the choice trials. The participants' age and sex are omitted."""
    (path,) = fetch_files("the experiment of Hayes et al.", TRIALS)
    trials = pd.read_excel(path, engine="calamine", keep_default_na=False)
    stems = trials["stem"].str.lower()
    rows = pd.DataFrame({"participant": trials["subject_code"], "lemma": stems})
    for option_number, suffix in enumerate(SUFFIXES.values(), start=1):
        rows[f"option_{option_number}"] = [build_hungarian_dative(stem, suffix) for stem in stems]
    rows["response"] = list(map(build_hungarian_dative, stems, trials["option_chosen"]))
    return assign_halves(rows.join(trials[list(AGREEMENT_COLUMNS)].rename(columns=AGREEMENT_COLUMNS)))


EXPERIMENTS = {
    NAME: NamedExperiment(
        read_hayes_2009,
        "hu",
        [TRIALS],
        task="choice",
        option_types=list(SUFFIXES),
        lexicon=NAME,
        design_factors=list(AGREEMENT_COLUMNS.values()),
        references=["hayes2009"],
        stems=1602,
        people=131,
    )
}
