import pytest

from tests.loop.workshop import Workshops


@pytest.fixture
def workshops(database_url):
    with Workshops(database_url) as workshops:
        yield workshops


@pytest.fixture
def sqlite_workshops(sqlite_url):
    """For rules that do not depend on the database."""
    with Workshops(sqlite_url) as workshops:
        yield workshops


@pytest.fixture
def workshop(workshops):
    return workshops.open().install()
