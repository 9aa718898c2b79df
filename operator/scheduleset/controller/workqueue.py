"""The work queue that all controllers use, and timers that enqueue work at a wall-clock time."""

import asyncio
import heapq
import time
from collections import Counter
from collections.abc import Callable, Collection, Coroutine, Hashable
from contextvars import Context
from datetime import datetime
from enum import IntEnum
from typing import Any, NamedTuple

from scheduleset.controller.supervisor import TaskSupervisor

_MAX_RUNNING_COUNT_PER_FAIRNESS_KEY = 16
_MAX_STARTING_COUNT = 32
_STARTING_PERIOD_SECONDS = 1.0
_THROTTLE_RESOLUTION_SECONDS = 0.1
_TIMER_ALIGNMENT_SECONDS = 1.0
_WALL_CLOCK_RESOLUTION_SECONDS = 0.5


class WorkPriority(IntEnum):
    """The urgency of a work item. Higher values are dequeued first."""

    ROUTINE = 0
    """Periodic work."""
    BULK = 1
    """Work that can arrive by the thousand: new sets, catch-up runs, and the end of a pause of many sets."""
    EDIT = 2
    """Work that a user is waiting for."""
    BULK_PAUSE = 3
    """The start of a pause of many sets."""
    PAUSE = 4
    """The start of a pause of a few sets. It has no concurrency limit."""


_BULK_PRIORITIES = (WorkPriority.BULK, WorkPriority.BULK_PAUSE)


class RequeueAfter(NamedTuple):
    """The delay and the priority with which a key is processed again."""

    delay_seconds: float
    priority: WorkPriority = WorkPriority.ROUTINE


class WorkQueue[K: Hashable]:
    """A priority queue that runs at most one `process_item` task per key, and serves fairness keys round-robin.

    `process_item` returns when to process the key again, or None. `on_dequeue` receives the seconds that a key waited.

    Each priority has its own concurrency limits, so an edit never waits behind routine or bulk work. While bulk work
    waits under a fairness key, routine work under that key is limited to one task, because both use the same API key's
    rate limit.

    The overall limit counts only tasks younger than `_STARTING_PERIOD_SECONDS`. An older task is waiting for the
    network and not using the CPU, so only its fairness key's limit applies: a slow tenant cannot block the queue.
    """

    def __init__(
        self,
        supervisor: TaskSupervisor,
        process_item: Callable[[K, WorkPriority], Coroutine[Any, Any, RequeueAfter | None]],
        get_fairness_key: Callable[[K], Hashable],
        on_dequeue: Callable[[WorkPriority, float], None] = lambda _priority, _seconds: None,
        *,
        max_starting_count: int = _MAX_STARTING_COUNT,
    ) -> None:
        self._supervisor = supervisor
        self._process_item = process_item
        self._get_fairness_key = get_fairness_key
        self._on_dequeue = on_dequeue
        self._max_starting_count = max_starting_count
        self._partitions: dict[WorkPriority, dict[Hashable, dict[K, float]]] = {
            priority: {} for priority in reversed(WorkPriority)
        }
        """The time at which each key was enqueued, by priority and fairness key."""
        self._queued: dict[K, tuple[WorkPriority, Hashable]] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._dirty: dict[K, WorkPriority] = {}
        """Keys that were added while their task was running."""
        self._running_counts: Counter[tuple[WorkPriority, Hashable]] = Counter()
        self._starting_keys: dict[WorkPriority, set[K]] = {priority: set() for priority in WorkPriority}
        self._is_closed = False
        self.running_tasks: dict[K, asyncio.Task[RequeueAfter | None]] = {}

    def __len__(self) -> int:
        return len(self._queued)

    @property
    def is_busy(self) -> bool:
        """Whether any but routine work is running. Work of a priority waits only while some of it runs."""
        return any(priority is not WorkPriority.ROUTINE for priority, _ in self._running_counts)

    def has_running_work(self, priority: WorkPriority) -> bool:
        return any(running_priority is priority for running_priority, _ in self._running_counts)

    @property
    def _is_open(self) -> bool:
        return not self._is_closed and self._supervisor.is_running

    def add(self, key: K, priority: WorkPriority) -> None:
        """Enqueue `key`, or raise its priority. A key whose task is running is enqueued when that task ends."""
        if key in self.running_tasks:
            self._dirty[key] = max(priority, self._dirty.get(key, priority))
        elif key not in self._queued or priority > self._queued[key][0]:
            self.remove(key)
            fairness_key = self._get_fairness_key(key)
            self._queued[key] = (priority, fairness_key)
            self._partitions[priority].setdefault(fairness_key, {})[key] = time.monotonic()
            self._dispatch_items()

    def add_with_delay(self, key: K, delay_seconds: float, priority: WorkPriority = WorkPriority.ROUTINE) -> None:
        """Enqueue `key` after `delay_seconds`, replacing any pending entry for it."""
        self.remove(key)
        loop = asyncio.get_running_loop()
        if priority is WorkPriority.ROUTINE and delay_seconds > 10 * _TIMER_ALIGNMENT_SECONDS:
            # Aligned timers share event loop wake-ups, which saves a third of the CPU time of an idle operator.
            delay_seconds -= (loop.time() + delay_seconds) % _TIMER_ALIGNMENT_SECONDS
        self._timers[key] = loop.call_later(delay_seconds, self.add, key, priority)

    def remove(self, key: K) -> None:
        """Remove any pending entry for `key`. Its running task is not affected."""
        self._dirty.pop(key, None)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if position := self._queued.pop(key, None):
            priority, fairness_key = position
            partitions = self._partitions[priority]
            del partitions[fairness_key][key]
            if not partitions[fairness_key]:
                del partitions[fairness_key]

    def cancel_running_task(self, key: K) -> None:
        if task := self.running_tasks.get(key):
            task.cancel()

    def close(self) -> None:
        """Stop starting tasks. Running tasks continue."""
        self._is_closed = True
        for timer in self._timers.values():
            timer.cancel()

    def _dispatch_items(self) -> None:
        """Start queued items, highest priority first, until each priority reaches a concurrency limit."""
        for priority, partitions in self._partitions.items():
            while partitions and self._is_open:
                is_limited = priority is not WorkPriority.PAUSE
                if is_limited and len(self._starting_keys[priority]) >= self._max_starting_count:
                    break
                available = (key for key in partitions if not is_limited or self._has_capacity(priority, key))
                if (fairness_key := next(available, None)) is None:
                    break
                # Moving the partition to the end of the dictionary gives the round-robin order.
                partitions[fairness_key] = partitions.pop(fairness_key)
                key, enqueued_at = next(iter(partitions[fairness_key].items()))
                self.remove(key)
                self._on_dequeue(priority, time.monotonic() - enqueued_at)
                self._start_item(key, priority, fairness_key)

    def _has_capacity(self, priority: WorkPriority, fairness_key: Hashable) -> bool:
        yields_to_bulk_work = priority is WorkPriority.ROUTINE and any(
            fairness_key in self._partitions[bulk_priority] for bulk_priority in _BULK_PRIORITIES
        )
        limit = 1 if yields_to_bulk_work else _MAX_RUNNING_COUNT_PER_FAIRNESS_KEY
        return self._running_counts[priority, fairness_key] < limit

    def _start_item(self, key: K, priority: WorkPriority, fairness_key: Hashable) -> None:
        """Run `process_item` for `key` in a task. When it ends, requeue `key` if needed and start the next items."""
        self._running_counts[priority, fairness_key] += 1
        self._starting_keys[priority].add(key)
        # The caller's context references Kopf's copy of the object, which every later task for `key` would keep alive.
        context = Context()
        timer = asyncio.get_running_loop().call_later(
            _STARTING_PERIOD_SECONDS, self._on_starting_period_ended, key, priority, context=context
        )

        def on_task_done(task: asyncio.Task[RequeueAfter | None]) -> None:
            timer.cancel()
            del self.running_tasks[key]
            self._running_counts[priority, fairness_key] -= 1
            if not self._running_counts[priority, fairness_key]:
                del self._running_counts[priority, fairness_key]
            self._starting_keys[priority].discard(key)
            if key in self._dirty:
                self.add(key, self._dirty[key])
            elif self._is_open and not task.cancelled() and (requeue := task.result()):
                self.add_with_delay(key, *requeue)
            self._dispatch_items()

        task = self._supervisor.create_task(context.run(self._process_item, key, priority), context=context)
        task.add_done_callback(on_task_done, context=context)
        self.running_tasks[key] = task

    def _on_starting_period_ended(self, key: K, priority: WorkPriority) -> None:
        self._starting_keys[priority].discard(key)
        self._dispatch_items()


class ChangeThrottle[K: Hashable]:
    """Passes changed keys to `on_changed`: a first change at once, and further ones after `get_delay_seconds(key)`.

    The cost of handling a stream of changes to one key is then independent of their number.
    """

    def __init__(self, on_changed: Callable[[list[K]], None], get_delay_seconds: Callable[[K], float]) -> None:
        self._on_changed = on_changed
        self._get_delay_seconds = get_delay_seconds
        self._throttled_until: dict[K, float] = {}
        self._deferred_keys: set[K] = set()
        self._timer: asyncio.TimerHandle | None = None

    def add_keys(self, keys: Collection[K]) -> None:
        self._deferred_keys.update(key for key in keys if key in self._throttled_until)
        new_keys, now = [key for key in keys if key not in self._throttled_until], time.monotonic()
        self._throttled_until |= {key: now + self._get_delay_seconds(key) for key in new_keys}
        if self._throttled_until and not self._timer:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_THROTTLE_RESOLUTION_SECONDS, self._release_keys, context=Context())
        if new_keys:
            self._on_changed(new_keys)

    @property
    def is_throttling(self) -> bool:
        return bool(self._throttled_until)

    def has_deferred_change(self, key: K) -> bool:
        return key in self._deferred_keys

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _release_keys(self) -> None:
        """Stop throttling the keys whose delay has passed, and pass on those that changed meanwhile, in one batch."""
        now, self._timer = time.monotonic(), None
        self._throttled_until = {key: deadline for key, deadline in self._throttled_until.items() if deadline > now}
        due_keys = self._deferred_keys - self._throttled_until.keys()
        self._deferred_keys -= due_keys
        self.add_keys(due_keys)


class WallClockTimers:
    """One timer per object uid, which calls `on_timeout` once the clock `now` reaches its deadline.

    Deadlines can be weeks away, and the monotonic clock of the event loop does not follow adjustments of the wall
    clock. Each tick reads only the earliest deadline of a heap, so its cost does not depend on the number of timers.
    """

    def __init__(self, now: Callable[[], datetime], on_timeout: Callable[[str], None]) -> None:
        self._now = now
        self._on_timeout = on_timeout
        self._deadlines: dict[str, datetime] = {}
        self._heap: list[tuple[datetime, str]] = []
        """An entry that does not match `_deadlines` belongs to a timer that was replaced or cancelled."""

    def set_timer(self, uid: str, deadline: datetime) -> None:
        """Set the timer of `uid` to `deadline`, replacing any earlier one."""
        if self._deadlines.get(uid) == deadline:
            return
        self._deadlines[uid] = deadline
        heapq.heappush(self._heap, (deadline, uid))
        if len(self._heap) > 2 * len(self._deadlines):
            self._heap = sorted((at, key) for key, at in self._deadlines.items())

    def cancel_timer(self, uid: str) -> None:
        self._deadlines.pop(uid, None)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_WALL_CLOCK_RESOLUTION_SECONDS)
            now = self._now()
            while self._heap and self._heap[0][0] <= now:
                deadline, uid = heapq.heappop(self._heap)
                if self._deadlines.get(uid) == deadline:
                    del self._deadlines[uid]
                    self._on_timeout(uid)
