"""Group commit of execution ids, which halves the writes that thousands of simultaneous starts wait for.

A start needs two status writes: its claim before the request, and its execution id afterwards. During a backlog, the id
is stored with the next claim in the same namespace instead, in `precedingStarts`, so it still survives a failover. It
is copied to the status of its own run after the backlog, or within seconds if no claim follows.
"""

from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.schedulerun.status import StartRecord


class StartRecordBuffer:
    """The executions that this process has started, and has not stored in the status of their own runs."""

    def __init__(self) -> None:
        self._records_by_uid: dict[str, StartRecord] = {}
        self._unsent_records: dict[str, dict[str, StartRecord]] = {}
        """The records that no claim has taken, by namespace and uid."""

    def add_record(self, run: ScheduleRun, record: StartRecord) -> None:
        self._records_by_uid[run.uid] = record
        self._unsent_records.setdefault(run.namespace, {})[run.uid] = record

    def get_record(self, uid: str) -> StartRecord | None:
        return self._records_by_uid.get(uid)

    def list_uids(self) -> list[str]:
        return list(self._records_by_uid)

    def is_record_unsent(self, run: ScheduleRun) -> bool:
        return run.uid in self._unsent_records.get(run.namespace, ())

    def take_unsent_records(self, namespace: str) -> dict[str, StartRecord]:
        """Return the records, by uid, that the next claim in `namespace` must store."""
        return self._unsent_records.pop(namespace, {})

    def restore_unsent_records(self, namespace: str, records: dict[str, StartRecord]) -> None:
        """Undo `take_unsent_records` for a claim that did not store `records`."""
        for uid in records.keys() & self._records_by_uid.keys():
            self._unsent_records.setdefault(namespace, {})[uid] = records[uid]

    def remove_record(self, run: ScheduleRun) -> None:
        self._records_by_uid.pop(run.uid, None)
        self._unsent_records.get(run.namespace, {}).pop(run.uid, None)
