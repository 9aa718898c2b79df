"""The ScheduleRun controller: queues each run to be started and polled until it ends, and deletes it after 30 days."""

import asyncio
import logging
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from datetime import datetime

from scheduleset.api.schedulerun.resource import FINISHED_RUN_RETENTION, ScheduleRun
from scheduleset.api.schedulerun.status import RunStatus
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulerun.poller import ExecutionPoller
from scheduleset.controller.schedulerun.preconditions import (
    get_limits_for_run,
)
from scheduleset.controller.schedulerun.retry_check import RetryState, check_retry_run
from scheduleset.controller.schedulerun.shift_trigger import ShiftTrigger
from scheduleset.controller.schedulerun.starter import MAX_CONCURRENT_START_COUNT, RunStarter
from scheduleset.controller.schedulerun.store import get_schedule_key
from scheduleset.controller.schedulerun.triggers import CatchUpTrigger
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.controller.status_writer import ObjectDeletedError, is_stale_object_error
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.controller.workqueue import RequeueAfter, WallClockTimers, WorkPriority, WorkQueue
from scheduleset.kube.client import ClusterError, ObjectNotFoundError

log = logging.getLogger(__name__)

_POSTPONED_POLL_DELAY_SECONDS = 10.0
_RECORD_FLUSH_DELAY_SECONDS = 2.0
"""How long a buffered execution id waits for a claim, which may first need several sequential lookups."""
_MAX_POSTPONED_POLL_AGE_SECONDS = 60.0
_INITIAL_BACKOFF_SECONDS = 0.2
_BACKOFF_FACTOR = 1.3
_MAX_BACKOFF_SECONDS = 5.0
_MAX_POLL_INTERVAL_SECONDS = 30.0
_DELETION_RETRY_DELAY_SECONDS = 3600.0


class ScheduleRunController:
    """Reconciles each unfinished ScheduleRun, by uid, with a growing delay until it finishes."""

    def __init__(
        self, operator_context: OperatorContext, supervisor: TaskSupervisor, can_write: Callable[[], bool]
    ) -> None:
        self._operator_context = operator_context
        self._supervisor = supervisor
        self._can_write = can_write
        self._store = operator_context.run_store
        self._requeue_delays: dict[str, float] = {}
        """The next delay in seconds of each unfinished run that is queued, running or waiting, by uid."""
        self._starter = RunStarter(operator_context, can_write)
        self._poller = ExecutionPoller(operator_context, can_write)
        self._catch_up_trigger = CatchUpTrigger(operator_context, supervisor, can_write)
        self.shift_trigger = ShiftTrigger(operator_context, supervisor, can_write)
        self.queue = WorkQueue(
            supervisor, self._process_work_item, self._get_fairness_key, max_starting_count=MAX_CONCURRENT_START_COUNT
        )
        self._deletion_timers = WallClockTimers(
            operator_context.now, lambda uid: self.queue.add(uid, WorkPriority.ROUTINE)
        )
        self._backoff_timers = WallClockTimers(operator_context.now, self._on_backoff_ended)
        """By `namespace/name`, so that the simultaneous retries of a set are consecutive and share their lookups."""

    def start(self) -> None:
        self._operator_context.set_store.listeners.append(self._on_set_changed)
        self._supervisor.create_task(self._backoff_timers.run())
        self._store.listeners.append(self._on_run_changed)
        self._supervisor.create_task(self._deletion_timers.run())
        for run in self._store.by_uid.values():
            self._on_run_changed(None, run)
        self._catch_up_trigger.start()
        self.shift_trigger.start()

    def close(self) -> None:
        self.queue.close()
        self._catch_up_trigger.close()
        self.shift_trigger.close()

    async def flush_start_records(self, timeout_seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._starter.flush_records(), timeout_seconds)

    def _get_fairness_key(self, uid: str) -> Hashable:
        return get_schedule_key(run) if (run := self._store.by_uid.get(uid)) else ()

    def _on_run_changed(self, old: ScheduleRun | None, new: ScheduleRun | None) -> None:
        """Enqueue a run once. Later events, which mostly report its own status writes, must not bypass its backoff."""
        if new is None:
            assert old
            self._deletion_timers.cancel_timer(old.uid)
            self._starter.record_buffer.remove_record(old)
            self._backoff_timers.cancel_timer(old.namespaced_name)
            self._enqueue_waiting_retries(self._store.get_schedule_runs(*get_schedule_key(old)))
        elif new.status.is_finished and not new.status.has_false_ready_condition:
            self._deletion_timers.set_timer(new.uid, _get_deletion_time(new))
        else:
            self._enqueue_run(new)
        if new and new.status.is_finished and old and not old.status.is_finished:
            self._enqueue_waiting_retries(self._store.get_schedule_runs(*get_schedule_key(new)))

    def _on_set_changed(self, old: CachedScheduleSet | None, new: CachedScheduleSet | None) -> None:
        if cached_set := new or old:
            self._enqueue_waiting_retries(self._store.get_set_runs(cached_set.namespaced_name))

    def _on_backoff_ended(self, namespaced_name: str) -> None:
        if run := self._store.by_name.get(namespaced_name):
            self._enqueue_waiting_retries([run])

    def _enqueue_waiting_retries(self, runs: Iterable[ScheduleRun]) -> None:
        for run in runs:
            if run.is_waiting_retry:
                self._enqueue_run(run)

    def _enqueue_run(self, run: ScheduleRun) -> None:
        """Enqueue `run`, unless it is already queued, being processed or waiting for its requeue delay."""
        if run.uid not in self._requeue_delays:
            self._requeue_delays[run.uid] = _INITIAL_BACKOFF_SECONDS
            if not run.status.attempt:
                self._starter.unprocessed_uids.add(run.uid)
            self.queue.add(run.uid, _get_priority(run))

    def _release_run(self, uid: str) -> float:
        """Let `_enqueue_run` accept the run `uid` again, and return its requeue delay in seconds."""
        self._starter.unprocessed_uids.discard(uid)
        return self._requeue_delays.pop(uid, _INITIAL_BACKOFF_SECONDS)

    async def _process_work_item(self, uid: str, _priority: WorkPriority) -> RequeueAfter | None:
        """Advance the run `uid` by one step, or delete it if it has expired, and return when to process it again."""
        run = self._store.by_uid.get(uid)
        if run is None or run.status.is_finished:
            self._release_run(uid)
            if run and run.status.has_false_ready_condition and self._can_write():
                with suppress(ObjectDeletedError):
                    await self._store.update_status(uid, _rename_ready_condition)
            return await self._delete_if_expired(run) if run else None
        if run.is_waiting_retry and (wait_until := check_retry_run(self._operator_context, run).wait_until):
            self._release_run(uid)
            self._backoff_timers.set_timer(run.namespaced_name, wait_until)
            return None
        if self._should_postpone_poll(run):
            return RequeueAfter(_POSTPONED_POLL_DELAY_SECONDS, WorkPriority.EDIT)
        try:
            if self._can_write():
                await self._advance_run(run)
        except ObjectDeletedError:
            pass
        except Exception:
            log.exception("the reconcile of a ScheduleRun failed unexpectedly", extra={"run": run.namespaced_name})
        delay_seconds = self._release_run(uid)
        if (latest := self._store.by_uid.get(uid)) is None or latest.status.is_finished:
            return None
        max_delay_seconds = _MAX_POLL_INTERVAL_SECONDS if run.status.execution_id else _MAX_BACKOFF_SECONDS
        self._requeue_delays[uid] = min(delay_seconds * _BACKOFF_FACTOR, max_delay_seconds)
        if self._starter.record_buffer.get_record(uid):
            delay_seconds = _RECORD_FLUSH_DELAY_SECONDS
        return RequeueAfter(delay_seconds, _get_priority(latest))

    @property
    def has_start_backlog(self) -> bool:
        """Whether more runs are waiting for their first start attempt than can be started at once."""
        return self._starter.has_backlog

    def _should_postpone_poll(self, run: ScheduleRun) -> bool:
        """Return whether to store and read the execution of `run` later, so as not to delay other starts."""
        started_at, record_buffer = run.status.started_at, self._starter.record_buffer
        if not (started_at and self._starter.should_yield_to_backlog(run)) or record_buffer.is_record_unsent(run):
            return False
        age_seconds = (self._operator_context.now() - started_at).total_seconds()
        entry = get_limits_for_run(self._operator_context, run)
        max_age_seconds = _MAX_POLL_INTERVAL_SECONDS if entry and entry.deadline else _MAX_POSTPONED_POLL_AGE_SECONDS
        return age_seconds + _POSTPONED_POLL_DELAY_SECONDS <= max_age_seconds

    async def _delete_if_expired(self, run: ScheduleRun) -> RequeueAfter | None:
        """Delete the finished `run` if its retention period is over, and return when to retry after a failure."""
        if self._operator_context.now() < _get_deletion_time(run):
            self._deletion_timers.set_timer(run.uid, _get_deletion_time(run))
        elif self._can_write():
            try:
                with suppress(ObjectNotFoundError):
                    await self._store.client.delete_object(run.namespace, run.name, {"uid": run.uid})
            except ClusterError:
                return RequeueAfter(_DELETION_RETRY_DELAY_SECONDS)
        return None

    async def _advance_run(self, run: ScheduleRun) -> None:
        """Poll the execution of the unfinished `run`, delete it if it is a cancelled retry, or try to start it."""
        if run.status.execution_id:
            await self._poller.poll_execution(run)
            return
        retry_state = check_retry_run(self._operator_context, run).state if run.is_waiting_retry else RetryState.DUE
        if retry_state is RetryState.DUE:
            await self._starter.start_run(run)
        elif retry_state.is_cancelled:
            await self._delete_cancelled_retry(run)

    async def _delete_cancelled_retry(self, run: ScheduleRun) -> None:
        """Delete `run`, unless its status has changed since it was cached, as it has if another process claimed it."""
        preconditions = {"uid": run.uid, "resourceVersion": run.resource_version}
        try:
            await self._store.client.delete_object(run.namespace, run.name, preconditions)
        except ClusterError as error:
            if not is_stale_object_error(error):
                log.warning("cannot delete a cancelled retry", extra={"run": run.namespaced_name, "error": str(error)})


def _rename_ready_condition(status: RunStatus) -> RunStatus:
    """Return `status` with its False Ready condition, which blocks Flux, as the Succeeded condition."""
    if not status.has_false_ready_condition:
        return status
    return status.with_fields(conditions=[status.conditions[0].with_fields(type="Succeeded")])


def _get_priority(run: ScheduleRun) -> WorkPriority:
    """Return the queue priority of the next step of the unfinished `run`."""
    return WorkPriority.BULK if run.due_time and not run.status.attempt else WorkPriority.EDIT


def _get_deletion_time(run: ScheduleRun) -> datetime:
    return (run.status.finished_at or run.created_at) + FINISHED_RUN_RETENTION
