"""A MaxEnt grammar: a candidate's probability is proportional to the exponential of its constraints' summed weights."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import Field
from rapidfuzz.distance import Levenshtein
from scipy import special

from hf_pasttense.io.stored import read_json
from hf_pasttense.io.text import write_atomically
from hf_pasttense.learners.base import to_log_score
from hf_pasttense.learners.exemplars import ExemplarLearner
from hf_pasttense.learners.hypotheses import Evidence
from hf_pasttense.learners.maxent.candidates import CandidateGenerator
from hf_pasttense.learners.maxent.constraints import OUTPUT, ConstraintNamer
from hf_pasttense.learners.maxent.optimization import IndicatorRows, fit_weights
from hf_pasttense.learners.settings import LearnerSettings
from hf_pasttense.learners.stored_forms import StoredForms
from hf_pasttense.morphology.pairs import Pair, Stem

if TYPE_CHECKING:
    from datasets import Dataset

MIN_OUTPUT_CONSTRAINT_COUNT = 20  # candidates, for a constraint that no observed form has
WEIGHT_DECIMALS = 4  # a diffuse generalisation is the sum of hundreds of weights near 0.005
EDIT_PENALTY = 12.0  # the log probability that a form loses for each segment in which it differs from a candidate
MAX_LISTED_CONSTRAINTS = 12
CACHE_SIZE = 20_000  # stems


class Candidate(NamedTuple):
    """The `targets` of a candidate's change, and the `output_conditions` that its form meets."""

    targets: tuple[str, ...]
    output_conditions: list[str]


class Tableau(NamedTuple):
    """The `conditions` that a stem meets, and its `candidates` by form."""

    conditions: list[str]
    candidates: dict[str, Candidate]

    def list_constraints(self, form: str) -> list[tuple[str, list[str]]]:
        """Return each target of the candidate `form`, with the conditions that hold for it."""
        targets, output_conditions = self.candidates[form]
        return [(OUTPUT, output_conditions), *((target, self.conditions) for target in targets)]


class MaxentLearner(ExemplarLearner):
    """A log-linear model whose `constraint_weights` are keyed by target and then by condition."""

    class Settings(LearnerSettings):
        l2_penalty: Annotated[float, Field(gt=0, le=10_000)] = 2  # the inverse of the variance of the weights' prior
        recall_known_words: bool = True  # whether a training word gets its stored forms

    description = "A maximum-entropy grammar of weighted constraints"
    files = ("maxent_words.json", "constraints.json")
    counts_tokens = True
    search_space = {"l2_penalty": (0.5, 2, 8, 32)}  # noqa: RUF012

    constraint_weights: dict[str, dict[str, float]]

    def build_model(self) -> None:
        self._generator = CandidateGenerator(self.weights, self.context)
        self._namer = ConstraintNamer(self.context, self.is_ipa)
        self._stored_forms = StoredForms(self.weights if self.settings.recall_known_words else {})
        self._get_probabilities = lru_cache(CACHE_SIZE)(self._compute_stem_probabilities)

    def fit(self, words: "Dataset") -> None:
        super().fit(words)
        observed: dict[Stem, dict[str, float]] = defaultdict(dict)
        for pair in sorted(self.weights):
            observed[pair.stem][pair.form] = self.weights[pair]
        tableaux = {stem: self._build_tableau(stem) for stem in observed}
        tableaux = {stem: tableau for stem, tableau in tableaux.items() if tableau.candidates}
        self.constraint_weights = _learn_weights(tableaux, observed, self.settings.l2_penalty)

    def compute_probabilities(self, stems: Sequence[Stem]) -> list[dict[str, float]]:
        return list(map(self._get_probabilities, stems))

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        return list(map(self._score_pair, pairs))

    def explain(self, stem: Stem, forms: Sequence[str]) -> list[Evidence]:
        tableau = self._build_tableau(stem)
        candidate_forms = [form for form in forms if form in tableau.candidates]
        rows: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * len(candidate_forms))
        for index, form in enumerate(candidate_forms):
            for target, conditions in tableau.list_constraints(form):
                weights = self.constraint_weights.get(target, {})
                for condition in filter(weights.__contains__, conditions):
                    rows[target, condition][index] = weights[condition]
        # A weight that all of several forms have does not distinguish them.
        ranked = sorted(rows, key=lambda key: (min(rows[key]) - max(rows[key]), -abs(rows[key][0])))
        listed, unlisted = ranked[:MAX_LISTED_CONSTRAINTS], ranked[MAX_LISTED_CONSTRAINTS:]
        table_rows = [(*key, *rows[key]) for key in listed]
        for label, keys in ((f"{len(unlisted):,} others", unlisted), ("harmony", ranked)):
            totals = [sum(rows[key][index] for key in keys) for index in range(len(candidate_forms))]
            table_rows.append((label, "", *(round(total, WEIGHT_DECIMALS) for total in totals)))
        note = (
            "A form's harmony is the sum of the weights of its constraints, and its probability is proportional to "
            "exp(harmony). These constraints distinguish the forms most."
        )
        if other_forms := [form for form in forms if form not in tableau.candidates]:
            note += f" No change in the lexicon gives {', '.join(other_forms)}."
        table = Evidence("Tableau", note, ["constraint", "condition", *candidate_forms], table_rows)
        return [*self._stored_forms.explain(stem), table]

    def grammar(self) -> Evidence:
        rows = [
            (target, condition, weight)
            for target, weights in self.constraint_weights.items()
            for condition, weight in weights.items()
        ]
        note = (
            "A candidate gets the weight if its change matches the constraint and the stem meets the condition. For "
            f"the constraint '{OUTPUT}', the condition is on the candidate itself. A positive weight favours it."
        )
        rows.sort(key=lambda row: -abs(row[2]))
        return Evidence("Weighted constraints", note, ["constraint", "condition", "weight"], rows)

    def save(self, directory: Path) -> None:
        super().save(directory)
        write_atomically(directory / self.files[1], json.dumps(self.constraint_weights, ensure_ascii=False))

    def load(self, directory: Path) -> None:
        super().load(directory)
        self.constraint_weights = read_json(directory / self.files[1])

    def _build_tableau(self, stem: Stem) -> Tableau:
        lemma = self.context.split_word(stem.lemma)
        candidates = {
            form: Candidate(self._namer.list_targets(lemma, change), self._namer.list_output_conditions(form))
            for form, change in self._generator.generate_candidates(stem).items()
        }
        return Tableau(self._namer.list_stem_conditions(stem), candidates)

    def _compute_stem_probabilities(self, stem: Stem) -> dict[str, float]:
        tableau = self._build_tableau(stem)
        targets = {target for candidate in tableau.candidates.values() for target in candidate.targets}
        target_sums = {target: self._sum_weights(target, tableau.conditions) for target in targets}
        harmonies = [
            self._sum_weights(OUTPUT, output_conditions) + sum(map(target_sums.__getitem__, targets))
            for targets, output_conditions in tableau.candidates.values()
        ]
        probabilities = special.softmax(harmonies).tolist() if harmonies else []
        return self._stored_forms.mix_probabilities(stem, dict(zip(tableau.candidates, probabilities, strict=True)))

    def _sum_weights(self, target: str, conditions: Sequence[str]) -> float:
        return sum(filter(None, map(self.constraint_weights.get(target, {}).get, conditions)))

    def _score_pair(self, pair: Pair) -> float:
        """Return the log probability of a candidate. Any other form is scored as a deviation from a candidate."""
        probabilities = self._get_probabilities(pair.stem)
        if pair.form in probabilities:
            return to_log_score(probabilities[pair.form])
        segments = self.context.split_word(pair.form)
        scores = [
            to_log_score(probability) - EDIT_PENALTY * Levenshtein.distance(self.context.split_word(form), segments)
            for form, probability in probabilities.items()
        ]
        return max(scores, default=-math.inf)


def _learn_weights(
    tableaux: Mapping[Stem, Tableau], observed: Mapping[Stem, Mapping[str, float]], l2_penalty: float
) -> dict[str, dict[str, float]]:
    """Return the weights that fit the `observed` weights of the candidates in `tableaux`."""
    indices = _index_constraints(tableaux, observed)
    candidate_groups, group_constraints = IndicatorRows(), IndicatorRows()

    def add_group(target: str, conditions: Sequence[str]) -> int:
        columns = indices.get(target, {})
        return group_constraints.add_row([columns[condition] for condition in conditions if condition in columns])

    for tableau in tableaux.values():
        targets = dict.fromkeys(target for candidate in tableau.candidates.values() for target in candidate.targets)
        groups = {target: add_group(target, tableau.conditions) for target in targets}
        for candidate in tableau.candidates.values():
            output_group = add_group(OUTPUT, candidate.output_conditions)
            candidate_groups.add_row([output_group, *map(groups.__getitem__, candidate.targets)])

    group_matrix = group_constraints.to_matrix(sum(map(len, indices.values())))
    weights = fit_weights(
        candidate_groups.to_matrix(group_matrix.shape[0]),
        group_matrix,
        [len(tableau.candidates) for tableau in tableaux.values()],
        [observed[stem].get(form, 0.0) for stem, tableau in tableaux.items() for form in tableau.candidates],
        l2_penalty,
    )
    rounded = weights.round(WEIGHT_DECIMALS).tolist()
    return {
        target: {condition: rounded[column] for condition, column in columns.items() if rounded[column]}
        for target, columns in indices.items()
    }


def _index_constraints(
    tableaux: Mapping[Stem, Tableau], observed: Mapping[Stem, Mapping[str, float]]
) -> dict[str, dict[str, int]]:
    """Number the constraints of the `observed` forms, and the output constraints that many other candidates have."""
    conditions_by_target: dict[str, dict[str, None]] = defaultdict(dict)
    output_counts: Counter[str] = Counter()
    for stem, tableau in tableaux.items():
        for form, candidate in tableau.candidates.items():
            output_counts.update(candidate.output_conditions)
            if form in observed[stem]:
                for target, conditions in tableau.list_constraints(form):
                    conditions_by_target[target].update(dict.fromkeys(conditions))
    frequent_conditions = (name for name, total in output_counts.items() if total >= MIN_OUTPUT_CONSTRAINT_COUNT)
    conditions_by_target[OUTPUT].update(dict.fromkeys(frequent_conditions))
    columns = count()
    return {target: {name: next(columns) for name in names} for target, names in conditions_by_target.items()}
