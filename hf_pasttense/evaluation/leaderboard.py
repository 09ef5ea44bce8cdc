"""Learners across one experiment or several: their mean `rho`, their order, and the verdict."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import MIN_FORM_COUNT, Experiment, compute_noise_ceiling
from hf_pasttense.data.experiments.form_types import POOLED
from hf_pasttense.data.experiments.named import get_named_experiments, get_whole_experiments
from hf_pasttense.data.experiments.reader import adapt_to_model
from hf_pasttense.data.lexicons.axes import TYPEBOTH
from hf_pasttense.data.lexicons.lexicon import Lexicon, load_lexicon
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import DataUnavailableError
from hf_pasttense.evaluation.fit import (
    BASELINE,
    ExperimentFit,
    LogScores,
    compute_baseline_scores,
    compute_fit,
    get_design_factors,
    read_published_scores,
)
from hf_pasttense.evaluation.intervals import Rho, average_rhos, correct_holm
from hf_pasttense.evaluation.tuning import TUNED_LOG_SCORE, TUNED_SUFFIX, get_dev_mask, select_candidates
from hf_pasttense.runs.record import StoredFit

MAX_LISTED_NAMES = 4
TOLERANCE = 1e-9
MIN_RELIABLE_CEILING = 0.5**0.5  # below it, more than half of the variance of the mean responses is noise


@dataclass
class Leaderboard:
    """Summarizes `fits`, which has the fit to each experiment under its title.

    Each of `ranking`, `controlled`, `above_baseline` and `differences` is a family of tests under Holm's correction.
    """

    fits: Mapping[str, ExperimentFit]

    @cached_property
    def averaged_fits(self) -> dict[str, ExperimentFit]:
        """The `fits` that means cover. Of a named experiment and its halves, one: the whole, or else the test half."""
        superseded = set()
        for name in get_whole_experiments():
            superseded.update([title for title in (name, f"{name}-test", f"{name}-dev") if title in self.fits][1:])
        return {title: fit for title, fit in self.fits.items() if title not in superseded}

    @cached_property
    def ranking(self) -> dict[str, Rho]:
        """The mean `rho` of each learner that has one in every experiment, best first."""
        names = [name for fit in list(self.averaged_fits.values())[:1] for name in fit.learners]
        means = correct_holm({name: self.compute_mean_rho(name) for name in names})
        defined = [(name, rho) for name, rho in means.items() if rho]
        return dict(sorted(defined, key=lambda item: -item[1].value))

    @cached_property
    def controlled(self) -> dict[str, Rho | None]:
        """The mean `rho_controlled` of each learner of `ranking`."""
        return correct_holm({name: self.compute_mean_rho_controlled(name) for name in self.ranking})

    @cached_property
    def above_baseline(self) -> dict[str, Rho | None]:
        """The mean `rho` of each learner of `ranking` minus the baseline's, in the experiments that have one."""
        fits = [(fit, fit.baseline_name) for fit in self.averaged_fits.values() if fit.baseline_name]
        return correct_holm(
            {
                name: average_rhos([fit.compute_difference(name, baseline) for fit, baseline in fits])
                for name in self.ranking
            }
        )

    @cached_property
    def differences(self) -> dict[tuple[str, str], Rho | None]:
        """The mean paired difference of each two learners, in the order of `ranking`."""
        return correct_holm({pair: self.compute_mean_difference(*pair) for pair in combinations(self.ranking, 2)})

    @property
    def winner(self) -> str | None:
        """The learner that fits people and is clearly ahead of all others, or None."""
        best, *others = self.ranking or [""]
        is_winner = best and self.ranking[best].is_clearly_positive and all(map(self._is_clearly_behind, others))
        return best if is_winner else None

    @property
    def names(self) -> list[str]:
        """The learners of `ranking`, the other learners, and the baseline if any experiment has one."""
        names = [*self.ranking, *(name for fit in self.fits.values() for name in fit.learners)]
        if any(BASELINE in fit.references for fit in self.fits.values()):
            names.append(BASELINE)
        return list(dict.fromkeys(names))

    @property
    def ceiling(self) -> float | None:
        """The noise ceiling, if there is exactly one experiment."""
        return next(iter(self.averaged_fits.values())).ceiling if len(self.averaged_fits) == 1 else None

    @property
    def published_rho(self) -> dict[str, float]:
        """The `rho` of each published model, if there is exactly one experiment."""
        return next(iter(self.averaged_fits.values())).published_rho if len(self.averaged_fits) == 1 else {}

    @property
    def verdict(self) -> str:
        """Which learner fits people best, what that fit survives, and which others it is clearly ahead of."""
        if not self.ranking:
            return (
                f"Cannot compute rho: it requires a type with at least {MIN_FORM_COUNT} forms that all learners score, "
                "and whose mean responses differ."
            )
        best, *others = self.ranking
        rho = self.ranking[best]
        summary = self._describe_rho(rho)
        if rho.is_clear and rho.value < 0:
            subject = f"No learner fits people. Even the best, {best}," if others else best
            return f"{subject} has a clearly negative fit ({summary}): people prefer the forms that it scores lower."
        if not others:
            return f"{best} fits people with {summary}. {self._describe_evidence(best)}"
        lead = describe_lead({name: self._is_clearly_behind(name) for name in others}, "stems")
        sentences = [f"{best} fits people best ({summary}).", lead, self._describe_evidence(best)]
        if negative := [name for name in others if self.ranking[name].is_clear and self.ranking[name].value < 0]:
            sentences.append(f"The fit of {join_names(negative)} is clearly negative.")
        return " ".join(sentences)

    def compute_mean_rho(self, name: str) -> Rho | None:
        """Return the mean `rho` of the model `name`, or None unless it has one in every experiment."""
        return average_rhos([fit[name].rho if name in fit.models else None for fit in self.averaged_fits.values()])

    def compute_mean_rho_controlled(self, name: str) -> Rho | None:
        """Like `compute_mean_rho`, for `rho_controlled`."""
        fits = self.averaged_fits.values()
        return average_rhos([fit[name].rho_controlled if name in fit.models else None for fit in fits])

    def compute_mean_difference(self, first: str, second: str) -> Rho | None:
        """Return the mean of the paired differences in `rho` between the models `first` and `second`."""
        return average_rhos([fit.compute_difference(first, second) for fit in self.averaged_fits.values()])

    def compute_share_of_ceiling(self, name: str) -> float | None:
        """Return the mean share of the model `name`, or None if it lacks one. A mean omits unreliable ceilings."""
        min_ceiling = MIN_RELIABLE_CEILING if len(self.averaged_fits) > 1 else 0
        fits = [fit for fit in self.averaged_fits.values() if fit.ceiling and fit.ceiling >= min_ceiling]
        shares = [fit[name].share_of_ceiling if name in fit.models else None for fit in fits]
        defined = [share for share in shares if share is not None]
        return float(np.mean(defined)) if defined and len(defined) == len(shares) else None

    def split_by_experiment(self) -> dict[str, "Leaderboard"]:
        """Return a leaderboard for each experiment's title, followed by this one under "mean"."""
        return {title: Leaderboard({title: fit}) for title, fit in self.fits.items()} | {"mean": self}

    def to_record(self) -> Record:
        """Return the figures of each experiment and of their mean, without words or responses."""
        record: Record = {}
        for title, leaderboard in self.split_by_experiment().items():
            learners = {}
            for name in leaderboard.names:
                if rho := leaderboard.compute_mean_rho(name):
                    share = leaderboard.compute_share_of_ceiling(name)
                    controlled = describe_rho(leaderboard.compute_mean_rho_controlled(name), "rho_controlled")
                    learners[name] = describe_rho(rho) | controlled | {"share_of_ceiling": share}
                    if title in self.fits and name in self.fits[title].tuning:
                        learners[name]["settings"] = self.fits[title].tuning[name]
            record[title] = {
                "ceiling": leaderboard.ceiling,
                "published": leaderboard.published_rho,
                "learners": learners,
            }
        return record

    def _is_clearly_behind(self, name: str) -> bool:
        difference = self.differences[next(iter(self.ranking)), name]
        return difference is not None and difference.is_clearly_positive

    def _describe_rho(self, rho: Rho) -> str:
        text = _format_rho("rho", rho)
        if self.ceiling:
            text += f"; the noise ceiling is {self.ceiling:.2f}"
        if len(self.averaged_fits) > 1:
            return f"mean {text}, over {len(self.averaged_fits)} experiments"
        return f"{text}, on {next(iter(self.averaged_fits))}" if len(self.fits) > 1 else text

    def _describe_evidence(self, name: str) -> str:
        """Return whether the fit of the learner `name` exceeds 0 and the baseline's, and survives the controls."""
        rho, lead, controlled = self.ranking[name], self.above_baseline[name], self.controlled[name]
        if not rho.is_clearly_positive:
            return f"Its fit is not clearly better than chance{self._describe_correction(rho)}."
        # A learner that is clearly above 0 also beats a baseline that is not above 0.
        if lead is None or lead.is_clearly_positive or lead.value >= rho.value - TOLERANCE:
            sentence = "Its fit is clearly better than chance" + (" and the frequency baseline" if lead else "")
            conjunctions = "and", "but"
        else:
            sentence = "Its fit is above 0, but does not clearly beat the frequency baseline"
            conjunctions = "although it", "and"
        if controlled is None or any(name in fit.covariates for fit in self.fits.values()):  # it is itself a control
            return f"{sentence}."
        outcome = (
            f"{conjunctions[0]} survives" if controlled.is_clearly_positive else f"{conjunctions[1]} does not survive"
        )
        correction = self._describe_correction(controlled)
        return f"{sentence}, {outcome} the controls{correction} ({_format_rho('rho_controlled', controlled)})."

    def _describe_correction(self, rho: Rho) -> str:
        """Return a clause if `rho` is not clear only because of Holm's correction, and otherwise ""."""
        is_corrected = not rho.is_clear and rho.interval is not None and rho.interval[0] > 0
        return f" after the correction for {len(self.ranking)} learners" if is_corrected else ""


def describe_rho(rho: Rho | None, key: str = "rho") -> Record:
    """Return the value and the interval of `rho` under `key` and `key`_interval."""
    return {key: rho.value if rho else None, f"{key}_interval": rho.interval if rho else None}


def _format_rho(label: str, rho: Rho) -> str:
    text = f"{label} = {rho.value:z.2f}"
    return f"{text}, 95% interval {rho.interval[0]:z.2f} to {rho.interval[1]:z.2f}" if rho.interval else text


def compute_study_fits(
    stored_fit: StoredFit,
    log_scores: LogScores,
    experiment: Experiment | None,
    lexicon_names: Collection[str],
    tuned_fits: Mapping[str, StoredFit] | None = None,
    sweeps: Mapping[str, Sequence[str]] | None = None,
) -> tuple[ExperimentFit, ExperimentFit | None]:
    """Return the fit of a study's conditions to all stems of an experiment, and to its test half if that is needed.

    The fit to the test half also has a learner "NAME (tuned)" for each of `tuned_fits` and `sweeps`.

    Args:
        stored_fit: Any run's fit to the experiment, for the forms, the baseline, the task and the ceiling.
        log_scores: The pooled log scores of each condition.
        experiment: The named experiment, if it is one and is available. It adds published models and design factors.
        lexicon_names: The conditions' lexicons. There is a baseline only if they have one in common.
        tuned_fits: By condition, a fit whose forms have the pooled log scores of the settings that a run selected.
        sweeps: By recipe, the conditions that differ only in their settings, of which the dev half selects one.
    """
    forms, task, ceiling = stored_fit.forms, stored_fit.figures.task, stored_fit.figures.ceiling
    assert forms is not None
    references, covariates = {}, None
    if BASELINE in forms and len(lexicon_names) == 1:
        references[BASELINE] = forms[BASELINE].to_numpy(float)
    named = get_named_experiments()[experiment.name] if experiment and len(experiment.forms) == len(forms) else None
    uses_named_lexicon = named is not None and set(lexicon_names) == {named.lexicon}
    if named and experiment:
        references |= read_published_scores(experiment)
        covariates = get_design_factors(experiment)
        if uses_named_lexicon:
            with suppress(DataUnavailableError):
                snapshot = create_baseline_snapshot(load_lexicon(str(named.lexicon)))
                adapted = adapt_to_model(experiment, snapshot)
                # The controls depend on the notation, and forms from figures.json are not in the lexicon's.
                forms = forms.assign(lemma=adapted.forms["lemma"], form=adapted.forms["form"])
                if BASELINE not in references:
                    references[BASELINE] = compute_baseline_scores(snapshot, adapted.pairs)
    fit = compute_fit(forms, log_scores, task=task, references=references, covariates=covariates, ceiling=ceiling)
    fit.reported_rho = named.published_rho if named else {}

    is_dev = get_dev_mask(experiment.forms if named and experiment else forms)
    if not (uses_named_lexicon or tuned_fits or sweeps) or is_dev.all() or not is_dev.any():
        return fit, None
    tuned_scores, tuning = {}, {}
    for name, tuned_fit in (tuned_fits or {}).items():
        assert tuned_fit.forms is not None
        tuned_scores[name + TUNED_SUFFIX] = tuned_fit.forms[TUNED_LOG_SCORE].to_numpy(float)
        tuning[name + TUNED_SUFFIX] = tuned_fit.figures.tuned_settings or {}
    for recipe, names in (sweeps or {}).items():
        (best_index,) = select_candidates(fit.correlator, [log_scores[name] for name in names], is_dev[None])
        tuned_scores[recipe + TUNED_SUFFIX] = log_scores[names[best_index]]
        tuning[recipe + TUNED_SUFFIX] = {"condition": names[best_index]}

    test_ceiling = None
    if named and experiment:  # the ceiling ignores pooled forms
        test_types = experiment.forms["type"].mask(is_dev, POOLED)
        test_ceiling = compute_noise_ceiling(experiment.responses[fit.task], test_types).value
    test_fit = fit.select_forms(~is_dev, test_ceiling, tuned_scores)
    test_fit.tuning = tuning
    return fit, test_fit


def create_baseline_snapshot(lexicon: Lexicon) -> LexiconSnapshot:
    """Return the snapshot of a learner that is trained once on each training word of `lexicon`."""
    from hf_pasttense.data.lexicons.training_data import TrainingData  # imports `datasets`, which is slow

    return TrainingData.from_lexicon(lexicon, TYPEBOTH, None, seed=0).create_snapshot()


def describe_lead(is_behind: Mapping[str, bool], item_noun: str) -> str:
    """Return a sentence on which rivals are clearly behind the best learner on these `item_noun`, and which are not."""
    behind = [name for name in is_behind if is_behind[name]]
    tied = [name for name in is_behind if not is_behind[name]]
    clauses = []
    if behind:
        clauses.append(f"is clearly ahead of {join_names(behind)}")
    if tied:
        clauses.append(f"cannot be told apart from {join_names(tied)} on these {item_noun}")
    return f"It {', but '.join(clauses)}."


def join_names(names: Sequence[str]) -> str:
    """Return `names` as "a, b and c", with a count in place of the end of a long list."""
    if len(names) > MAX_LISTED_NAMES + 1:
        names = [*names[:MAX_LISTED_NAMES], f"{len(names) - MAX_LISTED_NAMES} others"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
