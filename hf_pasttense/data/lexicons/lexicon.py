"""The `Lexicon`: loading it from a named source or from a user's files, folding it, and checking it."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from hf_pasttense import Record
from hf_pasttense.data.lexicons.language import (
    Language,
    derive_labels,
    normalize_language_code,
    normalize_notation_name,
)
from hf_pasttense.data.lexicons.named_sources import (
    MATCHING_LEXICONS,
    OPEN_SOURCES,
    PAPER_SOURCES,
    hold_out_rare_lemmas,
    is_named_source,
)
from hf_pasttense.data.lexicons.splits import (
    COLUMNS,
    ITEM_COLUMNS,
    NO_TEST_WORDS,
    assign_folds,
    assign_splits,
    has_trained_lemma,
    hash_rows,
    is_also_held_out,
)
from hf_pasttense.data.lexicons.user_words import UserWords, read_user_words
from hf_pasttense.errors import InputError, suppress_notices
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.sources import Source, get_source_name
from hf_pasttense.morphology.english import IRREGULAR, REGULARITIES, VERB_CLASSES
from hf_pasttense.morphology.notation import ENGLISH, PAPER_NOTATION, SPELLING, TRANSCRIPTIONS, VARIANTS, Notation
from hf_pasttense.morphology.pairs import NO_FEATURES, FeatureSystem
from hf_pasttense.morphology.structure import assign_families

logger = logging.getLogger(__name__)

MAX_RARE_SYMBOL_ROWS = 3


@dataclass(frozen=True)
class Lexicon:
    """One row for each form of each word, with its split."""

    name: str
    verbs: pd.DataFrame  # all COLUMNS, with None in missing ones, and any extra columns of the user's
    origin: Literal["paper", "matching", "user"] = "user"  # PAPER_SOURCES, MATCHING_LEXICONS or a user's files
    notation: Notation = PAPER_NOTATION
    features: FeatureSystem = NO_FEATURES
    language: str | None = ENGLISH
    is_english_past: bool = True  # if so, labels can be derived by rule
    test_name: str | None = None  # if the test words have another source than `name`
    has_explicit_dev: bool = False  # the user supplied the dev words, so they are never trained on
    stated_notation: str | None = None
    stated_language: str | None = None

    @cached_property
    def sha256(self) -> str:
        """A hash of the parsed rows, independent of the file format."""
        return hash_rows(self.verbs[[column for column in self.verbs if column in COLUMNS and self.has_column(column)]])

    @cached_property
    def other_columns_sha256(self) -> str:
        return hash_rows(self.verbs.drop(columns=list(COLUMNS)))

    @property
    def is_paper_source(self) -> bool:
        return self.origin == "paper"

    @property
    def is_open(self) -> bool:
        return self.origin != "user" and self.name in OPEN_SOURCES

    @cached_property
    def has_dev(self) -> bool:
        return bool((self.verbs["split"] == "validation").any())

    @cached_property
    def has_variants(self) -> bool:
        return bool(self.verbs.duplicated([*ITEM_COLUMNS, "split"]).any())

    @property
    def trainable_rows(self) -> pd.DataFrame:
        """The rows that a run may train on: the train split, and the validation split unless the user supplied it."""
        return self.split("train") if self.has_explicit_dev else self.split("train", "validation")

    def split(self, *names: str) -> pd.DataFrame:
        """Return the rows of the splits with these `names`."""
        return self.verbs[self.verbs["split"].isin(names)]

    def has_column(self, column: str) -> bool:
        """Return True if the trainable rows have values in `column`. A dev or test file may lack them."""
        return column in self._filled_columns

    def require_column(self, column: str, purpose: str) -> None:
        """Raise InputError if the lexicon lacks `column`. `purpose` is the subject of the message."""
        if not self.has_column(column):
            raise InputError(
                f"{purpose} needs a {column!r} column, which {self.name} does not have. If it has one under another "
                f"heading, add --columns {column}=HEADING."
            )

    def to_spelling(self) -> "Lexicon":
        """Return the same words in the same splits, with their spellings as `lemma` and `form`."""
        if not self.notation.is_ipa:
            return self
        spellings = self.verbs[["spelling", "form_spelling"]]
        if not (spellings.notna() & (spellings != "")).all(axis=None):
            raise InputError(f"To be read as spelling, every word of {self.name} needs 'spelling' and 'form_spelling'.")
        rows = self.verbs.assign(lemma=spellings["spelling"], form=spellings["form_spelling"])
        return replace(self, verbs=rows, notation=Notation({}, is_english_ipa=False, name=SPELLING))

    def merge_splits(self) -> "Lexicon":
        """Return the lexicon with every row as a training row."""
        rows = self.verbs.assign(split="train").drop_duplicates(list(COLUMNS), ignore_index=True)
        return replace(self, verbs=rows, test_name=NO_TEST_WORDS, has_explicit_dev=False)

    @cached_property
    def _filled_columns(self) -> set[str]:
        return {name for name, values in self.trainable_rows.items() if values.notna().all() and (values != "").any()}


def load_lexicon(
    data: Source = "open",
    dev: Source | None = None,
    test: Source | None = None,
    columns: ColumnNames = None,
    language: str | None = None,
    notation: str | None = None,
) -> Lexicon:
    """Load a named lexicon or a user's words.

    Args:
        data: A lexicon's name, a file, a Hub dataset or a table in memory.
        dev: The validation words, if they are not to be drawn from `data`.
        test: The test words, if they are not to be drawn from `data`.
        columns: The headings of the columns that are not recognized automatically.
        language: A language code. By default, English is detected.
        notation: One of NOTATIONS. By default, IPA and spelling are detected.
    """
    return _load_with_user_words(data, dev, test, columns, language, notation)[0]


def list_label_names(lexicon: Lexicon, column: str) -> list[str]:
    """Return the values of `column`, `regularity` or `verb_class`: all English labels if they suffice, else sorted."""
    english_labels = REGULARITIES if column == "regularity" else VERB_CLASSES
    labels = set(lexicon.verbs[column].dropna())
    return list(english_labels) if labels <= set(english_labels) else sorted(labels)


def select_fold(lexicon: Lexicon, folds: int, fold: int, fold_by: str = "lemma", folds_over: str = "all") -> Lexicon:
    """Return `lexicon` with one cross-validation fold as its test split. The folds are the same in every run.

    Args:
        folds: The number of folds.
        fold: The fold to test on, counted from 1.
        fold_by: The unit that stays within one fold: "lemma" or "family".
        folds_over: "all", or "training" to exclude the lexicon's test split.
    """
    if fold > folds:
        raise InputError(f"There is no fold {fold} of {folds}.")
    rows = lexicon.verbs if folds_over == "all" else lexicon.split("train", "validation")
    dev_rows = lexicon.split("validation") if lexicon.has_explicit_dev else rows[:0]
    rows = rows.drop(index=dev_rows.index)
    is_in_dev = is_also_held_out(pd.concat([rows.assign(split="train"), dev_rows]))
    rows = rows[~is_in_dev[rows.index]]
    groups = rows["lemma"]
    if fold_by == "family":
        groups = groups.map(assign_families(zip(rows["lemma"], rows["form"], strict=True)))
    if groups.nunique() < folds:
        raise InputError(f"{lexicon.name} has too few words for {folds} folds by {fold_by}.")
    is_test = assign_folds(groups, rows["regularity"] == IRREGULAR, folds) == fold - 1
    rows = assign_splits(pd.concat([rows.assign(split=np.where(is_test, "test", "train")), dev_rows]))
    return replace(lexicon, verbs=rows, test_name=f"{lexicon.name}, fold {fold} of {folds} by {fold_by}")


def check_lexicon(
    data: Source,
    dev: Source | None = None,
    test: Source | None = None,
    columns: ColumnNames = None,
    language: str | None = None,
    notation: str | None = None,
) -> Record:
    """Load a lexicon as `load_lexicon` does, and report how it was read and which rows look suspicious."""
    lexicon, user_words = _load_with_user_words(data, dev, test, columns, language, notation)
    if user_words is None:
        rows = lexicon.verbs.assign(file=lexicon.name, line=lexicon.verbs.index + 1)
    else:
        rows = user_words.rows[[*COLUMNS, "file", "line"]]
    tables = user_words.tables.values() if user_words else ()

    texts = rows["lemma"] + " " + rows["form"]
    row_counts = Counter(symbol for lemma, form in rows[["lemma", "form"]].to_numpy() for symbol in {*lemma, *form})
    training_rows = lexicon.split("train")
    training_symbols = set("".join(training_rows["lemma"].tolist() + training_rows["form"].tolist()))
    is_seen = has_trained_lemma(lexicon.verbs)
    full_text = "\n".join(texts.tolist())
    used_variants = [[variant for variant in variants if variant in full_text] for variants in VARIANTS]
    index_by_length = texts.str.len().sort_values(kind="stable").index
    example_forms = rows.loc[index_by_length[[0, len(rows) // 2, -1]], "form"]
    return {
        "name": lexicon.name,
        "language": lexicon.language,
        "notation": lexicon.notation.name,
        "read_as": Language(lexicon.language, lexicon.notation.name, lexicon.is_english_past).description,
        "files": [table.describe() | {"lines_without_form": list(table.dropped_lines)} for table in tables],
        "splits": lexicon.verbs["split"].value_counts().to_dict(),
        "sizes": {
            column: lexicon.verbs[column].value_counts().to_dict()
            for column in ("regularity", "verb_class", "features")
            if lexicon.has_column(column)
        },
        "symbols": dict(sorted(row_counts.items())),
        "segmentation": {form: list(form) for form in example_forms},
        "kept_apart": [variants for variants in used_variants if len(variants) > 1],
        "rare_symbols": {
            symbol: _to_findings(rows[texts.str.contains(symbol, regex=False)])
            for symbol, count in sorted(row_counts.items())
            if count <= MAX_RARE_SYMBOL_ROWS and symbol != " "
        },
        "symbols_not_in_training": sorted(row_counts.keys() - training_symbols),
        "duplicates": _to_findings(rows[rows.duplicated(["lemma", "form", "features", "spelling", "split"])]),
        "contradictions": _to_findings(_find_contradictions(rows, lexicon)),
        "seen_lemmas": {split: int(is_seen[lexicon.split(split).index].sum()) for split in ("validation", "test")},
        "overlap": _to_findings(rows[is_also_held_out(rows)]),
    }


def _load_with_user_words(
    data: Source, dev: Source | None, test: Source | None, columns: ColumnNames, language: object, notation: object
) -> tuple[Lexicon, UserWords | None]:
    """Return the lexicon and, unless `data` is a name, the rows that it was built from."""
    stated_language = normalize_language_code(language)
    stated_notation = normalize_notation_name(notation)
    if is_named_source(data):
        if dev is not None or test is not None or columns:
            raise InputError(f"{data} has its own splits and columns. To test on other verbs, use `evaluate --test`.")
        lexicon = _load_named_lexicon(str(data), stated_language, stated_notation)
        return lexicon.to_spelling() if stated_notation == SPELLING else lexicon, None
    words = read_user_words({"train": data, "validation": dev, "test": test}, columns, stated_language, stated_notation)
    dev_name = get_source_name(data if dev is None else dev)
    lexicon = _build_lexicon(words, get_source_name(data), dev_name, None if test is None else get_source_name(test))
    return replace(lexicon, stated_language=stated_language, stated_notation=stated_notation), words


def _load_named_lexicon(name: str, stated_language: str | None, stated_notation: str | None) -> Lexicon:
    if name in PAPER_SOURCES:
        if stated_language not in (None, ENGLISH) or stated_notation in TRANSCRIPTIONS:
            raise InputError(f"{name} is English, in IPA or with --notation spelling.")
        return Lexicon(name, PAPER_SOURCES[name].read().assign(features=""), origin="paper")
    source = MATCHING_LEXICONS[name]
    if stated_language not in (None, source.language) or stated_notation not in (None, SPELLING, source.notation):
        raise InputError(f"{name} is in the language {source.language!r}, and in {source.notation}.")
    rows = hold_out_rare_lemmas(source.read())
    with suppress_notices():  # they concern a user's files; the data card documents this source
        words = read_user_words({"train": rows}, None, source.language, source.notation)
    return replace(_build_lexicon(words, name, name, None), origin="matching")


def _build_lexicon(words: UserWords, name: str, dev_name: str, test_name: str | None) -> Lexicon:
    """Deduplicate and split `words`. Explicit splits are kept, except that no held-out row is also trained on."""
    rows = words.rows.drop(columns=["file", "line"]).drop_duplicates(list(COLUMNS), ignore_index=True)
    is_leaked = is_also_held_out(rows)
    if is_leaked.any():
        logger.warning(f"{is_leaked.sum():,} training rows of {name} are dev or test rows too, and are not trained on.")
    rows = rows[~is_leaked].reset_index(drop=True)
    explicit_splits = set(rows["split"])
    is_held_out = rows["split"] != "train"
    is_seen = has_trained_lemma(rows)[is_held_out]
    if is_seen.any():
        logger.warning(
            f"{is_seen.sum():,} of the {len(is_seen):,} held-out rows of {name} have a lemma that is trained on in "
            "another form. Accuracy is given for seen and unseen lemmas apart."
        )

    has_split_column = "split" in words.tables["train"]
    is_split_by_item = is_seen.sum() > len(is_seen) / 2  # holding out lemmas would remove those that are tested
    if has_split_column and explicit_splits == {"train"}:
        test_name = NO_TEST_WORDS
    elif not is_split_by_item and ("test" in explicit_splits or not has_split_column):
        rows = assign_splits(rows)
    elif "test" not in explicit_splits:
        rows = pd.concat([rows, rows[is_held_out].assign(split="test")], ignore_index=True)
        test_name = f"the dev words of {dev_name}"
        logger.warning(
            f"There are no test words, so accuracy is measured on {test_name}, which also choose the best epoch."
        )
    if not (rows["split"] == "train").any():
        raise InputError(f"{name}: no lemma is left for the train split.")
    return Lexicon(
        name,
        rows,
        notation=words.notation,
        features=words.features,
        language=words.language.code,
        is_english_past=words.language.is_english_past,
        test_name=test_name,
        has_explicit_dev="validation" in explicit_splits,
    )


def _find_contradictions(rows: pd.DataFrame, lexicon: Lexicon) -> pd.DataFrame:
    """Return the `rows` of English pasts whose labels differ from those derived by rule, with a `note`."""
    if not lexicon.is_english_past:
        return rows[:0]
    labels = derive_labels(rows, lexicon.notation.is_ipa)
    has_other_class = rows["verb_class"].isin(VERB_CLASSES) & (rows["verb_class"] != labels["verb_class"])
    notes = "labelled " + rows["regularity"] + ", " + rows["verb_class"] + "; by rule " + labels["verb_class"]
    return rows.assign(note=notes)[(rows["regularity"] != labels["regularity"]) | has_other_class]


def _to_findings(rows: pd.DataFrame) -> list[Record]:
    return rows.filter(["file", "line", "lemma", "form", "note"]).to_dict("records")
