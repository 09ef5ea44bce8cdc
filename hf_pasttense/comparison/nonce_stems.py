"""The pool of nonce stems from which `stimuli` selects: generated from a lexicon, or read from the user's table."""

import logging
import random
from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pandas as pd

from hf_pasttense.data.lexicons import pronunciation
from hf_pasttense.data.lexicons.reading import WordReader
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.spelling import Speller
from hf_pasttense.errors import InputError
from hf_pasttense.evaluation.leaderboard import join_names
from hf_pasttense.io.headings import ColumnNames, count_columns
from hf_pasttense.io.sources import Source, get_source_name, read_rows
from hf_pasttense.io.tables import read_table, read_word_list
from hf_pasttense.morphology.changes import ChangeContext
from hf_pasttense.morphology.english import compute_sound_key, to_american
from hf_pasttense.morphology.notation import ENGLISH
from hf_pasttense.morphology.pairs import Pair
from hf_pasttense.morphology.phonotactics import Phonotactics
from hf_pasttense.morphology.segments import BOUNDARY, remove_stress, split_segments

logger = logging.getLogger(__name__)

# A blank `form` stands for the forms that the models propose. A blank spelling is derived.
POOL_COLUMNS = ["lemma", "form", "features", "spelling", "form_spelling"]
ATTEMPTS_PER_STEM = 30
MIN_LEMMA_COUNT_FOR_TRIGRAMS = 500  # a smaller lexicon lacks most legal trigrams, so its bigrams are tested
MIN_STEM_LENGTH = 3  # segments
SHORT_STEM_QUANTILE = 0.25  # of the lemmas' vowel counts

_load_real_pronunciations = cache(pronunciation.load_all_readings)


class WordFilter:
    """Tests whether nonce words are novel, legal and spellable. The first of `snapshots` must have words."""

    def __init__(self, snapshots: Sequence[LexiconSnapshot]) -> None:
        self.snapshots = snapshots
        self.snapshot = snapshots[0]
        self.speller = Speller(self.snapshot)
        self.phonotactics = Phonotactics.from_words(self.snapshot.columns["lemma"] + self.snapshot.columns["form"])
        self.junctures = {None, *map(_get_juncture, self.snapshot.columns["lemma"], self.snapshot.columns["form"])}
        self.real_words = {
            remove_stress(word).lower()
            for snapshot in snapshots
            for word in (*snapshot.columns["lemma"], *snapshot.columns["form"], *snapshot.augmented_lemmas)
        }
        self.real_spellings = {text.lower() for row in self.snapshot.spelled_rows for text in row[2:] if text}
        self.is_english = self.snapshot.language == ENGLISH
        is_english_ipa = self.is_english and self.snapshot.is_transcribed
        self.real_pronunciations = _load_real_pronunciations() if is_english_ipa else set()

    def is_real(self, word: str) -> bool:
        """Return True if `word` is in any model's lexicon or, for English IPA, in the pronouncing dictionary."""
        if remove_stress(word).lower() in self.real_words:
            return True
        return bool(self.real_pronunciations) and to_american(word).replace("ʌ", "ə") in self.real_pronunciations

    def find_real_spellings(self, spellings: Sequence[str]) -> set[str]:
        """Return the members of `spellings` that a participant would read as a real word."""
        keys = sorted({spelling.lower() for spelling in spellings} - {""})
        real_keys = self.real_spellings | set(pronunciation.look_up_words(keys) if self.is_english and keys else ())
        return {spelling for spelling in spellings if spelling.lower() in real_keys}

    def has_untrained_symbols(self, word: str) -> bool:
        """Return True if any model never saw one of the symbols of `word`."""
        return any(snapshot.find_untrained_symbols(word) for snapshot in self.snapshots)

    def is_legal_form(self, lemma: str, form: str) -> bool:
        """Return True if `form` adds no avoided sequence, no unattested juncture and no unattested n-gram.

        The last two conditions are waived for a user's `lemma` that has an unattested n-gram itself.
        """
        if self.phonotactics.find_violations(lemma, form) or self.has_untrained_symbols(form):
            return False
        is_attested = self._has_attested_ngrams(form) and _get_juncture(lemma, form) in self.junctures
        return is_attested or not self._has_attested_ngrams(lemma)

    def _has_attested_ngrams(self, word: str) -> bool:
        if len(self.snapshot.lemmas) >= MIN_LEMMA_COUNT_FOR_TRIGRAMS:
            return self.phonotactics.is_legal(word)
        segments = (BOUNDARY, *split_segments(remove_stress(word).lower()), BOUNDARY)
        return all(bigram in self.phonotactics.counts for bigram in pairwise(segments))

    def is_misread(self, word: str, spelling: str) -> bool:
        """Return True if `word` is English IPA, and real verbs suggest another pronunciation of its `spelling`."""
        if not (self.real_pronunciations and spelling.isalpha()):
            return False
        return compute_sound_key(pronunciation.guess_by_analogy(spelling)) != compute_sound_key(word)


def _get_juncture(lemma: str, form: str) -> tuple[str, str] | None:
    """Return the last segment of `lemma` and the suffix of `form`, or None unless `form` only adds a suffix.

    An unattested juncture is usually the wrong allomorph, such as /ɪd/ after /s/.
    """
    suffix = form.removeprefix(lemma)
    return (split_segments(lemma)[-1], suffix) if suffix not in (form, "") else None


def generate_stems(word_filter: WordFilter, count: int, features: str, seed: int) -> pd.DataFrame:
    """Return POOL_COLUMNS for up to `count` novel stems, from a trigram model of the lexicon's shortest lemmas."""
    snapshot, rng = word_filter.snapshot, random.Random(seed)
    bundle = snapshot.features.resolve_bundle(features) if features else None
    pairs = [
        pair for pair in snapshot.get_split_pairs("train") if bundle in (None, pair.features) and " " not in pair.lemma
    ]
    if not pairs:
        raise InputError(f"{snapshot.data} has no one-word lemma with these features. Give stems with --candidates.")
    vowels = ChangeContext.from_inflections((pair[:2] for pair in pairs), snapshot.notation.is_ipa).vowels

    def count_vowels(lemma: str) -> int:
        return sum(segment in vowels for segment in split_segments(lemma.lower()))

    vowel_counts = {pair.stem: count_vowels(pair.lemma) for pair in pairs}
    max_vowel_count = max(np.quantile(list(vowel_counts.values()), SHORT_STEM_QUANTILE, method="lower"), 1)
    short_stems = [stem for stem, vowel_count in vowel_counts.items() if vowel_count <= max_vowel_count]
    max_length = max(len(split_segments(remove_stress(stem.lemma))) for stem in short_stems)
    trigram_model = Phonotactics.from_words(stem.lemma for stem in short_stems)

    stems: dict[str, tuple[str, ...]] = {}
    for _ in range(ATTEMPTS_PER_STEM * count):
        word = trigram_model.sample_word(rng)
        if MIN_STEM_LENGTH <= len(split_segments(word)) <= max_length and 1 <= count_vowels(word) <= max_vowel_count:
            template = rng.choice(short_stems)
            lemma = word.capitalize() if template.lemma.istitle() else word
            lemma = "ˈ" + lemma if template.lemma.startswith("ˈ") else lemma
            if not (word_filter.is_real(lemma) or word_filter.has_untrained_symbols(lemma)):
                stems.setdefault(word, (lemma, "", template.features, "", ""))
        if len(stems) == count:
            break
    if not stems:
        raise InputError(f"{snapshot.data} has too few words to make new ones from. Give stems with --candidates.")
    return pd.DataFrame(stems.values(), columns=POOL_COLUMNS)


def read_candidates(word_filter: WordFilter, source: Source, columns: ColumnNames, features: str) -> pd.DataFrame:
    """Return POOL_COLUMNS for the table or word list `source`. Omit unusable stems, with a warning."""
    name = get_source_name(source)
    reader = WordReader(word_filter.snapshot, features, dictionary=pronunciation)
    if not columns and all(count_columns(cells) == 1 for _, cells in read_rows(source)):
        lemmas = [row["lemma"] for row in read_word_list(source)]
        pool = pd.DataFrame({"lemma": lemmas}).reindex(columns=POOL_COLUMNS, fill_value="")
    else:
        table = read_table(source, columns, required=["lemma"])
        pool = pd.DataFrame({role: table.get_column(role) for role in POOL_COLUMNS})
        if "form" in table:
            pool[list(Pair._fields)] = table.read_pairs(reader)
        else:
            pool["features"] = table.get_features()

    if pool.empty:
        raise InputError(f"{name} has no stems.")
    spellings_by_lemma = pool["spelling"].mask(pool["spelling"] == "").groupby(pool["lemma"])
    if conflicting := pool["lemma"][spellings_by_lemma.transform("nunique") > 1].unique().tolist():
        raise InputError(f"{name} gives several values of 'spelling' for {join_names(conflicting)}. Keep one each.")
    pool["spelling"] = spellings_by_lemma.transform("first").fillna("").astype(str)

    if not any(pool["form"]):
        # A stem that has a `spelling` is a transcription, even if it has only ASCII letters.
        is_transcribed = (pool["spelling"] != "") & word_filter.snapshot.is_transcribed
        readings = reader.read_verbs(
            pool["lemma"].mask(is_transcribed, "/" + pool["lemma"].str.strip("/[]") + "/").tolist()
        )
        is_spelled = [reading.source != "typed" for reading in readings]
        pool["spelling"] = pool["spelling"].mask(is_spelled, pool["lemma"])
        pool["lemma"] = [reading.lemma for reading in readings]
        pool["features"] = list(map(reader.read_features, pool["features"]))
        if guessed := [reading.lemma for reading in readings if reading.source == "guess"]:
            logger.warning(f"{name}: check the pronunciations {join_names(guessed)}, which are guessed from spelling.")

    lemmas = pool["lemma"]
    spellings = pool["spelling"] if word_filter.snapshot.is_transcribed else lemmas
    has_real_spelling = spellings.isin(word_filter.find_real_spellings(spellings.tolist()))
    violations = lemmas.map(partial(word_filter.phonotactics.find_violations, ""))
    masks_by_reason = {
        "real words": lemmas.map(word_filter.is_real) | has_real_spelling,
        "stems with a symbol that a model never saw": lemmas.map(word_filter.has_untrained_symbols),
        "stems with a sequence that the lexicon avoids": violations.map(bool),
    }
    for reason, mask in masks_by_reason.items():
        if mask.any():
            logger.warning(f"{name}: {reason} are left out: {join_names(lemmas[mask].unique().tolist())}.")
    pool = pool[~pd.DataFrame(masks_by_reason).any(axis=1)]
    if pool.empty:
        raise InputError(f"{name} has no usable nonce stem.")
    return pool.drop_duplicates(list(Pair._fields), ignore_index=True)
