"""SIGMORPHON 2021, part 2: ratings of two forms for each English, German and Dutch nonce verb."""

from functools import cache, partial

import pandas as pd

from hf_pasttense.data.experiments.named import NamedExperiment, assign_halves
from hf_pasttense.data.lexicons.named_sources import SIGMORPHON_LANGUAGES
from hf_pasttense.io.downloads import RemoteFile, fetch_files
from hf_pasttense.morphology.english import REGULARITIES, spell_inflection, to_american
from hf_pasttense.morphology.notation import ENGLISH

DIRECTORY = "sigmorphon/2021Task0/a8b31713b838bdb32a9bd84a866ee7d330a0badb/part2"
# (SHA-256 of the trials, stem count, participant count, noise ceiling)
LANGUAGES = {
    "deu": ("a23d5200c843a55373bc9befd7b361392f6f8f41c544652c72f03e4cd14878b3", 75, 72, 0.71),
    "nld": ("341e05c1ae7a8b80ce74282468addc6ce85736f778aa08ea247aacfe69302a23", 61, 71, 0.64),
    "eng": ("b5cd3a3a1d28b2c35395d93e248192636c3eaec67b543e7d03c860a8b046b44a", 72, 71, 0.36),
}


def read_ratings(file: RemoteFile, language: str) -> pd.DataFrame:
    """Return the trials in `file`, without those whose stem was taken for a real word. English gets spellings."""
    (path,) = fetch_files("the ratings of SIGMORPHON 2021", file)
    trials = pd.read_csv(path, sep="\t", keep_default_na=False)
    trials["form_index"] = trials.groupby(
        ["lemma", "form"], sort=False
    ).ngroup()  # the filter must not reorder the forms
    trials = trials.query("isreal == 0").sort_values("form_index", kind="stable", ignore_index=True)
    rows = trials[["pid", "lemma", "form", "past_rating"]].set_axis(["participant", "lemma", "form", "rating"], axis=1)
    rows = rows.assign(
        condition=trials["condition"], type=trials["condition"].map(dict(enumerate(REGULARITIES, start=1)))
    )
    if language == "de":  # each condition has both weak participles in -t and strong ones in -n
        endings = rows["form"].str[-1]
        has_one_ending = endings.groupby(rows["lemma"]).transform("nunique") == 1
        rows["type"] = endings.mask(has_one_ending & (rows["condition"] == 2), endings + "_2")
    if language == ENGLISH:
        rows[["lemma", "form"]] = rows[["lemma", "form"]].map(cache(to_american))
        rows[["spelling", "form_spelling"]] = list(map(cache(spell_inflection), rows["lemma"], rows["form"]))
    return assign_halves(rows)


def _create_experiment(name: str, sha256: str, stems: int, people: int, ceiling: float) -> NamedExperiment:
    file = RemoteFile(f"{DIRECTORY}/{name}.judgements.individual.dev", sha256)
    language = SIGMORPHON_LANGUAGES[name]
    return NamedExperiment(
        partial(read_ratings, file, language),
        language,
        [file],
        task="rating",
        lexicon=f"sigmorphon-2021-{name}",
        design_factors=["condition"],
        rating_scale=(0, 7),
        references=["pimentel2021"],
        stems=stems,
        people=people,
        ceiling=ceiling,
    )


EXPERIMENTS = {f"sigmorphon-2021-{name}": _create_experiment(name, *metadata) for name, metadata in LANGUAGES.items()}
