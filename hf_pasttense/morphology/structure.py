"""Unsupervised analysis of a lexicon: its vowels, derivational prefixes and word families."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from hf_pasttense.morphology.pairs import Inflection
from hf_pasttense.morphology.segments import BOUNDARY, count_common_prefix

MIN_ROOTS_PER_PREFIX = 3
MIN_CONSONANT_NEIGHBOUR_SHARE = 2 / 3  # for a symbol to be a vowel
MIN_BOUND_SHARE = 0.97
MIN_BOUND_COUNT = 10

Split = tuple[str, Inflection]  # a prefix and the remainder of the lemma and the form


class WordStructure:
    """The vowels, prefixes and compounds of `inflections`. Attributes and methods use words in canonical shape."""

    def __init__(self, inflections: Iterable[Inflection]) -> None:
        surface_pairs = sorted(set(inflections))
        self.is_capitalised = sum(lemma.istitle() for lemma, _ in surface_pairs) > len(surface_pairs) / 2
        self.is_mirrored = is_prefixing(surface_pairs)
        self.inflections = [(self.to_canonical(lemma), self.to_canonical(form)) for lemma, form in surface_pairs]
        self.vowels = learn_vowels({lemma for lemma, _ in self.inflections})

    def to_canonical(self, word: str) -> str:
        """Return `word` without the capital of a German noun, and reversed if the lexicon is prefixing."""
        word = word[0].lower() + word[1:] if self.is_capitalised else word
        return word[::-1] if self.is_mirrored else word

    def to_surface(self, word: str) -> str:
        """Invert `to_canonical`."""
        word = word[::-1] if self.is_mirrored else word
        return word[0].upper() + word[1:] if self.is_capitalised else word

    def find_first_vowel(self, word: str) -> int:
        """Return the index of the first vowel of `word`, or its length if it has none."""
        return next((index for index, symbol in enumerate(word) if symbol in self.vowels), len(word))

    def find_last_rhyme(self, word: str) -> int:
        """Return the index of the last vowel run of `word`. A final run (a silent e) counts only if it is alone."""
        is_vowel = [symbol in self.vowels for symbol in word]
        run_starts = [index for index, bigram in enumerate(pairwise([False, *is_vowel])) if bigram == (False, True)]
        return max((start for start in run_starts if not all(is_vowel[start:])), default=self.find_first_vowel(word))

    def find_roots(self, lemma: str, form: str) -> list[Inflection]:
        """Return `lemma` and `form` without each known prefix that they have. A root need not be a word."""
        return [root for prefix, root in self._iterate_splits(lemma, form) if prefix in self.prefixes]

    @cached_property
    def compounds(self) -> dict[Inflection, list[Split]]:
        """The inflections that end in another inflection of the lexicon, with those splits, longest root first."""
        lexicon = set(self.inflections)
        compounds: dict[Inflection, list[Split]] = {}
        for inflection in self.inflections:
            splits = [(prefix, root) for prefix, root in self._iterate_splits(*inflection) if root in lexicon]
            if splits:
                compounds[inflection] = splits
        return compounds

    @cached_property
    def prefixes(self) -> dict[str, int]:
        """The prefixes that occur before at least MIN_ROOTS_PER_PREFIX words, with their counts."""
        counts = Counter(prefix for splits in self.compounds.values() for prefix, _ in splits)
        return {prefix: count for prefix, count in counts.items() if count >= MIN_ROOTS_PER_PREFIX}

    def _iterate_splits(self, lemma: str, form: str) -> Iterator[Split]:
        """Yield each split at a common prefix of `lemma` and `form` that leaves a vowel on both sides."""
        for index in range(self.find_first_vowel(lemma) + 1, min(count_common_prefix(lemma, form) + 1, len(form))):
            if not self.vowels.isdisjoint(lemma[index:]):
                yield lemma[:index], (lemma[index:], form[index:])


def is_prefixing(inflections: Sequence[Inflection]) -> bool:
    """Return True if `inflections` preserve more symbols at the end of the lemma than at its start."""
    preserved_at_start = sum(count_common_prefix(lemma, form) for lemma, form in inflections)
    preserved_at_end = sum(count_common_prefix(lemma[::-1], form[::-1]) for lemma, form in inflections)
    return preserved_at_end > preserved_at_start


def assign_families(inflections: Iterable[Inflection]) -> dict[str, str]:
    """Map each lemma of `inflections` to the alphabetically first lemma of its family.

    Two words are related if one, with its form, ends in the other (think, rethink), or if they differ only in their
    prefixes (undo, outdo). Rhyming is not sufficient (ring, spring).
    """
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    surface_pairs = sorted(set(inflections))
    structure = WordStructure(surface_pairs)
    families = DisjointSet([lemma for lemma, _ in surface_pairs])
    first_lemma_by_root: dict[Inflection, str] = {}
    for (lemma, _), inflection in zip(surface_pairs, structure.inflections, strict=True):
        # Only the longest embedded word counts, or "hamstring" would relate "string" to "ring".
        embedded_words = {root for _, root in structure.compounds.get(inflection, [])[:1]}
        prefixed_roots = set(structure.find_roots(*inflection))
        # A root without an onset, such as "owe", ends many words by chance, so it must meet both criteria.
        roots = {root for root in embedded_words | prefixed_roots if structure.find_first_vowel(root[0]) > 0}
        for root in {inflection} | roots | (embedded_words & prefixed_roots):
            families.merge(lemma, first_lemma_by_root.setdefault(root, lemma))
    representatives: dict[str, str] = {}
    for family in families.subsets():
        representatives |= dict.fromkeys(family, min(family))
    return representatives


def learn_vowels(words: Iterable[str]) -> frozenset[str]:
    """Return the vowel symbols of `words`, after Sukhotin: the bipartition of symbols that alternates most."""
    sound_strings = ["".join(filter(_is_sound, word)) for word in sorted(words)]
    symbols = sorted(set("".join(sound_strings)))
    symbol_indices = {symbol: index for index, symbol in enumerate(symbols)}
    bound_symbols = _find_bound_symbols(sound_strings)
    adjacency = np.zeros((len(symbols), len(symbols)))
    for (left, right), count in Counter(bigram for word in sound_strings for bigram in pairwise(word)).items():
        if left != right and left not in bound_symbols:
            adjacency[symbol_indices[left], symbol_indices[right]] += count
    adjacency += adjacency.T

    signs = np.ones(len(symbols))  # 1 for a consonant, -1 for a vowel
    while (gains := signs * (adjacency @ signs)).max(initial=0) > 0:
        signs[gains.argmax()] *= -1
    # The threshold excludes marginal cases, such as the s of English clusters and the h of digraphs.
    consonant_neighbours = adjacency @ (signs > 0)
    is_vowel = (signs < 0) & (consonant_neighbours > MIN_CONSONANT_NEIGHBOUR_SHARE * adjacency.sum(axis=1))
    return frozenset(compress(symbols, is_vowel))


def _is_sound(symbol: str) -> bool:
    """Return False if `symbol` marks stress, length or a boundary."""
    return unicodedata.category(symbol) not in ("Lm", "Mn") and symbol not in " .-'"


def _find_bound_symbols(words: list[str]) -> set[str]:
    """Return the symbols that almost always precede one of two others in `words`, like the a of aɪ and aʊ."""
    successors: dict[str, Counter[str]] = defaultdict(Counter)
    for word in words:
        for symbol, successor in pairwise(word + BOUNDARY):
            successors[symbol][successor] += 1
    return {
        symbol
        for symbol, counts in successors.items()
        if counts.total() >= MIN_BOUND_COUNT
        and sum(count for _, count in counts.most_common(2)) >= MIN_BOUND_SHARE * counts.total()
    }
