"""The logic behind the pages and the chart's UI resources, without a server."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import yaml

from devstack import CHART_DIRECTORY, get_tool_path
from devstack.processes import get_command_output, run_command
from scheduleset.cron.expression import parse_cron
from scheduleset.cron.intervals import Interval, IntervalSet, RecurringWindow
from scheduleset.engine.pauses import Pause
from scheduleset.service.entry_builder import build_entry
from scheduleset.service.entry_form import EntryForm, build_entry_form
from scheduleset.service.fire_timeline import FireTimeline
from scheduleset.service.forecast import FireForecast, ForecastItem, Timing
from scheduleset.service.glossary import Glossary
from scheduleset.service.redaction import redact_input_values
from scheduleset.web.time_formatter import TimeFormatter

NOW = datetime(2031, 3, 27, 10, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "kind"),
    [
        ("30 4 * * ? *", "daily"),
        ("0 9 ? * SUN,WED,SAT *", "weekly"),
        ("0 9 15 * ? *", "monthly"),
        ("0 9 L * ? *", "monthly"),
        ("0 0/6 * * ? *", "hourly"),
        ("0/15 * * * ? *", "minutely"),
        ("5 * * * ? *", "cron"),
        ("0 9 ? * MON#2 *", "cron"),
        ("0 9 1 1 ? *", "cron"),
    ],
)
def test_entry_form_uses_simplest_equivalent_timing_kind(cron, kind):
    schedule = build_entry(EntryForm(kind="cron", cron=cron), NOW).schedule
    form = build_entry_form(schedule)
    assert (form.kind, build_entry(form, NOW).schedule.timing) == (kind, schedule.timing)


@pytest.mark.parametrize(
    ("form_values", "field"),
    [
        ({"at": "24:00"}, "at"),
        ({"alias": "x"}, "alias"),
        ({"alias": "0b1c2d3e-0000-4000-8000-000000000000"}, "alias"),
        ({"timezone": "Berlin"}, "timezone"),
        ({"kind": "weekly", "days": ()}, "days"),
        ({"kind": "weekly", "days": ("someday",)}, "days"),
        ({"kind": "monthly", "day_of_month": "32"}, "day_of_month"),
        ({"kind": "hourly", "hours": "5"}, "hours"),
        ({"kind": "minutely", "minutes": "often"}, "minutes"),
        ({"kind": "cron", "cron": "61 * * * *"}, "cron"),
        ({"kind": "once", "once": "2031-03-30T02:30", "timezone": "Europe/Berlin"}, "once"),
        ({"start_date": "2031-05-01", "end_date": "2031-04-01"}, "end_date"),
        ({"blob": "billing", "workflow": "close_books"}, "session"),
        ({"kind": "yearly"}, "kind"),
    ],
)
def test_invalid_form_value_is_reported_at_its_field(form_values, field):
    assert list(build_entry(EntryForm(**form_values), NOW).errors) == [field]


def test_timeline_counts_match_forecast_across_pauses_holds_and_dst_change():
    interval = Interval(NOW - timedelta(hours=10), NOW + timedelta(days=6))
    recurring_pause = Pause(
        "Set",
        times=IntervalSet(recurrence=RecurringWindow(parse_cron("0 2 * * ? *"), timedelta(hours=2), "UTC")),
    )
    one_time_pause = Pause("Set", times=IntervalSet(NOW, NOW + timedelta(hours=17)))
    crons = ("0/30 * * * ? *", "30 2 * * ? *", "0 4 * * ? *")
    items = tuple(
        ForecastItem("team", "ops", cron, Timing(cron, None, "Europe/Berlin"), pauses, is_held)
        for cron in crons
        for pauses, is_held in (
            ((), False),
            ((recurring_pause,), False),
            ((recurring_pause, one_time_pause), False),
            ((), True),
        )
    )
    forecast, timeline = FireForecast(interval, items), FireTimeline(interval, NOW)
    counts = timeline.count_fires(items, 60)
    for actual, expected in zip((counts.running, counts.skipped), forecast.counts_by_minute, strict=True):
        assert {
            interval.start + timedelta(minutes=step): count for step, count in enumerate(actual) if count
        } == expected
    expected_first_fires = {fire.item: fire.time for fire in reversed(list(forecast.iter_fires())) if fire.time >= NOW}
    assert {fire.item: fire.time for fire in timeline.list_next_fires(items, NOW)} == expected_first_fires


@pytest.mark.parametrize(
    ("value", "message", "expected"),
    [
        ({"who": ["North Region"]}, "no account for NORTH REGION.", "no account for [input]."),
        ('say "hi"', 'bad: {"text": "say \\"hi\\""}', 'bad: {"text": "[input]"}'),
        ({"page": 5}, "page 5 gave 503", "page [input] gave 503"),
        ({"a": "key-1", "b": "key-1-long"}, "key-1-long", "[input]"),
        ({"empty": ""}, "as it was", "as it was"),
    ],
)
def test_input_values_are_redacted_from_workflow_message(value, message, expected):
    schedule = replace(
        build_entry(EntryForm(), NOW).schedule, input_json=json.dumps([{"alias": "given", "value": value}])
    )
    assert redact_input_values(message, [schedule]) == expected


def render_ui_resources(*values):
    """Render the chart with `values`, and return the resources of the web server."""
    text = get_command_output(
        get_tool_path("helm"), "template", "scheduleset", CHART_DIRECTORY, *(f"--set={value}" for value in values)
    )
    label = ("app.kubernetes.io/name", "scheduleset-ui")
    return [
        resource
        for resource in yaml.safe_load_all(text)
        if resource and label in resource["metadata"].get("labels", {}).items()
    ]


def test_chart_disables_ui_by_default_and_grants_it_only_read_verbs():
    assert render_ui_resources() == []
    rules = [rule for resource in render_ui_resources("ui.enabled=true") for rule in resource.get("rules", ())]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}
    secret_rules = [(rule["resourceNames"], rule["verbs"]) for rule in rules if "secrets" in rule["resources"]]
    assert secret_rules == [(["blobhub"], ["get"])]
    namespaced_resources = render_ui_resources("ui.enabled=true", "ui.history=false", "namespaces={billing}")
    assert not any(
        resource["kind"].startswith("Cluster") or "secrets" in str(resource.get("rules"))
        for resource in namespaced_resources
    )


def test_ingress_host_is_required_and_passed_to_the_server():
    values = "ui.enabled=true", "ui.ingress.enabled=true"
    specs_by_kind = {
        resource["kind"]: resource["spec"]
        for resource in render_ui_resources(*values, "ui.ingress.host=a.example")
        if "spec" in resource
    }
    assert specs_by_kind.keys() == {"Deployment", "Service", "NetworkPolicy", "Ingress"}
    assert "--host=a.example" in specs_by_kind["Deployment"]["template"]["spec"]["containers"][0]["args"]
    assert (
        "ui.ingress.host"
        in run_command(get_tool_path("helm"), "template", CHART_DIRECTORY, f"--set={','.join(values)}").stderr
    )


def test_time_in_fixed_offset_zone_is_labelled_with_its_utc_offset():
    now = datetime.fromisoformat("2091-06-10T14:00:00Z")
    formatter = TimeFormatter(zone=ZoneInfo("UTC"), now=now)
    assert formatter.format_in_schedule_timezone(now, "Etc/GMT+4") == "10:00 UTC-04:00"


@pytest.mark.parametrize(("text", "is_explained"), [("the ScheduleSet ops", True), ("in scheduleset-system", False)])
def test_glossary_explains_the_kind_but_not_the_program_name(text, is_explained):
    assert ("name for a set" in Glossary().explain_text(text)) is is_explained
