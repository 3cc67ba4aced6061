"""What holds of every table, every case and every method."""

from itertools import combinations
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetdx.domain.costs import Costs, FaultCosts
from fleetdx.domain.messages import Case
from fleetdx.engine.model.options import Method
from tests.engine import formula
from tests.engine.tables import caps, diagnose, diagnoser, readings, tables

law = settings(derandomize=True, deadline=None, max_examples=150, database=None)
methods = st.sampled_from(get_args(Method))
prices = st.integers(0, 20).map(float)
costs = st.builds(
    Costs,
    prices,
    prices,
    prices,
    prices,
    faults=st.fixed_dictionaries({"f1": st.builds(FaultCosts, prices, prices, prices)}),
)


@settings(law, max_examples=400)
@given(tables(), readings, caps)
def test_the_engine_gives_the_plain_formula(table, readings, cap):
    engine = diagnoser(table, method="exclusive", cap=cap)
    found = engine.diagnose([Case("c", readings)]).probabilities[0]
    plain = formula.probabilities(table, readings, cap)
    assert found == pytest.approx([plain.get(h, 0) for h in (*engine.model.faults, "ok")], abs=1e-6)


@law
@given(tables(), readings, methods)
def test_the_changes_add_up_to_the_probability_and_come_largest_first(table, readings, method):
    diagnosis = diagnose(table, readings, method=method)
    assert diagnosis.why
    assert set(diagnosis.faults) <= set(diagnosis.why)
    for hypothesis, why in diagnosis.why.items():
        sizes = [abs(change.change) for change in why.changes]
        reached = why.prior + why.rest + sum(change.change for change in why.changes)
        assert reached == pytest.approx(diagnosis.probabilities[hypothesis], abs=1e-9)
        assert sizes == sorted(sizes, reverse=True)[:5]
        assert len(sizes) == 5 or abs(why.rest) < 5e-5


@law
@given(tables(), st.lists(readings, min_size=1, max_size=5), methods)
def test_neither_neighbours_nor_the_order_of_readings_change_a_diagnosis(table, several, method):
    engine = diagnoser(table, method=method)
    together = list(engine.diagnose([Case("c", own) for own in several]))
    assert together == [engine.diagnose([Case("c", dict(reversed(own.items())))])[0] for own in several]


@law
@given(tables(), readings, costs)
def test_the_verdict_costs_least_and_its_expected_cost_is_the_mean_bill(table, readings, costs):
    engine = diagnoser(table, costs, method="exclusive")
    diagnoses, model = engine.diagnose([Case("c", readings)]), engine.model

    def mean_bill(verdict, named):
        outcomes = zip(diagnoses.beliefs.shares[0], model.outcomes, strict=True)
        return sum(share * costs.bill(verdict, named, real).excess for share, real in outcomes)

    assert diagnoses.expected_costs[0] == pytest.approx(
        mean_bill(diagnoses.verdicts[0], diagnoses.faults[0]), abs=1e-9
    )
    if diagnoses.reasons[0] in (None, "unsure"):
        repairs = [own for size in range(5) for own in combinations(model.faults, size)]
        others = [mean_bill("escalate", ()), *(mean_bill("repair" if own else "ok", own) for own in repairs)]
        assert diagnoses.expected_costs[0] == pytest.approx(min(others), abs=1e-9)
