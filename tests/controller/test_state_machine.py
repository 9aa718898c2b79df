"""Random sequences of edits, pauses, faults, crashes, restores and deletions on two sets, checked against a model.

Set MODEL_EXAMPLES=200 for a long run, and MODEL_SEED for other sequences.
"""

import asyncio
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import count
from random import Random

import pytest

from scheduleset.cron.timezones import format_rfc3339
from support.operator_fixture import FAST_TUNING, PAUSE_PLURAL, SET_PLURAL, OperatorFixture
from support.other_tenant import SET_FAULTS, GuessingTenant
from support.sandbox import SandboxOrganization, build_entry
from support.state_machine import NOT_APPLICABLE, get_rules, list_seeds, rule, run_random_steps, run_step
from support.write_invariants import check_after_writes, list_active_records

JOB_COUNT = 5
ITEM_INDEXES = range(60)
SET_INDEXES = (0, 0, 1)
BOOLEANS = (False, True)


@dataclass(frozen=True)
class Entry:
    job: int
    enabled: bool = True
    replaces: str | None = None

    def build_spec_entry(self, alias):
        """Build the entry. An odd job uses `H`, so its time changes with its alias and its set."""
        cron = f"H {self.job} 1 7 *" if self.job % 2 else f"0 {self.job} 1 7 ? *"
        fields = {"enabled": self.enabled} | ({"replaces": self.replaces} if self.replaces else {})
        return build_entry(alias, cron_expression=cron, target={"input_data": [self.job]}, **fields)


@dataclass(frozen=True)
class Backup:
    objects: dict
    specs: list


def get_job(record):
    return record["invocation_target"]["input_data"][0]


def get_jobs_disabled_without_note(records):
    disabled_records = (record for record in records if not record["enabled"])
    return {get_job(record) for record in disabled_records if "[paused" not in record.get("description", "")}


def select_item(items, item_index):
    return sorted(items)[item_index % len(items)] if items else None


class OperatorStateMachine:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.exit_stack = ExitStack()
        self.run_coroutine = self.exit_stack.enter_context(asyncio.Runner()).run
        self.organization = organization = SandboxOrganization(self.sandbox)
        self.sandbox.quirks.unique_aliases = False
        self.fault = organization.inject_fault(rate=0.25, times=0)
        self.sets = self.run_coroutine(self._start_operator())
        self.operator = self.sets[0].controller
        self.other_tenant = GuessingTenant(self.sets[0])
        self.declare_jobs_in_other_tenant(fault=None, is_reconciled=False)
        self.specs = [{f"job_{job}_v0": Entry(job) for job in range(3)}, {"job_3_v0": Entry(3)}]
        self.removal_policies = ["Keep", "Keep"]
        self.renames = []
        """The set index, the old alias, the old entry and the new alias of each rename that used `replaces`."""
        self.name_counter = count(1)
        self.held_jobs, self.possibly_held_jobs = set(), set()
        self.paused_jobs = {}
        """The jobs that each active pause disabled, by pause name."""
        self.backups = []
        """The state of the cluster after each step."""
        self.violations = self.exit_stack.enter_context(check_after_writes(organization, self._check_write))
        self.apply_set(0)
        self.apply_set(1)
        self.reconcile_until_stable()
        self.create_backup()

    async def _start_operator(self):
        first_set = await OperatorFixture(self.organization, replace(FAST_TUNING, consistency_delay=0.005)).__aenter__()
        return first_set, first_set.create_sibling_set("other")

    def _check_write(self, command, reply):
        active_counts = Counter(map(get_job, list_active_records(self.organization)))
        suspended_jobs = self.held_jobs.union(*self.paused_jobs.values())
        duplicate_jobs, active_suspended_jobs = (
            [job for job, active_count in active_counts.items() if active_count > 1],
            suspended_jobs & active_counts.keys(),
        )
        if command == "delete_schedule" or duplicate_jobs or active_suspended_jobs:
            alias = reply.get("schedule", {}).get("alias")
            return (
                f"{command} of {alias}: duplicate jobs {duplicate_jobs}, paused or held jobs that are "
                f"enabled {active_suspended_jobs}\n{self.format_state()}"
            )
        return None

    def call_in_event_loop(self, function, *arguments, **options):
        """Call `function` on the operator's event loop, where changes to the cluster must be published."""

        async def call_function():
            function(*arguments, **options)

        self.run_coroutine(call_function())

    def apply_set(self, set_index):
        self.model_edits_of_held_entries(set_index)
        self.call_in_event_loop(
            self.sets[set_index].apply_spec,
            *(entry.build_spec_entry(alias) for alias, entry in self.specs[set_index].items()),
            removalPolicy=self.removal_policies[set_index],
        )

    def model_edits_of_held_entries(self, set_index):
        """Update the model for each hold whose job the set no longer declares, which stops its alias's next job."""
        entries, undeclared_jobs = self.specs[set_index], self.possibly_held_jobs - self.get_declared_jobs(set_index)
        self.possibly_held_jobs |= {
            entries[record["alias"]].job
            for record in self.sets[set_index].list_records()
            if record["alias"] in entries and not record["enabled"] and get_job(record) in undeclared_jobs
        }

    def reconcile_until_stable(self):
        """Reconcile both sets without faults until no write occurs, and return their statuses."""
        remaining_fault_count, self.fault.times = self.fault.times, 0
        for _ in range(8):
            previous_counts = len(self.organization.list_writes()), len(self.operator.pauses)
            statuses = [self.run_coroutine(schedule_set.reconcile()) for schedule_set in (*self.sets, *self.sets)][2:]
            if previous_counts == (len(self.organization.list_writes()), len(self.operator.pauses)):
                self.fault.times = remaining_fault_count
                return statuses
        raise AssertionError(f"the sets did not converge in 8 rounds: {statuses}")

    def format_state(self, status=None):
        records = [
            [
                (record["alias"], get_job(record), record["enabled"], record.get("description"))
                for record in schedule_set.list_records()
            ]
            for schedule_set in self.sets
        ]
        tracking_states = [
            {"switchedOff": set_status.get("switchedOff"), **set_status.get("tracking", {})}
            for set_status in (schedule_set.body.get("status", {}) for schedule_set in self.sets)
        ]
        filtered_states = [
            {
                key: value
                for key, value in tracking.items()
                if key not in ("jobs", "watched", "offSince", "unjudgedFrom")
            }
            for tracking in tracking_states
        ]
        return "\n".join(map(str, [status and status.ready_message, *self.specs, *records, *filtered_states]))

    def get_declared_jobs(self, set_index, *, enabled=False):
        return {entry.job for entry in self.specs[set_index].values() if entry.enabled or not enabled}

    def discard_unrecoverable_suspensions(self):
        """Discard the holds and pauses that cannot be recovered from a disabled record whose entry is enabled."""
        recoverable_jobs = {
            get_job(record)
            for schedule_set, entries in zip(self.sets, self.specs, strict=True)
            for record in schedule_set.list_records()
            if not record["enabled"] and entries.get(record["alias"], Entry(0, enabled=False)).enabled
        }
        self.held_jobs &= recoverable_jobs
        self.paused_jobs = {name: jobs & recoverable_jobs for name, jobs in self.paused_jobs.items()}

    @rule(set_index=SET_INDEXES, job=range(JOB_COUNT))
    def declare_job(self, set_index, job):
        if job in self.get_declared_jobs(set_index):
            return NOT_APPLICABLE
        self.specs[set_index][self.generate_alias(job)] = Entry(job)
        return self.apply_set(set_index)

    def generate_alias(self, job):
        return f"job_{job}_v{next(self.name_counter)}"

    @rule(set_index=SET_INDEXES, item_index=ITEM_INDEXES)
    def remove_entry(self, set_index, item_index):
        if not (alias := select_item(self.specs[set_index], item_index)):
            return NOT_APPLICABLE
        del self.specs[set_index][alias]
        return self.apply_set(set_index)

    @rule(set_index=SET_INDEXES, item_index=ITEM_INDEXES)
    def toggle_entry(self, set_index, item_index):
        entries = self.specs[set_index]
        if not (alias := select_item(entries, item_index)):
            return NOT_APPLICABLE
        entries[alias] = replace(entries[alias], enabled=not entries[alias].enabled)
        return self.apply_set(set_index)

    @rule(set_index=SET_INDEXES, item_index=ITEM_INDEXES)
    def swap_entries(self, set_index, item_index):
        entries = self.specs[set_index]
        alias, other_alias = select_item(entries, item_index), select_item(entries, item_index // 7)
        if alias == other_alias:
            return NOT_APPLICABLE
        entries[alias], entries[other_alias] = entries[other_alias], entries[alias]
        # A hold cannot follow a job that another schedule runs, so it stays on its alias and stops that one's next job.
        unfollowed_jobs = self.possibly_held_jobs.intersection(map(get_job, list_active_records(self.organization)))
        self.possibly_held_jobs |= {
            entries[record["alias"]].job
            for record in self.sets[set_index].list_records()
            if record["alias"] in (alias, other_alias) and not record["enabled"] and get_job(record) in unfollowed_jobs
        }
        return self.apply_set(set_index)

    @rule(set_index=SET_INDEXES, item_index=ITEM_INDEXES)
    def move_entry(self, set_index, item_index):
        entries = self.specs[set_index]
        alias = select_item(entries, item_index)
        if not alias or (job := entries[alias].job) in self.get_declared_jobs(1 - set_index):
            return NOT_APPLICABLE
        entries[alias] = replace(entries[alias], enabled=False)
        self.specs[1 - set_index][self.generate_alias(job)] = Entry(job)
        self.apply_set(1 - set_index)
        return self.apply_set(set_index)

    @rule(set_index=SET_INDEXES, item_index=ITEM_INDEXES)
    def rename_entry(self, set_index, item_index, *, has_replaces=False):
        entries = self.specs[set_index]
        if not (alias := select_item(entries, item_index)):
            return NOT_APPLICABLE
        old_entry = entries.pop(alias)
        new_alias = self.generate_alias(old_entry.job)
        entries[new_alias] = replace(old_entry, replaces=alias if has_replaces else None)
        if has_replaces:
            self.renames.append((set_index, alias, old_entry, new_alias))
        return self.apply_set(set_index)

    @rule(repeat_count=2, set_index=SET_INDEXES, item_index=ITEM_INDEXES)
    def replace_entry(self, set_index, item_index):
        return self.rename_entry(set_index, item_index, has_replaces=True)

    @rule(set_index=SET_INDEXES, removal_policy=["Disable", "Keep"])
    def set_removal_policy(self, set_index, removal_policy):
        self.removal_policies[set_index] = removal_policy
        self.apply_set(set_index)

    @rule()
    def revert_last_rename(self):
        while self.renames:
            set_index, old_alias, old_entry, new_alias = self.renames.pop()
            entries = self.specs[set_index]
            if entries.get(new_alias) == replace(old_entry, replaces=old_alias):
                del entries[new_alias]
                entries[old_alias] = old_entry
                return self.apply_set(set_index)
        return NOT_APPLICABLE

    @rule(repeat_count=4, set_index=SET_INDEXES)
    def reconcile_set(self, set_index):
        self.run_coroutine(self.sets[set_index].reconcile())

    @rule()
    def reconcile_all_sets(self):
        self.reconcile_until_stable()

    @rule(set_index=SET_INDEXES, item_index=ITEM_INDEXES)
    def disable_schedule_manually(self, set_index, item_index):
        schedule_set = self.sets[set_index]
        status = schedule_set.body.get("status", {})
        # Without conditional writes, a concurrent manual disable is indistinguishable from the operator's own.
        disabled_by_operator = {
            *status.get("switchedOff", ()),
            *(schedule_set.cached_set.status_buffer.status.disabled_by_operator or ()),
        }
        records = {
            record["alias"]: record
            for record in schedule_set.list_records()
            if record["enabled"] and record["alias"] not in disabled_by_operator
        }
        if not (alias := select_item(records, item_index)):
            return NOT_APPLICABLE
        job, entry = get_job(records[alias]), self.specs[set_index].get(alias)
        self.possibly_held_jobs |= {job, entry.job if entry else job}
        is_declared = alias in status.get("tracking", {}).get("declared", ())
        if is_declared and entry == Entry(job, True, entry and entry.replaces):
            self.held_jobs.add(job)
        return schedule_set.edit_schedule(alias, enabled=False)

    @rule(repeat_count=3, set_index=SET_INDEXES, item_index=ITEM_INDEXES, is_set_wide=BOOLEANS)
    def create_pause(self, set_index, item_index, is_set_wide):
        schedule_set, name = self.sets[set_index], f"pause-{next(self.name_counter)}"
        aliases = [] if is_set_wide else [select_item(self.specs[set_index], item_index) or "nothing"]
        tracking = schedule_set.body.get("status", {}).get("tracking", {})
        removed_aliases = {*tracking.get("declared", ()), *tracking.get("dropped", ())} - set(self.specs[set_index])
        paused_aliases = set(aliases or self.specs[set_index]) & set(self.specs[set_index])
        enabled_jobs = {
            record["alias"]: get_job(record)
            for record in schedule_set.list_records()
            if record["enabled"] and record["alias"] in paused_aliases
        }
        self.call_in_event_loop(
            schedule_set.create_pause, name, reason=name, **({"aliases": aliases} if aliases else {})
        )
        remaining_fault_count, self.fault.times = self.fault.times, 0
        self.run_coroutine(schedule_set.apply_pauses())
        self.fault.times = remaining_fault_count
        if schedule_set.body.get("status", {}).get("ownsRevision"):
            assert not schedule_set.get_enabled_aliases() & paused_aliases
            assert aliases or not schedule_set.get_enabled_aliases() & removed_aliases
            # If the spec has just assigned another job to an alias, the pause does not apply to its previous job.
            self.paused_jobs[name] = {
                job for alias, job in enabled_jobs.items() if self.specs[set_index][alias].job == job
            }

    @rule(item_index=ITEM_INDEXES)
    def end_pause(self, item_index):
        reason = select_item(self.paused_jobs, item_index)
        return self.end_pauses_with_reason(reason) if reason else NOT_APPLICABLE

    def end_pauses_with_reason(self, reason):
        """End the pauses with `reason`: the original object or, after a rebuild, those adopted from its notes."""
        self.paused_jobs.pop(reason, None)
        for name, body in self.operator.pauses.items():
            if body["spec"].get("reason") == reason:
                self.call_in_event_loop(self.operator.end_pause, name)

    @rule(fault_count=range(1, 13))
    def inject_faults(self, fault_count):
        self.fault.times = fault_count

    @rule(set_index=SET_INDEXES, request_count=range(1, 15))
    def kill_during_reconcile(self, set_index, request_count):
        async def kill_and_restart():
            task, request_limit = (
                asyncio.create_task(self.sets[set_index].reconcile()),
                self.sandbox.request_counts.total() + request_count,
            )
            while not task.done() and self.sandbox.request_counts.total() < request_limit:
                await asyncio.sleep(0)
            self.operator.term.ended.set()
            task.cancel()
            await asyncio.wait([task])
            await self.operator.restart_operator()

        self.run_coroutine(kill_and_restart())

    @rule(set_index=[0, 1, None])
    def delete_status(self, set_index):
        self.reconcile_until_stable()
        self.model_status_loss()
        if set_index is None:
            self.model_pause_object_loss(self.paused_jobs)
            self.run_coroutine(self.operator.rebuild_cluster())
        else:
            self.call_in_event_loop(self.sets[set_index].recreate_set)
        self.reconcile_until_stable()

    def list_all_records(self):
        return [*schedule_set.list_records() for schedule_set in self.sets]

    def model_status_loss(self):
        """Update the model for the loss of status, after which any disabled schedule without a note may be held."""
        self.discard_unrecoverable_suspensions()
        self.possibly_held_jobs |= get_jobs_disabled_without_note(self.list_all_records())

    def model_restored_revisions(self, backup):
        """Update the model for the revisions that `backup` names, whose holds apply again if the default has moved."""
        revision_ids = {body.get("status", {}).get("revisionId") for body in backup.objects[SET_PLURAL].values()}
        revisions = (*schedule_set.scheduler_blob.revisions for schedule_set in self.sets)
        schedules = (*revision.schedules for revision in revisions if revision.id in revision_ids)
        self.possibly_held_jobs |= get_jobs_disabled_without_note(schedule.record for schedule in schedules)

    def model_pause_object_loss(self, pause_names):
        """Update the model for the loss of the objects of `pause_names`. A schedule's note records only one pause."""
        descriptions = {
            get_job(record): record["description"]
            for record in self.list_all_records()
            if "[paused" in record.get("description", "")
        }
        for name in pause_names & self.paused_jobs.keys():
            self.paused_jobs[name] = {
                job for job in self.paused_jobs[name] if descriptions.get(job, "").endswith(f"{name}]")
            }

    @rule(item_index=ITEM_INDEXES)
    def delete_pause(self, item_index):
        if not (reason := select_item(self.paused_jobs, item_index)):
            return NOT_APPLICABLE
        del self.paused_jobs[reason]
        for name, body in self.operator.pauses.items():
            if body["spec"].get("reason") == reason:
                self.call_in_event_loop(self.operator.cluster.delete_object, PAUSE_PLURAL, "test", name)
        return self.operator.skip_deletion_grace_period()

    @rule(set_index=SET_INDEXES, order_seed=ITEM_INDEXES, is_operator_restarted=BOOLEANS)
    def delete_set_with_pauses(self, set_index, order_seed, is_operator_restarted):
        """Delete a set and its pauses in a random order, with reconciles in between, and create the set again."""
        self.reconcile_until_stable()
        schedule_set = self.sets[set_index]
        pauses = {name: body for name, body in self.operator.pauses.items() if body["spec"]["set"] == schedule_set.name}
        enabled_jobs = set(map(get_job, list_active_records(self.organization)))
        pause_names = [None, *pauses]
        Random(order_seed).shuffle(pause_names)
        for pause_name in pause_names:
            if pause_name:
                self.call_in_event_loop(self.operator.cluster.delete_object, PAUSE_PLURAL, "test", pause_name)
            else:
                self.call_in_event_loop(schedule_set.delete_set)
            if is_operator_restarted and schedule_set.exists:
                self.run_coroutine(self.operator.restart_operator())
            if schedule_set.exists:
                self.run_coroutine(schedule_set.reconcile())
        assert set(map(get_job, list_active_records(self.organization))) <= enabled_jobs, self.format_state()
        self.model_status_loss()
        self.model_pause_object_loss({body["spec"].get("reason") for body in pauses.values()})
        self.call_in_event_loop(schedule_set.recreate_set)
        self.reconcile_past_grace_period()

    def reconcile_past_grace_period(self):
        """Let each set notice its deleted pauses, and reconcile once those count as ended."""
        for schedule_set in self.sets:
            self.run_coroutine(schedule_set.reconcile())
        self.operator.skip_deletion_grace_period()
        self.reconcile_until_stable()

    def create_backup(self):
        self.backups.append(Backup(self.operator.cluster.create_backup(), [dict(spec) for spec in self.specs]))

    @rule(item_index=ITEM_INDEXES, is_spec_reapplied=BOOLEANS)
    def restore_backup(self, item_index, is_spec_reapplied):
        """Restore the cluster to any earlier step. With `is_spec_reapplied`, a GitOps tool applies the latest specs."""
        self.reconcile_until_stable()
        backup = self.backups[item_index % len(self.backups)]
        self.run_coroutine(self.operator.restore_backup(backup.objects))
        if is_spec_reapplied:
            self.apply_set(0)
            self.apply_set(1)
        else:
            self.specs = [dict(spec) for spec in backup.specs]
        self.model_status_loss()
        self.model_restored_revisions(backup)
        self.model_pause_object_loss(self.paused_jobs)
        # The restored claims of one set are as old as the backup, so each set is checked before either starts a job.
        pause_store = self.operator.operator_context.pause_store
        pause_store.is_migrated = False
        self.reconcile_past_grace_period()
        pause_store.is_migrated = True
        self.reconcile_until_stable()

    @rule(set_index=SET_INDEXES)
    def advance_default_revision(self, set_index):
        schedule_set, entries = self.sets[set_index], self.specs[set_index]
        if any(record["enabled"] and record["alias"] not in entries for record in schedule_set.list_records()):
            return NOT_APPLICABLE
        if any(
            entries.get(record["alias"]) and entries[record["alias"]].job != get_job(record)
            for record in schedule_set.list_records()
        ):
            return NOT_APPLICABLE
        self.organization.advance_default_revision(schedule_set.scheduler_blob)
        self.call_in_event_loop(schedule_set.create_pause, name := f"pause-{next(self.name_counter)}", reason=name)
        enabled_jobs = self.get_declared_jobs(set_index, enabled=True) | self.get_declared_jobs(
            1 - set_index, enabled=True
        )
        self.held_jobs &= enabled_jobs
        self.paused_jobs = {
            pause_name: jobs & self.get_declared_jobs(set_index, enabled=True)
            for pause_name, jobs in self.paused_jobs.items()
        }
        self.reconcile_until_stable()
        return self.call_in_event_loop(self.operator.end_pause, name)

    @rule(fault=SET_FAULTS, is_reconciled=[True, True, False])
    def declare_jobs_in_other_tenant(self, fault, is_reconciled):
        entries = [Entry(job).build_spec_entry("guess") for job in range(JOB_COUNT)]
        self.call_in_event_loop(self.other_tenant.apply_guesses, entries, fault)
        if is_reconciled:
            self.run_coroutine(self.other_tenant.schedule_set.reconcile())

    def check_invariants(self):
        assert not self.violations, self.violations[0]
        self.other_tenant.assert_isolated_from(self.sets)
        self.create_backup()

    def assert_recovery(self):
        """End the pauses, complete renames and moves, release the holds, and assert that all enabled entries run."""
        self.fault.times = 0
        # A restart of the operator begins the grace period of a deleted pause again.
        self.reconcile_past_grace_period()
        self.paused_jobs.clear()
        for name in self.operator.pauses:
            self.call_in_event_loop(self.operator.end_pause, name)
        first_set_jobs = self.get_declared_jobs(0, enabled=True)
        self.specs[1] = {
            alias: replace(entry, enabled=entry.enabled and entry.job not in first_set_jobs)
            for alias, entry in self.specs[1].items()
        }
        self.apply_set(1)
        self.reconcile_until_stable()
        for schedule_set, entries in zip(self.sets, self.specs, strict=True):
            for alias in schedule_set.get_enabled_aliases() - entries.keys():
                schedule_set.edit_schedule(alias, enabled=False)
        for schedule_set, entries, status in zip(self.sets, self.specs, self.reconcile_until_stable(), strict=True):
            held_aliases = [alias for kind, alias in status.drift if kind == "Held"]
            assert {entries[alias].job for alias in held_aliases} <= self.possibly_held_jobs, self.format_state(status)
            assert schedule_set.get_enabled_aliases() == {
                alias for alias, entry in entries.items() if entry.enabled
            } - set(held_aliases), self.format_state(status)
            self.held_jobs -= {entries[alias].job for alias in held_aliases}
            if held_aliases:
                annotations = {"scheduleset.dev/ends-hold": "true"}
                self.call_in_event_loop(
                    schedule_set.create_pause,
                    f"end-{schedule_set.name}",
                    annotations=annotations,
                    aliases=held_aliases,
                    until=format_rfc3339(self.sandbox.get_current_time()),
                )
        for schedule_set, entries, status in zip(self.sets, self.specs, self.reconcile_until_stable(), strict=True):
            assert (status.is_ready, schedule_set.get_enabled_aliases()) == (
                True,
                {alias for alias, entry in entries.items() if entry.enabled},
            ), self.format_state(status)

    def close(self):
        with self.exit_stack:
            try:
                if not self.violations:
                    self.assert_recovery()
            finally:
                self.run_coroutine(self.sets[0].__aexit__(None, None, None))
                self.sandbox.reset_settings()


@pytest.mark.parametrize("seed", list_seeds(8))
def test_invariants_hold_for_random_operation_sequence(sandbox, seed):
    sandbox.quirks.schedule_times = seed % 2 == 0
    with closing(OperatorStateMachine(sandbox)) as machine:
        run_random_steps(machine, seed)


def test_every_rule_is_applicable(sandbox):
    """A random sequence skips a rule that its order makes impossible, which must not be true of every order."""
    first_item = {"set_index": 0, "item_index": 0}
    steps = [
        ("advance_default_revision", {"set_index": 1}),
        ("disable_schedule_manually", {"set_index": 0, "item_index": 2}),
        ("create_pause", first_item | {"is_set_wide": False}),
        ("end_pause", {"item_index": 0}),
        ("create_pause", first_item | {"is_set_wide": True}),
        ("delete_pause", {"item_index": 0}),
        ("replace_entry", first_item),
        ("reconcile_all_sets", {}),
        ("revert_last_rename", {}),
        ("move_entry", first_item),
        ("swap_entries", {"set_index": 0, "item_index": 1}),
        ("toggle_entry", first_item),
        ("rename_entry", first_item),
        ("remove_entry", first_item),
        ("declare_job", {"set_index": 0, "job": 4}),
        ("set_removal_policy", {"set_index": 0, "removal_policy": "Disable"}),
        ("declare_jobs_in_other_tenant", {"fault": None, "is_reconciled": True}),
        ("inject_faults", {"fault_count": 1}),
        ("kill_during_reconcile", {"set_index": 0, "request_count": 5}),
        ("reconcile_set", {"set_index": 0}),
        ("delete_status", {"set_index": 1}),
        ("delete_set_with_pauses", {"set_index": 0, "order_seed": 0, "is_operator_restarted": False}),
        ("restore_backup", {"item_index": 3, "is_spec_reapplied": True}),
    ]
    with closing(OperatorStateMachine(sandbox)) as machine:
        applied_names = {name for name, arguments in steps if run_step(machine, name, arguments)}
    assert applied_names == get_rules(machine).keys()


def replay_steps(sandbox, steps):
    """Run `steps`, pairs of a rule name and its arguments, with the invariants and the recovery of a random run."""
    with closing(OperatorStateMachine(sandbox)) as machine:
        for rule_name, arguments in steps:
            if not run_step(machine, rule_name, arguments):
                machine.create_backup()


def test_schedules_resume_when_operator_restarts_after_pause_is_deleted(sandbox):
    """The last restart begins the grace period of the deleted pause again, so job_2_v0 resumes only after it."""
    steps = [
        ("declare_job", {"job": 2, "set_index": 0}),
        ("set_removal_policy", {"removal_policy": "Disable", "set_index": 0}),
        ("reconcile_all_sets", {}),
        ("restore_backup", {"is_spec_reapplied": True, "item_index": 9}),
        ("set_removal_policy", {"removal_policy": "Keep", "set_index": 0}),
        ("disable_schedule_manually", {"item_index": 3, "set_index": 0}),
        ("create_pause", {"is_set_wide": True, "item_index": 14, "set_index": 0}),
        ("reconcile_set", {"set_index": 0}),
        ("delete_pause", {"item_index": 54}),
        ("disable_schedule_manually", {"item_index": 4, "set_index": 1}),
        ("kill_during_reconcile", {"request_count": 10, "set_index": 0}),
        ("toggle_entry", {"item_index": 34, "set_index": 0}),
        ("advance_default_revision", {"set_index": 1}),
        ("move_entry", {"item_index": 39, "set_index": 0}),
        ("inject_faults", {"fault_count": 2}),
        ("advance_default_revision", {"set_index": 0}),
        ("reconcile_all_sets", {}),
        ("reconcile_all_sets", {}),
        ("create_pause", {"is_set_wide": True, "item_index": 32, "set_index": 0}),
        ("set_removal_policy", {"removal_policy": "Keep", "set_index": 0}),
        ("declare_jobs_in_other_tenant", {"fault": None, "is_reconciled": True}),
        ("swap_entries", {"item_index": 30, "set_index": 0}),
        ("declare_job", {"job": 2, "set_index": 0}),
        ("kill_during_reconcile", {"request_count": 10, "set_index": 0}),
        ("disable_schedule_manually", {"item_index": 49, "set_index": 1}),
    ]
    replay_steps(sandbox, steps)


def test_job_that_moves_away_is_not_held_by_the_schedule_that_it_was_swapped_to(sandbox):
    """One edit moves job 2 to the other set, and gives its disabled entry the alias of the held job 0."""
    steps = [
        ("remove_entry", {"set_index": 0, "item_index": 4}),
        ("disable_schedule_manually", {"set_index": 0, "item_index": 57}),
        ("move_entry", {"set_index": 0, "item_index": 11}),
        ("swap_entries", {"set_index": 0, "item_index": 1}),
    ]
    replay_steps(sandbox, steps)


def test_paused_schedule_does_not_resume_while_another_alias_still_runs_its_job(sandbox):
    """The restored spec gives job 1 back to job_1_v0, but an orphan blocks the update that takes it from job_0_v0."""
    steps = [
        ("swap_entries", {"set_index": 0, "item_index": 46}),
        ("replace_entry", {"set_index": 0, "item_index": 43}),
        ("create_pause", {"set_index": 0, "item_index": 16, "is_set_wide": True}),
        ("end_pause", {"item_index": 16}),
        ("restore_backup", {"item_index": 0, "is_spec_reapplied": False}),
    ]
    replay_steps(sandbox, steps)
