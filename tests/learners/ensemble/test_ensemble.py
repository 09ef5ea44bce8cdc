import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import SUFFIXER, TINY, create_run_spec, write_file

from hf_pasttense import Inflector, InputError, Pair, inflect, push, score, train
from hf_pasttense.data.lexicons.lexicon import load_lexicon

PAIRS = [("blɪk", "blɪkt"), ("blɪk", "blʌk"), ("mɪd", "mɪdɪd")]
SHORT_TRAINING = TINY | {"max_steps": 5, "generation_num_beams": 1}


def compute_probabilities(model, pairs=PAIRS, **options):
    return np.array([row["probability"] for row in score(model, pairs, **options)])


def test_a_population_is_the_pool_of_its_seeds_also_from_the_hub(small_lexicon, tmp_path, monkeypatch):
    members = train("base_balance", small_lexicon, tmp_path / "both", members=2, **SHORT_TRAINING)["training"][
        "members"
    ]
    member_dirs = [tmp_path / str(member["seed"]) for member in members]
    for directory in member_dirs:
        train("base_balance", small_lexicon, directory, seed=int(directory.name), **SHORT_TRAINING)
    assert compute_probabilities(tmp_path / "both") == pytest.approx(compute_probabilities(member_dirs), rel=1e-5)
    assert compute_probabilities(member_dirs[0])[0] != compute_probabilities(member_dirs[1])[0]
    monkeypatch.setenv("HF_TOKEN", "may-write")
    push(tmp_path / "both", "population")
    assert compute_probabilities("lab/population") == pytest.approx(compute_probabilities(member_dirs), rel=1e-5)


def test_a_users_members_train_in_other_processes_and_are_not_trained_twice(small_lexicon, tmp_path, monkeypatch):
    storage_methods = f"""
    def save(self, directory):
        if self.seed != 42 and Path({str(tmp_path / "fail")!r}).exists():
            raise hf_pasttense.InputError("full")
        (directory / "counts").write_bytes(pickle.dumps((self.counts, getattr(self, "pid", os.getpid()))))

    def load(self, directory):
        self.counts, self.pid = pickle.loads((directory / "counts").read_bytes())
"""
    code = "import os, pickle\nfrom pathlib import Path\n" + SUFFIXER + storage_methods
    learner = f"{write_file(tmp_path / 'suffixer.py', code)}:Suffixer"
    write_file(tmp_path / "fail", "")
    with pytest.raises(InputError, match="full"):
        train(learner, small_lexicon, tmp_path / "run", members=3)
    (tmp_path / "fail").unlink()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    train(learner, small_lexicon, tmp_path / "run", members=3)
    writer_pids = [pickle.loads((tmp_path / f"run/member-{number}/counts").read_bytes())[1] for number in (1, 2, 3)]
    assert [pid == os.getpid() for pid in writer_pids] == [True, False, False]
    assert not list(tmp_path.glob("run/checkpoint*"))
    assert inflect(tmp_path / "run", "/blɪk/", learner=learner)[0]["forms"][0]["form"] == "blɪkt"


def test_a_mixture_is_the_weighted_mean_of_its_parts_shares(small_lexicon, tmp_path, monkeypatch):
    recipe = write_file(
        tmp_path / "mixed.yaml", "learner: mixture\nparts: [gcm, {extends: mgl, weight: 3, temperature: 2}]"
    )
    for name in (recipe, "gcm", "mgl"):
        train(name, small_lexicon, tmp_path / Path(name).stem)
    forms = inflect(tmp_path / "mixed", "/blɪk/", top=100)[0]["forms"]
    pairs = [("blɪk", form["form"]) for form in forms]
    analogy, rules = (
        compute_probabilities(tmp_path / "gcm", pairs),
        np.sqrt(compute_probabilities(tmp_path / "mgl", pairs)),
    )
    expected = pytest.approx(0.25 * analogy / analogy.sum() + 0.75 * rules / rules.sum())
    assert [form["probability"] for form in forms] == expected

    monkeypatch.setenv("HF_TOKEN", "may-write")
    with pytest.raises(InputError, match="stores the words"):
        push(tmp_path / "mixed", "mixed")
    push(tmp_path / "mixed", "mixed", with_lexicon=True)
    assert compute_probabilities("lab/mixed", pairs) == expected


def test_a_users_learner_is_a_part_whose_code_runs_only_when_named(small_lexicon, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    learner = f"{write_file(tmp_path / 'suffixer.py', SUFFIXER)}:Suffixer"
    recipe = write_file(tmp_path / "mixed.yaml", "learner: mixture\nparts: [{extends: suffixer.py:Suffixer}]")
    recorded_parts = train(recipe, small_lexicon, tmp_path / "mixed")["recipe"]["parts"]
    assert recorded_parts[0]["learner"] == "suffixer.py:Suffixer"
    with pytest.raises(InputError, match="--learner"):
        score(tmp_path / "mixed", PAIRS)
    train(learner, small_lexicon, tmp_path / "alone")
    forms = inflect(tmp_path / "mixed", "/blɪk/", top=100, learner=learner)[0]["forms"]
    scores = compute_probabilities(tmp_path / "alone", [("blɪk", form["form"]) for form in forms], learner=learner)
    assert [form["probability"] for form in forms] == pytest.approx(scores / scores.sum())


def test_a_reconfigured_ensemble_equals_one_that_was_trained_with_those_settings(small_lexicon, tmp_path):
    def train_learner(name, recipe):
        train(write_file(tmp_path / f"{name}.yaml", recipe), small_lexicon, tmp_path / name)
        return Inflector.load(tmp_path / name).learner

    pairs = [Pair(*pair) for pair in PAIRS]
    mixture = train_learner("default", "learner: mixture\nparts: [gcm, mgl, tolerance]")
    default_scores = mixture.score(pairs)
    space = mixture.get_search_space()
    assert len(space["weights"]) * len(space["temperatures"]) == 21
    assert mixture.reconfigure({key: values[0] for key, values in space.items()}).score(pairs) == default_scores
    parts = "[{extends: gcm, weight: 3, temperature: 2}, mgl, tolerance]"
    expected_scores = train_learner("changed", f"learner: mixture\nparts: {parts}").score(pairs)
    reconfigured = mixture.reconfigure({"weights": [3, 1, 1], "temperatures": [2, 1, 1]})
    assert reconfigured.score(pairs) == pytest.approx(expected_scores)
    assert mixture.score(pairs) == default_scores != expected_scores
    assert [row[2] for row in reconfigured.collect_grammar().rows] == pytest.approx([0.6, 0.2, 0.2])
    assert "nosofsky1990" in mixture.references

    population = train_learner("population", "extends: gcm\nmembers: 2")
    assert "sensitivity" in population.get_search_space()
    expected_scores = mixture.members[0].reconfigure({"sensitivity": 10}).score(pairs)
    assert population.reconfigure({"sensitivity": 10}).score(pairs) == pytest.approx(expected_scores)


def test_humanlike_passes_flags_to_its_networks_and_its_record_repeats_it(small_lexicon, tmp_path):
    spec = create_run_spec("humanlike", load_lexicon(small_lexicon), num_train_epochs=1, **TINY)
    parts = spec.resolve_recipe()["parts"]
    assert [(part.get("hidden_size"), "max_steps" in part) for part in parts] == [
        (16, False),
        (16, False),
        (None, False),
    ]
    repeated = create_run_spec(
        write_file(tmp_path / "repeated.yaml", yaml.safe_dump(spec.resolve_recipe())), spec.lexicon
    )
    assert repeated.resolve_recipe() == spec.resolve_recipe()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parts": ["gpt2"]}, "cannot be part"),
        ({"parts": ["gcm"], "dropout": 0}, "No part"),
        ({"members": 0}, "members"),
    ],
)
def test_invalid_settings_are_named(settings, message, small_lexicon, tmp_path):
    with pytest.raises(InputError, match=message):
        train("humanlike", small_lexicon, tmp_path, **settings)
