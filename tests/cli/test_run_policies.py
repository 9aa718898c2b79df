"""Run policies in the output of the CLI, and through `pull`."""

from datetime import timedelta

import pytest

from scheduleset.manifest.yaml_reader import load_documents
from support.sandbox import build_entry

DEFAULTS = {"deadline": "45m", "deadline_action": "Stop"}
ENTRY = build_entry(cadence="daily", concurrency_policy="Forbid", retry={"limit": 3})
POLICY_TEXT = "deadline: 45m, deadline_action: Stop, concurrency_policy: Forbid, retry: {limit: 3, backoff: 1m}"


@pytest.fixture
def manifest_path(cli, organization):
    return cli.write_document(organization.build_spec(ENTRY, defaults=DEFAULTS))


def test_commands_show_own_and_inherited_policies(cli, manifest_path):
    assert "need the operator: concurrency_policy (1 schedule), deadline" in cli("deploy", "-f", manifest_path).stderr
    assert "deadline_action (1 schedule), retry (1 schedule)." in cli("validate", "-f", manifest_path).stdout
    assert "does not store: concurrency_policy (1 schedule)" in cli("diff", "-f", manifest_path).stdout
    assert cli.run_json("diff", "-f", manifest_path)["policies"]["nightly"]["concurrency_policy"] == "Forbid"
    assert POLICY_TEXT in cli("preview", "-f", manifest_path).stdout
    assert POLICY_TEXT in cli("why", "-f", manifest_path, "nightly").stdout
    assert "nightly  (unless a run is still active)" in cli("agenda", "-f", manifest_path).stdout


@pytest.mark.parametrize("command", ["preview", "why"])
def test_json_has_own_and_inherited_policies(cli, manifest_path, command):
    (schedule,) = cli.run_json(command, "-f", manifest_path)["schedules"]
    assert schedule["policies"] == DEFAULTS | {"concurrency_policy": "Forbid", "retry": {"limit": 3, "backoff": "1m"}}


@pytest.mark.parametrize("command", ["validate", "agenda"])
def test_json_about_many_sets_lists_entries_with_policies(cli, organization, command):
    path = cli.write_document(organization.build_spec(ENTRY, build_entry("without_policy")))
    (item,) = cli.run_json(command, "-f", path)["policies"]
    assert (item["alias"], item["policies"]["retry"]) == ("nightly", {"limit": 3, "backoff": "1m"})


def test_pull_keeps_policies(cli, organization, manifest_path):
    cli("deploy", "-f", manifest_path)
    organization.edit_schedule("nightly", description="edited")
    cli("pull", "-f", manifest_path)
    spec = load_documents(manifest_path.read_text())[0].data
    assert (spec["defaults"], spec["schedules"]) == (DEFAULTS, [ENTRY | {"description": "edited"}])


def test_history_shows_stop_and_overlap_as_causes(cli, organization, sandbox, manifest_path):
    cli("deploy", "-f", manifest_path)
    organization.configure_executions("stopped", seconds=25 * 3600, times=1)
    sandbox.advance_clock_to(sandbox.get_current_time() + timedelta(days=3))
    output = cli("history", "-f", manifest_path, "nightly").stdout
    assert (output.count("was stopped at its deadline"), output.count("started while the run of")) == (1, 1), output
