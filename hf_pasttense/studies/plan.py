"""Expanding a study's YAML file into the list of its runs."""

import fnmatch
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue

from hf_pasttense import Record
from hf_pasttense.data.experiments.named import get_named_experiment, get_named_experiments, get_whole_experiments
from hf_pasttense.data.experiments.reader import find_experiment
from hf_pasttense.data.lexicons.axes import TYPEBOTH
from hf_pasttense.data.lexicons.lexicon import Lexicon, load_lexicon
from hf_pasttense.data.lexicons.named_sources import LEXICON_NAMES
from hf_pasttense.data.lexicons.training_data import TrainingData
from hf_pasttense.errors import InputError, UnsuitableError, build_unknown_name_error
from hf_pasttense.io.sources import FilePath, is_hub_id
from hf_pasttense.io.text import read_yaml
from hf_pasttense.learners.registry import find_learner
from hf_pasttense.learners.settings import parse_value
from hf_pasttense.runs.recipes import Recipe, list_paper_recipes, load_recipe, resolve_learner_path
from hf_pasttense.runs.record import compute_fingerprint
from hf_pasttense.runs.spec import RunSpec, accepts_setting, create_setting_error, find_recipe_learner

logger = logging.getLogger(__name__)

NAMED_STUDIES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
LEXICON_KEYS = ("data", "dev", "test", "columns", "language", "notation")
EXPERIMENT_KEYS = ("wugs", "wug_columns", "features", "task")
LIST_VALUED_KEYS = ("stages", "parts", "frames")  # a list is one value of these, and a list of lists is an axis
FILE_KEYS = ("recipes", "add", "data", "dev", "test", "wugs")
KEY_ALIASES = {"recipe": "recipes", "experiment": "experiments", "seed": "seeds"}
MAX_RUN_COUNT = 10_000

Axes = dict[str, list]  # the values of each of a study's keys


@dataclass(frozen=True)
class PlannedExperiment:
    """An experiment's `name` and hash, and the `arguments` that load it, under the `EXPERIMENT_KEYS`."""

    name: str
    sha256: str
    arguments: Mapping[str, Any]
    tuning: Literal["search", "sweep"] | None = None  # the dev half selects from the search space, or from the runs

    @property
    def fit_sha256(self) -> str:
        """The key under which a run stores its fit."""
        return compute_fingerprint(self.sha256, self.tuning) if self.tuning else self.sha256


@dataclass(frozen=True)
class PlannedRun:
    """A `spec` in a study, with the `name` of its directory and the `experiments` to evaluate it on."""

    spec: RunSpec
    name: str
    settings: dict[str, JsonValue] = field(default_factory=dict)  # that the study adds to the recipe
    experiments: list[PlannedExperiment] = field(default_factory=list)

    def list_input_paths(self) -> list[str]:
        """Return the files, names and Hub ids that the run reads."""
        sources = [self.spec.recipe.path, *map(self.spec.lexicon_arguments.get, FILE_KEYS)]
        sources += [experiment.arguments["wugs"] for experiment in self.experiments]
        return [str(source) for source in sources if source]


def plan_study(study: FilePath, overrides: Mapping[str, object]) -> list[PlannedRun]:
    """Return a run for each combination of the lists in `study` and `overrides`, and raise for any invalid input."""
    axes, file_recipes = _read_axes(study, overrides)
    recipes = _expand_recipes([*axes.pop("recipes"), *axes.pop("add", ())])
    seeds = axes.pop("seeds")
    tune = parse_value("tune", axes.pop("tune", [False])[0], bool)
    named_sources = [_get_named_sources(name) for name in axes.pop("experiments", ())]
    if named_sources and "wugs" in axes:
        raise InputError("Give either experiments, which bring their own lexicons, or wugs.")
    experiment_axes = {key: axes.pop(key) for key in EXPERIMENT_KEYS if key in axes}
    experiment_arguments = list(islice(_generate_combinations(experiment_axes), MAX_RUN_COUNT + 1))
    _check_keys(axes, [*recipes, *file_recipes])
    all_variants = (
        (recipe, {"data": "open"} | sources | combination | fold)
        for combination in _generate_combinations(axes)
        for recipe in recipes
        for sources in named_sources or [{}]
        for fold in _list_folds({**recipe.settings, **combination})
    )
    variants = list(islice(all_variants, MAX_RUN_COUNT + 1))
    if max(len(seeds) * len(variants), len(experiment_arguments)) > MAX_RUN_COUNT:
        raise InputError(f"The study has more than {MAX_RUN_COUNT:,} runs, which is the limit.")

    planner = _Planner(experiment_arguments, tune, [key for key, values in axes.items() if len(values) > 1])
    # Seed by seed, so that an interrupted study has every condition.
    for seed, (recipe, values) in product(seeds, variants):
        try:
            planner.add_run(recipe, values, seed)
        except UnsuitableError as error:
            if not named_sources:
                raise
            logger.warning(f"{recipe.name} is left out of {values['wugs']}. {error}")
    if not planner.runs:
        raise InputError("None of the study's learners suits its experiments.")
    return list(planner.runs.values())


class _Planner:
    """Collects a study's distinct runs. It loads each lexicon and experiment, and checks each version, once."""

    def __init__(self, experiment_arguments: Sequence[Record], tune: bool, swept_keys: Sequence[str]) -> None:
        self.runs: dict[tuple, PlannedRun] = {}  # by `RunSpec.identity`
        self._experiment_arguments = experiment_arguments
        self._tune = tune
        self._swept_keys = set(swept_keys)
        self._lexicons: dict[str, Lexicon] = {}
        self._experiments: dict[tuple, list[PlannedExperiment]] = {}
        self._checked_versions: set[tuple[str, int | None]] = set()

    def add_run(self, recipe: Recipe, values: Record, seed: object) -> None:
        """Add the run of `recipe` with the study's `values` and `seed`, or add its experiments to an equal run."""
        learner = find_recipe_learner({**recipe.settings, **values})
        lexicon_arguments = {key: value for key, value in values.items() if key in LEXICON_KEYS}
        # A study's setting applies to those of its learners that accept it.
        settings = {key: values[key] for key in values if key not in LEXICON_KEYS and accepts_setting(learner, key)}
        lexicon_key = json.dumps(lexicon_arguments)
        if lexicon_key not in self._lexicons:
            self._lexicons[lexicon_key] = load_lexicon(**lexicon_arguments)
        spec = RunSpec(recipe.with_settings(settings | {"seed": seed}), self._lexicons[lexicon_key], lexicon_arguments)
        if (spec.version, spec.options.fold) not in self._checked_versions:
            data = spec.get_training_data()
            spec.create_learner(data).check_training_data(data)
            self._checked_versions.add((spec.version, spec.options.fold))

        if spec.identity not in self.runs:
            resolved = spec.resolve_recipe()  # has typed values, where a flag gives text
            typed_settings = {key: resolved[key] for key in settings if key in resolved and key != "fold"}
            self.runs[spec.identity] = PlannedRun(spec, spec.format_directory_name(with_version=True), typed_settings)
        run = self.runs[spec.identity]

        experiment_name = values.get("wugs")  # only under the key `experiments`
        experiments_key = (lexicon_key, learner.learner_class.reads, experiment_name)
        if experiments_key not in self._experiments:
            lexicon = spec.convert_notation(spec.lexicon)
            self._experiments[experiments_key] = self._plan_experiments(lexicon, experiment_name)
        for experiment in self._experiments[experiments_key]:
            if self._tune:
                experiment = replace(experiment, tuning="sweep" if self._swept_keys & settings.keys() else "search")
            if experiment not in run.experiments:
                run.experiments.append(experiment)

    def _plan_experiments(self, lexicon: Lexicon, experiment_name: str | None) -> list[PlannedExperiment]:
        snapshot = TrainingData.from_lexicon(lexicon, TYPEBOTH, None, seed=0).create_snapshot()
        experiments: dict[str, PlannedExperiment] = {}
        for arguments in self._experiment_arguments:
            if experiment_name:
                arguments = arguments | {"wugs": experiment_name}
            wugs, columns, features, task = map(arguments.get, EXPERIMENT_KEYS)
            if experiment := find_experiment(snapshot, wugs, columns, features or "", task):
                if "wugs" not in arguments:  # the lexicon's default experiment
                    arguments = {"wugs": experiment.name}
                experiments.setdefault(
                    experiment.sha256, PlannedExperiment(experiment.name, experiment.sha256, arguments)
                )
        return list(experiments.values())


def _get_named_sources(name: object) -> Record:
    """Return the `data` and `wugs` that the named experiment `name` stands for."""
    experiment = get_named_experiment(name)
    if experiment is None or experiment.lexicon is None:
        error = build_unknown_name_error("experiment", name, get_whole_experiments())
        raise InputError(f"{error} A file of your own is named as wugs.")
    return {"data": experiment.lexicon, "wugs": name}


def _generate_combinations(axes: Axes) -> Iterator[Record]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _check_keys(axes: Axes, recipes: Sequence[Recipe]) -> None:
    """Raise for a key of `axes` that none of the study's learners accepts."""
    if "learner" in axes:
        learners = [find_learner(name) for name in axes["learner"]]
    else:
        learners = [find_recipe_learner(recipe.settings) for recipe in recipes]
    for key in axes:
        if key not in LEXICON_KEYS and not any(accepts_setting(learner, key) for learner in learners):
            raise create_setting_error(learners[0], key)


def _list_folds(settings: Mapping[str, Any]) -> list[dict[str, int]]:
    """Return a `fold` setting for each of the `folds` in `settings`, or one empty mapping if there is none to add."""
    if "fold" in settings or not str(settings.get("folds")).isdigit():
        return [{}]
    fold_count = min(int(settings["folds"]), MAX_RUN_COUNT)
    return [{"fold": fold} for fold in range(1, fold_count + 1)] or [{}]


def _read_axes(study: FilePath, overrides: Mapping[str, object]) -> tuple[Axes, list[Recipe]]:
    """Return the axes of `study` with `overrides` applied, and the recipes of its file before they are narrowed."""
    path = NAMED_STUDIES.get(str(study), Path(study))
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise build_unknown_name_error("study", str(study), NAMED_STUDIES)
    axes: Axes = {"seeds": [42]}
    axes |= _parse_axes(read_yaml(path), path.parent)
    override_axes = _parse_axes(overrides, Path())
    file_recipes = {recipe.name: recipe for recipe in _expand_recipes(axes.get("recipes", []))}
    if file_recipes and "recipes" in override_axes:
        override_axes["recipes"] = _expand_recipes(override_axes["recipes"], file_recipes)
    axes |= override_axes
    if "recipes" not in axes:
        raise InputError(f"{path} needs a line such as 'recipes: [base_typeirr, base_balance]'.")
    return axes, list(file_recipes.values())


def _parse_axes(settings: Mapping[str, Any], base_dir: Path) -> Axes:
    """Return a list of values for each key of `settings`, with files resolved relative to `base_dir`."""
    axes = {}
    for key, setting in settings.items():
        key = KEY_ALIASES.get(key, key)
        values = list(setting) if isinstance(setting, list | tuple) else [setting]
        if key in LIST_VALUED_KEYS and not (values and isinstance(values[0], list | tuple)):
            values = [values]
        if not values or (key in (*FILE_KEYS, "seeds") and None in values):
            raise InputError(f"The study gives no value for {key!r}.")
        if key in FILE_KEYS:
            values = [value if isinstance(value, type) else _resolve_path(str(value), base_dir) for value in values]
        elif key == "learner":
            values = [resolve_learner_path(value, base_dir) for value in values]
        axes[key] = values
    return axes


def _resolve_path(source: str, base_dir: Path) -> str:
    """Return the absolute path of a file `source` relative to `base_dir`. A name or a Hub id is unchanged."""
    if source in (*LEXICON_NAMES, *get_named_experiments()):
        return source
    is_file = (base_dir / source).is_file() or (Path(source).suffix and not is_hub_id(source))
    return str((base_dir / source).absolute()) if is_file else source


def _expand_recipes(patterns: list, candidates: dict[str, Recipe] | None = None) -> list[Recipe]:
    """Return the `candidates`, by default the paper's recipes, that match `patterns`. Other entries are loaded."""
    candidates = candidates or list_paper_recipes()
    recipes: dict[str, Recipe] = {}
    for pattern in patterns:
        names = fnmatch.filter(candidates, pattern) if isinstance(pattern, str) else []
        for recipe in [candidates[name] for name in names] or [load_recipe(pattern)]:
            if recipes.setdefault(recipe.name, recipe) != recipe:
                raise InputError(f"Two different recipes are called {recipe.name!r}.")
    return list(recipes.values())
