"""The report page in Chromium: streaming, the chart, the owner filter and the CSV download."""

import csv
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from devstack.processes import wait_until
from support.sandbox import build_entry


def test_owner_filter_chart_and_csv_agree(page, organization):
    entries = build_entry("-formula", owner="invoicing"), build_entry("other_one", owner="finance")
    organization.apply_and_reconcile(*entries, interval="1h")
    noon = datetime.now(UTC).replace(hour=3, minute=0)  # In the browser's zone.
    organization.configure_executions("failed", schedule="-formula", times=1)
    for alias, days_ago in (("-formula", 4), ("-formula", 2), ("other_one", 2)):
        organization.fire_schedule(alias, noon - timedelta(days=days_ago))
    page.goto("/report")
    page.get_by_label("Since").fill("6d")
    page.get_by_label("Owner").select_option("invoicing")
    page.get_by_role("button", name="Show the report").click()
    expect(page.locator("#totals")).to_contain_text("50.0%")
    expect(page.locator("#schedules tbody a")).to_have_text(["-formula"])
    expect(page.locator("#report-progress")).to_be_hidden()
    (failed_x,), (completed_x,) = (
        page.locator(f".daily-chart .{style}").evaluate_all("bars => bars.map((bar) => bar.x.baseVal.value)")
        for style in ("failed-bars", "completed-bars")
    )
    assert round(completed_x - failed_x) == 2

    with page.expect_download() as download_info:
        page.get_by_role("link", name="Download CSV").click()
    rows = csv.DictReader(download_info.value.path().read_text().splitlines())
    assert [(row["alias"], row["completed"], row["failed"]) for row in rows] == [("'-formula", "1", "1")]
    assert download_info.value.suggested_filename == "report.csv"


def test_first_rows_are_shown_while_a_later_set_is_read_and_leaving_cancels_the_report(page, organization):
    slow_blob = organization.add_blob("reports")
    organization.apply_and_reconcile(build_entry(owner="invoicing"), interval="1h")
    organization.apply_and_reconcile(
        build_entry("monthly"), name="reports", blob=slow_blob.qualified_name, interval="1h"
    )
    fault = organization.inject_hang(slow_blob)
    page.goto("/report?since=1h", wait_until="commit")
    expect(page.locator("#schedules tbody a")).to_have_text(["nightly"])
    expect(page.locator("#report-progress")).to_contain_text("Reading 2 schedules")
    expect(page.locator("#totals")).to_have_count(0)

    # The second report waits for the lock, which the first one holds until its disconnection is detected.
    page.goto("/report?since=1h&owner=invoicing")
    expect(page.locator("#totals")).to_contain_text("Owner invoicing")
    fault.times = 0


def test_report_above_the_request_limit_is_refused_with_a_period_that_works(stack, organization, create_web_client):
    organization.apply_and_reconcile(build_entry(cron_expression="0 * * * ? *"), interval="1h")
    client = create_web_client(stack.create_user_token(organization))
    wait_until(lambda: "Enter 90d under Since" in client.get("/report?since=365d").text)
    assert "or select one owner" in client.get(f"/report?since=365d&namespace={organization.namespace}").text
    assert 'id="totals"' in client.get("/report?since=90d").text
