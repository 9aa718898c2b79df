"""Building blocks for spec models, which pydantic and the API server must validate identically.

They include the field type for durations, such as 30s, 1h30m or 2d.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema, ErrorDetails, PydanticCustomError, core_schema

from scheduleset.manifest.durations import CEL_IS_AT_LEAST_ONE_SECOND, DURATION_REGEX, suggest_duration
from scheduleset.manifest.durations import parse_duration_seconds as parse_duration_seconds
from scheduleset.manifest.model import FieldError, FieldPath, format_suggestion, to_json

_MAX_QUOTED_LENGTH = 40
_MIN_DURATION_MESSAGE = "must be at least 1s"
_MIN_DURATION_CEL_RULES = {
    "x-kubernetes-validations": [{"rule": CEL_IS_AT_LEAST_ONE_SECOND, "message": _MIN_DURATION_MESSAGE}]
}


@dataclass(frozen=True)
class ValidationRule:
    """A cross-field rule, expressed both as `cel` for the CRD and as `is_satisfied` for pydantic."""

    message: str
    cel: str
    is_satisfied: Callable[[Any], object]
    kind: str = ""
    """The `FieldError.kind` of a violation, if a caller must distinguish this rule from the others."""


def _is_enum_field(field: FieldInfo) -> bool:
    return any(get_origin(annotation) is Literal for annotation in (field.annotation, *get_args(field.annotation)))


def _mark_optional_fields_nullable(schema: dict[str, Any], model_class: type[BaseModel]) -> None:
    """Set `nullable` in `schema` on each optional field of `model_class` that is not an enum.

    Server-side apply rejects a null that client-side apply drops. For an enum it does so even with `nullable`.
    """
    for name, field in model_class.model_fields.items():
        if not field.is_required() and not _is_enum_field(field):
            schema["properties"][field.alias or name]["nullable"] = True


class SpecModel(BaseModel):
    """The base class of spec models: strict, immutable, without unknown keys, and checked against `rules`."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        json_schema_extra=_mark_optional_fields_nullable,
    )
    rules: ClassVar[tuple[ValidationRule, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _drop_null_fields(cls, data: Any) -> Any:
        """Remove the null fields of `data`, because a template omits a field by leaving it empty.

        A null enum becomes "" and so is rejected, as the API server may reject it.
        """
        if not isinstance(data, dict) or None not in data.values():
            return data
        enum_keys = {field.alias or name for name, field in cls.model_fields.items() if _is_enum_field(field)}
        return {
            key: "" if value is None else value for key, value in data.items() if value is not None or key in enum_keys
        }

    @model_validator(mode="after")
    def _validate_rules(self) -> Self:
        if violated_rules := [rule for rule in self.rules if not rule.is_satisfied(self)]:
            kind = next((rule.kind for rule in violated_rules if rule.kind), "rule")
            raise PydanticCustomError(kind, "; ".join(rule.message for rule in violated_rules))
        return self


@dataclass(frozen=True)
class PatternConstraint:
    """An annotation for a string that must match `pattern`, which must be valid in both Go and Python.

    `expected_format` completes the error message "<value> is not ...". `suggest_fix` returns the advice to append to
    that message for an invalid value, or None.
    """

    pattern: str
    expected_format: str
    max_length: int
    suggest_fix: Callable[[str], str | None] | None = None

    def validate_value(self, value: str) -> str:
        if not self._compiled_pattern.fullmatch(value):
            advice = self.suggest_fix(value) if self.suggest_fix and len(value) <= self.max_length else None
            raise ValueError("; ".join(filter(None, (f"{to_json(value)} is not {self.expected_format}", advice))))
        return value

    @cached_property
    def _compiled_pattern(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.ASCII)

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return core_schema.no_info_after_validator_function(
            self.validate_value, core_schema.str_schema(max_length=self.max_length)
        )

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        body = self.pattern.removeprefix("(?i)")
        return {
            "type": "string",
            "maxLength": self.max_length,
            "pattern": f"{self.pattern.removesuffix(body)}^({body})$",
        }


def validate_spec[S: SpecModel](
    model_class: type[S], data: object, path: FieldPath = (), alias: str | None = None
) -> S | list[FieldError]:
    """Return `data` as a `model_class`, or all its errors, each prefixed with `path` and labelled with `alias`.

    No message quotes a value of `input_data`.
    """
    try:
        return model_class.model_validate(data)
    except ValidationError as error:
        return [
            FieldError(path + details["loc"], _format_validation_error(model_class, details), alias, details["type"])
            for details in error.errors()
        ]


def _format_validation_error(model_class: type[BaseModel], error: ErrorDetails) -> str:
    """Return the user-facing message for pydantic's `error` in `model_class`."""
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return "unknown key" + format_suggestion(
                str(error["loc"][-1]), _get_field_names(model_class, error["loc"][:-1])
            )
        case "missing":
            return "is required"
        case "value_error":
            return str(context["error"])
        case "model_type":
            return "must be a mapping"
        case "list_type":
            return "must be a list"
        case "bool_type":
            return "must be true or false, without quotes"
        case "string_type":
            return "must be text" + ("; put it in quotes" if isinstance(error["input"], int | float) else "")
        case "string_unicode":
            return "contains half of a surrogate pair, which is not valid Unicode"
        case "literal_error" if isinstance(value := error["input"], str) and 0 < len(value) <= _MAX_QUOTED_LENGTH:
            return f"must be {context['expected']}, not {to_json(value)}"
        case "less_than_equal":
            return f"must be less than or equal to {context['le']}, not {error['input']}"
        case "greater_than_equal":
            return f"must be greater than or equal to {context['ge']}, not {error['input']}"
        case "string_too_long":
            return f"must be at most {context['max_length']} characters"
    return error["msg"].replace("Input should", "must").replace(" after validation", "")


def _get_field_names(model_class: type[BaseModel], path: FieldPath) -> list[str]:
    """Return the serialized field names of the model that is nested at `path` in `model_class`."""
    fields = {field.alias or name: field for name, field in model_class.model_fields.items()}
    if not path:
        return list(fields)
    annotation = fields[str(path[0])].annotation
    return _get_field_names((get_args(annotation) or (annotation,))[0], path[1:])


DURATION_CONSTRAINT = PatternConstraint(DURATION_REGEX, "a duration such as 30s, 1h30m or 2d", 32, suggest_duration)


def format_duration(duration: timedelta) -> str:
    """Format `duration` as Kubernetes does, such as 1h30m, omitting components that are zero."""
    minutes, seconds = divmod(duration.total_seconds(), 60)
    parts = zip((*divmod(minutes, 60), seconds), "hms", strict=True)
    return "".join(f"{number:g}{unit}" for number, unit in parts if number) or "0s"


def _validate_min_duration(duration: str) -> str:
    if parse_duration_seconds(duration) < 1:
        raise ValueError(f"{_MIN_DURATION_MESSAGE}, not {duration}")
    return duration


Duration = Annotated[
    str,
    DURATION_CONSTRAINT,
    AfterValidator(_validate_min_duration),
    BeforeValidator(str),
    WithJsonSchema(DURATION_CONSTRAINT.__get_pydantic_json_schema__() | _MIN_DURATION_CEL_RULES),
]
"""A field that holds a duration of at least a second."""
