"""The schedules that keep running under a pause of their set."""

from dataclasses import dataclass

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.service.formatting import format_count, format_truncated_list
from scheduleset.service.pauses import list_firing_orphans


@dataclass(frozen=True)
class UncoveredOrphans:
    """The firing orphans that a pause of whole sets omits, which are those that the sets never declared."""

    names: tuple[str, ...] = ()
    max_unlisted_count: int = 0
    """The upper bound on further ones that did not fit in `status.drift`."""

    @classmethod
    def from_sets(cls, *schedule_sets: ScheduleSet) -> UncoveredOrphans:
        names: list[str] = []
        max_unlisted_count = 0
        for schedule_set in schedule_sets:
            status = schedule_set.status
            removed_names = frozenset(status.tracking_or_default.removed_from_spec or ())
            names += (name for name in list_firing_orphans(schedule_set) if name not in removed_names)
            if status.counts and status.truncated_drift_count:
                # Status counts the acknowledged orphans, but not how many of them fire.
                listed_acknowledged_count = sum(bool(drift.acknowledged) for drift in status.drift or ())
                max_unlisted_count += (status.counts.acknowledged or 0) - listed_acknowledged_count
                max_unlisted_count += status.truncated_firing_orphan_count
        return cls(tuple(names), max_unlisted_count)

    @property
    def max_count(self) -> int:
        return len(self.names) + self.max_unlisted_count

    def format_count(self) -> str:
        return f"{'up to ' if self.max_unlisted_count else ''}{format_count(self.max_count, 'schedule')}"

    def describe_orphans(self) -> str:
        """Count and name the orphans, and say how to pause them."""
        subject = f"{self.format_count()} that {'was' if self.max_count == 1 else 'were'} never in git"
        listed_text = f": {format_truncated_list(self.names)}. Pause each from its own page" if self.names else ""
        if not self.max_unlisted_count:
            return f"{subject}{listed_text}."
        return (
            f"{subject}{listed_text}. The set has too many differences from git to list them all, so look in BlobHub "
            "for schedules that are still enabled."
        )
