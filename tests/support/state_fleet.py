"""Sets, pauses and runs in every state that the web pages show, produced by the real operator and the sandbox.

The history is simulated on the sandbox's clock, and ends at the current time.
"""

from datetime import UTC, datetime, timedelta

from scheduleset.cron.timezones import format_rfc3339
from support.operator_fixture import PAUSE_PLURAL, RUN_PLURAL, OperatorFixture, wait_until
from support.sandbox import SandboxOrganization, build_entry
from support.schedule_runs import create_schedule_run, wait_for_run_result

LONG_ALIAS = "monthly_revenue_recognition_emea_warehouse"
"""As long as an alias can be, with no character at which a line may break."""
LONG_SET_NAME = "customernotificationsandstatementsforeveryregion"
SECRET_INPUT = "s3cret-customer"
_HISTORY_HOURS = 8


class StateFleet:
    """The sets by name, all on one operator. Each has its own organization, so that a fault affects only that set."""

    def __init__(self, operator):
        self.controller, self.sandbox = operator.controller, operator.organization.sandbox
        self.sets = {}
        self._now = datetime.now(UTC)
        # No fire is due in the half hour after the history ends, so the pages do not change while they are tested.
        self.fire_minute = (self._now - timedelta(minutes=15)).minute

    async def create_states(self):
        self._advance_clock(hours_ago=_HISTORY_HOURS)
        await self._create_sets()
        for hours_ago in range(_HISTORY_HOURS - 1, -1, -1):
            await self._simulate_hour(hours_ago)
        await self.sets["retimed"].apply_and_reconcile(self._build_daily_entry(15))
        await self._create_runs()
        await self._create_pauses()
        await self._break_sets()
        await self.controller.reconcile_pauses()
        await self.controller.kill_process()
        self._create_unprocessed_objects()

    def _advance_clock(self, hours_ago, minutes_ago=0):
        self.sandbox.advance_clock_to(datetime.now(UTC) - timedelta(hours=hours_ago, minutes=minutes_ago))

    def _format_time(self, **offset):
        return format_rfc3339(self._now + timedelta(**offset))

    def _build_hourly_entry(self, alias, **fields):
        target = {"input_data": [{"alias": "job", "value": {"name": f"{SECRET_INPUT}-{hash(alias)}"}}]}
        return build_entry(alias, **{"cron_expression": f"{self.fire_minute} * * * *", "target": target} | fields)

    def _add_set(self, name, namespace):
        organization = SandboxOrganization(self.sandbox)
        self.sets[name] = OperatorFixture(organization, controller=self.controller, name=name, namespace=namespace)
        return self.sets[name]

    async def _create_set(self, name, namespace, *entries, **settings):
        operator = self._add_set(name, namespace)
        await operator.apply_and_reconcile(*entries, **settings)
        return operator

    async def _create_sets(self):
        hourly, self.sandbox.quirks.skipped_fires = self._build_hourly_entry, ["missing_runs"]
        policies = {"deadline": "45m", "deadline_action": "Stop", "pause_after_failures": 20, "due_time_input": "due"}
        month_end = {"cadence": "monthly", "day_of_month": "last", "at": "18:30", "timezone": "Europe/Berlin"}
        await self._create_set(
            "invoices",
            "billing",
            hourly("healthy_job", description="Sends the invoices that are due"),
            hourly("recovered_job", owner="collections"),
            hourly("manual_failure"),
            hourly("failing_job"),
            hourly("missing_runs"),
            hourly("retried_job", retry={"limit": 3, "backoff": "1m"}),
            hourly("overdue_job", deadline="5m"),
            hourly("running_job"),
            hourly("held_job"),
            hourly("disabled_job", enabled=False),
            hourly("paused_failure"),
            build_entry(LONG_ALIAS, description="x" * 200, concurrency_policy="Forbid", **month_end, **policies),
            defaults={"owner": "invoicing"},
        )
        configure = self.sets["invoices"].organization.configure_executions
        message = f"the ledger rejected {SECRET_INPUT}: https://ledger.example/{'a' * 90}"
        for alias, times in (("failing_job", None), ("paused_failure", None), ("recovered_job", 5)):
            configure("failed", schedule=alias, times=times, message=message)
        configure("failed", schedule="retried_job", times=1, message="connection reset")

        await self._create_set(LONG_SET_NAME, "notifications-production", hourly("send_digest"), interval="10m")
        await self._create_set("unreachable", "ledger", hourly("paused_before"), hourly("enabled_job"), interval="10m")
        await self._create_set("refused-key", "payroll", hourly("pay_salaries"), hourly("pay_bonuses"))
        await self._create_set("suspended", "archive", hourly("archive_logs"))
        await self._create_set("invalid", "search", hourly("build_index"))
        await self._create_set("annotated", "reports", hourly("weekly_report"))
        await self._create_set("paused", "exports", hourly("export_orders"))
        await self._create_set("bad-target", "imports", hourly("import_rates", workflow="close_books"))
        await self._create_set("empty", "sandbox")
        await self._create_set("retimed", "shipping", self._build_daily_entry(10))

        await self._create_blocked_sets()

        observed = self._add_set("observed", "legacy")
        organization = observed.organization
        organization.seed_schedule(organization.build_long_entry("changed_job", cron_expression="0 12 1 1 ? *"))
        organization.seed_unrelated_orphan("left_behind")
        organization.seed_unrelated_orphan("disabled_orphan", enabled=False)
        organization.seed_unrelated_orphan(without_alias=True)
        await observed.apply_and_reconcile(build_entry("changed_job"), build_entry("absent_job"), mode="Observe")

    async def _create_blocked_sets(self):
        """Create a set with a Duplicate and a Stuck entry, and a second set that is in Conflict with it."""
        blocked = self._add_set("blocked", "shipping")
        organization = blocked.organization
        organization.add_session()
        organization.seed_schedule(organization.build_long_entry("stuck_job", end_date="2099-01-01T00:00:00Z"))
        organization.seed_schedule(organization.build_long_entry("old_name"))
        renamed_entry = build_entry("old_name") | {"alias": "duplicate_job"}
        await blocked.apply_and_reconcile(build_entry("stuck_job"), renamed_entry)
        self.sets["conflict"] = OperatorFixture(
            organization, controller=self.controller, name="conflict", namespace="shipping"
        )
        await self.sets["conflict"].apply_and_reconcile(build_entry("second_job"))

    def _build_daily_entry(self, hour):
        """Build an entry that is due at `hour` in a time zone in which it is now between 12:00 and 13:00."""
        timezone = f"Etc/GMT{self._now.hour - 12:+d}"
        return build_entry("deferred_job", cron_expression=f"0 {hour} * * *", timezone=timezone)

    async def _simulate_hour(self, hours_ago):
        """Advance the clock past one hour's fires, and wait until the operator has read them and retried a failure."""
        invoices = self.sets["invoices"]
        if not hours_ago:
            for alias in ("overdue_job", "running_job"):
                invoices.organization.configure_executions("never", schedule=alias)
        self._advance_clock(hours_ago, minutes_ago=14)
        await self.controller.poll_due_runs()
        self._advance_clock(hours_ago, minutes_ago=1)
        await self.controller.poll_due_runs()
        await invoices.reconcile()
        if hours_ago == _HISTORY_HOURS - 1:
            runs = await wait_until(lambda: list(self.controller.cluster.objects[RUN_PLURAL].values()))
            await wait_for_run_result(runs[0])

    async def _create_runs(self):
        invoices, user = self.sets["invoices"], "system:serviceaccount:billing:a-service-account-with-a-long-name"
        invoices.edit_schedule("held_job", enabled=False)
        await invoices.reconcile()
        for name, alias, outcome in (
            ("completed", "healthy_job", "completed"),
            ("failed", "manual_failure", "failed"),
            ("refused", "held_job", None),
            ("running", LONG_ALIAS, "never"),
        ):
            if outcome:
                invoices.organization.configure_executions(outcome, times=1, message="the disk is full")
            run = create_schedule_run(invoices, name, alias=alias, by=user, reason="the ledger is back")
            if outcome == "never":
                await wait_until(lambda run=run: run.get("status", {}).get("phase") == "Running")
            else:
                await wait_for_run_result(run)

    async def _create_pauses(self):
        window = {"cron": f"0 {(self._now.hour + 6) % 24} * * *", "duration": "2h", "timezone": "UTC"}
        shift = {"weekends": True, "shift": "Previous", "timezone": "Europe/Berlin"}
        # The reasons of the operator's own pauses contain a timestamp too.
        reason = f"the ledger is being migrated until {self._format_time(days=3)}"
        for set_name, name, spec in (
            ("invoices", "in-effect", {"aliases": ["paused_failure"], "until": self._format_time(hours=5)}),
            ("invoices", "planned", {"aliases": ["healthy_job"], "from": self._format_time(days=2)}),
            ("invoices", "recurring", {"aliases": ["recovered_job"], "window": window}),
            ("invoices", "business-days", {"aliases": [LONG_ALIAS], "dates": shift}),
            ("invoices", "ended", {"aliases": ["healthy_job"], "until": self._format_time(hours=-1)}),
            ("invoices", "no-match", {"aliases": ["no_such_job"]}),
            ("paused", "whole-set", {"catchUp": True}),
            ("unreachable", "unconfirmed", {"aliases": ["paused_before"]}),
            ("observed", "not-in-effect", {"aliases": ["absent_job"]}),
        ):
            self.sets[set_name].create_pause(name, by="ann@example.com", reason=reason, **spec)
        self.sets["annotated"].annotations["scheduleset.dev/paused"] = "a freeze for the audit"
        self.sets["unreachable"].annotations["scheduleset.dev/paused-schedules"] = "paused_before"
        for operator in self.sets.values():
            await operator.reconcile()

    async def _break_sets(self):
        hourly, sets = self._build_hourly_entry, self.sets
        sets["unreachable"].organization.inject_fault("500")
        organization = sets["refused-key"].organization
        del organization.platform_state.api_keys[organization.api_key]
        sets["bad-target"].organization.rename_workflow("close_books", "renamed")
        sets["suspended"].apply_spec(hourly("archive_logs"), suspend=True)
        sets["invalid"].apply_spec(hourly("build_index"), hourly("broken_entry", timezone="Mars/Olympus"))
        for operator in sets.values():
            await operator.reconcile()

    def _create_unprocessed_objects(self):
        """Create the objects that the operator has not seen yet, and a run whose outcome it could not learn."""
        self._add_set("new", "onboarding").apply_spec(self._build_hourly_entry("first_job"))
        cluster = self.controller.cluster
        cluster.create_object(PAUSE_PLURAL, "onboarding", {"metadata": {"name": "new"}, "spec": {"set": "new"}})
        ended_spec = {"set": "new", "until": self._format_time(minutes=-1)}
        cluster.create_object(PAUSE_PLURAL, "onboarding", {"metadata": {"name": "resuming"}, "spec": ended_spec})
        create_schedule_run(self.sets["invoices"], "pending", alias="healthy_job")
        retry_fields = {"alias": "failing_job", "trigger": "retry", "dueTime": self._format_time(minutes=-1)}
        waiting_retry = create_schedule_run(self.sets["invoices"], "waiting-retry", **retry_fields)
        waiting_retry["metadata"]["labels"] = {"scheduleset.dev/origin": "retry"}
        create_schedule_run(self.sets["invoices"], "unknown", alias="healthy_job")["status"] = {
            "phase": "Unknown",
            "reason": "OutcomeUnknown",
            "message": "BlobHub did not answer, so the run may or may not have started",
        }
