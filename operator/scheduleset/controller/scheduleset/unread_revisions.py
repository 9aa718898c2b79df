"""The listing of the revision of each unread set, made when another set is about to start a job.

The spec of such a set does not name all the jobs that it may run, because its revision can have enabled orphans.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from weakref import WeakValueDictionary

import tenacity

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.blobhub.client import PlatformClient
from scheduleset.blobhub.errors import PlatformError, UnavailableError
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.controller.context import ClientCache
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.engine.consistency import WriteTracker
from scheduleset.engine.findings import BlockedError
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.observer import resolve_manifest
from scheduleset.engine.sync import MAX_WRITE_LOOKUP_AGE_SECONDS
from scheduleset.kube.client import ClusterError

log = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 30.0
"""How long one set waits for listings that keep advancing. One key lists about 2,000 small sets in that time."""
REFRESH_INTERVAL_SECONDS = 60.0
"""How long the listing of a suspended set is used, since no reconcile of that set replaces it."""
_MAX_LISTINGS_PER_SECRET = 16
_INITIAL_BACKOFF_SECONDS = 0.2
_MAX_BACKOFF_SECONDS = 60.0

type ListingCallback = Callable[[str, str, list[ScheduleRecord]], None]
"""Receives the name of a set, the id of its revision and the records in it."""


class UnreadRevisionLister:
    """Lists the revision of each added set that `is_unread`, with its own key, for the callback `on_listed`."""

    def __init__(
        self,
        client_cache: ClientCache,
        supervisor: TaskSupervisor,
        is_unread: Callable[[str], bool],
        on_listed: ListingCallback,
    ) -> None:
        self._client_cache = client_cache
        self._supervisor = supervisor
        self._is_unread = is_unread
        self._on_listed = on_listed
        self._due_listings: dict[str, tuple[float, ScheduleSet]] = {}
        """Each set that is yet to be listed, with the monotonic time from which it may be."""
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._background_set_names: set[str] = set()
        """The sets that nobody waits for, because a listing of theirs has succeeded or timed out."""
        self._progress_count = 0
        self._semaphores_by_secret = WeakValueDictionary[tuple[str, str], asyncio.Semaphore]()

    def add_set(self, schedule_set: ScheduleSet) -> None:
        self.remove_set(schedule_set.namespaced_name)
        self._due_listings[schedule_set.namespaced_name] = 0, schedule_set

    def remove_set(self, set_name: str) -> None:
        self._due_listings.pop(set_name, None)
        self._background_set_names.discard(set_name)
        if task := self._tasks.pop(set_name, None):
            task.cancel()

    async def wait_for_listings(self, waiting_set_name: str, timeout_seconds: float) -> None:
        """List the other sets that are known now, and wait until those listings have ended.

        If none advances for `timeout_seconds`, or after `MAX_WAIT_SECONDS`, they continue in the background.
        """
        set_names = (self._due_listings.keys() | self._tasks.keys()) - {waiting_set_name}
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        while tasks_by_name := self._start_listings(set_names):
            previous_count = self._progress_count
            ended_tasks, _ = await asyncio.wait(tasks_by_name.values(), timeout=timeout_seconds)
            # A cancelled listing may be of a set that was replaced, which is then listed again.
            set_names = {name for name, task in tasks_by_name.items() if task.cancelled() or not task.done()}
            is_stalled = not ended_tasks and self._progress_count == previous_count
            if is_stalled or time.monotonic() >= deadline:
                self._background_set_names |= set_names & self._tasks.keys()
                return

    def _start_listings(self, set_names: set[str]) -> dict[str, asyncio.Task[None]]:
        """Start the due listings of `set_names`, and return the tasks of those sets that must be awaited."""
        for set_name in set_names & self._due_listings.keys():
            due_time, schedule_set = self._due_listings[set_name]
            if due_time <= time.monotonic() and self._supervisor.is_running:
                del self._due_listings[set_name]
                if self._is_unread(set_name):
                    self._tasks[set_name] = self._supervisor.create_task(self._list_with_retries(schedule_set))
        return {name: self._tasks[name] for name in (set_names & self._tasks.keys()) - self._background_set_names}

    def _record_progress(self) -> None:
        self._progress_count += 1

    async def _list_with_retries(self, schedule_set: ScheduleSet) -> None:
        """Report the records of `schedule_set`. Retry a transient failure now, and a denied access on demand."""
        set_name = schedule_set.namespaced_name
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((UnavailableError, ClusterError)),
            wait=tenacity.wait_exponential(multiplier=_INITIAL_BACKOFF_SECONDS, max=_MAX_BACKOFF_SECONDS),
        )
        try:
            self._on_listed(set_name, *await retrying(self._list_records, schedule_set))
        except BlockedError, PlatformError:
            self._due_listings[set_name] = 0, schedule_set
        except Exception:
            # One tenant's set must not stop the operator for all the others.
            log.exception("listing the revision of an unread set failed unexpectedly", extra={"set": set_name})
        else:
            self._background_set_names.add(set_name)
            if schedule_set.settings.suspend:
                self._due_listings[set_name] = time.monotonic() + REFRESH_INTERVAL_SECONDS, schedule_set
        del self._tasks[set_name]

    async def _list_records(self, schedule_set: ScheduleSet) -> tuple[str, list[ScheduleRecord]]:
        """Return the id of the revision of `schedule_set`, and its records."""
        secret_key = schedule_set.namespace, schedule_set.settings.secret_ref.name
        async with self._semaphores_by_secret.setdefault(secret_key, asyncio.Semaphore(_MAX_LISTINGS_PER_SECRET)):
            client_entry, org = await self._client_cache.get_client_entry(schedule_set, MAX_WRITE_LOOKUP_AGE_SECONDS)
            client = PlatformClient(client_entry.transport, on_page=self._record_progress)
            resolved = await resolve_manifest(LookupCache(client, {}, max_age=0), schedule_set.manifest, org)
            self._record_progress()
            # The first reconcile of the set then need not read the blob again.
            client_entry.scheduler_revisions.setdefault(schedule_set.uid, resolved.scheduler_revision)
            revision_id = resolved.scheduler_revision.revision.id
            return revision_id, await WriteTracker().list_records(client, revision_id, expected_names=())
