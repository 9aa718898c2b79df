"""A job that moves to the alias of another job runs once that day. The other job's timing has no effect on it."""

import pytest

from scheduleset.engine import claim_builder
from support.sandbox import WORKFLOW_ALIASES, build_entry

EARLY_ALIAS, LATE_ALIAS, LAST_ALIAS = "nightly_v83", "nightly", "nightly_v16"
"""In `schedule_set`, the minute `H` is 6, 41 and 49 under these aliases."""
FIRST_JOB, SECOND_JOB, THIRD_JOB = WORKFLOW_ALIASES[:3]


@pytest.fixture
def schedule_set(operator):
    return operator.create_sibling_set("jobs")


def build_job(alias, workflow, cron="H 4 * * *", **fields):
    """Build an entry whose job does not depend on `alias`, and whose executions are recognized by `workflow`."""
    return build_entry(alias, workflow, cron_expression=cron, target={"input_data": []}, **fields)


def list_run_times(organization, workflow):
    """List the start of each execution of `workflow` as "DAY HH:MM"."""
    executions = (execution for execution in organization.list_executions() if execution["workflow"] == workflow)
    return [execution["created_at"][9:16].replace("T", " ") for execution in executions]


async def reconcile_at_times(clock, schedule_set, *time_texts):
    for time_text in time_texts:
        clock.set_time(time_text)
        await schedule_set.reconcile()


@pytest.mark.parametrize("interruption", [None, "restart", "rebuild", "first write", "second write"])
async def test_swapped_jobs_run_once_a_day(operator, organization, clock, schedule_set, interruption):
    await schedule_set.apply_and_reconcile(build_job(EARLY_ALIAS, FIRST_JOB), build_job(LATE_ALIAS, SECOND_JOB))
    clock.set_time("2 04:20")
    schedule_set.apply_spec(build_job(LATE_ALIAS, FIRST_JOB), build_job(EARLY_ALIAS, SECOND_JOB))
    if interruption == "rebuild":
        await operator.controller.rebuild_cluster()
    elif interruption in ("first write", "second write"):
        skip_count = 1 if interruption == "first write" else 2
        fault = organization.inject_fault("500", command="update_schedule", skip=skip_count)
        await schedule_set.reconcile()
        fault.times = 0
    else:
        await schedule_set.reconcile()
    if interruption:
        await operator.restart_operator()
    await reconcile_at_times(clock, schedule_set, "2 04:21", "2 04:35", "2 05:10", "3 05:00")
    assert list_run_times(organization, FIRST_JOB) == ["2 04:06", "3 04:41"]
    assert list_run_times(organization, SECOND_JOB) == ["2 04:41", "3 04:06"]
    await schedule_set.assert_steady_state()


@pytest.mark.parametrize("rotation_time", ["04:20", "04:45"])
@pytest.mark.parametrize("offset", [1, 2])
async def test_rotated_jobs_run_once_a_day(organization, clock, schedule_set, offset, rotation_time):
    aliases, jobs = (EARLY_ALIAS, LATE_ALIAS, LAST_ALIAS), (FIRST_JOB, SECOND_JOB, THIRD_JOB)
    await schedule_set.apply_and_reconcile(*map(build_job, aliases, jobs, strict=True))
    clock.set_time(f"2 {rotation_time}")
    await schedule_set.apply_and_reconcile(*map(build_job, aliases[offset:] + aliases[:offset], jobs, strict=True))
    await reconcile_at_times(clock, schedule_set, "2 04:46", "2 05:10", "3 05:00")
    for job in jobs:
        assert [time_text[0] for time_text in list_run_times(organization, job)] == ["2", "3"]


async def test_reverted_swap_runs_each_job_once(organization, clock, schedule_set):
    entries = build_job(EARLY_ALIAS, FIRST_JOB), build_job(LATE_ALIAS, SECOND_JOB)
    await schedule_set.apply_and_reconcile(*entries)
    clock.set_time("2 03:00")
    await schedule_set.apply_and_reconcile(build_job(LATE_ALIAS, FIRST_JOB), build_job(EARLY_ALIAS, SECOND_JOB))
    clock.set_time("2 04:20")
    await schedule_set.apply_and_reconcile(*entries)
    await reconcile_at_times(clock, schedule_set, "2 05:10", "3 05:00")
    assert list_run_times(organization, FIRST_JOB) == ["2 04:41", "3 04:06"]
    assert list_run_times(organization, SECOND_JOB) == ["2 04:06", "3 04:41"]


async def test_jobs_that_are_swapped_during_pause_run_once_after_it(operator, organization, clock, schedule_set):
    await schedule_set.apply_and_reconcile(build_job(EARLY_ALIAS, FIRST_JOB), build_job(LATE_ALIAS, SECOND_JOB))
    clock.set_time("2 04:15")
    schedule_set.create_pause()
    await reconcile_at_times(clock, schedule_set, "2 04:16", "2 04:17")
    await schedule_set.apply_and_reconcile(build_job(LATE_ALIAS, FIRST_JOB), build_job(EARLY_ALIAS, SECOND_JOB))
    assert schedule_set.get_enabled_aliases() == set()
    operator.controller.end_pause("incident")
    await reconcile_at_times(clock, schedule_set, "2 04:20", "2 05:10", "3 05:00")
    assert list_run_times(organization, FIRST_JOB) == ["2 04:06", "3 04:41"]
    assert list_run_times(organization, SECOND_JOB) == ["2 04:41", "3 04:06"]


@pytest.mark.parametrize("edit_time", ["04:20", "12:00"])
@pytest.mark.parametrize("old_alias_use", ["removed", "replaced", "another job"])
@pytest.mark.parametrize(
    ("cron", "expected_times"), [("H 4 * * *", ["2 04:06", "3 04:41"]), ("6 4 * * *", ["2 04:06", "3 04:06"])]
)
async def test_job_that_takes_alias_of_removed_job_ignores_its_timing(
    organization, clock, schedule_set, cron, expected_times, old_alias_use, edit_time
):
    removed_entry = build_job(LATE_ALIAS, SECOND_JOB, "0 16 * * *")
    await schedule_set.apply_and_reconcile(build_job(EARLY_ALIAS, FIRST_JOB, cron), removed_entry)
    await reconcile_at_times(clock, schedule_set, f"2 {edit_time}")
    moved_entry = build_job(LATE_ALIAS, FIRST_JOB, cron)
    match old_alias_use:
        case "removed":
            await schedule_set.apply_and_reconcile(moved_entry, removalPolicy="Disable")
        case "replaced":
            await schedule_set.apply_and_reconcile(moved_entry | {"replaces": EARLY_ALIAS})
        case "another job":
            await schedule_set.apply_and_reconcile(moved_entry, build_job(EARLY_ALIAS, THIRD_JOB, "0 23 * * *"))
    await reconcile_at_times(clock, schedule_set, "2 12:10", "2 17:00", "3 05:00")
    assert list_run_times(organization, FIRST_JOB) == expected_times


@pytest.mark.parametrize("new_alias_use", ["unused", "another job"])
async def test_job_that_leaves_its_alias_to_another_job_runs_once_in_other_set(
    operator, organization, clock, schedule_set, new_alias_use
):
    """The job is due at 04:06 in the old set, which overwrites its schedule before the new set is reconciled."""
    old_set = operator.create_sibling_set("other")
    await old_set.apply_and_reconcile(build_job(LATE_ALIAS, FIRST_JOB))
    if new_alias_use == "another job":
        await schedule_set.apply_and_reconcile(build_job(LATE_ALIAS, THIRD_JOB))
    clock.set_time("2 04:20")
    await old_set.apply_and_reconcile(build_job(LATE_ALIAS, SECOND_JOB))
    await operator.restart_operator()
    await schedule_set.apply_and_reconcile(build_job(LATE_ALIAS, FIRST_JOB))
    await reconcile_at_times(clock, schedule_set, "2 04:35", "2 05:10", "3 05:00")
    assert list_run_times(organization, FIRST_JOB) == ["2 04:06", "3 04:41"]


@pytest.mark.parametrize("other_cron", ["H 16 * * *", "0 16 * * *"])
async def test_swapped_job_is_claimed_while_its_timing_is_deferred(operator, clock, schedule_set, other_cron):
    await schedule_set.apply_and_reconcile(
        build_job(EARLY_ALIAS, FIRST_JOB), build_job(LATE_ALIAS, SECOND_JOB, other_cron)
    )
    clock.set_time("2 04:20")
    await schedule_set.apply_and_reconcile(
        build_job(LATE_ALIAS, FIRST_JOB), build_job(EARLY_ALIAS, SECOND_JOB, other_cron)
    )
    other_set = operator.create_sibling_set("other")
    await other_set.apply_and_reconcile(build_job(LAST_ALIAS, FIRST_JOB))
    assert other_set.get_enabled_aliases() == set()


@pytest.mark.parametrize("minute", ["H", "30"])
async def test_retime_after_swap_ignores_fires_of_previous_job(organization, clock, schedule_set, minute):
    morning_cron, evening_cron = f"{minute} 4 * * *", f"{minute} 16 * * *"
    await schedule_set.apply_and_reconcile(
        build_job(EARLY_ALIAS, FIRST_JOB, morning_cron), build_job(LATE_ALIAS, SECOND_JOB, evening_cron)
    )
    clock.set_time("2 12:00")
    morning_entry = build_job(LATE_ALIAS, FIRST_JOB, morning_cron)
    await schedule_set.apply_and_reconcile(morning_entry, build_job(EARLY_ALIAS, SECOND_JOB, evening_cron))
    clock.set_time("2 13:00")
    await schedule_set.apply_and_reconcile(morning_entry, build_job(EARLY_ALIAS, SECOND_JOB, "0 5 * * *"))
    await reconcile_at_times(clock, schedule_set, "2 17:10", "3 06:00")
    assert [time_text[:4] for time_text in list_run_times(organization, SECOND_JOB)] == ["1 16", "2 16", "3 05"]


async def test_reverted_edit_of_target_and_timing_is_deferred(organization, clock, schedule_set):
    entry = build_job(LATE_ALIAS, FIRST_JOB)
    await schedule_set.apply_and_reconcile(entry)
    clock.set_time("1 17:00")
    await schedule_set.apply_and_reconcile(build_job(LATE_ALIAS, SECOND_JOB, "0 16 * * *"))
    await reconcile_at_times(clock, schedule_set, "2 17:00", "3 12:00")
    await schedule_set.apply_and_reconcile(entry)
    await reconcile_at_times(clock, schedule_set, "3 17:00", "4 05:00")
    assert list_run_times(organization, FIRST_JOB) == ["3 16:00", "4 04:41"]


async def test_released_crons_of_overwritten_jobs_are_limited_and_expire(clock, schedule_set, monkeypatch):
    monkeypatch.setattr(claim_builder, "_MAX_UNDECLARED_RELEASE_COUNT", 1)
    for hour in (9, 10, 11):
        clock.set_time(f"1 {hour:02}:00")
        status = await schedule_set.apply_and_reconcile(build_job(LATE_ALIAS, FIRST_JOB, f"H {hour} 1 7 *"))
    assert [cron.split()[1] for cron in status.status["tracking"]["releasedCrons"].values()] == ["10"]
    clock.set_time("3 11:00")
    assert "releasedCrons" not in (await schedule_set.reconcile()).status["tracking"]


async def test_held_job_stays_held_when_entry_with_its_old_alias_is_renamed(schedule_set):
    await schedule_set.apply_and_reconcile(build_job(EARLY_ALIAS, FIRST_JOB), build_job(LATE_ALIAS, SECOND_JOB))
    schedule_set.edit_schedule(EARLY_ALIAS, enabled=False)
    await schedule_set.reconcile()
    entries = build_job(LATE_ALIAS, FIRST_JOB), build_job(LAST_ALIAS, SECOND_JOB, replaces=EARLY_ALIAS)
    await schedule_set.apply_and_reconcile(*entries)
    await schedule_set.reconcile()
    assert schedule_set.get_enabled_aliases() == {LAST_ALIAS}


async def test_pause_of_set_follows_job_that_is_swapped_to_disabled_entry_and_moved(operator, schedule_set):
    await schedule_set.apply_and_reconcile(
        build_job(EARLY_ALIAS, FIRST_JOB), build_job(LATE_ALIAS, SECOND_JOB, enabled=False)
    )
    schedule_set.create_pause()
    await schedule_set.reconcile()
    await schedule_set.apply_and_reconcile(
        build_job(LATE_ALIAS, FIRST_JOB, enabled=False), build_job(EARLY_ALIAS, SECOND_JOB, enabled=False)
    )
    other_set = operator.create_sibling_set("other")
    await other_set.apply_and_reconcile(build_job(LAST_ALIAS, FIRST_JOB))
    assert other_set.get_enabled_aliases() == set()
    operator.controller.end_pause("incident")
    await schedule_set.reconcile()
    await other_set.reconcile()
    assert other_set.get_enabled_aliases() == {LAST_ALIAS}


async def test_hold_override_of_entry_without_schedule_does_not_apply_to_its_next_job(operator, schedule_set):
    """The first job is held in another set and runs as an orphan, so the entry that waits for it overrides a hold."""
    other_set = operator.create_sibling_set("other")
    await schedule_set.apply_and_reconcile(build_job(EARLY_ALIAS, FIRST_JOB), build_job(LATE_ALIAS, SECOND_JOB))
    schedule_set.edit_schedule(LATE_ALIAS, enabled=False)
    await other_set.apply_and_reconcile(build_job(EARLY_ALIAS, FIRST_JOB, enabled=False))
    other_set.apply_spec(build_job(EARLY_ALIAS, FIRST_JOB))
    other_set.recreate_set()
    await other_set.reconcile()
    await schedule_set.apply_and_reconcile(build_job(LAST_ALIAS, FIRST_JOB), build_job(LATE_ALIAS, SECOND_JOB))
    schedule_set.edit_schedule(EARLY_ALIAS, enabled=False)
    await schedule_set.apply_and_reconcile(build_job(LAST_ALIAS, SECOND_JOB))
    assert schedule_set.get_enabled_aliases() == set()
