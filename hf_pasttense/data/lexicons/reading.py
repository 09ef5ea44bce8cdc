"""Converting what a user types, in spelling or in IPA, to a model's symbols.

This module is copied into a pushed network, so it imports neither pandas nor pydantic.
"""

import copy
import logging
import re
import string
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple, Protocol

from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import InputError, UnknownSymbolError
from hf_pasttense.morphology.english import compute_sound_key, is_spelled_regularly, select_regular_suffix
from hf_pasttense.morphology.notation import (
    IPA,
    IPA_HELP,
    IPA_LETTER,
    MAX_WORD_LENGTH,
    PAPER_NOTATION,
    PAPER_REWRITES,
    SPELLING,
    TRANSCRIPTIONS,
    check_word,
    clean_word,
    is_alphabetic,
    is_arpabet,
    is_bracketed,
    to_ipa,
)
from hf_pasttense.morphology.pairs import Pair

logger = logging.getLogger(__name__)

# The paper writes a, e and o only in diphthongs. If a lexicon does too, such a letter alone indicates spelling.
LONE_DIPHTHONG_START = re.compile("[aeo](?![ɪʊ])")
ENGLISH_SPELLING = re.compile(r"[a-z]+(['-][a-z]+)*")
ORTHOGRAPHIC_IPA_LETTERS = "æðθ"  # as in Danish, Icelandic and Greek
WORD_PUNCTUATION = re.compile("['’-]")
# Words without an IPA letter are spelling if that many words of the lexicon would all lack one with less probability.
MAX_IPA_PROBABILITY = 0.01
MIN_ENGLISH_WORD_COUNT = 6  # for that test, because pairs such as /sip/ and /sipt/ are common
MAX_EXAMPLE_COUNT = 3
SLASH_HELP = "Give its IPA between slashes."
TRANSCRIBE_HELP = "`pasttense data transcribe` writes a table of pronunciations that you can correct."


class Reading(NamedTuple):
    """A word in a model's notation."""

    lemma: str
    source: str  # typed, lexicon, dictionary or guess
    others: tuple[str, ...] = ()  # alternative pronunciations of the same spelling


class Dictionary(Protocol):
    """The interface of the `pronunciation` module, which a pushed network lacks."""

    def look_up_words(self, spellings: Sequence[str]) -> dict[str, list[str]]: ...

    def look_up_verbs(self, spellings: Sequence[str]) -> dict[str, list[str]]: ...

    def guess_words(self, spellings: Sequence[str]) -> dict[str, str]: ...

    def guess_foreign_words(self, spellings: Sequence[str], snapshot: LexiconSnapshot) -> dict[str, str]: ...


class WordReader:
    """Converts words to the notation of a model's lexicon.

    Args:
        snapshot: The model's lexicon.
        features: The default for words without features.
        symbols: If set, any other symbol is an error. Evaluation passes None, and reports such symbols instead.
        dictionary: Pronounces the spellings that the lexicon lacks. Without it, a file in spelling is an error.
        stated_notation: The notation of the pairs to be read, one of NOTATIONS. By default it is detected.
    """

    def __init__(
        self,
        snapshot: LexiconSnapshot,
        features: str = "",
        symbols: Collection[str] | None = None,
        dictionary: Dictionary | None = None,
        stated_notation: str | None = None,
    ) -> None:
        self.has_features = not snapshot.features.is_empty
        if features and not self.has_features:
            raise InputError("The model was trained without features.")
        self.snapshot = snapshot
        self.notation = snapshot.notation
        self.reads_spelling = self.notation.name == SPELLING
        self.stated_notation = stated_notation
        input_notation = stated_notation or self.notation.name
        self.transcription = input_notation if input_notation in TRANSCRIPTIONS else None
        self.symbols = None if symbols is None else frozenset(symbols)
        self.dictionary = dictionary
        self._help = IPA_HELP if self.notation.is_english_ipa else SLASH_HELP
        self._file_readings: dict[str, Reading] | None = None  # set for a file in spelling
        self.read_features = cache(lambda text: snapshot.features.resolve_bundle(text or features))

    def adapt_to_words(self, words: Iterable[str], forms: Iterable[str] = ()) -> "WordReader":
        """Return a reader for one file, which has `words` and any further `forms`.

        If any word is not ASCII, none is in an ASCII transcription, even for a model of DISC. If the words are in
        spelling and the model reads sounds, they are pronounced here, in one batch.
        """
        distinct_words = dict.fromkeys(map(str.strip, words))
        other_forms = [form for form in dict.fromkeys(map(str.strip, forms)) if form not in distinct_words]
        all_words = [*distinct_words, *other_forms]
        reader = copy.copy(self)
        reader.transcription = self.transcription if "".join(all_words).isascii() else None
        if reader.transcription or not self._accepts_spelling:
            return reader
        if self.stated_notation == SPELLING or self._is_spelling(all_words):
            if self.stated_notation == IPA:
                logger.warning(f"Words such as {all_words[0]!r} seem to be spelling, but --notation says they are IPA.")
            else:
                reader._file_readings = self._pronounce_file(all_words)
        elif self.stated_notation is None and not self.notation.is_english_ipa and self._is_spelling(other_forms):
            raise InputError(
                f"The stems are in IPA, but forms such as {other_forms[0]!r} seem to be spelling. {TRANSCRIBE_HELP} "
                "If they are IPA, add --notation ipa."
            )
        return reader

    def read_pair(self, lemma: str, form: str, features: str = "") -> Pair:
        """Convert `lemma` and `form`. Spelling is an error, unless `adapt_to_words` has pronounced it."""
        if self._file_readings is not None:
            return Pair(*self._read_spelled_pair(lemma, form), self.read_features(features))
        may_be_spelling = not is_bracketed(form.strip())
        lemma = check_word(clean_word(lemma))
        form = clean_word(form)
        is_ascii = (lemma + form).isascii()
        if self.notation.is_english_ipa and may_be_spelling and is_ascii and is_spelled_regularly(lemma, form):
            raise InputError(f"{form!r} is spelling, and not in the model's IPA. {IPA_HELP}")
        lemma, form = self.notation.resolve_optional_sounds(*self._to_ipa(lemma, form))
        lemma = self._normalize_lemma(lemma)
        # The t and ʃ of a stem like "outshine" are not ʧ in its forms either.
        form = self.notation.rewrite(form, reference_word=lemma)
        form = self._check_symbols(self.notation.normalize_suffix(lemma, form))
        # Models produce unusual forms, which must be scorable. Only a form that resembles spelling is checked.
        if may_be_spelling and ((lemma + form).isascii() or form.endswith("ed")):
            self._reject_spelling(form)
        return Pair(lemma, form, self.read_features(features))

    def read_verbs(self, texts: Sequence[str]) -> list[Reading]:
        """Convert `texts`. A spelling is looked up in the model's lexicon, then in the dictionary, and else guessed."""
        spellings = {text: self._detect_spelling(text) for text in texts}
        readings = self._pronounce_spellings(list(dict.fromkeys(filter(None, spellings.values()))))
        return [
            self._get_reading(spellings[text], readings) if spellings[text] else self._read_typed_lemma(text)
            for text in texts
        ]

    def _read_typed_lemma(self, text: str) -> Reading:
        """Convert `text`, a lemma in the model's symbols or a variant of them."""
        (lemma,) = self._to_ipa(clean_word(text))
        lemma = check_word(self.notation.resolve_optional_sounds(lemma)[0])
        if lemma not in self.snapshot.lemmas:
            self._check_is_word(text, self.notation.rewrite(lemma), self.snapshot.symbols or self.symbols or "")
        return Reading(self._normalize_lemma(lemma), "typed")

    def _check_is_word(self, text: str, word: str, known_symbols: Collection[str]) -> None:
        """Raise InputError if `word`, which was typed as `text`, has a sign that `known_symbols` lack, or no letter."""
        signs = [symbol for symbol in word if symbol not in known_symbols and not is_alphabetic(symbol)]
        lacks_letters = not any(map(str.isalpha, word)) and any(map(str.isalpha, known_symbols))
        if signs or lacks_letters:
            raise InputError(
                f"{text[:MAX_WORD_LENGTH]!r} is not a word that the model can read. Give one word, without an article, "
                "digits or other signs."
            )

    def _read_spelled_pair(self, lemma: str, form: str) -> tuple[str, str]:
        if self.dictionary is None:
            raise InputError(f"{form!r} is spelling, and not in the model's IPA. {TRANSCRIBE_HELP} {self._help}")
        readings = self._file_readings or {}
        spelling, form_spelling = (self._normalize_spelling(check_word(clean_word(word))) for word in (lemma, form))
        if (spelling, form_spelling) in self._lexicon_inflections:
            return self._lexicon_inflections[spelling, form_spelling]
        lemma = self._get_reading(spelling, readings).lemma
        if self.notation.is_english_ipa and is_spelled_regularly(spelling, form_spelling):
            suffix = select_regular_suffix(PAPER_NOTATION.rewrite(lemma))
            return lemma, self.notation.normalize_suffix(lemma, lemma + suffix)
        return lemma, self._get_reading(form_spelling, readings).lemma

    def _pronounce_file(self, words: Sequence[str]) -> dict[str, Reading]:
        """Return the readings of the spellings `words`, and log how they were obtained."""
        if self.dictionary is None:
            return {}
        spellings = list(dict.fromkeys(self._normalize_spelling(clean_word(word)) for word in words))
        readings = self._pronounce_spellings(spellings)
        guesses = [f"{word} /{reading.lemma}/" for word, reading in readings.items() if reading.source == "guess"]
        examples = f", as in {', '.join(guesses[:MAX_EXAMPLE_COUNT])}" if guesses else ""
        logger.warning(
            f"The words are read as spelling, and the model was trained on sounds. {len(guesses):,} of "
            f"{len(spellings):,} pronunciations are GUESSED{examples}. {TRANSCRIBE_HELP}"
        )
        return readings

    def _get_reading(self, spelling: str, readings: dict[str, Reading]) -> Reading:
        if spelling not in readings:
            raise InputError(f"{spelling!r} is in no dictionary, and its sounds cannot be guessed. {self._help}")
        reading = readings[spelling]
        if reading.source != "lexicon":
            self._check_symbols(reading.lemma)
        return reading

    def _is_spelling(self, words: Collection[str]) -> bool:
        """Return True if there is strong evidence that the distinct `words` of a file are spelling."""
        if not words or any(is_bracketed(word) or self._has_ipa_letter(word) for word in words):
            return False
        if self.notation.is_english_ipa:
            letters = set(LONE_DIPHTHONG_START.findall(" ".join(words)))
            if letters & self._diphthong_only_letters or len(words) >= MIN_ENGLISH_WORD_COUNT:
                return True
            return any(word.endswith("ed") for word in words)
        if any(word.lower() in self.snapshot.readings and word not in self.snapshot.lemmas for word in words):
            return True
        if all(self.snapshot.find_untrained_symbols(word) for word in words):
            return True
        lexicon_words = self.snapshot.lemmas.union(self.snapshot.columns["form"])
        plain_share = sum(not self._has_ipa_letter(word) for word in lexicon_words) / max(len(lexicon_words), 1)
        return plain_share ** len(words) < MAX_IPA_PROBABILITY

    def _has_ipa_letter(self, word: str) -> bool:
        return any(letter not in self._spelling_letters for letter in IPA_LETTER.findall(word))

    @cached_property
    def _spelling_letters(self) -> set[str]:
        """The characters of the lexicon's spellings or, without any, the IPA letters that an orthography may have."""
        if self.snapshot.readings or self.notation.is_english_ipa:
            return set("".join(self.snapshot.readings))
        return set(ORTHOGRAPHIC_IPA_LETTERS)

    @property
    def _accepts_spelling(self) -> bool:
        """Whether the model reads the sounds of a language that has a spelling, unlike an artificial one."""
        return self.snapshot.is_transcribed and bool(self.snapshot.language or self.snapshot.readings)

    @cached_property
    def _lexicon_inflections(self) -> dict[tuple[str, str], tuple[str, str]]:
        """The (lemma, form) of each (spelling, form_spelling) in the lexicon."""
        rows = reversed(self.snapshot.spelled_rows)
        return {(spelling.lower(), text.lower()): (lemma, form) for lemma, form, spelling, text in rows}

    def _to_ipa(self, *words: str) -> list[str]:
        if self.transcription is None or not "".join(words).isascii():
            return list(words)
        if self.transcription == "arpabet" and not all(map(is_arpabet, words)):
            return list(words)
        return [to_ipa(word, self.transcription) for word in words]

    def _normalize_lemma(self, lemma: str) -> str:
        if lemma not in self.snapshot.lemmas:
            lemma = self._check_symbols(self.notation.rewrite(lemma))
            self._reject_spelling(lemma)
        return lemma

    def _from_dictionary(self, ipa: str) -> str:
        return self.notation.rewrite(ipa, reference_word="tʃdʒ")  # the dictionary has ʧ and ʤ, so its tʃ is two sounds

    def _reject_spelling(self, word: str) -> None:
        for letter in LONE_DIPHTHONG_START.findall(word):
            if letter in self._diphthong_only_letters:
                raise InputError(
                    f"{word!r} is not in the model's IPA, where {letter!r} only begins a diphthong. {IPA_HELP}"
                )

    @cached_property
    def _diphthong_only_letters(self) -> set[str]:
        has_evidence = self.snapshot.has_words or self.notation.rewrites == PAPER_REWRITES
        if not self.notation.is_english_ipa or not has_evidence:
            return set()
        text = " ".join(self.snapshot.columns["lemma"] + self.snapshot.columns["form"])
        return set("aeo").difference(LONE_DIPHTHONG_START.findall(text))

    def _check_symbols(self, word: str) -> str:
        check_word(word)
        if self.symbols is not None and not self.symbols.issuperset(word):
            symbol = next(symbol for symbol in word if symbol not in self.symbols)
            raise InputError(f"{UnknownSymbolError(symbol, word)} Its symbols are: {' '.join(sorted(self.symbols))}")
        return word

    def _detect_spelling(self, text: str) -> str:
        """Return `text` as a normalized spelling, or "" if it is in the model's symbols."""
        word = text.strip()
        if is_bracketed(word) or len(word) > MAX_WORD_LENGTH:
            return ""
        if word.lower() in self.snapshot.readings:
            return word.lower()
        is_transcribed = self.transcription and not ENGLISH_SPELLING.fullmatch(word[:1].lower() + word[1:])
        if not self._accepts_spelling or self._has_ipa_letter(word) or is_transcribed:
            return ""
        spelling = self._normalize_spelling(check_word(clean_word(word)))
        self._check_is_word(text, WORD_PUNCTUATION.sub("", spelling), string.ascii_lowercase)
        if self.notation.is_english_ipa and not ENGLISH_SPELLING.fullmatch(spelling):
            raise InputError(f"{text!r} is neither an English word nor IPA. {IPA_HELP}")
        return spelling

    def _normalize_spelling(self, word: str) -> str:
        """Return `word` in lower case and, in English, without accents."""
        spelling = word.lower()
        if not self.notation.is_english_ipa or spelling in self.snapshot.readings:
            return spelling
        letters = unicodedata.normalize("NFD", spelling.replace("’", "'"))
        return "".join(letter for letter in letters if not unicodedata.combining(letter))

    def _pronounce_spellings(self, spellings: list[str]) -> dict[str, Reading]:
        """Return the reading of each of `spellings` that has one."""
        readings = self._look_up_in_lexicon([spelling for spelling in spellings if spelling in self.snapshot.readings])
        missing = [spelling for spelling in spellings if spelling not in readings]
        if not missing:
            return readings
        if self.dictionary is None:
            problem = f"{missing[0]!r} is not in the model's lexicon."
            raise InputError(f"{problem} {self._help} hf-pasttense has a dictionary.")
        if not self.notation.is_english_ipa:
            guesses = self.dictionary.guess_foreign_words(missing, self.snapshot)
            return readings | {spelling: Reading(ipa, "guess") for spelling, ipa in guesses.items()}

        for spelling, entries in self.dictionary.look_up_verbs(missing).items():
            lemma, *alternatives = map(self._from_dictionary, entries)
            readings[spelling] = Reading(lemma, "dictionary", tuple(alternatives))
        missing = [spelling for spelling in missing if spelling not in readings]
        guesses = self.dictionary.guess_words(missing) if missing else {}
        return readings | {spelling: Reading(self.notation.rewrite(ipa), "guess") for spelling, ipa in guesses.items()}

    def _look_up_in_lexicon(self, spellings: list[str]) -> dict[str, Reading]:
        """The dictionary adds alternative readings, except those that differ only by dialect, as in "walk"."""
        entries = self.dictionary.look_up_words(spellings) if self.dictionary and self.notation.is_english_ipa else {}
        readings = {}
        for spelling in spellings:
            lemma, *alternatives = self.snapshot.readings[spelling]
            if spelling in entries:
                by_sound_key = {compute_sound_key(ipa): self._from_dictionary(ipa) for ipa in entries[spelling]}
                by_sound_key |= {compute_sound_key(ipa): ipa for ipa in (lemma, *alternatives)}
                del by_sound_key[compute_sound_key(lemma)]
                alternatives = list(dict.fromkeys([*alternatives, *by_sound_key.values()]))
            readings[spelling] = Reading(lemma, "lexicon", tuple(alternatives))
        return readings
