"""A string transducer that is learnt from examples: from sounds to spelling, or to another notation of sounds."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from hf_pasttense.morphology.segments import BOUNDARY, split_segments

MIN_EXAMPLE_COUNT = 50
MAX_EXAMPLE_COUNT = 2000
MAX_CHUNK_LENGTH = 4
ALIGNMENT_ITERATION_COUNT = 2
UNSEEN_COST = 12.0  # the negative log probability of a chunk that a segment never had
LENGTH_COST = 1.0  # so that the first alignment prefers one character for each segment
IDENTITY_BONUS = 2.0  # for a chunk that equals its segment
SPLIT_COST = 8.0  # for dividing a doubled letter, or a symbol and its length mark, between two chunks
CONTEXT_WINDOWS = ((2, 2), (1, 2), (1, 1), (0, 2), (0, 1), (0, 0))  # (left, right) segment counts, in order


class Transducer:
    """Maps each segment of a source word to a chunk of characters, by the widest context that `examples` attest.

    Args:
        examples: (source, target) tuples.
    """

    def __init__(self, examples: Sequence[tuple[str, str]]) -> None:
        step = math.ceil(len(examples) / MAX_EXAMPLE_COUNT)
        sample = [(split_segments(source), target) for source, target in examples[::step]]
        self._costs = _estimate_costs(pair for example in sample for pair in _list_nearby_chunks(*example))
        self._length_cost = LENGTH_COST
        for _ in range(ALIGNMENT_ITERATION_COUNT):
            alignments = [(segments, self._align(segments, target)) for segments, target in sample]
            self._costs = _estimate_costs(pair for alignment in alignments for pair in zip(*alignment, strict=False))
            self._length_cost = 0.0
        self._chunk_counts: dict[tuple, Counter[str]] = defaultdict(Counter)
        for segments, chunks in alignments:
            for index, chunk in enumerate(chunks):
                for context in _list_contexts(segments, index):
                    self._chunk_counts[context][chunk] += 1

    def convert(self, source: str) -> str | None:
        """Return the target for `source`, or None if it has a segment that no example has."""
        return "".join(self._predict_chunks(split_segments(source))) or None

    def convert_like(self, source: str, related_source: str, related_target: str) -> str | None:
        """Convert `source`, given the target of a related word.

        A shared segment keeps its chunk of `related_target`, unless its new context predicts another chunk, as for the
        vowel of Dutch tafen and taafde.
        """
        segments, related_segments = split_segments(source), split_segments(related_source)
        chunks = self._predict_chunks(segments)
        predicted_chunks = self._predict_chunks(related_segments)
        actual_chunks = self._align(related_segments, related_target)
        if chunks and predicted_chunks and actual_chunks:
            for related_start, start, size in SequenceMatcher(None, related_segments, segments).get_matching_blocks():
                for offset in range(size):
                    if chunks[start + offset] == predicted_chunks[related_start + offset]:
                        chunks[start + offset] = actual_chunks[related_start + offset]
        return "".join(chunks) or None

    def _predict_chunks(self, segments: Sequence[str]) -> list[str]:
        """Return a chunk for each of `segments`, or an empty list if one is unknown."""
        chunks = []
        for index in range(len(segments)):
            contexts = [context for context in _list_contexts(segments, index) if context in self._chunk_counts]
            if not contexts:
                return []
            chunks.append(self._chunk_counts[contexts[0]].most_common(1)[0][0])
        return chunks

    def _align(self, segments: Sequence[str], target: str) -> list[str]:
        """Return the cheapest division of `target` into a chunk for each segment, or else an empty list."""
        paths: dict[int, tuple[float, list[str]]] = {0: (0.0, [])}  # by the count of characters consumed
        for segment in segments:
            costs = self._costs.get(segment, {})
            extended_paths: dict[int, tuple[float, list[str]]] = {}
            for start, (path_cost, chunks) in paths.items():
                for end in range(start, min(start + MAX_CHUNK_LENGTH, len(target)) + 1):
                    chunk = target[start:end]
                    cost = path_cost + costs.get(chunk, UNSEEN_COST + len(chunk))
                    cost += self._length_cost * abs(len(chunk) - 1) - IDENTITY_BONUS * (chunk == segment)
                    if chunk and target.startswith((chunk[-1], "ː"), end):
                        cost += SPLIT_COST
                    if end not in extended_paths or cost < extended_paths[end][0]:
                        extended_paths[end] = cost, [*chunks, chunk]
            paths = extended_paths
        return paths[len(target)][1] if len(target) in paths else []


def _list_nearby_chunks(segments: Sequence[str], target: str) -> list[tuple[str, str]]:
    """Return each segment with the substrings of `target` near its relative position, to initialize the alignment."""
    pairs = []
    for index, segment in enumerate(segments):
        center = index * len(target) // len(segments)
        for start in range(max(center - 1, 0), min(center + 2, len(target))):
            pairs += [(segment, target[start : start + length]) for length in (1, 2, 3)]
    return pairs


def _estimate_costs(pairs: Iterable[tuple[str, str]]) -> dict[str, dict[str, float]]:
    """Return the negative log probability of each chunk given its segment, from (segment, chunk) `pairs`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for segment, chunk in pairs:
        counts[segment][chunk] += 1
    costs = {}
    for segment, chunk_counts in counts.items():
        total = chunk_counts.total()
        costs[segment] = {chunk: math.log(total / count) for chunk, count in chunk_counts.items()}
    return costs


def _list_contexts(segments: Sequence[str], index: int) -> list[tuple]:
    padded = (BOUNDARY, BOUNDARY, *segments, BOUNDARY, BOUNDARY)
    return [(left, padded[index + 2 - left : index + 3 + right]) for left, right in CONTEXT_WINDOWS]
