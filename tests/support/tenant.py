"""A team with a namespace, its key in a Secret, and kubectl."""

import json
from datetime import timedelta

from devstack.processes import wait_until
from scheduleset.api.scheduleset.spec import LAST_APPLIED_ANNOTATION
from support.sandbox import SandboxOrganization, build_set_document
from support.status_view import StatusView

SETS_PATH_TEMPLATE = "/apis/scheduleset.dev/v1alpha1/namespaces/{}/schedulesets"
MERGE_PATCH_CONTENT_TYPE = "application/merge-patch+json"
DISTANT_DUE_TIME = "2099-01-01T00:00:00"
MAX_APPLY_DURATION = timedelta(seconds=15)
"""How long one `apply_and_reconcile` can take on a busy machine."""


def _build_merge_patch(old, new):
    """Return the JSON merge patch that sets every field of `new` and removes those that only `old` has."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: _build_merge_patch(old.get(key), value) for key, value in new.items()}


class Tenant(SandboxOrganization):
    applies_with_kubectl = False
    """Whether `apply_spec` runs kubectl. Tests of the effect of `kubectl apply` set this."""

    def __init__(self, sandbox, cluster, namespace=None):
        super().__init__(sandbox)
        self.cluster, self.namespace = cluster, namespace or self.org
        self.sets_path = SETS_PATH_TEMPLATE.format(self.namespace)
        cluster.add_namespace(self.namespace)
        cluster.put_secret(self.namespace, BLOBHUB_API_KEY=self.api_key)

    def run_kubectl(self, *arguments, **options):
        return self.cluster.run_kubectl("-n", self.namespace, *arguments, **options)

    def apply_spec(self, *entries, name="ops", **settings):
        """Apply a set, by default with `interval: 1s`."""
        document = build_set_document(self.build_spec(*entries, **{"interval": "1s"} | settings), name)
        if self.applies_with_kubectl:
            self.run_kubectl("apply", "-f", "-", stdin=json.dumps(document))
        else:
            self._apply_document(document)

    def _apply_document(self, document):
        """Create or patch a set as `kubectl apply` does, without the processor time of starting kubectl."""
        path = f"{self.sets_path}/{document['metadata']['name']}"
        metadata = document["metadata"] | {"annotations": {LAST_APPLIED_ANNOTATION: json.dumps(document)}}
        annotated = document | {"metadata": metadata}
        current = self.cluster.call_api("GET", path)
        if current.status_code == 404:
            reply = self.cluster.call_api("POST", f"{self.sets_path}?fieldValidation=Strict", annotated)
        else:
            last_applied = current.json()["metadata"].get("annotations", {}).get(LAST_APPLIED_ANNOTATION, "{}")
            patch = annotated | {"spec": _build_merge_patch(json.loads(last_applied).get("spec"), document["spec"])}
            reply = self.cluster.call_api("PATCH", f"{path}?fieldValidation=Strict", patch, MERGE_PATCH_CONTENT_TYPE)
        if not reply.ok:
            raise RuntimeError(f"applying {path} failed with HTTP {reply.status_code}: {reply.text}")

    def apply_and_reconcile(self, *entries, name="ops", until=lambda status: status.is_ready, **settings):
        self.apply_spec(*entries, name=name, **settings)
        return self.wait_for_status(until, name)

    def format_imminent_due_time(self):
        """Return an `invocation_time` that leaves time for one `apply_and_reconcile`, and for no other step."""
        return f"{self.sandbox.get_current_time() + MAX_APPLY_DURATION:%Y-%m-%dT%H:%M:%S}"

    def patch_set(self, body, name="ops"):
        self.cluster.call_api("PATCH", f"{self.sets_path}/{name}", body, MERGE_PATCH_CONTENT_TYPE).raise_for_status()

    def get_status(self, name="ops"):
        reply = self.cluster.call_api("GET", f"{self.sets_path}/{name}")
        assert reply.ok, reply.text
        return StatusView(reply.json())

    def wait_for_status(self, check, name="ops", timeout=60):
        def get_matching_status():
            status = self.get_status(name)
            assert check(status), status
            return status

        return wait_until(get_matching_status, timeout)

    def wait_for_reconciles(self, count):
        """Wait for `count` more complete reconciles. The tenant must have one set, with `interval: 1s`."""
        expected_count = len(self._list_reconcile_starts()) + count + 1
        wait_until(lambda: len(self._list_reconcile_starts()) >= expected_count, timeout=30 + 3 * count)

    def _list_reconcile_starts(self):
        return [request for request in self.list_requests("get_revision") if "/ops/" in request.path]

    def list_events(self):
        uids = {item["metadata"]["uid"] for item in self.cluster.call_api("GET", self.sets_path).json()["items"]}
        items = self.cluster.call_api("GET", f"/api/v1/namespaces/{self.namespace}/events").json()["items"]
        return [(item["reason"], item["message"]) for item in items if item["involvedObject"]["uid"] in uids]
