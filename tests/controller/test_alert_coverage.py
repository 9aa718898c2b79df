"""The operator's metrics after each kind of failure, and the alerts that promtool raises from them."""

import pytest
import yaml

from devstack import REPOSITORY_ROOT
from devstack.processes import get_command_output
from support.clock import DAILY_TIMING, parse_test_time
from support.optional_tools import require_tool
from support.sandbox import build_entry
from support.schedule_runs import create_schedule_run, wait_for_run_result

ENTRY = build_entry(**DAILY_TIMING, owner="invoicing", severity="warning", deadline="30m")
DEFAULTS = {"owner": "finance"}
SCHEDULE_LABELS = {"namespace": "test", "name": "set", "alias": "nightly"}


def set_quirks(**quirks):
    def apply_quirks(operator):
        for name, value in quirks.items():
            setattr(operator.organization.sandbox.quirks, name, value)

    return apply_quirks


def end_executions_as(outcome):
    return lambda operator: operator.organization.configure_executions(outcome)


def fill_session(operator):
    operator.organization.workflow_blob.limits["workflow.executions_per_session"] = 0


def delete_schedule_in_observe_mode(operator):
    operator.apply_spec(ENTRY, defaults=DEFAULTS, mode="Observe")
    operator.organization.delete_schedule("nightly")


def hide_executions(operator):
    set_quirks(fire_names_execution="nothing", session_listing="gone")(operator)


# What happens before the fire is due, then the expected alert and its owner.
SCENARIOS = {
    "run completes": (lambda _: None, None, None),
    "run fails": (end_executions_as("failed"), "RunFailed", "invoicing"),
    "run is stopped": (end_executions_as("stopped"), "RunFailed", "invoicing"),
    "run hangs": (end_executions_as("never"), "RunOverdue", "invoicing"),
    "fire is refused": (fill_session, "FireFailed", "invoicing"),
    "fire leaves no record": (set_quirks(skipped_fires=["nightly"]), "FireMissed", "invoicing"),
    "workflow is gone": (
        lambda operator: operator.organization.rename_workflow("send_invoices", "renamed"),
        "TargetBroken",
        "invoicing",
    ),
    "disabled in BlobHub": (lambda operator: operator.edit_schedule("nightly", enabled=False), "Held", "finance"),
    "deleted in Observe mode": (delete_schedule_in_observe_mode, "DriftPersists", "finance"),
    "entry is invalid": (
        lambda operator: operator.apply_spec(ENTRY | {"cron_expression": "0 9 31 2 ? *"}, defaults=DEFAULTS),
        "NotReady",
        "finance",
    ),
    "key is refused": (
        lambda operator: operator.organization.platform_state.api_keys.pop(operator.organization.api_key),
        "NotReady",
        "finance",
    ),
    "BlobHub is down": (lambda operator: operator.organization.inject_fault("500"), "PlatformUnreachable", None),
    "fires cannot be listed": (set_quirks(fire_listing="gone"), "ResultsUnknown", "finance"),
    "fire names no execution": (hide_executions, "ResultsUnknown", "finance"),
    "execution is removed": (set_quirks(keep_executions=0), "ResultsUnknown", "finance"),
    "set is suspended": (
        lambda operator: operator.apply_spec(ENTRY, defaults=DEFAULTS, suspend=True),
        "ResultsUnknown",
        "finance",
    ),
    "pause has no end": (lambda operator: operator.create_pause(), "PauseForgotten", None),
}


def iter_input_series(operator):
    """Yield the operator's current samples as constant series for promtool, whose clock starts at 0."""
    now = operator.organization.sandbox.get_current_time().timestamp()
    for family in operator.controller.metrics.registry.collect():
        for name, labels, value, *_ in family.samples if family.type == "gauge" else ():
            selector = ",".join(f'{key}="{label_value}"' for key, label_value in labels.items() if label_value)
            values = f"{value - now if name.endswith('_timestamp_seconds') else value:.0f}+0x20"
            is_check_time = name == "scheduleset_last_check_timestamp_seconds"
            yield {"series": f"{name}{{{selector}}}", "values": "0+240x20" if is_check_time else values}


def assert_alert_fires(operator, directory, name, owner):
    """Assert that the alert `name` with `owner` fires if the metrics stay as they are. For None, that none does."""
    matchers = f',alertname="ScheduleSet{name}",owner="{owner or ""}"' if name else ""
    check = {
        "expr": f'count(ALERTS{{alertstate="firing"{matchers}}})',
        "eval_time": "64m",
        "exp_samples": [{"labels": "{}", "value": 1}] if name else [],
    }
    document = {
        "rule_files": [str(REPOSITORY_ROOT / "deploy" / "prometheus" / "rules.yaml")],
        "evaluation_interval": "32m",
        "tests": [{"interval": "4m", "input_series": list(iter_input_series(operator)), "promql_expr_test": [check]}],
    }
    (directory / "tests.yaml").write_text(yaml.safe_dump(document))
    assert "SUCCESS" in get_command_output(require_tool("promtool"), "test", "rules", directory / "tests.yaml")


@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_each_failure_or_unknown_result_raises_an_alert_for_its_owner(operator, clock, tmp_path, scenario):
    apply_scenario, name, owner = SCENARIOS[scenario]
    await operator.apply_and_reconcile(ENTRY, defaults=DEFAULTS)
    apply_scenario(operator)
    await operator.reconcile()
    for time_text in ("1 09:01", "1 09:40", "2 08:30"):
        await clock(time_text)
    assert_alert_fires(operator, tmp_path, name, owner)


async def test_failure_of_one_schedule_does_not_hide_the_unknown_result_of_another(
    operator, organization, clock, tmp_path
):
    await operator.apply_and_reconcile(ENTRY, build_entry("earlier", cron_expression="30 8 * * ? *"), defaults=DEFAULTS)
    organization.configure_executions("failed")
    await clock("1 08:31")
    hide_executions(operator)
    await clock("1 09:01")
    assert (await clock("1 09:10"))["Succeeding"] == "False"
    assert_alert_fires(operator, tmp_path, "ResultsUnknown", "finance")


async def test_failed_manual_run_raises_an_alert(operator, organization, clock, tmp_path):
    await operator.apply_and_reconcile(ENTRY)
    organization.configure_executions("failed")
    await wait_for_run_result(create_schedule_run(operator))
    await clock("1 08:30")
    assert_alert_fires(operator, tmp_path, "RunFailed", "invoicing")


@pytest.mark.parametrize("entries", [[], [ENTRY | {"timezone": "Berln"}]], ids=["removed", "invalid"])
async def test_entry_keeps_its_last_owner_and_severity_under_a_new_leader(operator, clock, entries):
    other_entry = build_entry("yearly")
    await operator.apply_and_reconcile(ENTRY, other_entry, defaults=DEFAULTS)
    await clock.advance_with_operator_stopped("1 08:10", lambda: operator.apply_spec(other_entry, *entries))
    await operator.reconcile()
    assert (
        operator.controller.get_metric("schedule_info", **SCHEDULE_LABELS, owner="invoicing", severity="warning") == 1
    )


async def test_result_times_and_active_runs_are_reported_and_restored(operator, organization, clock):
    def get_metric(name, **labels):
        return operator.controller.get_metric(f"schedule_{name}", **SCHEDULE_LABELS, **labels)

    await operator.apply_and_reconcile(ENTRY)
    organization.configure_executions(seconds=600)
    await clock("1 09:01")
    assert (get_metric("active_runs"), get_metric("last_success_timestamp_seconds")) == (1, None)
    await clock("1 09:20")
    success_time = parse_test_time("1 09:00").timestamp()
    assert (get_metric("active_runs"), get_metric("last_success_timestamp_seconds")) == (None, success_time)
    organization.configure_executions("failed", seconds=1200)
    await clock("2 09:25")
    assert get_metric("last_failure_timestamp_seconds", result="failed") >= parse_test_time("2 09:25").timestamp()
    await clock.advance_with_operator_stopped("2 10:00")
    assert get_metric("last_success_timestamp_seconds") == success_time
    assert get_metric("last_failure_timestamp_seconds", result="failed") == parse_test_time("2 09:00").timestamp()


async def test_failures_past_the_limit_of_status_are_reported(operator, organization, clock):
    aliases = [f"job_{index:03}" for index in range(105)]
    await operator.apply_and_reconcile(*(build_entry(alias, **DAILY_TIMING) for alias in aliases))
    organization.configure_executions("failed")
    await clock("1 09:01")
    labels = SCHEDULE_LABELS | {"alias": aliases[-1], "reason": "failed_run"}
    assert operator.controller.get_metric("schedule_unhealthy", **labels) == 1
