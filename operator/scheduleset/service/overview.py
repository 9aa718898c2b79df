"""The health of every set in a cluster, and the diagnostics that need attention.

The coroutines read from the API server. The other functions are pure.
"""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Self

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.status import PROGRESSING_REASON
from scheduleset.cron.intervals import MAX_TIME, Interval
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.findings import UNDECLARED_KINDS, DriftKind
from scheduleset.engine.pauses import Pause
from scheduleset.kube.client import KubeClient
from scheduleset.kube.leases import LeaderLease
from scheduleset.service.advice_permissions import build_access_check, restrict_remediations
from scheduleset.service.cluster import (
    describe_operator_absence,
    get_schedule_set,
    ignore_forbidden,
    list_leader_leases,
    list_sets_without_entries,
)
from scheduleset.service.diagnosis import SetDiagnosis
from scheduleset.service.errors import CommandError
from scheduleset.service.findings import build_findings
from scheduleset.service.forecast import PauseIndex
from scheduleset.service.pause_state import PauseEffect, PauseState, build_held_diagnostic
from scheduleset.service.pauses import build_end_pause_command, describe_pause, list_pauses
from scheduleset.service.remediation import (
    AdvisedAction,
    Diagnostic,
    RemediationBuilder,
    Severity,
    build_operator_diagnostic,
)
from scheduleset.service.runs import list_runs
from scheduleset.service.source import SetSource

PAUSE_NOT_IN_EFFECT_REASON = "PauseNotInEffect"

_LONG_PAUSE_THRESHOLD = timedelta(days=1)
_SUMMARY_CONDITION_TYPES = ("Ready", "Firing", "Succeeding")


@dataclass(frozen=True, slots=True)
class SetSummary:
    """The health of one set. Each `*_status` is "True", "False" or "Unknown", for the current generation."""

    schedule_set: ScheduleSet
    ready_status: str
    ready_reason: str
    firing_status: str
    succeeding_status: str
    active_pauses: tuple[tuple[Pause, bool], ...]
    """Each pause that is active now, and whether it is in effect."""
    diagnostics: tuple[Diagnostic, ...]
    """Sorted with the most severe first."""

    @property
    def highest_severity(self) -> Severity | None:
        return self.diagnostics[0].severity if self.diagnostics else None


@dataclass(frozen=True)
class ClusterOverview:
    """The health of the sets, the pauses and the operators that a user may read."""

    set_summaries: tuple[SetSummary, ...]
    pauses: tuple[SchedulePause, ...]
    leases: tuple[LeaderLease, ...] | None
    """None if the user may not list Leases."""
    diagnostics: tuple[Diagnostic, ...]
    """Sorted with the most severe first."""
    global_pauses: tuple[Pause, ...]
    """The active pauses that cover all sets."""

    @classmethod
    def from_resources(
        cls,
        schedule_sets: Sequence[ScheduleSet],
        pauses: Sequence[SchedulePause],
        leases: list[LeaderLease] | None,
        operator_namespace: str,
        now: datetime,
    ) -> Self:
        pause_index = PauseIndex(pauses, operator_namespace)
        summaries = tuple(
            summarize_set(
                schedule_set,
                pause_index.get_pauses_for_set(schedule_set),
                diagnose_operator_absence(leases, schedule_set.namespace, operator_namespace),
                now,
            )
            for schedule_set in schedule_sets
        )
        diagnostics = [*summary.diagnostics for summary in summaries]
        diagnostics += [*iter_pause_diagnostics(pause, now) for pause in pauses]
        diagnostics.sort(key=attrgetter("severity"))

        # A user who may not list the operator's namespace sees its pauses only in the status of the sets.
        active_pauses = [pause for summary in summaries for pause, _ in summary.active_pauses]
        active_pauses += [
            *pause.pauses
            for pause in pauses
            if pause.namespace == operator_namespace and pause.times.contains_time(now)
        ]
        global_pauses = {pause.key: pause for pause in active_pauses if pause.scope == "All"}
        return cls(
            summaries,
            tuple(pauses),
            None if leases is None else tuple(leases),
            tuple(diagnostics),
            tuple(global_pauses.values()),
        )


def get_ready_reason(schedule_set: ScheduleSet) -> str:
    """Return the reason of the Ready condition for the current generation, or Suspended or Progressing."""
    if schedule_set.settings.suspend:
        return "Suspended"
    ready = schedule_set.get_current_condition("Ready")
    return ready.reason if ready else PROGRESSING_REASON


def raise_unless_ready(schedule_set: ScheduleSet) -> None:
    """Raise SET_NOT_READY unless the Ready condition of `schedule_set` is True for the current generation."""
    ready = schedule_set.get_current_condition("Ready")
    if ready is None or ready.status != "True":
        message = f"{schedule_set.namespaced_name} is not ready: {get_ready_reason(schedule_set)}"
        raise CommandError("SET_NOT_READY", message, SetSource.from_cluster(schedule_set).build_command("why"))


def summarize_set(
    schedule_set: ScheduleSet, pauses: Sequence[Pause], operator_diagnostic: Diagnostic | None, now: datetime
) -> SetSummary:
    """Summarize the status of `schedule_set`, which does not need its entries.

    `pauses` is the result of `PauseIndex.get_pauses_for_set`. `operator_diagnostic` says why the status may be stale.
    """
    pause_state = PauseState(schedule_set, pauses, now)
    diagnostics = [
        replace(diagnostic, namespace=schedule_set.namespace, set_name=schedule_set.name)
        for diagnostic in _iter_set_diagnostics(pause_state, operator_diagnostic)
    ]
    diagnostics.sort(key=attrgetter("severity"))
    conditions = map(schedule_set.get_current_condition, _SUMMARY_CONDITION_TYPES)
    ready, firing, succeeding = (condition.status if condition else "Unknown" for condition in conditions)
    return SetSummary(
        schedule_set,
        ready,
        get_ready_reason(schedule_set),
        firing,
        succeeding,
        tuple(pause_state.active_pauses),
        tuple(diagnostics),
    )


def _iter_set_diagnostics(pause_state: PauseState, operator_diagnostic: Diagnostic | None) -> Iterator[Diagnostic]:
    schedule_set = pause_state.schedule_set
    source = SetSource.from_cluster(schedule_set)
    findings = build_findings(schedule_set.status.problems or (), schedule_set.status.drift or ())
    builder = RemediationBuilder(source, findings)
    if operator_diagnostic:
        yield operator_diagnostic
    for pause, _ in pause_state.active_pauses:
        effect = pause_state.effects[pause.key]
        if effect is PauseEffect.UNCONFIRMED:
            yield Diagnostic("PauseUnconfirmed", f"{pause}{effect.value}", severity=Severity.UNKNOWN, alias=pause.alias)
        elif effect is PauseEffect.NOT_IN_EFFECT:
            yield _build_ineffective_pause_diagnostic(source, pause)
    yield from builder.diagnose_settings()
    for finding in findings:
        if finding.reason == DriftKind.HELD:
            yield build_held_diagnostic(source, str(finding.alias))
        elif finding.reason not in UNDECLARED_KINDS:
            yield builder.diagnose_finding(finding)
    yield from builder.diagnose_active_orphans()
    if schedule_set.settings.suspend:
        return
    # State that the operator could not read produces no finding, but must not be reported as healthy.
    for condition in map(schedule_set.get_current_condition, _SUMMARY_CONDITION_TYPES):
        if condition and condition.status == "Unknown":
            check_time = schedule_set.status.last_check_time
            suffix = f"; BlobHub was last read at {format_rfc3339(check_time)}" if check_time else ""
            yield Diagnostic(condition.reason, condition.message + suffix, severity=Severity.UNKNOWN)
            return


def _has_schedule(schedule_set: ScheduleSet, name: str) -> bool:
    """Return whether `name` is an entry of `schedule_set`, or may be one of its orphans."""
    status = schedule_set.status
    drift_names = (drift_name for drift in status.drift or () for drift_name in (drift.alias, drift.id))
    return name in schedule_set.manifest.aliases or name in drift_names or bool(status.truncated_drift_count)


def _build_ineffective_pause_diagnostic(source: SetSource, pause: Pause) -> Diagnostic:
    action: AdvisedAction | None = None
    command: str | None
    if pause.alias and pause.source and not _has_schedule(source.schedule_set, pause.alias):
        advice = "the set has no schedule of this name; check the name, and end the pause if it is not needed"
        command = build_end_pause_command(pause.source, (pause.alias,))
        action = AdvisedAction.from_pause_name(pause.source)
    elif cause := source.schedule_set.read_only_reason:
        advice, command = f"disable the schedules in BlobHub; no pause is applied, because {cause}", None
    else:
        advice = (
            "look among the set's other problems for what blocks the pause; in "
            "an emergency, disable the schedules in BlobHub"
        )
        command = source.build_command("why")
    message = f"{pause}{PauseEffect.NOT_IN_EFFECT.value}"
    return Diagnostic(
        PAUSE_NOT_IN_EFFECT_REASON,
        message,
        advice,
        command,
        severity=Severity.FAILING,
        alias=pause.alias,
        action=action,
    )


def iter_pause_diagnostics(pause: SchedulePause, now: datetime) -> Iterator[Diagnostic]:
    """Yield a diagnostic if `pause` is invalid, matches nothing, or may have been forgotten.

    A pause that is not in effect in a set is reported by `summarize_set` for that set.
    """
    if (interval := pause.times.find_interval(now)) is None:
        return
    ready = pause.ready_condition
    if ready and ready.status == "False" and not pause.status.not_in_effect:
        reason, severity = ready.reason, Severity.MANUAL_ACTION_REQUIRED
        message, advice = f"the pause {pause.name}: {ready.message}", "fix the pause, or end it"
    elif _is_long_pause(pause, interval, now):
        reason, severity = "LongPause", Severity.NOTICE
        message = f"this pause has no end time and has been active for over a day: {describe_pause(pause)}"
        advice = "end the pause if it was forgotten"
    else:
        return
    command = build_end_pause_command(pause.namespaced_name)
    yield Diagnostic(
        reason,
        message,
        advice,
        command,
        severity=severity,
        namespace=pause.namespace,
        set_name=pause.spec.set,
        action=AdvisedAction.from_pause_name(pause.namespaced_name),
    )


def _is_long_pause(pause: SchedulePause, interval: Interval, now: datetime) -> bool:
    """Return whether `interval` has no end and `pause` has been active for more than `_LONG_PAUSE_THRESHOLD`."""
    if interval.end != MAX_TIME or not pause.creation_timestamp:
        return False
    active_since = max(interval.start, datetime.fromisoformat(pause.creation_timestamp))
    return now - active_since > _LONG_PAUSE_THRESHOLD


def diagnose_operator_absence(
    leases: list[LeaderLease] | None, namespace: str, operator_namespace: str
) -> Diagnostic | None:
    """Return a diagnostic if `leases` show that no running operator watches `namespace`."""
    message = describe_operator_absence(leases, namespace, operator_namespace)
    return build_operator_diagnostic(message, operator_namespace) if message else None


async def fetch_overview(
    cluster: KubeClient, namespace: str | None, operator_namespace: str, now: datetime
) -> ClusterOverview:
    """Fetch the overview of `namespace`, or of all namespaces if it is None. Its sets have no entries."""
    schedule_sets, pauses, leases = await asyncio.gather(
        list_sets_without_entries(cluster, namespace),
        ignore_forbidden(list_pauses(cluster, namespace, operator_namespace)),
        list_leader_leases(cluster, operator_namespace),
    )
    overview = ClusterOverview.from_resources(schedule_sets, pauses or (), leases, operator_namespace, now)
    return replace(
        overview, diagnostics=tuple(await restrict_remediations(overview.diagnostics, build_access_check(cluster)))
    )


async def diagnose_set(
    cluster: KubeClient, namespace: str | None, name: str, operator_namespace: str, now: datetime
) -> SetDiagnosis:
    """Diagnose the set `name` from its status, its pauses and the operator's Lease, without calling BlobHub."""
    namespace = namespace or cluster.default_namespace
    schedule_set, pauses, leases = await asyncio.gather(
        get_schedule_set(cluster, namespace, name),
        ignore_forbidden(list_pauses(cluster, namespace, operator_namespace)),
        list_leader_leases(cluster, operator_namespace),
    )
    set_pauses = PauseIndex(pauses or (), operator_namespace).get_pauses_for_set(schedule_set)
    operator_diagnostic = diagnose_operator_absence(leases, namespace, operator_namespace)
    return SetDiagnosis.from_status(schedule_set, set_pauses, operator_diagnostic, now)


async def fetch_pauses_and_runs(
    cluster: KubeClient, schedule_set: ScheduleSet, operator_namespace: str
) -> tuple[Sequence[Pause], list[ScheduleRun] | None]:
    """Fetch the pauses of `schedule_set` and the runs in its namespace. The runs are None if listing is forbidden."""
    pauses, runs = await asyncio.gather(
        ignore_forbidden(list_pauses(cluster, schedule_set.namespace, operator_namespace)),
        ignore_forbidden(list_runs(cluster, schedule_set.namespace)),
    )
    return PauseIndex(pauses or (), operator_namespace).get_pauses_for_set(schedule_set), runs
