from datetime import UTC, datetime

from fleetdx.demo import trailers
from fleetdx.demo.raw_feeds import orders_within

NOW = datetime(2027, 3, 1, 0, 30, tzinfo=UTC)
FLEET = trailers.fleet(0, trailers.LIVE_DAYS, NOW)
DAYS = trailers.live_days(FLEET)
END = FLEET.when(DAYS.stop)


def test_the_live_days_end_at_a_midnight_some_hours_ago():
    assert END == "2027-02-28T00:00:00Z"


def test_three_modems_have_been_silent_for_over_a_horizon_at_the_end():
    heard = {s["asset"] for s in FLEET.signals if FLEET.when(DAYS.stop - 8) <= s["time"] < END}
    assert len(heard) == FLEET.trailers - 3


def test_an_order_tells_nothing_until_it_closes_and_some_then_have_only_a_text():
    sent = [order for day in DAYS for order in orders_within(FLEET, FLEET.when(day), FLEET.when(day + 1))]
    assert {(order["faults"], order["text"]) for order in sent if not order["closed"]} == {(None, None)}
    closed = [order for order in sent if order["closed"]]
    assert closed == [order for order in FLEET.orders if FLEET.when(DAYS.start) <= order["closed"] < END]
    assert any(order["text"] and not order["faults"] and not order["planned"] for order in closed)
