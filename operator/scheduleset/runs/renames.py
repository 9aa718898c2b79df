"""Results follow a job when its entry is renamed, although BlobHub gives the new alias a schedule with no history."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.hashed_crons import attach_hashed_crons
from scheduleset.engine.job_identity import JobIdentityResolver, JobIndex
from scheduleset.engine.observer import ObservedState
from scheduleset.manifest.model import Manifest
from scheduleset.runs.checkpoint import Rename, TrackerCheckpoint
from scheduleset.runs.results import NOT_STARTED_RESULTS, RunResult
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY, ResultSummary, StoredResult

_MAX_FORMER_ALIAS_COUNT = 3


def find_predecessors(
    manifest: Manifest, observed_state: ObservedState, removed_aliases: Collection[str]
) -> dict[str, ScheduleRecord]:
    """Return, by the alias of its successor, each schedule in `removed_aliases` that an entry of `manifest` took over.

    The successor is the entry that names it in `replaces`, or else the first that has the same job.
    """
    records = observed_state.records
    removed_records = [record for record in records if record.alias in removed_aliases and not record.parse_error]
    if not removed_records:
        return {}
    # An entry may omit the org of its target, which the sync added when it wrote the record.
    org = removed_records[0].schedule.target.target_revision.org
    entries = (manifest.with_default_org(org) if org else manifest).schedules
    identity_resolver = JobIdentityResolver(observed_state.target_resolutions)
    aliases_by_job = JobIndex(identity_resolver, ((entry, entry.alias) for entry in entries))
    aliases_by_replaced_name = {entry.replaces: entry.alias for entry in manifest.schedules if entry.replaces}

    def find_successor(record: ScheduleRecord) -> str | None:
        declared_successor = aliases_by_replaced_name.get(record.name) or aliases_by_replaced_name.get(record.id)
        return declared_successor or aliases_by_job.find_first(record.schedule)

    return {
        successor: record
        for record in attach_hashed_crons(manifest, removed_records)
        if (successor := find_successor(record))
    }


def build_inheritance(
    checkpoint: TrackerCheckpoint, predecessor: ScheduleRecord, alias: str, responsible_since: datetime, now: datetime
) -> tuple[ResultSummary, Rename] | None:
    """Build the summary and the rename with which `alias` continues the results of `predecessor`.

    Return None if `alias` has its own result for the predecessor's last due time. Only a fire after
    `responsible_since`, from when the predecessor was enabled in the spec and alone had the job, may be caught up.
    """
    old_alias = predecessor.name
    summary = replace(checkpoint.summaries.get(old_alias, EMPTY_RESULT_SUMMARY), skipped_ranges=(), evicted_until=None)
    earlier_rename, unstarted_due_time = checkpoint.renames.get(old_alias), None
    for due_time, result in checkpoint.get_fire_results(old_alias, predecessor.schedule, now, 1):
        if (own_timing := checkpoint.tracked_timings.get(alias)) and own_timing.since <= due_time:
            return None
        # Nothing from before the rename can be inferred afterwards, so the last result is stored even if it is good.
        last_result = StoredResult(due_time, RunResult.STARTED if result in (None, RunResult.RUNNING) else result)
        earlier_results = (stored for stored in summary.stored_results if stored.at < due_time)
        summary = replace(summary, stored_results=(*earlier_results, last_result))
        if earlier_rename and due_time < earlier_rename.at:
            unstarted_due_time = earlier_rename.unstarted_due_time
        elif result in NOT_STARTED_RESULTS and due_time > responsible_since:
            unstarted_due_time = due_time
    former_aliases = (old_alias, *(earlier_rename.former_aliases if earlier_rename else ()))
    former_aliases = tuple(name for name in former_aliases if name != alias)[:_MAX_FORMER_ALIAS_COUNT]
    return summary, Rename(now.replace(microsecond=0), former_aliases, unstarted_due_time)
