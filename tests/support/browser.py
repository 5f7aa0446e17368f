"""A real Chromium, from the PATH."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.processes import unavailable

NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, NAMES)), None) or unavailable("Browser tests need chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def watched_page(browser, origin, **options):
    """Fails on a script's error, a breach of the security policy, or a request to another site."""
    faults = []
    with browser.new_context(base_url=origin, **options) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        yield page
    assert not faults


def rows(proxy, base):
    return proxy.http.get(f"{base}/windowseat/inspector/requests").json()["rows"]


def row(page, text):
    return page.locator("a.row").filter(has_text=text)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()
