"""`deadline_action: Stop`: a run that passes its deadline is stopped, and fails with that cause."""

import asyncio

import pytest

from scheduleset.blobhub.client import PlatformClient
from support.clock import DAILY_TIMING
from support.operator_fixture import wait_until
from support.sandbox import build_entry
from support.schedule_runs import create_schedule_run, list_schedule_runs, wait_for_run_result

STOP_ENTRY = build_entry(**DAILY_TIMING, deadline="45m", deadline_action="Stop")
RETRY_FIELDS = {"retry": {"limit": 1, "backoff": "1m"}}


async def start_long_run(operator, clock, *entries, **settings):
    await operator.apply_and_reconcile(*entries or [STOP_ENTRY], **settings)
    operator.organization.configure_executions("never", times=len(entries) or 1)
    await clock("1 09:00:10")


def list_execution_statuses(organization):
    return [execution["status"] for execution in organization.list_executions()]


def get_succeeding_reason(status):
    return status.conditions["Succeeding"]["reason"]


@pytest.mark.parametrize("stop_seconds", [0, 20])
@pytest.mark.parametrize("fault", [None, "cut_after", "500"])
async def test_run_is_stopped_at_deadline_and_never_reported_overdue(
    operator, organization, sandbox, clock, stop_seconds, fault
):
    sandbox.quirks.stop_seconds = stop_seconds
    await start_long_run(operator, clock)
    await clock("1 09:44:50")
    assert list_execution_statuses(organization) == ["running"]
    if fault:
        organization.inject_fault(fault, command="stop_execution", times=1)
    reasons = [get_succeeding_reason(await clock(f"1 09:45:{second:02}")) for second in (1, 10, 40)]
    assert ("RunOverdue" in reasons, list_execution_statuses(organization)) == (False, ["stopped"])
    status = await clock.advance_with_operator_stopped("1 10:00")
    assert "the run of 2098-03-01T09:00:00Z was stopped at its deadline" in status.conditions["Succeeding"]["message"]


async def test_deadline_that_passed_during_outage_is_enforced_at_restart(operator, organization, clock):
    await start_long_run(operator, clock)
    status = await clock.advance_with_operator_stopped("1 12:00")
    status = await clock("1 12:01")
    assert (list_execution_statuses(organization), get_succeeding_reason(status)) == (["stopped"], "RunFailed")


async def test_run_that_cannot_be_stopped_is_overdue(operator, organization, clock):
    await start_long_run(operator, clock)
    organization.inject_fault("403", command="stop_execution")
    await clock("1 09:45:01")
    assert get_succeeding_reason(await clock("1 09:46:10")) == "RunOverdue"


@pytest.mark.parametrize(
    ("fields", "settings"), [({"deadline_action": "Report"}, {}), ({}, {"mode": "Observe"}), ({}, {"suspend": True})]
)
async def test_run_is_not_stopped_with_report_or_in_read_only_set(operator, organization, clock, fields, settings):
    await start_long_run(operator, clock)
    await operator.apply_and_reconcile(STOP_ENTRY | fields, **settings)
    await clock("1 09:50")
    assert list_execution_statuses(organization) == ["running"]


async def test_execution_that_may_belong_to_another_schedule_is_not_stopped(operator, organization, sandbox, clock):
    sandbox.quirks.fire_names_execution = "nothing"
    await start_long_run(operator, clock, STOP_ENTRY, build_entry("another", **DAILY_TIMING))
    status = await clock("1 09:50")
    assert (list_execution_statuses(organization), get_succeeding_reason(status)) == (["running"] * 2, "RunOverdue")


@pytest.mark.parametrize("stop_seconds", [0, 20])
async def test_schedule_run_is_stopped_at_deadline(operator, organization, sandbox, clock, stop_seconds):
    sandbox.quirks.stop_seconds = stop_seconds
    await operator.apply_and_reconcile(STOP_ENTRY)
    organization.configure_executions("never")
    run = create_schedule_run(operator)
    await wait_until(lambda: run.get("status", {}).get("phase") == "Running")
    clock.set_time("1 08:45:10")
    await wait_until(lambda: run["status"]["reason"] != "Started")
    await operator.restart_operator()
    clock.set_time("1 08:45:50")
    assert await wait_for_run_result(run) == ("Failed", "DeadlineExceeded")
    assert "was stopped at its deadline" in (await operator.reconcile()).conditions["Succeeding"]["message"]


async def test_run_stopped_at_deadline_is_retried(operator, organization, clock):
    await start_long_run(operator, clock, STOP_ENTRY | RETRY_FIELDS)
    assert get_succeeding_reason(await clock("1 09:45:01")) == "Retrying"
    await clock("1 09:46:10")
    (run,) = await wait_until(lambda: list_schedule_runs(operator))
    await wait_for_run_result(run)
    assert list_execution_statuses(organization) == ["stopped", "completed"]


async def test_run_that_user_stopped_is_not_retried_even_if_read_after_deadline(operator, organization, clock):
    await start_long_run(operator, clock, STOP_ENTRY | RETRY_FIELDS)
    organization.finish_executions("stopped")
    status = await clock("1 09:50")
    assert (get_succeeding_reason(status), list_schedule_runs(operator)) == ("RunFailed", [])


@pytest.mark.parametrize("is_catch_up", [False, True])
async def test_run_is_retried_when_leader_is_killed_after_stop_request(
    operator, organization, clock, monkeypatch, is_catch_up
):
    await operator.apply_and_reconcile(STOP_ENTRY | RETRY_FIELDS)
    organization.configure_executions("never", times=1)
    if is_catch_up:
        operator.create_pause(until="2098-03-01T09:02:00Z", catchUp=True)
        await operator.reconcile()
        await clock("1 09:02:10")
        await wait_until(lambda: any("executionId" in run.get("status", {}) for run in list_schedule_runs(operator)))
    else:
        await clock("1 09:00:10")
    stop_execution = PlatformClient.stop_execution

    async def stop_execution_and_hang(*arguments):
        await stop_execution(*arguments)
        await asyncio.Event().wait()

    monkeypatch.setattr(PlatformClient, "stop_execution", stop_execution_and_hang)
    clock.set_time("1 09:50")
    await wait_until(lambda: list_execution_statuses(organization) == ["stopped"])
    await clock.advance_with_operator_stopped("1 09:51")
    await wait_until(lambda: "pendingRetries" in operator.body["status"]["tracking"])
    await clock("1 09:53")
    await wait_until(lambda: list_execution_statuses(organization) == ["stopped", "completed"])


async def test_run_that_user_stopped_after_refused_stop_request_is_not_retried(operator, organization, clock):
    await start_long_run(operator, clock, STOP_ENTRY | RETRY_FIELDS)
    organization.inject_fault("403", command="stop_execution")
    await clock("1 09:45:01")
    organization.finish_executions("stopped")
    status = await clock.advance_with_operator_stopped("1 09:50")
    assert (get_succeeding_reason(status), list_schedule_runs(operator)) == ("RunFailed", [])
