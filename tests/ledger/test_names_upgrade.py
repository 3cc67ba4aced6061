"""A ledger from when `oil_pump`, `Oil Pump` and `oil-pump` were three faults, and NFF and TBD two more.

Its nine cases were diagnosed by a table. Model 2 was then trained on them and on 150 imported cases.
"""

import sqlite3
from collections import Counter
from contextlib import closing

from fleetdx.domain.costs import Costs, FaultCosts
from fleetdx.ledger import Ledger, outcomes
from fleetdx.pipeline.case_records import read_stages
from fleetdx.rebuilds.confirmed import confirmed_cases, imported
from fleetdx.rebuilds.releases import Releases
from fleetdx.rebuilds.training_set import TrainingSet
from tests.ledger.test_kept import kept  # noqa: F401
from tests.workshop import Workshops, day

PRICES = Costs(10, 30, 30, currency="EUR", faults={"oil_pump": FaultCosts(400)})
FOUND = {  # what was written, what it is taken for, and the cost
    "spaced": (["Oil Pump"], ("oil_pump",), 400),
    "hyphened": (["oil-pump"], ("oil_pump",), 400),
    "healthy": (["NFF"], (), 0),  # the verdict was a repair of "No fault found"
    "needless": (["NFF"], (), 30),
    "both": (["turbo, oil_pump"], ("oil_pump", "turbo"), 400 + 30 + 30 + 10),
    "mixed": (["turbo", "No fault found"], ("turbo",), 30),
    "merged": (["blower"], ("turbo",), 30 + 10),
}


def signs(*raised):
    return {name: 12.0 * (name in raised) for name in ("oil", "boost", "heat")}


def test_names_that_mean_the_same_become_one_fault_with_the_right_totals(kept):  # noqa: F811
    with Workshops(kept("0001-spellings")) as workshops:
        workshop = workshops.open(PRICES)
        service, report = workshop.service, workshop.report()
        for case_id, (_, taken_for, _) in FOUND.items():
            assert workshop.record(case_id).outcome.faults == taken_for
        assert workshop.record("pending").judged is None
        assert (report["diagnosed"], report["cases"]) == (9, 7)
        assert report["cost"] == sum(cost for *_, cost in FOUND.values())
        assert (report["cost_perfect"], report["false_positives"], report["false_negatives"]) == (1290, 1, 1)
        assert [(m.named, m.real, m.excess) for m in service.reports.mistakes()] == [
            (("turbo",), ("oil_pump", "turbo"), 40),
            (("turbo",), (), 30),
        ]
        assert service.reports.by_fault()["oil_pump"].cost_perfect == 3 * 400
        assert [(f.name, f.found) for f in service.faults.listed(PRICES)] == [("oil_pump", 63), ("turbo", 43)]
        assert imported(workshop.ledger) == 130
        assert Counter(case.faults for case in confirmed_cases(workshop.ledger)) == {
            ("oil_pump",): 52,
            ("turbo",): 32,
            (): 42,
            ("oil_pump", "turbo"): 11,
        }

        workshop.outcome("spaced", ["blower"], time=day(1))  # a correction takes back what now stands
        assert workshop.report()["cost"] == report["cost"] + 30 + 30 + 10


def test_the_old_model_and_the_old_repairs_go_by_the_new_names(kept):  # noqa: F811
    with Workshops(kept("0001-spellings")) as workshops:
        workshop = workshops.open(PRICES)
        assert workshop.case("1", signs())["verdict"] == "ok"
        assert workshop.case("2", signs("oil"))["faults"] == ["oil_pump"]
        both = workshop.case("3", signs("oil", "boost"))["probabilities"]
        assert min(both["oil_pump"], both["turbo"]) > 0.9
        assert workshop.case("4", signs("heat"))["verdict"] == "escalate"  # it had learned "unknown"
        assert workshop.case("5", signs("oil"), asset="truck-1", time=day(3))["reason"] == "repeat_fault"
        cases = TrainingSet.of(confirmed_cases(workshop.ledger))
        assert Releases(workshop.ledger, PRICES).record_of(2, cases).older.all()


def test_every_stored_message_is_kept_as_it_was_and_can_be_read(kept, tmp_path):  # noqa: F811
    def stored():
        with closing(sqlite3.connect(tmp_path / "kept.db")) as db:
            queries = "message, merged, diagnosis FROM cases", "message FROM outcomes", "file FROM models"
            return [Counter(db.execute(f"SELECT {query}")) for query in queries]

    url = kept("0001-spellings")
    before, case_ids = stored(), [*FOUND, "pending", "odd", *(f"old-{n}" for n in range(150))]
    with Ledger.open(url) as ledger, ledger.read() as db:
        assert len(outcomes.of_cases(db, case_ids)) == 158
        assert all(len(read_stages(ledger, case_id)) == 1 for case_id in case_ids)
    assert stored() == before
