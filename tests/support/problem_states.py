"""For each reason that a diagnostic can have, the steps that make the real operator report it.

Each scenario is an async generator. At its `yield`, the clock advances by over a day to the current time, which passes
the one due time of `ScenarioSet.entry`. The set is reconciled once more after the scenario ends.
"""

import base64
import re
from datetime import UTC, datetime, timedelta
from unittest import mock

from scheduleset.api.scheduleset.status import PROGRESSING_REASON
from scheduleset.engine.findings import DriftKind, Reason
from scheduleset.manifest.tenant_policy import parse_policy
from scheduleset.service.pauses import PauseCommandScope, request_hold_release
from support.operator_fixture import PAUSE_PLURAL, OperatorFixture
from support.sandbox import SandboxOrganization, build_entry

SCENARIOS_BY_REASON = {}
_UNKNOWN_ID = "00000000-0000-4000-8000-000000000000"


class ScenarioSet(OperatorFixture):
    """The set `jobs` with its own organization, in a namespace that is named after `reason`."""

    def __init__(self, controller, reason, due_time):
        namespace = re.sub("(?<=[a-z])(?=[A-Z])", "-", reason).lower()
        super().__init__(
            SandboxOrganization(controller.sandbox), controller=controller, name="jobs", namespace=namespace
        )
        self.due_time = due_time
        self.entry = build_entry(cron_expression=f"{due_time:%-M %-H %-d %-m} ? *")

    @property
    def page_path(self):
        return f"/sets/{self.namespace}/{self.name}"

    def forbid_cluster_requests(self, plural):
        get_other_status, path_suffix = self.cluster.get_injected_status, f"/namespaces/{self.namespace}/{plural}"
        self.cluster.get_injected_status = lambda method, path: (
            403 if path_suffix in path else get_other_status(method, path)
        )


async def create_scenario_sets(controller, reasons):
    """Run the scenarios of `reasons` on the operator `controller`, and return their sets by reason."""
    sandbox, now = controller.sandbox, datetime.now(UTC)
    due_time = (now - timedelta(minutes=20)).replace(second=0, microsecond=0)
    sandbox.advance_clock_to(now - timedelta(hours=26))
    sets = {reason: ScenarioSet(controller, reason, due_time) for reason in reasons}
    scenarios = {reason: SCENARIOS_BY_REASON[reason](scenario_set) for reason, scenario_set in sets.items()}
    for scenario in scenarios.values():
        await anext(scenario)
    for time in (due_time + timedelta(minutes=1), due_time + timedelta(minutes=10), datetime.now(UTC)):
        sandbox.advance_clock_to(time)
        await controller.poll_due_runs()
    for reason, scenario in scenarios.items():
        # A second `yield` asks for no further reconcile.
        if await anext(scenario, True):
            await sets[reason].reconcile()
    await controller.reconcile_pauses()
    return sets


def _register_scenario(*reasons):
    return lambda scenario: SCENARIOS_BY_REASON.update(dict.fromkeys(reasons, scenario))


def _register_spec(reason, entry_fields=frozendict(), **settings):
    """Register a scenario that applies a new set with `entry_fields` and `settings`."""

    @_register_scenario(reason)
    async def apply_spec(operator):
        yield
        operator.apply_spec(build_entry(**entry_fields), **settings)


def _register_platform_change(reason, change_organization):
    """Register a scenario that calls `change_organization` once the set is in sync."""

    @_register_scenario(reason)
    async def change_platform(operator):
        yield
        await operator.apply_and_reconcile(operator.entry)
        change_organization(operator.organization)


def _register_due_run(reason, change_organization, **entry_fields):
    """Register a scenario that calls `change_organization` before the run of an entry with `entry_fields` is due."""

    @_register_scenario(reason)
    async def pass_due_time(operator):
        await operator.apply_and_reconcile(operator.entry | entry_fields)
        change_organization(operator.organization)
        yield


_register_spec(Reason.INVALID_SPEC, {"timezone": "Mars/Olympus"})
_register_spec(Reason.BLOB_NOT_ACCESSIBLE, blob="acme/absent")
_register_spec(Reason.REVISION_NOT_ACCESSIBLE, revision=_UNKNOWN_ID)
_register_spec(Reason.SECRET_UNAVAILABLE, secretRef={"name": "absent"})
_register_spec(Reason.TARGET_BLOB_NOT_ACCESSIBLE, {"target": {"blob": "absent"}})
_register_spec(Reason.TARGET_REVISION_NOT_ACCESSIBLE, {"target": {"revision": _UNKNOWN_ID}})
_register_spec(Reason.WORKFLOW_NOT_FOUND, {"workflow": "send_invoice"})
_register_spec(Reason.SPEC_TOO_LARGE, {"target": {"input_data": ["x" * 2**20]}})
_register_spec(Reason.EXPIRED, {"invocation_time": "2020-01-01T00:00:00"})
_register_spec(DriftKind.MISSING, mode="Observe")
_register_spec("Observe", mode="Observe")
_register_spec("Suspended", suspend=True)

_register_platform_change(Reason.KEY_REFUSED, lambda org: org.platform_state.api_keys.pop(org.api_key))
_register_platform_change(Reason.PLATFORM_UNAVAILABLE, lambda org: org.inject_fault("500"))
_register_platform_change(Reason.READ_REFUSED, lambda org: org.inject_fault("refuse", command="list_schedules"))
_register_platform_change(Reason.TARGET_REFUSED, lambda org: org.inject_fault("refuse", command="list_definitions"))
_register_platform_change(Reason.REVISION_MOVED, lambda org: org.advance_default_revision())
_register_platform_change(
    Reason.TARGET_REVISION_NOT_WRITABLE, lambda org: setattr(org.workflow_blob.default_revision, "phase", "commit")
)
_register_platform_change(
    Reason.SESSION_CLOSED, lambda org: setattr(org.workflow_blob.default_revision.sessions[0], "status", "closed")
)
_register_platform_change(DriftKind.HELD, lambda org: org.edit_schedule("nightly", enabled=False))
_register_platform_change(DriftKind.STUCK, lambda org: org.edit_schedule("nightly", end_date="2099-01-01T00:00:00Z"))
_register_platform_change(DriftKind.ORPHAN, lambda org: org.seed_unrelated_orphan())
_register_platform_change(DriftKind.UNNAMED, lambda org: org.seed_unrelated_orphan(without_alias=True))

_register_due_run(Reason.RUN_FAILED, lambda org: org.configure_executions("failed", times=1, message="disk full"))
_register_due_run(Reason.RUN_OVERDUE, lambda org: org.configure_executions("never", times=1), deadline="5m")
_register_due_run(
    Reason.RETRYING, lambda org: org.configure_executions("failed", times=1), retry={"limit": 2, "backoff": "1h"}
)
_register_due_run(Reason.OUTCOME_UNAVAILABLE, lambda org: org.inject_fault("403", command="get_execution"))
_register_due_run(Reason.FIRE_MISSED, lambda org: org.sandbox.quirks.skipped_fires.append("lost_job"), alias="lost_job")
_register_due_run(
    Reason.SESSION_NEARLY_FULL, lambda org: org.workflow_blob.limits.update({"workflow.executions_per_session": 1})
)


@_register_scenario(Reason.FIRE_FAILED)
async def remove_workflow_at_due_time(operator):
    await operator.apply_and_reconcile(operator.entry)
    operator.organization.rename_workflow("send_invoices", "renamed")
    yield
    operator.organization.rename_workflow("renamed", "send_invoices")


@_register_scenario(Reason.SKIPPED)
async def pause_one_time_entry_at_due_time(operator):
    await operator.apply_and_reconcile(build_entry(invocation_time=f"{operator.due_time:%Y-%m-%dT%H:%M:%S}"))
    operator.create_pause(until=(operator.due_time + timedelta(minutes=5)).isoformat())
    await operator.reconcile()
    yield


@_register_scenario("LongPause")
async def forget_pause(operator):
    operator.create_pause(by="ann", reason="the ledger is down")
    await operator.apply_and_reconcile(operator.entry)
    yield


@_register_scenario("TroubledPauses")
async def break_pauses(operator):
    """Create an invalid pause, a released hold, and a pause that has ended although BlobHub refuses to enable."""
    yield
    await operator.apply_and_reconcile(operator.entry, build_entry("weekly"), build_entry("held_job"))
    operator.edit_schedule("held_job", enabled=False)
    operator.create_pause("invalid", aliases=["weekly"], until="next week")
    operator.create_pause("refused", aliases=["nightly"])
    await operator.reconcile()
    scope = PauseCommandScope(operator.namespace, operator.name, ("held_job",))
    await request_hold_release(operator.cluster, scope, "ann", datetime.now(UTC), "web")
    await operator.controller.reconcile_pauses()
    await operator.reconcile()
    await operator.controller.reconcile_pauses()
    operator.organization.inject_fault("403", command="update_schedule")
    operator.controller.end_pause("refused")


@_register_scenario(Reason.POLICY_VIOLATION)
async def omit_required_owner(operator):
    yield
    rule = {"namespaces": [operator.namespace], "requireOwner": True}
    operator.controller.operator_context.tenant_policy = parse_policy({"rules": [rule]})
    operator.apply_spec(operator.entry)


@_register_scenario(Reason.SECRET_INVALID)
async def store_malformed_key(operator):
    yield
    secret = operator.cluster.objects["secrets"][operator.namespace, "blobhub"]
    secret["data"]["BLOBHUB_API_KEY"] = base64.b64encode(b"").decode()
    operator.apply_spec(operator.entry)


@_register_scenario(Reason.SECRET_FORBIDDEN)
async def forbid_secret(operator):
    yield
    operator.forbid_cluster_requests("secrets")
    operator.apply_spec(operator.entry)


@_register_scenario(Reason.PAUSE_UNKNOWN)
async def forbid_pause_listing(operator):
    yield
    await operator.apply_and_reconcile(operator.entry | {"enabled": False})
    operator.forbid_cluster_requests(PAUSE_PLURAL)
    await operator.apply_and_reconcile(operator.entry)


@_register_scenario(Reason.SESSION_NOT_ACCESSIBLE)
async def refuse_session_creation(operator):
    yield
    operator.organization.platform_state.api_keys[operator.organization.api_key].read_only.add("billing")
    operator.apply_spec(operator.entry)


@_register_scenario(Reason.WRONG_BLOB_TYPE)
async def name_workflow_blob_as_scheduler(operator):
    yield
    operator.apply_spec(operator.entry, blob=operator.organization.workflow_blob.qualified_name)


@_register_scenario(Reason.REVISION_NOT_WRITABLE)
async def commit_scheduler_revision(operator):
    yield
    operator.scheduler_blob.default_revision.phase = "commit"
    operator.apply_spec(operator.entry)


@_register_scenario(Reason.QUOTA_EXCEEDED)
async def exceed_schedule_limit(operator):
    yield
    operator.scheduler_blob.limits["scheduler.schedules_per_revision"] = 1
    operator.apply_spec(operator.entry, build_entry("weekly"))


@_register_scenario(Reason.WRITE_REFUSED)
async def refuse_creation(operator):
    yield
    operator.organization.inject_fault("403", command="create_schedule")
    operator.apply_spec(operator.entry)


@_register_scenario(Reason.WORKFLOW_UNCONFIRMED)
async def truncate_workflow_listing(operator):
    yield
    operator.organization.workflow_blob.limits["workflow.definitions_per_revision"] = 1
    operator.apply_spec(build_entry(workflow="sync_ledger"))


@_register_scenario(Reason.SAME_JOB)
async def declare_job_twice(operator):
    yield
    operator.apply_spec(operator.entry, operator.entry | {"alias": "second_copy"})


@_register_scenario(Reason.CONFLICT)
async def name_scheduler_of_older_set(operator):
    yield
    older_set = OperatorFixture(operator.organization, controller=operator.controller, namespace=operator.namespace)
    await older_set.apply_and_reconcile(build_entry("weekly"))
    operator.apply_spec(operator.entry)


@_register_scenario(DriftKind.DUPLICATE)
async def declare_job_of_another_set(operator):
    yield
    operator.other_set = operator.create_sibling_set("older", operator.namespace)
    await operator.other_set.apply_and_reconcile(operator.entry)
    operator.apply_spec(operator.entry)


@_register_scenario(DriftKind.CONTENDED)
async def revert_every_correction(operator):
    yield
    await operator.apply_and_reconcile(operator.entry)
    for _ in range(4):
        operator.organization.edit_schedule("nightly", description="edited by another tool")
        await operator.reconcile()


@_register_scenario(DriftKind.CHANGED)
async def change_timing_in_observe_mode(operator):
    yield
    await operator.apply_and_reconcile(operator.entry)
    operator.apply_spec(build_entry(cron_expression="0 6 * * *"), mode="Observe")


@_register_scenario(DriftKind.DEFERRED)
async def move_daily_run_after_it_ran(operator):
    timezone = f"Etc/GMT{operator.due_time.hour - 12:+d}"
    await operator.apply_and_reconcile(build_entry(cron_expression="0 10 * * *", timezone=timezone))
    yield
    operator.apply_spec(build_entry(cron_expression="0 15 * * *", timezone=timezone))


@_register_scenario(DriftKind.REPLACED)
async def rename_entry(operator):
    yield
    await operator.apply_and_reconcile(operator.entry)
    operator.apply_spec(operator.entry | {"alias": "renamed", "replaces": "nightly"})


@_register_scenario(DriftKind.RETIRED)
async def remove_entry(operator):
    yield
    other_entry = build_entry("weekly", "close_books")
    await operator.apply_and_reconcile(operator.entry, other_entry, removalPolicy="Disable")
    operator.apply_spec(other_entry, removalPolicy="Disable")


@_register_scenario(Reason.INTERNAL_ERROR)
async def raise_in_reconcile(operator):
    yield
    with mock.patch("scheduleset.engine.sync.Syncer.sync_schedules", side_effect=RuntimeError):
        await operator.apply_and_reconcile(operator.entry)
    yield


@_register_scenario(PROGRESSING_REASON)
async def apply_spec_without_reconcile(operator):
    yield
    await operator.apply_and_reconcile(operator.entry)
    operator.apply_spec(operator.entry, build_entry("weekly"))
    yield
