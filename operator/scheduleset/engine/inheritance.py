"""Inheritance of holds and pauses when a job moves to another schedule by a rename, a swap of aliases or a move.

BlobHub disables schedules, but what a person means to stop is the job. Without these rules, renaming a held or paused
entry would create an enabled schedule and restart that job. The schedule that had the job is the predecessor, and the
entry that declares it now is the successor.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.enablement import EnablementEvaluator
from scheduleset.engine.job_conflicts import JobConflictDetector
from scheduleset.engine.job_identity import JobIndex, get_date_range
from scheduleset.engine.job_registry import ClaimState
from scheduleset.engine.pauses import get_pause_source
from scheduleset.engine.state import SyncState
from scheduleset.manifest.model import Schedule

_OTHER_SET_PLACEHOLDER = ""
"""The name given to a predecessor in another set. The registry has no aliases, and no schedule has this name."""


@dataclass(frozen=True)
class SuspensionInheritance:
    """The rules that pass holds and pauses from predecessors to successors, over one listing of one revision."""

    conflict_detector: JobConflictDetector

    @property
    def _evaluator(self) -> EnablementEvaluator:
        return self.conflict_detector.evaluator

    def propagate_suspensions(self) -> EnablementEvaluator:
        """Return a copy of the evaluator in which each entry has the holds and pauses of its predecessors.

        An entry with a held predecessor, unless it is held itself, is in one of three cases:

        - A person has overridden the hold. The entry may run, and predecessors that the spec does not enable are
          released, so that they do not hold the job again.
        - The hold can transfer now. The entry becomes held, and a predecessor that is assigned another job is released.
        - The hold must stay where it is until the entry's schedule has the job. The entry is disabled meanwhile.
        """
        evaluator = self._evaluator
        state = self._build_inherited_state().release_holds(self._find_holds_ended_in_other_sets())
        pending_holds: dict[str, list[str]] = {}
        overridden_aliases: set[str] = set()
        for alias, entry in evaluator.entries_by_alias.items():
            predecessor_names = self._find_held_predecessor_names(entry)
            if not predecessor_names or alias in evaluator.state.held_names:
                continue
            has_override = self._has_own_hold_override(entry) or self._has_job_hold_override(entry)
            if has_override or self._is_awaiting_retime(entry):
                overridden_aliases.add(alias)
                released_names = [name for name in predecessor_names if self._is_hold_overridable(name, entry)]
                state = state.release_holds(released_names)
            elif self._can_transfer_hold(entry, predecessor_names):
                released_names = [name for name in predecessor_names if self._has_unheld_next_job(name)]
                state = state.mark_held([alias]).release_holds(released_names)
            else:
                pending_holds[alias] = predecessor_names
        state = replace(state, hold_overrides=frozenset(overridden_aliases))
        return replace(evaluator, state=state, pending_inherited_holds=pending_holds)

    def must_wait_for_successor(self, name: str) -> bool:
        """Return whether the held schedule `name` must keep its job until the successor's schedule has that job.

        The held record is the only evidence of which job is held. If it were updated first and the successor's write
        then failed, the next sync would find no held predecessor and would enable the job. In a cycle of held
        schedules none waits: all of them stay held, and waiting would deadlock.
        """
        successors = self._successors_by_held_name
        successor, visited_names = successors.get(name), {name}
        while successor is not None and successor in successors and successor not in visited_names:
            visited_names.add(successor)
            successor = successors[successor]
        return successor is not None and successor != name

    def get_transferable_pause_keys(self, record: ScheduleRecord) -> frozenset[str]:
        """Return the keys of the SchedulePauses that would apply to the job of `record` in another set.

        A pause that names the alias always transfers, even before it begins. A pause of the whole set transfers only
        if it does not recur, and the record is paused now or has inherited it. A recurring one is this set's calendar.
        """
        pauses = self._evaluator.get_pauses(record.name)
        if not pauses or not self._is_job_released(record):
            return frozenset()
        has_paused_record = self.conflict_detector.is_paused(record)
        inherited_keys = self._evaluator.state.inherited_pauses.get(record.name, ())
        keys = set()
        for pause in pauses:
            is_paused = has_paused_record or pause.key in inherited_keys
            applies_to_job = pause.alias or (is_paused and pause.times.recurrence is None)
            if pause.source and applies_to_job:
                keys.add(pause.key)
        return frozenset(keys)

    def _find_holds_ended_in_other_sets(self) -> list[str]:
        """Return the held schedules that the spec does not enable, and whose hold a person ended in another set.

        If such a hold stayed here, it would hold the job again on its next move.
        """
        detector, evaluator = self.conflict_detector, self._evaluator
        return [
            name
            for name in evaluator.state.held_names
            if not evaluator.enabled_by_alias.get(name)
            for record in detector.records_by_name.get(name, ())
            if detector.registry_view.is_hold_ended(
                detector.revision_id,
                detector.identity_resolver.get_identity(detector.get_claimed_schedule(record)),
                get_date_range(record.schedule),
            )
        ]

    def _find_predecessors(self, entry: Schedule) -> list[ScheduleRecord]:
        """Return the records that `entry` succeeds: by `replaces`, by having their released job, or by similarity."""
        candidates = (
            *self.conflict_detector.get_replaced_orphans(entry),
            *self._released_job_index.find_all(entry),
            *self.conflict_detector.find_similar_orphans(entry),
        )
        return [record for record in candidates if record.name != entry.alias]

    @cached_property
    def _released_job_index(self) -> JobIndex[ScheduleRecord]:
        """The records that have a hold or a pause to pass on and have released their job, by job."""
        evaluator = self._evaluator
        return self.conflict_detector.build_job_index(
            record
            for name, records in self.conflict_detector.records_by_name.items()
            if name in evaluator.state.held_names or evaluator.get_pauses(name)
            for record in records
            if self._is_job_released(record)
        )

    def _is_job_released(self, record: ScheduleRecord) -> bool:
        """Return whether the entry of `record` has been removed, disabled or assigned another job.

        Two entries may declare the same job on purpose. While both do, a hold or a pause of one does not affect the
        other.
        """
        if not self._evaluator.enabled_by_alias.get(record.name):
            return True
        entry = self._evaluator.entries_by_alias.get(record.name)
        return entry is not None and not self.conflict_detector.has_same_job(record, entry)

    def _find_held_predecessor_names(self, entry: Schedule) -> list[str]:
        """Return the names of the held predecessors of `entry`, with `_OTHER_SET_PLACEHOLDER` for other sets."""
        names = [
            record.name
            for record in self._find_predecessors(entry)
            if self._is_predecessor_held(record, entry) and not self._is_similarity_overruled(record, entry)
        ]
        if ClaimState.HELD in self.conflict_detector.find_conflicting_sets(entry):
            names.append(_OTHER_SET_PLACEHOLDER)
        return names

    def _is_similarity_overruled(self, record: ScheduleRecord, entry: Schedule) -> bool:
        """Return whether `record` is only similar to `entry`, which replaces a live schedule that is similar to both.

        That schedule ran while `record` was held, so the hold does not apply to it, and a rename must not stop it.
        """
        detector, state = self.conflict_detector, self._evaluator.state
        replaced_orphans = detector.get_replaced_orphans(entry)
        if record in replaced_orphans or detector.has_same_job(record, entry):
            return False
        get_identity = detector.identity_resolver.get_identity
        similarity_keys = set(get_identity(record.schedule).similarity_keys)
        return any(
            not similarity_keys.isdisjoint(get_identity(orphan.schedule).similarity_keys)
            for orphan in replaced_orphans
            if orphan.is_active or orphan.name in state.cutover_times or orphan.name in state.disabled_by_pause
        )

    def _is_predecessor_held(self, record: ScheduleRecord, successor: Schedule) -> bool:
        """Return whether `record` passes a hold to `successor`.

        Besides a recorded hold, this covers a disabled schedule that the set never declared and that a new entry names
        in `replaces`: somebody disabled it, so adopting it must not restart its job. A schedule that was disabled only
        after its removal from the spec passes nothing on, because that is how a person completes a rename manually.
        """
        evaluator, detector, name = self._evaluator, self.conflict_detector, record.name
        if name in evaluator.state.held_names:
            return True
        is_known_to_set = (
            name in evaluator.enabled_by_alias
            or name in evaluator.state.removed_from_spec
            or name in evaluator.state.disabled_by_operator
        )
        is_manually_disabled = not (record.schedule.enabled or record.is_completed or record.note)
        is_new_successor = successor.enabled and successor.alias not in detector.records_by_name
        is_adopted = is_new_successor and not is_known_to_set and record in detector.get_replaced_orphans(successor)
        return is_adopted and is_manually_disabled

    def _has_own_hold_override(self, entry: Schedule) -> bool:
        """Return whether a person has ended the inherited hold of `entry` itself.

        The override applies to the job that the schedule had at the time. It is void once an edit assigns the entry
        another job, or that job's hold would be ignored as well.
        """
        state = self._evaluator.state
        if entry.alias not in state.hold_overrides:
            return False
        is_edited = entry.alias in state.pending_aliases and entry.alias in self.conflict_detector.records_by_name
        return not is_edited or self._has_record_with_job(entry)

    def _has_job_hold_override(self, entry: Schedule) -> bool:
        """Return whether a schedule of this revision that is not held runs the job of `entry`, or is allowed to.

        A person has then restarted the job since the hold, and a further rename must not inherit the old hold again.
        """
        state = self._evaluator.state
        return any(
            record.is_active or record.name in state.hold_overrides
            for record in self.conflict_detector.record_job_index.find_all(entry)
            if record.name not in state.held_names
        )

    def _is_hold_overridable(self, name: str, entry: Schedule) -> bool:
        """Return whether an override for `entry` ends the hold of its predecessor `name`.

        It does not if the spec enables `name`, or gives its job to another entry, which has yet to inherit the hold.
        """
        detector = self.conflict_detector
        is_job_of_other_entry = any(
            detector.is_job_reassigned(record) and not detector.has_same_job(record, entry)
            for record in detector.records_by_name.get(name, ())
        )
        return not (self._evaluator.enabled_by_alias.get(name) or is_job_of_other_entry)

    def _is_awaiting_retime(self, entry: Schedule) -> bool:
        """Return whether the schedule of `entry` already runs its job, but for a new timing that no held schedule has.

        After a restore to before a rename, the replaced schedule looks held. That must not stop its running successor.
        """
        detector, held_names = self.conflict_detector, self._evaluator.state.held_names
        is_job_held = any(record.name in held_names for record in detector.record_job_index.find_all(entry))
        if is_job_held or not detector.get_replaced_orphans(entry):
            return False
        identity = detector.identity_resolver.get_identity(entry)
        active_identities = (
            detector.identity_resolver.get_identity(record.schedule)
            for record in detector.records_by_name.get(entry.alias, ())
            if record.is_active
        )
        return any(map(identity.has_same_target_and_input, active_identities))

    def _can_transfer_hold(self, entry: Schedule, predecessor_names: Collection[str]) -> bool:
        """Return whether the hold of `predecessor_names` can be recorded under the alias of `entry` now.

        It can once the entry's schedule has the job. Earlier, it would hold the schedule's previous job, or release a
        predecessor whose record still has the held job. Neither can happen if the entry has no schedule yet and the
        spec enables no predecessor.
        """
        if entry.alias in self.conflict_detector.records_by_name:
            return self._has_record_with_job(entry)
        return not any(self._evaluator.enabled_by_alias.get(name) for name in predecessor_names)

    def _has_unheld_next_job(self, name: str) -> bool:
        """Return whether the spec assigns the held schedule `name` another job, which is not held.

        That job may be disabled in the spec. It must not keep the hold, or it would pass it on when it moves.
        """
        entry = self._evaluator.entries_by_alias.get(name)
        if entry is None:
            return False
        has_next_job = entry.enabled or self._has_record_with_other_job(entry)
        return has_next_job and not self._find_held_predecessor_names(entry)

    @cached_property
    def _successors_by_held_name(self) -> Mapping[str, str]:
        """For each held schedule, the alias of a successor whose own schedule does not have the job yet."""
        evaluator = self._evaluator
        held_names = evaluator.state.held_names
        # `pending_inherited_holds` omits the successors that are held already.
        predecessor_names_by_alias: dict[str, Collection[str]] = {
            alias: self._find_held_predecessor_names(entry)
            for alias, entry in evaluator.entries_by_alias.items()
            if alias in held_names and self._has_record_with_other_job(entry)
        }
        predecessor_names_by_alias |= evaluator.pending_inherited_holds
        return {
            name: alias for alias, names in predecessor_names_by_alias.items() for name in names if name in held_names
        }

    def _has_record_with_job(self, entry: Schedule) -> bool:
        own_records = self.conflict_detector.records_by_name.get(entry.alias, ())
        return any(self.conflict_detector.has_same_job(record, entry) for record in own_records)

    def _has_record_with_other_job(self, entry: Schedule) -> bool:
        own_records = self.conflict_detector.records_by_name.get(entry.alias, ())
        return any(not self.conflict_detector.has_same_job(record, entry) for record in own_records)

    def _build_inherited_state(self) -> SyncState:
        """Return the state with each entry's inherited pauses, blocking orphans and duplicate orphans updated.

        Pauses are recorded by key so that they still apply after the predecessor has been pruned. A key is dropped
        when its pause no longer exists. An entry that already runs its job inherits no further pause: it has taken
        over, so a later pause of the former alias or of the former set does not concern it.
        """
        detector, evaluator, state = self.conflict_detector, self._evaluator, self._evaluator.state
        known_names = {*evaluator.enabled_by_alias, *detector.records_by_name}
        existing_keys = {pause.key for pause in evaluator.policy.pauses}
        existing_sources = {pause.source for pause in evaluator.policy.pauses}
        inherited_pauses = {
            alias: keys & existing_keys for alias, keys in state.inherited_pauses.items() if alias in known_names
        }
        cross_set_pauses = {
            alias: frozenset(key for key in keys if get_pause_source(key) in existing_sources)
            for alias, keys in state.cross_set_pauses.items()
            if alias in known_names
        }
        # An invalid entry cannot be compared, so it keeps the orphans that blocked it until it is valid again.
        blocking_orphans = {
            alias: names
            for alias, names in state.blocking_orphans.items()
            if alias in evaluator.manifest.invalid_entries_enabled
        }
        duplicate_orphans = {}
        for alias, entry in evaluator.entries_by_alias.items():
            duplicate_orphans[alias] = detector.find_live_duplicate_names(entry)
            own_records = detector.records_by_name.get(alias, ())
            is_running_job = any(record.is_active and detector.has_same_job(record, entry) for record in own_records)
            if not is_running_job:
                blocking_orphans[alias] = frozenset(
                    orphan.name
                    for orphan in detector.find_similar_orphans(entry)
                    if detector.is_firing(orphan) or detector.will_resume(orphan)
                )
                predecessor_keys = self._iter_predecessor_pause_keys(entry)
                inherited_pauses[alias] = inherited_pauses.get(alias, frozenset()).union(predecessor_keys)
                transferred_keys = detector.get_cross_set_pause_keys(entry)
                cross_set_pauses[alias] = cross_set_pauses.get(alias, frozenset()) | transferred_keys
            elif alias in state.cross_set_pauses:
                # Retain the recorded keys that the other set still transfers, and add none.
                cross_set_pauses[alias] |= state.cross_set_pauses[alias] & detector.get_cross_set_pause_keys(entry)
        return replace(
            state,
            inherited_pauses=_drop_empty_values(inherited_pauses),
            cross_set_pauses=_drop_empty_values(cross_set_pauses),
            blocking_orphans=_drop_empty_values(blocking_orphans),
            duplicate_orphans=_drop_empty_values(duplicate_orphans),
        )

    def _iter_predecessor_pause_keys(self, entry: Schedule) -> Iterator[str]:
        """Yield the keys of the pauses that apply to a predecessor of `entry` and would otherwise be lost.

        A pause of the whole set applies to `entry` anyway, unless it was adopted from a note: that kind applies only
        to the schedules that carry the note. Nor does it if it excludes the alias. That exclusion was for the job that
        the alias had, so a paused job that moves there stays paused. A disabled entry that gets a paused job in place
        of another may get no note, so it records the pause in order to transfer it to another set.
        """
        if not self._evaluator.policy.pauses:
            return
        for record in self._find_predecessors(entry):
            for pause in self._evaluator.get_pauses(record.name):
                names_other_alias = pause.alias not in (None, entry.alias)
                is_excluded = entry.alias in pause.excluded_aliases
                may_lose_note = not entry.enabled and self.conflict_detector.is_paused(record)
                is_lost_with_alias = (is_excluded or may_lose_note) and self._has_record_with_other_job(entry)
                if names_other_alias or pause.is_from_note or is_lost_with_alias:
                    yield pause.key


def _drop_empty_values(values_by_alias: Mapping[str, frozenset[str]]) -> dict[str, frozenset[str]]:
    return {alias: values for alias, values in values_by_alias.items() if values}
