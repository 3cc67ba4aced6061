"""Assets as one transaction holds them: read from the ledger, moved on by their signals, and written back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import msgspec
from sqlalchemy import Connection

from fleetdx.domain.signals import Signal
from fleetdx.feeds.looks.cases import AssetPast
from fleetdx.feeds.looks.cutting import AssetState, Cut, Overdue, cut
from fleetdx.feeds.looks.log import LookLog
from fleetdx.feeds.looks.pace import Pace
from fleetdx.feeds.looks.traffic import Traffic
from fleetdx.feeds.looks.visits import visits_of
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.feed import assets, looks, orders, troubles
from fleetdx.ledger.feed.assets import AssetClock
from fleetdx.ledger.feed.looks import LookPage
from fleetdx.ledger.feed.orders import StoredOrder
from fleetdx.ledger.feed.troubles import Trouble

PAGE_LOOKS = 64

_STATES = msgspec.msgpack.Decoder(AssetState)
_SIGNALS = msgspec.msgpack.Decoder(list[Signal])
pack = msgspec.msgpack.Encoder().encode


@dataclass
class Watched:
    """One locked asset.

    `log` has the looks that can still bear on a summary or an order, and the new ones.
    """

    clock: AssetClock
    state: AssetState
    log: LookLog
    orders: list[StoredOrder]
    troubles: list[Trouble]
    texts: OrderTextReader
    names: FaultNames
    cut: Cut | None = None
    changed_troubles: dict[str, Trouble] = field(default_factory=dict)

    @cached_property
    def past(self) -> AssetPast:
        """Once its signals have been taken."""
        visits = visits_of((stored.order for stored in self.orders), self.texts, self.names)
        return AssetPast(self.clock.name, self.state.fixed, self.log, visits)

    def take(self, traffic: Traffic, pace: Pace, overdue: Overdue | None, verdicts: bool) -> None:
        self.cut = cut(self.state, traffic, pace, overdue)
        if len(self.cut.log):
            self.log = LookLog.join([self.log, self.cut.log])
            if verdicts:
                self.state.watched_from = min(self.state.watched_from, float(self.cut.log.times[0]))
            self.clock.last_look = self.state.last_look
        self.clock.prompt = self.cut.prompt
        self.clock.runner_up, self.clock.latest = [None, None, *self.cut.latest_times][-2:]

    def new_pages(self) -> list[LookPage]:
        """From the one that holds the first new look."""
        if not self.cut or not len(self.cut.log):
            return []
        total = self.state.looks
        first, unread = (total - len(self.cut.log)) // PAGE_LOOKS, total - len(self.log)
        edges = [*range(first * PAGE_LOOKS, total, PAGE_LOOKS), total]
        parts = (self.log.part(start - unread, end - unread) for start, end in pairwise(edges))
        return [
            LookPage(self.clock.asset, page, float(log.times[-1]), log.dump())
            for page, log in enumerate(parts, first)
        ]


def pace_of(db: Connection) -> Pace:
    return Pace(*assets.stored_pace(db) or ())


def load_state(stored: bytes | None) -> AssetState:
    return _STATES.decode(stored) if stored else AssetState()


def load_log(pages: Sequence[LookPage]) -> LookLog:
    return LookLog.join([LookLog.load(page.log) for page in pages])


def read(
    db: Connection,
    clocks: Mapping[str, AssetClock],
    pace: Pace,
    texts: OrderTextReader,
    names: FaultNames,
) -> list[Watched]:
    states, ordered = assets.states(db, clocks), orders.of_assets(db, clocks)
    waits = (
        (clocks[asset].last_look or stored.order.opened) - stored.order.opened
        for asset, of_asset in ordered.items()
        for stored in of_asset
        if not stored.final
    )
    span = pace.memory + max(0, max(waits, default=0)) + pace.horizon
    pages, troubled = looks.recent(db, clocks, span), troubles.recent(db, clocks, span)
    return [
        Watched(
            clock,
            load_state(states.get(asset)),
            load_log(pages[asset]),
            ordered[asset],
            [trouble.renamed(names) for trouble in troubled[asset]],
            texts,
            names,
        )
        for asset, clock in clocks.items()
    ]


def take_signals(
    db: Connection,
    watched: Sequence[Watched],
    new: Mapping[str, Traffic],
    pace: Pace,
    overdue: Overdue | None,
    verdicts: bool,
) -> None:
    """Cut the `new` signals and those that waited into looks, and store all but the clocks."""
    waiting = assets.take_waiting(db, [one.clock.asset for one in watched])
    for one in watched:
        fresh = new.get(one.clock.asset) or Traffic()
        waited = [signal for packed in waiting[one.clock.asset] for signal in _SIGNALS.decode(packed)]
        one.take(Traffic(fresh.blocks, waited + fresh.signals), pace, overdue, verdicts)
    assets.keep_waiting(db, {w.clock.asset: pack(w.cut.left) for w in watched if w.cut and w.cut.left})
    assets.store_states(db, {w.clock.asset: pack(w.state) for w in watched if w.cut and len(w.cut.log)})
    looks.store(db, [page for one in watched for page in one.new_pages()])
