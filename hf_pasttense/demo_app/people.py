"""The experiments that suit a model, and their participants' responses to a word."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any, NamedTuple

import pandas as pd

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import CHOICE, PRODUCTION, RATING, Experiment
from hf_pasttense.data.experiments.named import get_named_experiment, get_whole_experiments
from hf_pasttense.data.experiments.reader import load_experiment
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.spelling import Speller
from hf_pasttense.errors import DataUnavailableError, InputError, suppress_notices
from hf_pasttense.morphology.notation import IPA_LETTER
from hf_pasttense.runs.directory import RunDirectory


class NonceWord(NamedTuple):
    """A stem of an experiment, in the model's notation."""

    lemma: str
    features: str
    spelling: str


def find_experiments(model: Any, snapshot: LexiconSnapshot, features: str) -> tuple[list[Experiment], list[str]]:
    """Return the experiments that suit `snapshot`, and the names of those in its language that cannot be downloaded.

    They are the named experiments whose words the model can read, and the one on which the run `model` was evaluated.
    """
    experiments, unavailable_names = [], []
    for name, named in get_whole_experiments().items():
        if named.language != snapshot.language:
            continue
        try:
            with suppress_notices():
                experiments.append(load_experiment(name, snapshot))
        except DataUnavailableError:
            unavailable_names.append(name)
        except InputError:  # it is in another notation, or has other features
            continue
    stored = _read_stored_experiment(model)
    if stored is None or any(stored.name.startswith(experiment.name) for experiment in experiments):
        return experiments, unavailable_names
    if get_named_experiment(stored.name):  # the original also has spellings
        with suppress(InputError):
            stored = load_experiment(stored.name, snapshot, None, features)
    return [stored, *experiments], [name for name in unavailable_names if name != stored.name]


def _read_stored_experiment(model: Any) -> Experiment | None:
    """Return the mean responses on which the run `model` was evaluated after training, or None."""
    if not isinstance(model, str | PathLike):
        return None
    try:
        fit = RunDirectory.open(model).read_fit()
    except InputError:
        return None
    if fit is None or fit.forms is None:
        return None
    return Experiment(fit.figures.data, fit.forms, len(fit.forms))


class HumanResponses:
    """The responses of one `experiment`, by word. `speller` supplies the spellings that it lacks."""

    def __init__(self, experiment: Experiment, speller: Speller) -> None:
        self.name = experiment.name
        self._speller = speller
        self._is_choice = CHOICE in experiment.responses
        self._rating_label = _describe_rating_scale(experiment)
        forms = experiment.forms
        for column, written_column in (("spelling", "written_lemma"), ("form_spelling", "written_form")):
            forms = forms.assign(**{column: _get_spellings(forms, column, written_column)})
        spellings = {
            lemma: speller.spell(lemma, spelling=spelling) or ""
            for lemma, spelling in dict.fromkeys(zip(forms["lemma"], forms["spelling"], strict=True))
        }
        self._forms = forms.assign(spelling=forms["lemma"].map(spellings), item=forms.get("item", forms["features"]))
        stems = self._forms[list(NonceWord._fields)].drop_duplicates()
        self.words = [NonceWord(*row) for row in stems.to_numpy().tolist()]

    def find_responses(self, text: str, lemma: str, features: str) -> list[Record]:
        """Return a record for each item whose stem is `lemma`, or else is spelled `text`, in upper or lower case.

        Items with other `features` are returned only if none has these.
        """
        forms = self._forms
        rows = forms[forms["lemma"] == lemma]
        if rows.empty:
            rows = forms[forms["spelling"].str.casefold() == text.casefold()]
        if (rows["features"] == features).any():
            rows = rows[rows["features"] == features]
        return [self._describe_item(item_rows) for _, item_rows in rows.groupby("item", sort=False)]

    def _describe_item(self, rows: pd.DataFrame) -> Record:
        lemma, features, spelling = rows.iloc[0][list(NonceWord._fields)]
        rows = rows.sort_values([PRODUCTION, RATING], ascending=False, kind="stable")
        has_shares = bool(rows[PRODUCTION].notna().any())
        if has_shares and not self._is_choice:
            rows = rows[(rows[PRODUCTION] > 0) | rows[RATING].notna()]
        *percentages, remainder = round_to_percentages(rows[PRODUCTION].fillna(0).tolist())
        records = rows.astype(object).where(rows.notna(), None).to_dict("records")
        forms = [
            {
                "form": row["form"],
                "spelling": row["form_spelling"] or self._speller.spell(lemma, row["form"], spelling),
                "share": row[PRODUCTION],
                "percentage": percentage,
                "rating": row[RATING],
            }
            for row, percentage in zip(records, percentages, strict=True)
        ]
        return {
            "experiment": self.name,
            "lemma": lemma,
            "features": features,
            "spelling": spelling,
            "forms": forms,
            "is_choice": self._is_choice,
            "has_shares": has_shares,
            "remainder": remainder if has_shares else 0,
            "rating_label": self._rating_label if rows[RATING].notna().any() else None,
        }


def round_to_percentages(shares: Sequence[float]) -> list[int]:
    """Return `shares`, followed by what they leave of 1, as whole percentages that keep their total."""
    exact = [100 * share for share in (*shares, max(1 - sum(shares), 0))]
    percentages = [int(value) for value in exact]
    by_fraction = sorted(range(len(exact)), key=lambda index: percentages[index] - exact[index])
    for index in by_fraction[: round(sum(exact)) - sum(percentages)]:
        percentages[index] += 1
    return percentages


def _get_spellings(forms: pd.DataFrame, column: str, written_column: str) -> pd.Series:
    """Return `column` of `forms`. If that is empty and the experiment is in spelling, return `written_column`."""
    spellings = forms.get(column, pd.Series("", forms.index)).fillna("")
    if spellings.any() or written_column not in forms:
        return spellings
    written_words = forms[written_column]
    is_spelled = all(word.isalpha() and not IPA_LETTER.search(word) for word in forms["written_lemma"])
    return written_words if is_spelled and (forms["written_lemma"] != forms["lemma"]).any() else spellings


def _describe_rating_scale(experiment: Experiment) -> str:
    """Return the scale of a named `experiment`, or else the range of its ratings."""
    named = get_named_experiment(experiment.name)
    if named and named.rating_scale:
        return "on a scale from {} to {}".format(*named.rating_scale)
    responses = experiment.responses.get(RATING)
    ratings = pd.Series(responses.value) if responses else experiment.forms[RATING]
    if not (ratings.dropna() % 1 == 0).all():
        return f"where the experiment's lowest is {ratings.min():.1f} and its highest {ratings.max():.1f}"
    return f"on a scale that they used from {ratings.min():.3g} to {ratings.max():.3g}"
