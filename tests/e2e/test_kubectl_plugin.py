"""The on-call commands, run as `kubectl scheduleset`."""

import json
import os

import pytest

from devstack import SCHEDULESET_CLI, get_tool_path
from devstack.processes import wait_until
from support.sandbox import build_entry
from support.subprocess_cli import SubprocessCli


class KubectlPluginCli(SubprocessCli):
    def __call__(self, *arguments, code=0, **options):
        scope = [] if "--all" in arguments else ["-n", self.organization.namespace]
        return self._run_command(get_tool_path("kubectl"), "scheduleset", *arguments, *scope, code=code, **options)


@pytest.fixture
def cli(organization, cluster, tmp_path):
    return KubectlPluginCli(
        organization,
        tmp_path,
        KUBECONFIG=cluster.kubeconfig,
        PATH=f"{SCHEDULESET_CLI.parent}{os.pathsep}{os.environ['PATH']}",
    )


NO_API_KEY_ENV = {"BLOBHUB_API_KEY": ""}


def get_diagnosis(cli, alias, **options):
    (schedule,) = cli.run_json("why", "ops", alias, **options)["schedules"]
    return schedule["will_fire"], sorted(obstacle["reason"] for obstacle in schedule["obstacles"])


def test_overlapping_pauses_survive_restart_and_reapply_and_resume_separately(organization, cli, start_operator):
    organization.applies_with_kubectl = True
    operator, entries = (
        start_operator().wait_until_ready(),
        [build_entry("plain_one"), build_entry("paused_entry"), build_entry("held_one")],
    )
    organization.seed_unrelated_orphan()
    organization.apply_and_reconcile(*entries)
    organization.edit_schedule("held_one", enabled=False)
    organization.wait_for_status(lambda status: ("Held", "held_one") in status.drift)

    assert cli.run_json("pause", "--all", "--reason", "ledger is down")["still_firing"] == [
        f"{organization.namespace}/ops: orphan"
    ]
    assert organization.get_enabled_aliases() == {"orphan"}
    cli("pause", "ops", "--alias", "paused_entry")
    assert operator.get_metric("scheduleset_paused", namespace=organization.namespace) == [1]
    operator.stop()
    start_operator().wait_until_ready()
    organization.apply_and_reconcile(*entries, build_entry("added_later"))
    assert organization.get_enabled_aliases() == {"orphan"}
    assert get_diagnosis(cli, "paused_entry", env=NO_API_KEY_ENV) == (False, ["Paused", "Paused"])
    output = cli("status").stdout
    assert "all sets paused by admin at 20" in output
    assert "(ledger is down)" in output
    assert "scheduleset (all namespaces): running" in output

    assert "Paused (paused_entry): paused_entry paused by admin" in cli("resume", "--all").stdout
    assert organization.get_enabled_aliases() == {"orphan", "plain_one", "added_later"}
    assert ("Held", "held_one") in organization.get_status().drift
    assert get_diagnosis(cli, "held_one", env=NO_API_KEY_ENV) == (False, ["Held"])
    cli("pause", "ops")
    cli("resume", "ops", "--alias", "paused_entry")
    assert organization.get_enabled_aliases() == {"orphan"}
    cli("resume", "ops")
    assert organization.get_records_by_alias().keys() - organization.get_enabled_aliases() == {"held_one"}


def test_pause_works_with_invalid_spec_and_broken_target(organization, cli, start_operator):
    start_operator().wait_until_ready()
    organization.apply_and_reconcile(build_entry(), build_entry("invalid"))
    organization.rename_workflow("send_invoices", "renamed")
    organization.apply_and_reconcile(
        build_entry(), build_entry("invalid", cron_expression="0 9 31 2 *"), until=lambda status: status.stalled_reason
    )
    cli("pause", "ops")
    assert organization.get_enabled_aliases() == set()
    cli("resume", "ops")
    assert organization.get_enabled_aliases() == {"nightly", "invalid"}


def test_pause_fails_with_reason_when_it_cannot_take_effect(organization, cli, start_operator):
    operator = start_operator().wait_until_ready()
    organization.apply_and_reconcile(build_entry())
    organization.apply_and_reconcile(
        build_entry(), name="second", until=lambda status: status.stalled_reason == "Conflict"
    )
    assert "Conflict" in cli.run_expecting_error("pause", "second")["error"]
    assert cli.run_expecting_error("prune", "second", "nightly", "--yes")["code"] == "PRUNE_REFUSED"
    organization.apply_and_reconcile(build_entry("another"), name="second", mode="Observe")
    assert "Observe" in cli.run_expecting_error("pause", "second")["error"]
    assert "owns this revision" in cli.run_expecting_error("prune", "second", "nightly", "--yes")["error"]
    assert "did you mean" in cli.run_expecting_error("pause", "ops", "--alias", "nightyl")["error"]
    organization.apply_and_reconcile(build_entry(), suspend=True)
    assert "suspended" in cli.run_expecting_error("pause", "ops")["error"]
    assert get_diagnosis(cli, "nightly", env=NO_API_KEY_ENV) == (None, [])
    assert json.loads(cli("--json", "pause", "--all", code=1).stdout)["paused"] == []
    cli("resume", "--all")
    organization.apply_and_reconcile(build_entry())

    outage = organization.inject_fault("500")
    assert "HTTP 500" in cli.run_expecting_error("pause", "ops")["error"]
    assert organization.get_enabled_aliases() == {"nightly"}
    assert "NOT IN EFFECT" in cli("status").stdout
    outage.times = 0
    organization.wait_for_status(lambda status: status.status["pauses"][0]["inEffect"])
    outage.times = None
    assert cli.run_expecting_error("resume", "ops")["code"] == "RESUME_NOT_IN_EFFECT"
    outage.times = 0
    wait_until(lambda: organization.get_enabled_aliases() == {"nightly"})

    operator.stop()
    assert (
        "the operator is not running; NOT paused" in cli.run_expecting_error("pause", "ops", "--timeout", "1s")["error"]
    )
    assert cli.run_json("why", "ops", env=NO_API_KEY_ENV)["set_obstacles"][0]["reason"] == "OperatorNotRunning"
    assert "NOT RUNNING" in cli("status").stdout


def test_nothing_is_enabled_while_pauses_cannot_be_listed(organization, cluster, start_operator):
    start_operator().wait_until_ready()
    organization.apply_and_reconcile(build_entry(enabled=False), build_entry("to_disable"))
    role_path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/scheduleset:scheduleset-system"
    rules = cluster.call_api("GET", role_path).json()["rules"]
    restricted_rules = [
        rule | {"resources": [resource.replace("schedulepauses", "none") for resource in rule["resources"]]}
        for rule in rules
    ]
    can_list_arguments = (
        "auth",
        "can-i",
        "list",
        "schedulepauses",
        "--as=system:serviceaccount:scheduleset-system:scheduleset",
    )
    try:
        cluster.call_api(
            "PATCH", role_path, {"rules": restricted_rules}, "application/merge-patch+json"
        ).raise_for_status()
        wait_until(lambda: organization.run_kubectl(*can_list_arguments, check=False).returncode)
        organization.apply_and_reconcile(
            build_entry(),
            build_entry("to_disable", enabled=False),
            build_entry("new_one"),
            until=lambda status: status.reconciling_reason == "PauseUnknown",
        )
        assert organization.get_enabled_aliases() == set()
    finally:
        cluster.call_api("PATCH", role_path, {"rules": rules}, "application/merge-patch+json")
    organization.wait_for_status(lambda status: status.is_in_sync)
    assert organization.get_enabled_aliases() == {"nightly", "new_one"}


def test_file_commands_accept_cluster_set(organization, cli, start_operator):
    start_operator().wait_until_ready()
    organization.seed_unrelated_orphan()
    organization.apply_and_reconcile(build_entry(cadence="daily"))
    assert [schedule["in_manifest"] for schedule in cli.run_json("ls", "ops")["schedules"]] == [True, False]
    assert f"scheduleset prune ops -n {organization.namespace}" in cli("diff", "ops").stdout
    assert "at 09:00 every day" in cli("preview", "ops").stdout
    cli("prune", "ops", "orphan", "--yes")
    organization.wait_for_status(lambda status: status.is_in_sync)
    assert (
        "no operator has run" in cli.run_expecting_error("pause", "--all", "--operator-namespace", "default")["error"]
    )
    organization.apply_and_reconcile(
        build_entry("renamed", cadence="daily", target=build_entry()["target"]),
        until=lambda status: status.stalled_reason,
    )
    (obstacle,) = cli.run_json("why", "ops", "renamed", env=NO_API_KEY_ENV)["schedules"][0]["obstacles"]
    assert "add replaces: nightly" in obstacle["fix"]
    assert (
        cli.run_expecting_error("why", "missing")["code"]
        == cli.run_expecting_error("why", "bad\udcff")["code"]
        == "SET_NOT_FOUND"
    )
    assert cli.run_expecting_error("status", env={"KUBECONFIG": "missing"})["code"] == "CLUSTER_ERROR"


def test_why_for_one_schedule_detects_hold_without_listing(organization, cli, start_operator):
    start_operator().wait_until_ready()
    organization.apply_and_reconcile(build_entry(), build_entry("another"), interval="1h")
    organization.wait_for_status(lambda status: status["Firing"] == status["Succeeding"] == "True")
    list_request_count = len(organization.list_requests("list_schedules"))
    assert get_diagnosis(cli, "nightly") == (True, [])
    organization.edit_schedule("nightly", enabled=False)
    assert get_diagnosis(cli, "nightly") == (False, ["Held"])
    assert len(organization.list_requests("list_schedules")) == list_request_count
    organization.edit_schedule("another", cron_expression="0 5 * * ? *")
    assert get_diagnosis(cli, "another") == (True, ["Changed"])
