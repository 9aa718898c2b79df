"""The unmodified vendor SDK on the sandbox, for the commands about executions that the vendor CLI does not send."""

import json

from devstack import VENDOR_PYTHON
from devstack.processes import build_clean_environment, get_command_output
from support.sandbox import WORKFLOW_ALIASES

STOP_SCRIPT = """
import json, sys
import blobhub

org, blob, workflow = sys.argv[1:]
execution = blobhub.connect().blob(org, blob).revision().typed().execute(workflow, session="runs")
statuses = [execution.refresh().status]
execution.stop()
statuses += [execution.refresh().status, execution.wait(interval=0.05)]
print(json.dumps({"id": execution.id, "statuses": statuses}))
"""


def test_vendor_sdk_starts_and_stops_an_execution(organization, sandbox, tmp_path):
    organization.configure_executions("never")
    env = build_clean_environment(HOME=tmp_path, BLOBHUB_API_URL=sandbox.url, BLOBHUB_API_KEY=organization.api_key)
    arguments = organization.org, organization.workflow_blob.alias, WORKFLOW_ALIASES[0]

    result = json.loads(get_command_output(VENDOR_PYTHON, "-c", STOP_SCRIPT, *arguments, env=env))

    first_status, status_after_stop, final_status = result["statuses"]
    assert (first_status, final_status) == ("running", "stopped")
    assert status_after_stop in ("stopping", "stopped")
    assert [(execution["id"], execution["status"]) for execution in organization.list_executions()] == [
        (result["id"], "stopped")
    ]
