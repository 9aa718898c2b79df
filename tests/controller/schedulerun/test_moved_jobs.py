"""Manual runs of a disabled entry whose job has moved to another entry."""

import pytest

from support.planner_inputs import build_job_entry
from support.schedule_runs import create_schedule_run, list_manual_executions, wait_for_run_result


@pytest.mark.parametrize("destination", ["other set", "same set"])
@pytest.mark.parametrize("suspension", ["Paused", "Held"])
async def test_run_of_moved_job_is_refused_while_its_new_entry_is_suspended(
    operator, other_set, organization, suspension, destination
):
    await operator.apply_and_reconcile(build_job_entry("nightly"))
    old_entry = build_job_entry("nightly", enabled=False)
    new_entry = build_job_entry("moved_here", target={"blob": organization.workflow_blob.id})
    await operator.apply_and_reconcile(old_entry)
    new_owner = other_set if destination == "other set" else operator
    await new_owner.apply_and_reconcile(new_entry, *([old_entry] if new_owner is operator else []))
    assert (await wait_for_run_result(create_schedule_run(operator, "before")))[0] == "Completed"
    if suspension == "Paused":
        new_owner.create_pause(aliases=["moved_here"], reason="confidential")
        await new_owner.apply_pauses()
    else:
        new_owner.edit_schedule("moved_here", enabled=False)
        await new_owner.reconcile()
    assert await wait_for_run_result(create_schedule_run(operator, "before-failover")) == ("Refused", suspension)
    await operator.restart_operator()
    assert await wait_for_run_result(run := create_schedule_run(operator)) == ("Refused", suspension)
    assert ("confidential" in str(run), len(list_manual_executions(organization))) == (False, 1)
    assert (await wait_for_run_result(create_schedule_run(operator, "forced", force=True)))[0] == "Completed"
