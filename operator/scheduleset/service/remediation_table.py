"""The wording of each remediation, and its variant for a set whose changes the operator does not apply."""

from dataclasses import dataclass
from typing import Literal

from scheduleset.engine.findings import INVALID_TARGET_REASONS, UNAPPLIED_KINDS, WARNING_REASONS, DriftKind, Reason

type RemediationCommand = Literal["apply", "pause-and-resume", "history", "prune", "run-now", "catch-up"]
"""`history`, `prune`, `run-now` and `catch-up` are subcommands that take the finding's alias."""


@dataclass(frozen=True, slots=True)
class Remediation:
    """A template for the advice and the command of a diagnostic."""

    advice: str | None = None
    """May contain the format fields `{finding}`, `{settings}` and `{retry}`, which says how the next attempt starts."""
    command: RemediationCommand | None = None
    read_only_advice: str | None = None
    """Replaces `advice` and `command` in a read-only set, where they would fail or lose a job. It may also contain
    a `{read_only_reason}` field."""


_START_IN_BLOBHUB_ADVICE = "start the workflow in BlobHub; no run can be started here, because {read_only_reason}"
_MOVE_REVISION_ADVICE = "the set cannot move to the new revision, because {read_only_reason}; change that first"
_KEEP_ORPHAN_ADVICE_BY_KIND = {
    DriftKind.ORPHAN: "to keep the job, declare an entry with alias: {finding.alias} in git",
    DriftKind.UNNAMED: "to keep the job, declare an entry with replaces: {finding.alias} in git",
}
READ_ONLY_ORPHAN_WARNING = "do not delete a job that you need: nothing would replace it, because {read_only_reason}"

NO_REMEDIATION = Remediation()
DEFAULT_REMEDIATION = Remediation("fix the cause{retry}", "apply")
PENDING_CHANGE_REMEDIATION = Remediation(
    "wait for the operator to make the change at its next check, or request one", "apply"
)
CROSS_SET_DUPLICATE_REMEDIATION = Remediation(
    "if this set is for another environment, change the entry's target in git, and roll out the change; "
    "to move the job here, set enabled: false in {finding.duplicate_set} in git, and roll out the change, "
    "or prune the schedule if it is an orphan there"
)
DUPLICATED_ORPHAN_REMEDIATION = Remediation(
    "to run the job only in {finding.duplicate_set}, delete this orphan",
    "prune",
    "to run the job only in {finding.duplicate_set}, disable this orphan in BlobHub",
)
ORPHAN_DUPLICATE_REMEDIATION = Remediation(
    "if this is a rename, add replaces: {finding.duplicate_orphan} to the entry in git, and roll out the change"
)
REVISION_MOVED_WITH_ORPHANS_REMEDIATION = Remediation(
    "disable or delete the orphans, then pause the set and resume it", "pause-and-resume", _MOVE_REVISION_ADVICE
)
REMOVED_ENTRY_FAILURE_REMEDIATION = Remediation(
    "this schedule was removed from the spec; check its history, then prune it or, if it still runs, declare it again "
    "or pause it",
    "history",
    "this schedule was removed from the spec; if it still runs, declare it again, or disable it in BlobHub",
)
CATCH_UP_REMEDIATION = Remediation(
    "this clears after the next successful run; until then, one catch-up run can replace the lost run", "catch-up"
)
SKIPPED_RUN_REMEDIATION = Remediation(
    "one catch-up run can replace the skipped run; if it is not needed, remove the entry in git", "catch-up"
)
REPLACED_RUN_REMEDIATION = Remediation("a catch-up run has replaced the skipped run, so remove the entry in git")
SUSPENDED_RUN_REMEDIATION = Remediation(
    "the schedule is paused or disabled in BlobHub; replace the lost run once it is enabled again"
)
BLOCKED_RECREATE_REMEDIATION = Remediation(
    "fix the set's other errors first; if you deleted the schedule now, they would prevent its recreation"
)
UNNAMED_COPY_REMEDIATION = Remediation("find the copy with no alias among the set's orphans, and prune it by its id")
REMEDIATIONS_BY_REASON: frozendict[str, Remediation] = frozendict(
    {
        # Drift and warnings have no remediation unless a later row gives them one.
        **dict.fromkeys((*DriftKind, *WARNING_REASONS), NO_REMEDIATION),
        Reason.INVALID_SPEC: Remediation("fix the spec in git, and roll out the change"),
        Reason.POLICY_VIOLATION: Remediation(
            "change the spec in git to obey the rule, and roll out the change, or "
            "ask the operator's administrators to change it"
        ),
        **dict.fromkeys(
            (Reason.KEY_REFUSED, Reason.SECRET_INVALID, Reason.SECRET_UNAVAILABLE),
            Remediation("put a valid API key in the Secret {settings.secret_ref.name}{retry}", "apply"),
        ),
        Reason.SECRET_FORBIDDEN: Remediation(
            "ask the cluster's administrators to let the operator read the Secret {settings.secret_ref.name}{retry}",
            "apply",
        ),
        Reason.INTERNAL_ERROR: Remediation(
            "ask the cluster's administrators to read the operator's log{retry}", "apply"
        ),
        Reason.PAUSE_UNKNOWN: Remediation(
            "if this lasts, ask the cluster's administrators why the operator cannot list the pauses{retry}", "apply"
        ),
        **dict.fromkeys(
            (Reason.BLOB_NOT_ACCESSIBLE, Reason.REVISION_NOT_ACCESSIBLE),
            Remediation(
                "correct blob or revision in the set's file in git, or give the API key access in BlobHub{retry}",
                "apply",
            ),
        ),
        Reason.WRONG_BLOB_TYPE: Remediation(
            "name a scheduler as blob in the set's file in git, and roll out the change"
        ),
        Reason.QUOTA_EXCEEDED: Remediation(
            "delete what you do not need in BlobHub, declare fewer schedules, or have the limit raised{retry}", "apply"
        ),
        Reason.PLATFORM_UNAVAILABLE: Remediation("wait for BlobHub to recover; in an emergency, use its own web page"),
        Reason.CONFLICT: Remediation("use each scheduler blob in only one set in git, and roll out the change"),
        Reason.REVISION_MOVED: Remediation("pause the set and resume it", "pause-and-resume", _MOVE_REVISION_ADVICE),
        **dict.fromkeys(
            INVALID_TARGET_REASONS,
            Remediation(
                "fix the target in BlobHub, or fix the entry in git, and roll out the change",
                read_only_advice="fix the target in BlobHub; a change in git does not reach the schedule, because "
                "{read_only_reason}",
            ),
        ),
        Reason.FIRE_FAILED: Remediation(
            "this clears after the next successful run; to replace the failed run, start one now",
            "run-now",
            f"this clears after the next successful run; to replace the failed run, {_START_IN_BLOBHUB_ADVICE}",
        ),
        Reason.FIRE_MISSED: Remediation(
            "confirm in the session that the workflow did not run, then start a run",
            "run-now",
            f"confirm in the session that the workflow did not run, then {_START_IN_BLOBHUB_ADVICE}",
        ),
        **dict.fromkeys(
            (Reason.RUN_FAILED, Reason.RUN_OVERDUE),
            Remediation(
                "open the run from the schedule's history to see why; this clears when a later run completes", "history"
            ),
        ),
        Reason.OUTCOME_UNAVAILABLE: Remediation(
            "check the schedule's history to see why the result cannot be read; this clears when a later run completes",
            "history",
        ),
        Reason.SESSION_NEARLY_FULL: Remediation(
            "name a new session in the entry's target in git, and deploy the "
            "change; the session is created automatically",
            read_only_advice="create a new session in BlobHub, and name it both in the schedule there and in git; "
            "a change in git alone is not applied, because {read_only_reason}",
        ),
        Reason.SKIPPED: Remediation(
            "to replace the skipped run, start one now",
            "run-now",
            f"to replace the skipped run, {_START_IN_BLOBHUB_ADVICE}",
        ),
        **dict.fromkeys(UNAPPLIED_KINDS, Remediation("deploy the file", "apply")),
        DriftKind.CONTENDED: Remediation("stop the other tool or person that edits the schedule{retry}", "apply"),
        DriftKind.STUCK: Remediation(
            "delete the schedule in BlobHub, so that it is created again as git declares it",
            "prune",
            "change the entry in git to match BlobHub; do not delete the schedule: nothing would create it again, "
            "because {read_only_reason}",
        ),
        **{
            kind: Remediation(
                f"{advice}; otherwise delete the orphan",
                "prune",
                f"{advice}; to stop it, disable it in BlobHub; {READ_ONLY_ORPHAN_WARNING}",
            )
            for kind, advice in _KEEP_ORPHAN_ADVICE_BY_KIND.items()
        },
        **dict.fromkeys(
            (DriftKind.REPLACED, DriftKind.RETIRED),
            Remediation("delete the schedule when its history is no longer needed", "prune"),
        ),
    }
)
