"""The next fires of one schedule, as `preview` shows them."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby, islice, takewhile
from operator import attrgetter
from typing import NamedTuple

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.cron.description import count_fires, iter_dst_warnings
from scheduleset.cron.expression import CronExpression, describe_undocumented_syntax
from scheduleset.cron.intervals import MAX_SHIFT_DAY_COUNT, MAX_TIME, Interval, IntervalSet, RecurringWindow
from scheduleset.cron.timezones import format_rfc3339, load_timezone
from scheduleset.cron.window_overlap import may_fire_in_window
from scheduleset.engine.pauses import Pause, get_active_pauses
from scheduleset.manifest.model import Schedule
from scheduleset.runs.shifts import ShiftedRun, find_unshiftable_fire, get_calendars
from scheduleset.service.fire_times import Timing, filter_due_times, iter_run_times, iter_shifted_runs
from scheduleset.service.forecast import build_suspension_lookup
from scheduleset.service.formatting import describe_timing

_ONE_YEAR = timedelta(days=365)
_SHORTEST_MONTH_DAY_COUNT = 28


class SkippedFire(NamedTuple):
    """A due time and the pause that skips it."""

    time: datetime
    pause: Pause


@dataclass(frozen=True)
class ScheduleForecast:
    """The first `fire_count` fires of `schedule` later than `after`.

    Every property is computed on access, because a review reads few of them for most schedules.
    """

    schedule: Schedule
    after: datetime
    fire_count: int
    pauses: tuple[Pause, ...] = ()
    is_held: bool = False

    @property
    def timing_description(self) -> str:
        return describe_timing(self.schedule)

    @property
    def is_enabled(self) -> bool:
        """Whether the entry is enabled, and neither held nor under a pause that has no end time."""
        if not self.schedule.enabled or self.is_held:
            return False
        return all(pause.until != MAX_TIME for pause in get_active_pauses(self.pauses, self.schedule, self.after))

    @property
    def due_times(self) -> Sequence[datetime]:
        """The next due times, whether or not the schedule fires at them."""
        return _get_unpaused_times(self._timing, frozenset(), self.after, self.fire_count)

    @property
    def fire_times(self) -> Sequence[datetime]:
        """The next times at which the schedule fires or has a shifted run."""
        if not self.is_enabled:
            return ()
        due_times = _get_unpaused_times(self._timing, self._pause_times, self.after, self.fire_count)
        if not (shifted_runs := self.shifted_runs):
            return due_times
        return sorted([*due_times, *(run.time for run in shifted_runs)])[: self.fire_count]

    @property
    def shifted_runs(self) -> list[ShiftedRun]:
        """The next runs within a year that replace a skipped fire."""
        if not (self.pauses and self.is_enabled):
            return []
        return list(islice(iter_shifted_runs(self._timing, self.pauses, self.after), self.fire_count))

    @property
    def skipped_fires(self) -> list[SkippedFire]:
        """The next due times within a year that a pause skips, each with the first pause that skips it."""
        if not self.schedule.enabled:
            return []
        get_time = attrgetter("time")
        merged_fires = heapq.merge(*map(self._iter_fires_skipped_by, self.pauses), key=get_time)
        return [next(fires) for _, fires in islice(groupby(merged_fires, get_time), self.fire_count)]

    @property
    def yearly_fire_count(self) -> int:
        """An estimate of the fires in the next year. The first and last day of a date window count as whole days."""
        end = self.after + _ONE_YEAR
        if not self.is_enabled or not self.due_times or self.due_times[0] > end:
            return 0
        timing = self.schedule.timing
        if not isinstance(timing, CronExpression):
            return 1
        if self.schedule.end:
            end = min(end, self.schedule.end.timestamp)
        return max(1, count_fires(timing, self._start_time.date(), end.date()))

    @property
    def warnings(self) -> list[str]:
        """Warnings about daylight saving transitions, months that lack the day, undocumented syntax and lost shifts."""
        schedule, timing = self.schedule, self.schedule.timing
        assert isinstance(timing, CronExpression | datetime)
        end = schedule.end.timestamp if schedule.end else None
        warnings = list(iter_dst_warnings(timing, load_timezone(schedule.timezone), self._start_time, end))
        if isinstance(timing, CronExpression) and timing.days.min_month_length > _SHORTEST_MONTH_DAY_COUNT:
            warnings.append(f"does not fire in months with fewer than {timing.days.min_month_length} days")
        if schedule.cron and (syntax_warning := describe_undocumented_syntax(schedule.cron)):
            warnings.append(syntax_warning)
        year = Interval(self.after, self.after + _ONE_YEAR)
        if due_time := find_unshiftable_fire(schedule, get_calendars(self.pauses), year):
            warnings.append(
                f"dates.shift cannot move the fire due at {format_rfc3339(due_time)}, so it does not run: "
                f"its pauses together leave no uncovered day within {MAX_SHIFT_DAY_COUNT} days"
            )
        return warnings

    def get_next_fire_time(self, after: datetime, until: datetime) -> datetime | None:
        """Return the first time later than `after` and before `until` at which the schedule fires."""
        if not self.is_enabled:
            return None
        return next(takewhile(until.__gt__, iter_run_times(self.schedule, self.pauses, after, until)), None)

    @property
    def _timing(self) -> Timing:
        return Timing.from_schedule(self.schedule)

    @property
    def _pause_times(self) -> frozenset[IntervalSet]:
        return frozenset(pause.times for pause in self.pauses)

    @property
    def _start_time(self) -> datetime:
        return max(self.after, self.schedule.start.timestamp) if self.schedule.start else self.after

    def _iter_fires_skipped_by(self, pause: Pause) -> Iterator[SkippedFire]:
        for time in _get_skipped_times(self._timing, pause.times, self.after, self.fire_count):
            yield SkippedFire(time, pause)


def build_schedule_forecasts(
    schedule_set: ScheduleSet, pauses: Sequence[Pause], after: datetime, fire_count: int
) -> dict[str, ScheduleForecast]:
    """Return a forecast for each entry of `schedule_set`, by alias. `pauses` are the pauses that select the set."""
    get_suspension = build_suspension_lookup(schedule_set, pauses)
    return {
        schedule.alias: ScheduleForecast(schedule, after, fire_count, *get_suspension(schedule.alias))
        for schedule in schedule_set.manifest.schedules
    }


@lru_cache(maxsize=4096)
def _get_unpaused_times(
    timing: Timing, pause_times: frozenset[IntervalSet], after: datetime, count: int
) -> tuple[datetime, ...]:
    """Return the first `count` due times later than `after` that are outside `pause_times`."""
    return tuple(islice(filter_due_times(timing.placeholder_schedule, pause_times, after, is_skipped=False), count))


@lru_cache(maxsize=4096)
def _get_skipped_times(timing: Timing, pause_times: IntervalSet, after: datetime, count: int) -> tuple[datetime, ...]:
    """Return the first `count` due times in the year from `after` that are inside `pause_times`."""
    schedule, year = timing.placeholder_schedule, Interval(after, after + _ONE_YEAR)
    match schedule.timing, pause_times.recurrence:
        case CronExpression() as cron, RecurringWindow() as window:
            if not may_fire_in_window(cron, load_timezone(timing.timezone), window, year):
                return ()
    skipped_times = filter_due_times(schedule, [pause_times], after, is_skipped=True, until=year.end)
    return tuple(islice(skipped_times, count))
