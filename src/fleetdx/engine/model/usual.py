"""What each number reads on a healthy machine in the same conditions, and which faults move it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints, Records, aligned, compiled, records
from fleetdx.engine.lanes import full, load, store

LOW, HIGH = 0, 1  # the two sides of a range, as positions
NUMBER = -1  # in place of a label's position, for a condition that is a number
_FOLLOWS = 0.1  # of a number's noise, in variance, is the least that a condition which it follows explains
_FARTHEST_GUESS = 3.0  # standard deviations past a condition's healthy range that still widen a range
_RUN = 32  # readings that are worked out at once
_CASES = 8  # likewise
_CONDITION = np.dtype(
    {"names": ["reading", "label", "centre", "scale", "low", "high"], "formats": [*"qqdddd"]}
)


class OperatingConditions(Struct, frozen=True):
    """Readings that others follow, such as the load. Each is a number, or one value of a label or flag."""

    readings: Ints
    labels: Ints  # the value's position, or `NUMBER`
    centres: Floats
    scales: Floats
    spans: Floats  # conditions by sides: the healthy range, in `scales` from the centre


class Regression(NamedTuple):
    """How the readings follow the conditions, as it is fitted."""

    readings: Ints
    labels: Ints
    centres: Floats
    scales: Floats
    spans: Floats
    pairs: Ints
    slopes: Floats
    doubts: Floats
    intercepts: Floats


class Predictor(NamedTuple):
    """A regression as the kernels take it. No reading after the first `span` is a number."""

    conditions: Records  # of `_CONDITION`
    pairs: Ints  # as in `UsualRanges`, after one for the intercepts
    table: (
        Floats  # the slopes of each pair and then the doubts of each condition, by readings padded to `_RUN`
    )
    span: int

    @classmethod
    def of(cls, fitted: Regression) -> "Predictor":
        span = 1 + int(
            np.append(np.flatnonzero(~np.isnan(fitted.intercepts)), fitted.readings).max(initial=-1)
        )
        conditions = records(
            _CONDITION, fitted.readings, fitted.labels, fitted.centres, fitted.scales, *fitted.spans.T
        )
        table = np.vstack([fitted.intercepts, fitted.slopes, fitted.doubts])[:, :span]
        pairs = np.vstack([[len(conditions)] * 2, fitted.pairs])
        return cls(conditions, pairs, aligned(np.pad(table, ((0, 0), (0, -span % _RUN)))), span)


NO_PREDICTOR = Predictor(np.zeros(0, _CONDITION), np.zeros((1, 2), np.int64), np.zeros((1, 0)), 0)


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
    def predictor(self) -> Predictor:
        given = self.conditions
        scaling = given.readings, given.labels, given.centres, given.scales, given.spans
        return Predictor.of(Regression(*scaling, self.pairs, self.slopes, self.doubts, self.intercepts))

    @cached_property
    def middles_and_scales(self) -> Floats:
        """Two by readings. A residual's place is its distance from the middle, times the scale."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.array([self.ranges.mean(axis=0), 2 / (self.ranges[HIGH] - self.ranges[LOW])])

    @cached_property
    def follows(self) -> Flags:
        """Conditions by readings."""
        follows: Flags = self.doubts > _FOLLOWS
        return follows

    def given(self, names: list[str]) -> list[tuple[str, ...]]:
        """By reading: the names of the main conditions that its range allows for."""
        conditions, given = self.conditions.readings, list[tuple[str, ...]]([()] * len(names))
        for reading in np.flatnonzero(self.follows.any(axis=0)).tolist():
            order = [at for at in np.argsort(-self.doubts[:, reading]) if self.follows[at, reading]]
            given[reading] = tuple(dict.fromkeys(names[conditions[at]] for at in order))[:2]
        return given

    def places(self, values: Floats) -> Floats:
        """Cases by readings: -1 at the low end of the usual range, 1 at the high end, and 0 if unknown."""
        found, places = residuals(self.predictor, values), np.zeros(values.shape)
        middles, scales = self.middles_and_scales[:, : found.shape[1]]
        with np.errstate(invalid="ignore", over="ignore"):
            places[:, : found.shape[1]] = np.nan_to_num((found - middles) * scales)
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
    terms, doubts = np.hsplit(factors_of(Predictor.of(regression), values), [1 + len(regression.pairs)])
    means = regression.intercepts + np.einsum("ct,tr->cr", terms[:, 1:], regression.slopes)
    return Expected(means, np.sqrt(1 + np.einsum("cd,dr->cr", doubts, regression.doubts)))


@compiled
def factors_of(predictor: Predictor, values: Floats) -> Floats:
    """Cases by the rows of the table: each term, and how far each condition is guessed, squared."""
    conditions, pairs = predictor.conditions, predictor.pairs
    factors, levels = np.empty((len(values), len(predictor.table))), np.ones(len(conditions) + 1)
    for case in range(len(values)):
        for at in range(len(conditions)):
            given, value = conditions[at], values[case, conditions[at]["reading"]]
            cell = value if given["label"] == NUMBER else 1.0 * (value == given["label"])
            level = (cell - given["centre"]) / given["scale"]
            levels[at] = 0.0 if np.isnan(value) else min(max(level, given["low"]), given["high"])
            error = 1.0 if np.isnan(value) else min(abs(level - levels[at]), _FARTHEST_GUESS)
            factors[case, len(pairs) + at] = error * error
        for term in range(len(pairs)):
            factors[case, term] = levels[np.uint64(pairs[term, 0])] * levels[np.uint64(pairs[term, 1])]
    return factors


def residuals(predictor: Predictor, values: Floats) -> Floats:
    """Cases by the first readings: how far each is from its expected value, over its `Expected.widths`."""
    found = np.empty((len(values), predictor.span))  # numpy's large arrays are paged in sooner than numba's
    _fill_residuals(predictor, values, found)
    return found


@compiled
def _fill_residuals(predictor: Predictor, values: Floats, found: Floats) -> None:
    table, terms = predictor.table, len(predictor.pairs)
    means, widths = np.empty((_CASES, table.shape[1])), np.empty((_CASES, table.shape[1]))
    for first in range(0, len(values), _CASES):
        factors = factors_of(predictor, values[first : first + _CASES])
        _multiply(factors, table, range(terms), means)
        guessed = 0.0
        for case in range(len(factors)):
            for term in range(terms, len(table)):
                guessed += factors[case, term]
        if guessed:
            _multiply(factors, table, range(terms, len(table)), widths)
        for case in range(len(factors)):
            row = np.uint64(first + case)
            for reading in range(found.shape[1]):
                found[row, reading] = values[row, reading] - means[case, reading]
            for reading in range(found.shape[1] if guessed else 0):
                found[row, reading] *= np.float32(1) / np.sqrt(np.float32(1 + widths[case, reading]))


@compiled
def _multiply(factors: Floats, table: Floats, terms: range, sums: Floats) -> None:
    """The product of two matrices over these terms. A run of the table stays in the cache for all cases."""
    for start in range(0, table.shape[1], _RUN):
        for case in range(len(factors)):
            total = full(_RUN, 0.0)
            for term in terms:
                total = total + load(table, (term, start), _RUN) * factors[case, np.uint64(term)]
            store(sums, (case, start), total)
