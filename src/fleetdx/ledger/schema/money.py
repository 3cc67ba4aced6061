"""The tables of what was confirmed, and what it cost."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
)

from fleetdx.ledger.schema.base import Name, Serial, metadata, partial_index

# What a case's outcomes come to: one training case and one cost. An imported case has no verdict.
confirmations = Table(
    "confirmations",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("case_id", Name, nullable=False),
    Column("revision", Integer, nullable=False),  # the one that is judged
    Column("faults", Text, nullable=False),  # empty is `ok`
    Column("time", Double, nullable=False),
    Column("confirmed_at", Double, nullable=False),
    Column("weight", Double),
    Column("verdict", Text),
    Column("named", Text),
    Column("model", Text),
    Column("expected_cost", Double),
    Column("prices", BigInteger),
    Column("audit_rate", Double),
    Column("excess", Double),
    Column("mistake", BigInteger),  # shared by the misdiagnoses with the same `named` and `faults`
    Column("seen_audit", Boolean, nullable=False, server_default=false()),  # paid for, but not blind
    Column("stands_for", Double),  # how many of a fleet's cases an imported one speaks for
    Index("confirmations_by_case", "case_id", unique=True),
    partial_index("confirmations_by_mistake", "mistake", "id", where="mistake IS NOT NULL"),
)

# Running sums, changed in the transaction that changes what they count.
totals = Table(
    "totals",
    metadata,
    Column("part", Name, primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("name", Name, primary_key=True),
    Column("measure", Name, primary_key=True),
    Column("amount", Double, nullable=False),
    sqlite_with_rowid=False,
)

# Each set of costs that a case was diagnosed under, by a hash of its content.
prices = Table(
    "prices",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("costs", LargeBinary, nullable=False),
)

# One row: what every process uses unless it is told otherwise.
in_force = Table(
    "in_force",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("prices", BigInteger),  # null: the placeholders
    Column("time_zone", Text, nullable=False),  # of the days in `totals`
)

# One row, made by the migration.
identity = Table(
    "identity",
    metadata,
    Column("salt", LargeBinary, nullable=False),  # for drawing audits
)
