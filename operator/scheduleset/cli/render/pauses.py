"""Text and JSON output of `pause`, `resume` and `pauses`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import Any

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.cli.output import OutputLine, format_table
from scheduleset.cron.intervals import MAX_TIME
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.service.formatting import format_truncated_list
from scheduleset.service.pause_result import PauseCommandResult
from scheduleset.service.pause_selection import ANNOTATION_PAUSE_NAME
from scheduleset.service.pauses import (
    PauseCommandScope,
    PauseOptions,
    build_end_pause_command,
    describe_pause,
    describe_pause_scope,
    is_pause_in_effect,
)
from scheduleset.service.remediation import Diagnostic
from scheduleset.service.resume_command import ResumeCommandResult
from scheduleset.service.source import SetSource

# `pause` is urgent and needs none of these.
lazy from scheduleset.cli.render.diagnostics import serialize_diagnostic
lazy from scheduleset.service.pause_state import PauseEffect, PauseState

_PAUSE_COLUMNS = ("namespace", "name", "covers", "phase", "in_effect", "from", "until", "by", "resumed_by", "reason")
_IN_EFFECT_LABELS = frozendict({True: "yes", False: "NO", None: "unknown"})


def serialize_pause_result(result: PauseCommandResult) -> dict[str, Any]:
    return {
        "paused": result.paused_set_names,
        "failed": result.failures_by_set,
        "still_firing": result.active_orphans,
        "namespace": result.pause.namespace,
        "name": result.pause.name,
        "until": result.pause.spec.until,
    }


def format_pause_result(result: PauseCommandResult, options: PauseOptions) -> list[OutputLine]:
    lines: list[OutputLine] = [
        (f"{set_name}: {pause}", "green") for set_name in result.paused_set_names for pause in result.pause.pauses
    ]
    if not lines and not result.failures_by_set:
        lines.append((describe_pause(result.pause), "green"))
    lines += [
        (f"still firing, because this orphan is paused only by name: {name}", "yellow")
        for name in result.active_orphans
    ]
    if result.failures_by_set:
        return lines
    if options.catch_up:
        lines.append("When the pause ends, the operator starts one run for each schedule that it skipped.")
    command = build_end_pause_command(result.pause.namespaced_name)
    return [*lines, f"To end the pause{' sooner' if options.until else ''}: {command}"]


def serialize_resume_result(result: ResumeCommandResult) -> dict[str, Any]:
    return {
        "lifted": bool(result.ended_selection),
        "ended": [pause.namespaced_name for pause in result.ended_selection.pauses],
        "failed": result.failures_by_set,
        "still_paused": {set_name: list(map(str, pauses)) for set_name, pauses in result.remaining_pauses.items()},
        "still_off": [
            {"namespace": diagnostic.namespace, "set": diagnostic.set_name, "alias": diagnostic.alias}
            | serialize_diagnostic(diagnostic)
            for diagnostic in result.disabled_schedules
        ],
        "skipped": [
            {
                "namespace": schedule_set.namespace,
                "set": schedule_set.name,
                "alias": fire.alias,
                "due": format_rfc3339(fire.due_time),
            }
            for schedule_set, fire in result.skipped_fires
        ],
    }


def format_resume_result(
    result: ResumeCommandResult, scope: PauseCommandScope, *, release_hold: bool
) -> list[OutputLine]:
    return [
        _format_resume_summary(result, scope, release_hold=release_hold),
        *_format_skipped_fires(result),
        *_format_disabled_schedules(result.disabled_schedules),
    ]


def _format_resume_summary(result: ResumeCommandResult, scope: PauseCommandScope, *, release_hold: bool) -> OutputLine:
    selection = result.ended_selection
    if not selection:
        read_only_reason = result.sets[0].read_only_reason if scope.set_name and result.sets else None
        suffix = f" Nothing in {scope.display_name} will be enabled: {read_only_reason}." if read_only_reason else ""
        return f"No matching pause was active.{suffix}", "yellow"
    names = format_truncated_list([pause.name for pause in selection.pauses])
    subject = "any hold" if release_hold else f"the pause {names}".rstrip()
    aliases = f" for {format_truncated_list(scope.aliases)}" if scope.aliases else ""
    if any(pause.times.recurrence for pause in selection.pauses):
        warning = " Its future windows have ended too; to restore them, delete the pause and apply it again."
    elif selection.is_from_git:
        warning = " Remove it from git too, or a sync may bring it back."
    else:
        warning = ""
    return f"Ended {subject}{aliases}.{warning}", "yellow" if result.failures_by_set else "green"


def _format_skipped_fires(result: ResumeCommandResult) -> Iterator[OutputLine]:
    has_automatic_catch_up = any(pause.spec.catch_up for pause in result.ended_selection.pauses)
    for set_name, group in groupby(result.skipped_fires, key=lambda pair: pair[0].namespaced_name):
        pairs = list(group)
        fires = format_truncated_list([f"{fire.alias} ({format_rfc3339(fire.due_time)})" for _, fire in pairs])
        yield f"{set_name}: the last scheduled run was skipped: {fires}", "yellow"
        if has_automatic_catch_up:
            yield "  The operator now starts one catch-up run for each."
        else:
            yield f"  To see what a catch-up would run: {SetSource.from_cluster(pairs[0][0]).build_command('catch-up')}"


def _format_disabled_schedules(diagnostics: Sequence[Diagnostic]) -> Iterator[OutputLine]:
    """Format `diagnostics` under one heading for each set, merging those that differ only in their alias."""
    causes_by_location: dict[str, dict[Diagnostic, list[str]]] = defaultdict(lambda: defaultdict(list))
    for diagnostic in diagnostics:
        causes_by_location[diagnostic.location][replace(diagnostic, alias=None)] += filter(None, [diagnostic.alias])
    for location, aliases_by_cause in causes_by_location.items():
        # A cause without aliases is a pause of whole sets, so a list in the heading would be incomplete.
        has_complete_list = all(aliases_by_cause.values())
        all_aliases = sorted({*aliases for aliases in aliases_by_cause.values()}) if has_complete_list else []
        yield f"{location}: still disabled{f': {format_truncated_list(all_aliases)}' if all_aliases else ''}", "yellow"
        for cause, aliases in aliases_by_cause.items():
            scope = "" if sorted(aliases) in ([], all_aliases) else f" ({format_truncated_list(aliases)})"
            yield f"  {cause.reason}{scope}: {cause.message}"
            if cause.remediation:
                yield f"    Fix: {cause.remediation}"


def serialize_pause(pause: SchedulePause, now: datetime) -> dict[str, Any]:
    """Serialize `pause`. `from` and `until` are the bounds of its current or next interval, or else of the pause."""
    spec, ready = pause.spec, pause.ready_condition
    start, end = pause.times.find_interval(now) or (pause.times.start, pause.times.end)
    return {
        "namespace": pause.namespace,
        "name": pause.name,
        "covers": describe_pause_scope(pause),
        "set": spec.set,
        "aliases": spec.aliases,
        "exclude_aliases": spec.exclude_aliases,
        "phase": pause.get_phase(now),
        "in_effect": is_pause_in_effect(pause, now),
        "problem": ready.message if ready and ready.status == "False" else None,
        "from": max(format_rfc3339(start), pause.creation_timestamp or ""),
        "until": None if end == MAX_TIME else format_rfc3339(end),
        "by": spec.by,
        "resumed_by": pause.resumed_by,
        "reason": spec.reason,
        "catch_up": spec.catch_up,
        "origin": pause.origin,
    }


def serialize_annotation_pauses(schedule_set: ScheduleSet, now: datetime) -> Iterator[dict[str, Any]]:
    """Serialize each annotation pause of `schedule_set` with the same keys as `serialize_pause`."""
    effects = PauseState(schedule_set, (), now).effects
    in_effect_by_key = {
        key: effect is PauseEffect.IN_EFFECT for key, effect in effects.items() if effect is not PauseEffect.UNCONFIRMED
    }
    for pause in schedule_set.annotation_pauses:
        yield {
            "namespace": schedule_set.namespace,
            "name": ANNOTATION_PAUSE_NAME,
            "covers": f"{pause.alias} of {schedule_set.name}" if pause.alias else schedule_set.name,
            "set": schedule_set.name,
            "aliases": [pause.alias] if pause.alias else [],
            "exclude_aliases": [],
            "phase": "Active",
            "in_effect": in_effect_by_key.get(pause.key),
            "problem": None,
            "from": pause.at,
            "until": None,
            "by": pause.by,
            "resumed_by": None,
            "reason": pause.reason,
            "catch_up": False,
            "origin": "annotation",
        }


def format_pause_table(rows: Sequence[dict[str, Any]], *, include_ended: bool) -> Iterator[OutputLine]:
    """Format the serialized pauses `rows` as a table, followed by a line for each pause that has a problem."""
    columns = [column for column in _PAUSE_COLUMNS if include_ended or column != "resumed_by"]
    labelled_rows = (
        row | {"in_effect": _IN_EFFECT_LABELS[row["in_effect"]] if row["phase"] == "Active" else None} for row in rows
    )
    headings = [column.upper().replace("_", " ") for column in columns]
    yield from format_table(headings, ([row[column] for column in columns] for row in labelled_rows))
    yield from ((f"{row['namespace']}/{row['name']}: {row['problem']}", "red") for row in rows if row["problem"])
