"""Tracks which ScheduleSet may write to each scheduler revision during one leader term."""

import asyncio
from contextlib import suppress

from scheduleset.api.scheduleset.ownership import (
    can_acquire_ownership,
    get_creation_order_key,
    is_current_owner,
    select_owner,
)
from scheduleset.controller.scheduleset.store import CachedScheduleSet, SetStore
from scheduleset.engine.findings import BlockedError, Reason
from scheduleset.engine.targets import ResolvedRevision

_OLDER_SET_RESOLVE_TIMEOUT_SECONDS = 3.0


def _can_own_revision(cached_set: CachedScheduleSet) -> bool:
    return not cached_set.is_deleted and cached_set.persisted.settings.is_enforce_mode


def _get_creation_order_key(cached_set: CachedScheduleSet) -> tuple[str, str]:
    return get_creation_order_key(cached_set.persisted)


class RevisionOwnerRegistry:
    """Assigns each scheduler revision to at most one set, and each set at most one revision."""

    def __init__(self, store: SetStore) -> None:
        self._store = store
        self._owner_by_revision: dict[str, CachedScheduleSet] = {}
        self._revision_by_owner: dict[CachedScheduleSet, str] = {}

    def restore_from_status(self) -> None:
        """Restore the owners from status, so that an owner survives a restart even if it cannot be reconciled."""
        for cached_set in sorted(self._store.by_uid.values(), key=_get_creation_order_key):
            if is_current_owner(schedule_set := cached_set.latest) and schedule_set.status.revision_id:
                self._assign_if_unowned(schedule_set.status.revision_id, cached_set)

    def _assign_if_unowned(self, revision_id: str, cached_set: CachedScheduleSet) -> None:
        if revision_id not in self._owner_by_revision:
            self._release_revision(cached_set)
            self._owner_by_revision[revision_id], self._revision_by_owner[cached_set] = cached_set, revision_id

    def _release_revision(self, cached_set: CachedScheduleSet) -> str | None:
        if revision_id := self._revision_by_owner.pop(cached_set, None):
            del self._owner_by_revision[revision_id]
        return revision_id

    def get_owned_revision_id(self, cached_set: CachedScheduleSet) -> str | None:
        return self._revision_by_owner.get(cached_set)

    def release_if_ineligible(self, cached_set: CachedScheduleSet) -> list[CachedScheduleSet]:
        """Release the revision of a deleted or observing `cached_set`, and return the sets that were waiting for it."""
        if _can_own_revision(cached_set) or (revision_id := self._release_revision(cached_set)) is None:
            return []
        return [
            candidate for candidate in self._store.by_uid.values() if candidate.latest.status.revision_id == revision_id
        ]

    async def claim_revision(self, cached_set: CachedScheduleSet, scheduler: ResolvedRevision) -> None:
        """Assign the revision `scheduler` if it has no owner. Raise `BlockedError` if another set owns it."""
        revision_id = scheduler.revision.id
        if self._revision_by_owner.get(cached_set) != revision_id:
            self._release_revision(cached_set)
        if revision_id not in self._owner_by_revision and (
            oldest_candidate := await self._select_oldest_candidate(cached_set, scheduler)
        ):
            self._assign_if_unowned(revision_id, oldest_candidate)
        if (owner := self._owner_by_revision.get(revision_id, cached_set)) is not cached_set:
            raise BlockedError(
                Reason.CONFLICT,
                f"the ScheduleSet {owner.persisted.namespaced_name} already owns "
                f"this scheduler (revision {revision_id}); "
                "merge the two sets, delete one, or set mode: Observe in one",
            )

    async def _select_oldest_candidate(
        self, cached_set: CachedScheduleSet, scheduler: ResolvedRevision
    ) -> CachedScheduleSet | None:
        """Return the set that should own the unowned revision `scheduler`, if any.

        The oldest set wins, so older sets that name the same blob get a short time to resolve their revision.
        """
        names = {cached_set.persisted.manifest.scheduler.blob, scheduler.blob.id, scheduler.blob.alias}
        candidates = [candidate for name in names if name for candidate in self._store.by_blob.get_objects(name)]
        with suppress(TimeoutError):
            async with asyncio.timeout(_OLDER_SET_RESOLVE_TIMEOUT_SECONDS):
                for other_set in candidates:
                    if _get_creation_order_key(other_set) < _get_creation_order_key(cached_set):
                        await other_set.resolve_attempted.wait()
        eligible_sets = (
            candidate
            for candidate in candidates
            if not candidate.is_deleted and candidate.revision_id == scheduler.revision.id
        )
        owner = select_owner((candidate.persisted for candidate in eligible_sets), scheduler.revision.id)
        return self._store.by_uid[owner.uid] if owner and can_acquire_ownership(owner) else None
