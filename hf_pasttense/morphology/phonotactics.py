"""`Phonotactics`: which sequences of segments a lexicon has, how often, and which ones it avoids."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from hf_pasttense.morphology.pairs import Pair
from hf_pasttense.morphology.segments import (
    BOUNDARY,
    Segments,
    compose_hangul,
    decompose_hangul,
    remove_stress,
    split_segments,
)

ORDER = 3  # trigrams
# A sequence is avoided if chance predicts at least MIN_EXPECTED_COUNT occurrences, and the lexicon has at most
# MAX_OBSERVED_RATIO of them. The ratio tolerates a few compounds and errors of transcription.
MIN_EXPECTED_COUNT = 20.0
MAX_OBSERVED_RATIO = 0.005


class Phonotactics:
    """The `counts` of the n-grams of segments in a lexicon, up to trigrams. Stress and case are ignored.

    A word is padded with one `BOUNDARY` at each end, so ("d", "d", BOUNDARY) is a word-final /dd/.
    """

    def __init__(self, counts: Mapping[Segments, int]) -> None:
        self.counts = Counter(counts)
        self._token_count = sum(count for ngram, count in counts.items() if len(ngram) == 1)
        self._initial_counts: Counter[str] = Counter()  # of the first two segments of the words
        self._final_counts: Counter[str] = Counter()  # of the last two
        for ngram, count in counts.items():
            if len(ngram) == ORDER and ngram[0] == BOUNDARY:
                self._initial_counts.update(dict.fromkeys(ngram[1:], count))
            if len(ngram) == ORDER and ngram[-1] == BOUNDARY:
                self._final_counts.update(dict.fromkeys(ngram[:-1], count))

    @classmethod
    def from_words(cls, words: Iterable[str]) -> "Phonotactics":
        """Count the n-grams of the distinct `words`."""
        counts: Counter[Segments] = Counter()
        for segments in sorted(set(map(_pad_segments, words))):
            counts.update(_iterate_ngrams(segments, 3))
            counts.update(_iterate_ngrams(segments, 2))
            counts.update(_iterate_ngrams(segments[1:], 1))
        return cls(counts)

    @classmethod
    def from_pairs(cls, pairs: Iterable[Pair]) -> "Phonotactics":
        """Count the n-grams of the lemmas and the forms of `pairs`."""
        return cls.from_words(word for pair in pairs for word in (pair.lemma, pair.form))

    def score(self, word: str) -> float:
        """Return the log probability of `word` under a trigram model with Witten-Bell smoothing. It is finite."""
        segments = _pad_segments(word)
        return sum(
            math.log(self._compute_probability(segments[max(index + 1 - ORDER, 0) : index], segments[index]))
            for index in range(1, len(segments))
        )

    def is_legal(self, word: str) -> bool:
        """Return True if the lexicon has every trigram of `word`. This strict test also rejects some possible words."""
        segments = _pad_segments(word)
        return len(segments) >= ORDER and all(ngram in self.counts for ngram in _iterate_ngrams(segments, ORDER))

    def find_violations(self, lemma: str, form: str) -> list[Segments]:
        """Return the sequences of `form` that the lexicon clearly avoids, other than those that `lemma` has too.

        The sequences tested are pairs of adjacent segments, anywhere in the word and at each of its edges. The list
        is empty for a rare segment or a small lexicon, where an absence may be chance.
        """
        avoided = [sequence for sequence in _list_sequences(form) if self.is_avoided(sequence)]
        if not avoided:
            return []
        inherited = set(_list_sequences(lemma))
        return [sequence for sequence in avoided if sequence not in inherited]

    def is_avoided(self, sequence: Segments) -> bool:
        """Return True if `sequence`, two segments with or without a `BOUNDARY`, is far rarer than chance predicts."""
        expected_count = self._compute_expected_count(sequence)
        return expected_count >= MIN_EXPECTED_COUNT and self.counts[sequence] <= MAX_OBSERVED_RATIO * expected_count

    def sample_word(self, rng: random.Random) -> str:
        """Return a legal word from the unsmoothed trigram model, in lower case and without stress."""
        segments = [BOUNDARY]
        while len(segments) == 1 or segments[-1] != BOUNDARY:
            successors = self._successors[tuple(segments[1 - ORDER :])]
            segments += rng.choices(list(successors), list(successors.values()))
        return compose_hangul("".join(segments[1:-1]))

    def _compute_expected_count(self, sequence: Segments) -> float:
        """Return the count of `sequence` if its two segments were independent.

        At an edge, the inner segment is counted only in the two outermost positions, where an affix could adjoin it.
        """
        if len(sequence) == 2:
            return self.counts[sequence[:1]] * self.counts[sequence[1:]] / max(self._token_count, 1)
        if sequence[0] == BOUNDARY:
            count_product = self.counts[sequence[:2]] * self._initial_counts[sequence[2]]
        else:
            count_product = self.counts[sequence[1:]] * self._final_counts[sequence[0]]
        return count_product / max(2 * self.counts[BOUNDARY,], 1)

    def _compute_probability(self, context: Segments, segment: str) -> float:
        """Return P(`segment` | `context`). All unknown segments together count as one more type."""
        if context:
            backoff = self._compute_probability(context[1:], segment)
        else:
            backoff = 1 / (len(self._successors.get((), ())) + 1)
        successors = self._successors.get(context)
        if not successors:
            return backoff
        return (successors[segment] + len(successors) * backoff) / (successors.total() + len(successors))

    @cached_property
    def _successors(self) -> dict[Segments, Counter[str]]:
        successors: dict[Segments, Counter[str]] = defaultdict(Counter)
        for ngram, count in self.counts.items():
            successors[ngram[:-1]][ngram[-1]] = count
        return dict(successors)


def _pad_segments(word: str) -> Segments:
    return (BOUNDARY, *split_segments(decompose_hangul(remove_stress(word).lower())), BOUNDARY)


def _iterate_ngrams(segments: Segments, length: int) -> Iterator[Segments]:
    return zip(*(segments[start:] for start in range(length)), strict=False)


def _list_sequences(word: str) -> list[Segments]:
    """Return the pairs of adjacent segments of `word`, and then its first and last pair with their `BOUNDARY`."""
    segments = _pad_segments(word)
    pairs = list(_iterate_ngrams(segments[1:-1], 2))
    return [*pairs, segments[:3], segments[-3:]] if pairs else []
