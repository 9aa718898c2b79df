"""A fire that a pause skipped is caught up exactly once, whatever happens to the timing of its entry."""

import pytest

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.service.runs import find_missed_fires
from support.clock import parse_test_time
from support.operator_fixture import wait_until
from support.sandbox import build_entry
from support.schedule_runs import list_schedule_runs, wait_for_run_result


def build_daily_entry(hour, **fields):
    return build_entry(cron_expression=f"0 {hour} * * ? *", **fields)


async def list_catch_ups(operator, pause):
    """Wait for the catch-up of `pause`, and return the due time and the phase of each run."""
    await wait_until(lambda: "scheduleset.dev/caught-up" in pause["metadata"]["annotations"])
    return [(run["spec"]["dueTime"], (await wait_for_run_result(run))[0]) for run in list_schedule_runs(operator)]


@pytest.mark.parametrize("edit_time", ["during pause", "before failover", "during downtime", "at end of pause"])
async def test_fire_skipped_before_retime_is_caught_up(operator, organization, clock, edit_time):
    await operator.apply_and_reconcile(build_daily_entry(9))
    pause = operator.create_pause(catchUp=True, until="2098-03-01T10:00:00Z")
    await operator.reconcile()
    if edit_time == "during downtime":
        await clock.advance_with_operator_stopped("1 10:00", lambda: operator.apply_spec(build_daily_entry(7)))
    else:
        await clock("1 09:30")
        operator.apply_spec(build_daily_entry(7))
        if edit_time != "at end of pause":
            await operator.reconcile()
        await (clock.advance_with_operator_stopped if edit_time == "before failover" else clock)("1 10:00")
    assert await list_catch_ups(operator, pause) == [("2098-03-01T09:00:00Z", "Completed")]
    status = await clock("2 07:05")
    assert (len(organization.list_executions()), "skippedBeforeRetime" in status.status["tracking"]) == (2, False)


async def test_fire_disabled_in_spec_before_retime_is_not_caught_up(operator, clock):
    await operator.apply_and_reconcile(build_daily_entry(9, enabled=False))
    pause = operator.create_pause(catchUp=True)
    await clock("1 09:30")
    await operator.apply_and_reconcile(build_daily_entry(7))
    operator.controller.end_pause("incident")
    await operator.reconcile()
    assert await list_catch_ups(operator, pause) == []


@pytest.mark.parametrize("is_drift_truncated", [False, True])
async def test_new_time_that_is_deferred_is_not_caught_up(
    operator, organization, clock, monkeypatch, is_drift_truncated
):
    for module_name in ("api.scheduleset.status_builder", "controller.schedulerun.triggers") * is_drift_truncated:
        monkeypatch.setattr(f"scheduleset.{module_name}.MAX_STATUS_ENTRY_COUNT", 0)
    await operator.apply_and_reconcile(build_daily_entry(9))
    await clock("2 06:00")
    pause = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("2 08:00")
    status = await operator.apply_and_reconcile(build_daily_entry(7))
    assert status.drift == (set() if is_drift_truncated else {("Deferred", "nightly")})
    operator.controller.end_pause("incident")
    assert await list_catch_ups(operator, pause) == []
    await operator.reconcile()
    await clock("2 09:05")
    assert len(organization.list_executions()) == 2


@pytest.mark.parametrize(("new_hour", "expected_times"), [(7, ["1 09:00"]), (12, [])])
async def test_catch_up_command_lists_fire_skipped_before_retime_unless_it_is_postponed(
    operator, clock, new_hour, expected_times
):
    await operator.apply_and_reconcile(build_daily_entry(9))
    operator.create_pause(until="2098-03-01T09:30:00Z")
    await operator.reconcile()
    await clock("1 10:00")
    await operator.apply_and_reconcile(build_daily_entry(new_hour))
    fires = find_missed_fires(ScheduleSet.from_object(operator.body), [], parse_test_time("1 10:01"))
    assert [fire.due_time for fire in fires] == list(map(parse_test_time, expected_times))


async def test_catch_up_command_lists_skipped_fire_of_entry_with_past_start_date(operator, clock):
    await operator.apply_and_reconcile(build_daily_entry(9, start_date="2020-01-01T00:00:00Z"))
    operator.create_pause()
    await operator.reconcile()
    await clock("1 10:00")
    (fire,) = find_missed_fires(ScheduleSet.from_object(operator.body), [], parse_test_time("1 10:01"))
    assert fire.due_time == parse_test_time("1 09:00")
