"""Whys and novelty on simulated machines, whose readings follow the load and the weather."""

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.machines import CHILLER, ENGINE, PUMP
from benchmarks.whys import on_machine
from fleetdx.domain.errors import ModelError
from fleetdx.domain.messages import Case
from fleetdx.domain.wording import probability, spell_line, summary
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import TrainSettings
from fleetdx.engine.readings.reading import Reading
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.formats.model_file import dump_model, load_model
from fleetdx.training.train import train
from fleetdx.training.usual.ranges import learn_usual


def diagnoser_of(machine):
    model = train(machine.history(900, 0), settings=TrainSettings(tables=8, method="exclusive")).model
    return Diagnoser(load_model(dump_model(model), "the model"))


@pytest.fixture(scope="module")
def engine():
    return diagnoser_of(ENGINE)


def running(load=50.0, **shifts):
    """A case that is healthy but for these shifts, in times each sensor's noise."""
    healthy = ENGINE.physics(load, 12.0)
    sensors = {name: mean + shifts.get(name, 0) * ENGINE.noises[name] for name, mean in healthy.items()}
    return Case("c", sensors | {"load": load, "ambient": 12.0})


@pytest.mark.parametrize("machine", [PUMP, CHILLER], ids=["pump", "chiller"])
def test_a_why_rests_on_what_the_fault_moves_and_a_far_reading_is_named(machine):
    shares = on_machine(machine, diagnoser_of(machine), 500, seed=1)
    assert shares["event has one bound"] == 1
    assert min(shares["top line is moved"], shares["ok rests on a sign"]) >= 0.97
    assert shares["far is named"] >= 0.95
    assert shares["false novelty"] <= 0.01


def test_oil_that_is_above_the_fleets_mean_is_low_for_a_high_load(engine):
    (diagnosis,) = engine.diagnose([running(90.0, oil_kpa=-6)])
    top = diagnosis.why["oil_pump"].changes[0]
    assert top.usual == pytest.approx((438.4 - 24, 438.4 + 24), abs=7)
    low, high = top.usual
    assert top.event == f"oil_kpa <= {low:g}"
    assert spell_line(top) == f"oil_kpa is 366.4, low for this load and ambient (usually {low:g} to {high:g})"


def test_the_changes_add_up_each_event_holds_and_neighbours_change_nothing(engine):
    cases = [case for case, _ in ENGINE.cases(100, 2)]
    for case, diagnosis in zip(cases, engine.diagnose(cases), strict=True):
        assert diagnosis == engine.diagnose([case])[0]
        for hypothesis, why in diagnosis.why.items():
            assert probability(why) == pytest.approx(diagnosis.probabilities[hypothesis], abs=1e-9)
            for change in why.changes:
                name, side, bound = change.event.split()
                assert (name, side == ">") == (change.reading, change.value > float(bound))


def test_without_the_load_the_usual_range_is_wide_enough_for_any_load(engine):
    case = running(95.0)
    del case.readings["load"]
    (diagnosis,) = engine.diagnose([case])
    assert diagnosis.unexplained == []
    places = engine.model.usual.places(engine.evidence([case]).values)
    assert np.abs(places).max() < 1.2


@pytest.mark.parametrize("fault", [{}, {"oil_kpa": -6}], ids=["healthy", "with a known fault"])
def test_a_far_reading_that_no_fault_moves_reaches_a_person(engine, fault):
    (diagnosis,) = engine.diagnose([running(cab_c=12, fuel_l_h=-6, **fault)])
    assert diagnosis.reason == "poor_fit"
    assert [line.reading for line in diagnosis.unexplained] == ["cab_c", "fuel_l_h"]
    assert "Does not fit: cab_c is 33.2, high" in summary(diagnosis)
    assert summary(diagnosis).startswith("Suspected: oil_pump" if fault else "No known fault is likely")


def test_an_escalation_that_is_probably_healthy_explains_a_fault_too(engine):
    found = engine.diagnose([case for case, _ in ENGINE.cases(300, 3)])
    escalated = [d for d in found if d.reason == "unsure"]
    assert any("ok" in d.why for d in escalated)
    assert all(next(iter(d.why)) != "ok" and "Inspect: " in summary(d) for d in escalated)


def test_usual_ranges_that_point_past_the_readings_are_refused(engine):
    usual = engine.model.usual
    damaged = replace(usual, conditions=replace(usual.conditions, readings=usual.conditions.readings + 99))
    with pytest.raises(ModelError, match="usual ranges"):
        load_model(dump_model(replace(engine.model, usual=damaged)), "the model")


def limits_of(values):
    readings = [Reading(f"n{at}", "number") for at in range(values.shape[1])]
    return learn_usual(readings, Outcomes([(), ("f",)]), np.zeros(len(values), int), values).limits[-1]


def test_a_glitch_moves_no_limit_and_a_run_of_them_only_their_own():
    values = np.random.default_rng(0).normal(size=(1000, 3))
    values[0, 0], values[:20, 1] = 5000, -5000
    limits = limits_of(values)
    assert limits[0, 1] < -5000
    assert np.abs([*limits[:, 0], limits[1, 1], *limits[:, 2]]) == pytest.approx(7.3, abs=1)


def test_heavy_tails_seldom_pass_their_limits():
    old, new = np.random.default_rng(0).pareto(1.2, size=(2, 4000, 40))
    assert (new > limits_of(old)[1]).any(axis=1).mean() <= 0.002
