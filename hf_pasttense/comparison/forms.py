"""Tables of forms without responses: the rows that a predictions file must score, and planned stimuli."""

from pathlib import Path

import pandas as pd

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import (
    CHOICE,
    PRODUCTION,
    RATING,
    SPELLING_COLUMNS,
    WRITTEN_COLUMNS,
    Experiment,
)
from hf_pasttense.data.experiments.reader import load_experiment
from hf_pasttense.data.lexicons.language import normalize_language_code
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import suppress_notices
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.output_directory import check_file_is_new, stage_new_file
from hf_pasttense.io.sources import FilePath, Source
from hf_pasttense.io.text import save_table
from hf_pasttense.morphology.pairs import Pair


def list_forms(
    experiment: Source,
    output: FilePath | None = None,
    *,
    task: str | None = None,
    columns: ColumnNames = None,
    language: str | None = None,
) -> list[Record]:
    """List the forms that a table of predictions must score. With a `probability` column, the list is such a table.

    Args:
        experiment: The name of an experiment, or a table of responses.
        output: A new CSV file for the rows. By default nothing is written.
        task: The main task: "rating", "production" or "choice". By default it is detected.
        columns: The headings of the columns of `experiment` that are not recognized.
        language: The language code of `experiment`.

    Returns:
        A row for each form, with its `lemma`, `form`, and any `features` and spellings. There are no responses.
    """
    if output is not None:
        check_file_is_new(Path(output))
    language = normalize_language_code(language)
    forms = load_experiment(experiment, columns=columns, language=language, task=task, flag="--columns").forms
    rows = forms[WRITTEN_COLUMNS].set_axis(Pair._fields, axis="columns").join(forms[SPELLING_COLUMNS])
    rows = rows.drop_duplicates(list(Pair._fields)).loc[:, (rows != "").any()]
    if output is not None:
        with stage_new_file(Path(output)) as staged_path:
            save_table(staged_path, rows)
    return rows.to_dict("records")


def load_stimuli(rows: pd.DataFrame, snapshot: LexiconSnapshot | None, task: str, features: str = "") -> Experiment:
    """Return `rows`, one for each form, as `compare` would read them once they had responses to `task`.

    The responses of the result are placeholders.
    """
    response_column, placeholder_task = (PRODUCTION, CHOICE) if task == CHOICE else (RATING, RATING)
    placeholders = rows.loc[:, (rows != "").any()].assign(**{response_column: 0.5})
    with suppress_notices():
        return load_experiment(placeholders, snapshot, features=features, task=placeholder_task, flag="--columns")
