"""The only code path that starts a ScheduleRun, which it does at most once.

An attempt id is stored before the request to BlobHub, by a conditional write that only one process can win. A process
that finds another's attempt without an execution id cannot know whether it started, so it reports `Unknown` and starts
nothing.
"""

import asyncio
import uuid
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager, nullcontext
from weakref import WeakValueDictionary

from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.schedulerun.status import RunPhase, StartRecord
from scheduleset.api.scheduleset.status import ScheduleSetStatus
from scheduleset.api.scheduleset.tracking import AttemptedRunEntry
from scheduleset.blobhub.client import PlatformClient
from scheduleset.blobhub.errors import (
    WriteFencedError,
)
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulerun.phases import set_run_phase
from scheduleset.controller.schedulerun.preconditions import (
    RunApproval,
    RunRejection,
    check_preconditions,
    get_entry_for_run,
)
from scheduleset.controller.schedulerun.shift_guard import prevent_replaced_fire
from scheduleset.controller.schedulerun.start_buffer import StartRecordBuffer
from scheduleset.controller.schedulerun.store import get_schedule_key
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.engine.findings import Reason
from scheduleset.kube.client import ClusterError
from scheduleset.runs.executions import (
    StartIndeterminate,
    StartNotExecuted,
    StartRejected,
    StartSucceeded,
)

MAX_CONCURRENT_START_COUNT = 48
"""For runs with a due time. It fills the 16 request slots of an API key although the runs of a set share lookups."""
_INDETERMINATE_START_MESSAGE = (
    "the run may or may not have started, and is not retried; check its session before you run it again"
)


class RunStarter:
    """Checks the preconditions of runs, and starts their executions."""

    def __init__(self, operator_context: OperatorContext, can_write: Callable[[], bool]) -> None:
        self._operator_context = operator_context
        self._can_write = can_write
        self._start_semaphore = asyncio.Semaphore(MAX_CONCURRENT_START_COUNT)
        self._start_locks = WeakValueDictionary[Hashable, asyncio.Lock]()
        self.record_buffer = StartRecordBuffer()
        self.unprocessed_uids: set[str] = set()
        """The queued runs that have not started, and whose preconditions have not been checked yet."""

    @property
    def has_backlog(self) -> bool:
        """Whether more runs are waiting for their first start attempt than can be started at once."""
        return len(self.unprocessed_uids) > MAX_CONCURRENT_START_COUNT

    def should_yield_to_backlog(self, run: ScheduleRun) -> bool:
        """Return whether the writes after the start of `run` can wait until the backlog has ended."""
        return self.has_backlog and run.origin in ("retry", "pause")

    async def start_run(self, run: ScheduleRun) -> None:
        """Start `run`, whose status has no execution id, or store why it cannot start or how its attempt ended."""
        if record := self.record_buffer.get_record(run.uid) or self._operator_context.run_store.get_start_record(run):
            await self._store_execution(run, record)
        elif run.status.attempt:
            message = f"the operator stopped during the start request, so {_INDETERMINATE_START_MESSAGE}"
            await set_run_phase(self._operator_context, run, run.status.attempt, "Unknown", "Interrupted", message)
        else:
            async with self._get_start_lock(run), self._start_semaphore if run.due_time else nullcontext():
                decision = await check_preconditions(self._operator_context, run)
                if isinstance(decision, RunApproval):
                    decision = await prevent_replaced_fire(self._operator_context, run, decision) or decision
                if isinstance(decision, RunRejection):
                    phase: RunPhase = "Pending" if decision.is_retryable else "Refused"
                    await set_run_phase(self._operator_context, run, None, phase, decision.reason, decision.message)
                else:
                    await self._start_execution(run, decision)

    def _get_start_lock(self, run: ScheduleRun) -> AbstractAsyncContextManager[object]:
        """Return the lock that serializes the starts of a schedule with `Forbid`, so that each sees the one before."""
        entry = get_entry_for_run(self._operator_context, run)
        if entry is None or entry.concurrency_policy != "Forbid":
            return nullcontext()
        return self._start_locks.setdefault(get_schedule_key(run), asyncio.Lock())

    async def _start_execution(self, run: ScheduleRun, approval: RunApproval) -> None:
        """Store a new attempt id, send one start request if that write won, and store the result."""
        if not await self._record_attempt_in_set(run, approval.cached_set):
            return
        if (attempt := await self._claim_run(run)) is None:
            return
        client = PlatformClient(
            approval.client_entry.transport,
            lambda: self._can_write() and approval.recheck_preconditions(),
            interactive=not (run.due_time and self.has_backlog),
        )
        match await approval.execution_request.start_execution(client):
            case StartNotExecuted(error):
                cause = str(error) or "a precondition changed before the start request was sent"
                await set_run_phase(
                    self._operator_context, run, attempt, "Pending", "NotStarted", cause, attempt=None, started_at=None
                )
            case StartIndeterminate(error):
                await set_run_phase(
                    self._operator_context,
                    run,
                    attempt,
                    "Unknown",
                    "NoAnswer",
                    f"{error}, so {_INDETERMINATE_START_MESSAGE}",
                )
            case StartRejected(message=message):
                await set_run_phase(
                    self._operator_context, run, attempt, "Refused", Reason.WRITE_REFUSED, message, started_at=None
                )
            case StartSucceeded(started):
                record = StartRecord.model_validate(
                    {
                        "attempt": attempt,
                        "executionId": started.execution_id,
                        "revisionId": started.revision_id,
                        "sessionId": approval.execution_request.session.id,
                        "url": started.url,
                    }
                )
                if self.should_yield_to_backlog(run) and self._can_write():
                    self.record_buffer.add_record(run, record)
                else:
                    await self._store_execution(run, record)

    async def flush_records(self) -> None:
        """Store each buffered execution id that no claim has stored, which the next leader could not find."""
        store, writes = self._operator_context.run_store, []
        for uid in self.record_buffer.list_uids():
            run, record = store.by_uid.get(uid), self.record_buffer.get_record(uid)
            if run and record and not store.get_start_record(run):
                writes.append(self._store_execution(run, record))
        await asyncio.gather(*writes, return_exceptions=True)

    async def _claim_run(self, run: ScheduleRun) -> str | None:
        """Store a new attempt id in `run` and return it, or None if another process has claimed or ended `run`."""
        attempt, now = uuid.uuid4().hex, self._operator_context.now().replace(microsecond=0)
        records, is_claimed = self.record_buffer.take_unsent_records(run.namespace), False
        # A run whose earlier claim was released may already store records.
        preceding_starts = [*(run.status.preceding_starts or ()), *records.values()] or None
        fields = {"attempt": attempt, "started_at": now, "preceding_starts": preceding_starts}
        try:
            message = "the start request is being sent to BlobHub"
            status = await set_run_phase(self._operator_context, run, None, "Pending", "Starting", message, **fields)
            is_claimed = status.attempt == attempt and not status.is_finished
        finally:
            if not is_claimed:
                self.record_buffer.restore_unsent_records(run.namespace, records)
        return attempt if is_claimed else None

    async def _store_execution(self, run: ScheduleRun, record: StartRecord) -> None:
        fields, message = record.model_dump(exclude={"attempt"}), f"execution {record.execution_id} started"
        await set_run_phase(self._operator_context, run, record.attempt, "Running", "Started", message, **fields)
        self.record_buffer.remove_record(run)

    async def _record_attempt_in_set(self, run: ScheduleRun, cached_set: CachedScheduleSet) -> bool:
        """Record a run from git in its set's status, and return whether the start may proceed.

        A GitOps tool can recreate a deleted run, and any later leader must recognize that it was already attempted.
        """
        if run.origin or not run.spec:
            return True
        now = self._operator_context.now()
        attempt = AttemptedRunEntry(name=run.name, uid=run.uid, not_after=run.spec.expires_at)

        def add_attempt(status: ScheduleSetStatus) -> ScheduleSetStatus:
            entries = status.tracking_or_default.attempted_runs or ()
            other_entries = [entry for entry in entries if entry != attempt and entry.not_after >= now]
            return status.with_tracking_fields(attempted_runs=[*other_entries, attempt])

        try:
            await cached_set.status_buffer.update_status(add_attempt)
        except ClusterError, WriteFencedError:
            await set_run_phase(
                self._operator_context,
                run,
                None,
                "Pending",
                "NotStarted",
                "the status of the ScheduleSet could not be written",
            )
            return False
        return True
