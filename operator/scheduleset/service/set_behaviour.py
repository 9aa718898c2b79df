"""What the operator does with a set in its present state, in words. It reads only the spec and the status."""

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.status import MAX_STATUS_ENTRY_COUNT, DriftEntry
from scheduleset.engine.findings import DriftKind
from scheduleset.service.formatting import format_count


def describe_drift_handling(schedule_set: ScheduleSet) -> str:
    """Complete the sentence "A difference from git ..."."""
    if schedule_set.settings.suspend:
        return "is not noticed"
    if not schedule_set.settings.is_enforce_mode:
        return "is only reported"
    if schedule_set.read_only_reason:
        return "is not corrected"
    return "may stay until the problems below are fixed" if _is_obstructed(schedule_set) else "is corrected"


def describe_hold_handling(schedule_set: ScheduleSet) -> str:
    """Complete the sentence "A schedule disabled in BlobHub ..."."""
    if schedule_set.settings.remote_disable != "Revert" or schedule_set.read_only_reason:
        return "stays disabled"
    return (
        "may stay disabled until the problems below are fixed" if _is_obstructed(schedule_set) else "is enabled again"
    )


def _is_obstructed(schedule_set: ScheduleSet) -> bool:
    """Return whether the last reconcile of the current spec failed to make BlobHub match it."""
    ready = schedule_set.get_current_condition("Ready")
    return ready is not None and ready.status == "False"


def describe_drift_activity(drift: DriftEntry) -> str:
    activity = "still runs" if drift.firing else "does not run"
    return f"{activity}, acknowledged" if drift.acknowledged else activity


def get_drift_detail(drift: DriftEntry) -> str:
    """Return the message of `drift`, or "" if it only repeats the list of its changes."""
    return "" if drift.kind == DriftKind.CHANGED and drift.changes else drift.message


def describe_truncated_drift(schedule_set: ScheduleSet) -> str:
    """Describe how many differences the status of `schedule_set` omits. Return "" if it omits none."""
    if not (truncated_count := schedule_set.status.truncated_drift_count):
        return ""
    subject = f"{format_count(truncated_count, 'more difference')} {'is' if truncated_count == 1 else 'are'}"
    return f"{subject} not listed, because the operator reports only the first {MAX_STATUS_ENTRY_COUNT}."
