"""The advice on the web page is followed, by its button, its command or its words, and must remove the problem.

tests/cli/test_following_advice.py follows the advice of `why`.
"""

import re
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest

from support.in_memory_clients import InMemoryWebClient, run_command_line
from support.problem_states import create_scenario_sets
from support.schedule_runs import list_manual_executions, list_schedule_runs, wait_for_run_result


class AdvisedUser:
    """An administrator who reads the pages about the set of `operator`."""

    def __init__(self, operator, web_client, directory):
        self.operator, self.web_client, self._directory = operator, web_client, directory

    async def open_overview(self):
        return await self.web_client.open_page(f"/?namespace={self.operator.namespace}")

    async def open_schedule_page(self, alias="nightly"):
        return await self.web_client.open_page(f"{self.operator.page_path}/{alias}")

    async def run_command(self, command_line, exit_code=0):
        return await run_command_line(self.operator, command_line, self._directory, exit_code)

    async def run_prune_command(self, page):
        """Run the only command on `page`, and then the one that it prints because it cannot prompt."""
        (command_line,) = page.list_commands()
        output = await self.run_command(command_line, exit_code=1)
        await self.run_command(re.search("scheduleset prune .*--yes.*", output)[0])

    async def confirm_form(self, url, **fields):
        result = await self.web_client.submit_form(await self.web_client.open_page(url), **fields)
        assert result.status == 200, result.text

    async def wait_for_only_run(self):
        (run,) = list_schedule_runs(self.operator)
        assert (await wait_for_run_result(run))[0] == "Completed", run["status"]
        assert len(list_manual_executions(self.operator.organization)) == 1

    async def assert_nothing_needs_attention(self):
        await self.operator.reconcile()
        page = await self.open_overview()
        assert "Nothing needs attention" in page.text, page.text


@pytest.fixture
async def create_user(operator, tmp_path):
    """Return a function that puts a set into the state `reason`, and returns its user."""
    async with AsyncExitStack() as stack:

        async def create_advised_user(reason):
            (scenario_set,) = (await create_scenario_sets(operator.controller, [reason])).values()
            return AdvisedUser(scenario_set, await stack.enter_async_context(InMemoryWebClient(scenario_set)), tmp_path)

        yield create_advised_user


@pytest.mark.parametrize(
    ("reason", "alias", "remaining_alias"),
    [
        ("Replaced", "nightly", "renamed"),
        ("Retired", "nightly", "weekly"),
        ("Orphan", "orphan", "nightly"),
        ("Unnamed", "", "nightly"),
        ("Stuck", "nightly", "nightly"),
    ],
)
async def test_advised_prune_leaves_exactly_the_declared_schedules(create_user, reason, alias, remaining_alias):
    user = await create_user(reason)
    await user.run_prune_command(await (user.open_schedule_page(alias) if alias else user.open_overview()))
    await user.assert_nothing_needs_attention()
    assert [(record["alias"], record["enabled"]) for record in user.operator.list_records()] == [
        (remaining_alias, True)
    ]
    assert len(user.operator.organization.list_requests("delete_schedule")) == 1


async def test_duplicate_across_sets_is_fixed_by_another_target(create_user):
    user = await create_user("Duplicate")
    operator = user.operator
    assert "change the entry's target in git" in (await user.open_overview()).text
    operator.organization.add_blob("staging", ["send_invoices"])
    operator.apply_spec(operator.entry | {"target": operator.entry["target"] | {"blob": "staging"}})
    await user.assert_nothing_needs_attention()
    assert operator.get_enabled_aliases() == operator.other_set.get_enabled_aliases() == {"nightly"}


async def test_duplicate_across_sets_moves_once_the_other_entry_is_disabled(create_user):
    user = await create_user("Duplicate")
    operator = user.operator
    assert "set enabled: false in duplicate/older in git" in (await user.open_overview()).text
    await operator.other_set.apply_and_reconcile(operator.entry | {"enabled": False})
    await user.assert_nothing_needs_attention()
    assert (operator.get_enabled_aliases(), operator.other_set.get_enabled_aliases()) == ({"nightly"}, set())


async def test_duplicate_across_sets_moves_once_the_orphan_is_pruned(create_user):
    user = await create_user("Duplicate")
    operator = user.operator
    await operator.other_set.apply_and_reconcile()
    await operator.reconcile()
    assert "prune the schedule if it is an orphan there" in (await user.open_overview()).text
    await user.run_prune_command(await user.web_client.open_page("/sets/duplicate/older/nightly"))
    await operator.other_set.reconcile()
    await user.assert_nothing_needs_attention()
    assert (operator.get_enabled_aliases(), operator.other_set.list_records()) == ({"nightly"}, [])


async def test_command_for_all_orphans_of_a_set_without_entries_deletes_them(create_user):
    user = await create_user("Orphan")
    await user.operator.apply_and_reconcile()
    await user.run_prune_command(await user.open_overview())
    await user.assert_nothing_needs_attention()
    assert user.operator.list_records() == []


async def test_command_ends_long_pause(create_user):
    user = await create_user("LongPause")
    (command_line,) = (await user.open_overview()).list_commands()
    await user.run_command(command_line)
    await user.assert_nothing_needs_attention()
    assert user.operator.get_enabled_aliases() == {"nightly"}


async def test_button_ends_long_pause(create_user):
    user = await create_user("LongPause")
    await user.confirm_form((await user.open_overview()).get_button_url("End the pause"), pause="long-pause/incident")
    await user.assert_nothing_needs_attention()
    assert user.operator.get_enabled_aliases() == {"nightly"}


@pytest.mark.parametrize("reason", ["FireMissed", "FireFailed", "Skipped"])
async def test_button_replaces_lost_run_once_and_is_not_offered_again(create_user, reason):
    user, button_label = await create_user(reason), "Replace the lost run"
    await user.confirm_form((await user.open_overview()).get_button_url(button_label))
    await user.wait_for_only_run()
    await user.operator.reconcile()
    page = await user.open_overview()
    assert button_label not in page.text
    assert ("so remove the entry in git" if reason == "Skipped" else "Nothing needs attention") in page.text


async def test_history_explains_unavailable_outcome_and_later_run_clears_it(create_user):
    user = await create_user("OutcomeUnavailable")
    (command_line,) = (await user.open_overview()).list_commands()
    history = await user.web_client.open_page("/parts/history/outcome-unavailable/jobs/nightly")
    for text in (history.text, await user.run_command(command_line)):
        assert "this API key may not read it" in text, text
    user.operator.organization.sandbox.faults.clear()
    await user.confirm_form("/run?of=outcome-unavailable/jobs/nightly")
    await user.wait_for_only_run()
    await user.assert_nothing_needs_attention()


def clear_faults(operator):
    operator.organization.sandbox.faults.clear()


def raise_schedule_limit(operator):
    operator.scheduler_blob.limits["scheduler.schedules_per_revision"] = 2


def allow_cluster_requests(operator):
    operator.cluster.get_injected_status = lambda *_: None


@pytest.mark.parametrize(
    ("reason", "fix_cause"),
    [
        ("Contended", lambda _: None),
        ("WriteRefused", clear_faults),
        ("ReadRefused", clear_faults),
        ("QuotaExceeded", raise_schedule_limit),
        ("SecretForbidden", allow_cluster_requests),
        ("PauseUnknown", allow_cluster_requests),
    ],
)
async def test_operator_retries_without_a_request_once_the_cause_is_fixed(create_user, reason, fix_cause):
    user = await create_user(reason)
    assert "the operator tries again by itself" in (await user.open_overview()).text
    fix_cause(user.operator)
    sandbox = user.operator.organization.sandbox
    sandbox.advance_clock_to(sandbox.get_current_time() + timedelta(minutes=61))
    await user.assert_nothing_needs_attention()


async def test_full_session_is_a_failure_until_another_session_is_named(create_user):
    user = await create_user("SessionNearlyFull")
    entry, page = user.operator.entry, await user.open_schedule_page()
    assert ("but its runs will fail" in page.text, "Name a new session" in page.text) == (True, True)
    user.operator.apply_spec(entry | {"target": entry["target"] | {"session": "more_runs"}})
    await user.assert_nothing_needs_attention()
