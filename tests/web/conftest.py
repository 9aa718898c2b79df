"""One API server, operator, sandbox and web server for this package, with the chart's accounts and arguments."""

import itertools
from contextlib import ExitStack, contextmanager

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from devstack.control_plane import ControlPlane
from devstack.release import HelmRelease
from devstack.web_server import WebServerProcess
from support.oidc_provider import OidcProvider
from support.optional_tools import require_tool
from support.sandbox import SandboxServer
from support.tenant import Tenant

expect.set_options(timeout=40_000)
_user_counter = itertools.count()


class WebStack(ExitStack):
    """The processes under test, with helpers that act as the cluster administrator."""

    proxy_host_name = "schedules.localhost"
    """The name of the page behind a proxy. A browser resolves it to loopback by itself."""

    def start(self, directory):
        self.oidc_provider = self.enter_context(OidcProvider(directory))
        self.sandbox = self.enter_context(SandboxServer())
        self.cluster = self.enter_context(ControlPlane(directory, extra_flags=self.oidc_provider.api_server_flags))
        self.release = HelmRelease(self.cluster, self.sandbox.url).install_chart(
            "ui.enabled=true", f"ui.hosts={{{self.proxy_host_name}}}"
        )
        self.operator = self.enter_context(self.release.start())
        self.server = self.enter_context(WebServerProcess.from_release(self.release))
        self.operator.wait_until_ready()

    @contextmanager
    def without_operator(self):
        """Stop the operator for the duration of the context."""
        self.operator.stop()
        try:
            yield
        finally:
            self.operator = self.enter_context(self.release.start()).wait_until_ready()

    @contextmanager
    def pause_all_sets(self):
        """Pause every set for the duration of the context, as `pause --all` does."""
        path = f"/apis/scheduleset.dev/v1alpha1/namespaces/{self.release.namespace}/schedulepauses"
        metadata = {"generateName": "all-", "labels": {"scheduleset.dev/origin": "cli"}}
        spec = {"allNamespaces": True, "reason": "datacenter move", "by": "admin"}
        body = {"apiVersion": "scheduleset.dev/v1alpha1", "kind": "SchedulePause", "metadata": metadata, "spec": spec}
        name = self._post_json(path, body)["metadata"]["name"]
        try:
            yield
        finally:
            ended_patch = {"spec": {"until": "2020-01-01T00:00:00Z"}}
            self.cluster.call_api("PATCH", f"{path}/{name}", ended_patch, "application/merge-patch+json")

    def create_user_token(self, tenant, *rules):
        """Return the token of a new ServiceAccount with `rules` in the namespace of `tenant`.

        Without `rules`, the account has the chart's on-call role.
        """
        name, rbac_path = (
            f"user-{next(_user_counter)}",
            f"/apis/rbac.authorization.k8s.io/v1/namespaces/{tenant.namespace}",
        )
        accounts_path, metadata = f"/api/v1/namespaces/{tenant.namespace}/serviceaccounts", {"metadata": {"name": name}}
        role = {"kind": "ClusterRole", "name": f"{self.release.name}:{self.release.namespace}:on-call"}
        if rules:
            role = {"kind": "Role", "name": name}
            self._post_json(
                f"{rbac_path}/roles",
                metadata | {"rules": [{"apiGroups": ["scheduleset.dev"]} | rule for rule in rules]},
            )
        self._post_json(accounts_path, metadata)
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": tenant.namespace}]
        self._post_json(f"{rbac_path}/rolebindings", metadata | {"roleRef": role, "subjects": subjects})
        return self._post_json(f"{accounts_path}/{name}/token", {"spec": {}})["status"]["token"]

    def _post_json(self, path, body):
        response = self.cluster.call_api("POST", path, body)
        assert response.ok, response.text
        return response.json()

    def list_objects(self, tenant, plural):
        return self.cluster.call_api("GET", tenant.sets_path.replace("schedulesets", plural)).json()["items"]

    def create_object(self, tenant, kind, name, **spec):
        body = {"apiVersion": "scheduleset.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        self._post_json(tenant.sets_path.replace("schedulesets", f"{kind.lower()}s"), body)


class WebClient(requests.Session):
    """An HTTP client for the web server. It sends `token` as a bearer header, as a single sign-on proxy does."""

    def __init__(self, url, token=None):
        super().__init__()
        self.url, self.trust_env = url, False
        self.headers.update({"Authorization": f"Bearer {token}"} if token else {})

    def request(self, method, path, **options):
        return super().request(method, self.url + path, timeout=60, **options)

    def submit_form(self, path, **fields):
        """Submit `fields` to `path` with a valid CSRF token."""
        self.get("/compose")
        return self.post(path, data={"csrf": self.get_csrf_token(), **fields})

    def get_csrf_token(self):
        return next(cookie.value for cookie in self.cookies if "csrf" in cookie.name)


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with WebStack() as stack:
        stack.start(tmp_path_factory.mktemp("web"))
        yield stack
        assert "Traceback" not in stack.server.log, stack.server.log


@pytest.fixture
def create_tenant(stack):
    tenants = []

    def add_tenant():
        tenants.append(Tenant(stack.sandbox, stack.cluster))
        return tenants[-1]

    yield add_tenant
    stack.sandbox.reset_settings()
    for tenant in tenants:
        stack.cluster.call_api("DELETE", tenant.sets_path).raise_for_status()


@pytest.fixture
def organization(create_tenant):
    return create_tenant()


@pytest.fixture
def create_web_client(stack):
    with ExitStack() as sessions:
        yield lambda token=None, server=stack.server: sessions.enter_context(WebClient(server.url, token))


@pytest.fixture(scope="module")
def browser():
    # The scope is one module, because the thread can run no other event loop while Playwright runs.
    # The headless shell has no browser UI, which would take 2 s of processor time to build for each context.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=require_tool("chromium-headless-shell"), args=["--disable-gpu"]
        )


@pytest.fixture
def page(browser, stack, organization):
    """A page signed in with an on-call token. A script error, a CSP violation or an external request fails the test."""
    with browser.new_context(base_url=stack.server.url, timezone_id="Asia/Tokyo") as context:
        page, violations = context.new_page(), []
        page.on("pageerror", lambda error: violations.append(error))
        page.on(
            "console", lambda message: "Content Security Policy" in message.text and violations.append(message.text)
        )
        page.on(
            "request", lambda request: request.url.startswith("http://127.0.0.1:") or violations.append(request.url)
        )
        page.goto("/compose")
        page.get_by_label("Token").fill(stack.create_user_token(organization))
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading", name="Compose a schedule")).to_be_visible()
        yield page
        assert violations == []
