"""Stops survive a restore from a backup, because the record in BlobHub outranks status."""

from copy import deepcopy

import pytest

from scheduleset.controller.lease_gaps import GAP_END_ANNOTATION, compute_last_gap_end
from support.clock import DAILY_TIMING, FakeClock, parse_test_time
from support.operator_fixture import SET_PLURAL
from support.planner_inputs import ALTERNATE_TIMING, build_job_entry
from support.sandbox import build_entry


def get_descriptions(organization):
    return {alias: record.get("description", "") for alias, record in organization.get_records_by_alias().items()}


@pytest.mark.parametrize("remote_disable", ["Hold", "Revert"])
async def test_restore_to_earlier_pause_keeps_later_pause_and_hold(operator, organization, remote_disable):
    clock = FakeClock(operator)
    entries = [build_entry(alias) for alias in ("later_paused", "later_held", "untouched")]
    await operator.apply_and_reconcile(*entries, remoteDisable=remote_disable)
    operator.create_pause("short", until="2098-03-01T08:10:00Z")
    await operator.reconcile()
    backup = operator.cluster.create_backup()
    await clock("1 09:00")
    operator.create_pause(aliases=["later_paused"], by="ann", reason="ledger is down")
    await operator.reconcile()
    organization.edit_schedule("later_held", enabled=False)

    await operator.controller.restore_backup(backup)
    await operator.reconcile()
    status = await operator.reconcile()
    is_held = remote_disable == "Hold"
    assert organization.get_enabled_aliases() == ({"untouched"} if is_held else {"untouched", "later_held"})
    assert status.drift == ({("Held", "later_held")} if is_held else set())
    assert get_descriptions(organization)["later_paused"] == "[paused by ann: ledger is down]"

    (adopted_name,) = operator.controller.pauses.keys() - {"short"}
    operator.controller.end_pause(adopted_name)
    await operator.reconcile()
    assert "later_paused" in organization.get_enabled_aliases()


async def test_restored_pause_does_not_end_note_that_another_alias_had(operator, organization):
    await operator.apply_and_reconcile(build_entry(), build_entry("other_one"))
    operator.create_pause("first", aliases=["nightly"], by="bob")
    operator.create_pause("second", aliases=["other_one"], by="ann")
    await operator.reconcile()
    backup = operator.cluster.create_backup()
    operator.controller.end_pause("first")
    operator.create_pause("third", aliases=["nightly"], by="ann")
    await operator.reconcile()

    await operator.controller.restore_backup(backup)
    operator.controller.end_pause("first")
    await operator.reconcile()
    assert organization.get_enabled_aliases() == set()


@pytest.mark.parametrize("state_in_backup", ["held", "disabled in the spec"])
async def test_restore_keeps_later_pause_of_schedule_that_was_disabled(operator, organization, state_in_backup):
    await operator.apply_and_reconcile(build_entry(enabled=state_in_backup == "held"))
    organization.edit_schedule("nightly", enabled=False)
    await operator.reconcile()
    backup = operator.cluster.create_backup()
    await operator.apply_and_reconcile(build_entry(), remoteDisable="Revert")
    operator.create_pause(reason="ledger is down")
    await operator.reconcile()

    await operator.controller.restore_backup(backup)
    for _ in range(3):
        await operator.apply_and_reconcile(build_entry(), remoteDisable="Revert")
        await operator.controller.reconcile_pauses()
    assert (organization.get_enabled_aliases(), get_descriptions(organization)) == (
        set(),
        {"nightly": "[paused: ledger is down]"},
    )


async def test_restore_to_before_rename_keeps_hold_when_old_schedule_was_pruned(operator, organization):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    backup = operator.cluster.create_backup()
    await operator.apply_and_reconcile(build_job_entry("new_name", replaces="old_name"))
    organization.delete_schedule("old_name")
    organization.edit_schedule("new_name", enabled=False)

    await operator.controller.restore_backup(backup)
    status = await operator.reconcile()
    assert (organization.get_enabled_aliases(), ("Held", "old_name") in status.drift) == (set(), True)


async def test_restore_to_before_swap_keeps_paused_job_disabled(operator, organization):
    await operator.apply_and_reconcile(
        build_job_entry("first_name"), build_job_entry("second_name", **ALTERNATE_TIMING)
    )
    backup = operator.cluster.create_backup()
    await operator.apply_and_reconcile(
        build_job_entry("first_name", **ALTERNATE_TIMING), build_job_entry("second_name")
    )
    operator.create_pause(aliases=["first_name"])
    await operator.reconcile()

    await operator.controller.restore_backup(backup)
    for _ in range(3):
        await operator.reconcile()
        enabled_crons = {record["cron_expression"] for record in organization.list_records() if record["enabled"]}
        assert ALTERNATE_TIMING["cron_expression"] not in enabled_crons


@pytest.mark.parametrize("first_reason", [None, "deploy"])
async def test_adopted_pause_outlives_pause_with_longer_reason(operator, organization, first_reason):
    await operator.apply_and_reconcile(build_entry())
    operator.create_pause(by="ann", **({"reason": first_reason} if first_reason else {}))
    await operator.reconcile()
    await operator.controller.rebuild_cluster()
    await operator.reconcile()
    operator.create_pause("second", by="ann", reason="deploy of the ledger")
    await operator.reconcile()
    await operator.controller.reconcile_pauses()
    operator.controller.end_pause("second")
    await operator.reconcile()
    assert organization.get_enabled_aliases() == set()


async def test_adopted_pause_applies_when_its_schedule_is_recreated(operator, organization):
    await operator.apply_and_reconcile(build_entry(), build_entry("other_one"))
    operator.create_pause(aliases=["nightly"])
    await operator.reconcile()
    await operator.controller.rebuild_cluster()
    await operator.reconcile()
    await operator.reconcile()
    organization.delete_schedule("nightly")
    await operator.reconcile()
    assert (organization.get_enabled_aliases(), get_descriptions(organization)["nightly"]) == (
        {"other_one"},
        "[paused]",
    )


async def test_paused_schedule_is_held_when_its_note_is_removed(operator, organization):
    await operator.apply_and_reconcile(build_entry())
    operator.create_pause()
    await operator.reconcile()
    organization.edit_schedule("nightly", description="")
    operator.controller.end_pause("incident")
    assert ((await operator.reconcile()).drift, organization.get_enabled_aliases()) == ({("Held", "nightly")}, set())


@pytest.mark.parametrize("suffix", ["[paused] [paused by ann: why]", "[paused][paused]  [paused: x] "])
async def test_description_that_ends_in_several_notes_is_in_sync(operator, organization, suffix):
    assert (await operator.apply_and_reconcile(build_entry(description=f"Invoices {suffix}"))).is_in_sync
    organization.edit_schedule("nightly", description=f"Invoices {suffix}")
    assert ((await operator.reconcile()).is_in_sync, get_descriptions(organization)) == (True, {"nightly": "Invoices"})
    await operator.assert_steady_state()


@pytest.mark.parametrize("is_spec_reapplied_first", [False, True])
@pytest.mark.parametrize("is_held_later", [False, True])
async def test_restore_keeps_later_hold_of_disabled_entry_that_never_fired(
    operator, organization, is_held_later, is_spec_reapplied_first
):
    await operator.apply_and_reconcile(build_entry(enabled=False))
    backup = operator.cluster.create_backup()
    if is_held_later:
        await operator.apply_and_reconcile(build_entry(description="later"))
        organization.edit_schedule("nightly", enabled=False)

    await operator.controller.restore_backup(backup)
    if not is_spec_reapplied_first:
        await operator.reconcile()
    status = await operator.apply_and_reconcile(build_entry(description="later"))
    expected = ({("Held", "nightly")}, set()) if is_held_later else (set(), {"nightly"})
    assert (status.drift, organization.get_enabled_aliases()) == expected


@pytest.mark.parametrize("restore_kind", ["etcd", "etcd and a second leader", "status in place"])
@pytest.mark.parametrize("is_retired", [False, True])
async def test_restore_keeps_later_hold_without_updated_at(operator, organization, sandbox, is_retired, restore_kind):
    sandbox.quirks.schedule_times = False
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry(), removalPolicy="Disable")
    await operator.apply_and_reconcile(*([] if is_retired else [build_entry(enabled=False)]), removalPolicy="Disable")
    backup, backup_status = operator.cluster.create_backup(), deepcopy(operator.body["status"])
    clock.set_time("1 08:01")
    await operator.apply_and_reconcile(build_entry())
    organization.edit_schedule("nightly", enabled=False)

    if restore_kind == "status in place":
        operator.body["status"] = backup_status
        operator.cluster.publish_update(SET_PLURAL, operator.body)
    else:
        await operator.controller.restore_backup(backup)
    if restore_kind == "etcd and a second leader":
        await operator.restart_operator()
    status = await operator.apply_and_reconcile(build_entry())
    assert (status.drift, organization.get_enabled_aliases()) == ({("Held", "nightly")}, set())


@pytest.mark.parametrize("is_retired", [False, True])
async def test_possible_hold_is_reported_only_once_spec_enables_entry(operator, sandbox, is_retired):
    sandbox.quirks.schedule_times = False
    await operator.apply_and_reconcile(build_entry(), removalPolicy="Disable")
    entries = [] if is_retired else [build_entry(enabled=False)]
    expected_drift = (await operator.apply_and_reconcile(*entries, removalPolicy="Disable")).drift
    await operator.controller.restore_backup(operator.cluster.create_backup())
    status = await operator.reconcile()
    assert (status.drift, status.is_ready) == (expected_drift, True)


@pytest.mark.parametrize("has_earlier_gap", [False, True])
async def test_failover_without_updated_at_holds_nothing(operator, organization, sandbox, has_earlier_gap):
    sandbox.quirks.schedule_times = False
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry())
    if has_earlier_gap:
        await operator.controller.restore_backup(operator.cluster.create_backup())
    await operator.apply_and_reconcile(build_entry(enabled=False))
    await clock.advance_with_operator_stopped("1 08:01")
    assert (await operator.apply_and_reconcile(build_entry())).is_in_sync
    assert organization.get_enabled_aliases() == {"nightly"}


@pytest.mark.parametrize(
    ("renew_time", "annotation", "expected_time"),
    [
        ("2098-03-01T07:58:01.000000Z", None, None),
        ("2098-03-01T07:58:01.000000Z", "2098-03-01T06:00:00Z", "1 06:00"),
        ("2098-03-01T07:58:01.000000Z", "not a time", None),
        ("2098-03-01T07:57:59.000000Z", "2098-03-01T06:00:00Z", "1 08:00"),
        (None, None, "1 08:00"),
    ],
)
def test_lease_gap_ends_at_first_renewal_after_two_minutes(renew_time, annotation, expected_time):
    metadata = {"annotations": {GAP_END_ANNOTATION: annotation}} if annotation else {}
    lease = {"metadata": metadata, "spec": {"renewTime": renew_time}} if renew_time else None
    assert compute_last_gap_end(lease, parse_test_time("1 08:00")) == (expected_time and parse_test_time(expected_time))


@pytest.mark.parametrize("editor", ["person", "operator", "operator before a crash"])
async def test_edit_of_disabled_entry_is_no_hold(operator, organization, editor):
    await operator.apply_and_reconcile(build_entry(enabled=False))
    if editor == "person":
        organization.edit_schedule("nightly", enabled=False)
        await operator.reconcile()
    else:
        if editor == "operator before a crash":
            write_count = len(organization.list_writes())
            operator.cluster.get_injected_status = lambda *_: 403 if organization.list_writes()[write_count:] else None
        await operator.apply_and_reconcile(build_entry(enabled=False, description="edited"))
        assert get_descriptions(organization) == {"nightly": "edited"}
    await operator.controller.kill_process()
    operator.cluster.get_injected_status = lambda *_: None
    await operator.restart_operator()
    assert (await operator.apply_and_reconcile(build_entry())).is_in_sync
    assert organization.get_enabled_aliases() == {"nightly"}


@pytest.mark.parametrize(("has_timestamps", "expected_aliases"), [(True, {"nightly"}), (False, set())])
async def test_status_restored_into_new_object_enables_only_schedule_known_to_be_unchanged(
    operator, organization, sandbox, has_timestamps, expected_aliases
):
    sandbox.quirks.schedule_times = has_timestamps
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry(enabled=False))
    await operator.controller.kill_process()
    clock.set_time("1 08:05")
    operator.body["metadata"]["creationTimestamp"] = "2098-03-01T08:05:00Z"
    await operator.restart_operator()
    await operator.apply_and_reconcile(build_entry())
    assert organization.get_enabled_aliases() == expected_aliases


async def test_restore_to_before_rename_keeps_successor_running_during_deferred_retime(operator, organization):
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_job_entry("old_name", **DAILY_TIMING))
    backup = operator.cluster.create_backup()
    await clock("1 09:30")
    renamed_entry = build_job_entry("new_name", replaces="old_name", cron_expression="0 19 * * ? *")
    await operator.apply_and_reconcile(renamed_entry)

    await operator.controller.restore_backup(backup)
    status = await operator.apply_and_reconcile(renamed_entry)
    assert (organization.get_enabled_aliases(), ("Deferred", "new_name") in status.drift) == ({"new_name"}, True)


async def test_restore_does_not_hold_renamed_schedule_whose_pause_note_is_unchanged(operator, organization, sandbox):
    """Once its own pause is gone, the replaced schedule counts as disabled without a pause, but still has its note."""
    sandbox.quirks.schedule_times = False
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    operator.create_pause(aliases=["old_name"])
    await operator.reconcile()
    await operator.apply_and_reconcile(build_job_entry("new_name", replaces="old_name"))
    await operator.controller.rebuild_cluster()
    await operator.reconcile()
    await operator.reconcile()

    await operator.controller.restore_backup(operator.cluster.create_backup())
    await operator.reconcile()
    assert organization.get_enabled_aliases() == set()
    for name in operator.controller.pauses:
        operator.controller.end_pause(name)
    await operator.reconcile()
    assert organization.get_enabled_aliases() == {"new_name"}


async def test_restore_keeps_later_hold_of_disabled_entry_that_had_pause_note(operator, organization, sandbox):
    sandbox.quirks.schedule_times = False
    await operator.apply_and_reconcile(build_entry())
    operator.create_pause()
    await operator.reconcile()
    await operator.apply_and_reconcile(build_entry(enabled=False))
    backup = operator.cluster.create_backup()
    operator.controller.end_pause("incident")
    await operator.apply_and_reconcile(build_entry())
    organization.edit_schedule("nightly", enabled=False)

    await operator.controller.restore_backup(backup)
    operator.controller.end_pause("incident")
    status = await operator.apply_and_reconcile(build_entry())
    assert (status.drift, organization.get_enabled_aliases()) == ({("Held", "nightly")}, set())


@pytest.mark.parametrize("was_held_before_move", [False, True])
async def test_restore_to_before_revision_move_keeps_later_pause(operator, organization, was_held_before_move):
    """The old revision keeps the note of the pause for the move, which the restored cluster does not know."""
    await operator.apply_and_reconcile(build_entry(), build_entry("running"))
    if was_held_before_move:
        organization.edit_schedule("nightly", enabled=False)
    backup = operator.cluster.create_backup()
    organization.advance_default_revision()
    operator.create_pause("move", reason="new revision")
    await operator.reconcile()
    operator.controller.end_pause("move")
    await operator.reconcile()
    organization.edit_schedule("nightly", enabled=True)
    await operator.reconcile()
    operator.create_pause(aliases=["nightly"], reason="ledger is down")
    await operator.reconcile()

    await operator.controller.restore_backup(backup)
    await operator.reconcile()
    await operator.reconcile()
    assert organization.get_enabled_aliases() == {"running"}
    for name in list(operator.controller.pauses):
        operator.controller.end_pause(name)
    await operator.reconcile()
    assert ("nightly" in organization.get_enabled_aliases()) is not was_held_before_move


@pytest.mark.parametrize("remote_disable", ["Hold", "Revert"])
async def test_unknown_note_in_previous_revision_becomes_pause(operator, organization, remote_disable):
    await operator.apply_and_reconcile(build_entry(), remoteDisable=remote_disable)
    backup = operator.cluster.create_backup()
    operator.create_pause(reason="ledger is down")
    await operator.reconcile()
    organization.advance_default_revision()

    await operator.controller.restore_backup(backup)
    for _ in range(3):
        await operator.reconcile()
        await operator.controller.reconcile_pauses()
    assert organization.get_enabled_aliases() == set()
    assert get_descriptions(organization) == {"nightly": "[paused: ledger is down]"}
    (adopted_name,) = operator.controller.pauses
    operator.controller.end_pause(adopted_name)
    await operator.reconcile()
    assert organization.get_enabled_aliases() == {"nightly"}
