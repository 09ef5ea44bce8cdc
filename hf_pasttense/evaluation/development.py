"""Measures of a learner during training: learning curves, and over-regularisation (went, goed, went) by stage."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.training_data import TrainingData
from hf_pasttense.evaluation.accuracy import VARIANT_SEPARATOR, list_stems, merge_variants
from hf_pasttense.learners.base import Learner
from hf_pasttense.morphology.changes import SUFFIX_ONLY, Change
from hf_pasttense.morphology.english import IRREGULAR, REGULAR, REGULARITIES
from hf_pasttense.runs.record import DevelopmentSummary

CORRECT, OVER_REGULARISED, WRONG, UNKNOWN = "ROx."  # the symbols of a word's path through the stages
U_SHAPE = re.compile(f"{CORRECT}.*{OVER_REGULARISED}.*{CORRECT}")
ANY_RELAPSE = re.compile(f"{CORRECT}.*[{OVER_REGULARISED}{WRONG}].*{CORRECT}")
SPLITS = ("train", "test")
MAX_PROBED_COUNT = 200  # words of each regularity in each split, for a learning curve
MAX_OBSERVED_REGULAR_COUNT = 100  # regular words in each split, at each stage


class _AnswerGrader:
    """Decodes the words of `snapshot`, and grades each answer as CORRECT, OVER_REGULARISED or WRONG."""

    def __init__(self, snapshot: LexiconSnapshot) -> None:
        words = pd.DataFrame(snapshot.columns)
        self.items_by_split = {split: merge_variants(words[words["split"] == split]) for split in SPLITS}
        regulars = words[words["regularity"] == REGULAR]
        # A regular form is no error for a word that also has one, or whose homophone has one (write, right).
        self.regular_lemmas = set(regulars.loc[regulars["split"] == "train", "lemma"])
        inflections = zip(regulars["lemma"], regulars["form"], strict=True)
        change_counts = Counter(Change.extract(lemma, form, SUFFIX_ONLY) for lemma, form in inflections)
        self.regular_changes = {change for change, count in change_counts.items() if count > 1}

    def grade_answers(self, items: pd.DataFrame, answers: Sequence[str]) -> pd.DataFrame:
        """Return `items` with the columns `answer` and `grade`."""
        items = items.assign(answer=answers)
        return items.assign(grade=list(map(self._grade_answer, items["answer"], items["lemma"], items["form"])))

    def _grade_answer(self, answer: str, lemma: str, forms: Sequence[str]) -> str:
        if answer in forms:
            return CORRECT
        changes = {Change.extract(base, answer, SUFFIX_ONLY) for base in (lemma, *forms)}  # "goed" or "wented"
        return OVER_REGULARISED if changes & self.regular_changes else WRONG


class LearningProbe:
    """Computes one point of a learning curve, on a fixed sample of the words of `snapshot`."""

    def __init__(self, snapshot: LexiconSnapshot) -> None:
        self.grader = _AnswerGrader(snapshot)
        tables = [items.assign(split=split) for split, items in self.grader.items_by_split.items()]
        shuffled = pd.concat(tables, ignore_index=True).sample(frac=1, random_state=0)
        self.items = shuffled.groupby(["split", "regularity"]).head(MAX_PROBED_COUNT)

    def __call__(self, learner: Learner) -> dict[str, float | None]:
        """Return the greedy accuracy by split and regularity, and the over-regularised share of trained irregulars."""
        items = self.grader.grade_answers(self.items, _decode_greedily(learner, self.items))
        figures = {}
        for split in SPLITS:
            for regularity in REGULARITIES:
                grades = items.loc[(items["split"] == split) & (items["regularity"] == regularity), "grade"]
                figures[f"{split}_{regularity}"] = _compute_share(grades == CORRECT)
        irregulars = items[(items["split"] == "train") & (items["regularity"] == IRREGULAR)]
        irregulars = irregulars[~irregulars["lemma"].isin(self.grader.regular_lemmas)]
        return figures | {"over_regularised": _compute_share(irregulars["grade"] == OVER_REGULARISED)}


class DevelopmentObserver:
    """Tests a learner after each stage of `data`, on every irregular that it knows and on a sample of regulars."""

    def __init__(self, data: TrainingData, snapshot: LexiconSnapshot) -> None:
        self.vocabulary_sizes = list(map(len, data.stages))
        self.grader = _AnswerGrader(snapshot)
        trained, unseen = self.grader.items_by_split.values()
        words = data.lexicon.verbs
        trained = trained.assign(
            rank=trained["lemma"].map({lemma: rank for rank, lemma in enumerate(data.stages[-1])}),
            frequency=trained["lemma"].map(words["frequency"].astype(float).fillna(1).groupby(words["lemma"]).sum()),
        )
        # As in Marcus et al. (1992), a verb with an unchanged or a regular past cannot be over-regularised.
        is_unchanged = np.array([item.lemma in item.form for item in trained.itertuples()], dtype=bool)
        is_eligible = ~trained["lemma"].isin(self.grader.regular_lemmas) & ~is_unchanged
        regulars = trained[trained["regularity"] == REGULAR].sort_values("rank")
        stride = math.ceil(max(len(regulars), 1) / MAX_OBSERVED_REGULAR_COUNT)
        groups = {
            IRREGULAR: trained[(trained["regularity"] == IRREGULAR) & is_eligible].sort_values("rank"),
            REGULAR: regulars.iloc[::stride],
            "unseen": unseen[unseen["regularity"] == REGULAR].head(MAX_OBSERVED_REGULAR_COUNT).assign(rank=-1),
        }
        self.items = pd.concat([items.assign(group=name) for name, items in groups.items()], ignore_index=True)

    def __call__(self, learner: Learner, stage: int) -> list[str]:
        """Return the greedy answers of `learner` to the items of the stage with the index `stage`."""
        return _decode_greedily(learner, self.select_items(stage))

    def select_items(self, stage: int) -> pd.DataFrame:
        """Return the unseen items, and those that are in the vocabulary at `stage`."""
        return self.items[self.items["rank"] < self.vocabulary_sizes[stage]]

    def summarize_stages(self, answers_by_stage: Sequence[Sequence[str]]) -> tuple[DevelopmentSummary, pd.DataFrame]:
        """Return the figures of each stage, and a row for each irregular with its path and its answers."""
        paths = self.items.loc[self.items["group"] == IRREGULAR, ["spelling", "lemma", "features", "form"]]
        paths = paths.assign(form=paths["form"].map(VARIANT_SEPARATOR.join), path="")
        stages, answer_columns = [], {}
        for stage, answers in enumerate(answers_by_stage):
            items = self.grader.grade_answers(self.select_items(stage), answers)
            stages.append({"words": self.vocabulary_sizes[stage], **_summarize_stage(items)})
            paths["path"] += items["grade"].reindex(paths.index, fill_value=UNKNOWN)
            answer_columns[f"stage_{stage + 1}"] = items["answer"].reindex(paths.index)
        paths["u_shaped"] = paths["path"].str.contains(U_SHAPE)
        paths["right_wrong_right"] = paths["path"].str.contains(ANY_RELAPSE)
        development = DevelopmentSummary(
            stages=stages,
            irregulars=len(paths),
            u_shaped=int(paths["u_shaped"].sum()),
            right_wrong_right=int(paths["right_wrong_right"].sum()),
        )
        return development, paths.join(pd.DataFrame(answer_columns))


def _summarize_stage(items: pd.DataFrame) -> dict[str, int | float | None]:
    irregulars = items[items["group"] == IRREGULAR]
    marked = irregulars[irregulars["grade"] != WRONG]
    is_over_regularised = marked["grade"] == OVER_REGULARISED
    figures = {
        "irregulars": len(irregulars),
        "over_regularisation": _compute_share(is_over_regularised),
        "over_regularisation_by_token": _compute_share(is_over_regularised, marked["frequency"]),
    }
    for group in (IRREGULAR, REGULAR, "unseen"):
        figures[f"{group}_right"] = _compute_share(items.loc[items["group"] == group, "grade"] == CORRECT)
    return figures


def _decode_greedily(learner: Learner, items: pd.DataFrame) -> list[str]:
    return [answer.form for answer in learner.predict_answers(list_stems(items), beam_size=1)]


def _compute_share(flags: pd.Series, weights: pd.Series | None = None) -> float | None:
    return float(np.average(flags, weights=weights)) if len(flags) else None
