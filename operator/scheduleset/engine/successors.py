"""Which entry succeeds which orphan: the one that names it in `replaces`, or the one that a recorded rename implies."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.manifest.model import Manifest, Schedule


def build_successor_map(entries: Iterable[Schedule]) -> dict[str, str]:
    """Build a map from each `replaces` value in `entries` to the alias of the entry that has it."""
    return {entry.replaces: entry.alias for entry in entries if entry.replaces}


def get_declared_successor(orphan: ScheduleRecord, successors: Mapping[str, str]) -> str | None:
    """Return the alias in `successors` that replaces `orphan`, by its name or by its id."""
    return successors.get(orphan.name) or successors.get(orphan.id)


def find_implied_replacements(
    manifest: Manifest,
    former_aliases: Mapping[str, str],
    is_removed_entry: Callable[[str], bool],
    acknowledged_orphans: frozenset[str],
    *,
    should_retire_removed: bool,
) -> Mapping[str, Sequence[str]]:
    """Return, by alias, the removed entries that an entry replaces although no `replaces` field names them.

    An entry that is declared again replaces the one that it was renamed to, which reverts the rename. With
    `should_retire_removed`, an entry also replaces its former alias.
    """
    if not former_aliases:
        return {}
    enabled_by_alias, valid_aliases = manifest.enabled_by_alias, {entry.alias for entry in manifest.schedules}
    exempt_names = acknowledged_orphans.union(build_successor_map(manifest.schedules))
    replacements: dict[str, list[str]] = defaultdict(list)
    for name, former_alias in former_aliases.items():
        if name not in enabled_by_alias:
            orphan_name, successor, visited_names = name, former_alias, {name}
            while successor not in enabled_by_alias and successor not in visited_names:
                visited_names.add(successor)
                successor = former_aliases.get(successor, successor)
        elif should_retire_removed:
            orphan_name, successor = former_alias, name
        else:
            continue
        is_replaceable = is_removed_entry(orphan_name) and orphan_name not in exempt_names
        if is_replaceable and successor in valid_aliases and orphan_name not in replacements[successor]:
            replacements[successor].append(orphan_name)
    return dict(replacements)
