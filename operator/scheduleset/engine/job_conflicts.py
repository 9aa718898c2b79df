"""Detection of the schedules that would run an entry's job a second time.

BlobHub treats a renamed or moved entry as a new schedule beside the old one. Before an entry is enabled, the planner
therefore looks for its job among the orphans of the same revision and among the claims of other sets.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.enablement import DisabledReason, EnablementEvaluator, is_expired
from scheduleset.engine.job_identity import (
    JobIdentityResolver,
    JobIndex,
    get_date_range,
    has_date_overlap,
    mark_cron_unknown,
)
from scheduleset.engine.job_registry import ClaimState, JobRegistryView
from scheduleset.engine.successors import get_declared_successor
from scheduleset.manifest.model import Schedule

_MAX_SIMILAR_ORPHAN_COUNT = 8
"""The limit per entry and similarity key. It bounds the size of `SyncState.blocking_orphans`, which status stores."""

_CLAIM_STATES_BLOCKING_START = (ClaimState.LIVE, ClaimState.PAUSED, ClaimState.UNREAD)
_CLAIM_STATES_BLOCKING_RESUME = (ClaimState.LIVE,)

_CROSS_SET_CONFLICT_MESSAGES = {
    ClaimState.LIVE: "would run the same job twice, because the ScheduleSet {} runs it; "
    "to move it here, set `enabled: false` on its entry in that set, or prune it if it is an orphan",
    ClaimState.PAUSED: "is the same job as a paused schedule in the ScheduleSet {}; "
    "this entry starts once that pause has ended and the job is disabled in that set",
    ClaimState.UNREAD: "waits until the operator has checked the ScheduleSet {}, which may be running the same job",
}


@dataclass(frozen=True, slots=True)
class JobConflict:
    """Another holder of an entry's job: either `orphan`, in the same revision, or the set `other_set_name`."""

    claim_state: ClaimState
    orphan: ScheduleRecord | None = None
    other_set_name: str | None = None
    is_only_similar: bool = False
    """Whether `orphan` blocks the entry by similarity, without having the same job identity."""

    def __str__(self) -> str:
        if self.orphan is None:
            return _CROSS_SET_CONFLICT_MESSAGES[self.claim_state].format(self.other_set_name)
        name = self.orphan.name
        if self.claim_state is ClaimState.PAUSED:
            return f"is the same job as {name}, which is paused; this entry starts when that pause ends"
        activity = "is still firing" if self.orphan.is_active else "fires again when its pause ends"
        if self.is_only_similar:
            return (
                f"is similar to {name}, which is not in the spec and {activity}; to replace {name}, add "
                f"`replaces: {name}` to this entry, or to run both, add {name} to acknowledgedOrphans"
            )
        return (
            f"would run the same job twice, because {name} {activity}; to finish a rename, "
            f"add `replaces: {name}` to this entry, or {'disable' if self.orphan.is_active else 'prune'} {name}"
            + (" in BlobHub" if self.orphan.is_active else "")
        )


@dataclass(frozen=True)
class JobConflictDetector:
    """Queries about which schedules have which job, over one listing of one revision.

    A query about other sets has a side effect: it subscribes this set to the claims that it matches, so that the set
    is reconciled again when one of them changes.
    """

    evaluator: EnablementEvaluator
    records_by_name: Mapping[str, Sequence[ScheduleRecord]]
    """The listing. A name has several records only if an alias was created more than once."""
    revision_id: str
    registry_view: JobRegistryView

    @property
    def identity_resolver(self) -> JobIdentityResolver:
        return self.evaluator.identity_resolver

    @property
    def has_live_orphans(self) -> bool:
        return any(orphan.is_active for orphan in self.orphans)

    def find_conflict(self, schedule: Schedule, *, is_resuming: bool = False) -> JobConflict | None:
        """Return the first conflict that forbids enabling `schedule`, or None.

        A firing holder of the job is a conflict because the job would run twice. A paused holder is one because a
        rename or a move would otherwise start a job that somebody has paused. An orphan that `schedule` names in
        `replaces` is exempt, since the cutover disables it first. So is a second copy that the spec declares.

        With `is_resuming`, the schedule ran this job until a pause disabled it, and only a firing holder is a
        conflict. Otherwise two paused copies of one job would block each other.
        """
        replaced_orphans = self.get_replaced_orphans(schedule)
        for orphan in self._orphan_job_index.find_all(schedule):
            if orphan in replaced_orphans or self._is_declared_copy(orphan):
                continue
            if self.is_firing(orphan) or (not is_resuming and self.will_resume(orphan)):
                return JobConflict(ClaimState.LIVE, orphan)
            if not is_resuming and self.is_paused(orphan):
                return JobConflict(ClaimState.PAUSED, orphan)

        similar_orphans = self.find_similar_orphans(schedule)
        for orphan in similar_orphans:
            if orphan not in replaced_orphans and (self.is_firing(orphan) or self.will_resume(orphan)):
                return JobConflict(ClaimState.LIVE, orphan, is_only_similar=True)

        if not is_resuming:
            # An entry inherits this set's pauses from its predecessor. A foreign note has no pause to inherit, so it
            # blocks the entry instead, even with `replaces`.
            for orphan in (*replaced_orphans, *similar_orphans):
                if self.evaluator.evaluate_alias(orphan.name, orphan).foreign_note:
                    return JobConflict(ClaimState.PAUSED, orphan)

        other_sets = self.find_conflicting_sets(schedule)
        for claim_state in _CLAIM_STATES_BLOCKING_RESUME if is_resuming else _CLAIM_STATES_BLOCKING_START:
            if claim_state in other_sets:
                return JobConflict(claim_state, other_set_name=other_sets[claim_state])
        return None

    def find_active_duplicate(self, entry: Schedule) -> JobConflict | None:
        """Return an orphan or another set that also runs the job of `entry`, whose schedule is already enabled.

        An acknowledged orphan and a declared copy are ignored because the user has accepted them, and an orphan in
        `entry.replaces` because it is about to be disabled.
        """
        replaced_orphans = self.get_replaced_orphans(entry)
        for orphan in self._orphan_job_index.find_all(entry):
            is_accepted = self.evaluator.policy.is_orphan_acknowledged(orphan) or self._is_declared_copy(orphan)
            if self.is_firing(orphan) and orphan not in replaced_orphans and not is_accepted:
                return JobConflict(ClaimState.LIVE, orphan)
        other_set_name = self.find_conflicting_sets(entry).get(ClaimState.LIVE)
        return JobConflict(ClaimState.LIVE, other_set_name=other_set_name) if other_set_name else None

    def find_similar_orphans(self, entry: Schedule) -> list[ScheduleRecord]:
        """Return the unacknowledged orphans that `entry` is probably a rename of, sorted by name.

        A commit that renames an alias and also changes its timing or its input produces a different job identity, so
        an exact match alone would let both schedules run. Similarity is evaluated only while the entry is new. The
        matches are then kept in `SyncState.blocking_orphans`, so that a later edit does not unblock the entry.

        Whether the set ever declared an orphan is irrelevant, because only status records that, and status can be lost.
        """
        if not self.orphans or not self.evaluator.policy.should_wait_for_similar_orphans:
            return []
        recorded_names = self.evaluator.state.blocking_orphans.get(entry.alias, ())
        candidates = [*self._orphans_by_name.get(name, ()) for name in recorded_names]
        if self.is_new_entry(entry):
            date_range = get_date_range(entry)
            candidates += (
                orphan
                for key in self.identity_resolver.get_identity(entry).similarity_keys
                for orphan in self._unclaimed_orphans_by_similarity_key.get(key, [])[:_MAX_SIMILAR_ORPHAN_COUNT]
                if has_date_overlap(date_range, get_date_range(orphan.schedule))
            )
            candidates += self._orphan_job_index.find_all(entry)

        orphans_by_id = {}
        for orphan in candidates:
            successor_alias = get_declared_successor(orphan, self.evaluator.declared_successors)
            is_replaced_by_other_entry = successor_alias not in (None, entry.alias)
            if not is_replaced_by_other_entry and self._can_block_similar_entry(orphan):
                orphans_by_id[orphan.id] = orphan
        return sorted(orphans_by_id.values(), key=lambda orphan: orphan.name)

    def get_replaced_orphans(self, entry: Schedule) -> list[ScheduleRecord]:
        """Return the orphans that `entry` replaces, by their alias or their id."""
        return [*self._orphans_by_name.get(name, ()) for name in self.evaluator.get_replaced_names(entry)]

    def find_live_duplicate_names(self, entry: Schedule) -> frozenset[str]:
        """Return the names of the enabled orphans that have the job of `entry`."""
        return frozenset(orphan.name for orphan in self._orphan_job_index.find_all(entry) if orphan.is_active)

    def find_job_owners(
        self, records: Iterable[ScheduleRecord], desired_by_alias: Mapping[str, Schedule]
    ) -> dict[str, list[ScheduleRecord]]:
        """Return, by alias, the `records` that have the job in `desired_by_alias` under a different name.

        An alias with no such record is omitted.
        """
        job_index = self.build_job_index(records)
        return {
            alias: owners
            for alias, desired in desired_by_alias.items()
            if (owners := [record for record in job_index.find_all(desired) if record.name != alias])
        }

    def get_claimed_schedule(self, record: ScheduleRecord) -> Schedule:
        """Return the schedule of `record` as other sets see it. Unless status has seen its entry, it may have `H`."""
        evaluator = self.evaluator
        has_known_entry = record.name in evaluator.entries_by_alias or evaluator.is_removed_entry(record.name)
        return record.schedule if has_known_entry else mark_cron_unknown(record)

    def find_conflicting_sets(self, schedule: Schedule) -> dict[ClaimState, str]:
        """Return, for each state in which other sets claim the job of `schedule`, the name of one such set."""
        return self.registry_view.find_conflicting_sets(
            self.revision_id, self.identity_resolver.get_identity(schedule), get_date_range(schedule)
        )

    def iter_cross_set_duplicate_orphans(self) -> Iterator[tuple[ScheduleRecord, str]]:
        """Yield each firing, unacknowledged orphan whose job another set runs too, with the name of that set."""
        for orphan in self.orphans:
            is_unexpected = self.is_firing(orphan) and not (
                orphan.parse_error or self.evaluator.policy.is_orphan_acknowledged(orphan)
            )
            if is_unexpected and (set_name := self.find_conflicting_sets(orphan.schedule).get(ClaimState.LIVE)):
                yield orphan, set_name

    def get_verified_fingerprints(self, schedule: Schedule) -> frozenset[str]:
        """Return the fingerprints under which the job of `schedule` is compared with the jobs of other sets."""
        return self.registry_view.get_verified_fingerprints(self.identity_resolver.get_identity(schedule))

    def get_cross_set_pause_keys(self, schedule: Schedule) -> frozenset[str]:
        """Return the keys of the pauses that other sets transfer together with the job of `schedule`."""
        return self.registry_view.get_pause_keys(
            self.revision_id, self.identity_resolver.get_identity(schedule), get_date_range(schedule)
        )

    def has_same_job(self, record: ScheduleRecord, entry: Schedule) -> bool:
        """Return whether `record` has the job of `entry`. A record that cannot be parsed has no known job."""
        return not record.parse_error and self.identity_resolver.is_same_job(record.schedule, entry)

    def is_job_reassigned(self, record: ScheduleRecord) -> bool:
        """Return whether the spec now declares the job of `record` under a different alias only."""
        entry = self.evaluator.entries_by_alias.get(record.name)
        if entry and self.has_same_job(record, entry):
            return False
        return self.evaluator.find_alias_by_job(record.schedule) is not None

    def is_job_run_by_other_entry(self, record: ScheduleRecord) -> bool:
        """Return whether the job of `record` still fires under an alias whose entry has another job, or is invalid."""
        evaluator = self.evaluator
        for other in self.record_job_index.find_all(record.schedule):
            entry = evaluator.entries_by_alias.get(other.name)
            is_declared_job = entry is not None and self.has_same_job(other, entry)
            if other.name in evaluator.enabled_by_alias and self.is_firing(other) and not is_declared_job:
                return True
        return False

    def is_firing(self, record: ScheduleRecord) -> bool:
        """Return whether `record` is enabled and has a future fire time."""
        return record.is_active and not is_expired(record.schedule, self.evaluator.now)

    def will_resume(self, orphan: ScheduleRecord) -> bool:
        """Return whether `orphan` is enabled again when its pause ends, and so keeps its job in the meantime."""
        return orphan.name in self.evaluator.state.paused_orphans

    def is_paused(self, record: ScheduleRecord) -> bool:
        """Return whether a pause disabled `record` and a pause still applies to it, or it has yet to be resumed."""
        if not record.is_active and self.will_resume(record):
            return True
        was_disabled_by_pause = record.note is not None or record.name in self.evaluator.state.disabled_by_pause
        if record.is_active or not was_disabled_by_pause:
            return False
        return DisabledReason.PAUSED in self.evaluator.evaluate_alias(record.name, record).disabled_reasons

    def build_job_index(self, records: Iterable[ScheduleRecord]) -> JobIndex[ScheduleRecord]:
        """Build an index of `records` by job, without those that have completed or cannot be parsed."""
        return JobIndex(
            self.identity_resolver,
            ((record.schedule, record) for record in records if not record.parse_error and not record.is_completed),
        )

    def is_new_entry(self, entry: Schedule) -> bool:
        """Return whether the current spec adds `entry`, or enables it after `enabled: false`.

        An entry that is first committed disabled and enabled later is still new. One whose schedule is enabled, paused
        or held is not: it has already run, so removing a similar entry from the spec must not block it.
        """
        state, alias = self.evaluator.state, entry.alias
        if not self.evaluator.is_edited(alias):
            return False
        own_records = self.records_by_name.get(alias)
        if not own_records:
            return True
        is_paused_or_held = alias in state.held_names or alias in state.disabled_by_pause
        has_started = is_paused_or_held or any(record.is_active or record.note for record in own_records)
        return entry.enabled and not has_started

    def _can_block_similar_entry(self, orphan: ScheduleRecord) -> bool:
        return not orphan.parse_error and not self.evaluator.policy.is_orphan_acknowledged(orphan)

    def _is_declared_copy(self, orphan: ScheduleRecord) -> bool:
        """Return whether an enabled entry replaces `orphan` and keeps its job.

        Another entry with that job then makes a pair that the set declares. If each of two such entries waited for the
        orphan that the other replaces, neither would start.
        """
        successor_alias = get_declared_successor(orphan, self.evaluator.declared_successors)
        successor = self.evaluator.entries_by_alias.get(successor_alias or "")
        return successor is not None and successor.enabled and self.has_same_job(orphan, successor)

    @cached_property
    def record_job_index(self) -> JobIndex[ScheduleRecord]:
        """All records of the revision, declared or not, by job."""
        return self.build_job_index([*records for records in self.records_by_name.values()])

    @cached_property
    def orphans(self) -> list[ScheduleRecord]:
        """The undeclared records, sorted so that a plan does not depend on the order of the listing."""
        declared_aliases = self.evaluator.enabled_by_alias
        orphans = (*records for name, records in self.records_by_name.items() if name not in declared_aliases)
        return sorted(orphans, key=lambda orphan: (orphan.name, orphan.id))

    @cached_property
    def _orphans_by_name(self) -> dict[str, list[ScheduleRecord]]:
        """The orphans by alias and by id, since `replaces` accepts either."""
        orphans_by_name = defaultdict(list)
        for orphan in self.orphans:
            for name in {orphan.name, orphan.id}:
                orphans_by_name[name].append(orphan)
        return orphans_by_name

    @cached_property
    def _orphan_job_index(self) -> JobIndex[ScheduleRecord]:
        return self.build_job_index(self.orphans)

    @cached_property
    def _unclaimed_orphans_by_similarity_key(self) -> dict[tuple[str, str], list[ScheduleRecord]]:
        """The unacknowledged orphans that have no successor and are firing, paused or held.

        An orphan that one entry replaces, or has the exact job of, is accounted for and must not block other entries.
        """
        evaluator = self.evaluator
        orphans_by_key = defaultdict(list)
        for orphan in filter(self._can_block_similar_entry, self.orphans):
            if get_declared_successor(orphan, evaluator.declared_successors) or self.is_job_reassigned(orphan):
                continue
            is_running = self.is_firing(orphan) or self.will_resume(orphan)
            if is_running or evaluator.evaluate_alias(orphan.name, orphan).is_paused_or_held:
                for key in self.identity_resolver.get_identity(orphan.schedule).similarity_keys:
                    orphans_by_key[key].append(orphan)
        return orphans_by_key
