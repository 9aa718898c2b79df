"""What one tenant's sets and pauses can learn about another tenant's jobs, and do to them."""

import asyncio
from unittest.mock import Mock

import pytest

from scheduleset.controller.scheduleset import claim_verifier
from scheduleset.engine import sync
from scheduleset.engine.entry_planner import EntryPlanner
from support.operator_fixture import wait_until
from support.other_tenant import OtherTenantSet
from support.planner_inputs import INPUT_ITEMS, build_job_entry
from support.write_invariants import list_active_records


@pytest.fixture
def other_tenant(operator):
    return OtherTenantSet(operator.controller)


def build_guess_entry(organization, alias, items=INPUT_ITEMS):
    """Build an entry with the target that `build_job_entry` has in `organization`."""
    return build_job_entry(alias, items, target={"blob": organization.workflow_blob.qualified_name})


@pytest.mark.parametrize("job_state", ["live", "held", "paused", "unread"])
async def test_status_does_not_reveal_correct_guess_at_inaccessible_job(
    operator, other_tenant, organization, job_state
):
    await operator.apply_and_reconcile(build_job_entry("nightly", [{"alias": "pin", "value": 42}]))
    if job_state == "held":
        operator.edit_schedule("nightly", enabled=False)
    elif job_state == "paused":
        operator.create_pause(aliases=["nightly"])
        await operator.apply_and_reconcile(build_job_entry("nightly", [{"alias": "pin", "value": 42}], enabled=False))
    await operator.reconcile()
    if job_state == "unread":
        await operator.controller.rebuild_cluster()
    guesses = [
        build_guess_entry(organization, f"guess_{pin:02}", [{"alias": "pin", "value": pin}]) for pin in range(100)
    ]
    status = await other_tenant.apply_and_reconcile(*guesses)
    assert (status.stalled_reason, {kind for kind, _ in status.drift}) == ("TargetBlobNotAccessible", {"Missing"})
    assert "test/" not in repr(status)
    assert repr(status).count("guess_42") == repr(status).count("guess_43")


@pytest.mark.parametrize("is_reconciled", [False, True])
@pytest.mark.parametrize("fault", ["no Secret", "no access", "suspended", "stored schedule"])
async def test_set_that_cannot_resolve_target_does_not_block_job(
    operator, other_tenant, organization, fault, is_reconciled
):
    if fault == "no Secret":
        del operator.cluster.objects["secrets"][other_tenant.namespace, "blobhub"]
    elif fault == "stored schedule":
        long_entry = organization.build_long_entry(target={"input_data": INPUT_ITEMS})
        other_tenant.organization.seed_schedule(long_entry)
    other_tenant.apply_spec(build_guess_entry(organization, "nightly"), suspend=fault == "suspended")
    if is_reconciled:
        await other_tenant.reconcile()
    assert (await operator.apply_and_reconcile(build_job_entry("nightly"))).is_in_sync


async def test_set_whose_blob_hangs_does_not_block_job(operator, other_set, organization, monkeypatch):
    monkeypatch.setattr(claim_verifier, "LOOKUP_TIMEOUT_SECONDS", 0.05)
    hang = organization.inject_hang(other_set.scheduler_blob)
    other_set.apply_spec(build_job_entry("nightly"))
    assert (await operator.apply_and_reconcile(build_job_entry("nightly"))).is_in_sync
    hang.times = 0


async def test_hanging_set_delays_once_and_claims_its_job_after_recovery(
    operator, other_set, organization, monkeypatch
):
    monkeypatch.setattr(claim_verifier, "RETRY_DELAY_SECONDS", 0.01)
    set_controller, is_hanging, waiting_tasks = operator.controller.set_controller, True, []
    resolve_target = set_controller._claim_verifier._resolve_target

    async def time_out_while_hanging(*arguments):
        waiting_tasks.append(asyncio.current_task())
        if is_hanging:
            raise TimeoutError
        return await resolve_target(*arguments)

    monkeypatch.setattr(set_controller._claim_verifier, "_resolve_target", time_out_while_hanging)
    entries = [build_job_entry("nightly"), build_job_entry("second", [])]
    other_set.apply_spec(*entries)
    assert (await operator.apply_and_reconcile(entries[0])).is_in_sync
    assert (await operator.apply_and_reconcile(*entries)).is_in_sync
    await wait_until(lambda: len(waiting_tasks) > 2)
    assert len(set(waiting_tasks)) == 2, "expected one foreground task and one background task"
    is_hanging = False
    await wait_until(lambda: set_controller._job_registry.get_claims("elsewhere/other"))


async def test_target_of_unread_set_with_same_timing_and_input_is_not_queried(operator, other_tenant):
    other_tenant.apply_spec(build_job_entry("nightly", [], target={"blob": f"{other_tenant.organization.org}/billing"}))
    assert (await operator.apply_and_reconcile(build_job_entry("nightly", []))).is_in_sync
    commands = [request.command for request in other_tenant.organization.list_requests()]
    assert sorted(commands) == ["get_blob", "get_revision", "list_schedules", "list_schedules"]


async def test_unread_set_blocks_job_only_while_it_declares_it(operator, other_set):
    other_set.apply_spec(build_job_entry("nightly"), suspend=True)
    status = await operator.apply_and_reconcile(build_job_entry("nightly"))
    assert ("elsewhere/other" in status.ready_message, operator.get_enabled_aliases()) == (True, set())
    other_set.apply_spec(build_job_entry("nightly", []), suspend=True)
    assert (await operator.reconcile()).is_in_sync


@pytest.mark.parametrize("fault", ["403", "500"])
async def test_stored_claim_outlasts_failed_target_lookup(operator, other_set, organization, fault):
    await operator.apply_and_reconcile(build_job_entry("nightly"))
    await operator.restart_operator()
    lookup_fault = organization.inject_fault(fault, about=organization.workflow_blob.qualified_name)
    assert not (await operator.reconcile()).is_ready
    lookup_fault.times = 0
    assert (await other_set.apply_and_reconcile(build_job_entry("nightly"))).stalled_reason == "Duplicate"
    assert len(list_active_records(organization)) == 1


@pytest.mark.parametrize("is_blob_named_by_id", [False, True])
async def test_manually_created_job_is_duplicate_in_both_sets(operator, other_set, organization, is_blob_named_by_id):
    await other_set.apply_and_reconcile(build_job_entry("nightly"))
    await operator.apply_and_reconcile()
    blob_name = organization.workflow_blob.id if is_blob_named_by_id else "billing"
    target = {"blob": blob_name, "input_data": INPUT_ITEMS}
    organization.seed_schedule(organization.build_long_entry("manual", target=target))
    status = await operator.reconcile()
    assert (status.stalled_reason, status.drift) == ("Duplicate", {("Duplicate", "manual"), ("Orphan", "manual")})
    assert (await other_set.reconcile()).stalled_reason == "Duplicate"
    organization.edit_schedule("manual", enabled=False)
    assert [(await schedule_set.reconcile()).is_ready for schedule_set in (operator, other_set)] == [True, True]


async def test_failed_lookup_of_unrelated_orphan_target_blocks_no_write(operator, organization):
    archive_blob = organization.add_blob("archive", ["send_invoices"])
    orphan_fields = {"cron_expression": "0 0 9 9 ? *", "target": {"blob": "archive"}}
    organization.seed_schedule(organization.build_long_entry("orphan", **orphan_fields))
    organization.inject_fault("500", about=archive_blob.qualified_name)
    assert (await operator.apply_and_reconcile(build_job_entry("nightly"))).is_ready


@pytest.mark.parametrize("is_same_job", [False, True])
async def test_suspended_plan_is_rebuilt_only_if_another_set_claims_its_job(operator, monkeypatch, is_same_job):
    sibling = operator.create_sibling_set("other")
    sibling_items = INPUT_ITEMS if is_same_job else ["other"]
    await operator.apply_and_reconcile(build_job_entry("nightly", enabled=False))
    await sibling.apply_and_reconcile(build_job_entry("another", sibling_items, enabled=False))
    run_in_time_slices = sync._run_in_time_slices

    async def start_sibling_job_before_plan_ends(steps, yield_event_loop):
        monkeypatch.setattr(sync, "_run_in_time_slices", run_in_time_slices)
        plan = await run_in_time_slices(steps, yield_event_loop)
        await sibling.apply_and_reconcile(build_job_entry("another", sibling_items))
        return plan

    monkeypatch.setattr("scheduleset.controller.scheduleset.context.LARGE_SET_ENTRY_COUNT", 1)
    monkeypatch.setattr(sync, "_run_in_time_slices", start_sibling_job_before_plan_ends)
    monkeypatch.setattr(sync, "build_plan", build_plan := Mock(wraps=sync.build_plan))
    await operator.apply_and_reconcile(build_job_entry("nightly"))
    assert sibling.get_enabled_aliases() == {"another"}
    assert (operator.get_enabled_aliases(), build_plan.called) == (set() if is_same_job else {"nightly"}, is_same_job)


async def test_other_tasks_run_while_large_set_is_planned(operator, monkeypatch):
    monkeypatch.setattr("scheduleset.controller.scheduleset.context.LARGE_SET_ENTRY_COUNT", 1)
    monkeypatch.setattr(sync, "_PLAN_TIME_SLICE_SECONDS", 0)
    events, plan_entry = [], EntryPlanner.plan_entry

    def record_planned_entry(planner, alias):
        events.append(alias)
        asyncio.get_running_loop().call_soon(events.append, "callback")
        return plan_entry(planner, alias)

    monkeypatch.setattr(EntryPlanner, "plan_entry", record_planned_entry)
    await operator.apply_and_reconcile(
        build_job_entry("first_job", ["first"]), build_job_entry("second_job", ["second"])
    )
    assert events[:3] == ["first_job", "callback", "second_job"]
