"""The view models of sets and schedules, and a cache that rebuilds them only when their inputs change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Literal, Self

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.scheduleset.alert_routing import get_alert_routing
from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.api.scheduleset.status import NextFireEntry
from scheduleset.engine.enablement import ENABLED, DisabledReason
from scheduleset.engine.pauses import Pause
from scheduleset.manifest.model import Schedule
from scheduleset.service.diagnosis import ScheduleDiagnosis, SetDiagnosis
from scheduleset.service.fire_times import Timing
from scheduleset.service.forecast import ForecastItem, PauseIndex, build_forecast_items, iter_forecast_warnings
from scheduleset.service.formatting import describe_timing
from scheduleset.service.overview import diagnose_operator_absence, summarize_set
from scheduleset.service.pause_state import PauseState
from scheduleset.service.remediation import Diagnostic, Severity
from scheduleset.service.schedule_health import (
    RecentRun,
    RecentRuns,
    describe_last_check,
    is_checked,
    is_problem,
    list_orphans,
    remove_redundant_diagnostics,
    remove_unknown_alias,
    select_top_diagnostics,
)
from scheduleset.web.resource_cache import ResourceCache

_CLUSTER_UNAVAILABLE_DIAGNOSTIC = Diagnostic(
    "ClusterAway", "the Kubernetes API server is unavailable", "wait until the API server is available"
)
_MAX_VIEW_VARIANT_COUNT = 4
"""The limit on cached views of one set. Users who may list different pauses need different views."""

type ScheduleDisplayState = Literal["on", "pausing", "paused", "held", "disabled", "off", "unknown"]


@lru_cache(maxsize=16384)
def _describe_timing_cached(timing: Timing) -> str:
    return describe_timing(timing.placeholder_schedule)


@dataclass(frozen=True, slots=True)
class ScheduleView:
    """The state of one entry or orphan of a set."""

    namespace: str
    set_name: str
    alias: str
    schedule: Schedule | None
    """None for an invalid entry and for an orphan."""
    is_enabled_in_spec: bool
    is_enabled_on_platform: bool | None
    """The state that the operator last observed in BlobHub, or None if it is unknown."""
    active_pauses: tuple[Pause, ...]
    is_held: bool
    top_diagnostic: Diagnostic | None
    """The most severe diagnostic of this schedule, or of its whole set."""
    owner: str | None = None
    is_orphan: bool = False
    current_schedule: Schedule | None = None
    """The timing and workflow in BlobHub, if status reports them because they may differ from git."""

    @property
    def running_schedule(self) -> Schedule | None:
        """The schedule with the timing that BlobHub has."""
        return self.current_schedule or self.schedule

    @property
    def has_problem(self) -> bool:
        return is_problem(self.top_diagnostic) or bool(self.active_pauses and self.is_enabled_on_platform)

    @property
    def subtitle(self) -> str:
        """The description of an entry, or a note that the schedule is an orphan."""
        if self.is_orphan:
            return "Not in git"
        return self.schedule.description or "" if self.schedule else ""

    @property
    def qualified_name(self) -> str:
        return f"{self.namespace}/{self.set_name}/{self.alias}"

    @property
    def display_state(self) -> ScheduleDisplayState:
        """The state in one word. "pausing" is paused but still enabled, and "off" is disabled for no listed cause."""
        if self.is_enabled_on_platform is None:
            return "unknown"
        if self.is_enabled_on_platform:
            return "pausing" if self.active_pauses else "on"
        if not self.is_enabled_in_spec:
            return "disabled"
        if self.active_pauses:
            return "paused"
        return "held" if self.is_held else "off"

    @property
    def search_text(self) -> str:
        """The text that a search matches. It excludes `input_data`, which a search must not reveal."""
        if not (schedule := self.running_schedule):
            return self.qualified_name
        timing = _describe_timing_cached(Timing.from_schedule(schedule))
        description = self.schedule.description if self.schedule else ""
        return f"{self.qualified_name} {self.owner or ''} {description} {schedule.target.workflow} {timing}"

    def matches_run(self, run: ScheduleRun) -> bool:
        return (run.namespace, run.set_name, run.alias) == (self.namespace, self.set_name, self.alias)


class SetView:
    """The state of one set, given the `pauses` that a user may list.

    `operator_diagnostic` explains why the set's status may be stale, and is None if the status is current.
    """

    def __init__(
        self, schedule_set: ScheduleSet, pauses: Sequence[Pause], operator_diagnostic: Diagnostic | None, now: datetime
    ) -> None:
        self.schedule_set = schedule_set
        self.pauses = pauses
        self.operator_diagnostic = operator_diagnostic
        self.summary = summarize_set(schedule_set, pauses, operator_diagnostic, now)
        self.diagnostics = tuple(
            remove_unknown_alias(schedule_set, diagnostic)
            for diagnostic in remove_redundant_diagnostics(self.summary.diagnostics)
            if not operator_diagnostic or diagnostic.reason != operator_diagnostic.reason
        )
        """The most severe first, and without `operator_diagnostic`, which a page shows once for all sets."""
        self._created_at = now

    @property
    def highest_severity(self) -> Severity | None:
        return Severity.UNKNOWN if self.operator_diagnostic else self.summary.highest_severity

    @cached_property
    def recent_runs(self) -> RecentRuns:
        return RecentRuns(self.schedule_set)

    @property
    def is_checked(self) -> bool:
        """Whether the set's status is from a successful and current check of BlobHub."""
        return not self.operator_diagnostic and is_checked(self.schedule_set)

    @property
    def last_check_description(self) -> str:
        return describe_last_check(self.schedule_set, self.operator_diagnostic)

    @cached_property
    def next_fire(self) -> NextFireEntry | None:
        """The set's next run, or None if it has none or its status may be stale."""
        return self.build_diagnosis(self._created_at).get_next_fire() if self.is_checked else None

    @cached_property
    def paused_schedule_count(self) -> int:
        return sum(bool(view.active_pauses) for view in self.schedule_views)

    @cached_property
    def owners(self) -> frozenset[str]:
        return frozenset(view.owner for view in self.all_schedule_views if view.owner)

    @cached_property
    def pause_state(self) -> PauseState:
        return PauseState(self.schedule_set, self.pauses, self._created_at)

    @cached_property
    def forecast_items(self) -> list[ForecastItem]:
        return build_forecast_items(self.schedule_set, self.pauses)

    @cached_property
    def forecast_warnings(self) -> list[str]:
        return list(iter_forecast_warnings(self.schedule_set, self.forecast_items))

    @cached_property
    def schedule_views(self) -> list[ScheduleView]:
        """A view of every entry, including the invalid ones, sorted by alias."""
        return [view for view in self.all_schedule_views if not view.is_orphan]

    @cached_property
    def all_schedule_views(self) -> list[ScheduleView]:
        """A view of every entry and then of every orphan, each sorted by alias."""
        schedule_set, diagnosis = self.schedule_set, self.build_diagnosis(self._created_at)
        enablements = self.pause_state.enablements
        schedules_by_alias = {schedule.alias: schedule for schedule in schedule_set.manifest.schedules}
        top_diagnostics = select_top_diagnostics(schedule_set, self.diagnostics)
        routing = get_alert_routing(schedule_set.manifest, schedule_set.status)
        orphan_names = {str(finding.alias) for finding in list_orphans(schedule_set)}
        current_schedules = {finding.alias: finding.current_schedule for finding in diagnosis.findings}

        def build_view(alias: str, is_enabled_in_spec: bool) -> ScheduleView:
            enablement = enablements.get(alias, ENABLED)
            return ScheduleView(
                namespace=schedule_set.namespace,
                set_name=schedule_set.name,
                alias=alias,
                schedule=schedules_by_alias.get(alias),
                is_enabled_in_spec=is_enabled_in_spec,
                is_enabled_on_platform=diagnosis.is_enabled_on_platform(alias),
                active_pauses=tuple(active_pause.pause for active_pause in enablement.active_pauses),
                is_held=DisabledReason.HELD in enablement.disabled_reasons,
                top_diagnostic=top_diagnostics.get(alias),
                owner=routing[alias].owner if alias in routing else None,
                is_orphan=alias in orphan_names,
                current_schedule=current_schedules.get(alias),
            )

        entries = sorted(schedule_set.manifest.enabled_by_alias.items())
        entries += ((name, True) for name in sorted(orphan_names))
        return [build_view(alias, is_enabled) for alias, is_enabled in entries]

    def build_diagnosis(self, now: datetime) -> SetDiagnosis:
        return SetDiagnosis.from_status(self.schedule_set, self.pauses, self.operator_diagnostic, now)

    def get_schedule_view(self, alias: str) -> ScheduleView:
        """Return the view of `alias`, which the set must declare."""
        return next(view for view in self.schedule_views if view.alias == alias)

    def is_pause_in_effect(self, pause: Pause) -> bool:
        """Return whether the operator has confirmed that the schedules under `pause` are disabled."""
        return any(active.key == pause.key and is_in_effect for active, is_in_effect in self.summary.active_pauses)


@dataclass(frozen=True)
class ScheduleRow:
    """A `ScheduleView` with the values that depend on the current time, built only for the rows that a page shows."""

    schedule_view: ScheduleView
    diagnosis: ScheduleDiagnosis
    recent_runs: Sequence[RecentRun]
    read_only_reason: str | None
    """Why the operator writes nothing and starts no run for the schedule's set, if that is so."""

    @classmethod
    def from_views(cls, set_view: SetView, schedule_view: ScheduleView, now: datetime) -> Self:
        diagnosis = set_view.build_diagnosis(now).diagnose_schedule(schedule_view.alias)
        recent_runs = set_view.recent_runs.list_runs(schedule_view.alias, schedule_view.running_schedule, now)
        return cls(schedule_view, diagnosis, recent_runs, set_view.schedule_set.read_only_reason)

    @property
    def next_fire_time(self) -> datetime | None:
        return datetime.fromisoformat(self.diagnosis.next_fire_utc) if self.diagnosis.next_fire_utc else None


class ViewModelCache:
    """Memoizes the `SetView` of each set in `resource_cache`."""

    def __init__(self, resource_cache: ResourceCache) -> None:
        self.resource_cache = resource_cache
        self._views_by_uid: dict[str, tuple[ScheduleSet, dict[object, SetView]]] = {}

    def get_set_views(
        self, schedule_sets: Iterable[ScheduleSet], pauses: Iterable[SchedulePause], now: datetime
    ) -> list[SetView]:
        """Return the views of `schedule_sets` under `pauses`, sorted by namespace and name."""
        for uid in self._views_by_uid.keys() - self.resource_cache.sets.by_uid.keys():
            del self._views_by_uid[uid]
        unexpired_pauses = (pause for pause in pauses if pause.times.effect_end > now)
        pause_index = PauseIndex(unexpired_pauses, self.resource_cache.operator_namespace)
        sorted_sets = sorted(schedule_sets, key=lambda schedule_set: (schedule_set.namespace, schedule_set.name))
        namespaces = {schedule_set.namespace for schedule_set in sorted_sets}
        diagnostics = {namespace: self._diagnose_stale_status(namespace) for namespace in namespaces}
        return [
            self._get_set_view(
                schedule_set, pause_index.get_pauses_for_set(schedule_set), diagnostics[schedule_set.namespace], now
            )
            for schedule_set in sorted_sets
        ]

    def populate_caches(self, now: datetime) -> None:
        """Build every view, forecast and search text, so that the first request does not wait for them."""
        schedule_sets, pauses = self.resource_cache.sets.by_uid, self.resource_cache.pauses.by_uid
        for set_view in self.get_set_views(schedule_sets.values(), pauses.values(), now):
            _ = set_view.forecast_warnings
            set_view.recent_runs.list_failures(now)
            for schedule_view in set_view.all_schedule_views:
                _ = schedule_view.search_text

    def _diagnose_stale_status(self, namespace: str) -> Diagnostic | None:
        """Return why the cached status of the sets in `namespace` may be stale, or None if it is current."""
        if self.resource_cache.sync_error:
            return _CLUSTER_UNAVAILABLE_DIAGNOSTIC
        return diagnose_operator_absence(self.resource_cache.leases, namespace, self.resource_cache.operator_namespace)

    def _get_set_view(
        self,
        schedule_set: ScheduleSet,
        pauses: tuple[Pause, ...],
        operator_diagnostic: Diagnostic | None,
        now: datetime,
    ) -> SetView:
        """Return the view for these arguments. `now` invalidates it only when a pause starts or ends."""
        cached_set, variants = self._views_by_uid.get(schedule_set.uid, (None, {}))
        if cached_set is not schedule_set or len(variants) > _MAX_VIEW_VARIANT_COUNT:
            variants = {}
            self._views_by_uid[schedule_set.uid] = schedule_set, variants
        active_flags = tuple(pause.times.contains_time(now) for pause in schedule_set.merge_known_pauses(pauses))
        cache_key = pauses, active_flags, operator_diagnostic
        if cache_key not in variants:
            variants[cache_key] = SetView(schedule_set, pauses, operator_diagnostic, now)
        return variants[cache_key]
