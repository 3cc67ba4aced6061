import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from fleetdx.accounting.recount import recount
from fleetdx.domain.costs import Bill, Costs, FaultCosts
from fleetdx.domain.errors import InputError, NotFoundError
from fleetdx.domain.periods import ALWAYS
from fleetdx.ledger.schema.money import totals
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


def stored_totals(workshop):
    with workshop.ledger.read() as db:
        return {tuple(key): amount for *key, amount in db.execute(select(totals)) if abs(amount) > 1e-6}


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
        if (item := workshop.queue.item(case_id)) and item.joined and not item.closed_at:
            assert item.joined in workshop.waiting()
    reports = workshop.service.reports
    assert Counter(reports.overall().verdicts) == verdicts
    for found in (reports.overall().bill, sum((period.report.bill for period in reports.periods()), Bill())):
        for field in Bill.__struct_fields__:
            assert getattr(found, field) == pytest.approx(getattr(bill, field))
    by_fault = sum(reports.by_fault().values(), Bill())
    for field in ("cost", "cost_human", "cost_nothing", "wasted_repairs", "misses", "false_negatives"):
        assert getattr(by_fault, field) == pytest.approx(getattr(bill, field))
    before = stored_totals(workshop)
    workshop.ledger.transact(recount)
    assert stored_totals(workshop) == pytest.approx(before)
    assert workshop.waiting()


def test_with_too_few_outcomes_the_report_says_so(sqlite_workshops):
    workshop = sqlite_workshops.open().install()
    assert (workshop.report()["cost_share"], workshop.report()["estimated"]) == (None, None)
    run_fleet(workshop, 1000, volunteered=True)
    report = workshop.report()
    assert report["estimated"] is None
    assert "some audits must be answered" in report["note"]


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
    assert estimated["cost_low"] <= bill.cost + report["audit_cost"] < estimated["cost_high"]
    assert estimated["cost_high"] < 1.1 * estimated["cost"]
    stood_for = Counter()
    for item in confirmed_cases(workshop.ledger):
        stood_for[item.faults] += item.stands_for
    assert dict(stood_for) == pytest.approx(dict(mix), rel=0.15)


def test_savings_are_the_gap_to_people_alone_and_doing_nothing_misses_every_fault(sqlite_workshops):
    workshop = sqlite_workshops.open().install()
    workshop.send(*({"case_id": n, "readings": TURBO if n < 4 else HEALTHY} for n in range(10)))
    workshop.tell(*({"case_id": n, "faults": ["turbo"] if n < 5 else []} for n in range(10)))
    report = workshop.report()
    for sums in (report, report["estimated"]):
        assert [sums[name] for name in ("cost_human", "cost", "savings", "cost_nothing")] == [25, 19, 6, 35]


def test_with_no_model_nothing_is_saved_and_nothing_lost(sqlite_workshops):
    workshop = sqlite_workshops.open()
    workshop.send(*({"case_id": n, "readings": HEALTHY} for n in range(60)))
    workshop.tell(*({"case_id": n, "faults": ["turbo"] * (n % 2)} for n in range(40)))
    found = workshop.report()["estimated"]
    assert (found["cost"], found["cost_human"], found["cost_share"]) == (150, 150, 1)
    assert (
        found["savings_low"] == found["savings"] == found["savings_high"] == workshop.report()["savings"] == 0
    )


def test_a_fault_pays_for_its_escalations_and_the_largest_excess_is_first(sqlite_workshops):
    workshop = sqlite_workshops.open(Costs(80, 400, 900)).install()
    told = (
        [(UNSURE, ["injector"])] * 3
        + [(UNSURE, ["injector", "egr"]), (UNSURE, [])]
        + [(TURBO, ["turbo"])] * 9
    )
    workshop.send(*({"case_id": n, "readings": readings} for n, (readings, _) in enumerate(told)))
    workshop.tell(*({"case_id": n, "faults": faults} for n, (_, faults) in enumerate(told)))
    found = [(fault, b.excess, b.escalations) for fault, b in workshop.service.reports.by_fault().items()]
    assert found == [("injector", 280, 4), ("egr", 40, 1), ("turbo", 0, 0), ("ok", 80, 1)]


def test_units_are_never_added_and_the_last_prices_given_stay_in_force(workshops):
    placeholders = workshops.open().install()
    placeholders.case("early", HEALTHY, time=day(-40))
    placeholders.outcome("early", ["turbo"])
    workshops.open(Costs(80, 400, 900, currency="EUR"))
    workshop = workshops.open()
    workshop.case("late", HEALTHY, time=day(0))
    workshop.outcome("late", ["turbo"])

    reports = placeholders.service.reports
    euros, rest = reports.overall(), reports.of_days(ALWAYS, "placeholder")
    assert (euros.bill.cost, euros.currency, euros.other_units) == (1380, "EUR", {"placeholder": 1})
    assert (rest.bill.cost, rest.currency, rest.placeholder_costs) == (7, None, True)
    assert [(p.report.bill.cost, p.report.unit) for p in reports.periods("month")] == [
        (7, "placeholder"),
        (1380, "EUR"),
    ]
    assert reports.by_fault()["turbo"].cost == 1380
    assert [(mistake.cases, mistake.excess) for mistake in reports.mistakes()] == [(2, 980)]
    with pytest.raises(InputError, match="no prices in the unit 'USD'"):
        reports.of_days(ALWAYS, "USD")


def test_a_change_of_time_zone_moves_cases_to_their_new_days_and_loses_no_pruned_one(workshops):
    workshop = workshops.open(audit_rate=0).install()
    for case_id in ("confirmed", "pruned"):
        workshop.case(case_id, TURBO, time="2026-12-31T18:45:00Z")
    workshop.outcome("confirmed", ["turbo"])
    workshops.now += 500 * DAY
    assert sum(workshop.service.prune()) == 1
    reports = workshop.service.reports
    before = reports.of_days(reports.days("2026"))
    assert (before.diagnosed, before.bill.cost) == (2, 3)

    workshops.open(time_zone="Asia/Kolkata")
    workshop.case("from a process that started earlier", TURBO, time="2026-12-31T18:29:59Z")
    workshop.outcome("confirmed", [])
    old, new = (reports.of_days(reports.days(year)) for year in ("2026", "2027"))
    assert (old.diagnosed, old.bill.cases, old.time_zone) == (1, 0, "Asia/Kolkata")
    assert (new.diagnosed, new.bill.cases, new.bill.wasted_repairs) == (2, 1, 3)


def test_an_audit_whose_verdict_was_seen_is_paid_for_but_speaks_for_no_other(sqlite_workshops):
    workshop = sqlite_workshops.open(audit_rate=1).install()
    workshop.send(*({"case_id": case_id, "readings": TURBO} for case_id in ("blind", "seen")))
    workshop.queue.cannot_tell("seen", "bay-1")
    workshop.tell(*({"case_id": case_id, "faults": ["turbo"]} for case_id in ("blind", "seen")))
    assert [workshop.report()[name] for name in ("cases", "audits", "audit_cost", "audits_answered")] == [
        2,
        2,
        2,
        1,
    ]


def test_a_cost_falls_on_its_cases_day_and_a_wrong_clock_hides_no_days(workshops, workshop):
    workshop.case("c1", TURBO, time=day(0))
    workshop.case("c2", HEALTHY, time=day(8))
    workshop.case("c3", HEALTHY, time=day(300))
    workshops.now += 90 * DAY
    workshop.outcome("c1", ["turbo"])
    first, last = workshop.service.reports.periods(days=7, count=4)
    assert (str(first.last_day), first.by_fault["turbo"].cost, first.report.share_confirmed) == (
        "2027-01-02",
        3,
        1,
    )
    assert (str(last.last_day), last.by_fault, last.report.share_confirmed) == ("2027-01-09", {}, 0)
