"""The run policies of many entries as JSON."""

from collections.abc import Iterable
from typing import Any

from scheduleset.manifest.serializer import serialize_run_policies
from scheduleset.service.source import SetSource


def serialize_entry_policies(sources: Iterable[SetSource]) -> list[dict[str, Any]]:
    """Return an item for each entry of `sources` that has a run policy, either its own or an inherited one."""
    return [
        {
            "namespace": source.schedule_set.namespace or None,
            "set": source.schedule_set.name,
            "alias": entry.alias,
            "policies": policies,
        }
        for source in sources
        for entry in source.manifest.schedules
        if (policies := serialize_run_policies(entry))
    ]
