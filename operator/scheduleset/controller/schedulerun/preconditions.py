"""The read-only checks that decide whether a ScheduleRun may start now."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.schedulerun.spec import MAX_START_TIMEOUT, TRIGGERED_START_TIMEOUT, RunSpec
from scheduleset.api.schedulerun.status import ALREADY_RUNNING_REASON, FORCE_MESSAGE_SUFFIX
from scheduleset.api.scheduleset.ownership import is_current_owner
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_limits import get_entries_with_limits
from scheduleset.api.scheduleset.run_status import was_job_delegated
from scheduleset.blobhub.client import PlatformClient
from scheduleset.blobhub.errors import ForbiddenError, PlatformError, RequestRejectedError
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.controller.context import OperatorContext, PlatformClientEntry
from scheduleset.controller.schedulerun.checkpoint_cache import get_cached_checkpoint
from scheduleset.controller.schedulerun.moved_jobs import find_moved_job_suspension
from scheduleset.controller.schedulerun.overlap_check import OverlapRisk, find_overlap_risk
from scheduleset.controller.schedulerun.retry_check import RetryState, check_retry_run
from scheduleset.controller.schedulerun.session_check import find_unexplained_execution
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.enablement import DisabledReason, Enablement
from scheduleset.engine.findings import TRANSIENT_REASONS, BlockedError, DriftKind, Problem, convert_error_to_problem
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.pauses import FIRE_WINDOW, SHIFT_PAUSE_AUTHOR
from scheduleset.engine.sync import MAX_WRITE_LOOKUP_AGE_SECONDS
from scheduleset.engine.targets import resolve_target
from scheduleset.kube.client import ClusterError
from scheduleset.manifest.formats import parse_utc_timestamp
from scheduleset.manifest.model import Schedule, format_suggestion, to_json
from scheduleset.runs.due_time_input import add_due_time_input
from scheduleset.runs.executions import (
    EXECUTION_MATCH_TOLERANCE,
    ExecutionRequest,
    fetch_record_by_id,
    find_run_suspension,
    prepare_execution_request,
)
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.schedule_tracker import MAX_TRACKED_FIRE_COUNT, is_enabled_or_completed

_FIRE_REPLACING_TRIGGERS = (RunTrigger.CATCH_UP, RunTrigger.SHIFT)
"""The triggers whose run is valid only if the fire of its due time started nothing."""
_SUSPENSION_ADVICE = frozendict(
    {RunTrigger.MANUAL: FORCE_MESSAGE_SUFFIX, RunTrigger.CATCH_UP: "; catch up once the schedule is enabled again"}
)
_SET_CREATION_GRACE_PERIOD = timedelta(seconds=5)
"""How long a run waits for its set, which may have been applied together with it and be reported slightly later."""


@dataclass(frozen=True, slots=True)
class RunRejection:
    """Why a run cannot start. With `is_retryable`, the checks are repeated until its `notAfter`."""

    reason: str
    message: str
    is_retryable: bool = False


@dataclass(frozen=True, slots=True)
class RunApproval:
    """Everything needed to start a run that passed its preconditions."""

    cached_set: CachedScheduleSet
    execution_request: ExecutionRequest
    client_entry: PlatformClientEntry
    recheck_preconditions: Callable[[], bool]
    """Returns whether the run may still start, from cached state. Call it immediately before the request is sent."""


def get_set_for_run(operator_context: OperatorContext, run: ScheduleRun) -> CachedScheduleSet | None:
    return operator_context.set_store.by_name.get(f"{run.namespace}/{run.set_name}")


def get_entry_for_run(operator_context: OperatorContext, run: ScheduleRun) -> Schedule | None:
    cached_set = get_set_for_run(operator_context, run)
    entries = cached_set.persisted.manifest.schedules if cached_set else ()
    return next((entry for entry in entries if entry.alias == run.alias), None)


def get_limits_for_run(operator_context: OperatorContext, run: ScheduleRun) -> Schedule | None:
    """Return an entry with the `deadline` of `run`, even if its own entry has been removed since it started."""
    if (entry := get_entry_for_run(operator_context, run)) or not (
        cached_set := get_set_for_run(operator_context, run)
    ):
        return entry
    return get_entries_with_limits(cached_set.persisted.manifest, cached_set.status_buffer.status).get(run.alias)


async def check_preconditions(operator_context: OperatorContext, run: ScheduleRun) -> RunApproval | RunRejection:
    """Return what is needed to start `run`, or the reason why it cannot start now."""
    if (spec := run.spec) is None:
        return RunRejection("InvalidSpec", "; ".join(map(str, run.field_errors)))
    cached_set = get_set_for_run(operator_context, run)
    if rejection := _check_cluster_preconditions(operator_context, run, spec, cached_set):
        return rejection
    assert cached_set
    schedule_set, entry = cached_set.latest, get_entry_for_run(operator_context, run)
    try:
        # A manual run reads fresh data. Catch-up runs can arrive by the thousand, so they share recent reads.
        max_age = MAX_WRITE_LOOKUP_AGE_SECONDS if run.due_time else 0
        await operator_context.pause_store.refresh_namespace(
            schedule_set.namespace, time.monotonic() - (1 if run.due_time else 0)
        )
        client_entry, _ = await operator_context.client_cache.get_client_entry(schedule_set, max_age)
        client = PlatformClient(client_entry.transport, interactive=not run.due_time)
        if (record := await find_schedule_record(client, schedule_set, run.alias)) is None:
            message = f"{run.alias} does not exist in BlobHub; see the status of the ScheduleSet"
            return RunRejection("ScheduleNotFound", message, is_retryable=run.due_time is not None)
        if rejection := _check_enablement(operator_context, cached_set, run, spec, record):
            return rejection
        lookup_cache = LookupCache(client, client_entry.lookup_entries, max_age)
        if not (spec.force or record.is_active or record.parse_error):
            resolution = await resolve_target(lookup_cache, record.schedule.target)
            if suspension := find_moved_job_suspension(operator_context, schedule_set, record.schedule, resolution):
                return RunRejection(suspension.reason, suspension.message + FORCE_MESSAGE_SUFFIX)
            if resolution.failure:
                raise BlockedError(resolution.failure.reason, resolution.failure.message)
        if (
            run.trigger in _FIRE_REPLACING_TRIGGERS
            and run.due_time
            and await _has_fired(client, schedule_set, record, run.due_time)
        ):
            return RunRejection("AlreadyRan", f"the fire due at {format_rfc3339(run.due_time)} already started a run")
        request = await prepare_execution_request(lookup_cache, record)
        if (
            isinstance(request, ExecutionRequest)
            and run.due_time
            and not spec.skip_session_check
            and (
                evidence := await find_unexplained_execution(operator_context, client_entry, lookup_cache, run, request)
            )
        ):
            command = "backfill --skip-session-check" if run.trigger is RunTrigger.BACKFILL else "run-now"
            message = f"{evidence}; that may be a run of {run.alias}, and if it is not, use scheduleset {command}"
            return RunRejection("MayHaveRun", message)
        if (
            isinstance(request, ExecutionRequest)
            and not run.set_uid
            and await _has_possible_prior_execution(client, schedule_set, spec, request)
        ):
            message = (
                "the session has an execution from shortly before the ScheduleSet "
                "was created, which may be this run on an "
                "earlier cluster; if it is not, use scheduleset run-now"
            )
            return RunRejection("MayHaveRun", message)
        must_not_overlap = entry is not None and entry.concurrency_policy == "Forbid" and not spec.force
        if must_not_overlap and (
            risk := await find_overlap_risk(operator_context, cached_set, client, lookup_cache, run, record)
        ):
            return _build_overlap_rejection(run, risk)
    except (BlockedError, PlatformError) as error:
        request = convert_error_to_problem(error)
    except ClusterError as error:
        return RunRejection("ClusterUnavailable", str(error), is_retryable=True)
    if isinstance(request, Problem):
        return RunRejection(request.reason, request.message, is_retryable=request.reason in TRANSIENT_REASONS)
    request_record = request.record
    if entry:
        schedule = add_due_time_input(request_record.schedule, entry, run.key.due_time)
        request = replace(request, record=replace(request_record, schedule=schedule))

    def recheck_preconditions() -> bool:
        if run.uid not in operator_context.run_store.by_uid or cached_set.is_deleted:
            return False
        return not (
            _check_cluster_preconditions(operator_context, run, spec, cached_set)
            or _check_enablement(operator_context, cached_set, run, spec, request_record)
        )

    return RunApproval(cached_set, request, client_entry, recheck_preconditions)


def _build_overlap_rejection(run: ScheduleRun, risk: OverlapRisk) -> RunRejection:
    """Build the rejection of `run` for `risk`. Only a manual run does not wait for an active run to end."""
    if not risk.is_run_active:
        return RunRejection("FireImminent", risk.message, is_retryable=True)
    if run.due_time:
        return RunRejection(ALREADY_RUNNING_REASON, risk.message, is_retryable=True)
    return RunRejection(ALREADY_RUNNING_REASON, risk.message + FORCE_MESSAGE_SUFFIX)


async def find_schedule_record(client: PlatformClient, schedule_set: ScheduleSet, alias: str) -> ScheduleRecord | None:
    """Return the BlobHub schedule of `alias`, read by its tracked id or else found in the list."""
    revision_id = schedule_set.status.revision_id or ""
    if record := await fetch_record_by_id(
        client, revision_id, alias, get_cached_checkpoint(schedule_set.status).get_schedule_id(alias)
    ):
        return record
    return next((candidate for candidate in await client.list_schedules(revision_id) if candidate.alias == alias), None)


def _check_cluster_preconditions(
    operator_context: OperatorContext, run: ScheduleRun, spec: RunSpec, cached_set: CachedScheduleSet | None
) -> RunRejection | None:
    """Return the rejection of `run` that follows from cached cluster state alone, if any."""
    now = operator_context.now()
    if run.origin == "retry":
        if rejection := _check_retry(operator_context, run):
            return rejection
    elif spec.expires_at > run.created_at + MAX_START_TIMEOUT:
        return RunRejection(
            "InvalidSpec",
            f"notAfter must be at most an hour past the run's creation at {format_rfc3339(run.created_at)}",
        )
    if run.due_time and run.due_time > now and run.trigger not in (RunTrigger.SHIFT, RunTrigger.RETRY):
        return RunRejection("InvalidSpec", f"dueTime {format_rfc3339(run.due_time)} is in the future")
    if now > spec.expires_at:
        waiting_suffix = f"; last status: {run.status.message}" if run.status.message else ""
        return RunRejection(
            "Expired", (f"the run had not started by notAfter {format_rfc3339(spec.expires_at)}{waiting_suffix}")
        )
    if operator_context.run_store.was_started_and_deleted(run) or (
        cached_set and _was_attempted(cached_set.latest, run, spec)
    ):
        return RunRejection(
            "MayHaveRun", "this ScheduleRun was started, deleted and recreated; use another name for a new run"
        )
    if cached_set is None:
        return RunRejection(
            "SetNotFound",
            f"no ScheduleSet {to_json(run.set_name)} in {run.namespace}",
            is_retryable=now < run.created_at + _SET_CREATION_GRACE_PERIOD,
        )
    schedule_set = cached_set.latest
    if run.set_uid not in (None, schedule_set.uid):
        return RunRejection(
            "MayHaveRun", (f"the run was created for an earlier ScheduleSet named {to_json(run.set_name)}")
        )
    if schedule_set.read_only_reason:
        return RunRejection(
            "NotEnforced", f"the operator starts no runs for {schedule_set.name}: {schedule_set.read_only_reason}"
        )
    if run.alias not in (aliases := schedule_set.manifest.aliases):
        return RunRejection(
            "ScheduleNotFound",
            (f"the set declares no schedule {to_json(run.alias)}{format_suggestion(run.alias, aliases)}"),
        )
    if run.due_time and run.alias in schedule_set.manifest.invalid_entries_enabled:
        return RunRejection("InvalidSpec", f"the entry {run.alias} is invalid, so its due_time_input is unknown")
    ready = schedule_set.get_current_condition("Ready")
    if ready is None or ready.status == "Unknown":
        return RunRejection("SetNotReady", "the set's spec is being applied", is_retryable=True)
    if not is_current_owner(schedule_set):
        return RunRejection(
            ready.reason,
            (f"the set may not write to BlobHub: {ready.message}"),
            is_retryable=ready.reason in TRANSIENT_REASONS,
        )
    return None


def _check_retry(operator_context: OperatorContext, run: ScheduleRun) -> RunRejection | None:
    """Return a rejection if the retry `run` is no longer due, or has waited too long since its first check."""
    if check_retry_run(operator_context, run).state is not RetryState.DUE:
        return RunRejection("NotStarted", "the retry was cancelled, or waits for another run", is_retryable=True)
    conditions = run.status.conditions
    if conditions and operator_context.now() > (
        timeout_at := conditions[0].last_transition_time + TRIGGERED_START_TIMEOUT
    ):
        message = f"the run had not started by {format_rfc3339(timeout_at)}; last status: {run.status.message}"
        return RunRejection("Expired", message)
    return None


def _was_attempted(schedule_set: ScheduleSet, run: ScheduleRun, spec: RunSpec) -> bool:
    """Return whether the set's status records an attempt by an earlier object with the same name and `notAfter`."""
    attempted_runs = schedule_set.status.tracking_or_default.attempted_runs or ()
    return any(
        (entry.name, entry.not_after) == (run.name, spec.expires_at) and entry.uid != run.uid
        for entry in attempted_runs
    )


def _check_enablement(
    operator_context: OperatorContext,
    cached_set: CachedScheduleSet,
    run: ScheduleRun,
    spec: RunSpec,
    record: ScheduleRecord,
) -> RunRejection | None:
    """Return a rejection if the schedule is paused or held, or is not ready for a catch-up run."""
    schedule_set = cached_set.latest
    evaluator = schedule_set.build_enablement_evaluator(
        operator_context.pause_store.get_pauses(schedule_set), operator_context.now()
    )
    enablement = evaluator.evaluate_alias(spec.alias, record)
    may_start_disabled = _may_start_while_disabled(run, enablement, evaluator.now)
    suspension = (
        None if spec.force or may_start_disabled else find_run_suspension(spec.alias, enablement, evaluator.now)
    )
    if suspension:
        return RunRejection(suspension.reason, suspension.message + _SUSPENSION_ADVICE.get(run.trigger, ""))
    if run.due_time is None:
        return None
    if was_job_delegated(schedule_set.status, spec.alias, run.due_time):
        return RunRejection(DriftKind.DUPLICATE, f"another schedule had the job of {spec.alias}, and may have run it")
    # A catch-up waits until the schedule is enabled again, which proves that no other schedule has the job.
    if may_start_disabled or is_enabled_or_completed(record) or DisabledReason.EXPIRED in enablement.disabled_reasons:
        return None
    return RunRejection("StillOff", f"{record.name} is still disabled", is_retryable=True)


def _may_start_while_disabled(run: ScheduleRun, enablement: Enablement, now: datetime) -> bool:
    """Return whether `enablement` only prevents future fires, and so does not concern `run`.

    Its causes are then pauses that prevent a shifted fire or, for a run that is shifted to the last minutes before a
    skipped day, the lead time of a pause that has not begun at `now`.
    """
    is_only_paused = enablement.disabled_reasons == (DisabledReason.PAUSED,) and not enablement.foreign_note
    return is_only_paused and all(
        active.pause.by == SHIFT_PAUSE_AUTHOR
        or (run.trigger is RunTrigger.SHIFT and not active.pause.times.contains_time(now))
        for active in enablement.active_pauses
    )


async def _has_fired(
    client: PlatformClient, schedule_set: ScheduleSet, record: ScheduleRecord, due_time: datetime
) -> bool:
    """Return whether BlobHub has a successful fire for `due_time`. Catch-up requests rely on status, which can lag."""
    minute = due_time.replace(second=0)
    fires = await client.list_fires(
        schedule_set.status.revision_id or "", record.id, MAX_TRACKED_FIRE_COUNT, since=minute
    )
    return any(fire.is_successful and minute <= fire.fired_at < due_time + FIRE_WINDOW for fire in fires)


async def _has_possible_prior_execution(
    client: PlatformClient, schedule_set: ScheduleSet, spec: RunSpec, request: ExecutionRequest
) -> bool:
    """Return whether an execution from before `schedule_set` was created could have been started by this run.

    A run from git can be applied to a rebuilt cluster before its `notAfter`, and only BlobHub then has a record of it.
    """
    earliest_start = spec.expires_at - MAX_START_TIMEOUT
    set_created_at = parse_utc_timestamp(schedule_set.creation_timestamp)
    record = request.record
    if set_created_at <= earliest_start or (record.created_at and record.created_at >= set_created_at):
        return False
    try:
        executions = await client.list_executions(
            request.target_revision.revision.id, request.session.id, earliest_start
        )
        fires = await client.list_fires(
            schedule_set.status.revision_id or "", record.id, MAX_TRACKED_FIRE_COUNT, since=earliest_start
        )
    except RequestRejectedError, ForbiddenError:
        executions = None
    if executions is None:
        return request.session.execution_count > 0

    def was_started_by_fire(execution_id: str, started_at: datetime) -> bool:
        return any(
            fire.execution_id == execution_id
            if fire.execution_id
            else abs(fire.fired_at - started_at) <= EXECUTION_MATCH_TOLERANCE
            for fire in fires
        )

    return any(
        not was_started_by_fire(execution.id, execution.started_at)
        for execution in executions
        if execution.started_at and execution.started_at <= set_created_at
    )
