"""Validation of words, and their conversion from IPA variants, DISC, ARPAbet and X-SAMPA to a lexicon's notation."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from hf_pasttense.errors import InputError
from hf_pasttense.morphology.pairs import Inflection

ENGLISH = "en"
IPA = "ipa"
SPELLING = "spelling"
TRANSCRIPTION_NAMES = {"disc": "DISC", "arpabet": "ARPAbet", "xsampa": "X-SAMPA"}
TRANSCRIPTIONS = list(TRANSCRIPTION_NAMES)
NOTATIONS = (IPA, SPELLING, *TRANSCRIPTIONS)

MAX_WORD_LENGTH = 128
CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f]")
# Replaces no-break spaces, and deletes zero-width spaces, byte order marks and soft hyphens.
INVISIBLE_CHARACTERS = str.maketrans("\xa0", " ", "\u200b\ufeff\xad")

# Alternative spellings of one sound. The paper's is first.
VARIANTS = (("ʧ", "t͡ʃ", "tʃ"), ("ʤ", "d͡ʒ", "dʒ"), ("g", "ɡ"), ("ər", "ɚ", "ɝ"), ("r", "ɹ"), ("'", "’"))
# No language contrasts these, so they are merged even if a lexicon contains both.
TYPOGRAPHIC_VARIANTS = ({"ʧ", "t͡ʃ"}, {"ʤ", "d͡ʒ"}, {"g", "ɡ"}, {"'", "’"})
LENGTH_MARKS = "ː:"
PROSODIC_MARKS = "ˈˌ. "  # deleted after the variants are rewritten, so that "t.ʃ" remains two sounds
PAPER_REWRITES = {variant: canonical for canonical, *variants in VARIANTS for variant in variants}
PAPER_REWRITES |= dict.fromkeys(PROSODIC_MARKS, "")
OPTIONAL_SOUND = re.compile(r"\(([^()\s]{1,3})\)")
SYLLABIC_SUFFIXES = ("ɪd", "əd", "ɨd", "ᵻd")
IPA_LETTER = re.compile("[æðŋθ\u0250-\u02af\u02c8\u02d0]")
MIN_MEAN_WORD_LENGTH = 2  # space-separated tokens with a lower mean length are sounds, not words

# Where phonecodes differs from CELEX's table. R is the linking r of British English.
DISC_CORRECTIONS = {"J": "tʃ", "R": "(r)", "M": "ɑu", "y": "yː", "+": "p͡f", "=": "t͡s", '"': "ˌ", " ": " "}
ARPABET_PHONE = re.compile(
    r"(A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?|E[LMN]|[CDHJSTWZ]H|NG|[BDFGKLMNPQRSTVWYZ]", re.IGNORECASE
)

IPA_HELP = (
    "Type IPA between slashes, as in /wʌg/ or /splɪŋ/. Vowels: i ɪ eɪ ɛ æ ɑ ɔ oʊ ʊ u ʌ ə ər aɪ aʊ ɔɪ. "
    "Consonants: p b t d k g f v θ ð s z ʃ ʒ h ʧ ʤ m n ŋ l r w j."
)


def is_bracketed(text: str) -> bool:
    """Return True if `text` is enclosed in slashes or square brackets."""
    return len(text) > 1 and text[0] + text[-1] in ("//", "[]")


def is_mostly_ipa(words: Collection[str]) -> bool:
    """Return True if more than half of `words` contain an IPA letter. Some orthographies have a few of them too."""
    return sum(bool(IPA_LETTER.search(word)) for word in words) > len(words) / 2


def is_alphabetic(text: str) -> bool:
    """Return True if `text` is not empty, and consists of letters and their combining marks."""
    return bool(text) and all(unicodedata.category(character)[0] in "LM" for character in text)


def clean_word(text: str) -> str:
    """Return `text` in NFC, without invisible characters, padding, and enclosing slashes or brackets."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(INVISIBLE_CHARACTERS))
    word = text.strip()
    return word[1:-1].strip() if is_bracketed(word) else word


def check_word(word: str) -> str:
    """Return `word`, or raise InputError if it is empty, too long or contains a control character."""
    if not word:
        raise InputError("A word is empty.")
    if CONTROL_CHARACTER.search(word):
        raise InputError(f"{word[:20]!r} has a line break or another control character in it.")
    if len(word) > MAX_WORD_LENGTH:
        raise InputError(f"{word[:20]!r}… has {len(word)} symbols; the limit is {MAX_WORD_LENGTH}.")
    return word


@dataclass(frozen=True)
class Notation:
    """The transcription conventions of a lexicon."""

    rewrites: dict[str, str]  # variant -> the lexicon's spelling, applied in order
    is_english_ipa: bool
    syllabic_suffix: str = ""  # the suffix of "wanted", if the lexicon has only one spelling of it
    name: str | None = None  # one of NOTATIONS, if known
    has_optional_sounds: bool = False

    @classmethod
    def from_words(cls, words: Iterable[str], is_english_ipa: bool = False, name: str | None = None) -> "Notation":
        """Infer the notation of `words`. Only variants that they never use are rewritten, so contrasts remain."""
        distinct_words = set(words)
        rewrites = _infer_space_rewrites([word.split() for word in distinct_words if " " in word])
        text = cls(rewrites, is_english_ipa).rewrite("\n".join(distinct_words))
        for variants in VARIANTS:
            used_variants = [variant for variant in variants if variant in text]
            if not used_variants:
                continue
            canonical = max(used_variants, key=text.count)
            for variant in variants:
                if variant not in used_variants or {variant, canonical} in TYPOGRAPHIC_VARIANTS:
                    rewrites[variant] = canonical

        may_be_ipa = name != SPELLING and bool(name or IPA_LETTER.search(text))
        if may_be_ipa:
            rewrites |= {mark: "" for mark in PROSODIC_MARKS if mark not in text}
            length_mark = next((mark for mark in LENGTH_MARKS if mark in text), None)
            if length_mark:
                rewrites |= {mark: length_mark for mark in LENGTH_MARKS if mark != length_mark}
        has_optional_sounds = may_be_ipa and bool(OPTIONAL_SOUND.search(text))
        return cls(rewrites, is_english_ipa, name=name, has_optional_sounds=has_optional_sounds)

    @property
    def is_ipa(self) -> bool:
        """Whether the model reads IPA. The source may have been in one of TRANSCRIPTIONS."""
        return self.name not in (None, SPELLING)

    def is_compatible_with(self, other: "Notation") -> bool:
        """Return True if `other` writes every word in the same way."""
        ignored = dict.fromkeys(LENGTH_MARKS)  # format 1 did not rewrite length marks
        return self.rewrites | ignored == other.rewrites | ignored and self.syllabic_suffix == other.syllabic_suffix

    def infer_syllabic_suffix(self, inflections: Iterable[Inflection]) -> "Notation":
        """Return a copy with `syllabic_suffix` set, if `inflections` are English and use exactly one."""
        suffixes = {form.removeprefix(lemma) for lemma, form in inflections if lemma.endswith(("t", "d"))}
        suffixes &= set(SYLLABIC_SUFFIXES)
        return replace(self, syllabic_suffix=suffixes.pop()) if self.is_english_ipa and len(suffixes) == 1 else self

    def normalize_suffix(self, lemma: str, form: str) -> str:
        """Return `form` with `syllabic_suffix` in place of another spelling of that suffix after `lemma`."""
        is_suffixed = lemma.endswith(("t", "d")) and form.removeprefix(lemma) in SYLLABIC_SUFFIXES
        return lemma + self.syllabic_suffix if is_suffixed and self.syllabic_suffix else form

    def rewrite(self, word: str, reference_word: str = "") -> str:
        """Return `word` with `rewrites` applied, except for the variants that occur in `reference_word`."""
        for variant, canonical in self.rewrites.items():
            if variant in word and variant not in reference_word:
                word = word.replace(variant, canonical)
        return word

    def resolve_optional_sounds(self, lemma: str, form: str = "") -> Inflection:
        """Return `lemma` and `form` without optional sounds, such as British (r), unless the other word has them."""
        if not self.has_optional_sounds or "(" not in lemma + form:
            return lemma, form
        short_lemma, full_lemma = OPTIONAL_SOUND.sub("", lemma), OPTIONAL_SOUND.sub(r"\1", lemma)
        short_form, full_form = OPTIONAL_SOUND.sub("", form), OPTIONAL_SOUND.sub(r"\1", form)
        if short_form.startswith(full_lemma):
            return full_lemma, short_form
        if full_form.startswith(short_lemma) and not short_form.startswith(short_lemma):
            return short_lemma, full_form
        return short_lemma, short_form


PAPER_NOTATION = Notation(PAPER_REWRITES, is_english_ipa=True, name=IPA)


def _infer_space_rewrites(tokenized_words: list[list[str]]) -> dict[str, str]:
    """Return rewrites that delete spaces between sounds. If "t ʃ" and "tʃ" both occur, the first becomes "t.ʃ"."""
    tokens = [token for word in tokenized_words for token in word]
    if not tokens or sum(map(len, tokens)) / len(tokens) >= MIN_MEAN_WORD_LENGTH:
        return {}
    inventory = set(tokens)
    bigrams = sorted({bigram for word in tokenized_words for bigram in pairwise(word)})
    return {f"{left} {right}": f"{left}.{right}" for left, right in bigrams if left + right in inventory} | {" ": ""}


def to_ipa(word: str, notation: str) -> str:
    """Convert `word` from `notation`, one of TRANSCRIPTIONS, to IPA."""
    if not word.isascii() or (notation == "arpabet" and not is_arpabet(word)):
        hint = ", which has a space between its phones, as in W AH1 G" if notation == "arpabet" else ""
        raise InputError(f"{word!r} is not in {TRANSCRIPTION_NAMES[notation]}{hint}.")
    if notation == "disc":
        return "".join(DISC_CORRECTIONS.get(symbol) or _convert_token(symbol, notation) for symbol in word)
    tokens = [_convert_token(token, notation) for token in word.split()]
    if notation == "xsampa":
        return " ".join(token.replace(" ", "").replace("_", "\u0361") for token in tokens)
    sounds = " ".join(tokens).replace("ɨ", "ɪ")  # the CMU dictionary's IH0 is the same sound as IH
    return sounds.replace("t ʃ", "t.ʃ").replace("d ʒ", "d.ʒ").replace(" ", "")


def is_arpabet(word: str) -> bool:
    """Return True if `word` consists of space-separated ARPAbet phones."""
    return all(map(ARPABET_PHONE.fullmatch, word.split()))


@lru_cache(maxsize=100_000)
def _convert_token(token: str, notation: str) -> str:
    try:
        from phonecodes import phonecodes
    except ImportError:  # a pushed network may run without this package's dependencies
        name = TRANSCRIPTION_NAMES[notation]
        raise InputError(f"To read {name}, install phonecodes. Or type the word in IPA.") from None
    ipa = phonecodes.convert(token, notation, "ipa")
    if notation == "disc" and ipa == token and not token.isalpha():
        raise InputError(f"{token!r} is no symbol of DISC.")
    return ipa
