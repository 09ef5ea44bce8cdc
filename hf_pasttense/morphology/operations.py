"""The operations of which a change consists. Each replaces `old` segments at an anchor with `new` material:

suffix          walk → walked        Operation("end", new=("e", "d"))
circumfix       aufmach → aufgemacht Operation("start", new=("g", "e"), particle=("a", "u", "f")), and a suffix
inner change    sing → sang          Operation("inner", old=("i",), new=("a",))
infix           sulat → sumulat      Operation("before_vowel", new=("u", "m"))
reduplication   sulat → susulat      Operation("start", new=(Copy("consonant", 0), Copy("vowel", 0)))
template        katab → kutib        Operation("word", new=(Copy("consonant", 0), "u", ...), offset=3)
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Protocol

from hf_pasttense.morphology.segments import Segments

PatternKind = Literal["infix", "reduplication", "template"]
INFIX_ANCHORS = ("before_vowel", "after_vowel", "index")


class ReadingOrder(Protocol):
    """Converts segments in reading order to text."""

    @property
    def is_mirrored(self) -> bool: ...

    def join_segments(self, segments: Segments) -> str: ...


class Copy(NamedTuple):
    """Material copied from the lemma: its segment, consonant or vowel at `position`, or all of them if that is None.

    The unit "head" is everything up to the vowel at `position`, and "tail" everything from it. Both include that vowel
    and `extension` segments beyond it. The unit "margin" is the segment at `position` if that is a consonant, and
    otherwise nothing, so that one pattern covers ta-trabaho and a-aral.
    """

    unit: Literal["segment", "consonant", "vowel", "head", "tail", "margin"] = "segment"
    position: int | None = None  # negative values count from the end
    extension: int = 0

    def mirror(self) -> "Copy":
        """Return the copy of the same part, counted from the opposite edge."""
        unit: Any = {"head": "tail", "tail": "head"}.get(self.unit, self.unit)
        return self._replace(unit=unit, position=None if self.position is None else ~self.position)

    def describe(self) -> str:
        """Return a label such as <C1>, <V-1>, <…V1C> or <stem>."""
        if self.position is None:
            return "<stem>" if self.unit == "segment" else f"<{self.unit}s>"
        ordinal = self.position + 1 if self.position >= 0 else self.position
        extension = "C" * self.extension
        labels = {"head": f"<…V{ordinal}{extension}>", "tail": f"<{extension}V{ordinal}…>", "margin": f"<(C{ordinal})>"}
        return labels.get(self.unit, f"<{self.unit[0].upper()}{ordinal}>")

    def select_segments(self, lemma: Segments, vowels: frozenset[str]) -> Segments | None:
        """Return the segments to copy from `lemma`, or None if it has none at `position`."""
        unit, position, extension = self
        is_any_segment = unit in ("segment", "margin")
        indices = range(len(lemma)) if is_any_segment else find_indices(lemma, vowels, unit != "consonant")
        if position is None:
            return tuple(lemma[index] for index in indices) or None
        if not -len(indices) <= position < len(indices):
            return None
        index = indices[position]
        if unit == "margin" and lemma[index] in vowels:
            return ()
        if unit == "head":
            return lemma[: index + 1 + extension]
        return lemma[max(index - extension, 0) :] if unit == "tail" else (lemma[index],)


Material = tuple[str | Copy, ...]
Replacement = tuple[Segments, Material]  # (old, new)


class Operation(NamedTuple):
    """The replacement of `old` with `new` at an anchor.

    The anchors are:
        start: at the start of the word, after `particle`.
        end: at the end of the word.
        inner: as far right as possible, with some segments and exactly `offset` vowels before the next operation.
        before_vowel, after_vowel: next to the lemma's vowel with the index `offset`.
        index: before the lemma's segment with the index `offset`.
        word: the whole word, which must have `offset` consonants. `old` is empty.

    A negative index counts from the end.
    """

    anchor: Literal["start", "end", "inner", "before_vowel", "after_vowel", "index", "word"]
    old: Segments = ()
    new: Material = ()
    offset: int = 0
    particle: Segments = ()

    @property
    def kind(self) -> PatternKind | None:
        """The kind of a non-concatenative operation, or None."""
        if self.anchor == "word":
            return "template"
        if Copy in map(type, self.new):
            return "reduplication"
        return "infix" if self.anchor in INFIX_ANCHORS and not self.old else None

    def find_span(self, word: Segments, limit: int, vowels: frozenset[str]) -> tuple[int, int] | None:
        """Return the start and end of the segments to replace in `word`, or None. The next operation is at `limit`."""
        anchor, old, _, offset, particle = self
        if anchor == "end":
            start = len(word) - len(old)
        elif anchor == "inner":
            vowel_count = 0
            for end in range(limit - 1, len(old) - 1, -1):
                vowel_count += word[end] in vowels
                if vowel_count == offset and word[end - len(old) : end] == old:
                    return end - len(old), end
            return None
        elif anchor == "start":
            start = len(particle) if word[: len(particle)] == particle else -1
        elif anchor == "index":
            start = offset if offset >= 0 else limit + offset
        elif anchor == "word":
            return (0, len(word)) if len(find_indices(word, vowels, False)) == offset else None
        else:
            indices = find_indices(word[:limit], vowels, True)
            start = indices[offset] + (anchor == "after_vowel") if -len(indices) <= offset < len(indices) else -1
        end = start + len(old)
        return (start, end) if 0 <= start <= len(word) and word[start:end] == old else None

    def expand_material(self, lemma: Segments, vowels: frozenset[str]) -> Segments | None:
        """Return `new` with each Copy replaced by segments of `lemma`, or None if `lemma` lacks them."""
        material: Segments = ()
        for item in self.new:
            segments = item.select_segments(lemma, vowels) if isinstance(item, Copy) else (item,)
            if segments is None:
                return None
            material += segments
        return material

    def describe(self, context: ReadingOrder) -> str:
        """Return a description such as "-ed", "i → a" or "ge- after auf"."""
        old = context.join_segments(self.old)
        new = context.join_segments(tuple(self._describe_item(item, context.is_mirrored) for item in self.new))
        if self.anchor == "word":
            return f"template {new}"
        if self.anchor == "inner":
            return f"{old} → {new or '∅'}"
        if self.anchor in INFIX_ANCHORS:
            pattern = "-{}-"
            position = self._describe_infix_position(context.is_mirrored)
        else:
            is_prefix = (self.anchor == "start") != context.is_mirrored
            pattern = "{}-" if is_prefix else "-{}"
            position = f" after {context.join_segments(self.particle)}" if self.particle else ""
        source = f"{pattern.format(old)} → " if old else ""
        return source + pattern.format(new or "∅") + position

    def _describe_item(self, item: str | Copy, is_mirrored: bool) -> str:
        if isinstance(item, str):
            return item
        if is_mirrored and self.anchor == "word" and item.unit == "consonant" and item.position is not None:
            item = item._replace(position=item.position - self.offset)  # root consonants are numbered from the left
        return (item.mirror() if is_mirrored else item).describe()

    def _describe_infix_position(self, is_mirrored: bool) -> str:
        if self.anchor == "index":
            offset = -self.offset if is_mirrored else self.offset
            return f" after segment {offset}" if offset >= 0 else f" before segment {-offset} from the end"
        side = "before" if (self.anchor == "before_vowel") != is_mirrored else "after"
        index = ~self.offset if is_mirrored else self.offset
        name = f"vowel {index + 1}" if index >= 0 else f"vowel {-index} from the end"
        return f" {side} " + {0: "the first vowel", -1: "the last vowel"}.get(index, name)

    @classmethod
    def from_stored(cls, stored: Sequence[Any]) -> "Operation":
        """Invert `to_stored`."""
        anchor, old, material, offset, particle = stored
        new = tuple(item[1] if item[0] == "literal" else Copy(*item) for item in material)
        return cls(anchor, tuple(old), new, offset, tuple(particle))

    def to_stored(self) -> tuple[Any, ...]:
        """Return the JSON representation, which is also a sort key."""
        material = tuple(
            ("literal", item) if isinstance(item, str) else item[: 1 if item.position is None else None]
            for item in self.new
        )
        return self.anchor, self.old, material, self.offset, self.particle


Operations = tuple[Operation, ...]


def apply_operations(operations: Operations, lemma: Segments, vowels: frozenset[str]) -> Segments | None:
    """Return `lemma` after `operations`, which are applied from last to first, or None if one does not apply."""
    word = lemma
    limit = len(word)
    for operation in reversed(operations):
        span = operation.find_span(word, limit, vowels)
        if span is None:
            return None
        material: Any = operation.new
        if Copy in map(type, material):
            material = operation.expand_material(lemma, vowels)
            if material is None:
                return None
        limit, end = span
        word = word[:limit] + material + word[end:]
        if not word:
            return None
    return word


def drop_empty_operations(operations: Sequence[Operation]) -> Operations:
    """Return those of `operations` that delete or insert something."""
    return tuple(operation for operation in operations if operation.old or operation.new)


@lru_cache(maxsize=4096)
def find_indices(word: Segments, vowels: frozenset[str], is_vowel: bool) -> tuple[int, ...]:
    """Return the indices of the vowels of `word` if `is_vowel`, and otherwise those of its consonants."""
    return tuple(index for index, segment in enumerate(word) if (segment in vowels) == is_vowel)
