"""Sentences that describe runs and run policies, and the pages' words for the operator's terms."""

import re
from collections.abc import Iterator

from scheduleset.api.schedulerun.status import FORCE_MESSAGE_SUFFIX
from scheduleset.manifest.model import Schedule
from scheduleset.manifest.validation import format_duration
from scheduleset.service.forecast import HELD_SKIP_REASON
from scheduleset.service.formatting import format_count

TRIGGER_LABELS = frozendict(
    manual="Manual run", catch_up="Catch-up run", retry="Retry", backfill="Backfill run", shift="Shifted run"
)
_OPERATOR_PHRASES = frozendict(
    {
        "the fire due at ": "the run due at ",
        "the fire at ": "the run of ",
        "firing, and not declared": "enabled in BlobHub, and not declared in git",
        "is still firing": "is still enabled",
        "schedules keep firing": "schedules keep running",
        "has not reconciled the latest spec": "has not applied the latest change in git",
        FORCE_MESSAGE_SUFFIX: "",
        "enables it or ends the hold": "enables it",
        "has no fire time left": "has no run left",
        ", then request a reconcile": "",
        "; scheduleset history shows the cause": "; the schedule's history shows the cause",
        "the set paused ": "the set was paused ",
        HELD_SKIP_REASON: "disabled in BlobHub",
        "disabled in BlobHub (Held)": "disabled in BlobHub",
    }
)
_OPERATOR_PHRASE_PATTERN = re.compile("|".join(map(re.escape, _OPERATOR_PHRASES)))


def replace_operator_terms(message: str) -> str:
    """Return `message` with the pages' words, such as "run" for "fire". Only whole phrases match, not a user's text."""
    return _OPERATOR_PHRASE_PATTERN.sub(lambda match: _OPERATOR_PHRASES[match[0]], message)


def iter_policy_descriptions(schedule: Schedule) -> Iterator[str]:
    """Yield a sentence for each run policy of `schedule`."""
    if retry := schedule.retry:
        yield (
            f"A failed run is retried up to {format_count(retry.limit, 'time')}. The first retry waits "
            f"{format_duration(retry.backoff)}, and the wait doubles each time."
        )
    if schedule.concurrency_policy == "Forbid":
        yield "A run is skipped while an earlier run is still active."
    if schedule.deadline:
        outcome = "stopped" if schedule.deadline_action == "Stop" else "reported as overdue"
        yield f"A run that takes longer than {format_duration(schedule.deadline)} is {outcome}."
    if failure_count := schedule.pause_after_failures:
        yield f"The schedule is paused after {format_count(failure_count, 'failed run')} in a row."
    if schedule.due_time_input:
        yield f"A run that the operator starts gets its due time in the input {schedule.due_time_input}."
