"""How far a number strays: the limit past which it is novel, and whether a fault moves it."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags
from fleetdx.evaluation.difference import by_chance
from fleetdx.training.tuning import FEW_CASES, Healthy, Novel


def quantiles(columns: Floats, shares: list[float]) -> Floats:
    """Shares by columns, of the known cells. It is `np.nanquantile`, at a fraction of the time.

    >>> quantiles(np.array([[1.0], [np.nan], [3.0], [2.0]]), [0, 0.5]).tolist()
    [[1.0], [2.0]]
    """
    last = np.maximum((~np.isnan(columns)).sum(axis=0) - 1, 0)
    return _ranked(np.sort(columns, axis=0), np.outer(shares, last).round())


def deviation(columns: Floats) -> Floats:
    """By column: a standard deviation that outliers do not move."""
    low, high = quantiles(columns, [0.05, 0.95])
    spread: Floats = (high - low) / 3.29
    return spread


def limits(residuals: Floats, finest: Floats) -> Floats:
    """Sides by columns: how far from 0 a residual is unlike any of these, or infinity.

    The tail is extrapolated as a power law, so a heavy one reaches much further than a normal one, and the
    more columns could raise a false alarm, the further. `finest` is each column's least deviation.
    """
    count = (~np.isnan(residuals)).sum(axis=0)
    last, ends = np.maximum(count - 1, 0), np.maximum(Novel.end * count, 1).round()
    # The farthest case is left out, since it may be a glitch.
    ranks = np.minimum([np.ones(len(count)), ends, np.minimum(Novel.shoulder * ends, count // 5)], last)
    ordered = np.sort(residuals, axis=0)
    points = np.stack([-_ranked(ordered, ranks), _ranked(ordered, last - ranks)], axis=1)
    # A counter that is nearly always 0 has no spread in its middle.
    squares = np.nan_to_num(np.clip(residuals, -points[1, 0], points[1, 1])) ** 2
    spread = np.maximum(deviation(residuals), finest)
    spread = np.where(spread > 0, spread, np.sqrt(squares.sum(axis=0) / np.maximum(count, 1)))
    spread[(count < FEW_CASES) | ~(spread > 0)] = np.inf
    reach = np.log(Novel.end * max(int(np.count_nonzero(count)), 1) / Novel.false_alarms) / np.log(
        Novel.shoulder
    )
    steps = np.maximum(points[:-1] / np.maximum(points[1:], spread), 1)
    least = Novel.deviations * spread * (1 + Novel.small_sample / np.maximum(count, 1))
    found: Floats = np.fmax((points[:-1] * steps**reach).max(axis=0), least) * np.array([[-1], [1]])
    return found


def moved(residuals: Floats, ranges: Floats, least: float) -> Flags:
    """Sides by columns: whether the `least` share of these cases is out of range, and more than by chance."""
    count = np.maximum((~np.isnan(residuals)).sum(axis=0), 1)
    share = np.array([residuals < ranges[0], residuals > ranges[1]]).sum(axis=1) / count
    inside = np.maximum(1 - share, 1e-9)
    evidence = share * np.log(np.maximum(share, 1e-9) / Healthy.tail) + inside * np.log(
        inside / (1 - Healthy.tail)
    )
    often: Flags = (share >= least) & (count * evidence > by_chance(len(ranges)))
    return often


def _ranked(ordered: Floats, ranks: Floats) -> Floats:
    return np.take_along_axis(ordered, ranks.astype(np.int64), axis=0)
