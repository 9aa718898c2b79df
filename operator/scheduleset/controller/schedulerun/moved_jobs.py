"""The pauses and holds of a job that has moved from a disabled entry to another entry, in any set."""

from collections.abc import Iterator
from dataclasses import replace

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.controller.context import OperatorContext
from scheduleset.engine.job_identity import JobIdentityResolver, may_be_same_target
from scheduleset.engine.targets import TargetResolution
from scheduleset.manifest.model import Schedule
from scheduleset.runs.executions import RunSuspension, find_run_suspension


def find_moved_job_suspension(
    operator_context: OperatorContext, schedule_set: ScheduleSet, schedule: Schedule, resolution: TargetResolution
) -> RunSuspension | None:
    """Return the pause or hold of an enabled entry that has the job of the disabled `schedule` of `schedule_set`.

    `resolution` must come from the key of `schedule_set`, which learns nothing about a target that it cannot read. The
    message names the other set, and nothing else of it.
    """
    identity_resolver = JobIdentityResolver({schedule.target: resolution})
    own_entry = next((entry for entry in schedule_set.manifest.schedules if entry.alias == schedule.alias), schedule)
    identity = identity_resolver.get_identity(replace(schedule, hashed_cron=own_entry.hashed_cron))
    if not identity.is_target_accessible:
        return None
    for claiming_set in _iter_claiming_sets(operator_context, identity.fingerprints):
        is_own_set = claiming_set.uid == schedule_set.uid
        pauses = operator_context.pause_store.get_pauses(claiming_set)
        evaluator = claiming_set.build_enablement_evaluator(pauses, operator_context.now())
        for entry in claiming_set.manifest.with_default_org(None).schedules:
            is_candidate = entry.enabled and may_be_same_target(entry.target, schedule.target)
            if not is_candidate or (is_own_set and entry.alias == schedule.alias):
                continue
            if identity_resolver.get_identity(entry).partial_fingerprints.isdisjoint(identity.partial_fingerprints):
                continue
            suspension = find_run_suspension(entry.alias, evaluator.evaluate_alias(entry.alias), evaluator.now)
            if suspension:
                owner = entry.alias if is_own_set else f"the ScheduleSet {claiming_set.namespaced_name}"
                message = f"the job of {schedule.alias} now belongs to {owner}, where it is {suspension.reason}"
                return RunSuspension(suspension.reason, message)
    return None


def _iter_claiming_sets(operator_context: OperatorContext, fingerprints: frozenset[str]) -> Iterator[ScheduleSet]:
    """Yield the existing sets that claim one of `fingerprints`, in any state."""
    for set_name in sorted(operator_context.job_registry.get_claiming_set_names(fingerprints)):
        if cached_set := operator_context.set_store.by_name.get(set_name):
            yield cached_set.latest
