"""The `retry` policy: which failures are retried, when, and until when.

A failure that a retry follows is deferred: it is stored in a `PendingRetry`, and raises no alert unless the retries end
without a completed run.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from scheduleset.cron.intervals import MAX_TIME
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.findings import Problem, Reason
from scheduleset.manifest.model import Schedule
from scheduleset.runs.failures import FireFailure, RunFailure, build_fire_failure, build_run_failure
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.results import FireResult, RunResult

_RETRIED_TRIGGERS = frozenset({RunTrigger.SCHEDULE, RunTrigger.CATCH_UP, RunTrigger.SHIFT, RunTrigger.RETRY})
"""A user is waiting for the result of a manual run or a backfill, and decides whether to repeat it."""
_MAX_RETRY_AGE = timedelta(days=30)
"""After that, the ScheduleRuns that show which attempts have started are deleted."""


class FailedRun(NamedTuple):
    """A run for `due_time` that is known to have failed or been refused, and that no user stopped."""

    due_time: datetime
    failure: FireFailure | RunFailure
    attempt: int = 1


class PendingRetry(NamedTuple):
    """The retry number `attempt` for `due_time`, from the failure that precedes it until its own result."""

    due_time: datetime
    attempt: int
    start_at: datetime
    failure: FireFailure | RunFailure
    """The deferred failure."""
    is_requested: bool = False
    """Whether its ScheduleRun has been observed. It is then never created again."""

    def to_problem(self, alias: str) -> Problem:
        state = f"is scheduled for {format_rfc3339(self.start_at)}"
        message = f"{self.failure.to_problem(alias).message}; retry {self.attempt} {state}"
        return Problem(Reason.RETRYING, message, alias)


def build_failed_fire(fire_result: FireResult) -> FailedRun | None:
    """Return `fire_result` as a `FailedRun`, or None if it is not a failure that may be retried."""
    if fire_result.result is RunResult.REFUSED:
        return FailedRun(fire_result.at, build_fire_failure(fire_result))
    if fire_result.result is not RunResult.FAILED or fire_result.is_ambiguous or fire_result.was_stopped_by_user:
        return None
    return FailedRun(fire_result.at, build_run_failure(fire_result))


def plan_retry(
    entry: Schedule, failed_run: FailedRun, previous: PendingRetry | None, now: datetime
) -> PendingRetry | None:
    """Return the retry that follows `failed_run`, which was detected at `now`, or None if that failure is final.

    `previous` is the pending retry of `entry`. It is returned unchanged if it already covers `failed_run`.
    """
    due_time, failure, attempt = failed_run
    if entry.retry is None or failure.trigger not in _RETRIED_TRIGGERS:
        return None
    is_retry = failure.trigger is RunTrigger.RETRY
    retry_number = attempt + 1 if is_retry else 1
    if previous and previous.due_time == due_time:
        if previous.attempt >= retry_number:
            return previous
        # A refusal must not hide a failed run, which counts toward `pause_after_failures`.
        if isinstance(failure, FireFailure) and isinstance(previous.failure, RunFailure):
            failure = previous.failure
    elif is_retry or (previous and previous.due_time > due_time):
        return None
    if retry_number > entry.retry.limit:
        return None
    delay = min(entry.retry.get_delay(retry_number), _MAX_RETRY_AGE)
    # Status stores whole seconds, and the backoff must not be shortened.
    start_at = (now + delay + timedelta(microseconds=999_999)).replace(microsecond=0)
    retry = PendingRetry(due_time, retry_number, start_at, failure)
    return retry if is_retry_allowed(entry, retry, now) else None


def is_retry_allowed(entry: Schedule, retry: PendingRetry, now: datetime) -> bool:
    """Return whether `entry`, which may have been edited since `retry` was planned, lets it start at or after `now`."""
    is_within_limit = entry.retry is not None and retry.attempt <= entry.retry.limit
    return entry.enabled and is_within_limit and max(retry.start_at, now) < compute_retry_expiry(entry, retry)


def compute_retry_expiry(entry: Schedule, retry: PendingRetry) -> datetime:
    """Return the time from which `retry` may no longer start, which is normally the next due time of `entry`."""
    # A shifted run can precede its due time.
    after = min(retry.due_time, retry.failure.at)
    return min(entry.get_next_fire_time(after) or MAX_TIME, after + _MAX_RETRY_AGE)


def is_final_refusal(trigger: RunTrigger, reason: str | None) -> bool:
    """Return whether `reason` refuses a run whose job may have run in another way, which forbids a retry."""
    if trigger is RunTrigger.SHIFT:
        return reason in ("Expired", "MayHaveRun")
    return trigger is RunTrigger.CATCH_UP and reason == "MayHaveRun"
