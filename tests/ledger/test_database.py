from contextlib import ExitStack

import pytest
from sqlalchemy import event

from fleetdx.domain.errors import InputError, UnavailableError
from fleetdx.ledger import Ledger
from fleetdx.ledger.sql import postgresql
from tests.servers import free_port
from tests.workshop import Workshops

CASES = [{"case_id": number, "readings": {"note": "x" * 5000}} for number in range(20)]


@pytest.mark.parametrize(
    "url",
    [
        "fleetdx.db",
        "mysql://u:secret@db/x",
        "sqlite://",
        "postgresql://u:p@secret@db/x",
        "postgresql://u:secret@db:x/y",
    ],
)
def test_a_url_that_names_no_lasting_ledger_is_refused(url):
    with pytest.raises(InputError, match="FLEETDX_DATABASE_URL must be") as refusal:
        Ledger.open(url)
    assert "secret" not in str(refusal.value)


def test_an_unreachable_ledger_is_named_without_its_password(tmp_path):
    for url in (f"postgresql://u:secret@127.0.0.1:{free_port()}/x", f"sqlite:///{tmp_path}/absent/x"):
        with pytest.raises(UnavailableError, match="/x is unavailable") as refusal:
            Ledger.open(url)
        assert "secret" not in str(refusal.value)


def test_sqlite_commits_reach_the_disk(sqlite_url):
    with Ledger.open(sqlite_url) as ledger, ledger.read() as db:
        assert [db.exec_driver_sql(f"PRAGMA {p}").scalar() for p in ("journal_mode", "synchronous")] == [
            "wal",
            2,
        ]


def test_a_full_disk_stores_nothing_and_work_resumes_when_there_is_room(sqlite_url):
    room = {"pages": 1}  # SQLite takes this as the size that it has now

    def limit(connection, *_):
        connection.execute(f"PRAGMA max_page_count = {room['pages']}")

    with Workshops(sqlite_url) as workshops:
        workshop = workshops.open()
        event.listen(workshop.ledger.engine, "checkout", limit)
        with pytest.raises(UnavailableError, match="disk is full"):
            workshop.send(*CASES)
        assert (workshop.report()["diagnosed"], workshop.waiting()) == (0, {})
        room["pages"] = 1_000_000
        assert {answer["revision"] for answer in workshop.send(*CASES)} == {1}


def test_a_crashed_or_read_only_postgresql_is_an_outage_and_loses_no_commit(private_postgres):
    server = private_postgres
    with Workshops(server.url) as workshops:
        workshop = workshops.open()
        workshop.send(*CASES[:10])
        server.execute("ALTER DATABASE postgres SET default_transaction_read_only = on")
        server.crash()  # the setting holds for connections made after this
        with pytest.raises(UnavailableError):
            workshop.send(*CASES)
        server.start()
        assert workshop.report()["diagnosed"] == 10
        with pytest.raises(UnavailableError, match="read-only"):
            workshop.send(*CASES)


def test_a_frozen_postgresql_is_an_outage_and_a_slow_statement_is_not(private_postgres, monkeypatch):
    server = private_postgres
    monkeypatch.setattr(postgresql, "SILENCE_SECONDS", 0.2)
    with Workshops(f"{server.url}?connect_timeout=4") as workshops:
        workshop = workshops.open()
        with ExitStack() as thaw:
            with pytest.raises(UnavailableError, match="stopped answering"), workshop.ledger.write() as db:  # noqa: PT012
                db.exec_driver_sql("SELECT pg_sleep(1)")
                thaw.enter_context(server.frozen())
                db.exec_driver_sql("SELECT 1")
            with pytest.raises(UnavailableError):
                workshop.send(*CASES)
        assert {answer["revision"] for answer in workshop.send(*CASES)} == {1}


def test_any_id_fits_a_postgresql_without_an_encoding_and_a_narrow_one_is_refused(postgres):
    for encoding in ("sql_ascii", "latin1"):
        postgres.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0")
    server = postgres.url.removesuffix("postgres")
    with Workshops(server + "sql_ascii") as workshops:
        workshop = workshops.open()
        sent = [{"case_id": f"🚚\x01{number}"} for number in range(5)]
        assert workshop.send(*sent) == workshop.send(*sent)
        assert list(workshop.waiting()) == [case["case_id"] for case in sent]
    with pytest.raises(InputError, match="use UTF8"):
        Ledger.open(server + "latin1")
