"""The order of the tests, and their distribution to pytest-xdist's workers.

A work unit is a set of files that one worker runs. Each worker that runs a web test starts an API server, an operator
and a web server, so the files that need them form only two units.
"""

from xdist.scheduler import LoadFileScheduling

_FIRST_WEB_UNIT_FILES = {"test_browser.py", "test_compose.py", "test_report_page.py", "test_single_sign_on.py"}
_IN_MEMORY_WEB_FILES = {"test_page_states.py", "test_problem_pages.py", "test_view_logic.py"}
_SLOWEST_UNIT_PREFIXES = (
    "web-1",
    "web-2",
    "tests/e2e/test_packaging.py",
    "tests/e2e/test_api_server_faults.py",
    "tests/e2e/test_leader_election.py",
    "tests/e2e/test_run_results.py",
    "tests/e2e/",
    "tests/web/",
)


def get_work_unit(nodeid):
    path = nodeid.partition("::")[0]
    directory, _, file_name = path.rpartition("/")
    if directory != "tests/web" or file_name in _IN_MEMORY_WEB_FILES:
        return path
    return "web-1" if file_name in _FIRST_WEB_UNIT_FILES else "web-2"


def get_run_order(nodeid):
    """Return a sort key that puts the slowest units first, so that no worker is left alone with one at the end."""
    unit = get_work_unit(nodeid)
    return next(rank for rank, prefix in enumerate((*_SLOWEST_UNIT_PREFIXES, "")) if unit.startswith(prefix))


class WorkUnitScheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return get_work_unit(nodeid)
