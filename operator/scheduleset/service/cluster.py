"""Client-side access to the cluster: the connection, ScheduleSets, the operator's Lease, and waiting for results."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from scheduleset.api.scheduleset.ownership import find_current_owner
from scheduleset.api.scheduleset.resource import REQUESTED_AT_ANNOTATION, ScheduleSet
from scheduleset.kube.client import (
    ClusterError,
    JsonObject,
    KubeClient,
    build_api_path,
)
from scheduleset.kube.leases import LeaderLease, list_leases
from scheduleset.kube.resources import build_set_client
from scheduleset.kube.retry import RetryLimitError, WaitTimeoutError, retry_on_conflict, wait_until
from scheduleset.manifest.model import to_json
from scheduleset.service.errors import CommandError
from scheduleset.service.formatting import format_approximate_duration

OPERATOR_TIMEOUT_CODE = "OPERATOR_TIMEOUT"
WAITING_MESSAGE = "Waiting for the operator"

_AUTHENTICATION_API_VERSION = "authentication.k8s.io/v1"
_MIN_POLL_INTERVAL_SECONDS = 0.02
_MAX_POLL_INTERVAL_SECONDS = 1.0
_MAX_PATCH_ATTEMPT_COUNT = 10
_MAX_THROTTLE_SECONDS = 60.0


@contextmanager
def translate_cluster_errors() -> Iterator[None]:
    """Raise each `ClusterError` in the block as a `CommandError` with the code CLUSTER_ERROR."""
    try:
        yield
    except ClusterError as error:
        raise CommandError("CLUSTER_ERROR", str(error)) from error


@asynccontextmanager
async def connect_to_cluster(kubeconfig: str | None, context: str | None) -> AsyncIterator[KubeClient]:
    """Yield a client for `context` in `kubeconfig`. A `ClusterError` in the block is raised as a `CommandError`."""
    # The library's warnings would corrupt the JSON on stderr.
    logging.getLogger("kubernetes").setLevel(logging.ERROR)
    with translate_cluster_errors():
        async with KubeClient(kubeconfig, context, max_throttle_seconds=_MAX_THROTTLE_SECONDS) as cluster:
            yield cluster


async def ignore_forbidden[T](request: Awaitable[T]) -> T | None:
    """Return the result of `request`, or None if RBAC forbids it.

    An on-call user may have permissions on SchedulePauses and on nothing else.
    """
    try:
        return await request
    except ClusterError as error:
        if error.status == 403:
            return None
        raise


async def get_user_info(cluster: KubeClient) -> dict[str, Any]:
    """Return the identity that the API server authenticates the user as, from a SelfSubjectReview."""
    api_path = build_api_path(_AUTHENTICATION_API_VERSION, "selfsubjectreviews")
    review = {"apiVersion": _AUTHENTICATION_API_VERSION, "kind": "SelfSubjectReview"}
    response = await cluster.send_request("POST", api_path, review)
    return dict(response["status"]["userInfo"])


async def get_username(cluster: KubeClient) -> str | None:
    """Return the user's name, or None if the lookup fails. The name is only recorded, so no command requires it."""
    with suppress(ClusterError):
        return (await get_user_info(cluster)).get("username")
    return None


async def get_schedule_set(
    cluster: KubeClient, namespace: str | None, name: str, previous: ScheduleSet | None = None
) -> ScheduleSet:
    """Return the set `name` in `namespace` (by default, the context's), or raise SET_NOT_FOUND.

    The parsed spec of `previous`, an earlier version of the same set, is reused if it has not changed.
    """
    return ScheduleSet.from_object(await get_set_body(cluster, namespace or cluster.default_namespace, name), previous)


async def get_set_body(cluster: KubeClient, namespace: str, name: str) -> JsonObject:
    """Return the JSON of the set `name` in `namespace`, or raise SET_NOT_FOUND."""
    body = await build_set_client(cluster).get_body(namespace, name)
    if body is None or "spec" not in body:
        message = f"no ScheduleSet {to_json(name)} in the namespace {to_json(namespace)}"
        raise CommandError("SET_NOT_FOUND", message, "run scheduleset status to list the sets")
    return body


async def list_schedule_sets(cluster: KubeClient, namespace: str | None) -> list[ScheduleSet]:
    """List the sets in `namespace`, or in all namespaces if it is None."""
    return await build_set_client(cluster).list_objects(namespace)


async def list_sets_without_entries(cluster: KubeClient, namespace: str | None) -> list[ScheduleSet]:
    """List the sets in `namespace` with an empty `spec.schedules`, for callers that need only their status.

    Parsing the entries is most of the cost of listing many sets.
    """
    bodies = build_set_client(cluster).iter_bodies(namespace)
    return [ScheduleSet.from_object(body | {"spec": body["spec"] | {"schedules": []}}) async for body in bodies]


async def find_revision_owner(cluster: KubeClient, schedule_set: ScheduleSet) -> ScheduleSet | None:
    """Return the set that owns the revision of `schedule_set`, among the sets that the user may list."""
    candidates = await ignore_forbidden(list_sets_without_entries(cluster, None))
    if candidates is None:
        candidates = await list_sets_without_entries(cluster, schedule_set.namespace)
    return find_current_owner(schedule_set.status.revision_id, candidates)


def describe_leader_lease(lease: LeaderLease) -> str:
    """Describe the namespaces, the state and the last renewal of the operator that holds `lease`."""
    state = f"running, leader {lease.holder_identity}" if lease.is_active else "NOT RUNNING"
    age = "" if lease.age_seconds is None else f", last seen {format_approximate_duration(lease.age_seconds)} ago"
    return f"{lease.name} ({', '.join(lease.watched_namespaces) or 'all namespaces'}): {state}{age}"


async def list_leader_leases(cluster: KubeClient, operator_namespace: str) -> list[LeaderLease] | None:
    """List the Lease of each operator release in `operator_namespace`, or return None if RBAC forbids that."""
    return await ignore_forbidden(list_leases(cluster, operator_namespace))


def describe_operator_absence(
    leases: list[LeaderLease] | None, namespace: str | None, operator_namespace: str
) -> str | None:
    """Describe why no running operator watches `namespace`, or any namespace if it is None.

    Return None if an operator does, or if `leases` is None because the user may not list them.
    """
    if leases is None:
        return None
    matching_leases = [lease for lease in leases if lease.covers_namespace(namespace)]
    if any(lease.is_active for lease in matching_leases):
        return None
    if matching_leases:
        return "the operator is not running"
    scope = namespace or "any set"
    advice = "if the operator runs in another namespace, pass --operator-namespace"
    return f"no operator in {operator_namespace} watches {scope}; {advice}"


@dataclass(frozen=True)
class WaitOptions:
    """How long to wait for the operator, and where to find its Lease to explain a timeout."""

    timeout_seconds: float
    operator_namespace: str

    async def wait_for_result[T](
        self, cluster: KubeClient, poll: Callable[[], Awaitable[T | None]], namespace: str | None, pending_message: str
    ) -> T:
        """Return the first result of `poll` that is not None, or raise OPERATOR_TIMEOUT or CLUSTER_ERROR.

        Both errors end with `pending_message`, which tells the user what state the request is left in. `namespace` is
        the one that the operator must watch.
        """
        try:
            return await wait_until(poll, interval_seconds=_compute_poll_interval, timeout_seconds=self.timeout_seconds)
        except ClusterError as error:
            raise CommandError("CLUSTER_ERROR", f"{error}; {pending_message}") from error
        except WaitTimeoutError:
            leases = await list_leader_leases(cluster, self.operator_namespace)
            absence = describe_operator_absence(leases, namespace, self.operator_namespace)
            cause = absence or f"the operator did not respond within {self.timeout_seconds:g}s"
            raise CommandError(OPERATOR_TIMEOUT_CODE, f"{cause}; {pending_message}", "scheduleset status") from None

    async def wait_for_set(
        self,
        cluster: KubeClient,
        schedule_set: ScheduleSet,
        is_done: Callable[[ScheduleSet], bool],
        pending_message: str,
    ) -> ScheduleSet:
        """Return the first version of `schedule_set` for which `is_done` is true."""

        async def poll_set() -> ScheduleSet | None:
            latest = await get_schedule_set(cluster, schedule_set.namespace, schedule_set.name, schedule_set)
            return latest if is_done(latest) else None

        if is_done(schedule_set):
            return schedule_set
        return await self.wait_for_result(cluster, poll_set, schedule_set.namespace, pending_message)


def _compute_poll_interval(elapsed_seconds: float, last_poll_seconds: float) -> float:
    """Return the delay before the next poll.

    It starts short, because the operator usually responds at once. It includes `last_poll_seconds`, because slow reads
    use API server capacity that the operator needs for its writes.
    """
    return min(_MAX_POLL_INTERVAL_SECONDS, _MIN_POLL_INTERVAL_SECONDS + elapsed_seconds / 20) + last_poll_seconds


async def request_reconcile(
    cluster: KubeClient,
    schedule_set: ScheduleSet,
    build_annotations: Callable[[ScheduleSet], dict[str, str | None]] = lambda _: {},
) -> ScheduleSet:
    """Request a reconcile of `schedule_set`, and return the patched set.

    The same patch sets the annotations that `build_annotations` returns for the latest version of the set. It is
    conditional on `resourceVersion`, so it never overwrites a concurrent change.
    """

    async def patch_set() -> ScheduleSet:
        annotations = {**build_annotations(schedule_set), REQUESTED_AT_ANNOTATION: datetime.now(UTC).isoformat()}
        patch = {"metadata": {"resourceVersion": schedule_set.resource_version, "annotations": annotations}}
        body = await build_set_client(cluster).patch_body(schedule_set.namespace, schedule_set.name, patch)
        return ScheduleSet.from_object(body, schedule_set)

    async def refresh_set() -> None:
        nonlocal schedule_set
        schedule_set = await get_schedule_set(cluster, schedule_set.namespace, schedule_set.name)

    try:
        return await retry_on_conflict(patch_set, refresh_set, max_attempt_count=_MAX_PATCH_ATTEMPT_COUNT)
    except RetryLimitError:
        message = f"no reconcile was requested: every patch of {schedule_set.namespaced_name} hit a concurrent change"
        raise CommandError("CLUSTER_ERROR", message) from None


async def reconcile_and_wait(cluster: KubeClient, schedule_set: ScheduleSet, wait_options: WaitOptions) -> ScheduleSet:
    """Return `schedule_set` as it is after a reconcile that started after this call."""
    if schedule_set.settings.suspend:
        message = f"{schedule_set.namespaced_name} is suspended"
        raise CommandError("SET_SUSPENDED", message, "set suspend: false in git, and roll out the change")
    patched_set = await request_reconcile(cluster, schedule_set)
    return await wait_options.wait_for_set(
        cluster, patched_set, lambda latest: not latest.is_reconcile_requested, "the reconcile request is still pending"
    )
