"""Diagnostics that explain why a schedule is disabled, and how to enable it.

`EnablementEvaluator` decides whether a schedule is enabled. This module only reports that decision.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum
from functools import cached_property

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.cron.intervals import MAX_TIME
from scheduleset.cron.timezones import ONE_MICROSECOND
from scheduleset.engine.enablement import DisabledReason, Enablement, EnablementEvaluator
from scheduleset.engine.pauses import OVERLAP_PAUSE_AUTHOR, SHIFT_PAUSE_AUTHOR, ActivePause, Pause
from scheduleset.service.formatting import build_command_line
from scheduleset.service.pauses import PauseCommandScope, build_end_pause_command, build_resume_command
from scheduleset.service.permissions import UserAction
from scheduleset.service.remediation import AdvisedAction, Diagnostic
from scheduleset.service.source import SetSource

END_PAUSE_ADVICE = "when the schedule may run again, end the pause"
_ADVICE_BY_POLICY_PAUSE_AUTHOR = frozendict(
    {
        OVERLAP_PAUSE_AUTHOR: "wait for the active run to end; the operator then ends this pause",
        SHIFT_PAUSE_AUTHOR: "wait for this pause to end; it keeps a job that was shifted from running twice",
    }
)

_DISABLED_DIAGNOSTIC = Diagnostic(
    DisabledReason.DISABLED, "enabled is false in git", "set enabled: true in git, and roll out the change"
)
_JOB_MOVED_DIAGNOSTIC = Diagnostic(
    DisabledReason.DISABLED, "enabled is false in git, and another schedule now runs the job", "remove the entry in git"
)
_EXPIRED_DIAGNOSTIC = Diagnostic(
    DisabledReason.EXPIRED, "the schedule has no future run time", "remove the entry, or declare a new one"
)


class PauseEffect(Enum):
    """Whether an active pause has disabled its schedules. The value is appended to the pause's description."""

    IN_EFFECT = ""
    NOT_IN_EFFECT = ", NOT IN EFFECT"
    UNCONFIRMED = "; cannot confirm that it is still in effect, because BlobHub cannot be read"


@dataclass(frozen=True)
class PauseState:
    """The pauses of one set at the time `now`, as a client sees them.

    It merges the set's status with `resource_pauses`, which come from the SchedulePauses that the user may read and
    can be newer than the status.
    """

    schedule_set: ScheduleSet
    resource_pauses: Sequence[Pause]
    now: datetime

    @cached_property
    def pauses(self) -> tuple[Pause, ...]:
        """All known pauses of the set, whether they are active or scheduled."""
        return self.schedule_set.merge_known_pauses(self.resource_pauses)

    @cached_property
    def active_pauses(self) -> list[tuple[Pause, bool]]:
        """Each pause that is active now, and whether the operator reported it to be in effect."""
        reported = {entry.pause.key: (entry.pause, entry.in_effect) for entry in self.schedule_set.status.pauses or ()}
        # A pause of several sets can name aliases that this set does not declare. Those do not apply here.
        return [
            reported.get(pause.key, (pause, False))
            for pause in self.pauses
            if pause.times.contains_time(self.now)
            if pause.key in reported or not pause.alias or pause.alias in self._declared_aliases
        ]

    @cached_property
    def effects(self) -> Mapping[str, PauseEffect]:
        """What is known about each of `active_pauses`, by key."""
        unconfirmed_keys = {entry.pause.key for entry in self.schedule_set.status.pauses or () if entry.is_unconfirmed}
        return {
            pause.key: PauseEffect.IN_EFFECT if is_in_effect else PauseEffect.NOT_IN_EFFECT
            for pause, is_in_effect in self.active_pauses
        } | dict.fromkeys(unconfirmed_keys, PauseEffect.UNCONFIRMED)

    @cached_property
    def enablement_evaluator(self) -> EnablementEvaluator:
        return self.schedule_set.build_enablement_evaluator(self.pauses, self.now)

    @cached_property
    def enablements(self) -> Mapping[str, Enablement]:
        """The enablement of each entry and each paused orphan, sorted by alias."""
        evaluator = self.enablement_evaluator
        aliases = sorted(self._declared_aliases | evaluator.state.paused_orphans)
        return {alias: evaluator.evaluate_alias(alias) for alias in aliases}

    @cached_property
    def _declared_aliases(self) -> frozenset[str]:
        return self.schedule_set.manifest.aliases

    @property
    def pending_resume_aliases(self) -> list[str]:
        """The aliases that the operator disabled and has not enabled again, although nothing keeps them disabled."""
        evaluator = self.enablement_evaluator
        candidates = evaluator.state.disabled_by_operator & self._declared_aliases
        return sorted(alias for alias in candidates if evaluator.evaluate_alias(alias).is_enabled)

    def describe_pause_effect(self, pause: Pause) -> str:
        """Describe `pause`, followed by a warning unless it is known to be in effect."""
        effect = self.effects.get(pause.key)
        return f"{pause}{', but the set has no such schedule' if effect is None else effect.value}"

    def get_paused_aliases(self, alias: str) -> list[str]:
        """Return the aliases under which active pauses list the entry `alias`.

        A pause that was created before the entry was renamed lists the previous alias.
        """
        paused_aliases = {
            pause.alias
            for pause in self.enablement_evaluator.get_pauses(alias)
            if pause.alias and pause.times.contains_time(self.now)
        }
        if alias in paused_aliases:
            return [alias]
        return sorted(paused_aliases - self._declared_aliases) or [alias]

    def iter_disabled_diagnostics(self) -> Iterator[Diagnostic]:
        """Yield a diagnostic for each reason why an entry is disabled, except for entries that merely expired."""
        schedule_set, evaluator = self.schedule_set, self.enablement_evaluator
        source = SetSource.from_cluster(schedule_set)
        for alias in sorted(self._declared_aliases):
            enablement = evaluator.evaluate_alias(alias)
            is_only_expired = enablement.disabled_reasons == (DisabledReason.EXPIRED,)
            if is_only_expired and alias not in evaluator.state.disabled_by_operator:
                continue
            for diagnostic in build_enablement_diagnostics(source, alias, enablement, self.effects):
                yield replace(diagnostic, namespace=schedule_set.namespace, set_name=schedule_set.name, alias=alias)


def build_enablement_diagnostics(
    source: SetSource, alias: str, enablement: Enablement, effects: Mapping[str, PauseEffect] = frozendict()
) -> list[Diagnostic]:
    """Build one diagnostic for each reason in `enablement` that keeps the entry `alias` disabled."""
    diagnostics = []
    if DisabledReason.DISABLED in enablement.disabled_reasons:
        is_delegated = _is_job_delegated(source, alias)
        diagnostics.append(_JOB_MOVED_DIAGNOSTIC if is_delegated else _add_manual_step(source, _DISABLED_DIAGNOSTIC))
    for active_pause in enablement.active_pauses:
        effect = effects.get(active_pause.pause.key, PauseEffect.IN_EFFECT)
        diagnostic = _build_pause_diagnostic(source, alias, active_pause, effect)
        diagnostics.append(diagnostic if effect is PauseEffect.NOT_IN_EFFECT else _add_manual_step(source, diagnostic))
    if note := enablement.foreign_note:
        advice = f"{END_PAUSE_ADVICE} in the cluster that created it"
        diagnostics.append(Diagnostic(DisabledReason.PAUSED, str(note), advice, build_command_line("pauses -A")))
    if DisabledReason.HELD in enablement.disabled_reasons:
        diagnostics.append(build_held_diagnostic(source, alias))
    if DisabledReason.EXPIRED in enablement.disabled_reasons:
        diagnostics.append(_EXPIRED_DIAGNOSTIC)
    return diagnostics


def build_held_diagnostic(source: SetSource, alias: str) -> Diagnostic:
    """Build the diagnostic for the schedule `alias`, which a person disabled in BlobHub."""
    message = "disabled in BlobHub (Held), and left disabled"
    advice = "check with whoever disabled the schedule, then enable it"
    if not source.cluster_resource or source.schedule_set.read_only_reason:
        return Diagnostic(DisabledReason.HELD, message, f"{advice} in BlobHub", alias=alias)
    command = source.build_command("resume", alias=alias, held=True)
    action = AdvisedAction.from_source(UserAction.RELEASE_HOLD, source, alias)
    return Diagnostic(DisabledReason.HELD, message, advice, command, alias=alias, action=action)


def _add_manual_step(source: SetSource, diagnostic: Diagnostic) -> Diagnostic:
    """Return `diagnostic`, whose advice enables a schedule, with the step that a read-only set needs before it."""
    if cause := source.schedule_set.read_only_reason:
        return replace(
            diagnostic, advice=f"because {cause}, the schedule must also be enabled in BlobHub; {diagnostic.advice}"
        )
    return diagnostic


def _is_job_delegated(source: SetSource, alias: str) -> bool:
    """Return whether the set's status records that another schedule now runs the job of the entry `alias`."""
    if not source.cluster_resource:
        return False
    delegated_until = source.cluster_resource.status.tracking_or_default.delegated_until or {}
    return delegated_until.get(alias) == MAX_TIME


def _build_pause_diagnostic(
    source: SetSource, alias: str, active_pause: ActivePause, effect: PauseEffect
) -> Diagnostic:
    pause = active_pause.pause
    message = pause.describe_at_time(active_pause.until - ONE_MICROSECOND) + effect.value
    aliases = (pause.alias,) if pause.alias else ()
    action = None
    if pause.by in _ADVICE_BY_POLICY_PAUSE_AUTHOR:
        advice, command = _ADVICE_BY_POLICY_PAUSE_AUTHOR[pause.by], None
    elif pause.times.recurrence and active_pause.until != MAX_TIME:
        advice, command = "wait for the pause window to end, or change its times in git", None
    elif pause.source:
        advice, command = END_PAUSE_ADVICE, build_end_pause_command(pause.source, aliases)
        # The form for one schedule is refused in a read-only set, but the pause itself can still be ended.
        is_writable = source.cluster_resource and not source.schedule_set.read_only_reason
        schedule_name = f"{source.schedule_set.namespaced_name}/{alias}" if is_writable else None
        action = AdvisedAction.from_pause_name(pause.source, schedule_name)
    elif schedule_set := source.cluster_resource:
        scope = PauseCommandScope(schedule_set.namespace, schedule_set.name, aliases)
        advice, command = END_PAUSE_ADVICE, build_resume_command(scope)
        action = AdvisedAction.from_source(UserAction.EDIT_SET, source)
    else:
        advice, command = "when the schedule may run again, remove the pause annotation", None
    return Diagnostic(DisabledReason.PAUSED, message, advice, command, action=action)
