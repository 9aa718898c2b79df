"""Typed access to ScheduleSets, SchedulePauses and ScheduleRuns, access reviews, and the API key Secret."""

import base64
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from scheduleset.api import API_VERSION, GROUP, PAUSE_PLURAL, RUN_PLURAL, SET_PLURAL
from scheduleset.api.kinds import RESOURCE_KINDS, ResourceKind
from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.blobhub.transport import validate_api_key
from scheduleset.engine.findings import BlockedError, Reason
from scheduleset.kube.client import MERGE_PATCH_CONTENT_TYPE, ClusterError, JsonObject, KubeClient, build_api_path

_AUTHORIZATION_API_VERSION = "authorization.k8s.io/v1"


@dataclass(frozen=True)
class ResourceClient[T]:
    """A client for the kind `plural`, which returns objects parsed by `parse_object`.

    The methods whose names end in `_body` or `_bodies` return JSON, for callers that feed an `ObjectStore`.
    """

    cluster: KubeClient
    plural: str
    parse_object: Callable[[JsonObject], T]

    def build_path(self, namespace: str | None, *segments: str) -> str:
        """Return the API path of the collection in `namespace` (None for all), followed by `segments`."""
        return build_api_path(API_VERSION, self.plural, namespace, *segments)

    async def get_body(self, namespace: str, name: str) -> JsonObject | None:
        """Return the JSON of the object, or None if it does not exist."""
        return await self.cluster.get(self.build_path(namespace, name))

    async def get_object(self, namespace: str, name: str) -> T | None:
        """Return the parsed object, or None if it does not exist."""
        body = await self.get_body(namespace, name)
        return None if body is None else self.parse_object(body)

    def iter_bodies(self, namespace: str | None) -> AsyncIterator[JsonObject]:
        """Yield the JSON of each object in `namespace`, or in all namespaces if it is None."""
        return self.cluster.iter_objects(self.build_path(namespace))

    async def list_objects(self, namespace: str | None) -> list[T]:
        """Return the parsed objects in `namespace`, or in all namespaces if it is None."""
        return [self.parse_object(body) async for body in self.iter_bodies(namespace)]

    async def create_body(self, namespace: str, body: Mapping[str, Any]) -> JsonObject | None:
        """Create `body` and return the stored JSON, or None if an object with its `metadata.name` already exists.

        Creation with a fixed name is therefore idempotent. With `generateName`, a conflict raises `ClusterError`.
        """
        try:
            return await self.cluster.send_request("POST", self.build_path(namespace), body)
        except ClusterError as error:
            if error.status != 409 or "name" not in body["metadata"]:
                raise
        return None

    async def create_object(self, namespace: str, body: Mapping[str, Any]) -> T | None:
        """Create `body` and return the parsed object, or None if an object with its `metadata.name` already exists."""
        created = await self.create_body(namespace, body)
        return None if created is None else self.parse_object(created)

    async def patch_body(self, namespace: str, name: str, patch: Mapping[str, Any], *subresource: str) -> JsonObject:
        """Apply the merge patch `patch` to the object, or to its `subresource`, and return the stored JSON."""
        api_path = self.build_path(namespace, name, *subresource)
        return await self.cluster.send_request("PATCH", api_path, patch, content_type=MERGE_PATCH_CONTENT_TYPE)

    async def patch_object(self, namespace: str, name: str, patch: Mapping[str, Any]) -> T:
        """Apply the merge patch `patch` and return the parsed object."""
        return self.parse_object(await self.patch_body(namespace, name, patch))

    async def delete_object(self, namespace: str, name: str, preconditions: Mapping[str, str]) -> None:
        """Delete the object if its `uid` or `resourceVersion` matches `preconditions`."""
        await self.cluster.send_request("DELETE", self.build_path(namespace, name), {"preconditions": preconditions})


# Each lambda defers the import of a kind's models until a response is parsed.
def build_set_client(cluster: KubeClient) -> ResourceClient[ScheduleSet]:
    return ResourceClient(cluster, SET_PLURAL, lambda body: ScheduleSet.from_object(body))


def build_pause_client(cluster: KubeClient) -> ResourceClient[SchedulePause]:
    return ResourceClient(cluster, PAUSE_PLURAL, lambda body: SchedulePause.from_object(body))


def build_run_client(cluster: KubeClient) -> ResourceClient[ScheduleRun]:
    return ResourceClient(cluster, RUN_PLURAL, lambda body: ScheduleRun.from_object(body))


async def list_unserved_kinds(cluster: KubeClient) -> list[ResourceKind]:
    """Return the kinds that the API server does not serve, because their CRDs are not installed."""
    try:
        resources = (await cluster.send_request("GET", f"/apis/{API_VERSION}"))["resources"]
    except ClusterError as error:
        if error.status != 404:
            raise
        resources = []
    served_plurals = {resource["name"] for resource in resources}
    return [kind for kind in RESOURCE_KINDS if kind.plural not in served_plurals]


async def is_access_allowed(
    cluster: KubeClient, verb: str, resource: str, namespace: str = "", name: str = "", *, group: str = GROUP
) -> bool:
    """Return whether RBAC lets the user of `cluster` perform `verb` on `resource`, by a SelfSubjectAccessReview.

    `resource` is a plural, or `plural/subresource`. An empty `namespace` or `name` means all of them.
    """
    plural, _, subresource = resource.partition("/")
    attributes = {"group": group, "verb": verb, "resource": plural, "namespace": namespace, "name": name}
    if subresource:
        attributes["subresource"] = subresource
    review = {
        "apiVersion": _AUTHORIZATION_API_VERSION,
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": attributes},
    }
    api_path = build_api_path(_AUTHORIZATION_API_VERSION, "selfsubjectaccessreviews")
    return bool((await cluster.send_request("POST", api_path, review))["status"]["allowed"])


async def read_api_key(
    cluster: KubeClient, namespace: str, name: str, reader_name: str = "the operator"
) -> tuple[str, str | None]:
    """Return the API key and the optional organization in the Secret `name`.

    Raise `BlockedError` if the Secret is missing or invalid, or if RBAC forbids `reader_name` to read it.
    """
    try:
        secret = await cluster.get(build_api_path("v1", "secrets", namespace, name))
    except ClusterError as error:
        if error.status != 403:
            raise
        message = f'{reader_name} may not read the Secret "{name}"; add that name to the chart\'s rbac.secretNames'
        raise BlockedError(Reason.SECRET_FORBIDDEN, message) from None
    if secret is None:
        message = f'the Secret "{name}" does not exist in {namespace}; create it with the key BLOBHUB_API_KEY'
        raise BlockedError(Reason.SECRET_UNAVAILABLE, message)
    data = secret.get("data") or {}
    key, org = (
        base64.b64decode(data.get(field, "")).decode(errors="replace") for field in ("BLOBHUB_API_KEY", "BLOBHUB_ORG")
    )
    try:
        return validate_api_key(key), org.strip() or None
    except ValueError as error:
        raise BlockedError(Reason.SECRET_INVALID, f'BLOBHUB_API_KEY in the Secret "{name}": {error}') from None
