"""The `ls`, `diff` and `deploy` commands, run as subprocesses."""

import json
import os
import signal
import ssl
import subprocess
import sys

import pytest
import trustme

from devstack import SCHEDULESET_CLI
from devstack.processes import run_command, wait_until
from support.proxies import TcpProxy
from support.sandbox import build_entry, build_set_document
from support.subprocess_cli import SubprocessCli
from support.terminal import run_in_terminal


@pytest.fixture
def cli(organization, tmp_path):
    return SubprocessCli(organization, tmp_path)


def test_read_commands_and_dry_run_create_no_schedule_or_session(cli, organization):
    file = cli.write_document(organization.build_spec(build_entry()))
    for command in ("ls", "diff", "why"):
        cli(command, "-f", file)
    result = cli.run_json("deploy", "-f", file, "--dry-run")
    assert (result["created"], result["sessions_created"]) == (["nightly"], [{"alias": "nightly", "session": "runs"}])
    assert (result["dry_run"], organization.list_writes()) == (True, [])


def test_diff_shows_old_and_new_values_and_the_prune_command(cli, organization):
    organization.add_session()
    organization.seed_schedule(organization.build_long_entry())
    organization.seed_schedule(organization.build_long_entry("old_report"))
    cli.write_document(
        organization.build_spec(build_entry(cron_expression="0 5 * * *"), build_entry("weekly_job", cadence="weekly"))
    )
    assert cli("diff", "-f", "set.yaml").stdout.splitlines() == [
        "~ update nightly",
        '    cron_expression: "30 4 1 1 ? *" -> "0 5 * * ? *"',
        "+ create weekly_job: at 09:00 on Monday (UTC)",
        "? old_report is not declared, and is still firing",
        "  To delete 1 orphan: scheduleset prune -f set.yaml",
        "1 to create, 1 to update, 0 unchanged.",
    ]


def test_exit_code_is_3_for_unacknowledged_drift(cli, organization):
    organization.seed_schedule(organization.build_long_entry("old_report"))
    cli("diff", "-f", cli.write_document(organization.build_spec()), "--exit-code", code=3)
    cli(
        "diff",
        "-f",
        cli.write_document(organization.build_spec(acknowledgedOrphans=["old_report"])),
        "--exit-code",
        code=0,
    )


def test_deploy_enables_a_disabled_schedule_and_reports_it(cli, organization):
    organization.add_session()
    organization.seed_schedule(organization.build_long_entry(enabled=False))
    assert (
        "updated nightly, ENABLING it"
        in cli("deploy", "-f", cli.write_document(organization.build_spec(build_entry()))).stdout
    )
    assert organization.get_enabled_aliases() == {"nightly"}


@pytest.mark.parametrize("invalid_fields", [{"cron_expression": "61 * * * *"}, {"workflow": "missing"}])
@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_one_invalid_entry_fails_deploy_before_the_first_write(cli, organization, invalid_fields, flags):
    process = cli(
        "deploy",
        "-f",
        cli.write_document(organization.build_spec(build_entry(), build_entry("bad_one", **invalid_fields))),
        *flags,
        code=1,
    )
    assert "bad_one" in process.stderr
    assert (process.stdout, organization.list_writes()) == ("", [])


def test_blocked_entry_exits_1_and_other_entries_are_deployed(cli, organization):
    organization.add_session()
    organization.seed_schedule(organization.build_long_entry(), without_alias=True)
    file = cli.write_document(organization.build_spec(build_entry(), build_entry("bystander")))
    assert cli.run_json("diff", "-f", file)["create"] == ["bystander", "nightly"]
    process = cli("--json", "deploy", "-f", file, code=1)
    result = json.loads(process.stdout)
    assert (result["created"], result["unchanged"], result["blocked"][0]["kind"]) == (["bystander"], [], "Duplicate")
    assert json.loads(process.stderr)["code"] == "SCHEDULE_BLOCKED"


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_deploy_of_unchanged_file_exits_0_when_orphan_duplicates_enabled_entry(cli, organization, options):
    organization.add_session()
    organization.seed_schedule(organization.build_long_entry())
    orphan = organization.seed_schedule(organization.build_long_entry(), without_alias=True)
    process = cli("deploy", "-f", cli.write_document(organization.build_spec(build_entry())), *options, code=0)
    assert f"runs twice, because {orphan['id']} runs the same job" in " ".join(process.stdout.split())
    assert organization.list_writes() == []


def test_deploy_reports_committed_writes_after_a_lost_response(cli, organization, sandbox):
    sandbox.quirks.unique_aliases, sandbox.quirks.listing_lag = False, 1.9
    organization.inject_fault("cut_after", command="create_schedule", times=1)
    organization.inject_fault("cut_after", command="create_session", times=1)
    result = cli.run_json(
        "deploy", "-f", cli.write_document(organization.build_spec(build_entry(), build_entry("another")))
    )
    assert (result["created"], result["unchanged"], len(organization.list_records())) == (["another", "nightly"], [], 2)
    assert len(result["sessions_created"]) == 1


def test_consecutive_deploys_create_no_duplicate_despite_listing_lag(cli, organization, sandbox):
    sandbox.quirks.unique_aliases, sandbox.quirks.listing_lag = False, 1.9
    file = cli.write_document(organization.build_spec(build_entry()))
    cli("deploy", "-f", file)
    assert cli.run_json("deploy", "-f", file)["unchanged"] == ["nightly"]
    assert len(organization.list_records()) == 1


def test_deploy_of_100_entries_stays_within_its_request_budget(cli, organization, sandbox):
    for index in range(5):
        organization.add_blob(f"blob{index}", ["send_invoices"])
    file = cli.write_document(
        organization.build_spec(
            *(
                build_entry(f"job_{index:03}", target={"blob": f"blob{index % 5}", "session": f"runs{index % 10}"})
                for index in range(100)
            )
        )
    )
    sandbox.latency, sandbox.peak_in_flight = 0.02, 0
    for command, budget in (("deploy", 160), ("deploy", 50), ("diff", 50)):
        request_count = len(organization.list_requests())
        cli(command, "-f", file)
        assert len(organization.list_requests()) - request_count <= budget
    assert (len(organization.list_records()), sandbox.peak_in_flight) == (100, 16)


def test_deploy_reads_a_set_among_other_objects_from_stdin_with_org_flag(cli, organization):
    text = (
        json.dumps(build_set_document(organization.build_spec(build_entry(), blob="ops")))
        + "\n---\n{apiVersion: v1, kind: Namespace}"
    )
    assert cli.run_json("--org", organization.org, "deploy", "-f", "-", stdin=text)["created"] == ["nightly"]


def test_file_commands_import_neither_kopf_nor_kubernetes(cli, organization):
    file = cli.write_document(build_set_document(organization.build_spec(build_entry())))
    for command in ("deploy", "ls", "diff", "pull", "validate", "preview", "prune", "init", "why"):
        process = run_command(sys.executable, "-X", "importtime", "-m", "scheduleset", command, "-f", file, env=cli.env)
        imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
        assert (process.returncode, imported & {"typer", "kopf", "kubernetes", "rich"}) == (0, {"typer"})


def test_colour_and_progress_bar_need_a_terminal_and_honour_no_color(cli, organization, sandbox):
    file, sandbox.latency = cli.write_document(organization.build_spec(build_entry())), 0.05
    assert "\x1b" not in "".join(cli("diff", "-f", file).stdout)
    assert "\x1b[32m+ create" in run_in_terminal(cli, "diff", "-f", file)[1]
    _, output = run_in_terminal(cli, "deploy", "-f", file, env={"NO_COLOR": "1"})
    assert "Deploying" in output
    assert "\x1b[32m" not in output


def test_control_characters_from_blobhub_are_escaped(cli, organization):
    organization.seed_schedule(organization.build_long_entry("evil\x1b[2J\u202e\nname", description="\x9b31m"))
    for command in ("ls", "diff", "prune", "why"):
        process = cli(command, "-f", cli.write_document(organization.build_spec(build_entry())), code=None)
        assert "evil\\x1b[2J\\u202e\\nname" in process.stdout


def test_help_has_examples_and_shell_completion_works(cli):
    assert "scheduleset deploy -f schedules.yaml" in cli("deploy", "--help").stdout
    env = {"_SCHEDULESET_COMPLETE": "complete_bash", "COMP_WORDS": "scheduleset p", "COMP_CWORD": "1"}
    assert sorted(cli(env=env).stdout.split()) == ["pause", "pauses", "preview", "prune", "pull"]


def test_private_ca_is_trusted_only_with_ssl_cert_file(cli, organization, sandbox, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    with TcpProxy(sandbox, sandbox.url, tls=context) as proxy:
        file, env = (
            cli.write_document(organization.build_spec()),
            {"BLOBHUB_API_URL": f"https://127.0.0.1:{proxy.port}/v1"},
        )
        assert "SSL_CERT_FILE" in cli.run_expecting_error("ls", "-f", file, env=env)["error"]
        assert organization.list_requests() == []
        cli("ls", "-f", file, env=env | {"SSL_CERT_FILE": str(tmp_path / "ca.crt")})


def test_http_proxy_is_used_unless_no_proxy_matches(cli, organization, sandbox):
    with TcpProxy(sandbox, sandbox.url) as proxy:
        file, env = cli.write_document(organization.build_spec()), {"HTTP_PROXY": f"http://127.0.0.1:{proxy.port}"}
        cli("ls", "-f", file, env=env | {"NO_PROXY": "127.0.0.1"})
        assert proxy.connection_count == 0
        cli("ls", "-f", file, env=env)
        assert proxy.connection_count > 0


@pytest.mark.parametrize("flags", [[], ["--help"], ["--version"]])
def test_unwritable_stdout_causes_no_traceback(cli, organization, flags):
    def run_diff_with_stdout(stdout):
        with stdout:
            return subprocess.run(
                [SCHEDULESET_CLI, "diff", "-f", cli.write_document(organization.build_spec()), *flags],
                env=cli.env,
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
            )

    full_disk = run_diff_with_stdout(os.fdopen(os.open("/dev/full", os.O_WRONLY), "w"))
    assert (full_disk.returncode, full_disk.stderr) == (1, "error: IO_ERROR: [Errno 28] No space left on device\n")
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    closed_pipe = run_diff_with_stdout(os.fdopen(write_fd, "w"))
    assert (closed_pipe.returncode, closed_pipe.stderr) == (141, "")


@pytest.mark.parametrize(
    ("arguments", "command", "expected_text"),
    [
        (["deploy"], "create_schedule", "it is safe to deploy again"),
        (["run-now", "nightly"], "create_execution", "may or may not have started"),
        (["prune", "nightly", "--yes"], "delete_schedule", "the backup is in"),
    ],
)
def test_sigint_during_a_write_reports_the_possible_outcome(cli, organization, arguments, command, expected_text):
    organization.add_session()
    organization.seed_schedule(organization.build_long_entry())
    organization.inject_fault("hang_after", command=command)
    command_line = [
        SCHEDULESET_CLI,
        *arguments,
        "-f",
        cli.write_document(organization.build_spec(build_entry(), build_entry("another"))),
    ]
    with subprocess.Popen(
        command_line,
        env=cli.env,
        cwd=cli.directory,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        wait_until(lambda: organization.list_requests(command))
        child.send_signal(signal.SIGINT)
        assert expected_text in child.stderr.read()
    assert child.returncode == 130


@pytest.mark.parametrize(
    "previous_command", [["deploy", "-f", "new.yaml"], ["prune", "-f", "set.yaml", "nightly", "--yes"]]
)
def test_deploy_reverts_the_previous_command_despite_listing_lag(cli, organization, sandbox, previous_command):
    cli.write_document(organization.build_spec(build_entry(description="new")), "new.yaml")
    cli("deploy", "-f", cli.write_document(organization.build_spec(build_entry(description="old"))))
    lag, stored_schedule = 1.9, organization.get_stored_schedule("nightly")
    sandbox.quirks.listing_lag, stored_schedule.history = (
        lag,
        [(timestamp - lag, record) for timestamp, record in stored_schedule.history],
    )
    cli(*previous_command)
    assert cli.run_json("deploy", "-f", "set.yaml")["unchanged"] == []
    assert organization.get_records_by_alias()["nightly"]["description"] == "old"


def test_unqualified_target_uses_the_org_of_the_scheduler_blob(cli, organization):
    cli(
        "--org",
        "elsewhere",
        "deploy",
        "-f",
        cli.write_document(organization.build_spec(build_entry(), blob=organization.scheduler_blob.id)),
    )
    assert (
        organization.get_records_by_alias()["nightly"]["invocation_target"]["target"]["org"]
        == organization.scheduler_blob.org_id
    )
