"""The costs that each case was diagnosed under, so that it keeps the prices of its day, and today's."""

from hashlib import blake2b

import msgspec
from sqlalchemy import Connection, select, update

from fleetdx.domain.costs import DEFAULT_COSTS, Costs
from fleetdx.ledger.schema import money
from fleetdx.ledger.schema.money import prices
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.database import Ledger

_encode = msgspec.json.Encoder(order="sorted").encode
_loaded: dict[int | None, Costs] = {}  # an id is a hash of the prices, and so holds in any ledger


def number(content: bytes) -> int:
    """An id for `content` that JSON and both databases hold exactly."""
    return int.from_bytes(blake2b(content, digest_size=8).digest()) >> 11


def id_of(costs: Costs) -> int:
    return number(_encode(costs))


def save(db: Connection, costs: Costs) -> int:
    content = _encode(costs)
    bulk.insert_missing(db, prices, [(number(content), content)])
    return number(content)


def load(db: Connection, prices_id: int | None) -> Costs:
    if prices_id not in _loaded:
        content = db.execute(select(prices.c.costs).where(prices.c.id == prices_id)).scalar_one()
        _loaded[prices_id] = msgspec.json.decode(content, type=Costs)
    return _loaded[prices_id]


def in_force(db: Connection) -> Costs:
    """The prices that a service was last given, else the placeholders."""
    prices_id = db.scalar(select(money.in_force.c.prices))
    return DEFAULT_COSTS if prices_id is None else load(db, prices_id)


def put_in_force(ledger: Ledger, costs: Costs) -> None:
    ledger.transact(lambda db: db.execute(update(money.in_force).values(prices=save(db, costs))))


def given_or_in_force(ledger: Ledger, given: Costs | None) -> Costs:
    with ledger.read() as db:
        return given or in_force(db)


def in_unit(db: Connection, unit: str) -> Costs | None:
    """Prices in this unit: those in force, if they are."""
    if (costs := in_force(db)).unit == unit:
        return costs
    stored = db.scalars(select(prices.c.costs).order_by(prices.c.id)).all()
    every = (msgspec.json.decode(content, type=Costs) for content in stored)
    return next((costs for costs in every if costs.unit == unit), None)
