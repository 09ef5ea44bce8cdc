"""Build the `open-german` lexicon: Wiktionary's nouns, selected and counted by wordfreq. Run it with `make lexicon`."""

from importlib.metadata import distribution
from pathlib import Path

import pandas as pd
import pyarrow
from pyarrow import parquet
from wordfreq import top_n_list, word_frequency

from hf_pasttense.data.lexicons.open_lexicon import OPEN_GERMAN_FILE

NOTICE_FILE = Path(__file__).parent.parent / "data_cards" / "open-german" / "NOTICE.md"
NOUN_COUNT = 4000
GENDERS = {"m": "MASC", "f": "FEM", "n": "NEUT"}
# wordfreq ignores case, so nouns such as Ich and Muss get the counts of other words. Their plurals are rare, though.
FUNCTION_WORD_COUNT = 120
MIN_PLURAL_SHARE = 0.005


def get_frequency(word: str) -> int:
    """Return the frequency of `word` per 100 million tokens."""
    return round(1e8 * word_frequency(word, "de"))


def build_nouns() -> pd.DataFrame:
    """Return a row for each plural of the NOUN_COUNT nouns with the most frequent singulars."""
    table = pd.read_csv(str(distribution("german-nouns").locate_file("german_nouns/nouns.csv")), dtype=str)
    table = table[(table["pos"] == "Substantiv") & table["genus"].isin(GENDERS)]
    table = table[table["lemma"] == table["nominativ singular"]]
    nouns = pd.concat(
        pd.DataFrame({"lemma": table["lemma"], "form": table[column], "features": table["genus"].map(GENDERS)})
        for column in ("nominativ plural", "nominativ plural 1", "nominativ plural 2")
    ).dropna()
    is_word = nouns[["lemma", "form"]].apply(lambda words: words.str.fullmatch("[A-ZÄÖÜ][a-zäöüß]+")).all(axis=1)
    nouns = nouns[is_word & ~nouns["lemma"].str.lower().isin(top_n_list("de", FUNCTION_WORD_COUNT))].drop_duplicates()
    nouns = nouns.assign(frequency=nouns["form"].map(get_frequency), singular=nouns["lemma"].map(get_frequency))
    nouns = nouns[nouns["frequency"] > MIN_PLURAL_SHARE * nouns["singular"]]
    nouns = nouns.sort_values(["singular", "lemma", "features", "form"], ascending=[False, True, True, True])
    return nouns[nouns["lemma"].isin(nouns["lemma"].unique()[:NOUN_COUNT])].drop(columns="singular")


if __name__ == "__main__":
    # wordfreq's license requires attribution in every copy of the frequencies, which rules out CSV.
    attribution = {"license": "CC-BY-SA-4.0", "notice": NOTICE_FILE.read_text("utf-8")}
    rows = pyarrow.Table.from_pandas(build_nouns(), preserve_index=False)
    parquet.write_table(rows.replace_schema_metadata(attribution), OPEN_GERMAN_FILE, compression="zstd")
