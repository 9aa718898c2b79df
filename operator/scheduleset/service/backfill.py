"""`backfill`: one ScheduleRun for each due time of a range that has no completed run."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from scheduleset.api.schedulerun.resource import FINISHED_RUN_RETENTION, ScheduleRun, find_next_attempt
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import load_tracker_checkpoint, was_job_delegated
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.kube.client import ClusterError, KubeClient
from scheduleset.manifest.formats import parse_utc_timestamp
from scheduleset.manifest.model import Schedule
from scheduleset.runs.backfill import combine_results, compute_fire_interval, find_nearest_due_time, needs_backfill_run
from scheduleset.runs.identity import RunKey, RunTrigger
from scheduleset.runs.results import MISSED_FIRE_TIMEOUT, RunResult
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY
from scheduleset.service.cluster import WaitOptions
from scheduleset.service.direct_runs import RUN_REFUSED_CODE
from scheduleset.service.errors import CommandError
from scheduleset.service.history import MAX_HISTORY_ROW_COUNT, HistoryReader
from scheduleset.service.pauses import validate_aliases_declared
from scheduleset.service.platform import PlatformConnection
from scheduleset.service.progress import ProgressReporter
from scheduleset.service.runs import ManualRunRequest, create_run, raise_on_run_failure, wait_for_run

_EXCLUSIONS_BY_RESULT: frozendict[RunResult | None, str] = frozendict(
    {RunResult.COMPLETED: "it has a completed run", RunResult.STARTED: "it has a run whose outcome is unknown"}
)


@dataclass(frozen=True, slots=True)
class BackfillItem:
    """One due time of the range."""

    due_time: datetime
    result: RunResult | None
    """Its result before the backfill, or None if there is no record of it."""
    exclusion: str | None
    """Why it gets no run, or None if it gets one."""
    unfinished_run: ScheduleRun | None = None
    """The run of an interrupted backfill, which this one waits for instead of creating another."""


@dataclass(frozen=True)
class BackfillPlan:
    """The due times of one entry in a range, oldest first, and what is needed to create their runs."""

    schedule_set: ScheduleSet
    entry: Schedule
    items: Sequence[BackfillItem]
    job_runs: Sequence[ScheduleRun]
    recorded_since: datetime
    """An earlier due time may have had a run of which neither BlobHub's fires nor the cluster has a record."""

    @property
    def selected_items(self) -> list[BackfillItem]:
        return [item for item in self.items if item.exclusion is None]


@dataclass
class BackfillResult:
    """The runs of a backfill by due time, and the due times at which it stopped, each with its error."""

    runs: dict[datetime, ScheduleRun] = field(default_factory=dict)
    errors: dict[datetime, CommandError | ClusterError] = field(default_factory=dict)


def get_backfill_entry(schedule_set: ScheduleSet, alias: str) -> Schedule:
    """Return the entry `alias`, or raise `CommandError` if it is not declared, is invalid or is disabled."""
    validate_aliases_declared(schedule_set, [alias])
    entry = next((entry for entry in schedule_set.manifest.schedules if entry.alias == alias), None)
    if entry is None or not entry.enabled:
        cause = "has enabled: false" if entry else "is invalid"
        raise CommandError(RUN_REFUSED_CODE, f"the entry {alias} {cause}; nothing was started")
    return entry


async def plan_backfill(
    connection: PlatformConnection,
    schedule_set: ScheduleSet,
    runs: Sequence[ScheduleRun],
    entry: Schedule,
    due_times: Sequence[datetime],
    now: datetime,
    *,
    should_rerun: bool,
) -> BackfillPlan:
    """Build the plan for the `due_times` of `entry` from its fires in BlobHub and from `runs`. Nothing is written."""
    checkpoint, reader = load_tracker_checkpoint(schedule_set.status), HistoryReader(connection, schedule_set, now=now)
    summary, job_aliases = (
        checkpoint.summaries.get(entry.alias, EMPTY_RESULT_SUMMARY),
        checkpoint.get_job_aliases(entry.alias),
    )
    job_runs = [run for run in runs if run.set_name == schedule_set.name and run.alias in job_aliases]
    record = await reader.get_record(entry.alias)
    results = await _read_fire_results(reader, record, entry, due_times, now)
    unfinished_runs = {run.due_time: run for run in job_runs if not run.status.is_finished}
    for run in job_runs:
        if run.due_time and run.status.is_finished:
            results[run.due_time].append(run.status.result)
    # Status remembers an attempt whose ScheduleRun has been deleted.
    for attempt in summary.attempts:
        if attempt.due_time:
            results[attempt.due_time].append(attempt.result)

    def plan_item(due_time: datetime) -> BackfillItem:
        if (run := unfinished_runs.get(due_time)) or summary.has_pending_retry(due_time):
            is_resumed = run is not None and run.trigger is RunTrigger.BACKFILL
            return BackfillItem(due_time, RunResult.RUNNING, None if is_resumed else "a run is in progress", run)
        result, exclusion = combine_results(results[due_time]), None
        if was_job_delegated(schedule_set.status, entry.alias, due_time):
            exclusion = "another schedule had the job then"
        elif result is None and now < due_time + MISSED_FIRE_TIMEOUT:
            exclusion = "BlobHub may still fire it"
        elif not needs_backfill_run(result, should_rerun=should_rerun):
            exclusion = _EXCLUSIONS_BY_RESULT.get(result, "a run is in progress")
        return BackfillItem(due_time, result, exclusion)

    set_created_at = parse_utc_timestamp(schedule_set.creation_timestamp)
    recorded_since = max(set_created_at, record.created_at or set_created_at, now - FINISHED_RUN_RETENTION)
    return BackfillPlan(schedule_set, entry, list(map(plan_item, due_times)), job_runs, recorded_since)


async def _read_fire_results(
    reader: HistoryReader, record: ScheduleRecord, entry: Schedule, due_times: Sequence[datetime], now: datetime
) -> defaultdict[datetime, list[RunResult]]:
    """Return the results of the fires of `record`, by the one of `due_times` that each counts for."""
    results = defaultdict[datetime, list[RunResult]](list)
    if not due_times:
        return results
    since, until = compute_fire_interval(entry, due_times, now)
    # A fire is recorded up to `MISSED_FIRE_TIMEOUT` after the due time that its row has.
    before = format_rfc3339(until + MISSED_FIRE_TIMEOUT) if until + MISSED_FIRE_TIMEOUT < now else None
    page = await reader.read_page(record, MAX_HISTORY_ROW_COUNT, before, since=since, include_manual_runs=False)
    if page.next_cursor:
        message = f"{entry.alias} has more than {MAX_HISTORY_ROW_COUNT:,} fires between --from and --to"
        raise CommandError("WRONG_USAGE", message, "use a shorter range")
    for row in page.rows:
        if row.timestamp <= until:
            results[find_nearest_due_time(due_times, row.timestamp) if row.fire else row.timestamp].append(row.result)
    return results


async def run_backfill(
    cluster: KubeClient,
    plan: BackfillPlan,
    username: str | None,
    parallel_count: int,
    wait_options: WaitOptions,
    progress: ProgressReporter,
    *,
    skip_session_check: bool = False,
) -> BackfillResult:
    """Run the selected due times of `plan`, oldest first and up to `parallel_count` at a time.

    After a run that does not complete, no further run is created, and those in progress are waited for.
    """
    schedule_set, alias = plan.schedule_set, plan.entry.alias
    remaining_items, result = deque(plan.selected_items), BackfillResult()
    completion_options = replace(wait_options, timeout_seconds=math.inf)
    progress.add_steps(len(remaining_items))

    async def run_item(item: BackfillItem) -> None:
        first_key = RunKey(schedule_set.namespace, schedule_set.name, alias, item.due_time, RunTrigger.BACKFILL)
        reason = f"backfill of the run due at {format_rfc3339(item.due_time)}"
        request = ManualRunRequest(
            schedule_set.namespace, schedule_set.name, alias, username, reason, skip_session_check=skip_session_check
        )
        run = result.runs[item.due_time] = item.unfinished_run or await create_run(
            cluster, request, schedule_set, "cli", key=find_next_attempt(plan.job_runs, first_key)
        )
        run = result.runs[item.due_time] = await wait_for_run(cluster, run, wait_options)
        if not run.status.is_finished:
            run = result.runs[item.due_time] = await wait_for_run(cluster, run, completion_options, until_finished=True)
        raise_on_run_failure(run, require_completion=True)

    async def run_worker() -> None:
        while remaining_items and not result.errors:
            item = remaining_items.popleft()
            try:
                await run_item(item)
            except (CommandError, ClusterError) as error:
                result.errors[item.due_time] = error
            progress.advance_step()

    await asyncio.gather(*(run_worker() for _ in range(parallel_count)))
    return result
