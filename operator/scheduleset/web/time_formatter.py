"""Formatting of timestamps and intervals in the user's time zone."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Self
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from aiohttp import web

from scheduleset.cron.fields import TimingError
from scheduleset.cron.intervals import MAX_TIME, Interval
from scheduleset.cron.timezones import is_ambiguous_time, load_timezone, normalize_timezone_name, to_local_time

_TIMEZONE_COOKIE_NAME = "scheduleset-zone"
_MAX_TIMEZONE_NAME_LENGTH = 64
_TIMESTAMP_PATTERN = re.compile(r'(at )?(?<!such as )(?<!")([12]\d{3}-\d\d-\d\dT\d\d:\d\d(?::\d\d)?Z)')
"""A UTC timestamp, unless it is an example of the syntax or a quoted value, which a user must see as it is written."""
_RELATIVE_DAY_NAMES = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}


def parse_timezone(name: str) -> ZoneInfo:
    """Return the time zone for `name`, which comes from a request. Raise `TimingError` if there is none."""
    return load_timezone(normalize_timezone_name(name.strip()[:_MAX_TIMEZONE_NAME_LENGTH]))


def get_timezone_error(request: web.Request) -> str | None:
    """Return why the `tz` query parameter of `request` is invalid, or None if it is valid or absent."""
    try:
        if name := request.query.get("tz"):
            parse_timezone(name)
    except TimingError as error:
        return str(error)
    return None


def _format_clock_time(timestamp: datetime, zone: ZoneInfo) -> str:
    """Format `timestamp` as HH:MM in `zone`, with the zone's abbreviation if the clocks show that time twice."""
    local_time = timestamp.astimezone(zone)
    if not is_ambiguous_time(to_local_time(timestamp, zone), zone):
        return f"{local_time:%H:%M}"
    abbreviation = f"{local_time:%Z}"
    return f"{local_time:%H:%M} {abbreviation if abbreviation.isalpha() else f'UTC{local_time:%:z}'}"


@dataclass(frozen=True)
class TimeFormatter:
    """Formats times in `zone`, relative to `now`."""

    now: datetime
    zone: ZoneInfo

    @classmethod
    def from_request(cls, request: web.Request) -> Self:
        """Build a formatter for the `tz` query parameter, else for the cookie that timezone.js sets, else for UTC."""
        for name in (request.query.get("tz"), unquote(request.cookies.get(_TIMEZONE_COOKIE_NAME, ""))):
            with suppress(TimingError):
                if name:
                    return cls(datetime.now(UTC), parse_timezone(name))
        return cls(datetime.now(UTC), load_timezone("UTC"))

    @property
    def today(self) -> date:
        return self.now.astimezone(self.zone).date()

    def format_date(self, day: date) -> str:
        """Format `day` as in "Mon 3 Mar". The year is added if it is not this year."""
        return f"{day:%a} {day.day} {day:%b}" + ("" if day.year == self.today.year else f" {day.year}")

    def format_day(self, timestamp: datetime) -> str:
        """Format the date of `timestamp`, as in "Today" or "Mon 3 Mar"."""
        day = timestamp.astimezone(self.zone).date()
        return _RELATIVE_DAY_NAMES.get((day - self.today).days) or self.format_date(day)

    def format_time(self, timestamp: datetime) -> str:
        return _format_clock_time(timestamp, self.zone)

    def format_datetime(self, timestamp: datetime) -> str:
        return f"{self.format_day(timestamp)} {self.format_time(timestamp)}"

    def format_inline_datetime(self, timestamp: datetime) -> str:
        """Format `timestamp` for the middle of a sentence, with a relative day such as "today" in lower case."""
        day = self.format_day(timestamp)
        return f"{day.lower() if day in _RELATIVE_DAY_NAMES.values() else day} {self.format_time(timestamp)}"

    def format_interval(self, interval: Interval) -> str:
        """Format `interval` for the middle of a sentence. The start is omitted while the interval is in progress."""
        start, end = interval
        if start <= self.now < end:
            return "with no end" if end == MAX_TIME else f"until {self.format_inline_datetime(end)}"
        if end == MAX_TIME:
            return f"from {self.format_inline_datetime(start)}, with no end"
        is_same_day = self.format_day(start) == self.format_day(end)
        end_text = self.format_time(end) if is_same_day else self.format_inline_datetime(end)
        return f"{self.format_inline_datetime(start)} to {end_text}"

    def replace_utc_timestamps(self, message: str) -> str:
        """Return `message` from the operator with each RFC 3339 UTC timestamp formatted in the user's time zone."""

        def format_match(match: re.Match[str]) -> str:
            with suppress(ValueError):
                return self.format_inline_datetime(datetime.fromisoformat(match[2]))
            return match[0]

        return _TIMESTAMP_PATTERN.sub(format_match, message)

    def format_in_schedule_timezone(self, timestamp: datetime, timezone: str | None) -> str:
        """Format `timestamp` in a schedule's `timezone`. Return "" if that is invalid or has the user's UTC offset."""
        if not timezone:
            return ""
        with suppress(TimingError):
            schedule_zone = load_timezone(timezone)
            user_time, schedule_time = timestamp.astimezone(self.zone), timestamp.astimezone(schedule_zone)
            if user_time.utcoffset() != schedule_time.utcoffset():
                weekday = "" if user_time.date() == schedule_time.date() else f"{schedule_time:%a} "
                city = timezone.rpartition("/")[2].replace("_", " ")
                # The sign in a name such as Etc/GMT+4 is the opposite of the zone's UTC offset.
                label = f"UTC{schedule_time:%:z}" if city.startswith("GMT") else city
                return f"{weekday}{_format_clock_time(timestamp, schedule_zone)} {label}"
        return ""

    def format_relative_time(self, timestamp: datetime) -> str:
        """Format the distance from `now` to `timestamp`, as in "in 5 min" or "3 days ago"."""
        is_future = timestamp > self.now
        minutes = round(abs((timestamp - self.now).total_seconds()) / 60)
        if not minutes:
            return "in under a minute" if is_future else "just now"
        hours, days = round(minutes / 60), round(minutes / 1440)
        duration = f"{minutes} min" if minutes < 90 else f"{hours} h" if hours < 48 else f"{days:,} days"
        return f"in {duration}" if is_future else f"{duration} ago"
