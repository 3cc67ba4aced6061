"""Assets as one transaction holds them: read from the ledger, moved on by their signals, and written back."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from math import inf

import msgspec
import numpy as np
from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.domain.limits import READINGS_PER_ASSET
from fleetdx.feeds.looks.cases import AssetPast
from fleetdx.feeds.looks.cutting import Cut, Cutter
from fleetdx.feeds.looks.log import MOST_NAMES, LookLog
from fleetdx.feeds.looks.pace import Pace
from fleetdx.feeds.looks.state import AssetState, load_state
from fleetdx.feeds.looks.traffic import BETWEEN_NAMES, Traffic
from fleetdx.feeds.looks.visits import visits_of
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.feed import assets, looks, orders, troubles
from fleetdx.ledger.feed.assets import AssetClock
from fleetdx.ledger.feed.looks import LookPage
from fleetdx.ledger.feed.orders import StoredOrder
from fleetdx.ledger.feed.troubles import Trouble

PAGE_LOOKS = 64
_READINGS_AT_ONCE = 4000  # of all the assets whose looks are held in memory

log = logging.getLogger(__name__)
pack = msgspec.msgpack.Encoder().encode


class Moved(Struct, gc=False):
    """One locked asset, and what its signals came to if it took any."""

    clock: AssetClock
    state: AssetState
    cut: Cut | None = None


class Watched(Struct, gc=False):
    """The same with its past: the looks that can still bear on a summary or an order, and the new ones."""

    clock: AssetClock
    state: AssetState
    cut: Cut | None
    past: AssetPast
    orders: list[StoredOrder]
    troubles: list[Trouble]


def pace_of(db: Connection) -> Pace:
    return Pace(*assets.stored_pace(db) or ())


def as_stored(db: Connection, clocks: Mapping[str, AssetClock]) -> list[Moved]:
    states = assets.states(db, clocks)
    return [Moved(clock, load_state(states.get(asset))) for asset, clock in clocks.items()]


def take_signals(db: Connection, some: Sequence[Moved], new: Traffic, cutter: Cutter, verdicts: bool) -> None:
    """Cut the `new` signals and those that waited into looks. Store the states, and what still waits."""
    keys, waited, left, states = [one.clock.asset for one in some], Traffic(), Traffic(), {}
    waited.add_rows(assets.take_waiting(db, keys))
    numbers = [waited.numbers.get(asset, b"") + new.numbers.get(asset, b"") for asset in keys]
    events = {
        at: [*waited.events.get(asset, ()), *new.events.get(asset, ())]
        for at, asset in enumerate(keys)
        if asset in waited.events or asset in new.events
    }
    gaps_before = [one.state.gaps for one in some]
    cuts = cutter.cut([one.state for one in some], numbers, events)
    for one, cut, gaps in zip(some, cuts, gaps_before, strict=True):
        clock, state, asset, one.cut = one.clock, one.state, one.clock.asset, cut
        if cut.present:
            clock.last_look = state.last_look
            if verdicts and state.watched_from == inf:
                state.watched_from = cut.log.times.item(0)
        if cut.present or state.gaps != gaps or cut.bygone:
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


def with_pasts(
    db: Connection, some: Sequence[Moved], pace: Pace, texts: OrderTextReader, names: FaultNames
) -> Iterator[list[Watched]]:
    """A few at a time, with their new looks stored. The ledger must still have their old clocks."""
    for run in _runs(some):
        keys = [one.clock.asset for one in run]
        ordered, span = orders.of_assets(db, keys), pace.memory
        for one in run:
            last_look = one.clock.last_look or 0.0
            if one.cut and (bygone := one.cut.bygone):
                span = max(span, last_look - float(bygone.times[0]) + pace.memory + pace.horizon)
                _join_again(ordered[one.clock.asset], bygone, pace.horizon)
            for stored in ordered[one.clock.asset]:
                if not stored.final:
                    span = max(span, last_look - stored.order.opened + pace.memory + pace.horizon)
        pages, troubled = looks.recent(db, keys, span), troubles.recent(db, keys, span + pace.horizon)
        watched, changed = [], list[LookPage]()
        for one in run:
            clock, state, cut, asset = one.clock, one.state, one.cut, one.clock.asset
            looked = LookLog.load(pages[asset], cut.log if cut else None)
            if cut:
                new = len(cut.present)
                if cut.bygone:
                    new = len(looked) - int(looked.times.searchsorted(cut.bygone.times[0])) + len(cut.bygone)
                    looked = LookLog.join([cut.bygone, looked])
                    looked = looked.take(np.argsort(looked.times, kind="stable").tolist())
                changed += _last_pages(asset, looked, state.looks, new) if new else ()
            visits = visits_of([stored.order for stored in ordered[asset]], texts, names)
            known = [trouble.renamed(names) for trouble in troubled[asset]] if asset in troubled else []
            past = AssetPast(clock.name, state.fixed, looked, visits)
            watched.append(Watched(clock, state, cut, past, ordered[asset], known))
        looks.store(db, changed)
        yield watched


def _runs(some: Sequence[Moved]) -> Iterator[list[Moved]]:
    """Each has few enough readings to be held in memory, and few enough names of them to make one batch."""
    run, readings, names = list[Moved](), 0, set[str]()
    for one in some:
        sent = one.cut.log.names if one.cut else (one.state.readings or "").split(BETWEEN_NAMES)
        its_names = (*sent, *one.state.labels, *one.state.fixed)
        names.update(its_names)
        if run and (readings > _READINGS_AT_ONCE or len(names) > MOST_NAMES):
            yield run
            run, readings, names = [], 0, set(its_names)
        run.append(one)
        readings += len(sent) + 1
    if run:
        yield run


def _join_again(ordered: Sequence[StoredOrder], bygone: LookLog, horizon: float) -> None:
    """The orders that had no looks before them may have some now."""
    for stored in ordered:
        if (
            stored.joining == "unjoined"
            and bygone.times[0] < stored.order.opened <= bygone.times[-1] + horizon
        ):
            stored.final = False


def _last_pages(asset: str, looked: LookLog, total: int, new: int) -> list[LookPage]:
    """Those that hold the last `new` looks. `looked` has the last of `total`, from a page's start."""
    first, unread, pages = (total - new) // PAGE_LOOKS, total - len(looked.marks), []
    for page, start in enumerate(range(first * PAGE_LOOKS - unread, total - unread, PAGE_LOOKS), first):
        part = looked.part(start, start + PAGE_LOOKS)
        pages.append(LookPage(asset, page, part.times.item(-1), part.dump()))
    return pages
