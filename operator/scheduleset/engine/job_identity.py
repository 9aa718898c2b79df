"""Job identity: whether two schedules run the same job, regardless of their aliases, sets and spelling."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.cron.expression import CronExpression, parse_cron
from scheduleset.cron.fields import TimingError
from scheduleset.cron.hashing import list_possible_hours, normalize_time_of_day
from scheduleset.cron.timezones import get_offset_signature, load_timezone, resolve_local_time
from scheduleset.engine.diff import to_stored_target
from scheduleset.engine.targets import TargetResolution
from scheduleset.manifest.model import DateBound, Schedule, Target, is_id

type DateRange = tuple[DateBound | None, DateBound | None]

UNBOUNDED_DATE_RANGE: DateRange = (None, None)
UNKNOWN_HASHED_CRON = "?"
"""The `hashed_cron` of a schedule that may have been written from any expression that can select its hours."""
_CANONICAL_JSON_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


class JobIdentity(NamedTuple):
    """A job: a workflow in a session, an input and a timing.

    `target_keys` identifies the workflow and the session as written and, if the target was resolved, by ids. One common
    key is a match, so a lookup that failed, or that was made before the default revision moved, hides no duplicate.
    """

    target_keys: frozenset[str]
    input_key: str
    timing_key: str
    fingerprints: frozenset[str]
    """One digest of the whole job for each target key. Status stores them, so their computation must never change.

    A schedule with `H` also has its `movable_fingerprints`.
    """
    is_target_accessible: bool
    """Whether a lookup has shown that the API key may read the target."""
    movable_timing_key: str | None = None
    """For a schedule with `H`, a digest of its timing with the `H` terms unresolved."""
    unknown_cron_timing_keys: tuple[str, ...] = ()
    """For a schedule with `H`, each `movable_timing_key` that its job may have with `UNKNOWN_HASHED_CRON`."""
    unknown_cron_fingerprints: frozenset[str] = frozenset()
    """The digests of the job with each of those keys. Every query of the job registry needs them."""

    @property
    def movable_fingerprints(self) -> frozenset[str]:
        """The digests of a job with `H`, which stay the same when a rename or a move changes its time."""
        timing_key = self.movable_timing_key
        return _compute_fingerprints(self.target_keys, timing_key, self.input_key) if timing_key else frozenset()

    def is_same_job(self, other: JobIdentity) -> bool:
        return not self.fingerprints.isdisjoint(other.fingerprints)

    def has_same_target_and_input(self, other: JobIdentity) -> bool:
        return self.input_key == other.input_key and not self.target_keys.isdisjoint(other.target_keys)

    @property
    def similarity_keys(self) -> list[tuple[str, str]]:
        """Each target key paired with the input and with the timing. Two jobs are similar if they share a pair."""
        return [
            (target_key, key) for target_key in sorted(self.target_keys) for key in (self.input_key, self.timing_key)
        ]

    @property
    def partial_fingerprints(self) -> frozenset[str]:
        """The digests without the target, which need no lookup. Schedules that may have the same job share one."""
        timing_keys = filter(None, (self.timing_key, self.movable_timing_key))
        return frozenset(_hash_text(timing_key + self.input_key) for timing_key in timing_keys)

    @property
    def unknown_cron_partial_fingerprints(self) -> frozenset[str]:
        """The `unknown_cron_fingerprints` without the target."""
        return frozenset(_hash_text(timing_key + self.input_key) for timing_key in self.unknown_cron_timing_keys)


class JobIdentityResolver:
    """Computes and caches job identities, using ids for the targets that `resolutions` covers."""

    def __init__(self, resolutions: Mapping[Target, TargetResolution] | None = None) -> None:
        self._resolutions = resolutions or {}
        self._target_keys_by_target: dict[Target, frozenset[str]] = {}
        self._identities_by_fields: dict[Hashable, JobIdentity] = {}
        self._identities_by_object_id: dict[int, tuple[Schedule, JobIdentity]] = {}

    def get_identity(self, schedule: Schedule) -> JobIdentity:
        """Return the identity of the job of `schedule`, cached by object and by field values."""
        if (cached := self._identities_by_object_id.get(id(schedule))) is None:
            # An entry and its record are different objects that usually have the same field values.
            timing = schedule.cron, schedule.invocation_time, schedule.timezone, schedule.hashed_cron
            fields = schedule.target, timing, schedule.input_json
            if (identity := self._identities_by_fields.get(fields)) is None:
                identity = self._identities_by_fields[fields] = self._build_identity(schedule)
            # The cache keeps a reference to `schedule`, so that no other object can reuse its id.
            cached = self._identities_by_object_id[id(schedule)] = schedule, identity
        return cached[1]

    def _build_identity(self, schedule: Schedule) -> JobIdentity:
        target_keys = self._get_target_keys(schedule.target)
        input_key = _encode_input_key(schedule.input_data)
        timing_key = compute_timing_key(schedule)
        fingerprints = _compute_fingerprints(target_keys, timing_key, input_key)
        movable_timing_key, unknown_cron_keys = _compute_hashed_timing_keys(schedule)
        if movable_timing_key:
            fingerprints |= _compute_fingerprints(target_keys, movable_timing_key, input_key)
        resolution = self._resolutions_by_target.get(schedule.target)
        is_target_accessible = resolution is not None and resolution.is_accessible
        return JobIdentity(
            target_keys,
            input_key,
            timing_key,
            fingerprints,
            is_target_accessible,
            movable_timing_key,
            tuple(unknown_cron_keys),
            frozenset({*_compute_fingerprints(target_keys, key, input_key) for key in unknown_cron_keys}),
        )

    def is_same_job(self, first: Schedule, second: Schedule) -> bool:
        return first is second or self.get_identity(first).is_same_job(self.get_identity(second))

    def find_duplicate_aliases(self, schedules: Iterable[Schedule]) -> dict[str, str]:
        """Map the alias of each enabled entry in `schedules` that repeats a job to the alias that first has it."""
        return self.find_duplicates((schedule, schedule.alias) for schedule in schedules)

    def find_duplicates[K: Hashable](self, keyed_schedules: Iterable[tuple[Schedule, K]]) -> dict[K, K]:
        """Map the key of each enabled schedule that repeats a job to the key of the one that first has it."""
        job_index, duplicates = JobIndex[K](self), {}
        for schedule, key in keyed_schedules:
            if not schedule.enabled:
                continue
            if (earlier_key := job_index.find_first(schedule)) is not None:
                duplicates[key] = earlier_key
            job_index.add(schedule, key)
        return duplicates

    def _get_target_keys(self, target: Target) -> frozenset[str]:
        """Return the keys of `target`: as written and, if it has been resolved, as stored and by ids."""
        if target not in self._target_keys_by_target:
            refs = filter(None, (target.target_revision, target.workflow_revision))
            revisions = [f"{ref.blob if is_id(ref.blob) else ref.qualified_name}@{ref.revision}" for ref in refs]
            spellings = {(*revisions, target.session, target.workflow)}
            if (resolution := self._resolutions_by_target.get(target)) and resolution.target_revision:
                session = resolution.session.id if resolution.session else target.session
                workflow = resolution.workflow_id or target.workflow
                spellings.add((*revisions, to_stored_target(target, resolution).session, target.workflow))
                spellings.add((resolution.target_revision.revision.id, session, workflow))
            self._target_keys_by_target[target] = frozenset(map(_encode_target_key, spellings))
        return self._target_keys_by_target[target]

    @cached_property
    def _resolutions_by_target(self) -> dict[Target, TargetResolution]:
        """The resolutions by the declared and the stored form of each target, which differ in a pinned session."""
        by_stored_target = {
            to_stored_target(target, resolution): resolution for target, resolution in self._resolutions.items()
        }
        return {**by_stored_target, **self._resolutions}


class JobIndex[T]:
    """An index of items by the job of an associated schedule. A match needs the same job and overlapping dates."""

    def __init__(self, identity_resolver: JobIdentityResolver, items: Iterable[tuple[Schedule, T]] = ()) -> None:
        self._identity_resolver = identity_resolver
        self._items_by_fingerprint: dict[str, list[tuple[DateRange, T]]] = defaultdict(list)
        for schedule, item in items:
            self.add(schedule, item)

    def add(self, schedule: Schedule, item: T) -> None:
        dated_item = get_date_range(schedule), item
        for fingerprint in self._identity_resolver.get_identity(schedule).fingerprints:
            self._items_by_fingerprint[fingerprint].append(dated_item)

    def find_all(self, schedule: Schedule) -> list[T]:
        """Return each item that matches `schedule`, once even if several fingerprints match."""
        if not self._items_by_fingerprint:
            return []
        return list({id(item): item for item in self._iter_matches(schedule)}.values())

    def find_first(self, schedule: Schedule) -> T | None:
        return next(self._iter_matches(schedule), None)

    def _iter_matches(self, schedule: Schedule) -> Iterator[T]:
        fingerprints = self._identity_resolver.get_identity(schedule).fingerprints
        for fingerprint in sorted(self._items_by_fingerprint.keys() & fingerprints):
            for date_range, item in self._items_by_fingerprint[fingerprint]:
                if has_date_overlap(date_range, get_date_range(schedule)):
                    yield item


def mark_cron_unknown(record: ScheduleRecord) -> Schedule:
    """Return the schedule of `record`, whose entry is unknown, as one that may have been written from `H`."""
    schedule = record.schedule
    return schedule if schedule.hashed_cron or not record.alias else replace(schedule, hashed_cron=UNKNOWN_HASHED_CRON)


def may_be_same_target(first: Target, second: Target) -> bool:
    """Return whether lookups could show `first` and `second` to be one target. An id may stand for any alias."""
    name_pairs = (
        (first.target_revision.org, second.target_revision.org),
        (first.target_revision.blob, second.target_revision.blob),
        (first.session, second.session),
        (first.workflow, second.workflow),
    )
    return all(left == right or not left or not right or is_id(left) or is_id(right) for left, right in name_pairs)


def get_date_range(schedule: Schedule) -> DateRange:
    return schedule.start, schedule.end


def has_date_overlap(first: DateRange, second: DateRange) -> bool:
    """Return whether `first` and `second` overlap. Two schedules of one job with disjoint dates never run it twice."""
    (first_start, first_end), (second_start, second_end) = first, second
    is_first_earlier = first_end and second_start and first_end.timestamp < second_start.timestamp
    is_second_earlier = second_end and first_start and second_end.timestamp < first_start.timestamp
    return not (is_first_earlier or is_second_earlier)


def compute_timing_key(schedule: Schedule) -> str:
    """Return a digest that is equal for timings that fire at the same instants under the current time zone rules."""
    cron, invocation_time, timezone = schedule.cron, schedule.invocation_time, schedule.timezone
    timing: object = cron, invocation_time, timezone
    with suppress(TimingError):
        if invocation_time:
            timing = resolve_local_time(invocation_time, load_timezone(timezone)) or invocation_time
        elif cron:
            expression = parse_cron(cron)
            timing = (
                expression.minutes,
                expression.hours,
                expression.days.kind,
                expression.days.values,
                expression.months,
                expression.years,
                _hash_timezone_rules(timezone),
            )
    return _hash_text(str(timing))


def _compute_hashed_timing_keys(schedule: Schedule) -> tuple[str | None, list[str]]:
    """Return the `movable_timing_key` of `schedule`, and each one that its job may have with `UNKNOWN_HASHED_CRON`."""
    if not (schedule.hashed_cron and isinstance(timing := schedule.timing, CronExpression)):
        return None, []
    try:
        timezone_key = _hash_timezone_rules(schedule.timezone)
    except TimingError:
        return None, []
    days = timing.days.kind, timing.days.values, timing.months, timing.years, timezone_key

    def compute_key(time_of_day: object) -> str:
        return _hash_text(str((time_of_day, *days)))

    if schedule.hashed_cron == UNKNOWN_HASHED_CRON:
        return compute_key(timing.hours), []
    unknown_cron_keys = list(map(compute_key, list_possible_hours(schedule.hashed_cron)))
    return compute_key(normalize_time_of_day(schedule.hashed_cron)), unknown_cron_keys


def _compute_fingerprints(target_keys: Iterable[str], timing_key: str, input_key: str) -> frozenset[str]:
    return frozenset(_hash_text(f"{target_key} {timing_key} {input_key}") for target_key in target_keys)


@lru_cache(maxsize=1024)
def _hash_timezone_rules(timezone: str) -> str:
    return _hash_text(get_offset_signature(timezone))


@lru_cache(maxsize=4096)
def _encode_target_key(parts: tuple[str, ...]) -> str:
    return json.dumps(parts)


def _encode_input_key(items: list[Any]) -> str:
    """Encode `items` as canonical JSON that does not depend on their order."""
    return ",".join(sorted(_CANONICAL_JSON_ENCODER.encode(_normalize_json_value(item)) for item in items))


def _normalize_json_value(value: Any) -> Any:
    """Normalize `value` by the rules of `diff.to_comparison_key`: 1.0 is 1, and a null member is absent."""
    if isinstance(value, dict):
        return {key: _normalize_json_value(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_normalize_json_value(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _hash_text(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
