"""Fixtures for every test: servers, databases, commands and outside data."""

import fcntl
import os
import uuid
from contextlib import closing
from pathlib import Path

import hypothesis
import pytest

from tests.commands import Commands
from tests.servers import Broker, Postgres, Redis, program, running
from tests.stream.gateway import gateway
from tests.workshop import Workshops

hypothesis.settings.register_profile("untimed", deadline=None, derandomize=True)
hypothesis.settings.load_profile("untimed")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """Commands end before the servers that they use, in whatever order the test named its fixtures."""
    if commands := (getattr(item, "funcargs", None) or {}).get("commands"):
        for process in commands.started:  # shown if the test failed
            print(f"--- {' '.join(process.popen.args[1:])}\n{process.output[-4000:]}")
        commands.close()


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the outside data sets are not at ../shared")
    return folder


@pytest.fixture(scope="session")
def servers():
    """Every fixture that runs an outside program asks for this one, which marks its tests `server`."""


@pytest.fixture(scope="session")
def postgres(servers):
    with running(Postgres, "-c", "fsync=off") as server:
        yield server


@pytest.fixture
def private_postgres(servers):
    """A server that the test may stop, freeze or crash."""
    with running(Postgres) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'fleetdx.db'}"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.server)])
def database_url(request):
    """An empty database of each kind in turn."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def redis_server(servers):
    with running(Redis) as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture
def kafka_url(servers):
    """A broker: the one that TEST_KAFKA_URL names, else a fresh Tansu."""
    if url := os.environ.get("TEST_KAFKA_URL"):
        yield url
    else:
        with running(Broker) as server:
            yield server.url


@pytest.fixture
def open_gateway(servers):
    """`with open_gateway() as broker:` gives a broker behind `tests.stream.gateway`."""
    return gateway


@pytest.fixture
def promtool(servers):
    return program("promtool")


@pytest.fixture
def topic_prefix():
    """Keeps a test's topics and consumer group apart from all others on a real Kafka."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def commands(tmp_path):
    with closing(Commands(tmp_path)) as commands:
        yield commands


@pytest.fixture(scope="session")
def fleet_model(tmp_path_factory, worker_id):
    """The file of a model of the simulated fleet, which has not seen the fleet's new fault."""
    from tests.fleet_model import write_fleet_model  # slow to import, and few tests need it

    folder = tmp_path_factory.getbasetemp()
    if worker_id != "master":
        folder = folder.parent  # which the workers of one run share, so that only the first trains
    with (folder / "fleet.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return next(folder.glob("fleet.model"), None) or write_fleet_model(folder)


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
