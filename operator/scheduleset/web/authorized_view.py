"""The cached objects, filtered by one user's RBAC permissions.

Pages read objects only through this filter, so that no count or search result reveals a hidden object.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

from scheduleset.api import kinds
from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.kube.store import ObjectStore
from scheduleset.manifest.model import to_json
from scheduleset.service.advice_permissions import restrict_remediations
from scheduleset.service.errors import CommandError
from scheduleset.service.remediation import Diagnostic
from scheduleset.web.authorization import UserAuthorizer
from scheduleset.web.listing import ListPage
from scheduleset.web.resource_cache import ResourceCache
from scheduleset.web.view_models import SetView, ViewModelCache

NOT_ALLOWED_CODE = "NOT_ALLOWED"


@dataclass(frozen=True)
class ActionPermissions:
    """The namespaces in which a page offers each action. The API server authorizes the action itself."""

    pause_namespaces: frozenset[str]
    resume_namespaces: frozenset[str]
    run_namespaces: frozenset[str]


@dataclass(frozen=True)
class AuthorizedView:
    """What the user of `authorizer` may read, for one request."""

    view_model_cache: ViewModelCache
    authorizer: UserAuthorizer
    now: datetime
    set_views: Sequence[SetView]
    """The sets that the user may list, sorted by namespace and name."""
    pauses: Sequence[SchedulePause]
    """The pauses that the user may list, newest first."""

    @classmethod
    async def from_cache(cls, view_model_cache: ViewModelCache, authorizer: UserAuthorizer) -> Self:
        resource_cache = view_model_cache.resource_cache
        schedule_sets = await _list_authorized_objects(kinds.SCHEDULE_SETS, resource_cache.sets, authorizer)
        pauses = await _list_authorized_objects(kinds.SCHEDULE_PAUSES, resource_cache.pauses, authorizer)
        pauses.sort(key=lambda pause: (pause.creation_timestamp or "", pause.name), reverse=True)
        now = datetime.now(UTC)
        return cls(
            view_model_cache, authorizer, now, view_model_cache.get_set_views(schedule_sets, pauses, now), pauses
        )

    @property
    def resource_cache(self) -> ResourceCache:
        """The unfiltered cache. Check the user's permission before showing an object from it."""
        return self.view_model_cache.resource_cache

    @cached_property
    def namespaces(self) -> list[str]:
        """The sorted namespaces of `set_views`."""
        return sorted({set_view.schedule_set.namespace for set_view in self.set_views})

    def filter_set_views(self, namespace: str | None) -> Sequence[SetView]:
        """Return the set views in `namespace`, or all of them if `namespace` is empty."""
        if not namespace:
            return self.set_views
        return [set_view for set_view in self.set_views if set_view.schedule_set.namespace == namespace]

    async def get_set_view(self, namespace: str, name: str) -> SetView:
        """Return the view of one set, or raise `CommandError` if it is forbidden or does not exist.

        The permission is checked first, so that the error does not reveal whether a forbidden set exists.
        """
        if not await self.authorizer.is_allowed("get", kinds.SCHEDULE_SETS.plural, namespace, name):
            raise CommandError(
                NOT_ALLOWED_CODE, f"{self.authorizer.username} may not get the ScheduleSet {namespace}/{name}"
            )
        if schedule_set := self.resource_cache.sets.get_by_name(namespace, name):
            return self.view_model_cache.get_set_views([schedule_set], self.pauses, self.now)[0]
        raise CommandError("SET_NOT_FOUND", f"no ScheduleSet {to_json(name)} is in the namespace {to_json(namespace)}")

    async def list_runs(self) -> list[ScheduleRun]:
        """Return the runs that the user may list, newest first."""
        runs = await _list_authorized_objects(kinds.SCHEDULE_RUNS, self.resource_cache.runs, self.authorizer)
        return sorted(runs, key=lambda run: (run.created_at, run.name), reverse=True)

    async def filter_allowed_namespaces(
        self, verb: str, kind: kinds.ResourceKind, namespaces: Iterable[str]
    ) -> frozenset[str]:
        """Return those of `namespaces` in which the user may perform `verb` on `kind`.

        While the API server is unavailable every write would fail, so only "list" is allowed.
        """
        if verb != "list" and self.resource_cache.sync_error:
            return frozenset()
        return await self.authorizer.filter_allowed_namespaces(verb, kind.plural, namespaces)

    async def get_action_permissions(self, namespaces: Iterable[str]) -> ActionPermissions:
        """Return those of `namespaces` in which the user may pause, resume and start a run."""
        candidates = set(namespaces)
        return ActionPermissions(
            pause_namespaces=await self.filter_allowed_namespaces("create", kinds.SCHEDULE_PAUSES, candidates),
            resume_namespaces=await self.filter_allowed_namespaces("patch", kinds.SCHEDULE_PAUSES, candidates),
            run_namespaces=await self.filter_allowed_namespaces("create", kinds.SCHEDULE_RUNS, candidates),
        )

    async def restrict_remediations(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Return `diagnostics` with remediations that the user can follow, and no action while writes would fail."""
        if self.resource_cache.sync_error:
            return [replace(diagnostic, action=None) for diagnostic in diagnostics]
        return await restrict_remediations(diagnostics, self.authorizer.is_allowed)

    async def restrict_diagnostic_page(self, page: ListPage[Diagnostic]) -> ListPage[Diagnostic]:
        return replace(page, items=await self.restrict_remediations(page.items))

    async def get_resume_namespaces(self, pauses: Iterable[SchedulePause]) -> frozenset[str]:
        """Return the namespaces of `pauses` in which the user may end a pause."""
        namespaces = (pause.namespace for pause in pauses)
        return await self.filter_allowed_namespaces("patch", kinds.SCHEDULE_PAUSES, namespaces)

    async def has_hidden_objects(self, kind: kinds.ResourceKind) -> bool:
        """Return whether objects of `kind` cannot be listed in some namespace whose sets the user may list."""
        allowed_namespaces = await self.filter_allowed_namespaces("list", kind, self.namespaces)
        return self.resource_cache.is_forbidden(kind) or len(allowed_namespaces) < len(self.namespaces)


async def _list_authorized_objects[T: (ScheduleSet, SchedulePause, ScheduleRun)](
    kind: kinds.ResourceKind, store: ObjectStore[T], authorizer: UserAuthorizer
) -> list[T]:
    """Return the objects in `store` that are in a namespace where the user of `authorizer` may list `kind`."""
    resources = list(store.by_uid.values())
    namespaces = (resource.namespace for resource in resources)
    allowed_namespaces = await authorizer.filter_allowed_namespaces("list", kind.plural, namespaces)
    return [resource for resource in resources if resource.namespace in allowed_namespaces]
