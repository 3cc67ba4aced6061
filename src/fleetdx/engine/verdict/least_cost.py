"""The verdict of least expected cost: the mean, over what may be wrong, of what `Costs.bill` would charge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.engine.compiled import Flags, compiled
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
    by_fault: Floats  # three by faults, as `Costs.prices` gives them
    diagnose: float
    miss: float
    retest: float
    least_saving: float  # of a person's cost, for a repair


class LeastCost:
    def __init__(self, faults: Sequence[str], costs: Costs, least_saving: float = 0.0) -> None:
        self._tariff = _Tariff(
            by_fault=np.array([costs.prices(fault) for fault in faults], np.float64).reshape(-1, 3).T.copy(),
            diagnose=float(costs.diagnose),
            miss=float(costs.miss),
            retest=float(costs.retest),
            least_saving=float(least_saving),
        )

    def choose(self, beliefs: Beliefs, options: Options) -> Cheapest:
        size, passed = len(beliefs.probabilities), _past_boundaries(beliefs, options)
        faults = self._tariff.by_fault.shape[1]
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
def _choose(beliefs: Beliefs, tariff: _Tariff, free: bool, cheapest: Cheapest) -> None:
    """Fill in `cheapest`. Unless the choice is `free`, its repairs are given, and are only priced."""
    likely, shares, members, apart = beliefs.probabilities, beliefs.shares, beliefs.members, beliefs.apart
    prices, diagnose, miss, retest, least_saving = tariff
    repairs, acting, escalating, unsure, mistakes, stakes = cheapest
    faults = prices.shape[1]
    extra, worth, trial = np.empty(faults), np.empty(faults + 1, np.int64), np.zeros(faults + 1, np.bool_)
    for case in range(len(likely)):
        by_person, all_missed, count, doubts, mistake = diagnose, 0.0, 0, 0, 0.0
        for fault in range(faults):
            missed = likely[case, fault] * (prices[1, fault] + prices[2, fault])
            by_person, all_missed = by_person + likely[case, fault] * prices[2, fault], all_missed + missed
            extra[fault] = (1 - likely[case, fault]) * prices[0, fault] - missed  # of repairing it
        # Repairing it can also spare the case a person, but with no more than its own probability.
        for fault in range(faults):
            if extra[fault] < (diagnose + retest) * likely[case, fault] if free else repairs[case, fault]:
                in_doubt = free and extra[fault] >= 0
                if not in_doubt or doubts < _MOST_IN_DOUBT:
                    worth[count], count, doubts = fault, count + 1, doubts + in_doubt
        acting[case], escalating[case], stakes[case], repairing = np.inf, by_person, miss, False
        for combination in range(2**doubts + (free and retest > 0)):  # the last is `ok`, with no retest
            cost, wasted, any_repair, bits = all_missed, 0.0, False, combination
            for at in range(count):
                fault, in_doubt = worth[at], free and extra[worth[at]] >= 0
                trial[fault], bits = (bits & 1 or not in_doubt) and combination < 2**doubts, bits >> in_doubt
                if trial[fault]:
                    cost, wasted, any_repair = cost + extra[fault], wasted + prices[0, fault], True
            covered = 1.0 * apart[case]  # the probability that no fault is left
            for fault in range(faults if apart[case] else 0):
                covered *= 1.0 if trial[fault] else 1 - likely[case, fault]
            for outcome in range(0 if apart[case] else shares.shape[1]):
                of, at = case * (len(members) > 1), 0
                while at < members.shape[2] and trial[members[of, outcome, at]]:
                    at += 1
                covered += shares[case, outcome] * (at == members.shape[2] or members[of, outcome, at] < 0)
            cost += (diagnose + retest * any_repair) * (1 - covered)
            if cost < acting[case]:
                acting[case], stakes[case] = max(cost, 0.0), miss + wasted + retest * any_repair
                for at in range(count):
                    repairs[case, worth[at]], repairing = trial[worth[at]], any_repair
        for at in range(count):
            trial[worth[at]] = False
        for fault in range(faults):
            mistake = max(mistake, abs(likely[case, fault] - repairs[case, fault]))
        mistakes[case], unsure[case] = mistake, acting[case] >= by_person * (1 - least_saving * repairing)
