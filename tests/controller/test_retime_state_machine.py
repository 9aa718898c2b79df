"""Random sequences of retimes, renames, reverts, restarts and restores of one daily job."""

import asyncio
import os
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count
from typing import NamedTuple

import pytest

from support.clock import FakeClock, parse_test_time
from support.operator_fixture import FAST_TUNING, OperatorFixture
from support.sandbox import SandboxOrganization, build_entry
from support.state_machine import NOT_APPLICABLE, list_seeds, rule, run_random_steps


class Backup(NamedTuple):
    objects: dict
    alias: str


class RetimeStateMachine:
    """One daily job that is retimed, renamed and reverted at random times of day, and must run once on every day."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.runner = asyncio.Runner()
        self.organization = SandboxOrganization(sandbox)
        self.operator = self.runner.run(self._start_operator())
        self.entries = [build_entry("daily_v0", cron_expression="0 9 * * ? *")]
        """Every version of the entry that has not been reverted, the current one last."""
        self.name_counter = count(1)
        self.backups = []
        """The state of the cluster after each step."""
        self.deferral_count = 0
        FakeClock(self.operator)
        self.apply_current_entry()
        self.advance_clock(1)
        self.create_backup()

    async def _start_operator(self):
        return await OperatorFixture(self.organization, replace(FAST_TUNING, consistency_delay=0.005)).__aenter__()

    def apply_current_entry(self):
        self.status = self.runner.run(self.operator.apply_and_reconcile(self.entries[-1]))
        self.deferral_count += any(kind == "Deferred" for kind, _ in self.status.drift)

    @rule(repeat_count=10, hour_count=range(1, 15))
    def advance_clock(self, hour_count):
        """Advance to half past an hour, and reconcile on the way at the end of a deferral, as the work queue would."""
        end_time = self.sandbox.get_current_time().replace(minute=30, second=0) + timedelta(hours=hour_count)
        drift_entries = self.status.status.get("drift", ())
        deferral_ends = [datetime.fromisoformat(drift["until"]) for drift in drift_entries if "until" in drift]
        for time in (*filter(end_time.__gt__, deferral_ends), end_time):
            self.sandbox.advance_clock_to(time)
            self.status = self.runner.run(self.operator.reconcile())

    @rule(repeat_count=8, hour=range(24), is_renamed=(False, True))
    def retime_entry(self, hour, is_renamed):
        entry = self.entries[-1] | {"cron_expression": f"0 {hour} * * ? *"}
        if is_renamed:
            entry |= {"alias": f"daily_v{next(self.name_counter)}", "replaces": entry["alias"]}
        self.entries.append(entry)
        self.apply_current_entry()

    @rule(repeat_count=4)
    def revert_last_edit(self):
        if len(self.entries) == 1:
            return NOT_APPLICABLE
        self.entries.pop()
        return self.apply_current_entry()

    @rule(repeat_count=2)
    def restart_operator(self):
        self.runner.run(self.operator.restart_operator())

    def create_backup(self):
        """Add a backup, and discard those that lack a rename other than the one in the entry's `replaces`.

        Only status records such a rename, so the operator cannot know of it after a restore.
        """
        entry = self.entries[-1]
        if self.backups and (previous_alias := self.backups[-1].alias) != entry["alias"]:
            self.backups = [
                backup for backup in self.backups if backup.alias == previous_alias == entry.get("replaces")
            ]
        self.backups.append(Backup(self.operator.cluster.create_backup(), entry["alias"]))

    @rule(repeat_count=3, backup_index=range(60))
    def restore_backup(self, backup_index):
        """Restore the cluster to an earlier step, and apply the current entry again, as a GitOps tool does."""
        backup = self.backups[backup_index % len(self.backups)]
        self.runner.run(self.operator.controller.restore_backup(backup.objects))
        self.apply_current_entry()

    def check_invariants(self):
        self.create_backup()
        stored_schedules = self.organization.scheduler_blob.default_revision.schedules
        fires = [*stored.fires for stored in stored_schedules]
        run_counts = Counter(datetime.fromisoformat(fire["created_at"]).date() for fire in fires)
        first_day, today = parse_test_time("1 00:00").date(), self.sandbox.get_current_time().date()
        past_days = [first_day + timedelta(days=offset) for offset in range((today - first_day).days)]
        assert [run_counts[day] for day in past_days] == [1] * len(past_days), (run_counts, self.entries)
        assert run_counts[today] <= 1, (run_counts, self.entries)
        assert self.status.is_ready

    def close(self):
        with self.runner:
            self.runner.run(self.operator.__aexit__(None, None, None))
        self.sandbox.call_in_server_thread(self.sandbox.platform.state.revisions.clear)
        self.sandbox.reset_settings()


@pytest.mark.parametrize("seed", list_seeds(4))
def test_daily_job_runs_once_per_day_through_random_retimes(sandbox, seed):
    with closing(RetimeStateMachine(sandbox)) as machine:
        assert run_random_steps(machine, seed) == set()
    assert machine.deferral_count or "MODEL_EXAMPLES" in os.environ
