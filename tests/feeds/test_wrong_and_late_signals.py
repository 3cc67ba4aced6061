"""No wrong clock, flood of names, filler or late delivery loses a signal unseen or grows without bound."""

from datetime import UTC, datetime
from random import Random

import pytest

from fleetdx.domain import limits
from fleetdx.feeds import clocks
from fleetdx.feeds.learning.fleet_past import read_past
from fleetdx.feeds.looks import cutting
from fleetdx.feeds.looks.log import COUNT, MEAN, MOST_NAMES
from fleetdx.feeds.looks.pace import DAY, HOUR
from fleetdx.ledger.feed import orders
from fleetdx.ledger.schema import feeds
from fleetdx.simulation.raw_fleet import when
from tests.feeds.yard import oil, order, signal


def log_of(yard):
    (asset,) = read_past(yard.service.ledger).assets
    return asset.past.log


def live(yard, ahead=0, **fields):
    time = datetime.fromtimestamp(yard.workshops.now + ahead, UTC)
    return {"asset": "T-7", "time": time.isoformat(), **fields}


def test_a_clock_that_was_hours_ahead_makes_no_sample_late_once_it_is_put_right(yard):
    for hours in range(12, 18):
        yard.wait(60).signals(live(yard, hours * HOUR, readings={"oil_kpa": 300}))
    assert yard.wait(60).signals(live(yard, readings={"oil_kpa": 100})) == [{"asset": "T-7"}]
    assert yard.wait(400).verdicts() == [(1, "repair", "oil_pump")]


@pytest.mark.parametrize("field", ["opened", "closed"])
@pytest.mark.parametrize("time", ["2099-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"])
def test_a_repair_dated_far_ahead_is_refused(yard, field, time):
    (answer,) = yard.orders(order("1", 1, 2, ["coil"]) | {"closed": time, field: time})
    assert "ahead" in answer["error"] or "2200" in answer["error"]
    assert not yard.rows(feeds.orders)


def test_work_that_is_booked_ahead_does_not_say_that_the_orders_are_in_until_then(yard):
    booked = {"asset": "T-7", "opened": "2099-01-01T00:00:00Z", "planned": True}
    yard.orders(order("1", 1, 2, []), order("2", 3, 4, []), *(booked | {"order_id": n} for n in "34"))
    assert len(yard.rows(feeds.orders)) == 4
    with yard.service.ledger.read() as db:
        assert orders.known_until(db) == datetime.fromisoformat(when(1)).timestamp()


def test_new_assets_past_the_limit_are_refused_and_the_known_ones_go_on(yard, monkeypatch):
    monkeypatch.setattr(limits, "ASSETS", 2)
    answers = yard.signals(*(oil(0, 300, name) for name in "ABC")) + yard.signals(
        oil(1, 1, "D"), oil(1, 1, "a")
    )
    assert [answer.get("asset") or "limit" in answer["error"] for answer in answers] == [
        "A",
        "B",
        True,
        True,
        "A",
    ]
    assert len(yard.rows(feeds.assets)) == 2


def test_endless_names_leave_a_bounded_log_and_a_warning(yard, caplog):
    for at in range(4):
        sent = (
            signal(8 * at + half, readings={f"n{at}-{half}-{n}": 1 for n in range(400)}) for half in (0, 0.5)
        )
        yard.signals(*sent, signal(8 * at + 7.9, cleared=["P0087"]))
        yard.wait()
    assert len(log_of(yard).names) == MOST_NAMES
    assert "its new ones are not kept" in caplog.text


def test_a_new_label_takes_the_place_of_the_one_that_has_been_quiet_longest(yard):
    yard.signals(signal(0, readings={f"n{n}": "x" for n in range(limits.READINGS_PER_ASSET)}))
    yard.signals(signal(1, readings={"lamp": "amber"}))
    assert log_of(yard.wait()).marks[-1] == ("lamp = amber",)


def test_endless_codes_of_one_moment_neither_pile_up_nor_swell_a_look(yard, monkeypatch):
    monkeypatch.setattr(clocks, "_MOST_PILED", 10_000)
    monkeypatch.setattr(cutting, "MOST_MENTIONS", 1500)
    for at in range(2):
        yard.signals(signal(1, raised=[f"X{at}-{n}" for n in range(1000)]))
    assert not yard.rows(feeds.waiting_signals)
    assert list(map(len, log_of(yard).marks)) == [limits.CODES_PER_ASSET]


def test_a_sample_that_is_sent_without_end_does_not_pile_up(yard, monkeypatch):
    monkeypatch.setattr(clocks, "_MOST_PILED", 500)
    yard.signals(oil(0, 300))
    yard.wait()
    for _ in range(30):
        yard.signals(oil(0.05, 300))
    assert len(yard.rows(feeds.waiting_signals)) < 8


@pytest.mark.parametrize(("usual", "kept"), [((88, 92, 90), 3), ((150, 240, 200), 4)])
def test_255_is_no_measurement_where_it_is_far_from_the_readings_other_values(yard, usual, kept):
    yard.signals(*(signal(at / 2000, readings={"heat": value}) for at, value in enumerate((*usual, 255))))
    (cell,) = log_of(yard.wait()).cells[0]
    assert (cell[COUNT], cell[MEAN]) == (kept, pytest.approx(sum((*usual, 255)[:kept]) / kept))


@pytest.mark.parametrize("seed", range(3))
def test_the_past_and_a_buffer_that_come_after_later_signals_are_each_kept_once(yard, seed):
    hours = [oil(hour / 24, 300 + hour) for hour in range(24 * 20)]
    yard.signals(*hours[240:300], *hours[400:])
    pages = [hours[start : start + 20] for start in (*range(0, 240, 20), *range(300, 400, 20))]
    for page in Random(seed).sample(pages, len(pages)) if seed else pages:
        yard.wait().signals(*page)
    before = yard.wait().assets_state()
    yard.signals(*hours, signal(21, readings={"rpm": 1}))
    cells = log_of(yard.wait()).cells_of(["oil_kpa"])[:, 0].astype(float)
    assert len(before[1]) > 1
    assert cells[:, COUNT].sum() == len(hours)
    assert cells[:, COUNT] @ cells[:, MEAN] == pytest.approx(sum(one["readings"]["oil_kpa"] for one in hours))
    assert (log_of(yard).times[1:] > log_of(yard).times[:-1]).all()


def test_an_order_is_joined_to_the_past_that_is_imported_after_it(any_yard):
    any_yard.signals(oil(30, 300))
    any_yard.wait().orders(order("1", 5, 6, ["coil"]))
    assert [row[4] for row in any_yard.rows(feeds.orders)] == ["unjoined"]
    any_yard.signals(oil(3, 300), signal(4, raised=["P0300"]))
    assert [row[4] for row in any_yard.wait().rows(feeds.orders)] == ["imported"]
    assert (log_of(any_yard).marks, any_yard.verdicts()) == ([(), ("P0300",), ()], [])


def test_a_trouble_that_was_escalated_and_never_ends_goes_to_a_person_again(yard):
    yard.signals(*(signal(day, raised=["P0087"]) for day in range(60)))
    opened = [datetime.fromisoformat(d["time"]).timestamp() for d in yard.wait().diagnoses()]
    assert (yard.verdicts(), opened[1] - opened[0]) == ([(1, "escalate")] * 2, 43 * DAY)
