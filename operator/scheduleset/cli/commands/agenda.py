"""The `agenda` command, which lists the upcoming fires of many sets."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import Annotated, Any

from typer import BadParameter, Context, Option

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.cli.context import SourceOptions, load_cluster_bundle, load_source_bundle
from scheduleset.cli.options import (
    AllNamespacesOption,
    NamespaceOption,
    OperatorNamespaceOption,
    OptionalSetNameArgument,
    PathsOption,
    parse_duration_option,
    parse_start_time,
    register_command,
    run_and_exit,
)
from scheduleset.cli.output import CommandContext, OutputLine
from scheduleset.service.errors import CommandError
from scheduleset.service.formatting import format_count
lazy from scheduleset.cli.render.policies import serialize_entry_policies
lazy from scheduleset.cron.fields import TimingError
lazy from scheduleset.cron.intervals import Interval
lazy from scheduleset.cron.timezones import format_rfc3339, load_timezone, normalize_timezone_name
lazy from scheduleset.service.forecast import FireForecast, ForecastItem

_MAX_AGENDA_DURATION = timedelta(days=31)
_MAX_JSON_FIRE_COUNT = 2_000_000
"""JSON output is built in memory as one object. Text output is streamed, and needs no limit."""


@register_command(
    "agenda -A", "agenda -f overlays/production --after 2031-12-24 --for 7d --timezone Europe/Berlin", name="agenda"
)
def run_agenda_command(
    ctx: Context,
    name: OptionalSetNameArgument = None,
    files: PathsOption = None,
    namespace: NamespaceOption = None,
    all_namespaces: AllNamespacesOption = False,
    after: Annotated[
        str | None,
        Option("--after", metavar="TIME", help="The start time, in ISO 8601. Without an offset, it is in --timezone."),
    ] = None,
    duration: Annotated[str, Option("--for", metavar="DURATION", help="The length of the agenda, up to 31d.")] = "24h",
    timezone: Annotated[str, Option("--timezone", metavar="ZONE", help="The time zone to show times in.")] = "UTC",
    operator_namespace: OperatorNamespaceOption = DEFAULT_OPERATOR_NAMESPACE,
) -> None:
    """Show the upcoming fires of all sets, and the busiest minutes. Needs no API key."""
    if name and (files or all_namespaces):
        raise BadParameter("SET cannot be combined with -f or -A")
    duration_seconds = parse_duration_option(duration, "--for")
    if not 0 < duration_seconds <= _MAX_AGENDA_DURATION.total_seconds():
        raise BadParameter("must be greater than 0s and at most 31d", param_hint="--for")
    try:
        display_timezone = load_timezone(normalize_timezone_name(timezone))
    except TimingError as error:
        raise BadParameter(str(error), param_hint="--timezone") from None
    now = datetime.now(UTC)
    start = parse_start_time(after, display_timezone)
    interval = Interval(start, start + timedelta(seconds=duration_seconds))
    options = SourceOptions(tuple(files or ()), name, namespace, operator_namespace)
    run_and_exit(ctx, _print_agenda(ctx.obj, options, interval, display_timezone, now, all_namespaces=all_namespaces))


async def _print_agenda(
    context: CommandContext,
    options: SourceOptions,
    interval: Interval,
    timezone: tzinfo,
    now: datetime,
    *,
    all_namespaces: bool,
) -> None:
    if options.paths:
        bundle = await load_source_bundle(context, options)
    else:
        bundle = await load_cluster_bundle(context, options, all_namespaces=all_namespaces)
    sets_with_pauses = ((source.schedule_set, bundle.get_pauses_for_set(source)) for source in bundle.sets)
    forecast = FireForecast.from_sets_with_pauses(sets_with_pauses, interval).with_clipped_pauses(now)
    terminal = context.terminal
    payload = (
        _serialize_agenda(forecast) | {"policies": serialize_entry_policies(bundle.sets)} if terminal.is_json else {}
    )
    terminal.print_result(payload, _format_agenda(forecast, timezone))
    for warning in forecast.warnings:
        terminal.print_warning(warning)


def _serialize_agenda(forecast: FireForecast) -> dict[str, Any]:
    """Serialize `forecast`. Raise `CommandError` if it has more than `_MAX_JSON_FIRE_COUNT` fires."""
    fire_count = sum(counts.total() for counts in forecast.counts_by_minute)
    if fire_count > _MAX_JSON_FIRE_COUNT:
        message = f"{fire_count:,} fires exceed the --json limit of {_MAX_JSON_FIRE_COUNT:,}; use a shorter --for"
        raise CommandError("TOO_MANY_FIRES", message)
    format_time = cache(format_rfc3339)
    fires = [
        {
            "time": format_time(time),
            "namespace": item.namespace or None,
            "set": item.set_name,
            "alias": item.alias,
            "skipped": is_skipped,
            "reason": item.get_skip_reason(time) if is_skipped else None,
            "orphan": item.is_orphan,
            "shifted_from": item.shifted_from and format_time(item.shifted_from),
        }
        for time, item, is_skipped in forecast.iter_fires()
    ]
    busiest_minutes = [{"time": format_time(time), "fires": count} for time, count in forecast.get_busiest_minutes()]
    return {"fires": fires, "busiest": busiest_minutes, "warnings": forecast.warnings}


def _format_agenda(forecast: FireForecast, timezone: tzinfo) -> Iterator[OutputLine]:
    @cache
    def format_time(time: datetime) -> str:
        return f"{time.astimezone(timezone):%a %Y-%m-%d %H:%M %Z}"

    name_width = max((len(_format_set_name(item)) for item in forecast.items), default=0)
    for time, item, is_skipped in forecast.iter_fires():
        line = f"{format_time(time)}  {_format_set_name(item):<{name_width}}  {item.alias}"
        if is_skipped:
            yield f"{line}  SKIPPED: {item.get_skip_reason(time)}", "yellow"
        elif item.shifted_from:
            yield f"{line}  (shifted from {format_time(item.shifted_from)})", "cyan"
        elif item.is_orphan:
            yield f"{line}  (orphan: not declared, and still firing)", "magenta"
        elif item.forbids_overlap:
            yield f"{line}  (unless a run is still active)"
        else:
            yield line

    running_count, skipped_count = (counts.total() for counts in forecast.counts_by_minute)
    start, end = map(format_time, forecast.interval)
    suffix = f", and {skipped_count:,} skipped" if skipped_count else ""
    yield f"{format_count(running_count, 'fire')} from {start} to {end}{suffix}."
    if busiest_minutes := [(time, count) for time, count in forecast.get_busiest_minutes() if count > 1]:
        yield "The busiest minutes:"
        yield from (f"  {format_time(time)}  {format_count(count, 'fire')}" for time, count in busiest_minutes)


def _format_set_name(item: ForecastItem) -> str:
    return f"{item.namespace}/{item.set_name}" if item.namespace else item.set_name
