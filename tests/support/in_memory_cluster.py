"""An in-memory API server without validation, for tests that run the real operator thousands of times."""

import asyncio
import itertools
import json
from collections import defaultdict

from scheduleset.cron.timezones import format_rfc3339
from scheduleset.kube.client import JSON_PATCH_CONTENT_TYPE, ClusterError, KubeClient, ObjectNotFoundError


def _copy_json(value):
    return json.loads(json.dumps(value))


def _apply_merge_patch(target, patch):
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            _apply_merge_patch(target.setdefault(key, {}), value)
        else:
            target[key] = value


class InMemoryCluster(KubeClient):
    """A client whose changes are delivered synchronously to `stores`, in the role of a watch.

    A request fails if `get_injected_status(method, api_path)` returns an HTTP status.
    """

    def __init__(self, clock):
        super().__init__()
        self.objects = defaultdict(dict)
        self.stores = {}
        self.get_injected_status = lambda method, api_path: None
        self.writes = []
        self.terminating_namespaces = set()
        self._clock, self._version_counter = clock, itertools.count(1)

    def create_object(self, plural, namespace, body):
        """Store and return `body` itself, not a copy. Call `publish_update` after editing it."""
        metadata, serial = body["metadata"], next(self._version_counter)
        name = metadata.setdefault("name", f"{metadata.get('generateName')}{serial}")
        if (namespace, name) in self.objects[plural]:
            raise ClusterError(409, "it already exists")
        metadata |= {
            "namespace": namespace,
            "uid": f"{serial:08}-uid",
            "creationTimestamp": format_rfc3339(self._clock()),
        }
        metadata.setdefault("generation", 1)
        self.objects[plural][namespace, name] = body
        return self.publish_update(plural, body)

    def publish_update(self, plural, body):
        body["metadata"]["resourceVersion"] = str(next(self._version_counter))
        if store := self.stores.get(plural):
            store.add(_copy_json(body))
        return body

    def delete_object(self, plural, namespace, name):
        body = self.objects[plural].pop((namespace, name))
        if store := self.stores.get(plural):
            store.remove(body["metadata"]["uid"])

    def create_backup(self):
        return {
            plural: {key: _copy_json(body) for key, body in bodies.items()} for plural, bodies in self.objects.items()
        }

    def restore_backup(self, backup):
        """Replace all objects with those in `backup`, without notifying `stores`. Bodies are updated in place."""
        for plural in {*self.objects, *backup}:
            current_bodies, self.objects[plural] = self.objects[plural], {}
            for key, stored_body in backup.get(plural, {}).items():
                body = self.objects[plural][key] = current_bodies.get(key, {})
                body.clear()
                body |= _copy_json(stored_body)

    def merge_patch_object(self, plural, body, patch):
        previous_spec = _copy_json(body.get("spec"))
        _apply_merge_patch(body, patch)
        body["metadata"]["generation"] += body.get("spec") != previous_spec
        return self.publish_update(plural, body)

    async def send_request(
        self, method, api_path, body=None, *, content_type="application/json", query=None, timeout=None
    ):
        await asyncio.sleep(0)
        if status := self.get_injected_status(method, api_path):
            raise ClusterError(status, f"refused with HTTP {status}")
        parts = api_path.split("/")[3 if api_path.startswith("/api/") else 4 :]
        namespace, (plural, *name_parts) = (parts[1], parts[2:]) if parts[0] == "namespaces" else (None, parts)
        if method == "POST" and namespace in self.terminating_namespaces:
            raise ClusterError(
                403, f"unable to create new content in namespace {namespace} because it is being terminated"
            )
        if "dryRun" in (query or ()):
            return _copy_json(body)
        self.writes += [] if method == "GET" else [(method, api_path)]
        if method == "POST":
            return _copy_json(self.create_object(plural, namespace, _copy_json(body)))
        if not name_parts:
            items = [
                item
                for (item_namespace, _), item in self.objects[plural].items()
                if namespace in (None, item_namespace)
            ]
            return _copy_json({"items": items, "metadata": {}})
        if (stored_object := self.objects[plural].get((namespace, name_parts[0]))) is None:
            raise ObjectNotFoundError(404, "not found")
        if method == "DELETE":
            if not (body or {}).get("preconditions", {}).items() <= stored_object["metadata"].items():
                raise ClusterError(409, "a precondition failed")
            self.delete_object(plural, namespace, name_parts[0])
        elif method == "PATCH":
            self._apply_patch(
                plural, stored_object, _copy_json(body), is_json_patch=content_type == JSON_PATCH_CONTENT_TYPE
            )
        return _copy_json(stored_object)

    def _apply_patch(self, plural, stored_object, patch, *, is_json_patch):
        values_by_path = {operation["path"]: operation["value"] for operation in patch} if is_json_patch else {}
        version = (
            values_by_path.pop("/metadata/resourceVersion", None)
            if is_json_patch
            else patch.get("metadata", {}).get("resourceVersion")
        )
        if version not in (None, stored_object["metadata"]["resourceVersion"]):
            raise ClusterError(409, "the object has been modified")
        stored_object |= {path.removeprefix("/"): value for path, value in values_by_path.items()}
        self.merge_patch_object(plural, stored_object, {} if is_json_patch else patch)
