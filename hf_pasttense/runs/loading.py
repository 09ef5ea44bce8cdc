"""Loading a run's learner from its directory, without running any code that the run names."""

import logging
from collections.abc import Sequence
from functools import partial

from hf_pasttense.errors import InputError
from hf_pasttense.learners.base import Learner
from hf_pasttense.learners.ensemble.learner import MemberCount, create_learner
from hf_pasttense.learners.ensemble.parts import CompositeLearner
from hf_pasttense.learners.registry import LearnerEntry, LearnerName, find_installed_learner, find_learner
from hf_pasttense.learners.settings import LearnerSettings, parse_value
from hf_pasttense.runs.directory import RunDirectory
from hf_pasttense.runs.record import RESULTS_FILE, WORDS_FILE

logger = logging.getLogger(__name__)

UserLearners = LearnerName | Sequence[LearnerName] | None


def load_learner(run_dir: RunDirectory, device: str | None = None, user_learners: UserLearners = None) -> Learner:
    """Return the fitted learner of `run_dir` on `device`. A user's learner must be among `user_learners`."""
    snapshot = run_dir.snapshot
    learner_class = _find_learner_class(run_dir, user_learners)
    if (run_dir.path / RESULTS_FILE).exists():
        recipe = run_dir.results.recipe
        if issubclass(learner_class, CompositeLearner):
            find_entry = partial(_find_entry, run_dir, user_learners)
            settings: LearnerSettings = learner_class.Settings.from_recipe(recipe, find_entry)
        else:
            settings = learner_class.Settings.from_recipe(recipe)
        member_count = parse_value("members", recipe.get("members", 1), MemberCount)
        seed = run_dir.results.seed
    else:  # a saved pipeline
        settings = learner_class.Settings.model_construct()
        member_count = 1
        seed = learner_class.seed
    attributes = {"seed": seed, "device": device, "language": snapshot.language, "notation": snapshot.notation.name}
    learner = create_learner(learner_class, settings, member_count, **attributes)

    if WORDS_FILE in run_dir.learner.files:
        learner.fit_with_seed(run_dir.read_training_words())
    else:
        try:
            learner = learner.restore_from(run_dir.path)
        except Exception:
            run_dir.check_learner_files()
            raise
    learner.set_training_pairs(snapshot.get_split_pairs("train"))
    return learner


def _find_learner_class(run_dir: RunDirectory, user_learners: UserLearners) -> type[Learner]:
    recorded = run_dir.learner
    entry = _find_entry(run_dir, user_learners, recorded.name, recorded.sha256)
    if entry.sha256 != recorded.sha256:
        logger.warning(
            f"The code of {entry.name} has changed since {run_dir.path} was trained, so its results may too."
        )
    return entry.learner_class


def _find_entry(
    run_dir: RunDirectory, user_learners: UserLearners, name: str, sha256: str | None = None
) -> LearnerEntry:
    """Prefer a user's learner with the recorded `name` and `sha256`, then one with that name, then an installed one."""
    class_name = name.rpartition(":")[2]
    names = [user_learners] if isinstance(user_learners, str | type) else user_learners or []
    same_name = [
        entry for entry in map(find_learner, names) if class_name in (entry.name, entry.learner_class.__name__)
    ]
    same_source = [entry for entry in same_name if entry.sha256 == sha256]
    matches = same_source or [entry for entry in same_name if entry.name == name] or same_name
    entry = matches[0] if matches else find_installed_learner(name)
    if entry is None:
        raise InputError(
            f"{run_dir.path} was trained with the learner {name!r}, whose code is run only when you name it. "
            "Add --learner FILE.py:CLASS (in Python, learner=…), or install the package that has it."
        )
    return entry
