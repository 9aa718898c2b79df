"""Problems and drift in one form, whether they come from a set's status or from a plan."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from scheduleset.api.scheduleset.status import DriftEntry, ProblemEntry
from scheduleset.engine.findings import UNDECLARED_KINDS, Drift, Problem, Reason
from scheduleset.engine.session_capacity import SESSION_FULL_MESSAGE
from scheduleset.manifest.model import Schedule


@dataclass(frozen=True, slots=True)
class Finding:
    """A problem or a drift entry, in one form for both status and a plan. `is_firing` is None for a problem."""

    alias: str | None
    reason: str
    message: str
    is_firing: bool | None = None
    is_acknowledged: bool | None = None
    duplicate_orphan: str | None = None
    duplicate_set: str | None = None
    replaced_by: str | None = None
    schedule_id: str | None = None
    deferred_until: datetime | None = None
    current_schedule: Schedule | None = field(default=None, compare=False, repr=False)
    """The schedule as BlobHub has it. Status holds only its timing and workflow, and only while it is firing."""

    @classmethod
    def from_drift(cls, drift: Drift | DriftEntry) -> Self:
        """Build a finding from `drift`. A schedule without an alias is identified by its id."""
        if isinstance(drift, Drift):
            deferred_until, current_schedule = drift.deferred_until, drift.current_schedule
        else:
            deferred_until = drift.until
            current_schedule = drift.timing.to_schedule("") if drift.timing else None
        return cls(
            drift.alias or drift.id,
            drift.kind,
            drift.message,
            drift.is_firing if isinstance(drift, Drift) else drift.firing,
            drift.is_acknowledged if isinstance(drift, Drift) else drift.acknowledged,
            drift.duplicate_orphan,
            drift.duplicate_set,
            drift.replaced_by,
            drift.id,
            deferred_until,
            current_schedule,
        )

    @property
    def is_session_full(self) -> bool:
        return self.reason == Reason.SESSION_NEARLY_FULL and self.message.endswith(SESSION_FULL_MESSAGE)

    @property
    def is_active_orphan(self) -> bool:
        """Whether the schedule is firing although it is neither declared nor expected."""
        return self.reason in UNDECLARED_KINDS and bool(self.is_firing) and not is_expected_orphan(self)


def is_expected_orphan(orphan: Drift | Finding) -> bool:
    """Return whether `orphan` is acknowledged, or still runs the job for an entry that has yet to replace it."""
    return bool(orphan.is_acknowledged or (orphan.replaced_by and orphan.is_firing))


def build_findings(problems: Iterable[Problem | ProblemEntry], drift: Iterable[Drift | DriftEntry]) -> list[Finding]:
    return [
        *(Finding(problem.alias, problem.reason, problem.message) for problem in problems),
        *map(Finding.from_drift, drift),
    ]
