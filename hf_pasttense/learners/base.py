"""The `Learner` class. A subclass needs `fit` and `score`; every other method has a default."""

import copy
import inspect
import logging
import math
import random
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import JsonValue

from hf_pasttense.errors import InputError
from hf_pasttense.learners.hypotheses import BEAM_SIZE, NO_ANSWER, Evidence, Hypothesis, rank_hypotheses
from hf_pasttense.learners.settings import LearnerSettings, parse_settings
from hf_pasttense.morphology.change_table import ChangeTable
from hf_pasttense.morphology.changes import Change, ChangeContext
from hf_pasttense.morphology.notation import IPA_LETTER, SPELLING
from hf_pasttense.morphology.pairs import Inflection, Pair, Stem

if TYPE_CHECKING:
    from datasets import Dataset

    from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
    from hf_pasttense.data.lexicons.training_data import TrainingData

logger = logging.getLogger(__name__)

MAX_LOG_SCORE = 700  # its exponential still fits a float
MAX_UNIQUE_CHANGE_SHARE = 0.5  # of the training words; above it, training warns
MIN_WORD_COUNT_FOR_WARNING = 50  # in a smaller lexicon, even a productive change may occur once


@dataclass(frozen=True)
class ConfigurationContext:
    """What a learner's default settings may depend on."""

    condition: str
    may_be_small: bool  # the training words may be far fewer than the paper's
    get_training_data: Callable[[], "TrainingData"]
    stage_count: int = 0


@dataclass(frozen=True)
class TrainingContext:
    """What a run provides to a learner that trains in steps."""

    checkpoint_dir: Path
    checkpoints: Sequence[Path] = ()  # to resume from, oldest first
    must_resume: bool = False
    probe: Callable[["Learner"], dict[str, float | None]] | None = None  # gives one point of a learning curve
    is_quiet: bool = False
    observe: Callable[["Learner", int], list[str]] | None = None  # called with the index of each stage that ends


@dataclass(frozen=True)
class TrainingResult:
    """What a learner reports about its training."""

    details: dict[str, JsonValue] = field(default_factory=dict)
    precision: str = "fp64"
    device: str = "cpu"
    best_evaluation: dict[str, float] | None = None
    curve: list[dict[str, float | None]] = field(default_factory=list)
    augmented: Collection[Inflection] = ()  # the words that augmentation added to training
    beam_size: int = BEAM_SIZE
    keeps_checkpoints: bool = False
    observed: list[list[str]] = field(default_factory=list)  # per stage; if empty, the learner is refitted for each


class TrainingJob(NamedTuple):
    """An untrained learner with the arguments of its `train`."""

    learner: "Learner"
    data: "TrainingData"
    context: TrainingContext


class StackSpec(NamedTuple):
    """Up to `capacity` learners with an equal `key` can be passed to `Learner.train_stack` together."""

    key: Hashable
    capacity: int


class _FittingMethod:
    """A descriptor that calls `method` and then marks the learner as fitted."""

    def __init__(self, method: Any) -> None:
        self.method = method

    def __get__(self, instance: "Learner | None", owner: type | None = None) -> Callable[..., object]:
        bound_method = self.method.__get__(instance, owner)
        updated_instance = None if isinstance(self.method, classmethod | staticmethod) else instance

        @wraps(bound_method)
        def call_method(*args: object, **kwargs: object) -> object:
            result = bound_method(*args, **kwargs)
            for learner in (updated_instance, result):  # `load` may return a new learner
                if isinstance(learner, Learner):
                    vars(learner).update(is_fit_complete=True, training_lexicon=None)
            return result

        return call_method


class Learner(ABC):
    """A model of inflection, which is fitted to words and then scores forms.

    A subclass implements `fit` and `score`, and optionally `inflect`, `explain`, `grammar`, `save` and `load`. The
    toolkit calls these through `train`, `compute_scores`, `predict_hypotheses`, `collect_evidence` and
    `collect_grammar`, which validate the results and supply the defaults.

    The fields of the inner class `Settings` are the keys of the learner's recipes.
    """

    Settings: ClassVar[type[LearnerSettings]] = LearnerSettings

    description: ClassVar[str] = "A learner of its author's own"
    reads: ClassVar[Literal["sounds", "spelling"]] = "sounds"  # where a lexicon has both
    stores_words: ClassVar[bool] = True  # or parts of them, so that publishing the learner publishes these
    gives_probabilities: ClassVar[bool] = False  # the scores of a stem's forms sum to at most 1
    counts_tokens: ClassVar[bool] = True
    uses_dev_words: ClassVar[bool] = False  # if False, it also trains on the dev words, unless the user gave them
    uses_beam_search: ClassVar[bool] = False
    is_papers_model: ClassVar[bool] = False
    library: ClassVar[str | None] = None  # that opens its files without this package
    files: ClassVar[tuple[str, ...]] = ()  # the names that `save` writes
    search_space: ClassVar[Mapping[str, Sequence[JsonValue]]] = {}  # the values that tuning tries for each recipe key
    references: ClassVar[tuple[str, ...]] = ()  # keys of references.bib
    revision: ClassVar[int] = 0  # incremented when the same settings and words give another model, so studies retrain

    # Set before `fit` or `load`.
    settings: Any = LearnerSettings()
    seed = 42
    language: str | None = None
    notation: str | None = None
    device: str | None = None

    # The fitted state.
    is_fit_complete = False  # True once `fit`, `train` or `load` has returned
    symbols: Collection[str] | None = None  # the symbols that it can read, or None for all
    training_pairs: Sequence[Pair] = ()  # empty if it was published without its words
    training_lexicon: "LexiconSnapshot | None" = None  # set if `compare` fitted this instance

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Wrap the overrides of `fit`, `train` and `load`, so that they set `is_fit_complete`."""
        super().__init_subclass__(**kwargs)
        for name in ("fit", "train", "load"):
            method = inspect.getattr_static(cls, name)
            is_wrappable = hasattr(method, "__get__") and not getattr(method, "__isabstractmethod__", False)
            if is_wrappable and method is not vars(Learner)[name] and not isinstance(method, _FittingMethod):
                # A class without a source file is hashed by the functions in its namespace, so `method` stays there.
                setattr(cls, f"{name}__wrapped", method)
                setattr(cls, name, _FittingMethod(method))

    # What a subclass implements.

    @abstractmethod
    def fit(self, words: "Dataset") -> object:
        """Learn from `words`, which has `lemma`, `form`, `features`, `weight` and the lexicon's other columns."""

    @abstractmethod
    def score(self, pairs: Sequence[Pair]) -> Iterable[float]:
        """Return a log score for each of `pairs`. Minus infinity rules a form out."""

    def inflect(self, stems: Sequence[Stem], count: int) -> Iterable[Iterable[str]] | None:
        """Return candidate forms for each of `stems`, of which `score` selects the best `count`.

        With the default, None, the candidates come from the changes of the training words.
        """
        return None

    def explain(self, stem: Stem, forms: Sequence[str]) -> Iterable[Evidence] | str | None:
        """Return tables or text that explain the scores of `forms`, of which the first is the answer for `stem`."""
        return None

    def grammar(self) -> Evidence | None:
        """Return all that it has learned as one table, such as its rules or constraints."""
        return None

    def save(self, directory: Path) -> None:
        """Write the fitted state to `directory`. Without `save` and `load`, a run stores the words and refits."""
        raise NotImplementedError

    def load(self, directory: Path) -> object:
        """Read what `save` wrote to `directory`. As a class method, it returns a new learner."""
        raise NotImplementedError

    # Configuration and storage.

    @classmethod
    def create(cls, settings: LearnerSettings, **attributes: object) -> Self:
        """Return an instance with `settings` and `attributes`. `__init__` gets no arguments, so it may be a user's."""
        learner = cls()
        vars(learner).update(attributes, settings=settings)
        return learner

    @classmethod
    def list_setting_names(cls) -> Collection[str]:
        """Return the recipe keys that this learner accepts."""
        return cls.Settings.get_fields_by_key()

    @classmethod
    def resolve_settings(cls, values: Mapping[str, object], context: ConfigurationContext) -> LearnerSettings:
        """Validate a recipe's `values`, and complete them with the defaults for `context`."""
        return parse_settings(cls.Settings, values)

    def get_search_space(self) -> Mapping[str, Sequence[JsonValue]]:
        """Return `search_space`. A learner that is made of other learners overrides this."""
        return self.search_space

    def reconfigure(self, values: Mapping[str, JsonValue]) -> "Learner | None":
        """Return a fitted copy with `values` from the search space, or None if they require training a new learner."""
        return None

    def copy_with_settings(self, values: Mapping[str, JsonValue]) -> Self:
        """Return a shallow copy, which shares the fitted state, with the recipe keys in `values` replaced."""
        learner = copy.copy(self)
        learner.settings = parse_settings(self.Settings, {**self.settings.to_recipe(), **values})
        return learner

    @classmethod
    def can_save(cls) -> bool:
        """Return True if the class overrides both `save` and `load`."""
        return cls.save is not Learner.save and cls.load is not Learner.load

    def list_saved_files(self) -> list[str]:
        """Return the relative paths that `save` is known to write, before training."""
        return list(self.files)

    def restore_from(self, directory: Path) -> "Learner":
        """Call `load` on `directory`, and return this learner or the one that `load` created."""
        loaded = self.load(directory)
        if not isinstance(loaded, Learner):
            return self
        vars(loaded).update(vars(self) | vars(loaded), settings=self.settings)
        return loaded

    @classmethod
    def add_to_upload(cls, upload_dir: Path) -> None:
        """Add what `library` needs to the copy of the learner's files in `upload_dir`."""
        return

    @classmethod
    def redact_upload(cls, upload_dir: Path) -> dict[str, JsonValue]:
        """Remove local paths from this learner's files in `upload_dir`, and return the recipe keys to replace."""
        return {}

    # Training.

    def check_training_data(self, data: "TrainingData") -> None:
        """Raise `InputError` if the learner cannot be trained on `data`."""
        return

    def train(self, data: "TrainingData", context: TrainingContext) -> TrainingResult:
        """Fit the learner to `data`. A learner that trains in steps overrides this to use `context`."""
        self.fit_with_seed(data.words)
        return TrainingResult()

    def fit_with_seed(self, words: "Dataset") -> None:
        """Seed the generators of Python, NumPy and torch with `seed`, and call `fit` on `words`."""
        import numpy as np

        random.seed(self.seed)
        np.random.seed(self.seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self.seed)
        self.fit(words)

    def estimate_training(self, data: "TrainingData") -> tuple[int, float]:
        """Return the number of steps and the seconds that training on `data` takes."""
        start_time = time.perf_counter()
        self.fit_with_seed(data.words)
        return 0, time.perf_counter() - start_time

    @classmethod
    def get_stack_spec(cls, settings: Any) -> StackSpec | None:
        """Return which learners one with `settings` can be stacked with on this machine, or None."""
        return None

    @classmethod
    def train_stack(cls, jobs: Sequence[TrainingJob]) -> None:
        """Train `jobs` together, and leave checkpoints from which each job's `train` only has to finish."""
        raise NotImplementedError

    def reads_ipa(self, pairs: Iterable[Pair]) -> bool:
        """Return True if `notation` is phonetic or, where it is unknown, if a form of `pairs` has an IPA letter."""
        if self.notation:
            return self.notation != SPELLING
        return any(IPA_LETTER.search(pair.form) for pair in pairs)

    def learn_change_context(self, pairs: Collection[Pair]) -> ChangeContext:
        """Return the context of the training `pairs`, and warn if most of them have a change that no other has."""
        inflections = sorted({(pair.lemma, pair.form) for pair in pairs})
        context = ChangeContext.from_inflections(inflections, self.reads_ipa(pairs))
        changes = [Change.extract(lemma, form, context).split_prefix(context)[1] for lemma, form in inflections]
        counts = Counter(changes)
        unique = [inflection for inflection, change in zip(inflections, changes, strict=True) if counts[change] == 1]
        if len(inflections) >= MIN_WORD_COUNT_FOR_WARNING and len(unique) > MAX_UNIQUE_CHANGE_SHARE * len(inflections):
            logger.warning(
                f"{type(self).__name__} cannot express most changes of this lexicon: {len(unique)} of "
                f"{len(inflections)} words, such as {' → '.join(unique[0])}, share their change with no other word. It "
                "generalises only affixes, stem-vowel changes, infixes, reduplication and templates, so expect wrong "
                "forms for new words. Check that the columns are right, or train a network."
            )
        return context

    def set_training_pairs(self, pairs: Iterable[Pair]) -> None:
        """Record the `pairs` that it was trained on, for the default candidates and for explanations."""
        vars(self).pop("_attested_changes", None)
        vars(self)["training_pairs"] = list(pairs)

    # Inference.

    def compute_scores(self, pairs: Sequence[Pair]) -> list[float]:
        """Return the log scores of `pairs` from `score`, after checking that there is one number for each."""
        if not pairs:
            return []
        result, method_name = self.score(pairs), f"{type(self).__name__}.score"
        scores = [math.nan if score is None else score for score in result] if isinstance(result, Iterable) else []
        if len(scores) != len(pairs):
            raise InputError(
                f"{method_name} must give one number for each pair, but gave {len(scores)} for {len(pairs)}."
            )
        for pair, score in zip(pairs, scores, strict=True):
            if not hasattr(score, "__float__") or not float(score) <= MAX_LOG_SCORE:
                raise InputError(
                    f"{method_name} gave {score!r} for {pair.lemma} → {pair.form}. It must give a log score, or "
                    "-math.inf to rule a form out."
                )
        return list(map(float, scores))

    def predict_hypotheses(self, stems: Sequence[Stem], count: int) -> list[list[Hypothesis]]:
        """Return up to `count` distinct forms for each of `stems`, best first, without those that are ruled out."""
        forms_by_stem = self.inflect(stems, count)
        if forms_by_stem is None:
            forms_by_stem = map(self._attested_changes.list_candidates, stems)
        candidates = [[Hypothesis(form, {}, math.nan) for form in dict.fromkeys(forms)] for forms in forms_by_stem]
        return [
            [hypothesis for hypothesis in hypotheses[:count] if hypothesis.log_probability > -math.inf]
            for hypotheses in rank_hypotheses(stems, candidates, self.compute_scores)
        ]

    def predict_answers(
        self, stems: Sequence[Stem], beam_size: int, forced_labels: Sequence[Mapping[str, str]] = ()
    ) -> list[Hypothesis]:
        """Return the form that accuracy judges for each of `stems`. Only networks use the other arguments."""
        return [hypotheses[0] if hypotheses else NO_ANSWER for hypotheses in self.predict_hypotheses(stems, 1)]

    def list_best_forms(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        """Return the `count` best forms of each of `stems`, in any order."""
        return [[hypothesis.form for hypothesis in hypotheses] for hypotheses in self.predict_hypotheses(stems, count)]

    def sample_top_forms(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        """Return `count` reproducible draws for each of `stems`, from its `count` best choices."""
        samples = []
        for hypotheses in self.predict_hypotheses(stems, count):
            forms = [hypothesis.form for hypothesis in hypotheses]
            scores = [hypothesis.log_probability for hypothesis in hypotheses]
            weights = [math.exp(score - scores[0]) for score in scores]
            samples.append(random.Random(repr(hypotheses)).choices(forms, weights, k=count) if forms else [])
        return samples

    def collect_evidence(self, stem: Stem, forms: Sequence[str]) -> list[Evidence]:
        """Return the result of `explain` for `stem` and `forms` as a list of tables."""
        explanation = self.explain(stem, forms)
        if isinstance(explanation, str):
            return [Evidence("Explanation", explanation, [], [])]
        return list(explanation or ())

    def collect_grammar(self) -> Evidence | None:
        """Return the result of `grammar`, after checking that it is None or a table with one cell for each column."""
        table = self.grammar()
        if table is None:
            return None
        method_name = f"{type(self).__name__}.grammar"
        if not isinstance(table, Evidence):
            raise InputError(f"{method_name} must give an Evidence table or None, but gave {type(table).__name__}.")
        rows = list(table.rows)
        for row in rows:
            if not isinstance(row, Sized) or len(row) != len(table.columns):
                raise InputError(f"{method_name} gave the row {row!r} for the columns {list(table.columns)}.")
        return table._replace(rows=rows)

    def get_label_values(self) -> Mapping[str, Collection[str]]:
        """Return the possible values of each kind of label that it predicts."""
        return {}

    def list_participants(self) -> Sequence["Learner"]:
        """Return the learners that count as separate participants of an experiment."""
        return [self]

    @cached_property
    def _attested_changes(self) -> ChangeTable:
        if not self.training_pairs:
            raise InputError(
                "This learner has no `inflect`, and was published without the words that would give it candidates."
            )
        return ChangeTable.from_affixes(self.training_pairs, self.reads_ipa(self.training_pairs))


class IterativeLearner(Learner):
    """A learner that overrides `train`, to use checkpoints and dev words. Its `fit` is derived from that."""

    def fit(self, words: "Dataset") -> None:
        from hf_pasttense.data.lexicons.training_data import TrainingData

        with tempfile.TemporaryDirectory() as directory:
            self.train(TrainingData.from_dataset(words, self.seed), TrainingContext(Path(directory), is_quiet=True))


def sum_pair_weights(words: "Dataset") -> dict[Pair, float]:
    """Return the total `weight` of each distinct pair in `words`."""
    weights: dict[Pair, float] = defaultdict(float)
    for *pair, weight in zip(*(words[name][:] for name in (*Pair._fields, "weight")), strict=True):
        weights[Pair(*pair)] += weight
    return dict(weights)


def to_log_score(probability: float) -> float:
    """Return the logarithm of `probability`, or minus infinity for 0."""
    return math.log(probability) if probability > 0 else -math.inf
