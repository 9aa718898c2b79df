"""The periods, due times, pauses and clock changes of the web page's agenda."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from scheduleset.cron.intervals import MAX_TIME, IntervalSet
from scheduleset.cron.timezones import load_timezone
from scheduleset.engine.pauses import Pause
from scheduleset.manifest.model import DateBound
from scheduleset.service.agenda_period import AgendaPeriod
from scheduleset.service.fire_timeline import FireTimeline
from scheduleset.service.fire_times import Timing
from scheduleset.service.forecast import ForecastItem
from scheduleset.web.time_formatter import TimeFormatter

NOW = datetime(2031, 3, 27, 10, 30, 20, tzinfo=UTC)
HOURLY = Timing("0 * * * ? *", None, "UTC")


def build_timeline(day, timezone="UTC", span="day"):
    return FireTimeline(AgendaPeriod.from_query(span, day, load_timezone(timezone), NOW).interval, NOW)


@pytest.mark.parametrize(
    ("span", "day", "start", "hour_count"),
    [
        ("", "", "2031-03-26T23:00Z", 24),
        ("day", "2031-10-26", "2031-10-25T22:00Z", 25),
        ("week", "2031-03-24", "2031-03-23T23:00Z", 167),
        ("", "2020-02-29", "2020-02-28T23:00Z", 24),
        ("24h", "2040-01-01", "2031-03-27T10:30Z", 24),
    ],
)
def test_period_is_any_local_day_or_week_or_the_next_24_hours(span, day, start, hour_count):
    start = datetime.fromisoformat(start)
    period = AgendaPeriod.from_query(span, day, load_timezone("Europe/Berlin"), NOW)
    assert period.interval == (start, start + timedelta(hours=hour_count))


@pytest.mark.parametrize(
    ("span", "day", "message"),
    [
        ("", "2031-02-30", 'not "2031-02-30"'),
        ("", "0001-01-01", "from 2000 to 2199"),
        ("month", "", "span must be"),
        ("", "2011-12-30", "does not exist in Pacific/Apia"),
    ],
)
def test_invalid_period_is_refused(span, day, message):
    with pytest.raises(ValueError, match=message):
        AgendaPeriod.from_query(span, day, load_timezone("Pacific/Apia"), NOW)


@pytest.mark.parametrize("day", ["2031-03-27", "2031-04-01", "2031-09-04", "2031-10-23", "2031-12-28"])
@pytest.mark.parametrize("timezone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"])
def test_due_times_equal_those_of_the_cron_iterator(day, timezone):
    timeline = build_timeline(day, "America/Los_Angeles", "week")
    start, end = (DateBound(timeline.interval.start + timedelta(days=day_count), "") for day_count in (1, 5))
    crons = ("0/15 * * * ? *", "30 2 * * ? *", "0 0 ? * SUN *", "59 23 L * ? 2031", "not cron")
    timings = [Timing(cron, None, timezone, *bounds) for cron in crons for bounds in ((), (start, end), (end, start))]
    timings += [Timing(None, datetime.fromisoformat(f"{date}T23:59:30"), timezone) for date in (day, "2031-04-03")]
    for timing in timings:
        items = [ForecastItem("team", "ops", alias, timing) for alias in ("first", "second")]
        expected_times = list(timing.iter_due_times(timeline.interval))
        for step_seconds in (60, 3600):
            counts = timeline.count_fires(items, step_seconds).running
            steps = [(int(time.timestamp()) - timeline.start_seconds) // step_seconds for time in expected_times]
            assert {step: count for step, count in enumerate(counts) if count} == Counter(2 * steps), timing
        for index, time in list(enumerate(expected_times))[::50]:
            (fire,) = timeline.list_next_fires(items[:1], time)
            later_count = timeline.build_outlook(fire).later_running_count
            assert (fire.time, later_count) == (time, len(expected_times) - index - 1), timing


@pytest.mark.parametrize(
    ("paused_hours", "is_held", "expected"),
    [
        ([(5, 8), (7, 10)], False, (False, 18, 5)),
        ([(0, 2)], False, (True, 22, 1)),
        ([], True, (True, 0, 23)),
    ],
)
def test_outlook_counts_later_skipped_fires_and_names_their_pauses(paused_hours, is_held, expected):
    timeline = build_timeline("2031-06-01")
    start = timeline.interval.start

    def build_pause(start_hour, end_hour):
        return Pause("Set", times=IntervalSet(start + timedelta(hours=start_hour), start + timedelta(hours=end_hour)))

    pauses = tuple(build_pause(*hours) for hours in paused_hours)
    item = ForecastItem("team", "ops", "hourly", HOURLY, (*pauses, build_pause(12.25, 12.5)), is_held)
    (fire,) = timeline.list_next_fires([item], NOW)
    assert timeline.build_outlook(fire) == (*expected, pauses)


def test_fire_is_skipped_from_the_second_at_which_a_pause_starts_until_the_second_at_which_it_ends():
    timeline = build_timeline("2031-06-01")
    pause = Pause("Set", times=IntervalSet(*(datetime(2031, 6, 1, 0, 0, second, tzinfo=UTC) for second in (20, 40))))
    timings = [Timing(None, datetime.fromisoformat(f"2031-06-01T00:00:{second}"), "UTC") for second in (19, 20, 39, 40)]
    items = [ForecastItem("team", "ops", "once", timing, (pause,)) for timing in timings]
    assert [timeline.count_fires([item], 60).skipped[0] for item in items] == [0, 1, 1, 0]
    counts = timeline.count_fires(items, 60)
    assert (counts.running[0], counts.skipped[0]) == (2, 2)


def test_busiest_minutes_omit_past_and_quiet_minutes_and_prefer_the_earlier():
    item_counts = {"30 10": 9, "31 10": 3, "0 12": 4, "0 13": 3, "0 14": 2}
    items = [
        ForecastItem("team", "ops", "daily", Timing(f"{minute_and_hour} * * ? *", None, "UTC"))
        for minute_and_hour, count in item_counts.items()
        for _ in range(count)
    ]
    busiest = build_timeline("2031-03-27").count_fires(items, 60).find_busiest_steps(NOW)
    assert [(f"{minute:%H:%M}", count) for minute, count in busiest] == [("12:00", 4), ("10:31", 3), ("13:00", 3)]


def test_annotation_pauses_of_two_sets_are_listed_separately_and_a_shared_pause_once():
    shared_pause = Pause("Set", source="team/freeze")
    items = [ForecastItem("team", name, "hourly", HOURLY, (Pause("Set"), shared_pause)) for name in ("one", "two")]
    coverages = build_timeline("2031-06-01").list_pause_coverages(items)
    assert sorted(coverage.set_names for coverage in coverages) == [
        ["team/one"],
        ["team/one", "team/two"],
        ["team/two"],
    ]
    assert {coverage.intervals[0].end for coverage in coverages} == {MAX_TIME}


def test_clock_changes_cover_the_page_zone_and_each_distinct_schedule_zone():
    zones = ("Europe/Berlin", "Europe/London", "Asia/Tokyo", "Nowhere/Unknown")
    items = [ForecastItem("team", "ops", "hourly", HOURLY._replace(timezone=zone)) for zone in zones]
    changes = build_timeline("2031-10-26").list_clock_changes(items, load_timezone("Europe/Paris"))
    assert [(change.zone.key, change.local_time_before.hour, change.local_time_after.hour) for change in changes] == [
        ("Europe/Paris", 3, 2),
        ("Europe/London", 2, 1),
    ]
    assert {change.time for change in changes} == {datetime(2031, 10, 26, 1, tzinfo=UTC)}


@pytest.mark.parametrize(
    ("timezone", "times", "expected"),
    [
        ("America/New_York", ["11-02T05:30", "11-02T06:30", "11-02T07:30"], ["01:30 EDT", "01:30 EST", "02:30"]),
        ("America/Santiago", ["04-06T02:30", "04-06T03:30"], ["23:30 UTC-03:00", "23:30 UTC-04:00"]),
    ],
)
def test_time_that_occurs_twice_has_the_zone_abbreviation(timezone, times, expected):
    time_formatter = TimeFormatter(NOW, load_timezone(timezone))
    assert [time_formatter.format_time(datetime.fromisoformat(f"2031-{time}Z")) for time in times] == expected
