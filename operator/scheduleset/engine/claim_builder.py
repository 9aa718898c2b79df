"""The claims that a plan publishes to the job registry, so that no other set starts one of its jobs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.actions import Action, WriteAction
from scheduleset.engine.enablement import DisabledReason
from scheduleset.engine.inheritance import SuspensionInheritance
from scheduleset.engine.job_conflicts import JobConflictDetector
from scheduleset.engine.job_identity import UNBOUNDED_DATE_RANGE, DateRange, get_date_range
from scheduleset.engine.job_registry import ClaimState, JobClaims, ReleasedCron
from scheduleset.engine.job_takeover import build_released_cron, is_recent_release
from scheduleset.manifest.model import Schedule

_CLAIM_STATE_ORDER = frozendict({claim_state: index for index, claim_state in enumerate(ClaimState)})
_MAX_UNDECLARED_RELEASE_COUNT = 300
"""The limit on fingerprints that are claimed only for their released cron. Each edit of a job with `H` adds some."""


def build_claims(
    detector: JobConflictDetector, inheritance: SuspensionInheritance, actions: Sequence[Action]
) -> JobClaims:
    """Build the claims for the jobs that the revision has, and for those that `actions` are about to start.

    If several schedules have one job, the first state in the order of `ClaimState` is claimed. If their date ranges
    differ, the claim is unbounded, which errs toward blocking other sets. A job whose target the set has never
    resolved is not claimed.
    """
    claimed_schedules: list[tuple[ClaimState, Schedule]] = []
    pause_keys: dict[str, frozenset[str]] = {}
    for record in (*records for records in detector.records_by_name.values()):
        if record.parse_error:
            continue
        schedule = detector.get_claimed_schedule(record)
        transferable_keys = frozenset() if record.is_active else inheritance.get_transferable_pause_keys(record)
        if transferable_keys:
            pause_keys |= dict.fromkeys(detector.get_verified_fingerprints(schedule), transferable_keys)
        claimed_schedules.append((_get_claim_state(detector, record, transferable_keys), schedule))
    claimed_schedules += _iter_write_claims(actions)

    states: dict[str, ClaimState] = {}
    date_ranges: dict[str, DateRange] = {}
    for claim_state, schedule in sorted(claimed_schedules, key=lambda claim: _CLAIM_STATE_ORDER[claim[0]]):
        date_range = get_date_range(schedule)
        for fingerprint in detector.get_verified_fingerprints(schedule):
            claimed_state = states.setdefault(fingerprint, claim_state)
            if claim_state is ClaimState.OFF and claimed_state is not ClaimState.OFF:
                # A disabled copy blocks no other set, so it must not widen the range of a claim that does.
                continue
            has_same_range = date_ranges.get(fingerprint, date_range) == date_range
            date_ranges[fingerprint] = date_range if has_same_range else UNBOUNDED_DATE_RANGE
    bounded_ranges = {
        fingerprint: date_range for fingerprint, date_range in date_ranges.items() if date_range != UNBOUNDED_DATE_RANGE
    }
    claims = JobClaims(detector.revision_id, states, bounded_ranges, pause_keys)
    released_crons = _limit_released_crons(detector, claims, _build_released_crons(detector, claims, actions))
    return replace(claims, states=dict.fromkeys(released_crons, ClaimState.OFF) | states, released_crons=released_crons)


def _build_released_crons(
    detector: JobConflictDetector, claims: JobClaims, actions: Iterable[Action]
) -> dict[str, ReleasedCron]:
    """Build the `released_crons` of `claims`.

    A schedule that is assigned another job keeps no trace of its cron expression. Its release is therefore recorded
    before the first of its writes in `actions`, and is retained while it is recent.
    """
    registered_crons = detector.registry_view.own_claims.released_crons
    released_crons = {key: item for key, item in registered_crons.items() if is_recent_release(detector, item)}
    written_ids = {action.schedule_id for action in actions if isinstance(action, WriteAction)}
    for record in (*records for records in detector.records_by_name.values()):
        entry = detector.evaluator.entries_by_alias.get(record.name)
        is_losing_job = record.id in written_ids and entry is not None and not detector.has_same_job(record, entry)
        if record.parse_error or not (is_losing_job or _is_stopped(detector, record)):
            continue
        if (schedule := detector.get_claimed_schedule(record)).hashed_cron:
            released_cron = build_released_cron(detector, record, None if is_losing_job else claims)
            for key in claims.states.keys() & detector.identity_resolver.get_identity(schedule).movable_fingerprints:
                released_crons[key] = max(released_cron, released_crons.get(key, released_cron))
    return released_crons


def _is_stopped(detector: JobConflictDetector, record: ScheduleRecord) -> bool:
    """Return whether `record` is disabled, other than only by a pause."""
    evaluator, name = detector.evaluator, record.name
    is_only_paused = name in evaluator.state.disabled_by_pause and evaluator.enabled_by_alias.get(name)
    return not (record.is_active or is_only_paused)


def _limit_released_crons(
    detector: JobConflictDetector, claims: JobClaims, released_crons: Mapping[str, ReleasedCron]
) -> dict[str, ReleasedCron]:
    """Return the `released_crons` of the jobs that `claims` or the spec have, and the latest of the others."""
    undeclared_keys = released_crons.keys() - claims.states.keys()
    if len(undeclared_keys) > _MAX_UNDECLARED_RELEASE_COUNT:
        get_identity = detector.identity_resolver.get_identity
        undeclared_keys -= {*get_identity(entry).fingerprints for entry in detector.evaluator.manifest.schedules}
    newest_first = sorted(undeclared_keys, key=lambda key: (released_crons[key], key), reverse=True)
    evicted_keys = set(newest_first[_MAX_UNDECLARED_RELEASE_COUNT:])
    return {key: item for key, item in released_crons.items() if key not in evicted_keys}


def _iter_write_claims(actions: Iterable[Action]) -> Iterator[tuple[ClaimState, Schedule]]:
    """Yield a claim for each of `actions` that leaves a schedule enabled, or that creates one paused."""
    for action in actions:
        if not isinstance(action, WriteAction):
            continue
        if action.toggled_record and action.toggled_record.parse_error:
            continue
        if action.schedule.enabled:
            yield ClaimState.LIVE, action.schedule
        if action.note and action.schedule_id is None:
            yield ClaimState.PAUSED, action.schedule


def _get_claim_state(
    detector: JobConflictDetector, record: ScheduleRecord, transferable_keys: frozenset[str]
) -> ClaimState:
    """Return the state in which to claim the job of `record`, whose transferable pauses are `transferable_keys`."""
    if detector.is_firing(record):
        return ClaimState.LIVE
    enablement = detector.evaluator.evaluate_alias(record.name, record)
    if DisabledReason.HELD in enablement.disabled_reasons:
        return ClaimState.HELD
    has_active_transferable_pause = bool(transferable_keys) and any(
        active_pause.pause.key in transferable_keys for active_pause in enablement.active_pauses
    )
    if has_active_transferable_pause or detector.is_paused(record):
        return ClaimState.PAUSED
    return ClaimState.PLANNED if transferable_keys else ClaimState.OFF
