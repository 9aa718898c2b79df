"""The remediation of every reason, in every mode of a set and for users with different permissions."""

import pytest

from scheduleset.engine.findings import DriftKind, Reason
from scheduleset.kube.client import ClusterError
from scheduleset.service.advice_permissions import restrict_remediations
from scheduleset.service.findings import Finding
from scheduleset.service.pause_state import build_held_diagnostic
from scheduleset.service.remediation import RemediationBuilder
from scheduleset.service.source import SetSource
from support.resource_builders import build_conditions, build_schedule_set
from support.sandbox import build_entry

READ_ONLY_SETTINGS = {
    "observe": {"mode": "Observe"},
    "suspended": {"suspend": True},
    "conflict": {"status": {"conditions": build_conditions(Ready=("False", "Conflict"))}},
}


def build_source(**settings):
    return SetSource.from_cluster(build_schedule_set(build_entry(), **settings))


def diagnose_reason(reason, *other_findings, **settings):
    finding = Finding("nightly", reason, "message", is_firing=True, schedule_id="id")
    return RemediationBuilder(build_source(**settings), [finding, *other_findings]).diagnose_finding(finding)


@pytest.mark.parametrize("mode", READ_ONLY_SETTINGS)
def test_read_only_set_is_advised_no_command_that_it_refuses_or_that_loses_a_job(mode):
    settings = READ_ONLY_SETTINGS[mode]
    reasons = {*Reason, *DriftKind} - {DriftKind.REPLACED, DriftKind.RETIRED}
    orphan = Finding("orphan", DriftKind.ORPHAN, "message", is_firing=True)
    diagnostics = [
        *(diagnose_reason(reason, **settings) for reason in reasons),
        *RemediationBuilder(build_source(**settings), [orphan]).diagnose_active_orphans(),
        build_held_diagnostic(build_source(**settings), "nightly"),
    ]
    subcommands = {diagnostic.command.split()[1] for diagnostic in diagnostics if diagnostic.command}
    assert subcommands == ({"history"} if mode == "suspended" else {"history", "reconcile"})
    assert not [diagnostic.advice for diagnostic in diagnostics if "{" in (diagnostic.advice or "")]


@pytest.mark.parametrize(
    "blocker", [Finding("other", Reason.INVALID_SPEC, "message"), Finding("nightly", Reason.WORKFLOW_NOT_FOUND, "m")]
)
def test_stuck_schedule_is_not_deleted_while_its_recreation_is_blocked(blocker):
    assert diagnose_reason(DriftKind.STUCK).command == "scheduleset prune ops -n billing nightly"
    assert diagnose_reason(DriftKind.STUCK, blocker).command is None


@pytest.mark.parametrize("tracking_key", ["pausedOff", "held"])
def test_lost_run_of_paused_or_held_schedule_is_not_advised_to_be_caught_up_now(tracking_key):
    assert "catch-up" in diagnose_reason(Reason.FIRE_MISSED).command
    diagnostic = diagnose_reason(Reason.FIRE_MISSED, status={"tracking": {tracking_key: ["nightly"]}})
    assert (diagnostic.command, "once it is enabled again" in diagnostic.advice) == (None, True)


async def test_command_that_user_may_not_run_is_replaced_by_whom_to_ask():
    async def allow_only_runs(_verb, plural, _namespace):
        return plural == "scheduleruns"

    diagnostics = [diagnose_reason(Reason.FIRE_MISSED), diagnose_reason(Reason.KEY_REFUSED)]
    allowed, denied = await restrict_remediations(diagnostics, allow_only_runs)
    assert allowed == diagnostics[0]
    assert denied.command is None
    assert denied.advice.endswith("you may not change ScheduleSets in the namespace billing, so ask somebody who may")


async def test_remediation_is_kept_if_permission_cannot_be_checked():
    async def raise_unavailable(*_):
        raise ClusterError(503, "unavailable")

    diagnostics = [diagnose_reason(Reason.FIRE_MISSED)]
    assert await restrict_remediations(diagnostics, raise_unavailable) == diagnostics
