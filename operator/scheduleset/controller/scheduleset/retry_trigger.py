"""Creates the ScheduleRun of each pending retry, and ends a retry that has no unfinished run and cannot get one.

A run is created only for a retry that the set's stored status has, so a new leader continues from the same attempt.
The ScheduleRun controller starts the run when its backoff ends, or deletes it if the retry is cancelled.
"""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulerun.retry_check import (
    RetryState,
    compute_retry_state,
    find_retrying_entry,
    is_run_of_retry,
    list_covering_runs,
)
from scheduleset.controller.schedulerun.triggers import request_run
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.controller.workqueue import RequeueAfter, WorkPriority, WorkQueue
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.kube.client import ClusterError
from scheduleset.runs.identity import RunFinished, RunKey, RunTrigger
from scheduleset.runs.retries import (
    FailedRun,
    PendingRetry,
    compute_retry_expiry,
    plan_retry,
)
from scheduleset.runs.set_tracker import SetTracker

log = logging.getLogger(__name__)

_STATUS_POLL_INTERVAL_SECONDS = 0.2
_ERROR_DELAY_SECONDS = 5.0
_RETRY_AUTHOR = "scheduleset"


class _Job(NamedTuple):
    """One schedule, with its set and that set's tracker."""

    cached_set: CachedScheduleSet
    set_tracker: SetTracker
    alias: str


class RetryTrigger:
    """Reconciles the pending retry of each schedule that has one, during one leader term."""

    def __init__(
        self,
        operator_context: OperatorContext,
        supervisor: TaskSupervisor,
        can_write: Callable[[], bool],
        request_status_write: Callable[[CachedScheduleSet], None],
    ) -> None:
        self._operator_context = operator_context
        self._can_write = can_write
        self._request_status_write = request_status_write
        self._jobs: dict[str, _Job] = {}
        """The schedules with a pending retry, by `SET_UID/ALIAS`."""
        self.queue = WorkQueue[str](supervisor, self._process_work_item, lambda _: "")

    def plan_retry(
        self, cached_set: CachedScheduleSet, alias: str, failed_run: FailedRun, previous: PendingRetry | None
    ) -> PendingRetry | None:
        """Return the retry that follows `failed_run` of `alias`, or None if its failure is final."""
        entry = find_retrying_entry(cached_set.persisted, alias, failed_run.due_time)
        return plan_retry(entry, failed_run, previous, self._operator_context.now()) if entry else None

    def enqueue_set(self, cached_set: CachedScheduleSet, set_tracker: SetTracker) -> None:
        for alias in list(set_tracker.summaries):
            self.enqueue_schedule(cached_set, set_tracker, alias)

    def enqueue_schedule(self, cached_set: CachedScheduleSet, set_tracker: SetTracker, alias: str) -> None:
        """Reconcile the pending retry of `alias`, if it has one."""
        if set_tracker.get_summary(alias).pending_retry:
            key = f"{cached_set.uid}/{alias}"
            self._jobs[key] = _Job(cached_set, set_tracker, alias)
            self.queue.add(key, WorkPriority.BULK)

    async def _process_work_item(self, key: str, _priority: WorkPriority) -> RequeueAfter | None:
        if (job := self._jobs.get(key)) is None:
            return None
        retry = job.set_tracker.get_summary(job.alias).pending_retry
        if retry is None or job.cached_set.is_deleted:
            del self._jobs[key]
            return None
        try:
            return await self._reconcile_retry(job, retry) if self._can_write() else None
        except Exception as error:
            fields = {"set": job.cached_set.namespaced_name, "error": str(error)}
            log.warning("cannot create a retry run", extra=fields, exc_info=not isinstance(error, ClusterError))
            return RequeueAfter(_ERROR_DELAY_SECONDS, WorkPriority.BULK)

    async def _reconcile_retry(self, job: _Job, retry: PendingRetry) -> RequeueAfter | None:
        """Create the ScheduleRun of `retry`, or end `retry`. `RunMonitor` has recorded each finished run's result."""
        schedule_set, job_aliases = job.cached_set.persisted, job.set_tracker.get_job_aliases(job.alias)
        runs = list_covering_runs(self._operator_context.run_store, schedule_set, job_aliases, retry.due_time)
        own_runs = [run for run in runs if is_run_of_retry(run, retry)]
        if any(not run.status.is_finished for run in own_runs):
            if not retry.is_requested:
                job.set_tracker.mark_retry_requested(job.alias)
                self._request_status_write(job.cached_set)
            return None
        entry = find_retrying_entry(schedule_set, job.alias, retry.due_time)
        state = compute_retry_state(entry, retry, runs, self._operator_context.now())
        if state.is_cancelled or own_runs or retry.is_requested:
            return self._end_retry(job, should_report_failure=state is not RetryState.SUPERSEDED)
        assert entry
        if not _is_stored(schedule_set, job.alias, retry):
            return RequeueAfter(_STATUS_POLL_INTERVAL_SECONDS, WorkPriority.BULK)
        await request_run(
            self._operator_context,
            _build_run_key(job, retry.due_time, RunTrigger.RETRY, retry.attempt),
            schedule_set.uid,
            origin="retry",
            by=_RETRY_AUTHOR,
            reason=f"retry {retry.attempt} of the run due at {format_rfc3339(retry.due_time)}, "
            f"not before {format_rfc3339(retry.start_at)}",
            not_after=compute_retry_expiry(entry, retry) - timedelta(seconds=1),
        )
        return None

    def _end_retry(self, job: _Job, *, should_report_failure: bool) -> RequeueAfter:
        """Remove the pending retry of `job`, and return the requeue that discards `job`."""
        retry = job.set_tracker.end_retry(job.alias, should_report_failure=should_report_failure)
        self._request_status_write(job.cached_set)
        if should_report_failure:
            failure = retry.failure
            finished = RunFinished(
                _build_run_key(job, retry.due_time, failure.trigger, max(retry.attempt - 1, 1)),
                failure.result,
                failure.at,
                failure.to_problem(job.alias),
                was_deferred=True,
            )
            self._operator_context.run_results.publish_result(job.cached_set, finished)
        return RequeueAfter(0, WorkPriority.BULK)


def _build_run_key(job: _Job, due_time: datetime, trigger: RunTrigger, attempt: int) -> RunKey:
    schedule_set = job.cached_set.persisted
    return RunKey(schedule_set.namespace, schedule_set.name, job.alias, due_time, trigger, attempt)


def _is_stored(schedule_set: ScheduleSet, alias: str, retry: PendingRetry) -> bool:
    stored = (schedule_set.status.tracking_or_default.pending_retries or {}).get(alias)
    return stored is not None and (stored.due_time, stored.attempt) == (retry.due_time, retry.attempt)
