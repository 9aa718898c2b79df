"""An action changes only what its form named, and its result says no more than status knows."""

import pytest

from scheduleset.api.scheduleset.status import MAX_STATUS_ENTRY_COUNT
from support.clock import FakeClock
from support.in_memory_clients import InMemoryWebClient, run_command_line
from support.sandbox import build_entry

DAILY_WINDOW = {"window": {"cron": "0 7 * * *", "duration": "2h", "timezone": "UTC"}}
STALE_FORM_MESSAGE = "Nothing was changed, because the pause has changed since this form was opened"


@pytest.fixture
async def web_client(operator):
    async with InMemoryWebClient(operator) as web_client:
        yield web_client


@pytest.mark.parametrize(
    ("pause_spec", "choice", "submit_time", "later_spec"),
    [
        (DAILY_WINDOW, "test/incident@window", "2 08:00", {}),
        (DAILY_WINDOW | {"from": "2098-03-02T00:00:00Z"}, "test/incident@all", "2 08:00", {}),
        ({"from": "2098-03-01T09:00:00Z"}, "test/incident", "1 09:30", {}),
        ({"aliases": ["nightly"]}, "test/incident", "1 08:05", {"aliases": ["weekly"]}),
    ],
    ids=["later window", "window has opened", "planned pause has started", "other aliases"],
)
async def test_stale_resume_form_changes_nothing_until_confirmed_again(
    operator, web_client, pause_spec, choice, submit_time, later_spec
):
    clock = FakeClock(operator)
    pause = operator.create_pause(**pause_spec)
    await operator.apply_and_reconcile(build_entry(), build_entry("weekly"))
    form = await web_client.open_page("/resume?pause=test/incident")
    operator.cluster.merge_patch_object("schedulepauses", pause, {"spec": later_spec})
    await clock(submit_time)
    spec = dict(pause["spec"])

    current_form = await web_client.submit_form(form, pause=choice)
    assert (current_form.status, pause["spec"]) == (422, spec)
    assert STALE_FORM_MESSAGE in current_form.text
    await web_client.submit_form(current_form, pause=choice)
    await operator.reconcile()
    assert operator.get_enabled_aliases() == {"nightly", "weekly"}


@pytest.mark.parametrize("is_acknowledged", [False, True])
async def test_pause_reports_orphans_beyond_the_truncated_drift_list(
    operator, organization, web_client, is_acknowledged
):
    organization.scheduler_blob.limits["scheduler.schedules_per_revision"] = 1000
    for index in range(MAX_STATUS_ENTRY_COUNT):
        organization.seed_unrelated_orphan(f"disabled_{index}", enabled=False)
    organization.seed_unrelated_orphan("unlisted_orphan")
    organization.sandbox.quirks.page_size = 1000
    status = await operator.apply_and_reconcile(
        build_entry(), acknowledgedOrphans=["unlisted_orphan"] * is_acknowledged
    )
    assert ("Orphan", "unlisted_orphan") not in status.drift
    set_page = await web_client.open_page("/sets/test/set")
    assert "1 more difference is not listed" in set_page.text
    assert ("1 schedule that the set's status has no room to list" in set_page.text) is not is_acknowledged

    form = await web_client.open_page("/pause?of=test/set")
    assert "This does not pause up to 1 schedule that was never in git" in form.text
    await web_client.submit_form(form, reason="incident", length="open")
    (pause_name,) = operator.controller.pauses
    await operator.reconcile()
    await operator.controller.reconcile_pauses()
    result = await web_client.open_page(f"/pauses?did=pause/test/{pause_name}")
    assert operator.get_enabled_aliases() == {"unlisted_orphan"}
    assert "Paused set, except up to 1 schedule." in result.text


async def test_resume_command_says_still_disabled_once_for_each_set(operator, tmp_path):
    operator.create_pause("first", aliases=["nightly"])
    operator.create_pause("second", aliases=["nightly", "weekly"])
    operator.create_pause("third", aliases=["weekly"])
    await operator.apply_and_reconcile(build_entry(), build_entry("weekly"))
    operator.create_pause("fourth")
    output = await run_command_line(operator, "scheduleset resume set -n test --name fourth", tmp_path)
    assert [line for line in output.splitlines() if "still disabled" in line] == [
        "test/set: still disabled: nightly, weekly"
    ]
    assert [output.count(f"  Paused ({alias}): ") for alias in ("nightly", "weekly")] == [2, 2], output
