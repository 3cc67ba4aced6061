"""Work orders, and the case that each is joined to."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import inf
from operator import itemgetter
from typing import Any, Literal

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, exists, select

from fleetdx.domain.names import Faults
from fleetdx.domain.signals import Order
from fleetdx.ledger.cases import is_published
from fleetdx.ledger.outcomes import split
from fleetdx.ledger.schema.cases import cases
from fleetdx.ledger.schema.feeds import orders, troubles
from fleetdx.ledger.sql import arrays, bulk
from fleetdx.ledger.sql.bulk import among

Joining = Literal[
    "new",  # or changed, since it was last joined
    "joined",  # to a case
    "unforeseen",  # a repair with no case before it, while the asset was being watched
    "imported",  # a repair from before fleetdx gave verdicts
    "faultless",  # it has looks but no case before it, and names no fault
    "unjoined",  # no case and no look came in the horizon before it
    "no_outcome",  # planned, still open, or withdrawn
]

_OF_ASSETS = select(orders).where(among(orders.c.asset, bulk.texts("assets")))
_OPENED_AND_ID = itemgetter(2, 0)
_ORDERS = msgspec.json.Decoder(Order)


class StoredOrder(Struct):
    """A row of `orders`."""

    order: Order
    asset: str
    joining: Joining = "new"
    case_id: str | None = None
    revision: int | None = None
    faults: Faults | None = None
    after_code: bool = False
    final: bool = False  # its asset's looks have reached its opening, so no better case can come


def with_ids(db: Connection, order_ids: Collection[str]) -> dict[str, StoredOrder]:
    rows = db.execute(select(orders).where(among(orders.c.order_id, order_ids))).all()
    return {row.order_id: _stored(row) for row in rows}


def of_assets(db: Connection, wanted: Collection[str]) -> dict[str, list[StoredOrder]]:
    """Each asset's orders, by when they opened."""
    found = defaultdict(list)
    for stored in map(_stored, sorted(arrays.fetch(db, _OF_ASSETS, wanted), key=_OPENED_AND_ID)):
        found[stored.asset].append(stored)
    return found


def opened_within(db: Connection, start: float, end: float) -> Iterator[StoredOrder]:
    query = select(orders).where(orders.c.opened >= start, orders.c.opened < end)
    return map(_stored, db.execute(query.order_by(orders.c.opened, orders.c.order_id)))


def with_only_a_text(db: Connection) -> list[Order]:
    """Stored JSON leaves out a field that is not given, so the others need not be decoded."""
    every = db.scalars(select(orders.c.content)).all()
    return [_ORDERS.decode(one) for one in every if b'"faults":' not in one and b'"text":' in one]


def with_sent_cases(db: Connection, names: Collection[str]) -> set[str]:
    """Those of these assets' names that case messages have used, rather than only a feed."""
    of_feed = exists().where(troubles.c.case_id == cases.c.case_id)
    named = cases.c.asset.is_not(None) & among(cases.c.asset, names)
    return set(db.scalars(select(cases.c.asset).where(named, is_published(cases), ~of_feed).distinct()))


def known_until(db: Connection) -> float:
    """The time up to which orders are taken to be in: the opening of the last but one, lest the last be
    misdated. Those that are booked ahead say nothing of that.
    """
    opened = select(orders.c.opened).where(orders.c.opened <= time.time())
    times = db.scalars(opened.order_by(orders.c.opened.desc()).limit(2)).all()
    return float(times[-1]) if times else -inf


def store(db: Connection, changed: Iterable[StoredOrder]) -> None:
    rows = [
        (
            *(stored.order.order_id, stored.asset, stored.order.opened, msgspec.json.encode(stored.order)),
            *(stored.joining, stored.case_id, stored.revision),
            None if stored.faults is None else "+".join(stored.faults),
            *(stored.after_code, stored.final),
        )
        for stored in changed
    ]
    bulk.upsert(db, orders, sorted(rows))


def _stored(row: Sequence[Any]) -> StoredOrder:
    _, asset, _, content, joining, case_id, revision, faults, after_code, final = row
    found = None if faults is None else split(faults)
    return StoredOrder(_ORDERS.decode(content), asset, joining, case_id, revision, found, after_code, final)
