"""The ledger's confirmed cases in columns, with what a rebuild must know of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Batch, Floats, History
from fleetdx.rebuilds.confirmed import Confirmed
from fleetdx.training.recency import ages_in_days, recency

_PAGE = 5_000  # cases that are held as messages at one time


@dataclass(frozen=True)
class TrainingSet:
    history: History
    stands_for: Floats
    kinds: NDArray[np.str_]
    ages: Floats  # in days
    confirmed_at: Floats

    def __len__(self) -> int:
        return len(self.history)

    @classmethod
    def of(cls, confirmed: Iterable[Confirmed]) -> "TrainingSet | None":
        """None if there is no case."""
        batches, facts, remaining = [], [], iter(confirmed)
        while page := list(islice(remaining, _PAGE)):
            batches.append(Batch.of([one.case for one in page]))
            facts += [(c.faults, c.weight, c.stands_for, c.kind, c.time, c.confirmed_at) for c in page]
        if not facts:
            return None
        faults, weights, stands_for, kinds, times, confirmed_at = zip(*facts, strict=True)
        weighted = weights.count(None) < len(weights)
        given_weights = (
            np.array([1.0 if weight is None else weight for weight in weights]) if weighted else None
        )
        return cls(
            History(Batch.join(batches), faults, given_weights),
            np.array(stands_for),
            np.array(kinds),
            ages_in_days(np.array(times)),
            np.array(confirmed_at),
        )

    def importance(self, half_life_days: float | None) -> Floats:
        """How much of today's fleet each case speaks for."""
        given_weights = 1 if self.history.weights is None else self.history.weights
        return given_weights * self.stands_for * recency(self.ages, half_life_days)
