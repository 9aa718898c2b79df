"""Planning for one declared entry: the write that it needs, or the finding to report instead."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from scheduleset.blobhub.models import ScheduleRecord, Session
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.actions import CreateSessionAction, RejectedActions, WriteAction
from scheduleset.engine.cutover import plan_cutover
from scheduleset.engine.diff import diff_against_record, get_future_start_date, to_stored_target
from scheduleset.engine.enablement import DisabledReason, Enablement, EnablementEvaluator, is_expired
from scheduleset.engine.entry_plan import EntryPlan
from scheduleset.engine.findings import PAUSE_NOTE_FIELD, DriftKind, FieldChange, Reason
from scheduleset.engine.inheritance import SuspensionInheritance
from scheduleset.engine.job_conflicts import JobConflict, JobConflictDetector
from scheduleset.engine.job_identity import get_date_range
from scheduleset.engine.job_registry import ClaimState
from scheduleset.engine.observer import ObservedState
from scheduleset.engine.pause_planner import build_disable_candidates
from scheduleset.engine.retime_planner import plan_retime
from scheduleset.engine.session_capacity import describe_fill_date
from scheduleset.engine.state import MAX_CORRECTION_COUNT
from scheduleset.manifest.model import Schedule, to_json

_TIMING_FIELDS = frozenset({"repeat", "cron_expression", "invocation_time", "timezone", "start_date", "end_date"})
_ONE_MINUTE = timedelta(minutes=1)
_ONE_CENTURY = timedelta(days=36500)


@dataclass(frozen=True)
class EntryPlanner:
    """Builds the `EntryPlan` of each entry of one set. `planner` applies the rules that span several entries."""

    observed_state: ObservedState
    conflict_detector: JobConflictDetector
    inheritance: SuspensionInheritance
    rejected_actions: RejectedActions
    _fill_dates_by_session_id: dict[str, str] = field(default_factory=dict, init=False)

    @property
    def _evaluator(self) -> EnablementEvaluator:
        return self.conflict_detector.evaluator

    @property
    def _now(self) -> datetime:
        return self._evaluator.now

    def plan_entry(self, alias: str) -> EntryPlan:
        """Return the plan for the entry `alias`.

        An invalid entry, or one whose record cannot be parsed, gets no create or update. It still gets toggles, so that
        a mistake in the spec never prevents disabling or resuming its schedule.
        """
        records = self.conflict_detector.records_by_name.get(alias, ())
        entry = self._evaluator.entries_by_alias.get(alias)
        record = records[0] if len(records) == 1 else None
        plan = EntryPlan(alias, self._evaluator.evaluate_alias(alias, record), records)
        plan.toggle_candidates = [
            candidates for record in records if (candidates := self._build_toggle_candidates(plan, record, entry))
        ]
        if len(records) > 1:
            ids = ", ".join(sorted(record.id for record in records))
            message = f"{len(records)} schedules have this alias ({ids}); prune all but one, by id"
            plan.add_drift(DriftKind.DUPLICATE, message)
            return plan

        if record and record.parse_error:
            message = f"its schedule {record.id} cannot be read ({record.parse_error})"
            plan.add_drift(DriftKind.STUCK, message)
        elif entry and DisabledReason.EXPIRED in plan.enablement.disabled_reasons:
            self._plan_expired_entry(plan, entry, record)
        elif entry and record:
            self._plan_existing_entry(plan, entry, record)
        elif entry:
            self._plan_missing_entry(plan, entry)
        if entry:
            plan_cutover(plan, entry, self.conflict_detector)
        return plan

    def _build_toggle_candidates(
        self, plan: EntryPlan, record: ScheduleRecord, entry: Schedule | None
    ) -> Sequence[WriteAction]:
        """Build the alternative writes that disable `record`, resume it, or update only its pause note."""
        evaluator, enablement = self._evaluator, plan.enablement
        is_running_as_desired = enablement.is_enabled and record.is_active and not record.note
        if record.is_completed or is_running_as_desired:
            return ()
        if record.is_active and not enablement.is_enabled and self._must_disable(enablement, record, entry):
            return build_disable_candidates(evaluator, enablement, record)

        ignored_fields = evaluator.state.get_ignored_fields(record.name, self._now)
        needs_enabling = enablement.is_enabled and not record.schedule.enabled
        if needs_enabling and ("enabled" in ignored_fields or not self._can_resume(record, entry)):
            return ()
        if len(plan.records) > 1:
            # Resuming the copies of a duplicated alias would run the job twice.
            return ()
        description = entry.description if entry else record.schedule.description
        if PAUSE_NOTE_FIELD in ignored_fields:
            note = record.note
        else:
            note = evaluator.build_pause_note(enablement, record, description)
        enabled = record.schedule.enabled or needs_enabling
        write = WriteAction.build_toggle(record, enabled=enabled, note=note, description=description)
        return [write] if write.changed_fields else ()

    def _must_disable(self, enablement: Enablement, record: ScheduleRecord, entry: Schedule | None) -> bool:
        """Return whether `record`, which `enablement` says should not run, needs a write to disable it.

        An entry that has only expired is left for BlobHub to complete, unless the stored schedule could still fire.
        Even then its last fire gets its full minute first.
        """
        if enablement.disabled_reasons != (DisabledReason.EXPIRED,) or entry is None:
            return True
        # BlobHub may ignore the start and end dates of a one-time schedule.
        current = replace(record.schedule, start=None, end=None) if record.schedule.invocation_time else record.schedule
        return is_expired(entry, self._now - _ONE_MINUTE) and not is_expired(current, self._now)

    def _can_resume(self, record: ScheduleRecord, entry: Schedule | None) -> bool:
        """Return whether `record` was disabled temporarily and can be enabled again with the job that it has now.

        A resume is sent even while preconditions block other writes, so it makes its own checks for a duplicate.
        """
        detector, state = self.conflict_detector, self._evaluator.state
        if record.name not in state.disabled_by_pause or not self._evaluator.policy.can_enable:
            return False
        if record.parse_error:
            # There is no job to compare, and the schedule was running before the pause.
            return True
        if self.observed_state.resolution_failure and (
            detector.has_live_orphans or not detector.get_verified_fingerprints(record.schedule)
        ):
            # With a target unresolved, an enabled orphan or another set may run the same job undetected.
            return False
        if entry and self._is_in_cutover(entry):
            return False
        if is_expired(record.schedule, self._now) or detector.is_job_reassigned(record):
            return False
        is_job_in_use = detector.is_job_run_by_other_entry(record)
        return not (is_job_in_use or detector.find_conflict(record.schedule, is_resuming=True))

    def _is_in_cutover(self, entry: Schedule) -> bool:
        """Return whether `entry` is taking over from another schedule, so that the cutover decides when it starts."""
        if entry.alias in self._evaluator.state.cutover_times:
            return True
        return any(orphan.is_active for orphan in self.conflict_detector.get_replaced_orphans(entry))

    def _plan_expired_entry(self, plan: EntryPlan, entry: Schedule, record: ScheduleRecord | None) -> None:
        """Report `entry`, which has no future fire time. It is never sent: BlobHub may reject it, or fire at once."""
        if record is None:
            plan.add_problem(Reason.EXPIRED, "has no fire time left, so it is not created; the entry can be removed")
        elif record.is_active and self._must_disable(plan.enablement, record, entry):
            plan.add_drift(
                DriftKind.CHANGED, "has no fire time left, but is still enabled", (FieldChange("enabled", True, False),)
            )
        elif not record.schedule.enabled and not record.is_completed:
            was_due_once = entry.enabled and entry.invocation_time is not None
            has_same_time = record.schedule.invocation_time == entry.invocation_time
            if was_due_once and has_same_time and (due_time := entry.get_next_fire_time(self._now - _ONE_CENTURY)):
                message = f"was disabled when its only run was due, at {format_rfc3339(due_time)}, and stays disabled"
                plan.add_problem(Reason.SKIPPED, message)
            else:
                plan.add_problem(Reason.EXPIRED, "has no fire time left, so it is disabled; the entry can be removed")

    def _plan_missing_entry(self, plan: EntryPlan, entry: Schedule) -> None:
        """Plan the creation of a schedule for `entry`."""
        if "alias" in self._evaluator.state.get_ignored_fields(entry.alias, self._now):
            # Every further attempt would add another schedule with no alias.
            plan.add_drift(DriftKind.STUCK, "BlobHub created the schedule without its alias; prune that copy by id")
            return
        desired = _build_desired_schedule(entry, plan.enablement)
        if entry.start:
            # BlobHub may reject a start date in the past, which has no effect anyway.
            desired = replace(desired, start=get_future_start_date(entry.start, self._now))
        desired = plan_retime(plan, desired, self.conflict_detector, self.observed_state.last_fire_times)
        self._check_target(plan, desired)
        self._propose_write(plan, desired, None, ())

    def _plan_existing_entry(self, plan: EntryPlan, entry: Schedule, record: ScheduleRecord) -> None:
        """Plan the update that makes `record` match `entry`, or report what else is wrong with it."""
        desired = _build_desired_schedule(entry, plan.enablement)
        desired = plan_retime(plan, desired, self.conflict_detector, self.observed_state.last_fire_times)
        changes = diff_against_record(desired, record, self.observed_state.target_resolutions, self._now)
        if record.is_completed:
            if changes:
                message = "has completed, and BlobHub cannot change it; use a new alias"
                plan.add_drift(DriftKind.STUCK, message, changes)
            return
        self._check_target(plan, desired)
        if plan.enablement.disabled_reasons == (DisabledReason.HELD,) and not record.is_active:
            message = "was disabled in BlobHub and stays disabled until a person enables it or ends the hold"
            plan.add_drift(DriftKind.HELD, message, (FieldChange("enabled", False, True),))

        writable_changes = self._report_and_exclude_stuck_changes(plan, changes) if changes else ()
        if writable_changes:
            self._propose_write(plan, desired, record, writable_changes)
        elif plan.missing_session:
            message = f"its session {to_json(plan.missing_session.alias)} does not exist, so its runs would fail"
            plan.add_drift(DriftKind.MISSING, message)
        elif record.is_active and (conflict := self.conflict_detector.find_active_duplicate(entry)):
            other_owner = conflict.orphan.name if conflict.orphan else f"the ScheduleSet {conflict.other_set_name}"
            message = f"runs twice, because {other_owner} runs the same job; disable one of the two"
            plan.add_drift(DriftKind.DUPLICATE, message, conflict=conflict)

    def _report_and_exclude_stuck_changes(
        self, plan: EntryPlan, changes: tuple[FieldChange, ...]
    ) -> tuple[FieldChange, ...]:
        """Report the `changes` that BlobHub cannot store as `Stuck`, and return the others."""
        cleared_dates = tuple(change for change in changes if change.name.endswith("_date") and change.new is None)
        ignored_fields = self._evaluator.state.get_ignored_fields(plan.alias, self._now)
        ignored_changes = tuple(
            change for change in changes if change.name in ignored_fields and change not in cleared_dates
        )
        if cleared_dates:
            field_names = _format_field_names(cleared_dates)
            message = f"BlobHub cannot clear {field_names}; declare a date again"
            plan.add_drift(DriftKind.STUCK, message, cleared_dates)
        if ignored_changes:
            field_names = _format_field_names(ignored_changes)
            message = f"BlobHub accepted a change to {field_names} and did not store it"
            plan.add_drift(DriftKind.STUCK, message, ignored_changes)
        return tuple(change for change in changes if change not in cleared_dates + ignored_changes)

    def _check_target(self, plan: EntryPlan, desired: Schedule) -> None:
        """Record in `plan` the missing session, the failure and the warnings of the target of `desired`."""
        resolution = self.observed_state.get_target_resolution(desired.target)
        failure = resolution.failure
        if resolution.target_revision and resolution.is_session_missing:
            plan.missing_session = CreateSessionAction(resolution.target_revision.revision.id, desired.target.session)
            failure = failure or self.rejected_actions.get(plan.missing_session)
        plan.target_problem = replace(failure, alias=desired.alias) if failure else None
        for warning in resolution.warnings:
            if warning.reason is not Reason.SESSION_NEARLY_FULL:
                plan.problems.append(replace(warning, alias=desired.alias))
            # A disabled schedule adds no executions to its session.
            elif desired.enabled and resolution.session:
                fill_date = self._describe_fill_date(resolution.session, resolution.free_execution_count)
                message = f"{warning.message}; {fill_date}"
                plan.problems.append(replace(warning, message=message, alias=desired.alias))

    def _describe_fill_date(self, session: Session, free_count: int) -> str:
        """Describe when the enabled entries that run in `session` fill it. It is computed once for each session."""
        if session.id not in self._fill_dates_by_session_id:
            entries = (
                entry
                for entry in self._evaluator.manifest.schedules
                if entry.enabled and self.observed_state.get_target_resolution(entry.target).session == session
            )
            self._fill_dates_by_session_id[session.id] = describe_fill_date(entries, free_count, self._now)
        return self._fill_dates_by_session_id[session.id]

    def _propose_write(
        self, plan: EntryPlan, desired: Schedule, record: ScheduleRecord | None, changes: tuple[FieldChange, ...]
    ) -> None:
        """Set `plan.write` to create `desired` or to apply `changes` to `record`, unless a rule forbids that.

        The write is withheld if it would duplicate a job, if another writer keeps reverting it, or if it would start a
        job while the pauses are unknown.
        """
        evaluator, alias = self._evaluator, desired.alias
        has_job = (
            record is not None
            and self.conflict_detector.has_same_job(record, desired)
            and get_date_range(record.schedule) == get_date_range(desired)
        )
        is_running_job = has_job and record is not None and record.is_active
        plan.is_starting_job = desired.enabled and not is_running_job

        # A schedule that is created paused or held would later resume with fewer checks, so it is checked now.
        is_creating_enabled_entry = record is None and evaluator.enabled_by_alias[alias]
        if plan.is_starting_job or is_creating_enabled_entry:
            is_resuming = has_job and alias in evaluator.state.disabled_by_pause
            if conflict := self.conflict_detector.find_conflict(desired, is_resuming=is_resuming):
                _defer_for_conflict(plan, conflict, changes)
                return

        # Contention never stops a toggle or the creation of a disabled schedule.
        is_toggle_sufficient = _is_toggle_sufficient(plan, changes)
        is_subject_to_contention = not is_toggle_sufficient and (record is not None or desired.enabled)
        if is_subject_to_contention and evaluator.state.is_contended(alias, self._now):
            message = (
                f"was changed back after {MAX_CORRECTION_COUNT} corrections within an hour; "
                "stop the other writer, then request a reconcile"
            )
            plan.add_drift(DriftKind.CONTENDED, message, changes)
            plan.is_deferred = True
            return

        if record:
            plan.add_drift(DriftKind.CHANGED, f"differs in {_format_field_names(changes)}", changes)
        else:
            plan.add_drift(DriftKind.MISSING, "does not exist in BlobHub", changes)
        if plan.is_starting_job and not evaluator.policy.can_enable:
            plan.add_problem(Reason.PAUSE_UNKNOWN, "is not enabled until the list of pauses can be read")
            plan.is_deferred = True
        elif not is_toggle_sufficient:
            plan.write = self._build_write(plan, desired, record, changes)
            plan.is_deferred = self.inheritance.must_wait_for_successor(alias)

    def _build_write(
        self, plan: EntryPlan, desired: Schedule, record: ScheduleRecord | None, changes: tuple[FieldChange, ...]
    ) -> WriteAction:
        """Build the write that creates `desired`, or that applies `changes` and the right pause note to `record`."""
        evaluator, alias = self._evaluator, desired.alias
        note = evaluator.build_pause_note(plan.enablement, record, desired.description)
        is_note_writable = PAUSE_NOTE_FIELD not in evaluator.state.get_ignored_fields(alias, self._now)
        if record and record.note != note and is_note_writable:
            changes = (*changes, FieldChange.from_pause_notes(record.note, note))
        is_timing_changed = any(change.name in _TIMING_FIELDS for change in changes)
        stored_target = to_stored_target(desired.target, self.observed_state.get_target_resolution(desired.target))
        return WriteAction(
            alias=alias,
            schedule_id=record.id if record else None,
            changed_fields=frozenset(change.name for change in changes),
            schedule=replace(desired, target=stored_target),
            changes=changes,
            is_drift_correction=alias not in evaluator.state.pending_aliases,
            note=note,
            is_temporary=evaluator.enabled_by_alias[alias],
            retime=plan.retime,
            retimed_schedule=record.schedule if record and is_timing_changed else None,
        )


def _build_desired_schedule(entry: Schedule, enablement: Enablement) -> Schedule:
    """Return `entry` with `enabled` set from `enablement`, copying it only if that changes it."""
    return entry if enablement.is_enabled == entry.enabled else replace(entry, enabled=enablement.is_enabled)


def _is_toggle_sufficient(plan: EntryPlan, changes: tuple[FieldChange, ...]) -> bool:
    """Return whether `enabled` is the only one of `changes`, and a toggle in `plan` already changes it."""
    if not plan.toggle_candidates or [change.name for change in changes] != ["enabled"]:
        return False
    preferred_toggle = plan.toggle_candidates[0][0]
    return "enabled" in preferred_toggle.changed_fields


def _defer_for_conflict(plan: EntryPlan, conflict: JobConflict, changes: tuple[FieldChange, ...]) -> None:
    """Report `conflict` in `plan`, and withhold the entry's write and the creation of its session."""
    if conflict.claim_state is ClaimState.UNREAD:
        # This conflict may end once the other set has been read, so it needs no manual action.
        kind = DriftKind.CHANGED if plan.records else DriftKind.MISSING
    else:
        kind = DriftKind.DUPLICATE
    plan.add_drift(kind, str(conflict), changes, conflict)
    plan.missing_session = None
    plan.is_starting_job = False
    plan.is_deferred = True


def _format_field_names(changes: tuple[FieldChange, ...]) -> str:
    return ", ".join(change.name for change in changes)
