import random

import pytest

from fleetdx.domain.messages import Confidence
from tests.training.histories import diagnose, mixed_history, trained

SENSORS = {"pump": ("oil", 100, 300), "turbo": ("boost", 80, 200), "rail": ("egt", 700, 450)}


def sensors(faults, rng):
    """Each fault moves one number far, and the weather says nothing."""
    moved = {
        name: rng.gauss(faulty if fault in faults else healthy, 10)
        for fault, (name, faulty, healthy) in SENSORS.items()
    }
    return moved | {"weather": rng.uniform(0, 30), "fire": False, "sealed": True}


def cases(outcomes, each, seed=0):
    rng = random.Random(seed)
    return [(sensors(faults, rng), faults) for _ in range(each) for faults in outcomes]


@pytest.fixture(scope="module")
def model():
    return trained(cases([(), ("pump",), ("turbo",)], 20))


@pytest.mark.parametrize("outcomes", [[(), ("pump",)], [(), ("pump",), ("turbo",)]])
@pytest.mark.parametrize("each", [6, 15])
def test_a_few_clear_cut_cases_are_enough_for_every_obvious_one(outcomes, each):
    model = trained(cases(outcomes, each), tables=64)
    for readings, faults in cases(outcomes, 15, seed=1):
        diagnosis = diagnose(model, readings)
        assert (diagnosis.reason, tuple(diagnosis.faults)) == (None, faults)


def test_a_workshop_that_saw_only_faults_repairs_no_quiet_machine():
    model = trained(cases([("pump",), ("turbo",), ("rail",)], 8), tables=64)
    assert {diagnose(model, readings).verdict for readings, _ in cases([()], 30, seed=1)} == {"escalate"}


@pytest.mark.parametrize("unseen", [{"fire": True}, {"sealed": False}, {"egt": 900.0}, {"oil": 1e20}])
def test_a_reading_like_nothing_in_the_history_is_never_ok(model, unseen):
    [(healthy, _)] = cases([()], 1, seed=1)
    assert diagnose(model, healthy).verdict == "ok"
    assert diagnose(model, healthy | unseen).reason == "poor_fit"


def test_a_flag_that_is_probably_false_is_not_unseen(model):
    [(healthy, _)] = cases([()], 1, seed=1)
    assert diagnose(model, healthy | {"fire": Confidence(0.1)}).verdict == "ok"


def test_one_stray_healthy_case_disarms_no_limit():
    history = cases([(), ("pump",)], 20)
    history[0][0]["weather"] = 500.0
    [(healthy, _)] = cases([()], 1, seed=1)
    model = trained(history)
    for far in ({"weather": 5000.0}, {"egt": 900.0}):
        assert diagnose(model, healthy | far).reason == "poor_fit"


def test_a_confidence_without_a_value_is_no_measurement():
    model = trained(mixed_history(100))
    readings = {"boost": 2.0, "heat": 90.0, "model": "D", "smoke": False}
    doubted = diagnose(model, readings | {"oil": Confidence(0.95)})
    assert doubted.probabilities == diagnose(model, readings).probabilities
    assert doubted.unknown_readings == ["oil"]


def test_a_flag_seen_only_once_and_with_a_fault_is_never_ok():
    history = cases([(), ("pump",)], 10)
    history.append((history[0][0] | {"fire": True, "weather": 31.0, "egt": 490.0}, ("wiring",)))
    model = trained(history, tables=64)
    verdicts = {diagnose(model, readings | {"fire": True}).verdict for readings, _ in cases([()], 20, seed=1)}
    assert "ok" not in verdicts


@pytest.mark.parametrize("rows", ["auto", "cases"])
def test_one_case_of_each_fault_still_puts_the_right_fault_first(rows):
    history = [({name: name == fault for name in "abc"}, (fault,)) for fault in "abc"]
    model = trained(history, rows=rows)
    for readings, (fault,) in history:
        assert diagnose(model, readings).probabilities[fault] > 0.9


def test_one_bad_cell_among_a_few_numbers_leaves_them_numbers():
    cells = zip([300.0, 310.0, 100.0, "1OO"], [(), (), ("pump",), ("pump",)], strict=True)
    assert trained([({"oil": cell}, faults) for cell, faults in cells]).readings[0].kind == "number"


def test_labels_that_never_repeat_are_set_aside_in_a_short_history_too():
    history = [
        (own | {"vin": f"YV{at}"}, faults) for at, (own, faults) in enumerate(cases([(), ("pump",)], 5))
    ]
    assert trained(history).ignored == ["vin"]


def test_noise_seldom_passes_for_skill():
    def noise(rng):
        return [({f"n{at}": rng.random() for at in range(30)}, rng.choice([(), ("f",)])) for _ in range(80)]

    assert sum(trained(noise(random.Random(seed))).table_count > 1 for seed in range(10)) <= 1
