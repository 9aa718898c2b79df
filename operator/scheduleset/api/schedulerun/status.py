"""The status of a ScheduleRun."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from scheduleset.api.meta import CONDITION_LIST_SCHEMA, Condition, ConditionState, ConditionStatus, StatusModel
from scheduleset.engine.findings import Reason
from scheduleset.runs.results import RunResult

FORCE_MESSAGE_SUFFIX = "; force runs it all the same"
"""The end of the message for a run that a pause or a hold blocks. The CLI replaces it with a hint about `--force`."""
STOPPED_BY_USER_REASON = "StoppedByUser"
ALREADY_RUNNING_REASON = "AlreadyRunning"
type RunPhase = Literal["Pending", "Running", "Completed", "Failed", "Refused", "Unknown"]
_RESULT_BY_PHASE = frozendict(
    Running=RunResult.RUNNING, Completed=RunResult.COMPLETED, Failed=RunResult.FAILED, Refused=RunResult.REFUSED
)


class StartRecord(StatusModel):
    attempt: str = Field(description="The id of the start attempt of another ScheduleRun in this namespace.")
    execution_id: str | None = Field(None, alias="executionId", description="The execution that it started.")
    revision_id: str | None = Field(None, alias="revisionId", description="The revision that holds the execution.")
    session_id: str | None = Field(None, alias="sessionId", description="The id of the execution's session.")
    url: str | None = Field(None, description="The URL of the execution's page in BlobHub.")


class RunStatus(StatusModel):
    observed_generation: int = Field(
        -1,
        alias="observedGeneration",
        description="The metadata.generation that this status describes, or -1 before the first reconcile.",
    )
    phase: str = Field("Pending", description="Pending, Running, Completed, Failed, Refused or Unknown.")
    reason: str | None = Field(None, description="A stable, machine-readable reason for the phase.")
    message: str | None = Field(None, description="A human-readable explanation of the phase.")
    conditions: list[Condition] = Field(
        default_factory=list,
        description="Succeeded is True once the run has completed, False if the run ended in any other way, and "
        "Unknown until then. Ready is the same, but absent instead of False, so that Flux does not wait for it.",
        json_schema_extra=CONDITION_LIST_SCHEMA,
    )
    attempt: str | None = Field(
        None,
        description="The id of the start attempt, stored before the request to BlobHub. No second attempt is made.",
    )
    started_at: datetime | None = Field(
        None, alias="startedAt", description="When the operator asked BlobHub to start the execution."
    )
    finished_at: datetime | None = Field(
        None, alias="finishedAt", description="When the operator observed the end of the run, or stopped tracking it."
    )
    execution_id: str | None = Field(None, alias="executionId", description="The id of the execution in BlobHub.")
    revision_id: str | None = Field(
        None, alias="revisionId", description="The workflow revision that holds the execution."
    )
    session_id: str | None = Field(None, alias="sessionId", description="The id of the execution's session.")
    url: str | None = Field(None, description="The URL of the execution's page in BlobHub.")
    stop_requested: bool | None = Field(
        None, alias="stopRequested", description="True from before the operator stops the execution at its deadline."
    )
    preceding_starts: list[StartRecord] | None = Field(
        None,
        alias="precedingStarts",
        description="The executions of other runs that were stored together with this run's attempt, while many runs "
        "were waiting to start. The operator copies each to the status of its own run.",
    )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> Self:
        """Parse `stored` without its invalid fields. The phase is Unknown if they could have recorded a start.

        Otherwise a run that has started would look new, and would be started again.
        """
        status = super().from_json(stored)
        start_fields = {"phase": status.phase, "attempt": status.attempt, "executionId": status.execution_id}
        invalid_keys = [key for key, value in start_fields.items() if (stored or {}).get(key) not in (None, value)]
        if not invalid_keys or status.is_finished or status.execution_id:
            return status
        message = f"status.{invalid_keys[0]} cannot be read, so the run may or may not have started, and is not retried"
        return status.with_fields(phase="Unknown", reason="StatusUnreadable", message=message)

    result_pending: bool | None = Field(
        None, alias="resultPending", description="True until the status of the ScheduleSet reflects the run's result."
    )

    @property
    def result(self) -> RunResult:
        """The result of a run that has left the Pending phase."""
        if (self.phase, self.reason) == ("Running", Reason.RUN_OVERDUE):
            return RunResult.OVERDUE
        return _RESULT_BY_PHASE.get(self.phase, RunResult.STARTED)

    @property
    def was_stopped_by_user(self) -> bool:
        return self.reason == STOPPED_BY_USER_REASON

    @property
    def has_false_ready_condition(self) -> bool:
        """Whether Ready is False, as release 0.2 stored it for a run that ended without completing."""
        return any((condition.type, condition.status) == ("Ready", "False") for condition in self.conditions)

    @property
    def is_finished(self) -> bool:
        return self.phase not in ("Pending", "Running")

    def with_phase(self, phase: RunPhase, reason: str, message: str, now: datetime, **fields: Any) -> RunStatus:
        """Return a copy in `phase`, with the matching conditions and `finished_at`, and with `fields` set.

        The spec is immutable, so the observed generation is always 1. kstatus reads a False Ready as still in progress,
        which would block a Flux Kustomization for as long as a finished run is in git.
        """
        is_finished = phase not in ("Pending", "Running")
        status: ConditionStatus = "True" if phase == "Completed" else "False" if is_finished else "Unknown"
        conditions = [
            ConditionState(status, reason, message).to_condition(condition_type, self.conditions, 1, now)
            for condition_type in (("Succeeded",) if status == "False" else ("Ready", "Succeeded"))
        ]
        return self.with_fields(
            observed_generation=1,
            phase=phase,
            reason=reason,
            message=conditions[0].message,
            conditions=conditions,
            finished_at=(self.finished_at or now.replace(microsecond=0)) if is_finished else None,
            **fields,
        )
