"""`Inflector`, a loaded run or pool of runs, and the public functions `inflect`, `score` and `explain`."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias, Union

from hf_pasttense import Record
from hf_pasttense.data.lexicons import pronunciation
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import InputError
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.sources import FilePath
from hf_pasttense.io.tables import read_table, read_word_list
from hf_pasttense.learners.base import Learner
from hf_pasttense.learners.ensemble.learner import Ensemble
from hf_pasttense.learners.frontend import DEFAULT_TOP, Frontend, Verbs
from hf_pasttense.morphology.pairs import Stem
from hf_pasttense.runs.directory import RunDirectory
from hf_pasttense.runs.loading import UserLearners, load_learner
from hf_pasttense.runs.migrations import add_missing_symbols

Pairs = FilePath | Iterable[Sequence[str] | Mapping[str, Any]]
Model: TypeAlias = Union[FilePath, "Inflector"]
Models: TypeAlias = Model | Sequence[Model]


class Inflector(Frontend):
    """A model that is loaded once for many calls. Its methods behave like the functions of the same names."""

    dictionary = pronunciation
    learner: Learner

    @classmethod
    def load(cls, model: Models, device: object = None, learner: UserLearners = None) -> "Inflector":
        """Load a model for inference.

        Args:
            model: A run directory, a Hub id or an `Inflector`. A list of them is pooled into one ensemble.
            device: The torch device. The default is the GPU if there is one.
            learner: The class or "FILE.py:CLASS" of a user-defined learner that `model` was trained with, or a list.
        """
        if isinstance(model, Inflector):
            return model
        if isinstance(model, str | PathLike):
            run_dir = RunDirectory.open(model)
            fitted_learner = load_learner(run_dir, None if device is None else str(device), learner)
            return cls(fitted_learner, add_missing_symbols(run_dir.snapshot, fitted_learner))
        members = [cls.load(member, device, learner) for member in model]
        if not members:
            raise InputError("Give at least one model.")
        if len(members) == 1:
            return members[0]
        ensemble = Ensemble.from_members([member.learner for member in members])
        return cls(ensemble, LexiconSnapshot.from_members([member.snapshot for member in members]))

    def inflect(self, verbs: Verbs, top: int = DEFAULT_TOP, features: str = "") -> list[Record]:
        """Return a record with the `top` forms of each of `verbs`. See `hf_pasttense.inflect`."""
        return super().inflect(_read_lemmas(verbs) if _is_table(verbs) else verbs, top, features)

    def score(self, pairs: Pairs, features: str = "", columns: ColumnNames = None) -> list[Record]:
        """Return each of `pairs` as a record with its probability. See `hf_pasttense.score`."""
        if isinstance(pairs, str | PathLike):
            table = read_table(pairs, columns)
            rows = table.to_records()
            nonblank_rows = rows
        elif _is_table(pairs):
            table = read_table(pairs, columns)
            rows = _to_records(pairs)  # from the original, whose cells keep their types
            nonblank_rows = [rows[line - 1] for line in table.lines]
        else:
            return super().score(pairs, features)
        complete_table = table.drop_missing_forms()
        lines_without_form = set(complete_table.dropped_lines)
        scored_rows = [
            row for row, line in zip(nonblank_rows, table.lines, strict=True) if line not in lines_without_form
        ]
        self._add_scores(scored_rows, complete_table.read_pairs(self._create_reader(features)))
        if len(scored_rows) == len(rows):
            return rows
        return [dict.fromkeys(scored_rows[0]) | row for row in rows]

    def explain(self, verb: str | Mapping[str, str], top: int = DEFAULT_TOP, features: str = "") -> Record:
        """Return the `top` forms of `verb` with the learner's evidence. See `hf_pasttense.explain`."""
        (result,) = self.inflect([verb], top, features)
        forms = [hypothesis["form"] for hypothesis in result["forms"]]
        tables = self.learner.collect_evidence(Stem(result["lemma"], result["features"]), forms) if forms else []
        return result | {"evidence": [table.to_record() for table in tables]}


def inflect(
    model: Models, verbs: Verbs, top: int = DEFAULT_TOP, features: str = "", learner: UserLearners = None
) -> list[Record]:
    """Predict the most probable forms of words.

    Args:
        model, learner: As for `Inflector.load`.
        verbs: A word, a list of words, a `DataFrame` or a `Dataset`. A word is spelling, /IPA/, or a mapping with
            `lemma` and `features`.
        top: The maximum number of forms for each word.
        features: The feature tags of the words that have none.

    Returns:
        One record for each word, with `forms` in descending order of `probability`, or with an `error`.
    """
    return Inflector.load(model, learner=learner).inflect(verbs, top, features)


def score(
    model: Models, pairs: Pairs, features: str = "", columns: ColumnNames = None, learner: UserLearners = None
) -> list[Record]:
    """Compute the exact probability of each form given its lemma.

    Args:
        model, learner: As for `Inflector.load`.
        pairs: A file, a `DataFrame`, a `Dataset`, or a list of (lemma, form) tuples or mappings.
        features: The feature tags of the rows that have none.
        columns: The heading or number of each column of a table, where it is not detected.

    Returns:
        The input rows with `probability` and `log_probability`, which are None for a row without a form.
    """
    return Inflector.load(model, learner=learner).score(pairs, features, columns)


def explain(
    model: Models,
    verb: str | Mapping[str, str],
    top: int = DEFAULT_TOP,
    features: str = "",
    learner: UserLearners = None,
) -> Record:
    """Return the record that `inflect` gives for one `verb`, with the learner's explanatory tables in `evidence`."""
    return Inflector.load(model, learner=learner).explain(verb, top, features)


def _is_table(value: object) -> bool:
    """Return True for a pandas `DataFrame` or a `Dataset`, without importing either library."""
    return hasattr(value, "itertuples") or hasattr(value, "column_names")


def _to_records(table: Any) -> list[Record]:
    return table.to_dict("records") if hasattr(table, "itertuples") else [dict(row) for row in table]


def _read_lemmas(table: Any) -> list[dict[str, str]]:
    """Return the lemmas and features of a `DataFrame` or a `Dataset`. A single column may have any name."""
    frame = table if hasattr(table, "itertuples") else table.to_pandas()
    return read_word_list(frame.set_axis(["lemma"], axis="columns") if frame.shape[1] == 1 else table)
