"""Similar cases and the next check."""

import numpy as np
import pytest
from msgspec.structs import replace

from fleetdx.advice.next_check import NextCheck, next_checks
from fleetdx.advice.similar import similar_cases, with_examples
from fleetdx.domain.batch import Batch, History
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.formats.table_text import parse_table
from fleetdx.training.train import train

# Smoke comes from the turbo or an injector. Boost tells them apart, and so, less well, does the knock.
SMOKING = {"smoke": True, "paint": "red", "odometer": 5e5}


def confirmed(number, rng):
    fault = ["ok", "turbo", "injector"][number % 3]
    readings = {
        "smoke": fault != "ok",
        "boost": rng.normal(90 if fault == "turbo" else 200, 15),
        "knock": bool(rng.random() < (0.93 if fault == "injector" else 0.07)),
        "paint": str(rng.choice(["red", "blue", "white"])),
        "odometer": rng.uniform(0, 1e6),
    }
    return Case(f"c{number}", readings), () if fault == "ok" else (fault,)


@pytest.fixture(scope="module")
def history():
    rng = np.random.default_rng(0)
    cases, faults = zip(*(confirmed(number, rng) for number in range(600)), strict=True)
    return History(Batch.of(cases), faults)


@pytest.fixture(scope="module")
def model(history):
    return with_examples(train(history).model, zip(history.batch.cases(), history.faults, strict=True))


def advice(advise, model, *readings, **checks):
    diagnoser = Diagnoser(model, replace(DEFAULT_COSTS, checks=checks))
    return advise(diagnoser, diagnoser.evidence([Case("new", own) for own in readings]))


def test_the_most_similar_case_is_the_one_with_the_same_readings(model, history):
    twins = list(history.batch.take([10, 11]).cases())
    for twin, similar in zip(twins, advice(similar_cases, model, *(t.readings for t in twins)), strict=True):
        assert (twin.case_id, 1.0) in [(one.case_id, one.similarity) for one in similar]
        assert [one.similarity for one in similar] == sorted((s.similarity for s in similar), reverse=True)


def test_the_readings_that_matter_decide_what_is_similar_whatever_their_units(model):
    [similar] = advice(similar_cases, model, SMOKING | {"boost": 90.0})
    assert [one.faults for one in similar] == [("turbo",)] * 3


def test_a_case_is_not_listed_as_like_itself(model, history):
    diagnoser = Diagnoser(model)
    [similar] = similar_cases(diagnoser, diagnoser.evidence(history.batch.take([10])))
    assert len(similar) == 3
    assert "c10" not in [one.case_id for one in similar]


def test_nothing_is_similar_to_a_case_without_readings(model):
    assert advice(similar_cases, model, {}) == [[]]


@pytest.mark.parametrize("changes", [{}, {"examples": None}], ids=["in service", "from its file alone"])
def test_the_next_check_is_the_reading_that_settles_the_case(model, changes):
    [check] = advice(next_checks, replace(model, **changes), SMOKING)
    assert check.reading == "boost"
    assert 0.7 < check.saving <= 1


def test_a_checks_cost_comes_off_its_saving_and_a_dear_one_gives_way(model):
    [free], [cheap] = advice(next_checks, model, SMOKING), advice(next_checks, model, SMOKING, Boost=0.05)
    assert cheap == NextCheck("boost", pytest.approx(free.saving - 0.05), 0.05)
    assert advice(next_checks, model, SMOKING, boost=0.95)[0].reading == "knock"
    assert advice(next_checks, model, SMOKING, boost=2, knock=2) == [None]


def test_a_case_with_every_reading_has_no_next_check(model):
    assert advice(next_checks, model, SMOKING | {"boost": 150.0, "knock": True}) == [None]


@pytest.mark.parametrize("advise", [similar_cases, next_checks])
def test_a_batch_is_advised_as_its_cases_are_one_by_one(model, history, advise):
    rng = np.random.default_rng(1)
    cases = history.batch.take(range(200)).cases()
    readings = [{name: v for name, v in case.readings.items() if rng.random() < 0.6} for case in cases]
    diagnoser = Diagnoser(model)
    evidence = diagnoser.evidence([Case("new", own) for own in readings])
    assert advise(diagnoser, evidence) == [advise(diagnoser, evidence.take([n]))[0] for n in range(200)]
    assert advice(advise, model) == []


def test_a_written_table_suggests_a_check_but_has_no_similar_cases():
    text = "!,,smoke,warm,boost <= 140\nturbo,1,1,1,1\ninjector,1,1,1,0\nok,1,0,1,0\n"
    model = Model.of_table(parse_table(text, "table"))
    assert advice(next_checks, model, {"smoke": True}) == [NextCheck("boost", pytest.approx(1, abs=1e-3), 0)]
    assert advice(similar_cases, model, {"smoke": True}) == [[]]
