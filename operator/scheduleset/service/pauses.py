"""Create, list, describe and end SchedulePauses, and read the status that the operator reports for them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from scheduleset.api.schedulepause.body import (
    ENDS_HOLD_ANNOTATION,
    MAX_REASON_LENGTH,
    RESUMED_BY_ANNOTATION,
    SPLIT_FROM_ANNOTATION,
    PauseOrigin,
    build_pause_object,
)
from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.findings import UNDECLARED_KINDS
from scheduleset.manifest.model import format_suggestion, to_json
from scheduleset.service.errors import CommandError
from scheduleset.service.formatting import build_command_line, sanitize_text

# `why -f` imports this module only to build command lines, and needs no cluster client.
lazy from scheduleset.kube.client import KubeClient
lazy from scheduleset.kube.resources import build_pause_client
lazy from scheduleset.kube.retry import retry_on_conflict
lazy from scheduleset.service.cluster import WaitOptions, get_schedule_set, ignore_forbidden, list_sets_without_entries

MAX_USERNAME_LENGTH = 256
PAUSE_NOT_FOUND_CODE = "PAUSE_NOT_FOUND"

_ORIGIN_LABELS: frozendict[str | None, str] = frozendict(
    {None: "[from git or kubectl]", "note": "[from a note in BlobHub]"}
)


@dataclass(frozen=True)
class PauseOptions:
    """The reason, the end time and the catch-up setting of a new pause."""

    reason: str | None = None
    until: datetime | None = None
    catch_up: bool = False

    def matches_pause(self, pause: SchedulePause) -> bool:
        """Return whether `pause` has these options. One that an earlier request created under its name may not."""
        expected = sanitize_text(self.reason, MAX_REASON_LENGTH), self.until and format_rfc3339(self.until)
        return (pause.spec.reason, pause.spec.until) == expected and pause.spec.catch_up == self.catch_up


@dataclass(frozen=True)
class PauseCommandScope:
    """The schedules that a pause or a resume applies to: `aliases` of one set, or the whole set if it is empty.

    If `set_name` is None, the scope is all sets, and `namespace` is the operator's namespace.
    """

    namespace: str
    set_name: str | None = None
    aliases: tuple[str, ...] = ()

    @property
    def display_name(self) -> str:
        return f"{self.namespace}/{self.set_name}" if self.set_name else "all sets"

    @property
    def set_namespace(self) -> str | None:
        """The namespace of the set, or None if the scope is all sets."""
        return self.namespace if self.set_name else None

    @property
    def spec_fields(self) -> dict[str, Any]:
        """The fields of a SchedulePause spec that select this scope."""
        return {"set": self.set_name, "aliases": list(self.aliases)} if self.set_name else {"allNamespaces": True}


@dataclass(frozen=True)
class _EndRequest:
    """The arguments of `end_pause`."""

    username: str | None
    now: datetime
    aliases: Sequence[str]
    window_end: datetime | None
    origin: PauseOrigin
    record_name: str


def validate_aliases_declared(schedule_set: ScheduleSet, aliases: Sequence[str]) -> None:
    """Raise SCHEDULE_NOT_ACCESSIBLE if `schedule_set` does not declare one of `aliases`."""
    declared_aliases = schedule_set.manifest.aliases
    for alias in aliases:
        if alias not in declared_aliases:
            suggestion = format_suggestion(alias, declared_aliases)
            message = f"{schedule_set.namespaced_name} declares no schedule {to_json(alias)}{suggestion}"
            raise CommandError("SCHEDULE_NOT_ACCESSIBLE", message)


def build_resume_command(scope: PauseCommandScope) -> str:
    subcommand = f"resume {scope.set_name} -n {scope.namespace}" if scope.set_name else "resume --all"
    return build_command_line(subcommand, alias=scope.aliases)


def build_end_pause_command(namespaced_name: str, aliases: Sequence[str] = ()) -> str:
    """Build the command that ends only the SchedulePause `namespaced_name`, or removes `aliases` from it."""
    namespace, _, name = namespaced_name.partition("/")
    return build_command_line(f"resume -n {namespace}", name=name, alias=aliases)


def describe_pause_scope(pause: SchedulePause) -> str:
    """Describe the sets and aliases that `pause` selects."""
    spec = pause.spec
    if spec.all_namespaces or spec.set:
        sets = spec.set or "all sets"
    elif spec.selector and spec.selector.model_dump(exclude_defaults=True):
        sets = "the selected sets"
    else:
        sets = "every set"
    if spec.aliases:
        return f"{', '.join(spec.aliases)} of {sets}"
    return f"{sets} except {', '.join(spec.exclude_aliases)}" if spec.exclude_aliases else sets


def is_pause_of_one_whole_set(pause: SchedulePause) -> bool:
    """Return whether `pause` names one set and no aliases, so that `excludeAliases` can resume one of its schedules."""
    return pause.spec.set is not None and not pause.spec.aliases


def describe_pause(pause: SchedulePause) -> str:
    """Describe the scope, author, times, reason and origin of `pause` in one line."""
    spec = pause.spec
    parts = (
        f"{describe_pause_scope(pause)} paused",
        spec.by and f"by {spec.by}",
        f"at {pause.creation_timestamp}",
        spec.until and f"until {format_rfc3339(pause.times.end)}",
        spec.reason and f"({spec.reason})",
        _ORIGIN_LABELS.get(pause.origin),
    )
    return " ".join(filter(None, parts))


def is_pause_in_effect(pause: SchedulePause, now: datetime) -> bool | None:
    """Return whether `pause` is in effect, or None if it is not active or the operator has not reported on it."""
    if pause.field_errors and not pause.status.not_in_effect:
        # The Ready condition reports the invalid field, and the pause applies as if that field were omitted.
        return None
    ready = pause.ready_condition
    if ready and pause.get_phase(now) == pause.status.phase == "Active":
        return {"True": True, "False": False}.get(ready.status)
    return None


def get_pause_failures(pause: SchedulePause, scope: PauseCommandScope) -> dict[str, str]:
    """Return the cause by `namespace/name` for each set in which `pause` did not take effect.

    If the status names no set, the message of the Ready condition is returned under the name of `scope`.
    """
    ready = pause.ready_condition
    if ready is None or ready.status == "True":
        return {}
    failures = {failure.set: failure.cause for failure in pause.status.not_in_effect or ()}
    return failures or {scope.display_name: ready.message}


async def get_pause(cluster: KubeClient, namespace: str, name: str) -> SchedulePause:
    """Return the SchedulePause `name` in `namespace`, or raise PAUSE_NOT_FOUND."""
    if (pause := await build_pause_client(cluster).get_object(namespace, name)) is None:
        message = f"no SchedulePause {to_json(name)} in the namespace {to_json(namespace)}"
        raise CommandError(PAUSE_NOT_FOUND_CODE, message, "scheduleset pauses -A")
    return pause


async def list_pauses(cluster: KubeClient, namespace: str | None, operator_namespace: str) -> list[SchedulePause]:
    """List the pauses in `namespace`, or in all namespaces if it is None, oldest first.

    The result includes the `allNamespaces` pauses in `operator_namespace`, if the user may list them.
    """
    client = build_pause_client(cluster)
    pauses = await client.list_objects(namespace)
    if namespace not in (None, operator_namespace):
        operator_pauses = await ignore_forbidden(client.list_objects(operator_namespace)) or ()
        pauses += (pause for pause in operator_pauses if pause.spec.all_namespaces)
    return sorted(pauses, key=lambda pause: (pause.creation_timestamp or "", pause.namespaced_name))


async def list_sets_with_pause_annotations(cluster: KubeClient, namespace: str | None) -> list[ScheduleSet]:
    """List the sets that an annotation pauses, without their entries. The list is empty if listing is forbidden."""
    schedule_sets = await ignore_forbidden(list_sets_without_entries(cluster, namespace)) or ()
    return [schedule_set for schedule_set in schedule_sets if schedule_set.annotation_pauses]


async def create_pause(
    cluster: KubeClient,
    scope: PauseCommandScope,
    options: PauseOptions,
    username: str | None,
    origin: PauseOrigin,
    *,
    name: str = "",
) -> SchedulePause:
    """Create a SchedulePause for `scope` without waiting for the operator. With `name`, the call is idempotent."""
    spec = scope.spec_fields | {
        "reason": sanitize_text(options.reason, MAX_REASON_LENGTH),
        "by": sanitize_text(username, MAX_USERNAME_LENGTH),
        "until": options.until and format_rfc3339(options.until),
        "catchUp": options.catch_up or None,
    }
    body = build_pause_object(spec, origin, name=name, name_prefix=scope.set_name or "all")
    return await _create_or_get_pause(cluster, scope.namespace, body)


async def request_hold_release(
    cluster: KubeClient,
    scope: PauseCommandScope,
    username: str | None,
    now: datetime,
    origin: PauseOrigin,
    *,
    name: str = "",
) -> SchedulePause:
    """Request that the operator enable the held schedules in `scope` once.

    The request is an ended SchedulePause with `ENDS_HOLD_ANNOTATION`.
    """
    username = sanitize_text(username, MAX_USERNAME_LENGTH)
    spec = scope.spec_fields | {"by": username, "reason": "disabled in BlobHub", "until": format_rfc3339(now)}
    body = build_pause_object(spec, origin, name=name, name_prefix=f"{scope.set_name}-hold")
    body["metadata"]["annotations"] = {ENDS_HOLD_ANNOTATION: "true", RESUMED_BY_ANNOTATION: username or "unknown"}
    return await _create_or_get_pause(cluster, scope.namespace, body)


async def _create_or_get_pause(cluster: KubeClient, namespace: str, body: Mapping[str, Any]) -> SchedulePause:
    """Create `body`, or return the existing pause that has its `metadata.name`."""
    created = await build_pause_client(cluster).create_object(namespace, body)
    return created or await get_pause(cluster, namespace, body["metadata"]["name"])


async def wait_for_ready(
    cluster: KubeClient,
    pause: SchedulePause,
    scope: PauseCommandScope,
    wait_options: WaitOptions,
    pending_message: str,
    is_current: Callable[[SchedulePause], bool] = lambda _: True,
) -> SchedulePause:
    """Return `pause` once its Ready condition is True or False for the current generation and `is_current` holds."""

    async def poll_pause() -> SchedulePause | None:
        latest = await get_pause(cluster, pause.namespace, pause.name)
        ready = latest.ready_condition
        return latest if ready and ready.status != "Unknown" and is_current(latest) else None

    return await wait_options.wait_for_result(cluster, poll_pause, scope.set_namespace, pending_message)


async def end_pause(
    cluster: KubeClient,
    pause: SchedulePause,
    username: str | None,
    now: datetime,
    aliases: Sequence[str] = (),
    *,
    window_end: datetime | None = None,
    origin: PauseOrigin = "cli",
    record_name: str = "",
) -> list[SchedulePause]:
    """End `pause` at `now` without waiting for the operator, and return the objects that it must report on.

    With `aliases`, the pause ends only for those. With `window_end`, only the window that ends then does. The part
    that ended is then recorded as a new pause, which gets `origin` and, if it is given, `record_name`.
    """

    async def refresh_pause() -> None:
        nonlocal pause
        latest = await get_pause(cluster, pause.namespace, pause.name)
        # If only the status changed, keep the caller's spec, whose aliases `expand_note_aliases` may have filled in.
        pause = replace(latest, spec=pause.spec) if latest.generation == pause.generation else latest

    request = _EndRequest(username, now, aliases, window_end, origin, record_name)
    return await retry_on_conflict(lambda: _try_end_pause(cluster, pause, request), refresh_pause)


def is_partial_resume(pause: SchedulePause, aliases: Sequence[str]) -> bool:
    """Return whether `pause` stays active for other schedules if it is ended for `aliases`."""
    return bool(aliases and _narrow_pause_scope(pause, aliases)[1])


def _narrow_pause_scope(pause: SchedulePause, aliases: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Return those of `aliases` that `pause` covers, and the spec patch that removes them from its scope.

    The patch is empty if `pause` would cover nothing else.
    """
    spec = pause.spec
    if is_pause_of_one_whole_set(pause):
        resumed_aliases = [alias for alias in aliases if alias not in spec.exclude_aliases]
        return resumed_aliases, {"excludeAliases": [*spec.exclude_aliases, *resumed_aliases]}
    remaining_aliases = [alias for alias in spec.aliases if alias not in aliases]
    narrowing_fields = {"aliases": remaining_aliases, "excludeAliases": None} if remaining_aliases else {}
    return [alias for alias in spec.aliases if alias in aliases], narrowing_fields


async def _try_end_pause(cluster: KubeClient, pause: SchedulePause, request: _EndRequest) -> list[SchedulePause]:
    """End `pause` as `end_pause` does, but raise `ClusterError` if its `resourceVersion` is stale."""
    client, now, aliases, window_end = build_pause_client(cluster), request.now, request.aliases, request.window_end

    async def patch_pause(spec: dict[str, Any], **metadata: Any) -> SchedulePause:
        patch = {"metadata": {"resourceVersion": pause.resource_version, **metadata}, "spec": spec}
        return await client.patch_object(pause.namespace, pause.name, patch)

    resumed_aliases, narrowing_fields = _narrow_pause_scope(pause, aliases)
    has_window_ended = window_end is not None and pause.times.start >= window_end
    is_already_ended = pause.get_phase(now) == "Ended" or (aliases and not resumed_aliases) or has_window_ended
    # A repeated request must not end a window that has opened since the first one.
    may_be_repeated = request.record_name and (is_already_ended or window_end)
    if may_be_repeated and (earlier_record := await client.get_object(pause.namespace, request.record_name)):
        return [earlier_record]
    if is_already_ended:
        return [pause]

    annotations = {RESUMED_BY_ANNOTATION: sanitize_text(request.username, MAX_USERNAME_LENGTH) or "unknown"}
    end_time = format_rfc3339(now)
    if not window_end and not is_partial_resume(pause, aliases):
        # A pause that is cancelled before its start gets an empty interval, so that it has no fires to catch up.
        times = {"until": end_time, "from": end_time} if pause.times.start > now else {"until": end_time}
        return [await patch_pause(times, annotations=annotations)]

    # The part that ends moves to a new, ended pause, which records who resumed it and which fires were skipped.
    narrowed_pause = await patch_pause({"from": format_rfc3339(window_end)} if window_end else narrowing_fields)
    created_at = datetime.fromisoformat(pause.creation_timestamp or end_time)
    start_time = format_rfc3339(min(now, max(pause.times.start, created_at)))
    spec = pause.spec.model_dump(by_alias=True, exclude_defaults=True) | {"from": start_time, "until": end_time}
    if not window_end:
        spec |= {"aliases": resumed_aliases, "excludeAliases": None}
    body = build_pause_object(spec, request.origin, name=request.record_name, name_prefix=pause.name)
    body["metadata"]["annotations"] = annotations | {SPLIT_FROM_ANNOTATION: pause.name}
    return [narrowed_pause, await _create_or_get_pause(cluster, pause.namespace, body)]


async def get_set_in_scope(cluster: KubeClient, scope: PauseCommandScope) -> ScheduleSet | None:
    """Return the set in `scope`, or None if the scope is all sets or the user may not read the set."""
    if not scope.set_name:
        return None
    return await ignore_forbidden(get_schedule_set(cluster, scope.namespace, scope.set_name))


def format_set_failures(failures_by_set: Mapping[str, str]) -> list[str]:
    return [f"{namespaced_name}: {cause}" for namespaced_name, cause in failures_by_set.items()]


def replace_orphan_ids(schedule_set: ScheduleSet, scope: PauseCommandScope) -> PauseCommandScope:
    """Return `scope` with the id of each orphan that has an alias replaced by that alias, which pauses match."""
    aliases_by_id = {drift.id: drift.alias for drift in schedule_set.status.drift or () if drift.alias}
    return replace(scope, aliases=tuple(aliases_by_id.get(name, name) for name in scope.aliases))


def list_firing_orphans(schedule_set: ScheduleSet) -> list[str]:
    """List the enabled schedules that `schedule_set` does not declare, by alias or else by id."""
    orphans = (drift for drift in schedule_set.status.drift or () if drift.kind in UNDECLARED_KINDS and drift.firing)
    return [drift.alias or drift.id or "" for drift in orphans]
