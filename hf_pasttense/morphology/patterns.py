"""Finds the infixes, reduplications and templates that a set of (lemma, form) pairs supports.

One pair is ambiguous: susulat is sulat with su-, with -us- or with a copy of its first syllable. So each pair proposes
all its analyses, and gets the one that the most pairs share. Its default analysis, by affixes and a stem-vowel change,
wins a tie.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import chain, islice, pairwise, product
from typing import NamedTuple

from hf_pasttense.morphology.operations import (
    Copy,
    Material,
    Operation,
    Operations,
    apply_operations,
    drop_empty_operations,
    find_indices,
)
from hf_pasttense.morphology.segments import Segments, count_common_prefix

MIN_PAIR_COUNT = 4  # of a pattern
MIN_REPLACED_ANALYSIS_COUNT = 3  # the distinct default analyses that a pattern must unify
MAX_INFIX_LENGTH = 4  # in segments
MAX_REPLACED_AFFIX_LENGTH = 3  # in segments
MAX_WORD_LENGTH = 60  # in segments; a longer form keeps its default analysis
MAX_ALTERNATIVE_COUNT = 16  # of the alignments of a root, and of the templates for each alignment
MIN_ROOT_LENGTH = 2  # in consonants
GLIDES = frozenset("jw")

# The parts of a lemma that an affix may copy, by the edge that they are counted from. An earlier one wins a tie.
INITIAL_REDUPLICANTS: tuple[tuple[Copy, ...], ...] = (
    (Copy("consonant", 0), Copy("vowel", 0)),
    *((Copy("head", position, extension),) for position in (0, 1) for extension in (0, 1)),
    (Copy("margin", 0), Copy("vowel", 0)),
    *(tuple(Copy("segment", index) for index in range(length)) for length in (2, 3, 4)),
    (Copy("consonant", 0),),
    (Copy("tail", 0),),  # an echo word, which replaces the onset
)
FINAL_REDUPLICANTS = tuple(tuple(copy.mirror() for copy in reversed(copies)) for copies in INITIAL_REDUPLICANTS)

SegmentedPair = tuple[Segments, Segments]


class PatternSelection(NamedTuple):
    """The `patterns` in order of precedence, and the pairs that they match."""

    patterns: list[Operations]
    matches: set[SegmentedPair]


def select_patterns(
    default_analyses: Mapping[SegmentedPair, Operations], vowels: frozenset[str], is_lexicon: bool
) -> PatternSelection:
    """Return the analyses that more pairs share than share their `default_analyses`.

    If `is_lexicon`, these include plain affixes at either end, and templates that only insert or delete one vowel.
    """
    default_counts = Counter(default_analyses.values())
    proposals = {
        pair: list(dict.fromkeys(_propose_analyses(*pair, vowels, is_lexicon)))
        for pair, default in default_analyses.items()
        # A separable particle, as in aufgemacht, resembles the material before an infix.
        if len(pair[1]) <= MAX_WORD_LENGTH and not (is_lexicon and default and default[0].particle)
    }
    proposal_counts = Counter(chain.from_iterable(proposals.values()))
    replaced_analyses: dict[Operations, Counter[Operations]] = defaultdict(Counter)
    for pair, analyses in proposals.items():
        default = default_analyses[pair]
        best = max(analyses, key=proposal_counts.__getitem__, default=default)
        if proposal_counts[best] > default_counts[default]:
            replaced_analyses[best][default] += 1
    candidates = [pattern for pattern, counts in replaced_analyses.items() if _is_generalization(counts)]
    return _rank_patterns(candidates, default_analyses, vowels)


def _is_generalization(replaced_counts: Counter[Operations]) -> bool:
    """Return True if a pattern has enough pairs, and no single default analysis covers most of them."""
    pair_count = replaced_counts.total()
    is_diverse = len(replaced_counts) >= MIN_REPLACED_ANALYSIS_COUNT and max(replaced_counts.values()) <= pair_count / 2
    return pair_count >= MIN_PAIR_COUNT and is_diverse


def _rank_patterns(
    candidates: list[Operations], default_analyses: Mapping[SegmentedPair, Operations], vowels: frozenset[str]
) -> PatternSelection:
    """Order `candidates`, and the default analyses that compete with them for a pair, by their numbers of pairs."""
    analyses_by_pair = defaultdict(list)
    for (lemma, form), candidate in product(default_analyses, candidates):
        if apply_operations(candidate, lemma, vowels) == form:
            analyses_by_pair[lemma, form].append(candidate)
    counts = Counter(default_analyses.values())
    for candidate, count in Counter(chain.from_iterable(analyses_by_pair.values())).items():
        counts[candidate] = count

    @cache
    def compute_rank(analysis: Operations) -> tuple[int, bool, list[tuple[object, ...]]]:
        return -counts[analysis], analysis in candidates, [operation.to_stored() for operation in analysis]

    patterns = {min(default_analyses[pair], *analyses, key=compute_rank) for pair, analyses in analyses_by_pair.items()}
    return PatternSelection(sorted(patterns, key=compute_rank), set(analyses_by_pair))


def _propose_analyses(
    lemma: Segments, form: Segments, vowels: frozenset[str], is_lexicon: bool
) -> Iterator[Operations]:
    """Yield the operations that map `lemma` to `form`, simplest first."""
    is_lemma_intact = False
    for prefix, suffix in _iterate_affixes(lemma, form):
        is_lemma_intact |= not prefix.old and not suffix.old
        if is_lexicon:
            yield drop_empty_operations([prefix, suffix])
        for material in _abstract_affix(prefix, lemma, vowels):
            yield drop_empty_operations([Operation("start", prefix.old, material), suffix])
        for material in _abstract_affix(suffix, lemma, vowels):
            yield drop_empty_operations([prefix, Operation("end", suffix.old, material)])
    for stem_spans in _list_stem_spans(len(lemma))[: 1 if is_lemma_intact else None]:
        infixes = [analysis for span in stem_spans for analysis in _propose_infixes(lemma, form, *span, vowels)]
        yield from infixes
        if infixes:
            break
    if not is_lemma_intact:
        yield from _propose_templates(lemma, form, vowels, is_lexicon)


@cache
def _list_stem_spans(lemma_length: int) -> list[list[tuple[int, int]]]:
    """Return the spans of a lemma without an affix at one end, grouped by length, longest first."""
    affix_lengths = range(min(MAX_REPLACED_AFFIX_LENGTH, lemma_length // 2) + 1)
    return [sorted({(0, lemma_length - length), (length, lemma_length)}) for length in affix_lengths]


def _iterate_affixes(lemma: Segments, form: Segments) -> Iterator[tuple[Operation, Operation]]:
    """Yield (prefix, suffix) for each occurrence in `form` of the longest stem of `lemma` that occurs in it."""
    for spans in _list_stem_spans(len(lemma)):
        occurrences = [
            (start, end, index) for start, end in spans for index in _find_occurrences(lemma[start:end], form)
        ]
        for start, end, index in occurrences:
            prefix = Operation("start", lemma[:start], form[:index])
            yield prefix, Operation("end", lemma[end:], form[index + end - start :])
        if occurrences:
            return


def _abstract_affix(affix: Operation, lemma: Segments, vowels: frozenset[str]) -> Iterator[Material]:
    """Yield the material of `affix` with a part replaced by the reduplicant that copies it from `lemma`."""
    material = affix.new
    if set(lemma).isdisjoint(material):
        return
    is_prefix = affix.anchor == "start"
    for reduplicant, segments in _expand_reduplicants(lemma, vowels, is_prefix):
        for start in _find_occurrences(segments, material):
            end = start + len(segments)
            # The doubled consonant of "stopped" is a rule of spelling or phonology, and not a reduplicant.
            is_gemination = len(segments) == 1 and (end == len(material) if is_prefix else start == 0)
            if not is_gemination or segments[0] in vowels:
                yield material[:start] + reduplicant + material[end:]
        # An infix may separate two copied segments, as in s-um-u-sulat.
        if len(reduplicant) == len(segments) == 2 < len(material) and (material[0], material[-1]) == segments:
            yield (reduplicant[0], *material[1:-1], reduplicant[1])


@lru_cache(maxsize=256)
def _expand_reduplicants(lemma: Segments, vowels: frozenset[str], is_prefix: bool) -> list[tuple[Material, Segments]]:
    """Return each reduplicant with its segments: the whole `lemma`, those of the affix's edge, and then the others."""
    adjacent, opposite = (INITIAL_REDUPLICANTS, FINAL_REDUPLICANTS)[:: 1 if is_prefix else -1]
    expansions: list[tuple[Material, Segments]] = [((Copy(),), lemma)]
    for reduplicants, min_length in ((adjacent, 1), (opposite, 2)):
        for reduplicant in reduplicants:
            segments = Operation("start", new=reduplicant).expand_material(lemma, vowels) or ()
            if len(segments) >= min_length:
                expansions.append((reduplicant, segments))
    return expansions


def _propose_infixes(lemma: Segments, form: Segments, start: int, end: int, vowels: frozenset[str]) -> list[Operations]:
    """Return each analysis of `form` as the stem `lemma[start:end]` with one insertion, between any affixes."""
    stem = lemma[start:end]
    analyses = []
    for form_start in _find_occurrences(stem[:1], form[: max(len(form) - len(stem), 0)]):
        prefix = Operation("start", lemma[:start], form[:form_start])
        remainder = form[form_start:]
        indices = range(1, min(count_common_prefix(stem, remainder) + 1, len(stem)))
        lengths = range(1, min(MAX_INFIX_LENGTH, len(remainder) - len(stem)) + 1)
        for index, length in product(indices, lengths):
            segments = remainder[index : index + length]
            is_insertion = remainder[index + length : len(stem) + length] == stem[index:]
            # An inserted vowel or glide is a change of the stem vowel, as in sent → sjent.
            if is_insertion and set(segments) - vowels - GLIDES:
                suffix = Operation("end", lemma[end:], remainder[len(stem) + length :])
                for distance, infix in _iterate_infixes(lemma, start + index, end, segments, vowels):
                    analyses.append((distance, drop_empty_operations([prefix, infix, suffix])))
    return [operations for _, operations in sorted(analyses, key=lambda analysis: analysis[0])]


def _iterate_infixes(
    lemma: Segments, index: int, stem_end: int, segments: Segments, vowels: frozenset[str]
) -> Iterator[tuple[int, Operation]]:
    """Yield each operation that inserts `segments` at `index`, with its distance from the edge that it counts from."""
    vowel_indices = find_indices(lemma[:stem_end], vowels, True)
    for is_from_end in (False, True):
        materials: list[Material] = [segments]
        for start in (index, index - len(segments)):
            if len(segments) > 1 and start >= 0 and lemma[start : start + len(segments)] == segments:
                first = start - len(lemma) * is_from_end
                materials.append(tuple(Copy("segment", first + step) for step in range(len(segments))))
        offset = index - stem_end * is_from_end
        for material in materials:
            for anchor, vowel_index in (("before_vowel", index), ("after_vowel", index - 1)):
                if vowel_index in vowel_indices:
                    vowel_offset = vowel_indices.index(vowel_index) - len(vowel_indices) * is_from_end
                    yield abs(offset), Operation(anchor, new=material, offset=vowel_offset)  # type: ignore[arg-type]
            yield abs(offset), Operation("index", new=material, offset=offset)


def _propose_templates(
    lemma: Segments, form: Segments, vowels: frozenset[str], allows_syncope: bool
) -> Iterator[Operations]:
    """Yield each template that builds `form` around the consonants of `lemma`, of which one at an edge may be lost."""
    consonant_indices = find_indices(lemma, vowels, False)
    count = len(consonant_indices)
    for positions in (range(count), range(1, count), range(count - 1)):
        root_indices = [consonant_indices[position] for position in positions]
        if len(root_indices) < MIN_ROOT_LENGTH:
            return
        root = tuple(lemma[index] for index in root_indices)
        alignments = list(islice(_align_root(root, form, 0), MAX_ALTERNATIVE_COUNT))
        for form_indices in alignments:
            lemma_slots, form_slots = _split_slots(lemma, root_indices), _split_slots(form, form_indices)
            if not _is_templatic(root, lemma_slots, form_slots, vowels, allows_syncope):
                continue
            options: list[list[Material]] = []
            for slot_index, (old, new) in enumerate(zip(lemma_slots, form_slots, strict=True)):
                previous_copy: Material = (Copy("consonant", positions[slot_index - 1]),) if slot_index else ()
                materials: list[Material] = [new]
                if new and new == old and vowels.issuperset(new):
                    slot_start = root_indices[slot_index - 1] + 1 if slot_index else 0
                    first = find_indices(lemma, vowels, True).index(slot_start)
                    materials.append(tuple(Copy("vowel", first + step) for step in range(len(new))))
                elif slot_index and root[slot_index - 1] in new:
                    materials.append(tuple(previous_copy[0] if item == root[slot_index - 1] else item for item in new))
                options.append([previous_copy + material for material in materials])
            for parts in islice(product(*options), MAX_ALTERNATIVE_COUNT):
                yield (Operation("word", new=sum(parts, ()), offset=count),)
        if alignments:
            return


def _is_templatic(
    root: Segments,
    lemma_slots: list[Segments],
    form_slots: list[Segments],
    vowels: frozenset[str],
    allows_syncope: bool,
) -> bool:
    """Return True if the slots between the consonants of `root` differ by more than one change of a stem vowel."""
    slots = zip(root, lemma_slots[1:-1], form_slots[1:-1], strict=False)
    differences = [(consonant, old, new) for consonant, old, new in slots if old != new]
    if len(differences) != 1:
        return bool(differences)
    consonant, old, new = differences[0]
    is_syncope = not (old and new) and vowels.issuperset(new)  # or its inverse, epenthesis
    return new[:1] == (consonant,) or (allows_syncope and is_syncope)


def _align_root(root: Segments, form: Segments, start: int) -> Iterator[list[int]]:
    """Yield the increasing indices, from `start`, at which `form` has the consonants of `root`."""
    if not root:
        yield []
        return
    remaining_segments = iter(form[start:])
    if all(consonant in remaining_segments for consonant in root):  # prunes branches without an alignment
        for index in range(start, len(form)):
            if form[index] == root[0]:
                for indices in _align_root(root[1:], form, index + 1):
                    yield [index, *indices]


def _split_slots(word: Segments, indices: list[int]) -> list[Segments]:
    """Return the segments of `word` before, between and after `indices`."""
    return [word[start + 1 : end] for start, end in pairwise([-1, *indices, len(word)])]


def _find_occurrences(part: Segments, whole: Material) -> list[int]:
    if not part or part[0] not in whole:
        return []
    return [index for index in range(len(whole) - len(part) + 1) if whole[index : index + len(part)] == part]
