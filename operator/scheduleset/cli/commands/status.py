"""The `status`, `why` and `reconcile` commands."""

from datetime import UTC, datetime
from typing import Annotated

from typer import Context, Option

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.cli.context import (
    get_referenced_set,
    load_set_source,
    open_cluster_connection,
    open_platform_connection,
)
from scheduleset.cli.options import (
    NamespaceOption,
    OperatorNamespaceOption,
    OptionalFileOption,
    SetAndAliasArguments,
    SetNameArgument,
    TimeoutOption,
    build_wait_options,
    parse_set_and_aliases,
    register_command,
    run_and_exit,
)
from scheduleset.cli.output import CommandContext, SetReference
from scheduleset.service.errors import CommandError
lazy from scheduleset.cli.render.status import render_diagnosis, render_overview
lazy from scheduleset.service.advice_permissions import build_access_check, restrict_diagnoses
lazy from scheduleset.service.cluster import WAITING_MESSAGE, reconcile_and_wait
lazy from scheduleset.service.credentials import CREDENTIALS_NOT_FOUND_CODE
lazy from scheduleset.service.diagnosis import SetDiagnosis
lazy from scheduleset.service.overview import diagnose_set, fetch_overview, raise_unless_ready
lazy from scheduleset.service.permissions import AccessCheck
lazy from scheduleset.service.platform_diagnosis import diagnose_with_platform


@register_command("status", "status -n billing", name="status")
def run_status_command(
    ctx: Context,
    namespace: Annotated[str | None, Option("--namespace", "-n", help="Only this namespace.")] = None,
    all_namespaces: Annotated[bool, Option("--all-namespaces", "-A", help="All namespaces (the default).")] = False,
    operator_namespace: OperatorNamespaceOption = DEFAULT_OPERATOR_NAMESPACE,
) -> None:
    """List every set with its health and pauses. Also shows whether the operator is running."""
    listed_namespace = None if all_namespaces else namespace

    async def print_status(context: CommandContext) -> None:
        async with open_cluster_connection(context) as cluster:
            overview = await fetch_overview(cluster, listed_namespace, operator_namespace, datetime.now(UTC))
        context.terminal.print_result(*render_overview(overview, operator_namespace))

    run_and_exit(ctx, print_status(ctx.obj))


@register_command("why billing-ops -n billing", "why billing-ops nightly_invoices -n billing", name="why")
def run_why_command(
    ctx: Context,
    arguments: SetAndAliasArguments = None,
    file: OptionalFileOption = None,
    namespace: NamespaceOption = None,
    operator_namespace: OperatorNamespaceOption = DEFAULT_OPERATOR_NAMESPACE,
) -> None:
    """Explain whether a schedule will fire. If not, shows the cause and how to fix it."""
    reference, aliases = parse_set_and_aliases(file, namespace, arguments, 0, 1)
    alias = aliases[0].lower() if aliases else None

    async def print_diagnosis(context: CommandContext) -> None:
        now = datetime.now(UTC)
        if reference.file is not None:
            source = await load_set_source(context, reference, allow_field_errors=True)
            await complete_and_print(context, SetDiagnosis(source, now), None)
            return
        async with open_cluster_connection(context) as cluster:
            diagnosis = await diagnose_set(cluster, namespace, reference.name or "", operator_namespace, now)
            await complete_and_print(context, diagnosis, build_access_check(cluster))

    async def complete_and_print(
        context: CommandContext, diagnosis: SetDiagnosis, check_access: AccessCheck | None
    ) -> None:
        platform_error = None
        try:
            async with open_platform_connection(context, diagnosis.source.manifest) as connection:
                diagnosis = await diagnose_with_platform(connection, diagnosis, alias)
        except CommandError as error:
            # A set in a cluster can still be diagnosed from its status. A file has no status.
            if reference.file is not None:
                raise
            platform_error = (
                "no BlobHub API key is configured" if error.code == CREDENTIALS_NOT_FOUND_CODE else str(error)
            )
        schedules, set_diagnostics = diagnosis.diagnose_schedules(alias), diagnosis.get_set_diagnostics()
        if check_access:
            schedules, set_diagnostics = await restrict_diagnoses(schedules, set_diagnostics, check_access)
        context.terminal.print_result(*render_diagnosis(diagnosis, schedules, set_diagnostics, alias, platform_error))

    run_and_exit(ctx, print_diagnosis(ctx.obj))


@register_command("reconcile billing-ops -n billing", name="reconcile")
def run_reconcile_command(
    ctx: Context,
    name: SetNameArgument,
    namespace: NamespaceOption = None,
    timeout: TimeoutOption = "1m",
    operator_namespace: OperatorNamespaceOption = DEFAULT_OPERATOR_NAMESPACE,
) -> None:
    """Request a reconcile of a set now, and wait for the result."""
    wait_options = build_wait_options(timeout, operator_namespace)

    async def reconcile_and_report(context: CommandContext) -> None:
        async with open_cluster_connection(context) as cluster:
            with context.terminal.show_progress(WAITING_MESSAGE):
                schedule_set = await get_referenced_set(cluster, SetReference(None, name, namespace))
                schedule_set = await reconcile_and_wait(cluster, schedule_set, wait_options)
        status = schedule_set.status
        payload = {"namespace": schedule_set.namespace, "name": schedule_set.name, "status": status.to_json()}
        lines = [
            f"{condition.type}={condition.status} ({condition.reason}): {condition.message}"
            for condition in status.conditions
            if condition.type not in ("Reconciling", "Stalled")
        ]
        context.terminal.print_result(payload, lines)
        raise_unless_ready(schedule_set)

    run_and_exit(ctx, reconcile_and_report(ctx.obj))
