"""Task supervision, migration, and the cost of idle objects."""

import asyncio
from datetime import timedelta

import pytest

from scheduleset.api import DEFAULT_OPERATOR_NAMESPACE
from scheduleset.controller.migrations import LEGACY_PAUSE_CONFIG_MAP_NAME
from scheduleset.controller.supervisor import FatalOperatorError
from scheduleset.cron.timezones import format_rfc3339
from support.clock import DAILY_TIMING, FakeClock
from support.operator_fixture import wait_until
from support.sandbox import build_entry
from support.status_view import StatusView


def raise_injected_error(*_arguments, **_options):
    raise RuntimeError("injected")


async def assert_fatal_failure(controller, caplog):
    """Assert that the injected error ends the leader term and is logged with its traceback."""
    with pytest.raises(FatalOperatorError, match="injected"):
        await asyncio.wait_for(controller.manager.wait_for_term_end(), 30)
    (record,) = (record for record in caplog.records if record.message == "a background task failed")
    assert (record.levelname, str(record.exc_info[1])) == ("ERROR", "injected")
    with pytest.raises(FatalOperatorError, match="injected"):
        await controller.kill_process()
    await controller.start()


async def test_exception_in_background_loop_is_logged_and_fatal(operator, monkeypatch, caplog):
    monkeypatch.setattr(operator.controller.set_controller.run_monitor, "dispatch_due_work", raise_injected_error)
    await assert_fatal_failure(operator.controller, caplog)


async def test_exception_in_work_item_is_logged_and_fatal(operator, monkeypatch, caplog):
    controller = operator.controller
    controller.should_run_workers = True
    await controller.restart_operator()
    monkeypatch.setattr("scheduleset.controller.scheduleset.controller.compute_requeue", raise_injected_error)
    operator.apply_spec(build_entry())
    await assert_fatal_failure(controller, caplog)


async def test_exception_in_run_status_of_one_set_is_logged_and_retried(operator, organization, monkeypatch, caplog):
    module_name = "scheduleset.controller.scheduleset.run_status_writer"
    monkeypatch.setattr(f"{module_name}._STATUS_RETRY_DELAY_SECONDS", 0.1)
    clock = FakeClock(operator)
    await operator.apply_and_reconcile(build_entry(**DAILY_TIMING), interval="1h")
    organization.configure_executions("failed")
    with monkeypatch.context() as patch:
        patch.setattr(f"{module_name}.merge_run_status", raise_injected_error)
        await clock.advance_and_poll("1 09:01")
    operator.controller.manager.supervisor.raise_if_failed()
    assert {str(record.exc_info[1]) for record in caplog.records if record.levelname == "ERROR"} == {"injected"}
    caplog.clear()
    await wait_until(lambda: StatusView(operator.body)["Succeeding"] == "False")


async def test_migration_is_retried_until_it_succeeds_and_then_stops(operator, monkeypatch):
    monkeypatch.setattr("scheduleset.controller.migrations._RETRY_INTERVAL_SECONDS", 0.01)
    operator.cluster.create_object(
        "configmaps", DEFAULT_OPERATOR_NAMESPACE, {"metadata": {"name": LEGACY_PAUSE_CONFIG_MAP_NAME}, "data": {}}
    )
    methods = []

    def fail_first_requests(method, api_path):
        if "configmaps" not in api_path:
            return None
        methods.append(method)
        return 500 if len(methods) <= 2 else None

    operator.cluster.get_injected_status = fail_first_requests
    await operator.restart_operator()
    await wait_until(lambda: not operator.cluster.objects["configmaps"])
    await asyncio.sleep(0.1)
    assert methods == ["GET", "GET", "GET", "DELETE"]
    assert [pause["spec"] for pause in operator.controller.pauses.values()] == [{"allNamespaces": True}]


async def test_pause_phase_follows_the_clock_without_an_event(operator, sandbox):
    await operator.apply_and_reconcile(build_entry())
    start = sandbox.get_current_time() + timedelta(days=1)
    pause = operator.create_pause(**{"from": format_rfc3339(start)})
    await wait_until(lambda: pause.get("status", {}).get("phase") == "Scheduled")
    sandbox.advance_clock_to(start + timedelta(seconds=1))
    async with asyncio.timeout(10):
        await wait_until(lambda: pause["status"]["phase"] == "Active")


async def test_selector_pause_is_updated_when_a_set_loses_its_label(operator):
    operator.body["metadata"]["labels"] = {"tier": "batch"}
    await operator.apply_and_reconcile(build_entry())
    pause = operator.controller.create_pause("incident", selector={"matchLabels": {"tier": "batch"}})
    await operator.reconcile()
    assert await operator.controller.get_pause_status("incident") == ("Active", "True", "InEffect")
    operator.body["metadata"]["labels"] = {}
    operator.publish_set()
    async with asyncio.timeout(10):
        await wait_until(lambda: pause["status"]["sets"] == 0)


async def test_status_of_unexpired_pause_does_not_visit_other_pauses(operator, monkeypatch):
    await operator.apply_and_reconcile(build_entry())
    for index in range(20):
        operator.create_pause(f"incident-{index}")
    await operator.reconcile()
    monkeypatch.setattr(
        operator.controller.operator_context.pause_store, "_iter_selecting_pauses", raise_injected_error
    )
    for pause in operator.controller.pauses.values():
        pause.pop("status", None)
        operator.cluster.publish_update("schedulepauses", pause)
    await operator.controller.reconcile_pauses()
    assert {pause["status"]["conditions"][0]["reason"] for pause in operator.controller.pauses.values()} == {"InEffect"}
