"""The state that one sync passes to the next.

BlobHub records neither who changed a schedule nor why, so the operator keeps its own record of which schedules it
disabled. A ScheduleSet persists this state in its status.
"""

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.cron.intervals import MAX_TIME
from scheduleset.engine.note_digests import ANY_NOTE_DIGEST, NO_NOTE_DIGEST, NoteDigests, compute_note_digest

RETRY_WINDOW = timedelta(hours=1)
"""How long a correction or an ignored write counts against further writes to the same schedule."""
MAX_CORRECTION_COUNT = 3
"""The number of corrections within `RETRY_WINDOW` at which a schedule is contended."""
TAKEOVER_RETENTION = timedelta(days=2)
"""How long a job's previous schedule affects its retimes: longer than any date lasts in two time zones together."""
_NO_NOTE_DIGESTS = frozenset({NO_NOTE_DIGEST})

type ScheduleNames = frozenset[str]
"""Aliases, and the ids of schedules that have no alias."""


@dataclass(frozen=True)
class IgnoredWrite:
    """Fields that BlobHub accepted in a write but did not store."""

    fields: frozenset[str]
    detected_at: datetime


@dataclass(frozen=True)
class SyncState:
    """What earlier syncs observed and wrote in one revision. Mappings are keyed by alias.

    A new field must also be added to `TrackingStatus` and to the conversions in `ScheduleSetStatus`.
    """

    has_listed: bool = False
    """Whether any sync has listed the revision's schedules."""
    declared_names: ScheduleNames = frozenset()
    """Schedules that were both in the spec and in BlobHub at the last listing."""
    removed_from_spec: ScheduleNames = frozenset()
    """Schedules that were once in the spec and still exist in BlobHub.

    BlobHub records no owner, so only this tells a removed entry, which the set monitors, pauses and retires, from
    somebody else's schedule, which it must not write to. Whether a new entry waits for an orphan does not depend on it.
    """
    disabled_by_operator: ScheduleNames = frozenset()
    """Schedules that the operator disabled. Any other disabled schedule was held or paused by somebody else."""
    disabled_by_pause: ScheduleNames = frozenset()
    """The part of `disabled_by_operator` that only a pause disables. It is enabled even while writes are blocked."""
    disabled_by_operator_since: Mapping[str, datetime] = frozendict()
    """Since when each of the other schedules in `disabled_by_operator` has been disabled. They have no pause note."""
    disabled_record_versions: Mapping[str, str] = frozendict()
    """The `updated_at` that each schedule in `disabled_by_operator_since` last had, if BlobHub reports one."""
    expected_notes: NoteDigests = frozendict()
    """The pause notes that this set wrote or accounted for. A schedule that is not listed is expected to have none.

    A schedule with any other note has been written since, so the other fields no longer explain why it is disabled.
    """
    held_names: ScheduleNames = frozenset()
    """Schedules last observed as held. If one is deleted in BlobHub, it is recreated disabled."""
    hold_overrides: ScheduleNames = frozenset()
    """Schedules that a user allowed to run although a predecessor with the same job is held."""
    inherited_pauses: Mapping[str, frozenset[str]] = frozendict()
    """The keys of the pauses that each entry inherited from the previous alias of its job."""
    cross_set_pauses: Mapping[str, frozenset[str]] = frozendict()
    """The keys of the pauses that each entry inherited from other sets."""
    blocking_orphans: Mapping[str, ScheduleNames] = frozendict()
    """The enabled orphans that each new entry was once similar to.

    The present similarity is computed from the listing. This keeps a waiting rename blocked when a later edit makes the
    entry dissimilar or invalid, and tells the pause fast path that the orphan still runs the job of a paused entry.
    """
    duplicate_orphans: Mapping[str, ScheduleNames] = frozendict()
    """The active orphans with each entry's job.

    The pause fast path resolves no targets, so it cannot match an orphan that spells the target differently. Without
    this, it would confirm the pause of an entry whose job still runs.
    """
    paused_orphans: ScheduleNames = frozenset()
    """Orphans that were enabled until a pause disabled them. No other orphan is enabled when a pause ends."""
    former_aliases: Mapping[str, str] = frozendict()
    """The alias that each renamed entry replaced. Declaring that one again in its place reverts the rename."""
    cutover_times: Mapping[str, datetime] = frozendict()
    """When the schedule that each entry replaces was disabled, under both their names, until the entry has started."""
    delegated_until: Mapping[str, datetime] = frozendict()
    """Until when another schedule ran each entry's job, or `MAX_TIME` while one still does."""
    takeover_times: Mapping[str, datetime] = frozendict()
    """When each entry recently took its job over from a schedule whose fire records do not count as its own."""
    hashed_crons: Mapping[str, str] = frozendict()
    """The cron expression with `H` from which each schedule was written. It outlives the schedule's entry."""
    pending_aliases: ScheduleNames = frozenset()
    """Entries not yet observed to match the current spec. A write to one of them is not a correction."""
    correction_times: Mapping[str, tuple[datetime, ...]] = frozendict()
    """When the operator recently reverted a remote change to each schedule."""
    ignored_writes: Mapping[str, IgnoredWrite] = frozendict()

    def reset_retry_limits(self) -> SyncState:
        """Return a copy without corrections and ignored writes, so that every write is attempted again."""
        return replace(self, correction_times={}, ignored_writes={})

    def is_contended(self, alias: str, now: datetime) -> bool:
        """Return whether `alias` was corrected `MAX_CORRECTION_COUNT` times within `RETRY_WINDOW` before `now`."""
        return len(self._get_recent_corrections(alias, now)) >= MAX_CORRECTION_COUNT

    def _get_recent_corrections(self, alias: str, now: datetime) -> tuple[datetime, ...]:
        return tuple(timestamp for timestamp in self.correction_times.get(alias, ()) if now - timestamp < RETRY_WINDOW)

    def record_corrections(self, aliases: Collection[str], now: datetime) -> SyncState:
        """Return a copy with a correction at `now` for each of `aliases`, and without their expired corrections."""
        updates = {alias: (*self._get_recent_corrections(alias, now), now.replace(microsecond=0)) for alias in aliases}
        return replace(self, correction_times={**self.correction_times, **updates})

    def get_ignored_fields(self, alias: str, now: datetime) -> frozenset[str]:
        """Return the fields of `alias` that BlobHub failed to store within `RETRY_WINDOW` before `now`."""
        write = self.ignored_writes.get(alias)
        return write.fields if write and now - write.detected_at < RETRY_WINDOW else frozenset()

    def record_delegation(
        self, delegated_aliases: Collection[str], declared_aliases: Container[str], now: datetime
    ) -> SyncState:
        """Return a copy with `delegated_until` set to `MAX_TIME` for `delegated_aliases`.

        Other open delegations end at `now`. Entries for aliases outside `declared_aliases` are removed.
        """
        ended_delegations = {
            alias: min(end_time, now.replace(microsecond=0))
            for alias, end_time in self.delegated_until.items()
            if alias in declared_aliases
        }
        return replace(self, delegated_until=ended_delegations | dict.fromkeys(delegated_aliases, MAX_TIME))

    def record_takeovers(self, aliases: Iterable[str], now: datetime) -> SyncState:
        """Return a copy without expired `takeover_times`, and with `now` for each of `aliases` that has none."""
        recent_times = {alias: time for alias, time in self.takeover_times.items() if now - time < TAKEOVER_RETENTION}
        return replace(self, takeover_times=dict.fromkeys(aliases, now.replace(microsecond=0)) | recent_times)

    def record_disabled_schedules(self, records: Iterable[ScheduleRecord], now: datetime) -> SyncState:
        """Return a copy with the time and the version of each of `records` that the operator disabled without a pause.

        The time is `now` for a schedule that had none.
        """
        previous_times, timestamp = self.disabled_by_operator_since, now.replace(microsecond=0)
        names = self.disabled_by_operator - self.disabled_by_pause
        return replace(
            self,
            disabled_by_operator_since={name: previous_times.get(name, timestamp) for name in sorted(names)},
            disabled_record_versions={
                record.name: record.updated_at.isoformat()
                for record in (records if names else ())
                if record.name in names and record.updated_at
            },
        )

    def get_expected_note_digests(self, name: str) -> frozenset[str]:
        return self.expected_notes.get(name, _NO_NOTE_DIGESTS)

    def has_expected_note(self, record: ScheduleRecord) -> bool:
        """Return whether the pause note of `record`, or its absence, is what this state recorded."""
        digests = self.expected_notes.get(record.name)
        if digests is None:
            return record.note is None
        return compute_note_digest(record.note) in digests or ANY_NOTE_DIGEST in digests

    def with_expected_notes(self, updates: NoteDigests) -> SyncState:
        """Return a copy with `updates` applied to `expected_notes`.

        `NO_NOTE_DIGEST` alone is the default, and is kept only for a paused schedule, to tell this state from one that
        an earlier release stored.
        """
        expected_notes = {
            name: digests
            for name, digests in {**self.expected_notes, **updates}.items()
            if digests != _NO_NOTE_DIGESTS or name in self.disabled_by_pause
        }
        return replace(self, expected_notes=expected_notes)

    def mark_enabled(self, names: Collection[str]) -> SyncState:
        """Return a copy in which `names` are neither disabled by the operator nor held."""
        return replace(
            self,
            disabled_by_operator=self.disabled_by_operator.difference(names),
            disabled_by_pause=self.disabled_by_pause.difference(names),
            held_names=self.held_names.difference(names),
        )

    def mark_held(self, aliases: Collection[str]) -> SyncState:
        """Return a copy in which `aliases` are held, and no longer count as disabled by the operator."""
        return replace(self.mark_enabled(aliases), held_names=self.held_names.union(aliases))

    def release_holds(self, aliases: Collection[str]) -> SyncState:
        """Return a copy in which the held `aliases` count as disabled by the operator, which may then enable them."""
        released_names = self.held_names.intersection(aliases)
        return replace(
            self,
            held_names=self.held_names - released_names,
            disabled_by_operator=self.disabled_by_operator | released_names,
            hold_overrides=self.hold_overrides | released_names,
        )

    def apply_listing(
        self,
        enabled_by_alias: Mapping[str, bool],
        records: Sequence[ScheduleRecord],
        is_own_note: Callable[[ScheduleRecord], bool],
    ) -> SyncState:
        """Return a copy that attributes each disabled schedule in `records` to the operator, a pause or a hold.

        `records` is a complete listing of the revision, and `enabled_by_alias` has the spec's `enabled` of each entry.
        `is_own_note` returns whether this set is responsible for ending the pause in a record's note.
        """
        listed_names = frozenset(record.name for record in records)
        enabled_names = {record.name for record in records if record.schedule.enabled or record.is_completed}
        disabled_names = listed_names - enabled_names
        previously_declared = self.declared_names | self.removed_from_spec
        disabled_in_spec = {alias for alias, is_enabled in enabled_by_alias.items() if not is_enabled}

        # The record outranks this state: an unexpected note stands for a pause, and a missing note for a hold.
        unexpected_records = [
            record for record in records if record.name in disabled_names and not self.has_expected_note(record)
        ]
        newly_noted_names = {record.name for record in unexpected_records if record.note}
        paused_by_own_note = {record.name for record in unexpected_records if record.note and is_own_note(record)}
        paused_by_foreign_note = newly_noted_names - paused_by_own_note
        adopted_from_notes = paused_by_own_note - self.held_names
        unchanged_names = disabled_names.difference(record.name for record in unexpected_records)
        still_disabled_by_operator = self.disabled_by_operator & unchanged_names

        managed_names = enabled_by_alias.keys() | self.declared_names | self.disabled_by_pause
        disabled_without_pause = (disabled_names - newly_noted_names) & managed_names
        unexplained_names = disabled_without_pause - still_disabled_by_operator - self.held_names
        # A disabled schedule that is first declared with `enabled: false` is adopted as it is. One that the set
        # already managed was disabled by a user, and is held.
        adopted_from_spec = (unexplained_names & disabled_in_spec) - previously_declared
        newly_held = unexplained_names - adopted_from_spec
        # A hold ends when the schedule is enabled, or is gone from both BlobHub and the spec.
        still_held = (self.held_names - enabled_names) & (disabled_names | enabled_by_alias.keys())

        disabled_by_operator = still_disabled_by_operator | adopted_from_notes | adopted_from_spec
        # A schedule that was already disabled for another reason must pass the preconditions before it starts.
        newly_paused = adopted_from_notes - self.disabled_by_operator
        disabled_by_pause = ((self.disabled_by_pause | newly_paused) & disabled_by_operator) - disabled_in_spec
        expected_notes: dict[str, frozenset[str]] = {}
        for record in records:
            if record.name in disabled_by_pause or (record.note and record.name not in paused_by_foreign_note):
                digests = expected_notes.get(record.name, frozenset())
                expected_notes[record.name] = digests | {compute_note_digest(record.note)}
        return replace(
            self,
            has_listed=True,
            declared_names=listed_names.intersection(enabled_by_alias),
            removed_from_spec=(previously_declared & listed_names).difference(enabled_by_alias),
            disabled_by_operator=disabled_by_operator,
            disabled_by_pause=disabled_by_pause,
            disabled_by_operator_since={
                name: since
                for name, since in self.disabled_by_operator_since.items()
                if name in still_disabled_by_operator
            },
            expected_notes=expected_notes,
            held_names=still_held | newly_held,
        )
