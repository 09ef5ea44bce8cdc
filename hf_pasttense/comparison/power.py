"""`power`: the probability that `compare` identifies the learner that simulated participants follow."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special
from tqdm.auto import tqdm

from hf_pasttense import Record
from hf_pasttense.comparison.compare import score_model
from hf_pasttense.comparison.forms import load_stimuli
from hf_pasttense.comparison.models import load_compared_model, name_models, select_main_snapshot
from hf_pasttense.data.experiments.experiment import (
    CHOICE,
    FORM_KEYS,
    RATING,
    SPELLING_COLUMNS,
    TASKS,
    get_response_column,
    select_rankable_types,
)
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.evaluation.fit import LogScores, compute_fit
from hf_pasttense.evaluation.intervals import MIN_STEM_COUNT
from hf_pasttense.evaluation.leaderboard import Leaderboard
from hf_pasttense.evaluation.rho import compute_log_odds
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.sources import Source
from hf_pasttense.io.tables import read_table
from hf_pasttense.runs.loading import UserLearners

logger = logging.getLogger(__name__)

MAX_PARTICIPANT_COUNT = 10_000
RESAMPLE_COUNT = 400  # of each simulated experiment
CALIBRATION_RESPONSE_COUNT = 400_000  # simulated for each candidate noise level
MIN_NOISE, MAX_NOISE = 0.01, 300.0  # in standard deviations of the preferences
ITEM = "item"


def power(
    models: Any,
    stimuli: Source,
    participants: int | Sequence[int] = (20, 40, 80),
    stems: int | Sequence[int] | None = None,
    *,
    ceiling: float = 0.8,
    pilot_participants: int = 20,
    task: str | None = None,
    simulations: int = 100,
    seed: int = 42,
    columns: ColumnNames = None,
    features: str = "",
    data: Source | None = None,
    learner: UserLearners = None,
) -> Record:
    """Simulate participants who follow each model in turn, and count how often `compare` calls a model clearly best.

    Args:
        models: A list, or a mapping from names, of at least two models, as for `compare`.
        stimuli: A table with a row for each `lemma` and `form`, such as the output of `stimuli`.
        participants: The numbers of participants to simulate.
        stems: The numbers of stems, which each simulation samples from `stimuli`. By default, all.
        ceiling: The noise ceiling that `pilot_participants` reach on all stems. It sets each participant's noise.
        pilot_participants: The number of participants to which `ceiling` refers.
        task: "choice" (the default), "rating" or "production".
        simulations: The number of simulated experiments for each model, number of stems and number of participants.
        seed: The seed of the simulations.
        columns: The headings of the columns of `stimuli` that are not recognized.
        features: The features of the forms, where `stimuli` has none.
        data: The lexicon on which untrained models are trained.
        learner: The classes that runs of a user's own learners need.

    Returns:
        The settings, and under `rows` a record for each `true_model`, number of `stems` and number of `participants`.
        Its `power` is the share of simulations in which that model won, and `wrong` the share in which another did.
    """
    sources, task = name_models(models), task or CHOICE
    participant_counts = np.atleast_1d(participants).tolist()
    if len(sources) < 2:
        raise InputError("Give at least two models, for the experiment to distinguish.")
    if task not in TASKS:
        raise build_unknown_name_error("task", task, TASKS)
    if not 0 < ceiling < 1:
        raise InputError(f"ceiling must be between 0 and 1, exclusive, but is {ceiling}.")
    if simulations < 1:
        raise InputError(f"simulations must be at least 1, but is {simulations}.")
    if not all(2 <= count <= MAX_PARTICIPANT_COUNT for count in [*participant_counts, pilot_participants]):
        raise InputError(f"participants and pilot_participants must be between 2 and {MAX_PARTICIPANT_COUNT:,}.")

    forms, log_scores = _score_stimuli(sources, stimuli, task, columns, features, data, learner)
    lemma_indices, lemmas = pd.factorize(forms["lemma"])
    stem_counts = np.atleast_1d(len(lemmas) if stems is None else stems).tolist()
    if not all(MIN_STEM_COUNT <= count <= len(lemmas) for count in stem_counts):
        raise InputError(f"stems must be at least {MIN_STEM_COUNT}, and at most the {len(lemmas)} of the stimuli.")

    rows = []
    designs = list(product(sorted(set(stem_counts)), sorted(set(participant_counts))))
    total = len(sources) * len(designs) * simulations
    is_quiet = not logger.isEnabledFor(logging.INFO)
    with tqdm(desc="Simulations", total=total, unit="experiment", disable=is_quiet) as progress:
        for name in sources:
            population = Population.from_scores(name, forms, log_scores[name], task)
            noise = population.calibrate_noise(ceiling, pilot_participants, seed)
            for stem_count, participant_count in designs:
                rng = np.random.default_rng([seed, stem_count, participant_count])
                winners = []
                for _ in range(simulations):
                    means = population.simulate_means(participant_count, noise, rng)
                    is_sampled = rng.permutation(len(lemmas))[lemma_indices] < stem_count
                    winners.append(_find_winner(forms, means, log_scores, is_sampled, task))
                    progress.update()
                wrong_count = simulations - winners.count(name) - winners.count(None)
                design = {"true_model": name, "stems": stem_count, "participants": participant_count}
                rows.append(design | {"power": winners.count(name) / simulations, "wrong": wrong_count / simulations})
    settings = {"task": task, "ceiling": ceiling, "pilot_participants": pilot_participants}
    return settings | {"simulations": simulations, "seed": seed, "rows": rows}


@dataclass(frozen=True)
class Population:
    """Simulated participants. Each one's value for a form is its `preferences` entry plus independent Gaussian noise.

    A participant chooses or produces the form with the highest value. In a rating task, each participant reports the
    value of one form of each stem, as in the exported lists.

    Attributes:
        preferences: For each form, the normal quantile of a learner's rank of it within its type.
        items, positions: For each form, the index of its stem and its index among that stem's forms.
        rows_by_type: The indices of the forms of each type in which the preferences vary.
    """

    task: str
    preferences: np.ndarray
    items: np.ndarray
    positions: np.ndarray
    rows_by_type: dict[str, np.ndarray]

    @classmethod
    def from_scores(cls, name: str, forms: pd.DataFrame, log_scores: np.ndarray, task: str) -> "Population":
        """Return the participants who follow the learner `name`, which gives `forms` the `log_scores`."""
        items = pd.factorize(forms[ITEM])[0]
        predictor = pd.Series(log_scores if task == RATING else compute_log_odds(log_scores, items), index=forms.index)
        by_type = predictor.groupby(forms["type"])
        preferences = special.ndtri((by_type.rank() - 0.5) / by_type.transform("size")).to_numpy()
        rows_by_type = select_rankable_types(preferences, forms["type"])
        if not rows_by_type:
            raise InputError(f"{name} gives the forms of each type equal scores, or no type has enough forms to rank.")
        return cls(task, preferences, items, forms.groupby(ITEM).cumcount().to_numpy(), rows_by_type)

    def simulate_responses(self, participant_count: int, noise: float, rng: np.random.Generator) -> np.ndarray:
        """Return (participants, forms): ratings with NaN for unseen forms, or 1 for each answer and otherwise 0."""
        values = self.preferences + noise * rng.standard_normal((participant_count, len(self.preferences)))
        if self.task == RATING:
            rated_positions = (np.arange(participant_count)[:, None] + self.items) % np.bincount(self.items)[self.items]
            return np.where(rated_positions == self.positions, values, np.nan)
        options = np.full((participant_count, self.items.max() + 1, self.positions.max() + 1), -np.inf)
        options[:, self.items, self.positions] = values
        return (options.argmax(axis=2)[:, self.items] == self.positions).astype(float)

    def simulate_means(self, participant_count: int, noise: float, rng: np.random.Generator) -> np.ndarray:
        """Return each form's mean response, or NaN if nobody rated it."""
        return np.ma.masked_invalid(self.simulate_responses(participant_count, noise, rng)).mean(axis=0).filled(np.nan)

    def calibrate_noise(self, ceiling: float, participant_count: int, seed: int) -> float:
        """Return the standard deviation of the noise at which `participant_count` participants reach `ceiling`."""
        group_count = max(CALIBRATION_RESPONSE_COUNT // (participant_count * len(self.preferences)), 4)

        def compute_excess(log_noise: float) -> float:
            responses = self.simulate_responses(
                group_count * participant_count, np.exp(log_noise), np.random.default_rng(seed)
            )
            groups = np.ma.masked_invalid(responses).reshape(group_count, participant_count, -1)
            means = groups.mean(axis=1).filled(0)  # (groups, forms)
            ceilings = [_compute_reliability(means[:, rows]) ** 0.5 for rows in self.rows_by_type.values()]
            return float(np.average(ceilings, weights=list(map(len, self.rows_by_type.values())))) - ceiling

        bounds = np.log([MIN_NOISE, MAX_NOISE])
        max_excess, min_excess = map(compute_excess, bounds)
        if not min_excess <= 0 <= max_excess:
            low, high = ceiling + min_excess, ceiling + max_excess
            raise InputError(f"ceiling must be between {low:.2f} and {high:.2f} on these stimuli, but is {ceiling}.")
        return float(np.exp(optimize.brentq(compute_excess, *bounds, xtol=0.005)))


def _compute_reliability(means: np.ndarray) -> float:
    """Return the share of the variance over forms that independent groups have in common, from (groups, forms)."""
    centered = means - means.mean(axis=1, keepdims=True)
    variance = np.square(centered).mean()
    return max(float((centered[1:] * centered[:-1]).mean() / variance), 0) if variance else 0.0


def _score_stimuli(
    sources: dict[str, Any],
    stimuli: Source,
    task: str,
    columns: ColumnNames,
    features: str,
    data: Source | None,
    user_learners: UserLearners,
) -> tuple[pd.DataFrame, LogScores]:
    """Return the typed forms of `stimuli`, and each model's log scores for them."""
    table = read_table(stimuli, columns)
    rows = pd.DataFrame({role: table.get_column(role) for role in (*FORM_KEYS, *SPELLING_COLUMNS)})
    rows = rows.assign(features=table.get_features()).drop_duplicates(["lemma", "form", "features"])
    if task != RATING and not rows.duplicated(["lemma", "features"], keep=False).all():
        raise InputError(f"{table.name}: a {task} task needs at least two forms of each stem. Or use --task rating.")
    get_lexicon = cache(lambda: None if data is None else load_lexicon(data).merge_splits())
    models = {name: load_compared_model(source, get_lexicon, user_learners) for name, source in sources.items()}
    snapshot = select_main_snapshot(models.values())
    experiment = load_stimuli(rows, snapshot, task, features)
    language = snapshot.language if snapshot else None
    log_scores = {name: score_model(name, models[name], experiment, features, language, False)[0] for name in models}
    if incomplete_names := [name for name, scores in log_scores.items() if np.isnan(scores).any()]:
        raise InputError(f"{incomplete_names[0]} does not score every form of {table.name}.")
    return experiment.forms[[*FORM_KEYS, ITEM]], log_scores


def _find_winner(
    forms: pd.DataFrame, means: np.ndarray, log_scores: LogScores, mask: np.ndarray, task: str
) -> str | None:
    """Return the model that `compare` calls clearly best on the `forms` in `mask`, given their `means`, or None."""
    fit = compute_fit(
        forms.assign(**{get_response_column(task): means})[mask],
        {name: scores[mask] for name, scores in log_scores.items()},
        task=task,
        resample_count=RESAMPLE_COUNT,
    )
    return Leaderboard({"simulation": fit}).winner
