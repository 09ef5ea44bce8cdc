"""Detects data from sources that state no licence, under any name, so that it is not uploaded."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from hf_pasttense.data.experiments.named import get_named_experiments, get_whole_experiments
from hf_pasttense.data.experiments.reader import load_experiment
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.named_sources import NAMED_SOURCES, UNLICENSED_SOURCES
from hf_pasttense.errors import DataUnavailableError, InputError
from hf_pasttense.io.downloads import is_local_copy
from hf_pasttense.io.sources import Source, get_source_name
from hf_pasttense.morphology.notation import PAPER_NOTATION
from hf_pasttense.morphology.pairs import Inflection

logger = logging.getLogger(__name__)

# A copy shares at least MIN_SHARED_ROW_COUNT rows with its source, and a fraction of the smaller of the two.
MIN_SHARED_ROW_COUNT = 5
MIN_SHARED_PAIR_FRACTION = 0.9
MIN_SHARED_FREQUENCY_FRACTION = 0.25
MIN_DISTINCTIVE_FREQUENCY = 20  # lower frequencies agree by chance


def refuse_unlicensed_source(data: Source) -> None:
    """Raise `InputError` if `data` is the name of an unlicensed source, or a file with the hash of one."""
    experiments = {name: entry for name, entry in get_named_experiments().items() if entry.unlicensed_files}
    files = [file for entry in experiments.values() for file in entry.unlicensed_files]
    files += [file for source in NAMED_SOURCES.values() for file in source.unlicensed_files]
    if str(data) in (*UNLICENSED_SOURCES, *experiments) or is_local_copy(data, *files):
        raise InputError(f"{get_source_name(data)} states no licence, so its words cannot be published.")


def refuse_unlicensed_rows(name: str, words: pd.DataFrame) -> None:
    """Raise `InputError` if the lexicon `name` is unlicensed, or its `words` copy such a source's pairs or counts."""
    refuse_unlicensed_source(name)
    # All English lexicons overlap, so the pairs of the open lexicon are no evidence of a copy.
    open_pairs = _collect_pairs(load_lexicon("open").verbs)
    pairs = _collect_pairs(words) - open_pairs
    frequencies = _collect_frequencies(words)
    unavailable_sources = []
    for source, read_rows in _list_unlicensed_readers():
        try:
            source_rows = read_rows()
        except DataUnavailableError:
            unavailable_sources.append(source)
            continue
        has_its_pairs = _is_overlapping(pairs, _collect_pairs(source_rows) - open_pairs, MIN_SHARED_PAIR_FRACTION)
        has_its_counts = _is_overlapping(frequencies, _collect_frequencies(source_rows), MIN_SHARED_FREQUENCY_FRACTION)
        if has_its_pairs or has_its_counts:
            raise InputError(f"{name} has the rows of {source}, which states no licence, so they cannot be published.")
    if unavailable_sources:
        source_names = ", ".join(dict.fromkeys(unavailable_sources))
        logger.info(f"The words could not be checked against {source_names}: out of reach.")


def _list_unlicensed_readers() -> list[tuple[str, Callable[[], pd.DataFrame]]]:
    """Return the name of each unlicensed lexicon and experiment, with a function that reads its rows."""
    readers = [(name, NAMED_SOURCES[name].read) for name in UNLICENSED_SOURCES]
    for name, entry in get_whole_experiments().items():
        if entry.unlicensed_files:
            readers.append((name, partial(_read_experiment_forms, name)))
    return readers


def _read_experiment_forms(name: str) -> pd.DataFrame:
    return load_experiment(name).forms


def _is_overlapping(first: set[Any], second: set[Any], min_fraction: float) -> bool:
    return len(first & second) >= max(MIN_SHARED_ROW_COUNT, min_fraction * min(len(first), len(second)))


def _collect_pairs(words: pd.DataFrame) -> set[Inflection]:
    lemmas = map(PAPER_NOTATION.rewrite, words["lemma"].tolist())
    forms = map(PAPER_NOTATION.rewrite, words["form"].tolist())
    return set(zip(lemmas, forms, strict=True))


def _collect_frequencies(words: pd.DataFrame) -> set[tuple[str, int]]:
    """Return the (form, frequency) tuples of the frequent `words`, with each form both as stored and in spelling."""
    if "frequency" not in words:
        return set()
    frequent_words = words[words["frequency"].astype(float) >= MIN_DISTINCTIVE_FREQUENCY]
    forms, frequencies = frequent_words["form"], frequent_words["frequency"]
    spellings = frequent_words.get("form_spelling", forms).fillna(forms)
    return {*zip(spellings, frequencies, strict=True), *zip(forms, frequencies, strict=True)}
