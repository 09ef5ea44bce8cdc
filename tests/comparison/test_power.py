import numpy as np
import pandas as pd
import pytest

from hf_pasttense import InputError, compare
from hf_pasttense.comparison.forms import load_stimuli
from hf_pasttense.comparison.power import Population, _find_winner, power

STEMS = [onset + rhyme for onset in "bdfgklmpst" for rhyme in ("an", "el", "ip")]
FORMS = pd.DataFrame([(stem, stem + suffix) for stem in STEMS for suffix in ("u", "os")], columns=["lemma", "form"])


def create_predictions(seed):
    shares = np.random.default_rng(seed).uniform(0.05, 0.95, len(STEMS))
    return FORMS.assign(probability=np.column_stack([shares, 1 - shares]).ravel())


MODELS = {"first": create_predictions(0), "second": create_predictions(1)}


def test_power_grows_with_the_participants_and_the_stems():
    result = power(MODELS, FORMS, [2, 200], [8, 30], ceiling=0.6, simulations=10)
    rows = pd.DataFrame(result["rows"])
    mean_power = rows.groupby(["stems", "participants"])["power"].mean()
    assert mean_power[30, 200] >= 0.9
    assert max(mean_power[30, 2], mean_power[8, 200]) <= 0.5
    assert rows["wrong"].max() <= 0.1


def test_identical_models_are_never_distinguished():
    result = power({"first": MODELS["first"], "copy": MODELS["first"]}, FORMS, 50, task="production", simulations=5)
    assert [(row["power"], row["wrong"]) for row in result["rows"]] == [(0, 0), (0, 0)]


@pytest.mark.parametrize("task", ["choice", "rating"])
def test_compare_finds_the_requested_ceiling_and_the_same_winner_in_simulated_trials(task):
    forms = load_stimuli(FORMS, None, task).forms
    log_scores = {name: np.log(table["probability"].to_numpy()) for name, table in MODELS.items()}
    population = Population.from_scores("first", forms, log_scores["first"], task)
    noise = population.calibrate_noise(0.9, 40, seed=0)
    responses = population.simulate_responses(40, noise, np.random.default_rng(0))
    trials = pd.concat(
        FORMS.assign(participant=f"p{index}", rating=row) for index, row in enumerate(responses)
    ).dropna()
    if task == "choice":
        trials = trials[trials["rating"] == 1].rename(columns={"form": "response"}).drop(columns="rating")
        trials = trials.assign(option_1=trials["lemma"] + "u", option_2=trials["lemma"] + "os")
    result = compare(MODELS, trials)
    assert result["ceiling"] == pytest.approx(0.9, abs=0.05)
    assert "first fits people best" in result["verdict"]
    assert "clearly ahead of second" in result["verdict"]
    assert _find_winner(forms, np.nanmean(responses, axis=0), log_scores, np.ones(len(forms), bool), task) == "first"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"ceiling": 1}, "ceiling must be between 0 and 1"),
        ({"participants": [1]}, "participants and pilot_participants"),
        ({"stems": 31}, "at most the 30"),
        ({"simulations": 0}, "simulations must be"),
        ({"stimuli": FORMS[::2]}, "at least two forms"),
        ({"models": MODELS | {"constant": FORMS.assign(probability=0.5)}, "simulations": 1}, "equal scores"),
        ({"models": MODELS | {"partial": MODELS["first"][2:]}}, "partial does not score every form"),
    ],
)
def test_invalid_arguments(arguments, expected):
    with pytest.raises(InputError, match=expected):
        power(**{"models": MODELS, "stimuli": FORMS} | arguments)
