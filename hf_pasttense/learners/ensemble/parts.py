"""What the ensembles of different learners share: their parts, and the candidate forms that the parts compete over."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, JsonValue, PrivateAttr

from hf_pasttense.errors import InputError
from hf_pasttense.learners import merge_settings
from hf_pasttense.learners.base import ConfigurationContext, Learner
from hf_pasttense.learners.ensemble.learner import Ensemble, MemberCount, MemberSpec, label_evidence
from hf_pasttense.learners.ensemble.refitting import add_word_storage
from hf_pasttense.learners.hypotheses import Evidence
from hf_pasttense.learners.registry import LearnerEntry, find_installed_learner, find_learner, load_built_in_learners
from hf_pasttense.learners.settings import LearnerSettings, parse_settings
from hf_pasttense.morphology.notation import SPELLING
from hf_pasttense.morphology.pairs import Pair, Stem

MAX_PART_COUNT = 20


class Part(LearnerSettings):
    """One kind of learner in a mixture, with the number of its `members` and its own `settings`."""

    learner: str
    condition: str | None = None
    members: MemberCount = 1
    weight: Annotated[float, Field(gt=0)] = 1
    temperature: Annotated[float, Field(gt=0)] = 1  # above 1, it flattens an overconfident learner's distribution
    settings: dict[str, Any] = {}  # noqa: RUF012
    _entry: LearnerEntry = PrivateAttr()

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any], entry: LearnerEntry) -> Self:
        """Return the part of the learner `entry` with a recipe's `keys`. Those that are no field are `settings`."""
        if issubclass(entry.learner_class, Ensemble) or entry.learner_class.reads == SPELLING:
            raise InputError(
                f"{entry.name!r} cannot be part of a mixture. A part reads sounds where there are any, and is no "
                "mixture itself."
            )
        fields = {key: value for key, value in keys.items() if key in cls.model_fields and key != "settings"}
        settings = {key: value for key, value in keys.items() if key not in fields}
        part = parse_settings(cls, fields | {"learner": entry.name, "settings": settings})
        part._entry = entry
        return part

    @property
    def learner_class(self) -> type[Learner]:
        """The class that `learner` names, or a subclass that stores its words if it cannot save."""
        learner_class = self._entry.learner_class
        return learner_class if learner_class.can_save() else add_word_storage(learner_class)

    @property
    def source_sha256(self) -> str | None:
        """The hash of the learner's source, unless it is built in."""
        return self._entry.sha256


def _require_installed_learner(name: str) -> LearnerEntry:
    entry = find_installed_learner(name)
    if entry is None:
        raise InputError(f"The part {name!r} is not an installed learner.")
    return entry


class MixtureSettings(LearnerSettings):
    """The `parts`, and in `resolved` each part's settings as its learner takes them."""

    parts: Annotated[list[Part], Field(min_length=1, max_length=MAX_PART_COUNT)]
    resolved: list[Any] = Field([], exclude=True)

    @classmethod
    def from_recipe(
        cls, recipe: Mapping[str, Any], find_entry: Callable[[str], LearnerEntry] = _require_installed_learner
    ) -> Self:
        """`find_entry` resolves a part's recorded learner. It must run no code that only `recipe` names."""
        parts = [Part.from_keys(keys, find_entry(str(keys.get("learner")))) for keys in recipe["parts"]]
        return cls(parts=parts, resolved=[part.learner_class.Settings.from_recipe(part.settings) for part in parts])

    def to_recipe(self) -> dict[str, JsonValue]:
        pairs = zip(self.parts, self.resolved, strict=True)
        return {"parts": [part.model_dump(exclude={"settings"}) | settings.to_recipe() for part, settings in pairs]}


class CandidateScores(NamedTuple):
    """Each member's log scores of the candidate forms of some stems, followed by those of other requested forms."""

    by_part: list[np.ndarray]  # each (the part's members, forms)
    stem_ids: np.ndarray  # (forms,)
    candidate_count: int
    requested_indices: list[int]  # the index among the forms of each requested pair

    def compute_log_shares(self, scores: np.ndarray) -> np.ndarray:
        """Return the log of each form's share of its stem's total, for the (forms,) log `scores`.

        The candidates make up the total. Any other form adds only its own score to it.
        """
        count = self.candidate_count
        stem_totals = np.full(self.stem_ids.max() + 1, -np.inf)
        np.logaddexp.at(stem_totals, self.stem_ids[:count], scores[:count])
        totals = stem_totals[self.stem_ids]
        totals[count:] = np.logaddexp(totals, scores)[count:]
        return scores - np.where(np.isfinite(totals), totals, 0)


class CompositeLearner(Ensemble):
    """An ensemble of the `parts` of its settings. A subclass supplies the candidates and combines their scores."""

    Settings: ClassVar[type[MixtureSettings]] = MixtureSettings
    gives_probabilities = False  # the candidates' scores sum to 1, and other forms get a little too
    counts_tokens = False  # but its parts may

    settings: MixtureSettings

    @classmethod
    def create(cls, settings: Any, **attributes: object) -> Self:
        member_specs = [
            MemberSpec(part.learner_class, part_settings, part.condition)
            for part, part_settings in zip(settings.parts, settings.resolved, strict=True)
            for _ in range(part.members)
        ]
        return super().create(settings, member_specs=member_specs, **attributes)

    @classmethod
    def can_save(cls) -> bool:
        return True

    @classmethod
    def list_setting_names(cls) -> Collection[str]:
        learner_classes = [entry.learner_class for entry in load_built_in_learners()]
        part_classes = [learner_class for learner_class in learner_classes if not issubclass(learner_class, Ensemble)]
        return {"parts", *(key for part_class in part_classes for key in part_class.list_setting_names())}

    @classmethod
    def resolve_settings(cls, values: Mapping[str, Any], context: ConfigurationContext) -> MixtureSettings:
        """Resolve each part's settings. A key of `values` other than `parts` goes to every part that accepts it."""
        parts = [Part.from_keys(keys, find_learner(keys["learner"])) for keys in values.get("parts", ())]
        parse_settings(MixtureSettings, {"parts": parts})  # checks their number
        shared = {key: value for key, value in values.items() if key != "parts"}
        for key in shared:
            if not any(key in part.learner_class.list_setting_names() for part in parts):
                raise InputError(f"No part of the mixture can use {key}.")
        resolved = []
        for part in parts:
            accepted = {key: value for key, value in shared.items() if key in part.learner_class.list_setting_names()}
            part_context = replace(context, condition=part.condition or context.condition)
            resolved.append(part.learner_class.resolve_settings(merge_settings(part.settings, accepted), part_context))
        return MixtureSettings(parts=parts, resolved=resolved)

    @abstractmethod
    def list_candidates(self, stems: Sequence[Stem]) -> Iterable[Collection[str]]:
        """Return the forms whose scores sum to 1, for each of `stems`."""

    @abstractmethod
    def compute_part_shares(self, scores: CandidateScores) -> np.ndarray:
        """Return each part's (parts, forms) shares of the forms of `scores`, for explanations."""

    @property
    @abstractmethod
    def part_weights(self) -> np.ndarray:
        """The weight of each part."""

    def set_members(self, members: Sequence[Learner]) -> None:
        super().set_members(members)
        self._cached_scores: dict[Pair, np.ndarray] = {}  # an evaluation scores the same stems several times in a row

    def list_participants(self) -> Sequence[Learner]:
        return [self]

    def score_candidates(self, pairs: Sequence[Pair]) -> CandidateScores:
        """Return the members' scores of `pairs` and of the candidates of their stems."""
        stem_indices = {stem: index for index, stem in enumerate(dict.fromkeys(pair.stem for pair in pairs))}
        forms_by_stem = zip(stem_indices, self.list_candidates(list(stem_indices)), strict=True)
        candidates = [Pair(stem.lemma, form, stem.features) for stem, forms in forms_by_stem for form in forms]
        pair_indices = {pair: index for index, pair in enumerate(dict.fromkeys([*candidates, *pairs]))}
        part_ends = np.cumsum([part.members for part in self.settings.parts])
        return CandidateScores(
            by_part=np.split(self._score_with_members(pair_indices), part_ends[:-1]),
            stem_ids=np.array([stem_indices[pair.stem] for pair in pair_indices]),
            candidate_count=len(candidates),
            requested_indices=[pair_indices[pair] for pair in pairs],
        )

    def explain(self, stem: Stem, forms: Sequence[str]) -> list[Evidence]:
        parts = self.settings.parts
        scores = self.score_candidates([Pair(stem.lemma, form, stem.features) for form in forms])
        shares = self.compute_part_shares(scores)[:, scores.requested_indices]
        rows = [
            (part.learner, part.members, weight, *part_shares)
            for part, weight, part_shares in zip(parts, self.part_weights.tolist(), shares.tolist(), strict=True)
        ]
        tables = [Evidence("The parts' shares", "", ["part", "members", "weight", *forms], rows, shaded_from=3)]
        member_index = 0
        for part in parts:
            name = f"{part.learner}, first member" if part.members > 1 else part.learner
            tables += label_evidence(self.members[member_index].collect_evidence(stem, forms), name)
            member_index += part.members
        return tables

    def grammar(self) -> Evidence:
        weighted_parts = zip(self.settings.parts, self.part_weights.tolist(), strict=True)
        rows = [(part.learner, part.members, weight, part.temperature) for part, weight in weighted_parts]
        note = "For the grammar of a part, train its recipe alone."
        return Evidence("The parts", note, ["part", "members", "weight", "temperature"], rows)

    def _score_with_members(self, pairs: Collection[Pair]) -> np.ndarray:
        """Return the (members, pairs) log scores, reusing those of the previous call."""
        scores = {pair: self._cached_scores[pair] for pair in pairs if pair in self._cached_scores}
        new_pairs = [pair for pair in pairs if pair not in scores]
        new_scores = np.array([member.compute_scores(new_pairs) for member in self.members]).T
        self._cached_scores = scores | dict(zip(new_pairs, new_scores, strict=True))
        return np.array([self._cached_scores[pair] for pair in pairs]).T
