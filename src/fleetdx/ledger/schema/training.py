"""The table of what people have asked of every rebuild."""

from sqlalchemy import Boolean, Column, Table

from fleetdx.ledger.schema.base import Name, metadata

# A column that training must keep, or must set aside, whatever it would decide itself.
column_choices = Table(
    "column_choices",
    metadata,
    Column("name", Name, primary_key=True),
    Column("kept", Boolean, nullable=False),
)
