"""The ledger's confirmed cases in columns, with what a rebuild must know of each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Batch, Floats, History
from fleetdx.domain.messages import Case
from fleetdx.rebuilds.confirmed import Confirmed
from fleetdx.training.rarity import common_readings, rare_readings, with_only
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
        columns, facts, remaining = _CommonColumns(), [], iter(confirmed)
        while page := list(islice(remaining, _PAGE)):
            columns.add([one.case for one in page])
            facts += [(c.faults, c.weight, c.stands_for, c.kind, c.time, c.confirmed_at) for c in page]
        if not facts:
            return None
        faults, weights, stands_for, kinds, times, confirmed_at = zip(*facts, strict=True)
        weighted = weights.count(None) < len(weights)
        given_weights = (
            np.array([1.0 if weight is None else weight for weight in weights]) if weighted else None
        )
        batch, notes = columns.joined()
        return cls(
            History(batch, faults, given_weights, notes),
            np.array(stands_for),
            np.array(kinds),
            ages_in_days(np.array(times)),
            np.array(confirmed_at),
        )

    def importance(self, half_life_days: float | None) -> Floats:
        """How much of today's fleet each case speaks for."""
        given_weights = 1 if self.history.weights is None else self.history.weights
        return given_weights * self.stands_for * recency(self.ages, half_life_days)


class _CommonColumns:
    """Puts pages of cases into columns. A reading that is rare in its page waits outside them, in `left_out`,
    until every page has been counted.
    """

    def __init__(self) -> None:
        self._pages: list[Batch] = []
        self._counts = Counter[str]()

    def add(self, cases: Sequence[Case]) -> None:
        counts = Counter[str]()
        for names, times in Counter(tuple(case.readings) for case in cases).items():
            counts.update(dict.fromkeys(names, times))
        self._pages.append(Batch.of(cases, common_readings(counts, len(cases)).__contains__))
        self._counts.update(counts)

    def joined(self) -> tuple[Batch, dict[str, str]]:
        names = common_readings(self._counts, sum(map(len, self._pages)))
        batch = Batch.join([_completed(page, names) for page in self._pages])
        return batch, rare_readings(len(self._counts) - len(names))


def _completed(page: Batch, names: set[str]) -> Batch:
    narrow = replace(with_only(page, names), left_out={})
    if all(map(names.isdisjoint, page.left_out.values())):
        return narrow
    cases = list(narrow.cases())
    for row, readings in page.left_out.items():
        cases[row].readings |= readings
    return Batch.of(cases, names.__contains__)
