"""Gaps in the renewals of the Lease, which are the only trace that a restore of etcd leaves in the cluster.

A restored Lease has the `renewTime` of the backup. So has a Lease after an outage of every replica, and the two cannot
be told apart. The end of the last gap is kept in an annotation, so that it outlives the leader that detected it.
"""

from contextlib import suppress
from datetime import datetime, timedelta

from scheduleset.api import GROUP
from scheduleset.kube.client import JsonObject
from scheduleset.manifest.formats import parse_utc_timestamp

GAP_END_ANNOTATION = f"{GROUP}/last-gap-end"
_MAX_RENEWAL_INTERVAL = timedelta(minutes=2)
"""Longer than a failover or a rolling restart, and shorter than a backup and its restore."""


def compute_last_gap_end(lease: JsonObject | None, now: datetime) -> datetime | None:
    """Return when the last gap in the renewals of `lease` ended, given a renewal at `now`, or None if it records none.

    A Lease that is absent or has no `renewTime` shows no continuity, so its gap ends at `now`.
    """
    renew_time = lease["spec"].get("renewTime") if lease else None
    if not lease or not renew_time or now - parse_utc_timestamp(renew_time) > _MAX_RENEWAL_INTERVAL:
        return now.replace(microsecond=0)
    with suppress(KeyError, ValueError):
        return parse_utc_timestamp(lease["metadata"]["annotations"][GAP_END_ANNOTATION])
    return None
