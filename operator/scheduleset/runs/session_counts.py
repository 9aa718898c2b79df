"""How many executions were added to a session since a given time, for sessions that BlobHub cannot list.

BlobHub reports only how many executions a session holds, and retention lowers that number. So every increase between
two reads is summed. An execution is missed only if retention removes another between the same two reads.
"""

from bisect import bisect_right
from datetime import datetime, timedelta
from time import monotonic
from typing import NamedTuple

from cachetools import TTLCache

from scheduleset.blobhub.models import Session

_MAX_SAMPLE_COUNT = 16
"""The limit per session. Above it, older samples are thinned out, so that a count may begin earlier than requested."""
_MAX_SESSION_COUNT = 100_000
_RETENTION = timedelta(days=7)


class _Sample(NamedTuple):
    at: datetime
    held_count: int
    added_count: int
    """The sum of the increases of `held_count` since the first sample."""


class SessionGrowth(NamedTuple):
    """The number of executions that were added to a session from `since`."""

    since: datetime
    execution_count: int
    has_baseline: bool = True
    """False if no earlier count is known. `execution_count` then lacks whatever retention has removed meanwhile."""


class SessionCountHistory:
    """The execution counts that this process has read with one API key, by session id."""

    def __init__(self) -> None:
        self._samples = TTLCache[str, list[_Sample]](_MAX_SESSION_COUNT, _RETENTION.total_seconds())

    def record_count(self, session: Session, now: datetime) -> None:
        """Record the count in `session` at the time when it was read, unless a later one is known."""
        read_at, count = now - timedelta(seconds=monotonic() - session.read_at), session.execution_count
        if not (samples := self._samples.get(session.id)):
            self._samples[session.id] = [_Sample(read_at, count, 0)]
            return
        last = samples[-1]
        if read_at <= last.at:
            return
        added_count = last.added_count + max(count - last.held_count, 0)
        # A period without growth needs only its first and its last sample.
        if len(samples) > 1 and samples[-2].added_count == added_count:
            samples.pop()
        samples.append(_Sample(read_at, count, added_count))
        if len(samples) > _MAX_SAMPLE_COUNT:
            del samples[_find_densest_index(samples)]
        self._samples[session.id] = samples

    def compute_growth(self, session: Session, since: datetime) -> SessionGrowth:
        """Return the growth of `session`, which was just read, from `since` or else from the last sample before it.

        Without such a sample, every execution that the session holds may be a new one.
        """
        samples = self._samples.get(session.id, [])
        if not (index := bisect_right(samples, since, key=lambda sample: sample.at)):
            return SessionGrowth(since, session.execution_count, has_baseline=False)
        baseline, last = samples[index - 1], samples[-1]
        was_unchanged_until_since = index < len(samples) and samples[index].added_count == baseline.added_count
        added_count = last.added_count + max(session.execution_count - last.held_count, 0)
        return SessionGrowth(since if was_unchanged_until_since else baseline.at, added_count - baseline.added_count)


def _find_densest_index(samples: list[_Sample]) -> int:
    """Return the index of the inner sample whose removal leaves the smallest gap, relative to the age of that gap."""
    return min(
        range(1, len(samples) - 1),
        key=lambda index: (samples[index + 1].at - samples[index - 1].at) / (samples[-1].at - samples[index - 1].at),
    )
