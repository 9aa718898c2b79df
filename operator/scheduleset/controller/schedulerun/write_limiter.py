"""Keeps the status writes of thousands of ScheduleRuns from queueing in the API server ahead of a pause."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

_MAX_CONCURRENT_WRITE_COUNT = 4
_MAX_WAIT_SECONDS = 1.0
_POLL_INTERVAL_SECONDS = 0.01


class BulkWriteLimiter:
    """Admits a few writes at a time, and none while `should_yield` returns True.

    No write waits longer than `_MAX_WAIT_SECONDS`, so another tenant's hanging write or pause cannot block it.
    """

    def __init__(self) -> None:
        self._semaphore = asyncio.Semaphore(_MAX_CONCURRENT_WRITE_COUNT)
        self.should_yield: Callable[[], bool] = lambda: False

    @asynccontextmanager
    async def reserve_slot(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            with suppress(TimeoutError):
                async with asyncio.timeout(_MAX_WAIT_SECONDS):
                    await stack.enter_async_context(self._semaphore)
                    while self.should_yield():
                        await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            yield
