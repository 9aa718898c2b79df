"""Failed and missed fires stay in the status and are counted correctly."""

import pytest
from yarl import URL

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import RecentResults
from scheduleset.service.credentials import Credentials
from scheduleset.service.history import HistoryReader
from scheduleset.service.platform import connect_to_platform
from support.clock import DAILY_TIMING
from support.sandbox import build_entry
from support.schedule_runs import create_schedule_run, wait_for_run_result


def list_recent_results(operator, alias="nightly"):
    return [
        recent_result.result
        for recent_result in RecentResults(ScheduleSet.from_object(operator.body)).get_results(
            alias, operator.organization.sandbox.get_current_time()
        )
    ]


@pytest.mark.parametrize("status_loss", ["recreated", "rebuilt"])
@pytest.mark.parametrize("condition", ["Succeeding", "Firing"])
async def test_last_failure_is_reported_when_status_is_lost(operator, organization, clock, status_loss, condition):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    organization.configure_executions("failed") if condition == "Succeeding" else organization.rename_workflow(
        "send_invoices", "x"
    )
    await clock.advance_and_poll("1 09:01")
    if condition == "Firing":
        organization.rename_workflow("x", "send_invoices")
    assert (await clock("1 09:10"))[condition] == "False"
    operator.recreate_set() if status_loss == "recreated" else await operator.controller.rebuild_cluster()
    await operator.reconcile()
    assert (await clock("1 09:20"))[condition] == "False"


async def test_failure_is_not_cleared_when_earlier_completed_run_is_relisted(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    organization.configure_executions("failed", seconds=1800, times=1)
    await clock("1 09:05")
    run = create_schedule_run(operator)
    await wait_for_run_result(run)
    assert (await clock("1 09:40"))["Succeeding"] == "False"
    operator.controller.operator_context.run_store.add(run, is_relist=True)
    assert (await clock("1 09:41"))["Succeeding"] == "False"


@pytest.mark.parametrize("typo", [{"blob": ""}, {"intervall": "1h"}, {"entry": True}])
async def test_invalid_spec_does_not_hide_failure(operator, organization, clock, typo):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), build_entry("second_one"))
    organization.configure_executions("failed")
    if "entry" in typo:
        await operator.apply_and_reconcile(
            build_entry(**DAILY_TIMING), build_entry("second_one", cron_expression="99 9 * * ? *")
        )
    else:
        await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), build_entry("second_one"), **typo)
    succeeding_while_invalid = (await clock("1 09:10"))["Succeeding"]
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), build_entry("second_one"))
    assert (succeeding_while_invalid != "True", (await clock("1 09:20"))["Succeeding"]) == (True, "False")


async def test_fire_is_reported_missed_when_schedule_was_deleted(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), interval="1h")
    await clock("1 08:50")
    organization.delete_schedule("nightly")
    await clock.advance_and_poll("1 09:00:10")
    await clock.advance_and_poll("1 09:06")
    status = await clock("1 09:50")
    assert (list_recent_results(operator), status["Firing"], operator.get_enabled_aliases()) == (
        ["missed"],
        "False",
        {"nightly"},
    )


async def test_completed_run_resets_consecutive_failure_count(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(cadence="hourly", pause_after_failures=2))
    organization.configure_executions("failed", seconds=4000, times=1)
    for time_of_day in ("09:01", "10:01", "10:10"):
        await clock(f"1 {time_of_day}")
    organization.configure_executions("failed", times=1)
    await clock("1 11:01")
    assert (list_recent_results(operator), list(operator.controller.pauses)) == (["failed", "completed", "failed"], [])


async def test_fire_is_not_missed_when_reads_are_forbidden(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), interval="1h")
    for command in ("list_executions", "get_schedule"):
        organization.inject_fault("403", command=command)
    await clock.advance_and_poll("1 09:00:10")
    assert ((await clock.advance_and_poll("1 09:06"))["Firing"], list_recent_results(operator)) == ("Unknown", [None])


async def test_history_reports_pause_inherited_through_rename(operator, organization, clock, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    await operator.apply_and_reconcile(entry := build_entry(**DAILY_TIMING))
    pause = operator.create_pause(aliases=["nightly"], reason="ledger is down")
    await operator.reconcile()
    await operator.apply_and_reconcile(entry | {"alias": "renamed", "replaces": "nightly"})
    await clock("1 09:30")
    schedule_set = ScheduleSet.from_object(operator.body)
    async with connect_to_platform(
        Credentials(url=URL(organization.sandbox.url), api_key=organization.api_key, org=organization.org),
        schedule_set.manifest,
    ) as connection:
        history_reader = HistoryReader(
            connection,
            schedule_set,
            SchedulePause.from_object(pause).pauses,
            now=organization.sandbox.get_current_time(),
        )
        row = await history_reader.read_latest_row(await history_reader.get_record("renamed"))
    assert (row.result, "ledger is down" in row.cause) == ("skipped", True)
