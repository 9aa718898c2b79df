"""The time intervals in which a pause is active: a start and an end, optionally limited by a recurrence."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import batched
from operator import itemgetter
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from scheduleset.cron.expression import CronExpression
from scheduleset.cron.public_holidays import get_public_holidays, get_weekend_days
from scheduleset.cron.timezones import load_timezone, to_local_time

MIN_TIME = datetime(1970, 1, 1, tzinfo=UTC)
MAX_TIME = datetime(9000, 1, 1, tzinfo=UTC)
MAX_SHIFT_DAY_COUNT = 14
ShiftDirection = Literal["Previous", "Next"]
_ONE_DAY = timedelta(days=1)
_HOLIDAY_LOOKAHEAD_YEARS = 3
_WINDOW_LOOKAHEAD = timedelta(days=2 * 366)
"""A window that stays open for longer than this has no known end until its end is within this period."""


class Interval(NamedTuple):
    """A half-open interval: it includes `start` and excludes `end`."""

    start: datetime
    end: datetime


def merge_intervals(intervals: Iterable[Interval]) -> list[Interval]:
    """Return the union of `intervals` in order, with those that overlap or adjoin merged and empty ones removed."""
    merged: list[Interval] = []
    for interval in sorted(interval for interval in intervals if interval.start < interval.end):
        if merged and interval.start <= merged[-1].end:
            merged[-1] = Interval(merged[-1].start, max(merged[-1].end, interval.end))
        else:
            merged.append(interval)
    return merged


@dataclass(frozen=True, slots=True)
class RecurringWindow:
    """The local times from each match of `cron` until `duration` later on the local clock.

    A local time that daylight saving time repeats is covered twice, and one that it skips is not replaced.
    """

    cron: CronExpression
    duration: timedelta
    timezone: str

    def iter_intervals(self, after: datetime) -> Iterator[Interval]:
        """Yield, ordered by start, every interval that ends after `after`, possibly preceded by some that do not."""
        tz = load_timezone(self.timezone)
        # If the clock is about to be set back, local times earlier than the current one still lie ahead.
        local_after = min(to_local_time(after, tz), to_local_time(after + _ONE_DAY, tz) - _ONE_DAY)
        pending_intervals: list[Interval] = []
        for local_start, local_end in self._iter_local_intervals(local_after):
            # Each crossing opens or closes the window, so two at the same time cancel out.
            crossings = [*_list_crossing_times(local_start, tz), *_list_crossing_times(local_end, tz)]
            boundaries = sorted({crossing for crossing in crossings if crossings.count(crossing) % 2})
            for start, end in batched(boundaries, 2, strict=True):
                heapq.heappush(pending_intervals, Interval(start, end))
            # The second occurrence of a repeated local time must wait for the first occurrences of later ones.
            while pending_intervals and pending_intervals[0].start <= crossings[0]:
                yield heapq.heappop(pending_intervals)
        yield from sorted(pending_intervals)

    def _iter_local_intervals(self, local_after: datetime) -> Iterator[tuple[datetime, datetime]]:
        """Yield the naive local intervals from `local_after` onwards, with those that adjoin on one day merged.

        An interval of a day or more is also merged with those of the following days, without visiting each match.
        """
        offsets = _merge_daily_offsets(self.cron.hours, self.cron.minutes, self.duration)
        covered_day_count = (offsets[0][1] - offsets[0][0]).days
        next_day = (local_after - self.duration).date()
        while first_day := next(self.cron.iter_dates(next_day), None):
            last_day = _find_last_adjoining_date(self.cron, first_day, covered_day_count)
            first_midnight, last_midnight = datetime.combine(first_day, time()), datetime.combine(last_day, time())
            for start, end in offsets[bisect_right(offsets, local_after - last_midnight, key=itemgetter(1)) :]:
                yield first_midnight + start, last_midnight + end
            next_day = last_day + _ONE_DAY


@lru_cache(maxsize=512)
def _merge_daily_offsets(
    hours: tuple[int, ...], minutes: tuple[int, ...], duration: timedelta
) -> tuple[tuple[timedelta, timedelta], ...]:
    """Return the merged intervals of `duration` that start at `hours` and `minutes`, as offsets from midnight."""
    duration_seconds = int(duration.total_seconds())
    ends_by_start: dict[int, int] = {}
    merged_start = merged_end = -1
    for start in (hour * 3600 + minute * 60 for hour in hours for minute in minutes):
        if start > merged_end:
            merged_start = start
        merged_end = ends_by_start[merged_start] = start + duration_seconds
    return tuple((timedelta(seconds=start), timedelta(seconds=end)) for start, end in ends_by_start.items())


@lru_cache(maxsize=1024)
def _find_last_adjoining_date(cron: CronExpression, first_day: date, max_step_days: int) -> date:
    """Return the last date of `cron` that steps of up to `max_step_days` reach from `first_day`.

    The result is later than `MAX_TIME` if the steps continue beyond `_WINDOW_LOOKAHEAD`.
    """
    last_day = first_day
    for day in cron.iter_dates(first_day + _ONE_DAY) if max_step_days else ():
        if (day - last_day).days > max_step_days:
            break
        if day - first_day > _WINDOW_LOOKAHEAD:
            return MAX_TIME.date() + _ONE_DAY
        last_day = day
    return last_day


def _list_crossing_times(local_time: datetime, tz: ZoneInfo) -> list[datetime]:
    """List the UTC times at which the clock of `tz` passes `local_time`, in either direction.

    A skipped time is passed once, when the clock jumps. A repeated time is passed three times.
    """
    first, second = (local_time.replace(tzinfo=tz, fold=fold).astimezone(UTC) for fold in (0, 1))
    if first == second:
        return [first]
    earlier, later = sorted((first, second))
    new_offset = later.astimezone(tz).utcoffset()
    elapsed_seconds = bisect_left(
        range(int((later - earlier).total_seconds())),
        True,
        key=lambda seconds: (earlier + timedelta(seconds=seconds)).astimezone(tz).utcoffset() == new_offset,
    )
    transition = earlier + timedelta(seconds=elapsed_seconds)
    return [first, transition, second] if first < second else [transition]


@dataclass(frozen=True, slots=True)
class CalendarDays:
    """Whole days, from one local midnight to the next. `holidays` is an ISO 3166 code such as DE or DE-BY."""

    timezone: str
    days: tuple[date, ...] = ()
    holidays: str | None = None
    weekends: bool = False
    shift: ShiftDirection | None = None
    """The direction in which a fire on one of these days moves. `runs.shifts` applies it."""

    def iter_intervals(self, after: datetime) -> Iterator[Interval]:
        """Yield one interval for each of `days`, holiday and weekend day, from the local date of `after` onwards."""
        tz = load_timezone(self.timezone)
        today = to_local_time(after, tz).date()
        for day in heapq.merge(sorted(self.days), self._iter_recurring_days(today.year)):
            if day >= today:
                yield Interval(
                    *(datetime.combine(boundary, time(), tz).astimezone(UTC) for boundary in (day, day + _ONE_DAY))
                )

    def find_unshiftable_day(self, year: int) -> date | None:
        """Return the first of more than `MAX_SHIFT_DAY_COUNT` consecutive days. Recurring days count from `year`."""
        days = sorted({*self.days, *self._iter_recurring_days(year)})
        spans = zip(days, days[MAX_SHIFT_DAY_COUNT:], strict=False)
        return next((first for first, last in spans if (last - first).days == MAX_SHIFT_DAY_COUNT), None)

    def _iter_recurring_days(self, first_year: int) -> Iterator[date]:
        """Yield the holidays and the weekend days of a few years from `first_year`, in order."""
        for year in range(first_year, first_year + _HOLIDAY_LOOKAHEAD_YEARS):
            yield from heapq.merge(
                get_public_holidays(self.holidays, year) if self.holidays else (),
                get_weekend_days(self.holidays, year) if self.weekends else (),
            )


@dataclass(frozen=True, slots=True)
class IntervalSet:
    """The times from `start` to `end` that are also in `recurrence`, if there is one."""

    start: datetime = MIN_TIME
    end: datetime = MAX_TIME
    recurrence: RecurringWindow | CalendarDays | None = None

    def find_interval(self, timestamp: datetime) -> Interval | None:
        """Return the contiguous interval that contains `timestamp`, or else the next one, or None."""
        if timestamp >= self.end or self.start >= self.end:
            return None
        if self.recurrence is None:
            return Interval(self.start, self.end)
        # The search is cached by minute. Its result holds for the rest of that minute, unless the interval ends in it.
        timestamp = max(timestamp, self.start).replace(microsecond=0)
        interval = _find_merged_interval(self.recurrence, timestamp.replace(second=0))
        if interval and interval.end <= timestamp:
            interval = _find_merged_interval(self.recurrence, interval.end)
        if interval is None or interval.start >= self.end:
            return None
        return Interval(max(interval.start, self.start), min(interval.end, self.end))

    @property
    def shift(self) -> ShiftDirection | None:
        return self.recurrence.shift if isinstance(self.recurrence, CalendarDays) else None

    @property
    def effect_end(self) -> datetime:
        """`end`, extended by the time for which a fire that was skipped before it may still have to run."""
        return min(self.end, MAX_TIME) + timedelta(days=MAX_SHIFT_DAY_COUNT + 1) if self.shift == "Next" else self.end

    def iter_intervals(self, within: Interval) -> Iterator[Interval]:
        """Yield the intervals that overlap `within`, in order and not clipped to it."""
        cursor = within.start
        while cursor < within.end and (interval := self.find_interval(cursor)) and interval.start < within.end:
            yield interval
            cursor = interval.end

    def contains_time(self, timestamp: datetime) -> bool:
        return (interval := self.find_interval(timestamp)) is not None and interval.start <= timestamp


ALL_TIME = IntervalSet()


@lru_cache(maxsize=4096)
def _find_merged_interval(recurrence: RecurringWindow | CalendarDays, timestamp: datetime) -> Interval | None:
    """Return the first interval of `recurrence` that ends after `timestamp`, merged with those that adjoin it."""
    intervals = (interval for interval in recurrence.iter_intervals(timestamp) if interval.end > timestamp)
    if (merged := next(intervals, None)) is None:
        return None
    for interval in intervals:
        if interval.start > merged.end:
            return merged
        merged = Interval(merged.start, max(merged.end, interval.end))
    return merged
