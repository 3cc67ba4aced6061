"""What a rebuild makes of a feed: summaries, labels, the gate, and a fault that is new."""

import numpy as np
import pytest

import fleetdx
from fleetdx.domain.signals import Asset
from fleetdx.feeds.learning.examples import full_recipe
from fleetdx.feeds.learning.fleet_past import read_past
from fleetdx.feeds.looks.cases import Looked, cases_of, with_context
from fleetdx.feeds.rebuilding import rebuild
from fleetdx.rebuilds.releases import Releases
from fleetdx.simulation.raw_fleet import LATE_BREAKDOWN, RawFleet, when
from tests.feeds.trailers import PRICES
from tests.feeds.yard import Yard, oil, order, signal


def summaries_at(yard, *days):
    past = read_past(yard.wait().service.ledger)
    recipe, (asset,) = full_recipe(past), [a.past for a in past.assets if a.past.name == "T-7"]
    looked = [Looked.from_log(asset, np.array(days) * 4)]
    return [
        case.readings for case in with_context(cases_of(looked, recipe, past.horizon), looked, recipe).cases()
    ]


def engine_hours(asset, usual, leak_days=()):
    """Oil pressure follows the load, and falls by 30 on the days of a leak."""
    rng = np.random.default_rng(usual)
    for day in np.arange(0, 60, 0.25):
        load = rng.uniform(0, 100)
        kpa = usual + load + rng.normal(0, 3) - 30 * (int(day) in leak_days)
        yield signal(
            day, asset, readings={"load": load, "oil_kpa": kpa, "fuel": 0.3 * load + rng.normal(0, 0.3)}
        )


def test_a_shift_is_against_the_assets_own_usual_net_of_load_and_ends_with_its_repair(yard):
    yard.signals(*engine_hours("T-7", 250, range(40, 47)), *engine_hours("T-8", 400))
    yard.orders(order("1", 45, 47, ["oil_pump"]))
    healthy, leaking, mended = summaries_at(yard, 35, 44, 48)
    shifts = [look["oil_kpa: shift over 2d"] for look in (healthy, leaking, mended)]
    assert shifts == pytest.approx([0, -25, 0], abs=5)
    assert abs(mended["oil_kpa: shift over 7d"]) < 5
    assert (leaking.get("oil_pump: days since renewal"), mended["oil_pump: days since renewal"]) == (None, 1)
    assert leaking["oil_kpa: days unusual"] == 4
    assert (
        leaking["oil_kpa: lately"]
        < leaking["oil_kpa: usual low"]
        < 250 + leaking["load"]
        < leaking["oil_kpa: usual high"]
    )


def test_the_samples_just_before_a_repair_leave_no_sign_in_the_look_after_it(yard):
    yard.signals(*engine_hours("T-7", 250, range(40, 47)), *engine_hours("T-8", 400))
    yard.orders(order("1", 45, 46.7, ["oil_pump"]))  # the next look is of a sample that still shows the leak
    (mended,) = summaries_at(yard, 47)
    assert abs(mended["oil_kpa: shift over 2d"]) < 5


def test_looks_are_labelled_by_orders_answers_and_quiet_days_and_the_rest_teach_nothing(yard):
    yard.signals(*(oil(day, 100 if day == 50 else 300) for day in range(80)))
    yard.wait().workshop.outcome(f"T-7@{when(50)}", ["coil"], by="north")
    yard.orders(
        order("1", 20.5, 22.5, ["oil_pump"]), *(order(str(n), 75, 75, None, planned=True) for n in (2, 3))
    )
    known, faulty = read_past(yard.service.ledger).assets[0].labels()
    assert faulty == dict.fromkeys((18, 19, 20), ("oil_pump",)) | dict.fromkeys((48, 49, 50), ("coil",))
    healthy = set(np.flatnonzero(known).tolist()) - faulty.keys()
    assert healthy == {*range(10), *range(23, 40), *range(61, 69)}


def test_an_order_with_only_a_text_means_what_others_with_that_text_did(yard):
    yard.signals(*(oil(day, 300) for day in range(0, 100, 2)))
    said = [(["coil"], "New coil"), (["coil"], "new  coil"), (None, "NEW COIL"), (None, "Noise")]
    yard.wait().orders(
        *(order(str(n), 20 * n + 9, 20 * n + 9, f, text=text) for n, (f, text) in enumerate(said))
    )
    assert read_past(yard.service.ledger).repairs == {"coil": 3}


def test_too_few_repairs_give_no_model_and_say_how_many_are_needed(sqlite_workshops, sqlite_url, tmp_path):
    read = fleetdx.import_fleet(RawFleet(trailers=3, days=100).write(tmp_path), database_url=sqlite_url)
    service = sqlite_workshops.open().service
    done = rebuild(Releases(service.ledger, service.costs))
    assert done.decision == "waiting"
    assert f"too few repairs to learn from: {sum(read.repairs.values())} " in done.reason
    assert "about 20 are needed" in read.lines()[-1]


def test_repairs_that_nothing_foretells_give_no_model(sqlite_workshops):
    service, rng = sqlite_workshops.open().service, np.random.default_rng(0)
    yard = Yard(sqlite_workshops, sqlite_workshops.open())
    yard.feed.load_assets([Asset(f"T-{n}") for n in range(12)])
    yard.signals(*(oil(day, rng.normal(300, 5), f"T-{n}") for n in range(12) for day in range(200)))
    days = rng.uniform(10, 195, 30)
    yard.wait().orders(*(order(str(n), day, day, ["coil"], f"T-{n % 12}") for n, day in enumerate(days)))
    assert rebuild(Releases(service.ledger, service.costs)).decision == "waiting"


@pytest.mark.long
def test_with_monthly_rebuilds_a_fault_that_appears_midway_is_named_within_three_months(tmp_path):
    fleet = RawFleet(trailers=16, days=210, samples_a_day=2, days_between_failures=35, late_from=90)
    played = fleetdx.backtest(fleet.write(tmp_path), start=when(90), periods=4, costs=PRICES).played
    assert [period.rebuild.decision for period in played.periods] == ["promoted"] * 4
    assert (LATE_BREAKDOWN,) in [period.rebuild.figures.new_faults for period in played.periods[:3]]
    last = played.periods[-1].report.by_fault()[LATE_BREAKDOWN]
    assert last.caught == last.failures > 0
