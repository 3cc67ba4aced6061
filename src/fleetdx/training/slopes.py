"""Weighted sums of a few numbers that may tell more than the numbers do: residuals, and discriminants."""

from collections.abc import Iterator

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints
from fleetdx.evaluation.difference import by_chance
from fleetdx.training.tuning import ROUNDING, Relating

Sum = tuple[list[int], Floats]  # columns, and the weight of each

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
        """Each number less what a few others predict of it."""
        seen = set[frozenset[int]]()
        for first, shared in enumerate(self._covariance):
            others, slopes = self._fitted(shared, first)
            if others and (members := frozenset([first, *others])) not in seen:
                seen.add(members)
                yield [first, *others], np.append(1, -slopes)

    def discriminants(self) -> Iterator[Sum]:
        """What best sets each outcome apart from the commonest one, and from the one most like it."""
        covariance, cases = self._covariance + _RIDGE * np.eye(len(self._covariance)), self._cases
        whitened = np.linalg.solve(np.linalg.cholesky(covariance), self._means.T).T
        nearest = [int(np.argsort(((whitened - mean) ** 2).sum(axis=1))[:2][-1]) for mean in whitened]
        pairs = {
            (min(a, b), max(a, b)) for a, near in enumerate(nearest) for b in (near, int(cases.argmax()))
        }
        for one, other in sorted(pairs):
            # Each column must count beyond chance: the folds see these cases too, and could not tell.
            chance = 2 * by_chance(len(covariance)) * (1 / cases[one] + 1 / cases[other])
            columns, weights = self._fitted(self._means[one] - self._means[other], least=chance)
            if len(columns) > 1:
                yield columns, weights

    def _fitted(self, shared: Floats, predicted: int | None = None, least: float = ROUNDING) -> Sum:
        """A least-squares fit by forward selection.

        A column must add its share of what is left of the `predicted` one, or else of the fit so far.
        """
        covariance, variances, left = self._covariance, self._covariance.diagonal().copy(), shared
        columns, taken, so_far = list[int](), np.zeros((0, len(shared))), 0.0
        while len(columns) + (predicted is not None) < Relating.most_numbers:
            usable = (variances > ROUNDING) & (np.arange(len(shared)) != predicted)
            gains = left**2 / np.where(usable, variances, np.inf)
            scale = so_far if predicted is None else variances[predicted]
            if gains[best := int(gains.argmax())] <= max(Relating.adds * scale, least):
                break
            new = (covariance[best] - taken[:, best] @ taken) / np.sqrt(variances[best])
            left, variances = left - new * left[best] / np.sqrt(variances[best]), variances - new**2
            columns, taken, so_far = [*columns, best], np.vstack([taken, new]), so_far + gains[best]
        return columns, np.linalg.solve(covariance[columns][:, columns], shared[columns]).astype(np.float64)
