"""Stops survive a real namespace deletion and a real restore of etcd."""

import json
from datetime import UTC, datetime, timedelta

from devstack.processes import wait_until
from scheduleset.api import API_VERSION
from scheduleset.api.kinds import SCHEDULE_PAUSES
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.kube.client import build_api_path
from support.sandbox import build_entry


def create_pause(tenant, name, **spec):
    body = {
        "apiVersion": API_VERSION,
        "kind": "SchedulePause",
        "metadata": {"name": name},
        "spec": {"set": "ops", **spec},
    }
    tenant.cluster.call_api("POST", get_pause_path(tenant), body).raise_for_status()
    tenant.wait_for_status(
        lambda status: any(
            pause["source"].endswith(f"/{name}") and pause["inEffect"] for pause in status.status.get("pauses", ())
        )
    )


def end_pause(tenant, name):
    patch = {"spec": {"until": format_rfc3339(tenant.sandbox.get_current_time())}}
    tenant.run_kubectl("patch", "spause", name, "--type=merge", "-p", json.dumps(patch))


def get_pause_path(tenant, *segments):
    return build_api_path(API_VERSION, SCHEDULE_PAUSES.plural, tenant.namespace, *segments)


def test_deleted_pause_resumes_schedules_only_if_namespace_remains(create_tenant, cluster, start_operator):
    start_operator().wait_until_ready()
    tenants = deleted, terminating, remaining = [create_tenant() for _ in range(3)]
    for tenant in tenants:
        tenant.apply_and_reconcile(build_entry())
        create_pause(tenant, "incident", reason="ledger is down")

    cluster.call_api("DELETE", f"/api/v1/namespaces/{deleted.namespace}").raise_for_status()
    with cluster.start_namespace_controller() as namespace_controller:
        namespace_controller.wait_for_condition(
            lambda: cluster.call_api("GET", f"/api/v1/namespaces/{deleted.namespace}").status_code == 404
        )
    # With no controller running, this namespace stays as a slow deletion leaves it: its pause is gone, its set is not.
    cluster.call_api("DELETE", f"/api/v1/namespaces/{terminating.namespace}").raise_for_status()
    for tenant in (terminating, remaining):
        cluster.call_api("DELETE", get_pause_path(tenant, "incident")).raise_for_status()

    wait_until(remaining.get_enabled_aliases)
    remaining.wait_for_reconciles(1)
    assert cluster.call_api("GET", get_pause_path(remaining)).json()["items"] == []
    for tenant in (deleted, terminating):
        record = tenant.get_records_by_alias()["nightly"]
        assert (record["enabled"], record["description"]) == (False, "[paused: ledger is down]")


def test_etcd_restore_keeps_later_pause_and_hold(organization, cluster, sandbox, start_operator, tmp_path):
    sandbox.quirks.schedule_times = False
    operator = start_operator().wait_until_ready()
    aliases = {"later_paused", "later_held", "untouched"}
    organization.apply_and_reconcile(*map(build_entry, aliases), build_entry("later_enabled", enabled=False))
    aliases.add("later_enabled")
    create_pause(organization, "short")
    cluster.back_up_etcd(tmp_path / "backup")
    end_pause(organization, "short")
    organization.apply_and_reconcile(*map(build_entry, aliases))
    organization.wait_for_status(lambda status: "switchedOff" not in status.status)
    create_pause(organization, "incident", aliases=["later_paused"], reason="ledger is down")
    for alias in ("later_held", "later_enabled"):
        organization.edit_schedule(alias, enabled=False)

    operator.kill_process()
    cluster.restore_etcd(tmp_path / "backup")
    assert set(organization.get_status().status["switchedOff"]) == aliases
    end_pause(organization, "short")
    organization.apply_spec(*map(build_entry, aliases))
    # The backup is made to look an hour old. Without a holder, the next leader need not wait for the Lease to expire.
    renew_time = datetime.now(UTC) - timedelta(hours=1)
    patch = {"spec": {"holderIdentity": "", "renewTime": renew_time.isoformat(timespec="microseconds")}}
    cluster.run_kubectl("patch", "lease", "scheduleset", "-n", "scheduleset-system", "-p", json.dumps(patch))
    start_operator().wait_until_ready()

    wait_until(lambda: "untouched" in organization.get_enabled_aliases())
    organization.wait_for_reconciles(1)
    assert (organization.get_enabled_aliases(), organization.get_status().drift) == (
        {"untouched"},
        {("Held", "later_held"), ("Held", "later_enabled")},
    )
    assert organization.get_records_by_alias()["later_paused"]["description"] == "[paused: ledger is down]"
