"""Bad messages, wrong clocks, late signals, aliases, and the bounds on an asset's state."""

from datetime import UTC, datetime

import pytest

from fleetdx.domain import limits
from fleetdx.domain.signals import Asset
from fleetdx.feeds.looks.prompts import MOST_SIGNALS
from fleetdx.feeds.looks.state import load_state
from fleetdx.ledger.schema import feeds
from fleetdx.simulation.raw_fleet import when
from tests.feeds.yard import oil, order, signal


def state_of(yard):
    ((_, stored),) = yard.rows(feeds.asset_states)
    return load_state(stored)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"asset": "T-7", "readings": {}}, "`time`"),
        (signal(1), "needs `readings`"),
        (signal(1, " ", readings={}), "asset is empty"),
        (signal(1, readings={"a\0": 1, "longer": 2}), "NUL"),
        (signal(1, readings={"oil_kpa": [1]}), "oil_kpa"),
        (signal(1, dtcs=["P0087"]), "dtcs"),
        (oil(1, 100) | {"time": "2099-01-01T00:00:00Z"}, "clock"),
        (signal(1, readings={str(n): n for n in range(limits.READINGS_PER_ASSET + 1)}), "500"),
    ],
)
def test_a_bad_signal_is_refused_with_its_cause_and_its_neighbours_go_on(yard, bad, cause):
    before, refused, after = yard.signals(oil(0, 300), bad, oil(2, 100))
    assert before == after == {"asset": "T-7"}
    assert cause in refused["error"]
    assert yard.wait().verdicts() == [(1, "repair", "oil_pump")]


def test_an_order_that_closes_before_it_opens_is_refused(yard):
    refused, stored = yard.orders(order("1", 5, 4, ["coil"]), order("2", 5, 6, ["coil"]))
    assert (refused, stored) == ({"error": "the order closed before it opened"}, {"order_id": "2"})


@pytest.mark.parametrize("wrong_day", [-20_000, 3.5, 500])
def test_one_wrong_clock_makes_no_other_signal_late(yard, wrong_day):
    for sent in (oil(0, 300), oil(0.5, 300), oil(wrong_day, 300), oil(1, 300), oil(2, 100), oil(2.5, 100)):
        yard.signals(sent)
        if wrong_day != 3.5:  # a small error is told from the truth only while the signals keep coming
            yard.wait()
    assert [d["time"] for d in yard.wait().diagnoses()] == [when(2)]


def test_a_live_code_is_judged_minutes_later_however_the_samples_keep_coming(yard):
    def live(**fields):
        return {"asset": "T-7", "time": datetime.fromtimestamp(yard.workshops.now, UTC).isoformat(), **fields}

    yard.signals(live(raised=["P0087", "P0300"]))
    verdicts = []
    for _ in range(64):
        yard.wait(5).signals(live(readings={"oil_kpa": 300}))
        verdicts.append(len(yard.diagnoses()))
    assert verdicts == [0] * 61 + [1] * 3


def test_a_code_from_a_slower_system_still_prompts_a_look_and_says_that_it_is_late(yard):
    yard.signals(*(oil(day, 300) for day in range(5)))
    assert yard.wait().signals(signal(2, raised=["P0087", "P0300"])) == [{"asset": "T-7", "late": True}]
    assert yard.wait().verdicts() == [(1, "repair", "fuel_pump")]


def test_a_reading_from_a_slower_system_joins_the_next_look(yard):
    yard.signals(*(signal(day, readings={"rpm": 900}) for day in range(5)))
    yard.wait().signals(oil(3, 100), signal(5, readings={"rpm": 900}))
    assert yard.wait().verdicts() == [(1, "repair", "oil_pump")]


def test_an_alias_and_any_spelling_name_one_asset_even_if_the_list_comes_later(any_yard):
    any_yard.signals(oil(0, 100, "VIN123"))
    any_yard.wait().feed.load_assets([Asset("T-7", ["vin123"], {"model": "FH16"})])
    assert any_yard.signals(oil(1, 100, "VIN123"), oil(2, 100, " t-7")) == [{"asset": "T-7"}] * 2
    any_yard.wait().orders(order("1", 1.5, 2, ["oil_pump"]))
    assert (len(any_yard.diagnoses()), any_yard.report()["caught"], state_of(any_yard).looks) == (1, 1, 3)


def test_a_process_that_knew_an_asset_by_its_alias_follows_it_to_its_main_name(yard):
    yard.signals(oil(0, 300, "VIN123"))
    yard.wait().signals(oil(0.01, 300, "VIN123"))
    yard.workshops.open().service.feed.load_assets([Asset("T-7", ["VIN123"])])
    assert yard.signals(oil(0.02, 300, "VIN123")) == [{"asset": "T-7"}]
    assert {asset for asset, _ in yard.rows(feeds.waiting_signals)} == {"t-7"}


def test_an_assets_state_stays_within_its_limits_and_forgets_old_names(yard):
    for at in range(3):
        names = [f"n{at}-{n}" for n in range(400)]
        yard.signals(signal(at, readings=dict.fromkeys(names, 1), raised=[*names, *(f"{n}x" for n in names)]))
    state = state_of(yard.wait())
    assert (len(state.readings.split("\0")), len(state.seen)) == (
        limits.READINGS_PER_ASSET,
        limits.CODES_PER_ASSET,
    )
    yard.signals(signal(20, raised=["P0087"]), oil(20, 1))
    assert list(state_of(yard.wait()).seen) == ["P0087"]


def test_a_flood_of_samples_is_cut_into_looks_rather_than_left_waiting(yard):
    start = datetime.fromisoformat(when(0)).timestamp()
    times = (datetime.fromtimestamp(start + n / 5, UTC).isoformat() for n in range(4 * MOST_SIGNALS))
    yard.signals(*({"asset": "T-7", "time": time, "readings": {"oil_kpa": 300}} for time in times))
    assert state_of(yard).looks >= 1


def test_looks_over_three_years_old_are_pruned(any_yard):
    any_yard.workshops.now += 2000 * 86_400
    any_yard.signals(*(oil(day, 300) for day in range(0, 1920, 10)))
    assert len(any_yard.wait().rows(feeds.looks)) == 4
    list(any_yard.service.prune())
    assert [page for _, page, *_ in any_yard.rows(feeds.looks)] == [1, 2, 3]
