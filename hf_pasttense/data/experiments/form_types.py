"""Derives the `type` of nonce forms. A correlation across types would mostly measure which type people prefer."""

import logging

import pandas as pd

from hf_pasttense.data.experiments.form_changes import extract_form_changes, label_changes
from hf_pasttense.data.lexicons.language import derive_nonce_regularity
from hf_pasttense.morphology.notation import ENGLISH

logger = logging.getLogger(__name__)

POOLED = "other (pooled)"
MIN_FORMS_PER_TYPE = 4
MAX_EXCEPTION_SHARE = 0.15  # of the stems of a type, that may have two forms of it before it is split
MIN_STEM_SHARE_PER_TYPE = 0.02  # in a large experiment, a few stems share a typing error by chance


def describes_forms(rows: pd.DataFrame) -> bool:
    """Return True if the `type` of `rows` is a property of the form, and not of the stem or of the trial."""
    types = rows["type"]
    stem_keys = [rows["lemma"], rows["features"]]
    varies_within_form = (types.groupby([*stem_keys, rows["form"]]).nunique() > 1).any()
    return not varies_within_form and bool((types.groupby(stem_keys).nunique() > 1).any())


def assign_types(rows: pd.DataFrame, name: str, language: str | None, is_english_past: bool) -> pd.Series:
    """Return a type for each of `rows`, such that no two forms of one stem share one, other than POOLED.

    A blank `type` is derived: by regularity for English pasts, and otherwise from the form's affixes. A type in which
    two forms compete is split, first by the derived types and then by change, unless that is so for few stems.

    Args:
        rows: A table with `lemma`, `form`, `features`, `type` and `is_attested`. A form that is not attested, as it
            has a share of 0, does not affect the types of the others.
        name: The experiment's name, for notices.
        language: The language code of the forms, if known.
        is_english_past: Whether the forms are known to be English past tenses.
    """
    stated_types = _pool_exceptions(rows, rows["type"])
    is_blank = stated_types == ""
    is_split = _find_conflicts(rows, stated_types) & ~is_blank
    if not (is_blank | is_split).any():
        return _pool_unattested_rivals(rows, stated_types)

    regularity = derive_nonce_regularity(rows, is_english_past) if language == ENGLISH else None
    affixes = [change.affixes for change in extract_form_changes(rows["lemma"], rows["form"])]
    derived_types = pd.Series(affixes, index=rows.index) if regularity is None else regularity
    criterion = "changes" if regularity is None else "regularity"
    if is_blank.any():
        logger.info(f"{name}: the types of its forms are derived from their {criterion}.")
    if is_split.any():
        names = ", ".join(map(repr, sorted(set(stated_types[is_split]))))
        logger.warning(f"{name}: forms of one stem share the type {names}, so it is split by their {criterion}.")

    # A derived type must not coincide with one of the user's.
    types = stated_types if is_blank.all() else stated_types.mask(is_blank, "untyped")
    types = types.mask((is_blank | is_split) & (types != derived_types), join_labels(types, derived_types))
    types = _pool_exceptions(rows, types)
    has_conflict = _find_conflicts(rows, types)
    types = types.mask(has_conflict, join_labels(types, label_changes(rows)))
    may_be_pooled = has_conflict | ((is_blank | is_split) & (regularity is None))
    return _pool_unattested_rivals(rows, types.mask(_find_rare_types(rows, types, may_be_pooled), POOLED))


def add_rival_types(types: pd.Series, items: pd.Series) -> pd.Series:
    """Split the `types` of a choice whose rivals differ between `items`, because a share depends on the rivals."""
    options = pd.DataFrame({"type": types, "item": items})
    types_by_item = options.drop_duplicates().groupby("item")["type"].agg(sorted).to_dict()
    rivals = [
        " and ".join(rival for rival in types_by_item[item] if rival != form_type).replace(POOLED, "others")
        for form_type, item in zip(types, items, strict=True)
    ]
    options["rivals"] = rivals
    has_several_rivals = (options.groupby("type")["rivals"].transform("nunique") > 1) & (types != POOLED)
    return types.mask(has_several_rivals, types + " against " + options["rivals"].replace("", "nothing"))


def join_labels(first: pd.Series, second: pd.Series) -> pd.Series:
    """Join `first` and `second` with a comma, where neither is blank."""
    return (first + ", " + second).str.removeprefix(", ").str.removesuffix(", ")


def _count_rivals(rows: pd.DataFrame, types: pd.Series, mask: pd.Series | bool) -> pd.Series:
    """Return, for each of `rows`, how many forms in `mask` its stem has of its type."""
    forms = rows["form"].where(pd.Series(mask, index=rows.index))
    return forms.groupby([rows["lemma"], rows["features"], types]).transform("nunique")


def _find_conflicts(rows: pd.DataFrame, types: pd.Series) -> pd.Series:
    """Return a mask of the `types` that have two attested forms of one stem."""
    return types.isin(set(types[_count_rivals(rows, types, rows["is_attested"]) > 1]) - {POOLED})


def _pool_exceptions(rows: pd.DataFrame, types: pd.Series) -> pd.Series:
    """In the `types` where few stems have competing forms, pool those of these that make the less frequent change."""
    has_rival = (_count_rivals(rows, types, rows["is_attested"]) > 1) & rows["is_attested"] & (types != "")
    lemmas = rows["lemma"].where(rows["is_attested"])
    stem_counts, conflict_counts = (
        lemmas.where(mask).groupby(types).transform("nunique") for mask in (lemmas.notna(), has_rival)
    )
    is_exception = has_rival & (conflict_counts <= MAX_EXCEPTION_SHARE * stem_counts)
    if not is_exception.any():
        return types
    change_counts = lemmas.groupby([types, label_changes(rows)]).transform("nunique")
    ranked = rows.assign(type=types, count=-change_counts)[is_exception].sort_values(["count", "form"])
    first_forms = ranked.groupby(["lemma", "features", "type"])["form"].transform("first")
    return types.mask(rows.index.isin(ranked.index[ranked["form"] != first_forms]), POOLED)


def _pool_unattested_rivals(rows: pd.DataFrame, types: pd.Series) -> pd.Series:
    return types.mask(~rows["is_attested"] & (_count_rivals(rows, types, True) > 1), POOLED)


def _find_rare_types(rows: pd.DataFrame, types: pd.Series, may_be_pooled: pd.Series) -> pd.Series:
    """Return a mask of the `types` that are attested for few stems, if there are several such types."""
    stem_counts = rows["lemma"].where(rows["is_attested"]).groupby(types).transform("nunique")
    total_count = rows["lemma"].nunique()
    min_count = max(min(MIN_FORMS_PER_TYPE, total_count), MIN_STEM_SHARE_PER_TYPE * total_count)
    is_rare = may_be_pooled & (stem_counts < min_count)
    return is_rare & (types[is_rare].nunique() > 1)
