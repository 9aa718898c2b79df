"""Triggers, which create ScheduleRuns. With `catchUp`, the end of a pause starts each schedule that it skipped once.

A trigger only decides which `RunKey` is due, from a timer or from `OperatorContext.run_results`, and passes it to
`request_run`. The ScheduleRun controller checks the preconditions and starts the run at most once.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import override

from scheduleset.api import GROUP
from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.schedulerun.resource import (
    RunOrigin,
    build_run_name,
    build_run_object,
    find_covering_run,
    find_next_attempt,
)
from scheduleset.api.schedulerun.spec import TRIGGERED_START_TIMEOUT
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.run_status import load_tracker_checkpoint
from scheduleset.api.scheduleset.status import MAX_STATUS_ENTRY_COUNT
from scheduleset.controller.context import OperatorContext
from scheduleset.controller.schedulerun.pause_trigger import PauseTrigger
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.controller.supervisor import TaskSupervisor
from scheduleset.controller.workqueue import WorkPriority
from scheduleset.cron.intervals import MAX_TIME, MIN_TIME, Interval
from scheduleset.cron.timezones import ONE_MICROSECOND, format_rfc3339
from scheduleset.engine.retime import is_fire_postponed
from scheduleset.runs.checkpoint import TrackerCheckpoint
from scheduleset.runs.due_times import ExpectationPeriod, FireExpectation, list_latest_due_times
from scheduleset.runs.identity import RunKey, RunTrigger
from scheduleset.runs.summary import EMPTY_RESULT_SUMMARY

CAUGHT_UP_ANNOTATION = f"{GROUP}/caught-up"
"""The annotation on a pause that holds the end of the last interval for which catch-up runs were created."""
_MAX_CATCH_UP_AGE = timedelta(days=1)
"""If the operator was down for longer than this after a pause ended, a user must decide whether to catch up."""
_MAX_TIMER_DELAY = timedelta(hours=1)
"""The end of a long series of adjacent windows only becomes known as it approaches."""


async def request_run(
    operator_context: OperatorContext,
    key: RunKey,
    set_uid: str,
    *,
    origin: RunOrigin,
    by: str | None,
    reason: str,
    not_after: datetime = MAX_TIME,
) -> None:
    """Create the ScheduleRun for `key` in the set `set_uid`, unless it exists. Its name is derived from `key`.

    The run is refused if it has not started by `not_after`, or within `TRIGGERED_START_TIMEOUT`. For a retry, that
    timeout begins after its backoff, so `notAfter` does not include it.
    """
    timeout_at = MAX_TIME if origin == "retry" else operator_context.now() + TRIGGERED_START_TIMEOUT
    expiry = format_rfc3339(min(not_after, timeout_at))
    spec = {"set": key.set_name, "alias": key.alias, "by": by, "reason": reason, "notAfter": expiry}
    body = build_run_object(build_run_name(key), spec, origin, set_uid, key)
    await operator_context.run_store.client.create_body(key.namespace, body)


class CatchUpTrigger(PauseTrigger):
    """Creates the catch-up runs of each SchedulePause with `catchUp`, whenever one of its intervals ends."""

    def __init__(
        self, operator_context: OperatorContext, supervisor: TaskSupervisor, can_write: Callable[[], bool]
    ) -> None:
        super().__init__(operator_context, supervisor, can_write)
        self._processed_until: dict[str, datetime] = {}
        """The end of the last interval that was caught up in this term, by pause uid."""
        self._lock = asyncio.Lock()
        """Serializes the pauses, because a run created for one of them can also cover a fire that another skipped."""
        self._waiting_pause_uids: dict[str, set[str]] = defaultdict(set)
        """The pauses to process again once a set has applied its spec, by set uid."""

    @override
    def start(self) -> None:
        self._operator_context.set_store.listeners.append(self._on_set_changed)
        super().start()

    def _on_pause_changed(self, old: SchedulePause | None, new: SchedulePause | None) -> None:
        if new and new.spec.catch_up:
            if old is None or old.spec != new.spec:
                self._timers.set_timer(new.uid, self._operator_context.now())
        elif old:
            self._timers.cancel_timer(old.uid)
            self._processed_until.pop(old.uid, None)

    async def _process_pause(self, uid: str) -> None:
        """Create the runs for the last ended interval of the pause `uid`, and set a timer for the next one."""
        async with self._lock:
            pause, now = self._pause_store.by_uid.get(uid), self._operator_context.now()
            if pause is None or not pause.spec.catch_up or not self._can_write():
                return
            if next_interval := pause.times.find_interval(now):
                self._timers.set_timer(uid, min(next_interval.end, now + _MAX_TIMER_DELAY))
            if interval := _find_last_ended_interval(pause, self._processed_until.get(uid, MIN_TIME), now):
                is_complete = await self._create_catch_up_runs(pause, interval)
                if is_complete and uid in self._pause_store.by_uid:
                    self._processed_until[uid] = interval.end

    def _on_set_changed(self, old: CachedScheduleSet | None, new: CachedScheduleSet | None) -> None:
        if (cached_set := new or old) and (new is None or not _is_applying_spec(new.latest)):
            for pause_uid in self._waiting_pause_uids.pop(cached_set.uid, ()):
                self._queue.add(pause_uid, WorkPriority.BULK)

    async def _create_catch_up_runs(self, pause: SchedulePause, interval: Interval) -> bool:
        """Create a run for each schedule that `pause` skipped in `interval`, unless its annotation says it is done.

        Return False if a set is left for later, because its status does not show the timings of its latest spec yet.
        """
        client, interval_end = self._pause_store.client, format_rfc3339(interval.end)
        body = await client.get_body(pause.namespace, pause.name)
        if body is None or (body["metadata"].get("annotations") or {}).get(CAUGHT_UP_ANNOTATION, "") >= interval_end:
            return True
        selected_sets = self._operator_context.set_store.get_selected_sets(pause, self._pause_store.operator_namespace)
        is_complete = True
        for schedule_set in (cached_set.latest for cached_set in list(selected_sets) if cached_set.is_writable):
            if _is_applying_spec(schedule_set):
                self._waiting_pause_uids[schedule_set.uid].add(pause.uid)
                is_complete = False
            else:
                checkpoint = load_tracker_checkpoint(schedule_set.status)
                for alias, due_time in _iter_last_skipped_fires(pause, interval, schedule_set, checkpoint):
                    await self._create_run(pause, schedule_set, checkpoint.get_job_aliases(alias), due_time)
        if not is_complete:
            return False
        # The deterministic run names prevent duplicates while the runs exist. The annotation does after their deletion.
        patch = {"metadata": {"annotations": {CAUGHT_UP_ANNOTATION: interval_end}}}
        await client.patch_body(pause.namespace, pause.name, patch)
        return True

    async def _create_run(
        self, pause: SchedulePause, schedule_set: ScheduleSet, job_aliases: Sequence[str], due_time: datetime
    ) -> None:
        """Create the catch-up run for a job's fire at `due_time`, unless a run under one of `job_aliases` covers it."""
        run_store = self._operator_context.run_store
        runs = [*run_store.get_schedule_runs(schedule_set.namespace, schedule_set.name, alias) for alias in job_aliases]
        if find_covering_run(runs, due_time, should_count_failed=True):
            return
        key = find_next_attempt(
            runs, RunKey(schedule_set.namespace, schedule_set.name, job_aliases[0], due_time, RunTrigger.CATCH_UP)
        )
        reason = (
            f"catching up the fire due at {format_rfc3339(due_time)}, which the pause {pause.namespaced_name} skipped"
        )
        await request_run(
            self._operator_context, key, schedule_set.uid, origin="pause", by=pause.spec.by, reason=reason
        )


def _is_applying_spec(schedule_set: ScheduleSet) -> bool:
    ready = schedule_set.get_current_condition("Ready")
    return ready is None or ready.status == "Unknown"


def _find_last_ended_interval(pause: SchedulePause, after: datetime, now: datetime) -> Interval | None:
    """Return the last interval of `pause` that ended between `after` and `now`, clipped to the object's lifetime.

    A pause that is applied to a new cluster after its end has skipped nothing there.
    """
    earliest_time = pause.get_earliest_effect_time(now)
    cursor, last_interval = max(after, earliest_time, now - _MAX_CATCH_UP_AGE), None
    while (interval := pause.times.find_interval(cursor)) and interval.end <= now:
        cursor, last_interval = interval.end, Interval(max(interval.start, earliest_time), interval.end)
    return last_interval


def _iter_last_skipped_fires(
    pause: SchedulePause, interval: Interval, schedule_set: ScheduleSet, checkpoint: TrackerCheckpoint
) -> Iterator[tuple[str, datetime]]:
    """Yield each alias that `pause` covered, with its job's last due time in `interval`, even under an earlier spec.

    If that fire did start a run after all, the preconditions reject the catch-up run.
    """
    tracked_timings = checkpoint.tracked_timings
    enabled_since = schedule_set.status.tracking_or_default.enabled_since or {}
    evaluator = schedule_set.build_enablement_evaluator(pause.pauses, interval.end)
    # The fires were skipped under the timing that BlobHub has, which differs while an edit is deferred or blocked.
    current_schedules = {
        drift.alias: drift.timing.to_schedule(drift.alias)
        for drift in schedule_set.status.drift or ()
        if drift.alias and drift.timing
    }
    is_drift_truncated = len(schedule_set.status.drift or ()) >= MAX_STATUS_ENTRY_COUNT
    for entry in schedule_set.manifest.schedules:
        is_covered = any(covering.source == pause.namespaced_name for covering in evaluator.get_pauses(entry.alias))
        rename = checkpoint.renames.get(entry.alias)
        names_former_alias = rename and not set(rename.former_aliases).isdisjoint(pause.spec.aliases or ())
        if not entry.enabled or not (is_covered or names_former_alias):
            continue
        schedule = current_schedules.get(entry.alias, entry)
        start = max(interval.start, enabled_since.get(entry.alias, MIN_TIME))
        retimed_due_time = checkpoint.summaries.get(entry.alias, EMPTY_RESULT_SUMMARY).skipped_before_retime
        former_due_times = (
            rename.unstarted_due_time if rename else None,
            retimed_due_time if retimed_due_time and retimed_due_time >= start else None,
        )
        due_times = [time for time in former_due_times if time and not is_fire_postponed(schedule, time, interval.end)]
        timing = tracked_timings.get(entry.alias)
        is_timing_unknown = is_drift_truncated and timing is not None and not timing.matches_schedule(schedule)
        # The schedule of a renamed entry may be created only now that the pause has ended.
        known_since = timing.since if timing else rename and rename.at
        if known_since and not is_timing_unknown:
            period = ExpectationPeriod(max(start, known_since), schedule, FireExpectation.ENABLED)
            due_times += (
                due_time.at for due_time in list_latest_due_times([period], interval.end - ONE_MICROSECOND, 1)
            )
        if due_times and interval.start <= max(due_times) < interval.end:
            yield entry.alias, max(due_times)
