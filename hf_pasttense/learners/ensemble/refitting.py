"""Storage for a learner without `save` and `load`: its training words, to which it is fitted again on loading."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from hf_pasttense.io.stored import DamagedFileError
from hf_pasttense.io.text import translate_write_errors
from hf_pasttense.learners.base import Learner, TrainingContext, TrainingResult, sum_pair_weights

if TYPE_CHECKING:
    from datasets import Dataset

    from hf_pasttense.data.lexicons.training_data import TrainingData

PART_WORDS_FILE = "words.parquet"


def write_words(path: Path, words: "Dataset") -> None:
    """Write the training `words` to the Parquet file `path`."""
    from pyarrow import parquet

    with translate_write_errors(path):
        parquet.write_table(words.data.table, path)


def read_words(path: Path) -> "Dataset":
    """Return the words that `write_words` wrote to `path`."""
    from datasets import Dataset
    from pyarrow import parquet

    try:
        return Dataset(parquet.read_table(path))
    except (OSError, ValueError) as error:
        raise DamagedFileError(path, error) from None


@cache
def add_word_storage(learner_class: type[Learner]) -> type[Learner]:
    """Return a subclass of `learner_class` that saves its words, so that a mixture need not refit its other parts."""

    class RefittedLearner(learner_class):  # type: ignore[misc, valid-type]
        files = (PART_WORDS_FILE,)
        source_sha256 = vars(learner_class).get("source_sha256")

        def train(self, data: "TrainingData", context: TrainingContext) -> TrainingResult:
            self._saved_words = data.words
            return super().train(data, context)

        def save(self, directory: Path) -> None:
            write_words(directory / PART_WORDS_FILE, self._saved_words)

        def load(self, directory: Path) -> None:
            self._saved_words = read_words(directory / PART_WORDS_FILE)
            self.fit_with_seed(self._saved_words)
            self.set_training_pairs(sum_pair_weights(self._saved_words))

    RefittedLearner.__name__, RefittedLearner.__qualname__ = learner_class.__name__, learner_class.__qualname__
    return RefittedLearner
