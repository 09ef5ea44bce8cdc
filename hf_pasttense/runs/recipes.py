"""Recipes: the paper's 56, generated from their axes, and those in YAML files, built in or a user's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from hf_pasttense.data.lexicons.axes import (
    ALL_CONDITIONS,
    CONDITIONS,
    LABEL_SCHEMES,
    RESAMPLERS,
    TYPEBOTH,
    get_paper_batch_size,
    get_paper_epoch_count,
)
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.sources import FilePath
from hf_pasttense.io.text import read_yaml
from hf_pasttense.learners import DEFAULT_LEARNER, LEARNER_FILE_PATTERN, merge_settings

AXIS_CHOICES: dict[str, tuple] = {
    "labels": tuple(LABEL_SCHEMES),
    "condition": tuple(ALL_CONDITIONS),
    "resampling": (None, *RESAMPLERS),
    "copy": (False, True),
    "dev_split": ("lemma", "paper", None),
}
LEARNER_AXES = ("labels", "resampling", "copy")  # the axes that only some learners accept
BUILT_IN_RECIPE_DIRECTORY = Path(__file__).parent.with_name("recipes")
FLAG_LITERALS = {"true": True, "false": False, "no": False, "none": None}


@dataclass(frozen=True)
class Recipe:
    """A value for each of the paper's axes, and in `settings` any other keys, such as `learner` or `seed`."""

    name: str
    labels: str = "base"
    condition: str = "typeirr"
    resampling: str | None = None
    copy: bool = False
    dev_split: str | None = "lemma"
    settings: Mapping[str, object] = field(default_factory=dict)
    description: str = ""
    path: Path | None = field(default=None, compare=False)  # of a user's file

    @property
    def label_kinds(self) -> tuple[str, ...]:
        """The kinds of label that the scheme `labels` predicts."""
        return LABEL_SCHEMES[self.labels]

    @property
    def batch_size(self) -> int:
        """The paper's batch size for these axes."""
        return get_paper_batch_size(self.condition, self.resampling)

    @property
    def epochs(self) -> int:
        """The paper's number of epochs for these axes."""
        return get_paper_epoch_count(self.resampling)

    @property
    def learner_axes(self) -> dict[str, object]:
        """The values of those `LEARNER_AXES` that differ from their defaults."""
        return {axis: getattr(self, axis) for axis in LEARNER_AXES if getattr(self, axis) != getattr(Recipe, axis)}

    def with_settings(self, settings: Mapping[str, object]) -> "Recipe":
        """Return a copy in which `settings` override the axes and the other keys."""
        axes = {key: _parse_axis(key, value) for key, value in settings.items() if key in AXIS_CHOICES}
        other_settings = {key: value for key, value in settings.items() if key not in AXIS_CHOICES}
        return replace(self, **axes, settings=merge_settings(self.settings, other_settings))


EMPTY_RECIPE = Recipe("", condition=TYPEBOTH)  # the parent of a recipe without `extends`


def list_recipes() -> dict[str, Recipe]:
    """Return the named recipes by name: the paper's, and then this package's."""
    return list_paper_recipes() | _load_built_in_recipes()


def list_paper_recipes() -> dict[str, Recipe]:
    """Return the paper's 56 recipes by name."""
    recipes = {}
    for labels, training_set, copy in product(LABEL_SCHEMES, [*CONDITIONS, *RESAMPLERS], (False, True)):
        name = f"{labels}_{training_set}{'_copy' if copy else ''}"
        condition, resampling = ("typeirr", training_set) if training_set in RESAMPLERS else (training_set, None)
        recipes[name] = Recipe(name, labels, condition, resampling, copy, dev_split="paper")
    return recipes


def is_paper_recipe(recipe: Recipe) -> bool:
    """Return True if `recipe` differs from the paper's of that name at most in its seed."""
    return recipe.settings.keys() <= {"seed"} and replace(recipe, settings={}) == list_paper_recipes().get(recipe.name)


def load_recipe(recipe: FilePath | Recipe | type) -> Recipe:
    """Return the `recipe` with this name or YAML file, or one for a user's learner (a class or `FILE.py:CLASS`)."""
    if isinstance(recipe, Recipe):
        return recipe
    if isinstance(recipe, type):
        return replace(EMPTY_RECIPE, name=recipe.__name__, dev_split=None, settings={"learner": recipe})
    if match := LEARNER_FILE_PATTERN.fullmatch(str(recipe)):
        settings = {"learner": resolve_learner_path(str(recipe), Path())}
        path = Path(match["file"]).absolute()
        return replace(EMPTY_RECIPE, name=match["name"], dev_split=None, settings=settings, path=path)
    path = Path(recipe)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return _get_named_recipe(str(recipe))
    return replace(_read_recipe(path, _get_named_recipe), path=path.absolute())


def expand_parts(parts: object, base_dir: Path) -> list[dict[str, object]]:
    """Return all the keys of each of a mixture's `parts`.

    A part is a recipe's name, a recipe's file or FILE.py:CLASS relative to `base_dir`, a learner class, or a mapping
    whose `extends` is one of these.
    """
    expanded_parts = []
    for part in parts if isinstance(parts, list | tuple) else [parts]:
        keys = dict(part) if isinstance(part, Mapping) else {"extends": part}
        source = keys.pop("extends", "")
        parent = EMPTY_RECIPE
        if isinstance(source, type):
            parent = load_recipe(source)
        elif source:
            parent = load_recipe(base_dir / str(source) if Path(str(source)).suffix else str(source))
        if "learner" in keys:
            keys["learner"] = resolve_learner_path(keys["learner"], base_dir)
        recipe = parent.with_settings({key: value for key, value in keys.items() if value is not None})
        condition = {} if recipe.condition == TYPEBOTH else {"condition": recipe.condition}
        expanded_parts.append({"learner": DEFAULT_LEARNER} | recipe.learner_axes | condition | dict(recipe.settings))
    return expanded_parts


def resolve_learner_path(learner: object, base_dir: Path) -> object:
    """Return `learner`, with an absolute path if it is `FILE.py:CLASS` relative to `base_dir`."""
    if isinstance(learner, str) and LEARNER_FILE_PATTERN.fullmatch(learner):
        return str((base_dir / learner).absolute())
    return learner


@cache
def _load_built_in_recipes() -> dict[str, Recipe]:
    paths = sorted(BUILT_IN_RECIPE_DIRECTORY.glob("*.yaml"))
    return {path.stem: _read_recipe(path, list_paper_recipes().__getitem__) for path in paths}


def _read_recipe(path: Path, get_parent: Callable[[str], Recipe]) -> Recipe:
    settings = read_yaml(path)
    parent = get_parent(str(settings.pop("extends"))) if "extends" in settings else EMPTY_RECIPE
    if "learner" in settings:
        settings["learner"] = resolve_learner_path(settings["learner"], path.parent)
    name = str(settings.pop("name", path.stem))
    description = str(settings.pop("description", ""))
    dev_split = "lemma" if parent.dev_split else None  # the paper's split is only for reproducing the paper
    return replace(parent, name=name, description=description, dev_split=dev_split).with_settings(settings)


def _get_named_recipe(name: str) -> Recipe:
    recipes = list_recipes()
    if name not in recipes:
        raise InputError(f"{build_unknown_name_error('recipe', name, recipes)} `pasttense recipes` lists them.")
    return recipes[name]


def _parse_axis(axis: str, value: Any) -> Any:
    value = FLAG_LITERALS.get(str(value).lower(), value)
    if value not in AXIS_CHOICES[axis]:
        raise build_unknown_name_error(axis, value, [str(choice).lower() for choice in AXIS_CHOICES[axis]])
    return value
