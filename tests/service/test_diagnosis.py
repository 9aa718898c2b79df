"""Tests of the diagnoses that `why` and `status` derive from a set's status and pauses."""

from dataclasses import replace

import pytest

from scheduleset.blobhub.models import ScheduleRecord
from scheduleset.service.diagnosis import SetDiagnosis
from scheduleset.service.forecast import PauseIndex
from scheduleset.service.overview import ClusterOverview
from scheduleset.service.remediation import build_operator_diagnostic
from support.resource_builders import NOW, build_conditions, build_schedule_pause, build_schedule_set
from support.sandbox import build_entry

VALID_ENTRY, INVALID_ENTRY = (
    build_entry("the_job", cron_expression="0 9 * * ? *"),
    build_entry("another", timezone="Mars"),
)
TODAY, TOMORROW = "2031-03-01T09:00:00Z", "2031-03-02T09:00:00Z"
WEEKEND_DATES = {"timezone": "UTC", "weekends": True}
OPERATOR_DOWN_DIAGNOSTIC = build_operator_diagnostic("the operator is not running", "scheduleset-system")


def build_drift_status(kind, alias="the_job", firing=True, **extra_fields):
    return {"drift": [{"kind": kind, "alias": alias, "since": TODAY, "message": "m", "firing": firing, **extra_fields}]}


def build_problem_status(reason, alias="the_job", message="m"):
    return {"problems": [{"reason": reason, "alias": alias, "message": message}]}


def build_paused_status(in_effect=True):
    status = {"pauses": [{"scope": "Set", "source": "billing/inc", "by": "ann", "inEffect": in_effect}]}
    return status | ({"switchedOff": ["the_job"], "tracking": {"pausedOff": ["the_job"]}} if in_effect else {})


def build_diagnosis(*entries, pauses=(), operator_diagnostic=None, **set_options):
    schedule_set = build_schedule_set(*entries or [VALID_ENTRY], **set_options)
    return SetDiagnosis.from_status(
        schedule_set, PauseIndex(pauses).get_pauses_for_set(schedule_set), operator_diagnostic, NOW
    )


def build_diagnosis_with_record(**fields):
    diagnosis = build_diagnosis()
    parse_error = fields.pop("parse_error", None)
    schedule = replace(diagnosis.source.manifest.schedules[0], **fields)
    return replace(diagnosis, records={"the_job": ScheduleRecord("id", "active", schedule, parse_error=parse_error)})


MORNING_PAUSE = build_schedule_pause("morning", **{"from": "2031-03-01T08:30:00Z", "until": "2031-03-01T10:00:00Z"})
PAUSE_ENDING_AT_FIRE_TIME = build_schedule_pause("early", **{"from": "2031-03-01T08:30:00Z", "until": TODAY})
HELD_STATUS = build_drift_status("Held", firing=False) | {"tracking": {"held": ["the_job"]}}
UNCHECKED_STATUS = {"conditions": build_conditions(Ready="False", Drifted=("Unknown", "NotChecked"))}
NOON_TIMING = {"cron": "0 12 * * ? *", "timezone": "UTC", "workflow": "sync_ledger"}
DIAGNOSIS_CASES = {
    "healthy": (build_diagnosis(), True, TODAY, []),
    "disabled": (
        build_diagnosis(VALID_ENTRY | {"enabled": False}, status={"switchedOff": ["the_job"]}),
        False,
        None,
        ["Disabled"],
    ),
    "held": (build_diagnosis(status=HELD_STATUS), False, None, ["Held"]),
    "paused": (
        build_diagnosis(status=build_paused_status(), pauses=[build_schedule_pause("inc")]),
        False,
        None,
        ["Paused"],
    ),
    "pause not yet in effect": (build_diagnosis(status=build_paused_status(in_effect=False)), None, TODAY, ["Paused"]),
    "pause not yet in status": (build_diagnosis(pauses=[build_schedule_pause("inc")]), None, TODAY, ["Paused"]),
    "pause of another set": (build_diagnosis(pauses=[build_schedule_pause("inc", set="reports")]), True, TODAY, []),
    "planned pause covers next fire": (build_diagnosis(pauses=[MORNING_PAUSE]), False, TOMORROW, ["PausePlanned"]),
    "pause ends at fire time": (build_diagnosis(pauses=[PAUSE_ENDING_AT_FIRE_TIME]), True, TODAY, []),
    "planned pause in Observe mode": (build_diagnosis(pauses=[MORNING_PAUSE], mode="Observe"), True, TODAY, []),
    "no operator": (build_diagnosis(operator_diagnostic=OPERATOR_DOWN_DIAGNOSTIC), None, TODAY, []),
    "suspended": (build_diagnosis(suspend=True), None, TODAY, []),
    "generation not reconciled": (build_diagnosis(metadata={"generation": 2}), None, TODAY, []),
    "drift not checked": (build_diagnosis(status=UNCHECKED_STATUS), None, TODAY, []),
    "invalid target": (
        build_diagnosis(status=build_problem_status("WorkflowNotFound")),
        False,
        TODAY,
        ["WorkflowNotFound"],
    ),
    "failed run": (build_diagnosis(status=build_problem_status("RunFailed")), None, TODAY, ["RunFailed"]),
    "enabled with different timing": (build_diagnosis(status=build_drift_status("Changed")), None, None, ["Changed"]),
    "different timing in Observe mode": (
        build_diagnosis(status=build_drift_status("Changed", timing=NOON_TIMING), mode="Observe"),
        True,
        "2031-03-01T12:00:00Z",
        ["Changed"],
    ),
    "expired": (build_diagnosis(VALID_ENTRY | {"end_date": "2030-01-01"}), False, None, ["Expired"]),
    "unsupported remote cron": (build_diagnosis_with_record(cron="0 9 ? * 2@x *"), None, None, ["UnknownCron"]),
    "malformed record": (build_diagnosis_with_record(parse_error="it has no timezone"), None, None, []),
}


@pytest.mark.parametrize(
    ("diagnosis", "expected_will_fire", "expected_fire_time", "expected_reasons"),
    DIAGNOSIS_CASES.values(),
    ids=DIAGNOSIS_CASES,
)
def test_diagnosis_predicts_next_fire(diagnosis, expected_will_fire, expected_fire_time, expected_reasons):
    result = diagnosis.diagnose_schedule("the_job")
    assert (result.will_fire, result.next_fire_utc, [diagnostic.reason for diagnostic in result.diagnostics]) == (
        expected_will_fire,
        expected_fire_time,
        expected_reasons,
    )


def test_orphan_has_its_timing_and_workflow_from_status_and_is_kept_by_its_own_alias():
    status = build_drift_status("Orphan", "left_behind", timing=NOON_TIMING)
    result = build_diagnosis(status=status).diagnose_schedule("left_behind")
    assert (result.next_fire_utc, result.target_description) == ("2031-03-01T12:00:00Z", "sync_ledger")
    assert "an entry with alias: left_behind" in result.diagnostics[0].advice


def test_invalid_sibling_entry_is_reported_as_blocking():
    status = build_drift_status("Changed") | build_problem_status("InvalidSpec", "another", 'unknown time zone "Mars"')
    drift_diagnostic, blocking_diagnostic = (
        build_diagnosis(VALID_ENTRY, INVALID_ENTRY, status=status).diagnose_schedule("the_job").diagnostics
    )
    assert drift_diagnostic.remediation is None
    assert 'another: unknown time zone "Mars"' in blocking_diagnostic.message


def test_duplicate_drift_suggests_replaces():
    (diagnostic,) = (
        build_diagnosis(status=build_drift_status("Duplicate", firing=False, twin="old"))
        .diagnose_schedule("the_job")
        .diagnostics
    )
    assert "replaces: old" in diagnostic.advice


def test_spec_remediation_points_to_git_and_has_no_command():
    diagnostics = build_diagnosis(suspend=True, mode="Observe").get_set_diagnostics()
    assert [(diagnostic.reason, diagnostic.command, "in git" in diagnostic.advice) for diagnostic in diagnostics] == [
        ("Suspended", None, True),
        ("Observe", None, True),
    ]


def test_overview_sorts_by_severity_and_includes_unknown_sets():
    sets = [
        build_schedule_set(VALID_ENTRY, name="healthy"),
        build_schedule_set(VALID_ENTRY, name="paused", status=build_paused_status()),
        build_schedule_set(VALID_ENTRY, name="held", status=HELD_STATUS),
        build_schedule_set(
            VALID_ENTRY, name="unread", status={"conditions": build_conditions(Ready="True", Firing="Unknown")}
        ),
        build_schedule_set(VALID_ENTRY, name="orphan", status=build_drift_status("Orphan", "old")),
        build_schedule_set(
            VALID_ENTRY, name="acknowledged", status=build_drift_status("Orphan", "old", acknowledged=True)
        ),
        build_schedule_set(VALID_ENTRY, name="failed", status=build_problem_status("RunFailed")),
        build_schedule_set(VALID_ENTRY, name="not-off", status=build_paused_status(in_effect=False)),
    ]
    unmatched_pause = build_schedule_pause(
        "unmatched", set="typo", status={"conditions": build_conditions(Ready=("False", "NoMatch"))}
    )
    diagnostics = ClusterOverview.from_resources(sets, [unmatched_pause], None, "scheduleset-system", NOW).diagnostics
    assert [(diagnostic.set_name, diagnostic.severity.name) for diagnostic in diagnostics] == [
        ("failed", "FAILING"),
        ("not-off", "FAILING"),
        ("orphan", "MANUAL_ACTION_REQUIRED"),
        ("typo", "MANUAL_ACTION_REQUIRED"),
        ("unread", "UNKNOWN"),
        ("held", "NOTICE"),
    ]
    assert all(diagnostic.advice for diagnostic in diagnostics if diagnostic.set_name != "unread")


def test_set_summary_reports_operator_not_running():
    (summary,) = ClusterOverview.from_resources(
        [build_schedule_set(VALID_ENTRY)], [], [], "scheduleset-system", NOW
    ).set_summaries
    assert [diagnostic.reason for diagnostic in summary.diagnostics] == ["OperatorNotRunning"]


def test_next_run_is_shifted_run_when_pause_shifts_next_fire():
    pause = build_schedule_pause("holiday", dates={"timezone": "UTC", "days": ["2031-03-05"], "shift": "Previous"})
    diagnosis = build_diagnosis(VALID_ENTRY | {"cron_expression": "0 9 5 * ? *"}, pauses=[pause])
    schedule = diagnosis.diagnose_schedule("the_job")
    assert schedule.next_fire_utc == "2031-03-04T09:00:00Z"
    assert schedule.verdict == "is enabled, but a pause will shift its next run"
    assert schedule.diagnostics[0].message == (
        "the run due at 2031-03-05T09:00:00Z falls within the pause billing/holiday, "
        "and runs at 2031-03-04T09:00:00Z instead"
    )


@pytest.mark.parametrize(
    ("pause_fields", "set_options", "expected_next_fire", "expected_reasons"),
    [
        ({"dates": WEEKEND_DATES}, {}, "2031-03-31T09:00:00Z", ["Paused"]),
        ({"until": "2031-04-01T00:00:00Z"}, {}, "2031-04-30T09:00:00Z", ["Paused"]),
        (
            {"dates": WEEKEND_DATES | {"days": ["2031-03-31"], "shift": "Previous"}},
            {},
            "2031-03-28T09:00:00Z",
            ["Paused", "PausePlanned"],
        ),
        ({}, {}, None, ["Paused"]),
        ({"dates": WEEKEND_DATES}, {"mode": "Observe"}, None, ["Paused"]),
    ],
    ids=["weekend", "skipped fire", "shifted fire", "no end", "not enforced"],
)
def test_paused_schedule_shows_first_run_after_its_pause(
    pause_fields, set_options, expected_next_fire, expected_reasons
):
    """`NOW` is a Saturday."""
    entry, pause = VALID_ENTRY | {"cron_expression": "0 9 L * ? *"}, build_schedule_pause("inc", **pause_fields)
    diagnosis = build_diagnosis(entry, pauses=[pause], status=build_paused_status(), **set_options)
    schedule = diagnosis.diagnose_schedule("the_job")
    expected_verdict = "will not fire until its pause ends" if expected_next_fire else "will not fire"
    assert (schedule.will_fire, schedule.verdict, schedule.next_fire_utc) == (
        False,
        expected_verdict,
        expected_next_fire,
    )
    assert [diagnostic.reason for diagnostic in schedule.diagnostics] == expected_reasons


@pytest.mark.parametrize(
    "pauses", [[], [build_schedule_pause("inc", "overlap", by="concurrency_policy", until=TOMORROW)]]
)
def test_next_run_is_not_predicted_from_unlisted_pause_or_overlap_pause(pauses):
    status = build_paused_status()
    status["pauses"][0]["until"] = TOMORROW
    schedule = build_diagnosis(pauses=pauses, status=status).diagnose_schedule("the_job")
    assert (schedule.verdict, schedule.next_fire_utc) == ("will not fire", None)


def test_next_run_is_skipped_when_schedule_fires_on_the_shifted_day_anyway():
    dates = {"timezone": "UTC", "days": ["2031-03-02"], "shift": "Next"}
    diagnosis = build_diagnosis(
        VALID_ENTRY | {"cron_expression": "0 7 * * ? *"},
        pauses=[build_schedule_pause("holiday", dates=dates, reason="closed")],
    )
    schedule = diagnosis.diagnose_schedule("the_job")
    assert schedule.verdict == "is enabled, but a pause will skip its next run"
    assert schedule.diagnostics[0].message.endswith("07:00:00Z falls within the pause billing/holiday (closed)")


@pytest.mark.parametrize(
    ("origin", "author", "should_advise_resume"),
    [("overlap", "concurrency_policy", False), ("shift", "dates.shift", False), ("cli", "dates.shift", True)],
)
def test_advice_does_not_end_pause_of_run_policy(origin, author, should_advise_resume):
    pause = build_schedule_pause("inc", origin, aliases=["the_job"], by=author, until=TOMORROW)
    (diagnostic,) = build_diagnosis(pauses=[pause]).diagnose_schedule("the_job").diagnostics
    assert diagnostic.advice.startswith("wait") is not should_advise_resume
    assert bool(diagnostic.command) is bool(diagnostic.action) is should_advise_resume
