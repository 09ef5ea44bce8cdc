"""Generating new words that inflect like the training words, from the training words alone."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate

from datasets import Dataset

from hf_pasttense.data.lexicons.training_data import get_column_values
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.morphology.notation import MAX_WORD_LENGTH
from hf_pasttense.morphology.pairs import Inflection
from hf_pasttense.morphology.segments import (
    STRESS_MARKS,
    SegmentCodec,
    count_common_prefix,
    remove_stress,
    strip_common_prefix,
)
from hf_pasttense.morphology.structure import WordStructure

AUGMENTATIONS = ("prefixes", "compounds", "onset_swaps", "clippings", "mutations")
BARE_ROOT_SHARE = 0.3
MUTATION_RATE = 0.4
ENDING_LENGTHS = (2, 3)
MIN_COUNTEREXAMPLE_COUNT = 3  # of words with an ending, for a change that none of them has to be ruled out
MIN_PATTERN_SIZE = 6  # of words with a change, for it not to be an exception


def augment(dataset: Dataset, *, seed: int = 42, epoch: int = 0, **shares: float) -> Dataset:
    """Replace a share of the rows with new words, which keep their labels and lose their spellings.

    Args:
        dataset: Words with `lemma` and `form` columns.
        seed: The random seed.
        epoch: The index of the epoch. Each epoch has other words.
        prefixes: The share whose prefix is added, replaced or removed: outsell gives resell and sell.
        compounds: The share that gets another word, or its first syllables, in front: feed gives spoonfeed.
        onset_swaps: The share that gets another word's onset: sing gives fling.
        clippings: The share that is reduced to its last rhyme, with a new onset: invite gives blite.
        mutations: The share in which symbols before the changing part are redrawn: repeat gives ropeat.

    Returns:
        A dataset with the same columns and the same number of rows.
    """
    lemmas, forms = (get_column_values(dataset, name).tolist() for name in ("lemma", "form"))
    originals = list(zip(lemmas, forms, strict=True))
    augmented = Augmenter(originals, shares)(originals, seed, epoch)
    columns = dataset.to_dict()
    for name in columns.keys() & {"spelling", "form_spelling"}:
        rows = zip(columns[name], augmented, originals, strict=True)
        columns[name] = [spelling if pair == original else None for spelling, pair, original in rows]
    columns["lemma"] = [lemma for lemma, _ in augmented]
    columns["form"] = [form for _, form in augmented]
    return Dataset.from_dict(columns, dataset.features)


def validate_shares(shares: Mapping[str, float]) -> None:
    """Raise InputError unless `shares` maps AUGMENTATIONS to non-negative values with a sum of at most 1."""
    for name in shares:
        if name not in AUGMENTATIONS:
            raise build_unknown_name_error("augmentation", name, AUGMENTATIONS)
    if min(shares.values(), default=0) < 0 or sum(shares.values()) > 1 + 1e-9:
        raise InputError(f"The shares of {', '.join(shares)} must be 0 or more, and add up to 1 at most.")


class Augmenter:
    """Generates words from the statistics of `inflections`. Internally, a word has one character for each segment.

    Args:
        inflections: The training words.
        shares: The probability of each of AUGMENTATIONS.
        blocked: Further lemmas that must not be generated.
    """

    def __init__(
        self, inflections: Sequence[Inflection], shares: Mapping[str, float], blocked: Iterable[str] = ()
    ) -> None:
        validate_shares(shares)
        self.shares = [shares.get(name, 0) for name in AUGMENTATIONS]
        self.codec = SegmentCodec(word for pair in inflections for word in pair)
        structure = WordStructure((self.codec.encode(lemma), self.codec.encode(form)) for lemma, form in inflections)
        self.structure = structure
        self.blocked_lemmas = {lemma for lemma, _ in inflections}.union(blocked)
        self.alphabet = set("".join(lemma + form for lemma, form in inflections))
        self.lemmas = sorted({lemma for lemma, _ in structure.inflections})
        self.prefixes = list(structure.prefixes)
        self.cumulative_prefix_counts = list(accumulate(structure.prefixes.values()))
        self.onsets = [remove_stress(lemma[: structure.find_first_vowel(lemma)]) for lemma in self.lemmas]
        symbols = remove_stress("".join(self.lemmas)).replace(".", "")
        self.vowel_tokens = [symbol for symbol in symbols if symbol in structure.vowels]
        self.consonant_tokens = [symbol for symbol in symbols if symbol not in structure.vowels]
        self.change_counts = Counter(strip_common_prefix(lemma, form) for lemma, form in structure.inflections)
        self.change_counts_by_ending: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for lemma, form in structure.inflections:
            for ending in {lemma[-length:] for length in ENDING_LENGTHS}:
                self.change_counts_by_ending[ending][strip_common_prefix(lemma, form)] += 1
        self.rng = random.Random()

    def __call__(self, inflections: Sequence[Inflection], seed: int, epoch: int) -> list[Inflection]:
        """Return a new word or the original for each of `inflections`, as determined by `seed` and `epoch`."""
        self.rng.seed(f"{seed} {epoch}")
        rhyming_methods = [self._swap_onset, self._clip_word, self._mutate_symbols]
        methods = [self._change_prefix, self._build_compound, *rhyming_methods, None]
        weights = [*self.shares, max(0, 1 - sum(self.shares))]
        token_counts = Counter(inflections)
        results = []
        for method, pair in zip(self.rng.choices(methods, weights, k=len(inflections)), inflections, strict=True):
            # Patterns generalize by type frequency, so a repeated word gets no more rhymes than a single one.
            is_skipped = method in rhyming_methods and self.rng.random() * token_counts[pair] > 1
            results.append(pair if method is None or is_skipped else self._apply_method(method, pair))
        return results

    def _apply_method(self, method: Callable[[str, str], Inflection], original: Inflection) -> Inflection:
        """Return the result of `method`, or `original` if that result is an existing or an ill-formed word."""
        generated = method(*(self.structure.to_canonical(self.codec.encode(word)) for word in original))
        lemma, form = (self.codec.decode(self.structure.to_surface(word)) for word in generated)
        is_valid = (
            lemma not in self.blocked_lemmas
            and self.alphabet.issuperset(lemma + form)
            and (lemma + form).count("ˈ") == "".join(original).count("ˈ")
            and max(len(lemma), len(form)) <= MAX_WORD_LENGTH
        )
        return (lemma, form) if is_valid else original

    def _change_prefix(self, lemma: str, form: str) -> Inflection:
        if not self.prefixes:
            return self._build_compound(lemma, form)
        roots = self.structure.find_roots(lemma, form)
        if roots:
            lemma, form = self.rng.choice(roots)
            if self.rng.random() < BARE_ROOT_SHARE:
                return lemma, form
        prefix = remove_stress(self.rng.choices(self.prefixes, cum_weights=self.cumulative_prefix_counts)[0])
        return prefix + lemma, prefix + form

    def _build_compound(self, lemma: str, form: str) -> Inflection:
        if not self.structure.compounds and self.change_counts[strip_common_prefix(lemma, form)] < MIN_PATTERN_SIZE:
            return lemma, form  # there is no evidence that compounds inherit an exception
        modifier = self.rng.choice(self.lemmas)
        min_length = min(self.structure.find_first_vowel(modifier) + 1, len(modifier))
        modifier = remove_stress(modifier[: self.rng.randint(min_length, len(modifier))])
        return modifier + lemma, modifier + form

    def _swap_onset(self, lemma: str, form: str) -> Inflection:
        return self._replace_start(lemma, form, self.structure.find_first_vowel(lemma))

    def _clip_word(self, lemma: str, form: str) -> Inflection:
        rhyme_start = self.structure.find_last_rhyme(lemma)
        if rhyme_start <= self.structure.find_first_vowel(lemma):
            return lemma, form
        return self._replace_start(lemma, form, rhyme_start)

    def _replace_start(self, lemma: str, form: str, end: int) -> Inflection:
        """Replace the symbols before index `end` with a random onset, if `lemma` and `form` share them."""
        has_prefix = end == 0 and self.structure.find_first_vowel(form) > 0  # no onset may precede it
        if lemma[:end] != form[:end] or end >= min(len(lemma), len(form)) or has_prefix:
            return lemma, form
        onset = self.rng.choice(self.onsets)
        if "ˈ" in lemma[:end]:  # the stress mark keeps its position: before the vowel, or before the syllable
            onset = onset + "ˈ" if lemma[end - 1] in STRESS_MARKS else "ˈ" + onset
        return onset + lemma[end:], onset + form[end:]

    def _mutate_symbols(self, lemma: str, form: str) -> Inflection:
        end = max(count_common_prefix(lemma, form) - 1, 0)  # the symbol next to a change most likely conditions it
        new_start = ""
        for symbol in lemma[:end]:
            if self.rng.random() < MUTATION_RATE and symbol not in STRESS_MARKS + ".":
                symbol = self.rng.choice(
                    self.vowel_tokens if symbol in self.structure.vowels else self.consonant_tokens
                )
            new_start += symbol
        new_lemma = new_start + lemma[end:]
        for length in ENDING_LENGTHS:
            counts = self.change_counts_by_ending.get(new_lemma[-length:], Counter())
            if counts.total() >= MIN_COUNTEREXAMPLE_COUNT and strip_common_prefix(lemma, form) not in counts:
                return lemma, form
        return new_lemma, new_start + form[end:]
