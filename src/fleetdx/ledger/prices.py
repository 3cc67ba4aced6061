"""The costs that each case was diagnosed under, so that it keeps the prices of its day."""

from hashlib import blake2b

import msgspec
from sqlalchemy import Connection, select

from fleetdx.domain.costs import Costs
from fleetdx.ledger.schema.money import prices
from fleetdx.ledger.sql import bulk


def number(content: bytes) -> int:
    """An id for `content` that JSON and both databases hold exactly."""
    return int.from_bytes(blake2b(content, digest_size=8).digest()) >> 11


def save(db: Connection, costs: Costs) -> int:
    content = msgspec.json.encode(costs, order="sorted")
    bulk.insert_missing(db, prices, [(number(content), content)])
    return number(content)


def load(db: Connection, prices_id: int | None) -> Costs:
    content = db.execute(select(prices.c.costs).where(prices.c.id == prices_id)).scalar_one()
    return msgspec.json.decode(content, type=Costs)
