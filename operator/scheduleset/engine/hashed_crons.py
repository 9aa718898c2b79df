"""The cron expression with `H` from which each schedule was written. BlobHub stores only the values of its terms.

The job of such a schedule is identified by that expression, because a rename or a move changes the values.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.cron.hashing import build_hash_seed, expand_hashed_terms
from scheduleset.engine.job_identity import JobIdentityResolver, get_date_range
from scheduleset.engine.job_registry import JobRegistryView
from scheduleset.engine.observer import ObservedState
from scheduleset.manifest.model import Manifest, Schedule


def attach_hashed_crons(
    manifest: Manifest, records: Sequence[ScheduleRecord], stored_crons: Mapping[str, str] = frozendict()
) -> Sequence[ScheduleRecord]:
    """Return `records` with `hashed_cron` set on each schedule that is known to have been written from `H`.

    A schedule with its entry's timing has that entry's expression. Any other has the first expression that expands to
    its cron: the one in `stored_crons` for its alias, or that of an entry with the same input, since status may be lost
    or restored. Failing that it has the stored one, because a deferred retime keeps the values of another seed.
    """
    hashed_crons_by_input = defaultdict[str, set[str]](set)
    for entry in manifest.schedules:
        if entry.hashed_cron:
            hashed_crons_by_input[entry.input_json].add(entry.hashed_cron)
    if not hashed_crons_by_input and not stored_crons:
        return records
    entries_by_alias = {entry.alias: entry for entry in manifest.schedules}

    def find_hashed_cron(schedule: Schedule) -> str | None:
        if (entry := entries_by_alias.get(schedule.alias)) and entry.timing == schedule.timing:
            return entry.hashed_cron
        stored_cron = stored_crons.get(schedule.alias, schedule.hashed_cron)
        seed = build_hash_seed(manifest.scheduler.blob, schedule.alias)
        candidates = filter(None, (stored_cron, *sorted(hashed_crons_by_input.get(schedule.input_json, ()))))
        return next((cron for cron in candidates if expand_hashed_terms(cron, seed) == schedule.cron), stored_cron)

    def attach_hashed_cron(record: ScheduleRecord) -> ScheduleRecord:
        hashed_cron = None if record.parse_error else find_hashed_cron(record.schedule)
        if hashed_cron == record.schedule.hashed_cron:
            return record
        return replace(record, schedule=replace(record.schedule, hashed_cron=hashed_cron))

    return list(map(attach_hashed_cron, records))


def find_moved_hashed_crons(
    manifest: Manifest,
    observed_state: ObservedState,
    identity_resolver: JobIdentityResolver,
    registry_view: JobRegistryView,
) -> dict[str, str]:
    """Return, by alias, the expression of each entry whose schedule has its job at the time of a released cron.

    Such a schedule was written by a deferred move. The expression stored for its alias may be that of its previous job.
    """
    hashed_entries = {entry.alias: entry for entry in manifest.schedules if entry.hashed_cron}
    moved_crons = {}
    for record in observed_state.records if hashed_entries else ():
        entry, schedule = hashed_entries.get(record.name), record.schedule
        if not (entry and entry.hashed_cron) or record.parse_error or schedule.timing == entry.timing:
            continue
        released_crons = registry_view.list_released_crons(
            observed_state.revision_id, identity_resolver.get_identity(entry), get_date_range(entry)
        )
        deferred_entries = (replace(entry, cron=cron) for _, cron in released_crons)
        if any(identity_resolver.is_same_job(schedule, deferred) for deferred in deferred_entries):
            moved_crons[entry.alias] = entry.hashed_cron
    return moved_crons


def collect_hashed_crons(manifest: Manifest, records: Iterable[ScheduleRecord]) -> dict[str, str]:
    """Return the expressions to store by alias: those attached to `records`, and those of entries with no record."""
    hashed_crons = {entry.alias: entry.hashed_cron for entry in manifest.schedules}
    hashed_crons |= {record.schedule.alias: record.schedule.hashed_cron for record in records}
    return {alias: hashed_cron for alias, hashed_cron in hashed_crons.items() if alias and hashed_cron}
