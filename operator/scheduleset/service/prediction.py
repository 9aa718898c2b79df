"""Prediction of what the operator will do with some sets. The engine's simulation decides; this module reports."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from scheduleset.api.scheduleset.ownership import find_ownership_conflicts
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.cron.intervals import Interval
from scheduleset.engine.enablement import EnablementEvaluator, SyncPolicy
from scheduleset.engine.job_identity import JobIdentityResolver, JobIndex
from scheduleset.engine.pauses import get_active_pauses
from scheduleset.engine.simulation import SimulationInput, SimulationResult, simulate_changes
from scheduleset.engine.state import SyncState
from scheduleset.manifest.model import Manifest, Schedule
from scheduleset.service.change_report import ChangeReport, JobPredecessor, WeeklyFireCounts
from scheduleset.service.fire_times import Timing
from scheduleset.service.forecast import FireForecast, ForecastItem, add_shifted_items
from scheduleset.service.shared_targets import find_shared_targets
from scheduleset.service.source import SetSource

_ONE_WEEK = timedelta(days=7)


def predict_changes(changes: Sequence[tuple[SetSource, SimulationInput]], now: datetime) -> list[ChangeReport]:
    """Simulate `changes` together, and return a report for each, in the same order.

    `is_enforcing` and `is_read_only` of each input are set here, from the set's settings and from revision ownership.
    """
    owner_names = _find_revision_owners(changes)
    inputs = [
        replace(
            set_input,
            is_enforcing=source.settings.is_enforce_mode and set_input.name not in owner_names,
            is_read_only=bool(source.schedule_set.read_only_reason),
        )
        for source, set_input in changes
    ]
    results = simulate_changes(inputs, now)
    predecessor_finder = _PredecessorFinder([result for result in results if _is_affected(result)])
    shared_targets = find_shared_targets(changes)
    week = FireForecast(Interval(now, now + _ONE_WEEK), ())
    return [
        ChangeReport(
            source,
            result.writes,
            result.remaining_plan,
            initial_records=result.records_before,
            predecessors=predecessor_finder.find_predecessors(result) if _is_affected(result) else {},
            weekly_fire_counts=_count_weekly_fires(result, week) if _is_affected(result) else None,
            read_only_reason=source.schedule_set.read_only_reason if set_input.new_manifest else None,
            conflicting_set_name=owner_names.get(set_input.name),
            shared_targets=shared_targets.get(set_input.name, ()),
        )
        for (source, set_input), result in zip(changes, results, strict=True)
    ]


def _is_affected(result: SimulationResult) -> bool:
    """Return whether the set was planned or is deleted."""
    return result.remaining_plan is not None or result.simulation_input.new_manifest is None


def _find_revision_owners(changes: Iterable[tuple[SetSource, SimulationInput]]) -> dict[str, str]:
    """Map the name of each set whose revision another set owns to the name of that owner."""
    remaining_sets = [(source, set_input) for source, set_input in changes if set_input.new_manifest]
    existing_names = {
        source.schedule_set.namespaced_name
        for source, set_input in remaining_sets
        if set_input.old_manifest or set_input.observed_state
    }
    sets_with_revision_ids = (
        (source.schedule_set, set_input.observed_state.revision_id if set_input.observed_state else None)
        for source, set_input in remaining_sets
    )
    display_names = {id(source.schedule_set): source.display_name for source, _ in remaining_sets}
    conflicts = find_ownership_conflicts(sets_with_revision_ids, existing_names)
    return {display_names[id(schedule_set)]: display_names[id(owner)] for schedule_set, owner in conflicts}


class _PredecessorFinder:
    """Detects renames and moves, by matching entries to the schedules in `results` that give up their job."""

    def __init__(self, results: Sequence[SimulationResult]) -> None:
        inputs = [result.simulation_input for result in results]
        observed_states = [set_input.observed_state for set_input in inputs if set_input.observed_state]
        self._resolver = JobIdentityResolver({**state.target_resolutions for state in observed_states})
        self._released_jobs = JobIndex(
            self._resolver,
            (
                (record.schedule, (result.simulation_input, record))
                for result in results
                for record in self._iter_released_records(result)
            ),
        )
        self._disabled_entries = {
            (set_input.name, entry.alias)
            for set_input in inputs
            for entry in set_input.new_entries
            if not entry.enabled
        }

    def find_predecessors(self, result: SimulationResult) -> dict[str, JobPredecessor]:
        """Return the predecessor of each entry of `result` that takes over a job, by alias."""
        set_input, plan = result.simulation_input, result.remaining_plan
        duplicate_orphans = {drift.alias: drift.duplicate_orphan for drift in plan.drift} if plan else {}
        old_schedules = {record.alias: record.schedule for record in result.records_before if not record.parse_error}
        record_names = {*(record.name, record.id) for record in result.records_before}
        predecessors = {}
        for entry in set_input.new_entries:
            if self._has_same_job(old_schedules.get(entry.alias), entry):
                continue
            duplicate_orphan = duplicate_orphans.get(entry.alias)
            if predecessor := self._find_predecessor(set_input, entry, duplicate_orphan, record_names):
                predecessors[entry.alias] = predecessor
        return predecessors

    def _find_predecessor(
        self, set_input: SimulationInput, entry: Schedule, duplicate_orphan: str | None, record_names: Container[object]
    ) -> JobPredecessor | None:
        """Return the schedule in `entry.replaces`, else `duplicate_orphan`, else a released one with the same job."""
        if name := (entry.replaces if entry.replaces in record_names else duplicate_orphan):
            return JobPredecessor(name)
        # Prefer an active schedule, and then one that has an alias.
        matches = self._released_jobs.find_all(entry)
        for owner, record in sorted(matches, key=lambda match: (not match[1].is_active, not match[1].alias)):
            is_other_set = owner is not set_input
            if is_other_set or record.name != entry.alias:
                return JobPredecessor(
                    record.name,
                    other_set_name=owner.name if is_other_set else None,
                    is_active_in_deleted_set=owner.new_manifest is None and record.is_active,
                    is_disabled=(owner.name, record.name) in self._disabled_entries,
                )
        return None

    def _iter_released_records(self, result: SimulationResult) -> Iterator[ScheduleRecord]:
        """Yield the records whose entry is removed, is disabled, or now declares a different job."""
        enabled_entries = {entry.alias: entry for entry in result.simulation_input.new_entries if entry.enabled}
        for record in result.records_before:
            has_job = not record.parse_error and not record.is_completed
            if has_job and not self._has_same_job(enabled_entries.get(record.name), record.schedule):
                yield record

    def _has_same_job(self, first: Schedule | None, second: Schedule) -> bool:
        return first is not None and (first == second or self._resolver.is_same_job(first, second))


def _count_weekly_fires(result: SimulationResult, week: FireForecast) -> WeeklyFireCounts:
    """Count the fires in `week` of the records before and after the simulation."""
    set_input = result.simulation_input
    new_policy = replace(set_input.new_policy, is_applied=set_input.is_enforcing and not set_input.is_read_only)
    new_state = result.remaining_plan.state if result.remaining_plan else SyncState()
    if set_input.observed_state:
        old_manifest, old_policy = set_input.new_manifest, new_policy
    else:
        old_manifest, old_policy = set_input.old_manifest, set_input.old_policy
    return WeeklyFireCounts(
        _count_record_fires(result.records_before, old_manifest, old_policy, SyncState(), week),
        _count_record_fires(result.records_after, set_input.new_manifest, new_policy, new_state, week),
    )


def _count_record_fires(
    records: Iterable[ScheduleRecord],
    manifest: Manifest | None,
    policy: SyncPolicy,
    state: SyncState,
    forecast: FireForecast,
) -> int:
    """Count the fires of `records` in `forecast.interval`, including shifted runs and those after a pause ends."""
    start = forecast.interval.start
    evaluator = EnablementEvaluator(manifest, policy, state, start) if manifest else None
    fire_count = 0
    for record in records:
        if record.parse_error:
            continue
        name = record.name
        pauses = evaluator.get_effective_pauses(name) if evaluator and evaluator.enabled_by_alias.get(name) else ()
        is_paused = record.note and get_active_pauses(pauses, record.schedule, start)
        if record.is_active or is_paused:
            item = ForecastItem("", "", name, Timing.from_schedule(record.schedule), tuple(pauses))
            for counted_item in add_shifted_items([item], forecast.interval):
                fire_times, _skipped_times = forecast.partition_fire_times(counted_item)
                fire_count += len(fire_times)
    return fire_count
