"""The stored format of runs and studies: file names and schemas. Accuracies are fractions."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, JsonValue, ValidationError

from hf_pasttense import Record
from hf_pasttense.io.stored import FORMAT_VERSION, DamagedFileError, read_versioned_json
from hf_pasttense.learners.registry import LearnerFacts

if TYPE_CHECKING:
    import pandas as pd

# In a run's directory.
RESULTS_FILE = "results.json"
CARD_FILE = "README.md"
PREDICTIONS_FILE = "predictions.csv"
NONCE_FILE = "nonce_predictions.csv"
DEVELOPMENT_FILE = "development.csv"
WORDS_FILE = "training_words.parquet"  # to refit a learner that cannot save
FITS_DIRECTORY = "experiments"  # the fits that were computed after training

# In a study's directory.
STUDY_FILE = "study.json"
RUNS_DIRECTORY = "runs"
FAILURES_DIRECTORY = "failures"
JOBS_FILE = "jobs.json"  # beside submitit's logs

PATH_HASH_LENGTH = 6

Fractions = dict[str, float | None]


class StoredModel(BaseModel):
    """The base of every stored schema. Field names are the format, and unknown keys are preserved."""

    model_config = ConfigDict(extra="allow", ser_json_inf_nan="constants")

    def to_dict(self) -> Record:
        """Return the fields as plain values."""
        return self.model_dump()


ModelT = TypeVar("ModelT", bound=StoredModel)


def load_stored(schema: type[ModelT], path: Path, migrate: Callable[[Record], Record] = dict) -> ModelT:
    """Read the JSON file `path`, pass its content through `migrate`, and validate the result as `schema`."""
    try:
        return schema.model_validate(migrate(read_versioned_json(path)))
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise DamagedFileError(path, f"{location}: {first_error['msg']}") from None


def compute_fingerprint(*values: JsonValue) -> str:
    """Return the SHA-256 of `values` as JSON. Stored versions and fingerprints depend on this encoding."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def redact_paths(value: Any) -> Any:
    """Return the JSON `value` with each absolute path as `name (hash)`. The hash separates paths of one name."""
    if isinstance(value, dict):
        return {key: redact_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_paths(item) for item in value]
    if isinstance(value, str):
        for path in (PureWindowsPath(value), PurePosixPath(value)):
            if path.is_absolute() and path.parent.name:  # IPA between slashes has no parent directory
                return f"{path.name} ({compute_fingerprint(value)[:PATH_HASH_LENGTH]})"
    return value


# results.json


class DataReference(StoredModel):
    """The `name` of a lexicon."""

    name: str


class HashedDataReference(DataReference):
    """The `name` of a lexicon and the hash of its rows."""

    sha256: str


class GroupAccuracy(StoredModel):
    """The `accuracy` on a group of `count` test items."""

    count: int
    accuracy: float | None


class UnseenSymbols(StoredModel):
    """The `symbols` that did not occur in training, and the number of `forms` that contain one."""

    forms: int
    symbols: list[str]


class AugmentationOverlap(StoredModel):
    """The numbers of test stems and items that augmentation generated, and so added to training."""

    stems: int
    items: int  # with a correct form
    irregular_items: int


class Correlations(StoredModel):
    """The paper's two measures of fit, over `count` forms."""

    count: int
    pearson_production: float | None
    pearson_production_interval: list[float] | None = None
    spearman_rating: float | None
    spearman_rating_interval: list[float] | None = None


class HumanFit(StoredModel):
    """The statistics of a run's fit to the experiment named `data`."""

    data: str
    sha256: str | None = None  # of the forms and the trials
    means_sha256: str | None = None  # of the forms and their means. If it is None, that hash is in `sha256`.
    trials: int | None = None
    estimator: str
    by_type: dict[str, Correlations]
    by_estimator: dict[str, dict[str, Correlations]]
    unseen_symbols: UnseenSymbols | None = None
    stems: int | None = None
    stems_made_by_augmentation: int | None = None
    task: str | None = None
    rho: float | None = None
    rho_interval: list[float] | None = None
    rho_controlled: float | None = None
    rho_controlled_interval: list[float] | None = None
    tuned_settings: dict[str, JsonValue] | None = None  # that the dev half selected, in a study with `tune`
    ceiling: float | None = None


class StoredFit(NamedTuple):
    """A run's fit to one experiment, as its JSON and CSV files hold it."""

    figures: HumanFit
    forms: "pd.DataFrame | None"  # with the responses, and the probabilities under each estimator


class EvaluationRecord(StoredModel):
    """The result of an evaluation. Fields that need the training words are None for a model published without them."""

    data: DataReference
    test_data: str
    beam_size: int | None
    counts: dict[str, int | None]
    accuracy: Fractions
    accuracy_by_class: Fractions
    accuracy_by_features: Fractions
    label_accuracy: dict[str, Fractions]
    forced_accuracy: dict[str, Fractions]
    accuracy_by_lemma: dict[str, GroupAccuracy] | None = None
    accuracy_by_relative: dict[str, GroupAccuracy] | None = None
    made_by_augmentation: AugmentationOverlap | None = None
    errors: dict[str, dict[str, int]] | None = None
    unseen_symbols: UnseenSymbols | None = None
    human_fit: HumanFit | None = None


class DevSplitSummary(StoredModel):
    """The size of the dev `split`, its overlap with training, and the `best` evaluation on it."""

    split: str | None
    lemmas: int
    also_in_training: int
    best: dict[str, int | float] | None


class TrainingSummary(StoredModel):
    """The duration and the device of training. The learner's `TrainingResult.details` are extra fields."""

    seconds: float
    device: str


class LearningCurve(StoredModel):
    """The learning probe's values after training and after each epoch."""

    final: Fractions
    by_epoch: list[dict[str, int | float | None]]


class DevelopmentSummary(StoredModel):
    """The statistics of each stage of a growing vocabulary, and the numbers of irregulars by trajectory."""

    stages: list[dict[str, int | float | None]]
    irregulars: int  # that were tracked
    u_shaped: int  # correct, over-regularised, correct
    right_wrong_right: int


class RunRecord(EvaluationRecord):
    """The content of results.json: a run's evaluation, and how the run was trained."""

    format_version: int
    data: HashedDataReference
    language: str | None = None
    notation: str | None = None
    recipe: dict[str, JsonValue]
    learner: LearnerFacts
    seed: int
    precision: str
    dev: DevSplitSummary
    training: TrainingSummary
    learning: LearningCurve | None = None
    development: DevelopmentSummary | None = None
    versions: dict[str, str]


# study.json


class ExperimentEntry(StoredModel):
    """An experiment on which a study evaluates a run."""

    name: str
    sha256: str
    place: str | None = None  # its path relative to the study's directory, and the options for reading it


class SourcePaths(StoredModel):
    """A run's input files, relative to the study's directory. They separate an edited file from another of its name."""

    recipe: str
    data: dict[str, JsonValue]


class RunEntry(StoredModel):
    """The stored form of a `RunSpec` in a study."""

    name: str  # of its directory
    version: str  # `RunSpec.version`
    recipe: str
    data: str
    data_sha256: str
    material: dict[str, JsonValue]  # the other arguments of `load_lexicon`
    settings: Annotated[dict[str, JsonValue], AfterValidator(redact_paths)]  # that the study adds to the recipe
    resampling: str | None
    is_paper_recipe: bool
    seed: int
    fold: int | None = None
    folds: int | None = None
    experiments: list[ExperimentEntry] | None = None  # None in format 1
    places: SourcePaths | None = None  # None in format 1

    @property
    def identity(self) -> tuple[str, int, int | None]:
        """Equal to `RunSpec.identity` for the spec that it stores."""
        return self.version, self.seed, self.fold


class LexiconSizes(StoredModel):
    """The number of words in each class of a lexicon, and of rows in each of its training sets."""

    classes: dict[str, int]
    training_sets: dict[str, list[int]]  # regular and irregular rows


class StudyManifest(StoredModel):
    """The content of study.json: the planned runs, and the sizes of their lexicons by hash."""

    format_version: int = FORMAT_VERSION
    lexicons: dict[str, LexiconSizes]
    runs: list[RunEntry]
