"""The `Change` of each form of an experiment, which has no lexicon and may mix several kinds of morphology."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from hf_pasttense.morphology.changes import ANY_AFFIX, Change, ChangeContext, analyze_inflections
from hf_pasttense.morphology.pairs import Inflection
from hf_pasttense.morphology.segments import Segments, count_common_prefix, remove_stress

MIN_PREFIXING_SHARE = 0.8  # of the forms, for an experiment's words to be read backwards
MIN_CITATION_ENDING_SHARE = 0.8
MIN_CITATION_ENDING_COUNT = 3
CITATION_ENDING_LENGTHS = (1, 2, 3)
DEVOICING = str.maketrans("bdgɡvzʒɣ", "ptkkfsʃx")


class FormChange(NamedTuple):
    """The `change` that gives a form in `context`, its `label`, and the `affixes` that it shares with similar ones."""

    change: Change
    context: ChangeContext
    label: str  # such as "a → ä, -er"
    affixes: str  # such as "…er, stem change"

    def apply(self, lemma: str) -> str | None:
        """Return the form that this change gives for `lemma`, or None if it does not apply."""
        return self.change.apply(lemma, self.context)


def extract_form_changes(lemmas: Iterable[str], forms: Iterable[str]) -> list[FormChange]:
    """Return the change from each of `lemmas` to its form in `forms`. The result does not depend on their order."""
    inflections = list(zip(lemmas, forms, strict=True))
    changes = _extract_distinct_changes(frozenset(inflections)) if inflections else {}
    return [changes[inflection] for inflection in inflections]


def label_changes(rows: pd.DataFrame) -> pd.Series:
    """Return the label of the change from `lemma` to `form` in each of `rows`."""
    labels = [change.label for change in extract_form_changes(rows["lemma"], rows["form"])]
    return pd.Series(labels, index=rows.index, dtype=str)


@lru_cache(maxsize=4)  # the types, the missing forms and the controls of one experiment all need them
def _extract_distinct_changes(inflections: frozenset[Inflection]) -> dict[Inflection, FormChange]:
    affix_context = replace(ANY_AFFIX, is_mirrored=_is_mostly_prefixing(inflections))
    context = replace(affix_context, vowels=ChangeContext.from_inflections(inflections, is_ipa=False).vowels)
    words = {word for inflection in inflections for word in inflection}
    segments = {word: affix_context.split_word(remove_stress(word).lower()) or ("",) for word in words}
    citation_length = _measure_citation_ending({segments[lemma] for lemma, _ in inflections})

    changes = {}
    for (lemma, form), pattern in zip(inflections, analyze_inflections(list(inflections)), strict=True):
        if pattern:  # an infix, a reduplication or a template
            pattern_context = replace(context, is_mirrored=False)
            changes[lemma, form] = FormChange(pattern.change, pattern_context, pattern.description, pattern.description)
            continue
        change = Change.extract(lemma, form, context)
        stem = segments[lemma][: citation_length.get(segments[lemma])]
        affixes = _describe_affixes(stem, segments[form], affix_context)
        changes[lemma, form] = FormChange(change, context, change.describe(context), affixes)
    return changes


def _is_mostly_prefixing(inflections: Collection[Inflection]) -> bool:
    prefixing_count = sum(
        count_common_prefix(lemma[::-1], form[::-1]) > count_common_prefix(lemma, form) for lemma, form in inflections
    )
    return prefixing_count >= MIN_PREFIXING_SHARE * len(inflections)


def _measure_citation_ending(lemmas: set[Segments]) -> dict[Segments, int]:
    """Return the stem length of the `lemmas` with the ending that nearly all have, such as the -en of German verbs."""
    counts = Counter(
        lemma[-length:] for lemma in lemmas for length in CITATION_ENDING_LENGTHS if length < len(lemma) - 1
    )
    min_count = max(MIN_CITATION_ENDING_SHARE * len(lemmas), MIN_CITATION_ENDING_COUNT)
    ending = max((ending for ending, count in counts.items() if count >= min_count), key=len, default=())
    return {lemma: len(lemma) - len(ending) for lemma in lemmas if lemma[1:][-len(ending) :] == ending}


def _describe_affixes(stem: Segments, form: Segments, context: ChangeContext) -> str:
    """Return the affixes of the change from `stem` to `form`, and whether it also changes the stem."""

    def join_affixes(prefix: Segments, suffix: Segments) -> str:
        return context.join_segments((*prefix, "…", *suffix))

    change = Change.from_segments(stem, form, context)
    prefix, ending = change.prefix, change.ending
    # New material beyond the length of the replaced material is an affix.
    stem_start = max(len(prefix.new) - len(prefix.old), 0)
    stem_end = len(form) - len(ending.new) + len(ending.old)
    # A changed vowel may be one segment longer or shorter, which moves the stem's last segment.
    devoiced_last = stem[-1].translate(DEVOICING)
    keeps_last_segment = False
    for index in (stem_end, stem_end - 1, stem_end + 1):
        if "".join(form[index - 1 : index]).translate(DEVOICING) == devoiced_last:
            stem_end, keeps_last_segment = index, True
            break
    if stem_start or form[stem_end:]:
        is_stem_intact = form[stem_start:stem_end] in (stem, (*stem[:-1], devoiced_last))
        return join_affixes(form[:stem_start], form[stem_end:]) + ("" if is_stem_intact else ", stem change")
    if keeps_last_segment and not prefix.old:
        return "stem change" if change.operations else "no affix"
    return change.describe(context)  # one affix replaces another
