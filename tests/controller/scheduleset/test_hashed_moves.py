"""A job with `H` gets another time in another scheduler blob or under another alias, and is still the same job."""

import pytest

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import was_job_delegated
from scheduleset.sandbox.state import SandboxApiKey
from support.clock import parse_test_time
from support.sandbox import build_entry
from support.schedule_runs import create_schedule_run, wait_for_run_result
from support.write_invariants import check_after_writes, list_active_records

HASHED_ENTRY = build_entry("nightly", cron_expression="H 4 * * *")
DISABLED_ENTRY = HASHED_ENTRY | {"enabled": False}
RENAMED_ENTRY = HASHED_ENTRY | {"alias": "nightly_v16"}
"""It is due at 04:10 in `early_set`, and at 04:49 in `late_set`."""


@pytest.fixture
def early_set(operator):
    """A set in which the job is due at 04:06."""
    return operator.create_sibling_set("other")


@pytest.fixture
def late_set(operator):
    """A set in which the job is due at 04:41."""
    return operator.create_sibling_set("jobs")


@pytest.fixture(params=["nightly", RENAMED_ENTRY["alias"]])
def moved_entry(request):
    """The entry in the set to which the job moves, under the same alias or another one."""
    return HASHED_ENTRY | {"alias": request.param}


def list_run_times(organization):
    return [execution["created_at"][11:16] for execution in organization.list_executions()]


async def reconcile_until_next_day(clock, schedule_set):
    await schedule_set.reconcile()
    for time_text in ("2 04:35", "2 05:10", "3 05:00"):
        clock.set_time(time_text)
        await schedule_set.reconcile()


def delete_only_schedule(schedule_set):
    sandbox, revision = schedule_set.organization.sandbox, schedule_set.scheduler_blob.default_revision
    (schedule,) = revision.schedules
    arguments = SandboxApiKey(), revision.id, "command", "delete_schedule", {"schedule_id": schedule.record["id"]}
    sandbox.call_in_server_thread(lambda: sandbox.platform.dispatch_command(*arguments))


@pytest.mark.parametrize("old_entries", [[HASHED_ENTRY], []], ids=["declared", "orphan"])
async def test_job_that_runs_in_other_set_is_duplicate(early_set, late_set, old_entries, moved_entry):
    await early_set.apply_and_reconcile(HASHED_ENTRY)
    await early_set.assert_steady_state()
    await early_set.apply_and_reconcile(*old_entries)
    status = await late_set.apply_and_reconcile(moved_entry)
    assert (late_set.get_enabled_aliases(), "Duplicate" in str(status.status)) == (set(), True)


async def test_job_waits_for_set_that_rebuilt_cluster_has_not_read(operator, early_set, late_set, moved_entry):
    await early_set.apply_and_reconcile(HASHED_ENTRY)
    late_set.apply_spec(moved_entry)
    await operator.controller.rebuild_cluster()
    await late_set.reconcile()
    assert late_set.get_enabled_aliases() == set()


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize(
    ("is_moved_later", "move_time", "expected_times"),
    [
        (True, "03:00", ["04:41", "04:41"]),
        (True, "04:20", ["04:06", "04:41"]),
        (True, "05:00", ["04:06", "04:41"]),
        (False, "04:20", ["04:41", "04:06"]),
    ],
)
async def test_moved_job_runs_once_a_day(
    operator, organization, clock, early_set, late_set, is_moved_later, move_time, expected_times, is_restarted
):
    old_set, new_set = (early_set, late_set) if is_moved_later else (late_set, early_set)
    await old_set.apply_and_reconcile(HASHED_ENTRY)
    clock.set_time(f"2 {move_time}")
    await new_set.apply_and_reconcile(HASHED_ENTRY)
    await old_set.apply_and_reconcile(DISABLED_ENTRY)
    if is_restarted:
        await operator.restart_operator()
    await new_set.reconcile()
    await new_set.reconcile()
    for time_text in ("2 05:10", "3 05:00"):
        clock.set_time(time_text)
        await new_set.reconcile()
    assert list_run_times(organization) == expected_times


@pytest.mark.parametrize("suspension", ["Paused", "Held"])
async def test_moved_job_keeps_its_pause_or_hold(operator, early_set, late_set, suspension, moved_entry):
    await early_set.apply_and_reconcile(HASHED_ENTRY)
    if suspension == "Paused":
        early_set.create_pause(aliases=["nightly"])
    else:
        early_set.edit_schedule("nightly", enabled=False)
    await early_set.reconcile()
    await early_set.apply_and_reconcile(DISABLED_ENTRY)
    await late_set.apply_and_reconcile(moved_entry)
    assert late_set.get_enabled_aliases() == set()
    if suspension == "Paused":
        operator.controller.end_pause("incident")
        await early_set.reconcile()
        await late_set.reconcile()
        assert late_set.get_enabled_aliases() == {moved_entry["alias"]}


async def test_run_of_old_entry_is_refused_while_moved_job_is_paused(operator, late_set, moved_entry):
    await operator.apply_and_reconcile(DISABLED_ENTRY)
    await late_set.apply_and_reconcile(moved_entry)
    late_set.create_pause(aliases=[moved_entry["alias"]])
    await late_set.reconcile()
    assert await wait_for_run_result(create_schedule_run(operator)) == ("Refused", "Paused")


async def test_respelling_blob_as_id_is_deferred_like_any_retime(organization, clock, early_set):
    entry = HASHED_ENTRY | {"cron_expression": "0 H(6-18) * * *"}
    await early_set.apply_and_reconcile(entry)
    clock.set_time("3 12:30")
    await early_set.apply_and_reconcile(entry, blob=early_set.scheduler_blob.id)
    for time_text in ("3 20:00", "4 20:00"):
        clock.set_time(time_text)
        await early_set.reconcile()
    dates = [execution["created_at"][8:10] for execution in organization.list_executions()]
    assert [dates.count(day) for day in ("03", "04")] == [1, 1]


@pytest.mark.parametrize(
    ("is_moved_later", "expected_times"), [(True, ["04:06", "04:41"]), (False, ["04:41", "04:06"])]
)
async def test_moved_job_runs_once_when_old_schedule_is_pruned_during_deferral(
    organization, clock, early_set, late_set, is_moved_later, expected_times
):
    old_set, new_set = (early_set, late_set) if is_moved_later else (late_set, early_set)
    await old_set.apply_and_reconcile(HASHED_ENTRY)
    clock.set_time("2 04:20")
    await old_set.apply_and_reconcile(DISABLED_ENTRY)
    await new_set.apply_and_reconcile(HASHED_ENTRY)
    clock.set_time("2 04:25")
    await old_set.apply_and_reconcile()
    delete_only_schedule(old_set)
    assert "releasedCrons" not in (await old_set.reconcile()).status["tracking"]
    for time_text in ("2 04:26", "2 05:10", "3 05:00"):
        clock.set_time(time_text)
        await new_set.reconcile()
    assert list_run_times(organization) == expected_times


async def test_job_that_ran_today_in_other_set_is_retimed_tomorrow(organization, clock, early_set, late_set):
    entry = build_entry("nightly", cron_expression="0 4 * * *")
    await early_set.apply_and_reconcile(entry)
    clock.set_time("2 04:20")
    await early_set.apply_and_reconcile(entry | {"enabled": False})
    await late_set.apply_and_reconcile(entry)
    clock.set_time("2 04:30")
    await late_set.apply_and_reconcile(entry | {"cron_expression": "0 5 * * *"})
    for time_text in ("2 05:10", "3 05:10"):
        clock.set_time(time_text)
        await late_set.reconcile()
    assert [execution["created_at"][8:16] for execution in organization.list_executions()] == ["02T04:00", "03T05:00"]


async def test_deferred_fire_of_moved_job_belongs_to_new_set(clock, early_set, late_set):
    await late_set.apply_and_reconcile(HASHED_ENTRY)
    clock.set_time("2 04:20")
    await late_set.apply_and_reconcile(DISABLED_ENTRY)
    await early_set.apply_and_reconcile(HASHED_ENTRY)
    clock.set_time("2 04:45")
    await early_set.reconcile()
    assert not was_job_delegated(ScheduleSet.from_object(early_set.body).status, "nightly", parse_test_time("2 04:41"))


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("old_entries", [[DISABLED_ENTRY], []], ids=["disabled", "removed"])
@pytest.mark.parametrize(
    ("is_moved_later", "expected_times"), [(True, ["04:06", "04:49"]), (False, ["04:41", "04:10"])]
)
async def test_job_that_is_moved_and_renamed_runs_once_a_day(
    operator, organization, clock, early_set, late_set, is_moved_later, expected_times, old_entries, is_restarted
):
    old_set, new_set = (early_set, late_set) if is_moved_later else (late_set, early_set)
    await old_set.apply_and_reconcile(HASHED_ENTRY)
    clock.set_time("2 04:20")
    await new_set.apply_and_reconcile(RENAMED_ENTRY)
    await old_set.apply_and_reconcile(*old_entries, removalPolicy="Disable")
    if is_restarted:
        await operator.restart_operator()
    await reconcile_until_next_day(clock, new_set)
    assert list_run_times(organization) == expected_times
    await old_set.reconcile()
    await old_set.assert_steady_state()


@pytest.mark.parametrize(
    ("old_cron", "new_cron", "is_same_job"),
    [
        ("H 4 * * *", "h(0-59) 04 * * *", True),
        ("H/15 H * * 1-5", "H/15 H * * MON-FRI", True),
        ("H 4 * * *", "H 16 * * *", False),
        ("H(0-29) 4 * * *", "H(30-59) 4 * * *", False),
        ("H 4 * * 1", "H 4 * * 2", False),
        ("0 4 * * *", "H 4 * * *", False),
    ],
)
async def test_job_identity_follows_declared_expression(
    early_set, late_set, moved_entry, old_cron, new_cron, is_same_job
):
    await early_set.apply_and_reconcile(HASHED_ENTRY | {"cron_expression": old_cron})
    await late_set.apply_and_reconcile(moved_entry | {"cron_expression": new_cron})
    assert late_set.get_enabled_aliases() == (set() if is_same_job else {moved_entry["alias"]})


async def test_orphan_keeps_its_expression_after_restart(operator, early_set, late_set):
    await early_set.apply_and_reconcile(HASHED_ENTRY)
    await early_set.apply_and_reconcile()
    await operator.restart_operator()
    await early_set.reconcile()
    await late_set.apply_and_reconcile(RENAMED_ENTRY, HASHED_ENTRY | {"cron_expression": "H 16 * * *"})
    assert late_set.get_enabled_aliases() == {"nightly"}


@pytest.mark.parametrize(
    ("old_cron", "new_cron", "is_same_job"),
    [
        ("H 4 * * *", "H 4 * * *", True),
        ("0 H(0-4),H(12-18) * * *", "0 H(0-4),H(12-18) * * *", True),
        ("H H/6 * * *", "H H/6 * * *", True),
        ("H 4 * * *", "H 16 * * *", False),
        ("0 H(0-5) * * *", "0 H(12-17) * * *", False),
        ("H 4 * * *", "0 4 * * *", False),
    ],
)
async def test_orphan_in_rebuilt_cluster_is_matched_by_its_hours(
    operator, early_set, late_set, old_cron, new_cron, is_same_job
):
    await early_set.apply_and_reconcile(HASHED_ENTRY | {"cron_expression": old_cron})
    await early_set.apply_and_reconcile()
    await operator.controller.rebuild_cluster()
    await early_set.reconcile()
    await late_set.apply_and_reconcile(RENAMED_ENTRY | {"cron_expression": new_cron})
    assert late_set.get_enabled_aliases() == (set() if is_same_job else {RENAMED_ENTRY["alias"]})


@pytest.mark.parametrize("method", ["replaces", "removal policy", "disabled entry", "manual disable"])
@pytest.mark.parametrize(
    ("is_moved_later", "expected_times"), [(True, ["04:06", "04:41"]), (False, ["04:41", "04:06"])]
)
async def test_job_that_is_renamed_within_set_runs_once_a_day(
    organization, clock, late_set, method, is_moved_later, expected_times
):
    early_entry = HASHED_ENTRY | {"alias": "nightly_v83"}
    old_entry, new_entry = (early_entry, HASHED_ENTRY) if is_moved_later else (HASHED_ENTRY, early_entry)
    await late_set.apply_and_reconcile(old_entry)
    clock.set_time("2 04:20")
    match method:
        case "replaces":
            await late_set.apply_and_reconcile(new_entry | {"replaces": old_entry["alias"]})
        case "removal policy":
            await late_set.apply_and_reconcile(new_entry, removalPolicy="Disable")
        case "disabled entry":
            await late_set.apply_and_reconcile(new_entry, old_entry | {"enabled": False})
        case "manual disable":
            await late_set.apply_and_reconcile(new_entry)
            late_set.edit_schedule(old_entry["alias"], enabled=False)
    await reconcile_until_next_day(clock, late_set)
    assert list_run_times(organization) == expected_times
    await late_set.assert_steady_state()


@pytest.mark.parametrize("suspension", ["Paused", "Held"])
async def test_pause_or_hold_passes_from_disabled_entry_to_renamed_entry(late_set, suspension):
    await late_set.apply_and_reconcile(HASHED_ENTRY)
    if suspension == "Paused":
        late_set.create_pause(aliases=["nightly"])
    else:
        late_set.edit_schedule("nightly", enabled=False)
    await late_set.reconcile()
    await late_set.apply_and_reconcile(DISABLED_ENTRY, RENAMED_ENTRY)
    assert late_set.get_enabled_aliases() == set()


async def test_hold_follows_rename_in_rebuilt_cluster(operator, late_set):
    await late_set.apply_and_reconcile(HASHED_ENTRY)
    late_set.edit_schedule("nightly", enabled=False)
    late_set.apply_spec(RENAMED_ENTRY)
    await operator.controller.rebuild_cluster()
    await late_set.reconcile()
    assert late_set.get_enabled_aliases() == set()


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize(
    ("is_first_move_later", "expected_times"), [(True, ["04:41", "04:10"]), (False, ["04:06", "04:49"])]
)
async def test_second_move_continues_from_latest_schedule(
    operator, organization, clock, early_set, late_set, is_first_move_later, expected_times, is_restarted
):
    """The job returns to its first set under a new alias, while both earlier schedules still exist."""
    first_set, second_set = (early_set, late_set) if is_first_move_later else (late_set, early_set)
    await first_set.apply_and_reconcile(HASHED_ENTRY)
    await first_set.apply_and_reconcile(DISABLED_ENTRY)
    await second_set.apply_and_reconcile(HASHED_ENTRY)
    clock.set_time("2 04:20")
    await second_set.apply_and_reconcile(DISABLED_ENTRY)
    if is_restarted:
        await operator.restart_operator()
    await first_set.apply_and_reconcile(RENAMED_ENTRY)
    await reconcile_until_next_day(clock, first_set)
    assert list_run_times(organization) == expected_times


@pytest.mark.parametrize("edit", ["rename", "disable and enable"])
async def test_schedule_from_earlier_move_does_not_defer_later_edit(organization, clock, early_set, late_set, edit):
    await late_set.apply_and_reconcile(HASHED_ENTRY)
    await late_set.apply_and_reconcile(DISABLED_ENTRY)
    await early_set.apply_and_reconcile(HASHED_ENTRY)
    clock.set_time("2 04:20")
    if edit == "rename":
        await early_set.apply_and_reconcile(RENAMED_ENTRY | {"replaces": "nightly"})
    else:
        await early_set.apply_and_reconcile(DISABLED_ENTRY)
        await early_set.apply_and_reconcile(HASHED_ENTRY)
    await reconcile_until_next_day(clock, early_set)
    assert list_run_times(organization) == ["04:06", "04:10" if edit == "rename" else "04:06"]


async def test_entry_that_never_ran_does_not_hide_latest_schedule(organization, clock, early_set, late_set):
    await early_set.apply_and_reconcile(HASHED_ENTRY)
    clock.set_time("2 04:15")
    await early_set.apply_and_reconcile(DISABLED_ENTRY)
    clock.set_time("2 04:20")
    await late_set.apply_and_reconcile(RENAMED_ENTRY | {"enabled": False})
    await late_set.apply_and_reconcile(RENAMED_ENTRY)
    await reconcile_until_next_day(clock, late_set)
    assert list_run_times(organization) == ["04:06", "04:49"]


async def test_restored_status_does_not_override_expression_of_swapped_schedule(operator, organization, late_set):
    first, second = HASHED_ENTRY, RENAMED_ENTRY | {"cron_expression": "H 16 * * *"}
    await late_set.apply_and_reconcile(first, second)
    backup = operator.cluster.create_backup()
    await late_set.apply_and_reconcile(first | {"alias": second["alias"]}, second | {"alias": first["alias"]})
    await operator.controller.restore_backup(backup)

    def check_write(command, reply):
        hours = [record["cron_expression"].split()[1] for record in list_active_records(organization)]
        return None if len(hours) == len(set(hours)) else f"{command} left one job enabled twice"

    with check_after_writes(organization, check_write):
        await late_set.reconcile()
    assert late_set.get_enabled_aliases() == {first["alias"], second["alias"]}


async def test_status_of_set_without_hashed_entry_has_no_cron_expression(operator):
    await operator.apply_and_reconcile(build_entry("nightly"))
    status = await operator.apply_and_reconcile(removalPolicy="Disable")
    assert status.status["tracking"].keys().isdisjoint({"hashedCrons", "releasedCrons", "releaseTimes"})
