"""Converts user input for a learner, and its output to records. A pushed network carries a copy of this module."""

import logging
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

from hf_pasttense.data.lexicons.reading import Dictionary, Reading, WordReader
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import InputError
from hf_pasttense.learners.hypotheses import MAX_BEAM_SIZE, Hypothesis
from hf_pasttense.morphology.pairs import Pair, Stem

logger = logging.getLogger(__name__)

DEFAULT_TOP = 5
Verbs = str | Iterable[str | Mapping[str, str]]


class FormModel(Protocol):
    """The part of `Learner` that `Frontend` uses. A pushed network implements it without this package."""

    @property
    def symbols(self) -> Collection[str] | None: ...

    @property
    def gives_probabilities(self) -> bool: ...

    def predict_hypotheses(self, stems: Sequence[Stem], count: int) -> list[list[Hypothesis]]: ...

    def compute_scores(self, pairs: Sequence[Pair]) -> list[float]: ...


class Frontend:
    """A fitted `learner` with the `snapshot` of its lexicon, which determines how input words are read."""

    dictionary: Dictionary | None = None

    def __init__(self, learner: FormModel, snapshot: LexiconSnapshot) -> None:
        self.learner = learner
        self.snapshot = snapshot

    def inflect(self, verbs: Verbs, top: int = DEFAULT_TOP, features: str = "") -> list[dict[str, Any]]:
        """Return a record with the `top` forms of each of `verbs`. `features` applies to those that have none.

        The record of an unreadable word has an `error`. If no word is readable, the first error is raised.
        """
        if not 1 <= top <= MAX_BEAM_SIZE:
            raise InputError(f"top must be between 1 and {MAX_BEAM_SIZE}.")
        if isinstance(verbs, str):
            verbs = [verbs]
        rows = [{"lemma": verb} if isinstance(verb, str) else verb for verb in verbs]
        parsed_rows = _parse_rows(self._create_reader(features, self.dictionary), rows)
        errors = [parsed for parsed in parsed_rows if isinstance(parsed, InputError)]
        if errors and len(errors) == len(rows):
            raise errors[0]
        if errors:
            logger.warning(f"{len(errors):,} of the {len(rows):,} words could not be read, and have no forms.")

        stems = [parsed[1] for parsed in parsed_rows if not isinstance(parsed, InputError)]
        self._warn_of_untrained_symbols([stem.lemma for stem in stems])
        hypotheses_by_stem = iter(self.learner.predict_hypotheses(stems, top))
        records: list[dict[str, Any]] = []
        for row, parsed in zip(rows, parsed_rows, strict=True):
            if isinstance(parsed, InputError):
                records.append({"input": row["lemma"], "error": str(parsed), "forms": []})
            else:
                records.append({"input": row["lemma"]} | self._build_record(*parsed, next(hypotheses_by_stem)))
        return records

    def score(self, pairs: Iterable[Sequence[str] | Mapping[str, Any]], features: str = "") -> list[dict[str, Any]]:
        """Return each of `pairs` as a record with its probability. `features` applies to those that have none."""
        rows = [dict(pair if isinstance(pair, Mapping) else zip(Pair._fields, pair, strict=False)) for pair in pairs]
        reader = self._create_reader(features)
        if reader.transcription is None:  # otherwise each pair may be in that transcription or in IPA
            reader = reader.adapt_to_words([row["lemma"] for row in rows], [row["form"] for row in rows])
        self._add_scores(rows, [reader.read_pair(row["lemma"], row["form"], row.get("features", "")) for row in rows])
        return rows

    def _create_reader(self, features: str, dictionary: Dictionary | None = None) -> WordReader:
        """`score` passes no `dictionary`, because its records would not show a guessed pronunciation."""
        return WordReader(self.snapshot, features, self.learner.symbols, dictionary)

    def _build_record(self, reading: Reading, stem: Stem, hypotheses: Sequence[Hypothesis]) -> dict[str, Any]:
        snapshot = self.snapshot
        trained_bundles = snapshot.training_bundles.get(stem.lemma, [])
        is_augmented = stem.lemma in snapshot.augmented_lemmas
        forms = [
            {"form": form, **self._build_score_fields(log_probability), "labels": labels}
            for form, labels, log_probability in hypotheses
        ]
        return stem._asdict() | {
            "pronunciation_source": reading.source,
            "other_readings": list(reading.others),
            "in_training": (is_augmented or stem.features in trained_bundles) if snapshot.has_words else None,
            "other_trained_features": [bundle for bundle in trained_bundles if bundle != stem.features],
            "made_by_augmentation": is_augmented if snapshot.has_words else None,
            "untrained_symbols": snapshot.find_untrained_symbols(stem.lemma),
            "forms": forms,
        }

    def _add_scores(self, rows: Sequence[dict[str, Any]], pairs: Sequence[Pair]) -> None:
        """Add the score of each of `pairs` to the corresponding row. An existing key is kept, and "_new" appended."""
        self._warn_of_untrained_symbols([pair.lemma + pair.form for pair in pairs])
        for row, log_probability in zip(rows, self.learner.compute_scores(pairs), strict=True):
            for key, value in self._build_score_fields(log_probability).items():
                while key in row:
                    key += "_new"
                row[key] = value

    def _build_score_fields(self, log_probability: float) -> dict[str, float]:
        if self.learner.gives_probabilities:
            log_probability = min(log_probability, 0.0)  # a sum of probabilities can exceed 1 by rounding
        return {"probability": math.exp(log_probability), "log_probability": log_probability}

    def _warn_of_untrained_symbols(self, words: list[str]) -> None:
        if symbols := self.snapshot.find_untrained_symbols("".join(words)):
            affected_count = sum(bool(self.snapshot.find_untrained_symbols(word)) for word in words)
            logger.warning(
                f"Training never showed {' '.join(symbols)}, so the answers for the words that have such a symbol "
                f"({affected_count:,} of {len(words):,}) rest on nothing that was learnt about it."
            )


def _parse_rows(reader: WordReader, rows: Sequence[Mapping[str, str]]) -> list[tuple[Reading, Stem] | InputError]:
    """Return the reading and stem, or the error, of each row. `reader` takes a batch, so errors are bisected."""
    try:
        readings = reader.read_verbs([row["lemma"] for row in rows])
        bundles = [reader.read_features(row.get("features", "")) for row in rows]
    except InputError as error:
        if len(rows) == 1:
            return [error]
        middle = len(rows) // 2
        return _parse_rows(reader, rows[:middle]) + _parse_rows(reader, rows[middle:])
    return [(reading, Stem(reading.lemma, bundle)) for reading, bundle in zip(readings, bundles, strict=True)]
