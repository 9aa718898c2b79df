"""Fire counts for each step of a period. Their cost follows the number of distinct times of day, not of fires."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from scheduleset.service.due_time_patterns import OffsetRange, from_epoch_seconds

MIN_BUSY_MINUTE_FIRE_COUNT = 3
_MAX_BUSY_MINUTE_COUNT = 5

type SkipBoundaries = tuple[float, ...]
"""The epoch seconds at which fires begin to be skipped and to run again, alternately."""


class _Segment(NamedTuple):
    """Consecutive offsets of one `OffsetRange` whose fires either all run or are all skipped."""

    is_skipped: bool
    start_index: int
    end_index: int


class FireCounts:
    """The number of running and of skipped fires in each `step_seconds` from `start_seconds` to `end_seconds`."""

    def __init__(self, start_seconds: int, end_seconds: int, step_seconds: int) -> None:
        self.start_seconds, self.step_seconds = start_seconds, step_seconds
        self.running = [0] * math.ceil((end_seconds - start_seconds) / step_seconds)
        self.skipped = self.running.copy()

    def add_fires(self, offsets: Iterable[int], ranges: Iterable[OffsetRange], boundaries: SkipBoundaries) -> None:
        """Add a fire for each of `offsets` in each of `ranges`. Days with equal segments share one histogram."""
        sorted_offsets, step_seconds = sorted(offsets), self.step_seconds
        histograms: dict[tuple[int, int, int], Counter[int]] = {}
        for offset_range in ranges:
            base_step, phase = divmod(offset_range.base_seconds - self.start_seconds, step_seconds)
            for is_skipped, start, end in _iter_segments(sorted_offsets, offset_range, boundaries):
                if (key := (phase, start, end)) not in histograms:
                    steps = [(phase + offset) // step_seconds for offset in sorted_offsets[start:end]]
                    histograms[key] = Counter(steps)
                counts = self.skipped if is_skipped else self.running
                for step, count in histograms[key].items():
                    counts[base_step + step] += count

    def find_busiest_steps(self, after: datetime) -> list[tuple[datetime, int]]:
        """Return the start and the count of the steps from `after` on with the most fires. The earlier wins a tie."""
        first_step = max(0, math.ceil((after.timestamp() - self.start_seconds) / self.step_seconds))
        steps = heapq.nlargest(_MAX_BUSY_MINUTE_COUNT, range(first_step, len(self.running)), self.running.__getitem__)
        return [
            (from_epoch_seconds(self.start_seconds + step * self.step_seconds), self.running[step])
            for step in steps
            if self.running[step] >= MIN_BUSY_MINUTE_FIRE_COUNT
        ]


def _iter_segments(offsets: Sequence[int], offset_range: OffsetRange, boundaries: SkipBoundaries) -> Iterator[_Segment]:
    """Split the sorted `offsets` in `offset_range` at `boundaries`. Each segment has at least one fire."""
    base_seconds = offset_range.base_seconds
    index, end_index = bisect_left(offsets, offset_range.start), bisect_left(offsets, offset_range.end)
    while index < end_index:
        passed_count = bisect_right(boundaries, base_seconds + offsets[index])
        next_boundary = boundaries[passed_count] if passed_count < len(boundaries) else math.inf
        next_index = bisect_left(offsets, next_boundary - base_seconds, index, end_index)
        yield _Segment(passed_count % 2 == 1, index, next_index)
        index = next_index
