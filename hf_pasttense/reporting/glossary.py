"""The explanations on a page: of its measures, its learners and its experiments."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hf_pasttense.data.experiments.named import get_named_experiment
from hf_pasttense.data.lexicons.axes import CONDITIONS, RESAMPLERS
from hf_pasttense.evaluation.fit import ExperimentFit
from hf_pasttense.io.text import read_yaml
from hf_pasttense.runs.recipes import list_recipes

GLOSSARY: dict[str, Any] = read_yaml(Path(__file__).with_name("glossary.yaml"))
CONDITION_PARTS: dict[str, str] = (
    GLOSSARY["condition_parts"]
    | {name: f"The training set has {description}." for name, description in CONDITIONS.items()}
    | {
        name: f"Each epoch is a new sample of verbs, {share:.0%} of them irregular."
        for name, share in RESAMPLERS.items()
    }
)


def select_terms(page_text: str) -> dict[str, str]:
    """Return the explanation of each term that occurs in `page_text`."""
    return {
        name: term["text"]
        for name, term in GLOSSARY["terms"].items()
        if re.search(term.get("pattern", name), page_text)
    }


def describe_learner(recipe_name: str | None, learner_description: str) -> str:
    """Return the description of the built-in recipe `recipe_name`, or else `learner_description`, and its tuning."""
    recipe = list_recipes().get(recipe_name or "")
    description = recipe.description if recipe and recipe.description else learner_description
    return f"{description[:1].upper()}{description[1:]}. {GLOSSARY['tuning'].get(recipe_name, '')}".strip()


def describe_tuning(recipe_names: Mapping[str, str | None], tuned_names: Sequence[str]) -> str:
    """Return which learners were tuned. `recipe_names` has each one's recipe, and `tuned_names` were tuned here."""
    sentences = []
    if tuned_names:
        sentences.append(f"Tuned to these responses, and scored on other stems: {', '.join(tuned_names)}.")
    if pretuned_names := [label for label, name in recipe_names.items() if name in GLOSSARY["tuning"]]:
        sentences.append(
            f"The built-in settings of {', '.join(pretuned_names)} were chosen with people's responses in view."
        )
    return " ".join(sentences) or "hf-pasttense tuned none of these learners to people's responses."


def explain_condition_names(paper_recipe_names: Iterable[str]) -> dict[str, str]:
    """Return the explanation of each part, between underscores, of `paper_recipe_names`."""
    parts = {part for name in paper_recipe_names for part in name.split("_")}
    return {part: text for part, text in CONDITION_PARTS.items() if part in parts}


def describe_experiment(name: str, fit: ExperimentFit) -> str:
    """Return what people did in the experiment `name`, with its source if it is a named one."""
    subject = GLOSSARY["experiments"].get(re.sub("-(dev|test)$", "", name), "")
    text = f"{subject} People {GLOSSARY['tasks'][fit.task]}. There are {fit.forms['lemma'].nunique():,} stems.".strip()
    named = get_named_experiment(name)
    return f"{text} Source: {named.citation}." if named and named.citation else text
