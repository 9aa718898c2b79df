"""One full reconcile of one ScheduleSet: read its Secret, sync its schedules, and write its status."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from scheduleset.api.scheduleset.spec import INVALID_REVISION_REF
from scheduleset.api.scheduleset.status import ScheduleSetStatus
from scheduleset.api.scheduleset.status_builder import (
    StatusInputs,
    build_pause_entries,
    build_set_status,
    build_suspended_status,
    build_write_ahead_status,
    mark_ended_pauses,
)
from scheduleset.blobhub.client import PlatformClient
from scheduleset.blobhub.errors import PlatformError, WriteFencedError
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.controller.context import PlatformClientEntry
from scheduleset.controller.schedulepause.adoption import adopt_pause_notes
from scheduleset.controller.scheduleset.context import ReconcileContext
from scheduleset.controller.scheduleset.page_cursors import store_page_cursors
from scheduleset.controller.scheduleset.pause_applier import PauseApplier
from scheduleset.controller.scheduleset.steady_state import SteadyState
from scheduleset.controller.scheduleset.steady_state_check import SteadyStateCheck
from scheduleset.controller.workqueue import WorkPriority
from scheduleset.engine.actions import Plan, WriteAction
from scheduleset.engine.consistency import WriteTracker
from scheduleset.engine.findings import TRANSIENT_REASONS, BlockedError, Problem, Reason, convert_error_to_problem
from scheduleset.engine.job_registry import JobRegistryView
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.observer import ResolvedManifest, check_revision_move, resolve_manifest
from scheduleset.engine.planner import get_spec_problems
from scheduleset.engine.policy_violations import get_set_level_problem, resolve_policy_violations
from scheduleset.engine.state import SyncState
from scheduleset.engine.sync import MAX_WRITE_LOOKUP_AGE_SECONDS, Syncer, SyncFailure, SyncOutcome, SyncResult
from scheduleset.kube.client import ClusterError
from scheduleset.manifest.validation import parse_duration_seconds

log = logging.getLogger(__name__)

type ReconcileOutcome = SyncOutcome | SteadyState | None
"""The outcome of the sync, the steady state that made a sync unnecessary, or None for a suspended set."""


class ScheduleSetReconciler:
    """One reconcile of the set in `context`. Create a new instance for each reconcile."""

    def __init__(self, context: ReconcileContext, priority: WorkPriority) -> None:
        self._is_interactive = priority is WorkPriority.EDIT
        self._steady_state_check = SteadyStateCheck(context, may_skip_plan=priority is WorkPriority.ROUTINE)
        self._context = context
        self._leader_context = context.leader_context
        self._operator_context = context.leader_context.operator_context
        self._cached_set = context.cached_set
        self._schedule_set = context.schedule_set
        self._pause_applier = PauseApplier(context)
        self._revision_id: str | None = None
        self._has_checkpoint = False
        self._external_write_count = context.cached_set.status_buffer.external_write_count
        self._are_pauses_known = False
        self._policy_violations: tuple[Problem, ...] = ()

    async def reconcile(self) -> ReconcileOutcome:
        """Sync the set, write its status and return the outcome."""
        outcome = None if self._schedule_set.settings.suspend else await self._run_sync()
        if isinstance(outcome, SyncFailure) and outcome.unenforced_pause_keys is None:
            outcome = await self._verify_pauses(outcome)
        await self._context.yield_event_loop()
        await self._write_status(outcome)
        self._steady_state_check.store_state()
        return outcome

    async def _run_sync(self) -> SyncOutcome | SteadyState:
        """Apply pauses, then enforce or observe the spec. Only API server errors and write fencing raise."""
        schedule_set, context = self._schedule_set, self._context
        try:
            listed_records = await self._pause_applier.apply_pauses_if_needed()
            if schedule_set.manifest.scheduler == INVALID_REVISION_REF:
                return SyncFailure(context.sync_state, get_spec_problems(schedule_set.manifest)[0])
            client_entry, lookup_cache, resolved = await self._resolve_revision()
            if schedule_set.settings.is_enforce_mode:
                outcome = await self._enforce_spec(client_entry, lookup_cache, resolved, listed_records)
            else:
                outcome = await (await self._build_syncer(lookup_cache, resolved, WriteTracker())).compute_drift()
        except (BlockedError, PlatformError) as error:
            return SyncFailure(context.sync_state, convert_error_to_problem(error))
        except ClusterError, WriteFencedError:
            raise
        except Exception:
            log.exception("a reconcile failed unexpectedly", extra={"set": schedule_set.namespaced_name})
            message = "the operator failed unexpectedly; its log has the details"
            return SyncFailure(context.sync_state, Problem(Reason.INTERNAL_ERROR, message))
        await context.yield_event_loop()
        if isinstance(outcome, SyncResult):
            resolutions = outcome.observed_state.target_resolutions.values()
            client_entry.record_session_counts(resolutions, self._operator_context.now())
            self._leader_context.run_monitor.record_schedules(
                self._cached_set,
                client_entry,
                outcome.observed_state.revision_id,
                outcome.observed_state.records,
                outcome.completed_actions,
                outcome.observed_state,
            )
            if schedule_set.settings.is_enforce_mode and self._are_pauses_known:
                self._steady_state_check.record_result(outcome, resolved, client_entry)
            listing_hint = client_entry.transport.listing_hints.get_hint(outcome.observed_state.revision_id)
            context.stage_status(lambda status: store_page_cursors(status, listing_hint))
        return outcome

    async def _resolve_revision(self) -> tuple[PlatformClientEntry, LookupCache, ResolvedManifest]:
        """Resolve the scheduler revision without a cache, and return it with the API key's shared cache for targets."""
        schedule_set, operator_context = self._schedule_set, self._operator_context
        try:
            client_entry, org = await operator_context.client_cache.get_client_entry(
                schedule_set, max_age=MAX_WRITE_LOOKUP_AGE_SECONDS if schedule_set.is_periodic_reconcile else 0
            )
            client = PlatformClient(client_entry.transport, self._context.can_write, interactive=self._is_interactive)
            uncached_lookups = LookupCache(client, {}, max_age=0)
            resolved = await resolve_manifest(
                uncached_lookups, schedule_set.manifest, org, client_entry.scheduler_revisions.get(schedule_set.uid)
            )
            if (
                previous_revision_id := schedule_set.status.revision_id
            ) and previous_revision_id != resolved.scheduler_revision.revision.id:
                resolved = await check_revision_move(
                    uncached_lookups,
                    resolved,
                    previous_revision_id,
                    operator_context.write_trackers[previous_revision_id],
                )
            await self._check_tenant_policy(uncached_lookups, resolved)
            self._revision_id = resolved.scheduler_revision.revision.id
            client_entry.scheduler_revisions[schedule_set.uid] = resolved.scheduler_revision
        finally:
            self._cached_set.revision_id = self._revision_id
            self._cached_set.resolve_attempted.set()
        if schedule_set.is_periodic_reconcile:
            max_age = parse_duration_seconds(schedule_set.settings.interval)
        else:
            max_age = 0 if schedule_set.is_reconcile_requested else MAX_WRITE_LOOKUP_AGE_SECONDS
        return client_entry, LookupCache(client, client_entry.lookup_entries, max_age), resolved

    async def _check_tenant_policy(self, lookup_cache: LookupCache, resolved: ResolvedManifest) -> None:
        """Record the set's violations. Raise `BlockedError` if it would acquire a revision of a forbidden blob.

        An owner can disable every schedule of its revision, and keeps the rightful set in Conflict.
        """
        self._policy_violations = violations = await resolve_policy_violations(
            lookup_cache, self._operator_context.tenant_policy, self._schedule_set.namespace, resolved.manifest
        )
        is_owner = self._context.owned_revision_id == resolved.scheduler_revision.revision.id
        if not is_owner and (problem := get_set_level_problem(violations)):
            raise BlockedError(problem.reason, problem.message)

    async def _build_syncer(
        self, lookup_cache: LookupCache, resolved: ResolvedManifest, write_tracker: WriteTracker
    ) -> Syncer:
        """Build the set's syncer, adding what only the operator knows: hold releases and the jobs of other sets."""
        schedule_set, context = self._schedule_set, self._context
        self._are_pauses_known = await self._operator_context.pause_store.is_namespace_synced(schedule_set.namespace)
        syncer = schedule_set.build_syncer(
            lookup_cache, resolved, context.pauses, write_tracker, self._operator_context.now
        )
        set_store, now = self._operator_context.set_store, self._operator_context.now()
        policy = replace(
            syncer.policy,
            can_enable=self._are_pauses_known,
            policy_violations=self._policy_violations,
            force_enable_aliases=frozenset(self._cached_set.pending_hold_releases),
            latest_restore_time=set_store.get_latest_restore_time(self._cached_set, now),
        )
        registry_view = JobRegistryView(
            self._leader_context.job_registry,
            schedule_set.namespaced_name,
            schedule_set.settings.is_enforce_mode,
            partial(self._leader_context.claim_verifier.verify_claims, owned_revision_id=context.owned_revision_id),
        )
        return replace(
            syncer,
            policy=policy,
            initial_state=context.sync_state,
            registry_view=registry_view,
            yield_event_loop=context.yield_event_loop if context.is_large_set else None,
            adopt_pause_notes=self._adopt_notes_and_fence if schedule_set.settings.is_enforce_mode else None,
        )

    async def _enforce_spec(
        self,
        client_entry: PlatformClientEntry,
        lookup_cache: LookupCache,
        resolved: ResolvedManifest,
        listed_records: list[ScheduleRecord] | None,
    ) -> SyncOutcome | SteadyState:
        """Claim the revision and sync it. `listed_records` is the list that the pause fast path read, if any."""
        context, pause_controller = self._context, self._leader_context.pause_controller
        previous_revision_id = context.owned_revision_id
        await self._leader_context.owner_registry.claim_revision(self._cached_set, resolved.scheduler_revision)
        if previous_revision_id != resolved.scheduler_revision.revision.id:
            listed_records = (
                None if resolved.previous_revision_records else await self._pause_applier.apply_pauses_if_needed()
            )
        await pause_controller.accept_hold_releases(self._cached_set)
        write_tracker = self._operator_context.write_trackers[resolved.scheduler_revision.revision.id]
        async with write_tracker.lock:
            if listed_records is None and not self._policy_violations:
                if steady_state := await self._steady_state_check.verify_state(lookup_cache, resolved, client_entry):
                    return steady_state
                listed_records = self._steady_state_check.listed_records
            await context.yield_event_loop()
            syncer = await self._build_syncer(lookup_cache, resolved, write_tracker)
            try:
                outcome = await syncer.sync_schedules(self._write_checkpoint, listed_records)
            finally:
                context.record_applied_actions(syncer.writer)
        if isinstance(outcome, SyncResult):
            await self._adopt_pause_notes(outcome.plan.foreign_note_records)
        return outcome

    async def _adopt_pause_notes(self, records: Sequence[ScheduleRecord]) -> None:
        pause_store, now = self._operator_context.pause_store, self._operator_context.now()
        with self._context.tolerate_added_pauses():
            await adopt_pause_notes(pause_store, self._schedule_set, records, now)

    async def _adopt_notes_and_fence(self, records: Sequence[ScheduleRecord]) -> None:
        """Adopt the notes of `records`. Raise `WriteFencedError` if that adds a pause, which this sync would ignore."""
        await self._adopt_pause_notes(records)
        if not self._context.can_write():
            raise WriteFencedError

    async def _write_checkpoint(self, plan: Plan, sync_state: SyncState) -> None:
        """Save `sync_state` in status before `plan` is applied, so that a crash cannot lose it.

        The first checkpoint is always written, which proves that the watch has missed no edit. Before a schedule is
        enabled, the pauses are listed again for the same reason.

        Foreign notes become SchedulePauses before a job can move. That fences this reconcile, and in the next one the
        job's successor inherits the pause.
        """
        assert self._revision_id
        await self._context.yield_event_loop()
        context, revision_id, now = self._context, self._revision_id, self._operator_context.now()
        if any(isinstance(action, WriteAction) and not action.toggled_record for action in plan.actions):
            await self._adopt_pause_notes(plan.foreign_note_records)
        is_first_checkpoint, self._has_checkpoint = not self._has_checkpoint, True
        if enables_schedule := any(
            isinstance(action, WriteAction) and action.is_toggle(enabled=True) for action in plan.actions
        ):
            context.stage_status(lambda status: mark_ended_pauses(status, context.pauses, now))
        self._stage_skipped_fires(plan)
        await context.write_status(
            lambda status: build_write_ahead_status(
                replace(self._schedule_set, status=status), plan, sync_state, revision_id, now
            ),
            force_write=is_first_checkpoint,
        )
        if enables_schedule:
            await self._operator_context.pause_store.refresh_namespace(self._schedule_set.namespace, context.started_at)

    def _stage_skipped_fires(self, plan: Plan) -> None:
        """Add to the unsaved status each skipped fire that the new timings in `plan` would make unknown."""
        writes = (action for action in plan.actions if isinstance(action, WriteAction))
        schedules = [write.retimed_schedule for write in writes if write.retimed_schedule]
        run_monitor = self._leader_context.run_monitor
        if schedules and run_monitor.record_retimes(self._cached_set, schedules):
            self._context.stage_status(lambda status: run_monitor.merge_run_status(self._cached_set, status))

    async def _verify_pauses(self, outcome: SyncFailure) -> SyncFailure:
        """Return `outcome` with the pauses that are not in effect, which a list request may still show."""
        context = self._context
        context.sync_state = outcome.state
        if not self._pause_applier.was_attempted and build_pause_entries(
            context.pauses, None, self._operator_context.now()
        ):
            await self._pause_applier.apply_pauses()
        return replace(
            outcome, state=context.sync_state, unenforced_pause_keys=self._pause_applier.unenforced_pause_keys
        )

    async def _write_status(self, outcome: ReconcileOutcome) -> None:
        """Write the final status for `outcome`, and emit Events for its transitions."""
        context, cached_set, leader_context = self._context, self._cached_set, self._leader_context
        now = self._operator_context.now()
        owns_revision = context.owned_revision_id is not None
        cached_set.resolve_attempted.set()
        is_checked = isinstance(outcome, SyncResult | SteadyState)
        if not is_checked:
            leader_context.run_monitor.mark_unobserved(cached_set)
        self._update_unread_claims(outcome)

        def build_status(status: ScheduleSetStatus) -> ScheduleSetStatus:
            if isinstance(outcome, SteadyState):
                return leader_context.run_monitor.merge_run_status(cached_set, status)
            schedule_set = replace(self._schedule_set, status=status)
            if outcome is None:
                return leader_context.run_monitor.merge_run_status(
                    cached_set,
                    build_suspended_status(schedule_set, context.pauses, owns_revision=owns_revision, now=now),
                )
            inputs = StatusInputs(
                outcome,
                context.pauses,
                self._revision_id,
                owns_revision,
                leader_context.job_registry.get_claims(schedule_set.namespaced_name),
                datetime.fromtimestamp(int(cached_set.last_check_at), UTC) if cached_set.last_check_at else None,
            )
            return leader_context.run_monitor.merge_run_status(cached_set, build_set_status(schedule_set, inputs, now))

        cached_set.pending_hold_releases.clear()
        await context.write_status(build_status, force_write=cached_set.status_buffer.is_failing)
        context.emit_status_events()
        if is_checked:
            cached_set.last_check_at, cached_set.pause_error = time.time(), None
            cached_set.checked_external_write_count = self._external_write_count

    def _update_unread_claims(self, outcome: ReconcileOutcome) -> None:
        """Update whether the set counts as unread. It claims no job if it has a conflict or can never be read."""
        set_name, claim_verifier = self._schedule_set.namespaced_name, self._leader_context.claim_verifier
        reason = outcome.error.reason if isinstance(outcome, SyncFailure) else None
        may_run_jobs = reason is None or reason in TRANSIENT_REASONS or self._schedule_set.status.revision_id
        if self._cached_set.is_deleted:
            return
        if reason is Reason.CONFLICT:
            claim_verifier.remove_set(set_name)
            self._leader_context.job_registry.register_claims(set_name, None)
        elif may_run_jobs:
            claim_verifier.update_set(self._cached_set.latest)
        else:
            claim_verifier.remove_set(set_name)
