"""One sync of a set: observe, plan, apply, and plan again until no action remains."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from scheduleset.blobhub.errors import PlatformError, UnauthorizedError, UnavailableError
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.actions import Action, CreateSessionAction, Plan
from scheduleset.engine.applier import MAX_STALLED_ROUND_COUNT, ApplyResult, RevisionWriter, merge_written_records
from scheduleset.engine.consistency import WriteTracker
from scheduleset.engine.enablement import EnablementEvaluator, SyncPolicy
from scheduleset.engine.findings import BlockedError, Problem, convert_error_to_problem
from scheduleset.engine.job_identity import JobIdentityResolver, get_date_range
from scheduleset.engine.job_registry import JobClaims, JobRegistryView
from scheduleset.engine.last_fires import observe_last_fire_times
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.observer import ObservedState, ResolvedManifest, observe_state, resolve_orphan_targets
from scheduleset.engine.planner import build_plan, iter_plan_steps
from scheduleset.engine.state import SyncState
from scheduleset.manifest.model import Schedule

MAX_WRITE_LOOKUP_AGE_SECONDS = 5.0
"""The maximum age of a lookup that a write relies on."""
_PLAN_TIME_SLICE_SECONDS = 0.02
_MAX_BASE_ROUND_COUNT = 12
"""The limit on rounds of writes in one sync. Each entry adds one more, since a chain of renames takes a round each."""

type CheckpointCallback = Callable[[Plan, SyncState], Awaitable[None]]
"""Stores the write-ahead state before each round of writes. It may raise `WriteFencedError` to cancel the round."""


@dataclass(frozen=True)
class SyncResult:
    """The outcome of a sync that read the remote state completely. `observed_state` and `plan` are the final ones."""

    state: SyncState
    observed_state: ObservedState
    plan: Plan
    completed_actions: tuple[Action, ...] = ()

    @property
    def unenforced_pause_keys(self) -> frozenset[str]:
        return self.plan.unenforced_pause_keys


@dataclass(frozen=True)
class SyncFailure:
    """The outcome of a sync that could not determine the final remote state."""

    state: SyncState
    error: Problem
    completed_actions: tuple[Action, ...] = ()
    unenforced_pause_keys: frozenset[str] | None = None
    """The keys of the pauses that are not in effect, or None if not even the listing could be read."""


type SyncOutcome = SyncResult | SyncFailure


@dataclass
class Syncer:
    """Runs one `compute_drift` or one `sync_schedules`. `writer` records what it did, even if it is interrupted."""

    lookup_cache: LookupCache
    resolved_manifest: ResolvedManifest
    policy: SyncPolicy
    initial_state: SyncState = field(default_factory=SyncState)
    write_tracker: WriteTracker = field(default_factory=WriteTracker)
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    should_recheck_failures: bool = False
    """Whether to repeat the lookups if cached ones show an invalid target, which a person may just have fixed."""
    registry_view: JobRegistryView = field(default_factory=JobRegistryView)
    yield_event_loop: Callable[[], Awaitable[None]] | None = None
    """If set, planning calls it every `_PLAN_TIME_SLICE_SECONDS`, so that a large set does not block other tasks."""
    adopt_pause_notes: Callable[[Sequence[ScheduleRecord]], Awaitable[None]] | None = None
    """If set, it turns the foreign notes of records into pauses, and raises `WriteFencedError` if it adds one."""
    _round_count: int = field(default=0, init=False)
    _stalled_round_count: int = field(default=0, init=False)
    _has_refreshed_lookups: bool = field(default=False, init=False)
    _started_at: float = field(default_factory=time.monotonic, init=False)

    def __post_init__(self) -> None:
        self.writer = RevisionWriter(
            self.lookup_cache,
            self.resolved_manifest.scheduler_revision.revision.id,
            self.initial_state,
            self.write_tracker,
            self.clock,
        )

    @property
    def effective_policy(self) -> SyncPolicy:
        """`policy` with the blocking problem that resolving the revision found."""
        return replace(self.policy, blocking_problem=self.resolved_manifest.blocking_problem)

    async def compute_drift(self, records: list[ScheduleRecord] | None = None) -> SyncOutcome:
        """Observe and plan without writing. Pass `records` to reuse a listing that was just made."""
        try:
            observed_state = await self._observe_initial_state(records)
            return self._build_outcome(observed_state, await self._plan_and_register_claims(observed_state))
        except (BlockedError, PlatformError) as error:
            return SyncFailure(self.writer.state, convert_error_to_problem(error))

    async def sync_schedules(
        self, save_checkpoint: CheckpointCallback, records: list[ScheduleRecord] | None = None
    ) -> SyncOutcome:
        """Observe, plan and apply until a plan has no actions. Pass `records` to reuse a listing that was just made."""
        try:
            observed_state = await self._observe_initial_state(records)
            while (plan := await self._plan_and_register_claims(observed_state)).actions:
                observed_state = await self._apply_plan(plan, observed_state, save_checkpoint)
            return self._build_outcome(observed_state, plan)
        except (BlockedError, PlatformError) as error:
            return SyncFailure(self.writer.state, convert_error_to_problem(error), tuple(self.writer.completed_actions))

    def _build_outcome(self, observed_state: ObservedState, plan: Plan) -> SyncOutcome:
        state, completed_actions = self.writer.state, tuple(self.writer.completed_actions)
        if observed_state.resolution_failure:
            return SyncFailure(state, observed_state.resolution_failure, completed_actions, plan.unenforced_pause_keys)
        return SyncResult(state, observed_state, plan, completed_actions)

    async def _observe_initial_state(self, records: list[ScheduleRecord] | None = None) -> ObservedState:
        """Observe the revision for the first plan, after migrating the suspensions of the previous revision, if any."""
        if self.resolved_manifest.previous_revision_records:
            await self._migrate_suspensions(self.resolved_manifest.previous_revision_records)
        observed_state = await self._observe_state(records)
        if self.should_recheck_failures:
            has_cached_lookups = self.writer.lookup_cache.oldest_requested_at < self._started_at
            has_invalid_target = any(resolution.failure for resolution in observed_state.target_resolutions.values())
            if has_cached_lookups and has_invalid_target:
                return await self._observe_state(list(observed_state.records), max_age=0)
        return observed_state

    async def _migrate_suspensions(self, previous_records: tuple[ScheduleRecord, ...]) -> None:
        """Carry the holds and foreign pause notes of `previous_records` over to the new revision.

        Otherwise moving the default revision would restart those jobs. The set's own pauses apply there anyway. A
        foreign note that `_migrate_foreign_notes` cannot keep as a pause becomes a hold.
        """
        writer, manifest = self.writer, self.resolved_manifest.manifest
        previous_observed_state = await self._observe_state(list(previous_records))
        plan = build_plan(manifest, previous_observed_state, self.policy, writer.state, {}, self.clock())
        aliases_to_hold = {
            alias
            for alias, enablement in plan.enablements.items()
            if enablement.is_paused_or_held and not enablement.active_pauses
        }
        if noted_records := [record for record in plan.foreign_note_records if record.name in aliases_to_hold]:
            aliases_to_hold -= await self._migrate_foreign_notes(noted_records, plan.state)
        writer.state = replace(
            plan.state.mark_held(aliases_to_hold),
            declared_names=frozenset(),
            removed_from_spec=frozenset(),
            pending_aliases=manifest.aliases,
        )

    async def _migrate_foreign_notes(self, noted_records: Sequence[ScheduleRecord], state: SyncState) -> set[str]:
        """Adopt the notes of the `noted_records` that the new revision lacks, and return the aliases that need no hold.

        After a restore to before the move, the new revision has schedules already. Their own notes are more recent.
        """
        writer, now = self.writer, self.clock()
        records = await self.write_tracker.list_records(writer.lookup_cache.client, writer.revision_id, ())
        listed_names = {record.name for record in records}
        if self.adopt_pause_notes:
            await self.adopt_pause_notes([record for record in noted_records if record.name not in listed_names])
        return {record.name for record in noted_records} & {
            record.name
            for record in records
            if record.note and record.note.is_active(now) and not state.has_expected_note(record)
        }

    async def _observe_state(
        self, records: list[ScheduleRecord] | None = None, max_age: float | None = None
    ) -> ObservedState:
        """Observe the revision, listing it unless `records` is given. `max_age` limits this and all later lookups."""
        writer = self.writer
        if max_age is not None:
            writer.lookup_cache = writer.lookup_cache.with_max_age(max_age)
        observed_state = await observe_state(
            writer.lookup_cache,
            self.resolved_manifest,
            self._list_records() if records is None else records,
            writer.state,
        )
        evaluator = EnablementEvaluator(self.resolved_manifest.manifest, self.policy, writer.state, self.clock())
        observed_state = await observe_last_fire_times(writer.lookup_cache, observed_state, evaluator)
        if verify_claims := self.registry_view.verify_claims:
            observed_state = await resolve_orphan_targets(writer.lookup_cache, observed_state)
            await verify_claims(self.registry_view.set_name, self._iter_startable_entries(observed_state))
        return observed_state

    def _iter_startable_entries(self, observed_state: ObservedState) -> Iterator[Schedule]:
        """Yield the enabled entries with an accessible target whose job is neither running nor paused in this set."""
        identity_resolver = JobIdentityResolver(observed_state.target_resolutions)
        started_schedules = {
            record.name: record.schedule
            for record in observed_state.records
            if record.is_active or record.name in self.writer.state.disabled_by_pause
        }
        for entry in self.resolved_manifest.manifest.schedules:
            if not (entry.enabled and observed_state.get_target_resolution(entry.target).is_accessible):
                continue
            current = started_schedules.get(entry.alias)
            has_same_dates = current is not None and get_date_range(current) == get_date_range(entry)
            if not (current and has_same_dates and identity_resolver.is_same_job(current, entry)):
                yield entry

    async def _list_records(self) -> list[ScheduleRecord]:
        records = await self.writer.list_records()
        if not records:
            # An empty revision runs no job, so other sets need not wait until this set's targets are resolved.
            self.registry_view.register_claims(JobClaims(self.writer.revision_id))
        return records

    async def _plan_and_register_claims(self, observed_state: ObservedState) -> Plan:
        """Build a plan from the current claims of the other sets, adopt its state and register its claims.

        If another set changes a claim that a suspended plan has read, the plan is built again without suspension.
        """
        writer, view, manifest = self.writer, self.registry_view, self.resolved_manifest.manifest
        inputs = manifest, observed_state, self.effective_policy, writer.state, writer.rejected_actions
        plan = None
        if self.yield_event_loop:
            with view.registry.open_transaction(view.set_name) as transaction:
                plan = await _run_in_time_slices(iter_plan_steps(*inputs, self.clock(), view), self.yield_event_loop)
            plan = None if transaction.has_conflict else plan
        plan = plan or build_plan(*inputs, self.clock(), view)
        writer.state = plan.state
        view.register_claims(plan.claims)
        return plan

    async def _apply_plan(
        self, plan: Plan, observed_state: ObservedState, save_checkpoint: CheckpointCallback
    ) -> ObservedState:
        """Apply one round of `plan.actions`, and return the state that results.

        If the lookups are too old to write from, refresh them instead, so that the caller plans again. That happens
        at most once per round, or slow lookups would prevent every write.
        """
        writer = self.writer
        are_lookups_stale = writer.lookup_cache.oldest_requested_at < time.monotonic() - MAX_WRITE_LOOKUP_AGE_SECONDS
        if are_lookups_stale and not self._has_refreshed_lookups:
            self._has_refreshed_lookups = True
            max_age = writer.lookup_cache.client.options.consistency_delay
            return await self._observe_state(list(observed_state.records), max_age=max_age)
        self._has_refreshed_lookups = False
        self._round_count += 1
        max_round_count = _MAX_BASE_ROUND_COUNT + len(self.resolved_manifest.manifest.schedules)
        if self._round_count > max_round_count:
            raise UnavailableError(
                f"revision {writer.revision_id} still differs from the spec after {max_round_count} rounds of writes"
            )
        result = await writer.apply_actions(plan.actions, partial(save_checkpoint, plan))
        if result.failure:
            observed_state = await self._recover_from_write_failure(result, result.failure)
        else:
            observed_state = await self._observe_state(merge_written_records(observed_state.records, result))
        writer.record_ignored_fields(result, observed_state.target_resolutions)
        return observed_state

    async def _recover_from_write_failure(self, result: ApplyResult, failure: PlatformError) -> ObservedState:
        """Return a consistent observation after the failed round `result`, or raise `failure` if retrying is futile.

        A write whose response was lost may have been committed. Resending it unchecked could create a duplicate.
        """
        if isinstance(failure, UnauthorizedError):
            raise failure
        await self.write_tracker.wait_for_consistency()
        observed_state = await self._observe_state(max_age=0)
        committed_actions = self._find_committed_actions(result.indeterminate_actions, observed_state)
        self.writer.record_completed_actions(committed_actions)
        if not result.completed_actions and not committed_actions:
            self._stalled_round_count += 1
        if self._stalled_round_count >= MAX_STALLED_ROUND_COUNT:
            await self._plan_and_register_claims(observed_state)  # Updates the sync state from this last listing.
            raise failure
        return observed_state

    def _find_committed_actions(
        self, indeterminate_actions: list[Action], observed_state: ObservedState
    ) -> list[Action]:
        """Return the `indeterminate_actions` whose effect the consistent `observed_state` shows."""
        records_by_id_or_alias = {key: record for record in observed_state.records for key in (record.id, record.alias)}
        existing_sessions = {
            CreateSessionAction(resolution.target_revision.revision.id, target.session)
            for target, resolution in observed_state.target_resolutions.items()
            if resolution.target_revision and resolution.session
        }

        def is_committed(action: Action) -> bool:
            if isinstance(action, CreateSessionAction):
                return action in existing_sessions
            record = records_by_id_or_alias.get(action.schedule_id or action.alias)
            return record is not None and not self.writer.find_unstored_fields(
                action, record, observed_state.target_resolutions
            )

        return list(filter(is_committed, indeterminate_actions))


async def _run_in_time_slices(steps: Iterator[Plan | None], yield_event_loop: Callable[[], Awaitable[None]]) -> Plan:
    """Return the plan that ends `steps`, calling `yield_event_loop` after every `_PLAN_TIME_SLICE_SECONDS` of work."""
    slice_started_at = time.monotonic()
    while (plan := next(steps)) is None:
        if time.monotonic() - slice_started_at >= _PLAN_TIME_SLICE_SECONDS:
            await yield_event_loop()
            slice_started_at = time.monotonic()
    return plan
