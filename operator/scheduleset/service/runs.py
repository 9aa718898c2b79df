"""Manual and catch-up runs as ScheduleRuns. The operator starts them, so nothing here needs a BlobHub API key."""

import asyncio
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from scheduleset.api.schedulepause.body import MAX_REASON_LENGTH
from scheduleset.api.schedulerun.resource import (
    FINISHED_RUN_RETENTION,
    RunOrigin,
    ScheduleRun,
    build_name_prefix,
    build_run_name,
    build_run_object,
    find_covering_run,
    find_next_attempt,
)
from scheduleset.api.schedulerun.spec import DEFAULT_START_TIMEOUT, RunSpec
from scheduleset.api.schedulerun.status import ALREADY_RUNNING_REASON, FORCE_MESSAGE_SUFFIX
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import load_tracker_checkpoint, was_job_delegated
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.enablement import DisabledReason
from scheduleset.engine.findings import INVALID_TARGET_REASONS, Problem, Reason
from scheduleset.engine.retime import is_fire_postponed
from scheduleset.kube.client import ClusterError, KubeClient
from scheduleset.kube.resources import build_run_client
from scheduleset.manifest.model import to_json
from scheduleset.manifest.validation import validate_spec
from scheduleset.runs.identity import RunKey, RunTrigger
from scheduleset.runs.results import NOT_STARTED_RESULTS, RunResult
from scheduleset.service.cluster import OPERATOR_TIMEOUT_CODE, WaitOptions, get_username
from scheduleset.service.direct_runs import FORCE_HINT, OUTCOME_UNKNOWN_CODE, RUN_FAILED_CODE, RUN_REFUSED_CODE
from scheduleset.service.errors import CommandError, build_command_error
from scheduleset.service.formatting import format_count, sanitize_text
from scheduleset.service.pauses import MAX_USERNAME_LENGTH, validate_aliases_declared


@dataclass(frozen=True)
class ManualRunRequest:
    """A user's request to run one schedule now. With `force`, it runs even if the schedule is paused or held."""

    namespace: str
    set_name: str
    alias: str
    requested_by: str | None = None
    reason: str | None = None
    force: bool = False
    skip_session_check: bool = False

    def matches_run(self, run: ScheduleRun) -> bool:
        """Return whether `run` has this reason and `force`. One that an earlier request created may not."""
        is_forced = run.spec is not None and run.spec.force
        return (run.reason or None, is_forced) == (sanitize_text(self.reason, MAX_REASON_LENGTH), self.force)


@dataclass(frozen=True)
class MissedFire:
    """The last due fire of a schedule, if it did not run. `catch_up_run` is the ScheduleRun that covers it, if any."""

    alias: str
    due_time: datetime
    result: RunResult
    catch_up_run: ScheduleRun | None = None


@dataclass(frozen=True)
class CatchUpPlan:
    """The missed fires of one set, and what is needed to create a catch-up run for each."""

    schedule_set: ScheduleSet
    missed_fires: Sequence[MissedFire]
    existing_runs: Sequence[ScheduleRun]
    username: str | None

    def build_run_key(self, fire: MissedFire) -> RunKey:
        """Build the key of the next attempt to catch up `fire`."""
        namespace, set_name = self.schedule_set.namespace, self.schedule_set.name
        first_key = RunKey(namespace, set_name, fire.alias, fire.due_time, RunTrigger.CATCH_UP)
        return find_next_attempt(self.existing_runs, first_key)


@dataclass(frozen=True)
class CatchUpResult:
    """The missed fires with their catch-up runs, and the aliases whose run was started by this request."""

    missed_fires: Sequence[MissedFire]
    started_aliases: Sequence[str] = ()

    def raise_on_failure(self) -> None:
        """Raise `CommandError` if a catch-up run did not start an execution."""
        runs = (fire.catch_up_run for fire in self.missed_fires)
        if unstarted_runs := [run for run in runs if run and not run.status.execution_id]:
            are_all_refused = all(run.status.phase == "Refused" for run in unstarted_runs)
            raise CommandError(
                RUN_REFUSED_CODE if are_all_refused else OUTCOME_UNKNOWN_CODE,
                f"{format_count(len(unstarted_runs), 'schedule')} not caught up",
                details=[f"{run.alias}: {run.status.message}" for run in unstarted_runs],
            )


async def list_runs(cluster: KubeClient, namespace: str | None) -> list[ScheduleRun]:
    """List the runs in `namespace`, or in all namespaces if it is None, oldest first."""
    runs = await build_run_client(cluster).list_objects(namespace)
    return sorted(runs, key=lambda run: (run.created_at, run.namespaced_name))


async def get_run(cluster: KubeClient, namespace: str, name: str) -> ScheduleRun:
    """Return a ScheduleRun that is known to have been created, or raise EXECUTION_OUTCOME_UNKNOWN if it was deleted."""
    if (run := await build_run_client(cluster).get_object(namespace, name)) is None:
        message = f"the ScheduleRun {to_json(name)} was deleted; it may or may not have started"
        raise CommandError(OUTCOME_UNKNOWN_CODE, message)
    return run


async def create_run(
    cluster: KubeClient,
    request: ManualRunRequest,
    schedule_set: ScheduleSet | None,
    origin: RunOrigin,
    *,
    name: str = "",
    key: RunKey | None = None,
) -> ScheduleRun:
    """Create a ScheduleRun for `request` without waiting for the operator.

    `schedule_set` is None if the user may not read it. Without `key`, the run is a manual one. If a run with the same
    `name`, or else the same `key`, exists, it is returned instead.
    """
    if schedule_set:
        validate_aliases_declared(schedule_set, [request.alias])
    spec = {
        "set": request.set_name,
        "alias": request.alias,
        "by": sanitize_text(request.requested_by, MAX_USERNAME_LENGTH),
        "reason": sanitize_text(request.reason, MAX_REASON_LENGTH),
        "force": request.force,
        "skipSessionCheck": request.skip_session_check,
        "notAfter": format_rfc3339(datetime.now(UTC) + DEFAULT_START_TIMEOUT),
    }
    if isinstance(field_errors := validate_spec(RunSpec, spec), list):
        raise CommandError(RUN_REFUSED_CODE, f"{field_errors[0]}; nothing was started")
    name = (
        build_run_name(key)
        if key
        else name or f"{build_name_prefix(request.set_name, request.alias)}-{secrets.token_hex(4)}"
    )
    body = build_run_object(name, spec, origin, schedule_set.uid if schedule_set else None, key)
    try:
        created = await build_run_client(cluster).create_object(request.namespace, body)
    except ClusterError as error:
        # After a lost response or a server error, the API server may have stored the object.
        if error.status == 0 or error.status >= 500:
            message = f"{error}, so the ScheduleRun may or may not have been created"
            hint = f"kubectl get srun {name} -n {request.namespace}"
            raise CommandError(OUTCOME_UNKNOWN_CODE, message, hint) from None
        raise
    return created or await get_run(cluster, request.namespace, name)


async def wait_for_run(
    cluster: KubeClient, run: ScheduleRun, wait_options: WaitOptions, *, until_finished: bool = False
) -> ScheduleRun:
    """Return `run` once it has left the Pending phase, or with `until_finished`, once it has finished."""

    async def poll_run() -> ScheduleRun | None:
        nonlocal run
        run = await get_run(cluster, run.namespace, run.name)
        is_done = run.status.is_finished or (run.status.phase != "Pending" and not until_finished)
        return run if is_done else None

    pending_message = f"{run.namespaced_name} still exists, and may still start"
    try:
        return await wait_options.wait_for_result(cluster, poll_run, run.namespace, pending_message)
    except CommandError as error:
        # A status message shows that the operator did respond, so report the message and not an operator timeout.
        if error.code != OPERATOR_TIMEOUT_CODE or not run.status.message:
            raise
        message = f"{run.namespaced_name} is still {run.status.phase}: {run.status.message}"
        hint = f"the run continues; see kubectl get srun {run.name} -n {run.namespace}"
        raise CommandError(OUTCOME_UNKNOWN_CODE, message, hint) from None


def raise_on_run_failure(run: ScheduleRun, *, require_completion: bool) -> None:
    """Raise `CommandError` if `run` was refused, failed, or has an unknown outcome.

    Without `require_completion`, a run that started an execution is a success, however soon that execution failed.
    """
    status = run.status
    if status.phase in ("Pending", "Running", "Completed") or (status.execution_id and not require_completion):
        return
    fields = {"run": run.name, "reason": status.reason, "execution_id": status.execution_id, "url": status.url}
    if status.phase != "Refused":
        code = RUN_FAILED_CODE if status.phase == "Failed" else OUTCOME_UNKNOWN_CODE
        raise CommandError(code, status.message or "", status.url or "", (), **fields)
    message = f"nothing was started: {status.message}"
    code = RUN_REFUSED_CODE
    if status.reason in INVALID_TARGET_REASONS:
        # Use the same code as a direct run with this target.
        code = build_command_error([Problem(Reason(status.reason), message)]).code
    hint = FORCE_HINT if status.reason in (DisabledReason.PAUSED, DisabledReason.HELD, ALREADY_RUNNING_REASON) else ""
    raise CommandError(code, message.removesuffix(FORCE_MESSAGE_SUFFIX), hint, (), **fields)


def find_missed_fires(
    schedule_set: ScheduleSet, runs: Sequence[ScheduleRun], now: datetime, aliases: Collection[str] = ()
) -> list[MissedFire]:
    """Return the last due fire of each entry, or of each of `aliases`, that the set's status shows did not run.

    Entries with `enabled: false` are excluded, and so are fires whose job another schedule ran.
    """
    checkpoint = load_tracker_checkpoint(schedule_set.status)
    set_runs = [run for run in runs if (run.namespace, run.set_name) == (schedule_set.namespace, schedule_set.name)]
    missed_fires = []
    for entry in schedule_set.manifest.schedules:
        if not entry.enabled or (aliases and entry.alias not in aliases):
            continue
        for due_time, result in checkpoint.get_fire_results(entry.alias, entry, now, 1):
            if not result or result not in NOT_STARTED_RESULTS:
                continue
            # After a retime, a later fire on the same date replaces the skipped one.
            if result is RunResult.SKIPPED and is_fire_postponed(entry, due_time, now):
                continue
            # An older fire may have been caught up by a ScheduleRun that has since been deleted.
            is_within_retention = due_time > now - FINISHED_RUN_RETENTION
            if is_within_retention and not was_job_delegated(schedule_set.status, entry.alias, due_time):
                job_aliases = checkpoint.get_job_aliases(entry.alias)
                job_runs = [run for run in set_runs if run.alias in job_aliases]
                covering_run = find_covering_run(job_runs, due_time, should_count_failed=False)
                # Status remembers an attempt whose ScheduleRun has been deleted.
                attempt = checkpoint.get_last_attempt(entry.alias, due_time)
                if covering_run or attempt is None or attempt.result is RunResult.FAILED:
                    missed_fires.append(MissedFire(entry.alias, due_time, result, covering_run))
    return missed_fires


async def plan_catch_up(cluster: KubeClient, schedule_set: ScheduleSet, aliases: Sequence[str]) -> CatchUpPlan:
    """Find the missed fires of `aliases`, or of all entries of `schedule_set` if it is empty. Nothing is written."""
    validate_aliases_declared(schedule_set, aliases)
    username, runs = await asyncio.gather(get_username(cluster), list_runs(cluster, schedule_set.namespace))
    return CatchUpPlan(schedule_set, find_missed_fires(schedule_set, runs, datetime.now(UTC), aliases), runs, username)


async def start_catch_up_runs(cluster: KubeClient, plan: CatchUpPlan, wait_options: WaitOptions) -> CatchUpResult:
    """Create a run for each missed fire in `plan` that has none, and wait until every run has left Pending."""
    runs = [await create_catch_up_run(cluster, plan, fire, "cli") for fire in plan.missed_fires]
    runs = [await wait_for_run(cluster, run, wait_options) for run in runs]
    fires_and_runs = list(zip(plan.missed_fires, runs, strict=True))
    return CatchUpResult(
        [replace(fire, catch_up_run=run) for fire, run in fires_and_runs],
        [fire.alias for fire, run in fires_and_runs if not fire.catch_up_run and run.status.execution_id],
    )


async def create_catch_up_run(
    cluster: KubeClient, plan: CatchUpPlan, fire: MissedFire, origin: RunOrigin
) -> ScheduleRun:
    """Create the catch-up run for `fire`, or return the existing one.

    The name is derived from the alias, the due time and the attempt, so a repeated request starts no second execution.
    """
    schedule_set = plan.schedule_set
    if fire.catch_up_run:
        return fire.catch_up_run
    reason = f"catching up the fire due at {format_rfc3339(fire.due_time)}, which was {fire.result}"
    request = ManualRunRequest(schedule_set.namespace, schedule_set.name, fire.alias, plan.username, reason)
    return await create_run(cluster, request, schedule_set, origin, key=plan.build_run_key(fire))
