"""etcd and kube-apiserver. No kubelet runs, so no Pod does."""

import json
import secrets
import shutil
import signal
from contextlib import ExitStack

import trustme

from devstack import get_tool_path
from devstack.processes import (
    ChildProcess,
    build_clean_environment,
    find_free_port,
    get_command_output,
    http_session,
    run_command,
    wait_until,
)
from scheduleset.api import API_VERSION
from scheduleset.api.kinds import RESOURCE_KINDS


class ControlPlane(ExitStack):
    def __init__(self, directory, toolset="tools", extra_flags=None):
        """Configure the servers. `toolset="oldest"` selects the oldest API server that the chart supports."""
        super().__init__()
        self._toolset, self._extra_flags = toolset, extra_flags or {}
        self.directory = directory
        self.port = find_free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_path = directory / "ca.crt"
        self._admin_token = secrets.token_hex(16)
        self.kubeconfig = self.write_kubeconfig("admin")
        self.env = build_clean_environment(KUBECONFIG=self.kubeconfig, HOME=directory)

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self)
            authority = trustme.CA()
            authority.cert_pem.write_to_path(self.ca_path)
            certificate = authority.issue_cert("127.0.0.1")
            certificate.private_key_pem.write_to_path(self.directory / "server.key")
            certificate.cert_chain_pems[0].write_to_path(self.directory / "server.crt")
            (self.directory / "tokens.csv").write_text(f"{self._admin_token},admin,admin,system:masters\n")
            self._etcd_url, peer = (f"http://127.0.0.1:{find_free_port()}" for _ in range(2))
            self._etcd_flags = {
                "data-dir": self.directory / "etcd",
                "listen-client-urls": self._etcd_url,
                "advertise-client-urls": self._etcd_url,
                "listen-peer-urls": peer,
                "unsafe-no-fsync": "true",
            }
            self._etcd = self._start_process("etcd", self._etcd_flags)
            self.start_api_server()
            on_failure.pop_all()
        return self

    def _start_process(self, name, flags, toolset="tools"):
        command = [get_tool_path(name, toolset), *(f"--{flag}={value}" for flag, value in flags.items())]
        return self.enter_context(ChildProcess(command, self.directory / f"{name}.log"))

    def start_api_server(self):
        key = self.directory / "server.key"
        flags = {
            "etcd-servers": self._etcd_url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": self.directory / "server.crt",
            "tls-private-key-file": key,
            "token-auth-file": self.directory / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        self.api_server = self._start_process("kube-apiserver", flags | self._extra_flags, self._toolset)
        self.api_server.wait_for_condition(
            lambda: self.call_api("GET", "/readyz").ok and self.call_api("GET", "/api/v1/namespaces/default").ok
        )

    def start_namespace_controller(self):
        """Start the controller that empties and removes deleted namespaces, and return its process."""
        flags = {"kubeconfig": self.kubeconfig, "controllers": "namespace", "leader-elect": "false", "secure-port": 0}
        return self._start_process("kube-controller-manager", flags, self._toolset)

    def back_up_etcd(self, backup_directory):
        """Copy etcd's data to `backup_directory`. etcd is stopped meanwhile, so that the copy is consistent."""
        self._etcd.send_signal(signal.SIGSTOP)
        try:
            shutil.copytree(self._etcd_flags["data-dir"], backup_directory)
        finally:
            self._etcd.send_signal(signal.SIGCONT)

    def restore_etcd(self, backup_directory):
        """Restart etcd and the API server on the data in `backup_directory`, which is moved."""
        self.api_server.kill_process()
        self._etcd.kill_process()
        shutil.rmtree(self._etcd_flags["data-dir"])
        shutil.move(backup_directory, self._etcd_flags["data-dir"])
        self._etcd = self._start_process("etcd", self._etcd_flags)
        self.start_api_server()
        self.wait_for_crds()

    def write_kubeconfig(self, name, token=None, server=None, *, cluster=None, user=None):
        """Write a kubeconfig, by default the administrator's. `cluster` and `user` add settings to those sections."""
        path = self.directory / f"{name}.kubeconfig"
        cluster_settings = {"server": server or self.url, "certificate-authority": str(self.ca_path), **(cluster or {})}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "dev", "cluster": cluster_settings}],
            "users": [{"name": name, "user": {"token": token or self._admin_token, **(user or {})}}],
            "contexts": [{"name": "dev", "context": {"cluster": "dev", "user": name}}],
            "current-context": "dev",
        }
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def call_api(self, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": f"Bearer {self._admin_token}", "Content-Type": content_type}
        return http_session.request(
            method, self.url + path, json=body, headers=headers, verify=str(self.ca_path), timeout=60
        )

    def run_kubectl(self, *arguments, stdin=None, check=True):
        return (get_command_output if check else run_command)(
            get_tool_path("kubectl"), *arguments, stdin=stdin, env=self.env
        )

    def run_helm(self, *arguments, check=True, toolset="tools"):
        return (get_command_output if check else run_command)(get_tool_path("helm", toolset), *arguments, env=self.env)

    def add_namespace(self, name):
        self.call_api("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def put_secret(self, namespace, name="blobhub", **data):
        path, body = f"/api/v1/namespaces/{namespace}/secrets", {"metadata": {"name": name}, "stringData": data}
        if self.call_api("POST", path, body).status_code == 409:
            self.call_api("PUT", f"{path}/{name}", body).raise_for_status()

    def create_token(self, namespace, service_account, **spec):
        """Return a token of `service_account` that is valid for a day. `spec` adds fields to the TokenRequest."""
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        reply = self.call_api("POST", path, {"spec": {"expirationSeconds": 24 * 3600, **spec}})
        reply.raise_for_status()
        return reply.json()["status"]["token"]

    def wait_for_crds(self):
        def is_discovery_complete():
            reply = self.call_api("GET", f"/apis/{API_VERSION}")
            return reply.ok and {resource["name"] for resource in reply.json()["resources"]}.issuperset(plurals)

        plurals = [kind.plural for kind in RESOURCE_KINDS]
        wait_until(
            lambda: (
                is_discovery_complete()
                and all(self.call_api("GET", f"/apis/{API_VERSION}/{plural}").ok for plural in plurals)
            )
        )
