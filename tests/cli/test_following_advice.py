"""The advice of `why` is followed with the real CLI and operator, on the in-memory API server.

Each `create_` function puts the set in one state, and returns the manual step that the advice names, if any.
tests/web/test_advice_commands.py covers the advice that depends on RBAC, on a real API server.
"""

import asyncio
import shlex
from contextlib import nullcontext
from datetime import timedelta

import pytest

from support.in_memory_clients import ReconcilingClient
from support.in_process_cli import InProcessCli
from support.operator_fixture import OperatorFixture
from support.sandbox import build_entry


class AdvisedUser:
    """A user of the CLI with one set, whose operator runs in the event loop of the sandbox."""

    def __init__(self, operator, cli):
        self.operator, self.cli, self.organization = operator, cli, operator.organization
        self.sandbox = self.organization.sandbox

    def apply_spec(self, *entries, mode="Enforce"):
        self.sandbox.run_coroutine(self.operator.apply_and_reconcile(*entries, mode=mode))

    def reconcile_set(self):
        self.sandbox.run_coroutine(self.operator.reconcile())

    def advance_clock(self, **duration):
        self.sandbox.advance_clock_to(self.sandbox.get_current_time() + timedelta(**duration))
        self.reconcile_set()

    def get_diagnostics(self):
        """Return the diagnostics of `why` by reason, except for the notice about Observe mode."""
        why = self.cli.run_json("why", "set", "-n", "test")
        diagnostics = (*why["set_obstacles"], *(item for entry in why["schedules"] for item in entry["obstacles"]))
        return {diagnostic["reason"]: diagnostic for diagnostic in diagnostics if diagnostic["reason"] != "Observe"}

    def run_advised_command(self, diagnostic):
        """Run the command of `diagnostic`, which must succeed, and return its subcommands and its output."""
        commands = [shlex.split(command)[1:] for command in diagnostic["command"].split(" && ")]
        return [command[0] for command in commands], "".join(self.cli(*command).stdout for command in commands)


@pytest.fixture
def user(organization, sandbox, tmp_path, monkeypatch):
    operator = sandbox.call_in_server_thread(lambda: OperatorFixture(organization))
    sandbox.run_coroutine(operator.__aenter__())
    loop = sandbox.call_in_server_thread(asyncio.get_running_loop)
    monkeypatch.setattr(
        "scheduleset.service.cluster.KubeClient", lambda *_, **__: nullcontext(ReconcilingClient(operator, loop))
    )
    yield AdvisedUser(operator, InProcessCli(organization, tmp_path))
    sandbox.run_coroutine(operator.__aexit__(None, None, None))


def create_refused_key(user):
    api_keys, api_key = user.organization.platform_state.api_keys, user.organization.api_key
    stored_key = api_keys.pop(api_key)
    return lambda: api_keys.update({api_key: stored_key})


def create_missing_secret(user):
    secrets = user.operator.cluster.objects["secrets"]
    secret = secrets.pop(("test", "blobhub"))
    user.sandbox.run_coroutine(user.operator.restart_operator())
    return lambda: secrets.update({("test", "blobhub"): secret})


def create_contention(user):
    for _ in range(4):
        user.reconcile_set()
        user.organization.edit_schedule("nightly", description="written by another tool")


def create_moved_revision(user):
    user.organization.advance_default_revision()


def create_pause_resource(user):
    user.sandbox.call_in_server_thread(user.operator.create_pause)


def create_schedule_pause(user):
    user.sandbox.call_in_server_thread(lambda: user.operator.create_pause(aliases=["nightly"]))


def create_set_annotation(user):
    user.operator.annotations["scheduleset.dev/paused"] = "incident"


def create_schedule_annotation(user):
    user.operator.annotations["scheduleset.dev/paused-schedules"] = "nightly"


PAUSE_CREATORS = (create_pause_resource, create_schedule_pause, create_set_annotation, create_schedule_annotation)


@pytest.mark.parametrize(
    ("create_state", "mode", "reason", "expected_subcommands"),
    [
        *((create_refused_key, mode, "KeyRefused", ["reconcile"]) for mode in ("Enforce", "Observe")),
        *((create_missing_secret, mode, "SecretUnavailable", ["reconcile"]) for mode in ("Enforce", "Observe")),
        (create_contention, "Enforce", "Contended", ["reconcile"]),
        (create_moved_revision, "Enforce", "RevisionMoved", ["pause", "resume"]),
        *(
            (create_pause, mode, "Paused", ["resume"])
            for create_pause in PAUSE_CREATORS
            for mode in ("Enforce", "Observe")
        ),
    ],
)
def test_advised_command_clears_the_diagnostic(user, create_state, mode, reason, expected_subcommands):
    user.apply_spec(build_entry())
    user.apply_spec(build_entry(), mode=mode)
    perform_manual_step = create_state(user)
    user.reconcile_set()
    diagnostic = user.get_diagnostics()[reason]
    if perform_manual_step:
        perform_manual_step()
    subcommands, _ = user.run_advised_command(diagnostic)
    assert (subcommands, user.get_diagnostics()) == (expected_subcommands, {})
    assert user.operator.get_enabled_aliases() == {"nightly"}


def create_missed_fire(user):
    user.sandbox.quirks.skipped_fires = ["nightly"]
    user.advance_clock(hours=1)


def create_failed_fire(user):
    user.organization.rename_workflow("send_invoices", "renamed")
    user.advance_clock(hours=1)
    user.organization.rename_workflow("renamed", "send_invoices")


def apply_daily_entry(user, mode, **fields):
    """Apply an entry that is first due in half an hour, in Enforce mode and then in `mode`.

    The clock is first set back by an hour, so that it agrees with the CLI's clock after the entry was due.
    """
    user.sandbox.clock_offset = timedelta(hours=-1)
    due_time = user.sandbox.get_current_time() + timedelta(minutes=30)
    entry = build_entry(cron_expression=f"{due_time.minute} {due_time.hour} * * *", **fields)
    user.apply_spec(entry)
    user.apply_spec(entry, mode=mode)


@pytest.mark.parametrize("mode", ["Enforce", "Observe"])
@pytest.mark.parametrize(
    ("create_state", "reason"), [(create_missed_fire, "FireMissed"), (create_failed_fire, "FireFailed")]
)
def test_lost_run_is_replaced_once_by_the_advised_command_or_else_in_blobhub(user, create_state, reason, mode):
    apply_daily_entry(user, mode)
    create_state(user)
    user.reconcile_set()
    diagnostic = user.get_diagnostics()[reason]
    if mode == "Observe":
        assert (diagnostic["command"], "start the workflow in BlobHub" in diagnostic["advice"]) == (None, True)
        return
    subcommands, _ = user.run_advised_command(diagnostic)
    assert (subcommands, len(user.organization.list_executions())) == (["catch-up"], 1)


@pytest.mark.parametrize("mode", ["Enforce", "Observe"])
@pytest.mark.parametrize(
    ("outcome", "reason", "expected_text"),
    [("failed", "RunFailed", "the disk is full"), ("never", "RunOverdue", "overdue")],
)
def test_advised_history_shows_the_unsuccessful_run(user, mode, outcome, reason, expected_text):
    apply_daily_entry(user, mode, deadline="5m")
    user.organization.configure_executions(outcome, message="the disk is full")
    user.advance_clock(hours=1)
    subcommands, output = user.run_advised_command(user.get_diagnostics()[reason])
    assert subcommands == ["history"]
    assert expected_text in output


@pytest.mark.parametrize("mode", ["Enforce", "Observe"])
def test_advised_command_ends_a_pause_that_matches_no_schedule(user, mode):
    user.apply_spec(build_entry())
    user.apply_spec(build_entry(), mode=mode)
    pause = user.sandbox.call_in_server_thread(lambda: user.operator.create_pause(aliases=["misspelled"]))
    user.reconcile_set()
    user.sandbox.run_coroutine(user.operator.controller.reconcile_pauses())
    attention = user.cli.run_json("status", "-n", "test")["attention"]
    (diagnostic,) = (item for item in attention if item["command"])
    assert user.run_advised_command(diagnostic)[0] == ["resume"]
    assert (pause["status"]["phase"], user.operator.get_enabled_aliases()) == ("Ended", {"nightly"})


def test_advised_command_replaces_a_skipped_one_time_run(user):
    user.sandbox.clock_offset = timedelta(hours=-1)
    due_time = user.sandbox.get_current_time() + timedelta(minutes=30)
    user.apply_spec(build_entry(invocation_time=f"{due_time:%Y-%m-%dT%H:%M}:00"))
    create_pause_resource(user)
    user.reconcile_set()
    user.advance_clock(hours=1)
    user.sandbox.call_in_server_thread(lambda: user.operator.controller.end_pause("incident"))
    user.reconcile_set()
    subcommands, _ = user.run_advised_command(user.get_diagnostics()["Skipped"])
    assert (subcommands, len(user.organization.list_executions())) == (["catch-up"], 1)


def test_advised_replaces_field_resolves_a_duplicate_after_a_rename(user):
    user.apply_spec(build_entry("old_name"))
    renamed_entry = build_entry("old_name") | {"alias": "new_name"}
    user.apply_spec(renamed_entry)
    assert "add replaces: old_name to the entry" in user.get_diagnostics()["Duplicate"]["advice"]
    user.apply_spec(renamed_entry | {"replaces": "old_name"})
    assert (user.get_diagnostics(), user.operator.get_enabled_aliases()) == ({}, {"new_name"})
