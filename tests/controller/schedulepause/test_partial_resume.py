"""Ending part of a pause: one window, or one schedule."""

import pytest

from scheduleset.api.schedulepause.body import SPLIT_FROM_ANNOTATION
from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.service.pauses import end_pause
from support.clock import DAILY_TIMING, FakeClock, parse_test_time
from support.operator_fixture import wait_until
from support.sandbox import build_entry
from support.schedule_runs import list_manual_executions, list_schedule_runs


async def test_ended_window_is_caught_up_once_and_next_window_still_applies(operator, organization):
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    body = operator.create_pause(catchUp=True, window={"cron": "30 8 * * *", "duration": "4h", "timezone": "UTC"})
    await clock("1 08:45")
    await clock("1 09:30")
    stale_pause, now = SchedulePause.from_object(body), parse_test_time("1 09:30")
    for _ in range(2):
        written_pauses = await end_pause(
            operator.cluster, stale_pause, "ann", now, window_end=parse_test_time("1 12:30"), record_name="record"
        )
        assert written_pauses[-1].name == "record"
    assert await operator.controller.get_pause_status("record") == ("Ended", "Unknown", "Progressing")
    await operator.reconcile()
    assert operator.get_enabled_aliases() == {"nightly"}
    assert await operator.controller.get_pause_status("record") == ("Ended", "True", "Ended")
    await wait_until(lambda: list_manual_executions(organization))

    await clock("1 13:00")
    await clock("2 08:45")
    assert (operator.get_enabled_aliases(), len(list_manual_executions(organization))) == (set(), 1)


async def test_request_that_is_repeated_in_later_window_does_not_end_that_window(operator):
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    body = operator.create_pause(window={"cron": "30 8 * * *", "duration": "4h", "timezone": "UTC"})
    for day in (1, 2):
        await clock(f"{day} 08:45")
        pause, now = SchedulePause.from_object(body), parse_test_time(f"{day} 08:45")
        window_end = parse_test_time(f"{day} 12:30")
        await end_pause(operator.cluster, pause, "ann", now, window_end=window_end, record_name="record")
    await operator.reconcile()
    assert operator.get_enabled_aliases() == set()


async def test_schedule_resumed_from_set_pause_is_caught_up_once(operator, organization):
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), build_entry("other_one", **DAILY_TIMING))
    body = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("1 09:30")
    await end_pause(operator.cluster, SchedulePause.from_object(body), "ann", parse_test_time("1 09:30"), ["nightly"])
    await operator.reconcile()
    await wait_until(lambda: list_manual_executions(organization))
    assert [run["spec"]["alias"] for run in list_schedule_runs(operator)] == ["nightly"]


@pytest.mark.parametrize(("created_at", "expected_time"), [("1 09:30:02", "1 08:00"), ("1 11:00", "1 11:00")])
def test_split_pause_that_is_restored_later_has_skipped_nothing(created_at, expected_time):
    metadata = {
        "name": "record",
        "creationTimestamp": parse_test_time(created_at).isoformat(),
        "annotations": {SPLIT_FROM_ANNOTATION: "incident"},
    }
    spec = {"set": "ops", "from": "2098-03-01T08:00:00Z", "until": "2098-03-01T09:30:00Z"}
    pause = SchedulePause.from_object({"metadata": metadata, "spec": spec})
    assert pause.get_earliest_effect_time(parse_test_time("1 12:00")) == parse_test_time(expected_time)
