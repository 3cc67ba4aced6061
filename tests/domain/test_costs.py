import pytest

from fleetdx.domain.costs import Costs, FaultCosts

COSTS = Costs(
    diagnose=10, repair=100, miss=1000, retest=1, faults={"Turbo": FaultCosts(repair=400, diagnose=20)}
)


@pytest.mark.parametrize(
    ("verdict", "named", "real", "excess"),
    [
        ("ok", [], [], 0),
        ("repair", ["TURBO"], ["turbo"], 0),
        ("escalate", [], [], 10),
        ("escalate", [], ["turbo", "pump"], 10 + 20),
        ("repair", ["turbo"], [], 400),
        ("ok", [], ["turbo", "pump"], 10 + 20 + 2 * 1000),
        ("repair", ["pump"], ["turbo"], 100 + 1 + 10 + 20 + 1000),
    ],
)
def test_each_kind_of_mistake_is_charged_once(verdict, named, real, excess):
    assert COSTS.bill(verdict, named, real).excess == excess


def test_the_cost_share_runs_from_perfect_to_all_human():
    real = [(), ("turbo",), ("pump", "turbo")]
    perfect = COSTS.total(("repair" if faults else "ok", faults, faults) for faults in real)
    human = COSTS.total(("escalate", (), faults) for faults in real)
    assert (perfect.cost, perfect.cost_share) == (900, 0)
    assert (human.cost, human.cost_human, human.cost_share) == (970, 970, 1)
    assert COSTS.total([]).cost_share is None
