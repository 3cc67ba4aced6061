import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from fleetdx.web import access
from tests.web.serving import model, serving

QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def open_garage(sqlite_url, monkeypatch):
    """Starts a server with these settings and the small model. It sees a change of tokens at once."""
    monkeypatch.setattr(access, "REREAD_SECONDS", 0)
    with ExitStack() as stack:

        def start(database_url=sqlite_url, **settings):
            garage = stack.enter_context(serving(database_url, **settings))
            garage.install(model())
            return garage

        yield start


@pytest.fixture
def garage(open_garage):
    return open_garage()
