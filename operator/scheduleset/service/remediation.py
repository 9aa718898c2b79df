"""Diagnostics, and the remediation for each reason: advice in words, and a command where one helps.

No remediation edits a spec outside git. None enables a paused or held schedule, unless the diagnostic is about that
pause or hold. In a read-only set, none deletes a schedule that still runs or asks the operator to write.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

from scheduleset.api.scheduleset.run_status import load_tracker_checkpoint
from scheduleset.api.scheduleset.status import PROGRESSING_REASON
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.findings import (
    INVALID_TARGET_REASONS,
    UNAPPLIED_KINDS,
    UNCOUNTED_KINDS,
    UNDECLARED_KINDS,
    WARNING_REASONS,
    DriftKind,
    Reason,
)
from scheduleset.runs.results import RunResult
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY
from scheduleset.service import remediation_table as table
from scheduleset.service.findings import Finding, is_expected_orphan
from scheduleset.service.formatting import format_count, format_truncated_list
from scheduleset.service.permissions import Permission, UserAction
from scheduleset.service.remediation_table import Remediation, RemediationCommand
from scheduleset.service.source import SetSource

OPERATOR_NOT_RUNNING_REASON = "OperatorNotRunning"
BLOCKED_REASON = "Blocked"
RUN_FAILURE_REASONS = frozenset({Reason.FIRE_FAILED, Reason.FIRE_MISSED, Reason.RUN_FAILED, Reason.RUN_OVERDUE})

_FAILING_REASONS = frozenset({*INVALID_TARGET_REASONS, *RUN_FAILURE_REASONS, DriftKind.MISSING})
_NOTICE_REASONS = frozenset({*WARNING_REASONS, DriftKind.HELD, *UNCOUNTED_KINDS})
_SET_BLOCKING_REASONS = frozenset(
    {
        Reason.INVALID_SPEC,
        Reason.POLICY_VIOLATION,
        Reason.QUOTA_EXCEEDED,
        Reason.REVISION_NOT_WRITABLE,
        Reason.REVISION_MOVED,
    }
)

_USER_ACTIONS_BY_COMMAND: frozendict[RemediationCommand | None, UserAction] = frozendict(
    {
        "apply": UserAction.EDIT_SET,
        "pause-and-resume": UserAction.PAUSE_AND_RESUME,
        "run-now": UserAction.RUN,
        "catch-up": UserAction.CATCH_UP,
    }
)
_API_KEY_COMMANDS = ("history", "prune")


class Severity(IntEnum):
    """How urgent a diagnostic is. The most severe sorts first."""

    FAILING = 0
    """A job does not run as declared, or runs although it is paused."""
    MANUAL_ACTION_REQUIRED = 1
    UNKNOWN = 2
    NOTICE = 3
    """The state may be intentional."""


class AdvisedAction(NamedTuple):
    """The write that a diagnostic's command makes in the cluster, and the object that it concerns."""

    permission: Permission
    schedule_name: str | None = None
    """The schedule as `namespace/set/alias`."""
    pause_name: str | None = None
    """The SchedulePause as `namespace/name`."""

    @classmethod
    def from_source(cls, action: UserAction | None, source: SetSource, alias: str | None = None) -> Self | None:
        """Build the `action` on the set of `source` or its schedule `alias`. A set from a file has none."""
        if not (action and (schedule_set := source.cluster_resource)):
            return None
        return cls(Permission(action, schedule_set.namespace), alias and f"{schedule_set.namespaced_name}/{alias}")

    @classmethod
    def from_pause_name(cls, pause_name: str, schedule_name: str | None = None) -> Self:
        """Build the action that ends the SchedulePause `pause_name`."""
        return cls(Permission(UserAction.END_PAUSE, pause_name.partition("/")[0]), schedule_name, pause_name)


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """Something that needs a user's attention, and its remediation.

    `namespace` and `set_name` are filled in for lists that span several sets. `alias` is None if the diagnostic is
    about a whole set, and `set_name` is None too if it is about a pause that names no single set.
    """

    reason: str
    message: str
    advice: str | None = None
    """What to do, in words that also help a user who has no terminal."""
    command: str | None = None
    _: KW_ONLY
    severity: Severity = Severity.NOTICE
    namespace: str = ""
    set_name: str | None = None
    alias: str | None = None
    action: AdvisedAction | None = field(default=None, compare=False)
    needs_api_key: bool = False
    """Whether `command` needs a BlobHub API key, which a user who reads the set from the cluster may not have."""

    @property
    def remediation(self) -> str | None:
        """The advice followed by the command, or None if there is neither."""
        advice = f"{self.advice} (with a BlobHub API key)" if self.needs_api_key else self.advice
        return ": ".join(filter(None, (advice, self.command))) or None

    @property
    def location(self) -> str:
        """`namespace/set_name`, or only the namespace if there is no `set_name`."""
        return "/".join(filter(None, (self.namespace, self.set_name)))


def build_operator_diagnostic(message: str, operator_namespace: str) -> Diagnostic:
    """Build the diagnostic for a set that no running operator watches."""
    return Diagnostic(
        OPERATOR_NOT_RUNNING_REASON,
        message,
        "ask the cluster's administrators to check the operator's pods",
        f"kubectl get pods -n {operator_namespace}",
        severity=Severity.MANUAL_ACTION_REQUIRED,
    )


@dataclass(frozen=True)
class RemediationBuilder:
    """Builds the diagnostics of one set.

    It needs all of the set's `findings`, because an error in one entry blocks the changes to every other entry.
    """

    source: SetSource
    findings: Sequence[Finding]

    def diagnose_settings(self) -> list[Diagnostic]:
        """Return a diagnostic for each reason why the operator has not applied the current spec."""
        if not (schedule_set := self.source.cluster_resource):
            return []
        diagnostics = []
        if schedule_set.settings.suspend:
            message = "no edit or pause is applied, and enabled schedules keep firing"
            advice = "set suspend: false in git, and roll out the change"
            diagnostics.append(Diagnostic("Suspended", message, advice, severity=Severity.UNKNOWN))
        elif schedule_set.has_unobserved_generation:
            message = "the operator has not reconciled the latest spec"
            diagnostics.append(Diagnostic(PROGRESSING_REASON, message, severity=Severity.UNKNOWN))
        if not schedule_set.settings.is_enforce_mode:
            message = "the operator only reports drift, and writes nothing to BlobHub"
            advice = "if the operator should make BlobHub match git, set mode: Enforce in git, and roll out the change"
            diagnostics.append(Diagnostic("Observe", message, advice))
        return diagnostics

    def diagnose_active_orphans(self) -> list[Diagnostic]:
        """Return one diagnostic that names all unexpected orphans that are firing, or none if there are none."""
        names = [str(finding.alias) for finding in self.findings if finding.is_active_orphan]
        descriptions = [format_truncated_list(names)] if names else []
        if self._truncated_orphan_count:
            count_text = format_count(self._truncated_orphan_count, "schedule")
            descriptions.append(f"{count_text} that the set's status has no room to list")
        if not descriptions:
            return []
        message = f"firing, and not declared: {', and '.join(descriptions)}"
        diagnostic = Diagnostic(DriftKind.ORPHAN, message, severity=Severity.MANUAL_ACTION_REQUIRED)
        advice = "in git, declare the ones that you need or list them under acknowledgedOrphans"
        if self._read_only_reason:
            warning = table.READ_ONLY_ORPHAN_WARNING.format(read_only_reason=self._read_only_reason)
            return [replace(diagnostic, advice=f"{advice}, and disable the rest in BlobHub; {warning}")]
        # Without names, `prune` refuses a set that has no entries.
        command = self.source.build_command("prune", *(() if self._has_entries() else names))
        needs_api_key = bool(self.source.cluster_resource)
        return [
            replace(
                diagnostic,
                advice=f"{advice}, and delete the rest in BlobHub",
                command=command,
                needs_api_key=needs_api_key,
            )
        ]

    def diagnose_finding(self, finding: Finding) -> Diagnostic:
        """Return `finding` with its severity and its remediation."""
        advice, command = self._select_advice_for_mode(self._select_remediation(finding))
        is_retried_by_operator = self.source.cluster_resource and not self.source.settings.suspend
        fields = {
            "finding": finding,
            "settings": self.source.settings,
            "read_only_reason": self._read_only_reason,
            "retry": "; the operator tries again by itself, or at once on request"
            if is_retried_by_operator
            else ", then retry",
        }
        return Diagnostic(
            finding.reason,
            finding.message,
            advice and advice.format_map(fields),
            self._build_command(command, finding.alias or ""),
            severity=self._classify_severity(finding),
            alias=finding.alias,
            action=AdvisedAction.from_source(_USER_ACTIONS_BY_COMMAND.get(command), self.source, finding.alias),
            needs_api_key=command in _API_KEY_COMMANDS and self.source.cluster_resource is not None,
        )

    def get_blocking_diagnostic(self, alias: str | None) -> Diagnostic | None:
        """Return a diagnostic if an error elsewhere in the set blocks the changes to the entry `alias`."""
        blockers = [finding for finding in self._blocking_findings if finding.alias != alias]
        if not blockers:
            return None
        first = blockers[0]
        suffix = f" (and {len(blockers) - 1} more)" if len(blockers) > 1 else ""
        subject = f"{first.alias}: " if first.alias else ""
        message = f"no change is applied until this is fixed: {subject}{first.message}{suffix}"
        return replace(self.diagnose_finding(first), reason=BLOCKED_REASON, message=message, alias=alias)

    @cached_property
    def _blocking_findings(self) -> list[Finding]:
        """The findings that block creates and updates. An invalid target does so only if its entry has a change."""
        unapplied_aliases = {finding.alias for finding in self.findings if finding.reason in UNAPPLIED_KINDS}
        return [
            finding
            for finding in self.findings
            if finding.reason in _SET_BLOCKING_REASONS
            or (finding.reason in INVALID_TARGET_REASONS and finding.alias in unapplied_aliases)
        ]

    @cached_property
    def _withheld_aliases(self) -> frozenset[str | None]:
        """The entries whose change is held up by a problem of their own, which has the remediation."""
        reasons = Reason.WRITE_REFUSED, Reason.PAUSE_UNKNOWN
        return frozenset(finding.alias for finding in self.findings if finding.reason in reasons)

    @cached_property
    def _read_only_reason(self) -> str | None:
        return self.source.schedule_set.read_only_reason

    @cached_property
    def _truncated_orphan_count(self) -> int:
        """The number of firing orphans that `findings` lacks because they come from a truncated status."""
        if not (schedule_set := self.source.cluster_resource):
            return 0
        status = schedule_set.status
        has_only_listed_drift = sum(finding.is_firing is not None for finding in self.findings) == len(
            status.drift or ()
        )
        return status.truncated_firing_orphan_count if has_only_listed_drift else 0

    @cached_property
    def _orphan_names(self) -> frozenset[str | None]:
        return frozenset(finding.alias for finding in self.findings if finding.reason in UNDECLARED_KINDS)

    @cached_property
    def _apply_command(self) -> str:
        if self.source.cluster_resource:
            return self.source.build_command("reconcile")
        # Deploying the vendor's manifest also enables held schedules, so suggest a dry run if any is held.
        has_held_schedule = any(finding.reason == DriftKind.HELD for finding in self.findings)
        return self.source.build_command("deploy", dry_run=has_held_schedule and not self.source.file_resource)

    def _select_remediation(self, finding: Finding) -> Remediation:
        """Return the table's remediation for the reason of `finding`, unless the state of the set calls for another."""
        match finding.reason:
            case reason if reason in RUN_FAILURE_REASONS and finding.alias in self._orphan_names:
                return table.REMOVED_ENTRY_FAILURE_REMEDIATION
            case Reason.SKIPPED if self._has_completed_catch_up(finding):
                return table.REPLACED_RUN_REMEDIATION
            case Reason.FIRE_FAILED | Reason.FIRE_MISSED | Reason.SKIPPED if finding.alias in self._suspended_aliases:
                return table.SUSPENDED_RUN_REMEDIATION
            case Reason.FIRE_FAILED | Reason.FIRE_MISSED if self.source.cluster_resource and not self._read_only_reason:
                return table.CATCH_UP_REMEDIATION
            case Reason.SKIPPED if self.source.cluster_resource and not self._read_only_reason:
                return table.SKIPPED_RUN_REMEDIATION
            case DriftKind.MISSING | DriftKind.CHANGED if self._read_only_reason or self._blocking_findings:
                return table.NO_REMEDIATION
            case DriftKind.MISSING | DriftKind.CHANGED if finding.alias in self._withheld_aliases:
                return table.NO_REMEDIATION
            case DriftKind.MISSING | DriftKind.CHANGED if self.source.cluster_resource:
                return table.PENDING_CHANGE_REMEDIATION
            case DriftKind.STUCK if not finding.schedule_id:
                return table.UNNAMED_COPY_REMEDIATION
            case DriftKind.STUCK if not self._read_only_reason and self._is_creation_blocked(finding.alias):
                return table.BLOCKED_RECREATE_REMEDIATION
            case DriftKind.ORPHAN | DriftKind.UNNAMED if is_expected_orphan(finding):
                return table.NO_REMEDIATION
            case DriftKind.DUPLICATE if finding.duplicate_set and finding.alias not in self.source.manifest.aliases:
                return table.DUPLICATED_ORPHAN_REMEDIATION
            case DriftKind.DUPLICATE if finding.duplicate_set:
                return table.CROSS_SET_DUPLICATE_REMEDIATION
            case DriftKind.DUPLICATE if finding.duplicate_orphan:
                return table.ORPHAN_DUPLICATE_REMEDIATION
            case Reason.REVISION_MOVED if self._has_firing_orphan():
                return table.REVISION_MOVED_WITH_ORPHANS_REMEDIATION
        return table.REMEDIATIONS_BY_REASON.get(finding.reason, table.DEFAULT_REMEDIATION)

    def _select_advice_for_mode(self, remediation: Remediation) -> tuple[str | None, RemediationCommand | None]:
        """Return the advice and the command of `remediation` that work in the set's mode."""
        if not self._read_only_reason:
            return remediation.advice, remediation.command
        if remediation.read_only_advice:
            return remediation.read_only_advice, None
        # A reconcile checks a set in Observe mode again, but `deploy` refuses it.
        can_apply = self.source.cluster_resource and not self.source.settings.suspend
        return remediation.advice, None if remediation.command == "apply" and not can_apply else remediation.command

    def _has_entries(self) -> bool:
        """Return whether the set declares any entry. A set that was listed without its entries still counts them."""
        counts = self.source.cluster_resource.status.counts if self.source.cluster_resource else None
        return bool(self.source.manifest.aliases or (counts and counts.declared))

    def _is_creation_blocked(self, alias: str | None) -> bool:
        """Return whether a preflight check would block the creation of a schedule for the entry `alias`."""
        own_reasons = (finding.reason for finding in self.findings if finding.alias == alias)
        return bool(self._blocking_findings) or not INVALID_TARGET_REASONS.isdisjoint(own_reasons)

    @cached_property
    def _suspended_aliases(self) -> frozenset[str]:
        """The entries that the operator would refuse to run because of a pause or a hold."""
        if not (schedule_set := self.source.cluster_resource) or self._read_only_reason:
            return frozenset()
        state = schedule_set.status.sync_state
        pauses = [entry.pause for entry in schedule_set.status.pauses or ()]
        # A skipped one-time schedule stays disabled after its pause has ended, and can then be run.
        resumed_aliases = {
            finding.alias
            for finding in self.findings
            if finding.alias and finding.reason == Reason.SKIPPED
            if not any(pause.covers_alias(finding.alias) for pause in pauses)
        }
        return (state.disabled_by_pause - resumed_aliases) | state.held_names

    def _has_completed_catch_up(self, finding: Finding) -> bool:
        """Return whether status records a completed run for the due time that the Skipped `finding` names."""
        schedule_set = self.source.cluster_resource
        if not (schedule_set and finding.alias):
            return False
        summary = load_tracker_checkpoint(schedule_set.status).summaries.get(finding.alias, EMPTY_RESULT_SUMMARY)
        due_times = (attempt.due_time for attempt in summary.attempts if attempt.result is RunResult.COMPLETED)
        return any(format_rfc3339(due_time) in finding.message for due_time in due_times if due_time)

    def _has_firing_orphan(self) -> bool:
        return any(finding.reason in UNDECLARED_KINDS and finding.is_firing for finding in self.findings)

    def _build_command(self, command: RemediationCommand | None, alias: str) -> str | None:
        match command:
            case None:
                return None
            case "apply":
                return self._apply_command
            case "pause-and-resume":
                return f"{self.source.build_command('pause')} && {self.source.build_command('resume')}"
            case "catch-up":
                return self.source.build_command("catch-up", alias, yes=True)
            case subcommand:
                return self.source.build_command(subcommand, alias)

    def _classify_severity(self, finding: Finding) -> Severity:
        if finding.reason in UNAPPLIED_KINDS and not self.source.settings.is_enforce_mode:
            return Severity.NOTICE
        if finding.reason in _FAILING_REASONS or finding.is_session_full:
            return Severity.FAILING
        if finding.reason == Reason.OUTCOME_UNAVAILABLE:
            return Severity.UNKNOWN
        return Severity.NOTICE if finding.reason in _NOTICE_REASONS else Severity.MANUAL_ACTION_REQUIRED
