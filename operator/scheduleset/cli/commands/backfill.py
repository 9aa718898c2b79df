"""The `backfill` command."""

from datetime import UTC, datetime
from typing import Annotated
lazy import asyncio

from typer import Argument, BadParameter, Context, Option

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.cli.context import get_referenced_set, open_cluster_connection, open_platform_connection
from scheduleset.cli.options import (
    NamespaceOption,
    OperatorNamespaceOption,
    SetNameArgument,
    TimeoutOption,
    build_wait_options,
    register_command,
    run_and_exit,
)
from scheduleset.cli.output import CommandContext, SetReference
lazy from scheduleset.cli.render.backfill import format_backfill, iter_backfill_warnings, serialize_backfill
lazy from scheduleset.cron.timezones import format_rfc3339
lazy from scheduleset.runs.backfill import list_backfill_due_times
lazy from scheduleset.service.backfill import BackfillResult, get_backfill_entry, plan_backfill, run_backfill
lazy from scheduleset.service.cluster import get_username
lazy from scheduleset.service.direct_runs import OUTCOME_UNKNOWN_CODE
lazy from scheduleset.service.errors import CommandError
lazy from scheduleset.service.report_range import parse_time
lazy from scheduleset.service.runs import list_runs
lazy from scheduleset.service.source import SetSource

_MAX_PARALLEL_COUNT = 32


@register_command(
    "backfill billing-ops nightly_invoices -n billing --from 2031-03-01 --to 2031-03-04",
    "backfill billing-ops nightly_invoices -n billing --from 2031-03-01 --to 2031-03-04 --yes",
    name="backfill",
)
def run_backfill_command(
    ctx: Context,
    name: SetNameArgument,
    alias: Annotated[str, Argument(metavar="ALIAS", help="The schedule's alias.")],
    from_text: Annotated[
        str, Option("--from", metavar="TIME", help="The start of the range, in ISO 8601. UTC unless it has an offset.")
    ],
    to_text: Annotated[
        str, Option("--to", metavar="TIME", help="The end of the range, inclusive. A date alone means its 00:00 UTC.")
    ],
    namespace: NamespaceOption = None,
    parallel_count: Annotated[
        int, Option("--parallel", min=1, max=_MAX_PARALLEL_COUNT, metavar="N", help="How many runs may be in progress.")
    ] = 1,
    should_rerun: Annotated[
        bool, Option("--rerun", help="Also run the due times whose run completed or has an unknown outcome.")
    ] = False,
    skip_session_check: Annotated[
        bool,
        Option(
            "--skip-session-check",
            help="Start runs even if the session has an execution that nothing explains. Implied by --rerun.",
        ),
    ] = False,
    start_runs: Annotated[
        bool, Option("--yes", "-y", help="Start the runs. Without --yes, they are only listed.")
    ] = False,
    timeout: TimeoutOption = "1m",
    operator_namespace: OperatorNamespaceOption = DEFAULT_OPERATOR_NAMESPACE,
) -> None:
    """Run each due time in a range that has no completed run, oldest first, until one fails."""
    wait_options = build_wait_options(timeout, operator_namespace)
    try:
        first, last = parse_time("--from", from_text), parse_time("--to", to_text)
    except ValueError as error:
        raise BadParameter(str(error)) from None

    async def backfill_range(context: CommandContext) -> None:
        terminal, result = context.terminal, BackfillResult()
        async with open_cluster_connection(context) as cluster:
            schedule_set = await get_referenced_set(cluster, SetReference(None, name, namespace))
            entry, now = get_backfill_entry(schedule_set, alias.lower()), datetime.now(UTC)
            try:
                due_times = list_backfill_due_times(entry, first, last, now)
            except ValueError as error:
                raise CommandError("WRONG_USAGE", str(error)) from None
            username, runs = await asyncio.gather(get_username(cluster), list_runs(cluster, schedule_set.namespace))
            async with open_platform_connection(context, schedule_set.manifest) as connection:
                plan = await plan_backfill(
                    connection, schedule_set, runs, entry, due_times, now, should_rerun=should_rerun
                )
            for warning in iter_backfill_warnings(plan):
                terminal.print_warning(warning)
            if start_runs:
                resume_advice = "with a later --from " if should_rerun else ""
                consequence = f"the runs in progress continue; repeat the command {resume_advice}to resume"
                with (
                    terminal.report_interruption(OUTCOME_UNKNOWN_CODE, consequence),
                    terminal.show_progress("Backfilling") as progress,
                ):
                    result = await run_backfill(
                        cluster,
                        plan,
                        username,
                        parallel_count,
                        wait_options,
                        progress,
                        skip_session_check=skip_session_check or should_rerun,
                    )

        def build_start_command(since: datetime) -> str:
            options: dict[str, str | bool | None] = {
                "from": format_rfc3339(since),
                "to": format_rfc3339(last),
                "parallel": str(parallel_count) if parallel_count > 1 else None,
                "rerun": should_rerun,
                "skip-session-check": skip_session_check,
                "yes": True,
            }
            return SetSource.from_cluster(schedule_set).build_command("backfill", entry.alias, **options)

        lines = format_backfill(plan, result, None if start_runs else build_start_command(first))
        terminal.print_result(serialize_backfill(plan, result), lines)
        if result.errors:
            due_time = min(result.errors)
            cause = result.errors[due_time]
            code, fields = (
                (cause.code, cause.extra_fields) if isinstance(cause, CommandError) else ("CLUSTER_ERROR", {})
            )
            message = f"the backfill stopped at the due time {format_rfc3339(due_time)}: {cause}"
            hint = f"to resume: {build_start_command(due_time)}"
            if fields.get("reason") == "MayHaveRun" and not (skip_session_check or should_rerun):
                hint = (
                    f"to resume, if no due time has run that way: {build_start_command(due_time)} --skip-session-check"
                )
            raise CommandError(code, message, hint, **fields)

    run_and_exit(ctx, backfill_range(ctx.obj))
