"""Finds the stem, and any rated form, in the text of a question or in the heading of a wide table."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations, groupby
from statistics import fmean
from typing import NamedTuple

from rapidfuzz.distance import Indel

from hf_pasttense.morphology.segments import count_common_prefix

HTML_TAG = re.compile(r"<[^<>]*>")
DISJUNCTIONS = {"or", "oder", "of", "ou", "o", "vagy", "vs"}
MIN_SIMILARITY = 0.5  # of two words, for one to count as an inflection of the other
MIN_SIMILARITY_WITH_OTHER_INITIAL = 0.65
MIN_WORD_LENGTH = 2
MAX_WORD_COUNT = 200  # of a prompt; the rest is ignored
MAX_ANSWER_SAMPLE_SIZE = 50
MAX_FORM_COUNT = 6  # of one stem; a word in more prompts may belong to their template


class Item(NamedTuple):
    """The words of a prompt. `form` is "" if participants give or choose the form."""

    lemma: str
    form: str = ""


def strip_html(text: str) -> str:
    """Return `text` without tags and character references, and with single spaces."""
    return " ".join(html.unescape(HTML_TAG.sub(" ", text)).split())


def split_words(text: str) -> list[str]:
    """Return the runs of letters and combining marks in `text`, in NFC."""
    text = unicodedata.normalize("NFC", strip_html(text))
    runs = groupby(text, lambda character: unicodedata.category(character)[0] in "LM")
    return ["".join(characters) for is_word, characters in runs if is_word][:MAX_WORD_COUNT]


def compute_similarity(first: str, second: str) -> float:
    """Return the share of the characters of `first` and `second` that they have in common, ignoring case."""
    return Indel.normalized_similarity(first.casefold(), second.casefold())


def are_related(first: str, second: str) -> bool:
    """Return True if one word may be an inflection of the other."""
    has_same_initial = first[:1].casefold() == second[:1].casefold()
    threshold = MIN_SIMILARITY if has_same_initial else MIN_SIMILARITY_WITH_OTHER_INITIAL
    is_long_enough = min(len(first), len(second)) >= (1 if has_same_initial else MIN_WORD_LENGTH + 1)
    return is_long_enough and compute_similarity(first, second) >= threshold


def find_items(answers_by_prompt: Mapping[str, Iterable[str]]) -> dict[str, Item]:
    """Return the Item of each prompt that has one: the word that its answers inflect, or else two related words."""
    words_by_prompt = {prompt: split_words(prompt) for prompt in answers_by_prompt}
    template = _find_template(list(words_by_prompt.values()))
    items = {}
    uncertain_prompts = []
    for prompt, words in words_by_prompt.items():
        spellings = {word.casefold(): word for word in reversed(words) if len(word) >= MIN_WORD_LENGTH}
        candidates = sorted((word for key, word in spellings.items() if key not in template), key=words.index)
        answers = sorted(set(answers_by_prompt[prompt]) - {""})[:MAX_ANSWER_SAMPLE_SIZE]
        if item := _find_answered_stem(candidates, answers, words, template) or _find_rated_pair(candidates, words):
            items[prompt] = item
            uncertain_prompts += [prompt] if item.form and len(candidates) > 2 else []

    # Two words of any sentence may be similar by chance. An item shares its stem or its ending with another.
    lemma_counts = Counter(item.lemma for item in items.values())
    ending_counts = Counter(map(_get_endings, items.values()))
    for prompt in uncertain_prompts:
        if lemma_counts[items[prompt].lemma] == ending_counts[_get_endings(items[prompt])] == 1:
            del items[prompt]
    pairs = [item for item in items.values() if item.form]
    if sum(item.form in item.lemma for item in pairs) > len(pairs) / 2:  # the prompts name the form first
        return {prompt: Item(item.form, item.lemma) if item.form else item for prompt, item in items.items()}
    return items


def find_forms(pairs: Collection[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Return, for each (lemma, prompt), the prompt's only other word that is related to the lemma, or else ""."""
    words_by_pair = {pair: split_words(pair[1]) for pair in pairs}
    template = _find_template(list(words_by_pair.values()))
    forms = {}
    for (lemma, prompt), words in words_by_pair.items():
        related = {word for word in words if are_related(lemma, word) and word.casefold() not in template}
        candidates = {word for word in related if word.casefold() != lemma.casefold()}
        if not candidates and words == [lemma]:  # a form that equals its stem
            candidates = {lemma}
        forms[lemma, prompt] = candidates.pop() if len(candidates) == 1 else ""
    return forms if any(form not in ("", lemma) for (lemma, _), form in forms.items()) else dict.fromkeys(forms, "")


def _get_endings(item: Item) -> tuple[str, str]:
    prefix_length = count_common_prefix(item.lemma, item.form)
    return item.lemma[prefix_length:], item.form[prefix_length:]


def _find_template(word_lists: Sequence[list[str]]) -> set[str]:
    """Return the case-folded words that are in too many of `word_lists` to be a stem."""
    counts = Counter(word for words in word_lists for word in set(map(str.casefold, words)))
    max_count = max(2, min(len(word_lists) / 2, max(MAX_FORM_COUNT, len(word_lists) / 4)))
    return {word for word, count in counts.items() if count > max_count}


def _find_answered_stem(candidates: list[str], answers: list[str], words: list[str], template: set[str]) -> Item | None:
    answer_words = list(filter(None, (split_words(answer) for answer in answers if not re.search(r"\d", answer))))
    if not candidates or len(answer_words) <= len(answers) / 2:
        return None

    def find_closest_words(candidate: str) -> list[str]:
        return [max(words, key=lambda word: compute_similarity(candidate, word)) for words in answer_words]

    best = max(
        candidates, key=lambda word: fmean(compute_similarity(word, other) for other in find_closest_words(word))
    )
    stem = min(
        (word for word in candidates if best.casefold().startswith(word.casefold()) and are_related(word, best)),
        key=len,
    )
    closest_words = find_closest_words(stem)
    inflections = [word for word in closest_words if are_related(stem, word)]
    if len(inflections) < len(closest_words) / 3:
        return None
    # An answer to "Is your first language German?" repeats a word too, but that question lacks the items' template.
    is_repetition = all(word.casefold() in map(str.casefold, words) for word in inflections)
    shared_count = len(template.intersection(map(str.casefold, words)))
    if is_repetition and len(candidates) > 1 and shared_count <= len(template) / 2:
        return None
    return Item(stem)


def _find_rated_pair(candidates: list[str], words: list[str]) -> Item | None:
    pairs = [pair for pair in combinations(candidates, 2) if are_related(*pair)]
    if len(pairs) != 1:
        return None
    start, end = map(words.index, pairs[0])
    is_choice = end == start + 2 and words[start + 1].casefold() in DISJUNCTIONS
    return None if is_choice else Item(*pairs[0])
