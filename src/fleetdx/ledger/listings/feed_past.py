"""What reports read of all of a feed's orders and troubles. The rows are many, so each read is narrow."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, select

from fleetdx.domain.signals import Order
from fleetdx.ledger.feed.troubles import Trouble
from fleetdx.ledger.schema.feeds import orders, troubles
from fleetdx.ledger.schema.money import confirmations

_ORDERS = msgspec.json.Decoder(Order)
_NAMED = msgspec.json.Decoder(dict[str, float])


def orders_with_a_text(db: Connection) -> list[Order]:
    """By when they opened. Stored JSON leaves out a field that is not given."""
    every = db.scalars(select(orders.c.content)).all()
    worded = [_ORDERS.decode(one) for one in every if b'"text":' in one]
    return sorted(worded, key=attrgetter("opened", "order_id"))


def orders_bearing_on_verdicts(db: Connection, start: float) -> Sequence[Row[*tuple[Any, ...]]]:
    """Those opened from `start` on that have a case, or that no case foresaw."""
    query = select(*orders.c["opened", "joining", "case_id", "faults", "after_code"])
    bearing = orders.c.case_id.is_not(None) | (orders.c.joining == "unforeseen")
    return db.execute(query.where(bearing, orders.c.opened >= start)).all()


def troubles_acted_on(db: Connection) -> Iterator[tuple[Trouble, str | None]]:
    """Those that were escalated or had a repair ordered, each with the faults found if it is confirmed."""
    query = select(troubles, confirmations.c.faults).outerjoin(
        confirmations, confirmations.c.case_id == troubles.c.case_id
    )
    acted_on = troubles.c.escalated_at.is_not(None) | (troubles.c.named != b"{}")
    for *plain, named, found in db.execute(query.where(acted_on)).all():
        yield Trouble(*plain, named=_NAMED.decode(named)), found  # type: ignore[misc]
