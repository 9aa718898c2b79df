"""The pause fast path: disables paused schedules without looking up their targets, and reports that at once."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.status_builder import (
    build_pause_entries,
    merge_pause_result,
)
from scheduleset.blobhub.client import PlatformClient
from scheduleset.blobhub.errors import PlatformError, UnauthorizedError
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.controller.scheduleset.context import ReconcileContext
from scheduleset.controller.scheduleset.store import StatusMutator
from scheduleset.engine.applier import PauseResult, RevisionWriter
from scheduleset.engine.findings import BlockedError, Problem, convert_error_to_problem
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.pauses import Pause
from scheduleset.engine.state import SyncState
from scheduleset.kube.client import ClusterError

_PAUSE_STATUS_TIMEOUT_SECONDS = 0.3
"""How long a pause waits for a status write. The pause note in BlobHub makes a crash safe even without the status."""


def needs_pause_fast_path(schedule_set: ScheduleSet, pauses: tuple[Pause, ...], now: datetime) -> bool:
    """Return whether, according to status, one of `pauses` may cover a schedule that is still enabled."""
    if not pauses or not schedule_set.settings.is_enforce_mode or schedule_set.settings.suspend:
        return False
    reported_entries = {entry.coverage_key: entry for entry in schedule_set.status.pauses or ()}
    # An entry that is missing from a full status may never be listed. The aliases below decide for it.
    is_status_full = bool(schedule_set.status.omitted_pause_count)
    for entry in build_pause_entries(pauses, frozenset(), now):
        if reported_entries.get(entry.coverage_key, entry if is_status_full else None) != entry:
            return True
    evaluator = schedule_set.build_enablement_evaluator(pauses, now)
    enabled_aliases = evaluator.state.declared_names - evaluator.state.disabled_by_operator - evaluator.state.held_names
    return any(evaluator.evaluate_alias(alias).active_pauses for alias in enabled_aliases)


class PauseApplier:
    """Disables the paused schedules of the set in `context`. With `is_bulk`, it saves one status write.

    While `is_next_batch_pending` returns True, the status is left for the next batch of pauses to write. Each write of
    a large set occupies the API server for seconds, which delays every other tenant.
    """

    def __init__(
        self,
        context: ReconcileContext,
        is_next_batch_pending: Callable[[], bool] = lambda: False,
        *,
        is_bulk: bool = False,
    ) -> None:
        self._is_next_batch_pending = is_next_batch_pending
        self._context = context
        self._operator_context = context.leader_context.operator_context
        self._is_bulk = is_bulk
        self.was_attempted = False
        self.unenforced_pause_keys: frozenset[str] | None = None
        """The keys of the pauses that are not in effect, or None while that is unknown."""

    async def apply_pauses_if_needed(self) -> list[ScheduleRecord] | None:
        """Return the result of `apply_pauses`, or None without any request if status shows nothing to disable."""
        context = self._context
        return (
            await self.apply_pauses()
            if needs_pause_fast_path(context.schedule_set, context.pauses, self._operator_context.now())
            else None
        )

    async def apply_pauses(self) -> list[ScheduleRecord] | None:
        """Disable the paused schedules in the set's own revision, and return its records, or None on failure."""
        if (revision_id := self._context.owned_revision_id) is None:
            return None
        self.was_attempted = True
        try:
            try:
                # Use the cached API key of any age, so that the pause does not depend on the API server.
                pause_result = await self._disable_paused_schedules(revision_id, max_key_age=math.inf)
            except UnauthorizedError:
                pause_result = await self._disable_paused_schedules(revision_id, max_key_age=0)
        except (BlockedError, PlatformError) as error:
            await self._report_result(None, convert_error_to_problem(error))
            return None
        await self._context.yield_event_loop()
        await self._report_result(pause_result.unenforced_pause_keys, pause_result.failure)
        return pause_result.records

    async def _disable_paused_schedules(self, revision_id: str, max_key_age: float) -> PauseResult:
        """Disable the paused schedules in `revision_id`, with an API key read at most `max_key_age` seconds ago."""
        context, operator_context = self._context, self._operator_context
        client_entry, _ = await operator_context.client_cache.get_client_entry(
            context.schedule_set, max_age=max_key_age
        )
        lookup_cache = LookupCache(
            PlatformClient(client_entry.transport, context.can_write, urgent=True), {}, max_age=0
        )
        writer = RevisionWriter(
            lookup_cache,
            revision_id,
            context.sync_state,
            operator_context.write_trackers[revision_id],
            operator_context.now,
        )

        async def write_checkpoint(sync_state: SyncState) -> None:
            context.stage_status(lambda status: status.with_sync_state(sync_state).with_fields(revision_id=revision_id))
            # With many sets, a second status write for each would take longer than the pause itself.
            if not self._is_bulk:
                await self._write_status_with_timeout(lambda status: status)

        try:
            pause_result = await writer.apply_pauses(
                context.schedule_set.manifest, context.schedule_set.build_policy(context.pauses), write_checkpoint
            )
        finally:
            context.record_applied_actions(writer)
        await context.yield_event_loop()
        context.leader_context.run_monitor.record_schedules(
            context.cached_set, client_entry, revision_id, pause_result.records, writer.completed_actions
        )
        return pause_result

    async def _report_result(self, unenforced_pause_keys: frozenset[str] | None, problem: Problem | None) -> None:
        """Write which pauses are in effect to the set's status, and enqueue the status updates of those pauses."""
        context, now = self._context, self._operator_context.now()
        self.unenforced_pause_keys, context.cached_set.pause_error = (
            unenforced_pause_keys,
            str(problem) if problem else None,
        )
        await self._write_status_with_timeout(
            lambda status: context.leader_context.run_monitor.merge_run_status(
                context.cached_set, merge_pause_result(status, context.pauses, unenforced_pause_keys, now)
            )
        )
        context.leader_context.pause_controller.enqueue_status_updates(
            self._operator_context.pause_store.iter_schedule_pauses(context.cached_set.latest)
        )

    async def _write_status_with_timeout(self, mutate: StatusMutator) -> None:
        if self._is_next_batch_pending():
            self._context.stage_status(mutate)
            return
        with suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(_PAUSE_STATUS_TIMEOUT_SECONDS):
                await self._context.write_status(mutate, is_bulk=self._is_bulk)
