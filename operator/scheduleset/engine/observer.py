"""The reads that a plan needs: the scheduler revision of a manifest, its schedules and their targets."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from scheduleset.blobhub.errors import DisconnectedError, ForbiddenError, RequestRejectedError
from scheduleset.blobhub.models import SCHEDULES_LIMIT_ID, ScheduleRecord
from scheduleset.engine.consistency import WriteTracker
from scheduleset.engine.diff import to_stored_target
from scheduleset.engine.findings import BlockedError, Problem, Reason, convert_error_to_problem
from scheduleset.engine.job_identity import JobIdentityResolver
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.state import SyncState
from scheduleset.engine.targets import (
    EMPTY_TARGET_RESOLUTION,
    ResolvedRevision,
    TargetResolution,
    resolve_revision,
    resolve_target,
)
from scheduleset.manifest.model import Manifest, RevisionRef, Schedule, Target

_RESOLUTION_TIMEOUT_RATIO = 2 / 3
"""The fraction of the request timeout for which target resolution waits without any lookup completing."""
SHORT_RESOLUTION_TIMEOUT_RATIO = 1 / 10
"""The same for lookups that no write waits for, such as those of orphans that only other sets are compared with."""


@dataclass(frozen=True)
class ObservedState:
    """A snapshot of one revision in BlobHub. `quota` is read only if a schedule has to be created."""

    scheduler_revision: ResolvedRevision
    records: Sequence[ScheduleRecord]
    target_resolutions: Mapping[Target, TargetResolution]
    quota: int | None = None
    last_fire_times: Mapping[str, datetime | None] = frozendict()
    """By id, the latest fire of the schedules that are being retimed, or None for one that has never fired."""

    @property
    def revision_id(self) -> str:
        return self.scheduler_revision.revision.id

    def get_target_resolution(self, target: Target) -> TargetResolution:
        return self.target_resolutions.get(target, EMPTY_TARGET_RESOLUTION)

    @cached_property
    def resolution_failure(self) -> Problem | None:
        """The first target lookup that failed because BlobHub was unavailable. Comparisons are then unreliable."""
        failures = (resolution.failure for resolution in self.target_resolutions.values() if resolution.failure)
        return next((failure for failure in failures if failure.reason is Reason.PLATFORM_UNAVAILABLE), None)


async def observe_state(
    lookup_cache: LookupCache,
    resolved_manifest: ResolvedManifest,
    listing: Awaitable[list[ScheduleRecord]] | list[ScheduleRecord],
    state: SyncState,
) -> ObservedState:
    """Resolve the declared targets while `listing` is read, then the stored targets that may be equivalent to them."""
    scheduler_revision, manifest = resolved_manifest.scheduler_revision, resolved_manifest.manifest

    async def get_records() -> list[ScheduleRecord]:
        return listing if isinstance(listing, list) else await listing

    async def get_quota_if_needed(existing_aliases: Iterable[str | None]) -> int | None:
        if not manifest.aliases.difference(existing_aliases):
            return None
        return await lookup_cache.get_limit(scheduler_revision.blob, SCHEDULES_LIMIT_ID)

    async with _open_task_group() as group:
        records_task = group.create_task(get_records())
        resolutions_task = group.create_task(
            resolve_targets(lookup_cache, (entry.target for entry in manifest.schedules))
        )
        # If the previous listing suggests a create, prefetch the quota so that the call below finds it in the cache.
        group.create_task(get_quota_if_needed(state.declared_names))
    records, resolutions = records_task.result(), resolutions_task.result()
    quota = await get_quota_if_needed(record.alias for record in records)
    ambiguous_targets = _find_ambiguous_targets(manifest, records, resolutions, state)
    resolutions |= await resolve_targets(lookup_cache, ambiguous_targets - resolutions.keys())
    return ObservedState(scheduler_revision, records, resolutions, quota)


async def resolve_orphan_targets(lookup_cache: LookupCache, observed_state: ObservedState) -> ObservedState:
    """Return `observed_state` with the targets of its remaining enabled or paused records resolved, where possible.

    The set needs them only to claim those jobs, so a lookup that fails or hangs is omitted and blocks no write.
    """
    if not (targets := find_unresolved_targets(observed_state)):
        return observed_state
    results = await resolve_targets(lookup_cache, targets, SHORT_RESOLUTION_TIMEOUT_RATIO)
    accessible_results = {target: resolution for target, resolution in results.items() if resolution.is_accessible}
    return replace(observed_state, target_resolutions={**observed_state.target_resolutions, **accessible_results})


def find_unresolved_targets(observed_state: ObservedState) -> set[Target]:
    """Return the targets of the enabled or paused records in `observed_state` that it has no resolution for."""
    resolutions = observed_state.target_resolutions
    targets = {record.schedule.target for record in observed_state.records if record.has_active_or_paused_job}
    targets -= resolutions.keys()
    return targets and targets - {to_stored_target(target, resolution) for target, resolution in resolutions.items()}


async def resolve_targets(
    lookup_cache: LookupCache, targets: Iterable[Target], timeout_ratio: float = _RESOLUTION_TIMEOUT_RATIO
) -> dict[Target, TargetResolution]:
    """Resolve `targets` concurrently, and report a failure for those that remain once lookups stop completing.

    The set can then report a hanging target early. The lookups are shielded, so their retries continue in the cache.
    """
    timeout = lookup_cache.client.options.timeout * timeout_ratio
    async with _open_task_group() as group:
        tasks = {target: group.create_task(resolve_target(lookup_cache, target)) for target in dict.fromkeys(targets)}
        pending_tasks = set(tasks.values())
        while pending_tasks:
            previous_count = lookup_cache.completed_lookup_count
            _, pending_tasks = await asyncio.wait(pending_tasks, timeout=timeout)
            if pending_tasks and lookup_cache.completed_lookup_count == previous_count:
                break
        timed_out_tasks = {task for task in pending_tasks if task.cancel()}
    return {
        target: _build_timeout_resolution(target) if task in timed_out_tasks else task.result()
        for target, task in tasks.items()
    }


def _build_timeout_resolution(target: Target) -> TargetResolution:
    error = DisconnectedError(f"BlobHub did not respond to the lookup of {target.target_revision.qualified_name}")
    return TargetResolution(failure=convert_error_to_problem(error))


@asynccontextmanager
async def _open_task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Open a task group that raises its first failure unwrapped, since callers catch `PlatformError` by type."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        first_error = errors.exceptions[0]
        raise first_error from first_error.__cause__


def _find_ambiguous_targets(
    manifest: Manifest, records: list[ScheduleRecord], resolutions: Mapping[Target, TargetResolution], state: SyncState
) -> set[Target]:
    """Return the targets in `records` that must be resolved before they can be compared with the declared ones.

    These are the targets that are spelled differently from their entry's, and those of orphans that may matter.
    """
    entries_by_alias = {entry.alias: entry for entry in manifest.schedules}
    possibly_held_names = state.held_names | state.declared_names
    targets, orphans = set(), []
    for record in records:
        if record.parse_error:
            continue
        current = record.schedule
        if entry := entries_by_alias.get(current.alias):
            if current.target not in (entry.target, to_stored_target(entry.target, resolutions[entry.target])):
                targets.add(current.target)
        else:
            may_be_held = not state.has_listed or record.name in possibly_held_names
            if record.is_active or record.note or may_be_held:
                orphans.append(current)
    return targets | _find_ambiguous_orphan_targets(manifest, orphans, resolutions, state) if orphans else targets


def _find_ambiguous_orphan_targets(
    manifest: Manifest, orphans: list[Schedule], resolutions: Mapping[Target, TargetResolution], state: SyncState
) -> set[Target]:
    """Return the unresolved targets of the `orphans` that were once declared, or share an entry's input or timing.

    An orphan that was once declared is always resolved, since its job may appear in another set.
    """
    stored_targets = {to_stored_target(target, resolution) for target, resolution in resolutions.items()}
    unresolved_orphans = [
        orphan for orphan in orphans if orphan.target not in stored_targets and orphan.target not in resolutions
    ]
    if not unresolved_orphans:
        return set()
    identity_resolver = JobIdentityResolver()

    def get_input_and_timing_keys(schedule: Schedule) -> tuple[str, str]:
        identity = identity_resolver.get_identity(schedule)
        return identity.input_key, identity.timing_key

    declared_keys = {*get_input_and_timing_keys(entry) for entry in manifest.schedules}
    targets = set()
    for orphan in unresolved_orphans:
        was_declared = orphan.alias in state.removed_from_spec or orphan.alias in state.declared_names
        if was_declared or not declared_keys.isdisjoint(get_input_and_timing_keys(orphan)):
            targets.add(orphan.target)
    return targets


@dataclass(frozen=True)
class ResolvedManifest:
    """A manifest and the revision that its schedules belong in."""

    scheduler_revision: ResolvedRevision
    manifest: Manifest
    """The manifest with the set's org added to every blob name that has none."""
    blocking_problem: Problem | None = None
    """Why `scheduler_revision` is not the revision that the manifest resolves to now. It blocks creates and updates."""
    previous_revision_records: tuple[ScheduleRecord, ...] = ()
    """The records of the revision that the set is leaving. None of them is enabled."""


async def resolve_manifest(
    lookup_cache: LookupCache,
    manifest: Manifest,
    default_org: str | None,
    previous_revision: ResolvedRevision | None = None,
) -> ResolvedManifest:
    """Resolve the scheduler revision of `manifest`, or raise `BlockedError`.

    If it is still `previous_revision`, the blob is not read again, because a revision never moves to another blob.
    """
    ref = manifest.scheduler.with_default_org(default_org)
    if previous_revision and await lookup_cache.get_revision(ref) == previous_revision.revision:
        scheduler_revision = previous_revision
    else:
        scheduler_revision = await resolve_revision(lookup_cache, ref)
    return ResolvedManifest(scheduler_revision, manifest.with_default_org(ref.org or scheduler_revision.blob.org_id))


async def check_revision_move(
    lookup_cache: LookupCache,
    resolved_manifest: ResolvedManifest,
    previous_revision_id: str,
    write_tracker: WriteTracker,
) -> ResolvedManifest:
    """Return the manifest to sync, given that `resolved_manifest` no longer resolves to `previous_revision_id`.

    While the previous revision has enabled schedules, creating them in the new one would run each job twice. The set
    then stays with the previous one, where a pause still reaches them. Raise `BlockedError` if it cannot be listed.
    """
    previous_ref = replace(resolved_manifest.manifest.scheduler, revision=previous_revision_id)
    try:
        records = await write_tracker.list_records(lookup_cache.client, previous_revision_id, expected_names=())
    except (ForbiddenError, RequestRejectedError) as error:
        if await _is_revision_deleted(lookup_cache, previous_ref):
            return resolved_manifest
        message = (
            f"the scheduler blob has a new revision ({resolved_manifest.scheduler_revision.revision.id}), "
            f"and it is unknown whether schedules are still enabled in the previous one ({previous_revision_id}): "
            f"{error}; if none is enabled, delete this set and apply it again"
        )
        raise BlockedError(Reason.REVISION_MOVED, message) from None
    if not (live_records := [record for record in records if record.is_active]):
        return replace(resolved_manifest, previous_revision_records=tuple(records))
    message = (
        f"the scheduler blob has a new revision ({resolved_manifest.scheduler_revision.revision.id}), "
        f"but schedules are still enabled in the previous one ({previous_revision_id}) and would run twice: "
        f"{_format_first_names(live_records)}; "
        f"{_format_move_remediation(live_records, resolved_manifest.manifest.aliases)}"
    )
    previous_revision = await resolve_revision(lookup_cache, previous_ref)
    return ResolvedManifest(previous_revision, resolved_manifest.manifest, Problem(Reason.REVISION_MOVED, message))


async def _is_revision_deleted(lookup_cache: LookupCache, ref: RevisionRef) -> bool:
    """Return whether BlobHub reports `revision_not_found` for `ref`. A 403 is no proof, since it has many causes."""
    try:
        await lookup_cache.client.get_revision(ref)
    except (ForbiddenError, RequestRejectedError) as error:
        return isinstance(error, RequestRejectedError) and error.code == "revision_not_found"
    return False


def _format_move_remediation(live_records: Sequence[ScheduleRecord], declared_aliases: Collection[str]) -> str:
    orphans = [record for record in live_records if record.alias not in declared_aliases]
    orphan_step = (
        f"prune or disable the orphans ({_format_first_names(orphans)}), which are not moved, and " if orphans else ""
    )
    return f"to move them, {orphan_step}pause this set and then resume it"


def _format_first_names(records: Sequence[ScheduleRecord]) -> str:
    return ", ".join(sorted(record.name for record in records)[:3])
