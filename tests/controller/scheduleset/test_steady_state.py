"""A periodic reconcile skips planning while its inputs are unchanged, and plans again when any of them changes."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from scheduleset.controller.scheduleset.steady_state import MAX_STEADY_STATE_AGE
from scheduleset.controller.workqueue import WorkPriority
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine import sync
from scheduleset.engine.job_registry import JobClaims
from support.clock import DAILY_TIMING, parse_test_time
from support.sandbox import build_entry


@pytest.fixture
def is_planned(operator, monkeypatch):
    """Return a coroutine function that runs one periodic reconcile, and returns whether it built a plan."""
    monkeypatch.setattr(sync, "build_plan", build_plan := Mock(wraps=sync.build_plan))

    async def reconcile_and_detect_plan():
        for write_tracker in list(operator.controller.operator_context.write_trackers.values()):
            await write_tracker.wait_for_consistency()
        build_plan.reset_mock()
        await operator.reconcile()
        return build_plan.called

    return reconcile_and_detect_plan


@pytest.fixture
def reach_steady_state(operator, clock, is_planned):
    async def apply_until_steady(*entries):
        await operator.apply_and_reconcile(*entries or [build_entry()])
        await is_planned()
        await is_planned()
        assert not await is_planned()

    return apply_until_steady


async def test_unchanged_set_is_read_but_not_planned(operator, organization, is_planned):
    await operator.apply_and_reconcile(*(build_entry(f"report_{index}") for index in range(3)))
    listing_count, checked_at = len(organization.list_requests("list_schedules")), operator.cached_set.last_check_at
    assert not await is_planned()
    assert len(organization.list_requests("list_schedules")) == listing_count + 1
    assert operator.cached_set.last_check_at > checked_at
    assert operator.controller.get_metric("pass_duration_seconds_count", outcome="checked") == 2


async def test_paused_set_with_orphan_and_disabled_entry_is_not_planned(operator, organization, reach_steady_state):
    organization.seed_unrelated_orphan()
    operator.create_pause()
    await reach_steady_state(build_entry(), build_entry("disabled", enabled=False))


def request_reconcile(operator):
    operator.annotations["scheduleset.dev/requested-at"] = "now"


def rotate_api_key(operator):
    operator.controller.operator_context.client_cache.entries_by_api_key.clear()


def claim_job_in_other_set(operator):
    registry = operator.controller.set_controller._job_registry
    registry.register_claims("other/set", JobClaims("other-revision", registry.get_claims("test/set").states))


def advance_clock_by(operator, duration):
    sandbox = operator.organization.sandbox
    sandbox.clock_offset += duration


def lose_pause_watch(operator):
    operator.controller.operator_context.pause_store.is_informer_synced = lambda: False


INPUT_CHANGES = {
    "schedule edited": lambda operator: operator.organization.edit_schedule("nightly", description="edited"),
    "schedule disabled": lambda operator: operator.organization.edit_schedule("nightly", enabled=False),
    "schedule deleted": lambda operator: operator.organization.delete_schedule("nightly"),
    "orphan added": lambda operator: operator.organization.seed_unrelated_orphan(),
    "workflow renamed": lambda operator: operator.organization.rename_workflow("send_invoices", "renamed"),
    "session closed": lambda operator: setattr(
        operator.organization.workflow_blob.default_revision.sessions[0], "status", "closed"
    ),
    "target revision moved": lambda operator: operator.organization.advance_default_revision(
        operator.organization.workflow_blob
    ),
    "scheduler revision moved": lambda operator: operator.organization.advance_default_revision(),
    "spec edited": lambda operator: operator.apply_spec(build_entry(owner="billing")),
    "reconcile requested": request_reconcile,
    "pause added": lambda operator: operator.create_pause(),
    "future pause added": lambda operator: operator.create_pause(**{"from": "2099-01-01T00:00:00Z"}),
    "pause annotation added": lambda operator: operator.annotations.update({"scheduleset.dev/paused": "true"}),
    "pause watch lost": lose_pause_watch,
    "status replaced": lambda operator: operator.body["status"].pop("counts"),
    "API key rotated": rotate_api_key,
    "job claimed by another set": claim_job_in_other_set,
    "maximum age passed": lambda operator: advance_clock_by(operator, MAX_STEADY_STATE_AGE),
    "clock set back": lambda operator: advance_clock_by(operator, -timedelta(minutes=5)),
}


@pytest.mark.parametrize("change_name", INPUT_CHANGES)
async def test_changed_input_is_planned(operator, reach_steady_state, is_planned, change_name):
    await reach_steady_state()
    INPUT_CHANGES[change_name](operator)
    assert await is_planned()


async def test_changed_listing_is_read_only_once(operator, organization, reach_steady_state):
    await reach_steady_state()
    organization.seed_unrelated_orphan()
    listing_count = len(organization.list_requests("list_schedules"))
    assert (await operator.reconcile()).drift == {("Orphan", "orphan")}
    assert len(organization.list_requests("list_schedules")) == listing_count + 1


async def test_failed_listing_is_reported_and_ends_steady_state(operator, organization, reach_steady_state, is_planned):
    await reach_steady_state()
    fault = organization.inject_fault("500", command="list_schedules")
    assert (await operator.reconcile())["Drifted"] == "Unknown"
    fault.times = 0
    assert await is_planned()


async def test_session_growth_is_recorded_without_plan(operator, organization, reach_steady_state, is_planned):
    await reach_steady_state(build_entry())
    (client_entry,) = operator.controller.operator_context.client_cache.entries_by_api_key.values()
    client_entry.session_counts = Mock()
    organization.fire_schedule("nightly")
    assert not await is_planned()
    assert client_entry.session_counts.record_count.call_args.args[0].execution_count == 1


async def test_enqueued_set_is_planned(operator, reach_steady_state):
    await reach_steady_state()
    await operator.controller.set_controller.process_work_item(operator.cached_set, WorkPriority.BULK)
    assert sync.build_plan.called


@pytest.mark.parametrize(
    "entry",
    [
        build_entry(invocation_time="2098-03-01T08:10:00"),
        build_entry(cron_expression="10 8 * * ? *", end_date="2098-03-02T00:00:00Z"),
        build_entry(cron_expression="10 8 * * ? *", enabled=False),
    ],
    ids=["one-time fire", "last fire", "skipped fire"],
)
async def test_set_is_planned_after_time_boundary(clock, reach_steady_state, is_planned, entry):
    await reach_steady_state(entry)
    clock.set_time("1 08:09")
    assert not await is_planned()
    clock.set_time("1 08:10:01")
    assert await is_planned()


async def test_pause_window_is_applied_and_ended_without_its_timer(operator, organization, clock, reach_steady_state):
    start, end = (format_rfc3339(parse_test_time(text)) for text in ("1 08:10", "1 08:20"))
    operator.create_pause(**{"from": start, "until": end})
    await reach_steady_state()
    clock.set_time("1 08:11")
    await reach_steady_state()
    assert not organization.get_enabled_aliases()
    await clock("1 08:21")
    assert organization.get_enabled_aliases() == {"nightly"}


async def test_completed_run_reaches_status_without_plan(operator, clock, reach_steady_state, is_planned):
    clock.set_time("1 08:55")
    await reach_steady_state(build_entry(**DAILY_TIMING))
    await clock.advance_and_poll("1 09:00:10")
    await clock.advance_and_poll("1 09:02")
    assert not await is_planned()
    assert operator.body["status"]["nextFire"]["time"] == "2098-03-02T09:00:00Z"
