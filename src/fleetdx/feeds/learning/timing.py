"""When to act, chosen by the cost of whole episodes on looks that the model had not seen.

One look's expected cost overstates the price of waiting, since another look follows, with more evidence.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.engine.compiled import Ints
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.looks import LookRecipe, Timing
from fleetdx.engine.model.model import Model
from fleetdx.engine.verdict.least_cost import LeastCost
from fleetdx.feeds.learning.fleet_past import FleetPast, KnownAsset
from fleetdx.feeds.looks.cases import Looked, batch_of
from fleetdx.feeds.looks.episodes import (
    Finding,
    bill_of_actions,
    bill_of_miss,
    follow,
    trouble_before,
    warned_at,
)
from fleetdx.ledger.feed.troubles import Trouble

_ESCALATING_AT = (
    0.06,
    0.1,
    0.14,
    0.19,
    0.25,
    0.32,
    0.4,
    0.5,
    0.6,
    0.7,
    0.8,
    0.9,
)  # probabilities of any fault
_CAUTIONS = (0.25, 0.5, 1.0, 2.0, 4.0, 16.0)
_LOOKS_AT_ONCE = 20_000


class Suspicions(NamedTuple):
    """Some looks that a model would not dismiss at any urgency, and what it believed of them."""

    model: Model
    assets: Ints  # positions in the fleet's past
    times: Floats
    beliefs: Beliefs


def suspicions(
    past: FleetPast, recipe: LookRecipe | None, diagnoser: Diagnoser, wanted: Sequence[Ints]
) -> Iterator[Suspicions]:
    """`wanted` gives each asset's looks."""
    group: list[tuple[int, Looked]] = []
    for at, (asset, looks) in enumerate(zip(past.assets, wanted, strict=True)):
        if len(looks):
            group.append((at, Looked.from_log(asset.past, looks)))
        if group and (at == len(wanted) - 1 or sum(len(one.looks) for _, one in group) >= _LOOKS_AT_ONCE):
            beliefs = diagnoser.judge(
                diagnoser.evidence(batch_of([one for _, one in group], recipe, past.horizon))
            ).beliefs
            kept = np.flatnonzero(1 - beliefs.probabilities[:, -1] >= _ESCALATING_AT[0] / 2)
            owners = np.repeat([at for at, _ in group], [len(one.looks) for _, one in group])
            times = np.concatenate([one.times for _, one in group])
            yield Suspicions(diagnoser.model, owners[kept], times[kept], beliefs.take(kept))
            group = []


def episode_costs(
    past: FleetPast, suspected: Sequence[Suspicions], costs: Costs, timing: Timing, since: float = -inf
) -> Floats:
    """By asset: the excess cost of acting on these suspicions, over what happened from `since` on."""
    findings: dict[int, list[Finding]] = defaultdict(list)
    for model, assets, times, beliefs in suspected:
        cheapest = LeastCost(model.faults, timing.applied(costs)).choose(beliefs, model.options)
        repairing = cheapest.repairs.any(axis=1) & ~cheapest.unsure
        rows = np.flatnonzero((cheapest.unsure | repairing) & (times >= since))
        for row, asset, time, repair in zip(
            rows.tolist(), assets[rows].tolist(), times[rows].tolist(), repairing[rows].tolist(), strict=True
        ):
            named = (
                tuple(model.faults[at] for at in cheapest.repairs[row].nonzero()[0].tolist())
                if repair
                else ()
            )
            findings[asset].append(Finding(time, named, None if repair else "unsure"))
    missing = {fault: bill_of_miss(fault, costs).excess for fault in past.repairs}
    return np.array(
        [_cost(asset, sorted(findings[at]), costs, missing, since) for at, asset in enumerate(past.assets)]
    )


def best_timing(past: FleetPast, suspected: Sequence[Suspicions], costs: Costs) -> Timing:
    """Each urgency is judged together with its neighbours, since one failure more or less is luck."""
    miss = (
        sum(costs.prices(fault).miss * count for fault, count in past.repairs.items()) / past.repairs.total()
    )
    # A look is escalated where its probability times a miss and a diagnosis exceeds a diagnosis.
    urgencies = [min(1.0, costs.diagnose * (1 / p - 1) / miss) if miss else 1.0 for p in _ESCALATING_AT]

    @cache
    def cost(timing: Timing) -> float:
        return float(episode_costs(past, suspected, costs, timing).sum())

    def best_urgency(caution: float) -> float:
        totals = np.pad([cost(Timing(urgency, caution)) for urgency in urgencies], 1, mode="edge")
        return urgencies[int(np.convolve(totals, [1, 2, 1], "valid").argmin())]

    urgency = best_urgency(1.0)
    timing = min((Timing(urgency, caution) for caution in _CAUTIONS), key=cost)
    return timing if timing.caution == 1 else Timing(best_urgency(timing.caution), timing.caution)


def _cost(
    asset: KnownAsset, findings: Sequence[Finding], costs: Costs, missing: Mapping[str, float], since: float
) -> float:
    horizon, visits = asset.horizon, asset.past.visits
    troubles: list[Trouble] = []
    for finding in findings:
        follow(troubles, finding, visits, horizon, lambda time: Trouble("", "", time, time))
    found: dict[float, list[str]] = defaultdict(list)  # by the trouble's start
    cost = 0.0
    for visit in asset.found:
        trouble = trouble_before(visit, troubles, visits, horizon) if troubles else None
        if trouble:
            found[trouble.started] += trouble.named if visit.faults is None else visit.faults
        if visit.opened - horizon >= since and visit in asset.repairs:
            cost += sum(
                missing[f] for f in visit.faults or () if warned_at(trouble, f, visit.opened, horizon) is None
            )
    settled = (t for t in troubles if t.started in found or t.started + horizon <= asset.known_until)
    return cost + sum(bill_of_actions(trouble, found[trouble.started], costs).excess for trouble in settled)
