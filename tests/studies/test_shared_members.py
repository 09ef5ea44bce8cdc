import shutil
import threading
import time

import pytest
from support import create_run_spec, write_file

from hf_pasttense import run_study, score
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.learners.base import TrainingContext
from hf_pasttense.learners.ensemble.store import MemberStore
from hf_pasttense.learners.registry import find_learner
from hf_pasttense.morphology.pairs import Pair

PAIRS = [("blɪk", "blɪkt"), ("blɪk", "blʌk")]


@pytest.fixture
def trained_members(monkeypatch):
    """Return a list to which each training of a symbolic learner appends its class and its seed."""
    members = []

    def record_training(train, learner, *arguments):
        members.append((type(learner), learner.seed))
        time.sleep(0.02)  # lets a concurrent thread reach the same member
        return train(learner, *arguments)

    for name in ("gcm", "tolerance"):
        learner_class = find_learner(name).learner_class
        train = learner_class.train
        monkeypatch.setattr(learner_class, "train", lambda *args, train=train: record_training(train, *args))
    return members


@pytest.fixture
def run_recipes(in_process_tasks, trained_members, small_lexicon, tmp_path, monkeypatch):
    """Return a function that runs a study of some recipes, and returns the number of learners that it trained."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr("hf_pasttense.studies.run.write_report", lambda *_: "report")
    write_file(tmp_path / "study.yaml", f"recipes: gcm\ndata: {small_lexicon}")
    write_file(tmp_path / "population.yaml", "extends: tolerance\nmembers: 2")
    write_file(tmp_path / "mixed.yaml", "learner: mixture\nparts: [gcm, population.yaml]")

    def run(*recipes, **overrides):
        trained_members.clear()
        assert run_study("study.yaml", "out", recipes=list(recipes), **overrides)["failed"] == {}
        return len(trained_members)

    return run


def test_a_member_is_trained_once_unless_it_differs(run_recipes, trained_members, tmp_path, monkeypatch):
    assert run_recipes("tolerance", "mixed.yaml", "population.yaml") == 3
    assert run_recipes("gcm") == 0
    gcm_class = find_learner("gcm").learner_class
    monkeypatch.setattr(gcm_class, "revision", 1000, raising=False)
    assert (run_recipes("mixed.yaml", "population.yaml"), trained_members) == (1, [(gcm_class, 42)])
    assert run_recipes("mixed.yaml", seeds=[1]) == 3
    assert run_recipes("mixed.yaml", vocabulary_size=20) == 3


def test_members_come_from_finished_populations_and_damaged_ones_are_retrained(run_recipes, tmp_path):
    assert run_recipes("population.yaml") == 2
    shutil.rmtree(tmp_path / "out/members")
    assert run_recipes("mixed.yaml") == 1
    (run_path,) = tmp_path.glob("out/runs/mixed*")
    expected_scores = score(run_path, PAIRS)
    for path in tmp_path.glob("out/runs/*"):
        shutil.rmtree(path)
    next(tmp_path.glob("out/members/*/learner/*")).write_text("{}")
    assert run_recipes("mixed.yaml") == 1
    assert score(run_path, PAIRS) == expected_scores


def test_concurrent_ensembles_train_each_member_once(trained_members, small_lexicon, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    spec = create_run_spec("tolerance", load_lexicon(small_lexicon), members=4)
    data = spec.get_training_data()
    populations = [spec.create_learner(data) for _ in range(2)]
    threads = []
    for index, population in enumerate(populations):
        population.member_store = MemberStore(tmp_path / "members")
        context = TrainingContext(tmp_path / f"run{index}", is_quiet=True)
        threads.append(threading.Thread(target=population.train, args=(data, context)))
        threads[-1].start()
    for thread in threads:
        thread.join()
    assert len(trained_members) == len(set(trained_members)) == 4
    pairs = [Pair(*pair) for pair in PAIRS]
    assert populations[0].score(pairs) == populations[1].score(pairs)
