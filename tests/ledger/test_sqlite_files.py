import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from typer.testing import CliRunner

from fleetdx.cli.main import app
from fleetdx.ledger import Ledger
from fleetdx.ledger.rebuilds import Rebuilds
from fleetdx.ledger.sql.sqlite_files import open_lock
from tests.servers import eventually
from tests.workshop import Workshops


@pytest.fixture(autouse=True)
def usual_umask():
    former = os.umask(0o022)
    yield
    os.umask(former)


def modes(folder):
    return {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}


def test_a_new_ledger_and_the_files_beside_it_are_their_owners_alone(sqlite_url, tmp_path):
    with Ledger.open(sqlite_url) as ledger, Rebuilds(ledger).turn():
        names = [f"fleetdx.db{end}" for end in ("", "-wal", "-shm", "-turn", "-rebuild")]
        assert modes(tmp_path) == dict.fromkeys(names, 0o600)


def test_a_ledger_that_its_owner_has_shared_stays_shared(sqlite_url, tmp_path):
    (tmp_path / "fleetdx.db").touch()
    (tmp_path / "fleetdx.db").chmod(0o660)
    with Ledger.open(sqlite_url) as ledger, Rebuilds(ledger).turn():
        assert set(modes(tmp_path).values()) == {0o660}


def test_backups_and_exports_are_their_owners_alone(sqlite_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Workshops(sqlite_url) as workshops:
        workshops.open().install()
    for words in ("ledger backup a", "ledger export b", "models export -o c", "orders list -o d"):
        assert CliRunner().invoke(app, words).exit_code == 0
    assert [modes(tmp_path)[name] for name in "abcd"] == [0o600] * 4


@pytest.mark.parametrize("rival", ["another thread", "another process"])
def test_a_writer_that_waits_goes_before_one_that_begins_again_at_once(sqlite_url, rival):
    """Two `Ledger`s share no lock but SQLite's, as two processes do."""
    order = []

    def write(ledger, name):
        with ledger.write():
            order.append(name)

    def is_waiting():
        if rival == "another thread":
            return busy._turns._next_thread.locked()
        with closing(open_lock(busy.file, "turn", 0)) as turnstile:
            try:
                turnstile.execute("SELECT 1 FROM sqlite_master")
            except sqlite3.OperationalError:
                return True

    with Ledger.open(sqlite_url) as busy, Ledger.open(sqlite_url) as other, ThreadPoolExecutor() as threads:
        with busy.write():
            threads.submit(write, busy if rival == "another thread" else other, "waiting")
            eventually(is_waiting, every=0.01)
        write(busy, "again")
    assert order == ["waiting", "again"]
