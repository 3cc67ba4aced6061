"""The order of service, and what people can do to it."""

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import text, update

from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.errors import ConflictError, ModelError, NotFoundError
from fleetdx.ledger import Ledger, schema
from fleetdx.ledger.rebuilds import Figures
from fleetdx.ledger.sql.engines import make_engine
from fleetdx.rebuilds.challenge import Challenge
from fleetdx.rebuilds.rebuild import is_due, rebuild
from fleetdx.rebuilds.releases import Releases
from tests.rebuilds.promoting import promote
from tests.rebuilds.rebuilding import table_model


@pytest.fixture
def releases(database_url):
    """With model 1, and then 2."""
    with Ledger.open(database_url) as ledger:
        releases = Releases(ledger, DEFAULT_COSTS)
        for fault in ("pump", "turbo"):
            releases.install(table_model(fault))
        yield releases


def order(releases):
    return [(term.version, term.cause) for term in reversed(releases.models.terms(100))]


def test_a_rollback_never_leads_to_a_model_that_was_rolled_back_from(releases):
    releases.rollback()
    releases.unpin()
    promote(releases, "cooler")
    assert releases.models.terms(1)[0].rollback_to == releases.rollback().version == 1
    with pytest.raises(NotFoundError, match="before model 1"):
        releases.rollback()
    assert order(releases) == [
        (1, "install"),
        (2, "install"),
        (1, "rollback"),
        (3, "rebuild"),
        (1, "rollback"),
    ]


def test_a_rollback_undoes_a_pin_of_an_earlier_model(releases):
    releases.pin(1)
    assert releases.rollback().version == 2


def test_asking_twice_changes_once_and_a_stale_request_changes_nothing(releases):
    releases.install(table_model("cooler"))
    assert [releases.rollback(seen=3).version for _ in range(2)] == [2, 2]
    assert [releases.pin(1, seen=2).version for _ in range(2)] == [1, 1]
    for stale in (releases.rollback, releases.unpin, lambda seen: releases.pin(3, seen)):
        with pytest.raises(ConflictError, match="model 1 is in service now, not 2"):
            stale(seen=2)
    assert order(releases)[3:] == [(2, "rollback"), (1, "pin")]
    assert releases.models.in_service().pinned


def test_a_damaged_model_is_put_in_service_by_no_road(releases):
    releases.pin()
    promote(releases, "cooler")
    models = schema.operation.models
    with releases.ledger.write() as db:
        db.execute(update(models).where(models.c.version != 2).values(file=b"damaged"))
    for change in (releases.rollback, releases.unpin, lambda: releases.pin(1)):
        with pytest.raises(ModelError, match=r"model [13] in the ledger"):
            change()
    assert releases.serving() == 2


def test_unpinning_promotes_the_challenger_that_waited_but_not_again_after_a_rollback(releases):
    releases.pin()
    assert promote(releases, "cooler").decision == "pinned"
    assert [releases.unpin(seen=2).version for _ in range(2)] == [3, 3]
    releases.rollback()
    assert releases.unpin().version == 2
    assert not is_due(releases.ledger, DEFAULT_COSTS)


def test_a_challenger_that_beat_another_model_must_be_rebuilt(releases):
    releases.pin()
    promote(releases, "cooler")
    releases.pin(1)
    assert releases.unpin().version == 1
    assert is_due(releases.ledger, DEFAULT_COSTS)


def test_a_rebuild_shows_while_it_runs_and_answers_the_request(releases):
    def first_try(_):
        seen.append(releases.rebuilds.status())
        return Challenge("waiting", "too few", Figures())

    seen = []
    releases.rebuilds.request(1.0)
    rebuild(releases, first_try=first_try)
    assert seen[0].running_since > seen[0].asked_at
    assert releases.rebuilds.asked_at() is None


def test_an_earlier_ledger_gets_its_order_of_service_from_when_each_model_last_served(database_url):
    with Ledger(make_engine(database_url)) as old, old.write() as db:
        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", "fleetdx.ledger:migrations")
        command.upgrade(config, "0001")
        for version, served_at in ((1, 250), (2, 200), (3, 300), (4, None)):  # 2 was rolled back from
            row = {"version": version, "created_at": 100 * version, "served_at": served_at, "file": b""}
            values = "VALUES (:version, :created_at, :served_at, 'rebuild', '', '', NULL, NULL, :file, NULL)"
            db.execute(text(f"INSERT INTO models {values}"), row)
        db.execute(text("UPDATE in_service SET version = 3"))
    with Ledger.open(database_url) as ledger:
        releases = Releases(ledger, DEFAULT_COSTS)
        assert order(releases) == [(2, "rebuild"), (1, "pin"), (3, "rebuild")]
        assert [term.rollback_to for term in releases.models.terms(3)] == [1, None, None]
