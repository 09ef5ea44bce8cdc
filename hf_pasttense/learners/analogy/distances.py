"""Weighted edit distances from many stems to many words. Costs decay with the distance from the start of the word."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hf_pasttense.morphology.segments import Segments

BATCH_SIZE = 64  # stems; small enough for one trie level to stay in the CPU cache
MAX_COMPARED_LENGTH = 10  # segments


class TrieLevel(NamedTuple):
    """The nodes at one depth of a trie."""

    parents: np.ndarray  # for each node, its index in the previous level
    segments: np.ndarray  # for each node, its index in the inventory
    word_indices: np.ndarray  # the words that end at this depth
    word_nodes: np.ndarray  # for each of those words, its node


class DistanceTrie:
    """Holds `words` in a trie, so that words with a common prefix share rows of the dynamic programme.

    Args:
        words: The words to compare stems with.
        get_features: Returns a segment's features. A substitution costs the Jaccard distance of the two sets.
        gap_cost: The cost of an insertion or a deletion.
        decay: The factor by which costs fall with each segment from the start.
    """

    def __init__(
        self, words: Sequence[Segments], get_features: Callable[[str], frozenset[str]], gap_cost: float, decay: float
    ) -> None:
        words = [word[:MAX_COMPARED_LENGTH] for word in words]
        self.word_count = len(words)
        self.inventory = sorted({segment for word in words for segment in word})
        self.get_features = get_features
        self.position_weights = np.float32(decay) ** np.arange(MAX_COMPARED_LENGTH, dtype=np.float32)
        self.gap_costs = np.float32(gap_cost) * self.position_weights
        self._get_substitution_costs = cache(self._compute_substitution_costs)

        segment_indices = {segment: index for index, segment in enumerate(self.inventory)}
        self.levels = []
        parent_nodes: dict[Segments, int] = {(): 0}
        for length in range(1, max(map(len, words)) + 1):
            prefixes = dict.fromkeys(word[:length] for word in words if len(word) >= length)
            nodes = {prefix: index for index, prefix in enumerate(prefixes)}
            word_indices = [index for index, word in enumerate(words) if len(word) == length]
            level = TrieLevel(
                parents=np.array([parent_nodes[prefix[:-1]] for prefix in nodes], dtype=int),
                segments=np.array([segment_indices[prefix[-1]] for prefix in nodes], dtype=int),
                word_indices=np.array(word_indices, dtype=int),
                word_nodes=np.array([nodes[words[index]] for index in word_indices], dtype=int),
            )
            self.levels.append(level)
            parent_nodes = nodes

    def iterate_distances(self, stems: Sequence[Segments]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yield batches of indices into `stems`, each with its distances of shape (words, batch)."""
        indices_by_length = defaultdict(list)
        for index, stem in enumerate(stems):
            indices_by_length[min(len(stem), MAX_COMPARED_LENGTH)].append(index)
        for length, indices in indices_by_length.items():
            for start in range(0, len(indices), BATCH_SIZE):
                batch = indices[start : start + BATCH_SIZE]
                costs = np.array([list(map(self._get_substitution_costs, stems[index][:length])) for index in batch])
                yield batch, self._compute_batch(np.ascontiguousarray(costs.transpose(1, 2, 0)))

    def _compute_batch(self, substitution_costs: np.ndarray) -> np.ndarray:
        """Return the distances for stems of one length. `substitution_costs` is (length, inventory, batch)."""
        length, _, batch_size = substitution_costs.shape
        root_costs = np.insert(self.gap_costs[:length].cumsum(), 0, 0)
        costs = np.tile(root_costs[:, None, None], (1, 1, batch_size))  # (length + 1, nodes, batch)
        distances = np.empty((self.word_count, batch_size), np.float32)
        for depth, level in enumerate(self.levels):
            parent_costs = costs.take(level.parents, axis=1)
            costs = parent_costs + self.gap_costs[depth]
            for position in range(length):
                weighted_costs = substitution_costs[position] * self.position_weights[min(position, depth)]
                best_costs = weighted_costs.take(level.segments, axis=0)
                best_costs += parent_costs[position]
                np.minimum(costs[position + 1], best_costs, out=best_costs)
                np.minimum(best_costs, costs[position] + self.gap_costs[position], out=costs[position + 1])
            distances[level.word_indices] = costs[length, level.word_nodes]
        return distances

    def _compute_substitution_costs(self, segment: str) -> np.ndarray:
        """Return the Jaccard distance from `segment` to each segment of the inventory."""
        features = self.get_features(segment)
        costs = [len(features ^ other) / len(features | other) for other in map(self.get_features, self.inventory)]
        return np.array(costs, np.float32)
