"""The `retry` and `due_time_input` policies in the operator."""

import asyncio

import pytest

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.controller.schedulerun.retry_check import check_retry_run
from scheduleset.service.diagnosis import SetDiagnosis
from scheduleset.service.runs import find_missed_fires, list_runs
from support.clock import DAILY_TIMING, FakeClock
from support.operator_fixture import RUN_PLURAL, SET_PLURAL, wait_until
from support.retries import (
    build_retrying_entry,
    list_attempts,
    process_runs,
    raise_connection_error,
    reconcile_retries,
    run_due_retries,
)
from support.sandbox import build_entry
from support.schedule_runs import create_schedule_run, list_manual_executions, list_schedule_runs, wait_for_run_result
from support.step_faults import StepFaultInjector

RETRYING, RUN_FAILED = {("Retrying", "nightly")}, {("RunFailed", "nightly")}
SCHEDULE_LABELS = {"namespace": "test", "name": "set", "alias": "nightly"}


@pytest.fixture
async def clock(operator):
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_retrying_entry(pause_after_failures=1))
    return clock


@pytest.fixture
async def failed_fire(operator, organization, clock):
    """A fire at 09:00 whose failure is detected at 09:01, so that its first retry is due before 09:02."""
    organization.configure_executions("failed", times=1)
    assert (await clock("1 09:01")).problems == RETRYING
    await wait_until(lambda: list_schedule_runs(operator))


def get_retry_state(operator):
    context = operator.controller.operator_context
    (run,) = (run for run in context.run_store.by_uid.values() if run.is_waiting_retry)
    return check_retry_run(context, run).state.name


def is_alerting(operator, reason="failed_run", result="failed"):
    """Return whether either series that the alert rules use reports a failure."""
    get_metric = operator.controller.get_metric
    unhealthy = get_metric("schedule_unhealthy", reason=reason, **SCHEDULE_LABELS)
    return bool(unhealthy or get_metric("schedule_last_failure_timestamp_seconds", result=result, **SCHEDULE_LABELS))


@pytest.mark.usefixtures("failed_fire")
async def test_completed_retry_raises_no_alert_and_no_pause(operator, organization, clock):
    status = await run_due_retries(operator, clock, "1 09:01:20")
    assert (status["Succeeding"], list_attempts(operator), is_alerting(operator)) == ("False", [(1, "Pending")], False)
    diagnosis = SetDiagnosis.from_status(
        ScheduleSet.from_object(operator.body), (), None, organization.sandbox.get_current_time()
    )
    (diagnostic,) = diagnosis.diagnose_schedule("nightly").diagnostics
    assert "failed; retry 1 is scheduled for 2098-03-01T09:01:" in diagnostic.message

    clock.set_time("1 09:02")
    (run,) = await wait_until(lambda: list_schedule_runs(operator))
    assert await wait_for_run_result(run) == ("Completed", "Completed")
    status = await reconcile_retries(operator)
    assert (status["Succeeding"], is_alerting(operator), operator.controller.pauses) == ("True", False, {})
    await operator.restart_operator()
    assert ((await reconcile_retries(operator))["Succeeding"], is_alerting(operator)) == ("True", False)


async def test_backoff_doubles_and_only_last_failure_counts(operator, organization, clock):
    organization.configure_executions("failed")
    await clock("1 09:01")
    assert (await run_due_retries(operator, clock, "1 09:02")).problems == RETRYING
    await operator.restart_operator()
    await run_due_retries(operator, clock, "1 09:03:00")
    assert (list_attempts(operator), is_alerting(operator), operator.controller.pauses) == (
        [(1, "Failed"), (2, "Pending")],
        False,
        {},
    )
    assert (await run_due_retries(operator, clock, "1 09:04")).problems == RUN_FAILED
    assert (list_attempts(operator), is_alerting(operator)) == ([(1, "Failed"), (2, "Failed")], True)
    assert [pause["spec"]["reason"] for pause in operator.controller.pauses.values()] == [
        "a run failed (pause_after_failures)"
    ]


async def test_earlier_final_failure_keeps_alerting_during_retries(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    organization.configure_executions("failed")
    await clock("1 09:01")
    await operator.apply_and_reconcile(build_retrying_entry())
    status = await clock("2 09:01")
    assert (status.problems, status.conditions["Succeeding"]["reason"]) == (RUN_FAILED | RETRYING, "RunFailed")


async def test_refused_fire_and_refused_retry_are_retried(operator, organization, clock):
    organization.rename_workflow("send_invoices", "renamed")
    await clock.advance_and_poll("1 09:01")
    organization.rename_workflow("renamed", "send_invoices")
    organization.inject_fault("403", command="create_execution", times=1)
    assert (await run_due_retries(operator, clock, "1 09:02")).problems == RETRYING
    assert not (await run_due_retries(operator, clock, "1 09:04")).problems
    assert list_attempts(operator) == [(1, "Refused"), (2, "Completed")]
    assert not is_alerting(operator, "failed_fire", "refused")


async def test_fire_stopped_by_user_is_not_retried(operator, organization, clock):
    organization.configure_executions("stopped")
    await clock("1 09:01")
    assert ((await run_due_retries(operator, clock, "1 09:30")).problems, list_attempts(operator)) == (RUN_FAILED, [])


@pytest.mark.usefixtures("failed_fire")
async def test_retry_stopped_by_user_is_not_retried(operator, organization, clock):
    organization.configure_executions("stopped")
    assert (await run_due_retries(operator, clock, "1 09:02")).problems == RUN_FAILED
    await run_due_retries(operator, clock, "1 09:30")
    assert list_attempts(operator) == [(1, "Failed")]


@pytest.mark.usefixtures("failed_fire")
async def test_retry_with_unknown_outcome_is_not_retried(operator, organization, clock):
    organization.inject_fault("cut_after", command="create_execution", times=1)
    assert (await run_due_retries(operator, clock, "1 09:02")).problems == RUN_FAILED
    await run_due_retries(operator, clock, "1 09:30")
    assert (list_attempts(operator), is_alerting(operator)) == ([(1, "Unknown")], True)


async def test_failure_is_final_when_backoff_reaches_next_due_time(operator, organization, clock):
    await operator.apply_and_reconcile(build_retrying_entry(retry={"limit": 1, "backoff": "23h59m"}))
    organization.configure_executions("failed")
    assert (await clock("1 09:01")).problems == RUN_FAILED


@pytest.mark.usefixtures("failed_fire")
async def test_retry_does_not_start_when_operator_was_down_until_next_due_time(operator, organization, clock):
    organization.configure_executions("never")
    await clock.advance_with_operator_stopped("2 09:00:01")
    assert ((await reconcile_retries(operator)).problems, list_attempts(operator)) == (RUN_FAILED, [])


BLOCKERS = {
    "paused": lambda operator: operator.create_pause(),
    "held": lambda operator: operator.organization.edit_schedule("nightly", enabled=False),
    "disabled": lambda operator: operator.apply_spec(build_retrying_entry(enabled=False)),
    "policy removed": lambda operator: operator.apply_spec(build_entry(**DAILY_TIMING)),
    "observe mode": lambda operator: operator.apply_spec(build_retrying_entry(), mode="Observe"),
}


@pytest.mark.usefixtures("failed_fire")
@pytest.mark.parametrize("blocker", BLOCKERS)
async def test_blocked_retry_starts_nothing_and_reports_failure(operator, organization, clock, blocker):
    BLOCKERS[blocker](operator)
    status = await run_due_retries(operator, clock, "1 09:02")
    assert (list_manual_executions(organization), is_alerting(operator)) == ([], True)
    assert status.problems == (set() if blocker == "disabled" else RUN_FAILED)
    assert operator.controller.get_metric("fires_total", namespace="test", name="set", result="failed") == 1


@pytest.mark.usefixtures("failed_fire")
@pytest.mark.parametrize(("manual_outcome", "execution_count"), [("completed", 1), ("failed", 2), ("stopped", 1)])
async def test_retry_waits_for_manual_run(operator, organization, clock, manual_outcome, execution_count):
    await operator.apply_and_reconcile(build_retrying_entry())
    organization.configure_executions("never", times=1)
    run = create_schedule_run(operator)
    await wait_until(lambda: run.get("status", {}).get("executionId"))
    clock.set_time("1 09:02")
    await reconcile_retries(operator)
    await process_runs(operator)
    assert (get_retry_state(operator), len(list_manual_executions(organization))) == ("BLOCKED", 1)
    organization.finish_executions(manual_outcome)
    await wait_for_run_result(run)
    status = await run_due_retries(operator, clock, "1 09:03")
    assert len(list_manual_executions(organization)) == execution_count
    assert status.problems == (RUN_FAILED if manual_outcome == "stopped" else set())


@pytest.mark.usefixtures("failed_fire")
async def test_deleted_retry_is_not_created_again(operator, organization, clock):
    organization.configure_executions("never")
    clock.set_time("1 09:02")
    await reconcile_retries(operator)
    await wait_until(lambda: list_manual_executions(organization))
    await reconcile_retries(operator)
    await operator.controller.kill_process()
    operator.cluster.objects[RUN_PLURAL].clear()
    await operator.restart_operator()
    assert ((await reconcile_retries(operator)).problems, list_attempts(operator)) == (RUN_FAILED, [])


@pytest.mark.usefixtures("failed_fire")
async def test_retry_is_not_repeated_after_cluster_is_rebuilt(operator, organization, clock):
    await run_due_retries(operator, clock, "1 09:02")
    await operator.controller.rebuild_cluster()
    await clock("1 09:05")
    await run_due_retries(operator, clock, "1 09:30")
    assert (len(list_manual_executions(organization)), list_attempts(operator)) == (1, [])


@pytest.mark.usefixtures("failed_fire")
async def test_retry_is_not_repeated_after_backup_is_restored(operator, organization, clock):
    backup = operator.cluster.create_backup()
    await run_due_retries(operator, clock, "1 09:02")
    clock.set_time("1 09:05")
    await operator.controller.restore_backup(backup)
    await run_due_retries(operator, clock, "1 09:06")
    assert (len(list_manual_executions(organization)), list_attempts(operator)) == (1, [(1, "Refused")])


@pytest.fixture
async def retry_without_run(operator, organization, clock):
    """Like `failed_fire`, but the retry's ScheduleRun is created only by the next reconcile."""
    operator.cluster.get_injected_status = lambda method, path: 503 if method == "POST" and RUN_PLURAL in path else None
    organization.configure_executions("failed", times=1)
    await clock("1 09:01")
    await reconcile_retries(operator)
    operator.cluster.get_injected_status = lambda *_: None


# Two steps (before, after) per request: create the run and, after the backoff, list executions, store the attempt,
# start the execution, store its id, read it, store its result.
EXPECTED_RESULT_BY_STEP = [
    *[("Completed", 1)] * 5,
    *[("Unknown", 0)] * 2,
    *[("Unknown", 1)] * 2,
    *[("Completed", 1)] * 5,
]


@pytest.mark.usefixtures("retry_without_run")
@pytest.mark.parametrize("step", range(len(EXPECTED_RESULT_BY_STEP)))
async def test_retry_starts_at_most_once_when_leader_is_killed(operator, organization, clock, monkeypatch, step):
    injector = StepFaultInjector(operator, monkeypatch, step, asyncio.Event().wait)
    clock.set_time("1 09:02")
    await operator.reconcile()
    await injector.triggered.wait()
    await operator.restart_operator()
    status = await run_due_retries(operator, clock, "1 09:10")
    phase, execution_count = EXPECTED_RESULT_BY_STEP[step]
    assert (list_attempts(operator), len(list_manual_executions(organization))) == ([(1, phase)], execution_count)
    assert status.problems == (set() if phase == "Completed" else RUN_FAILED)


@pytest.mark.usefixtures("retry_without_run")
@pytest.mark.parametrize("step", [0, 1])
async def test_retry_starts_once_when_create_request_or_response_is_lost(
    operator, organization, clock, monkeypatch, step
):
    injector = StepFaultInjector(operator, monkeypatch, step, raise_connection_error)
    await run_due_retries(operator, clock, "1 09:01:10")
    assert injector.triggered.is_set()
    await run_due_retries(operator, clock, "1 09:03")
    assert (list_attempts(operator), len(list_manual_executions(organization))) == ([(1, "Completed")], 1)


@pytest.mark.usefixtures("failed_fire")
async def test_reason_of_waiting_run_has_end_of_backoff(operator):
    (run,) = list_schedule_runs(operator)
    (problem,) = operator.body["status"]["problems"]
    start_time = problem["message"].partition("is scheduled for ")[2]
    assert run["spec"]["reason"] == f"retry 1 of the run due at {run['spec']['dueTime']}, not before {start_time}"


@pytest.mark.usefixtures("failed_fire")
async def test_end_of_backoff_needs_no_write_before_the_claim(operator, organization, clock):
    await reconcile_retries(operator)
    organization.configure_executions("never")
    (run,) = list_schedule_runs(operator)
    operator.cluster.writes.clear()
    clock.set_time("1 09:02")
    await wait_until(lambda: run.get("status", {}).get("executionId"))
    await operator.controller.poll_due_runs()
    paths = [path for _, path in operator.cluster.writes if not path.endswith("/events")]
    assert [path.partition("/test/")[2] for path in paths] == [f"{RUN_PLURAL}/{run['metadata']['name']}/status"] * 2


CANCELLATIONS = {
    "policy removed": lambda operator: operator.apply_spec(build_entry(**DAILY_TIMING)),
    "earlier next due time": lambda operator: operator.apply_spec(build_retrying_entry(cron_expression="* * * * *")),
    "entry removed": lambda operator: operator.apply_spec(build_retrying_entry(alias="other_job")),
    "set deleted": lambda operator: operator.cluster.delete_object(SET_PLURAL, operator.namespace, operator.name),
    "later run completed": create_schedule_run,
}


@pytest.mark.usefixtures("failed_fire")
@pytest.mark.parametrize("cause", CANCELLATIONS)
async def test_waiting_run_is_deleted_when_retry_is_cancelled_during_backoff(operator, organization, cause):
    (retry_run,) = list_schedule_runs(operator)
    CANCELLATIONS[cause](operator)
    await wait_until(lambda: retry_run not in list_schedule_runs(operator))
    assert len(list_manual_executions(organization)) == (cause == "later run completed")


@pytest.mark.usefixtures("failed_fire")
@pytest.mark.parametrize("step", [0, 1])
@pytest.mark.parametrize("fault", ["kill", "connection error"])
async def test_cancelled_retry_reports_failure_after_fault_in_deletion(
    operator, organization, clock, monkeypatch, step, fault
):
    await reconcile_retries(operator)
    injector = StepFaultInjector(
        operator, monkeypatch, step, asyncio.Event().wait if fault == "kill" else raise_connection_error
    )
    operator.apply_spec(build_entry(**DAILY_TIMING))
    await injector.triggered.wait()
    if fault == "kill":
        await operator.restart_operator()
    status = await run_due_retries(operator, clock, "1 09:02")
    assert (status.problems, list_attempts(operator), list_manual_executions(organization)) == (RUN_FAILED, [], [])


@pytest.mark.usefixtures("failed_fire")
@pytest.mark.parametrize("blocker", ["paused", "policy removed"])
@pytest.mark.parametrize("step", range(4))
async def test_retry_does_not_start_when_blocked_up_to_its_claim(
    operator, organization, clock, monkeypatch, blocker, step
):
    async def apply_blocker():
        BLOCKERS[blocker](operator)

    await reconcile_retries(operator)
    injector = StepFaultInjector(operator, monkeypatch, step, apply_blocker)
    clock.set_time("1 09:02")
    await process_runs(operator)
    assert injector.triggered.is_set()
    status = await run_due_retries(operator, clock, "1 09:02:01")
    assert (status.problems, list_manual_executions(organization)) == (RUN_FAILED, [])


@pytest.mark.usefixtures("failed_fire")
async def test_retry_starts_after_pause_that_ends_during_backoff(operator, clock):
    operator.create_pause()
    await run_due_retries(operator, clock, "1 09:01:10")
    operator.controller.end_pause("incident")
    status = await run_due_retries(operator, clock, "1 09:02")
    assert (status.problems, list_attempts(operator)) == (set(), [(1, "Completed")])


@pytest.mark.usefixtures("failed_fire")
async def test_waiting_retry_starts_after_outage_of_hours(operator, clock):
    await reconcile_retries(operator)
    await clock.advance_with_operator_stopped("1 15:00")
    await run_due_retries(operator, clock, "1 15:00:01")
    assert list_attempts(operator) == [(1, "Completed")]


@pytest.mark.usefixtures("failed_fire")
async def test_retry_expires_30_minutes_after_its_first_check(operator, organization, clock):
    await reconcile_retries(operator)
    (run,) = list_schedule_runs(operator)
    organization.inject_fault("503", command="get_schedule")
    for time_text, expected_phase in [("1 12:00", "Pending"), ("1 12:29", "Pending"), ("1 12:31", "Refused")]:
        clock.set_time(time_text)
        await process_runs(operator)
        assert run["status"]["phase"] == expected_phase
    assert run["status"]["reason"] == "Expired"


@pytest.mark.usefixtures("failed_fire")
async def test_deleting_waiting_run_cancels_retry(operator, organization, clock):
    await reconcile_retries(operator)
    (run,) = list_schedule_runs(operator)
    operator.cluster.delete_object(RUN_PLURAL, operator.namespace, run["metadata"]["name"])
    status = await run_due_retries(operator, clock, "1 09:02")
    assert (status.problems, list_attempts(operator), list_manual_executions(organization)) == (RUN_FAILED, [], [])


async def test_waiting_retry_does_not_prevent_catch_up(operator, organization, clock):
    organization.rename_workflow("send_invoices", "renamed")
    await clock.advance_and_poll("1 09:01")
    await wait_until(lambda: list_schedule_runs(operator))
    runs, now = await list_runs(operator.cluster, operator.namespace), organization.sandbox.get_current_time()
    (missed_fire,) = find_missed_fires(ScheduleSet.from_object(operator.body), runs, now)
    assert missed_fire.catch_up_run is None


async def test_due_time_input_replaces_item_with_same_alias(operator, organization, clock):
    default_item, other_item = {"alias": "run_for", "value": {}}, {"alias": "job", "value": {"id": 1}}
    entry = build_retrying_entry(
        cron_expression="0 23 * * ? *",
        timezone="Pacific/Honolulu",
        due_time_input="run_for",
        target={"input_data": [default_item, other_item]},
    )
    await operator.apply_and_reconcile(entry)
    organization.configure_executions("failed", times=1)
    await clock("1 09:01")
    await run_due_retries(operator, clock, "1 09:02")
    clock.set_time("1 10:30")
    await wait_for_run_result(create_schedule_run(operator))
    assert [request.arguments["input_data"] for request in organization.list_requests("create_execution")] == [
        [other_item, {"alias": "run_for", "value": {"due_time": "2098-03-01T09:00:00Z", "local_date": "2098-02-28"}}],
        [other_item, {"alias": "run_for", "value": {"due_time": "2098-03-01T10:30:00Z", "local_date": "2098-03-01"}}],
    ]
    stored_target = organization.get_records_by_alias()["nightly"]["invocation_target"]
    assert stored_target["input_data"] == [default_item, other_item]


async def test_failed_catch_up_is_retried_and_failed_manual_run_is_not(operator, organization, clock):
    await operator.apply_and_reconcile(build_retrying_entry())
    operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("1 09:30")
    organization.configure_executions("failed", times=1)
    operator.controller.end_pause("incident")
    await operator.reconcile()
    (catch_up_run,) = await wait_until(lambda: list_schedule_runs(operator))
    await wait_for_run_result(catch_up_run)
    assert not (await run_due_retries(operator, clock, "1 09:40")).problems
    assert [run["spec"]["trigger"] for run in list_schedule_runs(operator)] == ["catch_up", "retry"]
    organization.configure_executions("failed", times=1)
    await wait_for_run_result(create_schedule_run(operator))
    assert (await reconcile_retries(operator)).problems == RUN_FAILED


@pytest.mark.usefixtures("failed_fire")
async def test_rename_cancels_retry_and_reports_failure_under_new_alias(operator, organization, clock):
    await operator.apply_and_reconcile(build_retrying_entry() | {"alias": "renamed", "replaces": "nightly"})
    status = await run_due_retries(operator, clock, "1 09:02")
    assert (status.problems, list_manual_executions(organization)) == ({("RunFailed", "renamed")}, [])


async def test_run_shifted_before_its_due_time_is_retried(operator, organization, clock):
    clock.set_time("7 08:00")
    await operator.apply_and_reconcile(build_retrying_entry(cron_expression="0 9 9 * *"))
    operator.create_pause(dates={"timezone": "UTC", "weekends": True, "shift": "Previous"})
    await operator.reconcile()
    organization.configure_executions("failed", times=1)
    await clock("7 09:00")
    (shifted_run,) = await wait_until(lambda: list_schedule_runs(operator))
    await wait_until(lambda: shifted_run.get("status", {}).get("reason") == "PreventingFire")
    await operator.apply_pauses()
    await wait_for_run_result(shifted_run)
    assert not (await run_due_retries(operator, clock, "7 09:05")).problems
    assert list_attempts(operator) == [(1, "Failed"), (1, "Completed")]
