"""A release of the chart, and its operator run as the kubelet would: the Deployment's arguments and its own token."""

import itertools
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

from devstack import CHART_DIRECTORY, SCHEDULESET_CLI
from devstack.control_plane import ControlPlane
from devstack.processes import ChildProcess, build_clean_environment, find_free_port, http_session

_replica_counter = itertools.count()


class OperatorProcess(ChildProcess):
    def __init__(self, command, log, env):
        self.address = f"127.0.0.1:{find_free_port()}"
        super().__init__([*command, f"--listen={self.address}"], log, env)

    def get(self, path):
        return http_session.get(f"http://{self.address}{path}", timeout=30)

    def wait_until_ready(self):
        self.wait_for_condition(lambda: self.get("/readyz").ok)
        return self

    def get_metric(self, metric, /, **labels):
        """Return the values of the samples of `metric` that have `labels`."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return [sample.value for sample in samples if sample.name == metric and labels.items() <= sample.labels.items()]

    def list_metric_names(self, namespace):
        """List the names of the metrics whose samples mention `namespace`."""
        return {line.partition("{")[0] for line in self.get("/metrics").text.splitlines() if namespace in line}

    @property
    def is_leader(self):
        return self.get_metric("scheduleset_leader") == [1]


@dataclass
class HelmRelease:
    cluster: ControlPlane
    platform_url: str
    name: str = "scheduleset"
    namespace: str = "scheduleset-system"

    def install_chart(self, *values, toolset="tools"):
        settings = [f"--set={value}" for value in (f"platform.url={self.platform_url}", *values)]
        namespace_flags = ("-n", self.namespace, "--create-namespace")
        self.cluster.run_helm(
            "upgrade", "--install", self.name, CHART_DIRECTORY, *namespace_flags, *settings, toolset=toolset
        )
        self.cluster.wait_for_crds()
        return self

    @property
    def pod_spec(self):
        deployments = self.cluster.call_api("GET", f"/apis/apps/v1/namespaces/{self.namespace}/deployments").json()[
            "items"
        ]
        labels = {"app.kubernetes.io/name": "scheduleset", "app.kubernetes.io/instance": self.name}
        deployment = next(item for item in deployments if labels.items() <= item["metadata"]["labels"].items())
        return deployment["spec"]["template"]["spec"]

    def create_token(self, **spec):
        return self.cluster.create_token(self.namespace, self.pod_spec["serviceAccountName"], **spec)

    def start(self, *extra, **options):
        """Start one replica. The caller must stop it or use it as a context manager."""
        return self.prepare_replica(*extra, **options)()

    def prepare_replica(self, *extra, program=(SCHEDULESET_CLI,), server=None, token=None, **environment):
        """Return a function that starts a replica, and that works while the API server is unavailable."""
        container, token = self.pod_spec["containers"][0], token or self.create_token()
        container_env = {variable["name"]: variable.get("value", self.namespace) for variable in container["env"]}

        def start():
            replica_name = f"operator-{next(_replica_counter)}"
            kubeconfig = self.cluster.write_kubeconfig(replica_name, token, server)
            env = build_clean_environment(
                **container_env | {"KUBECONFIG": kubeconfig, "BLOBHUB_API_URL": self.platform_url} | environment
            )
            operator = OperatorProcess(
                [*program, *container["args"], *extra], self.cluster.directory / f"{replica_name}.log", env
            )
            operator.kubeconfig = kubeconfig
            return operator

        return start
