"""Settles the Unicode form and the case of an experiment's words, before any of them is used as a key.

No result depends on the order of the rows.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from hf_pasttense.io.cells import format_values, is_missing
from hf_pasttense.io.tables import Table
from hf_pasttense.morphology.notation import INVISIBLE_CHARACTERS, clean_word, is_bracketed

# Of English, German, Dutch, French, Spanish, Italian and Hungarian.
ARTICLES = frozenset(
    [
        "the",
        "der",
        "die",
        "das",
        "den",
        "dem",
        "ein",
        "eine",
        "de",
        "het",
        "een",
        "le",
        "la",
        "les",
        "des",
        "un",
        "une",
        "el",
        "los",
        "las",
        "una",
        "il",
        "lo",
        "gli",
        "az",
    ]
)
AMBIGUOUS_ARTICLES = frozenset(("a", "an", "i", "o", "as", "os"))  # also auxiliaries and particles that inflect
PUNCTUATION = '.,!?"“”„«»'
MAX_INNER_CAPITAL_SHARE = 0.1  # of the distinct words; with more, case distinguishes sounds, as in X-SAMPA and DISC
MAX_SEGMENT_LENGTH = 2


def normalize_text(cell: str) -> str:
    """Return `cell` in NFC, without invisible characters and padding."""
    return (cell if cell.isascii() else unicodedata.normalize("NFC", cell.translate(INVISIBLE_CHARACTERS))).strip()


def normalize_words(table: Table) -> Table:
    """Normalize the text of each column that has a role, and merge the stems and forms that differ only in case."""
    for positions in table.positions.values():
        for position in positions:
            table = table.map_column(position, normalize_text)
    (lemma_position,) = table.positions["lemma"]
    form_positions = [*table.positions.get("form", ()), *table.positions.get("options", ())]
    lemma_counts = Counter(table.columns[lemma_position])
    forms = set().union(*(table.columns[position] for position in form_positions))
    lemma_groups, form_groups = _group_case_variants(lemma_counts), _group_case_variants(forms)
    if not (lemma_groups or form_groups) or is_case_contrastive([*lemma_counts, *forms]):
        return table

    style_counts: Counter[tuple[bool, bool]] = Counter()
    for lemma, count in lemma_counts.items():
        style_counts[_get_case_style(lemma)] += count
    merged_lemmas = {
        variant: min(group, key=lambda word: (word.isupper(), -style_counts[_get_case_style(word)], word))
        for group in lemma_groups
        for variant in group
    }
    table = table.map_column(lemma_position, lambda lemma: merged_lemmas.get(lemma, lemma))
    variant_forms = set().union(*form_groups)

    @cache
    def merge_form(lemma: str, form: str) -> str:
        is_merged = (form in variant_forms or lemma in merged_lemmas) and not is_missing(form, lemma)
        return match_case(lemma, form) if is_merged else form

    for position in form_positions:
        table = table.replace_column(
            position, list(map(merge_form, table.columns[lemma_position], table.columns[position]))
        )
    examples = format_values(sorted("/".join(sorted(group)) for group in lemma_groups or form_groups))
    return table.add_notice(f"words that differ only in case are merged: {examples}.")


def _get_case_style(word: str) -> tuple[bool, bool]:
    return word[:1].isupper(), word.isupper()


def _group_case_variants(words: Iterable[str]) -> list[set[str]]:
    """Return the sets of two or more `words` that differ only in case. Bracketed words are transcriptions."""
    groups = defaultdict(set)
    for word in words:
        if not is_bracketed(word):
            groups[word.lower()].add(word)
    return [group for group in groups.values() if len(group) > 1]


def is_case_contrastive(words: Collection[str]) -> bool:
    """Return True if so many `words` have a capital after a small letter that case must distinguish sounds."""
    mixed_words = [word for word in words if word[1:] != word[1:].lower() and not word.isupper()]
    count = sum(any(token[1:] != token[1:].lower() for token in re.split("[ -]", word)) for word in mixed_words)
    return count > MAX_INNER_CAPITAL_SHARE * len(words)


def match_case(lemma: str, word: str) -> str:
    """Return `word` in the case of `lemma`. Capitals after the first letter stay, unless all letters are capitals."""
    if lemma.isupper() and len(lemma) > 1:
        return word.upper()
    if word.isupper():
        word = word.replace("İ", "i").lower()
    initial = word[:1].replace("İ", "i")
    if initial.lower() == lemma[:1].replace("İ", "i").lower():
        return lemma[:1] + word[1:]
    return (initial.upper() if lemma[:1].isupper() else initial.lower()) + word[1:]


def normalize_answers(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """Return the answer of each (lemma, answer) without punctuation or an article, in the lemma's case, or else ""."""
    cleaned = [(lemma, _clean_answer(clean_word(lemma), answer)) for lemma, answer in pairs]
    is_contrastive = is_case_contrastive({clean_word(word) for pair in cleaned for word in pair})
    bare_answers = {(lemma, answer.lower()) for lemma, answer in cleaned}

    def normalize(lemma: str, answer: str) -> str:
        stem = clean_word(lemma)
        first_word, _, rest = answer.partition(" ")
        is_redundant = (lemma, rest.lower()) in bare_answers
        if first_word.lower() in ARTICLES:
            is_article = " " not in stem or is_redundant
        else:
            is_article = first_word.lower() in AMBIGUOUS_ARTICLES and is_redundant
        is_segmented = max(map(len, answer.split()), default=0) <= MAX_SEGMENT_LENGTH
        if is_article and rest and not is_segmented and first_word.lower() != stem.lower():
            answer = rest
        return answer if is_contrastive else match_case(stem, answer)

    return [normalize(*pair) for pair in cleaned]


def _clean_answer(lemma: str, answer: str) -> str:
    return "" if is_missing(answer, lemma) else " ".join(clean_word(answer).strip(PUNCTUATION).split())
