"""The agenda page: the fires of a day, a week or the next 24 hours, across namespaces."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from aiohttp import web
from yarl import URL

from scheduleset.manifest.model import Schedule
from scheduleset.service.agenda_period import DAYS_PER_WEEK, MAX_DAY, MIN_DAY, AgendaPeriod
from scheduleset.service.due_time_patterns import SECONDS_PER_MINUTE, from_epoch_seconds
from scheduleset.service.fire_counts import MIN_BUSY_MINUTE_FIRE_COUNT
from scheduleset.service.fire_timeline import FireOutlook, FireTimeline, NextFire
from scheduleset.service.forecast import ForecastItem, add_shifted_items
from scheduleset.web.listing import build_search_filter, paginate_items
from scheduleset.web.page_context import prepare_live_page
from scheduleset.web.templating import render_page
from scheduleset.web.time_formatter import TimeFormatter
from scheduleset.web.timeline_chart import TimelineChart, TimelineGroup
from scheduleset.web.view_models import SetView

routes = web.RouteTableDef()
_DAY_STEP_SECONDS = 600
_WEEK_STEP_SECONDS = 3600
_TIMELINE_PAGE_SIZE = 20
_UPCOMING_PAGE_SIZE = 20
_PAUSE_PAGE_SIZE = 12
_MAX_EPOCH_SECONDS_LENGTH = 10
_POSITION_PARAMETERS = ("at", "page", "coming", "pauses")
"""The query parameters that select a position in one period's lists."""


class _PeriodLink(NamedTuple):
    label: str
    url: URL
    is_current: bool


class _UpcomingRow(NamedTuple):
    fire: NextFire
    outlook: FireOutlook
    schedule: Schedule | None
    """The entry, or None for an orphan."""


@routes.get("/agenda")
async def handle_agenda_page(request: web.Request) -> web.Response:
    """Render the agenda for the query parameters `day` and `span`, or today's with an error if they are invalid."""
    view = await prepare_live_page(request)
    time_formatter, query = TimeFormatter.from_request(request), request.query
    now, zone = time_formatter.now, time_formatter.zone
    # A day is an interval only in one zone, so every link to a period names the zone.
    url = request.rel_url.without_query_params("did").update_query(tz=zone.key)
    try:
        period, period_error = AgendaPeriod.from_query(query.get("span", ""), query.get("day", ""), zone, now), None
    except ValueError as error:
        period, period_error = AgendaPeriod.from_query("", "", zone, now), str(error)
        url = url.without_query_params("span", "day")
    interval = period.interval
    timeline = FireTimeline(interval, now)
    chart = TimelineChart(timeline, _WEEK_STEP_SECONDS if period.span == "week" else _DAY_STEP_SECONDS)

    set_views = view.filter_set_views(query.get("namespace"))
    items = list(add_shifted_items([*set_view.forecast_items for set_view in set_views], interval))
    if query.get("q"):
        matches_search = build_search_filter(request)
        items = [item for item in items if matches_search(f"{item.namespace}/{item.set_name}/{item.alias}")]
    fire_counts = timeline.count_fires(items, SECONDS_PER_MINUTE)
    default_start = now if interval.start <= now < interval.end else interval.start
    busy_minutes = fire_counts.find_busiest_steps(default_start)
    group_page = paginate_items(request, _group_items(items), _TIMELINE_PAGE_SIZE)
    first_page_url = url.without_query_params(*_POSITION_PARAMETERS)
    groups = [_build_timeline_group(key, group_items, first_page_url) for key, group_items in group_page.items]
    start_text = query.get("at", "")[:_MAX_EPOCH_SECONDS_LENGTH]
    upcoming_start = max(default_start, from_epoch_seconds(int(start_text) if start_text.isdecimal() else 0))
    upcoming_page = paginate_items(
        request, timeline.list_next_fires(items, upcoming_start), _UPCOMING_PAGE_SIZE, "coming"
    )
    return render_page(
        request,
        "agenda.html",
        status=400 if period_error else 200,
        url=url,
        time_formatter=time_formatter,
        namespaces=view.namespaces,
        period=period,
        period_error=period_error,
        period_links=list(_iter_period_links(period, time_formatter, first_page_url)),
        previous_url=_build_adjacent_url(period, period.get_adjacent_day(-1), first_page_url),
        next_url=_build_adjacent_url(period, period.get_adjacent_day(1), first_page_url),
        day_range=(MIN_DAY, MAX_DAY),
        chart=chart,
        ticks=list(chart.iter_ticks(zone, is_daily=period.span == "week")),
        total_paths=chart.build_total_paths(fire_counts, [minute for minute, _ in busy_minutes]),
        fire_count=sum(fire_counts.running),
        skipped_count=sum(fire_counts.skipped),
        group_page=group_page,
        rows=list(chart.build_rows(groups)),
        busy_minutes=busy_minutes,
        busy_threshold=MIN_BUSY_MINUTE_FIRE_COUNT,
        clock_changes=timeline.list_clock_changes(items, zone),
        pause_page=paginate_items(request, timeline.list_pause_coverages(items), _PAUSE_PAGE_SIZE, "pauses"),
        upcoming_start=upcoming_start,
        has_custom_start=upcoming_start > default_start,
        upcoming_page=upcoming_page,
        upcoming_rows=_build_upcoming_rows(upcoming_page.items, timeline, set_views),
        warnings=[*set_view.forecast_warnings for set_view in set_views],
    )


def _iter_period_links(period: AgendaPeriod, time_formatter: TimeFormatter, url: URL) -> Iterator[_PeriodLink]:
    """Yield a link to each of the next seven days, to the next 24 hours, and to the week from the day of `period`."""
    base_url, today = url.without_query_params("span", "day"), time_formatter.today
    for day in (today + timedelta(days=offset) for offset in range(DAYS_PER_WEEK)):
        label = {0: "Today", 1: "Tomorrow"}.get((day - today).days, f"{day:%a} {day.day}")
        # Without `day`, a page that stays open moves on at midnight.
        day_url = base_url if day == today else base_url.update_query(day=day.isoformat())
        yield _PeriodLink(label, day_url, (period.span, period.first_day) == ("day", day))
    yield _PeriodLink("Next 24 hours", base_url.update_query(span="24h"), period.span == "24h")
    week_url = base_url if period.span == "24h" else url
    yield _PeriodLink("Week", week_url.update_query(span="week"), period.span == "week")


def _build_adjacent_url(period: AgendaPeriod, day: date, url: URL) -> URL:
    return (url if period.span == "week" else url.without_query_params("span")).update_query(day=day.isoformat())


def _build_upcoming_rows(
    fires: Sequence[NextFire], timeline: FireTimeline, set_views: Sequence[SetView]
) -> list[_UpcomingRow]:
    sets_by_name = {(view.schedule_set.namespace, view.schedule_set.name): view.schedule_set for view in set_views}

    def find_schedule(item: ForecastItem) -> Schedule | None:
        schedules = sets_by_name[item.namespace, item.set_name].manifest.schedules
        return next((schedule for schedule in schedules if schedule.alias == item.alias), None)

    return [_UpcomingRow(fire, timeline.build_outlook(fire), find_schedule(fire.item)) for fire in fires]


def _group_items(items: Sequence[ForecastItem]) -> list[tuple[tuple[str, ...], list[ForecastItem]]]:
    """Group `items` by the shortest prefix of (namespace, set name, alias) in which they differ."""
    groups: dict[tuple[str, ...], list[ForecastItem]] = defaultdict(list)
    # The items are sorted by namespace and set, so the first and the last differ if any two do.
    if items and items[0].namespace != items[-1].namespace:
        key_length = 1
    elif items and items[0].set_name != items[-1].set_name:
        key_length = 2
    else:
        key_length = 3
    for item in items:
        groups[(item.namespace, item.set_name, item.alias)[:key_length]].append(item)
    return list(groups.items())


def _build_timeline_group(key: tuple[str, ...], items: Sequence[ForecastItem], base_url: URL) -> TimelineGroup:
    """Label a group from `_group_items`, and link it to the agenda of its namespace or set, or to its schedule."""
    match key:
        case (namespace,):
            url = str(base_url.update_query(namespace=namespace))
        case (namespace, set_name):
            url = str(base_url.update_query(q=f"{namespace}/{set_name}/"))
        case _:
            url = "/sets/" + "/".join(key[:2] if items[0].is_orphan else key)
    return TimelineGroup(key[-1], url, items)
