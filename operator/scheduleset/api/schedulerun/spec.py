"""The spec of a ScheduleRun."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field

from scheduleset.api.schedulepause.body import MAX_REASON_LENGTH
from scheduleset.api.schedulepause.spec import TimestampString
from scheduleset.api.scheduleset.spec import OBJECT_NAME_REGEX
from scheduleset.manifest.field_types import Alias
from scheduleset.manifest.formats import parse_utc_timestamp
from scheduleset.manifest.validation import PatternConstraint, SpecModel, ValidationRule

MAX_START_TIMEOUT = timedelta(hours=1)
"""The maximum time from a run's creation to its `spec.notAfter`."""
DEFAULT_START_TIMEOUT = timedelta(minutes=10)
TRIGGERED_START_TIMEOUT = timedelta(minutes=30)
"""How long a run that the operator created may wait for its preconditions."""
MAX_ATTEMPT_NUMBER = 10_000
IMMUTABLE_SPEC_RULE = {
    "rule": "self == oldSelf",
    "message": "the spec of a ScheduleRun cannot be edited; create a new ScheduleRun",
}


class RunSpec(SpecModel):
    set: Annotated[str, PatternConstraint(OBJECT_NAME_REGEX, "a ScheduleSet's name", 253)] = Field(
        description="The name of a ScheduleSet in this namespace."
    )
    alias: Alias = Field(description="The entry to run. The run uses the input that the schedule has in BlobHub.")
    reason: Annotated[str, Field(max_length=MAX_REASON_LENGTH)] | None = Field(
        None, description="Why the run was requested."
    )
    by: Annotated[str, Field(max_length=256)] | None = Field(
        None, description="Who requested the run. The name is self-reported and not verified."
    )
    not_after: TimestampString = Field(
        alias="notAfter",
        description="The run is refused if it has not started by this time. The time must be at most an hour after "
        "the run's creation, so that a run left in git does not start again on a new cluster. That limit does not "
        "apply to a retry that the operator created.",
    )
    force: bool = Field(
        False, description="Start the run even if the schedule is paused, or disabled in BlobHub (Held)."
    )
    trigger: Literal["manual", "catch_up", "retry", "backfill", "shift"] | None = Field(
        None, description="What requested the run. Defaults to manual."
    )
    due_time: TimestampString | None = Field(
        None,
        alias="dueTime",
        description="The due time that the run is for. Every trigger but manual needs it, and the run's result "
        "becomes the result of that due time.",
    )
    attempt: Annotated[int, Field(ge=1, le=MAX_ATTEMPT_NUMBER)] | None = Field(
        None, description="The number of this attempt among the runs with the same trigger and dueTime. Defaults to 1."
    )
    skip_session_check: bool = Field(
        False,
        alias="skipSessionCheck",
        description="Start the run even if its session has an execution since dueTime that nothing explains.",
    )

    rules = (
        ValidationRule(
            "give dueTime for every trigger but manual, and omit it for a manual run",
            "has(self.dueTime) == (has(self.trigger) && self.trigger != 'manual')",
            lambda self: (self.due_time is None) == (self.trigger in (None, "manual")),
        ),
    )

    @property
    def expires_at(self) -> datetime:
        return parse_utc_timestamp(self.not_after)
