"""The phase transitions of a ScheduleRun, with their Events."""

from typing import Any

from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.schedulerun.status import RunPhase, RunStatus
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulerun.preconditions import (
    get_set_for_run,
)
from scheduleset.controller.schedulerun.shift_guard import release_replaced_fire
from scheduleset.engine.findings import INVALID_TARGET_REASONS, Reason
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.results import RunResult
from scheduleset.runs.retries import is_final_refusal

_FAILED_START_REASONS = frozenset(
    {
        *INVALID_TARGET_REASONS,
        Reason.WRITE_REFUSED,
        Reason.READ_REFUSED,
        Reason.KEY_REFUSED,
        Reason.SECRET_INVALID,
        "Expired",
    }
)
"""The reasons for a refusal that mean that a run could not start, as opposed to that it should not."""


async def set_run_phase(
    operator_context: OperatorContext,
    run: ScheduleRun,
    expected_attempt: str | None,
    phase: RunPhase,
    reason: str,
    message: str,
    /,
    **fields: Any,
) -> RunStatus:
    """Store `phase` if the stored attempt is `expected_attempt`, emit an Event, and return the stored status.

    A finished run never changes, except that an `Unknown` one accepts an `execution_id` in `fields`.
    """

    if _is_reportable(run, phase, reason):
        fields["result_pending"] = True

    def apply_phase(status: RunStatus) -> RunStatus:
        if status.attempt != expected_attempt:
            return status
        # A deposed leader can store the execution id after its successor read `run` without one.
        is_outdated = phase == "Unknown" and status.execution_id and not run.status.execution_id
        resolves_unknown = status.phase == "Unknown" and not status.execution_id and "execution_id" in fields
        if is_outdated or (status.is_finished and not resolves_unknown):
            return status
        return status.with_phase(phase, reason, message, operator_context.now(), **fields)

    stored_status = await operator_context.run_store.update_status(run.uid, apply_phase)
    if stored_status.phase == "Refused":
        await release_replaced_fire(operator_context, run)
    cached_set = get_set_for_run(operator_context, run)
    if cached_set and stored_status.phase == phase != "Pending":
        event_type = "Normal" if stored_status.result in (RunResult.RUNNING, RunResult.COMPLETED) else "Warning"
        event_message = f"{run.alias}: run {run.name}{f' by {run.by}' if run.by else ''}: {message}"
        operator_context.event_recorder.emit_events(
            cached_set.persisted, [(event_type, f"ScheduleRun{phase}", event_message)]
        )
    return stored_status


def _is_reportable(run: ScheduleRun, phase: RunPhase, reason: str) -> bool:
    """Return whether `phase` and `reason` give `run` a result that its set must report.

    The requester of a manual run sees its refusal, and an expired one in git is normal on a rebuilt cluster.
    """
    is_unattended = run.trigger is RunTrigger.SHIFT or run.origin == "pause"
    if phase == "Refused" and is_unattended and is_final_refusal(run.trigger, reason):
        # Its fire counts as skipped, so nothing else would report that the job may not have run.
        return True
    if phase == "Refused":
        was_requested_in_time = run.spec is not None and run.created_at <= run.spec.expires_at
        return run.due_time is not None and was_requested_in_time and reason in _FAILED_START_REASONS
    return phase not in ("Pending", "Running") or reason == Reason.RUN_OVERDUE
