"""The report page: statistics on past runs, streamed as each schedule is read, or as a CSV file."""

import asyncio
import logging
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress

from aiohttp import web

from scheduleset.api import kinds
from scheduleset.engine.pauses import Pause
from scheduleset.kube.client import ClusterError
from scheduleset.service.credentials import Credentials
from scheduleset.service.errors import CommandError
from scheduleset.service.forecast import PauseIndex
from scheduleset.service.progress import ProgressReporter
from scheduleset.service.report_formats import format_report_csv, format_statistics_cells
from scheduleset.service.report_range import parse_time_range
from scheduleset.service.run_report import RunReport, RunReportBuilder, ScheduleReport, SetSelection
from scheduleset.service.source import SetSource
from scheduleset.web.authorized_view import AuthorizedView
from scheduleset.web.page_context import WEB_CONTEXT_KEY, get_authorized_view
from scheduleset.web.report_chart import RESULT_GROUPS, DailyResultsChart
from scheduleset.web.templating import render_html, render_page
from scheduleset.web.time_formatter import TimeFormatter

log = logging.getLogger(__name__)
routes = web.RouteTableDef()
_MAX_REQUESTS = 10_000
"""Lower than the CLI's limit, because other users wait while a report is built."""
_KEEPALIVE_INTERVAL_SECONDS = 2
"""A write at this interval prevents a proxy's read timeout, and detects that the browser has left the page."""
_STREAM_MARKER = "<!-- streamed -->"
"""Marks in report.html where the rows and then the summary are inserted."""
_TEMPLATE_VALUES = frozendict(result_groups=RESULT_GROUPS, format_cells=format_statistics_cells)
_report_lock = asyncio.Lock()
"""Reports use the API keys that the operator needs too, so the server builds one at a time."""


@routes.get("/report", allow_head=False)
async def handle_report_page(request: web.Request) -> web.StreamResponse:
    """Render the form and, if the query has `since`, the report. With `format=csv`, return the report as a file.

    A report takes thousands of requests to BlobHub, so following the link to this page does not build one.
    """
    view, query = await get_authorized_view(request), request.query
    owners = {schedule.owner for set_view in view.set_views for schedule in set_view.schedule_set.manifest.schedules}
    values = {
        **_TEMPLATE_VALUES,
        "namespaces": view.namespaces,
        # The selected owner stays in the list even if it has no schedule, so that the form shows the filter.
        "owners": sorted(filter(None, {*owners, query.get("owner")})),
        "error": None,
        "interval": None,
    }
    if "since" not in query:
        return render_page(request, "report.html", status=200, **values)
    try:
        builder = await _create_report_builder(request, view)
        set_views = view.filter_set_views(query.get("namespace"))
        selections = builder.select_schedules([SetSource.from_cluster(set_view.schedule_set) for set_view in set_views])
        if query.get("format") == "csv":
            text = format_report_csv(await _build_report(builder, selections))
            headers = {"Content-Disposition": 'attachment; filename="report.csv"'}
            return web.Response(text=text, content_type="text/csv", headers=headers)
    except (ValueError, CommandError) as error:
        return render_page(request, "report.html", status=400, **values | {"error": _describe_error(request, error)})
    values |= {
        "interval": builder.interval,
        "schedule_count": sum(len(selection.empty_reports) for selection in selections),
        "is_queued": _report_lock.locked(),
        "has_hidden_runs": await view.has_hidden_objects(kinds.SCHEDULE_RUNS),
    }
    if not selections:
        return render_page(request, "report.html", status=200, **values)
    return await _stream_report(request, render_html(request, "report.html", **values), builder, selections)


async def _create_report_builder(request: web.Request, view: AuthorizedView) -> RunReportBuilder:
    """Create the builder for the query of `request`. Raise `ValueError` if its range is invalid."""
    query, zone = request.query, TimeFormatter.from_request(request).zone
    interval = parse_time_range(query["since"].strip(), query.get("until", "").strip(), view.now, zone)
    pause_index = PauseIndex(view.pauses, view.resource_cache.operator_namespace)

    async def get_credentials(source: SetSource) -> Credentials:
        # Reading a set's history needs the permission to get the set, which this call checks.
        set_view = await view.get_set_view(source.schedule_set.namespace, source.schedule_set.name)
        return await request.app[WEB_CONTEXT_KEY].get_credentials(set_view.schedule_set)

    def get_pauses(source: SetSource) -> tuple[Pause, ...]:
        return source.schedule_set.merge_known_pauses(pause_index.get_pauses_for_set(source.schedule_set))

    runs, owner = await view.list_runs(), query.get("owner") or None
    return RunReportBuilder(interval, view.now, _MAX_REQUESTS, get_credentials, get_pauses, runs, owner)


async def _build_report(
    builder: RunReportBuilder,
    selections: Sequence[SetSelection],
    on_schedule: Callable[[ScheduleReport], object] | None = None,
) -> RunReport:
    async with _report_lock:
        return await builder.build_report(selections, ProgressReporter(), on_schedule)


async def _stream_report(
    request: web.Request, html: str, builder: RunReportBuilder, selections: Sequence[SetSelection]
) -> web.StreamResponse:
    """Send the page `html`, with each row as soon as it has been read, and then the summary.

    The report is built in its own task, so that a slow client does not prolong the time for which it holds the lock.
    """
    before_rows, before_summary, after_summary = html.split(_STREAM_MARKER)
    response = web.StreamResponse(headers={"Content-Type": "text/html; charset=utf-8", "X-Accel-Buffering": "no"})
    await response.prepare(request)
    schedules = asyncio.Queue[ScheduleReport]()
    report_task = asyncio.create_task(_build_report(builder, selections, schedules.put_nowait))
    report_task.add_done_callback(lambda _: schedules.shutdown())
    try:
        with suppress(ConnectionError):
            await response.write(before_rows.encode())
            with suppress(asyncio.QueueShutDown):
                while True:
                    await response.write((await _render_next_row(request, schedules)).encode())
            await response.write_eof((before_summary + _render_summary(request, report_task) + after_summary).encode())
    finally:
        report_task.cancel()
    return response


async def _render_next_row(request: web.Request, schedules: asyncio.Queue[ScheduleReport]) -> str:
    """Render the next of `schedules`, or return whitespace if none arrives within the keepalive interval."""
    with suppress(TimeoutError):
        schedule = await asyncio.wait_for(schedules.get(), _KEEPALIVE_INTERVAL_SECONDS)
        return render_html(request, "report_row.html", **_TEMPLATE_VALUES, schedule=schedule)
    return "\n"


def _render_summary(request: web.Request, report_task: asyncio.Task[RunReport]) -> str:
    """Render the chart and the totals of the finished `report_task`, or its error, for which a status is too late."""
    if error := report_task.exception():
        if not isinstance(error, CommandError | ClusterError):
            log.error("cannot build a report", exc_info=error)
            error = ValueError("this is a bug in scheduleset. The server's log has details")
        return render_html(request, "report_summary.html", **_TEMPLATE_VALUES, error=_describe_error(request, error))
    report = report_task.result()
    return render_html(
        request,
        "report_summary.html",
        **_TEMPLATE_VALUES,
        error=None,
        report=report,
        chart=DailyResultsChart(report.count_results_by_day(TimeFormatter.from_request(request).zone)),
        # The file is part of the page, so that it has the same figures and needs no second report.
        csv_url="data:text/csv;charset=utf-8;base64," + b64encode(format_report_csv(report).encode()).decode(),
    )


def _describe_error(request: web.Request, error: BaseException) -> str:
    """Return the message of `error`, with advice in terms of the form for a report that needs too many requests."""
    if not isinstance(error, CommandError):
        return str(error)
    advice = f"{error}. Enter {error.extra_fields.get('since') or 'a shorter period'} under Since"
    unused_filters = " or ".join(name for name in ("namespace", "owner") if not request.query.get(name))
    return f"{advice}, or select one {unused_filters}" if unused_filters else advice
