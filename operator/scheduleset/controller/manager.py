"""Starts the three controllers when a leader term begins, and stops them when it ends."""

import asyncio
import time

from scheduleset.controller.context import OperatorContext
from scheduleset.controller.leader_election import LeaderTerm
from scheduleset.controller.metrics import OperatorMetrics
from scheduleset.controller.migrations import run_migrations
from scheduleset.controller.schedulepause.controller import SchedulePauseController
from scheduleset.controller.schedulerun.controller import ScheduleRunController
from scheduleset.controller.scheduleset.controller import ScheduleSetController
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.controller.workqueue import WorkPriority

_DRAIN_POLL_INTERVAL_SECONDS = 0.01


class ControllerManager:
    """The controllers of one leader term, and the supervisor of their tasks."""

    def __init__(self, operator_context: OperatorContext, metrics: OperatorMetrics, term: LeaderTerm) -> None:
        self._operator_context = operator_context
        self._term = term
        self._is_stopping = False
        self.supervisor = TaskSupervisor()
        self.pause_controller = SchedulePauseController(operator_context, self.supervisor, self._is_leader)
        self.run_controller = ScheduleRunController(operator_context, self.supervisor, self._can_write)
        self.set_controller = ScheduleSetController(
            operator_context, self.supervisor, self._can_write, self.pause_controller, metrics
        )

    def _is_leader(self) -> bool:
        return self._term.is_valid

    def _can_write(self) -> bool:
        """Return whether a BlobHub write may start. Status writes stay allowed during shutdown, to record results."""
        return self._term.is_valid and self.supervisor.is_running and not self._is_stopping

    def _has_backlog(self) -> bool:
        is_reconciling = self.set_controller.is_busy or self.pause_controller.queue.is_busy
        return is_reconciling or self.run_controller.has_start_backlog

    def _should_yield_to_pause(self) -> bool:
        """Return whether a backlog of runs competes with a pause that is being applied or reported."""
        is_disabling = self.set_controller.queue.has_running_work(WorkPriority.PAUSE)
        is_reporting = self.pause_controller.queue.has_running_work(WorkPriority.EDIT)
        return self.run_controller.has_start_backlog and (is_disabling or is_reporting)

    async def start(self) -> None:
        operator_context = self._operator_context
        await self.supervisor.start()
        await run_migrations(operator_context.cluster, operator_context.pause_store, self.supervisor)
        operator_context.set_store.start_term(self._is_leader, self._term.last_gap_end)
        operator_context.event_recorder.is_busy = self._has_backlog
        operator_context.run_store.write_limiter.should_yield = self._should_yield_to_pause
        self.set_controller.start(self._term.drained_at)
        self.pause_controller.start()
        self.run_controller.start()

    async def wait_for_term_end(self) -> None:
        """Wait until the leader term ends. Raise `FatalOperatorError` as soon as a background task fails."""
        await self.supervisor.wait_for_event(self._term.ended)

    async def stop(self, drain_timeout_seconds: float) -> None:
        """Stop starting BlobHub writes, wait up to `drain_timeout_seconds` for those in flight, and save status."""
        operator_context = self._operator_context
        self._is_stopping = True
        for store in (operator_context.set_store, operator_context.pause_store, operator_context.run_store):
            store.listeners.clear()
        operator_context.run_results.listeners.clear()
        operator_context.event_recorder.is_busy = lambda: False
        self.set_controller.close()
        deadline = time.monotonic() + drain_timeout_seconds
        while operator_context.pool.writes_in_flight and time.monotonic() < deadline:
            await asyncio.sleep(_DRAIN_POLL_INTERVAL_SECONDS)
        interrupted_sets = list(self.set_controller.queue.running_tasks)
        self.pause_controller.close()
        self.run_controller.close()
        await self.run_controller.flush_start_records(deadline - time.monotonic())
        await self.supervisor.stop()
        await asyncio.gather(*(cached_set.status_buffer.try_flush_status() for cached_set in interrupted_sets))
