import pytest

from tests.feeds.yard import TABLE, Yard


@pytest.fixture
def yard(sqlite_workshops):
    return Yard(sqlite_workshops, sqlite_workshops.open().install(TABLE))


@pytest.fixture
def any_yard(workshops):
    """On each kind of database."""
    return Yard(workshops, workshops.open().install(TABLE))
