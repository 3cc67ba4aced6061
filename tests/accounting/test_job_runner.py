"""Long changes let other writers in between their steps, and come out right wherever they are cut short."""

from contextlib import suppress

import pytest

from fleetdx.accounting import recount
from fleetdx.accounting.job_runner import JobRunner
from fleetdx.domain.costs import Costs, FaultCosts
from fleetdx.ledger import jobs
from tests.workshop import INJECTOR, TURBO, UNSURE

PRICES = Costs(10, 30, 30, faults={"turbo": FaultCosts(400)})
UNSURE_OF_INJECTOR = {"smoke": False, "knock": {"confidence": 0.5}}


def test_a_merge_that_is_cut_short_at_any_step_is_finished_by_another_process(workshops, monkeypatch):
    workshop, other = workshops.open(PRICES).install(), workshops.open(PRICES)
    workshop.send(*({"case_id": n, "readings": INJECTOR} for n in range(6)))
    workshop.tell(*({"case_id": n, "faults": ["turbo"]} for n in range(6)))
    monkeypatch.setattr(jobs, "_CASES_A_STEP", 2)
    with monkeypatch.context() as killed:
        killed.setattr(JobRunner, "finish", lambda _: None)
        workshop.service.faults.merge("injector", "turbo")
    missed = []
    with suppress(StopIteration):
        while True:
            next(other.service.jobs.steps())  # as a process would that does one step and dies
            workshop.case(f"meanwhile-{len(missed)}", TURBO)
            missed.append(workshop.report()["false_negatives"])
    assert missed == [6, 4, 2, 0, 0]
    assert (workshop.report()["cost"], list(workshop.service.reports.by_fault())) == (6 * 400, ["turbo"])


def test_a_case_joins_an_escalation_that_was_opened_under_a_former_name(workshops, workshop):
    workshop.case("lead", UNSURE, asset="t1")
    workshop.case("shelved", UNSURE, asset="t2")
    workshop.queue.cannot_tell("shelved", "north")
    workshop.service.faults.rename("turbo", "blower")
    workshop.service.models.refresh()
    workshop.case("after", UNSURE, asset="t1")
    workshop.case("shelved", {"oil": 1})
    assert (workshop.waiting(), workshop.queue.followers("lead")) == ({"lead": "unsure"}, ["after"])


def test_two_escalations_that_a_merge_makes_one_trouble_each_keep_their_followers(workshops, workshop):
    for name, readings in (("a", UNSURE), ("b", UNSURE_OF_INJECTOR)):
        workshop.send(*({"case_id": name + n, "readings": readings, "asset": "t1"} for n in "12"))
    workshop.service.faults.merge("injector", "turbo")
    workshop.service.models.refresh()
    workshop.case("after", UNSURE, asset="t1")
    assert sorted(workshop.waiting()) == ["a1", "b1"]
    workshop.tell({"case_id": "a1", "faults": []}, {"case_id": "b1", "faults": []})
    assert workshop.waiting() == {}


@pytest.mark.parametrize("killed", [False, True])
def test_cases_that_come_during_a_change_of_time_zone_count_once_on_their_day(workshops, monkeypatch, killed):
    workshop, counted = workshops.open().install(), recount._correction
    workshop.send(*({"case_id": n, "readings": TURBO, "time": "2027-01-01T20:00:00Z"} for n in range(3)))

    def with_cases_meanwhile(db):
        correction = counted(db)
        monkeypatch.undo()
        workshop.case("new", TURBO, time="2027-01-01T01:00:00Z")
        workshop.outcome(0, ["injector"])
        if killed:
            raise KeyboardInterrupt
        return correction

    monkeypatch.setattr(recount, "_correction", with_cases_meanwhile)
    with suppress(KeyboardInterrupt):
        workshops.open(time_zone="Asia/Tokyo")
    workshop.service.jobs.finish()
    reports = workshop.service.reports
    days = [reports.of_days(reports.days(day)).figures() for day in ("2027-01-01", "2027-01-02")]
    assert [(day["diagnosed"], day["false_negatives"]) for day in days] == [(1, 0), (3, 1)]
