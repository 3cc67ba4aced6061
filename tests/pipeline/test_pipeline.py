import json
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from fleetdx.domain import limits
from fleetdx.domain.errors import NotFoundError
from fleetdx.domain.messages import decode_case, encode
from fleetdx.pipeline.case_records import read_stages
from tests.workshop import HEALTHY, INJECTOR, TURBO, UNSURE, day, messages

BAD = [
    *(b"{", None, b"[]", b'{"case_id": "\xff"}', b'{"case_id": "a\\u0000b"}', b"[" * 100_000),
    b'{"case_id": "x", "readings": {"smoke": NaN}}',
    b'{"case_id": "x", "readings": {"smoke": 1e999}}',
    b'{"case_id": "x", "readings": {"smoke": {"confidence": 15}}}',
]


def test_a_stored_diagnosis_is_the_models_own(workshop):
    [message] = messages({"case_id": "c1", "readings": TURBO})
    [result] = workshop.pipeline.cases([message])
    assert result.json == encode(workshop.service.models.current.diagnose([decode_case(message)])[0])
    assert encode(workshop.record("c1").latest.diagnosis) == result.json
    assert json.loads(result.json)["faults"] == ["turbo"]


def test_bad_messages_are_rejected_in_place_and_their_neighbours_diagnosed(workshop):
    first, last = messages({"case_id": 1, "readings": TURBO}, {"case_id": 2, "readings": HEALTHY})
    results = workshop.pipeline.cases([first, *BAD, last])
    assert [result.case_id for result in results] == ["1", *[None] * len(BAD), "2"]
    assert all(result.error and result.json is None for result in results[1:-1])
    assert workshop.report()["diagnosed"] == 2


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"])
def test_odd_ids_are_stored_as_they_are_whatever_the_time(workshop, time):
    case_id, asset = "'; DROP TABLE cases; --\n\t\\%s/\"" + "🚚" * 200, "🔧" * limits.NAME_CHARACTERS
    workshop.case(case_id, UNSURE, asset=asset, time=time)
    workshop.outcome(case_id, [f"{n}" + "ß" * 250 for n in range(100)], time=time)
    assert workshop.record(case_id).latest.case.asset == asset
    assert [period.report.bill.cases for period in workshop.service.reports.periods()] == [1]
    with pytest.raises(NotFoundError):
        workshop.record("a\0b")


def test_a_replay_gets_its_revisions_diagnosis_even_under_a_new_model(workshop):
    first, second = workshop.case("c1", TURBO), workshop.case("c1", INJECTOR)
    workshop.install()
    assert workshop.case("c1", {"knock": 0, "smoke": 1.0}) == first
    assert workshop.case("c1", INJECTOR) == second
    assert (first["revision"], second["revision"], workshop.record("c1").latest.revision) == (1, 2, 2)
    assert workshop.report()["verdicts"] == {"repair": 1, "ok": 0, "escalate": 0}


def test_a_revision_keeps_absent_readings_clears_nulls_and_replaces_codes(workshop):
    workshop.case("c1", {"smoke": True, "knock": True, "oil": 3}, codes=["P1", "P2"], asset="t1")
    assert workshop.case("c1", {"Knock": False, "oil": None}, codes=["P3"])["faults"] == ["turbo"]
    workshop.case("c1", {"egt": 500})
    case = workshop.record("c1").latest.case
    assert case.readings == {"smoke": True, "Knock": False, "egt": 500}
    assert (case.codes, case.asset) == (["P3"], "t1")


@pytest.mark.parametrize("together", [True, False])
def test_the_latest_time_wins_in_any_order_of_arrival(workshop, together):
    sent = [({"a": 1, "b": 1, "c": 1}, 1), ({"a": 2, "b": None}, 2), ({"a": 3}, 3)]
    for number, order in enumerate(permutations(sent)):
        cases = [{"case_id": number, "readings": readings, "time": day(at)} for readings, at in order]
        answers = workshop.send(*cases) if together else [workshop.send(case)[0] for case in cases]
        assert [answer["revision"] for answer in answers] == [1, 2, 3]
        assert workshop.record(str(number)).latest.case.readings == {"a": 3, "c": 1}


def test_a_message_without_a_time_follows_those_before_it(workshop):
    workshop.case("c1", {"a": 1}, time=day(2))
    workshop.case("c1", {"a": 2})
    workshop.case("c1", {"a": 3, "b": 3}, time=day(1))
    assert workshop.record("c1").latest.case.readings == {"a": 2, "b": 3}


def test_messages_for_one_case_in_one_batch_are_revisions_and_replays_in_order(workshop):
    one, two = {"case_id": "c1", "readings": UNSURE}, {"case_id": "c1", "readings": {"smoke": True}}
    answers = workshop.send(one, one, two, one, two)
    assert [answer["revision"] for answer in answers] == [1, 1, 2, 1, 2]
    assert workshop.send(two, one) == [answers[2], answers[0]]
    assert (workshop.waiting(), workshop.report()["diagnosed"]) == ({}, 1)


def test_a_revision_that_would_pass_a_limit_is_rejected_and_the_case_stands(workshop):
    workshop.case("c1", {f"a{n}": n for n in range(6000)})
    refused = workshop.case("c1", {f"b{n}": n for n in range(6000)})
    assert "12,000 readings; the limit is 10,000" in refused["error"]
    assert workshop.record("c1").latest.revision == 1


def test_a_batch_may_hold_more_cases_than_a_statement_has_parameters(workshops):
    workshop = workshops.open(shadow=True)
    sent = [b'{"case_id": %d}' % number for number in range(70_000)]
    assert workshop.pipeline.cases(sent)[-1] == workshop.pipeline.cases(sent[-1:])[0]
    assert workshop.report()["diagnosed"] == 70_000


def test_two_entrances_at_once_give_each_message_one_revision(workshops):
    entrances = [workshops.open().install(), workshops.open(), workshops.open()]

    def send(at):
        cases = [{"case_id": n, "readings": {f"r{at % 2}": 1}, "asset": f"t{n % 7}"} for n in range(100)]
        return entrances[at].send(*cases[:: 1 if at else -1])

    with ThreadPoolExecutor(3) as threads:
        first, _, same = threads.map(send, range(3))
    assert first[::-1] == same
    for number in range(100):
        stages = read_stages(entrances[0].ledger, str(number))
        assert [stage.revision for stage in stages] == [1, 2]
        assert stages[-1].case.readings == {"r0": 1, "r1": 1}
    assert (entrances[0].report()["diagnosed"], len(entrances[0].waiting())) == (100, 7)


def test_with_no_model_every_case_is_escalated(workshops):
    workshop = workshops.open()
    assert workshop.case("c1", HEALTHY)["verdict"] == "escalate"
    assert workshop.waiting() == {"c1": "no_model"}


def test_a_case_takes_only_so_many_revisions_and_outcomes(sqlite_workshops, monkeypatch):
    workshop = sqlite_workshops.open()
    monkeypatch.setattr(limits, "REVISIONS_PER_CASE", 2)
    monkeypatch.setattr(limits, "OUTCOMES_PER_CASE", 2)
    revisions = workshop.send(*({"case_id": 1, "readings": {"n": n}} for n in (1, 2, 3, 1)))
    outcomes = workshop.tell(*({"case_id": 1, "faults": [fault]} for fault in "abca"))
    for answers in (revisions, outcomes):
        assert ["the limit is 2" in answer.get("error", "") for answer in answers] == [
            False,
            False,
            True,
            False,
        ]
