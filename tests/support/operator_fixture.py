"""The real operator on an in-memory API server. Tests control when each set is reconciled."""

import asyncio
import base64
import json
import math
from contextlib import AsyncExitStack
from datetime import timedelta

from yarl import URL

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.blobhub.transport import ConnectionPool, TransportOptions
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.leader_election import LeaderTerm
from scheduleset.controller.manager import ControllerManager
from scheduleset.controller.metrics import OperatorMetrics
from scheduleset.controller.scheduleset.pause_deletions import DELETION_GRACE_PERIOD
from scheduleset.controller.workqueue import WorkPriority
from scheduleset.cron.timezones import format_rfc3339
from support.in_memory_cluster import InMemoryCluster
from support.status_view import StatusView

FAST_TUNING = TransportOptions(timeout=20, backoff=0.002, consistency_delay=0.06)
SET_PLURAL, PAUSE_PLURAL, RUN_PLURAL = "schedulesets", "schedulepauses", "scheduleruns"


async def wait_until(predicate):
    """Poll `predicate` for up to 60 seconds, and return its first truthy result."""
    async with asyncio.timeout(60):
        while not (result := predicate()):
            await asyncio.sleep(0.005)
    return result


class InProcessOperator(AsyncExitStack):
    """Successive operator replicas on one cluster. With `run_workers`, sets are reconciled automatically."""

    def __init__(self, sandbox, transport_options=FAST_TUNING, *, run_workers=False):
        super().__init__()
        self.sandbox, self.should_run_workers = sandbox, run_workers
        self.cluster = InMemoryCluster(sandbox.get_current_time)
        self.pool = ConnectionPool(URL(sandbox.url), transport_options)

    async def __aenter__(self):
        self.last_lease_gap_end = None
        await self.enter_async_context(self.pool)
        self.push_async_callback(self.kill_process, cancel_writes=True)
        await self.start()
        return self

    async def start(self):
        self.operator_context = context = OperatorContext(
            self.cluster,
            self.pool,
            "test",
            DEFAULT_OPERATOR_NAMESPACE,
            timedelta(minutes=5),
            self.sandbox.get_current_time,
        )
        self.cluster.stores = {
            SET_PLURAL: context.set_store,
            PAUSE_PLURAL: context.pause_store,
            RUN_PLURAL: context.run_store,
        }
        for plural, store in self.cluster.stores.items():
            for body in self.cluster.objects[plural].values():
                store.add(json.loads(json.dumps(body)))
        self.term = LeaderTerm(math.inf, 0, 0, self.last_lease_gap_end)
        self.metrics = OperatorMetrics(context, lambda: self.term.is_valid)
        self.manager = ControllerManager(context, self.metrics, self.term)
        self.set_controller = self.manager.set_controller
        if not self.should_run_workers:
            self.set_controller.queue.close()
        await self.manager.start()

    async def kill_process(self, *, cancel_writes=False):
        """Stop the replica. In-flight platform writes complete unless `cancel_writes` is set."""
        self.term.ended.set()
        self.cluster.stores = {}
        await self.manager.stop(0)
        for write_tracker in list(self.operator_context.write_trackers.values()):
            for write in write_tracker.in_flight_writes if cancel_writes else ():
                write.cancel()
            await asyncio.gather(*write_tracker.in_flight_writes, return_exceptions=True)
        self.manager.supervisor.raise_if_failed()

    async def restart_operator(self):
        """Kill the replica, wait for the consistency delay as a new leader does, and start a new one."""
        await self.kill_process()
        await asyncio.sleep(self.pool.options.consistency_delay)
        await self.start()

    async def rebuild_cluster(self):
        """Delete all pauses, runs and set statuses, as in a cluster rebuilt from git, and restart the operator."""
        await self.kill_process()
        for plural in (PAUSE_PLURAL, RUN_PLURAL):
            self.cluster.objects[plural].clear()
        for body in self.cluster.objects[SET_PLURAL].values():
            body.pop("status", None)
        await self.restart_operator()

    async def restore_backup(self, backup):
        """Restore `backup`, a result of `cluster.create_backup`, and restart the operator after a gap in the Lease."""
        await self.kill_process()
        self.cluster.restore_backup(backup)
        self.last_lease_gap_end = self.sandbox.get_current_time().replace(microsecond=0) + timedelta(seconds=1)
        self.sandbox.advance_clock_to(self.last_lease_gap_end)
        await self.restart_operator()

    def skip_deletion_grace_period(self):
        """Advance the clock until the pauses that the operator knows to be deleted count as ended."""
        self.sandbox.advance_clock_to(self.sandbox.get_current_time() + DELETION_GRACE_PERIOD)

    def get_metric(self, name, /, **labels):
        return self.metrics.registry.get_sample_value(f"scheduleset_{name}", labels)

    @property
    def pauses(self):
        return {name: body for (_, name), body in self.cluster.objects[PAUSE_PLURAL].items()}

    def create_pause(self, name, namespace="test", annotations=None, **spec):
        body = {"metadata": {"name": name, "annotations": annotations or {}}, "spec": spec}
        return self.cluster.create_object(PAUSE_PLURAL, namespace, body)

    def end_pause(self, name):
        self.cluster.merge_patch_object(
            PAUSE_PLURAL,
            self.pauses[name],
            {"spec": {"until": format_rfc3339(self.sandbox.get_current_time()), "from": None}},
        )

    async def poll_due_runs(self):
        """Read the fires and executions that are due now, and wait until the results are in status."""
        monitor = self.set_controller.run_monitor
        monitor.dispatch_due_work()
        while monitor.tasks:
            await asyncio.wait(monitor.tasks)
            monitor.dispatch_due_work()

    async def reconcile_pauses(self):
        """Reconcile every SchedulePause, and wait until the pause controller is idle."""
        queue = self.manager.pause_controller.queue
        for uid in list(self.operator_context.pause_store.by_uid):
            queue.add(uid, WorkPriority.EDIT)
        while queue.running_tasks:
            await asyncio.wait(queue.running_tasks.values())

    async def get_pause_status(self, name):
        """Return the phase of the pause `name`, and the status and reason of its Ready condition."""
        await self.reconcile_pauses()
        status = self.pauses[name]["status"]
        return status["phase"], status["conditions"][0]["status"], status["conditions"][0]["reason"]


class OperatorFixture:
    """One ScheduleSet and its operator. `body` is the stored object, which a test may edit between reconciles."""

    def __init__(
        self,
        organization,
        transport_options=FAST_TUNING,
        *,
        controller=None,
        name="set",
        namespace="test",
        scheduler_blob=None,
    ):
        self.organization, self.name, self.namespace, self.scheduler_blob = (
            organization,
            name,
            namespace,
            scheduler_blob or organization.scheduler_blob,
        )
        self.controller = controller or InProcessOperator(organization.sandbox, transport_options)
        self.cluster, self.pool = self.controller.cluster, self.controller.pool
        self.annotations = {}
        self.body = {"metadata": {"name": name, "generation": 0, "annotations": self.annotations}}
        secret = {
            "metadata": {"name": "blobhub"},
            "data": {"BLOBHUB_API_KEY": base64.b64encode(organization.api_key.encode()).decode()},
        }
        self.cluster.objects["secrets"][namespace, "blobhub"] = secret

    async def __aenter__(self):
        await self.controller.__aenter__()
        return self

    async def __aexit__(self, *exception_info):
        await self.controller.__aexit__(*exception_info)

    def create_sibling_set(self, name, namespace="test"):
        """Create another set in the same organization and operator, with its own scheduler blob."""
        return OperatorFixture(
            self.organization,
            controller=self.controller,
            name=name,
            namespace=namespace,
            scheduler_blob=self.organization.add_blob(name),
        )

    def list_records(self):
        return self.organization.sandbox.call_in_server_thread(
            lambda: [schedule.record for schedule in self.scheduler_blob.default_revision.schedules]
        )

    def edit_schedule(self, alias, **fields):
        """Set `fields` of the schedule `alias` directly on the platform, bypassing the operator."""
        stored_schedule = next(
            schedule
            for schedule in self.scheduler_blob.default_revision.schedules
            if schedule.record.get("alias") == alias
        )
        self.organization.sandbox.call_in_server_thread(
            lambda: self.organization.sandbox.platform.store_fields(stored_schedule, fields)
        )

    def get_enabled_aliases(self):
        return {record.get("alias", record["id"]) for record in self.list_records() if record["enabled"]}

    @property
    def cached_set(self):
        return self.controller.operator_context.set_store.by_name[f"{self.namespace}/{self.name}"]

    async def restart_operator(self):
        await self.controller.restart_operator()

    @property
    def exists(self):
        return (self.namespace, self.name) in self.cluster.objects[SET_PLURAL]

    def delete_set(self):
        self.cluster.delete_object(SET_PLURAL, self.namespace, self.name)

    def recreate_set(self):
        """Delete the set if it exists, and create it without status."""
        if self.exists:
            self.delete_set()
        self.body.pop("status", None)
        self.cluster.create_object(SET_PLURAL, self.namespace, self.body)

    def apply_spec(self, *entries, **settings):
        self.body["spec"] = json.loads(
            json.dumps(
                self.organization.build_spec(*entries, **{"blob": self.scheduler_blob.qualified_name} | settings)
            )
        )
        self.body["metadata"]["generation"] += 1
        self.publish_set()

    def publish_set(self):
        if "uid" in self.body["metadata"]:
            self.cluster.publish_update(SET_PLURAL, self.body)
        else:
            self.cluster.create_object(SET_PLURAL, self.namespace, self.body)

    async def apply_and_reconcile(self, *entries, **settings):
        self.apply_spec(*entries, **settings)
        return await self.reconcile()

    async def reconcile(self, *, use_cache=False):
        """Run one full reconcile and poll the due fires. Cached lookups are expired first unless `use_cache` is set."""
        self.publish_set()
        if not use_cache:
            for client_entry in self.controller.operator_context.client_cache.entries_by_api_key.values():
                for cached_lookup in client_entry.lookup_entries.values():
                    cached_lookup.requested_at = -math.inf
        await self.controller.set_controller.process_work_item(self.cached_set, WorkPriority.ROUTINE)
        await self.controller.poll_due_runs()
        return StatusView(self.body)

    async def apply_pauses(self):
        """Run only the pause fast path of a reconcile."""
        self.publish_set()
        await self.controller.set_controller.process_work_item(self.cached_set, WorkPriority.PAUSE)
        return StatusView(self.body)

    def create_pause(self, name="incident", **spec):
        return self.controller.create_pause(name, self.namespace, **{"set": self.name} | spec)

    async def assert_steady_state(self, reconcile_count=3):
        initial_status, write_count = self.body["status"], len(self.organization.list_writes())
        for _ in range(reconcile_count):
            await self.reconcile()
        assert self.body["status"] == initial_status
        assert self.organization.list_writes()[write_count:] == []
