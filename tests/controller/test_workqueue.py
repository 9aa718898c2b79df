"""Priorities, fairness and deduplication in the work queue."""

import asyncio
import statistics
from collections import Counter
from contextvars import ContextVar

import pytest

from scheduleset.controller.scheduleset.requeue import compute_requeue_delay
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.controller.workqueue import WorkPriority, WorkQueue
from support.operator_fixture import wait_until


class BlockingWorker:
    """A queue whose items, with keys of the form (fairness_key, index), block until `release_event` is set."""

    def __init__(self, supervisor):
        self.started_keys, self.release_event = [], asyncio.Event()
        self.queue = WorkQueue(supervisor, self._process_item, lambda key: key[0], lambda *_: None)

    async def _process_item(self, key, _):
        self.started_keys.append(key)
        await self.release_event.wait()


@pytest.fixture
async def supervisor():
    supervisor = TaskSupervisor()
    await supervisor.start()
    yield supervisor
    await supervisor.stop()
    supervisor.raise_if_failed()


@pytest.fixture
async def worker(supervisor):
    worker = BlockingWorker(supervisor)
    yield worker
    worker.queue.close()
    worker.release_event.set()
    await wait_until(lambda: not worker.queue.running_tasks)


@pytest.mark.parametrize("backlog_priority", [WorkPriority.ROUTINE, WorkPriority.BULK])
async def test_edit_is_dequeued_before_routine_or_bulk_backlog(worker, backlog_priority):
    for index in range(5000):
        worker.queue.add((index % 7, index), backlog_priority)
    worker.queue.add((4999 % 7, 4999), WorkPriority.EDIT)
    assert (4999 % 7, 4999) in worker.queue.running_tasks
    assert len(worker.queue) > 4900


async def test_routine_concurrency_is_one_while_same_fairness_key_has_bulk_backlog(worker):
    for index in range(100):
        worker.queue.add(("backlogged", index), WorkPriority.BULK)
    for index in range(100, 200):
        for fairness_key in ("backlogged", "normal"):
            worker.queue.add((fairness_key, index), WorkPriority.ROUTINE)
    assert Counter(fairness_key for fairness_key, index in worker.queue.running_tasks if index >= 100) == {
        "backlogged": 1,
        "normal": 16,
    }
    worker.release_event.set()
    await wait_until(lambda: len(worker.started_keys) == 300)


async def test_key_runs_serially_and_adds_during_processing_are_coalesced(worker):
    for _ in range(5):
        worker.queue.add(("tenant", 1), WorkPriority.EDIT)
    await wait_until(lambda: worker.started_keys)
    assert len(worker.started_keys) == 1
    worker.release_event.set()
    await wait_until(lambda: not worker.queue.running_tasks)
    assert len(worker.started_keys) == 2


async def test_blocked_fairness_keys_do_not_delay_other_keys(worker):
    for index in range(1000):
        worker.queue.add((index % 3, index), WorkPriority.ROUTINE)
    worker.queue.add(("responsive", 0), WorkPriority.ROUTINE)
    await wait_until(lambda: ("responsive", 0) in worker.started_keys)
    assert len(worker.queue) > 900


async def test_removed_key_is_not_processed(worker):
    worker.queue.add_with_delay(("tenant", 1), 0)
    worker.queue.add_with_delay(("tenant", 2), 0.001)
    worker.queue.remove(("tenant", 1))
    await wait_until(lambda: worker.started_keys)
    assert worker.started_keys == [("tenant", 2)]


async def test_work_item_does_not_inherit_caller_context(supervisor):
    caller_state, observed_values = ContextVar("caller_state", default=None), asyncio.Queue()
    caller_state.set("the whole object")
    WorkQueue(supervisor, lambda *_: observed_values.put(caller_state.get()), str, lambda *_: None).add(
        "key", WorkPriority.EDIT
    )
    assert await observed_values.get() is None


def test_requeue_delay_is_jittered_within_interval():
    delays = [compute_requeue_delay(60, failure_count=20) for _ in range(1000)]
    assert 10 < min(delays) < max(delays) <= 60
    assert statistics.stdev(delays) > 10
    assert compute_requeue_delay(3600, failure_count=1) <= 2
