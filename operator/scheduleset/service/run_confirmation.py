"""What a user must know and confirm before a manual run starts. Every function is pure."""

from scheduleset.engine.enablement import DisabledReason, Enablement
from scheduleset.manifest.model import Schedule


def describe_run_override(enablement: Enablement, schedule: Schedule | None) -> str | None:
    """Describe what `force` overrides for a run of `schedule`, or return None if nothing could refuse the run."""
    forbids_overlap = schedule is not None and schedule.concurrency_policy == "Forbid"
    if enablement.is_paused_or_held:
        state = "paused" if DisabledReason.PAUSED in enablement.disabled_reasons else "disabled in BlobHub"
        return f"Run it although it is {state}{', even if another run of it is active' if forbids_overlap else ''}"
    if forbids_overlap:
        return "Run it even if another run of it is active"
    if DisabledReason.DISABLED in enablement.disabled_reasons:
        return "Run it even if its job has moved to another schedule and is paused there"
    return None
