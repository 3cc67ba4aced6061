"""An asset's visits to the workshop, as they bear on its looks.

Only what was known at a look counts there: that an order is open from `opened`, and its faults from `closed`.
"""

from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults, key
from fleetdx.domain.signals import Order
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.ledger.faults import FaultNames

EARLY_SIGNS = 1.5  # horizons before a repair, from which its signs may already show


class Visit(NamedTuple):
    """`closed` is infinite while it is open, and `faults` is None where nobody can tell."""

    opened: float
    closed: float
    faults: Faults | None
    planned: bool
    unannounced: bool = False  # routine work on an order that did not say so while it was open

    @classmethod
    def of(cls, order: Order, texts: OrderTextReader, names: FaultNames) -> "Visit":
        """`texts` says what an order means that has only its text. Faults go by their `names` of today."""
        if order.closed is None:
            return cls(order.opened, inf, None, order.planned)
        faults = order.faults
        if faults is None and order.text:
            faults, mapped_by = texts.read(order.text, order.planned)
            if mapped_by and faults is None:
                return cls(order.opened, order.closed, None, True, not order.planned)
        return cls(order.opened, order.closed, faults and names.of(faults), order.planned)

    @property
    def is_repair(self) -> bool:
        return bool(self.faults) and not self.planned

    def leaves(self, horizon: float) -> float:
        """When looks resume. An order that nobody closes must not blind them for good."""
        return self.closed if self.closed < (latest := self.opened + horizon) else latest


def visits_of(orders: Iterable[Order], texts: OrderTextReader, names: FaultNames) -> list[Visit]:
    """Without planned work that renews no part."""
    visits = (Visit.of(order, texts, names) for order in orders if not order.withdrawn)
    return [visit for visit in visits if visit.faults or visit.unannounced or not visit.planned]


def in_workshop(times: Floats, visits: Sequence[Visit], horizon: float) -> NDArray[np.bool_]:
    """By look: whether an unplanned order is open, so that people have the asset in hand."""
    inside = np.zeros(len(times), bool)
    for visit in visits:
        if visit.unannounced or not visit.planned:
            inside[times.searchsorted(visit.opened) : times.searchsorted(visit.leaves(horizon), "right")] = (
                True
            )
    return inside


def faulty_spans(visits: Sequence[Visit], horizon: float) -> Floats:
    """Each three are the start and end of a span in which the asset may not have been as usual, and the time
    from which that is known.
    """
    spans: list[float] = []
    for visit in visits:
        if not visit.planned:
            spans += visit.opened - EARLY_SIGNS * horizon, visit.leaves(horizon), visit.opened
    return np.array(spans, np.float64)


def renewed_at(times: Floats, visits: Iterable[Visit]) -> Floats:
    """By look: the last of these visits to have closed before it, or minus infinity."""
    closed = np.array([-inf, *sorted(visit.closed for visit in visits if not visit.unannounced)])
    return closed[closed.searchsorted(times) - 1]


def just_repaired(time: float, visits: Iterable[Visit], window: float) -> Faults:
    """The keys of the faults whose repair was closed within `window` before `time`."""
    recent = (visit for visit in visits if visit.is_repair and time - window <= visit.closed < time)
    return tuple(key(fault) for visit in recent for fault in visit.faults or ())
