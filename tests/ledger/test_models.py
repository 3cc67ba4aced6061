import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from fleetdx.domain.errors import ConflictError, NotFoundError
from fleetdx.ledger import Ledger
from fleetdx.ledger.models import InService, Models, NewVersion, add_version, lock_service, put_in_service
from fleetdx.ledger.rebuilds import Comparison, Figures, Rebuild, Rebuilds, begin, record
from tests.servers import eventually


@pytest.fixture
def ledger(database_url):
    with Ledger.open(database_url) as ledger:
        yield ledger


def add(ledger, file=b"model", serve=True):
    with ledger.write() as db:
        lock_service(db)
        version = add_version(db, NewVersion(file, "rebuild", "", held_out=b"verdicts"), 1.0)
        if serve:
            put_in_service(db, version, 1.0)
        return version


def test_an_empty_ledger_has_no_model_in_service(ledger):
    assert Models(ledger).in_service() == InService(None, None, False)
    assert Models(ledger).versions() == []


def test_versions_are_listed_newest_first_with_the_one_in_service_marked(ledger):
    for serve in (True, True, False):
        add(ledger, serve=serve)
    assert [(v.version, v.in_service) for v in Models(ledger).versions()] == [
        (3, False),
        (2, True),
        (1, False),
    ]
    assert [v.version for v in Models(ledger).versions(limit=1, before=3)] == [2]


def test_versions_added_at_once_get_a_number_each(ledger):
    with ThreadPoolExecutor(6) as pool:
        versions = list(pool.map(lambda n: add(ledger, b"%d" % n), range(12)))
    assert sorted(versions) == list(range(1, 13))
    assert [Models(ledger).file(version) for version in versions] == [b"%d" % n for n in range(12)]


@pytest.mark.parametrize("version", [2, 0, -1, 10**30])
def test_a_version_that_was_never_stored_is_not_found(ledger, version):
    add(ledger)
    with pytest.raises(NotFoundError, match=f"no model {version}"):
        Models(ledger).file(version)


def test_held_out_verdicts_are_kept_for_recent_versions_and_the_one_in_service(ledger):
    for number in range(12):
        add(ledger, serve=number == 0)
    assert [Models(ledger).held_out(version) for version in (1, 2, 3)] == [b"verdicts", None, b"verdicts"]


def test_a_decision_is_read_back_with_its_figures(ledger):
    now = datetime(2026, 5, 1, tzinfo=UTC)
    figures = Figures(10, 0.2, overall=Comparison(10, 0.3, 0.2, 0.05))
    with ledger.write() as db:
        record(db, Rebuild(now, now, "waiting", "too few", None, None, Figures(), "a"))
        stored = record(db, Rebuild(now, now, "promoted", "cheaper", None, 1, figures, "b"))
    assert Rebuilds(ledger).last() == stored
    assert (stored.figures, stored.finished_at) == (figures, now)
    assert Rebuilds(ledger).summary().counts == {"waiting": 1, "promoted": 1}


def is_free(ledger):
    try:
        with Rebuilds(ledger).turn():
            return True
    except ConflictError:
        return False


def test_one_rebuild_has_the_turn_and_writes_go_on_meanwhile(ledger):
    with Rebuilds(ledger).turn():
        assert not is_free(ledger)
        assert add(ledger) == 1
    assert eventually(lambda: is_free(ledger))


def test_a_rebuild_is_running_only_while_it_has_the_turn_and_answers_only_earlier_requests(ledger):
    def status():
        now = rebuilds.status()
        return now.asked_at and now.asked_at.timestamp(), now.running_since and now.running_since.timestamp()

    rebuilds, time = Rebuilds(ledger), datetime(2026, 5, 1, tzinfo=UTC)
    done = Rebuild(time, time, "waiting", "too few", None, None, Figures(), "")
    rebuilds.request(10)
    assert status() == (10, None)
    with rebuilds.turn():
        asked_at = ledger.transact(lambda db: begin(db, 11))
        assert status() == (10, 11)
        rebuilds.request(12)
        ledger.transact(lambda db: record(db, done, asked_at))
    assert eventually(lambda: status() == (12, None))
    ledger.transact(lambda db: record(db, done, 12))
    assert status() == (None, None)


HOLDER = """
import sys
from fleetdx.ledger import Ledger
from fleetdx.ledger.rebuilds import Rebuilds
with Rebuilds(Ledger.open(sys.argv[1])).turn():
    print(flush=True)
    input()
"""


def test_the_turn_is_freed_when_its_holder_is_killed(ledger, database_url):
    command = [sys.executable, "-c", HOLDER, database_url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert not is_free(ledger)
        holder.kill()
    assert eventually(lambda: is_free(ledger))
