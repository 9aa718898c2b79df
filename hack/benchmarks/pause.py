"""The time from the start of a pause command until a set of 10 is disabled and confirmed."""

import json

from benchmarks.environment import SETS_PATH, start_environment
from benchmarks.measurement import format_goal, format_median_and_max, measure_seconds
from benchmarks.workload import ORG, create_spec, create_target_blobs, get_set_name
from devstack.processes import wait_until
from generated.markdown import format_table_header, format_table_row

_PAUSES_PATH = SETS_PATH.replace("schedulesets", "schedulepauses")


def _create_ready_sets(environment, count):
    """Create `count` sets, each with its own target blob, and wait until they are Ready."""
    specs = [create_spec(environment.sandbox, 10, create_target_blobs(environment.sandbox, 1)) for _ in range(count)]
    environment.create_sets(*specs)
    for spec in specs:
        environment.wait_for_ready(spec)
    return specs


def _inject_target_hangs(environment, specs):
    """Edit `specs` so that each needs ten new sessions, and make every request to their targets hang."""
    targets = [entry["invocation_target"]["target"] for spec in specs for entry in spec["schedules"]]
    blobs = {f"{ORG}/{target['blob']}" for target in targets}
    environment.sandbox.apply_setup(faults=[{"kinds": ["hang"], "about": blob} for blob in blobs])
    for number, target in enumerate(targets):
        target["session"] = f"later{number}"
    for spec in specs:
        environment.patch_set(spec)
    wait_until(lambda: environment.sandbox.get_request_statistics()["hanging"].keys() & blobs)


def measure_cli_pause(environment, spec):
    seconds = environment.measure_command("pause", get_set_name(spec), "--reason=benchmark")
    assert not environment.has_enabled_schedule(spec)
    return seconds


def _build_pause_document(name):
    body = {"apiVersion": "scheduleset.dev/v1alpha1", "kind": "SchedulePause", "metadata": {"name": name}}
    return body | {"spec": {"set": name, "reason": "benchmark"}}


def measure_api_pause(environment, spec):
    """Return the seconds of a pause by a client that is already running, and so needs almost no processor time."""
    name, call_api = get_set_name(spec), environment.cluster.call_api

    def is_ready():
        conditions = call_api("GET", f"{_PAUSES_PATH}/{name}").json().get("status", {}).get("conditions", [])
        return any((item["type"], item["status"]) == ("Ready", "True") for item in conditions)

    def pause_set():
        call_api("POST", _PAUSES_PATH, _build_pause_document(name)).raise_for_status()
        wait_until(is_ready, interval=0.02)

    seconds = measure_seconds(pause_set)
    assert not environment.has_enabled_schedule(spec)
    return seconds


def measure_kubectl_pause(environment, spec):
    name = get_set_name(spec)
    text = json.dumps(_build_pause_document(name))
    seconds = measure_seconds(environment.cluster.run_kubectl, "create", "-f", "-", stdin=text)
    seconds += measure_seconds(
        environment.cluster.run_kubectl, "wait", "--for=condition=Ready", f"schedulepause/{name}"
    )
    assert not environment.has_enabled_schedule(spec)
    return seconds


def _format_result_row(name, samples, max_seconds):
    return format_table_row(
        name, format_median_and_max(samples), format_goal((f"{max_seconds} s"), max(samples) <= max_seconds)
    )


def run(choose_size):
    runs, other_count = choose_size(5, 1), choose_size(20, 2)
    yield format_table_header("Until a set of 10 is off and confirmed", "Result", "Goal")
    with start_environment() as environment:
        cli_specs, kubectl_specs, own_hang_specs, unaffected_specs, other_hang_specs = (
            _create_ready_sets(environment, count) for count in (*[runs] * 4, other_count)
        )
        yield _format_result_row("`pause SET`", [measure_cli_pause(environment, spec) for spec in cli_specs], 1)
        yield _format_result_row(
            ("`kubectl create` and `kubectl wait`"),
            [measure_kubectl_pause(environment, spec) for spec in kubectl_specs],
            1,
        )
        samples = []
        for spec in own_hang_specs:
            _inject_target_hangs(environment, [spec])
            samples.append(measure_cli_pause(environment, spec))
        yield _format_result_row("`pause SET`, while its own target hangs", samples, 2)
        _inject_target_hangs(environment, other_hang_specs)
        samples = [measure_cli_pause(environment, spec) for spec in unaffected_specs]
        yield _format_result_row(
            (f"`pause SET`, while the targets of {other_count} other sets on its key hang"), samples, 2
        )
