"""Reconciliation with only the ServiceAccount's token, cluster-wide and for listed namespaces."""

import json
import re

import pytest

from devstack.processes import wait_until
from devstack.release import HelmRelease
from support.sandbox import WORKFLOW_ALIASES, build_entry, build_set_document

NAMESPACES = ("team-a", "team-b")


@pytest.fixture(scope="module", params=["cluster-wide", "namespaced"], autouse=True)
def operator(request, cluster, release):
    if request.param == "namespaced":
        for namespace in NAMESPACES:
            cluster.add_namespace(namespace)
        release = HelmRelease(cluster, release.platform_url, "teams", "teams-operator")
        release.install_chart("crd.install=false", "verbose=true", f"namespaces={{{','.join(NAMESPACES)}}}")
    with release.start() as operator:
        yield operator.wait_until_ready()
        assert operator.stop() == 0
    assert [line for line in map(json.loads, operator.log.splitlines()) if line["level"] == "ERROR"] == []


@pytest.fixture
def organization(create_tenant):
    tenant = create_tenant(NAMESPACES[0])
    yield tenant
    assert not tenant.list_requests("delete_schedule")


@pytest.fixture
def other_tenant(create_tenant):
    return create_tenant(NAMESPACES[1])


def test_apply_creates_schedules_that_vendor_cli_reports_unchanged(organization, cli, operator):
    pinned = {"revision": organization.workflow_blob.default_revision.id}
    fields = {
        "pinned": {"target": pinned},
        "one_time": {"invocation_time": "2099-01-01T09:00:00"},
        "windowed": {"end_date": "2099-01-01T00:00:00Z", "description": "d"},
    }
    organization.applies_with_kubectl = True
    organization.apply_spec(*(build_entry(alias, **entry_fields) for alias, entry_fields in fields.items()))
    organization.run_kubectl("wait", "sset/ops", "--for=condition=Ready")
    vendor_diff = cli.run_vendor_cli(
        "diff",
        cli.write_document(
            organization.build_manifest(
                *(organization.build_long_entry(alias, **entry_fields) for alias, entry_fields in fields.items())
            )
        ),
    )
    assert (vendor_diff["unchanged"], vendor_diff["sessions_to_create"], vendor_diff["drift"]) == (
        sorted(fields),
        [],
        [],
    )

    heading, row = organization.run_kubectl("get", "sset").splitlines()
    columns = {
        match[0].strip(): row[match.start() : match.end()].strip() for match in re.finditer(r"\S+( \S+)* *", heading)
    }
    next_fire = organization.get_status().status["nextFire"]["time"]
    assert columns | {"AGE": ""} == {
        "NAME": "ops",
        "BLOB": organization.blob,
        "READY": "True",
        "IN SYNC": "3/3",
        "DRIFT": "0",
        "NEXT FIRE": next_fire,
        "FIRING": "True",
        "SUCCEEDING": "True",
        "PAUSED": "",
        "AGE": "",
    }
    assert "finalizers" not in organization.get_status().body["metadata"]
    wait_until(
        lambda: (
            sorted(reason for reason, _ in organization.list_events())
            == ["Created"] * 3 + ["Reconciled", "SessionCreated"]
        )
    )
    assert operator.get_metric("scheduleset_schedules", namespace=organization.namespace, name="ops") == [3]
    assert (operator.get("/healthz").text, operator.is_leader) == ("ok\n", True)


def test_vendor_manifest_under_spec_is_adopted_without_writes(organization, cli):
    manifest = organization.build_manifest(
        organization.build_long_entry(),
        organization.build_long_entry(
            "pinned", enabled=False, target={"revision": organization.workflow_blob.default_revision.id}
        ),
    )
    cli.run_vendor_cli("deploy", cli.write_document(manifest))
    writes = organization.list_writes()
    organization.run_kubectl("apply", "-f", cli.write_document(build_set_document(manifest)))
    organization.wait_for_status(lambda status: status.is_in_sync)
    assert organization.list_writes() == writes


def test_kubectl_and_cli_produce_same_schedules_from_one_file(organization, cli):
    file = cli.write_document(f"""\
apiVersion: scheduleset.dev/v1alpha1
kind: ScheduleSet
metadata: {{name: ops}}
spec:
  version: 1.0
  blob: {organization.blob}
  schedules:
    - &first
      alias: unquoted
      cadence: daily
      at: 18:30
      timezone: utc
      enabled: true
      description:
      end_date: 2099-05-01
      target:
        {{blob: billing, session: runs, workflow: close_books, input_data: [1, 'n', '2027-05-01', {{a: null}}]}}
    - <<: *first
      alias: merged
      at: 9:05
""")
    organization.run_kubectl("apply", "-f", file)
    organization.wait_for_status(lambda status: status.is_in_sync)
    assert cli.run_json("diff", "-f", file, "--exit-code")["unchanged"] == ["merged", "unquoted"]


def test_remote_edit_is_reverted_with_event_and_metric(organization, operator):
    organization.apply_and_reconcile(build_entry())
    organization.edit_schedule("nightly", cron_expression="0 0 2 2 ? *")
    event = ("DriftCorrected", 'nightly: cron_expression: "0 0 2 2 ? *" -> "30 4 1 1 ? *"')
    wait_until(lambda: event in organization.list_events())
    assert organization.get_records_by_alias()["nightly"]["cron_expression"] == "30 4 1 1 ? *"
    assert operator.get_metric("scheduleset_drift_corrections_total", namespace=organization.namespace) == [1]


def test_removing_entry_or_set_deletes_no_schedule(organization, operator):
    organization.apply_and_reconcile(build_entry(), build_entry("removed"))
    status = organization.apply_and_reconcile(build_entry())
    assert (status["Drifted"], status.drift) == ("True", {("Orphan", "removed")})
    assert operator.get_metric("scheduleset_drift", namespace=organization.namespace, kind="orphan") == [1]
    organization.run_kubectl("delete", "sset", "ops")
    expected_names = {"scheduleset_deleted_while_firing_timestamp_seconds"}
    wait_until(lambda: operator.list_metric_names(organization.namespace) == expected_names)
    assert organization.get_enabled_aliases() == {"nightly", "removed"}


@pytest.mark.parametrize(
    ("invalid_fields", "reason", "expected_text"),
    [
        ({"workflow": "send_invoice"}, "WorkflowNotFound", 'did you mean "send_invoices"'),
        ({"cron_expression": "0 9 31 2 *"}, "InvalidSpec", "never occurs"),
    ],
)
def test_invalid_set_stalls_without_writes_or_affecting_other_sets(
    organization, other_tenant, invalid_fields, reason, expected_text
):
    status = organization.apply_and_reconcile(
        build_entry(), build_entry("bad_one", **invalid_fields), until=lambda status: status.stalled_reason
    )
    assert (status.stalled_reason, status.problems, organization.list_writes()) == (reason, {(reason, "bad_one")}, [])
    assert status.ready_message.startswith("bad_one: ")
    assert expected_text in status.ready_message
    assert other_tenant.apply_and_reconcile(build_entry()).is_in_sync


def test_idle_reconciles_write_nothing_to_platform_or_kubernetes(organization, cluster):
    def get_kubernetes_write_metrics():
        lines = cluster.call_api("GET", "/metrics").text.splitlines()
        request_metrics = (
            line
            for line in lines
            if line.startswith("apiserver_request_total") and ('"schedulesets"' in line or '"events"' in line)
        )
        return [
            line
            for line in request_metrics
            if any(f'verb="{verb}"' in line for verb in ("PATCH", "PUT", "POST", "APPLY"))
        ]

    organization.seed_unrelated_orphan()
    organization.seed_schedule(organization.build_long_entry("held_one", enabled=False))
    organization.apply_and_reconcile(
        build_entry(end_date="2099-01-01"),
        build_entry("held_one"),
        build_entry("expired", invocation_time="2020-01-01T00:00:00"),
    )
    organization.wait_for_reconciles(1)
    before = (organization.list_writes(), get_kubernetes_write_metrics(), organization.get_status().body)
    organization.wait_for_reconciles(10)
    assert (organization.list_writes(), get_kubernetes_write_metrics(), organization.get_status().body) == before
    assert before[1]


def test_observe_mode_writes_nothing_and_suspended_set_sends_no_requests(organization, other_tenant, operator):
    never_reconciled = organization.apply_and_reconcile(
        build_entry(), suspend=True, until=lambda status: status.is_current
    )
    assert (never_reconciled["Ready"], never_reconciled["Drifted"], organization.list_requests()) == (
        None,
        "Unknown",
        [],
    )
    observed = organization.apply_and_reconcile(build_entry(), mode="Observe")
    assert (observed.drift, organization.list_writes()) == ({("Missing", "nightly")}, [])
    suspended = organization.apply_and_reconcile(build_entry(), suspend=True)
    assert [suspended.conditions[condition_type] for condition_type in ("Ready", "Drifted")] == [
        observed.conditions[condition_type] for condition_type in ("Ready", "Drifted")
    ]
    assert suspended["Firing"] == "Unknown"
    assert operator.get_metric("scheduleset_suspended", namespace=organization.namespace) == [1]
    other_tenant.apply_and_reconcile(build_entry())
    requests = organization.list_requests()
    other_tenant.wait_for_reconciles(2)
    assert organization.list_requests() == requests
    assert organization.apply_and_reconcile(build_entry()).is_in_sync


def test_requested_at_annotation_triggers_reconcile(organization):
    organization.apply_and_reconcile(build_entry(), interval="1h")
    organization.delete_schedule("nightly")
    organization.run_kubectl("annotate", "sset/ops", "scheduleset.dev/requested-at=now")
    organization.wait_for_status(lambda status: status.status.get("lastHandledReconcileAt") == "now")
    assert organization.get_enabled_aliases() == {"nightly"}


def test_late_or_replaced_secret_is_used_without_restart(organization, cluster):
    organization.run_kubectl("delete", "secret", "blobhub")
    organization.apply_and_reconcile(
        build_entry(), blob="ops", until=lambda status: status.reconciling_reason == "SecretUnavailable"
    )
    cluster.put_secret(organization.namespace, BLOBHUB_API_KEY="two words")
    organization.wait_for_status(lambda status: status.stalled_reason == "SecretInvalid")
    cluster.put_secret(organization.namespace, BLOBHUB_API_KEY="revoked", BLOBHUB_ORG=organization.org)
    organization.wait_for_status(lambda status: status.stalled_reason == "KeyRefused")
    cluster.put_secret(
        organization.namespace, BLOBHUB_API_KEY=f"{organization.api_key}\n", BLOBHUB_ORG=f"{organization.org}\n"
    )
    organization.wait_for_status(lambda status: status.is_in_sync)


def test_unlisted_secret_error_names_chart_value(organization, cluster):
    cluster.put_secret(organization.namespace, "other-key", BLOBHUB_API_KEY=organization.api_key)
    status = organization.apply_and_reconcile(
        build_entry(), secretRef={"name": "other-key"}, until=lambda status: status.stalled_reason
    )
    assert "add that name to the chart's rbac.secretNames" in status.ready_message


@pytest.mark.parametrize("release_method", ["deleted", "Observe"])
def test_second_set_on_revision_writes_nothing_until_owner_releases_it(
    organization, other_tenant, cluster, release_method
):
    organization.apply_and_reconcile(build_entry())
    organization.apply_and_reconcile(build_entry(), suspend=True)
    cluster.put_secret(other_tenant.namespace, BLOBHUB_API_KEY=other_tenant.api_key)
    conflicting_entry = build_entry("other_job", "close_books", target={"blob": f"{organization.org}/billing"})
    status = other_tenant.apply_and_reconcile(
        conflicting_entry,
        blob=organization.scheduler_blob.id,
        interval="1h",
        until=lambda status: status.stalled_reason,
    )
    assert (status.stalled_reason, other_tenant.list_writes()) == ("Conflict", [])
    assert f"{organization.namespace}/ops" in status.ready_message
    organization.run_kubectl("delete", "sset", "ops") if release_method == "deleted" else organization.apply_spec(
        build_entry(), suspend=True, mode="Observe"
    )
    assert other_tenant.wait_for_status(lambda status: status.is_ready).drift == {("Orphan", "nightly")}


def test_new_default_revision_is_used_only_after_old_schedules_are_disabled(organization, sandbox, cli):
    organization.apply_and_reconcile(build_entry())
    old_schedule = organization.get_stored_schedule("nightly")
    sandbox.call_in_server_thread(lambda: organization.platform_state.add_revision(organization.scheduler_blob, []))
    assert organization.wait_for_status(lambda status: status.stalled_reason).stalled_reason == "RevisionMoved"
    organization.apply_and_reconcile(build_entry(), mode="Observe")
    assert (
        organization.apply_and_reconcile(build_entry(), until=lambda status: status.stalled_reason).stalled_reason,
        organization.get_records_by_alias(),
    ) == ("RevisionMoved", {})
    cli("pause", "ops", "-n", organization.namespace)
    assert (old_schedule.record["enabled"], organization.get_enabled_aliases()) == (False, set())
    cli("resume", "ops", "-n", organization.namespace)
    assert (
        organization.wait_for_status(lambda status: status.is_in_sync).status["revisionId"]
        == organization.scheduler_blob.default_revision.id
    )
    assert (old_schedule.record["enabled"], organization.get_enabled_aliases()) == (False, {"nightly"})


def test_lookup_cache_is_not_shared_between_api_keys(organization, other_tenant):
    organization.apply_and_reconcile(build_entry())
    other_tenant.platform_state.api_keys[other_tenant.api_key].org = other_tenant.org
    foreign_entry = build_entry(target={"blob": f"{organization.org}/billing"})
    status = other_tenant.apply_and_reconcile(
        foreign_entry, blob=f"{other_tenant.scheduler_blob.org_id}/ops", until=lambda status: status.stalled_reason
    )
    assert status.stalled_reason == "TargetBlobNotAccessible"


def test_sets_with_same_api_key_share_target_lookups(organization):
    names = [f"set{index}" for index in range(8)]
    organization.add_blob("shared", WORKFLOW_ALIASES)
    for name in names:
        organization.add_blob(name)
    items = [
        build_set_document(
            organization.build_spec(
                build_entry(f"in_{name}", target={"blob": "shared"}), blob=f"{organization.org}/{name}"
            ),
            name,
        )
        for name in names
    ]
    organization.run_kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    for name in names:
        organization.wait_for_status(lambda status: status.is_in_sync, name)
    assert len(organization.list_requests("list_definitions")) < len(names) / 2


def test_api_key_and_input_values_are_absent_from_status_events_metrics_and_log(organization, operator):
    organization.apply_and_reconcile(build_entry(target={"input_data": ["hunter1"]}))
    organization.apply_and_reconcile(build_entry(target={"input_data": ["hunter2"]}))
    fault = organization.inject_fault("refuse", command="update_schedule")
    refused = organization.apply_and_reconcile(
        build_entry(target={"input_data": ["hunter3"]}), until=lambda status: status.stalled_reason == "WriteRefused"
    )
    fault.kinds, fault.command = ["cut", "refuse", "html", "redirect"], None
    unavailable = organization.wait_for_status(lambda status: status.reconciling_reason == "PlatformUnavailable")
    wait_until(lambda: ("Updated", "nightly: invocation_target.input_data changed") in organization.list_events())
    all_output = repr([refused, unavailable, organization.list_events(), operator.get("/metrics").text, operator.log])
    assert '"level": "DEBUG"' in operator.log
    assert "hunter" not in all_output
    assert organization.api_key not in all_output


def test_periodic_reconcile_does_not_reread_scheduler_blob(organization):
    organization.apply_and_reconcile(build_entry())
    organization.wait_for_reconciles(3)
    assert len([request for request in organization.list_requests("get_blob") if request.path.endswith("/ops")]) == 1


def test_revision_moved_message_lists_orphans(organization, sandbox):
    organization.seed_unrelated_orphan()
    organization.apply_and_reconcile(build_entry())
    sandbox.call_in_server_thread(lambda: organization.platform_state.add_revision(organization.scheduler_blob, []))
    assert (
        "prune or disable the orphans (orphan)"
        in organization.wait_for_status(lambda status: status.stalled_reason).ready_message
    )
