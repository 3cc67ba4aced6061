"""Weighted sums of a few numbers that may tell more than the numbers do: residuals, and discriminants."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints
from fleetdx.evaluation.difference import by_chance
from fleetdx.training.tuning import Relating

Sum = tuple[list[int], Floats]  # columns, and the weight of each

_EXACT = 1e-5  # of the variance: what is left is rounding
_RIDGE = 1e-3


class Spread:
    """How the numbers vary within an outcome, in units of that spread. Far cases count less."""

    def __init__(self, values: Floats, outcomes: Ints) -> None:
        known = ~np.isnan(values)
        places = np.outer([0.005, 0.995], known.sum(axis=0) - 1).round().astype(int)
        ends = np.take_along_axis(np.sort(values, axis=0), places, axis=0)
        sizes = np.abs(ends).max(axis=0) + 1e-300  # so that no square overflows
        apart = np.where(known, np.clip(values, *ends) / sizes, 0)
        _, outcomes, self._cases = np.unique(outcomes, return_inverse=True, return_counts=True)
        members = (outcomes == np.arange(len(self._cases))[:, None]).astype(np.float64)
        overall = apart.sum(axis=0) / known.sum(axis=0)
        means = (members @ apart + 1e-9 * overall) / (members @ known + 1e-9)
        apart -= known * means[outcomes]
        spreads = apart.std(axis=0) + 1e-8
        apart /= spreads
        apart /= np.sqrt(np.maximum((apart**2).mean(axis=1, keepdims=True), 1))
        self.units: Floats = spreads * sizes
        self._covariance, self._means = apart.T @ apart / len(apart), means / spreads

    def residuals(self) -> Iterator[Sum]:
        """Each number less what a few others predict of it, where they predict it well."""
        seen = set[frozenset[int]]()
        for first, shared in enumerate(self._covariance):
            others, slopes = _predictors(self._covariance, first)
            well = others and shared[first] - slopes @ shared[others] < Relating.all_leave * shared[first]
            if well and (members := frozenset([first, *others])) not in seen:
                seen.add(members)
                yield [first, *others], np.append(1, -slopes)

    def discriminants(self) -> Iterator[Sum]:
        """What best sets each outcome apart from the commonest one, and from those most like it."""
        means, cases = (
            self._means[self._cases >= Relating.fewest_of_outcome],
            self._cases[self._cases >= Relating.fewest_of_outcome],
        )
        covariance = self._covariance + _RIDGE * np.eye(len(self._covariance))
        whitened, pairs = np.linalg.solve(np.linalg.cholesky(covariance), means.T).T, set[tuple[int, int]]()
        for one, mean in enumerate(whitened):
            nearest = np.argsort(((whitened - mean) ** 2).sum(axis=1), kind="stable")[
                : Relating.nearest + 1
            ].tolist()
            pairs |= {(min(one, at), max(one, at)) for at in (*nearest, int(cases.argmax())) if at != one}
        for one, other in sorted(pairs):
            # Each column must count beyond chance: the folds see these cases too, and could not tell.
            chance = 2 * by_chance(len(covariance)) * (1 / cases[one] + 1 / cases[other])
            columns, weights = _discriminant(covariance, means[one] - means[other], chance)
            if len(columns) > 1:
                yield columns, weights


def _predictors(covariance: Floats, first: int) -> Sum:
    variance = covariance[first, first]

    def enough(so_far: float) -> float:
        return (1 - Relating.each_leaves) * (variance - so_far) if variance - so_far > _EXACT else np.inf

    return _least_squares(
        covariance, covariance[first], _forward(covariance, covariance[first], enough, first), 1
    )


def _discriminant(covariance: Floats, gap: Floats, chance: float) -> Sum:
    return _least_squares(
        covariance, gap, _forward(covariance, gap, lambda so_far: max(Relating.adds * so_far, chance))
    )


def _forward(
    covariance: Floats, shared: Floats, enough: Callable[[float], float], barred: int | None = None
) -> Iterator[int]:
    """The columns that add most to a least-squares fit, while each adds `enough` to what is fitted so far."""
    variances, taken, so_far = covariance.diagonal().copy(), np.zeros((0, len(shared))), 0.0
    if barred is not None:
        variances[barred] = 0
    while (gains := shared**2 / np.where(variances > _EXACT, variances, np.inf)).max() > enough(so_far):
        yield (best := int(gains.argmax()))
        new = (covariance[best] - taken[:, best] @ taken) / np.sqrt(variances[best])
        shared, variances = shared - new * shared[best] / np.sqrt(variances[best]), variances - new**2
        taken, so_far = np.vstack([taken, new]), so_far + gains[best]


def _least_squares(covariance: Floats, shared: Floats, chosen: Iterator[int], fewer: int = 0) -> Sum:
    columns = list(islice(chosen, Relating.most_columns - fewer))
    return columns, np.linalg.solve(covariance[columns][:, columns], shared[columns]).astype(np.float64)
