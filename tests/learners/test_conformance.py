import math
import random
from typing import ClassVar

import pytest
from support import TINY

from hf_pasttense import Evidence, InputError, Learner, check_learner
from hf_pasttense.learners.registry import discover_built_in_learners, find_learner
from hf_pasttense.runs.spec import accepts_setting

SHORT_TRAINING = TINY | {"max_steps": 20, "warmup_steps": 2}


@pytest.mark.parametrize(
    "name", sorted(discover_built_in_learners().keys() - {"language_model"})
)  # which has its own test
def test_every_built_in_learner_conforms(name):
    settings = SHORT_TRAINING | {"parts": [{"learner": "gcm"}, {"learner": "lstm", "members": 2, "temperature": 2}]}
    assert (
        check_learner(
            name, **{key: value for key, value in settings.items() if accepts_setting(find_learner(name), key)}
        )
        is None
    )


class LengthLearner(Learner):
    def fit(self, words):
        self.forms = list(words["form"])

    def score(self, pairs):
        return [-len(pair.form) for pair in pairs]


class WrongScoreCount(LengthLearner):
    def score(self, pairs):
        return [0]


class NanScores(LengthLearner):
    def score(self, pairs):
        return [math.nan for _ in pairs]


class BatchDependentScores(LengthLearner):
    def score(self, pairs):
        return [-len(pairs) for _ in pairs]


class Unseeded(LengthLearner):
    def fit(self, words):
        self.bias = random.SystemRandom().random() * 500

    def score(self, pairs):
        return [-self.bias for _ in pairs]


class UnnormalizedProbabilities(LengthLearner):
    gives_probabilities = True

    def score(self, pairs):
        return [0 for _ in pairs]


class UndeclaredWordStorage(LengthLearner):
    stores_words = False

    def save(self, directory):
        (directory / "forms.txt").write_text(" ".join(self.forms), encoding="utf-8")

    def load(self, directory):
        pass


class RaggedGrammar(LengthLearner):
    def grammar(self):
        return Evidence("Forms", "", ["form", "length"], [[form] for form in self.forms])


class UnknownSearchKey(LengthLearner):
    search_space: ClassVar = {"smoothing": [1, 2]}


class MutatingReconfiguration(LengthLearner):
    class Settings(Learner.Settings):
        scale: float = 1

    search_space: ClassVar = {"scale": [1, 2]}

    def score(self, pairs):
        return [-self.settings.scale * len(pair.form) for pair in pairs]

    def reconfigure(self, values):
        self.settings = self.Settings(**values)
        return self


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (WrongScoreCount, "one number for each pair"),
        (NanScores, "gave nan"),
        (BatchDependentScores, "does not depend on the other pairs"),
        (Unseeded, "one seed gives one result"),
        (UnnormalizedProbabilities, "add up to 1"),
        (UndeclaredWordStorage, "stores words"),
        (RaggedGrammar, "gave the row"),
        (UnknownSearchKey, "each key of `search_space` is a setting"),
        (MutatingReconfiguration, "leaves the original unchanged"),
        (Learner, "lacks the method fit and the method score"),
    ],
)
def test_violated_requirement_is_reported(learner, message):
    with pytest.raises(InputError, match=message):
        check_learner(learner)
