"""A part of a model is one flat table or a forest, and each kind has its weigher."""

from collections.abc import Sequence

import numpy as np

from fleetdx.engine.compiled import Flags
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import Reading
from fleetdx.engine.tables import flat_kernels, forest_credit
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.flat import FlatTable, FlatWeigher
from fleetdx.engine.tables.forest import Forest, ForestWeigher

Part = FlatTable | Forest
Weigher = FlatWeigher | ForestWeigher


def weigher(part: Part, readings: Sequence[Reading], cap: float) -> Weigher:
    if isinstance(part, Forest):
        return ForestWeigher(part, readings, cap)
    return FlatWeigher(part, readings, cap)


class Creditor:
    """Credits readings for the outcomes that `named` marks. Each part counts by its say."""

    def __init__(self, weighers: Sequence[Weigher], says: Sequence[float], named: Flags) -> None:
        counted = [(one, say) for one, say in zip(weighers, says, strict=True) if say]
        forests = [(one, say) for one, say in counted if isinstance(one, ForestWeigher)]
        self._forks = forest_credit.Forks.of(forests, named) if forests else None
        flats = [(one, say) for one, say in counted if isinstance(one, FlatWeigher)]
        self._flats = [(one.lines, one.named(named, say)) for one, say in flats]
        self._events = np.max([one.decisive_events(named) for one, _ in flats], axis=0) if flats else None

    def add(self, answers: Answers, credits: Credits) -> None:
        if self._forks:
            forest_credit.credit(*answers, self._forks, *credits)
        for lines, named in self._flats:
            flat_kernels.credit(*answers, lines, named, credits.changes)
        if self._events is not None:
            events = credits.events[:, : len(self._events)]
            np.maximum(events, self._events, out=events)
