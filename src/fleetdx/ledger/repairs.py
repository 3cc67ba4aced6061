"""When each fault of each asset was last repaired."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from fleetdx.ledger.schema.cases import repairs
from fleetdx.ledger.sql import bulk

_OF_ASSETS = select(repairs).where(bulk.among(repairs.c.asset, bulk.texts("assets")))


class Repair(NamedTuple):
    asset: str
    fault: str  # its key
    case_id: str
    repaired_at: float


def of_assets(db: Connection, assets: Collection[str]) -> dict[tuple[str, str], Repair]:
    rows = db.execute(_OF_ASSETS, {"assets": assets}).all() if assets else ()
    return {(row.asset, row.fault): row for row in map(Repair._make, rows)}


def store(db: Connection, latest: Iterable[Repair]) -> None:
    bulk.upsert(db, repairs, sorted(latest))
