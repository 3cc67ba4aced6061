from contextlib import closing, contextmanager

import pytest
from sqlalchemy import update

from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.errors import InputError, ModelError, NotFoundError
from fleetdx.formats.model_file import dump_model
from fleetdx.ledger import Ledger, schema
from fleetdx.ledger.models import digest_of
from fleetdx.rebuilds.model_cache import ModelCache
from fleetdx.rebuilds.redis_cache import CHANNEL
from fleetdx.rebuilds.releases import Releases
from tests.rebuilds.rebuilding import table_model
from tests.servers import eventually

NEVER = 10_000


@pytest.fixture
def ledger(sqlite_url):
    with Ledger.open(sqlite_url) as ledger:
        yield ledger


@contextmanager
def following(ledger, redis_url=None, poll_seconds=0.02):
    """A cache that holds model 1, of `pump`, and the means to change the model."""
    releases = Releases(ledger, DEFAULT_COSTS, redis_url)
    releases.install(table_model("pump"))
    with ModelCache(ledger, DEFAULT_COSTS, redis_url, poll_seconds) as cache:
        assert held(cache) == ("1", "pump")
        yield cache, releases


def held(cache):
    return cache.current.name, *cache.current.model.faults


def takes_up(cache, *expected):
    return eventually(lambda: held(cache) == expected)


def test_without_redis_installs_and_rollbacks_are_followed(database_url):
    with Ledger.open(database_url) as ledger, following(ledger) as (cache, releases):
        releases.install(table_model("turbo"))
        assert takes_up(cache, "2", "turbo")
        assert releases.rollback().pinned
        assert takes_up(cache, "1", "pump")


def test_rollback_goes_back_a_model_at_a_time_until_there_is_none(ledger):
    with following(ledger) as (_, releases):
        releases.install(table_model("turbo"))
        releases.install(table_model("cooler"))
        assert [releases.rollback().version for _ in range(2)] == [2, 1]
        with pytest.raises(NotFoundError, match="before model 1"):
            releases.rollback()
        with pytest.raises(NotFoundError, match="no model 9"):
            releases.pin(9)
        assert releases.serving() == 1


def test_redis_announces_a_model_without_waiting_for_a_poll_even_after_a_restart(ledger, redis_server):
    with following(ledger, redis_server.url, NEVER) as (cache, releases):
        redis_server.stop()
        redis_server.start()
        with closing(redis_server.client()) as client:
            eventually(lambda: client.pubsub_numsub(CHANNEL)[0][1])
        releases.install(table_model("turbo"))
        assert takes_up(cache, "2", "turbo")


def test_the_file_comes_from_redis_when_it_is_there(ledger, redis_url):
    Releases(ledger, DEFAULT_COSTS, redis_url).install(table_model("pump"))
    with ledger.write() as db:
        db.execute(update(schema.operation.models).values(file=b"not read"))
    with ModelCache(ledger, DEFAULT_COSTS, redis_url) as cache:
        assert held(cache) == ("1", "pump")


TROUBLES = {
    "flushed": lambda server, client: client.flushall(),
    "stopped": lambda server, client: server.stop(),
    "hung": lambda server, client: server.pause(),
    "full": lambda server, client: client.config_set("maxmemory", 1),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_with_redis_in_trouble_the_model_stays_and_the_next_one_still_comes(ledger, redis_server, trouble):
    with following(ledger, redis_server.url) as (cache, releases), closing(redis_server.client()) as client:
        TROUBLES[trouble](redis_server, client)
        cache.refresh()
        assert held(cache) == ("1", "pump")
        releases.install(table_model("turbo"))
        assert takes_up(cache, "2", "turbo")


@pytest.mark.parametrize(
    "cached", [dump_model(table_model("pump"))[:-9], dump_model(table_model("other"))], ids=["cut", "another"]
)
def test_a_wrong_file_in_redis_is_passed_over_and_mended(ledger, redis_server, cached):
    file = dump_model(table_model("pump"))
    Releases(ledger, DEFAULT_COSTS).install(table_model("pump"))
    with closing(redis_server.client()) as client:
        client.set(key := f"fleetdx:model:{digest_of(file)}", cached)
        with ModelCache(ledger, DEFAULT_COSTS, redis_server.url) as cache:
            assert held(cache) == ("1", "pump")
        assert client.get(key) == file


def test_two_ledgers_that_share_a_redis_each_keep_their_own_models(ledger, redis_url, tmp_path):
    with (
        following(ledger, redis_url) as (cache, releases),
        Ledger.open(f"sqlite:///{tmp_path}/2.db") as other,
    ):
        for fault in ("cooler", "doser"):
            Releases(other, DEFAULT_COSTS, redis_url).install(table_model(fault))
        cache.refresh()
        assert held(cache) == ("1", "pump")
        releases.install(table_model("turbo"))
        assert takes_up(cache, "2", "turbo")


def test_a_corrupt_model_in_the_ledger_leaves_the_last_good_one_and_stops_a_new_process(ledger):
    with following(ledger, poll_seconds=NEVER) as (cache, releases):
        releases.install(table_model("turbo"))
        with ledger.write() as db:
            db.execute(
                update(schema.operation.models)
                .where(schema.operation.models.c.version == 2)
                .values(file=b"damaged")
            )
        for process in (cache, ModelCache(ledger, DEFAULT_COSTS)):
            with pytest.raises(ModelError, match="model 2 in the ledger"):
                process.refresh()
        assert held(cache) == ("1", "pump")
        releases.install(table_model("cooler"))
        cache.refresh()
        assert held(cache) == ("3", "cooler")


def test_a_redis_url_of_another_kind_is_refused(ledger):
    with pytest.raises(InputError, match="FLEETDX_REDIS_URL"):
        ModelCache(ledger, DEFAULT_COSTS, "localhost:6379")
