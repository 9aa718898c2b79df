"""The `agenda` command, for sets in files and for sets with a status."""

from datetime import UTC, datetime, timedelta

import pytest

from scheduleset.api.scheduleset.resource import ScheduleSet
from scheduleset.cron.intervals import Interval
from scheduleset.service.forecast import FireForecast
from support.in_process_cli import build_minimal_pause_document, rename_entry
from support.sandbox import build_entry, build_set_document

ONE_DAY_INTERVAL = Interval(datetime(2031, 3, 3, tzinfo=UTC), datetime(2031, 3, 3, tzinfo=UTC) + timedelta(days=1))


def build_daily_entry(alias, hour, **fields):
    return build_entry(alias, cron_expression=f"0 {hour} * * ? *", **fields)


def build_set(name, *entries, **spec_fields):
    return build_set_document(
        {"blob": f"acme/{name}", "schedules": list(entries), **spec_fields}, name, namespace="team"
    )


def test_fires_are_ordered_across_sets_and_paused_fires_are_not_counted(cli):
    window = {"cron": "0 9 * * *", "duration": "1h", "timezone": "UTC"}
    cli.write_documents(
        "sets",
        build_set(
            "second",
            build_daily_entry("at_nine", 9),
            build_daily_entry("at_ten", 10),
            build_daily_entry("switched_off", 9, enabled=False),
        ),
        build_set(
            "first", build_daily_entry("midnight", 0), build_daily_entry("in_berlin", 11, timezone="Europe/Berlin")
        ),
        build_set("watched", build_daily_entry("at_nine", 9), mode="Observe"),
        build_minimal_pause_document(selector={}, window=window, reason="backup"),
    )
    result = cli.run_json("agenda", "-f", "sets", "--after", "2031-03-03")
    assert [(fire["time"][11:16], fire["set"], fire["alias"], fire["skipped"]) for fire in result["fires"]] == [
        ("00:00", "first", "midnight", False),
        ("09:00", "second", "at_nine", True),
        ("09:00", "watched", "at_nine", False),
        ("10:00", "first", "in_berlin", False),
        ("10:00", "second", "at_ten", False),
    ]
    assert (result["fires"][1]["namespace"], "backup" in result["fires"][1]["reason"]) == ("team", True)
    assert [(minute["time"][11:16], minute["fires"]) for minute in result["busiest"]] == [
        ("10:00", 2),
        ("00:00", 1),
        ("09:00", 1),
    ]


def test_pause_skips_no_fire_from_before_its_creation(cli):
    pause = build_minimal_pause_document(selector={})
    pause["metadata"]["creationTimestamp"] = "2020-03-03T09:30:00Z"
    cli.write_documents(
        "sets", build_set("ops", build_daily_entry("at_nine", 9), build_daily_entry("at_ten", 10)), pause
    )
    result = cli.run_json("agenda", "-f", "sets", "--after", "2020-03-03")
    assert [(fire["alias"], fire["skipped"]) for fire in result["fires"]] == [("at_nine", False), ("at_ten", True)]


def test_timezone_flag_applies_to_input_and_output(cli):
    file = cli.write_document(build_set("ops", build_daily_entry("nightly", 2, timezone="Europe/Berlin")))
    process = cli("agenda", "-f", file, "--after", "2031-03-29T02:00", "--for", "2d", "--timezone", "europe/berlin")
    assert process.stdout.splitlines() == [
        "Sat 2031-03-29 02:00 CET  team/ops  nightly",
        "Mon 2031-03-31 02:00 CEST  team/ops  nightly",
        "2 fires from Sat 2031-03-29 02:00 CET to Mon 2031-03-31 03:00 CEST.",
    ]


@pytest.mark.parametrize(
    "flags", [("--for", "32d"), ("--for", "0s"), ("--timezone", "Mars"), ("--after", "soon"), ("--after", "0001-01-01")]
)
def test_error_names_the_invalid_flag(cli, flags):
    assert flags[0] in cli("agenda", "-f", cli.write_document(build_set("ops")), *flags, code=2).stderr


def forecast_day(operator):
    forecast = FireForecast.from_resources([ScheduleSet.from_object(operator.body)], [], ONE_DAY_INTERVAL)
    return [
        (fire.time.hour, fire.item.alias, fire.is_skipped, fire.item.is_orphan) for fire in forecast.iter_fires()
    ], forecast


async def test_observed_drift_overrides_the_spec(operator, organization):
    removed_entry = build_daily_entry("dropped", 3)
    await operator.apply_and_reconcile(build_daily_entry("retimed", 1), build_daily_entry("stopped", 2), removed_entry)
    organization.edit_schedule("stopped", enabled=False)
    await operator.apply_and_reconcile(
        build_daily_entry("retimed", 1), build_daily_entry("stopped", 2), rename_entry(removed_entry, "duplicate")
    )
    expected = [(1, "retimed", False, False), (2, "stopped", True, False), (3, "dropped", False, True)]
    assert forecast_day(operator)[0] == expected
    await operator.apply_and_reconcile(
        build_daily_entry("retimed", 8, enabled=False),
        build_daily_entry("stopped", 2),
        build_daily_entry("missing", 9),
        mode="Observe",
    )
    fires, forecast = forecast_day(operator)
    assert (fires, forecast.warnings) == (expected, ())


async def test_forecast_warns_about_unknown_fires(operator, organization):
    operator.apply_spec(build_daily_entry("nightly", 1))
    assert "only the runs that git declares" in forecast_day(operator)[1].warnings[0]
    organization.seed_schedule(organization.build_long_entry("odd_one"))
    organization.make_record_malformed("odd_one")
    await operator.reconcile()
    assert forecast_day(operator)[1].warnings == ("test/set: the times of 1 enabled orphan (not in git) are not known",)
