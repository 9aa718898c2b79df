"""A ScheduleSet as read from the cluster or from a file, and the annotations that pause it."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from scheduleset.api import GROUP
from scheduleset.api.meta import Condition, find_current_condition
from scheduleset.api.scheduleset.note_migration import migrate_expected_notes
from scheduleset.api.scheduleset.spec import LAST_APPLIED_ANNOTATION, SetSettings, check_spec_size, parse_spec_leniently
from scheduleset.api.scheduleset.status import ScheduleSetStatus
from scheduleset.engine.consistency import WriteTracker
from scheduleset.engine.enablement import EnablementEvaluator, SyncPolicy
from scheduleset.engine.findings import Problem, Reason
from scheduleset.engine.job_identity import JobIdentityResolver
from scheduleset.engine.job_registry import ClaimState, JobClaims, JobRegistry, JobRegistryView
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.observer import ResolvedManifest
from scheduleset.engine.pauses import Pause, PauseScopeKind
from scheduleset.engine.state import SyncState
from scheduleset.engine.sync import Syncer
from scheduleset.manifest.formats import escape_unprintable
from scheduleset.manifest.model import Manifest

REQUESTED_AT_ANNOTATION = f"{GROUP}/requested-at"

PAUSED_ANNOTATION = f"{GROUP}/paused"
PAUSED_SCHEDULES_ANNOTATION = f"{GROUP}/paused-schedules"
_PAUSE_METADATA_KEYS = ("by", "at", "reason")
_MAX_PAUSE_METADATA_LENGTH = 256


@dataclass(frozen=True, slots=True)
class ScheduleSet:
    """A parsed ScheduleSet. One that was read from a file has no server metadata and an empty status."""

    namespace: str
    name: str
    labels: Mapping[str, str]
    annotation_pauses: tuple[Pause, ...]
    """The pauses that the set's own annotations declare."""
    manifest: Manifest
    settings: SetSettings
    status: ScheduleSetStatus
    uid: str = ""
    creation_timestamp: str = ""
    generation: int = 0
    resource_version: str = ""
    requested_at: str | None = None
    last_applied_hash: int = 0
    """A hash of kubectl's last-applied annotation, which can change while the generation does not."""
    size_warning: str | None = None

    @classmethod
    def from_object(cls, body: Mapping[str, Any], previous: ScheduleSet | None = None) -> ScheduleSet:
        """Parse `body` from the API server. An unchanged spec is reused from `previous`, an older version of it."""
        metadata = body["metadata"]
        annotations = metadata.get("annotations") or {}
        spec_version = metadata["uid"], metadata["generation"], hash(annotations.get(LAST_APPLIED_ANNOTATION, ""))
        if previous and (previous.uid, previous.generation, previous.last_applied_hash) == spec_version:
            manifest, settings, size_warning = previous.manifest, previous.settings, previous.size_warning
        else:
            manifest, settings = parse_spec_leniently(body.get("spec"), annotations.get(LAST_APPLIED_ANNOTATION))
            size_warning = check_spec_size(body.get("spec"))
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            labels=metadata.get("labels") or {},
            annotation_pauses=parse_pause_annotations(annotations),
            manifest=manifest,
            settings=settings,
            status=ScheduleSetStatus.from_json(body.get("status")),
            uid=metadata["uid"],
            creation_timestamp=metadata["creationTimestamp"],
            generation=metadata["generation"],
            resource_version=metadata["resourceVersion"],
            requested_at=annotations.get(REQUESTED_AT_ANNOTATION),
            last_applied_hash=spec_version[2],
            size_warning=size_warning,
        )

    @classmethod
    def from_manifest(cls, metadata: Mapping[str, Any], manifest: Manifest, settings: SetSettings) -> ScheduleSet:
        """Build the set that `metadata`, `manifest` and `settings` would be before its first reconcile."""
        pauses = parse_pause_annotations(
            {key: str(value) for key, value in (metadata.get("annotations") or {}).items()}
        )
        namespace, name, labels = metadata.get("namespace") or "", metadata.get("name") or "", metadata.get("labels")
        status = ScheduleSetStatus.model_construct()  # The constructor would build the validator first.
        return cls(namespace, name, labels or {}, pauses, manifest, settings, status)

    @property
    def namespaced_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    def get_current_condition(self, condition_type: str) -> Condition | None:
        """Return the condition `condition_type` if it is about the current generation, and otherwise None."""
        return find_current_condition(self.status.conditions, condition_type, self.generation)

    @property
    def desired_state_key(self) -> tuple[object, ...]:
        """A value that changes whenever the object changes what the operator should write to BlobHub."""
        return self.generation, self.manifest.field_errors, self.annotation_pauses, self.labels

    @property
    def has_unobserved_generation(self) -> bool:
        return self.generation != self.status.observed_generation

    @property
    def is_reconcile_requested(self) -> bool:
        return self.requested_at not in (None, self.status.last_handled_reconcile_at)

    @property
    def is_periodic_reconcile(self) -> bool:
        """Whether the next reconcile is routine, as opposed to following an edit or a user's request."""
        return not (self.has_unobserved_generation or self.is_reconcile_requested)

    @property
    def read_only_reason(self) -> str | None:
        """Why the operator writes nothing to BlobHub for this set, or None if it does write."""
        if self.settings.suspend:
            return "the set is suspended"
        if not self.settings.is_enforce_mode:
            return "the set is in Observe mode, which writes nothing"
        ready = self.get_current_condition("Ready")
        return "the set is in Conflict with another set" if ready and ready.reason == Reason.CONFLICT else None

    def merge_known_pauses(self, listed_pauses: Iterable[Pause]) -> tuple[Pause, ...]:
        """Return `listed_pauses` merged with the pauses in this set's annotations and status.

        Status also reports the pauses that the user may not list, and those that an entry inherited with its job."""
        reported_pauses = (item.pause for item in self.status.pauses or () if item.source or item.scope == "All")
        return tuple({item.key: item for item in (*reported_pauses, *self.annotation_pauses, *listed_pauses)}.values())

    def _load_sync_state(self) -> SyncState:
        """Return the engine's state in status, with the expected notes of an earlier release migrated."""
        state = self.status.sync_state
        expected_notes = migrate_expected_notes(self.status, state, self.manifest)
        return state if expected_notes is state.expected_notes else replace(state, expected_notes=expected_notes)

    def build_sync_state(self) -> SyncState:
        """Build the initial state of the next sync. An edit or a reconcile request resets the retry limits."""
        state = self._load_sync_state()
        if not state.has_listed and self.status.counts and self.status.counts.in_sync is not None:
            # Release 0.1 did not store the declared names, and may have observed any entry as enabled.
            state = replace(state, has_listed=True, declared_names=self.manifest.aliases)
        if self.has_unobserved_generation:
            # The edit may give an entry another job, and only a schedule shows which job an override was for.
            hold_overrides = state.hold_overrides & state.declared_names
            return replace(
                state.reset_retry_limits(), pending_aliases=self.manifest.aliases, hold_overrides=hold_overrides
            )
        return state.reset_retry_limits() if self.is_reconcile_requested else state

    def build_policy(self, pauses: Iterable[Pause]) -> SyncPolicy:
        """Build the sync policy from this set's settings, its annotations and the `pauses` that select it."""
        return SyncPolicy(
            should_revert_holds=self.settings.remote_disable == "Revert",
            pauses=tuple(dict.fromkeys([*pauses, *self.annotation_pauses])),
            acknowledged_orphans=self.settings.acknowledged_orphan_names,
            should_retire_removed=self.settings.removal_policy == "Disable",
            should_defer_retimes=self.settings.retime_policy == "Defer" and self.settings.is_enforce_mode,
        )

    def build_syncer(
        self,
        lookup_cache: LookupCache,
        resolved: ResolvedManifest,
        pauses: Iterable[Pause],
        write_tracker: WriteTracker,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> Syncer:
        """Build the syncer that the operator would run next. Other sets' claims are taken from this set's status."""
        registry_view = JobRegistryView(
            JobRegistry.from_claims(self._build_conflicting_claims(resolved.manifest)), self.namespaced_name
        )
        last_run_due_times = self.status.tracking_or_default.get_last_run_due_times()
        policy = replace(self.build_policy(pauses), last_run_due_times=last_run_due_times)
        state = self.build_sync_state()
        return Syncer(
            lookup_cache, resolved, policy, state, write_tracker, now, not self.is_periodic_reconcile, registry_view
        )

    def _build_conflicting_claims(self, manifest: Manifest) -> dict[str, JobClaims]:
        """Build the claims of other sets on the jobs of `manifest`, by set, from the Duplicate drift in status."""
        if not self.get_current_condition("Drifted"):
            return {}
        drift_by_alias = {drift.alias: drift for drift in self.status.drift or () if drift.duplicate_set}
        resolver = JobIdentityResolver()
        states_by_set = defaultdict[str, dict[str, ClaimState]](dict)
        for entry in manifest.schedules:
            if (drift := drift_by_alias.get(entry.alias)) and drift.duplicate_set:
                state = next((state for state in ClaimState if state == drift.duplicate_claim_state), ClaimState.LIVE)
                states_by_set[drift.duplicate_set] |= dict.fromkeys(resolver.get_identity(entry).fingerprints, state)
        return {name: JobClaims(states=states) for name, states in states_by_set.items()}

    @property
    def revision_moved_problem(self) -> Problem | None:
        """The RevisionMoved problem, if this set stays on a revision that its spec no longer resolves to."""
        entries = (entry for entry in self.status.problems or () if entry.reason == Reason.REVISION_MOVED)
        return next((Problem(Reason.REVISION_MOVED, entry.message) for entry in entries), None)

    def build_stateless_policy(self, pauses: Iterable[Pause] = ()) -> SyncPolicy:
        """Build the policy for a set without status, which treats pause notes conservatively."""
        return replace(
            self.build_policy(pauses),
            has_persistent_state=False,
            should_defer_retimes=False,
        )

    def build_effective_policy(self, pauses: Iterable[Pause]) -> SyncPolicy:
        """Build the policy that describes what really happens, whereas `build_policy` plans as if the set enforced."""
        return replace(self.build_policy(pauses), is_applied=not self.read_only_reason)

    def build_enablement_evaluator(self, pauses: Iterable[Pause], now: datetime) -> EnablementEvaluator:
        """Build an evaluator of which entries are enabled at `now`, according to `pauses` and this set's status."""
        return EnablementEvaluator(self.manifest, self.build_effective_policy(pauses), self._load_sync_state(), now)


def build_pause_from_metadata(scope: PauseScopeKind, alias: str | None, metadata: object) -> Pause:
    """Build a pause from the `by`, `at` and `reason` keys of `metadata`, which is ignored unless it is a dict."""
    fields = metadata if isinstance(metadata, dict) else {}
    by, at, reason = (
        escape_unprintable(str(fields.get(key) or ""))[:_MAX_PAUSE_METADATA_LENGTH] or None
        for key in _PAUSE_METADATA_KEYS
    )
    return Pause(scope, alias, by, at, reason)


def _parse_json_or_none(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return None


def parse_pause_annotations(annotations: Mapping[str, str]) -> tuple[Pause, ...]:
    """Parse the pauses in a set's `annotations`.

    The CLI writes JSON, but free text is accepted too. An ambiguous value pauses, since that is the safe reading.
    """
    pauses = []
    set_annotation = annotations.get(PAUSED_ANNOTATION, "false")
    if set_annotation.strip().lower() != "false":
        parsed = _parse_json_or_none(set_annotation)
        metadata = parsed if isinstance(parsed, dict | bool) else {"reason": set_annotation}
        pauses.append(build_pause_from_metadata("Set", None, metadata))
    schedules_annotation = annotations.get(PAUSED_SCHEDULES_ANNOTATION, "")
    metadata_by_alias = _parse_json_or_none(schedules_annotation)
    if not isinstance(metadata_by_alias, dict):
        metadata_by_alias = dict.fromkeys(re.findall(r"[\w-]+", schedules_annotation))
    for alias, metadata in sorted(metadata_by_alias.items()):
        pauses.append(build_pause_from_metadata("Schedule", alias.lower()[:64], metadata))
    return tuple(pauses)


def build_pause_annotations(pauses: Collection[Pause]) -> dict[str, str | None]:
    """Build the merge patch that stores `pauses` in a set's annotations. None removes an annotation."""
    set_pause = next((pause for pause in pauses if pause.scope == "Set"), None)
    metadata_by_alias = {pause.alias: pause.note_fields for pause in pauses if pause.scope == "Schedule"}
    return {
        PAUSED_ANNOTATION: json.dumps(set_pause.note_fields) if set_pause else None,
        PAUSED_SCHEDULES_ANNOTATION: json.dumps(metadata_by_alias) if metadata_by_alias else None,
    }
