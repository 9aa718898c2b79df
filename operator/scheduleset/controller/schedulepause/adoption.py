"""Adoption of pauses that exist only as notes in BlobHub descriptions, for example after a cluster is rebuilt."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from scheduleset.api.schedulepause.body import PauseOrigin
from scheduleset.api.schedulepause.covered_set import CoveredSet
from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.controller.schedulepause.store import PauseStore
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.engine.pauses import OVERLAP_PAUSE_AUTHOR, SHIFT_PAUSE_AUTHOR, ActivePause
from scheduleset.manifest.pause_note import PauseNote, are_notes_equivalent

_POLICY_ORIGINS_BY_AUTHOR: Mapping[str | None, PauseOrigin] = frozendict(
    {OVERLAP_PAUSE_AUTHOR: "overlap", SHIFT_PAUSE_AUTHOR: "shift"}
)


async def adopt_pause_notes(
    store: PauseStore, schedule_set: ScheduleSet, records: Sequence[ScheduleRecord], now: datetime
) -> None:
    """Create a SchedulePause for each distinct note in `records`, so that it can be listed and resumed.

    The note of a run policy becomes that policy's pause of one schedule again, so that the policy can end it.
    """
    if not records:
        return
    enabled_aliases = {alias for alias, is_enabled in schedule_set.manifest.enabled_by_alias.items() if is_enabled}
    # The name includes the adopted pauses that have ended, so that a note that reappears gets a new object.
    ended_uids = sorted(
        pause.uid
        for pause in store.iter_schedule_pauses(schedule_set)
        if pause.origin == "note" and not pause.times.find_interval(now)
    )
    for note, aliases in _group_aliases_by_note(records).items():
        spec = {
            "set": schedule_set.name,
            "by": note.by,
            "reason": note.reason,
            "until": note.until and format_rfc3339(note.until),
        }
        origin: PauseOrigin = _POLICY_ORIGINS_BY_AUTHOR.get(note.by, "note")
        for group in [aliases] if origin == "note" else [[alias] for alias in aliases]:
            scope = {} if origin == "note" and enabled_aliases == set(group) else {"aliases": group}
            digest = hashlib.sha256(repr((schedule_set.uid, str(note), group, ended_uids)).encode()).hexdigest()[:8]
            name = f"{schedule_set.name[:200].rstrip('.-')}-noted-{digest}"
            await store.create_pause(schedule_set.namespace, spec | scope, origin, name)


def _group_aliases_by_note(records: Sequence[ScheduleRecord]) -> dict[PauseNote, list[str]]:
    """Group the aliases under the longest note that is equivalent to their own.

    The reason of one pause is truncated to a different length in each description.
    """
    notes_by_alias = {record.name: record.note for record in records if record.note}
    descriptions = {record.name: record.schedule.description for record in records}
    notes_by_prefix: dict[tuple[datetime | None, str | None], list[PauseNote]] = defaultdict(list)
    for note in sorted(set(notes_by_alias.values()), key=lambda note: (-len(note.reason or ""), str(note))):
        notes_by_prefix[note.until, note.by].append(note)
    groups: dict[PauseNote, list[str]] = defaultdict(list)
    for alias, note in sorted(notes_by_alias.items()):
        # These cheap filters leave few candidates for `are_notes_equivalent`, which formats both notes.
        reason_prefix = (note.reason or "").rstrip(".")
        candidates = (
            other for other in notes_by_prefix[note.until, note.by] if (other.reason or "").startswith(reason_prefix)
        )
        matches = (candidate for candidate in candidates if are_notes_equivalent(descriptions[alias], candidate, note))
        groups[next(matches)].append(alias)
    return groups


def is_adopted_pause_obsolete(pause: SchedulePause, covered_set: CoveredSet, now: datetime) -> bool:
    """Return whether `pause` was adopted from a note, and its schedules are enabled or its original pause exists."""
    if pause.origin != "note" or pause.get_phase(now) != "Active":
        return False
    status = covered_set.schedule_set.status
    if not any(entry.source == pause.namespaced_name and entry.in_effect for entry in status.pauses or ()):
        return False
    tracking = status.tracking_or_default
    missing_aliases = covered_set.schedule_set.manifest.aliases.difference(tracking.declared_names or ())
    disabled_names = {*(status.disabled_by_operator or ()), *(tracking.held_names or ()), *missing_aliases}
    has_disabled_schedules = bool(disabled_names.intersection(pause.spec.aliases or disabled_names))
    return not has_disabled_schedules or _has_original_pause(pause, covered_set)


def _has_original_pause(adopted: SchedulePause, covered_set: CoveredSet) -> bool:
    """Return whether the pause that wrote the note of `adopted` covers all of its disabled schedules.

    A GitOps tool can apply a set to a new cluster shortly before it applies the set's pause.
    """
    evaluator = covered_set.view.evaluator
    state = evaluator.state
    note = ActivePause(adopted.pauses[0], adopted.times.end).note

    def is_covered_by_original(alias: str) -> bool:
        active_pauses = evaluator.evaluate_alias(alias).active_pauses
        description = entry.description if (entry := evaluator.entries_by_alias.get(alias)) else ""
        other_notes = (active.note for active in active_pauses if not active.pause.is_from_note)
        return any(are_notes_equivalent(description, note, other_note) for other_note in other_notes)

    disabled_names = state.disabled_by_operator | state.held_names
    disabled_aliases = disabled_names.intersection(adopted.spec.aliases or state.disabled_by_pause)
    return bool(disabled_aliases) and all(map(is_covered_by_original, disabled_aliases))
