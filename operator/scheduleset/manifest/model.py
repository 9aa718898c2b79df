"""The parsed manifest, which is the same for the short and the long layout."""

import difflib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import Any, Literal

from scheduleset.cron.expression import CronExpression, parse_cron
from scheduleset.cron.fields import TimingError
from scheduleset.cron.timezones import ONE_MICROSECOND, load_timezone, resolve_local_time

DEFAULT_REVISION = "default"
AlertSeverity = Literal["critical", "warning", "info"]
DEFAULT_SEVERITY: AlertSeverity = "critical"
ConcurrencyPolicy = Literal["Allow", "Forbid"]
DeadlineAction = Literal["Report", "Stop"]
ID_REGEX = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_ID_PATTERN = re.compile(ID_REGEX)
_JSON_ENCODER = json.JSONEncoder(ensure_ascii=False)

type FieldPath = tuple[str | int, ...]
"""The keys and list indexes that lead from the root of a document to a value."""


def is_id(text: str) -> bool:
    """Return whether `text` is a UUID, the form of every BlobHub id."""
    return _ID_PATTERN.fullmatch(text) is not None


def to_json(value: object) -> str:
    """Serialize `value` as JSON without escaping non-ASCII characters."""
    return _JSON_ENCODER.encode(value)


def format_suggestion(text: str, candidates: Iterable[str]) -> str:
    """Return a "did you mean" suffix with the item of `candidates` closest to `text`, or "" if none is close."""
    matches = difflib.get_close_matches(text.lower(), list(candidates), n=1)
    return f"; did you mean {to_json(matches[0])}?" if matches else ""


@dataclass(frozen=True, slots=True)
class RevisionRef:
    """An unresolved reference to a blob's revision: by ids or aliases, pinned or following the default revision."""

    org: str | None
    blob: str
    revision: str = DEFAULT_REVISION

    @property
    def is_default_revision(self) -> bool:
        return self.revision == DEFAULT_REVISION

    @property
    def qualified_name(self) -> str:
        return f"{self.org}/{self.blob}" if self.org else self.blob

    def with_default_org(self, org: str | None) -> RevisionRef:
        """Return this reference with `org`, unless it already has an org or names the blob by id."""
        return self if self.org or is_id(self.blob) else replace(self, org=org)


@dataclass(frozen=True, slots=True)
class Target:
    """The workflow that a schedule starts, and the session of `target_revision` in which it runs.

    `workflow_revision` is set only if the workflow is defined in a revision other than `target_revision`.
    """

    target_revision: RevisionRef
    session: str
    workflow: str
    workflow_revision: RevisionRef | None = None


@lru_cache(maxsize=4096)
def get_interned_target(target: Target) -> Target:
    """Return the shared instance equal to `target`. This saves memory, because many schedules have the same target."""
    return target


@lru_cache(maxsize=4096)
def _apply_default_org(target: Target, org: str) -> Target:
    return replace(target, target_revision=target.target_revision.with_default_org(org))


@dataclass(frozen=True, slots=True)
class DateBound:
    """A `start_date` or `end_date`. Equality compares `timestamp`; `text` is the form that is sent to BlobHub."""

    timestamp: datetime
    text: str = field(compare=False)


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    """How many times a failed run is retried, and the delay before the first retry."""

    limit: int
    backoff: timedelta

    def get_delay(self, retry_number: int) -> timedelta:
        """Return the delay before the retry `retry_number`, which counts from 1. It doubles with each retry."""
        return self.backoff * (1 << (retry_number - 1))


@dataclass(frozen=True, slots=True)
class Schedule:
    """A schedule, either desired or current.

    Exactly one of `cron` (six fields) and `invocation_time` (a naive local time in `timezone`) is set.
    """

    alias: str
    timezone: str
    target: Target
    cron: str | None = None
    invocation_time: datetime | None = None
    input_json: str = field(default="[]", repr=False)
    """`input_data` as JSON text, which takes a tenth of the memory, is immutable, and distinguishes true from 1."""
    enabled: bool = True
    description: str = ""
    start: DateBound | None = None
    end: DateBound | None = None
    # The remaining fields configure the operator. They are not sent to BlobHub.
    hashed_cron: str | None = field(default=None, compare=False)
    """The `cron_expression` as written, if it has an `H` term. `cron` has the values that it stands for.

    A record has it only after `attach_hashed_crons`.
    """
    declared_timing: str = field(default="", compare=False)
    """The timing fields as the entry has them, one on each line, such as "cadence: daily". Empty for a record."""
    replaces: str | None = field(default=None, compare=False)
    """The alias or id of the schedule that this one takes over from."""
    deadline: timedelta | None = field(default=None, compare=False)
    deadline_action: DeadlineAction = field(default="Report", compare=False)
    concurrency_policy: ConcurrencyPolicy = field(default="Allow", compare=False)
    pause_after_failures: int | None = field(default=None, compare=False)
    retry: RetryPolicy | None = field(default=None, compare=False)
    due_time_input: str | None = field(default=None, compare=False)
    """The alias of the input item in which a run that the operator starts receives its due time."""
    owner: str | None = field(default=None, compare=False)
    severity: AlertSeverity = field(default=DEFAULT_SEVERITY, compare=False)

    @property
    def input_data(self) -> list[Any]:
        return list(json.loads(self.input_json))

    @property
    def repeat(self) -> str:
        return "one_time" if self.cron is None else "recurring_cron"

    @property
    def timing(self) -> CronExpression | datetime | str | None:
        """The parsed timing, for comparison. A stored expression that `parse_cron` rejects is returned as text."""
        if self.cron is None:
            return self.invocation_time
        with suppress(TimingError):
            return parse_cron(self.cron)
        return self.cron

    @property
    def timing_text(self) -> str | None:
        return self.invocation_time.isoformat() if self.invocation_time else self.cron

    def iter_fire_times(self, after: datetime) -> Iterator[datetime]:
        """Yield the fire times later than `after` and within the date bounds, regardless of `enabled`."""
        if self.start:
            after = max(after, self.start.timestamp - ONE_MICROSECOND)
        timing = self.timing
        with suppress(TimingError):
            tz = load_timezone(self.timezone)
            fire_times: Iterable[datetime] = ()
            if isinstance(timing, CronExpression):
                fire_times = timing.iter_fire_times(after, tz)
            elif isinstance(timing, datetime) and (fire_time := resolve_local_time(timing, tz)) and fire_time > after:
                fire_times = (fire_time,)
            yield from takewhile(lambda timestamp: self.end is None or timestamp <= self.end.timestamp, fire_times)

    def get_next_fire_time(self, after: datetime) -> datetime | None:
        return next(self.iter_fire_times(after), None)


@dataclass(frozen=True, slots=True)
class FieldError:
    """A validation error at `path` in a manifest. `alias` is that of the entry that contains it, if any."""

    path: FieldPath
    message: str
    alias: str | None = None
    kind: str = ""
    """pydantic's error type, or the `kind` of the violated rule."""

    @property
    def detail(self) -> str:
        """The field name and the message, without the alias."""
        path = self.path[2:] if self.alias else self.path
        field_name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
        return f"{field_name}: {self.message}" if field_name else self.message

    def __str__(self) -> str:
        return f"{self.alias}: {self.detail}" if self.alias else self.detail


class ManifestError(ValueError):
    """A manifest cannot be used because of `field_errors`."""

    def __init__(self, field_errors: Iterable[FieldError]) -> None:
        self.field_errors = tuple(field_errors)
        super().__init__("; ".join(map(str, self.field_errors)))


@dataclass(frozen=True, slots=True)
class Manifest:
    """A scheduler revision, the valid entries declared for it, and the errors of the invalid entries."""

    scheduler: RevisionRef
    schedules: tuple[Schedule, ...] = ()
    invalid_entries_enabled: Mapping[str, bool] = frozendict()
    """The `enabled` value of each invalid entry by alias, which is all that is needed to disable its schedule."""
    field_errors: tuple[FieldError, ...] = ()
    default_owner: str | None = None
    """The `owner` in `defaults`, which alerts about the whole set carry."""

    @property
    def aliases(self) -> frozenset[str]:
        return frozenset(schedule.alias for schedule in self.schedules).union(self.invalid_entries_enabled)

    @property
    def enabled_by_alias(self) -> dict[str, bool]:
        """The `enabled` value of every entry, valid or invalid."""
        return {schedule.alias: schedule.enabled for schedule in self.schedules} | dict(self.invalid_entries_enabled)

    @property
    def selectable_names(self) -> frozenset[str]:
        """The names by which a pause can select entries: their aliases and their `replaces` values."""
        return self.aliases.union(schedule.replaces for schedule in self.schedules if schedule.replaces)

    def with_default_org(self, org: str | None) -> Manifest:
        """Return a copy in which each bare blob alias has the scheduler's org or, if that has none, `org`."""
        org = self.scheduler.org or org

        def apply_org(schedule: Schedule) -> Schedule:
            if schedule.target.target_revision.org or not org:
                return schedule
            return replace(schedule, target=_apply_default_org(schedule.target, org))

        return replace(
            self, scheduler=self.scheduler.with_default_org(org), schedules=tuple(map(apply_org, self.schedules))
        )
