"""Selection, preconditions and retries of a prune.

The caller supplies the function that deletes a schedule, because only the `prune` command may import it.
"""

import asyncio
import hashlib
import json
import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from scheduleset.api.scheduleset.ownership import is_current_owner
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.spec import SetSettings
from scheduleset.blobhub.client import PlatformClient
from scheduleset.blobhub.errors import PlatformError
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.engine.findings import DriftKind, Reason
from scheduleset.manifest.model import DEFAULT_REVISION
from scheduleset.manifest.serializer import to_long_entry
from scheduleset.service.errors import CommandError
from scheduleset.service.files.backup import PruneBackup, save_backup
from scheduleset.service.findings import is_expected_orphan
from scheduleset.service.platform import PlatformConnection, build_empty_manifest, find_record, list_platform_schedules
from scheduleset.service.source import SetSource

_PRUNE_REFUSED_CODE = "PRUNE_REFUSED"
_MAX_DELETE_ATTEMPT_COUNT = 3
_FINGERPRINT_LENGTH = 16

type DeleteScheduleCallback = Callable[[PlatformClient, str, str], Awaitable[None]]
"""Called with a client, a revision id and a schedule id."""


@dataclass(frozen=True)
class PruneSelection:
    """The schedules that a prune would delete."""

    source: SetSource
    records: tuple[ScheduleRecord, ...]
    fingerprint: str
    """A hash of the revision id and the contents of `records`."""

    def get_fingerprint_mismatch_error(self, expected_fingerprint: str | None) -> CommandError | None:
        """Return an error if `expected_fingerprint` is given and differs from `fingerprint`."""
        if expected_fingerprint in (None, self.fingerprint):
            return None
        return CommandError("PRUNE_CHANGED", "the schedules changed since they were shown; nothing was deleted")


def build_blob_source(blob: str, revision: str | None) -> SetSource:
    """Build a source with no entries for the scheduler `blob`, so that it can be pruned without a set or a file."""
    manifest = build_empty_manifest(blob, revision or DEFAULT_REVISION)
    cli_arguments = shlex.join([blob, "--revision", revision] if revision else [blob])
    return replace(SetSource.from_file(blob, None, manifest, SetSettings()), cli_arguments=cli_arguments)


async def check_prune_preconditions(
    source: SetSource, names: Sequence[str], find_owner: Callable[[ScheduleSet], Awaitable[ScheduleSet | None]]
) -> None:
    """Raise `CommandError` if `source` cannot be trusted to decide which schedules are orphans.

    `names` are the schedules that the user named. `find_owner` returns the other set that owns a set's revision.
    """
    may_have_retired_schedules = source.cluster_resource is not None and source.settings.removal_policy == "Disable"
    if not names and (source.is_backup or not (source.manifest.schedules or may_have_retired_schedules)):
        cause = "this file is a backup, so every other" if source.is_backup else "no entry is declared, so every"
        message = f"{cause} schedule would be deleted; name the schedules to delete"
        raise CommandError(_PRUNE_REFUSED_CODE, message, source.build_command("ls"))
    if (schedule_set := source.cluster_resource) is None:
        return
    name, risk = schedule_set.namespaced_name, "so its orphans may be another set's schedules"
    if schedule_set.status.get_last_condition_state("Ready").reason == Reason.CONFLICT:
        raise CommandError(_PRUNE_REFUSED_CODE, f"{name} is in Conflict, {risk}")
    if not schedule_set.status.revision_id:
        raise CommandError(_PRUNE_REFUSED_CODE, f"the operator has not resolved {name} yet, {risk}")
    if not is_current_owner(schedule_set) and (owner := await find_owner(schedule_set)):
        raise CommandError(_PRUNE_REFUSED_CODE, f"{owner.namespaced_name} owns this revision; prune through that set")


async def select_schedules_to_prune(
    connection: PlatformConnection, source: SetSource, names: Sequence[str]
) -> PruneSelection:
    """Select the schedules whose alias or id is in `names`, or every unexpected orphan if `names` is empty.

    In a set with no entries every schedule is an orphan, so only the `Retired` ones are selected without `names`.
    """
    listing = await list_platform_schedules(connection, source)
    if names:
        selected_ids = {find_record(listing.records, name).id for name in names}
    elif source.manifest.schedules:
        selected_ids = {str(orphan.id) for orphan in listing.orphans if not is_expected_orphan(orphan)}
    else:
        selected_ids = {str(orphan.id) for orphan in listing.orphans if orphan.kind is DriftKind.RETIRED}
    records = [record for record in listing.records if record.id in selected_ids]
    records.sort(key=lambda record: (record.name, record.id))
    contents = json.dumps([connection.revision_id, *map(_get_fingerprint_fields, records)], sort_keys=True)
    return PruneSelection(source, tuple(records), hashlib.sha256(contents.encode()).hexdigest()[:_FINGERPRINT_LENGTH])


def _get_fingerprint_fields(record: ScheduleRecord) -> object:
    return [record.id, record.is_completed, record.raw if record.parse_error else to_long_entry(record.schedule)]


def save_selection_backup(
    connection: PlatformConnection, selection: PruneSelection, parent_directory: Path
) -> PruneBackup:
    """Save `selection` under `parent_directory`, pinned to its revision id in case the default revision changes."""
    scheduler = replace(connection.manifest.scheduler, revision=connection.revision_id)
    return save_backup(parent_directory, scheduler, selection.records)


async def delete_selected_schedules(
    connection: PlatformConnection, selection: PruneSelection, delete_schedule: DeleteScheduleCallback
) -> dict[str, PlatformError]:
    """Delete the schedules in `selection`. Return the last error for each id that may still exist.

    A failed request may still have deleted its schedule, so only those that a new listing contains are retried.
    """
    errors_by_id: dict[str, PlatformError] = {}

    async def attempt_deletion(schedule_id: str) -> None:
        try:
            await delete_schedule(connection.client, connection.revision_id, schedule_id)
            errors_by_id.pop(schedule_id, None)
        except PlatformError as error:
            errors_by_id[schedule_id] = error

    connection.progress.add_steps(len(selection.records))
    pending_ids = [record.id for record in selection.records]
    for _ in range(_MAX_DELETE_ATTEMPT_COUNT):
        try:
            await asyncio.gather(*map(attempt_deletion, pending_ids))
        finally:
            connection.write_tracker.record_write(None, connection.client.options.consistency_delay)
        if not errors_by_id:
            break
        try:
            existing_ids = {record.id for record in await connection.list_records()}
        except PlatformError:
            break
        errors_by_id = {
            schedule_id: error for schedule_id, error in errors_by_id.items() if schedule_id in existing_ids
        }
        pending_ids = list(errors_by_id)
    return errors_by_id
