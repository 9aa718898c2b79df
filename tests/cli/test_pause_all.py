"""`pause --all` when the API server fails to list the sets, on the in-memory API server."""

from support.in_memory_clients import run_command_line
from support.operator_fixture import SET_PLURAL
from support.sandbox import build_entry


async def fail_set_listings(operator, statuses):
    await operator.apply_and_reconcile(build_entry())
    operator.cluster.get_injected_status = lambda _, path: next(statuses, None) if path.endswith(SET_PLURAL) else None


async def test_listing_is_retried_after_transient_errors(operator, tmp_path):
    await fail_set_listings(operator, statuses := iter([504, 429]))
    output = await run_command_line(operator, "scheduleset pause --all", tmp_path)
    assert "test/set" in output, output
    assert not list(statuses)


async def test_failed_listing_names_the_recorded_pause(operator, tmp_path):
    await fail_set_listings(operator, iter([400]))
    output = await run_command_line(operator, "scheduleset pause --all", tmp_path, exit_code=1)
    (name,) = operator.controller.pauses
    assert f"the pause scheduleset-system/{name} is recorded" in output
