"""Typed settings, parsed from the text of flags and YAML."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from hf_pasttense.errors import InputError, build_unknown_name_error

SettingsT = TypeVar("SettingsT", bound="LearnerSettings")
Count = Annotated[int, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class LearnerSettings(BaseModel):
    """The base class of a learner's `Settings`. Each field, or its alias, is a recipe key."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def get_fields_by_key(cls) -> dict[str, FieldInfo]:
        """Return the fields by their recipe keys."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, JsonValue]) -> Self:
        """Return the settings in a run's recorded `recipe`, ignoring its other keys."""
        return parse_settings(cls, {key: recipe[key] for key in cls.get_fields_by_key() if key in recipe})

    def to_recipe(self) -> dict[str, JsonValue]:
        """Return the recipe keys and values that reproduce these settings."""
        return self.model_dump(mode="json", by_alias=True)


def parse_settings(settings_class: type[SettingsT], values: Mapping[str, object]) -> SettingsT:
    """Validate `values` as `settings_class`. They may be text, as flags are, and as 1e-3 is in YAML."""
    fields = settings_class.get_fields_by_key()
    for name, value in values.items():
        if name not in fields:
            raise build_unknown_name_error("setting", name, fields)
        if isinstance(value, bool):
            parse_value(name, value, fields[name].annotation)
    try:
        return settings_class.model_validate(values)
    except ValidationError as error:
        raise _to_input_error(error) from None


def parse_value(name: str, value: object, annotation: Any) -> Any:
    """Return `value` converted to the type `annotation`, or raise an `InputError` for the setting `name`."""
    try:
        # A flag without a value is parsed as True, which lax validation would accept as 1.
        return TypeAdapter(annotation).validate_python(value, strict=isinstance(value, bool))
    except ValidationError as error:
        raise _to_input_error(error, name) from None


def _to_input_error(error: ValidationError, name: str = "") -> InputError:
    details = error.errors()[0]
    if not name and details["loc"]:
        name = str(details["loc"][0])
    if not name:  # raised by a validator of the whole model
        return InputError(details["msg"].removeprefix("Value error, "))
    problem = "needs a value" if details["type"] == "missing" else f"cannot be {details['input']!r}"
    return InputError(f"{name} {problem}. {details['msg']}.")
