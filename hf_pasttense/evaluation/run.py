"""`evaluate`: one model's accuracy and its fit to people, as `results.json` stores them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import CHOICE, CLUSTER, FORM_KEYS, RESPONSES, Experiment
from hf_pasttense.data.experiments.missing_codes import MissingCodes
from hf_pasttense.data.experiments.reader import find_experiment
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.named_sources import UNLICENSED_SOURCES
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.splits import NO_TEST_WORDS
from hf_pasttense.data.lexicons.user_words import read_test_words
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.evaluation.accuracy import count_unseen_symbols, evaluate_test
from hf_pasttense.evaluation.fit import BASELINE, compute_baseline_scores, compute_fit, correlate_by_type
from hf_pasttense.evaluation.leaderboard import describe_rho
from hf_pasttense.evaluation.rho import compute_log_odds
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.sources import Source, get_source_name
from hf_pasttense.learners.base import Learner
from hf_pasttense.morphology.pairs import Pair, Stem
from hf_pasttense.runs.inflector import Inflector, Models
from hf_pasttense.runs.loading import UserLearners
from hf_pasttense.runs.record import HumanFit, StoredFit

ESTIMATORS = ("exact", "top_k", "n_best")  # of a form's probability
OUTPUTS_PER_STEM = 5  # also the k of top-k sampling


def evaluate(
    model: Models,
    test: Source | None = None,
    wugs: Source | None = None,
    *,
    estimator: str = "exact",
    features: str = "",
    columns: ColumnNames = None,
    wug_columns: ColumnNames = None,
    task: str | None = None,
    missing: MissingCodes = None,
    learner: UserLearners = None,
) -> Record:
    """Measure a model's accuracy on real words and its fit to people on nonce words.

    Args:
        model: A run's directory or a Hub id. Several are evaluated as one pool, by their mean probabilities.
        test: A table of test words. By default they are the run's test split.
        wugs: The name of an experiment, or a table of responses. By default it is the lexicon's experiment.
        estimator: The estimator of `human_fit.by_type`: "exact", "top_k" or "n_best".
        features: The features of the forms, where `test` or `wugs` has none.
        columns: The headings of the columns of `test` that are not recognized.
        wug_columns: The same for `wugs`.
        task: The main task of `wugs`: "rating", "production" or "choice". By default it is detected.
        missing: The codes that stand for a missing response in `wugs`, such as "-99,999".
        learner: The classes that runs of a user's own learners need.

    Returns:
        The record that `pasttense evaluate --json` prints.
    """
    if estimator not in ESTIMATORS:
        raise build_unknown_name_error("estimator", estimator, ESTIMATORS)
    inflector = Inflector.load(model, learner=learner)
    snapshot = inflector.snapshot
    if test is None:
        test_name, words = snapshot.test_data, load_test_words(snapshot)
    else:
        test_name, words = get_source_name(test), read_test_words(test, snapshot, columns, features)
    experiment = find_experiment(snapshot, wugs, wug_columns, features, task, missing)
    figures, _ = evaluate_test(inflector.learner, snapshot, test_name, words)
    if experiment:
        figures.human_fit = evaluate_fit(inflector.learner, snapshot, experiment, estimator).figures
    return figures.to_dict()


def load_test_words(snapshot: LexiconSnapshot) -> pd.DataFrame:
    """Return the test split of `snapshot`, from its source if the model was published without its words."""
    if snapshot.test_data == NO_TEST_WORDS:
        return pd.DataFrame(snapshot.columns)[:0]
    if not snapshot.has_words:
        if snapshot.test_data not in UNLICENSED_SOURCES:
            raise InputError("The model was published without its words. Give test words with --test.")
        lexicon = load_lexicon(snapshot.test_data)
        return (lexicon if snapshot.notation.is_ipa else lexicon.to_spelling()).split("test")
    words = pd.DataFrame(snapshot.columns).query("split == 'test'")
    if words.empty:
        raise InputError("The models have no test words in common. Give some with --test.")
    return words


def evaluate_fit(
    learner: Learner, snapshot: LexiconSnapshot, experiment: Experiment, estimator: str = "exact"
) -> StoredFit:
    """Score the forms of `experiment` with `learner`, and return what a run stores: the figures and the estimates."""
    is_choice = CHOICE in experiment.responses
    log_scores, estimates = estimate_probabilities(learner, experiment.pairs)
    columns = [*FORM_KEYS, *RESPONSES, *experiment.forms.columns.intersection([CLUSTER, "half"])]
    if is_choice:
        columns.append("item")
        with np.errstate(divide="ignore"):
            log_estimates = {name: np.log(values) for name, values in estimates.items()} | {"exact": log_scores}
        items = experiment.forms["item"].to_numpy()
        estimates = {name: special.expit(compute_log_odds(values, items)) for name, values in log_estimates.items()}
    references = {BASELINE: compute_baseline_scores(snapshot, experiment.pairs)} if snapshot.has_words else {}
    forms = experiment.forms[columns].assign(**estimates, log_score=log_scores, **references)

    fit = compute_fit(experiment, {"learner": log_scores}, references=references)
    if experiment.is_foreign_to(snapshot):  # as in a study's run with a very small vocabulary: nothing is correlated
        rho, controlled, correlated_forms = None, None, forms.assign(**dict.fromkeys(RESPONSES, np.nan))
    else:
        rho, controlled, correlated_forms = fit["learner"].rho, fit["learner"].rho_controlled, forms
    by_estimator = {name: correlate_by_type(correlated_forms, name) for name in ESTIMATORS}
    stems = set(forms["lemma"])
    figures = HumanFit(
        data=experiment.name,
        sha256=experiment.sha256,
        means_sha256=experiment.means_sha256,
        trials=experiment.trials,
        estimator=estimator,
        by_type=by_estimator[estimator],
        by_estimator=by_estimator,
        unseen_symbols=count_unseen_symbols(forms, snapshot),
        stems=len(stems),
        task=fit.task,
        **describe_rho(rho),
        **describe_rho(controlled, "rho_controlled"),
        ceiling=fit.ceiling,
        stems_made_by_augmentation=len(stems & snapshot.augmented_lemmas) if snapshot.has_words else None,
    )
    return StoredFit(figures, forms)


def estimate_probabilities(learner: Learner, pairs: Sequence[Pair]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the log scores of `pairs`, and their probabilities by each estimator as means over the participants."""
    log_scores = np.array(learner.compute_scores(pairs))
    stems = sorted({pair.stem for pair in pairs})
    sampled_shares, listed_shares = [], []
    for participant in learner.list_participants():
        samples = dict(zip(stems, participant.sample_top_forms(stems, OUTPUTS_PER_STEM), strict=True))
        best_forms = dict(zip(stems, participant.list_best_forms(stems, OUTPUTS_PER_STEM), strict=True))
        sampled_shares.append(_compute_shares(samples, pairs))
        listed_shares.append(_compute_shares(best_forms, pairs))
    with np.errstate(over="ignore"):
        probabilities = np.exp(log_scores)  # an ensemble's score is already the mean over its participants
    return log_scores, {
        "exact": probabilities,
        "top_k": np.mean(sampled_shares, axis=0),
        "n_best": np.mean(listed_shares, axis=0),
    }


def _compute_shares(outputs: Mapping[Stem, list[str]], pairs: Sequence[Pair]) -> list[float]:
    return [outputs[pair.stem].count(pair.form) / max(len(outputs[pair.stem]), 1) for pair in pairs]
