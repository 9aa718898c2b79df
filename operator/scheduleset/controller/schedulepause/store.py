"""The cache of SchedulePauses, and the lookup of the pauses that apply to a set."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from scheduleset.api.schedulepause.body import PauseOrigin, build_pause_object
from scheduleset.api.schedulepause.covered_set import get_known_aliases
from scheduleset.api.schedulepause.resource import SchedulePause, get_pause_index_keys
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.engine.pauses import Pause, get_pause_source
from scheduleset.kube.client import ClusterError, KubeClient
from scheduleset.kube.resources import build_pause_client
from scheduleset.kube.store import ObjectStore

_MAX_TOMBSTONE_COUNT = 10_000
_POLICY_ORIGINS = ("failures", "overlap")


class PauseStore(ObjectStore[SchedulePause]):
    """The watched SchedulePauses, indexed by the namespace and the set that they select."""

    def __init__(self, cluster: KubeClient, operator_namespace: str, now: Callable[[], datetime]) -> None:
        super().__init__(lambda body, _: SchedulePause.from_object(body), max_tombstone_count=_MAX_TOMBSTONE_COUNT)
        self._now = now
        self._by_scope = self.create_index(lambda pause: pause.index_key)
        self._policy_pauses = self.create_index(
            lambda pause: (
                (pause.origin, *pause.index_key, *pause.spec.aliases) if pause.origin in _POLICY_ORIGINS else None
            )
        )
        self.spec_version = 0
        """A counter that increases with every change to a pause other than to its status or annotations."""
        self._list_tasks: dict[str, tuple[float, asyncio.Task[None]]] = {}
        """The start time and the task of the latest list request, by namespace."""
        self._stale_namespaces: set[str] = set()
        self.client = build_pause_client(cluster)
        self.operator_namespace = operator_namespace
        self.watched_namespaces: Sequence[str] = ()
        """The namespaces whose sets the operator manages. Empty for all."""
        self.inheriting_sets: dict[str, set[str]] = defaultdict(set)
        """The sets that inherited a pause together with a moved job, by the pause's `namespace/name`."""
        self.unwatched_uids: set[str] = set()
        """The pauses known only from API responses. The watch has not reported them, so it may miss their deletion."""
        self.is_informer_synced: Callable[[], bool] = lambda: True
        self.is_migrated = False
        """Whether the pause ConfigMap of release 0.1 is known to be absent or converted."""

    def add(self, body: Mapping[str, Any], *, is_relist: bool = False) -> None:
        self.unwatched_uids.discard(body["metadata"]["uid"])
        super().add(body, is_relist=is_relist)

    def add_from_response(self, body: Mapping[str, Any]) -> None:
        uid = body["metadata"]["uid"]
        if uid not in self.by_uid and uid not in self._tombstones:
            self.unwatched_uids.add(uid)
        super().add_from_response(body)

    def _on_object_changed(self, old: SchedulePause | None, new: SchedulePause | None) -> None:
        if not (old and new) or (old.generation, old.origin) != (new.generation, new.origin):
            self.spec_version += 1
        super()._on_object_changed(old, new)
        if old and new is None:
            self.unwatched_uids.discard(old.uid)
            self.inheriting_sets.pop(old.namespaced_name, None)

    def get_selector_pauses(self, namespace: str) -> Collection[SchedulePause]:
        """Return the pauses in `namespace` that select sets by label."""
        return self._by_scope.get_objects((namespace, None))

    def get_policy_pauses(
        self, schedule_set: ScheduleSet, alias: str, origin: PauseOrigin
    ) -> Collection[SchedulePause]:
        """Return the pauses, in any phase, that the policy `origin` created for `alias` in `schedule_set`."""
        return self._policy_pauses.get_objects((origin, schedule_set.namespace, schedule_set.name, alias))

    def has_active_failure_pause(self, schedule_set: ScheduleSet, alias: str) -> bool:
        """Return whether a pause that `pause_after_failures` created for `alias` in `schedule_set` is active."""
        pauses = self.get_policy_pauses(schedule_set, alias, "failures")
        return any(pause.times.contains_time(self._now()) for pause in pauses)

    def iter_schedule_pauses(self, schedule_set: ScheduleSet) -> Iterator[SchedulePause]:
        """Yield the SchedulePauses, in any phase, that select `schedule_set` or that it inherited from another set."""
        yield from self._iter_selecting_pauses(schedule_set)
        yield from {source.uid: source for _, source, _ in self._iter_cross_set_pauses(schedule_set)}.values()

    def get_pauses(self, schedule_set: ScheduleSet) -> tuple[Pause, ...]:
        """Return the active and scheduled pauses of `schedule_set`, including those in its annotations."""
        return self._build_pauses(schedule_set, self._iter_selecting_pauses(schedule_set))

    def get_pauses_from_source(self, schedule_set: ScheduleSet, source: SchedulePause) -> tuple[Pause, ...]:
        """Return the results of `get_pauses` that come from `source`, without visiting the other SchedulePauses."""
        sources = [source] if source.matches_set(schedule_set, self.operator_namespace) else []
        pauses = self._build_pauses(schedule_set, sources)
        return tuple(pause for pause in pauses if pause.source == source.namespaced_name)

    def _build_pauses(self, schedule_set: ScheduleSet, sources: Iterable[SchedulePause]) -> tuple[Pause, ...]:
        """Return the pauses of the unexpired `sources`, then the inherited pauses, then those in annotations."""
        now = self._now()
        pauses: list[Pause] = []
        unexpired_sources = (source for source in sources if source.times.find_interval(now))
        for source in sorted(unexpired_sources, key=lambda source: (source.creation_timestamp, source.namespaced_name)):
            if source.spec.aliases and not source.spec.set:
                # A pause of several sets can name aliases that this set does not have.
                known_aliases = get_known_aliases(schedule_set)
                pauses += (pause for pause in source.pauses if pause.alias in known_aliases)
            else:
                pauses += source.pauses
        for alias, source, original in self._iter_cross_set_pauses(schedule_set):
            if source.times.find_interval(now):
                # The author and the reason must not leak into another namespace.
                is_same_namespace = source.namespace == schedule_set.namespace
                visible = original if is_same_namespace else replace(original, by=None, reason=None)
                pauses.append(
                    replace(visible, scope="Schedule", alias=alias, is_from_note=False, excluded_aliases=frozenset())
                )
        return (*dict.fromkeys(pauses), *schedule_set.annotation_pauses)

    def _iter_selecting_pauses(self, schedule_set: ScheduleSet) -> Iterator[SchedulePause]:
        for key in get_pause_index_keys(schedule_set):
            for pause in self._by_scope.get_objects(key):
                if pause.matches_set(schedule_set, self.operator_namespace):
                    yield pause

    def _iter_cross_set_pauses(self, schedule_set: ScheduleSet) -> Iterator[tuple[str, SchedulePause, Pause]]:
        """Yield the alias, the source and the pause of each inherited pause, and update `inheriting_sets`."""
        for alias, keys in (schedule_set.status.tracking_or_default.cross_set_pauses or {}).items():
            for key in keys:
                if source := self.by_name.get(get_pause_source(key)):
                    self.inheriting_sets[source.namespaced_name].add(schedule_set.namespaced_name)
                    if pause := source.pauses_by_key.get(key):
                        yield alias, source, pause

    async def create_pause(self, namespace: str, spec: Mapping[str, Any], origin: PauseOrigin, name: str) -> None:
        """Create the SchedulePause `name`, unless it already exists."""
        if body := await self.client.create_body(namespace, build_pause_object(spec, origin, name=name)):
            self.add_from_response(body)

    async def is_namespace_synced(self, namespace: str) -> bool:
        """Return whether every pause that can apply in `namespace` is cached.

        After a failed `refresh_namespace`, only a successful one can establish that, so it is tried again here.
        """
        if namespace in self._stale_namespaces:
            with suppress(ClusterError):
                await self.refresh_namespace(namespace, time.monotonic())
        return self.is_migrated and self.is_informer_synced() and namespace not in self._stale_namespaces

    async def refresh_namespace(self, namespace: str, since: float) -> None:
        """Ensure that every pause of `namespace` that existed at the monotonic time `since` is cached.

        The watch can lag without any error, so this lists the pauses.
        """
        try:
            await asyncio.gather(*(self._wait_for_list(name, since) for name in {namespace, self.operator_namespace}))
        except ClusterError:
            self._stale_namespaces.add(namespace)
            raise
        self._stale_namespaces.discard(namespace)

    async def _wait_for_list(self, namespace: str, since: float) -> None:
        """Wait for a list request that started at `since` or later. Concurrent reconciles share one request."""
        if namespace not in self._list_tasks or self._list_tasks[namespace][0] < since:
            task = asyncio.create_task(self._list_pauses(namespace))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._list_tasks[namespace] = time.monotonic(), task
        await asyncio.shield(self._list_tasks[namespace][1])

    async def _list_pauses(self, namespace: str) -> None:
        async for body in self.client.iter_bodies(namespace):
            self.add_from_response(body)
