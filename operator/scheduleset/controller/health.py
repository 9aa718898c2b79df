"""The health of the connections to the API server, and the /metrics, /healthz and /readyz endpoints."""

import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from scheduleset.controller.exposition import iter_metric_chunks
from scheduleset.kube.client import ClusterError

log = logging.getLogger(__name__)

REJECTION_GRACE_PERIOD_SECONDS = 10.0
"""How long HTTP 403 and 404 are tolerated. A new API server returns them until it has loaded its roles and CRDs."""

type HealthCheck = Callable[[], str | None]
"""Returns an error message, or None if healthy."""


class ConnectionHealth:
    """The last success or error of one recurring API server `operation`, for the readiness and liveness probes."""

    def __init__(self, operation: str, max_success_age: float) -> None:
        self._operation = operation
        self._max_success_age = max_success_age
        self._last_success_at = time.monotonic()
        self._last_error: ClusterError | None = None
        self._rejected_since: float | None = None
        self._last_failure_at = 0.0

    def record_success(self, at: float) -> None:
        if self._last_error:
            log.info("can %s again", self._operation)
        self._last_success_at, self._last_error, self._rejected_since = at, None, None

    def record_failure(self, error: ClusterError) -> None:
        """Record `error`. It is logged only if an outage begins or its HTTP status changes."""
        is_new_error = not self._last_error or self._last_error.status != error.status
        self._last_error, self._last_failure_at = error, time.monotonic()
        self._rejected_since = (self._rejected_since or self._last_failure_at) if error.status in (403, 404) else None
        if is_new_error:
            log.warning(self._format_error())

    def _format_error(self) -> str:
        hint = {403: "; check the operator's RBAC", 404: "; check that the CRD and the namespace exist"}
        cause = (
            f"{self._last_error}{hint.get(self._last_error.status, '')}"
            if self._last_error
            else "the API server is not responding"
        )
        return f"cannot {self._operation}: {cause}"

    @property
    def readiness_error(self) -> str | None:
        """Why the operator is not ready, or None."""
        return (
            self._format_error()
            if self._last_error or time.monotonic() - self._last_success_at > self._max_success_age
            else None
        )

    @property
    def liveness_error(self) -> str | None:
        """Why the operator should exit, or None. An outage is no reason, since a restart would only add its backoff.

        Only a rejection after the grace period counts, because a new API server can reject one request and then be
        slow to answer the next.
        """
        is_persistent = (
            self._rejected_since and self._last_failure_at - self._rejected_since > REJECTION_GRACE_PERIOD_SECONDS
        )
        return self._format_error() if is_persistent else None


def _build_probe_handler(check: HealthCheck) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle_probe(_: web.Request) -> web.Response:
        error_message = check()
        return web.Response(status=503 if error_message else 200, text=f"{error_message or 'ok'}\n")

    return handle_probe


@asynccontextmanager
async def serve_endpoints(
    host: str, port: int, registry: CollectorRegistry, *, liveness_check: HealthCheck, readiness_check: HealthCheck
) -> AsyncIterator[None]:
    """Serve /metrics, /healthz and /readyz on `host` and `port` while the context is open."""

    async def handle_metrics(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
        # A client that disconnects during a scrape is not an error of the operator.
        with suppress(ConnectionError):
            await response.prepare(request)
            for chunk in iter_metric_chunks(registry) if request.method != "HEAD" else ():
                await response.write(chunk)
        return response

    app = web.Application()
    app.add_routes(
        [
            web.get("/metrics", handle_metrics),
            web.get("/healthz", _build_probe_handler(liveness_check)),
            web.get("/readyz", _build_probe_handler(readiness_check)),
        ]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host or None, port).start()
        yield
    finally:
        await runner.cleanup()
