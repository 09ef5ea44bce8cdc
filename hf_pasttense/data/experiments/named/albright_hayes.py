"""The 58 nonce verbs of Albright & Hayes (2003), with people's productions and ratings of their pasts."""

import pandas as pd

from hf_pasttense.data.experiments.named import NamedExperiment, assign_halves
from hf_pasttense.data.lexicons import named_sources
from hf_pasttense.data.lexicons.named_sources import MINGEN_REPOSITORY, convert_mingen_segments
from hf_pasttense.io.downloads import RemoteFile, fetch_files
from hf_pasttense.morphology.english import build_regular_past, spell_inflection
from hf_pasttense.morphology.notation import ENGLISH

ALBRIGHT_HAYES = "albright-hayes-2003"
MODEL_COLUMNS = {"Rule-based model predicted": "rule_model", "Analogical model predicted": "analogy_model"}

STEMS = RemoteFile(
    f"{named_sources.MA_GAO_REPOSITORY}/Test/Nonce.csv",
    "3e959e5b4643f316041376854fb55623390fbc961c1a45d28a77fcbde22ed3ed",
)
MEANS = RemoteFile(
    f"{named_sources.MA_GAO_REPOSITORY}/HumanNonceData.csv",
    "df6282257c9fd0c89a53e70d90f1055f135c1d1c8143b04a3e284d1b36d522b6",
)
FORMS = RemoteFile(
    f"{MINGEN_REPOSITORY}/albrighthayes2003/Wug_ipa.tsv",
    "d6585d97c02e854a02d3049a44b54e1692e6a38702d22609ba23ffa8fcb2becf",
)
FILES = STEMS, MEANS, FORMS
MA_GAO_SPELLINGS = {"gezz": "ghez", "scride": "skride", "wiss": "whiss"}
CORRECTED_SPELLINGS = {"prɛk": "preck"}  # the source repeats "proke"


def read_albright_hayes() -> pd.DataFrame:
    """Return the 132 forms, with their spellings and the ratings that the authors' two models predict."""
    stems_path, responses_path, forms_path = fetch_files("the nonce verbs of Albright & Hayes", *FILES)
    stems = pd.read_csv(stems_path, index_col="Verb.")["ipa_root"]
    responses = pd.read_csv(responses_path, index_col="Verb.")
    forms = pd.read_csv(forms_path, sep="\t", skiprows=1)
    forms["verb"] = forms["lemma"].replace(MA_GAO_SPELLINGS)
    forms = forms.rename(columns=MODEL_COLUMNS | {"mean_rating": "rating", "production_prob": "production"})
    forms["form"] = forms["past_ipa"].map(convert_mingen_segments)
    columns = ["form", "past_orth", "rating", "production", *MODEL_COLUMNS.values()]

    rows = []
    for verb, lemma in stems.items():
        verb_forms = forms[forms["verb"] == verb]
        spelling, lemma_type = verb_forms[["lemma", "lemma_type"]].iloc[0]
        regular, *irregulars = verb_forms[columns].to_dict("records")
        if spelling == "chind":  # its first irregular, the unchanged stem, is missing from the table of forms
            irregulars.insert(0, {"form": lemma})
        means = responses.loc[verb]
        regular |= {"form": build_regular_past(lemma), "rating": means["Reg_rate"], "production": means["Reg_pro"]}
        irregulars[0] |= {"rating": means["Irr_rate"], "production": means["Irr_pro"]}
        for form_type, row in zip(("regular", "irregular", "irregular_2"), [regular, *irregulars], strict=False):
            form_spelling = CORRECTED_SPELLINGS.get(row["form"], row.pop("past_orth", None))
            if form_type == "regular" or row["form"] == lemma:  # the source has typos in these, such as "gledd"
                _, form_spelling = spell_inflection(lemma, row["form"], spelling)
            spellings = {"spelling": spelling, "form_spelling": form_spelling}
            rows.append(spellings | {"lemma": lemma, "type": form_type, "lemma_type": lemma_type} | row)
    return assign_halves(pd.DataFrame(rows), stems.tolist())


EXPERIMENTS = {
    ALBRIGHT_HAYES: NamedExperiment(
        read_albright_hayes,
        ENGLISH,
        FILES,
        {"rule_model": "Albright & Hayes, rules", "analogy_model": "Albright & Hayes, analogy"},
        task="rating",
        lexicon=ALBRIGHT_HAYES,
        design_factors=["lemma_type"],
        rating_scale=(1, 7),
        references=["albright2003"],
        stems=58,
    )
}
