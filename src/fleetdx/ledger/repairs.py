"""When each fault of each asset was last repaired."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from fleetdx.ledger import bulk
from fleetdx.ledger.schema import repairs


class Repair(NamedTuple):
    asset: str
    fault: str  # its key
    case_id: str
    repaired_at: float


def of_assets(db: Connection, assets: Collection[str]) -> dict[tuple[str, str], Repair]:
    query = select(repairs).where(bulk.among(repairs.c.asset, assets))
    return {(row[0], row[1]): Repair._make(row) for row in db.execute(query).all()} if assets else {}


def store(db: Connection, latest: Iterable[Repair]) -> None:
    bulk.upsert(db, repairs, sorted(latest))
