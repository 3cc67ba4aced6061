"""PostgreSQL behind PgBouncer, with the pooler's default settings."""

import psycopg
import pytest

from fleetdx.domain.errors import ConflictError, UnavailableError
from fleetdx.ledger import Ledger
from fleetdx.ledger.backup import back_up, restore
from fleetdx.ledger.rebuilds import Rebuilds
from fleetdx.ledger.sql import postgresql
from tests.rebuilds.rebuilding import Loop, labelled
from tests.servers import PgBouncer, running
from tests.workshop import UNSURE, Workshops

SETTINGS = "SELECT name, setting FROM pg_settings WHERE name != 'application_name'"  # which it tracks


@pytest.fixture(params=["session", "transaction"])
def pooler(request, postgres):
    with running(PgBouncer, postgres, request.param) as server:
        yield server


def test_the_whole_loop_runs_through_it_and_leaves_nothing_in_a_session(
    postgres, postgres_url, pooler, tmp_path
):
    url = pooler.before(postgres_url)
    with psycopg.connect(url) as client:
        untouched = client.execute(SETTINGS).fetchall()
    with Workshops(url) as workshops:
        workshop = workshops.open(time_zone="Asia/Tokyo")
        workshop.case("c1", UNSURE)
        loop = Loop(workshop.service).load(labelled("old", 40))
        assert loop.rebuild().decision == "promoted"
        loop.live(labelled("new", 20))
        workshop.service.faults.rename("pump", "water pump")
        report = workshop.report()
        back_up(workshop.ledger, tmp_path / "backup.db", lambda *_: None)
        with psycopg.connect(url) as client:
            assert client.execute(SETTINGS).fetchall() == untouched
            left = "SELECT count(*) FROM pg_prepared_statements"
            assert client.execute(left).fetchone() == (0,)
        with workshop.ledger.read() as db:
            assert [db.exec_driver_sql(f"SHOW {s}").scalar() for s in ("lock_timeout", "jit")] == [
                "30s",
                "off",
            ]
    assert (report["diagnosed"], report["cases"]) == (21, 20)
    with postgres.database() as empty, Workshops(pooler.before(empty)) as workshops:
        with Ledger.open(workshops.database_url) as ledger:
            restore(tmp_path / "backup.db", ledger, lambda *_: None)
        assert workshops.open().report() == report


def test_one_rebuild_runs_at_a_time_and_its_lock_holds_back_no_vacuum(postgres_url, pooler):
    holder = "SELECT backend_xmin FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE locktype = 'advisory'"
    with Ledger.open(url := pooler.before(postgres_url)) as first, Ledger.open(url) as second:
        with Rebuilds(first).turn():
            for ledger in (first, second):
                with pytest.raises(ConflictError), Rebuilds(ledger).turn():
                    pass
            with second.read() as db:
                assert db.exec_driver_sql(f"{holder} AND datname = current_database()").all() == [(None,)]
        with Rebuilds(second).turn():
            pass


def test_a_frozen_server_is_an_outage_though_the_pooler_answers(private_postgres, monkeypatch):
    with running(PgBouncer, private_postgres, "transaction") as pooler, Workshops(pooler.url) as workshops:
        workshop = workshops.open()
        with private_postgres.frozen(), monkeypatch.context() as patch:
            patch.setattr(postgresql, "SILENCE_SECONDS", 0.2)
            with pytest.raises(UnavailableError, match="stopped answering"):
                workshop.case("c1", UNSURE)
        assert workshop.case("c1", UNSURE)["revision"] == 1
