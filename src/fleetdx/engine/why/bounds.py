"""The numbers in a line about a number: its usual range in this case, and the one bound of its event."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, compiled
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.usual import HIGH, LOW, Regression, expect

_CONDITIONS_NAMED = 2
_DIGITS = 4  # of a bound that is worked out from a relation


class UsualLookup:
    """The usual range of any reading of any case, and the conditions that it allows for."""

    def __init__(self, model: Model) -> None:
        self._usual = usual = model.usual
        count = len(model.readings)
        self.given: list[tuple[str, ...]] = [()] * count
        self.varies = np.zeros(count, bool)  # by reading: its range depends on the case
        if usual is None:
            return
        self.varies[:] = usual.slopes.any(axis=0)
        names = [model.readings[at].name for at in usual.conditions.readings.tolist()]
        for reading in np.flatnonzero(usual.follows.any(axis=0)).tolist():
            order = [at for at in np.argsort(-usual.doubts[:, reading]) if usual.follows[at, reading]]
            self.given[reading] = tuple(dict.fromkeys(names[at] for at in order))[:_CONDITIONS_NAMED]

    def ranges(self, values: Floats, cases: Ints, readings: Ints) -> Floats:
        """For each pair of a case and a reading, the two ends of the range, rounded for people."""
        if usual := self._usual:
            return _ranges(usual.regression, usual.ranges, usual.floors, values, cases, readings)
        return np.full((len(cases), 2), np.nan)


@compiled
def _ranges(
    regression: Regression, ranges: Floats, floors: Floats, values: Floats, cases: Ints, readings: Ints
) -> Floats:
    found = np.full((len(cases), 2), np.nan)
    means, widths = np.empty((1, values.shape[1])), np.empty((1, values.shape[1]))
    for at, reading in enumerate(readings):
        if at == 0 or cases[at] != cases[at - 1]:
            expect(regression, values[cases[at] : cases[at] + 1], means, widths)
        mean, width = means[0, reading], widths[0, reading]
        low, high = mean + width * ranges[LOW, reading], mean + width * ranges[HIGH, reading]
        if low <= high:
            fine, coarse = _steps(max(high - low, abs(mean) * 1e-5) / 10)
            for side, end in enumerate((low, high)):
                found[at, side] = max(np.rint(end * fine / coarse) * coarse / fine, floors[reading]) + 0.0
    return found


@compiled
def _steps(size: float) -> tuple[float, float]:
    """The power of ten at or below a size, as a divisor and a factor, each of which is exact."""
    fine, coarse = 1.0, 1.0
    while 0 < size * fine < 1 and fine < 1e300:
        fine *= 10
    while size >= coarse * 10 and coarse < 1e300:
        coarse *= 10
    return fine, coarse


@compiled
def edge(value: float, low: float, high: float, moves_low: bool, moves_high: bool) -> float:
    """The end of the range that the value has passed, else that which a fault passes, else the nearer."""
    if value <= low or value > high or moves_low == moves_high:
        return low if value - low < high - value else high
    return low if moves_low else high


@compiled
def worked_out(values: Floats, sources: Ints, factors: Floats, cut: float, reading: int) -> float:
    """What one reading of a relation would read at the relation's cut, with the others as they are.

    It is rounded away from the value, which so stays on its side.
    """
    others, factor, value = 0.0, 0.0, values[reading]
    for at, source in enumerate(sources):
        if source == reading:
            factor += factors[at]
        else:
            others += factors[at] * values[source]
    bound = (cut - others) / factor
    if not np.isfinite(bound):
        return float(value)
    fine, coarse = _steps(abs(bound) / 10 ** (_DIGITS - 1))
    steps = bound * fine / coarse
    rounded: float = (np.ceil(steps - 1e-9) if value <= bound else np.floor(steps + 1e-9)) * coarse / fine
    return rounded + 0.0
