"""A SchedulePause as read from the cluster or from a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.api.meta import Condition, find_current_condition
from scheduleset.api.schedulepause.body import (
    ENDS_HOLD_ANNOTATION,
    ORIGIN_LABEL,
    RESUMED_BY_ANNOTATION,
    SPLIT_FROM_ANNOTATION,
)
from scheduleset.api.schedulepause.spec import PauseFields, PauseSpec
from scheduleset.api.schedulepause.status import PauseStatus
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.cron.intervals import IntervalSet
from scheduleset.engine.pauses import POLICY_PAUSE_AUTHORS, Pause, PauseScopeKind
from scheduleset.manifest.formats import escape_unprintable
from scheduleset.manifest.model import FieldError
from scheduleset.manifest.validation import validate_spec

_MAX_SPLIT_DELAY = timedelta(minutes=5)
"""How long after its end a split pause may be created. A later one was restored from a backup."""
_MAX_DISPLAYED_REASON_LENGTH = 256

type PausePhase = Literal["Scheduled", "Active", "Ended"]
type PauseIndexKey = tuple[str | None, str | None]
"""A namespace and a set name, each None for any. Pauses are indexed by it, so a set is not matched against them all."""


@dataclass(frozen=True)
class SchedulePause:
    """A parsed SchedulePause."""

    namespace: str
    name: str
    uid: str
    creation_timestamp: str | None
    generation: int
    resource_version: str
    origin: str | None
    resumed_by: str | None
    is_hold_release: bool
    spec: PauseFields
    """The valid fields. Each optional field only narrows a pause, so omitting an invalid one pauses more, not less."""
    times: IntervalSet
    field_errors: tuple[FieldError, ...]
    status: PauseStatus
    is_split: bool = False

    @classmethod
    def from_object(cls, body: Mapping[str, Any]) -> SchedulePause:
        """Parse `body` from the API server, or from a file, which has less metadata."""
        metadata, raw_spec = body["metadata"], body.get("spec") or {}
        annotations = metadata.get("annotations") or {}
        validated = validate_spec(PauseSpec, raw_spec)
        field_errors = tuple(validated) if isinstance(validated, list) else ()
        spec = _parse_valid_fields(raw_spec, field_errors) if isinstance(validated, list) else validated
        return cls(
            namespace=metadata.get("namespace", ""),
            name=metadata["name"],
            uid=metadata.get("uid", ""),
            creation_timestamp=metadata.get("creationTimestamp"),
            generation=metadata.get("generation", 0),
            resource_version=metadata.get("resourceVersion", ""),
            origin=(metadata.get("labels") or {}).get(ORIGIN_LABEL),
            resumed_by=annotations.get(RESUMED_BY_ANNOTATION),
            is_hold_release=annotations.get(ENDS_HOLD_ANNOTATION) == "true",
            spec=spec,
            times=spec.times,
            field_errors=field_errors,
            status=PauseStatus.from_json(body.get("status")),
            is_split=SPLIT_FROM_ANNOTATION in annotations,
        )

    @property
    def namespaced_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def ready_condition(self) -> Condition | None:
        """The Ready condition or the False Matched one that replaces it, if either is about this generation."""
        conditions, generation = self.status.conditions, self.generation
        return find_current_condition(conditions, "Ready", generation) or find_current_condition(
            conditions, "Matched", generation
        )

    def get_earliest_effect_time(self, now: datetime) -> datetime:
        """Return the time from which the pause can have skipped fires in this cluster, which is usually its creation.

        A split pause is created as it ends, and stands for the time in which the original pause applied.
        """
        created_at = datetime.fromisoformat(self.creation_timestamp) if self.creation_timestamp else now
        return self.times.start if self.is_split and created_at - self.times.end < _MAX_SPLIT_DELAY else created_at

    def get_phase(self, now: datetime) -> PausePhase:
        interval = self.times.find_interval(now)
        if interval is None:
            return "Ended"
        return "Active" if interval.start <= now else "Scheduled"

    def matches_set(self, schedule_set: ScheduleSet, operator_namespace: str = DEFAULT_OPERATOR_NAMESPACE) -> bool:
        """Return whether this pause selects `schedule_set`, by name, by label or through `allNamespaces`."""
        spec = self.spec
        if spec.all_namespaces:
            return not self.get_namespace_error(operator_namespace)
        is_selected = spec.selector is not None and spec.selector.matches_labels(schedule_set.labels)
        return schedule_set.namespace == self.namespace and (schedule_set.name == spec.set or is_selected)

    def get_namespace_error(self, operator_namespace: str) -> str | None:
        """Return an error message if this pause sets `allNamespaces` outside `operator_namespace`, or else None."""
        if self.spec.all_namespaces and self.namespace != operator_namespace:
            return f"allNamespaces is valid only in the namespace {operator_namespace}, so nothing is paused"
        return None

    @property
    def index_key(self) -> PauseIndexKey:
        return (None, None) if self.spec.all_namespaces else (self.namespace, self.spec.set)

    @cached_property
    def pauses(self) -> tuple[Pause, ...]:
        """The engine's pauses that apply to each matching set: one per alias, or one for the whole set."""
        spec = self.spec
        scope: PauseScopeKind = "Schedule" if spec.aliases else "All" if spec.all_namespaces else "Set"
        by = spec.by and escape_unprintable(spec.by)
        if by in POLICY_PAUSE_AUTHORS and self.origin not in ("overlap", "shift"):
            # These authors mark a run policy's pause, which refuses no run. Anybody can write `spec.by`.
            by = f"user {by}"
        reason = spec.reason and escape_unprintable(spec.reason)[:_MAX_DISPLAYED_REASON_LENGTH]
        is_from_note = self.origin == "note"
        aliases: list[str | None] = list(dict.fromkeys(spec.aliases))
        excluded_aliases = frozenset(() if aliases else spec.exclude_aliases)
        created_at, source = self.creation_timestamp, self.namespaced_name
        return tuple(
            Pause(scope, alias, by, created_at, reason, source, self.times, is_from_note, excluded_aliases)
            for alias in aliases or [None]
        )

    @cached_property
    def pauses_by_key(self) -> Mapping[str, Pause]:
        return {pause.key: pause for pause in self.pauses}


def get_pause_index_keys(schedule_set: ScheduleSet) -> tuple[PauseIndexKey, ...]:
    """Return the `index_key` of every pause that could select `schedule_set`."""
    return (None, None), (schedule_set.namespace, None), (schedule_set.namespace, schedule_set.name)


def _parse_valid_fields(raw_spec: object, field_errors: tuple[FieldError, ...]) -> PauseFields:
    """Parse `raw_spec` without the fields named in `field_errors`. An invalid selector selects the whole namespace."""
    invalid_keys = {error.path[0] for error in field_errors if error.path}
    fields = (
        {key: value for key, value in raw_spec.items() if key not in invalid_keys} if isinstance(raw_spec, dict) else {}
    )
    return PauseFields.model_validate(fields | ({"selector": {}} if "selector" in invalid_keys else {}))
