"""A ScheduleRun as read from the cluster, and the names and objects with which one is created."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count
from typing import Any, Literal

from scheduleset.api import API_VERSION, GROUP, RUN_KIND
from scheduleset.api.schedulepause.body import ORIGIN_LABEL
from scheduleset.api.schedulerun.spec import RunSpec
from scheduleset.api.schedulerun.status import RunStatus
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.manifest.formats import parse_utc_timestamp
from scheduleset.manifest.model import FieldError
from scheduleset.manifest.validation import validate_spec
from scheduleset.runs.identity import RunKey, RunTrigger

SET_UID_ANNOTATION = f"{GROUP}/set-uid"
"""The annotation with the uid of the run's set, so that a run restored from a backup starts nothing."""
CATCHES_UP_ANNOTATION = f"{GROUP}/catches-up"
"""The annotation with the due time of the fire that a catch-up run replaces.

Release 0.2 has no `spec.dueTime`, and recognizes a catch-up run only by this annotation.
"""
FINISHED_RUN_RETENTION = timedelta(days=30)

type RunOrigin = Literal["cli", "web", "pause", "retry"]


@dataclass(frozen=True, slots=True)
class ScheduleRun:
    """A parsed ScheduleRun: one run of a schedule, started outside its timing."""

    namespace: str
    name: str
    uid: str
    created_at: datetime
    generation: int
    resource_version: str
    origin: str | None
    set_uid: str | None
    trigger: RunTrigger
    due_time: datetime | None
    """The due time that the run is for, or None for a manual run."""
    attempt: int
    set_name: str
    alias: str
    spec: RunSpec | None
    """None if there are `field_errors`, which is possible only for rules that the CRD cannot check."""
    field_errors: tuple[FieldError, ...]
    status: RunStatus

    @classmethod
    def from_object(cls, body: Mapping[str, Any]) -> ScheduleRun:
        metadata, raw_spec = body["metadata"], body.get("spec") or {}
        annotations = metadata.get("annotations") or {}
        spec = validate_spec(RunSpec, raw_spec)
        valid_spec = None if isinstance(spec, list) else spec
        if valid_spec and valid_spec.due_time:
            trigger, due_time = (
                RunTrigger.from_stored(valid_spec.trigger),
                _parse_timestamp_or_none(valid_spec.due_time),
            )
        else:
            due_time = _parse_timestamp_or_none(annotations.get(CATCHES_UP_ANNOTATION, ""))
            trigger = RunTrigger.CATCH_UP if due_time else RunTrigger.MANUAL
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            uid=metadata["uid"],
            created_at=parse_utc_timestamp(metadata["creationTimestamp"]),
            generation=metadata.get("generation", 1),
            resource_version=metadata["resourceVersion"],
            origin=(metadata.get("labels") or {}).get(ORIGIN_LABEL),
            set_uid=annotations.get(SET_UID_ANNOTATION),
            trigger=trigger,
            due_time=due_time,
            attempt=(valid_spec and valid_spec.attempt) or 1,
            set_name=raw_spec.get("set", ""),
            alias=raw_spec.get("alias", ""),
            spec=valid_spec,
            field_errors=tuple(spec) if isinstance(spec, list) else (),
            status=RunStatus.from_json(body.get("status")),
        )

    @property
    def namespaced_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def key(self) -> RunKey:
        due_time = self.due_time or self.created_at
        return RunKey(self.namespace, self.set_name, self.alias, due_time, self.trigger, self.attempt)

    @property
    def is_waiting_retry(self) -> bool:
        """Whether this is a retry that the operator created when its backoff began, and has not claimed yet."""
        return self.origin == "retry" and not self.status.attempt and not self.status.is_finished

    @property
    def by(self) -> str | None:
        return self.spec.by if self.spec else None

    @property
    def reason(self) -> str | None:
        return self.spec.reason if self.spec else None


def _parse_timestamp_or_none(text: str) -> datetime | None:
    try:
        return parse_utc_timestamp(text)
    except ValueError, OverflowError:
        return None


def build_name_prefix(set_name: str, alias: str) -> str:
    """Build a valid prefix for the name of an object that concerns the entry `alias` of `set_name`."""
    return re.sub("[^a-z0-9]+", "-", f"{set_name[:100]}-{alias}").strip("-")


def build_deterministic_name(set_name: str, alias: str, due_time: datetime) -> str:
    """Build the object name for the fire of `alias` at `due_time`.

    Every process derives the same name, so the API server lets only one of them create the object."""
    # Two aliases may differ only in characters that an object name cannot contain.
    digest = hashlib.sha256(f"{set_name}/{alias}".encode()).hexdigest()[:6]
    return f"{build_name_prefix(set_name, alias)}-{re.sub('[-:]', '', format_rfc3339(due_time)).lower()}-{digest}"


def build_run_name(key: RunKey) -> str:
    """Build the deterministic name of the ScheduleRun for `key`, whose trigger must not be manual."""
    trigger_suffix = "" if key.trigger is RunTrigger.CATCH_UP else f"-{key.trigger}"
    attempt_suffix = "" if key.attempt == 1 else f"-{key.attempt}"
    return f"{build_deterministic_name(key.set_name, key.alias, key.due_time)}{trigger_suffix}{attempt_suffix}"


def covers_due_time(run: ScheduleRun, due_time: datetime) -> bool:
    """Return whether `run` is for `due_time`, or is a manual or catch-up run since then."""
    covers_earlier_fires = run.trigger in (RunTrigger.MANUAL, RunTrigger.CATCH_UP)
    return run.due_time == due_time or (covers_earlier_fires and run.created_at >= due_time)


def find_covering_run(
    job_runs: Iterable[ScheduleRun], due_time: datetime, *, should_count_failed: bool
) -> ScheduleRun | None:
    """Return the newest of `job_runs` that makes a catch-up of `due_time` unnecessary or unsafe.

    That is a run for `due_time`, or a manual or catch-up run since then, that was not refused. A failed one counts only
    with `should_count_failed`: a user may ask for another attempt, but the operator starts none unasked. A waiting
    retry does not count, because it yields to the catch-up.
    """
    ignored_phases = ("Refused",) if should_count_failed else ("Refused", "Failed")
    covering_runs = (
        run
        for run in job_runs
        if covers_due_time(run, due_time) and run.status.phase not in ignored_phases and not run.is_waiting_retry
    )
    return max(covering_runs, key=lambda run: (run.created_at, run.attempt), default=None)


def find_next_attempt(job_runs: Collection[ScheduleRun], key: RunKey) -> RunKey:
    """Return `key` with the first attempt number, from its own, whose name none of `job_runs` has."""
    used_names = {run.name for run in job_runs}
    candidates = (key._replace(attempt=attempt) for attempt in count(key.attempt))
    return next(candidate for candidate in candidates if build_run_name(candidate) not in used_names)


def build_run_object(
    name: str, spec: Mapping[str, Any], origin: RunOrigin, set_uid: str | None, key: RunKey | None = None
) -> dict[str, Any]:
    """Build the body that creates the ScheduleRun `key`, or a manual one if that is None.

    It always has `name`, so a repeated request creates one run only.
    """
    due_time = key and format_rfc3339(key.due_time)
    trigger = key.trigger if key else RunTrigger.MANUAL
    key_fields = {"trigger": trigger.value, "dueTime": due_time, "attempt": key.attempt if key else 1}
    annotations = {
        SET_UID_ANNOTATION: set_uid,
        CATCHES_UP_ANNOTATION: due_time if trigger is RunTrigger.CATCH_UP else None,
    }
    return {
        "apiVersion": API_VERSION,
        "kind": RUN_KIND,
        "metadata": {"name": name, "labels": {ORIGIN_LABEL: origin}, "annotations": _drop_empty_values(annotations)},
        "spec": _drop_empty_values({**spec, **key_fields}),
    }


def _drop_empty_values(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
