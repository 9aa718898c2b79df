"""The base model and the conditions that the status of every kind uses."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from scheduleset.manifest.formats import escape_unprintable

ConditionStatus = Literal["True", "False", "Unknown"]
CONDITION_LIST_SCHEMA: dict[str, Any] = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
_MAX_MESSAGE_LENGTH = 1024
_SHARED_FIELDS_SET: set[str] = set()


class StatusModel(BaseModel):
    """The base of every status model. Unknown fields are preserved, so a rollback keeps what a later release stored."""

    model_config = ConfigDict(populate_by_name=True, frozen=True, defer_build=True, extra="allow")

    def model_post_init(self, _context: Any, /) -> None:
        """Discard the record of which fields were set. Nothing reads it, and it is a third of a status's memory."""
        object.__setattr__(self, "__pydantic_fields_set__", _SHARED_FIELDS_SET)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> Self:
        """Parse `stored`, omitting each top-level field that is invalid, as one from a later release may be."""
        try:
            return cls.model_validate(stored or {})
        except ValidationError as error:
            invalid_keys = {detail["loc"][0] for detail in error.errors()}
            return cls.model_validate({key: value for key, value in (stored or {}).items() if key not in invalid_keys})

    def with_fields(self, **fields: Any) -> Self:
        """Return a copy with `fields` set, or this same object if no value differs, as after most syncs."""
        update = {name: value for name, value in fields.items() if value != getattr(self, name)}
        return self.model_copy(update=update) if update else self

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object to store, keyed by alias and without the fields that are None."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Condition(StatusModel):
    type: str = Field(
        description="The condition type: Ready, and for a ScheduleSet also Reconciling, Stalled, Drifted, Firing or "
        "Succeeding. A ScheduleRun also has Succeeded, and a SchedulePause that matches nothing has only Matched."
    )
    status: str = Field(description="True, False or Unknown.")
    reason: str = Field(description="A stable, machine-readable reason for the status.")
    message: str = Field(description="A human-readable explanation of the status.")
    observed_generation: int = Field(
        alias="observedGeneration", description="The metadata.generation that this condition was computed for."
    )
    last_transition_time: datetime = Field(
        alias="lastTransitionTime", description="When the condition's status last changed."
    )


class ConditionState(NamedTuple):
    """A condition without its type and metadata. `message` must not hold the current time, or each sync rewrites it."""

    status: ConditionStatus
    reason: str
    message: str

    def to_condition(
        self, condition_type: str, previous: Iterable[Condition], generation: int, now: datetime
    ) -> Condition:
        """Build the condition `condition_type`, with the transition time from `previous` if its status is the same."""
        transition_times = (
            condition.last_transition_time
            for condition in previous
            if (condition.type, condition.status) == (condition_type, self.status)
        )
        return Condition(
            type=condition_type,
            status=self.status,
            reason=self.reason,
            message=escape_unprintable(self.message)[:_MAX_MESSAGE_LENGTH],
            observed_generation=generation,
            last_transition_time=next(transition_times, now.replace(microsecond=0)),
        )


def find_current_condition(conditions: Iterable[Condition], condition_type: str, generation: int) -> Condition | None:
    """Return the condition `condition_type` if it was observed at `generation`, and otherwise None."""
    return next(
        (
            condition
            for condition in conditions
            if (condition.type, condition.observed_generation) == (condition_type, generation)
        ),
        None,
    )
