"""The result of each due fire of a schedule, read from BlobHub and merged with its manual runs."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Self

from scheduleset.blobhub.models import Fire, ScheduleRecord
from scheduleset.cron.intervals import MAX_TIME, MIN_TIME, Interval
from scheduleset.cron.timezones import ONE_MICROSECOND, format_rfc3339
from scheduleset.engine.pauses import Pause
from scheduleset.manifest.formats import parse_utc_timestamp
from scheduleset.manifest.model import to_json
from scheduleset.runs.checkpoint import TrackerCheckpoint, list_past_due_times, was_pause_active
from scheduleset.runs.deadlines import get_stop_age
from scheduleset.runs.event_log import fetch_event_summary
from scheduleset.runs.executions import ExecutionReader, fetch_record_by_id
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.results import (
    DEADLINE_EXCEEDED_REASON,
    IN_PROGRESS_RESULTS,
    MISSED_FIRE_TIMEOUT,
    NOT_STARTED_RESULTS,
    ExecutionInfo,
    RunResult,
    build_fire_result,
    match_fires_to_due_times,
)
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY
from scheduleset.service.errors import CommandError
from scheduleset.service.platform import PlatformConnection
lazy from scheduleset.api.schedulerun.resource import ScheduleRun
lazy from scheduleset.api.scheduleset.resource import ScheduleSet
lazy from scheduleset.api.scheduleset.run_status import load_tracker_checkpoint
lazy from scheduleset.runs.statistics import count_due_times

MAX_HISTORY_ROW_COUNT = 5000

_MAX_CURSOR_SCAN_COUNT = 10 * MAX_HISTORY_ROW_COUNT
"""The number of fire records that are read at most to find the one at a cursor's time."""
_PENDING_FIRE_MARGIN_COUNT = 10
"""Extra due times to compute, because the newest may be too recent to have a result."""
_UNTRACKED_GAP_CAUSE = (
    "no fire record, from before the operator tracked this schedule; it may have been paused, caught up or missed"
)


@dataclass(frozen=True, slots=True)
class HistoryRow:
    """A due fire, an unexpected fire, or a `manual_run`. `fire` is None if BlobHub has no fire record for it."""

    alias: str
    timestamp: datetime
    result: RunResult
    fire: Fire | None = None
    run: ExecutionInfo | None = None
    cause: str | None = None
    """Why the run did not succeed. It may quote `input_data`, so it must not be logged or stored."""
    manual_run: ScheduleRun | None = None
    duration_seconds: float | None = None

    @property
    def trigger(self) -> RunTrigger:
        return self.manual_run.trigger if self.manual_run else RunTrigger.SCHEDULE

    @property
    def attempt(self) -> int:
        return self.manual_run.attempt if self.manual_run else 1

    @property
    def due_time(self) -> datetime | None:
        """The due time that the row is a result for, or None for a manual run."""
        return self.manual_run.due_time if self.manual_run else self.timestamp

    @property
    def url(self) -> str | None:
        return self.run.url if self.run else None


@dataclass(frozen=True, slots=True)
class HistoryPage:
    """The `rows` of one schedule, newest first. `next_cursor` selects the older rows, if there are any."""

    record: ScheduleRecord
    rows: tuple[HistoryRow, ...]
    next_cursor: str | None
    oldest_fire_time: datetime | None = None
    """The time of the oldest fire record that was read, which may be older than `rows`."""


@dataclass(frozen=True, slots=True)
class _HistoryCursor:
    """The end of a page: the oldest fire record on it, the time of its oldest row, or both."""

    fire_id: str | None = None
    timestamp: datetime | None = None

    @classmethod
    def from_string(cls, text: str) -> Self:
        """Parse `FIRE_ID`, `TIME` or `FIRE_ID@TIME`."""
        fire_id, _, timestamp_text = text.rpartition("@")
        try:
            return cls(fire_id or None, parse_utc_timestamp(timestamp_text))
        except ValueError, OverflowError:
            if fire_id:
                raise CommandError("WRONG_USAGE", f"{to_json(text)} is not a fire id or an ISO 8601 time") from None
            return cls(text)

    def __str__(self) -> str:
        return "@".join(filter(None, (self.fire_id, format_rfc3339(self.timestamp) if self.timestamp else "")))


class HistoryReader:
    """Reads the history of one set from BlobHub.

    For a set in a cluster, the status of `schedule_set`, its `pauses` (including ended ones) and its `runs` add what
    BlobHub does not record. `include_durations` costs up to two more requests for each finished run.
    """

    def __init__(
        self,
        connection: PlatformConnection,
        schedule_set: ScheduleSet | None = None,
        pauses: Sequence[Pause] = (),
        runs: Sequence[ScheduleRun] = (),
        now: datetime | None = None,
        *,
        include_durations: bool = False,
    ) -> None:
        self._include_durations = include_durations
        self._connection = connection
        self._pauses = pauses
        self._now = now or datetime.now(UTC)
        self._enablement_evaluator = (
            schedule_set.build_enablement_evaluator(pauses, self._now) if schedule_set else None
        )
        set_key = schedule_set and (schedule_set.namespace, schedule_set.name)
        created_at = schedule_set and schedule_set.creation_timestamp
        self._set_created_at = parse_utc_timestamp(created_at) if created_at else None
        self._manual_runs = [run for run in runs if (run.namespace, run.set_name) == set_key]
        self._entries_by_alias = {schedule.alias: schedule for schedule in connection.manifest.schedules}
        self._execution_reader = ExecutionReader(connection.client, connection.lookup_cache, self._now)
        self._checkpoint = load_tracker_checkpoint(schedule_set.status) if schedule_set else TrackerCheckpoint()

    async def get_record(self, name: str) -> ScheduleRecord:
        """Return the schedule with the alias or id `name`, without a list request if its id is already known."""
        connection, alias = self._connection, name.lower()
        schedule_id = self._checkpoint.get_schedule_id(alias)
        record = await fetch_record_by_id(connection.client, connection.revision_id, alias, schedule_id)
        return record or await connection.get_record(name)

    async def read_all_schedules(self, limit: int, since: datetime | None = None) -> list[HistoryPage]:
        """Read the newest `limit` rows of each declared schedule that exists in BlobHub."""
        declared_aliases = self._connection.manifest.aliases
        records = [record for record in await self._connection.list_records() if record.alias in declared_aliases]
        records.sort(key=lambda record: record.name)
        self._connection.progress.add_steps(len(records))

        async def read_schedule(record: ScheduleRecord) -> HistoryPage:
            page = await self.read_page(record, limit, since=since)
            self._connection.progress.advance_step()
            return page

        return await asyncio.gather(*map(read_schedule, records))

    async def read_latest_row(self, record: ScheduleRecord) -> HistoryRow | None:
        """Read the latest due fire of `record` that has a result."""
        page = await self.read_page(record, 1, include_manual_runs=False)
        return page.rows[0] if page.rows else None

    async def read_page(
        self,
        record: ScheduleRecord,
        limit: int,
        before: str | None = None,
        *,
        since: datetime | None = None,
        include_manual_runs: bool = True,
    ) -> HistoryPage:
        """Read the newest `limit` rows of `record` that are older than the cursor `before`, back to `since`."""
        cursor = await self._resolve_cursor(record, _HistoryCursor.from_string(before)) if before else _HistoryCursor()
        fires = await self._list_fires(record, limit + 1, cursor.fire_id, since)
        newest_fire_time = max((fire.fired_at for fire in fires), default=MIN_TIME)
        # BlobHub's clock may be ahead of the local clock.
        now = max(self._now, newest_fire_time, cursor.timestamp or MIN_TIME)
        if cursor.timestamp:
            until = cursor.timestamp - ONE_MICROSECOND
        elif cursor.fire_id:
            until = newest_fire_time
        else:
            until = now
        rows = self._build_rows(record, fires, Interval(since or MIN_TIME, until), limit + 1, now)
        if include_manual_runs:
            rows += self._build_manual_run_rows(record, until if before else MAX_TIME)
        rows = [row for row in rows if since is None or row.timestamp >= since]
        rows.sort(key=lambda row: (row.timestamp, row.due_time or row.timestamp, row.attempt), reverse=True)
        # A page never ends between two rows with the same timestamp, because a cursor could not separate them.
        page_rows = [row for row in rows if len(rows) <= limit or row.timestamp >= rows[limit - 1].timestamp]
        detailed_rows = await asyncio.gather(
            *(self._add_result_details(row, record, now) for row in reversed(page_rows))
        )
        if (entry := self._entries_by_alias.get(record.name)) and entry.concurrency_policy == "Forbid":
            detailed_rows = list(_mark_overlaps(detailed_rows))
        next_cursor = _build_next_cursor(cursor, page_rows, rows[len(page_rows) :])
        return HistoryPage(record, tuple(reversed(detailed_rows)), next_cursor, fires[-1].fired_at if fires else None)

    async def _list_fires(
        self, record: ScheduleRecord, count: int, before: str | None, since: datetime | None = None
    ) -> list[Fire]:
        return await self._connection.client.list_fires(self._connection.revision_id, record.id, count, before, since)

    async def _resolve_cursor(self, record: ScheduleRecord, cursor: _HistoryCursor) -> _HistoryCursor:
        """Add to a `cursor` that has only a time the id of the oldest fire at or after it. BlobHub pages by id."""
        if cursor.fire_id or not cursor.timestamp:
            return cursor
        fires = await self._list_fires(record, _MAX_CURSOR_SCAN_COUNT, None, cursor.timestamp)
        if newer_fires := [fire for fire in fires if fire.fired_at >= cursor.timestamp]:
            return replace(cursor, fire_id=newer_fires[-1].id)
        return _HistoryCursor(timestamp=min(cursor.timestamp, self._now))

    def _build_rows(
        self, record: ScheduleRecord, fires: Sequence[Fire], interval: Interval, count: int, now: datetime
    ) -> list[HistoryRow]:
        """Match `fires`, a response to a request for `count` records, with the due times in `interval`."""
        since, until = interval
        due_time_count = count if since == MIN_TIME else min(count, count_due_times(record.schedule, interval))
        pauses = self._get_pauses_for_record(record)
        due_times = list_past_due_times(
            until,
            due_time_count + _PENDING_FIRE_MARGIN_COUNT,
            record,
            fires,
            self._checkpoint,
            pauses,
            self._set_created_at,
        )
        if len(fires) >= count:
            # Older fire records exist and were not read, so drop the due times before that of the oldest one read.
            earlier_count = sum(due_time.at <= fires[-1].fired_at for due_time in due_times)
            due_times = due_times[max(earlier_count - 1, 0) :]
        # The operator may be configured with a shorter timeout, so a fire that it reported as missed stays missed.
        reported = self._checkpoint.summaries.get(record.schedule.alias, EMPTY_RESULT_SUMMARY).results_by_due_time
        missed_ages = (now - due_time for due_time, result in reported.items() if result is RunResult.MISSED)
        matches = match_fires_to_due_times(due_times, fires, now, min([MISSED_FIRE_TIMEOUT, *missed_ages]))
        return [HistoryRow(record.name, match.at, match.result, match.fire) for match in matches.fire_results]

    def _build_manual_run_rows(self, record: ScheduleRecord, until: datetime) -> list[HistoryRow]:
        job_aliases = self._checkpoint.get_job_aliases(record.name)
        runs = (run for run in self._manual_runs if run.alias in job_aliases and run.status.phase != "Pending")
        return [row for row in map(_build_manual_run_row, runs) if row.timestamp <= until]

    async def _add_result_details(self, row: HistoryRow, record: ScheduleRecord, now: datetime) -> HistoryRow:
        """Return `row` with its execution, that execution's result, and the cause of a failure or a skip."""
        entry = self._entries_by_alias.get(record.schedule.alias)
        if row.fire and row.result is RunResult.STARTED:
            targets = [] if record.parse_error else [record.schedule.target]
            run = await self._execution_reader.find_execution(row.fire, targets)
            result = build_fire_result(row.timestamp, row.fire, run, now, entry.deadline if entry else None).result
            # BlobHub deletes old executions, but the operator may have recorded that this one failed.
            reported = self._checkpoint.summaries.get(row.alias, EMPTY_RESULT_SUMMARY).results_by_due_time
            if reported.get(row.timestamp) is RunResult.FAILED:
                result = RunResult.FAILED
            row = replace(row, result=result, run=run, cause=run.read_error or run.ambiguity)
        is_failed = row.result is RunResult.FAILED
        if row.run and (is_failed or (row.result is RunResult.COMPLETED and self._include_durations)):
            events = await fetch_event_summary(self._connection.client, row.run, needs_duration=self._include_durations)
            cause = (events.failure_message or row.cause) if is_failed else row.cause
            if self._was_stopped_at_deadline(row, get_stop_age(entry), events.duration_seconds):
                cause = "the run was stopped at its deadline"
            return replace(row, cause=cause, duration_seconds=events.duration_seconds)
        if row.result is RunResult.REFUSED and row.fire:
            return replace(row, cause=f"{row.fire.status}: {to_json(row.fire.result)}")
        if row.result is RunResult.SKIPPED:
            causes = (
                str(pause) for pause in self._get_pauses_for_record(record) if was_pause_active(pause, row.timestamp)
            )
            timing = self._checkpoint.tracked_timings.get(record.name)
            is_untracked = timing is not None and row.timestamp < timing.since
            return replace(row, cause=next(causes, _UNTRACKED_GAP_CAUSE if is_untracked else None))
        return row

    def _was_stopped_at_deadline(
        self, row: HistoryRow, stop_age: timedelta | None, duration_seconds: float | None
    ) -> bool:
        """Return whether `row` was stopped at the age `stop_age`, as the cluster or else `duration_seconds` shows."""
        if row.manual_run:
            return row.manual_run.status.reason == DEADLINE_EXCEEDED_REASON
        failure = self._checkpoint.summaries.get(row.alias, EMPTY_RESULT_SUMMARY).run_failure
        if failure and failure.at == row.timestamp and failure.is_stopped_at_deadline:
            return True
        is_stopped = row.run is not None and row.run.is_stopped
        return is_stopped and stop_age is not None and (duration_seconds or 0) >= stop_age.total_seconds()

    def _get_pauses_for_record(self, record: ScheduleRecord) -> list[Pause]:
        """Return the current pauses of `record`, including inherited ones, and all pauses that ever selected it."""
        current_pauses = self._enablement_evaluator.get_pauses(record.name) if self._enablement_evaluator else ()
        return [*current_pauses, *(pause for pause in self._pauses if pause.covers_alias(record.alias))]


def _mark_overlaps(rows: Sequence[HistoryRow]) -> Iterator[HistoryRow]:
    """Yield `rows`, which are oldest first, with a cause on each run that started while an earlier one was active."""
    active_until, active_row = MIN_TIME, None
    for row in rows:
        if row.result in NOT_STARTED_RESULTS:
            yield row
            continue
        started_at = row.fire.fired_at if row.fire else row.timestamp
        if active_row and started_at < active_until:
            overlap = f"started while the run of {format_rfc3339(active_row.timestamp)} was active"
            row = replace(row, cause="; ".join(filter(None, (row.cause, overlap))))
        yield row
        # The phase of a ScheduleRun is out of date while the operator is down.
        is_active = row.result in IN_PROGRESS_RESULTS and not row.manual_run
        ended_at = MAX_TIME if is_active else started_at + timedelta(seconds=row.duration_seconds or 0)
        if ended_at > active_until:
            active_until, active_row = ended_at, row


def _build_manual_run_row(run: ScheduleRun) -> HistoryRow:
    status = run.status
    result = status.result
    cause = None if result in (RunResult.RUNNING, RunResult.COMPLETED) else status.message
    execution = ExecutionInfo(execution_id=status.execution_id, revision_id=status.revision_id, url=status.url)
    timestamp = status.started_at or run.created_at
    return HistoryRow(run.alias, timestamp, result, run=execution, cause=cause, manual_run=run)


def _build_next_cursor(
    cursor: _HistoryCursor, page_rows: Sequence[HistoryRow], older_rows: Sequence[HistoryRow]
) -> str | None:
    """Build the cursor that follows `page_rows`, which were read at `cursor`. Return None on the last page."""
    if not older_rows:
        return None
    if page_rows[-1].fire and older_rows[0].fire:
        return page_rows[-1].fire.id
    last_fire_id = next((row.fire.id for row in reversed(page_rows) if row.fire), cursor.fire_id)
    return str(_HistoryCursor(last_fire_id, page_rows[-1].timestamp))
