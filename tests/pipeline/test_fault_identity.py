"""A fault keeps its prices, verdicts, repairs and record under a new name, and two merged faults are one."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.costs import Costs, FaultCosts
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, Outcome
from fleetdx.pipeline.imports import import_history
from fleetdx.rebuilds.confirmed import confirmed_cases
from fleetdx.rebuilds.rebuild import is_due
from fleetdx.rebuilds.releases import Releases
from fleetdx.rebuilds.training_set import TrainingSet
from tests.rebuilds.rebuilding import Loop, labelled
from tests.servers import eventually
from tests.workshop import INJECTOR, TURBO, Workshops, day

TWO_NAMES = "!,,smoke,knock\nturbo,1,1,0\nblower,1,1,0\ninjector,1,0,1\nok,1,0,0\n"
LIKELY_TURBO = {"smoke": {"confidence": 0.9}, "knock": False}


def priced(**repairs):
    return Costs(10, 30, 30, faults={fault: FaultCosts(repair) for fault, repair in repairs.items()})


def test_a_process_that_is_running_takes_up_a_new_name_and_decides_at_the_old_price(sqlite_workshops):
    workshop = sqlite_workshops.open(priced(turbo=400)).install()
    assert workshop.case("before", LIKELY_TURBO)["verdict"] == "escalate"  # at 30, it would be repaired
    sqlite_workshops.open().service.faults.rename("turbo", "blower")
    eventually(lambda: "blower" in workshop.service.models.current.model.faults)
    assert workshop.case("sure", TURBO)["faults"] == ["blower"]
    assert workshop.case("after", LIKELY_TURBO)["verdict"] == "escalate"
    workshop.install(TWO_NAMES.replace("turbo,1,1,0\n", ""))  # a model that knows only the new name
    assert workshop.case("next model", LIKELY_TURBO)["verdict"] == "escalate"


def test_the_fleets_estimate_prices_unconfirmed_repairs_of_a_renamed_fault_as_before(sqlite_workshops):
    workshop = sqlite_workshops.open(priced(turbo=400), audit_rate=0.5).install()
    workshop.service.faults.rename("turbo", "blower")
    workshop.service.models.refresh()
    diagnoses = workshop.send(*({"case_id": n, "readings": TURBO} for n in range(200)))
    workshop.tell(*({"case_id": d["case_id"], "faults": ["turbo"]} for d in diagnoses if d["audit"]))
    report = workshop.report()
    assert report["cases"] < 200
    assert report["estimated"]["cost_perfect"] == pytest.approx(200 * 400)


def test_a_model_that_knew_two_merged_faults_adds_their_probabilities(sqlite_workshops):
    workshop = sqlite_workshops.open().install(TWO_NAMES)
    assert workshop.case("before", TURBO)["probabilities"] == {"turbo": 0.5, "blower": 0.5}
    workshop.service.faults.merge("blower", "turbo")
    workshop.service.models.refresh()
    after = workshop.case("after", TURBO)
    assert (after["faults"], after["probabilities"]) == (["turbo"], {"turbo": 1})
    assert after["why"]["turbo"]["prior"] == 0.5


@pytest.mark.parametrize(
    ("repairs", "each"), [({"turbo": 400}, 400), ({"blower": 700}, 700), ({"turbo": 400, "blower": 700}, 700)]
)
def test_a_merge_prices_the_cases_of_both_faults_alike_and_a_rename_changes_nothing(workshops, repairs, each):
    workshop = workshops.open(priced(**repairs)).install()
    for case_id, readings, found in ("a", TURBO, "turbo"), ("b", TURBO, "blower"), ("c", INJECTOR, "blower"):
        workshop.case(case_id, readings)
        workshop.outcome(case_id, [found])
    confirmed_at = [case.confirmed_at for case in confirmed_cases(workshop.ledger)]
    workshops.now += 60
    faults, reports = workshop.service.faults, workshop.service.reports
    for change, old, new in (faults.merge, "turbo", "blower"), (faults.rename, "blower", "charger"):
        change(old, new)
        assert workshop.report()["cost"] == 3 * each + 30 + 30 + 10
        assert [(m.named, m.real, m.excess) for m in reports.mistakes()] == [(("injector",), (new,), 70)]
    assert [case.confirmed_at for case in confirmed_cases(workshop.ledger)] == confirmed_at


def test_a_merge_waits_for_an_outcome_that_is_being_stored_under_the_old_name(postgres_url):
    def merge_waits():
        with workshop.ledger.read() as db:
            return db.scalar(
                text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
            )

    with Workshops(postgres_url) as workshops, ThreadPoolExecutor() as threads:
        workshop = workshops.open().install()
        workshop.service.faults.add("blower")
        workshop.case("a", TURBO)
        with workshop.recorder.transactions.open() as transaction:
            workshop.recorder.within(transaction).outcomes([Outcome("a", ("blower",))])
            merged = threads.submit(workshop.service.faults.merge, "blower", "turbo")
            eventually(lambda: merge_waits() or merged.done())
        merged.result()
        assert (workshop.record("a").outcome.faults, workshop.report()["cost"]) == (("turbo",), 3)


@pytest.mark.parametrize("change", ["rename", "merge"])
def test_a_truck_that_returns_after_its_fault_got_another_name_is_not_repaired_twice(
    sqlite_workshops, change
):
    workshop = sqlite_workshops.open().install()
    workshop.case("first", TURBO, asset="truck", time=day(0))
    workshop.outcome("first", ["turbo"], time=day(0))
    if change == "merge":
        workshop.service.faults.add("blower")
    getattr(workshop.service.faults, change)("turbo", "blower")
    workshop.service.models.refresh()
    assert workshop.case("back", TURBO, asset="truck", time=day(2))["reason"] == "repeat_fault"


def test_a_revision_after_a_rename_does_not_order_its_repair_again(sqlite_workshops):
    workshop = sqlite_workshops.open().install()
    workshop.service.outbox.subscribe("webhook")
    workshop.case("a", TURBO)
    workshop.service.faults.rename("turbo", "blower")
    workshop.service.models.refresh()
    assert workshop.case("a", {"oil": 1})["faults"] == ["blower"]
    assert workshop.service.outbox.waiting() == {"webhook": 1}


def test_the_gate_charges_the_champion_nothing_for_a_rename(sqlite_workshops):
    service = sqlite_workshops.open(priced(pump=400)).service
    loop = Loop(service).load(labelled("old", 80))
    champion = loop.rebuild().version
    loop.live(labelled("new", 20))

    def record():
        kept = loop.releases.record_of(champion, TrainingSet.of(confirmed_cases(service.ledger)))
        return kept.excess.tolist(), kept.older.tolist(), kept.newer.tolist()

    before = record()
    service.faults.rename("pump", "water pump")
    assert record() == before
    assert sum(before[1]) == 80
    rebuilt = loop.rebuild(force=True)
    assert rebuilt.figures.new_faults == ()
    assert Releases(service.ledger, service.costs).diagnoser_of(2).costs.prices("water pump").repair == 400


def test_a_rebuild_during_which_a_fault_is_renamed_promotes_nothing_and_is_due_again(sqlite_workshops):
    service = sqlite_workshops.open().service
    loop = Loop(service).load(labelled("old", 40))
    rebuilt = loop.rebuild(first_try=lambda _: service.faults.rename("pump", "water pump") and None)
    assert (rebuilt.decision, rebuilt.version) == ("refused", None)
    assert is_due(service.ledger, service.costs)


def test_found_counts_imported_cases_and_a_case_with_both_merged_faults_once(sqlite_workshops):
    workshop, costs = sqlite_workshops.open().install(), priced(turbo=400)
    found = [("turbo",), ("injector", "turbo"), ()]
    import_history(workshop.recorder, History(Batch.of([Case(f"old-{n}", TURBO) for n in range(3)]), found))
    workshop.case("live", TURBO)
    workshop.outcome("live", ["Turbo"])
    faults = workshop.service.faults
    assert [(one.name, one.found) for one in faults.listed(costs)] == [("injector", 1), ("turbo", 3)]
    merged = faults.merger("turbo", "injector", costs).merged
    assert (merged.name, merged.found, merged.prices.repair) == ("injector", 3, 400)
    assert faults.names() == ["injector", "turbo"]


def test_a_spelling_of_a_known_fault_is_that_fault(sqlite_workshops):
    workshop = sqlite_workshops.open().install("!,,smoke\noil_pump,1,1\nturbo,1,0\n")
    faults = workshop.service.faults
    assert (faults.add("oil pump"), faults.names()) == ("oil_pump", ["oil_pump", "turbo"])
    faults.rename("oil-pump", "Oil pump")
    workshop.service.models.refresh()
    assert workshop.case("a", {"smoke": True})["faults"] == ["Oil pump"]
    workshop.outcome("a", ["turbo, OIL_PUMP"])
    assert workshop.record("a").outcome.faults == ("Oil pump", "turbo")
    for name in ("NFF", "pending", "turbo, oil pump"):
        with pytest.raises(InputError, match="cannot be a fault's name"):
            faults.add(name)
