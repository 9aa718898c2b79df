"""Rules out that a cron expression fires in a recurring window, by their times of day alone.

Most schedules never do, and a search of a year's due times would otherwise be needed to find that out.
"""

import math
from datetime import timedelta
from functools import lru_cache
from itertools import accumulate
from zoneinfo import ZoneInfo

from scheduleset.cron.clock_changes import iter_clock_changes
from scheduleset.cron.expression import CronExpression
from scheduleset.cron.intervals import Interval, RecurringWindow
from scheduleset.cron.timezones import load_timezone

_MINUTES_PER_DAY = 1440
_ONE_MINUTE = timedelta(minutes=1)


def may_fire_in_window(cron: CronExpression, zone: ZoneInfo, window: RecurringWindow, interval: Interval) -> bool:
    """Return False only if no fire of `cron` in `zone` during `interval` is inside `window`."""
    window_offsets = _list_utc_offsets(load_timezone(window.timezone), interval)
    differences = {first - second for first in window_offsets for second in _list_utc_offsets(zone, interval)}
    covered_minutes = _list_covered_minutes(window)
    return any(
        (minute + difference // _ONE_MINUTE) % _MINUTES_PER_DAY in covered_minutes
        for minute in _list_minutes_of_day(cron)
        for difference in differences
    )


def _list_minutes_of_day(cron: CronExpression) -> list[int]:
    return [hour * 60 + minute for hour in cron.hours for minute in cron.minutes]


@lru_cache(maxsize=512)
def _list_covered_minutes(window: RecurringWindow) -> frozenset[int]:
    """Return the minutes from local midnight that `window` covers, at least in part, on any day."""
    minute_count = min(math.ceil(window.duration / _ONE_MINUTE), _MINUTES_PER_DAY)
    minutes = {*range(start, start + minute_count) for start in _list_minutes_of_day(window.cron)}
    return frozenset(minute % _MINUTES_PER_DAY for minute in minutes)


@lru_cache(maxsize=512)
def _list_utc_offsets(zone: ZoneInfo, interval: Interval) -> frozenset[timedelta]:
    """Return each offset that `zone` has during `interval`."""
    offset_after_start = interval.start.astimezone(zone).utcoffset() or timedelta()
    changes = (change.delta for change in iter_clock_changes(zone, interval) if change.time > interval.start)
    return frozenset(accumulate(changes, initial=offset_after_start))
