"""Sets and pauses as the cluster would hold them, for tables that need no cluster."""

from datetime import UTC, datetime

from scheduleset.api.schedulepause.body import ORIGIN_LABEL
from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet

NOW = datetime(2031, 3, 1, 8, 0, tzinfo=UTC)
_CREATION_TIMESTAMP = "2031-03-01T07:00:00Z"


def _build_metadata(name, namespace, **more):
    named = {"name": name, "namespace": namespace, "uid": f"{namespace}/{name}"}
    return named | {"creationTimestamp": _CREATION_TIMESTAMP, "generation": 1, "resourceVersion": "1"} | more


def build_conditions(**states):
    """Build conditions from `states`, whose values are a status or a (status, reason) pair."""
    pairs = {name: (state, "Because") if isinstance(state, str) else state for name, state in states.items()}
    shared = {"message": "so it is", "observedGeneration": 1, "lastTransitionTime": _CREATION_TIMESTAMP}
    return [{"type": name, "status": status, "reason": reason, **shared} for name, (status, reason) in pairs.items()]


def build_schedule_set(*entries, name="ops", status=None, metadata=None, **settings):
    """Build a set that is healthy, unless `status` overrides its conditions."""
    healthy_conditions = build_conditions(Ready="True", Drifted="False", Firing="True", Succeeding="True")
    return ScheduleSet.from_object(
        {
            "metadata": _build_metadata(name, "billing", **metadata or {}),
            "spec": {"blob": "acme/ops", "schedules": list(entries), **settings},
            "status": {"observedGeneration": 1, "conditions": healthy_conditions, **(status or {})},
        }
    )


def build_schedule_pause(name, origin="cli", namespace="billing", status=None, **spec):
    scope = {} if spec.keys() & {"set", "selector", "allNamespaces"} else {"set": "ops"}
    metadata = _build_metadata(name, namespace, labels={ORIGIN_LABEL: origin} if origin else {})
    return SchedulePause.from_object({"metadata": metadata, "spec": scope | spec, "status": status})
