"""The tables by which a restored ledger catches up with Kafka."""

from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Table

from fleetdx.ledger.schema.base import Name, metadata

# An offset before which the ledger holds all of a partition's messages. It trails the group's commit.
positions = Table(
    "positions",
    metadata,
    Column("topic", Name, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("reached", BigInteger, nullable=False),
)

# What a restore leaves to do. `since` is when the backup's last case arrived, and null once it is done.
recovery_tasks = Table(
    "recovery_tasks",
    metadata,
    Column("task", Name, primary_key=True),
    Column("since", Double),
)

# The diagnoses that went out after the backup was taken, as they were read back from their topic.
forgotten_diagnoses = Table(
    "forgotten_diagnoses",
    metadata,
    Column("case_id", Name, primary_key=True),
    Column("revision", Integer, primary_key=True, autoincrement=False),
    Column("diagnosis", LargeBinary, nullable=False),
)
