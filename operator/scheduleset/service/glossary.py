"""Sentences that explain each reason and each technical term to a user who has read no documentation."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scheduleset.engine.findings import DriftKind, Reason

_API_KEY_EXPLANATION = (
    "The operator signs in to BlobHub with an API key. Without the key, enabled schedules keep running, but nothing is "
    "checked, changed or paused."
)
_READ_ONLY_REVISION_EXPLANATION = (
    "A revision that has been committed in BlobHub is read-only. A draft or a managed one can be changed."
)
_EXPLANATIONS_BY_REASON = frozendict[str, str](
    {
        "Blocked": "While a set has an error, the operator creates and changes none of its schedules.",
        "Observe": "A set in Observe mode is compared with BlobHub, and one in Enforce mode is also corrected.",
        "PauseNotInEffect": "The pause has not been seen to disable its schedules, so they may still run.",
        "PauseUnconfirmed": "The paused schedules were disabled at the last check, and probably still are.",
        "Progressing": "Git has changed, and the operator is still making BlobHub match it.",
        "Suspended": "The operator has been told to leave this set alone. Suspending a set does not pause it.",
        DriftKind.CHANGED: "The schedule runs as BlobHub has it, not as git declares it.",
        DriftKind.CONTENDED: "Something else changes the schedule back each time the operator makes it match git.",
        DriftKind.DEFERRED: "The old timing stays for now, so that the job runs exactly once on the day of the change.",
        DriftKind.DUPLICATE: "Another schedule runs the same workflow with the same input at the same times.",
        DriftKind.HELD: "Somebody disabled the schedule directly in BlobHub, and the operator does not undo that.",
        DriftKind.MISSING: "Git declares the schedule, but it does not exist in BlobHub, so it does not run.",
        DriftKind.STUCK: "BlobHub accepts the change but does not store it.",
        Reason.CONFLICT: "Two sets name the same scheduler in BlobHub, and only the older one may change it.",
        Reason.FIRE_FAILED: "The run was due, but its workflow was not started.",
        Reason.FIRE_MISSED: "The run was due, but BlobHub has no record that it tried to start it.",
        Reason.INVALID_SPEC: "No edit is applied while the spec has an error.",
        Reason.KEY_REFUSED: _API_KEY_EXPLANATION,
        Reason.OUTCOME_UNAVAILABLE: "The run may have succeeded or failed. BlobHub does not say which.",
        Reason.PAUSE_UNKNOWN: "A pause may cover the schedule, so the operator leaves it disabled for now.",
        Reason.PLATFORM_UNAVAILABLE: "Schedules may still be running, but nothing can be checked, changed or paused.",
        Reason.POLICY_VIOLATION: (
            "The policy is a list of rules with which the cluster's administrators limit each set."
        ),
        Reason.QUOTA_EXCEEDED: "BlobHub limits the number of schedules. Disabled ones count too.",
        Reason.REVISION_MOVED: "Enabled schedules still run in the previous revision, but no edit in git is applied.",
        Reason.REVISION_NOT_WRITABLE: _READ_ONLY_REVISION_EXPLANATION,
        Reason.RUN_OVERDUE: "A deadline is the longest time that a run may take.",
        Reason.SAME_JOB: "Both start the same workflow with the same input at the same times.",
        Reason.SECRET_FORBIDDEN: _API_KEY_EXPLANATION,
        Reason.SECRET_INVALID: _API_KEY_EXPLANATION,
        Reason.SECRET_UNAVAILABLE: _API_KEY_EXPLANATION,
        Reason.SESSION_NEARLY_FULL: "Once a session is full, no run starts in it.",
        Reason.SPEC_TOO_LARGE: "The cluster stores a set and the operator's findings about it as one object.",
        Reason.TARGET_REVISION_NOT_WRITABLE: _READ_ONLY_REVISION_EXPLANATION,
        Reason.WORKFLOW_UNCONFIRMED: "The workflow may well exist. If it does not, its runs will not start.",
    }
)


class Term(NamedTuple):
    """A technical term. `pattern` matches each of its forms, by default in any case."""

    pattern: re.Pattern[str]
    definition: str


def _build_term(forms: str, definition: str) -> Term:
    return Term(re.compile(rf"\b(?:{forms})\b", re.IGNORECASE), definition)


TERMS = (
    _build_term("orphans?", "An orphan is a schedule that exists in BlobHub but is not declared in git."),
    _build_term(
        "acknowledged(?:Orphans)?",
        "To acknowledge an orphan, list it under acknowledgedOrphans in the "
        "set's file. It then runs without a warning.",
    ),
    _build_term("replaces(?=:)", "The field replaces names the old schedule that a renamed one takes over from."),
    _build_term("entry|entries", "An entry is the declaration of one schedule in git."),
    _build_term("alias(?:es)?", "An alias is a name, as opposed to an id."),
    _build_term("spec", "The spec is the set's file in git."),
    _build_term("(?-i:ScheduleSets?)", "ScheduleSet is the cluster's name for a set."),
    _build_term("drift", "Drift is a difference between BlobHub and git."),
    _build_term("target", "The target is the workflow that a schedule runs, and where it runs."),
    _build_term(
        "blobs?|scheduler", "A blob is a container in BlobHub, for workflows or, as a scheduler, for schedules."
    ),
    _build_term("revisions?", "A revision is one version of a blob, and is known by a long id."),
    _build_term("sessions?", "A session is where BlobHub keeps the runs of a workflow."),
    _build_term("executions?", "An execution is BlobHub's name for a run."),
    _build_term("org(?!-)", "An org is an organization's account in BlobHub."),
    _build_term("Secret", "A Secret is where the cluster stores a credential. Its administrators can change one."),
    _build_term("prune", "To prune a schedule is to delete it from BlobHub."),
    _build_term("catch-up", "A catch-up run is started now, in place of a run that was lost."),
    _build_term("operator", "The operator is the program that checks BlobHub and keeps it matching git."),
)


class Glossary:
    """The explanations for one page, on which each appears only once."""

    def __init__(self) -> None:
        self._shown_sentences: set[str] = set()

    def explain_text(self, *texts: str | None, reason: str = "") -> str:
        """Return the sentences, not yet shown, that explain `reason` and the terms in `texts`."""
        return " ".join(self._iter_new_sentences(" ".join(filter(None, texts)), _EXPLANATIONS_BY_REASON.get(reason)))

    def _iter_new_sentences(self, text: str, explanation: str | None) -> Iterator[str]:
        if explanation and explanation not in self._shown_sentences:
            self._shown_sentences.add(explanation)
            text += f" {explanation}"
            yield explanation
        for term in TERMS:
            if term.definition not in self._shown_sentences and term.pattern.search(text):
                # A definition can use further terms.
                yield from self._iter_new_sentences("", term.definition)
