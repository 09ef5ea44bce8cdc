"""English: the ten verb classes of Cuskley et al. (2015), British and American vowels, and spelling by rule."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from hf_pasttense.morphology.notation import LENGTH_MARKS, PAPER_NOTATION, SYLLABIC_SUFFIXES
from hf_pasttense.morphology.pairs import Inflection

REGULAR = "regular"
IRREGULAR = "irregular"
REGULARITIES = (REGULAR, IRREGULAR)
REGULAR_CLASSES = ("d", "t", "ɪd")
IRREGULAR_CLASSES = ("vowel_change", "vowel_change_t", "vowel_change_d", "ruckumlaut", "weak", "level", "other")
VERB_CLASSES = REGULAR_CLASSES + IRREGULAR_CLASSES

VOICELESS = "pkfθsʃʧ"
VOWELS = "aeiouæɑɒɔəɛɜɪʊʌː"
LAST_SYLLABLE = re.compile(f"(.*?)([{VOWELS}]*)([^{VOWELS}]*)")

# Regular expressions and their replacements, applied in order.
BRITISH_TO_AMERICAN = {"əʊ": "oʊ", "ɜː": "ər", "ː": "", "ɒ": "ɑ", "a(?![ɪʊ])": "æ"}
DIALECT_MERGERS = {
    r"[ː:]|\(r\)": "",
    "(.)\u0329": r"ə\1",
    "əʊ": "oʊ",
    "ʌɪ": "aɪ",
    "e(?!ɪ)": "ɛ",
    "a(?![ɪʊ])": "æ",
    "ɒ|ɔ(?!ɪ)": "ɑ",
    "(?<![aeoɔ])([ɪɛʊ])ə": r"\1",
    "r(?![aeiouæɑɔəɛɜɪʊʌ])": "",
    "(?<![aeɔ])[ɪɜʌɨᵻɐ]": "ə",
}
DIALECT_MERGER_PATTERNS = {re.compile(pattern): replacement for pattern, replacement in DIALECT_MERGERS.items()}

CONSONANT_SPELLINGS = str.maketrans(
    {"ʧ": "ch", "ʤ": "j", "ʃ": "sh", "θ": "th", "ð": "th", "ʒ": "zh", "ŋ": "ng", "j": "y"}
)
SHORT_VOWEL_SPELLINGS = {"ɪ": "i", "ɛ": "e", "æ": "a", "ɑ": "o", "ʌ": "u", "ə": "a"}
# Word-finally, before one consonant (which replaces "_"), and before several.
OTHER_VOWEL_SPELLINGS = {
    "aɪ": ("y", "i_e", "i"),
    "eɪ": ("ay", "a_e", "ai"),
    "oʊ": ("ow", "o_e", "o"),
    "aʊ": ("ow", "ou", "ou"),
    "ɔɪ": ("oy", "oi", "oi"),
    "ər": ("ur", "ur", "ur"),
    "i": ("ee", "ee", "ee"),
    "u": ("ew", "oo", "oo"),
    "ʊ": ("oo", "oo", "u"),
    "ɔ": ("aw", "aw", "au"),
}
RHYME_SPELLINGS = {"ɔt": "ought", "ɔr": "ore", "ɛr": "are", "ɑr": "ar"}
CODAS_AFTER_SHORT_VOWELS = {"k": "ck", "l": "ll", "s": "ss", "f": "ff", "z": "zz", "ʤ": "dge", "ʧ": "tch", "v": "ve"}
VOWEL_PATTERN = re.compile(f"({'|'.join([*OTHER_VOWEL_SPELLINGS, *SHORT_VOWEL_SPELLINGS])})")
NONFINAL_VOWEL_SPELLINGS = {vowel: spellings[2] for vowel, spellings in OTHER_VOWEL_SPELLINGS.items()}
NONFINAL_VOWEL_SPELLINGS |= SHORT_VOWEL_SPELLINGS | {"ər": "er"}
SUFFIX_SPELLINGS = {"ɪŋ": "ing", "ɪz": "es", "əz": "es", "ən": "en", "ər": "er"}  # they attach as -ed does
# Regular expressions that give a word of any dialect the vowels that have a spelling rule, applied in order.
SPELLING_VOWELS = {
    "(.)\u0329": r"ə\1",
    "ɑːr?": "ɑr",
    "(?<![aeɔ])ɪər?": "ir",
    "[eɛ]ər?": "ɛr",
    "(?<![aoə])ʊər?": "ur",
    "ɜː?r?": "ər",
    "e(?!ɪ)": "ɛ",
    "o(?!ʊ)": "oʊ",
    "[ɨᵻ]": "ɪ",
}
# Regular expressions that correct the end of a spelling by rule.
ENDING_SPELLINGS = {"ks$": "x", "(?<=[lnr])j$": "ge", "(?<=[lr])v$": "ve", "(?<=[lnr])s$": "se", "(?<=[lr])z$": "ze"}
LAST_SPELLED_RHYME = re.compile("(?:(?<!q)u|[aeio]|(?<=[^aeiou])y)+[^aeiou]*(?:(?<=[^aeiou])e)?$")


def select_regular_suffix(lemma: str) -> str:
    """Return the allomorph of the regular past suffix for `lemma`, which is in the paper's notation."""
    if lemma[-1] in "td":
        return "ɪd"
    return "t" if lemma[-1] in VOICELESS else "d"


def build_regular_past(lemma: str) -> str:
    """Return the regular past of `lemma`, which is in the paper's notation."""
    return lemma + select_regular_suffix(lemma)


def derive_verb_class(lemma: str, form: str) -> str:
    """Return the member of VERB_CLASSES for `lemma` and its past `form`, both in the paper's notation."""
    suffix = select_regular_suffix(lemma)
    suffix_spellings = SYLLABIC_SUFFIXES if suffix == "ɪd" else [suffix]
    if any(form == lemma + spelling for spelling in suffix_spellings):
        return suffix
    if suffix == "ɪd" and form.removeprefix(lemma[:-1] + "ɾ") in SYLLABIC_SUFFIXES:  # the American flap
        return suffix
    if lemma.endswith("r") and form == lemma[:-1] + "d":  # the British linking r
        return "d"
    if form == lemma:
        return "level"

    head, vowel, coda = split_at_last_vowel(lemma)
    past_head, past_vowel, past_coda = split_at_last_vowel(form)
    # "Did" has the shape of "fled", but the paper classifies it with "went".
    if head != past_head or (lemma.endswith("du") and form.endswith("dɪd")):
        return "other"
    if coda[-1:] == past_coda[-1:]:
        return "vowel_change" if vowel != past_vowel else "other"
    if not past_coda.endswith(("t", "d")):
        return "other"
    if vowel == past_vowel:
        return "weak"
    return "ruckumlaut" if past_vowel + past_coda == "ɔt" else f"vowel_change_{past_coda[-1]}"


def normalize_class_name(name: str) -> str:
    """Convert a class `name` of the paper's files, such as "-ɪd" or "vowel change + t", to that of VERB_CLASSES."""
    return re.sub("[ +]+", "_", name.lstrip("-"))


def get_regularity(verb_class: str) -> str:
    """Return REGULAR or IRREGULAR for `verb_class`."""
    return REGULAR if verb_class in REGULAR_CLASSES else IRREGULAR


def split_at_last_vowel(word: str) -> tuple[str, ...]:
    """Return the part of `word` before its last run of vowels, that run, and the coda."""
    match = LAST_SYLLABLE.fullmatch(word)
    return match.groups() if match else (word, "", "")


def to_american(ipa: str) -> str:
    """Convert the short British word `ipa` to the paper's notation."""
    return PAPER_NOTATION.rewrite(_substitute_patterns(BRITISH_TO_AMERICAN, ipa))


def build_dialect_converter(text: str) -> Callable[[str], str]:
    """Return a function that converts a word from the paper's notation to the vowel symbols that `text` uses."""
    has_length = any(mark in text for mark in LENGTH_MARKS)
    replacements = {}
    if "ɜ" in text:
        replacements["ər"] = "ɜː" if has_length else "ɜ"
    if "oʊ" not in text and ("əʊ" in text or (has_length and "o" not in text)):
        replacements["oʊ"] = "əʊ"
    if "ɒ" in text:
        replacements["ɑ"] = "ɒ"
    if has_length and "æ" not in text:
        replacements["æ"] = "a"
    if has_length and "ɛ" not in text:
        replacements["ɛ"] = "e"
    if has_length:
        replacements["([iu]|ɔ(?!ɪ))"] = r"\1ː"
    return partial(_substitute_patterns, replacements)


def compute_sound_key(ipa: str) -> str:
    """Return a key for the word `ipa` that its British and American transcriptions usually share."""
    key = PAPER_NOTATION.rewrite(ipa)
    for pattern, replacement in DIALECT_MERGER_PATTERNS.items():
        key = pattern.sub(replacement, key)
    return key


def _substitute_patterns(replacements: Mapping[str, str], word: str) -> str:
    for pattern, replacement in replacements.items():
        word = re.sub(pattern, replacement, word)
    return word


def is_spelled_regularly(verb: str, past: str) -> bool:
    """Return True if the spelling `past` is the regular past of the spelling `verb`."""
    if verb.endswith("e"):
        return past == verb + "d"
    modified_stem = {"y": verb[:-1] + "i", "c": verb + "k"}.get(verb[-1], verb)
    return past.endswith("ed") and past[:-2] in (verb, verb + verb[-1], modified_stem)


def spell_inflection(lemma: str, form: str, spelling: str | None = None) -> Inflection:
    """Spell the monosyllabic nonce `lemma` and its past `form`. `spelling` is the lemma's spelling, if known."""
    spelling = spelling or _spell_word(lemma)
    if form == lemma:
        return spelling, spelling
    if form != build_regular_past(lemma):
        return spelling, _spell_word(form)
    return spelling, _attach_suffix(spelling, "ed")


def spell_by_rule(ipa: str) -> str | None:
    """Spell the word `ipa` of any dialect. Return None if it has no vowel, or a sound that English lacks."""
    word = _normalize_vowels(ipa)
    if not VOWEL_PATTERN.search(word):
        return None
    spelling = _substitute_patterns(ENDING_SPELLINGS, _spell_word(word))
    if re.search(f"[{VOWELS}].*[^{VOWELS}]əl$", word):
        spelling = _attach_suffix(spelling.removesuffix("all"), "le")
    return spelling if re.fullmatch("[a-z]+", spelling) else None


def spell_form_by_rule(lemma: str, form: str, spelling: str) -> str | None:
    """Spell `form` with as much as possible of `spelling`, which is that of `lemma`. Both words are in IPA."""
    lemma, form = _normalize_vowels(lemma), _normalize_vowels(form)
    if form == lemma:
        return spelling
    is_stress_final = not re.search(f"[{VOWELS}].*(ə[^{VOWELS}]*|(?<!m)ɪt)$", lemma)
    if derive_verb_class(lemma, form) in REGULAR_CLASSES:
        return _attach_suffix(spelling, "ed", is_stress_final)
    suffix = form.removeprefix(lemma)
    if suffix in SUFFIX_SPELLINGS:
        return _attach_suffix(spelling, SUFFIX_SPELLINGS[suffix], is_stress_final)
    if suffix in ("s", "z", "t", "d"):  # not "ed", which is read as the regular allomorph
        is_ambiguous = suffix == "d" and spelling.endswith("e")
        return spelling + "'" * is_ambiguous + suffix.replace("z", "s")
    if suffix in SYLLABIC_SUFFIXES:
        return _attach_suffix(spelling, "id", is_stress_final)

    form_spelling = spell_by_rule(form)
    if form_spelling is None or not VOWEL_PATTERN.search(lemma):
        return form_spelling
    *head_parts, vowel, coda = VOWEL_PATTERN.split(form)
    spelled_rhyme = LAST_SPELLED_RHYME.search(spelling)
    if spelled_rhyme is None or head_parts != VOWEL_PATTERN.split(lemma)[:-2]:
        return form_spelling
    head = spelling[: spelled_rhyme.start()]
    rhyme = _substitute_patterns(ENDING_SPELLINGS, _spell_rhyme(vowel, coda))
    is_before_front_vowel = (spelled_rhyme[0][0] in "eiy", rhyme[0] in "eiy")
    if head.endswith(("c", "g")) and len(set(is_before_front_vowel)) == 2:  # the letter would change its sound
        return form_spelling
    return head + rhyme


def _normalize_vowels(ipa: str) -> str:
    return to_american(_substitute_patterns(SPELLING_VOWELS, PAPER_NOTATION.rewrite(ipa.replace(":", "ː"))))


def _attach_suffix(spelling: str, suffix: str, is_stress_final: bool = True) -> str:
    """Append the syllabic `suffix`, doubling a final consonant or dropping a silent e."""
    if is_stress_final and re.search("(^|[^aeiou]|qu)[aeiou][bdglmnprt]$", spelling):
        return spelling + spelling[-1] + suffix
    if re.search("[aeiou]c$", spelling):
        return spelling + "k" + suffix
    if suffix.startswith("e"):
        spelling = re.sub("(?<=[^aeiou])y$", "i", spelling)
    elif spelling.endswith("ee"):
        return spelling + suffix
    return spelling.removesuffix("e") + suffix


def _spell_word(word: str) -> str:
    *head_parts, vowel, coda = VOWEL_PATTERN.split(word)
    head = "".join(NONFINAL_VOWEL_SPELLINGS.get(part) or part.translate(CONSONANT_SPELLINGS) for part in head_parts)
    return re.sub("k(?=[lraou])", "c", head.replace("kw", "qu") + _spell_rhyme(vowel, coda))


def _spell_rhyme(vowel: str, coda: str) -> str:
    if vowel + coda in RHYME_SPELLINGS:
        return RHYME_SPELLINGS[vowel + coda]
    coda_spelling = coda.replace("ŋk", "nk").translate(CONSONANT_SPELLINGS)
    if vowel in SHORT_VOWEL_SPELLINGS:
        return SHORT_VOWEL_SPELLINGS[vowel] + CODAS_AFTER_SHORT_VOWELS.get(coda, coda_spelling)
    if coda == "ʤ":
        coda_spelling = "g"
    elif coda == "s" and vowel in ("aɪ", "eɪ"):
        coda_spelling = "c"
    vowel_spelling = OTHER_VOWEL_SPELLINGS[vowel][min(len(coda), 2)]
    if "_" in vowel_spelling:
        return vowel_spelling.replace("_", coda_spelling)
    silent_e = "e" if coda in ("v", "z", "ʤ", "s") else ""
    return vowel_spelling + coda_spelling + silent_e
