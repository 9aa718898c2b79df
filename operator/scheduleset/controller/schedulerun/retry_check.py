"""Decides whether a pending retry waits, may start or is cancelled, from cached state alone.

Its ScheduleRun is created when the backoff begins, so that the end of the backoff needs no write but the claim. The
run has no start time of its own: it follows the pending retry in the status of its set, and the set's current spec.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from scheduleset.api.schedulerun.resource import ScheduleRun, covers_due_time
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulerun.checkpoint_cache import get_cached_checkpoint
from scheduleset.controller.schedulerun.store import RunStore
from scheduleset.manifest.formats import parse_utc_timestamp
from scheduleset.manifest.model import Schedule
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.retries import PendingRetry, is_retry_allowed
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY


class RetryState(Enum):
    """What a retry that has not started must do next."""

    BACKING_OFF = auto()
    BLOCKED = auto()
    """A manual or catch-up run is in progress, and may make the retry unnecessary."""
    DUE = auto()
    SUPERSEDED = auto()
    """Another run has completed the work."""
    DISALLOWED = auto()

    @property
    def is_cancelled(self) -> bool:
        return self in (RetryState.SUPERSEDED, RetryState.DISALLOWED)


class RetryCheck(NamedTuple):
    """The state of a retry's ScheduleRun, and when its backoff ends unless no pending retry matches it."""

    state: RetryState
    start_at: datetime | None = None

    @property
    def wait_until(self) -> datetime | None:
        return self.start_at if self.state is RetryState.BACKING_OFF else None


def find_retrying_entry(schedule_set: ScheduleSet, alias: str, due_time: datetime) -> Schedule | None:
    """Return the entry `alias` if it has `retry` and the operator may retry its run for `due_time`.

    The retries of a due time from before the set's creation may have run in an earlier cluster.
    """
    entry = next((entry for entry in schedule_set.manifest.schedules if entry.retry and entry.alias == alias), None)
    if entry is None or schedule_set.read_only_reason:
        return None
    return entry if due_time >= parse_utc_timestamp(schedule_set.creation_timestamp) else None


def list_covering_runs(
    run_store: RunStore, schedule_set: ScheduleSet, job_aliases: Iterable[str], due_time: datetime
) -> list[ScheduleRun]:
    """List the ScheduleRuns under `job_aliases` that do the work of `due_time`."""
    runs = (*run_store.get_schedule_runs(schedule_set.namespace, schedule_set.name, alias) for alias in job_aliases)
    return [run for run in runs if covers_due_time(run, due_time)]


def is_run_of_retry(run: ScheduleRun, retry: PendingRetry) -> bool:
    return run.trigger is RunTrigger.RETRY and run.due_time == retry.due_time and run.attempt >= retry.attempt


def compute_retry_state(
    entry: Schedule | None, retry: PendingRetry, covering_runs: Sequence[ScheduleRun], now: datetime
) -> RetryState:
    """Return the state of `retry` at `now`. `entry` is the result of `find_retrying_entry`."""
    if any(run.status.phase == "Completed" for run in covering_runs):
        return RetryState.SUPERSEDED
    is_unsafe = any(run.status.phase == "Unknown" or run.status.was_stopped_by_user for run in covering_runs)
    if entry is None or is_unsafe or not is_retry_allowed(entry, retry, now):
        return RetryState.DISALLOWED
    if now < retry.start_at:
        return RetryState.BACKING_OFF
    has_active_run = any(not (run.status.is_finished or is_run_of_retry(run, retry)) for run in covering_runs)
    return RetryState.BLOCKED if has_active_run else RetryState.DUE


def check_retry_run(operator_context: OperatorContext, run: ScheduleRun) -> RetryCheck:
    """Return the state of `run`, which `RetryTrigger` created and whose start request has not been sent."""
    if (cached_set := operator_context.set_store.get_by_name(run.namespace, run.set_name)) is None:
        return RetryCheck(RetryState.DISALLOWED)
    schedule_set, checkpoint = cached_set.persisted, get_cached_checkpoint(cached_set.status_buffer.status)
    retry = checkpoint.summaries.get(run.alias, EMPTY_RESULT_SUMMARY).pending_retry
    if retry is None or (retry.due_time, retry.attempt) != (run.due_time, run.attempt):
        return RetryCheck(RetryState.DISALLOWED)
    job_aliases = checkpoint.get_job_aliases(run.alias)
    covering_runs = list_covering_runs(operator_context.run_store, schedule_set, job_aliases, retry.due_time)
    entry = find_retrying_entry(schedule_set, run.alias, retry.due_time)
    return RetryCheck(compute_retry_state(entry, retry, covering_runs, operator_context.now()), retry.start_at)
