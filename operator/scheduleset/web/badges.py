"""The status badge of a schedule, a set, a run and a pause."""

from datetime import datetime
from typing import NamedTuple

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.schedulepause.status import UNCONFIRMED_REASON
from scheduleset.api.schedulepause.status_builder import is_pause_finished
from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.engine.findings import Reason
from scheduleset.service.action_results import is_resume_blocked
from scheduleset.service.remediation import Diagnostic, Severity
from scheduleset.web.formatting import format_reason
from scheduleset.web.view_models import ScheduleRow, ScheduleView, SetView


class StatusBadge(NamedTuple):
    """A short label. `style` is a CSS class, and also names the icon if `icon` is empty."""

    text: str
    style: str
    icon: str = ""


SEVERITY_STYLES = {
    Severity.FAILING: "danger",
    Severity.MANUAL_ACTION_REQUIRED: "warning",
    Severity.UNKNOWN: "warning",
    Severity.NOTICE: "neutral",
}
ORPHAN_BADGE = StatusBadge("Not in git", "warning")
RESULT_BADGES: dict[str | None, StatusBadge] = {
    "completed": StatusBadge("Completed", "success"),
    "running": StatusBadge("Running", "pending"),
    "failed": StatusBadge("Failed", "danger"),
    "overdue": StatusBadge("Overdue", "danger"),
    "refused": StatusBadge("Did not start", "danger"),
    "missed": StatusBadge("Missed", "danger"),
    "skipped": StatusBadge("Skipped", "neutral"),
    "started": StatusBadge("Outcome unknown", "warning"),
    None: StatusBadge("No result yet", "neutral", "pending"),
}
_UNKNOWN_BADGE = StatusBadge("Cannot tell", "warning")
_SCHEDULE_STATE_BADGES = {
    "on": StatusBadge("Enabled", "success"),
    "pausing": StatusBadge("Paused, but still enabled", "danger"),
    "paused": StatusBadge("Paused", "warning", "pause"),
    "held": StatusBadge("Disabled in BlobHub", "neutral"),
    "disabled": StatusBadge("Disabled in git", "neutral"),
    "off": StatusBadge("Disabled", "neutral"),
    "unknown": _UNKNOWN_BADGE,
}
_RUN_PHASE_BADGES = {
    "Pending": StatusBadge("Waiting to start", "pending"),
    "Running": RESULT_BADGES["running"],
    "Completed": RESULT_BADGES["completed"],
    "Failed": RESULT_BADGES["failed"],
    "Refused": StatusBadge("Refused", "danger"),
}


def get_schedule_badge(schedule_view: ScheduleView) -> StatusBadge:
    """Return the badge for the state of `schedule_view`, or for its top diagnostic if that is more important."""
    diagnostic, state = schedule_view.top_diagnostic, schedule_view.display_state
    if diagnostic is None or state == "pausing" or (state == "unknown" and not _is_known_cause(diagnostic)):
        return _SCHEDULE_STATE_BADGES[state]
    if diagnostic.severity < Severity.NOTICE or state in ("on", "off"):
        return _build_diagnostic_badge(diagnostic)
    return _SCHEDULE_STATE_BADGES[state]


def get_heading_badge(row: ScheduleRow | None) -> StatusBadge:
    """Return the badge beside the name on a schedule's page. `row` is None for an orphan that status does not list."""
    return get_schedule_badge(row.schedule_view) if row and not row.schedule_view.is_orphan else ORPHAN_BADGE


def get_set_badge(set_view: SetView) -> StatusBadge:
    """Return the badge for the most severe diagnostic of `set_view`. A pause of the whole set outranks a notice."""
    if set_view.operator_diagnostic:
        return _UNKNOWN_BADGE
    diagnostic = set_view.diagnostics[0] if set_view.diagnostics else None
    if diagnostic and diagnostic.reason == Reason.PLATFORM_UNAVAILABLE:
        return _UNKNOWN_BADGE
    if diagnostic and diagnostic.severity < Severity.NOTICE:
        return _build_diagnostic_badge(diagnostic)
    if any(pause.alias is None for pause, _ in set_view.summary.active_pauses):
        return _SCHEDULE_STATE_BADGES["paused"]
    if diagnostic is None:
        return StatusBadge("Healthy", "success")
    return StatusBadge("Has notices" if diagnostic.alias else format_reason(diagnostic.reason), "neutral")


def get_verdict_style(row: ScheduleRow | None) -> str:
    """Return the style of the verdict of `row`. A result that has merely not been read yet is no warning."""
    if row is None:
        return "warning"
    diagnosis, schedule_view = row.diagnosis, row.schedule_view
    if schedule_view.display_state == "on" and schedule_view.top_diagnostic and schedule_view.has_problem:
        return SEVERITY_STYLES[schedule_view.top_diagnostic.severity]
    if diagnosis.will_fire is not None:
        return "success" if diagnosis.will_fire else "neutral"
    is_result_pending = diagnosis.last_fire is not None and diagnosis.last_fire.result is None
    return "pending" if is_result_pending and schedule_view.display_state == "on" else "warning"


def get_run_badge(run: ScheduleRun) -> StatusBadge:
    return _RUN_PHASE_BADGES.get(run.status.phase, StatusBadge("Outcome unknown", "warning"))


def get_pause_badge(pause: SchedulePause, now: datetime) -> StatusBadge:
    """Return the badge for the phase of `pause` at `now`, and for whether the operator has confirmed that phase."""
    phase, ready = pause.get_phase(now), pause.ready_condition
    if is_resume_blocked(pause, now):
        return StatusBadge("Still disabled", "danger")
    if phase == "Ended" and not is_pause_finished(pause, now):
        return StatusBadge("Resuming", "pending")
    if phase == "Ended":
        return StatusBadge(
            ("Disabling undone") if pause.is_hold_release and pause.status.hold_ended else "Ended", "neutral"
        )
    if ready and ready.status == "False":
        return StatusBadge(format_reason(ready.reason), "danger")
    if ready and ready.reason == UNCONFIRMED_REASON and phase == "Active":
        return StatusBadge("Cannot confirm", "warning")
    if phase == "Scheduled":
        return StatusBadge("Planned", "pending")
    is_confirmed = ready and ready.status == "True" and pause.status.phase == phase
    return StatusBadge("In effect", "warning", "pause") if is_confirmed else StatusBadge("Not confirmed yet", "pending")


def get_pause_error(pause: SchedulePause, now: datetime) -> str:
    """Return the operator's message if the badge of `pause` reports a failure, or else ""."""
    ready = pause.ready_condition
    is_failure = ready and ready.status == "False" and get_pause_badge(pause, now).style == "danger"
    return ready.message if ready and is_failure else ""


def get_run_error(run: ScheduleRun) -> str:
    """Return why `run` was refused or has an unknown outcome, or else "". History has the cause of a failure."""
    return run.status.message or "" if run.status.phase in ("Refused", "Unknown") else ""


def _is_known_cause(diagnostic: Diagnostic) -> bool:
    """Return whether `diagnostic` is an error in the set that explains why a schedule's state is unknown."""
    return diagnostic.severity is Severity.MANUAL_ACTION_REQUIRED and diagnostic.reason != Reason.PLATFORM_UNAVAILABLE


def _build_diagnostic_badge(diagnostic: Diagnostic) -> StatusBadge:
    return StatusBadge(format_reason(diagnostic.reason), SEVERITY_STYLES[diagnostic.severity])
