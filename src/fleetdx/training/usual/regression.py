"""How each number follows the conditions in healthy cases."""

from itertools import combinations_with_replacement

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags
from fleetdx.engine.model.usual import NUMBER, OperatingConditions, Regression
from fleetdx.evaluation.difference import by_chance
from fleetdx.training.tuning import ROUNDING, Healthy, Work
from fleetdx.training.usual.conditions import as_columns, evenly
from fleetdx.training.usual.tails import deviation


def fit_regression(conditions: OperatingConditions, healthy: Floats, centres: Floats) -> Regression:
    """`healthy` is cases by readings, without outliers. `centres` is NaN for a reading that is no number."""
    count, healthy = len(conditions.readings), healthy[evenly(np.arange(len(healthy)), 2 * Work.step_cases)]
    cells = as_columns(healthy, conditions.readings, conditions.labels)
    levels = np.column_stack([(cells - conditions.centres) / conditions.scales, np.ones(len(cells))])
    is_number = [*(conditions.labels == NUMBER), True]
    pairs = np.array(
        [
            (one, other)
            for one, other in combinations_with_replacement(range(count + 1), 2)
            if one < count and (is_number[one] or is_number[other])
        ],
        np.int64,
    ).reshape(-1, 2)
    complete = ~np.isnan(levels).any(axis=1)
    terms, linear = levels[complete][:, pairs].prod(axis=2), pairs[:, 1] == count
    intercepts, slopes = centres.copy(), np.zeros((len(pairs), len(centres)))
    doubts = np.zeros((count, len(centres)))
    holds = (pairs[:, :, None] == np.arange(count)).any(axis=1)  # terms by conditions
    for reading in np.setdiff1d(np.flatnonzero(~np.isnan(centres)), conditions.readings) if count else ():
        target = healthy[complete, reading]
        if (known := ~np.isnan(target)).sum() < 2 * by_chance():
            continue
        some, target = terms[known], target[known]
        _, _, left = _fit(some, target, linear)
        kept = np.abs(left - np.median(left)) <= Healthy.outlier * deviation(left[:, None])
        intercept, fitted, left = _fit(some[kept], target[kept], linear)
        if fitted.any():
            intercepts[reading], slopes[:, reading] = intercept, fitted
            doubts[:, reading] = (some @ (fitted[:, None] * holds)).var(axis=0) / max(left.var(), ROUNDING)
    used = slopes.any(axis=1)
    given = conditions.readings, conditions.labels, conditions.centres, conditions.scales, conditions.spans
    return Regression(*given, pairs[used], slopes[used], doubts, intercepts)


def _fit(terms: Floats, target: Floats, linear: Flags) -> tuple[float, Floats, Floats]:
    """Forward selection, of the linear terms first: the intercept, the slopes and the residuals."""
    centred = np.column_stack([terms, target])
    centred -= (means := centred.mean(axis=0))
    whole = left = centred.T @ centred / len(centred)
    chosen, least = [], max(Healthy.term_adds, 2 * by_chance(len(linear)) / len(target))
    for allowed in (linear, np.ones_like(linear)):
        while left[-1, -1] > ROUNDING * whole[-1, -1]:
            variances = left.diagonal()[:-1]
            gains = left[-1, :-1] ** 2 / np.where(allowed & (variances > ROUNDING), variances, np.inf)
            if gains[best := int(gains.argmax())] <= least * left[-1, -1]:
                break
            chosen.append(best)
            left = left - np.outer(left[best], left[best] / left[best, best])
    slopes = np.zeros(len(linear))
    slopes[chosen] = np.linalg.solve(whole[chosen][:, chosen], whole[-1, chosen])
    return float(means[-1] - means[:-1] @ slopes), slopes, centred[:, -1] - centred[:, :-1] @ slopes
