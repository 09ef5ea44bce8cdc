"""Productive rules and stored exceptions, as a learner."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, JsonValue

from hf_pasttense.learners.base import TrainingContext, TrainingResult
from hf_pasttense.learners.exemplars import ExemplarLearner, normalize_counts
from hf_pasttense.learners.hypotheses import Evidence
from hf_pasttense.learners.settings import LearnerSettings
from hf_pasttense.learners.tolerance.tree import (
    Attribute,
    AttributeTiers,
    Example,
    Node,
    build_tree,
    compute_threshold,
    describe_path,
)
from hf_pasttense.morphology.changes import Change
from hf_pasttense.morphology.pairs import Pair, Stem
from hf_pasttense.morphology.segments import Segments

if TYPE_CHECKING:
    from hf_pasttense.data.lexicons.training_data import TrainingData

MAX_LISTED_EXAMPLES = 8
MAX_EXAMPLES_PER_RULE = 3
NODE_COLUMNS = ("words", "commonest change", "exceptions", "tolerated", "verdict")
THRESHOLD_NOTE = "A change is productive among N words if it has at most N / ln N exceptions."


class ToleranceLearner(ExemplarLearner):
    """Returns the stored forms of a training word, and for any other word the changes at its leaf of the tree."""

    class Settings(LearnerSettings):
        ending_length: Annotated[int, Field(ge=1, le=10)] = 3  # the number of final segments that a rule may test
        # The pseudo-count with which a leaf is smoothed by its parent, so that few forms are ruled out.
        smoothing: Annotated[float, Field(gt=0, le=1e6)] = 1.0

    description = "A learner on Yang's Tolerance Principle, after Belth et al. (2021)"
    files = ("stored_words.json",)
    search_space: ClassVar = {"ending_length": (1, 2, 3), "smoothing": (0.1, 1.0, 10.0, 100.0)}
    references = ("yang2016", "belth2021")
    revision = 1

    def train(self, data: "TrainingData", context: TrainingContext) -> TrainingResult:
        self.fit(data.words)
        return TrainingResult({"productive_changes": len(self.rules)})

    def reconfigure(self, values: Mapping[str, JsonValue]) -> Self:
        learner = self.copy_with_settings(values)
        learner.build_model()
        return learner

    def build_model(self) -> None:
        self.stored_forms: dict[Stem, dict[str, float]] = {}
        for pair, weight in self.weights.items():
            self.stored_forms.setdefault(pair.stem, {})[pair.form] = weight
        prefix_examples = []
        ending_examples = []
        for stem, forms in self.stored_forms.items():
            # The principle counts types, so a word with variants counts once, with its most frequent form.
            pair = Pair(stem.lemma, max(forms, key=forms.__getitem__), stem.features)
            lemma, form = self.context.split_word(pair.lemma), self.context.split_word(pair.form)
            prefix, remainder = Change.from_segments(lemma, form, self.context).split_prefix(self.context)
            prefix_examples.append(Example(pair, lemma[::-1], prefix))  # a prefix depends on the first segments
            ending_examples.append(Example(pair, lemma, remainder))
        tiers = self._list_attribute_tiers()
        self.prefix_tree = build_tree(prefix_examples, tiers)
        self.ending_tree = build_tree(ending_examples, tiers)
        self._get_distribution = lru_cache(maxsize=100_000)(self._compute_distribution)

    @property
    def rules(self) -> dict[str, int]:
        """The description of each productive change, with the number of words that follow it."""
        word_counts: Counter[str] = Counter()
        for tree, _ in self._list_trees():
            for *_, leaf in tree.iterate_paths():
                if leaf.rule is not None:
                    word_counts[leaf.rule.describe(self.context)] += leaf.counts[leaf.rule]
        return dict(word_counts.most_common())

    def compute_probabilities(self, stems: Sequence[Stem]) -> list[dict[str, float]]:
        return [self._get_distribution(stem) for stem in stems]

    def explain(self, stem: Stem, forms: Sequence[str]) -> list[Evidence]:
        lemma = self.context.split_word(stem.lemma)
        path = self.ending_tree.find_path(lemma, stem.features)
        path_rows = []
        for node in path:
            if node.split:
                answer = "Yes" if node.split.matches(lemma, stem.features) else "No"
                condition = node.split.attribute.describe(node.split.values, self.context.is_mirrored)
                verdict = f"split: {condition}? {answer}"
            else:
                verdict = "no rule" if node.rule is None else "productive"
            path_rows.append((*self._summarize_node(node), verdict))

        leaf_rows = []
        for change, count in path[-1].counts.most_common(MAX_LISTED_EXAMPLES):
            lemmas = [example.pair.lemma for example in path[-1].examples if example.change == change]
            leaf_rows.append((change.describe(self.context), count, ", ".join(lemmas[:MAX_LISTED_EXAMPLES])))

        note = THRESHOLD_NOTE
        if stem in self.stored_forms:
            note += " This word is stored, so it keeps its own form."
        return [
            Evidence("The way to its rule", note, NODE_COLUMNS, path_rows),
            Evidence("The words that it ends among", "", ["change", "words", "examples"], leaf_rows),
        ]

    def grammar(self) -> Evidence:
        rows = []
        for tree, is_reversed in self._list_trees():
            part = "stem" if tree is self.ending_tree else "circumfix"
            for path in tree.iterate_paths():
                leaf = path[-1]
                change, _ = leaf.counts.most_common(1)[0]
                verdict = "no rule" if leaf.rule is None else "productive"
                examples = _format_examples([example for example in leaf.examples if example.change == change])
                exceptions = _format_examples([example for example in leaf.examples if example.change != change])
                condition = describe_path(path, is_reversed)
                rows.append((part, condition, *self._summarize_node(leaf), verdict, examples, exceptions))
        columns = ("part", "condition", *NODE_COLUMNS, "examples", "examples of exceptions")
        note = f"Each row is a leaf of the tree. {THRESHOLD_NOTE} Every training word is also stored."
        if self.context.prefix_changes:
            note += " The other part of a circumfix has a tree of its own."
            return Evidence("Rules", note, columns, rows)
        return Evidence("Rules", note, columns[1:], [row[1:] for row in rows])

    def _list_trees(self) -> list[tuple[Node, bool]]:
        """Return each tree in use, and whether the segments of its examples are in reverse written order."""
        trees = [(self.ending_tree, self.context.is_mirrored), (self.prefix_tree, not self.context.is_mirrored)]
        return trees if self.context.prefix_changes else trees[:1]

    def _list_attribute_tiers(self) -> AttributeTiers:
        """Return the features, then the final segments from the last. A pattern may also depend on the whole stem."""
        length = self.settings.ending_length
        final_segments = [Attribute("segment", ~index) for index in range(length)]
        if not self.context.patterns:
            return [[attribute] for attribute in (Attribute("features"), *final_segments)]
        initial_segments = [Attribute("segment", index) for index in range(length)]
        vowels = self.context.vowels
        shapes = [Attribute("consonant count", vowels=vowels), Attribute("shape", vowels=vowels)]
        return [[Attribute("features")], [*shapes, *final_segments, *initial_segments]]

    def _summarize_node(self, node: Node) -> tuple[int, str, int, int]:
        """Return the word count of `node`, its most common change, its exception count and the threshold."""
        change, hit_count = node.counts.most_common(1)[0]
        word_count = len(node.examples)
        threshold = int(compute_threshold(max(word_count, 2)))
        return word_count, change.describe(self.context), word_count - hit_count, threshold

    def _compute_distribution(self, stem: Stem) -> dict[str, float]:
        if stem in self.stored_forms:
            return normalize_counts(self.stored_forms[stem])
        lemma = self.context.split_word(stem.lemma)
        prefixes = self._weigh_changes(self.prefix_tree.find_path(lemma[::-1], stem.features), lemma)
        endings = self._weigh_changes(self.ending_tree.find_path(lemma, stem.features), lemma)
        form_weights: dict[str, float] = defaultdict(float)
        for prefix, prefix_weight in prefixes.items():
            for ending, ending_weight in endings.items():
                change = Change(prefix.operations + ending.operations)
                if form := change.apply_to_segments(lemma, self.context):
                    form_weights[self.context.join_segments(form)] += prefix_weight * ending_weight
        return normalize_counts(dict(sorted(form_weights.items(), key=lambda item: -item[1])))

    def _weigh_changes(self, path: Sequence[Node], lemma: Segments) -> dict[Change, float]:
        """Return the smoothed count, at the last node of `path`, of each change that applies to `lemma`."""
        leaf = path[-1]
        parent = path[-2] if len(path) > 1 else leaf
        parent_counts = {
            change: count for change, count in parent.counts.items() if change.apply_to_segments(lemma, self.context)
        }
        parent_shares = normalize_counts(parent_counts)
        smoothing = self.settings.smoothing
        return {change: leaf.counts[change] + smoothing * share for change, share in parent_shares.items()}


def _format_examples(examples: Sequence[Example]) -> str:
    return ", ".join(f"{example.pair.lemma} → {example.pair.form}" for example in examples[:MAX_EXAMPLES_PER_RULE])
