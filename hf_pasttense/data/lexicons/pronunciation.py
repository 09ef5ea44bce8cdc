"""English spelling to the paper's IPA: from the CMU dictionary, by eSpeak NG, or by analogy with the open lexicon.

This module is the `Dictionary` of a `WordReader`, so it also exports `guess_foreign_words`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from eng_to_ipa.transcribe import cmu_to_ipa, fetch_words, mode_type

from hf_pasttense.data.lexicons.espeak import EspeakUnavailableError, transcribe_words
from hf_pasttense.data.lexicons.foreign_words import guess_foreign_words as guess_foreign_words
from hf_pasttense.data.lexicons.open_lexicon import read_open_lexicon
from hf_pasttense.morphology.english import VOWELS, spell_by_rule
from hf_pasttense.morphology.notation import PAPER_NOTATION
from hf_pasttense.morphology.segments import remove_stress

AMERICAN_VOICE = "en-us"
QUERY_SIZE = 30_000  # SQLite accepts 32,766 parameters
STRESSED_SCHWA = re.compile("ah[12]")

# eSpeak's American English, where it differs from the dictionary by more than notation.
ESPEAK_SOUNDS = {"ɜːɹ": "ər", "ɜː": "ər", "ɚɹ": "ər", "oːɹ": "ɔr", "oː": "ɔ", "n̩": "ən", "ː": ""}
ESPEAK_SOUNDS |= {"ɐ": "ə", "ᵻ": "ɪ", "ɾ": "t", "ʔ": "t", "x": "k", "ɬ": "l"}

# Clusters of consonants and of vowels alternate in a spelling as in its sounds. A silent e joins its consonant.
SPELLED_VOWELS = re.compile(r"((?:(?<!q)u|[aeio]|(?<=[^aeiou])y|y(?![aeiou]))+(?:w(?![aeiou])|gh)?)")
SILENT_E = re.compile(r"(?<=[aeiouy])([^aeiouy]+)e(?=[ds]?$)")
SYLLABIC_L = re.compile(r"(?<=[^aeiouyl])le(?=[ds]?$)")
SOUNDED_VOWELS = re.compile(f"((?:(?<=[^{VOWELS}])j)?[{VOWELS}]+)")

Context = tuple[object, ...]


def look_up_words(spellings: Sequence[str]) -> dict[str, list[str]]:
    """Return every reading of each of the lower-case `spellings` that the dictionary has, in the dictionary's order."""
    readings = {}
    for start in range(0, len(spellings), QUERY_SIZE):
        for spelling, entries in fetch_words(list(spellings[start : start + QUERY_SIZE])):
            # eng-to-ipa writes ə for ʌ too, and only the stress digit distinguishes them.
            marked_entries = [[STRESSED_SCHWA.sub("ʌ", entry)] for entry in entries]
            readings[spelling] = list(dict.fromkeys(ipa for (ipa,) in cmu_to_ipa(marked_entries, stress_marking=None)))
    return readings


def look_up_verbs(spellings: Sequence[str]) -> dict[str, list[str]]:
    """Return the same as `look_up_words`, with the verb's reading first: /rid/ before /rɛd/."""
    readings = look_up_words(spellings)
    if readings:
        for spelling, lemma in _read_spelled_lemmas():
            if spelling in readings:
                readings[spelling] = list(dict.fromkeys([lemma, *readings[spelling]]))
    return readings


def load_all_readings() -> set[str]:
    """Return the readings of all the dictionary's words, with ə for ʌ."""
    entries = mode_type("sql").execute("SELECT DISTINCT phonemes FROM dictionary").fetchall()
    return {ipa for (ipa,) in cmu_to_ipa(entries, stress_marking=None)}


def guess_words(spellings: Sequence[str]) -> dict[str, str]:
    """Guess the readings of the pronounceable `spellings`: by eSpeak NG, which is better, or else by analogy."""
    try:
        guesses = transcribe_words(spellings, AMERICAN_VOICE)
    except EspeakUnavailableError:
        readings = {spelling: guess_by_analogy(spelling) for spelling in spellings}
        return {spelling: ipa for spelling, ipa in readings.items() if SOUNDED_VOWELS.search(ipa)}
    return {spelling: _correct_guess(spelling, _from_espeak(ipa)) for spelling, ipa in guesses.items()}


def _correct_guess(spelling: str, ipa: str) -> str:
    """Return `ipa`, unless only the guess by analogy is spelled `spelling` by rule. eSpeak reads "bize" as /bɪz/."""
    if spell_by_rule(ipa) == spelling or len(SOUNDED_VOWELS.findall(ipa)) > 1:
        return ipa
    alternative = guess_by_analogy(spelling)
    return alternative if spell_by_rule(alternative) == spelling else ipa


def guess_by_analogy(spelling: str) -> str:
    """Give each letter cluster of `spelling` its most frequent sound in the narrowest context that `open` attests."""
    clusters = _split_clusters(spelling)
    sounds = _learn_cluster_sounds()
    reading = ""
    for index, cluster in enumerate(clusters):
        candidates = (sounds[context] for context in _list_contexts(clusters, index) if context in sounds)
        reading += next(candidates, "") or _guess_unattested_cluster(cluster)
    return reading


def _from_espeak(ipa: str) -> str:
    ipa = remove_stress(ipa)
    for sound, replacement in ESPEAK_SOUNDS.items():
        ipa = ipa.replace(sound, replacement)
    return PAPER_NOTATION.rewrite(ipa)


def _split_clusters(spelling: str) -> list[str]:
    letters = SYLLABIC_L.sub("ul", re.sub("[^a-z]", "", spelling))
    if not letters.endswith(("ted", "ded")):
        letters = SILENT_E.sub(r"\1_", letters)
    return SPELLED_VOWELS.split(letters)


def _list_contexts(clusters: Sequence[str], index: int) -> list[Context]:
    """Return the contexts of the cluster at `index`, from the narrowest to the widest."""
    previous, cluster, following = ["#", *clusters, "#"][index : index + 3]
    position = index == 1, min(len(clusters) - index, 5)
    return [
        (cluster, position, previous, following),
        (cluster, position, following),
        (cluster, position, following[:1], "_" in following, len(following) > 1),
        (cluster, position, "_" in following, len(following) > 1),
        (cluster, position),
        (cluster,),
    ]


def _guess_unattested_cluster(cluster: str) -> str:
    """Read the longest attested prefix of `cluster`, and then its remainder."""
    sounds = _learn_cluster_sounds()
    for end in range(len(cluster) - 1, 0, -1):
        prefix, remainder = cluster[:end], cluster[end:]
        if (prefix,) in sounds:
            remainder_sound = sounds[remainder,] if (remainder,) in sounds else _guess_unattested_cluster(remainder)
            return sounds[prefix,] + remainder_sound
    return "k" if cluster == "q" else ""


@cache
def _learn_cluster_sounds() -> dict[Context, str]:
    """Return the most frequent sound in each context of the open lexicon."""
    counts: dict[Context, Counter[str]] = defaultdict(Counter)
    for spelling, lemma in dict.fromkeys(_read_spelled_lemmas()):
        clusters = _split_clusters(spelling)
        sounds = SOUNDED_VOWELS.split(lemma)
        if len(clusters) == len(sounds):
            for index, sound in enumerate(sounds):
                for context in _list_contexts(clusters, index):
                    counts[context][sound] += 1
    return {context: sound_counts.most_common(1)[0][0] for context, sound_counts in counts.items()}


def _read_spelled_lemmas() -> list[tuple[str, str]]:
    table = read_open_lexicon()
    return list(zip(table["spelling"].to_pylist(), table["lemma"].to_pylist(), strict=True))
