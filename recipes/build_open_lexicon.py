"""Build the `open` lexicon and its dataset files: `python recipes/build_open_lexicon.py`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import yaml
from huggingface_hub import DatasetCard
from lemminflect import Inflections
from pyarrow import parquet
from wordfreq import word_frequency

from hf_pasttense.data.lexicons.export import write_dataset
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.open_lexicon import OPEN_LEXICON_FILE
from hf_pasttense.data.lexicons.pronunciation import look_up_words
from hf_pasttense.data.lexicons.splits import HELD_OUT_SHARE, SPLIT_SEED, sample_lemmas
from hf_pasttense.morphology.english import (
    IRREGULAR,
    REGULAR,
    REGULAR_CLASSES,
    build_regular_past,
    derive_verb_class,
    get_regularity,
)

CARD_DIRECTORY = Path(__file__).parent.parent / "data_cards" / "open"
CORRECTIONS = yaml.safe_load(Path(__file__).with_name("open_lexicon_corrections.yaml").read_text("utf-8"))
TEST_SIZES = {REGULAR: 400, IRREGULAR: 50}
PROTECTED_ROW_COUNT = 50  # the lemmas of this many most frequent rows are never held out

Readings = dict[str, list[str]]


def read_spelled_pasts() -> dict[str, list[str]]:
    """Return each verb of lemminflect's table with its pasts, the default one first."""
    pasts = {}
    for verb, forms in sorted(Inflections()._getInflDict().items()):
        if "VBD" in forms and verb.isalpha() and verb.islower() and verb not in CORRECTIONS["left_out"]:
            pasts[verb] = [past for past in forms["VBD"] if past.isalpha() and past not in CORRECTIONS["dropped_pasts"]]
            if verb in CORRECTIONS["added_pasts"]:
                pasts[verb].append(CORRECTIONS["added_pasts"][verb])
    return pasts


def has_regular_suffix(verb: str, past: str) -> bool:
    """Return True if `past` is spelled with an added -ed or -d."""
    return past.endswith("ed") and len(past) > len(verb)


def pronounce_stem(verb: str, pasts: list[str], readings: Readings) -> str:
    """Return the reading of `verb`. Regular `pasts` are always verbs, so they disambiguate heteronyms."""
    if verb in CORRECTIONS["stems"]:
        return CORRECTIONS["stems"][verb]
    inferred_stems = [
        stem
        for past in pasts
        if has_regular_suffix(verb, past)
        for form in readings.get(past, [])
        for stem in (form[:-2], form[:-1])
        if stem and derive_verb_class(stem, form) in REGULAR_CLASSES
    ]
    attested = [stem for stem in inferred_stems if stem in readings[verb]]
    stems = attested or inferred_stems or readings[verb]
    # Verbs in -ate have a full vowel where their adjectives have a reduced one.
    return next((stem for stem in stems if verb.endswith("ate") and stem.endswith("eɪt")), stems[0])


def pronounce_irregular(
    verb: str, past: str, stem: str, pronunciations: dict[tuple[str, str], tuple[str, str]], readings: Readings
) -> str | None:
    """Return the reading of `past`. A compound follows its base in `pronunciations`, so its prefix matches `stem`."""
    if past in CORRECTIONS["pasts"]:
        return CORRECTIONS["pasts"][past]
    if past == verb:
        return stem
    for start in range(2, len(verb) - 1):
        base = verb[start:], past[start:]
        if verb[:start] == past[:start] and base in pronunciations:
            base_stem, base_past = pronunciations[base]
            if stem.endswith(base_stem):
                return stem.removesuffix(base_stem) + base_past
    return readings[past][0] if past in readings else None


def build_verbs() -> pd.DataFrame:
    """Return a row for each past of each verb that the dictionary has, without splits."""
    pasts_by_verb = read_spelled_pasts()
    readings = look_up_words(sorted({word for verb, pasts in pasts_by_verb.items() for word in (verb, *pasts)}))
    pronunciations: dict[tuple[str, str], tuple[str, str]] = {}
    for verb in sorted(pasts_by_verb.keys() & readings.keys(), key=len):  # bases before their compounds
        stem = pronounce_stem(verb, pasts_by_verb[verb], readings)
        for past in pasts_by_verb[verb]:
            if has_regular_suffix(verb, past):
                pronunciations[verb, past] = stem, build_regular_past(stem)
            elif form := pronounce_irregular(verb, past, stem, pronunciations, readings):
                pronunciations[verb, past] = stem, form

    rows = [
        {
            "lemma": stem,
            "form": form,
            "frequency": max(1, round(word_frequency(past, "en") * 1e6)),
            "regularity": get_regularity(derive_verb_class(stem, form)),
            "verb_class": derive_verb_class(stem, form),
            "spelling": verb,
            "form_spelling": past,
        }
        for (verb, past), (stem, form) in pronunciations.items()
    ]
    # Of two spellings of one past (traveled, travelled), the more frequent is kept.
    verbs = pd.DataFrame(rows).sort_values(["spelling", "frequency"], ascending=[True, False], kind="stable")
    return verbs.drop_duplicates(["spelling", "form"], ignore_index=True)


def assign_open_splits(verbs: pd.DataFrame) -> pd.DataFrame:
    """Return `verbs` with a `split` column."""
    rng = np.random.default_rng(SPLIT_SEED)
    protected_lemmas = verbs.nlargest(PROTECTED_ROW_COUNT, "frequency")["lemma"]
    candidates = verbs[~verbs["lemma"].isin(protected_lemmas)]

    # A test verb has one past, and neither its stem nor its past sounds like any other verb's.
    sounds = verbs[["lemma", "form"]].stack()
    row_counts = sounds.reset_index(level=0).groupby(0)["level_0"].nunique()
    is_unique = (verbs["lemma"].map(row_counts) == 1) & (verbs["form"].map(row_counts) == 1)
    test_candidates = candidates[is_unique[candidates.index]]
    test_lemmas = [
        lemma
        for regularity, size in TEST_SIZES.items()
        for lemma in sample_lemmas(test_candidates[test_candidates["regularity"] == regularity], size, rng)
    ]
    remaining = candidates[~candidates["lemma"].isin(test_lemmas)]
    dev_lemmas = sample_lemmas(remaining, round(HELD_OUT_SHARE * remaining["lemma"].nunique()), rng)
    split_by_lemma = dict.fromkeys(test_lemmas, "test") | dict.fromkeys(dev_lemmas, "validation")
    return verbs.assign(split=[split_by_lemma.get(lemma, "train") for lemma in verbs["lemma"]])


def main() -> None:
    """Write the package's Parquet file and the data card's files."""
    verbs = assign_open_splits(build_verbs())
    # wordfreq's license requires attribution in every copy of the frequencies, which rules out CSV.
    attribution = {"license": "CC-BY-SA-4.0", "notice": (CARD_DIRECTORY / "NOTICE.md").read_text("utf-8")}
    table = pyarrow.Table.from_pandas(verbs, preserve_index=False).replace_schema_metadata(attribution)
    parquet.write_table(table, OPEN_LEXICON_FILE, compression="zstd")
    write_dataset(load_lexicon("open"), CARD_DIRECTORY, card=DatasetCard.load(CARD_DIRECTORY / "README.md"))
    print(pd.crosstab(verbs["split"], verbs["regularity"]))


if __name__ == "__main__":
    main()
