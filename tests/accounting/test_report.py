import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetdx.domain.costs import Bill, Costs, FaultCosts
from fleetdx.domain.errors import NotFoundError
from fleetdx.rebuilds.confirmed import confirmed_cases
from tests.workshop import DAY, HEALTHY, INJECTOR, TURBO, UNSURE, day

COSTS = Costs(1.1, 3.3, 2.9, retest=0.7, faults={"injector": FaultCosts(repair=4.1, diagnose=0.3)})
KINDS = [  # readings, real faults, share
    (HEALTHY, [], 0.6),
    (HEALTHY, ["injector"], 0.02),
    (TURBO, ["turbo"], 0.25),
    (TURBO, ["injector"], 0.03),
    (UNSURE, ["turbo"], 0.05),
    (UNSURE, [], 0.05),
]


def run_fleet(workshop, size, volunteered=False):
    """Answer the queue, and perhaps report each mistake. Returns the true bill and mix."""
    kinds = random.Random(0).choices(KINDS, [share for *_, share in KINDS], k=size)
    answers = workshop.send(*({"case_id": n, "readings": kind[0]} for n, kind in enumerate(kinds)))
    told = [
        {"case_id": answer["case_id"], "faults": real}
        for answer, (_, real, _) in zip(answers, kinds, strict=True)
        if answer["audit"] or answer["reason"] or (volunteered and answer["faults"] != real)
    ]
    workshop.tell(*told)
    judged = ((a["verdict"], tuple(a["faults"]), tuple(k[1])) for a, k in zip(answers, kinds, strict=True))
    return workshop.service.costs.total(judged), Counter(tuple(real) for _, real, _ in kinds)


def random_messages(rng):
    case_id, when = rng.randrange(60), rng.choice([None, day(-rng.randrange(5))])
    if rng.random() < 0.6:
        readings = rng.choice([TURBO, INJECTOR, HEALTHY, UNSURE, UNSURE, {"smoke": None}])
        return "send", {"case_id": case_id, "readings": readings, "time": when, "asset": rng.randrange(6)}
    said = rng.choice(
        [{"fixed": False}, {"fixed": True}, {"faults": rng.sample(["turbo", "injector"], rng.randrange(3))}]
    )
    return "tell", {"case_id": case_id, "time": when, "revision": rng.choice([None, None, 1, 3]), **said}


@pytest.mark.parametrize("seed", range(2))
def test_running_totals_equal_a_recount_after_any_mix_of_messages_at_once(workshops, seed):
    entrances = [workshops.open(COSTS, audit_rate=0.3).install() for _ in range(2)]

    def run(at):
        rng = random.Random(seed * 10 + at)
        for _ in range(15):
            batch = [random_messages(rng) for _ in range(12)]
            for verb in ("send", "tell"):
                answers = getattr(entrances[at], verb)(*(fields for kind, fields in batch if kind == verb))
                assert not any("error" in answer for answer in answers)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(run, range(2)))
    workshop, bill, verdicts = entrances[0], Bill(), Counter()
    for case_id in map(str, range(60)):
        try:
            record = workshop.record(case_id)
        except NotFoundError:
            continue
        diagnosis = (record.judged or record.latest).diagnosis
        verdicts[diagnosis.verdict] += 1
        if record.outcome and record.outcome.faults is not None:
            bill += COSTS.bill(diagnosis.verdict, diagnosis.faults, record.outcome.faults)
        if (item := workshop.queue.item(case_id)) and item.joined:
            assert item.joined in workshop.waiting()
    reports = workshop.service.reports
    assert Counter(reports.overall().verdicts) == verdicts
    for found in (reports.overall().bill, sum((period.report.bill for period in reports.periods()), Bill())):
        for field in Bill.__struct_fields__:
            assert getattr(found, field) == pytest.approx(getattr(bill, field))
    assert sum(b.wasted_repairs for b in reports.by_fault().values()) == pytest.approx(bill.wasted_repairs)
    assert workshop.waiting()


def test_with_too_few_outcomes_the_report_says_so(sqlite_workshops):
    workshop = sqlite_workshops.open().install()
    assert (workshop.report()["cost_share"], workshop.report()["estimated"]) == (None, None)
    run_fleet(workshop, 1000, volunteered=True)
    report = workshop.report()
    assert report["estimated"] is None
    assert "more audits of `ok` verdicts" in report["note"]


def test_when_every_case_is_confirmed_the_estimate_is_the_sum(sqlite_workshops):
    workshop = sqlite_workshops.open(audit_rate=1).install()
    bill, _ = run_fleet(workshop, 500)
    report = workshop.report()
    estimated = report["estimated"]
    assert report["cost"] == bill.cost
    for end in ("cost", "cost_low", "cost_high"):
        assert estimated[end] == pytest.approx(bill.cost + report["audit_cost"])


@pytest.mark.parametrize("volunteered", [False, True])
def test_audits_speak_for_the_unconfirmed_and_a_volunteered_failure_counts_once(
    sqlite_workshops, volunteered
):
    workshop = sqlite_workshops.open(audit_rate=0.2).install()
    bill, mix = run_fleet(workshop, 10_000, volunteered)
    report = workshop.report()
    estimated = report["estimated"]
    assert estimated["cost_low"] < bill.cost + report["audit_cost"] < estimated["cost_high"]
    assert estimated["cost_high"] < 1.1 * estimated["cost"]
    stood_for = Counter()
    for item in confirmed_cases(workshop.ledger):
        stood_for[item.faults] += item.stands_for
    assert dict(stood_for) == pytest.approx(dict(mix), rel=0.15)


def test_more_healthy_cases_add_no_savings(sqlite_workshops):
    workshop = sqlite_workshops.open().install()
    savings = []
    for start, healthy in ((0, 40), (1000, 400)):
        faulty = range(0 if start else 40)
        workshop.send(*({"case_id": f"t{n}", "readings": TURBO} for n in faulty))
        workshop.send(*({"case_id": start + n, "readings": HEALTHY} for n in range(healthy)))
        workshop.tell(*({"case_id": f"t{n}", "faults": ["turbo"]} for n in faulty))
        workshop.tell(*({"case_id": start + n, "faults": []} for n in range(healthy)))
        savings += [workshop.report()["savings"], workshop.report()["estimated"]["savings"]]
    assert savings == [40] * 4


def test_a_cost_falls_on_its_cases_day_and_a_wrong_clock_hides_no_days(workshops, workshop):
    workshop.case("c1", TURBO, time=day(0))
    workshop.case("c2", HEALTHY, time=day(8))
    workshop.case("c3", HEALTHY, time=day(9000))
    workshops.now += 90 * DAY
    workshop.outcome("c1", ["turbo"])
    first, last = workshop.service.reports.periods(days=7, count=4)
    assert (str(first.last_day), first.by_fault["turbo"].cost, first.report.share_confirmed) == (
        "2027-01-02",
        3,
        1,
    )
    assert (str(last.last_day), last.by_fault, last.report.share_confirmed) == ("2027-01-09", {}, 0)
