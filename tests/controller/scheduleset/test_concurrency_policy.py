"""`concurrency_policy: Forbid`: a fire is skipped while a run is active, and the schedule is always enabled again."""

import pytest

from scheduleset.api.schedulepause.body import RESUMED_BY_ANNOTATION
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import RecentResults
from support.operator_fixture import PAUSE_PLURAL, wait_until
from support.sandbox import build_entry
from support.schedule_runs import create_schedule_run, list_manual_executions, wait_for_run_result

FORBID_ENTRY = build_entry(cadence="hourly", concurrency_policy="Forbid")
NOTE = "[paused until 2098-03-01T10:01Z by concurrency_policy: the run of 2098-03-01T09:00:00Z is still active]"


async def start_long_run(operator, clock, entry=FORBID_ENTRY, started_seconds=15, **script):
    """Let the fire of 09:00 start a run that does not end, unless `script` says otherwise."""
    await operator.apply_and_reconcile(entry)
    operator.organization.configure_executions(**{"ends": "never", "times": 1} | script)
    await clock(f"1 09:00:{started_seconds:02}")


def list_start_times(organization):
    return [execution["created_at"][11:16] for execution in organization.list_executions()]


def list_recent_results(operator):
    recent_results = RecentResults(ScheduleSet.from_object(operator.body))
    now = operator.organization.sandbox.get_current_time()
    return [result for _, result in recent_results.get_results("nightly", now)]


def list_overlap_events(caplog):
    return [record.getMessage() for record in caplog.records if getattr(record, "reason", None) == "RunOverlap"]


def get_held_names(status):
    return [drift["alias"] for drift in status.status.get("drift", ()) if drift["kind"] == "Held"]


@pytest.mark.parametrize("fire_names_execution", ["execution", "nothing"])
async def test_fire_is_skipped_while_run_is_active(
    operator, organization, sandbox, clock, caplog, fire_names_execution
):
    sandbox.quirks.fire_names_execution = fire_names_execution
    await start_long_run(operator, clock)
    status = await clock("1 09:00:20")
    (record,) = organization.list_records()
    assert (record["enabled"], record["description"], status.is_ready) == (False, NOTE, True)
    await clock("1 09:59:31")
    await clock("1 10:01:01")
    assert operator.get_enabled_aliases() == set()
    organization.finish_executions()
    await clock("1 10:03")
    (record,) = organization.list_records()
    assert (record["enabled"], record["description"]) == (True, "")
    await clock("1 10:59:31")
    status = await clock("1 11:00:10")
    assert (list_start_times(organization), list_overlap_events(caplog)) == (["09:00", "11:00"], [])
    assert (list_recent_results(operator), status["Firing"]) == (["completed", "skipped", "completed"], "True")


async def test_run_that_ends_before_due_time_skips_nothing(operator, organization, clock):
    await start_long_run(operator, clock)
    await clock("1 09:59:31")
    organization.finish_executions()
    await clock("1 09:59:41")
    await clock("1 10:00:10")
    assert list_start_times(organization) == ["09:00", "10:00"]


async def test_outage_during_active_run_causes_no_overlap(operator, organization, clock):
    await start_long_run(operator, clock)
    await clock.advance_with_operator_stopped("1 12:30")
    await operator.apply_pauses()
    await clock("1 13:00:10")
    organization.finish_executions()
    await clock("1 13:30")
    await clock("1 14:00:05")
    assert list_start_times(organization) == ["09:00", "14:00"]


async def test_run_that_fails_during_outage_is_reported_although_its_schedule_was_disabled(operator, clock):
    await start_long_run(operator, clock, ends="failed", seconds=600)
    status = await clock.advance_with_operator_stopped("1 09:30")
    assert (status.conditions["Succeeding"]["reason"], list_recent_results(operator)) == ("RunFailed", ["failed"])


async def test_outage_after_run_has_ended_loses_no_fire(operator, organization, clock):
    await start_long_run(operator, clock, ends="completed", seconds=600)
    await clock("1 09:11")
    await clock.advance_with_operator_stopped("1 10:30")
    assert list_start_times(organization) == ["09:00", "10:00"]


async def test_rebuilt_cluster_ends_pause_when_run_ends(operator, organization, clock):
    await start_long_run(operator, clock)
    await operator.controller.rebuild_cluster()
    await clock("1 09:20")
    await clock("1 09:21")
    assert operator.get_enabled_aliases() == set()
    organization.finish_executions()
    await clock("1 09:30")
    await clock("1 10:00:05")
    assert list_start_times(organization) == ["09:00", "10:00"]


async def test_pause_ends_when_entry_loses_forbid(operator, organization, clock):
    await start_long_run(operator, clock)
    await operator.apply_and_reconcile(FORBID_ENTRY | {"concurrency_policy": "Allow"})
    await clock("1 09:30")
    await clock("1 10:00:05")
    assert list_start_times(organization) == ["09:00", "10:00"]


@pytest.mark.parametrize("has_failover", [False, True])
async def test_pause_follows_run_while_entry_is_invalid(operator, organization, clock, has_failover):
    await start_long_run(operator, clock)
    await clock("1 09:00:20")
    await operator.apply_and_reconcile(FORBID_ENTRY | {"start_date": "2099-02-30"})
    if has_failover:
        await operator.restart_operator()
    for time in ("1 09:30", "1 09:59:31", "1 10:01:01", "1 10:59:31", "1 11:01:01"):
        await clock(time)
    organization.finish_executions()
    await clock("1 11:03")
    await clock("1 12:00:05")
    assert list_start_times(organization) == ["09:00", "12:00"]


async def test_resumed_pause_lets_next_fire_through(operator, organization, clock):
    await start_long_run(operator, clock)
    await clock("1 09:59:31")
    await clock("1 10:30")
    ((name, pause),) = operator.controller.pauses.items()
    operator.cluster.merge_patch_object(
        PAUSE_PLURAL, pause, {"metadata": {"annotations": {RESUMED_BY_ANNOTATION: "ann"}}}
    )
    operator.controller.end_pause(name)
    for time_text in ("10:31", "10:59:31", "11:00:05"):
        await clock(f"1 {time_text}")
    assert list_start_times(organization) == ["09:00", "11:00"]


async def test_short_runs_cause_no_write(operator, organization, clock):
    await start_long_run(operator, clock, ends="completed", seconds=8)
    write_count = len(organization.list_writes())
    for time_text in ("09:59:31", "09:59:51", "10:00:10"):
        await clock(f"1 {time_text}")
    assert (len(organization.list_writes()), operator.controller.pauses) == (write_count, {})


async def test_one_pause_is_extended_over_consecutive_minutes(operator, organization, clock):
    clock.set_time("1 08:59:20")
    await start_long_run(operator, clock, build_entry(cadence="minutely", concurrency_policy="Forbid"))
    for time_text in ("00:31", "01:10", "01:31", "02:10"):
        await clock(f"1 09:{time_text}")
    organization.finish_executions()
    await clock("1 09:02:31")
    await clock("1 09:03:10")
    assert (list_start_times(organization), len(operator.controller.pauses)) == (["09:00", "09:03"], 1)


async def test_only_latest_ended_pauses_are_retained(operator, clock):
    await start_long_run(operator, clock)
    for hour in range(10, 23):
        await clock.advance_and_poll(f"1 {hour:02}:02")
        await operator.apply_pauses()
    assert len(operator.controller.pauses) == 11


@pytest.mark.parametrize("disruption", ["restart", "rebuild", "restore", "lost reply"])
@pytest.mark.parametrize("disrupted_step", range(4))
async def test_schedule_is_enabled_again_after_disruption_at_any_step(
    operator, organization, clock, disruption, disrupted_step
):
    await start_long_run(operator, clock)
    backup, controller = operator.cluster.create_backup(), operator.controller
    steps = (
        lambda: clock.advance_and_poll("1 09:59:31"),
        operator.apply_pauses,
        lambda: clock("1 09:59:41"),
        lambda: clock("1 10:00:20"),
        lambda: clock("1 10:01:01"),
    )
    for index, run_step in enumerate(steps):
        if index == disrupted_step and disruption == "lost reply":
            organization.inject_fault("cut_after", command="update_schedule", times=1)
        await run_step()
        if index == disrupted_step and disruption != "lost reply":
            await {
                "restart": controller.restart_operator,
                "rebuild": controller.rebuild_cluster,
                "restore": lambda: controller.restore_backup(backup),
            }[disruption]()
            assert get_held_names(await operator.reconcile()) == []
    assert get_held_names(await clock("1 10:01:20")) == []
    await clock("1 10:59:31")
    await clock("1 11:01:01")
    organization.finish_executions()
    await clock("1 11:59:31")
    await clock("1 12:00:10")
    assert list_start_times(organization) == ["09:00", "12:00"]


async def test_schedule_is_enabled_by_cluster_that_is_rebuilt_days_later(operator, clock):
    await start_long_run(operator, clock)
    await clock("1 09:59:31")
    await operator.controller.kill_process()
    operator.organization.finish_executions()
    clock.set_time("4 08:30")
    await operator.controller.rebuild_cluster()
    assert (get_held_names(await operator.reconcile()), operator.get_enabled_aliases()) == ([], {"nightly"})


async def test_rebuilt_cluster_reports_overdue_run_that_blocks_fires(operator, clock):
    await start_long_run(operator, clock, FORBID_ENTRY | {"deadline": "90m"})
    await clock("1 09:59:31")
    await clock("1 10:01:01")
    await operator.controller.rebuild_cluster()
    await operator.reconcile()
    status = await clock("1 10:59:31")
    assert status.conditions["Succeeding"]["reason"] == "RunOverdue"


@pytest.mark.parametrize("suspension", ["hold", "pause"])
async def test_end_of_overlap_does_not_enable_what_user_stopped(operator, organization, clock, suspension):
    await start_long_run(operator, clock, started_seconds=5)
    if suspension == "hold":
        organization.edit_schedule("nightly", enabled=False)
        await operator.reconcile()
    await clock("1 09:59:31")
    if suspension == "pause":
        operator.create_pause(aliases=["nightly"])
    organization.finish_executions()
    await clock("1 09:59:41")
    await clock("1 10:01:01")
    await operator.controller.rebuild_cluster()
    await clock("1 10:05")
    assert operator.get_enabled_aliases() == set()


@pytest.mark.parametrize(("run_seconds", "expected_count"), [(1800, 0), (3900, 1), (9000, 1)])
async def test_overlap_during_outage_is_reported_once(operator, clock, caplog, run_seconds, expected_count):
    await start_long_run(operator, clock, started_seconds=5, ends="completed", seconds=run_seconds)
    await clock.advance_with_operator_stopped("1 10:30")
    await clock("1 10:59:31")
    assert len(list_overlap_events(caplog)) == expected_count


async def test_renamed_job_is_skipped_while_run_of_former_alias_is_active(operator, organization, clock):
    await start_long_run(operator, clock)
    clock.set_time("1 09:30")
    await operator.apply_and_reconcile(FORBID_ENTRY | {"alias": "renamed", "replaces": "nightly"})
    await clock("1 09:40")
    await clock("1 09:59:31")
    await clock("1 10:00:10")
    organization.finish_executions()
    await clock("1 10:30")
    assert (list_start_times(organization), operator.get_enabled_aliases()) == (["09:00"], {"renamed"})


async def test_set_in_observe_mode_creates_no_pause(operator, clock):
    await start_long_run(operator, clock, started_seconds=5)
    await operator.apply_and_reconcile(FORBID_ENTRY, mode="Observe")
    await clock("1 09:59:31")
    assert operator.controller.pauses == {}


async def test_manual_run_is_refused_while_run_is_active_unless_forced(operator, organization, clock):
    await start_long_run(operator, clock)
    assert await wait_for_run_result(create_schedule_run(operator)) == ("Refused", "AlreadyRunning")
    assert await wait_for_run_result(create_schedule_run(operator, "forced", force=True)) == ("Completed", "Completed")


async def test_only_one_of_simultaneous_runs_starts_and_it_skips_next_fire(operator, organization, clock):
    await operator.apply_and_reconcile(FORBID_ENTRY)
    clock.set_time("1 08:30")
    organization.configure_executions("never")
    runs = [create_schedule_run(operator, f"run-{index}") for index in range(4)]
    await wait_until(lambda: all(run.get("status", {}).get("phase", "Pending") != "Pending" for run in runs))
    await clock("1 08:59:31")
    await clock("1 09:00:10")
    assert list_start_times(organization) == ["08:30"]


async def test_run_waits_for_imminent_fire(operator, organization, clock):
    await operator.apply_and_reconcile(FORBID_ENTRY)
    clock.set_time("1 08:59:46")
    run = create_schedule_run(operator)
    await wait_until(lambda: run.get("status", {}).get("reason") == "FireImminent")
    clock.set_time("1 09:00:05")
    assert (await wait_for_run_result(run), list_start_times(organization)) == (
        ("Completed", "Completed"),
        ["09:00", "09:00"],
    )


async def test_backfill_run_waits_for_active_run_and_its_pause(operator, organization, clock):
    await start_long_run(operator, clock)
    await clock("1 09:59:31")
    run = create_schedule_run(operator, trigger="backfill", dueTime="2098-03-01T08:00:00Z")
    await wait_until(lambda: run.get("status", {}).get("reason"))
    assert (run["status"]["phase"], list_manual_executions(organization)) == ("Pending", [])
    organization.finish_executions()
    await clock("1 10:01:01")
    assert await wait_for_run_result(run) == ("Completed", "Completed")
