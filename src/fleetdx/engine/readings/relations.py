"""Relations: a number set against the few others that it usually follows, as in `oil_kpa <= 40 + 0.1*rpm`.

To the tables a relation is one more number, the first reading less its terms. Its bin comes after
those of the readings, and it is unknown unless all of its own readings are known.
"""

from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import folded, key
from fleetdx.engine.compiled import Bins, Ints, compiled
from fleetdx.engine.readings.reading import UNKNOWN, Reading


class Relations:
    """`sources` and `factors` are relations by their readings, padded with the first at a factor of 0."""

    def __init__(self, asked: Sequence[Reading]) -> None:
        """`asked` is the readings, and then the relations among them."""
        relations = [reading for reading in asked if reading.terms]
        self.first = len(asked) - len(relations)
        names = [reading.name for reading in asked[: self.first]] if relations else []
        # A model from an earlier version may hold two readings that now have one key.
        spelled = {same(name): at for same in (key, folded) for at, name in enumerate(names)}

        def position(name: str) -> int:
            return spelled[folded(name) if folded(name) in spelled else key(name)]

        self.sources = np.zeros(
            (len(relations), 1 + max((len(r.terms) for r in relations), default=0)), np.int64
        )
        self.factors = np.zeros(self.sources.shape)
        for sources, factors, relation in zip(self.sources, self.factors, relations, strict=True):
            sources[:], factors[0] = position(relation.name), 1.0
            for at, (factor, name) in enumerate(relation.terms, 1):
                sources[at], factors[at] = position(name), -factor

    def values(self, readings: Floats) -> Floats:
        """Cases by relations, from cases by readings."""
        values = np.empty((len(readings), len(self.sources)))
        _combine(readings, self.sources, self.factors, values)
        return values

    def confidences(self, readings: Floats) -> Floats:
        """Those of the readings, and then of each relation: that all of its readings are right."""
        of_relations = np.where(self.factors != 0, readings[:, self.sources], 1).prod(axis=2)
        return np.hstack([readings, of_relations])

    def forget(self, bins: Bins, before: Bins) -> None:
        """Make unknown each relation with a reading that is not as it was, since bins cannot tell it anew."""
        bins[:, self.first :][(bins != before)[:, self.sources].any(axis=2)] = UNKNOWN


@compiled
def _combine(readings: Floats, sources: Ints, factors: Floats, values: Floats) -> None:
    for case in range(len(readings)):
        for relation in range(len(sources)):
            value = 0.0
            for at in range(sources.shape[1]):
                value += factors[relation, at] * readings[case, sources[relation, at]]
            values[case, relation] = value
