"""Readings net of the conditions: what a few drivers, such as load and weather, explain of the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Float32s, Ints, compiled
from fleetdx.engine.model.looks import Conditions
from fleetdx.feeds.looks.log import COUNT, MEAN, SPREAD

_MOST_DRIVERS = 4
_LEAST_GAIN = 0.1  # a driver must take this much off the log variance of the others, all told
_FARTHEST = 4.0  # standard deviations, past which a driver's slopes are not followed
_CENTRE, _SCALE, _NOISE, _SLOPES = range(4)


class Residuals(NamedTuple):
    """Readings by looks, in units of one sample's noise. A weight is 1 over the variance; 0 is unknown."""

    values: Floats
    weights: Floats
    spreads: Floats  # the variance within the look, or -1


def terms_of(conditions: Conditions) -> tuple[Floats, Ints, float]:
    """As kernels take them. The first has rows for the centres, the scales, the noises and each slope."""
    rows = [conditions.centres, conditions.scales, conditions.noises, *conditions.slopes]
    return np.array(rows, np.float64), np.array(conditions.drivers, np.int64), float(conditions.most_samples)


def expected(conditions: Conditions, cells: Float32s) -> Floats:
    """Looks by readings: what the fleet reads in each look's conditions."""
    counts, means, _ = _by_reading(np.ascontiguousarray(cells), np.arange(cells.shape[1]))
    return _expected(counts, means, *terms_of(conditions)[:2]).T


def residuals(conditions: Conditions, cells: Float32s) -> Residuals:
    return residuals_of(np.ascontiguousarray(cells), np.arange(cells.shape[1]), *terms_of(conditions))


@compiled
def residuals_of(cells: Float32s, columns: Ints, terms: Floats, drivers: Ints, most: float) -> Residuals:
    """`columns` has the position of each of the conditions' readings in `cells`, or -1."""
    weights, values, spreads = _by_reading(cells, columns)
    centres, looks = _expected(weights, values, terms, drivers), len(cells)
    blanks = np.empty((len(drivers), looks))
    for at, driver in enumerate(drivers):
        for look in range(looks):
            blanks[at, look] = weights[driver, look] == 0
    doubts = np.empty(looks)
    for reading in range(len(columns)):
        per_noise, doubts[:] = 1 / terms[_NOISE, reading], 0.0
        for at in range(len(drivers)):  # a blank driver leaves what it would have explained
            unexplained = (terms[_SLOPES + 2 * at, reading] * per_noise) ** 2
            for look in range(looks):
                doubts[look] += blanks[at, look] * unexplained
        weight, value, spread, centre = weights[reading], values[reading], spreads[reading], centres[reading]
        for look in range(looks):
            spread[look] = (spread[look] * per_noise) ** 2 if weight[look] > 1 else -1.0
        for look in range(looks):
            value[look] = (value[look] - centre[look]) * per_noise if weight[look] > 0 else 0.0
        for look in range(looks):
            samples = min(weight[look], most)
            weight[look] = samples / (1 + samples * doubts[look])
    return Residuals(values, weights, spreads)


@compiled
def _by_reading(cells: Float32s, columns: Ints) -> tuple[Floats, Floats, Floats]:
    """The counts, means and spreads, each as readings by looks, so that loops over looks use vectors."""
    shape = len(columns), len(cells)
    counts, means, spreads = np.empty(shape), np.empty(shape), np.empty(shape)
    for reading, column in enumerate(columns):
        if column < 0:
            counts[reading], means[reading], spreads[reading] = 0.0, 0.0, 0.0
            continue
        at = np.uint64(column)
        for look in range(len(cells)):
            counts[reading, look], means[reading, look] = cells[look, at, COUNT], cells[look, at, MEAN]
            spreads[reading, look] = cells[look, at, SPREAD]
    return counts, means, spreads


@compiled
def _expected(counts: Floats, means: Floats, terms: Floats, drivers: Ints) -> Floats:
    (width, looks), values, levels = means.shape, np.empty_like(means), np.empty(means.shape[1])
    for reading in range(width):
        values[reading] = terms[_CENTRE, reading]
    for at, driver in enumerate(drivers):
        centre, per_scale = terms[_CENTRE, driver], 1 / terms[_SCALE, driver]
        for look in range(looks):
            level = min(max((means[driver, look] - centre) * per_scale, -_FARTHEST), _FARTHEST)
            levels[look] = level if counts[driver, look] > 0 else 0.0
        for reading in range(width):
            slope, bend = terms[_SLOPES + 2 * at, reading], terms[_SLOPES + 2 * at + 1, reading]
            for look in range(looks):
                values[reading, look] += levels[look] * (slope + levels[look] * bend)
    return values


def fit_conditions(assets: Sequence[NDArray[np.float32]]) -> Conditions:
    """From each asset's cells. Slopes are fitted within assets, so that how assets differ is no slope."""
    cells = np.concatenate(assets)
    known, width = cells[:, :, COUNT] > 0, cells.shape[1]
    means = cells[:, :, MEAN].astype(np.float64)
    for reading in np.flatnonzero(known.any(axis=0)):  # a few wild values must not set a scale
        means[:, reading] = means[:, reading].clip(
            *np.quantile(means[known[:, reading], reading], [0.001, 0.999])
        )
    sent = np.maximum(known.sum(axis=0), 1)
    centres = (means * known).sum(axis=0) / sent
    scales = np.sqrt(((means - centres) ** 2 * known).sum(axis=0) / sent)
    scales[scales <= 1e-9 * np.abs(centres)] = 1.0
    levels, starts = (means - centres) / scales * known, np.cumsum([0, *map(len, assets[:-1])])
    terms = np.stack([_within(levels, known, starts), _within(levels**2, known, starts)], axis=2)
    drivers, slopes = _drivers(terms.reshape(len(cells), -1), width)
    most_samples = float(np.quantile(cells[:, :, COUNT][known], 0.9)) if known.any() else 1.0
    conditions = Conditions(drivers, centres, scales, slopes * scales, scales, most_samples)
    noises = scales * _noises(residuals(conditions, cells))
    return Conditions(drivers, centres, scales, slopes * scales, noises, most_samples)


def _within(values: Floats, known: NDArray[np.bool_], starts: NDArray[np.intp]) -> Floats:
    """Less each asset's mean."""
    means = np.add.reduceat(values, starts) / np.maximum(np.add.reduceat(known, starts, dtype=np.float64), 1)
    centred: Floats = (values - means.repeat(np.diff(starts, append=len(values)), axis=0)) * known
    return centred


def _drivers(terms: Floats, width: int) -> tuple[list[int], Floats]:
    """Forward selection. `terms` has each reading and then its square. A driver is net of nothing."""
    products = terms.T @ terms / len(terms) + 1e-6 * np.eye(2 * width)

    def fitted(drivers: list[int]) -> tuple[Floats, Floats]:
        """The slopes, and the log variance that they leave of each reading."""
        used = np.array([2 * driver + term for driver in drivers for term in (0, 1)], np.intp)
        shared = products[used][:, ::2]
        slopes = np.linalg.solve(products[np.ix_(used, used)], shared).astype(np.float64)
        slopes[:, drivers] = 0
        return slopes, np.log(np.maximum(products.diagonal()[::2] - (slopes * shared).sum(axis=0), 1e-3))

    drivers: list[int] = []
    while len(drivers) < min(_MOST_DRIVERS, width - 1):
        before = fitted(drivers)[1]
        gains = [
            -np.inf if at in drivers else np.delete(before - fitted([*drivers, at])[1], at).sum()
            for at in range(width)
        ]
        if max(gains) < _LEAST_GAIN * np.sqrt(width):
            break
        drivers.append(int(np.argmax(gains)))
    return drivers, fitted(drivers)[0]


def _noises(left: Residuals) -> Floats:
    """From the steps between looks, which neither an asset's own level nor its slow drift enters."""
    noises = np.ones(len(left.values))
    for reading, (values, weights) in enumerate(zip(left.values, left.weights, strict=True)):
        values, variances = values[weights > 0], 1 / weights[weights > 0]
        if len(squares := np.diff(values) ** 2 / (variances[1:] + variances[:-1])):
            trimmed = np.minimum(squares, np.quantile(squares, 0.99)).mean()
            noises[reading] = np.sqrt(max(trimmed, 0.01 * squares.mean(), 1e-6))
    return noises
