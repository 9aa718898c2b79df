"""Helpers that drive retries in the in-memory cluster."""

import asyncio

from scheduleset.controller.schedulerun.retry_check import check_retry_run
from scheduleset.controller.workqueue import WorkPriority
from scheduleset.kube.client import ClusterError
from support.clock import DAILY_TIMING
from support.operator_fixture import wait_until
from support.sandbox import build_entry
from support.schedule_runs import list_schedule_runs
from support.status_view import StatusView


def build_retrying_entry(**fields):
    return build_entry(**DAILY_TIMING | {"retry": {"limit": 2, "backoff": "40s"}} | fields)


async def reconcile_retries(operator):
    """Reconcile the pending retries without waiting for their timers, and return the resulting status."""
    monitor = operator.controller.set_controller.run_monitor
    await operator.reconcile()
    while monitor.retry_trigger.queue.running_tasks:
        await asyncio.wait(monitor.retry_trigger.queue.running_tasks.values())
    await operator.controller.poll_due_runs()
    return StatusView(operator.body)


async def process_runs(operator):
    """Process each ScheduleRun once, without waiting for its timer."""
    run_queue = operator.controller.manager.run_controller.queue
    for uid in list(operator.controller.operator_context.run_store.by_uid):
        run_queue.add(uid, WorkPriority.BULK)
    while run_queue.running_tasks:
        await asyncio.wait(run_queue.running_tasks.values())


async def run_due_retries(operator, clock, time_text):
    """Advance to `time_text`, wait for the runs that are then due to finish, and return the resulting status."""
    clock.set_time(time_text)
    await reconcile_retries(operator)
    await process_runs(operator)
    context = operator.controller.operator_context

    def is_settled(run):
        return run.status.is_finished or (run.is_waiting_retry and check_retry_run(context, run).wait_until)

    await wait_until(lambda: all(map(is_settled, context.run_store.by_uid.values())))
    return await reconcile_retries(operator)


async def raise_connection_error():
    raise ClusterError(0, "no answer")


def list_attempts(operator):
    return [
        (run["spec"]["attempt"], run.get("status", {}).get("phase", "Pending")) for run in list_schedule_runs(operator)
    ]
