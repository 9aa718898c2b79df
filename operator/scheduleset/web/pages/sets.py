"""The pages of one set and of one schedule.

Both render from the cached status. A schedule's history needs BlobHub, so page.js loads it later as a fragment.
"""

import asyncio
import heapq
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import quote

from aiohttp import web
from yarl import URL

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.runs.results import FAILURE_RESULTS
from scheduleset.service.errors import CommandError
from scheduleset.service.fire_times import iter_shifted_runs
from scheduleset.service.forecast import PauseIndex
from scheduleset.service.history import HistoryPage, HistoryReader
from scheduleset.service.platform import connect_to_platform
from scheduleset.service.redaction import get_redacted_cause
from scheduleset.service.schedule_health import RECENT_FAILURE_PERIOD
from scheduleset.service.source import SetSource
from scheduleset.web.authorized_view import AuthorizedView
from scheduleset.web.badges import SEVERITY_STYLES
from scheduleset.web.listing import paginate_items
from scheduleset.web.page_context import WEB_CONTEXT_KEY, get_authorized_view, prepare_live_page
from scheduleset.web.templating import render_page
from scheduleset.web.time_formatter import TimeFormatter
from scheduleset.web.view_models import ScheduleRow, SetView

routes = web.RouteTableDef()
_TABLE_PAGE_SIZE = 50
_LIST_PAGE_SIZE = 10
_UPCOMING_FIRE_COUNT = 5
_FAILURE_SEARCH_ROW_COUNT = 20
_HISTORY_TIMEOUT_SECONDS = 15
"""Shorter than the timeout in fragments.js, so that the user sees which side did not answer."""


@routes.get("/sets/{namespace}/{name}")
async def handle_set_page(request: web.Request) -> web.Response:
    view = await prepare_live_page(request)
    set_view = await _get_set_view(request, view)
    page = paginate_items(request, set_view.schedule_views, _TABLE_PAGE_SIZE)
    return render_page(
        request,
        "set.html",
        **await _build_common_template_values(view, set_view),
        diagnostic_page=await view.restrict_diagnostic_page(
            paginate_items(request, set_view.diagnostics, _LIST_PAGE_SIZE, "attention")
        ),
        page=page,
        rows=[ScheduleRow.from_views(set_view, schedule_view, view.now) for schedule_view in page.items],
    )


@routes.get("/sets/{namespace}/{name}/{alias}")
async def handle_schedule_page(request: web.Request) -> web.Response:
    """Render the page of an entry or an orphan."""
    view, alias = await prepare_live_page(request), request.match_info["alias"].lower()
    set_view = await _get_set_view(request, view)
    set_diagnosis = set_view.build_diagnosis(view.now)
    (diagnosis,) = set_diagnosis.diagnose_schedules(alias)
    schedule_view = next((candidate for candidate in set_view.all_schedule_views if candidate.alias == alias), None)
    runs = [run for run in await view.list_runs() if schedule_view and schedule_view.matches_run(run)][:_LIST_PAGE_SIZE]
    styles_by_reason = {
        diagnostic.reason: SEVERITY_STYLES[diagnostic.severity]
        for diagnostic in set_view.diagnostics
        if diagnostic.alias in (None, alias)
    }
    diagnostics = [
        *diagnosis.diagnostics,
        *(diagnostic for diagnostic in set_diagnosis.get_set_diagnostics() if diagnostic.reason != "Orphan"),
    ]
    # page.js reloads the history when its URL changes, so the URL holds the versions of the set and the newest run.
    history_version = ".".join((set_view.schedule_set.resource_version, *(run.resource_version for run in runs[:1])))
    history_url = _build_schedule_url("/parts/history", set_view.schedule_set, alias).with_query(
        v=history_version, tz=TimeFormatter.from_request(request).zone.key, before=request.query.get("before", "")
    )
    return render_page(
        request,
        "schedule.html",
        **await _build_common_template_values(view, set_view, alias),
        diagnosis=diagnosis,
        row=schedule_view and ScheduleRow.from_views(set_view, schedule_view, view.now),
        diagnostics=[
            (diagnostic, styles_by_reason.get(diagnostic.reason, "warning"))
            for diagnostic in await view.restrict_remediations(diagnostics)
        ],
        upcoming_fires=_list_upcoming_fires(set_view, alias, view.now) if diagnosis.timing_description else [],
        runs=runs,
        failures=next((item for item in set_view.recent_runs.list_failures(view.now) if item.alias == alias), None),
        failure_day_count=RECENT_FAILURE_PERIOD.days,
        compose_url=schedule_view
        and schedule_view.schedule
        and URL("/compose").with_query(of=schedule_view.qualified_name),
        history_url=history_url,
    )


@routes.get("/parts/history/{namespace}/{name}/{alias}")
async def handle_history_fragment(request: web.Request) -> web.Response:
    """Render one page of a schedule's history from BlobHub, starting at the cursor in the query parameter `before`.

    With the query parameter `failures`, render only the unsuccessful ones among the latest runs.
    """
    view, alias = await get_authorized_view(request), request.match_info["alias"]
    schedule_set = (await _get_set_view(request, view)).schedule_set
    is_failure_list = "failures" in request.query
    try:
        async with asyncio.timeout(_HISTORY_TIMEOUT_SECONDS):
            limit = _FAILURE_SEARCH_ROW_COUNT if is_failure_list else _LIST_PAGE_SIZE
            page = await _read_history_page(request, view, schedule_set, limit)
    except CommandError as error:
        was_platform_read = error.code == "SCHEDULE_NOT_ACCESSIBLE"
        return render_page(request, "history.html", error=error, was_platform_read=was_platform_read)
    except TimeoutError:
        message = f"it did not answer in {_HISTORY_TIMEOUT_SECONDS} seconds"
        return render_page(request, "history.html", error=message, was_platform_read=False)
    declared_schedules = [schedule for schedule in schedule_set.manifest.schedules if schedule.alias == alias]
    rows = (row for row in page.rows if not is_failure_list or row.result in FAILURE_RESULTS)
    return render_page(
        request,
        "history.html",
        error=None,
        rows=[(row, get_redacted_cause(row, page.record, declared_schedules)) for row in rows],
        is_failure_list=is_failure_list,
        timezone=page.record.schedule.timezone,
        next_cursor=page.next_cursor,
        schedule_url=_build_schedule_url("/sets", schedule_set, alias),
    )


async def _read_history_page(
    request: web.Request, view: AuthorizedView, schedule_set: ScheduleSet, limit: int
) -> HistoryPage:
    """Read `limit` rows of the schedule that the path of `request` names, with the key of `schedule_set`."""
    pause_index = PauseIndex(view.pauses, view.resource_cache.operator_namespace)
    pauses = (*schedule_set.annotation_pauses, *pause_index.get_pauses_for_set(schedule_set))
    runs = await view.list_runs()
    credentials = await request.app[WEB_CONTEXT_KEY].get_credentials(schedule_set)
    async with connect_to_platform(credentials, SetSource.from_cluster(schedule_set).manifest) as connection:
        reader = HistoryReader(connection, schedule_set, pauses, runs)
        record = await reader.get_record(request.match_info["alias"])
        return await reader.read_page(record, limit, request.query.get("before") or None)


async def _get_set_view(request: web.Request, view: AuthorizedView) -> SetView:
    return await view.get_set_view(request.match_info["namespace"], request.match_info["name"])


async def _build_common_template_values(
    view: AuthorizedView, set_view: SetView, alias: str | None = None
) -> dict[str, Any]:
    """Return the values that set.html and schedule.html share. `alias` limits the pauses to those of one schedule."""
    pause_names = {pause.source for pause in set_view.pauses if alias is None or pause.covers_alias(alias)}
    pauses = [
        pause for pause in view.pauses if pause.namespaced_name in pause_names and pause.get_phase(view.now) != "Ended"
    ][:_TABLE_PAGE_SIZE]
    return {
        "set_view": set_view,
        "schedule_set": set_view.schedule_set,
        "permissions": await view.get_action_permissions([set_view.schedule_set.namespace]),
        "pauses": pauses,
        "resume_namespaces": await view.get_resume_namespaces(pauses),
    }


class _UpcomingRun(NamedTuple):
    time: datetime
    skip_reason: str | None
    shifted_from: datetime | None = None


def _list_upcoming_fires(set_view: SetView, alias: str, now: datetime) -> list[_UpcomingRun]:
    """Return the next due times and shifted runs of `alias`, in order."""
    items = [item for item in set_view.forecast_items if item.alias == alias]
    fires = (
        _UpcomingRun(due_time, item.get_skip_reason(due_time))
        for item in items
        for due_time in item.timing.placeholder_schedule.iter_fire_times(now)
    )
    shifted_runs = (
        _UpcomingRun(run.time, item.get_skip_reason(run.time), run.due_time)
        for item in items
        if not item.is_orphan
        for run in iter_shifted_runs(item.timing, item.pauses, now)
    )
    upcoming_fires = heapq.merge(fires, shifted_runs, key=lambda run: run.time)
    return list(islice(upcoming_fires, _UPCOMING_FIRE_COUNT))


def _build_schedule_url(path_prefix: str, schedule_set: ScheduleSet, alias: str) -> URL:
    return URL(f"{path_prefix}/{schedule_set.namespaced_name}/{quote(alias, safe='')}", encoded=True)
