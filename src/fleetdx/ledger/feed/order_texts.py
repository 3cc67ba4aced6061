"""What people have said that work orders' texts mean."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, delete, select

from fleetdx.domain.names import Faults
from fleetdx.ledger.outcomes import split
from fleetdx.ledger.schema.feeds import order_texts
from fleetdx.ledger.sql import bulk


def every(db: Connection) -> dict[str, Faults | None]:
    """By text: its faults, or None for routine work."""
    return {
        text: None if found is None else split(found) for _, text, found in db.execute(select(order_texts))
    }


def store(db: Connection, by_digest: Mapping[int, tuple[str, Faults | None]]) -> None:
    rows = [(at, text, None if found is None else "+".join(found)) for at, (text, found) in by_digest.items()]
    bulk.upsert(db, order_texts, sorted(rows))


def forget(db: Connection, digests: Collection[int]) -> None:
    for digest in digests:
        db.execute(delete(order_texts).where(order_texts.c.digest == digest))
