"""Due times as the product of days and times of day, in epoch seconds, for the web page's agenda.

A fleet has thousands of timings but few distinct sets of days. So only the days are evaluated for each period, and no
due time needs a time zone conversion.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import groupby, takewhile
from zoneinfo import ZoneInfo

from scheduleset.cron.expression import CronExpression, parse_cron
from scheduleset.cron.fields import TimingError
from scheduleset.cron.intervals import MAX_TIME, MIN_TIME, Interval
from scheduleset.cron.timezones import ONE_MICROSECOND, load_timezone, resolve_local_time
from scheduleset.service.agenda_period import get_start_of_day
from scheduleset.service.fire_times import Timing

_SECONDS_PER_DAY = 86400
SECONDS_PER_MINUTE = 60


@dataclass(frozen=True, slots=True)
class OffsetRange:
    """Each offset from `start` to just before `end` is due at `base_seconds` plus that offset."""

    base_seconds: int
    start: int
    end: int

    def clip_to_seconds(self, start_seconds: int, end_seconds: int) -> OffsetRange:
        base = self.base_seconds
        return OffsetRange(base, max(self.start, start_seconds - base), min(self.end, end_seconds - base))

    def select_offsets(self, sorted_offsets: Sequence[int]) -> Sequence[int]:
        return sorted_offsets[bisect_left(sorted_offsets, self.start) : bisect_left(sorted_offsets, self.end)]


@dataclass(frozen=True, slots=True, eq=False)
class FireDays:
    """The local days of `cron` in `zone`, within `bounds`. Equal ones are shared, so the hash is by identity."""

    cron: CronExpression
    zone: ZoneInfo
    bounds: Interval


@dataclass(frozen=True, slots=True)
class DueTimePattern:
    """The due times of a timing: each of `offsets`, in seconds from midnight, on each of `days`."""

    days: FireDays | None
    """None if the timing does not repeat. `offsets` are then epoch seconds."""
    offsets: Sequence[int]


@lru_cache(maxsize=32768)
def get_due_time_pattern(timing: Timing) -> DueTimePattern:
    """Return the pattern of `timing`. It has no offsets if `timing` is invalid."""
    if timing.cron is None:
        due_times = timing.placeholder_schedule.iter_fire_times(MIN_TIME)
        return DueTimePattern(None, tuple(int(due_time.timestamp()) for due_time in due_times))
    with suppress(TimingError):
        cron = parse_cron(timing.cron)
        bounds = Interval(
            timing.start.timestamp if timing.start else MIN_TIME,
            min(timing.end.timestamp, MAX_TIME) + ONE_MICROSECOND if timing.end else MAX_TIME,
        )
        days = _get_fire_days(replace(cron, minutes=(), hours=()), load_timezone(timing.timezone), bounds)
        return DueTimePattern(days, _get_offsets(cron.hours, cron.minutes))
    return DueTimePattern(None, ())


_get_fire_days = lru_cache(maxsize=4096)(FireDays)


@lru_cache(maxsize=4096)
def _get_offsets(hours: tuple[int, ...], minutes: tuple[int, ...]) -> tuple[int, ...]:
    """Return the seconds from midnight of `minutes` in each of `hours`, in one tuple that equal timings share."""
    return tuple(hour * 3600 + minute * 60 for hour in hours for minute in minutes)


def list_offset_ranges(days: FireDays | None, interval: Interval) -> list[OffsetRange]:
    """Return the ranges of offsets that are due on `days` within `interval`, in order of time."""
    if days is None:
        return [OffsetRange(0, *_to_epoch_range(interval))]
    interval = Interval(max(interval.start, days.bounds.start), min(interval.end, days.bounds.end))
    if interval.start >= interval.end:
        return []
    start_seconds, end_seconds = _to_epoch_range(interval)
    first_day, last_day = (boundary.astimezone(days.zone).date() for boundary in interval)
    # Where the clocks go back across midnight, the local date of the end precedes that of some earlier times.
    dates = takewhile((last_day + timedelta(days=1)).__ge__, days.cron.iter_dates(first_day))
    clipped_ranges = (
        day_range.clip_to_seconds(start_seconds, end_seconds)
        for day in dates
        for day_range in _get_day_ranges(days.zone, day)
    )
    return [offset_range for offset_range in clipped_ranges if offset_range.start < offset_range.end]


def from_epoch_seconds(epoch_seconds: int) -> datetime:
    return datetime.fromtimestamp(epoch_seconds, UTC)


def _to_epoch_range(interval: Interval) -> tuple[int, int]:
    return math.ceil(interval.start.timestamp()), math.ceil(interval.end.timestamp())


@lru_cache(maxsize=8192)
def _get_day_ranges(zone: ZoneInfo, day: date) -> tuple[OffsetRange, ...]:
    """Return the ranges of the local `day`: one, or one on each side of a clock change."""
    start, end = get_start_of_day(day, zone), get_start_of_day(day + timedelta(days=1), zone)
    if end - start == timedelta(days=1):
        return (OffsetRange(int(start.timestamp()), 0, _SECONDS_PER_DAY),)
    return tuple(_iter_clock_change_ranges(zone, day))


def _iter_clock_change_ranges(zone: ZoneInfo, day: date) -> Iterator[OffsetRange]:
    """Resolve each minute of `day`, and yield each sequence of minutes that has one UTC offset."""
    midnight = datetime.combine(day, time())

    def get_base_seconds(offset: int) -> int | None:
        due_time = resolve_local_time(midnight + timedelta(seconds=offset), zone)
        return int(due_time.timestamp()) - offset if due_time else None

    for base_seconds, group in groupby(range(0, _SECONDS_PER_DAY, SECONDS_PER_MINUTE), get_base_seconds):
        if base_seconds is not None:
            offsets = list(group)
            yield OffsetRange(base_seconds, offsets[0], offsets[-1] + SECONDS_PER_MINUTE)
