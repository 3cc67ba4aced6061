"""Every later version must open the ledgers in `kept/`. Add one with each migration, and never remake one."""

import gzip
from pathlib import Path

import pytest

from fleetdx.ledger import Ledger
from fleetdx.ledger.backup import restore
from fleetdx.ledger.migrate import HEAD
from fleetdx.loop.confirmed import confirmed_cases
from tests.loop.workshop import TURBO, UNSURE, Workshops, day

KEPT = Path(__file__).with_name("kept")


def test_the_current_schema_has_a_kept_ledger():
    assert (KEPT / f"{HEAD}.db.gz").exists()


@pytest.fixture(params=sorted(KEPT.glob("*.db.gz")), ids=lambda path: path.name)
def kept_file(request, tmp_path):
    (path := tmp_path / "kept.db").write_bytes(gzip.decompress(request.param.read_bytes()))
    return path


def carry_on(url):
    with Workshops(url) as workshops:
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
        assert (report["diagnosed"], report["cases"], report["cost"], report["cost_share"]) == (5, 2, 33, 0)
        assert workshop.service.reports.mistakes() == []


def test_a_kept_ledger_carries_on(kept_file):
    carry_on(f"sqlite:///{kept_file}")


def test_a_kept_ledger_restores_to_postgresql_and_carries_on(kept_file, postgres_url):
    with Ledger.open(postgres_url) as ledger:
        restore(kept_file, ledger, lambda *_: None)
    carry_on(postgres_url)
