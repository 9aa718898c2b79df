"""Whether each schedule of a set should be enabled, and why not. The operator, the CLI and the web page share it.

BlobHub stores only an `enabled` flag, not who cleared it. A disabled schedule is therefore attributed from `SyncState`
and from the pause note in its description. If neither explains it, a person disabled it in BlobHub: that is a hold.
Where the two disagree, the note decides, because `SyncState` may have been restored from a backup.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.findings import Problem
from scheduleset.engine.job_identity import JobIdentityResolver, JobIndex
from scheduleset.engine.pauses import ActivePause, ActivePauseCache, Pause
from scheduleset.engine.state import SyncState
from scheduleset.engine.successors import build_successor_map, find_implied_replacements, get_declared_successor
from scheduleset.manifest.model import Manifest, Schedule
from scheduleset.manifest.pause_note import PauseNote, are_notes_equivalent, truncate_to_stored_form


@dataclass(frozen=True)
class SyncPolicy:
    """The inputs of a plan other than the manifest, the observed state and the sync state."""

    should_revert_holds: bool = False
    """Whether the spec overrides a manual disable in BlobHub (`remoteDisable: Revert`)."""
    pauses: tuple[Pause, ...] = ()
    """The pauses that select the set, whether they are active now or begin later."""
    can_enable: bool = True
    """False while `pauses` may be incomplete. Enabling a schedule could then override an unknown pause."""
    is_applied: bool = True
    """False if the plan is never applied. No hold is reverted then, and a pause affects only what it has disabled."""
    acknowledged_orphans: frozenset[str] = frozenset()
    """The aliases or ids of the orphans that the user accepts."""
    blocking_problem: Problem | None = None
    """A precondition failure that the caller found. It blocks creates and updates."""
    policy_violations: tuple[Problem, ...] = ()
    """What the tenant policy forbids in the manifest. Each blocks creates and updates."""
    has_persistent_state: bool = True
    """False for a manifest file. With no stored state the owner of a pause note is unknown, so none is removed."""
    force_enable_aliases: frozenset[str] = frozenset()
    """The aliases whose hold or pause note a person has asked to end."""
    should_wait_for_similar_orphans: bool = True
    """False for a BlobHub CLI manifest, in which only an orphan with the same job blocks an entry."""
    should_retire_removed: bool = False
    """Whether to disable the schedule of an entry that is removed from the spec (`removalPolicy: Disable`)."""
    should_defer_retimes: bool = False
    """Whether a new time of day waits until applying it runs the job exactly once (`retimePolicy: Defer`)."""
    last_run_due_times: Mapping[str, datetime] = frozendict()
    """By alias, the latest due time for which a ScheduleRun started. BlobHub has no fire record of such a run."""
    latest_restore_time: datetime | None = None
    """The latest time at which the sync state may have been restored. None once it has been compared with BlobHub."""

    def is_orphan_acknowledged(self, orphan: ScheduleRecord) -> bool:
        return not self.acknowledged_orphans.isdisjoint({orphan.name, orphan.id})


class DisabledReason(StrEnum):
    """Why a schedule should be disabled: `enabled: false`, a pause, a hold, or no future fire time."""

    DISABLED = "Disabled"
    PAUSED = "Paused"
    HELD = "Held"
    EXPIRED = "Expired"


@dataclass(frozen=True, slots=True)
class Enablement:
    """Whether one schedule should be enabled."""

    disabled_reasons: tuple[DisabledReason, ...] = ()
    """Every reason that applies, in the order of `DisabledReason`."""
    active_pauses: tuple[ActivePause, ...] = ()
    """The pauses that keep the schedule disabled, the latest end first."""
    foreign_note: PauseNote | None = None
    """A pause note that keeps the schedule disabled and matches no pause of this set, such as another cluster's."""

    @property
    def is_enabled(self) -> bool:
        return not self.disabled_reasons

    @property
    def is_paused_or_held(self) -> bool:
        """Whether a person has stopped the schedule, as opposed to the spec."""
        return DisabledReason.PAUSED in self.disabled_reasons or DisabledReason.HELD in self.disabled_reasons

    @property
    def note(self) -> PauseNote | None:
        """The author, reason and end time of the pause that keeps the schedule disabled."""
        return self.foreign_note or (self.active_pauses[0].note if self.active_pauses else None)


ENABLED = Enablement()


def is_expired(schedule: Schedule, now: datetime) -> bool:
    """Return whether `schedule` has no fire time after `now`.

    A cron expression that this program cannot parse may still fire in BlobHub, so it never counts as expired.
    """
    # This is a fast path: an expression for every year, with no end date, needs no search for its next fire time.
    is_unbounded = schedule.cron is not None and schedule.cron.endswith(" *") and schedule.end is None
    if is_unbounded:
        return False
    is_timing_parsed = not isinstance(schedule.timing, str)
    return is_timing_parsed and schedule.get_next_fire_time(now) is None


@dataclass(frozen=True)
class EnablementEvaluator:
    """Computes the `Enablement` of the schedules of one set at the time `now`."""

    manifest: Manifest
    policy: SyncPolicy
    state: SyncState
    now: datetime
    identity_resolver: JobIdentityResolver = field(default_factory=JobIdentityResolver)
    pending_inherited_holds: Mapping[str, Collection[str]] = frozendict()
    """The names of the held predecessors of each entry whose schedule does not have their job yet."""

    @cached_property
    def enabled_by_alias(self) -> Mapping[str, bool]:
        """The `enabled` field of every entry, including the invalid ones."""
        return self.manifest.enabled_by_alias

    @cached_property
    def entries_by_alias(self) -> Mapping[str, Schedule]:
        """The valid entries."""
        return {entry.alias: entry for entry in self.manifest.schedules}

    @cached_property
    def declared_successors(self) -> Mapping[str, str]:
        """By the name of an orphan, the entry that replaces it: with `replaces`, or by an implied rename."""
        implied = {name: alias for alias, names in self._implied_replacements.items() for name in names}
        return implied | build_successor_map(self.manifest.schedules)

    def get_replaced_names(self, entry: Schedule) -> Sequence[str]:
        """Return the names of the orphans that `entry` replaces."""
        implied_names = self._implied_replacements.get(entry.alias, ())
        return (entry.replaces, *implied_names) if entry.replaces else implied_names

    def is_edited(self, alias: str) -> bool:
        """Return whether a difference of `alias` may come from an edit of the spec, and not from one in BlobHub."""
        return alias in self.state.pending_aliases or not self.policy.has_persistent_state

    def is_removed_entry(self, name: str) -> bool:
        """Return whether the set once declared the schedule `name` and no longer does."""
        was_declared = name in self.state.removed_from_spec or name in self.state.declared_names
        return was_declared and name not in self.enabled_by_alias

    @cached_property
    def _implied_replacements(self) -> Mapping[str, Sequence[str]]:
        return find_implied_replacements(
            self.manifest,
            self.state.former_aliases,
            self.is_removed_entry,
            self.policy.acknowledged_orphans,
            should_retire_removed=self.policy.should_retire_removed,
        )

    def apply_listing(self, records: Sequence[ScheduleRecord]) -> EnablementEvaluator:
        """Return a copy whose `state` reflects the listing `records` and `policy.force_enable_aliases`."""
        listed_names = {record.name for record in records}
        state = self.state.apply_listing(
            self.enabled_by_alias, records, lambda record: self._can_remove_note(record, listed_names)
        )
        if self.policy.has_persistent_state:
            state = state.mark_held(self._find_disabled_predecessors(records, listed_names))
        if self.policy.force_enable_aliases:
            state = state.release_holds(self.policy.force_enable_aliases)
        return replace(self, state=state)

    def evaluate_alias(self, alias: str, record: ScheduleRecord | None = None) -> Enablement:
        """Return the enablement of `alias`, which names an entry or an orphan.

        Without `record`, the result reflects only the last listing that was applied to `state`.
        """
        entry = self.entries_by_alias.get(alias)
        active_pauses = self._get_active_pauses(alias, record.schedule if record else entry)

        foreign_note, is_newly_held = None, False
        if record and self._is_disabled_without_override(record):
            foreign_note = None if self.state.has_expected_note(record) else record.note
            is_unexplained = not foreign_note and record.name not in self.state.disabled_by_operator
            is_newly_held = is_unexplained and alias in self.enabled_by_alias
        is_held = is_newly_held or alias in self.state.held_names or alias in self.pending_inherited_holds

        reasons = []
        if not self.enabled_by_alias.get(alias, True):
            reasons.append(DisabledReason.DISABLED)
        if active_pauses or foreign_note:
            reasons.append(DisabledReason.PAUSED)
        if is_held and not self._should_revert_hold(alias):
            reasons.append(DisabledReason.HELD)
        if entry and is_expired(entry, self.now):
            reasons.append(DisabledReason.EXPIRED)
        return Enablement(tuple(reasons), active_pauses, foreign_note) if reasons else ENABLED

    def get_pauses(self, alias: str) -> list[Pause]:
        """Return the active and future pauses of `alias`, including those inherited from a predecessor."""
        if not self.policy.pauses:
            return []
        pauses = self._unconditional_pauses + [
            pause
            for pause in self._get_conditional_pauses(alias)
            if not pause.is_from_note or self._is_covered_by_adopted_pause(alias, pause)
        ]
        if (entry := self.entries_by_alias.get(alias)) and entry.replaces:
            pauses += (pause for pause in self._pauses_by_alias.get(entry.replaces, ()) if not pause.is_from_note)
        if inherited_keys := self.state.inherited_pauses.get(alias):
            inherited_pauses = filter(None, map(self._pauses_by_key.get, sorted(inherited_keys)))
            pauses += (pause for pause in inherited_pauses if pause not in pauses)
        return pauses

    def get_effective_pauses(self, alias: str) -> list[Pause]:
        """Return the pauses of `alias` that actually skip its fires.

        If plans are not applied, no pause can disable a schedule, so only one that is already paused skips any.
        """
        return self.get_pauses(alias) if self.policy.is_applied or alias in self.state.disabled_by_pause else []

    def find_successor(self, orphan: ScheduleRecord) -> str | None:
        """Return the alias of the entry that names `orphan` in `replaces`, or else of one that has its job."""
        return get_declared_successor(orphan, self.declared_successors) or self.find_alias_by_job(orphan.schedule)

    def find_alias_by_job(self, schedule: Schedule) -> str | None:
        """Return the alias of an entry that has the job of `schedule`, or None."""
        return self._alias_job_index.find_first(schedule)

    def has_stale_note(self, record: ScheduleRecord, listed_names: Collection[str]) -> bool:
        """Return whether `record` is an orphan with a pause note and a successor in `listed_names`.

        Such an orphan is never resumed, so its note outlives its pause. Once the successor exists, only the
        successor's note says whether the job is paused.
        """
        is_orphan_with_note = record.note is not None and record.name not in self.enabled_by_alias
        return is_orphan_with_note and self.find_successor(record) in listed_names

    def build_pause_note(
        self, enablement: Enablement, record: ScheduleRecord | None, description: str
    ) -> PauseNote | None:
        """Return the note to store for `enablement`, truncated to fit after `description`, or None.

        A note tells any cluster that the schedule may be enabled when the pause ends. A held schedule therefore gets
        none, or the end of the pause would end the hold. Neither does one that was already disabled for another reason.
        """
        if enablement.foreign_note:
            return enablement.foreign_note
        if DisabledReason.HELD in enablement.disabled_reasons:
            return None
        is_only_paused = enablement.disabled_reasons == (DisabledReason.PAUSED,)
        is_enabled_or_has_note = record is not None and (record.is_active or record.note is not None)
        if is_only_paused or is_enabled_or_has_note:
            return truncate_to_stored_form(description, enablement.note)[1]
        return None

    def _find_disabled_predecessors(
        self, records: Sequence[ScheduleRecord], listed_names: Collection[str]
    ) -> list[str]:
        """Return the names of the disabled orphans in `records` whose job an entry outside `listed_names` may have.

        No state says why an orphan is disabled on the first listing, for example in a rebuilt cluster. Nor does it if
        the entry's own schedule has vanished, as after a restore to before a rename. The orphan is assumed to be held,
        or its job would restart. Targets may not be resolved yet, so the partial fingerprint decides. A false match is
        harmless: only an entry with the same job inherits the hold.
        """
        state = self.state
        vanished_aliases = state.declared_names.difference(listed_names, state.pending_aliases)
        if state.has_listed and not vanished_aliases:
            return []
        known_names = {*self.enabled_by_alias, *state.declared_names, *state.removed_from_spec}
        known_names |= state.disabled_by_operator if state.has_listed else set()
        orphans = (record for record in records if record.alias and record.alias not in known_names)
        disabled_orphans = [
            orphan for orphan in orphans if not (orphan.schedule.enabled or orphan.is_completed or orphan.note)
        ]
        if not disabled_orphans:
            return []
        missing_aliases = vanished_aliases if state.has_listed else self.enabled_by_alias.keys() - listed_names
        new_entries = [entry for entry in self.manifest.schedules if entry.alias in missing_aliases]
        successors, get_identity = build_successor_map(new_entries), self.identity_resolver.get_identity
        partial_fingerprints = {*get_identity(entry).partial_fingerprints for entry in new_entries}
        return [
            orphan.name
            for orphan in disabled_orphans
            if get_declared_successor(orphan, successors)
            or not partial_fingerprints.isdisjoint(get_identity(orphan.schedule).partial_fingerprints)
        ]

    def _should_revert_hold(self, alias: str) -> bool:
        is_reverted_by_policy = self.policy.should_revert_holds and self.policy.is_applied
        return is_reverted_by_policy or alias in self.policy.force_enable_aliases

    def _is_disabled_without_override(self, record: ScheduleRecord) -> bool:
        """Return whether `record` is disabled, and no person has asked to end its hold or its pause note."""
        is_disabled = not (record.schedule.enabled or record.is_completed)
        return is_disabled and record.name not in self.policy.force_enable_aliases

    def _is_covered_by_adopted_pause(self, alias: str, pause: Pause) -> bool:
        """Return whether `pause`, which was adopted from a note, applies to `alias`.

        Such a pause keeps schedules disabled but disables none, so it no longer applies to one that has been enabled
        since. It also applies to an entry that has no schedule, or a new revision or a prune would end it.
        """
        has_no_schedule = alias not in self.state.declared_names and (
            pause.alias is None or alias in self.enabled_by_alias
        )
        return has_no_schedule or alias in self.state.disabled_by_operator or alias in self.state.held_names

    def _can_remove_note(self, record: ScheduleRecord, listed_names: Collection[str]) -> bool:
        """Return whether this set may treat the pause note of `record` as its own, and so remove it.

        It may if the note is stale, has expired, or is what one of the set's active pauses would write. Any other
        note stands for a pause that this cluster does not know, and must keep the schedule disabled.
        """
        assert record.note
        if not self.policy.has_persistent_state:
            return False
        if self.has_stale_note(record, listed_names) or not record.note.is_active(self.now):
            return True
        pauses = [*self._get_conditional_pauses(record.name), *self.get_pauses(record.name)]
        return any(
            are_notes_equivalent(record.schedule.description, record.note, active_pause.note)
            for active_pause in self._active_pause_cache.get_active_pauses(pauses, record.schedule)
        )

    def _get_active_pauses(self, alias: str, schedule: Schedule | None) -> tuple[ActivePause, ...]:
        """Return the pauses that keep `schedule` disabled under `alias`. A plan asks several times for each alias."""
        if not self.policy.pauses:
            return ()
        cached = self._active_pauses_by_alias.get(alias)
        if cached is None or cached[0] is not schedule:
            active_pauses = self._active_pause_cache.get_active_pauses(self.get_pauses(alias), schedule)
            cached = self._active_pauses_by_alias[alias] = schedule, active_pauses
        return cached[1]

    @cached_property
    def _active_pauses_by_alias(self) -> dict[str, tuple[Schedule | None, tuple[ActivePause, ...]]]:
        return {}

    def _get_conditional_pauses(self, alias: str) -> list[Pause]:
        """Return the pauses that cover `alias` and are not among `_unconditional_pauses`.

        An exclusion follows an entry through `replaces`, as a pause of its former alias does.
        """
        replaced_name = entry.replaces if (entry := self.entries_by_alias.get(alias)) else None
        set_pauses = (
            pause for pause in self._pauses_by_alias[None] if pause.excluded_aliases.isdisjoint((alias, replaced_name))
        )
        return [*set_pauses, *self._pauses_by_alias.get(alias, ())]

    @cached_property
    def _unconditional_pauses(self) -> list[Pause]:
        """The pauses that apply to every alias."""
        return [pause for pause in self.policy.pauses if pause.is_unconditional]

    @cached_property
    def _pauses_by_alias(self) -> dict[str | None, list[Pause]]:
        """The other pauses, by the alias that they name. The key None holds those of the whole set."""
        pauses_by_alias = defaultdict(list)
        for pause in self.policy.pauses:
            if not pause.is_unconditional:
                pauses_by_alias[pause.alias].append(pause)
        return pauses_by_alias

    @cached_property
    def _pauses_by_key(self) -> dict[str, Pause]:
        return {pause.key: pause for pause in self.policy.pauses}

    @cached_property
    def _active_pause_cache(self) -> ActivePauseCache:
        return ActivePauseCache(self.now)

    @cached_property
    def _alias_job_index(self) -> JobIndex[str]:
        return JobIndex(self.identity_resolver, ((entry, entry.alias) for entry in self.manifest.schedules))
