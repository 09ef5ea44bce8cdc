"""`RunSpec`: everything that determines a run, which is its learner, that learner's settings and its words."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from hf_pasttense.data.lexicons.axes import TYPEBOTH
from hf_pasttense.data.lexicons.lexicon import Lexicon, load_lexicon, select_fold
from hf_pasttense.data.lexicons.training_data import TrainingData
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.learners import DEFAULT_LEARNER
from hf_pasttense.learners.base import ConfigurationContext, Learner, StackSpec
from hf_pasttense.learners.ensemble.learner import Ensemble, MemberCount, MemberSpec, create_learner
from hf_pasttense.learners.ensemble.parts import MixtureSettings, Part
from hf_pasttense.learners.registry import (
    LearnerEntry,
    LearnerFacts,
    describe_revision,
    find_learner,
    load_built_in_learners,
)
from hf_pasttense.learners.settings import Count, LearnerSettings, Seed, parse_settings
from hf_pasttense.morphology.notation import SPELLING
from hf_pasttense.runs.recipes import AXIS_CHOICES, LEARNER_AXES, Recipe, expand_parts
from hf_pasttense.runs.record import compute_fingerprint

MAX_FOLD_COUNT = 1000
MAX_STAGE_COUNT = 200
MAX_NAME_PART_LENGTH = 40
VERSION_LENGTH = 10
LEXICON_CACHE_SIZE = 8  # consecutive tasks of a benchmark cycle through its lexicons
FOLD_OPTIONS = {"folds", "fold", "fold_by", "folds_over"}


class RunOptions(LearnerSettings):
    """The keys of a recipe that apply to every learner."""

    seed: Seed = 42
    data_seed: Seed | None = None
    members: MemberCount = 1
    vocabulary_size: Count | None = None
    stages: Annotated[list[Count], Field(min_length=2, max_length=MAX_STAGE_COUNT)] | None = None
    order_by: str | None = None
    learning_curve: bool = False
    folds: Annotated[int, Field(ge=2, le=MAX_FOLD_COUNT)] | None = None
    fold: Count | None = None
    fold_by: Literal["lemma", "family"] = "lemma"
    folds_over: Literal["all", "training"] = "all"
    resume_from_checkpoint: Annotated[bool | Path | None, Field(union_mode="left_to_right")] = None

    @property
    def final_vocabulary_size(self) -> int | None:
        """The number of training lemmas at the last stage, or None for all."""
        return self.stages[-1] if self.stages else self.vocabulary_size

    @model_validator(mode="after")
    def _check_vocabulary_options(self) -> Self:
        if self.stages and (self.stages != sorted(self.stages) or self.vocabulary_size):
            raise ValueError("stages are sizes of a vocabulary that never shrinks, and exclude vocabulary_size.")
        if self.order_by and not self.final_vocabulary_size:
            raise ValueError("order_by needs stages or a vocabulary_size.")
        return self

    def to_recipe(self) -> dict[str, JsonValue]:
        return self.model_dump(include=(self.model_fields_set | {"seed"}) - {"resume_from_checkpoint"})


def find_recipe_learner(settings: Mapping[str, Any]) -> LearnerEntry:
    """Return the learner that a recipe's `settings` name, or the default learner."""
    return find_learner(settings.get("learner", DEFAULT_LEARNER))


def accepts_setting(learner: LearnerEntry, key: str) -> bool:
    """Return True if a recipe of `learner` can have `key`."""
    common_keys = {"learner", *RunOptions.model_fields, *AXIS_CHOICES}.difference(LEARNER_AXES)
    return key in common_keys or key in learner.learner_class.list_setting_names()


def create_setting_error(learner: LearnerEntry, key: str) -> InputError:
    """Return the error for a `key` that `learner` does not accept."""
    if any(accepts_setting(other_learner, key) for other_learner in load_built_in_learners()):
        return InputError(f"The learner {learner.name!r} cannot use {key}.")
    valid_keys = [*learner.learner_class.list_setting_names(), *RunOptions.model_fields, *AXIS_CHOICES]
    return build_unknown_name_error("setting", key, [*valid_keys, "learner", "extends"])


def build_directory_name(*parts: object) -> str:
    """Join `parts` with hyphens, each truncated and reduced to characters that are safe in a file name."""
    return "-".join(re.sub(r"[^\w-]+", "_", str(part))[:MAX_NAME_PART_LENGTH] for part in parts)


class RunSpec:
    """A `recipe`, validated and resolved for a `lexicon`.

    Given the `lexicon_arguments` with which `load_lexicon` returned `lexicon`, a spec can be sent to a worker. It is
    pickled as its recipe, those arguments and its fingerprint, and resolves the rest again on first use.
    """

    def __init__(self, recipe: Recipe, lexicon: Lexicon, lexicon_arguments: Mapping[str, Any] | None = None) -> None:
        self.recipe = recipe
        self.lexicon = lexicon
        self.lexicon_arguments = dict(lexicon_arguments or {})
        self.settings = self._resolve_settings()  # raises for an invalid recipe

    def __getstate__(self) -> dict[str, object]:
        if not self.lexicon_arguments:
            return vars(self)
        return {"recipe": self.recipe, "lexicon_arguments": self.lexicon_arguments, "fingerprint": self.fingerprint}

    def with_seed(self, seed: int) -> "RunSpec":
        """Return the same spec with another `seed`."""
        return RunSpec(self.recipe.with_settings({"seed": seed}), self.lexicon, self.lexicon_arguments)

    # The resolved recipe.

    @cached_property
    def lexicon(self) -> Lexicon:
        """The words, before any fold is drawn."""
        return _load_cached_lexicon(json.dumps(self.lexicon_arguments))

    @cached_property
    def learner(self) -> LearnerEntry:
        """The learner that the recipe names."""
        return find_recipe_learner(self.recipe.settings)

    @cached_property
    def options(self) -> RunOptions:
        """The recipe's keys that apply to every learner."""
        values = {key: self.recipe.settings[key] for key in RunOptions.model_fields if key in self.recipe.settings}
        options = parse_settings(RunOptions, values)
        if options.model_fields_set & FOLD_OPTIONS and not (options.folds and options.fold):
            raise InputError("One run takes one fold, as in --folds 10 --fold 1. A study with `folds` runs them all.")
        return options

    @cached_property
    def settings(self) -> LearnerSettings:
        """The learner's settings, with its defaults for this lexicon."""
        return self._resolve_settings()

    @property
    def seed(self) -> int:
        """The seed of the learner and, without `data_seed`, of the training data."""
        return self.options.seed

    @property
    def condition(self) -> str:
        """The frequency condition. If no word has variants, `typeboth` is the same as `typeirr`."""
        if self.recipe.condition == TYPEBOTH and not self.lexicon.has_variants:
            return "typeirr"
        return self.recipe.condition

    @property
    def dev_split(self) -> str | None:
        """The dev split. The paper's is only for its own data, and a user's dev words are never trained on."""
        if self.options.stages or (not self.lexicon.has_dev and not self.options.folds):
            return None
        is_paper_data = self.lexicon.is_paper_source and not self.options.vocabulary_size
        if self.lexicon.has_explicit_dev or (self.recipe.dev_split == "paper" and not is_paper_data):
            return "lemma"
        return self.recipe.dev_split if self.learner.learner_class.uses_dev_words else None

    @property
    def tracks_learning(self) -> bool:
        """True if the run's record has a learning curve."""
        return self.options.learning_curve or self.options.vocabulary_size is not None

    def resolve_recipe(self) -> dict[str, JsonValue]:
        """Return every key of the recipe with its resolved value. Saved as YAML, the result repeats the run."""
        axes = {axis: getattr(self.recipe, axis) for axis in AXIS_CHOICES}
        axes |= {"condition": self.condition, "dev_split": self.dev_split}
        learner = {"learner": self.learner.name} if "learner" in self.recipe.settings else {}
        return {"name": self.recipe.name} | axes | learner | self.options.to_recipe() | self.settings.to_recipe()

    def list_learner_names(self) -> list[Any]:
        """Return the learners that the recipe and its parts name, as `load_learner` takes a user's."""
        return [keys["learner"] for keys in (self.recipe.settings, *self._expand_parts()) if "learner" in keys]

    def _expand_parts(self) -> list[dict[str, object]]:
        base_dir = self.recipe.path.parent if self.recipe.path else Path()
        return expand_parts(self.recipe.settings.get("parts", ()), base_dir)

    def _resolve_settings(self) -> LearnerSettings:
        learner_class = self.learner.learner_class
        options = self.options
        common_keys = {"learner", *RunOptions.model_fields}
        values = {key: value for key, value in self.recipe.settings.items() if key not in common_keys}
        if "parts" in values:
            values["parts"] = self._expand_parts()
        if (options.stages or options.learning_curve) and (options.members > 1 or "parts" in values):
            raise InputError("stages and learning_curve need a single learner. For several, give a study seeds.")
        if self.tracks_learning or options.stages:
            self.lexicon.require_column("regularity", "A learning curve")

        values |= self.recipe.learner_axes
        for key in values:
            if not accepts_setting(self.learner, key):
                raise create_setting_error(self.learner, key)
        if self.recipe.condition.startswith("token") and not learner_class.counts_tokens:
            raise InputError(f"The learner {self.learner.name!r} cannot use token frequencies.")
        may_be_small = not self.lexicon.is_paper_source or options.final_vocabulary_size is not None
        context = ConfigurationContext(self.condition, may_be_small, self.get_training_data, len(options.stages or ()))
        return learner_class.resolve_settings(values, context)

    # The training data and the learner.

    @lru_cache(maxsize=1)  # noqa: B019
    def get_training_data(self) -> TrainingData:
        """Return the run's training data. Only the latest is cached, because a study holds thousands of specs."""
        options = self.options
        lexicon = self.lexicon
        if options.folds and options.fold:
            lexicon = select_fold(lexicon, options.folds, options.fold, options.fold_by, options.folds_over)
        data = TrainingData.from_lexicon(
            self.convert_notation(lexicon),
            self.condition,
            self.dev_split,
            self.seed if options.data_seed is None else options.data_seed,
            bool(self.recipe.resampling),
            options.final_vocabulary_size,
            options.order_by,
        )
        return data.with_stages(options.stages, options.order_by) if options.stages else data

    def convert_notation(self, lexicon: Lexicon) -> Lexicon:
        """Return `lexicon` in spelling if the learner reads spelling, and otherwise unchanged."""
        return lexicon.to_spelling() if self.learner.learner_class.reads == SPELLING else lexicon

    def create_learner(self, data: TrainingData, device: str | None = None) -> Learner:
        """Return an unfitted learner on `device`, for the language and the notation of `data`."""
        lexicon = data.lexicon
        attributes = {
            "seed": self.seed,
            "device": device,
            "language": lexicon.language,
            "notation": lexicon.notation.name,
        }
        return create_learner(self.learner.learner_class, self.settings, self.options.members, **attributes)

    def list_member_specs(self) -> Sequence[MemberSpec]:
        """Return the members of the mixture or the population, and none for a single learner."""
        learner_class = self.learner.learner_class
        if issubclass(learner_class, Ensemble):
            return learner_class.create(self.settings).member_specs
        return [MemberSpec(learner_class, self.settings)] * self.options.members if self.options.members > 1 else []

    def describe_learner(self, files: Iterable[str]) -> LearnerFacts:
        """Return what the run records about its learner, which saved `files`."""
        facts = self.learner.to_facts(files)
        part_references = (key for part in self._parts for key in part.learner_class.references)
        facts.references = list(dict.fromkeys([*facts.references, *part_references]))
        if self.options.members == 1:
            return facts
        description = f"{facts.description}, as a population of {self.options.members}"
        updates = {"description": description, "library": None, "gives_probabilities": True, "is_papers_model": False}
        return facts.model_copy(update=updates)

    def get_stack_spec(self) -> StackSpec | None:
        """Return which other runs this one can be trained with in one stack, or None."""
        # A population stacks its own members, and a run that may not resume would discard the stack's checkpoint.
        if self.options.members > 1 or self.options.resume_from_checkpoint is not None:
            return None
        return self.learner.learner_class.get_stack_spec(self.settings)

    # Identity.

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that determines the run. Only an equal one resumes from its checkpoints."""
        return self._compute_fingerprint(self._dependencies)

    @cached_property
    def version(self) -> str:
        """A short hash that is equal for the runs that differ only in their seed and their fold."""
        return self._compute_version(self._dependencies)

    @property
    def identity(self) -> tuple[str, int, int | None]:
        """The version, the seed and the fold, by which a study recognizes a stored run."""
        return self.version, self.seed, self.options.fold

    def format_directory_name(self, with_version: bool = False) -> str:
        """Return the default name of the run's directory. A study names its runs `with_version`."""
        parts = [self.recipe.name, self.lexicon.name]
        if with_version:
            parts.append(self.version)
        if self.options.fold:
            parts.append(f"fold{self.options.fold}")
        return build_directory_name(*parts, f"seed{self.seed}")

    def check_unchanged(self) -> None:
        """Raise if the lexicon, the learner's code or a local model has changed since `fingerprint` was computed."""
        if self._compute_fingerprint(self._describe_dependencies()) != self.fingerprint:
            raise InputError(f"{self.lexicon.name} or the learner's code has changed since the study began.")

    def matches_stored_run(self, recipe: Mapping[str, JsonValue], version: str) -> bool:
        """Return True if the run that recorded `recipe` and `version` is this one. In `recipe`, 30 may be 30.0."""
        return recipe == self.resolve_recipe() and version == self._compute_version(self._dependencies, recipe)

    def compute_legacy_version(self) -> str:
        """Return the version under release 0.4, which covered neither a stated language nor a local model's files."""
        return self._compute_version(self._describe_dependencies(covers_language_and_model=False))

    def list_revisions(self) -> list[str]:
        """Return the revision of the learner and of each of its parts, or none if all are at the first."""
        learner_classes = [self.learner.learner_class, *(part.learner_class for part in self._parts)]
        revisions = [describe_revision(learner_class) for learner_class in learner_classes]
        return [revision or "revision 0" for revision in revisions] if any(revisions) else []

    @property
    def _parts(self) -> Sequence[Part]:
        return self.settings.parts if isinstance(self.settings, MixtureSettings) else []

    def list_model_files(self) -> list[Path]:
        """Return the files of the local model that the setting `model` names. A Hub id gives none."""
        model = getattr(self.settings, "model", None)
        if not (model and isinstance(model, str | Path) and Path(model).exists()):
            return []
        paths = sorted(Path(model).iterdir()) if Path(model).is_dir() else [Path(model)]
        return [path for path in paths if path.is_file() and not path.name.startswith(".")]

    def _compute_fingerprint(self, dependencies: str) -> str:
        values: list[JsonValue] = [self.resolve_recipe(), self.lexicon.sha256]
        if dependencies:
            values.append(dependencies)
        return compute_fingerprint(*values)

    def _compute_version(self, dependencies: str, recipe: Mapping[str, JsonValue] | None = None) -> str:
        recipe = {key: value for key, value in (recipe or self.resolve_recipe()).items() if key != "fold"} | {
            "seed": None
        }
        return compute_fingerprint(recipe, self.lexicon.sha256, dependencies)[:VERSION_LENGTH]

    @cached_property
    def _dependencies(self) -> str:
        return self._describe_dependencies()

    def _describe_dependencies(self, covers_language_and_model: bool = True) -> str:
        """Return what can change the run although its recipe and its rows stay the same. The text is hashed."""
        source_hashes = [self.learner.sha256, *(part.source_sha256 for part in self._parts)]
        dependencies = [*source_hashes, *self.list_revisions()]
        if any(source_hashes) or self.options.order_by:
            dependencies.append(self.lexicon.other_columns_sha256)
        dependencies.append(self.lexicon.stated_notation)
        if covers_language_and_model:
            if self.learner.sha256:  # no built-in learner reads the language
                dependencies.append(self.lexicon.stated_language)
            dependencies += map(_hash_file, self.list_model_files())
        if self.options.vocabulary_size or (self.options.folds and self.lexicon.has_explicit_dev):
            dependencies.append("words as in format 2")  # format 1 selected these words differently
        return " ".join(filter(None, dependencies))


@lru_cache(maxsize=LEXICON_CACHE_SIZE)
def _load_cached_lexicon(arguments_json: str) -> Lexicon:
    """Only workers call this. A worker lives for one study, so it reads each lexicon once for all its tasks."""
    return load_lexicon(**json.loads(arguments_json))


def _hash_file(path: Path) -> str:
    status = path.stat()
    return _hash_file_version(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=1000)
def _hash_file_version(path: Path, *version: int) -> str:
    """`version` is only part of the cache key, so that a study reads each unchanged file once."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
