"""The diagnostics of a change that a reviewer must not miss.

A diagnostic's remediation is one line to paste: a command, or as `advice` a YAML field or a flag. The message leads
into that line.
"""

from collections.abc import Container, Iterator
from datetime import UTC, datetime

from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.enablement import DisabledReason, Enablement
from scheduleset.engine.findings import MANUAL_ACTION_KINDS, UNAPPLIED_KINDS, UNDECLARED_KINDS, Drift, DriftKind, Reason
from scheduleset.engine.pauses import Pause
from scheduleset.manifest.model import to_json
from scheduleset.service.change_report import ChangeReport
from scheduleset.service.findings import is_expected_orphan
from scheduleset.service.formatting import format_truncated_list
from scheduleset.service.remediation import Diagnostic
from scheduleset.service.source import SetSource
lazy from scheduleset.service.change_review import SetReview

_READ_ONLY_REASON = "ReadOnly"
_SET_DELETED_REASON = "SetDeleted"
_FIRES_TWICE_REASON = "FiresTwice"
_SHARED_TARGET_REASON = "SharedTarget"
_RETIMED_REASON = "Retimed"
_DISABLE_ENTRY_YAML = "enabled: false"

REMARK_REASONS: frozenset[str] = frozenset(
    {
        *MANUAL_ACTION_KINDS,
        DriftKind.ORPHAN,
        DriftKind.UNNAMED,
        DriftKind.DEFERRED,
        DisabledReason.PAUSED,
        DisabledReason.HELD,
        Reason.CONFLICT,
        Reason.POLICY_VIOLATION,
        Reason.QUOTA_EXCEEDED,
        Reason.REVISION_MOVED,
        Reason.REVISION_NOT_WRITABLE,
        Reason.SAME_JOB,
        _FIRES_TWICE_REASON,
        _READ_ONLY_REASON,
        _RETIMED_REASON,
        _SET_DELETED_REASON,
        _SHARED_TARGET_REASON,
    }
)
"""The reasons that `--fail-on` accepts. Scripts depend on them, so none may be renamed."""


def diagnose_deployment(report: ChangeReport) -> list[Diagnostic]:
    """Return the diagnostics of `deploy`, which reports blocking problems as errors instead."""
    return [
        *diagnose_blockers(report),
        *_diagnose_paused_or_held_entries(report),
        *_diagnose_retimes(report, is_deploy=True),
    ]


def diagnose_comparison(report: ChangeReport) -> list[Diagnostic]:
    """Return the diagnostics of `diff`."""
    return [
        *_diagnose_blocking_problems(report),
        *_diagnose_shared_targets(report),
        *diagnose_blockers(report),
        *_diagnose_paused_or_held_entries(report),
        *_diagnose_retimes(report, is_deploy=not report.source.is_resource),
        *(() if report.source.is_backup else _diagnose_active_orphans(report)),
    ]


def diagnose_preview(report: ChangeReport) -> list[Diagnostic]:
    """Return the diagnostics of `preview` without a baseline."""
    return [
        *_diagnose_blocking_problems(report, Reason.POLICY_VIOLATION),
        *_diagnose_shared_targets(report),
        *diagnose_blockers(report),
    ]


def diagnose_review(review: SetReview) -> Iterator[Diagnostic]:
    """Yield the diagnostics of `preview --against`."""
    old, new, report = review.old, review.new, review.report
    active_names = [record.name for record in report.initial_records if record.is_active]
    if new is None:
        yield _diagnose_deleted_set(active_names)
        return
    if old and active_names and old.schedule_set.manifest.scheduler != new.schedule_set.manifest.scheduler:
        message = "the blob or revision changed; the schedules in the old revision would keep firing"
        if new.is_resource:
            message += ", so the set stalls as RevisionMoved until it is paused and resumed"
        yield Diagnostic(Reason.REVISION_MOVED, message)
    yield from _diagnose_blocking_problems(report, Reason.POLICY_VIOLATION)
    if review.change_count:
        # An intended shared target would otherwise be reported in every pull request.
        yield from _diagnose_shared_targets(report)
    yield from diagnose_blockers(report)
    yield from _diagnose_paused_or_held_entries(report, {change.alias for change in review.entry_changes})
    yield from _diagnose_retimes(report, is_deploy=not new.is_resource)
    yield from _diagnose_active_orphans(report)


def diagnose_blockers(report: ChangeReport) -> Iterator[Diagnostic]:
    """Yield a diagnostic for everything in `report` that will not be applied, or that will run twice."""
    if report.conflicting_set_name:
        message = f"Conflict: {report.conflicting_set_name} enforces the same revision, so this set is not applied"
        yield Diagnostic(Reason.CONFLICT, message)
    elif report.read_only_reason and any(drift.kind in UNAPPLIED_KINDS for drift in report.remaining_drift):
        yield Diagnostic(_READ_ONLY_REASON, f"nothing is applied, because {report.read_only_reason}")
    for alias, predecessor in report.predecessors.items():
        if predecessor.is_active_in_deleted_set:
            message = (
                f"FIRES TWICE: {predecessor.name} keeps firing after the set {predecessor.other_set_name} is deleted; "
                "first disable it in that set with"
            )
            yield Diagnostic(_FIRES_TWICE_REASON, message, _DISABLE_ENTRY_YAML, alias=alias)
    for drift in report.blocked_drift:
        yield _diagnose_blocked_drift(report, drift)
    for problem in report.remaining_problems:
        if problem.reason is Reason.SAME_JOB:
            yield Diagnostic(problem.reason, problem.message, alias=problem.alias)


def format_pause_reference(pause: Pause) -> str:
    """Format the name and reason of `pause` as a noun phrase."""
    name = f"the pause {pause.name}" if pause.source else "the pause annotation"
    return f"{name} ({pause.reason})" if pause.reason else name


def _diagnose_blocking_problems(report: ChangeReport, reason: Reason | None = None) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each problem that blocks the writes of `report`, limited to `reason` if it is given."""
    for problem in report.blocking_problems:
        if reason in (None, problem.reason):
            yield Diagnostic(problem.reason, f"{problem.reason}: {problem.message}", alias=problem.alias)


def _diagnose_shared_targets(report: ChangeReport) -> Iterator[Diagnostic]:
    for entry, other_set_name in report.shared_targets:
        target = entry.target
        message = (
            f"{_SHARED_TARGET_REASON}: runs the workflow {to_json(target.workflow)} in the session "
            f"{to_json(target.session)} of {target.target_revision.qualified_name}, as {other_set_name} does in "
            "another namespace; if the two are separate environments, change target.blob in the one that is a copy"
        )
        yield Diagnostic(_SHARED_TARGET_REASON, message, alias=entry.alias)


def _diagnose_retimes(report: ChangeReport, *, is_deploy: bool) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each new timing that, applied now, runs a job twice today or not at all.

    With `is_deploy`, the change is applied by `deploy`, which cannot defer it as the operator does.
    """
    yield from (
        Diagnostic(drift.kind, f"Deferred: {drift.message}", alias=drift.alias) for drift in report.deferred_drift
    )
    for alias, retime in {write.alias: write.retime for write in report.writes if write.retime}.items():
        effect = retime.describe_effect()
        if is_deploy:
            message = f"deploy applies the new timing at once, so the job will {effect}"
            yield Diagnostic(_RETIMED_REASON, message, alias=alias)
        elif report.source.settings.retime_policy == "Immediate":
            message = f"retimePolicy is Immediate, so if the new timing is applied now, the job will {effect}"
            yield Diagnostic(_RETIMED_REASON, message, alias=alias)
        else:
            message = (
                f"Deferred: the operator keeps the old timing until {format_rfc3339(retime.safe_at)}; "
                f"with the new timing the job would {effect}"
            )
            yield Diagnostic(DriftKind.DEFERRED, message, alias=alias)


def _diagnose_deleted_set(active_names: list[str]) -> Diagnostic:
    if not active_names:
        return Diagnostic(_SET_DELETED_REASON, "the set is deleted")
    message = (
        f"the set is deleted, and its enabled schedules keep firing: {format_truncated_list(active_names)}; "
        "to stop them, first disable each entry with"
    )
    return Diagnostic(_SET_DELETED_REASON, message, _DISABLE_ENTRY_YAML)


def _diagnose_blocked_drift(report: ChangeReport, drift: Drift) -> Diagnostic:
    """Return the diagnostic for `drift`, which only a manual action can resolve."""
    has_pending_write = not drift.is_running_duplicate
    if drift.duplicate_orphan and has_pending_write:
        return _diagnose_probable_rename(report.source, drift, drift.duplicate_orphan)
    predecessor = report.predecessors.get(drift.name)
    if drift.duplicate_set and has_pending_write and not (predecessor and predecessor.is_disabled):
        old_entry = predecessor.name if predecessor and predecessor.other_set_name else "the entry"
        message = (
            f"Duplicate: the entry is not enabled while {drift.duplicate_set} has the same job; if this set is "
            "for another environment, change the entry's target; to move the "
            f"job here, disable {old_entry} in that set with"
        )
        return Diagnostic(drift.kind, message, _DISABLE_ENTRY_YAML, alias=drift.alias)
    # A deleted schedule is created again only if the set's changes are applied.
    if drift.kind is DriftKind.STUCK and drift.id and not report.read_only_reason:
        command = report.source.build_command("prune", drift.name)
        return Diagnostic(
            drift.kind,
            f"Stuck: {drift.message}; to have it created again, delete it with",
            command=command,
            alias=drift.alias,
        )
    return Diagnostic(drift.kind, f"{drift.kind}: {drift.message}".replace("`", ""), alias=drift.alias)


def _diagnose_probable_rename(source: SetSource, drift: Drift, orphan_name: str) -> Diagnostic:
    """Return the diagnostic for an entry that waits because the orphan `orphan_name` has a similar or the same job."""
    if drift.is_only_similar and not source.is_resource:
        cause = (
            f"looks like a rename: the operator waits for {orphan_name} to be disabled, "
            "but a deploy of this manifest runs both schedules"
        )
    else:
        action = "changed" if drift.id else "created"
        cause = f"Duplicate: looks like a rename: the entry is not {action} while {orphan_name} is enabled"
        if drift.is_only_similar:
            cause += f"; to run both, list {orphan_name} under acknowledgedOrphans"
    # Without quotes, YAML could parse the alias as a number or a date.
    yaml_value = orphan_name if orphan_name[0].isalpha() else f'"{orphan_name}"'
    message = f"{cause}; to replace {orphan_name}, add to this entry"
    return Diagnostic(drift.kind, message, f"replaces: {yaml_value}", alias=drift.alias)


def _diagnose_active_orphans(report: ChangeReport) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each unexpected orphan that fires, unless it is already reported as a probable rename."""
    blocking_orphans = {drift.duplicate_orphan for drift in report.remaining_drift}
    for drift in report.remaining_drift:
        is_active_orphan = drift.kind in UNDECLARED_KINDS and drift.is_firing and not is_expected_orphan(drift)
        if not is_active_orphan or drift.name in blocking_orphans:
            continue
        cause = "is not declared, and keeps firing"
        if drift.alias and report.source.file_resource and report.source.settings.removal_policy == "Disable":
            message = f"{cause} unless the set has declared it before, in which case the operator disables it"
            yield Diagnostic(drift.kind, message, alias=drift.name)
        elif drift.alias:
            message = f"{cause}; to stop it, prune it, or declare it with"
            yield Diagnostic(drift.kind, message, _DISABLE_ENTRY_YAML, alias=drift.name)
        else:
            yield Diagnostic(drift.kind, f"{cause}; to stop it, prune it", alias=drift.name)


def _diagnose_paused_or_held_entries(
    report: ChangeReport, aliases: Container[str] | None = None
) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each entry that a pause or a hold keeps disabled, limited to `aliases` if given."""
    created_aliases = {write.alias for write in report.writes if write.schedule_id is None}
    for alias, enablement in report.paused_or_held_entries.items():
        if aliases is None or alias in aliases:
            yield _diagnose_paused_or_held_entry(report.source, alias, enablement, is_new=alias in created_aliases)


def _diagnose_paused_or_held_entry(
    source: SetSource, alias: str, enablement: Enablement, *, is_new: bool
) -> Diagnostic:
    if enablement.active_pauses:
        message = f"stays disabled because of {format_pause_reference(enablement.active_pauses[0].pause)}"
        return Diagnostic(DisabledReason.PAUSED, message, alias=alias)

    flag_lead_in, flag = "deploy enables it only with", f"--switch-on {alias}"
    if note := enablement.foreign_note:
        if note.is_active(datetime.now(UTC)):
            message = f"is {note}; the schedule stays disabled until that pause ends"
        else:
            message = f"is {note}; that pause has ended, so the operator enables the schedule"
        if source.file_path:
            return Diagnostic(DisabledReason.PAUSED, f"{message}; {flag_lead_in}", flag, alias=alias)
        return Diagnostic(DisabledReason.PAUSED, message, alias=alias)

    if not source.file_path and source.schedule_set.read_only_reason:
        return Diagnostic(
            DisabledReason.HELD, "is disabled in BlobHub (Held), and can be enabled only there", alias=alias
        )
    if not source.file_path:
        command = source.build_command("resume", alias=alias, held=True)
        return Diagnostic(
            DisabledReason.HELD, "is disabled in BlobHub (Held); to enable it, run", command=command, alias=alias
        )
    # Only status records whether a user or the operator disabled a schedule, and a file has no status.
    outcomes = (
        "if it was disabled manually (Held), it stays disabled; "
        "if an earlier enabled: false disabled it, the operator enables it"
    )
    state = (
        "is created disabled, because the schedule that had its job is disabled" if is_new else "is disabled in BlobHub"
    )
    return Diagnostic(DisabledReason.HELD, f"{state}: {outcomes}; {flag_lead_in}", flag, alias=alias)
