import gc
import os

import pytest

from support.operator_fixture import OperatorFixture
from support.sandbox import SandboxOrganization, SandboxServer
from support.subprocess_cli import SubprocessCli
from support.work_units import WorkUnitScheduling, get_run_order

GO_RUNTIME_VARIABLES = {"GOGC": "400", "GOMAXPROCS": "1"}
"""These save kube-apiserver, etcd, Helm and promtool about a fifth of their processor time, and cost memory."""
GC_THRESHOLD = 50_000


def pytest_configure():
    os.environ.update(GO_RUNTIME_VARIABLES | os.environ)
    gc.set_threshold(GC_THRESHOLD)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: get_run_order(item.nodeid))


def pytest_collection_finish():
    """Exempt the imported modules and the collected tests from garbage collection."""
    gc.freeze()


def pytest_xdist_make_scheduler(config, log):
    return WorkUnitScheduling(config, log) if config.getoption("dist") == "loadfile" else None


@pytest.fixture(scope="session")
def shared_sandbox():
    with SandboxServer() as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(shared_sandbox):
    shared_sandbox.reset_settings()
    yield shared_sandbox
    shared_sandbox.reset_settings()
    # Otherwise a later test that advances the clock would also fire this test's schedules.
    shared_sandbox.call_in_server_thread(shared_sandbox.platform.state.revisions.clear)
    # `list_requests` scans the whole log, so the requests of earlier tests would slow it down.
    shared_sandbox.call_in_server_thread(shared_sandbox.request_log.clear)


@pytest.fixture
def organization(sandbox):
    return SandboxOrganization(sandbox)


@pytest.fixture
async def operator(organization):
    async with OperatorFixture(organization) as operator:
        yield operator
    assert not organization.list_requests("delete_schedule")


@pytest.fixture
def cli(organization, tmp_path):
    return SubprocessCli(organization, tmp_path)


@pytest.fixture
def other_set(operator):
    """A second set, in another namespace."""
    return operator.create_sibling_set("other", "elsewhere")
