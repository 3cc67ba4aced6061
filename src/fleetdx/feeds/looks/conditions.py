"""Readings net of the conditions: what a few drivers, such as load and weather, explain of the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.engine.model.looks import Conditions
from fleetdx.feeds.looks.log import COUNT, MEAN

_MOST_DRIVERS = 4
_LEAST_GAIN = 0.1  # a driver must take this much off the log variance of the others, all told
_FARTHEST = 4.0  # standard deviations, past which a driver's slopes are not followed


class Residuals(NamedTuple):
    """Looks by readings, in units of one sample's noise. A weight is 1 over the variance; 0 is unknown."""

    values: Floats
    weights: Floats


def expected(conditions: Conditions, cells: NDArray[np.float32]) -> Floats:
    """Looks by readings: what the fleet reads in each look's conditions."""
    values = np.tile(conditions.centres, (len(cells), 1))
    for at, driver in enumerate(conditions.drivers):
        level = _level(cells[:, driver], conditions.centres[driver], conditions.scales[driver])[:, None]
        values += level * (conditions.slopes[2 * at] + level * conditions.slopes[2 * at + 1])
    return values


def residuals(conditions: Conditions, cells: NDArray[np.float32]) -> Residuals:
    counts = cells[:, :, COUNT].astype(np.float64)
    known, variances = counts > 0, 1 / np.clip(counts, 1, conditions.most_samples)
    for at, driver in enumerate(conditions.drivers):  # a blank driver leaves what it would have explained
        variances[~known[:, driver]] += (conditions.slopes[2 * at] / conditions.noises) ** 2
    apart = (cells[:, :, MEAN] - expected(conditions, cells)) / conditions.noises
    return Residuals(apart * known, known / variances)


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


def _level(cells: NDArray[np.float32], centre: float, scale: float) -> Floats:
    level: Floats = np.clip((cells[:, MEAN].astype(np.float64) - centre) / scale, -_FARTHEST, _FARTHEST)
    return level * (cells[:, COUNT] > 0)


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
    noises = np.ones(left.values.shape[1])
    for reading, (values, weights) in enumerate(zip(left.values.T, left.weights.T, strict=True)):
        values, variances = values[weights > 0], 1 / weights[weights > 0]
        if len(squares := np.diff(values) ** 2 / (variances[1:] + variances[:-1])):
            trimmed = np.minimum(squares, np.quantile(squares, 0.99)).mean()
            noises[reading] = np.sqrt(max(trimmed, 0.01 * squares.mean(), 1e-6))
    return noises
