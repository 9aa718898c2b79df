"""`backfill` against the operator: which due times run, in which order, and how it resumes."""

import asyncio
import shlex
from contextlib import nullcontext
from datetime import datetime

import pytest
from yarl import URL

from compatibility.golden_files import JsonRecorder, assert_matches_golden
from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.kube.client import KubeClient
from scheduleset.runs.backfill import list_backfill_due_times
from scheduleset.service.backfill import get_backfill_entry, plan_backfill, run_backfill
from scheduleset.service.cluster import WaitOptions
from scheduleset.service.credentials import Credentials
from scheduleset.service.platform import connect_to_platform
from scheduleset.service.progress import ProgressReporter
from scheduleset.service.runs import list_runs
from support.clock import DAILY_TIMING, FakeClock, parse_test_time
from support.in_process_cli import InProcessCli
from support.operator_fixture import RUN_PLURAL, wait_until
from support.sandbox import build_entry
from support.schedule_runs import list_manual_executions, list_schedule_runs, start_execution_directly


@pytest.fixture
async def clock(operator, organization, tmp_path, monkeypatch):
    """Day 4 at 12:00. The fire of day 1 completed, that of day 2 failed, and a pause skipped those of days 3 and 4."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    class SandboxDatetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return organization.sandbox.get_current_time().astimezone(tz)

    for module_name in ("service.runs", "cli.commands.backfill"):
        monkeypatch.setattr(f"scheduleset.{module_name}.datetime", SandboxDatetime)
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING, due_time_input="run_for"))
    await clock("1 09:01")
    organization.configure_executions("failed", times=1)
    await clock("2 09:01")
    operator.create_pause()
    await operator.reconcile()
    await clock("4 12:00")
    operator.controller.end_pause("incident")
    await operator.reconcile()
    return clock


async def plan_range(operator, first="1 00:00", last="4 12:00", *, should_rerun=False):
    organization, schedule_set = operator.organization, ScheduleSet.from_object(operator.body)
    entry, now = get_backfill_entry(schedule_set, "nightly"), organization.sandbox.get_current_time()
    due_times = list_backfill_due_times(entry, parse_test_time(first), parse_test_time(last), now)
    credentials = Credentials(url=URL(organization.sandbox.url), api_key=organization.api_key, org=organization.org)
    runs = await list_runs(operator.cluster, "test")
    async with connect_to_platform(credentials, schedule_set.manifest) as connection:
        return await plan_backfill(connection, schedule_set, runs, entry, due_times, now, should_rerun=should_rerun)


async def backfill_range(operator, parallel_count=1, **options):
    """Run a backfill, and return its error codes by day."""
    plan, wait_options = await plan_range(operator, **options), WaitOptions(60, DEFAULT_OPERATOR_NAMESPACE)
    result = await run_backfill(operator.cluster, plan, "admin", parallel_count, wait_options, ProgressReporter())
    return {due_time.day: error.code for due_time, error in result.errors.items()}


async def list_selected_days(operator, *arguments, **options):
    return [item.due_time.day for item in (await plan_range(operator, *arguments, **options)).selected_items]


def list_started_days(organization):
    requests = organization.list_requests("create_execution")
    return [int(request.arguments["input_data"][-1]["value"]["local_date"][-2:]) for request in requests]


@pytest.mark.usefixtures("clock")
async def test_backfill_runs_each_incomplete_due_time_once_oldest_first(operator, organization):
    plan = await plan_range(operator)
    assert [item.result for item in plan.items] == ["completed", "failed", "skipped", "skipped"]
    assert await list_selected_days(operator, "1 09:00", "2 09:00") == [2]
    assert (await backfill_range(operator), await backfill_range(operator), list_started_days(organization)) == (
        {},
        {},
        [2, 3, 4],
    )
    assert await backfill_range(operator, last="2 12:00", should_rerun=True) == {}
    assert list_started_days(organization) == [2, 3, 4, 1, 2]


@pytest.mark.usefixtures("clock")
async def test_backfill_stops_at_first_failure_and_resumes_there(operator, organization):
    organization.configure_executions("failed", times=1)
    assert (await backfill_range(operator), list_started_days(organization)) == ({2: "RUN_FAILED"}, [2])
    assert (await backfill_range(operator), list_started_days(organization)) == ({}, [2, 2, 3, 4])


@pytest.mark.usefixtures("clock")
async def test_due_time_with_unknown_outcome_runs_again_only_with_rerun(operator, organization):
    organization.inject_fault("cut_after", command="create_execution", times=1)
    assert await backfill_range(operator) == {2: "EXECUTION_OUTCOME_UNKNOWN"}
    assert await list_selected_days(operator) == [3, 4]
    assert await list_selected_days(operator, should_rerun=True) == [1, 2, 3, 4]


@pytest.mark.usefixtures("clock")
async def test_interrupted_backfill_waits_for_its_runs_after_failover(operator, organization):
    organization.configure_executions("never", times=2)
    interrupted_backfill = asyncio.create_task(backfill_range(operator, parallel_count=2))
    await wait_until(lambda: sum("executionId" in run.get("status", {}) for run in list_schedule_runs(operator)) == 2)
    interrupted_backfill.cancel()
    assert len(list_schedule_runs(operator)) == 2
    await operator.restart_operator()
    await operator.reconcile()
    plan = await plan_range(operator)
    assert [bool(item.unfinished_run) for item in plan.selected_items] == [True, True, False]
    organization.finish_executions()
    assert (await backfill_range(operator), sorted(list_started_days(organization))) == ({}, [2, 3, 4])


@pytest.mark.usefixtures("clock")
async def test_concurrent_backfills_share_their_runs(operator, organization):
    assert await asyncio.gather(backfill_range(operator), backfill_range(operator)) == [{}, {}]
    assert list_started_days(organization) == [2, 3, 4]


@pytest.mark.usefixtures("clock")
@pytest.mark.parametrize("suspension", ["paused", "held"])
async def test_backfill_starts_nothing_when_schedule_is_suspended(operator, organization, suspension):
    operator.create_pause("again") if suspension == "paused" else organization.edit_schedule("nightly", enabled=False)
    assert (await backfill_range(operator), list_manual_executions(organization)) == ({2: "RUN_REFUSED"}, [])


@pytest.mark.usefixtures("clock")
async def test_fire_under_earlier_timing_counts_for_nearest_due_time(operator):
    await operator.apply_and_reconcile(build_entry(cron_expression="30 11 * * ? *"))
    assert await list_selected_days(operator, "1 11:30") == [2, 3, 4]


async def test_running_fire_and_pending_retry_are_excluded_even_with_rerun(operator, organization, clock):
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING, retry={"limit": 1, "backoff": "1h"}))
    organization.configure_executions("never", times=1)
    await clock("5 09:01")
    organization.configure_executions("failed", times=1)
    await clock("6 09:01")
    assert await list_selected_days(operator, "4 00:00", "6 09:00", should_rerun=True) == [4]


@pytest.mark.parametrize("session_listing", ["newest_first", "without_times", "gone"])
@pytest.mark.parametrize(("has_direct_run", "expected_days"), [(True, []), (False, [2, 3, 4])])
async def test_backfill_is_refused_after_unexplained_execution(
    operator, organization, sandbox, clock, session_listing, has_direct_run, expected_days
):
    sandbox.quirks.session_listing = session_listing
    if has_direct_run:
        start_execution_directly(organization)
    clock.set_time("4 13:00")
    errors = await backfill_range(operator)
    assert (errors, list_started_days(organization)) == ({} if expected_days else {2: "RUN_REFUSED"}, expected_days)
    assert list_schedule_runs(operator)[0]["status"]["reason"] == ("Completed" if expected_days else "MayHaveRun")


async def test_backfill_is_refused_after_unexplained_execution_between_its_runs(operator, organization, clock):
    assert await backfill_range(operator, last="2 12:00") == {}
    clock.set_time("4 13:00")
    start_execution_directly(organization)
    assert (await backfill_range(operator), list_started_days(organization)) == ({3: "RUN_REFUSED"}, [2])


@pytest.mark.parametrize("session_listing", ["newest_first", "gone"])
@pytest.mark.parametrize("is_operator_restarted", [True, False])
async def test_backfill_is_not_repeated_after_runs_and_status_are_lost(
    operator, organization, sandbox, clock, session_listing, is_operator_restarted
):
    sandbox.quirks.session_listing = session_listing
    await backfill_range(operator, first="3 00:00")
    if is_operator_restarted:
        await operator.controller.rebuild_cluster()
    else:
        for run in list_schedule_runs(operator):
            operator.cluster.delete_object(RUN_PLURAL, "test", run["metadata"]["name"])
        operator.recreate_set()
    await clock("4 13:00")
    assert await backfill_range(operator, first="3 00:00") == {3: "RUN_REFUSED"}
    assert list_started_days(organization) == [3, 4]


async def test_fires_do_not_explain_execution_count_that_has_no_earlier_sample(operator, organization, sandbox, clock):
    """Retention may have removed the execution of any fire, and left only the one that was started directly."""
    sandbox.quirks.session_listing = "gone"
    await clock("5 09:01")
    await clock("6 09:01")
    start_execution_directly(organization)
    for session in organization.workflow_blob.default_revision.sessions:
        del session.executions[:-1]
    await operator.restart_operator()
    await operator.reconcile()
    assert (await backfill_range(operator, first="3 00:00"), list_started_days(organization)) == (
        {3: "RUN_REFUSED"},
        [],
    )


class CrossThreadCluster(KubeClient):
    """A client for a command in another thread, which forwards each request to the in-memory `cluster`."""

    def __init__(self, cluster):
        super().__init__()
        self._cluster, self._loop = cluster, asyncio.get_running_loop()

    async def send_request(self, *arguments, **options):
        request = self._cluster.send_request(*arguments, **options)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(request, self._loop))


@pytest.fixture
async def cli(operator, organization, clock, tmp_path, monkeypatch):
    cluster = CrossThreadCluster(operator.cluster)
    monkeypatch.setattr("scheduleset.cli.commands.backfill.open_cluster_connection", lambda _: nullcontext(cluster))
    monkeypatch.setattr("scheduleset.cli.commands.backfill.get_username", lambda _: asyncio.sleep(0, "admin"))
    return InProcessCli(organization, tmp_path)


async def test_hint_starts_backfill_whose_session_cannot_be_checked(operator, organization, sandbox, cli):
    sandbox.quirks.session_listing = "gone"
    await operator.restart_operator()
    await operator.reconcile()
    command = "backfill", "set", "nightly", "-n", "test", "--from", "2098-03-03", "--to", "2098-03-04T10:00", "--yes"
    error = await asyncio.to_thread(cli.run_expecting_error, *command)
    assert ("cannot list the session" in error["error"], list_started_days(organization)) == (True, [])
    await asyncio.to_thread(cli, *shlex.split(error["hint"].partition(": scheduleset")[2]))
    assert list_started_days(organization) == [3, 4]


async def test_command_lists_runs_and_prints_hints_that_work(organization, cli):
    command, recorder = ("backfill", "set", "nightly", "-n", "test", "--from", "2098-02-28", "--to"), JsonRecorder(cli)

    def run_commands():
        assert "--to 2098-03-05T00:00:00Z is in the future" in cli.run_expecting_error(*command, "2098-03-05")["error"]
        assert "yesterday" in cli(*command, "yesterday", code=2).stderr
        recorder.record_command("list", *command, "2098-03-04")
        listing = cli(*command, "2098-03-04")
        assert ("1 due time before 2098-03-01" in listing.stderr, list_started_days(organization)) == (True, [])
        organization.configure_executions("failed", times=1)
        error = cli.run_expecting_error(*shlex.split(listing.stdout.partition("To start 3 runs: scheduleset")[2]))
        assert (error["code"], "due time 2098-02-28T09:00:00Z" in error["error"]) == ("RUN_FAILED", True)
        recorder.record_command("resume", *shlex.split(error["hint"].removeprefix("to resume: scheduleset")))
        assert "No due time needs a run." in cli(*command, "2098-03-04").stdout
        start_execution_directly(organization)
        error = cli.run_expecting_error(*command, "2098-03-04T10:00", "--yes")
        assert (error["reason"], list_started_days(organization)) == ("MayHaveRun", [28, 28, 2, 3])
        cli(*shlex.split(error["hint"].partition(": scheduleset")[2]))

    await asyncio.to_thread(run_commands)
    assert list_started_days(organization) == [28, 28, 2, 3, 4]
    assert_matches_golden("json-backfill", recorder.results)
