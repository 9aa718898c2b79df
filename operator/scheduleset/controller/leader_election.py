"""Leader election on a Lease.

Kopf's peering and both electors in the `kubernetes` package let a leader that is partitioned from the API server keep
writing for 24 s or more after another has taken over. Here the right to write expires on the leader's own clock, 3 s
before any standby may acquire the Lease, and it is checked before every write.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from scheduleset import __version__
from scheduleset.api import GROUP, OPERATOR_VERSION_ANNOTATION
from scheduleset.blobhub.transport import TransportOptions
from scheduleset.controller.health import ConnectionHealth
from scheduleset.controller.lease_gaps import GAP_END_ANNOTATION, compute_last_gap_end
from scheduleset.cron.timezones import format_rfc3339
from scheduleset.kube.client import (
    LEASE_API_VERSION,
    LEASE_LABELS,
    WATCHED_NAMESPACES_ANNOTATION,
    ClusterError,
    JsonObject,
    KubeClient,
    build_api_path,
)

log = logging.getLogger(__name__)

LEASE_DURATION_SECONDS = 10
RENEW_DEADLINE_SECONDS = 7.0
RENEW_PERIOD_SECONDS = 1.0
RETRY_PERIOD_SECONDS = 0.5
_LEASE_REQUEST_TIMEOUT_SECONDS = 2.0
_CONSISTENCY_DELAY_ANNOTATION = f"{GROUP}/unsettled-seconds"


class LeaderTerm:
    """One continuous period of leadership. It never becomes valid again, even if this process is re-elected."""

    def __init__(
        self, renewed_at: float, consistent_at: float, drained_at: float, last_gap_end: datetime | None = None
    ) -> None:
        self.renewed_at = renewed_at
        self.consistent_at = consistent_at
        """The monotonic time from which list responses include the previous leader's completed writes."""
        self.drained_at = drained_at
        """The same for its slowest possible write, in case it was partitioned with a request in flight."""
        self.last_gap_end = last_gap_end
        """When the last gap in the renewals of the Lease ended. etcd may have been restored during that gap."""
        self.ended = asyncio.Event()

    @property
    def is_valid(self) -> bool:
        return not self.ended.is_set() and time.monotonic() - self.renewed_at < RENEW_DEADLINE_SECONDS


class LeaderElector:
    """Acquires and renews the Lease, and puts each new term in `acquired_terms`."""

    def __init__(
        self,
        cluster: KubeClient,
        namespace: str,
        name: str,
        identity: str,
        watched_namespaces: Sequence[str],
        transport_options: TransportOptions,
    ) -> None:
        self._cluster = cluster
        self._collection_path = build_api_path(LEASE_API_VERSION, "leases", namespace)
        self._lease_path = build_api_path(LEASE_API_VERSION, "leases", namespace, name)
        self._metadata = {"name": name, "labels": LEASE_LABELS}
        self._watched_namespaces = ",".join(watched_namespaces)
        self._identity = identity
        self._consistency_delay = transport_options.consistency_delay
        self._max_write_seconds = (
            RENEW_DEADLINE_SECONDS + transport_options.timeout + transport_options.consistency_delay
        )
        self._last_observation: tuple[str | None, float] = (None, -math.inf)
        self.connection_health = ConnectionHealth(f"keep the Lease {namespace}/{name}", RENEW_DEADLINE_SECONDS)
        self.term: LeaderTerm | None = None
        self.acquired_terms: asyncio.Queue[LeaderTerm] = asyncio.Queue()

    @property
    def is_leader(self) -> bool:
        return self.term is not None and self.term.is_valid

    async def run(self, can_lead: Callable[[], bool] = lambda: True) -> None:
        """Run the election until cancelled. While `can_lead` returns False, the Lease is left to another replica."""
        while True:
            started_at = time.monotonic()
            try:
                await self._try_acquire_or_renew(started_at, can_lead)
                self.connection_health.record_success(started_at)
            except ClusterError as error:
                if error.status != 409:
                    self.connection_health.record_failure(error)
            if not self.is_leader:
                self._end_term()
            await asyncio.sleep(
                started_at + (RENEW_PERIOD_SECONDS if self.term else RETRY_PERIOD_SECONDS) - time.monotonic()
            )

    async def _try_acquire_or_renew(self, started_at: float, can_lead: Callable[[], bool]) -> None:
        """Renew the Lease, or acquire it if it is released or expired. The renew deadline counts from `started_at`."""
        lease = await self._cluster.get(self._lease_path, _LEASE_REQUEST_TIMEOUT_SECONDS)
        spec = lease["spec"] if lease else {}
        holder = spec.get("holderIdentity")
        # Expiry is measured on this process's clock, from the last observed change of the Lease. A deleted Lease
        # must expire too, because its holder may not have noticed the deletion.
        if lease and lease["metadata"]["resourceVersion"] != self._last_observation[0]:
            self._last_observation = (lease["metadata"]["resourceVersion"], time.monotonic())
        is_released = lease is not None and not holder
        is_expired = time.monotonic() - self._last_observation[1] >= LEASE_DURATION_SECONDS
        if holder != self._identity:
            self._end_term()
            if not (is_released or is_expired):
                return
            spec = {
                "acquireTime": _format_current_micro_time(),
                "leaseTransitions": spec.get("leaseTransitions", -1) + 1,
            }
        if not can_lead():
            return
        last_gap_end = compute_last_gap_end(lease, datetime.now(UTC))
        await self._write_lease(
            lease, spec | {"holderIdentity": self._identity, "renewTime": _format_current_micro_time()}, last_gap_end
        )
        if self.term and self.term.is_valid and self.term.last_gap_end == last_gap_end:
            self.term.renewed_at = started_at
            return
        self._end_term()
        consistent_at = time.monotonic() + self._get_consistency_delay(lease)
        self.term = LeaderTerm(
            started_at,
            consistent_at,
            consistent_at if is_released else self._last_observation[1] + self._max_write_seconds,
            last_gap_end,
        )
        self.acquired_terms.put_nowait(self.term)
        log.info("leading", extra={"identity": self._identity})

    def _get_consistency_delay(self, lease: JsonObject | None) -> float:
        """Return the seconds until list responses include the writes of the previous holder of `lease`."""
        if lease is None and self._last_observation[0] is None:
            return 0.0
        with suppress(KeyError, TypeError, ValueError):
            return min(
                self._max_write_seconds, float((lease or {})["metadata"]["annotations"][_CONSISTENCY_DELAY_ANNOTATION])
            )
        return self._consistency_delay

    async def _write_lease(
        self,
        old: JsonObject | None,
        spec: JsonObject,
        last_gap_end: datetime | None,
        consistency_delay: float | None = None,
    ) -> None:
        """Replace the Lease `old`, or create it if `old` is None. An argument that is None gets no annotation."""
        annotations = {
            WATCHED_NAMESPACES_ANNOTATION: self._watched_namespaces,
            OPERATOR_VERSION_ANNOTATION: __version__,
        }
        if last_gap_end:
            annotations[GAP_END_ANNOTATION] = format_rfc3339(last_gap_end)
        if consistency_delay is not None:
            annotations[_CONSISTENCY_DELAY_ANNOTATION] = f"{consistency_delay:.2f}"
        metadata = self._metadata | {"annotations": annotations}
        body: JsonObject = {"metadata": metadata, "spec": spec | {"leaseDurationSeconds": LEASE_DURATION_SECONDS}}
        if old:
            body["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"]
        method, api_path = ("PUT", self._lease_path) if old else ("POST", self._collection_path)
        await self._cluster.send_request(method, api_path, body, timeout=_LEASE_REQUEST_TIMEOUT_SECONDS)

    def _end_term(self) -> None:
        if self.term:
            self.term.ended.set()
            self.term = None
            log.warning("no longer leading")

    async def release(self, consistent_at: float) -> None:
        """Release the Lease, recording that list responses may lack this leader's writes until `consistent_at`."""
        if not self.term:
            return
        self.term.ended.set()
        consistent_at, last_gap_end = max(consistent_at, self.term.consistent_at), self.term.last_gap_end
        # A cancelled renewal can still be committed, which makes the first attempt conflict.
        for _ in range(2):
            with suppress(ClusterError):
                lease = await self._cluster.get(self._lease_path, _LEASE_REQUEST_TIMEOUT_SECONDS)
                if lease and lease["spec"].get("holderIdentity") == self._identity:
                    remaining_seconds = max(0.0, consistent_at - time.monotonic())
                    await self._write_lease(
                        lease, lease["spec"] | {"holderIdentity": ""}, last_gap_end, remaining_seconds
                    )
                return


def _format_current_micro_time() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
