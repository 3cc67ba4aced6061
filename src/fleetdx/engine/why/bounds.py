"""The numbers in a line about a number: its usual range in this case, and the one bound of its event."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, compiled
from fleetdx.engine.model.usual import HIGH, LOW

_DIGITS = 4  # of a bound that is worked out from a relation


@compiled
def usual_range(
    table: Floats, terms: int, ends: Floats, factors: Floats, case: int, at: int
) -> tuple[float, float]:
    """The two ends of a reading's range, rounded for people, or NaN.

    `table` is that of a `Predictor`, turned to readings by rows. `ends` is three by readings: those of the
    range of its residual, and its floor.
    """
    mean, variance = 0.0, 1.0
    if not ends[LOW, at] <= ends[HIGH, at] or at >= len(table):
        return np.nan, np.nan
    for term in range(terms):
        mean += factors[case, term] * table[np.uint64(at), term]
    for term in range(terms, table.shape[1]):
        variance += factors[case, np.uint64(term)] * table[np.uint64(at), np.uint64(term)]
    low, high = mean + np.sqrt(variance) * ends[LOW, at], mean + np.sqrt(variance) * ends[HIGH, at]
    fine, coarse = _steps(max(high - low, abs(mean) * 1e-5) / 10)
    low, high = np.rint(low * fine / coarse) * coarse / fine, np.rint(high * fine / coarse) * coarse / fine
    return max(low, ends[-1, at]) + 0.0, max(high, ends[-1, at]) + 0.0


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
