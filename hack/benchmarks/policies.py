"""The cost of an entry without a run policy, the delay of a retry, thousands of retries at once, and a backfill."""

import time
from datetime import UTC, datetime, timedelta

from benchmarks import LATENCY_SECONDS
from benchmarks.environment import SETS_PATH, start_environment
from benchmarks.fires import FIRE_COMMAND_PREFIXES
from benchmarks.measurement import format_goal, format_median_and_max
from benchmarks.pause import measure_api_pause, measure_cli_pause, measure_kubectl_pause
from benchmarks.workload import ORG, create_spec, create_target_blobs, get_set_name
from devstack.processes import wait_until
from generated.markdown import format_table_header, format_table_row
from scheduleset.blobhub.transport import DEFAULT_MAX_IN_FLIGHT
from scheduleset.cron.timezones import format_rfc3339

SET_SIZE = 10
RUNS_PATH = SETS_PATH.replace("schedulesets", "scheduleruns")
REQUESTS_PER_RETRY = 3
"""One each to read the schedule, to list its session and to start the execution."""
PAUSE_INTERFACES = {
    "`pause SET`": measure_cli_pause,
    "`kubectl create` and `kubectl wait`": measure_kubectl_pause,
    "A pause through the API": measure_api_pause,
}


def _get_future_time(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).replace(microsecond=0)


def _create_one_time_spec(environment, due_times, **defaults):
    """Create a spec with its own target blobs, and with one entry that fires at each of `due_times`."""
    spec = create_spec(environment.sandbox, len(due_times), create_target_blobs(environment.sandbox, 1))
    for entry, due_time in zip(spec["schedules"], due_times, strict=True):
        del entry["cron_expression"]
        entry |= {"repeat": "one_time", "invocation_time": f"{due_time:%Y-%m-%dT%H:%M:%S}", "timezone": "UTC"}
    return spec | {"defaults": defaults}


def _fail_fires(environment, specs):
    aliases = [entry["alias"] for spec in specs for entry in spec["schedules"]]
    environment.sandbox.apply_setup(runs=[{"schedule": alias, "ends": "failed"} for alias in aliases])


def _get_pending_retries(body):
    return body["status"].get("tracking", {}).get("pendingRetries", {})


def _list_objects(environment, path):
    return environment.cluster.call_api("GET", path).json()["items"]


def _measure_requests_without_policy(environment):
    """Return the BlobHub requests for each completed fire of entries without a policy."""
    environment.deploy_set(spec := _create_one_time_spec(environment, [_get_future_time(8)] * SET_SIZE))
    initial_count = environment.sandbox.count_requests(*FIRE_COMMAND_PREFIXES)
    series = f'scheduleset_fires_total{{name="{get_set_name(spec)}",namespace="default",result="completed"}} {SET_SIZE}'
    wait_until(lambda: series in environment.operator.get("/metrics").text, timeout=120, interval=0.5)
    assert not _list_objects(environment, RUNS_PATH)
    return (environment.sandbox.count_requests(*FIRE_COMMAND_PREFIXES) - initial_count) / SET_SIZE


def _measure_retry_delays(environment, sample_count):
    """Return the seconds from the end of each backoff until the execution of its retry started."""
    due_times = [_get_future_time(8 + number) for number in range(sample_count)]
    spec = _create_one_time_spec(environment, due_times, retry={"limit": 1, "backoff": "8s"})
    _fail_fires(environment, [spec])
    environment.deploy_set(spec)
    retries = {}

    def list_started_runs():
        retries.update(_get_pending_retries(environment.get_set(spec)))
        runs = [run for run in _list_objects(environment, RUNS_PATH) if "executionId" in run.get("status", {})]
        return len(runs) == sample_count and runs

    blob = f"{ORG}/{spec['schedules'][0]['invocation_target']['target']['blob']}"
    delays = []
    for run in wait_until(list_started_runs, timeout=120, interval=0.5):
        response = environment.sandbox.call_command(blob, "get_execution", execution_id=run["status"]["executionId"])
        started_at = datetime.fromisoformat(response["execution"]["created_at"])
        delays.append((started_at - datetime.fromisoformat(retries[run["spec"]["alias"]]["startAt"])).total_seconds())
    return delays


def _measure_backfill(environment, run_count):
    """Return the seconds for each run of a backfill whose runs complete at once."""
    spec = create_spec(environment.sandbox, 1) | {"defaults": {"due_time_input": "run_for"}}
    (entry,) = spec["schedules"]
    entry |= {"cron_expression": "0 0 * * ? *", "timezone": "UTC"}
    environment.deploy_set(spec)
    last = _get_future_time(0) - timedelta(days=1)
    bounds = f"--from={format_rfc3339(last - timedelta(days=run_count, seconds=-1))}", f"--to={format_rfc3339(last)}"
    initial_count = environment.sandbox.count_requests("create_execution")
    seconds = environment.measure_command("backfill", get_set_name(spec), entry["alias"], *bounds, "--yes")
    assert environment.sandbox.count_requests("create_execution") - initial_count == run_count
    return seconds / run_count


def _count_runs(environment):
    page = environment.cluster.call_api("GET", f"{RUNS_PATH}?limit=1").json()
    return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


def _prepare_simultaneous_retries(environment, set_count, settle_seconds):
    """Create `set_count` sets in which each entry has a pending retry, and return the one time at which all are due."""
    expected_set_count = len(_list_objects(environment, SETS_PATH)) + set_count
    expected_run_count = _count_runs(environment) + set_count * SET_SIZE
    due_time = _get_future_time(12 + set_count * 0.3)
    specs = [
        _create_one_time_spec(environment, [due_time] * SET_SIZE, retry={"limit": 1, "backoff": "1h"})
        for _ in range(set_count)
    ]
    # The sandbox compares each execution with every script, so one for each alias would delay the fires.
    environment.sandbox.apply_setup(runs=[{"ends": "failed"}])
    environment.create_sets(*specs)
    environment.wait_for_set_count(expected_set_count)
    assert time.time() < due_time.timestamp(), "the sets were not Ready before their due time"
    wait_until(lambda: _count_runs(environment) >= expected_run_count, timeout=300, interval=1)
    environment.sandbox.apply_setup(runs=[])

    def list_retrying_sets():
        bodies = [
            body
            for body in _list_objects(environment, SETS_PATH)
            if sum("requested" in retry for retry in _get_pending_retries(body).values()) == SET_SIZE
        ]
        return len(bodies) == set_count and bodies

    # A listing of all sets costs the API server too much processor time to be the first condition that is polled.
    bodies = wait_until(list_retrying_sets, timeout=60, interval=3)
    # The failures were detected one after another, so their backoffs are aligned while no operator is running.
    environment.operator.stop()
    start_at = _get_future_time(settle_seconds)
    for body in bodies:
        retries = {alias: {"startAt": format_rfc3339(start_at)} for alias in _get_pending_retries(body)}
        path, patch = f"{SETS_PATH}/{body['metadata']['name']}/status", {"tracking": {"pendingRetries": retries}}
        environment.cluster.call_api(
            "PATCH", path, {"status": patch}, "application/merge-patch+json"
        ).raise_for_status()
    environment.operator = environment.start_operator()
    return start_at


def _measure_pauses(environment, specs, sample_count):
    """Return the seconds of `sample_count` pauses through each interface, each of the next set in `specs`."""
    return {
        interface: [measure_pause(environment, next(specs)) for _ in range(sample_count)]
        for interface, measure_pause in PAUSE_INTERFACES.items()
    }


def run(choose_size):
    set_count, sample_count, backfill_count = choose_size(200, 10), choose_size(5, 1), choose_size(100, 5)
    retry_count = set_count * SET_SIZE
    yield format_table_header("Run policies", "Result", "Goal")
    with start_environment() as environment:
        cost = _measure_requests_without_policy(environment)
        yield format_table_row("Requests for each fire without a policy", f"{cost:.2f}", format_goal("3", cost <= 3))
        delays = _measure_retry_delays(environment, choose_size(10, 2))
        yield format_table_row(
            "From the end of a backoff until its retry starts",
            format_median_and_max(delays),
            format_goal("2 s", max(delays) <= 2),
        )
        seconds = _measure_backfill(environment, backfill_count)
        yield format_table_row(
            f"`backfill` of {backfill_count} instant runs", f"{seconds:.2f} s a run", format_goal("1 s", seconds <= 1)
        )

        pause_specs = [
            create_spec(environment.sandbox, SET_SIZE) for _ in range(2 * len(PAUSE_INTERFACES) * sample_count)
        ]
        for spec in pause_specs:
            environment.deploy_set(spec)
        unpaused_specs = iter(pause_specs)
        idle_pauses = _measure_pauses(environment, unpaused_specs, sample_count)
        start_at = _prepare_simultaneous_retries(environment, set_count, choose_size(45, 15))
        expected_count = environment.sandbox.count_requests("create_execution") + retry_count
        assert time.time() < start_at.timestamp(), "the operator did not restart in time"
        time.sleep(start_at.timestamp() + 1 - time.time())
        busy_pauses = _measure_pauses(environment, unpaused_specs, sample_count)
        wait_until(
            lambda: environment.sandbox.count_requests("create_execution") >= expected_count, timeout=120, interval=0.2
        )
        seconds = time.time() - start_at.timestamp()
        assert environment.sandbox.count_requests("create_execution") == expected_count
    min_seconds = retry_count * REQUESTS_PER_RETRY * LATENCY_SECONDS / DEFAULT_MAX_IN_FLIGHT
    yield format_table_row(
        f"{retry_count:,} retries that fall due together, until all have started",
        f"{seconds:.1f} s, {seconds / min_seconds:.2f}x the floor of {min_seconds:.1f} s",
        format_goal("1.5x", seconds <= 1.5 * min_seconds),
    )
    for interface, samples in busy_pauses.items():
        yield format_table_row(
            f"{interface} meanwhile",
            f"{format_median_and_max(samples)}; before, {format_median_and_max(idle_pauses[interface])}",
            format_goal("1 s", max(samples) <= 1),
        )
