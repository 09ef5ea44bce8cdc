"""The conformance test for built-in and user-defined learners."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_pasttense.data.lexicons.axes import TYPEBOTH
from hf_pasttense.data.lexicons.training_data import TrainingData
from hf_pasttense.errors import InputError
from hf_pasttense.learners.base import ConfigurationContext, Learner
from hf_pasttense.learners.registry import LearnerName, find_learner
from hf_pasttense.morphology.english import IRREGULAR, REGULAR, build_regular_past, derive_verb_class
from hf_pasttense.morphology.notation import IPA
from hf_pasttense.morphology.pairs import Pair, Stem

LEMMAS = [onset + rhyme for onset in ("b", "kl", "fr", "st", "m") for rhyme in ("ɪk", "æp", "ʌg", "ɛb", "ɪŋ")]
FORMS = [lemma[:-2] + "æŋ" if lemma.endswith("ŋ") else build_regular_past(lemma) for lemma in LEMMAS]
TEST_STEMS = [Stem("frɪb"), Stem("mɪp"), Stem("bɪk")]
TEST_PAIRS = [Pair(stem.lemma, stem.lemma + suffix) for stem in TEST_STEMS for suffix in ("t", "d", "ɪd")]
TOLERANCE = 1e-3
STORED_FORM_THRESHOLD = len(FORMS) / 5  # fewer forms than this may occur in a saved file by chance

Check = tuple[str, bool]  # a requirement, and whether the learner meets it


def check_learner(learner: LearnerName, **settings: object) -> None:
    """Fit a learner to a small lexicon, and check it against the `Learner` interface.

    Args:
        learner: A subclass of `Learner`, its registered name, or "FILE.py:CLASS".
        **settings: The learner's recipe keys.

    Raises:
        InputError: For the first requirement that the learner violates.
    """
    entry = find_learner(learner)
    data = _build_training_data()
    resolved_settings = entry.learner_class.resolve_settings(
        settings, ConfigurationContext(TYPEBOTH, True, lambda: data)
    )
    fitted, refitted, unfitted = (entry.learner_class.create(resolved_settings, notation=IPA) for _ in range(3))
    fitted.fit_with_seed(data.words)
    refitted.fit_with_seed(data.words)
    scores = fitted.compute_scores(TEST_PAIRS)

    # Generators, so that no check runs after the first violation.
    for checks in (
        _check_scoring(fitted, refitted, scores),
        _check_inflection(fitted),
        _check_grammar(fitted),
        _check_tuning(fitted, data, scores),
        _check_storage(fitted, unfitted, scores),
    ):
        for requirement, is_met in checks:
            if not is_met:
                raise InputError(f"{entry.name} violates a requirement of the Learner interface: {requirement}.")


def _build_training_data() -> TrainingData:
    columns = {
        "lemma": LEMMAS,
        "form": FORMS,
        "regularity": [IRREGULAR if lemma.endswith("ŋ") else REGULAR for lemma in LEMMAS],
        "frequency": list(range(len(LEMMAS), 0, -1)),
        "verb_class": list(map(derive_verb_class, LEMMAS, FORMS)),
        "spelling": LEMMAS,
        "form_spelling": FORMS,
    }
    return TrainingData.from_dataset(Dataset.from_dict(columns), Learner.seed)


def _check_scoring(fitted: Learner, refitted: Learner, scores: Sequence[float]) -> Iterator[Check]:
    unbatched_scores = [fitted.compute_scores([pair])[0] for pair in TEST_PAIRS]
    yield "a score does not depend on the other pairs", _is_close(unbatched_scores, scores)
    yield "one seed gives one result", _is_close(refitted.compute_scores(TEST_PAIRS), scores)


def _check_inflection(fitted: Learner) -> Iterator[Check]:
    fitted.set_training_pairs(map(Pair, LEMMAS, FORMS))
    for stem, hypotheses in zip(TEST_STEMS, fitted.predict_hypotheses(TEST_STEMS, 5), strict=True):
        scores = [hypothesis.log_probability for hypothesis in hypotheses]
        pairs = [Pair(stem.lemma, hypothesis.form) for hypothesis in hypotheses]
        yield "`inflect` agrees with `score`", _is_close(scores, fitted.compute_scores(pairs))
        yield "`inflect` gives the best form first", _is_close(scores, sorted(scores, reverse=True))
        if fitted.gives_probabilities:
            yield "its probabilities add up to 1 at most", np.exp(scores).sum() <= 1 + TOLERANCE


def _check_grammar(fitted: Learner) -> Iterator[Check]:
    table = fitted.collect_grammar()
    if table is not None:
        cells = (cell for row in table.to_record()["rows"] for cell in row)
        yield "`grammar` gives only text and numbers", all(isinstance(cell, str | int | float | None) for cell in cells)


def _check_tuning(fitted: Learner, data: TrainingData, scores: Sequence[float]) -> Iterator[Check]:
    """Check `search_space`, and that `reconfigure` with the last value of each key is equivalent to refitting."""
    learner_class = type(fitted)
    search_space = fitted.search_space
    yield "each key of `search_space` is a setting", set(search_space) <= set(learner_class.list_setting_names())
    yield "each key of `search_space` has values", all(search_space.values())
    values = {key: candidates[-1] for key, candidates in search_space.items()}
    reconfigured = fitted.reconfigure(values) if values else None
    if reconfigured is not None:
        yield "`reconfigure` leaves the original unchanged", _is_close(fitted.compute_scores(TEST_PAIRS), scores)
        refitted = learner_class.create(fitted.copy_with_settings(values).settings, notation=IPA)
        refitted.fit_with_seed(data.words)
        expected_scores = refitted.compute_scores(TEST_PAIRS)
        yield "`reconfigure` agrees with `fit`", _is_close(reconfigured.compute_scores(TEST_PAIRS), expected_scores)


def _check_storage(fitted: Learner, unfitted: Learner, scores: Sequence[float]) -> Iterator[Check]:
    learner_class = type(fitted)
    if learner_class.save is Learner.save and learner_class.load is Learner.load:
        return
    yield "it has both `save` and `load`, or neither", learner_class.can_save()
    with tempfile.TemporaryDirectory() as directory:
        fitted.save(Path(directory))
        restored = unfitted.restore_from(Path(directory))
        is_restored = _is_close(restored.compute_scores(TEST_PAIRS), scores)
        content = b"".join(path.read_bytes() for path in Path(directory).rglob("*") if path.is_file())
    yield "it scores the same after loading", is_restored
    stored_form_count = sum(form.encode() in content or json.dumps(form)[1:-1].encode() in content for form in FORMS)
    yield "it says so if it stores words", learner_class.stores_words or stored_form_count < STORED_FORM_THRESHOLD


def _is_close(actual: Sequence[float], expected: Sequence[float]) -> bool:
    return np.allclose(actual, expected, atol=TOLERANCE)
