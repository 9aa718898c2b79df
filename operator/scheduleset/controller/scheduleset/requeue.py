"""When, and at which priority, a set is reconciled again: its interval, its backoff, or a time that its plan awaits."""

import random
from collections.abc import Callable
from datetime import datetime

from scheduleset.controller.scheduleset.reconciler import ReconcileOutcome
from scheduleset.controller.scheduleset.store import CachedScheduleSet
from scheduleset.controller.workqueue import RequeueAfter, WorkPriority
from scheduleset.engine.sync import SyncResult
from scheduleset.manifest.validation import parse_duration_seconds

_MAX_BACKOFF_RANGE_SECONDS = (5.0, 300.0)
"""The backoff of a set is capped at its interval, clamped to this range. With a pause to apply, at the lower bound."""


def compute_requeue_delay(interval_seconds: float, failure_count: int) -> float:
    """Return the seconds until the next reconcile: about `interval_seconds`, or an exponential backoff after failures.

    Both have jitter, so that sets that failed together do not retry together.
    """
    if not failure_count:
        return interval_seconds * random.uniform(0.9, 1.0)
    lower_bound, upper_bound = _MAX_BACKOFF_RANGE_SECONDS
    max_backoff = min(max(interval_seconds, lower_bound), upper_bound)
    return min(2.0 ** min(failure_count, 10), max_backoff) * random.uniform(0.25, 1.0)


def compute_requeue(
    cached_set: CachedScheduleSet,
    outcome: ReconcileOutcome,
    now: datetime,
    has_unapplied_pause: Callable[[], bool],
    *,
    is_status_saved: bool,
) -> RequeueAfter | None:
    """Update the failure count of `cached_set` and return its next reconcile, or None if it needs none."""
    settings = cached_set.persisted.settings
    if cached_set.is_deleted or (is_status_saved and settings.suspend):
        return None
    is_retrying = cached_set.persisted.status.get_last_condition_state("Reconciling").status == "True"
    cached_set.failure_count = 0 if is_status_saved and not is_retrying else cached_set.failure_count + 1
    if cached_set.failure_count and has_unapplied_pause():
        requeue = RequeueAfter(compute_requeue_delay(0, cached_set.failure_count), WorkPriority.EDIT)
    else:
        interval_seconds = parse_duration_seconds(settings.interval)
        requeue = RequeueAfter(compute_requeue_delay(interval_seconds, cached_set.failure_count))
    if not isinstance(outcome, SyncResult) or not settings.is_enforce_mode:
        return requeue
    if outcome.plan.retry_at:
        # A job in a cutover can be disabled until `retry_at`, so it must not wait behind routine work.
        remaining_seconds = (outcome.plan.retry_at - now).total_seconds()
        return RequeueAfter(min(requeue.delay_seconds, remaining_seconds), WorkPriority.EDIT)
    if outcome.plan.retime_at and (outcome.plan.retime_at - now).total_seconds() < requeue.delay_seconds:
        return RequeueAfter((outcome.plan.retime_at - now).total_seconds(), WorkPriority.EDIT)
    return requeue
