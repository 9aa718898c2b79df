"""Polls the execution of a started ScheduleRun, and stops it at its deadline."""

from collections.abc import Callable
from datetime import timedelta

from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.schedulerun.status import STOPPED_BY_USER_REASON
from scheduleset.blobhub.client import PlatformClient
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulerun.phases import set_run_phase
from scheduleset.controller.schedulerun.preconditions import (
    get_limits_for_run,
    get_set_for_run,
)
from scheduleset.cron.intervals import MIN_TIME
from scheduleset.engine.findings import BlockedError, Reason
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.kube.client import ClusterError
from scheduleset.manifest.model import Schedule
from scheduleset.runs.deadlines import get_overdue_age, stop_if_past_deadline
from scheduleset.runs.executions import (
    ExecutionReader,
)
from scheduleset.runs.results import DEADLINE_EXCEEDED_REASON, ExecutionInfo, RunResult, classify_execution
from scheduleset.runs.schedule_tracker import EXECUTION_NOT_FOUND_GRACE_PERIOD

_MAX_SECRET_AGE_SECONDS = 60.0
_STOPPING_REASON = "Stopping"


class ExecutionPoller:
    """Reads executions, and stores their results in their ScheduleRuns."""

    def __init__(self, operator_context: OperatorContext, can_write: Callable[[], bool]) -> None:
        self._operator_context = operator_context
        self._can_write = can_write

    async def poll_execution(self, run: ScheduleRun) -> None:
        """Read the execution of `run`, and store the final phase if it has ended or is permanently unreadable.

        A run that passes its entry's `deadline` stays Running, with the reason Stopping or RunOverdue.
        """
        status, now = run.status, self._operator_context.now()
        entry, age = get_limits_for_run(self._operator_context, run), now - (status.started_at or now)
        execution_info = await self._read_and_stop_execution(run, entry, age)
        result, execution = execution_info.result, f"execution {status.execution_id}"
        if result is RunResult.COMPLETED:
            await set_run_phase(
                self._operator_context, run, status.attempt, "Completed", "Completed", f"{execution} completed"
            )
        elif execution_info.is_stopped_at_deadline:
            message = f"{execution} was stopped at its deadline"
            await set_run_phase(
                self._operator_context, run, status.attempt, "Failed", DEADLINE_EXCEEDED_REASON, message
            )
        elif result is RunResult.FAILED and execution_info.execution:
            message = f"{execution} ended as {execution_info.execution.status}"
            reason = STOPPED_BY_USER_REASON if execution_info.is_stopped else Reason.RUN_FAILED
            await set_run_phase(self._operator_context, run, status.attempt, "Failed", reason, message)
        elif result is RunResult.RUNNING and status.result is not RunResult.OVERDUE:
            if execution_info.is_stop_requested and status.reason != _STOPPING_REASON:
                message = f"{execution} passed its deadline, and is being stopped"
                await set_run_phase(self._operator_context, run, status.attempt, "Running", _STOPPING_REASON, message)
            elif classify_execution(execution_info.execution, age, get_overdue_age(entry)) is RunResult.OVERDUE:
                message = f"{execution} was still running at its deadline"
                await set_run_phase(self._operator_context, run, status.attempt, "Running", Reason.RUN_OVERDUE, message)
        elif (
            execution_info.has_permanent_read_error
            and now > (status.started_at or MIN_TIME) + EXECUTION_NOT_FOUND_GRACE_PERIOD
        ):
            message = f"{execution} started, but its outcome cannot be read: {execution_info.read_error}"
            await set_run_phase(
                self._operator_context, run, status.attempt, "Unknown", Reason.OUTCOME_UNAVAILABLE, message
            )

    async def _read_and_stop_execution(self, run: ScheduleRun, entry: Schedule | None, age: timedelta) -> ExecutionInfo:
        """Return the state of the execution of `run`, or why it cannot be read. Stop it if `entry` asks for that."""
        if (cached_set := get_set_for_run(self._operator_context, run)) is None:
            return ExecutionInfo(read_error="the ScheduleSet that names the API key Secret was deleted")
        try:
            client_entry, _ = await self._operator_context.client_cache.get_client_entry(
                cached_set.persisted, _MAX_SECRET_AGE_SECONDS
            )
        except (BlockedError, ClusterError) as error:
            return ExecutionInfo(read_error=str(error), is_transient=True)
        client = PlatformClient(client_entry.transport, lambda: self._can_write() and cached_set.is_writable)
        reader = ExecutionReader(client, LookupCache(client, {}, max_age=0), self._operator_context.now())
        status = run.status
        stored_info = ExecutionInfo(
            execution_id=status.execution_id,
            revision_id=status.revision_id,
            is_stop_requested=bool(status.stop_requested),
        )

        async def store_stop_request(is_requested: bool) -> None:
            await self._operator_context.run_store.update_status(
                run.uid, lambda stored: stored.with_fields(stop_requested=is_requested or None)
            )

        info, stoppable_entry = await reader.refresh_execution(stored_info), entry if cached_set.is_writable else None
        return await stop_if_past_deadline(client, reader, stoppable_entry, info, age, store_stop_request)
