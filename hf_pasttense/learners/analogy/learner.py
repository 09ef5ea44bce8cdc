"""Analogy: each training word votes for its change, with a weight that falls with its distance from the stem."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, JsonValue

from hf_pasttense.errors import InputError
from hf_pasttense.learners.analogy.attention import find_diagnostic_property
from hf_pasttense.learners.analogy.distances import DistanceTrie
from hf_pasttense.learners.exemplars import ExemplarLearner, normalize_counts
from hf_pasttense.learners.hypotheses import Evidence
from hf_pasttense.learners.settings import LearnerSettings, Share
from hf_pasttense.learners.stored_forms import StoredForms
from hf_pasttense.morphology.changes import NO_CHANGE, Change
from hf_pasttense.morphology.inflection_classes import are_inflection_classes
from hf_pasttense.morphology.pairs import Pair, Stem
from hf_pasttense.morphology.phonotactics import Phonotactics
from hf_pasttense.morphology.segments import Segments, get_sound_features

if TYPE_CHECKING:
    from datasets import Dataset

MAX_LISTED_NEIGHBOURS = 10
MAX_EXAMPLE_COUNT = 3
ATTENDED_MISMATCH_FACTOR = 1e-4  # multiplies the vote of a word that differs from the stem in the attended property
VOICING_VALUES = frozenset(["+voi", "-voi"])


class Category(NamedTuple):
    """What an exemplar votes for.

    A change of ending alone is tied to the `voicing` of the preceding segment, so "walked" does not support "gurnt".
    """

    change: Change
    voicing: str = ""


class Categories(NamedTuple):
    """The two votes of an exemplar. The parts of a circumfix are voted on separately."""

    prefix: Category
    ending: Category


class ExemplarSet:
    """Training pairs that vote for their `categories`, by the distance from one end of the lemma."""

    def __init__(self, learner: "GcmLearner", categories: Mapping[Pair, Category], from_end: bool) -> None:
        settings = learner.settings
        self.categories = sorted(set(categories.values()), key=lambda item: (item.change.to_stored(), item.voicing))
        category_indices = {category: index for index, category in enumerate(self.categories)}
        index_by_pair = {pair: category_indices[category] for pair, category in categories.items()}
        self.pairs = sorted(index_by_pair, key=index_by_pair.__getitem__)
        self.pair_categories = np.sort(list(index_by_pair.values()))
        self._category_starts = np.searchsorted(self.pair_categories, np.arange(len(self.categories)))
        self._step = -1 if from_end else 1
        lemmas = [learner.context.split_word(pair.lemma) for pair in self.pairs]
        oriented_lemmas = [lemma[:: self._step] for lemma in lemmas]
        self._trie = DistanceTrie(oriented_lemmas, learner.get_features, settings.gap_cost, settings.decay)
        self._vowels = learner.context.vowels
        self.attended_property = None
        if settings.selective_attention:
            changes = [categories[pair].change for pair in self.pairs]
            self.attended_property = find_diagnostic_property(lemmas, changes, self._vowels)
        self._attended_values = self._get_attended_values(lemmas)
        self._weights = np.array([learner.weights[pair] for pair in self.pairs], np.float32)[:, None]
        self._sensitivity = np.float32(settings.sensitivity)

    def compute_category_votes(self, lemmas: Sequence[Segments]) -> list[list[float]]:
        """Return the total vote for each of `categories`, for each of `lemmas`."""
        votes = np.empty((len(lemmas), len(self.categories)))
        for indices, distances in self._trie.iterate_distances([lemma[:: self._step] for lemma in lemmas]):
            pair_votes = self._to_votes(distances, [lemmas[index] for index in indices])
            votes[indices] = np.add.reduceat(pair_votes, self._category_starts).T
        return votes.tolist()

    def compute_pair_votes(self, lemma: Segments) -> np.ndarray:
        """Return the vote of each of `pairs` for `lemma`."""
        _, distances = next(self._trie.iterate_distances([lemma[:: self._step]]))
        return self._to_votes(distances, [lemma])[:, 0]

    def _to_votes(self, distances: np.ndarray, lemmas: Sequence[Segments]) -> np.ndarray:
        votes = np.exp(-self._sensitivity * distances) * self._weights  # (pairs, lemmas)
        if self.attended_property:
            votes[self._attended_values[:, None] != self._get_attended_values(lemmas)] *= ATTENDED_MISMATCH_FACTOR
        return votes

    def _get_attended_values(self, lemmas: Sequence[Segments]) -> np.ndarray:
        attended = self.attended_property
        return np.array([attended.get_value(lemma, self._vowels) for lemma in lemmas] if attended else [])


class Cell(NamedTuple):
    """The exemplars that vote under one feature bundle."""

    endings: ExemplarSet
    prefixes: ExemplarSet | None  # None unless the lexicon has circumfixes
    ending_indices: dict[Segments, list[int]]  # replaced ending -> indices in `endings.categories`


class GcmLearner(ExemplarLearner):
    """The Generalized Context Model."""

    class Settings(LearnerSettings):
        sensitivity: Annotated[float, Field(gt=0, le=30)] = 4.5  # the rate at which a vote falls with distance
        gap_cost: Annotated[float, Field(gt=0, le=10)] = 0.3  # of an insertion or a deletion
        decay: Annotated[float, Field(gt=0, le=1)] = 1.0  # per segment between a mismatch and the change
        across_classes: bool = False  # whether words of other inflection classes, such as genders, also vote
        frequency_exponent: Share = 0  # a vote is multiplied by the word's token frequency to this power
        use_phonotactics: bool = True  # whether to drop the forms with a sequence that the lexicon avoids
        recall_known_words: bool = True  # whether a training word gets its stored forms
        selective_attention: bool = True  # whether a property that determines the changes outweighs the distance

        @classmethod
        def from_recipe(cls, recipe: Mapping[str, JsonValue]) -> Self:
            """A run whose `recipe` lacks one of these switches was trained without that mechanism."""
            switches = ("use_phonotactics", "recall_known_words", "selective_attention")
            return super().from_recipe({**dict.fromkeys(switches, False), **recipe})

    description = "A Generalized Context Model, after Nosofsky (1990) and Nakisa, Plunkett & Hahn (2001)"
    files = ("exemplars.json",)
    counts_tokens = True
    search_space = {"sensitivity": (2.5, 4.5, 7, 10), "gap_cost": (0.3, 0.6), "decay": (0.6, 0.8, 1)}  # noqa: RUF012
    references = ("nosofsky1990", "nakisa2001")

    _last_results: dict[Stem, dict[str, float]]  # `score` usually follows `inflect` on the same stems

    def fit(self, words: "Dataset") -> None:
        exponent = self.settings.frequency_exponent
        super().fit(_weight_by_frequency(words, exponent) if exponent else words)

    def build_model(self) -> None:
        self.get_features = cache(self._compute_features)
        self._get_segment_voicing = cache(lambda segment: "".join(self.get_features(segment) & VOICING_VALUES))
        self._find_violations = cache(Phonotactics.from_pairs(self.weights).find_violations)
        self._categories: dict[str, dict[Pair, Categories]] = {}  # by feature bundle
        for pair in self.weights:
            lemma, form = self.context.split_word(pair.lemma), self.context.split_word(pair.form)
            prefix, remainder = Change.from_segments(lemma, form, self.context).split_prefix(self.context)
            categories = Categories(Category(prefix), Category(remainder, self._get_voicing(lemma, remainder)))
            self._categories.setdefault(pair.features, {})[pair] = categories
        self._reset_caches()

    def reconfigure(self, values: Mapping[str, JsonValue]) -> Self:
        learner = self.copy_with_settings(values)
        learner._reset_caches()
        return learner

    def compute_probabilities(self, stems: Sequence[Stem]) -> list[dict[str, float]]:
        results = {stem: self._last_results.get(stem, {}) for stem in stems}
        new_stems = defaultdict(list)
        for stem in results:
            if stem not in self._last_results and stem.features in self._categories:
                new_stems[stem.features].append(stem)
        for features, cell_stems in new_stems.items():
            cell = self._get_cell(features)
            lemmas = [self.context.split_word(stem.lemma) for stem in cell_stems]
            ending_votes = cell.endings.compute_category_votes(lemmas)
            prefix_votes = cell.prefixes.compute_category_votes(lemmas) if cell.prefixes else [[1.0]] * len(lemmas)
            for index, stem in enumerate(cell_stems):
                votes = self._combine_votes(cell, lemmas[index], prefix_votes[index], ending_votes[index])
                shares = normalize_counts(self._drop_illegal_forms(stem, votes))
                results[stem] = self._stored_forms.mix_probabilities(stem, shares)
        self._last_results = results
        return [results[stem] for stem in stems]

    def explain(self, stem: Stem, forms: Sequence[str]) -> list[Evidence]:
        exemplars = self._get_cell(stem.features).endings
        lemma = self.context.split_word(stem.lemma)
        results = [self._apply_category(lemma, category) for category in exemplars.categories]
        category_forms = [self.context.join_segments(result or ()) for result in results]
        legal_forms = self._drop_illegal_forms(stem, dict.fromkeys(filter(None, category_forms), 1.0))
        has_vote = np.array([form in legal_forms for form in category_forms])
        votes = exemplars.compute_pair_votes(lemma) * has_vote[exemplars.pair_categories]
        rows = []
        for index in np.argsort(-votes, kind="stable")[:MAX_LISTED_NEIGHBOURS]:
            if votes[index]:
                pair = exemplars.pairs[index]
                change = exemplars.categories[exemplars.pair_categories[index]].change
                rows.append((pair.lemma, pair.form, change.describe(self.context), votes[index] / votes.sum()))
        note = "Each word whose change fits the stem votes for it. These have the largest shares of the vote."
        if exemplars.attended_property:
            description = exemplars.attended_property.describe(self.context.is_mirrored)
            note += f" In this lexicon, {description} determines the change, so words that differ in it hardly count."
        tables = [Evidence("Nearest words", note, ["lemma", "form", "change", "weight"], rows, bars="weight")]
        if illegal_forms := [(form,) for form in dict.fromkeys(category_forms) if form and form not in legal_forms]:
            note = "These forms get no vote, because each has a sequence that the lexicon avoids."
            tables.append(Evidence("Illegal forms", note, ["form"], illegal_forms[:MAX_LISTED_NEIGHBOURS]))
        return self._stored_forms.explain(stem) + tables

    def grammar(self) -> Evidence:
        rows = []
        for features, categories in sorted(self._categories.items()):
            voters: dict[tuple[str, str], list[Pair]] = defaultdict(list)  # by change and condition
            for pair, (prefix, ending) in categories.items():
                condition = f"next to [{ending.voicing}]" if ending.voicing else ""
                voters[ending.change.describe(self.context), condition].append(pair)
                if self.context.prefix_changes:
                    voters[prefix.change.describe(self.context), "at the other edge"].append(pair)
            weights = {key: sum(map(self.weights.__getitem__, pairs)) for key, pairs in voters.items()}
            total_weight = sum(map(self.weights.__getitem__, categories))
            for key in sorted(voters, key=lambda key: (-weights[key], key)):
                examples = ", ".join(f"{pair.lemma} → {pair.form}" for pair in voters[key][:MAX_EXAMPLE_COUNT])
                rows.append((features, *key, len(voters[key]), weights[key] / total_weight, examples))
        columns = ["features", "change", "condition", "words", "share", "examples"]
        start = 0 if any(self._categories) else 1
        note = "The changes that the training words vote for. A share is the vote if all words were equally near."
        return Evidence("Changes", note, columns[start:], [row[start:] for row in rows], bars="share")

    def _reset_caches(self) -> None:
        """Discard everything that depends on `settings`."""
        self._get_cell = cache(self._build_cell)
        self._stored_forms = StoredForms(self.weights if self.settings.recall_known_words else {})
        self._last_results = {}

    def _drop_illegal_forms(self, stem: Stem, votes: dict[str, float]) -> dict[str, float]:
        """Return the `votes` of the forms without a phonotactic violation, or all of them if there is no such form."""
        if not self.settings.use_phonotactics:
            return votes
        return {form: vote for form, vote in votes.items() if not self._find_violations(stem.lemma, form)} or votes

    def _compute_features(self, segment: str) -> frozenset[str]:
        if self.is_ipa:
            return frozenset([segment, *get_sound_features(segment)])
        return frozenset([segment, segment.lower(), "vowel" if segment in self.context.vowels else "consonant"])

    def _get_voicing(self, lemma: Segments, change: Change) -> str:
        """Return the voicing of the segment before the ending that `change` replaces, or "" for an inner change."""
        index = len(lemma) - 1
        for operation in change.operations:
            if operation.anchor != "end":
                return ""
            index -= len(operation.old)
        return self._get_segment_voicing(lemma[index]) if index >= 0 else ""

    def _apply_category(self, lemma: Segments, category: Category) -> Segments | None:
        if self._get_voicing(lemma, category.change) != category.voicing:
            return None
        return category.change.apply_to_segments(lemma, self.context)

    def _build_cell(self, features: str) -> Cell:
        categories = dict(self._categories[features])
        if self.settings.across_classes:
            for other_categories in self._categories.values():
                if are_inflection_classes(self._categories[features], other_categories):
                    categories |= other_categories
        endings = ExemplarSet(self, {pair: item.ending for pair, item in categories.items()}, from_end=True)
        prefixes = None
        if self.context.prefix_changes:
            prefixes = ExemplarSet(self, {pair: item.prefix for pair, item in categories.items()}, from_end=False)
        ending_indices = defaultdict(list)
        for index, category in enumerate(endings.categories):
            ending_indices[category.change.ending.old].append(index)
        return Cell(endings, prefixes, dict(ending_indices))

    def _combine_votes(
        self, cell: Cell, lemma: Segments, prefix_votes: list[float], ending_votes: list[float]
    ) -> dict[str, float]:
        """Return the vote of each form, which is the product of its prefix's and its ending's votes."""
        prefix_categories = cell.prefixes.categories if cell.prefixes else [Category(NO_CHANGE)]
        prefixes = [
            (category.change, vote)
            for category, vote in zip(prefix_categories, prefix_votes, strict=True)
            if category.change.apply_to_segments(lemma, self.context)
        ]
        votes: dict[str, float] = defaultdict(float)
        for start in range(len(lemma) + 1):
            for index in cell.ending_indices.get(lemma[start:], ()):
                unprefixed_form = self._apply_category(lemma, cell.endings.categories[index])
                if not unprefixed_form:
                    continue
                for prefix, prefix_vote in prefixes:
                    if form := prefix.apply_to_segments(unprefixed_form, self.context):
                        votes[self.context.join_segments(form)] += prefix_vote * ending_votes[index]
        return votes


def _weight_by_frequency(words: "Dataset", exponent: float) -> "Dataset":
    """Multiply each `weight` by the summed `frequency` of the stem's forms, at least 1, to the power `exponent`."""
    if "frequency" not in words.column_names:
        raise InputError("frequency_exponent needs a 'frequency' column, which the lexicon does not have.")
    rows = words.to_pandas()
    frequencies = rows["frequency"].astype(float).mask(rows.duplicated(list(Pair._fields)))
    stem_frequencies = frequencies.groupby([rows["lemma"], rows["features"]]).transform("sum").clip(lower=1)
    return type(words).from_pandas(rows.assign(weight=rows["weight"] * stem_frequencies**exponent))
