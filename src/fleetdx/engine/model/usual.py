"""What each number reads on a healthy machine in the same conditions, and which faults move it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints, compiled

LOW, HIGH = 0, 1  # the two sides of a range, as positions
NUMBER = -1  # in place of a label's position, for a condition that is a number
_FOLLOWS = 0.1  # of a number's noise, in variance, is the least that a condition which it follows explains
_FARTHEST_GUESS = 3.0  # standard deviations past a condition's healthy range that still widen a range


class OperatingConditions(Struct, frozen=True):
    """Readings that others follow, such as the load. Each is a number, or one value of a label or flag."""

    readings: Ints
    labels: Ints  # the value's position, or `NUMBER`
    centres: Floats
    scales: Floats
    spans: Floats  # conditions by sides: the healthy range, in `scales` from the centre


class Regression(NamedTuple):
    """What the kernels need to work out a case's expected readings."""

    readings: Ints
    labels: Ints
    centres: Floats
    scales: Floats
    spans: Floats
    pairs: Ints
    slopes: Floats
    doubts: Floats
    intercepts: Floats


class UsualRanges(Struct, frozen=True, dict=True):
    """A quadratic regression of each number on the conditions, and the quantiles of what it leaves.

    `ranges` and `limits` are distances from the expected value. They are NaN for a reading that is no number.
    """

    conditions: OperatingConditions
    pairs: Ints  # terms by two conditions, whose product the term is; the position past the last stands for 1
    intercepts: Floats  # by reading
    slopes: Floats  # terms by readings
    doubts: Floats  # conditions by readings: the variance that its being unknown adds, over that of the noise
    ranges: Floats  # sides by readings: what holds 95% of healthy cases
    floors: Floats  # by reading: 0 if no case was negative, else minus infinity
    limits: Floats  # hypotheses by sides by readings: past this, no case of the hypothesis reads
    moves: Flags  # faults by sides by readings: the fault often takes the reading out of its range

    @cached_property
    def regression(self) -> Regression:
        given = self.conditions
        scaling = given.centres, given.scales, given.spans
        return Regression(
            given.readings, given.labels, *scaling, self.pairs, self.slopes, self.doubts, self.intercepts
        )

    @cached_property
    def follows(self) -> Flags:
        """Conditions by readings."""
        follows: Flags = self.doubts > _FOLLOWS
        return follows

    def places(self, values: Floats) -> Floats:
        """Cases by readings: -1 at the low end of the usual range, 1 at the high end, and 0 if unknown."""
        places = np.empty(values.shape)
        _place(self.regression, self.ranges, values, places)
        return places

    def fits(self, readings: int, faults: int) -> bool:
        """Whether the arrays agree with each other and with a model of this size."""
        given, count, terms = self.conditions, len(self.conditions.readings), len(self.pairs)
        shapes = [
            *((array, (count,)) for array in (given.readings, given.labels, given.centres, given.scales)),
            (given.spans, (count, 2)),
            (self.pairs, (terms, 2)),
            (self.intercepts, (readings,)),
            (self.floors, (readings,)),
            (self.slopes, (terms, readings)),
            (self.doubts, (count, readings)),
            (self.ranges, (2, readings)),
            (self.limits, (faults + 1, 2, readings)),
            (self.moves, (faults, 2, readings)),
        ]
        return all(array.shape == shape for array, shape in shapes) and all(
            positions.dtype.kind == "i" and ((positions >= 0) & (positions < size)).all()
            for positions, size in ((given.readings, readings), (self.pairs, count + 1))
        )


class Expected(NamedTuple):
    """Cases by readings. Where a condition is unknown or out of its healthy range, `widths` exceeds 1."""

    values: Floats
    widths: Floats


def expected(regression: Regression, values: Floats) -> Expected:
    found = Expected(np.empty(values.shape), np.empty(values.shape))
    expect(regression, values, found.values, found.widths)
    return found


@compiled
def expect(regression: Regression, values: Floats, means: Floats, widths: Floats) -> None:
    """Fill in the two arrays of an `Expected`."""
    readings, labels, spans = regression.readings, regression.labels, regression.spans
    centres, scales, intercepts = regression.centres, regression.scales, regression.intercepts
    pairs, slopes, doubts = regression.pairs, regression.slopes, regression.doubts
    levels, count = np.ones(len(readings) + 1), len(intercepts)
    for case in range(len(values)):
        mean, width, widened = means[case], widths[case], False
        for reading in range(count):
            mean[reading], width[reading] = intercepts[reading], 1.0
        for at in range(len(readings)):
            value = values[case, readings[at]]
            if np.isnan(value):
                levels[at], error = 0.0, 1.0
            else:
                cell = value if labels[at] == NUMBER else 1.0 * (value == labels[at])
                level = (cell - centres[at]) / scales[at]
                levels[at] = min(max(level, spans[at, LOW]), spans[at, HIGH])
                error = min(abs(level - levels[at]), _FARTHEST_GUESS)
            if error > 0:
                widened = True
                for reading in range(count):
                    width[reading] += error * error * doubts[at, reading]
        if widened:
            for reading in range(count):
                width[reading] = np.sqrt(width[reading])
        # Two terms at a time, which halves the writes. An odd last term is paired with nothing.
        for term in range(0, len(pairs), 2):
            other = min(term + 1, len(pairs) - 1)
            first = levels[pairs[term, 0]] * levels[pairs[term, 1]]
            second = levels[pairs[other, 0]] * levels[pairs[other, 1]] * (other - term)
            for reading in range(count):
                mean[reading] += first * slopes[term, reading] + second * slopes[other, reading]


@compiled
def _place(regression: Regression, ranges: Floats, values: Floats, places: Floats) -> None:
    widths = np.empty(values.shape)
    expect(regression, values, places, widths)
    middles, halves = (ranges[HIGH] + ranges[LOW]) / 2, (ranges[HIGH] - ranges[LOW]) / 2
    for case in range(len(values)):
        for reading in range(values.shape[1]):
            apart = values[case, reading] - places[case, reading] - widths[case, reading] * middles[reading]
            place = apart / (widths[case, reading] * halves[reading])
            places[case, reading] = place if place == place else 0.0
