"""`python -m benchmarks.verdicts`: how often a verdict is clear with no effect and with one, by simulation."""

import argparse
from itertools import product

import numpy as np
from scipy import stats

from benchmarks.coverage import simulate_experiment
from benchmarks.measure import print_header, print_row
from hf_pasttense.data.experiments.experiment import CHOICE, RATING
from hf_pasttense.evaluation.fit import compute_fit

# The quantiles at which a learner's scores are cut into distinct values.
LEARNER_KINDS = {"continuous": None, "tied": [0.25, 0.5, 0.75], "two-valued": [0.5], "two-valued, 1 in 5": [0.8]}
STEM_COUNTS = (12, 40)
NOISE_SCALE = 0.7  # of an informed learner, in standard deviations of the true scores
COLUMNS = ("false rho", "false controlled", "false difference", "power of rho", "power of a difference")


def measure_verdicts(
    task: str, stem_count: int, kind: str, experiment_count: int, resample_count: int | None = None
) -> dict[str, float]:
    """Return the share of clear results for each of COLUMNS.

    A false `rho` is that of a learner that is unrelated to people. A false difference is between two learners that are
    equally informed. The power is that of an informed learner, against 0 and against the unrelated learner.
    """
    rng = np.random.default_rng([stem_count, list(LEARNER_KINDS).index(kind)])

    def quantize(scores: np.ndarray) -> np.ndarray:
        quantiles = LEARNER_KINDS[kind]
        if quantiles is None:
            return scores
        if task == CHOICE:  # the log odds are quantized, and the second option has the score 0
            scores = np.repeat(np.subtract(*scores.reshape(-1, 2).T), 2)
        levels = np.digitize(stats.zscore(scores), stats.norm.ppf(quantiles)).astype(float)
        return levels * np.tile([1, task != CHOICE], stem_count)

    outcomes = []
    for _ in range(experiment_count):
        forms, _, log_scores = simulate_experiment(stem_count, task, rng)
        first, second, unrelated = rng.normal(size=(3, len(forms)))
        scores = {"first": log_scores["truth"] + first * NOISE_SCALE, "unrelated": unrelated}
        scores["second"] = log_scores["truth"] + second * NOISE_SCALE
        quantized = {name: quantize(values) for name, values in scores.items()}
        fit = compute_fit(forms, quantized, task=task, resample_count=resample_count)
        null_rhos = fit["unrelated"].rho, fit["unrelated"].rho_controlled, fit.compute_difference("first", "second")
        true_rhos = fit["first"].rho, fit.compute_difference("first", "unrelated")
        false_positives = [bool(rho and rho.is_clear) for rho in null_rhos]
        outcomes.append(false_positives + [bool(rho and rho.is_clearly_positive) for rho in true_rhos])
    return dict(zip(COLUMNS, np.mean(outcomes, axis=0).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=1000, help="simulations for each row")
    experiment_count = parser.parse_args().experiments
    print_header("Task", "stems", "learner", *COLUMNS)
    for task, stem_count, kind in product((RATING, CHOICE), STEM_COUNTS, LEARNER_KINDS):
        shares = measure_verdicts(task, stem_count, kind, experiment_count)
        print_row(task, stem_count, kind, *(f"{share:.1%}" for share in shares.values()))


if __name__ == "__main__":
    main()
