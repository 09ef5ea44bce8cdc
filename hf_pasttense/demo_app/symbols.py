"""A key to the IPA symbols on a page, by example words."""

from collections.abc import Iterable

from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.morphology.segments import split_segments

ENGLISH_EXAMPLES = {
    "i": "ee in see", "ɪ": "i in sit", "eɪ": "ay in say", "ɛ": "e in bed", "æ": "a in cat", "ɑ": "a in father",
    "ɒ": "o in hot", "ɔ": "aw in law", "oʊ": "o in go", "əʊ": "o in go", "ʊ": "u in put", "u": "oo in moon",
    "ʌ": "u in cut", "ə": "a in about", "ɜ": "ur in burn", "aɪ": "y in my", "aʊ": "ow in now", "ɔɪ": "oy in boy",
    "ŋ": "ng in sing", "θ": "th in thin", "ð": "th in this", "ʃ": "sh in ship", "ʒ": "s in vision", "j": "y in yes",
    "ʧ": "ch in chip", "tʃ": "ch in chip", "ʤ": "j in jam", "dʒ": "j in jam",
}  # fmt: skip
MARK_MEANINGS = {"ː": "the sound before it is long", "ˈ": "the next syllable is stressed", "ˌ": "a weaker stress"}
FAMILIAR_LETTERS = frozenset("bdfgɡhklmnprstvwz -.")


def explain_symbols(words: Iterable[str], snapshot: LexiconSnapshot) -> dict[str, str]:
    """Return an example or a meaning for each unfamiliar symbol of `words`, which are in the IPA of `snapshot`."""
    text = " ".join(words)
    explanations = {}
    for segment in dict.fromkeys(split_segments(text)):
        if segment in FAMILIAR_LETTERS or segment in MARK_MEANINGS:
            continue
        if snapshot.notation.is_english_ipa and segment.rstrip("ː") in ENGLISH_EXAMPLES:
            explanations[segment] = f"as {ENGLISH_EXAMPLES[segment.rstrip('ː')]}"
            continue
        rows = [row for row in snapshot.spelled_rows if segment in row[0] and segment in split_segments(row[0])]
        if rows:
            lemma, _, spelling, _ = min(rows, key=lambda row: len(row[0]))
            explanations[segment] = f"as in {spelling} /{lemma}/"
    return explanations | {mark: meaning for mark, meaning in MARK_MEANINGS.items() if mark in text}
