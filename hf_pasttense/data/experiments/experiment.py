"""`Experiment`: nonce forms in a model's notation, the human responses to them, and their noise ceiling."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hf_pasttense import Record
from hf_pasttense.data.experiments.form_types import POOLED
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.splits import hash_rows
from hf_pasttense.morphology.pairs import Pair

RATING, PRODUCTION, CHOICE = TASKS = ("rating", "production", "choice")
OTHER = "other"  # the type of an answer that counts only in its stem's total

# Columns of `Experiment.forms`.
FORM_KEYS = ["lemma", "form", "features", "type"]
RESPONSES = [RATING, PRODUCTION]
WRITTEN_COLUMNS = ["written_lemma", "written_form", "written_features"]
SPELLING_COLUMNS = ["spelling", "form_spelling"]
CLUSTER = "cluster"  # only where the experiment declares clusters of stems
FORM_GROUP = "form_group"  # the last part of a type that is split by a condition or by `--by`, and otherwise blank

# Columns of `Experiment.long_trials`.
OPTION_NUMBER = "option_number"  # 1-based for an option of a choice, and otherwise 0
IS_ADDED = "is_added"  # True for the share of 0 of a form that the input does not list
FORM_INDEX = "form_index"  # the row in `Experiment.forms`, or UNLISTED
UNLISTED = -1  # the form index of a rare answer

DECIMALS = 10  # means and odds that differ only by rounding must tie
MIN_FORM_COUNT = 3  # for a correlation, because any two points lie on a line
MIN_SPLIT_COUNT = 20
MAX_SPLIT_COUNT = 400
MAX_TRIALS_OVER_SPLITS = 50_000_000


def get_response_column(task: str) -> str:
    """Return the column of `Experiment.forms` with the means of `task`. A choice's shares are under `production`."""
    return RATING if task == RATING else PRODUCTION


@dataclass(frozen=True)
class Responses:
    """The trials of one task. A form's mean is the sum of its values divided by the trial count of its group.

    Attributes:
        form: For each trial, the form's index, or UNLISTED.
        value: For each trial, a rating, a share, or 1 for an answer.
        group: For each trial, the index of the rated form or of the answered item.
        form_groups: For each form, its group.
        participant: For each trial, the participant's index, if all participants are named.
        are_answers: True if each trial is one produced or chosen form.
        participant_names: The name of each participant index.
    """

    form: np.ndarray
    value: np.ndarray
    group: np.ndarray
    form_groups: np.ndarray
    participant: np.ndarray | None = None
    are_answers: bool = False
    participant_names: Sequence[str] = ()

    def select_trials(self, selection: np.ndarray) -> "Responses":
        """Return the trials in `selection`, which is a mask or an array of indices."""
        participant = None if self.participant is None else self.participant[selection]
        arrays = {name: getattr(self, name)[selection] for name in ("form", "value", "group")}
        return replace(self, **arrays, participant=participant)

    def compute_totals(self, weights: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Return each form's sum of values and its group's trial count, with the trials weighted by `weights`."""
        form_count = len(self.form_groups)
        sums = np.bincount(self.form - UNLISTED, self.value * weights, form_count + 1)[1:]
        trial_counts = np.bincount(self.group, np.broadcast_to(weights, len(self.group)), self.form_groups.max() + 1)
        return sums, trial_counts[self.form_groups]

    def compute_means(self, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Return each form's mean response, or NaN if it has no trial, with the trials weighted by `weights`."""
        with np.errstate(invalid="ignore"):
            return np.divide(*self.compute_totals(weights)).round(DECIMALS)


@dataclass(frozen=True)
class Experiment:
    """An experiment's forms and responses. One that is rebuilt from a stored fit has only the first three attributes.

    Attributes:
        name: The name in results.
        forms: A row for each form: FORM_KEYS, the mean RESPONSES, the `item` within which it competes, its `line`,
            WRITTEN_COLUMNS, SPELLING_COLUMNS, and the input's other columns that have one value per form.
        trials: The count of input rows that have a response.
        responses: The trials by task, with the main task first.
        rows: The input's cells, under its own headings.
        long_trials: The result of `build_trials`, with the `lemma` in the model's notation, `item` and FORM_INDEX.
        reading: How the input was read, as `data check` reports it.
        column_positions: The positions in `rows` of each role's columns.
        exclusions: For each condition of `where`, the numbers of trials, participants and stems that it removed.
        by_values: Each form's value in the column `by`, if one was given.
        notation: The notation of the source's words, if the user stated it.
    """

    name: str
    forms: pd.DataFrame
    trials: int
    responses: Mapping[str, Responses] = field(default_factory=dict)
    rows: pd.DataFrame | None = None
    long_trials: pd.DataFrame | None = None
    reading: Record = field(default_factory=dict)
    column_positions: Mapping[str, list[int]] = field(default_factory=dict)
    exclusions: Sequence[Record] = ()
    by_values: np.ndarray | None = None
    notation: str | None = None

    @property
    def task(self) -> str:
        """The main task."""
        return next(iter(self.responses))

    @property
    def participants(self) -> int | None:
        """The count of participants in the main task, or None if they are not all named."""
        participant_indices = self.responses[self.task].participant
        return None if participant_indices is None else len(np.unique(participant_indices))

    @property
    def pairs(self) -> list[Pair]:
        """A Pair for each row of `forms`."""
        return list(map(Pair, self.forms["lemma"], self.forms["form"], self.forms["features"]))

    @cached_property
    def sha256(self) -> str:
        """The key of a stored fit. It covers the forms, their types and items, and each task's trials."""
        if not self.responses:
            return self.means_sha256
        layout = [(task, len(responses.form), responses.are_answers) for task, responses in self.responses.items()]
        digest = hashlib.sha256(f"{self.means_sha256} {self.trials} {layout}".encode())
        digest.update(self.forms["item"].to_numpy("<f8").tobytes())
        if CLUSTER in self.forms:
            digest.update(self.forms[CLUSTER].factorize()[0].astype("<f8").tobytes())
        for responses in self.responses.values():
            participants = np.full(len(responses.form), -1) if responses.participant is None else responses.participant
            for array in (responses.form, responses.value, responses.group, participants):
                digest.update(np.asarray(array, "<f8").tobytes())
        return digest.hexdigest()

    @cached_property
    def means_sha256(self) -> str:
        """A hash of the forms and their mean responses. Releases up to 0.4 used it as the key of a stored fit."""
        columns = FORM_KEYS + RESPONSES
        if CHOICE in self.responses:
            columns.append("item")
        hashed_forms = self.forms[columns]
        if len(self.responses) > 1 and self.task != RATING:  # the figures depend on which task is the main one
            hashed_forms = hashed_forms.assign(task=self.task)
        return hash_rows(hashed_forms, float_format="%.10g")

    def is_foreign_to(self, snapshot: LexiconSnapshot) -> bool:
        """Return True if more than half of the forms contain a symbol outside the training vocabulary of `snapshot`."""
        foreign_count = sum(bool(snapshot.find_untrained_symbols(pair.lemma + pair.form)) for pair in self.pairs)
        return foreign_count > len(self.forms) / 2


class Ceiling(NamedTuple):
    """The highest correlation that the participants' disagreement permits, and the reliability of each form type."""

    value: float | None
    reliability: dict[str, float | None]


def compute_noise_ceiling(responses: Responses, types: pd.Series) -> Ceiling:
    """Return the square root of the split-half reliability of `responses`, averaged over the forms' `types` as rho is.

    The participants are split in half or, if they are not named, the trials are.
    """
    unit_by_trial = np.arange(len(responses.form)) if responses.participant is None else responses.participant
    units, unit_by_trial = np.unique(unit_by_trial, return_inverse=True)
    indices_by_type = select_rankable_types(responses.compute_means(), types)
    _, trial_counts = responses.compute_totals()
    if not indices_by_type or np.median(trial_counts[trial_counts > 0]) < 2 or len(units) == 1:
        return Ceiling(None, dict.fromkeys(indices_by_type))

    rng = np.random.default_rng(0)
    correlations: dict[str, list[float]] = {form_type: [] for form_type in indices_by_type}
    for _ in range(np.clip(MAX_TRIALS_OVER_SPLITS // len(unit_by_trial), MIN_SPLIT_COUNT, MAX_SPLIT_COUNT)):
        weights = (rng.permutation(len(units)) % 2)[unit_by_trial]
        half_means = np.array([responses.compute_means(weights), responses.compute_means(1 - weights)])  # (2, forms)
        for form_type, indices in indices_by_type.items():
            type_means = half_means[:, indices]
            type_means = type_means[:, np.isfinite(type_means).all(axis=0)]
            if type_means.shape[1] >= MIN_FORM_COUNT and np.ptp(type_means, axis=1).all():
                correlations[form_type].append(np.corrcoef(type_means)[0, 1])

    reliability = {}
    for form_type, values in correlations.items():
        if values:
            correlation = max(float(np.mean(values)), 0)
            reliability[form_type] = 2 * correlation / (1 + correlation)  # the Spearman-Brown correction
    form_counts = [len(indices_by_type[form_type]) for form_type in reliability]
    ceiling = float(np.average(np.sqrt(list(reliability.values())), weights=form_counts)) if reliability else None
    return Ceiling(ceiling, dict.fromkeys(indices_by_type) | reliability)


def select_rankable_types(means: np.ndarray, types: pd.Series) -> dict[str, np.ndarray]:
    """Return the indices of the finite `means` in each of `types` that has a defined correlation and is not POOLED."""
    indices_by_type = {}
    for form_type, type_indices in types.groupby(types.to_numpy(), sort=False).indices.items():
        indices = type_indices[np.isfinite(means[type_indices])]
        if len(indices) >= MIN_FORM_COUNT and np.ptp(means[indices]) and POOLED not in str(form_type):
            indices_by_type[str(form_type)] = indices
    return indices_by_type
