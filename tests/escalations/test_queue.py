import json
from datetime import UTC, datetime

import pytest

from fleetdx.domain.costs import Costs, FaultCosts
from fleetdx.domain.errors import ConflictError, InputError, NotFoundError
from fleetdx.domain.messages import encode
from fleetdx.escalations.reranking import rerank
from fleetdx.formats.history import read_history
from fleetdx.pipeline.imports import import_history
from fleetdx.rebuilds.confirmed import count
from fleetdx.training.train import train
from tests.servers import eventually
from tests.workshop import DAY, HEALTHY, INJECTOR, TURBO, UNSURE, day

SURER = "!,,smoke,knock\nturbo,100,1,0\ninjector,1,0,1\nok,1,0,0\n"


def pending(workshop, channel="escalations"):
    with workshop.service.outbox.pending(channel) as found:
        return [json.loads(message) for _, message in found]


def test_an_outcome_closes_its_escalation(workshop):
    workshop.case("c1", UNSURE)
    assert workshop.waiting() == {"c1": "unsure"}
    workshop.outcome("c1", [], by="workshop-3")
    item = workshop.queue.item("c1")
    assert (workshop.waiting(), item.resolution, item.owner) == ({}, "confirmed", "workshop-3")


def test_answering_a_check_can_settle_a_claimed_case(workshop):
    workshop.case("c1", UNSURE)
    workshop.queue.claim("c1", "bay-1")
    workshop.case("c1", {"oil": 3})
    assert workshop.queue.item("c1").owner == "bay-1"
    assert workshop.case("c1", {"smoke": True})["verdict"] == "repair"
    assert (workshop.waiting(), workshop.queue.item("c1").resolution) == ({}, "settled")


@pytest.mark.parametrize("readings", [TURBO, HEALTHY])
def test_not_fixed_escalates_until_the_fault_is_found(workshop, readings):
    workshop.case("c1", readings)
    workshop.outcome("c1", fixed=False)
    workshop.case("c1", {"oil": 3})
    assert workshop.waiting() == {"c1": "not_fixed"}
    workshop.outcome("c1", ["injector"])
    workshop.outcome("c1", fixed=False)
    assert (workshop.waiting(), workshop.report()["false_negatives"]) == ({}, 1)


def test_not_fixed_before_its_case_escalates_it_and_fixed_closes_it(workshop):
    workshop.outcome("c1", fixed=False)
    workshop.case("c1", TURBO)
    assert workshop.waiting() == {"c1": "not_fixed"}
    workshop.outcome("c1", fixed=True)
    assert workshop.waiting() == {}


def test_an_asset_back_with_its_repaired_fault_is_escalated(workshop):
    days = [0, 0.5, 3, 30]
    answers = [workshop.case(f"c{at}", TURBO, asset="t1", time=day(at)) for at in days]
    assert [answer["reason"] for answer in answers] == [None, None, "repeat_fault", None]
    assert (answers[2]["verdict"], answers[2]["faults"]) == ("escalate", [])
    assert workshop.case("other", TURBO, asset="t2", time=day(3))["verdict"] == "repair"


def test_an_outcome_says_when_the_repair_was_done(workshop):
    workshop.case("c1", UNSURE, asset="t1", time=day(0))
    workshop.outcome("c1", ["turbo"], time=day(20))
    assert workshop.case("c2", TURBO, asset="t1", time=day(19))["reason"] is None
    assert workshop.case("c3", TURBO, asset="t1", time=day(20.1))["reason"] == "repeat_fault"


def test_an_assets_further_cases_join_its_escalation_and_stay_unconfirmed(workshop):
    workshop.send(*({"case_id": f"c{n}", "readings": UNSURE, "asset": "t1"} for n in (1, 2)))
    workshop.case("c3", UNSURE, asset="t1")
    assert [(item.case_id, item.followers) for item in workshop.queue.page().items] == [("c1", 2)]
    assert (workshop.queue.followers("c1"), workshop.queue.item("c3").joined) == (["c2", "c3"], "c1")
    workshop.outcome("c1", ["turbo"])
    assert (workshop.waiting(), count(workshop.ledger)) == ({}, 1)
    workshop.case("c4", UNSURE, asset="t1")
    assert workshop.waiting() == {"c4": "unsure"}


def test_when_a_lead_is_settled_the_oldest_follower_takes_its_place(workshops, workshop):
    for case_id in ("c1", "c3", "c2"):
        workshop.case(case_id, UNSURE, asset="t1")
        workshops.now += 1
    workshop.case("c1", TURBO)
    assert (workshop.waiting(), workshop.queue.followers("c3")) == ({"c3": "unsure"}, ["c2"])


def test_a_lead_that_moves_to_another_asset_leaves_its_followers_a_new_one(workshop):
    workshop.send(*({"case_id": f"c{n}", "readings": UNSURE, "asset": "t1"} for n in (1, 2)))
    workshop.case("c1", {}, asset="t2")
    assert {item.case_id: item.asset for item in workshop.queue.page().items} == {"c1": "t2", "c2": "t1"}


def test_the_queue_is_ordered_by_critical_codes_then_stake_then_age(workshops):
    costs = Costs(1, 3, 3, faults={"injector": FaultCosts(repair=50, miss=50)}, critical_codes=("P0087",))
    workshop = workshops.open(costs).install()
    dear = {"smoke": False, "knock": {"confidence": 0.5}}
    for case_id, readings in (("old", UNSURE), ("new", UNSURE), ("dear", dear)):
        workshop.case(case_id, readings, asset=case_id)
        workshops.now += 1
    workshop.case("critical", UNSURE, codes=["p0087"], asset="old")
    assert list(workshop.waiting()) == ["critical", "dear", "old", "new"]


def test_paging_misses_nothing_when_cases_close_in_between(workshop):
    workshop.send(*({"case_id": f"c/{n:02}", "readings": UNSURE} for n in range(25)))
    seen, cursor = [], None
    while (page := workshop.queue.page(cursor, 10)).next:
        seen, cursor = seen + page.items, page.next
        workshop.outcome(page.items[-1].case_id, [])
    assert [item.case_id for item in seen + page.items] == [f"c/{n:02}" for n in range(25)]
    for cursor in ("x", "é", "W10", "WzksMCwwLCJhIl0"):
        with pytest.raises(InputError, match="cursor"):
            workshop.queue.page(cursor)


def test_a_claim_has_one_owner_and_lapses(workshops, workshop):
    workshop.case("c1", UNSURE)
    workshop.queue.claim("c1", "bay-1")
    for action in (workshop.queue.claim, workshop.queue.release, workshop.queue.cannot_tell):
        with pytest.raises(ConflictError, match="bay-1"):
            action("c1", "bay-2")
    workshops.now += 31 * 60
    assert workshop.queue.item("c1").owner is None
    assert workshop.queue.claim("c1", "bay-2").owner == "bay-2"
    assert workshop.queue.release("c1", "bay-2").owner is None


def test_defer_and_cannot_tell_train_nothing(workshops, workshop):
    workshop.case("c1", UNSURE)
    workshop.queue.defer("c1", "bay-1", datetime.fromtimestamp(workshops.now + DAY, UTC))
    assert workshop.queue.page().items == []
    workshops.now += DAY
    assert len(workshop.queue.page().items) == 1
    assert workshop.queue.cannot_tell("c1", "bay-1", "the truck left").note == "the truck left"
    assert (workshop.waiting(), count(workshop.ledger)) == ({}, 0)
    with pytest.raises(NotFoundError):
        workshop.queue.claim("c1", "bay-1")


def test_a_new_model_closes_the_unclaimed_escalations_that_it_settles(workshop):
    first = workshop.send(*({"case_id": name, "readings": UNSURE} for name in ("free", "claimed")))
    workshop.case("hard", {"smoke": {"confidence": 0.01}, "knock": False})
    workshop.outcome("hard", fixed=False)
    workshop.queue.claim("claimed", "bay-1")
    workshop.service.outbox.subscribe("diagnoses")
    assert workshop.install(SURER).service.rediagnose() == 1
    assert set(workshop.waiting()) == {"claimed", "hard"}
    [published] = pending(workshop, "diagnoses")
    assert (published["case_id"], published["revision"], published["faults"]) == ("free", 2, ["turbo"])
    assert workshop.case("free", UNSURE) == first[0]
    assert workshop.service.rediagnose() == 0


def test_a_running_service_rediagnoses_when_the_first_model_comes(sqlite_workshops):
    workshop = sqlite_workshops.open()
    workshop.send({"case_id": "easy", "readings": TURBO}, {"case_id": "hard", "readings": UNSURE})
    with workshop.service.background():
        workshop.install()
        eventually(lambda: workshop.queue.summary().size == 1)
    assert workshop.waiting() == {"hard": "unsure"}


def test_shadow_mode_scores_without_raising_work(workshops):
    workshop = workshops.open(shadow=True, audit_rate=1).install()
    for channel in ("escalations", "webhook"):
        workshop.service.outbox.subscribe(channel)
    assert workshop.case("c1", UNSURE)["verdict"] == "escalate"
    assert not workshop.case("c2", TURBO)["audit"]
    workshop.tell({"case_id": "c1", "faults": []}, {"case_id": "c2", "fixed": False})
    assert (workshop.waiting(), workshop.service.outbox.waiting(), workshop.report()["cost"]) == ({}, {}, 1)


def test_an_escalation_is_pending_until_delivered_whichever_process_raised_it(workshops, workshop):
    worker, other = workshops.open(), workshops.open()
    assert pending(worker) == []
    diagnosis = workshop.case("c1", UNSURE)
    with pytest.raises(TimeoutError), worker.service.outbox.pending("escalations"):
        raise TimeoutError
    assert pending(other) == []
    workshops.now += 20
    [message] = pending(other)
    assert (message["reason"], message["diagnosis"]) == ("unsure", diagnosis)
    workshop.case("c1", UNSURE)
    assert pending(worker) == pending(other) == []


def test_a_brief_has_similar_cases_and_the_check_that_would_settle_it(sqlite_workshops):
    kinds = [(TURBO, "turbo"), (INJECTOR, "injector"), (HEALTHY, "ok")] * 20
    history = read_history([{"case_id": n, "faults": f} | readings for n, (readings, f) in enumerate(kinds)])
    workshop = sqlite_workshops.open()
    import_history(workshop.recorder, history)
    workshop.install_model(train(history).model)
    workshop.service.outbox.subscribe("escalations")
    workshop.send({"case_id": "sure", "readings": TURBO}, {"case_id": "c1", "readings": {"knock": False}})
    workshop.outcome("sure", fixed=False)
    unsure, not_fixed = pending(workshop)
    assert unsure == json.loads(encode(workshop.queue.brief("c1")))
    assert (unsure["next_check"]["reading"], not_fixed["next_check"]) == ("smoke", None)
    assert [similar["faults"] for similar in not_fixed["similar_cases"]] == [["turbo"]] * 3


def test_new_prices_rank_the_open_escalations_again(workshops, workshop):
    workshop.case("turbo", UNSURE)
    workshop.case("valve", {"smoke": False, "knock": {"confidence": 0.5}})
    later = workshops.open(Costs(80, 400, 600, currency="EUR", faults={"injector": FaultCosts(repair=1400)}))
    list(
        rerank(
            later.recorder.transactions, later.recorder.dispatcher.priorities, later.service.reviser.prices
        )
    )
    assert [(item.case_id, item.stake) for item in later.queue.page().items] == [
        ("valve", 1000),
        ("turbo", 500),
    ]
