"""The verdict of least expected cost: the mean, over what may be wrong, of what `Costs.bill` would charge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.engine.compiled import Array, compiled
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.options import Options

_MOST_IN_DOUBT = 8  # faults whose every combination is priced


class Cheapest(NamedTuple):
    """For each case, the best that can be done without a person, and whether a person is better."""

    repairs: Array  # cases by faults; none is `ok`
    acting_costs: Floats
    escalating_costs: Floats
    unsure: Array


class LeastCost:
    def __init__(self, faults: Sequence[str], costs: Costs, least_saving: float = 0.0) -> None:
        self._prices = np.array([costs.prices(fault) for fault in faults], np.float64).reshape(-1, 3)
        self._case = float(costs.diagnose), float(costs.retest), float(least_saving)

    def choose(self, beliefs: Beliefs, options: Options) -> Cheapest:
        probabilities = beliefs.probabilities
        size, passed = len(probabilities), self._past_boundaries(beliefs, options)
        repairs = np.zeros((size, len(self._prices)), bool) if passed is None else passed[:, :-1].copy()
        acting, escalating = np.empty(size), np.empty(size)
        unsure = np.empty(size, bool)
        _choose(*beliefs[:4], self._prices, *self._case, passed is None, repairs, acting, escalating, unsure)
        return Cheapest(repairs, acting, escalating, unsure if passed is None else passed.sum(axis=1) == 0)

    def _past_boundaries(self, beliefs: Beliefs, options: Options) -> Array | None:
        """With a boundary, the hypotheses above it are accepted, and a case with none is escalated."""
        if options.boundary is None and options.independent_boundary is None:
            return None
        runs = beliefs.runs or (beliefs.probabilities,)
        given: list[float | None] = [options.boundary, options.independent_boundary]
        if options.method == "independent" and options.independent_boundary is not None:
            given = given[1:]
        if all(boundary is None for boundary in given[: len(runs)]):
            return None
        passes = [
            run > (0.5 if boundary is None else boundary) for run, boundary in zip(runs, given, strict=False)
        ]
        passed: Array = np.all(passes, axis=0)
        return passed


@compiled
def _covered(probabilities: Array, shares: Array, members: Array, apart: bool, repaired: Array) -> float:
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
def _choose(
    probabilities: Array,
    shares: Array,
    members: Array,
    apart: Array,
    prices: Array,
    diagnose: float,
    retest: float,
    least_saving: float,
    free: bool,
    repairs: Array,
    acting: Array,
    escalating: Array,
    unsure: Array,
) -> None:
    faults = len(prices)
    extra, doubted, trial = np.empty(faults), np.empty(_MOST_IN_DOUBT, np.int64), np.empty(faults, np.bool_)
    for case in range(len(probabilities)):
        likely, own = probabilities[case], members[case if len(members) > 1 else 0]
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
            cost += again * (1 - _covered(likely, shares[case], own, apart[case], trial))
            if cost < acting[case]:
                acting[case] = max(cost, 0.0)
                for fault in range(faults):
                    repairs[case, fault] = trial[fault]
        unsure[case] = acting[case] >= escalating[case] * (1 - least_saving * repairs[case].any())
