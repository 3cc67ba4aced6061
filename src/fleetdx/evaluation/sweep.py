"""Cost against a model's boundaries: a curve for one, a surface for two."""

from collections.abc import Callable
from itertools import product

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from fleetdx.batch import Floats, History
from fleetdx.bayes.diagnoser import Diagnoser
from fleetdx.bayes.diagnoses import Diagnoses
from fleetdx.errors import InputError
from fleetdx.evaluation.difference import excess_costs
from fleetdx.evaluation.evaluate import seen_in_training, truths
from fleetdx.names import Faults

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


def sweep(
    diagnoser: Diagnoser, history: History, progress: Callable[[float, str], None] = lambda done, doing: None
) -> Sweep:
    """Price each boundary on the confirmed cases, and choose from the middle of the flat region."""
    model, costs, batch = diagnoser.model, diagnoser.costs, history.confirmed().batch
    real = truths(history, model.faults)
    progress(0, "Diagnosing")
    free = replace(model, options=replace(model.options, boundary=None, independent_boundary=None))
    diagnoses = Diagnoser(free, costs).judge(diagnoser.evidence(batch))
    names = ["boundary", "independent_boundary"][: 2 if model.options.method == "combined" else 1]
    values = _CURVE if len(names) == 1 else _SURFACE
    points = []
    for at in product(values, repeat=len(names)):
        points.append(_point(dict(zip(names, at, strict=True)), diagnoses.with_boundaries(*at), real))
        progress(len(points) / len(values) ** len(names), "Trying boundaries")
    best = diagnoses.with_boundaries(*min(points, key=lambda point: point.cost).boundaries.values())
    noise = excess_costs(costs, zip(best.verdicts, best.faults, strict=True), real).std() * len(real) ** 0.5
    flat = flat_region(np.reshape([point.cost for point in points], [len(values)] * len(names)), noise / 2)
    for point, inside in zip(points, flat.ravel().tolist(), strict=True):
        point.flat = inside
    chosen, untuned = points[middle(flat)], _point({}, diagnoses, real)
    seen = seen_in_training(diagnoser, batch)
    return Sweep(model.options.method, len(real), names, values, points, chosen, untuned, float(noise), seen)


def _point(boundaries: dict[str, float], found: Diagnoses, real: list[Faults]) -> Point:
    bill = found.costs.total(zip(found.verdicts, found.faults, real, strict=True))
    if bill.cost_share is None:
        raise InputError("there is nothing to tune: no case is confirmed, or a diagnosis costs nothing")
    counts = int(bill.false_positives), int(bill.false_negatives), int(bill.escalations)
    return Point(boundaries, bill.cost, bill.cost_share, *counts)


def flat_region(costs: Floats, tolerance: float) -> NDArray[np.bool_]:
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


def middle(region: NDArray[np.bool_]) -> int:
    """The flat index of the region's point nearest to its centre."""
    inside = np.argwhere(region)
    return int(np.flatnonzero(region)[np.square(inside - inside.mean(axis=0)).sum(axis=1).argmin()])
