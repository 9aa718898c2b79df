"""What each way to end a pause is called, and what its result says."""

import pytest

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.service.action_results import describe_pause_result
from scheduleset.service.forecast import PauseIndex
from scheduleset.service.pause_state import PauseState
from scheduleset.service.resume_choices import iter_schedule_choices
from support.resource_builders import NOW, build_conditions, build_schedule_pause, build_schedule_set
from support.sandbox import build_entry

OPEN_WINDOW = {"cron": "0 7 * * *", "duration": "2h", "timezone": "UTC"}
ENDED_FIELDS = {
    "until": "2031-03-01T07:30:00Z",
    "status": {"phase": "Ended", "conditions": build_conditions(Ready=("True", "Ended"))},
}


def build_states(*pauses, **nightly_fields):
    schedule_sets = [
        build_schedule_set(build_entry(**nightly_fields), build_entry("weekly")),
        build_schedule_set(build_entry(), name="reports"),
    ]
    index = PauseIndex(pauses)
    return [PauseState(schedule_set, index.get_pauses_for_set(schedule_set), NOW) for schedule_set in schedule_sets]


@pytest.mark.parametrize(
    ("pause_fields", "expected_titles_by_key"),
    [
        ({}, {"": "Resume nightly"}),
        ({"aliases": ["nightly", "weekly"]}, {"": "Resume nightly"}),
        ({"selector": {}, "aliases": ["nightly", "weekly"]}, {"@all": "Resume 2 schedules of 2 sets"}),
        (
            {"allNamespaces": True, "namespace": DEFAULT_OPERATOR_NAMESPACE, "status": {"sets": 40}},
            {"@all": "Resume 3 schedules of 2 sets, and those of 38 more sets"},
        ),
        (
            {"window": OPEN_WINDOW},
            {
                "@window": "End this window for 2 schedules of ops",
                "@all": "End this and all future windows for nightly",
            },
        ),
    ],
)
def test_choice_names_every_schedule_that_it_resumes(pause_fields, expected_titles_by_key):
    pause = build_schedule_pause("incident", **pause_fields)
    states = build_states(pause)
    choices = iter_schedule_choices(pause, states[0], "nightly", states, DEFAULT_OPERATOR_NAMESPACE, NOW)
    assert {
        choice.key.removeprefix(pause.namespaced_name): choice.title for choice in choices
    } == expected_titles_by_key


@pytest.mark.parametrize(("set_count", "expected_outcome"), [(2, "complete"), (3, "unknown")])
def test_pause_is_complete_only_if_the_orphans_of_all_its_sets_are_known(set_count, expected_outcome):
    status = {"phase": "Active", "sets": set_count, "conditions": build_conditions(Ready="True")}
    pause = build_schedule_pause("incident", selector={}, status=status)
    result = describe_pause_result(pause, build_states(pause), DEFAULT_OPERATOR_NAMESPACE, NOW)
    assert result.outcome == expected_outcome


@pytest.mark.parametrize(
    ("states", "expected_outcome", "expected_text"),
    [
        (build_states(), "complete", "It is enabled in BlobHub."),
        (build_states(build_schedule_pause("other", reason="audit")), "partial", "another pause covers it (audit)."),
        (build_states(enabled=False), "partial", "it is disabled in git."),
        ([], "unknown", "Another pause may still keep it disabled."),
    ],
)
def test_resume_is_complete_only_if_schedule_is_known_to_be_enabled(states, expected_outcome, expected_text):
    pause = build_schedule_pause("incident", aliases=["nightly"], **ENDED_FIELDS)
    result = describe_pause_result(pause, states, DEFAULT_OPERATOR_NAMESPACE, NOW)
    assert (result.outcome, result.text.endswith(expected_text)) == (expected_outcome, True)


@pytest.mark.parametrize(
    ("origin", "expected_warning"), [("overlap", "an earlier run is still active"), ("shift", "can run twice")]
)
def test_choice_to_end_pause_of_run_policy_states_the_risk(origin, expected_warning):
    pause = build_schedule_pause("policy", origin, aliases=["nightly"])
    states = build_states(pause)
    (choice,) = iter_schedule_choices(pause, states[0], "nightly", states, DEFAULT_OPERATOR_NAMESPACE, NOW)
    (consequence,) = choice.iter_consequences()
    assert expected_warning in consequence
