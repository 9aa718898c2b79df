"""Authentication, and that a user can read and write only what RBAC allows."""

import re

import pytest

from devstack import SCHEDULESET_CLI
from devstack.processes import run_command, wait_until
from devstack.web_server import WebServerProcess
from support.proxies import TcpProxy
from support.sandbox import build_entry

LIST_PAGE_PATHS = ("/", "/schedules", "/agenda", "/agenda?span=week", "/pauses")
READ_SETS_RULE = {"resources": ["schedulesets"], "verbs": ["get", "list"]}


def extract_text(response):
    return " ".join(re.sub("<[^>]*>", " ", response.text).split())


def test_lists_counts_and_search_hide_other_namespaces(stack, create_tenant, create_web_client):
    own_tenant, other_tenant = create_tenant(), create_tenant()
    own_tenant.apply_spec(build_entry("my_invoices", cron_expression="0 5 * * ? *"))
    other_tenant.apply_and_reconcile(
        build_entry("their_payroll", cron_expression="0 * * * ? *"), build_entry("their_bonus")
    )
    stack.create_object(
        other_tenant, "SchedulePause", "their-pause", set="ops", aliases=["their_bonus"], reason="their layoffs"
    )
    client, other_client = (
        create_web_client(stack.create_user_token(own_tenant)),
        create_web_client(stack.create_user_token(other_tenant)),
    )
    wait_until(lambda: "their layoffs" in other_client.get("/pauses").text)
    assert "their_payroll" in other_client.get("/schedules?q=payroll").text

    for path in (*LIST_PAGE_PATHS, "/schedules?q=payroll", f"/?did=pause/{other_tenant.namespace}/their-pause"):
        response = client.get(path)
        assert response.ok
        assert "their" not in extract_text(response), path
        assert other_tenant.namespace not in response.text, path
    assert "1 schedule in 1 set" in extract_text(client.get("/"))
    assert "1 run due" in extract_text(client.get("/agenda"))
    assert 'href="/agenda?tz=UTC&amp;span=week"' in client.get("/agenda").text
    assert "0 schedules" in extract_text(client.get(f"/schedules?namespace={other_tenant.namespace}"))

    for path_template in ("/sets/{}", "/sets/{}/their_payroll", "/parts/history/{}/their_payroll"):
        existing, missing = (
            client.get(path_template.format(f"{other_tenant.namespace}/{name}")) for name in ("ops", "none")
        )
        assert (existing.status_code, missing.status_code) == (403, 403)
    assert client.get(f"/resume?pause={other_tenant.namespace}/their-pause").status_code == 404
    assert client.submit_form("/run", of=f"{other_tenant.namespace}/ops/their_payroll").status_code == 403
    assert stack.list_objects(other_tenant, "scheduleruns") == []


def test_read_only_user_is_offered_no_actions_and_writes_are_forbidden(stack, organization, create_web_client):
    organization.apply_and_reconcile(build_entry())
    stack.create_object(
        organization, "SchedulePause", "later", set="ops", reason="hidden plan", **{"from": "2099-01-01T00:00:00Z"}
    )
    reader, target = (
        create_web_client(stack.create_user_token(organization, READ_SETS_RULE)),
        f"{organization.namespace}/ops/nightly",
    )
    schedules_html = wait_until(lambda: "nightly" in (text := reader.get("/schedules").text) and text)
    assert "Run now" not in schedules_html
    assert re.search(r'role="switch"[^>]* disabled>', schedules_html)
    for path in ("/pause", "/run", "/catch-up"):
        form_response = reader.get(path, params={"of": target})
        for response in (form_response, reader.submit_form(path, of=target, reason="why", length="open")):
            assert (response.status_code, 'name="reason"' in response.text) == (403, False)
            assert re.search(f"You may not [a-z ]+ in the namespace {organization.namespace}. Ask", response.text)
    assert [pause["metadata"]["name"] for pause in stack.list_objects(organization, "schedulepauses")] == ["later"]
    assert stack.list_objects(organization, "scheduleruns") == []
    assert all("hidden plan" not in reader.get(path).text for path in (*LIST_PAGE_PATHS, f"/sets/{target}"))
    assert "you may not list SchedulePauses" in reader.get("/pauses").text


def test_history_requires_get_permission_on_the_set(stack, organization, create_web_client):
    organization.apply_and_reconcile(build_entry())
    history = f"/parts/history/{organization.namespace}/ops/nightly"
    lister = create_web_client(stack.create_user_token(organization, READ_SETS_RULE | {"verbs": ["list"]}))
    getter = create_web_client(
        stack.create_user_token(organization, READ_SETS_RULE | {"verbs": ["get"], "resourceNames": ["ops"]})
    )
    assert lister.get(history).status_code == 403
    assert not organization.list_requests("list_executions")
    assert wait_until(lambda: getter.get(history).ok)
    assert organization.list_requests("list_executions")
    assert "nightly" not in getter.get("/schedules").text


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer wrong"},
        {"Authorization": "Bearer two words"},
        {"Authorization": "Basic YWRtaW46"},
        {"X-Forwarded-User": "admin", "X-Remote-User": "admin", "Impersonate-User": "admin"},
    ],
)
def test_request_without_valid_token_is_rejected_despite_identity_headers(create_web_client, headers):
    for path in (*LIST_PAGE_PATHS, "/compose", "/sets/any/thing", "/nowhere"):
        response = create_web_client().get(path, headers=headers)
        assert (response.status_code, 'id="sign-in"' in response.text) == (401, True)


def test_token_is_stored_in_http_only_cookie_until_sign_out(stack, organization, create_web_client):
    client, token = create_web_client(), stack.create_user_token(organization)
    assert "does not accept this token" in client.submit_form("/sign-in", token="wrong").text
    response = client.submit_form(
        "/sign-in", token=f" {token}\n", back=f"{stack.server.url.removeprefix('http:')}/pauses"
    )
    assert (response.status_code, response.history[0].headers["Location"]) == (200, "/")
    assert "HttpOnly" in response.history[0].headers["Set-Cookie"]
    assert token not in response.text + stack.server.log
    assert client.submit_form("/sign-out").status_code == 401


def test_get_cross_origin_and_unknown_host_requests_write_nothing(stack, organization, create_web_client):
    organization.apply_and_reconcile(build_entry())
    client = create_web_client(stack.create_user_token(organization))
    fields = {"of": f"{organization.namespace}/ops/nightly", "reason": "why", "length": "open"}
    wait_until(lambda: client.get("/pause", params=fields).ok)
    fields_with_csrf = fields | {"csrf": client.get_csrf_token()}
    for path in ("/pause", "/run"):
        assert client.get(path, params=fields_with_csrf).ok
        assert client.post(path, data=fields).status_code == 403
        assert client.post(path, data=fields | {"csrf": "guessed"}).status_code == 403
        for origin in ("http://127.0.0.1:1", "null"):
            assert client.post(path, data=fields_with_csrf, headers={"Origin": origin}).status_code == 403
    assert client.get("/", headers={"Host": "elsewhere.invalid"}).status_code == 421
    assert client.get("/", headers={"Host": "scheduleset-ui.scheduleset-system.svc"}).ok
    assert stack.list_objects(organization, "schedulepauses") == stack.list_objects(organization, "scheduleruns") == []
    assert client.post("/pause", data=fields_with_csrf, headers={"Origin": stack.server.url}).ok
    assert len(stack.list_objects(organization, "schedulepauses")) == 1
    for path in ("/", "/nowhere", "/static/page.js"):
        assert client.get(path).headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")


def test_repeated_resume_removes_only_the_selected_alias(stack, organization, create_web_client):
    organization.apply_and_reconcile(build_entry(), build_entry("other_one"))
    stack.create_object(organization, "SchedulePause", "both", set="ops", aliases=["nightly", "other_one"])
    client, target = create_web_client(stack.create_user_token(organization)), f"{organization.namespace}/ops/nightly"
    wait_until(lambda: organization.get_enabled_aliases() == set() and "In effect" in client.get("/pauses").text)
    for _ in range(2):
        assert client.submit_form("/resume", of=target, pause=f"{organization.namespace}/both").ok
        wait_until(lambda: organization.get_enabled_aliases() == {"nightly"})
    (shared_pause,) = (
        pause for pause in stack.list_objects(organization, "schedulepauses") if pause["metadata"]["name"] == "both"
    )
    assert (shared_pause["spec"]["aliases"], shared_pause["spec"].get("until")) == (["other_one"], None)


def test_new_token_gets_503_while_api_server_is_unavailable(stack, organization, create_web_client):
    organization.apply_spec(build_entry())
    with TcpProxy(stack.sandbox, stack.cluster.url) as proxy:
        server = stack.enter_context(WebServerProcess.from_release(stack.release, f"https://127.0.0.1:{proxy.port}"))
        assert "nightly" in create_web_client(stack.create_user_token(organization), server).get("/schedules").text
    response = create_web_client(stack.create_user_token(organization), server).get("/schedules")
    assert (response.status_code, ("server is unavailable") in response.text, "nightly" in response.text) == (
        503,
        True,
        False,
    )
    assert create_web_client(server=server).get("/healthz").ok
    assert server.stop() == 0


def test_malformed_query_parameters_cause_no_server_error(stack, organization, create_web_client):
    organization.apply_and_reconcile(build_entry())
    client, target = create_web_client(stack.create_user_token(organization)), f"{organization.namespace}/ops"
    wait_until(lambda: client.get(f"/sets/{target}").ok)
    for value in ("-1", "9" * 30, "²", "\x00", "a/b/c/d", "0001-01-01T00:00:00+23:00", ""):
        names = ("page", "at", "day", "tz", "did", "state", "before", "of", "pause", "back", "kind", "timezone", "once")
        for path in (*LIST_PAGE_PATHS, "/compose", "/pause", "/resume", "/run", f"/parts/history/{target}/nightly"):
            assert client.get(path, params=dict.fromkeys(names, value)).status_code < 500, (path, value)
    assert "did you mean" in client.get(f"/sets/{target}/nigthly").text


def test_link_mode_requires_secret_and_shows_only_kubeconfig_namespaces(stack, create_tenant, create_web_client):
    own_tenant, other_tenant = create_tenant(), create_tenant()
    other_tenant.apply_spec(build_entry("their_payroll"))
    own_tenant.apply_and_reconcile(build_entry())
    kubeconfig = stack.cluster.write_kubeconfig("laptop", stack.create_user_token(own_tenant))
    stack.cluster.run_kubectl(
        "config", "set-context", "dev", f"--namespace={own_tenant.namespace}", f"--kubeconfig={kubeconfig}"
    )
    env = stack.cluster.env | {"BLOBHUB_API_URL": stack.sandbox.url}
    with WebServerProcess(stack.cluster, env | {"KUBECONFIG": str(kubeconfig)}) as local_server:
        for path in ("/", "/?secret=wrong", "/static/page.js", "/healthz"):
            assert create_web_client(server=local_server).get(path).status_code == 401
        schedules_html = local_server.get("/schedules").text
        assert ("nightly" in schedules_html, "their_payroll" in schedules_html) == (True, False)
        assert "No API key" in local_server.get(f"/parts/history/{own_tenant.namespace}/ops/nightly").text
        assert (
            "secret"
            not in create_web_client(server=local_server).get(local_server.login_url.removeprefix(local_server.url)).url
        )

        second_server_result = run_command(
            SCHEDULESET_CLI, "ui", f"--listen={local_server.url.removeprefix('http://')}", env=env
        )
        assert (second_server_result.returncode, "LISTEN_FAILED" in second_server_result.stderr) == (1, True)
        assert local_server.stop() == 0


def test_link_mode_refuses_non_loopback_address():
    result = run_command(SCHEDULESET_CLI, "ui", "--listen=:0")
    assert (result.returncode, "--auth token" in result.stderr) == (2, True)


def test_pauses_page_lists_annotation_pause_and_whether_it_is_in_effect(stack, organization, create_web_client):
    organization.apply_and_reconcile(build_entry())
    client = create_web_client(stack.create_user_token(organization))
    with stack.without_operator():
        organization.patch_set({"metadata": {"annotations": {"scheduleset.dev/paused": "ledger migration"}}})
        wait_until(lambda: "The set was paused (ledger migration), NOT IN EFFECT" in client.get("/pauses").text)
    wait_until(lambda: "The set was paused (ledger migration)</li>" in client.get("/pauses").text)
    assert organization.get_enabled_aliases() == set()
