import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies
from scipy import stats

from benchmarks.coverage import measure_coverage, simulate_experiment
from hf_pasttense.evaluation.calibration import calibrate_scores
from hf_pasttense.evaluation.fit import compute_fit, correlate_by_type
from hf_pasttense.evaluation.leaderboard import Leaderboard
from hf_pasttense.evaluation.rho import RankCorrelator, compute_log_odds


def compute_rho(forms, log_scores):
    return compute_fit(forms, {"learner": np.array(log_scores, float)})["learner"].rho


@given(strategies.lists(strategies.tuples(*[strategies.integers(0, 5)] * 2), min_size=4, max_size=30))
def test_rho_equals_spearman_with_ties_and_ruled_out_forms(points):
    ratings, scores = np.array(points, float).T
    forms = pd.DataFrame({"lemma": range(len(points)), "type": "a", "rating": ratings})
    rho = compute_rho(forms, np.where(scores == 0, -np.inf, scores))
    if np.ptp(ratings):
        assert rho.value == pytest.approx(stats.spearmanr(scores, ratings)[0] if np.ptp(scores) else 0, abs=1e-9)
    else:
        assert rho is None


def test_types_are_weighted_by_form_count_and_a_type_preference_scores_zero():
    forms = pd.DataFrame({"lemma": range(9), "type": [*"aaaaaabbb"], "rating": [4, 5, 6, 7, 8, 9, 1, 2, 3]})
    assert compute_rho(forms, [1, 2, 3, 4, 5, 6, 0, -1, -2]).value == pytest.approx((6 - 3) / 9)
    assert compute_rho(forms, [1] * 6 + [0] * 3).value == 0


def test_log_odds_keep_the_order_of_shares_that_round_to_one():
    log_odds = compute_log_odds(np.array([0, -50, 0, -60, -np.inf, -np.inf, 0, np.nan]), np.arange(8) // 2)
    assert log_odds[:6].tolist() == [50, -50, 60, -60, 0, 0]
    assert np.isnan(log_odds[6:]).all()


def test_spearman_rating_and_its_interval_equal_rho_by_type():
    forms, _, log_scores = simulate_experiment(30, "rating", np.random.default_rng(0))
    correlations = correlate_by_type(forms.assign(production=np.nan, model=np.exp(log_scores["good"])), "model")
    actual = {name: (entry.spearman_rating, entry.spearman_rating_interval) for name, entry in correlations.items()}
    rho_by_type = compute_fit(forms, log_scores)["good"].rho_by_type
    assert actual == {name: (rho.value, rho.interval) for name, rho in rho_by_type.items()}


def test_leaderboard_averages_only_learners_with_every_experiment():
    rng = np.random.default_rng(0)
    first_forms, _, first_scores = simulate_experiment(20, "rating", rng)
    second_forms, _, second_scores = simulate_experiment(20, "rating", rng)
    del second_scores["poor"]
    first, second = compute_fit(first_forms, first_scores, ceiling=0.8), compute_fit(second_forms, second_scores)
    leaderboard = Leaderboard({"first": first, "second": second})
    assert leaderboard.names == [*leaderboard.ranking, "poor"]
    assert leaderboard.ranking["good"].value == pytest.approx((first["good"].rho.value + second["good"].rho.value) / 2)
    assert leaderboard.compute_share_of_ceiling("good") == pytest.approx(first["good"].rho.value / 0.8)


@pytest.mark.parametrize("task", ["rating", "choice"])
def test_intervals_cover_and_the_ceiling_is_recovered(task):
    result = measure_coverage(40, task, 300, 200)
    assert 0.91 < result["rho"] < 0.985
    assert 0.91 < result["difference"] < 0.99
    assert result["ceiling"] == pytest.approx(result["true ceiling"], abs=0.04)


def test_calibration_corrects_overconfidence_and_never_reverses_scores():
    forms, responses, log_scores = simulate_experiment(300, "choice", np.random.default_rng(0))
    correlator = RankCorrelator(forms, "choice")
    original, overconfident, negated = (
        calibrate_scores(correlator, log_scores["truth"] * factor, responses) for factor in (1, 40, -1)
    )
    assert original.temperature == pytest.approx(3, rel=0.15)
    expected = (40 * original.temperature, original.r)
    assert (overconfident.temperature, overconfident.r) == pytest.approx(expected, rel=1e-3)
    assert negated.r is None
    assert original.log_likelihood > negated.log_likelihood == pytest.approx(np.log(0.5), abs=0.005)


def test_calibration_of_a_stem_ignores_its_responses():
    forms, responses, log_scores = simulate_experiment(30, "choice", np.random.default_rng(0))
    changed_forms = forms.assign(production=[1.0, 0.0, *forms["production"][2:]])
    before, after = (
        calibrate_scores(RankCorrelator(table, "choice"), log_scores["good"], responses).predictions
        for table in (forms, changed_forms)
    )
    assert before[:2] == pytest.approx(after[:2], abs=1e-9)
    assert not np.allclose(before, after)
