"""A set whose revision has not been read keeps other sets from starting the jobs of its orphans."""

import asyncio

import pytest

from scheduleset.controller.scheduleset import claim_verifier, unread_revisions
from support.operator_fixture import OperatorFixture, wait_until
from support.planner_inputs import INPUT_ITEMS, build_job_entry
from support.write_invariants import list_active_records


def seed_orphan(schedule_set, **fields):
    organization = schedule_set.organization
    long_entry = organization.build_long_entry("orphan", target={"input_data": INPUT_ITEMS}, **fields)
    organization.seed_schedule(long_entry, schedule_set.scheduler_blob)


@pytest.mark.parametrize("cron_expression", ["0 3 * * ? *", "H H(2-5) * * *"])
@pytest.mark.parametrize("is_suspended", [False, True])
async def test_entry_keeps_waiting_for_orphan_in_rebuilt_cluster(
    operator, other_set, organization, cron_expression, is_suspended
):
    await other_set.apply_and_reconcile(build_job_entry("nightly", cron_expression=cron_expression))
    await other_set.apply_and_reconcile()
    status = await operator.apply_and_reconcile(build_job_entry("moved_job", cron_expression=cron_expression))
    assert status.stalled_reason == "Duplicate"
    other_set.apply_spec(suspend=is_suspended)

    await operator.controller.rebuild_cluster()
    assert "elsewhere/other" in (await operator.reconcile()).ready_message
    assert [record["alias"] for record in list_active_records(organization)] == ["nightly"]

    other_set.edit_schedule("nightly", enabled=False)
    await other_set.apply_and_reconcile()
    await operator.reconcile()
    assert [record["alias"] for record in list_active_records(organization)] == ["moved_job"]


async def test_orphan_blocks_only_its_own_job_and_survives_an_edit_of_its_set(operator, other_set):
    seed_orphan(other_set)
    other_set.apply_spec(suspend=True)
    await operator.apply_and_reconcile(build_job_entry("unrelated", []))
    other_set.apply_spec(build_job_entry("added_job", [1]), suspend=True)
    await operator.apply_and_reconcile(build_job_entry("unrelated", []), build_job_entry("same_job"))
    assert operator.get_enabled_aliases() == {"unrelated"}


async def test_disabled_orphan_blocks_nothing(operator, other_set):
    seed_orphan(other_set, enabled=False)
    other_set.apply_spec(suspend=True)
    assert (await operator.apply_and_reconcile(build_job_entry("same_job"))).is_in_sync


async def test_unread_set_is_listed_once_and_only_when_a_job_starts(operator, other_set, organization):
    def count_listings():
        revision_id = other_set.scheduler_blob.default_revision.id
        return sum(revision_id in request.path for request in organization.list_requests("list_schedules"))

    await operator.apply_and_reconcile(build_job_entry("first_job", [1]))
    seed_orphan(other_set)
    other_set.apply_spec(suspend=True)
    await operator.reconcile()
    assert count_listings() == 0
    for job in (2, 3):
        await operator.apply_and_reconcile(build_job_entry("first_job", [job]))
        assert count_listings() == 1


async def test_listing_that_outlasts_the_timeout_is_awaited_while_pages_arrive(
    operator, other_set, organization, sandbox
):
    for index in range(30):
        organization.seed_schedule(organization.build_long_entry(f"older_{index}"), other_set.scheduler_blob)
    seed_orphan(other_set)
    other_set.apply_spec(suspend=True)
    sandbox.quirks.page_size, sandbox.latency = 1, claim_verifier.LOOKUP_TIMEOUT_SECONDS / 30
    await operator.apply_and_reconcile(build_job_entry("same_job"))
    assert operator.get_enabled_aliases() == set()


async def test_failed_listing_is_retried_in_the_background(operator, other_set, organization, monkeypatch):
    monkeypatch.setattr(claim_verifier, "LOOKUP_TIMEOUT_SECONDS", 0.05)
    seed_orphan(other_set)
    other_set.apply_spec(suspend=True)
    fault = organization.inject_fault("500", about=other_set.scheduler_blob.qualified_name)
    assert (await operator.apply_and_reconcile(build_job_entry("unrelated", []))).is_in_sync
    fault.times = 0
    monkeypatch.undo()
    verifier = operator.controller.set_controller._claim_verifier
    await wait_until(lambda: verifier._unread_sets["elsewhere/other"].listed_schedules)
    await operator.apply_and_reconcile(build_job_entry("unrelated", []), build_job_entry("same_job"))
    assert operator.get_enabled_aliases() == {"unrelated"}


async def test_listing_is_repeated_once_the_secret_exists(operator, other_set):
    seed_orphan(other_set)
    secrets = operator.cluster.objects["secrets"]
    secret = secrets.pop(("elsewhere", "blobhub"))
    other_set.apply_spec(suspend=True)
    await operator.apply_and_reconcile(build_job_entry("unrelated", []))
    secrets["elsewhere", "blobhub"] = secret
    await operator.apply_and_reconcile(build_job_entry("unrelated", []), build_job_entry("same_job"))
    assert operator.get_enabled_aliases() == {"unrelated"}


async def test_entry_starts_after_orphan_of_suspended_set_is_disabled(operator, other_set, monkeypatch):
    monkeypatch.setattr(unread_revisions, "REFRESH_INTERVAL_SECONDS", 0)
    seed_orphan(other_set)
    other_set.apply_spec(suspend=True)
    assert "elsewhere/other" in (await operator.apply_and_reconcile(build_job_entry("same_job"))).ready_message
    other_set.edit_schedule("orphan", enabled=False)
    async with asyncio.timeout(30):
        while not (await operator.reconcile()).is_in_sync:
            assert operator.get_enabled_aliases() == set()
    assert operator.get_enabled_aliases() == {"same_job"}


async def test_unread_set_on_same_revision_does_not_block_its_owner(operator, organization):
    await operator.apply_and_reconcile(build_job_entry("nightly"))
    copy = OperatorFixture(organization, controller=operator.controller, name="copy", namespace="elsewhere")
    await copy.apply_and_reconcile(suspend=True)
    await operator.apply_and_reconcile(build_job_entry("renamed", replaces="nightly"))
    assert operator.get_enabled_aliases() == {"renamed"}


async def test_set_that_is_recreated_during_its_listing_is_listed_again(operator, other_set, organization):
    seed_orphan(other_set)
    other_set.apply_spec(suspend=True)
    blob_name = other_set.scheduler_blob.qualified_name
    fault = organization.inject_fault("slow", about=blob_name, seconds=1, times=1)
    reconcile = asyncio.create_task(operator.apply_and_reconcile(build_job_entry("same_job")))
    await wait_until(lambda: not fault.times)
    other_set.recreate_set()
    assert "elsewhere/other" in (await reconcile).ready_message


async def test_listing_that_keeps_advancing_delays_a_job_for_a_limited_time(
    operator, other_set, organization, sandbox, monkeypatch
):
    monkeypatch.setattr(claim_verifier, "LOOKUP_TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(unread_revisions, "MAX_WAIT_SECONDS", 0.1)
    page_count, sandbox.quirks.page_size = 300, 1
    for index in range(page_count):
        organization.seed_schedule(organization.build_long_entry(f"older_{index}"), other_set.scheduler_blob)
    organization.inject_fault("slow", about=other_set.scheduler_blob.qualified_name, seconds=0.1)
    other_set.apply_spec(suspend=True)
    assert (await operator.apply_and_reconcile(build_job_entry("unrelated", []))).is_in_sync
    assert len(organization.list_requests("list_schedules")) < page_count
