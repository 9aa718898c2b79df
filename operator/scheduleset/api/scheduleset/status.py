"""The status of a ScheduleSet.

It is a stored format: add fields freely, but never change the alias or the meaning of an existing field.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, cast

from pydantic import Field

from scheduleset.api.meta import CONDITION_LIST_SCHEMA, Condition, ConditionState, ConditionStatus, StatusModel
from scheduleset.api.scheduleset.pause_entries import PauseEntry, PauseEntryList, limit_pause_entries
from scheduleset.api.scheduleset.tracking import (
    IgnoredWriteEntry,
    TrackingStatus,
)
from scheduleset.cron.intervals import MIN_TIME
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.findings import UNDECLARED_KINDS, Problem
from scheduleset.engine.job_registry import ClaimState, JobClaims, ReleasedCron
from scheduleset.engine.state import IgnoredWrite, SyncState
from scheduleset.manifest.model import DateBound, RevisionRef, Schedule, Target

MAX_STATUS_ENTRY_COUNT = 100
PROGRESSING_REASON = "Progressing"
"""The reason of the Ready condition while the spec is being applied."""
NOT_CHECKED_REASON = "NotChecked"
"""The reason of Drifted and Firing while BlobHub cannot be read."""
_FIELDS_STORED_WHEN_EMPTY = ("declared_names", "jobs")
"""The tracking fields for which absent means unknown, and so differs from empty."""


class TimingEntry(StatusModel):
    cron: str | None = Field(None, description="The cron_expression of a recurring schedule.")
    once: str | None = Field(None, description="The invocation_time of a one-time schedule.")
    timezone: str = Field(description="The schedule's time zone.")
    start: datetime | None = Field(None, description="The schedule's start_date.")
    end: datetime | None = Field(None, description="The schedule's end_date.")
    workflow: str = Field(description="The workflow that the schedule runs.")

    @classmethod
    def from_schedule(cls, schedule: Schedule) -> TimingEntry:
        return cls(
            cron=schedule.cron,
            once=schedule.invocation_time.isoformat() if schedule.invocation_time else None,
            timezone=schedule.timezone,
            start=schedule.start.timestamp if schedule.start else None,
            end=schedule.end.timestamp if schedule.end else None,
            workflow=schedule.target.workflow,
        )

    def to_schedule(self, alias: str) -> Schedule:
        """Build a schedule named `alias` that suffices to compute fire times. Its target has only the workflow."""
        start, end = (DateBound(bound, format_rfc3339(bound)) if bound else None for bound in (self.start, self.end))
        target = Target(RevisionRef(None, ""), "", self.workflow)
        invocation_time = datetime.fromisoformat(self.once) if self.once else None
        return Schedule(alias, self.timezone, target, self.cron, invocation_time, start=start, end=end)


class DriftEntry(StatusModel):
    kind: str = Field(
        description="Orphan, Unnamed, Held, Missing, Changed, Stuck, Duplicate or Contended; or Deferred, Replaced or "
        "Retired, which do not count as drift."
    )
    alias: str | None = Field(None, description="The schedule's alias, if it has one.")
    id: str | None = Field(None, description="The schedule's id, if the schedule exists in BlobHub.")
    fields: list[str] | None = Field(None, description="The fields that differ between the spec and BlobHub.")
    changes: list[str] | None = Field(
        None, description="The fields that differ, with their old and new values. The values of input_data are omitted."
    )
    since: datetime = Field(description="When this drift was first observed.")
    message: str = Field(description="A description of the drift, and how to resolve it.")
    firing: bool = Field(False, description="Whether the schedule is enabled and has not completed.")
    acknowledged: bool | None = Field(None, description="True if the schedule is in spec.acknowledgedOrphans.")
    duplicate_orphan: str | None = Field(
        None, alias="twin", description="For a Duplicate, the enabled orphan that runs the same job."
    )
    duplicate_set: str | None = Field(
        None,
        alias="twinSet",
        description="For a Duplicate, the other ScheduleSet that has the same job, as namespace/name.",
    )
    duplicate_claim_state: str | None = Field(
        None, alias="twinState", description="The state of the job in twinSet: live, paused or unread."
    )
    replaced_by: str | None = Field(
        None, alias="replacedBy", description="For an orphan, the entry whose replaces field names the orphan."
    )
    until: datetime | None = Field(None, description="For a Deferred entry, when its new timing is applied.")
    timing: TimingEntry | None = Field(None, description="The schedule's timing in BlobHub, if the schedule is firing.")


class ProblemEntry(StatusModel):
    alias: str | None = Field(None, description="The affected entry. Absent if the problem affects the whole set.")
    reason: str = Field(description="A stable, machine-readable reason for the problem.")
    message: str = Field(description="A description of the problem, and how to resolve it.")

    @classmethod
    def from_problem(cls, problem: Problem) -> ProblemEntry:
        return cls(alias=problem.alias, reason=problem.reason, message=problem.message)


class StatusCounts(StatusModel):
    declared: int = Field(0, description="The number of entries in the spec.")
    in_sync: int | None = Field(
        None, alias="inSync", description="The number of valid entries that had no drift at the last check."
    )
    drift: int | None = Field(None, description="The number of drift findings, excluding acknowledged orphans.")
    drift_by_kind: dict[str, int] | None = Field(
        None, alias="driftByKind", description="The findings counted in drift, by kind."
    )
    firing_orphans: int | None = Field(
        None,
        alias="firingOrphans",
        description="The number of unacknowledged orphans, with or without an alias, that still fire.",
    )
    acknowledged: int | None = Field(None, description="The number of acknowledged orphans.")
    deferred: int | None = Field(None, description="The number of entries whose new timing is Deferred.")
    retired: int | None = Field(None, description="The number of Retired schedules.")
    problems: int = Field(0, description="The number of problems, including warnings.")


class NextFireEntry(StatusModel):
    alias: str = Field(description="The schedule that fires next.")
    time: datetime = Field(description="When the fire is due.")


def _invert_mapping(values_by_key: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """Return the sorted keys of `values_by_key` under each of their values."""
    keys_by_value = defaultdict(list)
    for key in sorted(values_by_key):
        for value in values_by_key[key]:
            keys_by_value[value].append(key)
    return dict(keys_by_value)


@cache
def _get_empty_tracking() -> TrackingStatus:
    return TrackingStatus()


class ScheduleSetStatus(StatusModel):
    observed_generation: int = Field(
        -1,
        alias="observedGeneration",
        description="The metadata.generation that this status describes, or -1 before the first reconcile.",
    )
    revision_id: str | None = Field(
        None,
        alias="revisionId",
        description="The id of the scheduler revision that spec.blob and spec.revision resolved to.",
    )
    owns_revision: bool | None = Field(
        None, alias="ownsRevision", description="True if this is the one set that may write to the revision."
    )
    last_handled_reconcile_at: str | None = Field(
        None,
        alias="lastHandledReconcileAt",
        description="The value of the last requested-at annotation that the operator handled.",
    )
    last_check_time: datetime | None = Field(
        None,
        alias="lastCheckTime",
        description="When BlobHub was last read for this set. Present only while it cannot be read.",
    )
    conditions: list[Condition] = Field(
        default_factory=list,
        description="The state of the set, following the kstatus conventions.",
        json_schema_extra=CONDITION_LIST_SCHEMA,
    )
    drift: list[DriftEntry] | None = Field(
        None, description="Up to 100 remaining differences between the spec and BlobHub, the most severe first."
    )
    problems: list[ProblemEntry] | None = Field(
        None, description="Up to 100 problems and warnings, the most severe first."
    )
    counts: StatusCounts | None = Field(
        None, description="Totals, including the items that do not fit in drift and problems."
    )
    in_sync: str | None = Field(
        None, alias="inSync", description="counts.inSync out of counts.declared, such as 3/4, for kubectl get."
    )
    next_fire: NextFireEntry | None = Field(
        None,
        alias="nextFire",
        description="The next fire of any enabled schedule in the spec, as of the last reconcile.",
    )
    pauses: PauseEntryList | None = Field(None, description="The pauses that apply to this set, up to 320 KiB of them.")
    omitted_pause_count: int | None = Field(
        None, alias="omittedPauses", description="The number of entries that do not fit in pauses. They still apply."
    )
    disabled_by_operator: list[str] | None = Field(
        None, alias="switchedOff", description="The aliases that the operator disabled."
    )
    tracking: TrackingStatus | None = Field(
        None, description="Internal state that the operator keeps between reconciles. Do not edit it."
    )

    def get_last_condition_state(self, condition_type: str) -> ConditionState:
        """Return the state of `condition_type` at any generation, or Unknown if there is no such condition.

        `ScheduleSet.get_current_condition` returns a condition only if it is about the current generation.
        """
        for condition in self.conditions:
            if condition.type == condition_type:
                return ConditionState(cast(ConditionStatus, condition.status), condition.reason, condition.message)
        return ConditionState("Unknown", "", "")

    @property
    def truncated_drift_count(self) -> int:
        """The number of findings that did not fit in `drift`."""
        total = (self.counts.drift or 0) + (self.counts.acknowledged or 0) if self.counts else 0
        return max(0, total - len(self.drift or ()))

    @property
    def truncated_firing_orphan_count(self) -> int:
        """The number of unacknowledged orphans that still fire and did not fit in `drift`."""
        if not (self.counts and self.truncated_drift_count):
            return 0
        listed_orphans = (drift for drift in self.drift or () if drift.kind in UNDECLARED_KINDS and drift.firing)
        return max(0, (self.counts.firing_orphans or 0) - sum(not drift.acknowledged for drift in listed_orphans))

    @property
    def tracking_or_default(self) -> TrackingStatus:
        return self.tracking or _get_empty_tracking()

    @property
    def sync_state(self) -> SyncState:
        """The engine's state, as `with_sync_state` stored it.

        Both conversions are written out, because they run in every sync and pydantic is slower for a large set."""
        tracking = self.tracking_or_default
        return SyncState(
            removed_from_spec=frozenset(tracking.removed_from_spec or ()),
            disabled_by_pause=frozenset(tracking.disabled_by_pause or ()),
            expected_notes={
                name: frozenset(digests) for name, digests in _invert_mapping(tracking.expected_notes or {}).items()
            },
            held_names=frozenset(tracking.held_names or ()),
            hold_overrides=frozenset(tracking.hold_overrides or ()),
            pending_aliases=frozenset(tracking.pending_aliases or ()),
            inherited_pauses={alias: frozenset(names) for alias, names in (tracking.inherited_pauses or {}).items()},
            cross_set_pauses={alias: frozenset(names) for alias, names in (tracking.cross_set_pauses or {}).items()},
            blocking_orphans={alias: frozenset(names) for alias, names in (tracking.blocking_orphans or {}).items()},
            duplicate_orphans={alias: frozenset(names) for alias, names in (tracking.duplicate_orphans or {}).items()},
            declared_names=frozenset(tracking.declared_names or ()),
            has_listed=tracking.declared_names is not None,
            disabled_by_operator=frozenset(self.disabled_by_operator or ()),
            disabled_by_operator_since=tracking.disabled_by_operator_since or {},
            disabled_record_versions=tracking.disabled_record_versions or {},
            paused_orphans=frozenset(tracking.paused_orphans or ()),
            former_aliases=tracking.former_aliases or {},
            cutover_times=tracking.cutover_times or {},
            delegated_until=tracking.delegated_until or {},
            takeover_times=tracking.takeover_times or {},
            hashed_crons={alias: cron for cron, aliases in (tracking.hashed_crons or {}).items() for alias in aliases},
            correction_times={alias: tuple(times) for alias, times in (tracking.correction_times or {}).items()},
            ignored_writes={
                alias: IgnoredWrite(frozenset(entry.fields), entry.at)
                for alias, entry in (tracking.ignored_writes or {}).items()
            },
        )

    @property
    def claims(self) -> JobClaims | None:
        """The job claims in `tracking.jobs`, or None if no operator has stored any for the revision."""
        tracking = self.tracking_or_default
        if (jobs := tracking.jobs) is None or self.revision_id is None:
            return None
        states = {fingerprint: state for state in ClaimState for fingerprint in jobs.get(state, ())}
        release_times = tracking.release_times or {}
        released_crons = {
            fingerprint: ReleasedCron(release_times.get(fingerprint, MIN_TIME), cron)
            for fingerprint, cron in (tracking.released_crons or {}).items()
        }
        return JobClaims(self.revision_id, states, released_crons=released_crons)

    def with_pauses(self, entries: Sequence[PauseEntry]) -> ScheduleSetStatus:
        """Return a copy that lists as many of `entries` as its size limit allows, and counts the others."""
        listed_entries = limit_pause_entries(entries)
        omitted_count = len(entries) - len(listed_entries)
        return self.with_fields(pauses=listed_entries or None, omitted_pause_count=omitted_count or None)

    def with_tracking_fields(self, **fields: Any) -> ScheduleSetStatus:
        """Return a copy with `fields` set in `tracking`. An empty value is omitted if absent means the same."""
        update = {name: value if name in _FIELDS_STORED_WHEN_EMPTY else value or None for name, value in fields.items()}
        tracking = self.tracking_or_default.with_fields(**update)
        return self.with_fields(tracking=None if tracking == _get_empty_tracking() else tracking)

    def with_sync_state(self, state: SyncState) -> ScheduleSetStatus:
        """Return a copy that stores `state`. Sets are sorted, so that an equal state gives an equal status."""
        return self.with_fields(disabled_by_operator=sorted(state.disabled_by_operator) or None).with_tracking_fields(
            removed_from_spec=sorted(state.removed_from_spec),
            disabled_by_pause=sorted(state.disabled_by_pause),
            expected_notes=_invert_mapping(state.expected_notes),
            legacy_unconfirmed_toggles=None,
            legacy_enabled_with_note=None,
            held_names=sorted(state.held_names),
            hold_overrides=sorted(state.hold_overrides),
            pending_aliases=sorted(state.pending_aliases),
            inherited_pauses={alias: sorted(names) for alias, names in state.inherited_pauses.items()},
            cross_set_pauses={alias: sorted(names) for alias, names in state.cross_set_pauses.items()},
            blocking_orphans={alias: sorted(names) for alias, names in state.blocking_orphans.items()},
            duplicate_orphans={alias: sorted(names) for alias, names in state.duplicate_orphans.items()},
            declared_names=sorted(state.declared_names) if state.has_listed else None,
            disabled_by_operator_since=dict(state.disabled_by_operator_since),
            disabled_record_versions=dict(state.disabled_record_versions),
            paused_orphans=sorted(state.paused_orphans),
            former_aliases=dict(state.former_aliases),
            cutover_times=dict(state.cutover_times),
            delegated_until=dict(state.delegated_until),
            takeover_times=dict(state.takeover_times),
            hashed_crons=_invert_mapping({alias: [cron] for alias, cron in state.hashed_crons.items()}),
            correction_times={alias: list(times) for alias, times in state.correction_times.items()},
            ignored_writes={
                alias: IgnoredWriteEntry(fields=sorted(write.fields), at=write.detected_at)
                for alias, write in state.ignored_writes.items()
            },
        )

    def with_claims(self, claims: JobClaims | None) -> ScheduleSetStatus:
        """Return a copy with the fingerprints of `claims` in `tracking.jobs`, grouped by state."""
        if claims is None or claims.revision_id is None:
            return self.with_tracking_fields(jobs=None, released_crons=None, release_times=None)
        jobs: dict[str, list[str]] = {}
        for fingerprint, state in sorted(claims.states.items()):
            jobs.setdefault(state.value, []).append(fingerprint)
        released_crons = claims.released_crons.items()
        return self.with_tracking_fields(
            jobs=jobs,
            released_crons={fingerprint: cron for fingerprint, (_, cron) in released_crons},
            release_times={fingerprint: time for fingerprint, (time, _) in released_crons if time != MIN_TIME},
        )
