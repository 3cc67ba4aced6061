"""The tables of the names of faults."""

from sqlalchemy import Column, Integer, Table, Text

from fleetdx.ledger.schema.base import Name, metadata

# Every name that a fault has had, by its key. The rows with one `name`, the one in use, are one fault.
faults = Table(
    "faults",
    metadata,
    Column("key", Name, primary_key=True),
    Column("name", Text, nullable=False),
    # 0 until the fault is renamed or merged. Of its names that have a price, the highest gives the fault's.
    Column("precedence", Integer, nullable=False, server_default="0"),
)
