from collections import defaultdict

import numpy as np
import pytest

from fleetdx.accounting.estimate import estimate
from fleetdx.accounting.strata import Stratum, confirmed_sums
from fleetdx.domain.costs import DEFAULT_COSTS, Bill
from fleetdx.ledger.sums import CaseSums

RATE = 0.02
FAULTS = {"a": 0.2, "b": 0.1, "c": 0.05, "d": 0.01, "e": 0.003}


def kinds(wrong):
    """A verdict, the faults named, the real ones and their share, where `wrong` of the sure ones err."""
    yield from [("ok", (), (), 0.55 * (1 - wrong)), ("ok", (), ("a",), 0.55 * wrong)]
    yield from [("escalate", (), (), 0.04), ("escalate", (), ("b",), 0.047)]
    for fault, share in FAULTS.items():
        yield "repair", (fault,), (fault,), share * (1 - wrong)
        yield "repair", (fault,), ("other",), share * wrong


def covers(rng, wrong):
    strata, truth = defaultdict(CaseSums), Bill()
    for verdict, named, real, share in kinds(wrong):
        cases, bill = rng.poisson(50_000 * share), DEFAULT_COSTS.bill(verdict, named, real)
        rate = None if verdict == "escalate" else RATE
        answered = rng.binomial(cases, rate or 0.8)
        strata[Stratum.of(verdict, named)] += CaseSums(cases) + confirmed_sums(bill, real, rate) * answered
        truth += bill * cases
    found = estimate(strata, DEFAULT_COSTS)
    cost = found.cost_low <= truth.cost <= found.cost_high
    return cost, found.cost_share_low <= truth.cost_share <= found.cost_share_high


@pytest.mark.parametrize("wrong", [0.001, 0.01, 0.1])
def test_the_interval_covers_the_truth_however_rare_mistakes_are(wrong):
    rng = np.random.default_rng(0)
    coverage = np.mean([covers(rng, wrong) for _ in range(300)], axis=0)
    assert (coverage >= 0.92).all()
