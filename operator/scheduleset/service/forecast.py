"""The fires of many sets in an interval, computed from their specs and statuses with no request to BlobHub."""

import heapq
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple, Self

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.api.schedulepause.resource import PauseIndexKey, SchedulePause, get_pause_index_keys
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.cron.intervals import MIN_TIME, Interval, IntervalSet
from scheduleset.cron.timezones import load_timezone, to_local_time
from scheduleset.engine.enablement import DisabledReason
from scheduleset.engine.findings import UNDECLARED_KINDS, DriftKind
from scheduleset.engine.pause_planner import is_orphan_covered
from scheduleset.engine.pauses import Pause
from scheduleset.engine.retime import split_at_retime
from scheduleset.manifest.formats import parse_utc_timestamp
from scheduleset.runs.shifts import get_calendars, list_refusing_pauses
from scheduleset.service.due_time_patterns import DueTimePattern, get_due_time_pattern
from scheduleset.service.fire_times import Timing, find_skipping_pause, get_pause_intervals, get_shifted_runs
from scheduleset.service.formatting import format_count

HELD_SKIP_REASON = "Held: disabled in BlobHub"
_BUSIEST_MINUTE_COUNT = 5


@dataclass(frozen=True, slots=True)
class ForecastItem:
    """A schedule that fires, or that would fire if it were not paused or held.

    For an orphan that has no alias, `alias` is the schedule id.
    """

    namespace: str
    set_name: str
    alias: str
    timing: Timing
    pauses: tuple[Pause, ...] = ()
    is_held: bool = False
    is_orphan: bool = False
    shifted_from: datetime | None = None
    """For an item that is a single shifted run, the due time that it replaces."""
    forbids_overlap: bool = False
    pattern: DueTimePattern = field(init=False, repr=False, compare=False)
    """Derived from `timing`. A lookup for each item would be a third of the time of the web page's agenda."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "pattern", get_due_time_pattern(self.timing))

    def get_skip_reason(self, due_time: datetime) -> str | None:
        """Return why the fire at `due_time` is skipped, or None if it is not."""
        return _describe_skipping_pause(self.pauses, due_time) or (HELD_SKIP_REASON if self.is_held else None)


@lru_cache(maxsize=256)
def _describe_skipping_pause(pauses: tuple[Pause, ...], due_time: datetime) -> str | None:
    """Describe the first of `pauses` that skips `due_time`. The entries of a set usually share both."""
    pause = find_skipping_pause(pauses, due_time)
    return pause.describe_at_time(due_time) if pause else None


class PauseIndex:
    """An index from a set to the SchedulePauses that select it."""

    def __init__(self, pauses: Iterable[SchedulePause], operator_namespace: str = DEFAULT_OPERATOR_NAMESPACE) -> None:
        self._operator_namespace = operator_namespace
        self._pauses_by_index_key: dict[PauseIndexKey, list[SchedulePause]] = defaultdict(list)
        for pause in pauses:
            self._pauses_by_index_key[pause.index_key].append(pause)

    def get_pauses_for_set(self, schedule_set: ScheduleSet) -> tuple[Pause, ...]:
        """Return the pauses that select `schedule_set`, excluding those in the set's own annotations."""
        return tuple(
            pause
            for key in get_pause_index_keys(schedule_set)
            for resource in self._pauses_by_index_key.get(key, ())
            if resource.matches_set(schedule_set, self._operator_namespace)
            for pause in resource.pauses
        )


def build_suspension_lookup(
    schedule_set: ScheduleSet, pauses: Sequence[Pause]
) -> Callable[[str], tuple[tuple[Pause, ...], bool]]:
    """Return a function from an alias to its pauses and whether it is held. Neither depends on the current time."""
    evaluator = schedule_set.build_enablement_evaluator(schedule_set.merge_known_pauses(pauses), MIN_TIME)

    def get_suspension(alias: str) -> tuple[tuple[Pause, ...], bool]:
        is_held = (
            alias in evaluator.state.held_names
            and DisabledReason.HELD in evaluator.evaluate_alias(alias).disabled_reasons
        )
        return tuple(evaluator.get_effective_pauses(alias)), is_held

    return get_suspension


def build_forecast_items(schedule_set: ScheduleSet, pauses: Sequence[Pause] = ()) -> list[ForecastItem]:
    """Return an item for each enabled entry and firing orphan of `schedule_set`, which `pauses` select."""
    return [*_iter_entry_items(schedule_set, pauses), *_iter_orphan_items(schedule_set, pauses)]


def _iter_entry_items(schedule_set: ScheduleSet, pauses: Sequence[Pause]) -> Iterator[ForecastItem]:
    """Yield the items of the entries. Where status reports drift, BlobHub's timing and state override the spec."""
    get_suspension = build_suspension_lookup(schedule_set, pauses)
    drift_by_alias = {
        drift.alias: drift
        for drift in schedule_set.status.drift or ()
        if drift.kind not in (DriftKind.HELD, *UNDECLARED_KINDS)
    }
    tracking = schedule_set.status.tracking_or_default
    suspended_aliases = {*(tracking.disabled_by_pause or ()), *(tracking.held_names or ())}
    for entry in schedule_set.manifest.schedules:
        alias, drift = entry.alias, drift_by_alias.get(entry.alias)
        is_suspended = entry.enabled and alias in suspended_aliases
        is_included = (drift.firing or is_suspended) if drift else entry.enabled
        if not is_included:
            continue
        current = drift.timing.to_schedule(alias) if drift and drift.timing else entry
        # A deferred entry has one item for its old timing, and one for its new timing.
        for schedule in split_at_retime(current, entry, drift.until) if drift and drift.until else (current,):
            timing = Timing.from_schedule(schedule)
            yield ForecastItem(
                schedule_set.namespace,
                schedule_set.name,
                alias,
                timing,
                *get_suspension(alias),
                forbids_overlap=entry.concurrency_policy == "Forbid",
            )


def _iter_orphan_items(schedule_set: ScheduleSet, pauses: Sequence[Pause]) -> Iterator[ForecastItem]:
    """Yield an item for each firing orphan whose timing is in status, with the pauses that cover it."""
    if not schedule_set.status.drift:
        return
    evaluator = schedule_set.build_enablement_evaluator(schedule_set.merge_known_pauses(pauses), MIN_TIME)
    for drift in schedule_set.status.drift:
        is_firing_orphan = drift.kind in UNDECLARED_KINDS and drift.firing
        if is_firing_orphan and drift.timing and drift.alias not in schedule_set.manifest.aliases:
            name, timing = drift.alias or drift.id or "", Timing.from_schedule(drift.timing.to_schedule(""))
            is_removed_entry = evaluator.is_removed_entry(name)
            orphan_pauses = tuple(
                pause
                for pause in evaluator.get_effective_pauses(name)
                if is_orphan_covered(pause, is_removed_entry=is_removed_entry)
            )
            yield ForecastItem(schedule_set.namespace, schedule_set.name, name, timing, orphan_pauses, is_orphan=True)


def add_shifted_items(items: Iterable[ForecastItem], interval: Interval) -> Iterator[ForecastItem]:
    """Yield each of `items`, followed by an item with a one-time timing for each of its shifted runs in `interval`."""
    for item in items:
        yield item
        if item.pauses and not item.is_orphan and (calendars := get_calendars(item.pauses)):
            timezone = item.timing.timezone
            for run in get_shifted_runs(item.timing, calendars, interval):
                timing = Timing(None, to_local_time(run.time, load_timezone(timezone)), timezone)
                yield replace(
                    item, timing=timing, pauses=tuple(list_refusing_pauses(item.pauses)), shifted_from=run.due_time
                )


def get_pause_creation_time(pause: Pause, now: datetime) -> datetime:
    """Return `pause.at`, but at most `now`. Return `MIN_TIME` if it is invalid, as it may be in an annotation."""
    with suppress(ValueError, OverflowError):
        return min(parse_utc_timestamp(pause.at or ""), now)
    return MIN_TIME


def _clip_pause_to_creation(pause: Pause, now: datetime) -> Pause:
    """Return `pause` without its times from before it was created."""
    start = max(pause.times.start, get_pause_creation_time(pause, now))
    return replace(pause, times=replace(pause.times, start=start))


def iter_forecast_warnings(schedule_set: ScheduleSet, items: Sequence[ForecastItem]) -> Iterator[str]:
    """Yield a warning for each reason why `items` may omit fires of `schedule_set`."""
    name, status = schedule_set.namespaced_name, schedule_set.status
    firing_orphans = (drift for drift in status.drift or () if drift.kind in UNDECLARED_KINDS and drift.firing)
    missing_timing_count = sum(not orphan.timing for orphan in firing_orphans)
    unparsed_count = sum(isinstance(item.timing.placeholder_schedule.timing, str) for item in items if item.is_orphan)
    if unknown_count := missing_timing_count + unparsed_count:
        yield f"{name}: the times of {format_count(unknown_count, 'enabled orphan')} (not in git) are not known"
    if status.truncated_drift_count:
        yield f"{name}: too many schedules differ from git for its status to list them, so some runs are not known"
    drifted_condition = schedule_set.get_current_condition("Drifted")
    is_compared = drifted_condition and drifted_condition.status != "Unknown"
    if schedule_set.uid and not is_compared:
        yield f"{name}: it has not been compared with BlobHub, so only the runs that git declares are listed"
    if schedule_set.manifest.field_errors:
        yield f"{name}: its definition in git is invalid, so some runs are not known"


class UpcomingFire(NamedTuple):
    """One due time of one item."""

    time: datetime
    item: ForecastItem
    is_skipped: bool


class FireCountsByMinute(NamedTuple):
    """Fire counts, keyed by the start of the minute."""

    running: Counter[datetime]
    skipped: Counter[datetime]


@dataclass(frozen=True)
class FireForecast:
    """Every fire of `items` in `interval`. Due times are computed once for each distinct timing."""

    interval: Interval
    items: tuple[ForecastItem, ...]
    warnings: tuple[str, ...] = ()

    @classmethod
    def from_resources(
        cls,
        sets: Iterable[ScheduleSet],
        pauses: Iterable[SchedulePause],
        interval: Interval,
        operator_namespace: str = DEFAULT_OPERATOR_NAMESPACE,
    ) -> Self:
        """Build the forecast of `sets`, applying to each the `pauses` that select it."""
        index = PauseIndex((pause for pause in pauses if pause.times.effect_end > interval.start), operator_namespace)
        sets_with_pauses = ((schedule_set, index.get_pauses_for_set(schedule_set)) for schedule_set in sets)
        return cls.from_sets_with_pauses(sets_with_pauses, interval)

    @classmethod
    def from_sets_with_pauses(cls, sets: Iterable[tuple[ScheduleSet, Sequence[Pause]]], interval: Interval) -> Self:
        """Build the forecast of `sets`, each of which is paired with the pauses that select it."""
        items: list[ForecastItem] = []
        warnings: list[str] = []
        for schedule_set, pauses in sorted(sets, key=lambda pair: pair[0].namespaced_name):
            set_items = build_forecast_items(schedule_set, pauses)
            items += add_shifted_items(set_items, interval)
            warnings += iter_forecast_warnings(schedule_set, set_items)
        return cls(interval, tuple(items), tuple(warnings))

    def with_clipped_pauses(self, now: datetime) -> Self:
        """Return a copy in which no pause skips a fire from before its creation. Only fires before `now` differ."""
        if self.interval.start >= now:
            return self
        clip_pause = cache(partial(_clip_pause_to_creation, now=now))
        items = (replace(item, pauses=tuple(map(clip_pause, item.pauses))) for item in self.items)
        return replace(self, items=tuple(items))

    def partition_fire_times(self, item: ForecastItem) -> tuple[Sequence[datetime], Sequence[datetime]]:
        """Return the due times at which `item` fires, and those that are skipped."""
        return self._partition_due_times(*_get_grouping_key(item))

    def iter_fires(self) -> Iterator[UpcomingFire]:
        """Yield the fires ordered by time and then by set. A week of a large cluster has millions of them."""

        def iter_item_fires(item: ForecastItem) -> Iterator[UpcomingFire]:
            skipped_times = set(self.partition_fire_times(item)[1])
            return (UpcomingFire(time, item, time in skipped_times) for time in self._get_due_times(item.timing))

        due_items = (item for item in self.items if self._get_due_times(item.timing))
        return heapq.merge(*map(iter_item_fires, due_items), key=lambda fire: fire.time)

    @cached_property
    def counts_by_minute(self) -> FireCountsByMinute:
        counts = FireCountsByMinute(Counter(), Counter())
        for grouping_key, item_count in Counter(map(_get_grouping_key, self.items)).items():
            for counter, times in zip(counts, self._partition_due_times(*grouping_key), strict=True):
                for time in times:
                    counter[time.replace(second=0) if time.second else time] += item_count
        return counts

    def get_busiest_minutes(self) -> list[tuple[datetime, int]]:
        """Return the minutes with the highest fire counts, with those counts. Ties go to the earlier minute."""
        counts = self.counts_by_minute.running
        return heapq.nsmallest(_BUSIEST_MINUTE_COUNT, counts.items(), key=lambda pair: (-pair[1], pair[0]))

    @cached_property
    def _due_times_cache(self) -> dict[Timing, tuple[datetime, ...]]:
        return {}

    def _get_due_times(self, timing: Timing) -> tuple[datetime, ...]:
        if timing not in self._due_times_cache:
            self._due_times_cache[timing] = tuple(timing.iter_due_times(self.interval))
        return self._due_times_cache[timing]

    def _partition_due_times(
        self, timing: Timing, is_held: bool, pause_times: frozenset[IntervalSet]
    ) -> tuple[Sequence[datetime], Sequence[datetime]]:
        """Slice the cached due times of `timing`, so that each distinct pause does not evaluate the cron again."""
        due_times = self._get_due_times(timing)
        if is_held:
            return (), due_times
        skipped_times = {
            *due_times[bisect_left(due_times, start) : bisect_left(due_times, end)]
            for times in pause_times
            for start, end in get_pause_intervals(times, self.interval)
        }
        if not skipped_times:
            return due_times, ()
        return [time for time in due_times if time not in skipped_times], sorted(skipped_times)


def _get_grouping_key(item: ForecastItem) -> tuple[Timing, bool, frozenset[IntervalSet]]:
    """Return a key that is equal for items that fire and are skipped at the same times."""
    return item.timing, item.is_held, frozenset(pause.times for pause in item.pauses)
