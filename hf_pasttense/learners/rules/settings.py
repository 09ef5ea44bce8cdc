"""The recipe keys of the rule learner."""

from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from hf_pasttense.learners.rules.phonology import PhonologicalRule, parse_sequence
from hf_pasttense.learners.settings import LearnerSettings


def _split_items(value: object) -> object:
    """Return the comma-separated items of `value` if it is text, as a flag is. They may be in square brackets."""
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.strip("[] ").split(",") if item.strip()]


ConfidenceLevel = Annotated[float, Field(ge=0.5, lt=1)]
TextList = Annotated[list[str] | None, BeforeValidator(_split_items)]


class RuleSettings(LearnerSettings):
    """The confidence levels are those of Albright & Hayes (2003). A list that is None is learned from the lexicon."""

    lower_confidence: ConfidenceLevel = 0.55  # of the lower limit of a rule's reliability
    upper_confidence: ConfidenceLevel = 0.95  # of the upper limit in impugnment
    illegal_sequences: TextList = None  # such as "pd#"
    phonological_rules: TextList = None  # such as "pd# > pt#", in their order of application

    @field_validator("illegal_sequences")
    @classmethod
    def _check_sequences(cls, texts: list[str] | None) -> list[str] | None:
        for text in texts or ():
            parse_sequence(text)
        return texts

    @field_validator("phonological_rules")
    @classmethod
    def _check_rules(cls, texts: list[str] | None) -> list[str] | None:
        for text in texts or ():
            PhonologicalRule.from_text(text)
        return texts
