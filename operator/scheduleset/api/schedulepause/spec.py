"""The spec of a SchedulePause. The CRD is generated from these models."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, WithJsonSchema, model_validator

from scheduleset.api.schedulepause.body import MAX_REASON_LENGTH
from scheduleset.api.scheduleset.spec import OBJECT_NAME_REGEX
from scheduleset.cron.expression import parse_cron
from scheduleset.cron.intervals import (
    MAX_SHIFT_DAY_COUNT,
    MAX_TIME,
    MIN_TIME,
    CalendarDays,
    IntervalSet,
    RecurringWindow,
    ShiftDirection,
)
from scheduleset.cron.public_holidays import get_public_holidays
from scheduleset.cron.translation import to_platform_expression
from scheduleset.manifest.admission import build_timezone_rule
from scheduleset.manifest.durations import CEL_DURATION_SECONDS, CEL_IS_AT_LEAST_ONE_SECOND
from scheduleset.manifest.field_types import INSTANT_CONSTRAINT, CronText, TimezoneName
from scheduleset.manifest.formats import parse_utc_timestamp
from scheduleset.manifest.timestamps import build_cel_timestamp, normalize_instant
from scheduleset.manifest.validation import (
    DURATION_CONSTRAINT,
    PatternConstraint,
    SpecModel,
    ValidationRule,
    parse_duration_seconds,
)

_MAX_WINDOW_DURATION = timedelta(days=31)
_WINDOW_DURATION_MESSAGE = "must be from 1s to 31d"


def _validate_date(text: str) -> str:
    date.fromisoformat(text)
    return text


def _validate_window_duration(text: str) -> str:
    if not 1 <= parse_duration_seconds(text) <= _MAX_WINDOW_DURATION.total_seconds():
        raise ValueError(_WINDOW_DURATION_MESSAGE)
    return text


def _validate_holiday_code(code: str) -> str:
    get_public_holidays(code, datetime.now(UTC).year)
    return code


_REAL_TIME_RULE = {"rule": f"{build_cel_timestamp('self')}.getFullYear() > 0", "message": "is not a real date and time"}
TimestampString = Annotated[
    str,
    INSTANT_CONSTRAINT,
    AfterValidator(normalize_instant),
    WithJsonSchema(INSTANT_CONSTRAINT.__get_pydantic_json_schema__() | {"x-kubernetes-validations": [_REAL_TIME_RULE]}),
]
"""A time with an offset. The model holds it in RFC 3339, however it was written."""
DateString = Annotated[
    str,
    # kustomize rewrites an unquoted date as a timestamp at midnight UTC.
    PatternConstraint(r"[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(T00:00:00Z)?", "a date such as 2031-12-24", 20),
    AfterValidator(lambda text: _validate_date(text[:10])),
]
_PauseAlias = Annotated[str, Field(max_length=64), AfterValidator(str.lower)]
PauseTimezone = Annotated[
    TimezoneName,
    Field(
        description="An IANA time zone, such as Europe/Berlin or UTC.",
        json_schema_extra={"x-kubernetes-validations": [build_timezone_rule()]},
    ),
]


class LabelSelectorRequirement(SpecModel):
    key: str = Field(description="The label key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="In, NotIn, Exists or DoesNotExist.")
    values: list[str] = Field(default_factory=list, description="The label values, for In and NotIn.")

    def matches_labels(self, labels: Mapping[str, str]) -> bool:
        is_present = labels.get(self.key) in self.values if self.operator in ("In", "NotIn") else self.key in labels
        return is_present if self.operator in ("In", "Exists") else not is_present


class LabelSelector(SpecModel):
    # Top-level labels, as in a Service's selector, are accepted too. If they were pruned, every set would be selected.
    model_config = ConfigDict(extra="allow", json_schema_extra={"x-kubernetes-preserve-unknown-fields": True})
    __pydantic_extra__: dict[str, str]

    match_labels: dict[str, str] = Field(
        default_factory=dict, alias="matchLabels", description="Labels that a set must have."
    )
    match_expressions: list[LabelSelectorRequirement] = Field(
        default_factory=list, alias="matchExpressions", description="Requirements that a set's labels must meet."
    )

    def matches_labels(self, labels: Mapping[str, str]) -> bool:
        required_labels = self.match_labels | self.__pydantic_extra__
        return required_labels.items() <= labels.items() and all(
            requirement.matches_labels(labels) for requirement in self.match_expressions
        )


class PauseWindowSpec(SpecModel):
    cron: Annotated[CronText, AfterValidator(to_platform_expression)] = Field(
        description="When the window opens, in the syntax of a schedule's cron_expression."
    )
    duration: Annotated[str, DURATION_CONSTRAINT, AfterValidator(_validate_window_duration)] = Field(
        description="How long the window stays open on the local clock, such as 2h.",
        json_schema_extra={
            "x-kubernetes-validations": [
                {
                    "rule": f"{CEL_IS_AT_LEAST_ONE_SECOND} && "
                    f"{CEL_DURATION_SECONDS} <= {_MAX_WINDOW_DURATION.total_seconds():.0f}",
                    "message": _WINDOW_DURATION_MESSAGE,
                }
            ]
        },
    )
    timezone: PauseTimezone


class PauseDatesSpec(SpecModel):
    timezone: PauseTimezone
    days: list[DateString] = Field(default_factory=list, max_length=1000, description="Whole days, such as 2031-12-24.")
    holidays: (
        Annotated[
            str,
            PatternConstraint("[A-Za-z]{2}(-[A-Za-z0-9]{1,3})?", "an ISO 3166 code such as DE or DE-BY", 6),
            AfterValidator(_validate_holiday_code),
        ]
        | None
    ) = Field(None, description="The public holidays of a country or region, by ISO 3166 code, such as DE-BY.")
    weekends: bool = Field(
        False, description="Every Saturday and Sunday or, together with holidays, the weekend of that country."
    )
    shift: ShiftDirection | None = Field(
        None,
        description="Previous or Next: run each skipped fire on the nearest day in that direction that is not covered, "
        "at the same local time, unless the schedule fires then anyway.",
    )

    rules = (
        ValidationRule(
            "give at least one of days, holidays and weekends",
            "(has(self.days) && size(self.days) > 0) || has(self.holidays) || (has(self.weekends) && self.weekends)",
            lambda self: self.days or self.holidays or self.weekends,
        ),
    )

    def build_calendar(self) -> CalendarDays:
        """Build the days of the pause, without a `shift` that `describe_shift_error` rejects."""
        calendar = self._build_calendar_without_shift()
        return calendar if self.describe_shift_error() else replace(calendar, shift=self.shift)

    def describe_shift_error(self) -> str | None:
        """Return why `shift` is invalid, or None. It needs an uncovered day within `MAX_SHIFT_DAY_COUNT` days."""
        first_day = self.shift and self._build_calendar_without_shift().find_unshiftable_day(datetime.now(UTC).year)
        if not first_day:
            return None
        return (
            f'dates.shift: "{self.shift}" needs an uncovered day within {MAX_SHIFT_DAY_COUNT} days, but more than '
            f"{MAX_SHIFT_DAY_COUNT} consecutive days are covered from {first_day}"
        )

    def _build_calendar_without_shift(self) -> CalendarDays:
        return CalendarDays(self.timezone, tuple(map(date.fromisoformat, self.days)), self.holidays, self.weekends)


class PauseFields(SpecModel):
    """The fields of a pause without the rules between them, so that a partly invalid spec can still be applied."""

    set: Annotated[str, PatternConstraint(OBJECT_NAME_REGEX, "a ScheduleSet's name", 253)] | None = Field(
        None, description="The name of a ScheduleSet in this namespace."
    )
    selector: LabelSelector | None = Field(
        None, description="Selects the ScheduleSets in this namespace by label. {} selects all of them."
    )
    all_namespaces: bool = Field(
        False,
        alias="allNamespaces",
        description="Selects every ScheduleSet in every namespace. Valid only in the operator's own namespace.",
    )
    aliases: list[_PauseAlias] = Field(
        default_factory=list,
        max_length=1000,
        description="The schedules to pause. Defaults to all schedules of the selected sets.",
    )
    exclude_aliases: list[_PauseAlias] = Field(
        default_factory=list,
        max_length=1000,
        alias="excludeAliases",
        description="The schedules that a pause of whole sets leaves enabled. Not allowed together with aliases.",
    )
    reason: Annotated[str, Field(max_length=MAX_REASON_LENGTH)] | None = Field(
        None, description="Why the schedules are paused. The reason is shown in status and in BlobHub."
    )
    by: Annotated[str, Field(max_length=256)] | None = Field(
        None, description="Who created the pause. The name is self-reported and not verified."
    )
    start: TimestampString | None = Field(
        None, alias="from", description="When the pause starts. Defaults to immediately."
    )
    until: TimestampString | None = Field(
        None, description="When the pause ends. Defaults to never. A run due at exactly this time is not skipped."
    )
    window: PauseWindowSpec | None = Field(None, description="Limits the pause to a recurring window.")
    dates: PauseDatesSpec | None = Field(None, description="Limits the pause to certain days.")
    catch_up: bool = Field(
        False, alias="catchUp", description="When the pause ends, start one run for each schedule that it skipped."
    )

    @property
    def times(self) -> IntervalSet:
        """The intervals during which the pause is active."""
        recurrence: RecurringWindow | CalendarDays | None = None
        if window := self.window:
            recurrence = RecurringWindow(
                parse_cron(window.cron),
                timedelta(seconds=parse_duration_seconds(window.duration)),
                window.timezone,
            )
        elif dates := self.dates:
            recurrence = dates.build_calendar()
        start, end = (
            parse_utc_timestamp(text).replace(microsecond=0) if text else None for text in (self.start, self.until)
        )
        return IntervalSet(start or MIN_TIME, end or MAX_TIME, recurrence)


class PauseSpec(PauseFields):
    rules = (
        ValidationRule(
            "give exactly one of set, selector and allNamespaces",
            "(has(self.set) ? 1 : 0) + (has(self.selector) ? 1 : 0)"
            " + (has(self.allNamespaces) && self.allNamespaces ? 1 : 0) == 1",
            lambda self: (self.set is not None) + (self.selector is not None) + self.all_namespaces == 1,
        ),
        ValidationRule(
            "until must not be before from",
            "!has(self.from) || !has(self.until) || "
            f"{build_cel_timestamp('self.until')} >= {build_cel_timestamp('self.from')}",
            lambda self: (
                not (self.start and self.until) or parse_utc_timestamp(self.until) >= parse_utc_timestamp(self.start)
            ),
        ),
        ValidationRule(
            "give window or dates, not both; to use both, create two pauses",
            "!has(self.window) || !has(self.dates)",
            lambda self: not (self.window and self.dates),
        ),
        ValidationRule(
            "give aliases or excludeAliases, not both",
            "!has(self.aliases) || size(self.aliases) == 0"
            " || !has(self.excludeAliases) || size(self.excludeAliases) == 0",
            lambda self: not (self.aliases and self.exclude_aliases),
        ),
        ValidationRule(
            "give dates.shift or catchUp, not both",
            "!has(self.dates) || !has(self.dates.shift) || !has(self.catchUp) || !self.catchUp",
            lambda self: not (self.dates and self.dates.shift and self.catch_up),
        ),
    )

    @model_validator(mode="after")
    def _validate_shift(self) -> Self:
        # An error at the path of `dates` would discard that whole field, and the pause would then never end.
        if self.dates and (message := self.dates.describe_shift_error()):
            raise ValueError(message)
        return self
