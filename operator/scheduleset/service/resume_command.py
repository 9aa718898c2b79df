"""Resume schedules, wait for the operator, and report the result.

The result is read from the status of the SchedulePause, so an on-call user needs no permission on ScheduleSets.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.api.scheduleset.resource import ScheduleSet, build_pause_annotations
from scheduleset.engine.enablement import DisabledReason
from scheduleset.engine.pauses import Pause
from scheduleset.kube.client import KubeClient
from scheduleset.kube.resources import build_set_client
from scheduleset.runs.results import RunResult
from scheduleset.service.cluster import (
    WaitOptions,
    get_username,
    ignore_forbidden,
    list_schedule_sets,
    request_reconcile,
)
from scheduleset.service.errors import CommandError
from scheduleset.service.formatting import format_count, format_truncated_list
from scheduleset.service.pause_selection import (
    ANNOTATION_PAUSE_NAME,
    PauseSelection,
    expand_note_aliases,
    select_pauses_to_end,
    select_single_pause,
)
from scheduleset.service.pauses import (
    PauseCommandScope,
    build_end_pause_command,
    describe_pause,
    end_pause,
    format_set_failures,
    get_pause,
    get_pause_failures,
    get_set_in_scope,
    is_pause_of_one_whole_set,
    list_pauses,
    replace_orphan_ids,
    request_hold_release,
    validate_aliases_declared,
    wait_for_ready,
)
from scheduleset.service.remediation import AdvisedAction, Diagnostic
from scheduleset.service.runs import MissedFire, find_missed_fires

# The output of `pause` shares a module with that of `resume`. A pause is urgent, so it must not wait for these.
lazy from scheduleset.service.advice_permissions import build_access_check, restrict_remediations
lazy from scheduleset.service.forecast import PauseIndex
lazy from scheduleset.service.pause_state import END_PAUSE_ADVICE, PauseState

RESUME_NOT_IN_EFFECT_CODE = "RESUME_NOT_IN_EFFECT"

_RESUME_PENDING_MESSAGE = "the pause has ended, but its schedules are not enabled yet"


@dataclass(frozen=True)
class ResumeCommandResult:
    """The pauses that were ended, and the state of the affected sets afterwards."""

    ended_selection: PauseSelection
    sets: tuple[ScheduleSet, ...]
    """The affected sets that the user may read."""
    failures_by_set: Mapping[str, str]
    """The cause, for each set in which a resumed schedule is not enabled yet."""
    remaining_pauses: Mapping[str, tuple[Pause, ...]]
    disabled_schedules: tuple[Diagnostic, ...]
    """Why each schedule is still disabled. If the user may not read the sets, an `alias` of None is a whole pause."""
    skipped_fires: tuple[tuple[ScheduleSet, MissedFire], ...] = ()
    """The resumed schedules whose last due fire was skipped."""
    unmatched_pauses: tuple[Pause, ...] = ()
    """If no pause was ended, the active pauses that keep a schedule in the command's scope disabled."""

    def raise_on_failure(self) -> None:
        """Raise RESUME_NOT_IN_EFFECT if a resumed schedule is not enabled yet, or if everything stays paused."""
        if self.failures_by_set:
            message = f"{format_count(len(self.failures_by_set), 'set')} NOT resumed yet"
            raise CommandError(RESUME_NOT_IN_EFFECT_CODE, message, details=format_set_failures(self.failures_by_set))
        if names := sorted({pause.source or ANNOTATION_PAUSE_NAME for pause in self.unmatched_pauses}):
            message = (
                "nothing was resumed: no pause has the scope that the arguments name, and schedules stay disabled by "
                f"{format_truncated_list(names)}"
            )
            # A pause keeps its action only if the user may end it.
            actions = (diagnostic.action for diagnostic in self.disabled_schedules if diagnostic.action)
            source = next((action.pause_name for action in actions if action.pause_name in names), None)
            hint = f"to end one, run {build_end_pause_command(source)}" if source else "see scheduleset pauses"
            raise CommandError(RESUME_NOT_IN_EFFECT_CODE, message, hint, names=names)


async def resume_schedules(
    cluster: KubeClient, scope: PauseCommandScope, name: str | None, wait_options: WaitOptions
) -> ResumeCommandResult:
    """End the pause `name`, or else the active pause of `scope`, and wait until its schedules are enabled."""
    username, schedule_set = await asyncio.gather(get_username(cluster), get_set_in_scope(cluster, scope))
    if schedule_set and not schedule_set.status.conditions:
        # In a new cluster, the pauses do not exist until the first reconcile adopts them from their notes.
        schedule_set = await wait_options.wait_for_set(
            cluster, schedule_set, lambda latest: not latest.has_unobserved_generation, "nothing was resumed"
        )
    now = datetime.now(UTC)
    pauses = await _list_pauses_in_scope(cluster, scope, wait_options)
    pauses = [expand_note_aliases(pause, schedule_set) for pause in pauses]
    if schedule_set and scope.aliases:
        scope = replace_orphan_ids(schedule_set, scope)
        set_pauses = PauseIndex(pauses, wait_options.operator_namespace).get_pauses_for_set(schedule_set)
        state = PauseState(schedule_set, set_pauses, now)
        scope = replace(scope, aliases=tuple(*state.get_paused_aliases(alias) for alias in scope.aliases))
    selection = select_pauses_to_end(scope, name, pauses, schedule_set.annotation_pauses if schedule_set else (), now)
    _validate_excluded_aliases(schedule_set, selection, scope.aliases)
    written_pauses = [*await end_pause(cluster, pause, username, now, scope.aliases) for pause in selection.pauses]
    if schedule_set and selection.annotation_pauses:
        await _remove_annotation_pauses(cluster, schedule_set, selection.annotation_pauses, wait_options)
    result = await _wait_for_resume_result(cluster, scope, selection, written_pauses, wait_options, now)
    if selection or name:
        return result
    # The sets also report the pauses that the user may not list.
    active_pauses = [*remaining for remaining in result.remaining_pauses.values()]
    if not result.sets:
        active_pauses = [*pause.pauses for pause in _iter_active_pauses(scope, pauses, now)]
    unmatched_pauses = (
        pause for pause in active_pauses if not scope.aliases or any(map(pause.covers_alias, scope.aliases))
    )
    return replace(result, unmatched_pauses=tuple(unmatched_pauses))


def _validate_excluded_aliases(
    schedule_set: ScheduleSet | None, selection: PauseSelection, aliases: Sequence[str]
) -> None:
    """Raise `CommandError` if an alias that `schedule_set` lacks would be excluded from a pause in `selection`."""
    if schedule_set and any(map(is_pause_of_one_whole_set, selection.pauses)):
        validate_aliases_declared(schedule_set, [alias for alias in aliases if not selection.covers_alias(alias)])


async def resume_pause_by_name(
    cluster: KubeClient, namespace: str, name: str, aliases: Sequence[str], wait_options: WaitOptions
) -> ResumeCommandResult:
    """End the pause `name` whatever sets it covers, or only for `aliases`, and wait until its schedules are enabled."""
    username, named_pause = await asyncio.gather(get_username(cluster), get_pause(cluster, namespace, name))
    scope = PauseCommandScope(namespace, named_pause.spec.set, tuple(aliases))
    now = datetime.now(UTC)
    selection = select_single_pause(named_pause, scope, now)
    if aliases:
        _validate_excluded_aliases(await get_set_in_scope(cluster, scope), selection, aliases)
    written_pauses = [*await end_pause(cluster, pause, username, now, aliases) for pause in selection.pauses]
    return await _wait_for_resume_result(cluster, scope, selection, written_pauses, wait_options, now, named_pause)


async def resume_held_schedules(
    cluster: KubeClient, scope: PauseCommandScope, wait_options: WaitOptions
) -> ResumeCommandResult:
    """Enable the schedules in `scope` that a person disabled in BlobHub, and wait until they are enabled."""
    username, schedule_set = await asyncio.gather(get_username(cluster), get_set_in_scope(cluster, scope))
    now = datetime.now(UTC)
    if schedule_set:
        validate_aliases_declared(schedule_set, scope.aliases)
        if cause := schedule_set.read_only_reason:
            message = f"nothing in {schedule_set.namespaced_name} was enabled: {cause}"
            raise CommandError(RESUME_NOT_IN_EFFECT_CODE, message, "enable the schedule in BlobHub")
    request = await request_hold_release(cluster, scope, username, now, "cli")
    return await _wait_for_resume_result(cluster, scope, PauseSelection((request,)), [request], wait_options, now)


async def _remove_annotation_pauses(
    cluster: KubeClient, schedule_set: ScheduleSet, pauses: Sequence[Pause], wait_options: WaitOptions
) -> None:
    """Remove `pauses` from the annotations of `schedule_set`, and wait for a reconcile unless the set is suspended."""
    removed_keys = {pause.key for pause in pauses}

    def build_annotations(latest: ScheduleSet) -> dict[str, str | None]:
        return build_pause_annotations([pause for pause in latest.annotation_pauses if pause.key not in removed_keys])

    patched_set = await request_reconcile(cluster, schedule_set, build_annotations)
    if not patched_set.settings.suspend:
        await wait_options.wait_for_set(
            cluster, patched_set, lambda latest: not latest.is_reconcile_requested, _RESUME_PENDING_MESSAGE
        )


async def _wait_for_resume_result(
    cluster: KubeClient,
    scope: PauseCommandScope,
    selection: PauseSelection,
    written_pauses: Sequence[SchedulePause],
    wait_options: WaitOptions,
    now: datetime,
    named_pause: SchedulePause | None = None,
) -> ResumeCommandResult:
    """Wait until the operator has reported on `written_pauses`, and return the state of the affected sets."""

    def has_expected_phase(pause: SchedulePause) -> bool:
        # The operator's clock may be behind this one, so its status is current only once it also reports the end.
        return pause.status.phase == "Ended" or pause.get_phase(now) != "Ended"

    failures: dict[str, str] = {}
    for pause in written_pauses:
        latest = await wait_for_ready(cluster, pause, scope, wait_options, _RESUME_PENDING_MESSAGE, has_expected_phase)
        failures |= get_pause_failures(latest, scope)
    schedule_sets, pauses = await asyncio.gather(
        _list_affected_sets(cluster, scope, named_pause), _list_pauses_in_scope(cluster, scope, wait_options)
    )
    listed_at, check_access = datetime.now(UTC), build_access_check(cluster)
    if schedule_sets is None:
        paused_schedules = await restrict_remediations(_iter_paused_schedules(scope, pauses, listed_at), check_access)
        return ResumeCommandResult(selection, (), failures, {}, tuple(paused_schedules))

    index = PauseIndex(pauses, wait_options.operator_namespace)
    states = [
        PauseState(schedule_set, index.get_pauses_for_set(schedule_set), listed_at) for schedule_set in schedule_sets
    ]
    # The status of a written pause is newer than that of its sets. Rely on the sets only if no pause was written,
    # which is the case for an annotation and for a repeated resume.
    if not written_pauses:
        for state in states:
            if pending_aliases := state.pending_resume_aliases:
                cause = _describe_not_ready_cause(state.schedule_set)
                message = f"{format_count(len(pending_aliases), 'schedule')} still disabled: {cause}"
                failures.setdefault(state.schedule_set.namespaced_name, message)
    if not selection.annotation_pauses and all(pause.origin == "note" for pause in selection.pauses):
        for schedule_set in filter(_is_awaiting_first_sync, schedule_sets):
            cause = _describe_not_ready_cause(schedule_set)
            message = f"its schedules have not been read, and may have pauses from another cluster: {cause}"
            failures.setdefault(schedule_set.namespaced_name, message)
    diagnostics = [*state.iter_disabled_diagnostics() for state in states]
    return ResumeCommandResult(
        selection,
        tuple(schedule_sets),
        failures,
        remaining_pauses={
            state.schedule_set.namespaced_name: tuple(pause for pause, _ in state.active_pauses)
            for state in states
            if state.active_pauses
        },
        disabled_schedules=tuple(await restrict_remediations(diagnostics, check_access)),
        skipped_fires=tuple(*_iter_skipped_fires(state, scope) for state in states) if selection else (),
    )


async def _list_pauses_in_scope(
    cluster: KubeClient, scope: PauseCommandScope, wait_options: WaitOptions
) -> list[SchedulePause]:
    """List the pauses in the namespace of `scope`. For all sets, list every namespace if the user may."""
    if scope.set_name is None and (all_pauses := await ignore_forbidden(list_pauses(cluster, None, scope.namespace))):
        return all_pauses
    return await list_pauses(cluster, scope.namespace, wait_options.operator_namespace)


async def _list_affected_sets(
    cluster: KubeClient, scope: PauseCommandScope, named_pause: SchedulePause | None
) -> list[ScheduleSet] | None:
    """List the sets in `scope` that `named_pause`, if given, selects. Return None if they cannot be read."""
    if scope.set_name:
        schedule_set = await ignore_forbidden(build_set_client(cluster).get_object(scope.namespace, scope.set_name))
        return [schedule_set] if schedule_set else None
    namespace = scope.namespace if named_pause and not named_pause.spec.all_namespaces else None
    schedule_sets = await ignore_forbidden(list_schedule_sets(cluster, namespace))
    if not schedule_sets or not named_pause:
        return schedule_sets
    return [candidate for candidate in schedule_sets if named_pause.matches_set(candidate, named_pause.namespace)]


def _is_awaiting_first_sync(schedule_set: ScheduleSet) -> bool:
    """Return whether no sync has listed the schedules of `schedule_set`, so that their notes are not adopted yet."""
    counts = schedule_set.status.counts
    return not schedule_set.read_only_reason and (counts is None or counts.in_sync is None)


def _iter_skipped_fires(state: PauseState, scope: PauseCommandScope) -> Iterator[tuple[ScheduleSet, MissedFire]]:
    """Yield the last due fire of each schedule in `scope` that skipped it and is no longer paused or held."""
    evaluator = state.enablement_evaluator
    for fire in find_missed_fires(state.schedule_set, (), state.now, scope.aliases):
        if fire.result is RunResult.SKIPPED and not evaluator.evaluate_alias(fire.alias).is_paused_or_held:
            yield state.schedule_set, fire


def _iter_active_pauses(
    scope: PauseCommandScope, pauses: Sequence[SchedulePause], now: datetime
) -> Iterator[SchedulePause]:
    """Yield each of `pauses` that is active at `now` and may select a set in `scope`, without reading the sets."""
    for pause in pauses:
        may_cover_scope = scope.set_name is None or pause.spec.set in (None, scope.set_name)
        if may_cover_scope and pause.get_phase(now) == "Active":
            yield pause


def _iter_paused_schedules(
    scope: PauseCommandScope, pauses: Sequence[SchedulePause], now: datetime
) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each alias of each active pause that may cover `scope`, without reading the sets."""
    for pause in _iter_active_pauses(scope, pauses, now):
        command = build_end_pause_command(pause.namespaced_name)
        diagnostic = Diagnostic(
            DisabledReason.PAUSED,
            describe_pause(pause),
            END_PAUSE_ADVICE,
            command,
            action=AdvisedAction.from_pause_name(pause.namespaced_name),
        )
        for alias in pause.spec.aliases or (None,):
            yield replace(diagnostic, namespace=pause.namespace, set_name=pause.spec.set, alias=alias)


def _describe_not_ready_cause(schedule_set: ScheduleSet) -> str:
    ready = schedule_set.get_current_condition("Ready")
    return schedule_set.read_only_reason or (ready.message if ready else "the operator has not reconciled the set")
