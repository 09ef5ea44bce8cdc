"""The `lemma`, `form` and `features` of a word. A feature bundle is a sorted list of tags, such as "1;PST;SG"."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

from hf_pasttense.errors import InputError

MAX_TAG_COUNT = 24
MAX_LISTED_BUNDLES = 12

Inflection = tuple[str, str]  # (lemma, form)


class Stem(NamedTuple):
    """The input of a model: a lemma and its feature bundle."""

    lemma: str
    features: str = ""


class Pair(NamedTuple):
    """A lemma and its form under a feature bundle."""

    lemma: str
    form: str
    features: str = ""

    @property
    def stem(self) -> Stem:
        return Stem(self.lemma, self.features)


class PairReader(Protocol):
    """Converts words to the notation of a model."""

    has_features: bool
    reads_spelling: bool

    def adapt_to_words(self, words: Iterable[str], forms: Iterable[str] = ()) -> "PairReader": ...

    def read_pair(self, lemma: str, form: str, features: str = "") -> Pair: ...


def split_tags(bundle: str) -> list[str]:
    """Return the distinct tags of `bundle`, sorted."""
    return sorted({tag.strip() for tag in bundle.split(";")} - {""})


@lru_cache(maxsize=10_000)
def normalize_bundle(text: str) -> str:
    """Return the user's `text` as a bundle. NOM(1;SG) is one tag, and a second PRF becomes the tag PRF×2."""
    text = unicodedata.normalize("NFC", text)
    if ";" not in text and all("=" in part for part in text.split(",")):  # as in pos=N,num=PL
        text = text.replace(",", ";")
    is_balanced = text.count("(") == text.count(")")
    tags: list[str] = []
    for part in filter(None, map(str.strip, text.split(";"))):
        if is_balanced and tags and tags[-1].count("(") > tags[-1].count(")"):
            tags[-1] += f",{part}"
        else:
            tags.append(part)
    repeats = [f"{tag}×{repeat}" for tag, count in Counter(tags).items() for repeat in range(2, count + 1)]
    return ";".join(sorted([*set(tags), *repeats]))


def map_case_variants(names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` that differs only in case from a more frequent name to that name."""
    canonical_names: dict[str, str] = {}
    replacements = {}
    for name, _ in Counter(names).most_common():
        canonical_name = canonical_names.setdefault(name.casefold(), name)
        if canonical_name != name:
            replacements[name] = canonical_name
    return replacements


@dataclass(frozen=True)
class FeatureSystem:
    """The feature bundles of a lexicon."""

    constant: list[str]  # the tags that every word has, which are uninformative and omitted from `bundles`
    bundles: list[str]
    is_flat: bool = False  # runs of format 1 support neither nested nor repeated tags

    @classmethod
    def from_bundles(cls, bundles: Iterable[str]) -> "FeatureSystem":
        """Return the feature system of a lexicon whose words have `bundles`."""
        tag_sets = [set(split_tags(bundle)) for bundle in set(bundles)]
        if max(map(len, tag_sets)) > MAX_TAG_COUNT:
            raise InputError(f"A word has more than {MAX_TAG_COUNT} features, which is the limit.")
        constant_tags = set.intersection(*tag_sets)
        return cls(sorted(constant_tags), sorted({";".join(sorted(tags - constant_tags)) for tags in tag_sets}))

    @property
    def tags(self) -> list[str]:
        return split_tags(";".join(self.bundles))

    @property
    def is_empty(self) -> bool:
        return not self.constant and self.bundles == [""]

    def resolve_bundle(self, text: str) -> str:
        """Return the bundle that `text` denotes, ignoring order, case and constant tags, or raise InputError."""
        if self.is_empty:
            return ""
        known_tags = [*self.tags, *self.constant]
        input_tags = split_tags(text if self.is_flat else normalize_bundle(text))
        tags = {_resolve_tag(tag, known_tags) for tag in input_tags}
        bundle = ";".join(sorted(tags.difference(self.constant)))
        if bundle not in self.bundles:
            problem = f"The model does not know the features {text!r}" if text else "The model needs features"
            choices = ", ".join(self.bundles[:MAX_LISTED_BUNDLES]) if self.tags else ";".join(self.constant)
            raise InputError(f"{problem}. Give a 'features' column or --features, such as: {choices}.")
        return bundle


def _resolve_tag(tag: str, known_tags: list[str]) -> str:
    """Return the only one of `known_tags` that matches `tag`, or else `tag`. `sg` and `number=sg` match each other."""
    if tag in known_tags:
        return tag
    folded_tag = tag.casefold()
    matches = [known_tag for known_tag in known_tags if known_tag.casefold() == folded_tag]
    if not matches:
        matches = [
            known_tag
            for known_tag in known_tags
            if known_tag.casefold().partition("=")[2] == folded_tag
            or known_tag.casefold() == folded_tag.partition("=")[2]
        ]
    return matches[0] if len(matches) == 1 else tag


NO_FEATURES = FeatureSystem([], [""])
