"""Accuracy on real words: by regularity, class and relation to the training words, of the labels, and by error type."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import contains

import pandas as pd

from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.evaluation.error_types import ERROR_TYPES, ErrorClassifier
from hf_pasttense.learners.base import Learner
from hf_pasttense.learners.hypotheses import BEAM_SIZE, Hypothesis
from hf_pasttense.morphology.english import IRREGULAR, REGULARITIES
from hf_pasttense.morphology.pairs import Stem
from hf_pasttense.morphology.structure import assign_families
from hf_pasttense.runs.record import AugmentationOverlap, DataReference, EvaluationRecord, GroupAccuracy, UnseenSymbols

LABEL_KINDS = ["regularity", "verb_class"]
LEMMA_GROUPS = {"seen": "lemma seen in training", "unseen": "lemma unseen"}
RELATIVE_GROUPS = {"with_relative": "irregular, relative in training", "without_relative": "irregular, no relative"}
VARIANT_SEPARATOR = " | "  # between the correct forms of one item
EMPTY_COLUMNS = ["lemma", "form", "regularity", "prediction", "correct", "in_training", "relative_in_training"]

_assign_cached_families = lru_cache(maxsize=4)(assign_families)  # the runs of a study share their words


def evaluate_test(
    learner: Learner, snapshot: LexiconSnapshot, test_name: str, words: pd.DataFrame, beam_size: int = BEAM_SIZE
) -> tuple[EvaluationRecord, pd.DataFrame]:
    """Return the accuracy of `learner` on the test `words`, and a row of predictions for each item.

    The figures that relate items to the training words are None if `snapshot` has no words.
    """
    groups = ("all", *REGULARITIES)
    figures = EvaluationRecord(
        data=DataReference(name=snapshot.data),
        test_data=test_name,
        beam_size=None,
        counts=dict.fromkeys((*groups, "in_training"), 0),
        accuracy=dict.fromkeys(groups),
        accuracy_by_class={},
        accuracy_by_features={},
        label_accuracy={},
        forced_accuracy={},
    )
    if words.empty:
        return figures, pd.DataFrame(columns=EMPTY_COLUMNS)

    items = merge_variants(words)
    figures.beam_size = beam_size if learner.uses_beam_search else None
    figures.counts["all"] = len(items)
    figures.counts |= {name: int((items["regularity"] == name).sum()) for name in REGULARITIES}
    figures.counts["in_training"] = None
    figures.unseen_symbols = count_unseen_symbols(words, snapshot)

    answers = learner.predict_answers(list_stems(items), beam_size, ())
    items["prediction"] = [answer.form for answer in answers]
    items["correct"] = list(map(contains, items["form"], items["prediction"]))
    figures.accuracy = _compute_accuracy_by_regularity(items, "prediction", "form")
    _, figures.accuracy_by_class = compute_accuracy(items["prediction"], items["form"], items["verb_class"])
    _, figures.accuracy_by_features = compute_accuracy(items["prediction"], items["form"], items["features"])
    _add_label_accuracy(figures, items, learner, answers, beam_size)

    if snapshot.has_words:
        _add_training_overlap(figures, items, snapshot, words)
        if snapshot.is_english_past and snapshot.notation.is_ipa:
            _add_error_types(figures, items, snapshot)
    items["form"] = items["form"].map(VARIANT_SEPARATOR.join)
    return figures, items.drop(columns=[f"every_{kind}" for kind in LABEL_KINDS])


def compute_accuracy(
    predictions: Iterable[str], references: Iterable[Sequence[str]], groups: Iterable[str | None]
) -> tuple[float, dict[str, float | None]]:
    """Return the share of `predictions` that equal one of their `references`, overall and in each of `groups`."""
    is_correct = pd.Series([prediction in forms for prediction, forms in zip(predictions, references, strict=True)])
    by_group = is_correct.groupby(pd.Series(list(groups), dtype=object)).mean()
    return float(is_correct.mean()), by_group.drop("", errors="ignore").to_dict()


def merge_variants(words: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each item of `words`, with lists in `form`, `every_regularity` and `every_verb_class`.

    As in the paper, an item is irregular if any of its forms is.
    """
    keys = ["spelling", "lemma", "features"]
    irregular_first = words.sort_values("regularity", kind="stable")
    variants = irregular_first.groupby(keys, dropna=False, sort=False)[["form", *LABEL_KINDS]].agg(list)
    items = irregular_first.drop_duplicates(keys)[[*keys, *LABEL_KINDS]]
    items.insert(len(keys), "form", variants["form"].tolist())
    for kind in LABEL_KINDS:
        items[f"every_{kind}"] = variants[kind].tolist()
    return items.sort_index().reset_index(drop=True)


def list_stems(items: pd.DataFrame) -> list[Stem]:
    """Return the `lemma` and `features` of each row of `items`."""
    return list(map(Stem, items["lemma"], items["features"]))


def count_unseen_symbols(words: pd.DataFrame, snapshot: LexiconSnapshot) -> UnseenSymbols | None:
    """Count the rows of `words` whose `lemma` or `form` has a symbol outside the training vocabulary."""
    if snapshot.symbols is None:
        return None
    symbols_by_row = list(map(snapshot.find_untrained_symbols, words["lemma"] + words["form"]))
    return UnseenSymbols(forms=sum(map(bool, symbols_by_row)), symbols=sorted(set().union(*symbols_by_row)))


def find_lemmas_with_relatives(snapshot: LexiconSnapshot, test_words: Iterable[tuple[str, str]] = ()) -> set[str]:
    """Return the lemmas of `snapshot` and `test_words` whose family has a training word, as rethink has think."""
    lexicon_words = zip(snapshot.columns["lemma"], snapshot.columns["form"], strict=True)
    family_by_lemma = _assign_cached_families(frozenset([*lexicon_words, *test_words]))
    trained_families = {family_by_lemma[lemma] for lemma in snapshot.training_lemmas}
    return {lemma for lemma, family in family_by_lemma.items() if family in trained_families}


def _compute_accuracy_by_regularity(
    items: pd.DataFrame, prediction_column: str, reference_column: str
) -> dict[str, float | None]:
    overall, by_group = compute_accuracy(items[prediction_column], items[reference_column], items["regularity"])
    return {"all": overall} | {name: by_group.get(name) for name in REGULARITIES}


def _summarize_group(is_correct: pd.Series) -> GroupAccuracy:
    return GroupAccuracy(count=len(is_correct), accuracy=float(is_correct.mean()) if len(is_correct) else None)


# Each of the following adds fields to `figures` and columns to `items`.


def _add_label_accuracy(
    figures: EvaluationRecord, items: pd.DataFrame, learner: Learner, answers: Sequence[Hypothesis], beam_size: int
) -> None:
    """Evaluate the labels of `answers`, and the forms that `learner` decodes from the true labels."""
    label_values = learner.get_label_values()
    # A test file may lack a label, or have classes that are not in the model's vocabulary.
    usable_kinds = [kind for kind, values in label_values.items() if items[kind].isin(values).all()]
    for kind in label_values:
        items[f"predicted_{kind}"] = [answer.labels[kind] for answer in answers]
    for kind in usable_kinds:
        figures.label_accuracy[kind] = _compute_accuracy_by_regularity(items, f"predicted_{kind}", f"every_{kind}")
    for name, forced_kinds in {"regularity": ["regularity"], "all_labels": list(label_values)}.items():
        if forced_kinds and set(forced_kinds) <= set(usable_kinds):
            column = f"forced_{name}"
            forced_answers = learner.predict_answers(
                list_stems(items), beam_size, items[forced_kinds].to_dict("records")
            )
            items[column] = [answer.form for answer in forced_answers]
            items[f"{column}_correct"] = list(map(contains, items["form"], items[column]))
            figures.forced_accuracy[name] = _compute_accuracy_by_regularity(items, column, "form")


def _add_training_overlap(
    figures: EvaluationRecord, items: pd.DataFrame, snapshot: LexiconSnapshot, words: pd.DataFrame
) -> None:
    """Mark the items whose lemma or whose relative is a training word, or that augmentation generated."""
    is_seen = items["lemma"].isin(snapshot.training_lemmas)
    is_augmented = items["lemma"].isin(snapshot.augmented_lemmas)
    is_irregular = items["regularity"] == IRREGULAR
    test_words = zip(words["lemma"], words["form"], strict=True)
    has_relative = items["lemma"].isin(find_lemmas_with_relatives(snapshot, test_words))
    items["in_training"] = is_seen | is_augmented
    items["lemma_seen"] = is_seen
    items["relative_in_training"] = has_relative

    figures.counts["in_training"] = int(items["in_training"].sum())
    figures.accuracy_by_lemma = {
        "seen": _summarize_group(items["correct"][is_seen]),
        "unseen": _summarize_group(items["correct"][~is_seen]),
    }
    figures.accuracy_by_relative = {
        "with_relative": _summarize_group(items["correct"][is_irregular & has_relative]),
        "without_relative": _summarize_group(items["correct"][is_irregular & ~has_relative]),
    }
    if snapshot.augmented:
        augmented_lines = set(snapshot.augmented.split("\n"))
        items["made_by_augmentation"] = [
            any(f"{item.lemma}\t{form}" in augmented_lines for form in item.form) for item in items.itertuples()
        ]
        figures.made_by_augmentation = AugmentationOverlap(
            stems=int(is_augmented.sum()),
            items=int(items["made_by_augmentation"].sum()),
            irregular_items=int((items["made_by_augmentation"] & is_irregular).sum()),
        )


def _add_error_types(figures: EvaluationRecord, items: pd.DataFrame, snapshot: LexiconSnapshot) -> None:
    words = pd.DataFrame(snapshot.columns)
    irregulars = words[(words["split"] == "train") & (words["regularity"] == IRREGULAR)]
    classify_error = ErrorClassifier(zip(irregulars["lemma"], irregulars["form"], strict=True))
    items["error_type"] = [
        "" if item.correct else classify_error(item.lemma, item.prediction, item.regularity)
        for item in items.itertuples()
    ]
    counts = items.value_counts(["regularity", "error_type"])
    figures.errors = {
        regularity: {error_type: int(counts.get((regularity, error_type), 0)) for error_type in error_types}
        for regularity, error_types in ERROR_TYPES.items()
    }
