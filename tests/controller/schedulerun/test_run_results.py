"""Fires and ScheduleRuns feed one set of results: conditions, Events, catch-up, `why` and `history`."""

import json
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from yarl import URL

from scheduleset.api.schedulerun.resource import ScheduleRun, build_run_name, build_run_object, find_next_attempt
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import RecentResults
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.runs.identity import RunKey, RunTrigger
from scheduleset.service.credentials import Credentials
from scheduleset.service.diagnosis import SetDiagnosis
from scheduleset.service.history import HistoryReader
from scheduleset.service.platform import connect_to_platform
from scheduleset.service.platform_diagnosis import diagnose_with_platform
from scheduleset.service.runs import find_missed_fires
from support.clock import DAILY_TIMING, FakeClock, parse_test_time
from support.kstatus import compute_kstatus
from support.operator_fixture import RUN_PLURAL, wait_until
from support.sandbox import build_entry
from support.schedule_runs import (
    create_schedule_run,
    list_manual_executions,
    list_schedule_runs,
    start_execution_directly,
    wait_for_run_result,
)
from support.status_view import StatusView

COMPLETED = ("Completed", "Completed")
FAILED = ("Failed", "RunFailed")


@pytest.fixture
async def clock(operator, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING))
    return clock


def get_current_time(operator):
    return operator.organization.sandbox.get_current_time()


def parse_runs(operator):
    return [ScheduleRun.from_object(run) for run in list_schedule_runs(operator)]


def list_uncovered_fires(operator):
    fires = find_missed_fires(ScheduleSet.from_object(operator.body), parse_runs(operator), get_current_time(operator))
    return [fire for fire in fires if not fire.catch_up_run]


def list_recent_results(operator, alias="nightly"):
    results = RecentResults(ScheduleSet.from_object(operator.body)).get_results(alias, get_current_time(operator))
    return [result for _, result in results]


async def read_status(operator):
    await operator.controller.poll_due_runs()
    return StatusView(operator.body)


async def catch_up(operator):
    """Create the run that `catch-up --yes` creates for the one uncovered fire, and return its phase and reason."""
    (fire,) = list_uncovered_fires(operator)
    first_key = RunKey("test", "set", fire.alias, fire.due_time, RunTrigger.CATCH_UP)
    key = find_next_attempt(parse_runs(operator), first_key)
    not_after = format_rfc3339(get_current_time(operator) + timedelta(minutes=10))
    spec = {"set": "set", "alias": fire.alias, "notAfter": not_after}
    body = build_run_object(build_run_name(key), spec, "cli", operator.body["metadata"]["uid"], key)
    return await wait_for_run_result(operator.cluster.create_object(RUN_PLURAL, "test", body))


async def end_pause_and_wait_for_runs(operator, pause):
    operator.controller.end_pause("incident")
    await operator.reconcile()
    await wait_until(lambda: "scheduleset.dev/caught-up" in pause["metadata"]["annotations"])
    return [await wait_for_run_result(run) for run in list_schedule_runs(operator)]


async def skip_first_fire(operator, clock, **pause_spec):
    pause = operator.create_pause(catchUp=True, **pause_spec)
    await operator.reconcile()
    await clock("1 09:30")
    return pause


async def refuse_first_fire(organization, clock):
    organization.rename_workflow("send_invoices", "renamed")
    await clock.advance_and_poll("1 09:01")
    organization.rename_workflow("renamed", "send_invoices")
    assert (await clock("1 09:30")).problems == {("FireFailed", "nightly")}


@asynccontextmanager
async def connect(operator):
    organization, schedule_set = operator.organization, ScheduleSet.from_object(operator.body)
    credentials = Credentials(url=URL(organization.sandbox.url), api_key=organization.api_key, org=organization.org)
    async with connect_to_platform(credentials, schedule_set.manifest) as connection:
        yield connection, schedule_set


async def read_history(operator, alias="nightly"):
    async with connect(operator) as (connection, schedule_set):
        reader = HistoryReader(connection, schedule_set, (), parse_runs(operator), get_current_time(operator))
        return (await reader.read_page(await reader.get_record(alias), 20)).rows


async def diagnose(operator):
    """Return what `why` reports for the schedule when it has an API key."""
    async with connect(operator) as (connection, schedule_set):
        diagnosis = SetDiagnosis.from_status(schedule_set, (), None, get_current_time(operator))
        return (await diagnose_with_platform(connection, diagnosis, "nightly")).diagnose_schedule("nightly")


async def test_failed_catch_up_is_reported_and_can_be_attempted_again(operator, organization, clock):
    published = []
    operator.controller.operator_context.run_results.listeners.append(lambda _, finished: published.append(finished))
    pause = await skip_first_fire(operator, clock)
    organization.configure_executions("failed", times=1)
    assert await end_pause_and_wait_for_runs(operator, pause) == [FAILED]
    status = await read_status(operator)
    assert (status["Succeeding"], status.problems) == ("False", {("RunFailed", "nightly")})
    assert "catch-up run" in status.conditions["Succeeding"]["message"]
    assert list_recent_results(operator) == ["failed"]
    assert [diagnostic.reason for diagnostic in (await diagnose(operator)).diagnostics] == ["RunFailed"]

    clock.set_time("1 09:40")
    assert await catch_up(operator) == COMPLETED
    assert ((await read_status(operator))["Succeeding"], list_recent_results(operator)) == ("True", ["completed"])
    expected_runs = [("schedule", 1, "skipped"), ("catch_up", 1, "failed"), ("catch_up", 2, "completed")]
    assert [(finished.key.trigger, finished.key.attempt, finished.result) for finished in published] == expected_runs
    assert [(row.trigger, row.attempt, row.result) for row in await read_history(operator)] == expected_runs[::-1]
    assert {finished.key.due_time for finished in published} == {parse_test_time("1 09:00")}
    assert list_uncovered_fires(operator) == []


async def test_catch_up_that_cannot_start_is_reported(operator, organization, clock):
    pause = await skip_first_fire(operator, clock)
    organization.inject_fault("403", command="create_execution")
    assert await end_pause_and_wait_for_runs(operator, pause) == [("Refused", "WriteRefused")]
    assert (await read_status(operator)).problems == {("FireFailed", "nightly")}
    assert len(list_uncovered_fires(operator)) == 1


@pytest.mark.parametrize("trigger", ["catch_up", "manual"])
async def test_completed_run_closes_incident_of_refused_fire(operator, organization, clock, trigger):
    await refuse_first_fire(organization, clock)
    (diagnostic,) = (await diagnose(operator)).diagnostics
    assert (diagnostic.reason, diagnostic.command) == ("FireFailed", "scheduleset catch-up set -n test nightly --yes")
    run = catch_up(operator) if trigger == "catch_up" else wait_for_run_result(create_schedule_run(operator))
    assert await run == COMPLETED
    await read_status(operator)
    status = await clock.advance_with_operator_stopped("1 10:00")
    assert (status["Firing"], status.problems, list_uncovered_fires(operator)) == ("True", set(), [])
    assert (await diagnose(operator)).diagnostics == ()


async def test_run_that_completes_before_fire_counts_as_missed_leaves_no_incident(operator, sandbox, clock):
    sandbox.quirks.skipped_fires = ["nightly"]
    await clock("1 09:02")
    await wait_for_run_result(create_schedule_run(operator))
    assert ((await clock("1 09:10"))["Firing"], list_recent_results(operator)) == ("True", ["missed"])


async def test_failed_manual_runs_count_toward_pause_after_failures(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(pause_after_failures=2, **DAILY_TIMING))
    organization.configure_executions("failed")
    for name, expected_pause_count in (("first", 0), ("second", 1)):
        await wait_for_run_result(create_schedule_run(operator, name))
        assert (await read_status(operator))["Succeeding"] == "False"
        assert len(operator.controller.pauses) == expected_pause_count


async def test_run_that_fails_before_first_reconcile_of_new_leader_pauses_schedule(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(pause_after_failures=1, **DAILY_TIMING))
    organization.configure_executions("never")
    run = create_schedule_run(operator)
    await wait_until(lambda: run.get("status", {}).get("phase") == "Running")
    await operator.controller.kill_process()
    organization.finish_executions("failed")
    await operator.restart_operator()
    assert await wait_for_run_result(run) == FAILED
    assert ((await read_status(operator))["Succeeding"], len(operator.controller.pauses)) == ("False", 1)


@pytest.mark.parametrize("failing_path", ["/set/status", "/again/status"], ids=["set status", "acknowledgement"])
async def test_run_failure_is_counted_once_across_failover(operator, organization, clock, failing_path):
    organization.configure_executions("failed")
    run = create_schedule_run(operator)

    def fail_write_after_run_ends(method, api_path):
        return 403 if "finishedAt" in run.get("status", {}) and api_path.endswith(failing_path) else None

    operator.cluster.get_injected_status = fail_write_after_run_ends
    await wait_for_run_result(run)
    if failing_path == "/again/status":
        await wait_until(lambda: "badRuns" in operator.body["status"]["tracking"])
    await operator.controller.kill_process()
    assert run["status"]["resultPending"]
    operator.cluster.get_injected_status = lambda method, api_path: None
    status = await clock.advance_with_operator_stopped("1 08:30")
    assert (status["Succeeding"], status.status["tracking"]["badRuns"]["nightly"]["failures"]) == ("False", 1)
    assert "resultPending" not in run["status"]


async def test_run_with_unknown_outcome_makes_succeeding_unknown(operator, organization, clock):
    organization.inject_fault("cut_after", command="create_execution", times=1)
    assert await wait_for_run_result(create_schedule_run(operator)) == ("Unknown", "NoAnswer")
    assert [(await clock(time_text))["Succeeding"] for time_text in ("1 08:30", "1 09:01")] == ["Unknown", "True"]


async def test_completed_manual_runs_do_not_change_status(operator, clock):
    initial_status = json.dumps(operator.body["status"])
    for name in ("first", "second"):
        spec = {"set": "set", "alias": "nightly", "notAfter": "2098-03-01T08:10:00Z"}
        body = build_run_object(name, spec, "cli", operator.body["metadata"]["uid"])
        assert await wait_for_run_result(operator.cluster.create_object(RUN_PLURAL, "test", body)) == COMPLETED
    assert json.dumps((await operator.reconcile()).status) == initial_status


@pytest.mark.parametrize("trigger", ["schedule", "manual"])
async def test_run_without_deadline_is_overdue_after_24_hours(operator, organization, clock, trigger):
    await operator.apply_and_reconcile(build_entry(cron_expression="0 9 1 * ? *"))
    organization.configure_executions("never" if trigger == "schedule" else "completed", times=1)
    await clock("1 09:00:10")
    if trigger == "manual":
        organization.configure_executions("never")
        run = create_schedule_run(operator)
        await wait_until(lambda: run.get("status", {}).get("phase") == "Running")
        assert compute_kstatus(run) == "InProgress"
    assert (await clock("2 08:59"))["Succeeding"] == "True"
    await clock("2 09:02")
    await wait_until(lambda: StatusView(operator.body).problems == {("RunOverdue", "nightly")})
    organization.finish_executions()
    await clock("2 09:10")
    await wait_until(lambda: StatusView(operator.body)["Succeeding"] == "True")


@pytest.mark.parametrize(
    "quirks",
    [
        {},
        {"session_listing": "unordered"},
        {"session_listing_times": "epoch_milliseconds"},
        {"session_listing": "gone"},
        {"session_listing": "without_times"},
    ],
    ids=["default", "unordered", "epoch times", "no listing", "no times"],
)
async def test_catch_up_is_refused_after_run_from_file(operator, organization, sandbox, clock, quirks):
    for name, value in quirks.items():
        setattr(sandbox.quirks, name, value)
    await refuse_first_fire(organization, clock)
    start_execution_directly(organization)
    assert await catch_up(operator) == ("Refused", "MayHaveRun")
    assert len(list_manual_executions(organization)) == 1


@pytest.mark.parametrize("session_listing", ["gone", "without_times"])
async def test_catch_up_starts_when_session_cannot_be_listed(operator, organization, sandbox, clock, session_listing):
    sandbox.quirks.session_listing = session_listing
    start_execution_directly(organization)
    await clock("1 08:30")
    await refuse_first_fire(organization, clock)
    assert await catch_up(operator) == COMPLETED


async def test_catch_up_is_refused_when_count_of_unlisted_session_at_due_time_is_unknown(
    operator, organization, sandbox, clock
):
    sandbox.quirks.session_listing = "gone"
    await refuse_first_fire(organization, clock)
    await clock.advance_with_operator_stopped("1 09:40", lambda: start_execution_directly(organization))
    assert await catch_up(operator) == ("Refused", "MayHaveRun")
    assert await wait_for_run_result(create_schedule_run(operator)) == COMPLETED
    assert (await read_status(operator)).problems == set()


@pytest.mark.parametrize("session_listing", ["newest_first", "gone"])
@pytest.mark.parametrize("has_direct_run", [False, True])
async def test_fires_and_catch_ups_of_other_entries_explain_one_execution_each(
    operator, organization, sandbox, clock, has_direct_run, session_listing
):
    sandbox.quirks.session_listing = session_listing
    paused_aliases = [f"paused_{index}" for index in range(12)]
    paused_entries = [build_entry(alias, **DAILY_TIMING) for alias in paused_aliases]
    await operator.apply_and_reconcile(build_entry(cron_expression="0/10 * * * ? *"), *paused_entries)
    pause = await skip_first_fire(operator, clock, aliases=paused_aliases)
    if has_direct_run:
        start_execution_directly(organization)
    expected_result = ("Refused", "MayHaveRun") if has_direct_run else COMPLETED
    assert await end_pause_and_wait_for_runs(operator, pause) == [expected_result] * 12


def build_renamed_entry(alias="renamed", **fields):
    return build_entry(alias, target=build_entry()["target"], **DAILY_TIMING, **fields)


@pytest.mark.parametrize("pause_spec", [{}, {"aliases": ["nightly"]}], ids=["set", "alias"])
@pytest.mark.parametrize("rename", ["replaces", "same job", "twice", "during downtime", "before fire"])
async def test_job_renamed_during_pause_is_caught_up_once(operator, organization, clock, rename, pause_spec):
    pause = operator.create_pause(catchUp=True, **pause_spec)
    await operator.reconcile()
    await clock("1 08:30" if rename == "before fire" else "1 09:30")
    if rename == "during downtime":
        await operator.restart_operator()
    if rename == "twice":
        await operator.apply_and_reconcile(build_renamed_entry("interim", replaces="nightly"))
    replaces = {"replaces": "nightly", "twice": "interim"}.get(rename)
    await operator.apply_and_reconcile(build_renamed_entry(replaces=replaces))
    await clock.advance_with_operator_stopped("1 10:00")
    assert await end_pause_and_wait_for_runs(operator, pause) == [COMPLETED]
    await read_status(operator)
    assert (len(organization.list_executions()), list_uncovered_fires(operator)) == (1, [])
    assert list_recent_results(operator, "renamed") == ["completed"]


@pytest.mark.parametrize("cause", ["fired", "forced run", "disabled in spec"])
async def test_renamed_job_is_not_caught_up_when_nothing_is_owed(operator, organization, clock, cause):
    if cause == "fired":
        await clock("1 09:10")
    if cause == "disabled in spec":
        await operator.apply_and_reconcile(build_entry(enabled=False, **DAILY_TIMING))
    pause = await skip_first_fire(operator, clock)
    if cause == "forced run":
        await wait_for_run_result(create_schedule_run(operator, force=True))
    execution_count = len(organization.list_executions())
    await operator.apply_and_reconcile(build_renamed_entry(replaces="nightly"))
    await clock("1 10:00")
    await end_pause_and_wait_for_runs(operator, pause)
    assert (len(organization.list_executions()), list_uncovered_fires(operator)) == (execution_count, [])


@pytest.mark.parametrize("run_seconds", [0, 3000], ids=["before rename", "after rename"])
async def test_failure_follows_job_through_rename(operator, organization, clock, run_seconds):
    organization.configure_executions("failed", seconds=run_seconds, times=1)
    await clock("1 09:30")
    await operator.apply_and_reconcile(build_renamed_entry(replaces="nightly"))
    assert (await clock("1 10:00")).problems == {("RunFailed", "renamed")}
    assert (await clock("2 09:01")).problems == set()
    assert list_recent_results(operator, "renamed") == ["failed", "completed"]


@pytest.mark.parametrize("record_state", ["unchanged", "edited", "without timestamps"])
async def test_new_set_reports_last_due_fire_without_record(operator, organization, sandbox, clock, record_state):
    sandbox.quirks.skipped_fires, sandbox.quirks.schedule_times = ["nightly"], record_state != "without timestamps"
    await operator.controller.kill_process()
    clock.set_time("1 10:00")
    if record_state == "edited":
        organization.edit_schedule("nightly", enabled=True)
    await operator.controller.rebuild_cluster()
    operator.recreate_set()
    await operator.reconcile()
    status = await clock.advance_with_operator_stopped("1 10:30")
    if record_state == "unchanged":
        assert (status["Firing"], status.problems) == ("False", {("FireMissed", "nightly")})
        assert ([row.result for row in await read_history(operator)], len(list_uncovered_fires(operator))) == (
            ["missed"],
            1,
        )
    else:
        assert (status["Firing"], status.problems) == ("Unknown", {("OutcomeUnavailable", "nightly")})
    sandbox.quirks.skipped_fires = []
    status = await clock("2 09:01")
    assert (status["Firing"], status.problems) == ("True", set())


@pytest.mark.parametrize("has_timestamps", [True, False], ids=["with timestamps", "without timestamps"])
async def test_history_shows_gap_after_reinstall(operator, sandbox, clock, has_timestamps):
    sandbox.quirks.schedule_times = has_timestamps
    await clock("1 10:00")
    pause = operator.create_pause(catchUp=True)
    await operator.reconcile()
    await clock("3 10:00")
    await end_pause_and_wait_for_runs(operator, pause)
    await clock("4 10:00")
    await operator.controller.rebuild_cluster()
    operator.recreate_set()
    await operator.reconcile()
    rows = await read_history(operator)
    assert [row.result for row in rows] == ["completed", "skipped", "skipped", "completed"]
    assert "may have been paused, caught up or missed" in rows[1].cause


@pytest.mark.parametrize("execution_field", ["execution", "nothing"])
async def test_history_keeps_failure_after_target_changes(operator, organization, sandbox, clock, execution_field):
    sandbox.quirks.fire_names_execution, sandbox.quirks.flow_error_message = execution_field, False
    organization.configure_executions("failed", message="ledger is down")
    await clock("1 09:30")
    organization.add_blob("ledger", ["send_invoices"])
    await operator.apply_and_reconcile(build_entry(target={"blob": "ledger"}, **DAILY_TIMING))
    assert [(row.result, row.cause) for row in await read_history(operator)] == [("failed", "ledger is down")]


async def test_failure_is_read_from_schedule_target_when_fire_has_none(operator, organization, sandbox, clock):
    sandbox.quirks.fire_records_target = False
    organization.configure_executions("failed")
    assert (await clock("1 09:01")).problems == {("RunFailed", "nightly")}


@pytest.mark.parametrize(
    ("outcomes", "expected_result", "expected_pause_count"),
    [
        (("completed", "completed"), "completed", 0),
        (("completed", "failed"), "failed", 0),
        (("failed", "failed"), "failed", 2),
    ],
)
async def test_simultaneous_fires_that_name_no_execution_are_judged_together(
    operator, organization, sandbox, clock, outcomes, expected_result, expected_pause_count
):
    sandbox.quirks.fire_names_execution, aliases = "nothing", ("nightly", "other_job")
    await operator.apply_and_reconcile(
        *(build_entry(alias, pause_after_failures=1, **DAILY_TIMING) for alias in aliases)
    )
    for alias, outcome in zip(aliases, outcomes, strict=True):
        organization.configure_executions(outcome, schedule=alias, seconds=30)
    await clock.advance_and_poll("1 09:00:05")
    status = await clock("1 09:01:10")
    assert [list_recent_results(operator, alias) for alias in aliases] == [[expected_result]] * 2
    assert ("or another that started" in status.conditions["Succeeding"]["message"]) == (len(set(outcomes)) == 2)
    assert len(operator.controller.pauses) == expected_pause_count
    assert len(organization.list_requests("list_executions") + organization.list_requests("get_execution")) <= 6


@pytest.mark.parametrize(
    ("spec", "outcome", "expected_phase"),
    [
        ({}, "completed", "Completed"),
        ({}, "failed", "Failed"),
        ({"minutes": -1}, "completed", "Refused"),
        ({"alias": "unknown"}, "completed", "Refused"),
    ],
)
async def test_finished_run_does_not_block_flux(operator, organization, clock, spec, outcome, expected_phase):
    organization.configure_executions(outcome)
    run = create_schedule_run(operator, **spec)
    assert (await wait_for_run_result(run))[0] == expected_phase
    conditions = {condition["type"]: condition["status"] for condition in run["status"]["conditions"]}
    assert conditions == (
        {"Ready": "True", "Succeeded": "True"} if expected_phase == "Completed" else {"Succeeded": "False"}
    )
    assert (compute_kstatus(run), compute_kstatus((await read_status(operator)).body)) == ("Current", "Current")


@pytest.mark.parametrize("spec", [{"set": "later"}, {"aliases": ["unknown"]}], ids=["set", "alias"])
async def test_pause_that_matches_nothing_does_not_block_flux_and_is_not_ready(operator, clock, spec):
    pause = operator.create_pause(**spec)
    await operator.reconcile()
    assert await operator.controller.get_pause_status("incident") == ("Active", "False", "NoMatch")
    assert (compute_kstatus(pause), [condition["type"] for condition in pause["status"]["conditions"]]) == (
        "Current",
        ["Matched"],
    )


async def test_refused_run_stored_by_0_2_stops_blocking_flux(operator, clock):
    await wait_for_run_result(run := create_schedule_run(operator, minutes=-1))
    await operator.controller.kill_process()
    run["status"]["conditions"][0]["type"] = "Ready"
    assert compute_kstatus(run) == "InProgress"
    await operator.restart_operator()
    await wait_until(lambda: compute_kstatus(run) == "Current")
    assert (run["status"]["phase"], run["status"]["conditions"][0]["type"]) == ("Refused", "Succeeded")


@pytest.mark.parametrize(
    "spec",
    [
        {"trigger": "catch_up"},
        {"dueTime": "2098-03-01T07:00:00Z"},
        {"trigger": "catch_up", "dueTime": "2098-03-02T09:00:00Z"},
    ],
    ids=["no due time", "no trigger", "future due time"],
)
async def test_run_with_inconsistent_due_time_is_refused(operator, clock, spec):
    run = create_schedule_run(operator, **spec)
    assert await wait_for_run_result(run) == ("Refused", "InvalidSpec")
    assert "dueTime" in run["status"]["message"]


async def test_history_lists_runs_of_the_same_second_by_latest_due_time(operator, clock):
    await clock("1 08:30")
    now, due_times = get_current_time(operator), [f"2020-03-0{day}T09:00:00Z" for day in (1, 2, 3)]
    timestamp = format_rfc3339(now)
    metadata = {"namespace": operator.namespace, "resourceVersion": "1", "creationTimestamp": timestamp}
    spec = {"set": operator.name, "alias": "nightly", "notAfter": timestamp, "trigger": "backfill"}
    runs = [
        ScheduleRun.from_object(
            {
                "metadata": metadata | {"name": f"backfill-{index}", "uid": f"uid-{index}"},
                "spec": spec | {"dueTime": due_time},
                "status": {"phase": "Refused", "reason": "Paused", "finishedAt": timestamp},
            }
        )
        for index, due_time in enumerate(due_times)
    ]
    async with connect(operator) as (connection, schedule_set):
        reader = HistoryReader(connection, schedule_set, (), runs, now)
        page = await reader.read_page(await reader.get_record("nightly"), 20)
    assert [format_rfc3339(row.due_time) for row in page.rows if row.manual_run] == due_times[::-1]
