"""Installation from the chart and the plain manifests, and use with Helm and Flux."""

import json
import shutil

import pytest
import yaml

from devstack import CHART_DIRECTORY, REPOSITORY_ROOT, get_tool_path
from devstack.control_plane import ControlPlane
from devstack.processes import run_command, wait_until
from devstack.release import HelmRelease
from scheduleset.api.kinds import RESOURCE_KINDS
from support.documents import build_pause_document
from support.proxies import TcpProxy
from support.sandbox import SandboxOrganization, build_entry, build_set_document
from support.tenant import Tenant

SET_CRD_NAME = "schedulesets.scheduleset.dev"
ALL_FEATURE_OPTIONS = [
    *(
        f"--set={feature}.enabled=true"
        for feature in ("serviceMonitor", "prometheusRule", "dashboard", "networkPolicy")
    ),
    "--set=platform.proxy=http://proxy.example:3128,platform.caConfigMap=private-ca,image.pullSecrets={registry}",
    "--set=nodeSelector.pool=ops,tolerations[0].operator=Exists,podAnnotations.team=ops,priorityClassName=system-cluster-critical",
]


@pytest.fixture(scope="module")
def empty_cluster(tmp_path_factory):
    """Start a control plane with nothing installed."""
    with ControlPlane(tmp_path_factory.mktemp("bare")) as cluster:
        yield cluster


def render_chart(cluster, *options):
    documents = yaml.safe_load_all(
        cluster.run_helm("template", "scheduleset", CHART_DIRECTORY, "-n", "default", *options)
    )
    return {document["kind"]: document for document in documents if document}


def test_upgrade_updates_schema_and_uninstall_keeps_crds_sets_and_schedules(empty_cluster, sandbox, tmp_path):
    older_chart = shutil.copytree(CHART_DIRECTORY, tmp_path / "older")
    template = older_chart / "templates" / "crd.yaml"
    template.write_text(template.read_text().replace("remoteDisable:", "somethingOlder:"))
    notes = empty_cluster.run_helm(
        "install", "scheduleset", older_chart, "-n", "scheduleset-system", "--create-namespace"
    )
    assert "kubectl create secret generic blobhub" in notes
    assert "remoteDisable" not in empty_cluster.run_kubectl("get", "crd", SET_CRD_NAME, "-o", "json").replace(
        "set remoteDisable", ""
    )
    release = HelmRelease(empty_cluster, sandbox.url).install_chart()
    tenant = Tenant(sandbox, empty_cluster)
    tenant.applies_with_kubectl = True
    with release.start():
        wait_until(lambda: tenant.run_kubectl("explain", "sset.spec.remoteDisable", check=False).returncode == 0)
        tenant.apply_and_reconcile(build_entry(), remoteDisable="Revert")
    empty_cluster.run_helm("uninstall", "scheduleset", "-n", "scheduleset-system")
    assert (
        empty_cluster.run_kubectl(
            "get", "deployments,clusterrolebindings", "-A", "-l", "app.kubernetes.io/name=scheduleset"
        )
        == ""
    )
    assert (tenant.get_status().is_ready, tenant.get_enabled_aliases()) == (True, {"nightly"})
    empty_cluster.run_kubectl("delete", "crd", "--all")
    assert tenant.get_enabled_aliases() == {"nightly"}


def test_plain_manifests_and_examples_reconcile(empty_cluster, sandbox):
    empty_cluster.run_kubectl("apply", "-k", REPOSITORY_ROOT / "deploy")
    empty_cluster.wait_for_crds()
    tenant = SandboxOrganization(sandbox, "acme-corp")
    tenant.add_blob("billing-ops")
    empty_cluster.put_secret("default", BLOBHUB_API_KEY=tenant.api_key)
    with HelmRelease(empty_cluster, sandbox.url).start():
        empty_cluster.run_kubectl("apply", "-f", REPOSITORY_ROOT / "deploy" / "examples")
        assert (
            empty_cluster.run_kubectl("wait", "sset", "--all", "--for=condition=Ready", "--timeout=90s").count(
                "condition met"
            )
            == 2
        )
    assert len(tenant.list_requests("create_schedule")) == 3
    empty_cluster.run_kubectl("delete", "crd", "--all")


@pytest.mark.parametrize(
    "value", ["replica=3", "platform.ulr=x", "rbac.secretNames=null", "namespaces={Bad*}", "platform.url=nowhere"]
)
def test_invalid_chart_value_is_rejected(cluster, value):
    assert "schema" in cluster.run_helm("template", CHART_DIRECTORY, "--set", value, check=False).stderr


def test_empty_secret_names_are_rejected(cluster):
    assert (
        "schema"
        in cluster.run_helm("template", CHART_DIRECTORY, "--set-json", "rbac.secretNames=[]", check=False).stderr
    )


@pytest.mark.parametrize("options", [[], ALL_FEATURE_OPTIONS], ids=["defaults", "all features"])
def test_chart_passes_lint_and_restricted_pod_security(cluster, options):
    cluster.run_helm("lint", "--strict", CHART_DIRECTORY, *options)
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.call_api("POST", "/api/v1/namespaces", {"metadata": {"name": "restricted", "labels": labels}})
    cluster.call_api("POST", "/api/v1/namespaces/restricted/serviceaccounts", {"metadata": {"name": "scheduleset"}})
    rendered = render_chart(cluster, *options)
    pod = rendered["Deployment"]["spec"]["template"]

    def create_pod_dry_run():
        return cluster.call_api(
            "POST", "/api/v1/namespaces/restricted/pods?dryRun=All", {**pod, "metadata": {"name": "probe"}}
        )

    assert wait_until(lambda: create_pod_dry_run().ok)
    assert pod["spec"]["containers"][0].pop("securityContext")["readOnlyRootFilesystem"]
    assert "violates PodSecurity" in create_pod_dry_run().text
    built_in = [
        document
        for document in rendered.values()
        if "coreos" not in document["apiVersion"] and document["kind"] != "CustomResourceDefinition"
    ]
    cluster.run_kubectl("apply", "--dry-run=server", "-f", "-", stdin=yaml.safe_dump_all(built_in))
    assert (rendered["Deployment"]["spec"]["replicas"], rendered["PodDisruptionBudget"]["spec"]["maxUnavailable"]) == (
        2,
        1,
    )


def test_monitoring_objects_select_own_release(cluster):
    rendered = render_chart(cluster, *ALL_FEATURE_OPTIONS, "--namespace=scheduleset-system")
    service, monitor = rendered["Service"], rendered["ServiceMonitor"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    plain_rules = yaml.safe_load((REPOSITORY_ROOT / "deploy" / "prometheus" / "rules.yaml").read_text())["groups"][0][
        "rules"
    ]
    for scoped_rule, rule in zip(rendered["PrometheusRule"]["spec"]["groups"][0]["rules"], plain_rules, strict=True):
        assert scoped_rule["expr"].count('job="scheduleset"') == rule["expr"].count("scheduleset_")
        assert scoped_rule["expr"].replace('{job="scheduleset"}', "").replace(',job="scheduleset"', "") == rule["expr"]
    assert json.loads(rendered["ConfigMap"]["data"]["scheduleset.json"]) == json.loads(
        (CHART_DIRECTORY / "files" / "dashboard.json").read_text()
    )


def test_operator_has_least_privilege_rbac(cluster, release, organization):
    def is_allowed(release, verb, resource, namespace):
        user = f"system:serviceaccount:{release.namespace}:{release.pod_spec['serviceAccountName']}"
        return (
            cluster.run_kubectl("auth", "can-i", verb, resource, "-n", namespace, "--as", user, check=False).returncode
            == 0
        )

    namespaced_release = HelmRelease(cluster, release.platform_url, "namespaced").install_chart(
        "crd.install=false", f"namespaces={{{organization.namespace}}}"
    )
    for installed in (release, namespaced_release):
        assert is_allowed(installed, "get", "secret/blobhub", organization.namespace)
        for verb, resource in [
            ("get", "secret/other"),
            ("list", "secrets"),
            ("watch", "secrets"),
            ("patch", "sset"),
            ("delete", "sset"),
            ("get", "configmaps"),
            ("update", "srun"),
        ]:
            assert not is_allowed(installed, verb, resource, organization.namespace)
    assert [
        is_allowed(namespaced_release, "watch", resource, namespaced_release.namespace)
        for resource in ("spause", "sset")
    ] == [True, False]
    assert [
        is_allowed(installed, "get", "secret/blobhub", "default") for installed in (release, namespaced_release)
    ] == [True, False]
    for level, verb in (("view", "list"), ("edit", "create")):
        selectors = cluster.call_api("GET", f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{level}").json()[
            "aggregationRule"
        ]
        ((key, value),) = selectors["clusterRoleSelectors"][0]["matchLabels"].items()
        roles = json.loads(
            cluster.run_kubectl(
                "get", "clusterroles", "-l", f"{key}={value},app.kubernetes.io/instance=scheduleset", "-o", "json"
            )
        )
        assert verb in roles["items"][0]["rules"][0]["verbs"]


def test_operator_uses_proxy_without_scheme(organization, sandbox, start_operator):
    with TcpProxy(sandbox, sandbox.url) as proxy:
        start_operator(HTTP_PROXY=f"127.0.0.1:{proxy.port}", NO_PROXY="10.0.0.0/8").wait_until_ready()
        organization.apply_and_reconcile(build_entry())
        assert proxy.connection_count > 0
    organization.wait_for_status(lambda status: f"through the proxy 127.0.0.1:{proxy.port}" in status.ready_message)


def write_chart(directory, *documents):
    (directory / "templates").mkdir(exist_ok=True)
    (directory / "Chart.yaml").write_text("{apiVersion: v2, name: jobs, version: 1.0.0}")
    (directory / "templates" / "all.yaml").write_text(yaml.safe_dump_all(documents))
    return directory


def test_helm_wait_succeeds_for_ready_set_and_fails_for_stalled_set(organization, cluster, start_operator, tmp_path):
    def install_set(entry, timeout):
        write_chart(tmp_path, build_set_document(organization.build_spec(entry)))
        return cluster.run_helm(
            "upgrade",
            "--install",
            "jobs",
            tmp_path,
            "-n",
            organization.namespace,
            "--wait",
            "--timeout",
            timeout,
            check=False,
        )

    assert "InProgress" in install_set(build_entry(), "2s").stderr
    operator = start_operator()
    assert (install_set(build_entry(description="first"), "90s").returncode, organization.get_enabled_aliases()) == (
        0,
        {"nightly"},
    )
    stalled = install_set(build_entry(workflow="send_invoice"), "30s")
    assert stalled.returncode == 1
    assert 'nightly: no workflow "send_invoice"' in stalled.stderr
    assert install_set(build_entry(), "90s").returncode == 0
    operator.stop()
    assert "InProgress" in install_set(build_entry(description="edited while no operator runs"), "2s").stderr


def test_helm_wait_succeeds_for_new_suspended_set(organization, cluster, start_operator, tmp_path):
    start_operator()
    chart_directory = write_chart(tmp_path, build_set_document(organization.build_spec(build_entry(), suspend=True)))
    cluster.run_helm("install", "jobs", chart_directory, "-n", organization.namespace, "--wait", "--timeout=60s")
    assert organization.list_writes() == []


def test_helm_wait_succeeds_for_active_scheduled_and_ended_pauses(organization, cluster, start_operator, tmp_path):
    start_operator()
    scheduled_pause, ended_pause = (
        build_pause_document("later", **{"from": "2100-01-01T00:00:00Z"}),
        build_pause_document("expired", until="2020-01-01T00:00:00Z"),
    )
    chart_directory = write_chart(
        tmp_path,
        build_set_document(organization.build_spec(build_entry())),
        build_pause_document("now"),
        scheduled_pause,
        ended_pause,
    )
    cluster.run_helm("install", "jobs", chart_directory, "-n", organization.namespace, "--wait", "--timeout=60s")
    assert organization.get_enabled_aliases() == set()


def test_flux_example_builds_and_applies_without_drift(organization, cluster, tmp_path):
    def run_flux(*arguments):
        return run_command(get_tool_path("flux", "gitops"), *arguments, env=cluster.env, cwd=tmp_path)

    example = yaml.safe_load((REPOSITORY_ROOT / "deploy" / "flux" / "schedules.yaml").read_text())
    exported = yaml.safe_load_all(run_flux("install", "--export", "--components=kustomize-controller").stdout)
    flux_documents = [
        document for document in exported if document["kind"] in ("Namespace", "CustomResourceDefinition")
    ]
    cluster.run_kubectl("apply", "--server-side", "-f", "-", stdin=yaml.safe_dump_all(flux_documents))
    cluster.run_kubectl("wait", "crd/kustomizations.kustomize.toolkit.fluxcd.io", "--for=condition=Established")
    example["spec"]["targetNamespace"] = organization.namespace
    cluster.run_kubectl("apply", "--validate=strict", "-f", "-", stdin=json.dumps(example))
    directory = shutil.copytree(REPOSITORY_ROOT / "deploy" / "examples", tmp_path / example["spec"]["path"])
    kustomization_arguments = ("kustomization", example["metadata"]["name"], "--path", directory)
    built = run_flux("build", *kustomization_arguments).stdout
    assert {document["kind"] for document in yaml.safe_load_all(built) if document} == {
        kind.name for kind in RESOURCE_KINDS
    }
    assert (
        f"ScheduleSet/{organization.namespace}/billing-ops created"
        in run_flux("diff", *kustomization_arguments, "--progress-bar=false").stdout
    )
    cluster.run_kubectl("apply", "--server-side", "--field-manager=kustomize-controller", "-f", "-", stdin=built)
    second_diff = run_flux("diff", *kustomization_arguments, "--progress-bar=false")
    assert (second_diff.returncode, second_diff.stdout) == (0, ""), "Flux must not report API server defaults as drift"


def test_every_crd_disables_flux_pruning(cluster):
    rendered = yaml.safe_load_all(cluster.run_helm("template", CHART_DIRECTORY, "--show-only", "templates/crd.yaml"))
    prune_annotations = [crd["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/prune"] for crd in rendered if crd]
    assert prune_annotations == ["disabled"] * len(RESOURCE_KINDS)
