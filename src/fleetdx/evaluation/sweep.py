"""Cost against a model's boundaries: a curve for one, a surface for two."""

from collections import Counter
from itertools import product, repeat

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fleetdx.domain.batch import Floats, History
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.engine.compiled import Flags
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.verdict.stage import VerdictStage
from fleetdx.evaluation.evaluate import Checked, Histories, parts_of, truths
from fleetdx.evaluation.familiarity import Familiarity

_TAILS = [0.005, 0.01, 0.02]  # where a miss costs far more than a repair, or far less
_CURVE = [*_TAILS, *(step / 25 for step in range(1, 25)), *(1 - tail for tail in reversed(_TAILS))]
_SURFACE = [0.02, *(step / 10 for step in range(1, 10)), 0.98]


class Point(Struct):
    boundaries: dict[str, float]
    cost: float
    cost_share: float
    false_positives: int
    false_negatives: int
    escalations: int
    flat: bool = False

    @property
    def label(self) -> str:
        fixed = (f"{name.replace('_', ' ')} {value:g}" for name, value in self.boundaries.items())
        return ", ".join(fixed) or "least expected cost"


class Sweep(Struct):
    """`points` runs through `values` for each of the `boundaries`, the last one fastest."""

    method: str
    cases: int
    boundaries: list[str]
    values: list[float]
    points: list[Point]
    chosen: Point
    untuned: Point  # with no fixed boundary: each verdict is the one of least expected cost
    noise: float  # the standard error of the least cost; the flat region is within half of it
    seen_in_training: bool

    def rows(self) -> list[list[Point]]:
        width = len(self.values)
        return [self.points[start : start + width] for start in range(0, len(self.points), width)]

    @property
    def advice(self) -> str:
        if self.seen_in_training:
            return "The model was trained on these cases, so this choice will not hold. Tune on newer ones."
        gain = self.untuned.cost_share - self.chosen.cost_share
        if self.untuned.cost - self.chosen.cost <= self.noise / 2:
            return "No fixed boundary clearly beats least expected cost, which also follows changes of price."
        return f"The chosen boundary lowers the cost share by {gain:.3f} on these {self.cases:,} cases."


def sweep(diagnoser: Diagnoser, history: Histories) -> Sweep:
    """Price each boundary on the confirmed cases, and choose from the middle of the flat region."""
    model, costs = diagnoser.model, diagnoser.costs
    free = replace(model, options=replace(model.options, boundary=None, independent_boundary=None))
    unbounded, familiarity = Diagnoser(free, costs), Familiarity(diagnoser)
    names = ["boundary", "independent_boundary"][: 2 if model.options.method == "combined" else 1]
    values = _CURVE if len(names) == 1 else _SURFACE
    tried = [{}, *(dict(zip(names, at, strict=True)) for at in product(values, repeat=len(names)))]
    judges = [VerdictStage(free.with_options(**boundaries), costs) for boundaries in tried]
    judged: list[Counter[Checked]] = [Counter() for _ in tried]
    for part in filter(len, map(History.confirmed, parts_of(history))):
        real, diagnoses = truths(part, model.faults), unbounded.judge(unbounded.evidence(part.batch))
        familiarity.add(part.batch)
        for judge, counts in zip(judges, judged, strict=True):
            found = judge.verdicts(diagnoses.evidence, diagnoses.answers, diagnoses.beliefs)
            counts.update(zip(found.verdicts, found.faults, real, strict=True))
    untuned, *points = map(_point, tried, judged, repeat(costs))
    best = judged[1 + int(np.argmin([point.cost for point in points]))]
    excesses = np.repeat([costs.bill(*case).excess for case in best], list(best.values()))
    noise = float(excesses.std() * len(excesses) ** 0.5)
    flat = flat_region(np.reshape([point.cost for point in points], [len(values)] * len(names)), noise / 2)
    for point, inside in zip(points, flat.ravel().tolist(), strict=True):
        point.flat = inside
    chosen, seen = points[middle(flat)], familiarity.seen_in_training
    return Sweep(model.options.method, best.total(), names, values, points, chosen, untuned, noise, seen)


def _point(boundaries: dict[str, float], judged: Counter[Checked], costs: Costs) -> Point:
    bill = costs.total(judged)
    if bill.cost_share is None:
        raise InputError("there is nothing to tune: no case is confirmed, or a diagnosis costs nothing")
    counts = int(bill.false_positives), int(bill.false_negatives), int(bill.escalations)
    return Point(boundaries, bill.cost, bill.cost_share, *counts)


def flat_region(costs: Floats, tolerance: float) -> Flags:
    """The points within `tolerance` of the least that join it without a rise between.

    >>> flat_region(np.array([1.0, 9, 1, 0, 1, 1, 5]), 1).astype(int).tolist()
    [0, 0, 1, 1, 1, 1, 0]
    """
    low = {tuple(at) for at in np.argwhere(costs <= costs.min() + tolerance).tolist()}
    region = np.zeros(costs.shape, bool)
    edge = [tuple(np.argwhere(costs == costs.min())[0].tolist())]
    while edge:
        if (at := edge.pop()) in low and not region[at]:
            region[at] = True
            edge += [(*at[:a], at[a] + step, *at[a + 1 :]) for a in range(len(at)) for step in (-1, 1)]
    return region


def middle(region: Flags) -> int:
    """The flat index of the region's point nearest to its centre."""
    inside = np.argwhere(region)
    return int(np.flatnonzero(region)[np.square(inside - inside.mean(axis=0)).sum(axis=1).argmin()])
