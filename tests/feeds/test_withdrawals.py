"""An order's outcome is corrected and withdrawn as a person's is."""

from fleetdx.escalations.seen import ANYTHING
from tests.feeds.yard import order, signal


def test_a_withdrawn_order_reopens_its_escalation_and_may_come_again(yard):
    yard.signals(signal(1, codes=["P0087"]), signal(3, readings={"oil_kpa": 300}))
    waiting = yard.wait().workshop.waiting()
    (case_id,) = waiting
    for withdrawn in (False, True, False):
        yard.orders(order("wo-1", 2, 2.5, ["filter"], withdrawn=withdrawn))
        assert yard.wait().workshop.waiting() == (waiting if withdrawn else {})
    yard.workshop.answers.withdraw(case_id, "north", ANYTHING)
    assert yard.wait().workshop.waiting() == waiting
    yard.orders(order("wo-1", 2, 2.5, ["regulator"]))
    assert yard.wait().workshop.record(case_id).outcome.faults == ("regulator",)
