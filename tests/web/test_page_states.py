"""Every page in Chromium, with sets, pauses and runs in every state, at desktop and phone widths in both themes.

test_problem_pages.py covers each reason for which a set can need attention.
"""

import re
from contextlib import AsyncExitStack, contextmanager
from typing import get_args

import pytest
from aiohttp.test_utils import TestServer
from playwright.sync_api import expect
from yarl import URL

from scheduleset.api.schedulerun.resource import ScheduleRun
from scheduleset.api.schedulerun.status import RunPhase
from scheduleset.kube.client import ClusterError
from scheduleset.kube.leases import LeaderLease
from scheduleset.runs.identity import RunTrigger
from scheduleset.runs.results import RunResult
from scheduleset.service.credentials import Credentials
from scheduleset.service.run_report import RunReportBuilder
from scheduleset.web.authorization import UserAuthorizer
from scheduleset.web.badges import RESULT_BADGES, get_run_badge
from scheduleset.web.explanations import TRIGGER_LABELS
from scheduleset.web.login import LinkAuthenticator, TokenAuthenticator
from scheduleset.web.page_context import WebContext
from scheduleset.web.resource_cache import ResourceCache
from scheduleset.web.server import create_application
from scheduleset.web.view_models import ViewModelCache
from support.operator_fixture import PAUSE_PLURAL, RUN_PLURAL, SET_PLURAL, OperatorFixture
from support.page_audit import LAYOUT_AUDIT_SCRIPT, PYTHON_VALUE_PATTERN, find_layout_faults, open_page
from support.sandbox import SandboxOrganization, SandboxServer
from support.state_fleet import LONG_ALIAS, LONG_SET_NAME, SECRET_INPUT, StateFleet

INVOICES = "/sets/billing/invoices"
EXPECTED_TEXTS_BY_PATH = {
    "/": [
        "The schedules of ledger/unreachable cannot be checked",
        "Cannot tell",
        "was last checked",
        "Recent failures",
        "5 runs failed",
    ],
    "/?namespace=notifications-production": ["Nothing needs attention", "Healthy"],
    "/?q=left_behind": ["observed", "An orphan is a schedule that"],
    "/?namespace=billing": ["The set has no schedule of this name"],
    "/?q=nothing-has-this-name": ["Nothing matches"],
    "/schedules": [LONG_ALIAS, "left_behind", "collections"],
    INVOICES: ["Disabled in BlobHub", "Disabled in git", "Missed a run", "Run overdue", "In effect", "Planned"],
    f"{INVOICES}/healthy_job": ["It will run", "is checked every 1m", "Waiting to start", "Outcome unknown"],
    f"{INVOICES}/recovered_job": ["It will run", "5 runs failed", "the ledger rejected [input]"],
    f"{INVOICES}/manual_failure": ["Manual run by", "the disk is full"],
    f"{INVOICES}/failing_job": ["did not succeed", "the ledger rejected [input]"],
    f"{INVOICES}/missing_runs": ["Missed a run", "The run due "],
    f"{INVOICES}/retried_job": ["Retry 1 for the run due", "connection reset"],
    f"{INVOICES}/overdue_job": ["Overdue"],
    f"{INVOICES}/running_job": ["Running"],
    f"{INVOICES}/held_job": ["It will not run", "Somebody disabled the schedule", "held_job was disabled in BlobHub\n"],
    f"{INVOICES}/disabled_job": ["It will not run", "Disabled in git"],
    f"{INVOICES}/paused_failure": ["It will not run", "the ledger rejected [input]"],
    f"{INVOICES}/{LONG_ALIAS}": ["day_of_month: last", "45m", "invoicing"],
    f"/sets/notifications-production/{LONG_SET_NAME}": ["Healthy", "is checked every 10m"],
    "/sets/ledger/unreachable": ["Cannot tell", "Cannot confirm", "was last checked"],
    "/sets/ledger/unreachable/paused_before": ["cannot confirm that it is still in effect", "could not be read"],
    "/sets/payroll/refused-key": ["API key refused"],
    "/sets/archive/suspended": ["not checked while the set is suspended"],
    "/sets/search/invalid": ["Invalid spec"],
    "/sets/search/invalid/broken_entry": ["Mars/Olympus"],
    "/sets/reports/annotated": ["Paused"],
    "/sets/exports/paused/export_orders": ["It will not run", "In effect"],
    "/sets/imports/bad-target/import_rates": ["its runs will fail"],
    "/sets/sandbox/empty": ["declares no schedule"],
    "/sets/onboarding/new": ["has not been checked", "Not confirmed yet"],
    "/sets/legacy/observed": ["Observe mode", "in BlobHub,", "Not in effect"],
    "/sets/legacy/observed/changed_job": ["Next:", "12:00"],
    "/sets/legacy/observed/absent_job": ["It will not run", "There is no history to show. No schedule"],
    "/sets/legacy/observed/left_behind": ["As it is in BlobHub", "sync_ledger", "04:30"],
    "/sets/legacy/observed/disabled_orphan": ["It will not run"],
    "/sets/shipping/blocked/duplicate_job": ["Another schedule runs the same workflow", "replaces: old_name"],
    "/sets/shipping/blocked/stuck_job": ["BlobHub accepts the change but does not store it"],
    "/sets/shipping/conflict": ["only the older one may change it", "Is not corrected"],
    "/sets/shipping/retimed/deferred_job": ["The old timing stays for now"],
    "/pauses": ["In effect", "Cannot confirm", "Not in effect", "Planned", "Ended", "a freeze for the audit"],
    "/pauses?namespace=onboarding": ["Not confirmed yet", "Resuming"],
    "/agenda": ["Agenda"],
    "/agenda?q=nothing-has-this-name": ["No minute is busy", "No pause applies"],
    "/agenda?span=week": ["healthy_job"],
    "/report": ["Show the report"],
    "/report?namespace=billing&since=2d": ["failing_job", LONG_ALIAS],
    "/compose": ["Compose a schedule"],
    f"/compose?of=billing/invoices/{LONG_ALIAS}": [LONG_ALIAS],
    f"/pause?of=billing/invoices/{LONG_ALIAS}": [LONG_ALIAS],
    "/resume?of=billing/invoices/paused_failure": ["paused_failure"],
    "/resume?pause=billing/recurring": ["recovered_job"],
    "/run?of=billing/invoices/held_job": ["held_job"],
    "/run?of=billing/invoices/healthy_job": ["has not ended"],
    "/run?of=billing/invoices/failing_job": ["A retry of a failed run is waiting to start"],
    "/nowhere": ["Page not found"],
}
STALE_PATHS = ("/", INVOICES, f"{INVOICES}/healthy_job", "/pauses")


class UnrestrictedAuthorizer(UserAuthorizer):
    """The in-memory API server has no RBAC. test_authorization.py tests it on the real one."""

    async def is_allowed(self, *_, **__):
        return True


class FleetServer(AsyncExitStack):
    """The web application over the stored objects of a `StateFleet`. It runs in the event loop of `sandbox`."""

    async def start(self, sandbox):
        operator = await self.enter_async_context(OperatorFixture(SandboxOrganization(sandbox)))
        self.fleet = fleet = StateFleet(operator)
        await fleet.create_states()
        self.cache = cache = ResourceCache("scheduleset-system")
        cache.leases = [LeaderLease("scheduleset", "operator-0", 1.0, [])]
        for plural, store in ((SET_PLURAL, cache.sets), (PAUSE_PLURAL, cache.pauses), (RUN_PLURAL, cache.runs)):
            for body in operator.cluster.objects[plural].values():
                store.add(body)

        async def get_credentials(schedule_set):
            return Credentials(fleet.sets[schedule_set.name].organization.api_key, URL(sandbox.url))

        authenticator = LinkAuthenticator(UnrestrictedAuthorizer(operator.cluster, "ann@example.com"))
        context = WebContext(ViewModelCache(cache), get_credentials)
        server = await self.enter_async_context(TestServer(create_application(context, authenticator, ())))
        token_app = create_application(context, TokenAuthenticator(operator.cluster), ())
        self.token_server_url = str((await self.enter_async_context(TestServer(token_app))).make_url("/"))
        self.url, self.login_path = str(server.make_url("")), f"/?secret={authenticator.secret}"

    def update_set_version(self, name):
        """Update the resource version of the set `name`, as a status write does."""
        operator = self.fleet.sets[name]
        operator.publish_set()
        self.fleet.sandbox.call_in_server_thread(lambda: self.cache.sets.add(operator.body))

    @contextmanager
    def without_operator(self):
        leases, self.cache.leases = self.cache.leases, [LeaderLease("scheduleset", "operator-0", 600.0, [])]
        try:
            yield
        finally:
            self.cache.leases = leases

    @contextmanager
    def without_api_server(self):
        def record_watch_status(error):
            self.fleet.sandbox.run_coroutine(self.cache._record_watch_status(SET_PLURAL, "", error))

        record_watch_status(ClusterError(503, "connection refused"))
        try:
            yield
        finally:
            record_watch_status(None)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with SandboxServer() as sandbox, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        server = FleetServer()
        sandbox.run_coroutine(server.start(sandbox), timeout=500)
        yield server
        sandbox.run_coroutine(server.aclose())


@pytest.fixture(scope="module")
def shared_page(browser, server):
    with browser.new_context(base_url=server.url, timezone_id="UTC") as context:
        page = context.new_page()
        page.goto(server.login_path)
        yield page


@pytest.fixture
def page(shared_page):
    """The one browser tab. A script error or a console error, except for an expected status 404, fails the test."""
    shared_page.clear_console_messages()
    shared_page.clear_page_errors()
    yield shared_page
    shared_page.unroute_all()
    errors = [message.text for message in shared_page.console_messages() if message.type == "error"]
    assert ([error for error in errors if "404" not in error], shared_page.page_errors()) == ([], [])


@pytest.mark.parametrize(("path", "expected_texts"), EXPECTED_TEXTS_BY_PATH.items(), ids=list(EXPECTED_TEXTS_BY_PATH))
def test_page_states_its_facts_and_fits_every_viewport(page, path, expected_texts):
    text = open_page(page, path)
    faults = find_layout_faults(page, path)
    faults += (f"missing text: {expected}" for expected in expected_texts if expected not in text)
    faults += (f"unformatted value: {match[0]}" for match in PYTHON_VALUE_PATTERN.finditer(text))
    assert not faults, "\n".join(faults)
    assert SECRET_INPUT not in page.content()


@pytest.mark.parametrize(
    ("path", "button_name", "expected_question"),
    [
        (INVOICES, "Pause the set", "Pause 12 schedules of invoices?"),
        (INVOICES, f"Run now {LONG_ALIAS}", f"Run {LONG_ALIAS} now?"),
        (f"{INVOICES}/missing_runs", "Replace the lost run", "Replace the lost run of missing_runs?"),
        (f"{INVOICES}/paused_failure", "End the pause", "Resume paused_failure?"),
        ("/sets/exports/paused", "End whole-set", "Resume export_orders?"),
    ],
)
def test_open_dialog_fits_every_viewport(page, path, button_name, expected_question):
    open_page(page, path)
    page.get_by_role("button", name=button_name).click()
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(expected_question)
    assert find_layout_faults(page, f"dialog-{button_name}") == []


def test_catch_up_form_creates_one_run_with_the_lost_due_time(page, server):
    runs = server.fleet.controller.cluster.objects[RUN_PLURAL]
    open_page(page, "/catch-up?of=billing/invoices/missing_runs")
    fields = page.locator("#confirm").evaluate("form => Object.fromEntries(new FormData(form))")
    previous_keys = set(runs)
    stale_response = page.request.post("/catch-up", form=fields | {"run": "an-earlier-due-time"})
    assert ("Nothing was started" in stale_response.text(), set(runs)) == (True, previous_keys)

    for _ in range(2):
        assert fields["run"] in page.request.post("/catch-up", form=fields).url
    (run_key,) = runs.keys() - previous_keys
    text = open_page(page, "/catch-up?of=billing/invoices/missing_runs")
    run = ScheduleRun.from_object(runs.pop(run_key))
    assert (run.key.trigger, run.due_time.minute) == ("catch_up", server.fleet.fire_minute)
    assert "already covered by a run that ann@example.com requested" in text
    assert "healthy_job has no run to replace" in open_page(page, "/catch-up?of=billing/invoices/healthy_job")


def test_pages_show_every_phase_of_a_run(page, server):
    runs = list(server.cache.runs.by_uid.values())
    assert {run.status.phase for run in runs} == set(get_args(RunPhase.__value__))
    open_page(page, "/pauses")
    for run in runs:
        expect(page.locator(f'[id="run-{run.uid}"] .badge')).to_have_text(get_run_badge(run).text)


def test_every_result_and_trigger_of_a_run_has_a_label():
    assert (RESULT_BADGES.keys(), TRIGGER_LABELS.keys()) == ({*RunResult, None}, {*RunTrigger} - {RunTrigger.SCHEDULE})


def test_paused_schedule_shows_redacted_causes_if_blobhub_reports_no_updated_at(page, server, monkeypatch):
    monkeypatch.setattr(server.fleet.sandbox.quirks, "schedule_times", False)
    assert "the ledger rejected [input]" in open_page(page, f"{INVOICES}/paused_failure")
    assert SECRET_INPUT not in page.content()


def test_history_names_blobhub_when_the_server_times_out(page, server, monkeypatch):
    monkeypatch.setattr("scheduleset.web.pages.sets._HISTORY_TIMEOUT_SECONDS", 0.05)
    fault = server.fleet.sets["annotated"].organization.inject_fault("hang")
    text = open_page(page, "/sets/reports/annotated/weekly_report")
    fault.times = 0
    assert "BlobHub could not be read. It did not answer in 0.05 seconds." in text


def test_report_that_fails_while_streaming_keeps_its_rows_and_offers_no_totals(page, monkeypatch):
    build_report = RunReportBuilder.build_report

    async def fail_after_first_set(builder, selections, *arguments):
        await build_report(builder, selections[:1], *arguments)
        raise ClusterError(503, "the API server is unavailable")

    monkeypatch.setattr(RunReportBuilder, "build_report", fail_after_first_set)
    text = open_page(page, "/report?since=1h")
    assert "The report stopped early, so some schedules are missing. The API server is unavailable." in text
    expect(page.locator("#schedules tbody a")).to_have_text(["archive_logs"])
    expect(page.locator("#report-progress")).to_be_hidden()
    expect(page.locator("#totals, #results-by-day")).to_have_count(0)


def test_sign_in_page_fits_every_viewport(browser, server):
    with browser.new_page() as page:
        assert page.goto(server.token_server_url).status == 401
        page.get_by_label("Token").fill("not a token")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("main")).to_contain_text("The token is malformed.")
        expect(page.get_by_role("main")).to_contain_text("If you have none, ask")
        assert find_layout_faults(page, "sign-in") == []


def test_layout_audit_reports_each_kind_of_fault(page):
    open_page(page, "/nowhere")
    page.set_viewport_size({"width": 320, "height": 800})
    page.evaluate("""() => {
        const button = document.querySelector("main").appendChild(document.createElement("button"));
        button.textContent = "x".repeat(100);
        button.style.cssText = "height: 20px; min-height: 0; white-space: nowrap; color: #888; background: #999";
    }""")
    kinds = {fault.partition(":")[0] for fault in page.evaluate(LAYOUT_AUDIT_SCRIPT, True)}
    assert kinds == {"clipped text", "low contrast", "small touch target", "the page overflows horizontally"}


@pytest.mark.parametrize("outage", ["without_operator", "without_api_server"])
def test_stale_pages_say_when_they_were_current_and_claim_no_health(page, server, outage):
    with getattr(server, outage)():
        for path in STALE_PATHS:
            text = open_page(page, path)
            assert re.search(r"as of (today|yesterday) \d\d:\d\d", text)
            assert not re.search("Healthy|It will run|Nothing needs attention", text)
            assert find_layout_faults(page, f"{outage}{path}") == []


@pytest.mark.parametrize(
    ("query", "expected_aliases"),
    [
        ("namespace=payroll&state=trouble", ["pay_bonuses", "pay_salaries"]),
        ("q=left_behind&state=trouble", ["left_behind"]),
        ("owner=collections", ["recovered_job"]),
    ],
)
def test_overview_counts_the_schedules_that_its_tiles_link_to(page, query, expected_aliases):
    open_page(page, f"/?{query}")
    tile = page.locator(".tile", has_text="with problems" if "trouble" in query else "enabled")
    expect(tile.locator("b")).to_have_text(str(len(expected_aliases)))
    tile.click()
    expect(page.locator("#schedules a.name")).to_have_text(expected_aliases)


def test_outage_does_not_report_an_applied_pause_as_not_in_effect(page):
    for path in ("/?namespace=ledger", "/sets/ledger/unreachable", "/pauses?namespace=ledger"):
        text = open_page(page, path).lower()
        assert ("cannot confirm" in text, "not in effect" in text) == (True, False)


def test_overview_shows_the_causes_of_failures_that_a_later_run_has_cleared(page):
    open_page(page, "/?q=recovered_job")
    page.locator("#failures summary").click()
    rows = page.locator("#failures tbody tr")
    expect(rows).to_have_count(5)
    expect(rows.first).to_contain_text("the ledger rejected [input]")
    expect(rows.first.get_by_role("link")).to_have_attribute("href", re.compile("^https://"))
    assert find_layout_faults(page, "failure-causes") == []


def test_results_strip_shows_failed_manual_runs_and_the_missed_runs_of_a_new_schedule(page):
    open_page(page, INVOICES)
    for alias, expected_label in (
        ("manual_failure", "first: manual run failed, completed"),
        ("missing_runs", "missed"),
    ):
        strip = page.get_by_role("row").filter(has_text=alias).get_by_role("img")
        expect(strip).to_have_accessible_name(re.compile(expected_label))


def test_history_keeps_its_rows_and_the_focus_when_the_status_changes(page, server):
    open_page(page, f"{INVOICES}/failing_job")
    link = page.locator("#history tbody a").first.element_handle()
    link.focus()
    with page.expect_response(re.compile("/parts/history/")):
        server.update_set_version("invoices")
    assert link.evaluate("link => link === document.activeElement")


def test_history_times_out_and_then_recovers(browser, server):
    with browser.new_context(base_url=server.url) as context:
        page, stalled_routes = context.new_page(), []
        page.add_init_script(
            "const create = AbortSignal.timeout; AbortSignal.timeout = () => create(window.timeoutMs);"
        )
        page.add_init_script("window.timeoutMs = 300;")
        page.route("**/parts/history/**", lambda route: stalled_routes.append(route))
        page.goto(server.login_path)
        page.goto(f"{INVOICES}/failing_job")
        expect(page.locator("#history")).to_contain_text("did not answer in time")
        page.evaluate("window.timeoutMs = 60000")
        page.unroute_all()
        server.update_set_version("invoices")
        expect(page.locator("#history")).to_contain_text("the ledger rejected")
        expect(page.locator(".fragment-error")).to_have_count(0)
