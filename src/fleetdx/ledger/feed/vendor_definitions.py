"""What a vendor's ids for codes mean, so that a reply which holds only the ids can be read later."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from fleetdx.ledger.schema.feeds import vendor_definitions
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.bulk import among


def of_ids(db: Connection, ids: Collection[str]) -> dict[str, dict[str, Any]]:
    rows = db.execute(select(vendor_definitions).where(among(vendor_definitions.c.id, ids)))
    return {known: msgspec.json.decode(record) for known, record in rows}


def store(db: Connection, records: Mapping[str, Mapping[str, Any]]) -> None:
    rows = [(known, msgspec.json.encode(record)) for known, record in sorted(records.items())]
    bulk.upsert(db, vendor_definitions, rows)
