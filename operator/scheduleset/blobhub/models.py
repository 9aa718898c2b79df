"""Typed models of BlobHub's resources, and their parsers.

A malformed response raises `InvalidResponseError`. A malformed schedule instead becomes a record with a `parse_error`,
so that it does not affect the other schedules of its listing.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError

from scheduleset.blobhub import wire
from scheduleset.cron.fields import TimingError
from scheduleset.cron.timezones import load_timezone, normalize_timezone_name, to_local_time
from scheduleset.manifest.model import RevisionRef, Schedule, Target, get_interned_target, to_json
from scheduleset.manifest.pause_note import PauseNote, split_description

SCHEDULER_BLOB_TYPE = "blobhub.compute.scheduler"
WORKFLOW_BLOB_TYPE = "blobhub.compute.workflow"
SCHEDULES_LIMIT_ID = "scheduler.schedules_per_revision"
EXECUTIONS_LIMIT_ID = "workflow.executions_per_session"
DEFINITIONS_LIMIT_ID = "workflow.definitions_per_revision"
_UNREADABLE_PLACEHOLDER = "unreadable"
# Date arithmetic near `datetime.min` or `datetime.max` overflows, so such dates are rejected when they are parsed.
_SUPPORTED_YEARS = range(1000, 9000)


@dataclass(frozen=True, slots=True)
class Blob:
    id: str
    org_id: str
    alias: str | None
    type: str


@dataclass(frozen=True, slots=True)
class Revision:
    id: str
    status: str
    phase: str

    @property
    def is_readable(self) -> bool:
        return self.status == "ready" and self.phase in ("draft", "managed", "commit")

    @property
    def is_writable(self) -> bool:
        return self.is_readable and self.phase != "commit"


@dataclass(frozen=True, slots=True)
class Session:
    id: str
    status: str
    execution_count: int
    read_at: float = field(default_factory=time.monotonic, compare=False)
    """The monotonic time of the response, which a cache may return much later."""


@dataclass(frozen=True, slots=True)
class Fire:
    """One trigger of a schedule. `status` says whether the workflow was started, not how its execution ended."""

    id: str
    fired_at: datetime
    status: str
    result: Any = field(default=None, repr=False)
    execution_id: str | None = None
    """The id of the execution that the fire started, if `result` contains one."""
    target: Target | None = None
    """The target that the schedule had when it fired, if the record has it."""
    input_data: list[Any] | None = field(default=None, compare=False, repr=False)
    """The input that the schedule had when it fired, or None if the record has none."""

    @property
    def is_successful(self) -> bool:
        return self.status == "success"


@dataclass(frozen=True, slots=True)
class Execution:
    """One run of a workflow."""

    id: str
    status: str
    session_id: str | None = None
    started_at: datetime | None = None

    @property
    def is_completed(self) -> bool:
        return self.status == "completed"

    @property
    def is_failed(self) -> bool:
        return self.status in ("failed", "stopped")

    @property
    def is_running(self) -> bool:
        """Whether the execution is in progress. An unknown `status` is neither running, completed nor failed."""
        return self.status in ("creating", "running", "stopping")


@dataclass(frozen=True, slots=True)
class ExecutionEvent:
    """One entry of an execution's log. `message` may quote `input_data`, so it must not be logged or stored."""

    type: str
    message: str = field(repr=False)
    created_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class ScheduleRecord:
    """A schedule stored in BlobHub. `schedule.alias` is empty if it has none. `raw` is the response, for backups."""

    id: str
    state: str
    schedule: Schedule
    raw: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    note: PauseNote | None = None
    """The pause note, which has been removed from `schedule.description`."""
    parse_error: str | None = None
    """Why parsing failed. If set, `schedule` has placeholders except in `alias`, `enabled` and `description`."""
    created_at: datetime | None = field(default=None, compare=False)
    updated_at: datetime | None = field(default=None, compare=False)
    """BlobHub documents neither `created_at` nor `updated_at`, so either may be None."""

    @property
    def alias(self) -> str | None:
        return self.schedule.alias or None

    @property
    def name(self) -> str:
        return self.alias or self.id

    @property
    def is_completed(self) -> bool:
        return self.state == "completed"

    @property
    def is_active(self) -> bool:
        return self.schedule.enabled and not self.is_completed

    @property
    def has_active_or_paused_job(self) -> bool:
        """Whether the job of the schedule is known, and it is enabled or has a pause note."""
        return not self.parse_error and (self.is_active or self.note is not None)


def build_execution_url(blob: Blob, revision_id: str, session_id: str, execution_id: str) -> str:
    """Return the URL of the execution's page on BlobHub's website."""
    parts = (blob.org_id, blob.id, "debugger", session_id, execution_id)
    path = "/".join(quote(part, safe="") for part in parts)
    return f"https://blobhub.io/{path}?revision={quote(revision_id, safe='')}"


def parse_blob(payload: object) -> Blob:
    blob = wire.validate_response(wire.WireBlob, payload)
    return Blob(blob.id, blob.org_id, blob.alias, blob.type)


def parse_revision(payload: object) -> Revision:
    revision = wire.validate_response(wire.WireRevision, payload)
    return Revision(revision.id, revision.status, revision.phase)


def parse_session(payload: object) -> Session:
    session = wire.validate_response(wire.WireSession, payload)
    return Session(session.id, session.status, (session.held or {}).get(EXECUTIONS_LIMIT_ID) or 0)


def parse_fire(payload: object) -> Fire:
    fire = wire.validate_response(wire.WireFire, payload)
    result = wire.validate_response(wire.WireFireResult, fire.result if isinstance(fire.result, dict) else {})
    execution_id = result.execution.id if result.execution else result.execution_id
    target = None
    with suppress(_UnreadableRecordError):
        target = get_interned_target(_build_target(fire.invocation_target)) if fire.invocation_target else None
    input_data = fire.invocation_target.input_data if fire.invocation_target else None
    fired_at = fire.created_at.replace(microsecond=0)
    return Fire(fire.id, fired_at, fire.status, fire.result, execution_id, target, input_data)


def parse_execution(payload: object) -> Execution:
    execution = wire.validate_response(wire.WireExecution, payload)
    return Execution(execution.id, execution.status, execution.session_id, execution.created_at)


def parse_schedule_record(payload: Any) -> ScheduleRecord:
    """Parse `payload` as a schedule. Raise `InvalidResponseError` only if it has no id.

    Any other malformed schedule is returned with a `parse_error`, so that it can be reported, disabled and pruned.
    """
    try:
        wire_schedule = wire.WireSchedule.model_validate(payload)
        description, note = split_description(wire_schedule.description or "")
        schedule = _build_schedule(wire_schedule, description)
        return ScheduleRecord(
            wire_schedule.id,
            wire_schedule.state or "",
            schedule,
            payload,
            note,
            None,
            wire_schedule.created_at,
            wire_schedule.updated_at,
        )
    except ValidationError as error:
        return _build_unreadable_record(payload, wire.format_validation_error(error))
    except _UnreadableRecordError as error:
        return _build_unreadable_record(payload, str(error))


class _UnreadableRecordError(Exception):
    """A schedule has the expected fields, but a value that the client cannot interpret."""


def _build_unreadable_record(payload: Any, parse_error: str) -> ScheduleRecord:
    """Build a record from the fields of `payload` that are valid, with placeholders for the others."""
    partial_schedule = wire.validate_response(wire.WirePartialSchedule, payload)
    description, note = split_description(partial_schedule.description or "")
    # The placeholder's cron expression matches no time, and its target equals that of no other schedule.
    placeholder = Schedule(
        alias=partial_schedule.alias or "",
        timezone="UTC",
        target=Target(RevisionRef(None, _UNREADABLE_PLACEHOLDER), _UNREADABLE_PLACEHOLDER, partial_schedule.id),
        cron=_UNREADABLE_PLACEHOLDER,
        enabled=partial_schedule.enabled is not False,
        description=description,
    )
    return ScheduleRecord(partial_schedule.id, partial_schedule.state or "", placeholder, payload, note, parse_error)


def _build_schedule(wire_schedule: wire.WireSchedule, description: str) -> Schedule:
    """Convert `wire_schedule` to a `Schedule` with `description`, or raise `_UnreadableRecordError`."""
    is_recurring = wire_schedule.repeat == "recurring_cron"
    if is_recurring and wire_schedule.cron_expression is None:
        raise _UnreadableRecordError('"cron_expression" is missing or of the wrong type')
    try:
        normalize_timezone_name(wire_schedule.timezone)
    except TimingError:
        raise _UnreadableRecordError('"timezone" is not a known time zone') from None
    if wire_schedule.start_date and wire_schedule.start_date.timestamp.year not in _SUPPORTED_YEARS:
        raise _UnreadableRecordError('"start_date" is out of range')
    return Schedule(
        alias=wire_schedule.alias or "",
        timezone=wire_schedule.timezone,
        target=_build_target(wire_schedule.invocation_target),
        cron=wire_schedule.cron_expression if is_recurring else None,
        invocation_time=None
        if is_recurring
        else _to_local_invocation_time(wire_schedule.invocation_time, wire_schedule.timezone),
        input_json=_serialize_input_data(wire_schedule.invocation_target.input_data or []),
        enabled=wire_schedule.enabled,
        description=description,
        start=wire_schedule.start_date,
        end=wire_schedule.end_date,
    )


def _build_target(invocation: wire.WireInvocationTarget) -> Target:
    session_ref, workflow, workflow_revision = invocation.target, invocation.workflow, None
    if workflow.blob:
        if workflow.revision is None:
            raise _UnreadableRecordError('"invocation_target.workflow.revision" is missing')
        workflow_revision = RevisionRef(workflow.org, workflow.blob, workflow.revision)
    return Target(
        RevisionRef(session_ref.org, session_ref.blob, session_ref.revision),
        session_ref.session,
        workflow.definition,
        workflow_revision,
    )


def _to_local_invocation_time(timestamp: datetime | None, timezone: str) -> datetime:
    """Return `timestamp` as a naive local time in `timezone`, or raise `_UnreadableRecordError`."""
    if timestamp is None or timestamp.year not in _SUPPORTED_YEARS:
        raise _UnreadableRecordError('"invocation_time" is missing, out of range or not an ISO 8601 date')
    return to_local_time(timestamp, load_timezone(timezone)) if timestamp.tzinfo else timestamp


def _serialize_input_data(items: list[Any]) -> str:
    """Serialize `items` as JSON, or raise `_UnreadableRecordError`.

    A lone surrogate is not replaced here as it is in other fields, because that would change the workflow's input.
    """
    try:
        (text := to_json(items)).encode()
    except UnicodeEncodeError, RecursionError:
        raise _UnreadableRecordError('"input_data" is not valid Unicode, or is nested too deeply') from None
    return text
