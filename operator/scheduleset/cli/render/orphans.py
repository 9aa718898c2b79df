"""Orphans as text and JSON, for `ls`, `diff` and `deploy`."""

from collections.abc import Iterable, Iterator
from typing import Any

from scheduleset.cli.output import OutputLine
from scheduleset.engine.findings import UNDECLARED_KINDS, Drift
from scheduleset.service.formatting import format_count
from scheduleset.service.source import SetSource
lazy from scheduleset.service.findings import is_expected_orphan


def serialize_orphans(drift_entries: Iterable[Drift]) -> list[dict[str, Any]]:
    """Serialize the orphans among `drift_entries`, sorted by name, with those that have no alias last."""
    orphans = (drift for drift in drift_entries if drift.kind in UNDECLARED_KINDS)
    return [
        {
            "alias": orphan.alias,
            "id": orphan.id,
            "kind": orphan.kind,
            "firing": orphan.is_firing,
            "acknowledged": orphan.is_acknowledged,
        }
        for orphan in sorted(orphans, key=lambda orphan: (not orphan.alias, orphan.name, orphan.id))
    ]


def format_orphans(source: SetSource, drift_entries: Iterable[Drift]) -> Iterator[OutputLine]:
    """Yield a line for each orphan among `drift_entries`, and the command that prunes them. A backup has none."""
    if source.is_backup:
        return
    orphans = [drift for drift in drift_entries if drift.kind in UNDECLARED_KINDS]
    for orphan in orphans:
        yield f"? {orphan.name} {orphan.message}{' (acknowledged)' if orphan.is_acknowledged else ''}", "magenta"
    if prunable_count := sum(not is_expected_orphan(orphan) for orphan in orphans):
        yield f"  To delete {format_count(prunable_count, 'orphan')}: {source.build_command('prune')}"
