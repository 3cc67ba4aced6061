"""One trouble is one case, and an order confirms it as it stood before the order opened."""

import pytest

from fleetdx.rebuilds.confirmed import confirmed_cases
from fleetdx.simulation.raw_fleet import when
from tests.feeds.yard import Yard, oil, order, signal

BOTH = ["P0087", "P0300"]


def confirmed(yard):
    return [(c.case.readings.get("oil_kpa"), c.faults) for c in confirmed_cases(yard.service.ledger)]


def test_a_fault_sent_thirty_times_is_one_repair_and_is_booked_once(any_yard):
    for hour in range(0, 60, 2):
        any_yard.signals(signal(hour / 24, readings={"oil_kpa": 300}, raised=BOTH))
    assert any_yard.wait().verdicts() == [(1, "repair", "fuel_pump")]
    any_yard.orders(order("1", 2.6, 4, ["fuel_pump"]))
    report = any_yard.workshop.report()
    assert (report["cases"], report["cost"], report["cost_share"]) == (1, 3, 0)
    assert [any_yard.report()[figure] for figure in ("failures", "caught", "warning_days")] == [1, 1, 2.6]


@pytest.mark.parametrize(
    ("minutes", "verdicts"),
    [(1, [(1, "repair", "fuel_pump")]), (90, [(1, "escalate"), (2, "repair", "fuel_pump")])],
)
def test_two_codes_one_after_the_other_are_judged_together(yard, minutes, verdicts):
    yard.signals(signal(0, readings={"oil_kpa": 300}, raised=["P0087"]))
    yard.signals(signal(minutes / 1440, raised=["P0300"]))
    assert yard.wait().verdicts() == verdicts
    assert yard.workshop.waiting() == {}


@pytest.mark.parametrize("ending", [{"cleared": ["P0087"]}, {"codes": []}])
def test_a_code_that_has_ended_is_not_judged_with_a_later_one(yard, ending):
    yard.signals(signal(0, readings={"oil_kpa": 300}, raised=["P0087"]), signal(0.5, **ending))
    yard.signals(signal(1, raised=["P0300"]))
    assert yard.wait().verdicts() == [(1, "escalate")]


def test_a_look_with_no_code_that_finds_nothing_is_no_case(yard):
    yard.signals(*(oil(day, 300) for day in range(20)))
    assert yard.wait().diagnoses() == []
    assert (yard.workshop.report()["diagnosed"], yard.report()["looks"]) == (0, 20)


def test_without_a_model_a_code_reaches_a_person_once_and_plain_samples_never(sqlite_workshops):
    yard = Yard(sqlite_workshops, sqlite_workshops.open())
    yard.signals(*(oil(day, 100) for day in range(9)), *(signal(day, raised=["P0087"]) for day in (3, 4, 5)))
    assert [(d["reason"], d["asset"], d["time"]) for d in yard.wait().diagnoses()] == [
        ("no_model", "T-7", when(3))
    ]


def test_a_trouble_that_went_quiet_is_over_and_its_return_is_a_new_case(yard):
    yard.signals(*(oil(day, 100 if day in (1, 2, 6, 20) else 300) for day in range(22)))
    assert [d["case_id"] for d in yard.wait().diagnoses()] == [f"T-7@{when(1)}", f"T-7@{when(20)}"]


def test_an_open_order_keeps_its_case_and_signs_after_it_closes_reach_a_person(yard):
    yard.orders(order("1", 2.5, None, None))
    yard.signals(*(oil(day, 100) for day in range(15)))
    assert yard.wait().verdicts() == [(1, "repair", "oil_pump")]
    yard.orders(order("1", 2.5, 14.5, ["oil_pump"]))
    yard.signals(oil(15, 100))
    assert [d["reason"] for d in yard.wait().diagnoses()] == [None, "repeat_fault"]


def test_an_order_closed_late_teaches_the_readings_from_before_it_opened(any_yard):
    any_yard.signals(*(oil(day, 100 if day in (2, 3) else 300) for day in range(40)))
    any_yard.wait().orders(order("1", 3.5, 39, ["oil_pump"]))
    assert confirmed(any_yard) == [(100, ("oil_pump",))]
    assert any_yard.workshop.report()["false_negatives"] == 0


@pytest.mark.parametrize("as_order", [True, False])
def test_a_case_message_is_confirmed_by_asset_and_date_as_it_stood_then(any_yard, as_order):
    for day, kpa in ((1, 100), (5, 300)):
        any_yard.workshop.case("c1", {"oil_kpa": kpa}, asset="T-7", time=when(day), codes=[])
    if as_order:
        assert any_yard.orders(order("40117", 2, 9, ["oil_pump"])) == [{"order_id": "40117"}]
    else:
        said = {"asset": "T-7", "time": when(2), "faults": ["oil_pump"]}
        assert any_yard.workshop.tell(said) == [{"case_id": "c1"}]
    assert confirmed(any_yard) == [(100, ("oil_pump",))]
    assert any_yard.workshop.report()["cost_share"] == 0


def test_an_outcome_for_an_asset_with_no_case_is_refused_and_its_neighbour_is_stored(yard):
    yard.workshop.case("c1", {"oil_kpa": 100}, asset="T-7", time=when(1))
    lost, found = yard.workshop.tell(*({"asset": a, "time": when(2), "faults": []} for a in ("T-9", "T-7")))
    assert "'T-9' has no case" in lost["error"]
    assert found == {"case_id": "c1"}


def test_a_repair_that_nothing_foresaw_is_a_priced_miss_with_a_why_and_is_not_published(any_yard):
    any_yard.signals(*(oil(day, 300) for day in range(9)))
    any_yard.wait().orders(order("1", 5.5, 8, ["oil_pump"]))
    (mistake,) = any_yard.service.reports.mistakes()
    assert (mistake.named, mistake.real, mistake.excess) == ((), ("oil_pump",), 4)
    assert any_yard.workshop.record(f"T-7@{when(5)}-missed").judged.diagnosis.why["ok"].changes
    assert any_yard.diagnoses() == []
    assert [any_yard.report()[figure] for figure in ("caught", "cost", "cost_letting_fail")] == [0, 4, 4]


def test_a_changed_or_withdrawn_order_is_joined_again(any_yard):
    any_yard.signals(*(oil(day, 100, asset) for day in range(3) for asset in ("T-7", "T-8")))
    first, other = (f"{asset}@{when(0)}" for asset in ("T-7", "T-8"))

    def found_after(sent):
        any_yard.wait().orders(sent)
        return {c.case.case_id: c.faults for c in confirmed_cases(any_yard.service.ledger)}

    for fault in ("oil_pump", "coil", "oil_pump"):
        assert found_after(order("1", 1.5, 2, [fault])) == {first: (fault,)}
    assert found_after(order("1", 1.5, None, None)) == {first: ("oil_pump",)}  # a replay of its opening
    assert found_after(order("1", 1.5, 2, ["oil_pump"], asset="T-8")) == {other: ("oil_pump",)}
    assert found_after(order("1", 1.5, 2, ["oil_pump"], asset="T-8", withdrawn=True)) == {}
    report = any_yard.workshop.report()
    assert (report["diagnosed"], report["cases"], report["cost"]) == (2, 0, 0)


def test_a_planned_order_confirms_nothing_and_two_orders_confirm_both_faults(yard):
    yard.signals(*(oil(day, 100) for day in range(3)))
    yard.wait().orders(order("1", 0.5, 0.6, ["coil"], planned=True))
    assert confirmed(yard) == []
    yard.orders(order("2", 1.5, 1.5, ["oil_pump"]), order("3", 1.5, 1.5, ["plugs"]))
    assert confirmed(yard) == [(100, ("oil_pump", "plugs"))]


def test_a_repair_that_no_order_confirms_is_wasted_only_once_the_orders_are_in(yard):
    yard.signals(*(oil(day, 100 if day == 1 else 300) for day in range(20)))
    assert [yard.wait().report()[figure] for figure in ("awaited", "wasted_repairs")] == [1, 0]
    yard.orders(*(order(str(day), day, day, None, asset="T-9", planned=True) for day in (10, 11)))
    assert [yard.report()[figure] for figure in ("awaited", "wasted_repairs", "cost")] == [0, 1, 3]
