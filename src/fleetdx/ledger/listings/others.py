"""What the ledger holds besides the cases of one sender, which are known by how their names start."""

from msgspec import Struct
from sqlalchemy import Column, ColumnElement, Connection, exists, func, select

from fleetdx.domain.names import checked
from fleetdx.ledger.listings.browse import LAST_CHARACTER
from fleetdx.ledger.schema.cases import cases
from fleetdx.ledger.schema.feeds import assets


class Others(Struct):
    """`cases` includes those that were imported. `assets` are those of signals, orders and lists of units."""

    cases: bool
    assets: bool


def others_than(db: Connection, case_prefix: str, asset_prefix: str) -> Others:
    """Each question is answered from an index."""
    has_asset = cases.c.asset.is_not(None)
    outside = [
        *_outside(cases.c.case_id, checked(case_prefix, "the prefix")),
        *(has_asset & test for test in _outside(cases.c.asset, checked(asset_prefix, "the prefix"))),
    ]
    other_case = any(db.scalar(select(exists().where(test))) for test in outside)
    if asset_prefix and not other_case:
        counting = select(func.count()).select_from(cases)
        other_case = bool(
            db.scalar(select(counting.scalar_subquery() > counting.where(has_asset).scalar_subquery()))
        )
    return Others(other_case, db.scalar(select(assets.c.asset).limit(1)) is not None)


def _outside(name: Column[str], prefix: str) -> list[ColumnElement[bool]]:
    return [name < prefix, name > prefix + LAST_CHARACTER] if prefix else []
