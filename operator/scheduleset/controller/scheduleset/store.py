"""The cache of ScheduleSets, with each set's unsaved status and the state that exists only in this process."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.status import ScheduleSetStatus
from scheduleset.blobhub.errors import WriteFencedError
from scheduleset.controller.status_writer import ObjectDeletedError, StatusRetryPolicy, StatusWriter, WritePacer
from scheduleset.kube.client import API_TIMEOUT_SECONDS, ClusterError, KubeClient
from scheduleset.kube.resources import build_set_client
from scheduleset.kube.retry import RetryLimitError
from scheduleset.kube.store import ObjectStore
from scheduleset.manifest.formats import parse_utc_timestamp

_RETRY_POLICY = StatusRetryPolicy(max_attempt_count=3, is_reread_authoritative=True)
_MAX_UNACKNOWLEDGED_WRITE_COUNT = 8
_MAX_CONCURRENT_BULK_WRITE_COUNT = 8
"""Without a limit, a pause of many sets fills the connection pool. That takes 25 MiB and delays Lease renewals."""
_VALIDATED_ENTRIES_PER_SECOND = 50
_MAX_CLOCK_SKEW = timedelta(minutes=1)
"""How far the API server's clock, which sets the creation time of a set, may be ahead of the operator's."""
LARGE_SET_ENTRY_COUNT = 200

type StatusMutator = Callable[[ScheduleSetStatus], ScheduleSetStatus]


class StatusBuffer:
    """The latest status of one set, saved or not. All changes to it go through here, and writes are serialized."""

    def __init__(
        self,
        schedule_set: ScheduleSet,
        writer: StatusWriter[CachedScheduleSet],
        is_leader: Callable[[], bool],
        bulk_write_semaphore: asyncio.Semaphore,
    ) -> None:
        self._bulk_write_semaphore = bulk_write_semaphore
        self._writer = writer
        self._is_leader = is_leader
        self._lock = asyncio.Lock()
        self._write_pacer = WritePacer()
        self._unacknowledged_statuses: list[ScheduleSetStatus] = []
        """Statuses that were sent without a response. The watch may still report them."""
        self.persisted = schedule_set
        """The set as the API server has it."""
        self.status = schedule_set.status
        """The latest status. It records which schedules were enabled again, so it is retained if a write fails."""
        self.external_write_count = 0
        """The number of status writes by other clients. Each one invalidates the work that started before it."""
        self.is_failing = False
        """Whether the last write failed with an error other than a conflict."""

    def apply_watch_update(self, newer: ScheduleSet) -> None:
        """Record `newer` as persisted. A status that this process did not write replaces the unsaved one."""
        if newer.status not in (self.persisted.status, *self._unacknowledged_statuses):
            self.status = newer.status
            self.external_write_count += 1
        self.persisted = replace(newer, status=self.status) if newer.status == self.status else newer

    def stage_status(self, mutate: StatusMutator) -> None:
        """Apply `mutate` to the latest status. The next write saves the result."""
        status = mutate(self.status)
        # An unchanged status shares the persisted object, so that it is not held in memory twice for every set.
        self.status = self.persisted.status if status == self.persisted.status else status

    async def update_status(self, mutate: StatusMutator, *, force_write: bool = False, is_bulk: bool = False) -> None:
        """Apply `mutate` to the latest status and save it.

        With `force_write` an unchanged status is written too: the precondition then proves that the watch has missed
        no edit. Raise `WriteFencedError` if the set was deleted, another client wrote its status, or the term ended.
        With `is_bulk`, the write waits for a semaphore that all sets share.
        """
        self.stage_status(mutate)
        if force_write or self._lock.locked() or self.status is not self.persisted.status:
            # The write is shielded, because after a cancellation it would be unknown which status is stored.
            write = asyncio.create_task(
                self._write_status(self.external_write_count, force_write=force_write, is_bulk=is_bulk)
            )
            write.add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.shield(write)

    async def try_flush_status(self) -> None:
        """Save any unsaved status, ignoring failures."""
        with suppress(ClusterError, WriteFencedError):
            await self.update_status(lambda status: status)

    async def _write_status(self, expected_external_write_count: int, *, force_write: bool, is_bulk: bool) -> None:
        def get_status_to_write(_: CachedScheduleSet) -> ScheduleSetStatus | None:
            if self.external_write_count != expected_external_write_count or not self._is_leader():
                raise WriteFencedError
            if not force_write and self.status == self.persisted.status:
                return None
            del self._unacknowledged_statuses[:-_MAX_UNACKNOWLEDGED_WRITE_COUNT]
            self._unacknowledged_statuses.append(self.status)
            return self.status

        # The semaphore comes first, so that a waiting bulk write does not delay another write of this set.
        async with self._bulk_write_semaphore if is_bulk else nullcontext(), self._lock:
            # Changes that are staged during the delay share the write.
            has_work = force_write or self.status is not self.persisted.status
            if has_work and (delay_seconds := self._write_pacer.get_delay_seconds(time.monotonic())):
                await asyncio.sleep(delay_seconds)
            started_at = time.monotonic()
            try:
                was_written = await self._writer.update_status(
                    self.persisted.uid, get_status_to_write, _RETRY_POLICY, self._on_write_error
                )
            except ObjectDeletedError, RetryLimitError:
                raise WriteFencedError from None
            if was_written:
                self.is_failing = False
                self._unacknowledged_statuses.clear()
                if len(self.persisted.manifest.schedules) >= LARGE_SET_ENTRY_COUNT:
                    self._write_pacer.record_write(started_at, time.monotonic())

    def _on_write_error(self, _cached_set: CachedScheduleSet, _error: ClusterError) -> None:
        self.is_failing = True


@dataclass(eq=False)
class CachedScheduleSet:
    """One ScheduleSet and its in-process state. The same instance represents the set until it is deleted."""

    status_buffer: StatusBuffer
    is_deleted: bool = False
    desired_state_version: int = 0
    """Increases when the spec or an existing pause of the set changes. A reconcile in progress then stops writing."""
    added_pause_count: int = 0
    """Increases with each new pause of the set, which has the same effect outside `tolerate_added_pauses`."""
    tolerant_task_version: int | None = None
    """The `desired_state_version` of the running reconcile, while it is inside `tolerate_added_pauses`."""
    has_label_change: bool = False
    """Whether the latest update changed the set's labels."""
    resolve_attempted: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once this process has tried to resolve the set's revision."""
    revision_id: str | None = None
    pause_error: str | None = None
    pending_hold_releases: set[str] = field(default_factory=set)
    """The aliases of accepted requests to release a hold, until a reconcile has applied them or has failed."""
    last_check_at: float | None = None
    checked_external_write_count: int | None = None
    """The buffer's `external_write_count` at this term's last complete sync. If it differs, status may be restored."""
    correction_count: int = 0
    fire_counts: Counter[str] = field(default_factory=Counter)
    failure_count: int = 0

    @property
    def persisted(self) -> ScheduleSet:
        """The set as the API server has it."""
        return self.status_buffer.persisted

    @property
    def is_writable(self) -> bool:
        """Whether the set exists, and its settings let the operator write to BlobHub."""
        return not (self.is_deleted or self.persisted.read_only_reason)

    @property
    def latest(self) -> ScheduleSet:
        """The set with its latest status, saved or not."""
        persisted, status = self.persisted, self.status_buffer.status
        return persisted if status is persisted.status else replace(persisted, status=status)

    @property
    def uid(self) -> str:
        return self.persisted.uid

    @property
    def namespaced_name(self) -> str:
        return self.persisted.namespaced_name

    @property
    def resource_version(self) -> str:
        return self.persisted.resource_version


class SetStore(ObjectStore[CachedScheduleSet]):
    """The watched ScheduleSets.

    Listeners are called when a set is added or deleted, its desired state changes, or a reconcile is requested. They
    are not called for a change to status alone.
    """

    def __init__(self, cluster: KubeClient) -> None:
        super().__init__(self._parse_set, drop_terminating=True)
        self._status_writer = StatusWriter(build_set_client(cluster), self, _compute_status_timeout)
        self._bulk_write_semaphore = asyncio.Semaphore(_MAX_CONCURRENT_BULK_WRITE_COUNT)
        self._status_only_uids: set[str] = set()
        """Passes the kind of an update from `_parse_set` to `_on_object_changed`, since both see one instance."""
        self._by_namespace = self.create_index(lambda cached_set: cached_set.persisted.namespace)
        self.by_blob = self.create_index(lambda cached_set: cached_set.persisted.manifest.scheduler.blob)
        """By the scheduler blob, as written in the spec."""
        self._is_leader: Callable[[], bool] = lambda: False
        self._last_lease_gap_end: datetime | None = None

    def start_term(self, is_leader: Callable[[], bool], last_lease_gap_end: datetime | None) -> None:
        """Allow status writes while `is_leader` returns True, and count every status as not yet checked."""
        self._is_leader, self._last_lease_gap_end = is_leader, last_lease_gap_end
        for cached_set in self.by_uid.values():
            cached_set.checked_external_write_count = None

    def get_latest_restore_time(self, cached_set: CachedScheduleSet, now: datetime) -> datetime | None:
        """Return the latest time at which the status of `cached_set` may have been restored from a backup.

        Once this leader has checked it against BlobHub, that is None, or `now` if another client has replaced it since.
        Before that, it may have been restored into a new object, or with etcd during a gap in the Lease's renewals.
        """
        if (checked_count := cached_set.checked_external_write_count) is not None:
            return None if checked_count == cached_set.status_buffer.external_write_count else now
        created_at = parse_utc_timestamp(cached_set.persisted.creation_timestamp) - _MAX_CLOCK_SKEW
        return max(created_at, self._last_lease_gap_end or created_at)

    def get_selected_sets(self, pause: SchedulePause, operator_namespace: str) -> list[CachedScheduleSet]:
        """Return the sets that the spec of `pause` selects."""
        if pause.spec.set:
            named_set = self.get_by_name(pause.namespace, pause.spec.set)
            candidates = [named_set] if named_set else []
        elif pause.spec.all_namespaces:
            candidates = list(self.by_uid.values())
        else:
            candidates = list(self._by_namespace.get_objects(pause.namespace))
        return [candidate for candidate in candidates if pause.matches_set(candidate.persisted, operator_namespace)]

    def _parse_set(self, body: Mapping[str, Any], cached_set: CachedScheduleSet | None) -> CachedScheduleSet:
        """Return a new cache entry for `body`, or update `cached_set` in place and return it."""
        if cached_set is None:
            schedule_set = ScheduleSet.from_object(body)
            return CachedScheduleSet(
                StatusBuffer(schedule_set, self._status_writer, self._is_current_leader, self._bulk_write_semaphore)
            )
        old = cached_set.persisted
        new = ScheduleSet.from_object(body, old)
        cached_set.status_buffer.apply_watch_update(new)
        cached_set.has_label_change = new.labels != old.labels
        if new.desired_state_key != old.desired_state_key:
            cached_set.desired_state_version += 1
        elif new.requested_at == old.requested_at:
            self._status_only_uids.add(cached_set.uid)
        return cached_set

    def _is_current_leader(self) -> bool:
        """Return the result of `_is_leader`, which is replaced in every leader term."""
        return self._is_leader()

    def _on_object_changed(self, old: CachedScheduleSet | None, new: CachedScheduleSet | None) -> None:
        if new and new.uid in self._status_only_uids:
            self._status_only_uids.remove(new.uid)
            return
        if old and new is None:
            old.is_deleted = True
        super()._on_object_changed(old, new)


def _compute_status_timeout(cached_set: CachedScheduleSet) -> float:
    """Return the timeout of a status write. The API server validates the whole spec, which can take seconds."""
    return API_TIMEOUT_SECONDS + len(cached_set.persisted.manifest.schedules) / _VALIDATED_ENTRIES_PER_SECOND
