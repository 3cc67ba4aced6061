from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetdx.ledger import cases
from tests.workshop import DAY, HEALTHY, TURBO, UNSURE


def audited(workshop, case_ids):
    answers = workshop.send(*({"case_id": case_id, "readings": HEALTHY} for case_id in case_ids))
    return [answer["case_id"] for answer in answers if answer["audit"]]


def test_an_audit_keeps_its_verdict_hides_it_and_costs_a_diagnosis(workshops):
    workshop = workshops.open(audit_rate=1).install()
    diagnosis = workshop.case("c1", TURBO)
    assert (diagnosis["verdict"], diagnosis["audit"], diagnosis["reason"]) == ("repair", True, None)
    assert not workshop.case("c2", UNSURE)["audit"]
    assert workshop.waiting() == {"c1": "audit", "c2": "unsure"}
    assert workshop.queue.brief("c1").diagnosis is None
    assert (workshop.report()["audits"], workshop.report()["audit_cost"]) == (1, 1)


def test_a_case_is_drawn_once_however_often_it_is_revised(sqlite_workshops):
    workshop = sqlite_workshops.open(audit_rate=0.1).install()
    chosen = audited(workshop, range(2000))
    assert 130 < len(chosen) < 270
    eager = sqlite_workshops.open(audit_rate=1)
    revised = eager.send(*({"case_id": n, "readings": {"oil": 1}} for n in range(2000)))
    assert [answer["case_id"] for answer in revised if answer["audit"]] == chosen
    assert workshop.report()["audits"] == len(workshop.waiting()) == len(chosen)


def test_a_closed_audit_is_not_opened_again(sqlite_workshops):
    workshop = sqlite_workshops.open(audit_rate=1).install()
    workshop.case("c1", TURBO)
    workshop.queue.cannot_tell("c1", "bay-1")
    workshop.case("c1", {"oil": 1})
    assert workshop.waiting() == {}


def test_processes_share_one_daily_budget(workshops):
    entrances = [workshops.open(audit_rate=1, audit_budget=30).install() for _ in range(3)]
    with ThreadPoolExecutor(3) as threads:
        chosen = threads.map(lambda at: audited(entrances[at], range(at * 20, at * 20 + 20)), range(3))
    assert sum(map(len, chosen)) == 30


def test_after_a_busy_day_the_budget_is_spread_over_the_whole_day(sqlite_workshops):
    workshop = sqlite_workshops.open(audit_rate=0.5, audit_budget=100).install()
    assert max(map(int, audited(workshop, range(2000)))) < 400
    sqlite_workshops.now += DAY
    chosen = audited(workshop, range(2000, 4000))
    assert len(chosen) <= 100
    assert max(map(int, chosen)) > 3000


def test_doubtful_verdicts_are_audited_more_often_at_the_same_mean_rate(sqlite_workshops):
    workshop = sqlite_workshops.open(audit_rate=0.1).install()
    doubtful = {"smoke": {"confidence": 0.2}, "knock": False}
    for start in range(0, 1500, 500):  # a batch of one kind is judged against those before it
        workshop.send(
            *({"case_id": n, "readings": HEALTHY if n % 5 else doubtful} for n in range(start, start + 500))
        )
    workshop.send(*({"case_id": n, "readings": doubtful} for n in range(1500, 1550)))
    with workshop.ledger.read() as db:
        stored = cases.latest(db, list(map(str, range(1550))))
    rates = {int(case_id): row.audit_rate for case_id, row in stored.items() if row.audit_rate}
    (sure,), (unsure,) = (
        {round(r, 6) for n, r in rates.items() if n < 1500 and bool(n % 5) == s} for s in (1, 0)
    )
    assert unsure > 2 * sure
    assert 0.8 * sure + 0.2 * unsure == pytest.approx(0.1, abs=1e-5)
    assert max(rate for n, rate in rates.items() if n >= 1500) == pytest.approx(unsure, rel=0.05)
    assert sum(1 / rate for rate in rates.values()) == pytest.approx(1550, rel=0.25)
