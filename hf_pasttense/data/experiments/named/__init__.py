"""The named experiments. Each module in this package registers its own in a dict `EXPERIMENTS`."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module

import pandas as pd

from hf_pasttense.io.downloads import RemoteFile
from hf_pasttense.references import format_citation

HALVES = ("dev", "test")


@dataclass(frozen=True)
class NamedExperiment:
    """The source and the metadata of a published experiment.

    Attributes:
        read: Returns the rows. A column's role is declared by its heading, which is one of
            `layout.DECLARED_HEADINGS`: no alias is recognized. English is in the paper's notation.
            The order in which the forms first occur must never change: stored figures are joined to them by index.
        language: The language code.
        unlicensed_files: The files that state no licence, and must not be republished.
        published_models: The title of each column of `read` that holds a published model's predictions.
        published_rho: The rho on all stems of each published model whose predictions are unavailable.
        task: The default main task.
        option_types: The form type of each option of a choice, in order.
        lexicon: The name of the matching lexicon.
        design_factors: The columns of `read` that the authors manipulated. `rho_controlled` controls for each, as
            categories. Each must have one value per form.
        cluster: A column whose stems are not independent, so that intervals resample its values instead of stems.
        rating_scale: The lowest and the highest possible rating, if there are ratings.
        references: The keys in references.bib of the works to cite for the data and its published models.
        stems, people, ceiling: For listing without a download. Tests compare them with the data.
    """

    read: Callable[[], pd.DataFrame]
    language: str
    unlicensed_files: Sequence[RemoteFile] = ()
    published_models: Mapping[str, str] = field(default_factory=dict)
    published_rho: Mapping[str, float] = field(default_factory=dict)
    task: str | None = None
    option_types: Sequence[str] = ()
    lexicon: str | None = None
    design_factors: Sequence[str] = ()
    cluster: str | None = None
    rating_scale: tuple[int, int] | None = None
    references: Sequence[str] = ()
    licence: str = "none stated"
    stems: int | None = None
    people: int | None = None
    ceiling: float | None = None

    @property
    def citation(self) -> str:
        """The in-text citations of `references`."""
        return "; ".join(map(format_citation, self.references))


def assign_halves(rows: pd.DataFrame, values: Sequence[str] = (), column: str = "lemma") -> pd.DataFrame:
    """Add a `half` column to `rows` that alternates between HALVES over `values` of `column` (default: all, sorted)."""
    values = values or sorted(set(rows[column]))
    return rows.assign(half=rows[column].map({value: HALVES[index % 2] for index, value in enumerate(values)}))


@cache
def get_whole_experiments() -> dict[str, NamedExperiment]:
    """Return the registered experiments by name."""
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {name: experiment for module in modules for name, experiment in module.EXPERIMENTS.items()}


@cache
def get_named_experiments() -> dict[str, NamedExperiment]:
    """Return the registered experiments by name, followed by their halves as NAME-dev and NAME-test."""
    halves = {
        f"{name}-{half}": replace(experiment, read=partial(_read_half, experiment, half), published_rho={})
        for name, experiment in get_whole_experiments().items()
        for half in HALVES
    }
    return get_whole_experiments() | halves


def get_named_experiment(source: object) -> NamedExperiment | None:
    """Return the experiment or the half that `source` names, or None."""
    return get_named_experiments().get(source) if isinstance(source, str) else None


def _read_half(experiment: NamedExperiment, half: str) -> pd.DataFrame:
    rows = experiment.read()
    if "half" not in rows:
        rows = assign_halves(rows)
    return rows[rows["half"] == half].reset_index(drop=True)
