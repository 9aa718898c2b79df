"""Display text for reasons, timings, pauses and drift."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.cron.description import describe_cron
from scheduleset.cron.intervals import MAX_TIME, Interval, RecurringWindow
from scheduleset.engine.pauses import Pause
from scheduleset.manifest.model import Schedule
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.results import RunResult
from scheduleset.service.formatting import describe_timing, format_count, format_truncated_list
from scheduleset.service.history import HistoryRow
from scheduleset.service.pauses import describe_pause_scope
from scheduleset.service.schedule_health import RecentRun
from scheduleset.web.explanations import TRIGGER_LABELS, replace_operator_terms
from scheduleset.web.time_formatter import TimeFormatter
from scheduleset.web.view_models import ScheduleRow, ScheduleView, SetView

PAUSE_ORIGIN_SUFFIXES = {
    None: " · from git or kubectl",
    "note": " · from a note in BlobHub",
    "failures": " · after failed runs",
    "shift": " · after a shifted run",
    "overlap": " · while a run is active",
}
_REASON_LABELS = {
    "Blocked": "Blocked by another problem",
    "BlobNotAccessible": "Scheduler not found",
    "Changed": "Differs from git",
    "ClusterAway": "Cluster unavailable",
    "Conflict": "Another set owns its scheduler",
    "Contended": "Repeatedly edited in BlobHub",
    "Deferred": "New timing deferred",
    "Disabled": "Disabled in git",
    "Duplicate": "Would run twice",
    "Expired": "No runs left",
    "FireFailed": "Did not start",
    "FireMissed": "Missed a run",
    "Held": "Disabled in BlobHub",
    "InvalidSpec": "Invalid spec",
    "KeyRefused": "API key refused",
    "LongPause": "Paused for a long time",
    "Missing": "Not in BlobHub",
    "NotChecked": "Not checked",
    "Observe": "Observe mode",
    "Orphan": "Orphan (not in git)",
    "OutcomeUnavailable": "Run result unavailable",
    "PauseUnknown": "Cannot read the pauses",
    "PausePlanned": "A pause is planned",
    "PauseUnconfirmed": "Cannot confirm a pause",
    "PlatformUnavailable": "BlobHub unavailable",
    "Progressing": "Being applied",
    "Replaced": "Replaced and disabled",
    "Retired": "Removed from git and disabled",
    "RevisionMoved": "Default revision changed",
    "SameJob": "Declared twice",
    "SecretForbidden": "API key cannot be read",
    "SecretInvalid": "API key is malformed",
    "SecretUnavailable": "API key is missing",
    "SessionNearlyFull": "Session full or nearly full",
    "Stuck": "Cannot be changed in place",
    "Unnamed": "Orphan with no alias",
    "WrongBlobType": "Not a scheduler",
}
_FAILURE_VERBS = {"failed": "failed", "refused": "did not start", "missed": "missed", "overdue": "overdue"}
_MAX_LISTED_DATE_COUNT = 3


def to_sentence_case(text: str) -> str:
    """Return `text` with an initial capital, unless its first word has a digit or symbol, as identifiers do."""
    first_word = text.partition(" ")[0]
    return text[:1].upper() + text[1:] if first_word.rstrip(",").isalpha() else text


def shorten_user_name(username: str) -> str:
    return username.removeprefix("system:serviceaccount:")


def format_reason(reason: str) -> str:
    """Return the label for the CamelCase `reason`. A reason without a label is split into words."""
    return _REASON_LABELS.get(reason) or re.sub("(?<=[a-z])(?=[A-Z])", " ", reason).capitalize()


def format_timing(schedule: Schedule) -> str:
    """Describe the timing of `schedule` without its time zone, which the pages show separately."""
    return to_sentence_case(describe_timing(schedule).replace(f" ({schedule.timezone})", "", 1))


def format_verdict(verdict: str) -> str:
    """Return the `verdict` of a `ScheduleDiagnosis` as a sentence, with the page's word "run" for "fire"."""
    verdict = verdict.replace("fire", "run")
    return to_sentence_case(verdict) if verdict.startswith("cannot") else f"It {verdict}"


def format_message(time_formatter: TimeFormatter, message: str) -> str:
    """Return `message` from the operator as a sentence, with the pages' words and the user's time zone."""
    return to_sentence_case(time_formatter.replace_utc_timestamps(replace_operator_terms(message)))


def format_failure_counts(runs: Iterable[RecentRun]) -> str:
    """Count the unsuccessful `runs` by result, as in "5 runs failed, 1 run missed"."""
    counts = Counter(str(run.result) for run in runs)
    return ", ".join(f"{format_count(count, 'run')} {_FAILURE_VERBS[result]}" for result, count in counts.items())


def parse_field_change(text: str) -> tuple[str, str, str]:
    """Parse an item of `status.drift[].changes` into its field, old value and new value.

    Both values are empty for a change of `input_data`, because status never holds the input.
    """
    match = re.fullmatch(r'(\S+): ("(?:[^"\\]|\\.)*"|\S+) -> (.*)', text, re.DOTALL)
    return (match[1], match[2], match[3]) if match else (text, "", "")


def format_in_sync_count(set_view: SetView) -> str:
    """Format how many schedules of `set_view` match git, as in "9 of 10", unless its status may be stale."""
    drifted, counts = set_view.schedule_set.get_current_condition("Drifted"), set_view.schedule_set.status.counts
    is_drift_known = not set_view.operator_diagnostic and drifted and drifted.status != "Unknown"
    if not is_drift_known or not counts or counts.in_sync is None:
        return "Not known"
    return f"{counts.in_sync:,} of {counts.declared:,}"


def describe_absent_next_run(time_formatter: TimeFormatter, row: ScheduleRow) -> str:
    """Describe why the schedule of `row` has no next run to show."""
    if row.schedule_view.display_state == "paused":
        return format_pause_end(time_formatter, row.schedule_view)
    return "No next run" if row.diagnosis.will_fire is False else "Not known"


def describe_absent_set_run(set_view: SetView) -> str:
    """Describe why the set of `set_view` has no next run to show."""
    if not set_view.is_checked or any(view.display_state == "unknown" for view in set_view.schedule_views):
        return "Not known"
    return "Not while paused" if set_view.paused_schedule_count else "No next run"


def describe_run_origin(time_formatter: TimeFormatter, row: HistoryRow) -> str:
    """Describe what started the run of `row`, for which due time and for whom. Return "" for a scheduled run."""
    if not row.manual_run:
        return ""
    text = TRIGGER_LABELS[row.trigger]
    if row.trigger == RunTrigger.RETRY:
        text += f" {row.attempt}"
    elif row.attempt > 1:
        text += f", attempt {row.attempt},"
    if row.due_time:
        text += f" for the run due {time_formatter.format_inline_datetime(row.due_time)}"
    is_started_by_policy = row.trigger in (RunTrigger.RETRY, RunTrigger.SHIFT)
    if row.manual_run.by and not is_started_by_policy:
        text += f" by {shorten_user_name(row.manual_run.by)}"
    return f"{text}."


def format_run_cause(time_formatter: TimeFormatter, row: HistoryRow, cause: str) -> str:
    """Format the `cause` of `row`. Only the operator's own message is reworded, never a workflow's."""
    is_operator_message = row.result == RunResult.SKIPPED or (row.manual_run and row.result == RunResult.REFUSED)
    return (
        format_message(time_formatter, cause) if is_operator_message else time_formatter.replace_utc_timestamps(cause)
    )


def describe_skipping_pause(index: int, *, is_next_run_skipped: bool) -> str:
    """Return the label of the pause at `index` among those that skip runs of a schedule in the agenda."""
    if not is_next_run_skipped:
        return "Paused later"
    return "Also paused" if index else "Paused"


def format_pause_scope(pause: SchedulePause) -> str:
    """Describe what `pause` applies to, with its namespace if it selects several sets in that namespace."""
    spec = pause.spec
    return describe_pause_scope(pause) + ("" if spec.set or spec.all_namespaces else f" in {pause.namespace}")


def describe_who_can_end(pause: Pause) -> str:
    """Say who can end `pause`, for a user who cannot end it on this page."""
    if not pause.source:
        return (
            "This pause is an annotation on the set, which this page cannot change. Ask the set's owners to remove it."
        )
    namespace = pause.source.partition("/")[0]
    if pause.scope == "All":
        return (
            f"This pause covers every set in the cluster. Only somebody who may end pauses in {namespace} can end it."
        )
    return f"You may not end this pause. Ask somebody who may end pauses in the namespace {namespace}."


def format_pause_end(time_formatter: TimeFormatter, schedule_view: ScheduleView) -> str:
    """Format the time at which the last of the active pauses of `schedule_view` ends."""
    intervals = (pause.times.find_interval(time_formatter.now) for pause in schedule_view.active_pauses)
    end = max((interval.end for interval in intervals if interval), default=MAX_TIME)
    return "Not until resumed" if end == MAX_TIME else f"Not before {time_formatter.format_inline_datetime(end)}"


def format_pause_interval(time_formatter: TimeFormatter, pause: SchedulePause) -> str:
    """Format the current or next interval of `pause`, or its whole duration if it has ended."""
    now, times = time_formatter.now, pause.times
    created_at = datetime.fromisoformat(pause.creation_timestamp) if pause.creation_timestamp else now
    interval = times.find_interval(now)
    if interval is None:
        end = min(times.end, now)
        start = min(max(created_at, times.start), end)
        return time_formatter.format_interval(Interval(start, end))
    if interval.start > now:
        return time_formatter.format_interval(interval)
    active_since = time_formatter.format_inline_datetime(max(created_at, interval.start))
    return f"since {active_since}, {time_formatter.format_interval(interval)}"


def format_pause_recurrence(pause: SchedulePause) -> str:
    """Describe `spec.window` or `spec.dates` of `pause`. Return "" if it has neither."""
    recurrence = pause.times.recurrence
    if recurrence is None:
        return ""
    if isinstance(recurrence, RecurringWindow):
        duration = pause.spec.window and pause.spec.window.duration
        return f"For {duration} {describe_cron(recurrence.cron)} ({recurrence.timezone})"
    phrases = []
    if len(recurrence.days) > _MAX_LISTED_DATE_COUNT:
        phrases.append(format_count(len(recurrence.days), "day"))
    elif recurrence.days:
        phrases.append(format_truncated_list([day.isoformat() for day in recurrence.days]))
    if recurrence.holidays:
        phrases.append(f"holidays in {recurrence.holidays}")
    if recurrence.weekends:
        phrases.append("weekends")
    shift_suffix = f"; runs shift to the {recurrence.shift.lower()} day that is not paused" if recurrence.shift else ""
    return "On " + " and ".join(phrases) + shift_suffix
