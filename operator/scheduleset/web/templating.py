"""The Jinja environment, the static files, and the rendering of a page."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp_jinja2
import jinja2
from aiohttp import web

from scheduleset.cron.timezones import format_rfc3339
from scheduleset.service import set_behaviour
from scheduleset.service.formatting import describe_timing, format_count, format_run_policies, format_truncated_list
from scheduleset.service.glossary import Glossary
from scheduleset.web import action_buttons, badges, explanations, formatting
from scheduleset.web.authorization import UserAuthorizer
from scheduleset.web.middleware import CSRF_TOKEN_KEY, get_cookie_name
from scheduleset.web.time_formatter import TimeFormatter, get_timezone_error
from scheduleset.web.timezone_links import add_timezone_to_links

STATIC_URL_PREFIX = "/static/"
_STATIC_DIRECTORY = Path(__file__).with_name("static")
_TEMPLATE_FILTERS: dict[str, Callable[..., Any]] = {
    "describe_timing": describe_timing,
    "format_count": format_count,
    "format_number": "{:,}".format,
    "format_rfc3339": format_rfc3339,
    "format_run_policies": format_run_policies,
    "format_truncated_list": format_truncated_list,
    "parse_field_change": formatting.parse_field_change,
    "shorten_user_name": formatting.shorten_user_name,
    "to_select_option": lambda value: (value, value),
    "to_sentence_case": formatting.to_sentence_case,
}


class PageNotice(NamedTuple):
    """A banner. `style` is a CSS class, as in `StatusBadge`."""

    style: str
    title: str
    text: str = ""


AUTHORIZER_KEY = web.RequestKey("authorizer", UserAuthorizer)
NOTICES_KEY = web.RequestKey("notices", list[PageNotice])
ACTION_RESULT_KEY = web.RequestKey("action_result", PageNotice)
PAGE_VERSION_KEY = web.RequestKey("page_version", str)
"""The ETag of the page's content. page.js polls only a page that has one."""


class PageError(Exception):
    """An error that is rendered instead of the requested page, with the HTTP status code `status`."""

    def __init__(self, status: int, title: str, text: str) -> None:
        super().__init__(text)
        self.status = status
        self.title = title


def configure_templates(app: web.Application) -> None:
    """Compile every template for `app`, and add a route for each static file."""
    environment = aiohttp_jinja2.setup(
        app,
        loader=jinja2.PackageLoader(__package__),
        filters=_TEMPLATE_FILTERS,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        action_buttons=action_buttons,
        static_url=_build_static_url,
        badges=badges,
        explanations=explanations,
        formatting=formatting,
        set_behaviour=set_behaviour,
    )
    for name in environment.list_templates():
        environment.get_template(name)
    app.add_routes(web.get(_build_static_url(path.name), _serve_static_file) for path in _STATIC_DIRECTORY.iterdir())


def render_page(request: web.Request, template: str, *, status: int = 200, **values: object) -> web.Response:
    """Return a response with the result of `render_html`."""
    return web.Response(text=render_html(request, template, **values), status=status, content_type="text/html")


def render_html(request: web.Request, template: str, **values: object) -> str:
    """Render `template` with `values` and those that base.html needs. Its links keep the `tz` of `request`."""
    time_formatter, timezone_error = TimeFormatter.from_request(request), get_timezone_error(request)
    base_values = {
        "url": request.rel_url.without_query_params("did"),
        "time_formatter": time_formatter,
        "glossary": Glossary(),
        "timezone_error": timezone_error,
        "csrf_token": request.get(CSRF_TOKEN_KEY, ""),
        "authorizer": request.get(AUTHORIZER_KEY),
        "notices": request.get(NOTICES_KEY, ()),
        "action_result": request.get(ACTION_RESULT_KEY),
        "page_version": request.get(PAGE_VERSION_KEY, ""),
        "can_sign_out": get_cookie_name(request, "token") in request.cookies,
    }
    html = aiohttp_jinja2.render_string(template, request, base_values | values)
    has_chosen_timezone = request.query.get("tz") and not timezone_error
    return add_timezone_to_links(html, time_formatter.zone.key) if has_chosen_timezone else html


@cache
def _hash_static_files() -> str:
    """Return one hash of the content of all static files."""
    content = b"".join(path.read_bytes() for path in sorted(_STATIC_DIRECTORY.iterdir()))
    return hashlib.sha256(content).hexdigest()[:10]


def _build_static_url(name: str) -> str:
    """Return the URL of the static file `name`. The hash is in the path, so relative ES module imports inherit it."""
    return f"{STATIC_URL_PREFIX}{_hash_static_files()}/{name}"


async def _serve_static_file(request: web.Request) -> web.StreamResponse:
    """Serve a static file with a cache lifetime of a year, which is safe because its URL changes with its content."""
    path = _STATIC_DIRECTORY / request.rel_url.name
    return web.FileResponse(path, headers={"Cache-Control": "max-age=31536000"})
