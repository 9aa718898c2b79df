"""What the pause, resume and run forms share: their fields, their target, permission checks and redirects."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from aiohttp import web
from yarl import URL

from scheduleset.api.schedulepause.body import MAX_REASON_LENGTH
from scheduleset.api.schedulepause.covered_set import get_orphan_names
from scheduleset.api.schedulerun.resource import build_name_prefix
from scheduleset.kube.client import ClusterError
from scheduleset.service.pauses import PauseCommandScope, replace_orphan_ids, validate_aliases_declared
from scheduleset.service.permissions import Permission
from scheduleset.web.action_notices import ActionName
from scheduleset.web.authorized_view import AuthorizedView
from scheduleset.web.middleware import build_redirect_response, read_form_fields, sanitize_redirect_path
from scheduleset.web.page_context import get_authorized_view
from scheduleset.web.templating import PageError, render_page
from scheduleset.web.time_formatter import TimeFormatter
from scheduleset.web.view_models import SetView


@dataclass(frozen=True)
class ActionForm:
    """The fields of an action form, from the query and the request body.

    `of` is the target, as namespace/set or namespace/set/alias. `back` is the URL to return to. `once` is an
    idempotency key: it is part of the created object's name, so submitting a form twice creates one object.
    """

    request: web.Request
    authorized_view: AuthorizedView
    values: Mapping[str, str]

    @classmethod
    async def from_request(cls, request: web.Request) -> Self:
        body_fields = await read_form_fields(request) if request.method == "POST" else {}
        query_fields = {name: request.query.get(name, "") for name in ("of", "pause", "back")}
        values = {**query_fields, "tz": TimeFormatter.from_request(request).zone.key, **body_fields}
        values["back"] = sanitize_redirect_path(values["back"])
        if not re.fullmatch("[0-9a-f]{10}", values.get("once", "")):
            values["once"] = secrets.token_hex(5)
        return cls(request, await get_authorized_view(request), values)

    @property
    def is_submitted(self) -> bool:
        return self.request.method == "POST"

    def __getitem__(self, name: str) -> str:
        return self.values.get(name, "").strip()

    async def resolve_scope(self, *, requires_alias: bool = False) -> tuple[SetView, PauseCommandScope]:
        """Return the set and the scope that `of` names. Raise an error if they are forbidden or do not exist.

        The alias may be that of an entry or an orphan.
        """
        namespace, name, alias = [*self["of"].split("/", 2), "", ""][:3]
        if not (namespace and name) or (requires_alias and not alias):
            raise PageError(400, "Nothing is selected", "Choose a schedule on the list of schedules first.")
        set_view = await self.authorized_view.get_set_view(namespace, name)
        schedule_set = set_view.schedule_set
        scope = replace_orphan_ids(schedule_set, PauseCommandScope(namespace, name, (alias,) if alias else ()))
        if get_orphan_names(schedule_set).isdisjoint(scope.aliases):
            validate_aliases_declared(schedule_set, scope.aliases)
        return set_view, scope

    async def has_permission(self, permission: Permission) -> bool:
        return await permission.is_granted(self.authorized_view.authorizer.is_allowed)

    async def require_permission(self, permission: Permission) -> None:
        """Raise `PageError` unless the user has `permission`, so that nobody fills in a form that would be refused."""
        if not await self.has_permission(permission):
            raise build_denial_error(permission)

    def validate_reason(self, required_message: str = "") -> dict[str, str]:
        """Return the errors in the `reason` field. An empty reason is an error only if `required_message` is given."""
        if (length := len(self["reason"])) > MAX_REASON_LENGTH:
            return {"reason": f"the reason may have at most {MAX_REASON_LENGTH:,} characters, and has {length:,}"}
        return {"reason": required_message} if required_message and not length else {}

    def build_object_name(self, *name_parts: str) -> str:
        """Return the name of the object to create, which is the same for every submission of this form."""
        return f"{build_name_prefix(name_parts[0], ''.join(name_parts[1:]))}-{self['once']}"

    def render_form(self, template: str, errors: Mapping[str, str], **values: object) -> web.Response:
        """Render `template`. `errors` maps a field name, or "form" for the whole form, to a message."""
        return render_page(self.request, template, status=422 if errors else 200, form=self, errors=errors, **values)

    def redirect_after_submit(self, action: ActionName, namespaced_name: str) -> web.Response:
        """Redirect to `back`, which then shows the progress of the pause or run `namespaced_name`."""
        return build_redirect_response(URL(self["back"]).update_query(did=f"{action}/{namespaced_name}"))


def require_writable_set(set_view: SetView, participle: str, advice: str) -> None:
    """Raise `PageError` if the operator writes nothing for `set_view`. `participle` is as in "paused"."""
    if cause := set_view.schedule_set.read_only_reason:
        raise PageError(409, f"Nothing in this set can be {participle} here", f"{cause}. {advice}")


def build_denial_error(permission: Permission) -> PageError:
    advice = f"Ask somebody who may, or ask the cluster's administrators for {permission.describe_rules()} there."
    return PageError(403, "Permission denied", f"{permission.describe_denial()}. {advice}")


def describe_write_error(error: Exception, permission: Permission) -> str:
    """Describe `error` from a write that needs `permission`, which may have been revoked since it was checked."""
    is_denied = isinstance(error, ClusterError) and error.status == 403 and " cannot " in str(error)
    return str(build_denial_error(permission) if is_denied else error)
