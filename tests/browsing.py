"""Opens reports in headless Chromium."""

import json
import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, width=1500):
    """Whatever is done with the page, it must raise nothing, log nothing, and fetch nothing."""
    page, complaints = browser.new_page(viewport={"width": width, "height": 950}), []
    page.set_default_timeout(30_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("dialog", lambda dialog: complaints.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
    try:
        page.goto(path.as_uri())
        assert complaints == []
        yield page
        assert complaints == []
    finally:
        page.close()


def data_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text("utf-8"))[1])
