"""Finds an execution in a job's session that may be a run of that job which the operator did not start.

`run-now -f` and BlobHub's UI leave no record but the execution, and a listing has neither its workflow nor who
started it. So every execution since the due time must be explained by a ScheduleRun or by a fire. Where a session
cannot be listed, the same must hold for the number of executions that it has gained.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice, takewhile

from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.blobhub.errors import InvalidResponseError, RequestRejectedError
from scheduleset.blobhub.models import Execution
from scheduleset.controller.context import OperatorContext, PlatformClientEntry
from scheduleset.controller.schedulerun.checkpoint_cache import get_cached_checkpoint
from scheduleset.controller.schedulerun.retry_check import check_retry_run
from scheduleset.controller.schedulerun.store import get_schedule_key
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.cron.intervals import MIN_TIME
from scheduleset.engine.lookup_cache import LookupCache
from scheduleset.engine.pauses import FIRE_WINDOW
from scheduleset.manifest.model import Target
from scheduleset.runs.executions import EXECUTION_MATCH_TOLERANCE, ExecutionRequest
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.results import NOT_STARTED_RESULTS
from scheduleset.runs.session_counts import SessionGrowth
from scheduleset.runs.shifts import infer_shifted_time
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY

_MAX_LISTING_AGE_SECONDS = 30.0
_MAX_CLOCK_SKEW = timedelta(minutes=1)
"""How far the API server's clock, which sets the creation time of a run, may be behind the operator's."""
_MAX_START_DELAY = FIRE_WINDOW + EXECUTION_MATCH_TOLERANCE
"""How long after a due time, or after a start request, its execution may begin."""


async def find_unexplained_execution(
    operator_context: OperatorContext,
    client_entry: PlatformClientEntry,
    lookup_cache: LookupCache,
    run: ScheduleRun,
    request: ExecutionRequest,
) -> str | None:
    """Describe an execution since the due time of `run` that nothing in its namespace explains, or return None."""
    assert run.due_time
    since = run.due_time.replace(second=0)
    listed_since = since.replace(minute=0)
    if run.trigger is RunTrigger.BACKFILL:
        since = listed_since = max(since, _get_explained_until(operator_context, run, request))
    elif run.trigger is RunTrigger.SHIFT:
        since = infer_shifted_time(since, request.record.schedule.timezone, run.created_at + _MAX_CLOCK_SKEW)
        listed_since = since.replace(minute=0)
        # Only a late request can repeat a run that a restored backup has no record of.
        if run.created_at < since + 2 * FIRE_WINDOW:
            return None
    # Runs that become due together share a listing, but only one that was requested after that time.
    backoff_end = check_retry_run(operator_context, run).start_at if run.origin == "retry" else None
    run_age = operator_context.now() - max(run.created_at + timedelta(seconds=1), backoff_end or MIN_TIME)
    recent_lookups = lookup_cache.with_max_age(min(max(run_age.total_seconds(), 0), _MAX_LISTING_AGE_SECONDS))
    try:
        listing = await recent_lookups.list_executions(
            request.target_revision.revision.id, request.session.id, listed_since
        )
    except RequestRejectedError, InvalidResponseError:
        listing = None
    if listing is None:
        session = await recent_lookups.get_session(request.target_revision.revision.id, request.session.id)
        growth = client_entry.session_counts.compute_growth(session or request.session, since)
        if _is_growth_explained(operator_context, run, request, growth):
            return None
        return "BlobHub cannot list the session, which may have gained an execution after the due time"
    executions = [execution for execution in listing if execution.started_at and execution.started_at >= since]
    if not executions:
        return None

    def find_unexplained(runs: Iterable[ScheduleRun], cached_sets: Iterable[CachedScheduleSet]) -> Execution | None:
        other_runs = [other for other in runs if other.namespace == run.namespace and not _has_caught_up(other, run)]
        known_ids = {other.status.execution_id for other in other_runs}
        if not (unknown_executions := [execution for execution in executions if execution.id not in known_ids]):
            return None
        # These runs have sent their start request, and have not stored the id in the response.
        start_times = [
            other.status.started_at for other in other_runs if other.status.started_at and not other.status.execution_id
        ]
        first_start = min(execution.started_at or since for execution in unknown_executions)
        for cached_set in cached_sets:
            if cached_set.persisted.namespace == run.namespace:
                start_times += _iter_fire_times(cached_set.latest, request, first_start, operator_context.now())
        return _find_unmatched_execution(unknown_executions, start_times)

    # The job's own runs and set usually explain every execution, which saves a scan of all others for each retry.
    run_store, set_store = operator_context.run_store, operator_context.set_store
    own_set = set_store.get_by_name(run.namespace, run.set_name)
    if not find_unexplained(run_store.get_schedule_runs(*get_schedule_key(run)), filter(None, [own_set])):
        return None
    execution = find_unexplained(run_store.by_uid.values(), set_store.by_uid.values())
    return f"execution {execution.id} started in the session after the due time" if execution else None


def _get_explained_until(operator_context: OperatorContext, run: ScheduleRun, request: ExecutionRequest) -> datetime:
    """Return until when the check of an earlier backfill run has explained the executions since the due time of `run`.

    Each run of a long backfill would otherwise list the executions of all runs before it.
    """
    check_times = (
        min(other.created_at, other.status.started_at) - EXECUTION_MATCH_TOLERANCE
        for other in operator_context.run_store.get_schedule_runs(*get_schedule_key(run))
        if other.trigger is RunTrigger.BACKFILL and other.spec and not other.spec.skip_session_check
        if other.status.started_at and other.status.session_id == request.session.id
        if other.key.due_time <= run.key.due_time
    )
    return max(check_times, default=MIN_TIME)


def _is_growth_explained(
    operator_context: OperatorContext, run: ScheduleRun, request: ExecutionRequest, growth: SessionGrowth
) -> bool:
    """Return whether the namespace of `run` started as many executions in the session of `request` as in `growth`.

    Any start that is assumed and added nothing to the count hides an unexplained execution. A backfill can reach back
    beyond status and beyond BlobHub's retention, so for it a fire counts only if both status and `growth` cover it.
    """
    is_backfill = run.trigger is RunTrigger.BACKFILL

    def has_added_execution(other: ScheduleRun) -> bool:
        status = other.status
        is_starting = not status.execution_id and not status.is_finished
        has_started_since = status.started_at is not None and status.started_at >= growth.since
        is_in_session = is_starting or (status.execution_id is not None and status.session_id == request.session.id)
        return has_started_since and is_in_session and not _has_caught_up(other, run)

    def iter_known_starts() -> Iterator[object]:
        for cached_set in operator_context.set_store.by_uid.values():
            if cached_set.persisted.namespace == run.namespace and (growth.has_baseline or not is_backfill):
                fire_times = _iter_fire_times(
                    cached_set.latest, request, growth.since, operator_context.now(), is_tracked_only=is_backfill
                )
                yield from filter(growth.since.__le__, fire_times)
        for other in operator_context.run_store.by_uid.values():
            if other.namespace == run.namespace and has_added_execution(other):
                yield other

    return len(list(islice(iter_known_starts(), growth.execution_count))) == growth.execution_count


def _has_caught_up(other: ScheduleRun, run: ScheduleRun) -> bool:
    """Return whether `other` may have done the work of the catch-up or retry `run` since that was requested."""
    is_same_job = (other.set_name, other.alias) == (run.set_name, run.alias)
    is_replaceable = run.trigger in (RunTrigger.CATCH_UP, RunTrigger.RETRY)
    return is_same_job and is_replaceable and other.trigger is RunTrigger.MANUAL and other.status.phase != "Failed"


def _iter_fire_times(
    schedule_set: ScheduleSet,
    request: ExecutionRequest,
    since: datetime,
    now: datetime,
    *,
    is_tracked_only: bool = False,
) -> Iterator[datetime]:
    """Yield the due times from `since` at which `schedule_set` may have fired in the session of `request`.

    With `is_tracked_only`, omit those of which its status has no record.
    """
    entries = [entry for entry in schedule_set.manifest.schedules if _uses_session(entry.target, request)]
    if not entries:
        return
    checkpoint = get_cached_checkpoint(schedule_set.status)
    for entry in entries:
        alias = entry.alias
        results = checkpoint.summaries.get(alias, EMPTY_RESULT_SUMMARY).results_by_due_time
        for due_time in takewhile(now.__ge__, entry.iter_fire_times(since - _MAX_START_DELAY)):
            is_unstarted = checkpoint.was_disabled(alias, due_time) or results.get(due_time) in NOT_STARTED_RESULTS
            if not is_unstarted and (not is_tracked_only or checkpoint.is_due_time_tracked(alias, due_time)):
                yield due_time.replace(second=0)


def _uses_session(target: Target, request: ExecutionRequest) -> bool:
    blob = request.target_revision.blob
    is_same_blob = target.target_revision.blob in (blob.id, blob.alias)
    # A pinned target stores the session's id, and an entry may name that session by any alias.
    may_be_same_session = request.record.schedule.target.session in (target.session, request.session.id)
    return is_same_blob and (may_be_same_session or target.session == request.session.id)


def _find_unmatched_execution(executions: Sequence[Execution], start_times: Iterable[datetime]) -> Execution | None:
    """Return the first of `executions` that is left over when each of `start_times` explains at most one."""
    unused_times = sorted(start_times, reverse=True)
    timed_executions = ((execution.started_at, execution) for execution in executions if execution.started_at)
    for started_at, execution in sorted(timed_executions, key=lambda item: item[0]):
        while unused_times and unused_times[-1] + _MAX_START_DELAY < started_at:
            unused_times.pop()
        if not unused_times or unused_times[-1] - EXECUTION_MATCH_TOLERANCE > started_at:
            return execution
        unused_times.pop()
    return None
