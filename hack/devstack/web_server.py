"""`scheduleset ui` as a process: with a link, as on a laptop, or as the chart's Deployment runs it."""

import itertools
import re
from functools import cached_property

import requests

from devstack import SCHEDULESET_CLI
from devstack.processes import ChildProcess, build_clean_environment

_instance_counter = itertools.count()


class WebServerProcess(ChildProcess):
    def __init__(self, cluster, env=None, arguments=("ui",)):
        log = cluster.directory / f"ui-{next(_instance_counter)}.log"
        super().__init__([SCHEDULESET_CLI, *arguments, "--listen=127.0.0.1:0"], log, env or cluster.env)

    @classmethod
    def from_release(cls, release, server=None):
        """Start the server with the Deployment's arguments and ServiceAccount token. `release` needs `ui.enabled`."""
        cluster, name = release.cluster, f"{release.name}-ui"
        deployment = cluster.call_api("GET", f"/apis/apps/v1/namespaces/{release.namespace}/deployments/{name}").json()
        pod = deployment["spec"]["template"]["spec"]
        token = cluster.create_token(release.namespace, pod["serviceAccountName"])
        kubeconfig = cluster.write_kubeconfig(f"{name}-{next(_instance_counter)}", token, server)
        env = build_clean_environment(
            KUBECONFIG=kubeconfig, HOME=cluster.directory, BLOBHUB_API_URL=release.platform_url
        )
        return cls(cluster, env, pod["containers"][0]["args"])

    @cached_property
    def login_url(self):
        """The URL that the server prints once its cache is filled."""
        return self.wait_for_condition(lambda: re.search(r"^(http://\S+)\n", self.log, re.MULTILINE))[1]

    @property
    def url(self):
        return self.login_url.partition("/?")[0].rstrip("/")

    @cached_property
    def _session(self):
        session = requests.Session()
        session.trust_env = False
        session.get(self.login_url, timeout=60)
        return session

    def get(self, path, **options):
        """Request `path` as the user who opened `login_url`."""
        return self._session.get(self.url + path, timeout=60, **options)
