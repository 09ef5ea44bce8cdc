"""Loading an `Experiment` from a name or a user's table, and converting its words to a model's notation."""

import logging
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hf_pasttense.data.experiments.aggregation import collect_responses
from hf_pasttense.data.experiments.attributes import assign_clusters, select_form_attributes
from hf_pasttense.data.experiments.experiment import (
    FORM_GROUP,
    FORM_INDEX,
    FORM_KEYS,
    OPTION_NUMBER,
    RESPONSES,
    SPELLING_COLUMNS,
    UNLISTED,
    WRITTEN_COLUMNS,
    Experiment,
    get_response_column,
)
from hf_pasttense.data.experiments.filters import Conditions, RowFilter
from hf_pasttense.data.experiments.layout import (
    build_declared_table,
    detect_tasks,
    read_experiment_table,
)
from hf_pasttense.data.experiments.missing_codes import MissingCodes, blank_missing_codes
from hf_pasttense.data.experiments.named import get_named_experiment
from hf_pasttense.data.experiments.named.albright_hayes import ALBRIGHT_HAYES
from hf_pasttense.data.experiments.stimuli import STIMULUS_INDEX, classify_stimuli, collect_stimuli
from hf_pasttense.data.experiments.trials import build_trials
from hf_pasttense.data.lexicons import pronunciation
from hf_pasttense.data.lexicons.reading import WordReader
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import DataUnavailableError, InputError, suppress_notices
from hf_pasttense.io.cells import parse_word
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.sources import Source, get_source_name
from hf_pasttense.io.tables import Table, convert_pairs, log_notices, map_lines
from hf_pasttense.morphology.english import build_dialect_converter
from hf_pasttense.morphology.notation import clean_word
from hf_pasttense.morphology.pairs import Pair

if TYPE_CHECKING:
    from datasets import Dataset

logger = logging.getLogger(__name__)

PAIR_COLUMNS = list(Pair._fields)
NON_DEFAULT_SYMBOLS = "ˈː:ɒ"  # the default experiment is American, and marks neither stress nor length
MAX_LISTED_SYMBOLS = 12


def load_experiment(
    source: Source,
    snapshot: LexiconSnapshot | None = None,
    columns: ColumnNames = None,
    features: str = "",
    language: str | None = None,
    task: str | None = None,
    by: str | None = None,
    flag: str = "--wug_columns",
    *,
    where: Conditions = None,
    missing: MissingCodes = None,
    cluster: str | None = None,
    notation: str | None = None,
) -> Experiment:
    """Load an experiment.

    Args:
        source: The name of an experiment, or a table.
        snapshot: The lexicon of the model whose notation and language apply. Without it, words stay as written.
        columns: The user's headings or column numbers, by role.
        features: The features of the rows that have none.
        language: The language code, if there is no `snapshot`.
        task: The main task.
        by: The heading of a column whose values subdivide the form types.
        flag: The option that sets `columns`, for messages.
        where: Conditions that a row must meet, such as "rt>200".
        missing: The codes that stand for a missing response.
        cluster: The heading of a column that groups the stems into clusters, which intervals then resample.
        notation: The notation of a table's words, one of NOTATIONS. By default it is detected.
    """
    name = get_source_name(source)
    language = snapshot.language if snapshot else language
    named = get_named_experiment(source)
    row_filter = RowFilter(where)
    if named is None:
        table = read_experiment_table(source, columns, flag, missing, row_filter)
        experiment = build_experiment(table, name, snapshot, features, language, task, by, cluster, notation)
    else:
        _check_language(name, language)
        with suppress_notices():  # the experiment's data card documents how it is read
            table = blank_missing_codes(row_filter(build_declared_table(named.read(), name, columns, flag)), missing)
            task, cluster = task or named.task, cluster or named.cluster
            experiment = build_experiment(table, name, snapshot, features, named.language, task, by, cluster)
    experiment = replace(experiment, exclusions=row_filter.exclusions)
    if snapshot:
        _check_symbols(experiment, snapshot)
    return experiment


def load_nonce_verbs(
    source: Source = ALBRIGHT_HAYES,
    columns: ColumnNames = None,
    language: str | None = None,
    task: str | None = None,
    *,
    missing: MissingCodes = None,
) -> "Dataset":
    """Load an experiment's forms with their mean responses.

    Args:
        source: The name of an experiment, a path, a Hub ID, a DataFrame or a Dataset.
        columns: The headings or column numbers by role, such as "lemma=noun,response=typed".
        language: The language code, which determines how forms without a `type` are classified.
        task: "rating", "production" or "choice". By default, it is detected from the columns.
        missing: The codes that stand for a missing response, such as "-99,999".

    Returns:
        A row for each form, with the columns lemma, form, features, type, rating and production.
    """
    from datasets import Dataset

    forms = load_experiment(source, None, columns, language=language, task=task, missing=missing).forms
    return Dataset.from_dict(forms[FORM_KEYS + RESPONSES].to_dict("list"))


def find_experiment(
    snapshot: LexiconSnapshot,
    wugs: Source | None,
    columns: ColumnNames = None,
    features: str = "",
    task: str | None = None,
    missing: MissingCodes = None,
) -> Experiment | None:
    """Load `wugs`, or else the default experiment. Warn and return None if the default is unsuitable or unavailable."""
    if wugs is not None:
        return load_experiment(wugs, snapshot, columns, features, task=task, missing=missing)
    reason = "give nonce words for this lexicon with --wugs"
    has_default_notation = snapshot.notation.is_ipa and set(snapshot.symbols or "").isdisjoint(NON_DEFAULT_SYMBOLS)
    if snapshot.is_english_past and has_default_notation:
        try:
            return load_experiment(ALBRIGHT_HAYES, snapshot)
        except DataUnavailableError:
            reason = f"the nonce data is out of reach (--wugs {ALBRIGHT_HAYES} says which files go where)"
        except InputError as error:
            reason = f"{error} Give nonce words for this lexicon with --wugs"
    logger.warning(f"The comparison with people was left out: {reason}.")
    return None


def adapt_to_model(experiment: Experiment, snapshot: LexiconSnapshot, features: str = "") -> Experiment:
    """Return `experiment` with its forms, in the same order, in the notation of `snapshot`."""
    _check_language(experiment.name, snapshot.language)
    forms = experiment.forms.copy()
    # Loading a user's table has already reported any guessed pronunciations.
    with nullcontext() if get_named_experiment(experiment.name) else suppress_notices():
        pairs = _convert_words(forms, snapshot, features, experiment.name, "--columns", experiment.notation)
    forms[PAIR_COLUMNS] = pairs
    experiment = replace(experiment, forms=forms)
    _check_symbols(experiment, snapshot)
    return experiment


def restore_written_words(experiment: Experiment) -> Experiment:
    """Return `experiment` with its words in the notation of its source."""
    forms = experiment.forms.copy()
    forms[PAIR_COLUMNS] = forms[WRITTEN_COLUMNS].map(clean_word)
    return replace(experiment, forms=forms)


def _check_language(name: str, language: str | None) -> None:
    named = get_named_experiment(name)
    if named and language not in (None, named.language):
        raise InputError(f"{name} is an experiment in {named.language!r}, and the model's language is {language!r}.")


def _check_symbols(experiment: Experiment, snapshot: LexiconSnapshot) -> None:
    if not experiment.is_foreign_to(snapshot):
        return
    symbols_by_form = [snapshot.find_untrained_symbols(pair.lemma + pair.form) for pair in experiment.pairs]
    symbol_counts = Counter(symbol for symbols in symbols_by_form for symbol in symbols)
    listed_symbols = " ".join(symbol for symbol, _ in symbol_counts.most_common(MAX_LISTED_SYMBOLS))
    raise InputError(
        f"{experiment.name}: {sum(map(bool, symbols_by_form)):,} of the {len(experiment.forms):,} forms have symbols "
        f"that training never showed ({listed_symbols}), so a correlation would mean nothing. "
        f"Write them as the words of {snapshot.data} are written."
    )


def _convert_words(
    forms: pd.DataFrame, snapshot: LexiconSnapshot | None, features: str, name: str, flag: str, notation: str | None
) -> list[Pair]:
    """Return a Pair in the notation of `snapshot` for each of `forms`, from WRITTEN_COLUMNS and SPELLING_COLUMNS."""
    columns = zip(PAIR_COLUMNS + SPELLING_COLUMNS, WRITTEN_COLUMNS + SPELLING_COLUMNS, strict=True)
    words = {role: forms[column].tolist() for role, column in columns}
    if snapshot is None:
        lemmas, inflected = (
            map_lines(parse_word, words[role], name, forms["line"], role) for role in ("lemma", "form")
        )
        return list(map(Pair, lemmas, inflected, words["features"]))
    if snapshot.notation.is_english_ipa and get_named_experiment(name):
        lexicon_text = "\n".join(snapshot.columns["lemma"] + snapshot.columns["form"])
        convert_dialect = build_dialect_converter(lexicon_text or snapshot.symbols or "")
        words |= {role: list(map(convert_dialect, words[role])) for role in ("lemma", "form")}
    reader = WordReader(snapshot, features, dictionary=pronunciation, stated_notation=notation)
    return convert_pairs(words, reader, name, forms["line"], flag)


def build_experiment(
    table: Table,
    name: str,
    snapshot: LexiconSnapshot | None,
    features: str,
    language: str | None,
    task: str | None,
    by: str | None,
    cluster: str | None = None,
    notation: str | None = None,
) -> Experiment:
    """Aggregate the trials in `table` to the experiment `name`. The other parameters are as in `load_experiment`."""
    tasks = detect_tasks(log_notices(table), task)
    trials, notes = build_trials(table, tasks, by)
    trials, stimuli = collect_stimuli(table, trials, tasks, notes)

    stimuli[WRITTEN_COLUMNS] = stimuli[PAIR_COLUMNS]
    stimuli[SPELLING_COLUMNS] = _get_spellings(table, stimuli)
    stimuli["line"] = [table.lines[row_index] for row_index in stimuli["row"]]
    stimuli[PAIR_COLUMNS] = _convert_words(stimuli, snapshot, features, table.name, table.flag, notation)
    is_english_past = bool(snapshot and snapshot.is_english_past)
    trials, stimuli = classify_stimuli(table, trials, stimuli, name, language, is_english_past)

    listed = stimuli[stimuli["is_listed"]]
    form_indices = listed.groupby([*FORM_KEYS, "item"], sort=False).ngroup()
    forms = listed[~form_indices.duplicated()].reset_index(drop=True)
    stimuli[FORM_INDEX] = form_indices.reindex(stimuli.index, fill_value=UNLISTED)
    for column in (FORM_INDEX, "lemma", "item"):
        trials[column] = stimuli[column].to_numpy()[trials[STIMULUS_INDEX]]

    responses = {task: collect_responses(table, trials, stimuli, task, notes) for task in tasks}
    means = {get_response_column(task): responses[task].compute_means() for task in tasks}
    forms = forms.assign(**dict.fromkeys(RESPONSES, np.nan) | means)
    by_values = None if by is None else forms["group"].to_numpy()
    forms = forms[[*FORM_KEYS, *RESPONSES, "item", FORM_GROUP, "line", *WRITTEN_COLUMNS, *SPELLING_COLUMNS]]

    rows = pd.DataFrame(dict(enumerate(table.columns)), dtype=object).set_axis(table.distinct_header, axis=1)
    other_columns = rows.iloc[:, table.other_positions].drop(columns=forms.columns, errors="ignore")
    forms = forms.join(select_form_attributes(other_columns, trials, forms["item"]))
    forms = assign_clusters(forms, cluster, table)
    trial_count = trials["row"][trials["value"].notna()].nunique()
    if len(forms) < len(rows):
        logger.info(f"{name}: {len(rows):,} rows are read as trials, and averaged to {len(forms):,} forms.")
    reading = table.describe() | notes
    return Experiment(
        name, forms, trial_count, responses, rows, trials, reading, table.positions, (), by_values, notation
    )


def _get_spellings(table: Table, stimuli: pd.DataFrame) -> list[list[str]]:
    """Return each stimulus's lemma and form spellings. An option's has the option's heading plus `_spelling`."""
    keys = table.heading_keys
    lemma_position, form_position = (next(iter(table.positions.get(role, ())), None) for role in SPELLING_COLUMNS)
    option_keys = [f"{keys[position]}_spelling" for position in table.positions.get("options", ())]
    form_positions = [form_position, *(keys.index(key) if key in keys else None for key in option_keys)]

    def get_cell(row_index: int, position: int | None) -> str:
        return "" if position is None else table.columns[position][row_index].strip()

    return [
        [get_cell(row_index, lemma_position), get_cell(row_index, form_positions[option_number])]
        for row_index, option_number in zip(stimuli["row"], stimuli[OPTION_NUMBER], strict=True)
    ]
