"""The ways in which a user can end a pause, each with everything that it changes. Every function is pure."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.engine.pauses import PAUSE_LEAD_TIME, Pause
from scheduleset.service.formatting import format_truncated_list
from scheduleset.service.pause_coverage import PauseCoverage, compute_pause_coverage
from scheduleset.service.pause_state import PauseState
from scheduleset.service.pauses import is_partial_resume
from scheduleset.service.permissions import Permission, UserAction

HOLD_CHOICE_KEY = "@hold"
"""The key of the choice that releases a hold."""
WINDOW_GIT_SYNC_WARNING = (
    "If this pause is defined in git, the next deployment, which may be automatic, can disable the schedules again "
    "for the rest of this window. To prevent that, change the pause in git too."
)
_PAUSE_GIT_SYNC_WARNING = (
    "If this pause is defined in git, the next deployment, which may be automatic, can bring it back. "
    "To prevent that, change the pause in git too."
)


@dataclass(frozen=True)
class ResumeChoice:
    """One way to end a pause: entirely, only for `aliases`, or only for the window that ends at `window_end`."""

    coverage: PauseCoverage
    """The schedules for which the pause ends."""
    is_active: bool
    aliases: tuple[str, ...] = ()
    window_end: datetime | None = None
    exceeds_request: bool = False
    """Whether the user asked to resume one schedule, and this choice ends the pause for others too."""

    @property
    def pause(self) -> SchedulePause:
        return self.coverage.pause

    @property
    def needs_explicit_selection(self) -> bool:
        """Whether the choice must never be a default, because it may end more than the user expects."""
        return self.exceeds_request or self.pause.times.recurrence is not None

    @property
    def key(self) -> str:
        """The identifier of the choice. The bare name of a pause never selects one that `needs_explicit_selection`."""
        suffix = "@window" if self.window_end else "@all" if self.needs_explicit_selection else ""
        return self.pause.namespaced_name + suffix

    @property
    def fingerprint(self) -> str:
        """A hash of everything that the choice changes. It differs in a later window, or for another scope."""
        schedule_names = [(schedule.namespaced_set_name, schedule.alias) for schedule in self.coverage.schedules]
        inputs = self.pause.uid, self.key, self.title, self.window_end, self.pause.spec.catch_up, schedule_names
        return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]

    @property
    def permission(self) -> Permission:
        is_partial = self.window_end or is_partial_resume(self.pause, self.aliases)
        return Permission(UserAction.END_PART_OF_PAUSE if is_partial else UserAction.END_PAUSE, self.pause.namespace)

    @property
    def git_sync_warning(self) -> str | None:
        """The warning that a git sync can revert the choice, or None if the CLI or the web page created the pause."""
        if self.pause.origin:
            return None
        return WINDOW_GIT_SYNC_WARNING if self.window_end else _PAUSE_GIT_SYNC_WARNING

    @property
    def title(self) -> str:
        """An imperative phrase that names everything that the choice changes."""
        schedules = self.coverage.describe_schedules()
        if self.window_end:
            return f"End this window for {schedules}"
        if self.pause.times.recurrence:
            return f"{'End this and all' if self.is_active else 'Cancel all'} future windows for {schedules}"
        if not self.is_active:
            return f"Cancel the planned pause of {schedules}"
        will_enable_any = len(self.coverage.disabled_schedules) < len(self.coverage.schedules)
        return f"Resume {schedules}" if will_enable_any else f"End this pause of {schedules}"

    def iter_consequences(self) -> Iterator[str]:
        """Yield a sentence for each effect of the choice that its title does not state."""
        coverage = self.coverage
        if len(coverage.schedules) > 1:
            yield f"It covers {format_truncated_list([schedule.alias for schedule in coverage.schedules])}."
        if self.is_active and (disabled_aliases := [schedule.alias for schedule in coverage.disabled_schedules]):
            yield f"Still disabled afterwards, for another reason: {format_truncated_list(disabled_aliases)}."
        if self.is_active and self.pause.spec.catch_up:
            yield "This also starts one run for each schedule that the pause skipped."
        if self.pause.origin == "overlap":
            yield "The next run then starts even if an earlier run is still active."
        if self.pause.origin == "shift":
            yield "The run that this pause skips was shifted to an earlier day. Without this pause, it can run twice."
        if self.pause.times.shift == "Previous":
            yield (
                "This pause moves runs to an earlier day. "
                "One that has already started early does not run again at its usual time."
            )


@dataclass(frozen=True)
class ResumeOptions:
    """Everything that a user may do to resume the schedule `alias`, or to end one pause if `alias` is None."""

    choices: Sequence[ResumeChoice]
    alias: str | None = None
    can_release_hold: bool = False
    blocking_pauses: Sequence[Pause] = ()
    """The active pauses of the schedule that the user cannot end."""

    @property
    def keys(self) -> list[str]:
        return [choice.key for choice in self.choices] + [HOLD_CHOICE_KEY] * self.can_release_hold

    @property
    def default_key(self) -> str:
        """The key to preselect, or "" if the user must choose."""
        has_default = len(self.keys) == 1 and not any(choice.needs_explicit_selection for choice in self.choices)
        return self.keys[0] if has_default else ""

    @property
    def title(self) -> str:
        """The title of the only option, a request to choose among several, or why there is none."""
        if len(self.keys) > 1:
            return f"Choose what to end for {self.alias}" if self.alias else "Choose what to end"
        if self.keys:
            return self.choices[0].title if self.choices else self.hold_title
        if self.blocking_pauses:
            return f"You cannot resume {self.alias} here"
        return f"{self.alias} is not paused" if self.alias else "This pause has ended"

    @property
    def hold_title(self) -> str:
        """The title of the release of the hold. It says "Resume" only if no pause keeps the schedule disabled."""
        is_paused = bool(self.choices or self.blocking_pauses)
        return f"Undo the manual disabling of {self.alias}" if is_paused else f"Resume {self.alias}"


def list_pause_choices(
    pause: SchedulePause, states: Sequence[PauseState], operator_namespace: str, now: datetime
) -> list[ResumeChoice]:
    """List the ways to end `pause` for all of its schedules. The list is empty if it has ended."""
    if pause.get_phase(now) == "Ended":
        return []
    coverage, is_active = compute_pause_coverage(pause, states, operator_namespace, now), pause.times.contains_time(now)
    window_end = _find_window_end(pause, now)
    window_choices = [ResumeChoice(coverage, is_active, window_end=window_end)] if window_end else []
    return [*window_choices, ResumeChoice(coverage, is_active)]


def iter_schedule_choices(
    pause: SchedulePause,
    state: PauseState,
    alias: str,
    states: Sequence[PauseState],
    operator_namespace: str,
    now: datetime,
) -> Iterator[ResumeChoice]:
    """Yield the ways to end `pause`, which covers `alias` in the set of `state`, for as little else as possible.

    `states` are all the sets that the user may read.
    """
    is_active = pause.times.contains_time(now)
    aliases = _get_aliases_to_resume(pause, state, alias)
    if window_end := _find_window_end(pause, now):
        coverage = compute_pause_coverage(pause, states, operator_namespace, now)
        yield ResumeChoice(coverage, is_active, (), window_end, not coverage.is_single_schedule)
    coverage = compute_pause_coverage(pause, states, operator_namespace, now, aliases)
    yield ResumeChoice(coverage, is_active, aliases, None, not coverage.is_single_schedule)


def _find_window_end(pause: SchedulePause, now: datetime) -> datetime | None:
    """Return the end of the window of `pause` that disables schedules at `now`, if another window follows it."""
    interval = pause.times.find_interval(now)
    is_open = interval is not None and interval.start - PAUSE_LEAD_TIME <= now
    return interval.end if interval and is_open and pause.times.find_interval(interval.end) else None


def _get_aliases_to_resume(pause: SchedulePause, state: PauseState, alias: str) -> tuple[str, ...]:
    """Return the aliases to remove from `pause` to resume `alias`, or () if only all of `pause` can end.

    An exclusion in a pause of several sets would resume the schedules with that alias in the other sets too.
    """
    names_own_set = (pause.namespace, pause.spec.set) == (state.schedule_set.namespace, state.schedule_set.name)
    if not (pause.spec.aliases or names_own_set):
        return ()
    # A pause that the entry inherited through a rename lists the entry's former alias.
    known_pauses = state.enablement_evaluator.get_pauses(alias)
    former_aliases = (known.alias for known in known_pauses if known.source == pause.namespaced_name and known.alias)
    return tuple(dict.fromkeys((alias, *former_aliases)))
