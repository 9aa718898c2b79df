"""The persisted state of fire tracking: how far a set's fires have been evaluated, and every result but success.

A fire before `unevaluated_from` that the checkpoint does not mention has completed. Successful fires therefore use no
space in status, a new leader resumes where the previous one stopped, and recent results are known without a request
to BlobHub.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from scheduleset.blobhub.models import Fire, ScheduleRecord
from scheduleset.cron.timezones import ONE_MICROSECOND
from scheduleset.engine.pauses import FIRE_WINDOW, Pause
from scheduleset.manifest.formats import parse_utc_timestamp
from scheduleset.manifest.model import Schedule
from scheduleset.runs.attempts import Attempt, index_last_attempts
from scheduleset.runs.due_times import (
    DueTime,
    ExpectationPeriod,
    FireExpectation,
    compute_timing_version,
    hash_timing,
    list_latest_due_times,
)
from scheduleset.runs.results import RunResult
from scheduleset.runs.schedule_tracker import is_enabled_or_completed
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY, RECENT_RESULT_COUNT, ResultSummary

MAX_PENDING_EXECUTION_COUNT = 3
"""The limit on stored long-running executions per schedule. If it is reached, later ones may exist too."""


class TrackedTiming(NamedTuple):
    """A schedule's timing version, and the time since which the results of that timing are known."""

    timing_version: str
    since: datetime

    def matches_schedule(self, schedule: Schedule) -> bool:
        """Return whether `schedule` has this timing. A start date that had passed was not sent to BlobHub."""
        has_past_start = schedule.start is not None and schedule.start.timestamp <= self.since
        candidates = (schedule, replace(schedule, start=None)) if has_past_start else (schedule,)
        return any(self.timing_version.endswith(hash_timing(candidate)) for candidate in candidates)


class Rename(NamedTuple):
    """The transfer of a job's results to a new alias."""

    at: datetime
    former_aliases: tuple[str, ...]
    """The most recent first."""
    unstarted_due_time: datetime | None = None
    """The job's last due time before the rename, if it started no run and the new alias may catch it up."""


class RecentResult(NamedTuple):
    """A due time with its result, which is None if it has not been read or was discarded from status."""

    at: datetime
    result: RunResult | None


@dataclass(frozen=True)
class TrackerCheckpoint:
    """The state from which a `SetTracker` resumes. Mappings are keyed by alias."""

    tracked_timings: Mapping[str, TrackedTiming] = frozendict()
    summaries: Mapping[str, ResultSummary] = frozendict()
    disabled_since: Mapping[str, datetime] = frozendict()
    pending_executions: Mapping[str, tuple[datetime, ...]] = frozendict()
    """The due times of the executions before `unevaluated_from` that had not finished."""
    unevaluated_from: datetime | None = None
    """The earliest due time whose result has not been read."""
    truncated_until: datetime | None = None
    """Stored results up to this time were discarded to limit the size of status."""
    legacy_due_times: Mapping[str, datetime] = frozendict()
    """Due times of enabled schedules that had no fire record yet, from release 0.1, which stored no timings."""
    renames: Mapping[str, Rename] = frozendict()

    def get_job_aliases(self, alias: str) -> tuple[str, ...]:
        """Return `alias` and the aliases that its job had before recent renames."""
        return (alias, *self.renames[alias].former_aliases) if alias in self.renames else (alias,)

    def get_last_attempt(self, alias: str, due_time: datetime) -> Attempt | None:
        """Return the last ScheduleRun that started for the fire of `alias` at `due_time`, if its result is stored."""
        return index_last_attempts(self.summaries.get(alias, EMPTY_RESULT_SUMMARY).attempts).get(due_time)

    def get_schedule_id(self, alias: str) -> str | None:
        """Return the id that the schedule `alias` had at the last listing, or None if it is not tracked."""
        return timing.timing_version.rpartition("/")[0] if (timing := self.tracked_timings.get(alias)) else None

    def is_unevaluated(self, due_time: datetime) -> bool:
        """Return whether the result of `due_time` may not have been read yet."""
        return self.unevaluated_from is not None and due_time >= self.unevaluated_from

    def was_execution_pending(self, alias: str, due_time: datetime) -> bool:
        """Return whether the execution of `alias` at `due_time` may have been unfinished at this checkpoint."""
        pending_times = self.pending_executions.get(alias, ())
        return any(start <= due_time < start + FIRE_WINDOW for start in pending_times) or (
            len(pending_times) >= MAX_PENDING_EXECUTION_COUNT and due_time > pending_times[-1]
        )

    def was_disabled(self, alias: str, due_time: datetime) -> bool:
        """Return whether the schedule `alias` is known to have been disabled at `due_time`."""
        is_in_skipped_range = any(
            skipped.first <= due_time <= skipped.last
            for skipped in self.summaries.get(alias, EMPTY_RESULT_SUMMARY).skipped_ranges
        )
        return is_in_skipped_range or (alias in self.disabled_since and due_time >= self.disabled_since[alias])

    def is_due_time_tracked(self, alias: str, due_time: datetime) -> bool:
        """Return whether this checkpoint would record it if the schedule `alias` had been disabled at `due_time`."""
        timing, summary = self.tracked_timings.get(alias), self.summaries.get(alias, EMPTY_RESULT_SUMMARY)
        discarded_until = max(filter(None, (summary.evicted_until, self.truncated_until)), default=None)
        return timing is not None and timing.since <= due_time and not (discarded_until and due_time <= discarded_until)

    def get_recent_results(
        self, alias: str, schedule: Schedule | None, now: datetime, count: int = RECENT_RESULT_COUNT
    ) -> tuple[RecentResult, ...]:
        """Return the last `count` due times of `alias` up to `now`, oldest first, with each last attempt's result."""
        fire_results = self.get_fire_results(alias, schedule, now, count)
        if not (attempts := index_last_attempts(self.summaries.get(alias, EMPTY_RESULT_SUMMARY).attempts)):
            return fire_results
        return tuple(RecentResult(at, attempts[at].result if at in attempts else result) for at, result in fire_results)

    def get_fire_results(
        self, alias: str, schedule: Schedule | None, now: datetime, count: int
    ) -> tuple[RecentResult, ...]:
        """Return the results of the last `count` fires of `alias` up to `now`, oldest first, ignoring ScheduleRuns.

        Successful fires are inferred from the timing of `schedule`, so they are known only since BlobHub has had it.
        """
        count = min(count, RECENT_RESULT_COUNT)
        results: dict[datetime, RunResult | None] = {}
        tracked_timing = self.tracked_timings.get(alias)
        if schedule and tracked_timing and tracked_timing.matches_schedule(schedule):
            period = ExpectationPeriod(tracked_timing.since, schedule, FireExpectation.ENABLED)
            for due_time, expectation in list_latest_due_times([period], now, count):
                if expectation is FireExpectation.ENABLED:
                    results[due_time] = self._infer_result(alias, due_time)
        results |= self.summaries.get(alias, EMPTY_RESULT_SUMMARY).results_by_due_time
        return tuple(RecentResult(due_time, results[due_time]) for due_time in sorted(results)[-count:])

    def _infer_result(self, alias: str, due_time: datetime) -> RunResult | None:
        """Infer the result of a `due_time` that has no stored result, or return None if it is unknown."""
        if due_time in self.pending_executions.get(alias, ()):
            return RunResult.RUNNING
        if self.was_disabled(alias, due_time):
            return RunResult.SKIPPED
        is_truncated = self.truncated_until is not None and due_time <= self.truncated_until
        if is_truncated or self.is_unevaluated(due_time) or self.was_execution_pending(alias, due_time):
            return None
        return RunResult.COMPLETED


def list_past_due_times(
    until: datetime,
    count: int,
    record: ScheduleRecord,
    fires: Sequence[Fire],
    checkpoint: TrackerCheckpoint,
    pauses: Sequence[Pause],
    set_created_at: datetime | None = None,
) -> list[DueTime]:
    """Return the last `count` due times of `record` up to `until`, oldest first.

    BlobHub keeps no history of a schedule's timing or enablement, so both are inferred from `checkpoint`, from
    `fires` (the newest up to `until`, newest first) and from `pauses` (those that select this schedule). Fires from
    before `set_created_at` extend the range, because a reinstall loses the checkpoint and not the schedule.
    """
    alias, updated_at = record.schedule.alias, record.updated_at
    timing = checkpoint.tracked_timings.get(alias)
    tracked_since = timing.since if timing and timing.timing_version == compute_timing_version(record) else None
    inferred_start = _infer_timing_start(record, fires)
    predates_set = inferred_start and set_created_at and inferred_start < set_created_at
    start_times = [
        updated_at and updated_at + ONE_MICROSECOND,
        tracked_since,
        inferred_start if predates_set or not tracked_since else None,
    ]
    if (start := min(filter(None, start_times), default=None)) is None:
        return []

    def was_enabled(due_time: datetime) -> bool:
        if updated_at and due_time > updated_at:
            return is_enabled_or_completed(record)
        if tracked_since and due_time >= tracked_since and not checkpoint.is_unevaluated(due_time):
            return not checkpoint.was_disabled(alias, due_time)
        if tracked_since and due_time < tracked_since:
            return False
        # The schedule was not observed at `due_time`. Assume its current state only if it has not been updated since.
        was_paused = any(was_pause_active(pause, due_time) for pause in pauses)
        return not updated_at and not was_paused and is_enabled_or_completed(record)

    period = ExpectationPeriod(start, record.schedule, FireExpectation.ENABLED)
    return [
        DueTime(due_time.at, FireExpectation.DISABLED)
        if due_time.expectation is FireExpectation.ENABLED and not was_enabled(due_time.at)
        else due_time
        for due_time in list_latest_due_times([period], until, count)
    ]


def was_pause_active(pause: Pause, due_time: datetime) -> bool:
    """Return whether `pause` comes from a SchedulePause that existed and was active at `due_time`."""
    return bool(
        pause.source and pause.at and parse_utc_timestamp(pause.at) <= due_time and pause.times.contains_time(due_time)
    )


def _infer_timing_start(record: ScheduleRecord, fires: Sequence[Fire]) -> datetime | None:
    """Infer since when `record` has had its timing, from the newest consecutive `fires` that match that timing."""
    schedule = record.schedule
    due_times = []
    for fire in fires:
        due_time = schedule.get_next_fire_time(fire.fired_at - FIRE_WINDOW)
        if due_time is None or due_time >= fire.fired_at + FIRE_WINDOW:
            break
        due_times.append(due_time)
    before_update = [due_time for due_time in due_times if record.updated_at and due_time <= record.updated_at]
    # After a daily schedule becomes hourly, its old fires match the new timing too, but no two of them are adjacent.
    has_adjacent_pair = any(schedule.get_next_fire_time(older) == newer for newer, older in pairwise(before_update))
    if len(before_update) > 1 and not has_adjacent_pair:
        return None
    return due_times[-1] if due_times else None
