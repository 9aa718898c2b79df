"""Which schedules of a set need attention, which failed recently, and how current that is. It reads only status."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from scheduleset.api.schedulepause.covered_set import get_orphan_names
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import load_tracker_checkpoint
from scheduleset.api.scheduleset.status import NOT_CHECKED_REASON
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.findings import UNDECLARED_KINDS, DriftKind
from scheduleset.manifest.model import Schedule
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.results import FAILURE_RESULTS, RunResult
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY, RECENT_RESULT_COUNT
from scheduleset.service.findings import Finding
from scheduleset.service.overview import PAUSE_NOT_IN_EFFECT_REASON
from scheduleset.service.remediation import Diagnostic, RemediationBuilder, Severity
from scheduleset.service.source import SetSource

RECENT_FAILURE_PERIOD = timedelta(days=7)

_PARTIAL_REASONS = frozenset({DriftKind.ORPHAN, PAUSE_NOT_IN_EFFECT_REASON})
"""The reasons of diagnostics that name no schedule, but apply only to some of the set's schedules."""


class RecentRun(NamedTuple):
    """A due time or a manual run. `result` is None if it has not been read."""

    at: datetime
    result: RunResult | None
    trigger: RunTrigger = RunTrigger.SCHEDULE


class RecentFailures(NamedTuple):
    """The unsuccessful `runs` of one schedule, oldest first, whether or not a later run has completed."""

    namespace: str
    set_name: str
    alias: str
    runs: Sequence[RecentRun]


class RecentRuns:
    """The latest scheduled and manual runs of the schedules of `schedule_set`."""

    def __init__(self, schedule_set: ScheduleSet) -> None:
        self._schedule_set = schedule_set
        self._checkpoint = load_tracker_checkpoint(schedule_set.status)

    def list_runs(self, alias: str, schedule: Schedule | None, now: datetime) -> list[RecentRun]:
        """Return the last due times and unsuccessful manual runs of `alias`, oldest first.

        `schedule` must have the timing that BlobHub has, from which the successful runs are inferred."""
        runs = [RecentRun(*result) for result in self._checkpoint.get_recent_results(alias, schedule, now)]
        attempts = self._checkpoint.summaries.get(alias, EMPTY_RESULT_SUMMARY).attempts
        runs += (RecentRun(item.started_at, item.result, item.trigger) for item in attempts if not item.due_time)
        return sorted(runs, key=lambda run: run.at)[-RECENT_RESULT_COUNT:]

    def list_failures(self, now: datetime) -> list[RecentFailures]:
        """Return the unsuccessful runs in the `RECENT_FAILURE_PERIOD` before `now`, grouped by schedule."""
        since, schedule_set = now - RECENT_FAILURE_PERIOD, self._schedule_set
        return [
            RecentFailures(schedule_set.namespace, schedule_set.name, alias, [run for run in runs if run.at >= since])
            for alias, runs in self._failed_runs_by_alias.items()
            if runs[-1].at >= since
        ]

    @cached_property
    def _failed_runs_by_alias(self) -> dict[str, list[RecentRun]]:
        runs_by_alias = defaultdict(list)
        for alias, summary in self._checkpoint.summaries.items():
            runs = [RecentRun(*result) for result in summary.results_by_due_time.items()]
            runs += (RecentRun(attempt.started_at, attempt.result, attempt.trigger) for attempt in summary.attempts)
            for run in sorted(runs, key=lambda run: run.at):
                if run.result in FAILURE_RESULTS:
                    runs_by_alias[alias].append(run)
        return dict(runs_by_alias)


def is_problem(diagnostic: Diagnostic | None) -> bool:
    return diagnostic is not None and diagnostic.severity < Severity.NOTICE


def remove_unknown_alias(schedule_set: ScheduleSet, diagnostic: Diagnostic) -> Diagnostic:
    """Return `diagnostic` as one about the set if it is about a pause of an alias that no schedule has."""
    if diagnostic.reason != PAUSE_NOT_IN_EFFECT_REASON or diagnostic.alias in schedule_set.manifest.aliases:
        return diagnostic
    return diagnostic if diagnostic.alias in get_orphan_names(schedule_set) else replace(diagnostic, alias=None)


def remove_redundant_diagnostics(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Return `diagnostics` without those that only repeat, for the whole set, what another one says with its cause."""
    detailed_reasons = {diagnostic.reason for diagnostic in diagnostics if diagnostic.alias}
    has_set_error = any(
        not diagnostic.alias and diagnostic.severity < Severity.UNKNOWN and diagnostic.reason not in _PARTIAL_REASONS
        for diagnostic in diagnostics
    )
    redundant_reasons = detailed_reasons | {NOT_CHECKED_REASON} if has_set_error else detailed_reasons
    return [
        diagnostic
        for diagnostic in diagnostics
        if diagnostic.alias or diagnostic.severity is not Severity.UNKNOWN or diagnostic.reason not in redundant_reasons
    ]


def select_top_diagnostics(schedule_set: ScheduleSet, diagnostics: Sequence[Diagnostic]) -> dict[str, Diagnostic]:
    """Return the most severe diagnostic of each entry and orphan that has one. `diagnostics` is sorted by severity.

    A problem of the whole set, such as a refused key, is a problem of each of its entries."""
    top_diagnostics: dict[str, Diagnostic] = {}
    findings = list_orphans(schedule_set)
    builder = RemediationBuilder(SetSource.from_cluster(schedule_set), findings)
    orphan_diagnostics = [builder.diagnose_finding(finding) for finding in findings if finding.is_active_orphan]
    for diagnostic in sorted([*diagnostics, *orphan_diagnostics], key=lambda diagnostic: diagnostic.severity):
        if diagnostic.alias:
            top_diagnostics.setdefault(diagnostic.alias, diagnostic)
        elif diagnostic.severity < Severity.UNKNOWN and diagnostic.reason not in _PARTIAL_REASONS:
            top_diagnostics = dict.fromkeys(schedule_set.manifest.aliases, diagnostic) | top_diagnostics
    return top_diagnostics


def list_orphans(schedule_set: ScheduleSet) -> list[Finding]:
    """Return a finding for each schedule that status lists and the spec of `schedule_set` does not declare."""
    findings = (
        Finding.from_drift(drift) for drift in schedule_set.status.drift or () if drift.kind in UNDECLARED_KINDS
    )
    return [finding for finding in findings if finding.alias not in schedule_set.manifest.aliases]


def is_checked(schedule_set: ScheduleSet) -> bool:
    """Return whether the last reconcile of `schedule_set` read BlobHub, and was about the current spec."""
    drifted = schedule_set.get_current_condition("Drifted")
    return drifted is not None and drifted.reason != NOT_CHECKED_REASON and not schedule_set.settings.suspend


def describe_last_check(schedule_set: ScheduleSet, operator_diagnostic: Diagnostic | None) -> str:
    """Describe how old the status of `schedule_set` can be. `operator_diagnostic` says why it is stale."""
    status = schedule_set.status
    if status.last_check_time:
        return f"BlobHub was last checked at {format_rfc3339(status.last_check_time)}."
    if operator_diagnostic:
        return "Checks of BlobHub have stopped."
    if schedule_set.settings.suspend:
        return "BlobHub is not checked while the set is suspended."
    if is_checked(schedule_set):
        return f"BlobHub is checked every {schedule_set.settings.interval}, so a newer change may not show yet."
    if drifted := schedule_set.get_current_condition("Drifted"):
        return f"No check of BlobHub has succeeded since {format_rfc3339(drifted.last_transition_time)}."
    return "BlobHub has not been checked since the set last changed."
