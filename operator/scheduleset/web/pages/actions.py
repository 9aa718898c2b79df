"""The pause, run and catch-up forms. A GET renders the confirmation, and a POST writes as the user."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from aiohttp import web

from scheduleset.api.schedulerun.resource import build_run_name
from scheduleset.cron.fields import TimingError
from scheduleset.cron.timezones import resolve_local_time, to_local_time
from scheduleset.kube.client import ClusterError
from scheduleset.service.errors import CommandError
from scheduleset.service.pauses import (
    PauseOptions,
    create_pause,
    list_firing_orphans,
    validate_aliases_declared,
)
from scheduleset.service.permissions import Permission, UserAction
from scheduleset.service.run_confirmation import describe_run_override
from scheduleset.service.runs import (
    CatchUpPlan,
    ManualRunRequest,
    create_catch_up_run,
    create_run,
    find_missed_fires,
    list_runs,
)
from scheduleset.service.uncovered_orphans import UncoveredOrphans
from scheduleset.web.action_form import ActionForm, describe_write_error, require_writable_set
from scheduleset.web.action_notices import ActionName
from scheduleset.web.time_formatter import parse_timezone
from scheduleset.web.view_models import ScheduleRow

routes = web.RouteTableDef()


class _PauseLength(NamedTuple):
    label: str
    duration: timedelta | None = None


_PAUSE_LENGTHS = {
    "open": _PauseLength("Until resumed"),
    "15m": _PauseLength("15 minutes", timedelta(minutes=15)),
    "30m": _PauseLength("30 minutes", timedelta(minutes=30)),
    "1": _PauseLength("1 hour", timedelta(hours=1)),
    "4": _PauseLength("4 hours", timedelta(hours=4)),
    "24": _PauseLength("1 day", timedelta(days=1)),
    "until": _PauseLength("Until…"),
}
_MAX_PAUSE_END_YEAR = 2999


@routes.get("/pause")
@routes.post("/pause")
async def handle_pause_form(request: web.Request) -> web.Response:
    """Render the form that pauses a set, an entry or an orphan, or create the SchedulePause if the form is valid."""
    form = await ActionForm.from_request(request)
    set_view, scope = await form.resolve_scope()
    require_writable_set(set_view, "paused", "Disable it in BlobHub instead.")
    await form.require_permission(permission := Permission(UserAction.PAUSE, scope.namespace))
    view, user, schedule_set = form.authorized_view, form.authorized_view.authorizer, set_view.schedule_set
    errors = {}
    if form.is_submitted:
        errors = form.validate_reason(required_message="enter a reason, so that others know why it is paused")
        try:
            options = PauseOptions(form["reason"], _parse_pause_end(form), bool(form["catch_up"]))
        except (ValueError, TimingError) as error:
            errors["until" if form["length"] == "until" else "length"] = str(error)
        if not errors:
            try:
                name = form.build_object_name(schedule_set.name, *scope.aliases)
                pause = await create_pause(user.cluster, scope, options, user.username, "web", name=name)
                action: ActionName = "pause" if options.matches_pause(pause) else "pause-resent"
                return form.redirect_after_submit(action, pause.namespaced_name)
            except ClusterError as error:
                errors["form"] = describe_write_error(error, permission)
    alias = next(iter(scope.aliases), None)
    schedule_view = set_view.get_schedule_view(alias) if alias and alias in schedule_set.manifest.aliases else None
    uncovered_orphans = UncoveredOrphans.from_sets(schedule_set)
    removed_names = {*list_firing_orphans(schedule_set)}.difference(uncovered_orphans.names)
    return form.render_form(
        "pause_form.html",
        errors,
        schedule_set=schedule_set,
        alias=alias,
        is_orphan=alias and not schedule_view,
        schedule_count=len(set_view.pause_state.enablements.keys() | removed_names),
        uncovered_orphans=UncoveredOrphans() if alias else uncovered_orphans,
        next_fire_time=schedule_view and ScheduleRow.from_views(set_view, schedule_view, view.now).next_fire_time,
        lengths=_PAUSE_LENGTHS,
    )


@routes.get("/run")
@routes.post("/run")
async def handle_run_form(request: web.Request) -> web.Response:
    """Render the form that runs a schedule now, or create the ScheduleRun if the form is valid."""
    form = await ActionForm.from_request(request)
    set_view, scope = await form.resolve_scope(requires_alias=True)
    validate_aliases_declared(set_view.schedule_set, scope.aliases)
    require_writable_set(set_view, "run", "Start its workflow in BlobHub instead.")
    await form.require_permission(permission := Permission(UserAction.RUN, scope.namespace))
    view, user = form.authorized_view, form.authorized_view.authorizer
    schedule_view = set_view.get_schedule_view(scope.aliases[0])
    enablement = set_view.pause_state.enablements[schedule_view.alias]
    errors = {}
    if form.is_submitted:
        errors = form.validate_reason()
        if enablement.is_paused_or_held and not form["force"]:
            errors["force"] = "this schedule is paused or disabled in BlobHub; select this box to run it anyway"
        if not errors:
            run_request = ManualRunRequest(
                scope.namespace,
                schedule_view.set_name,
                schedule_view.alias,
                user.username,
                form["reason"],
                bool(form["force"]),
            )
            try:
                name = form.build_object_name(schedule_view.set_name, schedule_view.alias)
                run = await create_run(user.cluster, run_request, set_view.schedule_set, "web", name=name)
                action: ActionName = "run" if run_request.matches_run(run) else "run-resent"
                return form.redirect_after_submit(action, run.namespaced_name)
            except (ClusterError, CommandError) as error:
                errors["form"] = describe_write_error(error, permission)
    runs = await view.list_runs()
    return form.render_form(
        "run_form.html",
        errors,
        schedule_view=schedule_view,
        override_label=describe_run_override(enablement, schedule_view.schedule),
        next_fire_time=ScheduleRow.from_views(set_view, schedule_view, view.now).next_fire_time,
        unfinished_runs=[run for run in runs if schedule_view.matches_run(run) and not run.status.is_finished],
    )


@routes.get("/catch-up")
@routes.post("/catch-up")
async def handle_catch_up_form(request: web.Request) -> web.Response:
    """Render the form that catches up a schedule's last lost run, or create the ScheduleRun as `catch-up` does.

    The field `run` is the name of that ScheduleRun, so a submission starts only the attempt that the form showed.
    """
    form = await ActionForm.from_request(request)
    set_view, scope = await form.resolve_scope(requires_alias=True)
    view, user, schedule_set = form.authorized_view, form.authorized_view.authorizer, set_view.schedule_set
    validate_aliases_declared(schedule_set, scope.aliases)
    require_writable_set(set_view, "run", "Start its workflow in BlobHub instead.")
    await form.require_permission(permission := Permission(UserAction.CATCH_UP, scope.namespace))
    runs = await list_runs(user.cluster, scope.namespace)
    if submitted_run := next((run for run in runs if run.name == form["run"]), None):
        return form.redirect_after_submit("run", submitted_run.namespaced_name)
    plan = CatchUpPlan(
        schedule_set, find_missed_fires(schedule_set, runs, view.now, scope.aliases), runs, user.username
    )
    fire = next(iter(plan.missed_fires), None)
    run_name = build_run_name(plan.build_run_key(fire)) if fire and not fire.catch_up_run else None
    errors = {}
    if form.is_submitted and fire and run_name == form["run"]:
        try:
            run = await create_catch_up_run(user.cluster, plan, fire, "web")
            return form.redirect_after_submit("run", run.namespaced_name)
        except (ClusterError, CommandError) as error:
            errors["form"] = describe_write_error(error, permission)
    elif form.is_submitted:
        errors["form"] = "nothing was started, because the schedule's runs have changed since this form was opened."
    return form.render_form("catch_up_form.html", errors, alias=scope.aliases[0], fire=fire, run_name=run_name)


def _parse_pause_end(form: ActionForm) -> datetime | None:
    """Return the end that the fields `length` and `until` give, or None for an indefinite pause.

    Raises `ValueError` or `TimingError` with a message for the user.
    """
    now = form.authorized_view.now
    if (length := _PAUSE_LENGTHS.get(form["length"])) is None:
        raise ValueError("choose a duration")
    if form["length"] != "until":
        return now + length.duration if length.duration else None
    local_time = None
    with suppress(ValueError):
        local_time = datetime.fromisoformat(form["until"])
    if local_time is None or local_time.tzinfo or local_time.year > _MAX_PAUSE_END_YEAR:
        raise ValueError("enter a date and a time")
    zone = parse_timezone(form["tz"])
    if local_time.year < now.year or local_time <= to_local_time(now, zone):
        raise ValueError("that time has passed")
    if (end := resolve_local_time(local_time, zone)) is None:
        raise ValueError(f"that time does not exist in {zone.key} because of daylight saving time")
    return end
