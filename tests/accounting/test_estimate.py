"""The estimate on fleets whose true cost is known, drawn as counts of a few kinds of case."""

from collections import defaultdict
from functools import cache

import numpy as np
import pytest

from fleetdx.accounting.case_sums import confirmed_sums, risk, unconfirmed_sums
from fleetdx.accounting.estimate import estimate
from fleetdx.domain.costs import DEFAULT_COSTS, Bill
from fleetdx.escalations.audits import rate_at_risk
from fleetdx.ledger.sums import CaseSums

RATE = 0.02
VERDICTS = [  # the faults named, those of a mistake, the share of cases, and the model's chance of a mistake
    ((), ("a",), 0.45, 0.003),
    ((), ("a",), 0.05, 0.1),
    (("a",), ("b",), 0.45, 0.003),
    (("a",), (), 0.05, 0.1),
]
bill = cache(DEFAULT_COSTS.bill)


def drawn(rng, cases, times=1.0, plus=0.0):
    """Sums and the true bill, where mistakes are `times` as likely as the model thinks, and `plus` more."""
    sums, truth, kinds = defaultdict(CaseSums), Bill(), []
    for named, wrong, share, chance in VERDICTS:
        verdict = "repair" if named else "ok"
        expected = chance * bill(verdict, named, wrong).excess
        for real, of_them in ((wrong, times * chance + plus), (named, 1 - times * chance - plus)):
            kinds.append((verdict, named, real, share * of_them, expected, risk(expected, DEFAULT_COSTS)))
    mean_risk = sum(kind[3] * kind[5] for kind in kinds)
    for verdict, named, real, share, expected, risks in kinds:
        count, rate = rng.poisson(cases * share), rate_at_risk(RATE, risks, mean_risk)
        audits, if_right, cost = (
            rng.binomial(count, rate),
            bill(verdict, named, named),
            bill(verdict, named, real),
        )
        rest = count - audits
        sums[verdict] += confirmed_sums(if_right, cost, rate, audits, audits * expected, audits * risks)
        sums[verdict] += unconfirmed_sums(if_right, rest, rest * expected, rest * risks)
        truth += cost * count
    return sums, truth


@pytest.mark.parametrize(("times", "plus"), [(0.1, 0), (1, 0), (4, 0), (1, 0.05)])
def test_a_years_interval_holds_the_truth_however_sure_the_model_is(times, plus):
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        sums, truth = drawn(rng, 9000, times, plus)
        found = estimate(sums, {}, DEFAULT_COSTS)
        assert found.savings == pytest.approx(found.cost_human - found.cost)
        assert found.savings_high <= found.cost_human - found.cost_perfect + 1e-6
        share = found.cost_share_low <= truth.cost_share <= found.cost_share_high
        held.append((share, found.cost_low <= truth.cost <= found.cost_high))
    assert (np.mean(held, axis=0) >= 0.9).all()


@pytest.mark.parametrize("times", [1, 3])
def test_a_month_of_750_cases_is_near_the_truth_with_the_audits_of_the_months_around_it(times):
    rng, near = np.random.default_rng(0), []
    for _ in range(50):
        (month, truth), (around, _) = drawn(rng, 750, times), drawn(rng, 11 * 750, times)
        near.append(abs(estimate(month, around, DEFAULT_COSTS).cost_share - truth.cost_share) <= 0.1)
    assert np.mean(near) >= 0.8


def test_a_months_own_audits_overrule_the_months_around_it():
    rng = np.random.default_rng(0)
    (month, truth), (around, usual) = drawn(rng, 5000, plus=0.2), drawn(rng, 55_000)
    found = estimate(month, around, DEFAULT_COSTS)
    assert 5 * usual.cost_share < found.cost_share_low < truth.cost_share < found.cost_share_high


def test_the_interval_keeps_narrowing_as_a_fleet_grows():
    sums, truth = drawn(np.random.default_rng(0), 100_000_000, times=2)
    found = estimate(sums, {}, DEFAULT_COSTS)
    assert found.cost_share_low < truth.cost_share < found.cost_share_high < 1.02 * found.cost_share_low
