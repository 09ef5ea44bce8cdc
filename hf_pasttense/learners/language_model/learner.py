"""A pretrained language model as a learner. torch is imported when it first scores."""

import json
import logging
import math
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from hf_pasttense.errors import InputError, UnsuitableError
from hf_pasttense.io.sources import HUB_ID
from hf_pasttense.io.stored import read_json
from hf_pasttense.io.text import write_atomically
from hf_pasttense.learners.base import Learner, TrainingContext, TrainingResult, sum_pair_weights
from hf_pasttense.learners.hypotheses import Evidence
from hf_pasttense.learners.settings import LearnerSettings
from hf_pasttense.morphology.change_table import ChangeTable
from hf_pasttense.morphology.pairs import Pair, Stem

if TYPE_CHECKING:
    from datasets import Dataset

    from hf_pasttense.data.lexicons.training_data import TrainingData
    from hf_pasttense.learners.language_model.scoring import WordScorer

logger = logging.getLogger(__name__)

STATE_FILE = "language_model.json"
LOCAL_MODEL_PREFIX = "local:"  # replaces the parent directories of a local model in an upload; invalid in a Hub id
CANDIDATE_COUNT = 6
ENGLISH_PAST_FRAMES = [
    "They like to {lemma}. Yesterday they {form}",
    "Every day I {lemma}, and last week I {form}",
    "He wanted to {lemma} again, because the day before he {form}",
]


def _check_frame(frame: str) -> str:
    if not re.fullmatch(r".*\{lemma\}.*\S \{form\}\W*", frame, re.DOTALL) or frame.count("{form}") > 1:
        raise ValueError("A frame has {lemma}, and ends in a space and {form}")
    return frame


def _is_local_model(model: str) -> bool:
    """Return True if `model` exists as a path, or is not a Hub id of the form `owner/name` or `name`."""
    return Path(model).exists() or not HUB_ID.fullmatch(model if "/" in model else f"owner/{model}")


class LanguageModel(Learner):
    """Scores a form by its mean probability in the sentence `frames`. The lexicon only supplies candidate forms."""

    class Settings(LearnerSettings):
        model: str = "openai-community/gpt2"
        frames: Annotated[
            list[Annotated[str, AfterValidator(_check_frame)]],
            BeforeValidator(lambda frames: [frames] if isinstance(frames, str) else frames),
            Field(min_length=1, max_length=100),
        ] = ENGLISH_PAST_FRAMES

    description = "A pretrained language model that scores forms in sentence frames"
    reads = "spelling"
    gives_probabilities = True
    counts_tokens = False
    revision = 1
    references = ("pimentel2024",)
    files = (STATE_FILE,)

    def check_training_data(self, data: "TrainingData") -> None:
        if self.settings.frames == ENGLISH_PAST_FRAMES and not data.lexicon.is_english_past:
            raise UnsuitableError(f"The default frames are for English pasts. For {data.lexicon.name}, give frames.")

    def train(self, data: "TrainingData", context: TrainingContext) -> TrainingResult:
        self.check_training_data(data)
        self.fit(data.words)
        return TrainingResult(precision="fp32")

    def fit(self, words: "Dataset") -> None:
        self.changes = ChangeTable.from_weights(sum_pair_weights(words), is_ipa=False)

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        frame_scores = self._score_frames(pairs)
        return (np.logaddexp.reduce(frame_scores, axis=1) - math.log(len(self.settings.frames))).tolist()

    def inflect(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        return [list(self.changes.count_forms(stem))[:CANDIDATE_COUNT] for stem in stems]

    def explain(self, stem: Stem, forms: Sequence[str]) -> list[Evidence]:
        frame_scores = self._score_frames([Pair(stem.lemma, form, stem.features) for form in forms])
        rows = [
            (f"{context} …", *probabilities)
            for context, probabilities in zip(self._build_contexts(stem), np.exp(frame_scores).T.tolist(), strict=True)
        ]
        return [Evidence("Probability in each frame", "", ["frame", *forms], rows)]

    def save(self, directory: Path) -> None:
        # The settings are saved too, because an uploaded recipe omits every value that contains a slash.
        stored = self.changes.to_stored() | {"settings": self.settings.to_recipe()}
        if _is_local_model(self.settings.model):  # in another working directory, a relative path looks like a Hub id
            stored["is_local_model"] = True
        write_atomically(directory / STATE_FILE, json.dumps(stored, ensure_ascii=False))

    def load(self, directory: Path) -> None:
        stored = read_json(directory / STATE_FILE)
        self.changes = ChangeTable.from_stored(stored)
        self.settings = self.Settings.from_recipe(stored["settings"])
        if self.settings.model.startswith(LOCAL_MODEL_PREFIX):
            raise InputError(
                f"This run uses the local language model {self.settings.model.removeprefix(LOCAL_MODEL_PREFIX)!r}, "
                f"which was not uploaded with it. Download the run, and set settings.model in each {STATE_FILE} "
                "to the directory or Hub id of that model."
            )

    @classmethod
    def redact_upload(cls, upload_dir: Path) -> dict[str, JsonValue]:
        replacements: dict[str, JsonValue] = {}
        for path in upload_dir.rglob(STATE_FILE):  # a population has one for each member
            stored = read_json(path)
            model = stored["settings"]["model"].removeprefix(LOCAL_MODEL_PREFIX)
            if stored.pop("is_local_model", False) or _is_local_model(stored["settings"]["model"]):
                # `PureWindowsPath` splits at both kinds of separator.
                stored["settings"]["model"] = replacements["model"] = LOCAL_MODEL_PREFIX + PureWindowsPath(model).name
                write_atomically(path, json.dumps(stored, ensure_ascii=False))
        if replacements:
            logger.warning(
                "The language model is a local directory, and neither it nor its path is uploaded. "
                "Users of the pushed run need their own copy of the model to score with it."
            )
        return replacements

    def _build_contexts(self, stem: Stem) -> list[str]:
        """Return the text before the form in each frame, filled in with `stem`."""
        prefixes = (frame.partition(" {form}")[0] for frame in self.settings.frames)
        return [prefix.replace("{features}", stem.features).replace("{lemma}", stem.lemma) for prefix in prefixes]

    def _score_frames(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Return the log probabilities of `pairs`, with the shape (pairs, frames)."""
        queries = [(context, pair.form) for pair in pairs for context in self._build_contexts(pair.stem)]
        return np.reshape(self._scorer.score_words(queries), (len(pairs), len(self.settings.frames)))

    @cached_property
    def _scorer(self) -> "WordScorer":
        from hf_pasttense.learners.language_model.scoring import WordScorer

        return WordScorer(self.settings.model, self.device)
