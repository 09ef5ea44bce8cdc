"""Finds the productions that are too rare to be forms of the experiment, such as typing errors."""

import pandas as pd

from hf_pasttense.data.experiments.form_changes import label_changes
from hf_pasttense.morphology.notation import clean_word

MIN_COMMON_SHARE = 0.05  # of a stem's answers
MIN_STEM_COUNT = 3  # that a change must apply to, for its answers to count as more than typing errors
STEM_KEYS = ["lemma", "features"]


def find_rare_productions(trials: pd.DataFrame) -> pd.Series:
    """Return a mask of the `trials` whose form is infrequent for its stem, and whose change applies to few stems.

    The `value` of a trial is 1 for an answer, or else a count or a share.
    """
    forms = trials.groupby([*STEM_KEYS, "form"], sort=False)["value"].sum().reset_index()
    amounts = forms["value"]
    shares = amounts / amounts.groupby([forms[key] for key in STEM_KEYS]).transform("sum").clip(lower=1)
    is_single_answer = (amounts == 1) & (trials["is_answer"].any() or amounts.max() > 1)
    is_common = (shares >= MIN_COMMON_SHARE) & ~is_single_answer
    changes = label_changes(forms[["lemma", "form"]].map(clean_word))
    stem_counts = forms["lemma"].where(amounts > 0).groupby(changes).transform("nunique")
    forms["is_rare"] = (amounts > 0) & ~is_common & (stem_counts < MIN_STEM_COUNT)
    is_rare = trials[[*STEM_KEYS, "form"]].merge(forms, how="left")["is_rare"]
    return is_rare.set_axis(trials.index)
