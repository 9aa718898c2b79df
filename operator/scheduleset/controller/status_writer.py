"""Conditional writes of the status subresource, for all three kinds."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from scheduleset.api.meta import StatusModel
from scheduleset.kube.client import API_TIMEOUT_SECONDS, JSON_PATCH_CONTENT_TYPE, ClusterError
from scheduleset.kube.resources import ResourceClient
from scheduleset.kube.retry import retry_on_conflict
from scheduleset.kube.store import ObjectStore, StoredObject

_MAX_DUTY_CYCLE = 1 / 3
_BURST_WRITE_COUNT = 3
_MAX_PACING_DELAY_SECONDS = 3.0


class ObjectDeletedError(Exception):
    """The object was deleted before its status could be written."""


@dataclass(frozen=True)
class StatusRetryPolicy:
    """How `StatusWriter.update_status` handles a failed write."""

    max_attempt_count: int | None = None
    retry_all_errors: bool = False
    """Whether to retry after every API error, and not only after a conflict."""
    initial_backoff_seconds: float = 0.0
    is_reread_authoritative: bool = False
    """Whether the object read after a failure replaces the cached one even if its `resourceVersion` is lower."""


@dataclass(slots=True)
class WritePacer:
    """A token bucket that, after a burst, limits the writes of one object to `_MAX_DUTY_CYCLE` of the time.

    The API server validates a whole set at each status write, so a large one could otherwise occupy a core.
    """

    _refilled_at: float = 0.0
    _burst_seconds: float = 0.0

    def record_write(self, started_at: float, ended_at: float) -> None:
        cost_seconds = (ended_at - started_at) / _MAX_DUTY_CYCLE
        self._burst_seconds = cost_seconds * _BURST_WRITE_COUNT
        max_refilled_at = ended_at + self._burst_seconds + _MAX_PACING_DELAY_SECONDS
        self._refilled_at = min(max(self._refilled_at, started_at) + cost_seconds, max_refilled_at)

    def get_delay_seconds(self, now: float) -> float:
        """Return how long the next write must wait, at most `_MAX_PACING_DELAY_SECONDS`."""
        return max(0.0, self._refilled_at - self._burst_seconds - now)


def is_stale_object_error(error: ClusterError) -> bool:
    """Return whether `error` means that the object was changed or deleted since it was cached."""
    return error.status in (404, 409)


class StatusWriter[T: StoredObject]:
    """Writes status under a `resourceVersion` precondition, so that a stale copy never overwrites a newer status.

    Every response updates `store`. `get_timeout_seconds` returns the request timeout for an object, and
    `reserve_slot` the context in which its request is sent.
    """

    def __init__(
        self,
        client: ResourceClient[Any],
        store: ObjectStore[T],
        get_timeout_seconds: Callable[[T], float] = lambda _: API_TIMEOUT_SECONDS,
        reserve_slot: Callable[[T], AbstractAsyncContextManager[None]] = lambda _: nullcontext(),
    ) -> None:
        self._client = client
        self._store = store
        self._get_timeout_seconds = get_timeout_seconds
        self._reserve_slot = reserve_slot

    async def patch_status(self, resource: T, status: StatusModel) -> None:
        """Write `status` once. Raise `ClusterError` with HTTP 409 if `resource` is not the latest version."""
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": resource.resource_version},
            {"op": "add", "path": "/status", "value": status.to_json()},
        ]
        async with self._reserve_slot(resource):
            body = await self._client.cluster.send_request(
                "PATCH",
                self._client.build_path(*_split_namespaced_name(resource), "status"),
                patch,
                content_type=JSON_PATCH_CONTENT_TYPE,
                timeout=self._get_timeout_seconds(resource),
            )
        self._store.update_from_response(resource.uid, body)

    async def update_status(
        self,
        uid: str,
        build_status: Callable[[T], StatusModel | None],
        policy: StatusRetryPolicy,
        on_error: Callable[[T, ClusterError], None],
    ) -> bool:
        """Write the result of `build_status` for the cached object `uid`, and return whether a write was acknowledged.

        `build_status` returns None if nothing needs writing. After a retryable failure the object is read again, so
        `build_status` may see its own earlier result if only the response was lost. `on_error` receives each write
        error other than a conflict. Raise `ObjectDeletedError` if the object is deleted, and `RetryLimitError` if the
        attempts of `policy` are exhausted.
        """

        async def write_status() -> bool:
            if (resource := self._store.by_uid.get(uid)) is None:
                raise ObjectDeletedError
            if (status := build_status(resource)) is None:
                return False
            try:
                await self.patch_status(resource, status)
            except ClusterError as error:
                if not is_stale_object_error(error):
                    on_error(resource, error)
                raise
            return True

        return await retry_on_conflict(
            write_status,
            lambda: self._refresh_object(uid, policy),
            max_attempt_count=policy.max_attempt_count,
            is_retryable=lambda error: policy.retry_all_errors or is_stale_object_error(error),
            initial_backoff_seconds=policy.initial_backoff_seconds,
        )

    async def _refresh_object(self, uid: str, policy: StatusRetryPolicy) -> None:
        """Read the object `uid` from the API server into the store."""
        if (resource := self._store.by_uid.get(uid)) is None:
            return
        try:
            body = await self._client.get_body(*_split_namespaced_name(resource))
        except ClusterError:
            if not policy.retry_all_errors:
                raise
        else:
            self._store.update_from_response(uid, body, is_authoritative=policy.is_reread_authoritative)


def _split_namespaced_name(resource: StoredObject) -> tuple[str, str]:
    namespace, _, name = resource.namespaced_name.partition("/")
    return namespace, name
