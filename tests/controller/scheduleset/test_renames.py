"""Renames, moves and adoption: a job has one enabled schedule after every write, and keeps its holds and pauses."""

import asyncio
from datetime import datetime, timedelta

import pytest

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.controller.workqueue import WorkPriority
from scheduleset.service.diagnosis import SetDiagnosis
from scheduleset.service.forecast import build_forecast_items
from support.clock import DAILY_TIMING, FakeClock
from support.operator_fixture import OperatorFixture
from support.planner_inputs import ALTERNATE_TIMING, INPUT_ITEMS, build_job_entry
from support.sandbox import SandboxOrganization, build_entry
from support.write_invariants import assert_no_duplicate_jobs, check_after_writes, list_active_records


def get_workflow_alias(record):
    return record["invocation_target"]["workflow"]["definition"]


@pytest.mark.parametrize(
    "commits",
    [
        [build_job_entry("new_name", **ALTERNATE_TIMING)],
        [build_job_entry("new_name", INPUT_ITEMS[::-1])],
        [build_job_entry("new_name", INPUT_ITEMS[:1])],
        [build_job_entry("new_name"), build_job_entry("new_name", INPUT_ITEMS[:1], **ALTERNATE_TIMING)],
        [None, build_job_entry("new_name", **ALTERNATE_TIMING)],
        [build_job_entry("new_name", enabled=False), build_job_entry("new_name", INPUT_ITEMS[:1], **ALTERNATE_TIMING)],
    ],
)
async def test_rename_with_other_edits_is_blocked_until_replaces_is_set(operator, organization, commits):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    with assert_no_duplicate_jobs(organization, get_workflow_alias):
        for entry in commits:
            await operator.apply_and_reconcile(*filter(None, [entry]))
            await operator.restart_operator()
        status = await operator.reconcile()
        assert (
            status.stalled_reason,
            organization.get_enabled_aliases(),
            "`replaces: old_name`" in status.ready_message,
        ) == (
            "Duplicate",
            {"old_name"},
            True,
        )
        status = await operator.apply_and_reconcile(commits[-1] | {"replaces": "old_name"})
    assert (status.is_in_sync, status.drift, organization.get_enabled_aliases()) == (
        True,
        {("Replaced", "old_name")},
        {"new_name"},
    )
    assert not any("replaces" in request.arguments for request in organization.list_writes())
    await operator.assert_steady_state()
    organization.delete_schedule("old_name")
    assert (await operator.reconcile()).is_in_sync


async def test_similar_schedules_keep_their_holds_when_renamed_together(operator, organization):
    await operator.apply_and_reconcile(
        build_job_entry("old_one"),
        build_job_entry("old_two", **ALTERNATE_TIMING),
        build_job_entry("old_three", cron_expression="0 6 3 3 ? *"),
    )
    organization.edit_schedule("old_three", enabled=False)
    with assert_no_duplicate_jobs(organization):
        status = await operator.apply_and_reconcile(
            build_job_entry("new_one", replaces="old_one"),
            build_job_entry("new_two", replaces="old_two", **ALTERNATE_TIMING),
            build_job_entry("new_three", cron_expression="0 6 3 3 ? *"),
        )
    assert (status.is_ready, organization.get_enabled_aliases()) == (True, {"new_one", "new_two"})


async def test_acknowledged_orphan_does_not_block_similar_entry(operator, organization):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    assert (
        "acknowledgedOrphans"
        in (await operator.apply_and_reconcile(build_job_entry("new_name", **ALTERNATE_TIMING))).ready_message
    )
    assert (
        await operator.apply_and_reconcile(
            build_job_entry("new_name", **ALTERNATE_TIMING), acknowledgedOrphans=["old_name"]
        )
    ).is_in_sync
    assert organization.get_enabled_aliases() == {"old_name", "new_name"}


@pytest.mark.parametrize("without_alias", [False, True])
async def test_similar_orphan_blocks_new_entry_when_never_declared(operator, organization, without_alias):
    orphan_entry = organization.build_long_entry("theirs", target={"input_data": INPUT_ITEMS})
    orphan = organization.seed_schedule(orphan_entry, without_alias=without_alias)
    orphan_name, entry = orphan.get("alias", orphan["id"]), build_job_entry("our_own", **ALTERNATE_TIMING)
    status = await operator.apply_and_reconcile(entry)
    assert (status.stalled_reason, organization.get_enabled_aliases()) == ("Duplicate", {orphan_name})
    assert f"add {orphan_name} to acknowledgedOrphans" in status.ready_message
    assert (await operator.apply_and_reconcile(entry, acknowledgedOrphans=[orphan_name])).is_in_sync


async def test_similar_orphan_does_not_block_running_entry_when_status_is_lost(operator, organization):
    await operator.apply_and_reconcile(build_entry())
    organization.seed_schedule(organization.build_long_entry("theirs"))
    operator.recreate_set()
    status = await operator.apply_and_reconcile(build_entry(description="edited"))
    assert (status.is_ready, organization.get_enabled_aliases()) == (True, {"nightly", "theirs"})


async def test_rename_with_timing_change_stays_blocked_when_set_is_recreated(operator, organization):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    await operator.apply_and_reconcile(build_job_entry("new_name", **ALTERNATE_TIMING))
    operator.recreate_set()
    status = await operator.reconcile()
    assert (status.stalled_reason, organization.get_enabled_aliases()) == ("Duplicate", {"old_name"})


async def test_identical_unnamed_schedules_are_both_adopted(operator, organization):
    organization.add_session()
    orphan_entry = organization.build_long_entry(target={"input_data": INPUT_ITEMS})
    entries = [
        build_job_entry(alias, replaces=organization.seed_schedule(orphan_entry, without_alias=True)["id"])
        for alias in ("first_copy", "second_copy")
    ]
    with check_after_writes(organization, lambda *_: len(list_active_records(organization)) > len(entries)):
        status = await operator.apply_and_reconcile(*entries)
    assert (status.is_in_sync, organization.get_enabled_aliases()) == (True, {"first_copy", "second_copy"})


@pytest.mark.parametrize("enabled", [True, False])
async def test_hold_is_inherited_from_disabled_unnamed_schedule_unless_entry_is_disabled(
    operator, organization, enabled
):
    old_id = organization.seed_schedule(organization.build_long_entry(enabled=False), without_alias=True)["id"]
    await operator.apply_and_reconcile(build_entry(replaces=old_id, enabled=enabled))
    await operator.apply_and_reconcile(build_entry(replaces=old_id))
    assert organization.get_enabled_aliases() == (set() if enabled else {"nightly"})


async def test_unnamed_schedules_are_adopted_in_one_commit(operator, organization):
    organization.add_session()
    schedule_ids = [
        organization.seed_schedule(organization.build_long_entry(f"job_{index:03}"), without_alias=True)["id"]
        for index in range(5)
    ]
    with assert_no_duplicate_jobs(organization):
        status = await operator.apply_and_reconcile(
            *(build_entry(f"job_{index:03}", replaces=schedule_id) for index, schedule_id in enumerate(schedule_ids))
        )
    assert (status.is_in_sync, status.drift, len(organization.get_enabled_aliases())) == (
        True,
        {("Replaced", schedule_id) for schedule_id in schedule_ids},
        5,
    )


@pytest.mark.parametrize("invalid_fields", [{"workflow": "missing"}, {"cron_expression": "0 9 31 2 *"}])
async def test_replaced_schedule_stays_enabled_when_successor_is_invalid(operator, organization, invalid_fields):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    await operator.apply_and_reconcile(build_job_entry("new_name", replaces="old_name", **invalid_fields))
    assert organization.get_enabled_aliases() == {"old_name"}


@pytest.mark.parametrize(
    ("cron", "apply_time", "disable_time", "enable_time"),
    [
        ("0 9 * * *", "08:59:50", "09:01:00", "09:01:00"),
        ("0 9 * * *", "09:00:30", "09:01:00", "09:01:00"),
        ("* * * * *", "09:00:10", "09:00:40", "09:01:00"),
    ],
)
async def test_cutover_avoids_fire_window(operator, organization, sandbox, cron, apply_time, disable_time, enable_time):
    def parse_time_of_day(time):
        return datetime.fromisoformat(f"2098-03-01T{time}Z")

    sandbox.advance_clock_to(parse_time_of_day("08:30:00"))
    await operator.apply_and_reconcile(build_job_entry("old_name", cron_expression=cron))
    sandbox.advance_clock_to(parse_time_of_day(apply_time))
    status = await operator.apply_and_reconcile(build_job_entry("new_name", cron_expression=cron, replaces="old_name"))
    assert (status.reconciling_reason, organization.get_enabled_aliases()) == ("Progressing", {"old_name"})
    sandbox.advance_clock_to(parse_time_of_day(disable_time) + timedelta(seconds=1))
    await operator.reconcile()
    assert organization.get_enabled_aliases() == ({"new_name"} if enable_time == disable_time else set())
    await operator.restart_operator()
    sandbox.advance_clock_to(parse_time_of_day(enable_time) + timedelta(seconds=2))
    assert ((await operator.reconcile()).is_in_sync, organization.get_enabled_aliases()) == (True, {"new_name"})


@pytest.mark.parametrize("aliases", [[], ["old_name"], ["new_name"]])
async def test_pause_during_rename_takes_effect_after_replacement(operator, organization, aliases):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    await operator.apply_and_reconcile(build_job_entry("new_name", **ALTERNATE_TIMING))
    operator.create_pause(aliases=aliases)
    await operator.apply_pauses()
    reason = (await operator.controller.get_pause_status("incident"))[2]
    if aliases == ["new_name"]:
        assert reason == "NotInEffect"
        assert "old_name is still firing" in operator.controller.pauses["incident"]["status"]["notInEffect"][0]["cause"]
    else:
        assert (reason, organization.get_enabled_aliases()) == ("InEffect", set())
    await operator.apply_and_reconcile(build_job_entry("new_name", replaces="old_name", **ALTERNATE_TIMING))
    assert (organization.get_enabled_aliases(), (await operator.controller.get_pause_status("incident"))[2]) == (
        set(),
        "InEffect",
    )


async def test_manual_rollback_of_rename_is_not_reverted(operator, organization):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    await operator.apply_and_reconcile(build_job_entry("new_name", replaces="old_name"))
    organization.edit_schedule("new_name", enabled=False)
    organization.edit_schedule("old_name", enabled=True)
    await operator.reconcile()
    assert organization.get_enabled_aliases() == {"old_name"}


@pytest.mark.parametrize("destination_first", [True, False])
async def test_move_between_sets_has_no_duplicate_in_either_order(operator, other_set, organization, destination_first):
    await operator.apply_and_reconcile(build_job_entry("nightly"))
    with assert_no_duplicate_jobs(organization):
        if destination_first:
            status = await other_set.apply_and_reconcile(
                build_job_entry("moved_here", INPUT_ITEMS[::-1], target={"blob": organization.workflow_blob.id})
            )
            assert (status.stalled_reason, "test/set" in status.ready_message, "nightly" in status.ready_message) == (
                "Duplicate",
                True,
                False,
            )
        await operator.apply_and_reconcile(build_job_entry("nightly", enabled=False))
        assert (await other_set.apply_and_reconcile(build_job_entry("moved_here"))).is_in_sync
    assert (operator.get_enabled_aliases(), other_set.get_enabled_aliases()) == (set(), {"moved_here"})


async def test_enabled_orphan_blocks_same_job_in_other_set(operator, other_set):
    await operator.apply_and_reconcile(build_job_entry("nightly"))
    await operator.apply_and_reconcile()
    assert (
        (await other_set.apply_and_reconcile(build_job_entry("nightly"))).stalled_reason,
        other_set.get_enabled_aliases(),
    ) == ("Duplicate", set())


async def test_concurrent_sets_enable_shared_job_once(operator, other_set, organization):
    with assert_no_duplicate_jobs(organization):
        for schedule_set in (operator, other_set):
            schedule_set.apply_spec(build_job_entry("nightly"))
        for _ in range(2):
            statuses = await asyncio.gather(operator.reconcile(), other_set.reconcile())
    assert (sorted(str(status.stalled_reason) for status in statuses), len(list_active_records(organization))) == (
        ["Duplicate", "None"],
        1,
    )


@pytest.mark.parametrize(
    ("restart_method", "expected_listing_count"), [("restart_operator", 0), ("rebuild_cluster", 1)]
)
async def test_new_leader_does_not_enable_job_before_reconciling_conflicting_set(
    operator, other_set, organization, restart_method, expected_listing_count
):
    await operator.apply_and_reconcile(build_job_entry("nightly"))
    await other_set.apply_and_reconcile(build_job_entry("nightly", target={"blob": organization.workflow_blob.id}))
    await getattr(operator.controller, restart_method)()
    request_count = len(organization.list_requests())
    assert ((await other_set.reconcile()).is_ready, other_set.get_enabled_aliases()) == (False, set())
    assert expected_listing_count == sum(
        organization.scheduler_blob.default_revision.id in request.path
        for request in organization.list_requests()[request_count:]
    )
    assert ((await operator.reconcile()).is_in_sync, (await other_set.reconcile()).stalled_reason) == (
        True,
        "Duplicate",
    )


@pytest.mark.parametrize("invalid_alias", ["second_job", "third_job"])
async def test_paused_copy_does_not_resume_while_blocked_edit_takes_job_from_other_alias(operator, invalid_alias):
    first_entry = build_job_entry("first_job")
    await operator.apply_and_reconcile(first_entry, build_job_entry("second_job"))
    operator.create_pause(aliases=["first_job"])
    await operator.reconcile()
    entries = {"second_job": build_job_entry("second_job", [2])}
    entries[invalid_alias] = build_job_entry(invalid_alias, [3], timezone="Mars/Base")
    await operator.apply_and_reconcile(first_entry, *entries.values())
    operator.controller.end_pause("incident")
    await operator.reconcile()
    assert operator.get_enabled_aliases() == {"second_job"}


async def test_unreadable_set_does_not_block_similar_job_in_other_organization(operator, sandbox):
    unreadable_set = OperatorFixture(
        SandboxOrganization(sandbox), controller=operator.controller, name="broken", namespace="elsewhere"
    )
    unreadable_set.organization.inject_fault("500")
    await unreadable_set.apply_and_reconcile(build_job_entry("nightly"))
    assert (await operator.apply_and_reconcile(build_job_entry("nightly"))).is_in_sync


async def test_existing_duplicate_across_sets_is_reported_and_stays_enabled(operator, other_set, organization):
    await other_set.apply_and_reconcile(build_job_entry("nightly"))
    organization.seed_schedule(organization.build_long_entry(target={"input_data": INPUT_ITEMS}))
    write_count = len(organization.list_writes())
    statuses = await operator.apply_and_reconcile(build_job_entry("nightly")), await other_set.reconcile()
    assert ([status.stalled_reason for status in statuses], organization.list_writes()[write_count:]) == (
        ["Duplicate"] * 2,
        [],
    )


async def test_observe_mode_set_claims_no_jobs(operator, other_set):
    await operator.apply_and_reconcile(build_job_entry("nightly"), mode="Observe")
    assert (await other_set.apply_and_reconcile(build_job_entry("nightly"))).is_in_sync


async def test_same_job_is_allowed_within_one_set(operator, organization):
    status = await operator.apply_and_reconcile(build_job_entry("first_name"), build_job_entry("second_name"))
    assert (status.is_in_sync, status.problems, len(organization.get_enabled_aliases())) == (
        True,
        {("SameJob", "second_name")},
        2,
    )


@pytest.mark.parametrize("is_hold_observed", [True, False])
@pytest.mark.parametrize("fields", [{}, {"replaces": "old_name"}, ALTERNATE_TIMING])
async def test_hold_is_inherited_through_rename(operator, organization, is_hold_observed, fields):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    organization.edit_schedule("old_name", enabled=False)
    if is_hold_observed:
        await operator.reconcile()
    assert (
        ("Held", "new_name") in (await operator.apply_and_reconcile(build_job_entry("new_name", **fields))).drift,
        organization.get_enabled_aliases(),
    ) == (True, set())
    organization.edit_schedule("new_name", enabled=True)
    await operator.reconcile()
    operator.create_pause()
    await operator.reconcile()
    operator.controller.end_pause("incident")
    await operator.reconcile()
    assert organization.get_enabled_aliases() == {"new_name"}


@pytest.mark.parametrize("suspension", ["held", "paused"])
async def test_suspension_is_inherited_through_alias_swap(operator, organization, suspension):
    await operator.apply_and_reconcile(
        build_job_entry("first_name"), build_job_entry("second_name", [], workflow="close_books")
    )
    organization.edit_schedule("first_name", enabled=False) if suspension == "held" else operator.create_pause(
        aliases=["first_name"]
    )
    await operator.reconcile()
    with assert_no_duplicate_jobs(organization):
        await operator.apply_and_reconcile(
            build_job_entry("second_name"), build_job_entry("first_name", [], workflow="close_books")
        )
    # A pause also applies to the alias that it names, so it disables both schedules.
    assert [get_workflow_alias(record) for record in list_active_records(organization)] == ["close_books"] * (
        suspension == "held"
    )
    await operator.assert_steady_state()


@pytest.mark.parametrize("rejected_write_index", [0, 1, 2])
@pytest.mark.parametrize("held_indexes", [(0, 1), (0, 2), (0, 1, 2)])
async def test_holds_are_inherited_through_rotation_of_three_aliases(
    operator, organization, held_indexes, rejected_write_index
):
    def build_rotated_entries(shift):
        return [
            build_job_entry(f"alias_{index}", [(index + shift) % 3], cron_expression=f"0 {(index + shift) % 3} 1 7 ? *")
            for index in range(3)
        ]

    await operator.apply_and_reconcile(*build_rotated_entries(0))
    for index in held_indexes:
        organization.edit_schedule(f"alias_{index}", enabled=False)
    organization.inject_fault("refuse", command="update_schedule", skip=rejected_write_index, times=1)
    await operator.apply_and_reconcile(*build_rotated_entries(1))
    assert (await operator.reconcile()).is_ready
    assert {record["invocation_target"]["input_data"][0] for record in list_active_records(organization)}.isdisjoint(
        held_indexes
    )


@pytest.mark.parametrize("suspension", ["held", "paused"])
async def test_suspension_is_inherited_across_sets(operator, other_set, organization, suspension):
    await operator.apply_and_reconcile(build_job_entry("nightly"))
    organization.edit_schedule("nightly", enabled=False) if suspension == "held" else operator.create_pause()
    await operator.apply_and_reconcile(build_job_entry("nightly", enabled=False))
    await operator.restart_operator()
    status = await other_set.apply_and_reconcile(build_job_entry("nightly"))
    assert (list_active_records(organization), status.drift) == (
        [],
        {("Held" if suspension == "held" else "Duplicate", "nightly")},
    )
    if suspension == "paused":
        operator.controller.end_pause("incident")
        await operator.reconcile()
        assert (await other_set.reconcile()).is_in_sync


@pytest.mark.parametrize(
    "entries",
    [
        [build_job_entry("old_name", enabled=False), build_job_entry("new_name")],
        [build_job_entry("new_name", replaces="old_name")],
    ],
)
async def test_alias_pause_is_inherited_by_successor(operator, organization, entries):
    await operator.apply_and_reconcile(build_job_entry("old_name"))
    operator.create_pause(aliases=["old_name"], reason="why")
    await operator.reconcile()
    await operator.apply_and_reconcile(*entries)
    organization.delete_schedule("old_name")
    await operator.apply_and_reconcile(build_job_entry("new_name"))
    assert (organization.get_enabled_aliases(), organization.get_records_by_alias()["new_name"]["description"]) == (
        set(),
        "[paused: why]",
    )
    assert (await operator.controller.get_pause_status("incident"))[1] == "True"
    operator.controller.end_pause("incident")
    await operator.reconcile()
    assert organization.get_enabled_aliases() == {"new_name"}


async def test_unobserved_manual_disable_is_held_after_default_revision_changes(operator, organization):
    await operator.apply_and_reconcile(build_entry())
    organization.edit_schedule("nightly", enabled=False)
    organization.advance_default_revision()
    assert ((await operator.reconcile()).drift, organization.get_enabled_aliases()) == ({("Held", "nightly")}, set())


@pytest.mark.parametrize("is_paused_after_rebuild", [False, True])
async def test_hold_persists_across_cluster_rebuild_and_rename_with_equivalent_target(
    operator, organization, is_paused_after_rebuild
):
    await operator.apply_and_reconcile(build_entry())
    organization.edit_schedule("nightly", enabled=False)
    await operator.controller.kill_process()
    operator.apply_spec(
        build_entry("renamed", target=build_entry()["target"] | {"blob": organization.workflow_blob.id})
    )
    await operator.controller.rebuild_cluster()
    if is_paused_after_rebuild:
        operator.create_pause()
        await operator.reconcile()
        operator.controller.end_pause("incident")
    assert (("Held", "renamed") in (await operator.reconcile()).drift, organization.get_enabled_aliases()) == (
        True,
        set(),
    )


async def test_agenda_omits_disabled_duplicate_when_pause_is_planned(operator, organization, sandbox):
    await operator.apply_and_reconcile(build_entry(enabled=False))
    await operator.create_sibling_set("other").apply_and_reconcile(build_entry())
    await operator.apply_and_reconcile(build_entry())
    planned_pause = SchedulePause.from_object(operator.create_pause(**{"from": "2098-03-08T00:00:00Z"}))
    assert (await operator.reconcile()).drift == {("Duplicate", "nightly")}
    assert build_forecast_items(ScheduleSet.from_object(operator.body), planned_pause.pauses) == []


async def test_similar_orphan_blocks_entry_when_its_job_is_redeclared_for_later_dates(operator):
    FakeClock(operator)
    target = build_entry("old_name")["target"]
    await operator.apply_and_reconcile(build_entry("old_name", **DAILY_TIMING, end_date="2098-06-30T00:00:00Z"))
    later_entry = build_entry("from_july", target=target, **DAILY_TIMING, start_date="2098-07-01T00:00:00Z")
    await operator.apply_and_reconcile(
        build_entry("new_name", target=target, cron_expression="5 9 * * ? *"), later_entry
    )
    assert operator.get_enabled_aliases() == {"old_name", "from_july"}


async def test_deferred_cutover_is_requeued_with_edit_priority(operator):
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry("old_name", target=build_entry()["target"], **DAILY_TIMING))
    clock.set_time("1 08:59:50")
    operator.apply_spec(build_entry(**DAILY_TIMING, replaces="old_name"))
    requeue = await operator.controller.set_controller.process_work_item(operator.cached_set, WorkPriority.EDIT)
    assert (requeue.priority, operator.get_enabled_aliases()) == (WorkPriority.EDIT, {"old_name"})


async def test_hold_is_not_released_by_duplicate_in_other_set(operator, organization):
    sibling_set = operator.create_sibling_set("other")
    await operator.apply_and_reconcile(build_entry())
    await sibling_set.apply_and_reconcile(build_entry(enabled=False))
    sibling_set.edit_schedule("nightly", enabled=True)
    await sibling_set.apply_and_reconcile(build_entry())
    operator.edit_schedule("nightly", enabled=False)
    await operator.reconcile()
    await operator.apply_and_reconcile(build_entry(enabled=False))
    assert sibling_set.get_enabled_aliases() == {"nightly"}
    await sibling_set.apply_and_reconcile(build_entry(enabled=False))
    assert ((await operator.apply_and_reconcile(build_entry())).drift, operator.get_enabled_aliases()) == (
        {("Held", "nightly")},
        set(),
    )


async def test_diagnosis_does_not_suggest_enabling_entry_whose_job_moved(operator, sandbox):
    await operator.apply_and_reconcile(build_entry(enabled=False))
    await operator.create_sibling_set("other").apply_and_reconcile(build_entry())
    await operator.reconcile()
    (diagnostic,) = (
        SetDiagnosis.from_status(ScheduleSet.from_object(operator.body), (), None, sandbox.get_current_time())
        .diagnose_schedule("nightly")
        .diagnostics
    )
    assert "another schedule now runs the job" in diagnostic.message


async def test_edit_of_duplicate_enqueues_conflicting_set(operator):
    sibling_set, queue = operator.create_sibling_set("other"), operator.controller.set_controller.queue
    await sibling_set.apply_and_reconcile(build_entry())
    await operator.apply_and_reconcile(build_entry())
    for reconcile, expected_enqueue_count in (
        (operator.reconcile, 0),
        (lambda: operator.apply_and_reconcile(build_entry(description="edited")), 1),
    ):
        queue.remove(sibling_set.cached_set)
        queue_length = len(queue)
        await reconcile()
        assert len(queue) - queue_length == expected_enqueue_count


@pytest.mark.parametrize("new_hour", [9, 10])
async def test_rename_of_running_job_neither_inherits_nor_ends_hold_of_similar_orphan(operator, organization, new_hour):
    def build_daily_entry(alias, hour, **fields):
        return build_entry(alias, cron_expression=f"0 {hour} 1 7 ? *", target={"input_data": ["same"]}, **fields)

    running_entry, held_entry = build_daily_entry("morning", 9), build_daily_entry("evening", 21)
    await operator.apply_and_reconcile(running_entry, held_entry)
    organization.edit_schedule("evening", enabled=False)
    await operator.reconcile()
    await operator.apply_and_reconcile(running_entry)

    renamed_entry = build_daily_entry("renamed", new_hour, replaces="morning")
    await operator.apply_and_reconcile(renamed_entry)
    assert organization.get_enabled_aliases() == {"renamed"}
    status = await operator.apply_and_reconcile(renamed_entry, held_entry)
    assert (organization.get_enabled_aliases(), ("Held", "evening") in status.drift) == ({"renamed"}, True)
