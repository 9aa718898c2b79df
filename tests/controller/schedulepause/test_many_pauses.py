"""Sets with many pauses or paused aliases: the size of their status, and the work that each further pause costs."""

import asyncio
import json

from scheduleset.api.scheduleset.pause_entries import MAX_PAUSE_ENTRY_BYTES
from scheduleset.api.scheduleset.status import ScheduleSetStatus
from support.clock import DAILY_TIMING, FakeClock
from support.operator_fixture import PAUSE_PLURAL, InProcessOperator, OperatorFixture, wait_until
from support.sandbox import SandboxOrganization, build_entry
from support.status_view import StatusView

IN_EFFECT = ("Active", "True", "InEffect")


def get_stored_pause_size(operator):
    return len(json.dumps(operator.body["status"]["pauses"], separators=(",", ":")))


def delete_all_pauses(operator):
    for name in operator.controller.pauses:
        operator.cluster.delete_object(PAUSE_PLURAL, operator.namespace, name)
    operator.controller.skip_deletion_grace_period()


async def test_pauses_of_many_aliases_are_stored_once_each_and_confirmed(operator):
    aliases = [f"job_{index:03}" for index in range(40)]
    await operator.apply_and_reconcile(*map(build_entry, aliases))
    for name in ("first", "second", "third"):
        operator.create_pause(name, aliases=aliases, reason="x" * 256)
    stored_entries = (await operator.reconcile()).status["pauses"]
    assert [[entry["alias"], *entry["moreAliases"]] for entry in stored_entries] == [aliases] * 3
    assert len(ScheduleSetStatus.from_json(operator.body["status"]).pauses) == 120
    await operator.restart_operator()
    assert await operator.controller.get_pause_status("third") == IN_EFFECT
    await operator.assert_steady_state(1)
    delete_all_pauses(operator)
    assert ("pauses" in (await operator.reconcile()).status, operator.get_enabled_aliases()) == (False, set(aliases))


async def test_status_is_bounded_and_omitted_pause_is_applied_but_not_confirmed(operator):
    await operator.apply_and_reconcile(build_entry(), build_entry("another"))
    for number in range(7):
        operator.create_pause(f"large-{number}", aliases=[f"{index:064}" for index in range(1000)])
    operator.create_pause("omitted", aliases=["nightly"])
    status = await operator.reconcile()
    assert (status.status["omittedPauses"], operator.get_enabled_aliases()) == (3001, {"another"})
    assert await operator.controller.get_pause_status("omitted") == ("Active", "False", "NotInEffect")
    assert "cannot be confirmed" in operator.controller.pauses["omitted"]["status"]["notInEffect"][0]["cause"]
    operator.create_pause("whole-set")
    await operator.apply_pauses()
    assert await operator.controller.get_pause_status("whole-set") == IN_EFFECT
    assert get_stored_pause_size(operator) <= MAX_PAUSE_ENTRY_BYTES
    delete_all_pauses(operator)
    status = await operator.reconcile()
    assert (status.is_in_sync, status.status.keys() & {"pauses", "omittedPauses"}) == (True, set())


async def test_new_pause_does_not_restart_fast_path(sandbox):
    organization = SandboxOrganization(sandbox)
    async with OperatorFixture(organization, controller=InProcessOperator(sandbox, run_workers=True)) as operator:
        aliases = [f"job_{index:03}" for index in range(20)]
        operator.apply_spec(*map(build_entry, aliases), interval="1h")
        queue = operator.controller.set_controller.queue
        await wait_until(lambda: StatusView(operator.body).is_ready and not queue.running_tasks)
        operator.create_pause("first", aliases=aliases[:1])
        await wait_until(lambda: operator.cached_set.tolerant_task_version is not None)
        fast_path_task = queue.running_tasks[operator.cached_set]
        for index, alias in enumerate(aliases[1:]):
            operator.create_pause(f"later-{index}", aliases=[alias])
        await wait_until(lambda: not operator.get_enabled_aliases())
        assert not fast_path_task.cancelled()
        assert len(organization.list_requests("update_schedule")) == len(aliases)


async def test_pause_status_reads_pauses_of_set_once_for_all_ended_pauses(operator, monkeypatch):
    await operator.apply_and_reconcile(build_entry())
    store, read_sets = operator.controller.operator_context.pause_store, []
    monkeypatch.setattr(store, "get_pauses", lambda schedule_set: read_sets.append(schedule_set) or ())
    now = operator.controller.operator_context.now()
    monkeypatch.setattr(operator.controller.operator_context, "now", lambda: now)
    for number in range(50):
        operator.create_pause(f"ended-{number}", until="2020-01-01T00:00:00Z")
    assert await operator.controller.get_pause_status("ended-49") == ("Ended", "True", "Ended")
    assert len(read_sets) == 1


async def test_planned_pause_by_scheduleset_does_not_suppress_failure_pause(operator, organization):
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry(pause_after_failures=1, **DAILY_TIMING))
    operator.create_pause("planned", aliases=["nightly"], by="scheduleset", **{"from": "2099-01-01T00:00:00Z"})
    organization.configure_executions("failed")
    await clock("1 09:01")
    assert (len(operator.controller.pauses), operator.get_enabled_aliases()) == (2, set())


async def test_many_failures_are_all_paused_and_confirmed_by_workers(sandbox):
    organization = SandboxOrganization(sandbox)
    async with OperatorFixture(organization, controller=InProcessOperator(sandbox, run_workers=True)) as operator:
        clock, controller = FakeClock(operator), operator.controller
        entries = [build_entry(f"job_{index:03}", pause_after_failures=1, **DAILY_TIMING) for index in range(20)]
        operator.apply_spec(*entries, interval="1h")
        await wait_until(lambda: StatusView(operator.body).is_ready)
        organization.configure_executions("failed")
        await clock.advance_and_poll("1 09:01")

        def count_confirmed_pauses():
            return sum(
                controller.get_metric("pause_in_effect", namespace="test", name=name) for name in controller.pauses
            )

        await wait_until(lambda: count_confirmed_pauses() == len(entries))
        assert not operator.get_enabled_aliases()
        queue = controller.set_controller.queue
        await wait_until(lambda: operator.cached_set in queue._timers)


async def test_batches_of_failure_pauses_share_one_status_write(operator, monkeypatch):
    await operator.apply_and_reconcile(build_entry(), build_entry("another"))
    pause_changes = operator.controller.set_controller._pause_changes
    monkeypatch.setattr(pause_changes, "has_deferred_failure_pause", lambda _: True)
    operator.create_pause("first", aliases=["nightly"])
    await operator.apply_pauses()
    assert (operator.get_enabled_aliases(), "pauses" in operator.body["status"]) == ({"another"}, False)
    monkeypatch.undo()
    operator.create_pause("last", aliases=["another"])
    await operator.apply_pauses()
    assert [entry["inEffect"] for entry in operator.body["status"]["pauses"]] == [True, True]


async def test_bulk_status_write_that_waits_for_semaphore_delays_no_other_write(operator):
    await operator.apply_and_reconcile(build_entry())
    status_buffer = operator.cached_set.status_buffer
    semaphore = status_buffer._bulk_write_semaphore = asyncio.Semaphore(0)
    bulk_write = asyncio.create_task(
        status_buffer.update_status(lambda status: status.with_fields(omitted_pause_count=1), is_bulk=True)
    )
    await wait_until(lambda: status_buffer.status.omitted_pause_count)
    assert "omittedPauses" not in operator.body["status"]
    await status_buffer.update_status(lambda status: status)
    assert (operator.body["status"]["omittedPauses"], bulk_write.done()) == (1, False)
    write_count = len(operator.cluster.writes)
    semaphore.release()
    await bulk_write
    assert len(operator.cluster.writes) == write_count
