"""The kernels that sum an asset's looks over windows.

A window weighs its looks by a ramp that rises to the present, as the signs of a growing fault do.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, compiled
from fleetdx.feeds.looks.pace import REMEMBERED_HORIZONS

WINDOWS = (0.3, 1.0)  # in horizons
_FLEETS_SAY = 30.0  # the looks that the fleet's noise counts for, beside the asset's own
_RECENT_SAY = 0.02  # in what is usual, of the last horizon: enough for an asset that has no other past
_FARTHEST = 8.0  # deviations that one look can count for, so that a glitch is not a shift


class Series(NamedTuple):
    times: Floats  # by look, in horizons
    faulty_from: Floats  # by look, in horizons
    values: Floats  # looks by readings: the residuals
    weights: Floats  # the same shape
    spreads: Floats  # the same shape: the variance within the look, or -1


class Usual(NamedTuple):
    """Wanted looks by readings: what this asset has read while it was not known to be faulty."""

    means: Floats
    doubts: Floats  # the variance of that mean
    noises: Floats  # as a multiple of the fleet's


class Window(NamedTuple):
    """Wanted looks by readings, in units of noise. NaN is unknown."""

    shifts: Floats  # the mean less the usual, shrunk toward 0 as far as either is in doubt
    levels: Floats  # the mean
    scatters: Floats  # how far the squares about the usual exceed the asset's noise, in standard errors
    jitters: Floats  # the standard deviation within a look


@compiled
def usual_of(series: Series, wanted: Ints) -> Usual:
    times, faulty_from, values, weights = series.times, series.faulty_from, series.values, series.weights
    shape = len(wanted), values.shape[1]
    means, doubts, noises = np.empty(shape), np.empty(shape), np.empty(shape)
    totals, sums, squares, counts = (
        np.empty(shape[1]),
        np.empty(shape[1]),
        np.empty(shape[1]),
        np.empty(shape[1]),
    )
    for entry, look in enumerate(wanted):
        totals[:], sums[:], squares[:], counts[:] = 0.0, 0.0, 0.0, 0.0
        for at in range(look, -1, -1):
            age = times[look] - times[at]
            if age >= REMEMBERED_HORIZONS:
                break
            if faulty_from[at] > times[look]:
                say = (REMEMBERED_HORIZONS - age) / (REMEMBERED_HORIZONS - 1) if age > 1 else _RECENT_SAY
                for reading in range(shape[1]):
                    weight, value = say * weights[at, reading], values[at, reading]
                    totals[reading] += weight
                    sums[reading] += weight * value
                    squares[reading] += weight * value * value
                    counts[reading] += say * (weight > 0)
        for reading in range(shape[1]):
            doubts[entry, reading] = 1 / (totals[reading] + 1e-6)
            means[entry, reading] = sums[reading] * doubts[entry, reading]
            left = max(squares[reading] - sums[reading] * means[entry, reading], 0.0)
            noises[entry, reading] = np.sqrt((left + _FLEETS_SAY) / (counts[reading] + _FLEETS_SAY))
    return Usual(means, doubts, noises)


@compiled
def window_of(series: Series, wanted: Ints, usual: Usual, fresh: Floats, span: float) -> Window:
    """Only the looks after `fresh` count.

    A sensor with none since then shows no sign, unless it is silent.
    """
    times, values, weights, spreads = series.times, series.values, series.weights, series.spreads
    means, doubts, noises = usual.means, usual.doubts, usual.noises
    shape, width = means.shape, means.shape[1]
    shifts, levels = np.full(shape, np.nan), np.full(shape, np.nan)
    scatters, jitters = np.full(shape, np.nan), np.full(shape, np.nan)
    heard, totals, sums, excess = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    ramps, spread_ramps, spread_sums = np.empty(width), np.empty(width), np.empty(width)
    for entry, look in enumerate(wanted):
        heard[:], totals[:], sums[:], excess[:], ramps[:], spread_ramps[:], spread_sums[:] = (
            0,
            0,
            0,
            0,
            0,
            0,
            0,
        )
        for at in range(look, -1, -1):
            ramp = 1 - (times[look] - times[at]) / span
            if ramp <= 0:
                break
            ramp *= times[at] > fresh[entry]
            for reading in range(width):
                weight, spread = weights[at, reading], spreads[at, reading]
                apart = (values[at, reading] - means[entry, reading]) / noises[entry, reading]
                apart, known = min(max(apart, -_FARTHEST), _FARTHEST), ramp * (weight > 0)
                heard[reading] += weight
                totals[reading] += ramp * weight
                sums[reading] += ramp * weight * apart
                excess[reading] += known * (
                    weight * apart * apart / (1 + weight * doubts[entry, reading]) - 1
                )
                ramps[reading] += known * known
                spread_ramps[reading] += ramp * (spread >= 0)
                spread_sums[reading] += ramp * max(spread, 0.0)
        for reading in range(width):
            if totals[reading] > 0:
                mean = noises[entry, reading] * sums[reading] / totals[reading]
                variance = noises[entry, reading] ** 2 * (1 / totals[reading] + doubts[entry, reading])
                shifts[entry, reading], levels[entry, reading] = (
                    mean / (1 + variance),
                    means[entry, reading] + mean,
                )
                scatters[entry, reading] = excess[reading] / np.sqrt(2 * ramps[reading])
            elif heard[reading] > 0:
                shifts[entry, reading], levels[entry, reading], scatters[entry, reading] = (
                    0,
                    means[entry, reading],
                    0,
                )
            if spread_ramps[reading] > 0:
                jitters[entry, reading] = np.sqrt(spread_sums[reading] / spread_ramps[reading])
    return Window(shifts, levels, scatters, jitters)


@compiled
def count_marks(
    times: Floats, columns: Ints, marks: int, now: Floats, fresh: Floats, horizon: float
) -> Floats:
    """Looks by windows by marks. `times` and `columns` have an entry for each sighting, in order."""
    counts, first = np.zeros((len(now), len(WINDOWS), marks)), 0
    for look in range(len(now)):
        while first < len(times) and times[first] <= now[look] - horizon * WINDOWS[-1]:
            first += 1
        for at in range(first, len(times)):
            if times[at] > now[look]:
                break
            if times[at] > fresh[look]:
                for window in range(len(WINDOWS)):
                    ramp = 1 - (now[look] - times[at]) / (horizon * WINDOWS[window])
                    counts[look, window, columns[at]] += max(ramp, 0.0)
    return counts


@cache
def warm_up() -> None:
    """Compile the kernels, or load them, before a transaction waits on it."""
    times, cells, first = np.zeros(1), np.zeros((1, 1)), np.zeros(1, np.int64)
    series = Series(times, times, cells, cells, cells)
    window_of(series, first, usual_of(series, first), times, WINDOWS[0])
    count_marks(times, first, 1, times, times, 1.0)
