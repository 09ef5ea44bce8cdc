"""The models that `compare` accepts: runs, recipes, `Learner` instances and tables of predictions."""

import copy
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hf_pasttense.data.experiments.experiment import Experiment
from hf_pasttense.data.lexicons.lexicon import Lexicon
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import InputError
from hf_pasttense.evaluation.tuning import Settings, Trainer
from hf_pasttense.io.cells import create_number_parser
from hf_pasttense.io.sources import Source, is_hub_id
from hf_pasttense.io.tables import Table, read_table
from hf_pasttense.learners import LEARNER_FILE_PATTERN
from hf_pasttense.learners.base import Learner, TrainingContext
from hf_pasttense.morphology.english import to_american
from hf_pasttense.morphology.notation import ENGLISH, PAPER_NOTATION, clean_word, to_ipa
from hf_pasttense.morphology.pairs import normalize_bundle
from hf_pasttense.runs.inflector import Inflector
from hf_pasttense.runs.loading import UserLearners
from hf_pasttense.runs.recipes import Recipe, list_recipes, load_recipe

logger = logging.getLogger(__name__)

# The patterns of the headings, from the most precise column to the least.
SCORE_HEADINGS = {"log_probability": "log_?prob(ability)?|log_?p", "probability": "prob(ability)?|p", "score": "score"}
MAX_PROBABILITY = 1 + 1e-6  # allows for rounding


class ComparedModel(NamedTuple):
    """Either a fitted `learner`, or a table of `predictions`."""

    learner: Learner | None = None
    snapshot: LexiconSnapshot | None = None  # without it, the learner reads the words as they are written
    predictions: Source | None = None
    recipe_name: str | None = None
    train: Trainer | None = None  # if it was trained here, and so can be trained again
    fixed_keys: Sequence[str] = ()  # the settings that the user gave, which tuning leaves as they are


class _MatchingRule(NamedTuple):
    """Two columns of an experiment's forms, and how these and a table's words are normalized to match."""

    lemma_column: str
    form_column: str
    normalize_experiment_word: Callable[[str], str]
    normalize_table_word: Callable[[str], str]


def name_models(models: Any) -> dict[str, Any]:
    """Return `models` by distinct names: the keys of a mapping, or else their directory, file or class names."""
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    models = list(models) if isinstance(models, list | tuple) else [models]
    base_names = list(map(_get_base_name, models))
    paths = list(map(_split_path, models))
    names = []
    for name, path in zip(base_names, paths, strict=True):
        conflicts = [
            other_path
            for other_name, other_path in zip(base_names, paths, strict=True)
            if other_name == name and other_path != path
        ]
        names.append(_find_unique_suffix(path, conflicts) if conflicts else name)
    return {
        f"{name}_{names[: index + 1].count(name)}" if names.count(name) > 1 else name: model
        for index, (name, model) in enumerate(zip(names, models, strict=True))
    }


def _get_base_name(model: Any) -> str:
    if not isinstance(model, str | PathLike):
        return (model if isinstance(model, type) else type(model)).__name__
    if match := LEARNER_FILE_PATTERN.fullmatch(str(model)):
        return match["name"]
    if is_hub_id(model):
        return str(model)
    path = Path(model)
    return path.stem if path.is_file() else path.resolve().name


def _split_path(model: Any) -> tuple[str, ...]:
    """Return the path components of `model` without the root or drive, or only its name if it is not a path."""
    if not isinstance(model, str | PathLike):
        return (_get_base_name(model),)
    path = Path(os.path.normpath(model))
    if not path.parts or path.parts[0] == os.pardir:
        path = path.resolve()
    return path.relative_to(path.anchor).parts


def _find_unique_suffix(path: tuple[str, ...], other_paths: Sequence[tuple[str, ...]]) -> str:
    """Return the shortest suffix of `path` that is not a suffix of any of `other_paths`, or else all of `path`."""
    length = 1
    while length < len(path) and any(other_path[-length:] == path[-length:] for other_path in other_paths):
        length += 1
    return "/".join(path[-length:])


def load_compared_model(
    model: Any, get_lexicon: Callable[[], Lexicon | None], user_learners: UserLearners
) -> ComparedModel:
    """Load `model`, and train it on `get_lexicon()` if it is a recipe, a class or an unfitted instance."""
    if isinstance(model, Learner):
        if not model.is_fit_complete:
            if (lexicon := get_lexicon()) is not None:
                return _train_model(type(model), lexicon, model)
            logger.warning(
                f"{_get_base_name(model)} is scored without being fitted. To fit it, pass a lexicon as `data`."
            )
        return ComparedModel(model, model.training_lexicon)
    if isinstance(model, type) or _is_recipe(model):
        if (lexicon := get_lexicon()) is None:
            raise InputError(
                f"{_get_base_name(model)} is not trained yet. Train it, or name a lexicon for it with --data."
            )
        return _train_model(model, lexicon)
    if _is_table(model):
        return ComparedModel(predictions=model)
    inflector = Inflector.load(model, learner=user_learners)
    return ComparedModel(inflector.learner, inflector.snapshot)


def select_main_snapshot(models: Iterable[ComparedModel]) -> LexiconSnapshot | None:
    """Return the snapshot in whose notation forms are typed: the first of `models` that reads sounds, or the first."""
    snapshots = [model.snapshot for model in models if model.snapshot]
    return min(snapshots, key=lambda snapshot: not snapshot.is_transcribed, default=None)


def _is_recipe(model: Any) -> bool:
    if not isinstance(model, str | PathLike) or Path(model).is_dir():
        return False
    name = str(model)
    return (
        bool(LEARNER_FILE_PATTERN.fullmatch(name)) or name.lower().endswith((".yaml", ".yml")) or name in list_recipes()
    )


def _is_table(model: Any) -> bool:
    if isinstance(model, str | PathLike):
        return bool(Path(model).suffix) and not Path(model).is_dir() and not is_hub_id(model)
    return hasattr(model, "column_names") or hasattr(model, "itertuples")  # a Dataset or a DataFrame


def _train_model(recipe_source: Any, lexicon: Lexicon, instance: Learner | None = None) -> ComparedModel:
    """Train `instance` in place, or else a new learner of `recipe_source`, without saving a run."""
    recipe = load_recipe(recipe_source)
    fixed_keys = list_own_keys(recipe)
    if instance is not None and isinstance(instance.settings, instance.Settings):
        fields, values = instance.Settings.get_fields_by_key(), instance.settings.model_dump(by_alias=True)
        recipe = recipe.with_settings({key: values[key] for key, field in fields.items() if field.is_required()})
        fixed_keys = [key for key, field in fields.items() if values[key] != field.default]
    untrained_copy = copy.deepcopy(instance) if instance and instance.get_search_space() else None

    def train_with_settings(settings: Settings) -> Learner:
        candidate = copy.deepcopy(untrained_copy)
        if candidate is not None and "settings" in vars(candidate):
            candidate = candidate.copy_with_settings(settings)
        return train_learner(recipe.with_settings(settings), lexicon, candidate)

    logger.info(f"{recipe.name} is trained on {lexicon.name}, and is not kept.")
    learner = train_learner(recipe, lexicon, instance)
    return ComparedModel(learner, learner.training_lexicon, None, recipe.name, train_with_settings, fixed_keys)


def list_own_keys(recipe: Recipe) -> list[str]:
    """Return the keys of `recipe` whose values no built-in recipe of its learner has."""
    learner_name = recipe.settings.get("learner")
    built_in = [other.settings for other in list_recipes().values() if other.settings.get("learner") == learner_name]
    return [key for key, value in recipe.settings.items() if all(settings.get(key) != value for settings in built_in)]


def train_learner(recipe: Recipe, lexicon: Lexicon, learner: Learner | None = None) -> Learner:
    """Train `learner` in place, or else a new learner of `recipe`, and record its `training_lexicon`."""
    from hf_pasttense.runs.spec import RunSpec  # imports `datasets`, which is slow

    spec = RunSpec(recipe, lexicon)
    data = spec.get_training_data()
    snapshot = data.create_snapshot()
    if learner is None:
        learner = spec.create_learner(data)
    else:  # its own attributes take precedence, and its `__init__`, which may have parameters, is not called again
        defaults = {"language": data.lexicon.language, "notation": data.lexicon.notation.name}
        vars(learner).update(defaults | {"settings": spec.settings, "seed": spec.seed} | vars(learner))
    with tempfile.TemporaryDirectory() as checkpoint_dir:
        learner.train(data, TrainingContext(Path(checkpoint_dir)))
    vars(learner)["training_lexicon"] = snapshot
    learner.set_training_pairs(snapshot.get_split_pairs("train"))
    return learner


def read_predictions(source: Source, experiment: Experiment, language: str | None) -> np.ndarray:
    """Return the log score that the table `source` has for each form of `experiment`, or NaN where it has none."""
    try:
        table = read_table(source)
    except InputError as error:  # the advice to name the columns does not apply: no flag does so for predictions
        raise InputError(str(error).partition("\nName them")[0]) from None
    for role, pattern in SCORE_HEADINGS.items():
        table = table.detect_role(role, pattern)
    score_role = next((role for role in SCORE_HEADINGS if role in table), None)
    if score_role is None:
        raise InputError(f"{table.name} needs a column 'probability', 'log_probability' or 'score'.")
    table = table.drop_missing_forms()
    log_scores = _parse_log_scores(table, score_role)

    rules = [
        _MatchingRule("spelling", "form_spelling", str, str),
        _MatchingRule("lemma", "form", PAPER_NOTATION.rewrite, PAPER_NOTATION.rewrite),
    ]
    if language == ENGLISH:
        rules.append(_MatchingRule("lemma", "form", to_american, to_american))
        rules.append(_MatchingRule("lemma", "form", to_american, lambda word: to_american(to_ipa(word, "disc"))))
    forms = experiment.forms
    best_match = _match_scores(
        table, log_scores, forms, _MatchingRule("written_lemma", "written_form", clean_word, str)
    )
    for rule in rules:
        if not np.isnan(best_match).any():
            break
        with suppress(InputError):  # the rule may merge two words of the table that have different scores
            match = _match_scores(table, log_scores, forms, rule)
            if np.isnan(match).sum() < np.isnan(best_match).sum():
                best_match = match
    if np.isnan(best_match).all():
        lemma, form = forms.loc[0, ["written_lemma", "written_form"]]
        raise InputError(
            f"{table.name} has none of the forms of {experiment.name}, which are written as {lemma} → {form}."
        )
    return best_match


def _match_scores(table: Table, log_scores: np.ndarray, forms: pd.DataFrame, rule: _MatchingRule) -> np.ndarray:
    """Return the `log_scores` of `table` in the order of `forms`. All are NaN if `rule` merges distinct forms."""
    has_features = "features" in table and (forms["written_features"] != "").any()

    def build_key(pair: Sequence[str], normalize: Callable[[str], str]) -> tuple[str, str, str]:
        lemma, form, features = pair
        return normalize(lemma), normalize(form), normalize_bundle(features).casefold() if has_features else ""

    experiment_pairs = forms[[rule.lemma_column, rule.form_column, "written_features"]].to_numpy()
    keys = [build_key(pair, rule.normalize_experiment_word) for pair in experiment_pairs]
    distinct_forms = forms.drop_duplicates(["lemma", "form", "features"] if has_features else ["lemma", "form"])
    if len(set(keys)) < len(distinct_forms):
        return np.full(len(forms), np.nan)
    score_by_key: dict[tuple[str, str, str], float] = {}
    for line, pair, log_score in zip(table.lines, table.read_pairs(), log_scores, strict=True):
        if np.isnan(log_score):
            continue
        first_score = score_by_key.setdefault(build_key(pair, rule.normalize_table_word), log_score)
        if not np.isclose(first_score, log_score):
            raise InputError(f"{table.name}, line {line}: {pair.lemma} → {pair.form} has another score above.")
    return np.array([score_by_key.get(key, np.nan) for key in keys])


def _parse_log_scores(table: Table, role: str) -> np.ndarray:
    """Return the column `role` as logarithms. A `score` column already holds them if any value is negative."""
    parse_number = create_number_parser(table.get_column(role))

    def parse_score(text: str) -> float:
        value = -np.inf if text.lower().lstrip("'") in ("-inf", "-infinity") else parse_number(text)
        if role == "probability" and (value < 0 or value > MAX_PROBABILITY):
            raise InputError(f"{text} is not a probability. Name the column 'score' or 'log_probability'.")
        if role == "log_probability" and value > np.log(MAX_PROBABILITY):
            raise InputError(
                f"{text} is positive, so it is not a log probability. For a surprisal, change its sign. For any other "
                "number that is higher for better forms, name the column 'score'."
            )
        return value

    values = np.array(table.parse_column(role, parse_score))
    is_logarithm = role == "log_probability" or bool((values < 0).any())
    if role == "score":
        interpretation = "logarithms, as some are" if is_logarithm else "weights, as none is"
        logger.info(f"{table.name}: its scores are read as {interpretation} negative.")
    with np.errstate(divide="ignore"):
        return values if is_logarithm else np.log(values)
