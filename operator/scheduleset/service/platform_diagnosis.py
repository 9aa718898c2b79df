"""Update a `SetDiagnosis` with the current schedules and the latest fires in BlobHub."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from scheduleset.api.scheduleset.run_status import load_tracker_checkpoint
from scheduleset.blobhub.errors import PlatformError
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.findings import DriftKind, Reason
from scheduleset.engine.sync import Syncer, SyncFailure, SyncOutcome, SyncResult
from scheduleset.manifest.model import Manifest
from scheduleset.runs.checkpoint import TrackerCheckpoint
from scheduleset.runs.executions import fetch_record_by_id
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.results import FAILURE_RESULTS, FireResult, RunResult
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY, convert_result_to_problem
from scheduleset.service.diagnosis import LastFire, SetDiagnosis
from scheduleset.service.errors import build_command_error
from scheduleset.service.findings import build_findings
from scheduleset.service.history import HistoryReader, HistoryRow
from scheduleset.service.platform import PlatformConnection
from scheduleset.service.remediation import RUN_FAILURE_REASONS

_OPERATOR_ONLY_REASONS = frozenset({Reason.WRITE_REFUSED, Reason.RETRYING, *RUN_FAILURE_REASONS})
"""The findings that a plan cannot produce."""
_WHOLE_SET_REASONS = frozenset({*_OPERATOR_ONLY_REASONS, DriftKind.DUPLICATE, Reason.SAME_JOB})
"""The findings that a plan for a single entry cannot produce."""
_FINAL_RESULTS = frozenset({*FAILURE_RESULTS, RunResult.COMPLETED})
_LAST_FIRE_NEVER = LastFire(None, "never")
_LAST_FIRE_UNKNOWN = LastFire(None, None)


async def diagnose_with_platform(
    connection: PlatformConnection, diagnosis: SetDiagnosis, alias: str | None
) -> SetDiagnosis:
    """Return `diagnosis` with the current state in BlobHub of the schedule `alias`, or of the whole set.

    The new findings replace those from the set's status, except for findings that only the operator can produce.
    """
    outcome = await _check_single_entry(connection, diagnosis, alias) if alias else None
    if outcome:
        diagnosis = replace(diagnosis, is_whole_set=diagnosis.source.cluster_resource is not None)
        retained_findings = [
            finding for finding in diagnosis.findings if finding.alias != alias or finding.reason in _WHOLE_SET_REASONS
        ]
    else:
        outcome = await _create_diagnosis_syncer(connection, diagnosis).compute_drift()
        retained_findings = [
            finding
            for finding in diagnosis.findings
            if finding.alias is None or finding.reason in _OPERATOR_ONLY_REASONS
        ]
    if isinstance(outcome, SyncFailure):
        raise build_command_error([outcome.error])

    # If several records have the same name, an active one sorts last and takes precedence.
    sorted_records = sorted(outcome.observed_state.records, key=lambda record: record.is_active)
    records = {record.name: record for record in sorted_records}
    records_to_read = [record for record in records.values() if _should_read_last_fire(diagnosis, record, alias)]
    latest_by_name = await _read_latest_rows(connection, diagnosis, records_to_read)
    rows_by_name = {name: row for name, row in latest_by_name.items() if isinstance(row, HistoryRow)}

    schedule_set = diagnosis.source.cluster_resource
    checkpoint = load_tracker_checkpoint(schedule_set.status) if schedule_set else TrackerCheckpoint()
    # Keep the operator's report of a failed run unless a fire that is no older was just read and has a final result.
    superseded_names = {
        name
        for name, row in rows_by_name.items()
        if row.result in _FINAL_RESULTS and not _has_later_failed_attempt(checkpoint, row)
    }
    retained_findings = [
        finding
        for finding in retained_findings
        if finding.reason not in RUN_FAILURE_REASONS or finding.alias not in superseded_names
    ]
    run_problems = [
        convert_result_to_problem(FireResult(row.timestamp, row.result, row.fire, row.run), name)
        for name, row in rows_by_name.items()
        if row.result in FAILURE_RESULTS and not _is_failure_resolved(checkpoint, row)
    ]
    new_findings = build_findings([*outcome.plan.problems, *run_problems], outcome.plan.drift)
    return replace(
        diagnosis,
        findings=list(dict.fromkeys([*retained_findings, *new_findings])),
        records=records,
        enablements=outcome.plan.enablements,
        last_fires={name: _to_last_fire(checkpoint, latest) for name, latest in latest_by_name.items()},
    )


async def _check_single_entry(
    connection: PlatformConnection, diagnosis: SetDiagnosis, alias: str
) -> SyncOutcome | None:
    """Check the entry `alias` without a list request. Return None unless its id is known and it is in sync."""
    manifest = connection.manifest
    entry = next((schedule for schedule in manifest.schedules if schedule.alias == alias), None)
    if entry is None or (record := await _get_record_by_cached_id(connection, diagnosis, alias)) is None:
        return None
    single_entry_manifest = replace(connection.resolved_manifest, manifest=Manifest(manifest.scheduler, (entry,)))
    syncer = _create_diagnosis_syncer(replace(connection, resolved_manifest=single_entry_manifest), diagnosis)
    outcome = await syncer.compute_drift([record])
    is_in_sync = isinstance(outcome, SyncResult) and all(drift.kind is DriftKind.HELD for drift in outcome.plan.drift)
    return outcome if is_in_sync else None


async def _get_record_by_cached_id(
    connection: PlatformConnection, diagnosis: SetDiagnosis, alias: str
) -> ScheduleRecord | None:
    """Return the record of `alias` by a cached id, or None if the revision must be listed.

    Only a list request reveals duplicates and orphans. It can be skipped if a running operator reports them, and for a
    file, where the output says that they were not checked.
    """
    client, revision_id = connection.client, connection.revision_id
    if (schedule_set := diagnosis.source.cluster_resource) is None:
        return None if connection.manifest.field_errors else await client.find_schedule_by_hint(revision_id, alias)
    schedule_id = (
        load_tracker_checkpoint(schedule_set.status).get_schedule_id(alias) if diagnosis.is_monitored else None
    )
    return await fetch_record_by_id(client, revision_id, alias, schedule_id)


def _create_diagnosis_syncer(connection: PlatformConnection, diagnosis: SetDiagnosis) -> Syncer:
    return connection.create_syncer(diagnosis.source, revert_holds=False, pauses=diagnosis.pauses)


def _should_read_last_fire(diagnosis: SetDiagnosis, record: ScheduleRecord, alias: str | None) -> bool:
    """Return whether to read the latest fire of `record`.

    For a whole set, a fire that a running operator has seen complete is not read again.
    """
    if alias or not diagnosis.is_declared(record.name):
        return record.name == alias
    last_fire = diagnosis.get_last_fire(record.name)
    return not (diagnosis.is_monitored and (last_fire is None or last_fire.result is RunResult.COMPLETED))


async def _read_latest_rows(
    connection: PlatformConnection, diagnosis: SetDiagnosis, records: Sequence[ScheduleRecord]
) -> dict[str, HistoryRow | LastFire]:
    """Read the latest history row of each of `records`, by name. A `LastFire` means no row or a failed read."""
    reader = HistoryReader(connection, diagnosis.source.cluster_resource, diagnosis.pauses, now=diagnosis.now)
    connection.progress.add_steps(len(records))

    async def read_row(record: ScheduleRecord) -> tuple[str, HistoryRow | LastFire]:
        try:
            return record.name, await reader.read_latest_row(record) or _LAST_FIRE_NEVER
        except PlatformError:
            return record.name, _LAST_FIRE_UNKNOWN
        finally:
            connection.progress.advance_step()

    return dict(await asyncio.gather(*map(read_row, records)))


def _has_later_failed_attempt(checkpoint: TrackerCheckpoint, row: HistoryRow) -> bool:
    """Return whether the operator reports the failure of a ScheduleRun from after the fire in `row`."""
    summary = checkpoint.summaries.get(row.alias, EMPTY_RESULT_SUMMARY)
    failures = (summary.run_failure, summary.fire_failure)
    return any(
        failure and failure.trigger is not RunTrigger.SCHEDULE and failure.at >= row.timestamp for failure in failures
    )


def _is_failure_resolved(checkpoint: TrackerCheckpoint, row: HistoryRow) -> bool:
    """Return whether the operator recorded the failure in `row`, and a later run has completed since."""
    summary = checkpoint.summaries.get(row.alias, EMPTY_RESULT_SUMMARY)
    was_truncated = checkpoint.truncated_until is not None and row.timestamp <= checkpoint.truncated_until
    was_recorded = was_truncated or summary.results_by_due_time.get(row.timestamp) is row.result
    return was_recorded and not summary.fire_failure and not summary.run_failure


def _to_last_fire(checkpoint: TrackerCheckpoint, row: HistoryRow | LastFire) -> LastFire:
    """Return the result of the due time in `row`, which is that of its last attempt."""
    if isinstance(row, LastFire):
        return row
    if attempt := checkpoint.get_last_attempt(row.alias, row.timestamp):
        cause = f"the fire was {row.result}; this is the result of the {attempt.trigger.run_label} {attempt.name}"
        return LastFire(row.timestamp, attempt.result, cause)
    return LastFire(row.timestamp, row.result, row.cause, row.url)
