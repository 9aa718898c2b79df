"""Applying a manifest's `defaults` to an entry, and the checks that the entry must then pass."""

from collections.abc import Callable
from dataclasses import dataclass

from scheduleset.manifest.model import DeadlineAction, FieldPath, is_id
from scheduleset.manifest.schema import (
    ONE_TARGET_MESSAGE,
    WORKFLOW_BY_ID_KIND,
    EntryDefaults,
    EntrySpec,
    build_cel_id_test,
    format_alias_required_message,
)

_INHERITED_FIELD_NAMES = (
    "timezone",
    "deadline",
    "deadline_action",
    "concurrency_policy",
    "pause_after_failures",
    "retry",
    "due_time_input",
    "owner",
    "severity",
)
_REQUIRED_MESSAGE = "is required, here or in defaults"
_CEL_HAS_DEFAULT_TARGET = "has(self.spec.defaults) && has(self.spec.defaults.target)"
_CEL_DEFAULT_ACTION = "self.spec.defaults.deadline_action"
_CEL_HAS_DEFAULT_ACTION = f"has(self.spec.defaults) && has({_CEL_DEFAULT_ACTION})"


@dataclass(frozen=True)
class EntryCheck:
    """A check on an entry after its defaults are applied.

    `cel` is true, like `is_violated`, when the check fails. In it, `s` is the entry and `self` is the ScheduleSet.
    """

    path: FieldPath
    message: str
    cel: str
    is_violated: Callable[[EntrySpec], object]
    kind: str = "missing"


def apply_defaults(entry: EntrySpec, defaults: EntryDefaults | None) -> EntrySpec:
    """Return `entry` with the fields that it omits, including those of a short target, taken from `defaults`."""
    if defaults is None:
        return entry
    target = None if entry.invocation_target else entry.target or defaults.target
    if entry.target and defaults.target:
        target = defaults.target.model_copy(
            update={name: getattr(entry.target, name) for name in entry.target.model_fields_set}
        )
    inherited_names = defaults.model_fields_set.intersection(_INHERITED_FIELD_NAMES)
    inherited_fields = {name: getattr(entry, name) or getattr(defaults, name) for name in inherited_names}
    if (entry.deadline_action, defaults.deadline_action) == ("Report", "Stop"):
        # The entry opts out of the default action, which it can do without a deadline.
        inherited_fields["deadline_action"] = None
    return entry.model_copy(update=inherited_fields | {"target": target})


def _build_cel_target_test(field_name: str, build_test: Callable[[str], str]) -> str:
    """Build CEL that applies `build_test` to the target's `field_name`, from the entry or else from `defaults`.

    The expression is false if neither has the field.
    """
    entry_field, default_field = f"s.target.{field_name}", f"self.spec.defaults.target.{field_name}"
    default_test = f"{_CEL_HAS_DEFAULT_TARGET} && has({default_field}) && {build_test(default_field)}"
    return f"(has(s.target) && has({entry_field}) ? {build_test(entry_field)} : {default_test})"


def _build_required_field_check(field_name: str) -> EntryCheck:
    """Build the check that a short target has `field_name`."""
    return EntryCheck(
        ("target", field_name),
        _REQUIRED_MESSAGE,
        f"(has(s.target) || {_CEL_HAS_DEFAULT_TARGET}) && !has(s.invocation_target) && "
        f"!{_build_cel_target_test(field_name, lambda _: 'true')}",
        lambda entry: entry.target and getattr(entry.target, field_name) is None,
    )


def _build_pinned_revision_check(field_name: str, kind: str) -> EntryCheck:
    """Build the check that a short target whose `field_name` is an id also has a pinned revision."""
    return EntryCheck(
        ("target",),
        format_alias_required_message(field_name),
        f"!has(s.invocation_target) && {_build_cel_target_test(field_name, build_cel_id_test)} && "
        f"!{_build_cel_target_test('revision', 'size({}) == 36'.format)}",
        lambda entry: (
            entry.target and is_id(getattr(entry.target, field_name) or "") and not is_id(entry.target.revision)
        ),
        kind,
    )


def _build_deadline_check(action: DeadlineAction, cel_has_action: str) -> EntryCheck:
    """Build the check that an entry with the `deadline_action` `action` has a deadline."""
    return EntryCheck(
        ("deadline_action",),
        f"{action} needs a deadline, here or in defaults",
        f"!has(s.deadline) && !(has(self.spec.defaults) && has(self.spec.defaults.deadline)) && {cel_has_action}",
        lambda entry: entry.deadline_action == action and entry.deadline is None,
        "rule",
    )


ENTRY_CHECKS = (
    EntryCheck(
        ("timezone",),
        _REQUIRED_MESSAGE,
        "!has(s.timezone) && !(has(self.spec.defaults) && has(self.spec.defaults.timezone))",
        lambda entry: entry.timezone is None,
    ),
    EntryCheck(
        (),
        ONE_TARGET_MESSAGE,
        f"!has(s.target) && !has(s.invocation_target) && !({_CEL_HAS_DEFAULT_TARGET})",
        lambda entry: entry.target is None and entry.invocation_target is None,
    ),
    *map(_build_required_field_check, ("blob", "session", "workflow")),
    _build_pinned_revision_check("session", "rule"),
    _build_pinned_revision_check("workflow", WORKFLOW_BY_ID_KIND),
    _build_deadline_check(
        "Stop",
        f"(has(s.deadline_action) ? s.deadline_action == 'Stop' : "
        f"{_CEL_HAS_DEFAULT_ACTION} && {_CEL_DEFAULT_ACTION} == 'Stop')",
    ),
    _build_deadline_check(
        "Report",
        f"({_CEL_HAS_DEFAULT_ACTION} ? {_CEL_DEFAULT_ACTION} == 'Report' : has(s.deadline_action)) && "
        "(!has(s.deadline_action) || s.deadline_action == 'Report')",
    ),
)
