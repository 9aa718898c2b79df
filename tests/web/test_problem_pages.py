"""The pages of a set and its schedule in Chromium, for every reason and every kind of drift that the API defines."""

import re
from contextlib import AsyncExitStack

import pytest

from scheduleset.engine.findings import DriftKind, Reason
from scheduleset.service.glossary import TERMS
from scheduleset.web.formatting import format_reason
from support.in_memory_clients import InMemoryWebClient
from support.operator_fixture import OperatorFixture
from support.page_audit import PYTHON_VALUE_PATTERN, find_layout_faults, open_page
from support.problem_states import SCENARIOS_BY_REASON, create_scenario_sets
from support.sandbox import SandboxOrganization, SandboxServer

REASONS = [*map(str, (*Reason, *DriftKind)), "LongPause", "Observe", "Progressing", "Suspended"]
VIEWPORTS = ((1280, "light"), (320, "dark"))
UNEXPLAINED_WORD_PATTERN = re.compile(r"(?<![\w/-])(fires?|firing|reconciled?|and apply|then retry|Held)(?![\w/-])")


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory):
    """The web client and the sets by reason. The operator has stopped, so that no page changes while it is read."""
    with SandboxServer() as sandbox, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        stack = AsyncExitStack()

        async def start_server():
            operator = await stack.enter_async_context(OperatorFixture(SandboxOrganization(sandbox)))
            sets = await create_scenario_sets(operator.controller, SCENARIOS_BY_REASON)
            await operator.controller.kill_process()
            return await stack.enter_async_context(InMemoryWebClient(operator)), sets

        yield sandbox.run_coroutine(start_server(), timeout=500)
        sandbox.run_coroutine(stack.aclose())


@pytest.fixture(scope="module")
def page(browser, scenarios):
    login_url = scenarios[0].login_url
    with browser.new_context(base_url=str(login_url.origin()), timezone_id="UTC") as context:
        page = context.new_page()
        page.goto(str(login_url))
        yield page


def list_page_paths(scenario_set, reason):
    """List the most specific page that must report `reason`, and for drift also the set's page, which has a table."""
    if reason == "LongPause":
        return [f"/?namespace={scenario_set.namespace}"]
    status = scenario_set.body.get("status", {})
    findings = (*status.get("problems", ()), *status.get("drift", ()))
    names = (item.get("alias", item.get("id")) for item in findings if reason in (item.get("reason"), item.get("kind")))
    if (name := next(names, None)) is None:
        return [scenario_set.page_path]
    return [f"{scenario_set.page_path}/{name}"] + [scenario_set.page_path] * (reason in DriftKind)


def find_wording_faults(page):
    """Return the terms that the diagnostics on `page` use without a definition. Commands and names are exempt."""
    text = page.locator(".diagnostic, #drift tbody").evaluate_all("""elements => elements.map(element => {
        const copy = element.cloneNode(true);
        copy.querySelectorAll("code, a, button, b ~ .muted").forEach(child => child.remove());
        return copy.textContent;
    }).join(" ")""")
    page_text = page.get_by_role("main").inner_text()
    faults = [f"operator's word: {match[0]}" for match in UNEXPLAINED_WORD_PATTERN.finditer(text)]
    used_terms = (term for term in TERMS if term.pattern.search(text))
    return faults + [f"not once: {term.definition}" for term in used_terms if page_text.count(term.definition) != 1]


@pytest.mark.parametrize("reason", REASONS)
def test_pages_name_and_explain_the_problem_and_fit_the_viewport(page, scenarios, reason):
    assert reason in SCENARIOS_BY_REASON, f"add a scenario for {reason} to support/problem_states.py"
    for index, path in enumerate(list_page_paths(scenarios[1][reason], reason)):
        text = open_page(page, path)
        faults = find_wording_faults(page) + find_layout_faults(page, f"problem-{reason}-{index}", VIEWPORTS)
        faults += (f"unformatted value: {match[0]}" for match in PYTHON_VALUE_PATTERN.finditer(text))
        assert (path, format_reason(reason) in text, faults) == (path, True, [])


@pytest.mark.parametrize(
    ("reason", "path_format", "expected_text", "misleading_text"),
    [
        ("KeyRefused", "{set}", "May stay until the problems below are fixed", "Not checked"),
        ("OutcomeUnavailable", "{set}", "its result cannot be read", "The result of a run cannot be read"),
        ("InvalidSpec", "/?namespace={namespace}", "Not known", "No next run"),
        ("WriteRefused", "{set}", "Cannot create the schedule", "Wait for the operator"),
        ("TargetRefused", "{set}/nightly", "its workflow cannot be checked", "will fail"),
        ("QuotaExceeded", "{set}/nightly", "Blocked by another problem", "another entry"),
    ],
)
def test_page_says_no_more_than_is_known(page, scenarios, reason, path_format, expected_text, misleading_text):
    scenario_set = scenarios[1][reason]
    text = open_page(page, path_format.format(set=scenario_set.page_path, namespace=scenario_set.namespace))
    assert (expected_text in text, misleading_text in text) == (True, False)


def test_pauses_page_shows_invalid_pause_refused_resume_and_released_hold(page):
    assert "such as 2031-03-01T12:00Z" in open_page(page, "/pauses?namespace=troubled-pauses")
    assert page.locator("tbody .badge").all_inner_texts() == ["Still disabled", "Invalid spec", "Disabling undone"]
    assert find_layout_faults(page, "troubled-pauses", VIEWPORTS) == []


def test_overview_predicts_the_next_run_of_a_deferred_entry_as_its_own_page_does(page):
    open_page(page, "/sets/deferred/jobs/nightly")
    expected_time = page.locator("#why header time").get_attribute("datetime")
    open_page(page, "/?namespace=deferred")
    assert page.locator("#sets time").get_attribute("datetime") == expected_time
