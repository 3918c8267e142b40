"""Real headless Chromium, driven by Playwright.

    async def test_something(browser):
        page = await browser.open(url)          # A Playwright page with storage of its own.
        await expect(page.get_by_role("heading", name="Runs")).to_be_visible()
        await assert_accessible(page)

A test fails if a page throws, breaks its content security policy or calls another machine.
`python -m tests.support.browser` installs Chromium if there is none.
"""

import os
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.async_api import async_playwright, expect

PATIENCE_MS = 60_000
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 740}
LOCAL = {"127.0.0.1", "localhost", None}
FLAGS = ["--disable-gpu", "--disable-quic"]
SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(({impact}) => impact === "serious" || impact === "critical")
    .flatMap(({id, nodes}) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))"""

expect.set_options(timeout=PATIENCE_MS)


def system_chromium():
    """None leaves the choice to Playwright, which then uses its own download."""
    names = [os.environ.get("HOOKLANE_TEST_CHROMIUM", "chromium"), "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium
        self.faults = []
        self.requests = []

    async def open(self, url, **options):
        """`options` are those of Playwright's `new_context`, such as `viewport=PHONE`."""
        context = await self._chromium.new_context(**{"viewport": DESKTOP} | options)
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda event: self.faults.append(event.error.stack))
        context.on("console", self._on_console)
        context.on("request", self._on_request)
        page = await context.new_page()
        await page.goto(url)
        return page

    def _on_console(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _on_request(self, request):
        self.requests.append(request)
        if urlsplit(request.url).hostname not in LOCAL:
            self.faults.append(f"called {request.url}")


@asynccontextmanager
async def launch():
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=system_chromium(), args=FLAGS)
        try:
            yield Browser(chromium)
        finally:
            await chromium.close()


@pytest.fixture
async def browser():
    async with launch() as running:
        yield running
    assert not running.faults, running.faults


async def assert_accessible(page):
    """axe-core finds nothing serious, in light and in dark, and nothing overflows a phone."""
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(AXE_SCRIPT)
    for scheme, size in (("dark", PHONE), ("light", DESKTOP)):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size(size)
        assert await page.evaluate(SERIOUS) == [], f"{page.url} in {scheme}"
        width = await page.evaluate("document.documentElement.scrollWidth")
        assert width <= size["width"], f"{page.url} scrolls sideways"


def install():
    """Debian's package where that is possible, and else Playwright's own build."""
    if system_chromium():
        return
    release = Path("/etc/os-release")
    if os.geteuid() == 0 and release.exists() and "ID=debian" in release.read_text().split():
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "--no-install-recommends", "chromium"], check=True)
    else:
        command = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    install()
