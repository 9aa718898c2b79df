"""Retimes, removals, exclusions, restores and the tenant policy, combined with each other and with pauses."""

import pytest

from scheduleset.manifest.tenant_policy import parse_policy
from support.operator_fixture import PAUSE_PLURAL, wait_until
from support.planner_inputs import ALTERNATE_TIMING, build_job_entry
from support.sandbox import build_entry
from support.schedule_runs import list_schedule_runs, wait_for_run_result

RENAME_FIELDS = {"alias": "renamed", "replaces": "nightly"}


def build_daily_entry(hour, alias="nightly", **fields):
    return build_job_entry(alias, cron_expression=f"0 {hour} * * ? *", **fields)


def set_policy(operator, **rule):
    operator.controller.operator_context.tenant_policy = parse_policy({"rules": [rule]})


async def create_pause_and_reconcile(operator, name="incident", **spec):
    pause = operator.create_pause(name, **spec)
    await operator.reconcile()
    return pause


async def end_pause_and_reconcile(operator, name="incident"):
    operator.controller.end_pause(name)
    return await operator.reconcile()


async def end_pause_and_wait_for_catch_up(operator, pause):
    await end_pause_and_reconcile(operator)
    await wait_until(lambda: "scheduleset.dev/caught-up" in pause["metadata"]["annotations"])
    for run in list_schedule_runs(operator):
        await wait_for_run_result(run)
    await operator.reconcile()


@pytest.mark.parametrize("is_renamed_under_pause", [False, True])
@pytest.mark.parametrize("is_renamed", [False, True])
@pytest.mark.parametrize(("original_hour", "edited_hour"), [(12, 9), (9, 12)])
async def test_retime_reverted_under_pause_runs_job_once(
    operator, organization, clock, original_hour, edited_hour, is_renamed, is_renamed_under_pause
):
    await operator.apply_and_reconcile(original_entry := build_daily_entry(original_hour))
    await clock("1 20:00")
    if is_renamed_under_pause:
        await create_pause_and_reconcile(operator, "earlier")
    fields = RENAME_FIELDS if is_renamed else {}
    await operator.apply_and_reconcile(build_daily_entry(edited_hour, **fields))
    if is_renamed_under_pause:
        await end_pause_and_reconcile(operator, "earlier")
    await clock("2 20:00")
    await clock("3 10:00")
    await create_pause_and_reconcile(operator)
    await operator.apply_and_reconcile(original_entry)
    await clock("3 10:30")
    await end_pause_and_reconcile(operator)
    await clock("3 12:02")
    await clock("3 23:00")
    assert (len(organization.list_executions()), organization.get_enabled_aliases()) == (3, {"nightly"})
    assert organization.get_records_by_alias()["nightly"]["cron_expression"] == original_entry["cron_expression"]


async def test_retime_reverted_under_hold_runs_job_once(operator, organization, clock):
    await operator.apply_and_reconcile(build_daily_entry(12))
    await operator.apply_and_reconcile(build_daily_entry(9, "renamed", replaces="nightly"))
    await clock("1 10:00")
    organization.edit_schedule("renamed", enabled=False)
    await operator.apply_and_reconcile(build_daily_entry(12))
    organization.edit_schedule("nightly", enabled=True)
    await clock("1 23:00")
    assert len(organization.list_executions()) == 1


async def test_retime_after_catch_up_runs_job_once(operator, organization, clock):
    await operator.apply_and_reconcile(build_daily_entry(9))
    pause = await create_pause_and_reconcile(operator, catchUp=True)
    await clock("1 09:30")
    await end_pause_and_wait_for_catch_up(operator, pause)
    await clock("1 10:00")
    await operator.apply_and_reconcile(build_daily_entry(12))
    await clock("1 23:00")
    assert len(organization.list_executions()) == 1


@pytest.mark.parametrize(
    ("new_hour", "resume_time", "fields"),
    [
        (12, "10:00", {}),
        (12, "13:00", {}),
        (7, "10:00", RENAME_FIELDS),
        (12, "10:00", RENAME_FIELDS),
        (12, "13:00", RENAME_FIELDS),
    ],
)
async def test_retime_under_pause_with_catch_up_runs_job_once(
    operator, organization, clock, new_hour, resume_time, fields
):
    await operator.apply_and_reconcile(build_daily_entry(9))
    pause = await create_pause_and_reconcile(operator, catchUp=True)
    await clock("1 09:30")
    await operator.apply_and_reconcile(build_daily_entry(new_hour, **fields))
    await clock(f"1 {resume_time}")
    await end_pause_and_wait_for_catch_up(operator, pause)
    await clock("1 23:00")
    assert len(organization.list_executions()) == 1


@pytest.mark.parametrize("is_paused_by_set", [False, True])
async def test_rename_reverted_under_pause_resumes_original_alias(operator, organization, is_paused_by_set):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    await operator.apply_and_reconcile(build_job_entry("new_name", replaces="old_name"))
    await create_pause_and_reconcile(operator, **({} if is_paused_by_set else {"aliases": ["new_name"]}))
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    await operator.controller.rebuild_cluster()
    for _ in range(3):
        await operator.reconcile()
    assert organization.get_enabled_aliases() == set()
    for name in operator.controller.pauses:
        await end_pause_and_reconcile(operator, name)
    assert organization.get_enabled_aliases() == {"old_name"}


async def test_hold_survives_reverted_rename_and_rebuilt_cluster(operator, organization):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    await operator.apply_and_reconcile(build_job_entry("new_name", replaces="old_name"))
    organization.edit_schedule("new_name", enabled=False)
    await create_pause_and_reconcile(operator)
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    await end_pause_and_reconcile(operator)
    await operator.controller.rebuild_cluster()
    status = await operator.reconcile()
    assert (organization.get_enabled_aliases(), ("Held", "old_name") in status.drift) == (set(), True)


@pytest.mark.parametrize("is_held_later", [False, True])
@pytest.mark.parametrize(
    "entries_in_backup",
    [[build_daily_entry(9, enabled=False)], [], [build_daily_entry(9, "renamed", replaces="nightly")]],
    ids=["disabled", "retired", "replaced"],
)
async def test_restore_keeps_later_hold_of_schedule_that_operator_had_disabled(
    operator, organization, clock, entries_in_backup, is_held_later
):
    entry = build_daily_entry(9)
    await operator.apply_and_reconcile(entry, removalPolicy="Disable")
    await clock("1 10:00")
    await operator.apply_and_reconcile(*entries_in_backup, removalPolicy="Disable")
    backup = operator.cluster.create_backup()
    if is_held_later:
        await operator.apply_and_reconcile(entry, removalPolicy="Disable")
    await clock("2 10:00")
    if is_held_later:
        organization.edit_schedule("nightly", enabled=False)

    await operator.controller.restore_backup(backup)
    await operator.reconcile()
    status = await operator.apply_and_reconcile(entry, removalPolicy="Disable")
    assert ("Held", "nightly") in status.drift if is_held_later else status.is_in_sync
    assert organization.get_enabled_aliases() == (set() if is_held_later else {"nightly"})


async def test_hold_found_from_fire_can_be_ended(operator, organization, clock):
    await operator.apply_and_reconcile(build_daily_entry(9, enabled=False))
    organization.edit_schedule("nightly", enabled=True)
    clock.set_time("1 10:00")
    organization.edit_schedule("nightly", enabled=False)
    assert (await operator.apply_and_reconcile(build_daily_entry(9))).drift == {("Held", "nightly")}
    organization.edit_schedule("nightly", enabled=True)
    await operator.apply_and_reconcile(build_daily_entry(9, enabled=False))
    await clock("2 10:00")
    assert (await operator.apply_and_reconcile(build_daily_entry(9))).is_in_sync


async def test_retired_entry_is_held_when_declared_again_in_rebuilt_cluster(operator, organization):
    await operator.apply_and_reconcile(build_entry(), removalPolicy="Disable")
    await operator.apply_and_reconcile(removalPolicy="Disable")
    await operator.controller.rebuild_cluster()
    assert (await operator.reconcile()).drift == {("Orphan", "nightly")}
    assert (await operator.apply_and_reconcile(build_entry(), removalPolicy="Disable")).drift == {("Held", "nightly")}


async def test_paused_job_stays_disabled_when_it_moves_to_excluded_alias(operator, organization):
    await operator.apply_and_reconcile(build_job_entry("excluded"), build_job_entry("covered", **ALTERNATE_TIMING))
    await create_pause_and_reconcile(operator, excludeAliases=["excluded"])
    await operator.apply_and_reconcile(build_job_entry("excluded", **ALTERNATE_TIMING), build_job_entry("covered"))
    await operator.reconcile()
    assert "excluded" not in organization.get_enabled_aliases()
    await end_pause_and_reconcile(operator)
    assert organization.get_enabled_aliases() == {"excluded", "covered"}


async def test_alias_can_be_excluded_after_rename_under_pause(operator, organization):
    await operator.apply_and_reconcile(build_job_entry("old_name"), build_entry("excluded"))
    pause = await create_pause_and_reconcile(operator, excludeAliases=["excluded"])
    await operator.apply_and_reconcile(build_job_entry("new_name", replaces="old_name"), build_entry("excluded"))
    operator.cluster.merge_patch_object(PAUSE_PLURAL, pause, {"spec": {"excludeAliases": ["excluded", "new_name"]}})
    await operator.reconcile()
    assert organization.get_enabled_aliases() == {"excluded", "new_name"}


async def test_restored_exclusion_does_not_end_later_pause(operator, organization):
    await operator.apply_and_reconcile(build_entry(), build_entry("other_one"))
    pause = await create_pause_and_reconcile(operator, excludeAliases=["nightly"])
    backup = operator.cluster.create_backup()
    operator.cluster.merge_patch_object(PAUSE_PLURAL, pause, {"spec": {"excludeAliases": None}})
    await operator.reconcile()
    await operator.controller.restore_backup(backup)
    for _ in range(3):
        await operator.reconcile()
        await operator.controller.reconcile_pauses()
    assert organization.get_enabled_aliases() == set()


async def test_pause_omitted_from_status_ends_and_survives_restore(operator, organization, monkeypatch):
    monkeypatch.setattr("scheduleset.api.scheduleset.pause_entries.MAX_PAUSE_ENTRY_BYTES", 1)
    await operator.apply_and_reconcile(build_entry(), build_entry("other_one"))
    await create_pause_and_reconcile(operator, by="bob")
    assert operator.body["status"]["omittedPauses"] == 1
    backup = operator.cluster.create_backup()
    await end_pause_and_reconcile(operator)
    await create_pause_and_reconcile(operator, "later", aliases=["nightly"], by="ann")
    await operator.controller.restore_backup(backup)
    await operator.reconcile()
    await end_pause_and_reconcile(operator)
    assert organization.get_enabled_aliases() == {"other_one"}


@pytest.mark.parametrize("rule", [{"requireOwner": True}, {"allowedBlobs": ["another-org/*"]}], ids=str)
async def test_policy_violation_does_not_block_retirement(operator, organization, rule):
    await operator.apply_and_reconcile(build_entry(), build_entry("removed"), removalPolicy="Disable")
    set_policy(operator, **rule)
    status = await operator.apply_and_reconcile(build_entry(), removalPolicy="Disable")
    assert (status.stalled_reason, organization.get_enabled_aliases()) == ("PolicyViolation", {"nightly"})


async def test_policy_violation_retires_nothing_while_new_entry_is_blocked(operator, organization):
    await operator.apply_and_reconcile(build_entry(), removalPolicy="Disable")
    set_policy(operator, requireOwner=True)
    await operator.apply_and_reconcile(build_entry("another", **ALTERNATE_TIMING), removalPolicy="Disable")
    assert organization.get_enabled_aliases() == {"nightly"}


async def test_policy_violation_blocks_entry_declared_again_after_its_pause(operator, organization):
    await operator.apply_and_reconcile(build_entry())
    await create_pause_and_reconcile(operator)
    await operator.apply_and_reconcile()
    await end_pause_and_reconcile(operator)
    set_policy(operator, requireOwner=True)
    await operator.apply_and_reconcile(build_entry())
    assert organization.get_enabled_aliases() == set()
    await operator.apply_and_reconcile(build_entry(owner="billing"))
    assert organization.get_enabled_aliases() == {"nightly"}


async def test_policy_violation_blocks_entry_enabled_under_pause(operator, organization):
    await operator.apply_and_reconcile(build_entry(enabled=False))
    set_policy(operator, requireOwner=True)
    await create_pause_and_reconcile(operator)
    await operator.apply_and_reconcile(build_entry())
    await end_pause_and_reconcile(operator)
    assert organization.get_enabled_aliases() == set()


@pytest.mark.parametrize("removal_policy", ["Keep", "Disable"])
@pytest.mark.parametrize("successor_state", ["enabled", "disabled", "paused"])
async def test_pause_ends_for_job_whose_rename_is_blocked(operator, organization, successor_state, removal_policy):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    await create_pause_and_reconcile(operator)
    set_policy(operator, requireOwner=True)
    entry = build_job_entry("new_name", replaces="old_name", enabled=successor_state != "disabled")
    await operator.apply_and_reconcile(entry, removalPolicy=removal_policy)
    if successor_state == "paused":
        await create_pause_and_reconcile(operator, "later", aliases=["new_name"])
    await end_pause_and_reconcile(operator)
    is_enabled = successor_state == "enabled"
    assert organization.get_enabled_aliases() == ({"old_name"} if is_enabled else set())
    await operator.apply_and_reconcile(entry | {"owner": "billing"}, removalPolicy=removal_policy)
    assert organization.get_enabled_aliases() == ({"new_name"} if is_enabled else set())


async def test_policy_violation_that_ends_between_old_and_new_time_defers_retime(operator, organization, clock):
    await operator.apply_and_reconcile(build_daily_entry(9))
    set_policy(operator, requireOwner=True)
    await operator.apply_and_reconcile(build_daily_entry(12))
    await clock("1 10:00")
    set_policy(operator, minInterval="5m")
    assert (await operator.reconcile()).drift == {("Deferred", "nightly")}
    await clock("1 23:00")
    assert len(organization.list_executions()) == 1
