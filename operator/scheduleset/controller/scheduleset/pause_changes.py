"""Fences the reconciles of the sets that a changed SchedulePause affects, and enqueues those sets in batches."""

from collections.abc import Callable

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulepause.controller import SchedulePauseController
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.controller.workqueue import ChangeThrottle

_MIN_THROTTLE_SECONDS = 0.15
_THROTTLE_SECONDS_PER_ITEM = 0.0005
_FAILURE_THROTTLE_FACTOR = 6
"""Failures can create a pause for every entry at once, and no user waits for those, so they form larger batches."""


class PauseChangeHandler:
    """Passes the sets whose pauses have changed to `enqueue_sets`, at a rate that falls with the size of the set."""

    def __init__(
        self,
        operator_context: OperatorContext,
        pause_controller: SchedulePauseController,
        enqueue_sets: Callable[[list[CachedScheduleSet]], None],
    ) -> None:
        self._operator_context = operator_context
        self._pause_controller = pause_controller
        self._pause_change_throttle = ChangeThrottle(enqueue_sets, _compute_throttle_seconds)
        self._failure_pause_throttle = ChangeThrottle[CachedScheduleSet](
            enqueue_sets, lambda cached_set: _compute_throttle_seconds(cached_set) * _FAILURE_THROTTLE_FACTOR
        )

    @property
    def is_receiving_failure_pauses(self) -> bool:
        return self._failure_pause_throttle.is_throttling

    def has_deferred_failure_pause(self, cached_set: CachedScheduleSet) -> bool:
        """Return whether `cached_set` will be enqueued again for a pause that `pause_after_failures` has created."""
        return self._failure_pause_throttle.has_deferred_change(cached_set)

    def start(self) -> None:
        self._operator_context.pause_store.listeners.append(self._on_pause_changed)

    def close(self) -> None:
        self._pause_change_throttle.close()
        self._failure_pause_throttle.close()

    def _on_pause_changed(self, old: SchedulePause | None, new: SchedulePause | None) -> None:
        """Enqueue the sets of a changed pause, unless only its status changed or it came or went already ended."""
        now = self._operator_context.now()
        if old and new:
            if (old.generation, old.origin, old.is_hold_release) == (new.generation, new.origin, new.is_hold_release):
                return
            pauses = [old, new]
        else:
            pauses = [
                pause for pause in (old, new) if pause and (pause.is_hold_release or pause.times.find_interval(now))
            ]
        affected_sets = dict.fromkeys([*self._pause_controller.get_affected_sets(pause) for pause in pauses])
        for cached_set in affected_sets:
            if old:
                cached_set.desired_state_version += 1
            else:
                cached_set.added_pause_count += 1
        is_new_failure_pause = old is None and new is not None and new.origin == "failures"
        (self._failure_pause_throttle if is_new_failure_pause else self._pause_change_throttle).add_keys(affected_sets)


def _compute_throttle_seconds(cached_set: CachedScheduleSet) -> float:
    """Return the minimum time between two reactions to changed pauses, each of which reads all entries and pauses."""
    item_count = len(cached_set.persisted.manifest.schedules) + len(cached_set.status_buffer.status.pauses or ())
    return _MIN_THROTTLE_SECONDS + item_count * _THROTTLE_SECONDS_PER_ITEM
