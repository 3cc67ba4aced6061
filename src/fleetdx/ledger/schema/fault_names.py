"""The tables of the names of faults."""

from sqlalchemy import (
    Column,
    Table,
    Text,
)

from fleetdx.ledger.schema.base import Name, metadata

# The name in use for each spelling of a fault. Renaming and merging point a key at another name.
faults = Table(
    "faults",
    metadata,
    Column("key", Name, primary_key=True),
    Column("name", Text, nullable=False),
)
