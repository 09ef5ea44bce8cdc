"""A study's runs, grouped by lexicon and by condition, and the paper's values for its conditions."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import JsonValue

from hf_pasttense.data.experiments.experiment import Experiment
from hf_pasttense.data.lexicons.augmentation import AUGMENTATIONS
from hf_pasttense.data.lexicons.axes import CONDITIONS, RESAMPLERS, TYPEBOTH
from hf_pasttense.evaluation.fit import compute_fit, correlate_by_type
from hf_pasttense.evaluation.run import ESTIMATORS
from hf_pasttense.evaluation.tuning import TUNED_LOG_SCORE
from hf_pasttense.io.text import read_yaml
from hf_pasttense.runs.recipes import list_paper_recipes
from hf_pasttense.runs.record import Correlations, LexiconSizes, RunEntry, RunRecord, StoredFit

logger = logging.getLogger(__name__)

PAPER_VALUES: dict[str, Any] = read_yaml(Path(__file__).with_name("published.yaml"))
PAPER_RECIPES = list_paper_recipes()
PAPER_LEXICONS = ("ma-gao-2022", "ma-gao-2022-corrected")
TRAINING_SET_TITLES = {
    "typereg": "TYPEreg",
    "typeirr": "TYPEirr",
    "tokenboth": "TOKENboth",
    "tokenirr": "TOKENirr",
    "regds": "REGds",
    "balance": "BALANCE",
    "irregds": "IRREGds",
}
VOCABULARY_SETTINGS = (*AUGMENTATIONS, "irregular_share", "vocabulary_size", "stages")
HASH_PREFIX_LENGTH = 6
RHO_TOLERANCE = 0.005


@dataclass
class Run:
    """One planned run of a study. `results` and `items` are None unless it is finished."""

    entry: RunEntry
    results: RunRecord | None = None
    items: pd.DataFrame | None = None
    fits: dict[str, StoredFit] = field(default_factory=dict)  # keyed by a named experiment's name, or by a file's hash
    failed: bool = False
    paths: pd.DataFrame | None = None  # each irregular's outcome at each stage


@dataclass(eq=False)
class Condition:
    """The runs that differ only in their seed and their fold."""

    label: str
    entry: RunEntry
    planned_runs: list[Run] = field(default_factory=list)

    @cached_property
    def runs(self) -> list[Run]:
        """The finished runs."""
        return [run for run in self.planned_runs if run.results]

    @cached_property
    def results(self) -> list[RunRecord]:
        return [run.results for run in self.planned_runs if run.results]

    @cached_property
    def recipe(self) -> dict[str, JsonValue]:
        return self.results[0].recipe if self.results else {}

    @property
    def training_set(self) -> str | None:
        """The name of the paper's training set, or None unless the paper's model is trained on it unmodified."""
        if not self.results or not self.results[0].learner.is_papers_model:
            return None
        if any(map(self.recipe.get, VOCABULARY_SETTINGS)) or self.recipe["condition"] == TYPEBOTH:
            return None
        return str(self.recipe["resampling"] or self.recipe["condition"])

    @property
    def is_in_paper(self) -> bool:
        return self.entry.data in PAPER_LEXICONS and self.entry.is_paper_recipe

    @cached_property
    def runs_by_fold(self) -> list[list[Run]]:
        """The finished runs, in groups that share their test items."""
        folds = sorted({run.entry.fold or 0 for run in self.runs})
        return [[run for run in self.runs if (run.entry.fold or 0) == fold] for fold in folds]

    @property
    def seed_count(self) -> int:
        """The smallest number of finished runs in any fold."""
        return min(map(len, self.runs_by_fold), default=0)

    def get_paper_value(self, table_name: str, column_index: int) -> float | None:
        """Return this condition's value in the table `table_name` of published.yaml, or None if it has none."""
        row = PAPER_VALUES[table_name].get(self.entry.recipe) if self.is_in_paper else None
        return None if row is None else row[column_index]


@dataclass
class PooledFit:
    """One condition's fits to one experiment, with its runs pooled as if they were participants."""

    condition: Condition
    run_fits: list[StoredFit]
    _correlations: dict[str, dict[str, Correlations]] = field(default_factory=dict)

    @property
    def seed_count(self) -> int:
        return min(self.condition.seed_count, len(self.run_fits))

    @cached_property
    def forms(self) -> pd.DataFrame | None:
        """The forms with their mean probabilities and the log of that mean, or None if a run lacks usable ones."""
        tables = [fit.forms for fit in self.run_fits if fit.forms is not None]
        if len(tables) < len(self.run_fits):
            return None
        if any(map(_has_underflowed, self.run_fits)):
            logger.warning(
                f"{self.condition.label} is left out of the pooled fit to {self.run_fits[0].figures.data}: its stored "
                "probabilities underflowed. Repeat the study's command to store its log scores."
            )
            return None
        means = {estimator: np.mean([forms[estimator] for forms in tables], axis=0) for estimator in ESTIMATORS}
        log_scores = {"log_score": list(map(_get_log_scores, tables))}
        if all(TUNED_LOG_SCORE in forms for forms in tables):
            log_scores[TUNED_LOG_SCORE] = [forms[TUNED_LOG_SCORE].to_numpy(float) for forms in tables]
        for column, values in log_scores.items():
            means[column] = np.logaddexp.reduce(values, axis=0) - np.log(len(tables))
        return tables[0].drop(columns=TUNED_LOG_SCORE, errors="ignore").assign(**means)

    @cached_property
    def valid_forms(self) -> pd.DataFrame | None:
        """`forms`, or None if none is scored or more than half contain a symbol outside the training vocabulary."""
        if self.forms is None or self.forms[list(ESTIMATORS)].isna().to_numpy().all():
            return None
        unseen = self.run_fits[0].figures.unseen_symbols
        return None if unseen and unseen.forms > len(self.forms) / 2 else self.forms

    def correlate(self, estimator: str) -> dict[str, Correlations]:
        """Return the correlations of the pooled probabilities under `estimator` with people, by form type."""
        if estimator not in self._correlations:
            forms = self.valid_forms
            self._correlations[estimator] = {} if forms is None else correlate_by_type(forms, estimator)
        return self._correlations[estimator]


class LexiconGroup(NamedTuple):
    """The conditions that share their test items: those of one lexicon, either all with folds or all without."""

    title: str
    sizes: LexiconSizes
    conditions: list[Condition]
    pooled_fits: dict[str, list[PooledFit]]  # keyed like `Run.fits`


@dataclass
class Study:
    """The runs of one or more study directories."""

    lexicons: dict[str, LexiconSizes]
    runs: list[Run]
    named: dict[str, Experiment] = field(default_factory=dict)  # the named experiments whose data is available
    unavailable_experiments: list[str] = field(default_factory=list)  # the names of those whose data is unavailable

    @cached_property
    def lexicon_groups(self) -> list[LexiconGroup]:
        grouped_conditions: dict[tuple[str, bool], dict[str, Condition]] = defaultdict(dict)
        for run in self.runs:
            entry = run.entry
            by_version = grouped_conditions[entry.data_sha256, entry.fold is not None]
            by_version.setdefault(entry.version, Condition(entry.recipe, entry)).planned_runs.append(run)
        groups = []
        for (sha256, has_folds), by_version in grouped_conditions.items():
            _disambiguate_labels(list(by_version.values()))
            conditions = sorted(by_version.values(), key=_get_paper_sort_key)
            title = self.lexicon_titles[sha256] + (" in folds" if has_folds else "")
            groups.append(LexiconGroup(title, self.lexicons[sha256], conditions, _pool_fits(conditions)))
        return groups

    @cached_property
    def lexicon_titles(self) -> dict[str, str]:
        entries = [run.entry for run in self.runs]
        paths = {entry.data_sha256: str(entry.places.data["data"]) for entry in entries if entry.places}
        return _build_unique_titles({entry.data_sha256: entry.data for entry in entries}, paths)

    @cached_property
    def experiment_titles(self) -> dict[str, str]:
        entries = [entry for run in self.runs for entry in run.entry.experiments or ()]
        paths = {entry.sha256: entry.place for entry in entries if entry.place}
        names = {key: fit.figures.data for run in self.runs for key, fit in run.fits.items()}
        return _build_unique_titles(names, paths)


def _pool_fits(conditions: Sequence[Condition]) -> dict[str, list[PooledFit]]:
    pooled_fits = defaultdict(list)
    for condition in conditions:
        for key in dict.fromkeys(key for run in condition.runs for key in run.fits):
            pooled_fits[key].append(PooledFit(condition, [run.fits[key] for run in condition.runs if key in run.fits]))
    return dict(pooled_fits)


def _get_log_scores(forms: pd.DataFrame) -> np.ndarray:
    """Releases up to 0.4 stored a `log_score` column only for a choice task."""
    with np.errstate(divide="ignore"):
        return np.asarray(forms["log_score"] if "log_score" in forms else np.log(forms["exact"]))


def _has_underflowed(fit: StoredFit) -> bool:
    """Return True if `fit` has no log scores, and its probabilities do not reproduce its stored rho."""
    statistics, forms = fit
    if forms is None or "log_score" in forms or statistics.rho is None or statistics.task is None:
        return False
    log_scores = _get_log_scores(forms)
    if np.isfinite(log_scores).all():
        return False
    rho = compute_fit(forms, {"run": log_scores}, task=statistics.task)["run"].rho
    return rho is None or abs(rho.value - statistics.rho) > RHO_TOLERANCE


def _build_unique_titles(names: Mapping[str, str], paths: Mapping[str, str]) -> dict[str, str]:
    """Qualify duplicate `names` with the parent directory in `paths` or, if still ambiguous, with their hash key."""
    with_parent = {
        key: "/".join(part for part in paths.get(key, name).split("/")[-2:] if part != "..")
        for key, name in names.items()
    }
    with_hash = {key: f"{name} ({key[:HASH_PREFIX_LENGTH]})" for key, name in names.items()}
    titles = dict(names)
    for qualified_titles in (with_parent, with_hash):
        counts = Counter(titles.values())
        titles = {key: qualified_titles[key] if counts[title] > 1 else title for key, title in titles.items()}
    return titles


def _disambiguate_labels(conditions: Sequence[Condition]) -> None:
    """Extend the labels of `conditions` until they are unique, and mark those with unfinished folds."""
    _append_differing_overrides(conditions)
    by_label = defaultdict(list)
    for condition in conditions:
        by_label[condition.label].append(condition)
    for duplicates in by_label.values():
        _append_differing_settings(duplicates)
    label_counts = Counter(condition.label for condition in conditions)
    for condition in conditions:
        if label_counts[condition.label] > 1:
            condition.label += f" ({condition.entry.version[:HASH_PREFIX_LENGTH]})"
        if 0 < len(condition.runs_by_fold) < (condition.entry.folds or 0):
            condition.label += f" ({len(condition.runs_by_fold)} of {condition.entry.folds} folds)"


def _append_differing_overrides(conditions: Sequence[Condition]) -> None:
    """Append each override whose value differs between the conditions that have that setting."""
    overrides = {condition: condition.entry.material | condition.entry.settings for condition in conditions}
    all_settings = [condition.recipe | overrides[condition] for condition in conditions]
    for key in dict.fromkeys(key for condition in conditions for key in overrides[condition]):
        values = [settings[key] for settings in all_settings if key in settings]
        if any(value != values[0] for value in values):
            for condition in conditions:
                if key in overrides[condition]:
                    condition.label += f" {key}={overrides[condition][key]}"


def _append_differing_settings(conditions: Sequence[Condition]) -> None:
    """Append the first two recipe settings that differ between `conditions`."""
    recipes = [condition.recipe for condition in conditions]
    keys = dict.fromkeys(key for recipe in recipes for key in recipe if key not in ("seed", "fold"))
    differing_keys = [key for key in keys if any(recipe.get(key) != recipes[0].get(key) for recipe in recipes)]
    for condition, recipe in zip(conditions, recipes, strict=True):
        condition.label += "".join(f" {key}={recipe[key]}" for key in differing_keys[:2] if key in recipe)


def _get_paper_sort_key(condition: Condition) -> tuple[int, int]:
    """Order by training set and then by model, as the paper's tables do. All other recipes sort last."""
    recipe = PAPER_RECIPES.get(condition.entry.recipe)
    if recipe is None:
        return len(PAPER_RECIPES), 0
    training_set_index = [*CONDITIONS, *RESAMPLERS].index(recipe.resampling or recipe.condition)
    return training_set_index, list(PAPER_RECIPES).index(recipe.name)
