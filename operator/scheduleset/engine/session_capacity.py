"""The forecast of when a nearly full session reaches its limit on executions."""

import heapq
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import repeat

from scheduleset.manifest.model import Schedule

SESSION_FULL_MESSAGE = "it is full, so BlobHub refuses every run"
_MAX_FORECAST_STEP_COUNT = 2000
"""The limit on the fire times computed for one session, because each plan repeats the forecast."""


def describe_fill_date(schedules: Iterable[Schedule], free_count: int, now: datetime) -> str:
    """Describe the day on which the fires of `schedules` have added `free_count` executions to their session.

    That day is the earliest, because pauses skip fires and BlobHub removes old executions.
    """
    if free_count <= 0:
        return SESSION_FULL_MESSAGE
    counts_by_timing = Counter[object]()
    schedules_by_timing = {}
    for schedule in schedules:
        timing = schedule.timing_text, schedule.timezone, schedule.start, schedule.end
        counts_by_timing[timing] += 1
        schedules_by_timing[timing] = schedule
    fire_groups = heapq.merge(
        *(
            zip(schedule.iter_fire_times(now), repeat(counts_by_timing[timing]))
            for timing, schedule in schedules_by_timing.items()
        )
    )
    for step_count, (fire_time, fire_count) in enumerate(fire_groups, 1):
        free_count -= fire_count
        if free_count <= 0 or step_count == _MAX_FORECAST_STEP_COUNT:
            day = f"{fire_time.astimezone(UTC):%Y-%m-%d} (UTC)"
            return f"this set's schedules fill it on {day} at the earliest, and runs then fail"
    return "this set's remaining runs do not fill it"
