"""The public function `grammar`: all that a run's learner has learned, as one table."""

from pathlib import Path

import pandas as pd

from hf_pasttense import Record
from hf_pasttense.errors import InputError
from hf_pasttense.io.output_directory import check_file_is_new, stage_new_file
from hf_pasttense.io.sources import FilePath
from hf_pasttense.io.text import save_table
from hf_pasttense.runs.inflector import Inflector, Model
from hf_pasttense.runs.loading import UserLearners


def grammar(model: Model, output: FilePath | None = None, learner: UserLearners = None) -> Record:
    """Return the rules, constraints or changes that a model has learned.

    Args:
        model, learner: As for `Inflector.load`.
        output: A CSV file to write the table to. It must not exist.

    Returns:
        The table's `title`, `note`, `columns` and `rows`.

    Raises:
        InputError: If `output` exists, or if the model's learner has no `grammar` method.
    """
    if output is not None:
        check_file_is_new(Path(output))
    table = Inflector.load(model, learner=learner).learner.collect_grammar()
    if table is None:
        raise InputError(
            "This model has no grammar to list, because its learner has no `grammar` method. A network has none: "
            "use `pasttense explain` for one word, or train a symbolic learner such as mgl."
        )
    record = table.to_record()
    if output is not None:
        with stage_new_file(Path(output)) as staged_path:
            save_table(staged_path, pd.DataFrame(record["rows"], columns=record["columns"], dtype=object))
    return record
