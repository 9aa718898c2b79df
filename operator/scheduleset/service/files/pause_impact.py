"""The fires that a SchedulePause in a file would skip in the sets that are validated with it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.cron.intervals import MAX_TIME, CalendarDays, Interval, IntervalSet
from scheduleset.cron.public_holidays import iter_missing_data_warnings, iter_regional_holiday_warnings
from scheduleset.engine.pauses import Pause
from scheduleset.manifest.model import FieldError, format_suggestion, to_json
from scheduleset.runs.shifts import ShiftedRun
from scheduleset.service.files.loader import ParsedFiles
from scheduleset.service.files.parsed_pause import ParsedPause
from scheduleset.service.fire_times import count_due_times, iter_shifted_runs
from scheduleset.service.forecast import ForecastItem, build_forecast_items
from scheduleset.service.source import SetSource, SourceBundle

_MAX_INTERVAL_COUNT = 3
_MAX_INTERVAL_DURATION = timedelta(days=31)


@dataclass(frozen=True)
class PauseIntervalImpact:
    """The fires that one interval of a pause skips."""

    interval: Interval
    is_truncated: bool
    """Whether the pause continues after the end of `interval`."""
    skipped_fire_counts: Counter[str]
    """The keys have the form set/alias."""


@dataclass(frozen=True)
class PauseImpact:
    """The upcoming intervals of one pause, and its lint warnings."""

    parsed_pause: ParsedPause
    intervals: list[PauseIntervalImpact]
    """Empty if the files hold no set that the pause selects."""
    lint_warnings: list[FieldError]
    next_shifted_run: tuple[ShiftedRun, str] | None
    """The first run that the pause shifts within a year, and its schedule as set/alias."""


def compute_pause_impacts(parsed_files: ParsedFiles, operator_namespace: str, now: datetime) -> Iterator[PauseImpact]:
    """Yield the impact after `now` of each pause in `parsed_files` on the ScheduleSets in `parsed_files`."""
    sources = [parsed_set.to_set_source() for parsed_set in parsed_files.sets if parsed_set.document.is_resource]
    sources_by_name: dict[str, list[SetSource]] = defaultdict(list)
    for source in sources:
        sources_by_name[source.schedule_set.name].append(source)

    for parsed_pause in parsed_files.pauses:
        pause = parsed_pause.pause
        candidates = sources if pause.spec.set is None else sources_by_name.get(pause.spec.set, [])
        bundle = SourceBundle(tuple(candidates), (pause,), operator_namespace)
        selected_sets: list[ScheduleSet] = []
        paused_items: list[ForecastItem] = []
        for source in candidates:
            if pauses := _exclude_annotation_pauses(bundle.get_pauses_for_set(source)):
                selected_sets.append(source.schedule_set)
                items = build_forecast_items(source.schedule_set, pauses)
                paused_items += (item for item in items if _exclude_annotation_pauses(item.pauses))

        intervals = list(_iter_upcoming_intervals(pause.times, now))
        impacts = [
            PauseIntervalImpact(interval, is_truncated, _count_fires_by_schedule(paused_items, interval))
            for interval, is_truncated in (intervals if selected_sets else ())
        ]
        warnings = [] if intervals else [FieldError((), "is never active again")]
        warnings += _lint_pause_selection(pause, selected_sets, sources_by_name.keys(), operator_namespace)
        warnings += _lint_holidays(pause.times, now)
        yield PauseImpact(parsed_pause, impacts, warnings, _find_next_shifted_run(paused_items, now))


def _lint_pause_selection(
    pause: SchedulePause, selected_sets: Sequence[ScheduleSet], set_names: Collection[str], operator_namespace: str
) -> Iterator[FieldError]:
    """Yield warnings if `pause` is in the wrong namespace, selects none of `set_names`, or has an unknown alias."""
    if pause.namespace and (namespace_error := pause.get_namespace_error(operator_namespace)):
        yield FieldError(
            ("allNamespaces",), f"{namespace_error}; if the operator runs in this namespace, set --operator-namespace"
        )
    elif set_names and not selected_sets:
        suggestion = format_suggestion(pause.spec.set or "", set_names)
        yield FieldError((), f"selects none of the sets in these files{suggestion}")
    if not selected_sets:
        return
    known_aliases = {*schedule_set.manifest.selectable_names for schedule_set in selected_sets}
    for field_name, aliases in (("aliases", pause.spec.aliases), ("excludeAliases", pause.spec.exclude_aliases)):
        for index, alias in enumerate(aliases):
            if alias not in known_aliases:
                suggestion = format_suggestion(alias, known_aliases)
                yield FieldError((field_name, index), f"no entry has the alias {to_json(alias)}{suggestion}")


def _lint_holidays(times: IntervalSet, now: datetime) -> list[FieldError]:
    """Return the warnings for the `holidays` code of `times`, if it has one."""
    if not (isinstance(calendar := times.recurrence, CalendarDays) and calendar.holidays):
        return []
    messages = (
        *iter_missing_data_warnings(calendar.holidays, now.year),
        *iter_regional_holiday_warnings(calendar.holidays, now.year, calendar.days),
    )
    return [FieldError(("dates", "holidays"), message) for message in messages]


def _exclude_annotation_pauses(pauses: Sequence[Pause]) -> list[Pause]:
    """Return the `pauses` that come from a SchedulePause, as opposed to an annotation of the set."""
    return [pause for pause in pauses if pause.source]


def _iter_upcoming_intervals(times: IntervalSet, now: datetime) -> Iterator[tuple[Interval, bool]]:
    """Yield the next intervals of `times`, clipped to `now` and a maximum length, and whether the end was clipped."""
    for interval in islice(times.iter_intervals(Interval(now, MAX_TIME)), _MAX_INTERVAL_COUNT):
        start = max(interval.start, now)
        end = min(interval.end, start + _MAX_INTERVAL_DURATION)
        yield Interval(start, end), end < interval.end


def _find_next_shifted_run(items: Sequence[ForecastItem], now: datetime) -> tuple[ShiftedRun, str] | None:
    """Return the earliest shifted run of `items` after `now`, with its schedule as set/alias."""
    first_runs = (
        (run, f"{item.set_name}/{item.alias}")
        for item in items
        for run in islice(iter_shifted_runs(item.timing, item.pauses, now), 1)
    )
    return min(first_runs, key=lambda named_run: named_run[0].time, default=None)


def _count_fires_by_schedule(items: Sequence[ForecastItem], interval: Interval) -> Counter[str]:
    """Count the due times of each of `items` in `interval`, omitting the schedules that have none."""
    fire_counts = Counter[str]()
    for item in items:
        fire_counts[f"{item.set_name}/{item.alias}"] += count_due_times(item.timing, interval)
    return +fire_counts
