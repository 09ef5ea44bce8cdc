"""Controls, filters, clusters, groups of participants, tuning and provenance."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hf_pasttense import InputError, Learner, compare, load_nonce_verbs
from hf_pasttense.evaluation.fit import compute_fit
from hf_pasttense.evaluation.intervals import adjust_p_values
from hf_pasttense.evaluation.leaderboard import Leaderboard
from hf_pasttense.learners.settings import LearnerSettings

pytestmark = pytest.mark.usefixtures("few_resamples")

ONSETS = ("b", "d", "f", "g", "k", "l", "m", "p", "s", "t")
STEMS = [onset + rhyme for onset in ONSETS for rhyme in ("alk", "erf", "ilp", "ont")]
FORMS = pd.DataFrame({"lemma": STEMS, "form": [stem + "e" for stem in STEMS]})
CUE, SIGNAL, NOISE = np.random.default_rng(0).normal(size=(3, len(STEMS)))
MEANS = FORMS.assign(rating=2 * CUE + SIGNAL, cue=CUE, onset=np.repeat(ONSETS, 4))
LEXICON = pd.DataFrame({"lemma": [stem + "a" for stem in STEMS], "form": [stem + "ae" for stem in STEMS]})


def predict(scores):
    return FORMS.assign(log_probability=scores - scores.max())


def simulate_ratings(weights_by_group, seed):
    rng = np.random.default_rng(seed)
    return pd.concat(
        FORMS.assign(participant=f"{group}{index}", group=group, rating=weight * SIGNAL + rng.normal(size=len(STEMS)))
        for group, weight in weights_by_group.items()
        for index in range(8)
    )


def test_a_controlled_fit_is_the_partial_rank_correlation():
    models = {"cued": predict(CUE + NOISE / 3), "informed": predict(CUE + SIGNAL)}
    result = compare(models, MEANS, control="cue")
    people, model, cue = (stats.rankdata(values) for values in (MEANS["rating"], CUE + SIGNAL, CUE))
    residuals = [ranks - np.polyval(np.polyfit(cue, ranks, 1), cue) for ranks in (people, model)]
    assert result["learners"]["informed"]["rho_controlled"] == pytest.approx(stats.pearsonr(*residuals)[0])
    assert "does not survive the controls" in compare({"cued": models["cued"]}, MEANS, control="cue")["verdict"]

    fits = compare(models, MEANS, control=["cued"])["learners"]
    assert (fits["cued"]["rho_controlled"], fits["informed"]["rho_controlled"] > 0.5) == (0, True)
    assert compare(models, MEANS, control=["phonotactics", "onset"], data=LEXICON)["controls"] == [
        "change", "length", "baseline", "onset", "phonotactics",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "cues"}, "Unknown control 'cues'"),
        ({"control": "rating"}, "the responses themselves"),
        ({"control": "group"}, "one value for each form"),
        ({"control": "phonotactics"}, "needs a lexicon"),
        ({"cluster": "group"}, "exactly one value for each stem"),
        ({"where": "group=C"}, "no row has 'C'"),
        ({"where": "rating>99"}, "leaves no row"),
        ({"where": "rating>high"}, "needs a number"),
        ({"where": "group"}, "needs a condition"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        compare(predict(SIGNAL), simulate_ratings({"A": 1, "B": 1}, 0), **options)


def test_a_learner_that_does_not_beat_the_baseline_is_not_called_better_than_chance():
    stems = [f"{onset}{vowel}m" for onset in ("spl", "fr", "gl", "θ", "skw", "sn") for vowel in "ɪiæ"]
    forms = pd.DataFrame({"lemma": stems, "form": [stem[:-2] + "ʌm" for stem in stems], "type": "ablaut"})
    counts = {"ɪ": 9, "i": 4, "æ": 1}
    words = [(f"{onset}{vowel}n", f"{onset}ʌn") for vowel, count in counts.items() for onset in ONSETS[:count]]
    scores = np.array([counts[stem[-2]] for stem in stems]) + NOISE[:18] / 9
    ratings = forms.assign(rating=scores + CUE[:18] / 3)
    result = compare(forms.assign(score=scores), ratings, data=pd.DataFrame(words, columns=["lemma", "form"]))
    assert "does not clearly beat the frequency baseline" in result["verdict"]
    assert "better than chance" not in result["verdict"]


def test_a_negative_fit_is_called_negative():
    assert "has a clearly negative fit" in compare(predict(-CUE), MEANS)["verdict"]


def test_the_best_of_many_random_learners_is_corrected_for_their_number():
    scores = dict(enumerate(np.random.default_rng(1).normal(size=(60, len(STEMS)))))
    leaderboard = Leaderboard({"means": compute_fit(MEANS.assign(type="e"), scores)})
    rhos = [*leaderboard.ranking.values(), *leaderboard.differences.values()]
    assert (min(rho.p_value for rho in rhos) < 0.05, any(rho.is_clear for rho in rhos)) == (True, False)
    assert adjust_p_values([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_the_halves_of_an_experiment_are_not_averaged_and_neither_is_a_noisy_ceiling():
    dev, test, noisy = (
        compute_fit(MEANS.assign(type="e"), {"model": scores}, ceiling=ceiling)
        for scores, ceiling in [(CUE, 0.9), (SIGNAL, 0.9), (NOISE, 0.4)]
    )
    leaderboard = Leaderboard({"racz-2020-dev": dev, "racz-2020-test": test, "other": noisy})
    assert leaderboard.ranking["model"].value == pytest.approx((test["model"].rho.value + noisy["model"].rho.value) / 2)
    assert leaderboard.compute_share_of_ceiling("model") == test["model"].share_of_ceiling


def test_clusters_widen_an_interval_that_rests_on_them():
    by_onset = np.repeat(CUE[:10], 4), np.repeat(CUE[:10] + SIGNAL[:10], 4)
    means, model = MEANS.assign(rating=by_onset[0] + NOISE / 9), {"model": predict(by_onset[1])}
    results = [compare(model, means), compare(model, means, cluster="onset")]
    results.append(compare(model, means.rename(columns={"onset": "cluster"})))
    by_stem, by_cluster, by_heading = (np.ptp(result["learners"]["model"]["rho_interval"]) for result in results)
    assert by_heading == by_cluster > 1.8 * by_stem


def test_filters_record_what_they_remove():
    trials = simulate_ratings({"A": 1, "B": 1}, 0).assign(rt=np.tile(np.arange(len(STEMS)) * 100, 16))
    result = compare({"model": predict(SIGNAL)}, trials, where=["group=a", "participant!=A0,A1", "rt >= 200"])
    counts = [[exclusion[key] for key in ("trials", "participants", "stems")] for exclusion in result["exclusions"]]
    assert counts == [[320, 8, 0], [80, 2, 0], [12, 0, 2]]
    expected = compare({"model": predict(SIGNAL)}, trials.query("'A1' < participant < 'B' and rt >= 200"))
    assert result["learners"] == expected["learners"]


def test_groups_of_participants_are_fitted_and_compared(tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.write_bytes(b""))
    trials, model = simulate_ratings({"A": 1, "B": 0}, 0), {"model": predict(SIGNAL)}
    model["model"].loc[0, "log_probability"] = -np.inf
    result = compare(model, trials, tmp_path, by="group")
    alone = compare(model, trials, where="group=A")
    assert result["groups"]["A"]["learners"]["model"]["rho"] == pytest.approx(alone["learners"]["model"]["rho"])
    assert result["groups"]["A"]["ceiling"] == pytest.approx(alone["ceiling"], abs=0.01)
    (difference,) = result["group_differences"]
    first, second = (group["learners"]["model"]["rho"] for group in result["groups"].values())
    assert (difference["difference"], difference["is_clear"]) == (pytest.approx(first - second), True)

    participants = pd.read_csv(tmp_path / "participants.csv").set_index("participant")
    ratings = trials.query("participant == 'B3'")["rating"]
    assert participants.loc["B3", "rho"] == pytest.approx(stats.spearmanr(ratings, model["model"].iloc[:, 2])[0])
    written_trials = pd.read_csv(tmp_path / "trials.csv")
    assert (np.isfinite(written_trials["model"]).all(), written_trials["model_ruled_out"].sum()) == (True, 16)
    assert "permuting the participants" in (tmp_path / "methods.md").read_text(encoding="utf-8")


def test_equal_groups_seldom_differ():
    tables = (simulate_ratings({"A": 0.3, "B": 0.3}, seed) for seed in range(8))
    p_values = [compare(predict(SIGNAL), table, by="group")["group_differences"][0]["p_value"] for table in tables]
    assert stats.kstest(p_values, "uniform").pvalue > 0.05


class Tunable(Learner):
    """Scores by one of many random vectors. With `seed_index` -1, it scores by SIGNAL."""

    class Settings(LearnerSettings):
        seed_index: int = 0

    search_space = {"seed_index": range(12)}  # noqa: RUF012

    def fit(self, words):
        index = self.settings.seed_index
        self.scores = SIGNAL if index < 0 else np.random.default_rng(index + 1).normal(size=len(STEMS))

    def score(self, pairs):
        return [self.scores[STEMS.index(pair.lemma)] for pair in pairs]


def test_tuning_finds_a_true_setting_and_does_not_fit_noise():
    class Informed(Tunable):
        search_space = {"seed_index": [0, -1, 1]}  # noqa: RUF012

    result = compare([Tunable, Informed], FORMS.assign(rating=SIGNAL + NOISE / 2), data=LEXICON, tune=True)
    assert result["learners"]["Informed"]["tuning"]["settings"] == {"seed_index": -1}
    assert result["learners"]["Informed"]["rho"] == pytest.approx(stats.spearmanr(SIGNAL, SIGNAL + NOISE / 2)[0])
    vectors = [np.random.default_rng(index + 1).normal(size=len(STEMS)) for index in range(12)]
    best_rho = max(stats.spearmanr(vector, SIGNAL + NOISE / 2)[0] for vector in vectors)
    assert result["learners"]["Tunable"]["rho"] < best_rho
    assert "selected from 3 by 10-fold cross-validation" in result["methods"]


def test_provenance_has_the_settings_and_changes_with_the_data():
    first, second = (compare("gcm", MEANS, data=lexicon)["provenance"] for lexicon in (LEXICON, LEXICON[1:]))
    assert (first["learners"]["gcm"]["seed"], "sensitivity" in first["learners"]["gcm"]["settings"]) == (42, True)
    assert first["experiment"] == second["experiment"]
    assert first["learners"]["gcm"]["lexicon"]["sha256"] != second["learners"]["gcm"]["lexicon"]["sha256"]
    assert "nosofsky1990" in first["references"]


@pytest.mark.parametrize(
    ("stems", "suffixes", "missing"),
    [
        (["splɪm", "frɪn", "glɪg", "θɪm", "snɪk", "drɪt"], "dddd", ["snɪkt", "drɪtəd"]),
        (["splim", "frin", "glick", "thim", "snife", "drit"], ["med", "ned", "ed", "med"], ["snifed"]),
    ],
)
def test_a_regular_that_nobody_gave_has_its_stems_allomorph(stems, suffixes, missing):
    answers = [(stem, stem + suffix) for stem, suffix in zip(stems, suffixes, strict=False)]
    answers += [("plɪk", "plɪkt"), ("vɪd", "vɪdəd")] if "ɪ" in stems[0] else [("blafe", "blafed")]
    answers += [(stem, stem.replace("ɪ", "ʌ").replace("i", "u")) for stem in stems]
    trials = pd.DataFrame(answers * 3, columns=["lemma", "response"])
    if "ɪ" in stems[0]:  # the stems have spellings, and the answers have none
        trials["spelling"] = trials["lemma"].str.translate(str.maketrans("ɪθ", "it"))
    forms = load_nonce_verbs(trials, language="en").to_pandas()
    assert set(missing) <= set(forms.query("production == 0 and type == 'regular'")["form"])


def test_albright_and_hayes_give_one_result_by_trial_and_by_form(third_party, rule_run):
    forms = load_nonce_verbs().to_pandas()[["lemma", "form", "production"]].dropna()
    counts = forms.assign(production_count=(forms.pop("production") * 41).round().astype(int))
    trials = counts.loc[counts.index.repeat(counts["production_count"]), ["lemma", "form"]]
    by_form, by_trial = (compare(rule_run, table) for table in (counts, trials.rename(columns={"form": "response"})))
    (expected,), (actual,) = by_form["learners"].values(), by_trial["learners"].values()
    assert actual["rho"] == pytest.approx(expected["rho"])
