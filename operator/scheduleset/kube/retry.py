"""Retry and polling loops for the Kubernetes API. Never retry a BlobHub write with them: it may not be idempotent."""

import math
import time
from collections.abc import Awaitable, Callable

lazy import tenacity

# `run-now -f --wait` uses `wait_until`, and must not import the Kubernetes client.
lazy from scheduleset.kube.client import ClusterError

_MAX_BACKOFF_SECONDS = 10.0


class RetryLimitError(Exception):
    """Every attempt of `retry_on_conflict` failed with a retryable error."""


class WaitTimeoutError(Exception):
    """The timeout of `wait_until` expired."""


def is_conflict(error: ClusterError) -> bool:
    """Return whether `error` is HTTP 409: a stale `resourceVersion`, or a name that already exists."""
    return error.status == 409


async def retry_on_conflict[T](
    write: Callable[[], Awaitable[T]],
    refresh: Callable[[], Awaitable[object]],
    *,
    max_attempt_count: int | None = None,
    is_retryable: Callable[[ClusterError], bool] = is_conflict,
    initial_backoff_seconds: float = 0.0,
) -> T:
    """Return the result of `write`. After each retryable `ClusterError`, call `refresh` and then `write` again.

    `refresh` must re-read the object that `write` is based on; its errors propagate. The delay before `refresh` starts
    at `initial_backoff_seconds` and doubles. Raise `RetryLimitError` after `max_attempt_count` attempts, if given.
    """
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, ClusterError) and is_retryable(error)),
        stop=tenacity.stop_after_attempt(max_attempt_count) if max_attempt_count else tenacity.stop_never,
        wait=tenacity.wait_exponential(multiplier=initial_backoff_seconds, max=_MAX_BACKOFF_SECONDS),
    )
    try:
        async for attempt in retrying:
            if attempt.retry_state.attempt_number > 1:
                await refresh()
            with attempt:
                return await write()
    except tenacity.RetryError as error:
        # The caller's next write must not start from the stale object either.
        await refresh()
        raise RetryLimitError(f"the write failed max_attempt_count={max_attempt_count} times") from error
    raise AssertionError("tenacity ended without a result or an error")


async def retry_transient_errors[T](read: Callable[[], Awaitable[T]], timeout_seconds: float) -> T:
    """Return the result of `read`, retrying each transient `ClusterError`. After `timeout_seconds`, raise the last."""
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, ClusterError) and error.is_transient),
        stop=tenacity.stop_after_delay(timeout_seconds),
        wait=tenacity.wait_exponential(multiplier=0.1, max=5),
        reraise=True,
    )
    return await retrying(read)


async def wait_until[T](
    poll: Callable[[], Awaitable[T | None]],
    *,
    interval_seconds: float | Callable[[float, float], float],
    timeout_seconds: float = math.inf,
) -> T:
    """Return the first result of `poll` that is not None. Errors from `poll` propagate.

    `interval_seconds` is the delay between polls, or a function that computes it from the seconds elapsed in total and
    the seconds that the last poll took. Raise `WaitTimeoutError` if a poll returns None after `timeout_seconds`; a
    poll in progress is never cancelled.
    """
    started_at = poll_started_at = time.monotonic()

    async def run_timed_poll() -> T | None:
        nonlocal poll_started_at
        poll_started_at = time.monotonic()
        return await poll()

    def compute_delay(_: object) -> float:
        now = time.monotonic()
        if callable(interval_seconds):
            return interval_seconds(now - started_at, now - poll_started_at)
        return interval_seconds

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_result(lambda result: result is None),
        stop=tenacity.stop_after_delay(timeout_seconds),
        wait=compute_delay,
        retry_error_callback=lambda _: None,
    )
    result: T | None = await retrying(run_timed_poll)
    if result is None:
        raise WaitTimeoutError(f"no result within timeout_seconds={timeout_seconds:g}")
    return result
