import numpy as np
import pytest

from fleetdx.domain.errors import InputError
from fleetdx.evaluation.evaluate import evaluate
from fleetdx.evaluation.sweep import flat_region, middle, sweep
from fleetdx.formats.history import read_history
from tests import garage

# Smoke gives the turbo 0.9 and is always right; a knock gives it 0.5 and is always wrong.
TABLE = "!,,smoke,knock\nturbo,9,1,0\nok,1,1,0\nturbo,5,0,1\nok,5,0,1\nok,50,0,0\n"
ROWS = [{"smoke": 1, "knock": 0, "faults": "turbo"}, {"smoke": 0, "knock": 1, "faults": "ok"}] * 50


def test_the_choice_is_the_middle_of_the_boundaries_that_cost_least():
    swept = sweep(garage.diagnoser(TABLE, method="exclusive"), read_history(ROWS))
    flat = [point.boundaries["boundary"] for point in swept.points if point.flat]
    assert (flat[0], flat[-1]) == (0.52, 0.88)
    assert swept.chosen.boundaries["boundary"] == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("method", ["exclusive", "independent", "subtract", "combined"])
def test_each_point_costs_what_a_model_with_those_boundaries_does(method):
    history = read_history(ROWS + [{**row, "faults": "injector"} for row in ROWS[:5]])
    swept = sweep(garage.diagnoser(TABLE, method=method), history)
    assert len(swept.points) == len(swept.values) ** (2 if method == "combined" else 1)
    for point in [*swept.points[::7], swept.chosen, swept.untuned]:
        assert (
            evaluate(garage.diagnoser(TABLE, method=method, **point.boundaries), history).cost == point.cost
        )


def test_a_tuned_model_is_compared_with_having_no_boundary_at_all():
    history = read_history(ROWS)
    plain, tuned = (
        sweep(garage.diagnoser(TABLE, method="exclusive", boundary=b), history) for b in (None, 0.1)
    )
    assert tuned == plain


def test_the_middle_of_a_bent_region_lies_inside_it():
    costs = np.array([[0, 0, 0], [0, 9, 9], [0, 9, 0]], float)
    region = flat_region(costs, tolerance=1)
    assert region.sum() == 5
    assert region.ravel()[middle(region)]


def test_tuning_without_confirmed_cases_is_refused():
    with pytest.raises(InputError, match="nothing to tune"):
        sweep(garage.diagnoser(), read_history([{"smoke": 1, "faults": ""}]))
