"""Builds the forms that nobody gave. Without their shares of 0, `rho` would cover only the forms that were chosen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from hf_pasttense.data.experiments.form_changes import FormChange, extract_form_changes, label_changes
from hf_pasttense.data.experiments.form_types import POOLED
from hf_pasttense.data.experiments.rare_answers import MIN_STEM_COUNT
from hf_pasttense.data.lexicons.language import derive_nonce_regularity
from hf_pasttense.morphology.english import REGULAR
from hf_pasttense.morphology.notation import clean_word

# The lemma and form columns of each representation of a stimulus.
WORD_COLUMNS = {"lemma": "form", "written_lemma": "written_form", "spelling": "form_spelling"}


class _Template(NamedTuple):
    """An attested stimulus, with its change in each of the WORD_COLUMNS, or None where that is blank."""

    stimulus_index: int
    changes: tuple[FormChange | None, ...]

    def apply(self, lemmas: Sequence[str]) -> list[str | None]:
        """Return the form for each of `lemmas`: None if its change does not apply, and "" if it has none."""
        return [
            change.apply(lemma) if lemma and change else "" for lemma, change in zip(lemmas, self.changes, strict=True)
        ]


def build_missing_forms(stimuli: pd.DataFrame, is_english: bool) -> pd.DataFrame:
    """Return a stimulus for each type that an item lacks, made by the type's most frequent change that applies.

    Args:
        stimuli: A table with WORD_COLUMNS, `features`, `type`, `item`, `is_listed` and `is_attested`. A type is
            added only under the features for which it is attested.
        is_english: Whether a new form must be as regular or irregular as its model, so that it has the right allomorph.
    """
    listed = stimuli[stimuli["is_listed"]]
    attested = listed[listed["is_attested"] & (listed["type"] != POOLED)].sort_values(["lemma", "form"])
    if attested.empty:
        return stimuli[:0]
    templates = _collect_templates(attested)
    types_by_features = attested.groupby("features")["type"].agg(lambda types: sorted(set(types))).to_dict()
    existing_types = set(zip(listed["item"], listed["type"], strict=True))
    existing_forms = set(zip(listed["item"], listed["form"], strict=True))

    def generate_candidates() -> Iterator[tuple]:
        items = stimuli.drop_duplicates("item")[["item", "features", *WORD_COLUMNS]]
        for index, item, features, *lemmas in items.itertuples():
            for form_type in types_by_features.get(features, ()):
                for template in () if (item, form_type) in existing_types else templates[form_type]:
                    forms = template.apply(lemmas)
                    if None not in forms and (item, forms[0]) not in existing_forms:
                        yield index, template.stimulus_index, form_type, *forms

    new_columns = ["type", *WORD_COLUMNS.values()]
    candidates = pd.DataFrame(generate_candidates(), columns=["index", "template", *new_columns])
    missing = stimuli.loc[candidates["index"]].reset_index(drop=True).assign(**candidates[new_columns])
    if is_english and len(missing):
        missing = missing[_match_regularity(missing, stimuli.loc[candidates["template"]])]
    missing = missing.drop_duplicates(["item", "type"]).drop_duplicates(["item", "form"])
    return missing.assign(is_listed=True, is_attested=False)


def _collect_templates(attested: pd.DataFrame) -> dict[str, list[_Template]]:
    """Return the distinct changes of each type in `attested` that several stems make, most frequent first."""
    changes = []
    for lemma, form in WORD_COLUMNS.items():
        words = attested[(attested[[lemma, form]] != "").all(axis=1)]
        by_index = dict(zip(words.index, extract_form_changes(words[lemma], words[form]), strict=True))
        changes.append(list(map(by_index.get, attested.index)))
    labels = label_changes(attested)
    stem_counts = attested["lemma"].groupby([attested["type"], labels]).transform("nunique")
    is_eligible = (stem_counts >= MIN_STEM_COUNT) | (attested["type"] == REGULAR)
    rows = zip(stem_counts, attested.index, attested["type"], zip(*changes, strict=True), is_eligible, strict=True)
    templates: dict[str, dict[tuple, _Template]] = defaultdict(dict)
    for _, index, form_type, row_changes, is_used in sorted(rows, key=lambda row: -row[0]):
        if is_used:
            key = tuple(form_change and form_change.change for form_change in row_changes)
            templates[form_type].setdefault(key, _Template(index, row_changes))
    return defaultdict(list, {form_type: list(by_key.values()) for form_type, by_key in templates.items()})


def _match_regularity(candidates: pd.DataFrame, templates: pd.DataFrame) -> pd.Series:
    """Return a mask of the `candidates` that have the regularity of their `templates` in each representation."""
    is_match = pd.Series(True, index=candidates.index)
    for columns in map(list, WORD_COLUMNS.items()):
        words = pd.concat([candidates[columns], templates[columns]], ignore_index=True).map(clean_word)
        words = words.set_axis(["lemma", "form"], axis=1)
        distinct = words[(words != "").all(axis=1)].drop_duplicates()
        if len(distinct):
            labels = words.merge(distinct.assign(label=derive_nonce_regularity(distinct, True)), how="left")["label"]
            new_labels, template_labels = labels.fillna("").to_numpy().reshape(2, -1)
            is_match &= (new_labels == template_labels) | (new_labels == "")
    return is_match
