"""What "beyond noise" means: for a difference in cost on the same cases, and for a likelihood ratio."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats

STANDARD_ERRORS = 2.0
FEWEST_CASES = 20  # below this, a standard error means little


def by_chance(tries: float = 1, freedom: float = 1) -> float:
    """The log likelihood ratio that the best of so many tries passes by chance less than one time in 20.

    It is Laurent and Massart's bound on chi squared, with `freedom` parameters fitted in each try.

    >>> round(by_chance(), 1), round(by_chance(tries=100), 1)
    (5.2, 10.9)
    """
    rarity = log(20 * max(tries, 1))
    return freedom / 2 + sqrt(freedom * rarity) + rarity


class Difference(NamedTuple):
    """A weighted sum of paired differences, and how large chance alone may make it.

    >>> Difference.of(np.array([1.0, 1, 1, 1, 1, -1]), np.ones(6)).beyond_noise
    False
    >>> Difference.of(np.array([1.0, 1, 1, 1, 1, 0]), np.ones(6)).beyond_noise
    True
    """

    total: float
    noise: float

    @classmethod
    def of(cls, differences: Floats, weights: Floats) -> "Difference":
        weighted = differences * weights
        # Were the two sides alike, each difference would as likely have had the other sign.
        return cls(float(weighted.sum()), STANDARD_ERRORS * float(np.linalg.norm(weighted)))

    def __neg__(self) -> "Difference":
        return Difference(-self.total, self.noise)

    @property
    def beyond_noise(self) -> bool:
        return self.total > self.noise
