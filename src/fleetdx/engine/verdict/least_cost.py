"""The verdict of least expected cost: the mean, over what may be wrong, of what `Costs.bill` would charge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.engine.compiled import Flags, Int32s, compiled
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.options import Options

_MOST_IN_DOUBT = 8  # faults whose every combination is priced


class Cheapest(NamedTuple):
    """For each case, the best that can be done without a person, and whether a person is better."""

    repairs: Flags  # cases by faults; none is `ok`
    acting_costs: Floats  # by case
    escalating_costs: Floats  # by case
    unsure: Flags  # by case
    doubts: Floats  # by case: the chance of the likeliest mistake in acting
    stakes: Floats  # by case: what acting would cost over a person, were the fault one that is not known


class _Tariff(NamedTuple):
    by_fault: Floats  # faults by three, as `Costs.prices` gives them
    diagnose: float
    miss: float
    retest: float
    least_saving: float  # of a person's cost, for a repair


class LeastCost:
    def __init__(self, faults: Sequence[str], costs: Costs, least_saving: float = 0.0) -> None:
        self._tariff = _Tariff(
            by_fault=np.array([costs.prices(fault) for fault in faults], np.float64).reshape(-1, 3),
            diagnose=float(costs.diagnose),
            miss=float(costs.miss),
            retest=float(costs.retest),
            least_saving=float(least_saving),
        )

    def choose(self, beliefs: Beliefs, options: Options) -> Cheapest:
        size, passed = len(beliefs.probabilities), _past_boundaries(beliefs, options)
        faults = len(self._tariff.by_fault)
        repairs = np.zeros((size, faults), bool) if passed is None else passed[:, :-1].copy()
        cheapest = Cheapest(
            repairs, np.empty(size), np.empty(size), np.empty(size, bool), np.zeros(size), np.empty(size)
        )
        _choose(beliefs, self._tariff, passed is None, cheapest)
        return cheapest if passed is None else cheapest._replace(unsure=passed.sum(axis=1) == 0)


def _past_boundaries(beliefs: Beliefs, options: Options) -> Flags | None:
    """With a boundary, the hypotheses above it are accepted, and a case with none is escalated."""
    runs = beliefs.runs or (beliefs.probabilities,)
    boundaries = (options.boundary, options.independent_boundary)[: len(runs)]
    if options.method == "independent" and options.independent_boundary is not None:
        boundaries = (options.independent_boundary,)
    if boundaries.count(None) == len(boundaries):
        return None
    passes = [run > (0.5 if limit is None else limit) for run, limit in zip(runs, boundaries, strict=False)]
    passed: Flags = np.all(passes, axis=0)
    return passed


@compiled
def _covered(probabilities: Floats, shares: Floats, members: Int32s, apart: bool, repaired: Flags) -> float:
    """The probability that no fault is left once these are repaired."""
    covered = 1.0 if apart else 0.0
    if apart:
        for fault in range(len(repaired)):
            covered *= 1.0 if repaired[fault] else 1 - probabilities[fault]
        return covered
    for outcome in range(len(shares)):
        share = shares[outcome]
        for at in range(members.shape[1]):
            if members[outcome, at] < 0:
                break
            share *= repaired[members[outcome, at]]
        covered += share
    return covered


@compiled
def _choose(beliefs: Beliefs, tariff: _Tariff, free: bool, cheapest: Cheapest) -> None:
    """Fill in `cheapest`. Unless the choice is `free`, its repairs are given, and are only priced."""
    probabilities, apart = beliefs.probabilities, beliefs.apart
    shares, members = beliefs.shares, beliefs.members
    prices, least_saving = tariff.by_fault, tariff.least_saving
    diagnose, retest = tariff.diagnose, tariff.retest
    repairs, unsure = cheapest.repairs, cheapest.unsure
    acting, escalating = cheapest.acting_costs, cheapest.escalating_costs
    mistakes, stakes, faults = cheapest.doubts, cheapest.stakes, len(prices)
    extra, doubted, trial = np.empty(faults), np.empty(_MOST_IN_DOUBT, np.int64), np.empty(faults, np.bool_)
    for case in range(len(probabilities)):
        likely, case_members = probabilities[case], members[case if len(members) > 1 else 0]
        escalating[case], all_missed, doubts = diagnose, 0.0, 0
        for fault in range(faults):
            missed = likely[fault] * (prices[fault, 1] + prices[fault, 2])
            escalating[case] += likely[fault] * prices[fault, 2]
            all_missed += missed
            extra[fault] = (1 - likely[fault]) * prices[fault, 0] - missed  # of repairing it
            trial[fault] = extra[fault] < 0 if free else repairs[case, fault]
            # Repairing it can also spare the case a person, but with no more than its own probability.
            if free and 0 <= extra[fault] < (diagnose + retest) * likely[fault] and doubts < _MOST_IN_DOUBT:
                doubted[doubts] = fault
                doubts += 1
        acting[case] = np.inf
        for combination in range(2**doubts + (free and retest > 0)):
            for at in range(doubts):
                trial[doubted[at]] = combination >> at & 1
            cost, again = all_missed, diagnose
            for fault in range(faults):
                trial[fault] &= combination < 2**doubts  # the last is `ok`, which needs no retest
                if trial[fault]:
                    cost, again = cost + extra[fault], diagnose + retest
            cost += again * (1 - _covered(likely, shares[case], case_members, apart[case], trial))
            if cost < acting[case]:
                acting[case] = max(cost, 0.0)
                for fault in range(faults):
                    repairs[case, fault] = trial[fault]
        repairing, wasted = False, 0.0
        for fault in range(faults):
            repairing |= repairs[case, fault]
            wasted += prices[fault, 0] * repairs[case, fault]
            mistakes[case] = max(mistakes[case], abs(likely[fault] - repairs[case, fault]))
        stakes[case] = tariff.miss + wasted + retest * repairing
        unsure[case] = acting[case] >= escalating[case] * (1 - least_saving * repairing)
