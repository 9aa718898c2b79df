"""The SVG geometry of the agenda's timeline. A chart is one unit wide for each time step, and 100 units high."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import batched
from operator import add
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduleset.cron.intervals import Interval
from scheduleset.service.fire_counts import FireCounts
from scheduleset.service.fire_timeline import FireTimeline
from scheduleset.service.forecast import ForecastItem

_TOP_MARGIN = 10
_ROW_MIN_BAR_HEIGHT = 28
_ROW_BASELINE = 85
_TOTAL_MIN_BAR_HEIGHT = 6
_TOTAL_BASELINE = 100
_TICK_INTERVAL_HOURS = 3


class TimelineGroup(NamedTuple):
    """The schedules that share a row of the timeline, with the row's label and link."""

    label: str
    url: str
    items: Sequence[ForecastItem]


class TotalPaths(NamedTuple):
    """The SVG paths of the chart of all schedules. `skipped` is drawn first, and `busy` last."""

    skipped: str
    running: str
    busy: str


@dataclass(frozen=True)
class TimelineRow:
    """The chart of one `TimelineGroup`."""

    label: str
    url: str
    fire_count: int
    skipped_count: int
    fires_svg_path: str
    skipped_svg_path: str
    paused_svg_path: str


@dataclass(frozen=True)
class TimelineChart:
    """Draws the fires of `timeline`, with one bar for every `step_seconds`."""

    timeline: FireTimeline
    step_seconds: int

    @property
    def width(self) -> int:
        return math.ceil((self.timeline.end_seconds - self.timeline.start_seconds) / self.step_seconds)

    def to_x_coordinate(self, timestamp: datetime) -> float:
        """Return the position of `timestamp`, clamped to the chart."""
        x = (timestamp.timestamp() - self.timeline.start_seconds) / self.step_seconds
        return round(min(self.width, max(0, x)), 2)

    def iter_ticks(self, zone: ZoneInfo, *, is_daily: bool) -> Iterator[tuple[float, str]]:
        """Yield the x coordinate and label of each tick: one at each midnight of `zone`, or one every few hours."""
        start, end = self.timeline.interval
        first_day, last_day = start.astimezone(zone).date(), end.astimezone(zone).date()
        for day in (first_day + timedelta(days=offset) for offset in range((last_day - first_day).days + 1)):
            for hour in range(0, 24, 24 if is_daily else _TICK_INTERVAL_HOURS):
                if start <= (tick := datetime.combine(day, time(hour), zone)) < end:
                    yield self.to_x_coordinate(tick), f"{day:%a} {day.day}" if is_daily else f"{hour:02}:00"

    def build_total_paths(self, counts: FireCounts, busy_minutes: Sequence[datetime]) -> TotalPaths:
        """Return the paths of the bars for `counts`, and of those that contain one of `busy_minutes`."""
        batch_size = self.step_seconds // counts.step_seconds
        running, skipped = (
            [sum(batch) for batch in batched(layer, batch_size, strict=False)]
            for layer in (counts.running, counts.skipped)
        )
        busy_steps = {(int(minute.timestamp()) - counts.start_seconds) // self.step_seconds for minute in busy_minutes}
        busy = [count if step in busy_steps else 0 for step, count in enumerate(running)]
        layers = _stack_counts(skipped, running), running, busy
        max_count = max(map(max, layers))
        return TotalPaths(
            *(_build_bars_svg_path(layer, max_count, _TOTAL_MIN_BAR_HEIGHT, _TOTAL_BASELINE) for layer in layers)
        )

    def build_rows(self, groups: Sequence[TimelineGroup]) -> Iterator[TimelineRow]:
        """Yield the row of each of `groups`. All rows have the same vertical scale."""
        group_counts = [self.timeline.count_fires(group.items, self.step_seconds) for group in groups]
        max_count = max((*map(add, counts.running, counts.skipped, strict=True) for counts in group_counts), default=1)
        for group, counts in zip(groups, group_counts, strict=True):
            stacked = _stack_counts(counts.skipped, counts.running)
            pause_intervals = self.timeline.merge_pause_intervals([*item.pauses for item in group.items])
            yield TimelineRow(
                label=group.label,
                url=group.url,
                fire_count=sum(counts.running),
                skipped_count=sum(counts.skipped),
                fires_svg_path=_build_bars_svg_path(counts.running, max_count, _ROW_MIN_BAR_HEIGHT, _ROW_BASELINE),
                skipped_svg_path=_build_bars_svg_path(stacked, max_count, _ROW_MIN_BAR_HEIGHT, _ROW_BASELINE),
                paused_svg_path=self._build_intervals_svg_path(pause_intervals),
            )

    def _build_intervals_svg_path(self, intervals: Sequence[Interval]) -> str:
        """Return the path of a full-height rectangle for each of `intervals`."""
        edges = ((self.to_x_coordinate(start), self.to_x_coordinate(end)) for start, end in intervals)
        return "".join(f"M{left} 0H{right}V100H{left}z" for left, right in edges)


def _stack_counts(skipped: Sequence[int], running: Sequence[int]) -> list[int]:
    """Return the heights of the `skipped` bars, which are drawn behind the `running` bars."""
    return [count + running[step] if count else 0 for step, count in enumerate(skipped)]


def _build_bars_svg_path(counts_by_step: Sequence[int], max_count: int, min_height: int, baseline: int) -> str:
    """Return the path of bars that rise from the y coordinate `baseline`, and reach the top margin at `max_count`.

    A count of 1 has `min_height`, so that a single fire is visible among thousands.
    """
    height_range, count_range = baseline - _TOP_MARGIN - min_height, max(max_count - 1, 1)
    return "".join(
        f"M{step}.1 {baseline}h.8v-{min_height + height_range * (count - 1) // count_range}h-.8z"
        for step, count in enumerate(counts_by_step)
        if count
    )
