"""The cache of ScheduleRuns, and the writing of their status."""

import logging
import math
from collections.abc import Callable, Collection
from contextlib import nullcontext
from datetime import datetime

from cachetools import TLRUCache

from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.schedulerun.status import RunStatus, StartRecord
from scheduleset.controller.schedulerun.write_limiter import BulkWriteLimiter
from scheduleset.controller.status_writer import StatusRetryPolicy, StatusWriter
from scheduleset.cron.timezones import ONE_MICROSECOND
from scheduleset.kube.client import ClusterError, KubeClient
from scheduleset.kube.resources import build_run_client
from scheduleset.kube.store import ObjectStore

log = logging.getLogger(__name__)

_RETRY_POLICY = StatusRetryPolicy(retry_all_errors=True, initial_backoff_seconds=0.05)


def get_schedule_key(run: ScheduleRun) -> tuple[str, str, str]:
    """Return the namespace, the set name and the alias of `run`."""
    return run.namespace, run.set_name, run.alias


class RunStore(ObjectStore[ScheduleRun]):
    """The watched ScheduleRuns, indexed by namespace, set and alias."""

    def __init__(self, cluster: KubeClient, now: Callable[[], datetime]) -> None:
        super().__init__(lambda body, _: ScheduleRun.from_object(body), drop_terminating=True)
        self.client = build_run_client(cluster)
        self.write_limiter = BulkWriteLimiter()
        """For the runs that have a due time, which can arrive by the thousand."""
        self._status_writer = StatusWriter(
            self.client,
            self,
            reserve_slot=lambda run: self.write_limiter.reserve_slot() if run.due_time else nullcontext(),
        )
        self._by_schedule = self.create_index(get_schedule_key)
        self._by_set = self.create_index(lambda run: f"{run.namespace}/{run.set_name}")
        self._start_records: dict[tuple[str, str | None], StartRecord] = {}
        """The `precedingStarts` of all runs, by namespace and attempt id."""
        self._deleted_attempts: TLRUCache[str, datetime, datetime] = TLRUCache(
            math.inf, ttu=lambda _name, not_after, _now: not_after + ONE_MICROSECOND, timer=now
        )
        """The `notAfter` of each started run that was deleted, by `namespace/name`, until that time has passed."""

    def get_schedule_runs(self, namespace: str, set_name: str, alias: str) -> Collection[ScheduleRun]:
        return self._by_schedule.get_objects((namespace, set_name, alias))

    def get_set_runs(self, namespaced_set_name: str) -> Collection[ScheduleRun]:
        return self._by_set.get_objects(namespaced_set_name)

    def get_start_record(self, run: ScheduleRun) -> StartRecord | None:
        """Return the execution of the attempt of `run`, if the status of another run has it."""
        return self._start_records.get((run.namespace, run.status.attempt))

    def was_started_and_deleted(self, run: ScheduleRun) -> bool:
        """Return whether `run` recreates a run that was started and deleted, as when a GitOps tool restores it."""
        return run.spec is not None and self._deleted_attempts.get(run.namespaced_name) == run.spec.expires_at

    async def update_status(self, uid: str, mutate: Callable[[RunStatus], RunStatus]) -> RunStatus:
        """Apply `mutate` to the stored status of the run `uid`, retrying without limit, and return the stored result.

        After a lost response, `mutate` is applied to its own result. Raise `ObjectDeletedError` if the run is deleted.
        """
        status = RunStatus()

        def build_status(run: ScheduleRun) -> RunStatus | None:
            nonlocal status
            status = mutate(run.status)
            return None if status == run.status else status

        await self._status_writer.update_status(uid, build_status, _RETRY_POLICY, _log_write_error)
        return status

    def _on_object_changed(self, old: ScheduleRun | None, new: ScheduleRun | None) -> None:
        if new is None and old and old.spec and old.status.attempt:
            self._deleted_attempts[old.namespaced_name] = old.spec.expires_at
        if old:
            for record in old.status.preceding_starts or ():
                self._start_records.pop((old.namespace, record.attempt), None)
        if new:
            for record in new.status.preceding_starts or ():
                self._start_records[new.namespace, record.attempt] = record
        super()._on_object_changed(old, new)


def _log_write_error(run: ScheduleRun, error: ClusterError) -> None:
    log.warning("cannot write the status of a ScheduleRun", extra={"run": run.namespaced_name, "error": str(error)})
