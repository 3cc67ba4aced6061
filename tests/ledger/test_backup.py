import pytest
from sqlalchemy import select

from fleetdx.domain.errors import ConflictError, InputError, UnavailableError
from fleetdx.ledger import Ledger, schema
from fleetdx.ledger.backup import back_up, restore
from fleetdx.ledger.sql import bulk
from tests.workshop import TURBO, UNSURE, Workshops


def quiet(*_):
    pass


def contents(ledger):
    with ledger.read() as db:
        tables = set(schema.metadata.sorted_tables) - {schema.recovery.recovery_tasks}
        return {t.name: db.execute(select(*bulk.columns(t)).order_by(*t.primary_key)).all() for t in tables}


@pytest.mark.parametrize("from_postgres", [False, True])
def test_a_backup_taken_under_load_restores_to_either_database(
    sqlite_url, postgres_url, tmp_path, from_postgres
):
    source, target = (postgres_url, sqlite_url) if from_postgres else (sqlite_url, postgres_url)
    with Workshops(source) as workshops:
        workshop = workshops.open().install()
        workshop.service.outbox.subscribe("escalations")
        workshop.send(*({"case_id": n % 9, "readings": UNSURE | {"n": n}, "asset": n % 2} for n in range(20)))
        workshop.tell(*({"case_id": n, "faults": ["turbo"]} for n in (2, 4, 6, 8)))
        expected = contents(workshop.ledger)
        back_up(workshop.ledger, tmp_path / "a b?.db", lambda _, text: workshop.case(text, TURBO))
    with Ledger.open(target) as ledger:
        restore(tmp_path / "a b?.db", ledger, quiet)
        assert contents(ledger) == expected
        with pytest.raises(ConflictError, match="restore into an empty one"):
            restore(tmp_path / "a b?.db", ledger, quiet)
    with Workshops(target) as workshops:
        workshop = workshops.open()
        assert workshop.case("new", TURBO)["faults"] == ["turbo"]
        workshop.outcome("new", ["turbo"])
        assert workshop.report()["cases"] == 5


def test_a_backup_overwrites_nothing_and_only_a_backup_is_restored(sqlite_url, tmp_path):
    (text := tmp_path / "notes.txt").write_text("not a ledger\n" * 100)
    (empty := tmp_path / "empty.db").touch()
    with Ledger.open(sqlite_url) as ledger:
        with pytest.raises(InputError, match="never overwrites"):
            back_up(ledger, text, quiet)
        for path in (text, empty, tmp_path / "absent"):
            with pytest.raises((InputError, UnavailableError), match=path.name):
                restore(path, ledger, quiet)
    assert text.read_text() == "not a ledger\n" * 100
