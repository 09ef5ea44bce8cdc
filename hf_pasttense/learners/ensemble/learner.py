"""Several learners as one: a population of seeds, or a pool of trained runs. `Mixture` changes the combining rule."""

import copy
import math
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, JsonValue
from tqdm.auto import tqdm

from hf_pasttense.errors import InputError, RunBusyError, suppress_notices
from hf_pasttense.io.text import translate_write_errors
from hf_pasttense.learners.base import (
    IterativeLearner,
    Learner,
    StackSpec,
    TrainingContext,
    TrainingJob,
    TrainingResult,
)
from hf_pasttense.learners.ensemble.store import (
    LEARNER_DIRECTORY,
    RESULT_FILE,
    MemberStore,
    StoreEntry,
    TrainedMember,
    load_member,
    save_member,
)
from hf_pasttense.learners.hypotheses import BEAM_SIZE, MAX_BEAM_SIZE, Evidence
from hf_pasttense.learners.settings import LearnerSettings
from hf_pasttense.morphology.pairs import Pair, Stem

if TYPE_CHECKING:
    from datasets import Dataset

    from hf_pasttense.data.lexicons.training_data import TrainingData

LOCK_POLL_INTERVAL_SECONDS = 0.5
MemberCount = Annotated[int, Field(gt=0, le=100)]


class MemberSpec(NamedTuple):
    """How to create one member. With a `condition`, it trains under that frequency condition, not the run's."""

    learner_class: type[Learner]
    settings: LearnerSettings
    condition: str | None = None


class Ensemble(IterativeLearner):
    """Members that train side by side, and whose probabilities are averaged with equal weights."""

    gives_probabilities = True

    member_specs: Sequence[MemberSpec] = ()
    member_store: MemberStore | None = None  # set by a study
    members: Sequence[Learner]

    @classmethod
    def from_members(cls, members: Sequence[Learner]) -> Self:
        """Return the pool of the trained `members`."""
        ensemble = cls()
        ensemble.set_members(members)
        ensemble.is_fit_complete = True
        return ensemble

    def set_members(self, members: Sequence[Learner]) -> None:
        """Use the trained `members`. The ensemble can read only the symbols that all of them can."""
        self.members = members
        alphabets = [set(member.symbols) for member in members if member.symbols is not None]
        self.symbols = set.intersection(*alphabets) if alphabets else None
        vars(self)["references"] = tuple(dict.fromkeys(key for member in members for key in member.references))

    def get_search_space(self) -> Mapping[str, Sequence[JsonValue]]:
        """Return the search space of a population's learner. A pool of runs has none."""
        return self.members[0].get_search_space() if self.member_specs else {}

    def reconfigure(self, values: Mapping[str, JsonValue]) -> Self | None:
        members = [reconfigured for member in self.members if (reconfigured := member.reconfigure(values))]
        if len(members) < len(self.members):
            return None
        population = copy.copy(self)
        population.settings = members[0].settings
        population.member_specs = [spec._replace(settings=population.settings) for spec in self.member_specs]
        population.set_members(members)
        return population

    def create_members(self) -> list[Learner]:
        """Return untrained members, each with a seed from its index among the members with an equal spec.

        So a part has the same members in every mixture and as a population, and the first has `seed` itself.
        """
        members = []
        for position, spec in enumerate(self.member_specs):
            index = self.member_specs[:position].count(spec)
            seed = int(np.random.SeedSequence([self.seed, index]).generate_state(1)[0]) if index else self.seed
            attributes = {"language": self.language, "notation": self.notation, "device": self.device}
            members.append(spec.learner_class.create(spec.settings, seed=seed, **attributes))
        return members

    def check_training_data(self, data: "TrainingData") -> None:
        for member, member_data in self.assign_data(data):
            member.check_training_data(member_data)

    def train(self, data: "TrainingData", context: TrainingContext) -> TrainingResult:
        return self.adopt_members(train_members(self.assign_data(data), context, self.member_store))

    def adopt_members(self, trained_members: Sequence[TrainedMember]) -> TrainingResult:
        """Use the learners of `trained_members`, and return the summary of their results."""
        members, results = zip(*trained_members, strict=True)
        self.set_members(members)
        details: list[JsonValue] = [
            {"seed": member.seed} | {key: value for key, value in result.details.items() if key != "history"}
            for member, result in zip(members, results, strict=True)
        ]
        network_result = next(
            (result for result in results if result.precision != TrainingResult.precision), results[0]
        )
        augmented = {pair for result in results for pair in result.augmented}
        return TrainingResult(
            {"members": details}, network_result.precision, network_result.device, augmented=augmented
        )

    def estimate_training(self, data: "TrainingData") -> tuple[int, float]:
        estimates: dict[tuple[type, str], tuple[int, float]] = {}
        total_steps, total_seconds = 0, 0.0
        for member, member_data in self.assign_data(data):
            key = type(member), repr(member.settings)
            if key not in estimates:
                estimates[key] = member.estimate_training(member_data)
            total_steps += estimates[key][0]
            total_seconds += estimates[key][1]
        return total_steps, total_seconds

    def can_save(self) -> bool:  # type: ignore[override]
        return all(member.can_save() for member in self.create_members())

    def list_saved_files(self) -> list[str]:
        members = enumerate(self.create_members(), start=1)
        return [f"member-{number}/{name}" for number, member in members for name in member.list_saved_files()]

    def save(self, directory: Path) -> None:
        for number, member in enumerate(self.members, start=1):
            (directory / f"member-{number}").mkdir()
            member.save(directory / f"member-{number}")

    def load(self, directory: Path) -> None:
        members = enumerate(self.create_members(), start=1)
        self.set_members([member.restore_from(directory / f"member-{number}") for number, member in members])

    def set_training_pairs(self, pairs: Iterable[Pair]) -> None:
        super().set_training_pairs(pairs)
        for member in self.members:
            member.set_training_pairs(self.training_pairs)

    def list_participants(self) -> Sequence[Learner]:
        return [participant for member in self.members for participant in _normalize(member).list_participants()]

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        scores = [participant.compute_scores(pairs) for participant in self.list_participants()]
        return (np.logaddexp.reduce(scores, axis=0) - math.log(len(scores))).tolist()

    def inflect(self, stems: Sequence[Stem], count: int) -> Iterable[Collection[str]]:
        by_member = [member.predict_hypotheses(stems, max(count, BEAM_SIZE)) for member in self.members]
        return [
            [hypothesis.form for hypotheses in stem_hypotheses for hypothesis in hypotheses]
            for stem_hypotheses in zip(*by_member, strict=True)
        ]

    def explain(self, stem: Stem, forms: Sequence[str]) -> list[Evidence]:
        pairs = [Pair(stem.lemma, form, stem.features) for form in forms]
        rows = [
            (number, *np.exp(_normalize(member).compute_scores(pairs)).tolist())
            for number, member in enumerate(self.members, start=1)
        ]
        table = Evidence("The members' probabilities", "", ["member", *forms], rows, shaded_from=1)
        return [table, *label_evidence(self.members[0].collect_evidence(stem, forms), "first member")]

    def assign_data(self, data: "TrainingData") -> list[tuple[Learner, "TrainingData"]]:
        """Return each untrained member with its version of `data`."""
        assignments = []
        for member, spec in zip(self.create_members(), self.member_specs, strict=True):
            member_data = data.with_condition(spec.condition) if spec.condition else data
            # Each member's own seed draws its examples, unless the run has a `data_seed`.
            data_seed = member.seed if data.seed == self.seed else data.seed
            assignments.append((member, replace(member_data, seed=data_seed)))
        return assignments


def create_learner(
    learner_class: type[Learner], settings: LearnerSettings, member_count: int, **attributes: object
) -> Learner:
    """Return an untrained `learner_class` with `settings` and `attributes`, or a population of `member_count`."""
    if member_count == 1:
        return learner_class.create(settings, **attributes)
    return Ensemble.create(settings, member_specs=[MemberSpec(learner_class, settings)] * member_count, **attributes)


def label_evidence(tables: Iterable[Evidence], member_name: str) -> list[Evidence]:
    """Return `tables` with `member_name` appended to their titles."""
    return [table._replace(title=f"{table.title} ({member_name})") for table in tables]


class _NormalizedLearner(Learner):
    """A learner's scores, such as rule confidences, as probabilities: each form's share among its stem's forms."""

    gives_probabilities = True

    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def fit(self, words: "Dataset") -> None:
        self.learner.fit(words)

    def inflect(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        return self.learner.list_best_forms(stems, count)

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        stems = list(dict.fromkeys(pair.stem for pair in pairs))
        scores_by_stem = {
            stem: {hypothesis.form: hypothesis.log_probability for hypothesis in hypotheses}
            for stem, hypotheses in zip(stems, self.learner.predict_hypotheses(stems, MAX_BEAM_SIZE), strict=True)
        }
        scored_pairs = list(zip(pairs, self.learner.compute_scores(pairs), strict=True))
        for pair, score in scored_pairs:
            scores_by_stem[pair.stem][pair.form] = score
        totals = {stem: np.logaddexp.reduce(list(scores.values())) for stem, scores in scores_by_stem.items()}
        return [score - totals[pair.stem] if score > -math.inf else score for pair, score in scored_pairs]


def _normalize(learner: Learner) -> Learner:
    return learner if learner.gives_probabilities else _NormalizedLearner(learner)


@dataclass
class _MemberTask:
    """Trains one member in `directory`, which is a checkpoint of the ensemble's run."""

    learner: Learner
    data: "TrainingData"
    directory: Path

    @property
    def stack_spec(self) -> StackSpec | None:
        return self.learner.get_stack_spec(self.learner.settings)

    @contextmanager
    def open_job(self) -> Iterator[TrainingJob]:
        checkpoints = sorted(self.directory.glob("checkpoint-*"), key=lambda path: (len(path.name), path.name))
        with translate_write_errors(self.directory), suppress_notices():
            yield TrainingJob(self.learner, self.data, TrainingContext(self.directory, checkpoints, is_quiet=True))

    @property
    def is_finished(self) -> bool:
        return (self.directory / RESULT_FILE).exists()

    def __call__(self) -> None:
        with self.open_job() as job:
            shutil.rmtree(self.directory / LEARNER_DIRECTORY, ignore_errors=True)
            (self.directory / LEARNER_DIRECTORY).mkdir(parents=True)  # identifies the directory as a member's
            save_member(self.directory, self.learner, self.learner.train(job.data, job.context))


def train_members(
    assignments: Sequence[tuple[Learner, "TrainingData"]], context: TrainingContext, store: MemberStore | None
) -> list[TrainedMember]:
    """Train the members that neither `store` nor the checkpoints of `context` hold, and return all with results."""
    if context.must_resume and not context.checkpoints:
        raise InputError(f"There is no checkpoint to resume from in {context.checkpoint_dir}.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("An ensemble spreads its members over the cores itself. Start it without a launcher.")
    if not all(member.can_save() for member, _ in assignments):
        return [(member, member.train(data, replace(context, probe=None))) for member, data in assignments]

    tasks = [
        _MemberTask(member, data, context.checkpoint_dir / f"checkpoint-{number}")
        for number, (member, data) in enumerate(assignments, start=1)
    ]
    if store is None:
        return _run_tasks(tasks, context.is_quiet)
    entries = [store.get_entry(member, data) for member, data in assignments]
    _fill_entries(list(zip(tasks, entries, strict=True)), context.is_quiet)
    return [entry.load() for entry in entries]


def _fill_entries(pending: Sequence[tuple[_MemberTask, StoreEntry]], is_quiet: bool) -> None:
    """Run the task of each incomplete entry of `pending`, or wait for the process that holds the entry's lock."""
    while pending := [(task, entry) for task, entry in pending if not entry.is_complete]:
        with ExitStack() as locks:
            claimed = []
            for task, entry in pending:
                try:
                    locks.enter_context(entry.output.lock(timeout=0))
                except RunBusyError:
                    continue
                if not entry.is_complete:  # another process may have finished it in the meantime
                    claimed.append((task, entry))
                    if _get_worker_limit() == 1 and not task.stack_spec:
                        break  # other processes can take the remaining members while this one trains
            members = _run_tasks([task for task, _ in claimed], is_quiet)
            for (_, entry), member in zip(claimed, members, strict=True):
                entry.save(*member)
                if not entry.is_complete:
                    raise InputError(f"{type(entry.learner).__name__}.save did not write all of its `files`.")
        if not claimed:
            time.sleep(LOCK_POLL_INTERVAL_SECONDS)


def _run_tasks(tasks: Sequence[_MemberTask], is_quiet: bool) -> list[TrainedMember]:
    """Run those of `tasks` that are not finished, and return the members of all."""
    from hf_pasttense.learners.workers import run_in_processes, run_in_this_process

    pending = [task for task in tasks if not task.is_finished]
    worker_count = min(len(pending), _get_worker_limit())
    events = run_in_processes(pending, worker_count) if worker_count > 1 else run_in_this_process(pending)
    finished_count = len(tasks) - len(pending)
    progress = tqdm(desc="Members", total=len(tasks), initial=finished_count, unit="member", disable=is_quiet)
    with progress, closing(events):
        for _, error in filter(None, events):
            if isinstance(error, BrokenExecutor):
                raise InputError("A member's process died, perhaps for lack of memory. Repeat the command to resume.")
            if error is not None:
                raise error
            progress.update()
    return [load_member(task.directory, task.learner) for task in tasks]


def _get_worker_limit() -> int:
    from hf_pasttense.learners.workers import get_default_worker_count

    thread_limit = os.environ.get("OMP_NUM_THREADS", "")  # 1 within a study, whose other runs have the other cores
    return int(thread_limit) if thread_limit.isdigit() else get_default_worker_count()
