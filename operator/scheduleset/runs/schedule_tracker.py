"""The polling state machine that follows one schedule's fires until each has a final result. It performs no I/O.

A fire whose execution ends within a minute costs at most three requests: two fire listings and one execution read if
the fire is late, and otherwise one listing and two reads.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from scheduleset.blobhub.models import Fire, ScheduleRecord
from scheduleset.cron.intervals import MAX_TIME
from scheduleset.cron.timezones import ONE_MICROSECOND
from scheduleset.engine.pauses import FIRE_WINDOW
from scheduleset.manifest.model import Schedule, Target, get_interned_target
from scheduleset.runs.due_times import (
    DueTime,
    ExpectationPeriod,
    FireExpectation,
    compute_timing_version,
    iter_due_times,
    list_due_times_between,
    list_latest_due_times,
)
from scheduleset.runs.results import (
    IN_PROGRESS_RESULTS,
    ExecutionInfo,
    FireResult,
    MatchResult,
    RunResult,
    build_fire_result,
    compute_fire_deadline,
    match_fires_to_due_times,
)

MAX_TRACKED_FIRE_COUNT = 200
"""The limit, per schedule, on the fires in one listing and on the executions that are polled concurrently."""
FIRST_POLL_DELAY = timedelta(seconds=5)
POLL_GRACE_PERIOD = timedelta(seconds=25)
"""A result counts as unknown once its poll is overdue by this much."""
POLL_INTERVAL = timedelta(seconds=60)
_INITIAL_RETRY_DELAY = timedelta(seconds=15)
_MAX_RETRY_DELAY = timedelta(minutes=15)
_SHORT_RUN_POLL_DELAY = timedelta(seconds=62)
EXECUTION_NOT_FOUND_GRACE_PERIOD = timedelta(minutes=2)
"""How long after its start an execution may be missing only because BlobHub does not return it yet."""
TIMING_FIELDS = frozenset(
    {"enabled", "repeat", "cron_expression", "invocation_time", "timezone", "start_date", "end_date"}
)


@dataclass(frozen=True, slots=True)
class TrackerTimeouts:
    """How long a tracker waits for BlobHub."""

    consistency_delay: timedelta
    """How long BlobHub may take to apply a write."""
    missed_fire_timeout: timedelta
    """How long after its due time a fire without a record counts as missed."""


@dataclass(slots=True)
class PendingExecution:
    """A fire that started an execution and has no final result yet."""

    fire: Fire
    fire_result: FireResult
    next_poll_at: datetime


class ScheduleTracker:
    """Tracks one schedule. The caller polls BlobHub at `next_poll_at` and passes the responses to `record_*`."""

    def __init__(
        self,
        record: ScheduleRecord,
        timeouts: TrackerTimeouts,
        *,
        start: datetime,
        known_since: datetime,
        is_enabled: bool,
        needs_initial_poll: bool = False,
        disabled_since: datetime | None = None,
    ) -> None:
        """Track the fires of `record` from `start`.

        The schedule's timing and `is_enabled` are known to hold from `known_since`. With `needs_initial_poll`, the
        first listing is due immediately. Before `disabled_since`, a disabled schedule may still have fired.
        """
        self.schedule_id: str | None = record.id
        """None while the schedule does not exist in BlobHub."""
        self.is_enabled = is_enabled
        self.timing_version = compute_timing_version(record)
        self.timing_since = known_since
        """Since when the schedule is known to have had its current timing."""
        self.targets: tuple[Target, ...] = () if record.parse_error else (get_interned_target(record.schedule.target),)
        """The current target, then the previous one."""
        self.pending_executions: dict[str, PendingExecution] = {}
        """By fire id."""
        self.has_list_error = False
        self.needs_initial_poll = needs_initial_poll
        self.pending_due_time: datetime | None = None
        """The earliest due time, past or future, that has neither a fire record nor a final result."""
        self.doubtful_due_time: datetime | None = None
        """A due time before `known_since` at which the schedule may have been enabled, until a later fire is read."""
        self._timeouts = timeouts
        self._cursor = start
        """Due times before this time have been evaluated."""
        self._last_listed_at = self._unlisted_from = start
        self._last_observed_at = self._record_updated_at = known_since
        self._next_list_at = MAX_TIME
        self._retry_delay = _INITIAL_RETRY_DELAY
        self._matched_due_times: tuple[datetime, ...] = ()
        """Due times at or after `_cursor` that already have a result."""
        self._fire_times_by_id: dict[str, datetime] = {}
        """Fires that have been matched, and that the next listing may return again."""
        schedule = _compact_schedule(record.schedule)
        self._periods = [
            ExpectationPeriod(start, schedule, FireExpectation.UNCERTAIN),
            ExpectationPeriod(known_since, schedule, _get_expectation(is_enabled)),
        ]
        if disabled_since and disabled_since > known_since:
            self._periods[1:] = [
                ExpectationPeriod(known_since, schedule, FireExpectation.TOGGLED),
                ExpectationPeriod(disabled_since, schedule, FireExpectation.DISABLED),
            ]
        self._schedule_next_poll()

    @property
    def schedule(self) -> Schedule:
        return self._periods[-1].schedule

    @property
    def next_poll_at(self) -> datetime:
        """When the next fire listing or execution read is due."""
        return min([self._next_list_at, *(pending.next_poll_at for pending in self.pending_executions.values())])

    @property
    def list_start_time(self) -> datetime:
        """The earliest time that the next fire listing must cover."""
        return min(self._unlisted_from, (self.pending_due_time or MAX_TIME).replace(second=0))

    @property
    def has_read_error(self) -> bool:
        """Whether the last fire listing, or the last read of a pending execution, failed."""
        return self.has_list_error or any(
            pending.fire_result.execution_info and pending.fire_result.execution_info.read_error
            for pending in self.pending_executions.values()
        )

    def should_list_fires(self, now: datetime) -> bool:
        return self._next_list_at <= now

    def record_schedule(
        self, record: ScheduleRecord | None, now: datetime, written_fields: frozenset[str] = frozenset()
    ) -> list[FireResult]:
        """Record the schedule's state at `now`, and return the results that are final without a listing.

        `record` is None if the schedule was deleted. `written_fields` are those that the operator has just changed.
        """
        # Deleting a schedule does not disable it: its fires are still due, and count as missed.
        is_enabled = is_enabled_or_completed(record) if record else self.is_enabled
        if record and (timing_version := compute_timing_version(record)) != self.timing_version:
            new_periods = self._build_timing_change_periods(record, now)
            self.timing_version = timing_version
            self.timing_since = now + self._timeouts.consistency_delay
        else:
            new_periods = self._build_state_change_periods(record, now, written_fields, is_enabled=is_enabled)
        self.schedule_id = record.id if record else None
        self.is_enabled = is_enabled
        self._last_observed_at = now
        if record and record.updated_at:
            self._record_updated_at = record.updated_at
        if record and not record.parse_error and record.schedule.target not in self.targets[:1]:
            self.targets = (get_interned_target(record.schedule.target), *self.targets[:1])
        for new_period in new_periods:
            # A new period may overwrite only the last one, because the earlier periods were observed to end.
            start = max(new_period.start, min(self._periods[-1].start, now))
            earlier_periods = (period for period in self._periods if period.start < start)
            self._periods = [*earlier_periods, new_period._replace(start=start)]
        if is_enabled and not new_periods:
            return []
        self._limit_lookback(now)
        due_times = list_due_times_between(self._periods, self._cursor, now)
        if not (new_periods or due_times or self.pending_due_time or self._matched_due_times):
            # This is a fast path for a schedule that stayed disabled and skipped no fire.
            self._cursor = max(self._cursor, now + ONE_MICROSECOND)
            return []
        self._schedule_next_poll()
        # A due time at which the schedule was disabled needs no listing.
        needs_listing = any(due_time.expectation is not FireExpectation.DISABLED for due_time in due_times)
        return [] if needs_listing else self._finalize_results([], now)

    def confirm_schedule(self, now: datetime) -> None:
        """Record that the schedule was observed at `now` exactly as it was last recorded."""
        self._last_observed_at = now

    def _build_timing_change_periods(self, record: ScheduleRecord, now: datetime) -> list[ExpectationPeriod]:
        """Build the periods for a schedule that was recreated or given the timing of `record` since it was observed."""
        new_schedule, is_enabled = _compact_schedule(record.schedule), is_enabled_or_completed(record)
        was_firing = self.is_enabled and self.schedule_id
        old_expectation = FireExpectation.UNCERTAIN if was_firing else _get_expectation(self.is_enabled)
        effective_at = now + self._timeouts.consistency_delay if is_enabled else now
        return [
            ExpectationPeriod(self._last_observed_at - FIRE_WINDOW, self.schedule, old_expectation),
            ExpectationPeriod(now, new_schedule, FireExpectation.UNCERTAIN),
            ExpectationPeriod(effective_at, new_schedule, _get_expectation(is_enabled)),
        ]

    def _build_state_change_periods(
        self, record: ScheduleRecord | None, now: datetime, written_fields: frozenset[str], *, is_enabled: bool
    ) -> list[ExpectationPeriod]:
        """Build the periods for a deletion, toggle or edit, if any, that left the timing as it was."""
        uncertain_since = self._last_observed_at - FIRE_WINDOW
        if is_enabled and self.schedule_id and not record:
            # Its fire records were deleted with it, so only a fire still within its window is known to be missed.
            return [
                ExpectationPeriod(uncertain_since, self.schedule, FireExpectation.UNCERTAIN),
                ExpectationPeriod(now - FIRE_WINDOW, self.schedule, FireExpectation.ENABLED),
            ]
        if is_enabled != self.is_enabled or (is_enabled and written_fields & TIMING_FIELDS):
            is_enabled_by_operator = not self.is_enabled and "enabled" in written_fields
            effective_at = now + self._timeouts.consistency_delay if is_enabled else now
            return [
                ExpectationPeriod(
                    now if is_enabled_by_operator else uncertain_since, self.schedule, FireExpectation.TOGGLED
                ),
                ExpectationPeriod(effective_at, self.schedule, _get_expectation(is_enabled)),
            ]
        if not record or not record.is_active or written_fields:
            return []
        if record.updated_at and record.updated_at > max(self._record_updated_at, self._last_observed_at):
            # Somebody else updated the schedule with no visible effect, so it may have been disabled in between.
            return [
                ExpectationPeriod(uncertain_since, self.schedule, FireExpectation.TOGGLED),
                ExpectationPeriod(min(record.updated_at, now), self.schedule, FireExpectation.ENABLED),
            ]
        return []

    def should_refresh_schedule(self, fires: Sequence[Fire], now: datetime) -> bool:
        """Return whether the schedule must be read again before `fires` are recorded.

        A fire must not be reported as missed unless the schedule was observed to be enabled after its due time."""
        results = self._match_fires(fires, now).fire_results
        return any(
            result.result is RunResult.MISSED and result.at + FIRE_WINDOW > self._last_observed_at for result in results
        )

    def record_fires(self, fires: Sequence[Fire], now: datetime) -> list[FireResult]:
        """Record `fires`, the newest fire records at `now`, and return the new results.

        A fire that started an execution is returned as STARTED and added to `pending_executions`."""
        if len(fires) >= MAX_TRACKED_FIRE_COUNT and (oldest := min(fire.fired_at for fire in fires)) > self._cursor:
            self._cursor = self.timing_since = oldest.replace(second=0)
        previous_listed_at, self._last_listed_at = self._last_listed_at, now
        self.has_list_error = self.needs_initial_poll = False
        new_results = self._finalize_results(fires, now)
        # The next listing overlaps this one, in case a fire was still being recorded.
        self._unlisted_from = max(self._unlisted_from, now - FIRE_WINDOW)
        since = self.list_start_time
        self._fire_times_by_id = {
            fire_id: fired_at for fire_id, fired_at in self._fire_times_by_id.items() if fired_at >= since
        }
        for result in new_results:
            self.doubtful_due_time = None if result.fire else self.doubtful_due_time
            if result.fire and result.result is RunResult.STARTED:
                poll_at = now if result.at >= previous_listed_at else result.fire.fired_at + _SHORT_RUN_POLL_DELAY
                self.pending_executions[result.fire.id] = PendingExecution(result.fire, result, max(poll_at, now))
        return new_results

    def resume_polling(self, fire: Fire, now: datetime) -> bool:
        """Poll the running execution of `fire` if no listing will return it, and return whether it was added.

        That is a fire from before tracking began, as in a rebuilt cluster.
        """
        if fire.id in self.pending_executions or fire.fired_at >= self.list_start_time:
            return False
        due_time = min(self.schedule.get_next_fire_time(fire.fired_at - FIRE_WINDOW) or MAX_TIME, fire.fired_at)
        self.pending_executions[fire.id] = PendingExecution(fire, FireResult(due_time, RunResult.STARTED, fire), now)
        return True

    def pop_unrecorded_due_time(self) -> datetime | None:
        """Return `doubtful_due_time`, only once, when it is too late for a fire record to appear."""
        due_time = self.doubtful_due_time
        if due_time is None or self._cursor <= due_time:
            return None
        self.doubtful_due_time = None
        return due_time

    def record_list_failure(self, now: datetime, *, is_transient: bool) -> None:
        """Record that listing the fires failed at `now`, and schedule a retry with exponential backoff."""
        max_delay = POLL_INTERVAL if is_transient else _MAX_RETRY_DELAY
        self._retry_delay = min(self._retry_delay * 2, max_delay) if self.has_list_error else _INITIAL_RETRY_DELAY
        self.has_list_error = True
        self._next_list_at = now + self._retry_delay

    def record_execution(
        self, pending: PendingExecution, execution_info: ExecutionInfo, now: datetime, deadline: timedelta | None
    ) -> FireResult | None:
        """Record `execution_info` for `pending`. Return its result if that is final or overdue, and otherwise None."""
        fire = pending.fire
        fire_result = build_fire_result(pending.fire_result.at, fire, execution_info, now, deadline)
        is_recent = now < fire.fired_at + EXECUTION_NOT_FOUND_GRACE_PERIOD
        may_become_readable = execution_info.is_transient or (execution_info.execution_id and is_recent)
        should_retry_read = fire_result.result is RunResult.STARTED and may_become_readable
        if not should_retry_read and fire_result.result not in IN_PROGRESS_RESULTS:
            del self.pending_executions[fire.id]
            return fire_result
        is_over_limit = len(self.pending_executions) > MAX_TRACKED_FIRE_COUNT
        if is_over_limit and fire.id == next(iter(self.pending_executions)):
            del self.pending_executions[fire.id]
            return replace(fire_result, result=RunResult.STARTED)
        delay = _INITIAL_RETRY_DELAY if execution_info.is_transient and is_recent else POLL_INTERVAL
        poll_times = [fire.fired_at + _SHORT_RUN_POLL_DELAY, now + delay]
        if deadline:
            poll_times.append(fire.fired_at + deadline + timedelta(seconds=1))
        pending.fire_result = fire_result
        pending.next_poll_at = min(poll_time for poll_time in poll_times if poll_time > now)
        return fire_result if fire_result.result is RunResult.OVERDUE else None

    def _limit_lookback(self, now: datetime) -> None:
        """Advance the cursor to the last `MAX_TRACKED_FIRE_COUNT` due times. Earlier ones get no result."""
        if now - self._cursor <= FIRE_WINDOW * MAX_TRACKED_FIRE_COUNT:
            return
        due_times = list_latest_due_times(self._periods, now, MAX_TRACKED_FIRE_COUNT + 1)
        if len(due_times) > MAX_TRACKED_FIRE_COUNT and due_times[0].at >= self._cursor:
            self._cursor = self.timing_since = due_times[1].at

    def _match_fires(self, fires: Sequence[Fire], now: datetime) -> MatchResult:
        """Match the `fires` that have no result yet to the due times that have none."""
        self._limit_lookback(now)
        since = self.list_start_time
        new_fires = [fire for fire in fires if fire.fired_at >= since and fire.id not in self._fire_times_by_id]
        # BlobHub's clock may be ahead of the local clock.
        until = max([now, *(fire.fired_at for fire in new_fires)])
        due_times = list_due_times_between(self._periods, self._cursor, until)
        unmatched = (due_time for due_time in due_times if due_time.at not in self._matched_due_times)
        return match_fires_to_due_times(unmatched, new_fires, now, self._timeouts.missed_fire_timeout)

    def _finalize_results(self, fires: Sequence[Fire], now: datetime) -> list[FireResult]:
        """Match `fires`, advance the cursor past the evaluated due times, and return the new results."""
        matches = self._match_fires(fires, now)
        results, pending_due_times = matches.fire_results, matches.pending_due_times
        self._fire_times_by_id |= {result.fire.id: result.fire.fired_at for result in results if result.fire}
        self._cursor = pending_due_times[0].at if pending_due_times else max(self._cursor, now + ONE_MICROSECOND)
        matched_times = (*self._matched_due_times, *(result.at for result in results))
        self._matched_due_times = tuple({due_time for due_time in matched_times if due_time >= self._cursor})
        while len(self._periods) > 1 and self._periods[1].start <= self._cursor:
            del self._periods[0]
        self._schedule_next_poll(pending_due_times)
        return list(results)

    def _schedule_next_poll(self, pending_due_times: Sequence[DueTime] = ()) -> None:
        """Update `pending_due_time` and the time of the next listing. `pending_due_times` still await a fire record."""
        self.pending_due_time = self._find_pending_due_time()
        listed_at = self._last_listed_at
        if self.needs_initial_poll:
            self._next_list_at = listed_at
        elif not self.pending_due_time:
            self._next_list_at, self.has_list_error = MAX_TIME, False
        elif self.pending_due_time >= listed_at:
            self._next_list_at = self.pending_due_time + FIRST_POLL_DELAY
        else:
            timeout = self._timeouts.missed_fire_timeout
            deadlines = (compute_fire_deadline(due_time, timeout) for due_time in pending_due_times)
            upcoming = list_due_times_between(self._periods, listed_at + ONE_MICROSECOND, listed_at + POLL_INTERVAL)
            first_polls = (due_time.at + FIRST_POLL_DELAY for due_time in upcoming)
            self._next_list_at = min([listed_at + POLL_INTERVAL, *deadlines, *first_polls])

    def _find_pending_due_time(self) -> datetime | None:
        """Return the earliest due time without a result, or None if a disabled schedule has none that needs a poll."""
        for due_time in iter_due_times(self._periods, self._cursor):
            needs_poll = self.is_enabled or due_time.expectation is not FireExpectation.DISABLED
            if needs_poll and due_time.at not in self._matched_due_times:
                return due_time.at
            if not self.is_enabled and due_time.at >= self._periods[-1].start:
                break
        return None


def is_enabled_or_completed(record: ScheduleRecord) -> bool:
    """Return whether `record` counts as enabled. A completed schedule does, because it may just have fired."""
    return record.schedule.enabled or record.is_completed


def _get_expectation(is_enabled: bool) -> FireExpectation:
    return FireExpectation.ENABLED if is_enabled else FireExpectation.DISABLED


def _compact_schedule(schedule: Schedule) -> Schedule:
    """Return `schedule` without its input and description, since a copy of every schedule stays in memory."""
    target, timezone = get_interned_target(schedule.target), sys.intern(schedule.timezone)
    return replace(schedule, target=target, timezone=timezone, input_json="[]", description="")
