from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from fleetdx.domain import merging
from fleetdx.domain.messages import Case, encode
from fleetdx.ledger import cases
from fleetdx.ledger.listings.browse import Browse
from tests.workshop import DAY, HEALTHY, START, TURBO, day

IMPOSSIBLE = ["2099-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z", "0001-01-01T00:00Z", "1970-01-01T00:05Z"]


@pytest.fixture
def workshop(sqlite_workshops):
    return sqlite_workshops.open().install()


@pytest.mark.parametrize("wrong", [*IMPOSSIBLE, day(90)])
def test_a_wrong_clock_does_not_beat_a_correction_or_turn_off_repeat_faults(workshop, wrong):
    workshop.case("c1", HEALTHY, asset="t1", time=wrong)
    assert workshop.case("c1", TURBO, time=day(-3))["faults"] == ["turbo"]
    for _ in range(2):  # the second time they are replays
        workshop.outcome("c1", ["injector"], time=wrong)
        assert workshop.outcome("c1", ["turbo"], time=day(-2)) == {"case_id": "c1"}
        assert workshop.case("c1", HEALTHY, asset="t1", time=wrong)["revision"] == 1
    record = workshop.record("c1")
    assert (record.outcome.faults, len(record.outcomes), record.judged.revision) == (("turbo",), 2, 2)

    workshop.case("far", TURBO, asset="t2", time=wrong)
    workshop.case("c2", TURBO, asset="t2", time=day(-30))
    assert workshop.case("c3", TURBO, asset="t2", time=day(-27))["reason"] == "repeat_fault"
    workshop.case("c4", TURBO, asset="t3", time=day(-3))
    workshop.outcome("c4", ["turbo"], time=wrong)
    assert workshop.case("c5", TURBO, asset="t3", time=day(0))["reason"] == "repeat_fault"


@pytest.mark.parametrize("wrong", IMPOSSIBLE)
def test_a_message_with_an_impossible_time_counts_from_its_arrival(workshop, wrong):
    assert workshop.case("c1", TURBO, time=wrong)["time"] is None
    workshop.outcome("c1", ["turbo"], time=day(0))
    workshop.outcome("c1", ["injector"], time=wrong)
    assert workshop.record("c1").outcome.faults == ("injector",)
    assert [case.time.timestamp() for case in Browse(workshop.ledger).recent(None, 5).items] == [START]


def test_messages_that_are_all_dated_ahead_keep_their_own_order(workshop):
    workshop.case("c1", TURBO, time=day(60))
    assert workshop.case("c1", HEALTHY, time=day(50))["faults"] == ["turbo"]


def random_message(rng, number):
    hours = rng.choice([None, rng.randint(-9, 9), rng.randint(-9, 9), rng.randint(900, 909), 10**6])
    names = rng.sample(["a", "A", "b", "c", "d"], rng.randint(0, 2))
    return Case(
        "c1",
        {name: rng.choice([None, float(number)]) for name in names} | {f"n{number}": None},
        rng.choice([None, None, [f"E{number}"]]),
        rng.choice([None, None, f"t{number}"]),
        None if hours is None else datetime.fromtimestamp(START, UTC) + timedelta(hours=hours),
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_case_is_its_messages_merged_in_order_however_they_come(workshop, seed):
    rng, sent = Random(seed), []
    while len(sent) < 60:
        batch = [random_message(rng, len(sent) + at) for at in range(rng.randint(1, 4))]
        workshop.pipeline.cases(list(map(encode, batch)))
        sent += batch
        expected = Case("c1")
        for at in merging.in_order([(case.time, START) for case in sent]):
            expected = merging.merged_case(expected, merging.believed(sent[at], START))
        assert workshop.record("c1").latest.case == expected or len(sent) == 1


@pytest.mark.parametrize("at_once", [1, 100])
def test_revisions_that_come_newest_first_are_not_merged_with_all_before_them(workshop, monkeypatch, at_once):
    compared, compare = [], merging.not_superseded
    monkeypatch.setattr(merging, "not_superseded", lambda *both: compared.extend(both[1]) or compare(*both))
    monkeypatch.delattr(cases, "messages_of")
    sent = [{"case_id": "c1", "readings": {"oil": n}, "time": START - n * DAY} for n in range(100)]
    for start in range(0, len(sent), at_once):
        workshop.send(*sent[start : start + at_once])
    assert (workshop.record("c1").latest.case.readings, len(compared)) == ({"oil": 0}, 99)
