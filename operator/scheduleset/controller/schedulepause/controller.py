"""The SchedulePause controller: writes status, accepts hold releases, and deletes expired pauses.

The ScheduleSet controller is what disables and enables the schedules.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from cachetools import LRUCache

from scheduleset.api.schedulepause.covered_set import CoveredSet, SetPauseView
from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.schedulepause.status_builder import OperatorRelease, build_pause_status, is_pause_finished
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulepause.adoption import is_adopted_pause_obsolete
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.controller.status_writer import StatusWriter, is_stale_object_error
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.controller.workqueue import RequeueAfter, WallClockTimers, WorkPriority, WorkQueue
from scheduleset.cron.intervals import MAX_TIME
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.kube.client import ClusterError
from scheduleset.kube.leases import list_leases

log = logging.getLogger(__name__)

_ENDED_PAUSE_RETENTION = timedelta(days=30)
_HOLD_RELEASE_REQUEST_TTL = timedelta(minutes=10)
_RETRY_DELAY_SECONDS = 5.0
_RESYNC_DELAY_SECONDS = 60.0
"""Events and timers keep the status of a ready pause current. The resync covers changes that raise no event."""
_RETRIED_PAUSES_PER_SECOND = 20
"""With many pauses, this lengthens the retry delay of one that is not ready, up to the resync delay."""
_MAX_CACHED_VIEW_COUNT = 32
_BULK_WRITE_DELAY_SECONDS = 0.6
"""With the concurrency limit of the queue, this limits a namespace's backlog to about 25 status writes a second."""
_REPORTED_SETS_PER_SECOND = 1500
"""Limits how often the status of a pause is rebuilt, which takes time in proportion to its number of sets."""


class SchedulePauseController:
    """Reconciles each SchedulePause, by uid, when it changes, one of its sets changes, or its phase is due to."""

    def __init__(
        self, operator_context: OperatorContext, supervisor: TaskSupervisor, is_leader: Callable[[], bool]
    ) -> None:
        self._operator_context = operator_context
        self._supervisor = supervisor
        self._is_leader = is_leader
        self._store = operator_context.pause_store
        self._status_writer = StatusWriter(self._store.client, self._store)
        self._acknowledging_uids: set[str] = set()
        """Hold releases whose `holdEnded` patch is in flight. The watch can report it before the response arrives."""
        self._set_views = LRUCache[str, tuple[object, SetPauseView]](_MAX_CACHED_VIEW_COUNT)
        """By set uid, the latest view and the version of its inputs."""
        self.queue = WorkQueue(supervisor, self._process_work_item, self._get_fairness_key)
        self._timers = WallClockTimers(operator_context.now, lambda uid: self.queue.add(uid, WorkPriority.EDIT))

    def start(self) -> None:
        self._store.listeners.append(self._on_pause_changed)
        self._supervisor.create_task(self._timers.run())
        for uid in self._store.by_uid:
            self.queue.add(uid, WorkPriority.BULK)

    def close(self) -> None:
        self.queue.close()

    def get_affected_sets(self, pause: SchedulePause) -> list[CachedScheduleSet]:
        """Return the sets that `pause` selects, and those that inherited it together with a moved job."""
        set_store = self._operator_context.set_store
        selected_sets = set_store.get_selected_sets(pause, self._store.operator_namespace)
        inheriting_names = sorted(self._store.inheriting_sets.get(pause.namespaced_name, ()))
        return list(dict.fromkeys([*selected_sets, *filter(None, map(set_store.by_name.get, inheriting_names))]))

    def enqueue_status_updates(self, pauses: Iterable[SchedulePause]) -> None:
        """Enqueue those of `pauses` whose status can still change."""
        now = self._operator_context.now()
        for pause in pauses:
            if not is_pause_finished(pause, now):
                self.queue.add(pause.uid, _get_priority(pause))

    async def accept_hold_releases(self, cached_set: CachedScheduleSet) -> None:
        """Add the aliases of pending hold releases to `cached_set.pending_hold_releases`.

        Each request is marked with `status.holdEnded` before it is applied, so that it takes effect at most once.
        """
        pauses = self._store.iter_schedule_pauses(cached_set.persisted)
        for pause in [pause for pause in pauses if self._has_pending_hold_release(pause, cached_set)]:
            self._acknowledging_uids.add(pause.uid)
            try:
                patch = {"status": {"holdEnded": True}}
                body = await self._store.client.patch_body(pause.namespace, pause.name, patch, "status")
            finally:
                self._acknowledging_uids.discard(pause.uid)
            cached_set.pending_hold_releases.update(pause.spec.aliases)
            self._store.add_from_response(body)

    def _has_pending_hold_release(self, pause: SchedulePause, cached_set: CachedScheduleSet) -> bool:
        """Return whether `pause` is a recent, unacknowledged request to release a hold in `cached_set`.

        An old request that was restored from a backup, or left in git, must not release a later hold. Neither must a
        pause that the set only inherited with a job, because another tenant may be able to edit it.
        """
        if not pause.is_hold_release or pause.status.hold_ended:
            return False
        if not pause.matches_set(cached_set.persisted, self._store.operator_namespace):
            return False
        return abs(self._operator_context.now() - pause.times.end) < _HOLD_RELEASE_REQUEST_TTL

    def _get_fairness_key(self, uid: str) -> str:
        return pause.namespace if (pause := self._store.by_uid.get(uid)) else ""

    def _on_pause_changed(self, old: SchedulePause | None, new: SchedulePause | None) -> None:
        if new:
            self.queue.add(new.uid, _get_priority(new))
        elif old:
            self.queue.remove(old.uid)
            self._timers.cancel_timer(old.uid)

    async def _process_work_item(self, uid: str, priority: WorkPriority) -> RequeueAfter | None:
        """Reconcile the pause `uid`, and return when to do so again even if nothing changes."""
        if not self._is_leader() or (pause := self._store.by_uid.get(uid)) is None:
            return None
        now = self._operator_context.now()
        try:
            if next_transition := _find_next_transition(pause, now):
                self._timers.set_timer(uid, next_transition)
            if pause.origin and now - pause.times.end >= _ENDED_PAUSE_RETENTION:
                preconditions = {"resourceVersion": pause.resource_version}
                await self._store.client.delete_object(pause.namespace, pause.name, preconditions)
                self._store.remove(uid)
                return None
            if priority is WorkPriority.ROUTINE and uid in self._store.unwatched_uids:
                self._store.update_from_response(uid, await self._store.client.get_body(pause.namespace, pause.name))
            if (pause := self._store.by_uid.get(uid)) and not is_pause_finished(pause, now):
                await self._reconcile_status(pause)
            return self._compute_requeue(uid)
        except ClusterError as error:
            if not is_stale_object_error(error):
                log.warning("cannot reconcile a SchedulePause", extra={"uid": uid, "error": str(error)})
        except Exception:
            # One tenant's object must not stop the operator for all the others.
            log.exception("the reconcile of a SchedulePause failed unexpectedly", extra={"uid": uid})
        return RequeueAfter(_RETRY_DELAY_SECONDS)

    def _compute_requeue(self, uid: str) -> RequeueAfter | None:
        if (pause := self._store.by_uid.get(uid)) is None:
            return None
        if uid in self._store.unwatched_uids:
            return RequeueAfter(_RETRY_DELAY_SECONDS)
        if is_pause_finished(pause, self._operator_context.now()):
            return None
        is_ready = pause.ready_condition is not None and pause.ready_condition.status == "True"
        retry_delay_seconds = max(_RETRY_DELAY_SECONDS, len(self._store.by_uid) / _RETRIED_PAUSES_PER_SECOND)
        # An adopted pause ends in reaction to other pauses, whose changes do not enqueue it.
        is_settled = is_ready and pause.origin != "note"
        return RequeueAfter(_RESYNC_DELAY_SECONDS if is_settled else min(retry_delay_seconds, _RESYNC_DELAY_SECONDS))

    async def _reconcile_status(self, pause: SchedulePause) -> None:
        """Write the status of `pause`, and end it if it was adopted from a note and is now obsolete."""
        releases = await self._list_confirming_releases(pause)
        store, now = self._store, self._operator_context.now()
        covered_sets = [self._build_covered_set(pause, cached_set, now) for cached_set in self.get_affected_sets(pause)]
        status = build_pause_status(
            pause, covered_sets, store.operator_namespace, store.watched_namespaces, now, releases
        )
        # Failures can create a thousand pauses at once. No user waits for those, so their first status is the result.
        is_deferred = (
            pause.origin == "failures" and not pause.status.conditions and status.conditions[0].status == "Unknown"
        )
        if status != pause.status and not is_deferred:
            await self._status_writer.patch_status(pause, status)
            if _get_priority(pause) is WorkPriority.BULK and len(self.queue):
                await asyncio.sleep(_BULK_WRITE_DELAY_SECONDS)
        now = self._operator_context.now()
        if covered_sets and is_adopted_pause_obsolete(pause, covered_sets[0], now):
            patch = {"spec": {"until": format_rfc3339(now)}}
            store.add_from_response(await store.client.patch_body(pause.namespace, pause.name, patch))
        await asyncio.sleep(len(covered_sets) / _REPORTED_SETS_PER_SECOND)

    async def _list_confirming_releases(self, pause: SchedulePause) -> list[OperatorRelease]:
        """List the releases that must confirm `pause`, if it is an active pause of all sets that several may share.

        A release that is down writes no result to the pause, so only its Lease shows that it exists.
        """
        store = self._store
        is_global = pause.spec.all_namespaces and pause.namespace == store.operator_namespace
        if not (is_global and store.watched_namespaces and pause.get_phase(self._operator_context.now()) == "Active"):
            return []
        leases = await list_leases(self._operator_context.cluster, store.operator_namespace)
        return [OperatorRelease(lease.name, lease.watched_namespaces, lease.is_active) for lease in leases]

    def _build_covered_set(self, pause: SchedulePause, cached_set: CachedScheduleSet, now: datetime) -> CoveredSet:
        view = self._get_set_view(cached_set, now)
        schedule_set = view.schedule_set
        is_releasing_hold = pause.is_hold_release and (
            pause.uid in self._acknowledging_uids
            or bool(cached_set.pending_hold_releases)
            or (self._has_pending_hold_release(pause, cached_set) and not schedule_set.read_only_reason)
        )
        own_pauses = self._store.get_pauses_from_source(schedule_set, pause)
        return CoveredSet(view, own_pauses, cached_set.pause_error, is_releasing_hold)

    def _get_set_view(self, cached_set: CachedScheduleSet, now: datetime) -> SetPauseView:
        """Return the view of `cached_set`, which is reused until the set, any pause or the second of `now` changes.

        Pauses start and end on whole seconds.
        """
        status_id = id(cached_set.status_buffer.status)
        version = (cached_set.resource_version, status_id, self._store.spec_version, now.replace(microsecond=0))
        cached = self._set_views.get(cached_set.uid)
        if cached is None or cached[0] != version:
            view = SetPauseView(cached_set.latest, self._store.get_pauses, now)
            cached = self._set_views[cached_set.uid] = version, view
        return cached[1]


def _get_priority(pause: SchedulePause) -> WorkPriority:
    """Return `BULK` for a pause that failures created and nobody has edited, so that it delays no user's pause."""
    return WorkPriority.BULK if pause.origin == "failures" and pause.generation == 1 else WorkPriority.EDIT


def _find_next_transition(pause: SchedulePause, now: datetime) -> datetime | None:
    """Return when `pause` next starts, ends or is due for deletion, or None if it never does.

    Only pauses with an origin label are deleted: the others belong to git or to a kubectl user.
    """
    if interval := pause.times.find_interval(now):
        boundary = interval.start if interval.start > now else interval.end
        return None if boundary == MAX_TIME else boundary
    if not pause.origin or pause.times.end > MAX_TIME - _ENDED_PAUSE_RETENTION:
        return None
    deletion_time = pause.times.end + _ENDED_PAUSE_RETENTION
    return deletion_time if deletion_time > now else None
