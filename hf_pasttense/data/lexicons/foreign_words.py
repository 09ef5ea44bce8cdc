"""Guessing the sounds of a spelled word in a language other than English, in the conventions of a run's lexicon."""

import math
from collections.abc import Sequence
from functools import lru_cache

from hf_pasttense.data.lexicons.espeak import EspeakUnavailableError, transcribe_words
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.transducer import MIN_EXAMPLE_COUNT, Transducer
from hf_pasttense.errors import InputError
from hf_pasttense.morphology.segments import STRESS_MARKS, get_sound_features, remove_stress, split_segments

MAX_CALIBRATION_WORD_COUNT = 1000
# Letters for one phoneme, which features alone would not match.
EQUIVALENT_SYMBOLS = ("rɾʁʀɹ", "ʋwv", "aɑ", "xχç", "hɦ", "lɫ", "əɜɐ")


def guess_foreign_words(spellings: Sequence[str], snapshot: LexiconSnapshot) -> dict[str, str]:
    """Guess the transcription of each of `spellings` that can be pronounced, in the notation of `snapshot`.

    eSpeak NG transcribes the words. If the lexicon has spellings, they show how its conventions differ from eSpeak's,
    as in the silent n of Dutch -en, and they also replace eSpeak where it is unavailable. Otherwise each sound that the
    lexicon lacks becomes its nearest one.
    """
    examples = _sample_spelled_words(snapshot)
    voice = snapshot.language
    try:
        if voice is None:
            raise EspeakUnavailableError("The model has no language. Train it with --language.")
        sources = transcribe_words(spellings, voice)
    except EspeakUnavailableError as error:
        if not examples:
            raise InputError(
                f"{spellings[0]!r} is read as spelling, and the model was trained on sounds. {error} Or give the "
                "word's IPA between slashes."
            ) from None
        voice, sources = None, {spelling: spelling for spelling in spellings}

    transducer = _fit_transducer(examples, voice) if examples else None
    guesses = {}
    for spelling, source in sources.items():
        guess = transducer.convert(_select_stress(source, examples)) if transducer else None
        if guess is None and voice:
            guess = _replace_untrained_sounds(snapshot.notation.rewrite(source), snapshot)
        if guess:
            guesses[spelling] = guess
    return guesses


def _sample_spelled_words(snapshot: LexiconSnapshot) -> tuple[tuple[str, str], ...]:
    """Return (spelling, transcription) tuples of the lexicon, or none if it has too few."""
    rows = snapshot.spelled_rows
    words = {spelling.lower(): lemma for lemma, _, spelling, _ in rows}
    words |= {form_spelling.lower(): form for _, form, _, form_spelling in rows if form_spelling}
    if len(words) < MIN_EXAMPLE_COUNT:
        return ()
    return tuple(words.items())[:: math.ceil(len(words) / MAX_CALIBRATION_WORD_COUNT)]


@lru_cache(maxsize=8)
def _fit_transducer(examples: tuple[tuple[str, str], ...], voice: str | None) -> Transducer | None:
    """Return a transducer to the transcriptions in `examples`: from eSpeak's, or from spelling if `voice` is None."""
    if voice is None:
        return Transducer(examples)
    words = dict(examples)
    pairs = [(_select_stress(ipa, examples), words[word]) for word, ipa in transcribe_words(words, voice).items()]
    return Transducer(pairs) if pairs else None


def _select_stress(ipa: str, examples: Sequence[tuple[str, str]]) -> str:
    """Return `ipa` with its stress marks only if the lexicon's `examples` have any."""
    has_stress = any(STRESS_MARKS[0] in transcription for _, transcription in examples[:MIN_EXAMPLE_COUNT])
    return ipa if has_stress else remove_stress(ipa)


def _replace_untrained_sounds(ipa: str, snapshot: LexiconSnapshot) -> str:
    """Replace each letter of `ipa` that training never showed with the nearest one, and delete other such symbols."""
    letters = [symbol for symbol in snapshot.symbols or "" if _is_sound(symbol)]
    for symbol in snapshot.find_untrained_symbols(ipa):
        replacement = _find_nearest_letter(symbol, letters) if _is_sound(symbol) and letters else ""
        ipa = ipa.replace(symbol, replacement)
    return ipa


def _is_sound(symbol: str) -> bool:
    """Return False for a diacritic, a length mark or a prosodic mark."""
    return symbol.isalpha() and symbol not in STRESS_MARKS and len(split_segments("p" + symbol)) == 2


def _find_nearest_letter(symbol: str, letters: Sequence[str]) -> str:
    equivalents = next((group for group in EQUIVALENT_SYMBOLS if symbol in group), "")
    features = set(get_sound_features(symbol))
    by_similarity = sorted(letters, key=lambda letter: -len(features.intersection(get_sound_features(letter))))
    return next((letter for letter in equivalents if letter in letters), by_similarity[0])
