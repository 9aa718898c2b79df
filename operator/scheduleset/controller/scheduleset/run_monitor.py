"""Tracks the runs of every set, and dispatches polls and status writes independently of the reconcile interval."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Coroutine, Iterable, Sequence
from datetime import timedelta
from functools import partial

from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.scheduleset.run_limits import get_entries_with_limits
from scheduleset.api.scheduleset.run_status import (
    get_responsible_since,
    load_tracker_checkpoint,
)
from scheduleset.api.scheduleset.status import NOT_CHECKED_REASON, ScheduleSetStatus
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.controller.context import OperatorContext, PlatformClientEntry
from scheduleset.controller.scheduleset.monitored_set import (
    STATUS_BATCH_WINDOW_SECONDS,
    MonitoredSet,
)
from scheduleset.controller.scheduleset.overlap_guard import OverlapGuard
from scheduleset.controller.scheduleset.retry_trigger import RetryTrigger
from scheduleset.controller.scheduleset.run_poller import RunPoller
from scheduleset.controller.scheduleset.run_reports import (
    build_finished_fire,
    find_last_completed_start,
    has_new_result,
    record_run_result,
)
from scheduleset.controller.scheduleset.run_status_writer import RunStatusWriter
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.cron.intervals import MAX_TIME, MIN_TIME
from scheduleset.engine.observer import ObservedState
from scheduleset.manifest.model import Schedule
from scheduleset.runs.executions import ExecutionListCache
from scheduleset.runs.identity import RunFinished
from scheduleset.runs.results import IN_PROGRESS_RESULTS, RunResult
from scheduleset.runs.schedule_tracker import PendingExecution, TrackerTimeouts
from scheduleset.runs.set_tracker import NewResults, SetTracker

_TICK_INTERVAL_SECONDS = 1.0


class RunMonitor:
    """Tracks the results of every set's fires during one leader term, and reports them in status and Events."""

    def __init__(
        self, operator_context: OperatorContext, supervisor: TaskSupervisor, is_leader: Callable[[], bool]
    ) -> None:
        self._supervisor = supervisor
        self._operator_context = operator_context
        self._is_leader = is_leader
        self._monitored_sets: dict[str, MonitoredSet] = {}
        self.tasks: set[asyncio.Task[None]] = set()
        """The polls and status writes in progress."""
        self.retry_trigger = RetryTrigger(operator_context, supervisor, is_leader, self._request_status_write)
        self._overlap_guard = OverlapGuard(operator_context, is_leader, self._request_poll)
        self._poller = RunPoller(operator_context, is_leader, self._spawn_task, self._record_results)
        self._status_writer = RunStatusWriter(operator_context, self._spawn_task)
        operator_context.get_pending_executions = self._get_pending_executions
        # These series vanished when the last term ended, so Prometheus would read their old counts as new fires.
        for cached_set in operator_context.set_store.by_uid.values():
            cached_set.fire_counts.clear()

    def start(self) -> None:
        self._operator_context.run_store.listeners.append(self._on_run_changed)
        self._operator_context.run_results.listeners.append(self._on_run_finished)
        runs = self._operator_context.run_store.by_uid.values()
        for run in sorted(runs, key=lambda run: run.status.finished_at or MAX_TIME):
            self._on_run_changed(None, run)
        self._supervisor.create_task(self._run_dispatch_loop())

    def record_schedules(
        self,
        cached_set: CachedScheduleSet,
        client_entry: PlatformClientEntry,
        revision_id: str,
        records: Sequence[ScheduleRecord],
        completed_actions: Iterable[object],
        observed_state: ObservedState | None = None,
    ) -> None:
        """Start or update tracking from `records`, the schedules of `revision_id` after `completed_actions`."""
        state, manifest = self._get_monitored_set(cached_set), cached_set.persisted.manifest
        state.poll_source, state.next_poll_at = (client_entry, revision_id), MIN_TIME
        state.entries_with_limits = get_entries_with_limits(manifest, cached_set.status_buffer.status)
        responsible_since = partial(get_responsible_since, cached_set.status_buffer.status)
        state.set_tracker.record_renames(manifest, observed_state, responsible_since, self._operator_context.now())
        timeouts = TrackerTimeouts(
            timedelta(seconds=client_entry.transport.options.consistency_delay), self._operator_context.missed_after
        )
        self._record_results(
            state,
            state.set_tracker.record_schedules(
                records,
                state.update_monitored_aliases(records, self._operator_context.now()),
                completed_actions,
                timeouts,
                self._operator_context.now(),
            ),
        )
        self.retry_trigger.enqueue_set(cached_set, state.set_tracker)
        self._overlap_guard.update_set(cached_set, state.set_tracker, client_entry, revision_id)

    def record_retimes(self, cached_set: CachedScheduleSet, schedules: Iterable[Schedule]) -> bool:
        """Record that the timing of `schedules` is about to change, and return whether status must store anything."""
        return self._get_monitored_set(cached_set).set_tracker.record_retimes(schedules, self._operator_context.now())

    def get_observation_version(self, cached_set: CachedScheduleSet) -> object:
        """Return a value that changes whenever a schedule of `cached_set` is recorded, or its polling stops."""
        state = self._get_monitored_set(cached_set)
        return state.set_tracker.observation_count, state.poll_source

    def confirm_schedules(
        self, cached_set: CachedScheduleSet, client_entry: PlatformClientEntry, revision_id: str
    ) -> None:
        """Record that a new listing equals the one that was last passed to `record_schedules`."""
        set_tracker, now = self._get_monitored_set(cached_set).set_tracker, self._operator_context.now()
        for tracker in set_tracker.schedule_trackers.values():
            tracker.confirm_schedule(now)
        self.retry_trigger.enqueue_set(cached_set, set_tracker)
        self._overlap_guard.update_set(cached_set, set_tracker, client_entry, revision_id)

    def mark_unobserved(self, cached_set: CachedScheduleSet) -> None:
        """Stop polling for `cached_set` until a reconcile lists its revision again."""
        state = self._get_monitored_set(cached_set)
        state.poll_source = None
        self.retry_trigger.enqueue_set(cached_set, state.set_tracker)

    def remove_set(self, cached_set: CachedScheduleSet) -> None:
        self._monitored_sets.pop(cached_set.persisted.uid, None)
        self._overlap_guard.remove_set(cached_set)

    def _get_pending_executions(self, cached_set: CachedScheduleSet, alias: str) -> Collection[PendingExecution]:
        state = self._monitored_sets.get(cached_set.uid)
        tracker = state.set_tracker.schedule_trackers.get(alias) if state else None
        return tracker.pending_executions.values() if tracker else ()

    def _request_poll(self, cached_set: CachedScheduleSet) -> None:
        self._get_monitored_set(cached_set).next_poll_at = MIN_TIME

    def count_active_fires(self, cached_set: CachedScheduleSet) -> Counter[str]:
        """Count the fires of `cached_set` whose execution was last seen in progress, by alias."""
        state = self._monitored_sets.get(cached_set.persisted.uid)
        return Counter(
            alias
            for alias, tracker in (state.set_tracker.schedule_trackers.items() if state else ())
            for pending in tracker.pending_executions.values()
            if pending.fire_result.result in IN_PROGRESS_RESULTS
        )

    def merge_run_status(self, cached_set: CachedScheduleSet, status: ScheduleSetStatus) -> ScheduleSetStatus:
        """Return `status` with the tracked fire results merged in, and emit Events for condition transitions."""
        return self._status_writer.merge_run_status(self._get_monitored_set(cached_set), status)

    async def _run_dispatch_loop(self) -> None:
        while True:
            self.dispatch_due_work()
            await asyncio.sleep(_TICK_INTERVAL_SECONDS)

    def _get_monitored_set(self, cached_set: CachedScheduleSet) -> MonitoredSet:
        """Return the polling state of `cached_set`, restoring it from status on first use."""
        if (uid := cached_set.persisted.uid) not in self._monitored_sets:
            status = cached_set.status_buffer.status
            reported_conditions = {
                condition.type: condition.status
                for condition in status.conditions
                if condition.reason != NOT_CHECKED_REASON
            }
            set_tracker = SetTracker(
                load_tracker_checkpoint(status), partial(self.retry_trigger.plan_retry, cached_set)
            )
            self._monitored_sets[uid] = MonitoredSet(
                cached_set,
                set_tracker,
                reported_conditions=reported_conditions,
                entries_with_limits=get_entries_with_limits(cached_set.persisted.manifest, status),
                removed_aliases=frozenset(status.tracking_or_default.removed_from_spec or ()),
            )
        return self._monitored_sets[uid]

    def dispatch_due_work(self) -> None:
        """Start a task for every poll and status write that is due."""
        if not self._is_leader():
            return
        now, monotonic_now = self._operator_context.now(), time.monotonic()
        for check in self._overlap_guard.iter_due_checks(now):
            self._spawn_task(check)
        execution_list_caches: dict[int, ExecutionListCache] = defaultdict(dict)
        for state in list(self._monitored_sets.values()):
            if state.cached_set.is_deleted:
                self.remove_set(state.cached_set)
                continue
            if state.poll_source and state.next_poll_at <= now:
                self._poller.start_polls(
                    state, *state.poll_source, now, execution_list_caches[id(state.poll_source[0])]
                )
            is_status_due = (
                state.status_due_at - (0 if state.polling_aliases else STATUS_BATCH_WINDOW_SECONDS) <= monotonic_now
            )
            if is_status_due and not state.is_writing_status:
                state.is_writing_status, state.status_due_at = True, math.inf
                self._spawn_task(self._status_writer.write_status(state))

    def _spawn_task(self, coroutine: Coroutine[None, None, None]) -> None:
        self.tasks.add(task := self._supervisor.create_task(coroutine))
        task.add_done_callback(self.tasks.discard)

    def _record_results(self, state: MonitoredSet, new_results: NewResults) -> None:
        """Publish the `new_results` of scheduled fires."""
        schedule_set = state.cached_set.persisted
        self._overlap_guard.mark_runs_changed(state.cached_set)
        for alias, fire_result in new_results:
            # A run can complete before the fire that it replaces has been read.
            if fire_result.result in (RunResult.MISSED, RunResult.REFUSED):
                started_at = find_last_completed_start(self._operator_context.run_store, schedule_set, alias)
                state.set_tracker.resolve_fire_failure(alias, started_at)
            finished = build_finished_fire(schedule_set, state.set_tracker, alias, fire_result)
            self._operator_context.run_results.publish_result(state.cached_set, finished)

    def _on_run_finished(self, cached_set: CachedScheduleSet, finished: RunFinished) -> None:
        """Count `finished`. For a failure, emit a Warning Event and request a status write."""
        if not finished.was_deferred:
            cached_set.fire_counts[finished.result] += 1
        state = self._monitored_sets.get(cached_set.persisted.uid)
        if state and (problem := finished.problem):
            if finished.is_deferred and (retry := state.set_tracker.get_summary(finished.key.alias).pending_retry):
                problem = retry.to_problem(finished.key.alias)
                self.retry_trigger.enqueue_schedule(cached_set, state.set_tracker, finished.key.alias)
            self._operator_context.event_recorder.emit_events(
                cached_set.persisted, [("Warning", problem.reason, str(problem))]
            )
            state.has_new_results = True
            if finished.result is RunResult.FAILED and not finished.is_ambiguous:
                state.newly_failed_aliases.add(finished.key.alias)

    def _request_status_write(self, cached_set: CachedScheduleSet) -> None:
        state = self._get_monitored_set(cached_set)
        state.has_new_results = True
        state.request_status_check()

    def _on_run_changed(self, old: ScheduleRun | None, new: ScheduleRun | None) -> None:
        """Record the result of the run if it has a new one, and reconcile any pending retry of its schedule."""
        if new and has_new_result(old, new):
            self._record_run_result(new)
        run = new or old
        assert run
        cached_set = self._operator_context.set_store.by_name.get(f"{run.namespace}/{run.set_name}")
        if cached_set and (state := self._monitored_sets.get(cached_set.uid)):
            self._overlap_guard.mark_runs_changed(cached_set)
            alias = state.set_tracker.get_current_alias(run.alias)
            self.retry_trigger.enqueue_schedule(cached_set, state.set_tracker, alias)

    def _record_run_result(self, run: ScheduleRun) -> None:
        if cached_set := self._operator_context.set_store.by_name.get(f"{run.namespace}/{run.set_name}"):
            state = self._get_monitored_set(cached_set)
            previous_summaries = dict(state.set_tracker.summaries)
            if finished := record_run_result(state.set_tracker, run):
                self._operator_context.run_results.publish_result(cached_set, finished)
            state.recorded_runs[run.uid] = run
            state.has_new_results |= state.set_tracker.summaries != previous_summaries
            state.request_status_check()
