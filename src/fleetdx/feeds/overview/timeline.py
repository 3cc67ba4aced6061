"""One asset over a stretch of time: its readings, its codes and its work orders."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.domain.names import Faults
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.engine.model.order_texts import LearnedTexts
from fleetdx.feeds.looks.cases import moment
from fleetdx.feeds.looks.log import LookLog, codes_among
from fleetdx.feeds.looks.visits import Visit, visits_of
from fleetdx.feeds.overview.traces import Trace, traces_of
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.feeds.watched import pace_of
from fleetdx.ledger import faults
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.feed import assets, looks, order_texts, orders
from fleetdx.ledger.feed.assets import AssetClock
from fleetdx.ledger.feed.orders import StoredOrder


class ShownOrder(Struct):
    """A work order. `faults` is null where nobody can tell. No case preceded an `unforeseen` repair."""

    order_id: str
    opened: datetime
    closed: datetime | None
    faults: Faults | None
    text: str | None
    planned: bool
    unforeseen: bool
    case_id: str | None

    @classmethod
    def of(cls, stored: StoredOrder, texts: OrderTextReader, names: FaultNames) -> "ShownOrder":
        order, visit = stored.order, Visit.of(stored.order, texts, names)
        return cls(
            order.order_id,
            moment(order.opened),
            None if order.closed is None else moment(order.closed),
            visit.faults,
            order.text,
            visit.planned,
            stored.joining == "unforeseen",
            stored.case_id,
        )


class Timeline(Struct):
    """`readings` come the most telling first. `codes` has the times of the looks at which each was seen.

    `earlier` and `later` say whether the asset has looks or orders before `start` and after `end`.
    """

    asset: str
    start: datetime
    end: datetime
    earlier: bool
    later: bool
    last_look: datetime | None
    readings: list[Trace]
    codes: dict[str, list[datetime]]
    orders: list[ShownOrder]


def clock_of(db: Connection, name: str) -> AssetClock | None:
    """Of the feed's asset with this name or alias."""
    return next(iter(assets.clocks(db, assets.keys_of(db, [name]).values()).values()), None)


def text_reader(db: Connection, recipe: LookRecipe | None) -> OrderTextReader:
    """Reads orders as the feed does."""
    return OrderTextReader(order_texts.every(db), recipe.texts if recipe else LearnedTexts())


def timeline_of(
    db: Connection,
    clock: AssetClock,
    recipe: LookRecipe | None,
    *,
    span: float,
    until: float | None = None,
    focus: float | None = None,
) -> Timeline | None:
    """The `span` up to `until`, or to the asset's last look or order. None if it has neither.

    `focus` is the moment that the readings are to explain, such as that of a case.
    """
    pace, names, texts = pace_of(db), faults.every(db), text_reader(db, recipe)
    ordered = [one for one in orders.of_assets(db, [clock.asset])[clock.asset] if not one.order.withdrawn]
    times = [one.order.opened for one in ordered] + ([] if clock.last_look is None else [clock.last_look])
    if not times:
        return None
    # An order that is booked or misdated far ahead must not push the readings out of sight.
    latest = max(t for t in times if clock.last_look is None or t <= clock.last_look + pace.horizon)
    end = latest if until is None else min(until, max(times))
    start = end - span
    pages = looks.between(db, clock.asset, start - pace.memory, end)
    log = LookLog.load(pages)
    log = log.part(0, int(log.times.searchsorted(end, "right")))
    first, codes = int(log.times.searchsorted(start)), defaultdict(list)
    for time, marks in zip(log.times[first:].tolist(), log.marks[first:], strict=True):
        for code in codes_among(marks):
            codes[code].append(moment(time))
    visits = visits_of((one.order for one in ordered), texts, names)
    return Timeline(
        clock.name,
        moment(start),
        moment(end),
        min(times) < start or first > 0 or looks.any_before(db, clock.asset, start),
        max(times) > end,
        None if clock.last_look is None else moment(clock.last_look),
        traces_of(log, visits, recipe, pace.horizon, start=start, focus=focus),
        dict(sorted(codes.items())),
        [
            ShownOrder.of(one, texts, names)
            for one in ordered
            if one.order.opened <= end and (one.order.closed is None or one.order.closed >= start)
        ],
    )
