"""The documented single sign-on, with Chromium, Caddy for TLS, oauth2-proxy, and an API server that trusts OIDC."""

import re
import secrets
import shlex
from contextlib import ExitStack

import pytest
import trustme
from playwright.sync_api import expect

from devstack import REPOSITORY_ROOT, get_tool_path
from devstack.processes import ChildProcess, build_clean_environment, find_free_port, is_listening
from support.sandbox import build_entry

CADDYFILE_TEMPLATE = """
{{
    admin off
    auto_https off
    persist_config off
}}
{url} {{
    bind 127.0.0.1
    tls {certificate_path} {certificate_path}
    reverse_proxy {upstream}
}}
"""


def read_documented_command(replacements):
    """Return the arguments of oauth2-proxy in the docs, with the values of the flags in `replacements` replaced."""
    text = "\n".join(page.read_text() for page in (REPOSITORY_ROOT / "docs").rglob("*.md"))
    (command,) = re.findall(r"^oauth2-proxy (--.*?)\n```", text, re.MULTILINE | re.DOTALL)
    arguments = {argument.partition("=")[0]: argument for argument in shlex.split(command.replace("\\\n", " "))}
    assert replacements.keys() <= arguments.keys()
    return list((arguments | {flag: f"{flag}={value}" for flag, value in replacements.items()}).values())


@pytest.fixture(scope="module")
def proxy_url(stack, tmp_path_factory):
    """The HTTPS URL of Caddy, which acts as the Ingress. Only addresses and the refresh period are replaced."""
    directory, provider = tmp_path_factory.mktemp("proxies"), stack.oidc_provider
    tls_port, oauth2_proxy_address = find_free_port(), f"127.0.0.1:{find_free_port()}"
    url = f"https://{stack.proxy_host_name}:{tls_port}"
    provider.redirect_url = f"{url}/oauth2/callback"
    arguments = read_documented_command(
        {
            "--oidc-issuer-url": provider.issuer_url,
            "--redirect-url": provider.redirect_url,
            "--http-address": oauth2_proxy_address,
            "--upstream": stack.server.url,
            "--cookie-refresh": "1s",
        }
    )
    environment = build_clean_environment(
        HOME=directory,
        SSL_CERT_FILE=provider.ca_path,
        OAUTH2_PROXY_CLIENT_SECRET=provider.client_secret,
        OAUTH2_PROXY_COOKIE_SECRET=secrets.token_hex(16),
    )
    certificate_path, caddyfile_path = directory / "server.pem", directory / "Caddyfile"
    trustme.CA().issue_cert(stack.proxy_host_name).private_key_and_cert_chain_pem.write_to_path(certificate_path)
    caddyfile_path.write_text(
        CADDYFILE_TEMPLATE.format(url=url, certificate_path=certificate_path, upstream=oauth2_proxy_address)
    )
    servers = (
        ("oauth2-proxy", arguments, oauth2_proxy_address),
        ("caddy", ["run", "--config", caddyfile_path], f"127.0.0.1:{tls_port}"),
    )
    with ExitStack() as processes:
        for name, server_arguments, address in servers:
            command = [get_tool_path(name, "sso"), *server_arguments]
            process = processes.enter_context(ChildProcess(command, directory / f"{name}.log", environment))
            process.wait_for_condition(lambda address=address: is_listening(address))
        yield url


@pytest.fixture
def signed_in_page(browser, stack, organization, proxy_url):
    """The list of schedules, for a member of a group that has the on-call role in the namespace of `organization`."""
    organization.apply_and_reconcile(build_entry())
    role, group = f"{stack.release.name}:{stack.release.namespace}:on-call", f"{organization.namespace}-team"
    organization.run_kubectl("create", "rolebinding", "schedules", "--clusterrole", role, "--group", group)
    # Users in large directories have many groups, which makes the token larger than a default header limit.
    stack.oidc_provider.groups = [group, *(f"directory-group-{index}" for index in range(400))]
    with browser.new_context(base_url=proxy_url, ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto("/schedules")
        page.get_by_role("button", name="Sign in with OpenID Connect").click()
        expect(page.get_by_role("switch", name="nightly")).to_be_enabled()
        # Until the scripts have run, a switch opens its form as a page and not in a dialog.
        page.wait_for_load_state()
        yield page


def test_user_pauses_under_own_name_and_loses_access_when_token_is_refreshed(signed_in_page, stack, organization):
    page, dialog = signed_in_page, signed_in_page.get_by_role("dialog")
    expect(page.get_by_role("banner")).to_contain_text("ann@example.com")
    page.get_by_role("switch", name="nightly").click()
    dialog.get_by_label("Reason").fill("ledger is down")
    dialog.get_by_role("button", name="Pause nightly").click()
    expect(page.get_by_text("Paused nightly of ops.")).to_be_visible()
    (pause,) = stack.list_objects(organization, "schedulepauses")
    assert (pause["spec"]["by"], organization.get_enabled_aliases()) == ("ann@example.com", set())
    own_cookies = [cookie for cookie in page.context.cookies() if cookie["name"].startswith("scheduleset-csrf")]
    assert [cookie["secure"] for cookie in own_cookies] == [True]

    stack.oidc_provider.groups = []
    expect(page.get_by_role("switch")).to_have_count(0)
    expect(page.get_by_role("banner")).to_contain_text("ann@example.com")


def test_form_keeps_its_input_and_says_so_when_proxy_session_has_ended(signed_in_page, stack, organization):
    page, dialog = signed_in_page, signed_in_page.get_by_role("dialog")
    page.get_by_role("switch", name="nightly").click()
    dialog.get_by_label("Reason").fill("ledger is down")
    # A poll would refresh the session and set its cookie again, so polling stops before the cookie is removed.
    page.route("**/schedules", lambda route: route.abort())
    expect(page.locator("body")).to_have_class(re.compile("stale"))
    page.context.clear_cookies(name=re.compile("^_oauth2_proxy"))
    dialog.get_by_role("button", name="Pause nightly").click()
    expect(dialog).to_contain_text("You are no longer signed in")
    expect(dialog.get_by_label("Reason")).to_have_value("ledger is down")
    assert stack.list_objects(organization, "schedulepauses") == []


def test_report_rows_pass_through_the_proxies_before_the_report_ends(signed_in_page, organization):
    page, slow_blob = signed_in_page, organization.add_blob("reports")
    organization.apply_and_reconcile(build_entry("monthly"), name="reports", blob=slow_blob.qualified_name)
    fault = organization.inject_hang(slow_blob)
    page.goto("/report?since=1h", wait_until="commit")
    expect(page.locator("#schedules tbody a")).to_have_text(["nightly"])
    expect(page.locator("#totals")).to_have_count(0)
    fault.times = 0
