"""The ScheduleSet controller: the event handlers, and the rules for when and how urgently a set is reconciled."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import partial

from scheduleset.api.scheduleset.ownership import get_creation_order_key
from scheduleset.api.scheduleset.status import PROGRESSING_REASON
from scheduleset.api.scheduleset.status_builder import build_pause_entries
from scheduleset.blobhub.errors import WriteFencedError
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.metrics import OperatorMetrics
from scheduleset.controller.schedulepause.controller import SchedulePauseController
from scheduleset.controller.scheduleset.claim_verifier import ClaimVerifier
from scheduleset.controller.scheduleset.context import LeaderContext, ReconcileContext
from scheduleset.controller.scheduleset.outage_detector import OutageDetector
from scheduleset.controller.scheduleset.ownership import RevisionOwnerRegistry
from scheduleset.controller.scheduleset.pause_applier import PauseApplier, needs_pause_fast_path
from scheduleset.controller.scheduleset.pause_changes import PauseChangeHandler
from scheduleset.controller.scheduleset.pause_deletions import PauseDeletionGuard
from scheduleset.controller.scheduleset.pause_timers import PauseTimers
from scheduleset.controller.scheduleset.reconciler import ReconcileOutcome, ScheduleSetReconciler
from scheduleset.controller.scheduleset.requeue import compute_requeue, compute_requeue_delay
from scheduleset.controller.scheduleset.run_monitor import RunMonitor
from scheduleset.controller.scheduleset.steady_state import SteadyState
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.controller.workqueue import RequeueAfter, WorkPriority, WorkQueue
from scheduleset.cron.intervals import MAX_TIME
from scheduleset.engine.findings import Reason
from scheduleset.engine.job_registry import JobRegistry
from scheduleset.engine.sync import SyncFailure, SyncResult
from scheduleset.kube.client import ClusterError
from scheduleset.manifest.validation import parse_duration_seconds

log = logging.getLogger(__name__)

_INITIAL_RECONCILES_PER_SECOND = 20
_BULK_THRESHOLD_SET_COUNT = 16
_CLAIM_RETENTION_SECONDS = 10.0
"""How long the job claims of a deleted set remain, so that a recreated set does not lose its jobs to another."""


class ScheduleSetController:
    """Keeps the next reconcile of every ScheduleSet queued during one leader term, and runs it."""

    def __init__(
        self,
        operator_context: OperatorContext,
        supervisor: TaskSupervisor,
        can_write: Callable[[], bool],
        pause_controller: SchedulePauseController,
        metrics: OperatorMetrics,
    ) -> None:
        self._operator_context = operator_context
        self._supervisor = supervisor
        self._set_store = operator_context.set_store
        self._pause_store = operator_context.pause_store
        self._pause_controller = pause_controller
        self._metrics = metrics
        self._owner_registry = RevisionOwnerRegistry(self._set_store)
        self._job_registry = operator_context.job_registry = JobRegistry(self._enqueue_by_name)
        self._claim_verifier = ClaimVerifier(self._job_registry, operator_context.client_cache, supervisor)
        self.queue = WorkQueue(supervisor, self.process_work_item, _get_fairness_key, metrics.observe_queue_wait)
        self.pause_timers = PauseTimers(operator_context, self._on_pause_boundary)
        self._pause_deletion_guard = PauseDeletionGuard(operator_context, pause_controller)
        self._pause_changes = PauseChangeHandler(operator_context, pause_controller, self._enqueue_changed_sets)
        self.run_monitor = RunMonitor(operator_context, supervisor, can_write)
        self.outage_detector = OutageDetector(operator_context, lambda key: self.queue.add(key, WorkPriority.ROUTINE))
        self._leader_context = LeaderContext(
            operator_context,
            self._owner_registry,
            self._job_registry,
            self._claim_verifier,
            self.run_monitor,
            pause_controller,
            can_write,
        )

    @property
    def is_busy(self) -> bool:
        """Whether any but routine work is in progress, or failures are creating pauses."""
        return self.queue.is_busy or self._pause_changes.is_receiving_failure_pauses

    def start(self, drained_at: float) -> None:
        """Subscribe to changes and enqueue every set. The previous leader's writes are visible from `drained_at`."""
        self._pause_deletion_guard.start()
        self._set_store.listeners.append(self._on_set_changed)
        self._pause_changes.start()
        self._metrics.queue_depth.set_function(self.queue.__len__)
        self._metrics.schedule_collector.start_term(self.run_monitor.count_active_fires)
        self._owner_registry.restore_from_status()
        self._enqueue_existing_sets(drained_at)
        self.run_monitor.start()
        self._supervisor.create_task(self.outage_detector.run_probe_loop())

    def close(self) -> None:
        """Stop starting reconciles. Those in progress continue."""
        self.queue.close()
        self.pause_timers.close()
        self._pause_changes.close()
        self._metrics.queue_depth.set_function(lambda: 0)

    def _on_set_changed(self, old: CachedScheduleSet | None, new: CachedScheduleSet | None) -> None:
        cached_set = new or old
        assert cached_set
        for waiting_set in self._owner_registry.release_if_ineligible(cached_set):
            self.queue.add(waiting_set, WorkPriority.EDIT)
        if cached_set.is_deleted:
            self._on_set_deleted(cached_set)
        else:
            self._register_claims(cached_set)
            is_new = not cached_set.persisted.status.conditions
            self._enqueue_sets([cached_set], WorkPriority.BULK if is_new else WorkPriority.EDIT)
        self._enqueue_pause_status_updates(cached_set)
        if cached_set.has_label_change:
            # A selector that matched the set may no longer do so.
            self._pause_controller.enqueue_status_updates(
                self._pause_store.get_selector_pauses(cached_set.persisted.namespace)
            )

    def _on_set_deleted(self, cached_set: CachedScheduleSet) -> None:
        namespaced_name = cached_set.namespaced_name

        def withdraw_claims() -> None:
            if namespaced_name not in self._set_store.by_name:
                self._job_registry.register_claims(namespaced_name, None)

        self.queue.remove(cached_set)
        self.queue.cancel_running_task(cached_set)
        self.pause_timers.reset_timer(cached_set)
        self.run_monitor.remove_set(cached_set)
        self._metrics.deleted_sets.record_deletion(cached_set.latest, self._operator_context.event_recorder)
        self._claim_verifier.remove_set(namespaced_name)
        asyncio.get_running_loop().call_later(_CLAIM_RETENTION_SECONDS, withdraw_claims)

    def _on_pause_boundary(self, cached_sets: list[CachedScheduleSet]) -> None:
        self._invalidate_and_enqueue_sets(cached_sets)
        pauses_by_uid = {
            pause.uid: pause
            for cached_set in cached_sets
            for pause in self._pause_store.iter_schedule_pauses(cached_set.persisted)
        }
        self._pause_controller.enqueue_status_updates(pauses_by_uid.values())

    def _enqueue_existing_sets(self, drained_at: float) -> None:
        """Enqueue the sets that the previous leader left unfinished, and spread the first reconciles of the others."""
        cached_sets = sorted(
            self._set_store.by_uid.values(), key=lambda cached_set: get_creation_order_key(cached_set.persisted)
        )
        unfinished_sets = []
        for index, cached_set in enumerate(cached_sets):
            status = cached_set.status_buffer.status
            if status.tracking_or_default.creating and status.revision_id:
                write_tracker = self._operator_context.write_trackers[status.revision_id]
                write_tracker.record_write(None, drained_at - time.monotonic())
            self._register_claims(cached_set)
            self.pause_timers.reset_timer(cached_set)
            if self._has_pending_work(cached_set) or self._needs_pause_fast_path(cached_set):
                unfinished_sets.append(cached_set)
            else:
                delay_seconds = self._compute_spread_seconds(cached_set) * index / len(cached_sets)
                self.queue.add_with_delay(cached_set, delay_seconds)
        self._enqueue_sets(unfinished_sets, WorkPriority.BULK)

    def _enqueue_by_name(self, namespaced_name: str) -> None:
        if cached_set := self._set_store.by_name.get(namespaced_name):
            self.queue.add(cached_set, WorkPriority.BULK)

    def _invalidate_and_enqueue_sets(self, cached_sets: list[CachedScheduleSet]) -> None:
        """Block the writes of any reconcile in progress for `cached_sets`, and enqueue them."""
        for cached_set in cached_sets:
            cached_set.desired_state_version += 1
        self._enqueue_changed_sets(cached_sets)

    def _enqueue_changed_sets(self, cached_sets: list[CachedScheduleSet]) -> None:
        """Enqueue those of `cached_sets` that still exist, as bulk work if there are many."""
        cached_sets = [cached_set for cached_set in cached_sets if not cached_set.is_deleted]
        is_bulk = len(cached_sets) > _BULK_THRESHOLD_SET_COUNT
        self._enqueue_sets(cached_sets, WorkPriority.BULK if is_bulk else WorkPriority.EDIT)

    def _enqueue_sets(self, cached_sets: Iterable[CachedScheduleSet], priority: WorkPriority) -> None:
        """Enqueue `cached_sets` in order of their next fire. A set with a pause to apply preempts its own reconcile."""
        pause_priority = WorkPriority.PAUSE if priority is WorkPriority.EDIT else WorkPriority.BULK_PAUSE
        for cached_set in sorted(cached_sets, key=_get_next_fire_time):
            self.pause_timers.reset_timer(cached_set)
            if self._owner_registry.get_owned_revision_id(cached_set) and self._needs_pause_fast_path(cached_set):
                if cached_set.tolerant_task_version != cached_set.desired_state_version:
                    self.queue.cancel_running_task(cached_set)
                self.queue.add(cached_set, pause_priority)
            else:
                self.queue.add(cached_set, priority)

    def _enqueue_pause_status_updates(self, cached_set: CachedScheduleSet) -> None:
        self._pause_controller.enqueue_status_updates(self._pause_store.iter_schedule_pauses(cached_set.latest))

    def _has_pending_work(self, cached_set: CachedScheduleSet) -> bool:
        """Return whether the status of the set shows that it needs more than a periodic reconcile."""
        schedule_set, now = cached_set.latest, self._operator_context.now()
        status, pauses = schedule_set.status, self._pause_store.get_pauses(schedule_set)
        is_progressing = status.get_last_condition_state("Ready").reason == PROGRESSING_REASON
        if is_progressing or not schedule_set.is_periodic_reconcile:
            return True
        active_keys = {entry.pause.key for entry in build_pause_entries(pauses, None, now)}
        if active_keys != {entry.pause.key for entry in status.pauses or ()}:
            return True
        if schedule_set.read_only_reason:
            return False
        evaluator = schedule_set.build_enablement_evaluator(pauses, now)
        paused_aliases = evaluator.state.disabled_by_pause & schedule_set.manifest.aliases
        paused_aliases |= evaluator.state.paused_orphans
        return any(evaluator.evaluate_alias(alias).is_enabled for alias in paused_aliases)

    def _needs_pause_fast_path(self, cached_set: CachedScheduleSet) -> bool:
        schedule_set = cached_set.latest
        pauses = self._pause_store.get_pauses(schedule_set)
        return needs_pause_fast_path(schedule_set, pauses, self._operator_context.now())

    def _compute_spread_seconds(self, cached_set: CachedScheduleSet) -> float:
        """Return the period over which to spread one reconcile of every set, at most the interval of `cached_set`."""
        interval_seconds = parse_duration_seconds(cached_set.persisted.settings.interval)
        return min(interval_seconds, len(self._set_store.by_uid) / _INITIAL_RECONCILES_PER_SECOND)

    def _register_claims(self, cached_set: CachedScheduleSet) -> None:
        """Register the set's jobs from its status, or else track it as unread, until a reconcile has read BlobHub."""
        schedule_set, namespaced_name = cached_set.latest, cached_set.namespaced_name
        registered_claims = self._job_registry.get_claims(namespaced_name)
        is_unread = registered_claims is None or registered_claims.revision_id is None
        if not schedule_set.settings.is_enforce_mode:
            self._job_registry.register_claims(namespaced_name, None)
        elif is_unread and (stored_claims := schedule_set.status.claims):
            self._job_registry.register_claims(namespaced_name, stored_claims)
        self._claim_verifier.update_set(schedule_set)

    async def process_work_item(self, cached_set: CachedScheduleSet, priority: WorkPriority) -> RequeueAfter | None:
        """Reconcile `cached_set`, or only apply its pauses at a pause priority, and return its next reconcile."""
        if priority >= WorkPriority.BULK_PAUSE:
            return await self._run_pause_fast_path(cached_set, priority)
        if delay_seconds := await self._pause_deletion_guard.compute_reconcile_delay(cached_set):
            return await self._postpone_reconcile(cached_set, delay_seconds)
        status_buffer = cached_set.status_buffer
        previous_pause_inputs = _get_pause_status_inputs(cached_set)
        previous_cross_set_pauses = status_buffer.status.tracking_or_default.cross_set_pauses
        reported_set_names = _get_duplicate_set_names(cached_set) if cached_set.latest.is_periodic_reconcile else set()
        outcome, is_status_saved = await self._reconcile_set(cached_set, priority)
        self._metrics.schedule_collector.restore_result_times(cached_set)
        # The other set has yet to report a new duplicate. After an edit, the user may have acted on its schedule too.
        duplicate_set_names = _get_duplicate_set_names(cached_set) if isinstance(outcome, SyncResult) else set()
        for namespaced_name in duplicate_set_names - reported_set_names:
            self._enqueue_by_name(namespaced_name)
        if previous_pause_inputs != _get_pause_status_inputs(cached_set):
            self._enqueue_pause_status_updates(cached_set)
        cross_set_pauses = status_buffer.status.tracking_or_default.cross_set_pauses
        if cross_set_pauses != previous_cross_set_pauses and not cached_set.is_deleted:
            self._invalidate_and_enqueue_sets([cached_set])
        is_unavailable = isinstance(outcome, SyncFailure) and outcome.error.reason is Reason.PLATFORM_UNAVAILABLE
        if is_unavailable and not cached_set.failure_count:
            self.outage_detector.enqueue_unchecked_sets(cached_set)
        now, has_unapplied_pause = self._operator_context.now(), partial(self._needs_pause_fast_path, cached_set)
        return compute_requeue(cached_set, outcome, now, has_unapplied_pause, is_status_saved=is_status_saved)

    async def _reconcile_set(
        self, cached_set: CachedScheduleSet, priority: WorkPriority
    ) -> tuple[ReconcileOutcome, bool]:
        """Run and time one reconcile, logging its errors. Return its outcome and whether its status was saved."""
        started_at, outcome_label = time.monotonic(), "interrupted"
        log_fields = {"set": cached_set.namespaced_name}
        try:
            with ReconcileContext(self._leader_context, cached_set) as context:
                outcome = await ScheduleSetReconciler(context, priority).reconcile()
            outcome_label = "checked" if isinstance(outcome, SyncResult | SteadyState) else "unchecked"
            return outcome, True
        except WriteFencedError:
            await cached_set.status_buffer.try_flush_status()
        except ClusterError as error:
            outcome_label = "failed"
            log.warning("a reconcile failed with an API server error", extra={**log_fields, "error": str(error)})
        except Exception:
            outcome_label = "failed"
            log.exception("a reconcile failed unexpectedly", extra=log_fields)
        finally:
            duration = time.monotonic() - started_at
            self._metrics.reconcile_duration.labels(outcome_label).observe(duration)
            log.debug("reconcile ended", extra={**log_fields, "outcome": outcome_label, "seconds": round(duration, 3)})
        return None, False

    async def _postpone_reconcile(self, cached_set: CachedScheduleSet, delay_seconds: float) -> RequeueAfter:
        """Apply only the pauses of `cached_set`, and return its next reconcile, at most `delay_seconds` from now."""
        if self._needs_pause_fast_path(cached_set):
            await self._apply_pauses(cached_set, is_bulk=False)
            delay_seconds = min(delay_seconds, compute_requeue_delay(0, failure_count=1))
        return RequeueAfter(delay_seconds, WorkPriority.EDIT)

    async def _apply_pauses(self, cached_set: CachedScheduleSet, *, is_bulk: bool) -> None:
        is_next_batch_pending = partial(self._pause_changes.has_deferred_failure_pause, cached_set)
        try:
            with (
                suppress(WriteFencedError, ClusterError),
                ReconcileContext(self._leader_context, cached_set) as context,
                context.tolerate_added_pauses(),
            ):
                await PauseApplier(context, is_next_batch_pending, is_bulk=is_bulk).apply_pauses_if_needed()
                context.emit_status_events()
        except Exception:
            log.exception("applying a pause failed unexpectedly", extra={"set": cached_set.namespaced_name})

    async def _run_pause_fast_path(self, cached_set: CachedScheduleSet, priority: WorkPriority) -> RequeueAfter | None:
        """Apply the set's pauses. The full reconcile is enqueued separately, so that it delays no other set's pause."""
        is_bulk = priority is WorkPriority.BULK_PAUSE
        await self._apply_pauses(cached_set, is_bulk=is_bulk)
        if cached_set.is_deleted:
            return None
        if self._pause_changes.has_deferred_failure_pause(cached_set) and cached_set.latest.is_periodic_reconcile:
            # The throttle enqueues the set again, and each new pause would fence a full reconcile in the meantime.
            return None
        if not is_bulk:
            self.queue.add(cached_set, WorkPriority.EDIT)
        elif self._has_pending_work(cached_set) or self._needs_pause_fast_path(cached_set):
            self.queue.add(cached_set, WorkPriority.BULK)
        return RequeueAfter(self._compute_spread_seconds(cached_set) * random.uniform(0.75, 1.5))


def _get_fairness_key(cached_set: CachedScheduleSet) -> tuple[str, str]:
    return cached_set.persisted.namespace, cached_set.persisted.settings.secret_ref.name


def _get_pause_status_inputs(cached_set: CachedScheduleSet) -> object:
    """Return the fields of the set's status that the status of its pauses depends on.

    A routine reconcile changes none of them, and rebuilding the status of a pause can involve thousands of sets.
    """
    status = cached_set.status_buffer.status
    tracking = status.tracking_or_default
    return (
        status.pauses,
        status.omitted_pause_count,
        status.disabled_by_operator,
        tracking.held_names,
        tracking.declared_names,
        tracking.removed_from_spec,
        tracking.inherited_pauses,
        tracking.cross_set_pauses,
        status.get_last_condition_state("Ready")[:2],
    )


def _get_duplicate_set_names(cached_set: CachedScheduleSet) -> set[str]:
    return {drift.duplicate_set for drift in cached_set.status_buffer.status.drift or () if drift.duplicate_set}


def _get_next_fire_time(cached_set: CachedScheduleSet) -> datetime:
    return fire.time if (fire := cached_set.status_buffer.status.next_fire) else MAX_TIME
