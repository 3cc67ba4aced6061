import pytest

from fleetdx.domain.costs import Costs, FaultCosts
from fleetdx.domain.errors import ConflictError, InputError, NotFoundError
from fleetdx.rebuilds.confirmed import confirmed_cases, count, mark
from tests.workshop import HEALTHY, INJECTOR, TURBO, UNSURE, day


def training(workshop):
    return [(item.case.case_id, item.case.readings, item.faults) for item in confirmed_cases(workshop.ledger)]


def test_an_outcome_before_its_case_counts_when_the_case_comes(workshop):
    assert workshop.outcome("c1", ["turbo"]) == {"case_id": "c1", "unmatched": True}
    assert (training(workshop), workshop.report()["cases"]) == ([], 0)
    with pytest.raises(NotFoundError, match="only its outcome"):
        workshop.record("c1")
    assert workshop.case("c1", UNSURE)["revision"] == 1
    assert training(workshop)[0][2] == ("turbo",)
    assert (workshop.report()["cost"], workshop.waiting()) == (4, {})


def test_a_correction_wins_over_a_replay_of_the_old_outcome(workshop):
    workshop.case("c1", TURBO)
    for faults in (["turbo"], ["turbo"], ["injector"], ["turbo"]):
        workshop.outcome("c1", faults)
    assert training(workshop) == [("c1", TURBO, ("injector",))]
    assert [outcome.faults for _, outcome in workshop.record("c1").outcomes] == [("turbo",), ("injector",)]
    report = workshop.report()
    assert (report["cases"], report["cost"], report["false_positives"], report["false_negatives"]) == (
        1,
        10,
        1,
        1,
    )


def test_an_outcome_with_an_earlier_time_does_not_correct_a_later_one(workshop):
    workshop.case("c1", TURBO)
    workshop.tell(
        {"case_id": "c1", "faults": ["turbo"], "time": day(2)},
        {"case_id": "c1", "faults": [], "time": day(1), "by": "workshop-3"},
    )
    outcome = workshop.record("c1").outcome
    assert (outcome.faults, outcome.by) == (("turbo",), None)


def test_a_case_trains_on_its_readings_at_the_verdict_not_after_the_repair(workshop):
    workshop.case("c1", TURBO)
    workshop.outcome("c1", ["injector"])
    workshop.case("c1", HEALTHY)
    workshop.outcome("c1", ["turbo"])
    assert training(workshop) == [("c1", TURBO, ("turbo",))]
    assert workshop.report()["verdicts"] == {"repair": 1, "ok": 0, "escalate": 0}
    assert workshop.report()["cost_share"] == 0


def test_a_late_outcome_judges_the_revision_before_its_time(workshop):
    workshop.case("c1", TURBO, time=day(0))
    workshop.case("c1", HEALTHY, time=day(5))
    workshop.outcome("c1", ["turbo"], time=day(1))
    assert training(workshop) == [("c1", TURBO, ("turbo",))]


def test_an_outcome_judges_the_revision_that_it_names_even_before_it_exists(workshop):
    workshop.case("c1", HEALTHY)
    workshop.outcome("c1", ["turbo"], revision=2)
    workshop.case("c1", TURBO)
    workshop.case("c1", INJECTOR)
    assert workshop.record("c1").judged.revision == 2
    workshop.outcome("c1", ["turbo"], revision=1)
    assert (training(workshop), workshop.report()["cost"]) == ([("c1", HEALTHY, ("turbo",))], 7)


def test_fixed_alone_confirms_nothing(workshop):
    workshop.case("c1", TURBO)
    before = mark(workshop.ledger)
    workshop.outcome("c1", fixed=True)
    assert (training(workshop), workshop.report()["cases"], mark(workshop.ledger)) == ([], 0, before)
    workshop.outcome("c1", ["turbo"])
    assert (count(workshop.ledger), mark(workshop.ledger) == before) == (1, False)


def test_a_case_keeps_the_prices_of_its_day(workshops):
    workshops.open(Costs(diagnose=10, repair=100, miss=50)).install().case("c1", TURBO)
    later = workshops.open(Costs(diagnose=1, repair=2, miss=3))
    later.outcome("c1", ["injector"])
    assert later.report()["cost"] == 100 + 100 + 50 + 10


def test_a_faults_first_spelling_is_its_name(workshop):
    workshop.send({"case_id": 1, "readings": UNSURE}, {"case_id": 2, "readings": UNSURE})
    workshop.outcome("1", ["Oil Pump"])
    workshop.outcome("2", ["oil  pump"])
    assert [faults for *_, faults in training(workshop)] == [("Oil Pump",)] * 2
    assert workshop.service.faults.add("OIL PUMP") == "Oil Pump"
    assert workshop.service.faults.names() == ["injector", "Oil Pump", "turbo"]


def test_merging_two_names_undoes_the_mistakes_between_them(workshop):
    workshop.case("c1", TURBO)
    workshop.outcome("c1", ["turbocharger"])
    faults, reports = workshop.service.faults, workshop.service.reports
    assert [(m.named, m.real, m.excess) for m in reports.mistakes()] == [(("turbo",), ("turbocharger",), 7)]
    with pytest.raises(ConflictError, match="merge"):
        faults.rename("turbocharger", "turbo")
    faults.merge("turbocharger", "turbo")
    assert (workshop.report()["cost_share"], reports.mistakes(), list(reports.by_fault())) == (
        0,
        [],
        ["turbo"],
    )
    assert training(workshop) == [("c1", TURBO, ("turbo",))]


def test_a_renamed_fault_keeps_its_price_and_its_old_name_still_works(workshops):
    workshop = workshops.open(Costs(1, 3, 3, faults={"turbo": FaultCosts(repair=40)})).install()
    workshop.send({"case_id": 1, "readings": TURBO}, {"case_id": 2, "readings": TURBO})
    workshop.outcome("1", ["turbo"])
    workshop.service.faults.rename("turbo", "blower")
    workshop.outcome("2", ["turbo"])
    assert [faults for *_, faults in training(workshop)] == [("blower",)] * 2
    assert {fault: bill.cost for fault, bill in workshop.service.reports.by_fault().items()} == {"blower": 80}
    workshop.service.faults.rename("blower", "turbo")
    assert workshop.service.faults.names() == ["injector", "turbo"]
    assert workshop.report()["cost"] == 80


def test_a_name_that_cannot_be_a_faults_is_refused(sqlite_workshops):
    faults = sqlite_workshops.open().install().service.faults
    for name in ("ok", "a+b", " "):
        with pytest.raises(InputError):
            faults.rename("turbo", name)
    with pytest.raises(NotFoundError):
        faults.merge("turbo", "nothing")
