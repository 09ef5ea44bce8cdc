"""Words as sequences of segments, and the phonological features of segments, after PanPhon (Mortensen et al. 2016)."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

Segments = tuple[str, ...]
Symbols = TypeVar("Symbols", str, Segments)

BOUNDARY = "\n"  # the edge of a word; no word can contain it
STRESS_MARKS = "ˈˌ"
STRESS_MARK = re.compile(f"[{STRESS_MARKS}]")
TIES = "\u035c\u0361"
DIACRITICS = f"(?:(?![{TIES}])[:\u02b0-\u02c7\u02d0-\u02ff\u0300-\u036f\u1dc0-\u1dff\u207f])*"
# A diphthong, an affricate or any other symbol, followed by the symbols that are tied to it or marked non-syllabic.
SEGMENT = re.compile(
    f"[{STRESS_MARKS}.]|(?:[aeoɑɔə][ɪʊ]|tʃ|dʒ|.){DIACRITICS}(?:(?:[{TIES}].|[iuyɪʊʏ]\u032f){DIACRITICS})*"
)
PRIVATE_USE_START = 0xF0000
HANGUL = re.compile("[\u1100-\u11ff\uac00-\ud7a3]+")  # conjoining jamo and precomposed syllables
HANGUL_VOWELS = frozenset(map(chr, range(0x1161, 0x11A8)))

SOUND_FEATURES_FILE = Path(__file__).with_name("sound_features.tsv")
# A subset of PanPhon's features. With all of them, a rule generalised from two segments would cover few others.
SOUND_FEATURES = (
    "syl", "son", "cont", "nas", "voi", "lab", "cor", "ant", "hi", "lo", "back", "round", "tense", "long",
)  # fmt: skip
PANPHON_SPELLINGS = {"ʧ": "t͡ʃ", "tʃ": "t͡ʃ", "ʤ": "d͡ʒ", "dʒ": "d͡ʒ", "g": "ɡ", "ɚ": "ə˞", "ɝ": "ɜ˞"}


def split_segments(word: str) -> list[str]:
    """Return the segments of `word`. Each stress mark and syllable separator is a segment."""
    return SEGMENT.findall(word)


def decompose_hangul(word: str) -> str:
    """Return `word` with each Hangul syllable replaced by its conjoining jamo. Other scripts are unchanged."""
    return HANGUL.sub(lambda match: unicodedata.normalize("NFD", match[0]), word)


def compose_hangul(word: str) -> str:
    """Invert `decompose_hangul`."""
    return HANGUL.sub(lambda match: unicodedata.normalize("NFC", match[0]), word)


def remove_stress(word: str) -> str:
    """Return `word` without stress marks."""
    return STRESS_MARK.sub("", word)


def count_common_prefix(first: Sequence[object], second: Sequence[object]) -> int:
    """Return the length of the longest common prefix of `first` and `second`."""
    for index, (first_symbol, second_symbol) in enumerate(zip(first, second, strict=False)):
        if first_symbol != second_symbol:
            return index
    return min(len(first), len(second))


def strip_common_prefix(first: Symbols, second: Symbols) -> tuple[Symbols, Symbols]:
    """Return `first` and `second` without their longest common prefix."""
    prefix_length = count_common_prefix(first, second)
    return first[prefix_length:], second[prefix_length:]


def get_sound_features(segment: str) -> list[str]:
    """Return the feature values of `segment`, such as "+voi", followed by its component count, such as "2 parts".

    A diphthong has the values of its first component. Unknown diacritics are ignored.
    """
    table = _load_feature_table()
    symbols = unicodedata.normalize("NFD", PANPHON_SPELLINGS.get(segment, segment).replace(":", "ː"))
    head_length = max((length for length in range(len(symbols) + 1) if symbols[:length] in table), default=0)
    components = [table[part] for part in (symbols[:head_length], *symbols[head_length:]) if part in table]
    values = []
    if components:
        values = [sign + name for sign, name in zip(components[0], SOUND_FEATURES, strict=True) if sign != "0"]
    return [*values, f"{len(components)} parts"]


@cache
def _load_feature_table() -> dict[str, str]:
    lines = SOUND_FEATURES_FILE.read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t") for line in lines if not line.startswith("#"))


class SegmentCodec:
    """Encodes each segment of `words` as one character, so that string operations cannot split a segment."""

    def __init__(self, words: Iterable[str]) -> None:
        segmented = {word: split_segments(word) for word in set(words)}
        long_segments = {segment for segments in segmented.values() for segment in segments if len(segment) > 1}
        codes = {segment: chr(PRIVATE_USE_START + index) for index, segment in enumerate(sorted(long_segments))}
        self._encoded_words = {
            word: "".join(codes.get(segment, segment) for segment in segments) for word, segments in segmented.items()
        }
        self._decoding_table = str.maketrans({code: segment for segment, code in codes.items()})

    def encode(self, word: str) -> str:
        """Return the encoding of `word`, which must be one of the constructor's `words`."""
        return self._encoded_words[word]

    def decode(self, text: str) -> str:
        """Return the word that `text` encodes."""
        return text.translate(self._decoding_table)
