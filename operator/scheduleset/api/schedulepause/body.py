"""The JSON that creates a SchedulePause. It needs no model, so `pause` can send it before it imports any."""

from collections.abc import Mapping
from typing import Any, Literal

from scheduleset.api import API_VERSION, GROUP, PAUSE_KIND

ORIGIN_LABEL = f"{GROUP}/origin"
"""The label on objects that scheduleset created. A pause without it came from git or kubectl, and is never deleted."""
RESUMED_BY_ANNOTATION = f"{GROUP}/resumed-by"
ENDS_HOLD_ANNOTATION = f"{GROUP}/ends-hold"
"""The annotation on an ended pause that asks the operator to release the holds on its aliases, once."""
SPLIT_FROM_ANNOTATION = f"{GROUP}/split-from"
"""The annotation on an ended pause that records the resumed part of another pause, which it names."""

MAX_REASON_LENGTH = 1024

type PauseOrigin = Literal["cli", "web", "note", "failures", "overlap", "configmap", "inherited", "shift"]


def build_pause_object(
    spec: Mapping[str, Any], origin: PauseOrigin, *, name: str = "", name_prefix: str = ""
) -> dict[str, Any]:
    """Build the body that creates a SchedulePause. Without `name`, the API server generates one from `name_prefix`."""
    naming = {"name": name} if name else {"generateName": f"{name_prefix[:200].rstrip('.-')}-"}
    return {
        "apiVersion": API_VERSION,
        "kind": PAUSE_KIND,
        "metadata": naming | {"labels": {ORIGIN_LABEL: origin}},
        "spec": {key: value for key, value in spec.items() if value not in (None, "", [])},
    }
