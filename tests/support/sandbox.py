"""The sandbox inside the test process, and an organization in it whose state tests edit directly."""

import asyncio
import functools
import secrets
import threading
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

from scheduleset.sandbox.executions import ExecutionScript
from scheduleset.sandbox.faults import FaultRule, PlatformQuirks
from scheduleset.sandbox.scheduler import SandboxPlatform
from scheduleset.sandbox.server import Sandbox
from scheduleset.sandbox.state import SandboxApiKey, StoredSession

WORKFLOW_ALIASES = ["send_invoices", "close_books", "sync_ledger"]
MALFORMED_RECORD_EDITS = {
    "no timezone": {"without": ["timezone"]},
    "older target layout": {"invocation_target": {"blob_id": "b", "revision_id": "r", "session_id": "s"}},
    "another target type": {"invocation_target_type": "webhook", "invocation_target": {"url": "https://a.example"}},
    "bad date": {"end_date": "next week"},
    "unknown repeat": {"repeat": "rate"},
    "no timing": {"without": ["cron_expression", "invocation_time"]},
}


class SandboxServer(Sandbox):
    """A sandbox that serves from its own thread. `clock_offset` shifts its clock."""

    def __init__(self, seed=0):
        self.clock_offset = timedelta()
        super().__init__(SandboxPlatform(self.get_current_time), seed)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._exit_stack = AsyncExitStack()

    def get_current_time(self):
        return datetime.now(UTC) + self.clock_offset

    def run_coroutine(self, coroutine, timeout=60):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(timeout)

    def __enter__(self):
        self._thread.start()
        self.url = self.run_coroutine(self._exit_stack.enter_async_context(self.serve_http("127.0.0.1", 0)))
        return self

    def __exit__(self, *_):
        self.run_coroutine(self._exit_stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def call_in_server_thread(self, work):
        async def run_work():
            return work()

        return work() if threading.current_thread() is self._thread else self.run_coroutine(run_work())

    def reset_settings(self):
        self.faults, self.latency, self.clock_offset = [], 0.0, timedelta()
        self.platform.quirks, self.platform.workflows.scripts = PlatformQuirks(), []

    @property
    def quirks(self):
        return self.platform.quirks

    def advance_clock_to(self, timestamp):
        self.clock_offset += timestamp - self.get_current_time()
        self.call_in_server_thread(self.platform.process_due_timers)


def run_in_server_thread(method):
    return functools.wraps(method)(
        lambda self, *args, **kwargs: self.sandbox.call_in_server_thread(lambda: method(self, *args, **kwargs))
    )


def build_entry(alias="nightly", workflow="send_invoices", **fields):
    """Build an entry in the short layout. Its input contains `alias`, so that no two entries have the same job."""
    target = {
        "blob": "billing",
        "session": "runs",
        "workflow": workflow,
        "input_data": [{"alias": "job", "value": alias}],
    }
    timing = {} if fields.keys() & {"invocation_time", "cadence"} else {"cron_expression": "30 4 1 1 ? *"}
    return {"alias": alias, **timing, "timezone": "UTC", **fields, "target": target | fields.get("target", {})}


class SandboxOrganization:
    """An org with a key, the scheduler blob `ops` and the workflow blob `billing`."""

    def __init__(self, sandbox, org=None):
        self.sandbox = sandbox
        self.platform_state = sandbox.platform.state
        self.org = org or f"org-{secrets.token_hex(4)}"
        self.api_key = f"key-{secrets.token_hex(12)}"
        self.platform_state.api_keys[self.api_key] = SandboxApiKey()
        self.blob = f"{self.org}/ops"
        self.scheduler_blob = self.add_blob("ops")
        self.workflow_blob = self.add_blob("billing", WORKFLOW_ALIASES)

    @run_in_server_thread
    def add_blob(self, alias, workflows=None):
        return self.platform_state.add_blob(f"{self.org}/{alias}", workflows)

    def build_spec(self, *entries, **settings):
        return {"blob": self.blob, "schedules": list(entries), **settings}

    def build_long_entry(self, alias="nightly", **fields):
        """Build the entry of `build_entry` in the long layout, which the vendor's CLI requires."""
        short = build_entry(alias, **fields)
        target = short.pop("target")
        long_target = {
            "org": self.org,
            "blob": target["blob"],
            "revision": target.get("revision", "default"),
            "session": target["session"],
        }
        invocation = {
            "target": long_target,
            "workflow": {"definition": target["workflow"]},
            "input_data": target["input_data"],
        }
        repeat = "one_time" if "invocation_time" in short else "recurring_cron"
        return {
            "repeat": repeat,
            "enabled": True,
            **short,
            "invocation_target_type": "workflow",
            "invocation_target": invocation,
        }

    def build_manifest(self, *entries):
        return {
            "type": "scheduler_blob_deployment",
            "version": "1.0",
            "blob": self.blob,
            "revision": "default",
            "schedules": list(entries),
        }

    @run_in_server_thread
    def list_records(self):
        return [stored.record for stored in self.scheduler_blob.default_revision.schedules]

    def get_records_by_alias(self):
        records = self.list_records()
        named = {record.get("alias", record["id"]): record for record in records}
        assert len(named) == len(records), "two schedules share an alias"
        return named

    def get_enabled_aliases(self):
        return {name for name, record in self.get_records_by_alias().items() if record["enabled"]}

    def get_stored_schedule(self, name):
        return next(
            stored
            for stored in self.scheduler_blob.default_revision.schedules
            if name in (stored.record.get("alias"), stored.record["id"])
        )

    @run_in_server_thread
    def seed_schedule(self, entry, blob=None, *, without_alias=False):
        """Store the long-layout `entry` as a schedule of `blob` (by default the scheduler), without validation."""
        stored = self.sandbox.platform.add_empty_schedule(
            self.platform_state.api_keys[self.api_key], (blob or self.scheduler_blob).default_revision
        )
        return self.sandbox.platform.store_fields(
            stored, {k: v for k, v in entry.items() if not (without_alias and k == "alias")}
        )

    def seed_unrelated_orphan(self, alias="orphan", *, without_alias=False, **fields):
        """Store a schedule of another workflow, so that no entry of `build_entry` waits for it as a similar orphan."""
        entry = self.build_long_entry(alias, workflow="sync_ledger", **fields)
        return self.seed_schedule(entry, without_alias=without_alias)

    @run_in_server_thread
    def edit_schedule(self, name, *, without=(), **fields):
        """Set `fields` and remove the fields named in `without`, with no validation."""
        return self.sandbox.platform.store_fields(self.get_stored_schedule(name), fields, without)

    def make_record_malformed(self, name, edit_name="no timezone"):
        """Apply the edit `MALFORMED_RECORD_EDITS[edit_name]` to the schedule `name`."""
        return self.edit_schedule(name, **MALFORMED_RECORD_EDITS[edit_name])

    @run_in_server_thread
    def fire_schedule(self, name, at=None):
        """Fire a schedule regardless of its timing, and return the fire record."""
        self.sandbox.platform.fire_schedule(self.get_stored_schedule(name), at or self.sandbox.get_current_time())
        return self.get_stored_schedule(name).fires[-1]

    @run_in_server_thread
    def configure_executions(self, ends="completed", **options):
        """Configure the outcome of future executions in `billing`. The most recent matching script applies."""
        script = ExecutionScript(ends, **{"blob": self.workflow_blob.qualified_name, **options})
        self.sandbox.platform.workflows.scripts.insert(0, script)
        return script

    @run_in_server_thread
    def finish_executions(self, ends="completed", **options):
        self.sandbox.platform.workflows.end_running_executions(
            ExecutionScript(ends, **{"blob": self.workflow_blob.qualified_name, **options})
        )

    @run_in_server_thread
    def list_executions(self):
        """List the executions in `billing`, oldest first, with the alias of the schedule that started each, if any."""
        started = self.workflow_blob.default_revision.executions.values()
        return [
            execution.to_response(self.sandbox.get_current_time())
            | {"workflow": execution.workflow, "schedule": execution.schedule_alias}
            for execution in started
        ]

    @run_in_server_thread
    def advance_default_revision(self, blob=None):
        blob = blob or self.scheduler_blob
        return self.platform_state.add_revision(blob, list(blob.default_revision.workflows))

    @run_in_server_thread
    def delete_schedule(self, name):
        arguments = {"schedule_id": self.get_stored_schedule(name).record["id"]}
        self.sandbox.platform.dispatch_command(
            SandboxApiKey(), self.scheduler_blob.default_revision.id, "command", "delete_schedule", arguments
        )

    @run_in_server_thread
    def add_session(self, alias="runs", blob=None, **fields):
        session = StoredSession(alias, **fields)
        (blob or self.workflow_blob).default_revision.sessions.append(session)
        return session

    @run_in_server_thread
    def rename_workflow(self, old, new):
        workflows = self.workflow_blob.default_revision.workflows
        workflows[new] = workflows.pop(old)

    def inject_fault(self, *kinds, **options):
        fault = FaultRule(key=self.api_key, **({"kinds": list(kinds)} if kinds else {}), **options)
        self.sandbox.faults.append(fault)
        return fault

    def inject_hang(self, blob=None, **options):
        """Make requests about `blob` (default: `billing`) hang until the returned fault's `times` is set to 0."""
        return self.inject_fault("hang", about=(blob or self.workflow_blob).qualified_name, **options)

    @run_in_server_thread
    def list_requests(self, command=None):
        return [
            request
            for request in self.sandbox.request_log
            if request.api_key == self.api_key and command in (None, request.command)
        ]

    def list_writes(self):
        return [request for request in self.list_requests() if request.is_write]


def build_set_document(spec, name="ops", **metadata):
    return {
        "apiVersion": "scheduleset.dev/v1alpha1",
        "kind": "ScheduleSet",
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }
