"""Catch-up never runs a job twice, and never runs a job that is disabled, paused or held."""

import pytest

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.service.pauses import end_pause
from scheduleset.service.runs import find_missed_fires
from support.clock import DAILY_TIMING
from support.operator_fixture import wait_until
from support.sandbox import build_entry
from support.schedule_runs import create_schedule_run, list_manual_executions, list_schedule_runs


async def wait_for_all_runs(operator):
    await wait_until(lambda: all("finishedAt" in run.get("status", {}) for run in list_schedule_runs(operator)))


async def reconcile_and_wait_for_catch_up(operator, pause):
    await operator.reconcile()
    await wait_until(lambda: "scheduleset.dev/caught-up" in pause["metadata"]["annotations"])
    await wait_for_all_runs(operator)


def list_missed_fires(operator):
    return find_missed_fires(
        ScheduleSet.from_object(operator.body),
        [ScheduleRun.from_object(run) for run in list_schedule_runs(operator)],
        operator.organization.sandbox.get_current_time(),
    )


async def test_catch_up_skips_fire_replaced_by_forced_run(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    pause = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("1 09:30")
    create_schedule_run(operator, force=True)
    await wait_for_all_runs(operator)
    assert list_missed_fires(operator)[0].catch_up_run
    await clock("1 10:00")
    operator.controller.end_pause("incident")
    await reconcile_and_wait_for_catch_up(operator, pause)
    assert len(list_manual_executions(organization)) == 1


async def test_catch_up_skips_fire_disabled_in_spec(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(enabled=False, **DAILY_TIMING))
    pause = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("1 09:30")
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    await clock("1 10:00")
    operator.controller.end_pause("incident")
    await reconcile_and_wait_for_catch_up(operator, pause)
    assert list_manual_executions(organization) == []


async def test_catch_up_rejects_duplicate_of_job_in_other_set(operator, organization, clock):
    sibling_set = operator.create_sibling_set("other")
    await operator.apply_and_reconcile(build_entry(enabled=False, **DAILY_TIMING))
    await sibling_set.apply_and_reconcile(build_entry(**DAILY_TIMING))
    status = await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    assert (operator.get_enabled_aliases(), sibling_set.get_enabled_aliases(), "Duplicate" in str(status.status)) == (
        set(),
        {"nightly"},
        True,
    )
    pause = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("1 09:30")
    operator.controller.end_pause("incident")
    await reconcile_and_wait_for_catch_up(operator, pause)
    assert (
        len(organization.list_executions()),
        list_missed_fires(operator),
        list_schedule_runs(operator)[0]["status"]["reason"],
    ) == (1, [], "Duplicate")


async def test_caught_up_fire_is_not_missed_after_its_run_is_deleted(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(invocation_time="2098-03-01T09:00:00"))
    pause = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("1 09:30")
    operator.controller.end_pause("incident")
    await reconcile_and_wait_for_catch_up(operator, pause)
    assert len(list_manual_executions(organization)) == 1
    await clock("31 12:00")
    await wait_until(lambda: not list_schedule_runs(operator))
    await operator.reconcile()
    assert [missed_fire for missed_fire in list_missed_fires(operator) if not missed_fire.run] == []


async def test_cancelled_planned_pause_starts_no_catch_up(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    planned_pause = operator.create_pause(
        "next-week", catchUp=True, **{"from": "2098-03-08T00:00:00Z", "until": "2098-03-09T00:00:00Z"}
    )
    operator.create_pause("must-not-run-today", until="2098-03-01T10:00:00Z")
    await operator.reconcile()
    await clock("1 09:30")
    await clock("1 11:00")
    await end_pause(
        operator.cluster, SchedulePause.from_object(planned_pause), "admin", organization.sandbox.get_current_time()
    )
    sentinel_pause = operator.create_pause("sentinel", catchUp=True, until="2098-03-01T11:10:00Z")
    clock.set_time("1 11:20")
    await reconcile_and_wait_for_catch_up(operator, sentinel_pause)
    assert (list_schedule_runs(operator), list_manual_executions(organization)) == ([], [])


async def test_catch_up_runs_successor_of_paused_alias(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    pause = operator.create_pause(catchUp=True, aliases=["nightly"])
    await operator.reconcile()
    await operator.apply_and_reconcile(
        build_entry("renamed", replaces="nightly", target=build_entry()["target"], **DAILY_TIMING)
    )
    await clock("1 09:30")
    operator.controller.end_pause("incident")
    await reconcile_and_wait_for_catch_up(operator, pause)
    assert [run["spec"]["alias"] for run in list_schedule_runs(operator)] == ["renamed"]
    assert len(list_manual_executions(organization)) == 1


ONE_TIME_TIMING = {"invocation_time": "2098-03-01T09:00:00"}
OTHER_INPUT_FIELDS = {"target": build_entry()["target"] | {"input_data": [{"alias": "job", "value": "other"}]}}


async def test_catch_up_rejects_one_time_job_run_by_other_set(operator, organization, clock):
    sibling_set = operator.create_sibling_set("other")
    await operator.apply_and_reconcile(build_entry(enabled=False, **ONE_TIME_TIMING))
    await sibling_set.apply_and_reconcile(build_entry(**ONE_TIME_TIMING))
    await operator.apply_and_reconcile(build_entry(**ONE_TIME_TIMING))
    pause = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("1 09:30")
    await sibling_set.reconcile()
    assert "Duplicate" not in str((await operator.reconcile()).status), "the schedule in sibling_set has completed"
    assert list_missed_fires(operator) == []
    operator.controller.end_pause("incident")
    await reconcile_and_wait_for_catch_up(operator, pause)
    assert (len(organization.list_executions()), list_schedule_runs(operator)[0]["status"]["reason"]) == (
        1,
        "Duplicate",
    )


async def test_catch_up_of_moved_job_covers_only_fires_after_move(operator, organization, clock):
    sibling_set = operator.create_sibling_set("other")
    await operator.apply_and_reconcile(build_entry(enabled=False, **DAILY_TIMING))
    await sibling_set.apply_and_reconcile(build_entry(**DAILY_TIMING))
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    first_pause = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("1 09:30")
    assert list_missed_fires(operator) == []
    await sibling_set.apply_and_reconcile(build_entry(enabled=False, **DAILY_TIMING))
    await operator.restart_operator()
    await clock("1 10:00")
    operator.controller.end_pause("incident")
    await reconcile_and_wait_for_catch_up(operator, first_pause)
    assert (operator.get_enabled_aliases(), len(organization.list_executions()), list_missed_fires(operator)) == (
        {"nightly"},
        1,
        [],
    )

    second_pause = operator.create_pause("second", catchUp=True)
    await operator.reconcile()
    await clock("2 09:30")
    operator.controller.end_pause("second")
    await reconcile_and_wait_for_catch_up(operator, second_pause)
    assert len(list_manual_executions(organization)) == 1


@pytest.mark.parametrize("job_fields", [{}, OTHER_INPUT_FIELDS], ids=["same input", "other input"])
async def test_fire_is_not_missed_when_other_set_ran_job_during_suspend(operator, organization, clock, job_fields):
    sibling_set = operator.create_sibling_set("other")
    await operator.apply_and_reconcile(build_entry(enabled=False, **DAILY_TIMING))
    await operator.apply_and_reconcile(build_entry(enabled=False, **DAILY_TIMING), suspend=True)
    await sibling_set.apply_and_reconcile(build_entry(**DAILY_TIMING, **job_fields))
    await clock("1 09:30")
    await sibling_set.apply_and_reconcile(build_entry(enabled=False, **DAILY_TIMING, **job_fields))
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING, **job_fields))
    assert (operator.get_enabled_aliases(), len(organization.list_executions()), list_missed_fires(operator)) == (
        {"nightly"},
        1,
        [],
    )


@pytest.mark.parametrize(
    "job_fields", [{"target": build_entry()["target"]}, OTHER_INPUT_FIELDS], ids=["duplicate", "inherited later"]
)
async def test_catch_up_skips_job_run_by_other_entry(operator, organization, clock, job_fields):
    await operator.apply_and_reconcile(
        build_entry(**DAILY_TIMING), build_entry("second_name", **DAILY_TIMING, **job_fields)
    )
    pause = operator.create_pause(catchUp=True, aliases=["nightly"])
    await operator.reconcile()
    await clock("1 09:30")
    await operator.apply_and_reconcile(
        build_entry(**DAILY_TIMING, **job_fields),
        build_entry("second_name", enabled=False, **DAILY_TIMING, **job_fields),
    )
    await clock("1 10:00")
    operator.controller.end_pause("incident")
    await reconcile_and_wait_for_catch_up(operator, pause)
    assert (operator.get_enabled_aliases(), len(organization.list_executions())) == ({"nightly"}, 1)


async def test_catch_up_runs_renamed_entry_whose_input_changed_during_pause(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry("old_name", target=build_entry()["target"], **DAILY_TIMING))
    await operator.apply_and_reconcile(build_entry(replaces="old_name", **DAILY_TIMING))
    await clock("1 08:10")
    pause = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("1 09:30")
    await operator.apply_and_reconcile(build_entry(replaces="old_name", **DAILY_TIMING, **OTHER_INPUT_FIELDS))
    operator.controller.end_pause("incident")
    await reconcile_and_wait_for_catch_up(operator, pause)
    assert len(list_manual_executions(organization)) == 1


@pytest.mark.parametrize("timing", [DAILY_TIMING, ONE_TIME_TIMING], ids=["daily", "once"])
@pytest.mark.parametrize("is_moved", [True, False], ids=["moved", "declared twice"])
async def test_catch_up_runs_once_for_job_in_two_paused_sets(operator, organization, clock, timing, is_moved):
    sibling_set = operator.create_sibling_set("other")
    await operator.apply_and_reconcile(build_entry(enabled=False, **timing))
    await sibling_set.apply_and_reconcile(build_entry(**timing))
    pause = operator.controller.create_pause("incident", selector={}, catchUp=True)
    await sibling_set.reconcile()
    await operator.reconcile()
    await sibling_set.apply_and_reconcile(build_entry(enabled=not is_moved, **timing))
    await operator.apply_and_reconcile(build_entry(**timing))
    await clock("1 09:30")
    await sibling_set.reconcile()
    await clock("1 10:00")
    operator.controller.end_pause("incident")
    await sibling_set.reconcile()
    await reconcile_and_wait_for_catch_up(operator, pause)
    completed_run_sets = [
        run["spec"]["set"] for run in list_schedule_runs(operator) if run["status"]["phase"] == "Completed"
    ]
    assert (completed_run_sets, len(organization.list_executions())) == (["set" if is_moved else "other"], 1)


async def test_fire_is_not_missed_when_other_alias_ran_it(operator, organization, clock):
    def build_entries(enabled_alias):
        return [
            build_entry(alias, enabled=alias == enabled_alias, target=build_entry()["target"], **DAILY_TIMING)
            for alias in ("first_name", "renamed")
        ]

    await operator.apply_and_reconcile(*build_entries("first_name"))
    await clock("1 09:30")
    await operator.apply_and_reconcile(*build_entries("renamed"))
    assert (operator.get_enabled_aliases(), len(organization.list_executions()), list_missed_fires(operator)) == (
        {"renamed"},
        1,
        [],
    )


async def test_fire_disabled_in_spec_is_missed_when_no_schedule_ran_it(operator, clock):
    await operator.apply_and_reconcile(build_entry(enabled=False, **DAILY_TIMING))
    await clock("1 09:30")
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    assert [missed_fire.alias for missed_fire in list_missed_fires(operator)] == ["nightly"]
