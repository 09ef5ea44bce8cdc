"""`python -m benchmarks.coverage`: the coverage of the intervals and the bias of the ceiling, by simulation."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.measure import print_header, print_row
from hf_pasttense.data.experiments.experiment import (
    CHOICE,
    RATING,
    Responses,
    compute_noise_ceiling,
    get_response_column,
)
from hf_pasttense.evaluation.fit import compute_fit

PARTICIPANT_COUNT = 30
NOISE_SCALES = {"good": 0.7, "poor": 1.5, "truth": 0.0}  # for each learner, in standard deviations of the true scores
EXPERIMENTS_PER_CEILING = 30


def simulate_experiment(
    stem_count: int, task: str, rng: np.random.Generator
) -> tuple[pd.DataFrame, Responses, dict[str, np.ndarray]]:
    """Return the forms, responses and learners' log scores. A stem's two forms have negatively correlated scores."""
    true_scores = (rng.normal(size=(stem_count, 1)) * [0.8, -0.8] + rng.normal(size=(stem_count, 2)) * 0.6).ravel()
    form_indices = np.arange(2 * stem_count)
    items = form_indices // 2
    participants = np.repeat(np.arange(PARTICIPANT_COUNT), stem_count)
    if task == CHOICE:
        trial_items = np.tile(np.arange(stem_count), PARTICIPANT_COUNT)
        second_probabilities = special.expit(np.diff(true_scores.reshape(-1, 2))[trial_items, 0] / 3)
        chosen_forms = 2 * trial_items + (rng.random(len(trial_items)) < second_probabilities)
        responses = Responses(
            chosen_forms, np.ones(len(trial_items)), trial_items, items, participants, are_answers=True
        )
    else:
        rated_forms = np.tile(form_indices, PARTICIPANT_COUNT)
        ratings = true_scores[rated_forms] + rng.normal(size=len(rated_forms)) * 4
        responses = Responses(rated_forms, ratings, rated_forms, form_indices, np.repeat(participants, 2))
    forms = pd.DataFrame(
        {"lemma": [f"stem{item:05}" for item in items], "item": items, "type": ["a", "b"] * stem_count}
    )
    forms["form"] = forms["lemma"] + forms["type"]
    forms[get_response_column(task)] = responses.compute_means()
    log_scores = {name: true_scores + rng.normal(size=len(true_scores)) * scale for name, scale in NOISE_SCALES.items()}
    return forms, responses, log_scores


def estimate_true_values(task: str) -> dict[str, float]:
    """Return each learner's rho, and the ceiling as Pearson's r with the true scores, in one very large experiment."""
    forms, _, log_scores = simulate_experiment(20_000, task, np.random.default_rng(0))
    fit = compute_fit(forms, log_scores, task=task)

    def correlate_within_types(correlate: Callable, name: str) -> float:
        values = [correlate(fit[name].predictor[rows], fit.human_means[rows])[0] for rows in fit.rows_by_type.values()]
        return float(np.mean(values))

    return {
        "good": correlate_within_types(stats.spearmanr, "good"),
        "poor": correlate_within_types(stats.spearmanr, "poor"),
        "ceiling": correlate_within_types(stats.pearsonr, "truth"),
    }


def measure_coverage(
    stem_count: int, task: str, experiment_count: int, resample_count: int | None = None
) -> dict[str, float]:
    """Return how often the intervals of rho and of a difference cover the true values, and the mean ceiling."""
    rng = np.random.default_rng([1, stem_count])
    true_values = estimate_true_values(task)
    targets = true_values["good"], true_values["good"] - true_values["poor"]
    is_covered = []
    for _ in range(experiment_count):
        forms, _, log_scores = simulate_experiment(stem_count, task, rng)
        fit = compute_fit(forms, log_scores, task=task, resample_count=resample_count)
        estimates = fit["good"].rho, fit.compute_difference("good", "poor")
        intervals = [estimate.interval for estimate in estimates if estimate and estimate.interval]
        is_covered.append([low <= target <= high for (low, high), target in zip(intervals, targets, strict=True)])
    ceilings = []
    for _ in range(experiment_count // EXPERIMENTS_PER_CEILING):
        forms, responses, _ = simulate_experiment(stem_count, task, rng)
        ceilings.append(compute_noise_ceiling(responses, forms["type"]).value or 0)
    rho_coverage, difference_coverage = np.mean(is_covered, axis=0)
    return {
        "rho": rho_coverage,
        "difference": difference_coverage,
        "ceiling": float(np.mean(ceilings)),
        "true ceiling": true_values["ceiling"],
    }


def main() -> None:
    print_header("Task", "stems", "rho covered", "difference covered", "ceiling", "true ceiling")
    for task, stem_count in product((RATING, CHOICE), (12, 30, 80)):
        rho, difference, ceiling, true_ceiling = measure_coverage(stem_count, task, experiment_count=1000).values()
        print_row(task, stem_count, f"{rho:.1%}", f"{difference:.1%}", f"{ceiling:.2f}", f"{true_ceiling:.2f}")


if __name__ == "__main__":
    main()
