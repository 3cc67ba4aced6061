"""Whether probabilities mean what they say: of faults given about 80%, about 80% should be there."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults

_BANDS = 10


class Band(Struct):
    """`count` times a fault was given about `probability`, and was there in an `observed` share of them."""

    probability: float
    observed: float
    count: int


class Reliability:
    """
    >>> reliability = Reliability(["turbo"])
    >>> reliability.add(np.array([[0.75, 0.25], [0.75, 0.25]]), [("turbo",), ()])
    >>> reliability.bands()
    [Band(probability=0.75, observed=0.5, count=2)]
    """

    def __init__(self, faults: Sequence[str]) -> None:
        self._columns = {fault: column for column, fault in enumerate(faults)}
        self._sums = np.zeros((3, _BANDS))

    def add(self, probabilities: Floats, real: Sequence[Faults]) -> None:
        """`probabilities` is cases by faults; later columns are not read."""
        given = probabilities[:, : len(self._columns)]
        outcomes = {faults: at for at, faults in enumerate(dict.fromkeys(real))}
        named = np.zeros((len(outcomes), len(self._columns)))
        for faults, at in outcomes.items():
            named[at, [self._columns[fault] for fault in faults if fault in self._columns]] = 1
        there = named[[outcomes[faults] for faults in real]]
        band = np.minimum((given * _BANDS).astype(int), _BANDS - 1).ravel()
        self._sums += [np.bincount(band, weights, _BANDS) for weights in (given.ravel(), there.ravel(), None)]

    def bands(self) -> list[Band]:
        return [Band(given / n, there / n, int(n)) for given, there, n in self._sums.T.tolist() if n]
