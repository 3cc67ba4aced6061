"""The repairs that each case led to."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from fleetdx.ledger.schema.cases import repairs
from fleetdx.ledger.sql import bulk

_OF_ASSETS = bulk.among(repairs.c.asset, bulk.texts("assets"))
_READ = select(repairs).where(_OF_ASSETS)
_FORGET = delete(repairs).where(_OF_ASSETS, bulk.among(repairs.c.case_id, bulk.texts("ids")))


class Repair(NamedTuple):
    asset: str
    fault: str  # the key of its name at that time
    case_id: str
    repaired_at: float


def of_assets(db: Connection, assets: Collection[str]) -> list[Repair]:
    return list(map(Repair._make, db.execute(_READ, {"assets": assets}).all())) if assets else []


def store(db: Connection, done: Iterable[Repair]) -> None:
    bulk.upsert(db, repairs, sorted(done))


def forget(db: Connection, assets: Collection[str], case_ids: Collection[str]) -> None:
    """The repairs that these cases of these assets led to."""
    if assets:
        db.execute(_FORGET, {"assets": assets, "ids": case_ids})
