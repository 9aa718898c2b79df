"""What all pages share: the user's authorized view, conditional requests, banners and error handling."""

import hashlib
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.typedefs import Handler

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.kube.client import ClusterError
from scheduleset.service.credentials import Credentials
from scheduleset.service.errors import CommandError
from scheduleset.web.action_notices import build_action_notice
from scheduleset.web.authorized_view import NOT_ALLOWED_CODE, AuthorizedView
from scheduleset.web.formatting import to_sentence_case
from scheduleset.web.outage_notices import iter_outage_notices
from scheduleset.web.templating import (
    ACTION_RESULT_KEY,
    AUTHORIZER_KEY,
    NOTICES_KEY,
    PAGE_VERSION_KEY,
    PageError,
    render_page,
)
from scheduleset.web.time_formatter import TimeFormatter
from scheduleset.web.view_models import ViewModelCache

log = logging.getLogger(__name__)
_FORM_PATHS = ("/pause", "/resume", "/run", "/catch-up")
_PAGE_REFRESH_SECONDS = 15
"""How often the ETag of an unchanged page changes, so that its relative times stay current."""


@dataclass(frozen=True)
class WebContext:
    """The dependencies of the route handlers."""

    view_model_cache: ViewModelCache
    get_credentials: Callable[[ScheduleSet], Awaitable[Credentials]]
    etag_salt: str = field(default_factory=secrets.token_hex)


WEB_CONTEXT_KEY = web.AppKey("web_context", WebContext)


async def get_authorized_view(request: web.Request) -> AuthorizedView:
    return await AuthorizedView.from_cache(request.app[WEB_CONTEXT_KEY].view_model_cache, request[AUTHORIZER_KEY])


async def prepare_live_page(request: web.Request) -> AuthorizedView:
    """Return the authorized view for a page that page.js polls, and store the page's ETag and banners in `request`.

    Raises `HTTPNotModified` if the browser has the current version, which is the result of most polls.
    """
    request[PAGE_VERSION_KEY] = _compute_page_version(request)
    if request.headers.get("If-None-Match") == f'"{request[PAGE_VERSION_KEY]}"':
        raise web.HTTPNotModified
    view = await get_authorized_view(request)
    notices = request[NOTICES_KEY] = list(iter_outage_notices(view, TimeFormatter.from_request(request)))
    if result := await build_action_notice(view, request.query.get("did", "")):
        is_stale = result.style == "success" and any(notice.style == "danger" for notice in notices)
        request[ACTION_RESULT_KEY] = result._replace(style="neutral") if is_stale else result
    return view


def _compute_page_version(request: web.Request) -> str:
    """Return a hash of everything that the response to `request` depends on."""
    context = request.app[WEB_CONTEXT_KEY]
    inputs = (
        context.etag_salt,
        context.view_model_cache.resource_cache.version,
        time.time() // _PAGE_REFRESH_SECONDS,
        request[AUTHORIZER_KEY].username,
        TimeFormatter.from_request(request).zone.key,
        request.path_qs,
    )
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


@web.middleware
async def handle_page_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Render an exception from `handler` as an error page."""
    try:
        return await handler(request)
    except web.HTTPNotFound:
        page_error = PageError(404, "Page not found", "Check the URL for a typo.")
    except PageError as error:
        page_error = error
    except (CommandError, ClusterError) as error:
        page_error = _to_page_error(error)
    except web.HTTPException:
        raise
    except Exception:
        log.exception("cannot handle %s %s", request.method, request.rel_url.raw_path)
        page_error = PageError(
            500, "Something went wrong", "This is a bug in scheduleset. The server's log has details."
        )
    is_dialog = request.path in _FORM_PATHS
    if page_error.status == 503 and request.method == "GET" and not is_dialog:
        # Any version makes page.js poll, so the page recovers when the API server does.
        request[PAGE_VERSION_KEY] = "unavailable"
    return render_page(
        request,
        "error.html",
        status=page_error.status,
        title=page_error.title,
        text=to_sentence_case(str(page_error)),
        is_dialog=is_dialog,
    )


def _to_page_error(error: CommandError | ClusterError) -> PageError:
    match error:
        case ClusterError(status=401 | 403):
            return PageError(403, "Permission denied", str(error))
        case ClusterError(status=status) if 400 <= status < 429:
            return PageError(status, "The API server rejected the request", str(error))
        case ClusterError():
            return PageError(503, "The Kubernetes API server is unavailable", str(error))
        case CommandError(code=code) if code == NOT_ALLOWED_CODE:
            return PageError(403, "Permission denied", str(error))
        case CommandError(code="SET_NOT_FOUND" | "PAUSE_NOT_FOUND" | "SCHEDULE_NOT_ACCESSIBLE"):
            return PageError(404, "Not found", str(error))
    return PageError(409, "The request failed", str(error))
