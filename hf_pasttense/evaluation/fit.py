"""Fit to people. `compute_fit` returns an `ExperimentFit`, of which every table, figure and JSON record is a view."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import pandas as pd
from pydantic import JsonValue
from scipy import stats

from hf_pasttense.data.experiments.experiment import (
    CHOICE,
    MIN_FORM_COUNT,
    PRODUCTION,
    RATING,
    Experiment,
    Responses,
    compute_noise_ceiling,
)
from hf_pasttense.data.experiments.named import get_named_experiment
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.evaluation.calibration import Calibration, calibrate_scores
from hf_pasttense.evaluation.controls import Controls
from hf_pasttense.evaluation.intervals import Rho
from hf_pasttense.evaluation.rho import RankCorrelator
from hf_pasttense.io.cells import create_number_parser
from hf_pasttense.morphology.change_table import ChangeTable
from hf_pasttense.morphology.pairs import Pair
from hf_pasttense.morphology.phonotactics import Phonotactics
from hf_pasttense.runs.record import Correlations

BASELINE = "baseline"
BUILT_IN_SUFFIX = " (built in)"  # added to the name of a reference if a learner has that name
BASELINE_SMOOTHING = 0.5  # added to the number of training words that make a change
MAX_LOG_MAGNITUDE = 300  # beyond it, the square of a probability is outside the range of a float

LogScores = Mapping[str, np.ndarray]  # by model: a log score for each form, or NaN if the model has none


@dataclass(frozen=True, eq=False)
class LearnerFit:
    """The fit of one model's `log_scores` to the forms in `is_shared`. A statistic is computed when it is read."""

    log_scores: np.ndarray
    is_shared: np.ndarray  # True for a form that all learners score
    correlator: RankCorrelator
    controls: Controls
    ceiling: float | None
    responses: Responses | None

    @cached_property
    def predictor(self) -> np.ndarray:
        """The values that `rho` ranks: the log scores or, for a choice, their log odds."""
        return self.correlator.to_predictor(self._shared_scores)

    @property
    def rho(self) -> Rho | None:
        """The mean of `rho_by_type`, weighted by the numbers of forms. None if no type has enough scored forms."""
        return self.correlator.correlate_types(self.predictor).mean

    @property
    def rho_by_type(self) -> dict[str, Rho | None]:
        """Spearman's correlation in each type. None where the model scores too few forms, or all of them alike."""
        return self.correlator.correlate_types(self.predictor).by_type

    @property
    def rho_controlled(self) -> Rho | None:
        """Like `rho`, for the partial rank correlation given the `controls`."""
        return self.correlator.correlate_types(self.predictor, self.controls).mean

    @property
    def rho_controlled_by_type(self) -> dict[str, Rho | None]:
        """The partial rank correlation in each type. None where the controls explain the model's scores wholly."""
        return self.correlator.correlate_types(self.predictor, self.controls).by_type

    @property
    def share_of_ceiling(self) -> float | None:
        """`rho` divided by the noise ceiling."""
        return self.rho.value / self.ceiling if self.rho and self.ceiling else None

    @cached_property
    def calibration(self) -> Calibration | None:
        """The cross-validated predictions on the scale of the responses. None without the trials."""
        return calibrate_scores(self.correlator, self._shared_scores, self.responses) if self.responses else None

    @property
    def _shared_scores(self) -> np.ndarray:
        return np.where(self.is_shared, self.log_scores, np.nan)

    def list_worst_forms(self) -> pd.DataFrame:
        """Return each stem's form whose `people_rank` and `learner_rank` in its type differ most, worst first."""
        forms = self.correlator.forms.assign(people=self.correlator.human_means, learner=self.predictor)
        forms = forms[forms["type"].isin(self.correlator.rows_by_type)].dropna(subset=["people", "learner"])
        ranks = forms.groupby("type")[["people", "learner"]].rank(pct=True)
        forms = forms.assign(people_rank=ranks["people"], learner_rank=ranks["learner"])
        distances = (ranks["people"] - ranks["learner"]).abs().round(9)
        sort_keys = ["distance", "lemma", "form", "features", "type"]
        forms = forms.assign(distance=-distances).sort_values(sort_keys).drop_duplicates("lemma")
        return forms[["lemma", "form", "features", "type", "people", "people_rank", "learner_rank"]]


@dataclass(eq=False)
class ExperimentFit:
    """The fit of several models to one task of an experiment. `fit[name]` is the `LearnerFit` of one of them."""

    correlator: RankCorrelator
    controls: Controls
    covariates: pd.DataFrame  # those of `controls`, without the baseline
    learners: dict[str, LearnerFit]
    references: dict[str, LearnerFit]  # the baseline and published models, which are not ranked
    ceiling: float | None
    experiment: Experiment | None  # None if only the forms and their mean responses are known
    reported_rho: Mapping[str, float] = field(default_factory=dict)  # of published models without predictions
    tuning: Mapping[str, Mapping[str, JsonValue]] = field(default_factory=dict)  # by learner: the selected settings

    def __getitem__(self, name: str) -> LearnerFit:
        return self.models[name]

    @property
    def models(self) -> dict[str, LearnerFit]:
        """The learners, followed by the references."""
        return self.learners | self.references

    @property
    def forms(self) -> pd.DataFrame:
        return self.correlator.forms

    @property
    def task(self) -> str:
        return self.correlator.task

    @property
    def human_means(self) -> np.ndarray:
        """Each form's mean rating or share of the answers, or NaN if it has no response."""
        return self.correlator.human_means

    @property
    def rows_by_type(self) -> dict[str, np.ndarray]:
        """The indices of the forms of each type in which a correlation is defined."""
        return self.correlator.rows_by_type

    @property
    def baseline_name(self) -> str | None:
        """The key of the frequency baseline in `references`, or None if there is no baseline."""
        return next((name for name in self.references if name.removesuffix(BUILT_IN_SUFFIX) == BASELINE), None)

    @cached_property
    def type_titles(self) -> dict[str, str]:
        """The title of each type to display. Of the two options of a binary choice, which mirror each other, one."""
        titles = {form_type: form_type for form_type in self.rows_by_type}
        if self.task != CHOICE:
            return titles
        types_by_item = self.forms.groupby("item")["type"].agg(frozenset)
        option_sets = self.forms["item"].map(types_by_item).groupby(self.forms["type"]).agg(set)
        for form_type in self.rows_by_type:
            options, *other_options = option_sets[form_type]
            rival = next(iter(options - {form_type}), None)
            if form_type in titles and rival in titles and len(options) == 2 and not other_options:
                del titles[rival]
                titles[form_type] = form_type if " against " in form_type else f"{form_type} against {rival}"
        return titles

    @property
    def published_rho(self) -> dict[str, float]:
        """The `rho` of each published model, computed from its predictions or as reported."""
        computed = {
            name: reference.rho.value
            for name, reference in self.references.items()
            if name != self.baseline_name and reference.rho
        }
        return computed | dict(self.reported_rho)

    def compute_difference(self, first: str, second: str) -> Rho | None:
        """Return the `rho` of the model `first` minus that of `second`, on the forms that both score."""
        return self.correlator.compute_difference(self[first].predictor, self[second].predictor)

    def select_forms(
        self, mask: np.ndarray, ceiling: float | None, other_learners: LogScores | None = None
    ) -> "ExperimentFit":
        """Return the fit of the same models, and of `other_learners`, to the forms in the boolean `mask`."""
        log_scores = {name: learner.log_scores for name, learner in self.learners.items()} | dict(other_learners or {})
        return compute_fit(
            self.forms[mask],
            {name: scores[mask] for name, scores in log_scores.items()},
            task=self.task,
            references={name: reference.log_scores[mask] for name, reference in self.references.items()},
            covariates=self.covariates[mask],
            ceiling=ceiling,
        )


def compute_fit(
    experiment: Experiment | pd.DataFrame,
    log_scores: LogScores,
    *,
    task: str | None = None,
    references: LogScores | None = None,
    covariates: pd.DataFrame | None = None,
    ceiling: float | None = None,
    resample_count: int | None = None,
) -> ExperimentFit:
    """Compare the log scores of several models with the responses to one task of an experiment.

    Args:
        experiment: An experiment, or only its `forms` with their mean responses, as a run stores them.
        log_scores: For each learner, a log score for each form. Minus infinity ranks last. NaN excludes the form for
            all learners, so that they are ranked on the same forms.
        task: By default the experiment's main task or, for a table of forms, the ratings if it has any.
        references: The log scores of the baseline and of published models.
        covariates: A row for each form, with what `rho_controlled` holds constant beside the baseline, the change and
            the length. By default, they are a named experiment's design factors.
        ceiling: The noise ceiling, if it is known. By default it is computed from the experiment's trials.
        resample_count: The number of bootstrap resamples. By default it depends on the number of forms.
    """
    if isinstance(experiment, Experiment):
        forms, source = experiment.forms, experiment
        task = task or experiment.task
        responses = experiment.responses[task]
        if ceiling is None:
            ceiling = compute_noise_ceiling(responses, forms["type"]).value
    else:
        forms, source, responses = experiment, None, None
        task = task or (RATING if forms[RATING].notna().any() else PRODUCTION)
    references = references or {}
    correlator = RankCorrelator(forms, task, resample_count)
    if covariates is None:
        covariates = get_design_factors(source) if source else forms[[]]
    baseline_scores = references.get(BASELINE + BUILT_IN_SUFFIX, references.get(BASELINE))
    baseline = {} if baseline_scores is None else {BASELINE: correlator.to_predictor(baseline_scores)}
    controls = Controls(forms, task, pd.concat([pd.DataFrame(baseline, index=covariates.index), covariates], axis=1))
    is_shared = np.ones(len(forms), bool)
    for scores in log_scores.values():
        is_shared &= ~np.isnan(scores)

    def fit_scores(scores: np.ndarray) -> LearnerFit:
        return LearnerFit(scores, is_shared, correlator, controls, ceiling, responses)

    learner_fits = {name: fit_scores(scores) for name, scores in log_scores.items()}
    reference_fits = {
        name + BUILT_IN_SUFFIX if name in log_scores else name: fit_scores(scores)
        for name, scores in references.items()
    }
    return ExperimentFit(correlator, controls, covariates, learner_fits, reference_fits, ceiling, source)


def get_design_factors(experiment: Experiment) -> pd.DataFrame:
    """Return the categories of each form in the design factors that a named `experiment` declares."""
    named = get_named_experiment(experiment.name)
    forms = experiment.forms.assign(features=experiment.forms["written_features"])
    return forms[list(named.design_factors if named else ())].astype(str)


# The references.


def compute_baseline_scores(snapshot: LexiconSnapshot, pairs: Sequence[Pair]) -> np.ndarray:
    """Return the log of the number of training words in `snapshot` that make the change of each of `pairs`."""
    training_pairs = snapshot.get_split_pairs("train")
    variant_counts = Counter(pair.stem for pair in training_pairs)
    weights = {pair: 1 / variant_counts[pair.stem] for pair in training_pairs}
    count_forms = cache(ChangeTable.from_weights(weights, snapshot.notation.is_ipa).count_forms)
    return np.log([count_forms(pair.stem).get(pair.form, 0) + BASELINE_SMOOTHING for pair in pairs])


def compute_phonotactic_scores(snapshot: LexiconSnapshot, pairs: Sequence[Pair]) -> np.ndarray:
    """Return the log probability of the form of each of `pairs`, under the trigrams of the words in `snapshot`."""
    words = {word for pair in snapshot.get_split_pairs("train") for word in (pair.lemma, pair.form)}
    phonotactics = Phonotactics.from_words(sorted(words))
    return np.array([phonotactics.score(pair.form) for pair in pairs])


def read_published_scores(experiment: Experiment) -> dict[str, np.ndarray]:
    """Return the log scores of the published models whose predictions come with a named `experiment`."""
    named = get_named_experiment(experiment.name)
    log_scores = {}
    for column, title in named.published_models.items() if named else ():
        cells = experiment.forms[column]
        log_scores[title] = np.log(cells.map(create_number_parser(cells)).to_numpy(float))
    return log_scores


# The paper's measures.


def correlate_by_type(forms: pd.DataFrame, column: str) -> dict[str, Correlations]:
    """Return, for each type in `forms`, Pearson's r of `column` with production and its Spearman's ρ with ratings.

    ρ and its interval are those of `LearnerFit.rho_by_type`. Unlike there, pooled types have an entry too.
    """
    correlator = RankCorrelator(forms, RATING)
    productions = forms[PRODUCTION].to_numpy(float)
    estimates = forms[column].to_numpy(float)
    has_log_scores = column == "exact" and "log_score" in forms and "item" not in forms  # a choice has shares
    log_scores = forms["log_score"].to_numpy(float) if has_log_scores else np.zeros(len(forms))
    is_extreme = np.isfinite(log_scores) & (np.abs(log_scores) > MAX_LOG_MAGNITUDE)

    correlations = {}
    for form_type in forms["type"][~np.isnan(estimates)].dropna().unique():
        rows = np.flatnonzero((forms["type"] == form_type).to_numpy() & ~np.isnan(estimates))
        produced_rows = rows[~np.isnan(productions[rows])]
        rated_rows = rows[~np.isnan(correlator.human_means[rows])]
        probabilities = estimates[produced_rows]
        if is_extreme[rows].any():  # r does not depend on the scale
            max_score = log_scores[produced_rows].max(initial=np.finfo(float).min)
            probabilities = np.exp(log_scores[produced_rows] - max_score)
        r, r_interval = _compute_pearson(probabilities, productions[produced_rows])

        predictor = log_scores if has_log_scores else estimates
        rho = None
        if _can_correlate(predictor[rated_rows], correlator.human_means[rated_rows]):
            rho = correlator.correlate_rows(predictor, rated_rows)
        correlations[form_type] = Correlations(
            count=len(rows),
            pearson_production=r,
            pearson_production_interval=r_interval,
            spearman_rating=rho.value if rho else None,
            spearman_rating_interval=rho.interval if rho else None,
        )
    return correlations


def _can_correlate(first: np.ndarray, second: np.ndarray) -> bool:
    return len(first) >= MIN_FORM_COUNT and first.min() != first.max() and second.min() != second.max()


def _compute_pearson(first: np.ndarray, second: np.ndarray) -> tuple[float | None, list[float] | None]:
    """Return Pearson's r and its 95% interval by Fisher's z, each None where it is undefined."""
    if not _can_correlate(first, second):
        return None, None
    r = float(stats.pearsonr(first, second).statistic)
    if len(first) == MIN_FORM_COUNT or abs(r) == 1:
        return r, None
    margin = stats.norm.ppf(0.975) * np.sqrt(1 / (len(first) - 3))
    return r, np.tanh(np.arctanh(r) + np.array([-margin, margin])).tolist()
