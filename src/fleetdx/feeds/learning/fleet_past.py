"""The fleet's past as a rebuild reads it: each asset's looks, and what is known to have been wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from math import inf

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.names import Faults, key, usual_spellings
from fleetdx.engine.compiled import Ints
from fleetdx.engine.model.order_texts import LearnedTexts
from fleetdx.feeds.looks.cases import AssetPast
from fleetdx.feeds.looks.log import LookLog
from fleetdx.feeds.looks.state import load_state
from fleetdx.feeds.looks.visits import EARLY_SIGNS, Visit, in_workshop, visits_of
from fleetdx.feeds.texts.learning import learn_texts
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.feeds.watched import pace_of
from fleetdx.ledger import Ledger, faults
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.feed import assets, looks, order_texts, orders, troubles

FEWEST_REPAIRS = 20
_MOST_CELLS = 8_000_000  # looks times readings, past which a rebuild reads only some of the assets
_ASSETS_AT_ONCE = 16
_SHOWING = 0.35  # horizons up to a repair's last look, in which its signs are taken to be plain


@dataclass(frozen=True)
class KnownAsset:
    """`answers` are what people found where no order followed, each as a visit at the time of its verdict."""

    past: AssetPast
    answers: Sequence[Visit]
    horizon: float
    known_until: float  # the time up to which the fleet's orders are in

    @cached_property
    def found(self) -> list[Visit]:
        """The unplanned visits and the answers, in order."""
        return sorted(
            (visit for visit in (*self.past.visits, *self.answers) if not visit.planned),
            key=lambda v: v.opened,
        )

    @cached_property
    def repairs(self) -> list[Visit]:
        """Those that found a fault, and had a look in the horizon before them."""
        times = self.past.log.times
        return [
            v
            for v in self.found
            if v.is_repair and np.ptp(times.searchsorted([v.opened - self.horizon, v.opened]))
        ]

    @cached_property
    def judged(self) -> Ints:
        """The looks that would have had a verdict."""
        return np.flatnonzero(~in_workshop(self.past.log.times, self.past.visits, self.horizon))

    def labels(self) -> tuple[NDArray[np.bool_], dict[int, Faults]]:
        """By look: whether it is known what was wrong; and the faults, where there were any.

        The last looks before a repair show its fault. Earlier ones may or may not, so they teach nothing. A
        look is healthy if no repair followed within `EARLY_SIGNS`, and the orders are in for a horizon past
        it.
        """
        times, horizon = self.past.log.times, self.horizon
        known, faulty = times <= self.known_until - horizon, defaultdict[int, Faults](tuple)

        def span(start: float, end: float) -> range:
            return range(*times.searchsorted([start, end]).tolist())

        for visit in self.found:
            if visit.faults != ():
                until = visit.opened + (EARLY_SIGNS * horizon if visit in self.answers else 0)
                known[span(visit.opened - EARLY_SIGNS * horizon, until)] = False
        for visit in self.found:
            before = span(visit.opened - horizon, visit.opened)
            if before and visit.faults is not None and (visit.faults or visit in self.answers):
                plain = span(times[before[-1]] - _SHOWING * horizon, visit.opened)
                for look in range(max(before.start, plain.start), before.stop):
                    known[look] = True
                    if visit.faults:
                        faulty[look] = tuple(sorted({*faulty[look], *visit.faults}, key=key))
        return known & ~in_workshop(times, self.past.visits, horizon), dict(faulty)


@dataclass(frozen=True)
class FleetPast:
    assets: list[KnownAsset]
    horizon: float
    texts: LearnedTexts

    @cached_property
    def repairs(self) -> Counter[str]:
        """By fault: those that can be learned from."""
        return Counter(
            fault for asset in self.assets for visit in asset.repairs for fault in visit.faults or ()
        )

    @property
    def last_look(self) -> float:
        return float(np.median([asset.past.log.times[-1] for asset in self.assets]))


def shortage(repairs: int) -> str | None:
    """Why no model can be learned from so many repairs, if none can."""
    if repairs >= FEWEST_REPAIRS:
        return None
    return (
        f"too few repairs to learn from: {repairs} name a fault and have signals in the horizon before them, "
        f"and about {FEWEST_REPAIRS} are needed, with 10 or more of each fault that should be named"
    )


def read_past(ledger: Ledger, most_cells: float = _MOST_CELLS) -> FleetPast:
    """Holds no lock. Faults go by their names of today."""
    with ledger.read() as db:
        horizon, names, known_until = pace_of(db).horizon, faults.every(db), orders.known_until(db)
        every = [stored.order for stored in orders.opened_within(db, -inf, inf)]
        answered, watched, mapped = troubles.answers(db), assets.looked_at(db), order_texts.every(db)
    spelled = usual_spellings(names(fault) for order in every for fault in order.faults or ())
    names = FaultNames(spelled | {k: spelled.get(key(name), name) for k, name in names.by_key.items()})
    texts = learn_texts(every, mapped, names)
    answers = defaultdict(list)
    for asset, judged, found in answered:
        answers[asset].append(Visit(judged + 1, judged + 1, names.of(found), planned=False))

    known, cells = [], 0
    for asset, past in _pasts(ledger, watched, names, OrderTextReader(mapped, texts)):
        known.append(KnownAsset(past, answers[asset], horizon, known_until))
        if (cells := cells + past.log.cells[:, :, 0].size + len(past.log)) > most_cells:
            break
    return FleetPast(known, horizon, texts)


def _pasts(
    ledger: Ledger, watched: dict[str, str], names: FaultNames, texts: OrderTextReader
) -> Iterator[tuple[str, AssetPast]]:
    """In an order that has nothing to do with their names, so that the first are a fair sample."""
    shuffled = sorted(watched, key=lambda asset: blake2b(asset.encode(), digest_size=8).digest())
    for start in range(0, len(shuffled), _ASSETS_AT_ONCE):
        some = shuffled[start : start + _ASSETS_AT_ONCE]
        with ledger.read() as db:
            pages, states = looks.recent(db, some, 1e12), assets.states(db, some)
            ordered = orders.of_assets(db, some)
        for asset in some:
            visits = visits_of((stored.order for stored in ordered[asset]), texts, names)
            fixed = load_state(states.get(asset)).fixed
            yield asset, AssetPast(watched[asset], fixed, LookLog.load(pages[asset]), visits)
