"""The job claims of sets whose revision has not been read, such as every set in a rebuilt cluster.

Such a set may already run the jobs that it declares and those of its orphans, so no other set should start them. But
anybody can declare any job. An unread set therefore claims a job only once its own API key has resolved the job's
target. That lookup is made when another set is about to start the job, because the unread set may be suspended or far
back in the work queue.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.blobhub.client import PlatformClient
from scheduleset.blobhub.errors import PlatformError, UnavailableError
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.controller.context import ClientCache
from scheduleset.controller.scheduleset.unread_revisions import UnreadRevisionLister
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.engine.findings import BlockedError, Reason
from scheduleset.engine.job_identity import JobIdentityResolver, mark_cron_unknown, may_be_same_target
from scheduleset.engine.job_registry import ClaimState, JobClaims, JobRegistry
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.observer import resolve_manifest
from scheduleset.engine.sync import MAX_WRITE_LOOKUP_AGE_SECONDS
from scheduleset.engine.targets import TargetResolution, resolve_target
from scheduleset.kube.client import ClusterError
from scheduleset.manifest.model import Schedule, Target

log = logging.getLogger(__name__)

LOOKUP_TIMEOUT_SECONDS = 3.0
"""How long a set waits for each step that uses another set's key: a page of its listing, its revision, a target."""
RETRY_DELAY_SECONDS = 5.0
"""The delay between the background attempts that follow a timeout."""


@dataclass(eq=False)
class _UnreadSet:
    schedule_set: ScheduleSet
    listed_schedules: tuple[Schedule, ...] = ()
    """The schedules that are enabled or paused in the set's revision, once it has been listed."""
    listed_revision_id: str | None = None
    index_keys: frozenset[str] = frozenset()
    resolutions: dict[Target, TargetResolution] = field(default_factory=dict)
    """The targets that the set's key has resolved, by their spelling in the spec."""
    default_org: str | None = None

    def list_possible_jobs(self, default_org: str | None) -> tuple[Schedule, ...]:
        """Return the entries and the listed schedules, with `default_org` applied to their targets."""
        manifest = self.schedule_set.manifest
        manifest = replace(manifest, schedules=(*manifest.schedules, *self.listed_schedules))
        return manifest.with_default_org(default_org).schedules


class ClaimVerifier:
    """Tracks the unread sets, and registers an `UNREAD` claim for each of their jobs that it has verified."""

    def __init__(self, job_registry: JobRegistry, client_cache: ClientCache, supervisor: TaskSupervisor) -> None:
        self._supervisor = supervisor
        self._job_registry = job_registry
        self._client_cache = client_cache
        self._revision_lister = UnreadRevisionLister(client_cache, supervisor, self._is_unread, self._store_listing)
        self._unread_sets: dict[str, _UnreadSet] = {}
        self._timed_out_targets: dict[str, set[Target]] = {}
        """By set uid, the lookups that are being retried in the background. No set waits for such a set again."""
        self._targets_by_partial_fingerprint: dict[str, dict[_UnreadSet, set[Target]]] = defaultdict(dict)

    def update_set(self, schedule_set: ScheduleSet) -> None:
        """Track the spec of `schedule_set` if it enforces, and the registry has no claims from its revision."""
        set_name = schedule_set.namespaced_name
        previous = self._unread_sets.get(set_name)
        if not (schedule_set.settings.is_enforce_mode and self._is_unread(set_name)):
            self.remove_set(set_name)
        elif previous is None or previous.schedule_set.manifest is not schedule_set.manifest:
            self._remove_from_index(set_name)
            unread_set = _UnreadSet(schedule_set)
            if previous and _get_listing_key(previous.schedule_set) == _get_listing_key(schedule_set):
                unread_set.listed_schedules = previous.listed_schedules
                unread_set.listed_revision_id = previous.listed_revision_id
            else:
                self._revision_lister.add_set(schedule_set)
            self._add_to_index(unread_set)
            if previous and previous.schedule_set.uid == schedule_set.uid:
                unread_set.resolutions, unread_set.default_org = previous.resolutions, previous.default_org
            self._register_claims(unread_set)

    def remove_set(self, set_name: str) -> None:
        """Stop tracking `set_name`, and withdraw its `UNREAD` claims."""
        self._revision_lister.remove_set(set_name)
        if self._remove_from_index(set_name) and self._is_unread(set_name):
            self._job_registry.register_claims(set_name, None)

    async def verify_claims(self, set_name: str, entries: Iterable[Schedule], *, owned_revision_id: str | None) -> None:
        """Verify the claims that unread sets other than `set_name` may have to the jobs of `entries`.

        The schedules in `owned_revision_id` are those of `set_name`, even if an unread set names that revision too.
        Raise `ClusterError` if a Secret cannot be read for a reason that concerns the API server.
        """
        if self._unread_sets.keys() <= {set_name} or not (entries := list(entries)):
            return
        await self._revision_lister.wait_for_listings(set_name, LOOKUP_TIMEOUT_SECONDS)
        identity_resolver = JobIdentityResolver()
        targets_by_set: dict[_UnreadSet, set[Target]] = defaultdict(set)
        for entry in entries:
            identity = identity_resolver.get_identity(entry)
            keys = identity.partial_fingerprints | identity.unknown_cron_partial_fingerprints
            for unread_set, targets in (*self._targets_by_partial_fingerprint.get(key, {}).items() for key in keys):
                if unread_set.schedule_set.namespaced_name != set_name:
                    targets_by_set[unread_set].update(
                        target for target in targets if may_be_same_target(target, entry.target)
                    )
        for unread_set in targets_by_set:
            if owned_revision_id and unread_set.listed_revision_id == owned_revision_id:
                self._store_listing(unread_set.schedule_set.namespaced_name, owned_revision_id, [])
        await asyncio.gather(
            *(
                self._verify_target(unread_set, target)
                for unread_set, targets in targets_by_set.items()
                for target in targets
            )
        )

    def _store_listing(self, set_name: str, revision_id: str, records: list[ScheduleRecord]) -> None:
        """Index the enabled or paused `records` of the unread set `set_name` as if it declared them."""
        schedules = tuple(mark_cron_unknown(record) for record in records if record.has_active_or_paused_job)
        unread_set = self._unread_sets[set_name]
        if schedules != unread_set.listed_schedules and self._is_unread(set_name):
            self._remove_from_index(set_name)
            unread_set.listed_schedules, unread_set.listed_revision_id = schedules, revision_id
            self._add_to_index(unread_set)
            self._register_claims(unread_set)

    async def _verify_target(self, unread_set: _UnreadSet, target: Target) -> None:
        """Resolve `target` with the key of `unread_set`, and claim the set's jobs on that target if it succeeds."""
        uid = unread_set.schedule_set.uid
        if uid not in self._timed_out_targets:
            with suppress(TimeoutError):
                await self._claim_target(unread_set, target)
                return
        if uid not in self._timed_out_targets and self._supervisor.is_running:
            self._supervisor.create_task(self._retry_lookups(unread_set.schedule_set.namespaced_name, uid))
        self._timed_out_targets.setdefault(uid, set()).add(target)

    async def _retry_lookups(self, set_name: str, uid: str) -> None:
        """Repeat the timed-out lookups of the set `uid` until each has a response, or the set is no longer unread."""
        targets = self._timed_out_targets[uid]
        while targets and (unread_set := self._unread_sets.get(set_name)) and unread_set.schedule_set.uid == uid:
            target = next(iter(targets))
            try:
                if await self._claim_target(unread_set, target):
                    targets.remove(target)
                    continue
            except TimeoutError, ClusterError:
                pass
            except Exception:
                # One tenant's set must not stop the operator for all the others.
                log.exception("verifying a job claim failed unexpectedly", extra={"set": set_name})
            await asyncio.sleep(RETRY_DELAY_SECONDS)
        del self._timed_out_targets[uid]

    async def _claim_target(self, unread_set: _UnreadSet, target: Target) -> bool:
        """Claim the jobs of `unread_set` on `target` if its key resolves it. Return False if BlobHub is unavailable.

        Raise `TimeoutError` if a lookup takes longer than `LOOKUP_TIMEOUT_SECONDS`.
        """
        set_name = unread_set.schedule_set.namespaced_name
        if target in unread_set.resolutions or not self._is_unread(set_name):
            return True
        try:
            default_org, resolution = await self._resolve_target(unread_set.schedule_set, target)
        except (BlockedError, PlatformError) as error:
            return not isinstance(error, UnavailableError)
        # The set may have been edited, deleted or read in the meantime.
        current = self._unread_sets.get(set_name)
        is_same_set = current is not None and current.schedule_set.uid == unread_set.schedule_set.uid
        if current and is_same_set and resolution.is_accessible and self._is_unread(set_name):
            current.resolutions[target], current.default_org = resolution, default_org
            self._register_claims(current)
        return resolution.failure is None or resolution.failure.reason is not Reason.PLATFORM_UNAVAILABLE

    async def _resolve_target(self, schedule_set: ScheduleSet, target: Target) -> tuple[str, TargetResolution]:
        """Return the default org of `schedule_set` and the resolution of `target`, using the set's own key."""
        client_entry, org = await self._client_cache.get_client_entry(schedule_set, MAX_WRITE_LOOKUP_AGE_SECONDS)
        client = PlatformClient(client_entry.transport, interactive=True)
        lookup_cache = LookupCache(client, client_entry.lookup_entries, MAX_WRITE_LOOKUP_AGE_SECONDS)
        async with asyncio.timeout(LOOKUP_TIMEOUT_SECONDS):
            resolved = await resolve_manifest(lookup_cache, schedule_set.manifest, org)
        default_org = resolved.manifest.scheduler.org or resolved.scheduler_revision.blob.org_id
        async with asyncio.timeout(LOOKUP_TIMEOUT_SECONDS):
            return default_org, await resolve_target(lookup_cache, _apply_default_org(target, default_org))

    def _register_claims(self, unread_set: _UnreadSet) -> None:
        """Replace the claims of `unread_set` with an `UNREAD` claim for each job whose target is resolved."""
        schedule_set, org = unread_set.schedule_set, unread_set.default_org
        states: dict[str, ClaimState] = {}
        if unread_set.resolutions:
            identity_resolver = JobIdentityResolver(
                {_apply_default_org(target, org): resolution for target, resolution in unread_set.resolutions.items()}
            )
            identities = map(identity_resolver.get_identity, unread_set.list_possible_jobs(org))
            fingerprints = (*identity.fingerprints for identity in identities if identity.is_target_accessible)
            states = dict.fromkeys(fingerprints, ClaimState.UNREAD)
        self._job_registry.register_claims(schedule_set.namespaced_name, JobClaims(states=states) if states else None)

    def _is_unread(self, set_name: str) -> bool:
        claims = self._job_registry.get_claims(set_name)
        return claims is None or claims.revision_id is None

    def _add_to_index(self, unread_set: _UnreadSet) -> None:
        identity_resolver = JobIdentityResolver()
        targets_by_key = defaultdict(set)
        for entry in unread_set.list_possible_jobs(None):
            for key in identity_resolver.get_identity(entry).partial_fingerprints:
                targets_by_key[key].add(entry.target)
        unread_set.index_keys = frozenset(targets_by_key)
        self._unread_sets[unread_set.schedule_set.namespaced_name] = unread_set
        for key, targets in targets_by_key.items():
            self._targets_by_partial_fingerprint[key][unread_set] = targets

    def _remove_from_index(self, set_name: str) -> bool:
        """Remove `set_name` from the index, and return whether it was there."""
        if (unread_set := self._unread_sets.pop(set_name, None)) is None:
            return False
        for key in unread_set.index_keys:
            del self._targets_by_partial_fingerprint[key][unread_set]
            if not self._targets_by_partial_fingerprint[key]:
                del self._targets_by_partial_fingerprint[key]
        return True


def _get_listing_key(schedule_set: ScheduleSet) -> tuple[object, ...]:
    """Return a value that changes whenever an edit of `schedule_set` may change how its revision is listed."""
    settings = schedule_set.settings
    return schedule_set.uid, schedule_set.manifest.scheduler, settings.secret_ref, settings.suspend


def _apply_default_org(target: Target, org: str | None) -> Target:
    return replace(target, target_revision=target.target_revision.with_default_org(org))
