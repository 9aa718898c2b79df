"""Wait for the operator to apply a new pause, and report the result.

The result is read from the status of the SchedulePause, so an on-call user needs no permission on ScheduleSets.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.kube.client import ClusterError, KubeClient
from scheduleset.kube.retry import retry_transient_errors
from scheduleset.service.cluster import (
    WaitOptions,
    describe_operator_absence,
    ignore_forbidden,
    list_leader_leases,
    list_sets_without_entries,
)
from scheduleset.service.errors import CommandError
from scheduleset.service.formatting import format_count
from scheduleset.service.pauses import (
    PauseCommandScope,
    build_end_pause_command,
    end_pause,
    format_set_failures,
    get_pause_failures,
    wait_for_ready,
)
from scheduleset.service.uncovered_orphans import UncoveredOrphans

PAUSE_NOT_IN_EFFECT_CODE = "PAUSE_NOT_IN_EFFECT"

_NO_MATCH_REASON = "NoMatch"
_PAUSE_RECORDED_MESSAGE = "the pause is recorded, and takes effect when the operator can apply it"


@dataclass(frozen=True)
class PauseCommandResult:
    """The pause that was created, and the sets in which it did and did not take effect."""

    pause: SchedulePause
    paused_set_names: tuple[str, ...]
    """The sets in which the pause is in effect, among those that the user may list."""
    failures_by_set: Mapping[str, str]
    """The cause, for each set in which the pause is not in effect."""
    active_orphans: tuple[str, ...]
    """The orphans that keep firing, because a pause of a set covers only what the set declares or once declared."""

    def raise_on_failure(self) -> None:
        """Raise PAUSE_NOT_IN_EFFECT if the pause is not in effect in some set."""
        if self.failures_by_set:
            message = f"{format_count(len(self.failures_by_set), 'set')} NOT paused; {_PAUSE_RECORDED_MESSAGE}"
            hint = f"to cancel the pause, run {build_end_pause_command(self.pause.namespaced_name)}"
            raise CommandError(PAUSE_NOT_IN_EFFECT_CODE, message, hint, format_set_failures(self.failures_by_set))


async def wait_for_pause_result(
    cluster: KubeClient,
    pause: SchedulePause,
    scope: PauseCommandScope,
    schedule_set: ScheduleSet | None,
    wait_options: WaitOptions,
) -> PauseCommandResult:
    """Wait until the operator reports whether `pause` has disabled the schedules in `scope`.

    `schedule_set` is the set in `scope`, or None if the scope is all sets or the user may not read the set.
    """
    pending_message = f"NOT paused yet: {_PAUSE_RECORDED_MESSAGE}, as {pause.namespaced_name}"
    pause = await wait_for_ready(cluster, pause, scope, wait_options, pending_message)
    if not scope.set_name:
        return await _wait_for_global_pause_result(cluster, scope, pause, wait_options.timeout_seconds)
    if not schedule_set or not schedule_set.manifest.aliases.issuperset(scope.aliases):
        await _end_unmatched_pause(cluster, pause)
    failures = get_pause_failures(pause, scope)
    orphans = _iter_active_orphans(schedule_set) if schedule_set and not scope.aliases else ()
    return PauseCommandResult(pause, () if failures else (scope.display_name,), failures, tuple(orphans))


async def _end_unmatched_pause(cluster: KubeClient, pause: SchedulePause) -> None:
    """End `pause` and raise PAUSE_NOT_IN_EFFECT if it matches nothing.

    This replaces the precondition check for a user who may not read the set. If the pause stayed active, it would
    disable any set or schedule that is later given that name.
    """
    ready = pause.ready_condition
    if not ready or ready.reason != _NO_MATCH_REASON:
        return
    # If the pause lists several aliases of an existing set, some may have matched, and those must stay disabled.
    if not pause.status.sets or len(pause.pauses) == 1:
        await end_pause(cluster, pause, pause.spec.by, datetime.now(UTC))
        message = f"nothing was paused, and the pause was cancelled: {ready.message}"
        raise CommandError(PAUSE_NOT_IN_EFFECT_CODE, message)


async def _wait_for_global_pause_result(
    cluster: KubeClient, scope: PauseCommandScope, pause: SchedulePause, timeout_seconds: float
) -> PauseCommandResult:
    """Retry `_fetch_global_pause_result` for `timeout_seconds`, because the pause can overload the API server."""
    try:
        return await retry_transient_errors(partial(_fetch_global_pause_result, cluster, scope, pause), timeout_seconds)
    except ClusterError as error:
        message = f"{error}; the pause {pause.namespaced_name} is recorded, but its sets could not be listed"
        raise CommandError("CLUSTER_ERROR", message, "scheduleset status") from error


async def _fetch_global_pause_result(
    cluster: KubeClient, scope: PauseCommandScope, pause: SchedulePause
) -> PauseCommandResult:
    """Fetch the result of `pause`, which covers all sets, for each set that the user may list."""
    failures = get_pause_failures(pause, scope)
    schedule_sets = await ignore_forbidden(list_sets_without_entries(cluster, None)) or []
    # The status of the pause covers only the namespaces that an operator watches.
    leases = await list_leader_leases(cluster, scope.namespace)
    for schedule_set in schedule_sets:
        if cause := describe_operator_absence(leases, schedule_set.namespace, scope.namespace):
            failures[schedule_set.namespaced_name] = cause
    # The list of failures in that status is truncated, so if there are any, each set must confirm the pause itself.
    paused_set_names = tuple(
        schedule_set.namespaced_name
        for schedule_set in schedule_sets
        if schedule_set.namespaced_name not in failures
        if not failures or _is_reported_in_effect(schedule_set, pause)
    )
    orphans = tuple(*_iter_active_orphans(schedule_set) for schedule_set in schedule_sets)
    return PauseCommandResult(pause, paused_set_names, failures, orphans)


def _is_reported_in_effect(schedule_set: ScheduleSet, pause: SchedulePause) -> bool:
    return any(entry.source == pause.namespaced_name and entry.in_effect for entry in schedule_set.status.pauses or ())


def _iter_active_orphans(schedule_set: ScheduleSet) -> Iterator[str]:
    """Yield a line for each firing orphan that a pause of `schedule_set` omits, and one for the unlisted ones."""
    orphans = UncoveredOrphans.from_sets(schedule_set)
    yield from (f"{schedule_set.namespaced_name}: {name}" for name in orphans.names)
    if orphans.max_unlisted_count:
        yield f"{schedule_set.namespaced_name}: up to {orphans.max_unlisted_count} more; see scheduleset ls"
