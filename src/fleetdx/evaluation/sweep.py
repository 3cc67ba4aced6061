"""Cost against a model's boundaries: a curve for one, a surface for two."""

from collections.abc import Callable
from itertools import product

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from fleetdx.batch import Floats, History
from fleetdx.bayes.diagnoser import Diagnoser
from fleetdx.errors import InputError
from fleetdx.evaluation.evaluate import truths

_TAILS = [0.005, 0.01, 0.02]  # where a miss costs far more than a repair, or far less
_CURVE = [*_TAILS, *(step / 25 for step in range(1, 25)), *(1 - tail for tail in reversed(_TAILS))]
_SURFACE = [0.01, 0.05, *(step / 10 for step in range(1, 10)), 0.95, 0.99]
_FLAT = 0.02  # the flat region costs at most this share, or one diagnosis, more than the least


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

    def rows(self) -> list[list[Point]]:
        width = len(self.values)
        return [self.points[start : start + width] for start in range(0, len(self.points), width)]

    @property
    def advice(self) -> str:
        gain = self.untuned.cost_share - self.chosen.cost_share
        if gain <= _FLAT * self.untuned.cost_share:
            return "No fixed boundary clearly beats least expected cost, which also follows changes of price."
        return f"The chosen boundary lowers the cost share by {gain:.3f} on these {self.cases:,} cases."


def sweep(
    diagnoser: Diagnoser, history: History, progress: Callable[[float, str], None] = lambda done, doing: None
) -> Sweep:
    """Price each boundary on the confirmed cases, and choose from the middle of the flat region."""
    model, costs = diagnoser.model, diagnoser.costs
    real = truths(history, model.faults)
    progress(0, "Diagnosing")
    free = replace(model, options=replace(model.options, boundary=None, independent_boundary=None))
    diagnoses = Diagnoser(free, costs).judge(diagnoser.evidence(history.confirmed().batch))

    def point(boundaries: dict[str, float]) -> Point:
        found = diagnoses.with_boundaries(boundaries.get("boundary"), boundaries.get("independent_boundary"))
        bill = costs.total(zip(found.verdicts, found.faults, real, strict=True))
        if bill.cost_share is None:
            raise InputError("there is nothing to tune: no case is confirmed, or a diagnosis costs nothing")
        counts = int(bill.false_positives), int(bill.false_negatives), int(bill.escalations)
        return Point(boundaries, bill.cost, bill.cost_share, *counts)

    names = ["boundary", "independent_boundary"][: 2 if model.options.method == "combined" else 1]
    values = _CURVE if len(names) == 1 else _SURFACE
    points = []
    for at in product(values, repeat=len(names)):
        points.append(point(dict(zip(names, at, strict=True))))
        progress(len(points) / len(values) ** len(names), "Trying boundaries")
    perfect = costs.total(("repair", faults, faults) for faults in real).cost
    excess = np.array([p.cost - perfect for p in points]).reshape([len(values)] * len(names))
    flat = flat_region(excess, max(_FLAT * excess.min(), costs.diagnose))
    for p, inside in zip(points, flat.ravel().tolist(), strict=True):
        p.flat = inside
    return Sweep(model.options.method, len(real), names, values, points, points[middle(flat)], point({}))


def flat_region(excess: Floats, tolerance: float) -> NDArray[np.bool_]:
    """The points within `tolerance` of the least that join it without a rise between.

    >>> flat_region(np.array([1.0, 9, 1, 0, 1, 1, 5]), 1).astype(int).tolist()
    [0, 0, 1, 1, 1, 1, 0]
    """
    low = {tuple(at) for at in np.argwhere(excess <= excess.min() + tolerance).tolist()}
    region = np.zeros(excess.shape, bool)
    edge = [tuple(np.argwhere(excess == excess.min())[0].tolist())]
    while edge:
        if (at := edge.pop()) in low and not region[at]:
            region[at] = True
            edge += [(*at[:a], at[a] + step, *at[a + 1 :]) for a in range(len(at)) for step in (-1, 1)]
    return region


def middle(region: NDArray[np.bool_]) -> int:
    """The flat index of the region's point nearest to its centre."""
    inside = np.argwhere(region)
    return int(np.flatnonzero(region)[np.square(inside - inside.mean(axis=0)).sum(axis=1).argmin()])
