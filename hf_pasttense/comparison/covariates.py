"""`--control`: from the names of columns, of the phonotactic model and of learners to covariates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hf_pasttense.data.experiments.attributes import find_attribute
from hf_pasttense.data.experiments.experiment import RESPONSES, Experiment
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.evaluation.fit import LogScores, compute_phonotactic_scores, get_design_factors
from hf_pasttense.evaluation.rho import RankCorrelator
from hf_pasttense.io.cells import create_number_parser, is_missing
from hf_pasttense.io.headings import normalize_heading
from hf_pasttense.morphology.pairs import Pair

PHONOTACTICS = "phonotactics"
MAX_CATEGORY_COUNT = 200


@dataclass(frozen=True)
class RequestedControls:
    """The design factors of `experiment` with the user's `columns`, and the scores and learners to control for."""

    experiment: Experiment
    columns: pd.DataFrame
    scores: LogScores
    learner_names: Sequence[str]

    @classmethod
    def resolve(
        cls,
        names: str | Sequence[str],
        experiment: Experiment,
        model_names: Collection[str],
        snapshot: LexiconSnapshot | None,
        pairs: Sequence[Pair],
    ) -> "RequestedControls":
        """Identify each of `names`. `pairs` are the forms of `experiment` in the notation of the lexicon `snapshot`."""
        assert experiment.rows is not None
        headings = set(map(normalize_heading, experiment.rows.columns))
        columns, scores, learner_names = get_design_factors(experiment), {}, []
        for name in dict.fromkeys([names] if isinstance(names, str) else map(str, names)):
            aliases = (name, Path(name).name, Path(name).stem, name.rpartition(":")[2])
            model_name = next((alias for alias in aliases if alias in model_names), None)
            is_column = normalize_heading(name) in headings
            if model_name and is_column:
                raise InputError(f"--control {name} is both a model and a column of {experiment.name}. Rename one.")
            if model_name:
                learner_names.append(model_name)
            elif is_column:
                columns[name] = _read_column(experiment, name)
            elif name != PHONOTACTICS:
                raise build_unknown_name_error("control", name, [*model_names, PHONOTACTICS, *experiment.rows.columns])
            elif snapshot is None:
                raise InputError(f"--control {PHONOTACTICS} needs a lexicon. Name one with --data.")
            else:
                scores[name] = compute_phonotactic_scores(snapshot, pairs)
        return cls(experiment, columns, scores, learner_names)

    def build_covariates(self, task: str, log_scores: LogScores) -> pd.DataFrame:
        """Return the covariates for `task`, given the `log_scores` of all learners."""
        correlator = RankCorrelator(self.experiment.forms, task)
        scores = dict(self.scores) | {name: log_scores[name] for name in self.learner_names}
        return self.columns.assign(**{name: correlator.to_predictor(values) for name, values in scores.items()})


def _read_column(experiment: Experiment, heading: str) -> pd.Series:
    """Return each form's value under `heading`: numbers if all are, and otherwise categories. A blank is NaN."""
    assert experiment.rows is not None
    keys = list(map(normalize_heading, experiment.rows.columns))
    positions = experiment.column_positions
    role = next((role for role in positions if positions[role] == [keys.index(normalize_heading(heading))]), None)
    if role in (*RESPONSES, "response"):
        raise InputError(f"--control {heading} holds the responses themselves.")
    column = "written_features" if role == "features" else find_attribute(experiment.forms, role or heading)
    if column is None:
        raise InputError(
            f"--control {heading}: a control needs one value for each form, and this column has several. "
            f"For a property of the trial or of the participant, use --by {heading}."
        )
    cells = experiment.forms[column].fillna("").astype(str).str.strip()
    cells = cells[[not is_missing(cell, "") for cell in cells]]
    try:
        values = cells.map(create_number_parser(cells)).astype(np.float64)
    except InputError:
        values = cells
        if cells.nunique() > MAX_CATEGORY_COUNT:
            raise InputError(f"--control {heading} has text with more than {MAX_CATEGORY_COUNT} categories.") from None
    if values.empty:
        raise InputError(f"--control {heading}: the column is empty.")
    return values.reindex(experiment.forms.index)
