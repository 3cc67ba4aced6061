import pytest
from sqlalchemy import update

from fleetdx.ledger import rebuilds
from fleetdx.ledger.schema.cases import cases
from fleetdx.rebuilds.attempts import RebuildFailedError, record_death
from fleetdx.rebuilds.rebuild import is_due
from tests.rebuilds.rebuilding import Loop, labelled


@pytest.fixture
def loop(workshops):
    return Loop(workshops.open().service)


def decisions(loop):
    return [done.decision for done in reversed(loop.releases.rebuilds.recent())]


def test_an_error_fails_the_rebuild_and_names_the_case(loop):
    ledger = loop.load(labelled("old", 8)).service.ledger
    ledger.transact(
        lambda db: db.execute(update(cases).where(cases.c.case_id == "old-3").values(merged=b"{"))
    )
    loop.releases.rebuilds.request(0)
    with pytest.raises(RebuildFailedError, match="case 'old-3' is damaged"):
        loop.rebuild(force=True)
    assert (decisions(loop), loop.releases.rebuilds.asked_at()) == (["failed"], None)
    assert is_due(ledger, loop.service.costs)


def test_one_that_died_is_recorded_once_by_whoever_comes_next(loop):
    ledger = loop.service.ledger
    for next_comer in (lambda: record_death(ledger, loop.releases.clock()), loop.rebuild):
        with loop.releases.rebuilds.turn():
            ledger.transact(lambda db: rebuilds.begin(db, loop.releases.clock()))
            assert record_death(ledger, 0) is None  # it still runs
        next_comer()
        assert record_death(ledger, 0) is None
    assert decisions(loop) == ["failed", "failed", "waiting"]


def test_one_that_a_person_interrupts_has_not_failed(loop):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loop.rebuild(first_try=interrupt)
    assert (record_death(loop.service.ledger, 0), decisions(loop)) == (None, [])
