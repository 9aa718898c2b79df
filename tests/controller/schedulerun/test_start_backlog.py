"""More runs become due than the operator starts at once."""

import asyncio

import pytest

from scheduleset.controller.schedulerun.write_limiter import BulkWriteLimiter
from scheduleset.controller.workqueue import WorkPriority, WorkQueue
from support.operator_fixture import wait_until
from support.retries import (
    build_retrying_entry,
    list_attempts,
    raise_connection_error,
    reconcile_retries,
    run_due_retries,
)
from support.schedule_runs import list_manual_executions, list_schedule_runs

MAX_WAIT_SETTING = "scheduleset.controller.schedulerun.write_limiter._MAX_WAIT_SECONDS"


async def wait_for_first_attempts(operator):
    """Wait until the backoff timers have fired, and every run has sent its start request."""
    run_queue = operator.controller.manager.run_controller.queue
    await wait_until(
        lambda: all("status" in run for run in list_schedule_runs(operator)) and not run_queue.running_tasks
    )


@pytest.fixture
async def backlog_size(operator, organization, clock, monkeypatch):
    """The number of waiting retries, which start one at a time and so form a backlog at 09:02."""
    monkeypatch.setattr("scheduleset.controller.schedulerun.starter.MAX_CONCURRENT_START_COUNT", 1)
    await operator.restart_operator()
    entries = [build_retrying_entry(), *(build_retrying_entry(alias=f"other_job_{index}") for index in range(5))]
    await operator.apply_and_reconcile(*entries)
    organization.configure_executions("failed", times=len(entries))
    await clock("1 09:01")
    await wait_until(lambda: len(list_schedule_runs(operator)) == len(entries))
    await reconcile_retries(operator)
    return len(entries)


async def test_execution_ids_that_were_stored_with_later_claims_survive_failover(
    operator, organization, clock, monkeypatch, backlog_size
):
    # Without a requeue, no run's own status gets its execution id before the failover.
    with monkeypatch.context() as patch:
        patch.setattr("scheduleset.controller.schedulerun.controller._RECORD_FLUSH_DELAY_SECONDS", 3600)
        clock.set_time("1 09:02")
        await wait_for_first_attempts(operator)
        statuses = [run["status"] for run in list_schedule_runs(operator)]
        assert [status["phase"] for status in statuses].count("Pending") == backlog_size - 1
        await operator.controller.kill_process()
    await operator.restart_operator()
    status = await run_due_retries(operator, clock, "1 09:03")
    assert (list_attempts(operator), status.problems) == ([(1, "Completed")] * backlog_size, set())
    stored_ids = [run["status"]["executionId"] for run in list_schedule_runs(operator)]
    assert sorted(stored_ids) == sorted(execution["id"] for execution in list_manual_executions(organization))


@pytest.mark.parametrize("fault", ["kill", "connection error"])
@pytest.mark.parametrize("step", [0, 1])
async def test_fault_in_claim_loses_at_most_the_preceding_execution_id(
    operator, organization, clock, monkeypatch, backlog_size, fault, step
):
    triggered, send_request = asyncio.Event(), operator.cluster.send_request

    async def send_with_fault(method, api_path, body=None, **options):
        if triggered.is_set() or "precedingStarts" not in str(body):
            return await send_request(method, api_path, body, **options)
        if step:
            await send_request(method, api_path, body, **options)
        triggered.set()
        return await (asyncio.Event().wait() if fault == "kill" else raise_connection_error())

    module_name = "scheduleset.controller.schedulerun.controller"
    monkeypatch.setattr(operator.cluster, "send_request", send_with_fault)
    monkeypatch.setattr(f"{module_name}._POSTPONED_POLL_DELAY_SECONDS", 0.01)
    with monkeypatch.context() as patch:
        patch.setattr(f"{module_name}._RECORD_FLUSH_DELAY_SECONDS", 3600)
        clock.set_time("1 09:02")
        await triggered.wait()
        await (operator.controller.kill_process() if fault == "kill" else wait_for_first_attempts(operator))
    await operator.restart_operator()
    await run_due_retries(operator, clock, "1 09:03")
    phases = [phase for _, phase in list_attempts(operator)]
    unknown_count, unstarted_count = (1, step) if fault == "kill" else (0, 0)
    assert (phases.count("Unknown"), phases.count("Completed")) == (unknown_count, backlog_size - unknown_count)
    assert len(list_manual_executions(organization)) == backlog_size - unstarted_count


async def test_every_retry_of_backlog_starts_once_and_reports_its_result(operator, clock, monkeypatch, backlog_size):
    module_name = "scheduleset.controller.schedulerun.controller"
    monkeypatch.setattr(f"{module_name}._INITIAL_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(f"{module_name}._RECORD_FLUSH_DELAY_SECONDS", 0.001)
    monkeypatch.setattr(f"{module_name}._POSTPONED_POLL_DELAY_SECONDS", 0.01)
    clock.set_time("1 09:02")
    await wait_for_first_attempts(operator)
    status = await run_due_retries(operator, clock, "1 09:02")
    assert (list_attempts(operator), status.problems) == ([(1, "Completed")] * backlog_size, set())
    assert not operator.controller.manager.run_controller.has_start_backlog


@pytest.mark.usefixtures("backlog_size")
@pytest.mark.parametrize("flush_cause", ["shutdown", "delay"])
async def test_execution_id_that_no_claim_follows_is_stored(operator, organization, clock, monkeypatch, flush_cause):
    delay_seconds = 3600 if flush_cause == "shutdown" else 0.001
    monkeypatch.setattr("scheduleset.controller.schedulerun.controller._RECORD_FLUSH_DELAY_SECONDS", delay_seconds)
    pause_store = operator.controller.operator_context.pause_store
    refresh_namespace, is_blocked = pause_store.refresh_namespace, asyncio.Event()

    async def block_after_first_start(*arguments):
        if list_manual_executions(organization):
            is_blocked.set()
            await asyncio.Event().wait()
        await refresh_namespace(*arguments)

    monkeypatch.setattr(pause_store, "refresh_namespace", block_after_first_start)
    clock.set_time("1 09:02")
    await is_blocked.wait()
    (run,) = (run for run in list_schedule_runs(operator) if "status" in run)
    if flush_cause == "shutdown":
        assert "executionId" not in run["status"]
        await operator.controller.manager.stop(60)
    assert await wait_until(lambda: run["status"].get("executionId")) == list_manual_executions(organization)[0]["id"]


@pytest.mark.parametrize("pause_step", ["disabling", "reporting"])
async def test_backlog_waits_for_pause_of_another_set(
    operator, organization, clock, monkeypatch, backlog_size, pause_step
):
    monkeypatch.setattr(MAX_WAIT_SETTING, 3600)
    manager, is_pause_finished = operator.controller.manager, asyncio.Event()
    limiter = operator.controller.operator_context.run_store.write_limiter
    should_yield, results = limiter.should_yield, []
    monkeypatch.setattr(limiter, "should_yield", lambda: results.append(should_yield()) or results[-1])
    queue = WorkQueue(manager.supervisor, lambda *_: wait_for_event(is_pause_finished), str)
    if pause_step == "disabling":
        monkeypatch.setattr(manager.set_controller, "queue", queue)
        queue.add("other", WorkPriority.PAUSE)
    else:
        monkeypatch.setattr(manager.pause_controller, "queue", queue)
        queue.add("other", WorkPriority.EDIT)
    clock.set_time("1 09:02")
    await wait_until(lambda: len(results) >= 3)
    assert (all(results), list_manual_executions(organization)) == (True, [])
    assert not any("status" in run for run in list_schedule_runs(operator))
    is_pause_finished.set()
    await wait_until(lambda: len(list_manual_executions(organization)) == backlog_size)


async def wait_for_event(event):
    await event.wait()


@pytest.mark.parametrize(("max_wait_seconds", "expected_count"), [(3600, 4), (0.001, 9)])
async def test_hanging_writes_delay_other_writes_only_until_the_timeout(monkeypatch, max_wait_seconds, expected_count):
    monkeypatch.setattr(MAX_WAIT_SETTING, max_wait_seconds)
    limiter, is_released, admitted_indexes = BulkWriteLimiter(), asyncio.Event(), []

    async def write_status(index):
        async with limiter.reserve_slot():
            admitted_indexes.append(index)
            await is_released.wait()

    writes = asyncio.gather(*map(write_status, range(9)))
    await wait_until(lambda: len(admitted_indexes) >= expected_count)
    assert len(admitted_indexes) == expected_count
    is_released.set()
    await writes
    assert sorted(admitted_indexes) == list(range(9))
