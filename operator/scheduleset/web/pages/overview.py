"""The overview page and the list of all schedules."""

from collections.abc import Container, Iterator

from aiohttp import web

from scheduleset.service.overview import iter_pause_diagnostics
from scheduleset.service.remediation import Diagnostic, Severity
from scheduleset.service.schedule_health import RECENT_FAILURE_PERIOD, RecentFailures
from scheduleset.web.authorized_view import AuthorizedView
from scheduleset.web.listing import paginate_items
from scheduleset.web.page_context import prepare_live_page
from scheduleset.web.schedule_filter import STATE_FILTERS, ScheduleFilter
from scheduleset.web.templating import render_page
from scheduleset.web.view_models import ScheduleRow, ScheduleView, SetView

routes = web.RouteTableDef()
_LIST_PAGE_SIZE = 10
_TABLE_PAGE_SIZE = 50


@routes.get("/")
async def handle_overview_page(request: web.Request) -> web.Response:
    """Render the counts, diagnostics, recent failures and sets of the matching schedules, the most severe first."""
    view = await prepare_live_page(request)
    namespace, schedule_filter = request.query.get("namespace"), ScheduleFilter.from_request(request)
    set_views: list[SetView] = []
    schedule_views: list[ScheduleView] = []
    diagnostics: list[Diagnostic] = []
    failures: list[RecentFailures] = []
    for set_view in view.filter_set_views(namespace):
        selected_views = schedule_filter.select_schedules(set_view)
        if selected_views or schedule_filter.matches_name(set_view.schedule_set.namespaced_name):
            set_views.append(set_view)
            schedule_views += selected_views
            is_whole_set = len(selected_views) == len(set_view.all_schedule_views)
            aliases = None if is_whole_set else {schedule_view.alias for schedule_view in selected_views}
            diagnostics += _select_diagnostics(set_view, aliases)
            failures += (
                item for item in set_view.recent_runs.list_failures(view.now) if _is_selected(item.alias, aliases)
            )
    diagnostics += _iter_pause_diagnostics(view, namespace, schedule_filter)
    diagnostics.sort(key=lambda diagnostic: diagnostic.severity)
    failures.sort(key=lambda item: item.runs[-1].at, reverse=True)
    diagnostic_page = paginate_items(request, diagnostics, _LIST_PAGE_SIZE, "attention")
    return render_page(
        request,
        "overview.html",
        namespaces=view.namespaces,
        owners=_list_owners(view),
        has_sets=bool(view.set_views),
        is_status_stale=any(set_view.operator_diagnostic for set_view in set_views),
        diagnostic_page=await view.restrict_diagnostic_page(diagnostic_page),
        failure_page=paginate_items(request, failures, _LIST_PAGE_SIZE, "failures"),
        failure_day_count=RECENT_FAILURE_PERIOD.days,
        set_page=paginate_items(request, sorted(set_views, key=_get_severity_sort_key), _TABLE_PAGE_SIZE),
        schedule_count=len(schedule_views),
        counts_by_state={
            state: sum(map(state_filter.matches_schedule, schedule_views))
            for state, state_filter in STATE_FILTERS.items()
        },
    )


@routes.get("/schedules")
async def handle_schedules_page(request: web.Request) -> web.Response:
    """Render the entries and orphans that match the query parameters `namespace`, `owner`, `state` and `q`."""
    view, schedule_filter = await prepare_live_page(request), ScheduleFilter.from_request(request)
    state_filter = STATE_FILTERS.get(request.query.get("state", ""))
    matches = [
        (set_view, schedule_view)
        for set_view in view.filter_set_views(request.query.get("namespace"))
        for schedule_view in schedule_filter.select_schedules(set_view)
        if not state_filter or state_filter.matches_schedule(schedule_view)
    ]
    page = paginate_items(request, matches, _TABLE_PAGE_SIZE)
    return render_page(
        request,
        "schedules.html",
        namespaces=view.namespaces,
        owners=_list_owners(view),
        state_options=[("", "Any state"), *((state, option.label) for state, option in STATE_FILTERS.items())],
        has_sets=bool(view.set_views),
        page=page,
        rows=[ScheduleRow.from_views(set_view, schedule_view, view.now) for set_view, schedule_view in page.items],
        permissions=await view.get_action_permissions(schedule_view.namespace for _, schedule_view in page.items),
    )


def _list_owners(view: AuthorizedView) -> list[str]:
    return sorted({*set_view.owners for set_view in view.set_views})


def _is_selected(alias: str | None, aliases: Container[str] | None) -> bool:
    """Return whether `alias` is in `aliases`. For either, None means the whole set."""
    return alias is None or aliases is None or alias in aliases


def _select_diagnostics(set_view: SetView, aliases: Container[str] | None) -> Iterator[Diagnostic]:
    return (diagnostic for diagnostic in set_view.diagnostics if _is_selected(diagnostic.alias, aliases))


def _iter_pause_diagnostics(
    view: AuthorizedView, namespace: str | None, schedule_filter: ScheduleFilter
) -> Iterator[Diagnostic]:
    for pause in view.pauses:
        is_in_namespace = namespace in (None, "", pause.namespace)
        if is_in_namespace and schedule_filter.matches_name(f"{pause.namespaced_name}/{pause.spec.set}"):
            yield from iter_pause_diagnostics(pause, view.now)


def _get_severity_sort_key(set_view: SetView) -> int:
    """Return a key that sorts the most severe set first, and sets without diagnostics last."""
    return len(Severity) if set_view.highest_severity is None else set_view.highest_severity
