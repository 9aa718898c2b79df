"""The `operator`, `sandbox` and `ui` commands, which run until they are stopped."""

import os
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated
lazy import asyncio
lazy import logging
lazy import signal

import typer
from typer import BadParameter, Context, Option
lazy from pydantic import ValidationError
lazy from yarl import URL

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.blobhub import DEFAULT_MAX_IN_FLIGHT
from scheduleset.cli.context import open_cluster_connection
from scheduleset.cli.options import (
    OperatorNamespaceOption,
    PolicyOption,
    exit_on_error,
    parse_duration_option,
    register_command,
    run_and_exit,
)
from scheduleset.cli.output import CommandContext, Terminal
from scheduleset.cli.process import (
    LOW_LATENCY_GC_THRESHOLDS,
    defer_only_library_imports,
    enable_garbage_collection,
    restore_eager_imports,
)
from scheduleset.service.errors import CommandError

# Each server loads only its own dependencies.
lazy from scheduleset.api.scheduleset.resource import ScheduleSet
lazy from scheduleset.blobhub.transport import DEFAULT_API_URL, validate_api_url
lazy from scheduleset.controller.main import OperatorOptions, main
lazy from scheduleset.manifest.tenant_policy import EMPTY_POLICY
lazy from scheduleset.sandbox.faults import FaultRule
lazy from scheduleset.sandbox.fixtures import SandboxSetup, SetupError
lazy from scheduleset.sandbox.server import DEFAULT_API_KEY, DEFAULT_BLOBS, SETUP_ADAPTER, Sandbox
lazy from scheduleset.sandbox.state import SandboxApiKey
lazy from scheduleset.service.credentials import Credentials, load_credentials, read_secret_credentials
lazy from scheduleset.service.files.documents import read_manifest_file
lazy from scheduleset.service.files.policy import load_policy_file
lazy from scheduleset.web.middleware import LOOPBACK_HOSTS
lazy from scheduleset.web.server import WebServerOptions, run_web_server

_MAX_PORT = 65535
# At a lower threshold, collections traverse the short-lived objects of every reconcile, and soon every cached set.


class AuthMode(StrEnum):
    """How the web page authenticates its users."""

    LINK = "link"
    TOKEN = "token"


@register_command("operator --namespace billing --namespace reports", name="operator")
def run_operator_command(
    ctx: Context,
    listen: Annotated[
        str, Option("--listen", metavar="HOST:PORT", help="The address for /metrics, /healthz and /readyz.")
    ] = "127.0.0.1:8080",
    namespaces: Annotated[
        list[str] | None, Option("--namespace", help="A namespace to watch. Repeatable. Defaults to all.")
    ] = None,
    max_in_flight: Annotated[
        int, Option("--max-in-flight", min=1, help="The maximum number of concurrent BlobHub requests per API key.")
    ] = DEFAULT_MAX_IN_FLIGHT,
    lease_name: Annotated[
        str | None, Option("--lease-name", help="The leader election Lease. By default, derived from --namespace.")
    ] = None,
    missed_after: Annotated[
        str,
        Option(
            "--missed-after", metavar="DURATION", help="How long after its due time an unrecorded run counts as missed."
        ),
    ] = "5m",
    policy_file: PolicyOption = None,
) -> None:
    """Run the operator. It reads BLOBHUB_API_URL, and its own namespace from POD_NAMESPACE."""
    defer_only_library_imports()
    context: CommandContext = ctx.obj
    with exit_on_error(ctx):
        tenant_policy = EMPTY_POLICY if policy_file is None else load_policy_file(policy_file)
    options = OperatorOptions(
        tenant_policy=tenant_policy,
        missed_after=timedelta(seconds=parse_duration_option(missed_after, "--missed-after")),
        platform_url=_get_platform_url(),
        listen_address=_parse_listen_address(listen),
        namespaces=sorted(set(namespaces or ())),
        operator_namespace=os.environ.get("POD_NAMESPACE") or DEFAULT_OPERATOR_NAMESPACE,
        lease_name=lease_name,
        max_in_flight=max_in_flight,
        kubeconfig=context.kubeconfig,
        context=context.kube_context,
    )
    enable_garbage_collection(LOW_LATENCY_GC_THRESHOLDS)
    raise typer.Exit(main(options, _get_log_level(context.terminal)))


@register_command("sandbox --latency 50ms --fault-rate 0.2", name="sandbox")
def run_sandbox_command(
    ctx: Context,
    listen: Annotated[
        str, Option("--listen", metavar="HOST:PORT", help="The address to listen on. Port 0 selects a free port.")
    ] = "127.0.0.1:8700",
    latency: Annotated[str, Option("--latency", metavar="DURATION", help="The delay to add to every request.")] = "0s",
    fault_rate: Annotated[
        float, Option("--fault-rate", min=0, max=1, help="The fraction of requests that fail.")
    ] = 0.0,
    setup_file: Annotated[
        Path | None,
        Option(
            "--setup",
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="A YAML file that defines blobs, runs, faults and quirks.",
        ),
    ] = None,
) -> None:
    """Run a local simulation of BlobHub, which runs its schedules in real time."""
    restore_eager_imports()
    latency_seconds = parse_duration_option(latency, "--latency")
    run_and_exit(ctx, _serve_sandbox(ctx.obj.terminal, listen, latency_seconds, fault_rate, setup_file))


async def _serve_sandbox(
    terminal: Terminal, listen: str, latency_seconds: float, fault_rate: float, setup_file: Path | None
) -> None:
    sandbox = Sandbox()
    api_keys = {DEFAULT_API_KEY: SandboxApiKey()}
    sandbox.apply_setup(SandboxSetup(DEFAULT_BLOBS, api_keys, latency_seconds, [FaultRule(rate=fault_rate)]))
    if setup_file:
        _apply_setup_file(sandbox, setup_file)
    stop_event = _install_stop_signal_handlers()
    enable_garbage_collection()
    try:
        async with sandbox.serve_http(*_parse_listen_address(listen)) as url:
            lines = [f"export BLOBHUB_API_URL={url} BLOBHUB_API_KEY={DEFAULT_API_KEY}"]
            for name, workflows in DEFAULT_BLOBS.items():
                lines.append(f"# {name}: {'workflows ' + ', '.join(workflows) if workflows else 'a scheduler blob'}")
            terminal.print_result({"url": url}, lines)
            await stop_event.wait()
    except OSError as error:
        raise CommandError("LISTEN_FAILED", f"cannot listen on {listen}: {error.strerror}") from None


def _apply_setup_file(sandbox: Sandbox, path: Path) -> None:
    """Apply each document of the file at `path` to `sandbox`. Raise `CommandError` if one is invalid."""
    for document in read_manifest_file(str(path)).documents:
        try:
            sandbox.apply_setup(SETUP_ADAPTER.validate_python(document.data))
        except ValidationError as error:
            details = [f"line {document.get_line_number(detail['loc'])}: {detail['msg']}" for detail in error.errors()]
            raise CommandError(
                "FORMAT_PARSE_ERROR", f"{path} is not a valid sandbox setup file", details=details
            ) from None
        except SetupError as error:
            raise CommandError("FORMAT_PARSE_ERROR", f"{path}: {error}") from None


@register_command("ui", "ui --auth token --listen :8080 --host schedules.example.com", name="ui")
def run_ui_command(
    ctx: Context,
    listen: Annotated[
        str, Option("--listen", metavar="HOST:PORT", help="The address to listen on. Port 0 selects a free port.")
    ] = "127.0.0.1:8800",
    auth: Annotated[
        AuthMode,
        Option("--auth", help="link: one user, on loopback. token: each user signs in with a Kubernetes token."),
    ] = AuthMode.LINK,
    namespaces: Annotated[
        list[str] | None,
        Option(
            "--namespace",
            "-n",
            help="A namespace to show. Repeatable. Defaults to all, or without permission to the context's.",
        ),
    ] = None,
    hosts: Annotated[
        list[str] | None,
        Option("--host", metavar="NAME", help="An allowed Host header, besides localhost. Repeatable."),
    ] = None,
    operator_namespace: OperatorNamespaceOption = DEFAULT_OPERATOR_NAMESPACE,
) -> None:
    """Serve the web page for viewing, pausing and running schedules."""
    restore_eager_imports()
    context: CommandContext = ctx.obj
    host, port = _parse_listen_address(listen)
    uses_token_auth = auth is AuthMode.TOKEN
    if not uses_token_auth and host not in LOOPBACK_HOSTS:
        message = "must be a loopback address, because the link grants your permissions; otherwise use --auth token"
        raise BadParameter(message, param_hint="--listen")
    platform_url = _get_platform_url()

    async def serve_ui() -> None:
        async with open_cluster_connection(context) as cluster:

            async def get_credentials(schedule_set: ScheduleSet) -> Credentials:
                if uses_token_auth:
                    return await read_secret_credentials(cluster, platform_url, schedule_set)
                return load_credentials(context.profile, context.org)

            watched_namespaces = sorted(set(namespaces or ()))
            options = WebServerOptions(
                host, port, uses_token_auth, watched_namespaces, hosts or [], operator_namespace, get_credentials
            )
            enable_garbage_collection()
            async with run_web_server(cluster, options) as url:
                # This exempts the cached sets too. A collection that visited them all would stall a request.
                enable_garbage_collection()
                stop_event = _install_stop_signal_handlers()
                notice = (
                    "Each user signs in with a token."
                    if uses_token_auth
                    else "Anyone with this link has your permissions."
                )
                context.terminal.print_result({"url": str(url)}, [str(url), f"{notice} Press Ctrl-C to stop."])
                await stop_event.wait()

    run_and_exit(ctx, serve_ui())


def _parse_listen_address(listen: str) -> tuple[str, int]:
    """Split `listen` into a host, which is empty for all interfaces, and a port."""
    host, colon, port = listen.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > _MAX_PORT:
        raise BadParameter("must be HOST:PORT, or :PORT for every interface", param_hint="--listen")
    return host.strip("[]"), int(port)


def _get_platform_url() -> URL:
    """Return the URL in BLOBHUB_API_URL, or the default. Raise `BadParameter` if it is invalid."""
    try:
        return validate_api_url(os.environ.get("BLOBHUB_API_URL") or DEFAULT_API_URL)
    except ValueError as error:
        raise BadParameter(str(error)) from None


def _get_log_level(terminal: Terminal) -> int:
    if terminal.is_verbose:
        return logging.DEBUG
    return logging.WARNING if terminal.is_quiet else logging.INFO


def _install_stop_signal_handlers() -> asyncio.Event:
    """Install handlers for SIGINT and SIGTERM, and return the event that they set."""
    stop_event = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, stop_event.set)
    return stop_event
