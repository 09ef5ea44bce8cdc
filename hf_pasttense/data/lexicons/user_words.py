"""Reading a user's words: from tables to validated rows in one notation."""

import logging
import re
import shlex
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from hf_pasttense.data.lexicons.language import Language, detect_language, fill_missing_labels
from hf_pasttense.data.lexicons.reading import WordReader
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.splits import COLUMNS, ITEM_COLUMNS, SPLITS, assign_item_ids
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.cells import parse_number
from hf_pasttense.io.headings import ColumnNames, find_columns, parse_column_names
from hf_pasttense.io.sources import Source
from hf_pasttense.io.tables import Table, read_table
from hf_pasttense.morphology.english import IRREGULAR, REGULAR, VERB_CLASSES, normalize_class_name
from hf_pasttense.morphology.notation import ENGLISH, IPA_LETTER, SPELLING, TRANSCRIPTIONS, Notation, check_word, to_ipa
from hf_pasttense.morphology.pairs import (
    FeatureSystem,
    Inflection,
    Pair,
    PairReader,
    map_case_variants,
    normalize_bundle,
    split_tags,
)

logger = logging.getLogger(__name__)

REGULARITY_ALIASES = {REGULAR: REGULAR, "reg": REGULAR, IRREGULAR: IRREGULAR, "irreg": IRREGULAR}
SPLIT_ALIASES = {split: split for split in SPLITS} | {"dev": "validation", "val": "validation"}
BLANK_CELLS = ("", "NA")
# Three digits after a point or a comma may be thousands or decimals.
UNAMBIGUOUS_NUMBER = re.compile(r"\d{1,12}([.,]\d\d?)?|\d([.,]\d+)?[eE]\+?0?\d")
SCRIPT_SAMPLE_SIZE = 1000
# Thresholds on the mean number of forms per item, from which the forms may be, probably are and surely are a paradigm.
MIN_POSSIBLE_PARADIGM_SIZE = 1.2
MIN_PROBABLE_PARADIGM_SIZE = 1.5
MIN_CERTAIN_PARADIGM_SIZE = 3


@dataclass(frozen=True)
class UserWords:
    """Every row of a user's tables, with its `file` and `line`, before deduplication and splitting."""

    rows: pd.DataFrame
    tables: dict[str, Table]  # by split
    notation: Notation
    features: FeatureSystem
    language: Language


def read_user_words(
    sources: Mapping[str, Source | None], columns: ColumnNames, stated_language: str | None, stated_notation: str | None
) -> UserWords:
    """Read `sources`, a source or None for each split. "train" comes first, and determines the notation for all."""
    tables = _read_tables(sources, columns, stated_notation)
    parts = []
    for split, table in tables.items():
        part = parse_word_table(table).assign(file=table.name, line=table.lines, split=split)
        if split == "train" and "split" in table:
            part["split"] = table.parse_column("split", partial(_resolve_alias, "split", SPLIT_ALIASES))
        words = list(zip(part["lemma"].tolist(), part["form"].tolist(), strict=True))
        if stated_notation in TRANSCRIPTIONS:
            words = table.map_rows(partial(_transcribe_inflection, stated_notation), words)
        if split == "train":
            language, notation = _detect_notation(table, words, part["features"], stated_language, stated_notation)
        words = table.map_rows(partial(_rewrite_inflection, notation), words)
        if split == "train":
            notation = notation.infer_syllabic_suffix(words)
        part["lemma"] = [lemma for lemma, _ in words]
        part["form"] = [notation.normalize_suffix(lemma, form) for lemma, form in words]
        parts.append(part)

    rows = pd.concat(parts, ignore_index=True)
    if len({"features" in table for table in tables.values()}) > 1:
        raise InputError("Either all of the data, dev and test files have a 'features' column, or none has.")
    rows["features"], features = _normalize_features(rows, tables["train"].name)
    start = 0
    for (split, table), part in zip(tables.items(), parts, strict=True):
        table_rows = rows[start : start + len(part)].reset_index(drop=True)
        _check_forms_per_item(table, table_rows, is_held_out=split != "train")
        start += len(part)
    if language.is_english_past:
        rows = fill_missing_labels(rows, notation.is_ipa)
    rows = _complete_optional_columns(rows).join(_parse_extra_columns(tables["train"]))
    return UserWords(rows, tables, notation, features, language)


def read_test_words(source: Source, snapshot: LexiconSnapshot, columns: ColumnNames, features: str) -> pd.DataFrame:
    """Read `source` in the notation and the language of `snapshot`. `features` is the default for rows without any."""
    table = read_table(source, columns).drop_missing_forms().expand_variants()
    rows = parse_word_table(table, WordReader(snapshot, features))
    _check_forms_per_item(table, rows, is_held_out=True)
    return fill_missing_labels(rows, snapshot.notation.is_ipa) if snapshot.is_english_past else rows


def parse_word_table(table: Table, reader: PairReader | None = None) -> pd.DataFrame:
    """Return all COLUMNS but `split` from `table`, with None in missing ones. A `reader` converts the words."""
    rows = pd.DataFrame(table.read_pairs(reader), columns=list(Pair._fields))
    parsers: dict[str, Callable[[str], object]] = {
        "frequency": _parse_frequency,
        "regularity": _parse_regularity,
        "verb_class": _parse_class_name,
        "spelling": str,
        "form_spelling": str,
    }
    for name, parse in parsers.items():
        rows[name] = table.parse_column(name, parse) if name in table else None
    if "frequency" in table:
        lines = pd.Series(table.lines)
        variant_counts = lines.map(lines.value_counts())
        rows["frequency"] = -(-rows["frequency"] // variant_counts)  # a cell's variants share its count, rounded up
        zero_lines = lines[rows["frequency"] == 0]
        if len(zero_lines):
            logger.warning(
                f"{table.name}, line {zero_lines.iloc[0]}: a frequency of 0 counts as 1, so that the word is kept "
                f"({len(zero_lines):,} such rows)."
            )
            rows.loc[zero_lines.index, "frequency"] = 1
    if "verb_class" in table:
        english_classes = rows["verb_class"].map(normalize_class_name, na_action="ignore")
        if english_classes.dropna().isin(VERB_CLASSES).all():
            rows["verb_class"] = english_classes
    return rows


def _read_tables(sources: Mapping[str, Source | None], columns: ColumnNames, notation: str | None) -> dict[str, Table]:
    present_sources = {split: source for split, source in sources.items() if source is not None}
    tables = {
        split: read_table(source, columns, has_sibling_files=len(present_sources) > 1)
        for split, source in present_sources.items()
    }
    for column, headings in parse_column_names(columns).items():
        if not any(column in find_columns(table.header, {column: headings}) for table in tables.values()):
            raise InputError(f"None of the files has the column {'+'.join(headings)!r}, which --columns names.")
    if notation == SPELLING:
        tables = {split: table.use_spellings() for split, table in tables.items()}
    return {split: table.drop_missing_forms().expand_variants() for split, table in tables.items()}


def _parse_frequency(text: str) -> int | None:
    if text in BLANK_CELLS:
        return None
    frequency = parse_number(text) if UNAMBIGUOUS_NUMBER.fullmatch(text) else -1.0
    if frequency < 0 or not frequency.is_integer():
        raise InputError(f"{text!r} is not a count. Write a whole number, without separators.")
    return int(frequency)


def _parse_regularity(text: str) -> str | None:
    return None if text in BLANK_CELLS else _resolve_alias("regularity", REGULARITY_ALIASES, text)


def _parse_class_name(text: str) -> str | None:
    return unicodedata.normalize("NFC", text) or None


def _resolve_alias(column: str, aliases: dict[str, str], text: str) -> str:
    if text.lower() not in aliases:
        raise build_unknown_name_error(column, text, aliases)
    return aliases[text.lower()]


def _parse_extra_columns(table: Table) -> pd.DataFrame:
    """Return the unrecognized columns, which a user's learner may read. A column of numbers gets a numeric type."""
    columns: dict[str, list[float] | list[str]] = {}
    for position in table.other_positions:
        heading = table.header[position]
        if heading not in ("", *COLUMNS, "file", "line", "weight"):
            cells = table.get_cells(position)
            columns[heading] = table.parse_numbers(position) if _is_numeric(cells) else cells
    return pd.DataFrame(columns)


def _is_numeric(cells: list[str]) -> bool:
    try:
        for cell in set(cells):
            parse_number(cell, decimal_mark=".")
    except InputError:
        return False
    return True


def _complete_optional_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Require each optional column in all training `rows` or in none. A held-out row's frequency defaults to 1."""
    training_rows = rows[rows["split"] == "train"]
    for column in ("frequency", "regularity", "verb_class"):
        blank_rows = training_rows[training_rows[column].isna()]
        if 0 < len(blank_rows) < len(training_rows):
            raise InputError(f"{blank_rows['file'].iloc[0]}, line {blank_rows['line'].iloc[0]}: the {column} is blank.")
    if training_rows["frequency"].notna().any():
        rows["frequency"] = rows["frequency"].astype(float).fillna(1).astype(int)
    variants = map_case_variants(rows["verb_class"].dropna())
    if variants:
        logger.warning(f"These classes differ from another only in case, and are kept apart: {', '.join(variants)}.")
    return rows


def _detect_notation(
    table: Table, words: list[Inflection], features: pd.Series, stated_language: str | None, stated_notation: str | None
) -> tuple[Language, Notation]:
    if not table.overrides.keys() >= {"lemma", "form"}:
        _check_single_script(table, words[:SCRIPT_SAMPLE_SIZE])
    texts = [word for pair in words for word in pair]
    notation = Notation.from_words(texts, name=stated_notation)
    if notation.has_optional_sounds:
        logger.warning(
            f"{table.name}: a sound in parentheses is left out, unless the other word of its row has it too."
        )
        words = [notation.resolve_optional_sounds(lemma, form) for lemma, form in words]
    elif any("(" in form and "(" not in lemma for lemma, form in words):
        logger.warning(f"{table.name}: parentheses are read as part of a form. Write each variant out, without notes.")
    pairs = pd.DataFrame(words, columns=["lemma", "form"]).assign(features=features.map(normalize_bundle))
    language = detect_language(pairs, table.name, stated_language, stated_notation)
    if language.notation and language.notation != stated_notation:
        notation = Notation.from_words(texts, name=language.notation)
    return language, replace(notation, is_english_ipa=language.code == ENGLISH and notation.is_ipa)


def _check_single_script(table: Table, words: Sequence[Inflection]) -> None:
    """Raise InputError if the lemmas of `words` are in spelling and the forms in IPA, or the reverse."""
    ipa_shares = [sum(bool(IPA_LETTER.search(pair[side])) for pair in words) / len(words) for side in (0, 1)]
    shared_stem_share = sum(lemma[1:-1] in form for lemma, form in words) / len(words)
    if min(ipa_shares) < 0.05 and max(ipa_shares) > 0.5 and shared_stem_share < 0.3:
        lemma_heading, form_heading = (table.header[table.positions[column][0]] for column in ("lemma", "form"))
        raise InputError(
            f"{table.name}: one of {lemma_heading!r} and {form_heading!r} is in IPA and the other is not. Its headings "
            f"are {', '.join(table.header)}. Name the two that belong together with {table.flag} lemma=…,form=…"
        )


def _transcribe_inflection(transcription: str, pair: Inflection) -> Inflection:
    return to_ipa(pair[0], transcription), to_ipa(pair[1], transcription)


def _rewrite_inflection(notation: Notation, pair: Inflection) -> Inflection:
    lemma, form = notation.resolve_optional_sounds(notation.rewrite(pair[0]), notation.rewrite(pair[1]))
    return check_word(lemma), check_word(form)


def _normalize_features(rows: pd.DataFrame, name: str) -> tuple[pd.Series, FeatureSystem]:
    """Return each row's bundle, and their system. Tags that differ only in case merge, unless `rows` contrast them."""
    raw_bundles = rows["features"]
    bundles = raw_bundles.map({text: normalize_bundle(text) for text in raw_bundles.unique()})
    if _loses_contrast(rows, raw_bundles, bundles):
        logger.warning(
            f"{name}: some features differ only in the order of their tags, which does not count, but have other forms."
        )
    counts = bundles.value_counts()
    variants = map_case_variants(tag for bundle, count in counts.items() for tag in split_tags(bundle) * count)
    if variants:
        merged = {
            bundle: ";".join(sorted({variants.get(tag, tag) for tag in split_tags(bundle)})) for bundle in counts.index
        }
        loses_tag = any(old.count(";") != new.count(";") for old, new in merged.items())
        tag_pairs = ", ".join(f"{variant} and {tag}" for variant, tag in variants.items())
        if loses_tag or _loses_contrast(rows, bundles, bundles.map(merged)):
            logger.warning(f"{name}: the tags {tag_pairs} are kept apart, as a word has both.")
        else:
            logger.warning(f"{name}: the tags {tag_pairs} are taken to be one.")
            bundles = bundles.map(merged)
    system = FeatureSystem.from_bundles(bundles.unique())
    return bundles.map({bundle: system.resolve_bundle(bundle) for bundle in bundles.unique()}), system


def _loses_contrast(rows: pd.DataFrame, old_bundles: pd.Series, new_bundles: pd.Series) -> bool:
    """Return True if a lemma has different forms under two `old_bundles` that are equal in `new_bundles`."""
    if old_bundles.nunique() == new_bundles.nunique():
        return False

    def count_variants(bundles: pd.Series) -> int:
        pairs = set(zip(rows["lemma"], rows["form"], bundles, strict=True))
        return len(pairs) - len({(lemma, bundle) for lemma, _, bundle in pairs})

    return count_variants(new_bundles) > count_variants(old_bundles)


def _check_forms_per_item(table: Table, rows: pd.DataFrame, is_held_out: bool) -> None:
    """Warn or raise if `rows` look like paradigms without features, which would inflate accuracy: any form counts."""
    forms = rows.drop_duplicates([*ITEM_COLUMNS, "form"])
    forms_per_item = len(forms) / len(forms.drop_duplicates(ITEM_COLUMNS))
    if forms_per_item < MIN_POSSIBLE_PARADIGM_SIZE or table.overrides.get("features") == []:
        return
    candidate_positions = _find_feature_candidates(table, forms)
    if not candidate_positions and forms_per_item < MIN_PROBABLE_PARADIGM_SIZE:
        return

    feature_positions = table.positions.get("features", [])
    message = f"{table.name} has {forms_per_item:.1f} forms for a lemma and its features, and any counts as right. "
    if candidate_positions:
        headings = "+".join(table.header[index] or str(index + 1) for index in feature_positions + candidate_positions)
        message += f"If they are cells of a paradigm, add {table.flag} {shlex.quote(f'features={headings}')}."
    else:
        message += "If they are cells of a paradigm, give each its 'features'."
    threshold = MIN_PROBABLE_PARADIGM_SIZE if candidate_positions and not is_held_out else MIN_CERTAIN_PARADIGM_SIZE
    if "features" not in table.overrides and forms_per_item >= threshold:
        headings = "+".join(table.header[index] for index in feature_positions) or "none"
        raise InputError(f"{message} If they are variants, add {table.flag} {shlex.quote(f'features={headings}')}.")
    logger.warning(message)


def _find_feature_candidates(table: Table, forms: pd.DataFrame) -> list[int]:
    """Return the positions of the unrecognized columns that have few values and distinguish an item's `forms`."""
    item_ids = assign_item_ids(forms)
    positions = []
    for position in table.other_positions:
        values = pd.Series(table.get_cells(position))[forms.index]
        cell_count = len(set(zip(item_ids, values, strict=True)))
        if values.nunique() <= len(forms) / 3 and cell_count >= MIN_POSSIBLE_PARADIGM_SIZE * item_ids.nunique():
            positions.append(position)
    return positions
