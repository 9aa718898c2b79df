"""Monitoring of fires and executions. The sandbox fires schedules on a clock that the tests advance."""

import base64
import json
import random
import re
from datetime import timedelta

import pytest

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import RecentResults
from scheduleset.controller.workqueue import WorkPriority
from support.clock import DAILY_TIMING, parse_test_time
from support.sandbox import build_entry
from support.status_view import StatusView

NO_FAILED_FIRES = ("True", "NoFailedFires")
FIRE_MISSED = ("False", "FireMissed")
FIRE_FAILED = ("False", "FireFailed")
NO_FAILED_RUNS = ("True", "NoFailedRuns")
RUN_FAILED = ("False", "RunFailed")
OUTCOME_UNAVAILABLE = ("Unknown", "OutcomeUnavailable")


def get_firing_condition(status, name="Firing"):
    return status[name], status.conditions[name]["reason"]


def get_succeeding_condition(status):
    return get_firing_condition(status, "Succeeding")


def get_fire_counts(operator):
    """Return the non-zero values of the current leader's `fires_total` metric, by result."""
    results = ("completed", "failed", "overdue", "refused", "missed", "skipped", "started")
    counts = {
        result: operator.controller.get_metric("fires_total", namespace="test", name="set", result=result)
        for result in results
    }
    return {result: count for result, count in counts.items() if count}


def list_recent_results(operator, alias="nightly"):
    return [
        recent_result.result
        for recent_result in RecentResults(ScheduleSet.from_object(operator.body)).get_results(
            alias, operator.organization.sandbox.get_current_time()
        )
    ]


def count_execution_reads(organization):
    return len(organization.list_requests("list_executions")) + len(organization.list_requests("get_execution"))


def count_status_writes(operator):
    return sum(api_path.endswith("/set/status") for _, api_path in operator.cluster.writes)


@pytest.fixture
def list_warning_reasons(caplog):
    return lambda: [
        record.reason for record in caplog.records if record.name.endswith(".events") and record.levelname == "WARNING"
    ]


async def test_fire_is_polled_only_when_due(operator, organization, clock):
    status = await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), build_entry("yearly"))
    assert status.status["nextFire"] == {"alias": "nightly", "time": "2098-03-01T09:00:00Z"}
    await clock("1 08:59")
    await operator.assert_steady_state()
    assert count_execution_reads(organization) == 0
    status = await clock("1 09:01")
    await operator.assert_steady_state()
    assert (get_firing_condition(status), get_succeeding_condition(status)) == (NO_FAILED_FIRES, NO_FAILED_RUNS)
    assert (status.status["nextFire"]["time"], count_execution_reads(organization)) == ("2098-03-02T09:00:00Z", 2)


async def test_completed_fires_appear_in_recent_results_without_extra_status_writes(operator, clock):
    status_size = len(json.dumps((await operator.apply_and_reconcile(build_entry(cadence="hourly"))).status))
    write_count = count_status_writes(operator)
    for hour in range(9, 21):
        await clock.advance_and_poll(f"1 {hour:02}:00:10")
    assert (count_status_writes(operator), list_recent_results(operator)) == (write_count, [None] * 10)
    assert len(json.dumps((await operator.reconcile()).status)) == status_size
    assert (count_status_writes(operator), list_recent_results(operator), get_fire_counts(operator)) == (
        write_count + 1,
        ["completed"] * 10,
        {"completed": 12},
    )


@pytest.mark.parametrize(("fire_delay", "run_duration"), [(0, 0), (0, 59), (4, 58), (30, 0), (59, 59)])
async def test_short_run_failure_is_detected_promptly_within_three_requests(
    operator, organization, sandbox, clock, fire_delay, run_duration
):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), interval="1h")
    sandbox.quirks.skipped_fires = ["nightly"]
    organization.configure_executions("failed", seconds=run_duration)
    detected_second = None
    for second in range(180):
        now = parse_test_time("1 09:00") + timedelta(seconds=second)
        if second == fire_delay:
            clock.set_time(f"1 {now:%T}")
            organization.fire_schedule("nightly")
        if get_succeeding_condition(await clock.advance_and_poll(f"1 {now:%T}")) == RUN_FAILED:
            detected_second = detected_second or second
    assert (
        count_execution_reads(organization) <= 3,
        detected_second - fire_delay - run_duration <= 65,
        get_fire_counts(operator),
    ) == (True, True, {"failed": 1})


@pytest.mark.parametrize("outcome", ["failed", "stopped"])
async def test_run_failure_persists_across_restart_and_pause_until_run_completes(
    operator, organization, clock, list_warning_reasons, outcome
):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    organization.configure_executions(outcome, message="the secret input", times=1)
    status = await clock.advance_and_poll("1 09:00:10")
    assert (status.is_ready, get_firing_condition(status), get_succeeding_condition(status)) == (
        True,
        NO_FAILED_FIRES,
        RUN_FAILED,
    )
    assert operator.controller.get_metric(
        "schedule_unhealthy", namespace="test", name="set", alias="nightly", reason="failed_run"
    )
    assert (status.problems, status.status["counts"]["problems"]) == ({("RunFailed", "nightly")}, 1)
    assert "secret" not in json.dumps(status.status)
    await operator.assert_steady_state()
    operator.create_pause()
    assert get_succeeding_condition(await clock.advance_with_operator_stopped("1 12:00")) == RUN_FAILED
    operator.controller.end_pause("incident")
    await operator.reconcile()
    status = await clock("2 09:01")
    assert (get_succeeding_condition(status), status.problems, list_warning_reasons()) == (
        NO_FAILED_RUNS,
        set(),
        ["RunFailed"],
    )
    assert list_recent_results(operator) == ["failed", "completed"]
    await clock("13 09:01")
    assert "noted" not in operator.body["status"]["tracking"]


async def test_fire_failure_persists_until_next_successful_fire(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    organization.rename_workflow("send_invoices", "renamed")
    status = await clock("1 08:30")
    assert (status.stalled_reason, status["Firing"]) == ("WorkflowNotFound", "True")
    assert get_firing_condition(await clock("1 09:01")) == FIRE_FAILED
    await operator.restart_operator()
    status = await operator.apply_and_reconcile(build_entry(workflow="renamed", **DAILY_TIMING))
    assert (status.is_ready, status["Firing"]) == (True, "False")
    outage = organization.inject_fault("500")
    status = await operator.reconcile()
    assert (status["Firing"], status["Succeeding"]) == ("False", "Unknown")
    outage.times = 0
    status = await clock("2 09:01")
    assert (status["Firing"], status.problems) == ("True", set())


async def test_all_failed_fires_are_reported_when_last_fire_succeeds(
    operator, organization, sandbox, clock, list_warning_reasons
):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    sandbox.quirks.skipped_fires = ["nightly"]

    def simulate_missed_and_failed_fires():
        clock.set_time("3 10:00")
        sandbox.quirks.skipped_fires = []
        organization.rename_workflow("send_invoices", "renamed")
        clock.set_time("5 10:00")
        organization.rename_workflow("renamed", "send_invoices")

    assert (
        get_firing_condition(await clock.advance_with_operator_stopped("6 10:00", simulate_missed_and_failed_fires))
        == NO_FAILED_FIRES
    )
    assert get_fire_counts(operator) == {"missed": 3, "refused": 2, "completed": 1}
    assert list_warning_reasons() == ["FireMissed"] * 3 + ["FireFailed"] * 2
    await operator.reconcile()
    assert list_recent_results(operator) == ["missed"] * 3 + ["refused"] * 2 + ["completed"]


async def test_fire_without_record_is_missed_after_five_minutes_across_restart(operator, sandbox, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    await clock("1 09:01")
    sandbox.quirks.skipped_fires = ["nightly"]
    await clock("2 09:02")
    assert get_firing_condition(await clock.advance_with_operator_stopped("2 09:04")) == NO_FAILED_FIRES
    status = await clock.advance_and_poll("2 09:05:01")
    assert (get_firing_condition(status), "2098-03-02T09:00:00Z" in status.conditions["Firing"]["message"]) == (
        FIRE_MISSED,
        True,
    )
    await operator.assert_steady_state()
    assert (get_firing_condition(await clock.advance_with_operator_stopped("2 09:10")), get_fire_counts(operator)) == (
        FIRE_MISSED,
        {},
    )


async def test_frequent_schedule_is_missed_until_it_fires_again(operator, sandbox, clock):
    await operator.apply_and_reconcile(build_entry(cadence="minutely"))
    await clock("1 08:03:30")
    sandbox.quirks.skipped_fires = ["nightly"]
    assert [(await clock(f"1 08:{minute:02}:30"))["Firing"] for minute in (7, 8, 9)] == ["True", "True", "False"]
    sandbox.quirks.skipped_fires = []
    assert [(await clock(f"1 08:{minute}:30"))["Firing"] for minute in (10, 12, 15)] == ["True"] * 3
    assert get_fire_counts(operator) == {"missed": 6, "completed": 9}


async def test_conditions_are_unknown_until_all_simultaneous_fires_are_read(operator, organization, clock):
    await operator.apply_and_reconcile(
        *(
            build_entry(f"job_{index:03}", "close_books" if index >= 110 else "send_invoices", **DAILY_TIMING)
            for index in range(120)
        )
    )
    organization.configure_executions("failed", workflow="close_books")
    hang_fault = organization.inject_fault("hang", command="list_executions")
    clock.set_time("1 09:01")
    await operator.controller.set_controller.process_work_item(operator.cached_set, WorkPriority.ROUTINE)
    assert [get_firing_condition(StatusView(operator.body), name) for name in ("Firing", "Succeeding")] == [
        ("Unknown", "NotChecked")
    ] * 2
    hang_fault.times, write_count = 0, count_status_writes(operator)
    await operator.controller.poll_due_runs()
    status = await clock.advance_and_poll("1 09:01:30")
    assert (len(status.problems), get_fire_counts(operator)) == (10, {"completed": 110, "failed": 10})
    assert count_status_writes(operator) - write_count <= 4


@pytest.mark.parametrize("has_timestamps", [True, False], ids=["with timestamps", "without timestamps"])
async def test_missed_fire_is_reported_after_downtime_except_for_recreated_schedule(
    operator, organization, sandbox, clock, has_timestamps
):
    sandbox.quirks.schedule_times = has_timestamps
    await operator.apply_and_reconcile(
        *(build_entry(alias, **DAILY_TIMING) for alias in ("missed_job", "recreated", "deleted", "retimed"))
    )
    sandbox.quirks.skipped_fires = ["missed_job", "recreated", "deleted", "retimed"]

    def edit_during_downtime():
        organization.delete_schedule("recreated")
        organization.delete_schedule("deleted")
        organization.edit_schedule("retimed", cron_expression="0 23 * * ? *")
        clock.set_time("1 10:00")
        organization.seed_schedule(organization.build_long_entry("recreated", **DAILY_TIMING))

    status = await clock.advance_with_operator_stopped("1 12:00", edit_during_downtime)
    assert (status.problems, get_fire_counts(operator)) == ({("FireMissed", "missed_job")}, {"missed": 1, "skipped": 1})
    assert list_recent_results(operator, "retimed") == ["skipped"]


async def test_fire_is_skipped_when_schedule_was_disabled_during_downtime(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))

    def edit_during_downtime():
        organization.edit_schedule("nightly", enabled=False)
        clock.set_time("1 11:00")
        organization.edit_schedule("nightly", enabled=True)

    assert (
        get_firing_condition(await clock.advance_with_operator_stopped("1 12:00", edit_during_downtime)),
        get_fire_counts(operator),
    ) == (
        NO_FAILED_FIRES,
        {"skipped": 1},
    )


@pytest.mark.parametrize("change", ["new", "edited", "corrected", "paused", "held", "reverted", "deleted"])
@pytest.mark.parametrize("reconcile_first", [True, False], ids=["reconcile first", "poll first"])
async def test_fire_is_not_missed_when_schedule_was_disabled_or_had_other_timing(
    operator, organization, clock, change, reconcile_first
):
    initial_entries = {"new": [], "edited": [build_entry(cron_expression="0 23 * * ? *")]}.get(
        change, [build_entry(**DAILY_TIMING)]
    )
    settings = {"remoteDisable": "Revert"} if change == "reverted" else {}
    if change == "paused":
        operator.annotations["scheduleset.dev/paused"] = "true"
    await operator.apply_and_reconcile(*initial_entries, **settings)
    if change in ("held", "reverted", "corrected"):
        organization.edit_schedule(
            "nightly", **({"cron_expression": "0 23 * * ? *"} if change == "corrected" else {"enabled": False})
        )
    if change == "deleted":
        organization.delete_schedule("nightly")
    if reconcile_first:
        clock.set_time("1 09:10")
        await operator.reconcile()
    await clock("1 09:10:30")
    operator.annotations.clear()
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), **settings)
    assert (get_firing_condition(await clock("1 09:30")), get_fire_counts(operator).get("missed")) == (
        NO_FAILED_FIRES,
        None,
    )
    is_skipped = change in ("paused", "held", "reverted") or (change == "corrected" and reconcile_first)
    assert list_recent_results(operator) == ["skipped"] * is_skipped


async def test_paused_schedule_causes_no_requests_and_skipped_fires_persist_across_restart(
    operator, organization, clock
):
    await operator.apply_and_reconcile(build_entry(cadence="hourly"))
    await clock("1 09:30")
    operator.create_pause()
    await operator.reconcile()
    initial_counts = count_execution_reads(organization), count_status_writes(operator)
    for time_text in ("1 10:30", "1 11:30"):
        await clock(time_text)
    assert ((count_execution_reads(organization), count_status_writes(operator)), get_fire_counts(operator)) == (
        initial_counts,
        {"completed": 1, "skipped": 2},
    )
    await clock.advance_with_operator_stopped("1 12:30")
    operator.controller.end_pause("incident")
    await operator.reconcile()
    await clock("1 13:30")
    assert list_recent_results(operator) == ["completed", "skipped", "skipped", "skipped", "completed"]


@pytest.mark.parametrize("fire_at_end_date", [True, False], ids=["inclusive end date", "exclusive end date"])
async def test_date_bounds_completion_and_dst_gap_cause_no_missed_fire(operator, sandbox, clock, fire_at_end_date):
    sandbox.quirks.fire_at_end_date = fire_at_end_date
    await operator.apply_and_reconcile(
        build_entry("not_started", start_date="2098-04-01", **DAILY_TIMING),
        build_entry("ending", end_date="2098-03-02T09:00:00Z", **DAILY_TIMING),
        build_entry("one_time", invocation_time="2098-03-01T10:00:30"),
        build_entry("skipped", cron_expression="30 2 9 3 ? *", timezone="America/New_York"),
    )
    for time_text in ("1 10:10", "2 09:10", "9 06:40", "9 07:40", "10 09:10"):
        assert get_firing_condition(await clock(time_text)) == NO_FAILED_FIRES
    assert get_fire_counts(operator) == {"completed": 2 + fire_at_end_date}


async def test_failed_one_time_fire_is_reported_until_entry_is_removed(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(invocation_time="2098-03-01T10:00:00"))
    organization.rename_workflow("send_invoices", "renamed")
    assert get_firing_condition(await clock("1 10:01")) == FIRE_FAILED
    assert (await operator.apply_and_reconcile())["Firing"] == "True"


@pytest.mark.parametrize("fault_kind", ["500", "refuse", "malformed_after"])
async def test_unreadable_fires_make_only_firing_and_succeeding_unknown(operator, organization, clock, fault_kind):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    fault = organization.inject_fault(fault_kind, command="list_executions")
    status = await clock.advance_and_poll("1 09:10")
    assert (status.is_in_sync, get_firing_condition(status), get_succeeding_condition(status)) == (
        True,
        ("Unknown", "HistoryUnavailable"),
        OUTCOME_UNAVAILABLE,
    )
    fault.times = 0
    assert (get_firing_condition(await clock.advance_and_poll("1 09:10:20")), get_fire_counts(operator)) == (
        NO_FAILED_FIRES,
        {"completed": 1},
    )


@pytest.mark.parametrize(
    ("execution_field", "session_listing", "is_simultaneous", "expected_result"),
    [
        ("execution", "gone", True, "failed"),
        ("execution_id", "gone", True, "failed"),
        ("nothing", "newest_first", False, "failed"),
        ("nothing", "oldest_first", False, "failed"),
        ("nothing", "unordered", False, "failed"),
        ("nothing", "without_times", False, "started"),
        ("nothing", "gone", False, "started"),
    ],
)
async def test_outcome_is_matched_by_id_or_time_or_reported_unavailable(
    operator, organization, sandbox, clock, execution_field, session_listing, is_simultaneous, expected_result
):
    sandbox.quirks.fire_names_execution, sandbox.quirks.session_listing = execution_field, session_listing
    organization.configure_executions("failed", schedule="nightly")
    await operator.apply_and_reconcile(
        build_entry(**DAILY_TIMING),
        build_entry("other_job", cron_expression=f"{0 if is_simultaneous else 1} 9 * * ? *"),
    )
    status = await clock("1 09:05")
    assert (list_recent_results(operator), get_succeeding_condition(status)) == (
        [expected_result],
        RUN_FAILED if expected_result == "failed" else OUTCOME_UNAVAILABLE,
    )
    assert list_recent_results(operator, "other_job") == ["completed" if expected_result == "failed" else "started"]


async def test_outcome_is_read_after_transient_error(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    organization.configure_executions("failed")
    fault = organization.inject_fault("500", command="get_execution")
    assert [get_succeeding_condition(await clock(time_text)) for time_text in ("1 09:01", "1 10:00")] == [
        OUTCOME_UNAVAILABLE
    ] * 2
    fault.times = 0
    assert (get_succeeding_condition(await clock.advance_and_poll("1 10:01:05")), get_fire_counts(operator)) == (
        RUN_FAILED,
        {"failed": 1},
    )


async def test_runs_are_polled_on_their_own_revision_when_default_changes(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    organization.configure_executions("failed", seconds=600)
    await clock("1 09:01")
    organization.advance_default_revision(organization.workflow_blob)
    await clock("1 09:05")
    await clock("1 09:11")
    await clock.advance_and_poll("2 09:11")
    assert get_fire_counts(operator) == {"failed": 2}


async def test_overdue_run_is_reported_once_and_polled_by_next_leader(
    operator, organization, clock, list_warning_reasons
):
    await operator.apply_and_reconcile(build_entry(cadence="hourly", deadline="10m"))
    organization.configure_executions("never", times=1)
    assert (get_succeeding_condition(await clock("1 09:09:30")), list_recent_results(operator)) == (
        NO_FAILED_RUNS,
        ["running"],
    )
    assert get_succeeding_condition(await clock.advance_and_poll("1 09:10:02")) == ("False", "RunOverdue")
    await clock("1 09:30")
    assert (list_recent_results(operator), get_fire_counts(operator)) == (["overdue"], {"overdue": 1})
    assert get_succeeding_condition(await clock("1 11:05")) == NO_FAILED_RUNS
    await clock.advance_with_operator_stopped("1 11:30")
    assert get_fire_counts(operator) == {}
    status = await clock.advance_with_operator_stopped("1 11:40", lambda: organization.finish_executions("failed"))
    assert (get_succeeding_condition(status), get_fire_counts(operator), list_warning_reasons()) == (
        RUN_FAILED,
        {"failed": 1},
        ["RunOverdue", "RunFailed"],
    )
    assert list_recent_results(operator) == ["failed", "completed", "completed"]


async def test_consecutive_failures_create_one_pause_and_resume_resets_count(operator, organization, clock):
    await operator.apply_and_reconcile(
        build_entry(cadence="hourly", pause_after_failures=2), build_entry("other_one", cadence="hourly")
    )
    organization.configure_executions("failed")
    await clock("1 09:01")
    organization.configure_executions("completed", schedule="nightly", times=1)
    await clock("1 11:01")
    assert not operator.controller.pauses
    await clock.advance_with_operator_stopped("1 12:01")
    await clock.advance_with_operator_stopped("1 13:30")
    ((name, pause),) = operator.controller.pauses.items()
    assert (pause["spec"]["aliases"], "2 runs in a row" in pause["spec"]["reason"]) == (["nightly"], True)
    assert (organization.get_enabled_aliases(), get_succeeding_condition(await operator.reconcile())) == (
        {"other_one"},
        RUN_FAILED,
    )
    operator.controller.end_pause(name)
    await operator.reconcile()
    await clock("1 14:01")
    assert "nightly" in organization.get_enabled_aliases()
    await clock("1 15:01")
    assert (organization.get_enabled_aliases(), len(operator.controller.pauses)) == ({"other_one"}, 2)


async def test_observe_mode_monitors_without_pausing_and_suspend_stops_monitoring(operator, organization, clock):
    entries = [build_entry(pause_after_failures=1, **DAILY_TIMING)]
    await operator.apply_and_reconcile(*entries)
    await operator.apply_and_reconcile(*entries, mode="Observe")
    organization.configure_executions("failed")
    assert (get_succeeding_condition(await clock("1 09:01")), operator.controller.pauses) == (RUN_FAILED, {})
    await operator.apply_and_reconcile(*entries, suspend=True)
    read_count = count_execution_reads(organization)
    assert (get_firing_condition(await clock("2 09:01")), count_execution_reads(organization)) == (
        ("Unknown", "NotChecked"),
        read_count,
    )
    await operator.apply_and_reconcile(*entries, mode="Observe")
    assert get_fire_counts(operator) == {"failed": 2}


async def test_session_warns_at_80_percent_and_fire_fails_when_full(operator, organization, clock):
    organization.workflow_blob.limits["workflow.executions_per_session"] = 5
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    assert (await clock("3 09:01")).problems == set()
    status = await clock("4 09:01")
    assert (status.is_ready, status.problems) == (True, {("SessionNearlyFull", "nightly")})
    assert "holds 4 executions, and its limit is 5; this set's schedules fill it on 2098-03-05" in str(
        status.status["problems"][0]["message"]
    )
    assert get_firing_condition(await clock("6 09:01")) == FIRE_FAILED


async def test_edit_after_fire_does_not_hide_its_result(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    organization.configure_executions("failed")
    clock.set_time("1 09:00:02")
    await operator.apply_and_reconcile(build_entry(cron_expression="0 10 * * ? *", target={"session": "other"}))
    assert get_succeeding_condition(await clock("1 09:00:10")) == RUN_FAILED


async def test_fire_awaited_in_0_1_status_is_reported_missed(operator, sandbox, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), build_entry("unwatched", **DAILY_TIMING))
    sandbox.quirks.skipped_fires = ["nightly", "unwatched"]
    legacy_tracking = {"unjudgedFrom": "2098-03-01T09:00:00Z", "awaited": {"nightly": "2098-03-01T09:00:00Z"}}
    status = await clock.advance_with_operator_stopped(
        "1 09:10", lambda: operator.body["status"].update(tracking=legacy_tracking)
    )
    assert (status.problems, "awaited" in status.status["tracking"]) == (
        {("FireMissed", "nightly"), ("FireMissed", "unwatched")},
        False,
    )


async def test_status_is_bounded_and_counts_are_exact_when_all_runs_fail(operator, organization, clock):
    await operator.apply_and_reconcile(*(build_entry(f"job_{index:03}", cadence="hourly") for index in range(110)))
    organization.configure_executions("failed")
    status = await clock("1 12:01")
    await operator.assert_steady_state(1)
    assert (len(status.problems), status.status["counts"]["problems"], get_fire_counts(operator)) == (
        100,
        110,
        {"failed": 440},
    )
    assert sum(map(len, status.status["tracking"]["noted"].values())) <= 300
    assert list_recent_results(operator, "job_000") == [None, None, "failed", "failed"]


async def test_only_recent_fires_are_evaluated_after_long_downtime(operator, sandbox, clock):
    await operator.apply_and_reconcile(
        build_entry(cadence="hourly"), build_entry("disabled_job", cadence="minutely", enabled=False)
    )
    sandbox.quirks.skipped_fires = ["nightly"]
    assert get_firing_condition(await clock.advance_with_operator_stopped("31 08:30")) == FIRE_MISSED
    assert get_fire_counts(operator) == {"missed": 200, "skipped": 200}


async def test_polling_backs_off_when_fire_listing_is_unavailable(operator, organization, sandbox, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    sandbox.quirks.fire_listing = "gone"
    for minute in range(1, 60):
        await clock.advance_and_poll(f"1 09:{minute:02}")
    assert count_execution_reads(organization) < 10


@pytest.mark.parametrize("seed", range(8))
async def test_failures_are_reported_once_across_random_failovers(operator, organization, sandbox, clock, caplog, seed):
    rng, expected_results = random.Random(seed), {}
    await operator.apply_and_reconcile(build_entry(cron_expression="0/2 9 1 3 ? *"))
    for minute in range(0, 60, 2):
        expected_results[f"09:{minute:02}"] = result = rng.choice(["completed", "completed", "failed", "missed"])
        sandbox.quirks.skipped_fires = ["nightly"] * (result == "missed")
        organization.configure_executions(
            "failed" if result == "failed" else "completed", seconds=rng.choice([0, 30, 200, 700])
        )
        for time_text in (f"1 09:{minute:02}:20", f"1 09:{minute + 1:02}:30"):
            await rng.choice(
                [clock, clock.advance_and_poll, clock.advance_and_poll, clock.advance_with_operator_stopped]
            )(time_text)
            for due_time, reported_result in RecentResults(ScheduleSet.from_object(operator.body)).get_results(
                "nightly", sandbox.get_current_time()
            ):
                assert reported_result in (None, "running", expected_results[f"{due_time:%H:%M}"])
    await clock("1 11:00")
    reported_times = [
        re.search(r"T(09:\d\d)", record.message)[1] for record in caplog.records if record.levelname == "WARNING"
    ]
    assert sorted(reported_times) == [
        due_time for due_time, result in expected_results.items() if result != "completed"
    ]
    assert list_recent_results(operator) == list(expected_results.values())[-10:]


@pytest.mark.parametrize("record_edit", [{"without": ["timezone"]}, {"cron_expression": "0 9 LW-3 * ? *"}])
async def test_conditions_are_unknown_when_timing_is_unparsable(operator, organization, clock, record_edit):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    organization.edit_schedule("nightly", **record_edit)
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), mode="Observe")
    status = await clock("1 09:10")
    assert (get_firing_condition(status), get_succeeding_condition(status), list_recent_results(operator)) == (
        ("Unknown", "HistoryUnavailable"),
        OUTCOME_UNAVAILABLE,
        [],
    )


async def test_rotated_api_key_is_used_without_reconcile(operator, organization, clock, monkeypatch):
    monkeypatch.setattr("scheduleset.controller.scheduleset.run_status_writer._MAX_SECRET_AGE_SECONDS", 0)
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), interval="1h")
    organization.platform_state.api_keys[new_api_key := f"{organization.api_key}-new"] = (
        organization.platform_state.api_keys.pop(organization.api_key)
    )
    operator.cluster.objects["secrets"]["test", "blobhub"]["data"]["BLOBHUB_API_KEY"] = base64.b64encode(
        new_api_key.encode()
    ).decode()
    assert [(await clock.advance_and_poll(time_text))["Firing"] for time_text in ("1 09:00:10", "1 09:00:30")] == [
        "Unknown",
        "True",
    ]


async def test_failure_is_reported_when_pause_creation_fails(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(pause_after_failures=1, **DAILY_TIMING))
    organization.configure_executions("failed")
    operator.cluster.get_injected_status = lambda method, api_path: (
        403 if (method, "schedulepauses" in api_path) == ("POST", True) else None
    )
    assert (get_succeeding_condition(await clock.advance_and_poll("1 09:01")), operator.controller.pauses) == (
        RUN_FAILED,
        {},
    )
    operator.cluster.get_injected_status = lambda method, api_path: None
    await clock.advance_and_poll("2 09:01")
    assert len(operator.controller.pauses) == 1
