"""Finding the relations among numbers that say more about some outcome than those numbers do alone.

A valve that opens further than its temperature calls for is a fault, though neither reading is unusual.
Trees need many cases to follow such a slope in steps.
"""

from collections.abc import Iterator

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.compiled import Array
from fleetdx.bayes.readings import Reading
from fleetdx.bayes.relations import Relations
from fleetdx.training.columns import cuts_of
from fleetdx.training.events import gain
from fleetdx.training.sample import Sample

MOST_CASES = 8000
_FEWEST_CASES, _FEWEST_CUTS, _MOST_BLANK, _MOST_NUMBERS = 100, 10, 0.25, 512
_MOST_TERMS, _MOST_RELATIONS = 3, 32
_EACH_LEAVES, _ALL_LEAVE = 0.8, 0.5  # at most, of the variance: each term, and all of them
_EXACT = 1e-5  # of the variance: what is left is rounding
_DIGITS = 4
_QUANTILES = 32
_SIGNIFICANT = 3.0  # log likelihood ratio


def find_relations(sample: Sample, values: Floats) -> list[Reading]:
    """`values` are those of the sample's cases, by its readings."""
    readings, blank = sample.readings, np.isnan(values).mean(axis=0)
    numbers = [at for at in np.argsort(blank, kind="stable").tolist() if blank[at] <= _MOST_BLANK]
    numbers = [at for at in numbers if len(readings[at].cuts) >= _FEWEST_CUTS][:_MOST_NUMBERS]
    if len(numbers) < 2 or len(sample) < _FEWEST_CASES:
        return []
    names, values = [readings[at].name for at in numbers], np.ascontiguousarray(values[:, numbers])
    covariance, spreads = _within_outcomes(values, sample.outcomes)
    found = [
        Reading(
            names[first],
            "number",
            terms=tuple(
                (float(f"{slope * spreads[first] / spreads[at]:.{_DIGITS}g}"), names[at])
                for at, slope in zip(others, slopes.tolist(), strict=True)
            ),
        )
        for first, others, slopes in _regressions(covariance)
    ]
    relations = Relations([*(readings[at] for at in numbers), *found])
    left = relations.values(values)
    alone = _says(values, sample)[relations.sources].max(axis=1)
    worth = np.maximum(_says(left, sample) - alone - _SIGNIFICANT, 0).sum(axis=1)

    return [
        Reading(found[at].name, "number", cuts, terms=found[at].terms)
        for at in np.argsort(-worth, kind="stable")[:_MOST_RELATIONS].tolist()
        if worth[at] > 0
        and (cuts := cuts_of(*np.unique(left[np.isfinite(left[:, at]), at], return_counts=True)))
    ]


def _within_outcomes(values: Floats, outcomes: Array) -> tuple[Floats, Floats]:
    """The covariance about each outcome's own mean, in these spreads. Far cases count less."""
    ordered, known = np.sort(values, axis=0), ~np.isnan(values)
    ends = ordered[(np.outer([0.005, 0.995], known.sum(axis=0) - 1)).round().astype(int), range(len(known.T))]
    units = np.abs(ends).max(axis=0) + 1e-300  # so that no square overflows
    apart = np.where(known, np.clip(values, *ends) / units, 0)
    for outcome in np.unique(outcomes):
        own = outcomes == outcome
        apart[own] -= known[own] * apart[own].sum(axis=0) / np.maximum(known[own].sum(axis=0), 1)
    spreads = apart.std(axis=0) + 1e-12
    apart /= spreads
    apart /= np.sqrt(np.maximum((apart**2).mean(axis=1, keepdims=True), 1))
    return apart.T @ apart / len(apart), spreads * units


def _regressions(covariance: Floats) -> Iterator[tuple[int, list[int], Array]]:
    """For each number that a few others predict well: those others, best first, and their slopes."""
    variances, seen = covariance.diagonal(), set[frozenset[int]]()
    for first, variance in enumerate(variances.tolist()):
        others: list[int] = []
        taken = np.zeros((0, len(covariance)))  # what each term adds, given those before it
        while len(others) < _MOST_TERMS:
            shared, own = covariance[first] - taken[:, first] @ taken, variances - (taken**2).sum(axis=0)
            gains = np.where(own > _EXACT, shared**2 / np.maximum(own, _EXACT), 0)
            gains[first] = 0
            best = int(gains.argmax())
            if gains[best] <= (1 - _EACH_LEAVES) * own[first] or own[first] < _EXACT:
                break
            others.append(best)
            taken = np.vstack([taken, (covariance[best] - taken[:, best] @ taken) / np.sqrt(own[best])])
        left, members = variance - (taken[:, first] ** 2).sum(), frozenset([first, *others])
        if others and left < _ALL_LEAVE * variance and members not in seen:
            seen.add(members)
            yield (
                first,
                others,
                np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, first]),
            )


def _says(values: Floats, sample: Sample) -> Floats:
    """Columns by outcomes: what the column's best cut says of that outcome against the rest."""
    says, width = np.zeros((values.shape[1], len(sample.named))), len(sample.named)
    for own, column in zip(says, values.T, strict=True):
        known = np.isfinite(column)
        cuts = (
            np.sort(column[known])[np.arange(_QUANTILES) * known.sum() // _QUANTILES] if known.any() else []
        )
        cells = np.searchsorted(cuts, column[known]) * width + sample.outcomes[known]
        under = np.bincount(cells, minlength=(_QUANTILES + 1) * width).reshape(-1, width).cumsum(axis=0)
        sides = np.stack([under, under.sum(axis=1, keepdims=True) - under], axis=-1).astype(np.float64)
        own[:] = gain(sides, sides[-1]).max(axis=0)
    return says
