"""Every later version must open the ledgers in `kept/`. Add one with each migration, and never remake one."""

import gzip
from pathlib import Path

import pytest

from fleetdx.domain.costs import Costs, FaultCosts
from fleetdx.ledger import Ledger
from fleetdx.ledger.backup import restore
from fleetdx.ledger.sql.migrate import HEAD
from fleetdx.rebuilds.confirmed import confirmed_cases
from fleetdx.simulation.raw_fleet import when
from tests.feeds.yard import Yard, order
from tests.workshop import TURBO, UNSURE, Workshops, day

KEPT = Path(__file__).with_name("kept")


def test_the_current_schema_has_a_kept_ledger():
    assert (KEPT / f"{HEAD}.db.gz").exists()


@pytest.fixture(params=["in place", pytest.param("restored to PostgreSQL", marks=pytest.mark.server)])
def kept(request, tmp_path):
    """Gives the URL of a working copy of the named ledger."""

    def url_of(name):
        (path := tmp_path / "kept.db").write_bytes(gzip.decompress((KEPT / f"{name}.db.gz").read_bytes()))
        if request.param == "in place":
            return f"sqlite:///{path}"
        with Ledger.open(url := request.getfixturevalue("postgres_url")) as ledger:
            restore(path, ledger, lambda *_: None)
        return url

    return url_of


def test_a_ledger_with_revisions_and_corrections_carries_on(kept):
    with Workshops(kept("0001")) as workshops:
        workshop = workshops.open()
        assert workshop.waiting() == {"lead": "unsure"}
        assert workshop.queue.followers("lead") == ["follower"]
        assert [(item.case.case_id, item.faults) for item in confirmed_cases(workshop.ledger)] == [
            ("imported", ("oil pump",)),
            ("corrected", ("injector",)),
        ]
        with workshop.service.outbox.pending("escalations") as messages:
            assert sorted(case_id for case_id, _ in messages) == ["lead", "revised"]

        assert workshop.case("revised", UNSURE, time=day(0))["revision"] == 1
        assert workshop.case("early", TURBO)["faults"] == ["turbo"]
        workshop.outcome("corrected", ["turbo"], note="it was the turbo after all")
        report = workshop.report()
        assert (report["diagnosed"], report["cases"], report["cost"], report["cost_share"]) == (5, 2, 60, 0)
        assert workshop.service.reports.mistakes() == []


def test_a_ledger_with_renamed_faults_open_escalations_and_undelivered_messages_carries_on(kept):
    with Workshops(kept("0001-renamed")) as workshops:
        workshop = workshops.open(
            Costs(diagnose=80, repair=400, miss=900, currency="EUR", faults={"turbo": FaultCosts(1500)})
        )
        assert workshop.waiting() == {"back": "repeat_fault", "unfixed": "not_fixed", "claimed": "unsure"}
        assert workshop.queue.item("claimed").owner == "north"
        assert workshop.queue.followers("claimed") == ["follower"]
        assert workshop.service.outbox.waiting() == {"escalations": 3, "webhook": 7}
        with workshop.service.outbox.pending("escalations") as messages:
            assert sorted(case_id for case_id, _ in messages) == []
        workshops.now += 60  # the process that held them has lost its lease
        with workshop.service.outbox.pending("escalations") as messages:
            assert sorted(case_id for case_id, _ in messages) == ["back", "claimed", "unfixed"]

        assert workshop.service.faults.names() == ["injector", "Turbocharger"]
        assert workshop.record("misspelled").outcome.faults == ("injector",)
        assert workshop.report()["cost"] == 1500 + 400 + (400 + 1500 + 900 + 80)
        workshop.outcome("wrong", ["turbo"], time=day(1))
        assert workshop.record("wrong").outcome.faults == ("Turbocharger",)
        assert workshop.report()["cost"] == 1500 + 400 + 1500


@pytest.mark.parametrize("name", ["0009", "0012", "0013"])
def test_a_ledger_with_a_feed_in_mid_flow_carries_on(kept, name):
    with Workshops(kept(name)) as workshops:
        workshops.now += 60
        yard = Yard(workshops, workshops.open())
        assert list(yard.workshop.waiting()) == [f"T-8@{when(1)}"]
        assert [case.faults for case in confirmed_cases(yard.service.ledger)] == [("oil_pump",)]
        assert yard.verdicts() == [(1, "repair", "oil_pump"), (1, "escalate")]

        assert yard.wait().verdicts()[2:] == [(1, "repair", "oil_pump")]  # of a signal that was waiting
        yard.orders(order("2", 2.5, 2.7, ["filter"], "T-8"))
        assert yard.workshop.waiting() == {}
        assert yard.feed.map_texts({"odd noise": ("coil",)}) == 1
