"""A decision tree that splits words by their features and segments until a change is productive."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from hf_pasttense.morphology.changes import Change
from hf_pasttense.morphology.pairs import Pair
from hf_pasttense.morphology.segments import BOUNDARY, Segments

MIN_RULE_WORD_COUNT = 3  # with two words, the threshold would make either change productive


class Example(NamedTuple):
    """A training pair, the `segments` that splits inspect, and the `change` to predict."""

    pair: Pair
    segments: Segments
    change: Change


class Attribute(NamedTuple):
    """A property of a word that a split may test."""

    name: Literal["features", "segment", "shape", "consonant count"]
    position: int = 0  # of the segment; a negative value counts from the end
    vowels: frozenset[str] = frozenset()

    def get_value(self, segments: Segments, features: str) -> str:
        """Return the value for a word with `segments` and `features`. A shape is a string such as "CVCC"."""
        if self.name == "features":
            return features
        if self.name == "segment":
            return segments[self.position] if -len(segments) <= self.position < len(segments) else BOUNDARY
        shape = "".join("V" if segment in self.vowels else "C" for segment in segments)
        return shape if self.name == "shape" else str(shape.count("C"))

    def describe(self, values: Iterable[str], is_reversed: bool, is_negated: bool = False) -> str:
        """Return a condition such as "last segment is d or t". `is_reversed` states the order of the segments."""
        subject: str = self.name
        if self.name == "segment":
            index = ~self.position if is_reversed else self.position
            ordinal = f"segment {index + 1}" if index >= 0 else f"segment {-index} from the end"
            subject = {0: "first segment", -1: "last segment"}.get(index, ordinal)
        elif self.name == "features":
            subject = "feature bundle"
        elif self.name == "shape" and is_reversed:
            values = (shape[::-1] for shape in values)
        alternatives = " or ".join(sorted(values)).replace(BOUNDARY, "nothing")
        return f"{subject} is {'not ' * is_negated}{alternatives}"


class Split(NamedTuple):
    """A test whether a word's `attribute` is in `values`."""

    attribute: Attribute
    values: frozenset[str]

    def matches(self, segments: Segments, features: str) -> bool:
        """Return True if a word with `segments` and `features` passes the test."""
        return self.attribute.get_value(segments, features) in self.values


AttributeTiers = Sequence[Sequence[Attribute]]  # a split uses the first tier with an attribute that varies


@dataclass
class Node:
    """A set of `examples`. A leaf may have a productive `rule`; any other node has a `split` and two `children`."""

    examples: list[Example]
    rule: Change | None = None
    split: Split | None = None
    children: tuple["Node", ...] = ()  # (failing, passing)

    @cached_property
    def counts(self) -> Counter[Change]:
        return Counter(example.change for example in self.examples)

    def find_path(self, segments: Segments, features: str) -> list["Node"]:
        """Return the nodes from this one to the leaf of a word with `segments` and `features`."""
        path = [self]
        while split := path[-1].split:
            failing, passing = path[-1].children
            path.append(passing if split.matches(segments, features) else failing)
        return path

    def iterate_paths(self) -> Iterator[list["Node"]]:
        """Yield the nodes from this one to each leaf, passing branches first."""
        stack = [[self]]
        while stack:
            path = stack.pop()
            stack += [[*path, child] for child in path[-1].children]
            if not path[-1].children:
                yield path


def describe_path(path: Sequence[Node], is_reversed: bool) -> str:
    """Return the conditions that lead along `path`, with one clause for each attribute."""
    required_values: dict[Attribute, frozenset[str]] = {}
    excluded_values: dict[Attribute, set[str]] = {}
    for node, child in pairwise(path):
        if node.split:
            attribute, values = node.split
            excluded = excluded_values.setdefault(attribute, set())
            if child is node.children[1]:
                required_values[attribute] = values
            else:
                excluded.update(values)
    clauses = [
        attribute.describe(required_values[attribute] - excluded, is_reversed)
        if attribute in required_values
        else attribute.describe(excluded, is_reversed, is_negated=True)
        for attribute, excluded in excluded_values.items()
    ]
    return "; ".join(clauses) or "any word"


def compute_threshold(word_count: int) -> float:
    """Return the number of exceptions that a rule over `word_count` words tolerates: N / ln N."""
    return word_count / math.log(word_count)


def find_productive_change(examples: Sequence[Example]) -> Change | None:
    """Return the majority change of `examples` if its exceptions are within the threshold, or else None."""
    change, hit_count = _find_most_common_change(examples)
    word_count = len(examples)
    if hit_count < MIN_RULE_WORD_COUNT or hit_count <= word_count / 2:
        return None
    return change if hit_count >= word_count - compute_threshold(word_count) else None


def build_tree(examples: list[Example], tiers: AttributeTiers) -> Node:
    """Return the tree for `examples`, whose splits test the attributes in `tiers`."""
    root = Node(examples)
    stack = [root]
    while stack:
        node = stack.pop()
        node.rule = find_productive_change(node.examples)
        if node.rule is None:
            node.split = _select_split(node.examples, tiers)
        if node.split:
            failing, passing = Node([]), Node([])
            for example in node.examples:
                child = passing if node.split.matches(example.segments, example.pair.features) else failing
                child.examples.append(example)
            node.children = failing, passing
            stack += node.children
    return root


def _select_split(examples: list[Example], tiers: AttributeTiers) -> Split | None:
    """Return the split that separates the most `examples` with a productive change, in the first tier that varies.

    The most common change is separated last, so that it remains the default. If no subset has a productive change,
    the largest subset is separated, to be split further.
    """
    for tier in tiers:
        partitions = {attribute: _partition_examples(examples, attribute) for attribute in tier}
        varying_attributes = [attribute for attribute in tier if len(partitions[attribute]) > 1]
        if varying_attributes:
            break
    else:
        return None
    attribute = max(varying_attributes, key=lambda attribute: _compute_purity(partitions[attribute].values()))
    examples_by_value = partitions[attribute]

    values_by_change = defaultdict(list)  # values with the same most common change are also tried together
    for value, subset in examples_by_value.items():
        change, _ = _find_most_common_change(subset)
        values_by_change[change].append(value)
    value_groups = [values for values in values_by_change.values() if len(values) < len(examples_by_value)]
    value_groups += [[value] for value in examples_by_value]

    default_change, _ = _find_most_common_change(examples)
    candidates = []
    for values in value_groups:
        subset = [example for value in values for example in examples_by_value[value]]
        rule = find_productive_change(subset)
        if rule is not None:
            candidates.append((rule != default_change, len(subset), sorted(values)))
    if candidates:
        _, _, values = max(candidates)
        return Split(attribute, frozenset(values))
    value, subset = max(examples_by_value.items(), key=lambda item: len(item[1]))
    return Split(attribute, frozenset([value])) if len(subset) >= MIN_RULE_WORD_COUNT else None


def _find_most_common_change(examples: Sequence[Example]) -> tuple[Change, int]:
    return Counter(example.change for example in examples).most_common(1)[0]


def _partition_examples(examples: list[Example], attribute: Attribute) -> dict[str, list[Example]]:
    examples_by_value = defaultdict(list)
    for example in examples:
        examples_by_value[attribute.get_value(example.segments, example.pair.features)].append(example)
    return examples_by_value


def _compute_purity(subsets: Iterable[list[Example]]) -> float:
    """Return the expected number of examples that share their change with a random other example of their subset.

    Leaving the example itself out gives an attribute no advantage from having many values.
    """
    return sum(
        count * (count - 1) / (len(subset) - 1)
        for subset in subsets
        if len(subset) > 1
        for count in Counter(example.change for example in subset).values()
    )
