"""The `validate` command."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any

from typer import Argument, BadParameter, Context, Option

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.cli.options import (
    FileNamespaceOption,
    OperatorNamespaceOption,
    PolicyOption,
    exit_on_error,
    register_command,
)
from scheduleset.cli.output import CommandContext, OutputLine
from scheduleset.service.errors import CommandError
from scheduleset.service.formatting import format_count, format_run_policy_counts, format_truncated_list
lazy from scheduleset.cli.render.policies import serialize_entry_policies
lazy from scheduleset.cron.timezones import format_rfc3339
lazy from scheduleset.service.files.pause_impact import PauseImpact, PauseIntervalImpact
lazy from scheduleset.service.files.policy import load_policy_file
lazy from scheduleset.service.files.validation import ValidationResult, validate_files


@register_command("validate -f schedules.yaml", "validate clusters/ extra.yaml", name="validate")
def run_validate_command(
    ctx: Context,
    paths: Annotated[list[str] | None, Argument(metavar="PATH", help="The files and directories to validate.")] = None,
    files: Annotated[
        list[str] | None, Option("--file", "-f", metavar="PATH", help="A file or directory to validate. Repeatable.")
    ] = None,
    policy_file: PolicyOption = None,
    namespace: FileNamespaceOption = None,
    operator_namespace: OperatorNamespaceOption = DEFAULT_OPERATOR_NAMESPACE,
) -> None:
    """Check files and kustomize overlays without credentials, and list every error with its line."""
    all_paths = [*(files or ()), *(paths or ())]
    if not all_paths:
        raise BadParameter("give at least one file or directory")
    context: CommandContext = ctx.obj
    with exit_on_error(ctx):
        result = validate_files(
            all_paths,
            context.org,
            operator_namespace,
            datetime.now(UTC).replace(microsecond=0),
            context.kustomize_arguments,
            policy=None if policy_file is None else load_policy_file(policy_file),
            default_namespace=namespace,
        )
        payload = _serialize_result(result, namespace) if context.terminal.is_json else {}
        context.terminal.print_result(payload, _format_result(result))
        for warning in result.warnings:
            context.terminal.print_warning(str(warning))
        if errors := result.errors:
            file_count = len({error.file for error in errors})
            message = f"{format_count(len(errors), 'error')} in {format_count(file_count, 'file')}"
            raise CommandError(errors[0].code, message)


def _serialize_result(result: ValidationResult, default_namespace: str | None) -> dict[str, Any]:
    sources = (parsed_set.to_set_source(default_namespace) for parsed_set in result.parsed_files.sets)
    return {
        "valid": not result.errors,
        "files": result.file_names,
        "errors": [
            {"file": error.file, "line": error.line, "alias": error.alias, "message": error.message, "code": error.code}
            for error in result.errors
        ],
        "warnings": [str(warning) for warning in result.warnings],
        "pauses": [_serialize_pause_impact(impact) for impact in result.pause_impacts],
        "policies": serialize_entry_policies(sources),
    }


def _serialize_pause_impact(impact: PauseImpact) -> dict[str, Any]:
    intervals = [
        {
            "from": format_rfc3339(interval_impact.interval.start),
            "until": format_rfc3339(interval_impact.interval.end),
            "fires": dict(interval_impact.skipped_fire_counts),
        }
        for interval_impact in impact.intervals
    ]
    pause, file = impact.parsed_pause.pause, impact.parsed_pause.document.file
    return {"name": pause.name, "file": file, "takes": intervals, "shift": pause.times.shift}


def _format_result(result: ValidationResult) -> Iterator[OutputLine]:
    """Yield the errors in `result`, or if there are none, the impact of each pause and a count of the objects."""
    if result.errors:
        yield from ((str(error), "red") for error in result.errors)
        return
    for impact in result.pause_impacts:
        if impact.intervals:
            pause = impact.parsed_pause.pause
            suffix = (
                f", which shifts skipped fires to the {shift.lower()} uncovered day"
                if (shift := pause.times.shift)
                else ""
            )
            yield f"{impact.parsed_pause.document.file}: the pause {pause.name}{suffix}"
            yield from (f"    {_format_interval_impact(interval)}" for interval in impact.intervals)
        if impact.next_shifted_run:
            run, name = impact.next_shifted_run
            run_time, due_time = format_rfc3339(run.time), format_rfc3339(run.due_time)
            yield f"    Next shifted run: {name} at {run_time}, instead of {due_time}"

    parsed_files = result.parsed_files
    count_by_noun = {
        "pause": len(parsed_files.pauses),
        "run": len(parsed_files.runs),
        "patch file": result.patch_count,
    }
    counts = [format_count(count, noun) for noun, count in count_by_noun.items() if count]
    if sets := parsed_files.sets:
        schedule_count = sum(len(parsed_set.manifest.schedules) for parsed_set in sets)
        counts.insert(0, f"{format_count(schedule_count, 'schedule')} in {format_count(len(sets), 'set')}")
    if policy_counts := format_run_policy_counts([*parsed_set.manifest.schedules for parsed_set in sets]):
        yield f"Run policies, which need the operator: {policy_counts}."
    yield f"Valid: {', '.join(counts)}.", "green"


def _format_interval_impact(impact: PauseIntervalImpact) -> str:
    """Format the bounds of one pause interval, and the schedules with the most skipped fires."""
    bounds = f"{format_rfc3339(impact.interval.start)} to {format_rfc3339(impact.interval.end)}"
    if impact.is_truncated:
        bounds += " (and continues)"
    summary = f"{bounds}: skips {format_count(impact.skipped_fire_counts.total(), 'fire')}"
    schedules = [f"{name} ({count:,})" for name, count in impact.skipped_fire_counts.most_common()]
    return f"{summary}: {format_truncated_list(schedules)}" if schedules else summary
