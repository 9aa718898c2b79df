"""Writes the tracked results of a set to its status, after applying `pause_after_failures` to them."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import batched

from scheduleset.api.scheduleset.run_status import (
    merge_run_status,
)
from scheduleset.api.scheduleset.status import ScheduleSetStatus
from scheduleset.blobhub.errors import (
    WriteFencedError,
)
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.scheduleset.failure_pause import pause_if_failure_limit_reached
from scheduleset.controller.scheduleset.monitored_set import STATUS_BATCH_WINDOW_SECONDS, MonitoredSet
from scheduleset.controller.scheduleset.run_conditions import build_transition_events, summarize_status
from scheduleset.controller.scheduleset.run_reports import (
    acknowledge_results,
)
from scheduleset.engine.findings import BlockedError
from scheduleset.kube.client import ClusterError

log = logging.getLogger(__name__)

_STATUS_RETRY_DELAY_SECONDS = 5.0
_MAX_SECRET_AGE_SECONDS = 10.0
_MAX_CONCURRENT_PAUSE_COUNT = 8
_CREATED_PAUSES_PER_SECOND = 32
"""The limit for one set, which leaves the API server capacity for other tenants when many entries fail at once."""


class RunStatusWriter:
    """Reports results between reconciles. A write that fails is retried."""

    def __init__(
        self, operator_context: OperatorContext, spawn_task: Callable[[Coroutine[None, None, None]], None]
    ) -> None:
        self._operator_context = operator_context
        self._spawn_task = spawn_task

    def merge_run_status(self, state: MonitoredSet, status: ScheduleSetStatus) -> ScheduleSetStatus:
        """Return `status` with the tracked fire results merged in, and emit Events for condition transitions."""
        schedule_set, now = state.cached_set.persisted, self._operator_context.now()
        status = merge_run_status(schedule_set, status, state.build_snapshot(now), now)
        self._operator_context.event_recorder.emit_events(
            schedule_set, list(build_transition_events(state.reported_conditions, status))
        )
        return status

    async def write_status(self, state: MonitoredSet) -> None:
        """Apply `pause_after_failures`, and write status if there is a new failure or a changed condition.

        Progress through successful fires is not worth a write, and is saved by the next reconcile.
        """
        cached_set, recorded_runs = state.cached_set, dict(state.recorded_runs)
        try:
            try:
                await self._pause_failing_schedules(state)
            finally:
                # The failure must reach status even if the pause could not be created.
                if state.has_new_results or self._has_reportable_change(state):
                    state.has_new_results = False
                    await cached_set.status_buffer.update_status(lambda status: self.merge_run_status(state, status))
            if recorded_runs:
                state.recorded_runs = {
                    uid: run for uid, run in state.recorded_runs.items() if run is not recorded_runs.get(uid)
                }
                self._spawn_task(acknowledge_results(self._operator_context.run_store, recorded_runs.values()))
            await self._refresh_api_key(state)
        except Exception as error:
            log_fields = {"set": cached_set.namespaced_name, "error": str(error)}
            if isinstance(error, ClusterError):
                log.warning("cannot write run results to the API server; retrying", extra=log_fields)
            elif not isinstance(error, WriteFencedError):
                # One tenant's set must not stop the operator for all the others.
                log.exception("writing run results failed unexpectedly; retrying", extra=log_fields)
            state.has_new_results = True
            state.status_due_at = time.monotonic() + STATUS_BATCH_WINDOW_SECONDS + _STATUS_RETRY_DELAY_SECONDS
        finally:
            state.is_writing_status = False
            if state.polling_aliases:
                state.request_status_check()

    def _has_reportable_change(self, state: MonitoredSet) -> bool:
        """Return whether the tracked results change a condition or a problem in the set's status."""
        status = state.cached_set.status_buffer.status
        return summarize_status(self.merge_run_status(state, status)) != summarize_status(status)

    async def _refresh_api_key(self, state: MonitoredSet) -> None:
        """Read the Secret again if polls are failing. The key may have been rotated long before the next reconcile."""
        trackers = state.set_tracker.schedule_trackers.values()
        if (source := state.poll_source) and any(tracker.has_read_error for tracker in trackers):
            with suppress(BlockedError):
                client_entry, _ = await self._operator_context.client_cache.get_client_entry(
                    state.cached_set.persisted, _MAX_SECRET_AGE_SECONDS
                )
                state.poll_source = (client_entry, source[1]) if state.poll_source is source else state.poll_source

    async def _pause_failing_schedules(self, state: MonitoredSet) -> None:
        """Apply `pause_after_failures` to `state.newly_failed_aliases`, several at a time. Raise the first error."""
        state.newly_failed_aliases &= state.entries_with_limits.keys()
        next_batch_at = 0.0
        for aliases in batched(sorted(state.newly_failed_aliases), _MAX_CONCURRENT_PAUSE_COUNT, strict=False):
            if (delay_seconds := next_batch_at - time.monotonic()) > 0:
                await asyncio.sleep(delay_seconds)
            next_batch_at = time.monotonic() + len(aliases) / _CREATED_PAUSES_PER_SECOND
            attempts = (self._pause_failing_schedule(state, alias) for alias in aliases)
            for error in filter(None, await asyncio.gather(*attempts, return_exceptions=True)):
                raise error

    async def _pause_failing_schedule(self, state: MonitoredSet, alias: str) -> None:
        entry, failure = state.entries_with_limits.get(alias), state.set_tracker.get_summary(alias).run_failure
        pause_store, schedule_set = self._operator_context.pause_store, state.cached_set.persisted
        if entry and failure and await pause_if_failure_limit_reached(pause_store, schedule_set, entry, failure):
            state.set_tracker.reset_failure_count(alias)
            state.has_new_results = True
        state.newly_failed_aliases.discard(alias)
