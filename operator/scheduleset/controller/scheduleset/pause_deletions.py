"""Distinguishes a SchedulePause that is deleted alone, which ends it, from one that is deleted along with its set.

A namespace deletion, `kubectl delete -f` and a GitOps prune delete objects one by one, in no fixed order. If the pause
went first and ended at once, its schedules would be enabled with no set left to monitor them. A set that loses a pause
therefore postpones its next full reconcile, to see whether it is deleted too. It still applies other pauses.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from weakref import WeakKeyDictionary

from cachetools import TTLCache

from scheduleset.api.schedulepause.body import build_pause_object
from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.pause_entries import PauseEntry
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.status import ScheduleSetStatus
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulepause.controller import SchedulePauseController
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.cron.intervals import MAX_TIME, Interval
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.pauses import PAUSE_LEAD_TIME, get_pause_source
from scheduleset.kube.client import ClusterError, ObjectNotFoundError

DELETION_GRACE_PERIOD = timedelta(seconds=10)
"""How long after a pause a set may be deleted, for both to count as deleted together."""
_DELETED_SET_RETENTION_SECONDS = 60
_MAX_DELETED_SET_COUNT = 1000
_NAMESPACE_TERMINATING_MESSAGE = "because it is being terminated"


@dataclass
class _Deletion:
    """The deletion of one pause, as it concerns one set."""

    noticed_at: datetime
    pause: SchedulePause | None = None
    """None if the pause was deleted before this replica became the leader."""
    is_resolved: bool = False


@dataclass
class PauseDeletionGuard:
    """Tracks deleted pauses and sets during one leader term, and decides when a set may act on a deletion."""

    operator_context: OperatorContext
    pause_controller: SchedulePauseController
    _deletions: WeakKeyDictionary[CachedScheduleSet, dict[str, _Deletion]] = field(default_factory=WeakKeyDictionary)
    """For each set, by the `namespace/name` of the pause."""

    def __post_init__(self) -> None:
        self._deleted_sets = TTLCache[str, ScheduleSet](
            _MAX_DELETED_SET_COUNT, _DELETED_SET_RETENTION_SECONDS, lambda: self.operator_context.now().timestamp()
        )

    def start(self) -> None:
        self.operator_context.pause_store.listeners.append(self._on_pause_changed)
        self.operator_context.set_store.listeners.append(self._on_set_changed)

    def _on_pause_changed(self, old: SchedulePause | None, new: SchedulePause | None) -> None:
        if old is None or new is not None:
            return
        now = self.operator_context.now()
        interval = old.times.find_interval(now)
        may_have_disabled_schedules = interval is not None and interval.start <= now + PAUSE_LEAD_TIME
        if may_have_disabled_schedules:
            for cached_set in self.pause_controller.get_affected_sets(old):
                self._deletions.setdefault(cached_set, {})[old.namespaced_name] = _Deletion(now, old)

    def _on_set_changed(self, old: CachedScheduleSet | None, new: CachedScheduleSet | None) -> None:
        if old and new is None and (old.latest.status.pauses or old.latest.status.omitted_pause_count):
            self._deleted_sets[old.uid] = old.latest

    async def compute_reconcile_delay(self, cached_set: CachedScheduleSet) -> float | None:
        """Return the seconds for which to postpone the full reconcile of `cached_set`, or None to run it now.

        Once the grace period has passed, a pause that `cached_set` inherited from a deleted set is recreated for it.
        """
        if not (deletions := self._update_deletions(cached_set)):
            return None
        last_noticed_at = max(deletion.noticed_at for deletion in deletions.values())
        elapsed_time = self.operator_context.now() - last_noticed_at
        if abs(elapsed_time) < DELETION_GRACE_PERIOD:
            return (DELETION_GRACE_PERIOD - abs(elapsed_time)).total_seconds()
        try:
            # A large namespace can take longer than the grace period to get from its pauses to its sets.
            if await self._is_namespace_deleted(cached_set.persisted.namespace):
                return DELETION_GRACE_PERIOD.total_seconds()
            await self._recreate_inherited_pauses(cached_set.latest, deletions)
        except ClusterError:
            return DELETION_GRACE_PERIOD.total_seconds()
        for deletion in deletions.values():
            deletion.is_resolved = True
        # Another pause may have been deleted during the requests.
        return await self.compute_reconcile_delay(cached_set)

    def _update_deletions(self, cached_set: CachedScheduleSet) -> dict[str, _Deletion]:
        """Return the unresolved deletions of `cached_set`, including those that only its status reveals."""
        status = cached_set.status_buffer.status
        pause_entries = [
            *(status.pauses or ()),
            *_iter_omitted_inherited_entries(status, {}, self.operator_context.now()),
        ]
        if not pause_entries and cached_set not in self._deletions:
            return {}
        existing_pauses, now = self.operator_context.pause_store.by_name, self.operator_context.now()
        missing_sources = {
            entry.source
            for entry in pause_entries
            if entry.source and entry.source not in existing_pauses and (entry.until is None or now < entry.until)
        }
        known_deletions = dict.fromkeys(missing_sources) | self._deletions.pop(cached_set, {})
        deletions = {
            source: deletion or _Deletion(now)
            for source, deletion in known_deletions.items()
            if source in missing_sources or (deletion and not deletion.is_resolved and source not in existing_pauses)
        }
        if deletions:
            self._deletions[cached_set] = deletions
        return {source: deletion for source, deletion in deletions.items() if not deletion.is_resolved}

    async def _is_namespace_deleted(self, namespace: str) -> bool:
        """Return whether `namespace` is terminating or gone. Raise `ClusterError` if the API server is unavailable.

        The operator may not read namespaces, but the API server rejects even a dry run of a create in such a one.
        """
        client = self.operator_context.pause_store.client
        spec = {"set": "probe", "until": format_rfc3339(self.operator_context.now())}
        body = build_pause_object(spec, "inherited", name_prefix="probe")
        try:
            await client.cluster.send_request("POST", client.build_path(namespace), body, query={"dryRun": "All"})
        except ClusterError as error:
            if error.is_transient:
                raise
            return isinstance(error, ObjectNotFoundError) or _NAMESPACE_TERMINATING_MESSAGE in str(error)
        return False

    async def _recreate_inherited_pauses(self, schedule_set: ScheduleSet, deletions: dict[str, _Deletion]) -> None:
        """Copy each pause that followed a job into `schedule_set` and was deleted along with its own set."""
        inherited_aliases = schedule_set.status.tracking_or_default.cross_set_pauses or {}
        entries_by_source = defaultdict[str, list[PauseEntry]](list)
        omitted_entries = _iter_omitted_inherited_entries(schedule_set.status, deletions, self.operator_context.now())
        for entry in (*(schedule_set.status.pauses or ()), *omitted_entries):
            if entry.source in deletions and entry.source and entry.alias in inherited_aliases:
                entries_by_source[entry.source].append(entry)
        for source, entries in entries_by_source.items():
            if await self._was_deleted_with_other_set(source, deletions[source].pause, schedule_set):
                first_entry = entries[0]
                spec = {
                    "set": schedule_set.name,
                    "aliases": sorted({entry.alias for entry in entries if entry.alias}),
                    "by": first_entry.by,
                    "reason": first_entry.reason,
                    "until": first_entry.until and format_rfc3339(first_entry.until),
                }
                digest = hashlib.sha256(repr((schedule_set.uid, source, first_entry.at)).encode()).hexdigest()[:8]
                name = f"{schedule_set.name[:200].rstrip('.-')}-inherited-{digest}"
                await self.operator_context.pause_store.create_pause(schedule_set.namespace, spec, "inherited", name)

    async def _was_deleted_with_other_set(
        self, source: str, pause: SchedulePause | None, schedule_set: ScheduleSet
    ) -> bool:
        """Return whether the pause `source`, which `schedule_set` inherited, went with its namespace or its own set."""
        operator_namespace = self.operator_context.pause_store.operator_namespace
        if pause and pause.matches_set(schedule_set, operator_namespace):
            return False
        if pause and any(pause.matches_set(deleted, operator_namespace) for deleted in self._deleted_sets.values()):
            return True
        return await self._is_namespace_deleted(source.partition("/")[0])


def _iter_omitted_inherited_entries(
    status: ScheduleSetStatus, deletions: Mapping[str, _Deletion], now: datetime
) -> Iterator[PauseEntry]:
    """Yield an entry for each inherited pause that the size limit may have kept out of `status.pauses`.

    It ends when the pause in `deletions` would have. If that object was never seen, it has no end.
    """
    if not status.omitted_pause_count:
        return
    tracking = status.tracking_or_default
    listed_keys = {(entry.source, entry.alias) for entry in status.pauses or ()}
    unpaused_aliases = frozenset(tracking.declared_names or ()).difference(tracking.disabled_by_pause or ())
    for alias, keys in (tracking.cross_set_pauses or {}).items():
        for source in map(get_pause_source, () if alias in unpaused_aliases else keys):
            pause = deletions[source].pause if source in deletions else None
            interval = pause.times.find_interval(now) if pause else Interval(now, MAX_TIME)
            if interval and (source, alias) not in listed_keys:
                until = None if interval.end == MAX_TIME else interval.end
                yield PauseEntry(scope="Schedule", alias=alias, source=source, until=until, in_effect=True)
