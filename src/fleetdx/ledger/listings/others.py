"""What the ledger holds besides the cases of one sender, which are known by how their names start."""

from msgspec import Struct
from sqlalchemy import Connection, func, select

from fleetdx.domain.names import checked
from fleetdx.ledger.schema.cases import cases
from fleetdx.ledger.schema.feeds import assets


class Others(Struct):
    """`cases` includes those that were imported. `assets` are those of signals, orders and lists of units."""

    cases: bool
    assets: bool


def others_than(db: Connection, case_prefix: str, asset_prefix: str) -> Others:
    asset = func.coalesce(cases.c.asset, "")
    other_case = (func.substr(cases.c.case_id, 1, len(case_prefix)) != checked(case_prefix, "the prefix")) | (
        func.substr(asset, 1, len(asset_prefix)) != checked(asset_prefix, "the prefix")
    )
    return Others(
        db.scalar(select(cases.c.case_id).where(other_case).limit(1)) is not None,
        db.scalar(select(assets.c.asset).limit(1)) is not None,
    )
