"""The controls that open a confirmation form: a schedule's switch, an orphan's button, and a remediation's button."""

from collections.abc import Container
from datetime import datetime
from typing import NamedTuple

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.service.pauses import list_firing_orphans
from scheduleset.service.permissions import UserAction
from scheduleset.service.remediation import Diagnostic
from scheduleset.web.authorized_view import ActionPermissions
from scheduleset.web.view_models import ScheduleRow, SetView


class ActionButton(NamedTuple):
    """A button that opens the form at `path`, with `value` in the query parameter `field`."""

    label: str
    path: str
    value: str
    field: str = "of"
    disabled_reason: str | None = None


def build_switch(row: ScheduleRow, permissions: ActionPermissions) -> ActionButton:
    """Build the switch that pauses the schedule of `row`, or that resumes it if it is paused or held."""
    view = row.schedule_view
    is_suspended = bool(view.active_pauses) or view.is_held
    allowed_namespaces = permissions.resume_namespaces if view.active_pauses else permissions.pause_namespaces
    disabled_reason = None
    if row.read_only_reason:
        disabled_reason = row.read_only_reason
    elif not (view.is_enabled_in_spec or is_suspended):
        disabled_reason = "this schedule is disabled in git"
    elif view.display_state == "off":
        disabled_reason = "this schedule is disabled, but not by a pause that could be ended"
    elif view.namespace not in allowed_namespaces:
        disabled_reason = "you may not pause or resume this schedule now"
    label, path = ("Resume", "/resume") if is_suspended else ("Pause", "/pause")
    return ActionButton(label, path, view.qualified_name, disabled_reason=disabled_reason)


def can_pause_set(set_view: SetView, permissions: ActionPermissions) -> bool:
    schedule_set = set_view.schedule_set
    return schedule_set.namespace in permissions.pause_namespaces and not schedule_set.read_only_reason


def can_run_schedule(row: ScheduleRow, permissions: ActionPermissions) -> bool:
    view = row.schedule_view
    return view.namespace in permissions.run_namespaces and not row.read_only_reason and not view.is_orphan


def can_end_pause(pause: SchedulePause, resume_namespaces: Container[str], now: datetime) -> bool:
    return pause.get_phase(now) != "Ended" and pause.namespace in resume_namespaces


def build_orphan_button(set_view: SetView, name: str, permissions: ActionPermissions) -> ActionButton | None:
    """Build the button that pauses or resumes the orphan `name`, or return None if neither is possible."""
    schedule_set = set_view.schedule_set
    if schedule_set.read_only_reason or name in schedule_set.manifest.aliases:
        return None
    enablement, target = set_view.pause_state.enablements.get(name), f"{schedule_set.namespaced_name}/{name}"
    if enablement and enablement.active_pauses:
        is_allowed = schedule_set.namespace in permissions.resume_namespaces
        return ActionButton("Resume", "/resume", target) if is_allowed else None
    can_pause = schedule_set.namespace in permissions.pause_namespaces and name in list_firing_orphans(schedule_set)
    return ActionButton("Pause", "/pause", target) if can_pause else None


def build_remediation_button(diagnostic: Diagnostic) -> ActionButton | None:
    """Build the button that carries out the advice of `diagnostic`, which must have been fitted to the user."""
    if (action := diagnostic.action) is None:
        return None
    match action.permission.action:
        case UserAction.CATCH_UP if action.schedule_name:
            return ActionButton("Replace the lost run…", "/catch-up", action.schedule_name)
        case UserAction.RUN if action.schedule_name:
            return ActionButton("Start a run…", "/run", action.schedule_name)
        case UserAction.RELEASE_HOLD if action.schedule_name:
            return ActionButton("Enable it…", "/resume", action.schedule_name)
        case UserAction.END_PAUSE if action.schedule_name:
            return ActionButton("End the pause…", "/resume", action.schedule_name)
        case UserAction.END_PAUSE if action.pause_name:
            return ActionButton("End the pause…", "/resume", action.pause_name, "pause")
    return None
