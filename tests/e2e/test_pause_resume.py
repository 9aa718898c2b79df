"""The `pause` and `resume` commands, against one shared operator."""

import json
import re
import shlex
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta

import pytest

from devstack.processes import wait_until
from support.in_process_cli import InProcessCli
from support.sandbox import build_entry, build_set_document
from support.subprocess_cli import SubprocessCli

NO_API_KEY_ENV = {"BLOBHUB_API_KEY": ""}
LEASES_PATH = "/apis/coordination.k8s.io/v1/namespaces/scheduleset-system/leases"


class SharedOperator:
    """An operator shared by the module's tests, because startup takes longer than most of them."""

    def __init__(self, release):
        self._release, self._exit_stack = release, ExitStack()

    def start(self):
        self._exit_stack.enter_context(self._release.start()).wait_until_ready()

    def stop(self):
        self._exit_stack.close()

    @contextmanager
    def stop_temporarily(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


@pytest.fixture(scope="module", autouse=True)
def operator(cluster, release):
    operator = SharedOperator(release)
    operator.start()
    yield operator
    operator.stop()
    cluster.call_api("DELETE", LEASES_PATH)


def build_user_cli(tenant, directory, token):
    """Build a CLI that uses `token`, has no API key, and defaults to the namespace of `tenant`."""
    kubeconfig = tenant.cluster.write_kubeconfig(f"{tenant.namespace}-{token[-8:]}", token)
    config = json.loads(kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = tenant.namespace
    kubeconfig.write_text(json.dumps(config))
    cli = InProcessCli(tenant, directory, KUBECONFIG=kubeconfig)
    cli.env |= NO_API_KEY_ENV
    return cli


def build_role_cli(tenant, directory, name, *role):
    tenant.run_kubectl("create", "serviceaccount", name)
    tenant.run_kubectl("create", "rolebinding", name, *role, f"--serviceaccount={tenant.namespace}:{name}")
    return build_user_cli(tenant, directory, tenant.run_kubectl("create", "token", name).strip())


@pytest.fixture
def cli(organization, cluster, tmp_path):
    return build_user_cli(
        organization, tmp_path, json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    )


def run_suggested_command(cli, command):
    return cli(*shlex.split(command)[1:])


def get_disabled_reasons(result):
    return {(schedule["alias"], schedule["reason"]) for schedule in result["still_off"]}


def apply_pause(tenant, name, **spec):
    body = {"apiVersion": "scheduleset.dev/v1alpha1", "kind": "SchedulePause", "metadata": {"name": name}, "spec": spec}
    tenant.run_kubectl("apply", "-f", "-", stdin=json.dumps(body))


def disable_manually(tenant, alias):
    tenant.edit_schedule(alias, enabled=False)
    tenant.wait_for_status(lambda status: ("Held", alias) in status.drift)


def test_pause_is_confirmed_while_target_lookups_hang(organization, cli):
    organization.add_blob("reports")
    organization.apply_and_reconcile(build_entry())
    organization.apply_and_reconcile(build_entry("report"), name="reports", blob=f"{organization.org}/reports")
    request_count = len(organization.list_requests())
    hang = organization.inject_hang()
    wait_until(lambda: any("billing" in request.path for request in organization.list_requests()[request_count:]))
    # `--timeout` is shorter than one target lookup, so a pause that waited for the lookup would fail.
    assert cli.run_json("pause", "ops", "--timeout", "10s")["paused"] == [f"{organization.namespace}/ops"]
    assert organization.get_enabled_aliases() == set()
    hang.times = 0


def test_pauses_by_two_users_end_independently(organization, cli, tmp_path):
    organization.apply_and_reconcile(build_entry())
    bob = build_role_cli(organization, tmp_path, "bob", "--clusterrole=scheduleset:scheduleset-system:on-call")
    first = cli.run_json("pause", "ops", "--reason", "ledger is down")["name"]
    second = bob.run_json("pause", "ops", "--reason", "audit")["name"]

    error = bob.run_expecting_error("resume", "ops")
    assert (error["code"], sorted(error["names"])) == ("PAUSE_NAME_NEEDED", sorted([first, second]))
    assert "ledger is down" in error["error"]
    (still_disabled,) = bob.run_json("resume", "ops", "--name", second)["still_off"]
    assert "by admin" in still_disabled["message"]
    assert organization.get_enabled_aliases() == set()
    wait_until(
        lambda: organization.get_records_by_alias()["nightly"]["description"] == "[paused by admin: ledger is down]"
    )

    run_suggested_command(bob, still_disabled["command"])
    assert (
        organization.get_enabled_aliases(),
        organization.get_records_by_alias()["nightly"].get("description") or "",
    ) == ({"nightly"}, "")
    assert cli.run_json("pauses")["pauses"] == []
    resumed_by = {pause["name"]: pause["resumed_by"] for pause in cli.run_json("pauses", "--ended")["pauses"]}
    assert resumed_by == dict.fromkeys([first, second], f"system:serviceaccount:{organization.namespace}:bob")


def test_pause_and_resume_need_only_schedulepause_permissions(organization, tmp_path):
    organization.apply_and_reconcile(build_entry(), build_entry("another"))
    organization.run_kubectl("create", "role", "pauser", "--verb=get,list,create,patch", "--resource=schedulepauses")
    cli = build_role_cli(organization, tmp_path, "pauser", "--role=pauser")
    cli("pause", "ops", "another")
    cli("pause", "ops")
    assert organization.get_enabled_aliases() == set()
    assert [pause["in_effect"] for pause in cli.run_json("pauses")["pauses"]] == [True, True]
    assert get_disabled_reasons(cli.run_json("resume", "ops")) == {("another", "Paused")}
    assert organization.get_enabled_aliases() == {"nightly"}
    assert (
        cli.run_expecting_error("pause", "opz")["code"]
        == cli.run_expecting_error("pause", "ops", "nightyl")["code"]
        == "PAUSE_NOT_IN_EFFECT"
    )
    assert [pause["covers"] for pause in cli.run_json("pauses")["pauses"]] == ["another of ops"]
    assert "to cancel the pause" in cli.run_expecting_error("pause", "ops", "nightly", "anothre")["hint"]
    assert organization.get_enabled_aliases() == set()


@pytest.mark.parametrize("is_status_current", [True, False])
def test_pause_of_set_that_writes_nothing_is_refused_and_not_created(organization, cli, operator, is_status_current):
    organization.apply_and_reconcile(build_entry())
    organization.apply_and_reconcile(build_entry(), name="rival", until=lambda status: status.stalled_reason)
    assert "in Conflict" in cli.run_expecting_error("pause", "rival")["error"]
    organization.run_kubectl("delete", "scheduleset", "rival")
    with nullcontext() if is_status_current else operator.stop_temporarily():
        for settings, cause in ({"suspend": True}, "is suspended"), ({"mode": "Observe"}, "in Observe mode"):
            organization.apply_spec(build_entry(), **settings)
            if is_status_current:
                organization.wait_for_status(lambda status: status.is_current)
            assert cause in cli.run_expecting_error("pause", "ops", "nightly")["error"]
    assert cli.run_json("pauses", "--ended")["pauses"] == []


def test_pause_is_sent_before_any_model_is_imported(organization, tmp_path):
    """The user may not create a pause, so the command ends at that request."""
    organization.apply_and_reconcile(build_entry())
    organization.run_kubectl("create", "role", "reader", "--verb=get", "--resource=schedulesets")
    kubeconfig = build_role_cli(organization, tmp_path, "reader", "--role=reader").env["KUBECONFIG"]
    cli = SubprocessCli(organization, tmp_path, KUBECONFIG=kubeconfig, PYTHONPROFILEIMPORTTIME="1")
    stderr = cli("pause", "ops", "nightly", "--for=1h", "--reason=audit", code=1).stderr
    assert 'cannot create resource "schedulepauses"' in stderr
    assert " scheduleset.service.pause_command\n" in stderr
    assert re.findall(r"scheduleset\.(?:api\.\w+\.(?:spec|status)|manifest\.(?:model|schema))\b", stderr) == []


def test_pause_survives_set_replacement_and_paused_false_annotation(organization, cli):
    organization.apply_and_reconcile(build_entry())
    cli("pause", "ops")
    unpaused_document = build_set_document(
        organization.build_spec(build_entry(), interval="1s"), annotations={"scheduleset.dev/paused": "false"}
    )
    for command in (["replace"], ["replace", "--force"]):
        organization.run_kubectl(*command, "-f", "-", stdin=json.dumps(unpaused_document))
        cli("reconcile", "ops")
        assert organization.get_enabled_aliases() == set()
    cli("resume", "ops")
    assert organization.get_enabled_aliases() == {"nightly"}


@pytest.mark.parametrize("scope", ["ops", "--all"])
def test_pause_is_restored_from_notes_after_cluster_loss(organization, cli, operator, scope):
    entries = build_entry(), build_entry("long_description", description="w" * 190)
    organization.apply_and_reconcile(*entries)
    created = cli.run_json("pause", scope, "--for", "2d", "--reason", "the ledger is down, and will be for a while")
    with operator.stop_temporarily():
        organization.run_kubectl("delete", "sset", "ops")
        organization.cluster.run_kubectl("delete", "spause", created["name"], "-n", created["namespace"])

    organization.apply_and_reconcile(*entries, remoteDisable="Revert")
    cli("reconcile", "ops")
    assert organization.get_enabled_aliases() == set()
    (obstacle,) = cli.run_json("why", "ops", "nightly")["schedules"][0]["obstacles"]
    assert all(phrase in obstacle["message"] for phrase in ("by admin", "until 20", "the ledger is down"))
    assert {pause["origin"] for pause in cli.run_json("pauses")["pauses"]} == {"note"}
    resumed = cli.run_json("resume", scope)
    assert (resumed["lifted"], resumed["still_off"], organization.get_enabled_aliases()) == (
        True,
        [],
        {"nightly", "long_description"},
    )
    assert organization.get_records_by_alias()["long_description"]["description"] == "w" * 190


def test_resume_fails_until_pause_notes_are_read(organization, cli):
    organization.seed_schedule(
        organization.build_long_entry(enabled=False, description="[paused by ann: ledger is down]")
    )
    organization.apply_and_reconcile(
        build_entry(), secretRef={"name": "not-restored"}, until=lambda status: status["Ready"] == "False"
    )
    assert (
        cli.run_expecting_error("resume", "ops")["code"]
        == cli.run_expecting_error("resume", "--all")["code"]
        == "RESUME_NOT_IN_EFFECT"
    )
    organization.apply_and_reconcile(build_entry())
    cli("resume", "ops", "nightly")
    assert organization.get_enabled_aliases() == {"nightly"}


def test_why_and_diff_of_file_report_pause_and_hold_without_suggesting_revert(organization, cli):
    entries = build_entry(), build_entry("held_one")
    organization.apply_and_reconcile(*entries)
    disable_manually(organization, "held_one")
    cli("pause", "ops", "nightly", "--reason", "ledger is down")
    file, api_key_env = (
        cli.write_document(build_set_document(organization.build_spec(*entries))),
        {"BLOBHUB_API_KEY": organization.api_key},
    )
    output = cli("why", "-f", file, env=api_key_env).stdout
    assert "Paused: paused by admin: ledger is down" in output
    assert "Held: disabled in BlobHub" in output
    assert not any(word in output for word in ("deploy", "kubectl patch", "Revert"))
    assert cli.run_json("diff", "-f", file, env=api_key_env)["update"] == []


def test_one_time_schedule_due_during_pause_stays_disabled_and_is_reported_skipped(organization, cli):
    organization.apply_and_reconcile(build_entry())
    cli("pause", "ops")
    due = organization.format_imminent_due_time()
    organization.apply_and_reconcile(build_entry(), build_entry("only_once", invocation_time=due))
    wait_until(lambda: datetime.now(UTC) > datetime.fromisoformat(f"{due}Z"))
    resumed = cli.run_json("resume", "ops")
    assert organization.get_records_by_alias().keys() - organization.get_enabled_aliases() == {"only_once"}
    assert [schedule["alias"] for schedule in resumed["skipped"]] == ["only_once"]
    assert [schedule["alias"] for schedule in resumed["still_off"]] == ["only_once"]


def test_hold_survives_pause_and_enabled_false_until_resume_held(organization, cli):
    organization.apply_and_reconcile(build_entry(), build_entry("held_one"), interval="1h")
    organization.edit_schedule("held_one", enabled=False)
    organization.apply_and_reconcile(build_entry(), build_entry("held_one", enabled=False), interval="1h")
    organization.apply_and_reconcile(build_entry(), build_entry("held_one"), build_entry("disabled", enabled=False))
    cli("pause", "ops")
    resumed = cli.run_json("resume", "ops")
    assert get_disabled_reasons(resumed) == {("held_one", "Held"), ("disabled", "Disabled")}
    assert organization.get_enabled_aliases() == {"nightly"}
    run_suggested_command(
        cli, next(schedule["command"] for schedule in resumed["still_off"] if schedule["reason"] == "Held")
    )
    assert organization.get_enabled_aliases() == {"nightly", "held_one"}
    disable_manually(organization, "held_one")
    cli("reconcile", "ops")
    assert organization.get_enabled_aliases() == {"nightly"}


def test_resume_removes_one_alias_from_multi_alias_pause(organization, cli):
    organization.apply_and_reconcile(build_entry("first_one"), build_entry("-second"), build_entry("third_one"))
    created = cli.run_json("pause", "ops", "FIRST_ONE", "--alias", "-second")
    assert organization.get_enabled_aliases() == {"third_one"}
    error = cli.run_expecting_error("resume", "ops")
    assert (error["code"], error["names"]) == ("RESUME_NOT_IN_EFFECT", [f"{organization.namespace}/{created['name']}"])
    assert "No matching pause was active" in (output := cli("resume", "ops", code=1).stdout)
    assert "still disabled: -second, first_one\n" in output
    (still_disabled,) = cli.run_json("resume", "ops", "--alias", "first_one")["still_off"]
    assert organization.get_enabled_aliases() == {"first_one", "third_one"}
    pauses = {pause["phase"]: pause["aliases"] for pause in cli.run_json("pauses", "--ended")["pauses"]}
    assert pauses == {"Active": ["-second"], "Ended": ["first_one"]}
    run_suggested_command(cli, still_disabled["command"])
    assert organization.get_enabled_aliases() == {"first_one", "-second", "third_one"}


def test_resume_of_alias_excludes_it_from_pause_of_whole_set(organization, cli):
    organization.apply_and_reconcile(build_entry(), build_entry("another"), interval="1h")
    cli("pause", "ops", "--for", "1h", "--reason", "ledger is down")
    assert cli.run_expecting_error("resume", "ops", "nightyl")["code"] == "SCHEDULE_NOT_ACCESSIBLE"
    assert get_disabled_reasons(cli.run_json("resume", "ops", "nightly")) == {("another", "Paused")}
    assert organization.get_enabled_aliases() == {"nightly"}
    pauses = {pause["phase"]: pause["covers"] for pause in cli.run_json("pauses", "--ended")["pauses"]}
    assert pauses == {"Active": "ops except nightly", "Ended": "nightly of ops"}
    assert not cli.run_json("resume", "ops", "nightly")["lifted"]
    cli("resume", "ops")
    assert organization.get_enabled_aliases() == {"nightly", "another"}


def test_timed_pause_with_invalid_unicode_reason_expires(organization, cli):
    organization.apply_and_reconcile(build_entry(), interval="1h")
    cli("pause", "ops", "--for", "5s", "--reason", "bad \udcff byte " + "x" * 2000)
    assert organization.get_records_by_alias()["nightly"]["description"].startswith("[paused until 20")
    wait_until(lambda: organization.get_enabled_aliases() == {"nightly"})


def test_resume_ends_git_pause_only_by_name_and_removes_annotation(organization, cli):
    organization.apply_and_reconcile(build_entry(), build_entry("another"))
    apply_pause(organization, "freeze", set="ops", aliases=["nightly"], reason="year end")
    apply_pause(organization, "later", selector={}, **{"from": "2099-01-01T00:00:00Z"})
    organization.run_kubectl("annotate", "sset", "ops", "scheduleset.dev/paused-schedules=another")
    wait_until(lambda: organization.get_enabled_aliases() == set())
    pauses = {pause["name"]: pause["phase"] for pause in cli.run_json("pauses")["pauses"]}
    assert pauses == {"freeze": "Active", "later": "Scheduled", "@annotation": "Active"}
    assert "year end" in cli("pauses", "-A").stdout

    cli("resume", "ops", "another")
    error = cli.run_expecting_error("resume", "ops", "nightly")
    assert (error["code"], organization.get_enabled_aliases()) == ("PAUSE_NAME_NEEDED", {"another"})
    assert "Remove it from git" in run_suggested_command(cli, error["hint"]).stdout
    cli("resume", "--name", "later")
    assert (organization.get_enabled_aliases(), cli.run_json("pauses")["pauses"]) == ({"nightly", "another"}, [])


def test_pause_follows_rename_and_recreated_set(organization, cli):
    renamed = build_entry("renamed", target=build_entry()["target"])
    organization.apply_and_reconcile(build_entry("unrelated"), build_entry())
    cli("pause", "ops", "nightly", "--reason", "stop")
    organization.apply_and_reconcile(
        build_entry("unrelated"),
        renamed | {"replaces": "nightly"},
        until=lambda status: "renamed" in organization.get_records_by_alias(),
    )
    cli("prune", "ops", "nightly", "--yes", env={"BLOBHUB_API_KEY": organization.api_key})
    organization.apply_and_reconcile(build_entry("unrelated"), renamed)
    wait_until(
        lambda: (
            'no entry is or replaces "nightly"'
            in organization.run_kubectl("get", "spause", "-o", "yaml").replace("\n       ", "")
        )
    )
    assert cli.run_json("resume", "ops", "renamed")["lifted"]
    assert organization.get_enabled_aliases() == {"unrelated", "renamed"}

    cli("pause", "ops", "renamed", "--reason", "stop")
    renamed_again = build_entry("once_more", target=build_entry()["target"])
    organization.apply_and_reconcile(
        build_entry("unrelated"),
        renamed_again | {"replaces": "renamed"},
        until=lambda status: "once_more" in organization.get_records_by_alias(),
    )
    cli("prune", "ops", "renamed", "--yes", env={"BLOBHUB_API_KEY": organization.api_key})
    organization.apply_and_reconcile(build_entry("unrelated"), renamed_again)
    organization.run_kubectl("delete", "sset", "ops")
    organization.apply_and_reconcile(build_entry("unrelated"), renamed_again)
    organization.wait_for_reconciles(3)
    (obstacle,) = cli.run_json("why", "ops", "once_more")["schedules"][0]["obstacles"]
    assert (obstacle["reason"], "stop" in obstacle["message"], organization.get_enabled_aliases()) == (
        "Paused",
        True,
        {"unrelated"},
    )


def test_why_reports_recurring_pause_name_and_end_without_suggesting_resume(organization, cli):
    organization.apply_and_reconcile(build_entry())
    today = datetime.now(UTC).date()
    days = [str(today + timedelta(days=offset)) for offset in (0, 1, 9)]
    apply_pause(organization, "holidays", set="ops", dates={"timezone": "UTC", "days": days})
    wait_until(lambda: organization.get_enabled_aliases() == set())
    (obstacle,) = cli.run_json("why", "ops", "nightly")["schedules"][0]["obstacles"]
    assert (
        f"until {today + timedelta(days=2)}T00:00:00Z, as planned in {organization.namespace}/holidays"
        in obstacle["message"]
    )
    assert "resume" not in obstacle["fix"]
    assert "Its future windows have ended too" in cli("resume", "--name", "holidays").stdout
