"""What an entry must know about the schedule that ran its job before a rename, a swap of aliases or a move.

The entry's own fire records do not show that schedule's runs, so a catch-up or a new timing could repeat one.
"""

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.cron.intervals import MAX_TIME, MIN_TIME
from scheduleset.engine.job_conflicts import JobConflictDetector
from scheduleset.engine.job_identity import get_date_range
from scheduleset.engine.job_registry import ClaimState, JobClaims, ReleasedCron
from scheduleset.engine.state import TAKEOVER_RETENTION
from scheduleset.manifest.model import Schedule


def is_job_delegated(detector: JobConflictDetector, entry: Schedule) -> bool:
    """Return whether another schedule is responsible for the current fires of the job of `entry`.

    A catch-up starts one run for the fires that a disabled schedule skipped. If another schedule ran those fires,
    or will catch them up itself, a catch-up for `entry` would run the job twice.
    """
    own_records = detector.records_by_name.get(entry.alias)
    if not own_records:
        return False
    own_record = own_records[0]
    is_acquiring_job = entry.enabled and (detector.is_new_entry(entry) or not detector.has_same_job(own_record, entry))
    if own_record.is_active and not is_acquiring_job:
        return False

    other_records = [record for record in detector.record_job_index.find_all(entry) if record.name != entry.alias]
    other_sets = detector.find_conflicting_sets(entry)

    # The previous holder may have run the job until just now, even if it is already disabled. If its pauses
    # transfer with the job, however, it skipped those fires, and `entry` is the one to catch them up.
    has_previous_holder = bool(other_records or other_sets) or is_reusing_alias(detector, entry)
    if is_acquiring_job and has_previous_holder and not detector.get_cross_set_pause_keys(entry):
        return True

    if ClaimState.LIVE in other_sets:
        return True
    related_records = (*other_records, *detector.get_replaced_orphans(entry), *detector.find_similar_orphans(entry))
    if any(map(detector.is_firing, related_records)):
        return True

    # A schedule that is paused in another set and has not released the job catches up its own fires.
    is_waiting_to_start = entry.enabled and entry.alias not in detector.evaluator.state.disabled_by_pause
    return is_waiting_to_start and ClaimState.PAUSED in other_sets and not detector.get_cross_set_pause_keys(entry)


def is_taking_over_job(detector: JobConflictDetector, entry: Schedule) -> bool:
    """Return whether `entry` is about to start a job whose earlier fires its own fire records do not show."""
    if not entry.enabled:
        return False
    is_moved = detector.is_new_entry(entry) and (
        detector.find_conflicting_sets(entry) or find_released_cron(detector, entry)
    )
    return bool(is_moved or is_reusing_alias(detector, entry)) and not detector.find_conflict(entry)


def is_reusing_alias(detector: JobConflictDetector, entry: Schedule) -> bool:
    """Return whether `entry` moves another schedule's job to an alias whose schedule has another target or input.

    The timing and the fires of the entry's own schedule then say nothing about its job. The other schedule may be
    overwritten first, after which only the open delegation or the released cron shows that it had the job.
    """
    own_records = detector.records_by_name.get(entry.alias)
    if not own_records or own_records[0].parse_error or not detector.evaluator.is_edited(entry.alias):
        return False
    get_identity = detector.identity_resolver.get_identity
    if get_identity(entry).has_same_target_and_input(get_identity(own_records[0].schedule)):
        return False
    is_delegated = detector.evaluator.state.delegated_until.get(entry.alias) == MAX_TIME
    has_other_holder = bool(detector.record_job_index.find_first(entry) or detector.find_conflicting_sets(entry))
    return is_delegated or has_other_holder or find_released_cron(detector, entry) not in (None, entry.cron)


def find_released_cron(detector: JobConflictDetector, entry: Schedule) -> str | None:
    """Return the cron expression that `H` gave the job of `entry` under its previous alias or in its previous set.

    Until the entry has started the job, that is the one of the schedule that ran the job last, unless that is the
    entry's own. Afterwards it is the one that its schedule has kept, if any.
    """
    if not entry.hashed_cron:
        return None
    identity, date_range = detector.identity_resolver.get_identity(entry), get_date_range(entry)
    own_records, job_records = detector.records_by_name.get(entry.alias, ()), detector.record_job_index.find_all(entry)
    candidates = detector.registry_view.list_released_crons(detector.revision_id, identity, date_range)
    candidates += (build_released_cron(detector, record) for record in job_records if record not in own_records)
    latest = max(candidates, default=None)
    if not detector.is_new_entry(entry):
        if not any(detector.has_same_job(record, entry) for record in own_records):
            # The entry's own schedule may have run the job since any release that is older.
            return latest.cron if latest and is_recent_release(detector, latest) else None
        own_crons = [record.schedule.cron for record in own_records]
        return next((cron for _, cron in candidates if cron in own_crons), None)
    own_times = (build_released_cron(detector, record).released_at for record in job_records if record in own_records)
    return latest.cron if latest and latest.released_at >= max(own_times, default=MIN_TIME) else None


def is_recent_release(detector: JobConflictDetector, released_cron: ReleasedCron) -> bool:
    return detector.evaluator.now - released_cron.released_at < TAKEOVER_RETENTION


def build_released_cron(
    detector: JobConflictDetector, record: ScheduleRecord, next_claims: JobClaims | None = None
) -> ReleasedCron:
    """Return the cron expression of `record`, with the time at which it stopped running its job.

    That is now if the registered claims have it running and `next_claims` do not. Otherwise they have the time.
    """
    cron, claims = record.schedule.cron or "", detector.registry_view.own_claims
    identity = detector.identity_resolver.get_identity(record.schedule)
    movable_fingerprints = identity.movable_fingerprints
    fixed_fingerprints = identity.fingerprints - movable_fingerprints
    was_running = record.is_active or claims.is_running(fixed_fingerprints)
    if movable_fingerprints and was_running and not (next_claims and next_claims.is_running(fixed_fingerprints)):
        return ReleasedCron(detector.evaluator.now.replace(microsecond=0), cron)
    registered_crons = filter(None, map(claims.released_crons.get, movable_fingerprints))
    return max((item for item in registered_crons if item.cron == cron), default=ReleasedCron(MIN_TIME, cron))
