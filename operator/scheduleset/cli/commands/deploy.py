"""The `diff` command, which compares sets with BlobHub, and the `deploy` command, which syncs one file to it."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from typer import Context, Option

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.cli.context import SourceOptions, build_source_options, load_source_bundle, open_platform_connection
from scheduleset.cli.fail_on import FailOnOption, evaluate_remarks, parse_fail_on_option
from scheduleset.cli.options import (
    FileNamespaceOption,
    FileOption,
    MarkdownOption,
    NamespaceOption,
    OperatorNamespaceOption,
    OptionalSetNameArgument,
    PathsOption,
    PolicyOption,
    register_command,
    run_and_exit,
)
from scheduleset.cli.output import CommandContext, Terminal
from scheduleset.cli.process import preload_modules
from scheduleset.service.errors import CommandError
from scheduleset.service.formatting import format_count, format_local_and_utc, format_run_policy_counts
lazy from scheduleset.cli.output import OutputLine
lazy from scheduleset.cli.render.diagnostics import format_remarks, serialize_remarks
lazy from scheduleset.cli.render.plan import (
    format_plan,
    format_plan_summary,
    format_plan_warnings,
    format_renames_and_moves,
    format_weekly_fire_change,
    serialize_common_fields,
    serialize_predecessor,
    serialize_updates,
)
lazy from scheduleset.cli.render.report import print_report
lazy from scheduleset.cli.render.section import ReportSection
lazy from scheduleset.cron.timezones import format_rfc3339
lazy from scheduleset.engine.findings import MANUAL_ACTION_KINDS, UNAPPLIED_KINDS
lazy from scheduleset.engine.pauses import Pause
lazy from scheduleset.manifest.model import Schedule
lazy from scheduleset.manifest.serializer import serialize_run_policies
lazy from scheduleset.runs.shifts import ShiftedRun
lazy from scheduleset.service.change_diagnostics import diagnose_comparison, diagnose_deployment
lazy from scheduleset.service.change_groups import exclude_grouped_changes, group_changes
lazy from scheduleset.service.change_report import ChangeReport, get_created_aliases
lazy from scheduleset.service.credentials import load_credentials
lazy from scheduleset.service.deploy import (
    build_deploy_request,
    compare_sets_with_platform,
    deploy_set,
    preview_deployment,
    raise_on_incomplete_deployment,
)
lazy from scheduleset.service.remediation import Diagnostic
lazy from scheduleset.service.schedule_forecast import build_schedule_forecasts
lazy from scheduleset.service.source import SetSource

DRIFT_EXIT_CODE = 3

# The slowest imports that are first needed after a response, in the order of their use.
_SYNC_MODULES = (
    "scheduleset.blobhub.wire",
    "scheduleset.engine.state",
    "scheduleset.engine.enablement",
    "scheduleset.engine.actions",
    "scheduleset.engine.sync",
    "scheduleset.engine.applier",
    "scheduleset.engine.planner",
    "scheduleset.engine.job_conflicts",
    "scheduleset.engine.inheritance",
    "scheduleset.engine.entry_planner",
    "scheduleset.engine.entry_plan",
    "scheduleset.service.change_report",
    "scheduleset.service.remediation",
)
_SIMULATION_MODULES = (
    "scheduleset.engine.simulation",
    "scheduleset.service.forecast",
    "scheduleset.cli.render.section",
)


@register_command(
    "diff -f schedules.yaml", "diff -f schedules/ --markdown", "--json diff -f schedules.yaml --exit-code", name="diff"
)
def run_diff_command(
    ctx: Context,
    name: OptionalSetNameArgument = None,
    files: PathsOption = None,
    namespace: NamespaceOption = None,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with status 3 if there is any drift.")] = False,
    markdown: MarkdownOption = False,
    fail_on: FailOnOption = None,
    policy_file: PolicyOption = None,
    operator_namespace: OperatorNamespaceOption = DEFAULT_OPERATOR_NAMESPACE,
) -> None:
    """Show how BlobHub differs from the sets, and what the operator will do. Writes nothing."""
    options = build_source_options(
        ctx, name, files, namespace, operator_namespace, policy_file=policy_file, as_markdown=markdown
    )
    failing_reasons = parse_fail_on_option(fail_on)
    run_and_exit(
        ctx, _print_diff(ctx.obj, options, failing_reasons, use_drift_exit_code=exit_code, as_markdown=markdown)
    )


async def _print_diff(
    context: CommandContext,
    options: SourceOptions,
    failing_reasons: frozenset[str],
    *,
    use_drift_exit_code: bool,
    as_markdown: bool,
) -> int:
    """Print the comparison and return the exit code. Raise `CommandError` afterwards if any set could not be read."""
    terminal = context.terminal
    bundle = await load_source_bundle(context, options)
    credentials = load_credentials(context.profile, context.org)
    with terminal.show_progress("Reading") as progress:
        async with preload_modules(*_SYNC_MODULES, *_SIMULATION_MODULES):
            results = await compare_sets_with_platform(credentials, bundle, progress)
    is_single_set = len(results) == 1
    reports, failures, sections = [], [], []
    for source, result in zip(bundle.sets, results, strict=True):
        if isinstance(result, ChangeReport):
            reports.append(result)
            sections.append(_build_diff_section(result, bundle.get_pauses_for_set(source)))
        elif is_single_set:
            raise result
        else:
            failures.append((source, result))
            sections.append(_build_error_section(source, result))

    summary = _format_diff_summary(reports, len(failures))
    print_report(terminal, "diff", "Schedules compared with BlobHub", summary, sections, as_markdown=as_markdown)
    for report in reports:
        for warning in format_plan_warnings(report):
            terminal.print_warning(warning if is_single_set else f"{report.source.display_name}: {warning}")
    if failures:
        _, first_error = failures[0]
        message = f"{format_count(len(failures), 'set')} cannot be compared"
        details = [f"{source.display_name}: {error}" for source, error in failures]
        raise CommandError(first_error.code, message, details=details)
    if exit_code := evaluate_remarks(terminal, sections, failing_reasons):
        return exit_code
    return DRIFT_EXIT_CODE if use_drift_exit_code and any(report.has_drift for report in reports) else 0


def _format_diff_summary(reports: Sequence[ChangeReport], failure_count: int) -> str:
    drifted_count = sum(report.has_drift for report in reports)
    failures = f", and {failure_count} cannot be compared" if failure_count else ""
    weekly_change = format_weekly_fire_change(reports)
    return f"Drift in {drifted_count} of {format_count(len(reports), 'set')}{failures}. {weekly_change}".rstrip()


def _find_next_shifted_runs(source: SetSource, pauses: Sequence[Pause]) -> list[tuple[Schedule, ShiftedRun]]:
    """Return each entry of `source` that `pauses` give a shifted run within a year, with the first such run."""
    if not any(pause.times.shift for pause in pauses):
        return []
    forecasts = build_schedule_forecasts(source.schedule_set, pauses, datetime.now(UTC), 1).values()
    return [(forecast.schedule, run) for forecast in forecasts for run in forecast.shifted_runs]


def _build_diff_section(report: ChangeReport, pauses: Sequence[Pause]) -> ReportSection:
    applicable_edits = report.compute_edits(UNAPPLIED_KINDS)
    # The JSON keys `create` and `update` also list blocked edits, so that a script that checks only them sees drift.
    all_edits = report.compute_edits((*UNAPPLIED_KINDS, *MANUAL_ACTION_KINDS))
    unchanged_aliases = report.get_unchanged_aliases(all_edits)
    diagnostics = diagnose_comparison(report)
    changes_by_alias = {edit.alias: edit.changes for edit in applicable_edits}
    groups = group_changes(changes_by_alias, None, report.source.defaults)
    ungrouped_changes = exclude_grouped_changes(changes_by_alias, groups)
    comment_edits = [edit for edit in applicable_edits if ungrouped_changes[edit.alias] or not edit.changes]

    entries, shifted_runs = report.source.manifest.schedules, _find_next_shifted_runs(report.source, pauses)

    def format_lines(is_terminal: bool) -> Iterator[OutputLine]:
        edits = applicable_edits if is_terminal else comment_edits
        yield from format_plan(report, edits, is_applied=False, show_input_values=is_terminal)
        if policy_counts := format_run_policy_counts(entries):
            yield f"Run policies, which the operator applies and BlobHub does not store: {policy_counts}."
        for entry, run in shifted_runs:
            time, due_time = format_local_and_utc(run.time, entry.timezone), format_rfc3339(run.due_time)
            yield f"Next shifted run of {entry.alias}: {time}, instead of {due_time}."

    def build_json() -> dict[str, Any]:
        return {
            "policies": {entry.alias: policies for entry in entries if (policies := serialize_run_policies(entry))},
            "shifted": [
                {"alias": entry.alias, "time": format_rfc3339(run.time), "shifted_from": format_rfc3339(run.due_time)}
                for entry, run in shifted_runs
            ],
            "create": get_created_aliases(all_edits),
            "update": serialize_updates(all_edits),
            "unchanged": unchanged_aliases,
            "sessions_to_create": [
                {"alias": alias, "session": action.alias} for alias, action in report.new_sessions.items()
            ],
            **serialize_common_fields(report),
            "warnings": [str(problem) for problem in report.remaining_problems],
            "origins": [
                serialize_predecessor(predecessor) | {"alias": alias}
                for alias, predecessor in report.predecessors.items()
            ],
            "fires_per_week": report.weekly_fire_counts and report.weekly_fire_counts.to_json(),
        }

    return ReportSection(
        report.source,
        format_plan_summary(applicable_edits, len(unchanged_aliases)),
        diagnostics,
        build_json,
        format_lines=format_lines,
        is_summary_only=not (diagnostics or applicable_edits or report.has_drift),
        highlights=[format_weekly_fire_change([report]), *format_renames_and_moves(report)],
        change_groups=groups,
    )


def _build_error_section(source: SetSource, error: CommandError) -> ReportSection:
    return ReportSection(
        source,
        summary="",
        diagnostics=[Diagnostic(error.code, f"cannot be compared: {cause}") for cause in error.details or [str(error)]],
        build_json=lambda: {"error": str(error), "code": error.code},
        format_lines=lambda _show_input_values: (),
    )


@register_command(
    "deploy -f schedules.yaml --dry-run", "deploy -f schedules.yaml --switch-on nightly_invoices", name="deploy"
)
def run_deploy_command(
    ctx: Context,
    file: FileOption,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the changes without writing any schedule or session.")
    ] = False,
    switch_on: Annotated[
        list[str] | None,
        Option(
            "--switch-on",
            metavar="ALIAS",
            help="Enable this entry although it is paused or manually disabled (Held) in BlobHub. Repeatable.",
        ),
    ] = None,
    policy_file: PolicyOption = None,
    namespace: FileNamespaceOption = None,
) -> None:
    """Create and update schedules to match a file. Never deletes, and ends a pause only with --switch-on."""
    options = SourceOptions((file,), namespace=namespace, policy_file=policy_file)
    run_and_exit(ctx, _deploy_file(ctx.obj, options, switch_on or [], is_dry_run=dry_run))


async def _deploy_file(
    context: CommandContext, options: SourceOptions, aliases_to_enable: list[str], *, is_dry_run: bool
) -> None:
    """Deploy the only set in `options`. A dry run, and a set that is read-only, are only simulated."""
    terminal = context.terminal
    request = build_deploy_request(
        await load_source_bundle(context, options, rejects_variables=True), aliases_to_enable
    )
    source = request.source
    should_write = not is_dry_run and not source.schedule_set.read_only_reason

    def on_wait(until: datetime) -> None:
        terminal.print_warning(f"waiting until {format_rfc3339(until)} to replace a schedule, because a fire is due")

    async with (
        preload_modules(*_SYNC_MODULES),
        open_platform_connection(
            context, source.manifest, "Deploying", is_writable=should_write, prefetch=request.prefetch
        ) as connection,
    ):
        if should_write:
            consequence = "some writes may have been made; it is safe to deploy again"
            with terminal.report_interruption("INTERRUPTED", consequence):
                report = await deploy_set(connection, request, on_wait)
        else:
            report = await preview_deployment(connection, request)
    _print_deploy_result(terminal, report, is_applied=should_write)
    for pause_name in sorted({pause.name or "" for pause in request.pauses if pause.times.shift}):
        terminal.print_warning(f"deploy does not apply dates.shift of the pause {pause_name}, which needs the operator")
    raise_on_incomplete_deployment(report, is_dry_run=is_dry_run)


def _print_deploy_result(terminal: Terminal, report: ChangeReport, *, is_applied: bool) -> None:
    edits = report.compute_edits(() if is_applied else UNAPPLIED_KINDS)
    unchanged_aliases = report.get_unchanged_aliases(edits)
    diagnostics = diagnose_deployment(report)
    payload = {
        "created": get_created_aliases(edits),
        "updated": serialize_updates(edits),
        "unchanged": unchanged_aliases,
        "sessions_created": _serialize_created_sessions(report),
        "switched_on": [edit.alias for edit in edits if edit.is_enabling],
        "dry_run": not is_applied,
        **serialize_common_fields(report),
        "remarks": serialize_remarks(diagnostics),
    }
    summary = format_plan_summary(edits, len(unchanged_aliases), is_applied=is_applied)
    if not is_applied:
        summary += " Dry run: nothing was written."
    lines = [*format_plan(report, edits, is_applied=is_applied), *format_remarks(diagnostics), summary]
    terminal.print_result(payload, lines)
    for warning in format_plan_warnings(report):
        terminal.print_warning(warning)
    if policy_counts := format_run_policy_counts(report.source.manifest.schedules):
        terminal.print_warning(f"deploy does not apply these fields, which need the operator: {policy_counts}")


def _serialize_created_sessions(report: ChangeReport) -> list[dict[str, str]]:
    """Serialize each new session once, under the first entry that needs it, as the BlobHub CLI does."""
    first_alias_by_action = {
        action: entry.alias
        for entry in reversed(report.source.manifest.schedules)
        if (action := report.new_sessions.get(entry.alias))
    }
    sessions = sorted((alias, action.alias) for action, alias in first_alias_by_action.items())
    return [{"alias": alias, "session": session} for alias, session in sessions]
