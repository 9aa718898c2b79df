"""The operator recovers from API server outages, and exits with a message only on configuration errors."""

import asyncio
import json

import pytest

from devstack.control_plane import ControlPlane
from devstack.processes import wait_until
from devstack.release import HelmRelease
from scheduleset.api.kinds import RESOURCE_KINDS
from scheduleset.kube.client import ClusterError, KubeClient
from scheduleset.kube.reflector import ObjectDeleted, ObjectUpserted, WatchFailed, WatchSynced, list_and_watch
from support.proxies import ApiServerProxy, TcpProxy
from support.sandbox import build_entry


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Start a separate control plane, because these tests stop it and delete its objects."""
    with ControlPlane(tmp_path_factory.mktemp("broken")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def release(cluster, shared_sandbox):
    return HelmRelease(cluster, shared_sandbox.url).install_chart("verbose=true")


@pytest.fixture
def reinstall_chart_afterwards(release):
    yield
    release.install_chart("verbose=true")


@pytest.fixture
def tcp_proxy(sandbox, cluster):
    with TcpProxy(sandbox, cluster.url) as tcp_proxy:
        tcp_proxy.url = f"https://127.0.0.1:{tcp_proxy.port}"
        yield tcp_proxy


@pytest.fixture
def api_proxy(sandbox, cluster):
    with ApiServerProxy(sandbox, cluster) as api_proxy:
        yield api_proxy


def get_probe_status_codes(operator):
    return operator.get("/healthz").status_code, operator.get("/readyz").status_code


def get_exit_message(operator):
    assert operator.popen.wait(120) == 1
    return [
        record for record in map(json.loads, operator.log.splitlines()) if record["logger"].startswith("scheduleset")
    ][-1]["message"]


def test_set_deleted_during_expired_watch_is_evicted(organization, create_tenant, cluster, tcp_proxy, start_operator):
    deleted, idle, operator = create_tenant(), create_tenant(), start_operator(server=tcp_proxy.url).wait_until_ready()
    idle.apply_and_reconcile(build_entry())
    organization.apply_and_reconcile(build_entry())
    deleted.apply_and_reconcile(build_entry())
    tcp_proxy.drop_all_traffic()
    for tenant in (deleted, idle):
        tenant.run_kubectl("delete", "sset", "ops")
    deleted.delete_schedule("nightly")
    organization.apply_spec(build_entry(description="edited in the gap"))
    cluster.api_server.kill_process()
    cluster.start_api_server()
    tcp_proxy.clear_faults()
    organization.wait_for_status(lambda status: status.is_in_sync)
    assert organization.get_records_by_alias()["nightly"]["description"] == "edited in the gap"
    wait_until(lambda: operator.is_leader and deleted.namespace not in operator.get("/metrics").text)
    wait_until(lambda: "deleted during a gap in the watch" in operator.log)
    organization.wait_for_reconciles(2)
    assert (deleted.get_records_by_alias(), operator.get_metric("scheduleset_ready", namespace=idle.namespace)) == (
        {},
        [],
    )


def test_edit_is_applied_and_stale_spec_is_not_when_watch_stalls(
    organization, create_tenant, tcp_proxy, start_operator
):
    observed, operator = create_tenant(), start_operator(server=tcp_proxy.url).wait_until_ready()
    organization.apply_and_reconcile(build_entry(), interval="1h")
    observed.apply_and_reconcile(build_entry())
    tcp_proxy.drop_open_connection_traffic()
    observed.apply_spec(build_entry(), mode="Observe")
    observed.delete_schedule("nightly")
    organization.apply_and_reconcile(build_entry(description="edited"), interval="1h")
    assert organization.get_records_by_alias()["nightly"]["description"] == "edited"
    assert observed.wait_for_status(lambda status: status.is_current).drift == {("Missing", "nightly")}
    assert (observed.get_records_by_alias(), operator.is_running) == ({}, True)


async def test_dead_connection_pool_fails_only_one_request(cluster, tcp_proxy):
    async with KubeClient(str(cluster.write_kubeconfig("pooled", server=tcp_proxy.url))) as client:
        await asyncio.gather(*(client.send_request("GET", "/version") for _ in range(10)))
        tcp_proxy.drop_open_connection_traffic()
        with pytest.raises(ClusterError, match="TimeoutError"):
            await client.send_request("GET", "/version", timeout=2)
        assert "gitVersion" in await client.send_request("GET", "/version")


def test_rotated_token_is_reloaded(organization, cluster, release, start_operator):
    cluster.put_secret(release.namespace, "anchor")
    old_token = release.create_token(boundObjectRef={"apiVersion": "v1", "kind": "Secret", "name": "anchor"})
    operator = start_operator(token=old_token).wait_until_ready()
    operator.kubeconfig.write_text(operator.kubeconfig.read_text().replace(old_token, release.create_token()))
    cluster.run_kubectl("delete", "secret", "anchor", "-n", release.namespace)
    old_token_arguments = ("--token", old_token, "--kubeconfig", operator.kubeconfig, "get", "sset", "-A")
    wait_until(lambda: cluster.run_kubectl(*old_token_arguments, check=False).returncode, interval=0.5)
    assert organization.apply_and_reconcile(build_entry()).is_in_sync
    assert old_token not in operator.log


def test_replicas_stay_alive_unready_and_read_only_during_api_server_outage(
    organization, cluster, release, start_operator
):
    leader = start_operator().wait_until_ready()
    organization.apply_and_reconcile(build_entry())
    start_replica = release.prepare_replica()
    cluster.api_server.kill_process()
    with start_replica() as new_replica, start_replica() as stopped:
        for replica in (leader, new_replica, stopped):
            replica.wait_for_condition(
                lambda replica=replica: (
                    get_probe_status_codes(replica) == (200, 503) and "API server" in replica.get("/readyz").text
                )
            )
        assert stopped.stop() == 0
        organization.delete_schedule("nightly")
        wait_until(lambda: not leader.is_leader)
        assert organization.get_records_by_alias() == {}
        cluster.start_api_server()
        for replica in (leader, new_replica):
            replica.wait_until_ready()
        wait_until(lambda: organization.get_enabled_aliases() == {"nightly"})
    assert len(organization.list_requests("create_schedule")) == 2
    assert leader.log.count("cannot keep the Lease") < 5, "an outage must not be logged on every retry"


def test_failed_watch_is_restarted_without_missing_edits(organization, api_proxy, start_operator):
    operator = start_operator(server=api_proxy.url).wait_until_ready()
    organization.apply_and_reconcile(build_entry(), interval="1h")
    for code, in_stream in [(429, True), (500, True), (504, True), (429, False), (504, False), (410, False)]:
        api_proxy.fail_watches(code, in_stream=in_stream)
        operator.wait_for_condition(
            lambda: (
                api_proxy.failed_watch_count >= len(RESOURCE_KINDS) and get_probe_status_codes(operator) == (200, 503)
            )
        )
        message = f"edited during {code}, in the stream: {in_stream}"
        organization.apply_spec(build_entry(description=message), interval="1h")
        api_proxy.clear_faults()
        operator.wait_for_condition(
            lambda message=message: organization.get_records_by_alias()["nightly"].get("description") == message
        )
        operator.wait_until_ready()


def test_leader_steps_down_when_watch_fails(organization, api_proxy, start_operator):
    leader = start_operator(server=api_proxy.url).wait_until_ready()
    wait_until(lambda: leader.is_leader)
    standby = start_operator().wait_until_ready()
    api_proxy.fail_watches(500, in_stream=True)
    wait_until(lambda: standby.is_leader)
    assert organization.apply_and_reconcile(build_entry()).is_in_sync
    assert (leader.is_leader, standby.is_leader, leader.is_running) == (False, True, True)


async def test_list_and_watch_reports_failure_and_missed_deletions(organization, cluster, api_proxy):
    organization.apply_spec(name="deleted")
    async with (
        KubeClient(str(cluster.write_kubeconfig("watcher", server=api_proxy.url))) as client,
        asyncio.timeout(60),
    ):
        changes = list_and_watch(client, organization.sets_path)
        deleted_uid = (await anext(changes)).body["metadata"]["uid"]
        assert await anext(changes) == WatchSynced()
        organization.apply_spec(name="retained")
        assert (await anext(changes)).body["metadata"]["name"] == "retained"
        api_proxy.fail_watches(504, in_stream=False)
        failure = await anext(changes)
        assert (type(failure), failure.error.status) == (WatchFailed, 504)
        organization.run_kubectl("delete", "sset", "deleted")
        api_proxy.clear_faults()
        upsert, *rest = [await anext(changes) for _ in range(3)]
        assert (type(upsert), rest) == (ObjectUpserted, [ObjectDeleted(deleted_uid), WatchSynced()])
        organization.run_kubectl("delete", "sset", "retained")
        assert await anext(changes) == ObjectDeleted(upsert.body["metadata"]["uid"])
        await changes.aclose()


@pytest.mark.parametrize(
    ("text", "expected_cause"), [(None, "cannot be read"), ("not PEM", "holds no PEM certificate")]
)
def test_invalid_private_ca_is_reported_at_startup(start_operator, tmp_path, text, expected_cause):
    if text:
        (tmp_path / "ca.crt").write_text(text)
    message = get_exit_message(start_operator(SSL_CERT_FILE=tmp_path / "ca.crt"))
    assert all(phrase in message for phrase in (expected_cause, "platform.caConfigMap", "the key ca.crt"))


@pytest.mark.usefixtures("reinstall_chart_afterwards")
def test_missing_permission_is_reported_at_startup_and_at_runtime(cluster, start_operator):
    running = start_operator().wait_until_ready()
    cluster.run_kubectl("delete", "clusterrolebinding", "scheduleset:scheduleset-system")
    assert "lacks permission to: get schedulesets in all namespaces; list schedulesets" in get_exit_message(
        start_operator()
    )
    assert "check the operator's RBAC" in get_exit_message(running)


@pytest.mark.usefixtures("reinstall_chart_afterwards")
def test_missing_crd_is_reported_at_startup_and_at_runtime(cluster, start_operator):
    running = start_operator().wait_until_ready()
    cluster.run_kubectl("delete", "crd", "schedulesets.scheduleset.dev")
    assert "check that the CRD" in get_exit_message(running)
    assert "the CRD schedulesets.scheduleset.dev is not installed" in get_exit_message(start_operator())
