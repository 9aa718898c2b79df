"""CEL rules for the CRDs that do not belong to a single spec model: across entries, time zones and cron ranges.

They let the API server reject common mistakes at admission. The parser checks each of them again, more completely
and with a more specific message.
"""

from typing import Any

from scheduleset.cron.intervals import MAX_SHIFT_DAY_COUNT
from scheduleset.cron.timezones import list_timezone_names
from scheduleset.manifest.defaults import ENTRY_CHECKS
from scheduleset.manifest.model import FieldError

# Matches a number that is too large for its cron field, in either dialect. Kubernetes 1.29 estimates the cost of a
# pattern from its length, and the complete grammar applied to 1,000 entries would exceed the cost budget.
_CRON_OUT_OF_RANGE_REGEX = (
    r"^\s*(~[6-9]\d|\S+\s+(~(2[4-9]|[3-9]\d)|\S+\s+(~(3[2-9]|[4-9]\d)|\S+\s+(~(1[3-9]|[2-9]\d)|\S+\s+~[89]))))"
).replace("~", r"(\S*[,-])?")
_CRON_RANGES_MESSAGE = "minutes go up to 59, hours to 23, days to 31, months to 12 and weekdays to 7"
_INVALID_TIMEZONE_MESSAGE = "is not an IANA time zone, such as Europe/Berlin or UTC"
_MAX_CEL_CHECKED_DAY_COUNT = 500
"""The shift rule is quadratic in the size of `days`, and a longer list would exceed the runtime cost limit."""

type CelRule = dict[str, Any]


def _build_cel_timezone_map() -> str:
    """Build a CEL map whose keys are all time zone names in lower case.

    The API server's own time zone data is not used, because it is case-sensitive and only as recent as its host.
    """
    return "{" + ",".join(f"'{name.lower()}':1" for name in list_timezone_names()) + "}"


def _build_spec_write_rules(create_rule: str, update_rule: str, violation: str, message: str) -> list[CelRule]:
    """Build two rules that apply `create_rule` and `update_rule` to spec writes, and accept any status write.

    Status writes are frequent, and must not fail because of the spec. A rule that uses `oldSelf` is skipped on
    create, which is the only write without a status. The error is the CEL expression `message` for the first entry
    `s` for which the CEL expression `violation` is true.
    """
    message_fields = {
        "messageExpression": f"self.spec.schedules.map(s, {violation}, s.alias + ': ' + {message})[0]",
        "fieldPath": ".spec.schedules",
    }
    is_status_write = "has(self.status) && has(oldSelf.status) && self.status != oldSelf.status"
    return [
        {"rule": f"has(self.status) || {create_rule}"} | message_fields,
        {"rule": f"{is_status_write} || {update_rule}"} | message_fields,
    ]


def _build_strict_rules(violation: str, message: str) -> list[CelRule]:
    """Build rules that reject a spec in which `violation` is true for any entry."""
    has_no_violation = f"!self.spec.schedules.exists(s, {violation})"
    return _build_spec_write_rules(has_no_violation, has_no_violation, violation, message)


def _build_ratcheting_rules(violation: str, message: str) -> list[CelRule]:
    """Build rules that reject a write only if it increases the number of entries for which `violation` is true.

    A stored set may already have such entries and must remain writable. Kubernetes 1.29 has no validation ratcheting.
    """
    new_count, old_count = (
        f"size({variable}.spec.schedules.filter(s, {violation}))" for variable in ("self", "oldSelf")
    )
    return _build_spec_write_rules(f"{new_count} == 0", f"{new_count} <= {old_count}", violation, message)


def build_timezone_rule() -> CelRule:
    """Build the rule for a time zone field. It does not ratchet, so it suits only fields that always had it."""
    return {"rule": f"self.lowerAscii() in {_build_cel_timezone_map()}", "message": _INVALID_TIMEZONE_MESSAGE}


def build_cron_rule() -> CelRule:
    """Build the range rule for a cron field. It does not ratchet, so it suits only fields that always had it."""
    return {
        "rule": f"!self.matches(r'{_CRON_OUT_OF_RANGE_REGEX}')",
        "message": f"is out of range: {_CRON_RANGES_MESSAGE}",
    }


def build_shift_rule() -> CelRule:
    """Build the rule for `dates` that rejects a `shift` across too many consecutive `days`, listed in ascending order.

    CEL has no holiday data, and a rule for any order or for weekends would exceed the estimated cost limit.
    """

    def build_timestamp(day: str) -> str:
        return f"timestamp({day}.substring(0, 10) + 'T00:00:00Z')"

    offsets, next_day = list(range(1, MAX_SHIFT_DAY_COUNT + 1)), build_timestamp("self.days[i + n]")
    begins_span = (
        f"[self.days.indexOf(d)].exists(i, i + {MAX_SHIFT_DAY_COUNT} < size(self.days) && "
        f"{offsets}.all(n, ({next_day} - {build_timestamp('d')}).getHours() == 24 * n))"
    )
    cause = (
        f"needs an uncovered day within {MAX_SHIFT_DAY_COUNT} days, but days lists {MAX_SHIFT_DAY_COUNT + 1} in a row"
    )
    return {
        "rule": f"!has(self.shift) || !has(self.days) || size(self.days) > {_MAX_CEL_CHECKED_DAY_COUNT} || "
        f"!self.days.exists(d, {begins_span})",
        "messageExpression": f"self.shift == 'Next' ? 'Next {cause}' : 'Previous {cause}'",
        "fieldPath": ".shift",
    }


def build_schedule_set_rules() -> list[CelRule]:
    """Build the rules for the root of the ScheduleSet schema."""
    entry_violation = " || ".join(f"({check.cel})" for check in ENTRY_CHECKS)
    entry_message = "".join(f"{check.cel} ? '{FieldError(check.path, check.message)}' : " for check in ENTRY_CHECKS)
    cron_violation = f"has(s.cron_expression) && s.cron_expression.matches(r'{_CRON_OUT_OF_RANGE_REGEX}')"
    timezone_violation = f"has(s.timezone) && !(s.timezone.lowerAscii() in {_build_cel_timezone_map()})"
    default_timezone = "self.spec.defaults.timezone"
    return [
        *_build_strict_rules(entry_violation, f"({entry_message}'')"),
        *_build_ratcheting_rules(cron_violation, f"'cron_expression is out of range: {_CRON_RANGES_MESSAGE}'"),
        *_build_ratcheting_rules(timezone_violation, f"s.timezone + ' {_INVALID_TIMEZONE_MESSAGE}'"),
        {
            "rule": (
                f"!has(self.spec.defaults) || !has({default_timezone}) || "
                f"{default_timezone}.lowerAscii() in {_build_cel_timezone_map()}"
            ),
            "message": _INVALID_TIMEZONE_MESSAGE,
            "fieldPath": ".spec.defaults.timezone",
        },
    ]
