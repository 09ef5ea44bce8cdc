"""`transcribe`: a user's table in spelling, as a table of pronunciations that the user can correct."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hf_pasttense import Record
from hf_pasttense.data.experiments.layout import read_experiment_table
from hf_pasttense.data.lexicons import pronunciation
from hf_pasttense.data.lexicons.espeak import transcribe_words
from hf_pasttense.data.lexicons.language import normalize_language_code
from hf_pasttense.errors import InputError
from hf_pasttense.io.cells import is_missing, split_variants
from hf_pasttense.io.headings import ColumnNames, count_columns
from hf_pasttense.io.output_directory import check_file_is_new, stage_new_file
from hf_pasttense.io.sources import FilePath, Source, get_source_name, read_rows
from hf_pasttense.io.tables import Table, log_notices, read_word_list
from hf_pasttense.io.text import save_table
from hf_pasttense.morphology.english import build_regular_past, is_spelled_regularly
from hf_pasttense.morphology.notation import ENGLISH, clean_word, is_bracketed, is_mostly_ipa
from hf_pasttense.morphology.segments import remove_stress

logger = logging.getLogger(__name__)

SOURCE_COLUMN = "pronunciation_source"
GIVEN, DICTIONARY, GUESS, REFUSED = SOURCES = ("given", "dictionary", "guess", "refused")  # by decreasing certainty
MAX_LISTED_WORDS = 10

Pronunciation = tuple[str, str]  # (IPA, one of SOURCES)


def transcribe(
    source: Source, language: str, output: FilePath | None = None, *, columns: ColumnNames = None
) -> list[Record]:
    """Convert the words of a lexicon, an experiment or a word list from spelling to IPA, through eSpeak NG.

    Args:
        source: A table, or a file with one word on each line. A cell between slashes is kept as IPA.
        language: A language code or an eSpeak voice, such as "nl" or "en-gb". "en" is American English, in the notation
            of the open lexicon, and uses the CMU dictionary first.
        output: A new CSV file for the rows. By default nothing is written.
        columns: The headings or column numbers by role, such as "lemma=Stamm,form=Plural".

    Returns:
        The rows, with IPA in the columns of words, their spellings in `spelling`, `form_spelling` and
        `OPTION_spelling`, and in `pronunciation_source` the least certain of "given", "dictionary", "guess" and
        "refused". A word that eSpeak reads letter by letter or in another language is refused, and its cell is empty.
    """
    code = normalize_language_code(language)
    if code is None:
        raise InputError("Give the language of the words with --language, such as nl.")
    voice = str(language).strip().lower().replace("_", "-")
    voice = voice if voice.startswith(f"{code}-") else code
    if output is not None:
        check_file_is_new(Path(output))
    table = _read_words(source, columns)
    headings_by_position = _name_word_columns(table)
    cells = {position: table.get_cells(position) for position in headings_by_position}
    words = {word for column in cells.values() for cell in column for word in _split_words(cell)}
    readings = _pronounce_words(sorted(words), voice)

    rows = pd.DataFrame(table.to_records())
    lemmas, row_sources = table.get_column("lemma"), []
    for position, (heading, spelling_heading) in headings_by_position.items():
        converted = [
            _transcribe_cell(cell, lemma, readings, voice) for cell, lemma in zip(cells[position], lemmas, strict=True)
        ]
        rows[table.distinct_header[position]] = [ipa for ipa, _ in converted]
        rows = rows.rename(columns={table.distinct_header[position]: heading})
        rows[spelling_heading] = ["" if is_bracketed(cell) else cell for cell in cells[position]]
        row_sources.append([SOURCES.index(cell_source) for _, cell_source in converted])
    rows[SOURCE_COLUMN] = [SOURCES[max(indices)] for indices in zip(*row_sources, strict=True)]

    refused_words = [word for word in sorted(words) if word not in readings]
    refusal = (
        f"eSpeak NG has no pronunciation of {', '.join(map(repr, refused_words[:MAX_LISTED_WORDS]))} "
        f"({len(refused_words):,} words in all): it would read them letter by letter, or not as {voice!r}."
    )
    if len(refused_words) == len(words):
        raise InputError(f"{table.name}: {refusal}" if words else f"{table.name} has no word in spelling.")
    if refused_words:
        logger.warning(f"{refusal} Their cells are empty, and their rows are marked {REFUSED!r}.")
    if output is not None:
        with stage_new_file(Path(output)) as staged_path:
            save_table(staged_path, rows)
    return rows.to_dict("records")


def _read_words(source: Source, columns: ColumnNames) -> Table:
    """Read `source`, which is a word list, or else a table whose roles are detected as those of an experiment."""
    if not columns and all(count_columns(cells) == 1 for _, cells in read_rows(source)):
        lemmas = [row["lemma"] for row in read_word_list(source)]
        return Table(get_source_name(source), ["lemma"], [lemmas], list(range(1, len(lemmas) + 1)), {"lemma": [0]})
    table = log_notices(read_experiment_table(source, columns, "--columns"))
    if "spelling" in table and is_mostly_ipa(table.get_column("lemma")):
        raise InputError(f"{table.name} already has both pronunciations and spellings.")
    return table


def _name_word_columns(table: Table) -> dict[int, tuple[str, str]]:
    """Return the output headings of the IPA and of the spelling, by the position of each column of words."""
    headings = {table.positions["lemma"][0]: ("lemma", "spelling")}
    for position in table.positions.get("options", ()):
        headings[position] = table.header[position], f"{table.header[position]}_spelling"
    if "form" in table:
        headings[table.positions["form"][0]] = "form", "form_spelling"
    if "response" in table:
        options = {cell for position in table.positions.get("options", ()) for cell in table.get_cells(position)}
        words = options.union(table.get_column("form")) - {""}
        if not words or words.intersection(table.get_column("response")):  # otherwise, keys or ratings
            headings[table.positions["response"][0]] = "response", "response_spelling" if words else "form_spelling"

    kept_headings = {heading for position, heading in enumerate(table.header) if position not in headings}
    for heading in (SOURCE_COLUMN, *(heading for pair in headings.values() for heading in pair)):
        if heading in kept_headings:
            raise InputError(f"{table.name} already has a column {heading!r}, which would be replaced. Rename it.")
    return headings


def _split_words(cell: str) -> list[str]:
    """Return the spellings in `cell`, which may list variants, be IPA between slashes, or hold no word."""
    if is_bracketed(cell) or is_missing(cell, ""):
        return []
    return [clean_word(variant) for variant in split_variants(cell)]


def _pronounce_words(words: Sequence[str], voice: str) -> dict[str, Pronunciation]:
    """Return the pronunciation of each of `words` that has one."""
    if voice != ENGLISH:
        return {word: (remove_stress(ipa), GUESS) for word, ipa in transcribe_words(words, voice).items()}
    entries = pronunciation.look_up_verbs([word.lower() for word in words])
    readings = {word: (entries[word.lower()][0], DICTIONARY) for word in words if word.lower() in entries}
    guesses = pronunciation.guess_words([word for word in words if word not in readings])
    return readings | {word: (ipa, GUESS) for word, ipa in guesses.items()}


def _transcribe_cell(cell: str, lemma: str, readings: dict[str, Pronunciation], voice: str) -> Pronunciation:
    """Return the pronunciation of `cell`. An English regular past is derived from that of `lemma`."""
    variants = []
    for word in _split_words(cell):
        if voice == ENGLISH and lemma in readings and is_spelled_regularly(lemma.lower(), word.lower()):
            variants.append((build_regular_past(readings[lemma][0]), readings[lemma][1]))
        elif word in readings:
            variants.append(readings[word])
        else:
            return "", REFUSED
    if not variants:
        return clean_word(cell), GIVEN
    return ", ".join(ipa for ipa, _ in variants), max((source for _, source in variants), key=SOURCES.index)
