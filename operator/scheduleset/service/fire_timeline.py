"""The fires, pauses and clock changes of many schedules in one period, for the web page's agenda."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduleset.cron.clock_changes import ClockChange, iter_clock_changes
from scheduleset.cron.fields import TimingError
from scheduleset.cron.intervals import Interval, merge_intervals
from scheduleset.cron.timezones import load_timezone
from scheduleset.engine.pauses import Pause
from scheduleset.service.due_time_patterns import FireDays, from_epoch_seconds, list_offset_ranges
from scheduleset.service.fire_counts import FireCounts, SkipBoundaries
from scheduleset.service.fire_times import get_pause_intervals
from scheduleset.service.forecast import ForecastItem, get_pause_creation_time


@dataclass(slots=True)
class NextFire:
    """The first due time of an item in an interval."""

    epoch_seconds: int
    item: ForecastItem

    @property
    def time(self) -> datetime:
        return from_epoch_seconds(self.epoch_seconds)


class FireOutlook(NamedTuple):
    """What happens to a `NextFire` and to the later fires of its item. A hold skips fires without a pause."""

    is_skipped: bool
    later_running_count: int
    later_skipped_count: int
    skipping_pauses: tuple[Pause, ...]
    """The pauses that skip any of these fires, in the order of the first fire that each skips."""


@dataclass(frozen=True)
class PauseCoverage:
    """One SchedulePause or pause annotation, its `intervals` in a period, and the schedules that it covers."""

    pause: Pause
    intervals: Sequence[Interval]
    items: list[ForecastItem] = field(default_factory=list)

    @property
    def set_names(self) -> list[str]:
        return sorted({f"{item.namespace}/{item.set_name}" for item in self.items})

    @property
    def aliases(self) -> list[str]:
        return sorted({item.alias for item in self.items})


class FireTimeline:
    """The fires in `interval`."""

    def __init__(self, interval: Interval, now: datetime) -> None:
        self.interval = interval
        self.start_seconds, self.end_seconds = int(interval.start.timestamp()), int(interval.end.timestamp())
        self._now = now
        self._get_offset_ranges = cache(partial(list_offset_ranges, interval=interval))
        self._get_skip_boundaries = cache(self._compute_skip_boundaries)

    def merge_pause_intervals(self, pauses: Iterable[Pause]) -> list[Interval]:
        """Return the union of the intervals of `pauses`. No interval starts before its pause was created."""
        intervals = (
            Interval(max(interval.start, get_pause_creation_time(pause, self._now)), interval.end)
            for pause in set(pauses)
            for interval in get_pause_intervals(pause.times, self.interval)
        )
        return merge_intervals(intervals)

    def count_fires(self, items: Iterable[ForecastItem], step_seconds: int) -> FireCounts:
        """Count the running and the skipped fires of `items` in each `step_seconds` of the interval."""
        groups: dict[SkipBoundaries, dict[FireDays | None, list[int]]] = defaultdict(lambda: defaultdict(list))
        # Adjacent items mostly have the same pauses, which are much faster to compare than to hash.
        for suspension, adjacent_items in groupby(items, attrgetter("is_held", "pauses")):
            offsets_by_days = groups[self._get_skip_boundaries(*suspension)]
            for item in adjacent_items:
                offsets_by_days[item.pattern.days] += item.pattern.offsets
        counts = FireCounts(self.start_seconds, self.end_seconds, step_seconds)
        for boundaries, offsets_by_days in groups.items():
            for days, offsets in offsets_by_days.items():
                counts.add_fires(offsets, self._get_offset_ranges(days), boundaries)
        return counts

    def list_next_fires(self, items: Iterable[ForecastItem], after: datetime) -> list[NextFire]:
        """Return the first due time of each of `items` from `after` on, in order.

        Each item appears once, so that a schedule that fires every minute does not hide the others.
        """
        interval = Interval(max(self.interval.start, after.replace(microsecond=0)), self.interval.end)
        get_offset_ranges = cache(partial(list_offset_ranges, interval=interval))
        next_fires = []
        for item in items:
            offsets = item.pattern.offsets
            for offset_range in get_offset_ranges(item.pattern.days):
                index = bisect_left(offsets, offset_range.start)
                if index < len(offsets) and offsets[index] < offset_range.end:
                    next_fires.append(NextFire(offset_range.base_seconds + offsets[index], item))
                    break
        return sorted(next_fires, key=attrgetter("epoch_seconds"))

    def build_outlook(self, fire: NextFire) -> FireOutlook:
        """Return which of `fire` and the later fires of its item are skipped, and by which pauses."""
        item, due_seconds = fire.item, self._list_due_seconds(fire.item, fire.epoch_seconds)

        def list_index_ranges(intervals: Iterable[Interval]) -> list[range]:
            return [
                range(bisect_left(due_seconds, start.timestamp()), bisect_left(due_seconds, end.timestamp()))
                for start, end in intervals
            ]

        skipped_ranges = list_index_ranges(self._list_skipped_intervals(item.is_held, item.pauses))
        is_skipped = any(0 in indexes for indexes in skipped_ranges)
        later_skipped_count = sum(map(len, skipped_ranges)) - is_skipped
        first_index_by_pause = {
            pause: ranges[0].start
            for pause in item.pauses
            if (ranges := list(filter(None, list_index_ranges(self.merge_pause_intervals([pause])))))
        }
        pauses = tuple(sorted(first_index_by_pause, key=first_index_by_pause.__getitem__))
        return FireOutlook(is_skipped, len(due_seconds) - 1 - later_skipped_count, later_skipped_count, pauses)

    def list_pause_coverages(self, items: Iterable[ForecastItem]) -> list[PauseCoverage]:
        """Return each pause of `items` that applies in the interval, the earliest first."""
        coverages: dict[object, PauseCoverage] = {}
        paused_items = (item for item in items if item.pauses)
        for (namespace, set_name, pauses), group in groupby(
            paused_items, attrgetter("namespace", "set_name", "pauses")
        ):
            covered_items = list(group)
            for pause in pauses:
                # The key of an annotation is unique only within its set.
                key = pause.source or (namespace, set_name, pause.key), pause.times
                if (coverage := coverages.get(key)) is None:
                    coverage = coverages[key] = PauseCoverage(pause, self._list_whole_intervals(pause))
                coverage.items.extend(covered_items)
        applicable = (coverage for coverage in coverages.values() if coverage.intervals)
        return sorted(applicable, key=lambda coverage: coverage.intervals[0])

    def list_clock_changes(self, items: Iterable[ForecastItem], zone: ZoneInfo) -> list[ClockChange]:
        """Return the clock changes in the interval: first those of `zone`, then those of the zones of `items`.

        Of the zones whose clocks show the same times before and after a change, only the first is returned.
        """
        changes: dict[tuple[datetime, datetime, timedelta], ClockChange] = {}
        for name in (zone.key, *sorted({item.timing.timezone for item in items})):
            with suppress(TimingError):  # An orphan may have a time zone that is unknown here.
                for change in iter_clock_changes(load_timezone(name), self.interval):
                    changes.setdefault((change.time, change.local_time_after, change.delta), change)
        return list(changes.values())

    def _list_whole_intervals(self, pause: Pause) -> list[Interval]:
        """Return the intervals of `pause` in the interval, each with its real end, which may be later."""
        return [
            Interval(start, (pause.times.find_interval(start) or Interval(start, end)).end)
            for start, end in self.merge_pause_intervals([pause])
        ]

    def _list_skipped_intervals(self, is_held: bool, pauses: Iterable[Pause]) -> list[Interval]:
        return [self.interval] if is_held else self.merge_pause_intervals(pauses)

    def _compute_skip_boundaries(self, is_held: bool, pauses: Iterable[Pause]) -> SkipBoundaries:
        intervals = self._list_skipped_intervals(is_held, pauses)
        return tuple(boundary.timestamp() for interval in intervals for boundary in interval)

    def _list_due_seconds(self, item: ForecastItem, start_seconds: int) -> list[int]:
        seconds = [
            offset_range.base_seconds + offset
            for offset_range in self._get_offset_ranges(item.pattern.days)
            for offset in offset_range.select_offsets(item.pattern.offsets)
        ]
        return seconds[bisect_left(seconds, start_seconds) :]
