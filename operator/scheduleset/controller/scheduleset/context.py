"""The state that reconciles share during a leader term, and the snapshot and write fence of one reconcile."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from scheduleset.blobhub.errors import WriteFencedError
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.events import build_action_events, build_status_events
from scheduleset.controller.schedulepause.controller import SchedulePauseController
from scheduleset.controller.scheduleset.claim_verifier import ClaimVerifier
from scheduleset.controller.scheduleset.ownership import RevisionOwnerRegistry
from scheduleset.controller.scheduleset.run_monitor import RunMonitor
from scheduleset.controller.scheduleset.steady_state import SteadyStateEntry
from scheduleset.controller.scheduleset.store import LARGE_SET_ENTRY_COUNT, CachedScheduleSet, StatusMutator
from scheduleset.engine.actions import WriteAction
from scheduleset.engine.applier import RevisionWriter
from scheduleset.engine.job_registry import JobRegistry

_YIELD_SECONDS = 0.005
"""Long enough for several iterations of the event loop, which another task needs to complete a request."""


@dataclass(frozen=True)
class LeaderContext:
    """The dependencies that all reconciles of one leader term share."""

    operator_context: OperatorContext
    owner_registry: RevisionOwnerRegistry
    job_registry: JobRegistry
    claim_verifier: ClaimVerifier
    run_monitor: RunMonitor
    pause_controller: SchedulePauseController
    can_write: Callable[[], bool]
    steady_states: WeakKeyDictionary[CachedScheduleSet, SteadyStateEntry] = field(default_factory=WeakKeyDictionary)


class ReconcileContext:
    """A snapshot of a set and its pauses at the start of a reconcile. Writes are fenced once either changes."""

    def __init__(self, leader_context: LeaderContext, cached_set: CachedScheduleSet) -> None:
        self.leader_context = leader_context
        self.cached_set = cached_set
        self.started_at = time.monotonic()
        self.schedule_set = cached_set.latest
        self.pauses = leader_context.operator_context.pause_store.get_pauses(self.schedule_set)
        self.sync_state = self.schedule_set.build_sync_state()
        self._desired_state_version = cached_set.desired_state_version
        self._added_pause_count = cached_set.added_pause_count
        self._external_write_count = cached_set.status_buffer.external_write_count
        self._is_closed = False

    def __enter__(self) -> ReconcileContext:
        return self

    def __exit__(self, *_: object) -> None:
        """Close the write fence, so that a write still waiting in the rate limiter is not sent after the reconcile."""
        self._is_closed = True

    @property
    def owned_revision_id(self) -> str | None:
        return self.leader_context.owner_registry.get_owned_revision_id(self.cached_set)

    @property
    def is_large_set(self) -> bool:
        return len(self.schedule_set.manifest.schedules) >= LARGE_SET_ENTRY_COUNT

    @property
    def _is_invalidated(self) -> bool:
        return (
            self.cached_set.is_deleted
            or self.cached_set.status_buffer.external_write_count != self._external_write_count
        )

    @contextmanager
    def tolerate_added_pauses(self) -> Iterator[None]:
        """Let the block, which must enable nothing, continue when a pause is added to the set.

        If every new pause restarted the work, a stream of pauses would prevent all of them from being applied.
        """
        self.cached_set.tolerant_task_version = self._desired_state_version
        try:
            yield
        finally:
            self.cached_set.tolerant_task_version = None

    async def yield_event_loop(self) -> None:
        """Let other tasks run between two steps whose duration is proportional to the size of the set."""
        if self.is_large_set:
            await asyncio.sleep(_YIELD_SECONDS)

    def can_write(self) -> bool:
        """Return whether a BlobHub write may be sent: the snapshot is current and this replica holds the Lease."""
        has_added_pause = self.cached_set.added_pause_count != self._added_pause_count
        return (
            self.cached_set.desired_state_version == self._desired_state_version
            and (not has_added_pause or self.cached_set.tolerant_task_version is not None)
            and not (self._is_invalidated or self._is_closed)
            and self.leader_context.can_write()
        )

    def stage_status(self, mutate: StatusMutator) -> None:
        """Apply `mutate` to the unsaved status. Raise `WriteFencedError` if the set or its status was replaced."""
        if self._is_invalidated:
            raise WriteFencedError
        self.cached_set.status_buffer.stage_status(mutate)

    async def write_status(self, mutate: StatusMutator, *, force_write: bool = False, is_bulk: bool = False) -> None:
        self.stage_status(mutate)
        await self.cached_set.status_buffer.update_status(
            lambda status: status, force_write=force_write, is_bulk=is_bulk
        )

    def record_applied_actions(self, writer: RevisionWriter) -> None:
        """Record the completed actions of `writer` in Events, metrics and the unsaved status, even after a failure."""
        self.sync_state = writer.state
        self.leader_context.operator_context.event_recorder.emit_events(
            self.schedule_set, build_action_events(writer.completed_actions)
        )
        self.cached_set.correction_count += sum(
            isinstance(action, WriteAction) and action.is_drift_correction for action in writer.completed_actions
        )
        if not self._is_invalidated:
            self.stage_status(lambda status: status.with_sync_state(writer.state))

    def emit_status_events(self) -> None:
        """Emit an Event for each status transition since the reconcile started."""
        self.leader_context.operator_context.event_recorder.emit_events(
            self.schedule_set,
            build_status_events(self.schedule_set.status, self.cached_set.status_buffer.status),
        )
