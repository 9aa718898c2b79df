"""Check that a pause can take effect, and create it.

Importing the models takes a quarter of the command's processor time. The usual pause is therefore created from JSON
alone, and they are imported while the operator applies it.
"""

import asyncio
from collections.abc import Sequence

from scheduleset.api.schedulepause.covered_set import get_orphan_names
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.kube.client import JsonObject, KubeClient
from scheduleset.service.cluster import (
    WaitOptions,
    get_set_body,
    get_username,
    ignore_forbidden,
    list_leader_leases,
)
from scheduleset.service.errors import CommandError
from scheduleset.service.pauses import (
    PauseCommandScope,
    PauseOptions,
    create_pause,
    replace_orphan_ids,
    validate_aliases_declared,
)
lazy from scheduleset.service.pause_result import PAUSE_NOT_IN_EFFECT_CODE, PauseCommandResult, wait_for_pause_result


async def pause_schedules(
    cluster: KubeClient, scope: PauseCommandScope, options: PauseOptions, wait_options: WaitOptions
) -> PauseCommandResult:
    """Create a pause for `scope`, and wait until the operator reports whether its schedules are disabled.

    Raise `CommandError` first if the pause cannot take effect, so that no useless pause is created.
    """
    username, set_body = await asyncio.gather(get_username(cluster), _fetch_set_or_check_operator(cluster, scope))
    if set_body and not _is_enforcing_aliases(set_body, scope.aliases):
        scope = _resolve_scope(ScheduleSet.from_object(set_body), scope)
    pause = await create_pause(cluster, scope, options, username, "cli")
    schedule_set = ScheduleSet.from_object(set_body) if set_body else None
    return await wait_for_pause_result(cluster, pause, scope, schedule_set, wait_options)


async def _fetch_set_or_check_operator(cluster: KubeClient, scope: PauseCommandScope) -> JsonObject | None:
    """Return the JSON of the set in `scope`, or None if the scope is all sets or the user may not read the set.

    Raise `CommandError` if the set does not exist or, for all sets, if no operator has run in their namespace.
    """
    if scope.set_name:
        return await ignore_forbidden(get_set_body(cluster, scope.namespace, scope.set_name))
    if await list_leader_leases(cluster, scope.namespace) == []:
        message = f"nothing was paused: no operator has run in {scope.namespace}"
        hint = "if the operator runs in another namespace, pass --operator-namespace"
        raise CommandError(PAUSE_NOT_IN_EFFECT_CODE, message, hint)
    return None


def _is_enforcing_aliases(set_body: JsonObject, aliases: Sequence[str]) -> bool:
    """Return whether the operator reports that it writes this version of the set, which declares all of `aliases`."""
    spec, status = set_body["spec"], set_body.get("status", {})
    is_status_current = status.get("observedGeneration") == set_body["metadata"]["generation"]
    is_writing = status.get("ownsRevision") is True and not spec.get("suspend")
    declared_aliases = {entry.get("alias") for entry in spec.get("schedules", ())}
    return is_status_current and is_writing and declared_aliases.issuperset(aliases)


def _resolve_scope(schedule_set: ScheduleSet, scope: PauseCommandScope) -> PauseCommandScope:
    """Return `scope` with the ids of orphans replaced. Raise `CommandError` if `schedule_set` cannot pause it."""
    scope = replace_orphan_ids(schedule_set, scope)
    # A truncated status may omit an orphan, so only the operator can tell that a name is unknown.
    if not schedule_set.status.truncated_drift_count:
        orphan_names = get_orphan_names(schedule_set)
        validate_aliases_declared(schedule_set, [name for name in scope.aliases if name not in orphan_names])
    if cause := schedule_set.read_only_reason:
        message = f"{schedule_set.namespaced_name} was NOT paused: {cause}"
        raise CommandError(PAUSE_NOT_IN_EFFECT_CODE, message, "disable the schedules in BlobHub")
    return scope
