"""Checks of a page in Chromium. If `SCREENSHOT_DIRECTORY` is set, each viewport's screenshot is saved there."""

import os
import re
from pathlib import Path

from playwright.sync_api import expect

LAYOUT_AUDIT_SCRIPT = Path(__file__).with_name("layout_audit.js").read_text()
VIEWPORTS = ((1280, "light"), (1000, "dark"), (390, "light"), (320, "dark"))
PYTHON_VALUE_PATTERN = re.compile(
    r"Undefined|\bNone\b[.:,]|[:(] ?None\b| object at 0x|datetime\.|\{\{|\d\dT\d\d:\d\d:\d\dZ(?!\")"
)


def open_page(page, path):
    """Open `path`, wait for its visible fragments, and return its text."""
    assert page.goto(path).status == (404 if path == "/nowhere" else 200)
    expect(page.locator(".fragment-placeholder:visible")).to_have_count(0)
    return page.get_by_role("main").inner_text()


def find_layout_faults(page, screenshot_name, viewports=VIEWPORTS):
    """Return the faults that layout_audit.js finds in each of `viewports`."""
    faults = []
    for width, theme in viewports:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme)
        faults += (f"{width} px, {theme}: {fault}" for fault in page.evaluate(LAYOUT_AUDIT_SCRIPT, width < 500))
        if directory := os.environ.get("SCREENSHOT_DIRECTORY"):
            name = re.sub(r"\W+", "-", screenshot_name).strip("-") or "overview"
            page.screenshot(path=Path(directory, f"{name}-{width}-{theme}.png"), full_page=True)
    return faults
