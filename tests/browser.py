"""Open a page in the machine's Chromium, headless."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def opened(browser, path, width=1200, **settings):
    """The page once its charts are drawn. Fails if it logs anything, or asks for anything."""
    viewport, complaints = {"width": width, "height": 800}, []
    with browser.new_context(viewport=viewport, offline=True, **settings) as context:
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(path.resolve().as_uri())
        page.on("request", lambda r: r.url.startswith(("blob:", "data:")) or complaints.append(r))
        frame = page.frames[-1]
        assert frame.wait_for_selector("html[data-charts]").get_attribute("data-charts") == "drawn"
        yield page
    assert not complaints
