"""A study's cache of trained members, so that recipes with a common member train it once."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hf_pasttense.io.output_directory import OutputDirectory
from hf_pasttense.io.stored import read_json
from hf_pasttense.io.text import write_atomically
from hf_pasttense.learners.base import Learner, TrainingContext, TrainingResult
from hf_pasttense.learners.registry import describe_revision
from hf_pasttense.learners.settings import LearnerSettings

if TYPE_CHECKING:
    from hf_pasttense.data.lexicons.training_data import TrainingData

LEARNER_DIRECTORY = "learner"
RESULT_FILE = "outcome.json"  # written last, so a member that has it is complete
KEY_LENGTH = 24
NO_TIMEOUT = -1

TrainedMember = tuple[Learner, TrainingResult]


def save_member(directory: Path, learner: Learner, result: TrainingResult) -> None:
    """Write the trained `learner` and its `result` to `directory`."""
    (directory / LEARNER_DIRECTORY).mkdir(parents=True, exist_ok=True)
    learner.save(directory / LEARNER_DIRECTORY)
    write_atomically(directory / RESULT_FILE, json.dumps(vars(result) | {"augmented": list(result.augmented)}))


def load_member(directory: Path, learner: Learner) -> TrainedMember:
    """Restore `learner` and its result from what `save_member` wrote to `directory`."""
    values = read_json(directory / RESULT_FILE)
    values["augmented"] = list(map(tuple, values["augmented"]))
    return learner.restore_from(directory / LEARNER_DIRECTORY), TrainingResult(**values)


def serialize_settings(settings: LearnerSettings) -> str:
    """Return `settings` as canonical JSON, in which a default of 30 and a parsed 30.0 are the same."""
    return json.dumps(json.loads(json.dumps(settings.to_recipe()), parse_int=float), sort_keys=True)


def has_unmodified_files(output: OutputDirectory, names: Iterable[str]) -> bool:
    """Return True if the files `names` of `output` exist, and have the hashes that its manifest records."""
    hashes = output.read_owned_files()
    return all(
        name in hashes and hashlib.sha256((output.path / name).read_bytes()).hexdigest() == hashes[name]
        for name in names
    )


class StoreEntry:
    """The directory `path` of one member, which may not exist yet. Whoever trains the member holds `output.lock`."""

    def __init__(self, path: Path, learner: Learner) -> None:
        self.output = OutputDirectory(path, "member", replace_modified=True)
        self.learner = learner

    @property
    def is_complete(self) -> bool:
        """True if the entry has all its files, unmodified."""
        expected_names = {RESULT_FILE, *(f"{LEARNER_DIRECTORY}/{name}" for name in self.learner.list_saved_files())}
        return has_unmodified_files(self.output, expected_names | self.output.read_owned_files().keys())

    def load(self) -> TrainedMember:
        """Return the stored member."""
        return load_member(self.output.path, self.learner)

    def save(self, learner: Learner, result: TrainingResult) -> None:
        """Store the trained `learner` with its `result`, replacing a damaged entry."""
        with self.output.stage() as staging_directory:
            save_member(staging_directory, learner, result)

    def load_or_train(self, data: "TrainingData", context: TrainingContext) -> TrainedMember:
        """Return the stored member, after training it on `data` or waiting for the process that is training it."""
        with self.output.lock(NO_TIMEOUT):
            if self.is_complete:
                return self.load()
            result = self.learner.train(data, context)
            self.save(self.learner, result)
            return self.learner, result


@dataclass(frozen=True)
class MemberStore:
    """The members in the directory `path`, keyed by a hash of everything that determines their training."""

    path: Path

    def get_entry(self, learner: Learner, data: "TrainingData") -> StoreEntry:
        """Return the entry for the untrained `learner` on `data`."""
        from hf_pasttense.data.lexicons.splits import hash_rows

        lexicon = data.lexicon
        learner_class = type(learner)
        identity = [
            learner_class.__qualname__,
            vars(learner_class).get("source_sha256"),  # of a class that is not built in
            describe_revision(learner_class),
            serialize_settings(learner.settings),
            [learner.seed, data.seed, learner.language, learner.notation],
            # The test rows count too, because augmentation may exclude them.
            [lexicon.sha256, lexicon.stated_notation, hash_rows(data.training), hash_rows(data.dev)],
        ]
        key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:KEY_LENGTH]
        return StoreEntry(self.path / key, learner)
