from contextlib import ExitStack

import pytest

from fleetdx.web import access
from tests.web.serving import model, serving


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
