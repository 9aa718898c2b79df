"""The resume form, which ends a pause or releases a hold. A POST writes with the user's credentials."""

from aiohttp import web

from scheduleset.api.schedulepause.resource import SchedulePause
from scheduleset.engine.enablement import ENABLED, DisabledReason
from scheduleset.kube.client import ClusterError
from scheduleset.service.pause_selection import expand_note_aliases
from scheduleset.service.pauses import PauseCommandScope, end_pause, request_hold_release
from scheduleset.service.permissions import Permission, UserAction
from scheduleset.service.resume_choices import (
    HOLD_CHOICE_KEY,
    ResumeChoice,
    ResumeOptions,
    iter_schedule_choices,
    list_pause_choices,
)
from scheduleset.web.action_form import ActionForm, build_denial_error, describe_write_error, require_writable_set
from scheduleset.web.templating import PageError
from scheduleset.web.view_models import SetView

routes = web.RouteTableDef()
_STALE_FORM_MESSAGE = (
    "nothing was changed, because the pause has changed since this form was opened; read the form again"
)


@routes.get("/resume")
@routes.post("/resume")
async def handle_resume_form(request: web.Request) -> web.Response:
    """Render or submit the form.

    With `of`, the user chooses among the pauses and the hold of that schedule. Otherwise `pause` names the pause.
    `shown` lists the fingerprints of the choices that the form showed. A choice that has changed since is refused.
    """
    form = await ActionForm.from_request(request)
    set_view, scope = await form.resolve_scope(requires_alias=True) if form["of"] else (None, None)
    options = await (_list_schedule_options(form, set_view, scope) if set_view and scope else _list_pause_options(form))
    choice = next((choice for choice in options.choices if choice.key == form["pause"]), None)
    is_stale = bool(choice and form["shown"] and choice.fingerprint not in form["shown"].split())
    selected_key = form["pause"] if form["pause"] in options.keys and not is_stale else ""
    errors = {}
    if form.is_submitted and selected_key:
        try:
            return await (_end_pause(form, choice) if choice else _release_hold(form, scope))
        except ClusterError as error:
            permission = choice.permission if choice else _build_hold_permission(scope)
            errors["form"] = describe_write_error(error, permission)
    elif form.is_submitted and (response := _redirect_to_earlier_result(form)):
        return response
    elif form.is_submitted and options.keys:
        errors["pause"] = _STALE_FORM_MESSAGE if is_stale else "nothing was changed; choose what to end"
    return form.render_form(
        "resume_form.html",
        errors,
        options=options,
        selected_key=selected_key or options.default_key,
        hold_key=HOLD_CHOICE_KEY,
    )


async def _list_pause_options(form: ActionForm) -> ResumeOptions:
    """List the ways to end the pause that the form names."""
    view = form.authorized_view
    pause = _find_pause(form, form["pause"].partition("@")[0])
    if pause is None:
        raise PageError(404, "Not found", "The pause does not exist, or you may not see it.")
    states = [set_view.pause_state for set_view in view.set_views]
    choices = list_pause_choices(pause, states, view.resource_cache.operator_namespace, view.now)
    allowed_choices = [choice for choice in choices if await form.has_permission(choice.permission)]
    if choices and not allowed_choices:
        raise build_denial_error(choices[-1].permission)
    return ResumeOptions(allowed_choices)


async def _list_schedule_options(form: ActionForm, set_view: SetView, scope: PauseCommandScope) -> ResumeOptions:
    """List the ways to resume the schedule in `scope`. Raise `PageError` if the user may use none."""
    require_writable_set(set_view, "resumed", "Enable it in BlobHub instead.")
    view, state, alias = form.authorized_view, set_view.pause_state, scope.aliases[0]
    enablement = state.enablements.get(alias, ENABLED)
    other_views = (other for other in view.set_views if other.schedule_set.uid != set_view.schedule_set.uid)
    states = [state, *(other.pause_state for other in other_views)]
    active_sources = {active.pause.source for active in enablement.active_pauses}
    choices = [
        *iter_schedule_choices(
            expand_note_aliases(pause, set_view.schedule_set),
            state,
            alias,
            states,
            view.resource_cache.operator_namespace,
            view.now,
        )
        for pause in view.pauses
        if pause.namespaced_name in active_sources
    ]
    allowed_choices = [choice for choice in choices if await form.has_permission(choice.permission)]
    is_held = DisabledReason.HELD in enablement.disabled_reasons
    can_release_hold = is_held and await form.has_permission(_build_hold_permission(scope))
    if (choices or is_held) and not (allowed_choices or can_release_hold):
        raise build_denial_error(choices[-1].permission if choices else _build_hold_permission(scope))
    allowed_sources = {choice.pause.namespaced_name for choice in allowed_choices}
    blocking_pauses = [
        active.pause for active in enablement.active_pauses if active.pause.source not in allowed_sources
    ]
    return ResumeOptions(allowed_choices, alias, can_release_hold, blocking_pauses)


def _build_hold_permission(scope: PauseCommandScope | None) -> Permission:
    assert scope
    return Permission(UserAction.RELEASE_HOLD, scope.namespace)


def _find_pause(form: ActionForm, namespaced_name: str) -> SchedulePause | None:
    return next((pause for pause in form.authorized_view.pauses if pause.namespaced_name == namespaced_name), None)


async def _end_pause(form: ActionForm, choice: ResumeChoice) -> web.Response:
    view, user = form.authorized_view, form.authorized_view.authorizer
    written_pauses = await end_pause(
        user.cluster,
        choice.pause,
        user.username,
        view.now,
        choice.aliases,
        window_end=choice.window_end,
        origin="web",
        record_name=form.build_object_name(choice.pause.name),
    )
    return form.redirect_after_submit("window" if choice.window_end else "pause", written_pauses[-1].namespaced_name)


async def _release_hold(form: ActionForm, scope: PauseCommandScope | None) -> web.Response:
    view, user = form.authorized_view, form.authorized_view.authorizer
    assert scope
    name = form.build_object_name(str(scope.set_name), *scope.aliases)
    release = await request_hold_release(user.cluster, scope, user.username, view.now, "web", name=name)
    return form.redirect_after_submit("pause", release.namespaced_name)


def _redirect_to_earlier_result(form: ActionForm) -> web.Response | None:
    """Redirect to the result of the submitted choice, if it is no longer offered because it has been carried out."""
    namespaced_name = form["pause"].partition("@")[0]
    if (pause := _find_pause(form, namespaced_name)) is None:
        return None
    if record := _find_pause(form, f"{pause.namespace}/{form.build_object_name(pause.name)}"):
        is_window = pause.times.start > record.times.end
        return form.redirect_after_submit("window" if is_window else "pause", record.namespaced_name)
    has_ended = pause.get_phase(form.authorized_view.now) == "Ended"
    return form.redirect_after_submit("pause", namespaced_name) if has_ended else None
