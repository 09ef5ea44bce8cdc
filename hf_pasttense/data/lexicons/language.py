"""Detecting the language and the notation of a user's words, and deriving the labels of English pasts by rule."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import pandas as pd

from hf_pasttense.data.lexicons.open_lexicon import read_open_lexicon
from hf_pasttense.data.lexicons.pronunciation import look_up_verbs, look_up_words
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.morphology.english import (
    IRREGULAR,
    REGULAR,
    REGULAR_CLASSES,
    compute_sound_key,
    derive_verb_class,
    get_regularity,
    is_spelled_regularly,
    select_regular_suffix,
)
from hf_pasttense.morphology.notation import (
    ENGLISH,
    IPA,
    IPA_LETTER,
    NOTATIONS,
    PAPER_NOTATION,
    SPELLING,
    TRANSCRIPTION_NAMES,
    is_arpabet,
    to_ipa,
)
from hf_pasttense.morphology.pairs import Inflection

logger = logging.getLogger(__name__)

LANGUAGE_CODE = re.compile(r"([a-z]{2,3})([-_][a-z0-9]+)*")
TWO_LETTER_CODES = {"eng": "en", "english": "en", "deu": "de", "ger": "de", "nld": "nl", "dut": "nl", "hun": "hu"}
SAMPLE_SIZE = 500
MIN_PAST_SHARE = 1 / 3
MIN_DIAGNOSTIC_SHARE = 0.05  # of forms that only English has; other languages add an -s too
MIN_REGULAR_NONCE_SHARE = 0.1
# Neither spelling nor IPA has a capital or one of these signs within a word.
ASCII_PHONETICS = re.compile(r"[a-z][A-Z]|[A-Z][A-Z][a-z]|[@{}$#&\"0-9]")
ENDING_SOUNDS = {"ch": "ʧ", "sh": "ʃ", "ph": "f", "ce": "s", "c": "k", "x": "s", "e": ""}


class Language(NamedTuple):
    """The language and the notation of a lexicon. None means unknown."""

    code: str | None
    notation: str | None
    is_english_past: bool = False

    @property
    def description(self) -> str:
        """A phrase such as "English past tense in IPA"."""
        name = "English" if self.code == ENGLISH else self.code or "words of any language"
        if self.is_english_past:
            name = "English past tense"
        notation = {IPA: "IPA", SPELLING: SPELLING, **TRANSCRIPTION_NAMES}.get(self.notation or "")
        return f"{name} in {notation}" if notation else name


def normalize_language_code(language: object) -> str | None:
    """Validate a user's `language`, and return its primary subtag: "de" for "deu" and "de-AT"."""
    if language is None:
        return None
    text = str(language).strip().lower()
    if text not in TWO_LETTER_CODES and not LANGUAGE_CODE.fullmatch(text):
        raise InputError(f"{language!r} is no language code. Give one of two or three letters, such as en, de or swa.")
    code = re.split("[-_]", text)[0]
    return TWO_LETTER_CODES.get(code, code)


def normalize_notation_name(notation: object) -> str | None:
    """Validate a user's `notation`, and return it as one of NOTATIONS."""
    name = None if notation is None else str(notation).lower().replace("-", "")
    if name not in (None, *NOTATIONS):
        raise build_unknown_name_error("notation", notation, NOTATIONS)
    return name


def detect_language(pairs: pd.DataFrame, name: str, code: str | None, notation: str | None) -> Language:
    """Complete the language `code` and the `notation` that the user stated, if `pairs` provide strong evidence.

    Words in a stated transcription must already be converted to IPA. Notices refer to the data by `name`.
    """
    distinct_pairs = pairs.drop_duplicates(["lemma", "form"])
    sample = distinct_pairs.iloc[:: 1 + len(distinct_pairs) // SAMPLE_SIZE]
    words = list(zip(sample["lemma"], sample["form"], strict=True))
    transcriptions = _detect_transcriptions(words) if notation is None else []
    if transcriptions:
        titles = " or ".join(TRANSCRIPTION_NAMES[transcription] for transcription in transcriptions)
        flags = " or ".join(f"--notation {transcription}" for transcription in transcriptions)
        logger.warning(
            f"{name} seems to be in {titles}. Without {flags}, its symbols are taken as they stand, and no labels are "
            "derived."
        )
        return Language(code, None)
    if code not in (None, ENGLISH):
        return Language(code, notation)

    if notation:
        is_ipa = notation != SPELLING
    else:
        is_ipa = sum(bool(IPA_LETTER.search(lemma + form)) for lemma, form in words) > len(words) / 10
    english_share, past_share = _compute_english_shares(words, is_ipa)
    if code is None and english_share <= 1 / 2:
        if past_share >= MIN_PAST_SHARE:
            logger.warning(
                f"{name}: too few lemmas are English words for labels to be derived. For English, add --language en."
            )
        return Language(None, notation)

    has_one_bundle = pairs["features"].nunique() == 1
    is_past = has_one_bundle and past_share >= MIN_PAST_SHARE
    language = Language(ENGLISH, notation or (IPA if is_ipa else SPELLING), is_past)
    if code is None:
        label_notice = " Missing labels are derived by rule." if is_past else ""
        logger.warning(
            f"{name} is taken to be {language.description}, as {english_share:.0%} of its words are English."
            f"{label_notice} If it is not, add --language."
        )
    elif has_one_bundle and not is_past:
        logger.warning(
            f"{name}: few forms are English pasts in {'IPA' if is_ipa else 'spelling'}, so no labels are derived. "
            "If they are in another notation, add --notation."
        )
    return language


def derive_labels(pairs: pd.DataFrame, is_ipa: bool) -> pd.DataFrame:
    """Return the `regularity` and `verb_class` of `pairs`, which are English pasts in IPA or in spelling."""
    words = list(map(_remove_particles, pairs["lemma"].tolist(), pairs["form"].tolist()))
    if is_ipa:
        classes = [_classify_ipa(lemma, form) for lemma, form in words]
    else:
        classes = _classify_spellings([(lemma.lower(), form.lower()) for lemma, form in words])
    return pd.DataFrame({"regularity": list(map(get_regularity, classes)), "verb_class": classes}, index=pairs.index)


def fill_missing_labels(rows: pd.DataFrame, is_ipa: bool) -> pd.DataFrame:
    """Return `rows` of English pasts with each missing `regularity` and `verb_class` derived by rule."""
    if rows[["regularity", "verb_class"]].notna().all(axis=None):
        return rows
    labels = derive_labels(rows, is_ipa)
    return rows.assign(**{name: labels[name].where(rows[name].isna(), rows[name]) for name in labels})


def derive_nonce_regularity(forms: pd.DataFrame, is_english_past: bool) -> pd.Series | None:
    """Return the regularity of English nonce `forms`, or None if few are regular and `is_english_past` is False."""
    has_regular_spelling = any(map(is_spelled_regularly, forms["lemma"], forms["form"]))
    is_ipa = not has_regular_spelling or bool(IPA_LETTER.search("".join(forms["form"])))
    regularity = derive_labels(forms, is_ipa)["regularity"]
    return regularity if is_english_past or (regularity == REGULAR).mean() >= MIN_REGULAR_NONCE_SHARE else None


def _compute_english_shares(words: Sequence[Inflection], is_ipa: bool) -> tuple[float, float]:
    """Return the share of `words` that are English with an English form, and the share formed like English pasts."""
    english_lemmas, irregular_pasts = _load_english_keys(is_ipa)
    if is_ipa:
        keys = [(compute_sound_key(lemma), compute_sound_key(form)) for lemma, form in words]
        regular_mask = [_classify_ipa(lemma, form) in REGULAR_CLASSES for lemma, form in words]
    else:
        keys = [(lemma.lower(), form.lower()) for lemma, form in words]
        regular_mask = [is_spelled_regularly(lemma, form) for lemma, form in keys]
        regular_lemmas = [lemma for (lemma, _), is_regular in zip(keys, regular_mask, strict=True) if is_regular]
        english_lemmas = english_lemmas | look_up_words(regular_lemmas).keys()

    past_count = diagnostic_count = ambiguous_count = 0
    for (lemma, form), is_regular in zip(keys, regular_mask, strict=True):
        is_past = is_regular or (lemma, form) in irregular_pasts
        past_count += is_past
        if lemma not in english_lemmas:
            continue
        if is_past or form.endswith(("ing", "əŋ")):
            diagnostic_count += 1
        elif form in [lemma + suffix for suffix in ("", "s", "z", "es", "əz")]:
            ambiguous_count += 1
    has_evidence = diagnostic_count >= MIN_DIAGNOSTIC_SHARE * len(words)
    english_count = diagnostic_count + ambiguous_count if has_evidence else 0
    return english_count / len(words), past_count / len(words)


@cache
def _load_english_keys(is_ipa: bool) -> tuple[set[str], set[Inflection]]:
    """Return the lemmas and the irregular pasts of the open lexicon, as sound keys or as spellings."""
    columns = read_open_lexicon().to_pydict()
    lemma_column, form_column = ("lemma", "form") if is_ipa else ("spelling", "form_spelling")
    to_key = compute_sound_key if is_ipa else str
    lemmas = list(map(to_key, columns[lemma_column]))
    rows = zip(lemmas, columns[form_column], columns["regularity"], strict=True)
    return set(lemmas), {(lemma, to_key(form)) for lemma, form, regularity in rows if regularity == IRREGULAR}


def _detect_transcriptions(words: Sequence[Inflection]) -> list[str]:
    """Return the ASCII transcriptions that `words` may be in."""
    forms = [form for _, form in words]
    if not "".join(forms).isascii():
        return []
    is_spaced = sum(" " in form for form in forms) > len(forms) / 2
    if is_spaced and all(map(is_arpabet, forms)) and re.search(r"\w\w", "-".join(forms)):
        return ["arpabet"]
    if sum(bool(ASCII_PHONETICS.search(form)) for form in forms) < len(forms) / 3:
        return []
    english_shares = {"xsampa": 0.0, "disc": 0.0}
    for transcription in english_shares:
        with suppress(InputError):
            ipa_words = [(to_ipa(lemma, transcription), to_ipa(form, transcription)) for lemma, form in words]
            english_shares[transcription], _ = _compute_english_shares(ipa_words, is_ipa=True)
    max_share = max(english_shares.values())
    return [name for name, share in english_shares.items() if share == max_share or max_share <= 1 / 2]


def _remove_particles(lemma: str, form: str) -> Inflection:
    """Reduce a phrase to the one word that changes: "look up" and "looked up" to "look" and "looked"."""
    if " " in lemma and lemma.count(" ") == form.count(" "):
        changed_words = [pair for pair in zip(lemma.split(), form.split(), strict=False) if pair[0] != pair[1]]
        if len(changed_words) == 1 and len(changed_words[0][0]) > 1:
            return changed_words[0]
    return lemma, form


def _classify_ipa(lemma: str, form: str) -> str:
    return derive_verb_class(PAPER_NOTATION.rewrite(lemma) or lemma, PAPER_NOTATION.rewrite(form) or form)


def _classify_spellings(words: list[Inflection]) -> list[str]:
    """The spelling determines regularity. The class follows the pronunciation, if the dictionary has it."""
    readings = look_up_verbs(sorted({word for pair in words for word in pair}))
    irregular_rows = read_open_lexicon().to_pandas().query("regularity == 'irregular'")
    irregular_classes = irregular_rows.set_index(["spelling", "form_spelling"])["verb_class"].to_dict()
    classes = []
    for verb, past in words:
        if is_spelled_regularly(verb, past):
            classes.append(select_regular_suffix(readings[verb][0] if verb in readings else _transcribe_ending(verb)))
        elif (verb, past) in irregular_classes:
            classes.append(irregular_classes[verb, past])
        elif verb in readings and past in readings:
            verb_class = derive_verb_class(readings[verb][0], readings[past][0])
            classes.append("weak" if verb_class in REGULAR_CLASSES else verb_class)  # as in "paid"
        else:
            classes.append("level" if verb == past else "other")
    return classes


def _transcribe_ending(verb: str) -> str:
    ending = next((ending for ending in ENDING_SOUNDS if verb.endswith(ending)), "")
    return verb.removesuffix(ending) + ENDING_SOUNDS.get(ending, "") or verb
