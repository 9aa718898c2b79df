"""Deferral of a change of timing that would run a once-a-day job twice today, or not at all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.cron.timezones import ONE_MICROSECOND, format_rfc3339
from scheduleset.engine.diff import diff_schedules
from scheduleset.engine.enablement import EnablementEvaluator
from scheduleset.engine.entry_plan import EntryPlan
from scheduleset.engine.findings import DriftKind
from scheduleset.engine.job_conflicts import JobConflictDetector
from scheduleset.engine.job_takeover import find_released_cron, is_reusing_alias
from scheduleset.engine.retime import Retime, find_retime
from scheduleset.engine.state import SyncState
from scheduleset.manifest.model import Schedule


class _FoundRetime(NamedTuple):
    """A retime from the timing of `source`. Without `is_confirmed`, today's fire may be in progress."""

    source: Schedule
    retime: Retime
    is_confirmed: bool


def iter_retimed_records(
    evaluator: EnablementEvaluator, records: Sequence[ScheduleRecord]
) -> Iterator[tuple[ScheduleRecord, Retime]]:
    """Yield each of `records` on whose latest fire a retime depends, with that retime."""
    edited_entries = [entry for entry in evaluator.manifest.schedules if evaluator.is_edited(entry.alias)]
    if not edited_entries:
        return
    records_by_name = {name: record for record in records for name in (record.id, record.name)}
    for entry in edited_entries:
        names = (entry.alias, *evaluator.get_replaced_names(entry))
        job_records = [records_by_name[name] for name in names if name in records_by_name]
        if found := _find_entry_retime(evaluator, entry, job_records):
            job_records += filter(None, map(records_by_name.get, _list_former_aliases(evaluator, entry)))
            yield from ((record, found[1]) for record in job_records)


def plan_retime(
    plan: EntryPlan, desired: Schedule, detector: JobConflictDetector, last_fire_times: Mapping[str, datetime | None]
) -> Schedule:
    """Return the schedule to write now: `desired`, with the current timing if its new timing is deferred.

    A deferral is reported in `plan.drift`. A retime that the policy does not defer is recorded in `plan.retime`.
    """
    evaluator = detector.evaluator
    if not evaluator.is_edited(desired.alias):
        return desired
    found = _find_moved_retime(desired, detector) or _find_own_retime(plan, desired, detector, last_fire_times)
    if found is None:
        return desired
    source, retime, is_confirmed = found
    deferred = replace(desired, cron=source.cron, hashed_cron=source.hashed_cron, timezone=source.timezone)
    # Keeping the old timing would duplicate another entry if that one takes the job over. With the same `H`, the old
    # timing is the job of `desired` itself.
    is_job_transferred = not detector.identity_resolver.is_same_job(source, desired) and any(
        evaluator.find_alias_by_job(schedule) not in (None, desired.alias) for schedule in (source, deferred)
    )
    if is_job_transferred or detector.find_conflict(desired):
        return desired
    if not evaluator.policy.should_defer_retimes:
        plan.retime = retime if desired.enabled else None
        return desired

    plan.retime_at = retime.safe_at if is_confirmed else min(retime.safe_at, retime.fire_recorded_at)
    message = (
        f"keeps its old timing until {format_rfc3339(retime.safe_at)}; "
        f"with the new timing it would {retime.describe_effect()}"
    )
    plan.add_drift(DriftKind.DEFERRED, message, diff_schedules(desired, deferred, {}, evaluator.now))
    plan.drift[-1] = replace(plan.drift[-1], deferred_until=retime.safe_at)
    return deferred


def _find_moved_retime(desired: Schedule, detector: JobConflictDetector) -> _FoundRetime | None:
    """Return the retime of a job with `H` that is renamed or moved, assuming that it fired at each due time."""
    if (cron := find_released_cron(detector, desired)) is None:
        return None
    source = replace(desired, cron=cron)
    retime = find_retime(source, desired, detector.evaluator.now)
    return _FoundRetime(source, retime, is_confirmed=True) if retime else None


def _find_own_retime(
    plan: EntryPlan, desired: Schedule, detector: JobConflictDetector, last_fire_times: Mapping[str, datetime | None]
) -> _FoundRetime | None:
    """Return the retime from a schedule of this revision to `desired`, unless its fires show that it is harmless."""
    own_records = () if is_reusing_alias(detector, desired) else plan.records
    evaluator, records = detector.evaluator, [*own_records, *detector.get_replaced_orphans(desired)]
    if (found := _find_entry_retime(evaluator, desired, records)) is None:
        return None
    source, retime = found
    records += (*detector.records_by_name.get(name, ()) for name in _list_former_aliases(evaluator, desired))
    is_confirmed = _is_confirmed(retime, records, last_fire_times, evaluator)
    may_be_firing = retime.is_doubling and source.is_active and evaluator.now < retime.fire_recorded_at
    return _FoundRetime(source.schedule, retime, is_confirmed) if is_confirmed or may_be_firing else None


def _list_former_aliases(evaluator: EnablementEvaluator, entry: Schedule) -> list[str]:
    """Return the aliases that `entry` had before one or more renames. Their fires count as fires of its job."""
    aliases, former_aliases = [entry.alias], evaluator.state.former_aliases
    former_alias = entry.replaces or former_aliases.get(entry.alias)
    while former_alias and former_alias not in aliases:
        aliases.append(former_alias)
        former_alias = former_aliases.get(former_alias)
    # A rename that was reverted leads away from this chain, and its schedule may have fired in the meantime.
    for alias in aliases if former_aliases else ():
        aliases += (name for name, former in former_aliases.items() if former == alias and name not in aliases)
    return aliases[1:]


def _find_entry_retime(
    evaluator: EnablementEvaluator, entry: Schedule, records: Sequence[ScheduleRecord]
) -> tuple[ScheduleRecord, Retime] | None:
    """Return the one of `records` that has today's timing of the job of `entry`, and the retime from it, if any.

    `records` are the entry's own schedule, followed by those that it replaces.
    """
    if not records:
        return None
    source = _find_last_enabled_record(evaluator.state, entry.alias, records)
    if source.parse_error or source.is_completed:
        return None
    retime = find_retime(source.schedule, entry, evaluator.now)
    return (source, retime) if retime else None


def _find_last_enabled_record(state: SyncState, alias: str, records: Sequence[ScheduleRecord]) -> ScheduleRecord:
    """Return the one of `records` that runs the job of the entry `alias`, or that ran it last.

    After a reverted rename that is not the entry's own schedule. The entry inherits a hold or a cutover from the
    schedule that it replaces, so those identify the last one only under another name than `alias`.
    """

    def get_priority(record: ScheduleRecord) -> tuple[bool, ...]:
        is_replaced = record.name != alias
        return (
            record.is_active,
            is_replaced and not record.is_active and record.name in state.cutover_times,
            is_replaced and record.name in state.held_names,
            record.name in state.disabled_by_pause,
        )

    return max(records, key=get_priority)


def _is_confirmed(
    retime: Retime,
    records: Sequence[ScheduleRecord],
    last_fire_times: Mapping[str, datetime | None],
    evaluator: EnablementEvaluator,
) -> bool:
    """Return whether the fires and runs of `records` confirm `retime`. Unread fires count as having occurred."""
    if any(record.id not in last_fire_times for record in records):
        return True
    run_due_times, takeover_times = evaluator.policy.last_run_due_times, evaluator.state.takeover_times
    fire_times: list[datetime] = []
    for record in records:
        own_times = filter(None, (last_fire_times[record.id], run_due_times.get(record.name)))
        if (takeover_time := takeover_times.get(record.name)) is None:
            fire_times += own_times
            continue
        # Until the takeover, another schedule fired at every due time, and this one may have had another job.
        fire_times += filter(takeover_time.__le__, own_times)
        fire_times.append(retime.old_time if retime.old_time <= takeover_time else retime.day_start - ONE_MICROSECOND)
    return retime.is_confirmed_by_fire(max(fire_times, default=None))
