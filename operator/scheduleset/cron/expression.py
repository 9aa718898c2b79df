"""BlobHub's six-field cron dialect: `minute hour day-of-month month day-of-week year`.

croniter treats a sixth field as seconds and numbers weekdays differently, so this module parses the grammar and uses
croniter only to find the days of an `L`, `W` or `#` term.
"""

import calendar
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import count
from typing import Literal
from zoneinfo import ZoneInfo

lazy from croniter import croniter_range

from scheduleset.cron.fields import (
    DAY_OF_MONTH_FIELD,
    HOUR_FIELD,
    MINUTE_FIELD,
    MONTH_FIELD,
    WEEKDAY_FIELD,
    YEAR_FIELD,
    CronField,
    TimingError,
)
from scheduleset.cron.timezones import resolve_local_time, to_local_time

_NTH_WEEKDAY_FIELD = CronField("number after #", 1, 5)
_LAST_DAY_OFFSET_FIELD = CronField("number after L-", 0, 30)
_MINUTE_OFFSETS = tuple(timedelta(minutes=minute) for minute in range(60))
_REFERENCE_YEAR = 2028
_MAX_MONTH_LENGTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


@dataclass(frozen=True, slots=True)
class DayRule:
    """Which days of a month fire. Weekdays run from 1 (Sunday) to 7.

    The values of `kind` are hashed into the job and timing digests that status stores, so they must never change.
    """

    kind: Literal["dates", "weekdays", "before_last", "last_workday", "nearest_workday", "last_weekday", "nth_weekday"]
    values: tuple[int, ...] = ()

    @property
    def min_month_length(self) -> int:
        """The minimum number of days that a month must have for this rule to match in it."""
        if self.kind in ("dates", "nearest_workday"):
            return self.values[0]
        return self.values[0] + 1 if self.kind == "before_last" else 1


EVERY_DAY = DayRule("dates", DAY_OF_MONTH_FIELD.all_values)


@dataclass(frozen=True, slots=True)
class CronExpression:
    """A parsed expression, in which different spellings of one schedule are equal. `years` is None for `*`."""

    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: DayRule
    months: tuple[int, ...]
    years: tuple[int, ...] | None

    @property
    def matches_every_week(self) -> bool:
        """Whether each week of the selected months has a matching date, in every year."""
        return self.years is None and (self.days.kind == "weekdays" or self.days == EVERY_DAY)

    def iter_dates(self, start: date) -> Iterator[date]:
        """Yield the matching dates on or after `start`."""
        for year in self.years or range(start.year, YEAR_FIELD.max_value + 1):
            for month in self.months:
                if (year, month) >= (start.year, start.month):
                    dates = _get_dates_in_month(self.days, year, month)
                    yield from dates[bisect_left(dates, start) :]

    def iter_local_times(self, start: datetime) -> Iterator[datetime]:
        """Yield the matching naive local times from the hour of `start` onwards, ignoring daylight saving time."""
        for hour_start in self._iter_local_hours(start):
            yield from (hour_start + _MINUTE_OFFSETS[minute] for minute in self.minutes)

    def _iter_local_hours(self, start: datetime) -> Iterator[datetime]:
        for day in self.iter_dates(start.date()):
            first_hour_index = bisect_left(self.hours, start.hour) if day == start.date() else 0
            for hour in self.hours[first_hour_index:]:
                yield datetime.combine(day, time(hour))

    def iter_fire_times(self, after: datetime, tz: ZoneInfo) -> Iterator[datetime]:
        """Yield the UTC fire times in `tz` that are strictly later than `after`."""
        local_after = to_local_time(after, tz)
        for hour_start in self._iter_local_hours(local_after):
            # Two conversions to UTC serve a whole hour, unless the offset changes in it.
            utc_start = _resolve_uniform_hour(hour_start, tz) if len(self.minutes) > 2 else None
            for minute in self.minutes:
                offset = _MINUTE_OFFSETS[minute]
                if (local_time := hour_start + offset) > local_after:
                    fire_time = utc_start + offset if utc_start else resolve_local_time(local_time, tz)
                    if fire_time and fire_time > after:
                        yield fire_time


def _resolve_uniform_hour(hour_start: datetime, tz: ZoneInfo) -> datetime | None:
    """Return the local time `hour_start` in UTC, or None unless every minute of that hour has the same offset."""
    first, last = (resolve_local_time(local_time, tz) for local_time in (hour_start, hour_start + _MINUTE_OFFSETS[-1]))
    return first if first and last and last - first == _MINUTE_OFFSETS[-1] else None


@lru_cache(maxsize=16384)  # Each sync compares all its expressions, so the cache is sized for all sets.
def parse_cron(expression: str) -> CronExpression:
    """Parse the six-field `expression`, or raise `TimingError`."""
    fields = expression.upper().split()
    if len(fields) != 6:
        raise TimingError(
            f"expected six fields (minute hour day-of-month month day-of-week year) or five, found {len(fields)}"
        )
    minute, hour, day, month, weekday, year = fields
    if year == "?":
        raise TimingError("the sixth field is the year; this dialect has no seconds field")
    if (day == "?") == (weekday == "?"):
        raise TimingError('exactly one of day-of-month and day-of-week must be "?"')
    days = _parse_day_of_week(weekday) if day == "?" else _parse_day_of_month(day)
    months = MONTH_FIELD.expand_values(month)
    if all(_MAX_MONTH_LENGTHS[month_number - 1] < days.min_month_length for month_number in months):
        raise TimingError(f'day "{day}" never occurs in month "{month}"')
    return CronExpression(
        MINUTE_FIELD.expand_values(minute),
        HOUR_FIELD.expand_values(hour),
        days,
        months,
        None if year == "*" else YEAR_FIELD.expand_values(year),
    )


@lru_cache(maxsize=16384)
def describe_undocumented_syntax(expression: str) -> str | None:
    """Return a warning if the valid six-field `expression` has a term that AWS does not document, or else None."""
    _, _, day, _, weekday, _ = expression.upper().split()
    if day == "LW" or day.startswith("L-"):
        term = f'"{day}" in day-of-month'
    elif "/" in weekday:
        term = f'the step "{weekday}" in day-of-week'
    else:
        return None
    return (
        f"BlobHub uses the cron of AWS EventBridge Scheduler, and AWS does not document {term}, "
        "so it may be refused or fire on other days"
    )


@lru_cache(maxsize=1024)
def _parse_day_of_month(text: str) -> DayRule:
    if text == "LW":
        return DayRule("last_workday")
    if match := re.fullmatch(r"L(?:-(.*))?", text):
        return DayRule("before_last", (_LAST_DAY_OFFSET_FIELD.parse_value("0" if match[1] is None else match[1]),))
    if text.endswith("W"):
        return DayRule("nearest_workday", (DAY_OF_MONTH_FIELD.parse_value(text[:-1]),))
    return DayRule("dates", DAY_OF_MONTH_FIELD.expand_values(text))


@lru_cache(maxsize=1024)
def _parse_day_of_week(text: str) -> DayRule:
    if "#" in text:
        if "," in text:
            raise TimingError("a # term must be the only term in day-of-week")
        weekday, _, nth = text.partition("#")
        return DayRule("nth_weekday", (WEEKDAY_FIELD.parse_value(weekday), _NTH_WEEKDAY_FIELD.parse_value(nth)))
    if text == "L":
        return DayRule("weekdays", (7,))
    if text.endswith("L"):
        return DayRule("last_weekday", (WEEKDAY_FIELD.parse_value(text[:-1]),))
    values = WEEKDAY_FIELD.expand_values(text)
    return EVERY_DAY if values == WEEKDAY_FIELD.all_values else DayRule("weekdays", values)


@lru_cache(maxsize=16384)
def _get_dates_in_month(days: DayRule, year: int, month: int) -> tuple[date, ...]:
    return tuple(date(year, month, day) for day in _get_day_numbers(days, *calendar.monthrange(year, month)))


@lru_cache(maxsize=4096)
def _get_day_numbers(days: DayRule, first_weekday: int, month_length: int) -> tuple[int, ...]:
    """Return the matches of `days` in every month that starts on `first_weekday` and has `month_length` days."""
    if month_length < days.min_month_length:
        return ()
    if days.kind == "dates":
        return tuple(day for day in days.values if day <= month_length)
    if days.kind == "weekdays":
        # `first_weekday` counts from Monday as 0.
        return tuple(day for day in range(1, month_length + 1) if (first_weekday + day) % 7 + 1 in days.values)
    first_day = next(
        datetime(year, month, 1)
        for year in count(_REFERENCE_YEAR)
        for month in MONTH_FIELD.all_values
        if calendar.monthrange(year, month) == (first_weekday, month_length)
    )
    midnights = croniter_range(
        first_day,
        first_day + timedelta(days=month_length - 1),
        "0 0 {} * {}".format(*_to_croniter_fields(days, month_length)),
    )
    return tuple(midnight.day for midnight in midnights)


def _to_croniter_fields(days: DayRule, month_length: int) -> tuple[str, str]:
    """Return croniter's day-of-month and day-of-week fields for the `L`, `W` or `#` term `days`.

    croniter numbers weekdays from 0.
    """
    values = days.values
    match days.kind:
        case "before_last":
            return str(month_length - values[0]), "*"
        case "last_workday":
            return f"{month_length}W", "*"
        case "nearest_workday":
            return f"{values[0]}W", "*"
        case "last_weekday":
            return "*", f"L{values[0] - 1}"
        case _:
            return "*", f"{values[0] - 1}#{values[1]}"
