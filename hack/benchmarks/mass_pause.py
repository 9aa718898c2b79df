"""One set whose 1,000 entries are all paused for failures at once, and one set under 300 every-minute windows."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from benchmarks.environment import SETS_PATH, start_environment
from benchmarks.measurement import format_goal, format_median_and_max
from benchmarks.monitor import read_cpu_seconds
from benchmarks.workload import build_set_document, create_spec, create_target_blobs, get_set_name
from devstack.processes import wait_until
from devstack.sandbox import SANDBOX_API_KEY
from generated.markdown import format_table_header, format_table_row

OTHER_NAMESPACE = "other"
PAUSES_PATH = SETS_PATH.replace("schedulesets", "schedulepauses")
RUN_SECONDS = 1
TIMEOUT_SECONDS = 300


class EventLoopProbe:
    """Requests /healthz every 20 ms while it is open, to find the longest time for which the event loop was blocked.

    The operator's processor time during one request does not depend on the machine's other load, as elapsed time does.
    """

    def __init__(self, operator):
        self._operator, self._pool, self._is_open = operator, ThreadPoolExecutor(1), False
        self.max_seconds = self.max_cpu_seconds = 0

    def __enter__(self):
        self._is_open = True
        self._polling = self._pool.submit(self._poll_endpoint)
        return self

    def __exit__(self, *_):
        self._is_open = False
        self._polling.result()

    def _poll_endpoint(self):
        while self._is_open:
            start_time, start_cpu_seconds = time.monotonic(), read_cpu_seconds(self._operator)
            self._operator.get("/healthz")
            self.max_seconds = max(self.max_seconds, time.monotonic() - start_time)
            self.max_cpu_seconds = max(self.max_cpu_seconds, read_cpu_seconds(self._operator) - start_cpu_seconds)
            time.sleep(0.02)


def _deploy_other_set(environment):
    """Create a set of 10 in `OTHER_NAMESPACE`, with the same API key, and return its name."""
    spec = create_spec(environment.sandbox, 10)
    environment.cluster.add_namespace(OTHER_NAMESPACE)
    environment.cluster.put_secret(OTHER_NAMESPACE, BLOBHUB_API_KEY=SANDBOX_API_KEY)
    api_path = SETS_PATH.replace("default", OTHER_NAMESPACE)
    environment.cluster.call_api("POST", api_path, build_set_document(spec)).raise_for_status()
    environment.wait_for_set_count(1)
    return get_set_name(spec)


def _deploy_failing_set(environment, entry_count, lead_seconds):
    """Deploy a set whose entries are all due in one minute and fail. Return it and the time of the failures."""
    environment.sandbox.apply_setup(runs=[{"workflow": "failing", "ends": "failed", "seconds": RUN_SECONDS}])
    spec = create_spec(environment.sandbox, entry_count, create_target_blobs(environment.sandbox, 5, ["failing"]))
    due = (datetime.now(UTC) + timedelta(seconds=60 + lead_seconds)).replace(second=0, microsecond=0)
    for entry in spec["schedules"]:
        entry |= {"cron_expression": f"{due.minute} {due.hour} * * ? *", "timezone": "UTC", "pause_after_failures": 1}
        entry["invocation_target"]["workflow"]["definition"] = "failing"
    environment.deploy_set(spec)
    assert datetime.now(UTC) < due, "the set was not Ready in time"
    return spec, due.timestamp() + RUN_SECONDS


def _count_enabled_schedules(environment, spec):
    enabled_count, cursor = 0, {}
    while True:
        page = environment.sandbox.call_command(spec["blob"], "list_schedules", **cursor)
        enabled_count += sum(record["enabled"] for record in page["schedules"])
        if not page.get("last_schedule_id"):
            return enabled_count
        cursor = {"start_schedule_id": page["last_schedule_id"]}


def _wait_for_disabled_schedules(environment, spec):
    """Return the time at which status first showed every entry of `spec` as paused, after checking that in BlobHub."""

    def count_paused_entries():
        return sum(entry["inEffect"] for entry in environment.get_set(spec)["status"].get("pauses", ()))

    # Each read of so large a set costs the API server about 0.4 s, so status is read only once it can be complete.
    min_update_count = environment.sandbox.count_requests("update_schedule") + len(spec["schedules"])
    wait_until(lambda: environment.sandbox.count_requests("update_schedule") >= min_update_count, TIMEOUT_SECONDS)
    wait_until(lambda: count_paused_entries() == len(spec["schedules"]), TIMEOUT_SECONDS, interval=2)
    disabled_at = time.time()
    assert _count_enabled_schedules(environment, spec) == 0
    return disabled_at


def _measure_other_pauses(environment, set_name, future):
    """Pause and resume `set_name` in `OTHER_NAMESPACE` until `future` is done, and return each pause's duration."""
    samples = []
    while not future.done():
        samples.append(environment.measure_command("pause", set_name, "-n", OTHER_NAMESPACE))
        environment.measure_command("resume", set_name, "-n", OTHER_NAMESPACE)
        time.sleep(2)
    return samples


def _wait_for_pauses_in_effect(environment, pause_count):
    def count_pauses_in_effect():
        return sum(environment.operator.get_metric("scheduleset_pause_in_effect", namespace="default"))

    wait_until(lambda: count_pauses_in_effect() == pause_count, TIMEOUT_SECONDS, interval=2)


def _replace_pauses_with_windows(environment, spec, window_count):
    """Replace the pauses of `spec` with every-minute windows. Their durations differ, so that they share no result."""
    for number in range(1, window_count + 1):
        window = {"cron": "* * * * *", "duration": f"{number}m", "timezone": "Europe/Berlin"}
        body = {"apiVersion": "scheduleset.dev/v1alpha1", "kind": "SchedulePause", "metadata": {"name": f"w{number}"}}
        body["spec"] = {"set": get_set_name(spec), "window": window}
        environment.cluster.call_api("POST", PAUSES_PATH, body).raise_for_status()
    environment.cluster.call_api("DELETE", f"{PAUSES_PATH}?labelSelector=scheduleset.dev/origin").raise_for_status()
    _wait_for_pauses_in_effect(environment, window_count)
    wait_until(lambda: len(environment.get_set(spec)["status"]["pauses"]) == window_count, TIMEOUT_SECONDS, interval=2)


def _measure_idle_cpu_share(operator, seconds):
    """Return the share of a core that `operator` uses over `seconds`, once it has had time to post its Events."""
    time.sleep(seconds / 3)
    start_cpu_seconds = read_cpu_seconds(operator)
    time.sleep(seconds)
    return (read_cpu_seconds(operator) - start_cpu_seconds) / seconds


def run(choose_size):
    entry_count, window_count, idle_seconds = choose_size(1000, 20), choose_size(300, 6), choose_size(60, 3)
    with start_environment() as environment, ThreadPoolExecutor(1) as pool:
        operator, probe = environment.operator, EventLoopProbe(environment.operator)
        other_set_name = _deploy_other_set(environment)
        spec, failure_time = _deploy_failing_set(environment, entry_count, choose_size(45, 5))
        time.sleep(max(0, failure_time - time.time()))
        start_cpu_seconds = read_cpu_seconds(operator)
        with probe:
            disabling = pool.submit(_wait_for_disabled_schedules, environment, spec)
            pause_samples = _measure_other_pauses(environment, other_set_name, disabling)
            disable_seconds = disabling.result() - failure_time
            _wait_for_pauses_in_effect(environment, entry_count)
        cpu_seconds = read_cpu_seconds(operator) - start_cpu_seconds
        cpu_shares = {f"{entry_count:,} pauses": _measure_idle_cpu_share(operator, idle_seconds)}
        with probe:
            _replace_pauses_with_windows(environment, spec, window_count)
        cpu_shares[f"{window_count} every-minute windows"] = _measure_idle_cpu_share(operator, idle_seconds)
        lost_lease_count = operator.log.count("no longer leading")

    yield format_table_header(f"{entry_count:,} entries of one set fail at once", "Result", "Goal")
    yield format_table_row(
        "From the failure until all are disabled",
        f"{disable_seconds:.0f} s",
        format_goal("90 s", disable_seconds <= 90),
    )
    yield format_table_row("The operator's processor time until every pause is Ready", f"{cpu_seconds:.0f} s", "")
    yield format_table_row(
        "`pause SET` in another namespace, on the same key, meanwhile",
        format_median_and_max(pause_samples),
        format_goal("2 s", max(pause_samples) <= 2),
    )
    yield format_table_row("Times that the Lease was lost", lost_lease_count, format_goal("0", not lost_lease_count))
    yield format_table_row(
        "The slowest response of the event loop",
        f"{probe.max_seconds * 1000:.0f} ms; in processor time, {probe.max_cpu_seconds * 1000:.0f} ms",
        format_goal("250 ms", probe.max_seconds <= 0.25),
    )
    for name, share in cpu_shares.items():
        yield format_table_row(
            f"Idle, with {name} on that set", f"{share:.1%} of a core", format_goal("5%", share <= 0.05)
        )
