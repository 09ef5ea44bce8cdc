"""The lexicon that a run keeps beside its learner: for spellings, and to tell seen verbs from new ones."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from hf_pasttense.errors import InputError
from hf_pasttense.io.stored import FORMAT_VERSION, DamagedFileError, read_versioned_json
from hf_pasttense.morphology.notation import ENGLISH, Notation
from hf_pasttense.morphology.pairs import FeatureSystem, Pair

LEXICON_FILE = "lexicon.json"


@dataclass(frozen=True)
class LexiconSnapshot:
    data: str
    test_data: str
    language: str | None
    is_english_past: bool
    notation: Notation
    features: FeatureSystem
    symbols: str | None  # those that training showed, if they are known
    # lemma, form, features, regularity, verb_class, spelling, and the split that each row had in this run
    columns: dict[str, list]
    augmented: str = ""  # a line for each word that augmentation made: its lemma, a tab and its form

    @classmethod
    def load(cls, path: Path) -> "LexiconSnapshot":
        stored = read_versioned_json(path)
        try:
            if stored.pop("format_version", 1) == 1:
                stored = _from_version_1(stored)
            notation, features = Notation(**stored.pop("notation")), FeatureSystem(**stored.pop("features"))
            return cls(notation=notation, features=features, **stored)
        except (KeyError, TypeError) as error:
            raise DamagedFileError(path, error) from None

    def as_json(self) -> str:
        stored = vars(replace(self)) | {"notation": asdict(self.notation), "features": asdict(self.features)}
        return json.dumps({"format_version": FORMAT_VERSION} | stored, ensure_ascii=False)

    @classmethod
    def pooled(cls, members: Sequence["LexiconSnapshot"]) -> "LexiconSnapshot":
        """What several models know between them. Its test words are those that are test words for them all."""
        first = members[0]
        if not all(
            one.notation.is_compatible_with(first.notation) and one.features.tags == first.features.tags
            for one in members
        ):
            raise InputError("The models of a pool must share their notation and their features.")
        data, test_data = (", ".join(dict.fromkeys(map(attrgetter(key), members))) for key in ("data", "test_data"))
        alphabets = [set(one.symbols) for one in members if one.symbols is not None]
        symbols = "".join(sorted(set.intersection(*alphabets))) if alphabets else None
        first = replace(first, data=data, test_data=test_data, symbols=symbols)
        if not all(one.has_words for one in members):
            return first.without_words()
        tested = set.intersection(*(set(one.pairs_in("test")) for one in members))
        trained = {pair for one in members for pair in one.pairs_in("train")}
        columns = [name for name in first.columns if name != "split"]
        rows = dict.fromkeys(row for one in members for row in zip(*map(one.columns.get, columns), strict=True))
        pooled = dict(zip(columns, map(list, zip(*rows, strict=True)), strict=True))
        pooled["split"] = [
            "train" if pair in trained else "test" if pair in tested else "validation" for pair in _pairs(pooled)
        ]
        return replace(first, columns=pooled, augmented="".join(one.augmented for one in members))

    def with_augmented(self, inflections: Iterable[tuple[str, str]]) -> "LexiconSnapshot":
        return replace(self, augmented="".join(f"{lemma}\t{form}\n" for lemma, form in sorted(inflections)))

    def without_words(self) -> "LexiconSnapshot":
        return replace(self, columns={name: [] for name in self.columns}, augmented="")

    @property
    def has_words(self) -> bool:
        return bool(self.columns["lemma"])

    def pairs_in(self, split: str) -> list[Pair]:
        return [pair for pair, own in zip(_pairs(self.columns), self.columns["split"], strict=True) if own == split]

    def lemmas_in(self, split: str) -> set[str]:
        return {pair.lemma for pair in self.pairs_in(split)}

    def untrained_symbols(self, word: str) -> list[str]:
        return (
            [] if self.symbols is None or not word.strip(self.symbols) else sorted(set(word).difference(self.symbols))
        )

    @cached_property
    def lemmas(self) -> set[str]:
        return set(self.columns["lemma"])

    @cached_property
    def trained_on(self) -> set[str]:
        """The lexicon's lemmas, without those that augmentation made."""
        return self.lemmas_in("train")

    @cached_property
    def augmented_lemmas(self) -> set[str]:
        return set(self.augmented.replace("\n", "\t").split("\t")[:-1:2])

    @cached_property
    def readings(self) -> dict[str, list[str]]:
        readings: dict[str, list[str]] = {}
        for spelling, lemma in dict.fromkeys(zip(self.columns["spelling"], self.columns["lemma"], strict=True)):
            if spelling:
                readings.setdefault(spelling.lower(), []).append(lemma)
        return readings


def _pairs(columns: dict[str, list]) -> Iterator[Pair]:
    return map(Pair, columns["lemma"], columns["form"], columns["features"])


def _from_version_1(stored: dict) -> dict:
    """It named a language for English pasts alone, in a phrase that ended in their notation."""
    phrase, columns = stored["language"], stored["columns"]
    trained = [
        pair.lemma + pair.form
        for pair, split in zip(_pairs(columns), columns["split"], strict=True)
        if split == "train"
    ]
    return stored | {
        "language": phrase and ENGLISH,
        "is_english_past": bool(phrase),
        "notation": stored["notation"] | {"name": phrase and phrase.split()[-1].lower()},
        "features": stored["features"] | {"is_flat": True},
        "symbols": "".join(sorted(set("".join(trained)))) or None,
    }
