"""Holds that a restored status hides, on schedules that the operator had disabled without a pause note.

After the backup, such a schedule may have been enabled by the spec and then disabled by a person. Its fields are the
same either way, so only its `updated_at` shows that, or a later fire (see `last_fires`).
"""

from collections.abc import Iterable
from dataclasses import replace

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.enablement import EnablementEvaluator


def mark_holds_from_versions(evaluator: EnablementEvaluator, records: Iterable[ScheduleRecord]) -> EnablementEvaluator:
    """Return `evaluator` with a hold on each of `records` that may have been written since its state was stored.

    That is one whose `updated_at` has changed. If that is unknown, it is every one that was disabled before
    `policy.latest_restore_time`, because nothing shows that it is unchanged. Without that time, nothing is marked.

    A record with a pause note is exempt. The write that enables a schedule removes its note, and the listing has
    already attributed any note that differs from the stored one.
    """
    state, restore_time = evaluator.state, evaluator.policy.latest_restore_time
    if restore_time is None or not state.disabled_by_operator_since:
        return evaluator

    def may_have_changed(record: ScheduleRecord) -> bool:
        if record.updated_at and (version := state.disabled_record_versions.get(record.name)):
            return version != record.updated_at.isoformat()
        return state.disabled_by_operator_since[record.name] < restore_time

    held_names = [
        record.name
        for record in records
        if record.name in state.disabled_by_operator_since and not record.note and may_have_changed(record)
    ]
    return replace(evaluator, state=state.mark_held(held_names)) if held_names else evaluator
