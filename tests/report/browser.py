"""A report as a browser lays it out."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PHONE, DESK = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
SMALLEST_TEXT = 10
"""In CSS pixels."""

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_MEASURES = Path(__file__).with_name("measures.js").read_text("utf-8")


@contextmanager
def blank_page():
    """In the Chromium that is on PATH. Skips the test if there is none."""
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if not program:
        pytest.skip("needs Chromium on PATH, which `make browser` installs on Debian")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        yield browser.new_page()
        browser.close()


def measure(page, name, *arguments):
    """The result of a function of measures.js."""
    return page.evaluate(f"given => {{ {_MEASURES}; return {name}(...given); }}", list(arguments))


def faults(page, html, boxes=3):
    """All that keeps a reader from the report, on a phone and at a desk.

    The first screen must hold so many boxes: what to do, what it is worth, and the main risk.
    """
    page.set_content(html)
    found = measure(page, "crowdedFigures")
    for screen in (PHONE, DESK):
        page.set_viewport_size(screen)
        for fault in measure(page, "layoutFaults", SMALLEST_TEXT, boxes):
            found.append(f"At {screen['width']} px, {fault}")
    return found
