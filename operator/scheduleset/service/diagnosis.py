"""Determine whether each schedule of a set will fire, and why not. Nothing here makes a request."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal, Self

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import RecentResults
from scheduleset.api.scheduleset.status import MAX_STATUS_ENTRY_COUNT, NOT_CHECKED_REASON, NextFireEntry
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.cron.intervals import MAX_TIME
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.enablement import ENABLED, DisabledReason, Enablement
from scheduleset.engine.findings import (
    INVALID_TARGET_REASONS,
    MANUAL_ACTION_KINDS,
    UNAPPLIED_KINDS,
    UNDECLARED_KINDS,
    DriftKind,
    Reason,
)
from scheduleset.engine.pauses import OVERLAP_PAUSE_AUTHOR, Pause
from scheduleset.engine.retime import split_at_retime
from scheduleset.manifest.model import Schedule, format_suggestion, to_json
from scheduleset.manifest.serializer import serialize_run_policies
from scheduleset.runs.results import FAILURE_RESULTS, RunResult
from scheduleset.service.errors import CommandError
from scheduleset.service.findings import Finding, build_findings
from scheduleset.service.fire_times import Timing, find_skipping_pause, iter_run_times, iter_shifted_runs
from scheduleset.service.formatting import describe_timing, format_local_and_utc
from scheduleset.service.pause_state import PauseState, build_enablement_diagnostics
from scheduleset.service.remediation import RUN_FAILURE_REASONS, Diagnostic, RemediationBuilder
from scheduleset.service.source import SetSource

_SPEC_MISMATCH_KINDS = frozenset({DriftKind.CHANGED, *MANUAL_ACTION_KINDS, *UNDECLARED_KINDS})
"""Drift kinds for which the schedule in BlobHub may have a different timing from the entry."""
_FIRE_FAILURE_REASONS = frozenset({*INVALID_TARGET_REASONS, DriftKind.MISSING}) - {Reason.TARGET_REFUSED}
"""A refused lookup of the target leaves it open whether a fire would fail."""


@dataclass(frozen=True, slots=True)
class LastFire:
    """The latest due fire of a schedule. `result` is None if it has not been read."""

    due_time: datetime | None
    result: RunResult | Literal["never"] | None
    cause: str | None = None
    url: str | None = None

    def __str__(self) -> str:
        result = self.result or "not read"
        return f"{format_rfc3339(self.due_time)}: {result}" if self.due_time else result


@dataclass(frozen=True, slots=True)
class ScheduleDiagnosis:
    """The diagnosis of one schedule."""

    alias: str
    will_fire: bool | None
    """True only if the next fire is expected to succeed, and None if that is unknown."""
    verdict: str
    timing_description: str | None
    next_fire_utc: str | None
    next_fire_local: str | None
    last_fire: LastFire | None
    diagnostics: tuple[Diagnostic, ...]
    target_description: str | None = None
    """Set only for an orphan, so that the user can identify it."""
    run_policies: Mapping[str, object] = frozendict()


@dataclass(frozen=True)
class SetDiagnosis:
    """What is known about one set at the time `now`, from its status, from BlobHub, or from both."""

    source: SetSource
    now: datetime
    findings: Sequence[Finding] = ()
    pauses: Sequence[Pause] = ()
    """The pauses of the SchedulePauses that select the set, including scheduled ones."""
    operator_diagnostic: Diagnostic | None = None
    records: Mapping[str, ScheduleRecord] | None = None
    """The schedules in BlobHub by name, or None if BlobHub was not read."""
    enablements: Mapping[str, Enablement] = frozendict()
    """By alias, from a plan computed from `records`."""
    last_fires: Mapping[str, LastFire] = frozendict()
    is_whole_set: bool = True
    """False if only one schedule was read, and nothing is known about the others."""

    @classmethod
    def from_status(
        cls, schedule_set: ScheduleSet, pauses: Sequence[Pause], operator_diagnostic: Diagnostic | None, now: datetime
    ) -> Self:
        """Build a diagnosis from the status of `schedule_set`. `pauses` come from `PauseIndex.get_pauses_for_set`."""
        findings = build_findings(schedule_set.status.problems or (), schedule_set.status.drift or ())
        return cls(SetSource.from_cluster(schedule_set), now, findings, pauses, operator_diagnostic)

    @cached_property
    def is_monitored(self) -> bool:
        """Whether a running operator reports up-to-date results for the fires of the set."""
        schedule_set = self.source.cluster_resource
        if not schedule_set or self.operator_diagnostic or schedule_set.settings.suspend:
            return False
        conditions = map(schedule_set.get_current_condition, ("Firing", "Succeeding"))
        return all(condition and condition.status != "Unknown" for condition in conditions)

    def is_declared(self, name: str) -> bool:
        return name in self._enabled_by_alias

    def get_set_diagnostics(self) -> list[Diagnostic]:
        """Return the diagnostics that are about the whole set and not about one schedule."""
        builder = self._remediation_builder
        return [
            *filter(None, [self.operator_diagnostic]),
            *builder.diagnose_settings(),
            *map(builder.diagnose_finding, self._findings_by_alias.get(None, ())),
            *builder.diagnose_active_orphans(),
        ]

    def diagnose_schedules(self, name: str | None) -> list[ScheduleDiagnosis]:
        """Diagnose the schedule `name`, which may be an orphan, or every declared schedule if it is None."""
        if name and not self.is_declared(name) and name not in self._findings_by_alias:
            message = f"the set declares no schedule {to_json(name)}{format_suggestion(name, self._enabled_by_alias)}"
            raise CommandError("SCHEDULE_NOT_ACCESSIBLE", message)
        return [self.diagnose_schedule(alias) for alias in ([name] if name else sorted(self._enabled_by_alias))]

    def diagnose_schedule(self, alias: str) -> ScheduleDiagnosis:
        """Determine whether and when the schedule `alias` will fire, and what prevents it."""
        findings = self._findings_by_alias.get(alias, ())
        reasons = {finding.reason for finding in findings}
        reported_schedule = self._get_reported_schedule(alias)
        if record := (self.records.get(alias) if self.records else None):
            schedule = None if record.parse_error else record.schedule
        else:
            schedule = reported_schedule or self._schedules_by_alias.get(alias)
        described_schedule = schedule
        if DriftKind.DEFERRED in reasons:
            described_schedule, schedule = self._select_deferred_timing(alias) or (schedule, schedule)
        has_unparsed_cron = schedule is not None and isinstance(schedule.timing, str)
        # The timing of an entry that differs from BlobHub may not be the timing that fires.
        is_from_platform = record is not None or reported_schedule is not None
        is_timing_known = not has_unparsed_cron and (is_from_platform or reasons.isdisjoint(_SPEC_MISMATCH_KINDS))
        timed_schedule = schedule if is_timing_known else None

        enablement = self._get_enablement(alias)
        is_paused = DisabledReason.PAUSED in enablement.disabled_reasons
        is_enabled = self.is_enabled_on_platform(alias)
        next_due_time = timed_schedule.get_next_fire_time(self.now) if timed_schedule else None
        next_fire, skipping_pause = None if is_enabled is False else next_due_time, None
        is_resume_planned = is_enabled is False and not findings and self._is_resume_planned(alias, enablement)
        # A pause that is active while the schedule is still enabled has not taken effect, and skips no fire.
        if is_resume_planned or (is_enabled and not is_paused):
            next_fire, skipping_pause = self._find_first_unpaused_fire(alias, timed_schedule, next_due_time)

        diagnostics = list(self._iter_diagnostics(alias, enablement))
        if schedule and has_unparsed_cron:
            diagnostics.append(
                Diagnostic("UnknownCron", f"scheduleset cannot parse the cron expression {to_json(schedule.cron)}")
            )
        shifted_time = None
        if skipping_pause and timed_schedule and next_due_time:
            shifted_time = self._find_shifted_time(alias, timed_schedule, next_due_time)
            is_pause_reported = any(active.pause == skipping_pause for active in enablement.active_pauses)
            if shifted_time or not is_pause_reported:
                diagnostics.append(_build_planned_pause_diagnostic(skipping_pause, next_due_time, shifted_time))

        last_fire = self.get_last_fire(alias)
        will_fire: bool | None
        if is_resume_planned and next_fire:
            will_fire, verdict = False, "will not fire until its pause ends"
        elif is_enabled is False or (timed_schedule and not next_due_time):
            will_fire, verdict = False, "will not fire"
        elif is_enabled is None:
            will_fire, verdict = None, "cannot tell whether it will fire"
        elif is_paused:
            will_fire, verdict = None, "is still enabled, although it is paused"
        elif reasons & _FIRE_FAILURE_REASONS or any(finding.is_session_full for finding in findings):
            will_fire, verdict = False, "is enabled, but its runs will fail"
        elif Reason.TARGET_REFUSED in reasons:
            will_fire, verdict = None, "is enabled, but its workflow cannot be checked"
        elif not timed_schedule:
            will_fire, verdict = None, "is enabled, but its next run time is unknown"
        elif skipping_pause:
            will_fire, verdict = (
                False,
                f"is enabled, but a pause will {'shift' if shifted_time else 'skip'} its next run",
            )
        else:
            will_fire, verdict = _predict_from_last_fire(last_fire, reasons)
        return ScheduleDiagnosis(
            alias,
            will_fire=will_fire,
            verdict=verdict,
            timing_description=describe_timing(described_schedule) if described_schedule else None,
            next_fire_utc=format_rfc3339(next_fire) if next_fire else None,
            next_fire_local=format_local_and_utc(next_fire, schedule.timezone) if next_fire and schedule else None,
            last_fire=last_fire,
            diagnostics=tuple(diagnostics),
            target_description=_describe_target(schedule) if schedule and not self.is_declared(alias) else None,
            run_policies=serialize_run_policies(entry) if (entry := self._schedules_by_alias.get(alias)) else {},
        )

    def is_enabled_on_platform(self, alias: str) -> bool | None:
        """Return whether the schedule `alias` was observed to be enabled in BlobHub, or None if that is unknown."""
        if self.records is not None:
            return alias in self.records and self.records[alias].is_active
        schedule_set = self.source.cluster_resource
        assert schedule_set
        drifted = schedule_set.get_current_condition("Drifted")
        was_checked = drifted and drifted.reason != NOT_CHECKED_REASON
        if not was_checked or schedule_set.settings.suspend or self.operator_diagnostic:
            return None
        findings = self._findings_by_alias.get(alias, ())
        if firing_flags := [finding.is_firing for finding in findings if finding.is_firing is not None]:
            return any(firing_flags)
        if alias in self._observed_disabled_aliases:
            return False
        # A schedule without findings is in sync, unless its findings were dropped from a truncated status.
        status = schedule_set.status
        is_truncated = MAX_STATUS_ENTRY_COUNT in (len(status.drift or ()), len(status.problems or ()))
        return None if alias not in self._schedules_by_alias or (is_truncated and not findings) else True

    def get_next_fire(self) -> NextFireEntry | None:
        """Return the next fire of a set in the cluster. Status predicts a `Deferred` entry from its old timing."""
        assert self.source.cluster_resource
        reported_fire = self.source.cluster_resource.status.next_fire
        if not any(finding.reason == DriftKind.DEFERRED for finding in self.findings):
            return reported_fire
        fires = [(item.next_fire_utc, item.alias) for item in self.diagnose_schedules(None) if item.next_fire_utc]
        return NextFireEntry(time=datetime.fromisoformat(min(fires)[0]), alias=min(fires)[1]) if fires else None

    def get_last_fire(self, alias: str) -> LastFire | None:
        """Return the latest due fire of `alias` as read from BlobHub, or else as the set's status reports it."""
        if alias in self.last_fires or not self._recent_results:
            return self.last_fires.get(alias)
        return next((LastFire(*result) for result in self._recent_results.get_results(alias, self.now, 1)), None)

    def _get_reported_schedule(self, alias: str) -> Schedule | None:
        """Return the timing and workflow that `alias` has in BlobHub, if status reports that they may differ."""
        findings = self._findings_by_alias.get(alias, ()) if self.records is None else ()
        schedules = (finding.current_schedule for finding in findings if finding.reason in _SPEC_MISMATCH_KINDS)
        return next(filter(None, schedules), None)

    def _select_deferred_timing(self, alias: str) -> tuple[Schedule, Schedule] | None:
        """Return the timing of the next fire of the `Deferred` entry `alias`, and a copy limited to when it applies."""
        finding = next(finding for finding in self._findings_by_alias[alias] if finding.reason == DriftKind.DEFERRED)
        entry, current = self._schedules_by_alias.get(alias), finding.current_schedule
        if entry is None or current is None or finding.deferred_until is None:
            return None
        before, after = split_at_retime(current, entry, finding.deferred_until)
        return (current, before) if before.get_next_fire_time(self.now) else (entry, after)

    def _get_enablement(self, alias: str) -> Enablement:
        """Return the desired enablement of `alias` from the plan, or else from the set's status."""
        if alias not in self.enablements and self._pause_state:
            evaluator = self._pause_state.enablement_evaluator
            if self.is_declared(alias) or alias in evaluator.state.paused_orphans:
                return evaluator.evaluate_alias(alias)
        return self.enablements.get(alias, ENABLED)

    def _is_resume_planned(self, alias: str, enablement: Enablement) -> bool:
        """Return whether only pauses with an end disable the entry `alias`, and the operator can then enable it."""
        schedule_set = self.source.cluster_resource
        is_enforced = schedule_set is not None and not (schedule_set.read_only_reason or self.operator_diagnostic)
        is_only_paused = enablement.disabled_reasons == (DisabledReason.PAUSED,) and not enablement.foreign_note
        has_known_end = all(
            item.until < MAX_TIME and item.pause.key in self._predictable_pause_keys
            for item in enablement.active_pauses
        )
        return is_enforced and self.is_declared(alias) and is_only_paused and has_known_end

    def _iter_diagnostics(self, alias: str, enablement: Enablement) -> Iterator[Diagnostic]:
        findings = self._findings_by_alias.get(alias, ())
        reasons = {finding.reason for finding in findings}
        effects = self._pause_state.effects if self._pause_state else {}
        # An expiry and a hold can each come from both `enablement` and `findings`. Report them once.
        has_expiry_finding = not reasons.isdisjoint({Reason.EXPIRED, Reason.SKIPPED})
        for diagnostic in build_enablement_diagnostics(self.source, alias, enablement, effects):
            if diagnostic.reason != DisabledReason.EXPIRED or not has_expiry_finding:
                yield diagnostic
        builder = self._remediation_builder
        yield from (builder.diagnose_finding(finding) for finding in findings if finding.reason != DriftKind.HELD)
        has_unapplied_change = not reasons.isdisjoint(UNAPPLIED_KINDS)
        if has_unapplied_change and (blocking_diagnostic := builder.get_blocking_diagnostic(alias)):
            yield blocking_diagnostic

    def _find_first_unpaused_fire(
        self, alias: str, schedule: Schedule | None, due_time: datetime | None
    ) -> tuple[datetime | None, Pause | None]:
        """Return the next fire or shifted run of `schedule`, and the pause that skips `due_time`, if any."""
        if not (schedule and due_time and self._pause_state and self.is_declared(alias)):
            return due_time, None
        pauses = self._pause_state.enablement_evaluator.get_effective_pauses(alias)
        skipping_pause = find_skipping_pause(pauses, due_time)
        if not (skipping_pause or any(pause.times.shift for pause in pauses)):
            return due_time, None
        return next(iter_run_times(schedule, pauses, self.now), None), skipping_pause

    def _find_shifted_time(self, alias: str, schedule: Schedule, due_time: datetime) -> datetime | None:
        """Return the future time to which the pauses of `alias` shift the fire at `due_time`, if any."""
        pauses = self._pause_state.enablement_evaluator.get_effective_pauses(alias) if self._pause_state else ()
        runs = iter_shifted_runs(Timing.from_schedule(schedule), pauses, self.now)
        return next((run.time for run in runs if run.due_time == due_time), None)

    @cached_property
    def _predictable_pause_keys(self) -> frozenset[str]:
        """The keys of the pauses whose times are known.

        Status alone does not show whether a pause recurs, and a pause for `Forbid` ends with the active run.
        """
        return frozenset(pause.key for pause in self.pauses if pause.by != OVERLAP_PAUSE_AUTHOR)

    @cached_property
    def _schedules_by_alias(self) -> dict[str, Schedule]:
        return {schedule.alias: schedule for schedule in self.source.manifest.schedules}

    @cached_property
    def _enabled_by_alias(self) -> Mapping[str, bool]:
        return self.source.manifest.enabled_by_alias

    @cached_property
    def _findings_by_alias(self) -> dict[str | None, list[Finding]]:
        findings_by_alias = defaultdict(list)
        for finding in self.findings:
            findings_by_alias[finding.alias].append(finding)
        return dict(findings_by_alias)

    @cached_property
    def _remediation_builder(self) -> RemediationBuilder:
        return RemediationBuilder(self.source, self.findings)

    @cached_property
    def _pause_state(self) -> PauseState | None:
        return PauseState(self.source.cluster_resource, self.pauses, self.now) if self.source.cluster_resource else None

    @cached_property
    def _observed_disabled_aliases(self) -> frozenset[str]:
        state = self.source.cluster_resource.status.sync_state if self.source.cluster_resource else None
        return state.disabled_by_operator | state.held_names if state else frozenset()

    @cached_property
    def _recent_results(self) -> RecentResults | None:
        return RecentResults(self.source.cluster_resource) if self.source.cluster_resource else None


def _predict_from_last_fire(last_fire: LastFire | None, reasons: set[str]) -> tuple[bool | None, str]:
    """Return `will_fire` and the verdict for an enabled schedule that nothing blocks, given its finding `reasons`."""
    if reasons & RUN_FAILURE_REASONS or (last_fire and last_fire.result in FAILURE_RESULTS):
        return None, "is enabled, but its last run did not succeed"
    if last_fire and last_fire.result is None:
        return None, "is enabled, but there is no result yet for its last scheduled run"
    if last_fire and last_fire.result is RunResult.STARTED:
        return None, "is enabled, but the result of its last run cannot be read"
    return True, "will fire"


def _build_planned_pause_diagnostic(pause: Pause, due_time: datetime, shifted_time: datetime | None) -> Diagnostic:
    """Build the diagnostic for the fire at `due_time`, which `pause` skips, or shifts to `shifted_time`."""
    message = f"the run due at {format_rfc3339(due_time)} falls within the pause {pause.name}"
    if pause.reason:
        message += f" ({pause.reason})"
    if shifted_time:
        message += f", and runs at {format_rfc3339(shifted_time)} instead"
    return Diagnostic("PausePlanned", message)


def _describe_target(schedule: Schedule) -> str:
    target = schedule.target
    if not target.session:  # Status holds only the workflow.
        return target.workflow
    description = f"{target.workflow} in {target.target_revision.qualified_name}, session {target.session}"
    return f"{description}; {to_json(schedule.description)}" if schedule.description else description
