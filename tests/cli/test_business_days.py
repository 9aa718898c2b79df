"""Shifted runs in `validate`, `preview`, `diff` and `agenda`. 31 August 2031 is a Sunday."""

from datetime import UTC, datetime, timedelta

import pytest

from scheduleset.cron.timezones import format_rfc3339
from support.in_process_cli import build_minimal_pause_document
from support.sandbox import build_entry, build_set_document

DATES = {"timezone": "UTC", "weekends": True, "shift": "Previous"}


def write_month_end_set(cli, **pause_fields):
    entry = build_entry("month_end", cadence="monthly", day_of_month="last", at="18:00")
    set_document = build_set_document({"blob": "acme/jobs", "schedules": [entry]}, "jobs", namespace="team")
    cli.write_documents("sets", set_document, build_minimal_pause_document(selector={}, **pause_fields))


def test_agenda_lists_shifted_run_and_skipped_fire(cli):
    write_month_end_set(cli, dates=DATES)
    arguments = "agenda", "-f", "sets", "--after", "2031-08-28", "--for", "7d"
    assert [(fire["time"], fire["skipped"], fire["shifted_from"]) for fire in cli.run_json(*arguments)["fires"]] == [
        ("2031-08-29T18:00:00Z", False, "2031-08-31T18:00:00Z"),
        ("2031-08-31T18:00:00Z", True, None),
    ]
    assert "month_end  (shifted from Sun 2031-08-31 18:00 UTC)" in cli(*arguments).stdout


def test_preview_shows_shifted_run(cli):
    write_month_end_set(cli, dates=DATES)
    output = cli("preview", "-f", "sets", "--after", "2031-08-01").stdout
    assert "(2031-08-29T18:00:00Z)  shifted from Sun 2031-08-31" in output
    assert "and runs on Fri 2031-08-29" in output


@pytest.mark.parametrize(
    ("pause_fields", "expected_message"),
    [
        ({"dates": DATES | {"days": [f"2098-03-{day:02}" for day in range(1, 16)]}}, 'dates.shift: "Previous" needs'),
        ({"dates": DATES, "catchUp": True}, "give dates.shift or catchUp, not both"),
        ({"dates": DATES | {"shift": "Nearest"}}, "shift"),
    ],
)
def test_validate_rejects_invalid_shift(cli, pause_fields, expected_message):
    write_month_end_set(cli, **pause_fields)
    process = cli("validate", "-f", "sets", code=1)
    assert expected_message in process.stdout + process.stderr


def test_deploy_warns_that_shift_needs_operator(cli, organization):
    set_document = build_set_document(organization.build_spec(build_entry()))
    cli.write_documents("sets", set_document, build_minimal_pause_document(selector={}, dates=DATES))
    assert "does not apply dates.shift of the pause" in cli("deploy", "-f", "sets").stderr


def test_preview_warns_when_two_pauses_leave_no_uncovered_day(cli):
    write_month_end_set(cli, dates=DATES)
    shutdown = {"timezone": "UTC", "days": [f"2031-08-{day}" for day in range(15, 30)]}
    cli.write_document(build_minimal_pause_document("shutdown", selector={}, dates=shutdown), "sets/shutdown.yaml")
    output = cli("preview", "-f", "sets", "--after", "2031-08-01").stdout
    assert "dates.shift cannot move the fire due at 2031-08-31T18:00:00Z" in output


def test_diff_finds_no_drift_under_planned_pause_with_shift(cli, organization):
    set_document = build_set_document(organization.build_spec(build_entry(cron_expression="0 18 * * SUN")))
    pause_document = build_minimal_pause_document(selector={}, dates=DATES, **{"from": "2098-01-01T00:00:00Z"})
    cli.write_documents("sets", set_document, pause_document)
    cli("deploy", "-f", "sets")
    assert cli.run_json("diff", "-f", "sets", "--exit-code")["unchanged"] == ["nightly"]


def test_validate_names_shift_of_pause(cli):
    write_month_end_set(cli, dates=DATES)
    assert "which shifts skipped fires to the previous uncovered day" in cli("validate", "-f", "sets").stdout
    assert cli.run_json("validate", "-f", "sets")["pauses"][0]["shift"] == "Previous"


def test_diff_and_validate_show_shifted_run(cli, organization):
    due_time = (datetime.now(UTC) + timedelta(days=3)).replace(hour=18, minute=0, second=0, microsecond=0)
    entry = build_entry(cron_expression=f"0 18 * * {due_time:%a}".upper(), timezone="UTC")
    dates = {"timezone": "UTC", "days": [f"{due_time:%F}"], "shift": "Next"}
    set_document = build_set_document(organization.build_spec(entry))
    cli.write_documents("sets", set_document, build_minimal_pause_document(selector={}, dates=dates))
    output, shifted_time = cli.run_json("diff", "-f", "sets"), format_rfc3339(due_time + timedelta(days=1))
    assert output["shifted"] == [{"alias": "nightly", "time": shifted_time, "shifted_from": format_rfc3339(due_time)}]
    assert output["fires_per_week"] == {"before": 0, "after": 1}
    assert f"({shifted_time}), instead of {format_rfc3339(due_time)}." in cli("diff", "-f", "sets").stdout
    expected_line = f"Next shifted run: ops/nightly at {shifted_time}, instead of {format_rfc3339(due_time)}\n"
    assert expected_line in cli("validate", "-f", "sets").stdout
