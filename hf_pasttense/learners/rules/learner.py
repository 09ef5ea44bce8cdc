"""A grammar of rules as a learner. The score of a form is the log confidence of its best derivation."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import JsonValue

from hf_pasttense.io.stored import read_json
from hf_pasttense.io.text import write_atomically
from hf_pasttense.learners.base import Learner, TrainingContext, TrainingResult, sum_pair_weights, to_log_score
from hf_pasttense.learners.hypotheses import Evidence
from hf_pasttense.learners.rules.cell import Cell, Site
from hf_pasttense.learners.rules.grammar import Grammar, Rule, RuleChange
from hf_pasttense.learners.rules.notation import format_rule
from hf_pasttense.learners.rules.phonology import format_sequence
from hf_pasttense.learners.rules.settings import RuleSettings
from hf_pasttense.morphology.pairs import Pair, Stem
from hf_pasttense.morphology.segments import BOUNDARY, STRESS_MARKS, remove_stress

if TYPE_CHECKING:
    from datasets import Dataset

    from hf_pasttense.data.lexicons.training_data import TrainingData
    from hf_pasttense.learners.rules.induction import Induction

RULES_FILE = "rules.json"
MAX_LISTED_WORDS = 8
MAX_GRAMMAR_EXAMPLES = 3
RULE_NOTE = (
    "A → B / C _ D turns A into B between C and D, and # is a word's edge. The scope is the known words that a rule "
    "fits, and its hits are those that follow it."
)
PHONOLOGY_NOTE = "A phonological rule repairs the output of the other rules, so /d/ may surface as /t/."


class RuleLearner(Learner):
    """The Minimal Generalization Learner."""

    description = "A Minimal Generalization Learner, after Albright & Hayes (2003)"
    Settings = RuleSettings
    revision = 1
    references = ("albright2002", "albright2003")
    search_space: ClassVar[Mapping[str, Sequence[JsonValue]]] = {
        "lower_confidence": (0.55, 0.65, 0.75, 0.85, 0.95),
        "upper_confidence": (0.55, 0.75, 0.95),
    }
    stores_words = True  # a rule contains the segments that its words share
    counts_tokens = False
    uses_dev_words = True  # a recipe's dev_split withholds them, as it does from the networks
    files = (RULES_FILE,)

    _induction: "Induction | None" = None  # kept for `reconfigure`, and not saved

    def fit(self, words: "Dataset") -> None:
        from hf_pasttense.learners.rules.induction import induce_rules  # scipy is slow to import

        if not isinstance(self.settings, RuleSettings):  # the instance was not created from a recipe
            self.settings = RuleSettings()
        weights = sum_pair_weights(words)
        context = self.learn_change_context([Pair(*map(remove_stress, pair)) for pair in weights])
        self._induction = induce_rules(weights, self.reads_ipa(weights), context, self.settings)
        self._set_model(self._induction.build_grammar(self.settings))

    def train(self, data: "TrainingData", context: TrainingContext) -> TrainingResult:
        self.fit(data.words)
        return TrainingResult({"rules": len(self.model.rules)})

    def reconfigure(self, values: Mapping[str, JsonValue]) -> "RuleLearner | None":
        if self._induction is None or not values.keys() <= RuleLearner.search_space.keys():
            return None
        learner = self.copy_with_settings(values)
        learner._set_model(self._induction.build_grammar(learner.settings))
        return learner

    def set_training_pairs(self, pairs: Iterable[Pair]) -> None:
        super().set_training_pairs(pairs)
        self._clear_sites()

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        scores = []
        for pair in pairs:
            confidence, _ = self._generate_forms(pair.stem).get(remove_stress(pair.form), (0, ""))
            scores.append(to_log_score(confidence))
        return scores

    def inflect(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        return [[form for _, form in self._generate_forms(stem).values()] for stem in stems]

    def explain(self, stem: Stem, forms: Sequence[str]) -> list[Evidence]:
        derivations = self.model.find_best_derivations(self.model.alphabet.parse_word(stem.lemma), stem.features)
        rule_rows = []
        word_rows = []
        note = f"The first form wins. {RULE_NOTE}"
        for form in forms:
            derivation = derivations.get(remove_stress(form))
            for rule in derivation.rules if derivation else ():
                notation = format_rule(rule, self.model)
                rule_rows.append((form, notation, rule.confidence, f"{round(rule.hits, 1):g}", rule.scope))
                word_rows.append((form, "supporting", _format_pairs(list(self._iterate_pairs(rule, is_hit=True)))))
                word_rows.append((form, "exceptions", _format_pairs(list(self._iterate_pairs(rule, is_hit=False)))))
        if self.model.get_phonology(stem.features).rules:
            note += f" {PHONOLOGY_NOTE}"
        rule_columns = ["form", "rule", "confidence", "hits", "scope"]
        return [
            Evidence("The best rule for each form", note, rule_columns, rule_rows, bars="confidence"),
            Evidence("The words in their scope", "", ["form", "kind", "words"], word_rows),
        ]

    def grammar(self) -> Evidence:
        rows: list[tuple[object, ...]] = []
        for rule in sorted(self.model.rules, key=lambda rule: (rule.features, -rule.confidence)):
            examples, exceptions = (
                _format_pairs(list(islice(self._iterate_pairs(rule, is_hit), MAX_GRAMMAR_EXAMPLES)), default="")
                for is_hit in (True, False)
            )
            kind = "prefix" if rule.is_prefix else "morphological"
            counts = rule.scope, round(rule.hits, 2), rule.confidence
            rows.append((rule.features, kind, format_rule(rule, self.model), *counts, examples, exceptions))
        note = RULE_NOTE
        for features, phonology in self.model.phonologies.items():
            entries = [("phonological", str(rule)) for rule in phonology.rules]
            entries += [("illegal", f"*{format_sequence(sequence)}") for sequence in phonology.illegal_sequences]
            rows += [(features, kind, notation, None, None, None, "", "") for kind, notation in entries]
            if phonology.rules:
                note = f"{RULE_NOTE} {PHONOLOGY_NOTE}"
        columns = ["features", "kind", "rule", "scope", "hits", "confidence", "examples", "exceptions"]
        first_column = 0 if any(row[0] for row in rows) else 1
        return Evidence("The rules", note, columns[first_column:], [row[first_column:] for row in rows])

    def save(self, directory: Path) -> None:
        write_atomically(directory / RULES_FILE, json.dumps(self.model.to_stored(), ensure_ascii=False))

    def load(self, directory: Path) -> None:
        self._induction = None
        self._set_model(Grammar.from_stored(read_json(directory / RULES_FILE)))

    def _set_model(self, model: Grammar) -> None:
        self.model = model
        symbols = set("".join(model.alphabet.feature_masks) + STRESS_MARKS) - {BOUNDARY}
        self.symbols = None if model.alphabet.splits_hangul else symbols  # it reads syllables that it has not seen
        self._generate_forms = lru_cache(maxsize=100_000)(model.generate_forms)
        self._clear_sites()

    def _clear_sites(self) -> None:
        """Reset the caches that explanations build from `training_pairs`."""
        self._get_cell = cache(self._build_cell)
        self._get_sites = lru_cache(maxsize=256)(self._list_sites)

    def _build_cell(self, features: str) -> Cell:
        weights = {pair: 1.0 for pair in self.training_pairs if pair.features == features}
        return Cell(weights, self.model.alphabet, self.model.context)

    def _list_sites(self, features: str, change: RuleChange) -> list[Site]:
        return list(self._get_cell(features).iterate_sites(change, self.model.get_phonology(features)))

    def _iterate_pairs(self, rule: Rule, is_hit: bool) -> Iterable[Pair]:
        """Yield the training pairs in the scope of `rule` that follow it if `is_hit`, and otherwise the others."""
        for site in self._get_sites(rule.features, rule.change):
            has_candidates = site.hits if is_hit else len(site.hits) < len(site.examples)
            if has_candidates and rule.matches(site.sides, self.model.alphabet.feature_masks):
                yield from (example.pair for example in site.examples if (example in site.hits) == is_hit)


def _format_pairs(pairs: Sequence[Pair], default: str = "none") -> str:
    items = [f"{pair.lemma} → {pair.form}" for pair in pairs[:MAX_LISTED_WORDS]]
    if len(pairs) > MAX_LISTED_WORDS:
        items.append(f"and {len(pairs) - MAX_LISTED_WORDS:,} more")
    return ", ".join(items) or default
