"""Rácz, Beckner, Hay & Pierrehumbert (2020): a regular or an irregular past for 156 English nonce verbs."""

from functools import cache

import numpy as np
import pandas as pd

from hf_pasttense.data.experiments.named import NamedExperiment, assign_halves
from hf_pasttense.data.lexicons.named_sources import RACZ_2020_REPOSITORY
from hf_pasttense.io.downloads import RemoteFile, fetch_files
from hf_pasttense.morphology.english import REGULARITIES, to_american
from hf_pasttense.morphology.notation import ENGLISH, to_ipa

NAME = "racz-2020"
TRIALS = RemoteFile(
    "petyaracz/Racz2024rules/3c75031a57a198072e9354343d82a973497834b5/dat/exp_data_with_rules.gz",
    "8582c7fd01875d17dced2f5eedc89e4c5b7ee29a05e238137f7f606950cd8137",
)
VERBS = RemoteFile(
    f"{RACZ_2020_REPOSITORY}/256verbs_print_forms.txt",
    "176b75b36691eb06f02c48994031f8a9705879a99a85fa149acb4cc3518357b9",
)


def read_racz_2020() -> pd.DataFrame:
    """Return each participant's first choice for each verb in the first test phase. Later phases were primed."""
    trials_path, verbs_path = fetch_files("the experiment of Rácz et al. (2020)", TRIALS, VERBS)
    columns = ["participant_id", "disc", "category", "phase", "resp_reg"]
    trials = pd.read_csv(trials_path, sep="\t", usecols=columns).query("phase == 'test1'")
    trials = trials.drop_duplicates(["participant_id", "disc"])
    verbs = pd.read_csv(verbs_path, index_col="base.form", keep_default_na=False).loc[trials["disc"]]
    convert_disc = cache(lambda word: to_american(to_ipa(word, "disc")))
    rows = {
        "participant": trials["participant_id"].to_numpy(),
        "lemma": list(map(convert_disc, verbs.index)),
        "spelling": verbs["base.print"].to_numpy(),
        "category": trials["category"].to_numpy(),
    }
    for option_number, regularity in enumerate(REGULARITIES, start=1):
        rows[f"option_{option_number}"] = verbs[f"{regularity}.form"].map(convert_disc).to_numpy()
        rows[f"option_{option_number}_spelling"] = verbs[f"{regularity}.print"].to_numpy()
    rows["response"] = np.where(trials["resp_reg"] == 1, rows["option_1"], rows["option_2"])
    return assign_halves(pd.DataFrame(rows))


EXPERIMENTS = {
    NAME: NamedExperiment(
        read_racz_2020,
        ENGLISH,
        (TRIALS, VERBS),
        published_rho={"Rácz et al., rules": 0.61, "Rácz et al., analogy": 0.61},
        task="choice",
        option_types=REGULARITIES,
        lexicon=NAME,
        design_factors=["category"],
        references=["racz2020"],
        stems=156,
        people=222,
        ceiling=0.96,
    )
}
