from concurrent.futures import ThreadPoolExecutor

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
