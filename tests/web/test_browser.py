"""Every page and action in Chromium, end to end against the sandbox."""

import re
from datetime import UTC, datetime, timedelta

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from devstack.processes import wait_until
from devstack.web_server import WebServerProcess
from support.proxies import TcpProxy
from support.sandbox import build_entry

INJECTED_MARKUP = '<img src=x id="injected">{{7*7}}'
SECRET_INPUT = "s3cret-customer"
FIND_VIOLATIONS_SCRIPT = "axe.run({resultTypes: ['violations']}).then(results => results.violations)"


def format_future_timestamp(**duration):
    return f"{datetime.now(UTC) + timedelta(**duration):%Y-%m-%dT%H:%M:%SZ}"


def test_pages_escape_markup_hide_input_and_pass_axe_in_both_themes_and_widths(page, stack, organization):
    target = {"input_data": [{"alias": "customer", "value": {"name": SECRET_INPUT}}]}
    organization.apply_and_reconcile(
        build_entry(description=INJECTED_MARKUP, cron_expression="0 * * * ? *", target=target),
        build_entry("stopped_one"),
    )
    organization.configure_executions("failed", message=f"{INJECTED_MARKUP} for {SECRET_INPUT}")
    organization.fire_schedule("nightly")
    organization.seed_schedule(organization.build_long_entry("left_behind", description=INJECTED_MARKUP))
    stack.create_object(
        organization,
        "SchedulePause",
        "stop",
        set="ops",
        aliases=["stopped_one"],
        reason=INJECTED_MARKUP,
        by=INJECTED_MARKUP,
    )
    window = {"cron": "0 2 * * *", "duration": "1h", "timezone": "UTC"}
    stack.create_object(
        organization,
        "SchedulePause",
        "upkeep",
        set="ops",
        window=window,
        reason=INJECTED_MARKUP,
        **{"from": format_future_timestamp(hours=3)},
    )
    stack.create_object(
        organization,
        "ScheduleRun",
        "again",
        set="ops",
        alias="nightly",
        reason=INJECTED_MARKUP,
        notAfter=format_future_timestamp(minutes=9),
    )
    wait_until(lambda: stack.list_objects(organization, "scheduleruns")[0].get("status", {}).get("phase") == "Failed")
    set_reference = f"{organization.namespace}/ops"
    expected_text_by_path = {
        "/": "left_behind",
        "/schedules": INJECTED_MARKUP,
        "/agenda?span=week": INJECTED_MARKUP,
        "/pauses": INJECTED_MARKUP,
        f"/sets/{set_reference}": INJECTED_MARKUP,
        f"/sets/{set_reference}/nightly": f"{INJECTED_MARKUP} for [input]",
        f"/sets/{set_reference}/left_behind": "Not in git",
        f"/pause?of={set_reference}/nightly": "Pause nightly?",
        f"/resume?of={set_reference}/stopped_one": INJECTED_MARKUP,
        f"/run?of={set_reference}/stopped_one": INJECTED_MARKUP,
        "/compose?kind=weekly&at=25:00": "Not a schedule yet",
        "/nowhere": "Page not found",
    }
    axe_script = Axe().axe_script
    for path, text in expected_text_by_path.items():
        page.goto(path)
        expect(page.get_by_role("main")).to_contain_text(text)
        assert page.locator("#injected").count() == 0
        assert not re.search(f"{SECRET_INPUT}|{organization.api_key}", page.content())
        page.evaluate(axe_script)
        for scheme, width in (("light", 1280), ("dark", 360)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            violations = page.evaluate(FIND_VIOLATIONS_SCRIPT)
            serious_violations = [
                (rule["id"], rule["nodes"][0]["html"])
                for rule in violations
                if rule["impact"] in ("serious", "critical")
            ]
            assert serious_violations == [], (path, scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_switch_pauses_and_resumes_by_keyboard_and_invalid_value_keeps_form_input(page, stack, organization):
    organization.apply_and_reconcile(build_entry(), build_entry("other_one"))
    page.goto("/schedules")
    switch, dialog = page.get_by_role("switch", name="nightly"), page.get_by_role("dialog")
    expect(switch).to_be_checked()
    switch.press("Space")
    expect(dialog.get_by_label("Reason")).to_be_focused()
    page.keyboard.press("Enter")
    expect(dialog.get_by_label("Reason")).to_have_accessible_description(re.compile("Enter a reason"))

    page.keyboard.type("ledger is down")
    dialog.get_by_label("Until…").check()
    until = dialog.get_by_label("Until", exact=True)
    until.fill("2020-01-01T09:00")
    dialog.get_by_label("When the pause ends").check()
    until.press("Enter")
    expect(until).to_have_accessible_description("That time has passed")
    expect(until).to_have_value("2020-01-01T09:00")
    expect(dialog.get_by_label("Reason")).to_have_value("ledger is down")
    assert organization.get_enabled_aliases() == {"nightly", "other_one"}

    until.fill("2099-01-01T09:00")
    until.press("Enter")
    expect(page.get_by_text("Paused nightly of ops.")).to_be_visible()
    assert organization.get_enabled_aliases() == {"other_one"}
    (pause,) = stack.list_objects(organization, "schedulepauses")
    assert pause["spec"].pop("by").startswith(f"system:serviceaccount:{organization.namespace}:")
    expected_fields = {"reason": "ledger is down", "until": "2099-01-01T00:00:00Z", "catchUp": True}
    assert pause["spec"] == {"set": "ops", "aliases": ["nightly"], **expected_fields}

    expect(switch).not_to_be_checked()
    expect(switch).to_be_focused()
    page.keyboard.press("Space")
    expect(dialog.get_by_role("heading", name="Resume nightly?")).to_be_focused()
    page.keyboard.press("Tab")
    expect(dialog.get_by_label("ledger is down")).to_be_focused()
    page.keyboard.press("Enter")
    expect(switch).to_be_checked()
    assert organization.get_enabled_aliases() == {"nightly", "other_one"}
    page.get_by_role("link", name="Pauses").click()
    expect(page.locator("#ended")).to_contain_text(f"ended by {organization.namespace}:user-")


def test_set_is_paused_and_overlapping_pauses_are_ended_separately(page, stack, organization):
    organization.apply_and_reconcile(build_entry(), build_entry("other_one"))
    stack.create_object(
        organization, "SchedulePause", "from-git", set="ops", aliases=["nightly"], reason="planned in git"
    )
    page.goto(f"/sets/{organization.namespace}/ops")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Pause the set").click()
    dialog.get_by_label("Reason").fill("incident")
    dialog.get_by_role("button", name="Pause").click()
    expect(page.get_by_text("Paused ops.")).to_be_visible()
    assert organization.get_enabled_aliases() == set()
    page.goto(f"/?namespace={organization.namespace}")
    expect(page.locator("#sets")).to_contain_text("Not while paused")

    page.goto(f"/sets/{organization.namespace}/ops")
    page.get_by_role("switch", name="nightly").click()
    expect(dialog.get_by_role("radio")).to_have_count(2)
    expect(dialog.get_by_role("radio", checked=True)).to_have_count(0)
    dialog.get_by_label("incident").check()
    dialog.get_by_role("button", name="End").click()
    expect(page.get_by_text("nightly is still disabled.")).to_be_visible()
    assert organization.get_enabled_aliases() == set()

    page.goto("/pauses")
    page.get_by_role("button", name="End from-git").click()
    expect(dialog).to_contain_text("change the pause in git too")
    dialog.get_by_role("button", name="Resume nightly").click()
    wait_until(lambda: organization.get_enabled_aliases() == {"nightly"})

    page.goto("/pauses")
    page.get_by_role("button", name="End ops-").click()
    dialog.get_by_role("button", name="Resume other_one").click()
    wait_until(lambda: organization.get_enabled_aliases() == {"nightly", "other_one"})


def test_hold_appears_without_reload_blocks_manual_run_and_can_be_released(page, organization):
    organization.apply_and_reconcile(build_entry())
    page.goto(f"/sets/{organization.namespace}/ops/nightly")
    dialog = page.get_by_role("dialog")
    expect(page.locator("#why")).to_contain_text("It will run")
    organization.edit_schedule("nightly", enabled=False)
    expect(page.locator("#why")).to_contain_text("It will not run")

    page.get_by_role("button", name="Run now").click()
    dialog.get_by_role("button", name="Run now").click()
    expect(dialog).to_contain_text("This schedule is paused or disabled in BlobHub")
    assert organization.list_executions() == []
    dialog.get_by_label("Run it although").check()
    dialog.get_by_role("button", name="Run now").click()
    expect(page.get_by_text("Run of nightly: completed.")).to_be_visible()
    assert (len(organization.list_executions()), organization.get_enabled_aliases()) == (1, set())

    page.get_by_role("switch").click()
    dialog.get_by_role("button", name="Resume").click()
    expect(page.locator("#why")).to_contain_text("It will run")
    assert organization.get_enabled_aliases() == {"nightly"}


def test_double_click_or_resubmitted_form_starts_one_run(page, stack, organization):
    organization.apply_and_reconcile(build_entry())
    page.goto("/schedules")
    page.get_by_role("button", name="Run now").dblclick()
    reason = page.get_by_role("dialog").get_by_label("Reason")
    reason.fill("ledger is back")
    page.context.set_offline(True)
    reason.press("Enter")
    expect(page.get_by_text("The server did not respond.")).to_be_visible()
    expect(reason).to_have_value("ledger is back")
    page.context.set_offline(False)
    with page.expect_request(lambda request: request.method == "POST") as request_info:
        page.get_by_role("dialog").get_by_role("button", name="Run now").dblclick()
    expect(page.get_by_text("Run of nightly: completed.")).to_be_visible()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert "did=run" in page.request.post("/run", data=request_info.value.post_data, headers=headers).url
    assert len(stack.list_objects(organization, "scheduleruns")) == len(organization.list_executions()) == 1
    page.goto("/pauses")
    link = page.locator("#runs").get_by_role("link", name="Open")
    expect(link).to_have_attribute("href", re.compile("^https://blobhub.io/.*/debugger/"))


def test_history_loads_lazily_shows_missed_fires_and_paginates(page, stack, organization):
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    stack.sandbox.advance_clock_to(hour - timedelta(hours=13.5))
    organization.add_session()
    organization.seed_schedule(organization.build_long_entry(cron_expression="0 * * * ? *"))
    for hours_ago in range(13, 0, -1):
        stack.sandbox.quirks.skipped_fires = ["nightly"] if hours_ago == 3 else []
        stack.sandbox.advance_clock_to(hour - timedelta(hours=hours_ago, seconds=-5))
    stack.sandbox.reset_settings()
    organization.apply_and_reconcile(build_entry(cron_expression="0 * * * ? *"))
    page.goto(f"/sets/{organization.namespace}/ops/nightly")
    rows = page.locator("#history tbody tr")

    def locate_history_row(hours_ago):
        return rows.filter(has=page.locator(f'[datetime="{hour - timedelta(hours=hours_ago):%Y-%m-%dT%H:%M:%SZ}"]'))

    expect(locate_history_row(2)).to_contain_text("Completed")
    expect(locate_history_row(3)).to_contain_text("Missed")
    expect(locate_history_row(13)).to_have_count(0)
    page.get_by_role("link", name="Older").click()
    expect(locate_history_row(13)).to_contain_text("Completed")


def test_search_is_stored_in_url_survives_refresh_and_shows_both_time_zones(page, organization):
    entries = [build_entry(timezone="America/Phoenix"), build_entry("other_one")]
    organization.apply_and_reconcile(*entries)
    page.goto("/schedules")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(2)
    page.keyboard.press("/")
    page.keyboard.type("NIGHT")
    expect(rows).to_have_count(1)
    expect(page).to_have_url("/schedules?q=NIGHT")
    expect(rows).to_contain_text(re.compile("20:30.*04:30 Phoenix"))
    organization.apply_spec(*entries, build_entry("night_shift"), build_entry("day_shift"))
    expect(rows).to_have_count(2)
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("NIGHT")


def test_drift_shows_old_and_new_values_but_no_input(page, organization):
    organization.seed_schedule(
        organization.build_long_entry(
            cron_expression="0 12 * * ? *", description=INJECTED_MARKUP, target={"input_data": [SECRET_INPUT]}
        )
    )
    organization.apply_and_reconcile(build_entry(), mode="Observe")
    page.goto(f"/sets/{organization.namespace}/ops")
    expect(page.locator("del").filter(has_text="0 12 * * ? *")).to_be_visible()
    expect(page.locator("ins").filter(has_text="30 4 1 1 ? *")).to_be_visible()
    expect(page.locator("#drift")).to_contain_text("input_data changed")
    expect(page.get_by_role("switch")).to_be_disabled()
    assert (page.locator("#injected").count(), SECRET_INPUT in page.content()) == (0, False)


def test_no_success_style_while_blobhub_or_operator_is_unavailable(page, stack, organization):
    organization.apply_and_reconcile(build_entry())
    page.goto("/")
    success_elements = page.locator("main .success")
    expect(page.get_by_text("Nothing needs attention")).to_be_visible()
    with stack.without_operator():
        expect(page.get_by_text("The operator is not running.")).to_be_visible()
        expect(success_elements).to_have_count(0)
    expect(page.get_by_text("Healthy")).to_be_visible()

    organization.inject_fault("500")
    expect(page.get_by_text("BlobHub is unavailable.")).to_be_visible()
    expect(success_elements).to_have_count(0)
    page.goto(f"/sets/{organization.namespace}/ops/nightly")
    expect(page.locator("#why")).to_contain_text("Cannot tell")
    expect(page.locator("#history")).to_contain_text("BlobHub could not be read")


def test_no_success_style_while_api_server_or_web_server_is_unavailable(page, stack, organization):
    organization.apply_and_reconcile(build_entry())
    with TcpProxy(stack.sandbox, stack.cluster.url) as proxy:
        kubeconfig = stack.cluster.write_kubeconfig(
            "relayed", stack.create_user_token(organization), f"https://127.0.0.1:{proxy.port}"
        )
        env = stack.cluster.env | {"KUBECONFIG": str(kubeconfig), "BLOBHUB_API_URL": stack.sandbox.url}
        local_server = stack.enter_context(WebServerProcess(stack.cluster, env, ("ui", "-n", organization.namespace)))
        page.goto(local_server.login_url)
        expect(page.get_by_text("Healthy")).to_be_visible()
    expect(page.get_by_text("The Kubernetes API server is unavailable.")).to_be_visible()
    expect(page.locator("main .success")).to_have_count(0)
    local_server.stop()
    expect(page.get_by_text("This page has lost contact")).to_be_visible()
    expect(page.get_by_role("main")).to_have_css("filter", "grayscale(1)")
