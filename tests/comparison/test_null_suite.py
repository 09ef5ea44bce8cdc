"""Properties that hold for any design: no fit where there is none, and no effect of order or names."""

import numpy as np
import pandas as pd
import pytest

from hf_pasttense import compare

pytestmark = pytest.mark.usefixtures("few_resamples")

DESIGNS = {
    "suffixing": [lambda stem: stem + "e", lambda stem: stem + "en"],
    "prefixing": [lambda stem: "mi" + stem, lambda stem: "wo" + stem],
    "infixing": [lambda stem: stem[0] + "um" + stem[1:], lambda stem: stem[0] + "in" + stem[1:]],
    "reduplicating": [lambda stem: stem[:2] + stem, lambda stem: stem + stem],
}
TASKS = ["rating", "choice", "production"]
STEM_COUNT, PARTICIPANT_COUNT = 14, 8


def simulate_trials(design, task, rng):
    """Return trials in which people prefer the first change, to a degree that depends on the stem, and all forms."""
    stems = set()
    while len(stems) < STEM_COUNT:
        syllables = [rng.choice(list("ptkbdgsl")) + rng.choice(list("aio")) for _ in range(rng.integers(2, 4))]
        stems.add("".join(syllables) + rng.choice(list("ptk")))
    forms = {stem: [change(stem) for change in DESIGNS[design]] for stem in sorted(stems)}
    rows = []
    for index, (stem, options) in enumerate(forms.items()):
        preference = rng.uniform(0.5, 1)
        for participant in range(PARTICIPANT_COUNT):
            row = {"participant": f"p{participant}", "age": ["young", "old"][participant % 2], "lemma": stem}
            row["type"] = ["rhyme", "other rhyme"][index % 2]
            if task == "rating":
                ratings = rng.binomial(6, [preference, 1 - preference]) + 1
                rows += [row | {"form": form, "rating": rating} for form, rating in zip(options, ratings, strict=True)]
                continue
            if task == "choice":  # the sides alternate by stem
                row |= dict(zip(["option_1", "option_2"], options[:: 1 if index % 3 else -1], strict=True))
            rows.append(row | {"response": options[int(rng.random() > preference)]})
    pairs = [(stem, form) for stem, options in forms.items() for form in options]
    return pd.DataFrame(rows), pd.DataFrame(pairs, columns=["lemma", "form"])


def collect_numbers(value, path=()):
    """Return every number in the JSON `value` by its path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: number for name, item in items for key, number in collect_numbers(item, (*path, name)).items()}
    return {path: value} if isinstance(value, int | float) else {}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("design", DESIGNS)
def test_overall_shares_have_no_fit_and_order_changes_no_figure(design, task):
    rng = np.random.default_rng([list(DESIGNS).index(design), TASKS.index(task)])
    by = "age" if (list(DESIGNS).index(design) + TASKS.index(task)) % 2 else None
    trials, forms = simulate_trials(design, task, rng)
    models = {"blind": forms.assign(probability=[0.8, 0.2] * STEM_COUNT)}
    models["random"] = forms.assign(probability=rng.random(len(forms)))
    result = compare(models, trials, by=by)

    assert result["forms"] == len(forms) * (2 if by else 1)
    assert len(result["types"]) == 4 * (2 if by else 1)
    for fit in [result, *result["groups"].values()]:
        assert (fit["learners"]["blind"]["rho"], fit["learners"]["blind"]["rho_controlled"]) == (0, 0)
    numbers = collect_numbers(result)
    lower_bounds = {path: low for path, low in numbers.items() if "interval" in str(path[-2:]) and path[-1] == 0}
    assert lower_bounds
    assert all(numbers[*path[:-1], 1] - low > 0.1 for path, low in lower_bounds.items())

    shuffled = trials.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    shuffled["participant"] = shuffled["participant"].map(lambda name: f"x{9 - int(name[1:])}")
    shuffled = shuffled.rename(columns={"option_1": "option_2", "option_2": "option_1"})
    reordered_models = {name: table[::-1] for name, table in models.items()}
    assert collect_numbers(compare(reordered_models, shuffled, by=by)) == pytest.approx(numbers, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("task", ["rating", "choice"])
def test_overall_shares_have_no_controlled_fit_where_a_type_has_several_changes(task):
    rng = np.random.default_rng(0)
    shares = {"ɪ": ("ʌ", 0.6), "i": ("ɛ", 0.3), "æ": ("u", 0.1)}
    rows = []
    for onset in ("spl", "fr", "gl", "θ", "skw", "sn"):
        for vowel, (new_vowel, share) in shares.items():
            stem, response = f"{onset}{vowel}m", share + rng.uniform(-0.1, 0.1)
            rows += [(stem, stem + "d", 0.7, 1 - response), (stem, f"{onset}{new_vowel}m", share, response)]
    table = pd.DataFrame(rows, columns=["lemma", "form", "probability", "rating" if task == "rating" else "production"])
    result = compare(table.iloc[:, :3], table.drop(columns="probability"), language="en", task=task)
    (fit,) = result["learners"].values()
    assert (fit["rho"] > 0.4, fit["rho_controlled"]) == (True, 0)
    assert "does not survive the controls" in result["verdict"]


@pytest.mark.parametrize("design", DESIGNS)
def test_productions_give_one_result_by_trial_by_count_and_by_share(design):
    rng = np.random.default_rng(1)
    trials, forms = simulate_trials(design, "production", rng)
    trials = trials[["lemma", "response"]].assign(response=trials["response"].mask(trials.index == 3, "typing"))
    counts = trials.value_counts().rename("production_count").reset_index().rename(columns={"response": "form"})
    assert len(counts) <= len(forms)  # so some form has no row
    shares = counts.assign(production=counts.pop("production_count") / PARTICIPANT_COUNT)
    counts["production_count"] = (shares["production"] * PARTICIPANT_COUNT).round().astype(int)
    explicit_zeros = forms.merge(counts, how="outer").fillna(0)
    model = forms.assign(probability=rng.random(len(forms)))
    expected, *others = (compare({"model": model}, table) for table in (trials, counts, shares, explicit_zeros))
    assert expected["shared_forms"] == len(forms)
    for actual in others:
        for key in ("rho", "rho_controlled"):
            assert actual["learners"]["model"][key] == pytest.approx(expected["learners"]["model"][key])
