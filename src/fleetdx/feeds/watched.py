"""Assets as one transaction holds them: read from the ledger, moved on by their signals, and written back."""

import logging
from collections.abc import Mapping, Sequence
from math import inf

import msgspec
from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.domain.limits import READINGS_PER_ASSET
from fleetdx.feeds.looks.cases import AssetPast
from fleetdx.feeds.looks.cutting import Cut, Cutter
from fleetdx.feeds.looks.pace import Pace
from fleetdx.feeds.looks.state import AssetState, load_state
from fleetdx.feeds.looks.traffic import Traffic
from fleetdx.ledger.feed import assets
from fleetdx.ledger.feed.assets import AssetClock
from fleetdx.ledger.feed.orders import StoredOrder
from fleetdx.ledger.feed.troubles import Trouble

log = logging.getLogger(__name__)
pack = msgspec.msgpack.Encoder().encode


class Moved(Struct, gc=False):
    """One locked asset, and what its signals came to if it took any."""

    clock: AssetClock
    state: AssetState
    cut: Cut | None = None

    @property
    def earliest(self) -> float:
        """The time of its first new look, or else of its last one. With no look at all, it is infinite."""
        if self.cut and self.cut.times:
            return self.cut.times[0]
        return inf if self.clock.last_look is None else self.clock.last_look


class Watched(Struct, gc=False):
    """The same with its past: the looks that can still bear on a summary or an order, and the new ones."""

    clock: AssetClock
    state: AssetState
    cut: Cut | None
    past: AssetPast
    orders: Sequence[StoredOrder]
    troubles: list[Trouble]
    abridged: bool = False  # the past serves only to judge the new looks, and no order is left to join


def pace_of(db: Connection) -> Pace:
    return Pace(*assets.stored_pace(db) or ())


def as_stored(db: Connection, clocks: Mapping[str, AssetClock]) -> list[Moved]:
    states = assets.states(db, clocks)
    return [Moved(clock, load_state(states.get(asset))) for asset, clock in clocks.items()]


def take_signals(db: Connection, some: Sequence[Moved], new: Traffic, cutter: Cutter, verdicts: bool) -> None:
    """Cut the `new` signals and those that waited into looks. Store the states, and what still waits."""
    keys, waited, left, states = [one.clock.asset for one in some], Traffic(), Traffic(), {}
    waited.add_rows(assets.take_waiting(db, keys))
    numbers = [waited.numbers[asset] for asset in keys]
    for asset, pieces in zip(keys, numbers, strict=True):
        pieces += new.numbers.get(asset, b"")
    events = {
        at: [*waited.events.get(asset, ()), *new.events.get(asset, ())]
        for at, asset in enumerate(keys)
        if asset in waited.events or asset in new.events
    }
    gaps_before = [one.state.gaps for one in some]
    cuts = cutter.cut([one.state for one in some], numbers, events)
    for one, cut, gaps in zip(some, cuts, gaps_before, strict=True):
        clock, state, asset, one.cut = one.clock, one.state, one.clock.asset, cut
        if cut.times:
            clock.last_look = state.last_look
            if verdicts and state.watched_from == inf:
                state.watched_from = cut.times[0]
        if cut.times or state.gaps != gaps or cut.bygone:
            states[asset] = pack(state)
        left.numbers[asset] += cut.numbers_left
        if cut.events_left:
            left.events[asset] = list(cut.events_left)
        if cut.passed_over:
            log.warning(
                "an asset has over %d readings, so its new ones are not kept",
                READINGS_PER_ASSET,
                extra={"asset": clock.name, "readings": len(cut.passed_over), "first": cut.passed_over[0]},
            )
        clock.prompt, clock.runner_up, clock.latest = cut.times_left
    assets.keep_waiting(db, left.rows())
    assets.store_states(db, states)
