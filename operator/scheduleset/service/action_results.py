"""The state that results from pausing or resuming, in words. Every function is pure."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.schedulepause.status import UNCONFIRMED_REASON
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.cron.intervals import MAX_TIME
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.service.formatting import format_truncated_list
from scheduleset.service.pause_coverage import PauseCoverage, compute_pause_coverage, describe_disabled_reason
from scheduleset.service.pause_state import PauseState
from scheduleset.service.pauses import describe_pause_scope
from scheduleset.service.uncovered_orphans import UncoveredOrphans

type ActionOutcome = Literal["complete", "partial", "failed", "pending", "unknown"]


class ActionResult(NamedTuple):
    """What is true after an action. `outcome` is "complete" only if every schedule is in the requested state."""

    outcome: ActionOutcome
    title: str
    text: str


def is_resume_blocked(pause: SchedulePause, now: datetime) -> bool:
    """Return whether `pause` has ended, and the operator reports that it could not enable the schedules again."""
    ready = pause.ready_condition
    return pause.get_phase(now) == pause.status.phase == "Ended" and ready is not None and ready.status == "False"


def describe_pause_result(
    pause: SchedulePause, states: Sequence[PauseState], operator_namespace: str, now: datetime
) -> ActionResult:
    """Describe the state of the schedules of `pause`, which the user has just created or ended.

    `states` are the sets that the user may read.
    """
    scope, ready, phase = describe_pause_scope(pause), pause.ready_condition, pause.get_phase(now)
    has_ended = phase == "Ended"
    if ready is None or ready.status == "Unknown" or pause.status.phase != phase:
        title = f"{'Resuming' if has_ended else 'Pausing'} {scope}."
        cause = f": {ready.message}" if ready and ready.reason == UNCONFIRMED_REASON else ""
        return ActionResult("pending", title, f"It is not confirmed yet{cause}.")
    if is_resume_blocked(pause, now):
        return ActionResult(
            "failed", f"Still disabled: {scope}.", f"The pause has ended, but enabling failed in {ready.message}."
        )
    if ready.status == "False":
        return ActionResult("failed", f"Not known to be paused: {scope}.", f"The operator reports: {ready.message}.")
    if has_ended:
        return _describe_resumed_schedules(compute_pause_coverage(pause, states, operator_namespace, now))
    if phase == "Scheduled":
        return ActionResult("unknown", f"The pause of {scope} is not active now.", "")
    selected_sets = [
        state.schedule_set for state in states if pause.matches_set(state.schedule_set, operator_namespace)
    ]
    return _describe_paused_schedules(pause, selected_sets)


def _describe_paused_schedules(pause: SchedulePause, visible_sets: Sequence[ScheduleSet]) -> ActionResult:
    """Describe the schedules of `pause`, which is in effect. `visible_sets` are its sets that the user may read."""
    scope = describe_pause_scope(pause)
    end = "until somebody ends the pause" if pause.times.end == MAX_TIME else f"until {format_rfc3339(pause.times.end)}"
    if not pause.spec.aliases:
        if (orphans := UncoveredOrphans.from_sets(*visible_sets)).max_count:
            text = f"A pause of a set does not cover {orphans.describe_orphans()} The others are disabled {end}."
            return ActionResult("partial", f"Paused {scope}, except {orphans.format_count()}.", text)
        if len(visible_sets) < (pause.status.sets or 0):
            text = "In the sets that you may not see, a schedule that was never in git may still run."
            return ActionResult("unknown", f"Paused {scope}.", f"The schedules in git are disabled {end}. {text}")
    return ActionResult("complete", f"Paused {scope}.", f"It is disabled in BlobHub {end}.")


def _describe_resumed_schedules(coverage: PauseCoverage) -> ActionResult:
    """Describe the schedules of a pause that has ended, once the operator has nothing left to enable."""
    subject, disabled_schedules = coverage.describe_schedules(), coverage.disabled_schedules
    if not coverage.schedules:
        return ActionResult("unknown", f"Ended the pause of {subject}.", "Another pause may still keep it disabled.")
    if not disabled_schedules:
        if coverage.hidden_set_count:
            text = "In the sets that you may not see, another pause may still keep schedules disabled."
            return ActionResult("unknown", f"Ended the pause of {subject}.", text)
        pronoun = "It is" if coverage.is_single_schedule else "They are"
        return ActionResult("complete", f"Resumed {subject}.", f"{pronoun} enabled in BlobHub.")
    first = disabled_schedules[0]
    cause = describe_disabled_reason(first.enablement)
    if coverage.is_single_schedule:
        ended = "Your request was applied" if coverage.pause.is_hold_release else "The pause has ended"
        return ActionResult("partial", f"{subject} is still disabled.", f"{ended}, but {cause}.")
    title = f"Ended the pause of {subject}; {len(disabled_schedules):,} still disabled."
    others = [schedule.alias for schedule in disabled_schedules[1:]]
    suffix = f" Also still disabled: {format_truncated_list(others)}." if others else ""
    return ActionResult("partial", title, f"{first.alias} stays disabled, because {cause}.{suffix}")
