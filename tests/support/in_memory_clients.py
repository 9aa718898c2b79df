"""The web page and the CLI over the in-memory API server of an `OperatorFixture`, with no browser or subprocess."""

import asyncio
import html
import re
import shlex
from contextlib import AsyncExitStack, nullcontext
from datetime import datetime
from typing import NamedTuple
from unittest import mock

import jinja2
from aiohttp.test_utils import TestClient, TestServer
from yarl import URL

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.kube.client import ClusterError, KubeClient
from scheduleset.kube.leases import LeaderLease
from scheduleset.service.credentials import Credentials
from scheduleset.web.authorization import UserAuthorizer
from scheduleset.web.login import LinkAuthenticator
from scheduleset.web.page_context import WebContext
from scheduleset.web.resource_cache import ResourceCache
from scheduleset.web.server import create_application
from scheduleset.web.view_models import ViewModelCache
from support.in_process_cli import InProcessCli
from support.operator_fixture import PAUSE_PLURAL, RUN_PLURAL, SET_PLURAL

_compile_template = jinja2.Environment.compile
_compiled_templates_by_source = {}


def _compile_template_once(environment, source, *arguments):
    """Compile `source` once for all servers. Compiling every template costs more than the rest of a test."""
    if source not in _compiled_templates_by_source:
        _compiled_templates_by_source[source] = _compile_template(environment, source, *arguments)
    return _compiled_templates_by_source[source]


class _AdministratorAuthorizer(UserAuthorizer):
    async def is_allowed(self, *_, **__):
        return True


def _to_text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


class RenderedPage(NamedTuple):
    status: int
    url: URL
    markup: str

    @property
    def text(self):
        return _to_text(self.markup)

    @property
    def hidden_fields(self):
        inputs = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', self.markup)
        return {name: html.unescape(value) for name, value in inputs}

    def get_button_url(self, label):
        """Return the URL of the form that the first button with `label` opens."""
        pattern = f'formaction="([^"]+)" name="(\\w+)" value="([^"]+)">{re.escape(label)}'
        path, name, value = re.search(pattern, self.markup).groups()
        return URL(path).with_query({name: value})

    def list_commands(self):
        return [html.unescape(command) for command in re.findall("<code>(scheduleset [^<]+)</code>", self.markup)]


class InMemoryWebClient(AsyncExitStack):
    """An administrator's session. Each request sees the current objects, at the time of the sandbox's clock."""

    def __init__(self, operator):
        super().__init__()
        self._cluster, self._organization = operator.cluster, operator.organization
        self._cache = ResourceCache(DEFAULT_OPERATOR_NAMESPACE)
        self._cache.leases = [LeaderLease("scheduleset", "operator-0", 1.0, [])]

    async def __aenter__(self):
        sandbox = self._organization.sandbox

        async def get_credentials(_schedule_set):
            return Credentials(self._organization.api_key, URL(sandbox.url))

        clock = mock.Mock(wraps=datetime, now=lambda _zone: sandbox.get_current_time())
        self.enter_context(mock.patch("scheduleset.web.authorized_view.datetime", clock))
        authenticator = LinkAuthenticator(_AdministratorAuthorizer(self._cluster, "ann"))
        with mock.patch.object(jinja2.Environment, "compile", _compile_template_once):
            application = create_application(
                WebContext(ViewModelCache(self._cache), get_credentials), authenticator, ()
            )
        self._client = await self.enter_async_context(TestClient(TestServer(application)))
        self.login_url = self._client.make_url(f"/?secret={authenticator.secret}")
        await self.open_page(self.login_url.relative())
        return self

    async def open_page(self, url):
        return await self._send_request("GET", url)

    async def submit_form(self, form, **fields):
        """Submit the page `form` with its hidden fields and `fields`, and return the page that results."""
        return await self._send_request("POST", form.url.path, data=form.hidden_fields | fields)

    async def _send_request(self, method, url, **options):
        cache = self._cache
        backup = self._cluster.create_backup()
        for plural, store in ((SET_PLURAL, cache.sets), (PAUSE_PLURAL, cache.pauses), (RUN_PLURAL, cache.runs)):
            for body in backup.get(plural, {}).values():
                store.add_if_changed(body)
        async with self._client.request(method, url, **options) as response:
            return RenderedPage(response.status, response.url.relative(), await response.text())


class ReconcilingClient(KubeClient):
    """A client, for another thread, of the in-memory API server of `operator`, which runs in `loop`.

    Each write is followed by a reconcile.
    """

    def __init__(self, operator, loop):
        super().__init__()
        self._operator, self._loop = operator, loop

    async def send_request(self, method, api_path, body=None, **options):
        if api_path.endswith("reviews"):
            return {"status": {"allowed": True, "userInfo": {"username": "ann"}}}
        if api_path.endswith("/leases"):
            raise ClusterError(403, "leases are forbidden")

        async def send_and_reconcile():
            response = await self._operator.cluster.send_request(method, api_path, body, **options)
            if method != "GET":
                await self._operator.reconcile()
                await self._operator.controller.reconcile_pauses()
            return response

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(send_and_reconcile(), self._loop))


async def run_command_line(operator, command_line, directory, exit_code=0):
    """Run `command_line` on the cluster of `operator`, check its `exit_code`, and return its output."""
    cli, cluster = (
        InProcessCli(operator.organization, directory),
        ReconcilingClient(operator, asyncio.get_running_loop()),
    )
    with mock.patch("scheduleset.cli.context.connect_to_cluster", return_value=nullcontext(cluster)):
        process = await asyncio.to_thread(cli, *shlex.split(command_line)[1:], code=exit_code)
    return process.stdout + process.stderr
