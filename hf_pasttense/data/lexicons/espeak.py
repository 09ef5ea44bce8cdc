"""Spelling to IPA through the program eSpeak NG."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence

from hf_pasttense.errors import InputError
from hf_pasttense.morphology.notation import is_alphabetic
from hf_pasttense.morphology.segments import remove_stress

PROGRAM = "espeak-ng"
LANGUAGE_SWITCH = re.compile(r"\([a-z-]+\)")  # eSpeak marks a word that it reads in another language
# The name of a letter such as a or я is also its sound in a word, so it is no evidence of spelling out.
VOWEL_LETTER_NAME = re.compile("j?[aeiouyæøœɐɑɒɔəɛɜɨɪɯɵʉʊʌʏːˑ\u0300-\u036f]*")


class EspeakUnavailableError(InputError):
    """eSpeak NG is not installed, or has no voice for a language."""


def transcribe_words(spellings: Iterable[str], voice: str) -> dict[str, str]:
    """Return the IPA, with stress, of each of `spellings` in the language `voice`, such as "nl" or "en-us".

    A word is omitted if it has a digit or another sign, or if eSpeak reads it letter by letter or in another language.
    """
    words = {spelling: spelling.lower() for spelling in spellings if is_alphabetic(re.sub("[ '’-]", "", spelling))}
    parts = {part for word in words.values() for part in re.split("[ -]", word)}
    texts = {*words.values(), *parts, *(part[1:] for part in parts), *"".join(parts)}
    transcriptions = _run_program(sorted(text for text in texts if text.strip("'’")), voice)
    sounds = {text: remove_stress(ipa).replace(" ", "") for text, ipa in transcriptions.items()}
    return {
        spelling: transcriptions[word]
        for spelling, word in words.items()
        if transcriptions[word]
        and not LANGUAGE_SWITCH.search(transcriptions[word])
        and not any(_is_spelled_out(part, sounds) for part in re.split("[ -]", word) if len(part) > 1)
    }


def _is_spelled_out(word: str, sounds: dict[str, str]) -> bool:
    """Return True if the `sounds` of `word` are the names of all its letters, or of the first and then the rest."""
    if word == word.upper():  # in a script without case, such as kana, a letter's name is its sound
        return False
    names = [sounds.get(letter, "") for letter in word]
    is_consonant = [not VOWEL_LETTER_NAME.fullmatch(name) and len(name) > 1 for name in names]
    if any(is_consonant) and sounds.get(word) == "".join(names):
        return True
    return is_consonant[0] and sounds.get(word) == names[0] + sounds.get(word[1:], "")


def _run_program(texts: Sequence[str], voice: str) -> dict[str, str]:
    """Return eSpeak's line of output for each of `texts`."""
    program = shutil.which(PROGRAM)
    if program is None:
        raise EspeakUnavailableError(f"The program {PROGRAM} is not installed. On Debian: apt install {PROGRAM}.")
    command = [program, "-q", "--ipa", "-b", "1", "-v", voice]  # no audio, and UTF-8 input
    lines = "".join(f"{text}\n" for text in texts)
    process = subprocess.run(command, input=lines, capture_output=True, encoding="utf-8", errors="replace", check=False)
    transcriptions = process.stdout.splitlines()
    if process.returncode:
        raise EspeakUnavailableError(f"eSpeak NG has no voice {voice!r}. `{PROGRAM} --voices` lists its languages.")
    if len(transcriptions) != len(texts):
        raise EspeakUnavailableError(f"eSpeak NG returned {len(transcriptions):,} lines for {len(texts):,} words.")
    return dict(zip(texts, map(str.strip, transcriptions), strict=True))
