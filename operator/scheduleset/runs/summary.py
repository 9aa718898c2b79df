"""The failures, skipped fires and ScheduleRun results of one schedule, and how each new result changes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from scheduleset.cron.intervals import MIN_TIME
from scheduleset.engine.findings import Problem
from scheduleset.runs.attempts import Attempt
from scheduleset.runs.failures import (
    FireFailure,
    RunFailure,
    build_attempt_failure,
    build_fire_failure,
    build_run_failure,
)
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.results import FireResult, RunResult
from scheduleset.runs.retries import PendingRetry

RECENT_RESULT_COUNT = 10
"""The number of a schedule's latest results that can be derived from its set's status alone."""
_MAX_SKIPPED_RANGE_COUNT = 3


class StoredResult(NamedTuple):
    """A due time with its result."""

    at: datetime
    result: RunResult


class SkippedRange(NamedTuple):
    """Consecutive skipped fires. Once a later fire was not skipped, the range is closed and no longer grows."""

    first: datetime
    last: datetime
    is_closed: bool = False


@dataclass(frozen=True, slots=True)
class ResultSummary:
    """The failures and skipped fires of one schedule. A successful fire adds nothing to it."""

    fire_failure: FireFailure | None = None
    """The last failed or missed fire. It is cleared when a later fire starts an execution or a run completes."""
    run_failure: RunFailure | None = None
    """The last unsuccessful run. It is cleared when a later run completes."""
    stored_results: tuple[StoredResult, ...] = ()
    """The latest results that are neither COMPLETED nor SKIPPED, and any last result from before a rename."""
    skipped_ranges: tuple[SkippedRange, ...] = ()
    evicted_until: datetime | None = None
    """The end of the last range that was evicted from `skipped_ranges`."""
    attempts: tuple[Attempt, ...] = ()
    """The latest results of ScheduleRuns, except for manual runs that completed."""
    unrecorded_due_time: datetime | None = None
    """A due time from before tracking began that has no fire record, although one may have been due."""
    pending_retry: PendingRetry | None = None
    skipped_before_retime: datetime | None = None
    """The last due time of the previous timing, if it was skipped. It can be caught up until a later fire starts."""

    def record_result(self, fire_result: FireResult, last_completed_at: datetime = MIN_TIME) -> ResultSummary:
        """Return a copy updated with `fire_result`, which must be final or overdue.

        A run can fail after a later run has completed. Such a failure, which is not after `last_completed_at`, is
        recorded but does not count as consecutive.
        """
        due_time, result = fire_result.at, fire_result.result
        if result is RunResult.SKIPPED:
            return self.record_skip(due_time)
        stored_results = [stored for stored in self.stored_results if stored.at != due_time]
        replaces_inherited_result = StoredResult(due_time, RunResult.STARTED) in self.stored_results
        if result is not RunResult.COMPLETED or replaces_inherited_result:
            stored_results.append(StoredResult(due_time, result))
        latest_results = tuple(sorted(stored_results)[-RECENT_RESULT_COUNT:])
        summary = replace(self._close_skipped_range(due_time), stored_results=latest_results)
        if result in (RunResult.MISSED, RunResult.REFUSED):
            return replace(summary, fire_failure=build_fire_failure(fire_result))
        if result is RunResult.COMPLETED:
            return summary.record_completion(due_time)
        failure = build_run_failure(fire_result)
        return summary._record_run_failure(failure, last_completed_at)

    def record_attempt(self, attempt: Attempt, reason: str | None, last_completed_at: datetime) -> ResultSummary:
        """Return a copy updated with the result of a ScheduleRun. `reason` is that of its status."""
        attempts = [other for other in self.attempts if other.name != attempt.name]
        if attempt.due_time or attempt.result is not RunResult.COMPLETED:
            attempts.append(attempt)
        summary = replace(self, attempts=tuple(attempts[-RECENT_RESULT_COUNT:]))
        if attempt.result is RunResult.COMPLETED:
            return summary.record_completion(attempt.started_at).resolve_fire_failure(attempt.started_at)
        if isinstance(failure := build_attempt_failure(attempt, reason), FireFailure):
            return replace(summary, fire_failure=failure)
        return summary._record_run_failure(failure, last_completed_at)

    def defer_failure(self, previous: ResultSummary, retry: PendingRetry, last_completed_at: datetime) -> ResultSummary:
        """Return a copy with `retry` pending, and without the failure that was recorded since `previous`."""
        summary = replace(self, fire_failure=previous.fire_failure, run_failure=previous.run_failure)
        replaced = summary.pending_retry
        # A retry that has started reports its own result.
        may_have_started = replaced and replaced.is_requested and replaced.start_at <= retry.failure.at
        if replaced and replaced.due_time != retry.due_time and not may_have_started:
            summary = summary.report_deferred_failure(last_completed_at)
        return replace(summary, pending_retry=retry)

    def report_deferred_failure(self, last_completed_at: datetime) -> ResultSummary:
        """Return a copy without `pending_retry`, and with its failure recorded."""
        assert self.pending_retry
        summary, failure = replace(self, pending_retry=None), self.pending_retry.failure
        if isinstance(failure, RunFailure):
            return summary._record_run_failure(failure, last_completed_at)
        return summary if summary.fire_failure else replace(summary, fire_failure=failure)

    def has_pending_retry(self, due_time: datetime | None) -> bool:
        return self.pending_retry is not None and self.pending_retry.due_time == due_time

    def was_retried(self, due_time: datetime | None, started_at: datetime) -> bool:
        """Return whether a retry follows the run for `due_time` that began at `started_at`."""
        return self.has_pending_retry(due_time) or any(
            attempt.trigger is RunTrigger.RETRY and attempt.due_time == due_time and attempt.started_at > started_at
            for attempt in self.attempts
        )

    def _record_run_failure(self, failure: RunFailure, last_completed_at: datetime) -> ResultSummary:
        """Return a copy with `failure` counted, and as `run_failure` unless that is a later one."""
        previous = self.run_failure
        known_failure = previous if previous and previous.result is not RunResult.STARTED else None
        if failure.result is RunResult.STARTED and known_failure:
            # An unknown outcome must not hide a known failure.
            return self
        failure_count = previous.consecutive_failure_count if previous else 0
        # An ambiguous failure must not pause a job that may be healthy.
        if failure.result is RunResult.FAILED and not failure.is_ambiguous and failure.at > last_completed_at:
            failure_count += 1
        latest = known_failure if known_failure and known_failure.at > failure.at else failure
        return replace(self, run_failure=latest._replace(consecutive_failure_count=failure_count))

    @property
    def results_by_due_time(self) -> dict[datetime, RunResult]:
        """The stored results of the fires themselves, without later `attempts`, by due time."""
        failure = self.run_failure
        results = {failure.at: failure.result} if failure and failure.trigger is RunTrigger.SCHEDULE else {}
        if (retry := self.pending_retry) and retry.failure.trigger is RunTrigger.SCHEDULE:
            results[retry.due_time] = retry.failure.result
        if self.skipped_before_retime:
            results[self.skipped_before_retime] = RunResult.SKIPPED
        return results | dict(self.stored_results)

    def record_fire(self, due_time: datetime) -> ResultSummary:
        """Return a copy updated for a fire at `due_time` that started an execution."""
        summary = self.resolve_fire_failure(due_time)._close_skipped_range(due_time)
        is_superseded = self.skipped_before_retime is not None and self.skipped_before_retime <= due_time
        return replace(summary, skipped_before_retime=None) if is_superseded else summary

    def resolve_fire_failure(self, started_at: datetime) -> ResultSummary:
        """Return a copy without the `fire_failure` and `unrecorded_due_time` that a run at `started_at` follows."""
        summary = self
        if self.fire_failure and self.fire_failure.at.replace(second=0) <= started_at:
            summary = replace(summary, fire_failure=None)
        if self.unrecorded_due_time and self.unrecorded_due_time <= started_at:
            summary = replace(summary, unrecorded_due_time=None)
        return summary

    def record_completion(self, started_at: datetime) -> ResultSummary:
        """Return a copy without `run_failure`, unless that is later than the completed run's `started_at`."""
        return replace(self, run_failure=None) if self.run_failure and self.run_failure.at <= started_at else self

    def _close_skipped_range(self, due_time: datetime) -> ResultSummary:
        """Return a copy with the last skipped range closed, unless that range ends after `due_time`."""
        if not self.skipped_ranges or self.skipped_ranges[-1].is_closed or due_time < self.skipped_ranges[-1].last:
            return self
        return replace(
            self, skipped_ranges=(*self.skipped_ranges[:-1], self.skipped_ranges[-1]._replace(is_closed=True))
        )

    def record_skip(self, due_time: datetime) -> ResultSummary:
        """Return a copy with `due_time` added to the open skipped range, or to a new one that may evict the oldest."""
        ranges = self.skipped_ranges
        if ranges and not ranges[-1].is_closed:
            return replace(
                self, skipped_ranges=(*ranges[:-1], ranges[-1]._replace(last=max(due_time, ranges[-1].last)))
            )
        if ranges and due_time <= ranges[-1].last:
            return self
        evicted_until = ranges[0].last if len(ranges) == _MAX_SKIPPED_RANGE_COUNT else self.evicted_until
        return replace(
            self,
            skipped_ranges=(*ranges, SkippedRange(due_time, due_time))[-_MAX_SKIPPED_RANGE_COUNT:],
            evicted_until=evicted_until,
        )


EMPTY_RESULT_SUMMARY = ResultSummary()


def convert_result_to_problem(fire_result: FireResult, alias: str) -> Problem:
    """Return the problem that describes `fire_result`, which must be a failure or STARTED."""
    if fire_result.result in (RunResult.MISSED, RunResult.REFUSED):
        return build_fire_failure(fire_result).to_problem(alias)
    return build_run_failure(fire_result).to_problem(alias)


def truncate_attempts(summaries: Mapping[str, ResultSummary], max_count: int) -> Mapping[str, ResultSummary]:
    """Return `summaries` with only the newest `max_count` of all their attempts."""
    attempts = [*summary.attempts for summary in summaries.values()]
    if len(attempts) <= max_count:
        return summaries
    retained = set(sorted(attempts, key=lambda attempt: (attempt.started_at, attempt.name))[-max_count:])
    return {
        alias: replace(summary, attempts=tuple(attempt for attempt in summary.attempts if attempt in retained))
        for alias, summary in summaries.items()
    }


def clamp_skipped_ranges(
    summaries: Mapping[str, ResultSummary], disabled_since: Mapping[str, datetime]
) -> dict[str, ResultSummary]:
    """Return `summaries` with the skipped ranges of each disabled schedule cut off at its `disabled_since`.

    That time already implies that later fires are skipped, so status need not be rewritten for each of them.
    """
    clamped_summaries = dict(summaries)
    for alias, summary in summaries.items():
        if cutoff := disabled_since.get(alias):
            ranges = (
                skipped._replace(last=min(skipped.last, cutoff))
                for skipped in summary.skipped_ranges
                if skipped.first < cutoff
            )
            clamped_summaries[alias] = replace(summary, skipped_ranges=tuple(ranges))
    return clamped_summaries
