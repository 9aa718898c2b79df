"""The conversions between the engine's state and a ScheduleSet's status."""

from dataclasses import fields
from datetime import UTC, datetime

from scheduleset.api.scheduleset.status import ScheduleSetStatus
from scheduleset.engine.state import IgnoredWrite, SyncState

NOW = datetime(2031, 3, 1, 12, tzinfo=UTC)


def test_every_sync_state_field_survives_storage_in_status():
    name_sets = {field.name: frozenset({field.name}) for field in fields(SyncState) if field.default == frozenset()}
    state = SyncState(
        **name_sets,
        has_listed=True,
        inherited_pauses={"nightly": frozenset({"inherited"})},
        cross_set_pauses={"nightly": frozenset({"cross-set"})},
        blocking_orphans={"nightly": frozenset({"blocking"})},
        duplicate_orphans={"nightly": frozenset({"duplicate"})},
        cutover_times={"cutover": NOW},
        disabled_by_operator_since={"cutover": NOW},
        disabled_record_versions={"cutover": NOW.isoformat()},
        expected_notes={"nightly": frozenset({"digest"})},
        former_aliases={"new_name": "old_name"},
        delegated_until={"delegated": NOW},
        takeover_times={"delegated": NOW},
        hashed_crons={"nightly": "H 4 * * *", "old_name": "H 4 * * *"},
        correction_times={"nightly": (NOW,)},
        ignored_writes={"nightly": IgnoredWrite(frozenset({"timezone"}), NOW)},
    )
    assert [field.name for field in fields(state) if not getattr(state, field.name)] == []

    stored_status = ScheduleSetStatus().with_sync_state(state).to_json()

    assert ScheduleSetStatus.from_json(stored_status).sync_state == state
