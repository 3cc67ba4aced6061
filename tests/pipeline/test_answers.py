"""Nobody's work is lost: corrections, withdrawals, checks, notes, and what joins an escalation."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from fleetdx.domain.errors import ConflictError
from fleetdx.domain.messages import Case, Unexplained
from fleetdx.escalations.seen import ANYTHING, Seen, StaleError
from fleetdx.escalations.troubles import trouble_of
from fleetdx.ledger import diagnoses, notes, outcomes
from fleetdx.ledger.cases import Entry
from fleetdx.rebuilds.confirmed import confirmed_cases
from tests.workshop import DAY, HEALTHY, INJECTOR, TURBO, UNSURE, day

KNOCKS = {"smoke": False, "knock": {"confidence": 0.5}}  # another trouble than `UNSURE`


@pytest.fixture
def shop(sqlite_workshops):
    return sqlite_workshops.open().install()


@pytest.fixture
def auditing(sqlite_workshops):
    return sqlite_workshops.open(audit_rate=1).install()


def answer(workshop, case_id, faults, by="north", note="", seen=ANYTHING):
    revision = workshop.record(case_id).latest.revision
    workshop.answers.confirm(case_id, by, tuple(faults), revision, note, seen)


def training(workshop):
    return [(item.case.readings, item.faults) for item in confirmed_cases(workshop.ledger)]


def hidden(workshop, *case_ids):
    with workshop.ledger.read() as db:
        return diagnoses.hidden(db, case_ids)


def unblinded(workshop, *case_ids):
    with workshop.ledger.read() as db:
        return notes.unblinded(db, outcomes.of_cases(db, case_ids))


def test_an_answer_to_a_case_that_has_changed_unseen_stores_nothing(workshop):
    workshop.case("c1", UNSURE)
    answer(workshop, "c1", ["turbo"], seen=Seen(0, 1))
    with pytest.raises(StaleError):
        answer(workshop, "c1", [], "south", seen=Seen(0, 1))
    workshop.case("c1", {"oil": 1})
    with pytest.raises(StaleError):
        answer(workshop, "c1", [], "south", seen=Seen(1, 1))
    assert workshop.record("c1").outcome.by == "north"


def test_a_corrected_fault_no_longer_counts_as_repaired(workshop):
    workshop.case("c1", TURBO, asset="t1", time=day(0))
    answer(workshop, "c1", ["turbo"], note="it whistles")
    answer(workshop, "c1", ["injector"], "south")
    workshop.outcome("c1", fixed=False, by="gate", note="still smokes")
    outcome = workshop.record("c1").outcome
    assert (outcome.faults, outcome.by, outcome.note, outcome.fixed) == (("injector",), "south", None, False)
    assert workshop.case("c2", TURBO, asset="t1", time=day(3))["reason"] is None
    assert workshop.case("c3", INJECTOR, asset="t1", time=day(3))["reason"] == "repeat_fault"


def test_a_withdrawal_undoes_all_that_the_answer_did(workshop):
    workshop.send(*({"case_id": name, "readings": UNSURE, "asset": "t1"} for name in ("c1", "c2")))
    before = workshop.report()
    answer(workshop, "c1", ["turbo"])
    workshop.answers.withdraw("c1", "south", ANYTHING)
    assert (workshop.waiting(), workshop.queue.followers("c1")) == ({"c1": "unsure"}, ["c2"])
    assert (workshop.record("c1").outcome, training(workshop), workshop.report()) == (None, [], before)
    assert workshop.case("c3", TURBO, asset="t1", time=day(2))["reason"] is None
    with pytest.raises(ConflictError, match="no answer"):
        workshop.answers.withdraw("c1", "south", ANYTHING)


def test_a_withdrawal_leaves_an_earlier_repair_of_the_same_fault(shop):
    shop.case("real", UNSURE, asset="t1", time=day(-2))
    shop.outcome("real", ["turbo"], time=day(-2))
    shop.case("wrong", KNOCKS, asset="t1")
    answer(shop, "wrong", ["turbo"])
    shop.answers.withdraw("wrong", "north", ANYTHING)
    assert shop.case("back", TURBO, asset="t1", time=day(1))["reason"] == "repeat_fault"


def test_an_answer_can_be_given_again_after_its_withdrawal_and_replays_change_nothing(shop):
    shop.case("c1", UNSURE)
    found, withdrawn = {"case_id": "c1", "faults": ["turbo"]}, {"case_id": "c1", "withdrawn": True}
    for message, waiting in [(found, {}), (withdrawn, {"c1": "unsure"})] * 2:
        shop.tell(message, message)
        assert shop.waiting() == waiting
    assert len(shop.record("c1").outcomes) == 4


def test_an_outcome_that_a_diagnostician_withdrew_does_not_come_back_with_its_redelivery(shop):
    shop.case("c1", UNSURE)
    shop.outcome("c1", ["turbo"], by="workshop-3")
    shop.answers.withdraw("c1", "north", ANYTHING)
    shop.outcome("c1", ["turbo"], by="workshop-3")
    assert shop.waiting() == {"c1": "unsure"}


def test_withdrawing_a_correction_brings_back_the_answer_before_it(shop):
    shop.case("c1", UNSURE)
    shop.outcome("c1", ["turbo"], by="work order", note="wo-1")
    answer(shop, "c1", [])
    shop.answers.withdraw("c1", "north", ANYTHING)
    assert (shop.record("c1").outcome.note, shop.waiting()) == ("wo-1", {})
    shop.answers.withdraw("c1", "north", ANYTHING)
    assert shop.waiting() == {"c1": "unsure"}


def test_a_check_that_settled_a_case_can_be_corrected_even_back_again(shop):
    shop.case("c1", {"knock": False}, asset="t1")
    verdicts = [shop.answers.check("c1", "north", "smoke", v).verdict for v in (True, False, True, False)]
    assert verdicts == ["repair", "ok", "repair", "ok"]
    assert shop.answers.check("c1", "north", "smoke", False).revision == 5
    assert shop.case("c2", TURBO, asset="t1", time=day(3))["reason"] is None


@pytest.mark.parametrize(("since", "learned"), [([], HEALTHY), ([{"knock": True}], {"knock": False})])
def test_a_check_corrected_after_the_outcome_trains_no_model_on_the_slip(shop, since, learned):
    shop.case("c1", {"knock": False})
    shop.answers.check("c1", "north", "smoke", True)
    answer(shop, "c1", [], note="all well")
    for readings in since:
        shop.case("c1", readings)
    shop.answers.check("c1", "south", "smoke", False)
    outcome = shop.record("c1").outcome
    assert (training(shop), outcome.by, outcome.note) == ([(learned, ())], "north", "all well")


def test_notes_outlast_readings_and_only_new_doubt_reopens_a_case(workshop):
    workshop.case("c1", UNSURE)
    workshop.queue.defer(
        "c1", "north", datetime.fromtimestamp(workshop.service.clock() + DAY, UTC), "no lift"
    )
    workshop.queue.cannot_tell("c1", "south", "it has left")
    workshop.case("c1", {"oil": 1})
    assert workshop.waiting() == {}
    workshop.case("c1", KNOCKS)
    assert workshop.waiting() == {"c1": "unsure"}
    assert [(note.kind, note.by, note.text) for note in workshop.record("c1").notes] == [
        ("deferred", "north", "no lift"),
        ("cannot_tell", "south", "it has left"),
    ]


def test_only_the_same_trouble_joins_and_a_claimed_case_never_closes_with_another(shop):
    sent = {"lead": UNSURE, "same": UNSURE | {"oil": 1}, "claimed": UNSURE, "other": KNOCKS}
    shop.send(*({"case_id": name, "readings": readings, "asset": "t1"} for name, readings in sent.items()))
    shop.case("coded", UNSURE, asset="t1", codes=["P0087"])
    assert shop.queue.followers("lead") == ["claimed", "same"]
    shop.queue.claim("claimed", "south")
    answer(shop, "lead", ["turbo"])
    assert (set(shop.waiting()), shop.queue.item("claimed").owner) == ({"claimed", "other", "coded"}, "south")


def test_without_a_model_only_the_same_codes_or_the_same_readings_join(sqlite_workshops):
    workshop = sqlite_workshops.open()
    sent = [(TURBO, []), (TURBO, []), (INJECTOR, []), (TURBO, ["P0087"]), (INJECTOR, ["P0087"])]
    workshop.send(
        *({"case_id": n, "readings": r, "codes": c, "asset": "t1"} for n, (r, c) in enumerate(sent))
    )
    assert sorted(workshop.waiting()) == ["0", "2", "3"]


def test_cases_that_fit_nothing_are_one_trouble_when_the_same_reading_fits_worst(shop):
    shop.case("c1", UNSURE)
    diagnosis = shop.record("c1").latest.diagnosis

    def trouble(reading, value):
        odd = replace(diagnosis, reason="poor_fit", unexplained=[Unexplained(reading, value, (1, 2))])
        return trouble_of(Entry(None, Case("c1", {reading: value}, asset="t1"), odd))

    assert trouble("oil", 7) == trouble("oil", 8) != trouble("volts", 7)


def test_an_audit_stays_hidden_until_it_is_answered(workshops):
    workshop = workshops.open(audit_rate=1).install()
    workshop.case("c1", TURBO, asset="t1")
    workshop.case("c1", UNSURE)
    assert (workshop.waiting(), hidden(workshop, "c1")) == ({"c1": "audit"}, {"c1": "c1"})
    workshop.queue.cannot_tell("c1", "north")
    assert hidden(workshop, "c1") == {"c1": "c1"}
    answer(workshop, "c1", ["turbo"])
    assert hidden(workshop, "c1") == {}


def test_an_open_audit_hides_those_cases_of_its_asset_that_would_give_it_away(auditing):
    auditing.case("audit", TURBO, asset="t1", time=day(0))
    assert auditing.case("back", TURBO, asset="t1", time=day(2))["reason"] == "repeat_fault"
    auditing.case("other", KNOCKS, asset="t1", time=day(2))
    auditing.case("elsewhere", UNSURE, asset="t2", time=day(2))
    auditing.case("much later", UNSURE, asset="t1", time=day(60))
    assert hidden(auditing, "back", "other", "elsewhere", "much later") == {"back": "audit"}
    answer(auditing, "audit", ["turbo"])
    assert hidden(auditing, "back") == {}


def test_only_an_answer_given_without_sight_of_the_verdict_is_blind(auditing):
    names = ("blind", "corrected", "again", "given up", "by order")
    auditing.send(*({"case_id": name, "readings": TURBO} for name in names))
    auditing.case("checked", {"knock": False})
    auditing.answers.check("checked", "north", "smoke", True)
    auditing.queue.cannot_tell("given up", "south")
    for name in (*names, "checked"):
        answer(auditing, name, [])
    answer(auditing, "corrected", ["turbo"])
    auditing.answers.withdraw("again", "north", ANYTHING)
    answer(auditing, "again", [])
    auditing.outcome("by order", ["injector"], by="work order")
    assert unblinded(auditing, *names, "checked") == {"corrected", "again", "given up", "checked"}
