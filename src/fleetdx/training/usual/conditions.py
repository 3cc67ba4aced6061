"""Finding the operating conditions: the readings that explain others, and that faults leave alone."""

from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.engine.model.usual import NUMBER, OperatingConditions
from fleetdx.engine.readings.reading import Reading

_MOST_CONDITIONS = 8
_MOST_COLUMNS = 512
_COMMON = 0.03  # of the healthy cases, at least, have a label that is a condition
_MOST_BLANK = 0.5
_EXPLAINS = 0.1  # of what is left of a number's variance, at least
_BEYOND_CHANCE = 20.0  # chi squared
_EXACT = 1e-6  # of the variance: what is left is rounding


def find_conditions(
    readings: Sequence[Reading], values: Floats, healthy: Flags, outcomes: Ints, barred: Flags
) -> OperatingConditions:
    """Forward selection by likelihood, in a model where an outcome may shift any number but no condition.

    A candidate gains by the variance that it explains in healthy cases, and loses by how far its mean differs
    between outcomes. `values` holds no outliers, and `barred` is by reading.
    """
    sources, labels = _columns(readings, values[healthy])
    columns = as_columns(values, sources, labels)
    centres, scales = np.nanmean(columns[healthy], axis=0), np.nanstd(columns[healthy], axis=0)
    levels = (columns - centres) / scales
    known, filled = ~np.isnan(levels), np.nan_to_num(levels)
    covariance = filled[healthy].T @ filled[healthy] / healthy.sum()
    members = (outcomes == np.unique(outcomes)[:, None]).astype(np.float64)
    sizes = members.sum(axis=1)
    shifts = members @ filled / sizes[:, None]
    candidates, chosen = ~barred[sources] & (known.mean(axis=0) > _MOST_BLANK), list[int]()
    while len(chosen) < _MOST_CONDITIONS and candidates.any():
        left = np.maximum(covariance.diagonal(), _EXACT)
        explained = np.minimum(covariance**2 / np.outer(left, left), 1 - _EXACT)
        explained *= (labels == NUMBER) & (sources[:, None] != sources)
        gains = -healthy.sum() * np.log1p(-explained)
        gains *= (explained > _EXPLAINS) & (gains > _BEYOND_CHANCE)
        # Only a number is either a condition or a follower, so only a number gives up its shifts.
        losses = (labels == NUMBER) * (sizes @ shifts**2 / left - (len(sizes) - 1))
        worth = np.where(candidates & gains.any(axis=1) & (left > _EXACT), gains.sum(axis=1) - losses, 0)
        if worth[best := int(worth.argmax())] <= 0:
            break
        chosen.append(best)
        slopes = covariance[best] / left[best]
        covariance, shifts = (
            covariance - np.outer(covariance[best], slopes),
            shifts - np.outer(shifts[:, best], slopes),
        )
    seen = levels[healthy][:, chosen]
    spans = np.column_stack([np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)])
    return OperatingConditions(sources[chosen], labels[chosen], centres[chosen], scales[chosen], spans)


def as_columns(values: Floats, sources: Ints, labels: Ints) -> Floats:
    """Cases by columns: a number as it is, and a label as 1 or 0."""
    cells = values[:, sources]
    return np.where((labels == NUMBER) | np.isnan(cells), cells, cells == labels)


def _columns(readings: Sequence[Reading], healthy: Floats) -> tuple[Ints, Ints]:
    """Each number that varies, and then each common value of a label or flag: its reading, and its label."""
    numbers, others = [], []
    for at, reading in enumerate(readings):
        cells = healthy[~np.isnan(healthy[:, at]), at]
        if reading.kind == "number":
            numbers += [(at, NUMBER)] if len(cells) and cells.std() > 0 else []
        elif reading.kind != "code":
            seen, counts = np.unique(cells, return_counts=True)
            common = np.minimum(counts, len(cells) - counts) > _COMMON * len(cells)
            others += [(at, int(label)) for label in seen[common]]
    sources, labels = np.array([*numbers, *others][:_MOST_COLUMNS], np.int64).reshape(-1, 2).T
    return sources, labels
