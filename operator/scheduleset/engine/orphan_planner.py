"""Planning for the schedules that the spec does not declare.

An orphan is written to only to pause it, to end that pause, or to retire it under `removalPolicy: Disable`. `cutover`
disables one that an entry replaces.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.actions import Action, CreateSessionAction, RejectedActions, WriteAction
from scheduleset.engine.enablement import (
    EnablementEvaluator,
    is_expired,
)
from scheduleset.engine.findings import Drift, DriftKind
from scheduleset.engine.job_conflicts import JobConflictDetector
from scheduleset.engine.job_registry import ClaimState
from scheduleset.engine.pause_planner import build_pause_candidates, select_unrejected_writes
from scheduleset.engine.state import SyncState
from scheduleset.engine.successors import build_successor_map, get_declared_successor
from scheduleset.manifest.model import is_id


def find_orphan_drift(evaluator: EnablementEvaluator, records: Iterable[ScheduleRecord]) -> list[Drift]:
    """Return drift for each of `records` that the manifest of `evaluator` does not declare."""
    orphans = [record for record in records if record.schedule.alias not in evaluator.enabled_by_alias]
    explicit_successors = build_successor_map(evaluator.manifest.schedules) if orphans else {}
    return [
        _build_orphan_drift(
            evaluator, orphan, is_named_in_replaces=bool(get_declared_successor(orphan, explicit_successors))
        )
        for orphan in orphans
    ]


def _build_orphan_drift(evaluator: EnablementEvaluator, record: ScheduleRecord, *, is_named_in_replaces: bool) -> Drift:
    successor = get_declared_successor(record, evaluator.declared_successors)
    is_paused = not record.is_active and record.name in evaluator.state.paused_orphans
    if record.is_active:
        activity = f"is still firing until {successor} replaces it" if successor else "is still firing"
    else:
        activity = "has completed" if record.is_completed else "is paused" if is_paused else "is disabled"

    kind, message = (DriftKind.ORPHAN, "is not declared") if record.alias else (DriftKind.UNNAMED, "has no alias")
    if record.parse_error:
        message += f", its schedule {record.id} cannot be read ({record.parse_error})"
    if not record.is_active and not is_paused:
        if _should_retire(evaluator, record) and not is_named_in_replaces:
            kind, message = DriftKind.RETIRED, "was removed from the spec"
        elif successor:
            kind, message = DriftKind.REPLACED, f"is replaced by {successor}"
    drift = Drift.from_record(kind, record.alias, record, f"{message}, and {activity}")
    return replace(drift, is_acknowledged=evaluator.policy.is_orphan_acknowledged(record), replaced_by=successor)


def _should_retire(evaluator: EnablementEvaluator, orphan: ScheduleRecord) -> bool:
    """Return whether `removalPolicy: Disable` applies to `orphan`. An acknowledged orphan is meant to keep running."""
    is_removed = evaluator.policy.should_retire_removed and evaluator.is_removed_entry(orphan.name)
    return is_removed and not evaluator.policy.is_orphan_acknowledged(orphan)


def add_orphan_writes(
    entry_actions: Sequence[Action],
    detector: JobConflictDetector,
    rejected_actions: RejectedActions,
    *,
    is_retirement_blocked: bool,
    are_targets_resolved: bool,
) -> tuple[Action, ...]:
    """Return `entry_actions` together with this round's writes to orphans.

    An orphan is resumed only in a round with no other action, so that no concurrent write can start the same job.
    """
    if not detector.orphans:
        return tuple(entry_actions)
    evaluator = detector.evaluator
    is_creating_session = any(isinstance(action, CreateSessionAction) for action in entry_actions)
    can_retire = not (is_retirement_blocked or is_creating_session)
    written_ids = {action.schedule_id for action in entry_actions if isinstance(action, WriteAction)}
    disable_candidates = (
        (can_retire and _build_retire_candidates(evaluator, orphan)) or build_pause_candidates(evaluator, orphan)
        for orphan in detector.orphans
        if orphan.is_active and orphan.id not in written_ids
    )
    actions = (*select_unrejected_writes(disable_candidates, rejected_actions), *entry_actions)
    if actions or not are_targets_resolved:
        return actions
    return tuple(write for write in _iter_paused_orphan_writes(detector) if write not in rejected_actions)


def _build_retire_candidates(evaluator: EnablementEvaluator, orphan: ScheduleRecord) -> list[WriteAction]:
    """Build the write that retires `orphan`, unless the policy keeps it or a cutover decides when it is disabled."""
    has_successor = get_declared_successor(orphan, evaluator.declared_successors) is not None
    is_write_ignored = "enabled" in evaluator.state.get_ignored_fields(orphan.name, evaluator.now)
    if has_successor or is_write_ignored or not _should_retire(evaluator, orphan):
        return []
    return [replace(WriteAction.build_toggle(orphan, enabled=False, note=orphan.note), is_orphan=True)]


def _iter_paused_orphan_writes(detector: JobConflictDetector) -> Iterator[WriteAction]:
    """Yield a write for each paused orphan whose pause has ended, or whose note no longer describes its pause."""
    evaluator = detector.evaluator
    for orphan in detector.orphans:
        if orphan.name not in evaluator.state.paused_orphans:
            continue
        enablement = evaluator.evaluate_alias(orphan.name, orphan)
        successor = get_declared_successor(orphan, evaluator.declared_successors)
        is_successor_paused = successor is not None and bool(evaluator.evaluate_alias(successor).active_pauses)
        if enablement.is_enabled and evaluator.policy.can_enable and not is_successor_paused:
            write = WriteAction.build_toggle(orphan, enabled=True, note=None)
        elif enablement.active_pauses:
            note = evaluator.build_pause_note(enablement, orphan, orphan.schedule.description)
            write = WriteAction.build_toggle(orphan, enabled=False, note=note)
        else:
            continue
        if write.changed_fields - evaluator.state.get_ignored_fields(orphan.name, evaluator.now):
            yield replace(write, is_orphan=True)


def build_orphan_state(detector: JobConflictDetector) -> SyncState:
    """Return the evaluator's state with its renames and its paused orphans updated.

    An orphan that stays disabled after its pause leaves `disabled_by_pause`. Declaring it again is then an edit that
    must pass the preconditions, and not the end of a pause.
    """
    state, paused_orphans = detector.evaluator.state, _find_resumable_orphans(detector)
    unpaused_names = (
        orphan.name
        for orphan in (detector.orphans if state.disabled_by_pause else ())
        if orphan.name in state.disabled_by_pause and orphan.name not in paused_orphans
        if not detector.evaluator.evaluate_alias(orphan.name, orphan).active_pauses
    )
    return replace(
        state,
        former_aliases=_find_former_aliases(detector),
        paused_orphans=paused_orphans,
        disabled_by_pause=state.disabled_by_pause.difference(unpaused_names),
    )


def iter_paused_predecessor_names(detector: JobConflictDetector) -> Iterator[str]:
    """Yield each paused orphan that still has its job, because the entry that replaces it has not been created.

    While a precondition blocks that entry, the end of the pause must enable the orphan, or the job would not run.
    """
    for orphan in detector.orphans:
        was_paused_by_set = orphan.name in detector.evaluator.state.disabled_by_pause
        if was_paused_by_set and detector.is_paused(orphan) and _is_awaiting_successor(detector, orphan):
            yield orphan.name


def _is_awaiting_successor(detector: JobConflictDetector, orphan: ScheduleRecord) -> bool:
    """Return whether an enabled entry that has no schedule yet replaces `orphan`."""
    evaluator = detector.evaluator
    successor = get_declared_successor(orphan, evaluator.declared_successors)
    return successor is not None and evaluator.enabled_by_alias[successor] and successor not in detector.records_by_name


def _find_resumable_orphans(detector: JobConflictDetector) -> frozenset[str]:
    """Return the names in `state.paused_orphans` that are still to be enabled when their pause ends.

    An orphan that is omitted once stays disabled. Otherwise it could restart its job much later, for example when a
    person disables the schedule that took the job over.
    """
    evaluator, state = detector.evaluator, detector.evaluator.state
    resumable_names: set[str] = set()
    for orphan in detector.orphans if state.paused_orphans else ():
        is_still_paused = orphan.name in state.paused_orphans and not orphan.schedule.enabled and orphan.note
        is_retired = _should_retire(evaluator, orphan) and not _is_awaiting_successor(detector, orphan)
        if not is_still_paused or orphan.name in state.held_names or is_retired:
            continue
        has_fire_left = not orphan.is_completed and (
            orphan.parse_error or not is_expired(orphan.schedule, evaluator.now)
        )
        if has_fire_left and not _is_job_taken_over(detector, orphan, resumable_names):
            resumable_names.add(orphan.name)
    return frozenset(resumable_names)


def _is_job_taken_over(detector: JobConflictDetector, orphan: ScheduleRecord, resumable_names: set[str]) -> bool:
    """Return whether another schedule has the job of the paused `orphan`: enabled, paused or disabled in the spec."""
    evaluator, state = detector.evaluator, detector.evaluator.state
    successor = get_declared_successor(orphan, evaluator.declared_successors)
    if successor and not evaluator.enabled_by_alias[successor]:
        return True
    # A held successor beside an orphan that was running means that a person has reverted the rename.
    if successor in detector.records_by_name and successor not in state.held_names:
        return True
    if len(detector.records_by_name[orphan.name]) > 1:
        return True
    if orphan.parse_error:
        return False
    for record in detector.record_job_index.find_all(orphan.schedule):
        is_paused_entry = record.name in evaluator.enabled_by_alias and record.name in state.disabled_by_pause
        if record.is_active or is_paused_entry or record.name in resumable_names:
            return True
    return ClaimState.LIVE in detector.find_conflicting_sets(orphan.schedule)


def _find_former_aliases(detector: JobConflictDetector) -> dict[str, str]:
    """Return the next value of `SyncState.former_aliases`.

    A rename is recorded from `replaces`. Under `removalPolicy: Disable` it is also inferred for a new entry that is
    similar to a removed one, so that the two change over outside the minute of a fire.
    """
    evaluator, listed_names = detector.evaluator, detector.records_by_name
    declared_aliases = evaluator.enabled_by_alias
    former_aliases = {}
    for alias, former_alias in evaluator.state.former_aliases.items():
        if alias in declared_aliases:
            is_relevant = former_alias in listed_names and former_alias not in declared_aliases
        else:
            is_relevant = alias in listed_names
        if is_relevant:
            former_aliases[alias] = former_alias

    replaced_names = set(evaluator.declared_successors)
    for entry in evaluator.manifest.schedules:
        if entry.replaces:
            orphans = detector.get_replaced_orphans(entry)
            if not is_id(former_alias := orphans[0].name if orphans else entry.replaces):
                former_aliases[entry.alias] = former_alias
        elif evaluator.policy.should_retire_removed and not evaluator.get_replaced_names(entry):
            candidates = (
                orphan.name
                for orphan in detector.find_similar_orphans(entry)
                if orphan.is_active and orphan.name not in replaced_names and _should_retire(evaluator, orphan)
                if evaluator.find_alias_by_job(orphan.schedule) in (None, entry.alias)
            )
            if similar_name := next(candidates, None):
                former_aliases[entry.alias] = similar_name
                replaced_names.add(similar_name)
    return former_aliases
