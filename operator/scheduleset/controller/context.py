"""The stores, caches and clients that live as long as the operator process."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from cachetools import TTLCache

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.blobhub.transport import ConnectionPool, Transport
from scheduleset.controller.events import EventRecorder
from scheduleset.controller.run_results import RunResultStream
from scheduleset.controller.schedulepause.store import PauseStore
from scheduleset.controller.schedulerun.store import RunStore
from scheduleset.controller.scheduleset.page_cursors import restore_page_cursors
from scheduleset.controller.scheduleset.store import CachedScheduleSet, SetStore
from scheduleset.engine.consistency import WriteTracker
from scheduleset.engine.findings import BlockedError
from scheduleset.engine.job_registry import JobRegistry
from scheduleset.engine.lookup_cache import LookupStore, evict_expired_lookups
from scheduleset.engine.targets import ResolvedRevision, TargetResolution
from scheduleset.kube.client import KubeClient
from scheduleset.kube.resources import read_api_key
from scheduleset.manifest.tenant_policy import EMPTY_POLICY, TenantPolicy
from scheduleset.runs.schedule_tracker import PendingExecution
from scheduleset.runs.session_counts import SessionCountHistory

_CLIENT_IDLE_TTL_SECONDS = 900.0


class OperatorContext:
    """The dependencies that all controllers share, across leader terms."""

    def __init__(
        self,
        cluster: KubeClient,
        pool: ConnectionPool,
        identity: str,
        operator_namespace: str,
        missed_after: timedelta,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
        tenant_policy: TenantPolicy = EMPTY_POLICY,
    ) -> None:
        self.cluster = cluster
        self.pool = pool
        self.missed_after = missed_after
        self.now = now
        self.tenant_policy = tenant_policy
        self.set_store = SetStore(cluster)
        self.pause_store = PauseStore(cluster, operator_namespace, now)
        self.run_store = RunStore(cluster, now)
        self.run_results = RunResultStream()
        self.get_pending_executions: Callable[[CachedScheduleSet, str], Collection[PendingExecution]] = lambda *_: ()
        """Returns the unfinished executions of an alias's fires. The `RunMonitor` of the current term sets it."""
        self.job_registry = JobRegistry()
        """The `ScheduleSetController` of each term replaces it."""
        self.client_cache = ClientCache(cluster, pool)
        self.event_recorder = EventRecorder(cluster, identity)
        self.write_trackers: dict[str, WriteTracker] = defaultdict(WriteTracker)
        """By scheduler revision id."""

    def evict_expired(self) -> None:
        """Remove the cached API keys and the write trackers that are no longer in use."""
        self.client_cache.evict_expired(self.set_store.by_uid)
        used_revision_ids = {cached_set.revision_id for cached_set in self.set_store.by_uid.values()}
        for revision_id, tracker in list(self.write_trackers.items()):
            tracker.clear_expired_digests()
            is_busy = tracker.lock.locked() or tracker.has_recent_writes
            if revision_id not in used_revision_ids and not is_busy:
                del self.write_trackers[revision_id]


@dataclass(eq=False)
class PlatformClientEntry:
    """The transport and the caches of one API key. Keys differ in their permissions, so they share no results."""

    transport: Transport
    lookup_entries: LookupStore = field(default_factory=dict)
    session_counts: SessionCountHistory = field(default_factory=SessionCountHistory)
    scheduler_revisions: dict[str, ResolvedRevision] = field(default_factory=dict)
    """The scheduler revision that each set last resolved to with this key, by set uid."""

    def record_session_counts(self, resolutions: Iterable[TargetResolution], now: datetime) -> None:
        for session in {resolution.session for resolution in resolutions if resolution.session}:
            self.session_counts.record_count(session, now)


@dataclass(frozen=True)
class _CachedSecret:
    api_key: str = field(repr=False)
    org: str | None
    read_at: float


class ClientCache:
    """Maps a set's Secret to the `PlatformClientEntry` of its API key. Idle entries expire."""

    def __init__(self, cluster: KubeClient, pool: ConnectionPool) -> None:
        self._cluster = cluster
        self._pool = pool
        self.entries_by_api_key = TTLCache[str, PlatformClientEntry](math.inf, _CLIENT_IDLE_TTL_SECONDS)
        self._secrets = TTLCache[tuple[str, str], _CachedSecret](math.inf, _CLIENT_IDLE_TTL_SECONDS)

    async def get_client_entry(
        self, schedule_set: ScheduleSet, max_age: float
    ) -> tuple[PlatformClientEntry, str | None]:
        """Return the client entry and the organization from the set's Secret, read at most `max_age` seconds ago."""
        cache_key, now = (schedule_set.namespace, schedule_set.settings.secret_ref.name), time.monotonic()
        secret = self._secrets.get(cache_key)
        if secret is None or secret.read_at <= now - max_age:
            try:
                secret = self._secrets[cache_key] = _CachedSecret(*await read_api_key(self._cluster, *cache_key), now)
            except BlockedError:
                self._secrets.pop(cache_key, None)
                raise
        entry = self.entries_by_api_key.get(secret.api_key) or PlatformClientEntry(
            Transport(self._pool, secret.api_key)
        )
        # The assignment restarts the TTL.
        self.entries_by_api_key[secret.api_key] = entry
        # Only for a set's first reconcile: after a failed listing, one page is requested instead of all.
        if schedule_set.uid not in entry.scheduler_revisions:
            restore_page_cursors(schedule_set.status, entry.transport.listing_hints)
        return entry, secret.org

    def evict_expired(self, set_uids: Container[str]) -> None:
        """Remove expired Secrets, entries and lookups, and the revisions of sets that are not in `set_uids`."""
        self._secrets.expire()
        self.entries_by_api_key.expire()
        for entry in filter(None, map(self.entries_by_api_key.get, list(self.entries_by_api_key))):
            evict_expired_lookups(entry.lookup_entries, _CLIENT_IDLE_TTL_SECONDS)
            entry.scheduler_revisions = {
                uid: revision for uid, revision in entry.scheduler_revisions.items() if uid in set_uids
            }
