"""The kernels that sum an asset's looks over windows.

A window weighs its looks by a ramp that rises to the present, as the signs of a growing fault do.
"""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Float32s, Ints, compiled
from fleetdx.feeds.looks.conditions import residuals_of
from fleetdx.feeds.looks.pace import REMEMBERED_HORIZONS

WINDOWS = (0.3, 1.0)  # in horizons
# What a window gives for a reading, in units of noise. NaN is unknown.
SHIFT = 0  # the mean less the usual, shrunk toward 0 as far as either is in doubt
LEVEL = 1  # the mean
SCATTER = 2  # how far the squares about the usual exceed the asset's noise, in standard errors
JITTER = 3  # the standard deviation within a look
_FLEETS_SAY = 30.0  # the looks that the fleet's noise counts for, beside the asset's own
_RECENT_SAY = 0.02  # in what is usual, of the last horizon: enough for an asset that has no other past
_FADING = 1 / (REMEMBERED_HORIZONS - 1)  # what an older look loses of its say in each horizon
_FARTHEST = 8.0  # deviations that one look can count for, so that a glitch is not a shift


class Series(NamedTuple):
    times: Floats  # by look, in horizons
    faulty_from: Floats  # by look, in horizons
    values: Floats  # readings by looks: the residuals
    weights: Floats  # the same shape
    spreads: Floats  # the same shape: the variance within the look, or -1
    left_out: Floats  # see `sum_left_out`; empty if no look is


class Usual(NamedTuple):
    """Wanted looks by readings: what this asset has read while it was not known to be faulty."""

    means: Floats
    doubts: Floats  # the variance of that mean
    noises: Floats  # as a multiple of the fleet's


@compiled
def sum_windows(
    times: Floats,
    cells: Float32s,
    left_out: Floats,
    columns: Ints,
    terms: Floats,
    drivers: Ints,
    most: float,
    faulty: Floats,
    horizon: float,
    wanted: Ints,
    renewed: Floats,
    start: int,
    sums: Floats,
) -> None:
    """Fill the rows of `sums` from `start` on: wanted looks by windows by what a window gives by readings.

    `renewed` has the same rows. What came before it may be the sign of a fault that has been put right.
    """
    values, weights, spreads = residuals_of(cells, columns, terms, drivers, most)
    series = Series(
        times / horizon, faulty_times(times, faulty) / horizon, values, weights, spreads, left_out
    )
    means, doubts, noises = usual_of(series, wanted)
    ramps = np.empty(len(times))
    for entry, look in enumerate(wanted):
        # The first look after an order closes also holds the samples that came just before it did.
        fresh = np.searchsorted(times, renewed[start + entry], "right") + (renewed[start + entry] > -np.inf)
        for window, span in enumerate(WINDOWS):
            first = look + 1
            while first > 0 and series.times[look] - series.times[first - 1] < span:
                first -= 1
                ramps[first] = (1 - (series.times[look] - series.times[first]) / span) * (first >= fresh)
            for reading in range(len(columns)):
                usual = means[entry, reading], doubts[entry, reading], noises[entry, reading]
                found = _window(values, weights, spreads, ramps, reading, first, look + 1, usual)
                for at in range(len(found)):
                    sums[start + entry, window, at, reading] = found[at]


@compiled
def faulty_times(times: Floats, spans: Floats) -> Floats:
    """By look: from when it is known that the asset may have been faulty then. See `faulty_spans`."""
    known = np.full(len(times), np.inf)
    for at in range(len(spans) - 3, -1, -3):
        start, end = (
            np.searchsorted(times, spans[at], "right"),
            np.searchsorted(times, spans[at + 1], "right"),
        )
        known[start:end] = spans[at + 2]
    return known


@compiled
def usual_of(series: Series, wanted: Ints) -> Usual:
    times, faulty_from, values, weights = series.times, series.faulty_from, series.values, series.weights
    shape, left_out = (len(wanted), len(values)), series.left_out
    means, doubts, noises, says = np.empty(shape), np.empty(shape), np.empty(shape), np.empty(len(times))
    for entry, look in enumerate(wanted):
        now = times[look]
        first, end = (
            np.uint64(np.searchsorted(times, now - REMEMBERED_HORIZONS, "right")),
            np.uint64(look + 1),
        )
        for at in range(first, end):
            age = now - times[at]
            say = (REMEMBERED_HORIZONS - age) * _FADING if age > 1 else _RECENT_SAY
            says[at] = say if faulty_from[at] > now else 0.0
        for reading in range(shape[1]):
            total, moment, squares, count = _moments(values, weights, says, reading, first, end)
            if len(left_out):
                at, since = 8 * reading, now - times[0]
                total += left_out[at] - since * left_out[at + 4]
                moment += left_out[at + 1] - since * left_out[at + 5]
                squares += left_out[at + 2] - since * left_out[at + 6]
                count += left_out[at + 3] - since * left_out[at + 7]
            doubts[entry, reading] = 1 / (total + 1e-6)
            means[entry, reading] = moment * doubts[entry, reading]
            left = max(squares - moment * means[entry, reading], 0.0)
            noises[entry, reading] = np.sqrt((left + _FLEETS_SAY) / (count + _FLEETS_SAY))
    return Usual(means, doubts, noises)


@compiled
def sum_left_out(series: Series, start: int, end: int, origin: float) -> Floats:
    """What some looks add to the usual, for as long as all are over a horizon old and none is too old.

    Their says fall evenly, so each reading has its four `_moments` at `origin`, which is the time of the
    first look that is kept, and then what those lose in each horizon.
    """
    times, values, weights = series.times, series.values, series.weights
    fading = (series.faulty_from > times[-1]) * _FADING
    sums = np.empty((len(values), 2, 4))
    for half, says in enumerate(((REMEMBERED_HORIZONS - (origin - times)) * fading, fading)):
        for reading in range(len(values)):
            for at, moment in enumerate(
                _moments(values, weights, says, reading, np.uint64(start), np.uint64(end))
            ):
                sums[reading, half, at] = moment
    return sums.ravel()


@compiled
def _moments(
    values: Floats, weights: Floats, says: Floats, reading: int, first: np.uint64, end: np.uint64
) -> tuple[float, float, float, float]:
    total = moment = squares = count = 0.0
    for at in range(first, end):
        weight, value = says[at] * weights[reading, at], values[reading, at]
        total += weight
        moment += weight * value
        squares += weight * value * value
        count += says[at] * (weights[reading, at] > 0)
    return total, moment, squares, count


@compiled
def _window(
    values: Floats,
    weights: Floats,
    spreads: Floats,
    ramps: Floats,
    reading: int,
    first: int,
    end: int,
    usual: tuple[float, float, float],
) -> tuple[float, float, float, float]:
    """A sensor with no look that has a ramp shows no sign, unless it is silent."""
    mean, doubt, noise = usual
    heard = total = moment = excess = ramp_squares = spread_ramps = spread_sum = 0.0
    for at in range(np.uint64(first), np.uint64(end)):
        ramp, weight, spread = ramps[at], weights[reading, at], spreads[reading, at]
        apart = min(max((values[reading, at] - mean) / noise, -_FARTHEST), _FARTHEST)
        known = ramp * (weight > 0)
        heard += weight
        total += ramp * weight
        moment += ramp * weight * apart
        excess += known * (weight * apart * apart / (1 + weight * doubt) - 1)
        ramp_squares += known * known
        spread_ramps += ramp * (spread >= 0)
        spread_sum += ramp * max(spread, 0.0)
    jitter = np.sqrt(spread_sum / spread_ramps) if spread_ramps > 0 else np.nan
    if total > 0:
        shift, variance = noise * moment / total, noise**2 * (1 / total + doubt)
        return shift / (1 + variance), mean + shift, excess / np.sqrt(2 * ramp_squares), jitter
    return (0.0, mean, 0.0, jitter) if heard > 0 else (np.nan, np.nan, np.nan, jitter)


@compiled
def last_renewals(renewals: Floats, now: Floats, columns: int) -> Floats:
    """Columns by looks: the last renewal before each look, or minus infinity.

    Each four of `renewals` are the first of an asset's looks and their end, a column, and a time.
    """
    last = np.full((columns, len(now)), -np.inf)
    for at in range(0, len(renewals), 4):
        column, time = int(renewals[at + 2]), renewals[at + 3]
        for look in range(int(renewals[at]), int(renewals[at + 1])):
            if last[column, look] < time < now[look]:
                last[column, look] = time
    return last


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
